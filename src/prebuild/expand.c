#include "prebuild/expand.h"

#include "base/file.h"
#include "cache/bundle_path.h"
#include "prebuild/combination.h"
#include "prebuild/select.h"
#include "variant/option.h"

static kiln_status expand_sizes(build_list *list, const order *order, template_source *tpl_source)
{
    ARENA(scratch);
    combination at;
    TRY(combination_start(&at, &scratch, order->sizes, order->shares_sweeps ? &tpl_source->contract : NULL, false));
    combination_keep_lists_whole(&at, &tpl_source->contract);
    if (at.sweeps.count == 0 || list->is_for_bundle)
        TRY(select_for_any_sizes(list, order, tpl_source, at.sweeps.count == 0));
    if (at.sweeps.count == 0)
        return KILN_OK;
    do {
        ARENA(once);
        kiln_arg *sizes;
        TRY(combination_sizes(&sizes, &once, &tpl_source->contract, &at));
        TRY(select_for_sizes(list, order, tpl_source, sizes, at.sweeps.count));
    } while (combination_next(&at));
    return KILN_OK;
}

static kiln_status expand_variant(build_list *list, const order *order, const template_source *tpl_source)
{
    ARENA(scratch);
    combination at;
    TRY(combination_start(&at, &scratch, order->variant, NULL, true));
    do {
        request request = {tpl_source->compiled, .kernels = order->kernels,
                           .architecture = tpl_source->context->device.architecture, .checked = tpl_source->check};
        TRY(combination_assignments(&request.defines, list->arena, &at));
        TRY(variant_options_restore(&request, list->arena));
        TRY(list_add_request(list, &request, false));
    } while (combination_next(&at));
    return KILN_OK;
}

static kiln_status add_contract_file(build_list *list, const char *path, bytes text)
{
    NEED(text.data = arena_copy(list->arena, text.data, text.size));
    bundle_text contract = {BUNDLE_CONTRACT, .stored = text};
    TRY(bundle_text_set_path(&contract, list->arena, path));
    NEED(PUSH(list->arena, &list->bundle.texts, contract));
    return list_add_text(&list->inputs, list, path);
}

static bool has_commas(sweeps all)
{
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].wholes.count > 0 && all.items[i].wholes.count < all.items[i].values.count)
            return true;
    return false;
}

static kiln_status expand_template(build_list *list, const order *order, kiln_context *context)
{
    ARENA(scratch);
    template_source *bare = NULL;
    combination at;
    if (order->kernels.count > 0 && !order->shares_sweeps && order->variant.count == 0)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "a contract names its own kernels, so leave out '%s'",
                    order->kernels.items[0]);
    if (order->shares_sweeps || has_commas(order->defines))
        TRY(template_source_create(&bare, &scratch, context, &order->desc));
    TRY(combination_start(&at, &scratch, order->defines, order->shares_sweeps ? &bare->contract : NULL, true));
    if (bare)
        combination_keep_lists_whole(&at, &bare->contract);
    do {
        strings defines;
        template_source *tpl_source;
        kiln_template_desc desc = order->desc;
        TRY(combination_assignments(&defines, list->arena, &at));
        desc.defines = defines.items;
        TRY(template_source_create(&tpl_source, list->arena, context, &desc));
        TRY(list_add_source(list, &tpl_source->source, desc.defines));
        if (desc.contract_path)
            TRY(add_contract_file(list, desc.contract_path, tpl_source->separate.text));
        TRY(order->variant.count > 0 ? expand_variant(list, order, tpl_source) : expand_sizes(list, order, tpl_source));
    } while (combination_next(&at));
    return KILN_OK;
}

static kiln_status load_source(source **loaded, arena *arena, const kiln_template_desc *desc,
                               const char *const *defines)
{
    source_desc where;
    TRY(template_source_locate_source(&where, arena, desc));
    where.defines = defines;
    NEED(*loaded = NEW(arena, source, 1));
    return source_load(*loaded, arena, &where);
}

/* An application may list the instances in its module's descriptor, or look each one up later. */
static kiln_status add_module(build_list *list, const order *order, request request)
{
    TRY(list_add_request(list, &request, false));
    if (order->as_module)
        return KILN_OK;
    for (size_t i = 0; i <= order->kernels.count; i++) {
        request.kernels = i < order->kernels.count ? (strings){&order->kernels.items[i], 1} : (strings){0};
        TRY(list_add_request(list, &request, false));
    }
    return KILN_OK;
}

static kiln_status expand_module(build_list *list, const order *order, kiln_context *context, source *source)
{
    ARENA(scratch);
    combination at;
    if (order->sizes.count > 0 && !order->shares_sweeps)
        return FAIL(KILN_ERROR_UNKNOWN_PARAMETER,
                    "%s has no contract, so it takes no size `%s`. A macro is set with -D", source->files.items[0].path,
                    order->sizes.items[0].name);
    if (order->variant.count > 0)
        return FAIL(KILN_ERROR_UNKNOWN_PARAMETER, "%s is built as a module, so it has no \"variant\". Use \"defines\"",
                    source->files.items[0].path);
    TRY(combination_start(&at, &scratch, order->defines, NULL, true));
    do {
        request request = {.kernels = order->kernels,
                           .architecture = context->device.architecture,
                           .checked = check_level_of(order->desc.check, context->settings.check)};
        TRY(combination_assignments(&request.defines, list->arena, &at));
        if (source->follows_macros)
            TRY(load_source(&source, list->arena, &order->desc, request.defines.items));
        request.source = source;
        TRY(list_add_source(list, source, request.defines.items));
        TRY(add_module(list, order, request));
    } while (combination_next(&at));
    return KILN_OK;
}

static kiln_status expand_order(build_list *list, const order *order)
{
    source *source;
    bool is_template = !order->as_module && (order->desc.contract || order->desc.contract_path);
    TRY(load_source(&source, list->arena, &order->desc, NULL));
    if (!is_template && !order->as_module)
        TRY(contract_is_in(&is_template, source->files.items[0].text));
    for (size_t i = 0; i < order->architectures.count; i++) {
        kiln_context *context;
        TRY(list_get_context(&context, list, order->architectures.items[i]));
        TRY(is_template ? expand_template(list, order, context) : expand_module(list, order, context, source));
    }
    return KILN_OK;
}

static kiln_status check_used(sweeps sweeps)
{
    for (size_t i = 0; i < sweeps.count; i++)
        if (!sweeps.items[i].is_used)
            return FAIL(KILN_ERROR_UNKNOWN_PARAMETER,
                        "none of the sources takes `%s`. A size is given as NAME=VALUE, and a parameter with -D",
                        sweeps.items[i].name);
    return KILN_OK;
}

kiln_status orders_expand(build_list *list, order_list *orders)
{
    for (size_t i = 0; i < orders->count; i++)
        if (!orders->items[i].is_called)
            TRY(expand_order(list, &orders->items[i]));
    TRY(check_used(orders->items[0].defines));
    return check_used(orders->items[0].sizes);
}
