#include "tune/search_state.h"

#include "base/clock.h"
#include "tune/call_records.h"
#include <math.h>

enum { DEFAULT_BUDGET = 256, MOST_LISTED_AS_REFUSED = 4096 };

static const logger *logger_of(const search_state *state)
{
    return &state->snapshot->call.context->settings.logger;
}

static void release_result(void *resource)
{
    kiln_tune_result_free((kiln_tune_result *)((search_state *)resource)->owned);
}

static kiln_status create_result(search_state *state, uint64_t seed)
{
    NEED(arena_defer(state->arena, release_result, state));
    TRY(result_create(&state->owned, &state->snapshot->call));
    kiln_tune_result *result = &state->owned->result;
    result_describe_search(result, state->search, &state->space.searched, seed);
    result->planned_count = MIN(state->budget, MAX(result->allowed_count, 1));
    return KILN_OK;
}

kiln_status search_state_suggest(search_state *state, const configuration *config)
{
    const search_space *space = &state->space.searched;
    if (!space->sections[config->section].is_closed && space->allows(space->user, config))
        NEED(PUSH(state->arena, &state->first_ids, search_id_of(space, config)));
    return KILN_OK;
}

static kiln_status list_first_ids(search_state *state)
{
    const scope *scope = &state->snapshot->call.scope;
    configuration config = state->snapshot->terms.baseline.config;
    TRY(search_state_suggest(state, &config));
    state->has_baseline = state->first_ids.count > 0;
    recorded_winner standing;
    TRY(call_records_find_standing(&standing, &state->snapshot->call, &state->key));
    if (standing.basis != KILN_BASIS_DEFAULT)
        TRY(search_state_suggest(state, &standing.config));
    state->owed = state->first_ids.count;
    state->standing = state->owed > state->has_baseline ? state->first_ids.items[state->owed - 1] : KILN_NO_CANDIDATE;
    for (size_t i = 0; i < scope->contract->sections.count; i++)
        if (section_default(&config, scope, i) == KILN_OK)
            TRY(search_state_suggest(state, &config));
    return KILN_OK;
}

kiln_status search_state_check_desc(const kiln_tune_desc *desc)
{
    if (desc->candidates < 0 || !(desc->seconds >= 0) || !(desc->timeout >= 0))
        return FAIL(KILN_ERROR_INVALID_ARGUMENT,
                    "a budget of %d candidates and %g s, with a timeout of %g s: none may be negative",
                    desc->candidates, desc->seconds, desc->timeout);
    if (desc->worker == KILN_OFF && (desc->isolate || desc->all_devices))
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "`isolate` and `all_devices` need workers, and `worker` is off");
    if (desc->expected_count > 0 && !desc->expected)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "`expected_count` is %zu, and `expected` is NULL",
                    desc->expected_count);
    return KILN_OK;
}

size_t search_state_budget(const kiln_tune_desc *desc)
{
    bool is_endless = desc->seconds > 0 || (desc->strategy && string_is(desc->strategy, "exhaustive"));
    return desc->candidates > 0 ? (size_t)desc->candidates : is_endless ? SIZE_MAX : DEFAULT_BUDGET;
}

kiln_status search_state_create_search(search **search, arena *arena, const search_space *space,
                                       const kiln_tune_desc *desc)
{
    return search_create(search, arena, space, desc->strategy, desc->seconds > 0 ? 0 : search_state_budget(desc),
                         desc->seed);
}

kiln_status search_state_create(search_state **state, arena *arena, const call_snapshot *snapshot, const char *tag,
                                const kiln_tune_desc *desc, const char *manner, double start)
{
    struct search_state *created;
    NEED(*state = created = NEW(arena, struct search_state, 1));
    *created = (struct search_state){arena, snapshot, .start = start, .restarts = desc->restart,
                                     .budget = search_state_budget(desc)};
    created->deadline = desc->seconds > 0 ? created->start + desc->seconds : INFINITY;
    TRY(call_record_key(&created->key, arena, &snapshot->call, tag));
    TRY(call_space_create(&created->space, arena, &snapshot->call));
    TRY(search_state_create_search(&created->search, arena, &created->space.searched, desc));
    TRY(create_result(created, desc->seed));
    TRY(list_first_ids(created));
    return journal_create(&created->journal, arena, snapshot, &created->key, manner, desc->timeout);
}

kiln_status search_state_mark_unasked(search_state *state, const kiln_tune_desc *desc)
{
    state->is_unasked = true;
    kiln_tune_result *result = &state->owned->result;
    if (!result->uncompared)
        return KILN_OK;
    result->uncompared = NULL;
    state->space.keeps_outputs = true;
    state->first_ids.count = 0;
    TRY(search_state_create_search(&state->search, state->arena, &state->space.searched, desc));
    result_describe_search(result, state->search, &state->space.searched, desc->seed);
    return list_first_ids(state);
}

static candidate *find_candidate(const search_state *state, config_id id)
{
    return table_find(&state->candidates, (bytes){(const char *)&id, sizeof id});
}

candidate *search_state_find_told(const search_state *state, config_id id)
{
    candidate *found = find_candidate(state, id);
    return found && found->is_told ? found : NULL;
}

static kiln_status enter(candidate **entered, search_state *state, config_id id)
{
    if ((*entered = find_candidate(state, id)))
        return KILN_OK;
    configuration config = search_state_config(state, id);
    TRY(result_enter(entered, state->owned, &state->snapshot->call, &config));
    (*entered)->id = id;
    (*entered)->turn = state->candidates.count;
    NEED(table_put(&state->candidates, state->arena, (bytes){(const char *)&id, sizeof id}, *entered));
    return search_claim(state->search, id);
}

static void consider_for_best(kiln_tune_result *result, const kiln_candidate *shown)
{
    if (shown->verdict == KILN_VERDICT_OK && (!result->best || candidate_cost(shown) < candidate_cost(result->best)))
        result->best = shown;
}

static kiln_status note_doubt(owned_result *owned, const outcome *outcome)
{
    if (outcome_has_doubt(outcome))
        NEED(owned->result.doubt = arena_string(&owned->arena, outcome->doubt));
    return KILN_OK;
}

kiln_status search_state_revise(search_state *state, candidate *candidate, const outcome *outcome)
{
    owned_result *owned = state->owned;
    TRY(note_doubt(owned, outcome));
    TRY(result_revise(owned, candidate, outcome));
    owned->result.best = NULL;
    for (size_t i = 0; i < owned->told.count; i++)
        consider_for_best(&owned->result, &owned->told.items[i]->shown);
    return KILN_OK;
}

bool search_state_is_baseline(const search_state *state, config_id id)
{
    return state->has_baseline && id == state->first_ids.items[0];
}

static kiln_status take_outcome(search_state *state, const outcome *outcome, bool is_resumed)
{
    candidate *candidate;
    TRY(enter(&candidate, state, outcome->id));
    if (candidate->is_told)
        return KILN_OK;
    kiln_candidate *shown = &candidate->shown;
    TRY(note_doubt(state->owned, outcome));
    TRY(result_tell(state->owned, candidate, outcome, clock_seconds() - state->start));
    shown->is_resumed = is_resumed;
    consider_for_best(&state->owned->result, shown);
    if (search_state_is_baseline(state, outcome->id))
        state->owned->result.baseline = shown;
    return search_tell(state->search, outcome->id,
                       outcome->verdict == KILN_VERDICT_OK ? candidate_cost(shown) : INFINITY);
}

kiln_status search_state_check_id(const search_state *state, config_id id)
{
    return id < search_space_size(&state->space.searched) ? KILN_OK : search_state_refuse_number(id);
}

kiln_status search_state_tell(search_state *state, const outcome *outcome)
{
    TRY(search_state_check_id(state, outcome->id));
    journal_append(&state->journal, outcome);
    return take_outcome(state, outcome, false);
}

static kiln_status resume(search_state *state)
{
    ARENA(scratch);
    outcomes earlier = {0};
    if (state->restarts)
        journal_remove(&state->journal);
    TRY(journal_read(&earlier, &scratch, &state->journal));
    for (size_t i = 0; i < earlier.count && state->candidates.count < state->budget; i++)
        if (search_state_check_id(state, earlier.items[i].id) == KILN_OK &&
            (!state->space.keeps_outputs || search_space_allows(&state->space.searched, earlier.items[i].id)))
            TRY(take_outcome(state, &earlier.items[i], true));
    if (earlier.count > 0)
        log_note(logger_of(state), KILN_LOG_INFO, "the search for %s resumes after %zu candidate%s",
                 state->owned->result.name, state->candidates.count, plural((long long)state->candidates.count));
    return KILN_OK;
}

bool search_state_is_overdue(const search_state *state)
{
    const kiln_tune_result *result = &state->owned->result;
    if (search_state_is_put_off(state))
        return true;
    for (size_t i = 0; i < state->owed; i++)
        if (!search_state_find_told(state, state->first_ids.items[i]))
            return false;
    return result->best && clock_seconds() > state->deadline;
}

kiln_status search_state_ask(config_id *id, search_state *state)
{
    *id = KILN_NO_CANDIDATE;
    if (!state->has_begun) {
        state->has_begun = true;
        TRY(resume(state));
    }
    bool is_late = state->candidates.count > 0 && clock_seconds() > state->deadline;
    bool is_over =
        state->is_exhausted || state->candidates.count >= state->budget || is_late || search_state_is_put_off(state);
    config_id next = 0;
    bool found = false;
    for (; state->opened < (is_over ? state->owed : state->first_ids.count) && !found; state->opened++) {
        next = state->first_ids.items[state->opened];
        found = !find_candidate(state, next);
    }
    if (!found && is_over)
        return KILN_OK;
    if (!found)
        TRY(search_ask(&next, &found, state->search));
    state->is_exhausted = !found;
    if (found) {
        TRY(enter(&(candidate *){NULL}, state, next));
        *id = next;
    }
    return KILN_OK;
}

const kiln_tune_result *search_state_result(search_state *state)
{
    state->owned->result.seconds = clock_seconds() - state->start;
    return &state->owned->result;
}

/* A search of everything also lists what the device's limits kept from it, as far as the budget goes. */
kiln_status search_state_close(search_state *state)
{
    kiln_tune_result *result = &state->owned->result;
    bool is_spent = search_is_spent(state->search);
    result->is_complete = result->candidate_count == state->candidates.count && is_spent;
    if (state->is_exhausted && !is_spent)
        log_note(logger_of(state), KILN_LOG_INFO,
                 "the search for %s ends early: a million configurations in a row broke a requirement", result->name);
    if (!result->is_complete || result->space_size > MOST_LISTED_AS_REFUSED)
        return KILN_OK;
    for (config_id id = 0; id < result->space_size && state->candidates.count < state->budget; id++) {
        const char *limit = call_space_limit_passed(&state->space, id);
        if (!limit)
            continue;
        outcome refused = {id, .verdict = KILN_VERDICT_REFUSED};
        NEED(refused.message = arena_format(state->arena, "ruled out by %s", limit));
        TRY(take_outcome(state, &refused, false));
    }
    return KILN_OK;
}
