/* Runs variants on private copies of a snapshot's data, in this process. One thread uses a runner at a time. */
#pragma once

#include "trial/comparison.h"
#include "trial/plain_data.h"

enum { MOST_TIMINGS = 9, MOST_FINDINGS = 16 };

typedef enum run_kind {
    RUN_REFERENCE, /* makes the outputs that later checks are held to */
    RUN_CHECK,     /* runs the variant once on fresh outputs, times that, and compares them if there is a reference */
    RUN_TIME,
    RUN_NOTHING /* only says why the variant, checked, could still fault */
} run_kind;

/* A request and its reply hold no pointer, so they cross to a worker as they are. */
typedef struct run_request {
    run_kind kind;
    variant_choice choice;
    int launches, timings; /* for RUN_TIME: launches are fewer where each needs its data or L2 reset */
} run_request;

typedef struct run_finding {
    kiln_status status;
    int line;
    uint64_t address; /* of an access that was refused, in global memory; else 0 */
    bool is_stray;    /* that address is in none of the memory that the runner has */
    remark message;
} run_finding;

typedef struct run_reply {
    double ms;         /* of one run of all passes; the median of the timings */
    remark difference; /* a check's from the reference; or, for the reference, how two runs of it differ */
    bool has_spoiled;  /* it changed an input or a reference, as `difference` says, so the runner is past use */

    /* Only RUN_REFERENCE sets these. */
    remark doubt;
    plain_data plain;

    /* A checked variant's, one for each status and line. Its outputs are compared whatever these are. */
    size_t finding_count;
    run_finding findings[MOST_FINDINGS];
    bool is_partly_checked; /* the launch was too large for a full check to look for all its races */

    remark blind_spot; /* for RUN_NOTHING; empty where there is none */
} run_reply;

typedef struct runner runner;

/* Allocates the copies, which runner_fill then fills. The snapshot and the meter outlive the runner. */
kiln_status runner_create(runner **runner, arena *arena, device_meter *meter, const call_snapshot *snapshot);

/* `from` is host or device memory. */
kiln_status runner_fill(runner *runner, portion portion, const void *from);

/* runner_create and runner_fill, for a variation of the call of `base`. */
kiln_status runner_derive(runner **derived, arena *arena, runner *base, const call_snapshot *variation);

/* `*reply` starts as zero. A variant that cannot be launched fails as its launch does. */
kiln_status runner_run(run_reply *reply, runner *runner, const run_request *run);

/* The `on_finding` of a runner's context. `user` points to the address of the reply under way. */
kiln_finding_fn runner_note_finding;
