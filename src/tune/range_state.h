/* The inside of a range search, whose phases are in range_search.c. */
#pragma once

#include "tune/range_search.h"
#include "tune/range_times.h"

/* The least that a sample tries, unless time is short. */
enum { FEWEST_LATER = 16 };

/* The first sample, the searching phase and the refining phase each end once this share of the time is spent. */
#define FIRST_SHARE 0.25
#define SEARCHING_SHARE 0.55
#define REFINING_SHARE 0.8

/* The trying of some configurations at one sample: first those that are queued, then those that a search gives. */
typedef struct stage {
    arena arena;
    range_sample *sample;
    range_configs queue;
    size_t next;    /* in the queue */
    search *search; /* or NULL */
    size_t tried, outstanding;
    size_t fewest, most; /* to try; more than `fewest` only until the deadline */
    double deadline;
} stage;

struct range_search {
    arena *arena;
    const call_snapshot *base;
    scheduler *scheduler;
    const char *tag;
    kiln_tune_desc desc; /* with none of its pointers, but for a copy of the strategy */
    cancel cancel;
    double start;
    bool is_hurried;

    journal journal;
    outcomes earlier; /* what the journal had */
    owned_result *owned;
    strings limits;
    bool has_faulty_default;
    const char *doubt; /* of the latest sample that had one */

    range_times times;
    table configs;           /* those of `times`, by their configurations */
    range_sample **opened;   /* for each point, or NULL */
    range_sample *scheduled; /* that the scheduler is on, or NULL */

    enum { PHASE_NEW, PHASE_SEARCHING, PHASE_CROSSING, PHASE_REFINING, PHASE_DONE } phase;
    size_t searched, refined; /* the samples that those phases have added */
    bool has_refined;
    stage stage;
};

/* In range_stage.c. */

/* When that share of the budget of time is spent. */
double range_deadline(const range_search *search, double share);

/* Replaces the stage with one that has nothing to try yet. `sample` may be NULL. */
void stage_begin(range_search *search, range_sample *sample);

/* Each makes the point a sample. The first then searches there, and the second tries what is kept and what did well
 * nearby. */
kiln_status stage_begin_searching(range_search *search, const size_point *point);
kiln_status stage_begin_refining(range_search *search, const size_point *point);

/* Begins a stage at the first sample where an elected configuration has yet to be timed, if there is one. */
kiln_status stage_begin_crossing(bool *has_begun, range_search *search);

/* KILN_NO_CANDIDATE where the stage is spent, or has enough outstanding. */
kiln_status stage_ask(uint64_t *number, range_search *search);

/* In range_winners.c. */

/* Makes it a configuration that serves no size. `why` is the end of a sentence for the user, or NULL. */
kiln_status range_bar(range_search *search, range_config *config, const char *why);

/* Elects each sample's best that passes its vetting, and the default. */
kiln_status range_elect(range_search *search);

/* Tries each that is kept at its edge cases, once. `*is_sound` is false where one was barred for that. */
kiln_status range_verify(bool *is_sound, range_search *search);
