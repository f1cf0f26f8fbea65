#include "support/variants.h"

#include "base/random.h"
#include "dispatch/template.h"

static test_variant describe(const contract *contract, const configuration *config)
{
    const section *section = &contract->sections.items[config->section];
    kiln_setting *settings;
    assert_ok(config_settings(&settings, &test_arena, contract, config));
    const char **pin = test_alloc(section->tunes.count + 2, sizeof *pin);
    pin[0] = section->name;
    for (size_t i = 0; i < section->tunes.count; i++)
        pin[i + 1] = test_format("%s=%s", settings[i].name, settings[i].value);
    test_variant variant = {.config = pin};
    assert_ok(config_format(&variant.name, &test_arena, contract, config));
    return variant;
}

test_variants test_list_variants(kiln_template *tpl, const char *section, const kiln_arg *args, size_t count)
{
    const contract *contract = &tpl->tpl_source->contract;
    kiln_arg room[CONTRACT_MAX_OPERANDS];
    arguments given;
    call call;
    assert_ok(arguments_order(&given, room, contract, args, count));
    assert_ok(call_bind(&call, &test_arena, tpl->tpl_source, given, false));
    test_variants found = {0};
    for (configuration config = {0}; config.section < contract->sections.count; config.section++) {
        if (section && !string_is(contract->sections.items[config.section].name, section))
            continue;
        do {
            if (!config_refusal(&call.scope, &config, false).rule)
                assert_true(PUSH(&test_arena, &found, describe(contract, &config)));
        } while (config_next(&config, contract));
    }
    return found;
}

test_variants test_sample_variants(test_variants variants, const char **sampled, uint64_t *seed)
{
    if (test_has_gpu() || variants.count == 0)
        return variants;
    if (!*sampled)
        *sampled = variants.items[random_below(seed, variants.count)].name;
    while (variants.count > 0 && !string_is(variants.items[0].name, *sampled))
        variants.items++, variants.count--;
    variants.count = MIN(variants.count, 1);
    return variants;
}

void test_build_variants(const char *builtin, const char *define, const char *const *sizes)
{
    assert_ok(kiln_prebuild(NULL, test_context(),
                            KILN_PREBUILD_DESC(.sources = KILN_LIST(builtin), .defines = KILN_LIST(define),
                                               .sizes = sizes, .all_variants = true)));
}

uint64_t test_variants_built(void)
{
    return kiln_context_count(test_context(), KILN_ORIGIN_MISS) + kiln_context_count(test_context(), KILN_ORIGIN_HIT);
}
