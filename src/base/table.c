#include "base/table.h"

#include <xxhash.h>

static table_entry *slot_for(const table *table, bytes key, uint64_t hash)
{
    for (size_t at = hash;; at++) {
        table_entry *entry = &table->entries[at & (table->capacity - 1)];
        if (!entry->value || (entry->hash == hash && bytes_equal(entry->key, key)))
            return entry;
    }
}

void *table_find(const table *table, bytes key)
{
    return table->count > 0 ? slot_for(table, key, XXH3_64bits(key.data, key.size))->value : NULL;
}

static bool grow(table *table, arena *arena)
{
    struct table grown = {.count = table->count, .capacity = MAX(table->capacity * 2, 16)};
    grown.entries = NEW(arena, table_entry, grown.capacity);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->entries[i].value)
            *slot_for(&grown, table->entries[i].key, table->entries[i].hash) = table->entries[i];
    *table = grown;
    return true;
}

bool table_put(table *table, arena *arena, bytes key, void *value)
{
    if (table->count >= table->capacity / 2 && !grow(table, arena))
        return false;
    uint64_t hash = XXH3_64bits(key.data, key.size);
    table_entry *entry = slot_for(table, key, hash);
    if (!entry->value) {
        const char *copy = arena_copy(arena, key.data, key.size);
        if (!copy)
            return false;
        *entry = (table_entry){.key = {copy, key.size}, .hash = hash};
        table->count++;
    }
    entry->value = value;
    return true;
}
