/* The textures and surfaces that a launch may use. The driver lists none, but their handles are small numbers, and it
 * can be asked about each, in about a microsecond. The kernel looks up the ones that it uses. */
#include "check/launch/run.h"

#include "runtime/memory.h"
#include <stdlib.h>

enum { HANDLES = 1 << 20 }; /* that a context can have */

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

/* `*highest` is raised to the handle if it is an object's. */
static kiln_status add_handle(uint32_t *highest, check_run *run, uint32_t value)
{
    guard_handle handle = describe_handle(run->context, value);
    if (!handle.is_texture && !handle.is_surface)
        return KILN_OK;
    *highest = MAX(*highest, value);
    NEED(PUSH(run->arena, &run->handles, handle));
    return KILN_OK;
}

static kiln_status add_arguments(uint32_t *highest, check_run *run)
{
    for (size_t i = 0; i < run->info->parameter_count; i++) {
        const kiln_parameter *parameter = &run->info->parameters[i];
        for (size_t at = 0; at + sizeof(uint64_t) <= parameter->size && parameter->type != KILN_POINTER;
             at += sizeof(uint64_t)) {
            uint32_t low;
            memcpy(&low, (const char *)run->values[i] + at, sizeof low);
            TRY(add_handle(highest, run, low));
        }
    }
    return KILN_OK;
}

/* Driver 580 numbers objects in the order of their making, so a new one shows how far the others go. */
static kiln_status find_next_handle(uint32_t *next, const check_run *run)
{
    enum { TEXELS_ALIGNMENT = 512 };
    CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_LINEAR, .res.linear = {0, CU_AD_FORMAT_UNSIGNED_INT8, 1, 1}};
    ARENA(scratch);
    unsigned long long texture;
    TRY(scratch_alloc(&resource.res.linear.devPtr, &scratch, run->context, run->stream, TEXELS_ALIGNMENT));
    resource.res.linear.devPtr = round_up(resource.res.linear.devPtr, TEXELS_ALIGNMENT);
    DRIVER(run->context, cuTexObjectCreate, &texture, &resource, &(CUDA_TEXTURE_DESC){0}, NULL);
    DRIVER(run->context, cuTexObjectDestroy, texture);
    *next = (uint32_t)texture % HANDLES;
    return KILN_OK;
}

/* Lists every object, as far as any is known to be and then until a long run of numbers has none. */
static kiln_status add_all(check_run *run, uint32_t highest)
{
    enum { LONGEST_GAP = 1024 };
    check_memo *memo;
    uint32_t next;
    TRY(check_get_memo(&memo, run->context));
    TRY(find_next_handle(&next, run));
    highest = MAX(MAX(highest, next), atomic_load(&memo->missed_handle));
    for (uint32_t value = 0; value < MIN(highest + LONGEST_GAP, HANDLES); value++)
        TRY(add_handle(&highest, run, value));
    return KILN_OK;
}

static int by_value(const void *a, const void *b)
{
    return ORDER(((const guard_handle *)a)->value, ((const guard_handle *)b)->value);
}

kiln_status check_list_handles(check_run *run)
{
    uint32_t highest = 0;
    if (!run->context->driver.cuTexObjectCreate) /* the emulator has no such objects */
        return KILN_OK;
    TRY(add_arguments(&highest, run));
    if (run->guarded->traits & TRAIT_STRAY_HANDLES)
        TRY(add_all(run, highest));
    if (run->handles.count > 1)
        qsort(run->handles.items, run->handles.count, sizeof *run->handles.items, by_value);
    return KILN_OK;
}

bool check_has_missed_handle(const check_run *run, uint32_t value, bool is_surface)
{
    check_memo *memo;
    guard_handle handle = describe_handle(run->context, value);
    if (!(is_surface ? handle.is_surface : handle.is_texture))
        return false;
    if (check_get_memo(&memo, run->context) == KILN_OK)
        memo->missed_handle = MAX(atomic_load(&memo->missed_handle), value);
    return true;
}
