/* The textures and surfaces among a launch's arguments. Their handles are plain 64-bit numbers, so the driver is asked
 * about each such number that the kernel loads. The kernel looks up those that it uses as handles. */
#include "check/launch/run.h"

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

static guard_handle describe_handle(const driver *driver, uint64_t value)
{
    CUDA_RESOURCE_DESC resource;
    CUDA_ARRAY3D_DESCRIPTOR array;
    guard_handle handle = {value, {UINT32_MAX, UINT32_MAX, UINT32_MAX}};
    handle.is_texture = driver->cuTexObjectGetResourceDesc(&resource, value) == CUDA_SUCCESS;
    handle.is_surface = driver->cuSurfObjectGetResourceDesc(&resource, value) == CUDA_SUCCESS;
    if (!handle.is_surface || driver->cuArray3DGetDescriptor(&array, resource.res.array.hArray) != CUDA_SUCCESS)
        return handle;
    handle.extents[0] = (uint32_t)array.Width * array.NumChannels * count_channel_bytes(array.Format);
    handle.extents[1] = (uint32_t)MAX(array.Height, 1);
    handle.extents[2] = (uint32_t)MAX(array.Depth, 1);
    return handle;
}

kiln_status check_list_handles(check_run *run)
{
    const driver *driver = &run->context->driver;
    if (!driver->cuTexObjectGetResourceDesc || !driver->cuSurfObjectGetResourceDesc || !driver->cuArray3DGetDescriptor)
        return KILN_OK;
    for (const guard_origin *origin = run->map.origins.items; origin < run->map.origins.items + run->map.origins.count;
         origin++) {
        if (!check_is_own_origin(run, origin) || run->info->parameters[origin->parameter].type == KILN_POINTER)
            continue;
        uint64_t value;
        memcpy(&value, (const char *)run->values[origin->parameter] + origin->offset, sizeof value);
        NEED(PUSH(run->arena, &run->handles, describe_handle(driver, value)));
    }
    return KILN_OK;
}
