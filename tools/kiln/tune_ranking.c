#include "call.h"
#include "tune.h"

#include <stdlib.h>

enum { FAILURES_SHOWN = 3 }; /* of each status */

static json_t *candidate_json(const kiln_candidate *candidate)
{
    if (!candidate)
        return json_null();
    bool is_ok = candidate->verdict == KILN_VERDICT_OK;
    return json_pack(
        "{so so so ss so* sf sf si si si sb sb}", "section", json_text(candidate->section), "config",
        config_json(candidate->config, candidate->config_count), "ms", is_ok ? json_real(candidate->ms) : json_null(),
        "status", kiln_verdict_name(candidate->verdict), "message", is_ok ? NULL : json_text(candidate->message),
        "compile_seconds", candidate->compile_seconds, "found_seconds", candidate->found_seconds, "registers",
        candidate->registers, "spill_bytes", candidate->spill_bytes, "static_shared_bytes",
        candidate->static_shared_bytes, "finalist", candidate->is_finalist, "resumed", candidate->is_resumed);
}

static void fill_result(const kiln_tune_result *tuned)
{
    json_t *candidates = json_array();
    for (size_t i = 0; i < tuned->candidate_count; i++)
        json_array_append_new(candidates, candidate_json(tuned->candidates[i]));
    json_object_update_new(result, json_pack("{so so so so sb ss sI sI sI sb sf so so so}", "template",
                                             json_text(tuned->name), "parameters", json_text(tuned->parameters),
                                             "sizes", json_text(tuned->sizes), "device", json_text(tuned->device),
                                             "emulated", tuned->is_emulated, "strategy", tuned->strategy, "seed",
                                             (json_int_t)tuned->seed, "space", (json_int_t)tuned->space_size, "allowed",
                                             (json_int_t)tuned->allowed_count, "complete", tuned->is_complete,
                                             "seconds", tuned->seconds, "best", candidate_json(tuned->best), "default",
                                             candidate_json(tuned->baseline), "candidates", candidates));
}

/* With its section, where the search had more than one. */
static const char *describe(const kiln_tune_result *tuned, const kiln_candidate *candidate)
{
    const char *config = config_text(candidate->config, candidate->config_count);
    bool names_section = !*config;
    for (size_t i = 0; i < tuned->candidate_count && !names_section; i++)
        names_section = !is(tuned->candidates[i]->section, candidate->section);
    return one_line(format("%s%s%s%s", names_section ? candidate->section : "", names_section && *config ? " " : "",
                           config, candidate == tuned->baseline ? " (default)" : ""));
}

static int compare_times(const void *a, const void *b, void *best)
{
    const kiln_candidate *first = *(const kiln_candidate *const *)a, *second = *(const kiln_candidate *const *)b;
    if (first == best || second == best)
        return (second == best) - (first == best);
    return (first->ms > second->ms) - (first->ms < second->ms);
}

static void say_ranking(const kiln_tune_result *tuned, size_t shown)
{
    const kiln_candidate **ranked = allocate(tuned->candidate_count, sizeof(kiln_candidate *));
    size_t count = 0;
    for (size_t i = 0; i < tuned->candidate_count; i++)
        if (tuned->candidates[i]->verdict == KILN_VERDICT_OK)
            ranked[count++] = tuned->candidates[i];
    qsort_r(ranked, count, sizeof(kiln_candidate *), compare_times, (void *)tuned->best);
    say("\nrank          ms  vs best  registers  configuration\n");
    for (size_t i = 0; i < count; i++)
        if (i < shown || ranked[i] == tuned->baseline)
            say("%4zu  %10.5f  %6.2fx  %9d  %s\n", i + 1, ranked[i]->ms,
                tuned->best->ms > 0 ? ranked[i]->ms / tuned->best->ms : 1, ranked[i]->registers,
                describe(tuned, ranked[i]));
}

static void say_failures(const kiln_tune_result *tuned, kiln_verdict verdict)
{
    size_t count = 0;
    for (size_t i = 0; i < tuned->candidate_count; i++) {
        const kiln_candidate *candidate = tuned->candidates[i];
        if (candidate->verdict == verdict && count++ < FAILURES_SHOWN)
            say("%s: %s: %s\n", kiln_verdict_name(verdict), describe(tuned, candidate),
                one_line(words_split(candidate->message, '\n').items[0]));
    }
    if (count > FAILURES_SHOWN)
        say("%s: %zu more; --json lists them\n", kiln_verdict_name(verdict), count - FAILURES_SHOWN);
}

static void say_summary(const kiln_tune_result *tuned)
{
    size_t valid = 0, resumed = 0;
    for (size_t i = 0; i < tuned->candidate_count; i++) {
        valid += tuned->candidates[i]->verdict == KILN_VERDICT_OK;
        resumed += tuned->candidates[i]->is_resumed;
    }
    say("tried %zu%s in %.2f s (%s; the contract allows %llu of %llu): %zu valid\n", tuned->candidate_count,
        resumed ? format(", %zu of them in an earlier run,", resumed) : "", tuned->seconds, tuned->strategy,
        (unsigned long long)tuned->allowed_count, (unsigned long long)tuned->space_size, valid);
    say("best: %s, %.4g ms", describe(tuned, tuned->best), tuned->best->ms);
    if (tuned->baseline && tuned->baseline != tuned->best && tuned->baseline->ms > 0 && tuned->best->ms > 0)
        say(", %.2f times as fast as the default", tuned->baseline->ms / tuned->best->ms);
    say("\n%s", tuned->is_emulated ? "These times are the emulator's, and say nothing of any GPU.\n" : "");
}

void ranking_report(const kiln_tune_result *tuned, size_t shown)
{
    fill_result(tuned);
    if (!tuned->best)
        return;
    say("%s%s%s%s%s on %s\n", tuned->name, *tuned->parameters ? " " : "", one_line(tuned->parameters),
        *tuned->sizes ? " " : "", tuned->sizes, tuned->device);
    say_ranking(tuned, shown);
    say("\n");
    for (kiln_verdict verdict = KILN_VERDICT_WRONG; verdict <= KILN_VERDICT_REFUSED; verdict++)
        say_failures(tuned, verdict);
    say_summary(tuned);
}
