/* A variant bound to a call: everything is worked out and checked, and only the addresses and the scalars that no
 * expression uses are still open. Many threads may run one plan. */
#pragma once

#include "runtime/launch.h"
#include "variant/variant.h"

typedef struct plan_operand {
    element element;
    bool is_given; /* false for an optional buffer that was left out */
    bool is_sized; /* false for a scalar, and for `[*]` where no shape came with it */
    size_t size;   /* in bytes, from its address to the end of its last element */
} plan_operand;

typedef struct plan {
    const call *call;
    variant_choice choice;
    variant *variant;       /* NULL for an empty call */
    plan_operand *operands; /* for each operand */
    LIST(struct plan_buffer) buffers;
    LIST(struct plan_step) steps;
    size_t scratch_size, zeroed_size; /* one block holds every scratch buffer, the zeroed ones first */
    bool has_host_array;

    /* Set by the tuner. */
    bool is_timed;                       /* a checked variant's kernels run as written */
    bool runs_every_pass;                /* even after one that fails, as for its findings */
    const unsigned char *scratch_filler; /* what scratch memory is to hold at first, or NULL for whatever it does */
} plan;

/* `given` is what the call was bound from; only its types are read. `variant` is the one for that choice. The call
 * outlives the plan. Fails as a launch would, such as with `block-too-large`. The plan of a partial call has only its
 * operands. */
kiln_status plan_create(plan *plan, arena *arena, const call *call, arguments given, const variant_choice *choice,
                        variant *variant);

/* Refuses buffers that overlap an output, or that are Kiln's own and too small. */
kiln_status plan_check_buffers(const plan *plan, arguments given);

/* A cache for plan_check_buffers_with: how many bytes of Kiln's own allocation follow each address. A hit takes no
 * lock. Zero is empty. */
typedef struct known_rooms {
    struct known_room {
        uint64_t generation;
        CUdeviceptr address;
        size_t room;
    } items[64];
} known_rooms;
kiln_status plan_check_buffers_with(known_rooms *known, const plan *plan, arguments given);

/* Queues the passes. `given` has the sizes and alignments of the call's; its buffers may be other device memory. It
 * waits only for host arrays or a checked launch. */
kiln_status plan_run(const plan *plan, CUstream stream, arguments given);
