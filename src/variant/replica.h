/* A variant's code, loaded once for each stream or graph that needs values of the contract's constants to itself.
 * Constant memory belongs to loaded code, so calls that shared it would have to take turns. All the replicas share
 * the source's other variables. Safe from any thread. */
#pragma once

#include "runtime/lease.h"
#include "variant/variant.h"

typedef struct replica_constant {
    CUdeviceptr address; /* 0 where the code has none, as under another section's #ifdef */
    size_t room;
    size_t size;          /* of the value that it holds */
    uint64_t version;     /* of that; 0 for none */
    CUdeviceptr in_graph; /* during a capture, where the graph stores that value */
} replica_constant;

typedef struct replica {
    kiln_kernel *kernels[CONTRACT_MAX_PASSES];
    replica_constant *constants; /* by operand */
    uint64_t version;            /* of all of them together */
    stream_identity stream;      /* that it was taken for */
} replica;

/* The variant's own code is its first replica. The others are unloaded with `arena`. */
kiln_status replicas_create(variant *variant, arena *arena, size_t pass_count);

/* For a variant that is to serve the application: loads those that its next few streams or graphs will need. */
kiln_status replicas_load_spares(const variant *variant);

/* Takes a replica for the stream's next work alone, until replica_return. The versions that it records are those that
 * this work will see, except in a graph, whose copies take turns with it. Needs ENTER until it is returned, and
 * `*taken` must be returned even after a failure. */
kiln_status replica_take(replica **taken, const variant *variant, CUstream stream);

/* For the `cleanup` attribute; `*taken` may be NULL. */
void replica_return(replica **taken);
