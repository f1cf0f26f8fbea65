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
    point point;
    variant *variant;       /* NULL for an empty call */
    plan_operand *operands; /* for each operand */
    LIST(struct plan_scratch) scratch;
    LIST(struct plan_step) steps;
    bool is_direct; /* it has no scratch buffer or host array */
} plan;

/* `given` is what the call was bound from; only its types are read. `variant` is the one for that point and
 * `is_generic`. The call outlives the plan. Fails as a launch would, such as with `block-too-large`. */
kiln_status plan_create(plan *plan, arena *arena, const call *call, arguments given, const point *point,
                        bool is_generic, variant *variant);

/* Refuses buffers that overlap an output, or that are Kiln's own and too small. */
kiln_status plan_check_buffers(const plan *plan, arguments given);

/* Queues the passes. `given` has the sizes and alignments of the call's; its buffers may be other device memory. It
 * waits only for host arrays, a checked launch, or a constant that has changed. */
kiln_status plan_run(const plan *plan, CUstream stream, arguments given);
