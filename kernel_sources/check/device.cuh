// The device runtime: what guarded code calls. Each level of checking has a .cu file, and the rewrite appends the .ptx
// that is generated from it, so that neither the build nor a checked launch needs a compiler:
//     cmake --build build --target device_ptx
// This header has what every level shares: who a thread is, and how it records a finding.
//
// Lanes may wait for those of __activemask() only at once, before any branch. The assembler takes that mask to be the
// same in all lanes that run together. After a branch, lanes that came with different masks can have joined; they
// then all go on when one mask is complete, and a lane of the other waits for ever.
#pragma once

#include "../../src/check/rewrite/layout.h"

#define ENTRY_POINT extern "C" __device__ __noinline__ __attribute__((used))

// A function that is compiled once, however many call it: every checked module pays for the runtime's size.
#define SHARED_FUNCTION extern "C" __device__ __noinline__

// module_traits() and the like; layout_shadow.h lists them.
#define DEFINE_CONSTANT(name)                                      \
    static __device__ uint32_t module_##name()                     \
    {                                                              \
        uint32_t value;                                            \
        asm("mov.u32 %0, KILN_CONSTANT_" #name ";" : "=r"(value)); \
        return value;                                              \
    }
GUARD_CONSTANTS(DEFINE_CONSTANT)

static __device__ bool module_has(uint32_t traits)
{
    return module_traits() & traits;
}

template <typename T> static __device__ T *at(uint64_t address)
{
    return (T *)address;
}

// These tell the compiler which memory it is. A generic access takes three times as long.
template <typename T> static __device__ T *in_shared(uint32_t offset)
{
    return (T *)__cvta_shared_to_generic(offset);
}

template <typename T> static __device__ T *in_global(uint64_t address)
{
    __builtin_assume(__isGlobal((const void *)address));
    return (T *)address;
}

template <typename T> static __device__ T *in_global(T *pointer)
{
    return in_global<T>((uint64_t)pointer);
}

// For memory that other threads write.
template <typename T> static __device__ volatile T &live(T &object)
{
    return object;
}

// A generic 64-bit atomic is assembled once for each kind of memory, and in_global does not prevent that.
static __device__ uint64_t raise_in_global(uint64_t *word, uint64_t value)
{
    uint64_t old;
    asm volatile("atom.global.max.u64 %0, [%1], %2;"
                 : "=l"(old)
                 : "l"(__cvta_generic_to_global(word)), "l"(value)
                 : "memory");
    return old;
}

static __device__ void count_in_global(uint64_t *counter)
{
    asm volatile("red.global.add.u64 [%0], 1;" ::"l"(__cvta_generic_to_global(counter)) : "memory");
}

static __device__ void raise_to(uint32_t *word, uint32_t value)
{
    if (live(*word) < value)
        atomicMax(word, value);
}

// In nanoseconds.
static __device__ uint64_t read_global_timer()
{
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

static __device__ uint32_t thread_index()
{
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

static __device__ uint32_t lane_index()
{
    uint32_t lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane;
}

static __device__ bool is_lowest_of(uint32_t lanes)
{
    return (lanes & ((1u << lane_index()) - 1)) == 0;
}

// A mask of all lanes, since the table's address is even, that the assembler cannot see through. It assumes that lanes
// which enter a function together also return together, and so drops the next wait for a constant mask, even the one
// that a barrier needs. But on an H200 they can return apart from a loop of swaps, and that barrier then hangs.
static __device__ uint32_t whole_warp(const guard_table *table)
{
    return ~((uint32_t)(uint64_t)table & 1);
}

static __device__ const guard_bounds *bounds_of(const guard_table *table, uint32_t tag)
{
    return in_global((const guard_bounds *)(table + 1) + tag);
}

// Counts a failure at a site, and keeps three words about it if it is the first of the lowest thread so far.
ENTRY_POINT void kiln_guard_record(guard_table *table, uint32_t site, uint32_t thread, uint64_t first, uint64_t second,
                                   uint64_t third)
{
    table = in_global(table);
    guard_fault *fault = in_global<guard_fault>(table->faults) + site;
    count_in_global(&fault->count);
    live(table->has_faults) = 1;
    uint64_t block = (uint64_t)(blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    thread = thread == UINT32_MAX ? thread_index() : thread;
    uint64_t rank = GUARD_TOP_RANK - (min(block, (GUARD_TOP_RANK >> 10) - 1) << 10 | thread);
    if (raise_in_global(&fault->rank, rank) >= rank)
        return;
#pragma unroll 1
    for (uint64_t &part : fault->parts) {
        raise_in_global(&part, rank << GUARD_PART_BITS | first % (1 << GUARD_PART_BITS));
        first = first >> GUARD_PART_BITS | second << (64 - GUARD_PART_BITS);
        second = second >> GUARD_PART_BITS | third << (64 - GUARD_PART_BITS);
        third >>= GUARD_PART_BITS;
    }
}

static __device__ void record(guard_table *table, uint32_t site, uint64_t first, uint64_t second, uint64_t third = 0)
{
    kiln_guard_record(table, site, UINT32_MAX, first, second, third);
}
