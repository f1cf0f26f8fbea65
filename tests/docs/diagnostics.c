/* docs/diagnostics.md has a row for each id that Kiln can give, and for no other. */
#include "support/test.h"

#include <glob.h>

#define ID_LETTERS "abcdefghijklmnopqrstuvwxyz-"

static const char *page(void)
{
    return test_read(test_source_path("docs/diagnostics.md")).data;
}

static const char *all_code(void)
{
    glob_t files;
    builder out = {.arena = &test_arena};
    bytes code;
    assert_int_equal(glob(test_source_path("{src,tools}/*/*.c"), GLOB_BRACE, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        builder_string(&out, test_read(files.gl_pathv[i]).data);
    globfree(&files);
    assert_ok(builder_finish(&out, &code));
    return code.data;
}

static void expect_row(const char *id)
{
    if (!strstr(page(), test_format("\n| `%s` ", id)))
        test_fail("docs/diagnostics.md needs a row for `%s`", id);
}

#define ID_OF(status, id) id,
static const char *const status_ids[] = {KILN_STATUSES(ID_OF)};

TEST(every_status_has_a_row)
{
    for (size_t i = KILN_OK + 1; i < COUNT(status_ids); i++)
        expect_row(status_ids[i]);
}

/* A warning's id is any string before its format. */
TEST(every_warning_has_a_row)
{
    size_t found = 0, length;
    for (const char *call = all_code(); (call = strstr(call, "log_warning(")); call++)
        for (const char *quote = call; (quote = strchr(quote, '"')) && quote < strchr(call, ';') &&
                                       quote[1 + (length = strspn(quote + 1, ID_LETTERS))] == '"';
             quote += length + 2, found++)
            expect_row(test_format("%.*s", (int)length, quote + 1));
    assert_true(found > 0);
}

TEST(every_row_is_of_an_id_that_the_code_has)
{
    const char *code = all_code();
    for (const char *row = page(); (row = strstr(row, "\n| `")); row++) {
        const char *id = test_format("%.*s", (int)strspn(row + 4, ID_LETTERS), row + 4);
        bool is_known = strstr(code, test_format("\"%s\"", id)) || strstr(code, test_format(" [%s]", id));
        for (size_t i = 0; i < COUNT(status_ids); i++)
            is_known |= string_is(id, status_ids[i]);
        if (!is_known)
            test_fail("docs/diagnostics.md has a row for `%s`, which nothing gives", id);
    }
}
