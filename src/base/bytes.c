#include "base/bytes.h"

#include <ctype.h>
#include <stdio.h>

bool string_ends(const char *string, const char *suffix)
{
    size_t length = strlen(string), tail = strlen(suffix);
    return length >= tail && string_is(string + length - tail, suffix);
}

kiln_status bytes_clean_text(bytes *clean, arena *arena, bytes text)
{
    size_t start = text.size >= 3 && memcmp(text.data, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    char *copy;
    NEED(copy = arena_copy(arena, start ? text.data + start : text.data, text.size - start));
    const char *end = copy + text.size - start;
    char *kept = memchr(copy, '\r', text.size - start);
    if (kept) {
        bool has_line_feeds = memchr(copy, '\n', text.size - start);
        for (const char *at = kept; at < end; at++)
            if (at[0] != '\r' || at[1] != '\n')
                *kept++ = (char)(*at == '\r' && !has_line_feeds ? '\n' : *at);
        *kept = '\0';
    }
    *clean = (bytes){copy, (size_t)((kept ? kept : end) - copy)};
    return KILN_OK;
}

bool string_resembles(const char *typed, const char *known)
{
    enum { LONGEST = 64 };
    size_t typed_length = strlen(typed), known_length = strlen(known);
    if (typed_length > LONGEST || known_length > LONGEST)
        return false;
    size_t distance[LONGEST + 1];
    for (size_t k = 0; k <= known_length; k++)
        distance[k] = k;
    for (size_t t = 1; t <= typed_length; t++) {
        size_t diagonal = distance[0];
        distance[0] = t;
        for (size_t k = 1; k <= known_length; k++) {
            size_t replaced = diagonal + (tolower((unsigned char)typed[t - 1]) != tolower((unsigned char)known[k - 1]));
            diagonal = distance[k];
            distance[k] = MIN(replaced, MIN(distance[k], distance[k - 1]) + 1);
        }
    }
    return distance[known_length] <= MIN(known_length / 2, 2);
}

kiln_status strings_add(strings *list, arena *arena, const char *const *items)
{
    for (; items && *items; items++) {
        const char *copy;
        NEED(copy = arena_string(arena, *items));
        NEED(PUSH(arena, list, copy));
    }
    return KILN_OK;
}

static bool reserve(builder *builder, size_t more)
{
    if (builder->failed || more < builder->capacity - builder->size)
        return !builder->failed;
    size_t capacity = MAX(builder->size + more + 1, MAX(builder->capacity * 2, 256));
    char *data = NEW(builder->arena, char, capacity);
    if (!data) {
        builder->failed = true;
        return false;
    }
    if (builder->size > 0)
        memcpy(data, builder->data, builder->size);
    builder->data = data;
    builder->capacity = capacity;
    return true;
}

void builder_add(builder *builder, const void *data, size_t size)
{
    if (size == 0 || !reserve(builder, size))
        return;
    memcpy(builder->data + builder->size, data, size);
    builder->size += size;
}

void builder_string(builder *builder, const char *string)
{
    builder_add(builder, string, strlen(string));
}

void builder_format(builder *builder, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length <= 0 || !reserve(builder, (size_t)length))
        return;
    va_start(arguments, format);
    vsnprintf(builder->data + builder->size, (size_t)length + 1, format, arguments);
    va_end(arguments);
    builder->size += (size_t)length;
}

kiln_status builder_finish(builder *builder, bytes *result)
{
    NEED(reserve(builder, 0));
    builder->data[builder->size] = '\0';
    *result = (bytes){builder->data, builder->size};
    return KILN_OK;
}

bool strings_contain(strings list, bytes text)
{
    for (size_t i = 0; i < list.count; i++)
        if (bytes_is(text, list.items[i]))
            return true;
    return false;
}

kiln_status strings_add_once(strings *list, arena *arena, bytes text)
{
    const char *copy;
    if (!strings_contain(*list, text))
        NEED((copy = arena_copy(arena, text.data, text.size)) && PUSH(arena, list, copy));
    return KILN_OK;
}

kiln_status strings_join(const char **text, arena *arena, strings list, const char *separator)
{
    builder out = {.arena = arena};
    for (size_t i = 0; i < list.count; i++)
        builder_format(&out, "%s%s", i ? separator : "", list.items[i]);
    bytes joined;
    TRY(builder_finish(&out, &joined));
    *text = joined.data;
    return KILN_OK;
}

kiln_status builder_finish_string(builder *builder, const char **string)
{
    bytes built;
    TRY(builder_finish(builder, &built));
    *string = built.data;
    return KILN_OK;
}
