// What all that has a shadow shares: a block's start, finding an address's cells, and the lanes of a shuffle.
#pragma once

#include "descriptors.cuh"
#include "handles.cuh"
#include "waits.cuh"

static __device__ guard_warp *warps_of(guard_block *block)
{
    return (guard_warp *)(block + 1);
}

static __device__ uint32_t count_warps()
{
    return (blockDim.x * blockDim.y * blockDim.z + 31) / 32;
}

static __device__ uint64_t locate_home(guard_home home, uint32_t block, uint64_t dynamic_shared)
{
    return home.start + (home.stride ? block * home.stride : dynamic_shared);
}

// The block fills some of its shared memory. `start` is aligned for a vector; bytes beyond the last whole one are left.
static __device__ void fill_together(uint32_t start, uint32_t bytes, uint32_t word)
{
    uint32_t threads = blockDim.x * blockDim.y * blockDim.z;
#pragma unroll 1
    for (uint32_t i = thread_index(); i < bytes / 16; i += threads)
        in_shared<uint4>(start)[i] = {word, word, word, word};
}

static __device__ void wait_for_block()
{
    asm volatile("barrier.sync 0;" ::: "memory");
}

static __device__ guard_short_cut place_short_cut(const guard_region &shared, uint32_t cells, uint32_t start)
{
    return {cells + (uint32_t)shared.writes, shared.reads ? cells + (uint32_t)shared.reads : 0, shared.shift, start};
}

// Every thread of a twin starts here. It gives the warp's record, or null where the launch has no shadow.
ENTRY_POINT guard_warp *kiln_guard_enter(guard_table *table, uint64_t dynamic_shared, uint32_t cluster, uint32_t rank)
{
    const guard_shadow &shadow = in_global(table)->shadow;
    if (!shadow.blocks.start)
        return nullptr;
    uint32_t number = module_has(GUARD_HAS_CLUSTERS) ? cluster << shadow.rank_bits | rank : cluster;
    uint32_t threads = blockDim.x * blockDim.y * blockDim.z, index = thread_index() / 32;
    guard_block *block = at<guard_block>(locate_home(shadow.blocks, number, dynamic_shared));
    uint64_t cells = locate_home(shadow.cells, number, dynamic_shared);
    uint64_t start = (dynamic_shared - shadow.static_bytes) / 16 * 16;
    bool has_cells = module_has(GUARD_HAS_SHARED) && shadow.cell_bytes;
    if (!shadow.blocks.stride)
        fill_together(window_address((uint64_t)block), shadow.block_bytes, 0);
    if (has_cells) {
        if (!shadow.cells.stride)
            fill_together(window_address(cells), shadow.cell_bytes, 0);
        uint32_t bytes = (uint32_t)(dynamic_shared - start) + shadow.dynamic_bytes, poison = GUARD_POISON * 0x01010101u;
        fill_together(window_address(start), bytes, poison);
        if (thread_index() < bytes / 4 % 4)
            in_shared<uint32_t>(window_address(start))[bytes / 16 * 4 + thread_index()] = poison;
    }
    // Loaded here, so that no load has to wait for a store that might have changed it.
    const guard_stamps stamps = shadow.stamps;
    const uint32_t traits = shadow.traits;
    guard_short_cut short_cut = {};
    if (has_cells && !shadow.cells.stride && !shadow.shared.updates &&
        !(module_has(GUARD_HAS_GROUPS) && shadow.readers))
        short_cut = place_short_cut(shadow.shared, window_address(cells), shared_offset(start));
    wait_for_block();

    guard_warp *warp = warps_of(block) + index;
    if (lane_index() == 0) {
        warp->stamp = (uint64_t)number << stamps.block_shift | (uint64_t)index << stamps.warp_shift |
                      (uint64_t)1 << stamps.major_shift;
        warp->floor = (uint64_t)number << stamps.block_shift;
        warp->who = stamps.who;
        warp->of_block = stamps.block;
        warp->major = stamps.major;
        warp->major_shift = stamps.major_shift;
        warp->traits = traits;
        warp->block = (uint64_t)block;
        if (module_has(GUARD_HAS_SHARED)) {
            warp->cells = cells;
            warp->shared_start = shared_offset(start);
            warp->short_cut = short_cut;
        }
        warp->gone = threads - index * 32 < 32 ? UINT32_MAX << threads % 32 : 0;
        block->cluster = (uint64_t)block - (module_has(GUARD_HAS_CLUSTERS) ? rank * shadow.blocks.stride : 0);
    }
    __syncwarp();
    return warp;
}

// Of a power of two up to 16, in operations that the assembler folds for a constant.
static __device__ uint32_t shift_of(uint32_t size)
{
    return size / 2 - size / 8 - size / 16 * 2;
}

// The cells of some granules in a row.
struct granules {
    uint64_t writes, reads, updates, readers; // of the first; 0 where there is no such kind
    uint32_t count, shift;                    // no `count` where the memory has no shadow
    uint32_t offset;                          // of the first in shared memory
    uint64_t place;                           // of the first in global memory
    bool is_shared;
};

static __device__ const guard_region *find_region(access access)
{
    const guard_shadow &shadow = access.table->shadow;
    const guard_bounds *bounds = bounds_of(access.table, access.tag);
    if (!(bounds->flags & GUARD_UNTRACED))
        return at<guard_region>(bounds->region);
    const guard_region *region = in_global<guard_region>(shadow.regions);
#pragma unroll 1
    for (uint32_t left = shadow.region_count; left > 0; left--, region++)
        if (access.address >= region->span.start && access.address + access.size <= region->span.end)
            return region;
    return nullptr;
}

static __device__ uint32_t block_number(const guard_stamps &stamps, uint64_t stamp)
{
    return (uint32_t)((stamp & stamps.block) >> stamps.block_shift);
}

// How far from the warp's own block the one is that owns the shared memory. A function that another kernel calls
// too may name an owner, though this kernel's blocks keep to themselves and have no ranks.
static __device__ int32_t blocks_to_owner(access access, const guard_warp *warp)
{
    const guard_shadow &shadow = access.table->shadow;
    uint32_t owner = module_has(GUARD_HAS_CLUSTERS) && shadow.rank_bits ? access.how >> GUARD_OWNER_AT : 0;
    return owner ? owner - 1 - (block_number(shadow.stamps, warp->stamp) & ((1u << shadow.rank_bits) - 1)) : 0;
}

static __device__ granules find_granules(access access, const guard_warp *warp)
{
    const guard_shadow &shadow = access.table->shadow;
    const guard_region *region;
    granules found = {};
    found.shift = shift_of(module_size());
    uint64_t address = access.address, home = 0;
    found.is_shared = module_has(GUARD_HAS_SHARED) && __isShared((const void *)address);
    if (found.is_shared) {
        region = &shadow.shared;
        address = found.offset = shared_offset(address) - warp->shared_start;
        home = warp->cells + blocks_to_owner(access, warp) * shadow.cells.stride;
        if (address + access.size > region->span.end)
            return found;
    } else if (!(region = find_region(access))) {
        return found;
    }
    region = in_global(region);
    found.shift = module_size() ? found.shift : region->shift;
    uint64_t first = address >> found.shift, reads = region->reads;
    uint64_t updates = module_has(GUARD_HAS_UPDATES) ? region->updates : 0;
    found.writes = home + region->writes + 8 * first;
    found.reads = reads ? home + reads + 16 * first : 0;
    found.updates = updates ? home + updates + 16 * first : 0;
    if (module_has(GUARD_HAS_GROUPS) && found.is_shared && shadow.readers)
        found.readers = home + shadow.readers + 8 * (1 + count_warps()) * first;
    found.place = region->place + first;
    found.count = access.size >> found.shift;
    return found;
}

// Whether a byte that this launch has not written holds nothing.
static __device__ bool starts_blank(access access, bool is_shared)
{
    if (is_shared)
        return !(access.table->shadow.traits & GUARD_FILLS_UNSEEN);
    const guard_bounds *bounds = bounds_of(access.table, access.tag);
    return (bounds->flags & GUARD_FRESH) && !(bounds->history && *in_global<uint8_t>(bounds->history + access.address));
}

static __device__ bool has_nan(guard_nan_test test, uint64_t bits)
{
    return ((bits & test.magnitude) + test.to_sign) & ~test.magnitude;
}

// By the buffer's type, or else the instruction's.
static __device__ guard_nan_test nan_test_for(access access)
{
    guard_nan_test known = bounds_of(access.table, access.tag)->nan_test;
    return known.magnitude             ? known
           : access.how & GUARD_OF_F32 ? guard_nan_test GUARD_NAN_F32
           : access.how & GUARD_OF_F64 ? guard_nan_test GUARD_NAN_F64
                                       : known;
}

// The lane whose value a shuffle gives this one. `b` and `c` are the instruction's operands.
static __device__ uint32_t source_lane(uint32_t mode, uint32_t b, uint32_t c)
{
    int own = lane_index(), step = b & 31, segment = c >> 8 & 31, bound = (own & segment) | (c & 31 & ~segment);
    int from = mode == GUARD_UP          ? own - step
               : mode == GUARD_DOWN      ? own + step
               : mode == GUARD_BUTTERFLY ? own ^ step
                                         : (own & segment) | (step & ~segment);
    return (mode == GUARD_UP ? from >= bound : from <= bound) ? from : own;
}
