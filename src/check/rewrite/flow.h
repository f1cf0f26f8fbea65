/* Where control and values go within one function. */
#pragma once

#include "ptx/module.h"

/* Instructions are numbered as in the function, and `count` stands for its end. A trap leads nowhere. */
typedef struct flow {
    const ptx_function *function;
    size_t count;
    size_t *first;           /* the successors of i are at `first[i]` up to `first[i + 1]`, */
    LIST(size_t) successors; /* in this */
    bool *is_joined;         /* some branch leads here */
    bool *is_in_loop;        /* it lies between a backward branch and its target */
} flow;

kiln_status flow_build(flow *flow, arena *arena, const ptx_function *function);

static inline const ptx_instruction *instruction_at(const flow *flow, size_t index)
{
    return &flow->function->instructions.items[index];
}

/* `masks` has an entry for every instruction and one for the end. Spreading forward adds to each the bits of all that
 * lead to it, and spreading backward those of all that it leads to. No bit enters or leaves an instruction whose entry
 * in `stops`, which may be NULL, is true. */
void flow_spread_forward(uint64_t *masks, const flow *flow, const bool *stops);
void flow_spread_backward(uint64_t *masks, const flow *flow, const bool *stops);

/* Spreads forward, but an instruction does not pass on the bits of its entry in `cleared`. */
void flow_spread_until_cleared(uint64_t *masks, const flow *flow, const uint64_t *cleared);

/* The instructions that every path from `start` to the end passes, in order: its post-dominators. */
typedef LIST(size_t) flow_path;
kiln_status flow_list_unavoidable(flow_path *unavoidable, arena *arena, const flow *flow, size_t start);

/* Instructions from `start` up to `end`, which hold a branch and every path from it until that comes to `end`. */
typedef struct flow_span {
    size_t start, end;
} flow_span;
flow_span flow_span_of_branch(const flow *flow, size_t branch);

/* Whether straight-line code ends with this instruction, or the register `address` changes there. */
bool flow_breaks_after(const flow *flow, size_t index, const ptx_operand *address);

/* Whether control can reach something with an effect only by way of that branch: a store that is not to local memory,
 * an atomic or a call. It is judged by the code that the branch jumps over. */
bool flow_branch_has_effect(const flow *flow, size_t branch);

/* The registers that an instruction writes, and those that it reads, apart from its guard. */
enum { MOST_REGISTERS = 160 };
typedef struct register_list {
    const ptx_operand *items[MOST_REGISTERS];
    size_t count;
} register_list;
void instruction_registers(register_list *written, register_list *read, const ptx_instruction *instruction);

/* `marked` has a flag for each register. flow_mark_sources marks every register that a marked one is computed from,
 * through instructions among `opcodes`, or with NULL through all but loads. flow_mark_results marks every register
 * that is computed from a marked one. */
void flow_mark_sources(bool *marked, const ptx_function *function, const char *opcodes);
void flow_mark_results(bool *marked, const ptx_function *function);
