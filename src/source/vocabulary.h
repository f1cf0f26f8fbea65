/* The words of some texts, to tell whether a macro can matter to them. */
#pragma once

#include "base/table.h"

/* `vocabulary all = {arena};` */
typedef struct vocabulary {
    arena *arena;
    table words;
    bool pastes; /* it has ## */
} vocabulary;

/* Takes a file or a macro's value, under every #if. A `#pragma kiln` line is not for the compiler, and is passed over.
 */
kiln_status vocabulary_add(vocabulary *vocabulary, bytes text);

/* Whether the texts have the name, or could paste it together from a few of their words and numbers. */
bool vocabulary_may_spell(const vocabulary *vocabulary, bytes name);

/* Whether the define is meant for system headers, as NDEBUG is. All others are hidden from them. */
bool define_is_for_system_headers(const char *define);
