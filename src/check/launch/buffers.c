/* The bounds of each argument: its shape where that is known, else the allocation that it points into. */
#include "check/launch/report.h"

#include "runtime/memory.h"
#include <sys/mman.h>
#include <unistd.h>

guard_span check_find_allocation(const kiln_context *context, CUdeviceptr address)
{
    allocation block = memory_find_any(context, address);
    return (guard_span){block.start, block.start + block.size};
}

bool check_is_host_memory(CUdeviceptr address)
{
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    unsigned char resident = 0;
    return mincore((void *)(address & ~(page - 1)), 1, &resident) == 0 && (resident & 1);
}

/* A pointer may be one past its allocation's end, which may also be the start of the next. */
static void find_allocation(check_buffer *buffer, const kiln_context *context, bool may_be_end)
{
    if (buffer->pointer < GUARD_NULL_PAGE_END)
        return;
    guard_span found = check_find_allocation(context, buffer->pointer);
    if (!found.end || (may_be_end && found.start == buffer->pointer)) {
        guard_span before = check_find_allocation(context, buffer->pointer - 1);
        found = before.end ? (guard_span){before.start, MAX(before.end, found.end)} : found;
    }
    if (!found.end && context->reaches_host_memory)
        found = (guard_span){GUARD_NULL_PAGE_END, INT64_MAX};
    buffer->basis = found.end ? BASIS_ALLOCATION : BASIS_NONE;
    buffer->span = buffer->allocation = found;
}

#define COPY_TO_DEVICE                                                                                            \
    "copy the data to device memory first, or have the launch copy it: wrap the array with KILN_IN, KILN_OUT or " \
    "KILN_INOUT in C, or with kiln.In, kiln.Out or kiln.InOut in Python"

static kiln_status report_host_pointer(check_run *run, const check_buffer *buffer)
{
    kiln_finding finding = check_finding_about(run, buffer, KILN_ERROR_NOT_DEVICE_MEMORY);
    finding.address = buffer->pointer;
    phrase subject = say("%s of %.200s", check_name_buffer(run, buffer).text, run->info->name);
    if (!buffer->pointer)
        return check_add_finding(run, finding, say("%s is NULL, and its shape is not empty", subject.text).text,
                                 "allocate it before the launch");
    if (check_is_host_memory(buffer->pointer))
        return check_add_finding(
            run, finding, say("%s is %#llx, which is host memory", subject.text, buffer->pointer).text, COPY_TO_DEVICE);
    return check_add_finding(run, finding,
                             say("%s is %#llx, which is not device memory", subject.text, buffer->pointer).text,
                             "it may have been freed. If it is the host's, " COPY_TO_DEVICE);
}

static kiln_status report_too_small(check_run *run, const check_buffer *buffer, size_t needed)
{
    kiln_finding finding = check_finding_about(run, buffer, KILN_ERROR_BUFFER_TOO_SMALL);
    finding.element = finding.length;
    finding.count = (int64_t)(needed / finding.element_size) - finding.length;
    finding.address = buffer->pointer;
    return check_add_finding(
        run, finding,
        say("%s of %.200s needs %zu bytes, and its allocation has %" PRIu64 " from that address",
            check_name_buffer(run, buffer).text, run->info->name, needed,
            (uint64_t)(buffer->span.end - buffer->pointer))
            .text,
        "allocate more, or correct the shape. An allocation's size is in bytes, and a shape's in elements");
}

static kiln_status apply_shape(check_run *run, check_buffer *buffer, const buffer_bounds *bounds)
{
    if (bounds->size > 0 && buffer->basis == BASIS_NONE)
        return report_host_pointer(run, buffer);
    if (bounds->size > 0 && bounds->size > buffer->allocation.end - buffer->pointer)
        return report_too_small(run, buffer, bounds->size);
    buffer->basis = BASIS_SHAPE;
    buffer->span = (guard_span){buffer->pointer, buffer->pointer + bounds->size};
    buffer->must_fill = bounds->must_fill && bounds->size > 0;
    return KILN_OK;
}

bool check_is_own_origin(const check_run *run, const guard_origin *origin)
{
    return origin->space == PTX_PARAM && string_is(origin->symbol, run->info->symbol) &&
           origin->parameter < run->info->parameter_count &&
           (uint64_t)origin->offset + sizeof(CUdeviceptr) <= run->info->parameters[origin->parameter].size;
}

guard_origin *check_origin_at(const check_run *run, uint32_t parameter, uint32_t offset)
{
    for (guard_origin *origin = run->map.origins.items; origin < run->map.origins.items + run->map.origins.count;
         origin++)
        if (origin->parameter == parameter && origin->offset == offset && check_is_own_origin(run, origin))
            return origin;
    return NULL;
}

static const buffer_bounds *bounds_of(const check_run *run, uint32_t parameter)
{
    static const buffer_bounds unknown = {0};
    return run->bounds ? &run->bounds[parameter] : &unknown;
}

static bool is_buffer(const check_run *run, uint32_t parameter)
{
    const kiln_parameter *declared = &run->info->parameters[parameter];
    return declared->size == sizeof(CUdeviceptr) &&
           (declared->type == KILN_POINTER || bounds_of(run, parameter)->is_sized);
}

static kiln_status add_buffer(check_run *run, uint32_t parameter, uint32_t offset)
{
    const buffer_bounds *bounds = bounds_of(run, parameter);
    const guard_origin *origin = check_origin_at(run, parameter, offset);
    check_buffer *buffer = &run->buffers.items[run->buffers.count++];
    *buffer = (check_buffer){parameter, offset, .bounds = bounds};
    memcpy(&buffer->pointer, (const char *)run->values[parameter] + offset, sizeof buffer->pointer);
    find_allocation(buffer, run->context, origin && origin->is_compared);
    if (origin)
        run->by_tag[origin - run->map.origins.items] = buffer;

    bool is_unknown = buffer->basis == BASIS_NONE && !check_is_host_memory(buffer->pointer);
    if (!is_buffer(run, parameter)) {
        buffer->basis = is_unknown ? BASIS_NUMBER : buffer->basis;
        return KILN_OK;
    }
    if (is_unknown && buffer->pointer && !bounds->is_sized) { /* the driver does not know malloc's blocks */
        TRY(check_find_heap(run));
        if (buffer->pointer >= run->heap.span.start && buffer->pointer < run->heap.span.end)
            buffer->basis = BASIS_NUMBER;
    }
    buffer->element_size = bounds->element_size ? bounds->element_size : run->info->parameters[parameter].element_size;
    if (bounds->is_sized)
        return apply_shape(run, buffer, bounds);
    return buffer->basis == BASIS_NONE && buffer->pointer ? report_host_pointer(run, buffer) : KILN_OK;
}

kiln_status check_find_buffers(check_run *run)
{
    size_t origin_count = run->map.origins.count;
    NEED(run->by_tag = NEW(run->arena, const check_buffer *, origin_count));
    NEED(run->buffers.items = NEW(run->arena, check_buffer, run->info->parameter_count + origin_count));
    for (uint32_t i = 0; i < run->info->parameter_count; i++)
        if (is_buffer(run, i))
            TRY(add_buffer(run, i, 0));
    for (const guard_origin *origin = run->map.origins.items; origin < run->map.origins.items + origin_count; origin++)
        if (origin->is_used && check_is_own_origin(run, origin) && !is_buffer(run, origin->parameter))
            TRY(add_buffer(run, origin->parameter, origin->offset));
    return KILN_OK;
}
