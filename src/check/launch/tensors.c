/* The buffers that a tensor map may describe. The kernel reads each map as it is used, wherever that is, and looks up
 * the buffer by the tensor's first address. */
#include "check/launch/run.h"

#include "cuda/tensor_map.h"

/* The layout. */

typedef struct sample {
    int type, interleave, swizzle;
    uint32_t rank, element_size;
} sample;

static bool reads_back(const driver *driver, CUdeviceptr address, sample sample)
{
    static const uint64_t extents[] = {0x111, 0x222, 0x333, 0x444, 0xFEDCBA98};
    static const uint64_t strides[] = {0x1240, 0x1123456780, 0x23456789A0, 0xF3456789C0};
    static const uint32_t box[] = {16, 3, 5, 7, 201}, steps[] = {1, 2, 3, 5, 8};
    CUtensorMap encoded;
    tensor_map map;
    if (driver->cuTensorMapEncodeTiled(&encoded, sample.type, sample.rank, (void *)address, extents, strides, box,
                                       steps, sample.interleave, sample.swizzle, 0, 0) != CUDA_SUCCESS)
        return false;
    memcpy(&map, &encoded, sizeof map);
    bool is_same = map.address == address && !map.is_im2col && map.last_axis + 1u == sample.rank &&
                   map.interleave == sample.interleave && map.swizzle == sample.swizzle &&
                   tensor_map_element_size(&map) == sample.element_size;
    for (uint32_t axis = 0; axis < sample.rank; axis++)
        is_same &= map.last[axis] + 1 == extents[axis] && map.box_last[axis] + 1u == box[axis] &&
                   tensor_map_step(&map, axis) == steps[axis] &&
                   (axis == 0 || tensor_map_stride(&map, axis) == strides[axis - 1]);
    return is_same;
}

static bool reads_pixels_back(const driver *driver, CUdeviceptr address, uint32_t rank, int interleave)
{
    enum { UINT32 = 2, CHANNELS = 8, PIXELS = 0x123 };
    static const uint64_t extents[] = {32, 50, 60, 70, 3}, strides[] = {0x80, 0x1900, 0x5DC00, 0x19A2800};
    static const uint32_t steps[] = {1, 2, 3, 4, 1};
    static const int lower[] = {-1, 2, -3}, upper[] = {4, -5, 6};
    CUtensorMap encoded;
    tensor_map map;
    if (driver->cuTensorMapEncodeIm2col(&encoded, UINT32, rank, (void *)address, extents, strides, lower, upper,
                                        CHANNELS, PIXELS, steps, interleave, 0, 0, 0) != CUDA_SUCCESS)
        return false;
    memcpy(&map, &encoded, sizeof map);
    bool is_same = map.address == address && map.is_im2col && map.last_axis + 1u == rank &&
                   map.interleave == interleave && map.box_last[0] + 1 == CHANNELS && tensor_map_rows(&map) == PIXELS;
    for (uint32_t i = 0, axis = tensor_map_first_outer_axis(&map); i + 2 < rank; i++, axis++)
        is_same &= map.last[axis] + 1 == extents[axis] && tensor_map_step(&map, axis) == steps[axis] &&
                   tensor_map_stride(&map, i + 1) == strides[i] && tensor_map_corner(&map, axis, false) == lower[i] &&
                   tensor_map_corner(&map, axis, true) == upper[i];
    return is_same;
}

bool check_knows_tensor_maps(const check_run *run)
{
    /* Each of the driver's types of whole bytes, in its order. */
    static const sample samples[] = {{0, 0, 0, 5, 1}, {1, 0, 1, 4, 2}, {2, 0, 2, 3, 4},  {3, 0, 0, 2, 4},
                                     {4, 0, 3, 1, 8}, {5, 0, 0, 5, 8}, {6, 1, 0, 3, 2},  {7, 0, 0, 2, 4},
                                     {8, 0, 0, 2, 8}, {9, 2, 1, 3, 2}, {10, 0, 0, 2, 4}, {11, 0, 0, 2, 4},
                                     {12, 0, 0, 2, 4}};
    const driver *driver = &run->context->driver;
    bool knows =
        (run->guarded->traits & TRAIT_TENSOR_MAPS) && driver->cuTensorMapEncodeTiled && driver->cuTensorMapEncodeIm2col;
    CUdeviceptr address = run->device / TENSOR_MAP_BYTES * TENSOR_MAP_BYTES;
    for (size_t i = 0; i < COUNT(samples) && knows; i++)
        knows = reads_back(driver, address, samples[i]);
    for (uint32_t rank = 3; rank <= TENSOR_AXES && knows; rank++)
        knows = reads_pixels_back(driver, address, rank, 0) && reads_pixels_back(driver, address, rank, 1);
    return knows;
}

/* Origins. */

static kiln_status use_origin(check_run *run, uint32_t parameter, uint32_t offset)
{
    guard_origin *known = check_origin_at(run, parameter, offset);
    if (known)
        known->is_used = true;
    else
        NEED(PUSH(
            run->arena, &run->map.origins,
            (guard_origin){PTX_PARAM, run->info->symbol, .parameter = parameter, .offset = offset, .is_used = true}));
    return KILN_OK;
}

static bool is_usable_address(const check_run *run, CUdeviceptr address)
{
    return address >= GUARD_NULL_PAGE_END && address % TENSOR_ROW_ALIGNMENT == 0 &&
           (check_find_allocation(run->context, address).end ||
            (run->context->reaches_host_memory && check_is_host_memory(address)));
}

kiln_status check_add_tensor_origins(check_run *run)
{
    for (uint32_t i = 0; i < run->info->parameter_count; i++) {
        const kiln_parameter *parameter = &run->info->parameters[i];
        if (parameter->type == KILN_POINTER)
            TRY(use_origin(run, i, 0));
        for (uint32_t offset = 0; offset + TENSOR_MAP_BYTES <= parameter->size; offset += sizeof(CUdeviceptr)) {
            CUdeviceptr address;
            memcpy(&address, (const char *)run->values[i] + offset, sizeof address);
            if (is_usable_address(run, address))
                TRY(use_origin(run, i, offset));
        }
    }
    return KILN_OK;
}

/* The list. */

/* Where shapes overlap, it is not known which of them a tensor is meant to be. */
static bool has_own_shape(const check_run *run, const check_buffer *buffer)
{
    for (const check_buffer *other = run->buffers.items; other < run->buffers.items + run->buffers.count; other++)
        if (other != buffer && other->basis == BASIS_SHAPE && other->span.start < buffer->span.end &&
            buffer->span.start < other->span.end)
            return false;
    return buffer->basis == BASIS_SHAPE;
}

/* A tensor belongs to the shape that it starts in; else to an argument that points to its start, as a map among the
 * arguments does; else to one that points into the same allocation. */
kiln_status check_list_tensors(check_run *run)
{
    enum { BY_SHAPE, BY_POINTER, BY_ALLOCATION };
    for (int claim = BY_SHAPE; claim <= BY_ALLOCATION; claim++) {
        for (size_t tag = 0; tag < run->map.origins.count; tag++) {
            const check_buffer *buffer = run->by_tag[tag];
            if (!buffer || !(claim == BY_SHAPE ? has_own_shape(run, buffer) : buffer->basis == BASIS_ALLOCATION))
                continue;
            guard_span starts = claim == BY_POINTER ? (guard_span){buffer->pointer, buffer->pointer + 1} : buffer->span;
            NEED(PUSH(run->arena, &run->tensors, (guard_tensor){starts, (uint32_t)tag}));
        }
    }
    return KILN_OK;
}
