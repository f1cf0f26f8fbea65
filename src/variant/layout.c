/* Layouts from sizes, and what is wrong with an array that does not fit one. */
#include "base/type.h"
#include "contract/expression.h"
#include "variant/shape.h"

/* "rows=260 from `matrix`, cols=347". */
static void list_sizes(builder *out, uint64_t *listed, scope *scope, const clue *clues, const expression *node)
{
    if (!node)
        return;
    for (size_t i = 0; i < COUNT(node->operands); i++)
        list_sizes(out, listed, scope, clues, node->operands[i]);
    const symbol *name = node->operation == OP_NAME ? node->symbol : NULL;
    int_list value = {1};
    if (!name || listed[name->index / 64] >> name->index % 64 & 1 ||
        (name->is_list ? scope_list(&value, scope, name) : scope_value(value.at, scope, name)) != KILN_OK)
        return;
    listed[name->index / 64] |= 1ull << name->index % 64;
    builder_format(out, "%s%s=", out->size ? ", " : " with ", name->name);
    int_list_write(out, &value);
    const symbol *origin = clues && name->kind == SYMBOL_SCALAR ? clues[name->position].origin : NULL;
    if (origin)
        builder_format(out, " (from `%s`)", origin->name);
}

/* "matrix[rows][cols] with rows=260, cols=347". */
static kiln_status describe(const char **text, arena *arena, scope *scope, const clue *clues, const symbol *array,
                            const shape *shape)
{
    builder out = {.arena = arena};
    uint64_t listed[CONTRACT_MAX_SYMBOLS / 64] = {0};
    for (int i = 0; i < shape->rank; i++) {
        list_sizes(&out, listed, scope, clues, shape->axes[i].extent);
        list_sizes(&out, listed, scope, clues, shape->axes[i].stride);
    }
    bytes sizes;
    TRY(builder_finish(&out, &sizes));
    NEED(*text = arena_format(arena, "%s%s%s", array->name, shape->text, sizes.data));
    return KILN_OK;
}

static kiln_status refuse(scope *scope, const clue *clues, const symbol *array, const shape *shape, const char *fault)
{
    ARENA(temporary);
    const char *text;
    TRY(describe(&text, &temporary, scope, clues, array, shape));
    return FAIL(KILN_ERROR_SHAPE_MISMATCH, "%s: %s %s. Check the sizes", scope->contract->name, text, fault);
}

/* Sets the layout's span and gaps. A stride of -1 means that the axis is dense, and is replaced by the stride that this
 * implies. False on overflow. */
static bool find_span(layout *layout, const int64_t *extents, int64_t *strides, int rank)
{
    int64_t count, step = 1, run = 1, pitch = 0;
    if (!shape_bytes(&count, extents, rank, 1))
        return false;
    layout->span = count > 0;
    for (int i = rank - 1; i >= 0 && count > 0; i--) {
        int64_t reach;
        if (strides[i] >= 0)
            step = strides[i];
        else if (i + 1 < rank && __builtin_mul_overflow(step, extents[i + 1], &step))
            return false;
        if (__builtin_mul_overflow(step, extents[i] - 1, &reach) ||
            __builtin_add_overflow(layout->span, reach, &layout->span))
            return false;
        strides[i] = step;
        if (pitch == 0 && step == run)
            run *= extents[i];
        else if (extents[i] > 1)
            pitch = (int64_t)common_divisor(pitch, step);
    }
    layout->is_strided = pitch > 0 || layout->span != count;
    if (layout->span != count) {
        layout->pitch = MAX(pitch, 1);
        layout->row = MIN(run, layout->pitch);
    }
    return true;
}

/* A group's axes lie one within the other, and the innermost has the group's stride. */
static void spread_strides(layout *layout, const int64_t *strides, const int *ranks, int rank)
{
    for (int i = rank - 1, axis = layout->rank - 1; i >= 0; i--)
        for (int k = 0; k < ranks[i]; k++, axis--)
            if (__builtin_mul_overflow(k ? layout->strides[axis + 1] : strides[i], k ? layout->shape[axis + 1] : 1,
                                       &layout->strides[axis]))
                layout->strides[axis] = INT64_MAX;
}

/* The extents or the strides of one of the contract's axes, which are several only where it is a list. One that is not
 * written or not known is -1. */
static kiln_status evaluate_side(int_list *values, bool *is_negative, scope *scope, const expression *side)
{
    values->count = 1;
    kiln_status status = !side           ? KILN_OK
                         : side->is_list ? scope_evaluate_list(values, scope, side)
                                         : scope_evaluate(values->at, scope, side);
    if (!side || scope_lacks(scope, status)) {
        *values = (int_list){1, {-1}};
        return KILN_OK;
    }
    for (int i = 0; status == KILN_OK && i < values->count; i++)
        *is_negative |= values->at[i] < 0;
    return status;
}

/* A shape with an axis for each item of its lists. */
typedef struct flat_shape {
    int count;
    int64_t lengths[KILN_MAX_RANK * LIST_MAX_ITEMS], strides[KILN_MAX_RANK * LIST_MAX_ITEMS];
    int ranks[KILN_MAX_RANK * LIST_MAX_ITEMS]; /* how many of the layout's axes each is */
    bool is_negative, is_open, is_empty, has_list;
} flat_shape;

/* Appends one of the contract's axes, which may stand for several. Past KILN_MAX_RANK, the layout's axes are only
 * counted. */
static kiln_status add_axis(flat_shape *flat, layout *layout, scope *scope, const clue *clues, const axis *axis)
{
    int_list lengths, strides;
    TRY(evaluate_side(&lengths, &flat->is_negative, scope, axis->extent));
    TRY(evaluate_side(&strides, &flat->is_negative, scope, axis->stride));
    bool is_list = axis->is_group && axis->extent->is_list, has_strides = strides.count == 0 || strides.at[0] >= 0;
    if (is_list && has_strides && strides.count != lengths.count && !(lengths.count == 1 && lengths.at[0] < 0))
        return FAIL(KILN_ERROR_SHAPE_MISMATCH, "%s was given %d strides for %d axes", scope->contract->name,
                    strides.count, lengths.count);
    flat->has_list |= is_list;
    for (int i = 0; i < lengths.count; i++, flat->count++) {
        int64_t length = flat->lengths[flat->count] = lengths.at[i];
        flat->strides[flat->count] = has_strides && i < strides.count ? strides.at[i] : -1;
        flat->is_open |= length < 0 || (axis->stride && !has_strides);
        flat->is_empty |= length == 0;
        extents spread = {.rank = !axis->is_group || is_list || length != 1, .at = {length}};
        if (axis->is_group && !is_list && clues && clues[axis->extent->symbol->position].extents.is_known)
            spread = clues[axis->extent->symbol->position].extents;
        if (layout->rank + spread.rank <= KILN_MAX_RANK)
            memcpy(layout->shape + layout->rank, spread.at, (size_t)spread.rank * sizeof *spread.at);
        layout->rank += flat->ranks[flat->count] = spread.rank;
    }
    return KILN_OK;
}

kiln_status layout_of(layout *layout, scope *scope, const clue *clues, const symbol *array, const shape *shape)
{
    *layout = (struct layout){.span = -1};
    flat_shape flat = {0};
    for (int i = 0; i < shape->rank; i++)
        TRY(add_axis(&flat, layout, scope, clues, &shape->axes[i]));
    if (layout->rank > KILN_MAX_RANK && !flat.has_list)
        return refuse(scope, clues, array, shape, "has too many axes");
    if (flat.is_negative)
        return refuse(scope, clues, array, shape, "has a negative extent or stride");
    if (flat.is_empty)
        layout->span = 0;
    else if (!flat.is_open && !find_span(layout, flat.lengths, flat.strides, flat.count))
        return refuse(scope, clues, array, shape, "overflows: it has more than 2^63 elements");
    if (layout->rank > KILN_MAX_RANK) {
        /* A kiln_array cannot have this many axes, so the buffer is treated as one axis that spans it. */
        layout->rank = 1;
        layout->shape[0] = layout->span;
        layout->strides[0] = 1;
    } else if (layout->span > 0) {
        spread_strides(layout, flat.strides, flat.ranks, flat.count);
    }
    return KILN_OK;
}

kiln_status fail_on_rank(const contract *contract, const symbol *array, const extents *given)
{
    return FAIL(KILN_ERROR_SHAPE_MISMATCH,
                "`%s` is %s, with %d ax%s, and %s takes %s%s. Give it a shape with those axes", array->name,
                shape_format(given->at, given->rank).text, given->rank, given->rank == 1 ? "is" : "es", contract->name,
                array->name, array->shape->text);
}

/* Axes of 1 change nothing in memory, and an unknown extent matches any. */
static bool shapes_agree(const int64_t *wanted, int wanted_rank, const int64_t *given, int given_rank)
{
    if (wanted_rank > 0 && given_rank > 0 && (*wanted == *given || *wanted < 0))
        return shapes_agree(wanted + 1, wanted_rank - 1, given + 1, given_rank - 1);
    if (wanted_rank > 0 && *wanted == 1)
        return shapes_agree(wanted + 1, wanted_rank - 1, given, given_rank);
    if (given_rank > 0 && *given == 1)
        return shapes_agree(wanted, wanted_rank, given + 1, given_rank - 1);
    return wanted_rank == 0 && given_rank == 0;
}

static bool is_swapped(const layout *layout, const extents *given)
{
    for (int i = 0; i < given->rank && layout->rank == given->rank; i++) {
        for (int j = 0; j < i; j++) {
            extents other = *given;
            other.at[i] = given->at[j];
            other.at[j] = given->at[i];
            if (shapes_agree(layout->shape, layout->rank, other.at, other.rank))
                return true;
        }
    }
    return layout->rank == 3 && given->rank == 3 &&
           shapes_agree(layout->shape, 3, (int64_t[]){given->at[2], given->at[1], given->at[0]}, 3);
}

static kiln_status fail_on_mismatch(const layout *layout, scope *scope, const clue *clues, const symbol *array)
{
    ARENA(temporary);
    const extents *given = &clues[array->position].extents;
    const char *text;
    TRY(describe(&text, &temporary, scope, clues, array, array->shape));
    if (layout->pitch > 0)
        return FAIL(KILN_ERROR_SHAPE_MISMATCH, "`%s` is %s, and %s needs %lld elements there: %s. Check the strides",
                    array->name, shape_format(given->at, given->rank).text, scope->contract->name,
                    (long long)layout->span, text);
    return FAIL(KILN_ERROR_SHAPE_MISMATCH, "`%s` is %s, and %s needs %s there: %s. %s", array->name,
                shape_format(given->at, given->rank).text, scope->contract->name,
                shape_format(layout->shape, layout->rank).text, text,
                is_swapped(layout, given)
                    ? "Two sides are swapped: a shape is in C order, with the height before the width"
                    : "Correct the shape or the sizes");
}

kiln_status layout_compare(layout *layout, scope *scope, const clue *clues, const symbol *array)
{
    const extents *given = &clues[array->position].extents;
    int64_t count;
    if (!shape_bytes(&count, given->at, given->rank, 1))
        return FAIL(KILN_ERROR_SHAPE_MISMATCH, "the size of `%s` overflows: %s is more than 2^63 elements", array->name,
                    shape_format(given->at, given->rank).text);
    bool takes_any = array->shape->rank == 1 && !array->shape->axes[0].extent;
    bool agrees = takes_any || shapes_agree(layout->shape, layout->rank, given->at, given->rank), is_exact = false;
    if (clues[array->position].view && (agrees || layout->pitch > 0))
        TRY(strides_compare(&is_exact, layout, &clues[array->position], scope->contract, array));
    if (!is_exact && (layout->pitch > 0 ? count < layout->span : !agrees))
        return fail_on_mismatch(layout, scope, clues, array);
    if (layout->span < 0) {
        *layout = (struct layout){.rank = given->rank, .span = count};
        memcpy(layout->shape, given->at, sizeof layout->shape);
    }
    return KILN_OK;
}
