/* The end of a search: settling its winner. */
#pragma once

#include "trial/vetter.h"
#include "tune/search_state.h"

/* Five leaders, the standing winner and the default. */
enum { MOST_FINALISTS = 7 };

/* Times each of these once more, in order, or gives it another verdict. Each comes with its time so far. Rounds count
 * from 0. */
typedef kiln_status retime_fn(outcome *const *outcomes, size_t count, arena *arena, void *user, int round);

typedef struct finals {
    search_state *state;
    vetter *vetter;
    retime_fn *retime;
    void *user;
    cancel cancel;
} finals;

/* Closes the search, and times its leaders, the standing winner and the default again in turn, so that neither noise
 * nor a drifting clock picks the winner. Whichever is then the result's best has been vetted. */
kiln_status finals_hold(const finals *finals);

/* Vets a candidate unless that is done, and revises its verdict. */
kiln_status finals_vet(const finals *finals, candidate *candidate);

/* Notes that a candidate has been vetted, with that outcome. */
kiln_status finals_note_vetted(search_state *state, candidate *candidate, const outcome *outcome);

/* Sets `candidate->reach`, unless that is done. */
kiln_status finals_find_reach(const finals *finals, candidate *candidate);

/* How many finalists' checked variants can compile at once without delaying the leader's. */
size_t finals_count_spare_cores(const finals *finals);
