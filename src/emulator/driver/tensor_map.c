#include "cuda/tensor_map.h"

#include "emulator/driver/exports.h"

enum { LONGEST_SIDE = 256, LONGEST_STEP = 8, STRIDE_BITS = 40, LAST_CHOICE = 3, FIRST_TF32 = 11 };

static CUresult encode_axis(tensor_map *map, uint32_t axis, uint64_t extent, uint32_t side, uint32_t step)
{
    VALID(extent - 1 <= UINT32_MAX && side - 1 < LONGEST_SIDE && step - 1 < LONGEST_STEP);
    map->last[axis] = (uint32_t)(extent - 1);
    map->box_last[axis] = (uint8_t)(side - 1);
    map->skips |= (uint16_t)((step - 1) << 3 * axis);
    return CUDA_SUCCESS;
}

static CUresult encode_stride(tensor_map *map, uint32_t index, uint64_t stride)
{
    VALID(stride % TENSOR_ROW_ALIGNMENT == 0 && stride >> STRIDE_BITS == 0);
    map->strides[index] = (uint32_t)(stride / TENSOR_ROW_ALIGNMENT);
    map->stride_tops |= (uint32_t)(stride / TENSOR_ROW_ALIGNMENT >> 32) << 4 * index;
    return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, int type, uint32_t rank, void *address, const uint64_t *extents,
                                const uint64_t *strides, const uint32_t *box, const uint32_t *steps, int interleave,
                                int swizzle, int promotion, int fill)
{
    static const uint8_t types[] = {TENSOR_U8,      TENSOR_U16, TENSOR_U32,    TENSOR_S32, TENSOR_U64,
                                    TENSOR_S64,     TENSOR_F16, TENSOR_F32,    TENSOR_F64, TENSOR_BF16,
                                    TENSOR_F32_FTZ, TENSOR_F32, TENSOR_F32_FTZ};
    IN_CONTEXT();
    VALID(map && extents && (strides || rank == 1) && box && steps && (uintptr_t)address % TENSOR_ROW_ALIGNMENT == 0);
    VALID((size_t)type < COUNT(types) && rank - 1 < TENSOR_AXES && (unsigned)interleave < LAST_CHOICE &&
          (unsigned)(swizzle | promotion) <= LAST_CHOICE && (unsigned)fill <= 1);
    tensor_map made = {(uintptr_t)address,
                       .last_axis = (rank - 1) & 7,
                       .type = types[type] & 15u,
                       .interleave = (unsigned)interleave & 3,
                       .swizzle = (unsigned)swizzle & 3,
                       .fills_with_nan = (unsigned)fill & 1,
                       .is_tf32 = type >= FIRST_TF32,
                       .promotion = (unsigned)promotion & 3};
    for (uint32_t axis = 0; axis < rank; axis++)
        CHECK(encode_axis(&made, axis, extents[axis], box[axis], steps[axis]));
    for (uint32_t axis = 1; axis < rank; axis++)
        CHECK(encode_stride(&made, axis - 1, strides[axis - 1]));
    uint32_t row = tensor_map_row_bytes(&made);
    VALID(interleave || (row % TENSOR_ROW_ALIGNMENT == 0 && (!swizzle || row <= tensor_map_swizzle_bytes(&made))));
    *map = (CUtensorMap){0};
    memcpy(map, &made, sizeof made);
    return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap *map, int type, uint32_t rank, void *address, const uint64_t *extents,
                                 const uint64_t *strides, const int *lower, const int *upper, uint32_t channels,
                                 uint32_t pixels, const uint32_t *steps, int interleave, int swizzle, int promotion,
                                 int fill)
{
    enum { MOST_PIXELS = 1024 };
    const uint32_t box[TENSOR_AXES] = {channels, 1, 1, 1, 1};
    CHECK(cuTensorMapEncodeTiled(map, type, rank, address, extents, strides, box, steps, interleave, swizzle, promotion,
                                 fill));
    VALID(rank >= 3 && lower && upper && pixels - 1 < MOST_PIXELS);
    tensor_map made;
    memcpy(&made, map, sizeof made);
    made.is_im2col = true;
    made.last_pixel = (uint16_t)(pixels - 1);
    uint16_t corners[2] = {0};
    for (uint32_t i = 0, bits = tensor_map_corner_bits(&made), half = 1u << (bits - 1); i < rank - 2; i++) {
        VALID((uint32_t)lower[i] + half < 2 * half && (uint32_t)upper[i] + half < 2 * half &&
              (int64_t)extents[i + tensor_map_first_outer_axis(&made)] + upper[i] > lower[i]);
        corners[0] |= (uint16_t)((uint32_t)lower[i] % (2 * half) << bits * i);
        corners[1] |= (uint16_t)((uint32_t)upper[i] % (2 * half) << bits * i);
    }
    memcpy(&made.box_last[1], corners, sizeof corners);
    memcpy(map, &made, sizeof made);
    return CUDA_SUCCESS;
}
