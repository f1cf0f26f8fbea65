#include "base/type.h"
#include "runtime/module.h"
#include "runtime/view.h"
#include "variant/arguments.h"
#include "variant/shape.h"
#include "variant/step.h"

typedef struct planner {
    plan *plan;
    arena *arena;
    const contract *contract;
    const section *section;
    scope *scope;
    arguments given;
    kiln_launch_desc launches[CONTRACT_MAX_PASSES];
    struct scratch_place {
        plan_operand planned;
        size_t offset;
    } * scratch;
    size_t history_distance; /* as in buffer_bounds */
} planner;

/* The parameter that first takes the symbol in this section, or NULL. */
static const kiln_parameter *find_parameter(bool *is_first_use, const planner *planner, const symbol *symbol)
{
    for (size_t i = 0; planner->plan->variant && i < planner->section->passes.count; i++) {
        const pass *pass = &planner->section->passes.items[i];
        for (size_t j = 0; j < pass->arguments.count; j++) {
            *is_first_use = &pass->arguments.items[j] == symbol->first_use;
            if (pass->arguments.items[j].symbol == symbol)
                return &kiln_kernel_get_info(planner->plan->variant->kernels[i])->parameters[j];
        }
    }
    return NULL;
}

static element element_called(const planner *planner, const char *type)
{
    const symbol *named = contract_find(planner->contract, planner->plan->choice.config.section, bytes_of(type));
    if (named && (named->kind == SYMBOL_TUNE || named->kind == SYMBOL_PARAM))
        return element_named(scope_macro(planner->scope, named).written);
    return element_named(type);
}

static element element_of(const planner *planner, const symbol *symbol)
{
    element known = planner->plan->call->tpl_source->elements[symbol->index], compiled = {0};
    element stated = symbol->is_type_stated ? element_called(planner, symbol->type) : (element){0};
    bool is_first_use = false;
    const kiln_parameter *parameter = find_parameter(&is_first_use, planner, symbol);
    if (parameter && parameter->type == KILN_POINTER)
        compiled = (element){parameter->element, MAX(parameter->element_size, 1)};
    else if (parameter && symbol->kind == SYMBOL_SCALAR)
        compiled = (element){parameter->type, parameter->size};
    if (stated.size > 0)
        return stated;
    /* A type that the source defines may change with the variant, and scratch memory must never be short. */
    if (symbol->is_type_stated)
        return known.size == 0 || (symbol->kind == SYMBOL_SCRATCH && compiled.size > known.size) ? compiled : known;
    return compiled.size > 0 && (is_first_use || known.size == 0) ? compiled : known;
}

static kiln_status measure(plan_operand *planned, const planner *planner, const symbol *array, const layout *layout)
{
    int64_t size = 0;
    planned->is_sized = layout->span >= 0 && planned->element.size > 0;
    if (planned->is_sized && !shape_bytes(&size, &layout->span, 1, planned->element.size))
        return FAIL(KILN_ERROR_SHAPE_MISMATCH,
                    "%s: the size of `%s` overflows: %s elements of %zu bytes are more than 2^63. Check the sizes",
                    planner->contract->name, array->name, shape_format(layout->shape, layout->rank).text,
                    planned->element.size);
    planned->size = (size_t)size;
    return KILN_OK;
}

static kiln_status check_elements(const planner *planner, const symbol *operand, const kiln_arg *arg)
{
    element element = planner->plan->operands[operand->position].element;
    kiln_parameter wanted = {"", KILN_POINTER, sizeof(void *), element.type, (uint32_t)element.size};
    argument_label label = operand_label(planner->contract, operand);
    const kiln_array *array = argument_array(arg);
    kiln_type given = array ? array->type : arg->element;
    kiln_status status = argument_convert(&(void *){0}, &(uint64_t){0}, &wanted, arg, label);
    /* C callers may mix signed and unsigned elements. A view from an array library must match exactly, since its type
     * would also become that of the outputs. */
    bool is_other_integer =
        argument_view(arg) && type_is_integer(given) && type_is_integer(element.type) && given != element.type;
    if ((status != KILN_OK || is_other_integer) && operand->type_param && given != KILN_STRUCT)
        return FAIL(KILN_ERROR_ARGUMENT_TYPE, "%s holds %s, and %s is %s. Define %s=%s, or convert the data",
                    argument_describe(label).text, kiln_type_name(given), operand->type_param->name,
                    operand->type_param->runs.items[0].text, operand->type_param->name, kiln_type_name(given));
    TRY(status);
    int64_t lanes = planner->plan->call->layouts[operand->position].lanes;
    /* With no shape, numbers may be the lanes of anything. */
    if (lanes == 0 && given == KILN_STRUCT)
        lanes = 1;
    size_t unit = !array ? 0 : array->element_size || lanes == 1 ? array->element_size : kiln_type_size(array->type);
    if (unit * (size_t)lanes == 0 || element.size == 0 || unit * (size_t)lanes == element.size)
        return KILN_OK;
    if (lanes > 1) {
        extents extents = {true, array->rank};
        memcpy(extents.at, array->shape, sizeof extents.at);
        return fail_on_rank(planner->contract, operand, &extents);
    }
    return FAIL(KILN_ERROR_ARGUMENT_TYPE, "%s has elements of %zu bytes, and the kernel's have %zu. %s",
                argument_describe(label).text, unit, element.size,
                element.size % unit == 0 ? "Give the lanes of each as one more axis, or convert the data"
                                         : "Declare the type alike on both sides, or convert the data");
}

static kiln_status check_direction(const planner *planner, const symbol *buffer, kiln_place place)
{
    if (place == KILN_HOST_INOUT || buffer->role == (place == KILN_HOST_IN ? KILN_ROLE_IN : KILN_ROLE_OUT))
        return KILN_OK;
    argument_text what = argument_describe(operand_label(planner->contract, buffer));
    const char *given = place == KILN_HOST_IN ? "input" : "output";
    if (buffer->role == KILN_ROLE_INOUT)
        return FAIL(KILN_ERROR_ARGUMENT_TYPE,
                    "%s is `inout`, and was given as an %s only, which would lose %s. Pass it as both", what.text,
                    given, place == KILN_HOST_IN ? "its result" : "its values");
    return FAIL(KILN_ERROR_ARGUMENT_TYPE, "%s is an %s, and was given as an %s. Check the arguments' order", what.text,
                place == KILN_HOST_IN ? "output" : "input", given);
}

static kiln_status plan_operand_at(planner *planner, const symbol *operand)
{
    plan *plan = planner->plan;
    plan_operand *planned = &plan->operands[operand->position];
    const layout *layout = &plan->call->layouts[operand->position];
    const kiln_arg *arg = arguments_at(planner->given, operand->position);
    planned->element = element_of(planner, operand);
    planned->is_given = !operand->shape || planner->scope->bindings[operand->index].is_given;
    if (!operand->shape || !planned->is_given)
        return KILN_OK;
    TRY(measure(planned, planner, operand, layout));
    if (arg)
        TRY(check_elements(planner, operand, arg));
    if (!arg || operand->kind != SYMBOL_BUFFER)
        return KILN_OK;
    const kiln_array *array = argument_array(arg);
    size_t unit = planned->element.size;
    plan_buffer buffer = {.operand = operand->position,
                          .size = planned->is_sized ? planned->size : unit,
                          .row = (size_t)layout->row * unit,
                          .pitch = (size_t)layout->pitch * unit,
                          .is_written = operand->role != KILN_ROLE_IN,
                          .is_on_host = array && array->place != KILN_ON_DEVICE};
    if (buffer.is_on_host && !planned->is_sized && plan->variant)
        return FAIL(KILN_ERROR_SHAPE_MISMATCH, "`%s` is a host array, so it needs a shape", operand->name);
    if (buffer.is_on_host)
        TRY(check_direction(planner, operand, array->place));
    plan->has_host_array |= buffer.is_on_host;
    NEED(PUSH(planner->arena, &plan->buffers, buffer));
    return KILN_OK;
}

/* Whether a pass whose grid is not empty takes the buffer. */
static bool is_used(const planner *planner, const symbol *buffer)
{
    for (size_t i = 0; i < planner->section->passes.count; i++) {
        const pass *pass = &planner->section->passes.items[i];
        for (size_t j = 0; j < pass->arguments.count && planner->launches[i].grid.x > 0; j++)
            if (pass->arguments.items[j].symbol == buffer)
                return true;
    }
    return false;
}

static kiln_status place_scratch(planner *planner, bool is_zeroed)
{
    plan *plan = planner->plan;
    for (size_t i = 0; i < planner->section->scratch.count; i++) {
        const symbol *scratch = planner->section->scratch.items[i];
        if (scratch->is_zeroed != is_zeroed || !is_used(planner, scratch))
            continue;
        struct scratch_place *place = &planner->scratch[i];
        layout layout;
        *place = (struct scratch_place){{element_of(planner, scratch), true}, plan->scratch_size};
        TRY(layout_of(&layout, planner->scope, NULL, scratch, scratch->shape));
        TRY(measure(&place->planned, planner, scratch, &layout));
        size_t room = (place->planned.size + CONTRACT_MAX_ALIGNMENT - 1) & ~(size_t)(CONTRACT_MAX_ALIGNMENT - 1);
        if (__builtin_add_overflow(plan->scratch_size, room, &plan->scratch_size))
            return FAIL(KILN_ERROR_DEVICE_MEMORY, "the scratch buffers of %s need more than 2^64 bytes",
                        planner->contract->name);
    }
    return KILN_OK;
}

/* A full check keeps a history for each scratch buffer: one byte for each of the buffer's, set once a pass has written
 * it. Histories must start as zeros, so they go in the zeroed part of the block. Placing the buffers an extra time
 * reserves that room, and leaves each history at the same distance from its buffer. */
static kiln_status place_histories(planner *planner)
{
    plan *plan = planner->plan;
    check_level level = plan->choice.check ? plan->choice.check : plan->call->tpl_source->check;
    if (level != CHECK_FULL)
        return KILN_OK;
    size_t start = plan->scratch_size;
    TRY(place_scratch(planner, false));
    planner->history_distance = start - plan->scratch_size;
    return KILN_OK;
}

static bool is_filled_later(const planner *planner, const pass_argument *argument)
{
    bool is_later = false;
    for (size_t i = 0; i < planner->section->passes.count; i++) {
        const pass *pass = &planner->section->passes.items[i];
        for (const pass_argument *other = pass->arguments.items; other < pass->arguments.items + pass->arguments.count;
             other++) {
            if (is_later && other->symbol == argument->symbol && other->must_fill && planner->launches[i].grid.x > 0)
                return true;
            is_later |= other == argument;
        }
    }
    return false;
}

/* A later pass may state a shape of its own, which can only narrow the buffer's. */
static kiln_status bound_buffer(buffer_bounds *bounds, const planner *planner, const pass_argument *argument,
                                const plan_operand *whole)
{
    const symbol *buffer = argument->symbol;
    plan_operand part = *whole;
    layout layout = buffer->kind == SYMBOL_BUFFER ? planner->plan->call->layouts[buffer->position] : (struct layout){0};
    if (whole->is_given && argument->shape && (argument->shape != buffer->shape || buffer->kind == SYMBOL_SCRATCH)) {
        if (argument->type && element_called(planner, argument->type).size > 0)
            part.element = element_called(planner, argument->type);
        TRY(layout_of(&layout, planner->scope, NULL, buffer, argument->shape));
        TRY(measure(&part, planner, buffer, &layout));
        if (part.is_sized && whole->is_sized && part.size > whole->size)
            return WRONG(argument->where, "`%s` has %zu bytes here, and only %zu as line %d declares it", buffer->name,
                         part.size, whole->size, buffer->where.line);
        part = part.is_sized ? part : *whole;
    }
    *bounds = (buffer_bounds){
        .name = buffer->name,
        .is_sized = part.is_sized,
        .size = part.size,
        .element_size = part.element.size,
        .must_fill = argument->must_fill && part.is_sized && layout.pitch == 0 && !is_filled_later(planner, argument),
        .rank = layout.span < 0 ? 0 : layout.rank,
        .is_input = buffer->kind == SYMBOL_BUFFER && buffer->role == KILN_ROLE_IN,
        .is_blank = part.is_sized && (argument->must_fill || (buffer->kind == SYMBOL_SCRATCH && !buffer->is_zeroed)),
        .is_scratch = buffer->kind == SYMBOL_SCRATCH,
        .history = buffer->kind == SYMBOL_SCRATCH && !buffer->is_zeroed ? planner->history_distance : 0,
        .row = (size_t)layout.row * part.element.size,
        .pitch = part.is_sized ? (size_t)layout.pitch * part.element.size : 0};
    NEED(bounds->shape = arena_copy(planner->arena, layout.shape, sizeof layout.shape));
    return KILN_OK;
}

static kiln_status feed_number(feed *feed, planner *planner, const symbol *symbol, const kiln_parameter *parameter,
                               argument_label label)
{
    const kiln_arg *arg = symbol->kind == SYMBOL_SCALAR ? arguments_at(planner->given, symbol->position) : NULL;
    void *value;
    if (arg && !symbol->is_size) {
        TRY(argument_convert(&value, &feed->fixed, parameter, arg, operand_label(planner->contract, symbol)));
        feed->kind = value == arg->value ? FEED_SCALAR : FEED_CONVERTED;
        return KILN_OK;
    }
    if (!symbol->is_size && !symbol->formula && !symbol->has_decimal)
        return KILN_OK; /* left out of a call that is only being readied */
    int64_t integer;
    kiln_arg worked_out = {KILN_F64, KILN_UNKNOWN, sizeof symbol->decimal, &symbol->decimal};
    if (!symbol->has_decimal) {
        TRY(scope_value(&integer, planner->scope, symbol));
        worked_out = (kiln_arg){KILN_I64, KILN_UNKNOWN, sizeof integer, &integer};
    }
    TRY(argument_convert(&value, &feed->fixed, parameter, &worked_out, label));
    memmove(&feed->fixed, value, sizeof feed->fixed);
    return KILN_OK;
}

static kiln_status feed_list(feed *feed, planner *planner, const symbol *symbol, const kiln_parameter *parameter,
                             argument_label label)
{
    int_list list;
    size_t room = parameter->size / sizeof *list.at;
    TRY(scope_list(&list, planner->scope, symbol));
    if ((size_t)list.count > room)
        return FAIL(KILN_ERROR_LIMIT, "%s has %d items, and the kernel has room for %zu", argument_describe(label).text,
                    list.count, room);
    feed->kind = FEED_LIST;
    NEED(feed->items = NEW(planner->arena, int64_t, room));
    memcpy(feed->items, list.at, (size_t)list.count * sizeof *list.at);
    return KILN_OK;
}

static kiln_status add_step(planner *planner, size_t index)
{
    const pass *pass = &planner->section->passes.items[index];
    kiln_kernel *kernel = planner->plan->variant->kernels[index];
    plan_step step = {.pass = index, .count = pass->arguments.count};
    NEED(step.feeds = NEW(planner->arena, feed, step.count));
    NEED(step.bounds = NEW(planner->arena, buffer_bounds, step.count));
    for (size_t i = 0; i < step.count; i++) {
        const pass_argument *argument = &pass->arguments.items[i];
        const symbol *symbol = argument->symbol;
        const kiln_parameter *parameter = &kiln_kernel_get_info(kernel)->parameters[i];
        argument_label label = {pass->kernel, symbol->name, i + 1};
        feed *feed = &step.feeds[i];
        feed->operand = (uint32_t)symbol->position;
        if (symbol->kind == SYMBOL_SCRATCH) {
            *feed = (struct feed){FEED_SCRATCH, .fixed = planner->scratch[symbol->position].offset};
            TRY(bound_buffer(&step.bounds[i], planner, argument, &planner->scratch[symbol->position].planned));
        } else if (symbol->kind == SYMBOL_BUFFER) {
            const plan_operand *planned = &planner->plan->operands[symbol->position];
            feed->kind = planned->is_given ? FEED_BUFFER : FEED_FIXED;
            TRY(view_check_alignment(arguments_at(planner->given, symbol->position), kernel->compiled, i,
                                     operand_label(planner->contract, symbol)));
            TRY(bound_buffer(&step.bounds[i], planner, argument, planned));
        } else if (symbol->is_list) {
            TRY(feed_list(feed, planner, symbol, parameter, label));
        } else if (parameter->type != KILN_POINTER) {
            TRY(feed_number(feed, planner, symbol, parameter, label));
        }
    }
    kiln_status status = launch_plan(&step.launch, kernel, &planner->launches[index]);
    if (status != KILN_OK)
        return FAIL_AT(status, pass->where, "%s", error_text());
    NEED(PUSH(planner->arena, &planner->plan->steps, step));
    return KILN_OK;
}

static kiln_status check_outputs_are_reached(const planner *planner)
{
    template_source *tpl_source = planner->plan->call->tpl_source;
    for (size_t i = 0; i < planner->contract->argument_count; i++) {
        const symbol *output = planner->contract->operands.items[i];
        if (output->role != KILN_ROLE_OUT || planner->plan->operands[i].size == 0 || is_used(planner, output))
            continue;
        location where = planner->section->passes.items[0].where;
        kiln_status status = FAIL_AT(KILN_ERROR_UNWRITTEN_OUTPUT, where,
                                     "%s leaves `%s` unwritten: no pass that takes it has a grid above 0. Round the "
                                     "grid up with ceil_div",
                                     planner->section->name, output->name);
        if (tpl_source->check || planner->plan->choice.check)
            return status;
        template_source_warn(tpl_source, WARNED_OF_NO_LAUNCH, status, where);
    }
    return KILN_OK;
}

/* Scratch memory may be in use by the stream's earlier work, and an `early` pass can start before that work ends. So if
 * only such passes lead up to the first use of scratch, and none waits at once, the first pass loses its `early`. */
static void keep_scratch_from_earlier_work(plan *plan)
{
    for (size_t i = 0; i < plan->steps.count && plan->steps.items[i].launch.may_overtake; i++)
        for (size_t j = 0; j < plan->steps.items[i].count; j++)
            if (plan->steps.items[i].feeds[j].kind == FEED_SCRATCH)
                plan->steps.items[0].launch.early = false;
}

static kiln_status plan_steps(planner *planner)
{
    const section *section = planner->section;
    for (size_t i = 0; i < section->passes.count; i++)
        TRY(scope_launch(&planner->launches[i], planner->scope, &section->passes.items[i]));
    TRY(check_outputs_are_reached(planner));
    NEED(planner->scratch = NEW(planner->arena, struct scratch_place, section->scratch.count));
    TRY(place_scratch(planner, true));
    TRY(place_histories(planner));
    planner->plan->zeroed_size = planner->plan->scratch_size;
    TRY(place_scratch(planner, false));
    for (size_t i = 0; i < section->passes.count; i++)
        if (planner->launches[i].grid.x > 0)
            TRY(add_step(planner, i));
    keep_scratch_from_earlier_work(planner->plan);
    return KILN_OK;
}

kiln_status plan_create(plan *plan, arena *arena, const call *call, arguments given, const variant_choice *choice,
                        variant *variant)
{
    const contract *contract = call->contract;
    *plan = (struct plan){.call = call, .choice = *choice, .variant = variant};
    SCOPE_OF(scope, &call->scope, choice);
    planner planner = {plan, arena, contract, &contract->sections.items[choice->config.section], &scope, given};
    NEED(plan->operands = NEW(arena, plan_operand, contract->operands.count));
    for (size_t i = 0; i < contract->operands.count; i++)
        TRY(plan_operand_at(&planner, contract->operands.items[i]));
    if (!variant || call->is_partial)
        return KILN_OK;
    if (!call->context->cuda)
        return plan_steps(&planner);
    ENTER(call->context);
    return plan_steps(&planner);
}
