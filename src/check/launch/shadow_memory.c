/* The device memory of shadows. Mapping a large one takes longer than the launch, so a context keeps its last. */
#include "check/launch/run.h"

#include "base/lock.h"
#include "runtime/memory.h"

/* Up to this size the context's scratch memory serves. One that is more than a sixteenth of the GPU's is not kept. */
enum { LARGEST_FROM_SCRATCH = 32 << 20, KEPT_FRACTION = 16 };

typedef struct keeper {
    kiln_context *context;
    pthread_mutex_t mutex; /* guards `kept` */
    allocation kept;
} keeper;

typedef struct loan {
    keeper *keeper;
    allocation block;
    CUstream stream;
} loan;

static allocation swap_kept(keeper *keeper, allocation block)
{
    LOCK(&keeper->mutex);
    allocation before = keeper->kept;
    keeper->kept = block;
    return before;
}

static void free_block(const kiln_context *context, allocation block)
{
    if (block.size > 0)
        context->driver.cuMemFree(block.start);
}

static void release_keeper(void *resource)
{
    keeper *keeper = resource;
    ENTER_TO_RELEASE(keeper->context);
    BESIDE_CAPTURE(keeper->context);
    free_block(keeper->context, keeper->kept);
}

static kiln_status create_keeper(void **state, arena *arena, kiln_context *context)
{
    NEED(*state = arena_copy(arena, &(keeper){context, PTHREAD_MUTEX_INITIALIZER}, sizeof(keeper)));
    NEED(arena_defer(arena, release_keeper, *state));
    return KILN_OK;
}

static const context_part part = {create_keeper};

kiln_status check_find_kept(CUdeviceptr *start, kiln_context *context)
{
    keeper *keeper;
    TRY(context_get_part((void **)&keeper, context, &part));
    LOCK(&keeper->mutex);
    *start = keeper->kept.start;
    return KILN_OK;
}

static void give_back(void *resource)
{
    loan *loan = resource;
    const kiln_context *context = loan->keeper->context;
    bool is_kept = loan->block.size <= context->device.memory_bytes / KEPT_FRACTION &&
                   context->driver.cuStreamSynchronize(loan->stream) == CUDA_SUCCESS;
    free_block(context, is_kept ? swap_kept(loan->keeper, loan->block) : loan->block);
}

kiln_status check_take_memory(CUdeviceptr *address, const check_run *run, size_t size)
{
    kiln_context *context = run->context;
    if (size <= LARGEST_FROM_SCRATCH)
        return scratch_alloc(address, run->arena, context, run->stream, size);
    void *keeper;
    loan *loan;
    TRY(context_get_part(&keeper, context, &part));
    NEED(loan = NEW(run->arena, struct loan, 1));
    *loan = (struct loan){keeper, swap_kept(keeper, (allocation){0}), run->stream};
    if (loan->block.size < size) {
        free_block(context, loan->block);
        loan->block.size = size;
        DRIVER(context, cuMemAlloc, &loan->block.start, size);
    }
    NEED(arena_defer(run->arena, give_back, loan));
    *address = loan->block.start;
    return KILN_OK;
}
