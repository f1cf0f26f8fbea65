/* The heap of a kernel's malloc, which belongs to the context. The driver does not list it, so a kernel finds it. That
 * is loaded only for a launch that uses the heap or seems to, since the heap's size cannot be set afterwards. */
#include "check/launch/run.h"

#include "base/embedded.h"
#include "base/lock.h"
#include "runtime/image.h"
#include "runtime/memory.h"

/* The emulator spreads its blocks over this much, so that an overrun of one does not reach another. */
#define EMULATED_REACH ((uint64_t)1 << 48)

typedef struct known_heap {
    pthread_mutex_t mutex; /* guards `heap` */
    guard_heap heap;
} known_heap;

static kiln_status create_known_heap(void **state, arena *arena, kiln_context *context)
{
    (void)context;
    NEED(*state = arena_copy(arena, &(known_heap){PTHREAD_MUTEX_INITIALIZER}, sizeof(known_heap)));
    return KILN_OK;
}

static kiln_status load_finder(void **finder, arena *arena, kiln_context *context)
{
    CUmodule module;
    TRY(image_load(&module, arena, context, &(artifact){.ptx = embedded_find("kernel_sources/check/heap.ptx")->text},
                   (relocations){0}, "heap.ptx"));
    DRIVER(context, cuModuleGetFunction, (CUfunction *)finder, module, "kiln_find_heap");
    return KILN_OK;
}

static kiln_status search(check_run *run)
{
    static const context_part part = {load_finder};
    kiln_context *context = run->context;
    uint32_t is_emulated = context->device.is_emulated;
    size_t reach = EMULATED_REACH;
    void *finder;
    CUdeviceptr found;
    TRY(context_get_part(&finder, context, &part));
    if (!is_emulated)
        DRIVER(context, cuCtxGetLimit, &reach, CU_LIMIT_MALLOC_HEAP_SIZE);
    TRY(scratch_alloc(&found, run->arena, context, run->stream, sizeof run->heap));
    DRIVER(context, cuLaunchKernel, finder, 1, 1, 1, 1, 1, 1, 0, run->stream, (void *[]){&found, &reach, &is_emulated},
           NULL);
    return check_download(&run->heap, run, found, sizeof run->heap);
}

/* Keeps what was `found`, unless that is nothing, and gives the latest. */
static guard_heap exchange(known_heap *known, guard_heap found)
{
    LOCK(&known->mutex);
    return known->heap = found.span.end ? found : known->heap;
}

kiln_status check_find_heap(check_run *run, bool searches)
{
    static const context_part part = {create_known_heap};
    void *known;
    TRY(context_get_part(&known, run->context, &part));
    if (searches && !run->heap.span.end)
        TRY(search(run));
    run->heap = exchange(known, run->heap);
    return KILN_OK;
}
