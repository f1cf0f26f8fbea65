/* The memory that an instruction touches. */
#pragma once

#include "check/rewrite/layout.h"
#include "ptx/module.h"
#include <kiln/check.h>

typedef struct memory_access {
    kiln_access kind;
    ptx_space space;
    const ptx_operand *address; /* a register, variable or integer, with its offset */
    uint32_t size, alignment;
    guard_manner manner;
    ptx_type type;             /* of its elements, where it has registers for them */
    const ptx_operand *value;  /* what is loaded into or stored from: a register, a number or a vector; or NULL */
    const ptx_operand *extent; /* of cp.async's source: how many bytes are read, or whether none are; else NULL */
    const ptx_operand *length; /* of a bulk copy, whose `size` is only the least; else NULL */
    const ptx_operand *ranks;  /* of a multicast: the mask of the blocks in which the access is made; else NULL */
    const ptx_operand *corner; /* the coordinates of a box in global memory, whose `address` is its map's; else NULL */
    const ptx_operand *shifts; /* the offsets of an im2col load's box; else NULL */

    /* Where a warp moves a matrix, each of its first `rows` lanes stands for one row. Those of wmma are `stride`
     * elements apart, or with none follow each other; the others have each lane's own address. */
    uint32_t rows, element_bits;
    const ptx_operand *stride;

    bool is_mbarrier, is_im2col;
} memory_access;

/* An mbarrier's accesses race only with its initialisation, so most are only tested for their bounds. */
static inline bool is_settled_mbarrier(const memory_access *access)
{
    return access->is_mbarrier && access->manner != GUARD_MBARRIER;
}

/* What a bulk copy stores is known only from its source, so its target leaves no stamps until both are tested. */
static inline bool is_bulk_target(const memory_access *access)
{
    return access->length && access->kind == KILN_ACCESS_WRITE;
}

/* What wgmma reads from shared memory: `rows` along M or N, and `columns` of 16 bytes along K. */
typedef struct described_matrix {
    const ptx_operand *descriptor;
    uint32_t rows, columns;
    bool is_transposed;
} described_matrix;

/* An instruction on a texture or a surface. */
typedef struct handle_use {
    const ptx_operand *place; /* [handle, coordinates]; NULL where there is no such use */
    kiln_access kind;
    bool is_surface;
    uint32_t size; /* of a surface's access, whose x then counts bytes; else 0 */
} handle_use;

typedef struct memory_use {
    memory_access accesses[3]; /* a copy has its destination first, then its source, then its mbarrier */
    size_t count;
    described_matrix matrices[2]; /* the right one, then the left unless that is in registers */
    size_t matrix_count;
    handle_use handle;
    bool is_unguarded;                    /* it touches memory in a way that cannot be tested or skipped */
    bool is_hidden_write, is_hidden_fill; /* to global and to shared memory */
} memory_use;

/* Parameters and cache hints count as no use. */
memory_use memory_use_of(const ptx_instruction *instruction);

/* The mbarrier that is told when a copy or an asynchronous store has landed, or NULL. */
static inline const memory_access *memory_use_signal(const memory_use *use)
{
    return use->count > 1 && use->accesses[use->count - 1].is_mbarrier ? &use->accesses[use->count - 1] : NULL;
}

/* The first space that its modifiers name, and the last type. */
ptx_space instruction_space(const ptx_instruction *instruction);
ptx_type instruction_type(const ptx_instruction *instruction);

static inline uint32_t instruction_type_size(const ptx_instruction *instruction)
{
    return ptx_types[instruction_type(instruction)].size;
}

/* Whether the opcode, or some modifier, is one of `names`, which has a space after each. */
bool opcode_among(const ptx_instruction *instruction, const char *names);
bool modifier_among(const ptx_instruction *instruction, const char *names);

/* The base of that operand, with its offset; NULL where it is no plain address. */
const ptx_operand *instruction_address(const ptx_instruction *instruction, uint32_t position);

/* The elements of a vector, or else the operand itself. */
static inline size_t operand_elements(const ptx_operand **elements, const ptx_operand *operand)
{
    *elements = operand->kind == PTX_VECTOR ? operand->items : operand;
    return operand->kind == PTX_VECTOR ? operand->count : 1;
}

/* The function that it calls by name, or NULL. */
const ptx_function *instruction_callee(const ptx_instruction *instruction);

/* Whether it would ruin the context: a trap, or the failure of an assertion. */
bool instruction_traps(const ptx_instruction *instruction);

/* A prefetch or the like, which a right kernel can do without. */
bool instruction_is_cache_hint(const ptx_instruction *instruction);

bool instruction_initialises_mbarrier(const ptx_instruction *instruction);

/* Whether it is floating arithmetic that can make a NaN out of numbers. */
bool instruction_makes_nans(const ptx_instruction *instruction);

/* The constant that a function such as powf gives outside its domain. `NAN` has other bits. */
bool operand_is_library_nan(const ptx_operand *operand, ptx_type type);
