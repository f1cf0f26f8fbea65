/* The processes that compile. NVRTC takes over signals, changes the locale, can crash or exhaust memory, and barely
 * overlaps its threads, so it is kept out of the application. Safe from any thread. */
#pragma once

#include "base/cancel.h"
#include "compile/request.h"
#include "compile/toolkit.h"
#include "process/channel.h"

/* What a caller allows one compile, and hears of how it ended. */
typedef struct compile_job {
    cancel cancel;
    int interrupt;      /* a channel's, which ends the wait for a worker's answer sooner than `cancel` could */
    double seconds;     /* in place of the settings' bound, unless it is 0 */
    bool is_background; /* background jobs have their own quota of workers, so they never delay the application's */

    bool may_pass;  /* the failure came of the machine's state, not the source, so a retry may succeed */
    bool timed_out; /* with `limit-exceeded` */
} compile_job;

typedef struct workers workers;

/* Starts nothing yet. A worker stays warm for `idle_seconds` after a compile, or until `arena` is freed, by when no
 * compile is under way. `settings` and `toolkit` outlive them; the toolkit is not read before the first compile. */
kiln_status workers_create(workers **created, arena *arena, const settings *settings, const toolkit *toolkit,
                           double idle_seconds);

/* compiler_compile, in a worker. It fails with `worker-error` only where none could start. A compile that passes a
 * bound or finds no memory is `limit-exceeded`, and one that crashes or is killed is `compiler-died`. */
kiln_status workers_compile(bytes *stored, arena *arena, workers *workers, const request *request, compile_job *job);

/* For a worker: compiles what its parent sends, until it sends no more. It never loads the driver. */
kiln_status workers_serve(channel parent);
