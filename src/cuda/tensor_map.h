/* The inside of a CUtensorMap, as an H200's driver 580 fills it. NVIDIA does not document this, so a checked launch
 * relies on it only after the driver has encoded samples that read back rightly. Device code includes this too. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define TENSOR_MAP_FUNCTION static __device__ __forceinline__
#define TENSOR_MAP_LOOP _Pragma("unroll 1")
#else
#define TENSOR_MAP_FUNCTION static inline
#define TENSOR_MAP_LOOP
#endif

enum {
    TENSOR_MAP_BYTES = 128,
    TENSOR_MAP_ALIGNMENT = 64,
    TENSOR_AXES = 5,
    TENSOR_ROW_ALIGNMENT = 16,  /* of each row of a box in global memory, and of its length */
    TENSOR_BOX_ALIGNMENT = 128, /* of a box in shared memory */
};

/* Its first half; the rest says nothing of where elements are. Axis 0 is the contiguous one. A box is what one
 * instruction copies, and a row is its part along axis 0.
 *
 * The rows of an im2col box are pixels. They follow each other through a bounding box on the axes between the first and
 * the last, and then go on in the next image, along the last.
 *
 * An interleaved tensor has a pixel of 16 or 32 bytes at each index of axis 0, and there each is a row of its own. Its
 * last axis but one counts the slices of those channels, and a box has only one of them. So the bounding
 * box of its im2col map is on the axes before that one. */
typedef struct tensor_map {
    uint64_t address;
    uint32_t is_im2col : 1, : 3, last_axis : 3, type : 4, interleave : 2, swizzle : 2, fills_with_nan : 1;
    uint32_t is_tf32 : 1, promotion : 2, swizzle_variant : 2, : 11;
    uint32_t strides[TENSOR_AXES - 1]; /* from axis 1, in units of 16 bytes */
    uint32_t stride_tops;              /* four more bits for each */
    uint32_t last[TENSOR_AXES];        /* the highest index in the tensor */
    uint16_t skips;                    /* three bits for each axis: the elements between two that are copied */
    uint8_t unused;
    uint8_t box_last[TENSOR_AXES]; /* for im2col, all but the first hold the bounding box's corners instead */
    uint16_t last_pixel;
} tensor_map;

/* The values of `type`. Later ones pack several elements in a byte. */
enum {
    TENSOR_U8,
    TENSOR_U16,
    TENSOR_U32,
    TENSOR_S32,
    TENSOR_U64,
    TENSOR_S64,
    TENSOR_F16,
    TENSOR_F32,
    TENSOR_F32_FTZ,
    TENSOR_F64,
    TENSOR_BF16,
    TENSOR_TYPES
};

/* 0 for a packed type. */
TENSOR_MAP_FUNCTION uint32_t tensor_map_element_size(const tensor_map *map)
{
    const uint64_t size_of_each_type = 0x28442884421;
    return size_of_each_type >> 4 * map->type & 15;
}

/* In bytes. */
TENSOR_MAP_FUNCTION uint64_t tensor_map_stride(const tensor_map *map, uint32_t axis)
{
    if (axis == 0)
        return map->interleave ? TENSOR_ROW_ALIGNMENT / 2u << map->interleave : tensor_map_element_size(map);
    return ((uint64_t)(map->stride_tops >> 4 * (axis - 1) & 15) << 32 | map->strides[axis - 1]) * TENSOR_ROW_ALIGNMENT;
}

/* From the index of one element that is copied to that of the next. */
TENSOR_MAP_FUNCTION uint32_t tensor_map_step(const tensor_map *map, uint32_t axis)
{
    return (map->skips >> 3 * axis & 7) + 1;
}

/* The first axis that is not within a row. A GPU ignores the step of one that is. */
TENSOR_MAP_FUNCTION uint32_t tensor_map_first_outer_axis(const tensor_map *map)
{
    return !map->interleave;
}

TENSOR_MAP_FUNCTION bool tensor_map_counts_slices(const tensor_map *map, uint32_t axis)
{
    return map->interleave && axis + 1 == map->last_axis;
}

/* Whether it is an axis of an im2col map's bounding box. */
TENSOR_MAP_FUNCTION bool tensor_map_counts_pixels(const tensor_map *map, uint32_t axis)
{
    return map->is_im2col && axis >= tensor_map_first_outer_axis(map) && axis < map->last_axis &&
           !tensor_map_counts_slices(map, axis);
}

/* How far a tiled box reaches along an axis, from its corner. */
TENSOR_MAP_FUNCTION uint32_t tensor_map_box_reach(const tensor_map *map, uint32_t axis)
{
    return tensor_map_counts_slices(map, axis) ? 0 : map->box_last[axis];
}

TENSOR_MAP_FUNCTION uint32_t tensor_map_row_bytes(const tensor_map *map)
{
    return (map->interleave ? 1 : map->box_last[0] + 1u) * (uint32_t)tensor_map_stride(map, 0);
}

TENSOR_MAP_FUNCTION uint32_t tensor_map_rows(const tensor_map *map)
{
    uint32_t rows = map->is_im2col ? map->last_pixel + 1u : 1;
    TENSOR_MAP_LOOP
    for (uint32_t axis = tensor_map_first_outer_axis(map); axis <= map->last_axis && !map->is_im2col; axis++)
        rows *= tensor_map_box_reach(map, axis) / tensor_map_step(map, axis) + 1;
    return rows;
}

/* The byte at which each row of the box at `start` begins, and that at which a row of the tensor ends. Both count from
 * the address that tensor_map_locate_row gives. */
TENSOR_MAP_FUNCTION int64_t tensor_map_row_start(const tensor_map *map, const int32_t *start)
{
    return map->interleave ? 0 : start[0] * (int64_t)tensor_map_element_size(map);
}

TENSOR_MAP_FUNCTION int64_t tensor_map_row_end(const tensor_map *map)
{
    return (map->interleave ? 1 : map->last[0] + (int64_t)1) * (int64_t)tensor_map_stride(map, 0);
}

/* The axes of an im2col map's pixels share 16 bits for a corner, and an offset has as many as each gets. */
TENSOR_MAP_FUNCTION uint32_t tensor_map_corner_bits(const tensor_map *map)
{
    return map->last_axis == 2 ? 16 : map->last_axis == 3 ? 8 : 5;
}

/* How far the bounding box begins after the tensor does, or if `is_upper` how far it ends after the tensor's end. */
TENSOR_MAP_FUNCTION int32_t tensor_map_corner(const tensor_map *map, uint32_t axis, bool is_upper)
{
    uint32_t bits = tensor_map_corner_bits(map), sign = 1u << (bits - 1);
    uint32_t all = is_upper ? map->box_last[3] | (uint32_t)map->box_last[4] << 8
                            : map->box_last[1] | (uint32_t)map->box_last[2] << 8;
    uint32_t own = all >> bits * (axis - tensor_map_first_outer_axis(map)) & (2 * sign - 1);
    return (int32_t)(own ^ sign) - (int32_t)sign;
}

/* Whether an im2col box would start outside its bounding box on that axis. A GPU faults on that. */
TENSOR_MAP_FUNCTION bool tensor_map_starts_outside(const tensor_map *map, uint32_t axis, int32_t start)
{
    return tensor_map_counts_pixels(map, axis) &&
           (start < tensor_map_corner(map, axis, false) ||
            start > (int64_t)map->last[axis] + tensor_map_corner(map, axis, true));
}

/* Whether an im2col map's bounding box reaches outside its tensor. A GPU faults on a store by such a map. */
TENSOR_MAP_FUNCTION bool tensor_map_has_padding(const tensor_map *map)
{
    TENSOR_MAP_LOOP
    for (uint32_t axis = 0; axis < map->last_axis; axis++)
        if (tensor_map_counts_pixels(map, axis) &&
            (tensor_map_corner(map, axis, false) < 0 || tensor_map_corner(map, axis, true) > 0))
            return true;
    return false;
}

/* How many indices there are from `start` to `end`. An axis may have 2^32, which is far more than any box has rows. */
TENSOR_MAP_FUNCTION uint32_t tensor_map_count_steps(int32_t start, uint32_t end, uint32_t step)
{
    uint32_t count = (end - (uint32_t)start) / step + 1;
    return count ? count : UINT32_MAX;
}

/* Moves `*row` steps from `start` along one axis of a box, and gives the index. `*row` becomes the steps for the next.
 */
TENSOR_MAP_FUNCTION int64_t tensor_map_walk(uint32_t *row, const tensor_map *map, uint32_t axis, int32_t start)
{
    uint32_t step = tensor_map_step(map, axis), steps = *row;
    if (tensor_map_counts_slices(map, axis))
        return start;
    if (map->is_im2col && axis == map->last_axis)
        return start + (int64_t)steps * step;
    int32_t again = map->is_im2col ? tensor_map_corner(map, axis, false) : start;
    uint32_t end = map->is_im2col ? map->last[axis] + (uint32_t)tensor_map_corner(map, axis, true)
                                  : (uint32_t)start + tensor_map_box_reach(map, axis);
    uint32_t first_run = tensor_map_count_steps(start, end, step), run = tensor_map_count_steps(again, end, step);
    *row = steps < first_run ? 0 : 1 + (steps - first_run) / run;
    return steps < first_run ? start + (int64_t)steps * step : again + (int64_t)((steps - first_run) % run) * step;
}

/* Sets `*address` to that of the tensor's row in which a row of the box at `start` lies. False if the row is outside
 * the tensor. `shifts` has 16 bits for each offset of an im2col load. */
TENSOR_MAP_FUNCTION bool tensor_map_locate_row(uint64_t *address, const tensor_map *map, const int32_t *start,
                                               uint64_t shifts, uint32_t row)
{
    bool is_inside = true;
    *address = map->address;
    TENSOR_MAP_LOOP
    for (uint32_t axis = tensor_map_first_outer_axis(map); axis <= map->last_axis; axis++, shifts >>= 16) {
        int64_t index = tensor_map_walk(&row, map, axis, start[axis]) +
                        (int64_t)(shifts & ((1u << tensor_map_corner_bits(map)) - 1));
        is_inside &= index >= 0 && index <= map->last[axis];
        *address += (uint64_t)index * tensor_map_stride(map, axis);
    }
    return is_inside;
}

/* The bytes within which a swizzle moves each 16 of them; or 0. */
TENSOR_MAP_FUNCTION uint32_t tensor_map_swizzle_bytes(const tensor_map *map)
{
    return map->swizzle ? (uint32_t)TENSOR_ROW_ALIGNMENT << map->swizzle : 0;
}

/* From one row of a box to the next in shared memory, before the swizzle. That gives each row its whole width. */
TENSOR_MAP_FUNCTION uint32_t tensor_map_row_pitch(const tensor_map *map)
{
    uint32_t bytes = tensor_map_row_bytes(map), line = map->interleave ? 0 : tensor_map_swizzle_bytes(map);
    return bytes < line ? line : bytes;
}

/* Whether the functions above describe its copies. */
TENSOR_MAP_FUNCTION bool tensor_map_is_known(const tensor_map *map)
{
    return map->type < TENSOR_TYPES;
}
