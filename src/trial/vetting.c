#include "trial/vetting.h"

#include "base/type.h"

/* How many parts of the memory behind a call's pointers are given other values, where all of it at once cannot be. */
enum { MOST_PARTS_TRIED = 64 };

static const call_snapshot *base_of(const vetting *vetting)
{
    return snapshot_base(vetting->snapshot);
}

/* Only a failure counts: where the reference cannot run such a call, a right program does not make it. */
static kiln_status try_on(bool *was_tried, const vetting *vetting, const call_variation *variation, const char *manner)
{
    ARENA(scratch);
    call_snapshot varied;
    variation_result result = {VARIATION_UNTRIED};
    if ((*was_tried = vetting->result->end != VARIATION_PASSED))
        return KILN_OK;
    kiln_status status = variation_create(&varied, &scratch, base_of(vetting), variation);
    if (status == KILN_ERROR_OUT_OF_MEMORY)
        return status;
    /* A mode may well give a plain answer, such as zeros. */
    bool is_other_mode = variation->scalar.type != KILN_UNKNOWN || variation->cleared || variation->raised;
    if (status == KILN_OK && choice_is_allowed(&varied.call, &(variant_choice){*vetting->config}))
        TRY(vetter_try(&result, &scratch, vetting->vetter, &varied, vetting->config, vetting->level, is_other_mode));
    *was_tried = result.end != VARIATION_UNTRIED;
    if (result.end != VARIATION_FAILED)
        return KILN_OK;
    vetting->result->end = VARIATION_FAILED;
    bool is_checkable = variation->scalar.type != KILN_UNKNOWN &&
                        type_is_integer(variation_free_type(base_of(vetting), variation->scalar.operand));
    NEED(vetting->result->why =
             arena_format(vetting->arena, "%s, %s%s", manner, result.why,
                          is_checkable ? ". If no call passes that value, say so in a `check` line" : ""));
    return KILN_OK;
}

/* A bias of zeros, or a factor of 1, hides a variant that leaves it out. So every other change comes with these. */
static call_variation with_other_reals(const vetting *vetting)
{
    call_variation variation = variation_of(vetting->snapshot);
    variation.has_other_reals = true;
    return variation;
}

static kiln_status try_other_numbers(const vetting *vetting, plain_data plain)
{
    call_variation variation = with_other_reals(vetting);
    if (plain.has_reals || variation_has_plain_real(base_of(vetting)))
        TRY(try_on(&(bool){false}, vetting, &variation, "on other values in place of zeros, ones and equal inputs"));
    variation.has_other_integers = true;
    return plain.has_integers ? try_on(&(bool){false}, vetting, &variation, "on integers that are not all equal")
                              : KILN_OK;
}

static kiln_status try_untyped_as(bool *was_tried, const vetting *vetting, untyped_change change, run_change how)
{
    ARENA(scratch);
    const snapshot_block *block = &base_of(vetting)->blocks.items[change.block];
    const char *quote = block_quote(block), *manner;
    call_variation variation = with_other_reals(vetting);
    variation.untyped = change;
    variation.untyped.how = how;
    NEED(manner = arena_format(&scratch, "on other values in %s%s%s", quote, block->name, quote));
    return try_on(was_tried, vetting, &variation, manner);
}

/* The start of the middle one of the allocations that begin within that part; 0 where there are fewer than two. */
static uint64_t find_middle(const call_snapshot *base, untyped_change part)
{
    const pointer_target *first = NULL, *last = NULL;
    for (const pointer_target *target = base->targets.items; target < base->targets.items + base->targets.count;
         target++)
        if (target->block == part.block && target->offset >= part.begin && target->offset < part.end) {
            first = first ? first : target;
            last = target;
        }
    if (first == last)
        return 0;
    const pointer_target *middle = first + (last - first + 1) / 2;
    while (middle->block != part.block)
        middle++;
    return middle->offset;
}

/* Nothing says which zeros are reals and which are indices. Where the reference fails on reals, the part is halved, so
 * that one array of indices does not hide the others. */
static kiln_status try_untyped(const vetting *vetting, untyped_change part, int *tries_left)
{
    const call_snapshot *base = base_of(vetting);
    const kernel_traits *traits = &base->terms.traits;
    bool was_tried;
    if (--*tries_left < 0)
        return KILN_OK;
    TRY(try_untyped_as(&was_tried, vetting, part, RUNS_TO_REALS));
    uint64_t middle =
        was_tried || vetting->vetter->judge->reference_verdict == KILN_VERDICT_TIMEOUT ? 0 : find_middle(base, part);
    if (middle > 0) {
        TRY(try_untyped(vetting, (untyped_change){part.block, .begin = part.begin, .end = middle}, tries_left));
        return try_untyped(vetting, (untyped_change){part.block, .begin = middle, .end = part.end}, tries_left);
    }
    return was_tried || !traits->loads_integers || traits->has_integer_atomics
               ? KILN_OK
               : try_untyped_as(&was_tried, vetting, part, RUNS_TO_INTEGERS);
}

/* What the reference found in the call's data. It is known only until another variation is tried. */
static plain_data plain_data_of(const vetting *vetting)
{
    const isolated_runner *isolated = &vetting->vetter->judge->isolated;
    return (vetting->snapshot->base ? &isolated->varied : &isolated->base)->reference.plain;
}

static kiln_status try_other_data(const vetting *vetting)
{
    const call_snapshot *base = base_of(vetting);
    plain_data plain = plain_data_of(vetting);
    TRY(try_other_numbers(vetting, plain));
    for (uint32_t i = 0; i < base->blocks.count && judge_may_vary_untyped(vetting->vetter->judge); i++)
        if (plain.untyped >> i % 64 & 1 && plain_data_is_untyped(base, &base->blocks.items[i]))
            TRY(try_untyped(vetting, (untyped_change){i, .end = UINT64_MAX}, &(int){MOST_PARTS_TRIED}));
    return KILN_OK;
}

static kiln_status try_toggled(const vetting *vetting, size_t operand)
{
    ARENA(scratch);
    const call_snapshot *base = base_of(vetting);
    toggle toggle = variation_toggle(base, operand);
    call_variation variation = with_other_reals(vetting);
    const char *manner;
    bool was_tried = false;
    if (toggle == TOGGLE_NONE)
        return KILN_OK;
    variation.toggled = (uint64_t)1 << operand;
    NEED(manner = arena_format(&scratch, "with `%s` %s", base->call.contract->operands.items[operand]->name,
                               toggle == TOGGLE_GIVE ? "given" : "left out"));
    variation.has_other_integers = toggle == TOGGLE_GIVE && type_is_integer(base->terms.elements[operand].type);
    if (variation.has_other_integers)
        TRY(try_on(&was_tried, vetting, &variation, manner));
    variation.has_other_integers = false;
    return was_tried ? KILN_OK : try_on(&was_tried, vetting, &variation, manner);
}

/* An integer that no code tests may be a loop's step, which at 0 never ends. */
static bool may_be_step(const listed_change *listed)
{
    return listed->reason != CHANGE_TESTED && listed->change.type != KILN_BOOL;
}

/* Only a worker can be stopped. */
static bool may_hang(const vetting *vetting, const listed_change *listed)
{
    return vetting->vetter->judge->isolated.shares_faults && listed->change.bits == 0 && may_be_step(listed);
}

static kiln_status try_scalar(bool *was_tried, const vetting *vetting, scalar_change change)
{
    ARENA(scratch);
    call_variation variation = with_other_reals(vetting);
    const char *manner;
    variation.scalar = change;
    NEED(manner = scalar_change_describe(&scratch, base_of(vetting), change));
    return try_on(was_tried, vetting, &variation, manner);
}

kiln_status vetting_try_alike(const vetting *vetting)
{
    const scalar_changes *changes = vetting->changes;
    TRY(try_other_data(vetting));
    for (size_t i = 0; i < vetting->snapshot->call.contract->argument_count; i++)
        TRY(try_toggled(vetting, i));
    for (const listed_change *listed = changes->items; listed < changes->items + changes->count; listed++)
        if (listed->reason < CHANGE_HIGHER && !may_hang(vetting, listed))
            TRY(try_scalar(&(bool){false}, vetting, listed->change));
    return KILN_OK;
}

static kiln_status try_both_extremes(const vetting *vetting, call_variation variation, const char *if_greatest,
                                     const char *if_least)
{
    bool has_reals = false;
    for (size_t i = 0; i < vetting->snapshot->blocks.count; i++)
        has_reals |= plain_data_is_real(&vetting->snapshot->blocks.items[i]);
    if (!has_reals)
        return KILN_OK;
    variation.last_extreme = 1;
    TRY(try_on(&(bool){false}, vetting, &variation, if_greatest));
    variation.last_extreme = -1;
    return try_on(&(bool){false}, vetting, &variation, if_least);
}

kiln_status vetting_try_extremes(const vetting *vetting)
{
    return try_both_extremes(vetting, with_other_reals(vetting), "with the greatest input last",
                             "with the least input last");
}

/* A softmax that does not subtract its maximum is right until an input is large. */
static kiln_status try_overflow(const vetting *vetting)
{
    call_variation variation = with_other_reals(vetting);
    variation.tests_overflow = true;
    return try_both_extremes(vetting, variation, "with one input far above the rest",
                             "with one input far below the rest");
}

/* A number goes no higher than the first value at which the reference fails. */
static kiln_status try_higher_modes(const vetting *vetting)
{
    const scalar_changes *changes = vetting->changes;
    const scalar_change *failed = NULL;
    for (const listed_change *listed = changes->items; listed < changes->items + changes->count; listed++) {
        const scalar_change *change = &listed->change;
        bool was_tried = true;
        if (listed->reason == CHANGE_HIGHER &&
            !(failed && failed->operand == change->operand && failed->offset == change->offset))
            TRY(try_scalar(&was_tried, vetting, *change));
        failed = was_tried ? failed : change;
    }
    return KILN_OK;
}

/* Changes a flag or an optional buffer in `variation`, and says so in `manner`. False for any other operand. */
static bool add_switch(call_variation *variation, builder *manner, const vetting *vetting, size_t operand)
{
    const call_snapshot *base = base_of(vetting);
    const char *name = base->call.contract->operands.items[operand]->name, *joint = manner->size ? " and" : "with";
    const scalar_changes *changes = vetting->changes;
    toggle toggle = variation_toggle(base, operand);
    if (toggle != TOGGLE_NONE) {
        variation->toggled |= (uint64_t)1 << operand;
        builder_format(manner, "%s `%s` %s", joint, name, toggle == TOGGLE_GIVE ? "given" : "left out");
        return true;
    }
    if (!type_is_integer(variation_free_type(base, operand)))
        return false;
    for (const listed_change *listed = changes->items; listed < changes->items + changes->count; listed++) {
        scalar_change change = listed->change;
        if (change.operand != operand || change.bits > 1 || (change.bits == 0 && may_be_step(listed)))
            continue;
        *(change.bits ? &variation->raised : &variation->cleared) |= (uint64_t)1 << operand;
        builder_format(manner, "%s `%s` at %d", joint, name, (int)change.bits);
        return true;
    }
    return false;
}

/* Changes the flags and optional buffers among `operands`, a bit for each, if there are at least `fewest`. */
static kiln_status try_switches(const vetting *vetting, uint64_t operands, int fewest)
{
    ARENA(scratch);
    call_variation variation = with_other_reals(vetting);
    builder out = {.arena = &scratch};
    bytes manner;
    for (size_t i = 0; i < vetting->snapshot->call.contract->argument_count; i++)
        fewest -= operands >> i & 1 && add_switch(&variation, &out, vetting, i);
    TRY(builder_finish(&out, &manner));
    return fewest > 0 ? KILN_OK : try_on(&(bool){false}, vetting, &variation, manner.data);
}

/* A variant may be right for a bias and for an activation, and wrong for both. So each pair is tried, and then all. */
static kiln_status try_switches_together(const vetting *vetting)
{
    for (size_t second = 0; second < vetting->snapshot->call.contract->argument_count; second++)
        for (size_t first = 0; first < second; first++)
            TRY(try_switches(vetting, (uint64_t)1 << first | (uint64_t)1 << second, 2));
    return try_switches(vetting, UINT64_MAX, 3);
}

/* A buffer or constant that is one small integer may be a mode too. Only a worker tries it at 0, as it may be a step.
 */
static kiln_status try_modes_in_memory(const vetting *vetting, plain_data plain)
{
    const call_snapshot *snapshot = vetting->snapshot;
    for (const snapshot_block *block = snapshot->blocks.items; block < snapshot->blocks.items + snapshot->blocks.count;
         block++) {
        if ((block->kind != BLOCK_BUFFER && block->kind != BLOCK_CONSTANT) || !(plain.modes >> block->operand & 1))
            continue;
        scalar_change change = {(uint16_t)block->operand, 0, block->element.type};
        change.bits = vetting->vetter->judge->isolated.shares_faults ? 1 : 0;
        for (; change.bits <= (change.type == KILN_BOOL ? 1 : LARGEST_MODE); change.bits++)
            TRY(try_scalar(&(bool){false}, vetting, change));
    }
    return KILN_OK;
}

/* A kernel may take a wider path for aligned buffers than the one that was tried. */
static kiln_status try_aligned(const vetting *vetting)
{
    const call_snapshot *snapshot = vetting->snapshot;
    call_variation variation = variation_of(snapshot);
    bool was_misaligned = false;
    for (size_t i = 0; i < snapshot->call.contract->argument_count; i++)
        if (variation.remainders[i] % FULL_ALIGNMENT != 0 && !snapshot->call.contract->operands.items[i]->is_aligned) {
            variation.remainders[i] = 0;
            was_misaligned = true;
        }
    return was_misaligned ? try_on(&(bool){false}, vetting, &variation, "on aligned buffers") : KILN_OK;
}

/* No call says how the memory behind its pointers is aligned, so a winner must take whatever the default does. */
static kiln_status try_shifted(const vetting *vetting)
{
    const call_snapshot *snapshot = vetting->snapshot;
    const snapshot_block *last =
        snapshot->blocks.count > 0 ? &snapshot->blocks.items[snapshot->blocks.count - 1] : NULL;
    if (!last || last->kind != BLOCK_REACHED)
        return KILN_OK;
    call_variation variation = variation_of(snapshot);
    bool was_tried = false;
    for (uint32_t shift = last->has_pointers ? sizeof(void *) : 1; shift <= FULL_ALIGNMENT && !was_tried; shift *= 2) {
        variation.reached_shift = shift;
        TRY(try_on(&was_tried, vetting, &variation, "where its pointers are less aligned"));
    }
    return KILN_OK;
}

static kiln_status run_all(outcome *outcome, arena *arena, vetter *vetter, const call_snapshot *snapshot,
                           const configuration *config)
{
    ARENA(scratch);
    scalar_changes changes;
    variation_result result = {VARIATION_PASSED};
    vetting vetting = {vetter, snapshot, config, &changes, CHECK_FULL, arena, &result};
    TRY(vetter_compile_ahead(vetter, snapshot, config, CHECK_FULL));
    TRY(scalar_changes_list(&changes, &scratch, snapshot, config));
    TRY(vetter_check(outcome, arena, vetter, snapshot, config, CHECK_FULL));
    if (outcome->verdict != KILN_VERDICT_OK)
        return KILN_OK;
    plain_data plain = plain_data_of(&vetting);
    TRY(vetting_try_alike(&vetting));
    TRY(try_higher_modes(&vetting));
    TRY(try_switches_together(&vetting));
    TRY(try_modes_in_memory(&vetting, plain));
    TRY(try_overflow(&vetting));
    TRY(try_aligned(&vetting));
    TRY(try_shifted(&vetting));
    if (result.end == VARIATION_FAILED) {
        outcome->verdict = KILN_VERDICT_WRONG;
        outcome->message = result.why;
    }
    return KILN_OK;
}

kiln_status vetting_run(outcome *outcome, arena *arena, vetter *vetter, const call_snapshot *snapshot,
                        const configuration *config)
{
    double ms = outcome->ms;
    kiln_status status = run_all(outcome, arena, vetter, snapshot, config);
    isolated_runner_select(&vetter->judge->isolated, snapshot);
    outcome->ms = ms;
    return status;
}
