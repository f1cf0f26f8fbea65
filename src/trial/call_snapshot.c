#include "trial/call_snapshot.h"

#include "base/type.h"
#include "compile/compiler.h"
#include "runtime/memory.h"
#include "runtime/view.h"
#include "trial/pointers.h"
#include "variant/variable.h"

static kiln_status open_description(call_snapshot *snapshot, arena *arena, kiln_context *context)
{
    reader in = {.rest = snapshot->description};
    template_source *tpl_source;
    TRY(template_source_get(&tpl_source, arena, context, &in));
    TRY(arguments_get(&snapshot->given, arena, &in));
    return call_bind(&snapshot->call, arena, tpl_source, snapshot->given, false);
}

/* A buffer of unknown extent reaches to the end of its allocation. */
static kiln_status find_extent(size_t *size, kiln_context *context, CUdeviceptr address, const symbol *operand)
{
    ENTER(context);
    allocation block = memory_find_any(context, address);
    if (block.size == 0)
        return FAIL(KILN_ERROR_SHAPE_MISMATCH,
                    "the size of `%s` is not known, and tuning works on a copy of it. Pass an array that has a shape "
                    "in place of an address, or give its extent in the contract",
                    operand->name);
    *size = block.start + block.size - address;
    return KILN_OK;
}

/* `data` holds the block's starting value, and is ignored unless the block is read. */
static kiln_status add_block(call_snapshot *snapshot, arena *arena, snapshot_block block, const void *data,
                             bool is_on_host)
{
    snapshot_data whole = {{snapshot->blocks.count, .size = block.size}, data, is_on_host};
    NEED(PUSH(arena, &snapshot->blocks, block) &&
         (!block.is_read || block.size == 0 || PUSH(arena, &snapshot->data, whole)));
    return KILN_OK;
}

static kiln_status add_buffer(call_snapshot *snapshot, arena *arena, const plan *plan, size_t index,
                              const kiln_arg *arg)
{
    const symbol *operand = snapshot->call.contract->operands.items[index];
    const plan_operand *planned = &plan->operands[index];
    if (operand->kind != SYMBOL_BUFFER || !arg || !argument_address(arg) || !planned->is_given)
        return KILN_OK;
    snapshot_block block = {operand->name,
                            BLOCK_BUFFER,
                            index,
                            planned->size,
                            .remainder =
                                argument_is_host_array(arg) ? 0 : argument_address(arg) % CONTRACT_MAX_ALIGNMENT,
                            .element = planned->element,
                            .is_read = operand->role != KILN_ROLE_OUT,
                            .is_written = operand->role != KILN_ROLE_IN,
                            .is_sized = planned->is_sized,
                            .is_dense = planned->is_sized && plan->call->layouts[index].pitch == 0};
    if (!planned->is_sized)
        TRY(find_extent(&block.size, plan->call->context, argument_address(arg), operand));
    return add_block(snapshot, arena, block, (const void *)(uintptr_t)argument_address(arg),
                     argument_is_host_array(arg));
}

kiln_status snapshot_create(call_snapshot *snapshot, arena *arena, const plan *plan, arguments given)
{
    template_source *tpl_source = plan->call->tpl_source;
    *snapshot = (struct call_snapshot){0};
    builder out = {.arena = arena};
    template_source_put(&out, tpl_source);
    arguments_put(&out, &tpl_source->contract, given);
    TRY(builder_finish(&out, &snapshot->description));
    TRY(open_description(snapshot, arena, tpl_source->context));
    for (size_t i = 0; i < tpl_source->contract.argument_count; i++)
        TRY(add_buffer(snapshot, arena, plan, i, arguments_at(given, i)));
    return KILN_OK;
}

static kiln_status add_variable(call_snapshot *snapshot, arena *arena, const plan *plan,
                                const template_variable *variable, CUstream stream)
{
    snapshot_block block = {arena_string(arena, variable->name), BLOCK_VARIABLE, .size = variable->size,
                            .is_read = true, .is_written = variable->may_be_written};
    char *value;
    NEED(block.name && (value = NEW(arena, char, block.size)));
    if (variable->is_constant) {
        block.kind = BLOCK_CONSTANT;
        block.operand = contract_find(plan->call->contract, 0, bytes_of(block.name))->position;
        block.element = plan->operands[block.operand].element;
        block.is_sized = plan->operands[block.operand].is_sized;
    }
    TRY(template_source_read(plan->call->tpl_source, stream, block.name, value, block.size));
    return add_block(snapshot, arena, block, value, true);
}

/* A variable that neither the host nor a kernel writes needs no copy: it has its initial value in every variant. */
static kiln_status add_variables(call_snapshot *snapshot, arena *arena, const plan *plan, CUstream stream)
{
    ARENA(scratch);
    template_variables variables;
    TRY(template_source_list_variables(&variables, &scratch, plan->call->tpl_source));
    for (size_t i = 0; i < variables.count; i++)
        if (variables.items[i].is_set || variables.items[i].may_be_written)
            TRY(add_variable(snapshot, arena, plan, &variables.items[i], stream));
    return kiln_stream_wait(plan->call->context, stream);
}

kiln_status snapshot_reference(variant_choice *choice, const call *call)
{
    const contract *contract = call->contract;
    configuration config;
    if (contract->reference)
        TRY(section_default(&config, &call->scope, (size_t)(contract->reference - contract->sections.items)));
    if (!contract->reference || !variant_is_available(call, &config))
        TRY(choice_default(&config, call));
    return variant_choose(choice, call, &config);
}

static kiln_status set_terms(snapshot_terms *terms, const plan *plan)
{
    const call *call = plan->call;
    configuration config;
    TRY(choice_default(&config, call));
    TRY(variant_choose(&terms->baseline, call, &config));
    TRY(snapshot_reference(&terms->reference, call));
    if (!variant_is_available(call, &terms->reference.config))
        terms->reference = plan->choice;
    for (size_t i = 0; i < call->contract->argument_count; i++)
        terms->elements[i] = plan->operands[i].element;
    return kernel_traits_find(&terms->traits, plan);
}

kiln_status snapshot_create_whole(call_snapshot *snapshot, arena *arena, const plan *plan, arguments given,
                                  CUstream stream)
{
    ENTER(plan->call->context);
    BESIDE_CAPTURE(plan->call->context);
    TRY(snapshot_create(snapshot, arena, plan, given));
    TRY(set_terms(&snapshot->terms, plan));
    if (snapshot->terms.traits.writes_surfaces)
        return FAIL(KILN_ERROR_NOT_TUNABLE,
                    "%s writes to a surface, which tuning cannot copy or restore. Write to a buffer of the contract, "
                    "or pin a configuration",
                    plan->call->contract->name);
    bytes compiler = artifact_compiler(plan->variant->kernels[0]->artifact);
    NEED(snapshot->compiler = arena_copy(arena, compiler.data, compiler.size));
    TRY(add_variables(snapshot, arena, plan, stream));
    return pointers_follow(snapshot, arena, given, stream);
}

static kiln_status check_expected(const snapshot_block *buffer, const char *name, const kiln_array *array)
{
    size_t element_size = array->element_size ? array->element_size : kiln_type_size(array->type);
    int64_t size = 0;
    if (array->rank < 0 || array->rank > KILN_MAX_RANK ||
        !shape_bytes(&size, array->shape, array->rank, element_size ? element_size : buffer->element.size) ||
        (size_t)size != buffer->size)
        return FAIL(KILN_ERROR_SHAPE_MISMATCH, "the expected `%s` has %lld bytes, and that output has %zu", name,
                    (long long)size, buffer->size);
    if (type_is_number(array->type) && type_is_number(buffer->element.type) && array->type != buffer->element.type)
        return FAIL(KILN_ERROR_ARGUMENT_TYPE, "the expected `%s` holds %s, and that output holds %s", name,
                    kiln_type_name(array->type), kiln_type_name(buffer->element.type));
    return KILN_OK;
}

kiln_status snapshot_expect(call_snapshot *snapshot, arena *arena, const kiln_arg *expected)
{
    if (!expected->name || !expected->value || !argument_address(expected))
        return FAIL(KILN_ERROR_INVALID_ARGUMENT,
                    "an expected output needs a name, that of the output, and an array of its values");
    for (size_t i = 0; i < snapshot->blocks.count; i++) {
        snapshot_block *buffer = &snapshot->blocks.items[i];
        if (buffer->kind != BLOCK_BUFFER || !buffer->is_written || !string_is(buffer->name, expected->name))
            continue;
        if (!buffer->is_dense && !buffer->is_read)
            return FAIL(KILN_ERROR_INVALID_ARGUMENT,
                        "`%s` has gaps or no known extent, so it cannot be held to an array. Add a `reference` section",
                        expected->name);
        if (argument_view(expected) && !view_is_dense(argument_view(expected)))
            return view_fail_on_strides(
                argument_view(expected),
                (argument_label){snapshot->call.contract->name, expected->name, buffer->operand + 1},
                "an expected output must be dense");
        if (expected->type == KILN_SHAPED)
            TRY(check_expected(buffer, expected->name, expected->value));
        buffer->has_expected = true;
        NEED(PUSH(
            arena, &snapshot->data,
            (snapshot_data){{i, true, .size = buffer->size}, (const void *)(uintptr_t)argument_address(expected)}));
        return KILN_OK;
    }
    return FAIL(KILN_ERROR_UNKNOWN_PARAMETER, "`%s` is expected, and this call of %s has no output of that name",
                expected->name, snapshot->call.contract->name);
}

bool snapshot_runs_reference(const call_snapshot *snapshot)
{
    size_t written = 0, expected = 0;
    for (size_t i = 0; i < snapshot->blocks.count; i++) {
        written += snapshot->blocks.items[i].is_written;
        expected += snapshot->blocks.items[i].has_expected;
    }
    return expected == 0 || expected < written;
}

bool snapshot_follows_pointers(const call_snapshot *snapshot)
{
    bool follows = snapshot->terms.traits.loads_addresses;
    for (size_t i = 0; i < snapshot->call.contract->argument_count; i++) {
        const kiln_arg *arg = arguments_at(snapshot->given, i);
        follows |= arg && snapshot->call.contract->operands.items[i]->kind == SYMBOL_SCALAR &&
                   !type_is_number(arg->type) && arg->size >= sizeof(void *);
    }
    return follows;
}

kiln_status snapshot_keep_data(call_snapshot *snapshot, arena *arena, CUstream stream)
{
    kiln_context *context = snapshot->call.context;
    for (snapshot_data *data = snapshot->data.items; data < snapshot->data.items + snapshot->data.count; data++) {
        char *copy;
        NEED(copy = NEW(arena, char, data->portion.size));
        TRY(kiln_memory_copy(context, stream, copy, data->from, data->portion.size));
        data->from = copy;
        data->is_on_host = true;
    }
    return kiln_stream_wait(context, stream);
}

void snapshot_put(builder *out, const call_snapshot *snapshot)
{
    put_bytes(out, snapshot->description);
    builder_add(out, &snapshot->terms, sizeof snapshot->terms);
    put_u32(out, (uint32_t)snapshot->blocks.count);
    for (size_t i = 0; i < snapshot->blocks.count; i++) {
        builder_add(out, &snapshot->blocks.items[i], sizeof(snapshot_block));
        put_string(out, snapshot->blocks.items[i].name);
    }
    put_u32(out, (uint32_t)snapshot->targets.count);
    builder_add(out, snapshot->targets.items, snapshot->targets.count * sizeof(pointer_target));
}

kiln_status snapshot_get(call_snapshot *snapshot, arena *arena, kiln_context *context, reader *in)
{
    *snapshot = (struct call_snapshot){.description = get_bytes(in)};
    TRY(open_description(snapshot, arena, context));
    get_raw(in, &snapshot->terms, sizeof snapshot->terms);
    snapshot->blocks.count = get_count(in, sizeof(snapshot_block));
    NEED(snapshot->blocks.items = NEW(arena, snapshot_block, snapshot->blocks.count));
    for (size_t i = 0; i < snapshot->blocks.count; i++) {
        get_raw(in, &snapshot->blocks.items[i], sizeof(snapshot_block));
        snapshot->blocks.items[i].name = get_string(in);
    }
    snapshot->targets.count = get_count(in, sizeof(pointer_target));
    NEED(snapshot->targets.items = NEW(arena, pointer_target, snapshot->targets.count));
    get_raw(in, snapshot->targets.items, snapshot->targets.count * sizeof(pointer_target));
    return KILN_OK;
}
