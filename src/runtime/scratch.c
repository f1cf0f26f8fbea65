/* Device memory that lasts for one call: from the driver's pool, or else from the block cache. */
#include "runtime/block_cache.h"
#include "runtime/graph_lock.h"
#include "runtime/memory.h"

/* A pool of Kiln's own, so that the settings of the application's are left alone. */
typedef struct scratch_pool {
    const kiln_context *context;
    CUmemoryPool handle;
} scratch_pool;

static void destroy_pool(void *resource)
{
    scratch_pool *pool = resource;
    ENTER_TO_RELEASE(pool->context);
    BESIDE_CAPTURE(pool->context);
    pool->context->driver.cuMemPoolDestroy(pool->handle);
}

static kiln_status create_pool(void **state, arena *arena, kiln_context *context)
{
    scratch_pool *pool;
    NEED(*state = pool = NEW(arena, scratch_pool, 1));
    pool->context = context;
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, context->device.ordinal}};
    DRIVER(context, cuMemPoolCreate, &pool->handle, &properties);
    NEED(arena_defer(arena, destroy_pool, pool));
    DRIVER(context, cuMemPoolSetAttribute, pool->handle, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
           &(uint64_t){SCRATCH_KEPT_BYTES});
    return KILN_OK;
}

typedef struct scratch {
    const kiln_context *context;
    CUdeviceptr address;
    CUstream stream;
} scratch;

static void free_scratch(void *resource)
{
    scratch *block = resource;
    BESIDE_CAPTURE(block->context);
    block->context->driver.cuMemFreeAsync(block->address, block->stream);
}

static kiln_status take_from_pool(CUdeviceptr *address, arena *arena, kiln_context *context, CUstream stream,
                                  size_t size)
{
    static const context_part part = {create_pool};
    void *state;
    TRY(context_get_part(&state, context, &part));
    const scratch_pool *pool = state;
    scratch *block;
    NEED(block = NEW(arena, scratch, 1));
    block_cache_trim(context, SCRATCH_KEPT_BYTES);
    CUresult result = context->driver.cuMemAllocFromPoolAsync(address, size, pool->handle, stream);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
        block_cache_trim(context, 0);
        result = context->driver.cuMemAllocFromPoolAsync(address, size, pool->handle, stream);
    }
    TRY(memory_check_allocation(context, result, size));
    *block = (scratch){context, *address, stream};
    NEED(arena_defer(arena, free_scratch, block));
    return KILN_OK;
}

kiln_status scratch_alloc(CUdeviceptr *address, arena *arena, kiln_context *context, CUstream stream, size_t size)
{
    *address = 0;
    if (size == 0)
        return KILN_OK;
    BESIDE_CAPTURE(context);
    /* A graph with the pool's nodes in it could not be cloned, nested or instantiated twice. */
    if (context->has_memory_pools && !context_is_capturing(context, stream))
        return take_from_pool(address, arena, context, stream, size);
    stream_identity identity;
    TRY(stream_identify(&identity, context, stream));
    if (identity.capture)
        TRY(graph_lock_hold(arena, context, &identity));
    return block_cache_lend(address, arena, context, &identity, size);
}
