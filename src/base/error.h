/* The one way to fail: set the thread's diagnostic and return its status. */
#pragma once

#include "base/fork.h"
#include <kiln/status.h>
#include <stdarg.h>
#include <stddef.h>

#define PRINTF(position) __attribute__((format(printf, position, (position) + 1)))
#define MUST_USE __attribute__((warn_unused_result))

/* HOT marks a function that every launch runs, and ASIDE keeps a rare path from being inlined into one. The driver's
 * own work empties the processor's caches between two launches, so the hot functions are kept on a few pages. */
#define HOT __attribute__((hot))
#define ASIDE __attribute__((noinline))

/* A place in the user's text. A NULL file, or a line or column of 0, is left out of the diagnostic. */
typedef struct location {
    const char *file;
    int line, column;
} location;

/* `return FAIL(status, format, ...)` reads "error: TEXT [id]". The text says what is wrong, with the numbers,
 * then what to do; it has no final full stop. Its arguments may include error_text(). */
#define FAIL(status, ...) FAIL_AT(status, (location){0}, __VA_ARGS__)
#define FAIL_AT(status, where, ...) (error_set(status, where, __VA_ARGS__), (kiln_status)(status))

/* Passes a failure up. */
#define TRY(call)                    \
    do {                             \
        kiln_status tried_ = (call); \
        if (tried_ != KILN_OK)       \
            return tried_;           \
    } while (0)

/* Fails where an allocation did: `NEED(copy = arena_string(arena, name));`. */
#define NEED(allocation)                                                        \
    do {                                                                        \
        if (!(allocation))                                                      \
            return FAIL(KILN_ERROR_OUT_OF_MEMORY, "the host is out of memory"); \
    } while (0)

/* Refuses NULL for a public function's argument, and a handle that came through a fork. */
#define GIVEN(argument)                                                                                   \
    do {                                                                                                  \
        if (!(argument))                                                                                  \
            return FAIL(KILN_ERROR_INVALID_ARGUMENT, "%s needs `%s`, and got NULL", __func__, #argument); \
        if (handle_is_inherited(HANDLE_MARK(argument)))                                                   \
            return FAIL_INHERITED(__func__, #argument);                                                   \
    } while (0)

struct kiln_context;
struct kiln_module;
struct kiln_kernel;
struct kiln_template;
#define HANDLE_MARK(argument)                     \
    _Generic((argument), struct kiln_context *    \
             : (argument), struct kiln_module *   \
             : (argument), struct kiln_kernel *   \
             : (argument), struct kiln_template * \
             : (argument), default                \
             : NULL)

static inline bool handle_is_inherited(const void *handle)
{
    return handle && is_inherited(*(const fork_mark *)handle);
}

__attribute__((cold)) void error_set_inherited(const char *function, const char *argument);
#define FAIL_INHERITED(caller, handle) (error_set_inherited(caller, handle), KILN_ERROR_FORKED)

/* A diagnostic is cut at this many bytes, on a character's boundary. */
enum { ERROR_CAPACITY = 16384 };

/* Cold, so that the compiler keeps every path to a failure out of the way of a launch. */
__attribute__((cold)) PRINTF(3) void error_set(kiln_status status, location where, const char *format, ...);

/* Adds lines below the thread's diagnostic, as they are. */
PRINTF(1) void error_append(const char *format, ...);

/* Makes a whole diagnostic, kept from another thread or process, the thread's own. Returns `status`. */
kiln_status error_restore(kiln_status status, const char *diagnostic);

/* Whatever fails between these two, the thread's diagnostic is afterwards what it was before. They nest. */
void error_hold(void);
void error_release(void);

/* The TEXT of the thread's diagnostic, for quoting in another. */
const char *error_text(void);

/* Writes "FILE:LINE:COLUMN: SEVERITY: TEXT [id]" into ERROR_CAPACITY bytes. A NULL id is left out. */
void diagnostic_format(char *out, location where, const char *severity, const char *text, const char *id);

/* "s", unless the count is 1. */
static inline const char *plural(long long count)
{
    return count == 1 ? "" : "s";
}
