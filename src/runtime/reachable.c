#include "runtime/reachable.h"

#include "base/file.h"
#include <stdlib.h>

enum { SCANNED_AT_ONCE = 4 << 20, LONGEST_MAP = 1 << 28 };

/* The driver gives out no address below this. */
#define LOWEST_POINTER ((uint64_t)1 << 32)

/* In a large array each pair of integers looks like a pointer. After this many that were none, the driver is asked only
 * about addresses that the process has mapped, as it has each of the driver's. */
enum { MOST_MISSES = 1 << 16 };

static kiln_status list_mapped(reachable *reached)
{
    bytes map;
    TRY(file_read(&map, reached->arena, "/proc/self/maps", LONGEST_MAP));
    for (const char *line = map.data; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, NULL, 16);
        NEED(PUSH(reached->arena, &reached->mapped, (allocation){start, end - start}));
    }
    return KILN_OK;
}

static int compare_with_allocation(const void *word, const void *item)
{
    uint64_t address = *(const uint64_t *)word;
    const allocation *block = item;
    return address < block->start ? -1 : address - block->start >= block->size;
}

static kiln_status follow(bool *has_pointers, reachable *reached, uint64_t word)
{
    if (compare_with_allocation(&word, &reached->latest) == 0) {
        *has_pointers = true;
        return KILN_OK;
    }
    bool is_wary = reached->misses >= MOST_MISSES;
    if (reached->mapped.count == 0 && (is_wary || reached->context->reaches_host_memory))
        TRY(list_mapped(reached));
    bool is_mapped = reached->mapped.count > 0 && bsearch(&word, reached->mapped.items, reached->mapped.count,
                                                          sizeof(allocation), compare_with_allocation);
    allocation block =
        is_wary && !is_mapped ? memory_find(reached->context, word) : memory_find_any(reached->context, word);
    if (block.size == 0) {
        reached->misses++;
        reached->has_heap_pointers |= compare_with_allocation(&word, &reached->heap) == 0;
        reached->has_host_pointers |= is_mapped && reached->context->reaches_host_memory;
        return KILN_OK;
    }
    *has_pointers = true;
    reached->latest = block;
    bytes key = {(const char *)&block.start, sizeof block.start};
    if (!table_find(&reached->starts, key))
        NEED(table_put(&reached->starts, reached->arena, key, reached) && PUSH(reached->arena, &reached->found, block));
    return KILN_OK;
}

kiln_status reachable_scan(bool *has_pointers, reachable *reached, bytes words)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= words.size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, words.data + at, sizeof word);
        if (word >= LOWEST_POINTER && word >> 57 == 0)
            TRY(follow(has_pointers, reached, word));
    }
    return KILN_OK;
}

kiln_status reachable_scan_memory(bool *has_pointers, reachable *reached, CUstream stream, const void *memory,
                                  size_t size)
{
    ARENA(scratch);
    char *copy;
    NEED(copy = NEW(&scratch, char, MIN(size, SCANNED_AT_ONCE)));
    for (size_t at = -(uintptr_t)memory % sizeof(uint64_t); at < size; at += SCANNED_AT_ONCE) {
        bytes part = {copy, MIN(size - at, SCANNED_AT_ONCE)};
        TRY(kiln_memory_copy(reached->context, stream, copy, (const char *)memory + at, part.size));
        TRY(kiln_stream_wait(reached->context, stream));
        TRY(reachable_scan(has_pointers, reached, part));
    }
    return KILN_OK;
}

bool type_may_hold_pointers(kiln_type type)
{
    return kiln_type_size(type) <= 1 || type == KILN_POINTER || type == KILN_I64 || type == KILN_U64;
}
