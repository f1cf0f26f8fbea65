#include "trial/runner.h"

#include "base/clock.h"
#include "check/launch/launch.h"
#include <stdio.h>

/* Scratch memory is filled before each check. Otherwise a variant could pass on what the one before it left there. */
enum { SCRATCH_BLANK = 0xFF };

/* As a byte of any type of number, it makes a modest value that is not zero. */
enum { PLAIN_BYTE = 0x3F };

struct runner {
    copies copies;
    comparison comparison;
    bool has_reference;
    unsigned char scratch_reset;
    double host_seconds; /* how long the host last took to queue one run */

    struct runner *base; /* itself, unless it runs a variation */
    const struct runner
        *installed; /* in a base: the runner whose constants are now set in the template that they share */

    arena loaded; /* holds `plan` and its variant */
    variant_choice choice;
    plan *plan;
};

static void runner_unload(void *resource)
{
    runner *runner = resource;
    meter_wait(runner->copies.meter);
    arena_free(&runner->loaded);
    runner->plan = NULL;
    runner->base->installed = NULL;
}

kiln_status runner_create(runner **runner, arena *arena, device_meter *meter, const call_snapshot *snapshot)
{
    struct runner *created;
    NEED(*runner = created = NEW(arena, struct runner, 1));
    created->base = created;
    created->scratch_reset = SCRATCH_BLANK;
    TRY(copies_create(&created->copies, arena, meter, snapshot));
    TRY(comparison_create(&created->comparison, arena, &created->copies));
    NEED(arena_defer(arena, runner_unload, created));
    return KILN_OK;
}

kiln_status runner_fill(runner *runner, portion portion, const void *from)
{
    return copies_fill(&runner->copies, portion, from);
}

kiln_status runner_derive(runner **derived, arena *arena, runner *base, const call_snapshot *variation)
{
    ENTER(base->copies.meter->context);
    TRY(runner_create(derived, arena, base->copies.meter, variation));
    (*derived)->base = base;
    (*derived)->scratch_reset = base->scratch_reset;
    return copies_derive(&(*derived)->copies, &base->copies);
}

static kiln_status load(runner *runner, const variant_choice *choice)
{
    if (!runner->plan || !choice_equal(choice, &runner->choice)) {
        runner_unload(runner);
        const call *call = &runner->copies.snapshot->call;
        variant *variant;
        plan *plan;
        NEED(plan = NEW(&runner->loaded, struct plan, 1));
        TRY(variant_load(&variant, &runner->loaded, call, choice));
        TRY(plan_create(plan, &runner->loaded, call, runner->copies.given, choice, variant));
        plan->is_timed = !choice->check;
        plan->runs_every_pass = true;
        runner->plan = plan;
        runner->choice = *choice;
    }
    if (runner->base->installed != runner)
        TRY(copies_install(&runner->copies));
    runner->base->installed = runner;
    return KILN_OK;
}

void runner_note_finding(void *user, const kiln_finding *finding)
{
    run_reply *reply = *(run_reply **)user;
    for (size_t i = 0; i < reply->finding_count; i++)
        if (reply->findings[i].status == finding->status && reply->findings[i].line == finding->line)
            return;
    if (reply->finding_count == MOST_FINDINGS)
        return;
    run_finding *kept = &reply->findings[reply->finding_count++];
    bool is_refused = finding->status == KILN_ERROR_OUT_OF_BOUNDS || finding->status == KILN_ERROR_NOT_DEVICE_MEMORY;
    *kept = (run_finding){finding->status, finding->line, is_refused ? finding->address : 0};
    snprintf(kept->message.text, sizeof kept->message.text, "%.*s", (int)strcspn(finding->message, "\n"),
             finding->message);
}

static kiln_status run_timed(double *ms, run_reply *reply, runner *runner, int launches, bool on_fresh_outputs)
{
    device_meter *meter = runner->copies.meter;
    TRY(copies_reset(&runner->copies, on_fresh_outputs));
    if (runner->copies.snapshot->terms.is_cold)
        TRY(meter_flush_l2(meter));
    runner->plan->scratch_filler = on_fresh_outputs ? &runner->scratch_reset : NULL;
    TRY(meter_start(meter, 30e-6 + launches * MIN(1.5 * runner->host_seconds, 50e-6)));
    double start = clock_seconds();
    for (int launch = 0; launch < launches; launch++) {
        kiln_status status = plan_run(runner->plan, meter->stream, runner->copies.given);
        if (reply->finding_count == 0)
            TRY(status);
    }
    runner->host_seconds = (clock_seconds() - start) / launches;
    TRY(meter_stop(ms, meter));
    *ms /= launches;
    return KILN_OK;
}

static kiln_status run_once(run_reply *reply, runner *runner)
{
    const snapshot_block *changed;
    TRY(run_timed(&reply->ms, reply, runner, 1, true));
    TRY(copies_collect(&runner->copies));
    TRY(copies_find_changed(&changed, &runner->copies));
    reply->has_spoiled = changed != NULL;
    if (changed && !changed->is_written)
        snprintf(reply->difference.text, sizeof reply->difference.text,
                 "it writes to its input `%s`, or just beside it", changed->name);
    else if (changed)
        reply->difference = (remark){"it writes far outside its buffers"};
    return KILN_OK;
}

static bool is_made_here(const block_copies *copies)
{
    return copies->block->is_written && !copies->block->has_expected;
}

/* A struct's padding, like a gap between rows, is never written. */
static bool holds_only_numbers(const block_copies *copies)
{
    return copies->block->is_dense && copies_numbers(copies, NULL).type != KILN_STRUCT;
}

/* The margins stay blank: a reference that writes there is itself wrong. */
static kiln_status keep_output(runner *runner, size_t block)
{
    block_copies *copies = &runner->copies.blocks[block];
    TRY(meter_copy(runner->copies.meter, copies->reference + copies->offset, copies->work + copies->offset,
                   copies->block->size));
    return comparison_calibrate(&runner->comparison, block);
}

/* Runs the reference again, with its outputs starting as plain numbers and not as NaNs. A difference shows a race, or
 * that it reads or misses part of an output. Such an output starts as plain numbers in every later run too, since NaNs
 * would spread through each variant's results alike, and hide any difference. */
static kiln_status test_reference(run_reply *reply, runner *runner)
{
    copies *all = &runner->copies;
    for (block_copies *copies = all->blocks; copies < all->blocks + all->count; copies++)
        if (is_made_here(copies) && holds_only_numbers(copies))
            copies->reset = PLAIN_BYTE;
    runner->scratch_reset = 0;
    TRY(copies_seal(all));
    TRY(run_once(reply, runner));
    for (size_t i = 0; i < all->count && !reply->has_spoiled; i++) {
        remark difference = {0};
        if (is_made_here(&all->blocks[i]))
            TRY(comparison_describe(&difference, &runner->comparison, i));
        if (!*difference.text) {
            all->blocks[i].reset = all->blocks[i].blank;
            continue;
        }
        TRY(keep_output(runner, i));
        if (!*reply->difference.text)
            reply->difference = difference;
    }
    runner->scratch_reset = *reply->difference.text ? 0 : SCRATCH_BLANK;
    return KILN_OK;
}

/* A variation needs no second run: its outputs start as those of its base do. */
static kiln_status run_reference(run_reply *reply, runner *runner, const variant_choice *choice)
{
    TRY(load(runner, choice));
    TRY(run_once(reply, runner));
    for (size_t i = 0; i < runner->copies.count; i++)
        if (is_made_here(&runner->copies.blocks[i]))
            TRY(keep_output(runner, i));
    return reply->has_spoiled || runner->base != runner ? KILN_OK : test_reference(reply, runner);
}

static kiln_status make_reference(run_reply *reply, runner *runner, const variant_choice *choice)
{
    if (snapshot_runs_reference(runner->copies.snapshot))
        TRY(run_reference(reply, runner, choice));
    for (size_t i = 0; i < runner->copies.count; i++)
        if (runner->copies.blocks[i].block->has_expected)
            TRY(comparison_calibrate(&runner->comparison, i));
    runner->has_reference = true;
    TRY(copies_seal(&runner->copies));
    TRY(plain_data_find(&reply->plain, &runner->copies));
    return comparison_doubt(&reply->doubt, &runner->comparison);
}

/* An output that starts as NaNs hides a variant that reads it and ignores NaNs, as fmax does. A checked launch has its
 * own way to find what is unwritten, so there the outputs start as plain numbers. */
static kiln_status run_over_plain(run_reply *reply, runner *runner)
{
    copies *all = &runner->copies;
    unsigned char *usual;
    ARENA(scratch);
    NEED(usual = NEW(&scratch, unsigned char, all->count));
    for (size_t i = 0; i < all->count; i++) {
        usual[i] = all->blocks[i].reset;
        if (holds_only_numbers(&all->blocks[i]))
            all->blocks[i].reset = PLAIN_BYTE;
    }
    kiln_status status = run_once(reply, runner);
    for (size_t i = 0; i < all->count; i++)
        all->blocks[i].reset = usual[i];
    return status;
}

static kiln_status check(run_reply *reply, runner *runner)
{
    TRY(runner->choice.check ? run_over_plain(reply, runner) : run_once(reply, runner));
    for (size_t i = 0; i < runner->copies.count && runner->has_reference && !*reply->difference.text; i++)
        if (runner->copies.blocks[i].reference)
            TRY(comparison_describe(&reply->difference, &runner->comparison, i));
    return KILN_OK;
}

static kiln_status time_variant(run_reply *reply, runner *runner, const run_request *run)
{
    bool is_reset = runner->copies.snapshot->terms.is_cold;
    for (size_t i = 0; i < runner->copies.count; i++)
        is_reset |= runner->copies.blocks[i].is_stepped;
    double timings[MOST_TIMINGS];
    size_t count = (size_t)MIN(run->timings, MOST_TIMINGS);
    for (size_t i = 0; i < count; i++)
        TRY(run_timed(&timings[i], reply, runner, is_reset ? 1 : run->launches, false));
    reply->ms = quantile(timings, count, 0.5);
    return KILN_OK;
}

static void find_blind_spot(remark *blind_spot, const plan *plan)
{
    for (size_t i = 0; i < plan->call->contract->sections.items[plan->choice.config.section].passes.count; i++) {
        const char *hazard = checked_hazard(plan->variant->kernels[i]);
        if (hazard)
            snprintf(blind_spot->text, sizeof blind_spot->text, "%s", hazard);
    }
}

kiln_status runner_run(run_reply *reply, runner *runner, const run_request *run)
{
    ENTER(runner->copies.meter->context);
    TRY(copies_settle(&runner->copies));
    if (run->kind == RUN_REFERENCE)
        return make_reference(reply, runner, &run->choice);
    TRY(load(runner, &run->choice));
    if (run->kind == RUN_NOTHING) {
        find_blind_spot(&reply->blind_spot, runner->plan);
        return KILN_OK;
    }
    TRY(run->kind == RUN_CHECK ? check(reply, runner) : time_variant(reply, runner, run));
    for (size_t i = 0; i < COUNT(runner->plan->variant->kernels) && runner->plan->variant->kernels[i]; i++)
        reply->is_partly_checked |=
            runner->plan->variant->kernels[i]->warned & (WARNED_OF_NO_SHADOW | WARNED_OF_CLOCKS);
    for (run_finding *finding = reply->findings; finding < reply->findings + reply->finding_count; finding++)
        finding->is_stray = finding->address && !copies_contain(&runner->copies, finding->address);
    return KILN_OK;
}
