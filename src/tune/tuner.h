/* A search and a scheduler for one call, and the loop between them. */
#pragma once

#include "tune/finals.h"
#include "tune/range_search.h"
#include "tune/scheduler.h"

typedef struct tuner {
    double start; /* of its time budget */
    call_snapshot snapshot;
    search_state *state; /* NULL where the search is over several sizes */
    range_search *range; /* NULL where it is at one size */
    scheduler *scheduler;
    kiln_progress_fn *progress;
    void *progress_user;
    size_t outstanding; /* submitted, and not yet collected */
} tuner;

/* Waits for the stream. `desc` has been read with DESCRIPTOR_READ. The call's data outlives the tuner, which stays
 * where it is. */
kiln_status tuner_create(tuner *tuner, arena *arena, const call *call, arguments given, CUstream stream,
                         const char *tag, const kiln_tune_desc *desc);

/* The second half of tuner_create, for a tuner whose start and snapshot are set. With `is_online`, the candidates
 * are to be timed on the application's calls. */
kiln_status tuner_open(tuner *tuner, arena *arena, const char *tag, const kiln_tune_desc *desc, bool is_online);

/* These pass on to the search state or the range search. A number that is not of this search is refused. */
kiln_status tuner_ask(uint64_t *number, tuner *tuner);
kiln_status tuner_tell(tuner *tuner, const outcome *outcome);
const journal *tuner_journal(const tuner *tuner);
const kiln_tune_result *tuner_result(tuner *tuner);

/* Hands the result over, for kiln_tune_result_free. The tuner can then only be freed. */
kiln_tune_result *tuner_take_result(tuner *tuner);

/* As scheduler_submit and scheduler_collect. A candidate that ends the search is told to the search state. */
kiln_status tuner_submit(tuner *tuner, uint64_t number);
kiln_status tuner_collect(const outcome **outcome, arena *arena, tuner *tuner, double seconds);

/* Asks and submits until `window` candidates are outstanding, or none is left. */
kiln_status tuner_refill(tuner *tuner, size_t window);

/* Tries candidates here until the space or the budget is spent. */
kiln_status tuner_search(tuner *tuner);

/* Holds the finals and records the winner. */
kiln_status tuner_finish(tuner *tuner);

/* The same, with another way to time the finalists. */
kiln_status tuner_finish_with(tuner *tuner, retime_fn *retime, void *user);

/* After a search that the user did not ask for ended in doubt: counts it in `*doubts`, and gives the calls to let pass
 * before the next, which doubles each time. It fails once there have been too many. */
kiln_status tuner_put_off(unsigned *calls, unsigned *doubts);

/* After a search that the user did not ask for failed: false where one call's arguments were at fault, which that call
 * reports. Otherwise it warns that the template goes on untuned. */
bool tuner_gives_up(const template_source *tpl_source, kiln_status status);
