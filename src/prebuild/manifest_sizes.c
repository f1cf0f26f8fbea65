/* The sizes that a manifest gives one template, for tuning. */
#include "base/file.h"
#include "cache/manifest_log.h"
#include "dispatch/template.h"
#include "prebuild/combination.h"

/* Whether a manifest's entry is for the wanted template. One whose source cannot be read, or has no contract, is
 * not. */
static kiln_status is_order_of(bool *is_of, const order *order, const template_source *wanted)
{
    ARENA(scratch);
    combination at;
    TRY(combination_start(&at, &scratch, order->defines, NULL, true));
    do {
        ARENA(once);
        strings defines;
        template_source *tpl_source;
        kiln_template_desc desc = order->desc;
        TRY(combination_assignments(&defines, &once, &at));
        desc.defines = defines.items;
        kiln_status status = template_source_create(&tpl_source, &once, wanted->context, &desc);
        if (status == KILN_ERROR_OUT_OF_MEMORY)
            return status;
        *is_of = status == KILN_OK && digest_equal(tpl_source->key, wanted->key);
    } while (!*is_of && combination_next(&at));
    return KILN_OK;
}

/* One combination of sizes, as "rows=256 cols=64". Only shapes and lists are bound to the contract: binding bare
 * scalars could fail on a `check` line that asks for an array's rank. */
static kiln_status describe_call(const char **text, arena *arena, template_source *tpl_source, const combination *at)
{
    kiln_arg *sizes;
    bool has_only_scalars = true;
    TRY(combination_sizes(&sizes, arena, &tpl_source->contract, at));
    for (size_t i = 0; i < at->sweeps.count; i++)
        has_only_scalars &= sizes[i].type == KILN_I64;
    if (has_only_scalars) {
        strings assignments;
        TRY(combination_assignments(&assignments, arena, at));
        return strings_join(text, arena, assignments, " ");
    }
    call call;
    TRY(call_bind_sizes(&call, arena, tpl_source, sizes, at->sweeps.count));
    return call_format_sizes(text, arena, &call, NULL);
}

/* If the order is for that template source, appends each combination of its sizes, as "rows=256 cols=64". */
static kiln_status list_calls(strings *calls, arena *arena, const order *order, template_source *tpl_source)
{
    bool is_of = false;
    combination at;
    if (order->sizes.count > 0)
        TRY(is_order_of(&is_of, order, tpl_source));
    TRY(combination_start(&at, arena, order->sizes, NULL, false));
    for (bool has_more = is_of; has_more; has_more = combination_next(&at)) {
        const char *text;
        TRY(describe_call(&text, arena, tpl_source, &at));
        NEED(PUSH(arena, calls, text));
    }
    return KILN_OK;
}

kiln_status kiln_manifest_list_sizes(char **sizes, kiln_template *tpl, const char *path)
{
    GIVEN(sizes);
    *sizes = NULL;
    GIVEN(tpl);
    GIVEN(path);
    ARENA(scratch);
    bytes text;
    order_list orders = {0};
    strings calls = {0};
    TRY(file_read_text(&text, &scratch, path, MANIFEST_LIMIT));
    TRY(manifest_parse(&orders, &scratch, text, path));
    for (size_t i = 0; i < orders.count; i++)
        if (string_is(orders.items[i].desc.tag ? orders.items[i].desc.tag : "", tpl->tag))
            TRY(list_calls(&calls, &scratch, &orders.items[i], tpl->tpl_source));
    if (calls.count == 0)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT,
                    "'%s' has no sizes for %s%s%s. Give the source, the defines and the tag that its entries have",
                    path, tpl->tpl_source->contract.name, *tpl->tpl_source->parameters ? " with " : "",
                    tpl->tpl_source->parameters);
    const char *lines;
    TRY(strings_join(&lines, &scratch, calls, "\n"));
    NEED(*sizes = strdup(lines));
    return KILN_OK;
}
