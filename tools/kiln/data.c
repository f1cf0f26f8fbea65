#include "data.h"

#include "output.h"
#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

/* Made-up data repeats after this many elements, so that a large buffer is filled on the device. It is a prime. */
enum { PERIOD = 4194301, SHOWN_NUMBERS = 8 };

bool number_parse(number *number, const char *text)
{
    if (is(text, "true") || is(text, "false"))
        text = is(text, "true") ? "1" : "0";
    text += strspn(text, " \t");
    char *end;
    int base = strpbrk(text, "xX") ? 16 : 10;
    errno = 0;
    number->value.integer = *text == '-' ? strtoll(text, &end, base) : (int64_t)strtoull(text, &end, base);
    number->type = *text != '-' && number->value.integer < 0 ? KILN_U64 : KILN_I64;
    if (*end || errno) {
        bool is_too_long = !*end;
        errno = 0;
        *number = (struct number){KILN_F64, {.real = strtod(text, &end)}};
        /* An integer just below INT64_MIN would round to it as a double, and then seem to fit. */
        if (is_too_long && number->value.real == (double)INT64_MIN)
            number->value.real *= 1 + DBL_EPSILON;
        end += end > text && is(end, "f");
    }
    return end > text && !*end && !(errno && isinf(number->value.real));
}

kiln_arg number_arg(number number, const char *name)
{
    size_t size = kiln_type_size(number.type);
    return (kiln_arg){number.type, KILN_UNKNOWN, size, memcpy(allocate(1, size), &number.value, size), name};
}

/* Reads "100x50" or "100x50=7". */
static bool parse_shape(buffer *buffer, const char *text)
{
    const char *fill = strchrnul(text, '=');
    if (!isdigit((unsigned char)*text) || text + strspn(text, "0123456789x") != fill)
        return false;
    words extents = words_split(format("%.*s", (int)(fill - text), text), 'x');
    if (extents.count > KILN_MAX_RANK)
        fail_usage("the shape of %s has %zu axes, and the limit is %d", buffer->name, extents.count, KILN_MAX_RANK);
    buffer->array.rank = (int)extents.count;
    for (size_t axis = 0; axis < extents.count; axis++)
        buffer->array.shape[axis] =
            flag_integer(format("an extent of %s", buffer->name), extents.items[axis], 0, INT64_MAX);
    buffer->fill = *fill ? fill + 1 : NULL;
    if (buffer->fill && !number_parse(&(number){0}, buffer->fill))
        fail_usage("the fill of %s is '%s'. Give a number, as in 100x50=7", buffer->name, buffer->fill);
    return true;
}

/* The colon before FILE in DATA:FILE, or NULL. Either path may hold colons of its own. */
static const char *find_separator(const char *text)
{
    const char *after_file = strstr(text, ".npy:"), *first = strchr(text, ':');
    if (first && isdigit((unsigned char)*text) && strchr(":=", text[strspn(text, "0123456789x")]))
        return first;
    return after_file ? after_file + strlen(".npy") : access(text, F_OK) == 0 ? NULL : first;
}

void buffer_parse(buffer *buffer, const char *name, const char *text, kiln_role role)
{
    *buffer = (struct buffer){.name = name, .array = {.rank = -1, .is_output = role == KILN_ROLE_OUT}};
    const char *separator = role == KILN_ROLE_OUT || role == KILN_ROLE_INOUT ? find_separator(text) : NULL;
    const char *data = separator ? format("%.*s", (int)(separator - text), text) : text;
    buffer->saved_to = separator ? separator + 1 : NULL;
    if (!*data || (separator && !separator[1]))
        fail_usage("%s is '%s'. Give a .npy file, or a shape such as 100x50", name, text);
    if (parse_shape(buffer, data))
        return;
    if (strspn(data, "0123456789xX*,-()[] ") >= strcspn(data, "=") && strpbrk(data, "0123456789") &&
        access(data, F_OK) != 0)
        fail_usage("%s is '%s'. Write a shape as 100x50, or name a .npy file", name, data);
    if (role == KILN_ROLE_OUT) {
        buffer->saved_to = text;
        return;
    }
    check(kiln_npy_read(&buffer->array, data));
    at_finish(free, buffer->array.data);
    buffer->path = data;
    buffer->contents = buffer->array.data;
    buffer->array.data = NULL;
    buffer->array.place = KILN_ON_DEVICE;
}

kiln_arg file_arg(const char *name, const char *path)
{
    buffer file;
    buffer_parse(&file, name, path, KILN_ROLE_IN);
    size_t size = buffer_size(&file);
    bool is_number = file.array.type <= KILN_F64 && size == file.array.element_size;
    return (kiln_arg){is_number ? file.array.type : KILN_STRUCT, KILN_UNKNOWN, size, file.contents, name};
}

void buffer_set_elements(buffer *buffer, kiln_type type, size_t element_size)
{
    if (buffer->path)
        return;
    buffer->array.type = type;
    buffer->array.element_size = element_size ? element_size : 1;
}

size_t buffer_size(const buffer *buffer)
{
    int64_t size = (int64_t)buffer->array.element_size;
    bool overflowed = false;
    for (int axis = 0; axis < buffer->array.rank; axis++) {
        if (buffer->array.shape[axis] == 0)
            return 0;
        overflowed |= __builtin_mul_overflow(size, buffer->array.shape[axis], &size);
    }
    if (overflowed)
        fail(KILN_ERROR_SHAPE_MISMATCH, "the size of %s overflows: it has more than 2^63 bytes. Check its shape",
             buffer->name);
    return (size_t)size;
}

/* The type of the random numbers that fill an element. A struct is filled with floats where its size allows: a float
 * from 0 to 1 is harmless if read as an integer, but random bytes read as a float are sometimes a NaN. */
static kiln_type lane_type(const kiln_array *array)
{
    if (array->type >= KILN_BOOL && array->type <= KILN_F64)
        return array->type;
    return array->type == KILN_C128 ? KILN_F64 : array->element_size % sizeof(float) == 0 ? KILN_F32 : KILN_U8;
}

static void fill_with_number(char *data, size_t size, const buffer *buffer)
{
    number number;
    number_parse(&number, buffer->fill);
    double wanted = kiln_number_get(number.type, &number.value);
    kiln_type type = lane_type(&buffer->array);
    bool is_complex = buffer->array.type == KILN_C64 || buffer->array.type == KILN_C128;
    if (wanted != 0 && type != buffer->array.type && !is_complex)
        fail(KILN_ERROR_ARGUMENT_TYPE, "the elements of %s are not numbers, so their only fill is 0. Give a .npy file",
             buffer->name);
    uint64_t lane;
    kiln_number_set(type, &lane, wanted);
    double kept = kiln_number_get(type, &lane);
    /* The largest integers of 64 bits round up, so that as doubles they equal the first that does not fit. */
    bool is_past_largest = number.type != type && wanted >= (type == KILN_I64 ? 0x1p63 : 0x1p64);
    if (type < KILN_F16 ? kept != wanted || is_past_largest : isinf(kept) && !isinf(wanted))
        fail(KILN_ERROR_ARGUMENT_TYPE, "the elements of %s are %s, which cannot hold %s. Choose another fill",
             buffer->name, kiln_type_name(type), buffer->fill);
    size_t width = kiln_type_size(type);
    const void *exact = type < KILN_F16 && number.type != KILN_F64 ? (void *)&number.value : &lane;
    for (size_t at = 0; at < size; at += is_complex ? 2 * width : width)
        memcpy(data + at, exact, width);
}

/* Reals from 0 to 1, and integers from 0 to the type's largest or 2^31 - 1; with both signs, as far below 0 too. */
static void fill_at_random(char *data, size_t size, kiln_type type, bool has_both_signs, uint64_t seed)
{
    unsigned short state[3] = {0x330E, (unsigned short)seed, (unsigned short)(seed >> 16)};
    size_t width = kiln_type_size(type);
    uint64_t largest = 0, minus_one = 0;
    kiln_number_set(type, &largest, INT32_MAX);
    kiln_number_set(type, &minus_one, -1);
    double highest = type < KILN_F16 ? (double)largest + 1 : 1;
    double lowest = has_both_signs && kiln_number_get(type, &minus_one) < 0 ? -highest : 0;
    for (size_t at = 0; at < size; at += width)
        kiln_number_set(type, data + at, lowest + erand48(state) * (highest - lowest));
}

static const void *make_up(const buffer *buffer, size_t size, uint64_t seed)
{
    char *data = allocate(size, 1);
    if (buffer->fill)
        fill_with_number(data, size, buffer);
    else
        fill_at_random(data, size, lane_type(&buffer->array), buffer->has_both_signs, seed);
    return data;
}

const void *buffer_make_contents(const buffer *buffer, uint64_t seed)
{
    return buffer->contents ? buffer->contents : make_up(buffer, buffer_size(buffer), seed);
}

bool buffer_is_random(const buffer *buffer)
{
    return buffer->name && !buffer->contents && !buffer->fill && !buffer->array.is_output;
}

void buffer_upload(buffer *buffer, kiln_context *context, uint64_t seed)
{
    size_t size = buffer_size(buffer), done = size;
    if (!buffer->array.data)
        check(kiln_memory_alloc(&buffer->array.data, context, size));
    char *device = buffer->array.data;
    if (buffer->array.is_output && !buffer->fill) {
        check(kiln_memory_fill(context, NULL, device, 0, size));
        return;
    }
    if (!buffer->contents && size / buffer->array.element_size > PERIOD)
        done = PERIOD * buffer->array.element_size;
    check(kiln_memory_copy(context, NULL, device, buffer->contents ? buffer->contents : make_up(buffer, done, seed),
                           done));
    for (; done < size; done *= 2)
        check(kiln_memory_copy(context, NULL, device + done, device, done < size - done ? done : size - done));
}

static const char *show_number(kiln_type type, const char *number)
{
    int64_t bits = 0;
    memcpy(&bits, number, kiln_type_size(type));
    if (type == KILN_I64 || type == KILN_U64)
        return type == KILN_I64 ? format("%lld", (long long)bits) : format("%llu", (unsigned long long)bits);
    return format(type < KILN_F16 ? "%.0f" : "%g", kiln_number_get(type, number));
}

static void say_first_numbers(const buffer *buffer, kiln_context *context)
{
    kiln_type type = lane_type(&buffer->array);
    size_t width = kiln_type_size(type), size = buffer_size(buffer);
    size_t shown = size < SHOWN_NUMBERS * width ? size : SHOWN_NUMBERS * width;
    char first[SHOWN_NUMBERS * sizeof(double)];
    check(kiln_memory_copy(context, NULL, first, buffer->array.data, shown));
    for (size_t at = 0; at < shown; at += width)
        say("%s%s", at ? ", " : ": ", show_number(type, first + at));
    say("%s", shown < size ? ", ..." : "");
}

void buffer_report(const buffer *buffer, kiln_context *context)
{
    const kiln_array *array = &buffer->array;
    json_t *shape = json_array();
    json_t *output =
        json_pack("{sossso}", "name", json_text(buffer->name), "type", kiln_type_name(array->type), "shape", shape);
    json_array_append_new(json_object_get(result, "outputs"), output);
    if (buffer->saved_to) {
        kiln_array host = *array;
        host.data = allocate(buffer_size(buffer), 1);
        check(kiln_memory_copy(context, NULL, host.data, array->data, buffer_size(buffer)));
        check(kiln_npy_write(&host, buffer->saved_to));
        json_object_set_new(output, "file", json_text(buffer->saved_to));
    }
    say("%s is %s", buffer->name, kiln_type_name(array->type));
    size_t lane_size = kiln_type_size(array->type), lanes = lane_size ? array->element_size / lane_size : 1;
    for (int axis = 0; axis < array->rank + (lanes > 1); axis++) {
        int64_t extent = axis < array->rank ? array->shape[axis] : (int64_t)lanes;
        say("[%lld]", (long long)extent);
        json_array_append_new(shape, json_integer(extent));
    }
    if (buffer->saved_to)
        say(", saved to %s", buffer->saved_to);
    else if (array->type >= KILN_BOOL && array->type <= KILN_C128)
        say_first_numbers(buffer, context);
    say("\n");
}

void buffers_protect_inputs(const buffer *buffers, size_t count, const char *const *files, size_t file_count,
                            const char *named)
{
    for (const buffer *output = buffers; output < buffers + count; output++) {
        protect_inputs(files, file_count, output->saved_to);
        protect_input(named, output->saved_to);
        for (const buffer *other = buffers; other < buffers + count; other++) {
            protect_input(other->path, output->saved_to);
            if (other < output)
                keep_outputs_apart(other->saved_to, output->saved_to);
        }
    }
}
