/* cvt. */
#include "emulator/instructions/real.h"
#include <fenv.h>

/* .ftz applies only to the side that is a float, and not to one that becomes a half. */
static uint32_t flags_for(const operation *op, ptx_type type)
{
    return type == PTX_F32 ? op->flags : op->flags & ~(uint32_t)FLUSH;
}

static wide_int exact(integer_type type, uint64_t a)
{
    return type.sign ? (wide_int)(int64_t)a : (wide_int)a;
}

static uint64_t clamped(integer_type type, wide_int value)
{
    return (uint64_t)MAX(MIN(value, (wide_int)(type.mask - type.sign)), -(wide_int)type.sign);
}

static uint64_t integer_from_real(const operation *op, uint64_t x)
{
    integer_type type = integer_type_of(op->type);
    double value = nearbyint(real_read(op->source_type, op->flags, x));
    if (isnan(value))
        return op->source_type == PTX_F64 || type.bits == 64 ? widen(type, (uint64_t)1 << (type.bits - 1)) : 0;
    return clamped(type, (wide_int)MAX(MIN(value, 0x1p65), -0x1p65));
}

/* Bits that a double has no room for are ORed into its last bit, so that the result is rounded only once. */
static uint64_t real_from_integer(const operation *op, integer_type type, uint64_t a)
{
    bool negative = a & type.bias;
    uint64_t magnitude = negative ? -a : a;
    if (op->type != PTX_F64 && magnitude >> 53 && magnitude & 0x7FF)
        magnitude = (magnitude | 0x800) & ~(uint64_t)0x7FF;
    double value = negative ? (double)(int64_t)-magnitude : magnitude ? (double)magnitude : 0;
    return real_write(op->type, op->flags, value);
}

static uint32_t fraction_bits(ptx_type type)
{
    return type == PTX_F64 ? 52 : type == PTX_F32 ? 23 : type == PTX_F16 ? 10 : 7;
}

/* To or from a double, a NaN keeps its sign and the top of its payload, and is made quiet. */
static uint64_t carried_nan(const operation *op, uint64_t x)
{
    uint32_t digits = fraction_bits(op->type), top = type_bits(op->type) - 1;
    x = op->source_type == PTX_F32 && op->flags & FLUSH ? INT32_MAX : x;
    uint64_t sign = x >> (type_bits(op->source_type) - 1) & 1, payload = x << (64 - fraction_bits(op->source_type));
    return sign << top | (low_bits(top) & ~low_bits(digits - 1)) | payload >> (64 - digits);
}

static uint64_t real_from_real(const operation *op, uint64_t x)
{
    ptx_type type = element_of(op->type);
    if (!op->flags && (type == PTX_F32 || type == PTX_F64) && op->source_type == type)
        return x;
    if (!op->flags && type == PTX_F32 && op->source_type == PTX_BF16)
        return x << 16;
    double value = real_read(op->source_type, type == PTX_F16 ? 0 : flags_for(op, op->source_type), x);
    if (isnan(value) && !(op->flags & SATURATE) && (type == PTX_F64 || op->source_type == PTX_F64))
        return carried_nan(op, x);
    return real_write(type, flags_for(op, type), op->flags & INTEGRAL ? nearbyint(value) : value);
}

/* Eight-bit floats, named for the bits of their exponent and fraction. The first has no infinity. */
enum { E4M3, E5M2 };

static uint64_t byte_from_real(const operation *op, uint64_t x)
{
    static const small_format formats[] = {[E4M3] = {8, 3, 0x7E}, [E5M2] = {8, 2, 0x7B}};
    double value = real_read(element_of(op->source_type), 0, x);
    return small_from_double(formats[op->mode], op->flags & RELU && value <= 0 ? 0 : value, true);
}

static uint64_t half_from_byte(const operation *op, uint64_t x)
{
    double value = real_read(PTX_F16, 0, x << 8);
    if (op->mode == E4M3)
        value = (x & 0x7F) == 0x7F ? NAN : 256 * real_read(PTX_F16, 0, (x & 0x80) << 8 | (x & 0x7F) << 7);
    return real_write(PTX_F16, op->flags, value);
}

/* A tf32 is a float whose low bits do not count. `rna` rounds a tie away from zero. */
enum { AS_IEEE, TIES_AWAY, TF32_DROPPED_BITS = 13 };

static uint64_t tf32_from_float(const operation *op, uint64_t x)
{
    uint64_t unit = 1 << TF32_DROPPED_BITS, sign = x & 0x80000000, magnitude = x & INT32_MAX, infinity = 0x7F800000;
    if (magnitude > infinity && op->mode != TIES_AWAY)
        return INT32_MAX & -unit;
    if (op->flags & RELU && sign)
        return 0;
    if (op->rounding != FE_TOWARDZERO && magnitude < infinity)
        magnitude += unit / 2 - 1 + (op->mode == TIES_AWAY || magnitude & unit);
    /* .satfinite subtracts one unit from an infinity. The GPU does that to a NaN too, which makes only the least NaN
     * finite. */
    return sign | ((magnitude & -unit) - (op->flags & FINITE && magnitude >= infinity ? unit : 0));
}

static LANEWISE(to_tf32, tf32_from_float(op, x));
static LANEWISE(resize, widen(integer_type_of(op->type), a));
static LANEWISE(resize_saturated, clamped(integer_type_of(op->type), exact(type, a)));
static LANEWISE(to_integer, integer_from_real(op, x));
static LANEWISE(from_integer, real_from_integer(op, type, a));
static LANEWISE(between_reals, real_from_real(op, x));
static LANEWISE(to_pair, real_from_real(op, x) << 16 | real_from_real(op, y));
static LANEWISE(floats_to_bytes, byte_from_real(op, x) << 8 | byte_from_real(op, y));
static LANEWISE(halves_to_bytes, byte_from_real(op, x >> 16) << 8 | byte_from_real(op, x));
static LANEWISE(bytes_to_halves, half_from_byte(op, x >> 8) << 16 | half_from_byte(op, x));

#define ALL_INTEGERS "s8|u8|" INTEGERS
#define TO_INTEGRAL "rni|rzi|rmi|rpi"

/* .sat is allowed only where a value might not fit. */
#define SATURATING(to, from)                           \
    {                                                  \
        "cvt sat " to " " from, "Ts", resize_saturated \
    }

const form conversion_forms[] = {
    {"cvt " ALL_INTEGERS " " ALL_INTEGERS, "Ts", resize},
    SATURATING("s8", "u8|" INTEGERS),
    SATURATING("u8", "s8|" INTEGERS),
    SATURATING("s16", "s32|s64|" UNSIGNED),
    SATURATING("u16", "u32|u64|s8|" SIGNED),
    SATURATING("s32", "u32|s64|u64"),
    SATURATING("u32", "u64|s8|" SIGNED),
    SATURATING("s64", "u64"),
    SATURATING("u64", "s8|" SIGNED),
    {"cvt " TO_INTEGRAL " [ftz] [sat] " ALL_INTEGERS " f32", "Ts", to_integer},
    {"cvt " TO_INTEGRAL " [sat] " ALL_INTEGERS " f16|f64", "Ts", to_integer},
    {"cvt " TO_INTEGRAL " " ALL_INTEGERS " bf16", "Ts", to_integer},
    {"cvt " ROUNDINGS " [ftz] [sat] f32 " ALL_INTEGERS, "Ts", from_integer},
    {"cvt " ROUNDINGS " [sat] f16|f64 " ALL_INTEGERS, "Ts", from_integer},
    {"cvt " ROUNDINGS " bf16 " INTEGERS, "Ts", from_integer},
    {"cvt [" TO_INTEGRAL "] [ftz] [sat] f32 f32", "Ts", between_reals},
    {"cvt [" TO_INTEGRAL "] [sat] f64 f64", "Ts", between_reals},
    {"cvt [" TO_INTEGRAL "] [sat] f16 f16", "Ts", between_reals},
    {"cvt " TO_INTEGRAL " bf16 bf16", "Ts", between_reals},
    {"cvt [ftz] [sat] f64 f32", "Ts", between_reals},
    {"cvt [ftz] [sat] f32 f16", "Ts", between_reals},
    {"cvt [ftz] f32 bf16", "Ts", between_reals},
    {"cvt f64 f16|bf16", "Ts", between_reals},
    {"cvt " ROUNDINGS " [ftz] [sat] f32 f64", "Ts", between_reals},
    {"cvt " ROUNDINGS " [ftz] [sat] f16 f32", "Ts", between_reals},
    {"cvt " ROUNDINGS " bf16 f16|f32|f64", "Ts", between_reals},
    {"cvt " ROUNDINGS " f16 bf16|f64", "Ts", between_reals},
    {"cvt rn|rz [relu] [satfinite] f16|bf16 f32", "Ts", between_reals},
    {"cvt rn|rz [relu] [satfinite] f16x2|bf16x2 f32", "Tss", to_pair},
    {"cvt rna [satfinite] tf32 f32", "Us", to_tf32, TIES_AWAY},
    {"cvt rn|rz [relu] tf32 f32", "Us", to_tf32, AS_IEEE},
    {"cvt rn satfinite [relu] e4m3x2 f32", "Hss", floats_to_bytes, E4M3},
    {"cvt rn satfinite [relu] e5m2x2 f32", "Hss", floats_to_bytes, E5M2},
    {"cvt rn [relu] f16x2 e4m3x2", "Th", bytes_to_halves, E4M3},
    {"cvt rn [relu] f16x2 e5m2x2", "Th", bytes_to_halves, E5M2},
    {"cvt rn satfinite [relu] e4m3x2 f16x2", "Hs", halves_to_bytes, E4M3},
    {"cvt rn satfinite [relu] e5m2x2 f16x2", "Hs", halves_to_bytes, E5M2},
    {0},
};
