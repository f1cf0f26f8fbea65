// A wait at an mbarrier whose loop is in a caller, as under -G. No register lasts from one test to the next, so the
// grid's threads keep one clock for all such waits. src/check/rewrite/wait.c has the others.
#pragma once

#include "device.cuh"

// Follows a test, and says whether tests have failed for too long, in which no wait has ended.
ENTRY_POINT uint32_t kiln_guard_is_stuck(guard_table *table, uint32_t has_passed)
{
    const int64_t second = 1000000000, now = read_global_timer();
    table = in_global(table);
    if (has_passed) {
        live(table->last_progress) = now;
        return false;
    }
    bool is_new = now - (int64_t)live(table->last_failure) > second || !live(table->last_failure);
    if (is_new) {
        live(table->waiting_since) = now;
        __threadfence();
    }
    live(table->last_failure) = now;
    __threadfence();
    int64_t waited = now - (int64_t)max(live(table->waiting_since), live(table->last_progress));
    return waited > (live(table->lost_signal) ? GUARD_MOMENT_NANOSECONDS : GUARD_PATIENCE_SECONDS * second);
}
