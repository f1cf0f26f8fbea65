/* The heap of a kernel's malloc, which belongs to the context. The driver does not list it, so a kernel finds it. That
 * runs only where the heap is in use or about to be, since the application cannot set its size afterwards. */
#include "check/launch/run.h"

#include "runtime/image.h"
#include "runtime/memory.h"

/* The emulator spreads its blocks over this much, so that an overrun of one does not reach another. */
#define EMULATED_REACH ((uint64_t)1 << 48)

static kiln_status load_kernel(void **kernel, arena *arena, kiln_context *context)
{
    return image_load_embedded((CUfunction *)kernel, arena, context, "kernel_sources/check/heap.ptx", "kiln_find_heap");
}

/* The driver refuses to set the size of a heap that a kernel has used, even to what it is. */
static kiln_status search(check_run *run)
{
    static const context_part part = {load_kernel};
    kiln_context *context = run->context;
    uint32_t is_emulated = context->device.is_emulated;
    bool will_use = run->guarded && (run->guarded->traits & TRAIT_HEAP);
    size_t reach;
    DRIVER(context, cuCtxGetLimit, &reach, CU_LIMIT_MALLOC_HEAP_SIZE);
    if (!will_use && context->driver.cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, reach) != CUDA_ERROR_INVALID_VALUE)
        return KILN_OK;

    if (run->is_behind) {
        run->heap.span = (guard_span){GUARD_NULL_PAGE_END, UINT64_MAX};
        return KILN_OK;
    }
    ARENA(scratch);
    void *kernel;
    CUdeviceptr found;
    reach = is_emulated ? EMULATED_REACH : reach;
    TRY(context_get_part(&kernel, context, &part));
    TRY(scratch_alloc(&found, &scratch, context, run->stream, sizeof run->heap));
    DRIVER(context, cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, run->stream, (void *[]){&found, &reach, &is_emulated},
           NULL);
    return check_download(&run->heap, run, found, sizeof run->heap);
}

kiln_status check_find_heap(check_run *run)
{
    check_memo *memo;
    TRY(check_get_memo(&memo, run->context));
    if (memo->heap_end)
        run->heap = (guard_heap){{memo->heap_start, memo->heap_end}, .has_headers = true, .is_exact = true};
    if (run->heap.span.end)
        return KILN_OK;
    TRY(search(run));
    if (run->heap.is_exact) {
        memo->heap_start = run->heap.span.start;
        memo->heap_end = run->heap.span.end;
    }
    return KILN_OK;
}
