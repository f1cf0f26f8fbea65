/* Runs of bytes, and building them. */
#pragma once

#include "base/arena.h"
#include <string.h>

/* A view; it owns nothing. Print one with "%.*s" and BYTES_ARGS. */
typedef struct bytes {
    const char *data;
    size_t size;
} bytes;
#define BYTES_ARGS(view) (int)(view).size, (view).data

static inline bytes bytes_of(const char *string)
{
    return (bytes){string, strlen(string)};
}

static inline bool bytes_equal(bytes a, bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool bytes_is(bytes a, const char *string)
{
    return bytes_equal(a, bytes_of(string));
}

static inline bool bytes_hold(bytes text, const char *words)
{
    return text.size > 0 && memmem(text.data, text.size, words, strlen(words));
}

static inline bool string_is(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool string_starts(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool string_ends(const char *string, const char *suffix);

/* The user's text with no byte-order mark, and with each CRLF as LF. In a text with no LF, each CR becomes one. A NUL
 * follows it. */
kiln_status bytes_clean_text(bytes *clean, arena *arena, bytes text);

/* Whether `typed` is near enough to `known` to be a misspelling of it. */
bool string_resembles(const char *typed, const char *known);

/* Strings, as the library keeps a caller's NULL-ended list. */
typedef LIST(const char *) strings;

/* Appends copies of a NULL-ended list, which may itself be NULL. */
kiln_status strings_add(strings *list, arena *arena, const char *const *items);

/* Appends a copy of `text`, unless the list has it already. */
kiln_status strings_add_once(strings *list, arena *arena, bytes text);

bool strings_contain(strings list, bytes text);

/* The strings as one, with `separator` between each two. */
kiln_status strings_join(const char **text, arena *arena, strings list, const char *separator);

/* Builds text or binary data: `builder out = {.arena = arena};`. Running out of memory is remembered, so only
 * builder_finish needs checking. */
typedef struct builder {
    arena *arena;
    char *data;
    size_t size, capacity;
    bool failed;
} builder;

void builder_add(builder *builder, const void *data, size_t size);
void builder_string(builder *builder, const char *string);
PRINTF(2) void builder_format(builder *builder, const char *format, ...);

/* What was built, with a NUL beyond its size. */
MUST_USE kiln_status builder_finish(builder *builder, bytes *result);
MUST_USE kiln_status builder_finish_string(builder *builder, const char **string);
