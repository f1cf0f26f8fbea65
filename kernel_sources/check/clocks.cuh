// What orders one access before another: barriers, fences, releases and acquires.
//
// Each warp has a Lamport clock, which gives its accesses their times. A release moves it on, and leaves what the warp
// knows in an object; an acquire takes that, and moves the clock past it. A time that is not below what the other warp
// knows proves a race. The converse does not hold, since some addresses share an object, and some clusters a time. That
// can hide a race, but never invents one.
#pragma once

#include "vectors.cuh"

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

// One call of kiln_guard_order.
struct ordering {
    const guard_shadow &shadow;
    guard_warp *warp;
    uint32_t actions, next; // `next` is above the times of all the accesses that it orders
    uint32_t object;        // its number in its block; of a pair, the first
    guard_block *owner;
    uint32_t *far; // for an address in global memory, its far object; else null
};

static __device__ bool is_cluster_barrier(const ordering &step)
{
    return module_has(GUARD_HAS_CLUSTERS) && step.object == GUARD_CLUSTER_BARRIER;
}

static __device__ guard_lanes *own_lanes(const guard_shadow &shadow, const guard_warp *warp)
{
    return lanes_of(shadow, block_of(warp), thread_index() / 32);
}

static __device__ uint32_t signal_of(uint32_t time, uint32_t lane, uint32_t pair)
{
    return (time << 5 | lane) << 5 | pair;
}

// A copy has landed for those who know of it by its own mbarrier, so it has an entry for that, and its warp keeps
// which.
static __device__ void leave_copy(uint32_t *vector, const ordering &step)
{
    uint32_t pair = step.object / 2, time = step.next - 1;
    live(own_lanes(step.shadow, step.warp)->signals[time % GUARD_SIGNALS]) = signal_of(time, lane_index(), pair);
    raise_to(&vector[entry_of_copies(step.shadow) + pair], step.next);
    raise_to(&vector[entry_of_copies(step.shadow) + GUARD_ADDRESS_PAIRS], step.next);
}

// The warps of a warpgroup meet at each commit of products, and kernels let one thread release for them all. A strong
// write in shared memory hands on only what came before a fence, which may be another thread's.
static __device__ void leave_vector(uint32_t *vector, const ordering &step)
{
    const guard_shadow &shadow = step.shadow;
    const guard_block *block = block_of(step.warp), *cluster = cluster_of(step.warp);
    uint32_t fenced = live(is_cluster_barrier(step) || step.owner != block ? cluster->fenced_cluster : cluster->fenced);
    uint32_t *own = vector + entry_of_block(shadow, step.warp->stamp);
    uint32_t time =
        (step.actions & GUARD_RELEASE) || step.far ? step.next : min(step.next - !(step.actions & GUARD_FENCE), fenced);
    join(vector,
         is_cluster_barrier(step) ? vector_of(shadow, block, GUARD_HEARD_IN_BLOCK) : own_vector(shadow, step.warp),
         shadow);
    if (module_has(GUARD_HAS_PRODUCTS) && !(step.actions & GUARD_FOR_ALL))
        join(vector, vector_of(shadow, block, GUARD_FIRST_WARPGROUP + thread_index() / 32 / WARPGROUP), shadow);
    raise_to(&vector[GUARD_LATEST], time);
    if (is_cluster_barrier(step)) {
        raise_to(&vector[GUARD_WHOLE_CLUSTER], time);
        raise_to(&vector[GUARD_CLUSTER_STORES], step.actions & GUARD_RELAXED ? fenced : time);
        return;
    }
    raise_to(&own[0], step.actions & GUARD_FOR_ALL ? time : min(live(step.warp->known), time));
    raise_to(&own[1 + thread_index() / 32], time);
    if (module_has(GUARD_HAS_COPIES) && (step.actions & GUARD_BY_COPY))
        leave_copy(vector, step);
}

// An mbarrier has an object for each parity, so that a thread that has run ahead into the next phase tells nothing to
// those that are still waking from this one. Each phase follows the one before.
static __device__ void release(const ordering &step)
{
    bool has_phases = step.actions & GUARD_AT_MBARRIER;
#pragma unroll 1
    for (uint32_t parity = 0; parity <= has_phases; parity++) {
        if (step.actions & (parity ? GUARD_EVEN_PHASE : GUARD_ODD_PHASE))
            continue;
        uint32_t *vector = step.far ? exports_of(step.shadow, step.warp->stamp)
                                    : vector_of(step.shadow, step.owner, step.object + parity);
        leave_vector(vector, step);
        if (has_phases)
            join(vector, vector_of(step.shadow, step.owner, step.object + !parity), step.shadow);
    }
    if (!step.far)
        return;
    const guard_shadow &shadow = step.shadow;
    kiln_guard_join(step.far, own_vector(shadow, step.warp) + entry_of_clusters(shadow), shadow.far_words, UINT32_MAX);
    raise_to(&step.far[turn_of_cluster(shadow, step.warp->stamp)], live(cluster_of(step.warp)->fenced_grid));
}

// Gives the latest time that the warp then knows of. What its own cluster has sent out may have come back by way of any
// other, so a read in global memory acquires all of that.
static __device__ uint32_t acquire(guard_table *table, const ordering &step)
{
    const guard_shadow &shadow = step.shadow;
    guard_warp *warp = step.warp;
    uint32_t *own = own_vector(shadow, warp);
    if (step.far)
        kiln_guard_join(own + entry_of_clusters(shadow), step.far, shadow.far_words, UINT32_MAX);
    uint32_t far = step.far ? latest_of_clusters(own, shadow) : 0;
    kiln_guard_join(own,
                    step.far ? exports_of(shadow, warp->stamp)
                             : vector_of(shadow, step.owner, step.object + ((step.actions & GUARD_ODD_PHASE) != 0)),
                    shadow.vector_words, step.far ? max(far, live(cluster_of(warp)->fenced)) : UINT32_MAX);
    raise_to(&own[GUARD_LATEST], far);
    if (step.actions & GUARD_FOR_ALL)
        hear_block(shadow, warp);
    join(vector_of(shadow, block_of(warp), GUARD_HEARD_IN_BLOCK), own, shadow);

    uint32_t latest = live(own[GUARD_LATEST]);
    raise_to(&warp->known, known_of_block(own, shadow, warp->stamp));
    live(warp->floor) = with_time(table, live(warp->floor), live(warp->known));
    live(own_lanes(shadow, warp)->acquired[lane_index()]) = latest;
    if (module_has(GUARD_HAS_CLUSTERS) && (!(step.actions & GUARD_BY_NUMBER) || is_cluster_barrier(step)))
        raise_to(&block_of(warp)->known_cluster, latest);
    return latest;
}

// A release hands on the accesses of other lanes only if they have met since.
static __device__ void note_releaser(const ordering &step)
{
    guard_lanes *lanes = own_lanes(step.shadow, step.warp);
    live(lanes->released[lane_index()]) = step.next;
    if (module_has(GUARD_HAS_MEETINGS))
        live(lanes->released_by_all) = live(lanes->last_meeting);
}

// Goes before an instruction that releases, and after one that acquires. layout_shadow.h has the actions.
ENTRY_POINT void kiln_guard_order(guard_table *table, guard_warp *warp, uint32_t actions, uint64_t object)
{
    if (!warp || !has_vectors(warp))
        return;
    table = in_global(table);
    const guard_shadow &shadow = table->shadow;
    guard_block *block = block_of(warp), *cluster = cluster_of(warp);
    uint32_t next = time_of(shadow.stamps, live(warp->stamp)) + 1;
    if (actions & GUARD_FOR_ALL)
        next = max(next, live(block->latest) + 1);
    if (actions & GUARD_FENCE)
        raise_to(&cluster->fenced, next);
    if (actions & GUARD_FOR_CLUSTER)
        raise_to(&cluster->fenced_cluster, next);
    if (actions & GUARD_FOR_GRID)
        raise_to(&cluster->fenced_grid, next);

    bool is_far = module_has(GUARD_HAS_FENCES) && !(actions & (GUARD_BY_NUMBER | GUARD_AT_MBARRIER)) &&
                  __isGlobal((const void *)object);
    if (is_far && !shadow.exports) // a function that is also called by a kernel with fences
        return;
    uint32_t word = (uint32_t)((is_far ? object : object & SHARED_OFFSET_MASK) / sizeof(uint32_t));
    ordering step = {shadow, warp, actions, next};
    step.object = actions & GUARD_BY_NUMBER ? (uint32_t)object : word % GUARD_ADDRESS_PAIRS * 2;
    step.owner = is_cluster_barrier(step) ? cluster : block_of_owner({table, 0, 0, 0, 0, 0, actions}, warp);
    if (is_far)
        step.far =
            in_global<uint32_t>(shadow.far_objects) + (word * 0x9E3779B1 >> 16) % GUARD_FAR_OBJECTS * shadow.far_words;

    if (actions & (GUARD_FENCE | GUARD_PUBLISH | GUARD_RELEASE))
        note_releaser(step);
    if (actions & (GUARD_PUBLISH | GUARD_RELEASE))
        release(step);
    // The objects must change before the real release does, and be read after the real acquire.
    if (actions & (GUARD_PUBLISH | GUARD_RELEASE | GUARD_ACQUIRE))
        is_far || shadow.rank_bits ? __threadfence() : __threadfence_block();
    advance(table, warp,
            actions & GUARD_ACQUIRE                   ? acquire(table, step)
            : actions & (GUARD_FENCE | GUARD_RELEASE) ? next
                                                      : 0);
}
