/* What a load or store is for, as far as the code around it tells. Right kernels have idioms that look like races, such
 * as a loop that waits on a flag, and these are told apart here. */
#include "check/rewrite/survey.h"

/* For each register: whether anything reads it, whether a predicate depends on it, whether it becomes the value that
 * a compare-and-swap expects, and whether it comes from an integer `min` or `max`. */
typedef struct register_roles {
    bool *is_read, *decides, *is_guess, *is_clamped;
} register_roles;

static kiln_status find_roles(register_roles *roles, arena *arena, const ptx_function *function)
{
    size_t count = function->register_count;
    NEED(roles->is_read = NEW(arena, bool, 4 * count + 1));
    roles->decides = roles->is_read + count;
    roles->is_guess = roles->decides + count;
    roles->is_clamped = roles->is_guess + count;
    register_list written, read;
    for (size_t i = 0; i < function->instructions.count; i++) {
        const ptx_instruction *instruction = &function->instructions.items[i];
        const ptx_operand *guard = instruction->guard, *operands = instruction->operands;
        instruction_registers(&written, &read, instruction);
        for (size_t j = 0; j < read.count; j++)
            roles->is_read[read.items[j]->number] = true;
        if (written.count == 1 && opcode_among(instruction, "min max ") &&
            ptx_types[instruction_type(instruction)].class != 'f')
            roles->is_clamped[written.items[0]->number] = true;
        if (guard && guard->kind == PTX_REGISTER && guard->number < count)
            roles->is_read[guard->number] = roles->decides[guard->number] = true;
        if (ptx_has_modifier(instruction, "cas") && instruction->operand_count > 2 &&
            operands[2].kind == PTX_REGISTER && operands[2].number < count)
            roles->is_guess[operands[2].number] = true;
    }
    flow_mark_results(roles->is_clamped, function);
    flow_mark_sources(roles->decides, function, NULL);
    flow_mark_sources(roles->is_guess, function, "mov cvt ");
    return KILN_OK;
}

static bool is_any_marked(const bool *marked, const register_list *registers)
{
    for (size_t i = 0; i < registers->count; i++)
        if (marked[registers->items[i]->number])
            return true;
    return false;
}

static void find_observer(function_facts *facts, const register_roles *roles, size_t index)
{
    const ptx_instruction *instruction = instruction_at(&facts->flow, index);
    instruction_facts *own = &facts->instructions[index];
    if (!opcode_among(instruction, "ld atom mbarrier "))
        return;
    memory_use use = memory_use_of(instruction);
    register_list written, read;
    instruction_registers(&written, &read, instruction);
    if (use.count == 0)
        return;
    const memory_access *access = use.accesses;
    bool sees_others = access->manner != GUARD_PLAIN || access->is_mbarrier || ptx_has_modifier(instruction, "cg");
    own->polls = sees_others && facts->flow.is_in_loop[index] && is_any_marked(roles->decides, &written);
    own->is_strong = access->kind == KILN_ACCESS_READ && access->manner <= GUARD_VOLATILE &&
                     (own->polls || is_any_marked(roles->is_guess, &written));
    own->is_observed = (own->polls || access->manner != GUARD_PLAIN) && is_any_marked(roles->is_read, &written);
    if (own->is_observed && !access->is_mbarrier && (own->polls || access->manner > GUARD_VOLATILE))
        facts->own.traits |= TRAIT_OBSERVES;
    bool may_poll = own->polls || (own->is_observed && !facts->flow.function->entry); /* the loop may be a caller's */
    if (may_poll && !access->is_mbarrier && access->space != PTX_SHARED)
        facts->own.traits |= TRAIT_WAITS;
}

/* A replay does not print, so it could not give the kernel what printf returns. That is loaded just after the call. */
static void find_printed_count(function_facts *facts, const register_roles *roles, size_t index)
{
    const ptx_function *callee = instruction_callee(instruction_at(&facts->flow, index));
    if (!callee || !string_is(callee->name, "vprintf") || index + 1 == facts->flow.count)
        return;
    const ptx_instruction *next = instruction_at(&facts->flow, index + 1);
    register_list written, read;
    instruction_registers(&written, &read, instruction_space(next) == PTX_PARAM ? next : next - 1);
    if (is_any_marked(roles->is_read, &written))
        facts->own.traits |= TRAIT_IRREVERSIBLE;
}

/* Unrolled loops clamp the index of a load that may be past the end, and test it before they use the value. */
static bool is_spare_load(const function_facts *facts, const register_roles *roles, size_t index)
{
    const ptx_instruction *code = facts->flow.function->instructions.items;
    register_list loaded, written, read;
    instruction_registers(&loaded, &read, &code[index]);
    if (!opcode_among(&code[index], "ld ") || !is_any_marked(roles->is_clamped, &read))
        return false;
    for (size_t i = index + 1; i < facts->flow.count; i++) {
        if (opcode_among(&code[i], "bra brx ret exit "))
            return code[i].guard != NULL;
        instruction_registers(&written, &read, &code[i]);
        for (size_t j = 0; j < read.count * loaded.count; j++)
            if (read.items[j / loaded.count]->number == loaded.items[j % loaded.count]->number)
                return false;
    }
    return false;
}

/* "After" is by the order of the text. `stored` has a bit for each origin that was stored to since the last barrier. */
static void find_read_back(uint64_t *stored, function_facts *facts, trace *trace, size_t index)
{
    const ptx_instruction *instruction = instruction_at(&facts->flow, index);
    memory_use use = memory_use_of(instruction);
    const memory_access *access = use.accesses;
    if (sync_is_syncthreads(sync_of(instruction)))
        *stored = 0;
    if (use.count != 1 || access->manner != GUARD_PLAIN)
        return;
    uint64_t bit = (uint64_t)1 << trace_operand(trace, facts->flow.function, access->address).tag % 64;
    facts->instructions[index].reads_back = access->kind == KILN_ACCESS_READ && (*stored & bit);
    *stored |= access->kind == KILN_ACCESS_WRITE ? bit : 0;
}

static bool is_same_place(const memory_access *a, const memory_access *b)
{
    const ptx_operand *first = a->address, *second = b->address;
    return a->space == b->space && a->size == b->size && first->kind == second->kind &&
           first->variable == second->variable && first->offset == second->offset &&
           (first->kind != PTX_REGISTER || first->number == second->number);
}

static bool is_plain(const function_facts *facts, size_t index, const memory_use *use)
{
    return use->count == 1 && use->accesses[0].value && use->accesses[0].manner == GUARD_PLAIN &&
           !facts->instructions[index].is_strong && !instruction_at(&facts->flow, index)->guard;
}

/* A load that a store to the same place always follows, on the same line and with no order between, is in no race
 * that the store is not in. */
static void find_modification(function_facts *facts, trace *trace, size_t load)
{
    enum { FARTHEST_STORE = 64 };
    const ptx_function *function = facts->flow.function;
    const ptx_instruction *code = function->instructions.items;
    memory_use loaded = memory_use_of(&code[load]);
    const memory_access *source = loaded.accesses;
    instruction_facts *own = &facts->instructions[load];
    if (!is_plain(facts, load, &loaded) || source->kind != KILN_ACCESS_READ ||
        access_is_in(trace, function, source, PTX_LOCAL))
        return;
    for (size_t i = load + 1; i < MIN(facts->flow.count, load + FARTHEST_STORE); i++) {
        memory_use use = memory_use_of(&code[i]);
        if (flow_breaks_after(&facts->flow, i - 1, source->address) || sync_of(&code[i]).kind ||
            (use.count > 0 && !is_plain(facts, i, &use)))
            return;
        if (use.count == 0 || use.accesses[0].kind != KILN_ACCESS_WRITE || !is_same_place(source, use.accesses))
            continue;
        instruction_facts *store = &facts->instructions[i];
        if (store->place.file == own->place.file && store->place.line == own->place.line)
            own->modifies = store->modifies = true;
        return;
    }
}

/* An arrival or a wait may come too soon if some path leads to it with no barrier, from an initialisation or from the
 * kernel's start; and too late if one leads on from it to an initialisation. Most kernels have none, and then their
 * mbarriers leave no stamps. */
static kiln_status find_exposed_mbarrier_uses(function_facts *facts)
{
    ARENA(scratch);
    const flow *flow = &facts->flow;
    const ptx_instruction *code = flow->function->instructions.items;
    uint64_t *is_early, *is_late;
    bool *is_barrier, has_any = false;
    NEED((is_early = NEW(&scratch, uint64_t, flow->count + 1)) && (is_late = NEW(&scratch, uint64_t, flow->count + 1)));
    NEED(is_barrier = NEW(&scratch, bool, flow->count + 1));
    for (size_t i = 0; i < flow->count; i++) {
        sync_kind kind = sync_of(&code[i]).kind;
        is_barrier[i] = !code[i].guard && (kind == SYNC_BARRIER || kind == SYNC_CLUSTER_WAIT);
        is_late[i] = instruction_initialises_mbarrier(&code[i]);
        is_early[i] = is_late[i] || (i == 0 && flow->function->entry);
    }
    flow_spread_forward(is_early, flow, is_barrier);
    flow_spread_backward(is_late, flow, is_barrier);
    for (size_t i = 0; i < flow->count; i++) {
        sync_kind kind = sync_of(&code[i]).kind;
        if ((is_early[i] || is_late[i]) && (kind == SYNC_MBARRIER_ARRIVAL || kind == SYNC_MBARRIER_TEST)) {
            facts->instructions[i].on_mbarrier = KILN_ACCESS_READ;
            has_any = true;
        }
    }
    for (size_t i = 0; i < flow->count && has_any; i++)
        if (instruction_initialises_mbarrier(&code[i]))
            facts->instructions[i].on_mbarrier = KILN_ACCESS_WRITE;
    return KILN_OK;
}

kiln_status role_find_all(function_facts *facts, trace *trace)
{
    ARENA(scratch);
    register_roles roles;
    uint64_t stored = 0;
    TRY(find_roles(&roles, &scratch, facts->flow.function));
    for (size_t i = 0; i < facts->flow.count; i++) {
        find_observer(facts, &roles, i);
        find_printed_count(facts, &roles, i);
        facts->instructions[i].place.is_spare = is_spare_load(facts, &roles, i);
        find_read_back(&stored, facts, trace, i);
    }
    for (size_t i = 0; i < facts->flow.count && trace->map->level == CHECK_FULL; i++)
        find_modification(facts, trace, i);
    bool has_order = facts->own.traits & TRAIT_ORDER;
    return has_order && trace->map->level == CHECK_FULL ? find_exposed_mbarrier_uses(facts) : KILN_OK;
}
