#include "tune/online_search.h"

#include "base/clock.h"
#include "cache/pool.h"
#include "tune/scaled_vetting.h"
#include <math.h>
#include <stdlib.h>

/* Candidates go through the workers in batches, and the workers rest while a batch is timed: they share the GPU. */
enum { BATCH = 8, FIRST_ROUNDS = 2, MOST_ROUNDS = 4 };
_Static_assert((int)MOST_FINALISTS <= (int)BATCH, "the finalists are timed as one batch");

/* A candidate that is HOPELESS times slower than the best in the worker is never given a real call. */
static const double HOPELESS = 4, CLEAR_LOSS = 1.3, POLL_SECONDS = 0.02;

kiln_status online_search_create(online_search *search, arena *arena, const plan *plan, CUstream stream,
                                 arguments given, online_search_host host)
{
    *search = (struct online_search){.first = plan->choice.config,
                                     .tuner.start = clock_seconds(),
                                     .host = host,
                                     .arena = arena,
                                     .least_worker_cost = INFINITY};
    TRY(call_copy(&search->call, arena, plan->call));
    TRY(snapshot_create_whole(&search->tuner.snapshot, arena, plan, given, stream));
    return snapshot_keep_data(&search->tuner.snapshot, arena, stream);
}

static kiln_status load_candidate(loaded_variant *loaded, arena *arena, online_search *search, config_id id)
{
    TRY(call_space_choose(&loaded->choice, &search->tuner.state->space, id));
    return variant_load(&loaded->variant, arena, &search->call, &loaded->choice);
}

/* Its time for each unit of work. */
static double cost_of(const online_search *search, const outcome *outcome)
{
    configuration config = search_state_config(search->tuner.state, outcome->id);
    return outcome->ms / config_work(&search->tuner.snapshot.call.scope, &config);
}

static void refuse_if_unlaunched(outcome *outcome)
{
    if (isinf(outcome->ms))
        *outcome =
            (struct outcome){outcome->id, "it could not be launched in a real call", .verdict = KILN_VERDICT_REFUSED};
}

/* Each gets the least of its times: whatever else uses the GPU can only add to one. After FIRST_ROUNDS, only those
 * near the best go on. */
static kiln_status time_on_calls(outcome *const *outcomes, size_t count, online_search *search, int rounds)
{
    ARENA(loaded);
    loaded_variant variants[BATCH];
    const kiln_candidate *best = search_state_result(search->tuner.state)->best;
    double least_cost = best ? candidate_cost(best) : INFINITY;
    for (size_t i = 0; i < count; i++) {
        TRY(load_candidate(&variants[i], &loaded, search, outcomes[i]->id));
        outcomes[i]->ms = INFINITY;
    }
    for (int round = 0; round < rounds; round += FIRST_ROUNDS) {
        loaded_variant queued[BATCH * FIRST_ROUNDS];
        outcome *owners[COUNT(queued)];
        double ms[COUNT(queued)];
        size_t trials = 0;
        for (size_t i = 0; i < count * FIRST_ROUNDS; i++)
            if (round == 0 || cost_of(search, outcomes[i % count]) <= CLEAR_LOSS * least_cost) {
                owners[trials] = outcomes[i % count];
                queued[trials++] = variants[i % count];
            }
        TRY(call_timer_time(ms, search->host.timer, &search->meter, queued, trials, search->host.cancel));
        for (size_t i = 0; i < trials; i++) {
            owners[i]->ms = fmin(owners[i]->ms, ms[i]);
            least_cost = fmin(least_cost, cost_of(search, owners[i]));
        }
    }
    for (size_t i = 0; i < count; i++)
        refuse_if_unlaunched(outcomes[i]);
    return KILN_OK;
}

/* The default needs none, since it serves calls whatever the verdict. */
static bool needs_vetting(const online_search *search, const outcome *outcome)
{
    const candidate *told = search_state_find_told(search->tuner.state, outcome->id);
    return !search_state_is_baseline(search->tuner.state, outcome->id) && !(told && told->is_vetted);
}

static kiln_status vet(outcome *outcome, arena *arena, online_search *search, vetter *vetter)
{
    tuned_call tuned = {&search->tuner.snapshot, search_state_config(search->tuner.state, outcome->id)};
    TRY(cancel_check(search->host.cancel));
    return scaled_vetting_run(outcome, arena, vetter, &tuned);
}

typedef struct entrant {
    outcome outcome;
    double cost; /* in the worker; infinite unless it was right, on data that could show otherwise */
    bool is_hopeful;
} entrant;

/* The cheapest come first. */
typedef struct batch {
    entrant entrants[BATCH];
    size_t count;
} batch;

static int compare_costs(const void *a, const void *b)
{
    return ORDER(((const entrant *)a)->cost, ((const entrant *)b)->cost);
}

static kiln_status gather(batch *batch, arena *arena, online_search *search)
{
    tuner *tuner = &search->tuner;
    TRY(scheduler_begin(tuner->scheduler, &tuner->snapshot, &tuner->state->space));
    TRY(tuner_refill(tuner, BATCH));
    while (tuner->outstanding > 0) {
        const outcome *outcome;
        TRY(cancel_check(search->host.cancel));
        TRY(tuner_collect(&outcome, arena, tuner, POLL_SECONDS));
        if (!outcome)
            continue;
        bool is_right = outcome->verdict == KILN_VERDICT_OK && !*outcome->doubt;
        batch->entrants[batch->count++] = (entrant){*outcome, is_right ? cost_of(search, outcome) : INFINITY};
    }
    qsort(batch->entrants, batch->count, sizeof *batch->entrants, compare_costs);
    return KILN_OK;
}

static bool has_hope(const entrant *entrant, double least_cost)
{
    return isfinite(entrant->cost) && entrant->cost <= HOPELESS * least_cost;
}

/* Marks those that may be given real calls. Their checked variants compile side by side. A worker's times suffer from
 * the application's work, so they only rule out the hopeless. */
static kiln_status vet_batch(batch *batch, arena *arena, online_search *search)
{
    vetter *vetter = scheduler_lend(search->tuner.scheduler, search->host.cancel);
    entrant *end = batch->entrants + batch->count;
    for (entrant *next = batch->entrants; next < end; next++) {
        double least_cost = fmin(search->least_worker_cost, next->cost);
        if (!has_hope(next, least_cost))
            break;
        for (const entrant *later = next; later < end && has_hope(later, least_cost); later++) {
            configuration config = search_state_config(search->tuner.state, later->outcome.id);
            if (needs_vetting(search, &later->outcome))
                TRY(vetter_compile_ahead(vetter, &search->tuner.snapshot, &config, CHECK_FULL));
        }
        if (needs_vetting(search, &next->outcome))
            TRY(vet(&next->outcome, arena, search, vetter));
        if ((next->is_hopeful = next->outcome.verdict == KILN_VERDICT_OK))
            search->least_worker_cost = least_cost;
    }
    return KILN_OK;
}

static kiln_status announce_leader(online_search *search)
{
    const kiln_candidate *best = search_state_result(search->tuner.state)->best;
    if (!best || best == search->leader || search_state_result(search->tuner.state)->doubt)
        return KILN_OK;
    /* A candidate that was too slow to be vetted can lead if the faster ones could not be launched. It serves no call
     * until the finals have vetted it. */
    if (!best->is_resumed && needs_vetting(search, &(outcome){((const candidate *)best)->id}))
        return KILN_OK;
    search->leader = best;
    variant_choice choice;
    TRY(call_space_choose(&choice, &search->tuner.state->space, ((const candidate *)best)->id));
    TRY(variant_get(&(variant *){NULL}, &search->call, &choice));
    search->host.lead(search->host.user, &choice);
    return KILN_OK;
}

/* Estimates the time of a candidate that got no real call, from how far behind the best it was in the worker. */
static kiln_status tell_untimed(outcome *outcome, online_search *search)
{
    const kiln_candidate *best = search_state_result(search->tuner.state)->best;
    if (best && search->least_worker_cost > 0)
        outcome->ms *= candidate_cost(best) / search->least_worker_cost;
    return search_state_tell(search->tuner.state, outcome);
}

static kiln_status tell_timed(const outcome *outcome, online_search *search)
{
    search_state *state = search->tuner.state;
    TRY(search_state_tell(state, outcome));
    return search_state_is_baseline(state, outcome->id)
               ? KILN_OK
               : finals_note_vetted(state, search_state_find_told(state, outcome->id), outcome);
}

static kiln_status try_batch(bool *has_tried, online_search *search)
{
    ARENA(scratch);
    batch batch = {0};
    TRY(gather(&batch, &scratch, search));
    TRY(vet_batch(&batch, &scratch, search));
    *has_tried = batch.count > 0;
    outcome *hopeful[BATCH] = {0};
    size_t count = 0;
    for (size_t i = 0; i < batch.count; i++)
        if (batch.entrants[i].is_hopeful)
            hopeful[count++] = &batch.entrants[i].outcome;
    TRY(time_on_calls(hopeful, count, search, MOST_ROUNDS));
    for (size_t i = 0; i < count; i++)
        TRY(tell_timed(hopeful[i], search));
    for (size_t i = 0; i < batch.count; i++)
        if (!batch.entrants[i].is_hopeful)
            TRY(tell_untimed(&batch.entrants[i].outcome, search));
    return announce_leader(search);
}

/* The standing winner is a finalist even where it was hopeless, and so was not vetted. */
static kiln_status retime(outcome *const *outcomes, size_t count, arena *arena, void *user, int round)
{
    online_search *search = user;
    search_state *state = search->tuner.state;
    vetter *vetter = scheduler_lend(search->tuner.scheduler, search->host.cancel);
    outcome *sound[BATCH] = {0};
    size_t sound_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (round == 0 && needs_vetting(search, outcomes[i])) {
            TRY(vet(outcomes[i], arena, search, vetter));
            TRY(finals_note_vetted(state, search_state_find_told(state, outcomes[i]->id), outcomes[i]));
        }
        if (outcomes[i]->verdict == KILN_VERDICT_OK)
            sound[sound_count++] = outcomes[i];
    }
    return time_on_calls(sound, sound_count, search, FIRST_ROUNDS);
}

/* In a worker, like every compile here: NVRTC cannot be stopped, nor be left running as the application exits. */
static kiln_status compile_reference(online_search *search)
{
    ARENA(scratch);
    kiln_context *context = search->call.context;
    const variant_choice *reference = &search->tuner.snapshot.terms.reference;
    request request;
    pool *pool;
    const pool_result *compiled = NULL;
    TRY(variant_request(&request, &scratch, &search->call, reference));
    TRY(pool_create(&pool, &scratch, context->lookup, &context->settings, INFINITY));
    TRY(pool_submit(pool, &request, NULL));
    while (!compiled) {
        TRY(cancel_check(search->host.cancel));
        TRY(pool_take(&compiled, &scratch, pool, POLL_SECONDS));
    }
    return compiled->status == KILN_OK ? KILN_OK : error_restore(compiled->status, compiled->diagnostic);
}

static bool may_go_on(void *user, const kiln_tune_result *so_far)
{
    (void)so_far;
    return cancel_check(((const online_search *)user)->host.cancel) == KILN_OK;
}

kiln_status online_search_run(online_search *search, const char *tag, const kiln_tune_desc *desc)
{
    TRY(tuner_open(&search->tuner, search->arena, tag, desc, true));
    TRY(search_state_mark_unasked(search->tuner.state, desc));
    search->tuner.progress = may_go_on;
    search->tuner.progress_user = search;
    TRY(search_state_suggest(search->tuner.state, &search->first));
    TRY(compile_reference(search));
    TRY(meter_create(&search->meter, search->arena, search->call.context));
    for (bool has_tried = true; has_tried;)
        TRY(try_batch(&has_tried, search));
    TRY(tuner_finish_with(&search->tuner, retime, search));
    return announce_leader(search);
}
