/* The stages of a range search: what each tries at its sample, and what becomes of the outcomes. */
#include "tune/range_state.h"

#include "base/clock.h"
#include "tune/call_records.h"

/* A candidate's number has its configuration's id in these low bits, and the index of its point above them. */
enum { ID_BITS = 44 };

/* The first sample may try the whole budget of candidates. A required one tries at least FEWEST_REQUIRED, and more for
 * up to REQUIRED_SECONDS; any other sample at least FEWEST_LATER, and up to MOST_LATER within LATER_SECONDS. Once the
 * time for searching is spent, a sample tries only the BEST_OF_NEAREST. */
enum { FEWEST_REQUIRED = 32, MOST_LATER = 64, BEST_OF_NEAREST = 3, TRIED_IN_REFINING = 10, WIDEST_WINDOW = 512 };
static const double REQUIRED_SECONDS = 3, LATER_SECONDS = 0.4;

double range_deadline(const range_search *search, double share)
{
    return search->is_hurried ? 0 : search->desc.seconds > 0 ? search->start + share * search->desc.seconds : INFINITY;
}

static kiln_status find_config(range_config **found, range_search *search, const configuration *config)
{
    bytes key = {(const char *)config, sizeof *config};
    if ((*found = table_find(&search->configs, key)))
        return KILN_OK;
    NEED(*found = NEW(search->arena, range_config, 1));
    (*found)->config = *config;
    NEED(table_put(&search->configs, search->arena, key, *found) &&
         PUSH(search->arena, &search->times.configs, *found));
    return KILN_OK;
}

static kiln_status open_sample(range_sample **opened, range_search *search, uint64_t number)
{
    if ((*opened = search->opened[number]))
        return KILN_OK;
    range_sample *sample;
    NEED(*opened = sample = NEW(search->arena, range_sample, 1));
    *sample = (range_sample){(uint32_t)number, &search->times.points.points.items[number]};
    TRY(variation_create(&sample->snapshot, search->arena, search->base, &sample->point->variation));
    TRY(call_space_create(&sample->space, search->arena, &sample->snapshot.call));
    if (search_space_size(&sample->space.searched) >> ID_BITS)
        return FAIL(KILN_ERROR_LIMIT,
                    "%s has more than 2^%d configurations, too many to tune over several sizes. Narrow some with -D",
                    search->base->call.contract->name, ID_BITS);
    TRY(find_config(&sample->baseline, search, &sample->snapshot.terms.baseline.config));
    search->opened[number] = sample;
    return KILN_OK;
}

static kiln_status split_number(range_sample **sample, config_id *id, range_search *search, uint64_t number)
{
    if (number >> ID_BITS >= search->times.points.points.count)
        return search_state_refuse_number(number);
    TRY(open_sample(sample, search, number >> ID_BITS));
    *id = number % ((uint64_t)1 << ID_BITS);
    return *id < search_space_size(&(*sample)->space.searched) ? KILN_OK : search_state_refuse_number(number);
}

static kiln_status bar_if_wrong(range_search *search, range_config *config, const range_sample *sample,
                                const kiln_candidate *shown)
{
    bool is_wrong = shown->verdict == KILN_VERDICT_WRONG || shown->verdict == KILN_VERDICT_FAULT;
    if (!is_wrong || config->is_barred)
        return KILN_OK;
    const char *why = NULL;
    if (config->is_elected || config == sample->baseline)
        NEED(why = arena_format(search->arena, "it fails at %s: %s", shown->sizes, shown->message));
    return range_bar(search, config, why);
}

static kiln_status take_outcome(range_search *search, const outcome *outcome, bool is_resumed)
{
    range_sample *sample;
    range_config *config;
    candidate *told;
    config_id id;
    TRY(split_number(&sample, &id, search, outcome->id));
    configuration tried = search_config_of(&sample->space.searched, id);
    TRY(find_config(&config, search, &tried));
    if (sample_find(sample, config))
        return KILN_OK;
    TRY(result_enter(&told, search->owned, &sample->snapshot.call, &tried));
    told->turn = search->owned->told.count;
    TRY(result_tell(search->owned, told, outcome, clock_seconds() - search->start));
    told->shown.is_resumed = is_resumed;
    NEED(table_put(&sample->tried, search->arena, (bytes){(const char *)&config, sizeof(void *)}, told));
    if ((sample->is_doubtful |= outcome_has_doubt(outcome)))
        NEED(search->doubt = arena_string(&search->owned->arena, outcome->doubt));
    if (sample == search->stage.sample && search->stage.search)
        TRY(search_tell(search->stage.search, id, sample_cost(sample, config)));
    return bar_if_wrong(search, config, sample, &told->shown);
}

kiln_status range_search_tell(range_search *search, const outcome *outcome)
{
    TRY(take_outcome(search, outcome, false));
    journal_append(&search->journal, outcome);
    search->stage.outstanding -= search->stage.outstanding > 0;
    return KILN_OK;
}

static bool is_open_to(const range_sample *sample, const range_config *config)
{
    const search_space *space = &sample->space.searched;
    return !config->is_barred && !sample_find(sample, config) && !space->sections[config->config.section].is_closed &&
           space->allows(space->user, &config->config);
}

static kiln_status enqueue(stage *stage, range_config *config)
{
    bool is_new = is_open_to(stage->sample, config);
    for (size_t i = 0; i < stage->queue.count && is_new; i++)
        is_new = stage->queue.items[i] != config;
    NEED(!is_new || PUSH(&stage->arena, &stage->queue, config));
    return KILN_OK;
}

void stage_begin(range_search *search, range_sample *sample)
{
    arena_free(&search->stage.arena);
    search->stage = (stage){.sample = sample, .most = SIZE_MAX, .fewest = SIZE_MAX};
}

static kiln_status take_earlier(range_search *search, const range_sample *sample)
{
    for (size_t i = 0; i < search->earlier.count; i++)
        if (search->earlier.items[i].id >> ID_BITS == sample->number) {
            TRY(take_outcome(search, &search->earlier.items[i], true));
            search->stage.tried++;
        }
    return KILN_OK;
}

/* Makes the point a sample, and begins a stage there with the default and the standing winner. */
static kiln_status add_sample(range_search *search, const size_point *point)
{
    range_sample *sample;
    range_config *standing;
    record_key key;
    recorded_winner recorded;
    TRY(open_sample(&sample, search, (uint64_t)(point - search->times.points.points.items)));
    NEED(PUSH(search->arena, &search->times.samples, sample));
    stage_begin(search, sample);
    sample->least_cost = INFINITY;
    sample->baseline->is_incumbent = true;
    TRY(enqueue(&search->stage, sample->baseline));
    TRY(call_record_key(&key, &search->stage.arena, &sample->snapshot.call, search->tag));
    TRY(call_records_find_standing(&recorded, &sample->snapshot.call, &key));
    if (recorded.basis == KILN_BASIS_DEFAULT)
        return KILN_OK;
    TRY(find_config(&standing, search, &recorded.config));
    standing->is_incumbent = true;
    return enqueue(&search->stage, standing);
}

static kiln_status enqueue_promising(range_search *search, size_t most)
{
    stage *stage = &search->stage;
    range_configs ranked;
    TRY(range_rank(&ranked, &stage->arena, &search->times, stage->sample->point));
    for (size_t i = 0, limit = stage->queue.count + MIN(most, ranked.count);
         i < ranked.count && stage->queue.count < limit; i++)
        TRY(enqueue(stage, ranked.items[i]));
    return KILN_OK;
}

static void limit_stage(range_search *search, bool is_required)
{
    stage *stage = &search->stage;
    size_t owed = stage->queue.count, budget = MAX(search_state_budget(&search->desc), owed);
    if (search->searched == 0 || (search->desc.strategy && string_is(search->desc.strategy, "exhaustive"))) {
        stage->fewest = owed;
        stage->most = budget;
        stage->deadline = range_deadline(search, search->searched == 0 ? FIRST_SHARE : SEARCHING_SHARE);
        return;
    }
    bool is_late = clock_seconds() > range_deadline(search, SEARCHING_SHARE);
    stage->most = is_required ? budget : MIN(budget, MOST_LATER);
    stage->fewest = is_late ? owed + BEST_OF_NEAREST : MIN(stage->most, is_required ? FEWEST_REQUIRED : FEWEST_LATER);
    stage->deadline = fmin(clock_seconds() + (is_required ? REQUIRED_SECONDS : LATER_SECONDS),
                           range_deadline(search, SEARCHING_SHARE));
}

/* The strategy has a quarter of the tries, so that it can find what did badly elsewhere or was never tried. */
kiln_status stage_begin_searching(range_search *search, const size_point *point)
{
    stage *stage = &search->stage;
    TRY(add_sample(search, point));
    limit_stage(search, point->is_required);
    kiln_tune_desc desc = search->desc;
    desc.seed += search->searched++;
    desc.candidates = stage->most < INT32_MAX ? (int)stage->most : 0;
    TRY(search_state_create_search(&stage->search, &stage->arena, &stage->sample->space.searched, &desc));
    if (search->searched == 1)
        result_describe_search(&search->owned->result, stage->search, &stage->sample->space.searched, desc.seed);
    TRY(take_earlier(search, stage->sample));
    return enqueue_promising(search, stage->most - stage->most / 4);
}

kiln_status stage_begin_refining(range_search *search, const size_point *point)
{
    search->refined++;
    TRY(add_sample(search, point));
    TRY(take_earlier(search, search->stage.sample));
    for (size_t i = 0; i < search->times.kept.count; i++)
        TRY(enqueue(&search->stage, search->times.kept.items[i]));
    return search->stage.tried > 0 ? KILN_OK : enqueue_promising(search, TRIED_IN_REFINING);
}

kiln_status stage_begin_crossing(bool *has_begun, range_search *search)
{
    *has_begun = false;
    for (size_t k = 0; k < search->times.samples.count && !*has_begun; k++) {
        stage_begin(search, search->times.samples.items[k]);
        for (size_t i = 0; i < search->times.configs.count; i++)
            if (search->times.configs.items[i]->is_elected)
                TRY(enqueue(&search->stage, search->times.configs.items[i]));
        *has_begun = search->stage.queue.count > 0;
    }
    return KILN_OK;
}

/* How many candidates may await their outcomes. A strategy cannot learn from those, and a deadline cannot stop them. */
static size_t window_of(const range_search *search)
{
    const stage *stage = &search->stage;
    size_t busy = (size_t)search->base->call.context->settings.jobs + scheduler_device_count(search->scheduler);
    if (isfinite(stage->deadline))
        return busy;
    return search_learns(stage->search) ? MAX(busy, MIN(stage->most, WIDEST_WINDOW) / 8) : WIDEST_WINDOW;
}

static kiln_status find_next(config_id *id, bool *is_found, range_search *search)
{
    stage *stage = &search->stage;
    const search_space *space = &stage->sample->space.searched;
    if (stage->tried >= stage->fewest &&
        (stage->tried >= stage->most || clock_seconds() > stage->deadline || stage->outstanding >= window_of(search)))
        return KILN_OK;
    while (stage->next < stage->queue.count && !*is_found) {
        const range_config *config = stage->queue.items[stage->next++];
        *id = search_id_of(space, &config->config);
        *is_found = is_open_to(stage->sample, config);
    }
    if (*is_found)
        return stage->search ? search_claim(stage->search, *id) : KILN_OK;
    for (bool is_left = stage->search != NULL; is_left && !*is_found;) {
        TRY(search_ask(id, &is_left, stage->search));
        configuration config = is_left ? search_config_of(space, *id) : (configuration){0};
        const range_config *known = table_find(&search->configs, (bytes){(const char *)&config, sizeof config});
        if (is_left && !(*is_found = !known || !known->is_barred))
            TRY(search_tell(stage->search, *id, INFINITY));
    }
    return KILN_OK;
}

kiln_status stage_ask(uint64_t *number, range_search *search)
{
    stage *stage = &search->stage;
    config_id id = 0;
    bool is_found = false;
    if (stage->sample)
        TRY(find_next(&id, &is_found, search));
    stage->tried += is_found;
    stage->outstanding += is_found;
    *number = is_found ? (uint64_t)stage->sample->number << ID_BITS | id : KILN_NO_CANDIDATE;
    return KILN_OK;
}

kiln_status range_search_submit(range_search *search, uint64_t number)
{
    range_sample *sample;
    config_id id;
    TRY(split_number(&sample, &id, search, number));
    if (sample != search->scheduled) {
        scheduler_stop(search->scheduler);
        TRY(scheduler_begin(search->scheduler, &sample->snapshot, &sample->space));
        search->scheduled = sample;
    }
    return scheduler_submit(search->scheduler, id, false);
}

kiln_status range_search_collect(const outcome **outcome, arena *arena, range_search *search, double seconds)
{
    const struct outcome *collected;
    struct outcome *numbered;
    const char *sizes;
    *outcome = NULL;
    kiln_status status = scheduler_collect(&collected, arena, search->scheduler, seconds);
    if (status != KILN_OK && search->scheduled && status != KILN_ERROR_CANCELLED) {
        TRY(call_format_sizes(&sizes, arena, &search->scheduled->snapshot.call, NULL));
        return FAIL(status, "at %s: %s", sizes, error_text());
    }
    if (status != KILN_OK || !collected || !search->scheduled)
        return status;
    NEED(*outcome = numbered = arena_copy(arena, collected, sizeof *collected));
    numbered->id |= (uint64_t)search->scheduled->number << ID_BITS;
    return KILN_OK;
}
