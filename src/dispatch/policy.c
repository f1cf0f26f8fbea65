#include "dispatch/policy.h"

#include "base/lock.h"
#include "dispatch/capture.h"
#include "dispatch/generic_fallback.h"
#include "dispatch/online.h"
#include "tune/call_records.h"
#include "tune/tuner.h"

/* A winner that gives wrong results at nearby sizes is recorded for its own sizes only, so each new size would start
 * another search. After this many of those, a template uses its default for such sizes. */
enum { MOST_REPEATED_SEARCHES = 16 };

typedef struct policy {
    _Atomic(capture *) capture; /* NULL once a call is saved, or if none is to be */
    online *online;
    generic_fallback *fallback;

    pthread_mutex_t first_use_mutex; /* so that threads with one call tune it once */
    bool has_failed;                 /* first-use tuning is not tried again */
    unsigned doubts, calls_to_wait;  /* searches whose data proved nothing, and the calls until the next try */

    atomic_uint searches_repeated;
    atomic_bool has_reported_stale;
} policy;

/* A call that cannot be saved is still served. */
static kiln_status excuse_capture(const kiln_template *tpl, kiln_status status)
{
    if (status == KILN_OK || status == KILN_ERROR_OUT_OF_MEMORY)
        return status;
    log_warning(&tpl->tpl_source->context->settings.logger, "capture-failed", (location){0},
                "no call of %s is saved for KILN_CAPTURE: %s", tpl->tpl_source->contract.name, error_text());
    return KILN_OK;
}

kiln_status policy_create(kiln_template *tpl, const kiln_template_desc *desc)
{
    policy *policy;
    capture *capture;
    NEED(tpl->policy = policy = NEW(&tpl->arena, struct policy, 1));
    TRY(excuse_capture(tpl, capture_create(&capture, &tpl->arena, tpl->tpl_source, desc)));
    *policy = (struct policy){capture, .first_use_mutex = PTHREAD_MUTEX_INITIALIZER};
    if (tpl->tuning != KILN_TUNE_ONLINE)
        return KILN_OK;
    TRY(generic_fallback_create(&policy->fallback, &tpl->arena, tpl->tpl_source));
    return online_create(&policy->online, &tpl->arena, tpl);
}

/* What the records say that a call needs. */
typedef enum need { NEEDS_NOTHING, NEEDS_SEARCH, NEEDS_REPEATED_SEARCH } need;

static kiln_status consult_records(need *need, route *route, compiler_match *compilers, const kiln_template *tpl)
{
    ARENA(scratch);
    record_key key;
    recorded_winner found;
    TRY(call_record_key(&key, &scratch, &route->call, tpl->tag));
    TRY(call_records_find(&found, route->call.context->records, &route->call, &key, compilers->in_use));
    route->basis = found.basis;
    compilers->recorded = found.record.compiler;
    if (found.basis != KILN_BASIS_DEFAULT) {
        route->wanted.config = found.config;
        *need = NEEDS_NOTHING;
    } else if (found.is_near_limited) {
        *need = tpl->policy->searches_repeated < MOST_REPEATED_SEARCHES ? NEEDS_REPEATED_SEARCH : NEEDS_NOTHING;
    } else {
        *need = NEEDS_SEARCH;
    }
    return KILN_OK;
}

void policy_report_stale(kiln_template *tpl, const compiler_match *compilers)
{
    const logger *logger = &tpl->tpl_source->context->settings.logger;
    const char *name = tpl->tpl_source->contract.name;
    if (atomic_exchange(&tpl->policy->has_reported_stale, true))
        return;
    if (tpl->tuning == KILN_TUNE_RECORDED)
        log_warning(logger, "stale-record", (location){0},
                    "%s passes over its record, which was verified with \"%s\". Its code now comes from \"%s\", so "
                    "tune it again",
                    name, compilers->recorded, compilers->in_use);
    else
        log_note(logger, KILN_LOG_INFO, "%s is tuned again, as its record was verified with \"%s\"", name,
                 compilers->recorded);
}

/* Whether there is data to work on now. A graph's capture has none: nothing that it queues has run. */
static kiln_status has_data(bool *has_data, kiln_context *context, const arguments *given, CUstream stream)
{
    if (!given)
        return KILN_OK;
    ENTER(context);
    *has_data = !context_is_capturing(context, stream);
    return KILN_OK;
}

static kiln_status tune_now(bool *has_doubt, const route *route, const kiln_template *tpl, arguments given,
                            CUstream stream)
{
    tuner tuner;
    ARENA(scratch);
    const kiln_tune_desc *desc = KILN_TUNE_DESC(.candidates = tpl->tune_candidates, .seconds = tpl->tune_seconds);
    TRY(tuner_create(&tuner, &scratch, &route->call, given, stream, tpl->tag, desc));
    TRY(search_state_mark_unasked(tuner.state, desc));
    TRY(tuner_search(&tuner));
    TRY(tuner_finish(&tuner));
    *has_doubt = search_state_result(tuner.state)->doubt != NULL;
    return KILN_OK;
}

static kiln_status tune_at_first_use(route *route, compiler_match *compilers, kiln_template *tpl, arguments given,
                                     CUstream stream)
{
    policy *policy = tpl->policy;
    need need;
    bool has_doubt = false;
    LOCK(&policy->first_use_mutex);
    TRY(consult_records(&need, route, compilers, tpl));
    if (need == NEEDS_NOTHING || policy->has_failed)
        return KILN_OK;
    if ((route->is_provisional = policy->calls_to_wait > 0)) {
        policy->calls_to_wait--;
        return KILN_OK;
    }
    policy->searches_repeated += need == NEEDS_REPEATED_SEARCH;
    kiln_status status = tune_now(&has_doubt, route, tpl, given, stream);
    if (status == KILN_ERROR_CANCELLED)
        return status;
    if (has_doubt)
        status = tuner_put_off(&policy->calls_to_wait, &policy->doubts);
    if (status != KILN_OK)
        policy->has_failed = tuner_gives_up(tpl->tpl_source, status);
    else if (!has_doubt)
        policy->doubts = 0;
    route->is_provisional = (status != KILN_OK || has_doubt) && !policy->has_failed;
    return consult_records(&need, route, compilers, tpl);
}

/* The call is checked first, so that one which is refused is not saved. */
static kiln_status save_call(const route *route, kiln_template *tpl, arguments given, CUstream stream)
{
    ARENA(scratch);
    plan plan;
    TRY(choice_plan(&plan, &scratch, &route->call, given, route->wanted, ANY_CONFIGURATION));
    TRY(plan_check_buffers(&plan, given));
    capture *capture = atomic_exchange(&tpl->policy->capture, NULL);
    return capture ? excuse_capture(tpl, capture_save(capture, &plan, given, stream)) : KILN_OK;
}

kiln_status policy_apply(route *route, compiler_match *compilers, kiln_template *tpl, const arguments *given,
                         CUstream stream)
{
    policy *policy = tpl->policy;
    bool is_free = route->basis != KILN_BASIS_PINNED && tpl->tuning != KILN_TUNE_OFF;
    need need = NEEDS_NOTHING;
    if (is_free)
        TRY(consult_records(&need, route, compilers, tpl));
    bool tunes_now = need != NEEDS_NOTHING && tpl->tuning == KILN_TUNE_FIRST_USE, is_real = false;
    if (tunes_now || policy->capture) {
        TRY(has_data(&is_real, route->call.context, given, stream));
        route->is_provisional = !is_real;
    }
    if (is_real && policy->capture)
        TRY(save_call(route, tpl, *given, stream));
    if (is_real && tunes_now)
        TRY(tune_at_first_use(route, compilers, tpl, *given, stream));
    if (!is_free || tpl->tuning != KILN_TUNE_ONLINE)
        return KILN_OK;
    if (need != NEEDS_NOTHING)
        TRY(online_watch(route, policy->online, compilers->in_use,
                         need == NEEDS_REPEATED_SEARCH ? &policy->searches_repeated : NULL));
    return given ? generic_fallback_serve(route, policy->fallback) : KILN_OK;
}
