/* One set of macros: one thing to compile and load. Safe from any thread. */
#pragma once

#include "base/check_level.h"
#include "runtime/module.h"
#include "variant/call.h"

/* Which variant serves a call. variant/choice.h decides. */
typedef struct variant_choice {
    configuration config;
    bool is_generic;   /* each `let` takes its `else`, and not its value for the call's sizes */
    check_level check; /* at least this much, even where the template source is not checked */
} variant_choice;

static inline bool choice_equal(const variant_choice *a, const variant_choice *b)
{
    return config_equal(&a->config, &b->config) && a->is_generic == b->is_generic && a->check == b->check;
}

/* Declares `name`, a copy of a call's scope as that variant sees it. */
#define SCOPE_OF(name, from, choice) SCOPE_AT(name, from, &(choice)->config, (choice)->is_generic)

typedef struct variant {
    template_source *tpl_source;
    kiln_module *module;
    kiln_kernel *kernels[CONTRACT_MAX_PASSES];
    struct replicas *replicas; /* NULL where the contract has no constants */
} variant;

/* What to compile for that configuration, for the context's architecture. It needs no device, and does not test the
 * configuration. Where a partial call leaves it unknown, a let takes its `else`. */
kiln_status variant_request(request *request, arena *arena, const call *call, const variant_choice *choice);

/* Compiles and loads it, or finds that the template source already has. It lasts as long as the template source. */
kiln_status variant_get(variant **variant, const call *call, const variant_choice *choice);

/* Whether the call would need a new special variant of a configuration that already has too many, as happens where a
 * `let` follows a size. */
kiln_status variant_is_surplus(bool *is_surplus, const call *call, const configuration *config);

/* As variant_get, for a variant that is only being tried: it is unloaded when `arena` is freed. */
kiln_status variant_load(variant **variant, arena *arena, const call *call, const variant_choice *choice);

/* Whether it can be had with no compile: from the template source, the cache or a bundle. */
kiln_status variant_is_ready(bool *is_ready, const call *call, const variant_choice *choice);

/* What a bundle holds so that any call runs: each section's generic variant at its defaults, and the template source's
 * probes. `uncovered` gets a sentence for each section that has none. */
typedef LIST(request) requests;
kiln_status variant_list_generic(requests *list, strings *uncovered, arena *arena, template_source *tpl_source);
