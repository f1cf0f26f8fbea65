#include "runtime/launch.h"

#include "base/descriptor.h"
#include "base/lock.h"
#include "base/type.h"
#include "check/launch/launch.h"
#include "runtime/argument.h"
#include "runtime/memory.h"
#include "runtime/view.h"

HOT kiln_status launch_run(const launch *launch, CUstream stream, void **values, const buffer_bounds *bounds)
{
    if (launch->kernel->artifact->guards.size > 0)
        return checked_launch(launch, stream, values, bounds);
    return launch->is_empty ? KILN_OK : launch_submit(launch, stream, values);
}

typedef struct owned_event {
    kiln_context *context;
    kiln_event handle;
} owned_event;

static void destroy_event(owned_event *event)
{
    kiln_event_destroy(event->context, event->handle);
}

static kiln_status run_timed(const launch *launch, const kiln_launch_desc *desc, void **values,
                             const buffer_bounds *bounds)
{
    kiln_context *context = launch->kernel->context;
    if (context_is_capturing(context, desc->stream))
        return FAIL(KILN_ERROR_INVALID_ARGUMENT,
                    "a timed launch waits for its kernel, so a graph cannot capture it. Leave `ms` out");
    __attribute__((cleanup(destroy_event))) owned_event start = {context}, end = {context};
    TRY(kiln_event_create(&start.handle, context));
    TRY(kiln_event_create(&end.handle, context));
    TRY(kiln_event_record(context, desc->stream, start.handle));
    TRY(launch_run(launch, desc->stream, values, bounds));
    TRY(kiln_event_record(context, desc->stream, end.handle));
    return kiln_event_elapsed(desc->ms, context, start.handle, end.handle);
}

static argument_label label_of(const kiln_kernel *kernel, size_t index)
{
    const kiln_kernel_info *info = &kernel->compiled->info;
    return (argument_label){info->name, info->parameters[index].name, index + 1};
}

static kiln_status measure_array(buffer_bounds *bounds, const kiln_kernel *kernel, size_t index,
                                 const kiln_array *array)
{
    size_t element_size =
        array->element_size ? array->element_size : kernel->compiled->info.parameters[index].element_size;
    if (element_size == 0)
        element_size = MAX(kiln_type_size(array->type), 1);
    argument_label label = label_of(kernel, index);
    int64_t size;
    if (array->rank < 0 || array->rank > KILN_MAX_RANK)
        return FAIL(KILN_ERROR_SHAPE_MISMATCH, "%s has %d axes, and an array has from 0 to %d",
                    argument_describe(label).text, array->rank, KILN_MAX_RANK);
    if (!shape_bytes(&size, array->shape, array->rank, element_size))
        return FAIL(KILN_ERROR_SHAPE_MISMATCH, "%s has a negative extent, or more than 2^63 bytes. Check its shape",
                    argument_describe(label).text);
    TRY(argument_check_element_size(&kernel->compiled->info.parameters[index], array, label));
    *bounds = (buffer_bounds){.is_sized = true,
                              .size = (size_t)size,
                              .must_fill = array->is_output || array->place == KILN_HOST_OUT,
                              .rank = array->rank,
                              .shape = array->shape};
    /* Formatting the label takes longer than the check, so it is done only to repeat a check that failed. */
    if (array->place != KILN_ON_DEVICE ||
        memory_check_room(kernel->context, (CUdeviceptr)array->data, bounds->size, "") == KILN_OK)
        return KILN_OK;
    return memory_check_room(kernel->context, (CUdeviceptr)array->data, bounds->size, argument_describe(label).text);
}

static kiln_status run_with_arrays(const launch *launch, const kiln_launch_desc *desc, void **values,
                                   const kiln_arg *args, size_t count)
{
    kiln_context *context = launch->kernel->context;
    ARENA(scratch);
    buffer_bounds bounds[KILN_MAX_ARGUMENTS];
    CUdeviceptr staged[KILN_MAX_ARGUMENTS];
    bool has_host_array = false;
    for (size_t i = 0; i < count; i++) {
        bounds[i] = (buffer_bounds){0};
        if (args[i].type == KILN_SHAPED)
            TRY(measure_array(&bounds[i], launch->kernel, i, args[i].value));
        TRY(view_check_for_kernel(&args[i], &launch->kernel->compiled->info.parameters[i],
                                  label_of(launch->kernel, i)));
        if (!launch->is_empty)
            TRY(view_check_alignment(&args[i], launch->kernel->compiled, i, label_of(launch->kernel, i)));
        if (argument_is_host_array(&args[i])) {
            TRY(host_array_stage(&staged[i], &scratch, context, desc->stream, args[i].value, bounds[i].size));
            values[i] = &staged[i];
            has_host_array = true;
        }
    }
    TRY(desc->ms ? run_timed(launch, desc, values, bounds) : launch_run(launch, desc->stream, values, bounds));
    if (!has_host_array)
        return KILN_OK;
    for (size_t i = 0; i < count; i++)
        if (argument_is_host_array(&args[i]))
            TRY(host_array_return(context, desc->stream, args[i].value, staged[i], bounds[i].size));
    return kiln_stream_wait(context, desc->stream);
}

static kiln_status fail_on_count(const kiln_kernel_info *info, size_t count)
{
    ARENA(scratch);
    builder out = {.arena = &scratch};
    for (size_t i = 0; i < info->parameter_count; i++) {
        const kiln_parameter *parameter = &info->parameters[i];
        builder_format(&out, "%s%s", i ? ", " : "",
                       *parameter->name ? parameter->name : kiln_type_name(parameter->type));
    }
    bytes list;
    TRY(builder_finish(&out, &list));
    return FAIL(KILN_ERROR_ARGUMENT_COUNT, "%s takes %zu argument%s, and was given %zu. Call it as %s(%s)", info->name,
                info->parameter_count, plural((long long)info->parameter_count), count, info->name, list.data);
}

/* Some parameters have no known name, such as those of a module made from PTX. */
static kiln_status check_name(argument_label label, const char *name)
{
    if (!*label.name || string_is(label.name, name))
        return KILN_OK;
    return FAIL(KILN_ERROR_UNKNOWN_PARAMETER, "%s was given as `%s`. A kernel takes its arguments in order",
                argument_describe(label).text, name);
}

static bool is_empty_buffer(const kiln_arg *arg)
{
    const kiln_array *array = arg->value;
    if (arg->type != KILN_SHAPED)
        return integer_get(KILN_U64, arg->value) == 0;
    for (int axis = 0; axis < MIN(array->rank, KILN_MAX_RANK); axis++)
        if (array->shape[axis] == 0)
            return true;
    return false;
}

/* A launch that is meant to be empty has an empty buffer. Where none is, the caller likely forgot the grid. */
static void warn_of_forgotten_grid(kiln_kernel *kernel, const kiln_launch_desc *desc, const kiln_arg *args)
{
    const kiln_kernel_info *info = &kernel->compiled->info;
    if (desc->grid.y || desc->threads.y)
        return;
    for (size_t i = 0; i < info->parameter_count; i++)
        if (info->parameters[i].type == KILN_POINTER && is_empty_buffer(&args[i]))
            return;
    if (launch_is_first_warning(kernel, WARNED_OF_NO_GRID))
        log_warning(&kernel->context->settings.logger, "empty-grid", (location){0},
                    "%s did not run: its `grid` and `threads` are both 0. For a single block, give a `grid` of 1",
                    info->name);
}

typedef struct planned_launch {
    kiln_launch_desc desc;
    launch launch;
} planned_launch;

static bool has_same_shape(const kiln_launch_desc *a, const kiln_launch_desc *b)
{
    return memcmp(a, b, offsetof(kiln_launch_desc, stream)) == 0 &&
           memcmp(&a->cluster, &b->cluster, sizeof a->cluster) == 0 && a->cooperative == b->cooperative &&
           a->early == b->early;
}

static kiln_status keep_first_launch(const launch *launch, const kiln_launch_desc *desc)
{
    kiln_module *module = launch->kernel->module;
    LOCK(&module->mutex);
    const planned_launch *kept;
    NEED(kept = arena_copy(&module->arena, &(planned_launch){*desc, *launch}, sizeof *kept));
    launch->kernel->first_launch = kept;
    return KILN_OK;
}

/* Most kernels are launched in one shape, which is then checked only once. */
static kiln_status plan(launch *launch, kiln_kernel *kernel, const kiln_launch_desc *desc)
{
    const planned_launch *first = kernel->first_launch;
    if (first && has_same_shape(&first->desc, desc)) {
        *launch = first->launch;
        return KILN_OK;
    }
    TRY(launch_plan(launch, kernel, desc));
    return first ? KILN_OK : keep_first_launch(launch, desc);
}

HOT kiln_status kiln_kernel_launch(kiln_kernel *kernel, const kiln_launch_desc *desc, const kiln_arg *args,
                                   size_t count)
{
    GIVEN(kernel);
    GIVEN(desc);
    if (count > 0)
        GIVEN(args);
    kiln_launch_desc resized;
    if (desc->size != sizeof *desc) {
        TRY(DESCRIPTOR_READ(&resized, desc));
        desc = &resized;
    }
    const kiln_kernel_info *info = &kernel->compiled->info;
    if (count != info->parameter_count)
        return fail_on_count(info, count);
    if (count > KILN_MAX_ARGUMENTS)
        return FAIL(KILN_ERROR_LIMIT, "%s has %zu parameters, and Kiln launches at most %d. Gather some in a struct",
                    info->name, count, KILN_MAX_ARGUMENTS);

    void *values[KILN_MAX_ARGUMENTS];
    uint64_t slots[KILN_MAX_ARGUMENTS];
    bool has_array = false;
    for (size_t i = 0; i < count; i++) {
        values[i] = (void *)args[i].value;
        if (args[i].name)
            TRY(check_name(label_of(kernel, i), args[i].name));
        if (argument_is_exact(&info->parameters[i], &args[i]))
            continue;
        TRY(argument_convert(&values[i], &slots[i], &info->parameters[i], &args[i], label_of(kernel, i)));
        has_array |= args[i].type == KILN_SHAPED;
    }
    ENTER(kernel->context);
    launch launch;
    TRY(plan(&launch, kernel, desc));
    if (launch.is_empty)
        warn_of_forgotten_grid(kernel, desc, args);
    if (has_array)
        return run_with_arrays(&launch, desc, values, args, count);
    return desc->ms ? run_timed(&launch, desc, values, NULL) : launch_run(&launch, desc->stream, values, NULL);
}
