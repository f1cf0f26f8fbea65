// The uses of an mbarrier on which a GPU faults. Each use is first entered in the mbarrier's tally. Addresses here are
// of the same place in the thread's own block, and `how` says which block is meant.
#pragma once

#include "clocks.cuh"

// Only the blocks of a cluster use each other's tallies.
static __device__ void fence_tallies()
{
    module_has(GUARD_HAS_CLUSTERS) ? __threadfence() : __threadfence_block();
}

// The mbarrier's tally, or else a free one, which it may `claim`. Null where all are taken, or the launch has none.
static __device__ __forceinline__ guard_tally *search_tallies(access mbarrier, const guard_warp *warp, bool claims)
{
    const guard_shadow &shadow = in_global(mbarrier.table)->shadow;
    if (!warp || !shadow.tallies || !__isShared((const void *)mbarrier.address))
        return nullptr;
    uint64_t block = block_number(shadow.stamps, warp->stamp) + blocks_to_owner(mbarrier, warp);
    uint32_t key = shared_offset(mbarrier.address) + 1;
#pragma unroll 1
    for (uint32_t probe = 0; probe < shadow.tally_count; probe++) {
        guard_tally *tally = in_global<guard_tally>(shadow.tallies) + block * shadow.tally_count +
                             (key / sizeof(uint64_t) + probe) % shadow.tally_count;
        uint32_t held = claims ? atomicCAS(&tally->key, 0, key) : live(tally->key);
        if (!held || held == key)
            return tally;
    }
    mbarrier.table->ran_out_of_tallies = 1;
    return nullptr;
}

// Takes the place of mbarrier.init.
ENTRY_POINT void kiln_guard_start_mbarrier(guard_table *table, guard_warp *warp, uint32_t site, uint64_t address,
                                           uint32_t count)
{
    if (warp && count - 1 >= GUARD_MOST_PENDING) {
        record(table, site, GUARD_BAD_ARRIVALS, count);
        stop_waiting(table, warp);
    }
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(window_address(address)), "r"(count) : "memory");
    guard_tally *tally = search_tallies({table, site, 0, address}, warp, true);
    if (!tally)
        return;
    live(tally->expected) = live(tally->pending) = count;
    live(tally->bytes) = live(tally->is_asynchronous) = live(tally->ended) = 0;
    fence_tallies();
    live(tally->phase) = 1;
}

// Gives the tally, or null, once the mbarrier is initialised; a use that had to wait has its race with that. Or it
// gives GUARD_NEVER_INITIALISED.
ENTRY_POINT uint64_t kiln_guard_find_tally(guard_table *table, guard_warp *warp, uint64_t address, uint32_t how)
{
    enum { PAUSE_NANOSECONDS = 1000000, PAUSES = GUARD_PATIENCE_SECONDS * 1000 };
#pragma unroll 1
    for (uint32_t i = 0; i < PAUSES; i++) {
        guard_tally *tally = search_tallies({table, 0, 0, address, 0, 0, how}, warp, false);
        if (!tally || (live(tally->phase) && live(tally->key) == shared_offset(address) + 1))
            return (uint64_t)tally;
        if (live(table->has_stopped))
            break;
        __nanosleep(PAUSE_NANOSECONDS);
    }
    return GUARD_NEVER_INITIALISED;
}

// Goes before an instruction that `expects` bytes, or brings them. The sum means nothing once a copy has been skipped,
// or was of a size that is not known.
ENTRY_POINT void kiln_guard_count_bytes(guard_table *table, guard_warp *warp, uint32_t site, guard_tally *tally,
                                        uint32_t bytes, uint32_t expects)
{
    if (!tally)
        return;
    int32_t change = expects ? bytes : -bytes;
    live(in_global(tally)->is_asynchronous) = 1;
    uint32_t due = abs(atomicAdd(&in_global(tally)->bytes, change) + change);
    if (bytes > GUARD_MOST_PENDING ||
        (due > GUARD_MOST_PENDING && !live(table->has_faults) && !live(table->unfollowed_site))) {
        record(table, site, GUARD_TOO_MANY_BYTES, max(bytes, due));
        stop_waiting(table, warp);
    }
}

// Notes whether the tally's phase has ended, for an mbarrier of the thread's own block.
ENTRY_POINT void kiln_guard_note_phase(guard_tally *tally, uint64_t address)
{
    if (!tally || !live(in_global(tally)->is_asynchronous))
        return;
    uint32_t phase = live(in_global(tally)->phase), has_ended;
    asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(has_ended)
                 : "r"(window_address(address)), "r"(~phase & 1)
                 : "memory");
    if (has_ended)
        raise_to(&in_global(tally)->ended, phase);
    fence_tallies();
}

// Goes before `count` arrivals, and ends the thread if the phase lacks fewer. PTX lets none come for the next phase
// before a wait has seen the end of this one; that is held to only where copies can delay the end.
//
// A GPU adds up the arrivals of lanes that run together. Such lanes take their cluster's lock as one, so that no other
// arrival comes between the test and theirs. The result is the lock, from which each then takes 1; or null.
ENTRY_POINT uint32_t *kiln_guard_admit(guard_table *table, guard_warp *warp, uint32_t site, guard_tally *given,
                                       uint64_t address, uint32_t how, uint32_t count, uint32_t drops)
{
    enum { PAUSE_NANOSECONDS = 64 };
    if (!given)
        return nullptr;
    volatile guard_tally &tally = *in_global(given);
    uint32_t *lock = &cluster_of(warp)->arriving;
    for (;;) {
        while (live(*lock))
            __nanosleep(PAUSE_NANOSECONDS);
        if (!blocks_to_owner({table, site, 0, address, 0, 0, how}, warp))
            kiln_guard_note_phase(given, address);
        uint32_t together = __activemask();
        bool has_lock = __any_sync(together, atomicAdd(lock, 1) == 0);
        fence_tallies();
        uint32_t phase = tally.phase, peers = __match_any_sync(together, (uint64_t)given);
        int32_t pending = tally.pending, expected = tally.expected;
        bool is_next = (pending == 0) & (!tally.is_asynchronous | (tally.ended >= phase));
        int64_t total = (int64_t)count * __popc(peers & __match_any_sync(together, count));
        bool is_excess = total > (is_next ? expected : pending);
        if (!__any_sync(together, is_excess) && has_lock) {
            bool begins = is_next && is_lowest_of(peers);
            if (begins)
                tally.phase = phase + 1;
            atomicAdd(&in_global(given)->pending, (begins ? expected : 0) - (int32_t)count);
            if (drops)
                atomicSub(&in_global(given)->expected, count);
            fence_tallies();
            return lock;
        }
        atomicSub(lock, 1);
        if (has_lock && is_excess) {
            record(table, site, GUARD_TOO_MANY_ARRIVALS, 0);
            stop_waiting(table, warp);
        }
    }
}
