// Long cells and a result with no gaps, as in a copy of a view. Nothing is transposed, so no tile is needed: a block
// fills TILE_BYTES of the result with aligned vectors, each shifted out of the one or two that hold it in the values.
#pragma once

// clang-format off
#pragma kiln kernel permute_cells(out result, in values, cell, moved_bytes, value_bytes, axes, extents, reciprocals, \
                                  value_steps, period_reciprocal)
#pragma kiln when cell >= 128 && dense_bytes == moved_bytes && product(extents) < divisible_below
// Memory serves shorter cells badly unless their neighbours are read with them, as permute_boxes does.
#pragma kiln prefer cell >= 512
#pragma kiln tune TILE_BYTES = 16384, 8192, 32768
#pragma kiln tune BLOCK_ROWS = 8, 4, 16
// A thread moves two to four vectors, and finds at most one cell.
#pragma kiln require TILE_BYTES >= threads * 32 && TILE_BYTES <= threads * 64
#pragma kiln let FAR = is_far else 1
// Every cell starts on a multiple of GRAIN bytes, in both buffers. Halves gain nothing over bytes, nor doubles over
// words.
#pragma kiln value common = gcd(16, aligned_to, cell, gcd(value_steps))
#pragma kiln let GRAIN = common == 16 ? 16 : common >= 4 ? 4 : 1 else 1
#pragma kiln value axes = len(extents)
#pragma kiln value reciprocals = [reciprocal_scale / n for n in extents]
#pragma kiln value period_reciprocal = reciprocal_scale / min(cell, TILE_BYTES)
#pragma kiln grid ceil_div(moved_bytes + (alignment(result) < 32 ? 31 : 0), TILE_BYTES)
// clang-format on
#ifdef KILN_KERNEL_permute_cells
#include <kiln/window.cuh>

__global__ void __launch_bounds__(THREADS)
    permute_cells(T *result, const T *values, Size cell, Size moved_bytes, Size value_bytes, unsigned axes,
                  INDEXED List extents, INDEXED List reciprocals, INDEXED List value_steps, Size period_reciprocal)
{
    using S = kiln::Staging<GRAIN, VECTOR_BYTES, Offset>;
    constexpr bool SHIFTS = GRAIN < VECTOR_BYTES;
    constexpr unsigned LOADS = TILE_BYTES / VECTOR_BYTES / THREADS;
    // For each of the tile's cells: where it is in the values less where it is in the tile, and the vector that it
    // starts in.
    __shared__ Offset shifts[THREADS];
    __shared__ S::Vector heads[THREADS];

    // Tiles start on sectors, so the first may start `before` the result. Places count bytes from where it really
    // starts.
    unsigned skew = size_t(result) % SECTOR_BYTES, before = blockIdx.x ? 0 : skew;
    Offset begin = Offset(blockIdx.x) * TILE_BYTES + before - skew;
    if (begin >= Offset(moved_bytes))
        return;
    unsigned length = min(Offset(moved_bytes) - begin, Offset(TILE_BYTES - before));
    Offset first_cell = begin / Offset(cell), passed = begin - first_cell * Offset(cell);
    char *to = reinterpret_cast<char *>(result) + begin;
    const char *from = reinterpret_cast<const char *>(values);

    // Within a tile, a cell that is longer than the tile is as good as one of the tile's length that ends where it
    // does, or with the tile.
    unsigned period = min(Offset(cell), Offset(TILE_BYTES)),
             phase = period - min(Offset(cell) - passed, Offset(period));
    auto cell_at = [&](unsigned place) { return divide_small(phase + place, period_reciprocal); };
    auto vector_place = [&](unsigned n) { return (threadIdx.x + n * THREADS) * VECTOR_BYTES - before; };

    // A window reads two aligned vectors. One that might leave the values is moved inside, and its bytes go one by one.
    auto is_inside = [&](Offset offset) {
        return !SHIFTS || offset - VECTOR_BYTES <= Offset(value_bytes) - 3 * VECTOR_BYTES;
    };
    auto window_at = [&](Offset offset) {
        const char *first = from + (is_inside(offset) ? offset : VECTOR_BYTES);
        unsigned skew = SHIFTS ? size_t(first) % VECTOR_BYTES : 0;
        uint4 around[1 + SHIFTS];
        for (unsigned i = 0; i < 1 + SHIFTS; i++)
            kiln::fetch<false>(around[i], first - skew + i * VECTOR_BYTES, kiln::policy<EVICTION>());
        return kiln::Window<S, !SHIFTS>{kiln::bit_cast<S::Vector>(around[0]), kiln::bit_cast<S::Vector>(around[SHIFTS]),
                                        skew / GRAIN};
    };

    kiln::await_earlier_grids();
    bool has_cell = threadIdx.x <= cell_at(length - 1);
    kiln::Window<S, !SHIFTS> head, loaded[LOADS];
    if (has_cell) {
        unsigned start = threadIdx.x ? threadIdx.x * period - phase : 0;
        Offset read = threadIdx.x ? 0 : passed;
        each_coordinate(first_cell + threadIdx.x, extents, reciprocals, 0, axes,
                        [&](unsigned axis, Offset coordinate) { read += coordinate * Offset(value_steps.at[axis]); });
        shifts[threadIdx.x] = read - start;
        if (SHIFTS && threadIdx.x > 0)
            head = window_at(read - (start + before) % VECTOR_BYTES);
    }
    __syncthreads();

#pragma unroll
    for (unsigned n = 0; n < LOADS; n++) {
        unsigned place = vector_place(n) < length ? vector_place(n) : 0;
        loaded[n] = window_at(shifts[cell_at(place)] + place);
    }
    if (SHIFTS && has_cell && threadIdx.x > 0)
        heads[threadIdx.x] = head.vector();
    __syncthreads(); // with nothing to shift, this only keeps the assembler from holding loads back

    unsigned left_out = 0;
#pragma unroll
    for (unsigned n = 0; n < LOADS; n++) {
        unsigned place = vector_place(n), index = cell_at(min(place, length - 1));
        unsigned before_next = (index + 1) * period - phase - place;
        bool is_whole = place < length && place + VECTOR_BYTES <= length && is_inside(shifts[index] + place);
        S::Vector vector = loaded[n].vector();
        if (SHIFTS && is_whole && before_next < VECTOR_BYTES) {
            is_whole = is_inside(shifts[index + 1] + place);
            vector = kiln::splice<S>(vector, heads[index + 1], before_next / GRAIN);
        }
        if (is_whole)
            S::store(reinterpret_cast<S::Element *>(to + place), vector);
        left_out |= unsigned(!is_whole) << n;
    }
    for (; SHIFTS && left_out; left_out &= left_out - 1)
#pragma unroll 4
        for (unsigned i = 0, place = vector_place(__ffs(left_out) - 1); i < S::PER_VECTOR; i++, place += GRAIN)
            if (place < length)
                *reinterpret_cast<S::Element *>(to + place) =
                    __ldca(reinterpret_cast<const S::Element *>(from + Offset(shifts[cell_at(place)] + place)));
}
#endif
