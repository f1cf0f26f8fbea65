/* What every command shares: flags, failing, memory and the result. A failure ends the program. */
#pragma once

#include <jansson.h>
#include <kiln/kiln.h>
#include <stdio.h>
#include <string.h>

#define PRINTF(position) __attribute__((format(printf, position, (position) + 1)))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define ORDER(a, b) (((a) > (b)) - ((a) < (b))) /* as qsort wants it */

/* Each command's name and summary. It is the function NAME_command, whose `argv[0]` is that name. */
#define COMMANDS(X)                                                                    \
    X(devices, "Show the GPUs, driver, compiler and cache in use, or what is missing") \
    X(compile, "Compile a file or a built-in template through the cache")              \
    X(run, "Run a template or a plain kernel")                                         \
    X(tune, "Find and record the fastest variant of a template")                       \
    X(prebuild, "Compile ahead of time, into the cache or a bundle")                   \
    X(bench, "Time the built-in kernels and the overheads beside their ceilings")      \
    X(cache, "Look after the cache")                                                   \
    X(records, "List, export and merge tuning records")

#define DECLARE_COMMAND(name, summary) void name##_command(int argc, char **argv);
COMMANDS(DECLARE_COMMAND)

/* Zero is empty. Otherwise the items end with NULL, as a descriptor's lists do. */
typedef struct words {
    const char **items;
    size_t count;
} words;
void words_add(words *words, const char *word);

/* The parts of `text` between separators. */
words words_split(const char *text, char separator);

/* What follows `name=` in the last word that has it, or NULL. */
const char *words_value(words assignments, const char *name);

/* A flag fills one of `is_set`, `text` and `list`; one with both of the first two may have its value after an `=`.
 * An array of them ends with a zeroed one. */
typedef struct flag {
    const char *name;
    char letter;       /* or 0 */
    const char *value; /* what the help calls its value, or NULL */
    const char *help;
    bool *is_set;
    const char **text;
    words *list;
} flag;

/* Reads the flags, --json and --help among them, and returns the other words in order. `usage` heads the help. */
words flags_parse(int argc, char **argv, const char *usage, const flag *flags);

/* A flag's value; one that is no number in that range is wrong usage. */
int64_t flag_integer(const char *name, const char *text, int64_t least, int64_t most);
double flag_real(const char *name, const char *text, double least, double most);

/* With --json, `result` is printed when the command ends, with an `error` if it failed, and `say` prints nothing. */
extern bool wants_json;
extern json_t *result;
PRINTF(1) void say(const char *format, ...);

/* Keeps standard output for that result. Whatever else is written there, such as a kernel's printf, goes to stderr. */
void reserve_output(void);

/* A JSON string of any bytes; those that are not UTF-8 become '?'. */
json_t *json_text(const char *text);

/* Ends the program with the library's diagnostic, unless the status is KILN_OK. */
_Noreturn void fail_from_library(kiln_status status);
static inline void check(kiln_status status)
{
    if (status != KILN_OK)
        fail_from_library(status);
}

/* Exit status 1, with that status's id; and exit status 2. */
PRINTF(2) _Noreturn void fail(kiln_status status, const char *format, ...);
PRINTF(1) _Noreturn void fail_usage(const char *format, ...);

/* Has `release(resource)` called when the program ends, newest first. */
void at_finish(void (*release)(void *), void *resource);

/* Prints the result, releases everything and exits. */
_Noreturn void finish(int exit_status);

/* Zeroed memory and text that last until the program ends. */
void *allocate(size_t count, size_t size);
PRINTF(1) char *format(const char *format, ...);

/* "1.5 MiB"; "13.0" for 13000; and the text with a space for each control character. */
const char *bytes_text(uint64_t bytes);
const char *version_text(int version);
const char *one_line(const char *text);

/* On a clock that never goes back. */
double seconds_now(void);

static inline bool is(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}
