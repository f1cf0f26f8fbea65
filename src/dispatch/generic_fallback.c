#include "dispatch/generic_fallback.h"

#include "base/lock.h"
#include "cache/pool.h"

struct generic_fallback {
    pool *pool;

    pthread_mutex_t mutex; /* guards the rest */
    arena arena;
    table submitted; /* whether each request that was submitted is done, by its key */
    bool has_begun;
};

kiln_status generic_fallback_create(generic_fallback **fallback, arena *arena, template_source *tpl_source)
{
    NEED(*fallback = NEW(arena, struct generic_fallback, 1));
    **fallback = (struct generic_fallback){.mutex = PTHREAD_MUTEX_INITIALIZER};
    NEED(arena_nest(arena, &(*fallback)->arena));
    return pool_create(&(*fallback)->pool, arena, tpl_source->context->lookup, &tpl_source->context->settings,
                       INFINITY);
}

/* A compile that failed is done too: the call then meets the error itself. */
static kiln_status note_finished(generic_fallback *fallback)
{
    for (;;) {
        ARENA(scratch);
        const pool_result *finished;
        TRY(pool_take(&finished, &scratch, fallback->pool, 0));
        if (!finished)
            return KILN_OK;
        *(bool *)finished->user = true;
    }
}

/* Queues the variant's compile, unless that was done before. */
static kiln_status submit(bool *is_done, generic_fallback *fallback, const call *call, const variant_choice *choice)
{
    ARENA(scratch);
    request request;
    digest key;
    TRY(variant_request(&request, &scratch, call, choice));
    TRY(request_key(&key, &request));
    bool *state = table_find(&fallback->submitted, digest_bytes(&key));
    *is_done = state && *state;
    if (state)
        return KILN_OK;
    NEED(state = NEW(&fallback->arena, bool, 1));
    TRY(variant_request(&request, &fallback->arena, call, choice));
    TRY(pool_submit(fallback->pool, &request, state));
    NEED(table_put(&fallback->submitted, &fallback->arena, digest_bytes(&key), state));
    return KILN_OK;
}

/* For calls still to come: the generic variant of each section but the one that is about to serve. */
static kiln_status submit_other_sections(generic_fallback *fallback, const call *call, size_t serving)
{
    for (size_t section = 0; section < call->contract->sections.count; section++) {
        variant_choice generic = {.is_generic = true};
        if (section != serving && section_default(&generic.config, &call->scope, section) == KILN_OK)
            NEED(submit(&(bool){false}, fallback, call, &generic) != KILN_ERROR_OUT_OF_MEMORY);
    }
    return KILN_OK;
}

static bool can_substitute(const call *call, const variant_choice *generic)
{
    bool is_ready = false;
    return choice_is_allowed(call, generic) && variant_is_ready(&is_ready, call, generic) == KILN_OK && is_ready;
}

/* Only the wanted configuration and the default are known to suit the call. */
static bool find_substitute(variant_choice *substitute, const call *call, const variant_choice *wanted)
{
    *substitute = *wanted;
    return can_substitute(call, substitute) ||
           (space_default(&substitute->config, &call->scope) == KILN_OK && can_substitute(call, substitute));
}

/* `generic` is the generic variant of the wanted configuration. Sets `*lacks_substitute` if nothing is ready to serve
 * the call, so that the caller must compile `generic` and try again. */
static kiln_status serve_without_compiling(bool *lacks_substitute, route *route, generic_fallback *fallback,
                                           const variant_choice *generic)
{
    const call *call = &route->call;
    LOCK(&fallback->mutex);
    TRY(note_finished(fallback));
    if (!fallback->has_begun)
        TRY(submit_other_sections(fallback, call, generic->config.section));
    fallback->has_begun = true;
    bool is_ready, has_generic = choice_is_allowed(call, generic);
    variant_choice chosen;
    TRY(variant_choose(&chosen, call, &generic->config));
    TRY(variant_is_ready(&is_ready, call, &chosen));
    if (is_ready)
        return has_generic ? submit(&(bool){false}, fallback, call, generic) : KILN_OK;

    variant_choice substitute;
    bool has_substitute = find_substitute(&substitute, call, generic);
    *lacks_substitute = !has_substitute && has_generic;
    if (has_substitute)
        TRY(submit(&is_ready, fallback, call, &chosen));
    if (has_substitute && !is_ready) {
        route->wanted = substitute;
        route->is_provisional = true;
    }
    return KILN_OK;
}

kiln_status generic_fallback_serve(route *route, generic_fallback *fallback)
{
    bool lacks_substitute = false;
    variant_choice generic = {route->wanted.config, .is_generic = true};
    if (choice_equal(&route->wanted, &generic) ||
        !lookup_can_compile_source(route->call.context->lookup, route->call.tpl_source->compiled))
        return KILN_OK;
    TRY(serve_without_compiling(&lacks_substitute, route, fallback, &generic));
    if (!lacks_substitute)
        return KILN_OK;
    TRY(variant_get(&(variant *){NULL}, &route->call, &generic));
    return serve_without_compiling(&lacks_substitute, route, fallback, &generic);
}
