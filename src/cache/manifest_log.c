#include "cache/manifest_log.h"

#include "base/file.h"
#include "base/lock.h"
#include "base/table.h"
#include "cache/stand_in.h"
#include "cuda/fatbin.h"
#include "source/options.h"
#include "store/json.h"
#include <stdlib.h>
#include <sys/stat.h>

enum { MOST_CALLS = 256 };

struct manifest_log {
    const logger *logger;
    const char *path;

    pthread_mutex_t mutex; /* guards the rest */
    arena arena;
    table sources;   /* the JSON members that name each, by its key */
    table templates; /* the line of each, by its template source's key */
    table calls;     /* how many lines each of those has added for its calls */
    table lines;     /* the file's, by their digests */
    bool is_read, is_foreign, warned;
};

static void destroy(void *resource)
{
    manifest_log *log = resource;
    arena_free(&log->arena);
    pthread_mutex_destroy(&log->mutex);
}

kiln_status manifest_log_create(manifest_log **created, arena *arena, const settings *settings)
{
    *created = NULL;
    if (!settings->manifest || !*settings->manifest || string_is(settings->manifest, "off"))
        return KILN_OK;
    manifest_log *log;
    NEED(log = NEW(arena, struct manifest_log, 1));
    log->path = settings->manifest;
    log->logger = &settings->logger;
    pthread_mutex_init(&log->mutex, NULL);
    NEED(arena_defer(arena, destroy, log));
    *created = log;
    return KILN_OK;
}

static void warn_of(manifest_log *log, kiln_status status)
{
    if (status != KILN_OK && !log->warned)
        log_warning(log->logger, "manifest-incomplete", (location){0}, "the manifest '%s' will lack some variants: %s",
                    log->path, error_text());
    log->warned |= status != KILN_OK;
}

/* Takes over `value`, which is NULL where it could not be made. */
static kiln_status set(json_t *object, bytes name, json_t *value)
{
    if (json_object_setn_new(object, name.data, name.size, value) != 0)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "'%.*s' is not UTF-8 text, or memory ran out", BYTES_ARGS(name));
    return KILN_OK;
}

static kiln_status set_string(json_t *object, const char *name, const char *value)
{
    return value ? set(object, bytes_of(name), json_string(value)) : KILN_OK;
}

static kiln_status set_path(json_t *object, const char *name, const char *path)
{
    ARENA(scratch);
    NEED(!path || (path = path_absolute(&scratch, path)));
    return set_string(object, name, path);
}

static kiln_status set_list(json_t *object, const char *name, strings list)
{
    if (list.count > 0)
        TRY(set(object, bytes_of(name), json_array()));
    for (size_t i = 0; i < list.count; i++)
        NEED(json_array_append_new(json_object_get(object, name), json_string(list.items[i])) == 0);
    return KILN_OK;
}

static kiln_status set_defines(json_t *object, const char *member, strings defines)
{
    if (defines.count > 0)
        TRY(set(object, bytes_of(member), json_object()));
    for (size_t i = 0; i < defines.count; i++) {
        bytes name = {defines.items[i], strcspn(defines.items[i], "=")};
        TRY(set(json_object_get(object, member), name,
                json_string(name.data[name.size] ? name.data + name.size + 1 : "1")));
    }
    return KILN_OK;
}

static kiln_status set_search(json_t *object, const source_desc *desc)
{
    ARENA(scratch);
    strings folders = {0}, given = {0};
    const char *working_folder;
    TRY(strings_add(&folders, &scratch, desc->include_dirs));
    TRY(strings_add(&given, &scratch, desc->options));
    NEED(working_folder = path_absolute(&scratch, ""));
    TRY(options_rebase(&given, &scratch, working_folder));
    for (size_t i = 0; i < folders.count; i++)
        NEED(folders.items[i] = path_absolute(&scratch, folders.items[i]));
    TRY(set_list(object, "include_dirs", folders));
    TRY(set_list(object, "options", given));

    if (desc->headers && desc->headers->name)
        TRY(set(object, bytes_of("headers"), json_object()));
    for (const kiln_header *header = desc->headers; header && header->name; header++)
        TRY(set_string(json_object_get(object, "headers"), header->name, header->text));
    return KILN_OK;
}

static kiln_status set_link(json_t *object, const source_desc *desc)
{
    if (desc->lto)
        TRY(set(object, bytes_of("lto"), json_true()));
    if (desc->link && desc->link->name)
        TRY(set(object, bytes_of("link"), json_array()));
    for (const kiln_link_input *input = desc->link; input && input->name; input++) {
        json_t *entry = json_object();
        NEED(json_array_append_new(json_object_get(object, "link"), entry) == 0);
        TRY(set_path(entry, "name", input->name));
        if (!input->data)
            continue;
        bytes text = {input->data, input->size ? strnlen(input->data, input->size) : strlen(input->data)};
        if (code_format_of(text) != FORMAT_TEXT || text.size + 1 < input->size)
            return FAIL(KILN_ERROR_INVALID_ARGUMENT, "'%s' is binary code in memory. Link it from a file", input->name);
        TRY(set(entry, bytes_of("text"), json_stringn(text.data, text.size)));
    }
    return KILN_OK;
}

static kiln_status note_source(manifest_log *log, const source *source, const source_desc *desc)
{
    if (table_find(&log->sources, digest_bytes(&source->key)))
        return KILN_OK;
    json_t *object = json_object();
    NEED(json_keep(&log->arena, object));
    if (source_is_builtin(desc->name, desc->text)) {
        TRY(set(object, bytes_of("source"), json_stringn(desc->name, strcspn(desc->name, "."))));
    } else if (desc->path) {
        TRY(set_path(object, "source", desc->path));
    } else {
        TRY(set_path(object, "name", desc->name ? desc->name : "source.cu"));
        TRY(set_string(object, "text", desc->text));
    }
    TRY(set_search(object, desc));
    TRY(set_link(object, desc));
    NEED(table_put(&log->sources, &log->arena, digest_bytes(&source->key), object));
    return KILN_OK;
}

void manifest_log_source(manifest_log *log, const source *source, const source_desc *desc)
{
    if (!log)
        return;
    LOCK(&log->mutex);
    warn_of(log, note_source(log, source, desc));
}

static kiln_status remember(bool *is_new, manifest_log *log, bytes line)
{
    digest key = digest_of(line);
    *is_new = !table_find(&log->lines, digest_bytes(&key));
    NEED(table_put(&log->lines, &log->arena, digest_bytes(&key), log));
    return KILN_OK;
}

/* Only the first entry is looked at. */
static kiln_status check_is_manifest(bytes text)
{
    ARENA(scratch);
    json_t *first;
    if (strspn(text.data, " \t\n") == text.size)
        return KILN_OK;
    TRY(json_parse(&first, &(json_error_t){0}, &scratch, text, JSON_DISABLE_EOF_CHECK));
    bool is_empty_list = json_is_array(first) && json_array_size(first) == 0;
    first = json_is_array(first) ? json_array_get(first, 0) : first;
    if (is_empty_list || json_is_string(json_object_get(first, "source")) ||
        json_is_string(json_object_get(first, "text")))
        return KILN_OK;
    return FAIL(KILN_ERROR_BAD_FORMAT, "that file is no manifest, and is left as it is. Name another in KILN_MANIFEST");
}

static kiln_status read_earlier_lines(manifest_log *log)
{
    ARENA(scratch);
    bytes rest = {0};
    struct stat file;
    if (string_starts(log->path, "/dev/std") || stat(log->path, &file) != 0 || !S_ISREG(file.st_mode))
        return KILN_OK;
    kiln_status status = file_read_text(&rest, &scratch, log->path, MANIFEST_LIMIT);
    if (status == KILN_OK)
        status = check_is_manifest(rest);
    log->is_foreign = status == KILN_ERROR_BAD_FORMAT || status == KILN_ERROR_LIMIT;
    TRY(status);
    for (const char *end; (end = memchr(rest.data, '\n', rest.size));) {
        size_t size = (size_t)(end - rest.data);
        TRY(remember(&(bool){0}, log, (bytes){rest.data, size}));
        rest = (bytes){end + 1, rest.size - size - 1};
    }
    return KILN_OK;
}

static kiln_status append(manifest_log *log, const json_t *object)
{
    ARENA(scratch);
    char *line = json_dumps(object, 0);
    NEED(line && arena_defer(&scratch, free, line));
    size_t size = strlen(line);
    bool is_new;
    if (log->is_foreign)
        return KILN_OK;
    if (!log->is_read)
        TRY(read_earlier_lines(log));
    log->is_read = true;
    TRY(remember(&is_new, log, (bytes){line, size}));
    line[size] = '\n';
    return is_new ? file_append(log->path, (bytes){line, size + 1}) : KILN_OK;
}

static kiln_status begin_line(json_t **object, arena *arena, manifest_log *log, const source *source,
                              const char *architecture)
{
    json_t *members = table_find(&log->sources, digest_bytes(&source->key));
    if (!members)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "it is not known where %s came from", source->files.items[0].path);
    NEED(json_keep(arena, *object = json_copy(members)));
    return set_string(*object, "architectures", architecture);
}

static kiln_status append_request(manifest_log *log, json_t *object, const char *member, const request *request)
{
    TRY(set_defines(object, member, request->defines));
    TRY(set_list(object, "kernels", request->kernels));
    if (request->checked)
        TRY(set(object, bytes_of("checked"), request->checked < CHECK_FULL ? json_string("bounds") : json_true()));
    return append(log, object);
}

static kiln_status log_module(manifest_log *log, const request *request)
{
    ARENA(scratch);
    json_t *object;
    TRY(begin_line(&object, &scratch, log, request->source, request->architecture));
    TRY(set(object, bytes_of("as_module"), json_true()));
    return append_request(log, object, "defines", request);
}

void manifest_log_module(manifest_log *log, const request *request)
{
    if (!log)
        return;
    LOCK(&log->mutex);
    warn_of(log, log_module(log, request));
}

static kiln_status log_template(manifest_log *log, digest template_key, const source *source,
                                const kiln_template_desc *desc, const char *architecture)
{
    ARENA(scratch);
    json_t *object;
    strings defines = {0};
    TRY(strings_add(&defines, &scratch, desc->defines));
    TRY(begin_line(&object, &scratch, log, source, architecture));
    TRY(set_defines(object, "defines", defines));
    TRY(set_string(object, "contract", desc->contract));
    TRY(set_path(object, "contract_path", desc->contract_path));
    if (!table_find(&log->templates, digest_bytes(&template_key))) {
        json_t *kept = json_copy(object);
        NEED(json_keep(&log->arena, kept));
        NEED(table_put(&log->templates, &log->arena, digest_bytes(&template_key), kept));
    }
    TRY(set_string(object, "tag", desc->tag));
    return append(log, object);
}

void manifest_log_template(manifest_log *log, digest template_key, const source *source, const kiln_template_desc *desc,
                           const char *architecture)
{
    if (!log)
        return;
    LOCK(&log->mutex);
    warn_of(log, log_template(log, template_key, source, desc, architecture));
}

/* A variant is not logged as a module, since its contract decides which headers and #defines its source has. */
static kiln_status log_variant(manifest_log *log, digest template_key, const request *request)
{
    ARENA(scratch);
    json_t *object = table_find(&log->templates, digest_bytes(&template_key));
    if (!object)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "%s was not logged", request->source->files.items[0].path);
    NEED(json_keep(&scratch, object = json_copy(object)));
    return append_request(log, object, "variant", request);
}

void manifest_log_variant(manifest_log *log, digest template_key, const request *request)
{
    if (!log)
        return;
    LOCK(&log->mutex);
    warn_of(log, log_variant(log, template_key, request));
}

static kiln_status log_call(manifest_log *log, digest template_key, const char *tag, strings sizes)
{
    ARENA(scratch);
    json_t *object = table_find(&log->templates, digest_bytes(&template_key));
    size_t *count = table_find(&log->calls, digest_bytes(&template_key)), lines = log->lines.count;
    if (!count)
        NEED((count = NEW(&log->arena, size_t, 1)) &&
             table_put(&log->calls, &log->arena, digest_bytes(&template_key), count));
    if (!object || *count == MOST_CALLS)
        return KILN_OK;
    NEED(json_keep(&scratch, object = json_copy(object)));
    TRY(set_string(object, "tag", *tag ? tag : NULL));
    TRY(set_defines(object, "sizes", sizes));
    TRY(set(object, bytes_of("called"), json_true()));
    TRY(append(log, object));
    *count += log->lines.count > lines;
    return KILN_OK;
}

void manifest_log_call(manifest_log *log, digest template_key, const char *tag, strings sizes)
{
    if (!log)
        return;
    LOCK(&log->mutex);
    warn_of(log, log_call(log, template_key, tag, sizes));
}
