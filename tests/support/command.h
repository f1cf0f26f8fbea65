/* Judging what a program printed. */
#pragma once

#include "support/test.h"

#include <jansson.h>

/* Its standard output, after checking that it exited with 0. */
#define test_succeeds(folder, ...) test_check_exit(test_run(folder, __VA_ARGS__), 0, __FILE__, __LINE__)

/* It exits with that status, and its standard error holds `words`. */
#define assert_exits(status, words, folder, ...) \
    assert_contains(test_check_exit(test_run(folder, __VA_ARGS__), status, __FILE__, __LINE__), words)

const char *test_check_exit(test_output output, int expected, const char *file, int line);

/* The value at a path such as "kernels/0/name" in a JSON text: a string as it is, anything else as compact JSON. */
const char *test_json(const char *text, const char *path);
