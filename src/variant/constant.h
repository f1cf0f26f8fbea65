/* The values of a contract's `constant` variables, on their way to the code that a call runs.
 *
 * A __device__ variable that a kernel writes is no constant to its calls, whatever the contract says. It is one of the
 * source's shared variables, and each value that is set goes to it once, ahead of the next call. */
#pragma once

#include "variant/plan.h"
#include "variant/replica.h"

kiln_status constants_create(template_source *tpl_source, arena *arena);
void constants_put(builder *out, template_source *tpl_source);
kiln_status constants_get(template_source *tpl_source, reader *in);

/* Fills in where the replica's code has each. Needs ENTER. */
kiln_status constants_locate(replica *replica, template_source *tpl_source);

/* Queues copies of those values that the replica lacks, on the stream that it was taken for. In a graph
 * it lacks them all. Needs ENTER. */
kiln_status constants_deliver(replica *replica, const plan *plan);

/* For one that is among the shared variables: queues the value that was last set, if it has not gone yet. Needs
 * ENTER. */
kiln_status constant_flush(template_source *tpl_source, CUstream stream, const symbol *constant);
