/* mma and wmma.mma: D = A B + C. PTX leaves the order and the rounding of a floating sum open, and these are Hopper's.
 */
#include "emulator/fragment.h"
#include "emulator/instructions/real.h"

enum { MOST_FLOATS = 512 };

/* How the products are made and summed, where that is not the usual way for their type. */
enum {
    DIFFERENT_BITS = 1,
    IN_TWO_STEPS,   /* each half of k is an instruction of its own */
    THROUGH_HALVES, /* eight-bit floats are widened, and take two steps; C is added last */
    IN_FLOATS,      /* by ordinary arithmetic, as Volta's shape is on later GPUs */
};

/* Where the rows of A and B that make a result begin. B has more rows than D has columns only for several products. */
typedef struct factors {
    uint32_t a, b;
} factors;

static factors factors_of(const matrix_operands *shape, uint32_t result)
{
    uint32_t n = shape->d.columns, k = shape->a.columns, row = result / n;
    return (factors){row * k, ((shape->b.rows > n ? row / n * n : 0) + result % n) * k};
}

/* Integers. */

static void widen_all(uint64_t *elements, const fragment *fragment)
{
    integer_type type = integer_type_sized(fragment->format->bits, fragment->format->class == 's');
    for (uint32_t i = 0; i < fragment->rows * fragment->columns; i++)
        elements[i] = widen(type, elements[i]);
}

static void multiply_integers(matrices *all, const operation *op)
{
    const matrix_operands *shape = op->matrices;
    widen_all(all->a, &shape->a);
    widen_all(all->b, &shape->b);
    widen_all(all->c, &shape->c);
    for (uint32_t result = 0; result < shape->d.rows * shape->d.columns; result++) {
        factors at = factors_of(shape, result);
        const uint64_t *a = all->a + at.a, *b = all->b + at.b;
        uint64_t sum = all->c[result];
        for (uint32_t i = 0; i < shape->a.columns; i++)
            sum += op->mode == DIFFERENT_BITS ? a[i] ^ b[i] : a[i] * b[i];
        all->c[result] = op->flags & FINITE ? (uint32_t)MAX(MIN((int64_t)sum, INT32_MAX), INT32_MIN) : (uint32_t)sum;
    }
}

/* Doubles. */

static void multiply_doubles(matrices *all, const operation *op)
{
    const matrix_operands *shape = op->matrices;
    for (uint32_t result = 0; result < shape->d.rows * shape->d.columns; result++) {
        factors at = factors_of(shape, result);
        double sum = real_read(PTX_F64, 0, all->c[result]);
        for (uint32_t i = 0; i < shape->a.columns; i++) {
            double a = real_read(PTX_F64, 0, all->a[at.a + i]), b = real_read(PTX_F64, 0, all->b[at.b + i]);
            double next = fma(a, b, sum);
            sum = isnan(next) ? first_nan(b, sum, a) : next;
        }
        all->c[result] = real_write(PTX_F64, 0, sum);
    }
}

/* Narrower floats. */

typedef struct term {
    double value;
    int exponent; /* as it is encoded, so a subnormal has the least normal one; far below any other for zero */
} term;

enum { EXPONENT_OF_ZERO = -400, KEPT_FRACTION_BITS = 25 };

static double power_of_two(int exponent)
{
    return (real_bits){.bits = (uint64_t)(exponent + DBL_MAX_EXP - 1) << (DBL_MANT_DIG - 1)}.full;
}

static term term_of(const element_format *format, uint64_t bits)
{
    bits >>= format->bits - 1 - format->exponent_bits - format->digits;
    uint64_t fraction = bits & low_bits(format->digits);
    int top = (int)low_bits(format->exponent_bits), field = (int)(bits >> format->digits) & top;
    double sign = bits >> format->digits >> format->exponent_bits ? -1 : 1;
    /* e4m3 has no infinity, and one NaN of each sign. */
    if (field == top && (format->exponent_bits > 4 || fraction == low_bits(format->digits)))
        return (term){fraction ? NAN : sign * INFINITY};
    int exponent = MAX(field, 1) - top / 2;
    uint64_t significand = (uint64_t)(field > 0) << format->digits | fraction;
    return (term){sign * (double)significand * power_of_two(exponent - format->digits),
                  significand ? exponent : EXPONENT_OF_ZERO};
}

/* The products are exact. Each of them, and `c`, loses the bits that lie too far below the largest exponent among
 * them, and the rest are added exactly. */
static double aligned_sum(const term *a, const term *b, uint32_t count, term c)
{
    int largest = c.exponent;
    double plain = c.value;
    for (uint32_t i = 0; i < count; i++) {
        largest = MAX(largest, a[i].exponent + b[i].exponent);
        plain += a[i].value * b[i].value;
    }
    if (!isfinite(plain))
        return plain;
    double scale = power_of_two(KEPT_FRACTION_BITS - largest);
    int64_t sum = (int64_t)(c.value * scale);
    for (uint32_t i = 0; i < count; i++)
        sum += (int64_t)(a[i].value * b[i].value * scale);
    return (double)sum * power_of_two(largest - KEPT_FRACTION_BITS);
}

static uint64_t nearest(const element_format *format, double value)
{
    return rounded(format == &half_format ? PTX_F16 : PTX_F32, 0, value);
}

static term term_in(const element_format *format, double value)
{
    return term_of(format, nearest(format, value));
}

/* One step of a tensor core. A half is rounded to the nearest, and a float towards zero, though it overflows to
 * infinity. No zero is negative. */
static term step(const element_format *format, const term *a, const term *b, uint32_t count, term c)
{
    double sum = aligned_sum(a, b, count, c);
    uint64_t bits = nearest(format, sum);
    if (format == &single_format && fabs(sum) < 0x1p128)
        bits -= fabs((double)(float)sum) > fabs(sum);
    term result = term_of(format, bits);
    return result.value == 0 ? (term){0, EXPONENT_OF_ZERO} : result;
}

/* The two steps of eight-bit floats take alternate pairs of columns, which this puts side by side. */
static void read_terms(term *terms, const uint64_t *elements, const fragment *fragment, bool through_halves)
{
    for (uint32_t i = 0, k = fragment->columns; i < fragment->rows * k; i++) {
        term read = term_of(fragment->format, elements[i]);
        if (through_halves)
            terms[i / k * k + i / 2 % 2 * k / 2 + i % k / 4 * 2 + i % 2] = term_in(&half_format, read.value);
        else
            terms[i] = read;
    }
}

/* k is 4, and each product is exact in a float. */
static double sum_in_floats(const term *a, const term *b, float c, const element_format *format)
{
    float products[4];
    for (size_t i = 0; i < COUNT(products); i++)
        products[i] = (float)(a[i].value * b[i].value);
    if (format == &half_format)
        return c + (products[2] + products[3]) + (products[0] + products[1]);
    return 0.0f + products[0] + products[1] + products[2] + products[3] + c;
}

/* The sum is a half only where C and D both are. */
static double sum_floats(const operation *op, const term *a, const term *b, term c)
{
    const matrix_operands *shape = op->matrices;
    const element_format *format = shape->c.format == shape->d.format ? shape->d.format : &single_format;
    uint32_t k = shape->a.columns;
    if (format != shape->c.format)
        c = term_in(format, c.value);
    if (op->mode == IN_FLOATS)
        return sum_in_floats(a, b, (float)c.value, format);
    if (!op->mode)
        return step(format, a, b, k, c).value;
    term first = step(format, a, b, k / 2, op->mode == IN_TWO_STEPS ? c : (term){0, EXPONENT_OF_ZERO});
    term second = step(format, a + k / 2, b + k / 2, k / 2, first);
    return op->mode == IN_TWO_STEPS ? second.value : second.value + c.value;
}

static void multiply_floats(matrices *all, const operation *op)
{
    const matrix_operands *shape = op->matrices;
    term a[MOST_FLOATS] = {0}, b[MOST_FLOATS] = {0};
    read_terms(a, all->a, &shape->a, op->mode == THROUGH_HALVES);
    read_terms(b, all->b, &shape->b, op->mode == THROUGH_HALVES);
    for (uint32_t result = 0; result < shape->d.rows * shape->d.columns; result++) {
        factors at = factors_of(shape, result);
        term c = term_of(shape->c.format, all->c[result]);
        all->c[result] = nearest(shape->d.format, sum_floats(op, a + at.a, b + at.b, c));
    }
}

void matrices_multiply(matrices *all, warp *warp, const operation *op)
{
    const matrix_operands *shape = op->matrices;
    if (shape->d.format->class != 'f')
        multiply_integers(all, op);
    else if (shape->d.format->bits == 64)
        multiply_doubles(all, op);
    else
        multiply_floats(all, op);
    fragment_scatter(all->c, &shape->d, warp, op);
    warp->grid->clock += (uint64_t)shape->d.rows * shape->d.columns * shape->a.columns * PRODUCT_NANOSECONDS;
}

static void multiply(warp *warp, const operation *op)
{
    const matrix_operands *shape = op->matrices;
    matrices all;
    if (!warp_converge(warp, op))
        return;
    fragment_gather(all.a, &shape->a, warp, op, op->output_count);
    fragment_gather(all.b, &shape->b, warp, op, op->output_count + (int)shape->a.registers);
    fragment_gather(all.c, &shape->c, warp, op, op->slot_count - (int)shape->c.registers);
    matrices_multiply(&all, warp, op);
}

#define MMA(shapes, types, ...)                                                     \
    {                                                                               \
        "mma sync aligned " shapes " row col " types, "Ffff", multiply, __VA_ARGS__ \
    }
#define WMMA(layouts, shapes, types, ...)                                                    \
    {                                                                                        \
        "wmma mma sync aligned " layouts " " shapes " " types, "Ffff", multiply, __VA_ARGS__ \
    }
#define ANY_LAYOUTS "row|col row|col"

const form matrix_product_forms[] = {
    MMA("m16n8k8|m16n8k16", "f16 f16 f16 f16"),
    MMA("m16n8k8|m16n8k16", "f32 f16 f16 f32"),
    MMA("m16n8k8|m16n8k16", "f32 bf16 bf16 f32"),
    MMA("m16n8k4|m16n8k8", "f32 tf32 tf32 f32"),
    MMA("m8n8k4|m16n8k4|m16n8k8|m16n8k16", "f64 f64 f64 f64 [" ROUNDINGS "]"),
    MMA("m16n8k16|m16n8k32", "f32 e4m3|e5m2 e4m3|e5m2 f32", THROUGH_HALVES),
    MMA("m16n8k16|m16n8k32", "f16 e4m3|e5m2 e4m3|e5m2 f16", THROUGH_HALVES),
    MMA("m8n8k16|m16n8k16|m16n8k32", "[satfinite] s32 s8|u8 s8|u8 s32"),
    MMA("m8n8k32|m16n8k32|m16n8k64", "[satfinite] s32 s4|u4 s4|u4 s32"),
    MMA("m8n8k128|m16n8k128|m16n8k256", "s32 b1 b1 s32 and popc"),
    MMA("m8n8k128|m16n8k128|m16n8k256", "s32 b1 b1 s32 xor popc", DIFFERENT_BITS),
    {"mma sync aligned m8n8k4 " ANY_LAYOUTS " f16|f32 f16 f16 f16", "Ffff", multiply, IN_FLOATS},
    {"mma sync aligned m8n8k4 " ANY_LAYOUTS " f32 f16 f16 f32", "Ffff", multiply, IN_FLOATS},
    WMMA(ANY_LAYOUTS, WMMA_SHAPES, "f16|f32 f16|f32"),
    WMMA(ANY_LAYOUTS, WMMA_SHAPES, "f32 bf16 bf16 f32"),
    WMMA(ANY_LAYOUTS, WMMA_SHAPES, "s32 s8 s8 s32 [satfinite]"),
    WMMA(ANY_LAYOUTS, WMMA_SHAPES, "s32 u8 u8 s32 [satfinite]"),
    WMMA(ANY_LAYOUTS, "m16n16k8", "f32 tf32 tf32 f32", IN_TWO_STEPS),
    WMMA(ANY_LAYOUTS, "m8n8k4", "[" ROUNDINGS "] f64 f64 f64 f64"),
    WMMA("row col", "m8n8k32", "s32 s4 s4 s32 [satfinite]"),
    WMMA("row col", "m8n8k32", "s32 u4 u4 s32 [satfinite]"),
    {"wmma mma and popc sync aligned row col m8n8k128 s32 b1 b1 s32", "Ffff", multiply},
    {"wmma mma xor popc sync aligned row col m8n8k128 s32 b1 b1 s32", "Ffff", multiply, DIFFERENT_BITS},
    {0},
};
