/* Floating-point arithmetic. The host's rounding mode is the operation's while its handler runs. An approximate
 * instruction gives the rounded exact result, which is within its stated error. */
#include "emulator/instructions/real.h"

#include <fenv.h>

uint32_t small_from_double(small_format format, double value, bool finite)
{
    uint32_t sign = 1u << (format.bits - 1);
    if (isnan(value))
        return sign - 1;
    int mode = fegetround(), least = 2 - (1 << (format.bits - format.digits - 2));
    uint64_t magnitude = format.largest + 1;
    if (!isinf(value)) {
        /* A significand that rounds up to the next power of two carries into the exponent. */
        int exponent = value == 0 ? least : MAX(ilogb(value), least);
        double significand = fabs(nearbyint(ldexp(value, format.digits - exponent)));
        magnitude = MIN(magnitude, ((uint64_t)(exponent - least) << format.digits) + (uint64_t)significand);
        finite |= mode == FE_TOWARDZERO || mode == (signbit(value) ? FE_UPWARD : FE_DOWNWARD);
    }
    return (signbit(value) ? sign : 0) | (uint32_t)(finite ? MIN(magnitude, format.largest) : magnitude);
}

enum { DIVIDES = -1 };

/* An fma for formats narrower than double. The product is exact in a double. An inexact sum is rounded to odd, so that
 * rounding it again to the format gives what a single rounding would. */
static double small_fused(double a, double b, double c)
{
    double product = a * b, sum = product + c, part = sum - product;
    double error = (product - (sum - part)) + (c - part);
    bool even = !((real_bits){.full = sum}.bits & 1);
    return isfinite(sum) && error != 0 && even ? nextafter(sum, copysign(INFINITY, error)) : sum;
}

/* Rounding twice in one direction does no harm. */
ALWAYS_INLINE double fused(const operation *op, ptx_type type, uint32_t flags, double a, double b, double c)
{
    if (type == PTX_F64)
        return fma(a, b, c);
    if (type == PTX_F32 && !(flags & FLUSH))
        return fmaf((float)a, (float)b, (float)c);
    return op->rounding ? a * b + c : small_fused(a, b, c);
}

/* min and max: the form's `mode` says which. Minus zero counts as less than zero. */
static double extreme(const operation *op, double a, double b)
{
    bool negative = !signbit(a) != !signbit(b);
    if (op->flags & XOR_SIGN)
        a = fabs(a), b = fabs(b);
    double kept = (a < b || (a == b && signbit(a))) == (op->mode == LESS) ? a : b;
    if (isnan(a) || isnan(b))
        kept = op->flags & KEEP_NAN ? NAN : isnan(a) ? b : a;
    return op->flags & XOR_SIGN && negative ? -kept : kept;
}

/* div.approx multiplies by the reciprocal, which it flushes to zero if that is subnormal. */
static double rough_quotient(double a, double b)
{
    return fabs(b) > 0x1p126 ? a * copysign(0, b) : a / b;
}

/* The approximations of doubles read and give only the upper word. */
static double upper_word(double value)
{
    return (real_bits){(real_bits){.full = value}.bits >> 32 << 32}.full;
}

/* The NaN that an instruction on doubles gives. The mode of a division says that it looks at its dividend first. */
static uint64_t double_nan(const operation *op, double a, double b, double c)
{
    if (op->flags & FLUSH)
        return (uint64_t)INT32_MAX << 32;
    return (real_bits){.full = op->mode == DIVIDES ? first_nan(a, b, 0) : first_nan(b, c, a)}.bits;
}

/* Defines a handler from an expression of a, b and c. The common types get loops of their own. */
#define FLOATING(name, ...)                                                                                      \
    ALWAYS_INLINE uint64_t name##_of(const operation *op, ptx_type type, uint32_t flags, uint64_t x, uint64_t y, \
                                     uint64_t z)                                                                 \
    {                                                                                                            \
        double a = real_read(type, flags, x), b = real_read(type, flags, y), c = real_read(type, flags, z);      \
        double result = __VA_ARGS__;                                                                             \
        return type == PTX_F64 && isnan(result) ? double_nan(op, a, b, c) : real_write(type, flags, result);     \
    }                                                                                                            \
    static uint64_t name##_of_any(const operation *op, uint64_t x, uint64_t y, uint64_t z)                       \
    {                                                                                                            \
        return name##_of(op, element_of(op->type), op->flags, x, y, z);                                          \
    }                                                                                                            \
    static void name(warp *warp, const operation *op)                                                            \
    {                                                                                                            \
        const uint64_t *x = input(warp, op, 1), *y = input(warp, op, 2), *z = input(warp, op, 3);                \
        uint64_t *result = output(warp, op, 0);                                                                  \
        if (op->type == PTX_F32 && !op->flags)                                                                   \
            EACH_LANE (lane, warp->enabled)                                                                      \
                result[lane] = name##_of(op, PTX_F32, 0, x[lane], y[lane], z[lane]);                             \
        else if (op->type == PTX_F32)                                                                            \
            EACH_LANE (lane, warp->enabled)                                                                      \
                result[lane] = name##_of(op, PTX_F32, op->flags, x[lane], y[lane], z[lane]);                     \
        else if (op->type == PTX_F64 && !op->flags)                                                              \
            EACH_LANE (lane, warp->enabled)                                                                      \
                result[lane] = name##_of(op, PTX_F64, 0, x[lane], y[lane], z[lane]);                             \
        else                                                                                                     \
            each_element(warp, op, name##_of_any);                                                               \
    }

static void each_element(warp *warp, const operation *op,
                         uint64_t compute(const operation *, uint64_t, uint64_t, uint64_t))
{
    const uint64_t *x = input(warp, op, 1), *y = input(warp, op, 2), *z = input(warp, op, 3);
    EACH_LANE (lane, warp->enabled) {
        uint64_t upper = is_pair(op->type) ? compute(op, x[lane] >> 16, y[lane] >> 16, z[lane] >> 16) : 0;
        output(warp, op, 0)[lane] = upper << 16 | compute(op, x[lane], y[lane], z[lane]);
    }
}

FLOATING(add, a + b)
FLOATING(subtract, a - b)
FLOATING(multiply, (a * b))
FLOATING(multiply_add, fused(op, type, flags, a, b, c))
FLOATING(divide, a / b)
FLOATING(divide_roughly, rough_quotient(a, b))
FLOATING(negate, -a)
FLOATING(absolute, fabs(a))
FLOATING(keep_extreme, extreme(op, a, b))
FLOATING(reciprocal, 1 / a)
FLOATING(root, sqrt(a))
FLOATING(reciprocal_root, 1 / sqrt(a))
FLOATING(rough_reciprocal, upper_word(1 / upper_word(a)))
FLOATING(rough_reciprocal_root, upper_word(1 / sqrt(upper_word(a))))
FLOATING(sine, sin(a))
FLOATING(cosine, cos(a))
FLOATING(logarithm, log2(a))
FLOATING(exponential, exp2(a))
FLOATING(hyperbolic_tangent, tanh(a))

static LANEWISE(copy_sign, (x & ~(type.mask >> 1)) | (y & type.mask >> 1));

#define HALVES "f16|f16x2"
#define BFLOATS "bf16|bf16x2"
#define ARITHMETIC(opcode, handler)                                                                               \
    {opcode " [" ROUNDINGS "] [ftz] [sat] f32", "Ttt", handler}, {opcode " [" ROUNDINGS "] f64", "Ttt", handler}, \
        {opcode " [rn] [ftz] [sat] " HALVES, "Ttt", handler},                                                     \
    {                                                                                                             \
        opcode " [rn] " BFLOATS, "Ttt", handler                                                                   \
    }
#define EXTREMES(opcode, relation)                                                      \
    {opcode " [ftz] [NaN] f32|" HALVES, "Ttt", keep_extreme, relation},                 \
        {opcode " [ftz] [NaN] xorsign abs f32|" HALVES, "Ttt", keep_extreme, relation}, \
        {opcode " [NaN] " BFLOATS, "Ttt", keep_extreme, relation},                      \
        {opcode " [NaN] xorsign abs " BFLOATS, "Ttt", keep_extreme, relation},          \
    {                                                                                   \
        opcode " f64", "Ttt", keep_extreme, relation                                    \
    }

const form floating_forms[] = {
    ARITHMETIC("add", add),
    ARITHMETIC("sub", subtract),
    ARITHMETIC("mul", multiply),
    {"fma|mad " ROUNDINGS " [ftz] [sat] f32", "Tttt", multiply_add},
    {"fma|mad " ROUNDINGS " f64", "Tttt", multiply_add},
    {"fma rn [ftz] [sat|relu] " HALVES, "Tttt", multiply_add},
    {"fma rn [relu] " BFLOATS, "Tttt", multiply_add},
    {"div " ROUNDINGS "|full [ftz] f32", "Ttt", divide},
    {"div " ROUNDINGS " f64", "Ttt", divide, DIVIDES},
    {"div approx [ftz] f32", "Ttt", divide_roughly},
    {"neg [ftz] f32|" HALVES, "Tt", negate},
    {"neg f64|" BFLOATS, "Tt", negate},
    {"abs [ftz] f32|" HALVES, "Tt", absolute},
    {"abs f64|" BFLOATS, "Tt", absolute},
    {"copysign f32|f64", "Ttt", copy_sign},
    EXTREMES("min", LESS),
    EXTREMES("max", GREATER),
    {"rcp " ROUNDINGS "|approx [ftz] f32", "Tt", reciprocal},
    {"rcp " ROUNDINGS " f64", "Tt", reciprocal},
    {"rcp approx ftz f64", "Tt", rough_reciprocal},
    {"sqrt " ROUNDINGS "|approx [ftz] f32", "Tt", root},
    {"sqrt " ROUNDINGS " f64", "Tt", root},
    {"rsqrt approx [ftz] f32", "Tt", reciprocal_root},
    {"rsqrt approx f64", "Tt", reciprocal_root},
    {"rsqrt approx ftz f64", "Tt", rough_reciprocal_root},
    {"sin approx [ftz] f32", "Tt", sine},
    {"cos approx [ftz] f32", "Tt", cosine},
    {"lg2 approx [ftz] f32", "Tt", logarithm},
    {"ex2 approx f32|" HALVES, "Tt", exponential},
    {"ex2 approx ftz f32|" BFLOATS, "Tt", exponential},
    {"tanh approx f32|" HALVES "|" BFLOATS, "Tt", hyperbolic_tangent},
    {0},
};
