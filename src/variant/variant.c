#include "variant/variant.h"

#include "base/lock.h"
#include "variant/agreement.h"
#include "variant/macro.h"

/* How many variants of one point its `let` lines may give before the generic one serves new calls. */
enum { MOST_SPECIAL_VARIANTS = 16 };

static kiln_status request_at(request *request, arena *arena, const family *family, const scope *call,
                              const point *point, bool is_generic)
{
    SCOPE_AT(scope, call, point, is_generic);
    const strings *beside = point_is_reference(point, &family->contract) ? family->beside_reference : NULL;
    TRY(macros_request(request, arena, family, &scope, beside ? *beside : family->resting));
    request->checked = family->is_checked;
    return KILN_OK;
}

kiln_status variant_request(request *request, arena *arena, const call *call, const point *point, bool is_generic)
{
    return request_at(request, arena, call->family, &call->scope, point, is_generic);
}

static void destroy_module(void *module)
{
    kiln_module_destroy(module);
}

kiln_status variant_load(variant **variant, arena *arena, const call *call, const point *point, bool is_generic)
{
    family *family = call->family;
    const section *section = &family->contract.sections.items[point->section];
    struct variant *made;
    request request;
    NEED(*variant = made = NEW(arena, struct variant, 1));
    made->family = family;
    TRY(variant_request(&request, arena, call, point, is_generic));
    TRY(module_create(&made->module, family->context, &request));
    NEED(arena_defer(arena, destroy_module, made->module));
    return variant_find_kernels(made, section);
}

/* The point, and the value of each `let`. */
typedef struct variant_key {
    point point;
    int64_t lets[CONTRACT_MAX_SYMBOLS];
    size_t size;
} variant_key;

static bytes key_bytes(const variant_key *key)
{
    return (bytes){(const char *)key, key->size};
}

static bytes point_bytes(const point *point)
{
    return (bytes){(const char *)point, sizeof *point};
}

static kiln_status find_loaded(variant **variant, variant_key *key, const call *call, const point *point,
                               bool is_generic)
{
    const symbols *lets = &call->family->contract.sections.items[point->section].lets;
    size_t size = offsetof(variant_key, lets) + lets->count * sizeof *key->lets;
    memset(key, 0, size);
    key->point = *point;
    key->size = size;
    SCOPE_AT(scope, &call->scope, point, is_generic);
    for (size_t i = 0; i < lets->count; i++)
        TRY(scope_value(&key->lets[i], &scope, lets->items[i]));
    LOCK(&call->family->mutex);
    *variant = table_find(&call->family->variants, key_bytes(key));
    return KILN_OK;
}

static kiln_status count_variant(family *family, const point *point)
{
    size_t *count = table_find(&family->popularity, point_bytes(point));
    if (!count)
        NEED((count = NEW(&family->arena, size_t, 1)) &&
             table_put(&family->popularity, &family->arena, point_bytes(point), count));
    if (++*count == 2 * (size_t)MOST_SPECIAL_VARIANTS)
        log_warning(&family->context->settings.logger, "many-variants",
                    family->contract.sections.items[point->section].passes.items[0].where,
                    "the `let` lines of %s have given %zu variants, and each is a compile. Give each `let` an `else`, "
                    "or make it a `value`",
                    family->contract.name, *count);
    return KILN_OK;
}

static kiln_status try_reference_beside(const call *call, const point *reference, bool is_generic, const point *other)
{
    family *family = call->family;
    ARENA(own);
    ARENA(temporary);
    SCOPE_AT(scope, &call->scope, reference, is_generic);
    strings *beside;
    request request;
    NEED(beside = NEW(&own, strings, 1));
    TRY(macros_at_rest(beside, &own, &family->blank, other));
    TRY(macros_request(&request, &temporary, family, &scope, *beside));
    TRY(compiler_get(&(const artifact *){NULL}, &(kiln_origin){0}, &temporary, family->context->compiler, &request));
    LOCK(&family->mutex);
    NEED(arena_adopt(&family->arena, &own));
    family->beside_reference = beside;
    return KILN_OK;
}

/* After a compile error. Where no stand-in mends it, that error stands. */
static kiln_status load_reference_anew(variant **variant, arena *arena, const call *call, const point *reference,
                                       bool is_generic)
{
    const char *diagnostic;
    NEED(diagnostic = arena_string(arena, kiln_last_error()));
    kiln_status status = KILN_ERROR_COMPILE;
    point other;
    for (size_t i = 0; status == KILN_ERROR_COMPILE && macros_find_stand_in(&other, &call->scope, i); i++)
        status = try_reference_beside(call, reference, is_generic, &other);
    if (status == KILN_ERROR_COMPILE)
        return error_restore(status, diagnostic);
    TRY(status);
    return variant_load(variant, arena, call, reference, is_generic);
}

kiln_status variant_get(variant **variant, const call *call, const point *point, bool is_generic)
{
    family *family = call->family;
    variant_key key;
    TRY(find_loaded(variant, &key, call, point, is_generic));
    if (*variant)
        return KILN_OK;

    ARENA(own);
    struct variant *made;
    kiln_status status = variant_load(&made, &own, call, point, is_generic);
    if (status == KILN_ERROR_COMPILE && point_is_reference(point, &family->contract))
        status = load_reference_anew(&made, &own, call, point, is_generic);
    TRY(status);
    usage_log_variant(compiler_usage(family->context->compiler), family->key, &made->module->request);
    LOCK(&family->mutex);
    if ((*variant = table_find(&family->variants, key_bytes(&key))))
        return KILN_OK;
    NEED(arena_adopt(&family->arena, &own));
    NEED(table_put(&family->variants, &family->arena, key_bytes(&key), made));
    *variant = made;
    return count_variant(family, point);
}

kiln_status variant_is_surplus(bool *is_surplus, const call *call, const point *point)
{
    variant *loaded;
    variant_key key;
    TRY(find_loaded(&loaded, &key, call, point, false));
    LOCK(&call->family->mutex);
    const size_t *count = table_find(&call->family->popularity, point_bytes(point));
    *is_surplus = !loaded && count && *count >= MOST_SPECIAL_VARIANTS;
    return KILN_OK;
}

kiln_status variant_is_ready(bool *is_ready, const call *call, const point *point, bool is_generic)
{
    variant *loaded;
    variant_key key;
    TRY(find_loaded(&loaded, &key, call, point, is_generic));
    const artifact *artifact = NULL;
    if (!loaded) {
        ARENA(temporary);
        request request;
        TRY(variant_request(&request, &temporary, call, point, is_generic));
        TRY(compiler_find(&artifact, &(kiln_origin){0}, &temporary, call->family->context->compiler, &request));
    }
    *is_ready = loaded || artifact;
    return KILN_OK;
}

static kiln_status list_section(requests *list, arena *arena, family *family, size_t section)
{
    bool is_open;
    point point;
    request request;
    TRY(space_is_open(&is_open, &family->blank, section));
    if (!is_open)
        return KILN_OK;
    TRY(section_default(&point, &family->blank, section));
    TRY(request_at(&request, arena, family, &family->blank, &point, true));
    NEED(PUSH(arena, list, request));
    return KILN_OK;
}

static const symbol *find_let_without_else(const family *family, const section *section, size_t index)
{
    point point = {(uint32_t)index};
    SCOPE_AT(scope, &family->blank, &point, true);
    for (size_t i = 0; i < section->lets.count; i++)
        if (scope_lacks(&scope, scope_value(&(int64_t){0}, &scope, section->lets.items[i])))
            return section->lets.items[i];
    return NULL;
}

kiln_status variant_list_generic(requests *list, strings *uncovered, arena *arena, family *family)
{
    TRY(family_measure(family));
    for (size_t i = 0; i < family->probes.count; i++)
        NEED(PUSH(arena, list, family->probes.items[i]));
    for (size_t i = 0; i < family->contract.sections.count; i++) {
        const section *section = &family->contract.sections.items[i];
        kiln_status status = list_section(list, arena, family, i);
        const symbol *let = status == KILN_ERROR_ARGUMENT_COUNT ? find_let_without_else(family, section, i) : NULL;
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
