/* The calls near a tuned one at which variants go wrong: ragged, tiny and round sizes, and special ones. */
#pragma once

#include "trial/variation.h"

/* The call that was tuned, and its winner. An edge case is a call that the contract allows that winner for. */
typedef struct tuned_call {
    const call_snapshot *snapshot;
    configuration winner;
    /* For a sample of a range, the bounds of each size, outside which no edge case lies; else NULL. */
    const int64_t *lowest, *highest;
} tuned_call;

typedef enum edge_kind {
    EDGE_RAGGED,
    EDGE_LARGER,
    EDGE_ROUND,
    EDGE_PAST_ROUND, /* whole tiles, and the shortest tail that is allowed */
    EDGE_TINY,
    EDGE_ODD_TILES, /* an odd number of whole tiles */
    EDGE_SPECIAL    /* a value that may have code of its own: a small one, or one that the kernel or a `let` names */
} edge_kind;

enum { EVERY_AXIS = -1 };

typedef struct edge_case {
    edge_kind kind;
    int axis; /* the index of the size that it changes, or EVERY_AXIS */
    const call_snapshot *snapshot;
} edge_case;
typedef LIST(edge_case) edge_cases;

/* For each size in turn, and then for all together. Only an EDGE_PAST_ROUND may have the sizes of another. */
kiln_status edge_cases_list(edge_cases *cases, arena *arena, const tuned_call *tuned);

/* `*made` is NULL where the contract does not allow the winner for that call. */
kiln_status edge_case_create(const call_snapshot **made, arena *arena, const tuned_call *tuned,
                             const call_variation *variation);

/* The same for one size at another value. Where the contract ties a second size to it, that one changes in step. */
kiln_status edge_case_resize(const call_snapshot **made, arena *arena, const tuned_call *tuned, size_t axis,
                             int64_t value);

/* A much smaller call, with every large size cut. `*made` is NULL where the contract allows none. */
kiln_status edge_case_shrink(const call_snapshot **made, arena *arena, const tuned_call *tuned);
