#include "contract/space.h"

#include "base/hint.h"
#include "base/random.h"
#include "cuda/gpu_model.h"

/* How far to look for a configuration that meets the requirements, first in order and then at random. */
enum { MOST_CONFIGS_TRIED = 1 << 16 };

static const char bad_launch_line[] = "a launch line that cannot be worked out";

/* Finds the first condition that is false, or NULL. One that needs a value which the call lacks counts as true, and
 * clears `*is_certain`. */
static kiln_status first_false(const condition **failed, bool *is_certain, scope *scope, const conditions *list)
{
    for (size_t i = 0; i < list->count; i++) {
        int64_t holds = 1;
        *failed = &list->items[i];
        kiln_status status = scope_evaluate(&holds, scope, list->items[i].test);
        if (scope_lacks(scope, status))
            *is_certain = false;
        else if (status != KILN_OK || !holds)
            return status;
    }
    *failed = NULL;
    return KILN_OK;
}

static kiln_status test_whens(const condition **failed, bool *is_certain, const scope *call, size_t section)
{
    SCOPE_AT(scope, call, NULL, false);
    *is_certain = true;
    return first_false(failed, is_certain, &scope, &call->contract->sections.items[section].whens);
}

kiln_status space_is_open(bool *is_open, const scope *call, size_t section)
{
    const condition *failed;
    bool is_certain;
    TRY(test_whens(&failed, &is_certain, call, section));
    *is_open = !failed;
    return KILN_OK;
}

uint64_t space_size(const section *section)
{
    uint64_t size = 1;
    for (size_t i = 0; i < section->tunes.count; i++)
        if (__builtin_mul_overflow(size, section->tunes.items[i]->value_count, &size))
            return UINT64_MAX;
    return size;
}

bool config_next(configuration *config, const contract *contract)
{
    const symbols *tunes = &contract->sections.items[config->section].tunes;
    for (size_t i = tunes->count; i-- > 0;) {
        if (++config->choices[i] < tunes->items[i]->value_count)
            return true;
        config->choices[i] = 0;
    }
    return false;
}

void config_randomise(configuration *config, const contract *contract, uint64_t *seed)
{
    const symbols *tunes = &contract->sections.items[config->section].tunes;
    for (size_t i = 0; i < tunes->count; i++)
        config->choices[i] = (uint32_t)random_below(seed, tunes->items[i]->value_count);
}

static bool exceeds(kiln_dim dim, kiln_dim most)
{
    return dim.x > most.x || dim.y > most.y || dim.z > most.z;
}

/* The rule that a pass breaks, or NULL. */
static const char *pass_fault(scope *scope, const pass *pass)
{
    const kiln_device_info *device = scope->device;
    kiln_launch_desc launch;
    kiln_status status = scope_launch(&launch, scope, pass);
    if (status != KILN_OK)
        return scope_lacks(scope, status) ? NULL : bad_launch_line;
    if (exceeds(launch.block, device->max_block) ||
        launch.block.x * launch.block.y * launch.block.z > device->max_threads_per_block)
        return "the device's limit on a block";
    if (exceeds(launch.grid, device->max_grid))
        return "the device's limit on a grid";
    int64_t most_blocks = device->compute_capability >= GPU_FIRST_WITH_CLUSTERS ? GPU_CLUSTER_BLOCKS : 1;
    if (exceeds(launch.cluster, (kiln_dim){most_blocks, most_blocks, most_blocks}) ||
        launch.cluster.x * launch.cluster.y * launch.cluster.z > most_blocks)
        return "the device's limit on a cluster";
    return launch.shared_bytes > (size_t)device->max_shared_bytes ? "the device's limit on shared memory" : NULL;
}

refusal config_refusal(const scope *call, const configuration *config, bool is_generic)
{
    const section *section = &call->contract->sections.items[config->section];
    const condition *failed;
    bool is_certain;
    test_whens(&failed, &is_certain, call, config->section);
    SCOPE_AT(scope, call, config, is_generic);
    if (!failed)
        first_false(&failed, &is_certain, &scope, &section->requirements);
    if (failed)
        return (refusal){failed->text, failed->where};
    for (size_t i = 0; i < section->lets.count; i++) {
        int64_t value;
        kiln_status status = scope_value(&value, &scope, section->lets.items[i]);
        if (status != KILN_OK && !scope_lacks(&scope, status))
            return (refusal){"a `let` that cannot be worked out", section->lets.items[i]->where};
    }
    for (size_t i = 0; i < section->passes.count; i++) {
        const char *rule = pass_fault(&scope, &section->passes.items[i]);
        if (rule)
            return (refusal){rule, section->passes.items[i].where};
    }
    return (refusal){0};
}

double config_work(const scope *call, const configuration *config)
{
    if (!call->contract->work_unit)
        return 1;
    SCOPE_AT(scope, call, config, false);
    double work;
    return scope_work(&work, &scope) == KILN_OK && work > 0 ? work : 1;
}

/* Sets each tune that is not among `kept` (a bit for each) to its default, which may use those before it. */
static kiln_status take_defaults(configuration *config, const scope *call, uint32_t kept)
{
    const symbols *tunes = &call->contract->sections.items[config->section].tunes;
    for (size_t i = 0; i < tunes->count; i++) {
        const symbol *tune = tunes->items[i];
        if (!tune->formula || kept >> i & 1)
            continue;
        SCOPE_AT(scope, call, config, false);
        int64_t wanted;
        kiln_status status = scope_evaluate(&wanted, &scope, tune->formula);
        if (scope_lacks(&scope, status))
            continue;
        TRY(status);
        config->choices[i] =
            wanted < SCOPE_LISTED + tune->value_count ? (uint32_t)(wanted - SCOPE_LISTED) : tune_nearest(tune, wanted);
    }
    return KILN_OK;
}

static kiln_status test_requirements(const condition **failed, const scope *call, const configuration *config)
{
    SCOPE_AT(scope, call, config, false);
    bool is_certain;
    return first_false(failed, &is_certain, &scope, &call->contract->sections.items[config->section].requirements);
}

static bool find_allowed(configuration *found, const scope *call)
{
    const section *section = &call->contract->sections.items[found->section];
    uint64_t size = space_size(section), seed = 0;
    configuration tried = {.section = found->section};
    for (uint64_t count = 0; count < MIN(size, MOST_CONFIGS_TRIED); count++) {
        if (size > MOST_CONFIGS_TRIED && count >= MOST_CONFIGS_TRIED / 16)
            config_randomise(&tried, call->contract, &seed);
        if (!config_refusal(call, &tried, false).rule) {
            *found = tried;
            return true;
        }
        config_next(&tried, call->contract);
    }
    return false;
}

static bool exceeds_device(const scope *call, const configuration *config)
{
    const section *section = &call->contract->sections.items[config->section];
    SCOPE_AT(scope, call, config, false);
    for (size_t i = 0; i < section->passes.count && !call->is_blank; i++) {
        const char *rule = pass_fault(&scope, &section->passes.items[i]);
        if (rule)
            return rule != bad_launch_line;
    }
    return false;
}

kiln_status section_default(configuration *config, const scope *call, size_t section)
{
    *config = (struct configuration){.section = (uint32_t)section};
    TRY(take_defaults(config, call, 0));
    const condition *failed;
    TRY(test_requirements(&failed, call, config));
    /* If nothing fits the device the default is kept, so that its launch fails with the numbers. */
    if (!failed && exceeds_device(call, config))
        find_allowed(config, call);
    if (!failed || find_allowed(config, call))
        return KILN_OK;
    return FAIL_AT(KILN_ERROR_NO_VARIANT, failed->where,
                   "`require %s` rules out the default configuration of %s, and no other was found to serve this call",
                   failed->text, call->contract->sections.items[section].name);
}

/* Takes the default of the first open section whose `prefer` is sure to hold, and which has one that fits. */
static kiln_status find_preferred(bool *is_found, configuration *config, const scope *call)
{
    *is_found = false;
    for (size_t section = 0; section < call->contract->sections.count && !*is_found; section++) {
        const expression *prefer = call->contract->sections.items[section].prefer;
        if (!prefer)
            continue;
        SCOPE_AT(scope, call, NULL, false);
        int64_t holds;
        kiln_status status = scope_evaluate(&holds, &scope, prefer);
        if (scope_lacks(&scope, status))
            continue;
        TRY(status);
        bool is_open = false;
        if (holds)
            TRY(space_is_open(&is_open, call, section));
        status = is_open ? section_default(config, call, section) : KILN_ERROR_NO_VARIANT;
        if (status != KILN_ERROR_NO_VARIANT)
            TRY(status);
        *is_found = status == KILN_OK && !exceeds_device(call, config);
    }
    return KILN_OK;
}

kiln_status space_default(configuration *config, const scope *call)
{
    bool is_preferred;
    TRY(find_preferred(&is_preferred, config, call));
    if (is_preferred)
        return KILN_OK;
    const contract *contract = call->contract;
    kiln_status status = KILN_OK;
    const condition *failed = NULL;
    configuration too_large = {.section = UINT32_MAX};
    /* Where sizes are lacking, a section that is sure to be open comes before one that only may be. */
    for (int takes_doubt = 0; takes_doubt < 2; takes_doubt++) {
        for (size_t section = 0; section < contract->sections.count; section++) {
            bool is_certain;
            TRY(test_whens(&failed, &is_certain, call, section));
            if (failed || is_certain == takes_doubt)
                continue;
            status = section_default(config, call, section);
            if (status == KILN_OK && exceeds_device(call, config))
                too_large = too_large.section == UINT32_MAX ? *config : too_large;
            else if (status != KILN_ERROR_NO_VARIANT)
                return status;
        }
    }
    if (too_large.section != UINT32_MAX) {
        *config = too_large;
        return KILN_OK;
    }
    if (status != KILN_OK || !failed)
        return KILN_ERROR_NO_VARIANT;
    return FAIL_AT(KILN_ERROR_NO_VARIANT, failed->where, "no section of %s serves this call: the last needs `%s`",
                   contract->name, failed->text);
}

static kiln_status apply_settings(configuration *config, const scope *call, const kiln_setting *settings, size_t count)
{
    const section *section = &call->contract->sections.items[config->section];
    uint32_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const symbol *tune = contract_find(call->contract, config->section, bytes_of(settings[i].name));
        if (!tune || tune->kind != SYMBOL_TUNE) {
            hint hint = {0};
            for (size_t j = 0; j < section->tunes.count; j++)
                hint_offer(&hint, bytes_of(settings[i].name), section->tunes.items[j]->name);
            return FAIL(KILN_ERROR_UNKNOWN_PARAMETER, "%s has no `tune` name `%s`%s", section->name, settings[i].name,
                        hint.text);
        }
        if (!tune_find(&config->choices[tune->position], tune, settings[i].value))
            return FAIL_AT(KILN_ERROR_UNKNOWN_PARAMETER, tune->where, "%s is not one of the values of `%s`",
                           settings[i].value, tune->name);
        kept |= 1u << tune->position;
    }
    return take_defaults(config, call, kept);
}

kiln_status config_from_settings(configuration *config, const scope *call, const char *section,
                                 const kiln_setting *settings, size_t count)
{
    const contract *contract = call->contract;
    bool is_preferred = false;
    if (!section)
        TRY(find_preferred(&is_preferred, config, call));
    kiln_status status = KILN_OK;
    if (is_preferred) {
        *config = (struct configuration){.section = config->section};
        status = apply_settings(config, call, settings, count);
        if (status != KILN_ERROR_UNKNOWN_PARAMETER)
            return status;
    }
    hint hint = {0};
    for (size_t i = 0; i < contract->sections.count; i++) {
        bool is_wanted = section && string_is(section, contract->sections.items[i].name);
        if (section)
            hint_offer(&hint, bytes_of(section), contract->sections.items[i].name);
        else
            TRY(space_is_open(&is_wanted, call, i));
        if (!is_wanted)
            continue;
        *config = (struct configuration){.section = (uint32_t)i};
        status = apply_settings(config, call, settings, count);
        if (status != KILN_ERROR_UNKNOWN_PARAMETER)
            return status;
    }
    if (status != KILN_OK)
        return status;
    if (!section)
        return FAIL(KILN_ERROR_NO_VARIANT, "no section of %s serves this call", contract->name);
    return FAIL(KILN_ERROR_UNKNOWN_PARAMETER, "%s has no section `%s`%s", contract->name, section, hint.text);
}

kiln_status config_settings(kiln_setting **settings, arena *arena, const contract *contract,
                            const configuration *config)
{
    const symbols *tunes = &contract->sections.items[config->section].tunes;
    NEED(*settings = NEW(arena, kiln_setting, tunes->count));
    for (size_t i = 0; i < tunes->count; i++) {
        tune_value value = tune_value_at(tunes->items[i], config->choices[i]);
        (*settings)[i].name = tunes->items[i]->name;
        NEED((*settings)[i].value = arena_string(arena, tune_value_text(&value)));
    }
    return KILN_OK;
}

kiln_status config_format(const char **text, arena *arena, const contract *contract, const configuration *config)
{
    const section *section = &contract->sections.items[config->section];
    builder out = {.arena = arena};
    if (contract->sections.count > 1 || section->tunes.count == 0)
        builder_string(&out, section->name);
    for (size_t i = 0; i < section->tunes.count; i++) {
        tune_value value = tune_value_at(section->tunes.items[i], config->choices[i]);
        builder_format(&out, "%s%s=%s", out.size ? " " : "", section->tunes.items[i]->name, tune_value_text(&value));
    }
    return builder_finish_string(&out, text);
}
