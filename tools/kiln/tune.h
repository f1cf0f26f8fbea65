/* The parts of `kiln tune`. */
#pragma once

#include "call.h"

/* Tunes the call and runs it once, as kiln_template_tune does. */
typedef kiln_status search_fn(kiln_tune_result **tuned, const command_call *call, const kiln_tune_desc *search);

/* `kiln tune` with `search` in place of the usual search, for kiln-mpi. It uses device number `seat`, modulo the number
 * of devices. Without `is_reporting`, `search` never returns, so --output and --report need not be writable here. */
void tune_with(int argc, char **argv, search_fn *search, int seat, bool is_reporting);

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

void page_write(const kiln_tune_result *tuned, const char *path);
void t4_write(const kiln_tune_result *tuned, const char *path);

/* Where the source's name is a folder that KILN_CAPTURE wrote, takes the source, the tag and the arguments from it.
 * What the command line gives wins. False where it is no folder. */
bool capture_read(command_source *source, const char **tag, words *assignments);

/* Returns the assignments that are ranges or lists of sizes, and puts the largest value of each in its place. That call
 * gives the data. */
words sizes_take(words *assignments, const command_source *source);

/* Adds the calls that a manifest has for the template, and the largest of them to the assignments. */
void sizes_add_manifest(words *sizes, words *assignments, kiln_template *tpl, const char *path);
