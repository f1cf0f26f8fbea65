#include "tune/finals.h"

#include "trial/device_meter.h"
#include "tune/reach.h"
#include "tune/scaled_vetting.h"

enum { MOST_LEADERS = MOST_FINALISTS - 2, FEWEST_ROUNDS = 3, MOST_ROUNDS = 9, MOST_HEATS = 3 };

/* A candidate this much slower than the best did not lose by noise. */
static const double CONTENTION = 1.15;

/* A variant's time moves by about this share with where its code and data happen to lie, which repeated runs do not
 * show. */
static const double NOISE_FLOOR = 0.005;

/* The runs of one heat take at most this long, and at most this share of a budget of time. */
static const double FINALS_SECONDS = 1, SHARE_OF_BUDGET = 0.1;

typedef struct heat {
    candidate *finalists[MOST_FINALISTS];
    size_t count;
} heat;

static bool is_in_heat(const heat *heat, const kiln_candidate *shown)
{
    for (size_t i = 0; i < heat->count; i++)
        if (&heat->finalists[i]->shown == shown)
            return true;
    return false;
}

static int rounds_within(const heat *heat, double seconds)
{
    double round_seconds = 0;
    for (size_t i = 0; i < heat->count; i++)
        round_seconds += heat->finalists[i]->shown.ms * 1e-3;
    return round_seconds * MOST_ROUNDS <= seconds ? MOST_ROUNDS : (int)(seconds / round_seconds);
}

/* A slow default is left out, where it would cost the leaders their rounds. */
static heat pick_finalists(const search_state *state, double seconds)
{
    const owned_result *owned = state->owned;
    heat heat = {0};
    const kiln_tune_result *result = &owned->result;
    while (heat.count < MOST_LEADERS) {
        candidate *next = NULL;
        for (size_t i = 0; i < owned->told.count; i++) {
            candidate *candidate = owned->told.items[i];
            const kiln_candidate *shown = &candidate->shown;
            if (shown->verdict == KILN_VERDICT_OK &&
                candidate_cost(shown) <= CONTENTION * candidate_cost(result->best) && !is_in_heat(&heat, shown) &&
                (!next || candidate_cost(shown) < candidate_cost(&next->shown)))
                next = candidate;
        }
        if (!next)
            break;
        heat.finalists[heat.count++] = next;
    }
    candidate *standing = search_state_find_told(state, state->standing);
    if (standing && standing->shown.verdict == KILN_VERDICT_OK && !is_in_heat(&heat, &standing->shown))
        heat.finalists[heat.count++] = standing;
    if (!result->baseline || result->baseline->verdict != KILN_VERDICT_OK || is_in_heat(&heat, result->baseline))
        return heat;
    struct heat with_default = heat;
    with_default.finalists[with_default.count++] = (candidate *)result->baseline;
    return rounds_within(&with_default, seconds) >= MIN(rounds_within(&heat, seconds), FEWEST_ROUNDS) ? with_default
                                                                                                      : heat;
}

/* Each round starts with another finalist, so that none always follows the same one. */
static kiln_status run_heat(const finals *finals, const heat *heat, int rounds)
{
    ARENA(scratch);
    outcome outcomes[MOST_FINALISTS];
    double times[MOST_FINALISTS][MOST_ROUNDS];
    for (size_t i = 0; i < heat->count; i++)
        outcomes[i] = (outcome){heat->finalists[i]->id, .message = ""};
    for (int round = 0; round < rounds; round++) {
        outcome *running[MOST_FINALISTS];
        size_t count = 0;
        for (size_t turn = 0; turn < heat->count; turn++) {
            size_t i = (turn + (size_t)round) % heat->count;
            outcomes[i].ms = heat->finalists[i]->shown.ms;
            if (outcomes[i].verdict == KILN_VERDICT_OK)
                running[count++] = &outcomes[i];
        }
        TRY(finals->retime(running, count, &scratch, finals->user, round));
        for (size_t i = 0; i < heat->count; i++)
            times[i][round] = outcomes[i].ms;
    }
    for (size_t i = 0; i < heat->count; i++) {
        outcomes[i].ms = quantile(times[i], (size_t)rounds, 0.5);
        /* The times are now in order. */
        heat->finalists[i]->shown.spread_ms =
            outcomes[i].verdict == KILN_VERDICT_OK ? times[i][rounds - 1 - rounds / 4] - times[i][rounds / 4] : 0;
        heat->finalists[i]->shown.is_finalist = true;
        TRY(search_state_revise(finals->state, heat->finalists[i], &outcomes[i]));
    }
    return KILN_OK;
}

static bool is_tie(const kiln_candidate *shown, const kiln_candidate *fastest)
{
    double ms = candidate_ms_like(shown, fastest), spread = shown->ms > 0 ? shown->spread_ms * ms / shown->ms : 0;
    return ms - fastest->ms <= fmax(fmax(spread, fastest->spread_ms), NOISE_FLOOR * fastest->ms);
}

/* Times within their spread of the fastest's, or within NOISE_FLOOR of it, are a tie. The standing winner keeps its
 * place in one, and else the default does. */
static void settle_ties(search_state *state)
{
    kiln_tune_result *result = &state->owned->result;
    const kiln_candidate *fastest = result->best;
    for (size_t i = 0; i < state->owned->told.count; i++) {
        kiln_candidate *shown = &state->owned->told.items[i]->shown;
        shown->is_tie = fastest && fastest->is_finalist && shown->is_finalist && shown->verdict == KILN_VERDICT_OK &&
                        is_tie(shown, fastest);
    }
    const candidate *standing = search_state_find_told(state, state->standing);
    if (standing && standing->shown.is_tie)
        result->best = &standing->shown;
    else if (result->baseline && result->baseline->is_tie)
        result->best = result->baseline;
}

/* Starts to compile the checked variants for a candidate's vetting and for its edge cases. */
static kiln_status compile_ahead(const finals *finals, const candidate *candidate)
{
    tuned_call tuned = {finals->state->snapshot, search_state_config(finals->state, candidate->id)};
    if (finals->state->owned->result.doubt)
        return KILN_OK;
    TRY(vetter_compile_ahead(finals->vetter, tuned.snapshot, &tuned.winner, CHECK_FULL));
    return reach_compile_ahead(finals->vetter, &tuned, candidate->shown.ms);
}

kiln_status finals_find_reach(const finals *finals, candidate *candidate)
{
    arena *arena = &finals->state->owned->arena;
    tuned_call tuned = {finals->state->snapshot, search_state_config(finals->state, candidate->id)};
    winner_reach *reach;
    if (candidate->reach)
        return KILN_OK;
    NEED(reach = NEW(arena, winner_reach, 1));
    TRY(reach_find(reach, arena, finals->vetter, &tuned, candidate->shown.ms, finals->cancel, false));
    candidate->reach = reach;
    return KILN_OK;
}

size_t finals_count_spare_cores(const finals *finals)
{
    return (size_t)finals->state->snapshot->call.context->settings.jobs / 2;
}

kiln_status finals_note_vetted(search_state *state, candidate *candidate, const outcome *outcome)
{
    candidate->is_vetted = true;
    if (outcome->shared_finding)
        NEED(state->shared_finding = arena_string(state->arena, outcome->shared_finding));
    return KILN_OK;
}

/* The default serves in any case, so what is wrong with it is only reported. */
kiln_status finals_vet(const finals *finals, candidate *candidate)
{
    ARENA(scratch);
    search_state *state = finals->state;
    configuration config = search_state_config(state, candidate->id);
    outcome outcome = {candidate->id, "", candidate->shown.ms};
    /* Where nothing will be recorded, there is nothing to vet for. */
    if ((candidate->is_vetted |= state->owned->result.doubt != NULL))
        return KILN_OK;
    TRY(cancel_check(finals->cancel));
    TRY(scaled_vetting_run(&outcome, &scratch, finals->vetter, &(tuned_call){state->snapshot, config}));
    bool is_excused = outcome.verdict != KILN_VERDICT_OK && search_state_is_baseline(state, candidate->id);
    outcome.shared_finding = outcome_default_finding(&outcome, is_excused);
    TRY(finals_note_vetted(state, candidate, &outcome));
    if (is_excused || outcome.verdict == KILN_VERDICT_OK)
        return KILN_OK;
    TRY(search_state_revise(state, candidate, &outcome));
    settle_ties(state);
    return KILN_OK;
}

/* A checked variant can take far longer to compile than a heat does to run, and most finalists never need theirs. So it
 * is only the leader's that is compiled during the heat, and the others' only once one has failed. */
static kiln_status compile_for_heat(const finals *finals, const heat *heat, bool has_failure)
{
    const search_state *state = finals->state;
    configuration leader = search_state_config(state, ((const candidate *)state->owned->result.best)->id);
    if (!state->owned->result.doubt)
        TRY(vetter_compile_ahead(finals->vetter, state->snapshot, &leader, CHECK_FULL));
    for (size_t i = 0; has_failure && i < MIN(heat->count, finals_count_spare_cores(finals)); i++)
        TRY(compile_ahead(finals, heat->finalists[i]));
    return KILN_OK;
}

/* A heat times the finalists in turn. If they then prove slower than a candidate that was left out, or fail their
 * vetting, that candidate leads another heat. It is vetted before that heat, as a flaw that makes one candidate fast
 * makes many so. */
kiln_status finals_hold(const finals *finals)
{
    search_state *state = finals->state;
    TRY(search_state_close(state));
    double seconds = MIN(FINALS_SECONDS, SHARE_OF_BUDGET * (state->deadline - state->start));
    const kiln_tune_result *result = &state->owned->result;
    bool has_failure = false;
    for (int held = 0; result->best && !search_state_is_put_off(state);) {
        candidate *best = (candidate *)result->best;
        heat heat = pick_finalists(state, seconds);
        int rounds = best->shown.is_finalist || held == MOST_HEATS ? 0 : rounds_within(&heat, seconds);
        if (rounds == 0 && best->is_vetted)
            break;
        TRY(compile_for_heat(finals, &heat, has_failure));
        if (rounds > 0 && (held == 0 || best->is_vetted)) {
            TRY(run_heat(finals, &heat, rounds));
            settle_ties(state);
            held++;
        } else {
            TRY(compile_ahead(finals, best));
            /* Most of a slow winner's edge cases need no full check, so they can run while that compiles. */
            if (!has_failure && !result->doubt && !reach_is_quick(best->shown.ms))
                TRY(finals_find_reach(finals, best));
            TRY(finals_vet(finals, best));
            has_failure |= best->shown.verdict != KILN_VERDICT_OK;
        }
    }
    return KILN_OK;
}
