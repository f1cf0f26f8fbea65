// Many small matrices with no gaps. A tile is several whole ones, so it is contiguous in both buffers.
// `period` words are whole matrices, and sectors if it can be, so a thread finds its elements once for words so far
// apart.
#pragma once

// clang-format off
#pragma kiln kernel transpose_small(out result, in matrix, rows, cols, batches, per_tile, period)
// A tile holds at least five matrices of up to 3 KiB, or four of larger elements.
#pragma kiln when is_native && batches > 1 && rows * cols < max(3072 / SIZE, least_area)
#pragma kiln when matrix_pitch == cols && result_pitch == rows && matrix_stride == rows * cols && \
                  result_stride == rows * cols
#pragma kiln tune TILE_BYTES = 16384, 8192
#pragma kiln tune BLOCK_ROWS = 8, 4
#pragma kiln value area = max(rows * cols, 1)
#pragma kiln value per_tile = (TILE_BYTES - 32) / SIZE / area /* each end may share a vector */
#pragma kiln value in_sectors = area * max(32 / word / (area & -area), 1)
// A period of sectors is worth its length while a thread has at most four places in it.
#pragma kiln value least_period = in_sectors <= 4 * threads ? in_sectors : area
#pragma kiln value period = least_period * max(threads / least_period, 1)
#pragma kiln require per_tile > 0 && TILE_BYTES <= most_tile_bytes
#pragma kiln grid ceil_div(batches, per_tile)
#pragma kiln shared TILE_BYTES + (cols % 2 ? 0 : TILE_BYTES / max(cols, 1))
// clang-format on
#ifdef KILN_KERNEL_transpose_small
__global__ void __launch_bounds__(THREADS) transpose_small(T *result, const T *matrix, unsigned rows, unsigned cols,
                                                           Size batches, unsigned per_tile, unsigned period)
{
    using S = Staging<16>;
    S::Source source(matrix, Index(batches) * rows * cols);
    S::Strip strip(shared, cols);
    Index first = Index(blockIdx.x) * per_tile * rows * cols, low = source.begin + first;
    unsigned count = min(source.end - low, Index(per_tile * rows * cols));
    kiln::await_earlier_grids();
    strip.fill<THREADS, TILE_BYTES / 16 / THREADS>(source, low, low + count);
    __syncthreads();

    kiln::Divisor by_rows(rows), by_area(rows * cols);
    unsigned start = low % S::PER_VECTOR;
    auto element = [&](unsigned i) {
        // The matrix's start + row * cols + col, multiplied out so that it needs no remainder.
        unsigned line = i / by_rows, batch = i / by_area;
        return strip.element(start + i * cols - line * (rows * cols - 1) + batch * (rows * cols - cols));
    };
    Element *to = reinterpret_cast<Element *>(result) + first;
    unsigned head = min(-S::phase(to, PER_SECTOR) % PER_SECTOR, count), words = (count - head) / PER_WORD;
    unsigned step = period / cols * strip.step, tail = head + words * PER_WORD + threadIdx.x;
    for (unsigned slot = threadIdx.x; slot < min(period, words); slot += THREADS) {
        const Element *from[PER_WORD];
        for (unsigned i = 0; i < PER_WORD; i++)
            from[i] = element(head + slot * PER_WORD + i);
#pragma unroll 2
        for (unsigned w = slot, shift = 0; w < words; w += period, shift += step)
            reinterpret_cast<Word *>(to + head)[w] = S::pack([&](unsigned i) { return from[i][shift]; });
    }
    if (threadIdx.x < head)
        to[threadIdx.x] = *element(threadIdx.x);
    if (tail < count)
        to[tail] = *element(tail);
}
#endif
