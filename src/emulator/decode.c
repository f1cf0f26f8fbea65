/* From a function's instructions to operations. An operand that is not a register or a constant is first put in a
 * fresh register by an operation of its own, so that handlers see only slots. */
#include "emulator/fragment.h"
#include "emulator/instructions/instructions.h"

typedef struct decoder {
    program_loader *loader;
    routine *routine;
    const ptx_instruction *instruction;
    LIST(operation) operations;
    uint32_t *offsets; /* on the stack or among the kernel's parameters, by the index of the function's variables */
    uint32_t passing;  /* where on the stack a call's registers and constants go */
    slot zero;
} decoder;

enum { STACK_ALIGNMENT = 16, MAX_PARAMETER_BYTES = 32764 };

#define REFUSE_OPERAND(decoder, operand)                                                                     \
    REFUSE((decoder)->loader, (operand)->text, "the emulator does not support the operand '%.*s' of '%.*s'", \
           BYTES_ARGS((operand)->text), BYTES_ARGS((decoder)->instruction->name))

static kiln_status constant(slot *made, program_loader *loader, uint64_t value)
{
    bytes key = {(const char *)&value, sizeof value};
    slot *known = table_find(&loader->constants, key);
    if (!known) {
        lanes copies;
        for (int lane = 0; lane < LANES; lane++)
            copies.of[lane] = value;
        NEED(known = NEW(loader->scratch, slot, 1));
        *known = ~(slot)loader->program->constants.count;
        NEED(PUSH(loader->arena, &loader->program->constants, copies));
        NEED(table_put(&loader->constants, loader->scratch, key, known));
    }
    *made = *known;
    return KILN_OK;
}

static operation blank_operation(const decoder *decoder, handler *run)
{
    operation op = {.run = run, .origin = decoder->instruction};
    for (int i = 0; i < MAX_SLOTS; i++)
        op.slots[i] = decoder->zero;
    return op;
}

/* Adds an operation that gives a fresh register its value. */
static kiln_status derive(slot *made, decoder *decoder, handler *run, slot from, uint64_t with)
{
    operation op = blank_operation(decoder, run);
    op.type = op.source_type = PTX_B64;
    op.output_count = 1;
    op.slot_count = 3;
    op.slots[0] = *made = (slot)decoder->routine->slot_count++;
    op.slots[1] = from;
    TRY(constant(&op.slots[2], decoder->loader, with));
    NEED(PUSH(decoder->loader->scratch, &decoder->operations, op));
    return KILN_OK;
}

static bool is_on_stack(const ptx_variable *variable)
{
    return variable->owner && (variable->space == PTX_LOCAL || variable->space == PTX_PARAM) &&
           !ptx_is_kernel_parameter(variable);
}

static kiln_status decode_variable(slot *made, decoder *decoder, const ptx_variable *variable, uint64_t offset)
{
    if (ptx_is_kernel_parameter(variable))
        return constant(made, decoder->loader, PARAMETER_WINDOW + decoder->offsets[variable->index] + offset);
    if (is_on_stack(variable))
        return derive(made, decoder, integer_add, SLOT_STACK, decoder->offsets[variable->index] + offset);
    uint64_t place;
    TRY(program_place(&place, decoder->loader, variable));
    if (variable->space != PTX_SHARED)
        return constant(made, decoder->loader, place + offset);
    slot index;
    NEED(PUSH(decoder->loader->arena, &decoder->routine->shared, (uint32_t)place));
    TRY(constant(&index, decoder->loader, place));
    return derive(made, decoder, shared_variable_address, index, offset);
}

static kiln_status decode_function(slot *made, decoder *decoder, const ptx_operand *operand)
{
    if (!operand->function->defined && !system_call_named(operand->function->name))
        return REFUSE(decoder->loader, operand->text, "the emulator does not provide the function '%s'",
                      operand->function->name);
    return constant(made, decoder->loader, FUNCTION_WINDOW + operand->function->index);
}

static bool is_plain_register(const ptx_operand *operand)
{
    return operand->kind == PTX_REGISTER && !operand->selected && operand->variable->size <= sizeof(uint64_t) &&
           operand->variable->size == ptx_types[operand->variable->type].size;
}

static kiln_status decode_input(slot *made, decoder *decoder, const ptx_operand *operand, ptx_type type)
{
    if (is_plain_register(operand) && (!operand->negated || type == PTX_PRED)) {
        *made = FIRST_FREE_SLOT + (slot)operand->number;
        if (operand->negated)
            return derive(made, decoder, bitwise_xor, *made, 1);
        return operand->offset ? derive(made, decoder, integer_add, *made, operand->offset) : KILN_OK;
    }
    if (operand->kind == PTX_INTEGER && type == PTX_PRED)
        return constant(made, decoder->loader, operand->value != 0);
    if (operand->kind == PTX_INTEGER || operand->kind == PTX_SINGLE || operand->kind == PTX_DOUBLE)
        return constant(made, decoder->loader, ptx_constant_bits(operand, type));
    if (operand->kind == PTX_VARIABLE)
        return decode_variable(made, decoder, operand->variable, operand->offset);
    if (operand->kind == PTX_FUNCTION)
        return decode_function(made, decoder, operand);
    decoder->loader->program->uses_reserved_shared |= bytes_is(operand->text, "%reserved_smem_offset_1");
    handler *special = operand->kind == PTX_NAME ? special_register_named(operand->text) : NULL;
    return special ? derive(made, decoder, special, decoder->zero, 0) : REFUSE_OPERAND(decoder, operand);
}

static kiln_status add_scalar(decoder *decoder, operation *op, const ptx_operand *operand, char letter)
{
    if (op->slot_count == MAX_SLOTS)
        return REFUSE_OPERAND(decoder, operand);
    slot *made = &op->slots[op->slot_count++];
    if (letter >= 'a')
        return decode_input(made, decoder, operand, form_operand_type(letter, op));
    op->output_count++;
    *made = operand->kind == PTX_SINK ? SLOT_SINK : FIRST_FREE_SLOT + (slot)operand->number;
    return operand->kind == PTX_SINK || is_plain_register(operand) ? KILN_OK : REFUSE_OPERAND(decoder, operand);
}

static kiln_status add_vector(decoder *decoder, operation *op, const ptx_operand *operand, char letter)
{
    bool braced = operand->kind == PTX_VECTOR;
    uint32_t count = braced ? operand->count : 1;
    if ((letter | 0x20) == 'x')
        op->width = (uint8_t)count;
    if (count != op->width)
        return REFUSE_OPERAND(decoder, operand);
    for (uint32_t i = 0; i < count; i++)
        TRY(add_scalar(decoder, op, braced ? &operand->items[i] : operand, letter));
    return KILN_OK;
}

static kiln_status find_matrices(decoder *decoder, operation *op)
{
    program_loader *loader = decoder->loader;
    if ((op->matrices = table_find(&loader->matrices, decoder->instruction->name)))
        return KILN_OK;
    matrix_operands *made;
    NEED(op->matrices = made = NEW(loader->arena, matrix_operands, 1));
    TRY(matrix_operands_read(made, loader->arena, decoder->instruction));
    NEED(table_put(&loader->matrices, loader->scratch, decoder->instruction->name, made));
    return KILN_OK;
}

/* `index` counts the instruction's fragments. */
static kiln_status add_fragment(decoder *decoder, operation *op, const ptx_operand *operand, char letter, size_t index)
{
    TRY(find_matrices(decoder, op));
    const fragment *fragments[] = {&op->matrices->d, &op->matrices->a, &op->matrices->b, &op->matrices->c};
    if (operand->count != fragments[index]->registers)
        return REFUSE_OPERAND(decoder, operand);
    for (uint32_t i = 0; i < operand->count; i++)
        TRY(add_scalar(decoder, op, &operand->items[i], letter));
    return KILN_OK;
}

/* The registers of the operation's slice, as outputs and again as inputs. */
static kiln_status add_accumulators(decoder *decoder, operation *op, const ptx_operand *operand)
{
    uint32_t count = op->matrices->d.registers;
    if (operand->count != count * op->matrices->slices)
        return REFUSE_OPERAND(decoder, operand);
    for (const char *letter = "Ff"; *letter; letter++)
        for (uint32_t i = 0; i < count; i++)
            TRY(add_scalar(decoder, op, &operand->items[op->slice * count + i], *letter));
    return KILN_OK;
}

/* A variable says which space it is in. A function's parameters are on its stack, and only a kernel's are not. */
static void settle_space(const decoder *decoder, operation *op, const ptx_operand *base)
{
    bool named = base->kind == PTX_VARIABLE;
    if (named && op->space == PTX_GENERIC)
        op->space = base->variable->space;
    if (op->space == PTX_PARAM && (named ? is_on_stack(base->variable) : !decoder->routine->source->entry))
        op->space = PTX_LOCAL;
}

static kiln_status add_address(decoder *decoder, operation *op, ptx_operand base, size_t index)
{
    bool is_register = base.kind == PTX_REGISTER;
    op->addresses[index].mask = is_register && base.variable->size < sizeof(uint64_t) ? UINT32_MAX : UINT64_MAX;
    if (is_register) {
        op->addresses[index].offset = base.offset;
        base.offset = 0;
    }
    if (index == 0)
        settle_space(decoder, op, &base);
    return add_scalar(decoder, op, &base, 'q');
}

/* The operation's width becomes the number of coordinates. */
static kiln_status add_box(decoder *decoder, operation *op, const ptx_operand *operand, size_t index)
{
    const ptx_operand *corner = &operand->items[1];
    TRY(add_address(decoder, op, operand->items[0], index));
    op->width = (uint8_t)corner->count;
    for (uint32_t i = 0; i < corner->count; i++)
        TRY(add_scalar(decoder, op, &corner->items[i], 'u'));
    return KILN_OK;
}

/* There is one for each of a box's axes but the first and the last. */
static kiln_status add_offsets(decoder *decoder, operation *op, const ptx_operand *operand)
{
    if (operand->count + 2 != op->width)
        return REFUSE_OPERAND(decoder, operand);
    for (uint32_t i = 0; i < operand->count; i++)
        TRY(add_scalar(decoder, op, &operand->items[i], 'h'));
    return KILN_OK;
}

/* Moves the call's item number `index`, a register or a constant, to the stack or from it. */
static kiln_status add_passing(decoder *decoder, const operation *call, const ptx_operand *item, size_t index)
{
    bool is_result = index < call->call->result_count;
    operation op = blank_operation(decoder, is_result ? take_result : pass_argument);
    op.guard = call->guard;
    op.guard_negated = call->guard_negated;
    op.addresses[0].offset = call->call->items[index].offset;
    TRY(add_scalar(decoder, &op, item, is_result ? 'Q' : 'q'));
    NEED(PUSH(decoder->loader->scratch, &decoder->operations, op));
    return KILN_OK;
}

static kiln_status add_call(decoder *decoder, operation *op)
{
    ptx_call call;
    signature *passed;
    if (!ptx_read_call(&call, decoder->instruction))
        return REFUSE(decoder->loader, decoder->instruction->text, "the call names no function");
    NEED(op->call = passed = NEW(decoder->loader->arena, signature, 1));
    *passed = (signature){.result_count = call.results.count, .count = call.results.count + call.arguments.count};
    NEED(passed->items = NEW(decoder->loader->arena, stack_item, passed->count));
    for (size_t i = 0; i < passed->count; i++) {
        const ptx_operand *item =
            i < call.results.count ? &call.results.items[i] : &call.arguments.items[i - call.results.count];
        if (item->kind == PTX_VARIABLE && is_on_stack(item->variable)) {
            passed->items[i] = (stack_item){decoder->offsets[item->variable->index], (uint32_t)item->variable->size};
            continue;
        }
        passed->items[i] = (stack_item){decoder->passing + (uint32_t)(i * sizeof(uint64_t)), sizeof(uint64_t)};
        decoder->routine->stack_bytes =
            MAX(decoder->routine->stack_bytes, passed->items[i].offset + passed->items[i].size);
        if (i >= call.results.count)
            TRY(add_passing(decoder, op, item, i));
    }
    TRY(add_scalar(decoder, op, &call.target, 'q'));
    NEED(PUSH(decoder->loader->scratch, &decoder->operations, *op));
    for (size_t i = 0; i < call.results.count; i++)
        if (call.results.items[i].kind != PTX_VARIABLE)
            TRY(add_passing(decoder, op, &call.results.items[i], i));
    return KILN_OK;
}

static kiln_status add_operands(decoder *decoder, operation *op, const char *letters)
{
    static const ptx_operand sink = {.kind = PTX_SINK};
    size_t addresses = 0, fragments = 0;
    for (uint32_t i = 0; i < decoder->instruction->operand_count; i++, letters++) {
        const ptx_operand *operand = &decoder->instruction->operands[i];
        letters += *letters == '?';
        if (letters[1] == '|') {
            bool both = operand->kind == PTX_PAIR;
            TRY(add_scalar(decoder, op, both ? &operand->items[0] : operand, *letters));
            letters += 2;
            TRY(add_scalar(decoder, op, both ? &operand->items[1] : &sink, *letters));
        } else if (strchr("vVxX", *letters)) {
            TRY(add_vector(decoder, op, operand, *letters));
        } else if (strchr("fF", *letters)) {
            TRY(add_fragment(decoder, op, operand, *letters, fragments++));
        } else if (*letters == 'G') {
            TRY(add_accumulators(decoder, op, operand));
            fragments++;
        } else if (*letters == 'm') {
            TRY(add_address(decoder, op, operand->items[0], addresses++));
        } else if (*letters == 'b') {
            TRY(add_box(decoder, op, operand, addresses++));
        } else if (*letters == 'o') {
            TRY(add_offsets(decoder, op, operand));
        } else if (*letters != 'l') {
            TRY(add_scalar(decoder, op, operand, *letters));
        }
    }
    return KILN_OK;
}

/* A wgmma has more registers than an operation has slots, so each slice is an operation. The warps meet after the last:
 * once one of them goes on, the whole warpgroup has read its matrices. */
static kiln_status add_warpgroup_product(decoder *decoder, operation *op, const char *letters)
{
    const program *program = decoder->loader->program;
    if (program->target != 90 || !program->has_specific_target)
        return REFUSE(decoder->loader, decoder->instruction->text, "wgmma needs the target sm_90a, not %.*s",
                      BYTES_ARGS(program->module.target));
    TRY(find_matrices(decoder, op));
    for (; op->slice < op->matrices->slices; op->slice++) {
        operation slice = *op;
        TRY(add_operands(decoder, &slice, letters));
        NEED(PUSH(decoder->loader->scratch, &decoder->operations, slice));
    }
    op->run = wait_for_warpgroup;
    NEED(PUSH(decoder->loader->scratch, &decoder->operations, *op));
    return KILN_OK;
}

/* A module has few distinct names, and searching all the forms for each instruction would be most of its load. */
static kiln_status find_form(const form **found, const decoder *decoder)
{
    program_loader *loader = decoder->loader;
    const ptx_instruction *instruction = decoder->instruction;
    const form *form = table_find(&loader->forms, instruction->name);
    if (!form) {
        form = form_next(NULL);
        while (form && !form_has_name(form, instruction))
            form = form_next(form);
        NEED(!form || table_put(&loader->forms, loader->scratch, instruction->name, (void *)form));
    }
    while (form && !form_matches(form, instruction))
        form = form_next(form);
    if (!(*found = form))
        return REFUSE(loader, instruction->text,
                      "the emulator does not support the instruction '%.*s', in '%s'. Run this module on a GPU",
                      BYTES_ARGS(instruction->name), decoder->routine->source->name);
    return KILN_OK;
}

static kiln_status decode_instruction(decoder *decoder)
{
    const ptx_instruction *instruction = decoder->instruction;
    const form *form;
    TRY(find_form(&form, decoder));
    operation op = blank_operation(decoder, form->run);
    op.mode = form->mode;
    form_read_modifiers(&op, instruction);
    if (instruction->guard) {
        if (!is_plain_register(instruction->guard))
            return REFUSE_OPERAND(decoder, instruction->guard);
        op.guard = FIRST_FREE_SLOT + (slot)instruction->guard->number;
        op.guard_negated = instruction->guard->negated;
    }
    if (*form->operands == 'c')
        return add_call(decoder, &op);
    if (*form->operands == 'G')
        return add_warpgroup_product(decoder, &op, form->operands);
    TRY(add_operands(decoder, &op, form->operands));
    NEED(PUSH(decoder->loader->scratch, &decoder->operations, op));
    return KILN_OK;
}

/* `starts` has the index of each instruction's first operation. */
static kiln_status link_branch(decoder *decoder, operation *op, const operation *operations, const size_t *starts)
{
    const ptx_operand *labels = &op->origin->operands[op->origin->operand_count - 1];
    bool indexed = labels->label->targets.count > 0;
    op->target_count = indexed ? labels->label->targets.count : 1;
    labels = indexed ? labels->label->targets.items : labels;
    NEED(op->targets = NEW(decoder->loader->arena, const operation *, op->target_count));
    for (uint32_t i = 0; i < op->target_count; i++) {
        if (labels[i].kind != PTX_LABEL)
            return REFUSE(decoder->loader, labels[i].text, "'%.*s' is not a label", BYTES_ARGS(labels[i].text));
        op->targets[i] = &operations[starts[labels[i].label->instruction]];
    }
    return KILN_OK;
}

static kiln_status finish(decoder *decoder, const size_t *starts)
{
    size_t count = decoder->operations.count;
    operation *operations;
    NEED(operations = arena_copy(decoder->loader->arena, decoder->operations.items, count * sizeof *operations));
    for (operation *op = operations; op < operations + count; op++)
        if (op->run == branch)
            TRY(link_branch(decoder, op, operations, starts));
    decoder->routine->operations = operations;
    return routine_pack_slots(decoder->routine, operations, count);
}

static kiln_status lay_out_variables(decoder *decoder)
{
    routine *routine = decoder->routine;
    const ptx_function *function = routine->source;
    signature *own = &routine->signature;
    *own = (signature){NULL, function->results.count, function->results.count + function->parameters.count};
    NEED(own->items = NEW(decoder->loader->arena, stack_item, own->count));
    NEED(decoder->offsets = NEW(decoder->loader->scratch, uint32_t, function->variables.count));
    for (size_t i = 0; i < function->variables.count; i++) {
        const ptx_variable *variable = function->variables.items[i];
        if (i < own->count && variable->space != PTX_PARAM)
            return REFUSE(decoder->loader, variable->text, "the emulator passes only .param parameters");
        bool stacked = is_on_stack(variable);
        if (!stacked && !ptx_is_kernel_parameter(variable))
            continue;
        uint32_t *end = stacked ? &routine->stack_bytes : &routine->parameter_bytes;
        uint64_t offset = align_up(*end, variable->alignment), limit = stacked ? MAX_STACK_BYTES : MAX_PARAMETER_BYTES;
        if (offset + variable->size > limit)
            return REFUSE(decoder->loader, variable->text, "'%s' has more than %d bytes of %s", function->name,
                          (int)limit, stacked ? "local memory" : "parameters");
        decoder->offsets[i] = (uint32_t)offset;
        *end = (uint32_t)(offset + variable->size);
        routine->stack_alignment = MAX(routine->stack_alignment, variable->alignment);
        if (i < own->count)
            own->items[i] = (stack_item){(uint32_t)offset, (uint32_t)variable->size};
    }
    return KILN_OK;
}

kiln_status routine_decode(routine *routine, program_loader *loader)
{
    const ptx_function *function = routine->source;
    decoder decoder = {loader, routine};
    size_t *starts, count = function->instructions.count;
    routine->slot_count = FIRST_FREE_SLOT + function->register_count;
    routine->stack_alignment = STACK_ALIGNMENT;
    TRY(constant(&decoder.zero, loader, 0));
    TRY(lay_out_variables(&decoder));
    decoder.passing = routine->stack_bytes;
    NEED(starts = NEW(loader->scratch, size_t, count + 1));
    for (size_t i = 0; i < count; i++) {
        decoder.instruction = &function->instructions.items[i];
        starts[i] = decoder.operations.count;
        TRY(decode_instruction(&decoder));
    }
    starts[count] = decoder.operations.count;
    if (!function->defined) {
        handler *provided = system_call_named(function->name);
        NEED(PUSH(loader->scratch, &decoder.operations, blank_operation(&decoder, provided ? provided : trap)));
    }
    NEED(PUSH(loader->scratch, &decoder.operations, blank_operation(&decoder, leave_function)));
    return finish(&decoder, starts);
}
