#include "check/rewrite/origin.h"

#include "check/rewrite/access.h"

static const lineage unset = {LINEAGE_UNSET}, number = {LINEAGE_NUMBER}, loaded = {LINEAGE_LOADED},
                     mixed = {LINEAGE_MIXED}, varying = {LINEAGE_VARYING};

static bool points(lineage value)
{
    return value.kind >= LINEAGE_POINTER;
}

static bool has_tag(lineage value)
{
    return value.kind == LINEAGE_SLOT || value.kind == LINEAGE_POINTER;
}

static bool may_be_untraced(lineage value)
{
    return value.kind == LINEAGE_VARYING ? value.may_be_untraced : !has_tag(value);
}

static lineage join(lineage a, lineage b)
{
    lineage higher = a.kind > b.kind ? a : b, lower = a.kind > b.kind ? b : a;
    if (lower.kind == LINEAGE_UNSET || (has_tag(a) && has_tag(b) && a.tag == b.tag))
        return higher;
    if (points(higher))
        return (lineage){LINEAGE_VARYING, may_be_untraced(a) || may_be_untraced(b)};
    return higher.kind == LINEAGE_SLOT ? loaded : higher;
}

/* Origins. */

static lineage intern(trace *trace, lineage_kind kind, const ptx_variable *variable, guard_origin origin)
{
    uint64_t key[] = {(uintptr_t)variable, origin.offset};
    bytes name = {(const char *)key, sizeof key};
    uintptr_t tag = (uintptr_t)table_find(&trace->tags, name);
    if (!tag) {
        tag = trace->map->origins.count;
        if (tag > UINT16_MAX)
            return mixed;
        if (!PUSH(trace->arena, &trace->variables, variable) || !PUSH(trace->arena, &trace->map->origins, origin) ||
            !table_put(&trace->tags, trace->arena, name, (void *)tag)) {
            trace->is_out_of_memory = true;
            return mixed;
        }
    }
    return (lineage){(uint8_t)kind, .tag = (uint16_t)tag};
}

static lineage address_of(trace *trace, const ptx_variable *variable)
{
    if (variable->space == PTX_PARAM || ptx_types[variable->type].class == 'o' ||
        (variable->size == 0 && variable->space != PTX_SHARED))
        return mixed;
    return intern(trace, LINEAGE_POINTER, variable, (guard_origin){variable->space, variable->name, variable->size});
}

static lineage kernel_parameter(trace *trace, const ptx_function *kernel, const ptx_variable *variable, uint64_t offset)
{
    uint32_t position = variable->index;
    const kiln_kernel_info *info = guard_hint_for(trace->hints, kernel);
    bool is_pointer = info && position < info->parameter_count && info->parameters[position].type == KILN_POINTER;
    if (offset >= variable->size || variable->size - offset < 8)
        return loaded;
    return intern(trace, is_pointer ? LINEAGE_POINTER : LINEAGE_SLOT, variable,
                  (guard_origin){PTX_PARAM, kernel->name, .parameter = position, .offset = (uint32_t)offset});
}

const ptx_variable *trace_variable(const trace *trace, lineage lineage)
{
    const ptx_variable *variable = lineage.kind == LINEAGE_POINTER ? trace->variables.items[lineage.tag] : NULL;
    return variable && variable->space != PTX_PARAM ? variable : NULL;
}

/* Holders. */

size_t trace_holder_count(const ptx_function *function)
{
    return function->register_count + function->variables.count;
}

size_t trace_holder_of_parameter(const ptx_function *function, const ptx_variable *parameter)
{
    size_t holder = function->register_count + parameter->index;
    bool is_holder = parameter->space == PTX_PARAM && parameter->size == 8 && !parameter->array &&
                     parameter->owner == function && !ptx_is_kernel_parameter(parameter);
    return is_holder ? holder : NO_HOLDER;
}

size_t trace_holder_of(const ptx_function *function, const ptx_operand *operand)
{
    if (operand->kind == PTX_REGISTER && operand->variable->owner == function)
        return operand->number;
    return operand->kind == PTX_VARIABLE ? trace_holder_of_parameter(function, operand->variable) : NO_HOLDER;
}

static void define(trace *trace, const ptx_function *function, size_t holder, lineage value)
{
    if (holder == NO_HOLDER)
        return;
    lineage *held = &trace->holders[function->index][holder], joined = join(*held, value);
    trace->has_changed |=
        joined.kind != held->kind || joined.tag != held->tag || joined.may_be_untraced != held->may_be_untraced;
    *held = joined;
}

lineage trace_operand(trace *trace, const ptx_function *function, const ptx_operand *operand)
{
    if (operand->kind == PTX_VARIABLE)
        return address_of(trace, operand->variable);
    if (operand->kind != PTX_REGISTER)
        return number;
    size_t holder = trace_holder_of(function, operand);
    return holder == NO_HOLDER || operand->selected ? mixed : trace->holders[function->index][holder];
}

lineage trace_argument(trace *trace, const ptx_function *function, const ptx_operand *argument)
{
    size_t holder = trace_holder_of(function, argument);
    lineage value = holder == NO_HOLDER ? loaded : trace->holders[function->index][holder];
    return trace_variable(trace, value) ? mixed : value;
}

/* Instructions. */

typedef struct term {
    lineage value;
    const ptx_operand *from;
} term;

static term sum(term a, term b)
{
    term higher = a.value.kind > b.value.kind ? a : b, lower = a.value.kind > b.value.kind ? b : a;
    if (lower.value.kind == LINEAGE_UNSET)
        return (term){unset};
    if (lower.value.kind >= LINEAGE_MIXED)
        return (term){mixed};
    return lower.value.kind == LINEAGE_NUMBER || points(higher.value) ? higher : (term){join(higher.value, loaded)};
}

static term difference(term a, term b)
{
    if (a.value.kind == LINEAGE_UNSET || b.value.kind == LINEAGE_UNSET)
        return (term){unset};
    if (b.value.kind == LINEAGE_NUMBER)
        return a;
    if (has_tag(a.value) && has_tag(b.value) && a.value.tag == b.value.tag)
        return (term){number};
    return (term){MAX(a.value.kind, b.value.kind) >= LINEAGE_MIXED ? mixed : loaded};
}

/* `address & 15` is a number, and `address & ~15` still points into the same buffer. */
static term masked(term value, const ptx_operand *mask, uint32_t size)
{
    if (mask->value < 0x10000)
        return (term){number};
    bool rounds = (mask->value >> (size == 8 ? 63 : 31)) & 1;
    return rounds || value.value.kind <= LINEAGE_NUMBER ? value
                                                        : (term){value.value.kind < LINEAGE_MIXED ? loaded : mixed};
}

/* The result of any other arithmetic on the operands. */
static lineage blend(trace *trace, const ptx_function *function, const ptx_operand *operands, size_t count)
{
    for (const ptx_operand *operand = operands; operand < operands + count; operand++) {
        if (operand->kind == PTX_REGISTER && operand->variable->type == PTX_PRED)
            continue;
        bool is_group = operand->kind == PTX_VECTOR;
        lineage value =
            is_group ? blend(trace, function, operand->items, operand->count) : trace_operand(trace, function, operand);
        if (value.kind >= LINEAGE_MIXED)
            return mixed;
    }
    return number;
}

static term load(trace *trace, const ptx_function *function, const ptx_instruction *instruction, size_t lane)
{
    const ptx_operand *base = instruction->operands[1].items;
    if (instruction_type_size(instruction) < 8)
        return (term){number};
    if (instruction_space(instruction) != PTX_PARAM || base->kind != PTX_VARIABLE)
        return (term){loaded};
    if (ptx_is_kernel_parameter(base->variable))
        return (term){kernel_parameter(trace, function, base->variable, base->offset + 8 * lane)};
    size_t holder = trace_holder_of(function, base);
    return holder == NO_HOLDER ? (term){loaded} : (term){trace->holders[function->index][holder], base};
}

/* A guard names the variable that it tests against, so a variable whose name is not always in scope travels as a
 * varying origin: one declared in inner braces, or any that is passed to a function. */
static bool is_in_inner_scope(const ptx_variable *variable)
{
    int depth = 0;
    for (const char *at = variable->owner ? variable->owner->body.data : NULL; at && at < variable->text.data; at++)
        depth += (*at == '{') - (*at == '}');
    return depth > 1;
}

static term copy(trace *trace, const ptx_instruction *instruction, term source)
{
    const ptx_variable *variable = trace_variable(trace, source.value);
    if (variable &&
        (opcode_among(instruction, "st ") || (source.from->kind == PTX_VARIABLE && is_in_inner_scope(variable))))
        source.value = varying;
    if (source.value.kind == LINEAGE_SLOT && opcode_among(instruction, "cvta "))
        source.value.kind = LINEAGE_POINTER;
    return source;
}

static term evaluate(trace *trace, const ptx_function *function, const ptx_instruction *instruction, size_t lane)
{
    const ptx_operand *operands = instruction->operands;
    size_t count = instruction->operand_count;
    if (count > 1 && operands[1].kind == PTX_ADDRESS)
        return operands[1].count > 0 ? load(trace, function, instruction, lane) : (term){loaded};
    term in[4] = {0};
    for (size_t i = 1; i < MIN(count, COUNT(in)); i++)
        in[i] = (term){trace_operand(trace, function, &operands[i]), &operands[i]};

    bool is_scalar = count > 1 && operands[0].kind != PTX_VECTOR && operands[1].kind != PTX_VECTOR;
    if (is_scalar && count == 2 && opcode_among(instruction, "mov cvta cvt st "))
        return copy(trace, instruction, in[1]);
    if (count == 3 && opcode_among(instruction, "mapa "))
        return in[1];
    if (count == 3 && opcode_among(instruction, "add or xor "))
        return sum(in[1], in[2]);
    if (count == 3 && opcode_among(instruction, "sub "))
        return difference(in[1], in[2]);
    if (count == 3 && opcode_among(instruction, "and ") && operands[2].kind == PTX_INTEGER)
        return masked(in[1], &operands[2], instruction_type_size(instruction));
    if (count == 4 && opcode_among(instruction, "mad "))
        return sum((term){blend(trace, function, operands + 1, 2)}, in[3]);
    if (count == 4 && opcode_among(instruction, "selp "))
        return (term){join(in[1].value, in[2].value)};
    if (opcode_among(instruction, "rem bfe set setp popc clz "))
        return (term){number};
    lineage rest = blend(trace, function, operands + 1, count - 1);
    bool may_be_whole = rest.kind == LINEAGE_NUMBER && instruction_type_size(instruction) == 8 &&
                        opcode_among(instruction, "mov min max and neg not bfi ");
    return (term){may_be_whole ? loaded : rest};
}

lineage trace_definition(const ptx_operand **from, trace *trace, const ptx_function *function,
                         const ptx_instruction *instruction, size_t lane)
{
    term result = opcode_among(instruction, "call ") ? (term){loaded} : evaluate(trace, function, instruction, lane);
    *from = result.from;
    return result.value;
}

size_t trace_targets(const ptx_operand **targets, const ptx_instruction *instruction)
{
    if (instruction->operand_count < 2)
        return 0;
    const ptx_operand *first = instruction->operands;
    bool is_call = opcode_among(instruction, "call ");
    if (first->kind == PTX_ADDRESS && instruction_space(instruction) != PTX_PARAM)
        return 0;
    *targets = first->kind >= PTX_ADDRESS ? first->items : first;
    if (first->kind == PTX_ADDRESS)
        return first->count == 1 && first->items->kind == PTX_VARIABLE;
    return first->kind > PTX_ADDRESS ? first->count : first->kind == PTX_REGISTER && !is_call;
}

static bool fits(const ptx_operand *list, const ptx_variables *formals)
{
    if (list->count != formals->count)
        return false;
    for (size_t i = 0; i < list->count; i++) {
        const ptx_variable *given = list->items[i].kind == PTX_VARIABLE ? list->items[i].variable : NULL;
        if (given && (given->size != formals->items[i]->size || given->array != formals->items[i]->array))
            return false;
    }
    return true;
}

static bool may_call(const ptx_call *call, const ptx_function *callee)
{
    if (!callee->defined || callee->entry || call->arguments.count != callee->parameters.count)
        return false;
    return call->target.kind == PTX_FUNCTION ||
           (fits(&call->arguments, &callee->parameters) && fits(&call->results, &callee->results));
}

const ptx_function *trace_next_callee(const trace *trace, const ptx_call *call, size_t *position)
{
    bool is_direct = call->target.kind == PTX_FUNCTION;
    while (*position < (is_direct ? 1 : trace->pointed_to.count)) {
        const ptx_function *callee = is_direct ? call->target.function : trace->pointed_to.items[*position];
        ++*position;
        if (may_call(call, callee))
            return callee;
    }
    return NULL;
}

static void trace_call(trace *trace, const ptx_function *caller, const ptx_call *call)
{
    const ptx_function *callee;
    for (size_t position = 0; (callee = trace_next_callee(trace, call, &position));)
        for (size_t i = 0; i < callee->parameters.count; i++)
            define(trace, callee, trace_holder_of_parameter(callee, callee->parameters.items[i]),
                   trace_argument(trace, caller, &call->arguments.items[i]));
}

static void trace_instruction(trace *trace, const ptx_function *function, const ptx_instruction *instruction)
{
    const ptx_operand *targets, *from;
    for (size_t lane = 0, count = trace_targets(&targets, instruction); lane < count; lane++)
        define(trace, function, trace_holder_of(function, &targets[lane]),
               trace_definition(&from, trace, function, instruction, lane));
    ptx_call call;
    if (ptx_read_call(&call, instruction))
        trace_call(trace, function, &call);
}

static void note_comparison(trace *trace, const ptx_function *function, const ptx_instruction *instruction)
{
    if (instruction->operand_count < 3 || !opcode_among(instruction, "setp sub "))
        return;
    lineage a = trace_operand(trace, function, &instruction->operands[1]);
    lineage b = trace_operand(trace, function, &instruction->operands[2]);
    if (has_tag(a) && has_tag(b) && a.tag != b.tag)
        trace->map->origins.items[a.tag].is_compared = trace->map->origins.items[b.tag].is_compared = true;
}

static void visit_all(trace *trace, void (*visit)(struct trace *, const ptx_function *, const ptx_instruction *))
{
    for (size_t i = 0; i < trace->module->functions.count; i++) {
        const ptx_function *function = trace->module->functions.items[i];
        for (size_t j = 0; j < function->instructions.count; j++)
            visit(trace, function, &function->instructions.items[j]);
    }
}

kiln_status trace_module(trace *trace, arena *arena, guard_map *map, const ptx_module *module, const guard_hints *hints)
{
    *trace = (struct trace){.arena = arena, .module = module, .hints = hints, .map = map};
    NEED(PUSH(arena, &map->origins, (guard_origin){.symbol = ""}) && PUSH(arena, &trace->variables, NULL));
    TRY(ptx_list_pointed_to(&trace->pointed_to, arena, module));
    NEED(trace->holders = NEW(arena, lineage *, module->functions.count));
    for (size_t i = 0; i < module->functions.count; i++) {
        const ptx_function *function = module->functions.items[i];
        NEED(trace->holders[i] = NEW(arena, lineage, trace_holder_count(function)));
        for (size_t j = 0; j < function->parameters.count; j++)
            if (function->parameters.items[j]->space == PTX_REG)
                define(trace, function, function->parameters.items[j]->first_register, loaded);
    }
    do {
        trace->has_changed = false;
        visit_all(trace, trace_instruction);
    } while (trace->has_changed);
    visit_all(trace, note_comparison);
    NEED(!trace->is_out_of_memory);
    return KILN_OK;
}
