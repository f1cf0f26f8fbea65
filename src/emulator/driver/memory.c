/* Allocations, copies and fills. */
#include "emulator/driver/exports.h"

CUresult cuMemGetInfo(size_t *available, size_t *total)
{
    IN_CONTEXT();
    VALID(available && total);
    *total = DEVICE_MEMORY_BYTES;
    *available = *total - heap_used(REGION_DEVICE, current_device());
    return CUDA_SUCCESS;
}

static CUresult allocate(CUdeviceptr *address, size_t size)
{
    VALID(address && size > 0);
    object *owner = object_create(OBJECT_MEMORY, current_device(), sizeof *owner);
    REQUIRE(owner, CUDA_ERROR_OUT_OF_MEMORY);
    region *made = heap_allocate(REGION_DEVICE, owner->device, size);
    if (!made || !arena_defer(&owner->arena, heap_free, made)) {
        object_destroy(owner);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    made->handle = owner;
    *address = made->address;
    return CUDA_SUCCESS;
}

static CUresult release(CUdeviceptr address)
{
    const region *found = heap_find(address);
    VALID(!address || (found && found->handle && found->address == address));
    if (found)
        object_destroy(found->handle);
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size)
{
    IN_CONTEXT();
    return allocate(address, size);
}

CUresult cuMemFree(CUdeviceptr address)
{
    IN_CONTEXT();
    return release(address);
}

/* Pinned memory. Every copy ends before its call returns, so ordinary memory serves. */
typedef struct host_memory {
    object object;
    max_align_t bytes[];
} host_memory;

CUresult cuMemAllocHost(void **memory, size_t size)
{
    IN_CONTEXT();
    VALID(memory && size > 0);
    REQUIRE(size <= DEVICE_MEMORY_BYTES, CUDA_ERROR_OUT_OF_MEMORY);
    host_memory *made = object_create(OBJECT_HOST_MEMORY, current_device(), sizeof *made + size);
    REQUIRE(made, CUDA_ERROR_OUT_OF_MEMORY);
    *memory = made->bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *memory)
{
    return destroy_handle((char *)memory - offsetof(host_memory, bytes), OBJECT_HOST_MEMORY);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    IN_CONTEXT();
    REQUIRE(emulator.has_pools, CUDA_ERROR_NOT_SUPPORTED);
    VALID(pool && properties && properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
          properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE && properties->location.id == current_device());
    REQUIRE(*pool = object_create(OBJECT_POOL, current_device(), sizeof(object)), CUDA_ERROR_OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, int attribute, void *value)
{
    LOCK(&emulator.mutex);
    VALID(object_is_alive(pool, OBJECT_POOL) && attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD && value);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    return destroy_handle(pool, OBJECT_POOL);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream stream)
{
    IN_CONTEXT();
    REQUIRE(emulator.has_pools, CUDA_ERROR_NOT_SUPPORTED);
    CHECK(check_object(pool, OBJECT_POOL));
    CHECK(check_not_capturing(stream));
    return allocate(address, size);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    IN_CONTEXT();
    REQUIRE(emulator.has_pools, CUDA_ERROR_NOT_SUPPORTED);
    CHECK(check_not_capturing(stream));
    return release(address);
}

/* NULL unless one region holds all the bytes. */
static char *in_region(CUdeviceptr address, size_t size)
{
    const region *found = heap_find(address);
    return found && size <= found->size - (address - found->address) ? found->host + (address - found->address) : NULL;
}

static char *on_either_side(CUdeviceptr address, size_t size)
{
    return is_device_address(address) || heap_find(address) ? in_region(address, size) : (char *)address;
}

static CUresult run_copy(const command *copy)
{
    char *destination = on_either_side(copy->to, copy->size), *source = on_either_side(copy->from, copy->size);
    VALID(destination && source);
    memmove(destination, source, copy->size);
    count_command(copy->size);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    IN_CONTEXT();
    CHECK(check_stream(stream));
    return size > 0 ? stream_submit(stream, &(command){run_copy, size, to, from}) : CUDA_SUCCESS;
}

static CUresult run_fill(const command *fill)
{
    char *destination = in_region(fill->to, fill->size);
    VALID(destination);
    memset(destination, fill->byte, fill->size);
    count_command(fill->size);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char byte, size_t size, CUstream stream)
{
    IN_CONTEXT();
    CHECK(check_stream(stream));
    return size > 0 ? stream_submit(stream, &(command){run_fill, size, address, .byte = byte}) : CUDA_SUCCESS;
}

/* An address that the driver does not know is no error: its attributes are zero. */
CUresult cuPointerGetAttributes(unsigned count, int *attributes, void **values, CUdeviceptr address)
{
    LOCK(&emulator.mutex);
    CHECK(check_device(0));
    VALID(attributes && values);
    const region *found = heap_find(address);
    found = found && found->kind == REGION_MALLOC ? NULL : found; /* a driver knows nothing of a kernel's blocks */
    region known = found ? *found : (region){0};
    for (unsigned i = 0; i < count; i++) {
        VALID(values[i]);
        if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *(unsigned *)values[i] = found ? CU_MEMORYTYPE_DEVICE : 0;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
            memcpy(values[i], &known.address, sizeof known.address);
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
            memcpy(values[i], &known.size, sizeof known.size);
        else
            return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}
