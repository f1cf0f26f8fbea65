/* Filling a table of functions from a shared library. */
#pragma once

#include "base/arena.h"

typedef enum presence { REQUIRED, OPTIONAL } presence;

typedef struct library_symbol {
    const char *name;
    size_t offset; /* of its pointer in the table */
    presence presence;
} library_symbol;

/* Returns the name of the first required symbol that the dlopen handle lacks, or NULL. An optional one that it
 * lacks is NULL in the table. */
const char *library_bind(void *table, void *handle, const library_symbol *symbols, size_t count);
