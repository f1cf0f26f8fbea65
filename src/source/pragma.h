/* Finding the `#pragma kiln` lines of a source. */
#pragma once

#include "source/source.h"

typedef struct pragma_line {
    bytes text; /* what follows `#pragma kiln` */
    location where;
} pragma_line;
typedef LIST(pragma_line) pragma_lines;

/* Takes `#pragma kiln` off the front of a line, if it is there. */
bool pragma_accept(bytes *line);

/* Lists the lines of `files[0]`, in order. After a `follow_includes` line, which is not listed, those of each header
 * that is included with quotes stand at its first #include, or at each if they start with `then`. With `is_bare`, every
 * line counts, `#pragma kiln` or not. It stops once it has more than `most`. */
kiln_status pragmas_list(pragma_lines *found, arena *arena, const source_file *files, bool is_bare, size_t most);
