/* pair_sum and all_pairs beside the CPU's. A GPU runs every variant, and the emulator a sample. */
#include "base/random.h"
#include "base/type.h"
#include "support/variants.h"

#include <inttypes.h>
#include <math.h>

enum { UNTOUCHED = 0xA5, MARGIN = 32 };

static uint64_t seed;

static int64_t draw(int64_t least, int64_t most)
{
    return least + (int64_t)random_below(&seed, (uint64_t)(most - least + 1));
}

static kiln_template *open_builtin(const char *name, kiln_type type, const char *define)
{
    kiln_template *tpl;
    const char *const *defines = KILN_LIST(test_format("T=%s", kiln_type_name(type)), define);
    assert_ok(kiln_template_create(&tpl, test_context(), KILN_TEMPLATE_DESC(.builtin = name, .defines = defines)));
    return tpl;
}

/* All of them on a GPU; else the one that `sample` picks, as each costs a compile. */
static test_variants pick(test_variants all, uint64_t sample)
{
    if (all.count == 0)
        test_fail("the contract allows no variant");
    return test_has_gpu() ? all : (test_variants){.items = all.items + sample % all.count, .count = 1};
}

/* pair_sum. */

/* `count` pairs from `first`. Both buffers are `offset` elements into their allocations. */
typedef struct sums {
    kiln_type type;
    int64_t n, width, first, count;
    size_t offset;
} sums;

static int64_t pairs_of(int64_t n)
{
    return n * (n - 1) / 2;
}

static kiln_type lane_of(kiln_type type)
{
    return type == KILN_C64 ? KILN_F32 : type == KILN_C128 ? KILN_F64 : type;
}

static void add_numbers(kiln_type type, char *sum, const char *a, const char *b)
{
    if (type_is_floating(type)) {
        kiln_number_set(type, sum, kiln_number_get(type, a) + kiln_number_get(type, b));
        return;
    }
    wide_int exact = integer_get(type, a) + integer_get(type, b);
    memcpy(sum, &exact, kiln_type_size(type));
}

static void sum_on_host(char *result, const char *items, sums job)
{
    kiln_type lane = lane_of(job.type);
    size_t item_size = (size_t)job.width * kiln_type_size(job.type);
    int64_t i = 0, skipped = job.first;
    for (; i < job.n && skipped >= job.n - 1 - i; i++)
        skipped -= job.n - 1 - i;
    for (int64_t pair = 0, j = i + 1 + skipped; pair < job.count; pair++, result += item_size) {
        for (size_t at = 0; at < item_size; at += kiln_type_size(lane))
            add_numbers(lane, result + at, items + (size_t)i * item_size + at, items + (size_t)j * item_size + at);
        if (++j == job.n)
            j = ++i + 1;
    }
}

/* In the template's variants, or without one through the C function. */
static void check_sums(sums job, kiln_template *tpl)
{
    kiln_context *kiln = test_context();
    kiln_type lane = lane_of(job.type);
    size_t size = kiln_type_size(job.type), start = job.offset * size;
    size_t items_size = start + (size_t)(job.n * job.width) * size;
    size_t result_size = start + (size_t)(job.count * job.width) * size + MARGIN;
    char *items = test_alloc(items_size + 1, 1), *expected = test_alloc(result_size, 1);
    char *got = test_alloc(result_size, 1);
    for (size_t at = 0; at < items_size; at += kiln_type_size(lane)) {
        uint64_t bits = random_next(&seed);
        memcpy(items + at, &bits, kiln_type_size(lane));
        if (type_is_floating(lane))
            kiln_number_set(lane, items + at, 200 * random_unit(&seed) - 100);
    }
    memset(expected, UNTOUCHED, result_size);
    sum_on_host(expected + start, items + start, job);
    char *from = test_upload(items, items_size + !items_size), *to = test_device_alloc(result_size);
    void *input = from + start, *output = to + start;

    const kiln_arg args[] = {KILN_ARG(output),    KILN_ARG(input),     KILN_ARG(job.n),
                             KILN_ARG(job.width), KILN_ARG(job.first), KILN_ARG(job.count)};
    test_variants variants =
        tpl ? pick(test_list_variants(tpl, NULL, args, COUNT(args)), job.type) : (test_variants){0};
    for (size_t i = 0; i < MAX(variants.count, 1); i++) {
        assert_ok(kiln_memory_fill(kiln, NULL, to, UNTOUCHED, result_size));
        if (tpl) {
            assert_ok(kiln_template_pin(tpl, variants.items[i].config));
            assert_ok(kiln_template_run(tpl, NULL, args, COUNT(args)));
        } else if (job.count == pairs_of(job.n)) {
            assert_ok(kiln_pair_sum(kiln, NULL, job.type, output, input, job.n, job.width));
        } else {
            assert_ok(kiln_pair_sum_range(kiln, NULL, job.type, output, input, job.n, job.width, job.first, job.count));
        }
        assert_ok(kiln_memory_copy(kiln, NULL, got, to, result_size));
        if (memcmp(got, expected, result_size) != 0)
            test_fail("%s is wrong on %" PRId64 " pairs from %" PRId64 " of %" PRId64 "x%" PRId64 " %s at offset %zu",
                      tpl ? variants.items[i].name : "the default", job.count, job.first, job.n, job.width,
                      kiln_type_name(job.type), job.offset);
    }
    assert_ok(kiln_memory_free(kiln, from));
    assert_ok(kiln_memory_free(kiln, to));
}

static void check_sum_variants(kiln_type type, const int64_t *widths, size_t count)
{
    static const int64_t sizes[] = {0, 1, 2, 3, 23, 31, 32, 33, 67};
    kiln_template *tpl = open_builtin("pair_sum", type, NULL);
    seed = type;
    for (size_t w = 0; w < count; w++)
        for (size_t i = 0; i < COUNT(sizes); i++) {
            int64_t pairs = pairs_of(sizes[i]), first = draw(0, pairs);
            check_sums((sums){type, sizes[i], widths[w], 0, pairs, 0}, tpl);
            check_sums((sums){type, sizes[i], widths[w], first, draw(0, pairs - first), w == 0}, tpl);
        }
    kiln_template_destroy(tpl);
}

TEST(variants_sum_floats)
{
    static const int64_t widths[] = {1, 3, 4, 6, 12};
    check_sum_variants(KILN_F32, widths, COUNT(widths));
}

TEST(variants_sum_bytes)
{
    static const int64_t widths[] = {5, 16};
    check_sum_variants(KILN_U8, widths, COUNT(widths));
}

TEST(every_type_is_summed)
{
    seed = 1;
    for (kiln_type type = KILN_I8; type <= KILN_C128; type++)
        if (test_has_gpu() || type == KILN_I64 || type == KILN_F16 || type == KILN_C64)
            check_sums((sums){type, 19, 3, 0, pairs_of(19), 0}, NULL);
}

TEST(items_may_be_wider_than_a_block)
{
    seed = 2;
    check_sums((sums){KILN_F32, 4, 5003, 0, 6, 0}, NULL);
}

/* Around the starts of rows, where a rounded square root is off by one, and in the short rows at the end. */
TEST(pairs_are_exact_past_32_bits)
{
    seed = 3;
    static const int64_t sizes[] = {92683, 7000003};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        int64_t n = sizes[i], pairs = pairs_of(n);
        check_sums((sums){KILN_I16, n, 1, (1LL << 32) - 500, 1000, 0}, NULL);
        check_sums((sums){KILN_I16, n, 1, pairs - pairs_of(n - 2) - 8, 16, 0}, NULL);
        check_sums((sums){KILN_I16, n, 1, pairs - 3000, 3000, 0}, NULL);
    }
}

TEST(bad_sums_are_refused_by_name)
{
    kiln_context *kiln = test_context();
    float *from = test_device_alloc(400), *to = test_device_alloc(400);
#define RANGE(...) kiln_pair_sum_range(kiln, NULL, KILN_F32, to, from, __VA_ARGS__)
    assert_fails(RANGE(5, 1, 11, 0), KILN_ERROR_INVALID_ARGUMENT, "first is 11, and 5 items have 10 pairs");
    assert_fails(RANGE(5, 1, -1, 1), KILN_ERROR_INVALID_ARGUMENT, "first is -1");
    assert_fails(RANGE(5, 1, 8, 3), KILN_ERROR_INVALID_ARGUMENT, "3 pairs from 8 pass the end");
    assert_fails(RANGE(20, 1, 0, 101), KILN_ERROR_BUFFER_TOO_SMALL, "result");
    assert_fails(kiln_pair_sum(kiln, NULL, KILN_F32, to, from, 1LL << 33, 1), KILN_ERROR_INVALID_ARGUMENT, "overflow");
    assert_fails(kiln_pair_sum(kiln, NULL, KILN_F32, from + 4, from, 5, 1), KILN_ERROR_OVERLAP, "items");
    assert_fails(kiln_pair_sum(kiln, NULL, KILN_F32, to, (char *)from + 1, 5, 1), KILN_ERROR_INVALID_ARGUMENT,
                 "not aligned");
    assert_fails(kiln_pair_sum(kiln, NULL, KILN_BOOL, to, from, 5, 1), KILN_ERROR_INVALID_ARGUMENT, "cannot add");
}

/* all_pairs. */

static void *upload_numbers(kiln_type type, const double *numbers, size_t count, size_t offset)
{
    size_t size = kiln_type_size(type);
    char *host = test_alloc(offset + count, size);
    for (size_t i = 0; i < count; i++)
        kiln_number_set(type, host + (offset + i) * size, numbers[i]);
    return (char *)test_upload(host, (offset + count) * size) + offset * size;
}

/* The accelerations, and in place of w the sum of their terms' sizes. Bodies that coincide exert nothing. */
static double *gravity_on_host(const double *bodies, size_t n, double softening)
{
    double *totals = test_alloc(4 * n, sizeof *totals);
    for (size_t i = 0; i < 4 * n; i += 4)
        for (const double *self = bodies + i, *other = bodies; other < bodies + 4 * n; other += 4) {
            double gap[] = {other[0] - self[0], other[1] - self[1], other[2] - self[2]};
            double square = gap[0] * gap[0] + gap[1] * gap[1] + gap[2] * gap[2], soft = square + softening * softening;
            for (size_t axis = 0; axis < 3 && square > 0; axis++) {
                double term = gap[axis] * other[3] / (soft * sqrt(soft));
                totals[i + axis] += term;
                totals[i + 3] += fabs(term);
            }
        }
    return totals;
}

static void check_gravity(kiln_template *tpl, kiln_type type, size_t n, double softening, size_t offset)
{
    size_t size = kiln_type_size(type);
    double *bodies = test_alloc(4 * n, sizeof *bodies), tolerance = type == KILN_F32 ? 1e-5 : 1e-13;
    for (size_t i = 0; i < 4 * n; i++)
        bodies[i] = i / 4 == 5 ? bodies[i % 4] : (float)random_unit(&seed);
    const double *expected = gravity_on_host(bodies, n, softening);
    void *from = upload_numbers(type, bodies, 4 * n, offset), *to = upload_numbers(type, bodies, 4 * n, offset);
    test_variants variants = pick(test_list_variants(tpl, NULL, KILN_ARGS(to, from, n, softening)), type + 21 * offset);
    for (size_t v = 0; v < variants.count; v++) {
        assert_ok(kiln_memory_fill(test_context(), NULL, to, 0xFF, 4 * n * size));
        assert_ok(kiln_template_pin(tpl, variants.items[v].config));
        assert_ok(KILN_RUN(tpl, NULL, to, from, n, softening));
        const char *result = test_download(to, 4 * n * size);
        for (size_t i = 0; i < 4 * n; i++) {
            double got = kiln_number_get(type, result + i * size), wanted = i % 4 == 3 ? 0 : expected[i];
            if (!(fabs(got - wanted) <= tolerance * expected[i | 3]))
                test_fail("%s gives %g, not %g, at %zu of %zu bodies", variants.items[v].name, got, wanted, i, n);
        }
    }
}

static void check_gravity_variants(kiln_type type)
{
    static const size_t sizes[] = {1, 2, 31, 32, 33, 257, 1023, 1024, 1025, 4099};
    kiln_template *tpl = open_builtin("all_pairs", type, "INTERACTION=gravity");
    seed = type;
    for (size_t i = 0; i < COUNT(sizes); i++)
        if (test_has_gpu() || sizes[i] < 1000 || (sizes[i] == 1025 && type == KILN_F32))
            check_gravity(tpl, type, sizes[i], i % 3 == 1 ? 0 : 0.01, i % 2);
    kiln_template_destroy(tpl);
}

TEST(variants_attract_floats)
{
    check_gravity_variants(KILN_F32);
}

TEST(variants_attract_doubles)
{
    check_gravity_variants(KILN_F64);
}

TEST(a_thousand_counts_of_bodies_share_a_few_variants)
{
    kiln_template *tpl = open_builtin("all_pairs", KILN_F32, NULL);
    uint64_t before = test_variants_built();
    for (int i = 1; i <= 1000; i++)
        assert_ok(kiln_template_prepare(NULL, tpl, KILN_ARGS(KILN_NAMED("n", i * i))));
    assert_in_range(test_variants_built() - before, 6, 12);
    kiln_template_destroy(tpl);
}

static void check_sixteen_bodies(const char *interaction, const float expected[4])
{
    float bodies[16][4];
    for (int i = 0; i < 16; i++)
        memcpy(bodies[i], (const float[]){1, 2, 3, (float)i}, sizeof *bodies);
    float *from = test_upload(bodies, sizeof bodies), *to = test_device_alloc(sizeof bodies);
    assert_ok(kiln_all_pairs(test_context(), NULL, KILN_F32, to, from, 16, interaction, 0.5));
    const float *result = test_download(to, sizeof bodies);
    for (size_t i = 0; i < 16; i++)
        assert_memory_equal(result + 4 * i, expected, sizeof *bodies);
}

TEST(the_default_interaction_sums_all_bodies)
{
    check_sixteen_bodies(NULL, (const float[]){16, 32, 48, 120});
}

TEST(the_interaction_may_be_the_callers_code)
{
    check_sixteen_bodies("{self.x * other.w, softening, self.w == other.w, 1.0}", (const float[]){120, 8, 1, 16});
    check_sixteen_bodies("make_float4(other.z, 0, 0, self.y)", (const float[]){48, 0, 0, 32});
}

TEST(no_bodies_are_a_valid_job)
{
    assert_ok(kiln_all_pairs(test_context(), NULL, KILN_F64, NULL, NULL, 0, "gravity", 0));
}

TEST(bad_bodies_are_refused_by_name)
{
    float *from = test_device_alloc(400), *to = test_device_alloc(400);
#define ALL_PAIRS(...) kiln_all_pairs(test_context(), NULL, __VA_ARGS__, 0)
    assert_fails(ALL_PAIRS(KILN_F32, from, from, 5, NULL), KILN_ERROR_OVERLAP, "bodies");
    assert_fails(ALL_PAIRS(KILN_F32, to, from, 1LL << 31, NULL), KILN_ERROR_INVALID_ARGUMENT, "fewer than 2^31");
    assert_fails(ALL_PAIRS(KILN_I32, to, from, 5, NULL), KILN_ERROR_INVALID_ARGUMENT, "KILN_F32 or KILN_F64");
    assert_fails(ALL_PAIRS(KILN_F32, to, from, 5, "gravy"), KILN_ERROR_COMPILE, "gravy");
}
