/* What a context holds, and how to work inside its CUDA context. */
#pragma once

#include "base/settings.h"
#include "cache/lookup.h"
#include "cache/manifest_log.h"
#include "cuda/driver.h"
#include <pthread.h>
#include <stdatomic.h>

/* State that a higher layer keeps for each context. A part is known by the address of its description. */
typedef struct context_part {
    /* Allocates in `arena`, which the context frees while it is still whole, the newest part first. */
    kiln_status (*create)(void **state, arena *arena, kiln_context *context);
} context_part;

struct kiln_context {
    /* Fixed at creation. */
    fork_mark mark;
    arena arena;
    settings settings;
    driver driver;
    CUcontext cuda; /* NULL in a context with only an architecture */
    kiln_device_info device;
    int reaches_host_memory; /* kernels can use ordinary host memory, as with HMM */
    int shares_host_memory;  /* and so can copies, in place, as on Grace Hopper */
    int has_memory_pools;
    lookup *lookup;
    records *records;           /* of tuning, the bundles' among them */
    manifest_log *manifest_log; /* NULL unless the settings name a manifest */
    struct allocations *allocations;
    struct block_cache *block_cache;

    /* Goes up with each record or bundle that it gains, so that its templates choose again. */
    atomic_uint_fast64_t records_generation;

    pthread_mutex_t parts_mutex; /* recursive */
    _Atomic(struct attached_part *) parts;

    /* The name of the kernel launched last: the suspect when a fault comes to light. The mutex keeps it from being
     * freed while it is read. */
    _Atomic(const char *) suspect;
    pthread_mutex_t suspect_mutex;
    bool is_expendable; /* in a worker, where a fault does not end the application's use of CUDA */
};

/* lookup_load_source, with the source noted in the manifest log. */
kiln_status context_load_source(source *source, arena *arena, kiln_context *context, const source_desc *desc);

/* Creates the part on first use; after that it takes no lock. */
kiln_status context_get_part(void **state, kiln_context *context, const context_part *part);
void context_release_parts(kiln_context *context);

/* Makes the CUDA context current until the scope ends, or returns `no-device`. */
#define ENTER(context)                                                     \
    __attribute__((cleanup(context_leave))) const driver *entered_ = NULL; \
    TRY(context_enter(&entered_, context))
kiln_status context_make_current(const driver **pushed, kiln_context *context);

static inline kiln_status context_enter(const driver **pushed, kiln_context *context)
{
    CUcontext current;
    bool is_current =
        context->cuda && context->driver.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == context->cuda;
    return is_current ? KILN_OK : context_make_current(pushed, context);
}

static inline void context_leave(const driver **pushed)
{
    CUcontext popped;
    if (*pushed)
        (*pushed)->cuCtxPopCurrent(&popped);
}

/* The same for a function that cannot fail. It leaves the thread's diagnostic alone, and the context has a device. */
#define ENTER_TO_RELEASE(context) \
    __attribute__((cleanup(context_leave), unused)) const driver *entered_ = context_push(context)
const driver *context_push(const kiln_context *context);

/* Until the scope ends, this thread may make calls that another stream's graph capture would otherwise forbid,
 * such as loading a module. Needs ENTER. */
#define BESIDE_CAPTURE(context) \
    __attribute__((cleanup(capture_mode_restore), unused)) capture_mode capture_mode_ = capture_mode_relax(context)
typedef struct capture_mode {
    const driver *driver;
    int previous;
} capture_mode;
capture_mode capture_mode_relax(const kiln_context *context);
void capture_mode_restore(capture_mode *mode);

/* Needs ENTER. */
bool context_is_capturing(const kiln_context *context, CUstream stream);

/* Waits for the stream's work, for no more than `seconds`. The application may interrupt it. Needs ENTER. */
kiln_status stream_wait_at_most(bool *is_done, kiln_context *context, CUstream stream, double seconds);

/* Calls the driver and passes a failure up: `DRIVER(context, cuEventRecord, event, stream);`. Needs ENTER. */
#define DRIVER(context, function, ...) TRY(context_check(context, (context)->driver.function(__VA_ARGS__), #function))

/* The diagnostic for a driver's result. A fault names the likely kernel. */
kiln_status context_fail(kiln_context *context, CUresult result, const char *function);

static inline kiln_status context_check(kiln_context *context, CUresult result, const char *function)
{
    return result == CUDA_SUCCESS ? KILN_OK : context_fail(context, result, function);
}
