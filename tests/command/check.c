/* `kiln run --check`, over tables of launches. A row's `names` are what its diagnostic must say, joined by " & ".
 * An `ok` row must be silent if they are "-", and may warn if they are "any". */
#include "support/test.h"

#include <jansson.h>

enum { MOST_WORDS = 32 };

static bool says_all(const char *text, char *names)
{
    for (char *next; names; names = next) {
        if ((next = strstr(names, " & "))) {
            *next = '\0';
            next += strlen(" & ");
        }
        if (!strstr(text, names))
            return false;
    }
    return true;
}

static bool row_holds(const char *folder, char *row)
{
    const char *name = strsep(&row, "\t");
    char *arguments = strsep(&row, "\t");
    const char *expected = strsep(&row, "\t"), *words[MOST_WORDS] = {"kiln", "run", "--check"};
    assert_non_null(row);
    for (size_t count = 3; arguments && count < MOST_WORDS - 1; count++)
        words[count] = strsep(&arguments, " ");
    test_output run = test_run_list(folder, words);
    bool holds =
        string_is(expected, "ok")
            ? run.exit == 0 && (string_is(row, "-") ? !*run.err : string_is(row, "any") || says_all(run.err, row))
            : run.exit == 1 && strstr(run.err, test_format("[%s]", expected)) && says_all(run.err, row);
    if (!holds)
        print_error("%s should give %s, and gave exit status %d:\n%s\n", name, expected, run.exit, run.err);
    return holds;
}

static void run_table(const char *folder, const char *table)
{
    folder = test_source_path(folder);
    char *rest = test_format("%s", test_read(test_format("%s/%s", folder, table)).data);
    size_t rows = 0, failed = 0;
    strsep(&rest, "\n");
    for (char *row; (row = strsep(&rest, "\n")) && *row; rows++)
        failed += !row_holds(folder, row);
    assert_true(rows > 0);
    assert_int_equal(failed, 0);
}

TEST(the_common_mistakes_are_named)
{
    run_table("tests/cases/launches", "cases.tsv");
}

TEST(wrong_kernels_are_caught_and_right_ones_pass)
{
    run_table("tests/cases/checks", "cases.tsv");
}

TEST(so_it_is_with_the_toolkits_libraries)
{
    run_table("tests/cases/checks", "libraries.tsv");
}

TEST(and_with_tensor_cores_and_scarce_registers)
{
    test_need_gpu();
    run_table("tests/cases/checks", "hardware.tsv");
}

TEST(findings_are_in_the_json)
{
    test_output run =
        test_run(test_source_path("tests/cases/launches"), "kiln", "run", "tiles.cu", "--json", "--check", "--kernel",
                 "tile_total", "--grid", "4", "--block", "4", "--shared", "64", "in:16=1", "out:20", "16");
    json_t *said = json_loads(run.out, 0, NULL);
    const char *id, *name, *access, *file, *second_id;
    int line, element, length, count, first_unwritten, unwritten;
    assert_int_equal(json_unpack(said, "{s[{sssssssssisisisi}{sss[{sisi}!]}!]}", "findings", "id", &id, "name", &name,
                                 "access", &access, "file", &file, "line", &line, "element", &element, "length",
                                 &length, "count", &count, "id", &second_id, "ranges", "first", &first_unwritten,
                                 "count", &unwritten),
                     0);
    assert_string_equal(test_format("%s %s:%d %s %s[%d] of %d, %d times; %s %d+%d", id, file, line, access, name,
                                    element, length, count, second_id, first_unwritten, unwritten),
                        "out-of-bounds tiles.cu:8 read items[16] of 16, 16 times; unwritten-output 16+4");
    json_decref(said);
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
