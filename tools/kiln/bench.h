/* The parts of `kiln bench`. */
#pragma once

#include "call.h"

/* The device, and the kernels that fill, check and time on it. */
typedef struct bench {
    kiln_context *context;
    const kiln_device_info *device;
    kiln_module *tools;
    kiln_event start, end;
    words pin; /* a configuration to time beside the default, or none */
} bench;

void bench_open(bench *bench, kiln_context *context);

/* One of the kernels in bench_tools.c. */
kiln_kernel *bench_tool(const bench *bench, const char *name);

/* Something to time: it queues one launch on the default stream. */
typedef struct timed {
    void (*queue)(const void *subject);
    const void *subject;
    double ms; /* the median */
} timed;

/* Times them in turn, several times round, so that a drifting clock treats them alike. */
void bench_time(const bench *bench, timed *items, size_t count);

/* Sorts them. */
double median(double *numbers, size_t count);

/* A built-in template on one shape, written KIND/TYPE/SHAPE[/AXES]. */
typedef struct bench_job {
    const char *name;
    const struct job_kind *kind;
    const char *type;         /* as the template's T */
    kiln_array input, output; /* with no input, its rank is -1 */
    int axis_count;
    int64_t axes[KILN_MAX_RANK];
} bench_job;

/* The product of the extents of its axes. */
int64_t job_length(const bench_job *job);

/* Wrong usage where the text is no job. `is_small` cuts it down to a size for the emulator. */
bench_job job_parse(const char *text, bool is_small);

typedef struct speed {
    const kiln_variant_info *variant; /* NULL where it did not run */
    double ms, fraction;              /* 0 on the emulator */
} speed;

typedef struct bench_outcome {
    size_t bytes; /* read and written */
    const char *ceiling;
    double ceiling_ms;
    double first_call_ms; /* of the host, to read the template and queue its default, with any compile */
    speed untuned, tuned;
} bench_outcome;

/* Verifies the default variant and then times it; a wrong result is a failure. The same goes for the one that `tuning`
 * chooses, if that was asked to tune or differs; or in its place, for the bench's pinned one if the job allows it. */
bench_outcome job_measure(const bench *bench, bench_job job, kiln_tune_level tuning);

json_t *outcome_json(const bench_job *job, const bench_outcome *outcome);

/* The section and its configuration. */
const char *variant_text(const kiln_variant_info *variant);

/* A seeded random number, even on a logarithmic scale. */
double draw_between(unsigned short *state, double least, double most);

/* Tunes a template over the ranges among `given`, and holds the result to `count` other sizes, each tuned alone. */
void bench_range(const bench *bench, command_source *source, words given, size_t count, uint64_t seed);

/* Prints what many records and many shapes cost, and adds that to the result's `overheads`. */
void bench_records(const bench *bench);

/* The templates that have a sweep, with a space between them. */
extern const char sweep_names[];

/* `count` seeded random shapes and types for each template; `plot` is an SVG file to write, or NULL. */
void bench_sweep(const bench *bench, words templates, size_t count, uint64_t seed, const char *plot);

/* Prints what a launch, a compile and a disk hit cost beside the bare driver's, and sets the result's `overheads`. */
void bench_overheads(kiln_context *context);

/* Prints how much slower a checked launch and its compile are, and sets the result's `checks`. */
void bench_checks(const kiln_device_info *device);
