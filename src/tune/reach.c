#include "tune/reach.h"

/* How many more cases may be tried to find the `require` that describes a failure. */
enum { MOST_PROBES = 16, LARGEST_MODULUS = 1 << 16 };

typedef struct explorer {
    winner_reach *reach;
    arena *arena;
    vetter *vetter;
    const tuned_call *tuned;
    check_level level;
    cancel cancel;
    bool is_brief;
    scalar_changes changes;
} explorer;

/* `is_doubt_fine` is for a tiny call or another mode, whose outputs may well be all zeros or all equal. */
static kiln_status try_at(variation_result *result, const explorer *explorer, const call_snapshot *varied,
                          bool is_doubt_fine)
{
    TRY(cancel_check(explorer->cancel));
    return vetter_try(result, explorer->arena, explorer->vetter, varied, &explorer->tuned->winner, explorer->level,
                      is_doubt_fine);
}

static vetting vetting_at(const explorer *explorer, const call_snapshot *varied, variation_result *result)
{
    return (vetting){explorer->vetter, varied, &explorer->tuned->winner, &explorer->changes, explorer->level,
                     explorer->arena,  result};
}

/* Zeros hide a missing tail, and each path through a kernel may have a tail of its own. */
static kiln_status try_at_sizes(variation_result *result, const explorer *explorer, const call_snapshot *varied,
                                bool is_doubt_fine)
{
    TRY(try_at(result, explorer, varied, is_doubt_fine));
    if (result->end != VARIATION_PASSED)
        return KILN_OK;
    vetting alike = vetting_at(explorer, varied, result);
    return vetting_try_alike(&alike);
}

static kiln_status try_extremes(variation_result *result, const explorer *explorer, const call_snapshot *varied)
{
    vetting extreme = vetting_at(explorer, varied, result);
    return vetting_try_extremes(&extreme);
}

static kiln_status passes_at(bool *passes, const explorer *explorer, size_t axis, int64_t size)
{
    const call_snapshot *varied;
    variation_result result = {VARIATION_UNTRIED};
    TRY(edge_case_resize(&varied, explorer->arena, explorer->tuned, axis, size));
    if (varied) {
        TRY(try_at_sizes(&result, explorer, varied, true));
        TRY(try_extremes(&result, explorer, varied));
    }
    *passes = result.end == VARIATION_PASSED;
    return KILN_OK;
}

/* The least divisor of the tuned size such that the winner also passes at that much less; or 0. */
static kiln_status find_modulus(int64_t *modulus, const explorer *explorer, size_t axis, int64_t size)
{
    bool passes = false;
    for (int64_t divisor = 2, probes = 0; divisor <= MIN(size, LARGEST_MODULUS) && probes < MOST_PROBES && !passes;
         divisor++)
        if (size % divisor == 0) {
            probes++;
            TRY(passes_at(&passes, explorer, axis, divisor < size ? size - divisor : 2 * size));
            *modulus = divisor;
        }
    *modulus = passes ? *modulus : 0;
    return KILN_OK;
}

/* The least power of two above `failed` at which it passes, or else the tuned size. */
static kiln_status find_threshold(int64_t *least, const explorer *explorer, size_t axis, int64_t failed, int64_t size)
{
    bool passes = false;
    *least = (int64_t)1 << (64 - __builtin_clzll((uint64_t)failed));
    for (int probes = 0; *least < size && probes < MOST_PROBES; probes++, *least *= 2) {
        TRY(passes_at(&passes, explorer, axis, *least));
        if (passes)
            return KILN_OK;
    }
    *least = size;
    return KILN_OK;
}

/* A test of the sizes that holds for the tuned call, and not for the edge case at which the winner failed. */
static kiln_status describe_good_sizes(builder *out, const explorer *explorer, const edge_case *edge)
{
    const call *call = &explorer->tuned->snapshot->call;
    for (size_t axis = 0; axis < call->sizes.count; axis++) {
        call_size size = call->sizes.items[axis];
        int64_t failed = edge->snapshot->call.sizes.items[axis].value, found = 0;
        if (edge->axis == EVERY_AXIS ? failed == size.value : (size_t)edge->axis != axis)
            continue;
        if (edge->kind == EDGE_TINY) {
            TRY(find_threshold(&found, explorer, axis, failed, size.value));
            builder_format(out, "%s >= %lld", size.name, (long long)found);
            break;
        }
        if (edge->kind == EDGE_SPECIAL) {
            builder_format(out, "%s != %lld", size.name, (long long)failed);
            break;
        }
        int64_t tile = failed & -failed;
        if (edge->kind == EDGE_ODD_TILES && size.value % (2 * tile) != tile) {
            builder_format(out, "%s %% %lld != %lld", size.name, 2 * (long long)tile, (long long)tile);
            break;
        }
        if ((edge->kind == EDGE_RAGGED || edge->kind == EDGE_PAST_ROUND) && edge->axis != EVERY_AXIS)
            TRY(find_modulus(&found, explorer, axis, size.value));
        if (found > 0 && failed % found != 0)
            builder_format(out, "%s %% %lld == 0", size.name, (long long)found);
        else
            builder_format(out, "%s %s %lld", size.name,
                           edge->kind == EDGE_LARGER ? "<=" : "==", (long long)size.value);
        break;
    }
    return KILN_OK;
}

/* "`require PER != 4 || ", for the values in which the winner is not the default. */
static void begin_require(builder *out, const tuned_call *tuned)
{
    const configuration *usual = &tuned->snapshot->terms.baseline.config, *winner = &tuned->winner;
    const symbols *tunes = &tuned->snapshot->call.contract->sections.items[winner->section].tunes;
    builder_string(out, "`require ");
    for (size_t i = 0; i < tunes->count; i++) {
        tune_value value = tune_value_at(tunes->items[i], winner->choices[i]);
        const char *quote = value.is_integer ? "" : "\"";
        if (winner->section != usual->section || winner->choices[i] != usual->choices[i])
            builder_format(out, "%s != %s%s%s || ", tunes->items[i]->name, quote, tune_value_text(&value), quote);
    }
}

static kiln_status begin_limit(builder *out, const explorer *explorer)
{
    const contract *contract = explorer->tuned->snapshot->call.contract;
    const char *winner;
    TRY(config_format(&winner, explorer->arena, contract, &explorer->tuned->winner));
    *out = (builder){.arena = explorer->arena};
    builder_format(out, "the winner of %s (%s) ", contract->name, winner);
    return KILN_OK;
}

static kiln_status end_limit(builder *out, const explorer *explorer)
{
    const char *limit;
    TRY(builder_finish_string(out, &limit));
    NEED(PUSH(explorer->arena, &explorer->reach->limits, limit));
    return KILN_OK;
}

static kiln_status add_size_limit(const explorer *explorer, const edge_case *edge, variation_result result)
{
    const call *tuned = &explorer->tuned->snapshot->call;
    const char *own, *other;
    builder out;
    TRY(call_format_sizes(&own, explorer->arena, tuned, NULL));
    TRY(call_format_sizes(&other, explorer->arena, &edge->snapshot->call, tuned));
    TRY(begin_limit(&out, explorer));
    builder_format(&out, "%s%s", explorer->tuned->lowest ? "is left out of the range" : "serves only ",
                   explorer->tuned->lowest ? "" : own);
    if (result.end == VARIATION_UNTRIED) {
        builder_format(
            &out, ", as it cannot be tried at %s: %s. Tune each size that matters, or rule such calls out with `check`",
            other, result.why);
        return end_limit(&out, explorer);
    }
    builder_format(&out, ", as it fails at %s: %s. Mend the kernel, or add ", other, result.why);
    begin_require(&out, explorer->tuned);
    TRY(describe_good_sizes(&out, explorer, edge));
    builder_string(&out, "`");
    return end_limit(&out, explorer);
}

static kiln_status explore_sizes(const explorer *explorer)
{
    edge_cases cases;
    TRY(edge_cases_list(&cases, explorer->arena, explorer->tuned));
    for (const edge_case *edge = cases.items; edge < cases.items + cases.count; edge++) {
        variation_result result;
        bool is_doubt_fine = edge->kind == EDGE_TINY || edge->kind == EDGE_ODD_TILES || edge->kind == EDGE_SPECIAL;
        if ((explorer->level == CHECK_FULL && edge->kind != EDGE_ODD_TILES) || edge->kind == EDGE_TINY)
            TRY(try_at_sizes(&result, explorer, edge->snapshot, is_doubt_fine));
        else
            TRY(try_at(&result, explorer, edge->snapshot, is_doubt_fine));
        if (edge->kind == EDGE_PAST_ROUND)
            TRY(try_extremes(&result, explorer, edge->snapshot));
        explorer->reach->has_failed |= result.end == VARIATION_FAILED;
        if (result.end != VARIATION_PASSED)
            return explorer->is_brief ? KILN_OK : add_size_limit(explorer, edge, result);
    }
    explorer->reach->holds_nearby = true;
    return KILN_OK;
}

/* A slow winner's edge cases were checked for bounds, on the call's own values. A race or a flaw on other values in the
 * code for its tails shows at the ragged sizes of a smaller call too. */
static kiln_status explore_tails(const explorer *explorer, const tuned_call *smaller)
{
    struct explorer closer = *explorer;
    edge_cases cases;
    closer.level = CHECK_FULL;
    explorer->vetter->judge->has_slow_check = false;
    TRY(edge_cases_list(&cases, explorer->arena, smaller));
    for (const edge_case *edge = cases.items; edge < cases.items + cases.count; edge++) {
        variation_result result = {VARIATION_PASSED};
        if (edge->kind == EDGE_RAGGED)
            TRY(try_at_sizes(&result, &closer, edge->snapshot, false));
        if (result.end != VARIATION_FAILED)
            continue;
        explorer->reach->holds_nearby = false;
        explorer->reach->has_failed = true;
        return add_size_limit(explorer, &(edge_case){EDGE_RAGGED, EVERY_AXIS, edge->snapshot}, result);
    }
    return KILN_OK;
}

static int64_t alignment_of(size_t remainder)
{
    size_t bits = remainder | CONTRACT_MAX_ALIGNMENT;
    return (int64_t)(bits & -bits);
}

/* The least alignment of the buffer in any call that the record could serve. Where the contract uses `alignment()`,
 * calls below FULL_ALIGNMENT have records of their own. */
static int64_t least_alignment(const call *call, const snapshot_block *buffer)
{
    bool is_keyed = call->contract->operands.items[buffer->operand]->is_aligned;
    return is_keyed ? FULL_ALIGNMENT : MIN(alignment_of(buffer->element.size), FULL_ALIGNMENT);
}

static kiln_status add_alignment_limit(const explorer *explorer, const char *name, int64_t needed, const char *failure)
{
    builder out;
    explorer->reach->has_failed = true;
    TRY(begin_limit(&out, explorer));
    builder_format(&out,
                   "serves only calls whose `%s` is aligned to %lld bytes, as it fails %s. Mend the kernel, or add ",
                   name, (long long)needed, failure);
    begin_require(&out, explorer->tuned);
    builder_format(&out, "alignment(%s) >= %lld`", name, (long long)needed);
    return end_limit(&out, explorer);
}

/* `*least` starts as the buffer's own alignment. */
static kiln_status explore_alignment(int64_t *least, const explorer *explorer, const snapshot_block *buffer)
{
    const char *failure = NULL;
    call_variation variation = variation_of(explorer->tuned->snapshot);
    for (int64_t alignment = least_alignment(&explorer->tuned->snapshot->call, buffer); alignment < *least;
         alignment *= 2) {
        const call_snapshot *varied;
        variation_result result = {VARIATION_UNTRIED};
        variation.remainders[buffer->operand] = (uint8_t)alignment;
        TRY(edge_case_create(&varied, explorer->arena, explorer->tuned, &variation));
        if (varied)
            TRY(try_at(&result, explorer, varied, false));
        if (result.end == VARIATION_PASSED)
            *least = alignment;
        if (result.end == VARIATION_FAILED && !failure)
            NEED(failure = arena_format(explorer->arena, "at %lld: %s", (long long)alignment, result.why));
    }
    return failure ? add_alignment_limit(explorer, buffer->name, *least, failure) : KILN_OK;
}

/* Each buffer in turn, and then all of them, at offsets that differ. If that fails, each keeps its own alignment. */
static kiln_status explore_alignments(const explorer *explorer)
{
    const call_snapshot *snapshot = explorer->tuned->snapshot;
    call_variation together = variation_of(snapshot);
    record_sizes own = {0}, *least = &explorer->reach->alignments;
    int64_t lowered = 0;
    for (const snapshot_block *buffer = snapshot->blocks.items;
         buffer < snapshot->blocks.items + snapshot->blocks.count; buffer++) {
        record_size needed = {buffer->name, alignment_of(buffer->remainder)};
        if (explorer->is_brief && explorer->reach->has_failed)
            return KILN_OK;
        if (buffer->kind != BLOCK_BUFFER)
            continue;
        NEED(PUSH(explorer->arena, &own, needed));
        TRY(explore_alignment(&needed.value, explorer, buffer));
        NEED(PUSH(explorer->arena, least, needed));
        if (needed.value < alignment_of(buffer->remainder))
            together.remainders[buffer->operand] = (uint8_t)(needed.value * (2 * lowered++ + 1));
    }
    const call_snapshot *varied = NULL;
    variation_result result = {VARIATION_PASSED};
    if (lowered > 1)
        TRY(edge_case_create(&varied, explorer->arena, explorer->tuned, &together));
    if (varied)
        TRY(try_at(&result, explorer, varied, false));
    if (result.end != VARIATION_PASSED)
        *least = own;
    const char *failure = result.end == VARIATION_FAILED
                              ? arena_format(explorer->arena, "where all its buffers are less so: %s", result.why)
                              : "";
    NEED(failure);
    return *failure && own.count > 0 ? add_alignment_limit(explorer, own.items[0].name, own.items[0].value, failure)
                                     : KILN_OK;
}

static check_level level_at_edges(double ms)
{
    return reach_is_quick(ms) ? CHECK_FULL : CHECK_BOUNDS;
}

kiln_status reach_compile_ahead(vetter *vetter, const tuned_call *tuned, double ms)
{
    ARENA(scratch);
    edge_cases cases;
    TRY(vetter_compile_ahead(vetter, tuned->snapshot, &tuned->winner, level_at_edges(ms)));
    TRY(edge_cases_list(&cases, &scratch, tuned));
    for (size_t i = 0; i < cases.count; i++)
        TRY(vetter_compile_ahead(vetter, cases.items[i].snapshot, &tuned->winner, level_at_edges(ms)));
    return KILN_OK;
}

kiln_status reach_find(winner_reach *reach, arena *arena, vetter *vetter, const tuned_call *tuned, double ms,
                       cancel cancel, bool is_brief)
{
    ARENA(scratch);
    bool is_quick = reach_is_quick(ms);
    explorer explorer = {reach, arena, vetter, tuned, level_at_edges(ms), cancel, is_brief};
    *reach = (winner_reach){0};
    TRY(reach_compile_ahead(vetter, tuned, ms));
    TRY(scalar_changes_list(&explorer.changes, &scratch, tuned->snapshot, &tuned->winner));
    TRY(explore_sizes(&explorer));
    if (is_brief && !reach->holds_nearby)
        return KILN_OK;
    tuned_call smaller = {NULL, tuned->winner};
    if (!is_quick && reach->holds_nearby)
        TRY(edge_case_shrink(&smaller.snapshot, arena, tuned));
    explorer.tuned = smaller.snapshot ? &smaller : tuned;
    TRY(explore_alignments(&explorer));
    explorer.tuned = tuned;
    /* This comes last, as it waits for the full check to compile. A range has no use for sizes below its own. */
    if (!is_quick && reach->holds_nearby && !(is_brief && reach->has_failed))
        TRY(explore_tails(&explorer, smaller.snapshot && !tuned->lowest ? &smaller : tuned));
    /* A buffer that the call leaves out was tried at one alignment. */
    const call_snapshot *base = snapshot_base(tuned->snapshot);
    for (size_t i = 0; i < base->call.contract->argument_count; i++)
        if (variation_toggle(base, i) == TOGGLE_GIVE)
            NEED(PUSH(arena, &reach->alignments,
                      (record_size){base->call.contract->operands.items[i]->name, FULL_ALIGNMENT}));
    return KILN_OK;
}
