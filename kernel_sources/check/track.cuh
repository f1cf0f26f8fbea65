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

// Keeps accesses to another block's shared memory, for kiln_guard_end_block. The two blocks may be signalling by strong
// accesses, or by flags with no fence, and those give no order that the clocks know of.
static __device__ void note_visit(access access, guard_warp *warp)
{
    const guard_shadow &shadow = access.table->shadow;
    uint64_t stamp = make_stamp(warp, access.site);
    uint32_t manner = manner_of(shadow, stamp) % GUARD_MANNER_WRITES;
    bool may_signal =
        (shadow.traits & GUARD_OBSERVES) && (is_strong(manner, GUARD_BLOCK) || !(shadow.traits & GUARD_HAS_FENCES));
    guard_block *owner = block_of_owner(access, warp);
    uint64_t *visit = &owner->visits[live(block_of(warp)->known_cluster) == 0];
    if (!may_signal && manner != GUARD_MBARRIER && live(*visit) < stamp)
        raise_in_global(visit, stamp);
}

// Once a block's cluster has ended, this tests that all accesses to its shared memory fell within its life.
ENTRY_POINT void kiln_guard_end_block(guard_table *table, guard_warp *warp, uint32_t site)
{
    if (!warp || live(table->has_stopped))
        return;
    const guard_stamps &stamps = table->shadow.stamps;
    uint64_t early = live(block_of(warp)->visits[1]), visit = early ? early : live(block_of(warp)->visits[0]);
    if (early || (visit && time_of(stamps, visit) >= live(block_of(warp)->known_cluster)))
        record(table, site, site_of(visit), thread_of(stamps, visit), early != 0);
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
    if (module_has(GUARD_HAS_CLUSTERS) && cells.is_shared && blocks_to_owner(access, warp))
        note_visit(access, warp);
    if ((how & GUARD_WRITES) && !cells.is_shared && !__isLocal((const void *)address))
        note_global_write(access, {low, high}, cells.count);
    bool needs_value =
        (!(how & GUARD_WRITES) || (how & (GUARD_UPDATES | GUARD_MODIFIES))) && !(how & GUARD_MAY_BE_BLANK);
    bool is_blank = cells.count ? find_races(access, warp, cells, {low, high}) : !cells.is_shared;
    if (needs_value && is_blank && starts_blank(access, cells.is_shared))
        table->read_blank = 1;
    return true;
}
