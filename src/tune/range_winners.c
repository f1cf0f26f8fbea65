/* The winners of a range search: vetting them, verifying them across their sizes, and recording them. */
#include "tune/range_state.h"

#include "tune/call_records.h"
#include "tune/reach.h"
#include "tune/scaled_vetting.h"
#include "tune/winner.h"

static kiln_status add_limit(range_search *search, const char *limit)
{
    NEED((limit = arena_string(&search->owned->arena, limit)) && PUSH(&search->owned->arena, &search->limits, limit));
    return KILN_OK;
}

kiln_status range_bar(range_search *search, range_config *config, const char *why)
{
    ARENA(scratch);
    const contract *contract = search->base->call.contract;
    const char *described, *limit;
    config->is_barred = true;
    if (!why)
        return KILN_OK;
    TRY(config_format(&described, &scratch, contract, &config->config));
    NEED(limit = arena_format(&scratch, "%s (%s) is left out of the range, as %s", contract->name, described, why));
    return add_limit(search, limit);
}

static vetter *borrow_vetter(range_search *search)
{
    search->scheduled = NULL;
    return scheduler_lend(search->scheduler, search->cancel);
}

/* The default serves in any case, so what is wrong with it is only reported. */
static kiln_status vet(range_search *search, vetter *vetter, const range_sample *sample, range_config *config)
{
    ARENA(scratch);
    outcome outcome = {0};
    bool is_default = config == sample->baseline;
    TRY(cancel_check(search->cancel));
    TRY(scaled_vetting_run(&outcome, &scratch, vetter, &(tuned_call){&sample->snapshot, config->config}));
    const char *finding = outcome_default_finding(&outcome, is_default);
    if (finding && !search->has_faulty_default)
        TRY(winner_warn_of_default(&sample->snapshot, finding));
    search->has_faulty_default |= finding != NULL;
    if ((config->is_elected = is_default || outcome.verdict == KILN_VERDICT_OK))
        return KILN_OK;
    TRY(result_revise(search->owned, sample_find(sample, config), &outcome));
    return range_bar(search, config, NULL);
}

kiln_status range_elect(range_search *search)
{
    range_times *times = &search->times;
    vetter *vetter = borrow_vetter(search);
    for (bool is_settled = false; !is_settled;) {
        is_settled = true;
        /* The first pass starts all the compiles that the second waits for. */
        for (int is_ahead = 1; is_ahead >= 0; is_ahead--)
            for (size_t k = 0; k < times->samples.count; k++) {
                range_sample *sample = times->samples.items[k];
                bool awaits_default = !sample->baseline->is_elected && isfinite(sample_cost(sample, sample->baseline));
                range_config *best = awaits_default ? sample->baseline : sample_best(times, sample);
                if (!best || best->is_elected || sample->is_doubtful)
                    continue;
                is_settled = false;
                TRY(is_ahead ? vetter_compile_ahead(vetter, &sample->snapshot, &best->config, CHECK_FULL)
                             : vet(search, vetter, sample, best));
            }
    }
    for (size_t k = 0; k < times->samples.count; k++)
        times->samples.items[k]->baseline->is_elected = true;
    range_update(times);
    return KILN_OK;
}

/* Among the samples of ranges that the configuration serves, the one that takes the least time; or NULL. */
static const range_sample *find_quickest(const range_times *times, const range_config *config)
{
    const range_sample *quickest = NULL;
    for (size_t k = 0; k < times->samples.count; k++) {
        const range_sample *sample = times->samples.items[k];
        if (sample->served == config && sample->point->box->axes > 0 &&
            (!quickest || sample_find(sample, config)->shown.ms < sample_find(quickest, config)->shown.ms))
            quickest = sample;
    }
    return quickest;
}

static kiln_status find_reach(winner_reach *reach, range_search *search, const range_sample *sample)
{
    const size_box *box = sample->point->box;
    tuned_call tuned = {&sample->snapshot, sample->served->config, box->axes > 0 ? box->lowest : NULL, box->highest};
    TRY(reach_find(reach, search->arena, borrow_vetter(search), &tuned, sample_find(sample, sample->served)->shown.ms,
                   search->cancel, false));
    for (size_t i = 0; i < reach->limits.count; i++)
        TRY(add_limit(search, reach->limits.items[i]));
    return KILN_OK;
}

/* Its outputs were right at every sample. The edge cases add checked launches at ragged sizes, and the alignments. */
kiln_status range_verify(bool *is_sound, range_search *search)
{
    *is_sound = true;
    for (size_t i = 0; i < search->times.kept.count; i++) {
        range_config *config = search->times.kept.items[i];
        const range_sample *sample = find_quickest(&search->times, config);
        winner_reach reach;
        if (config->is_verified || !sample)
            continue;
        TRY(find_reach(&reach, search, sample));
        config->is_verified = true;
        config->alignments = reach.alignments;
        if (!reach.holds_nearby)
            TRY(range_bar(search, config, NULL));
        *is_sound &= reach.holds_nearby;
    }
    return KILN_OK;
}

static kiln_status set_range(record_key *key, arena *arena, const size_box *box)
{
    for (size_t i = 0; i < key->sizes.count; i++)
        NEED(PUSH(arena, &key->lowest, (record_size){key->sizes.items[i].name, box->lowest[i]}) &&
             PUSH(arena, &key->highest, (record_size){key->sizes.items[i].name, box->highest[i]}));
    return KILN_OK;
}

static kiln_status add_record(record_list *records, arena *arena, range_search *search, const range_sample *sample)
{
    const candidate *untuned = sample_find(sample, sample->baseline);
    record record = {.default_ms =
                         untuned ? candidate_ms_like(&untuned->shown, &sample_find(sample, sample->served)->shown) : 0,
                     .candidates = (int64_t)sample->tried.count};
    TRY(call_record_key(&record.key, arena, &sample->snapshot.call, search->tag));
    TRY(winner_describe(&record, arena, &sample->snapshot.call, &sample->served->config,
                        &sample_find(sample, sample->served)->shown));
    if (sample->point->box->axes > 0) {
        TRY(set_range(&record.key, arena, sample->point->box));
        record.reach = REACH_RANGE;
        record.alignments = sample->served->alignments;
        record.roundness_weight = search->times.roundness_weight;
    } else {
        winner_reach reach;
        TRY(find_reach(&reach, search, sample));
        record.reach = reach.holds_nearby ? REACH_NEARBY : REACH_OWN_SIZES;
        record.alignments = reach.alignments;
    }
    NEED(PUSH(arena, records, record));
    return KILN_OK;
}

static kiln_status record_box(range_search *search, const size_box *box)
{
    ARENA(scratch);
    record_list records = {0};
    for (size_t k = 0; k < search->times.samples.count; k++) {
        const range_sample *sample = search->times.samples.items[k];
        if (sample->point->box == box && sample->served && (sample->served->is_verified || box->axes == 0))
            TRY(add_record(&records, &scratch, search, sample));
    }
    return records.count > 0
               ? winner_save(&search->owned->result, search->base->call.context, records.items, records.count)
               : KILN_OK;
}

static const kiln_candidate *shown_at(const range_sample *sample, const range_config *config)
{
    const candidate *tried = config ? sample_find(sample, config) : NULL;
    return tried ? &tried->shown : NULL;
}

static kiln_status describe_sample(kiln_sample_result *shown, range_search *search, const range_sample *sample,
                                   range_configs *winners)
{
    arena *arena = &search->owned->arena;
    int64_t *sizes;
    NEED(sizes = NEW(arena, int64_t, search->times.points.size_count));
    for (size_t i = 0; i < search->times.points.size_count; i++)
        sizes[i] = sample->point->sizes[i].value;
    *shown =
        (kiln_sample_result){sizes, shown_at(sample, sample->served),
                             shown_at(sample, sample_best(&search->times, sample)), shown_at(sample, sample->baseline)};
    while (shown->winner < winners->count && winners->items[shown->winner] != sample->served)
        shown->winner++;
    NEED(!sample->served || shown->winner < winners->count || PUSH(arena, winners, sample->served));
    return KILN_OK;
}

static kiln_status describe_samples(range_search *search)
{
    const range_times *times = &search->times;
    kiln_tune_result *result = &search->owned->result;
    arena *arena = &search->owned->arena;
    const kiln_sample_result **samples;
    const kiln_candidate **winners;
    const char **names;
    range_configs seen = {0};
    NEED((result->samples = samples = NEW(arena, const kiln_sample_result *, times->samples.count)) &&
         (result->winners = winners = NEW(arena, const kiln_candidate *, MOST_KEPT)) &&
         (result->size_names = names = NEW(arena, const char *, times->points.size_count)));
    for (; result->size_count < times->points.size_count; result->size_count++)
        NEED(names[result->size_count] = arena_string(arena, search->base->call.sizes.items[result->size_count].name));
    for (; result->sample_count < times->samples.count; result->sample_count++) {
        kiln_sample_result *shown;
        NEED(samples[result->sample_count] = shown = NEW(arena, kiln_sample_result, 1));
        TRY(describe_sample(shown, search, times->samples.items[result->sample_count], &seen));
        if (result->winner_count < seen.count)
            winners[result->winner_count++] = shown->served;
    }
    range_losses losses = range_measure(times);
    result->worst_loss = losses.worst;
    result->mean_unseen_loss = losses.mean_unseen;
    result->worst_unseen_loss = losses.worst_unseen;
    result->best = result->winner_count > 0 ? winners[0] : samples[0]->best;
    result->baseline = samples[0]->baseline;
    return KILN_OK;
}

kiln_status range_search_record(range_search *search)
{
    kiln_tune_result *result = &search->owned->result;
    const call *call = &search->base->call;
    TRY(describe_samples(search));
    for (size_t i = 0; i < search->times.points.boxes.count && !result->doubt; i++)
        TRY(record_box(search, search->times.points.boxes.items[i]));
    result->limits = search->limits.items;
    result->limit_count = search->limits.count;
    for (size_t i = 0; i < search->limits.count; i++)
        log_warning(&call->context->settings.logger, "limited-record", (location){0}, "%s", search->limits.items[i]);
    if (result->doubt)
        return KILN_OK;
    journal_remove(&search->journal);
    if (result->is_recorded)
        return KILN_OK;
    return FAIL(KILN_ERROR_NO_VARIANT, "no variant of %s is right at all of %s. Tune one size to see why each fails",
                call->contract->name, result->sizes);
}
