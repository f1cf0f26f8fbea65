/* One search over many sizes, in stages that each try some configurations at one sample. Like a search state it is
 * asked for candidates and told their outcomes, but a candidate's number also names its sample. One thread uses it at a
 * time. */
#pragma once

#include "tune/scheduler.h"
#include "tune/search_state.h"

typedef struct range_search range_search;

/* Over `desc->sizes`. The snapshot, which gives the data, and the scheduler outlive it. */
kiln_status range_search_create(range_search **search, arena *arena, const call_snapshot *base, scheduler *scheduler,
                                const char *tag, const kiln_tune_desc *desc, double start, cancel cancel);

/* KILN_NO_CANDIDATE while it waits to be told of what it has asked, and once it is done. Between two stages it may vet
 * configurations on the scheduler's first device. */
kiln_status range_search_ask(uint64_t *number, range_search *search);
kiln_status range_search_tell(range_search *search, const outcome *outcome);

/* As scheduler_submit and scheduler_collect, for any process's numbers. All that is outstanding is of one sample. */
kiln_status range_search_submit(range_search *search, uint64_t number);
kiln_status range_search_collect(const outcome **outcome, arena *arena, range_search *search, double seconds);

/* Forgets what it has asked and not been told, and starts no stage that it can do without. */
void range_search_hurry(range_search *search);

/* Once it is done: records the configurations that it kept. */
kiln_status range_search_record(range_search *search);

const journal *range_search_journal(const range_search *search);
owned_result **range_search_result(range_search *search);
