// What orders one access before another: barriers, fences, releases and acquires.
//
// Each warp has a Lamport clock. A release moves it on and leaves the time in an object; an acquire raises what the
// warp knows to that time. If one access happens before another, its time is below what the other's warp knows. So a
// time that is not below proves a race. The converse does not hold, since the lanes of a warp share a clock and many
// addresses share an object. That can hide a race, but never invents one.
//
// One time cannot say which warps it is known of, and at a named barrier or an mbarrier only some may take part. So
// there an object and a warp also have a vector clock, with a time for each warp of a block. The blocks of a cluster
// share the objects' vectors, which again can only hide a race.
#pragma once

#include "shadow.cuh"

enum { WARPGROUP = 4 };

static __device__ guard_block *block_of(const guard_warp *warp)
{
    return at<guard_block>(warp->block);
}

static __device__ guard_block *cluster_of(const guard_warp *warp)
{
    return module_has(GUARD_HAS_CLUSTERS) ? at<guard_block>(block_of(warp)->cluster) : block_of(warp);
}

// Ends a thread at a barrier that it cannot pass, and tells those that wait for it to end too. It gives them the time
// to, since the other blocks of its cluster would fault if they used the shared memory of one that had ended.
static __device__ void stop_waiting(guard_table *table, guard_warp *warp)
{
    enum { PAUSE_NANOSECONDS = 1000000 };
    live(cluster_of(warp)->is_stuck) = live(table->has_stopped) = live(table->lost_signal) = 1;
#pragma unroll 1
    for (uint32_t i = 0; module_has(GUARD_HAS_CLUSTERS) && i < 2 * GUARD_MOMENT_NANOSECONDS / PAUSE_NANOSECONDS; i++)
        __nanosleep(PAUSE_NANOSECONDS);
    asm volatile("exit;");
}

static __device__ uint32_t time_of(const guard_stamps &stamps, uint64_t stamp)
{
    return (uint32_t)((stamp & stamps.major) >> stamps.major_shift);
}

// Of the smallest tile that holds both lanes. It means nothing if they are the same.
static __device__ uint32_t width_of(uint32_t lane, uint32_t other)
{
    return 31 - __clz(lane ^ other);
}

// A clock that has no more bits stays at its end, and from then on all accesses seem ordered.
static __device__ uint64_t with_time(guard_table *table, uint64_t stamp, uint32_t time)
{
    const guard_stamps &stamps = table->shadow.stamps;
    uint32_t end = time_of(stamps, UINT64_MAX);
    if (time > end)
        table->ran_out_of_time = 1;
    return (stamp & ~stamps.major) | (uint64_t)min(time, end) << stamps.major_shift;
}

static __device__ void advance(guard_table *table, guard_warp *warp, uint32_t time)
{
    raise_to(&block_of(warp)->latest, time);
    for (uint64_t old = live(warp->stamp), seen, fresh; (fresh = with_time(table, old, time)) > old; old = seen)
        if ((seen = atomicCAS((unsigned long long *)&warp->stamp, old, fresh)) == old)
            break;
}

// An mbarrier has an object for each parity, so that a thread that has run ahead into the next phase tells nothing to
// those that are still waking from this one.
static __device__ void leave_time(uint32_t *pair, uint32_t actions, uint32_t time)
{
    if (!(actions & GUARD_BY_NUMBER))
        time = max(time, max(live(pair[0]), live(pair[1])));
    if (!(actions & GUARD_ODD_PHASE))
        raise_to(&pair[0], time);
    if (!(actions & (GUARD_EVEN_PHASE | GUARD_BY_NUMBER)))
        raise_to(&pair[1], time);
}

static __device__ bool has_vectors(const guard_warp *warp)
{
    return module_traits() & warp->traits & GUARD_HAS_VECTORS;
}

// The time that each near object holds of all warps.
static __device__ uint32_t *floors_of(const guard_block *block, const guard_warp *warp)
{
    return at<uint32_t>((uint64_t)block + GUARD_VECTORS_OFFSET(count_warps(), module_traits() & warp->traits));
}

static __device__ uint32_t *vector_of_object(const guard_warp *warp, uint32_t object)
{
    return floors_of(cluster_of(warp), warp) + GUARD_NEAR_OBJECTS + object * count_warps();
}

static __device__ uint32_t *vector_of_warp(const guard_warp *warp)
{
    return floors_of(block_of(warp), warp) + GUARD_NEAR_OBJECTS +
           (GUARD_NEAR_OBJECTS + thread_index() / 32) * count_warps();
}

SHARED_FUNCTION void kiln_guard_join(uint32_t *vector, const uint32_t *other)
{
#pragma unroll 1
    for (uint32_t i = 0; i < count_warps(); i++)
        raise_to(&vector[i], live(other[i]));
}

// Does for the vectors of a pair of objects what leave_time does for their times.
static __device__ void leave_vector(const guard_warp *warp, uint32_t pair, uint32_t actions, uint32_t time)
{
#pragma unroll 1
    for (uint32_t parity = 0; parity < 2; parity++) {
        if (actions & (parity ? GUARD_EVEN_PHASE | GUARD_BY_NUMBER : GUARD_ODD_PHASE))
            continue;
        uint32_t *vector = vector_of_object(warp, pair + parity);
        raise_to(&vector[thread_index() / 32], time);
        kiln_guard_join(vector, vector_of_warp(warp));
        if (!(actions & GUARD_BY_NUMBER))
            kiln_guard_join(vector, vector_of_object(warp, pair + !parity));
    }
}

enum { SOME_WARP = 32 };

// The time before which, as far as this warp knows, all that the `other` warp of its block did has happened.
static __device__ uint32_t known_in_block(guard_warp *warp, uint32_t other)
{
    return max(live(warp->known), !has_vectors(warp)   ? 0
                                  : other == SOME_WARP ? live(warp->heard)
                                                       : live(vector_of_warp(warp)[other]));
}

// The same for everything that is at most `level` away.
static __device__ uint32_t known_to(guard_warp *warp, uint32_t level, uint32_t other = SOME_WARP)
{
    uint32_t known = level <= GUARD_BLOCK ? known_in_block(warp, other) : 0;
    if (module_has(GUARD_HAS_ORDER))
        known = max(known, max(live(cluster_of(warp)->known_grid),
                               level == GUARD_CLUSTER ? live(block_of(warp)->known_cluster) : 0));
    return known;
}

// One clock cannot tell a block's warps apart, so a thread that fences and takes a ticket would seem to hand over the
// stores of warps that it never waited for. So each block also records which of its work has left it.
static __device__ guard_publications *publications_of(const guard_shadow &shadow, uint64_t stamp)
{
    return in_global<guard_publications>(shadow.publications) + block_number(shadow.stamps, stamp);
}

static __device__ void note_publication(const guard_shadow &shadow, guard_warp *warp, uint32_t next)
{
    guard_publications *own = publications_of(shadow, warp->stamp);
    raise_to(&own->warps[thread_index() / 32], next);
    raise_to(&own->all, known_to(warp, GUARD_BLOCK));
}

static __device__ bool is_published(const guard_shadow &shadow, uint64_t stamp)
{
    if (!module_has(GUARD_HAS_FENCES) || !shadow.publications)
        return true;
    guard_publications *theirs = publications_of(shadow, stamp);
    return time_of(shadow.stamps, stamp) <
           max(live(theirs->all), live(theirs->warps[(stamp >> shadow.stamps.warp_shift) % 32]));
}

// Goes before an instruction that releases, and after one that acquires. layout_shadow.h has the actions.
ENTRY_POINT void kiln_guard_order(guard_table *table, guard_warp *warp, uint32_t actions, uint64_t object)
{
    if (!warp)
        return;
    table = in_global(table);
    guard_block *block = block_of(warp), *cluster = cluster_of(warp);
    uint32_t next = time_of(table->shadow.stamps, live(warp->stamp)) + 1, reached = 0;
    if (actions & GUARD_FOR_ALL)
        next = max(next, live(block->latest) + 1);
    if (actions & GUARD_FENCE)
        raise_to(&cluster->fenced, next);
    if (actions & GUARD_FOR_GRID)
        raise_to(&cluster->fenced_grid, next);
    if (actions & (GUARD_FENCE | GUARD_RELEASE))
        reached = next;
    if (module_has(GUARD_HAS_COPIES))
        raise_to(actions & GUARD_FOR_ALL ? &block->released : &warp->released, reached);

    bool is_far = !(actions & (GUARD_BY_NUMBER | GUARD_AT_MBARRIER)) && __isGlobal((const void *)object);
    uint32_t word = (uint32_t)((is_far ? object : object & SHARED_OFFSET_MASK) / sizeof(uint64_t));
    uint32_t pair = actions & GUARD_BY_NUMBER ? (uint32_t)object : word % GUARD_ADDRESS_PAIRS * 2;
    uint32_t *far = in_global<uint32_t>(table->shadow.far_objects) + (word * 0x9E3779B1 >> 16) % GUARD_FAR_OBJECTS;
    bool is_in_group = has_vectors(warp) && (actions & GUARD_IN_GROUP);
    bool is_of_cluster =
        module_has(GUARD_HAS_CLUSTERS) && (actions & GUARD_BY_NUMBER) && object == GUARD_CLUSTER_BARRIER;
    if (actions & (GUARD_PUBLISH | GUARD_RELEASE)) {
        uint32_t time = actions & GUARD_RELEASE ? next : live(cluster->fenced);
        leave_time(cluster->objects + pair, actions, time);
        if (has_vectors(warp))
            leave_time(floors_of(cluster, warp) + pair, actions, is_in_group ? live(warp->known) : time);
        if (is_in_group)
            leave_vector(warp, pair, actions, time);
        if (is_of_cluster)
            raise_to(&cluster->objects[GUARD_CLUSTER_STORES], actions & GUARD_RELAXED ? live(cluster->fenced) : next);
        if (is_far)
            raise_to(far, live(cluster->fenced_grid));
        if (is_far && table->shadow.publications)
            note_publication(table->shadow, warp, next);
    }
    // The objects must change before the real release does, and be read after the real acquire.
    if (actions & (GUARD_PUBLISH | GUARD_RELEASE | GUARD_ACQUIRE))
        is_far || table->shadow.rank_bits ? __threadfence() : __threadfence_block();
    if (actions & GUARD_ACQUIRE) {
        uint32_t own = pair + ((actions & GUARD_ODD_PHASE) != 0), near = live(cluster->objects[own]);
        if (is_in_group) {
            kiln_guard_join(vector_of_warp(warp), vector_of_object(warp, own));
            raise_to(&warp->heard, near);
        }
        raise_to(&warp->known, is_in_group ? live(floors_of(cluster, warp)[own]) : near);
        live(warp->floor) = with_time(table, live(warp->floor), live(warp->known));
        if (module_has(GUARD_HAS_CLUSTERS) && (!(actions & GUARD_BY_NUMBER) || is_of_cluster)) {
            raise_to(&block->known_cluster, near);
            raise_to(&block->known_stores, is_of_cluster ? live(cluster->objects[GUARD_CLUSTER_STORES]) : near);
        }
        if (actions & GUARD_AT_MBARRIER)
            raise_to(&cluster->awaited, near);
        reached = is_far ? live(*far) : 0;
        raise_to(&cluster->known_grid, reached);
        reached = max(reached, near);
    }
    advance(table, warp, reached);
}
