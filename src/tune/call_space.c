#include "tune/call_space.h"

#include "contract/expression.h"
#include "contract/nearby.h"
#include "contract/ruled_out.h"

enum { MOST_NUMERIC_VALUES = 1 << 16 };

static bool allows(void *user, const configuration *config)
{
    const call_space *space = user;
    const call *call = space->call;
    return !config_refusal(&call->scope, config, false).rule &&
           (!space->keeps_outputs || config_keeps_outputs(&call->scope, config)) && variant_is_available(call, config);
}

/* The tunes of a clause that the configuration fails. It picks the clause whose tunes come first, since the search can
 * then skip the most configurations. */
static uint64_t blame(void *user, const configuration *config)
{
    const call_space *space = user;
    SCOPE_AT(scope, &space->call->scope, config, false);
    uint64_t blamed = UINT64_MAX;
    for (size_t i = 0; i < space->clauses.count; i++) {
        const clause *clause = &space->clauses.items[i];
        int64_t holds;
        if (clause->section == config->section && clause->tunes < blamed &&
            scope_evaluate(&holds, &scope, clause->test) == KILN_OK && !holds)
            blamed = clause->tunes;
    }
    return blamed;
}

/* Each clause is tested as soon as its last tune is chosen. */
static bool may_begin(void *user, const configuration *config, size_t chosen)
{
    const call_space *space = user;
    uint64_t last = (uint64_t)1 << chosen >> 1;
    for (size_t i = 0; i < space->clauses.count; i++) {
        const clause *clause = &space->clauses.items[i];
        if (clause->section != config->section || clause->tunes < last || clause->tunes >> chosen != 0)
            continue;
        SCOPE_AT(scope, &space->call->scope, config, false);
        int64_t holds;
        if (scope_evaluate(&holds, &scope, clause->test) == KILN_OK && !holds)
            return false;
    }
    return true;
}

static kiln_status add_clauses(call_space *space, arena *arena, uint32_t section, const expression *test)
{
    if (test->operation == OP_AND) {
        TRY(add_clauses(space, arena, section, test->operands[0]));
        return add_clauses(space, arena, section, test->operands[1]);
    }
    NEED(PUSH(arena, &space->clauses, (clause){section, test, expression_tunes(test)}));
    return KILN_OK;
}

static kiln_status describe_tune(search_dimension *dimension, arena *arena, const symbol *tune)
{
    *dimension = (search_dimension){tune->value_count};
    if (tune->value_count > MOST_NUMERIC_VALUES)
        return KILN_OK;
    int64_t *values;
    NEED(values = NEW(arena, int64_t, tune->value_count));
    for (uint32_t i = 0; i < tune->value_count; i++) {
        tune_value value = tune_value_at(tune, i);
        if (!value.is_integer)
            return KILN_OK;
        values[i] = value.integer;
    }
    dimension->values = values;
    return KILN_OK;
}

kiln_status call_space_create(call_space *space, arena *arena, const call *call)
{
    const contract *contract = call->contract;
    search_section *sections;
    NEED(sections = NEW(arena, search_section, contract->sections.count));
    *space = (struct call_space){
        call, {sections, contract->sections.count, allows, space, .blame = blame, .may_begin = may_begin}};
    for (uint32_t index = 0; index < contract->sections.count; index++) {
        bool is_open;
        TRY(space_is_open(&is_open, &call->scope, index));
        if ((sections[index].is_closed = !is_open))
            continue;
        const symbols *tunes = &contract->sections.items[index].tunes;
        search_dimension *dimensions;
        NEED(dimensions = NEW(arena, search_dimension, tunes->count));
        for (size_t i = 0; i < tunes->count; i++)
            TRY(describe_tune(&dimensions[i], arena, tunes->items[i]));
        sections[index] = (search_section){dimensions, tunes->count};

        const conditions *requirements = &contract->sections.items[index].requirements;
        for (size_t i = 0; i < requirements->count; i++)
            TRY(add_clauses(space, arena, index, requirements->items[i].test));
    }
    return KILN_OK;
}

kiln_status call_space_choose(variant_choice *choice, const call_space *space, config_id id)
{
    configuration config = search_config_of(&space->searched, id);
    return variant_choose(choice, space->call, &config);
}

const char *call_space_limit_passed(const call_space *space, config_id id)
{
    configuration config = search_config_of(&space->searched, id);
    const char *rule = config_refusal(&space->call->scope, &config, false).rule;
    const conditions *requirements = &space->call->contract->sections.items[config.section].requirements;
    for (size_t i = 0; i < requirements->count; i++)
        if (rule == requirements->items[i].text)
            return NULL;
    return rule;
}

kiln_status call_space_explain(kiln_status status, const call *call)
{
    bool is_refusal = status == KILN_ERROR_NO_VARIANT || status == KILN_ERROR_BLOCK_TOO_LARGE ||
                      status == KILN_ERROR_GRID_TOO_LARGE || status == KILN_ERROR_SHARED_TOO_LARGE;
    const contract *contract = call->contract;
    if (!is_refusal || call->is_partial || (contract->sections.count == 1 && space_size(contract->sections.items) == 1))
        return status;
    ARENA(scratch);
    const char *diagnostic;
    NEED(diagnostic = arena_string(&scratch, kiln_last_error()));
    configuration config;
    if (space_default(&config, &call->scope) != KILN_OK || config_refusal(&call->scope, &config, false).rule) {
        space_fail_with_tally(&call->scope, (location){0}, "");
        NEED(diagnostic = arena_format(&scratch, "%s%s", diagnostic, strchrnul(kiln_last_error(), '\n')));
    }
    return error_restore(status, diagnostic);
}
