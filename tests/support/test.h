/* What every test program shares. Failures are cmocka's, and all memory lasts until the program ends. */
#pragma once

#include "base/bytes.h"
#include <kiln/kiln.h>
#include <sys/types.h>

/* cmocka.h needs these first. */
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Defines a test and registers it; tests run in the order of their file. An argument such as "*cache*" picks some. */
#define TEST(name)                                                 \
    static void name(void);                                        \
    static void name##_run(void **state)                           \
    {                                                              \
        (void)state;                                               \
        name();                                                    \
    }                                                              \
    __attribute__((constructor)) static void name##_register(void) \
    {                                                              \
        test_register(#name, name##_run);                          \
    }                                                              \
    static void name(void)
void test_register(const char *name, CMUnitTestFunction run);

/* Fails the test. Unlike cmocka's own, it tells the compiler and the analyser that it does not return. */
#define test_fail(...) test_fail_at(__FILE__, __LINE__, __VA_ARGS__)
PRINTF(3) _Noreturn void test_fail_at(const char *file, int line, const char *format, ...);

#define assert_ok(call) ((call) == KILN_OK ? (void)0 : test_fail("%s failed: %s", #call, kiln_last_error()))

/* The call gives that status, and its diagnostic holds `words`. */
#define assert_fails(call, status, words) test_check_failure(call, status, words, __FILE__, __LINE__)
void test_check_failure(kiln_status got, kiln_status expected, const char *words, const char *file, int line);

#define assert_contains(text, words) test_check_text(text, words, true, __FILE__, __LINE__)
#define assert_lacks(text, words) test_check_text(text, words, false, __FILE__, __LINE__)
void test_check_text(const char *text, const char *words, bool present, const char *file, int line);

extern arena test_arena;
void *test_alloc(size_t count, size_t size);
PRINTF(1) char *test_format(const char *format, ...);

/* Files. */

/* A new empty folder, removed when the program ends. Its path holds a space. */
const char *test_folder(void);

/* Writes `folder`/`name`, making any folders that it needs, and returns that path. */
const char *test_write(const char *folder, const char *name, const char *text);
bytes test_read(const char *path);

/* A path in the source tree ($KILN_SOURCE_DIR where the tests were moved), or in the build tree. */
const char *test_source_path(const char *relative);
const char *test_build_path(const char *relative);

/* Runs a program and waits. "kiln" is the one that was built, and words such as "KILN_LOG=info" that come before
 * the program are added to its environment. `folder` may be NULL. */
typedef struct test_output {
    int exit; /* or 128 + the signal */
    const char *out, *err;
} test_output;
#define test_run(folder, ...) test_run_list(folder, KILN_LIST(__VA_ARGS__))
test_output test_run_list(const char *folder, const char *const *words);

/* A child in which a failed assertion aborts. It ends with _exit, or with this program. */
pid_t test_fork(void);

/* The child's exit status, or 128 + the signal. */
int test_wait(pid_t child);

/* The device: a GPU where there is one, else the emulator. Before any test runs, KILN_DRIVER is set to match,
 * KILN_CACHE_DIR to a cache that all the tests share, and KILN_RECORDS_DIR to an empty folder. */

bool test_has_gpu(void);

/* Reports the test as skipped on the emulator. */
void test_need_gpu(void);

/* Skips the test unless the device is, or emulates, one of compute capability 9.0. */
void test_need_hopper(void);

/* One context for the whole program, which logs to test_log. */
kiln_context *test_context(void);

/* A log callback, and all that it was given since the test began or this was last asked. */
void test_log(void *user, kiln_log_level level, const char *message);
const char *test_logged(void);

/* Device memory of test_context(), and a host copy of it. */
void *test_device_alloc(size_t size);
void *test_upload(const void *host, size_t size);
void *test_download(const void *device, size_t size);
