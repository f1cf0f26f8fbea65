/* The rewrite that tests each access before it is made.
 *
 * The module's text is kept whole, and a twin of each function is added after it. A twin has its function's code,
 * with a guard before each load, store and atomic, and takes the address of a guard_table. A full check
 * adds calls that follow accesses and barriers, and a replay carries a taint beside each value. Since twins are in
 * the same module, they share its variables with the kernels as written. */
#pragma once

#include "base/table.h"
#include "check/rewrite/map.h"
#include <kiln/module.h>

/* What the PTX does not say. All of it is optional. */
typedef struct guard_hints {
    /* Lines in other files, such as the toolkit's, are reported as the line that they were inlined at. With none
     * given, the user's files are those outside any folder called "include". */
    strings user_files;
    LIST(const kiln_kernel_info *) kernels;
    /* powf, fmodf and the like give a constant NaN outside their domain. This has the one that a line calls, by
     * "LINE:FILE". */
    table partial_functions;
    bool has_remainders; /* fmod is among them, or another that gives that constant for a NaN too */
    /* Likewise, the lines that test an `if` of which one arm does something and then returns; and those where that arm
     * is only a `return`, which may still have a value to work out or destructors to run, or where it is its function's
     * last statement. */
    table early_returns, bare_returns;
} guard_hints;

/* What one of those tables has for a line, or NULL. */
const char *guard_hint_at(const table *lines, const char *file, uint32_t line);

kiln_status guard_rewrite(bytes *guarded, guard_map *map, arena *arena, const ptx_module *module,
                          const guard_hints *hints, check_level level);

/* NULL where the hints do not describe the function. */
static inline const kiln_kernel_info *guard_hint_for(const guard_hints *hints, const ptx_function *function)
{
    for (size_t i = 0; i < hints->kernels.count; i++)
        if (string_is(hints->kernels.items[i]->symbol, function->name))
            return hints->kernels.items[i];
    return NULL;
}
