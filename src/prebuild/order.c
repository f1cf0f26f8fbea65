#include "prebuild/order.h"

#include "base/embedded.h"
#include "base/file.h"
#include "cache/manifest_log.h"

/* Up to the first comma outside quotes and brackets. A `<` that no `>` follows is a comparison. */
static size_t value_length(const char *text)
{
    int depth = 0, angles = 0;
    bool is_quoted = false;
    const char *at = text;
    for (; *at && (*at != ',' || depth > 0 || angles > 0 || is_quoted); at++) {
        if (is_quoted && *at == '\\' && at[1])
            at++;
        else if (*at == '"')
            is_quoted = !is_quoted;
        else if (!is_quoted)
            depth += !!strchr("([{", *at) - !!strchr(")]}", *at);
        if (!is_quoted && depth == 0)
            angles += (*at == '<' && strchr(at, '>')) - (*at == '>' && angles > 0);
    }
    return (size_t)(at - text);
}

static sweep *sweep_named(sweeps *sweeps, arena *arena, bytes name)
{
    for (size_t i = 0; i < sweeps->count; i++)
        if (bytes_is(name, sweeps->items[i].name))
            return &sweeps->items[i];
    const char *copy = arena_copy(arena, name.data, name.size);
    return copy && PUSH(arena, sweeps, (sweep){copy}) ? &sweeps->items[sweeps->count - 1] : NULL;
}

static kiln_status read_sweeps(sweeps *sweeps, arena *arena, const char *const *words)
{
    for (; words && *words; words++) {
        bytes name = {*words, strcspn(*words, "=")};
        sweep *sweep;
        NEED(sweep = sweep_named(sweeps, arena, name));
        const char *whole = name.data[name.size] ? name.data + name.size + 1 : "1";
        NEED(PUSH(arena, &sweep->wholes, whole));
        for (const char *rest = whole, *value; rest;) {
            size_t length = value_length(rest);
            NEED(value = arena_copy(arena, rest, length));
            NEED(PUSH(arena, &sweep->values, value));
            rest = rest[length] ? rest + length + 1 : NULL;
        }
    }
    return KILN_OK;
}

static kiln_status read_sources(order_list *orders, arena *arena, const kiln_prebuild_desc *desc)
{
    order order = {.desc = {sizeof order.desc, .contract_path = desc->contract_path, .include_dirs = desc->include_dirs,
                            .options = desc->options, .tag = desc->tag, .link = desc->link, .lto = desc->lto}};
    TRY(read_sweeps(&order.defines, arena, desc->defines));
    TRY(read_sweeps(&order.sizes, arena, desc->sizes));
    TRY(strings_add(&order.kernels, arena, desc->kernels));
    if (!desc->sources || !desc->sources[0]) {
        if (order.defines.count + order.sizes.count + order.kernels.count > 0 || desc->contract_path ||
            desc->include_dirs || desc->options || desc->tag || desc->link || desc->lto)
            return FAIL(KILN_ERROR_INVALID_ARGUMENT,
                        "settings were given with no source for them. A manifest's entries each hold their own");
        return KILN_OK;
    }
    order.shares_sweeps = desc->sources[1] != NULL;
    for (const char *const *name = desc->sources; *name; name++) {
        struct order named = order;
        order_name_source(&named, *name);
        NEED(PUSH(arena, orders, named));
    }
    return KILN_OK;
}

/* Turns the path "transpose.cu" into "./transpose.cu". A user's copy of a built-in template has the same name and text,
 * and would otherwise be taken for the built-in one. */
static kiln_status tell_from_builtin(const char **path, arena *arena)
{
    char embedded[PATH_MAX];
    if (*path && path_format(embedded, "templates/%s", *path) && embedded_find(embedded))
        NEED(*path = arena_format(arena, "./%s", *path));
    return KILN_OK;
}

kiln_status orders_read(order_list *orders, arena *arena, const kiln_prebuild_desc *desc, const char *architecture)
{
    strings given = {0};
    *orders = (order_list){0};
    TRY(strings_add(&given, arena, desc->architectures));
    TRY(read_sources(orders, arena, desc));
    for (size_t i = 0; i < orders->count; i++)
        NEED(PUSH(arena, &orders->items[i].architectures, architecture));
    for (const char *const *path = desc->manifests; path && *path; path++) {
        bytes text;
        TRY(file_read_text(&text, arena, *path, MANIFEST_LIMIT));
        TRY(manifest_parse(orders, arena, text, *path));
    }
    if (orders->count == 0)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "there is nothing to prebuild. Give a source, or a manifest with one");
    for (order *order = orders->items; order < orders->items + orders->count; order++) {
        order->all_variants |= desc->all_variants;
        TRY(tell_from_builtin(&order->desc.path, arena));
        if (given.count > 0)
            order->architectures = given;
        if (order->architectures.count == 0)
            return FAIL(KILN_ERROR_INVALID_ARGUMENT,
                        "an entry of a manifest names no architectures. Add them there, or give them (--arch sm_90)");
    }
    return KILN_OK;
}
