#include "emulator/heap.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* Regions lie far enough apart that no 32-bit index into one reaches another. Those of a kernel's malloc come by
 * the million, so they lie closer, in a range of their own. */
#define GAP ((uint64_t)1 << 36)
#define MALLOC_GAP ((uint64_t)1 << 16)

/* Filling all of a large region would commit pages that its user may never touch. */
enum { ALIGNMENT = 256, FILLED_BYTES = 1 << 20 };

static void *regions;
static uint64_t next_address = 2 * SHARED_WINDOW, next_malloc_address = SHARED_WINDOW + 8 * WINDOW_SIZE;
static uint64_t used[REGION_MANAGED + 1][MAX_DEVICES];

static int compare(const void *left, const void *right)
{
    const region *a = left, *b = right;
    return a->address < b->address ? -(b->address - a->address >= a->size) : a->address - b->address >= b->size;
}

region *heap_allocate(region_kind kind, int device, uint64_t size)
{
    size = MAX(size, 1);
    if (size > DEVICE_MEMORY_BYTES - used[kind][device])
        return NULL;
    void *memory;
    if (posix_memalign(&memory, ALIGNMENT, ALIGNMENT + size) != 0)
        return NULL;
    uint64_t *next = kind == REGION_MALLOC ? &next_malloc_address : &next_address;
    uint64_t gap = kind == REGION_MALLOC ? MALLOC_GAP : GAP;
    region *made = memory;
    *made = (region){*next, size, (char *)memory + ALIGNMENT, kind, device};
    if (kind == REGION_MANAGED)
        made->address = (uintptr_t)made->host;
    if (!tsearch(made, &regions, compare)) {
        free(made);
        return NULL;
    }
    *next += align_up(size, gap) + gap;
    used[kind][device] += size;
    memset(made->host, UNWRITTEN_BYTE, MIN(size, FILLED_BYTES));
    return made;
}

void heap_free(void *memory)
{
    region *freed = memory;
    used[freed->kind][freed->device] -= freed->size;
    tdelete(freed, &regions, compare);
    free(freed);
}

region *heap_find(uint64_t address)
{
    region **found = tfind(&(region){address, 1}, &regions, compare);
    return found ? *found : NULL;
}

uint64_t heap_used(region_kind kind, int device)
{
    return used[kind][device];
}
