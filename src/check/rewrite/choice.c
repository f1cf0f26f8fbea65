/* Finding the loads whose value a thread drops unless one predicate says otherwise. */
#include "check/rewrite/survey.h"

enum { FARTHEST_CHOICE = 48 };

/* A walk along the straight-line code after one load. */
typedef struct walk {
    const flow *flow;
    const uint32_t *uses; /* of each register, in the whole function */
    size_t *derived_from; /* for each register, the last load that it was found to come from, plus one */
    size_t load;
    size_t unseen_uses; /* of the registers that come from the load */
} walk;

static const ptx_instruction *instruction_at(const walk *walk, size_t index)
{
    return &walk->flow->function->instructions.items[index];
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
            walk->unseen_uses += walk->uses[written->items[i]->number];
        walk->derived_from[written->items[i]->number] = walk->load + 1;
    }
}

/* For an instruction that reads one derived register. It has no predicate if that register always counts. */
static load_choice choice_in(const walk *walk, const ptx_instruction *instruction)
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
    if (!predicate || predicate->kind != PTX_REGISTER || !predicate->variable->owner || is_derived(walk, predicate))
        return (load_choice){0};
    return (load_choice){predicate, keeps_if_false != predicate->negated};
}

/* A test that a load was hoisted past comes before that load. */
static bool is_known_at_load(const walk *walk, const ptx_operand *predicate, size_t end)
{
    register_list written, read;
    for (size_t i = walk->load; i < end; i++) {
        instruction_registers(&written, &read, instruction_at(walk, i));
        for (size_t j = 0; j < written.count; j++)
            if (written.items[j]->number == predicate->number)
                return false;
    }
    return true;
}

static bool is_arithmetic(const ptx_instruction *instruction)
{
    return opcode_among(instruction, "mov add sub mul mad fma div rem min max neg abs and or xor not shl shr shf bfe "
                                     "prmt setp selp cvt ");
}

static load_choice find_choice(walk *walk)
{
    load_choice found = {0};
    register_list written, read;
    instruction_registers(&written, &read, instruction_at(walk, walk->load));
    derive(walk, &written);
    size_t end = MIN(walk->flow->count, walk->load + FARTHEST_CHOICE), i = walk->load + 1;
    for (; i < end && walk->unseen_uses > 0 && !walk->flow->is_joined[i] && !instruction_at(walk, i)->guard; i++) {
        size_t derived = 0;
        instruction_registers(&written, &read, instruction_at(walk, i));
        for (size_t j = 0; j < read.count; j++)
            derived += is_derived(walk, read.items[j]);
        if (derived == 0)
            continue;
        load_choice choice = derived == 1 ? choice_in(walk, instruction_at(walk, i)) : (load_choice){0};
        bool differs =
            choice.predicate && found.predicate &&
            (choice.predicate->number != found.predicate->number || choice.keeps_if_false != found.keeps_if_false);
        if (differs || !is_arithmetic(instruction_at(walk, i)))
            return (load_choice){0};
        if (choice.predicate)
            found = choice;
        else
            derive(walk, &written);
        walk->unseen_uses -= derived;
    }
    bool is_whole = walk->unseen_uses == 0 && found.predicate;
    return is_whole && is_known_at_load(walk, found.predicate, i) ? found : (load_choice){0};
}

kiln_status choice_find_all(function_facts *facts)
{
    ARENA(scratch);
    const ptx_function *function = facts->flow.function;
    const ptx_instruction *code = function->instructions.items;
    uint32_t *uses;
    size_t *derived_from;
    NEED(uses = NEW(&scratch, uint32_t, function->register_count + 1));
    NEED(derived_from = NEW(&scratch, size_t, function->register_count + 1));
    register_list written, read;
    for (size_t i = 0; i < facts->flow.count; i++) {
        instruction_registers(&written, &read, &code[i]);
        for (size_t j = 0; j < read.count; j++)
            uses[read.items[j]->number]++;
        if (code[i].guard && code[i].guard->kind == PTX_REGISTER && code[i].guard->number < function->register_count)
            uses[code[i].guard->number]++;
    }
    for (size_t i = 0; i < facts->flow.count; i++) {
        memory_use use = memory_use_of(&code[i]);
        if (use.count == 1 && opcode_among(&code[i], "ld ") && use.accesses[0].manner == GUARD_PLAIN && !code[i].guard)
            facts->instructions[i].choice = find_choice(&(walk){&facts->flow, uses, derived_from, i});
    }
    return KILN_OK;
}
