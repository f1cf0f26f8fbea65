/* The inside of a CUtensorMap, as an H200's driver 580 fills it. NVIDIA does not document this, so a checked launch
 * relies on it only after the driver has encoded samples that read back rightly. Device code includes this too. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define TENSOR_MAP_FUNCTION static __device__ __forceinline__
#else
#define TENSOR_MAP_FUNCTION static inline
#endif

enum {
    TENSOR_MAP_BYTES = 128,
    TENSOR_MAP_ALIGNMENT = 64,
    TENSOR_AXES = 5,
    TENSOR_ROW_ALIGNMENT = 16,  /* of each row of a box in global memory, and of its length */
    TENSOR_BOX_ALIGNMENT = 128, /* of a box in shared memory */
};

/* Its first half; the rest says nothing of where elements are. Axis 0 is the contiguous one. A box is what one
 * instruction copies, and a row is its part along axis 0. */
typedef struct tensor_map {
    uint64_t address;
    uint32_t is_im2col : 1, : 3, last_axis : 3, type : 4, interleave : 2, swizzle : 2, fills_with_nan : 1;
    uint32_t is_tf32 : 1, promotion : 2, swizzle_variant : 2, : 11;
    uint32_t strides[TENSOR_AXES - 1]; /* from axis 1, in units of 16 bytes */
    uint32_t stride_tops;              /* four more bits for each */
    uint32_t last[TENSOR_AXES];        /* the highest index in the tensor */
    uint16_t skips;                    /* three bits for each axis: the elements between two that are copied */
    uint8_t unused;
    uint8_t box_last[TENSOR_AXES];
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
        return tensor_map_element_size(map);
    return ((uint64_t)(map->stride_tops >> 4 * (axis - 1) & 15) << 32 | map->strides[axis - 1]) * TENSOR_ROW_ALIGNMENT;
}

/* From the index of one element that is copied to that of the next. */
TENSOR_MAP_FUNCTION uint32_t tensor_map_step(const tensor_map *map, uint32_t axis)
{
    return (map->skips >> 3 * axis & 7) + 1;
}

/* How many elements a box has along an axis. */
TENSOR_MAP_FUNCTION uint32_t tensor_map_box_side(const tensor_map *map, uint32_t axis)
{
    return map->box_last[axis] / tensor_map_step(map, axis) + 1;
}

TENSOR_MAP_FUNCTION uint32_t tensor_map_row_bytes(const tensor_map *map)
{
    return (map->box_last[0] + 1u) * tensor_map_element_size(map);
}

/* The bytes within which a swizzle moves each 16 of them; or 0. */
TENSOR_MAP_FUNCTION uint32_t tensor_map_swizzle_bytes(const tensor_map *map)
{
    return map->swizzle ? (uint32_t)TENSOR_ROW_ALIGNMENT << map->swizzle : 0;
}

/* Whether a box is whole rows of elements that leave no gaps in shared memory. A row that is shorter than its swizzle
 * does leave one. */
TENSOR_MAP_FUNCTION bool tensor_map_is_plain(const tensor_map *map)
{
    return map->type < TENSOR_TYPES && !map->interleave && tensor_map_step(map, 0) == 1 &&
           (!map->swizzle || tensor_map_row_bytes(map) == tensor_map_swizzle_bytes(map));
}
