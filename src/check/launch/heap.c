/* The heap of a kernel's malloc, which belongs to the context. The driver does not list it, so a kernel finds it. That
 * runs only where the heap is in use or about to be, since the application cannot set its size afterwards. */
#include "check/launch/run.h"

#include "base/embedded.h"
#include "runtime/image.h"
#include "runtime/memory.h"

/* The emulator spreads its blocks over this much, so that an overrun of one does not reach another. */
#define EMULATED_REACH ((uint64_t)1 << 48)

static kiln_status load_finder(void **finder, arena *arena, kiln_context *context)
{
    CUmodule module;
    TRY(image_load(&module, arena, context, &(artifact){.ptx = embedded_find("kernel_sources/check/heap.ptx")->text},
                   (relocations){0}, "heap.ptx"));
    DRIVER(context, cuModuleGetFunction, (CUfunction *)finder, module, "kiln_find_heap");
    return KILN_OK;
}

/* The driver refuses to set the size of a heap that a kernel has used, even to what it is. */
kiln_status check_find_heap(check_run *run)
{
    static const context_part part = {load_finder};
    kiln_context *context = run->context;
    uint32_t is_emulated = context->device.is_emulated;
    bool will_use = run->guarded && (run->guarded->traits & TRAIT_HEAP);
    size_t reach;
    if (run->heap.span.end)
        return KILN_OK;
    DRIVER(context, cuCtxGetLimit, &reach, CU_LIMIT_MALLOC_HEAP_SIZE);
    if (!will_use && context->driver.cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, reach) != CUDA_ERROR_INVALID_VALUE)
        return KILN_OK;

    void *finder;
    CUdeviceptr found;
    reach = is_emulated ? EMULATED_REACH : reach;
    TRY(context_get_part(&finder, context, &part));
    TRY(scratch_alloc(&found, run->arena, context, run->stream, sizeof run->heap));
    DRIVER(context, cuLaunchKernel, finder, 1, 1, 1, 1, 1, 1, 0, run->stream, (void *[]){&found, &reach, &is_emulated},
           NULL);
    return check_download(&run->heap, run, found, sizeof run->heap);
}
