/* Barriers that a thread could skip. A thread that returns early misses a barrier, and that is no mistake. One that
 * skips a barrier and joins the others again, where the branch or loop around it ends, is a mistake. The two differ in
 * whether the thread goes on to store something after that join, and such stores are called the barrier's later work.
 *
 * Each function is analysed alone. A call tells its function which barriers the caller is beyond, and which it can
 * still reach, so the verdict is the same as if that function had been inlined. */
#include "check/rewrite/survey.h"

enum { MOST_CALLED_LINES = 24, MOST_BARRIERS_FOLLOWED = 256 };

/* A line's index is its bit. Functions that are called take the first bits, and each kernel has the rest to itself. */
typedef struct barrier_lines {
    guard_site places[32];
    size_t count;
} barrier_lines;

/* The copies of one line's barrier, which unrolling makes, share a bit. */
static void number_barriers(function_facts *facts, barrier_lines *lines, size_t most)
{
    for (size_t i = 0; i < facts->flow.count; i++) {
        guard_site place = facts->instructions[i].place;
        if (!sync_is_syncthreads(sync_of(instruction_at(&facts->flow, i))))
            continue;
        size_t bit = 0;
        while (bit < lines->count && (lines->places[bit].file != place.file || lines->places[bit].line != place.line))
            bit++;
        if (bit == most)
            continue;
        lines->places[bit] = place;
        lines->count = MAX(lines->count, bit + 1);
        facts->barriers |= facts->instructions[i].barriers = (uint32_t)1 << bit;
    }
}

static uint32_t barriers_called(const survey *survey, const trace *trace, const ptx_call *call)
{
    uint32_t barriers = 0;
    const ptx_function *callee;
    for (size_t position = 0; (callee = trace_next_callee(trace, call, &position));)
        barriers |= survey->functions[callee->index].barriers;
    return barriers;
}

/* Gives each call the barriers of what it calls. False where the function gained none by that. */
static bool add_called_barriers(function_facts *facts, const survey *survey, const trace *trace)
{
    uint32_t before = facts->barriers;
    ptx_call call;
    for (size_t i = 0; i < facts->flow.count; i++)
        if (ptx_read_call(&call, instruction_at(&facts->flow, i)))
            facts->barriers |= facts->instructions[i].barriers = barriers_called(survey, trace, &call);
    return facts->barriers != before;
}

/* Sets the barrier's `bits` in `beyond` where threads that passed it join any that did not. `ahead` has the barriers
 * that each instruction leads to. A call stands for the barriers of its function, which a thread may skip in there. */
static kiln_status mark_join(uint64_t *beyond, const flow *flow, const uint64_t *ahead, size_t barrier, uint32_t bits)
{
    ARENA(scratch);
    flow_path unavoidable;
    uint64_t *bypasses;
    bool *stops;
    NEED((bypasses = NEW(&scratch, uint64_t, flow->count + 1)) && (stops = NEW(&scratch, bool, flow->count + 1)));
    stops[barrier] = !instruction_at(flow, barrier)->guard && !opcode_among(instruction_at(flow, barrier), "call ");
    bypasses[0] = 1;
    flow_spread_forward(bypasses, flow, stops);
    TRY(flow_list_unavoidable(&unavoidable, &scratch, flow, barrier));
    uint64_t repeated = ahead[barrier + 1] & bits;
    for (size_t i = 0; i < unavoidable.count; i++) {
        size_t join = unavoidable.items[i];
        beyond[join] |= (bypasses[join] ? bits : repeated) & ~ahead[join];
    }
    return KILN_OK;
}

static bool is_same_call(const ptx_location *a, const ptx_location *b)
{
    for (; a && b; a = a->inlined_at, b = b->inlined_at)
        if (a->file != b->file || a->line != b->line)
            return false;
    return a == b;
}

/* The call that the branch's line was inlined at, or NULL. The compiler may repeat a line without saying so again, so
 * this looks back for one that does. */
static const ptx_location *call_that_holds(const function_facts *facts, size_t branch)
{
    guard_site place = facts->instructions[branch].place;
    for (size_t i = branch + 1; i-- > 0;) {
        const ptx_location *own = instruction_at(&facts->flow, i)->location;
        while (own && own->line != place.line)
            own = own->inlined_at;
        if (own && own->inlined_at && facts->instructions[i].place.file == place.file &&
            facts->instructions[i].place.line == place.line)
            return own->inlined_at;
    }
    return NULL;
}

/* Whether all later work comes from the function that has the branch in its source. Otherwise that function was
 * inlined, and a thread that returns from it goes on. */
static bool holds_later_work(const function_facts *facts, size_t branch)
{
    const ptx_location *call = call_that_holds(facts, branch);
    for (size_t i = branch; call && i < facts->flow.count; i++) {
        const ptx_location *work = instruction_at(&facts->flow, i)->location;
        while (work && !is_same_call(work->inlined_at, call))
            work = work->inlined_at;
        if (!work && facts->instructions[i].beyond)
            return false;
    }
    return true;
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
    if (taken_leaves != other_leaves &&
        (guard_hint_at(&hints->early_returns, place.file, place.line) ||
         (guard_hint_at(&hints->bare_returns, place.file, place.line) && holds_later_work(facts, index))))
        facts->instructions[index].returns = taken_leaves ? RETURNS_IF_TAKEN : RETURNS_IF_NOT_TAKEN;
}

/* A store or a call with no line does not count. The compiler merged it from several, perhaps with one before an early
 * return. */
static bool has_line(const ptx_instruction *instruction)
{
    return !instruction->location || instruction->location->line > 0;
}

static bool is_work(trace *trace, const ptx_function *function, const ptx_instruction *instruction)
{
    memory_use use = memory_use_of(instruction);
    return use.count == 1 && use.accesses[0].kind != KILN_ACCESS_READ && !use.accesses[0].is_mbarrier &&
           !access_is_in(trace, function, use.accesses, PTX_LOCAL) && has_line(instruction);
}

static kiln_status mark_joins(uint64_t *beyond, const function_facts *facts, const uint64_t *ahead)
{
    for (size_t i = 0, followed = 0; i < facts->flow.count && followed < MOST_BARRIERS_FOLLOWED; i++) {
        if (!facts->instructions[i].barriers)
            continue;
        TRY(mark_join(beyond, &facts->flow, ahead, i, facts->instructions[i].barriers));
        followed++;
    }
    return KILN_OK;
}

static kiln_status find_later_work(function_facts *facts, trace *trace)
{
    ARENA(scratch);
    const flow *flow = &facts->flow;
    uint64_t *ahead, *beyond;
    NEED((ahead = NEW(&scratch, uint64_t, flow->count + 1)) && (beyond = NEW(&scratch, uint64_t, flow->count + 1)));
    for (size_t i = 0; i < flow->count; i++)
        ahead[i] = facts->instructions[i].barriers;
    flow_spread_backward(ahead, flow, NULL);
    TRY(mark_joins(beyond, facts, ahead));
    flow_spread_forward(beyond, flow, NULL);
    for (size_t i = 0; i < flow->count; i++) {
        const ptx_instruction *instruction = instruction_at(flow, i);
        instruction_facts *own = &facts->instructions[i];
        bool is_call = opcode_among(instruction, "call ") && has_line(instruction);
        own->is_later_work = (beyond[i] || !flow->function->entry) && is_work(trace, flow->function, instruction);
        own->beyond = own->is_later_work || is_call ? (uint32_t)beyond[i] : 0;
        own->out_of_reach = is_call ? ~(uint32_t)ahead[i + 1] : 0;
        facts->has_later_work |= own->is_later_work;
    }
    for (size_t i = 0; i < flow->count; i++)
        find_early_return(facts, trace->hints, ahead, i);
    return KILN_OK;
}

kiln_status skip_find_all(survey *survey, trace *trace)
{
    function_facts *all = survey->functions, *end = all + trace->module->functions.count;
    barrier_lines called = {0};
    for (function_facts *facts = all; facts < end; facts++)
        if (!facts->flow.function->entry)
            number_barriers(facts, &called, MOST_CALLED_LINES);
    for (bool has_changed = called.count > 0; has_changed;) {
        has_changed = false;
        for (function_facts *facts = all; facts < end; facts++)
            has_changed |= add_called_barriers(facts, survey, trace);
    }
    for (function_facts *facts = all; facts < end; facts++) {
        barrier_lines lines = called;
        if (!(facts->setting & TRAIT_SYNCTHREADS) || (facts->setting & TRAIT_PARTIAL_BARRIER) || facts->counts_barriers)
            continue;
        if (facts->flow.function->entry)
            number_barriers(facts, &lines, COUNT(lines.places));
        TRY(find_later_work(facts, trace));
    }
    return KILN_OK;
}
