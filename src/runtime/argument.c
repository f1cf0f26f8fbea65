#include "runtime/argument.h"

#include "base/type.h"
#include "runtime/memory.h"
#include <math.h>
#include <stdio.h>

argument_text argument_describe(argument_label label)
{
    argument_text out;
    if (label.name && *label.name)
        snprintf(out.text, sizeof out.text, "argument %zu (`%.80s`) of %.120s", label.position, label.name,
                 label.owner);
    else
        snprintf(out.text, sizeof out.text, "argument %zu of %.120s", label.position, label.owner);
    return out;
}

/* "float *", "int", "a struct of 24 bytes". */
static argument_text describe_type(kiln_type type, kiln_type element, size_t size)
{
    argument_text out;
    if (type == KILN_POINTER && type_is_number(element))
        snprintf(out.text, sizeof out.text, "a pointer to %s", kiln_type_name(element));
    else if (type == KILN_POINTER && element == KILN_STRUCT)
        snprintf(out.text, sizeof out.text, "a pointer to structs");
    else if (type == KILN_POINTER || type == KILN_SHAPED)
        snprintf(out.text, sizeof out.text, "%s", type == KILN_POINTER ? "a pointer" : "an array");
    else if (type == KILN_STRUCT || type == KILN_UNKNOWN)
        snprintf(out.text, sizeof out.text, "a %s of %zu bytes", type == KILN_STRUCT ? "struct" : "value", size);
    else
        snprintf(out.text, sizeof out.text, "%s", kiln_type_name(type));
    return out;
}

static kiln_status fail_on_type(const kiln_parameter *parameter, const kiln_arg *arg, argument_label label,
                                const char *cure)
{
    return FAIL(KILN_ERROR_ARGUMENT_TYPE, "%s takes %s, and was given %s. %s", argument_describe(label).text,
                describe_type(parameter->type, parameter->element, parameter->size).text,
                describe_type(arg->type, arg->element, arg->size).text, cure);
}

static kiln_status fail_on_value(const kiln_parameter *parameter, const kiln_arg *arg, argument_label label,
                                 const char *fault)
{
    char given[32];
    if (type_is_floating(arg->type))
        snprintf(given, sizeof given, "%.15g", kiln_number_get(arg->type, arg->value));
    else if (integer_get(arg->type, arg->value) < 0)
        snprintf(given, sizeof given, "%lld", (long long)integer_get(arg->type, arg->value));
    else
        snprintf(given, sizeof given, "%llu", (unsigned long long)integer_get(arg->type, arg->value));
    return FAIL(KILN_ERROR_ARGUMENT_TYPE, "%s takes %s, and %s %s", argument_describe(label).text,
                kiln_type_name(parameter->type), given, fault);
}

static kiln_status convert_number(uint64_t *slot, const kiln_parameter *parameter, const kiln_arg *arg,
                                  argument_label label)
{
    static const char does_not_fit[] = "does not fit in one. Check the value, or widen the parameter";
    if (type_is_floating(parameter->type)) {
        double number = kiln_number_get(arg->type, arg->value);
        kiln_number_set(parameter->type, slot, number);
        if (isfinite(number) && isinf(kiln_number_get(parameter->type, slot)))
            return fail_on_value(parameter, arg, label, does_not_fit);
        return KILN_OK;
    }
    wide_int whole;
    if (type_is_floating(arg->type)) {
        double number = kiln_number_get(arg->type, arg->value);
        if (number != trunc(number))
            return fail_on_value(parameter, arg, label,
                                 "is not a whole number. Round it, or check the arguments' order");
        whole = (wide_int)fmax(-0x1p65, fmin(number, 0x1p65));
    } else {
        whole = integer_get(arg->type, arg->value);
    }
    if (!integer_fits(parameter->type, whole))
        return fail_on_value(parameter, arg, label, does_not_fit);
    *slot = (uint64_t)whole;
    return KILN_OK;
}

/* False only where the kernel would misread the numbers. A kernel may read anything as bytes, and a C program may hold
 * halves in 16-bit integers. */
static bool elements_agree(kiln_type wanted, kiln_type given)
{
    wanted = type_of_lane(wanted), given = type_of_lane(given);
    if (wanted == given || !type_is_number(wanted) || !type_is_number(given) || kiln_type_size(wanted) == 1)
        return true;
    return type_is_integer(given) && kiln_type_size(given) == kiln_type_size(wanted) && wanted != KILN_F32 &&
           wanted != KILN_F64;
}

/* An array of structs is refused for plain numbers. The exceptions are bytes and unsigned integers, which may carry any
 * bits, and halves, which are structs in C. */
static bool takes_structs(const kiln_parameter *parameter)
{
    kiln_type wanted = parameter->element;
    bool is_plain_number = type_is_number(wanted) && parameter->element_size == kiln_type_size(wanted);
    return !is_plain_number || parameter->element_size == 1 || wanted == KILN_F16 || wanted == KILN_BF16 ||
           (type_is_integer(wanted) && !type_is_signed(wanted));
}

static kiln_status check_pointer(const kiln_parameter *parameter, const kiln_arg *arg, argument_label label)
{
    if (arg->type == KILN_U64)
        return KILN_OK;
    if (arg->type != KILN_POINTER)
        return fail_on_type(parameter, arg, label, "Pass device memory there, or check the arguments' order");
    if (!elements_agree(parameter->element, arg->element))
        return fail_on_type(parameter, arg, label,
                            "Convert the data. If the kernel is meant to read its bits, pass a void * from C");
    return KILN_OK;
}

/* For a parameter that is a complex number or a vector. It narrows as a double does for a float. */
static kiln_status convert_complex(void **value, uint64_t *slot, const kiln_parameter *parameter, const kiln_arg *arg,
                                   argument_label label)
{
    kiln_type lane = type_of_lane(parameter->element);
    if (lane == type_of_lane(arg->type) && arg->size == parameter->size)
        return KILN_OK;
    if (lane != KILN_F32 || parameter->size != sizeof *slot)
        return fail_on_type(parameter, arg, label, "Pass its exact type, or check the arguments' order");
    double parts[2];
    memcpy(parts, arg->value, sizeof parts);
    *value = memcpy(slot, (float[]){(float)parts[0], (float)parts[1]}, sizeof *slot);
    return KILN_OK;
}

kiln_status argument_convert(void **value, uint64_t *slot, const kiln_parameter *parameter, const kiln_arg *arg,
                             argument_label label)
{
    if (!arg->value)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "%s has a NULL `value`. Point it at the argument",
                    argument_describe(label).text);
    kiln_arg pointer;
    if (arg->type == KILN_SHAPED) {
        const kiln_array *array = arg->value;
        pointer = (kiln_arg){KILN_POINTER, array->type, sizeof array->data, &array->data};
        arg = &pointer;
        if (array->type == KILN_STRUCT && array->element_size == parameter->element_size && !takes_structs(parameter))
            return fail_on_type(parameter, arg, label, "Pass the field's own type, or convert the data");
    }
    *value = (void *)arg->value;
    if (parameter->type == KILN_POINTER)
        return check_pointer(parameter, arg, label);
    if (parameter->type == arg->type && arg->type != KILN_STRUCT && arg->type != KILN_UNKNOWN)
        return KILN_OK;
    if (type_is_number(parameter->type) && type_is_number(arg->type)) {
        *value = slot;
        return convert_number(slot, parameter, arg, label);
    }
    if ((arg->type == KILN_C64 || arg->type == KILN_C128) && parameter->type == KILN_STRUCT && parameter->element)
        return convert_complex(value, slot, parameter, arg, label);
    if (parameter->type == KILN_UNKNOWN)
        return arg->size == parameter->size
                   ? KILN_OK
                   : fail_on_type(parameter, arg, label,
                                  "Compiled code gives only a parameter's size, so pass its exact type");

    /* A half or a complex number is a struct to the caller's compiler. */
    bool wants_bytes = !type_is_number(parameter->type) || parameter->type == KILN_F16 || parameter->type == KILN_BF16;
    if (!wants_bytes || type_is_number(arg->type) || arg->type == KILN_POINTER)
        return fail_on_type(parameter, arg, label, "Check the arguments' order");
    if (arg->size != parameter->size)
        return fail_on_type(parameter, arg, label, "Declare the struct alike on both sides, with the same alignment");
    return KILN_OK;
}

/* Whether an array whose elements differ in size from the parameter's is still read as it was meant. */
static bool regroups(const kiln_parameter *parameter, const kiln_array *array)
{
    size_t wanted = parameter->element_size, given = array->element_size;
    kiln_type lane = type_of_lane(parameter->element);
    if (array->type == KILN_STRUCT)
        return false;
    /* Elements of no stated type may be the rows of a C array. */
    if (!type_is_number(type_of_lane(array->type)))
        return given % wanted == 0;
    if (type_is_number(lane) || given == 1)
        return true; /* check_pointer has compared the lanes; and bytes may hold anything */
    /* Numbers make up structs along the last axis. */
    uint64_t row = given * (uint64_t)(array->rank > 0 ? array->shape[array->rank - 1] : 1);
    return wanted % kiln_type_size(array->type) == 0 && row % wanted == 0;
}

kiln_status argument_check_element_size(const kiln_parameter *parameter, const kiln_array *array, argument_label label)
{
    size_t wanted = parameter->element_size, given = array->element_size;
    if (wanted <= 1 || given == 0 || given == wanted || regroups(parameter, array))
        return KILN_OK;
    return FAIL(KILN_ERROR_ARGUMENT_TYPE,
                "%s has elements of %zu bytes, and the kernel's have %zu. Declare the type alike on both sides, or "
                "convert the data",
                argument_describe(label).text, given, wanted);
}

kiln_status host_array_stage(CUdeviceptr *device, arena *arena, kiln_context *context, CUstream stream,
                             const kiln_array *array, size_t size)
{
    if (size > 0 && !array->data)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "a host array of %zu bytes is NULL", size);
    if (context_is_capturing(context, stream))
        return FAIL(
            KILN_ERROR_INVALID_ARGUMENT,
            "a launch with a host array waits for its result, so a graph cannot capture it. Pass device memory");
    TRY(scratch_alloc(device, arena, context, stream, size));
    if (size > 0 && array->place == KILN_HOST_OUT)
        DRIVER(context, cuMemsetD8Async, *device, 0, size, stream);
    else if (size > 0)
        DRIVER(context, cuMemcpyAsync, *device, (CUdeviceptr)array->data, size, stream);
    return KILN_OK;
}

kiln_status host_array_return(kiln_context *context, CUstream stream, const kiln_array *array, CUdeviceptr device,
                              size_t size)
{
    /* The copy would wait inside the driver, where nothing interrupts it. */
    if (context->settings.interrupt)
        TRY(kiln_stream_wait(context, stream));
    if (size > 0 && (array->place == KILN_HOST_OUT || array->place == KILN_HOST_INOUT))
        DRIVER(context, cuMemcpyAsync, (CUdeviceptr)array->data, device, size, stream);
    return KILN_OK;
}
