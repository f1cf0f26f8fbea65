/* Failing, memory and the result. */
#include "command.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { EXIT_FAILED = 1, EXIT_USAGE = 2 };

bool wants_json;
json_t *result;
static FILE *reserved_output;

static struct cleanup {
    void (*release)(void *);
    void *resource;
    struct cleanup *older;
} * cleanups;

static _Noreturn void fail_on_memory(void)
{
    fputs("error: the host is out of memory [out-of-memory]\n", stderr);
    exit(EXIT_FAILED);
}

void at_finish(void (*release)(void *), void *resource)
{
    struct cleanup *cleanup = malloc(sizeof *cleanup);
    if (!cleanup)
        fail_on_memory();
    *cleanup = (struct cleanup){release, resource, cleanups};
    cleanups = cleanup;
}

void reserve_output(void)
{
    reserved_output = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "w");
    if (reserved_output)
        dup2(STDERR_FILENO, STDOUT_FILENO);
}

void finish(int exit_status)
{
    FILE *out = reserved_output ? reserved_output : stdout;
    if (wants_json && exit_status != EXIT_USAGE) {
        json_dumpf(result, out, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
        fputc('\n', out);
        fflush(out);
    }
    json_decref(result);
    while (cleanups) {
        struct cleanup newest = *cleanups;
        free(cleanups);
        cleanups = newest.older;
        newest.release(newest.resource);
    }
    if (fflush(out) != 0 || ferror(out)) {
        fputs("error: cannot write to standard output [file-error]\n", stderr);
        exit(EXIT_FAILED);
    }
    exit(exit_status);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory)
        fail_on_memory();
    at_finish(free, memory);
    return memory;
}

static char *format_list(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        fail_on_memory();
    at_finish(free, text);
    return text;
}

char *format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    return text;
}

const char *bytes_text(uint64_t bytes)
{
    int unit = 0;
    while (unit < 4 && bytes >> 10 * (unit + 1))
        unit++;
    return unit ? format("%.1f %ciB", (double)bytes / (double)(1ull << 10 * unit), "KMGT"[unit - 1])
                : format("%d bytes", (int)bytes);
}

const char *version_text(int version)
{
    return format("%d.%d", version / 1000, version % 1000 / 10);
}

const char *one_line(const char *text)
{
    char *line = format("%s", text);
    for (char *at = line; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = ' ';
    return line;
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!wants_json)
        vprintf(format, arguments);
    va_end(arguments);
}

json_t *json_text(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    char *ascii = format("%s", text);
    for (char *at = ascii; *at; at++)
        if ((unsigned char)*at > 127)
            *at = '?';
    return json_string(ascii);
}

static _Noreturn void fail_with(kiln_status status, const char *diagnostic)
{
    fflush(stdout);
    fprintf(stderr, "%s\n", diagnostic);
    json_object_set_new(result, "error",
                        json_pack("{ssso}", "id", kiln_status_id(status), "message", json_text(diagnostic)));
    finish(EXIT_FAILED);
}

void fail_from_library(kiln_status status)
{
    fail_with(status, kiln_last_error());
}

void fail(kiln_status status, const char *text, ...)
{
    va_list arguments;
    va_start(arguments, text);
    const char *message = format_list(text, arguments);
    va_end(arguments);
    fail_with(status, format("error: %s [%s]", message, kiln_status_id(status)));
}

void fail_usage(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "error: %s [usage]\n", format_list(format, arguments));
    va_end(arguments);
    finish(EXIT_USAGE);
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
