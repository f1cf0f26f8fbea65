#include "prebuild/defaults.h"

#include "variant/choice.h"
#include "variant/fit.h"

typedef struct listed_default {
    call call;
    variant_choice choice;
    kiln_status failure; /* where it does not fit */
    const char *diagnostic;
} listed_default;

static kiln_status find_item(list_item **item, const build_list *list, const call *call, const variant_choice *choice)
{
    ARENA(scratch);
    request request;
    *item = NULL;
    kiln_status status = variant_request(&request, &scratch, call, choice);
    /* A let with no `else` has no value without its sizes. */
    if (status == KILN_ERROR_ARGUMENT_COUNT)
        return KILN_OK;
    TRY(status);
    digest key;
    TRY(request_key(&key, &request));
    *item = table_find(&list->items_by_key, digest_bytes(&key));
    return KILN_OK;
}

static kiln_status add_to_item(list_item *item, build_list *list, const call *call, const variant_choice *choice)
{
    listed_default *listed;
    NEED(listed = NEW(list->arena, listed_default, 1));
    listed->choice = *choice;
    TRY(call_copy(&listed->call, list->arena, call));
    NEED(PUSH(list->arena, &item->defaults, listed));
    return KILN_OK;
}

kiln_status defaults_add(build_list *list, const call *call, const configuration *config)
{
    list_item *item;
    variant_choice choice = {*config};
    TRY(find_item(&item, list, call, &choice));
    return item ? add_to_item(item, list, call, &choice) : KILN_OK;
}

kiln_status defaults_add_generic(build_list *list, const call *blank)
{
    scope on_typical_gpu = blank->scope;
    on_typical_gpu.is_blank = false;
    for (size_t section = 0; section < blank->contract->sections.count; section++) {
        variant_choice choice = {.is_generic = true};
        list_item *item = NULL;
        bool is_open;
        TRY(space_is_open(&is_open, &on_typical_gpu, section));
        if (section_default(&choice.config, &blank->tpl_source->blank, section) == KILN_OK)
            TRY(find_item(&item, list, blank, &choice));
        if (item && is_open)
            TRY(add_to_item(item, list, blank, &choice));
        else if (item)
            item->is_for_other_gpus = true;
    }
    return KILN_OK;
}

kiln_status defaults_check(build_list *list, const list_item *item, kiln_status status, const artifact *artifact)
{
    for (size_t i = 0; i < item->defaults.count; i++) {
        listed_default *listed = item->defaults.items[i];
        const call *call = &listed->call;
        kiln_status failure = status == KILN_OK ? fit_check_artifact(call, &listed->choice, artifact) : status;
        /* The architecture lacks a feature, such as clusters before sm_90. */
        bool is_refused = failure == KILN_ERROR_INVALID_ARGUMENT;
        if (failure == KILN_ERROR_OUT_OF_MEMORY)
            return failure;
        if (!fit_failed(failure) && !is_refused)
            continue;
        listed->failure = failure;
        NEED(listed->diagnostic = arena_string(list->arena, kiln_last_error()));
    }
    return KILN_OK;
}

static kiln_status say_cannot_run(build_list *list, const listed_default *listed)
{
    const call *call = &listed->call;
    builder out = {.arena = list->arena};
    bytes text;
    builder_string(&out, listed->choice.is_generic ? call->contract->sections.items[listed->choice.config.section].name
                                                   : call->contract->name);
    if (*call->tpl_source->parameters)
        builder_format(&out, " %s", call->tpl_source->parameters);
    if (call->sizes.count > 0 && !listed->choice.is_generic) {
        const char *sizes;
        TRY(call_format_sizes(&sizes, list->arena, call, NULL));
        builder_format(&out, " %s", sizes);
    }
    builder_format(&out, " cannot run on %s: %s", call->context->device.architecture, error_text());
    TRY(builder_finish(&out, &text));
    return list_add_text(&list->uncovered, list, text.data);
}

/* A generic variant stands for its section, so only another of that section replaces it. */
static kiln_status replace(build_list *list, const listed_default *listed)
{
    const call *call = &listed->call;
    variant_choice choice = listed->choice;
    bool is_found = false;
    if (choice.is_generic) {
        TRY(choice_find_fit(&is_found, &choice.config, call, choice.config.section));
    } else {
        kiln_status status =
            choice_replace_default(&choice.config, call, error_restore(listed->failure, listed->diagnostic));
        if (status != listed->failure)
            TRY(status);
        is_found = status == KILN_OK;
    }
    if (!is_found) {
        error_restore(listed->failure, listed->diagnostic);
        return listed->failure == KILN_ERROR_COMPILE ? listed->failure : say_cannot_run(list, listed);
    }
    request request;
    TRY(variant_request(&request, list->arena, call, &choice));
    return list_add_request(list, &request, false);
}

kiln_status defaults_replace(build_list *list)
{
    for (size_t i = 0; i < list->items.count; i++) {
        const list_item *item = list->items.items[i];
        for (size_t j = 0; j < item->defaults.count; j++)
            if (item->defaults.items[j]->failure != KILN_OK)
                TRY(replace(list, item->defaults.items[j]));
    }
    return KILN_OK;
}
