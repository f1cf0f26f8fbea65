/* An #if that asks about a macro which nvcc has and NVRTC lacks would quietly take the wrong branch. Only the compiler
 * knows whether it reaches that #if, and whether the macro is defined by then. So the #if is rewritten to divide by
 * zero where the macro is undefined, and Kiln rewords that error. */
#pragma once

#include "base/table.h"
#include "source/lexer.h"

typedef struct macro_need {
    strings names;
    const char *reason; /* why the first of them is lacking: the middle of "`NAME`, which ... define the macro" */
} macro_need;

/* `needs` has a macro_need for each such line. */
kiln_status macro_needs_add(table *needs, arena *arena, const char *file, int line, bytes name, const char *reason);
const macro_need *macro_needs_find(const table *needs, bytes file, int line);

/* Writes what takes the place of the directive's start, up to the end of its `keyword`. */
void macro_need_write(builder *out, const macro_need *need, token keyword);

/* The words for the error. */
kiln_status macro_need_explain(const char **text, arena *arena, const macro_need *need);
