/* The end of a study: settling its winner, and recording it. */
#pragma once

#include "tune/study.h"

/* Times `outcome->point` once more, or gives it another verdict. Rounds count from 0. */
typedef kiln_status retime_fn(outcome *outcome, arena *arena, void *user, int round);

/* Times the leaders and the default again in turn, so that neither noise nor a drifting clock picks the winner. Their
 * runs add up to no more than about `seconds`. */
kiln_status finals_hold(study *study, retime_fn *retime, void *user, double seconds);

/* Records the winner; or fails with `no-valid-variant`, and says what ruled out how many. */
kiln_status finals_conclude(study *study);
