// The runtime of a replay, which follows suspect values to see whether they are used. The rewrite carries taints from
// register to register; these functions make them, carry them through memory, and record those that are used.
#include "linger.cuh"
#include "shadow.cuh"

static __device__ uint64_t make_taint(guard_taint_kind kind, uint32_t site, uint64_t position)
{
    uint64_t who = (~site & ((1u << GUARD_SITE_BITS) - 1)) << 10 | (~thread_index() & 1023);
    return (uint64_t)kind << GUARD_KIND_AT | who << GUARD_POSITION_BITS | min(position, (uint64_t)UINT32_MAX);
}

static __device__ uint32_t site_of(uint64_t taint)
{
    return ~(uint32_t)(taint >> GUARD_POSITION_BITS >> 10) & ((1u << GUARD_SITE_BITS) - 1);
}

static __device__ bool is_garbage(uint64_t taint)
{
    return taint >> GUARD_KIND_AT > GUARD_MADE_NAN;
}

// The value decides something, at `site`. The finding is at the site where it came from.
ENTRY_POINT void kiln_guard_use(guard_table *table, uint32_t site, uint64_t taint)
{
    if (is_garbage(taint))
        kiln_guard_record(table, site_of(taint), ~(uint32_t)(taint >> GUARD_POSITION_BITS) & 1023, (uint32_t)taint,
                          GUARD_WAS_USED, site);
}

// The taint of a register that nothing has written, and that `site` may read.
ENTRY_POINT uint64_t kiln_guard_unset(uint32_t site)
{
    return make_taint(GUARD_UNWRITTEN, site, 0);
}

// A local array has its cells beside it, and the guard passes those in place of the warp.
static __device__ granules find_cells(access access, guard_warp *warp)
{
    if (!(access.how & GUARD_IN_PRIVATE))
        return find_granules(access, warp);
    granules found = {};
    found.shift = access.how >> GUARD_SHIFT_AT & 15;
    found.writes = (uint64_t)warp + 8 * ((access.address - access.base) >> found.shift);
    found.count = access.size >> found.shift;
    return found;
}

static __device__ uint64_t taint_as_unwritten(access access, guard_warp *warp, bool is_shared)
{
    at<guard_fault>(access.table->faults)[access.site].tag = access.tag;
    uint64_t position = access.base ? access.address - access.base
                        : is_shared ? shared_offset(access.address)
                                    : access.address - bounds_of(access.table, access.tag)->allowed.start;
    return make_taint(GUARD_UNWRITTEN, access.site, position);
}

// A value that is garbage only in part is clean, since the rest may be padding. Local memory can be written unseen,
// through a pointer, so it counts as unwritten only while it holds the poison.
static __device__ uint64_t taint_in(access access, guard_warp *warp, granules cells, uint64_t value)
{
    uint64_t poison = GUARD_POISON_WORD, highest = 0, lowest = cells.count ? UINT64_MAX : 0;
    bool is_blank = access.how & GUARD_IN_PRIVATE
                        ? (value ^ poison) << (64 - 8 * min(access.size, 8)) == 0
                        : (cells.count || !cells.is_shared) && starts_blank(access, cells.is_shared);
    uint64_t blank = is_blank && !(access.how & GUARD_MAY_BE_BLANK) ? UINT64_MAX : GUARD_CLEAN;
    if (!cells.count)
        lowest = highest = blank;
#pragma unroll 1
    for (uint32_t i = 0; i < cells.count; i++) {
        uint64_t cell = live(at<uint64_t>(cells.writes)[i]);
        highest = max(highest, cell ? cell : blank);
        lowest = min(lowest, cell ? cell : blank);
    }
    if (is_garbage(highest) && !is_garbage(lowest))
        return 0;
    if ((access.how & GUARD_UPDATES) && is_garbage(highest) && site_of(highest) == access.site)
        highest = UINT64_MAX;
    return highest == UINT64_MAX    ? taint_as_unwritten(access, warp, cells.is_shared)
           : highest == GUARD_CLEAN ? 0
                                    : highest;
}

// Follows one element of a load, which gave `value`, or goes before an atomic's. It gives the element's taint.
ENTRY_POINT uint64_t kiln_guard_load(guard_table *table, guard_warp *warp, uint32_t site, uint32_t tag,
                                     uint64_t address, uint64_t base, uint32_t size, uint32_t how, uint64_t value)
{
    access access = {table, site, tag, address, base, size, how};
    if (is_in_gap(bounds_of(table, tag), address, size))
        return taint_as_unwritten(access, warp, false);
    return taint_in(access, warp, find_cells(access, warp), value);
}

// Goes before one element of a store or an atomic. Garbage that goes into a result is used, unless it may be padding.
ENTRY_POINT void kiln_guard_store(guard_table *table, guard_warp *warp, uint32_t site, uint32_t tag, uint64_t address,
                                  uint64_t base, uint32_t size, uint32_t how, uint64_t value, uint64_t taint)
{
    access access = {table, site, tag, address, base, size, how};
    granules cells = find_cells(access, warp);
    uint32_t flags = bounds_of(table, tag)->flags;
    if (!cells.is_shared && !__isLocal((const void *)address) && !(flags & GUARD_SCRATCH)) {
        if (!((how & GUARD_OF_BITS) && (flags & GUARD_RECORDS)))
            kiln_guard_use(table, site, taint);
        if (is_garbage(taint) && (how & GUARD_UPDATES))
            return; // it stays unwritten, so that every thread finds that and the lowest is named
        bool stays = !is_garbage(taint) && ((how & GUARD_UPDATES) || has_nan(nan_test_for(access), value));
        taint = stays ? taint : 0;
    }
#pragma unroll 1
    for (uint64_t *cell = at<uint64_t>(cells.writes), *end = cell + cells.count; cell < end; cell++) {
        if (how & GUARD_UPDATES)
            atomicMax((unsigned long long *)cell, max(taint, (uint64_t)GUARD_CLEAN));
        else
            live(*cell) = max(taint, (uint64_t)GUARD_CLEAN);
    }
}

// Goes before a copy to a tensor map's box, which leaves it clean.
ENTRY_POINT uint32_t kiln_guard_store_box(guard_table *table, guard_warp *warp, uint32_t site, uint64_t map,
                                          uint32_t how, uint32_t, uint64_t shifts, int32_t x, int32_t y, int32_t z,
                                          int32_t v, int32_t w)
{
    return settle_box({table, site, 0, map, 0, 0, how}, {x, y, z, v, w}, shifts,
                      [=](uint32_t tag, uint64_t address, uint32_t size) {
                          kiln_guard_store(table, warp, site, tag, address, 0, size, how, 0, 0);
                          return true;
                      });
}

// Follows arithmetic whose result is a NaN. `taint` is that of its operands, which are `a`, `b` and `c`.
ENTRY_POINT uint64_t kiln_guard_nan(guard_table *table, uint32_t site, uint64_t taint, uint64_t magnitude,
                                    uint64_t to_sign, uint64_t a, uint64_t b, uint64_t c)
{
    guard_nan_test test = {magnitude, to_sign};
    if (is_garbage(taint) || has_nan(test, a) || has_nan(test, b) || has_nan(test, c))
        return taint;
    record(table, site, a, b, c);
    return make_taint(GUARD_MADE_NAN, site, 0);
}

// Goes before a shuffle, and gives the taint of what this lane will get.
ENTRY_POINT uint64_t kiln_guard_shuffle(uint32_t site, uint64_t taint, uint32_t mask, uint32_t mode, uint32_t b,
                                        uint32_t c)
{
    uint32_t present = __ballot_sync(mask, true), from = source_lane(mode, b, c);
    taint = __shfl_sync(mask, (unsigned long long)taint, from);
    return present >> from & 1 ? taint : make_taint(GUARD_FROM_ABSENT_LANE, site, from);
}

template <typename Visitor> static __device__ void for_each_granule(const guard_region *region, Visitor visit)
{
    uint64_t last = (region->span.end - 1) >> region->shift, step = (uint64_t)gridDim.x * blockDim.x;
#pragma unroll 1
    for (uint64_t i = (region->span.start >> region->shift) + blockIdx.x * blockDim.x + threadIdx.x; i <= last;
         i += step)
        visit(i);
}

// Only what the launch wrote is put back: the rest of an allocation may be another stream's.
extern "C" __global__ void kiln_guard_restore(const guard_region *region, const uint8_t *backup)
{
    for_each_granule(region, [=](uint64_t i) {
        if (!at<uint64_t>(region->writes)[i] && !(region->updates && at<uint64_t>(region->updates)[2 * i]))
            return;
#pragma unroll 1
        for (uint64_t address = i << region->shift; address < (i + 1) << region->shift; address++)
            *at<uint8_t>(address) = backup[address - region->span.start];
    });
}

extern "C" __global__ void kiln_guard_sweep(const guard_table *table, const guard_region *region)
{
    for_each_granule(region, [=](uint64_t i) {
        uint64_t taint = at<uint64_t>(region->writes)[i];
        if (taint >> GUARD_KIND_AT == GUARD_MADE_NAN)
            at<guard_fault>(table->faults)[site_of(taint)].is_in_result = 1;
    });
}
