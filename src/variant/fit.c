#include "variant/fit.h"

#include "runtime/launch.h"

/* A larger section is sampled. */
enum { MOST_EXAMINED = 1 << 16 };

bool fit_failed(kiln_status status)
{
    return status == KILN_ERROR_BLOCK_TOO_LARGE || status == KILN_ERROR_GRID_TOO_LARGE ||
           status == KILN_ERROR_SHARED_TOO_LARGE ||
           (status == KILN_ERROR_COMPILE && strstr(error_text(), "uses too much shared data"));
}

/* A pass's launch. Where the call lacks the sizes to work it out, it takes a grid of one cluster, and if need be no
 * dynamic shared memory. */
static kiln_status work_out_launch(kiln_launch_desc *launch, scope *scope, pass pass)
{
    kiln_status status = scope_launch(launch, scope, &pass);
    if (!scope_lacks(scope, status))
        return status;
    pass.skip = NULL;
    memcpy(pass.grid, pass.cluster, sizeof pass.grid);
    if (!scope_lacks(scope, status = scope_launch(launch, scope, &pass)))
        return status;
    pass.shared = NULL;
    return scope_launch(launch, scope, &pass);
}

static kiln_status check_pass(scope *scope, const pass *pass, kiln_kernel *kernel)
{
    kiln_launch_desc desc;
    kiln_status status = work_out_launch(&desc, scope, *pass);
    if (status != KILN_OK || desc.grid.x == 0)
        return scope_lacks(scope, status) ? KILN_OK : status;
    status = launch_fit(&(launch){0}, kernel, &desc);
    return status == KILN_OK ? status : FAIL_AT(status, pass->where, "%s", error_text());
}

static kiln_status check_passes(const call *call, const variant_choice *choice, kiln_kernel *const *kernels)
{
    SCOPE_OF(scope, &call->scope, choice);
    const section *section = &call->contract->sections.items[choice->config.section];
    for (size_t i = 0; i < section->passes.count; i++)
        TRY(check_pass(&scope, &section->passes.items[i], kernels[i]));
    return KILN_OK;
}

kiln_status fit_check(const call *call, const variant_choice *choice, const variant *variant)
{
    if (!call->context->cuda)
        return check_passes(call, choice, variant->kernels);
    ENTER(call->context);
    return check_passes(call, choice, variant->kernels);
}

kiln_status fit_check_artifact(const call *call, const variant_choice *choice, const artifact *artifact)
{
    const section *section = &call->contract->sections.items[choice->config.section];
    ARENA(scratch);
    kiln_kernel *unloaded, *kernels[CONTRACT_MAX_PASSES];
    NEED(unloaded = NEW(&scratch, kiln_kernel, section->passes.count));
    for (size_t i = 0; i < section->passes.count; i++) {
        unloaded[i] = (kiln_kernel){.context = call->context, .artifact = artifact};
        TRY(artifact_find_kernel(&unloaded[i].compiled, artifact, section->passes.items[i].kernel));
        kernels[i] = &unloaded[i];
    }
    return check_passes(call, choice, kernels);
}

typedef struct lister {
    configurations *list;
    arena *arena;
    const call *call;
    const symbols *tunes;
    size_t most;
} lister;

static bool is_allowed(const lister *lister, const configuration *config)
{
    return !config_refusal(&lister->call->scope, config, false).rule;
}

static kiln_status offer(const lister *lister, const configuration *config)
{
    if (lister->list->count == lister->most || !is_allowed(lister, config))
        return KILN_OK;
    for (size_t i = 0; i < lister->list->count; i++)
        if (config_equal(config, &lister->list->items[i]))
            return KILN_OK;
    NEED(PUSH(lister->arena, lister->list, *config));
    return KILN_OK;
}

/* Lowers a tune to the listed value nearest to half of its present one, halving further until the value changes. False
 * if the tune has no smaller value. */
static bool halve(configuration *config, const symbol *tune)
{
    tune_value own = tune_value_at(tune, config->choices[tune->position]);
    for (int64_t wanted = own.is_integer ? own.integer : 0; wanted > 0;) {
        uint32_t nearest = tune_nearest(tune, wanted /= 2);
        if (tune_value_at(tune, nearest).integer < own.integer) {
            config->choices[tune->position] = nearest;
            return true;
        }
    }
    return false;
}

static kiln_status offer_smaller(const lister *lister, configuration config)
{
    for (bool has_shrunk = true; has_shrunk;) {
        configuration all = config;
        has_shrunk = false;
        for (size_t i = 0; i < lister->tunes->count; i++) {
            configuration one = config;
            if (halve(&one, lister->tunes->items[i]))
                TRY(offer(lister, &one));
            has_shrunk |= halve(&all, lister->tunes->items[i]);
        }
        config = all;
        TRY(offer(lister, &config));
    }
    return KILN_OK;
}

/* Offers the rest of the section. If they will not all fit in the list they are drawn at random, since taking them in
 * order would vary only the last tunes. */
static kiln_status offer_any(const lister *lister, uint32_t section)
{
    const contract *contract = lister->call->contract;
    uint64_t size = space_size(&contract->sections.items[section]), seed = 0;
    configuration config = {section};
    for (int draws = 0; size > lister->most && draws < MOST_EXAMINED && lister->list->count < lister->most; draws++) {
        config_randomise(&config, contract, &seed);
        TRY(offer(lister, &config));
    }
    config = (configuration){section};
    for (uint64_t i = 0; i < MIN(size, MOST_EXAMINED); i++, config_next(&config, contract))
        TRY(offer(lister, &config));
    return KILN_OK;
}

kiln_status fit_list_candidates(configurations *list, arena *arena, const call *call, size_t section, size_t most)
{
    lister lister = {list, arena, call, &call->contract->sections.items[section].tunes, most};
    configuration config;
    bool is_open;
    *list = (configurations){0};
    TRY(space_is_open(&is_open, &call->scope, section));
    if (!is_open || section_default(&config, &call->scope, section) != KILN_OK)
        return KILN_OK;
    TRY(offer(&lister, &config));
    TRY(offer_smaller(&lister, config));
    return offer_any(&lister, (uint32_t)section);
}
