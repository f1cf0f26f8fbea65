// Barriers other than __syncthreads: named ones, the cluster's, and the one that wgmma implies for its warpgroup.
// Nothing frees a thread that waits at one, and a GPU faults on some mistakes there. So each has a copy in software,
// its gate, which a warp passes first. A warp that waits at a gate is parked: it says where it is, and polls.
#pragma once

#include "clocks.cuh"

// The word of a named barrier's or a warpgroup's gate. While it has arrivals, `kind` is what they gave: the warps that
// the barrier needs, or 0 for all; for a warpgroup, which instruction they issue.
union gate_state {
    uint32_t word;
    struct {
        uint32_t arrivals : 6, kind : 6, is_shut : 1, phase : 19;
    };
};

struct parking {
    guard_table *table;
    guard_warp *warp;
    uint32_t site, gate, count;
};

// The blocks of a cluster are numbered from the warp's own.
static __device__ guard_warp *warp_nearby(const parking &at_gate, uint32_t number)
{
    const guard_shadow &shadow = at_gate.table->shadow;
    uint32_t rank = block_number(shadow.stamps, at_gate.warp->stamp) & ((1u << shadow.rank_bits) - 1);
    uint32_t block = module_has(GUARD_HAS_CLUSTERS) ? (rank + number / count_warps()) % shadow.cluster_blocks : 0;
    return warps_of(at<guard_block>((uint64_t)cluster_of(at_gate.warp) + block * shadow.blocks.stride)) +
           number % count_warps();
}

// Whether every thread that could open a gate of this block has ended or waits itself.
static __device__ bool do_all_wait(const parking &at_gate)
{
#pragma unroll 1
    for (uint32_t i = 0, end = count_warps(); i < end; i++) {
        guard_warp *other = warp_nearby(at_gate, i);
        uint32_t parked = live(other->parked);
        if (~(parked | live(other->gone) | live(other->barred)))
            return false;
        if (parked && live(other->parked_at) == GUARD_CLUSTER_WAIT)
            end = count_warps() * at_gate.table->shadow.cluster_blocks;
    }
    return true;
}

// Polls until `is_over`, and gives false if that can never be. Warps that have just been freed still seem to wait, so
// all must do so for many turns in which none moves. A thread that the check has stopped seems to run for ever.
template <typename Test> static __device__ __forceinline__ bool wait_until(const parking &at_gate, Test is_over)
{
    enum { PATIENCE = 1024, QUICK_TURNS = 16, SHORT_PAUSE_NANOSECONDS = 256, LONG_PAUSE_NANOSECONDS = 32768 };
#pragma unroll 1
    for (uint32_t idle = 0, moves = 0, turn = 0; !is_over(); turn++) {
        __nanosleep(idle ? LONG_PAUSE_NANOSECONDS : SHORT_PAUSE_NANOSECONDS);
        if (turn < QUICK_TURNS)
            continue;
        uint32_t latest = live(cluster_of(at_gate.warp)->moves);
        bool is_stuck = do_all_wait(at_gate);
        idle = latest != moves ? 0 : is_stuck ? idle + 4 : live(at_gate.table->has_stopped) ? idle + 1 : 0;
        moves = latest;
        if (idle < 4 * PATIENCE)
            continue;
        if (is_stuck)
            record(at_gate.table, at_gate.site, GUARD_STAYS_SHUT, at_gate.count);
        return false;
    }
    return true;
}

// A barrier that needs all warps does not count those that have ended. One with a count does, and hangs.
static __device__ gate_state open_if_complete(const parking &at_gate, gate_state state)
{
    uint32_t needed = at_gate.gate >= GUARD_PRODUCT_GATE ? WARPGROUP : state.kind;
#pragma unroll 1
    for (uint32_t i = 0; !at_gate.count && i < count_warps(); i++)
        needed += ~live(warps_of(block_of(at_gate.warp))[i].gone) != 0;
    if (state.arrivals >= needed) {
        state.arrivals = 0;
        state.phase++;
    }
    return state;
}

// A thread that gives up shuts the gate, so that no late warp goes on to a barrier that lacks it.
static __device__ bool pass_block_gate(const parking &at_gate, bool waits)
{
    bool is_of_warpgroup = at_gate.gate >= GUARD_PRODUCT_GATE;
    uint32_t *word = block_of(at_gate.warp)->gates +
                     (is_of_warpgroup ? GUARD_NAMED_BARRIERS + thread_index() / 32 / WARPGROUP : at_gate.gate);
    uint32_t kind = is_of_warpgroup ? at_gate.gate : at_gate.count / 32;
    gate_state before, after;
    do {
        after.word = before.word = live(*word);
        if (before.is_shut)
            return false;
        if (before.arrivals && before.kind != kind) {
            record(at_gate.table, at_gate.site, GUARD_COUNTS_DIFFER, at_gate.count, 32 * before.kind);
            return false;
        }
        after.kind = kind;
        after.arrivals++;
    } while (atomicCAS(word, before.word, open_if_complete(at_gate, after).word) != before.word);

    auto has_opened = [&] {
        after.word = live(*word);
        if (after.phase == before.phase && !at_gate.count && !after.is_shut)
            atomicCAS(word, after.word, open_if_complete(at_gate, after).word);
        return after.phase != before.phase;
    };
    if (!waits || wait_until(at_gate, has_opened))
        return true;
    gate_state shut = {};
    shut.is_shut = true;
    after.word = atomicOr(word, shut.word);
    return after.phase != before.phase;
}

// A wait needs as many arrivals of each other warp as its own has made. So one that follows no arrival ends at once, as
// it does on a GPU.
static __device__ bool pass_cluster_gate(const parking &at_gate)
{
    uint32_t own = live(at_gate.warp->cluster_arrivals), next = 0;
    if (at_gate.gate == GUARD_CLUSTER_ARRIVAL) {
        live(at_gate.warp->cluster_arrivals) = own + 1;
        return true;
    }
    return wait_until(at_gate, [&] {
        for (; next < count_warps() * at_gate.table->shadow.cluster_blocks; next++) {
            guard_warp *other = warp_nearby(at_gate, next);
            if (live(other->cluster_arrivals) < own && ~live(other->gone))
                return false;
        }
        return true;
    });
}

// For the one lane that stands for its warp.
static __device__ bool pass_gate(const parking &at_gate, bool waits)
{
    enum { LARGEST_BLOCK = 1024 };
    atomicAdd(&cluster_of(at_gate.warp)->moves, 1);
    if (at_gate.gate == GUARD_CLUSTER_ARRIVAL || at_gate.gate == GUARD_CLUSTER_WAIT)
        return module_has(GUARD_HAS_CLUSTERS) && pass_cluster_gate(at_gate);
    if (at_gate.count % 32 == 0 && at_gate.count <= LARGEST_BLOCK && (at_gate.count || waits))
        return pass_block_gate(at_gate, waits);
    record(at_gate.table, at_gate.site, GUARD_BAD_COUNT, at_gate.count);
    live(at_gate.warp->parked) = 0; // those that wait for it then have nothing to add
    return false;
}

// Goes before a barrier, and returns when that will do no harm. Otherwise it ends the thread. `gate` is a guard_gate,
// and `count` is how many threads the barrier needs, or 0 for all.
ENTRY_POINT void kiln_guard_park(guard_table *table, guard_warp *warp, uint32_t site, uint32_t gate, uint32_t count,
                                 uint32_t waits)
{
    if (!warp || !(warp->traits & GUARD_HAS_OTHER_BARRIERS)) // other kernels do not note which threads have ended
        return;
    const parking at_gate = {in_global(table), warp, site, gate, count};
    const uint32_t all = whole_warp(table);
    if (live(cluster_of(warp)->is_stuck))
        stop_waiting(table, warp);
    live(warp->parked_at) = gate;
    atomicOr(&warp->parked, 1u << lane_index());
    if (!wait_until(at_gate, [=] { return !~(live(warp->parked) | live(warp->gone)); }))
        stop_waiting(table, warp);

    uint32_t leader = __ffs(__ballot_sync(all, true)) - 1;
    bool is_split = __any_sync(all, gate != __shfl_sync(all, gate, leader)), may_pass = false;
    if (lane_index() == leader && is_split)
        record(table, site, GUARD_STAYS_SHUT, count);
    else if (lane_index() == leader)
        may_pass = pass_gate(at_gate, waits);
    if (!__any_sync(all, may_pass))
        stop_waiting(table, warp);
    live(warp->parked) = 0;
    __syncwarp(all);
}
