// The last step of permute_boxes: storing each run from shared memory.
#pragma once

#include "box_tables.cuh"
#include <kiln/window.cuh>

// Each thread takes some of the runs' `slots`, which are aligned vectors.
__device__ inline void store_vectors(uint4 *vectors, const Tables &tables, const Layout &layout, Radix slots)
{
    using S = kiln::Staging<GRAIN, VECTOR_BYTES, Offset>;
    using Window = kiln::Window<S, GRAIN == VECTOR_BYTES>;
    auto vector_at = [&](unsigned place) {
        auto around = reinterpret_cast<const S::Vector *>(staged(place - place % VECTOR_BYTES));
        return Window{around[0], around[GRAIN < VECTOR_BYTES], place % VECTOR_BYTES / GRAIN}.vector();
    };
    unsigned count = unsigned(layout.runs) * unsigned(slots.count);
#pragma unroll 1
    for (unsigned slot = threadIdx.x; slot < count; slot += THREADS) {
        unsigned index = slot, in_run = slots.take(index), along = in_run * VECTOR_BYTES;
        Run run = tables.runs[index];
        if (along < run.low || along + VECTOR_BYTES > run.high)
            continue;
        unsigned at = tables.run_sectors[index] + along, place = run.place + along + layout.padding(at);
        unsigned before_padding = (layout.periods(at) + 1) * unsigned(layout.period) - at;
        S::Vector vector = vector_at(place);
        if (PADS && GRAIN < VECTOR_BYTES && before_padding < VECTOR_BYTES)
            vector = kiln::splice<S>(vector, vector_at(place + BANK_WORD), before_padding / GRAIN);
        vectors[run.vector + in_run] = kiln::bit_cast<uint4>(vector);
    }
}

// What a run has before its first whole vector, and after its last. A run's lanes store both with one instruction.
__device__ inline void store_ends(uint4 *vectors, const Tables &tables, const Layout &layout)
{
    constexpr unsigned PER_END = VECTOR_BYTES / GRAIN, PER_RUN = 2 * PER_END;
    bool is_tail = threadIdx.x % PER_RUN >= PER_END;
#pragma unroll 1
    for (unsigned index = threadIdx.x / PER_RUN; index < unsigned(layout.runs); index += THREADS / PER_RUN) {
        Run run = tables.runs[index];
        unsigned end = is_tail ? run.high : run.low - 1;
        unsigned along = end - end % VECTOR_BYTES + threadIdx.x % PER_END * GRAIN;
        if (along >= run.low && along < run.high)
            reinterpret_cast<kiln::Bits<GRAIN> *>(vectors + (run.vector + end / VECTOR_BYTES))[threadIdx.x % PER_END] =
                *reinterpret_cast<kiln::Bits<GRAIN> *>(
                    staged(run.place + along + layout.padding(tables.run_sectors[index] + along)));
    }
}
