#include "trial/judge.h"

#include "base/clock.h"
#include "contract/nearby.h"
#include <math.h>

static const double REFERENCE_TIMEOUT = 120, SHORTEST_TIMEOUT = 5, REFERENCES_IN_TIMEOUT = 50, CHECKED_SLOWDOWN = 20;

static const call *call_of(const judge *judge)
{
    return &judge->isolated.snapshot->call;
}

/* KILN_VERDICT_OK where the failure is not the variant's. */
static kiln_verdict verdict_for(const judge *judge, kiln_status status)
{
    if (status == KILN_ERROR_CANCELLED || status == KILN_ERROR_OUT_OF_MEMORY || status == KILN_ERROR_WORKER ||
        status == KILN_ERROR_ARGUMENT_COUNT)
        return KILN_VERDICT_OK;
    if (status == KILN_ERROR_LIMIT && (!isolated_runner_is_running(&judge->isolated) || judge->isolated.has_given_up))
        return KILN_VERDICT_TIMEOUT;
    if (status == KILN_ERROR_UNWRITTEN_OUTPUT || status == KILN_ERROR_INPUT_MODIFIED)
        return KILN_VERDICT_WRONG;
    return status == KILN_ERROR_FAULT     ? KILN_VERDICT_FAULT
           : status == KILN_ERROR_COMPILE ? KILN_VERDICT_COMPILE_ERROR
                                          : KILN_VERDICT_REFUSED;
}

static kiln_status describe_reference(const char **text, arena *arena, const judge *judge, const variant_choice *choice)
{
    const contract *contract = call_of(judge)->contract;
    const char *described;
    TRY(config_format(&described, arena, contract, &choice->config));
    NEED(*text = arena_format(arena, "the %s of %s%s%s%s",
                              config_is_reference(&choice->config, contract) ? "reference" : "default variant",
                              contract->name, *described ? " (" : "", described, *described ? ")" : ""));
    return KILN_OK;
}

static kiln_status blame_reference(judge *judge, const variant_choice *choice, kiln_status status)
{
    ARENA(scratch);
    const call_snapshot *snapshot = judge->isolated.snapshot;
    const char *reference;
    judge->reference_verdict = verdict_for(judge, status);
    if (judge->reference_verdict == KILN_VERDICT_OK)
        return status;
    TRY(describe_reference(&reference, &scratch, judge, choice));
    if (snapshot->base)
        return FAIL(status, "on the call's data, cut short or repeated, %s fails: %s", reference, error_text());
    return FAIL(status, "%s is itself faulty, so there is nothing to check the others against: %s. %s", reference,
                error_text(),
                status == KILN_ERROR_INPUT_MODIFIED   ? "Declare that buffer `inout`"
                : call_of(judge)->contract->reference ? "Mend it, or check the data"
                                                      : "Mend it, make another the default, or add a `reference`");
}

/* The first finding that could be a fault in an unchecked launch. An unwritten output or a changed input cannot. */
static const run_finding *find_hazard(const run_reply *reply)
{
    for (const run_finding *finding = reply->findings; finding < reply->findings + reply->finding_count; finding++)
        if (finding->status != KILN_ERROR_UNWRITTEN_OUTPUT && finding->status != KILN_ERROR_INPUT_MODIFIED)
            return finding;
    return NULL;
}

static double time_allowed(judge *judge, const run_request *run)
{
    double factor = run->choice.check ? CHECKED_SLOWDOWN : 1;
    double reference = run->kind == RUN_REFERENCE ? judge->isolated.base.reference_seconds
                                                  : isolated_runner_state(&judge->isolated)->reference_seconds;
    if (judge->timeout > 0)
        return judge->timeout * (run->kind == RUN_REFERENCE ? MAX(factor, 2) : factor);
    /* A full check gets no more time than a plain run, as it can be made at smaller sizes instead. */
    if (run->choice.check == CHECK_FULL)
        factor = 1;
    return reference > 0 ? fmax(SHORTEST_TIMEOUT, factor * REFERENCES_IN_TIMEOUT * reference) : REFERENCE_TIMEOUT;
}

static kiln_status run_reference(run_reply *reply, judge *judge, run_request request, check_level check)
{
    request.choice.check = check;
    TRY(isolated_runner_open(&judge->isolated));
    return isolated_runner_run(reply, &judge->isolated, &request, time_allowed(judge, &request));
}

/* Runs the reference checked, where it could harm the application or use memory that was not copied. */
static kiln_status screen_reference(judge *judge, const variant_choice *choice)
{
    const call_snapshot *snapshot = judge->isolated.snapshot;
    bool follows_pointers = snapshot_follows_pointers(snapshot);
    run_reply reply;
    if (!snapshot_runs_reference(snapshot) || !(follows_pointers || judge->isolated.shares_faults))
        return KILN_OK;
    kiln_status status = run_reference(&reply, judge, (run_request){RUN_CHECK, *choice}, CHECK_BOUNDS);
    if (status != KILN_OK)
        return blame_reference(judge, choice, status);
    for (size_t i = 0; i < reply.finding_count && follows_pointers; i++)
        if (reply.findings[i].is_stray)
            return FAIL(KILN_ERROR_NOT_TUNABLE,
                        "%s uses memory that no aligned pointer among its arguments, buffers and variables leads to, "
                        "so tuning cannot copy it. Pass "
                        "that memory as a buffer of the contract, or pin a configuration. On the copies, a checked "
                        "launch says: %s",
                        snapshot->call.contract->name, reply.findings[i].message.text);
    const run_finding *hazard = judge->isolated.shares_faults ? find_hazard(&reply) : NULL;
    return hazard ? blame_reference(judge, choice, FAIL(KILN_ERROR_FAULT, "%s", hazard->message.text)) : KILN_OK;
}

static kiln_status report_reference(const judge *judge, const variant_choice *choice, const run_reply *reply)
{
    ARENA(scratch);
    const char *reference;
    TRY(describe_reference(&reference, &scratch, judge, choice));
    if (*reply->difference.text)
        log_warning(
            &call_of(judge)->context->settings.logger, "faulty-reference", (location){0},
            "%s is faulty, or its contract is: run a second time, over other bytes, %s. It has a race, or misses part "
            "of an output, or reads one that should be `inout`, or scratch memory that should be `zeroed`",
            reference, reply->difference.text);
    return KILN_OK;
}

bool judge_may_vary_untyped(const judge *judge)
{
    return !judge->isolated.shares_faults || !judge->isolated.snapshot->terms.traits.loads_integers;
}

/* A variation's data may be no valid input, as where it holds indices, so there the reference runs checked. */
static kiln_status make_reference(judge *judge, const variant_choice *choice)
{
    const call_snapshot *snapshot = judge->isolated.snapshot;
    if (!snapshot->base)
        TRY(screen_reference(judge, choice));
    isolated_runner_state(&judge->isolated)->has_reference = false;
    run_reply reply;
    double start = clock_seconds();
    kiln_status status =
        run_reference(&reply, judge, (run_request){RUN_REFERENCE, *choice}, snapshot->base ? CHECK_BOUNDS : CHECK_NONE);
    if (status == KILN_OK && (reply.has_spoiled || find_hazard(&reply)))
        status = reply.has_spoiled ? FAIL(KILN_ERROR_INPUT_MODIFIED, "%s", reply.difference.text)
                                   : FAIL(KILN_ERROR_FAULT, "%s", find_hazard(&reply)->message.text);
    if (status != KILN_OK)
        return blame_reference(judge, choice, status);
    if (reply.plain.untyped && !judge_may_vary_untyped(judge) && !*reply.doubt.text)
        reply.doubt = (remark){"its structs, or the memory behind its pointers, have runs of one value, and only a "
                               "worker of its own can safely try others there"};
    /* On the caller's own call the reference ran twice. */
    *isolated_runner_state(&judge->isolated) =
        (held_state){true, true, (clock_seconds() - start) / (snapshot->base ? 1 : 2), reply, choice->config};
    if (judge->is_reporting)
        TRY(report_reference(judge, choice, &reply));
    judge->is_reporting &= snapshot->base != NULL;
    return KILN_OK;
}

kiln_status judge_prepare(judge *judge)
{
    judge->reference_verdict = KILN_VERDICT_OK;
    TRY(isolated_runner_open(&judge->isolated));
    if (isolated_runner_state(&judge->isolated)->has_reference)
        return KILN_OK;
    return make_reference(judge, &judge->isolated.snapshot->terms.reference);
}

/* Remakes the reference, if need be, with the candidate's values of the `uncompared` tunes. If that variant cannot run,
 * the candidate has nothing to be compared with, and is refused. */
static kiln_status prepare_for(outcome *outcome, arena *arena, judge *judge, const configuration *candidate)
{
    const call_snapshot *snapshot = judge->isolated.snapshot;
    TRY(judge_prepare(judge));
    outcome->verdict = KILN_VERDICT_OK;
    variant_choice wanted = snapshot->terms.reference;
    configuration config = config_counterpart(&snapshot->call.scope, &wanted.config, candidate);
    if (config_equal(&config, &isolated_runner_state(&judge->isolated)->made_by) || !snapshot_runs_reference(snapshot))
        return KILN_OK;
    if (!config_equal(&config, &wanted.config))
        TRY(variant_choose(&wanted, &snapshot->call, &config));
    kiln_status status = make_reference(judge, &wanted);
    if (status == KILN_OK || judge->reference_verdict == KILN_VERDICT_OK)
        return status;
    judge->reference_verdict = KILN_VERDICT_OK;
    judge->refusal = KILN_OK;
    outcome->verdict = KILN_VERDICT_REFUSED;
    NEED(outcome->message = arena_format(arena, "for its values of the `uncompared` names, %s", error_text()));
    return KILN_OK;
}

const char *judge_doubt(judge *judge)
{
    return isolated_runner_state(&judge->isolated)->reference.doubt.text;
}

static kiln_status give_up_process(const judge *judge, const variant_choice *choice)
{
    ARENA(scratch);
    const contract *contract = call_of(judge)->contract;
    const char *described;
    TRY(config_format(&described, &scratch, contract, &choice->config));
    return FAIL(KILN_ERROR_FAULT,
                "a candidate of %s (%s) faulted although it had passed a checked launch, and this process can no "
                "longer use CUDA. The next search resumes after it",
                contract->name, described);
}

/* `*reply` is zero where the candidate could not be run. */
static kiln_status run_for_reply(run_reply *reply, outcome *outcome, arena *arena, judge *judge, run_request request)
{
    *reply = (run_reply){0};
    TRY(request.kind == RUN_CHECK ? prepare_for(outcome, arena, judge, &request.choice.config) : judge_prepare(judge));
    if (request.kind == RUN_CHECK && outcome->verdict != KILN_VERDICT_OK)
        return KILN_OK;
    bool is_here = judge->isolated.server != NULL;
    kiln_status status = judge->refusal =
        isolated_runner_run(reply, &judge->isolated, &request, time_allowed(judge, &request));
    if (status != KILN_OK)
        *reply = (run_reply){0};
    kiln_verdict verdict = status != KILN_OK         ? verdict_for(judge, status)
                           : *reply->difference.text ? KILN_VERDICT_WRONG
                                                     : KILN_VERDICT_OK;
    if (status != KILN_OK && verdict == KILN_VERDICT_OK)
        return status;
    NEED(outcome->message = arena_string(arena, status == KILN_OK ? reply->difference.text : error_text()));
    outcome->verdict = verdict;
    outcome->may_pass = status == KILN_ERROR_DEVICE_MEMORY;
    outcome->ms = reply->ms;
    return verdict == KILN_VERDICT_FAULT && is_here ? give_up_process(judge, &request.choice) : KILN_OK;
}

kiln_status judge_run(outcome *outcome, arena *arena, judge *judge, run_request request)
{
    run_reply reply;
    return run_for_reply(&reply, outcome, arena, judge, request);
}

/* An earlier candidate may have changed an input while it was timed. So after a changed input the variant runs once
 * more, on new copies, before it is blamed. */
static kiln_status check_once(run_reply *reply, outcome *outcome, arena *arena, judge *judge,
                              const variant_choice *choice)
{
    TRY(run_for_reply(reply, outcome, arena, judge, (run_request){RUN_CHECK, *choice}));
    return reply->has_spoiled ? run_for_reply(reply, outcome, arena, judge, (run_request){RUN_CHECK, *choice})
                              : KILN_OK;
}

/* Refuses a candidate that could fault even when it runs checked. If the default could too, the candidate adds no risk
 * and is let through. */
static kiln_status refuse_if_unsafe(outcome *outcome, arena *arena, judge *judge, variant_choice choice)
{
    run_reply own, of_default;
    TRY(run_for_reply(&own, outcome, arena, judge, (run_request){RUN_NOTHING, choice}));
    if (!*own.blind_spot.text)
        return KILN_OK;
    variant_choice baseline = judge->isolated.snapshot->terms.baseline;
    baseline.check = choice.check;
    TRY(run_for_reply(&of_default, &(struct outcome){0}, arena, judge, (run_request){RUN_NOTHING, baseline}));
    if (*of_default.blind_spot.text)
        return KILN_OK;
    outcome->verdict = KILN_VERDICT_FAULT;
    outcome->may_pass = true;
    NEED(outcome->message = arena_format(arena,
                                         "it was not run: a fault would reach the application, and a check cannot "
                                         "rule one out, since %s. Tune with `kiln tune`",
                                         own.blind_spot.text));
    return KILN_OK;
}

/* Where a fault would reach the application, a candidate runs checked first. */
static kiln_status screen(outcome *outcome, arena *arena, judge *judge, variant_choice choice)
{
    run_reply reply;
    choice.check = CHECK_SCREEN;
    TRY(refuse_if_unsafe(outcome, arena, judge, choice));
    if (outcome->verdict != KILN_VERDICT_OK)
        return KILN_OK;
    TRY(check_once(&reply, outcome, arena, judge, &choice));
    const run_finding *hazard = find_hazard(&reply);
    if (!hazard)
        return KILN_OK;
    outcome->verdict = KILN_VERDICT_FAULT;
    NEED(outcome->message = arena_string(arena, hazard->message.text));
    return KILN_OK;
}

kiln_status judge_check(outcome *outcome, arena *arena, judge *judge, const variant_choice *choice)
{
    run_reply reply;
    TRY(prepare_for(outcome, arena, judge, &choice->config));
    NEED(outcome->doubt = arena_string(arena, judge_doubt(judge)));
    if (outcome->verdict == KILN_VERDICT_OK && judge->isolated.shares_faults)
        TRY(screen(outcome, arena, judge, *choice));
    return outcome->verdict == KILN_VERDICT_OK ? check_once(&reply, outcome, arena, judge, choice) : KILN_OK;
}

/* The first finding that `others` lacks. NaNs do not count: whether a NaN is made depends on the data, and the outputs
 * show it. */
static const run_finding *find_own(const run_reply *reply, const run_reply *others)
{
    for (const run_finding *own = reply->findings; own < reply->findings + reply->finding_count; own++) {
        bool is_shared = own->status == KILN_ERROR_NOT_A_NUMBER;
        for (size_t i = 0; i < others->finding_count; i++)
            is_shared |= others->findings[i].status == own->status && others->findings[i].line == own->line;
        if (!is_shared)
            return own;
    }
    return NULL;
}

/* Looking for races can take thousands of times as long as a launch, and minutes to compile. Neither is the variant's
 * fault, so `choice` is then lowered to a check of bounds. */
static kiln_status check_in_time(run_reply *reply, outcome *outcome, arena *arena, judge *judge, variant_choice *choice)
{
    if (choice->check == CHECK_FULL &&
        !(judge->has_slow_check && config_equal(&choice->config, &judge->slow_to_check))) {
        TRY(check_once(reply, outcome, arena, judge, choice));
        judge->has_partial_check |= reply->is_partly_checked;
        if (outcome->verdict != KILN_VERDICT_TIMEOUT)
            return KILN_OK;
        judge->has_slow_check = true;
        judge->slow_to_check = choice->config;
    }
    choice->check = CHECK_BOUNDS;
    return check_once(reply, outcome, arena, judge, choice);
}

kiln_status judge_check_closely(outcome *outcome, arena *arena, judge *judge, const variant_choice *choice)
{
    run_reply reply, of_default = {0};
    variant_choice checked = *choice;
    TRY(check_in_time(&reply, outcome, arena, judge, &checked));
    const run_finding *first = find_own(&reply, &of_default);
    if (!first)
        return KILN_OK;
    variant_choice baseline = judge->isolated.snapshot->terms.baseline, unchecked = *choice;
    baseline.check = checked.check;
    TRY(check_once(&of_default, &(struct outcome){0}, arena, judge, &baseline));
    judge->refusal = KILN_OK;
    const run_finding *own = find_own(&reply, &of_default);
    if (own) {
        outcome->verdict = KILN_VERDICT_WRONG;
        NEED(outcome->message = arena_format(arena, "a checked launch says: %s", own->message.text));
        return KILN_OK;
    }
    /* A checked launch leaves a faulty access out, so its outputs may not be those of the variant. */
    NEED(outcome->shared_finding = arena_string(arena, first->message.text));
    unchecked.check = CHECK_NONE;
    return judge_check(outcome, arena, judge, &unchecked);
}

kiln_status judge_count_default_findings(size_t *count, judge *judge)
{
    ARENA(scratch);
    run_reply reply;
    variant_choice baseline = judge->isolated.snapshot->terms.baseline;
    baseline.check = CHECK_FULL;
    TRY(check_once(&reply, &(outcome){0}, &scratch, judge, &baseline));
    *count = 0;
    for (size_t i = 0; i < reply.finding_count; i++)
        *count += reply.findings[i].status != KILN_ERROR_NOT_A_NUMBER;
    return KILN_OK;
}
