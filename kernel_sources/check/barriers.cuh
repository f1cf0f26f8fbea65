// Where a block or a warp meets: who has to be there, and the order that the meeting gives.
#pragma once

#include "clocks.cuh"

static __device__ void report_divergence(guard_table *table, guard_block *block, uint32_t site, uint32_t bit,
                                         uint32_t highest)
{
    bool is_elsewhere = highest >> 10 != site;
    uint32_t skipper = live(block->skippers[(__ffs(bit) - 1) & 31]);
    record(table, site, is_elsewhere ? GUARD_WAITS_ELSEWHERE : GUARD_WAS_SKIPPED,
           is_elsewhere ? highest >> 10 : skipper % (1 << GUARD_SITE_BITS),
           ~(is_elsewhere ? highest : skipper >> GUARD_SITE_BITS) & 1023);
}

// Sets the warp's clock to `time`, and notes that all that its block did before then has happened. Every lane of the
// warp stores the same values.
static __device__ void pass_barrier(guard_table *table, guard_warp *warp, uint64_t stamp, uint32_t time)
{
    uint32_t shift = warp->major_shift, end = (uint32_t)(warp->major >> shift);
    uint64_t floor = (stamp & warp->of_block) | (uint64_t)min(time, end) << shift, who = stamp & warp->who;
    live(warp->stamp) = floor | who;
    live(warp->floor) = floor;
    live(warp->known) = time;
    if (time > end)
        table->ran_out_of_time = 1;
}

// False where the block has diverged. `*highest` gets the highest site that waits, and its lowest thread.
static __device__ bool meet_block(uint32_t *highest, guard_table *table, guard_warp *warp, guard_block *block,
                                  uint32_t site, uint32_t bit)
{
    // The assembler may merge the calls for two barriers, so lanes that run together can have different sites.
    uint32_t together = __activemask(), first_site = __shfl_sync(together, site, __ffs(together) - 1);
    uint32_t passed = live(block->barriers), *waiting = &block->waiting[passed % 2];
    uint64_t stamp = live(warp->stamp);
    bool leads = is_lowest_of(together) || site != first_site;
    if (leads) {
        atomicMax(waiting, site << 10 | (~thread_index() & 1023));
        const uint32_t watchers = GUARD_HAS_MEETINGS | GUARD_HAS_OTHER_BARRIERS;
        if (module_has(watchers) && (warp->traits & watchers))
            atomicOr(&warp->barred, together);
    }
    __syncwarp(whole_warp(table));
    wait_for_block();
    uint32_t time = max(live(block->latest), (uint32_t)((stamp & warp->major) >> warp->major_shift)) + 1;
    uint32_t skipped = live(block->skipped);
    *highest = live(*waiting);
    pass_barrier(table, warp, stamp, time);
    if (has_vectors(warp))
        hear_block(in_global(table)->shadow, warp);
    live(warp->barred) = 0;
    live(block->waiting[~passed % 2]) = 0;
    live(block->barriers) = passed + 1;
    return !leads | ((*highest >> 10 == site) & !(skipped & bit));
}

// Goes before a __syncthreads. It has a barrier of its own, after which each warp sets its clock; the kernel's
// barrier then keeps every thread back until all clocks are set. `bit` stands for this barrier in the `beyond` of
// kiln_guard_leave. `offset` is the warp's in shared memory, or 0 if it is not there.
ENTRY_POINT void kiln_guard_barrier(guard_table *table, guard_warp *warp, uint32_t offset, uint32_t site, uint32_t bit)
{
    uint32_t highest;
    guard_warp *shared = in_shared<guard_warp>(offset);
    bool is_whole =
        offset ? meet_block(&highest, table, shared, in_shared<guard_block>(window_address(shared->block)), site, bit)
               : !warp || meet_block(&highest, table, warp, block_of(warp), site, bit);
    if (!is_whole)
        report_divergence(table, block_of(warp), site, bit, highest);
}

// Takes the place of that where a kernel has no way to synchronise but barriers that all its threads reach together.
// The time is then the count of those, which each thread keeps. This goes between a barrier and the next stamp.
ENTRY_POINT void kiln_guard_set_time(guard_table *table, guard_warp *warp, uint32_t offset, uint32_t time)
{
    if (offset)
        pass_barrier(table, in_shared<guard_warp>(offset), live(in_shared<guard_warp>(offset)->stamp), time);
    else if (warp)
        pass_barrier(table, warp, live(warp->stamp), time);
}

// Goes before a thread leaves a function, or `ends`. `beyond` has a bit for each barrier after which it stored
// something, last at `site`. If another thread waits at one of those from now on, this one has skipped it.
ENTRY_POINT void kiln_guard_leave(guard_warp *warp, uint32_t beyond, uint32_t site, uint32_t ends)
{
    if (!warp)
        return;
    guard_block *block = block_of(warp);
    uint32_t together = __activemask(), skippers = __ballot_sync(together, beyond);
    if (ends && is_lowest_of(together))
        atomicOr(&warp->gone, together);
    if (beyond && (is_lowest_of(skippers) || (beyond & ~live(block->skipped)))) {
        atomicOr(&block->skipped, beyond);
#pragma unroll 1
        for (; beyond; beyond &= beyond - 1)
            raise_to(&block->skippers[__ffs(beyond) - 1], (~thread_index() & 1023) << GUARD_SITE_BITS | site);
    }
}

// Waits until each lane of the mask has ended, or waits too, and gives those that wait at a barrier. They can never
// come. The wait is bounded for GPUs before Volta, whose lanes do not take turns.
static __device__ uint32_t find_barred(guard_warp *warp, uint32_t mask)
{
    enum { PATIENCE = 1 << 14 };
    atomicOr(&warp->meeting, 1u << lane_index());
#pragma unroll 1
    for (uint32_t turn = 0; turn < PATIENCE; turn++) {
        uint32_t barred = live(warp->barred) | (module_has(GUARD_HAS_OTHER_BARRIERS) ? live(warp->parked) : 0);
        if (!(mask & ~(barred | live(warp->meeting) | live(warp->gone))))
            return mask & barred;
    }
    return 0;
}

// Moves the warp's clock on. Other tiles of the warp may be meeting too.
static __device__ void count_meeting(guard_table *table, guard_warp *warp, uint32_t mask, uint64_t minor)
{
    uint64_t old = live(warp->stamp), step = minor & -minor;
    for (uint64_t seen;; old = seen) {
        if ((old & minor) == minor) {
            table->ran_out_of_time = 1;
            return;
        }
        if ((seen = atomicCAS((unsigned long long *)&warp->stamp, old, old + step)) == old)
            break;
    }
    if (has_vectors(warp)) {
        guard_lanes *lanes = own_lanes(table->shadow, warp);
        live(lanes->last_meeting) = old + step;
        live(lanes->acquired_by_all) = live(own_vector(table->shadow, warp)[GUARD_LATEST]);
    }
    if (mask == UINT32_MAX)
        live(warp->met[GUARD_WIDTHS - 1]) = old + step;
    else if (mask & (mask - 1))
        atomicMax((unsigned long long *)&warp->met[width_of(__ffs(mask) - 1, 31 - __clz(mask))], old + step);
}

// Goes before a shuffle, a vote or __syncwarp, and gives the mask that it is to use. All of them order their lanes'
// accesses in practice, though only the last promises to.
ENTRY_POINT uint32_t kiln_guard_meet(guard_table *table, guard_warp *warp, uint32_t site, uint32_t mask, uint32_t mode,
                                     uint32_t b, uint32_t c)
{
    if (!warp)
        return mask;
    uint32_t together = __activemask();
    bool is_apart = (mask & ~together) && (mask & ~together & ~live(warp->gone));
    uint32_t barred = is_apart ? find_barred(warp, mask) : 0;
    if (barred)
        record(table, site, GUARD_PARTNER_BARRED, mask, __ffs(barred) - 1);
    uint32_t present = __ballot_sync(mask & ~barred, true);
    if (is_apart)
        atomicAnd(&warp->meeting, ~(1u << lane_index()));
    if (mode && !(present >> source_lane(mode, b, c) & 1))
        table->shuffled_absent = 1;

    uint64_t minor = table->shadow.stamps.minor;
    if (minor && is_lowest_of(present & mask))
        count_meeting(table, warp, mask, minor);
    return mask & ~barred;
}
