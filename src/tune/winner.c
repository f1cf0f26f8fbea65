#include "tune/winner.h"

#include "compile/compiler.h"
#include "contract/ruled_out.h"
#include "tune/reach.h"
#include <stdio.h>

static kiln_status format_candidate(const char **text, arena *arena, const search_state *state,
                                    const kiln_candidate *shown)
{
    configuration config = search_state_config(state, ((const candidate *)shown)->id);
    return config_format(text, arena, state->snapshot->call.contract, &config);
}

typedef struct verdict_counts {
    size_t count[VERDICT_COUNT];
    const kiln_candidate *first[VERDICT_COUNT];
} verdict_counts;

static verdict_counts count_verdicts(const kiln_tune_result *result)
{
    verdict_counts verdicts = {0};
    for (size_t i = 0; i < result->candidate_count; i++)
        if (verdicts.count[result->candidates[i]->verdict]++ == 0)
            verdicts.first[result->candidates[i]->verdict] = result->candidates[i];
    return verdicts;
}

static kiln_status explain_no_winner(const search_state *state)
{
    ARENA(scratch);
    const kiln_tune_result *result = &state->owned->result;
    verdict_counts verdicts = count_verdicts(result);
    const char *examples[VERDICT_COUNT] = {0};
    for (int verdict = 0; verdict < VERDICT_COUNT; verdict++)
        if (verdicts.first[verdict])
            TRY(format_candidate(&examples[verdict], &scratch, state, verdicts.first[verdict]));
    char headline[512];
    snprintf(headline, sizeof headline, "no valid variant of %s was found among its %llu configuration%s", result->name,
             (unsigned long long)result->space_size, plural((long long)result->space_size));
    space_fail_with_tally(&state->snapshot->call.scope, (location){0}, headline);
    for (int verdict = 0; verdict < VERDICT_COUNT; verdict++) {
        const kiln_candidate *example = verdicts.first[verdict];
        if (example && verdict != KILN_VERDICT_OK)
            error_append("  %zu with the status %s, such as %s: %.*s", verdicts.count[verdict],
                         kiln_verdict_name(example->verdict), examples[verdict], (int)strcspn(example->message, "\n"),
                         example->message);
    }
    return KILN_ERROR_NO_VARIANT;
}

kiln_status winner_warn_of_default(const call_snapshot *snapshot, const char *finding)
{
    ARENA(scratch);
    const call *call = &snapshot->call;
    const char *described;
    TRY(config_format(&described, &scratch, call->contract, &snapshot->terms.baseline.config));
    log_warning(&call->context->settings.logger, "faulty-default", (location){0},
                "the default of %s (%s) is faulty, though its outputs may not show it: %s. Run it with --check",
                call->contract->name, described, finding);
    return KILN_OK;
}

static kiln_status report_default(const search_state *state)
{
    ARENA(scratch);
    const kiln_tune_result *result = &state->owned->result;
    const template_source *tpl_source = state->snapshot->call.tpl_source;
    const logger *logger = &tpl_source->context->settings.logger;
    const kiln_candidate *baseline = result->baseline;
    const char *described;
    if (!baseline)
        return KILN_OK;
    TRY(format_candidate(&described, &scratch, state, baseline));
    verdict_counts verdicts = count_verdicts(result);
    bool is_reference = !tpl_source->contract.reference && snapshot_runs_reference(state->snapshot);
    if (baseline->verdict != KILN_VERDICT_OK)
        log_warning(logger, "faulty-default", (location){0},
                    "the default of %s (%s) is not valid, and serves any call with no record. Its status is %s: %.*s",
                    result->name, described, kiln_verdict_name(baseline->verdict),
                    (int)strcspn(baseline->message, "\n"), baseline->message);
    else if (state->shared_finding)
        TRY(winner_warn_of_default(state->snapshot, state->shared_finding));
    else if (is_reference && verdicts.count[KILN_VERDICT_OK] == 1 && verdicts.count[KILN_VERDICT_WRONG] > 1)
        log_warning(logger, "faulty-default", (location){0},
                    "all %zu other variants of %s that ran differ from the default (%s), which may be the wrong one. "
                    "Add a `reference` section, or a wider `tolerance`",
                    verdicts.count[KILN_VERDICT_WRONG], result->name, described);
    return KILN_OK;
}

static kiln_status find_compiler(const char **compiler, arena *arena, const call *call, const configuration *config)
{
    ARENA(scratch);
    variant_choice choice;
    request request;
    const artifact *artifact;
    TRY(variant_choose(&choice, call, config));
    TRY(variant_request(&request, &scratch, call, &choice));
    TRY(lookup_get(&artifact, &(kiln_origin){0}, &scratch, call->context->lookup, &request));
    bytes name = artifact_compiler(artifact);
    NEED(*compiler = arena_copy(arena, name.data, name.size));
    return KILN_OK;
}

kiln_status winner_describe(record *record, arena *arena, const call *call, const configuration *config,
                            const kiln_candidate *winner)
{
    record->section = winner->section;
    record->ms = winner->ms;
    for (size_t i = 0; i < winner->config_count; i++) {
        const char *setting;
        NEED(setting = arena_format(arena, "%s=%s", winner->config[i].name, winner->config[i].value));
        NEED(PUSH(arena, &record->config, setting));
    }
    return find_compiler(&record->compiler, arena, call, config);
}

kiln_status winner_save(kiln_tune_result *result, kiln_context *context, const record *winners, size_t count)
{
    kiln_status status = records_add(context->records, winners, count);
    context->records_generation++;
    result->is_recorded = status == KILN_OK;
    return status;
}

/* Looks among the finalists that tie with the best for one that passes every edge case. Vetting takes longer than those
 * cases, so it comes after them. */
static kiln_status prefer_unlimited_tie(winner_reach *reach, const finals *finals)
{
    owned_result *owned = finals->state->owned;
    const kiln_candidate *best = owned->result.best;
    candidate *ties[MOST_FINALISTS];
    tuned_call tied[MOST_FINALISTS];
    size_t count = 0;
    for (size_t i = 0; i < owned->told.count && count < COUNT(ties); i++)
        if (owned->told.items[i]->shown.is_tie && &owned->told.items[i]->shown != best)
            ties[count++] = owned->told.items[i];
    for (size_t i = 0; i < count; i++) {
        tied[i] = (tuned_call){finals->state->snapshot, search_state_config(finals->state, ties[i]->id)};
        if (i < finals_count_spare_cores(finals))
            TRY(reach_compile_ahead(finals->vetter, &tied[i], ties[i]->shown.ms));
    }
    for (size_t i = 0; i < count && reach->has_failed; i++) {
        winner_reach wider;
        TRY(reach_find(&wider, &owned->arena, finals->vetter, &tied[i], ties[i]->shown.ms, finals->cancel, true));
        if (!wider.holds_nearby || wider.has_failed)
            continue;
        TRY(finals_vet(finals, ties[i]));
        if (ties[i]->shown.verdict == KILN_VERDICT_OK) {
            *reach = wider;
            best = &ties[i]->shown;
        }
    }
    owned->result.best = best;
    return KILN_OK;
}

/* If the winner fails somewhere, a finalist that ties with it may take its place. Slow finalists take long to try, so
 * they are not tried where the only limit is on alignment. */
static kiln_status find_widest_reach(winner_reach *reach, const finals *finals)
{
    const kiln_candidate *best = finals->state->owned->result.best;
    TRY(finals_find_reach(finals, (candidate *)best));
    *reach = *((const candidate *)best)->reach;
    bool is_worth_more = reach->has_failed && (!reach->holds_nearby || reach_is_quick(best->ms));
    return is_worth_more ? prefer_unlimited_tie(reach, finals) : KILN_OK;
}

kiln_status winner_record(const finals *finals)
{
    ARENA(scratch);
    search_state *state = finals->state;
    kiln_tune_result *result = &state->owned->result;
    const logger *logger = &state->snapshot->call.context->settings.logger;
    if (search_state_is_put_off(state))
        return KILN_OK;
    if (!result->best) {
        journal_remove(&state->journal);
        return explain_no_winner(state);
    }
    TRY(report_default(state));
    if (result->doubt)
        return KILN_OK;

    winner_reach reach;
    const char *described;
    TRY(find_widest_reach(&reach, finals));
    result->limits = reach.limits.items;
    result->limit_count = reach.limits.count;
    for (size_t i = 0; i < reach.limits.count; i++)
        log_warning(logger, "limited-record", (location){0}, "%s", reach.limits.items[i]);
    configuration config = search_state_config(state, ((const candidate *)result->best)->id);
    record winner = {state->key, .default_ms = result->baseline ? candidate_ms_like(result->baseline, result->best) : 0,
                     .candidates = (int64_t)result->candidate_count};
    TRY(winner_describe(&winner, &scratch, &state->snapshot->call, &config, result->best));
    winner.reach = reach.holds_nearby ? REACH_NEARBY : REACH_OWN_SIZES;
    winner.alignments = reach.alignments;
    TRY(format_candidate(&described, &scratch, state, result->best));
    log_note(logger, KILN_LOG_INFO, "%s (%s) is tuned to %s, after %zu candidate%s", result->name, result->sizes,
             described, result->candidate_count, plural((long long)result->candidate_count));
    TRY(winner_save(result, state->snapshot->call.context, &winner, 1));
    journal_remove(&state->journal);
    return KILN_OK;
}
