#include "emulator/heap.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct address_range {
    uint64_t start, end, gap, next;
} address_range;

/* Regions lie far enough apart that no 32-bit index into one reaches another, and below 2^57, as a GPU's do. Those of
 * a kernel's malloc come by the million, so they lie closer, in a range of their own. */
static address_range ordinary = {2 * SHARED_WINDOW, (uint64_t)1 << 57, (uint64_t)1 << 36};
static address_range of_malloc = {SHARED_WINDOW + 8 * WINDOW_SIZE, SHARED_WINDOW + SHARED_WINDOW / 2,
                                  (uint64_t)1 << 16};

/* Filling all of a large region would commit pages that its user may never touch. */
enum { ALIGNMENT = 256, FILLED_BYTES = 1 << 20 };

static void *regions;
static uint64_t used[REGION_MANAGED + 1][MAX_DEVICES];

static int compare(const void *left, const void *right)
{
    const region *a = left, *b = right;
    return a->address < b->address ? -(b->address - a->address >= a->size) : a->address - b->address >= b->size;
}

/* Goes round the range, so that a freed address stays illegal for as long as it can. 0 where there is no room. */
static uint64_t take_address(address_range *range, uint64_t size)
{
    uint64_t span = align_up(size, range->gap) + range->gap;
    for (int laps = 0; laps < 2;) {
        if (range->next < range->start || range->next + span > range->end) {
            range->next = range->start;
            laps++;
        }
        uint64_t address = range->next;
        region **in_the_way = tfind(&(region){address, span}, &regions, compare);
        if (!in_the_way) {
            range->next += span;
            return address;
        }
        range->next = (*in_the_way)->address + align_up((*in_the_way)->size, range->gap) + range->gap;
    }
    return 0;
}

region *heap_allocate(region_kind kind, int device, uint64_t size)
{
    size = MAX(size, 1);
    if (size > DEVICE_MEMORY_BYTES - used[kind][device])
        return NULL;
    void *memory;
    if (posix_memalign(&memory, ALIGNMENT, ALIGNMENT + size) != 0)
        return NULL;
    region *made = memory;
    *made = (region){0, size, (char *)memory + ALIGNMENT, kind, device};
    made->address = kind == REGION_MANAGED ? (uintptr_t)made->host
                                           : take_address(kind == REGION_MALLOC ? &of_malloc : &ordinary, size);
    if (!made->address || !tsearch(made, &regions, compare)) {
        free(made);
        return NULL;
    }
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

/* Some region must start there or beyond. */
static region *lowest_from(uint64_t address)
{
    region *lowest = NULL, **found;
    for (uint64_t end = UINT64_MAX;
         end > address && (found = tfind(&(region){address, end - address}, &regions, compare)); end = lowest->address)
        lowest = *found;
    return lowest;
}

void heap_free_mallocs(int device)
{
    for (uint64_t from = of_malloc.start; used[REGION_MALLOC][device] > 0;) {
        region *first = lowest_from(from);
        from = first->address + first->size;
        if (first->device == device)
            heap_free(first);
    }
}

region *heap_find(uint64_t address)
{
    region **found = tfind(&(region){address, 1}, &regions, compare);
    return found ? *found : NULL;
}

bool heap_is_between_mallocs(uint64_t address)
{
    return address >= SHARED_WINDOW / 2 && address < ordinary.start && !heap_find(address);
}

uint64_t heap_used(region_kind kind, int device)
{
    return used[kind][device];
}
