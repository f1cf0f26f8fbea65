/* `kiln run --check`, over tables of launches. A row's `names` are what its diagnostic must say, joined by " & ";
 * "a|b" allows either. An `ok` row must be silent if they are "-", and may warn if they are "any". A row that expects
 * a finding must fail, unless that is a warning. */
#include "support/command.h"

enum { FIRST_WITH_CUB = 12040 };

typedef struct row {
    char *name, *arguments, *expected, *names;
} row;
typedef LIST(row) rows;

static bool says_all(const char *text, char *names)
{
    for (char *next; names; names = next) {
        if ((next = strstr(names, " & "))) {
            *next = '\0';
            next += strlen(" & ");
        }
        bool says_one = false;
        while (names)
            says_one |= strstr(text, strsep(&names, "|")) != NULL;
        if (!says_one)
            return false;
    }
    return true;
}

static bool row_holds(row row, const char *said, const char *exit)
{
    bool holds =
        string_is(row.expected, "ok")
            ? string_is(exit, "0") &&
                  (string_is(row.names, "-") ? !*said : string_is(row.names, "any") || says_all(said, row.names))
            : string_is(exit, strstr(said, "error: ") ? "1" : "0") && strstr(said, test_format("[%s]", row.expected)) &&
                  says_all(said, row.names);
    if (!holds)
        print_error("%s should give %s, and gave exit status %s:\n%s\n", row.name, row.expected, exit, said);
    return holds;
}

static rows read_table(const char *path)
{
    rows rows = {0};
    char *rest = test_format("%s", test_read(path).data);
    strsep(&rest, "\n");
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        row row = {.name = strsep(&line, "\t")};
        row.arguments = strsep(&line, "\t");
        row.expected = strsep(&line, "\t");
        assert_non_null(row.names = line);
        assert_true(PUSH(&test_arena, &rows, row));
    }
    return rows;
}

/* All the rows run in one process. */
static void run_rows(const char *folder, rows rows, const char *check)
{
    strings words = {0};
    assert_true(rows.count > 0 && PUSH(&test_arena, &words, test_build_path("bin/kiln-batch")));
    for (size_t i = 0; i < rows.count; i++)
        for (char *rest = test_format("run %s %s ;", check, rows.items[i].arguments); rest;)
            assert_true(PUSH(&test_arena, &words, strsep(&rest, " ")));
    assert_true(PUSH(&test_arena, &words, NULL));

    test_output batch = test_run_list(folder, words.items);
    char *rest = test_format("%s", batch.err);
    size_t failed = 0;
    for (size_t i = 0; i < rows.count; i++) {
        const char *said = strsep(&rest, "\f"), *exit = strsep(&rest, "\f");
        if (!exit)
            test_fail("%s ended the process with status %d:\n%s", rows.items[i].name, batch.exit, said);
        failed += !row_holds(rows.items[i], said, exit);
    }
    assert_string_equal(rest, "");
    assert_int_equal(batch.exit, 0);
    assert_int_equal(failed, 0);
}

static void run_table(const char *folder, const char *name)
{
    folder = test_source_path(folder);
    run_rows(folder, read_table(test_format("%s/%s", folder, name)), "--check");
}

/* Runs those rows that are right under the quick check. */
static void run_barriers_quickly(const char *name)
{
    const char *folder = test_source_path("tests/cases/checks");
    rows all = read_table(test_format("%s/%s", folder, name)), kept = {0};
    for (const row *row = all.items; row < all.items + all.count; row++)
        if (string_is(row->expected, "ok"))
            assert_true(PUSH(&test_arena, &kept, *row));
    run_rows(folder, kept, "--check=bounds");
}

static void need_cub(void)
{
    const kiln_compiler_info *compiler;
    assert_ok(kiln_context_get_compiler(&compiler, test_context()));
    if (compiler->version < FIRST_WITH_CUB)
        skip();
}

static void need_sm_90(void)
{
    if (kiln_context_get_device(test_context())->compute_capability < 90)
        skip();
}

TEST(the_common_mistakes_are_named)
{
    run_table("tests/cases/launches", "cases.tsv");
}

TEST(wrong_kernels_are_caught_and_right_ones_pass)
{
    run_table("tests/cases/checks", "cases.tsv");
}

TEST(what_the_compiler_hoists_or_merges_is_no_finding_and_unset_flags_are)
{
    run_table("tests/cases/checks", "idioms.tsv");
}

TEST(races_barriers_and_bad_values_are_named_and_their_cures_pass)
{
    need_cub();
    run_table("tests/cases/mistakes", "cases.tsv");
}

TEST(each_way_to_order_accesses_is_honoured_and_missed_where_it_is_left_out)
{
    need_sm_90();
    run_table("tests/cases/checks", "order.tsv");
}

TEST(order_comes_only_along_a_chain_of_releases_and_acquires_however_late_the_other_thread_is)
{
    need_sm_90();
    run_table("tests/cases/checks", "chains.tsv");
}

TEST(a_skipped_barrier_is_found_across_calls)
{
    run_table("tests/cases/checks", "calls.tsv");
}

TEST(bulk_copies_race_until_they_land_and_a_block_must_outlive_its_visitors)
{
    need_sm_90();
    run_table("tests/cases/checks", "in_flight.tsv");
}

TEST(wgmma_reads_its_matrices_until_a_warp_of_its_warpgroup_has_waited)
{
    test_need_hopper();
    run_table("tests/cases/checks", "wgmma.tsv");
    run_barriers_quickly("wgmma.tsv");
}

TEST(a_barrier_that_cannot_open_is_named_and_so_is_a_visit_outside_a_blocks_life)
{
    need_sm_90();
    run_table("tests/cases/checks", "barriers.tsv");
}

TEST(the_quick_check_passes_right_barriers_and_leaves_none_waiting_for_a_failed_assertion)
{
    need_sm_90();
    run_barriers_quickly("barriers.tsv");
    assert_exits(1, "[failed-assertion]", test_source_path("tests/cases/checks"), "kiln", "run", "--check=bounds",
                 "chains.cu", "--kernel", "asserts_first", "--block", "64", "out:64", "1");
}

TEST(a_suspect_value_is_a_mistake_only_where_it_is_used)
{
    run_table("tests/cases/checks", "values.tsv");
}

TEST(so_it_is_with_the_toolkits_libraries)
{
    need_cub();
    run_table("tests/cases/checks", "libraries.tsv");
}

TEST(and_with_tensor_cores_and_scarce_registers)
{
    need_sm_90();
    run_table("tests/cases/checks", "hardware.tsv");
}

TEST(templates_are_clean_on_awkward_shapes_and_each_pass_is_checked)
{
    run_table("tests/cases/checks", "templates.tsv");
}

TEST(a_checked_kernel_gets_what_printf_returns)
{
    assert_contains(test_succeeds(test_source_path("tests/cases/checks"), "kiln", "run", "values.cu", "--check",
                                  "--kernel", "counts_its_arguments", "--block", "1", "out:1", "0"),
                    "int[1]: 2\n");
}

TEST(findings_are_in_the_json)
{
    const char *said =
        test_run(test_source_path("tests/cases/launches"), "kiln", "run", "tiles.cu", "--json", "--check", "--kernel",
                 "tile_total", "--grid", "4", "--block", "4", "--shared", "64", "in:16=1", "out:20", "16")
            .out;
    const char *const expected[][2] = {
        {"0/id", "out-of-bounds"},    {"0/file", "tiles.cu"},     {"0/line", "8"},
        {"0/access", "read"},         {"0/name", "items"},        {"0/element", "16"},
        {"0/length", "16"},           {"0/count", "16"},          {"0/thread", "[0,0,0]"},
        {"1/id", "unwritten-output"}, {"1/ranges/0/first", "16"}, {"1/ranges/0/count", "4"}};
    for (size_t i = 0; i < COUNT(expected); i++)
        assert_string_equal(test_json(said, test_format("findings/%s", expected[i][0])), expected[i][1]);
    assert_string_equal(test_json(test_succeeds(NULL, "kiln", "run", "iota", "n=3", "--check", "--json"), "findings"),
                        "[]");
}

TEST(the_variable_checks_an_unchanged_command_and_it_speaks_once)
{
    test_output run = test_run(test_source_path("tests/cases/launches"), "KILN_CHECK=1", "kiln", "run", "tiles.cu",
                               "--kernel", "mirror", "--block", "33", "in:33", "out:33");
    assert_int_equal(run.exit, 1);
    assert_contains(run.err, "tiles.cu:24");
    assert_lacks(strstr(run.err, "tiles.cu:24") + 1, "tiles.cu:24");
}

TEST(an_unchecked_fault_names_the_kernel_and_the_way_to_find_it)
{
    test_output run = test_run(test_source_path("tests/cases/checks"), "kiln", "run", "wrong.cu", "--kernel",
                               "far_index", "--block", "32", "in:32", "out:32", "1099511627776");
    assert_int_equal(run.exit, 1);
    assert_contains(run.err, "most likely far_index");
    assert_contains(run.err, "KILN_CHECK=1");
    assert_contains(run.err, "[kernel-fault]");
}

TEST(a_bundle_is_checked_with_no_compiler)
{
    const char *folder = test_source_path("tests/cases/checks"),
               *bundle = test_format("%s/passes.bundle", test_folder());
    test_succeeds(folder, "kiln", "prebuild", "passes.cu", "--arch",
                  kiln_context_get_device(test_context())->architecture, "-o", bundle);
    assert_exits(1, "partial_sums read element 1000 of argument 2", folder, "KILN_NVRTC=none", "KILN_CHECK=1",
                 test_format("KILN_BUNDLE=%s", bundle), "kiln", "run", "passes.cu", "values=1000", "mistake=1");
}

TEST(the_quick_check_is_chosen_by_flag_or_variable_and_nothing_else_is_taken)
{
    const char *folder = test_source_path("tests/cases/mistakes");
#define INNER "inner.cu", "--kernel", "inner", "--block", "64", "in:64", "in:64", "inout:1=0"
    test_succeeds(folder, "kiln", "run", "--check=bounds", INNER, "64");
    assert_exits(1, "[data-race]", folder, "KILN_CHECK=bounds", "kiln", "run", "--check", INNER, "64");
    assert_exits(1, "[out-of-bounds]", folder, "KILN_CHECK=bounds", "kiln", "run", INNER, "--grid", "2", "65");
    assert_exits(2, "--check=bounds", folder, "kiln", "run", "--check=races", INNER, "64");
    const char *said = test_run(folder, "kiln", "run", "--check", "--json", INNER, "64").out;
    assert_string_equal(test_json(said, "findings/0/other/access"), "read");
    assert_string_equal(test_json(said, "findings/0/other/line"), "4");
}
