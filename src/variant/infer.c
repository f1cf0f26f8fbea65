/* Sizes from shapes. */
#include "base/type.h"
#include "contract/expression.h"
#include "variant/shape.h"

/* Evaluates in a copy of the scope. Evaluating remembers defaults, and one must not displace a size that a later
 * array's shape gives. */
static bool try_evaluate(int64_t *value, const scope *from, const expression *expression)
{
    SCOPE_AT(scope, from, NULL, false);
    return scope_evaluate(value, &scope, expression) == KILN_OK;
}

static bool is_settled(const scope *scope, const expression *node, int *budget)
{
    if (!node)
        return true;
    if (--*budget < 0)
        return false;
    if (node->operation == OP_NAME && node->symbol->kind == SYMBOL_SCALAR)
        return scope->bindings[node->symbol->index].is_known;
    if (node->operation == OP_NAME)
        return is_settled(scope, node->symbol->formula, budget);
    return is_settled(scope, node->operands[0], budget) && is_settled(scope, node->operands[1], budget) &&
           is_settled(scope, node->operands[2], budget);
}

static bool known_side(int64_t *value, const scope *scope, const expression *side, bool takes_defaults)
{
    return (takes_defaults || is_settled(scope, side, &(int){CONTRACT_MAX_TERMS})) && try_evaluate(value, scope, side);
}

typedef struct inference {
    scope *scope;
    clue *clues;
    const symbol *array;
    bool takes_defaults;
    bool has_learnt;
} inference;

/* Solves `node == target` for its one unknown size, by undoing sums, differences and products, as in `rows + 2 *
 * HALO`. */
static void solve(inference *work, const expression *node, wide_int target)
{
    if (target < INT64_MIN || target > INT64_MAX)
        return;
    const symbol *name = node->operation == OP_NAME ? node->symbol : NULL;
    if (name && name->kind == SYMBOL_SCALAR && !work->scope->bindings[name->index].is_known) {
        work->scope->bindings[name->index].value = (int64_t)target;
        work->scope->bindings[name->index].is_known = work->has_learnt = true;
        work->clues[name->position].origin = work->array;
    } else if (name && name->kind != SYMBOL_SCALAR && name->formula) {
        solve(work, name->formula, target);
    }
    if (node->operation != OP_ADD && node->operation != OP_SUBTRACT && node->operation != OP_MULTIPLY)
        return;
    for (int side = 0; side < 2; side++) {
        int64_t other;
        if (!known_side(&other, work->scope, node->operands[1 - side], work->takes_defaults))
            continue;
        if (node->operation == OP_ADD)
            solve(work, node->operands[side], target - other);
        else if (node->operation == OP_SUBTRACT)
            solve(work, node->operands[side], side == 0 ? target + other : other - target);
        else if (other != 0)
            solve(work, node->operands[side], target / other);
        return;
    }
}

/* A caller's list that has no value yet, or NULL. */
static const symbol *unknown_list(const scope *scope, const expression *list)
{
    const symbol *name = list->operation == OP_NAME ? list->symbol : NULL;
    return name && name->kind == SYMBOL_SCALAR && !scope->bindings[name->index].is_known ? name : NULL;
}

/* How many axes a group has, or -1 where that is not known yet. */
static int count_group(const inference *work, const expression *group)
{
    if (!group->is_list) {
        const extents *known = &work->clues[group->symbol->position].extents;
        return known->is_known ? known->rank : -1;
    }
    SCOPE_AT(scope, work->scope, NULL, false);
    int_list list;
    return !unknown_list(&scope, group) && scope_evaluate_list(&list, &scope, group) == KILN_OK ? list.count : -1;
}

/* How many of the caller's axes each of the contract's takes; false where that cannot be told. */
static bool share_axes(int *counts, const inference *work, int rank)
{
    const shape *shape = work->array->shape;
    int open = -1;
    for (int i = 0; i < shape->rank; i++) {
        const axis *axis = &shape->axes[i];
        int64_t count = axis->is_group ? count_group(work, axis->extent) : 1;
        if (axis->group_rank && (!try_evaluate(&count, work->scope, axis->group_rank) || count < 0 || count > rank))
            return false;
        if (count < 0) {
            if (open >= 0)
                return false;
            open = i;
            continue;
        }
        rank -= counts[i] = (int)count;
    }
    if (open >= 0)
        counts[open] = rank;
    return open >= 0 ? rank >= 0 : rank == 0;
}

static void learn_group(inference *work, const expression *name, const int64_t *at, int rank)
{
    int64_t product;
    if (!shape_bytes(&product, at, rank, 1))
        return;
    solve(work, name, product);
    extents *group = &work->clues[name->symbol->position].extents;
    if (group->is_known || work->scope->bindings[name->symbol->index].value != product)
        return;
    *group = (extents){true, rank};
    memcpy(group->at, at, (size_t)rank * sizeof *at);
    work->has_learnt = true;
}

/* Learns a stride from a view. The view's `count` axes from `first` make one axis of the contract's, whose stride is
 * that of the innermost. An axis of extent 1 may have any stride, so it is used only as a last resort. */
static void learn_stride(inference *work, const expression *stride, const clue *clue, int first, int count)
{
    int axis = first + count - 1;
    while (axis > first && clue->extents.at[axis] == 1)
        axis--;
    if (count > 0 &&
        (clue->extents.at[axis] > 1 || (work->takes_defaults && !try_evaluate(&(int64_t){0}, work->scope, stride))))
        solve(work, stride, clue->strides[axis]);
}

static void learn_list(inference *work, const expression *list, const int64_t *at, int count)
{
    const symbol *name = list ? unknown_list(work->scope, list) : NULL;
    if (!name)
        return;
    int_list items = {count};
    memcpy(items.at, at, (size_t)count * sizeof *at);
    scope_set_list(work->scope, name, &items);
    work->clues[name->position].origin = work->array;
    work->has_learnt = true;
}

static void learn_from(inference *work, const symbol *array)
{
    clue *clue = &work->clues[array->position];
    int counts[KILN_MAX_RANK] = {0};
    work->array = array;
    if (!clue->extents.is_known || !share_axes(counts, work, clue->extents.rank))
        return;
    clue->is_matched = true;
    const int64_t *at = clue->extents.at;
    for (int i = 0; i < array->shape->rank; at += counts[i++]) {
        const axis *axis = &array->shape->axes[i];
        if (axis->is_group && axis->extent->is_list) {
            learn_list(work, axis->extent, at, counts[i]);
            if (clue->view)
                learn_list(work, axis->stride, clue->strides + (at - clue->extents.at), counts[i]);
            continue;
        }
        if (axis->is_group)
            learn_group(work, axis->extent, at, counts[i]);
        else if (axis->extent)
            solve(work, axis->extent, *at);
        if (axis->stride && clue->view)
            learn_stride(work, axis->stride, clue, (int)(at - clue->extents.at), counts[i]);
    }
}

void shapes_infer(scope *scope, clue *clues)
{
    const symbols *operands = &scope->contract->operands;
    inference work = {scope, clues};
    do {
        work.has_learnt = false;
        /* Inputs come first, so that where shapes disagree the error names the output. */
        for (int is_output = 0; is_output < 2; is_output++)
            for (size_t i = 0; i < operands->count; i++)
                if (operands->items[i]->shape && is_output == (operands->items[i]->role == KILN_ROLE_OUT))
                    learn_from(&work, operands->items[i]);
    } while (work.has_learnt || (!work.takes_defaults && (work.takes_defaults = true)));
}
