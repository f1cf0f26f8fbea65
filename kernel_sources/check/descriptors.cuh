// Memory that an instruction names through a descriptor: a box of a tensor map, or a matrix of wgmma.
#pragma once

#include "../../src/cuda/tensor_map.h"
#include "bounds.cuh"

// The kernel itself may have written a map that is in global memory.
static __device__ __forceinline__ tensor_map read_map(uint64_t address)
{
    uint64_t words[sizeof(tensor_map) / 8];
    bool may_change = __isGlobal((const void *)address);
    for (uint32_t i = 0; i < sizeof words / 8; i++)
        words[i] = may_change ? live(at<uint64_t>(address)[i]) : at<uint64_t>(address)[i];
    tensor_map map;
    memcpy(&map, words, sizeof map);
    return map;
}

static __device__ bool can_follow(const guard_table *table, const tensor_map &map)
{
    return table->knows_tensor_maps && tensor_map_is_known(&map);
}

static __device__ void refuse_map(guard_table *table, uint32_t site, guard_map_mistake mistake, uint64_t detail = 0)
{
    record(table, site, mistake, GUARD_WAS_BY_MAP << 16, detail);
}

// Whether the address can be that of a tensor map. A kernel's own parameters are in no allocation.
static __device__ bool may_read_map(access access, uint32_t misses)
{
    const void *pointer = (const void *)access.address;
    if (__isLocal(pointer) || __isShared(pointer)) {
        refuse_map(access.table, access.site, __isLocal(pointer) ? GUARD_MAP_IS_LOCAL : GUARD_MAP_IS_SHARED);
        return false;
    }
    if (is_parameter(access.table, access.address, access.address + TENSOR_MAP_BYTES - 1)) {
        uint32_t excess = access.address % TENSOR_MAP_ALIGNMENT;
        if (excess)
            refuse_map(access.table, access.site, GUARD_MAP_IS_MISALIGNED);
        return !excess;
    }
    if (bounds_of(access.table, access.tag)->flags & GUARD_UNTRACED)
        access.table->met_stray_map = 1;
    return kiln_guard_decide(access.table, access.site, access.tag, access.address, access.base, access.size,
                             access.how, misses);
}

// Tests a tensor map for a copy with that many `axes`, and gives the bytes that it copies, with those that its box
// spans in shared memory in the high half. That is 0 for a map that is sound but cannot be followed, and GUARD_BAD_MAP
// for one that would fault.
ENTRY_POINT uint64_t kiln_guard_open_map(guard_table *table, uint32_t site, uint32_t tag, uint64_t address,
                                         uint64_t base, uint32_t size, uint32_t how, uint32_t misses, uint32_t axes,
                                         uint32_t is_im2col, uint32_t stores)
{
    table = in_global(table);
    if (!may_read_map({table, site, tag, address, base, size, how}, misses))
        return GUARD_BAD_MAP;
    tensor_map map = read_map(address);
    uint32_t bytes = tensor_map_row_bytes(&map);
    bool is_of_kind = map.is_im2col == is_im2col && bytes % TENSOR_ROW_ALIGNMENT == 0;
    if (table->knows_tensor_maps && (!is_of_kind || map.last_axis + 1 != axes)) {
        refuse_map(table, site, is_of_kind ? GUARD_MAP_HAS_OTHER_RANK : GUARD_MAP_IS_OF_OTHER_KIND,
                   is_of_kind ? (map.last_axis + 1) << 8 | axes : is_im2col);
        return GUARD_BAD_MAP;
    }
    if (!can_follow(table, map)) {
        raise_to(&table->unfollowed_site, site + 1);
        if (stores)
            table->wrote_unseen = 1;
        return 0;
    }
    uint32_t rows = tensor_map_rows(&map);
    return (uint64_t)(tensor_map_row_pitch(&map) * rows) << 32 | bytes * rows;
}

// The origin of a tensor that starts at `address`, or 0.
static __device__ uint32_t find_tensor(const guard_table *table, uint64_t address)
{
    const guard_tensor *tensor = in_global<guard_tensor>(table->tensors);
#pragma unroll 1
    for (uint32_t left = table->tensor_count; left > 0; left--, tensor++)
        if (address >= tensor->starts.start && address < tensor->starts.end)
            return tensor->tag;
    return 0;
}

// Records a box on which a GPU would fault, whatever memory there is.
static __device__ __forceinline__ bool may_start_at(access copy, const tensor_map &map, const int32_t *corner)
{
    uint32_t size = tensor_map_element_size(&map);
    if (tensor_map_row_start(&map, corner) % TENSOR_ROW_ALIGNMENT) {
        refuse_map(copy.table, copy.site, GUARD_BOX_IS_MISALIGNED, (uint64_t)size << 32 | (uint32_t)corner[0]);
        return false;
    }
#pragma unroll 1
    for (uint32_t axis = 0; axis <= map.last_axis; axis++) {
        bool is_before = (copy.how & GUARD_WRITES) && corner[axis] < 0;
        if (is_before || tensor_map_starts_outside(&map, axis, corner[axis])) {
            refuse_map(copy.table, copy.site, is_before ? GUARD_BOX_IS_BEFORE : GUARD_PIXEL_IS_OUTSIDE,
                       (uint64_t)axis << 32 | (uint32_t)corner[axis]);
            return false;
        }
    }
    if ((copy.how & GUARD_WRITES) && tensor_map_has_padding(&map)) {
        refuse_map(copy.table, copy.site, GUARD_MAP_HAS_PADDING);
        return false;
    }
    return true;
}

// Whether all of a tensor may plainly be read, as nearly every one may.
static __device__ __forceinline__ bool is_readable(const tensor_map &map, guard_span quick)
{
    uint64_t room = quick.end - map.address - tensor_map_stride(&map, 0);
    bool fits = map.address >= quick.start && room < quick.end - quick.start;
#pragma unroll 1
    for (uint32_t axis = 0; axis <= map.last_axis; axis++) {
        uint64_t stride = tensor_map_stride(&map, axis);
        fits &= !__umul64hi(map.last[axis], stride) && map.last[axis] * stride <= room;
        room -= map.last[axis] * stride;
    }
    return fits;
}

// Calls `settle(tag, address, size)` for each row that a copy touches in global memory, until one may not be touched.
// `copy.address` is that of its map, which kiln_guard_open_map has passed.
template <typename Settle>
static __device__ __forceinline__ bool settle_box(access copy, const int32_t (&corner)[TENSOR_AXES], uint64_t shifts,
                                                  Settle settle)
{
    guard_table *table = in_global(copy.table);
    tensor_map map = read_map(copy.address);
    if (!can_follow(table, map))
        return true;
    if (!may_start_at(copy, map, corner))
        return false;
    int64_t start = tensor_map_row_start(&map, corner), first = max(start, (int64_t)0);
    int64_t size = min(start + tensor_map_row_bytes(&map), tensor_map_row_end(&map)) - first;
    uint32_t tag = find_tensor(table, map.address);
    if (size <= 0 || (!(copy.how & GUARD_WRITES) && is_readable(map, bounds_of(table, tag)->quick_reads)))
        return true;
#pragma unroll 1
    for (uint32_t row = 0, rows = tensor_map_rows(&map); row < rows; row++) {
        uint64_t address;
        if (!tensor_map_locate_row(&address, &map, corner, shifts, row))
            continue;
        address += first;
        if (!tag && is_parameter(table, copy.address, copy.address)) {
            record(table, copy.site, address, 0, size); // the host looked for this one's memory, and found none
            return false;
        }
        if (!tag)
            table->met_stray_map = 1;
        if ((copy.how & GUARD_WRITES) && size % TENSOR_ROW_ALIGNMENT)
            table->wrote_elsewhere = 1; // the end of such a row may have no cell
        if (!settle(tag, address, (uint32_t)size))
            return false;
    }
    return true;
}

ENTRY_POINT uint32_t kiln_guard_decide_box(guard_table *table, uint32_t site, uint64_t map, uint32_t how,
                                           uint32_t misses, uint64_t shifts, int32_t x, int32_t y, int32_t z, int32_t v,
                                           int32_t w)
{
    return settle_box({table, site, 0, map, 0, 0, how}, {x, y, z, v, w}, shifts,
                      [=](uint32_t tag, uint64_t address, uint32_t size) {
                          return kiln_guard_decide(table, site, tag, address, 0, size, how, misses);
                      });
}

// A matrix that wgmma reads from shared memory. It has rows along M or N, and columns of 16 bytes along K. It is stored
// in atoms of eight lines. A transposed one, whose elements have two bytes, has each 8x8 of them transposed, so its
// pieces of 16 bytes are numbered in the same way. PTX gives these layouts under "Canonical Layouts".
struct matrix_layout {
    static constexpr uint32_t unit = 16, lines = 8;
    uint32_t start, leading, stride, line;
    bool is_transposed;
    bool is_shifted; // by a base offset, for a swizzle that does not begin with its atom

    __device__ matrix_layout(uint64_t descriptor, bool is_transposed) : is_transposed(is_transposed)
    {
        const uint32_t field = 0x3FFF, swizzle = descriptor >> 62;
        start = (descriptor & field) * unit;
        leading = (descriptor >> 16 & field) * unit;
        stride = (descriptor >> 32 & field) * unit;
        line = swizzle ? 256 >> swizzle : unit;
        is_shifted = swizzle && (descriptor >> 49 & 7);
    }

    // The offset of a piece, before its swizzle.
    __device__ uint32_t locate(uint32_t row, uint32_t column) const
    {
        uint32_t in_atom = start + row % lines * line, atom = row / lines;
        if (line == unit)
            return in_atom + atom * stride + column * leading;
        if (is_transposed)
            return in_atom + atom * unit % line + atom * unit / line * leading + column * stride;
        return in_atom + atom * stride + column * unit;
    }
};

// A swizzle moves bytes within their line, so only the start of the last line is certain to be reached.
ENTRY_POINT uint32_t kiln_guard_decide_matrix(guard_table *table, uint32_t site, uint64_t descriptor, uint32_t rows,
                                              uint32_t columns, uint32_t is_transposed)
{
    matrix_layout layout(descriptor, is_transposed);
    uint32_t end = (layout.locate(rows - 1, columns - 1) & -layout.line) + layout.unit;
    if (end <= in_global(table)->shared_limit)
        return true;
    record(table, site, layout.start, GUARD_WAS_SHARED << 16, end > layout.start ? end - layout.start : layout.unit);
    return false;
}
