#include "base/random.h"
#include "support/variants.h"

#include <math.h>

enum { UNTOUCHED = 0xA5, ROOM = 80000 };

/* A buffer, and what it should come to hold: `n` elements that start `offset` bytes in. */
typedef struct target {
    unsigned char *device, *expected;
    size_t offset;
} target;

static target target_create(size_t offset)
{
    target made = {.expected = test_alloc(ROOM, 1), .offset = offset};
    memset(made.expected, UNTOUCHED, ROOM);
    made.device = test_upload(made.expected, ROOM);
    return made;
}

static void target_check(target target)
{
    assert_memory_equal(test_download(target.device, ROOM), target.expected, ROOM);
    assert_ok(kiln_memory_free(test_context(), target.device));
}

static void expect_integers(target target, size_t size, int64_t n, int64_t start, int64_t step)
{
    for (size_t i = 0; i < (size_t)n; i++) {
        uint64_t value = (uint64_t)start + i * (uint64_t)step;
        memcpy(target.expected + target.offset + i * size, &value, size);
    }
}

static const int64_t lengths[] = {0, 1, 2, 15, 127, 1023, 1024, 1025, 8191, 8193};

TEST(integers_are_exact_and_wrap)
{
    uint64_t seed = 1;
    for (kiln_type type = KILN_I8; type <= KILN_U64; type++)
        for (size_t i = 0; i < COUNT(lengths); i++) {
            size_t size = kiln_type_size(type);
            target target = target_create(random_below(&seed, 130) * size);
            int64_t start = (int64_t)random_next(&seed), step = (int64_t)random_next(&seed);
            assert_ok(kiln_iota(test_context(), NULL, type, target.device + target.offset, lengths[i], start, step));
            expect_integers(target, size, lengths[i], start, step);
            target_check(target);
        }
}

TEST(real_numbers_are_rounded_once)
{
    uint64_t seed = 2;
    for (kiln_type type = KILN_F16; type <= KILN_F64; type++)
        for (size_t i = 0; i < COUNT(lengths); i++) {
            size_t size = kiln_type_size(type);
            target target = target_create(random_below(&seed, 130) * size);
            /* Every other start is just above a tie, where rounding through a float goes wrong. */
            double start = i % 2 ? 1 + 0x1p-40 : random_unit(&seed) * 100, step = i % 2 ? 0x1p-11 : -random_unit(&seed);
            assert_ok(
                kiln_iota_real(test_context(), NULL, type, target.device + target.offset, lengths[i], start, step));
            for (size_t at = 0; at < (size_t)lengths[i]; at++)
                kiln_number_set(type, target.expected + target.offset + at * size, fma((double)at, step, start));
            target_check(target);
        }
}

TEST(whole_numbers_serve_for_a_floating_type)
{
    const float expected[] = {5, 3, 1, -1};
    float *result = test_device_alloc(sizeof expected);
    assert_ok(kiln_iota(test_context(), NULL, KILN_F32, result, 4, 5, -2));
    assert_memory_equal(test_download(result, sizeof expected), expected, sizeof expected);
}

TEST(every_variant_counts_from_zero_by_default)
{
    kiln_template *tpl;
    assert_ok(kiln_template_create(&tpl, test_context(), KILN_TEMPLATE_DESC(.builtin = "iota")));
    test_variants variants = test_list_variants(tpl, NULL, KILN_ARGS(test_device_alloc(4), 1));
    assert_true(variants.count > 1);
    for (size_t i = 0; i < variants.count; i++) {
        target target = target_create(4 * i);
        assert_ok(kiln_template_pin(tpl, variants.items[i].config));
        assert_ok(KILN_RUN(tpl, NULL, (void *)(target.device + target.offset), 16385));
        expect_integers(target, 4, 16385, 0, 1);
        target_check(target);
    }
    kiln_template_destroy(tpl);
}

TEST(bad_calls_are_refused_by_name)
{
    kiln_context *kiln = test_context();
    char *result = test_device_alloc(64);
    assert_fails(kiln_iota(kiln, NULL, KILN_BOOL, result, 4, 0, 1), KILN_ERROR_INVALID_ARGUMENT, "bool");
    assert_fails(kiln_iota(kiln, NULL, KILN_C64, result, 4, 0, 1), KILN_ERROR_INVALID_ARGUMENT, "float2");
    assert_fails(kiln_iota_real(kiln, NULL, KILN_I32, result, 4, 0, 1), KILN_ERROR_INVALID_ARGUMENT, "kiln_iota");
    assert_fails(kiln_iota(kiln, NULL, KILN_I32, result + 2, 4, 0, 1), KILN_ERROR_INVALID_ARGUMENT, "not aligned");
    assert_fails(kiln_iota(kiln, NULL, KILN_I32, result, -4, 0, 1), KILN_ERROR_SHAPE_MISMATCH, "-4");
    assert_fails(kiln_iota(kiln, NULL, KILN_I32, result, INT64_MAX, 0, 1), KILN_ERROR_SHAPE_MISMATCH, "overflow");
    assert_fails(kiln_iota(kiln, NULL, KILN_I32, result, 17, 0, 1), KILN_ERROR_BUFFER_TOO_SMALL, "result");
}
