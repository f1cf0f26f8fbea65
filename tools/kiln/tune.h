/* The parts of `kiln tune`. */
#pragma once

#include "source.h"

/* A kiln_progress_fn: it draws a bar where stderr is a terminal, and cancels after SIGINT or SIGTERM. `user` is
 * NULL, or points to the budget of seconds. */
bool progress_show(void *user, const kiln_tune_result *so_far);

/* Between these two, such a signal only cancels the search. A second one ends the program. */
void progress_begin(void);
void progress_end(void);

/* A kiln_log_fn that keeps messages clear of the bar. */
void progress_log(void *user, kiln_log_level level, const char *message);

/* Prints the `shown` fastest candidates, the default and the failures, and fills in the JSON result. */
void ranking_report(const kiln_tune_result *tuned, size_t shown);

/* Where the source's name is a folder that KILN_CAPTURE wrote, takes the source, the tag and the arguments from it.
 * What the command line gives wins. */
void capture_read(source *source, const char **tag, words *assignments);
