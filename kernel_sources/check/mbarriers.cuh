// The uses of an mbarrier on which a GPU faults.
#pragma once

#include "clocks.cuh"

// Waits until an mbarrier that still holds the poison is initialised. Its use then has its race with the
// initialisation. False if that never comes.
ENTRY_POINT uint32_t kiln_guard_await_mbarrier(guard_table *table, uint64_t address)
{
    enum { PAUSE_NANOSECONDS = 1000000, PAUSES = GUARD_PATIENCE_SECONDS * 1000 };
#pragma unroll 1
    for (uint32_t i = 0; i < PAUSES && !live(table->has_stopped); i++) {
        bool is_cleared = live(*at<uint64_t>(address)) != GUARD_POISON_WORD;
        __nanosleep(PAUSE_NANOSECONDS); // the initialisation comes just after the clearing
        if (is_cleared)
            return true;
    }
    return false;
}

// How many arrivals the present phase lacks. Only an arrival tells of that, so this makes one that counts for none.
// PTX does not provide for that, and the assembler must not see the zero.
static __device__ uint32_t count_pending(const guard_table *table, uint32_t mbarrier)
{
    uint32_t pending;
    asm volatile("{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [%1], %2; "
                 "mbarrier.pending_count.b64 %0, state; }"
                 : "=r"(pending)
                 : "r"(mbarrier), "r"(~whole_warp(table))
                 : "memory");
    return pending % (1 << 20); // a GPU gives that for none
}

// Goes before `count` arrivals that expect `bytes`, and ends the thread if the mbarrier cannot take them. A GPU adds up
// those of lanes that run together. Such lanes take their block's lock as one, so that no other arrival comes between
// the test and theirs. The result is the lock, from which each then takes 1; or null where the test cannot be made, as
// in another block.
ENTRY_POINT uint32_t *kiln_guard_admit(guard_table *table, guard_warp *warp, uint32_t site, uint64_t address,
                                       uint32_t count, uint32_t bytes)
{
    enum { PAUSE_NANOSECONDS = 64 };
    if (!warp)
        return nullptr;
    if (bytes > GUARD_MOST_EXPECTED_BYTES) {
        record(table, site, GUARD_TOO_MANY_BYTES, bytes);
        stop_waiting(table, warp);
    }
    if (!in_global(table)->counts_pending || !__isShared((const void *)address))
        return nullptr;
    uint32_t *lock = &block_of(warp)->arriving, mbarrier = window_address(address);
    for (;;) {
        while (live(*lock))
            __nanosleep(PAUSE_NANOSECONDS);
        uint32_t together = __activemask();
        bool has_lock = __any_sync(together, atomicAdd(lock, 1) == 0);
        uint64_t total = (uint64_t)count * __popc(__match_any_sync(together, (uint64_t)count << 32 | mbarrier));
        bool is_excess = total > count_pending(table, mbarrier);
        if (!__any_sync(together, is_excess) && has_lock)
            return lock;
        atomicSub(lock, 1);
        if (has_lock && is_excess) {
            record(table, site, GUARD_TOO_MANY_ARRIVALS, 0);
            stop_waiting(table, warp);
        }
    }
}
