#include "support/test.h"

static void fail_while_releasing(void *seen)
{
    error_set(KILN_ERROR_FILE, (location){0}, "cannot tidy up");
    *(bool *)seen = string_is(error_text(), "cannot tidy up");
}

TEST(cleaning_up_keeps_the_diagnostic)
{
    arena outer = {0}, inner = {0};
    bool seen[2] = {false, false};
    assert_true(arena_defer(&inner, fail_while_releasing, &seen[0]) && arena_nest(&outer, &inner));
    assert_true(arena_defer(&outer, fail_while_releasing, &seen[1]));
    error_set(KILN_ERROR_LIMIT, (location){"a.cu", 3}, "too many");
    error_append("note: here");
    arena_free(&outer);
    assert_true(seen[0] && seen[1]);
    assert_string_equal(kiln_last_error(), "a.cu:3: error: too many [limit-exceeded]\nnote: here");
    assert_string_equal(error_text(), "too many");
}
