#include "trial/device_meter.h"

#include "support/tuning.h"
#include "trial/typical.h"
#include <float.h>
#include <math.h>

enum { COUNT_OF_NUMBERS = 64 };

static device_meter *shared_meter(void)
{
    static device_meter shared;
    if (!shared.context)
        assert_ok(meter_create(&shared, &test_arena, test_context()));
    return &shared;
}

/* All are `usual` but for the last. */
static numbers upload(kiln_type type, double usual, double last)
{
    size_t width = kiln_type_size(type);
    char host[COUNT_OF_NUMBERS * sizeof(double)];
    for (size_t i = 0; i < COUNT_OF_NUMBERS; i++)
        kiln_number_set(type, host + i * width, i + 1 < COUNT_OF_NUMBERS ? usual : last);
    numbers made = {
        test_upload(host, COUNT_OF_NUMBERS * width), 0, COUNT_OF_NUMBERS * width, type, (uint32_t)width, 0xA5};
    assert_ok(kiln_stream_wait(test_context(), NULL));
    return made;
}

static bool differs(kiln_type type, double got, double wanted)
{
    tally counted;
    assert_ok(meter_compare(&counted, shared_meter(), upload(type, 1, got), upload(type, 1, wanted).data,
                            (tolerance[2]){{0.05, 0.5, 0.5}}));
    assert_in_range(counted.differing, 0, 1);
    assert_true(counted.differing == 0 || counted.first == (COUNT_OF_NUMBERS - 1) * kiln_type_size(type));
    return counted.differing > 0;
}

TEST(integers_of_every_width_must_be_equal)
{
    for (kiln_type type = KILN_I8; type <= KILN_U64; type++)
        assert_true(!differs(type, 100, 100) && differs(type, 101, 100));
}

TEST(reals_of_every_format_may_differ_within_the_tolerance)
{
    for (kiln_type type = KILN_F16; type <= KILN_F64; type++) {
        assert_true(!differs(type, 104, 100) && differs(type, 108, 100) && differs(type, -100, 100));
        assert_true(!differs(type, 0.25, 0) && differs(type, 0.75, 0) && !differs(type, -0.0, 0));
        assert_true(!differs(type, NAN, -NAN) && differs(type, NAN, 1) && differs(type, 1, NAN));
        assert_true(!differs(type, INFINITY, INFINITY) && differs(type, 1, INFINITY) &&
                    differs(type, -INFINITY, INFINITY));
    }
}

static double typical_of(numbers reals)
{
    quartiles typical;
    assert_ok(typical_magnitudes(&typical, shared_meter(), reals));
    return typical.lower;
}

static double typical_of_floats(const float *values, size_t count)
{
    numbers made = {
        test_upload(values, count * sizeof *values), 0, count * sizeof *values, KILN_F32, sizeof *values, 0xA5};
    assert_ok(kiln_stream_wait(test_context(), NULL));
    return typical_of(made);
}

TEST(the_typical_magnitude_passes_over_zeros_and_outliers)
{
    assert_true(typical_of(upload(KILN_F32, -2, 3e38)) == 2);
    assert_true(typical_of(upload(KILN_F16, 0, 5)) == 5);
    assert_true(typical_of(upload(KILN_F64, INFINITY, NAN)) == 0);
}

TEST(it_passes_over_fills_even_if_a_sample_holds_nothing_else)
{
    enum { MANY = 1 << 14 };
    const float fills[] = {-1e9f, 0, -2e9f, FLT_MAX};
    float *values = test_alloc(MANY, sizeof *values);
    for (size_t kinds = 1; kinds <= COUNT(fills); kinds++) {
        for (size_t i = 0; i < MANY; i++)
            values[i] = i == MANY - 1 ? 0.25f : fills[i % kinds];
        assert_true(typical_of_floats(values, MANY) == 0.25);
    }
    assert_true(typical_of(upload(KILN_F16, -65504, 3)) == 3);
}

/* Half of the values are squares, which crowd near zero even more than sums do. */
TEST(it_is_the_lower_quartile_of_values_that_merely_come_near_zero)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        size_t count = 4 + 4 * seed;
        float *values = test_random_floats(count, seed);
        double *magnitudes = test_alloc(count, sizeof *magnitudes);
        for (size_t i = 0; i < count; i++) {
            values[i] *= i % 2 ? values[i] : 1;
            magnitudes[i] = fabsf(values[i]);
        }
        assert_true(typical_of_floats(values, count) == quantile(magnitudes, count, 0.25));
    }
}

TEST(a_small_group_is_found_beside_a_fill_too)
{
    enum { VALUES = 960 };
    float *values = test_random_floats(VALUES, 1);
    for (size_t i = 0; i < VALUES; i++)
        values[i] = i % 5 ? -1e9f : values[i] * (i % 40 ? 1 : 1e-6f);
    assert_true(typical_of_floats(values, VALUES) < 1e-6);
}

TEST(the_long_tail_of_an_activation_is_no_group_apart)
{
    enum { SUMS = 960 };
    for (uint64_t seed = 0; seed < 20; seed++) {
        float *values = test_random_floats(SUMS, seed), *terms = test_random_floats(SUMS, seed + 100);
        double *magnitudes = test_alloc(SUMS, sizeof *magnitudes);
        for (size_t i = 0; i < SUMS; i++) {
            float sum = 40 * (values[i] - terms[i]);
            values[i] = sum / (1 + expf(-sum));
            magnitudes[i] = fabsf(values[i]);
        }
        assert_true(typical_of_floats(values, SUMS) == quantile(magnitudes, SUMS, 0.25));
    }
}

static bool differs_untyped(kiln_type type, double got, double wanted)
{
    numbers untyped = upload(type, 1, got);
    tally counted;
    untyped.type = KILN_UNKNOWN;
    untyped.width = sizeof(double);
    assert_ok(meter_compare(&counted, shared_meter(), untyped, upload(type, 1, wanted).data,
                            (tolerance[2]){{1e-4}, {1e-10}}));
    return counted.differing > 0;
}

TEST(untyped_memory_may_differ_only_as_reals_do)
{
    assert_true(!differs_untyped(KILN_F32, 100.001, 100) && differs_untyped(KILN_F32, 101, 100));
    assert_true(!differs_untyped(KILN_F64, 100 + 1e-11, 100) && differs_untyped(KILN_F64, 101, 100));
    assert_true(differs_untyped(KILN_I32, 1000001, 1000000) && differs_untyped(KILN_I32, -3, -2) &&
                differs_untyped(KILN_I64, 1000001, 1000000));
}

TEST(a_checksum_changes_with_any_value)
{
    numbers all[] = {upload(KILN_I32, 1, 1), upload(KILN_I32, 1, 1), upload(KILN_I32, 1, 2)};
    region regions[COUNT(all)];
    uint64_t sums[COUNT(all)];
    for (size_t i = 0; i < COUNT(all); i++)
        regions[i] = (region){all[i].data, all[i].end};
    assert_ok(meter_checksums(sums, shared_meter(), regions, COUNT(all)));
    assert_true(sums[0] == sums[1] && sums[0] != sums[2]);
}
