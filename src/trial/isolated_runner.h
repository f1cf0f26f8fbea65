/* A runner in a worker, or in this process where no worker can be had. It is set up again after a fault or a timeout.
 * One thread uses it at a time. */
#pragma once

#include "base/cancel.h"
#include "process/child.h"
#include "trial/serve.h"

typedef enum isolation {
    ISOLATE_IF_POSSIBLE, /* in a worker, unless none can use the GPU or run the kernel */
    ISOLATE_ALWAYS,
    ISOLATE_NEVER
} isolation;

/* What the runner has of the caller's own call, or of a variation. */
typedef struct held_state {
    bool has_data, has_reference;
    double reference_seconds; /* of one run, by the host's clock */
    run_reply reference;
    configuration made_by; /* the reference variant, or its counterpart for other values of `uncompared` tunes */
} held_state;

enum { REMEMBERED_SLOW_COMPILES = 8 };

/* The caller sets `device`, `isolation`, `interrupt`, `compile_seconds` and `cancel`, and leaves the rest zero. */
typedef struct isolated_runner {
    int device;             /* the ordinal for a worker */
    isolation isolation;    /* it becomes ISOLATE_NEVER once no worker will do */
    int interrupt;          /* ends its waits */
    double compile_seconds; /* how long it waits for a checked variant to compile; 0 for the default */
    cancel cancel;          /* ends its waits too */

    const call_snapshot *snapshot; /* the call that runs are made on */
    bool shares_faults;            /* a fault would reach the application: in its process, or under MPS */

    child worker;
    trial_server *server; /* in place of the worker, where candidates run in this process */
    arena arena;
    held_state base, varied;
    call_variation variation; /* the variation that `varied` describes */
    bool has_sent;
    variant_choice sent; /* the last variant whose code it was given */

    digest slow_compiles[REMEMBERED_SLOW_COMPILES]; /* the latest requests that it gave up on */
    size_t slow_compile_count;
    bool has_given_up; /* the latest run failed because its compile took too long */
} isolated_runner;

/* Has later runs be on this snapshot, which lasts until another is selected. All that it is given have one base. */
void isolated_runner_select(isolated_runner *isolated, const call_snapshot *snapshot);

static inline held_state *isolated_runner_state(isolated_runner *isolated)
{
    return isolated->snapshot->base ? &isolated->varied : &isolated->base;
}

/* Starts it and gives it the data, as far as that is not done. */
kiln_status isolated_runner_open(isolated_runner *isolated);

/* As runner_run, once it is open. In a worker, a run may take `seconds` before it fails with `limit-exceeded`; after
 * that or a `kernel-fault` the isolated runner is closed. After a run that spoils the data, it has none. A checked
 * variant that is slow to compile is `limit-exceeded` too, and leaves it open. */
kiln_status isolated_runner_run(run_reply *reply, isolated_runner *isolated, const run_request *run, double seconds);

static inline bool isolated_runner_is_running(const isolated_runner *isolated)
{
    return isolated->worker.pid || isolated->server;
}

void isolated_runner_close(isolated_runner *isolated);
