/* What the library knows of types, beyond <kiln/type.h>. */
#pragma once

#include "base/arena.h"
#include <kiln/type.h>

static inline bool type_is_integer(kiln_type type)
{
    return type >= KILN_BOOL && type <= KILN_U64;
}

static inline bool type_is_signed(kiln_type type)
{
    return type == KILN_I8 || type == KILN_I16 || type == KILN_I32 || type == KILN_I64;
}

static inline bool type_is_floating(kiln_type type)
{
    return type >= KILN_F16 && type <= KILN_F64;
}

static inline bool type_is_number(kiln_type type)
{
    return type_is_integer(type) || type_is_floating(type);
}

/* The type of each half of a complex number. Any other type is its own. */
static inline kiln_type type_of_lane(kiln_type type)
{
    return type == KILN_C64 ? KILN_F32 : type == KILN_C128 ? KILN_F64 : type;
}

/* Holds every int64_t and every uint64_t. */
__extension__ typedef __int128 wide_int;

/* The greatest common divisor, which is never negative. That of 0 and 0 is 0. */
static inline wide_int common_divisor(int64_t a, int64_t b)
{
    if (b == 0)
        return a < 0 ? -(wide_int)a : a;
    return b == -1 ? 1 : common_divisor(b, a % b); /* INT64_MIN % -1 would trap */
}

/* The exact value of an integer of that type, and whether a value is one of the type's. */
wide_int integer_get(kiln_type type, const void *number);
bool integer_fits(kiln_type type, wide_int value);

/* Half and bfloat16 by their bits. Rounding is to nearest, ties to even. */
double half_to_double(uint16_t bits);
double bfloat_to_double(uint16_t bits);
uint16_t half_from_double(double value);
uint16_t bfloat_from_double(double value);

/* The product of the extents and `element_size`; false if one is negative or it passes 2^63 - 1. */
MUST_USE bool shape_bytes(int64_t *total, const int64_t *shape, int rank, size_t element_size);

/* "100x50"; an unknown (negative) extent is "*". */
typedef struct shape_text {
    char text[KILN_MAX_RANK * 21 + 1];
} shape_text;
shape_text shape_format(const int64_t *shape, int rank);
