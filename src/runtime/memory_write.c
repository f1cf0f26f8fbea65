/* Copies to the device that take the value which host memory has at the call, however late they run. */
#include "runtime/block_cache.h"
#include "runtime/memory.h"

/* The driver puts a copy of up to this many bytes in the stream's queue, so it neither waits nor reads them later. */
enum { LARGEST_INLINE_COPY = 64 << 10 };

kiln_status memory_write_aside(kiln_context *context, CUdeviceptr to, bytes value)
{
    if (value.size == 0)
        return KILN_OK;
    BESIDE_CAPTURE(context);
    CUstream aside;
    DRIVER(context, cuStreamCreate, &aside, CU_STREAM_NON_BLOCKING);
    CUresult copied = context->driver.cuMemcpyAsync(to, (CUdeviceptr)value.data, value.size, aside);
    CUresult waited = context->driver.cuStreamSynchronize(aside);
    context->driver.cuStreamDestroy(aside);
    return context_check(context, copied != CUDA_SUCCESS ? copied : waited, "cuMemcpyAsync");
}

kiln_status memory_give_to_graph(CUdeviceptr *address, kiln_context *context, const stream_identity *stream,
                                 bytes value)
{
    BESIDE_CAPTURE(context);
    TRY(block_cache_give_to_graph(address, context, stream, value.size));
    return memory_write_aside(context, *address, value);
}

static kiln_status write_through_block(kiln_context *context, CUstream stream, CUdeviceptr to, bytes value)
{
    BESIDE_CAPTURE(context);
    ARENA(loan);
    stream_identity identity;
    CUdeviceptr kept;
    TRY(stream_identify(&identity, context, stream));
    if (identity.capture) {
        TRY(memory_give_to_graph(&kept, context, &identity, value));
    } else {
        void *pinned;
        TRY(block_cache_lend_pinned(&pinned, &loan, context, &identity, value.size));
        if (!pinned)
            return kiln_memory_copy(context, stream, (void *)to, value.data, value.size);
        kept = (CUdeviceptr)memcpy(pinned, value.data, value.size);
    }
    DRIVER(context, cuMemcpyAsync, to, kept, value.size, stream);
    return KILN_OK;
}

kiln_status memory_write(kiln_context *context, CUstream stream, bool is_captured, CUdeviceptr to, bytes value)
{
    if (is_captured || value.size > LARGEST_INLINE_COPY || context->shares_host_memory)
        return write_through_block(context, stream, to, value);
    DRIVER(context, cuMemcpyAsync, to, (CUdeviceptr)value.data, value.size, stream);
    return KILN_OK;
}
