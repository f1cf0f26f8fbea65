/* Recorded timings going in, and a search's results coming out as T4 and as a page. */
#include "support/command.h"

#include <stdlib.h>

#define CASES test_source_path("tests/cases/tuning")

#define CACHE_HEAD                                                                               \
    "{\"device_name\": \"G\", \"kernel_name\": \"k\", \"tune_params_keys\": [\"x\", \"way\"],\n" \
    "\"cache\": {\n"
#define CACHE_ENTRIES                                                                \
    "\"16,a\": {\"x\": 16, \"way\": \"a\", \"time\": 2.5},\n"                        \
    "\"2,a\": {\"x\": 2, \"way\": \"a\", \"time\": \"CompilationFailedConfig\"},\n"  \
    "\"2,b\": {\"x\": 2, \"way\": \"b\", \"__error__\": \"RuntimeFailedConfig\"},\n" \
    "\"4,a\": {\"x\": 4, \"way\": \"a\", \"time\": \"InvalidConfig\"},\n"            \
    "\"16,b\": {\"x\": 16, \"way\": \"b\", \"time\": 0.5}"

static const char *replayed(const char *text)
{
    return test_succeeds(NULL, "KILN_DRIVER=/nowhere", "KILN_NVRTC=none", "kiln", "tune", "--replay",
                         test_write(test_folder(), "timings.json", text), "--json");
}

static void assert_is_the_sample(const char *result)
{
    assert_string_equal(test_json(result, "allowed"), "4");
    assert_string_equal(test_json(result, "candidates/0/status"), "compile-error");
    assert_string_equal(test_json(result, "candidates/1/status"), "fault");
    assert_string_equal(test_json(result, "candidates/1/ms"), "null");
    assert_string_equal(test_json(result, "candidates/2/ms"), "2.5");
    assert_string_equal(test_json(result, "best/config"), "{\"x\":16,\"way\":\"b\"}");
    assert_string_equal(test_json(result, "optimum_ms"), "0.5");
}

TEST(a_cache_is_replayed_however_it_was_saved_or_interrupted)
{
    assert_is_the_sample(replayed(CACHE_HEAD CACHE_ENTRIES "}}"));
    assert_is_the_sample(replayed(CACHE_HEAD CACHE_ENTRIES ","));
    assert_is_the_sample(replayed("\xEF\xBB\xBF" CACHE_HEAD CACHE_ENTRIES ",\r\n"));
}

TEST(what_python_writes_for_a_failed_metric_is_passed_over)
{
    const char *result = replayed(
        CACHE_HEAD "\"a\": {\"x\": 1, \"way\": \"\\\" NaN\", \"time\": 2, \"watts\": NaN, \"gain\": -Infinity},"
                   "\"b\": {\"x\": 2, \"way\": \"b\", \"time\": Infinity},");
    assert_string_equal(test_json(result, "best/config/way"), "\" NaN");
    assert_string_equal(test_json(result, "candidates/1/status"), "fault");
}

TEST(t4_is_replayed_with_its_units_and_its_failures)
{
    assert_is_the_sample(replayed("{\"results\": ["
                                  "{\"configuration\": {\"x\": 16, \"way\": \"a\"}, \"invalidity\": \"correct\", "
                                  "\"times\": {\"runtimes\": [2, 3]}},"
                                  "{\"configuration\": {\"x\": 2, \"way\": \"a\"}, \"invalidity\": \"compile\"},"
                                  "{\"configuration\": {\"way\": \"b\", \"x\": 2}, \"invalidity\": \"runtime\","
                                  " \"measurements\": [{\"name\": \"time\", \"value\": \"RuntimeFailedConfig\"}]},"
                                  "{\"configuration\": {\"x\": 4, \"way\": \"a\"}, \"invalidity\": \"constraints\"},"
                                  "{\"configuration\": {\"x\": 16, \"way\": \"b\"}, \"invalidity\": \"correct\","
                                  " \"measurements\": [{\"name\": \"power\", \"value\": 9}, {\"name\": \"time\", "
                                  "\"value\": 500, \"unit\": \"us\"}]}]}"));
}

TEST(a_file_that_cannot_be_replayed_is_refused_with_the_cause)
{
    const char *const cases[][2] = {
        {"", "is not JSON"},
        {CACHE_HEAD "\"16,a\": {\"x\": 1", "is not JSON"},
        {"\x1F\x8B\x08", "gunzip"},
        {"[]", "has neither"},
        {CACHE_HEAD "}}", "no configuration with a time"},
        {CACHE_HEAD "\"1\": {\"x\": 1, \"time\": 1}}}", "no value for each parameter"},
        {CACHE_HEAD "\"1\": {\"x\": 1, \"way\": 1, \"time\": -1}}}", "no time above zero"},
        {"{\"results\": [{\"configuration\": {}, \"invalidity\": \"fine\"}]}", "no `invalidity`"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_exits(1, cases[i][1], NULL, "kiln", "tune", "--replay", test_write(test_folder(), "t", cases[i][0]));
    assert_exits(2, "no use for 'transpose'", NULL, "kiln", "tune", "--replay", "t", "transpose");
}

TEST(what_is_written_as_t4_is_replayed_the_same)
{
    const char *output = test_format("%s/t4.json", test_folder());
    const char *tuned = test_succeeds(CASES, "kiln", "tune", "bump.cu", "n=64", "step=1", "extra=1=0", "--in-process",
                                      "--output", output, "--json");
    const char *text = test_read(output).data, *again = replayed(text);
    assert_string_equal(test_json(text, "schema_version"), "1.0.0");
    assert_string_equal(test_json(text, "results/0/correctness"), "1");
    assert_string_equal(test_json(again, "allowed"), "3");
    assert_string_equal(test_json(again, "best/config"), test_json(tuned, "best/config"));
    assert_float_equal((strtof(test_json(again, "best/ms"), NULL) / strtof(test_json(tuned, "best/ms"), NULL)), 1,
                       1e-6F);
}

TEST(the_page_stands_alone_and_keeps_names_as_text)
{
    const char *folder = test_folder();
    test_write(folder, "t.json",
               "{\"device_name\": \"<img>\", \"kernel_name\": \"</title><script>\", \"tune_params_keys\": [\"' on='\"],"
               "\"cache\": {\"a\": {\"' on='\": \"<b>\", \"time\": 1}, \"b\": {\"' on='\": \"&\", \"time\": 3},"
               "\"c\": {\"' on='\": \"<i>\", \"time\": \"RuntimeFailedConfig\"}}}");
    test_succeeds(folder, "kiln", "tune", "--replay", "t.json", "--report", "page.html");
    const char *page = test_read(test_format("%s/page.html", folder)).data;
    for (const char *const *markup = KILN_LIST("<img", "<script", "<b>", "<i>", "' on='", "http", "nan"); *markup;
         markup++)
        assert_lacks(page, *markup);
    assert_contains(page, "<h1>Tuning &#60;/title&#62;&#60;script&#62;</h1>");
    assert_contains(page, "by up to 3.00 times");
    assert_contains(page, "<h2>1 failed</h2>");
}

TEST(the_page_orders_numbers_by_value)
{
    const char *folder = test_folder(), *entries = "";
    const char *const values[] = {"-2", "-1", "0.25", "0.5", "10"};
    for (size_t i = 0; i < COUNT(values); i++)
        entries = test_format("\"%zu\": {\"x\": %s, \"way\": 1, \"time\": 1},%s", i, values[i], entries);
    test_write(folder, "t.json", test_format(CACHE_HEAD "%s", entries));
    test_succeeds(folder, "kiln", "tune", "--replay", "t.json", "--report", "page.html");
    const char *rest = strstr(test_read(test_format("%s/page.html", folder)).data, "<h3>");
    for (size_t i = 0; i < COUNT(values); i++)
        assert_non_null(rest = strstr(rest, test_format(">%s</text>", values[i])));
}

TEST(a_destination_is_checked_before_the_search_and_is_never_the_input)
{
    const char *folder = test_folder(), *path = test_write(folder, "t.json", CACHE_HEAD CACHE_ENTRIES);
    assert_exits(1, "cannot write 'no/page.html'", folder, "kiln", "tune", "--replay", path, "--report",
                 "no/page.html");
    assert_int_not_equal(test_run(folder, "kiln", "tune", "--replay", path, "--output", "./t.json").exit, 0);
    assert_string_equal(test_read(path).data, CACHE_HEAD CACHE_ENTRIES);
    assert_exits(1, "it is a folder", folder, "kiln", "tune", "--replay", path, "--report", ".");
    assert_exits(2, "both be saved", folder, "kiln", "tune", "--replay", path, "--report", "a", "--output", "./a");
    assert_exits(1, "overwrite the input", folder, "kiln", "tune", "iota", "n=1", "--expect", "result=t.json", "-o",
                 path);
    assert_exits(1, "overwrite the input", folder, "kiln", "tune", "iota", "n=1", "--contract", path, "-o", path);
}
