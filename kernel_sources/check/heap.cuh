// The heap of a kernel's malloc. NVIDIA does not document its inside, so a launch reads that only after heap.cu has
// read samples rightly.
//
// With an H100's driver 580, a block takes slots of a chunk. The word 16 bytes before the block has the chunk's address
// from bit 24, and the block's first slot from bit 4. The chunk's first word has a bit for each free slot, from bit 32.
#pragma once

#include "../../src/check/rewrite/layout.h"

enum { BLOCK_HEADER_BYTES = 16 };

static __device__ bool is_in_heap(const guard_heap &heap, uint64_t address)
{
    return address >= heap.span.start && address < heap.span.end;
}

// False only where an address in the heap is certainly not that of an allocated block.
static __device__ bool may_be_block(const guard_heap &heap, uint64_t address)
{
    enum { CHUNK_AT = 24, SLOT_AT = 4, SLOTS = 32, FREE_SLOTS_AT = 32 };
    if (heap.is_emulated)
        return __isGlobal((const void *)address) && !__isGlobal((const void *)(address - 1));
    if (!heap.has_headers)
        return true;
    uint64_t header = *(volatile uint64_t *)(address - BLOCK_HEADER_BYTES), chunk = header >> CHUNK_AT;
    return is_in_heap(heap, chunk) && chunk < address && chunk % sizeof(uint64_t) == 0 &&
           !(*(volatile uint64_t *)chunk >> FREE_SLOTS_AT >> (header >> SLOT_AT) % SLOTS & 1);
}
