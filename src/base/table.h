/* A hash table from bytes to pointers, in an arena. Zero is empty; entries are never removed. */
#pragma once

#include "base/bytes.h"

typedef struct table_entry {
    bytes key;
    uint64_t hash;
    void *value; /* NULL in a free slot */
} table_entry;

typedef struct table {
    table_entry *entries;
    size_t count, capacity;
} table;

/* NULL where the key is absent. */
void *table_find(const table *table, bytes key);

/* Adds or replaces. The key is copied; the value is not NULL. False where memory ran out. */
MUST_USE bool table_put(table *table, arena *arena, bytes key, void *value);
