#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Room that the place, the severity and the id always have. */
enum { FRAME_CAPACITY = 2048 };

/* Fixed buffers, so that running out of memory can itself be reported, and nothing outlives a thread. */
static _Thread_local char last_diagnostic[ERROR_CAPACITY];
static _Thread_local char last_text[ERROR_CAPACITY - FRAME_CAPACITY];

/* Between error_hold and error_release, the diagnostic is copied only once something is about to replace it. */
static _Thread_local unsigned holds;
static _Thread_local char *held_diagnostic;

static void save_if_held(void)
{
    if (holds > 0 && !held_diagnostic)
        held_diagnostic = strdup(last_diagnostic);
}

void error_hold(void)
{
    holds++;
}

void error_release(void)
{
    if (--holds > 0 || !held_diagnostic)
        return;
    error_restore(KILN_OK, held_diagnostic);
    free(held_diagnostic);
    held_diagnostic = NULL;
}

const char *kiln_status_id(kiln_status status)
{
#define STATUS_ID(name, id) id,
    static const char *const ids[] = {KILN_STATUSES(STATUS_ID)};
    return (size_t)status < sizeof ids / sizeof *ids ? ids[status] : "unknown-status";
}

const char *kiln_last_error(void)
{
    return last_diagnostic;
}

const char *error_text(void)
{
    return last_text;
}

static void format_whole_characters(char *out, size_t capacity, const char *format, va_list arguments)
{
    if (vsnprintf(out, capacity, format, arguments) < (int)capacity)
        return;
    size_t end = capacity - 1;
    while (end > 0 && ((unsigned char)out[end - 1] & 0xC0) == 0x80)
        end--;
    out[end > 0 ? end - 1 : 0] = '\0';
}

void diagnostic_format(char *out, location where, const char *severity, const char *text, const char *id)
{
    char place[FRAME_CAPACITY / 2 + 32] = "";
    if (where.file && where.column > 0)
        snprintf(place, sizeof place, "%.1024s:%d:%d: ", where.file, where.line, where.column);
    else if (where.file && where.line > 0)
        snprintf(place, sizeof place, "%.1024s:%d: ", where.file, where.line);
    else if (where.file)
        snprintf(place, sizeof place, "%.1024s: ", where.file);
    snprintf(out, ERROR_CAPACITY, "%s%s: %.*s%s%s%s", place, severity, (int)sizeof last_text, text, id ? " [" : "",
             id ? id : "", id ? "]" : "");
}

void error_set(kiln_status status, location where, const char *format, ...)
{
    char text[sizeof last_text];
    va_list arguments;
    va_start(arguments, format);
    format_whole_characters(text, sizeof text, format, arguments);
    va_end(arguments);
    save_if_held();
    memcpy(last_text, text, strlen(text) + 1);
    diagnostic_format(last_diagnostic, where, "error", last_text, kiln_status_id(status));
}

void error_append(const char *format, ...)
{
    size_t used = strlen(last_diagnostic);
    if (used + 2 >= sizeof last_diagnostic)
        return;
    last_diagnostic[used++] = '\n';
    va_list arguments;
    va_start(arguments, format);
    format_whole_characters(last_diagnostic + used, sizeof last_diagnostic - used, format, arguments);
    va_end(arguments);
}

kiln_status error_restore(kiln_status status, const char *diagnostic)
{
    save_if_held();
    size_t size = strnlen(diagnostic, sizeof last_diagnostic - 1);
    memmove(last_diagnostic, diagnostic, size);
    last_diagnostic[size] = '\0';

    const char *severity = strstr(last_diagnostic, "error: ");
    const char *text = severity ? severity + strlen("error: ") : last_diagnostic;
    size_t length = strcspn(text, "\n");
    const char *id = length > 0 && text[length - 1] == ']' ? memrchr(text, '[', length) : NULL;
    snprintf(last_text, sizeof last_text, "%.*s", (int)(id && id > text ? (size_t)(id - 1 - text) : length), text);
    return status;
}

void error_set_inherited(const char *function, const char *argument)
{
    error_set(KILN_ERROR_FORKED, (location){0},
              "%s got a `%s` that was made before this process was forked. A child can only destroy that. Create a "
              "context after the fork",
              function, argument);
}
