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
    if (tuned->optimum_ms > 0)
        json_object_set_new(result, "optimum_ms", json_real(tuned->optimum_ms));
}

bool has_several_sections(const kiln_tune_result *tuned)
{
    for (size_t i = 1; i < tuned->candidate_count; i++)
        if (!is(tuned->candidates[i]->section, tuned->candidates[0]->section))
            return true;
    return false;
}

const char *subject_text(const kiln_tune_result *tuned)
{
    return one_line(format("%s%s%s%s%s on %s", tuned->name, *tuned->parameters ? " " : "", tuned->parameters,
                           *tuned->sizes ? " " : "", tuned->sizes, tuned->device));
}

const char *candidate_text(const kiln_tune_result *tuned, const kiln_candidate *candidate, bool has_sections)
{
    const char *config = config_text(candidate->config, candidate->config_count);
    bool names_section = !*config || has_sections;
    return one_line(format("%s%s%s%s", names_section ? candidate->section : "", names_section && *config ? " " : "",
                           config, candidate == tuned->baseline ? " (default)" : ""));
}

const char *registers_text(const kiln_candidate *candidate)
{
    return candidate->registers ? format("%d", candidate->registers) : "-";
}

static int compare_times(const void *a, const void *b, void *best)
{
    const kiln_candidate *first = *(const kiln_candidate *const *)a, *second = *(const kiln_candidate *const *)b;
    if (first == best || second == best)
        return (second == best) - (first == best);
    return ORDER(first->ms, second->ms);
}

ranking ranking_of(const kiln_tune_result *tuned)
{
    ranking ranked = {allocate(tuned->candidate_count, sizeof(kiln_candidate *))};
    for (size_t i = 0; i < tuned->candidate_count; i++)
        if (tuned->candidates[i]->verdict == KILN_VERDICT_OK)
            ranked.items[ranked.count++] = tuned->candidates[i];
    qsort_r(ranked.items, ranked.count, sizeof(kiln_candidate *), compare_times, (void *)tuned->best);
    return ranked;
}

static void say_ranking(const kiln_tune_result *tuned, size_t shown)
{
    ranking ranked = ranking_of(tuned);
    bool has_sections = has_several_sections(tuned);
    say("\nrank          ms  vs best  registers  configuration\n");
    for (size_t i = 0; i < ranked.count; i++)
        if (i < shown || ranked.items[i] == tuned->baseline)
            say("%4zu  %10.5f  %6.2fx  %9s  %s\n", i + 1, ranked.items[i]->ms,
                tuned->best->ms > 0 ? ranked.items[i]->ms / tuned->best->ms : 1, registers_text(ranked.items[i]),
                candidate_text(tuned, ranked.items[i], has_sections));
}

static void say_failures(const kiln_tune_result *tuned, kiln_verdict verdict)
{
    size_t count = 0;
    for (size_t i = 0; i < tuned->candidate_count; i++) {
        const kiln_candidate *candidate = tuned->candidates[i];
        if (candidate->verdict == verdict && count++ < FAILURES_SHOWN)
            say("%s: %s: %s\n", kiln_verdict_name(verdict),
                candidate_text(tuned, candidate, has_several_sections(tuned)),
                one_line(words_split(candidate->message, '\n').items[0]));
    }
    if (count > FAILURES_SHOWN)
        say("%s: %zu more; --json lists them\n", kiln_verdict_name(verdict), count - FAILURES_SHOWN);
}

words summary_of(const kiln_tune_result *tuned)
{
    words lines = {0};
    size_t resumed = 0;
    for (size_t i = 0; i < tuned->candidate_count; i++)
        resumed += tuned->candidates[i]->is_resumed;
    words_add(&lines, format("tried %zu%s in %.2f s (%s; %llu of %llu are allowed): %zu valid", tuned->candidate_count,
                             resumed ? format(", %zu of them in an earlier run,", resumed) : "", tuned->seconds,
                             tuned->strategy, (unsigned long long)tuned->allowed_count,
                             (unsigned long long)tuned->space_size, ranking_of(tuned).count));
    const kiln_candidate *best = tuned->best, *baseline = tuned->baseline;
    if (!best)
        return lines;
    const char *beside = "";
    if (baseline && baseline != best && baseline->ms > 0 && best->ms > 0)
        beside = format(", %.2f times as fast as the default", baseline->ms / best->ms);
    if (tuned->optimum_ms > 0)
        beside = format(", %.3f of the recorded optimum's speed", tuned->optimum_ms / best->ms);
    words_add(&lines, format("best: %s, %.4g ms%s", candidate_text(tuned, best, has_several_sections(tuned)), best->ms,
                             beside));
    if (tuned->is_emulated)
        words_add(&lines, "These times are the emulator's, and say nothing of any GPU.");
    return lines;
}

void ranking_report(const kiln_tune_result *tuned, size_t shown)
{
    fill_result(tuned);
    if (!tuned->best)
        return;
    say("%s\n", subject_text(tuned));
    say_ranking(tuned, shown);
    say("\n");
    for (kiln_verdict verdict = KILN_VERDICT_WRONG; verdict <= KILN_VERDICT_REFUSED; verdict++)
        say_failures(tuned, verdict);
    words lines = summary_of(tuned);
    for (size_t i = 0; i < lines.count; i++)
        say("%s\n", lines.items[i]);
}
