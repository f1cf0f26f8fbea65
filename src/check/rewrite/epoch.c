/* What a kernel's barriers say of the code between them. An epoch is a block's time from one barrier to the next. */
#include "check/rewrite/survey.h"

enum { BARRIER_BITS = 32, MOST_BARRIERS_FOLLOWED = 256 };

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

/* Later work. A thread that returns early misses a barrier, and that is no mistake. One that skips a barrier and
 * joins the others again, where the branch or loop around it ends, is a mistake. The two differ in whether the
 * thread goes on to store something after that join, and such stores are called the barrier's later work. */

/* The copies of one line's barrier, which unrolling makes, share a bit. */
static void number_barriers(function_facts *facts)
{
    guard_site places[BARRIER_BITS];
    size_t count = 0;
    for (size_t i = 0; i < facts->flow.count; i++) {
        guard_site place = facts->instructions[i].place;
        if (!sync_is_syncthreads(sync_of(instruction_at(&facts->flow, i))))
            continue;
        size_t bit = 0;
        while (bit < count && (places[bit].file != place.file || places[bit].line != place.line))
            bit++;
        if (bit == BARRIER_BITS)
            continue;
        places[bit] = place;
        count = MAX(count, bit + 1);
        facts->instructions[i].barrier = (uint32_t)1 << bit;
    }
}

/* Sets the barrier's bit in `beyond` where threads that passed it join any that did not. `ahead` has the barriers
 * that each instruction leads to. */
static kiln_status mark_join(uint64_t *beyond, const flow *flow, const uint64_t *ahead, size_t barrier, uint32_t bit)
{
    ARENA(scratch);
    flow_path unavoidable;
    uint64_t *bypasses;
    bool *stops;
    NEED((bypasses = NEW(&scratch, uint64_t, flow->count + 1)) && (stops = NEW(&scratch, bool, flow->count + 1)));
    stops[barrier] = !instruction_at(flow, barrier)->guard;
    bypasses[0] = 1;
    flow_spread_forward(bypasses, flow, stops);
    TRY(flow_list_unavoidable(&unavoidable, &scratch, flow, barrier));
    bool repeats = ahead[barrier + 1] & bit;
    for (size_t i = 0; i < unavoidable.count; i++)
        if (!(ahead[unavoidable.items[i]] & bit) && (repeats || bypasses[unavoidable.items[i]]))
            beyond[unavoidable.items[i]] |= bit;
    return KILN_OK;
}

/* The compiler may merge a store before an early return with one after a barrier, and the code then looks as if the
 * threads joined again. Only the source tells the two apart. */
static void find_early_return(function_facts *facts, const guard_hints *hints, const uint64_t *ahead, size_t index)
{
    const flow *flow = &facts->flow;
    guard_site place = facts->instructions[index].place;
    if (!opcode_among(instruction_at(flow, index), "bra ") || !instruction_at(flow, index)->guard)
        return;
    bool taken_leaves = !ahead[flow->successors.items[flow->first[index + 1] - 1]], other_leaves = !ahead[index + 1];
    if (taken_leaves != other_leaves && guard_hint_at(&hints->early_returns, place.file, place.line))
        facts->instructions[index].returns = taken_leaves ? RETURNS_IF_TAKEN : RETURNS_IF_NOT_TAKEN;
}

/* A store with no line does not count. The compiler merged it from several, perhaps with one before an early return. */
static bool is_work(const ptx_instruction *instruction)
{
    memory_use use = memory_use_of(instruction);
    return use.count == 1 && use.accesses[0].kind != KILN_ACCESS_READ && use.accesses[0].space != PTX_LOCAL &&
           !use.accesses[0].is_mbarrier && (!instruction->location || instruction->location->line > 0);
}

kiln_status epoch_find_later_work(function_facts *facts, const guard_hints *hints)
{
    ARENA(scratch);
    const flow *flow = &facts->flow;
    uint64_t *ahead, *beyond;
    NEED((ahead = NEW(&scratch, uint64_t, flow->count + 1)) && (beyond = NEW(&scratch, uint64_t, flow->count + 1)));
    number_barriers(facts);
    for (size_t i = 0; i < flow->count; i++)
        ahead[i] = facts->instructions[i].barrier;
    flow_spread_backward(ahead, flow, NULL);
    for (size_t i = 0, followed = 0; i < flow->count && followed < MOST_BARRIERS_FOLLOWED; i++) {
        if (!facts->instructions[i].barrier)
            continue;
        TRY(mark_join(beyond, flow, ahead, i, facts->instructions[i].barrier));
        followed++;
    }
    flow_spread_forward(beyond, flow, NULL);
    for (size_t i = 0; i < flow->count; i++) {
        facts->instructions[i].beyond = beyond[i] && is_work(instruction_at(flow, i)) ? (uint32_t)beyond[i] : 0;
        facts->has_skippable_barrier |= facts->instructions[i].beyond != 0;
    }
    for (size_t i = 0; i < flow->count && facts->has_skippable_barrier; i++)
        find_early_return(facts, hints, ahead, i);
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
