/* A launch in two steps, so that a template can check a shape once and queue it many times. */
#pragma once

#include "runtime/module.h"

/* A shape that has passed every check. */
typedef struct launch {
    kiln_kernel *kernel;
    unsigned grid[3], block[3];
    unsigned driver_grid[3]; /* `grid`, which is in blocks, as the driver counts it for this kernel */
    unsigned cluster[3];     /* zero for none */
    unsigned shared_bytes;
    bool cooperative, early;
    bool may_overtake; /* it is early, and may use memory before the stream's previous kernel has ended */
    bool is_empty;     /* there is nothing to queue */
} launch;

/* Works out the grid and holds it, the block and the shared memory to the device's limits and the kernel's own. It
 * reads neither `stream` nor `ms`. Needs ENTER, where the context has a device. */
kiln_status launch_fit(launch *launch, kiln_kernel *kernel, const kiln_launch_desc *desc);

/* The same, and then it warns of a shape that the kernel makes no use of, or refuses it where the kernel is checked. */
kiln_status launch_plan(launch *launch, kiln_kernel *kernel, const kiln_launch_desc *desc);

/* Gives a planned launch to the same kernel in another load of its code. Needs ENTER. */
kiln_status launch_move(launch *launch, kiln_kernel *kernel);

/* What is known of the memory behind one parameter. Zero: nothing. */
typedef struct buffer_bounds {
    const char *name; /* the contract's, or NULL */
    size_t size;
    size_t element_size; /* 0: that of what the parameter points to */
    bool is_sized;
    bool must_fill; /* the kernel is to write every element */
    int rank;       /* 0 where the shape is not known */
    const int64_t *shape;

    /* What only a contract tells. */
    bool is_input; /* the kernel may not write it */
    bool is_scratch;
    bool is_blank;     /* it holds nothing until it is written, as `must_fill` implies */
    size_t row, pitch; /* where there are gaps: only the first `row` bytes of each `pitch` may be touched */
    size_t history;    /* of scratch in a full check: adding this to an address gives a byte that is set once that is
                          written */
} buffer_bounds;

/* Queues the kernel; or, where its module is checked, runs it and reports. `values` point at the parameters' bytes.
 * `bounds` has one for each parameter, or is NULL. Needs ENTER. */
kiln_status launch_run(const launch *launch, CUstream stream, void **values, const buffer_bounds *bounds);

/* Only hands it to the driver: the kernel, or another function in its place. Needs ENTER. */
kiln_status launch_submit_as(const launch *launch, CUfunction function, CUstream stream, void **values);

static inline kiln_status launch_submit(const launch *launch, CUstream stream, void **values)
{
    return launch_submit_as(launch, launch->kernel->function, stream, values);
}

typedef enum launch_warning {
    WARNED_OF_BLOCK = 1,
    WARNED_OF_GRID = 2,
    WARNED_OF_SHARED = 4,
    WARNED_OF_NO_GRID = 8,
    WARNED_OF_CAPTURE = 16,
    WARNED_OF_NO_TWIN = 32,
    WARNED_OF_UNGUARDED = 64,
    WARNED_OF_UNTRACED = 128,
    WARNED_OF_NO_SHADOW = 256,
    WARNED_OF_NO_REPLAY = 512,
    WARNED_OF_CLOCKS = 1024,
    WARNED_OF_RACE = 2048,
    WARNED_OF_TENSOR_MAP = 4096,
    WARNED_OF_WAITING = 8192,
    WARNED_OF_TALLIES = 16384,
} launch_warning;

static inline bool launch_is_first_warning(kiln_kernel *kernel, launch_warning warning)
{
    return !(atomic_fetch_or(&kernel->warned, warning) & warning);
}
