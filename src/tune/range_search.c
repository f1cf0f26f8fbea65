/* The phases of a range search, each of which is a series of stages:
 *   searching  adds samples far apart, and tries at each what did well near it, and then what a model suggests;
 *   crossing   times each sample's winner at every other sample, and keeps the few that cover them all;
 *   refining   adds samples where those change, and crosses once more. */
#include "tune/range_state.h"

#include "base/clock.h"
#include "tune/call_records.h"

/* Samples for each size that has a range, besides the required ones. */
enum { SEARCHED_PER_AXIS = 8, REFINED_PER_AXIS = 24, MOST_COUNTED_AXES = 4 };

/* Where the winner changes often, as it does when a grid is only a few waves of blocks, refining adds more samples: up
 * to MOST_REFINED_PER_AXIS, while sizes between them lose more than is sought, and by default for REFINING_SECONDS. */
enum { MOST_REFINED_PER_AXIS = 112 };
static const double MEAN_LOSS_SOUGHT = 1.01, WORST_LOSS_SOUGHT = 1.1, REFINING_SECONDS = 20;

static size_t count_planned(const range_search *search, size_t per_axis)
{
    size_t axes = 0;
    for (size_t i = 0; i < search->times.points.boxes.count; i++)
        axes += MIN(search->times.points.boxes.items[i]->axes, MOST_COUNTED_AXES);
    return per_axis * axes;
}

static size_t count_required(const range_search *search)
{
    size_t count = 0;
    for (size_t i = 0; i < search->times.points.points.count; i++)
        count += search->times.points.points.items[i].is_required;
    return count;
}

static bool is_any_kept_barred(const range_times *times)
{
    for (size_t i = 0; i < times->kept.count; i++)
        if (times->kept.items[i]->is_barred)
            return true;
    return false;
}

static kiln_status enter_crossing(range_search *search)
{
    search->phase = PHASE_CROSSING;
    return range_elect(search);
}

/* A few tiny samples may well have outputs that prove nothing. If many do, the data is to blame. */
static bool is_in_doubt(const range_times *times)
{
    size_t doubtful = 0;
    for (size_t i = 0; i < times->samples.count; i++)
        doubtful += times->samples.items[i]->is_doubtful;
    return doubtful == times->samples.count || doubtful > 2 + times->samples.count / 4;
}

static kiln_status go_on_searching(range_search *search)
{
    const size_point *point = range_next_point(&search->times, false);
    bool has_room = search->searched < count_required(search) + count_planned(search, SEARCHED_PER_AXIS) &&
                    clock_seconds() < range_deadline(search, SEARCHING_SHARE);
    return point && (point->is_required || has_room || search->searched == 0) ? stage_begin_searching(search, point)
                                                                              : enter_crossing(search);
}

static kiln_status go_on_crossing(range_search *search)
{
    bool has_begun, is_sound;
    TRY(stage_begin_crossing(&has_begun, search));
    if (has_begun)
        return KILN_OK;
    for (size_t k = 0; k < search->times.samples.count && !search->has_refined; k++) {
        const range_config *best = sample_best(&search->times, search->times.samples.items[k]);
        if (best && !best->is_elected && !search->times.samples.items[k]->is_doubtful)
            return range_elect(search);
    }
    TRY(range_choose_kept(&search->times, search->arena));
    range_fit_rule(&search->times);
    TRY(range_verify(&is_sound, search));
    if (!is_sound)
        return range_elect(search);
    search->phase = search->has_refined ? PHASE_DONE : PHASE_REFINING;
    return KILN_OK;
}

static bool needs_more_samples(const range_search *search, const size_point *next)
{
    if (search->refined < count_planned(search, REFINED_PER_AXIS))
        return true;
    if (search->refined >= count_planned(search, MOST_REFINED_PER_AXIS) ||
        !range_is_near_change(&search->times, next) ||
        (search->desc.seconds <= 0 && clock_seconds() > search->start + REFINING_SECONDS))
        return false;
    range_losses losses = range_measure(&search->times);
    return losses.mean_unseen > MEAN_LOSS_SOUGHT && losses.worst_unseen > WORST_LOSS_SOUGHT;
}

static kiln_status go_on_refining(range_search *search)
{
    bool is_in_time = clock_seconds() < range_deadline(search, REFINING_SHARE);
    if (is_any_kept_barred(&search->times))
        return enter_crossing(search);
    range_assign(&search->times);
    const size_point *point = range_next_point(&search->times, true);
    if (point && is_in_time && needs_more_samples(search, point))
        return stage_begin_refining(search, point);
    search->has_refined = true;
    if (is_in_time)
        return enter_crossing(search);
    range_fit_rule(&search->times);
    search->phase = PHASE_DONE;
    return KILN_OK;
}

/* Moves on to the next stage or phase. The current stage is spent, and nothing is outstanding. */
static kiln_status advance(range_search *search)
{
    stage_begin(search, NULL);
    range_update(&search->times);
    if (search->phase == PHASE_NEW) {
        if (search->desc.restart)
            journal_remove(&search->journal);
        search->phase = PHASE_SEARCHING;
        return journal_read(&search->earlier, search->arena, &search->journal);
    }
    if (search->times.samples.count > 0 && is_in_doubt(&search->times)) {
        search->owned->result.doubt = search->doubt;
        search->phase = PHASE_DONE;
        return KILN_OK;
    }
    return search->phase == PHASE_SEARCHING  ? go_on_searching(search)
           : search->phase == PHASE_CROSSING ? go_on_crossing(search)
                                             : go_on_refining(search);
}

kiln_status range_search_ask(uint64_t *number, range_search *search)
{
    *number = KILN_NO_CANDIDATE;
    while (search->phase != PHASE_DONE) {
        TRY(stage_ask(number, search));
        if (search->stage.outstanding > 0)
            break;
        TRY(advance(search));
    }
    return KILN_OK;
}

void range_search_hurry(range_search *search)
{
    search->is_hurried = true;
    search->scheduled = NULL;
    stage_begin(search, NULL);
}

static void release(void *resource)
{
    range_search *search = resource;
    scheduler_stop(search->scheduler);
    arena_free(&search->stage.arena);
    kiln_tune_result_free((kiln_tune_result *)search->owned);
}

static kiln_status describe_sizes(const char **text, arena *arena, const char *const *sizes)
{
    builder out = {.arena = arena};
    for (; *sizes; sizes++)
        builder_format(&out, "%s%s", out.size ? "; " : "", *sizes);
    return builder_finish_string(&out, text);
}

kiln_status range_search_create(range_search **search, arena *arena, const call_snapshot *base, scheduler *scheduler,
                                const char *tag, const kiln_tune_desc *desc, double start, cancel cancel)
{
    range_search *made;
    record_key key;
    if (desc->expected_count > 0)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT,
                    "an expected output holds for one size, and several are to be tuned. Add a `reference` section");
    NEED(*search = made = NEW(arena, range_search, 1));
    *made = (range_search){arena, base, scheduler, tag, *desc, cancel, start};
    NEED(!desc->strategy || (made->desc.strategy = arena_string(arena, desc->strategy)));
    NEED(arena_defer(arena, release, made));
    TRY(size_points_create(&made->times.points, arena, base, desc->sizes));
    NEED(made->opened = NEW(arena, range_sample *, made->times.points.points.count));
    TRY(result_create(&made->owned, &base->call));
    kiln_tune_result *result = &made->owned->result;
    TRY(describe_sizes(&result->sizes, &made->owned->arena, desc->sizes));
    result->strategy = "";
    result->planned_count =
        FEWEST_LATER * (count_required(made) + count_planned(made, SEARCHED_PER_AXIS + REFINED_PER_AXIS));
    TRY(call_record_key(&key, arena, &base->call, tag));
    return journal_create(&made->journal, arena, base, &key, result->sizes, desc->timeout);
}

const journal *range_search_journal(const range_search *search)
{
    return &search->journal;
}

owned_result **range_search_result(range_search *search)
{
    if (search->owned)
        search->owned->result.seconds = clock_seconds() - search->start;
    return &search->owned;
}
