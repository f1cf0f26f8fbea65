#include "variant/variant.h"

#include "base/lock.h"
#include "variant/agreement.h"
#include "variant/macro.h"
#include "variant/replica.h"

/* How many variants of one configuration its `let` lines may give before the generic one serves new calls. */
enum { MOST_SPECIAL_VARIANTS = 16 };

static kiln_status request_at(request *request, arena *arena, const template_source *tpl_source, const scope *call,
                              const variant_choice *choice)
{
    SCOPE_OF(scope, call, choice);
    const strings *beside =
        config_is_reference(&choice->config, &tpl_source->contract) ? tpl_source->beside_reference : NULL;
    TRY(macros_request(request, arena, tpl_source, &scope, beside ? *beside : tpl_source->resting));
    request->checked = choice->check ? choice->check : tpl_source->check;
    return KILN_OK;
}

kiln_status variant_request(request *request, arena *arena, const call *call, const variant_choice *choice)
{
    return request_at(request, arena, call->tpl_source, &call->scope, choice);
}

static void destroy_module(void *module)
{
    kiln_module_destroy(module);
}

kiln_status variant_load(variant **variant, arena *arena, const call *call, const variant_choice *choice)
{
    template_source *tpl_source = call->tpl_source;
    const section *section = &call->contract->sections.items[choice->config.section];
    struct variant *made;
    request request;
    NEED(*variant = made = NEW(arena, struct variant, 1));
    made->tpl_source = tpl_source;
    TRY(variant_request(&request, arena, call, choice));
    TRY(module_create(&made->module, tpl_source->context, &request, tpl_source->variables));
    NEED(arena_defer(arena, destroy_module, made->module));
    TRY(variant_find_kernels(made, section));
    return replicas_create(made, arena, section->passes.count);
}

/* The configuration, how it is checked, and the value of each `let`. */
typedef struct variant_key {
    configuration config;
    check_level check;
    int64_t lets[CONTRACT_MAX_SYMBOLS];
    size_t size;
} variant_key;

static bytes key_bytes(const variant_key *key)
{
    return (bytes){(const char *)key, key->size};
}

static bytes config_bytes(const configuration *config)
{
    return (bytes){(const char *)config, sizeof *config};
}

static kiln_status find_loaded(variant **variant, variant_key *key, const call *call, const variant_choice *choice)
{
    const symbols *lets = &call->contract->sections.items[choice->config.section].lets;
    size_t size = offsetof(variant_key, lets) + lets->count * sizeof *key->lets;
    memset(key, 0, size);
    key->config = choice->config;
    key->check = choice->check;
    key->size = size;
    SCOPE_OF(scope, &call->scope, choice);
    for (size_t i = 0; i < lets->count; i++)
        TRY(scope_value(&key->lets[i], &scope, lets->items[i]));
    LOCK(&call->tpl_source->mutex);
    *variant = table_find(&call->tpl_source->variants, key_bytes(key));
    return KILN_OK;
}

static kiln_status count_variant(template_source *tpl_source, const configuration *config)
{
    size_t *count = table_find(&tpl_source->variant_counts, config_bytes(config));
    if (!count)
        NEED((count = NEW(&tpl_source->arena, size_t, 1)) &&
             table_put(&tpl_source->variant_counts, &tpl_source->arena, config_bytes(config), count));
    if (++*count == 2 * (size_t)MOST_SPECIAL_VARIANTS)
        log_warning(&tpl_source->context->settings.logger, "many-variants",
                    tpl_source->contract.sections.items[config->section].passes.items[0].where,
                    "the `let` lines of %s have given %zu variants, and each is a compile. Give each `let` an `else`, "
                    "or make it a `value`",
                    tpl_source->contract.name, *count);
    return KILN_OK;
}

static kiln_status try_reference_beside(const call *call, const variant_choice *reference, const configuration *other)
{
    template_source *tpl_source = call->tpl_source;
    ARENA(own);
    ARENA(temporary);
    SCOPE_OF(scope, &call->scope, reference);
    strings *beside;
    request request;
    NEED(beside = NEW(&own, strings, 1));
    TRY(macros_at_rest(beside, &own, &tpl_source->blank, other));
    TRY(macros_request(&request, &temporary, tpl_source, &scope, *beside));
    TRY(lookup_get(&(const artifact *){NULL}, &(kiln_origin){0}, &temporary, tpl_source->context->lookup, &request));
    LOCK(&tpl_source->mutex);
    NEED(arena_adopt(&tpl_source->arena, &own));
    tpl_source->beside_reference = beside;
    return KILN_OK;
}

/* The reference may have failed to compile because of another section's default, so this tries alternatives to that. If
 * none compiles, the first error is returned. */
static kiln_status load_reference_anew(variant **variant, arena *arena, const call *call,
                                       const variant_choice *reference)
{
    const char *diagnostic;
    NEED(diagnostic = arena_string(arena, kiln_last_error()));
    kiln_status status = KILN_ERROR_COMPILE;
    configuration other;
    for (size_t i = 0; status == KILN_ERROR_COMPILE && macros_find_alternative(&other, &call->scope, i); i++)
        status = try_reference_beside(call, reference, &other);
    if (status == KILN_ERROR_COMPILE)
        return error_restore(status, diagnostic);
    TRY(status);
    return variant_load(variant, arena, call, reference);
}

kiln_status variant_get(variant **variant, const call *call, const variant_choice *choice)
{
    template_source *tpl_source = call->tpl_source;
    variant_key key;
    TRY(find_loaded(variant, &key, call, choice));
    if (*variant)
        return KILN_OK;

    ARENA(own);
    struct variant *made;
    kiln_status status = variant_load(&made, &own, call, choice);
    if (status == KILN_ERROR_COMPILE && config_is_reference(&choice->config, &tpl_source->contract))
        status = load_reference_anew(&made, &own, call, choice);
    TRY(status);
    TRY(replicas_load_spares(made));
    manifest_log_variant(tpl_source->context->manifest_log, tpl_source->key, &made->module->request);
    LOCK(&tpl_source->mutex);
    if ((*variant = table_find(&tpl_source->variants, key_bytes(&key))))
        return KILN_OK;
    NEED(arena_adopt(&tpl_source->arena, &own));
    NEED(table_put(&tpl_source->variants, &tpl_source->arena, key_bytes(&key), made));
    *variant = made;
    return count_variant(tpl_source, &choice->config);
}

kiln_status variant_is_surplus(bool *is_surplus, const call *call, const configuration *config)
{
    variant *loaded;
    variant_key key;
    TRY(find_loaded(&loaded, &key, call, &(variant_choice){*config}));
    LOCK(&call->tpl_source->mutex);
    const size_t *count = table_find(&call->tpl_source->variant_counts, config_bytes(config));
    *is_surplus = !loaded && count && *count >= MOST_SPECIAL_VARIANTS;
    return KILN_OK;
}

kiln_status variant_is_ready(bool *is_ready, const call *call, const variant_choice *choice)
{
    variant *loaded;
    variant_key key;
    TRY(find_loaded(&loaded, &key, call, choice));
    const artifact *artifact = NULL;
    if (!loaded) {
        ARENA(temporary);
        request request;
        TRY(variant_request(&request, &temporary, call, choice));
        TRY(lookup_find(&artifact, &(kiln_origin){0}, &temporary, call->context->lookup, &request));
    }
    *is_ready = loaded || artifact;
    return KILN_OK;
}

static kiln_status list_section(requests *list, arena *arena, template_source *tpl_source, size_t section)
{
    bool is_open;
    configuration config;
    request request;
    TRY(space_is_open(&is_open, &tpl_source->blank, section));
    if (!is_open)
        return KILN_OK;
    TRY(section_default(&config, &tpl_source->blank, section));
    TRY(request_at(&request, arena, tpl_source, &tpl_source->blank, &(variant_choice){config, true}));
    NEED(PUSH(arena, list, request));
    return KILN_OK;
}

static const symbol *find_let_without_else(const template_source *tpl_source, const section *section, size_t index)
{
    configuration config = {(uint32_t)index};
    SCOPE_AT(scope, &tpl_source->blank, &config, true);
    for (size_t i = 0; i < section->lets.count; i++)
        if (scope_lacks(&scope, scope_value(&(int64_t){0}, &scope, section->lets.items[i])))
            return section->lets.items[i];
    return NULL;
}

kiln_status variant_list_generic(requests *list, strings *uncovered, arena *arena, template_source *tpl_source)
{
    TRY(template_source_measure(tpl_source));
    for (size_t i = 0; i < tpl_source->probes.count; i++)
        NEED(PUSH(arena, list, tpl_source->probes.items[i]));
    for (size_t i = 0; i < tpl_source->contract.sections.count; i++) {
        const section *section = &tpl_source->contract.sections.items[i];
        kiln_status status = list_section(list, arena, tpl_source, i);
        const symbol *let = status == KILN_ERROR_ARGUMENT_COUNT ? find_let_without_else(tpl_source, section, i) : NULL;
        const char *why;
        if (let)
            why = arena_format(arena, "%s has no generic variant: `let %s` on line %d has no `else`", section->name,
                               let->name, let->where.line);
        else if (status == KILN_ERROR_NO_VARIANT)
            why = arena_format(arena, "%s has no generic variant: %s", section->name, error_text());
        else if (status == KILN_OK)
            continue;
        else
            return status;
        NEED(why && PUSH(arena, uncovered, why));
    }
    return KILN_OK;
}
