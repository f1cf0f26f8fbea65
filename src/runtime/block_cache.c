#include "runtime/block_cache.h"

#include "base/lock.h"
#include "runtime/memory.h"
#include <stdlib.h>
#include <sys/queue.h>

enum {
    SMALLEST_BLOCK = 4096,
    LARGEST_ROUNDING = 2 << 20, /* the driver's page */
    MOST_PINNED_BYTES = 64 << 20,
    MOST_BUSY_ASKED = 4, /* asking about every block of a deep queue would cost more than a new one */
    VALUE_BLOCK = 64 << 10,
    VALUE_ALIGNMENT = 16,
};

typedef struct cached_block {
    struct block_cache *cache;
    CUdeviceptr address;
    size_t size;
    size_t given; /* the bytes that block_cache_give_to_graph has handed out */
    bool is_pinned, is_taken;
    CUstream taker;
    lease lease;
    TAILQ_ENTRY(cached_block) order;
} cached_block;

typedef struct block_cache {
    kiln_context *context;
    atomic_size_t bytes;
    pthread_mutex_t mutex; /* guards the rest, and the blocks */
    size_t pinned_bytes;
    TAILQ_HEAD(block_order, cached_block) blocks; /* the one that was used longest ago is first */
} block_cache;

static void free_block(cached_block *block)
{
    block_cache *cache = block->cache;
    lease_destroy(&block->lease, cache->context);
    if (block->is_pinned) {
        cache->context->driver.cuMemFreeHost((void *)block->address);
        cache->pinned_bytes -= block->size;
    } else {
        cache->context->driver.cuMemFree(block->address);
    }
    cache->bytes -= block->size;
    TAILQ_REMOVE(&cache->blocks, block, order);
    free(block);
}

static void release_cache(void *resource)
{
    block_cache *cache = resource;
    if (TAILQ_EMPTY(&cache->blocks))
        return;
    ENTER_TO_RELEASE(cache->context);
    BESIDE_CAPTURE(cache->context);
    for (cached_block *next = TAILQ_FIRST(&cache->blocks), *gone; (gone = next); free_block(gone))
        next = TAILQ_NEXT(gone, order);
}

kiln_status block_cache_create(block_cache **cache, arena *arena, kiln_context *context)
{
    NEED(*cache = NEW(arena, block_cache, 1));
    **cache = (block_cache){.context = context, .mutex = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&(*cache)->blocks);
    NEED(arena_defer(arena, release_cache, *cache));
    return KILN_OK;
}

/* With `kept` of 0 it also waits for the blocks that streams still use. */
void block_cache_trim(kiln_context *context, size_t kept)
{
    block_cache *cache = context->block_cache;
    if (cache->bytes <= kept)
        return;
    LOCK(&cache->mutex);
    size_t idle = 0;
    for (cached_block *next = TAILQ_LAST(&cache->blocks, block_order), *block; (block = next);) {
        next = TAILQ_PREV(block, block_order, order);
        if (!block->is_taken && ((kept == 0 && !block->lease.capture) || lease_is_over(&block->lease, context)) &&
            (idle += block->size) > kept)
            free_block(block);
    }
}

static size_t round_size(size_t size)
{
    size_t unit = SMALLEST_BLOCK;
    while (unit < size && unit < LARGEST_ROUNDING)
        unit *= 2;
    return size > SIZE_MAX - unit ? size : (size + unit - 1) / unit * unit;
}

static bool suits(const cached_block *block, size_t size, bool is_pinned)
{
    return !block->is_taken && block->is_pinned == is_pinned && block->size >= size && block->size / 2 <= size;
}

/* Takes a cached block that is idle, or gives NULL. If `follower` is given, a block that is still in use on that stream
 * will do, since the new work is queued after that use. */
static cached_block *take_cached(block_cache *cache, const stream_identity *follower, size_t size, bool is_pinned)
{
    LOCK(&cache->mutex);
    cached_block *found = NULL;
    int busy = 0;
    for (cached_block *at = TAILQ_LAST(&cache->blocks, block_order); at && follower && !found;
         at = TAILQ_PREV(at, block_order, order))
        if (suits(at, size, is_pinned) && at->given == 0 && lease_is_on(&at->lease, follower))
            found = at;
    for (cached_block *at = TAILQ_FIRST(&cache->blocks); at && !found && busy < MOST_BUSY_ASKED;
         at = TAILQ_NEXT(at, order)) {
        if (!suits(at, size, is_pinned))
            continue;
        if (lease_is_over(&at->lease, cache->context))
            found = at;
        busy += !at->lease.capture;
    }
    if (found) {
        found->is_taken = true;
        found->given = 0;
    }
    return found;
}

static kiln_status take_new(cached_block **made, block_cache *cache, size_t size, bool is_pinned)
{
    kiln_context *context = cache->context;
    block_cache_trim(context, SCRATCH_KEPT_BYTES);
    cached_block *block = malloc(sizeof *block);
    NEED(block);
    *block = (struct cached_block){.cache = cache, .size = size, .is_pinned = is_pinned, .is_taken = true};
    void *pinned = NULL;
    kiln_status status = is_pinned
                             ? context_check(context, context->driver.cuMemAllocHost(&pinned, size), "cuMemAllocHost")
                             : memory_allocate(&block->address, context, size);
    if (status != KILN_OK) {
        free(block);
        return status;
    }
    if (is_pinned)
        block->address = (CUdeviceptr)pinned;
    LOCK(&cache->mutex);
    cache->bytes += size;
    cache->pinned_bytes += is_pinned ? size : 0;
    TAILQ_INSERT_TAIL(&cache->blocks, block, order);
    *made = block;
    return KILN_OK;
}

static void put_back(cached_block *block)
{
    block_cache *cache = block->cache;
    LOCK(&cache->mutex);
    block->is_taken = false;
    TAILQ_REMOVE(&cache->blocks, block, order);
    TAILQ_INSERT_TAIL(&cache->blocks, block, order);
    /* A block above the limit is freed now, as there may be no later call to trim the cache. */
    if (block->size > SCRATCH_KEPT_BYTES && !block->lease.capture)
        free_block(block);
}

static void end_loan(void *resource)
{
    cached_block *block = resource;
    BESIDE_CAPTURE(block->cache->context);
    lease_end(&block->lease, block->cache->context, block->taker);
    put_back(block);
}

static kiln_status begin_loan(cached_block *block, arena *arena, const stream_identity *stream)
{
    kiln_status status = lease_begin(&block->lease, block->cache->context, stream);
    if (status != KILN_OK) {
        put_back(block);
        return status;
    }
    block->taker = stream->handle;
    NEED(arena_defer(arena, end_loan, block));
    return KILN_OK;
}

kiln_status block_cache_lend(CUdeviceptr *address, arena *arena, kiln_context *context, const stream_identity *stream,
                             size_t size)
{
    size = round_size(size);
    cached_block *block = take_cached(context->block_cache, stream, size, false);
    if (!block)
        TRY(take_new(&block, context->block_cache, size, false));
    *address = block->address;
    return begin_loan(block, arena, stream);
}

static bool has_pinned_room(block_cache *cache, size_t size)
{
    LOCK(&cache->mutex);
    return size <= MOST_PINNED_BYTES && cache->pinned_bytes + size <= MOST_PINNED_BYTES;
}

kiln_status block_cache_lend_pinned(void **memory, arena *arena, kiln_context *context, const stream_identity *stream,
                                    size_t size)
{
    size = round_size(size);
    cached_block *block = take_cached(context->block_cache, NULL, size, true);
    if (!block && has_pinned_room(context->block_cache, size))
        TRY(take_new(&block, context->block_cache, size, true));
    *memory = block ? (void *)block->address : NULL;
    return block ? begin_loan(block, arena, stream) : KILN_OK;
}

static bool give_from_started(CUdeviceptr *address, block_cache *cache, uint64_t capture, size_t size)
{
    LOCK(&cache->mutex);
    for (cached_block *at = TAILQ_LAST(&cache->blocks, block_order); at; at = TAILQ_PREV(at, block_order, order))
        if (!at->is_taken && at->lease.capture == capture && at->given > 0 && at->size - at->given >= size) {
            *address = at->address + at->given;
            at->given += size;
            return true;
        }
    return false;
}

kiln_status block_cache_give_to_graph(CUdeviceptr *address, kiln_context *context, const stream_identity *stream,
                                      size_t size)
{
    block_cache *cache = context->block_cache;
    size = (size + VALUE_ALIGNMENT - 1) / VALUE_ALIGNMENT * VALUE_ALIGNMENT;
    if (give_from_started(address, cache, stream->capture, size))
        return KILN_OK;
    ARENA(loan);
    size_t whole = round_size(MAX(size, VALUE_BLOCK));
    cached_block *block = take_cached(cache, NULL, whole, false);
    if (!block)
        TRY(take_new(&block, cache, whole, false));
    *address = block->address;
    block->given = size;
    return begin_loan(block, &loan, stream);
}
