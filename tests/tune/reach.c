/* Which calls a record serves. */
#include "support/tuning.h"

#include "base/random.h"
#include <stdlib.h>

/* Doubles `x`, in blocks of 32 threads that take PER values each. PER=1, the default, is right and slow. */
static kiln_template *twice(kiln_context *context, const char *lines, const char *body)
{
    return test_template_of(context, 0,
                            test_format("#pragma kiln kernel twice(out y[n], in x[n], n)\n#pragma kiln tune PER = 1, "
                                        "4\n#pragma kiln block 32\n#pragma kiln grid ceil_div(n, 32 * PER)\n%s\n"
                                        "__global__ void twice(float *y, const float *x, int n) {\n    int i = "
                                        "(blockIdx.x * 32 + threadIdx.x) * PER; waste(PER == 1 ? SLOW : 0);\n"
                                        "    if (PER == 1) { if (i < n) y[i] = 2 * x[i]; } else {\n%s } }",
                                        lines, body));
}

#define EACH "for (int k = i; k < i + PER && k < n; k++) y[k] = 2 * x[k];"

typedef struct vectors {
    kiln_context *context;
    float *x, *y;
} vectors;

enum { LONGEST = 1200 };

static vectors open_vectors(void)
{
    kiln_context *context = test_open_context(NULL);
    const float *values = test_random_floats(LONGEST, 1);
    return (vectors){context, test_upload_to(context, values, LONGEST * sizeof *values),
                     test_upload_to(context, values, LONGEST * sizeof *values)};
}

TEST(a_winner_that_fails_at_an_edge_serves_its_own_sizes_and_the_require_is_named)
{
    const struct {
        const char *body, *failure, *require;
        int n;
    } cases[] = {
        {"if (i + PER <= n) " EACH, "fails at n=255", "PER != 4 || n % 4 == 0", 256},
        {"if (n - i != 2) " EACH, "fails at n=254", "PER != 4 || n % 4 == 0", 256},
        {"if (i < 256) " EACH, "fails at n=513", "PER != 4 || n <= 256", 256},
        {"if (n >= 30) " EACH, "fails at n=7", "PER != 4 || n >= 32", 256},
        {"if (n % 128 != 0) " EACH, "fails at n=256", "PER != 4 || n == 300", 300},
        {"if (n * n != 128 * 128) " EACH, "fails at n=128", "PER != 4 || n == 256", 256},
        {"if (n % 32 != 1 || n < 32) " EACH, "fails at n=257", "PER != 4 || n % 2 == 0", 300},
        {"if (n % 32 != 0 || i < n / 64 * 64) " EACH, "fails at n=224", "PER != 4 || n % 64 != 32", 256},
        {"if (n % 32 != 0 || i < n / 64 * 64) " EACH, "fails at n=224", "PER != 4 || n % 64 != 32", 300},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        vectors v = open_vectors();
        kiln_template *tpl = twice(v.context, "", cases[i].body);
        const kiln_tune_result *result = TUNED(tpl, NULL, v.y, v.x, cases[i].n);
        assert_int_equal(result->limit_count, 1);
        assert_contains(result->limits[0], cases[i].failure);
        assert_contains(result->limits[0], test_format("`require %s`", cases[i].require));
        assert_contains(test_logged(), "[limited-record]");
        assert_string_equal(SERVED(tpl, v.y, v.x, cases[i].n), "4");
        assert_string_equal(SERVED(tpl, v.y, v.x, cases[i].n - 4), "1");
    }
}

TEST(a_maximum_or_minimum_that_drops_its_tail_is_found)
{
    const char *const cases[][2] = {{"fmaxf", "with the greatest input last"}, {"fminf", "with the least input last"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        vectors v = open_vectors();
        kiln_template *tpl = test_template_of(
            v.context, 0,
            test_format("#pragma kiln kernel best(out y[1], in x[n], n)\n#pragma kiln tune WAY = 0, 1\n"
                        "#pragma kiln grid 1\n#pragma kiln check n >= 100 \"it is long\"\n"
                        "__global__ void best(float *y, const float *x, int n) { waste(WAY ? 0 : SLOW); float b = *x;\n"
                        "    for (int i = 0; i < (WAY ? n / 4 * 4 : n); i++) b = %s(b, x[i]); *y = b; }",
                        cases[i][0]));
        const kiln_tune_result *result = TUNED(tpl, NULL, v.y, v.x, 1000);
        assert_int_equal(result->limit_count, 1);
        assert_contains(result->limits[0], cases[i][1]);
        assert_contains(result->limits[0], "n % 4 == 0");
        assert_string_equal(SERVED(tpl, v.y, v.x, 999), "0");
    }
}

TEST(a_size_that_has_code_of_its_own_is_an_edge_case)
{
    const struct {
        const char *lines, *body;
        int tuned, special;
    } cases[] = {
        {"", "if (n != 200) " EACH, 300, 200},
        {"", "if (n % 512 != 0) " EACH, 300, 512},
        {"#pragma kiln let ROWS = n % 200 == 0 else 0", "if (!ROWS) " EACH, 300, 200},
        {"", "if (n * n != 25) " EACH, 4, 5},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        vectors v = open_vectors();
        kiln_template *tpl = twice(v.context, cases[i].lines, cases[i].body);
        const kiln_tune_result *result = TUNED(tpl, NULL, v.y, v.x, cases[i].tuned);
        assert_int_equal(result->limit_count, 1);
        assert_contains(result->limits[0], test_format("fails at n=%d:", cases[i].special));
        assert_string_equal(SERVED(tpl, v.y, v.x, cases[i].special), "1");
    }
}

TEST(a_record_does_not_serve_a_size_of_zero_that_it_was_not_tuned_at)
{
    vectors v = open_vectors();
    kiln_template *tpl = test_template_of(
        v.context, 0,
        "#pragma kiln kernel k(out y[64], in x[64], flag)\n#pragma kiln tune WAY = 0, 1\n#pragma kiln block 64\n"
        "#pragma kiln check flag <= 1 \"it is a flag\"\n__global__ void k(float *y, const float *x, int flag) {\n"
        "    waste(WAY ? 0 : SLOW); y[threadIdx.x] = WAY || flag ? x[threadIdx.x] : 0; }");
    TUNED(tpl, NULL, v.y, v.x, 1);
    assert_string_equal(SERVED(tpl, v.y, v.x, 1), "1");
    assert_string_equal(SERVED(tpl, v.y, v.x, 0), "0");
}

TEST(the_tails_of_a_winner_that_takes_milliseconds_are_checked_as_closely)
{
    const char *const cases[][2] = {
        {"for (int k = i; k < i + PER && k < n; k++) if (i + PER <= n || y[k] != y[k]) y[k] = 2 * x[k];", "unwritten"},
        {"__shared__ int seen[32]; seen[threadIdx.x] = 1; if (n % PER == 0) __syncthreads();"
         "if (seen[31 - threadIdx.x] != 77) " EACH,
         "data-race"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        vectors v = open_vectors();
        const char *lines = "#define waste(turns) for (int k = 0; k < (PER == 1 ? 24 : 8); k++) __nanosleep(1000000)";
        const kiln_tune_result *result = TUNED(twice(v.context, lines, cases[i][0]), NULL, v.y, v.x, 128);
        assert_true(result->best->ms > 2);
        assert_int_equal(result->limit_count, 1);
        assert_contains(result->limits[0], cases[i][1]);
    }
}

TEST(with_that_require_it_serves_the_nearby_sizes_that_are_allowed)
{
    vectors v = open_vectors();
    kiln_template *tpl = twice(v.context, "#pragma kiln require PER != 4 || n % 4 == 0", "if (i + PER <= n) " EACH);
    assert_int_equal(TUNED(tpl, NULL, v.y, v.x, 256)->limit_count, 0);
    assert_string_equal(SERVED(tpl, v.y, v.x, 252), "4");
    assert_string_equal(SERVED(tpl, v.y, v.x, 255), "1");
    assert_string_equal(SERVED(tpl, v.y, v.x, 1024), "1");
    assert_string_equal(test_logged(), "");
}

TEST(a_winner_serves_only_the_alignments_that_it_passed_at)
{
    vectors v = open_vectors();
    kiln_template *tpl = twice(v.context, "",
                               "if (i + PER > n) { " EACH " return; }\n"
                               "float4 v = *(const float4 *)(x + i); y[i] = 2 * v.x, y[i + 1] = 2 * v.y, y[i + 2] = 2 "
                               "* v.z, y[i + 3] = 2 * v.w;");
    const kiln_tune_result *result = TUNED(tpl, NULL, v.y, v.x, 256);
    assert_int_equal(result->limit_count, 1);
    assert_contains(result->limits[0], "`require PER != 4 || alignment(x) >= 16`");
    assert_string_equal(SERVED(tpl, v.y + 1, v.x + 4, 255), "4");
    assert_string_equal(SERVED(tpl, v.y, v.x + 2, 256), "1");
    assert_ok(KILN_RUN(tpl, NULL, v.y, v.x, 256));
    assert_ok(KILN_RUN(tpl, NULL, v.y, v.x + 1, 256));
    assert_ok(kiln_stream_wait(v.context, NULL));
}

TEST(sizes_that_the_contract_ties_together_change_together)
{
    vectors v = open_vectors();
    kiln_template *tpl = twice(v.context, "#pragma kiln size bytes\n#pragma kiln check bytes == 4 * n \"four each\"",
                               "if (i + PER <= n) " EACH);
    assert_contains(TUNED(tpl, NULL, v.y, v.x, 256, 1024)->limits[0], "fails at n=255 bytes=1020");
}

TEST(a_winner_that_cannot_be_tried_at_other_sizes_serves_its_own)
{
    vectors v = open_vectors();
    kiln_template *tpl = test_template_of(v.context, 0,
                                          "#pragma kiln kernel gather(out y[n], in x[n], in at[n], n)\n#pragma kiln "
                                          "tune WAY = 0, 1\n#pragma kiln grid n\n"
                                          "__global__ void gather(float *y, const float *x, const int *at, int n) { "
                                          "waste(WAY ? 0 : SLOW); y[blockIdx.x] = x[at[blockIdx.x]]; }");
    int at[32];
    for (int i = 0; i < 32; i++)
        at[i] = 31 - i;
    const kiln_tune_result *result = TUNED(tpl, NULL, v.y, v.x, KILN_IN(at, 32));
    assert_contains(result->limits[0], "cannot be tried at n=31");
    assert_string_equal(SERVED(tpl, v.y, v.x, KILN_IN(at, 32)), "1");
    assert_string_equal(SERVED(tpl, v.y, v.x, KILN_IN(at, 31)), "0");
}

/* WAY=1 is the faster, and does `shortcut` before it stores. */
static kiln_template *layer(kiln_context *context, const char *shortcut)
{
    return test_template_of(
        context, 0,
        test_format(
            "#pragma kiln kernel layer(out y[n], in x[n], optional in bias[n], optional out copy[n], n, clamps = 0)\n"
            "#pragma kiln tune WAY = 0, 1\n#pragma kiln block 32\n#pragma kiln grid ceil_div(n, 32)\n"
            "__global__ void layer(float *y, const float *x, const float *bias, float *copy, int n, int clamps) {\n"
            "    int i = blockIdx.x * 32 + threadIdx.x; waste(WAY ? 0 : SLOW); if (i >= n) return;\n"
            "    if (WAY) { %s; }\n"
            "    y[i] = (clamps ? fmaxf(x[i], 0) : x[i]) + (bias ? bias[i] : 0); if (copy) copy[i] = x[i]; }",
            shortcut));
}

TEST(a_winner_is_right_in_other_modes_and_with_each_optional_buffer_given_or_not)
{
    const struct {
        const char *shortcut, *failure;
        bool has_bias;
        int clamps;
    } cases[] = {
        {"clamps = 0", "with `clamps` at 1", false, 0},
        {"clamps = 1", "with `clamps` at 0", false, 1},
        {"bias = nullptr", "with `bias` given", false, 0},
        {"copy = nullptr", "with `copy` given", false, 0},
        {"clamps = clamps == 3", "with `clamps` at 1", false, 3},
        {"if (!bias) bias = x", "with `bias` left out", true, 0},
    };
    vectors v = open_vectors();
    for (size_t i = 0; i < COUNT(cases); i++) {
        const float *bias = cases[i].has_bias ? v.x + 64 : NULL;
        const kiln_tune_result *result =
            TUNED(layer(v.context, cases[i].shortcut), NULL, v.y, v.x, bias, (float *)NULL, 64, cases[i].clamps);
        assert_string_equal(test_verdicts(result), "0:ok 1:wrong");
        assert_contains(result->candidates[1]->message, cases[i].failure);
    }
}

TEST(an_optional_buffer_of_unknown_extent_is_tried_too)
{
    vectors v = open_vectors();
    kiln_template *tpl = test_template_of(
        v.context, 0,
        "#pragma kiln kernel add(out y[n], in x[n], optional in bias[*], n)\n#pragma kiln tune WAY = 0, 1\n"
        "#pragma kiln grid n\n"
        "__global__ void add(float *y, const float *x, const float *bias, int n) { waste(WAY ? 0 : SLOW);\n"
        "    y[blockIdx.x] = x[blockIdx.x] + (bias && !WAY ? bias[blockIdx.x / 2] : 0); }");
    assert_string_equal(test_verdicts(TUNED(tpl, NULL, v.y, v.x, (float *)NULL, 32)), "0:ok 1:wrong");
}

TEST(those_paths_are_tried_at_the_edge_cases_too)
{
    vectors v = open_vectors();
    float *none = NULL;
    kiln_template *right = layer(v.context, ""), *ragged = layer(v.context, "if (i >= n / 2 * 2) bias = nullptr");
    assert_int_equal(TUNED(right, NULL, v.y, v.x, none, none, 64)->limit_count, 0);
    assert_string_equal(SERVED(right, v.y, v.x, v.x + 4, none, 63, 1), "1");
    assert_string_equal(SERVED(right, v.y, v.x, v.x + 1, none, 63, 1), "0");
    assert_contains(TUNED(ragged, NULL, v.y, v.x, none, none, 64)->limits[0], "fails at n=63: with `bias` given");
}

TEST(an_input_of_zeros_hides_no_tail)
{
    vectors v = open_vectors();
    float zeros[64] = {0};
    kiln_template *tpl = layer(v.context, "if (i >= n / 2 * 2) bias = nullptr");
    assert_contains(TUNED(tpl, NULL, v.y, v.x, KILN_IN(zeros, 64), (float *)NULL, 64)->limits[0],
                    "fails at n=63: on other values");
}

TEST(a_step_of_one_is_no_flag_and_blames_no_variant)
{
    vectors v = open_vectors();
    kiln_template *tpl = test_template_of(
        v.context, 0,
        "#pragma kiln kernel spread(inout y[n], in x[n], n, step)\n#pragma kiln tune WAY = 0, 1\n#pragma kiln grid n\n"
        "__global__ void spread(float *y, const float *x, int n, int step) { waste(WAY ? 0 : SLOW);\n"
        "    int i = WAY ? n - 1 - blockIdx.x : blockIdx.x; y[i * step] = x[i]; }");
    const kiln_tune_result *result = TUNED(tpl, NULL, v.y, v.x + 64, 32, 1);
    assert_string_equal(test_verdicts(result), "0:ok 1:ok");
    assert_int_equal(result->limit_count, 0);
}

TEST(a_record_from_another_compiler_is_passed_over_or_verified_again)
{
    vectors v = open_vectors();
    TUNED(twice(v.context, "", EACH), NULL, v.y, v.x, 64);
    char *json;
    assert_ok(kiln_records_export(&json, v.context));
    assert_true(arena_defer(&test_arena, free, json));
    assert_contains(json, "Cuda compilation tools, release 1");
    strstr(json, "release 1")[strlen("release ")] = '9';

    v = open_vectors();
    assert_ok(kiln_records_merge(NULL, v.context, json));
    kiln_template *tpl = twice(v.context, "", EACH);
    assert_string_equal(SERVED(tpl, v.y, v.x, 64), "1");
    assert_contains(test_logged(), "[stale-record]");

    kiln_context *tuning = test_open_context(
        KILN_CONTEXT_DESC(.tuning = KILN_TUNE_FIRST_USE, .records_dir = kiln_records_get_folder(v.context)));
    assert_ok(KILN_RUN(twice(tuning, "", EACH), NULL, v.y, v.x, 64));
    assert_string_equal(SERVED(tpl, v.y, v.x, 64), "4");
    assert_string_equal(test_logged(), "");
}

/* BUG=0 is right and the slowest. Each other is faster, and all but the last have a bug that the first call may hide.
 */
static const char planted[] =
    "#pragma kiln kernel scale(out y[rows][cols], in x[rows][cols], rows, cols)\n#pragma kiln tune BUG = %s\n#pragma "
    "kiln param TILE = %d\n"
    "#pragma kiln block 32\n#pragma kiln grid ceil_div(cols, 32 * TILE), rows\n"
    "enum { NONE, COLUMN_TAIL, ROW_TAIL, ALIGNMENT, STALE_OUTPUT, CHANGED_INPUT, OVERRUN };\n"
    "__global__ void scale(float *y, float *x, int rows, int cols) {\n"
    "    int first = (blockIdx.x * 32 + threadIdx.x) * TILE; waste(BUG == NONE ? SLOW : 0);\n"
    "    if ((BUG == COLUMN_TAIL && first + TILE > cols) || (BUG == ROW_TAIL && blockIdx.y >= rows / TILE * TILE)) "
    "return;\n"
    "    if (BUG == ALIGNMENT) x = (float *)((size_t)x & -8);\n"
    "    for (int col = first; col < first + TILE && (BUG == OVERRUN ? first : col) < cols; col++) {\n"
    "        int at = blockIdx.y * cols + col;\n"
    "        if (BUG != STALE_OUTPUT || col < cols / TILE * TILE || y[at] != y[at]) y[at] = 3 * x[at] + col;\n"
    "        if (BUG == CHANGED_INPUT && col >= cols / TILE * TILE) x[at] = 0;\n"
    "    }\n}";

TEST(whatever_bugs_its_variants_have_no_call_differs_from_the_defaults)
{
    enum { ROOM = 4096, CALLS = 40 };
    uint64_t seed = 15;
    const float *values = test_random_floats(ROOM, 2);
    int served_by_winners = 0;
    for (int bug = 1; bug <= 6; bug++) {
        int tile = 2 + (int)random_below(&seed, 3), rows = tile * (2 + (int)random_below(&seed, 2)),
            cols = tile * (4 + (int)random_below(&seed, 8));
        kiln_context *context = test_open_context(NULL);
        const char *source = test_format(planted, test_format("0, %d", bug), tile);
        kiln_template *both[] = {test_template_of(context, KILN_TUNE_OFF, source),
                                 test_template_of(context, KILN_TUNE_RECORDED, source)};
        float *memory = test_upload_to(context, values, ROOM * sizeof *values);
        TUNED(both[1], NULL, memory, memory + ROOM / 2, rows, cols);
        for (int call = 0; call < CALLS; call++) {
            int r = random_below(&seed, 2) ? rows : 1 + (int)random_below(&seed, 2 * (uint64_t)rows);
            int c = random_below(&seed, 2) ? cols : 1 + (int)random_below(&seed, 2 * (uint64_t)cols);
            float *y = memory + random_below(&seed, 2) * random_below(&seed, 8),
                  *x = memory + ROOM / 2 + random_below(&seed, 2) * random_below(&seed, 8);
            const void *after[2];
            for (int tuned = 0; tuned < 2; tuned++) {
                assert_ok(kiln_memory_copy(context, NULL, memory, values, ROOM * sizeof *values));
                assert_ok(KILN_RUN(both[tuned], NULL, y, x, r, c));
                after[tuned] = test_download_from(context, memory, ROOM * sizeof *values);
            }
            if (memcmp(after[0], after[1], ROOM * sizeof *values) != 0)
                test_fail("bug %d with tiles of %d, tuned at %dx%d, shows at %dx%d", bug, tile, rows, cols, r, c);
            served_by_winners += !string_is(SERVED(both[1], y, x, r, c), "0");
        }
    }
    assert_true(served_by_winners > CALLS);
}
