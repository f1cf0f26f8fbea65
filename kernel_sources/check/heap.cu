// Finds the heap of a kernel's malloc, of which the driver tells only the size.
#include "heap.cuh"

// Whether the heap's headers tell rightly of blocks of several sizes, before and after they are freed.
static __device__ bool reads_headers(guard_heap heap)
{
    const size_t sizes[] = {1, 1, 100, 5000, 70000};
    void *blocks[sizeof sizes / sizeof *sizes];
    bool is_right = heap.has_headers = true;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        blocks[i] = malloc(sizes[i]);
    for (void *block : blocks) {
        is_right = is_right && block && may_be_block(heap, (uint64_t)block);
        free(block);
        is_right = is_right && !may_be_block(heap, (uint64_t)block);
    }
    return is_right;
}

// A heap with those headers is `size` bytes of whole pages. It takes small blocks from its end and large ones from its
// start, so unless it is well filled, one of each leaves it only one place to be.
static __device__ void find_ends(guard_heap *heap, uint64_t size, uint64_t small)
{
    const uint64_t page = 1 << 16;
    uint64_t large = (uint64_t)malloc(size / 3);
    free((void *)large);
    guard_span ends = {large / page * page, (small / page + 1) * page};
    heap->is_exact = large && ends.end - ends.start == size;
    if (heap->is_exact)
        heap->span = ends;
}

// For one thread. No two blocks are as much as `reach` apart. A heap that is full may be anywhere.
extern "C" __global__ void kiln_find_heap(guard_heap *heap, uint64_t reach, uint32_t is_emulated)
{
    enum { SMALLEST_PAGE = 4096 };
    uint64_t sample = (uint64_t)malloc(1);
    *heap = {{GUARD_NULL_PAGE_END, UINT64_MAX}, false, false, is_emulated};
    if (!sample)
        return;
    heap->span = {sample - min(reach, sample - GUARD_NULL_PAGE_END), sample + reach};
    heap->has_headers = !is_emulated && sample % SMALLEST_PAGE >= BLOCK_HEADER_BYTES && reads_headers(*heap);
    if (heap->has_headers)
        find_ends(heap, reach, sample);
    free((void *)sample);
}
