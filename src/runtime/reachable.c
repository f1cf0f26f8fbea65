#include "runtime/reachable.h"

#include "base/file.h"
#include "runtime/image.h"
#include <stdlib.h>

enum { SCANNED_AT_ONCE = 32 << 20, LEAST_SIEVED = 1 << 20, SIEVE_ROOM = 1 << 17, LONGEST_MAP = 1 << 28 };

/* The driver gives out no address outside this. */
static const allocation any_pointer = {(uint64_t)1 << 32, ((uint64_t)1 << 57) - ((uint64_t)1 << 32)};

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

static bool is_wary(const reachable *reached)
{
    return reached->misses >= MOST_MISSES;
}

static kiln_status follow(bool *has_pointers, reachable *reached, uint64_t word)
{
    if (compare_with_allocation(&word, &reached->latest) == 0) {
        *has_pointers = true;
        return KILN_OK;
    }
    if (reached->mapped.count == 0 && (is_wary(reached) || reached->context->reaches_host_memory))
        TRY(list_mapped(reached));
    bool is_mapped = reached->mapped.count > 0 && bsearch(&word, reached->mapped.items, reached->mapped.count,
                                                          sizeof(allocation), compare_with_allocation);
    allocation block =
        is_wary(reached) && !is_mapped ? memory_find(reached->context, word) : memory_find_any(reached->context, word);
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
        if (compare_with_allocation(&word, &any_pointer) == 0)
            TRY(follow(has_pointers, reached, word));
    }
    return KILN_OK;
}

/* Memory that has to be fetched. */

static kiln_status scan_by_download(bool *has_pointers, reachable *reached, CUstream stream, allocation words)
{
    ARENA(scratch);
    char *copy;
    NEED(copy = NEW(&scratch, char, words.size));
    TRY(kiln_memory_copy(reached->context, stream, copy, (const void *)words.start, words.size));
    TRY(kiln_stream_wait(reached->context, stream));
    return reachable_scan(has_pointers, reached, (bytes){copy, words.size});
}

static kiln_status load_sieve(void **sieve, arena *arena, kiln_context *context)
{
    return image_load_embedded((CUfunction *)sieve, arena, context, "kernel_sources/runtime/sieve.ptx", "kiln_sieve");
}

static int by_start(const void *a, const void *b)
{
    return ORDER(((const allocation *)a)->start, ((const allocation *)b)->start);
}

/* Lists, in order and apart, the addresses in which follow() could find something. */
static kiln_status list_wanted(allocation_list *wanted, arena *arena, reachable *reached)
{
    if (!is_wary(reached)) {
        NEED(PUSH(arena, wanted, any_pointer));
        return KILN_OK;
    }
    allocation_list all;
    if (reached->mapped.count == 0)
        TRY(list_mapped(reached));
    TRY(memory_list(&all, arena, reached->context));
    NEED(PUSH(arena, &all, reached->heap));
    for (size_t i = 0; i < reached->mapped.count; i++)
        NEED(PUSH(arena, &all, reached->mapped.items[i]));
    qsort(all.items, all.count, sizeof *all.items, by_start);
    uint64_t from = any_pointer.start;
    for (const allocation *next = all.items; next < all.items + all.count; next++) {
        uint64_t start = MAX(from, next->start),
                 end = MIN(next->start + next->size, any_pointer.start + any_pointer.size);
        if (start >= end)
            continue;
        NEED(PUSH(arena, wanted, (allocation){start, end - start}));
        from = end;
    }
    return KILN_OK;
}

/* The device picks out the words that may be pointers, each value once. It works on a copy of each part, since the
 * driver refuses to copy what a kernel would fault on. The heap is the other way round. */
typedef struct sieve {
    reachable *reached;
    CUstream stream;
    bool *has_pointers;
    void *kernel;
    CUdeviceptr seen, kept, copy; /* `copy` is 0 for the heap */
    unsigned seen_bits;
} sieve;

static kiln_status forget_seen(const sieve *sieve)
{
    DRIVER(sieve->reached->context, cuMemsetD8Async, sieve->seen, 0, sizeof(uint64_t) << sieve->seen_bits,
           sieve->stream);
    return KILN_OK;
}

static kiln_status open_sieve(sieve *sieve, arena *arena, size_t size, bool copies)
{
    enum { FEWEST_BITS = 16, MOST_BITS = 21 };
    static const context_part part = {load_sieve};
    kiln_context *context = sieve->reached->context;
    for (sieve->seen_bits = FEWEST_BITS; sieve->seen_bits < MOST_BITS && sizeof(uint64_t) << sieve->seen_bits < size;)
        sieve->seen_bits++;
    TRY(context_get_part(&sieve->kernel, context, &part));
    TRY(scratch_alloc(&sieve->seen, arena, context, sieve->stream, sizeof(uint64_t) << sieve->seen_bits));
    TRY(scratch_alloc(&sieve->kept, arena, context, sieve->stream, (1 + SIEVE_ROOM) * sizeof(uint64_t)));
    TRY(scratch_alloc(&sieve->copy, arena, context, sieve->stream, copies ? MIN(size, SCANNED_AT_ONCE) : 0));
    return forget_seen(sieve);
}

/* Scans as many of the picked words as there was room for, and sets `*is_done` if that was all. */
static kiln_status sift(bool *is_done, sieve *sieve, allocation words)
{
    enum { THREADS = 256, BLOCKS_EACH = 8 };
    ARENA(scratch);
    kiln_context *context = sieve->reached->context;
    allocation_list wanted = {0};
    CUdeviceptr ranges, from = sieve->copy ? sieve->copy : words.start;
    TRY(list_wanted(&wanted, &scratch, sieve->reached));
    TRY(scratch_alloc(&ranges, &scratch, context, sieve->stream, wanted.count * sizeof(allocation)));
    DRIVER(context, cuMemcpyAsync, ranges, (CUdeviceptr)wanted.items, wanted.count * sizeof(allocation), sieve->stream);
    DRIVER(context, cuMemsetD8Async, sieve->kept, 0, sizeof(uint64_t), sieve->stream);
    if (sieve->copy)
        DRIVER(context, cuMemcpyAsync, sieve->copy, words.start, words.size, sieve->stream);
    unsigned count = (unsigned)(words.size / sizeof(uint64_t)), range_count = (unsigned)wanted.count, room = SIEVE_ROOM;
    DRIVER(context, cuLaunchKernel, sieve->kernel, (unsigned)context->device.multiprocessors * BLOCKS_EACH, 1, 1,
           THREADS, 1, 1, 0, sieve->stream,
           (void *[]){&from, &count, &ranges, &range_count, &sieve->seen, &sieve->seen_bits, &sieve->kept, &room},
           NULL);
    uint64_t found;
    DRIVER(context, cuMemcpyAsync, (CUdeviceptr)&found, sieve->kept, sizeof found, sieve->stream);
    TRY(kiln_stream_wait(context, sieve->stream));
    *is_done = found <= room;
    allocation picked = {sieve->kept + sizeof found, MIN(found, room) * sizeof(uint64_t)};
    return found ? scan_by_download(sieve->has_pointers, sieve->reached, sieve->stream, picked) : KILN_OK;
}

/* A sieve that overflows with numbers makes the search wary, and is finer at its second try. */
static kiln_status scan_by_sieve(sieve *sieve, allocation words)
{
    bool is_done, was_wary = is_wary(sieve->reached);
    TRY(sift(&is_done, sieve, words));
    if (!is_done && is_wary(sieve->reached) != was_wary) {
        TRY(forget_seen(sieve));
        TRY(sift(&is_done, sieve, words));
    }
    return is_done ? KILN_OK : scan_by_download(sieve->has_pointers, sieve->reached, sieve->stream, words);
}

/* With no memory to spare for a sieve, downloads are only slower. */
kiln_status reachable_scan_memory(bool *has_pointers, reachable *reached, CUstream stream, const void *memory,
                                  size_t size)
{
    ARENA(scratch);
    sieve sieve = {reached, stream, has_pointers};
    bool sifts = size >= LEAST_SIEVED && memory_kind_of(reached->context, memory) == MEMORY_DEVICE;
    kiln_status status = sifts ? open_sieve(&sieve, &scratch, size, true) : KILN_OK;
    if (status != KILN_ERROR_DEVICE_MEMORY)
        TRY(status);
    for (size_t at = -(uintptr_t)memory % sizeof(uint64_t); at < size; at += SCANNED_AT_ONCE) {
        allocation words = {(uintptr_t)memory + at, MIN(size - at, SCANNED_AT_ONCE)};
        TRY(sifts && status == KILN_OK ? scan_by_sieve(&sieve, words)
                                       : scan_by_download(has_pointers, reached, stream, words));
    }
    return KILN_OK;
}

/* It cannot be downloaded, so each part is too small to overflow. */
kiln_status reachable_scan_heap(reachable *reached, CUstream stream)
{
    const size_t step = SIEVE_ROOM * sizeof(uint64_t);
    ARENA(scratch);
    bool is_done, has_pointers;
    sieve sieve = {reached, stream, &has_pointers};
    TRY(open_sieve(&sieve, &scratch, reached->heap.size, false));
    for (size_t at = 0; at < reached->heap.size; at += step)
        TRY(sift(&is_done, &sieve, (allocation){reached->heap.start + at, MIN(reached->heap.size - at, step)}));
    return KILN_OK;
}

bool type_may_hold_pointers(kiln_type type)
{
    return kiln_type_size(type) <= 1 || type == KILN_POINTER || type == KILN_I64 || type == KILN_U64;
}
