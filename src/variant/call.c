#include "variant/call.h"

#include "base/type.h"
#include "contract/expression.h"
#include "runtime/view.h"
#include "variant/arguments.h"
#include "variant/shape.h"

typedef struct binder {
    call *call;
    const contract *contract;
    arguments given;
    bool may_lack;
    clue *clues;
    const call *like; /* or NULL */
    int64_t lanes[CONTRACT_MAX_OPERANDS];
} binder;

static kiln_status fail_on_missing(const contract *contract, const symbol *operand)
{
    ARENA(temporary);
    const char *usage;
    TRY(contract_usage(&usage, &temporary, contract));
    return FAIL(KILN_ERROR_ARGUMENT_COUNT, "%s was not given `%s`. Pass it%s", usage, operand->name,
                operand->is_size ? ", or an array whose shape gives it" : "");
}

static kiln_status take_size(binder *binder, const symbol *size, const kiln_arg *arg)
{
    static const kiln_parameter integer = {"", KILN_I64, sizeof(int64_t)};
    binding *binding = &binder->call->scope.bindings[size->index];
    void *value;
    uint64_t slot;
    argument_label label = operand_label(binder->contract, size);
    kiln_status status = argument_convert(&value, &slot, &integer, arg, label);
    if (status != KILN_OK && type_is_number(arg->type))
        return FAIL(status,
                    "%s is a size, and %.15g is not an integer of 64 bits. Check the value and the arguments' order",
                    argument_describe(label).text, kiln_number_get(arg->type, arg->value));
    if (status != KILN_OK)
        return FAIL(status, "%s is a size, and was given no number. Check the arguments' order",
                    argument_describe(label).text);
    memcpy(&binding->value, value, sizeof binding->value);
    binding->is_known = true;
    return KILN_OK;
}

static kiln_status take_list(binder *binder, const symbol *operand, const kiln_arg *arg)
{
    argument_label label = operand_label(binder->contract, operand);
    int_list list;
    size_t count = arg->size / sizeof *list.at;
    if (arg->type != KILN_STRUCT || arg->element != KILN_I64)
        return FAIL(KILN_ERROR_ARGUMENT_TYPE, "%s is a list. Give it as KILN_INTEGERS(items, count)",
                    argument_describe(label).text);
    if (count > LIST_MAX_ITEMS)
        return FAIL(KILN_ERROR_LIMIT, "%s has %zu items, and a list has at most %d", argument_describe(label).text,
                    count, LIST_MAX_ITEMS);
    list.count = (int)count;
    memcpy(list.at, arg->value, count * sizeof *list.at);
    scope_set_list(&binder->call->scope, operand, &list);
    return KILN_OK;
}

static int fixed_axes(const shape *shape)
{
    int count = 0;
    for (int i = 0; i < shape->rank; i++)
        count += !shape->axes[i].is_group;
    return count;
}

/* Makes `extents` count the contract's elements. A float[n][4] passed for a float4[n] loses its last axis, and a
 * float4[n] passed for a float[n][4] gains one. Returns the layout's `lanes`. */
static int64_t regroup_lanes(extents *extents, const kiln_array *array, const shape *shape, size_t element_size)
{
    size_t unit = array->element_size ? array->element_size : kiln_type_size(array->type);
    int fixed = fixed_axes(shape);
    int64_t last = extents->rank > 0 ? extents->at[extents->rank - 1] : 0;
    if (unit > 0 && extents->rank > fixed && last > 1 && last <= UINT16_MAX &&
        (element_size ? (size_t)last * unit == element_size : fixed == shape->rank && extents->rank == fixed + 1)) {
        extents->rank--;
        return last;
    }
    if (element_size > 0 && unit > element_size && unit % element_size == 0 && extents->rank + 1 == fixed &&
        array->element_size > 0) {
        extents->at[extents->rank++] = (int64_t)(unit / element_size);
        return 0;
    }
    return 1;
}

static kiln_status take_extents(binder *binder, const symbol *operand, const kiln_array *array)
{
    extents *extents = &binder->clues[operand->position].extents;
    if (array->rank > KILN_MAX_RANK)
        return FAIL(KILN_ERROR_SHAPE_MISMATCH, "`%s` has %d axes, and an array has at most %d", operand->name,
                    array->rank, KILN_MAX_RANK);
    *extents = (struct extents){true, array->rank};
    for (int axis = 0; axis < array->rank; axis++)
        if ((extents->at[axis] = array->shape[axis]) < 0)
            return FAIL(KILN_ERROR_SHAPE_MISMATCH, "axis %d of `%s` has the negative extent %lld. Check its shape",
                        axis, operand->name, (long long)array->shape[axis]);
    binder->lanes[operand->position] =
        regroup_lanes(extents, array, operand->shape, binder->call->tpl_source->elements[operand->index].size);
    return KILN_OK;
}

static kiln_status take_strides(binder *binder, const symbol *operand, const kiln_view *view)
{
    size_t unit = view->array.element_size ? view->array.element_size : kiln_type_size(view->array.type);
    size_t lanes = (size_t)binder->lanes[operand->position];
    size_t element_size = lanes ? unit * lanes : binder->call->tpl_source->elements[operand->index].size;
    return strides_take(&binder->clues[operand->position], view, (int64_t)element_size, binder->contract, operand);
}

/* With `size values[z][y][x]`, the caller may give the shape of `values` as `z=10 y=100 x=50`. */
static kiln_status take_shorthand(binder *binder, const symbol *buffer)
{
    extents *given = &binder->clues[buffer->position].extents, spelt = {true, buffer->shorthand->rank};
    for (int axis = 0; axis < spelt.rank; axis++) {
        const symbol *name = buffer->shorthand->axes[axis].extent->symbol;
        const binding *size = &binder->call->scope.bindings[name->index];
        spelt.is_known &= size->is_known;
        spelt.at[axis] = size->value;
        if (size->is_known && size->value < 0)
            return FAIL(KILN_ERROR_SHAPE_MISMATCH, "`%s` is %lld, and an extent cannot be negative", name->name,
                        (long long)size->value);
        if (size->is_known && given->is_known && (given->rank != spelt.rank || given->at[axis] != size->value))
            return FAIL(KILN_ERROR_SHAPE_MISMATCH, "`%s` is %s, and %s=%lld says otherwise of %s%s. Leave `%s` out",
                        buffer->name, shape_format(given->at, given->rank).text, name->name, (long long)size->value,
                        buffer->name, buffer->shorthand->text, name->name);
    }
    if (!given->is_known)
        *given = spelt;
    return KILN_OK;
}

static kiln_status take_array(binder *binder, const symbol *operand, const kiln_arg *arg)
{
    static const kiln_parameter pointer = {"", KILN_POINTER, sizeof(void *)};
    binding *binding = &binder->call->scope.bindings[operand->index];
    const kiln_array *array = argument_array(arg);
    if (arg)
        TRY(argument_convert(&(void *){0}, &(uint64_t){0}, &pointer, arg, operand_label(binder->contract, operand)));
    binding->is_given = !operand->is_optional || (arg && (argument_address(arg) || (array && binder->may_lack)));
    binding->alignment = (uint16_t)(arg ? argument_alignment(arg) : CONTRACT_MAX_ALIGNMENT);
    if (array && array->rank >= 0 && binding->is_given)
        TRY(take_extents(binder, operand, array));
    if (argument_view(arg) && binder->clues[operand->position].extents.is_known)
        TRY(take_strides(binder, operand, argument_view(arg)));
    if (operand->shorthand)
        TRY(take_shorthand(binder, operand));
    const extents *extents = &binder->clues[operand->position].extents;
    binding->rank = (int8_t)(extents->is_known ? extents->rank : operand->shape->rank);
    if (binder->like)
        binding->rank = binder->like->scope.bindings[operand->index].rank;
    return KILN_OK;
}

static kiln_status take_arguments(binder *binder)
{
    const symbols *operands = &binder->contract->operands;
    for (size_t i = 0; i < operands->count; i++) {
        const symbol *operand = operands->items[i];
        const kiln_arg *arg = arguments_at(binder->given, i);
        bool may_be_left = operand->is_optional || operand->is_size || operand->is_shorthand || operand->formula ||
                           operand->has_decimal || operand->kind == SYMBOL_CONSTANT;
        if (!arg && !may_be_left && !binder->may_lack)
            return fail_on_missing(binder->contract, operand);
        if (arg && operand->kind == SYMBOL_CONSTANT && argument_address(arg) && !binder->may_lack)
            return FAIL(KILN_ERROR_INVALID_ARGUMENT, "`%s` is a constant of %s. Set it with kiln_template_set_constant",
                        operand->name, binder->contract->name);
        if (arg && (operand->is_size || operand->is_shorthand))
            TRY(operand->is_list ? take_list(binder, operand, arg) : take_size(binder, operand, arg));
        else if (operand->preset)
            scope_set_list(&binder->call->scope, operand, operand->preset);
    }
    for (size_t i = 0; i < operands->count; i++)
        if (operands->items[i]->shape)
            TRY(take_array(binder, operands->items[i], arguments_at(binder->given, i)));
    return KILN_OK;
}

/* Refuses a shape whose size in bytes overflows. A contract's line would otherwise overflow on it, and be blamed. */
static kiln_status check_listed_shapes(const scope *scope)
{
    const symbols *operands = &scope->contract->operands;
    int64_t widest_element = 1;
    for (size_t i = 0; i < operands->count; i++)
        if (operands->items[i]->kind == SYMBOL_BUFFER)
            widest_element = MAX(widest_element, scope->bindings[operands->items[i]->index].element_size);
    for (size_t i = 0; i < operands->count; i++) {
        const symbol *shape = operands->items[i];
        const int_list *extents =
            shape->is_shape && scope->bindings[shape->index].is_known ? &scope->lists[shape->list_index] : NULL;
        int64_t product = widest_element;
        for (int axis = 0; extents && axis < extents->count; axis++)
            if (__builtin_mul_overflow(product, MAX(extents->at[axis], 1), &product))
                return FAIL(KILN_ERROR_SHAPE_MISMATCH,
                            "%s: the size of an array with the %d extents of `%s` overflows 64 bits",
                            scope->contract->name, extents->count, shape->name);
    }
    return KILN_OK;
}

static kiln_status run_checks(scope *scope)
{
    for (size_t i = 0; i < scope->contract->checks.count; i++) {
        kiln_status status = scope_check(scope, &scope->contract->checks.items[i]);
        if (!scope_lacks(scope, status))
            TRY(status);
    }
    return KILN_OK;
}

/* Fails for a size that has no value. If an array had the wrong number of axes, that is the likelier mistake, and is
 * reported instead. */
static kiln_status explain_lack(const binder *binder, const char *missing)
{
    const contract *contract = binder->contract;
    for (size_t i = 0; i < contract->operands.count; i++) {
        const symbol *array = contract->operands.items[i];
        const clue *clue = &binder->clues[i];
        if (array->shape && clue->extents.is_known && !clue->is_matched && array->shape->axes[0].extent)
            return fail_on_rank(contract, array, &clue->extents);
    }
    return binder->may_lack ? KILN_OK : fail_on_missing(contract, contract_find(contract, 0, bytes_of(missing)));
}

/* Whether a list is part of the call's sizes, and so of a record's key. Strides that equal their default are not. */
static bool adds_to_sizes(const binder *binder, const symbol *operand, const int_list *list)
{
    if (binder->like)
        return binder->like->scope.bindings[operand->index].is_given;
    int_list usual;
    return !operand->is_strides || !operand->formula ||
           scope_evaluate_list(&usual, &binder->call->scope, operand->formula) != KILN_OK ||
           !int_list_equal(list, &usual);
}

static kiln_status add_sizes(binder *binder, arena *arena, const symbol *operand)
{
    call *call = binder->call;
    int_list list = {1};
    TRY(operand->is_list ? scope_list(&list, &call->scope, operand) : scope_value(list.at, &call->scope, operand));
    if (operand->is_list && !(call->scope.bindings[operand->index].is_given = adds_to_sizes(binder, operand, &list)))
        return KILN_OK;
    if (call->sizes.count + (size_t)list.count > CONTRACT_MAX_OPERANDS)
        return FAIL(KILN_ERROR_LIMIT, "a call of %s has more than %d sizes, counting each item of its lists",
                    binder->contract->name, CONTRACT_MAX_OPERANDS);
    for (int i = 0; i < list.count; i++)
        NEED(PUSH(arena, &call->sizes,
                  (call_size){operand->is_list ? operand->item_names[i] : operand->name, list.at[i], operand}));
    return KILN_OK;
}

static kiln_status list_sizes(binder *binder, arena *arena)
{
    call *call = binder->call;
    for (size_t i = 0; i < binder->contract->argument_count; i++) {
        const symbol *operand = binder->contract->operands.items[i];
        kiln_status status = operand->is_size ? add_sizes(binder, arena, operand) : KILN_OK;
        if (scope_lacks(&call->scope, status)) {
            call->is_partial = true;
            status = explain_lack(binder, call->scope.missing);
        }
        TRY(status);
    }
    return KILN_OK;
}

static kiln_status lay_out(binder *binder, const symbol *array)
{
    call *call = binder->call;
    layout *layout = &call->layouts[array->position];
    const kiln_arg *arg = arguments_at(binder->given, array->position);
    TRY(layout_of(layout, &call->scope, binder->clues, array, array->shape));
    if (binder->clues[array->position].extents.is_known)
        TRY(layout_compare(layout, &call->scope, binder->clues, array));
    layout->lanes = binder->lanes[array->position];
    bool needs_memory = array->kind == SYMBOL_BUFFER && !array->is_optional && layout->span > 0;
    if (needs_memory && !binder->may_lack && arg && !argument_address(arg))
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "%s is NULL, and should hold %lld element%s. Allocate it",
                    argument_describe(operand_label(binder->contract, array)).text, (long long)layout->span,
                    plural(layout->span));
    return KILN_OK;
}

static bool has_only_empty_outputs(const call *call)
{
    const symbols *operands = &call->contract->operands;
    bool has_output = false;
    for (size_t i = 0; i < operands->count; i++) {
        const symbol *operand = operands->items[i];
        if ((operand->role != KILN_ROLE_OUT && operand->role != KILN_ROLE_INOUT) ||
            !call->scope.bindings[operand->index].is_given)
            continue;
        if (call->layouts[i].span != 0)
            return false;
        has_output = true;
    }
    return has_output;
}

static kiln_status bind(call *call, arena *arena, template_source *tpl_source, arguments given, bool may_lack,
                        const struct call *like)
{
    const contract *contract = &tpl_source->contract;
    TRY(template_source_measure(tpl_source));
    *call = (struct call){tpl_source, contract, tpl_source->context, .scope = tpl_source->blank};
    call->scope.is_blank = false;
    TRY(scope_allocate(&call->scope, arena));
    NEED(call->layouts = NEW(arena, layout, contract->operands.count));
    clue clues[CONTRACT_MAX_OPERANDS];
    memset(clues, 0, contract->operands.count * sizeof *clues);
    binder binder = {call, contract, given, may_lack, clues, like};

    TRY(take_arguments(&binder));
    shapes_infer(&call->scope, clues);
    TRY(check_listed_shapes(&call->scope));
    TRY(run_checks(&call->scope));
    TRY(list_sizes(&binder, arena));
    for (size_t i = 0; i < contract->operands.count; i++)
        if (contract->operands.items[i]->shape)
            TRY(lay_out(&binder, contract->operands.items[i]));
    call->is_empty = has_only_empty_outputs(call);
    if (call->is_partial && given.count == 0)
        call->scope = tpl_source->blank;
    return KILN_OK;
}

kiln_status call_bind(call *call, arena *arena, template_source *tpl_source, arguments given, bool may_lack)
{
    return bind(call, arena, tpl_source, given, may_lack, NULL);
}

kiln_status call_bind_sizes(call *call, arena *arena, template_source *tpl_source, const kiln_arg *sizes, size_t count)
{
    kiln_arg room[CONTRACT_MAX_OPERANDS];
    arguments given;
    TRY(arguments_order(&given, room, &tpl_source->contract, sizes, count));
    return call_bind(call, arena, tpl_source, given, true);
}

kiln_status call_rebind(call *call, arena *arena, const struct call *like, arguments given)
{
    return bind(call, arena, like->tpl_source, given, false, like);
}

kiln_status call_list_assignments(strings *assignments, arena *arena, const call *call)
{
    *assignments = (strings){0};
    for (size_t i = 0; i < call->contract->argument_count; i++) {
        const symbol *operand = call->contract->operands.items[i];
        const binding *bound = &call->scope.bindings[operand->index];
        if (!operand->is_size || !(operand->is_list ? bound->is_given : bound->is_known))
            continue;
        builder out = {.arena = arena};
        bytes text;
        builder_format(&out, "%s=", operand->name);
        int_list_write(&out,
                       operand->is_list ? &call->scope.lists[operand->list_index] : &(int_list){1, {bound->value}});
        TRY(builder_finish(&out, &text));
        NEED(PUSH(arena, assignments, text.data));
    }
    return KILN_OK;
}

/* Item by item, as in "shape[1]=5". */
static kiln_status list_differences(strings *assignments, arena *arena, const call *call, const struct call *other)
{
    for (size_t i = 0; i < call->sizes.count; i++) {
        call_size size = call->sizes.items[i];
        if (size.value == other->sizes.items[i].value)
            continue;
        const char *text = arena_format(arena, "%s=%lld", size.name, (long long)size.value);
        NEED(text && PUSH(arena, assignments, text));
    }
    return KILN_OK;
}

kiln_status call_format_sizes(const char **text, arena *arena, const call *call, const struct call *unlike)
{
    strings assignments = {0};
    TRY(unlike ? list_differences(&assignments, arena, call, unlike)
               : call_list_assignments(&assignments, arena, call));
    return strings_join(text, arena, assignments, " ");
}

kiln_status call_copy(call *copy, arena *arena, const call *call)
{
    const contract *contract = call->contract;
    *copy = *call;
    copy->sizes.capacity = call->sizes.count;
    TRY(scope_allocate(&copy->scope, arena));
    NEED(copy->layouts = arena_copy(arena, call->layouts, contract->operands.count * sizeof(layout)));
    NEED(copy->sizes.items = arena_copy(arena, call->sizes.items, call->sizes.count * sizeof(call_size)));
    return KILN_OK;
}
