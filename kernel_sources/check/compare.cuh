// Whether the accesses that left two stamps race.
#pragma once

#include "queues.cuh"

static __device__ uint32_t site_of(uint64_t stamp)
{
    return (uint32_t)stamp & ((1u << module_site_bits()) - 1);
}

static __device__ uint32_t hash_of(uint64_t stamp)
{
    return (uint32_t)stamp >> module_site_bits() & ((1u << GUARD_HASH_BITS) - 1);
}

// How far apart the threads are that stored a write's value: 0 for one thread, and else as spread_for gives it.
static __device__ uint32_t spread_of(uint64_t stamp)
{
    return (uint32_t)stamp >> module_site_bits() >> GUARD_HASH_BITS & 3;
}

static __device__ uint32_t spread_for(uint32_t level)
{
    return min(level % GUARD_BY_ONE_LANE - GUARD_THREAD, 3);
}

static __device__ uint32_t manner_of(const guard_shadow &shadow, uint64_t stamp)
{
    return in_global<uint8_t>(shadow.manners)[site_of(stamp)];
}

static __device__ uint32_t level_between(const guard_stamps &stamps, uint64_t a, uint64_t b)
{
    uint64_t apart = (a ^ b) & stamps.who;
    return apart & stamps.cluster ? GUARD_GRID
           : apart & stamps.block ? GUARD_CLUSTER
           : apart & stamps.warp  ? GUARD_BLOCK
           : apart                ? GUARD_WARP
                                  : GUARD_THREAD;
}

// Whether the access is atomic for threads that far apart.
static __device__ bool is_strong(uint32_t manner, uint32_t level)
{
    return manner == GUARD_VOLATILE ||
           (manner >= GUARD_ATOMIC_IN_BLOCK && level <= GUARD_BLOCK + manner - GUARD_ATOMIC_IN_BLOCK);
}

static __device__ bool is_plain_store(uint32_t manner)
{
    return manner == (GUARD_PLAIN | GUARD_MANNER_WRITES) || manner == (GUARD_MODIFY | GUARD_MANNER_WRITES);
}

// Whether two unordered accesses are no race all the same. Two volatile ones are a race, which the host words as a
// warning, unless they are by two warps of a kernel that has fences: that is how flags work. A plain store is none
// against atomics in a kernel that reads their results: that is how a counter is reset.
static __device__ bool may_overlap(const guard_shadow &shadow, uint32_t ours, uint32_t theirs, uint32_t level)
{
    bool we_write = ours & GUARD_MANNER_WRITES;
    bool hands_on = (module_traits() & shadow.traits & GUARD_HAS_FENCES) && level > GUARD_WARP;
    ours %= GUARD_MANNER_WRITES;
    theirs %= GUARD_MANNER_WRITES;
    if (!is_strong(theirs, level) || (ours == GUARD_VOLATILE && theirs == GUARD_VOLATILE && !hands_on))
        return false;
    return is_strong(ours, level) ||
           (ours == GUARD_PLAIN && we_write && (shadow.traits & GUARD_OBSERVES) && theirs != GUARD_VOLATILE);
}

// Whether meetings may order the accesses of two lanes of this warp. Any chain of them from one lane to the other has
// one that is at least as wide as the two lanes, whose width is `width`.
static __device__ bool have_met(const guard_stamps &stamps, guard_warp *warp, uint64_t ours, uint64_t theirs,
                                uint32_t width)
{
    if (stamps.minor && !(~ours & stamps.minor))
        return true;
    if ((theirs & stamps.minor) >= (ours & stamps.minor))
        return false;
#pragma unroll 1
    for (uint32_t wider = GUARD_WIDTHS; wider-- > width;)
        if (live(warp->met[wider]) > theirs)
            return true;
    return false;
}

// Whether their lane has released since its access, or has met its warp before another lane did.
static __device__ bool has_lane_released(const guard_shadow &shadow, guard_warp *warp, uint64_t theirs)
{
    const guard_lanes *lanes = lanes_of(shadow, block_that_left(theirs, shadow, warp), warp_of(shadow.stamps, theirs));
    return time_of(shadow.stamps, theirs) < live(lanes->released[lane_of(theirs)]) ||
           theirs < live(lanes->released_by_all);
}

// Likewise, whether this lane has acquired a later time.
static __device__ bool has_lane_acquired(const guard_shadow &shadow, guard_warp *warp, uint32_t time)
{
    const guard_lanes *lanes = own_lanes(shadow, warp);
    return time < max(max(live(lanes->acquired[lane_index()]), live(lanes->acquired_by_all)), live(warp->known));
}

// Judges by the warp's vector, for threads that are `level` apart. One time stands for all the warps of another
// cluster, so a thread there that fences and takes a ticket would seem to hand over the stores of warps that it never
// waited for. So their cluster must have sent the access out too.
static __device__ uint32_t compare_by_vector(const guard_table *table, guard_warp *warp, uint64_t theirs,
                                             uint32_t level, uint32_t our_manner, uint32_t their_manner)
{
    const guard_shadow &shadow = table->shadow;
    const uint32_t *vector = own_vector(shadow, warp);
    uint32_t time = time_of(shadow.stamps, theirs);
    // The last thread to count itself in may read the count, though no fence followed the others' atomics.
    if (our_manner <= GUARD_READ_BACK && (their_manner & GUARD_MANNER_OBSERVED) && live(vector[GUARD_LATEST]) &&
        is_strong(their_manner % GUARD_MANNER_WRITES, level))
        return GUARD_ORDERED;
    if (level == GUARD_GRID) {
        if (!module_has(GUARD_HAS_FENCES) || !shadow.exports ||
            time >= known_of_cluster(vector, shadow, theirs, their_manner & GUARD_MANNER_WRITES))
            return level;
        vector = exports_of(shadow, theirs);
    }
    bool is_by_block =
        time < known_of_block(vector, shadow, theirs, level == GUARD_CLUSTER && is_plain_store(their_manner));
    if (!is_by_block && time >= known_of_warp(vector, shadow, theirs, warp_of(shadow.stamps, theirs)))
        return level;
    if (live(table->ran_out_of_time))
        return GUARD_ORDERED;
    their_manner %= GUARD_MANNER_WRITES;
    bool is_released = level == GUARD_GRID || is_by_block || their_manner == GUARD_COPY ||
                       their_manner == GUARD_BULK_STORE || has_lane_released(shadow, warp, theirs);
    bool is_acquired = our_manner == GUARD_PRODUCT || has_lane_acquired(shadow, warp, time);
    return is_released && is_acquired ? GUARD_ORDERED : level | GUARD_BY_ONE_LANE;
}

// How far apart the two threads are, if their accesses race; else GUARD_ORDERED. Threads that stored one value may each
// read it back: where one access is a store and the other a load, `spread` is that of the store, and else 0.
SHARED_FUNCTION uint32_t kiln_guard_compare(const guard_table *table, guard_warp *warp, uint64_t ours, uint64_t theirs,
                                            uint32_t spread)
{
    const guard_shadow &shadow = in_global(table)->shadow;
    const guard_stamps &stamps = shadow.stamps;
    uint32_t level = level_between(stamps, ours, theirs), width = width_of(lane_of(ours), lane_of(theirs));
    uint32_t our_manner = manner_of(shadow, ours), their_manner = manner_of(shadow, theirs);
    bool reads_back = our_manner == GUARD_READ_BACK || their_manner == GUARD_READ_BACK;
    if (may_overlap(shadow, our_manner, their_manner, level) ||
        (reads_back && level > GUARD_THREAD && spread_for(level) <= spread))
        return GUARD_ORDERED;
    // The queues of other clusters are out of reach.
    if (module_has(GUARD_HAS_COPIES) && level <= GUARD_CLUSTER) {
        if (module_has(GUARD_HAS_PRODUCTS) && their_manner == GUARD_PRODUCT)
            return follows_product(theirs, shadow, warp) ? GUARD_ORDERED : level;
        if (!has_landed(&theirs, shadow, warp, their_manner))
            return level;
        if (our_manner == GUARD_PRODUCT && level == GUARD_WARP) // its lanes have met
            return GUARD_ORDERED;
    }
    if (level == GUARD_THREAD || (level <= GUARD_BLOCK && time_of(stamps, theirs) < live(warp->known)) ||
        (level == GUARD_WARP && module_has(GUARD_HAS_MEETINGS) && have_met(stamps, warp, ours, theirs, width)))
        return GUARD_ORDERED;
    return has_vectors(warp) ? compare_by_vector(in_global(table), warp, theirs, level, our_manner, their_manner)
                             : level;
}
