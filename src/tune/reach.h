/* Which calls a winner is known to suit, beyond the one that it won on. */
#pragma once

#include "store/record.h"
#include "trial/vetting.h"
#include "tune/edge_cases.h"

typedef struct winner_reach {
    bool holds_nearby;       /* it passed at every edge case of the sizes */
    bool has_failed;         /* the winner failed a case. Other limits are the reference's, and bind every candidate */
    record_sizes alignments; /* the least at which it passed, for each buffer */
    strings limits;          /* for the user: each case that it failed or could not be tried at, and what to do */
} winner_reach;

/* Whether a winner that takes `ms` can afford dozens of fully checked runs. One that cannot is checked for bounds at
 * its edge cases, and gets its full checks, other values and other alignments at smaller sizes. */
static inline bool reach_is_quick(double ms)
{
    return ms <= 2;
}

/* Starts to compile what reach_find takes. */
kiln_status reach_compile_ahead(vetter *vetter, const tuned_call *tuned, double ms);

/* Tries the winner, which takes `ms`, against the reference at edge cases and on misaligned buffers. `cancel` is asked
 * before each. With `is_brief` it stops at the first limit, and only `holds_nearby` and `has_failed` tell of that. */
kiln_status reach_find(winner_reach *reach, arena *arena, vetter *vetter, const tuned_call *tuned, double ms,
                       cancel cancel, bool is_brief);
