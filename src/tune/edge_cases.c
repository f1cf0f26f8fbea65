#include "tune/edge_cases.h"

#include "contract/expression.h"
#include "store/record_index.h"
#include "trial/scalar_changes.h"

/* Where the contract refuses a size, its neighbours are tried one by one this far, and then in growing steps. */
enum { SINGLE_STEPS = 64 };

/* A size that is below most tiles and odd, and that leaves a stencil something to do. */
enum { SMALL_SIZE = 7 };

/* A range's sample may be smaller than one tile, so its winner is also tried at a round size of up to this. */
enum { MANY_TILES = 4096 };

/* Code that takes two, three, four or eight tiles at a time has some left over from this many. Tiles below the least
 * are covered by the ragged cases. */
enum { ODD_TILE_COUNT = 7, LEAST_TILE = 4 };

/* A size up to this may be a mode or a count of channels, with other code for each value. */
enum { LARGEST_SPECIAL = 8 };

/* A shrunken call keeps this share of each size, but at least enough for a few tiles. */
enum { SHRINKAGE = 16, LEAST_SHRUNKEN = 256 };

kiln_status edge_case_create(const call_snapshot **made, arena *arena, const tuned_call *tuned,
                             const call_variation *variation)
{
    ARENA(own);
    call_snapshot *varied;
    *made = NULL;
    NEED(varied = NEW(&own, call_snapshot, 1));
    kiln_status status = variation_create(varied, &own, snapshot_base(tuned->snapshot), variation);
    if (status != KILN_OK || !choice_is_allowed(&varied->call, &(variant_choice){tuned->winner}))
        return status == KILN_ERROR_OUT_OF_MEMORY ? status : KILN_OK;
    for (size_t i = 0; tuned->lowest && i < varied->call.sizes.count; i++)
        if (varied->call.sizes.items[i].value < tuned->lowest[i] ||
            varied->call.sizes.items[i].value > tuned->highest[i])
            return KILN_OK;
    NEED(arena_adopt(arena, &own));
    *made = varied;
    return KILN_OK;
}

static int64_t size_at(const tuned_call *tuned, size_t axis)
{
    return tuned->snapshot->call.sizes.items[axis].value;
}

kiln_status edge_case_resize(const call_snapshot **made, arena *arena, const tuned_call *tuned, size_t axis,
                             int64_t value)
{
    call_variation alone = variation_of(tuned->snapshot);
    int64_t own = size_at(tuned, axis), product;
    alone.sizes[axis] = value;
    TRY(edge_case_create(made, arena, tuned, &alone));
    for (size_t other = 0; other < tuned->snapshot->call.sizes.count && !*made; other++) {
        call_variation both = alone;
        if (other == axis || __builtin_add_overflow(size_at(tuned, other), value - own, &both.sizes[other]) ||
            both.sizes[other] < 0)
            continue;
        TRY(edge_case_create(made, arena, tuned, &both));
        if (*made || own == 0 || __builtin_mul_overflow(size_at(tuned, other), value, &product) || product % own != 0)
            continue;
        both.sizes[other] = product / own;
        TRY(edge_case_create(made, arena, tuned, &both));
    }
    return KILN_OK;
}

typedef struct lister {
    edge_cases *cases;
    arena *arena;
    const tuned_call *tuned;
    scalar_changes changes;
} lister;

static bool have_same_sizes(const call *a, const call *b)
{
    for (size_t i = 0; i < a->sizes.count; i++)
        if (a->sizes.items[i].value != b->sizes.items[i].value)
            return false;
    return true;
}

static kiln_status add_if_new(const lister *lister, edge_case edge)
{
    bool is_new = edge.snapshot && !have_same_sizes(&edge.snapshot->call, &lister->tuned->snapshot->call);
    for (size_t i = 0; i < lister->cases->count && is_new; i++)
        is_new = !have_same_sizes(&edge.snapshot->call, &lister->cases->items[i].snapshot->call);
    NEED(!is_new || PUSH(lister->arena, lister->cases, edge));
    return KILN_OK;
}

/* 0, 1, 2 and so on to 64; then 96, 128, 192, 256. */
static int64_t next_step(int64_t step)
{
    return step < SINGLE_STEPS ? step + 1 : step & (step - 1) ? step / 3 * 4 : step / 2 * 3;
}

/* Adds the first allowed size on the way from `first` to `last`. The steps count from `origin`, so that they meet the
 * multiples that a contract asks for. */
static kiln_status add_first_allowed(const lister *lister, edge_case edge, int64_t origin, int64_t first, int64_t last)
{
    int64_t direction = first < origin ? -1 : 1;
    for (int64_t step = (first - origin) * direction; step <= (last - origin) * direction && !edge.snapshot;
         step = next_step(step))
        TRY(edge_case_resize(&edge.snapshot, lister->arena, lister->tuned, (size_t)edge.axis,
                             origin + direction * step));
    return add_if_new(lister, edge);
}

/* A size from half of this one up to it that the winner's tiles are likely to divide: a power of two times the odd
 * factors of the winner's values. It reaches code for whole tiles, which a ragged call does not. */
static int64_t round_size(const tuned_call *tuned, int64_t size)
{
    const symbols *tunes = &tuned->snapshot->call.contract->sections.items[tuned->winner.section].tunes;
    int64_t round = 1;
    for (size_t i = 0; i < tunes->count; i++) {
        tune_value value = tune_value_at(tunes->items[i], tuned->winner.choices[i]);
        int64_t odd =
            value.is_integer && value.integer > 0 ? value.integer >> __builtin_ctzll((uint64_t)value.integer) : 1;
        if (odd <= size / round / FULL_ALIGNMENT)
            round *= odd;
    }
    while (round <= size / 2)
        round *= 2;
    return size > 0 ? round : size;
}

/* Passes over a value that the winner's record will not serve. */
static kiln_status add_if_served(const lister *lister, edge_case edge, int64_t value)
{
    const tuned_call *tuned = lister->tuned;
    if (value != 0 && (tuned->lowest || size_distance(size_at(tuned, (size_t)edge.axis), value, 0) <= RECORD_NEARBY))
        TRY(edge_case_resize(&edge.snapshot, lister->arena, tuned, (size_t)edge.axis, value));
    return add_if_new(lister, edge);
}

/* How far the cases of whole tiles go. */
static int64_t farthest_size(const tuned_call *tuned, size_t axis)
{
    int64_t twice = 2 * size_at(tuned, axis);
    return tuned->lowest ? MIN(MAX(twice, MANY_TILES), tuned->highest[axis]) : twice;
}

/* Where a range starts above the round size, the next such size serves. The case is kept even if another has its sizes,
 * since it alone is also tried on extreme values. */
static kiln_status add_past_round(const lister *lister, edge_case edge, int64_t round)
{
    const tuned_call *tuned = lister->tuned;
    size_t axis = (size_t)edge.axis;
    if (tuned->lowest && round + 1 < tuned->lowest[axis])
        round = 2 * round < tuned->highest[axis] ? 2 * round : size_at(tuned, axis) - 1;
    for (int64_t tail = 1; tail <= MIN(round / 2, SINGLE_STEPS) && !edge.snapshot; tail++)
        TRY(edge_case_resize(&edge.snapshot, lister->arena, tuned, axis, round + tail));
    NEED(!edge.snapshot || PUSH(lister->arena, lister->cases, edge));
    return KILN_OK;
}

/* Nothing says how long the kernel's tiles are, so it adds a case for `tile` and for each doubling of it. A few tiles
 * are the cheapest to run. Where so few are not allowed, it takes about the tuned size, with three over from fours. */
static kiln_status add_odd_tiles(const lister *lister, int axis, int64_t tile)
{
    int64_t size = size_at(lister->tuned, (size_t)axis), farthest = farthest_size(lister->tuned, (size_t)axis);
    for (; tile <= farthest / 3; tile *= 2) {
        edge_case edge = {EDGE_ODD_TILES, axis};
        int64_t nearby = size / tile | 3, counts[] = {ODD_TILE_COUNT, nearby - 4, nearby};
        for (size_t i = 0; i < COUNT(counts) && !edge.snapshot && tile >= LEAST_TILE; i++)
            if (counts[i] > 0 && counts[i] <= farthest / tile)
                TRY(edge_case_resize(&edge.snapshot, lister->arena, lister->tuned, (size_t)axis, counts[i] * tile));
        TRY(add_if_new(lister, edge));
    }
    return KILN_OK;
}

/* For `n == 768` or `n % 768`, it adds 768. */
static kiln_status add_named(const lister *lister, edge_case edge, const expression *formula, const symbol *size)
{
    if (!formula || operation_is_of_lists(formula->operation))
        return KILN_OK;
    for (size_t i = 0; i < COUNT(formula->operands); i++)
        TRY(add_named(lister, edge, formula->operands[i], size));
    for (size_t i = 0; i < 2 && formula->operands[1]; i++) {
        const expression *name = formula->operands[i], *other = formula->operands[1 - i];
        SCOPE_AT(scope, &lister->tuned->snapshot->call.scope, &lister->tuned->winner, false);
        int64_t value;
        if (name->operation == OP_NAME && name->symbol == size && scope_evaluate(&value, &scope, other) == KILN_OK)
            TRY(add_if_served(lister, edge, value));
    }
    return KILN_OK;
}

static kiln_status add_special(const lister *lister, edge_case edge)
{
    const call *call = &lister->tuned->snapshot->call;
    const symbol *size = call->sizes.items[edge.axis].operand;
    const symbols *lets = &call->contract->sections.items[lister->tuned->winner.section].lets;
    for (int64_t value = -LARGEST_SPECIAL; value <= LARGEST_SPECIAL; value++)
        TRY(add_if_served(lister, edge, value));
    for (size_t i = 0; i < lister->changes.count; i++) {
        const listed_change *listed = &lister->changes.items[i];
        if (listed->reason == CHANGE_OF_SIZE && listed->change.operand == size->position)
            TRY(add_if_served(lister, edge, (int64_t)listed->change.bits));
    }
    for (size_t i = 0; i < lets->count && !size->is_list; i++)
        TRY(add_named(lister, edge, lets->items[i]->formula, size));
    return KILN_OK;
}

static kiln_status add_axis(const lister *lister, edge_kind kind, int axis)
{
    int64_t size = size_at(lister->tuned, (size_t)axis);
    edge_case edge = {kind, axis};
    if (kind != EDGE_SPECIAL && (size < 0 || size > INT64_MAX / 4))
        return KILN_OK;
    int64_t round = round_size(lister->tuned, size);
    switch (kind) {
    case EDGE_RAGGED:
        TRY(add_first_allowed(lister, edge, size, size - 1, (size + 1) / 2));
        /* Code for four at a time has a path for each remainder. The other cases leave 0, 1 and 3. */
        if (size > 2 && size % 4 < 2)
            TRY(edge_case_resize(&edge.snapshot, lister->arena, lister->tuned, (size_t)axis, size - size % 4 - 2));
        return add_if_new(lister, edge);
    case EDGE_LARGER:
        TRY(edge_case_resize(&edge.snapshot, lister->arena, lister->tuned, (size_t)axis, 2 * size + 1));
        return edge.snapshot || size == 0 ? add_if_new(lister, edge)
                                          : add_first_allowed(lister, edge, 2 * size + 1, 2 * size, size + 1);
    case EDGE_ROUND:
        if (lister->tuned->lowest)
            TRY(add_if_served(lister, edge, round_size(lister->tuned, farthest_size(lister->tuned, (size_t)axis))));
        TRY(add_if_served(lister, edge, round == size ? round / 2 : round));
        return add_if_served(lister, edge, 2 * round);
    case EDGE_PAST_ROUND:
        return add_past_round(lister, edge, round);
    case EDGE_ODD_TILES:
        TRY(add_odd_tiles(lister, axis, 1));
        /* Tiles with the winner's odd factors are other sizes only if it has some. */
        return round & (round - 1) ? add_odd_tiles(lister, axis, round >> __builtin_ctzll((uint64_t)round)) : KILN_OK;
    case EDGE_TINY:
        TRY(add_first_allowed(lister, edge, 0, SMALL_SIZE, size / 2));
        return add_first_allowed(lister, edge, 0, 1, size / 2);
    case EDGE_SPECIAL:
        break;
    }
    return add_special(lister, edge);
}

static kiln_status add_together(const lister *lister, edge_kind kind)
{
    const tuned_call *tuned = lister->tuned;
    call_variation variation = variation_of(tuned->snapshot);
    edge_case edge = {kind, EVERY_AXIS};
    for (size_t axis = 0; axis < tuned->snapshot->call.sizes.count; axis++) {
        int64_t size = size_at(tuned, axis);
        if (variation.sizes[axis] != SIZE_FOLLOWS && size > 1)
            variation.sizes[axis] = kind == EDGE_ROUND ? round_size(tuned, size) : size - 1;
    }
    TRY(edge_case_create(&edge.snapshot, lister->arena, tuned, &variation));
    return add_if_new(lister, edge);
}

kiln_status edge_case_shrink(const call_snapshot **made, arena *arena, const tuned_call *tuned)
{
    tuned_call shrunken = {tuned->snapshot, tuned->winner};
    *made = NULL;
    for (size_t axis = 0; axis < tuned->snapshot->call.sizes.count; axis++) {
        edge_cases found = {0};
        int64_t size = size_at(&shrunken, axis);
        if (variation_of(shrunken.snapshot).sizes[axis] == SIZE_FOLLOWS)
            continue;
        /* Steps from 0 are round, and those past a few tiles ever more so. */
        int64_t least = (int64_t)1 << (63 - __builtin_clzll((uint64_t)MAX(size / SHRINKAGE, LEAST_SHRUNKEN)));
        TRY(add_first_allowed(&(lister){&found, arena, &shrunken}, (edge_case){EDGE_TINY, (int)axis}, 0, least,
                              size / 2));
        if (found.count > 0)
            *made = shrunken.snapshot = found.items[0].snapshot;
    }
    return KILN_OK;
}

kiln_status edge_cases_list(edge_cases *cases, arena *arena, const tuned_call *tuned)
{
    lister lister = {cases, arena, tuned};
    *cases = (edge_cases){0};
    TRY(scalar_changes_list(&lister.changes, arena, tuned->snapshot, &tuned->winner));
    for (edge_kind kind = EDGE_RAGGED; kind <= EDGE_SPECIAL; kind++)
        for (size_t axis = 0; axis < tuned->snapshot->call.sizes.count; axis++)
            TRY(add_axis(&lister, kind, (int)axis));
    TRY(add_together(&lister, EDGE_RAGGED));
    return add_together(&lister, EDGE_ROUND);
}
