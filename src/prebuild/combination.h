/* Steps through every combination of the values of some defines, or of some sizes. */
#pragma once

#include "prebuild/list.h"

typedef struct combination {
    sweeps sweeps;
    size_t *places; /* of each one's current value */
} combination;

/* Starts at the first combination, and marks the sweeps that it takes as used. Given a contract, it skips the names
 * that the contract lacks, since they are meant for other sources. */
kiln_status combination_start(combination *at, arena *arena, sweeps all, const contract *contract, bool are_defines);

/* For each name that the contract declares as a `list`, takes "AXES=2,0,1" as one value. Call it before the first step.
 */
void combination_keep_lists_whole(combination *at, const contract *contract);

/* False after the last. The last sweep changes fastest. */
bool combination_next(combination *at);

/* The current values as "NAME=VALUE", followed by a NULL. */
kiln_status combination_assignments(strings *defines, arena *arena, const combination *at);

/* The current values as named arguments, one for each sweep. */
kiln_status combination_sizes(kiln_arg **sizes, arena *arena, const contract *contract, const combination *at);
