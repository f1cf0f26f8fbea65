/* What an isolated runner talks to: runners in a context of their own, driven by messages. It is in a worker, or else
 * in the application's process. */
#pragma once

#include "process/channel.h"
#include "trial/runner.h"

/* What an isolated runner says. Each is answered with a status, and a run with its `run_reply` too. */
typedef enum trial_message {
    TRIAL_OPEN,      /* settings_put and an ordinal; 0 takes the thread's current CUDA context, if it has one */
    TRIAL_ARTIFACT,  /* artifact_put's bytes, request_put */
    TRIAL_SNAPSHOT,  /* snapshot_put. It replaces any earlier one, and its variation */
    TRIAL_PORTION,   /* a `portion`; its bytes are attached */
    TRIAL_VARIATION, /* a `call_variation`, which replaces any earlier one */
    TRIAL_RUN        /* whether it is on the variation, and a `run_request` */
} trial_message;

typedef struct trial_server trial_server;

kiln_status trial_server_create(trial_server **server, arena *arena);

/* `attachment` is host or device memory. */
kiln_status trial_server_answer(run_reply *reply, trial_server *server, bytes message, const void *attachment);

/* For a worker: answers its parent, until that sends no more. An attachment is the next message. */
kiln_status trial_serve(channel parent);
