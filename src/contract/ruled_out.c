#include "contract/ruled_out.h"

/* A larger section is sampled. */
enum { MOST_EXAMINED = 1 << 16 };

typedef struct rule_count {
    refusal refusal;
    double count;
    bool is_estimate;
} rule_count;
typedef LIST(rule_count) rule_counts;

static kiln_status count_refusal(rule_counts *rules, arena *arena, refusal refusal, double weight)
{
    size_t index = 0;
    while (index < rules->count && rules->items[index].refusal.rule != refusal.rule)
        index++;
    if (index == rules->count)
        NEED(PUSH(arena, rules, (rule_count){refusal}));
    rules->items[index].count += weight;
    rules->items[index].is_estimate |= weight > 1;
    return KILN_OK;
}

static kiln_status count_section(rule_counts *rules, arena *arena, const scope *call, uint32_t index)
{
    const section *section = &call->contract->sections.items[index];
    uint64_t size = space_size(section), examined = MIN(size, MOST_EXAMINED), seed = 0;
    configuration config = {index};
    for (uint64_t i = 0; i < examined; i++, config_next(&config, call->contract)) {
        if (examined < size)
            config_randomise(&config, call->contract, &seed);
        refusal refusal = config_refusal(call, &config, false);
        if (refusal.rule)
            TRY(count_refusal(rules, arena, refusal, (double)size / (double)examined));
    }
    return KILN_OK;
}

kiln_status space_fail_with_tally(const scope *call, location where, const char *text)
{
    ARENA(scratch);
    rule_counts rules = {0};
    NEED(text = arena_string(&scratch, text));
    for (uint32_t section = 0; section < call->contract->sections.count; section++)
        TRY(count_section(&rules, &scratch, call, section));
    error_set(KILN_ERROR_NO_VARIANT, where, "%s", text);
    for (size_t i = 0; i < rules.count; i++) {
        const rule_count *rule = &rules.items[i];
        error_append("  %s%.0f ruled out at line %d, by %s", rule->is_estimate ? "about " : "", rule->count,
                     rule->refusal.where.line, rule->refusal.rule);
    }
    return KILN_ERROR_NO_VARIANT;
}

kiln_status space_count_allowed(double *count, const scope *call)
{
    ARENA(scratch);
    rule_counts rules = {0};
    *count = 0;
    for (uint32_t section = 0; section < call->contract->sections.count; section++) {
        TRY(count_section(&rules, &scratch, call, section));
        *count += (double)space_size(&call->contract->sections.items[section]);
    }
    for (size_t i = 0; i < rules.count; i++)
        *count -= rules.items[i].count;
    return KILN_OK;
}
