#include "runtime/memory.h"

#include "base/lock.h"
#include "runtime/block_cache.h"

typedef struct allocations {
    kiln_context *context;
    atomic_uint_least64_t generation;
    pthread_mutex_t mutex; /* guards the rest */
    arena arena;
    allocation_list blocks; /* by address */
} allocations;

static void release_allocations(void *resource)
{
    allocations *all = resource;
    if (all->blocks.count > 0) {
        ENTER_TO_RELEASE(all->context);
        BESIDE_CAPTURE(all->context);
        for (size_t i = 0; i < all->blocks.count; i++)
            all->context->driver.cuMemFree(all->blocks.items[i].start);
    }
    arena_free(&all->arena);
}

kiln_status allocations_create(allocations **all, arena *arena, kiln_context *context)
{
    NEED(*all = NEW(arena, allocations, 1));
    **all = (allocations){.context = context, .mutex = PTHREAD_MUTEX_INITIALIZER};
    NEED(arena_defer(arena, release_allocations, *all));
    return KILN_OK;
}

/* The index of the first block that ends beyond `address`. */
static size_t first_ending_beyond(const allocations *all, CUdeviceptr address)
{
    size_t low = 0, high = all->blocks.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (all->blocks.items[middle].start + all->blocks.items[middle].size > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void remove_block(allocations *all, size_t index)
{
    allocation *block = &all->blocks.items[index];
    memmove(block, block + 1, (--all->blocks.count - index) * sizeof *block);
    all->generation++;
}

static bool remember(allocations *all, allocation block)
{
    LOCK(&all->mutex);
    size_t index = first_ending_beyond(all, block.start);
    /* A block in the way was freed behind Kiln's back. */
    while (index < all->blocks.count && all->blocks.items[index].start < block.start + block.size)
        remove_block(all, index);
    if (!PUSH(&all->arena, &all->blocks, block))
        return false;
    allocation *place = &all->blocks.items[index];
    memmove(place + 1, place, (all->blocks.count - 1 - index) * sizeof *place);
    *place = block;
    all->generation++;
    return true;
}

static bool forget(allocations *all, CUdeviceptr start)
{
    LOCK(&all->mutex);
    size_t index = first_ending_beyond(all, start);
    if (index == all->blocks.count || all->blocks.items[index].start != start)
        return false;
    remove_block(all, index);
    return true;
}

allocation memory_find(const kiln_context *context, CUdeviceptr address)
{
    allocations *all = context->allocations;
    LOCK(&all->mutex);
    size_t index = first_ending_beyond(all, address);
    return index < all->blocks.count && all->blocks.items[index].start <= address ? all->blocks.items[index]
                                                                                  : (allocation){0};
}

/* What the application mapped at an address itself, with cuMemMap; empty for any other memory. Such memory is not
 * managed or of a pool, cannot be shared by a legacy handle, and lies within a range that was reserved for it. */
static allocation find_mapping(const kiln_context *context, CUdeviceptr address)
{
    allocation mapping = {0}, reserved = {0};
    unsigned type = 0;
    uint64_t is_legacy = 0, is_managed = 0;
    CUmemoryPool pool = NULL;
    int attributes[] = {CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, CU_POINTER_ATTRIBUTE_MAPPING_SIZE,
                        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,  CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,       CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
                        CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,    CU_POINTER_ATTRIBUTE_IS_MANAGED};
    void *values[] = {&mapping.start, &mapping.size, &reserved.start, &reserved.size,
                      &type,          &is_legacy,    &pool,           &is_managed};
    bool is_mapped =
        context->driver.cuPointerGetAttributes(COUNT(attributes), attributes, values, address) == CUDA_SUCCESS &&
        type == CU_MEMORYTYPE_DEVICE && !is_legacy && !pool && !is_managed && address - mapping.start < mapping.size;
    bool is_reserved =
        mapping.start >= reserved.start && mapping.start + mapping.size <= reserved.start + reserved.size;
    return is_mapped && is_reserved ? mapping : (allocation){0};
}

/* The driver reports the whole reservation, of which most may have nothing behind it, and a buffer may span several
 * mappings and several reservations. */
static allocation join_mappings(const kiln_context *context, allocation joined)
{
    for (allocation next; (next = find_mapping(context, joined.start + joined.size)).size > 0;)
        joined.size = next.start + next.size - joined.start;
    for (allocation next; (next = find_mapping(context, joined.start - 1)).size > 0;)
        joined = (allocation){next.start, joined.start + joined.size - next.start};
    return joined;
}

allocation memory_find_any(const kiln_context *context, CUdeviceptr address)
{
    allocation block = memory_find(context, address);
    if (block.size > 0)
        return block;
    allocation mapping = find_mapping(context, address);
    if (mapping.size > 0)
        return join_mappings(context, mapping);
    unsigned type = 0;
    int attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                        CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *values[] = {&type, &block.start, &block.size};
    CUresult result = context->driver.cuPointerGetAttributes(COUNT(attributes), attributes, values, address);
    return result == CUDA_SUCCESS && type != 0 && address - block.start < block.size ? block : (allocation){0};
}

kiln_status memory_list(allocation_list *blocks, arena *arena, const kiln_context *context)
{
    allocations *all = context->allocations;
    LOCK(&all->mutex);
    *blocks = (allocation_list){0};
    for (size_t i = 0; i < all->blocks.count; i++)
        NEED(PUSH(arena, blocks, all->blocks.items[i]));
    return KILN_OK;
}

HOT uint64_t memory_generation(const kiln_context *context)
{
    return context->allocations->generation;
}

kiln_status memory_check_room(const kiln_context *context, CUdeviceptr address, size_t size, const char *what)
{
    allocation block = memory_find(context, address);
    size_t room = block.size - (size_t)(address - block.start);
    if (block.size > 0 && size > room)
        return FAIL(KILN_ERROR_BUFFER_TOO_SMALL,
                    "%s needs %zu bytes, and its buffer has %zu. Allocate more, or correct the size", what, size, room);
    return KILN_OK;
}

kiln_status memory_check_allocation(kiln_context *context, CUresult result, size_t size)
{
    size_t available, total;
    if (result != CUDA_ERROR_OUT_OF_MEMORY || context->driver.cuMemGetInfo(&available, &total) != CUDA_SUCCESS)
        return context_check(context, result, "allocating device memory");
    return FAIL(KILN_ERROR_DEVICE_MEMORY,
                "%zu bytes were asked for, and %s has %zu free of %zu. Free some, or work in smaller pieces", size,
                context->device.name, available, total);
}

kiln_status memory_allocate(CUdeviceptr *address, kiln_context *context, size_t size)
{
    CUresult result = context->driver.cuMemAlloc(address, size);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
        block_cache_trim(context, 0);
        result = context->driver.cuMemAlloc(address, size);
    }
    return memory_check_allocation(context, result, size);
}

kiln_status kiln_memory_alloc(void *pointer, kiln_context *context, size_t size)
{
    GIVEN(pointer);
    memset(pointer, 0, sizeof(void *));
    GIVEN(context);
    ENTER(context);
    if (size == 0)
        return KILN_OK;
    BESIDE_CAPTURE(context);
    allocation block = {.size = size};
    TRY(memory_allocate(&block.start, context, size));
    bool remembered = remember(context->allocations, block);
    if (!remembered)
        context->driver.cuMemFree(block.start);
    NEED(remembered);
    memcpy(pointer, &block.start, sizeof(void *));
    return KILN_OK;
}

kiln_status kiln_memory_free(kiln_context *context, void *memory)
{
    if (context && is_inherited(context->mark))
        return KILN_OK;
    GIVEN(context);
    if (!memory)
        return KILN_OK;
    if (!forget(context->allocations, (CUdeviceptr)memory))
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "%p was not allocated by this context, or was freed already", memory);
    ENTER(context);
    BESIDE_CAPTURE(context);
    DRIVER(context, cuMemFree, (CUdeviceptr)memory);
    return KILN_OK;
}

kiln_status kiln_memory_get_available(size_t *size, kiln_context *context)
{
    GIVEN(size);
    GIVEN(context);
    ENTER(context);
    BESIDE_CAPTURE(context);
    DRIVER(context, cuMemGetInfo, size, &(size_t){0});
    return KILN_OK;
}

memory_kind memory_kind_of(const kiln_context *context, const void *memory)
{
    unsigned type = 0;
    context->driver.cuPointerGetAttributes(1, (int[]){CU_POINTER_ATTRIBUTE_MEMORY_TYPE}, (void *[]){&type},
                                           (CUdeviceptr)memory);
    return type == 0 ? MEMORY_PAGEABLE : type == CU_MEMORYTYPE_HOST ? MEMORY_PINNED : MEMORY_DEVICE;
}

bool memory_is_shared_with_host(const kiln_context *context, CUdeviceptr address)
{
    uint64_t is_managed = 0;
    context->driver.cuPointerGetAttributes(1, (int[]){CU_POINTER_ATTRIBUTE_IS_MANAGED}, (void *[]){&is_managed},
                                           address);
    return is_managed || memory_kind_of(context, (const void *)address) == MEMORY_PINNED;
}

kiln_status kiln_memory_copy(kiln_context *context, kiln_stream stream, void *to, const void *from, size_t size)
{
    GIVEN(context);
    ENTER(context);
    if (size == 0)
        return KILN_OK;
    GIVEN(to);
    GIVEN(from);
    TRY(memory_check_room(context, (CUdeviceptr)to, size, "the copy's destination"));
    TRY(memory_check_room(context, (CUdeviceptr)from, size, "the copy's source"));
    DRIVER(context, cuMemcpyAsync, (CUdeviceptr)to, (CUdeviceptr)from, size, stream);
    /* The driver finishes with ordinary memory only where it has to stage it. */
    if (context->shares_host_memory &&
        (memory_kind_of(context, to) == MEMORY_PAGEABLE || memory_kind_of(context, from) == MEMORY_PAGEABLE) &&
        !context_is_capturing(context, stream))
        return kiln_stream_wait(context, stream);
    return KILN_OK;
}

kiln_status kiln_memory_fill(kiln_context *context, kiln_stream stream, void *memory, unsigned char byte, size_t size)
{
    GIVEN(context);
    ENTER(context);
    if (size == 0)
        return KILN_OK;
    GIVEN(memory);
    TRY(memory_check_room(context, (CUdeviceptr)memory, size, "the fill"));
    DRIVER(context, cuMemsetD8Async, (CUdeviceptr)memory, byte, size, stream);
    return KILN_OK;
}
