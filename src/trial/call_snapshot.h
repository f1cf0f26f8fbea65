/* The call that variants are tried on: a frozen copy of a template and its arguments, and where its data is. */
#pragma once

#include "trial/kernel_traits.h"
#include "trial/meter_layout.h"

typedef enum block_kind {
    BLOCK_BUFFER,
    BLOCK_SCALAR,   /* an argument that is passed by value, and holds a pointer */
    BLOCK_CONSTANT, /* of the contract */
    BLOCK_VARIABLE, /* any other that a kernel or the host writes */
    BLOCK_REACHED   /* every allocation that the others' pointers lead to, one after another */
} block_kind;

/* Memory that the call reads or writes. */
typedef struct snapshot_block {
    const char *name;
    block_kind kind;
    size_t operand; /* its place among the contract's, for a buffer, a scalar or a constant */
    size_t size;
    size_t remainder; /* its address modulo CONTRACT_MAX_ALIGNMENT, which a copy keeps */
    element element;  /* zero where it is not known */
    bool is_read, is_written;
    bool is_sized;     /* its extent follows from the call's sizes */
    bool is_dense;     /* it is sized, and has no gaps between its rows */
    bool has_expected; /* it is held to a given array, and not to the reference variant */
    bool has_pointers;
} snapshot_block;

/* What messages put around a block's name. That of the memory behind pointers is a phrase, and gets nothing. */
static inline const char *block_quote(const snapshot_block *block)
{
    return block->kind == BLOCK_REACHED ? "" : "`";
}

/* An allocation of the application's that pointers lead to, and its place in a block. */
typedef struct pointer_target {
    CUdeviceptr start;
    size_t size, block, offset;
} pointer_target;

/* A range of bytes in one block: of its input, or with `is_expected` of the array that it must match. */
typedef struct portion {
    size_t block;
    bool is_expected;
    size_t offset, size;
} portion;

typedef struct snapshot_data {
    portion portion;
    const void *from;
    bool is_on_host; /* `from` is known to be host memory; otherwise it may be either kind */
} snapshot_data;

typedef struct snapshot_terms {
    variant_choice reference;
    variant_choice baseline; /* the default, which is the reference unless the contract names one */
    kernel_traits traits;
    element elements[CONTRACT_MAX_OPERANDS]; /* of each argument, given or not */
    bool has_host_pointers;                  /* as in `reachable`: such memory has no bounds, so it is not copied */
    bool is_cold;                            /* L2 is flushed before each timed launch */
} snapshot_terms;

/* Another value for a scalar, for a field of a struct argument, or for a buffer or constant that is one number. */
typedef struct scalar_change {
    uint16_t operand, offset;
    kiln_type type; /* KILN_UNKNOWN for no change */
    uint64_t bits;
} scalar_change;

/* Other values for the runs of one value in a part of a block with no type. */
typedef struct untyped_change {
    uint32_t block;
    run_change how;
    uint64_t begin, end; /* in bytes; the end may lie past the block's */
} untyped_change;

/* How a call differs from the caller's own. trial/variation.h makes such calls. It has no padding, as it is compared
 * and hashed by its bytes. */
typedef struct call_variation {
    int64_t sizes[CONTRACT_MAX_OPERANDS];      /* in the order of the call's */
    uint8_t remainders[CONTRACT_MAX_OPERANDS]; /* of each operand's address */
    uint64_t toggled;                          /* a bit for each optional buffer that comes or goes */
    uint64_t cleared, raised;                  /* a bit for each integer scalar that becomes 0, or 1 */
    scalar_change scalar;
    untyped_change untyped;
    uint32_t reached_shift;     /* in bytes, of all that pointers lead to */
    uint8_t has_other_reals;    /* in each real input or scalar that is plain, or equal to an earlier one */
    uint8_t has_other_integers; /* in each input that is all one integer */
    int8_t last_extreme;    /* 1 or -1 to make the last real of each resized input its greatest or its least; else 0 */
    uint8_t tests_overflow; /* that real is large, in every input buffer, and outputs need only stay finite */
} call_variation;

typedef struct call_snapshot {
    call call; /* bound to a private copy of the template source, with checking off */
    arguments given;
    LIST(snapshot_block) blocks;
    LIST(pointer_target) targets;
    snapshot_terms terms;

    /* Only the caller's own call has these. In a worker it has just `description`. */
    bytes description;
    LIST(snapshot_data) data;
    const char *compiler; /* the name of the compiler that made the caller's variant */

    /* A variation has these instead: its data is made on the device, from that of its base. */
    const struct call_snapshot *base;
    call_variation variation;
} call_snapshot;

/* The call and its buffers, whose data is not copied. `plan` is any plan of it. */
kiln_status snapshot_create(call_snapshot *snapshot, arena *arena, const plan *plan, arguments given);

/* snapshot_create, and then all else that trying variants takes: the terms, the variables, and the memory behind
 * pointers. It waits for the stream. A call whose memory cannot be copied is `not-tunable`. */
kiln_status snapshot_create_whole(call_snapshot *snapshot, arena *arena, const plan *plan, arguments given,
                                  CUstream stream);

/* Holds the output that `expected` names to that array, which is not copied. */
kiln_status snapshot_expect(call_snapshot *snapshot, arena *arena, const kiln_arg *expected);

/* False where every output is held to a given array. */
bool snapshot_runs_reference(const call_snapshot *snapshot);

/* Whether the kernel may use addresses that are not those of its buffers. */
bool snapshot_follows_pointers(const call_snapshot *snapshot);

/* Copies the data to the host, so that the caller may change its own. */
kiln_status snapshot_keep_data(call_snapshot *snapshot, arena *arena, CUstream stream);

/* The contract's reference, else the default variant; with no compiler, what a bundle has in its place. */
kiln_status snapshot_reference(variant_choice *choice, const call *call);

/* All but the data, for a worker. What is read points into the reader's data. */
void snapshot_put(builder *out, const call_snapshot *snapshot);
kiln_status snapshot_get(call_snapshot *snapshot, arena *arena, kiln_context *context, reader *in);

static inline const call_snapshot *snapshot_base(const call_snapshot *snapshot)
{
    return snapshot->base ? snapshot->base : snapshot;
}
