// Whether an access may be made.
#pragma once

#include "device.cuh"

// Whether the bytes lie in a __device__ or __constant__ variable. The rewrite defines this for each module.
extern "C" __device__ uint32_t kiln_guard_in_variable(uint64_t first, uint64_t last);

// `address` and `base` are generic; `base` is where a variable starts, else 0. layout.h has the parts of `how`.
struct access {
    guard_table *table;
    uint32_t site, tag;
    uint64_t address, base;
    uint32_t size, how;
};

// Whether the bytes from `first` to `last` lie in one of some guard_span, which are in order.
static __device__ bool is_in_spans(uint64_t spans, uint32_t count, uint64_t first, uint64_t last)
{
    for (uint32_t low = 0, high = count; low < high;) {
        uint32_t middle = (low + high) / 2;
        guard_span span = in_global<guard_span>(spans)[middle];
        if (first < span.start)
            high = middle;
        else if (first >= span.end)
            low = middle + 1;
        else
            return last < span.end;
    }
    return false;
}

static __device__ void set_marks(guard_marks marks, uint64_t first, uint64_t last)
{
    uint8_t *mark = in_global<uint8_t>(marks.base + (first >> marks.shift));
    uint32_t more = (uint32_t)(last >> marks.shift) - (uint32_t)(first >> marks.shift);
#pragma unroll 1
    do
        *mark++ = 0xFF;
    while (more-- > 0);
}

// Marks the bytes from `first` to `last` as written in every output that holds some of them.
static __device__ void mark_written(const guard_table *table, uint64_t first, uint64_t last)
{
#pragma unroll 1
    for (uint32_t i = 0; i < table->output_count; i++) {
        const guard_output *output = in_global<guard_output>(table->outputs) + i;
        uint64_t from = max(first, output->span.start), to = min(last, output->span.end - 1);
        if (from <= to)
            set_marks(output->marks, from, to);
    }
}

// What in_shared takes for a generic address. Its top byte says which block of a cluster owns the memory.
static __device__ uint32_t window_address(uint64_t address)
{
    return (uint32_t)__cvta_generic_to_shared((const void *)address);
}

enum { SHARED_OFFSET_MASK = 0xFFFFFF };

// How far the address is into its block's shared memory.
static __device__ uint32_t shared_offset(uint64_t address)
{
    return window_address(address) & SHARED_OFFSET_MASK;
}

static __device__ bool is_parameter(const guard_table *table, uint64_t first, uint64_t last)
{
    return first >= live(table->parameters.start) && last < live(table->parameters.end);
}

// The memory that the driver gives to one launch is in no allocation.
static __device__ bool is_launchs_own(access access, uint64_t last)
{
    enum { WORKSPACE_BYTES = 8 };
    uint64_t workspace = module_has(GUARD_HAS_WORKSPACE) ? live(access.table->workspace) : 0;
    return (workspace && access.address >= workspace && last < workspace + WORKSPACE_BYTES) ||
           (!(access.how & GUARD_WRITES) && is_parameter(access.table, access.address, last));
}

// Follows an instruction that takes the address of `size` bytes of local memory. Every thread has its frames at the
// same addresses.
ENTRY_POINT void kiln_guard_note_frame(guard_table *table, uint64_t address, uint64_t size)
{
    raise_to(&in_global(table)->frames_floor, ~(uint32_t)address);
    raise_to(&in_global(table)->frames_end, (uint32_t)(address + size));
}

// Tests an address that has no origin. In shared memory `position` becomes its offset there.
static __device__ bool is_anywhere(uint64_t *position, uint32_t *flags, access access)
{
    const void *pointer = (const void *)access.address;
    uint64_t last = access.address + access.size - 1;
    if (__isLocal(pointer)) {
        uint64_t offset = (uint32_t)__cvta_generic_to_local(pointer);
        *flags = GUARD_WAS_LOCAL;
        return !(access.how & GUARD_UPDATES) && offset >= ~live(access.table->frames_floor) &&
               offset + access.size <= live(access.table->frames_end);
    }
    if (access.how & GUARD_IN_PRIVATE)
        return true;
    if (!(access.how & GUARD_IN_SHARED) && !__isShared(pointer)) {
        if (access.table->heap.is_emulated && !(__isGlobal(pointer) && __isGlobal((const void *)last)))
            return false;
        return is_in_spans(access.table->known, access.table->known_count, access.address, last) ||
               kiln_guard_in_variable(access.address, last) || is_launchs_own(access, last);
    }
    *position = __isShared(pointer) ? shared_offset(access.address) : __cvta_generic_to_shared(pointer);
    *flags = GUARD_WAS_SHARED;
    return __isShared(pointer) && *position + access.size <= access.table->shared_limit;
}

// Whether the bytes lie wholly between two rows of a strided buffer.
static __device__ bool is_in_gap(const guard_bounds *bounds, uint64_t position, uint32_t size)
{
    if (!bounds->pitch)
        return false;
    uint64_t offset = position - bounds->allowed.start, pitch = bounds->pitch;
    uint64_t column = offset - __umul64hi(offset, bounds->inverse) * pitch;
    column -= column >= pitch ? pitch : 0;
    return column >= bounds->row && column + size <= pitch;
}

// `misses` counts the thread's earlier failures. A search that is fed zeros may never end, so at last it is stopped.
static __device__ void stop_if_lost(guard_table *table, uint32_t misses)
{
    if (misses + 1 >= GUARD_MOST_MISSES) {
        table->has_stopped = 1;
        asm volatile("exit;");
    }
}

ENTRY_POINT void kiln_guard_refuse_parameter(guard_table *table, uint32_t site, uint32_t number, int32_t position,
                                             uint32_t size, uint32_t misses)
{
    record(table, site, position, number, size);
    stop_if_lost(table, misses);
}

// Records an access that may not be made.
static __device__ bool is_allowed(access access, uint32_t misses)
{
    const guard_bounds *bounds = bounds_of(access.table, access.tag);
    uint64_t position = access.address - access.base, last = position + access.size - 1;
    uint32_t flags = 0, kind = bounds->flags;
    bool is_inside =
        last >= position && (kind & GUARD_UNTRACED ? is_anywhere(&position, &flags, access)
                                                   : position >= bounds->allowed.start && last < bounds->allowed.end);
    if (module_has(GUARD_HAS_CLUSTERS) && (access.how & GUARD_IN_NO_BLOCK)) {
        // A wild index reaches such a block too, but seldom within the size of any shared memory.
        if (shared_offset(access.address) < 1 << GUARD_OFFSET_BITS) {
            position = (uint8_t)((access.how >> GUARD_OWNER_AT) - 1);
            flags = GUARD_WAS_IN_NO_BLOCK;
        }
    } else if (is_inside) {
        if (access.address & access.how & GUARD_ALIGNMENT) {
            flags |= GUARD_WAS_MISALIGNED;
        } else if ((kind & GUARD_INPUT) && (access.how & GUARD_WRITES)) {
            flags |= GUARD_WAS_INPUT;
        } else if (!is_in_gap(bounds, position, access.size)) {
            return true;
        } else if (access.how & (GUARD_WRITES | GUARD_MAY_BE_BLANK)) {
            flags |= GUARD_WAS_IN_GAP;
        } else {
            // Fast kernels load whole runs of rows and drop the gaps, so this is only a suspect value.
            access.table->read_blank = 1;
            return true;
        }
    }
    uint32_t size = flags & GUARD_WAS_MISALIGNED ? (access.how & GUARD_ALIGNMENT) + 1 : access.size;
    record(access.table, access.site, position, access.tag | flags << 16, size);
    stop_if_lost(access.table, misses);
    return false;
}

// Settles an access that failed its quick test, or has none.
ENTRY_POINT uint32_t kiln_guard_decide(guard_table *table, uint32_t site, uint32_t tag, uint64_t address, uint64_t base,
                                       uint32_t size, uint32_t how, uint32_t misses)
{
    if (size == 0)
        return true;
    table = in_global(table);
    if (!is_allowed({table, site, tag, address, base, size, how}, misses))
        return false;
    if ((how & GUARD_WRITES) && !base)
        mark_written(table, address, address + size - 1);
    return true;
}

// The same for a __shared__ variable, where the guard has only 32-bit offsets: the access's, and the variable's
// `start`.
ENTRY_POINT uint32_t kiln_guard_decide_shared(guard_table *table, uint32_t site, uint32_t tag, uint32_t offset,
                                              uint32_t start, uint32_t size, uint32_t how, uint32_t misses)
{
    return kiln_guard_decide(table, site, tag, (uint64_t)in_shared<char>(offset), (uint64_t)in_shared<char>(start),
                             size, how, misses);
}

// Calls `settle(address, misses)` for each load of a group, whose `count` offsets from `address` are the table's from
// `first` on. The result has a bit set for each load that may not be made.
template <typename Settle>
static __device__ uint32_t settle_group(access group, uint32_t misses, uint32_t first, uint32_t count, Settle settle)
{
    // An offset in shared, local or constant memory wraps at 32 bits, and the register alone may be below zero.
    if (group.how & (GUARD_IN_SHARED | GUARD_IN_PRIVATE))
        group.address = group.base + (int32_t)(group.address - group.base);
    uint32_t refused = 0;
#pragma unroll 1
    for (uint32_t i = 0; i < count; i++) {
        int32_t offset = in_global<int32_t>(in_global(group.table)->offsets)[first + i];
        refused |= (uint32_t)!settle(group.address + offset, misses + __popc(refused)) << i;
    }
    return refused;
}

ENTRY_POINT uint32_t kiln_guard_decide_group(guard_table *table, uint32_t site, uint32_t tag, uint64_t address,
                                             uint64_t base, uint32_t size, uint32_t how, uint32_t misses,
                                             uint32_t first, uint32_t count)
{
    return settle_group({table, site, tag, address, base, size, how}, misses, first, count,
                        [=](uint64_t address, uint32_t misses) {
                            return kiln_guard_decide(table, site, tag, address, base, size, how, misses);
                        });
}

// Adds the clear bits of `count` 16-byte words to a counter. Threads that meet none, as nearly all do, add nothing.
extern "C" __global__ void kiln_guard_count_clear(const ulonglong2 *__restrict__ words, uint64_t count,
                                                  unsigned long long *counter)
{
    uint64_t clear = 0, step = (uint64_t)gridDim.x * blockDim.x;
#pragma unroll 1
    for (uint64_t i = (uint64_t)blockIdx.x * blockDim.x + threadIdx.x; i < count; i += step) {
        ulonglong2 word = words[i];
        clear += 8 * GUARD_MARK_WORD - __popcll(word.x) - __popcll(word.y);
    }
    if (clear)
        atomicAdd(counter, clear);
}
