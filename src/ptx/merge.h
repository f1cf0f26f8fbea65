/* Merging modules of PTX into one, for those that cannot link them: the emulator, checked launches and the driver. */
#pragma once

#include "ptx/module.h"

typedef enum linkage { LINKAGE_LOCAL, LINKAGE_WEAK, LINKAGE_GLOBAL, LINKAGE_UNDEFINED } linkage;

/* A function or variable that a module defines, or declares as `.extern`. */
typedef struct ptx_symbol {
    bytes name;
    linkage linkage;
} ptx_symbol;
typedef LIST(ptx_symbol) ptx_symbols;

/* Appends them. The names point into `text`. It is safe on any bytes, and fails with `bad-format`. */
kiln_status ptx_list_symbols(ptx_symbols *symbols, arena *arena, bytes text);

/* Renames each local symbol whose name another module has too, so `texts` are replaced. Of a symbol's definitions, the
 * first global one counts, or else the first. The result has the first module's target, and is cleared of the sections
 * that only a debugger reads. */
kiln_status ptx_merge(bytes *merged, arena *arena, bytes *texts, size_t count);
