#include "tune/call_records.h"

/* Every param, and each tune that a define fixed, once however many sections have it. */
static kiln_status add_parameters(record_key *key, arena *arena, const contract *contract)
{
    for (size_t i = 0; i < contract->symbols.count; i++) {
        const symbol *symbol = contract->symbols.items[i];
        const char *parameter;
        if (symbol->kind != SYMBOL_PARAM && !symbol->is_defined)
            continue;
        NEED(parameter = arena_format(arena, "%s=%s", symbol->name, symbol_setting(symbol)));
        bool is_listed = false;
        for (size_t k = 0; k < key->parameters.count; k++)
            is_listed |= string_is(key->parameters.items[k], parameter);
        NEED(is_listed || PUSH(arena, &key->parameters, parameter));
    }
    return KILN_OK;
}

/* Where the contract looks at alignment, the winner for a misaligned buffer says little of an aligned one. */
static kiln_status add_misalignments(record_key *key, arena *arena, const call *call)
{
    const symbols *operands = &call->contract->operands;
    for (size_t i = 0; i < operands->count; i++) {
        const symbol *operand = operands->items[i];
        const binding *bound = &call->scope.bindings[operand->index];
        if (!operand->is_aligned || !bound->is_given || bound->alignment >= FULL_ALIGNMENT)
            continue;
        const char *parameter;
        NEED(parameter = arena_format(arena, "alignment(%s)=%d", operand->name, bound->alignment));
        NEED(PUSH(arena, &key->parameters, parameter));
    }
    return KILN_OK;
}

kiln_status call_record_key(record_key *key, arena *arena, const call *call, const char *tag)
{
    const template_source *tpl_source = call->tpl_source;
    const kiln_device_info *device = &tpl_source->context->device;
    *key = (record_key){.name = tpl_source->contract.name,
                        .source = tpl_source->source_key,
                        .tag = tag,
                        .device = device->name,
                        .architecture = device->architecture,
                        .emulated = device->is_emulated};
    TRY(add_parameters(key, arena, &tpl_source->contract));
    for (size_t i = 0; i < call->sizes.count; i++)
        NEED(PUSH(arena, &key->sizes, (record_size){call->sizes.items[i].name, call->sizes.items[i].value}));
    return add_misalignments(key, arena, call);
}

kiln_status call_record_winner(configuration *config, bool *is_allowed, const call *call, const record *record)
{
    ARENA(scratch);
    kiln_setting *settings;
    NEED(settings = NEW(&scratch, kiln_setting, record->config.count));
    for (size_t i = 0; i < record->config.count; i++) {
        const char *setting = record->config.items[i], *equals = strchrnul(setting, '=');
        NEED(settings[i].name = arena_copy(&scratch, setting, (size_t)(equals - setting)));
        settings[i].value = *equals ? equals + 1 : "";
    }
    *is_allowed =
        config_from_settings(config, &call->scope, record->section, settings, record->config.count) == KILN_OK &&
        !config_refusal(&call->scope, config, false).rule;
    return KILN_OK;
}

static int64_t alignment_needed(const record *record, const symbol *buffer)
{
    /* Version 1 does not say how its buffers were aligned, unless the contract asks: the key then does. */
    if (record->reach == REACH_UNTRIED)
        return buffer->is_aligned ? 1 : FULL_ALIGNMENT;
    for (size_t i = 0; i < record->alignments.count; i++)
        if (string_is(record->alignments.items[i].name, buffer->name))
            return record->alignments.items[i].value;
    return 1;
}

/* Sizes may be near one another, but another order of axes is another job. So is a size of 0, which may be a flag that
 * is off: it is no edge case, since a step of 0 would never end. A range that includes 0 has a sample there. */
static bool is_same_job(const record *record, const call *call)
{
    for (const call_size *size = call->sizes.items; size < call->sizes.items + call->sizes.count; size++) {
        bool must_match = symbol_is_selector(size->operand) || (size->value == 0 && record->reach != REACH_RANGE);
        for (size_t i = 0; must_match && i < record->key.sizes.count; i++)
            if (string_is(record->key.sizes.items[i].name, size->name) &&
                record->key.sizes.items[i].value != size->value)
                return false;
    }
    return true;
}

static bool suits(const record_match *match, const call *call)
{
    if (!is_same_job(match->record, call))
        return false;
    const symbols *operands = &call->contract->operands;
    for (size_t i = 0; i < operands->count; i++) {
        const symbol *operand = operands->items[i];
        if (operand->kind == SYMBOL_BUFFER &&
            call->scope.bindings[operand->index].alignment < alignment_needed(match->record, operand))
            return false;
    }
    return match->distance == 0 || match->record->reach >= REACH_NEARBY;
}

static kiln_status take_if_allowed(recorded_winner *found, const call *call, const record_match *match)
{
    bool is_allowed;
    TRY(call_record_winner(&found->config, &is_allowed, call, match->record));
    if (is_allowed) {
        found->basis = match->distance == 0 ? KILN_BASIS_RECORD : KILN_BASIS_NEAREST;
        found->record = *match->record;
    }
    return KILN_OK;
}

kiln_status call_records_find(recorded_winner *found, records *records, const call *call, const record_key *key,
                              const char *compiler)
{
    ARENA(scratch);
    record_matches near;
    *found = (recorded_winner){KILN_BASIS_DEFAULT};
    TRY(records_find_near(&near, &scratch, records, key));
    for (size_t i = 0; i < near.count && found->basis == KILN_BASIS_DEFAULT; i++) {
        const record_match *match = &near.items[i];
        if (compiler && !record_trusts(match->record, compiler))
            continue;
        if (suits(match, call))
            TRY(take_if_allowed(found, call, match));
        else
            found->is_near_limited |= match->record->reach != REACH_UNTRIED;
    }
    return KILN_OK;
}

kiln_status call_records_find_standing(recorded_winner *found, const call *call, const record_key *key)
{
    ARENA(scratch);
    record_matches near;
    *found = (recorded_winner){KILN_BASIS_DEFAULT};
    TRY(records_find_near(&near, &scratch, call->context->records, key));
    for (size_t i = 0; i < near.count && found->basis == KILN_BASIS_DEFAULT; i++)
        TRY(take_if_allowed(found, call, &near.items[i]));
    return KILN_OK;
}
