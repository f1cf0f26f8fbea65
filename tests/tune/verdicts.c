/* What a verdict means: references that prove nothing, tolerances, and the vetting of a winner. */
#include "support/tuning.h"

#include "base/clock.h"
#include "base/type.h"
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum { N = 64 };

/* Maps N floats. WAY=0, the default, is the slowest. */
static kiln_template *map(kiln_context *context, kiln_tune_level level, const char *lines, const char *body)
{
    return test_template_of(
        context, level,
        test_format("#pragma kiln kernel map(out y[64], in x[64], in bias[64], scale = 1)\n#pragma kiln block 64\n%s\n"
                    "__global__ void map(float *y, float *x, const float *bias, float scale)\n"
                    "{ int i = threadIdx.x; waste(WAY ? SLOW / 8 * (WAY - 1) : SLOW); %s }\n",
                    lines, body));
}

static float y[N], zeros[N];
#define ON(x, bias) KILN_OUT(y, N), KILN_IN(x, N), KILN_IN(bias, N)

static bool has_records(kiln_context *context)
{
    char *json;
    assert_ok(kiln_records_export(&json, context));
    bool has_any = strstr(json, "WAY") != NULL;
    free(json);
    return has_any;
}

TEST(a_reference_that_cannot_tell_right_from_wrong_records_nothing)
{
    const float *x = test_random_floats(N, 1);
    const struct {
        const char *body, *doubt;
        const float *x;
    } cases[] = {
        {"y[i] = x[i] * bias[i];", "`y` is all zeros", x},
        {"y[i] = sqrtf(-2 - x[i]);", "`y` is NaN in 64 of its 64 values", x},
        {"y[i] = 1e6f + x[i];", "every value of `y` is within the tolerance of ", x},
        {"y[i] = x[i] + i;", "are equal", zeros},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        kiln_context *context = test_open_context(NULL);
        const kiln_tune_result *result =
            TUNED(map(context, 0, "#pragma kiln tune WAY = 0, 1", cases[i].body), NULL, ON(cases[i].x, zeros));
        assert_contains(result->doubt ? result->doubt : "", cases[i].doubt);
        assert_true(result->best && !result->is_recorded && !has_records(context));
        assert_contains(test_logged(), "[weak-reference]");
    }
    assert_true(y[5] == 5);
}

TEST(a_step_that_changes_nothing_proves_nothing)
{
    kiln_template *tpl = test_template_of(
        NULL, 0,
        "#pragma kiln kernel step(inout x[64], dt)\n#pragma kiln tune WAY = 0, 1\n#pragma kiln block 64\n"
        "__global__ void step(float *x, float dt) { x[threadIdx.x] *= 1 + dt; }");
    float *x = test_random_floats(N, 1);
    assert_contains(TUNED(tpl, NULL, KILN_INOUT(x, N), 1e-6f)->doubt, "`x` ends within the tolerance as it began");
    assert_true(TUNED(tpl, NULL, KILN_INOUT(x, N), 0.1f)->is_recorded);
}

TEST(after_a_warm_up_on_zeros_later_data_is_tuned_on)
{
    const float *x = test_random_floats(N, 1);
    for (kiln_tune_level level = KILN_TUNE_FIRST_USE; level <= KILN_TUNE_ONLINE; level++) {
        kiln_context *context = test_open_context(NULL);
        kiln_template *tpl =
            map(context, level, "#pragma kiln tune WAY = 0, 1, 2", "y[i] = (WAY == 1 ? 3 : 2) * x[i];");
        for (int call = 0; call < 3; call++)
            assert_ok(KILN_RUN(tpl, NULL, ON(zeros, zeros)));
        for (double start = clock_seconds(); !has_records(context); usleep(500)) {
            assert_true(clock_seconds() - start < 120);
            assert_ok(KILN_RUN(tpl, NULL, ON(x, zeros)));
            assert_true(y[7] == 2 * x[7]);
        }
        assert_string_equal(SERVED(tpl, ON(x, zeros)), "2");
        assert_string_equal(test_logged(), "");
    }
}

TEST(a_write_to_an_input_is_wrong_even_if_it_changes_no_output)
{
    const char *lines = "#pragma kiln tune WAY = 0, 1, 2";
    const float *x = test_random_floats(N, 1);
    const kiln_tune_result *result =
        TUNED(map(NULL, 0, lines, "y[i] = x[i] > 0.5f; if (WAY == 1) x[i] = y[i];"), NULL, ON(x, x));
    assert_string_equal(test_verdicts(result), "0:ok 1:wrong 2:ok");
    assert_contains(result->candidates[1]->message, "writes to its input `x`");
    assert_fails(KILN_TUNE(NULL, map(NULL, 0, lines, "y[i] = x[i]++;"), NULL, NULL, ON(x, x)),
                 KILN_ERROR_INPUT_MODIFIED, "`inout`");
}

TEST(an_output_that_is_left_unwritten_is_not_taken_for_a_nan)
{
    const float *x = test_random_floats(N, 1);
    kiln_template *tpl = map(NULL, 0, "#pragma kiln tune WAY = 0, 1", "if (WAY == 0 || x[i] >= 0) y[i] = sqrtf(x[i]);");
    assert_string_equal(test_verdicts(TUNED(tpl, NULL, ON(x, x))), "0:ok 1:wrong");
}

TEST(a_winner_cannot_leave_out_what_happens_to_be_zero_or_one)
{
    const float *x = test_random_floats(N, 1);
    kiln_template *tpl = map(NULL, 0, "#pragma kiln tune WAY = 0..3",
                             "y[i] = (WAY == 1 ? 1 : scale) * x[i] + (WAY == 2 ? 0 : bias[i]);");
    const kiln_tune_result *result = TUNED(tpl, NULL, ON(x, zeros));
    assert_string_equal(test_verdicts(result), "0:ok 1:wrong 2:wrong 3:ok");
    assert_contains(result->candidates[2]->message, "on other values");
}

TEST(a_winner_must_pass_a_checked_launch_but_for_what_the_default_has_too)
{
    const float *x = test_random_floats(N, 1);
    const char *lines = "#pragma kiln tune WAY = 0..2", *peek = "if (((volatile float *)x)[i + 1] == 7) y[i] = 0;";
    kiln_context *context = test_open_context(NULL);
    float *padded = test_upload_to(context, test_random_floats(N + 1, 1), (N + 1) * sizeof(float));
    const kiln_tune_result *result =
        TUNED(map(context, 0, lines, test_format("y[i] = x[i]; if (WAY == 1) { %s }", peek)), NULL, KILN_OUT(y, N),
              padded, KILN_IN(x, N), 2);
    assert_string_equal(test_verdicts(result), "0:ok 1:wrong 2:ok");
    assert_contains(result->candidates[1]->message, "element 64");
    assert_string_equal(test_logged(), "");

    result = TUNED(map(context, 0, lines, test_format("y[i] = x[i]; %s", peek)), NULL, KILN_OUT(y, N), padded,
                   KILN_IN(x, N), 2);
    assert_string_equal(result->best->config[0].value, "1");
    assert_contains(test_logged(), "[faulty-default]");
}

TEST(the_generic_variant_of_a_winner_is_verified_too)
{
    kiln_template *tpl = test_template_of(NULL, 0,
                                          "#pragma kiln kernel ramp(out y[n], n)\n#pragma kiln tune WAY = 0, "
                                          "1\n#pragma kiln let LENGTH = n else 0\n#pragma kiln grid n\n"
                                          "__global__ void ramp(float *y, int n) { waste(WAY ? 0 : SLOW); "
                                          "y[blockIdx.x] = (WAY ? LENGTH : n) - blockIdx.x; }");
    const kiln_tune_result *result = TUNED(tpl, NULL, KILN_OUT(y, N));
    assert_string_equal(test_verdicts(result), "0:ok 1:wrong");
    assert_contains(result->candidates[1]->message, "`else`");
}

TEST(a_few_sums_that_cancel_do_not_condemn_a_variant)
{
    enum { SUMS = 4096, TERMS = 64 };
    kiln_template *tpl =
        test_template_of(NULL, 0,
                         "#pragma kiln kernel sums(out y[4096], in x[4096][64])\n#pragma kiln tune PARTS = 1, 32, "
                         "63\n#pragma kiln block 64\n#pragma kiln grid 64\n"
                         "__device__ float to_half(float v) { asm(\"{.reg .b16 h; cvt.rn.f16.f32 h, %0; cvt.f32.f16 "
                         "%0, h;}\" : \"+f\"(v)); return v; }\n"
                         "#pragma kiln tolerance 3e-3\n"
                         "__global__ void sums(float *y, const float *x) {\n"
                         "    int i = blockIdx.x * 64 + threadIdx.x; float total = 0;\n"
                         "    for (int part = 0; part < PARTS; part++) {\n"
                         "        float sum = 0;\n"
                         "        for (int k = 0; k < 64 / PARTS; k++) sum += x[i * 64 + part * (64 / PARTS) + k];\n"
                         "        total = to_half(total + to_half(sum));\n"
                         "    }\n"
                         "    y[i] = total;\n}");
    const float *x = test_random_floats((size_t)SUMS * TERMS, 2);
    float *sums[2] = {test_alloc(SUMS, sizeof(float)), test_alloc(SUMS, sizeof(float))};
    for (int split = 0; split < 2; split++) {
        assert_ok(kiln_template_pin(tpl, KILN_LIST(split ? "PARTS=32" : "PARTS=1")));
        assert_ok(KILN_RUN(tpl, NULL, KILN_OUT(sums[split], SUMS), KILN_IN(x, SUMS, TERMS)));
    }
    /* The lower quartile of these sums' magnitudes is about 1.5. */
    int beyond = 0;
    for (int i = 0; i < SUMS; i++)
        beyond += fabsf(sums[1][i] - sums[0][i]) > 3e-3f * (fabsf(sums[0][i]) + 1.7f);
    assert_in_range(beyond, 1, SUMS / 100);
    assert_string_equal(test_verdicts(TUNED(tpl, NULL, KILN_OUT(sums[0], SUMS), KILN_IN(x, SUMS, TERMS))),
                        "1:ok 32:ok 63:wrong");
}

TEST(large_values_do_not_hide_a_mistake_in_small_ones)
{
    const char *const large[] = {"-1e9f", "x[i] - 1e4f", "1e6f * x[i]"};
    const float *x = test_random_floats(N, 1);
    for (size_t i = 0; i < COUNT(large); i++) {
        kiln_template *tpl = map(NULL, 0, "#pragma kiln tune WAY = 0, 1, 2",
                                 test_format("y[i] = i %% 8 ? %s : x[i] * (WAY == 1 ? 1.25f : 1);", large[i]));
        assert_string_equal(test_verdicts(TUNED(tpl, NULL, ON(x, x), 2)), "0:ok 1:wrong 2:ok");
    }
}

TEST(a_few_results_that_an_activation_made_small_do_not_condemn_a_variant)
{
    kiln_template *tpl =
        map(NULL, 0, "#pragma kiln tune WAY = 0, 1, 2", "y[i] = exp2f(-0.5f * i) + (i == 60 ? WAY * WAY * 2e-7f : 0);");
    assert_string_equal(test_verdicts(TUNED(tpl, NULL, ON(test_random_floats(N, 1), zeros), 2)), "0:ok 1:ok 2:wrong");
}

TEST(a_variant_that_overflows_where_the_default_does_not_is_wrong)
{
    const char *const cases[][3] = {
        {"y[i] = WAY ? logf(1 + expf(x[i])) : fmaxf(x[i], 0) + log1pf(expf(-fabsf(x[i])));", "0:ok 1:wrong",
         "far above"},
        {"y[i] = WAY ? expf(-x[i]) / (1 + expf(-x[i])) : 1 / (1 + expf(x[i]));", "0:ok 1:wrong", "far below"},
        {"y[i] = WAY ? 1 / (1 + expf(x[i])) : expf(-x[i]) / (1 + expf(-x[i]));", "0:ok 1:ok", ""},
        {"y[i] = WAY ? (x[i] + 1) * (x[i] + 1) - x[i] * x[i] - 2 * x[i] + i : 1 + i;", "0:ok 1:ok", ""},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        kiln_template *tpl = map(NULL, 0, "#pragma kiln tune WAY = 0, 1", cases[i][0]);
        const kiln_tune_result *result = TUNED(tpl, NULL, ON(test_random_floats(N, 1), zeros), 2);
        assert_string_equal(test_verdicts(result), cases[i][1]);
        if (*cases[i][2])
            assert_contains(result->candidates[1]->message, cases[i][2]);
    }
}

TEST(a_difference_that_may_be_rounding_names_the_tolerance_that_allows_it)
{
    const char *body = "y[i] = i % 8 ? x[i] : WAY == 2 ? 0.5f : (WAY ? 4e-8f : 1e-8f);";
    const float *x = test_random_floats(N, 1);
    const kiln_tune_result *result = TUNED(map(NULL, 0, "#pragma kiln tune WAY = 0, 1, 2", body), NULL, ON(x, x), 2);
    assert_string_equal(test_verdicts(result), "0:ok 1:wrong 2:wrong");
    for (size_t i = 1; i < result->candidate_count; i++) {
        const kiln_candidate *wrong = result->candidates[i];
        assert_int_equal(strstr(wrong->message, "write `tolerance 0.0001, 1e-07`") != NULL,
                         *wrong->config[0].value == '1');
        assert_int_equal(strstr(wrong->message, "rounding") != NULL, *wrong->config[0].value == '1');
    }
    test_logged();
    kiln_template *wider = map(NULL, 0, "#pragma kiln tune WAY = 0, 1, 2\n#pragma kiln tolerance 0.0001, 1e-07", body);
    assert_string_equal(test_verdicts(TUNED(wider, NULL, ON(x, x), 2)), "0:ok 1:ok 2:wrong");
}

TEST(the_standing_winner_is_tried_whatever_the_budget_and_keeps_a_tie)
{
    const float *x = test_random_floats(N, 1);
    kiln_template *tpl = map(NULL, 0, "#pragma kiln tune WAY = 0, 5, 1", "y[i] = x[i];");
    assert_string_equal(TUNED(tpl, NULL, ON(x, x), 2)->best->config[0].value, "1");
    const kiln_tune_result *again = TUNED(tpl, KILN_TUNE_DESC(.candidates = 1), ON(x, x), 2);
    assert_string_equal(test_verdicts(again), "0:ok 1:ok");
    assert_true(again->best->is_finalist);
    assert_string_equal(SERVED(tpl, ON(x, x)), "1");
}

TEST(the_default_keeps_a_tie)
{
    if (test_has_gpu())
        skip(); /* only the emulator's times are sure to be equal */
    const float *x = test_random_floats(N, 1);
    kiln_template *tpl = map(NULL, 0, "#pragma kiln tune SAME = 1, 2, 3 default 2\n#pragma kiln tune WAY = 1",
                             "y[i] = x[i] + SAME - SAME;");
    const kiln_tune_result *result = TUNED(tpl, NULL, ON(x, x), 2);
    assert_ptr_equal(result->best, result->baseline);
    for (size_t i = 0; i < result->candidate_count; i++)
        assert_true(result->candidates[i]->is_tie);
}

/* In step, as a warp's lanes nearly always are, it gives the right answer. */
TEST(a_variant_that_is_fast_for_lack_of_a_barrier_does_not_win)
{
    const float *x = test_random_floats(N, 1);
    kiln_template *tpl = map(NULL, 0, "#pragma kiln tune WAY = 0, 1, 2",
                             "__shared__ float stage[64]; stage[i] = x[i];"
                             "if (WAY != 1) __syncthreads(); else asm volatile(\"\" ::: \"memory\");"
                             "y[i] = stage[i ^ 1];");
    const kiln_tune_result *result = TUNED(tpl, NULL, ON(x, x), 2);
    assert_string_equal(test_verdicts(result), "0:ok 1:wrong 2:ok");
    assert_contains(result->candidates[1]->message, "[data-race]");
    assert_string_equal(SERVED(tpl, ON(x, x)), "2");
}
