// Keeping a block alive until its whole cluster has ended, since a GPU faults on the shared memory of one that is gone.
// The last thread of each block lingers; src/check/rewrite/linger.c has its loop. `first` numbers the cluster's first
// block.
#pragma once

#include "device.cuh"

// Notes whether the thread has arrived at the cluster's barrier and has yet to wait there, and gives what was noted
// before.
ENTRY_POINT uint32_t kiln_guard_note_arrival(guard_table *table, uint32_t first, uint32_t rank, uint32_t has_arrived)
{
    if (!in_global(table)->departures)
        return false;
    uint32_t *lanes =
        &in_global<guard_departures>(in_global(table)->departures)[first + rank].arrived[thread_index() / 32];
    uint32_t own = 1u << lane_index();
    return (has_arrived ? atomicOr(lanes, own) : atomicAnd(lanes, ~own)) & own;
}

// Goes before a thread ends, and says whether it is the last of its block.
ENTRY_POINT uint32_t kiln_guard_depart(guard_table *table, uint32_t first, uint32_t rank)
{
    uint32_t together = __activemask(), count = __popc(together);
    guard_departures *cluster = in_global<guard_departures>(in_global(table)->departures) + first;
    __threadfence();
    if (!in_global(table)->departures || !is_lowest_of(together) ||
        atomicAdd(&cluster[rank].threads, count) + count < blockDim.x * blockDim.y * blockDim.z)
        return false;
    __threadfence();
    atomicAdd(&cluster->blocks, 1);
    return true;
}

// A thread that the check has stopped may never depart, so the wait for it is short.
ENTRY_POINT uint32_t kiln_guard_must_linger(guard_table *table, uint32_t first, uint32_t blocks, uint64_t waited)
{
    table = in_global(table);
    bool has_ended = live(in_global<guard_departures>(table->departures)[first].blocks) == blocks;
    __threadfence();
    return !has_ended && !(live(table->has_stopped) && waited > GUARD_MOMENT_NANOSECONDS);
}
