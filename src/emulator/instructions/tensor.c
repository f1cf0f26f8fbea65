/* Copies between shared memory and a box of a tensor map, tiled or im2col, and changes to such maps. Like all copies
 * here, these finish at once. */
#include "cuda/tensor_map.h"
#include "emulator/instructions/instructions.h"

#define REFUSE_COPY(copy, ...) \
    warp_fault((copy)->warp, (copy)->op, (copy)->lane, CUDA_ERROR_ILLEGAL_INSTRUCTION, __VA_ARGS__)

/* One lane's copy. */
typedef struct box_copy {
    warp *warp;
    const operation *op;
    uint32_t lane;
    tensor_map map;
    int32_t corner[TENSOR_AXES];
    uint64_t shifts; /* as tensor_map_locate_row takes them */
    uint64_t shared; /* the box's address there */
    uint32_t rows;
} box_copy;

enum { TILED, IM2COL };

static uint32_t count_shifts(const operation *op)
{
    return op->mode == IM2COL ? op->width - 2u : 0;
}

/* The slots of a load are the box, the map, the coordinates, the mbarrier and any offsets. Those of a store end with
 * the box. */
static box_copy read_copy(warp *warp, const operation *op, uint32_t lane, bool loads)
{
    box_copy copy = {warp, op, lane, .shared = address_in(warp, op, lane, loads ? 0 : 1 + op->width, !loads)};
    uint64_t map = address_in(warp, op, lane, loads, loads);
    check_alignment(warp, op, lane, map, TENSOR_MAP_ALIGNMENT);
    check_alignment(warp, op, lane, copy.shared, TENSOR_BOX_ALIGNMENT);
    memcpy(&copy.map, locate(warp, op, lane, PTX_GLOBAL, map, TENSOR_MAP_BYTES, false), sizeof copy.map);
    if (copy.map.is_im2col != (op->mode == IM2COL) || copy.map.last_axis + 1 != op->width || op->width > TENSOR_AXES)
        REFUSE_COPY(&copy, "the tensor map is not %s one of rank %d", op->mode == IM2COL ? "an im2col" : "a tiled",
                    op->width);
    if (!tensor_map_is_known(&copy.map) || copy.map.swizzle_variant || copy.map.is_tf32 || copy.map.fills_with_nan)
        REFUSE_COPY(&copy, "the emulator has no packed or tf32 tensor maps, nor those that fill with NaN");
    for (uint32_t axis = 0; axis < op->width; axis++) {
        copy.corner[axis] = (int32_t)input(warp, op, loads + 1 + (int)axis)[lane];
        if (!loads && copy.corner[axis] < 0)
            REFUSE_COPY(&copy, "a box that is stored has the coordinate %d", copy.corner[axis]);
        if (tensor_map_starts_outside(&copy.map, axis, copy.corner[axis]))
            REFUSE_COPY(&copy, "an im2col box starts outside its bounding box");
    }
    if (tensor_map_row_start(&copy.map, copy.corner) % TENSOR_ROW_ALIGNMENT)
        REFUSE_COPY(&copy, "the rows of a box at the coordinate %d are misaligned", copy.corner[0]);
    if (!loads && tensor_map_has_padding(&copy.map))
        REFUSE_COPY(&copy, "the bounding box of an im2col store reaches outside its tensor");
    for (uint32_t i = 0; loads && i < count_shifts(op); i++)
        copy.shifts |= (uint64_t)(uint16_t)input(warp, op, 3 + op->width + (int)i)[lane] << 16 * i;
    copy.rows = tensor_map_rows(&copy.map);
    return copy;
}

/* NULL where the element is outside the tensor. */
static char *locate_in_tensor(const box_copy *copy, uint32_t row, uint32_t column, bool writing)
{
    const tensor_map *map = &copy->map;
    uint64_t address;
    int64_t at = tensor_map_row_start(map, copy->corner) + (int64_t)column * tensor_map_element_size(map);
    if (!tensor_map_locate_row(&address, map, copy->corner, copy->shifts, row) || at < 0 ||
        at >= tensor_map_row_end(map))
        return NULL;
    address += (uint64_t)at;
    return locate(copy->warp, copy->op, copy->lane, PTX_GLOBAL, address, tensor_map_element_size(map), writing);
}

static uint64_t address_in_box(const box_copy *copy, uint32_t row, uint32_t column)
{
    const tensor_map *map = &copy->map;
    uint64_t pitch = tensor_map_row_pitch(map);
    return swizzled(copy->shared + row * pitch + (uint64_t)column * tensor_map_element_size(map), map->swizzle);
}

static void load_box(warp *warp, const operation *op)
{
    EACH_LANE (lane, warp->enabled) {
        box_copy copy = read_copy(warp, op, lane, true);
        uint64_t mbarrier = address_in(warp, op, lane, 2 + op->width, 2);
        uint64_t ranks = input(warp, op, 3 + op->width + (int)count_shifts(op))[lane];
        uint32_t size = tensor_map_element_size(&copy.map), together = TENSOR_ROW_ALIGNMENT / size;
        for (uint32_t row = 0; row < copy.rows; row++) {
            for (uint32_t column = 0; column < tensor_map_row_bytes(&copy.map) / size; column += together) {
                char piece[TENSOR_ROW_ALIGNMENT] = {0};
                for (uint32_t i = 0; i < together; i++) {
                    const char *element = locate_in_tensor(&copy, row, column + i, false);
                    if (element)
                        memcpy(piece + (size_t)i * size, element, size);
                }
                deliver(warp, op, lane, address_in_box(&copy, row, column), (bytes){piece, sizeof piece}, mbarrier,
                        ranks);
            }
        }
    }
}

static void store_box(warp *warp, const operation *op)
{
    static const ptx_type types[TENSOR_TYPES] = {PTX_U8,  PTX_U16, PTX_U32, PTX_S32, PTX_U64, PTX_S64,
                                                 PTX_F16, PTX_F32, PTX_F32, PTX_F64, PTX_BF16};
    EACH_LANE (lane, warp->enabled) {
        box_copy copy = read_copy(warp, op, lane, false);
        uint32_t size = tensor_map_element_size(&copy.map);
        if (op->reduction > REDUCE_ADD && copy.map.type >= TENSOR_F16)
            REFUSE_COPY(&copy, "the emulator reduces a floating tensor only by adding");
        for (uint32_t row = 0; row < copy.rows; row++) {
            for (uint32_t column = 0; column < tensor_map_row_bytes(&copy.map) / size; column++) {
                uint64_t value = 0;
                memcpy(&value, locate(warp, op, lane, PTX_SHARED, address_in_box(&copy, row, column), size, false),
                       size);
                char *element = locate_in_tensor(&copy, row, column, true);
                if (element && op->reduction)
                    reduce_in_memory(op, types[copy.map.type], element, value);
                else if (element)
                    memcpy(element, &value, size);
            }
        }
    }
}

/* Maps that a kernel changes. */

typedef enum map_field {
    FIELD_ADDRESS,
    FIELD_RANK,
    FIELD_TYPE,
    FIELD_INTERLEAVE,
    FIELD_SWIZZLE,
    FIELD_FILL,
    FIELD_BOX,
    FIELD_EXTENT,
    FIELD_STRIDE,
    FIELD_STEP /* these have an axis */
} map_field;

static uint32_t with_bits(uint32_t word, uint32_t shift, uint32_t mask, uint64_t value)
{
    return (word & ~(mask << shift)) | ((uint32_t)value & mask) << shift;
}

static void set_field(tensor_map *map, map_field field, uint32_t axis, uint64_t value)
{
    enum { FIRST_TF32 = TENSOR_TYPES };
    switch (field) {
    case FIELD_ADDRESS:
        map->address = value;
        break;
    case FIELD_RANK:
        map->last_axis = value & 7;
        break;
    case FIELD_TYPE:
        map->is_tf32 |= value >= FIRST_TF32;
        map->type = (value >= FIRST_TF32 ? value - FIRST_TF32 + TENSOR_F32 : value) & 15;
        break;
    case FIELD_INTERLEAVE:
        map->interleave = value & 3;
        break;
    case FIELD_SWIZZLE:
        map->swizzle = value & 3;
        break;
    case FIELD_FILL:
        map->fills_with_nan = value & 1;
        break;
    case FIELD_BOX:
        map->box_last[axis] = (uint8_t)(value - 1);
        break;
    case FIELD_EXTENT:
        map->last[axis] = (uint32_t)(value - 1);
        break;
    case FIELD_STRIDE:
        map->strides[axis] = (uint32_t)(value / TENSOR_ROW_ALIGNMENT);
        map->stride_tops = with_bits(map->stride_tops, 4 * axis, 15, value / TENSOR_ROW_ALIGNMENT >> 32);
        break;
    case FIELD_STEP:
        map->skips = (uint16_t)with_bits(map->skips, 3 * axis, 7, value - 1);
    }
}

static void replace_field(warp *warp, const operation *op)
{
    bool has_axis = op->mode >= FIELD_BOX;
    EACH_LANE (lane, warp->enabled) {
        uint64_t address = address_in(warp, op, lane, 0, 0), axis = has_axis ? input(warp, op, 1)[lane] : 0;
        check_alignment(warp, op, lane, address, sizeof(uint64_t));
        tensor_map *map = (tensor_map *)locate(warp, op, lane, op->space, address, TENSOR_MAP_BYTES, true);
        if (axis < (op->mode == FIELD_STRIDE ? TENSOR_AXES - 1 : TENSOR_AXES))
            set_field(map, (map_field)op->mode, (uint32_t)axis, input(warp, op, 1 + has_axis)[lane]);
    }
}

static void copy_map(warp *warp, const operation *op)
{
    uint32_t lane = (uint32_t)__builtin_ctz(warp->enabled);
    memcpy(locate(warp, op, lane, PTX_GLOBAL, address_in(warp, op, lane, 0, 0), TENSOR_MAP_BYTES, true),
           locate(warp, op, lane, PTX_SHARED, address_in(warp, op, lane, 1, 1), TENSOR_MAP_BYTES, false),
           TENSOR_MAP_BYTES);
}

#define REPLACE "tensormap replace tile [global|shared::cta] b1024 "
#define TENSOR "async bulk tensor 1d|2d|3d|4d|5d [L2::cache_hint] "
#define LOAD "cp " TENSOR "shared::cluster|shared::cta global " MBARRIER_BYTES "[multicast::cluster] "
#define STORE "cp [reduce] " TENSOR "global shared::cta bulk_group [add|min|max|inc|dec|and|or|xor] "

const form tensor_forms[] = {
    {LOAD "[tile]", "mbm?qq", load_box, TILED},
    {LOAD "im2col", "mbmo?qq", load_box, IM2COL},
    {STORE "[tile]", "bm?q", store_box, TILED},
    {STORE "im2col_no_offs", "bm?q", store_box, IM2COL},
    {"cp " TENSOR "prefetch L2 global [tile]", "b?q", no_effect},
    {"cp " TENSOR "prefetch L2 global im2col", "bo?q", no_effect},
    {REPLACE "global_address b64", "mq", replace_field, FIELD_ADDRESS},
    {REPLACE "rank b32", "mu", replace_field, FIELD_RANK},
    {REPLACE "elemtype b32", "mi", replace_field, FIELD_TYPE},
    {REPLACE "interleave_layout b32", "mi", replace_field, FIELD_INTERLEAVE},
    {REPLACE "swizzle_mode b32", "mi", replace_field, FIELD_SWIZZLE},
    {REPLACE "fill_mode b32", "mi", replace_field, FIELD_FILL},
    {REPLACE "box_dim b32", "miu", replace_field, FIELD_BOX},
    {REPLACE "global_dim b32", "miu", replace_field, FIELD_EXTENT},
    {REPLACE "global_stride b64", "miq", replace_field, FIELD_STRIDE},
    {REPLACE "element_stride b32", "miu", replace_field, FIELD_STEP},
    {"tensormap cp_fenceproxy global shared::cta tensormap::generic release sync aligned " SCOPES, "mmi", copy_map},
    {"fence proxy tensormap::generic acquire|release " SCOPES, "?mi", no_effect},
    {0},
};
