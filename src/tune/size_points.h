/* The sizes that a tuning is to cover, and the points among them that it may sample. */
#pragma once

#include "trial/variation.h"

/* One combination of the caller's ranges and values. Its bounds are in the order of the call's sizes. */
typedef struct size_box {
    int64_t lowest[CONTRACT_MAX_OPERANDS], highest[CONTRACT_MAX_OPERANDS];
    size_t axes; /* how many sizes have a range; 0 for a single call */
} size_box;

typedef struct size_point {
    const size_box *box;
    call_variation variation;
    const call_size *sizes; /* all of them, those that follow too */
    bool is_required;       /* to be sampled: a single call, or a corner of its box, or the roundest in it */
} size_point;

typedef struct size_points {
    LIST(size_box *) boxes;
    LIST(size_point) points; /* a box's first is its middle, where the contract allows that */
    size_t size_count;
} size_points;

/* Reads kiln_tune_desc's `sizes`. Every process makes the same points of them, in the same order: spread evenly over
 * the logarithms of the sizes, some round and most ragged, and all allowed by the contract. */
kiln_status size_points_create(size_points *points, arena *arena, const call_snapshot *base, const char *const *sizes);

/* As between a record of a range and a call. Points of different boxes may be near too. */
double size_points_distance(const size_points *points, const size_point *a, const size_point *b,
                            double roundness_weight);
