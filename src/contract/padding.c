/* An input whose shape depends on a `tune`. One array serves every variant, so the caller's is the largest of them. */
#include "contract/parse.h"

static bool has_tunes(const expression *node)
{
    return expression_tunes(node) != 0;
}

/* Makes an extent or stride take its largest value over the tunes. Only the part that depends on them is wrapped in
 * OP_LARGEST, so that `n + 2 * PAD` can still be solved for `n`. */
static kiln_status take_largest(expression **side, arena *arena, size_t section)
{
    if (!has_tunes(*side))
        return KILN_OK;
    expression *made;
    NEED(made = arena_copy(arena, *side, sizeof *made));
    operator_kind operation = made->operation;
    bool grows_with_both = operation == OP_ADD || operation == OP_MULTIPLY;
    if ((grows_with_both || operation == OP_SUBTRACT) && !has_tunes(made->operands[1]))
        TRY(take_largest(&made->operands[0], arena, section));
    else if (grows_with_both && !has_tunes(made->operands[0]))
        TRY(take_largest(&made->operands[1], arena, section));
    else
        *made = (expression){OP_LARGEST, .where = made->where, .number = (int64_t)section, .operands = {*side}};
    *side = made;
    return KILN_OK;
}

/* Refuses a tune in a stride or an inner extent, since each variant would then look for the elements in other
 * places. */
static kiln_status check_moved(const section *section, const symbol *array, const expression *side)
{
    uint32_t moving = expression_tunes(side) & ~section->uncompared;
    for (size_t i = 0; side && i < section->tunes.count; i++) {
        const symbol *tune = section->tunes.items[i];
        if (moving >> i & 1 && tune->value_count > 1)
            return WRONG(side->where,
                         "`%s` moves the elements of `%s`, so variants would read different values from one array. "
                         "Pad a scratch copy in a pass of its own, or add the line `uncompared %s`",
                         tune->name, array->name, tune->name);
    }
    return KILN_OK;
}

kiln_status padding_settle(symbol *array, arena *arena, const contract *contract)
{
    const section *section = &contract->sections.items[array->section];
    shape largest = *array->shape;
    bool is_padded = false;
    for (axis *axis = largest.axes; axis < largest.axes + largest.rank; axis++) {
        is_padded |= has_tunes(axis->extent) || has_tunes(axis->stride);
        TRY(check_moved(section, array, axis == largest.axes ? NULL : axis->extent));
        TRY(check_moved(section, array, axis->stride));
        TRY(take_largest(&axis->extent, arena, array->section));
        TRY(take_largest(&axis->stride, arena, array->section));
    }
    NEED(!is_padded || (array->shape = arena_copy(arena, &largest, sizeof largest)));
    return KILN_OK;
}
