#include "dispatch/capture.h"

#include "base/file.h"
#include "base/type.h"
#include "source/options.h"
#include "store/json.h"
#include "trial/call_snapshot.h"
#include <errno.h>
#include <kiln/npy.h>
#include <langinfo.h>
#include <sys/stat.h>

enum { CAPTURE_VERSION = 1 };

/* Inside the call's folder, for text that the application gave as strings. */
#define TEXT_FOLDER "source"

typedef struct text_file {
    const char *name;
    bytes text;
} text_file;

struct capture {
    const char *name; /* of its folder */
    json_t *call;
    LIST(text_file) texts;
};

static kiln_status set(json_t *object, const char *key, const char *text)
{
    NEED(text);
    json_t *value = json_string(text);
    if (!value)
        return FAIL(KILN_ERROR_BAD_FORMAT, "'%s' is not UTF-8", text);
    NEED((key ? json_object_set_new(object, key, value) : json_array_append_new(object, value)) == 0);
    return KILN_OK;
}

static kiln_status add_text(const char **path, capture *capture, arena *arena, const char *name, bytes text)
{
    if (*name == '/' || strstr(name, ".."))
        return FAIL(KILN_ERROR_FILE, "the header '%s' would lie outside the call's folder", name);
    text_file file;
    NEED(*path = file.name = arena_format(arena, TEXT_FOLDER "/%s", name));
    NEED(file.text.data = arena_copy(arena, text.data, file.text.size = text.size));
    NEED(PUSH(arena, &capture->texts, file));
    return KILN_OK;
}

static kiln_status describe_source(capture *capture, arena *arena, const kiln_template_desc *desc)
{
    json_t *include_dirs = json_object_get(capture->call, "include_dirs");
    const char *path = desc->path ? path_absolute(arena, desc->path) : desc->builtin;
    if (desc->source)
        TRY(add_text(&path, capture, arena, desc->name ? path_name(desc->name) : "source.cu", bytes_of(desc->source)));
    TRY(set(capture->call, "source", path));
    if (desc->contract)
        TRY(add_text(&path, capture, arena, "contract.kiln", bytes_of(desc->contract)));
    if (desc->contract || desc->contract_path)
        TRY(set(capture->call, "contract", desc->contract ? path : path_absolute(arena, desc->contract_path)));

    for (const kiln_header *header = desc->headers; header && header->name; header++)
        TRY(add_text(&path, capture, arena, header->name, bytes_of(header->text ? header->text : "")));
    if (desc->headers)
        TRY(set(include_dirs, NULL, TEXT_FOLDER));
    for (const char *const *folder = desc->include_dirs; folder && *folder; folder++)
        TRY(set(include_dirs, NULL, path_absolute(arena, *folder)));
    strings options = {0};
    TRY(strings_add(&options, arena, desc->options));
    NEED(path = path_absolute(arena, ""));
    TRY(options_rebase(&options, arena, path));
    for (size_t i = 0; i < options.count; i++)
        TRY(set(json_object_get(capture->call, "options"), NULL, options.items[i]));
    return KILN_OK;
}

static kiln_status describe_link(capture *capture, arena *arena, const kiln_template_desc *desc)
{
    for (const kiln_link_input *input = desc->link; input && input->name; input++) {
        const char *path = path_absolute(arena, input->name), *name;
        NEED(name = arena_format(arena, "link-%td/%s", input - desc->link, path_name(input->name)));
        if (input->data)
            TRY(add_text(&path, capture, arena, name,
                         input->size ? (bytes){input->data, input->size} : bytes_of(input->data)));
        TRY(set(json_object_get(capture->call, "link"), NULL, path));
    }
    return desc->lto ? set(json_object_get(capture->call, "options"), NULL, "-dlto") : KILN_OK;
}

/* Saves every type `param`, even one at its default. Otherwise `kiln tune` would infer it from a .npy file, in which a
 * float4 looks like floats. */
static kiln_status describe_defines(json_t *defines, arena *arena, const template_source *tpl_source)
{
    const symbols *params = &tpl_source->contract.params;
    for (size_t i = 0; i < tpl_source->defines.count; i++)
        TRY(set(defines, NULL, tpl_source->defines.items[i]));
    for (size_t i = 0; i < params->count; i++) {
        const symbol *param = params->items[i];
        if (param->is_type && !param->is_defined)
            TRY(set(defines, NULL, arena_format(arena, "%s=%s", param->name, param->runs.items[0].text)));
    }
    return KILN_OK;
}

kiln_status capture_create(capture **capture, arena *arena, template_source *tpl_source, const kiln_template_desc *desc)
{
    const char *folder = tpl_source->context->settings.capture_dir;
    *capture = NULL;
    if (!folder || string_is(folder, "off"))
        return KILN_OK;
    struct capture *created;
    NEED(created = NEW(arena, struct capture, 1));
    created->call = json_pack("{si sb s[] s[] s[] s[] s{}}", "version", CAPTURE_VERSION, "builtin",
                              desc->builtin != NULL, "defines", "include_dirs", "options", "link", "arguments");
    NEED(json_keep(arena, created->call));
    NEED(created->name = arena_string(arena, desc->builtin ? desc->builtin : tpl_source->contract.name));
    TRY(set(created->call, "tag", desc->tag ? desc->tag : ""));
    TRY(describe_source(created, arena, desc));
    TRY(describe_link(created, arena, desc));
    TRY(describe_defines(json_object_get(created->call, "defines"), arena, tpl_source));
    *capture = created;
    return KILN_OK;
}

/* NAME, else NAME-2 and so on: no earlier capture is lost, and processes that share the folder do not mix. */
static kiln_status make_new_folder(const char **folder, arena *arena, const char *root, const char *name)
{
    TRY(folder_make(root, 0777));
    for (int number = 1;; number++) {
        NEED(*folder = number == 1 ? arena_format(arena, "%s/%s", root, name)
                                   : arena_format(arena, "%s/%s-%d", root, name, number));
        if (mkdir(*folder, 0777) == 0)
            return KILN_OK;
        if (errno != EEXIST)
            return FAIL(KILN_ERROR_FILE, "cannot make the folder '%s': %s", *folder, strerror(errno));
    }
}

static kiln_status write_text(const char *folder, text_file file)
{
    ARENA(scratch);
    const char *path, *parent;
    NEED(path = arena_format(&scratch, "%s/%s", folder, file.name));
    NEED(parent = path_folder(&scratch, path));
    TRY(folder_make(parent, 0777));
    return file_write(path, &file.text, 1, false);
}

/* The shape to save a buffer with. One unknown extent is worked out from the size; with several, or with gaps between
 * rows, the array is saved flat. */
static kiln_array shape_array(element element, const layout *layout, size_t size)
{
    kiln_array array = {.type = element.type, .element_size = MAX(element.size, 1), .rank = layout->rank};
    int64_t count = (int64_t)(size / array.element_size), known = 1;
    int unknown_count = 0;
    for (int axis = 0; axis < layout->rank; axis++) {
        unknown_count += layout->shape[axis] < 0;
        known *= layout->shape[axis] < 0 ? 1 : layout->shape[axis];
    }
    for (int axis = 0; axis < layout->rank; axis++)
        array.shape[axis] = layout->shape[axis] < 0 ? count / MAX(known, 1) : layout->shape[axis];
    if (unknown_count > 1 || layout->pitch > 0) {
        array.rank = 1;
        array.shape[0] = count;
    }
    return array;
}

static kiln_status write_array(const char **value, arena *arena, const char *folder, const char *name, kiln_array array,
                               const void *data)
{
    const char *path;
    NEED(*value = arena_format(arena, "%s.npy", name));
    NEED(path = arena_format(arena, "%s/%s", folder, *value));
    array.data = (void *)data;
    return kiln_npy_write(&array, path);
}

/* With a decimal point, whatever the application's locale writes. */
static const char *format_decimal(arena *arena, double number)
{
    const char *radix = nl_langinfo(RADIXCHAR), *text = arena_format(arena, "%.17g", number);
    const char *at = text ? strstr(text, radix) : NULL;
    return at ? arena_format(arena, "%.*s.%s", (int)(at - text), text, at + strlen(radix)) : text;
}

static kiln_status save_scalar(const char **value, arena *arena, const char *folder, const char *name,
                               const kiln_arg *arg)
{
    if (!type_is_number(arg->type))
        return write_array(value, arena, folder, name, (kiln_array){.type = KILN_STRUCT, .element_size = arg->size},
                           arg->value);
    if (type_is_floating(arg->type))
        NEED(*value = format_decimal(arena, kiln_number_get(arg->type, arg->value)));
    else if (type_is_signed(arg->type))
        NEED(*value = arena_format(arena, "%lld", (long long)integer_get(arg->type, arg->value)));
    else
        NEED(*value = arena_format(arena, "%llu", (unsigned long long)integer_get(arg->type, arg->value)));
    return KILN_OK;
}

/* `*value` is what `kiln tune` takes after NAME=, or stays NULL. */
static kiln_status save_operand(const char **value, arena *arena, const char *folder, const call_snapshot *snapshot,
                                const plan *plan, size_t index)
{
    const symbol *operand = snapshot->call.contract->operands.items[index];
    const kiln_arg *arg = arguments_at(snapshot->given, index);
    if (operand->kind == SYMBOL_SCALAR)
        return arg && !operand->is_list ? save_scalar(value, arena, folder, operand->name, arg) : KILN_OK;
    bytes data = {0};
    for (const snapshot_data *kept = snapshot->data.items; kept < snapshot->data.items + snapshot->data.count; kept++)
        if (snapshot->blocks.items[kept->portion.block].operand == index)
            data = (bytes){kept->from, kept->portion.size};
    if (operand->kind == SYMBOL_CONSTANT)
        TRY(template_source_get_constant(&data, arena, plan->call->tpl_source, index));
    kiln_array array = shape_array(plan->operands[index].element, &plan->call->layouts[index], data.size);
    if (data.size > 0 && operand->role != KILN_ROLE_OUT)
        return write_array(value, arena, folder, operand->name, array, data.data);
    if (data.size > 0 && array.rank > 0)
        NEED(*value = arena_string(arena, shape_format(array.shape, array.rank).text));
    return KILN_OK;
}

static kiln_status save_arguments(json_t *saved, const char *folder, const plan *plan, arguments given, CUstream stream)
{
    ARENA(scratch);
    call_snapshot snapshot;
    TRY(snapshot_create(&snapshot, &scratch, plan, given));
    TRY(snapshot_keep_data(&snapshot, &scratch, stream));
    strings sizes;
    TRY(call_list_assignments(&sizes, &scratch, plan->call));
    for (size_t i = 0; i < sizes.count; i++) {
        const char *name, *equals = strchrnul(sizes.items[i], '=');
        NEED(name = arena_copy(&scratch, sizes.items[i], (size_t)(equals - sizes.items[i])));
        TRY(set(saved, name, equals + 1));
    }
    for (size_t i = 0; i < snapshot.call.contract->operands.count; i++) {
        const char *value = NULL;
        TRY(save_operand(&value, &scratch, folder, &snapshot, plan, i));
        if (value)
            TRY(set(saved, snapshot.call.contract->operands.items[i]->name, value));
    }
    return KILN_OK;
}

/* call.json comes last, so a folder that has one is whole. */
kiln_status capture_save(capture *capture, const plan *plan, arguments given, CUstream stream)
{
    ARENA(scratch);
    const template_source *tpl_source = plan->call->tpl_source;
    const char *folder;
    char *text;
    TRY(make_new_folder(&folder, &scratch, tpl_source->context->settings.capture_dir, capture->name));
    TRY(save_arguments(json_object_get(capture->call, "arguments"), folder, plan, given, stream));
    for (size_t i = 0; i < capture->texts.count; i++)
        TRY(write_text(folder, capture->texts.items[i]));
    NEED(text = json_dumps(capture->call, JSON_INDENT(2)));
    NEED(arena_defer(&scratch, free, text));
    TRY(write_text(folder, (text_file){"call.json", bytes_of(text)}));
    log_note(&tpl_source->context->settings.logger, KILN_LOG_INFO, "the first call of %s is saved in '%s'",
             capture->name, folder);
    return KILN_OK;
}
