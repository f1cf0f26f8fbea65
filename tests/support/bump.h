/* The template tests/cases/tuning/bump.cu, whose fastest variant has WASTE=0, and buffers to run it on. */
#pragma once

#include "support/test.h"

typedef struct bumps {
    kiln_context *context;
    kiln_template *tpl;
    unsigned *values; /* on the device: i + total at i */
    int n;
    unsigned total;
} bumps;

/* A context that logs to test_log and has records of its own, unless the descriptor names a folder. */
kiln_context *test_open_context(const kiln_context_desc *desc);

/* It lasts until the program ends, like the context. The descriptor needs no source. */
kiln_template *test_open_template(kiln_context *context, const kiln_template_desc *desc);

bumps bumps_open(kiln_context *context, const kiln_template_desc *desc, int n);

/* The same template on other values. */
bumps bumps_resized(const bumps *others, int n);

#define BUMPS_ARGS(bumps) KILN_ARGS((bumps)->values, (bumps)->n, 1)
void bumps_run(bumps *bumps, kiln_stream stream);

/* Fails unless every value has had just the calls that were counted. */
void bumps_check(const bumps *bumps);

/* Fails unless the next call would use that WASTE, for that reason. */
#define assert_choice(bumps, waste, basis) assert_string_equal(bumps_choice(bumps), test_format("%d %d", waste, basis))
const char *bumps_choice(const bumps *bumps);
