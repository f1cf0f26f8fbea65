/* Online tuning for one template: which calls are watched, and the one search at a time that runs for them on a
 * background thread. Safe from any thread. */
#pragma once

#include "dispatch/template.h"

typedef struct online online;

/* Starts nothing. Freeing `arena` stops any search, which a later process can resume. */
kiln_status online_create(online **online, arena *arena, kiln_template *tpl);

/* Marks a call that no record serves as one to tune, and gives its route the best variant so far, if there is one.
 * `compiler` is as for call_records_find. `*counter` goes up if this kind of call is new; it may be NULL. */
kiln_status online_watch(route *route, online *online, const char *compiler, atomic_uint *counter);

/* Runs a watched call, whose buffers have been checked, with `plan` (its route's) or as a trial of another variant. */
kiln_status online_run(struct watch *watch, const plan *plan, CUstream stream, arguments given);
