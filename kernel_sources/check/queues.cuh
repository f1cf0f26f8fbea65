// Asynchronous work: copies, and the products of wgmma. It leaves its stamps when it is issued, and is in flight until
// a wait says that it has landed. Other accesses must be ordered after that wait.
#pragma once

#include "clocks.cuh"

static __device__ guard_queue *queue_of(guard_block *block, uint32_t warp, uint32_t kind)
{
    return (guard_queue *)(warps_of(block) + count_warps()) + warp * GUARD_QUEUES + kind;
}

// Other warps read a queue's words in the opposite order to that in which these two write them, so no lock is needed.

static __device__ void commit_group(guard_queue *queue, uint32_t end)
{
    uint32_t commits = live(queue->commits);
    raise_to(&queue->group_ends[commits % GUARD_GROUPS], end);
    __threadfence_block();
    raise_to(&queue->commits, commits + 1);
}

static __device__ void land_groups(guard_queue *queue, uint32_t pending, uint64_t stamp)
{
    uint32_t commits = live(queue->commits), landed = live(queue->landed);
    pending = min(pending, GUARD_GROUPS - 1);
    uint32_t end = commits > pending ? live(queue->group_ends[(commits - 1 - pending) % GUARD_GROUPS]) : 0;
    if (end <= landed)
        return;
    raise_to(&queue->landed_earlier, landed);
    __threadfence_block();
    live(queue->landed_at) = stamp;
    __threadfence_block();
    raise_to(&queue->landed, end);
}

// A stage of a pipeline is filled again several waits after the one that freed it, so each group keeps its own.
static __device__ void land_products(guard_queue *waits, const guard_queue *products, uint32_t pending, uint32_t time)
{
#pragma unroll 1
    while (live(waits->commits) + pending < live(products->commits))
        commit_group(waits, time);
}

// Follows an instruction that `commits` a group, or `waits` until at most `pending` groups are in flight, or both. The
// warps of a warpgroup must count their products' groups alike, so there one lane counts for all.
ENTRY_POINT void kiln_guard_queue(guard_table *table, guard_warp *warp, uint32_t kind, uint32_t commits, uint32_t waits,
                                  uint32_t pending)
{
    if (!warp || !(warp->traits & GUARD_HAS_COPIES))
        return;
    table = in_global(table);
    if (kind == GUARD_PRODUCTS)
        __syncwarp(whole_warp(table));
    if (kind != GUARD_PRODUCTS || lane_index() == 0) {
        guard_queue *queue = queue_of(block_of(warp), thread_index() / 32, kind);
        uint64_t stamp = live(warp->stamp);
        uint32_t time = time_of(table->shadow.stamps, stamp);
        if (commits)
            commit_group(queue, time + 1);
        if (waits && kind == GUARD_PRODUCTS)
            land_products(queue + (GUARD_PRODUCT_WAITS - GUARD_PRODUCTS), queue, pending, time);
        else if (waits)
            land_groups(queue, pending, stamp);
        if (commits)
            advance(table, warp, time + 1);
    }
    if (kind == GUARD_PRODUCTS)
        __syncwarp(whole_warp(table));
}

// Whether the product that left a stamp in this cluster is ordered before the warp's present. It is
// complete for its whole warpgroup at once, and kernels let one thread of that release its matrices. So the wait of any
// of the four warps counts, if that warp has released since. Their clocks differ, but they number their groups alike. A
// product that is too old to be in the queues counts as ordered.
static __device__ bool follows_product(uint64_t theirs, const guard_shadow &shadow, guard_warp *warp)
{
    guard_block *block = block_that_left(theirs, shadow, warp);
    uint32_t issuer = warp_of(shadow.stamps, theirs), time = time_of(shadow.stamps, theirs);
    guard_queue *products = queue_of(block, issuer, GUARD_PRODUCTS);
    uint32_t commits = live(products->commits), group = commits;
    const uint32_t *vector = own_vector(shadow, warp);
    uint32_t of_block = max(known_of_block(vector, shadow, theirs), block == block_of(warp) ? live(warp->known) : 0);
    __threadfence_block();
#pragma unroll 1
    for (; group > 0 && time < live(products->group_ends[(group - 1) % GUARD_GROUPS]); group--)
        if (commits - group == GUARD_GROUPS - 1)
            return true;
    uint32_t first = issuer / WARPGROUP * WARPGROUP;
#pragma unroll 1
    for (uint32_t waiter = first; waiter < min(first + WARPGROUP, count_warps()); waiter++) {
        guard_queue *waits = queue_of(block, waiter, GUARD_PRODUCT_WAITS);
        if (live(waits->commits) <= group)
            continue;
        __threadfence_block();
        uint32_t known = max(of_block, known_of_warp(vector, shadow, theirs, waiter));
        if (warps_of(block) + waiter == warp || live(waits->group_ends[group % GUARD_GROUPS]) < known)
            return true;
        __threadfence_block();
        if (live(waits->commits) - group >= GUARD_GROUPS)
            return true;
    }
    return false;
}

// Whether the warp knows of a wait at the mbarrier that their copy signals. Where the record of which that is has been
// replaced, any mbarrier will do.
static __device__ bool knows_of_signal(uint64_t theirs, const guard_shadow &shadow, const guard_warp *warp)
{
    uint32_t time = time_of(shadow.stamps, theirs);
    const guard_lanes *lanes = lanes_of(shadow, block_that_left(theirs, shadow, warp), warp_of(shadow.stamps, theirs));
    uint32_t signal = live(lanes->signals[time % GUARD_SIGNALS]), pair = signal % 32;
    bool is_kept =
        signal == signal_of(time, lane_of(theirs), pair) && time < min(time_of(shadow.stamps, UINT64_MAX), 1u << 22);
    return time < live(own_vector(shadow, warp)[entry_of_copies(shadow) + (is_kept ? pair : GUARD_ADDRESS_PAIRS)]);
}

// False if their access, which was made in that manner and in this cluster, is a copy that is in flight. Else `*theirs`
// becomes the stamp of the wait, where that is known.
static __device__ bool has_landed(uint64_t *theirs, const guard_shadow &shadow, const guard_warp *warp, uint32_t manner)
{
    bool writes = manner & GUARD_MANNER_WRITES;
    uint32_t time = time_of(shadow.stamps, *theirs);
    manner %= GUARD_MANNER_WRITES;
    if (manner == GUARD_BULK_COPY)
        return module_has(GUARD_HAS_VECTORS) && knows_of_signal(*theirs, shadow, warp);
    if (manner != GUARD_COPY && manner != GUARD_BULK_STORE)
        return true;
    uint32_t kind = manner == GUARD_COPY ? GUARD_COPIES : writes ? GUARD_STORE_TARGETS : GUARD_STORE_SOURCES;
    guard_queue *queue = queue_of(block_that_left(*theirs, shadow, warp), warp_of(shadow.stamps, *theirs), kind);
    if (time >= live(queue->landed))
        return false;
    uint64_t landed_at = live(queue->landed_at);
    __threadfence_block();
    if (time >= live(queue->landed_earlier))
        *theirs = landed_at;
    return true;
}
