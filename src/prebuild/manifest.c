/* A manifest is JSON objects, one after another, so that many processes can append to it. */
#include "base/file.h"
#include "prebuild/order.h"
#include "source/options.h"
#include "store/json.h"
#include <ctype.h>

typedef struct entry_reader {
    arena *arena;
    location where;
    const char *folder; /* the manifest's: empty, or with its last slash */
    const char *name;   /* of the member being read */
} entry_reader;

static kiln_status fail_type(const entry_reader *in, const char *wanted)
{
    return FAIL_AT(KILN_ERROR_BAD_FORMAT, in->where, "\"%s\" must be %s", in->name, wanted);
}

static kiln_status read_text(const char **text, entry_reader *in, json_t *value)
{
    if (json_is_integer(value))
        NEED(*text = arena_format(in->arena, "%lld", json_integer_value(value)));
    else if (json_is_string(value))
        NEED(*text = arena_string(in->arena, json_string_value(value)));
    else
        return fail_type(in, "text or a whole number. Put a fraction in quotes");
    return KILN_OK;
}

static kiln_status resolve(const char **path, entry_reader *in)
{
    if (*path && **path != '/')
        NEED(*path = arena_format(in->arena, "%s%s", in->folder, *path));
    return KILN_OK;
}

/* A single value counts as a list of one. A NULL follows the items. */
static kiln_status read_list(strings *list, entry_reader *in, json_t *value)
{
    for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : 1); i++) {
        const char *text = NULL;
        TRY(read_text(&text, in, json_is_array(value) ? json_array_get(value, i) : value));
        NEED(PUSH(in->arena, list, text));
    }
    NEED(PUSH(in->arena, list, NULL));
    list->count--;
    return KILN_OK;
}

static kiln_status read_words(const char *const **words, entry_reader *in, json_t *value, bool are_paths)
{
    strings list = {0};
    TRY(read_list(&list, in, value));
    for (size_t i = 0; are_paths && i < list.count; i++)
        TRY(resolve(&list.items[i], in));
    *words = list.items;
    return are_paths ? KILN_OK : options_rebase(&list, in->arena, in->folder);
}

static kiln_status read_sweeps(sweeps *sweeps, entry_reader *in, json_t *object)
{
    const char *name;
    json_t *value;
    if (!json_is_object(object))
        return fail_type(in, "an object, such as {\"N\": [16, 32]}");
    json_object_foreach (object, name, value) {
        sweep sweep = {0};
        NEED(in->name = sweep.name = arena_string(in->arena, name));
        TRY(read_list(&sweep.values, in, value));
        if (sweep.values.count == 0)
            return fail_type(in, "given a value");
        NEED(PUSH(in->arena, sweeps, sweep));
    }
    return KILN_OK;
}

static kiln_status read_headers(const kiln_header **headers, entry_reader *in, json_t *object)
{
    const char *name;
    json_t *value;
    kiln_header *next;
    if (!json_is_object(object))
        return fail_type(in, "an object of names and texts");
    NEED(*headers = next = NEW(in->arena, kiln_header, json_object_size(object) + 1));
    json_object_foreach (object, name, value) {
        NEED(next->name = arena_string(in->arena, name));
        TRY(read_text(&next++->text, in, value));
    }
    return KILN_OK;
}

/* Each is a path, or an object with a "name" and perhaps a "text". */
static kiln_status read_link(const kiln_link_input **link, entry_reader *in, json_t *list)
{
    size_t count = json_is_array(list) ? json_array_size(list) : 1;
    kiln_link_input *inputs;
    NEED(*link = inputs = NEW(in->arena, kiln_link_input, count + 1));
    for (size_t i = 0; i < count; i++) {
        json_t *value = json_is_array(list) ? json_array_get(list, i) : list;
        const char *text = NULL;
        TRY(read_text(&inputs[i].name, in, json_is_object(value) ? json_object_get(value, "name") : value));
        TRY(resolve(&inputs[i].name, in));
        if (json_object_get(value, "text"))
            TRY(read_text(&text, in, json_object_get(value, "text")));
        inputs[i].data = text;
    }
    return KILN_OK;
}

static kiln_status read_switch(bool *is_on, entry_reader *in, json_t *value)
{
    *is_on = json_is_true(value);
    return json_is_boolean(value) ? KILN_OK : fail_type(in, "true or false");
}

static kiln_status read_check(kiln_switch *check, entry_reader *in, json_t *value)
{
    bool is_quick = json_is_string(value) && string_is(json_string_value(value), "bounds");
    *check = is_quick ? KILN_BOUNDS_ONLY : json_is_true(value) ? KILN_ON : KILN_DEFAULT;
    return is_quick || json_is_boolean(value) ? KILN_OK : fail_type(in, "true, false or \"bounds\"");
}

/* Each member's name, and what reads it. */
#define MEMBERS(X)                                                      \
    X("source", read_text(&source, in, value))                          \
    X("text", read_text(&desc->source, in, value))                      \
    X("name", read_text(&desc->name, in, value))                        \
    X("architectures", read_list(&order->architectures, in, value))     \
    X("defines", read_sweeps(&order->defines, in, value))               \
    X("sizes", read_sweeps(&order->sizes, in, value))                   \
    X("variant", read_sweeps(&order->variant, in, value))               \
    X("include_dirs", read_words(&desc->include_dirs, in, value, true)) \
    X("options", read_words(&desc->options, in, value, false))          \
    X("headers", read_headers(&desc->headers, in, value))               \
    X("link", read_link(&desc->link, in, value))                        \
    X("lto", read_switch(&desc->lto, in, value))                        \
    X("kernels", read_list(&order->kernels, in, value))                 \
    X("contract", read_text(&desc->contract, in, value))                \
    X("contract_path", read_text(&desc->contract_path, in, value))      \
    X("tag", read_text(&desc->tag, in, value))                          \
    X("all_variants", read_switch(&order->all_variants, in, value))     \
    X("called", read_switch(&order->is_called, in, value))              \
    X("as_module", read_switch(&order->as_module, in, value))           \
    X("checked", read_check(&desc->check, in, value))
#define READ_MEMBER(member, read) string_is(name, member) ? (read):
#define NAME_MEMBER(member, read) " " member

static kiln_status read_entry(order *order, entry_reader *in, json_t *object)
{
    kiln_template_desc *desc = &order->desc;
    const char *name, *source = NULL;
    json_t *value;
    json_object_foreach (object, name, value) {
        in->name = name;
        TRY(MEMBERS(READ_MEMBER) FAIL_AT(KILN_ERROR_BAD_FORMAT, in->where,
                                         "an entry has no \"%s\". It may have:" MEMBERS(NAME_MEMBER), name));
    }
    if (!source == !desc->source)
        return FAIL_AT(KILN_ERROR_BAD_FORMAT, in->where,
                       "an entry is an object with either a \"source\" or a \"text\", as in {\"source\": \"iota\"}");
    if (source)
        order_name_source(order, source);
    else if (!desc->name)
        desc->name = "source.cu";
    TRY(resolve(source ? &desc->path : &desc->name, in));
    return resolve(&desc->contract_path, in);
}

static void advance(bytes *rest, int *line, size_t count)
{
    for (; rest->size > 0 && (count > 0 || isspace((unsigned char)*rest->data)); count -= count > 0) {
        *line += *rest->data == '\n';
        *rest = (bytes){rest->data + 1, rest->size - 1};
    }
}

kiln_status manifest_parse(order_list *orders, arena *arena, bytes text, const char *path)
{
    entry_reader in = {arena, {path, 1}};
    NEED(in.folder = arena_copy(arena, path, (size_t)(path_name(path) - path)));
    for (advance(&text, &in.where.line, 0); text.size > 0;) {
        ARENA(scratch);
        json_error_t error;
        json_t *value;
        TRY(json_parse(&value, &error, &scratch, text, JSON_DISABLE_EOF_CHECK));
        if (!value)
            return FAIL_AT(KILN_ERROR_BAD_FORMAT, ((location){path, in.where.line + error.line - 1}),
                           "a manifest must be JSON objects, one after another: %s", error.text);
        for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : 1); i++) {
            order order = {.desc.size = sizeof order.desc, .is_from_manifest = true};
            TRY(read_entry(&order, &in, json_is_array(value) ? json_array_get(value, i) : value));
            NEED(PUSH(arena, orders, order));
        }
        advance(&text, &in.where.line, (size_t)error.position);
    }
    return KILN_OK;
}
