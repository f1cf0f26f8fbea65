// Accesses that leave their stamps 16 bytes at a time, once their bounds have been tested: the target of a bulk copy,
// whose stamps must tell what it stores, and the matrices of wgmma, which are scattered.
#pragma once

#include "track.cuh"

enum { PIECE = 16 };

static __device__ void stamp_piece(access whole, guard_warp *warp, uint64_t address, uint32_t size, ulonglong2 value)
{
    kiln_guard_track(whole.table, warp, whole.site, whole.tag, address, whole.base, size, whole.how | GUARD_IS_TESTED,
                     0, value.x, value.y);
}

// The bytes beyond `size` are zero.
static __device__ ulonglong2 read_piece(uint64_t address, uint32_t size)
{
    if (size == PIECE)
        return *at<ulonglong2>(address);
    ulonglong2 value = {};
#pragma unroll 1
    while (size-- > 0)
        value = {value.x << 8 | *at<uint8_t>(address + size), value.y << 8 | value.x >> 56};
    return value;
}

// Where a swizzle over lines of `line` bytes puts the piece at that offset in shared memory.
static __device__ uint32_t swizzle(uint32_t offset, uint32_t line)
{
    return offset ^ (offset >> 3 & (line - PIECE));
}

ENTRY_POINT void kiln_guard_stamp_copy(guard_table *table, guard_warp *warp, uint32_t site, uint32_t tag,
                                       uint64_t address, uint64_t base, uint32_t size, uint32_t how, uint64_t source)
{
#pragma unroll 1
    for (uint32_t offset = 0; warp && offset < size; offset += PIECE) {
        note_progress(table, offset / PIECE);
        stamp_piece({table, site, tag, address, base, size, how}, warp, address + offset, PIECE,
                    read_piece(source + offset, PIECE));
    }
}

// Sets `*address` to where in its tensor the piece at that offset of a box is, and gives how many of its bytes are
// inside the tensor.
static __device__ __forceinline__ uint32_t find_in_tensor(uint64_t *address, const tensor_map &map,
                                                          const int32_t *corner, uint64_t shifts, uint32_t offset)
{
    int64_t column = tensor_map_row_start(&map, corner) + offset % tensor_map_row_pitch(&map);
    bool has_row = tensor_map_locate_row(address, &map, corner, shifts, offset / tensor_map_row_pitch(&map));
    int64_t inside = !has_row || column < 0 ? 0 : tensor_map_row_end(&map) - column;
    *address += column;
    return (uint32_t)min(max(inside, (int64_t)0), (int64_t)PIECE);
}

// The same for a copy by a tensor map. The arguments from `tag` to `size` are those of the box in shared memory, and
// `site` and `how` are those of the copy's target, which may be that box.
ENTRY_POINT void kiln_guard_stamp_box(guard_table *table, guard_warp *warp, uint32_t site, uint32_t tag,
                                      uint64_t address, uint64_t base, uint32_t size, uint32_t how,
                                      uint64_t map_address, uint64_t shifts, int32_t x, int32_t y, int32_t z, int32_t v,
                                      int32_t w)
{
    const int32_t corner[] = {x, y, z, v, w};
    tensor_map map = read_map(map_address);
    bool loads = how & GUARD_IN_SHARED;
    access target = {table, site, loads ? tag : find_tensor(in_global(table), map.address), 0, loads ? base : 0,
                     0,     how};
    uint32_t start = window_address(address), line = max(tensor_map_swizzle_bytes(&map), (uint32_t)PIECE);
#pragma unroll 1
    for (uint32_t offset = 0; warp && offset < size; offset += PIECE) {
        note_progress(table, offset / PIECE);
        if (offset % tensor_map_row_pitch(&map) >= tensor_map_row_bytes(&map))
            continue;
        uint64_t in_tensor, in_box = (uint64_t)in_shared<char>(swizzle(start + offset, line));
        uint32_t inside = find_in_tensor(&in_tensor, map, corner, shifts, offset);
        stamp_piece(target, warp, loads ? in_box : in_tensor, loads ? PIECE : inside,
                    read_piece(loads ? in_tensor : in_box, inside));
    }
}

// A warpgroup shares out the pieces of a matrix that kiln_guard_decide_matrix has passed. Each warp uses only its own
// rows of the left matrix, and may have stored them with no barrier since. All use the whole of the right one, so its
// pieces go round the warps, in a pattern that no kernel's stores have. `start` is the address of the variable
// `tag`, or with none any other in the block's shared memory.
ENTRY_POINT void kiln_guard_stamp_matrix(guard_table *table, guard_warp *warp, uint32_t site, uint32_t tag,
                                         uint32_t start, uint64_t descriptor, uint32_t rows, uint32_t columns,
                                         uint32_t is_transposed, uint32_t is_left)
{
    matrix_layout layout(descriptor, is_transposed);
    uint32_t own = thread_index() / 32 % WARPGROUP, count = rows * columns / WARPGROUP;
    uint32_t window = start & ~SHARED_OFFSET_MASK;
    access matrix = {
        table, site, tag, 0, tag ? (uint64_t)in_shared<char>(start) : 0, 0, GUARD_IN_SHARED | GUARD_MAY_BE_BLANK};
    __syncwarp(whole_warp(table));
#pragma unroll 1
    for (uint32_t i = lane_index(); warp && !layout.is_shifted && i < count; i += 32) {
        uint32_t piece = is_left ? own * count + i : WARPGROUP * i + (own + i + i / 8) % WARPGROUP;
        uint32_t offset = swizzle(layout.locate(piece / columns, piece % columns), layout.line);
        stamp_piece(matrix, warp, (uint64_t)in_shared<char>(window + offset), PIECE, {});
    }
    __syncwarp(whole_warp(table));
}
