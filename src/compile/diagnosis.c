#include "compile/diagnosis.h"

#include "compile/advice.h"
#include "compile/system_header.h"
#include "ptx/symbol.h"
#include "source/lexer.h"
#include "source/options.h"
#include <stdlib.h>

enum { MOST_MESSAGES = 20, MOST_DETAIL_LINES = 12, LONGEST_DETAIL_LINE = 400 };

#define HOST_CURE \
    "Device code reaches this line, and cannot do that: do it on the host, and pass the result to the kernel"
#define NO_DEVICE_CURE "Kiln compiles kernels, and this source has no __global__ or __device__ function"

static bool is_the_users(const diagnosis *diagnosis, bytes file)
{
    return source_path_of(diagnosis->source, file) != NULL;
}

static source_place place_of_include(const nvrtc_input_include *include)
{
    return (source_place){bytes_of(include->file->name), include->line};
}

/* Where to report a message: at its own line if that is the user's; else at the user's line that instantiated it; else
 * at the user's #include that led to it. */
static source_place users_place(const diagnosis *diagnosis, const message *message)
{
    if (is_the_users(diagnosis, message->file))
        return (source_place){message->file, message->line};
    bytes rest = message->context;
    for (bytes line; next_line(&line, &rest);) {
        source_place step = place_of_step(line);
        if (step.line > 0 && is_the_users(diagnosis, step.file))
            return step;
    }
    if (message->within)
        return place_of_include(message->within->include);
    if (message->file.size > 0 && !message_is_kilns(message))
        return (source_place){message->file, message->line};
    return (source_place){bytes_of(diagnosis->source->files.items[0].name)};
}

/* Copies text with the toolkit's folders left out, and the assembler's symbols as the source spells them. */
static kiln_status write_tidy(builder *out, const diagnosis *diagnosis, bytes text)
{
    for (const char *at = text.data, *end = at + text.size; at < end;) {
        size_t folder = 0;
        for (size_t i = 0; i < diagnosis->toolkit_dirs.count; i++)
            if (string_starts(at, diagnosis->toolkit_dirs.items[i]))
                folder = MAX(folder, strlen(diagnosis->toolkit_dirs.items[i]) + strlen("/"));
        if (folder > 0)
            at += folder;
        else if (string_starts(at, "'_Z")) {
            const char *symbol, *name;
            NEED(symbol = arena_copy(out->arena, at + 1, strcspn(at + 1, "'\n")));
            TRY(symbol_name(&name, out->arena, symbol));
            builder_format(out, "'%s", name);
            at += 1 + strlen(symbol);
        } else
            builder_add(out, at++, 1);
    }
    return KILN_OK;
}

static kiln_status write_heading(builder *out, const diagnosis *diagnosis, source_place place, const char *severity)
{
    TRY(write_tidy(out, diagnosis, place.file));
    if (place.line > 0)
        builder_format(out, ":%d", place.line);
    builder_format(out, ": %s: ", severity);
    return KILN_OK;
}

static kiln_status write_detail(builder *out, const diagnosis *diagnosis, bytes detail)
{
    bytes line;
    for (int count = 0; count < MOST_DETAIL_LINES && next_line(&line, &detail); count++) {
        if (bytes_hold(line, INPUT_FOLDER) || bytes_hold(line, "__kiln_") || bytes_hold(line, "nv_mangled_name"))
            break;
        if (line.size > LONGEST_DETAIL_LINE)
            continue;
        builder_string(out, "\n");
        TRY(write_tidy(out, diagnosis, line));
    }
    return KILN_OK;
}

/* NVRTC quotes the line that it saw. Where that is not what the user wrote, theirs takes its place. */
static kiln_status write_detail_as_written(builder *out, const diagnosis *diagnosis, const message *message)
{
    bytes written = source_line(diagnosis->source, message->file, message->line), detail = message->detail, line, marks;
    if (bytes_equal(written, source_line(&diagnosis->device->text, message->file, message->line)) &&
        !macro_needs_find(&diagnosis->device->absent.needs, message->file, message->line))
        return write_detail(out, diagnosis, detail);
    if (message_quote(&line, &marks, message)) {
        const char *end = detail.data + detail.size, *after = MIN(marks.data + marks.size + 1, end);
        TRY(write_detail(out, diagnosis, (bytes){detail.data, (size_t)(line.data - detail.data)}));
        detail = (bytes){after, (size_t)(end - after)};
    }
    if (written.size <= LONGEST_DETAIL_LINE)
        builder_format(out, "\n  %.*s", BYTES_ARGS(written));
    return write_detail(out, diagnosis, detail);
}

/* `id` is NULL for a note. */
static kiln_status write_message(builder *out, const diagnosis *diagnosis, const message *message, const char *id)
{
    static const char *const severities[] = {"note", "warning", "error"};
    source_place place = users_place(diagnosis, message);
    builder_string(out, out->size > 0 ? "\n" : "");
    TRY(write_heading(out, diagnosis, place, severities[message->severity]));
    TRY(write_tidy(out, diagnosis, bytes_of(message->text)));
    if (id)
        builder_format(out, " [%s]", id);
    if (message->file.size > 0 && !message_is_kilns(message) && !bytes_equal(place.file, message->file)) {
        builder_string(out, "\n");
        TRY(write_heading(out, diagnosis, (source_place){message->file, message->line}, "note"));
        builder_string(out, "in this header");
    }
    TRY(write_detail_as_written(out, diagnosis, message));
    for (const inclusion *within = message->within; within; within = within->outer) {
        source_place from = place_of_include(within->include);
        if (from.line == place.line && bytes_equal(from.file, place.file))
            continue;
        builder_string(out, "\n");
        TRY(write_heading(out, diagnosis, from, "note"));
        builder_string(out, "included from here");
    }
    return KILN_OK;
}

static bool is_a_system_header(const diagnosis *diagnosis, bytes file)
{
    if (file.size == 0 || is_the_users(diagnosis, file))
        return false;
    for (size_t i = 0; i < diagnosis->toolkit_dirs.count; i++)
        if (string_starts(file.data, diagnosis->toolkit_dirs.items[i]))
            return true;
    return system_header(file) || string_starts(file.data, "standard/") || string_starts(file.data, "__nv_");
}

/* The user can do nothing about a warning in a system header. */
static bool is_worth_telling(const diagnosis *diagnosis, const message *message)
{
    return !message_is_kilns(message) && !strstr(message->text, "__kiln_") &&
           !device_source_explains(diagnosis->device, message) &&
           (message->severity == SEVERITY_ERROR || !is_a_system_header(diagnosis, message->file));
}

kiln_status diagnosis_warnings(bytes *log, arena *arena, const diagnosis *diagnosis, strings more)
{
    builder out = {.arena = arena};
    for (size_t i = 0, written = 0; i < diagnosis->messages.count && written < MOST_MESSAGES; i++) {
        const message *message = &diagnosis->messages.items[i];
        if (!is_worth_telling(diagnosis, message))
            continue;
        TRY(write_message(&out, diagnosis, message, message->severity == SEVERITY_NOTE ? NULL : "compiler-warning"));
        written++;
    }
    for (size_t i = 0; i < MIN(more.count, MOST_MESSAGES); i++)
        TRY(write_message(&out, diagnosis, &(message){SEVERITY_WARNING, .text = more.items[i]}, "compiler-warning"));
    return builder_finish(&out, log);
}

/* A file's name opens a line, or follows "of " in "at line 3 of a.cu". */
static const source_file *file_named_at(const source *source, const char *at, bool opens_line)
{
    for (const source_file *file = source->files.items; file < source->files.items + source->files.count; file++)
        if (string_starts(at, file->name) && strchr(opens_line ? ":" : ")\n", at[strlen(file->name)]))
            return file;
    return NULL;
}

kiln_status diagnosis_restore_paths(bytes *log, arena *arena, bytes portable_log, const source *source)
{
    if (portable_log.size == 0) {
        *log = bytes_of("");
        return KILN_OK;
    }
    builder out = {.arena = arena};
    for (const char *start = portable_log.data, *at = start; at < start + portable_log.size;) {
        bool opens_line = at == start || at[-1] == '\n';
        bool follows_of = at - start >= 4 && string_starts(at - 4, " of ");
        const source_file *file = opens_line || follows_of ? file_named_at(source, at, opens_line) : NULL;
        if (file)
            builder_string(&out, file->path);
        else
            builder_add(&out, at, 1);
        at += file && *file->name ? strlen(file->name) : 1;
    }
    return builder_finish(&out, log);
}

/* NVRTC takes a kernel whose first parameter has an unknown type for a variable, and complains of that first. */
static const message *behind_misplaced_global(const messages *list, const message *error)
{
    if (!strstr(error->text, "\"__global__\" does not apply here"))
        return error;
    for (const message *later = error + 1; later < list->items + list->count; later++)
        if (later->severity == SEVERITY_ERROR && later->line - error->line < 3 &&
            bytes_equal(later->file, error->file) &&
            (message_lacks_a_name(later) || strstr(later->text, "has no member")))
            return later;
    return error;
}

/* The error to open with, reworded. */
static kiln_status choose_headline(message *headline, const message **original, kiln_status *status, arena *arena,
                                   const diagnosis *diagnosis)
{
    const messages *list = &diagnosis->messages;
    const device_source *device = diagnosis->device;
    const message *first = NULL;
    for (const message *error = list->items; error < list->items + list->count; error++)
        if (error->severity == SEVERITY_ERROR)
            first = first && (!message_is_kilns(first) || message_is_kilns(error)) ? first : error;
    for (const message *error = first; error && error < list->items + list->count; error++)
        if (device_source_find_need(device, error)) {
            *headline = *(*original = error);
            *status = KILN_ERROR_HOST_CODE;
            headline->detail = bytes_of("");
            return macro_need_explain(&headline->text, arena, device_source_find_need(device, error));
        }
    bool has_no_device_code = device->host && !device->host->has_device_code;
    for (const message *error = first; error && error < list->items + list->count; error++) {
        const char *cause = NULL;
        if (error->severity == SEVERITY_ERROR && (has_no_device_code || error->line == first->line))
            cause = advice_host_cause(error, device, diagnosis->input);
        if (cause && device->host && device->host->unit.is_cut_short) {
            *headline = *(*original = error);
            *status = KILN_ERROR_LIMIT;
            NEED(headline->text =
                     arena_format(arena,
                                  "%s, and this source is too large to have that left out: the limit is %d tokens, "
                                  "with its macros expanded. Guard the host code with #ifndef __CUDACC_RTC__",
                                  cause, UNIT_MOST_TOKENS));
            return KILN_OK;
        }
        if (cause) {
            *headline = *(*original = error);
            *status = KILN_ERROR_HOST_CODE;
            NEED(headline->text =
                     arena_format(arena, "%s. %s", cause, has_no_device_code ? NO_DEVICE_CURE : HOST_CURE));
            return KILN_OK;
        }
    }
    *status = KILN_ERROR_COMPILE;
    if (!first) {
        *headline = (message){SEVERITY_ERROR, .text = "NVRTC failed and gave no reason"};
        return KILN_OK;
    }
    *headline = *(*original = behind_misplaced_global(list, first));
    const char *unforeseen;
    TRY(advice_unforeseen_include(&unforeseen, arena, headline));
    if (unforeseen) {
        headline->text = unforeseen;
        return KILN_OK;
    }
    const char *text = strstr(headline->text, "includes itself") ? "a header includes itself" : headline->text;
    const char *cure = advice_cure(*original, diagnosis->toolkit_dirs.count > 0);
    bytes name = advice_declared_define(*original, diagnosis->source, diagnosis->device->defines);
    if (!cure && name.size > 0)
        NEED(cure = arena_format(arena,
                                 "`%.*s` is a parameter, which is a macro here, and this line declares it again. "
                                 "Remove that declaration if the two mean the same, or else rename one",
                                 (int)name.size, name.data));
    if (!cure && *original != first)
        cure = "The kernel's first parameter has a type that is not declared: include its header, or define it";
    NEED(headline->text = cure ? arena_format(arena, "%s. %s", text, cure) : text);
    return KILN_OK;
}

kiln_status diagnosis_fail(const diagnosis *diagnosis)
{
    ARENA(scratch);
    message headline;
    const message *original = NULL;
    kiln_status status;
    TRY(choose_headline(&headline, &original, &status, &scratch, diagnosis));
    builder out = {.arena = &scratch};
    TRY(write_message(&out, diagnosis, &headline, kiln_status_id(status)));

    /* More errors on the same line, or in host code, only follow from the first. */
    const messages *list = &diagnosis->messages;
    for (size_t i = 0, written = 1; i < list->count && written < MOST_MESSAGES; i++) {
        const message *message = &list->items[i];
        bool same_line =
            message->line > 0 && message->line == headline.line && bytes_equal(message->file, headline.file);
        if (message == original || (same_line && message->severity == SEVERITY_ERROR) ||
            !is_worth_telling(diagnosis, message) || status == KILN_ERROR_HOST_CODE ||
            behind_misplaced_global(list, message) != message)
            continue;
        static const char *const ids[] = {NULL, "compiler-warning", "compile-error"};
        TRY(write_message(&out, diagnosis, message, ids[message->severity]));
        written++;
    }
    for (size_t i = 0; i < diagnosis->device->notes.count; i++) {
        builder_string(&out, "\n");
        TRY(write_heading(&out, diagnosis, (source_place){bytes_of(diagnosis->source->files.items[0].name)}, "note"));
        TRY(write_tidy(&out, diagnosis, bytes_of(diagnosis->device->notes.items[i])));
    }
    if (status == KILN_ERROR_COMPILE && message_says(&headline, SAYS_SYNTAX) &&
        options_find(diagnosis->device->defines, "__GNUC__="))
        builder_string(&out, "\nnote: __GNUC__ is defined, as under nvcc. If this is a GNU extension that NVRTC lacks, "
                             "the option -U__GNUC__ takes the source's other branches");
    bytes portable, whole;
    TRY(builder_finish(&out, &portable));
    TRY(diagnosis_restore_paths(&whole, &scratch, portable, diagnosis->source));
    return error_restore(status, whole.data);
}
