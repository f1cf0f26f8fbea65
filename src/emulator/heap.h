/* The address space that kernels see. Nothing else of the process is in it. The driver's lock guards it. */
#pragma once

#include "base/arena.h"

/* Generic addresses of what is not in the heap. Like the heap's, they are no host's addresses. */
#define WINDOW_SIZE ((uint64_t)1 << 32)
#define SHARED_WINDOW ((uint64_t)1 << 49)
#define LOCAL_WINDOW (SHARED_WINDOW + 2 * WINDOW_SIZE)
#define PARAMETER_WINDOW (SHARED_WINDOW + 4 * WINDOW_SIZE)
#define FUNCTION_WINDOW (SHARED_WINDOW + 6 * WINDOW_SIZE)

#define DEVICE_MEMORY_BYTES ((uint64_t)80 << 30)
enum { MAX_DEVICES = 16, MALLOC_HEAP_BYTES = 8 << 20 };

/* What memory holds before it is written, so that a test cannot pass by relying on zeros. */
enum { UNWRITTEN_BYTE = 0xCD };

/* A managed region is at its host address, and every device may use it. */
typedef enum region_kind { REGION_DEVICE, REGION_CONSTANT, REGION_MALLOC, REGION_MANAGED } region_kind;

typedef struct region {
    uint64_t address, size;
    char *host;
    region_kind kind;
    int device;
    void *handle; /* the driver's, if the application may free it */
} region;

/* NULL where the device or the host is out of memory. An address comes again only after a million others. */
region *heap_allocate(region_kind kind, int device, uint64_t size);
void heap_free(void *memory);

/* Frees what kernels on that device allocated and never freed. */
void heap_free_mallocs(int device);

/* The region that holds an address, or NULL. */
region *heap_find(uint64_t address);

/* Whether an address is within 2^48 of those that a kernel's malloc gives out, and in no block. */
bool heap_is_between_mallocs(uint64_t address);

/* Bytes of that kind in use on a device. */
uint64_t heap_used(region_kind kind, int device);

static inline bool is_device_address(uint64_t address)
{
    return address >= SHARED_WINDOW;
}

static inline uint64_t align_up(uint64_t size, uint64_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}
