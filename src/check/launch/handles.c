/* The textures and surfaces that a launch may use. Their handles are plain 64-bit numbers, so the driver is asked about
 * each such number in the arguments, and in the memory that those lead to if the kernel loads handles from memory. The
 * kernel looks up the ones that it uses. */
#include "check/launch/run.h"

#include <stdlib.h>

/* A question takes about a microsecond. Handles are small, so where there are more numbers, the lowest are taken. */
enum { MOST_NUMBERS = 1 << 16 };

typedef LIST(uint32_t) numbers;

static uint32_t count_channel_bytes(int format)
{
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2;
    default:
        return 4; /* no format has more, so the row is never taken to be shorter than it is */
    }
}

/* An object outlives the array or the memory behind it, and the driver then gives a null array. */
static bool has_storage(const kiln_context *context, const CUDA_RESOURCE_DESC *resource)
{
    if (resource->resType < CU_RESOURCE_TYPE_LINEAR)
        return resource->res.array.hArray;
    return context->reaches_host_memory || check_find_allocation(context, resource->res.linear.devPtr).end;
}

static guard_handle describe_handle(const kiln_context *context, uint32_t value)
{
    const driver *driver = &context->driver;
    CUDA_RESOURCE_DESC resource;
    CUDA_ARRAY3D_DESCRIPTOR array;
    guard_handle handle = {value, {UINT32_MAX, UINT32_MAX, UINT32_MAX}};
    handle.is_texture =
        driver->cuTexObjectGetResourceDesc(&resource, value) == CUDA_SUCCESS && has_storage(context, &resource);
    handle.is_surface =
        driver->cuSurfObjectGetResourceDesc(&resource, value) == CUDA_SUCCESS && has_storage(context, &resource);
    if (!handle.is_surface || driver->cuArray3DGetDescriptor(&array, resource.res.array.hArray) != CUDA_SUCCESS)
        return handle;
    handle.extents[0] = (uint32_t)array.Width * array.NumChannels * count_channel_bytes(array.Format);
    handle.extents[1] = (uint32_t)MAX(array.Height, 1);
    handle.extents[2] = (uint32_t)MAX(array.Depth, 1);
    return handle;
}

static kiln_status add_numbers(numbers *all, arena *arena, bytes words)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= words.size; at += sizeof(uint64_t)) {
        uint32_t low;
        memcpy(&low, words.data + at, sizeof low);
        if (low != all->items[all->count - 1])
            NEED(PUSH(arena, all, low));
    }
    return KILN_OK;
}

static kiln_status add_reached(numbers *all, arena *arena, const check_run *run)
{
    size_t left = MOST_SEARCHED_BYTES;
    for (const guard_span *span = run->reached.items; span < run->reached.items + run->reached.count; span++) {
        ARENA(scratch);
        CUdeviceptr start = round_up(span->start, sizeof(uint64_t));
        size_t size = span->end - start;
        if (span->end <= start || size > left)
            continue;
        left -= size;
        char *words = NEW(&scratch, char, size);
        kiln_status status = check_download(words, run, start, size);
        if (status == KILN_OK)
            TRY(add_numbers(all, arena, (bytes){words, size}));
        else if (status != KILN_ERROR_DRIVER) /* it cannot copy across two allocations */
            return status;
    }
    return KILN_OK;
}

static int by_value(const void *a, const void *b)
{
    return ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

kiln_status check_list_handles(check_run *run)
{
    ARENA(scratch);
    const driver *driver = &run->context->driver;
    if (!driver->cuTexObjectGetResourceDesc || !driver->cuSurfObjectGetResourceDesc || !driver->cuArray3DGetDescriptor)
        return KILN_OK;
    numbers all = {0};
    NEED(PUSH(&scratch, &all, 0)); /* what a skipped load gives */
    for (size_t i = 0; i < run->info->parameter_count; i++)
        if (run->info->parameters[i].type != KILN_POINTER)
            TRY(add_numbers(&all, &scratch, (bytes){run->values[i], run->info->parameters[i].size}));
    if (run->guarded->traits & TRAIT_STRAY_HANDLES)
        TRY(add_reached(&all, &scratch, run));
    qsort(all.items, all.count, sizeof *all.items, by_value);
    for (size_t i = 0; i < all.count && run->handles.count < MOST_NUMBERS; i++)
        if (i == 0 || all.items[i] != all.items[i - 1])
            NEED(PUSH(run->arena, &run->handles, describe_handle(run->context, all.items[i])));
    return KILN_OK;
}
