/* Recorded timings of a search space: T4 results, or Kernel Tuner's cache. */
#pragma once

#include "base/bytes.h"
#include <kiln/tune.h>

enum { TIMINGS_LIMIT = 1 << 30 }; /* bytes */

typedef struct timing {
    const kiln_setting *config; /* a value that is no string is written as JSON */
    size_t config_count;
    kiln_verdict verdict;
    double ms; /* above 0 where it is ok */
} timing;

typedef struct timings {
    const char *kernel, *device; /* "" where the file does not say */
    LIST(timing) entries;        /* without those that break a restriction */
} timings;

kiln_status timings_read(timings *timings, arena *arena, const char *path);
