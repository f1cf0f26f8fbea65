/* Judging candidates on one device: whether each is right. One thread uses it at a time, and
 * each function works on the snapshot that its isolated runner has selected.
 *
 * What a candidate does wrong becomes its verdict. These fail only where no further candidate can be judged there. */
#pragma once

#include "trial/isolated_runner.h"
#include "trial/outcome.h"

/* The caller sets `isolated`, `timeout` and `is_reporting`, and leaves the rest zero. Close it with
 * isolated_runner_close. */
typedef struct judge {
    isolated_runner isolated;
    double timeout;    /* in seconds; 0 for one that follows from the reference's time */
    bool is_reporting; /* it warns of a reference that does not repeat itself */

    kiln_verdict reference_verdict; /* after a failure: not ok where the reference was the cause */
    kiln_status refusal;            /* why the latest candidate could not be run, or KILN_OK */
    bool has_slow_check; /* the full check of `slow_to_check` ran out of time, so it now gets a check of bounds */
    configuration slow_to_check;
    bool has_partial_check; /* some full check could not look for all races. The caller clears both flags */
} judge;

/* Opens the isolated runner and runs the reference, unless that is done. */
kiln_status judge_prepare(judge *judge);

/* After judge_prepare: why a wrong variant could well match the reference, or "". */
const char *judge_doubt(judge *judge);

/* Checks the variant. `outcome` gets its verdict, its message and the time of that one run. */
kiln_status judge_check(outcome *outcome, arena *arena, judge *judge, const variant_choice *choice);

/* The same for a variant that is to run checked. A finding makes it wrong, unless the default has one of that kind on
 * that line too: `outcome->shared_finding` then tells of it. */
kiln_status judge_check_closely(outcome *outcome, arena *arena, judge *judge, const variant_choice *choice);

/* How many findings the default has in a full check, but for NaNs. */
kiln_status judge_count_default_findings(size_t *count, judge *judge);

/* Whether runs of zeros in untyped memory may be made reals. Read as counts, those are a loop of billions of turns,
 * which only a worker can be stopped in. */
bool judge_may_vary_untyped(const judge *judge);

/* Makes one run, of which `outcome` gets the verdict, the message and the time. */
kiln_status judge_run(outcome *outcome, arena *arena, judge *judge, run_request request);
