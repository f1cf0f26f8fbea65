/* A winner is right at the scalars and data that its record will serve, and not just at those that it was tuned on. */
#include "support/tuning.h"

enum { N = 64 };

/* WAY=0, the default, is the slowest; of the others, the lower is the faster. */
static kiln_template *ways(kiln_context *context, int last, const char *arguments, const char *parameters,
                           const char *body)
{
    return test_template_of(
        context, 0,
        test_format("#pragma kiln kernel k(out y[64], %s)\n#pragma kiln tune WAY = 0..%d\n"
                    "#pragma kiln block 64\n"
                    "struct Layer { const float *x, *bias; const int *at; int mode; float gain; };\n"
                    "__global__ void k(float *y, %s)\n"
                    "{ int i = threadIdx.x; waste(WAY ? SLOW / 2 * (WAY - 1) : 4 * SLOW); %s }\n",
                    arguments, last, parameters, body));
}

static float y[N];

static void assert_failures(const kiln_tune_result *result, const char *const *messages)
{
    size_t way = 1;
    for (; messages[way - 1]; way++) {
        assert_int_equal(result->candidates[way]->verdict, KILN_VERDICT_WRONG);
        assert_contains(result->candidates[way]->message, messages[way - 1]);
    }
    assert_ptr_equal(result->best, result->candidates[way]);
    assert_true(result->is_recorded);
}

TEST(a_winner_is_right_at_higher_modes_and_at_each_value_that_the_code_tests_for)
{
    kiln_template *tpl = ways(NULL, 5, "in x[64], mode, beta", "const float *x, int mode, float beta",
                              "y[i] = x[(i + (WAY == 1 ? mode & 3 : mode)) & 63];"
                              "if (mode == 100 && WAY != 2) y[i] = -y[i];"
                              "if (mode & 512 && WAY == 3) y[i] = 1;"
                              "if (beta != 0 || WAY == 4) y[i] += beta * x[i] + 1;");
    assert_failures(TUNED(tpl, NULL, KILN_OUT(y, N), KILN_IN(test_random_floats(N, 1), N), 0, 0.5f),
                    KILN_LIST("`mode` at ", "with `mode` at 100", "with `mode` at 512", "with `beta` at 0"));
}

TEST(a_mode_that_does_not_exist_blames_no_variant)
{
    kiln_template *tpl = ways(NULL, 1, "in x[64], mode", "const float *x, int mode",
                              "if (mode == 0) y[i] = x[i]; else if (WAY || mode == 1) y[i] = -x[i];");
    const kiln_tune_result *result = TUNED(tpl, NULL, KILN_OUT(y, N), KILN_IN(test_random_floats(N, 1), N), 0);
    assert_string_equal(test_verdicts(result), "0:ok 1:ok");
}

TEST(a_winner_cannot_leave_out_integers_that_are_all_zeros)
{
    const int zeros[N] = {0};
    kiln_template *tpl = ways(NULL, 2, "in x[64], in skip[64]", "const float *x, const int *skip",
                              "y[i] = WAY != 1 && skip[i] ? 0 : x[i];");
    assert_failures(TUNED(tpl, NULL, KILN_OUT(y, N), KILN_IN(test_random_floats(N, 1), N), KILN_IN(zeros, N)),
                    KILN_LIST("on integers that are not all equal"));
}

TEST(a_winner_cannot_take_one_input_or_scalar_for_another_that_was_equal)
{
    const float *x = test_random_floats(N, 1), zeros[N] = {0};
    kiln_template *tpl = ways(NULL, 4, "in x[64], in z[64], in p[64], in q[64], a, b",
                              "const float *x, const float *z, const float *p, const float *q, float a, float b",
                              "y[i] = a * x[i] + (WAY == 1 ? x : z)[i] + p[i] - (WAY == 2 ? p : q)[i];"
                              "y[i] += WAY == 3 ? a : b;");
    assert_failures(TUNED(tpl, NULL, KILN_OUT(y, N), KILN_IN(x, N), KILN_IN(x, N), KILN_IN(zeros, N), KILN_IN(zeros, N),
                          0.5f, 0.5f),
                    KILN_LIST("equal inputs", "equal inputs", "equal inputs"));
}

TEST(a_single_factor_or_mode_in_memory_is_tried_at_other_values)
{
    const float gain = 1;
    const int mode = 1;
    kiln_template *tpl =
        ways(NULL, 4, "in x[64], in gain[1], in mode[1]", "const float *x, const float *gain, const int *mode",
             "y[i] = (WAY == 1 ? 1 : *gain) * (WAY == 2 || *mode ? x[i] : -x[i]);"
             "if (WAY != 3 && *mode == 3) y[i] += 1;");
    assert_failures(
        TUNED(tpl, NULL, KILN_OUT(y, N), KILN_IN(test_random_floats(N, 1), N), KILN_IN(&gain, 1), KILN_IN(&mode, 1)),
        KILN_LIST("in place of zeros, ones", "with `mode` at 0", "with `mode` at 3"));
}

TEST(so_is_a_mode_that_is_a_constant)
{
    kiln_template *tpl = test_template_of(
        NULL, 0,
        "#pragma kiln kernel k(out y[64], in x[64])\n#pragma kiln constant mode\n#pragma kiln tune WAY = 0..2\n"
        "#pragma kiln block 64\n__constant__ int mode;\n__global__ void k(float *y, const float *x) {\n"
        "    int i = threadIdx.x; waste(WAY ? SLOW / 2 * (WAY - 1) : 4 * SLOW);\n"
        "    y[i] = WAY != 1 && mode == 5 ? -x[i] : x[i]; }");
    assert_ok(kiln_template_set_constant(tpl, "mode", &(int){2}, sizeof(int)));
    assert_failures(TUNED(tpl, NULL, KILN_OUT(y, N), KILN_IN(test_random_floats(N, 1), N)),
                    KILN_LIST("with `mode` at 5"));
}

TEST(a_winner_is_right_where_several_flags_and_optional_buffers_change)
{
    kiln_template *tpl = ways(NULL, 4, "in x[64], optional in bias[64], twice, keep",
                              "const float *x, const float *bias, int twice, bool keep",
                              "y[i] = twice && !(WAY == 1 && !keep) ? 2 * x[i] : x[i];"
                              "if (bias && !(WAY == 2 && twice) && !(WAY == 3 && twice && !keep)) y[i] += bias[i];"
                              "if (!keep) y[i] = -y[i];");
    assert_failures(TUNED(tpl, NULL, KILN_OUT(y, N), KILN_IN(test_random_floats(N, 1), N), (float *)NULL, 0, 1),
                    KILN_LIST("with `twice` at 1 and `keep` at 0,", "with `bias` given and `twice` at 1,",
                              "with `bias` given and `twice` at 1 and `keep` at 0,"));
}

typedef struct layer {
    const float *x, *bias;
    const int *at;
    int mode;
    float gain;
} layer;

/* The bias shares an allocation with `x`. */
static layer upload_layer(kiln_context *context)
{
    float *both = test_random_floats((size_t)2 * N, 1);
    memset(both + N, 0, N * sizeof *both);
    const float *x = test_upload_to(context, both, (size_t)2 * N * sizeof *both);
    return (layer){x, x + N, test_upload_to(context, (int[N]){0}, N * sizeof(int)), 0, 1};
}

static const char layer_body[] = "y[i] = (WAY == 1 ? 1 : l.gain) * l.x[i ^ (WAY == 2 ? 0 : l.at[i])];"
                                 "if (WAY != 3) y[i] += l.bias[i];"
                                 "if (WAY != 4 && l.mode == 2) y[i] = -y[i];";

TEST(so_it_is_for_the_fields_of_a_struct_and_the_memory_behind_its_pointers)
{
    kiln_context *context = test_open_context(NULL);
    layer l = upload_layer(context);
    assert_failures(TUNED(ways(context, 5, "l", "Layer l", layer_body), NULL, KILN_OUT(y, N), l),
                    KILN_LIST("with the field at byte 28 of `l` at 0.75", "on other values in the memory behind",
                              "on other values in the memory behind", "with the field at byte 24 of `l` at 2"));
}

TEST(where_those_zeros_cannot_safely_be_changed_nothing_is_recorded)
{
    kiln_context *context = test_open_context(NULL);
    layer l = upload_layer(context);
    const kiln_tune_result *result =
        TUNED(ways(context, 1, "l", "Layer l", layer_body), KILN_TUNE_DESC(.worker = KILN_OFF), KILN_OUT(y, N), l);
    assert_contains(result->doubt ? result->doubt : "", "runs of one value");
    assert_false(result->is_recorded);
}

/* With `bias` given, the call has more data than any device holds. */
static kiln_template *vast(const char *check)
{
    return test_template_of(
        NULL, 0,
        test_format("#pragma kiln kernel k(out y[n], optional in bias[n > 256 ? 1 << 40 : n], n)\n%s\n"
                    "#pragma kiln tune WAY = 0, 1\n#pragma kiln block 64\n#pragma kiln grid n / 64\n"
                    "__global__ void k(float *y, const float *bias, int n) { int i = blockIdx.x * 64 + threadIdx.x;\n"
                    "    waste(WAY ? 0 : SLOW); y[i] = i + (bias && !WAY ? bias[i] : 0); }",
                    check));
}

TEST(a_call_that_does_not_fit_on_the_device_is_tried_at_smaller_sizes_or_refused)
{
    float result[512];
    const kiln_tune_result *tuned = TUNED(vast(""), NULL, KILN_OUT(result, 512));
    assert_string_equal(test_verdicts(tuned), "0:ok 1:wrong");
    assert_contains(tuned->candidates[1]->message, "at smaller sizes, with `bias` given");
    assert_fails(KILN_TUNE(NULL, vast("#pragma kiln check n == 512 \"one size\""), NULL, NULL, KILN_OUT(result, 512)),
                 KILN_ERROR_DEVICE_MEMORY, "cannot be verified");
}
