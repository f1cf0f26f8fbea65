/* Tuning over ranges and lists of sizes. */
#include "support/tuning.h"

#include "support/command.h"
#include <stdlib.h>

/* TILE=1 is the fastest below n=100, TILE=4 from 1000 on, and TILE=2 between them; the default never is. `y` records
 * nothing of that. A FLAW of 1 makes TILE=4 wrong at some sizes, and one of 2 has it read past the end there. */
static const char source[] =
    "#pragma kiln kernel sum(out y[32], in x[n], n)\n#pragma kiln tune TILE = 3, 1, 2, 4, 5\n#pragma kiln param FLAW = "
    "0\n#pragma kiln block 32\n"
    "__global__ void sum(float *y, const float *x, int n) {\n"
    "    waste(TILE == (n < 100 ? 1 : n < 1000 ? 2 : 4) ? 0 : TILE == 3 ? 2 * SLOW : 4 * SLOW);\n"
    "    int i = threadIdx.x * (n - 1) / 31;\n"
    "    if (FLAW == 2 && TILE == 4 && n % 2 && ((const volatile float *)x)[i + 1] == 7) i = 0;\n"
    "    y[threadIdx.x] = x[i] + (FLAW == 1 && TILE == 4 && n % 3 == 1);\n}";

enum { LARGEST = 8000 };
static float y[32];
#define AT(n) KILN_OUT(y, 32), KILN_IN(values(), n)
#define OVER(...) KILN_TUNE_DESC(.sizes = KILN_LIST(__VA_ARGS__))

static const float *values(void)
{
    static const float *made;
    return made = made ? made : test_random_floats(LARGEST + 1, 1);
}

static const char *whole_source(void)
{
    return test_format("#define SLOW %d\n%s%s", SLOW_TURNS, WASTE_SOURCE, source);
}

static kiln_template *open_sum(kiln_context *context, int flaw)
{
    return test_open_template(
        context ? context : test_open_context(NULL),
        KILN_TEMPLATE_DESC(.source = whole_source(), .defines = KILN_LIST(test_format("FLAW=%d", flaw))));
}

TEST(a_range_keeps_few_configurations_and_each_serves_where_it_wins)
{
    kiln_template *tpl = open_sum(NULL, 0);
    const kiln_tune_result *result = TUNED(tpl, OVER("n=10..8000"), AT(500));
    assert_true(result->is_recorded && result->winner_count == 3 && result->sample_count > 20);
    assert_true(result->worst_loss < 1.1 && result->worst_unseen_loss > 1.2);
    const struct {
        int n;
        const char *tile;
    } calls[] = {{9, "3"}, {10, "1"}, {91, "1"}, {111, "2"}, {901, "2"}, {1111, "4"}, {8000, "4"}, {8001, "3"}};
    for (size_t i = 0; i < COUNT(calls); i++)
        assert_string_equal(SERVED(tpl, AT(calls[i].n)), calls[i].tile);
    assert_string_equal(test_logged(), "");

    char *page;
    assert_ok(kiln_tune_result_page(&page, result));
    assert_true(arena_defer(&test_arena, free, page));
    assert_contains(page, "<title>n=8000: TILE=4, ");
    assert_contains(page, "<rect ");
}

TEST(a_configuration_that_fails_anywhere_in_the_range_serves_none_of_it)
{
    for (int flaw = 1; flaw <= 2; flaw++) {
        kiln_template *tpl = open_sum(NULL, flaw);
        const kiln_tune_result *result = TUNED(tpl, OVER("n=500..2000"), AT(512));
        for (size_t i = 0; i < result->winner_count; i++)
            assert_string_not_equal(result->winners[i]->config[0].value, "4");
        assert_string_equal(SERVED(tpl, AT(1536)), "3");
        assert_string_equal(SERVED(tpl, AT(600)), "2");
    }
}

/* The last chunk is taken to have n % CHUNK elements, so it is lost where the chunks are whole. */
TEST(a_configuration_that_fails_only_at_whole_chunks_is_left_out)
{
    const struct {
        int chunk;
        const char *range;
    } cases[] = {{1024, "n=500..2000"}, {8192, "n=10..9000"}, {11 * 64, "n=10..3000"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        kiln_template *tpl = test_template_of(
            NULL, 0,
            test_format("#pragma kiln kernel last(out y[32], in x[n], n)\n#pragma kiln tune CHUNK = 0, %d\n"
                        "#pragma kiln block 32\n"
                        "__global__ void last(float *y, const float *x, int n) { waste(CHUNK ? 0 : SLOW);\n"
                        "    int length = CHUNK ? n %% max(CHUNK, 1) : 1;\n"
                        "    y[threadIdx.x] = x[threadIdx.x * (n - 1) / 31] * min(length, 1); }",
                        cases[i].chunk));
        assert_true(TUNED(tpl, OVER(cases[i].range), AT(600))->is_recorded);
        assert_string_equal(SERVED(tpl, AT(600)), "0");
        test_logged();
    }
}

TEST(a_configuration_that_forgets_an_odd_last_tile_is_left_out)
{
    const char *const ranges[] = {"n=64..4096", "n=500..2000"};
    for (size_t i = 0; i < COUNT(ranges); i++) {
        kiln_template *tpl = test_template_of(
            NULL, 0,
            "#pragma kiln kernel last(out y[32], in x[n], n)\n#pragma kiln tune PAIRS = 0, 1\n#pragma kiln block 32\n"
            "__global__ void last(float *y, const float *x, int n) { waste(PAIRS ? 0 : SLOW);\n"
            "    y[threadIdx.x] = x[(PAIRS && n % 32 == 0 ? n / 64 * 64 : n) - 1 - threadIdx.x]; }");
        assert_true(TUNED(tpl, OVER(ranges[i]), AT(600))->is_recorded);
        assert_string_equal(SERVED(tpl, AT(608)), "0");
        test_logged();
    }
}

TEST(a_list_gives_each_size_a_record_of_its_own)
{
    kiln_template *tpl = open_sum(NULL, 0);
    const kiln_tune_result *result = TUNED(tpl, OVER("n=20,300", "n=4000,4001"), AT(500));
    char *text;
    assert_int_equal(result->sample_count, 4);
    assert_ok(kiln_tune_result_text(&text, result, 10));
    assert_contains(text, "(n=4000,4001)");
    free(text);
    const char *served = "";
    for (const int *n = (const int[]){20, 30, 100, 300, 4000, 0}; *n; n++)
        served = test_format("%s%s", served, SERVED(tpl, AT(*n)));
    assert_string_equal(served, "11324");
}

TEST(two_ranges_are_sampled_within_what_the_contract_allows)
{
    kiln_template *tpl =
        test_template_of(NULL, 0,
                         "#pragma kiln kernel edge(out y[32], in x[rows][cols], rows, cols)\n#pragma kiln tune WAY = "
                         "0, 1, 2\n#pragma kiln block 32\n#pragma kiln check cols % 4 == 0 \"fours\"\n"
                         "__global__ void edge(float *y, const float *x, int rows, int cols) {\n"
                         "    waste(WAY == (rows > cols ? 1 : 2) ? 0 : 2 * SLOW); y[threadIdx.x] = x[threadIdx.x * "
                         "(rows * cols - 1) / 31]; }");
    const kiln_tune_result *result =
        TUNED(tpl, OVER("rows=6..80", "cols=6..80"), KILN_OUT(y, 32), KILN_IN(values(), 80, 80));
    bool has_ragged = false;
    for (size_t i = 0; i < result->sample_count; i++) {
        assert_int_equal(result->samples[i]->sizes[1] % 4, 0);
        has_ragged |= result->samples[i]->sizes[0] % 2;
    }
    assert_true(has_ragged);
    assert_string_equal(SERVED(tpl, KILN_OUT(y, 32), KILN_IN(values(), 41, 24)), "1");
    assert_string_equal(SERVED(tpl, KILN_OUT(y, 32), KILN_IN(values(), 23, 40)), "2");
}

static bool stop_after_twenty(void *user, const kiln_tune_result *so_far)
{
    (void)user;
    return so_far->candidate_count < 20;
}

TEST(an_interrupted_range_resumes)
{
    kiln_template *tpl = open_sum(NULL, 0);
    assert_fails(KILN_TUNE(NULL, tpl, NULL,
                           KILN_TUNE_DESC(.sizes = KILN_LIST("n=50..200"), .progress = stop_after_twenty), AT(500)),
                 KILN_ERROR_CANCELLED, "resume");
    const kiln_tune_result *result = TUNED(tpl, OVER("n=50..200"), AT(500));
    size_t resumed = 0;
    for (size_t i = 0; i < result->candidate_count; i++)
        resumed += result->candidates[i]->is_resumed;
    assert_int_equal(resumed, 20);
    assert_int_equal(result->winner_count, 2);
}

TEST(a_range_on_data_that_proves_nothing_records_nothing)
{
    const kiln_tune_result *result =
        TUNED(open_sum(NULL, 0), OVER("n=50..200"), KILN_OUT(y, 32), KILN_IN((float[64]){0}, 64));
    assert_true(result->doubt && !result->is_recorded);
    assert_contains(test_logged(), "[weak-reference]");
}

TEST(sizes_that_cannot_be_tuned_are_refused_by_name)
{
    kiln_template *tpl = open_sum(NULL, 0);
    const char *const cases[][2] = {{"n=100..10", "reversed"},
                                    {"n=..", "empty range"},
                                    {"n=5..", "empty range"},
                                    {"n=", "empty range"},
                                    {"n", "empty range"},
                                    {"n=1,,2", "empty range"},
                                    {"n=1..99999999999999999999", "empty range"},
                                    {"", "is empty"},
                                    {"m=1..5", "no size `m`"},
                                    {"n=1..5 n=7", "given twice"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_int_not_equal(KILN_TUNE(NULL, tpl, NULL, OVER(cases[i][0]), AT(500)), KILN_OK);
        assert_contains(kiln_last_error(), cases[i][1]);
    }
    const char *many = "n=1";
    for (int n = 2; n < 300; n++)
        many = test_format("%s,%d", many, n);
    assert_fails(KILN_TUNE(NULL, tpl, NULL, OVER(many), AT(500)), KILN_ERROR_LIMIT, "256 combinations");
}

static const char *tile_at(const char *folder, const char *setting, const char *size)
{
    return test_json(test_succeeds(folder, setting, "KILN_NVRTC=none", "KILN_CACHE_DIR=off", "KILN_RECORDS_DIR=off",
                                   "kiln", "run", "sum.cu", size, "--json"),
                     "config/TILE");
}

TEST(the_command_tunes_a_range_and_a_bundle_serves_it_with_no_compiler)
{
    const char *folder = test_folder(), *records = test_format("KILN_RECORDS_DIR=%s", test_folder());
    test_write(folder, "sum.cu", whole_source());
    const char *table = test_succeeds(folder, records, "kiln", "tune", "sum.cu", "n=50..2000", "--output", "t4.json");
    assert_contains(table, "kept 3 configurations");
    assert_contains(table, "TILE=1  (n=50..");
    const char *listed = test_succeeds(folder, records, "kiln", "records", "list");
    assert_contains(listed, " samples: sum TILE=4\n");
    assert_contains(listed, " n=50..2000 on ");
    assert_lacks(strstr(listed, " on ") + 1, " n=");
    assert_contains(test_json(test_read(test_format("%s/t4.json", folder)).data, "results/0/configuration"), "\"n\":");
    const char *architecture = kiln_context_get_device(test_context())->architecture;
    assert_contains(
        test_succeeds(folder, records, "kiln", "prebuild", "sum.cu", "--arch", architecture, "-o", "app.bundle"),
        "4 variants");
    assert_string_equal(tile_at(folder, "KILN_BUNDLE=app.bundle", "n=61"), "1");
    assert_string_equal(tile_at(folder, "KILN_BUNDLE=app.bundle", "n=1777"), "4");
    assert_exits(1, "reversed", folder, "kiln", "tune", "sum.cu", "n=90..50");
    assert_exits(1, "leave the sizes out", folder, "kiln", "prebuild", "sum.cu", "--arch", architecture, "n=50..2000");
}

TEST(the_sizes_that_an_application_logs_are_tuned_from_its_manifest)
{
    const char *folder = test_folder(), *records = test_format("KILN_RECORDS_DIR=%s", test_folder());
    test_write(folder, "sum.cu", whole_source());
    test_write(folder, "used.jsonl",
               "{\"source\": \"sum.cu\", \"sizes\": {\"x\": [\"40\"]}}\n{\"source\": \"sum.cu\", \"defines\": "
               "{\"FLAW\": 1}, \"sizes\": {\"n\": 77}}\n");
    for (const char *const *size = KILN_LIST("n=300", "n=3000", "n=300"); *size; size++)
        test_succeeds(folder, "KILN_MANIFEST=used.jsonl", "kiln", "run", "sum.cu", *size);
    const char *tuned = test_succeeds(folder, records, "kiln", "tune", "sum.cu", "--manifest", "used.jsonl", "--json");
    assert_string_equal(test_json(tuned, "sizes"), "n=40; n=300; n=3000");
    assert_string_equal(test_json(tuned, "samples/0/served/config/TILE"), "1");
    assert_exits(1, "has no sizes for sum with FLAW=2", folder, "kiln", "tune", "sum.cu", "-D", "FLAW=2", "--manifest",
                 "used.jsonl");
}

TEST(a_faulty_default_is_reported_once_for_its_range)
{
    const char *racy =
        "#pragma kiln kernel turn(out y[32], in x[n], n)\n#pragma kiln tune WAY = 0, 1\n#pragma kiln block 32\n"
        "__global__ void turn(float *y, const float *x, int n) {\n"
        "    __shared__ float tile[32];\n"
        "    tile[threadIdx.x] = x[threadIdx.x * (n - 1) / 31];\n"
        "    if (WAY) __syncthreads();\n"
        "    y[threadIdx.x] = tile[31 - threadIdx.x];\n}";
    TUNED(test_open_template(test_open_context(NULL), KILN_TEMPLATE_DESC(.source = racy)), OVER("n=100,300"), AT(100));
    const char *logged = test_logged();
    assert_contains(logged, "[faulty-default]");
    assert_contains(logged, "[data-race]");
    assert_lacks(strstr(logged, "[faulty-default]") + 1, "[faulty-default]");
}
