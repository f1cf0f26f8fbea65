/* Makes the copies of a captured graph take turns. Its clones, parents and instances all have the scratch memory and
 * replicas that were leased to the capture, and the driver does not tell Kiln of them. So each stream of a capture has
 * a lock in device memory, which kernel nodes take and release: those are allowed in every kind of graph. Safe from any
 * thread. */
#pragma once

#include "runtime/lease.h"

/* The work that the stream captures from now until `arena` is freed, on this thread, never overlaps such work of that
 * stream in another copy of the graph. It may be nested. Needs ENTER, until then.
 *
 * A context's first use loads the kernels, for which the driver waits until the device is idle. */
kiln_status graph_lock_hold(arena *arena, kiln_context *context, const stream_identity *stream);
