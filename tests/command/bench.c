/* `kiln bench` on the emulator, which verifies cut-down shapes, and on a GPU, which times them. */
#include "support/command.h"

#include <stdlib.h>

TEST(each_template_is_verified_on_a_shape_of_the_callers)
{
    const char *out = test_succeeds(NULL, "kiln", "bench", "--emulate", "--json", "transpose/float16/3x1001x77",
                                    "findmin/int8/33x4766254x1/1", "iota/int16/100", "pair_sum/float32/50x3",
                                    "all_pairs/float32/70x4");
    assert_string_equal(test_json(out, "emulated"), "true");
    assert_string_equal(test_json(out, "rows/0/name"), "transpose/float16/3x25x29");
    assert_string_equal(test_json(out, "rows/0/bytes"), "8700");
    assert_string_equal(test_json(out, "rows/0/default/fraction"), "null");
    static const char *const ceilings[] = {"copy", "read", "write", "write", "issue"};
    for (size_t i = 0; i < COUNT(ceilings); i++)
        assert_string_equal(test_json(out, test_format("rows/%zu/ceiling", i)), ceilings[i]);
}

TEST(sums_indices_and_pixels_are_verified_too)
{
    const char *out = test_succeeds(NULL, "kiln", "bench", "--emulate", "--json", "reduce/bfloat16/9x5x7/0,2",
                                    "reduce/int8/9x50/1", "argmin/float32/7x30/1", "permute/bytes3/4x5x6/2,0,1");
    assert_string_equal(test_json(out, "rows/1/bytes"), "522");
    assert_string_equal(test_json(out, "rows/3/name"), "permute/bytes3/4x5x6/2,0,1");
}

TEST(a_pinned_section_runs_beside_the_default_where_it_can)
{
    const char *out = test_succeeds(NULL, "kiln", "bench", "--emulate", "--json", "--pin", "reduce_slabs",
                                    "findmin/float32/9x50/1", "findmin/float32/9x100/0");
    assert_string_equal(test_json(out, "rows/0/default/section"), "reduce_runs");
    assert_string_equal(test_json(out, "rows/0/tuned/section"), "reduce_slabs");
    assert_string_equal(test_json(out, "rows/1/tuned"), "null");
}

TEST(the_start_of_a_name_selects_rows)
{
    const char *out = test_succeeds(NULL, "kiln", "bench", "--emulate", "transpose/uint16");
    assert_contains(out, "transpose/uint16/88x96");
    assert_contains(out, "transpose/uint16/127x65");
    assert_lacks(out, "uint8");
}

TEST(each_row_is_tuned_though_a_nearby_one_has_a_record)
{
    const char *records = test_format("KILN_RECORDS_DIR=%s", test_folder());
    test_succeeds(NULL, records, "kiln", "bench", "--emulate", "--tune", "iota/int16/100", "iota/int16/101");
    const char *listed = test_succeeds(NULL, records, "kiln", "records", "list");
    assert_contains(listed, "n=100");
    assert_contains(listed, "n=101");
}

TEST(a_seed_fixes_the_sweep)
{
#define SWEEP(seed) \
    test_succeeds(NULL, "kiln", "bench", "--emulate", "--json", "--sweep", "--shapes", "1", "--seed", seed)
    const char *first = SWEEP("7"), *name = "sweeps/transpose/shapes/0/name";
    assert_contains(test_json(first, "sweeps/findmin/shapes/0/name"), "findmin/");
    assert_string_equal(first, SWEEP("7"));
    assert_string_not_equal(test_json(first, name), test_json(SWEEP("8"), name));
}

TEST(a_job_that_cannot_be_read_is_wrong_usage)
{
    static const char *const cases[][2] = {
        {"sort", "neither a row nor a job"},
        {"", "neither a row nor a job"},
        {"findmin/int8/3x4", "neither a row nor a job"},
        {"transpose/text/3x4", "'text'"},
        {"transpose/uint8/34", "1 axes"},
        {"transpose/uint8/3x-4", "-4"},
        {"findmin/int8/3x4/2", "the axis"},
        {"permute/int8/3x4/1", "cannot take the axes"},
        {"reduce/int8/3x4/1,1", "repeat"},
        {"reduce/bytes3/3x4/1", "'bytes3'"},
        {"pair_sum/float32/1x4", "empty result"},
        {"transpose/uint8/4000000000x4000000000", "too many elements"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_exits(2, cases[i][1], NULL, "kiln", "bench", cases[i][0]);
    assert_exits(2, "--sweep", NULL, "kiln", "bench", "--seed", "3");
    assert_exits(2, "--sweep takes", NULL, "kiln", "bench", "--sweep", "iota");
    assert_exits(2, "needs a GPU", NULL, "kiln", "bench", "--emulate", "--sweep", "--plot", "sweep.svg");
    assert_exits(1, "cannot write", test_folder(), "kiln", "bench", "--sweep", "--plot", "absent/sweep.svg");
}

TEST(the_cost_of_checking_has_each_kernel_at_each_level)
{
    const char *out = test_succeeds(NULL, "kiln", "bench", "--json", "checks");
    assert_string_equal(test_json(out, "checks/2/name"), "tiled GEMM");
    assert_true(strtod(test_json(out, "checks/4/launch_us/2"), NULL) > 0);
}

TEST(a_gpu_times_the_sweep_and_draws_it)
{
    test_need_gpu();
    const char *folder = test_folder();
    const char *out = test_succeeds(folder, "kiln", "bench", "--json", "--sweep", "--shapes", "3", "--plot", "a.svg");
    assert_true(strtod(test_json(out, "sweeps/transpose/worst"), NULL) > 0);
    const char *plot = (const char *)test_read(test_format("%s/a.svg", folder)).data;
    assert_contains(plot, test_json(out, "sweeps/findmin/worst_shape"));
}
