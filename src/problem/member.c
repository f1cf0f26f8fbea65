/* The members of a problem file, and their places in its text. */
#include "base/file.h"
#include "problem/reader.h"
#include "source/lexer.h"
#include <math.h>
#include <unistd.h>

/* Counts the values that come before `wanted` in the text, and leaves its path in `path`. */
static bool find_value(size_t *before, builder *path, const json_t *within, const json_t *wanted)
{
    if (within == wanted)
        return true;
    ++*before;
    size_t size = path->size, index;
    const char *name;
    json_t *inner;
    json_object_foreach ((json_t *)within, name, inner) {
        builder_format(path, "%s%s", size ? "." : "", name);
        if (find_value(before, path, inner, wanted))
            return true;
        path->size = size;
    }
    json_array_foreach (within, index, inner) {
        builder_format(path, "[%zu]", index);
        if (find_value(before, path, inner, wanted))
            return true;
        path->size = size;
    }
    return false;
}

/* Jansson does not record where a value was in the text, but it keeps their order. So a value is found by skipping
 * those before it, in text that is known to be valid JSON. */
static const char *skip_values(const char *at, size_t count)
{
    for (;;) {
        const char *start = at += strspn(at, " \t\r\n,:]}");
        if (*at == '"') {
            for (at++; *at && *at != '"'; at++)
                at += *at == '\\';
            at += *at == '"';
        } else {
            at += *at == '{' || *at == '[' ? 1 : strcspn(at, " \t\r\n,]}");
        }
        bool is_name = *start == '"' && at[strspn(at, " \t\r\n")] == ':';
        if (!*start || (!is_name && count-- == 0))
            return start;
    }
}

kiln_status member_blame(const problem_reader *in, const json_t *value, kiln_status status)
{
    if (status == KILN_OK || status == KILN_ERROR_OUT_OF_MEMORY)
        return status;
    ARENA(scratch);
    builder out = {.arena = &scratch};
    size_t before = 0;
    bytes path;
    find_value(&before, &out, in->root, value);
    TRY(builder_finish(&out, &path));
    const char *at = skip_values(in->text.data, before), *string = json_string_value(value);
    const char *failed_at = in->translator.failed_at;
    /* Points into a string of Python at the failure, unless an escape before it has shifted the offsets. */
    size_t offset = (uintptr_t)failed_at - (uintptr_t)string;
    if (string && failed_at && offset <= strlen(string) && strncmp(at + 1, string, offset) == 0)
        at += 1 + offset;
    location where = {in->desc->path, 1, 1};
    location_advance(&where, in->text.data, at);
    return FAIL_AT(status, where, "%.*s%s%s", BYTES_ARGS(path), path.size ? ": " : "", error_text());
}

kiln_status member_get(json_t **value, const problem_reader *in, json_t *object, const char *name, int kinds)
{
    *value = json_object_get(object, name);
    if (object && !json_is_object(object))
        return PROBLEM_WRONG(in, object, "this must be an object");
    if (!*value || json_is_null(*value)) {
        *value = NULL;
        return kinds & IS_REQUIRED ? PROBLEM_WRONG(in, object, "a T1 problem needs \"%s\" here", name) : KILN_OK;
    }
    static const char *const wanted[] = {"an object", "an array", "a string", "a number"};
    int kind = json_is_object(*value)   ? IS_OBJECT
               : json_is_array(*value)  ? IS_ARRAY
               : json_is_string(*value) ? IS_STRING
                                        : IS_NUMBER * json_is_number(*value);
    if (kind & kinds)
        return KILN_OK;
    /* Jansson shares one `true` and one `false` among all, so an error about either is placed at its object. */
    return PROBLEM_WRONG(in, kind ? *value : object, "\"%s\" must be %s", name, wanted[__builtin_ctz((unsigned)kinds)]);
}

bool member_is(const json_t *object, const char *name, const char *words)
{
    const char *word = json_string_value(json_object_get(object, name));
    for (const char *at = words; word && *word && (at = strcasestr(at + 1, word));)
        if (at[-1] == ' ' && at[strlen(word)] == ' ' && !strchr(word, ' '))
            return true;
    return false;
}

kiln_status member_check(const problem_reader *in, json_t *object, const char *name, const char *words)
{
    json_t *value;
    TRY(member_get(&value, in, object, name, IS_STRING));
    if (!value || member_is(object, name, words))
        return KILN_OK;
    return PROBLEM_WRONG(in, value, "Kiln does not translate \"%.40s\". It takes one of:%.*s", json_string_value(value),
                         (int)strlen(words) - 1, words);
}

kiln_status member_check_name(const problem_reader *in, const json_t *name)
{
    bytes text = bytes_of(json_string_value(name));
    token first = lexer_peek(lexer_of_phrase(text));
    if (first.kind == TOKEN_NAME && first.text.size == text.size)
        return KILN_OK;
    return PROBLEM_WRONG(in, name, "this must be a name in C, of letters, digits and `_`");
}

kiln_status member_whole(formula *result, problem_reader *in, const json_t *value)
{
    const char *text = json_string_value(value);
    double number = json_number_value(value);
    if (json_is_integer(value) || (json_is_real(value) && number == floor(number) && fabs(number) < 0x1p63))
        NEED(text = arena_format(in->translator.arena, "%lld",
                                 json_is_integer(value) ? json_integer_value(value) : (long long)number));
    if (!text)
        return PROBLEM_WRONG(in, value, "this must be a whole number, or a string of Python that gives one");
    return member_blame(in, value, translate_whole(result, &in->translator, text));
}

const char *member_path(const problem_reader *in, const json_t *value)
{
    const char *given = json_string_value(value), *problem = in->desc->path;
    int folder = (int)(path_name(problem) - problem);
    const char *const paths[] = {arena_format(in->arena, "%.*s%s", *given == '/' ? 0 : folder, problem, given),
                                 arena_format(in->arena, "%.*s../%s", folder, problem, given),
                                 arena_string(in->arena, given)};
    for (size_t i = 0; i < COUNT(paths) && *given != '/'; i++)
        if (!paths[i] || access(paths[i], F_OK) == 0)
            return paths[i];
    return paths[0];
}
