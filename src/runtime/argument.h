/* A caller's arguments as a kernel's parameters. */
#pragma once

#include "runtime/module.h"

/* How diagnostics call an argument: "argument 2 (`width`) of ramp". */
typedef struct argument_label {
    const char *owner, *name; /* the name may be "" */
    size_t position;          /* from 1 */
} argument_label;

typedef struct argument_text {
    char text[256];
} argument_text;
argument_text argument_describe(argument_label label);

/* Whether the argument is a number or pointer of the parameter's very type: the usual case, which needs no call. */
static inline bool argument_is_exact(const kiln_parameter *parameter, const kiln_arg *arg)
{
    return arg->type == parameter->type && arg->value && arg->type >= KILN_BOOL && arg->type <= KILN_POINTER &&
           (arg->element == parameter->element || arg->element == KILN_UNKNOWN);
}

/* Gives the parameter's bytes in `*value`: the argument's own where they serve, else converted into `slot`. The
 * value of a kiln_array is its `data`. Fails with `argument-type`. */
kiln_status argument_convert(void **value, uint64_t *slot, const kiln_parameter *parameter, const kiln_arg *arg,
                             argument_label label);

/* For a kernel with no contract: refuses an array, of a valid shape, that would be cut into elements at the wrong
 * places. Fails with `argument-type`. */
kiln_status argument_check_element_size(const kiln_parameter *parameter, const kiln_array *array, argument_label label);

/* Whether the argument is an array in host memory, which a launch copies to or from the device. */
static inline bool argument_is_host_array(const kiln_arg *arg)
{
    return arg->type == KILN_SHAPED && ((const kiln_array *)arg->value)->place != KILN_ON_DEVICE;
}

/* Gives a host array of `size` bytes a device copy on `stream`, which lasts as long as `arena`. Needs ENTER. */
kiln_status host_array_stage(CUdeviceptr *device, arena *arena, kiln_context *context, CUstream stream,
                             const kiln_array *array, size_t size);

/* Queues the copy back, if the array is an output. The caller then waits for the stream. */
kiln_status host_array_return(kiln_context *context, CUstream stream, const kiln_array *array, CUdeviceptr device,
                              size_t size);
