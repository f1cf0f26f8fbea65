/* Traces each register to the argument or variable that it points into.
 *
 * The analysis ignores the order of instructions: a register gets what all its definitions have in common. Where
 * that is several origins, the twin carries the origin beside the register as it runs. Arithmetic that could carry
 * an address from one buffer to another loses the origin, so an origin that is given is right. */
#pragma once

#include "base/table.h"
#include "check/rewrite/rewrite.h"
#include "ptx/reach.h"

typedef enum lineage_kind {
    LINEAGE_UNSET,   /* no definition has been seen */
    LINEAGE_NUMBER,  /* owes nothing to an address */
    LINEAGE_SLOT,    /* a number or an address, from the origin `tag` among the kernel's parameters */
    LINEAGE_LOADED,  /* a number or an address, from memory */
    LINEAGE_MIXED,   /* made from addresses in some way that has no origin, such as their difference */
    LINEAGE_POINTER, /* points into the origin `tag` */
    LINEAGE_VARYING, /* points into an origin that is known only at run time */
} lineage_kind;

typedef struct lineage {
    uint8_t kind;
    bool may_be_untraced; /* for LINEAGE_VARYING */
    uint16_t tag;
} lineage;

typedef struct trace {
    arena *arena;
    const ptx_module *module;
    const guard_hints *hints;
    guard_map *map;                       /* gets the origins */
    LIST(const ptx_variable *) variables; /* by tag: the variable or the kernel's parameter */
    table tags;
    ptx_functions pointed_to;
    lineage **holders; /* by function */
    bool has_changed, is_out_of_memory;
} trace;

kiln_status trace_module(trace *trace, arena *arena, guard_map *map, const ptx_module *module,
                         const guard_hints *hints);

/* A holder is what can have a lineage: each register, and each eight-byte parameter of a call. */
#define NO_HOLDER SIZE_MAX
size_t trace_holder_count(const ptx_function *function);
size_t trace_holder_of(const ptx_function *function, const ptx_operand *operand);
size_t trace_holder_of_parameter(const ptx_function *function, const ptx_variable *parameter);

lineage trace_operand(trace *trace, const ptx_function *function, const ptx_operand *operand);

/* What a call hands to the callee's parameter for that argument. */
lineage trace_argument(trace *trace, const ptx_function *function, const ptx_operand *argument);

/* The operands that an instruction defines. */
size_t trace_targets(const ptx_operand **targets, const ptx_instruction *instruction);

/* The lineage that the instruction gives its target number `lane`. `*from` becomes the operand that the origin came
 * from, or NULL. A selp has two such operands and gives NULL. */
lineage trace_definition(const ptx_operand **from, trace *trace, const ptx_function *function,
                         const ptx_instruction *instruction, size_t lane);

/* Goes through the functions that the call can be to, and ends with NULL. `*position` starts at 0. */
const ptx_function *trace_next_callee(const trace *trace, const ptx_call *call, size_t *position);

/* The variable whose address has that lineage, or NULL. */
const ptx_variable *trace_variable(const trace *trace, lineage lineage);
