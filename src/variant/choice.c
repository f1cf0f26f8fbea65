#include "variant/choice.h"

#include "variant/fit.h"

/* How many configurations of a section to look for in the bundles, once the likely ones are not there. */
enum { MOST_CONFIGS_SOUGHT = 4096 };

/* How many configurations of a section to compile in search of one that fits the device. */
enum { MOST_CONFIGS_FITTED = 64 };

static kiln_status limit_special_variants(variant_choice *choice, const call *call)
{
    bool is_surplus = false;
    if (!choice->is_generic)
        TRY(variant_is_surplus(&is_surplus, call, &choice->config));
    choice->is_generic |= is_surplus && choice_is_allowed(call, &(variant_choice){choice->config, true});
    return KILN_OK;
}

/* Unless `*is_found` is set already, chooses a variant of `config` that needs no compile, trying the special one first.
 * `excused` is a rule that it may break, or NULL: the reference runs even where its `when` is false. */
static kiln_status take_at_hand(bool *is_found, variant_choice *choice, const call *call, configuration config,
                                const char *excused)
{
    for (int generic = 0; generic < 2 && !*is_found; generic++) {
        const char *broken = config_refusal(&call->scope, &config, generic).rule;
        variant_choice tried = {config, generic};
        if (!broken || broken == excused)
            TRY(variant_is_ready(is_found, call, &tried));
        if (*is_found)
            *choice = tried;
    }
    return KILN_OK;
}

/* Looks for a variant that needs no compile. It tries the wanted configuration; then, if `leeway` allows, each
 * section's default for this call and its default for any call; and last every other configuration. */
static kiln_status find_at_hand(bool *is_found, variant_choice *choice, const call *call, leeway leeway)
{
    configuration tried = choice->config;
    *is_found = false;
    TRY(take_at_hand(is_found, choice, call, tried, config_refusal(&call->scope, &tried, false).rule));
    size_t sections = leeway == ANY_CONFIGURATION ? call->contract->sections.count : 0;
    for (size_t section = 0; section < sections && !*is_found; section++) {
        if (section_default(&tried, &call->scope, section) == KILN_OK)
            TRY(take_at_hand(is_found, choice, call, tried, NULL));
        if (section_default(&tried, &call->tpl_source->blank, section) == KILN_OK)
            TRY(take_at_hand(is_found, choice, call, tried, NULL));
    }
    for (uint32_t section = 0; section < sections && !*is_found; section++) {
        tried = (configuration){section};
        int left = MOST_CONFIGS_SOUGHT;
        do
            TRY(take_at_hand(is_found, choice, call, tried, NULL));
        while (!*is_found && --left > 0 && config_next(&tried, call->contract));
    }
    return KILN_OK;
}

kiln_status variant_choose(variant_choice *choice, const call *call, const configuration *config)
{
    *choice = (variant_choice){*config};
    return lookup_can_compile_source(call->context->lookup, call->tpl_source->compiled)
               ? limit_special_variants(choice, call)
               : find_at_hand(&(bool){false}, choice, call, KEEP_CONFIGURATION);
}

bool variant_is_available(const call *call, const configuration *config)
{
    bool is_found;
    return lookup_can_compile_source(call->context->lookup, call->tpl_source->compiled) ||
           (find_at_hand(&is_found, &(variant_choice){*config}, call, KEEP_CONFIGURATION) == KILN_OK && is_found);
}

static kiln_status build_and_fit(const call *call, const configuration *config)
{
    variant_choice choice;
    variant *variant;
    TRY(variant_choose(&choice, call, config));
    TRY(variant_get(&variant, call, &choice));
    return fit_check(call, &choice, variant);
}

kiln_status choice_find_fit(bool *is_found, configuration *config, const call *call, size_t section)
{
    ARENA(scratch);
    configurations candidates;
    size_t most = lookup_can_compile_source(call->context->lookup, call->tpl_source->compiled) ? MOST_CONFIGS_FITTED
                                                                                               : MOST_CONFIGS_SOUGHT;
    TRY(fit_list_candidates(&candidates, &scratch, call, section, most));
    *is_found = false;
    for (size_t i = 0; i < candidates.count && !*is_found; i++) {
        kiln_status status = build_and_fit(call, &candidates.items[i]);
        bool is_of_the_variant = fit_failed(status) || status == KILN_ERROR_COMPILE ||
                                 status == KILN_ERROR_NO_COMPILER || status == KILN_ERROR_INVALID_ARGUMENT ||
                                 status == KILN_ERROR_ARGUMENT_COUNT;
        if (!is_of_the_variant)
            TRY(status);
        if ((*is_found = status == KILN_OK))
            *config = candidates.items[i];
    }
    return KILN_OK;
}

kiln_status choice_replace_default(configuration *config, const call *call, kiln_status failure)
{
    ARENA(scratch);
    const char *diagnostic, *reason;
    NEED((diagnostic = arena_string(&scratch, kiln_last_error())) && (reason = arena_string(&scratch, error_text())));
    bool is_found = false;
    for (size_t section = config->section; section < call->contract->sections.count && !is_found; section++)
        TRY(choice_find_fit(&is_found, config, call, section));
    if (!is_found)
        return error_restore(failure, diagnostic);
    call->tpl_source->has_replaced_default = true;
    log_note(&call->context->settings.logger, KILN_LOG_INFO, "%s passes over its default: %s", call->contract->name,
             reason);
    return KILN_OK;
}

kiln_status choice_default(configuration *config, const call *call)
{
    TRY(space_default(config, &call->scope));
    kiln_status status = call->tpl_source->has_replaced_default ? build_and_fit(call, config) : KILN_OK;
    if (fit_failed(status))
        status = choice_replace_default(config, call, status);
    return status == KILN_ERROR_OUT_OF_MEMORY ? status : KILN_OK;
}

static kiln_status build_and_plan(plan *plan, arena *arena, const call *call, arguments given, variant_choice wanted,
                                  leeway leeway)
{
    variant *variant;
    TRY(limit_special_variants(&wanted, call));
    kiln_status status = variant_get(&variant, call, &wanted);
    if (status == KILN_ERROR_NO_COMPILER && bundles_exist(call->context->lookup->bundles)) {
        TRY(find_at_hand(&(bool){false}, &wanted, call, leeway));
        status = variant_get(&variant, call, &wanted);
    }
    TRY(status);
    return plan_create(plan, arena, call, given, &wanted, variant);
}

kiln_status choice_plan(plan *plan, arena *arena, const call *call, arguments given, variant_choice wanted,
                        leeway leeway)
{
    kiln_status status = build_and_plan(plan, arena, call, given, wanted, leeway);
    if (leeway != ANY_CONFIGURATION || !fit_failed(status))
        return status;
    const char *diagnostic;
    configuration config;
    NEED(diagnostic = arena_string(arena, kiln_last_error()));
    bool is_default = space_default(&config, &call->scope) == KILN_OK && config_equal(&config, &wanted.config);
    error_restore(status, diagnostic);
    if (!is_default)
        return status;
    TRY(choice_replace_default(&config, call, status));
    return build_and_plan(plan, arena, call, given, (variant_choice){config}, KEEP_CONFIGURATION);
}
