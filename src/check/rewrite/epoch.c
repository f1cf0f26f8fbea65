/* What a kernel's barriers say of the code between them. An epoch is a block's time from one barrier to the next. */
#include "check/rewrite/survey.h"

/* Quiet reads. Most of a tiled kernel's accesses are reads in an epoch that has no write, and can be in no race. */

/* A bit that stands for the shared variable that the access is in, or all bits if that is not known. All dynamic
 * arrays start at one address, and share a bit. */
static uint64_t variable_mask(trace *trace, const ptx_function *function, const memory_access *access)
{
    lineage origin = trace_operand(trace, function, access->address);
    const ptx_variable *variable = trace_variable(trace, origin);
    if (access->is_mbarrier || !access_may_be_in(trace, function, access, PTX_SHARED))
        return 0;
    return !variable ? UINT64_MAX : variable->size == 0 ? 1 : (uint64_t)2 << origin.tag % 63;
}

static uint64_t written_by(trace *trace, const flow *flow, size_t index, bool calls_write)
{
    memory_use use = memory_use_of(instruction_at(flow, index));
    uint64_t written = calls_write && opcode_among(instruction_at(flow, index), "call ") ? UINT64_MAX : 0;
    for (size_t i = 0; i < use.count; i++)
        written |=
            use.accesses[i].kind != KILN_ACCESS_READ ? variable_mask(trace, flow->function, &use.accesses[i]) : 0;
    return written;
}

kiln_status epoch_find_quiet_reads(function_facts *facts, trace *trace, bool calls_write)
{
    ARENA(scratch);
    const flow *flow = &facts->flow;
    uint64_t *written;
    bool *is_barrier;
    NEED((written = NEW(&scratch, uint64_t, flow->count + 1)) && (is_barrier = NEW(&scratch, bool, flow->count + 1)));
    for (size_t i = 0; i < flow->count; i++) {
        is_barrier[i] = !instruction_at(flow, i)->guard && sync_is_syncthreads(sync_of(instruction_at(flow, i)));
        written[i] = written_by(trace, flow, i, calls_write);
    }
    /* Each write spreads back to the start of its epoch, and from there to every instruction of that epoch. */
    flow_spread_backward(written, flow, is_barrier);
    flow_spread_forward(written, flow, is_barrier);
    for (size_t i = 0; i < flow->count; i++) {
        memory_use use = memory_use_of(instruction_at(flow, i));
        const memory_access *access = use.accesses;
        facts->instructions[i].is_quiet = use.count == 1 && access->kind == KILN_ACCESS_READ &&
                                          access_is_in(trace, flow->function, access, PTX_SHARED) &&
                                          !(written[i] & variable_mask(trace, flow->function, access));
    }
    return KILN_OK;
}

/* Setting the time. Where each thread counts the barriers itself, a warp's clock matters only to its own stamps. So it
 * is left alone in an epoch that has none, and in the warps that a branch takes past them all, as in a reduction. */

static bool may_stamp(const function_facts *facts, size_t index)
{
    const ptx_instruction *instruction = instruction_at(&facts->flow, index);
    memory_use use = memory_use_of(instruction);
    return opcode_among(instruction, "call ") || use.count > 1 ||
           (use.count == 1 && !needs_no_stamp(&facts->instructions[index], use.accesses));
}

/* The first branch after the barrier, if only the threads that do not take it may stamp; else the barrier. */
static size_t last_before_stamps(const function_facts *facts, const uint64_t *leads_to_stamp, size_t barrier)
{
    const flow *flow = &facts->flow;
    for (size_t i = barrier + 1; i < flow->count && !flow->is_joined[i] && !may_stamp(facts, i); i++) {
        if (!opcode_among(instruction_at(flow, i), "bra brx "))
            continue;
        size_t stamping_ways = 0;
        for (size_t edge = flow->first[i]; edge < flow->first[i + 1]; edge++)
            stamping_ways += leads_to_stamp[flow->successors.items[edge]];
        bool may_go_on = opcode_among(instruction_at(flow, i), "bra ") && instruction_at(flow, i)->guard;
        return may_go_on && stamping_ways == 1 && leads_to_stamp[i + 1] ? i : barrier;
    }
    return barrier;
}

kiln_status epoch_place_times(function_facts *facts)
{
    ARENA(scratch);
    const flow *flow = &facts->flow;
    uint64_t *leads_to_stamp;
    bool *is_barrier;
    NEED(leads_to_stamp = NEW(&scratch, uint64_t, flow->count + 1));
    NEED(is_barrier = NEW(&scratch, bool, flow->count + 1));
    for (size_t i = 0; i < flow->count; i++) {
        is_barrier[i] = sync_is_syncthreads(sync_of(instruction_at(flow, i)));
        leads_to_stamp[i] = may_stamp(facts, i);
    }
    flow_spread_backward(leads_to_stamp, flow, is_barrier);
    for (size_t i = 0; i < flow->count; i++)
        if (is_barrier[i] && leads_to_stamp[i + 1])
            facts->instructions[last_before_stamps(facts, leads_to_stamp, i)].sets_time = true;
    return KILN_OK;
}

/* Uniform barriers. A register is uniform if it has one value in all the threads of a block. A branch on any other may
 * part them, and they run apart until its paths join. */

static bool is_uniform_operand(const ptx_operand *operand, const bool *differs)
{
    if (operand->kind == PTX_NAME)
        return string_starts(operand->text.data, "%ntid") || string_starts(operand->text.data, "%ctaid") ||
               string_starts(operand->text.data, "%nctaid") || bytes_is(operand->text, "WARP_SZ");
    if (operand->kind == PTX_REGISTER)
        return operand->variable->owner && !differs[operand->number];
    for (size_t i = 0; operand->kind >= PTX_ADDRESS && i < operand->count; i++)
        if (!is_uniform_operand(&operand->items[i], differs))
            return false;
    return true;
}

static bool is_uniform_load(const ptx_instruction *instruction)
{
    const ptx_operand *address = opcode_among(instruction, "ld ") ? instruction_address(instruction, 1) : NULL;
    return address && (instruction_space(instruction) == PTX_CONST || ptx_has_modifier(instruction, "nc") ||
                       (address->kind == PTX_VARIABLE && ptx_is_kernel_parameter(address->variable)));
}

/* Whether it does the same in every thread that reaches it. */
static bool is_uniform(const ptx_instruction *instruction, const bool *differs)
{
    if (instruction->guard && !is_uniform_operand(instruction->guard, differs))
        return false;
    for (size_t i = 0; i < instruction->operand_count; i++)
        if (!is_uniform_operand(&instruction->operands[i], differs))
            return false;
    return is_uniform_load(instruction) ||
           opcode_among(instruction, "mov add sub mul mad fma div rem min max neg abs and or xor not shl shr shf bfe "
                                     "bfi clz prmt setp selp cvt cvta bra brx ret exit ");
}

/* False where nothing new was found. */
static bool find_differences(bool *differs, bool *is_apart, const flow *flow)
{
    bool has_changed = false;
    register_list written, read;
    for (size_t i = 0; i < flow->count; i++) {
        if (!is_apart[i] && is_uniform(instruction_at(flow, i), differs))
            continue;
        if (!is_apart[i] && flow->first[i + 1] - flow->first[i] > 1) {
            flow_span span = flow_span_of_branch(flow, i);
            memset(is_apart + span.start, true, span.end - span.start);
            has_changed = true;
        }
        instruction_registers(&written, &read, instruction_at(flow, i));
        for (size_t j = 0; j < written.count; j++) {
            has_changed |= !differs[written.items[j]->number];
            differs[written.items[j]->number] = true;
        }
    }
    return has_changed;
}

kiln_status epoch_are_uniform(bool *are_uniform, const flow *flow)
{
    ARENA(scratch);
    bool *differs, *is_apart;
    NEED(differs = NEW(&scratch, bool, flow->function->register_count + 1));
    NEED(is_apart = NEW(&scratch, bool, flow->count + 1));
    while (find_differences(differs, is_apart, flow))
        continue;
    *are_uniform = true;
    for (size_t i = 0; i < flow->count; i++)
        if (sync_of(instruction_at(flow, i)).kind == SYNC_BARRIER)
            *are_uniform &= !is_apart[i] && !instruction_at(flow, i)->guard;
    return KILN_OK;
}
