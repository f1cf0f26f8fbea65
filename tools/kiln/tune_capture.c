/* Reading the call.json that the library writes for KILN_CAPTURE. */
#include "tune.h"

#include <sys/stat.h>

enum { CAPTURE_VERSION = 1 };

static _Noreturn void fail_as_damaged(const char *folder, const char *cause)
{
    fail(KILN_ERROR_BAD_FORMAT, "'%s' is not a captured call: %s. Name one of the folders inside KILN_CAPTURE", folder,
         cause);
}

static const char *text_of(const json_t *value, const char *folder)
{
    if (!json_is_string(value))
        fail_as_damaged(folder, "call.json has a list or an argument that is not made of strings");
    return format("%s", json_string_value(value));
}

static const char *path_in(const char *folder, const char *path)
{
    return *path == '/' ? format("%s", path) : format("%s/%s", folder, path);
}

/* The captured words come first, so that the command line's hold over them. */
static words with_captured(words given, const json_t *captured, const char *folder, bool are_paths)
{
    words all = {0};
    for (size_t i = 0; i < json_array_size(captured); i++) {
        const char *word = text_of(json_array_get(captured, i), folder);
        words_add(&all, are_paths ? path_in(folder, word) : word);
    }
    for (size_t i = 0; i < given.count; i++)
        words_add(&all, given.items[i]);
    return all;
}

static void add_arguments(words *assignments, json_t *captured, const char *folder)
{
    const char *name;
    json_t *value;
    json_object_foreach (captured, name, value) {
        const char *text = text_of(value, folder);
        if (!words_value(*assignments, name))
            words_add(assignments, format("%s=%s", name, strstr(text, ".npy") ? path_in(folder, text) : text));
    }
}

static void release_json(void *json)
{
    json_decref(json);
}

/* An editor may have given it a byte-order mark. */
static json_t *load_call(const char *folder)
{
    FILE *file = fopen(format("%s/call.json", folder), "rb");
    if (!file)
        fail_as_damaged(folder, format("cannot read its call.json: %m"));
    char start[3];
    if (fread(start, sizeof start, 1, file) != 1 || memcmp(start, "\xEF\xBB\xBF", sizeof start) != 0)
        rewind(file);
    json_error_t error;
    json_t *call = json_loadf(file, 0, &error);
    fclose(file);
    if (!call)
        fail_as_damaged(folder, format("line %d of call.json: %s", error.line, error.text));
    at_finish(release_json, call);
    return call;
}

bool capture_read(command_source *source, const char **tag, words *assignments)
{
    const char *folder = source->name;
    struct stat status;
    if (source_template_desc(source).builtin || stat(folder, &status) != 0 || !S_ISDIR(status.st_mode))
        return false;
    json_error_t error;
    json_t *call = load_call(folder);
    int version;
    if (json_unpack_ex(call, &error, 0, "{si}", "version", &version) != 0)
        fail_as_damaged(folder, error.text);
    if (version > CAPTURE_VERSION)
        fail(KILN_ERROR_NEWER_FORMAT, "'%s' was captured by a later release of Kiln. Tune it with that one", folder);

    const char *path, *contract = NULL, *captured_tag;
    int is_builtin;
    json_t *defines, *include_dirs, *options, *arguments;
    if (json_unpack_ex(call, &error, 0, "{ss sb s?s ss so so so so}", "source", &path, "builtin", &is_builtin,
                       "contract", &contract, "tag", &captured_tag, "defines", &defines, "include_dirs", &include_dirs,
                       "options", &options, "arguments", &arguments) != 0)
        fail_as_damaged(folder, error.text);
    source->name = is_builtin ? path : path_in(folder, path);
    if (contract && !source->contract)
        source->contract = path_in(folder, contract);
    source->defines = with_captured(source->defines, defines, folder, false);
    source->include_dirs = with_captured(source->include_dirs, include_dirs, folder, true);
    source->options = with_captured(source->options, options, folder, false);
    source->link = with_captured(source->link, json_object_get(call, "link"), folder, true);
    *tag = *tag ? *tag : captured_tag;
    words all = with_captured(*assignments, NULL, folder, false);
    add_arguments(&all, arguments, folder);
    *assignments = all;
    return true;
}
