#include "base/type.h"

#include "base/bytes.h"
#include <math.h>
#include <stdio.h>

/* Each type's size, its name in a kernel, and the other names that people give it. */
static const struct {
    size_t size;
    const char *names[8];
} types[] = {
    [KILN_UNKNOWN] = {0, {"void"}},
    [KILN_BOOL] = {1, {"bool"}},
    [KILN_I8] = {1, {"signed char", "char", "int8_t", "int8"}},
    [KILN_U8] = {1, {"unsigned char", "uchar", "uint8_t", "uint8"}},
    [KILN_I16] = {2, {"short", "short int", "signed short", "int16_t", "int16"}},
    [KILN_U16] = {2, {"unsigned short", "unsigned short int", "ushort", "uint16_t", "uint16"}},
    [KILN_I32] = {4, {"int", "signed", "signed int", "int32_t", "int32"}},
    [KILN_U32] = {4, {"unsigned int", "unsigned", "uint", "uint32_t", "uint32"}},
    [KILN_I64] = {8, {"long long", "long", "long int", "long long int", "ptrdiff_t", "int64_t", "int64"}},
    [KILN_U64] = {8,
                  {"unsigned long long", "unsigned long", "unsigned long int", "unsigned long long int", "ulong",
                   "size_t", "uint64_t", "uint64"}},
    [KILN_F16] = {2, {"__half", "half", "float16"}},
    [KILN_BF16] = {2, {"__nv_bfloat16", "nv_bfloat16", "bfloat16"}},
    [KILN_F32] = {4, {"float", "float32"}},
    [KILN_F64] = {8, {"double", "float64"}},
    [KILN_C64] = {8, {"float2", "cuFloatComplex", "cuComplex", "complex64"}},
    [KILN_C128] = {16, {"double2", "cuDoubleComplex", "complex128"}},
    [KILN_POINTER] = {8, {"pointer"}},
    [KILN_STRUCT] = {0, {"struct"}},
    [KILN_SHAPED] = {0, {"array"}},
};

size_t kiln_type_size(kiln_type type)
{
    return (size_t)type < COUNT(types) ? types[type].size : 0;
}

const char *kiln_type_name(kiln_type type)
{
    return (size_t)type < COUNT(types) ? types[type].names[0] : "unknown type";
}

kiln_type kiln_type_from_name(const char *name)
{
    if (!name)
        return KILN_UNKNOWN;
    if (string_starts(name, "std::"))
        name += strlen("std::");
    for (kiln_type type = KILN_BOOL; type <= KILN_C128; type++)
        for (size_t i = 0; i < COUNT(types[type].names) && types[type].names[i]; i++)
            if (string_is(name, types[type].names[i]))
                return type;
    return KILN_UNKNOWN;
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a narrow integer is the first bytes of a wide one");

wide_int integer_get(kiln_type type, const void *number)
{
    uint64_t bits = 0;
    memcpy(&bits, number, types[type].size);
    wide_int range = (wide_int)1 << 8 * types[type].size;
    return type_is_signed(type) && bits >= range / 2 ? bits - range : bits;
}

static wide_int integer_largest(kiln_type type)
{
    return type == KILN_BOOL ? 1 : ((wide_int)1 << (8 * types[type].size - type_is_signed(type))) - 1;
}

static wide_int integer_smallest(kiln_type type)
{
    return type_is_signed(type) ? -integer_largest(type) - 1 : 0;
}

bool integer_fits(kiln_type type, wide_int value)
{
    return value >= integer_smallest(type) && value <= integer_largest(type);
}

/* Half and bfloat16 are a sign, an exponent and `digits` bits of fraction. */
enum { HALF_DIGITS = 10, BFLOAT_DIGITS = 7 };

static double short_float_value(uint16_t bits, int digits)
{
    int top = 0x7FFF >> digits, exponent = (bits & 0x7FFF) >> digits, fraction = bits & ((1 << digits) - 1);
    double magnitude = exponent == top
                           ? (fraction ? NAN : INFINITY)
                           : ldexp(exponent ? fraction + (1 << digits) : fraction, MAX(exponent, 1) - top / 2 - digits);
    return bits & 0x8000 ? -magnitude : magnitude;
}

static uint16_t short_float_bits(double value, int digits)
{
    if (isnan(value))
        return 0x7FFF;
    int top = 0x7FFF >> digits, bias = top / 2, sign = signbit(value) ? 0x8000 : 0;
    int exponent = value == 0 ? 1 - bias : MAX(ilogb(value), 1 - bias);
    if (exponent > bias)
        return (uint16_t)(sign | top << digits);
    /* A significand that rounds up to the next power of two carries into the exponent, up to infinity. */
    int significand = (int)roundeven(ldexp(fabs(value), digits - exponent));
    return (uint16_t)(sign | (((exponent + bias - 1) << digits) + significand));
}

double half_to_double(uint16_t bits)
{
    return short_float_value(bits, HALF_DIGITS);
}

double bfloat_to_double(uint16_t bits)
{
    return short_float_value(bits, BFLOAT_DIGITS);
}

uint16_t half_from_double(double value)
{
    return short_float_bits(value, HALF_DIGITS);
}

uint16_t bfloat_from_double(double value)
{
    return short_float_bits(value, BFLOAT_DIGITS);
}

typedef union number_bits {
    uint64_t integer;
    uint16_t short_float;
    float single;
    double full;
} number_bits;

double kiln_number_get(kiln_type type, const void *number)
{
    if (type_is_integer(type))
        return (double)integer_get(type, number);
    if (!type_is_floating(type))
        return NAN;
    number_bits bits = {0};
    memcpy(&bits, number, types[type].size);
    return type == KILN_F16    ? half_to_double(bits.short_float)
           : type == KILN_BF16 ? bfloat_to_double(bits.short_float)
           : type == KILN_F32  ? bits.single
                               : bits.full;
}

void kiln_number_set(kiln_type type, void *number, double value)
{
    number_bits bits = {.full = value};
    if (type_is_integer(type)) {
        wide_int whole = isnan(value) ? 0 : (wide_int)fmax(-0x1p64, fmin(value, 0x1p64));
        bits.integer = (uint64_t)MAX(integer_smallest(type), MIN(whole, integer_largest(type)));
    } else if (type == KILN_F16 || type == KILN_BF16) {
        bits.short_float = type == KILN_F16 ? half_from_double(value) : bfloat_from_double(value);
    } else if (type == KILN_F32) {
        bits.single = (float)value;
    }
    if (type_is_number(type))
        memcpy(number, &bits, types[type].size);
}

bool shape_bytes(int64_t *total, const int64_t *shape, int rank, size_t element_size)
{
    bool overflowed = element_size > INT64_MAX, empty = element_size == 0;
    *total = (int64_t)element_size;
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] < 0)
            return false;
        empty |= shape[axis] == 0;
        overflowed |= __builtin_mul_overflow(*total, shape[axis], total);
    }
    return empty || !overflowed;
}

shape_text shape_format(const int64_t *shape, int rank)
{
    shape_text out = {"a single element"};
    size_t used = 0;
    for (int axis = 0; axis < MIN(rank, KILN_MAX_RANK); axis++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, shape[axis] < 0 ? "%s*" : "%s%lld",
                                 axis ? "x" : "", (long long)shape[axis]);
    return out;
}
