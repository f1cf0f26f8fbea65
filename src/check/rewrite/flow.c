#include "check/rewrite/flow.h"

#include "check/rewrite/access.h"

/* Control. */

static kiln_status add_branch(flow *flow, arena *arena, size_t from, const ptx_operand *target)
{
    if (target->kind != PTX_LABEL)
        return KILN_OK;
    size_t to = target->label->instruction;
    flow->is_joined[to] = true;
    for (size_t i = to; i <= from; i++)
        flow->is_in_loop[i] = true;
    NEED(PUSH(arena, &flow->successors, to));
    return KILN_OK;
}

static kiln_status add_successors(flow *flow, arena *arena, size_t index)
{
    const ptx_instruction *instruction = instruction_at(flow, index);
    const ptx_operand *last =
        instruction->operand_count ? &instruction->operands[instruction->operand_count - 1] : NULL;
    if (instruction->guard || !(opcode_among(instruction, "bra brx ret exit ") || instruction_traps(instruction)))
        NEED(PUSH(arena, &flow->successors, index + 1));
    if (opcode_among(instruction, "ret exit "))
        NEED(PUSH(arena, &flow->successors, flow->count));
    if (last && opcode_among(instruction, "bra "))
        TRY(add_branch(flow, arena, index, last));
    if (last && last->kind == PTX_LABEL && opcode_among(instruction, "brx "))
        for (size_t i = 0; i < last->label->targets.count; i++)
            TRY(add_branch(flow, arena, index, &last->label->targets.items[i]));
    return KILN_OK;
}

kiln_status flow_build(flow *flow, arena *arena, const ptx_function *function)
{
    size_t count = function->instructions.count;
    *flow = (struct flow){function, count};
    NEED(flow->first = NEW(arena, size_t, count + 2));
    NEED((flow->is_joined = NEW(arena, bool, count + 1)) && (flow->is_in_loop = NEW(arena, bool, count + 1)));
    for (size_t i = 0; i < count; i++) {
        TRY(add_successors(flow, arena, i));
        flow->first[i + 1] = flow->first[i + 2] = flow->successors.count;
    }
    return KILN_OK;
}

static void spread(uint64_t *masks, const flow *flow, const bool *stops, const uint64_t *cleared, bool is_forward)
{
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (size_t step = 0; step < flow->count; step++) {
            size_t from = is_forward ? step : flow->count - 1 - step;
            for (size_t edge = flow->first[from]; edge < flow->first[from + 1]; edge++) {
                size_t to = flow->successors.items[edge];
                if (stops && (stops[from] || stops[to]))
                    continue;
                uint64_t *target = &masks[is_forward ? to : from];
                uint64_t both = (masks[from] & ~(cleared ? cleared[from] : 0)) | masks[to];
                has_changed |= *target != both;
                *target = both;
            }
        }
    }
}

void flow_spread_forward(uint64_t *masks, const flow *flow, const bool *stops)
{
    spread(masks, flow, stops, NULL, true);
}

void flow_spread_until_cleared(uint64_t *masks, const flow *flow, const uint64_t *cleared)
{
    spread(masks, flow, NULL, cleared, true);
}

void flow_spread_backward(uint64_t *masks, const flow *flow, const bool *stops)
{
    spread(masks, flow, stops, NULL, false);
}

/* Any one path from `start` to the end, listed from the end. It is empty where there is none. */
static kiln_status find_path(flow_path *path, arena *arena, const flow *flow, size_t start)
{
    size_t *parents, *queue, end = 0;
    NEED((parents = NEW(arena, size_t, flow->count + 1)) && (queue = NEW(arena, size_t, flow->count + 1)));
    parents[queue[end++] = start] = start + 1;
    for (size_t next = 0; next < end; next++)
        for (size_t edge = flow->first[queue[next]]; edge < flow->first[queue[next] + 1]; edge++)
            if (!parents[flow->successors.items[edge]])
                parents[queue[end++] = flow->successors.items[edge]] = queue[next] + 1;
    *path = (flow_path){0};
    for (size_t at = flow->count; parents[at]; at = parents[at] - 1) {
        NEED(PUSH(arena, path, at));
        if (at == start)
            break;
    }
    return KILN_OK;
}

/* Every post-dominator lies on every path to the end, so any one path lists them all. A step of that path is one
 * unless a detour from an earlier step rejoins the path beyond it. */
kiln_status flow_list_unavoidable(flow_path *unavoidable, arena *arena, const flow *flow, size_t start)
{
    flow_path path;
    size_t *steps, *stack, furthest = 1;
    bool *is_seen;
    TRY(find_path(&path, arena, flow, start));
    NEED((steps = NEW(arena, size_t, flow->count + 1)) && (stack = NEW(arena, size_t, flow->count + 1)));
    NEED(is_seen = NEW(arena, bool, flow->count + 1));
    for (size_t i = 0; i < path.count; i++)
        steps[path.items[i]] = path.count - i;
    *unavoidable = (flow_path){0};
    for (size_t step = 1; step <= path.count; step++) {
        size_t depth = 0;
        stack[depth++] = path.items[path.count - step];
        if (step > 1 && furthest == step)
            NEED(PUSH(arena, unavoidable, stack[0]));
        while (depth > 0) {
            size_t from = stack[--depth];
            for (size_t edge = flow->first[from]; edge < flow->first[from + 1]; edge++) {
                size_t to = flow->successors.items[edge];
                furthest = MAX(furthest, steps[to]);
                if (!steps[to] && !is_seen[to])
                    is_seen[stack[depth++] = to] = true;
            }
        }
    }
    return KILN_OK;
}

flow_span flow_span_of_branch(const flow *flow, size_t branch)
{
    flow_span span = {branch, branch + 1}, seen = {branch, branch};
    while (span.start < seen.start || seen.end < span.end) {
        size_t from = span.start < seen.start ? --seen.start : seen.end++;
        for (size_t edge = flow->first[from]; edge < flow->first[from + 1]; edge++) {
            span.start = MIN(span.start, flow->successors.items[edge]);
            span.end = MAX(span.end, flow->successors.items[edge]);
        }
    }
    return span;
}

bool flow_breaks_after(const flow *flow, size_t index, const ptx_operand *address)
{
    const ptx_instruction *instruction = instruction_at(flow, index);
    register_list written, read;
    instruction_registers(&written, &read, instruction);
    for (size_t i = 0; i < written.count && address->kind == PTX_REGISTER; i++)
        if (written.items[i]->number == address->number)
            return true;
    return flow->is_joined[index + 1] || opcode_among(instruction, "bra brx call ret exit trap ");
}

static bool has_effect(const ptx_instruction *instruction)
{
    const ptx_function *callee = instruction_callee(instruction);
    if (opcode_among(instruction, "call "))
        return !callee || !string_starts(callee->name, "__internal_");
    ptx_space space = instruction_space(instruction);
    return opcode_among(instruction, "st atom red ") && space != PTX_LOCAL && space != PTX_PARAM;
}

bool flow_branch_has_effect(const flow *flow, size_t branch)
{
    size_t start = branch, end = branch + 1;
    for (size_t edge = flow->first[branch]; edge < flow->first[branch + 1]; edge++)
        start = MIN(start, flow->successors.items[edge]);
    for (size_t i = start; i < MIN(end, flow->count); i++) {
        if (has_effect(instruction_at(flow, i)))
            return true;
        for (size_t edge = flow->first[i]; edge < flow->first[i + 1]; edge++)
            end = MAX(end, flow->successors.items[edge]);
    }
    return false;
}

/* Values. */

static void add_registers(register_list *list, const ptx_operand *operand)
{
    if (operand->kind == PTX_REGISTER && operand->variable->owner && list->count < MOST_REGISTERS)
        list->items[list->count++] = operand;
    for (size_t i = 0; operand->kind >= PTX_ADDRESS && i < operand->count; i++)
        add_registers(list, &operand->items[i]);
}

void instruction_registers(register_list *written, register_list *read, const ptx_instruction *instruction)
{
    written->count = read->count = 0;
    if (instruction->operand_count == 0)
        return;
    bool only_reads = instruction->operands[0].kind == PTX_ADDRESS || opcode_among(instruction, "brx nanosleep ") ||
                      (opcode_among(instruction, "bar barrier ") && !ptx_has_modifier(instruction, "red")) ||
                      (opcode_among(instruction, "call ") && instruction->operands[0].kind != PTX_LIST);
    for (size_t i = 0; i < instruction->operand_count; i++)
        add_registers(i == 0 && !only_reads ? written : read, &instruction->operands[i]);
}

static bool mark_if_any(bool *marked, const register_list *targets, const register_list *sources)
{
    bool is_any = false, has_changed = false;
    for (size_t i = 0; i < sources->count; i++)
        is_any |= marked[sources->items[i]->number];
    for (size_t i = 0; is_any && i < targets->count; i++) {
        has_changed |= !marked[targets->items[i]->number];
        marked[targets->items[i]->number] = true;
    }
    return has_changed;
}

void flow_mark_sources(bool *marked, const ptx_function *function, const char *opcodes)
{
    register_list written, read;
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (size_t i = function->instructions.count; i-- > 0;) {
            const ptx_instruction *instruction = &function->instructions.items[i];
            if (opcodes ? !opcode_among(instruction, opcodes) : opcode_among(instruction, "ld atom "))
                continue;
            instruction_registers(&written, &read, instruction);
            has_changed |= mark_if_any(marked, &read, &written);
        }
    }
}

void flow_mark_results(bool *marked, const ptx_function *function)
{
    register_list written, read;
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (size_t i = 0; i < function->instructions.count; i++) {
            instruction_registers(&written, &read, &function->instructions.items[i]);
            has_changed |= mark_if_any(marked, &written, &read);
        }
    }
}
