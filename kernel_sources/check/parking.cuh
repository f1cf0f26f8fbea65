// Finding a named or cluster barrier that can never open. Nothing frees a thread that waits at one, so it first parks:
// it says where it is, and polls until the barrier has enough threads. This serves kernels in which all that arrive
// also wait.
#pragma once

#include "clocks.cuh"

enum parking { STILL_RUNNING, MAY_OPEN, ALL_WAITING };

// `count` is the threads that the barrier needs, or 0 for all. Warps that have ended count as arrived, since a GPU may
// take them so: a wrong MAY_OPEN only hangs as an unchecked launch would.
static __device__ parking survey_warps(const guard_shadow &shadow, guard_warp *warp, uint32_t object, uint32_t count,
                                       uint32_t blocks)
{
    uint64_t first = (uint64_t)(object == GUARD_CLUSTER_BARRIER ? cluster_of(warp) : block_of(warp));
    uint32_t warps = count_warps(), arrived = 0, waiting = 0;
#pragma unroll 1
    for (uint32_t i = 0; i < blocks * warps; i++) {
        guard_warp *other = warps_of(at<guard_block>(first + i / warps * shadow.blocks.stride)) + i % warps;
        uint32_t gone = live(other->gone), parked = live(other->parked), barred = live(other->barred);
        arrived += !~gone || (!~(gone | parked) && live(other->parked_at) == object);
        waiting += !~(gone | parked | barred);
    }
    return arrived == blocks * warps || (count && 32 * arrived >= count) ? MAY_OPEN
           : waiting == blocks * warps                                   ? ALL_WAITING
                                                                         : STILL_RUNNING;
}

// Returns when the barrier may open, or else ends the thread. Warps that have just been freed still seem to wait, so
// all must do so for many turns in which none wakes. A thread that the check has stopped elsewhere seems to run for
// ever.
ENTRY_POINT void kiln_guard_park(guard_table *table, guard_warp *warp, uint32_t site, uint64_t object, uint32_t count)
{
    enum { PATIENCE = 1024, FIRST_PAUSE_NANOSECONDS = 128, LONGEST_PAUSE_NANOSECONDS = 32768 };
    if (!warp || !(warp->traits & GUARD_HAS_OTHER_BARRIERS)) // other kernels do not note which threads have ended
        return;
    table = in_global(table);
    guard_block *cluster = cluster_of(warp);
    uint32_t blocks = object == GUARD_CLUSTER_BARRIER ? table->shadow.cluster_blocks : 1;
    if (live(cluster->is_stuck))
        asm volatile("exit;");
    live(warp->parked_at) = (uint32_t)object;
    atomicOr(&warp->parked, 1u << lane_index());
#pragma unroll 1
    for (uint32_t idle = 0, wakes = 0, pause = FIRST_PAUSE_NANOSECONDS; idle < 4 * PATIENCE;
         pause = min(2 * pause, (uint32_t)LONGEST_PAUSE_NANOSECONDS)) {
        uint32_t latest = live(cluster->wakes);
        parking state = survey_warps(table->shadow, warp, (uint32_t)object, count, blocks);
        if (state == MAY_OPEN && !live(cluster->is_stuck))
            return;
        idle = latest != wakes ? 0 : state == ALL_WAITING ? idle + 4 : live(table->has_stopped) ? idle + 1 : 0;
        wakes = latest;
        if (state == ALL_WAITING && (idle >= 4 * PATIENCE || live(cluster->is_stuck))) {
            record(table, site, GUARD_STAYS_SHUT, count);
            break;
        }
        __nanosleep(pause);
    }
    live(cluster->is_stuck) = live(table->has_stopped) = 1;
    asm volatile("exit;");
}

// Follows the barrier, and comes before the second that keeps its threads from parking again.
ENTRY_POINT void kiln_guard_unpark(guard_warp *warp)
{
    if (!warp)
        return;
    live(warp->parked) = 0;
    if (is_lowest_of(__activemask()))
        atomicAdd(&cluster_of(warp)->wakes, 1);
}
