/* Loads that the compiler may have hoisted past their test. It turns `c ? s[0] : v` into a load by every thread and
 * then a choice, as it may for any load from a fixed place in a variable. A thread that drops the value is in no race,
 * so such a load leaves its stamp only where its value is used. Nothing that gives order may lie between the two. */
#include "check/rewrite/twin.h"

enum { FARTHEST_USE = 256, MOST_USES = 32, PENDING_BITS = 32 };

/* A walk through the text after one load. */
typedef struct walk {
    const function_facts *facts;
    const uint32_t *reads; /* of each register, in the whole function */
    size_t *derived_from;  /* for each register, the last load that it was found to come from, plus one */
    size_t load;
    size_t unseen_reads; /* of the registers that come from the load */
    hoisted_use uses[MOST_USES];
    size_t use_count;
} walk;

/* As instruction_registers, with the guard among those that are read. */
static void list_registers(register_list *written, register_list *read, const ptx_instruction *instruction)
{
    const ptx_operand *guard = instruction->guard;
    instruction_registers(written, read, instruction);
    if (guard && guard->kind == PTX_REGISTER && guard->variable->owner && read->count < MOST_REGISTERS)
        read->items[read->count++] = guard;
}

static bool may_give_order(const function_facts *facts, size_t index)
{
    const ptx_instruction *instruction = instruction_at(&facts->flow, index);
    memory_use use = memory_use_of(instruction);
    return sync_of(instruction).kind || opcode_among(instruction, "call ") || facts->instructions[index].is_strong ||
           (use.count > 0 && use.accesses[0].manner != GUARD_PLAIN);
}

static bool is_derived(const walk *walk, const ptx_operand *operand)
{
    return operand->kind == PTX_REGISTER && operand->variable->owner &&
           walk->derived_from[operand->number] == walk->load + 1;
}

static void derive(walk *walk, const register_list *written)
{
    for (size_t i = 0; i < written->count; i++) {
        if (!is_derived(walk, written->items[i]))
            walk->unseen_reads += walk->reads[written->items[i]->number];
        walk->derived_from[written->items[i]->number] = walk->load + 1;
    }
}

/* Sets the use's predicate, if the instruction drops its one derived register for some value of that. */
static void find_choice(hoisted_use *use, const walk *walk, const ptx_instruction *instruction)
{
    const ptx_operand *operands = instruction->operands, *predicate = NULL;
    bool keeps_if_false = false;
    if (opcode_among(instruction, "selp ") && instruction->operand_count == 4) {
        predicate = &operands[3];
        keeps_if_false = is_derived(walk, &operands[2]);
    } else if (opcode_among(instruction, "and or ") && instruction_type(instruction) == PTX_PRED &&
               instruction->operand_count == 3) {
        predicate = &operands[is_derived(walk, &operands[1]) ? 2 : 1];
        keeps_if_false = opcode_among(instruction, "or ");
    }
    if (predicate && predicate->kind == PTX_REGISTER && !is_derived(walk, predicate)) {
        use->predicate = predicate;
        use->keeps_if_false = keeps_if_false != predicate->negated;
    }
}

static bool is_arithmetic(const ptx_instruction *instruction)
{
    return !instruction->guard &&
           opcode_among(instruction, "mov add sub mul mad fma div rem rcp sqrt rsqrt ex2 lg2 min max neg abs and or "
                                     "xor not shl shr shf bfe prmt setp selp cvt ");
}

/* Lists the load's uses. False where it must leave its stamp at once: every thread uses it, or the uses are not known.
 */
static bool find_uses(walk *walk)
{
    const flow *flow = &walk->facts->flow;
    register_list written, read;
    list_registers(&written, &read, instruction_at(flow, walk->load));
    derive(walk, &written);
    bool has_branched = false;
    for (size_t i = walk->load + 1; i < MIN(flow->count, walk->load + FARTHEST_USE) && walk->unseen_reads > 0; i++) {
        const ptx_instruction *instruction = instruction_at(flow, i);
        hoisted_use use = {walk->load, i};
        size_t derived = 0;
        list_registers(&written, &read, instruction);
        for (size_t j = 0; j < read.count; j++)
            derived += is_derived(walk, read.items[j]);
        walk->unseen_reads -= derived;
        if (derived == 1)
            find_choice(&use, walk, instruction);
        if (derived > 0 && !use.predicate && is_arithmetic(instruction))
            derive(walk, &written);
        else if (derived > 0 && (walk->use_count == MOST_USES || !(use.predicate || has_branched)))
            return false;
        else if (derived > 0)
            walk->uses[walk->use_count++] = use;
        if (walk->unseen_reads > 0 && may_give_order(walk->facts, i))
            return false;
        has_branched |= opcode_among(instruction, "bra brx ");
    }
    return walk->unseen_reads == 0 && walk->use_count > 0;
}

static bool may_be_hoisted(twin *twin, size_t index)
{
    const ptx_instruction *instruction = instruction_at(&twin->facts->flow, index);
    memory_use use = memory_use_of(instruction);
    return use.count == 1 && opcode_among(instruction, "ld ") && !instruction->guard &&
           use.accesses[0].address->kind == PTX_VARIABLE && !may_give_order(twin->facts, index) &&
           !twin_must_test(twin, use.accesses) &&
           twin_always_tracks(twin, use.accesses, &twin->facts->instructions[index]);
}

/* The %kiln_pending registers have a bit for each hoisted load, which is set while it has yet to leave its stamp. */
static void clear_pending(twin *twin)
{
    for (uint32_t word = 0; word < twin->pending_words; word++)
        EMIT(twin, "mov.u32 %%kiln_pending%u, 0", word);
}

kiln_status twin_find_hoisted(twin *twin, arena *arena)
{
    const ptx_function *function = twin->function;
    size_t count = function->instructions.count, *derived_from;
    uint32_t *reads, found = 0;
    NEED(twin->hoisted = NEW(arena, hoisted_facts, count + 1));
    NEED(reads = NEW(arena, uint32_t, function->register_count + 1));
    NEED(derived_from = NEW(arena, size_t, function->register_count + 1));
    register_list written, read;
    for (size_t i = 0; i < count; i++) {
        list_registers(&written, &read, &function->instructions.items[i]);
        for (size_t j = 0; j < read.count; j++)
            reads[read.items[j]->number]++;
    }
    for (size_t i = 0; i < count; i++) {
        walk walk = {twin->facts, reads, derived_from, i};
        if (!may_be_hoisted(twin, i) || !find_uses(&walk))
            continue;
        twin->hoisted[i].word = found / PENDING_BITS;
        twin->hoisted[i].bit = 1u << found++ % PENDING_BITS;
        for (size_t j = 0; j < walk.use_count; j++)
            NEED(PUSH(arena, &twin->hoisted[walk.uses[j].index].uses, walk.uses[j]));
    }
    twin->pending_words = (found + PENDING_BITS - 1) / PENDING_BITS;
    if (found > 0)
        EMIT(twin, ".reg .b32 %%kiln_pending<%u>", twin->pending_words);
    clear_pending(twin);
    return KILN_OK;
}

static void stamp_if_pending(twin *twin, hoisted_use use)
{
    twin->index = use.load;
    memory_use load = memory_use_of(twin_instruction(twin));
    uint32_t word = twin->hoisted[use.load].word, bit = twin->hoisted[use.load].bit;
    size_t done = twin->label++;
    if (use.predicate)
        EMIT(twin, "@%s%.*s bra $kiln_%zu", use.keeps_if_false ? "" : "!", BYTES_ARGS(twin_name_of(use.predicate)),
             done);
    EMIT(twin, "and.b32 %%kiln_low, %%kiln_pending%u, %u", word, bit);
    EMIT_TEXT(twin, "setp.eq.u32 %kiln_p, %kiln_low, 0");
    EMIT(twin, "@%%kiln_p bra $kiln_%zu", done);
    EMIT(twin, "xor.b32 %%kiln_pending%u, %%kiln_pending%u, %u", word, word, bit);
    twin_test_access(twin, load.accesses, done);
    EMIT_LABEL(twin, done);
    twin->index = use.index;
}

void twin_follow_hoisted(twin *twin)
{
    const hoisted_facts *own = &twin->hoisted[twin->index];
    for (size_t i = 0; i < own->uses.count; i++)
        stamp_if_pending(twin, own->uses.items[i]);
    if (own->bit)
        EMIT(twin, "or.b32 %%kiln_pending%u, %%kiln_pending%u, %u", own->word, own->word, own->bit);
    if (twin->pending_words > 0 && may_give_order(twin->facts, twin->index))
        clear_pending(twin);
}
