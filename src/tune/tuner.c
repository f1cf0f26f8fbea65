#include "tune/tuner.h"

#include "base/clock.h"
#include "tune/finals.h"

static const double PROGRESS_SECONDS = 0.1;

/* How far a search that learns nothing may compile ahead, as while the device is still being readied. */
enum { WIDEST_WINDOW = 512 };

/* One that learns cannot learn from what is outstanding, so on many cores that is kept to a share of its budget. */
enum { WINDOWS_IN_BUDGET = 4, NARROWEST_WINDOW = 8 };

static kiln_status check_stream(kiln_context *context, CUstream stream)
{
    ENTER(context);
    BESIDE_CAPTURE(context);
    if (context_is_capturing(context, stream))
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "the stream is being captured into a graph. Tune before the capture");
    return kiln_stream_wait(context, stream);
}

/* Only a compiled kernel tells how large its elements are. The reference is one that has to compile anyway. */
static kiln_status create_subject(subject *subject, arena *arena, const call *call, arguments given)
{
    ARENA(scratch);
    pick pick;
    variant *variant;
    plan plan;
    TRY(subject_reference(&pick, call));
    TRY(variant_get(&variant, call, &pick.point, pick.is_generic));
    TRY(plan_create(&plan, &scratch, call, given, &pick.point, pick.is_generic, variant));
    TRY(plan_check_buffers(&plan, given));
    return subject_create(subject, arena, &plan, given);
}

kiln_status tuner_create(tuner *tuner, arena *arena, const call *call, arguments given, CUstream stream,
                         const char *tag, const kiln_tune_desc *desc)
{
    *tuner = (struct tuner){clock_seconds()};
    TRY(study_check_desc(desc));
    if (call->is_empty)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT,
                    "the outputs of %s are empty, so there is nothing to time. Tune on data",
                    call->family->contract.name);
    TRY(check_stream(call->family->context, stream));
    TRY(domain_explain(create_subject(&tuner->subject, arena, call, given), call));
    return domain_explain(tuner_open(tuner, arena, tag, desc, "bench"), call);
}

kiln_status tuner_open(tuner *tuner, arena *arena, const char *tag, const kiln_tune_desc *desc, const char *manner)
{
    tuner->progress = desc->progress;
    tuner->progress_user = desc->progress_user;
    tuner->subject.terms.is_cold = desc->cold_l2;
    for (size_t i = 0; i < desc->expected_count; i++)
        TRY(subject_expect(&tuner->subject, &desc->expected[i]));
    TRY(study_create(&tuner->study, arena, &tuner->subject, tag, desc, manner, tuner->start));
    return lab_create(&tuner->lab, arena, &tuner->subject, &tuner->study->domain, desc);
}

kiln_status tuner_pick(pick *pick, const tuner *tuner, search_point number)
{
    point point = domain_point(&tuner->study->domain, number);
    return subject_pick(pick, &(bool){false}, &tuner->subject.call, &point);
}

kiln_status tuner_submit(tuner *tuner, search_point number)
{
    /* The search cannot end without the default's verdict, which must not wait behind a candidate that hangs. */
    TRY(lab_submit(tuner->lab, number, study_is_baseline(tuner->study, number)));
    tuner->outstanding++;
    return KILN_OK;
}

kiln_status tuner_refill(tuner *tuner, size_t window)
{
    while (tuner->outstanding < window) {
        search_point point;
        TRY(study_ask(&point, tuner->study));
        if (point == KILN_NO_CANDIDATE)
            break;
        TRY(tuner_submit(tuner, point));
    }
    return KILN_OK;
}

static kiln_status show_progress(tuner *tuner)
{
    if (tuner->progress && !tuner->progress(tuner->progress_user, study_result(tuner->study)))
        return FAIL(KILN_ERROR_CANCELLED, "tuning was cancelled%s",
                    tuner->study->journal.path ? ". Start the same search again to resume it" : "");
    return KILN_OK;
}

/* A candidate that ends the search still gets its verdict, so that the next search does not try it again. The
 * reference has to be tried again, with all that was held to it. */
kiln_status tuner_collect(const outcome **outcome, arena *arena, tuner *tuner, double seconds)
{
    kiln_status status = lab_collect(outcome, arena, tuner->lab, seconds);
    tuner->outstanding -= *outcome != NULL;
    if (status == KILN_OK || !*outcome)
        return status;
    const char *diagnostic;
    NEED(diagnostic = arena_string(arena, kiln_last_error()));
    TRY(study_tell(tuner->study, *outcome));
    point point = domain_point(&tuner->study->domain, (*outcome)->point);
    if (point_equal(&point, &tuner->subject.terms.reference.point))
        journal_remove(&tuner->study->journal);
    return error_restore(status, diagnostic);
}

static kiln_status collect_and_tell(tuner *tuner)
{
    ARENA(scratch);
    const outcome *outcome;
    TRY(tuner_collect(&outcome, &scratch, tuner, PROGRESS_SECONDS));
    return outcome ? study_tell(tuner->study, outcome) : KILN_OK;
}

kiln_status tuner_search(tuner *tuner)
{
    const kiln_context *context = tuner->subject.call.family->context;
    bool learns = search_learns(tuner->study->search);
    size_t devices = lab_device_count(tuner->lab);
    size_t busy = (size_t)context->settings.jobs + devices;
    size_t share = MAX(tuner->study->budget / WINDOWS_IN_BUDGET, MAX(devices, NARROWEST_WINDOW));
    size_t window = learns ? MIN(busy, share) : MAX(busy, WIDEST_WINDOW);
    /* Where times repeat, so does a seed's search, unless it depends on which compile ends first. */
    bool asks_in_batches = learns && context->device.is_emulated;
    for (;;) {
        if (!asks_in_batches || tuner->outstanding == 0)
            TRY(tuner_refill(tuner, window));
        if (tuner->outstanding == 0 || study_is_overdue(tuner->study))
            return KILN_OK;
        TRY(collect_and_tell(tuner));
        TRY(show_progress(tuner));
    }
}

/* A finalist may have been judged by another process or an earlier run, on other data, so it is checked here too. */
static kiln_status retime(outcome *const *outcomes, size_t count, arena *arena, void *user, int round)
{
    tuner *tuner = user;
    station *station = lab_stop(tuner->lab);
    for (size_t i = 0; i < count; i++) {
        outcome *outcome = outcomes[i];
        double ms = outcome->ms;
        pick pick;
        TRY(tuner_pick(&pick, tuner, outcome->point));
        TRY(show_progress(tuner));
        if (round == 0)
            TRY(station_check(outcome, arena, station, &pick));
        outcome->ms = ms;
        if (outcome->verdict == KILN_VERDICT_OK)
            TRY(station_retime(outcome, arena, station, &pick));
    }
    return KILN_OK;
}

kiln_status tuner_finish(tuner *tuner)
{
    TRY(finals_hold(tuner->study, retime, tuner));
    return finals_conclude(tuner->study);
}
