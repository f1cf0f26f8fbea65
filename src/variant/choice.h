/* The one place that decides which variant serves a configuration: the one that is special to the call's sizes, or the
 * generic one. Safe from any thread. */
#pragma once

#include "variant/plan.h"

/* Whether the contract and the device's limits allow that variant for the call. */
static inline bool choice_is_allowed(const call *call, const variant_choice *choice)
{
    return !config_refusal(&call->scope, &choice->config, choice->is_generic).rule;
}

/* The special variant, unless the configuration has too many of those already, or there is no compiler and only the
 * generic one is at hand. */
kiln_status variant_choose(variant_choice *choice, const call *call, const configuration *config);

/* Whether some variant of the configuration can be compiled, or else is at hand. */
bool variant_is_available(const call *call, const configuration *config);

/* The first of fit_list_candidates that builds and fits the device. */
kiln_status choice_find_fit(bool *is_found, configuration *config, const call *call, size_t section);

/* For a default, `*config`, that has just failed to fit the device. Replaces it with the first configuration that fits,
 * from its own section or a later one. If none does, returns `failure` with its diagnostic. */
kiln_status choice_replace_default(configuration *config, const call *call, kiln_status failure);

/* The configuration for an untuned call: space_default's, or its replacement if it does not fit the device. Finding
 * that out takes a compile, so it is done only for a template that has had to replace a default before. */
kiln_status choice_default(configuration *config, const call *call);

typedef enum leeway {
    KEEP_CONFIGURATION,
    ANY_CONFIGURATION /* a default that does not fit is replaced; with no compiler, whatever a bundle has will do */
} leeway;

/* Builds the variant that is wanted, or the one that variant_choose's rules put in its place, and plans the call with
 * it. `plan->choice` says which that was. */
kiln_status choice_plan(plan *plan, arena *arena, const call *call, arguments given, variant_choice wanted,
                        leeway leeway);
