/* Comparing and timing on the device, on a stream of its own. One thread uses a meter at a time. */
#pragma once

#include "runtime/context.h"
#include "trial/meter_layout.h"

typedef struct device_meter {
    kiln_context *context;
    kiln_stream stream;
    kiln_module *module;
    kiln_kernel *hold, *compare, *checksum, *translate, *randomise, *fill_step, *change_runs;
    kiln_event start, end;
    char *results; /* where its kernels leave theirs */
    char *flush;   /* larger than L2; NULL until it is needed */
    arena *arena;
} device_meter;

kiln_status meter_create(device_meter *meter, arena *arena, kiln_context *context);

/* Device memory that lasts until `arena` is freed. */
kiln_status meter_alloc(char **memory, arena *arena, device_meter *meter, size_t size);

/* These two queue on the meter's stream. Either side of a copy may be on the host. */
kiln_status meter_copy(device_meter *meter, void *to, const void *from, size_t size);
kiln_status meter_fill(device_meter *meter, void *to, unsigned char byte, size_t size);
kiln_status meter_wait(device_meter *meter);

/* The numbers from offset `begin` to `end` of some device memory, which is made of whole chunks. */
typedef struct numbers {
    char *data;
    size_t begin, end;
    kiln_type type;      /* one that is not floating-point is compared exactly; KILN_UNKNOWN is FORMAT_UNTYPED */
    uint32_t width;      /* in bytes */
    unsigned char blank; /* a number that was never written has this in every byte */
} numbers;

static inline size_t numbers_count(numbers values)
{
    return (values.end - values.begin) / values.width;
}

/* Compares `got` with the numbers at the same offsets of `wanted`. Any two NaNs are equal, unless one is a blank.
 * Untyped numbers use both tolerances, as floats and as doubles; other types use only the first. */
kiln_status meter_compare(tally *counted, device_meter *meter, numbers got, const char *wanted,
                          const tolerance allowed[static 2]);

/* Compares each of `got` with one number, which is given by its bits. */
kiln_status meter_survey(tally *counted, device_meter *meter, numbers got, uint64_t constant, tolerance allowed);

/* The bits of some numbers from all over `got`, the first of them included. Blanks are left out. */
typedef LIST(uint64_t) sampled_bits;
kiln_status meter_read_sample(sampled_bits *sample, arena *arena, device_meter *meter, numbers got);

/* A summary of such a sample. It is zero if all are blank. */
typedef struct number_sample {
    uint64_t median; /* its bits */
    bool is_varied;  /* they are not all equal */
} number_sample;
kiln_status meter_sample(number_sample *sample, device_meter *meter, numbers got);

/* Whether they are all one number. `*value` is then its bits. */
kiln_status meter_is_uniform(bool *is_uniform, uint64_t *value, device_meter *meter, numbers got);

/* Whole chunks of device memory. */
typedef struct region {
    const char *data;
    size_t size;
} region;
kiln_status meter_checksums(uint64_t *sums, device_meter *meter, const region *regions, size_t count);

/* Redirects each aligned word of the memory that points into an entry of `table`, which is on the device and sorted. */
kiln_status meter_translate(device_meter *meter, char *memory, size_t size, const char *table, size_t entries);

/* Fills floating-point numbers with values from 0.5 to 1, which differ for each seed. */
kiln_status meter_randomise(device_meter *meter, numbers reals, uint32_t seed);

/* Gives the first half of some integers the bits `low`, and the rest one more. */
kiln_status meter_fill_step(device_meter *meter, numbers integers, uint64_t low);

/* Counts the runs of one value in memory with no type, and changes them. */
kiln_status meter_change_runs(uint64_t *runs, device_meter *meter, numbers untyped, run_change how);

kiln_status meter_flush_l2(device_meter *meter);

/* Keeps the stream busy for `seconds`, so that the GPU does not wait for the host to queue what follows. */
kiln_status meter_hold(device_meter *meter, CUstream stream, double seconds);

/* Times what is queued between them, after a hold of `lead` seconds. */
kiln_status meter_start(device_meter *meter, double lead);
kiln_status meter_stop(double *ms, device_meter *meter);

void sort_doubles(double *values, size_t count);

/* Sorts the values, and gives the one that is `fraction` of the way through. `count` is at least 1. */
double quantile(double *values, size_t count, double fraction);
