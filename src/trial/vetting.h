/* The tests that a candidate must pass, beyond matching the reference once, before it may serve the application. They
 * cost too much to give to every candidate. */
#pragma once

#include "trial/scalar_changes.h"
#include "trial/vetter.h"

/* Runs a configuration fully checked on the snapshot's call. Then it does so on other calls that its record would
 * serve: those of vetting_try_alike, and those with higher modes, with several flags changed, with a large input, with
 * aligned buffers, and with its pointers' memory shifted. `outcome` gets the verdict, and keeps its time. The snapshot
 * is selected afterwards. */
kiln_status vetting_run(outcome *outcome, arena *arena, vetter *vetter, const call_snapshot *snapshot,
                        const configuration *config);

/* A configuration, the call that it has just passed on, and how closely to check it on others. */
typedef struct vetting {
    vetter *vetter;
    const call_snapshot *snapshot;
    const configuration *config;
    const scalar_changes *changes;
    check_level level;
    arena *arena;
    variation_result *result; /* gets the first failure, and is otherwise left as it is */
} vetting;

/* Tries calls of the same sizes that may take other paths: with other values for plain data, with each optional buffer
 * given or left out, and with each of `changes` but the higher modes and the sizes. */
kiln_status vetting_try_alike(const vetting *vetting);

/* Tries a call of other sizes than the caller's with the greatest value last, and then with the least. A maximum that
 * leaves out its tail is right on almost any other data. */
kiln_status vetting_try_extremes(const vetting *vetting);
