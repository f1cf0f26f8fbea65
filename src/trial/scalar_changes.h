/* The other values of a call's scalars that a candidate has to be right at, since its record serves them too. */
#pragma once

#include "trial/variation.h"

typedef enum change_reason {
    CHANGE_TESTED,   /* the code of the candidate or of the reference tests for that value */
    CHANGE_EXPECTED, /* it is a lower mode, a flag's other value, or a real in place of 0 or 1 */
    CHANGE_HIGHER,   /* it is a higher mode, which may not exist. Those of one number are in rising order */
    CHANGE_OF_SIZE   /* the code tests a size for that value, an int64_t. This is for the edge cases to try */
} change_reason;

typedef struct listed_change {
    scalar_change change;
    change_reason reason;
} listed_change;
typedef LIST(listed_change) scalar_changes;

/* For each scalar, and each field of a struct argument. The configuration is one that the snapshot's
 * call allows; its variant is compiled unless that is done. */
kiln_status scalar_changes_list(scalar_changes *changes, arena *arena, const call_snapshot *snapshot,
                                const configuration *config);

/* "with `mode` at 3". NULL where memory ran out. */
const char *scalar_change_describe(arena *arena, const call_snapshot *base, scalar_change change);
