/* Device memory that Kiln gave out, and scratch memory. Safe from any thread. */
#pragma once

#include "runtime/lease.h"

kiln_status allocations_create(struct allocations **allocations, arena *arena, kiln_context *context);

typedef struct allocation {
    CUdeviceptr start;
    size_t size;
} allocation;

/* The block from kiln_memory_alloc that holds `address`; its size is 0 where there is none. */
allocation memory_find(const kiln_context *context, CUdeviceptr address);

/* The same, or else the application's allocation as the driver reports it, which may be a whole pool. Needs ENTER. */
allocation memory_find_any(const kiln_context *context, CUdeviceptr address);

/* A copy of all the blocks from kiln_memory_alloc, by address. */
typedef LIST(allocation) allocation_list;
kiln_status memory_list(allocation_list *blocks, arena *arena, const kiln_context *context);

/* Changes whenever a block is allocated or freed, so that what memory_find said can be kept until then. */
uint64_t memory_generation(const kiln_context *context);

/* cuMemAlloc, which frees Kiln's idle scratch memory before it gives up. Needs ENTER and BESIDE_CAPTURE. */
kiln_status memory_allocate(CUdeviceptr *address, kiln_context *context, size_t size);

/* The diagnostic for what the driver said to a request for `size` bytes. */
kiln_status memory_check_allocation(kiln_context *context, CUresult result, size_t size);

/* Memory for the work that is queued on `stream` until `arena` is freed. A graph that captures that work keeps it for
 * as long as the graph lasts, and its copies take turns with it. Zero bytes give 0. Needs ENTER, until then. */
kiln_status scratch_alloc(CUdeviceptr *address, arena *arena, kiln_context *context, CUstream stream, size_t size);

typedef enum memory_kind { MEMORY_PAGEABLE, MEMORY_PINNED, MEMORY_DEVICE } memory_kind;

/* Managed memory counts as the device's. Needs ENTER. */
memory_kind memory_kind_of(const kiln_context *context, const void *memory);

/* Whether it is pinned or managed, so that the host can write it while a kernel runs. Needs ENTER. */
bool memory_is_shared_with_host(const kiln_context *context, CUdeviceptr address);

/* Queues a copy of the value that host memory has at the call, and waits for the stream only once 64 MiB of such
 * copies are queued. The memory is pageable, unless a graph is capturing the stream. Needs ENTER. */
kiln_status memory_write(kiln_context *context, CUstream stream, bool is_captured, CUdeviceptr to, bytes value);

/* Copies now, to memory that no queued work uses. It waits for none of the application's streams. Needs ENTER. */
kiln_status memory_write_aside(kiln_context *context, CUdeviceptr to, bytes value);

/* Device memory that has the value now, and lasts as long as the graph that is capturing the stream. Needs ENTER. */
kiln_status memory_give_to_graph(CUdeviceptr *address, kiln_context *context, const stream_identity *stream,
                                 bytes value);

/* Fails with `buffer-too-small` where `size` bytes from `address` run off the end of a block of Kiln's. `what` is
 * the diagnostic's subject. */
kiln_status memory_check_room(const kiln_context *context, CUdeviceptr address, size_t size, const char *what);
