// Following one access: its bounds, its races, and whether its value is suspect.
#pragma once

#include "races.cuh"

// Marks what the access writes, if it is plainly allowed. kiln_guard_decide settles all others.
static __device__ bool allow_quickly(access access)
{
    const guard_bounds *bounds = bounds_of(access.table, access.tag);
    guard_span span = bounds->allowed;
    guard_marks marks = bounds->marks;
    bool writes = access.how & GUARD_WRITES, is_plain = writes ? bounds->quick_writes.end : !bounds->pitch;
    uint64_t position = access.address - access.base;
    bool is_allowed = is_plain & (position >= span.start) & (position < span.end) &
                      (access.size - 1ull < span.end - position) &
                      !((uint32_t)access.address & access.how & GUARD_ALIGNMENT);
    if (is_allowed && writes && marks.base)
        set_marks(marks, access.address, access.address + access.size - 1);
    return is_allowed;
}

// Notes a NaN that goes to global memory, and a write there that a replay could not undo.
static __device__ void note_global_write(access access, stored_value value, bool has_cells)
{
    guard_table *table = access.table;
    guard_nan_test test = nan_test_for(access);
    bool may_be_wide = module_size() == 0 || module_size() > 8;
    if (!(access.how & GUARD_MAY_BE_BLANK) & (has_nan(test, value.low) | (may_be_wide & has_nan(test, value.high))))
        table->stored_nan = 1;
    if (!has_cells && !((access.how & GUARD_UPDATES) && (table->shadow.traits & GUARD_HAS_WORKSPACE)))
        table->wrote_elsewhere = 1;
}

// Tests any access, finds its races, and says whether it may be made. `low` and `high` are what it stores.
ENTRY_POINT uint32_t kiln_guard_track(guard_table *table, guard_warp *warp, uint32_t site, uint32_t tag,
                                      uint64_t address, uint64_t base, uint32_t size, uint32_t how, uint32_t misses,
                                      uint64_t low, uint64_t high)
{
    table = in_global(table);
    access access = {table, site, tag, address, base, size, how};
    bool is_tested = module_has(GUARD_HAS_COPIES) && (how & GUARD_IS_TESTED);
    if (!is_tested && !allow_quickly(access) && !kiln_guard_decide(table, site, tag, address, base, size, how, misses))
        return false;
    if (!warp || size == 0)
        return true;
    granules cells = find_granules(access, warp);
    if ((how & GUARD_WRITES) && !cells.is_shared && !__isLocal((const void *)address))
        note_global_write(access, {low, high}, cells.count);
    bool needs_value =
        (!(how & GUARD_WRITES) || (how & (GUARD_UPDATES | GUARD_MODIFIES))) && !(how & GUARD_MAY_BE_BLANK);
    bool is_blank = cells.count ? find_races(access, warp, cells, {low, high}) : !cells.is_shared;
    if (needs_value && is_blank && starts_blank(access, cells.is_shared))
        table->read_blank = 1;
    return true;
}
