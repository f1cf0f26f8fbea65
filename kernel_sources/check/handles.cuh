// What a kernel uses without addressing it: textures, surfaces, and the blocks that it gives back to malloc's heap.
#pragma once

#include "bounds.cuh"
#include "heap.cuh"

static __device__ bool refuse_handle(guard_table *table, uint32_t site, guard_handle_mistake mistake, uint64_t detail)
{
    record(table, site, mistake, GUARD_WAS_BY_HANDLE << 16, detail);
    return false;
}

// Null where there is no such object.
static __device__ const guard_handle *find_handle(guard_table *table, uint32_t value)
{
    for (uint32_t low = 0, high = table->handle_count; low < high;) {
        uint32_t middle = (low + high) / 2;
        const guard_handle *handle = in_global<guard_handle>(table->handles) + middle;
        if (handle->value == value)
            return handle;
        if (handle->value < value)
            low = middle + 1;
        else
            high = middle;
    }
    return nullptr;
}

ENTRY_POINT uint32_t kiln_guard_decide_texture(guard_table *table, uint32_t site, uint64_t value)
{
    const guard_handle *handle = find_handle(in_global(table), value);
    return (handle && handle->is_texture) || refuse_handle(table, site, GUARD_NO_TEXTURE, value);
}

// For `size` bytes from byte `x` of a row; `z` may be a layer. Being outside is a mistake only if the instruction
// `traps`.
ENTRY_POINT uint32_t kiln_guard_decide_surface(guard_table *table, uint32_t site, uint64_t value, uint32_t size,
                                               uint32_t traps, uint32_t x, uint32_t y, uint32_t z)
{
    if (size && x % size)
        return refuse_handle(table, site, GUARD_SURFACE_IS_MISALIGNED, (uint64_t)size << 32 | x);
    const guard_handle *handle = find_handle(in_global(table), value);
    if (!handle || !handle->is_surface)
        return refuse_handle(table, site, GUARD_NO_SURFACE, value);
    const uint32_t *extents = handle->extents;
    if (traps && size && (uint64_t)x + size > extents[0])
        return refuse_handle(table, site, GUARD_BEYOND_ROW, (uint64_t)extents[0] << 32 | x);
    if (traps && y >= extents[1])
        return refuse_handle(table, site, GUARD_BEYOND_HEIGHT, (uint64_t)extents[1] << 32 | y);
    return !traps || z < extents[2] || refuse_handle(table, site, GUARD_BEYOND_DEPTH, (uint64_t)extents[2] << 32 | z);
}

// The launch remembers each block that it has freed, until malloc gives that out again or another takes its slot.
static __device__ unsigned long long *slot_of_block(const guard_table *table, uint64_t block)
{
    return at<unsigned long long>(table->freed) + (block * 0x9E3779B97F4A7C15 >> (64 - GUARD_FREED_BITS));
}

ENTRY_POINT void kiln_guard_note_malloc(guard_table *table, uint64_t block)
{
    if (in_global(table)->freed)
        atomicCAS(slot_of_block(in_global(table), block), block, 0);
}

// Gives what `free` is to have instead: the block, or null.
ENTRY_POINT uint64_t kiln_guard_decide_free(guard_table *table, uint32_t site, uint64_t block)
{
    table = in_global(table);
    if (!block)
        return 0;
    const guard_heap &heap = table->heap;
    if (!is_in_heap(heap, block) || block % sizeof(uint64_t) || __isShared((const void *)block) ||
        __isLocal((const void *)block) || kiln_guard_in_variable(block, block) ||
        is_in_spans(table->allocations, table->allocation_count, block, block))
        return refuse_handle(table, site, GUARD_NOT_FROM_MALLOC, block);
    bool is_block = may_be_block(heap, block);
    __threadfence();
    if (table->freed &&
        (is_block ? atomicExch(slot_of_block(table, block), block) : live(*slot_of_block(table, block))) == block)
        return refuse_handle(table, site, GUARD_FREED_TWICE, block);
    return is_block ? block : refuse_handle(table, site, GUARD_NO_BLOCK, block);
}
