/* What a tuning over many sizes has measured, and what follows from that: which few configurations to keep, which of
 * them serves where, and what to measure next. It runs no kernel. */
#pragma once

#include "tune/search_state.h"
#include "tune/size_points.h"

enum { MOST_KEPT = 8 };

/* A configuration that was tried at some size. */
typedef struct range_config {
    configuration config;
    bool is_incumbent; /* the default or the standing winner somewhere, so it keeps a tie */
    bool is_elected;   /* it won somewhere and was vetted, so it is timed at every sample */
    bool is_verified;  /* at its edge cases too, which gave its `alignments` */
    bool is_barred;    /* it was wrong somewhere */
    record_sizes alignments;
} range_config;
typedef LIST(range_config *) range_configs;

typedef struct range_sample {
    uint32_t number; /* of its point */
    const size_point *point;
    call_snapshot snapshot;
    call_space space;
    table tried; /* a `candidate` for each range_config's address */
    bool is_doubtful;
    double least_cost; /* as of range_update */
    range_config *baseline;
    range_config *served; /* NULL where none that is kept may serve it */
} range_sample;

typedef struct range_times {
    size_points points;
    LIST(range_sample *) samples;
    range_configs configs, kept;
    double roundness_weight; /* of the rule that picks a call's nearest sample */
} range_times;

/* NULL where it has no verdict there. */
candidate *sample_find(const range_sample *sample, const range_config *config);

/* The configuration's time there for each unit of work. It is infinite if that is barred, untried or was not ok. */
double sample_cost(const range_sample *sample, const range_config *config);

/* The cheapest there, or NULL. */
range_config *sample_best(const range_times *times, const range_sample *sample);

/* Brings each sample's `least_cost` up to date, which all that follows reads. */
void range_update(range_times *times);

/* All that were right somewhere and are not barred, those first that did well near the point. */
kiln_status range_rank(range_configs *ranked, arena *arena, const range_times *times, const size_point *point);

/* Keeps up to MOST_KEPT of the elected, as few as lose next to nothing. */
kiln_status range_choose_kept(range_times *times, arena *arena);

/* Sets `served` in each sample: the kept configuration that is to serve it and the sizes around it. */
void range_assign(range_times *times);

/* By what factor a sample's configuration is slower than its best; and the same for the configuration that the other
 * samples would give it, which stands for a size that was never seen. */
typedef struct range_losses {
    double worst, mean_unseen, worst_unseen;
} range_losses;
range_losses range_measure(const range_times *times);

/* Sets the weight with which unseen sizes lose least. */
void range_fit_rule(range_times *times);

/* Whether the point lies between samples whose configurations lose at each other's sizes. */
bool range_is_near_change(const range_times *times, const size_point *point);

/* A point that is not yet a sample, or NULL. Corners come first, and then the one farthest from any sample; with
 * `near_changes`, one between samples whose configurations lose much at each other's sizes. */
const size_point *range_next_point(const range_times *times, bool near_changes);
