/* What the files that word findings share. Each message is an error, then a note that says what to do. */
#pragma once

#include "check/launch/run.h"
#include <inttypes.h>
#include <stdio.h>

typedef struct phrase {
    char text[512];
} phrase;

PRINTF(1) static inline phrase say(const char *format, ...)
{
    phrase out;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out.text, sizeof out.text, format, arguments);
    va_end(arguments);
    return out;
}

static inline int64_t launch_threads(const launch *launch, int axis)
{
    return (int64_t)launch->grid[axis] * launch->block[axis];
}

/* Completes the finding with its kernel and its message. */
kiln_status check_add_finding(check_run *run, kiln_finding finding, const char *error, const char *advice);

/* A finding with the buffer's number, name and length. */
kiln_finding check_finding_about(const check_run *run, const check_buffer *buffer, kiln_status status);

/* How an error calls a buffer, "argument 2"; and how the note then does, "`low`". */
phrase check_name_buffer(const check_run *run, const check_buffer *buffer);
phrase check_recall_buffer(const check_run *run, const check_buffer *buffer);

/* "`low` is 33x33, and the launch has 48x48 threads": a grid that was rounded up or down shows there. */
phrase check_compare_sizes(const check_run *run, const check_buffer *buffer);

/* How an error calls a variable, "__shared__ `tile`". It also gives the finding its name. */
kiln_status check_name_variable(phrase *name, kiln_finding *finding, const check_run *run, const guard_origin *origin);

/* "read", "wrote" or "updated". */
const char *check_verb(kiln_access access);

/* Blocks and threads, from their numbers along x, then y, then z. "(1, 0)" has as many axes as the extents use. */
kiln_dim check_index_in(const unsigned extents[3], uint64_t number);
phrase check_show_index(const unsigned extents[3], kiln_dim index);

/* "tile.cu:7". */
phrase check_show_site(const check_run *run, const guard_site *site);

/* A guard_fault, as the lowest thread that failed left it. */
typedef struct check_record {
    const guard_site *site;
    uint64_t count, block, thread, words[3];
} check_record;

/* Adds "KERNEL WHAT (block 0, thread 0; 15 more)REST". */
kiln_status check_add_at_site(check_run *run, const check_record *record, kiln_finding finding, phrase what,
                              const char *rest, phrase advice);

/* For a record that makes no sense. */
kiln_status check_fail_overwritten(const check_run *run);

/* report_access.c */

kiln_status check_report_access(check_run *run, const check_record *record);
phrase check_advise_on_gap(const check_run *run, const check_buffer *buffer);

/* report_handle.c */

kiln_status check_report_handle(check_run *run, const check_record *record);
