/* Runs the tests that a program registered. */
#include "support/test.h"

#include "base/lock.h"
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_TESTS = 256, EXIT_ALL_SKIPPED = 77 };

arena test_arena;
static struct CMUnitTest tests[MOST_TESTS];
static size_t test_count, skipped_count;

static pthread_mutex_t log_mutex = PTHREAD_MUTEX_INITIALIZER;
static arena log_arena;
static builder logged = {.arena = &log_arena};

void test_log(void *user, kiln_log_level level, const char *message)
{
    (void)user, (void)level;
    LOCK(&log_mutex);
    builder_format(&logged, "%s\n", message);
}

const char *test_logged(void)
{
    LOCK(&log_mutex);
    const char *text = arena_copy(&test_arena, logged.data, logged.size);
    logged.size = 0;
    return text;
}

static int begin_test(void **state)
{
    (void)state;
    test_logged();
    return 0;
}

void test_register(const char *name, CMUnitTestFunction run)
{
    if (test_count == MOST_TESTS)
        abort();
    tests[test_count++] = (struct CMUnitTest){.name = name, .test_func = run, .setup_func = begin_test};
}

void test_need_gpu(void)
{
    if (test_has_gpu())
        return;
    skipped_count++;
    skip();
}

void test_fail_at(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    _fail(file, line);
    abort();
}

void test_check_failure(kiln_status got, kiln_status expected, const char *words, const char *file, int line)
{
    if (got != expected)
        test_fail_at(file, line, "expected %s, got: %s", kiln_status_id(expected), got ? kiln_last_error() : "ok");
    test_check_text(kiln_last_error(), words, true, file, line);
}

void test_check_text(const char *text, const char *words, bool present, const char *file, int line)
{
    if ((strstr(text, words) != NULL) != present)
        test_fail_at(file, line, "expected %s'%s' in:\n%s", present ? "" : "no ", words, text);
}

void *test_alloc(size_t count, size_t size)
{
    void *memory = arena_alloc(&test_arena, count, size);
    if (!memory)
        test_fail("out of memory");
    return memory;
}

char *test_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0 || !arena_defer(&test_arena, free, text))
        test_fail("out of memory");
    return text;
}

bool test_has_gpu(void)
{
    const char *driver = getenv("KILN_DRIVER");
    return access("/dev/nvidiactl", F_OK) == 0 && !(driver && string_is(driver, "emulator"));
}

int main(int argc, char **argv)
{
    if (!test_has_gpu())
        setenv("KILN_DRIVER", "emulator", true);
    setenv("KILN_CACHE_DIR", test_build_path("tests/cache"), false);
    setenv("KILN_RECORDS_DIR", test_folder(), true);
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    int failed = _cmocka_run_group_tests(argv[0], tests, test_count, NULL, NULL);
    arena_free(&test_arena);
    return failed ? EXIT_FAILURE : skipped_count == test_count ? EXIT_ALL_SKIPPED : EXIT_SUCCESS;
}
