#include "contract/nearby.h"

enum { MOST_CHANGES = 3, MOST_TESTS = 1 << 16 };

typedef struct mender {
    const scope *call;
    const symbols *tunes;
    uint32_t kept;
    int tests_left;
} mender;

/* Looks for an allowed configuration that differs in exactly `changes` of the first `end` tunes. */
static bool mend(mender *mender, configuration *config, int changes, size_t end)
{
    if (changes == 0) {
        mender->tests_left--;
        return !config_refusal(mender->call, config, false).rule;
    }
    for (size_t i = end; i-- > (size_t)changes - 1;) {
        const int64_t own = config->choices[i],
                      count = mender->kept >> i & 1 ? 1 : mender->tunes->items[i]->value_count;
        for (int64_t step = -1; step > -count && step < count && mender->tests_left > 0; step = -step - (step > 0)) {
            mender->tests_left--;
            config->choices[i] = (uint32_t)(own + step);
            if (own + step >= 0 && own + step < count && mend(mender, config, changes - 1, i))
                return true;
        }
        config->choices[i] = (uint32_t)own;
    }
    return false;
}

bool config_mend(configuration *config, const scope *call, uint32_t kept)
{
    mender mender = {call, &call->contract->sections.items[config->section].tunes, kept, MOST_TESTS};
    for (int changes = 0; changes <= MOST_CHANGES; changes++)
        if (mend(&mender, config, changes, mender.tunes->count))
            return true;
    return false;
}

static const section *section_of(const scope *call, const configuration *config)
{
    return &call->contract->sections.items[config->section];
}

/* Gives `config` the candidate's values of its `uncompared` tunes, by name, and marks them in `*kept`. False where its
 * section cannot have one. */
static bool take_uncompared(configuration *config, uint32_t *kept, const scope *call, const configuration *candidate)
{
    const section *own = section_of(call, candidate);
    *kept = 0;
    for (size_t i = 0; i < own->tunes.count; i++) {
        if (!(own->uncompared >> i & 1))
            continue;
        const symbol *tune = contract_find(call->contract, config->section, bytes_of(own->tunes.items[i]->name));
        tune_value value = tune_value_at(own->tunes.items[i], candidate->choices[i]);
        if (!tune || tune->kind != SYMBOL_TUNE ||
            !tune_find(&config->choices[tune->position], tune, tune_value_text(&value)))
            return false;
        *kept |= 1u << tune->position;
    }
    return true;
}

/* Whether `usual` has the candidate's values of its `uncompared` tunes. */
static bool agrees(const scope *call, const configuration *usual, const configuration *candidate)
{
    configuration moved = *usual;
    return take_uncompared(&moved, &(uint32_t){0}, call, candidate) && config_equal(&moved, usual);
}

bool config_keeps_outputs(const scope *call, const configuration *config)
{
    configuration usual;
    if (!section_of(call, config)->uncompared || space_default(&usual, call) != KILN_OK)
        return true;
    configuration moved = usual;
    if (!take_uncompared(&moved, &(uint32_t){0}, call, config) &&
        section_default(&usual, call, config->section) != KILN_OK)
        return false;
    return agrees(call, &usual, config);
}

configuration config_counterpart(const scope *call, const configuration *reference, const configuration *candidate)
{
    configuration wanted = *reference;
    uint32_t kept;
    if (take_uncompared(&wanted, &kept, call, candidate)) {
        /* A reference section is right whatever its `when` says. */
        if (config_equal(&wanted, reference) || config_is_reference(&wanted, call->contract) ||
            config_mend(&wanted, call, kept))
            return wanted;
    } else if (config_keeps_outputs(call, candidate)) {
        return *reference;
    }
    if (section_default(&wanted, call, candidate->section) != KILN_OK)
        return *candidate;
    take_uncompared(&wanted, &kept, call, candidate);
    if (config_mend(&wanted, call, kept))
        return wanted;
    /* The candidate is allowed, so it can be moved towards that one tune at a time. */
    configuration reached = *candidate;
    for (size_t i = 0; i < section_of(call, candidate)->tunes.count; i++) {
        reached.choices[i] = wanted.choices[i];
        if (config_refusal(call, &reached, false).rule)
            reached.choices[i] = candidate->choices[i];
    }
    return reached;
}
