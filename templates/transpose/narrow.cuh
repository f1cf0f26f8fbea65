// Few columns. A tile is whole rows, which are contiguous; each warp gathers RUN lines of one result row from them.
// As in transpose_skewed, each result row's share is moved back to start on a sector.
#pragma once

// clang-format off
#pragma kiln kernel transpose_narrow(out result, in matrix, rows, cols, batches, matrix_pitch, result_pitch, \
                                     matrix_stride, result_stride, halo, height, down)
// Longer rows do better in transpose_skewed. So do those that are over half gap, as the gaps are loaded too.
#pragma kiln when is_native && rows > matrix_pitch && matrix_pitch <= min(SIZE == 1 ? 116 : 700 / word, 2 * cols)
#pragma kiln when rows * cols >= least_area
// A line of every result row takes 32 * `load` bytes of the tile, so the defaults grow with that.
#pragma kiln value load = matrix_pitch * word
#pragma kiln tune TILE_BYTES = 16384, 4096, 8192, 32768, 65536 \
                  default load <= 12 && SIZE >= 4 ? 4096 : load <= 24 ? 8192 : load <= 96 ? 16384 : \
                          load < 436 ? 32768 : 65536
#pragma kiln tune BLOCK_ROWS = 8, 4, 16 default load <= 24 ? 4 : load < 436 ? 8 : 16
#pragma kiln tune RUN = 4, 2 default load < 240 ? 4 : 2
#pragma kiln value halo = alignment(result) < 32 || (result_pitch | result_stride) * SIZE % 32 ? 32 / SIZE - 1 : 0
#pragma kiln value piece = RUN * 32 * word / SIZE
#pragma kiln value height = ((TILE_BYTES - 16) / SIZE / max(matrix_pitch, 1) - halo) / piece * piece
#pragma kiln value down = ceil_div(rows + halo, height)
#pragma kiln require height > 0 && TILE_BYTES >= threads * 32 && TILE_BYTES <= most_tile_bytes
#pragma kiln grid batches * down
// The rows and their halo, padded as a Strip, and the vectors that the ends share.
#pragma kiln shared ((height + 32 / SIZE) * SIZE + 2 * word) * (matrix_pitch | 1) + 64
// clang-format on
#ifdef KILN_KERNEL_transpose_narrow
__global__ void __launch_bounds__(THREADS)
    transpose_narrow(T *result, const T *matrix, Size rows, unsigned cols, Size batches, unsigned matrix_pitch,
                     Size result_pitch, Size matrix_stride, Size result_stride, unsigned halo, unsigned height,
                     unsigned down)
{
    using S = Staging<16>;
    constexpr unsigned PIECE = RUN * PER_LINE;
    unsigned batch = batches > 1 ? blockIdx.x / down : 0;
    Index top = Index(blockIdx.x - batch * down) * height;
    unsigned above = top ? halo : 0, below = min(Index(rows) + halo - top, Index(height));

    S::Source source(matrix, span(batches, matrix_stride, rows, matrix_pitch, cols));
    S::Strip strip(shared, matrix_pitch);
    Index corner = source.begin + batch * Index(matrix_stride);
    Index low = corner + (top - above) * matrix_pitch;
    Index high = corner + (min(top + height, Index(rows)) - 1) * matrix_pitch + cols;
    kiln::await_earlier_grids();
    strip.fill<THREADS, TILE_BYTES / 16 / THREADS>(source, low, high);
    __syncthreads();

    unsigned pieces = (below + PIECE - 1) / PIECE, start = low % S::PER_VECTOR + above * matrix_pitch;
    kiln::Divisor by_pieces(pieces);
    bool is_whole = above == halo && top + height <= Index(rows);
    for (unsigned piece = threadIdx.x / WARP; piece < pieces * cols; piece += BLOCK_ROWS) {
        unsigned col = piece / by_pieces;
        Element *to =
            reinterpret_cast<Element *>(result) + (batch * Index(result_stride) + col * Index(result_pitch) + top);
        int row = (piece - col * pieces) * PIECE + threadIdx.x % WARP * PER_WORD - S::phase(to, PER_SECTOR);
        auto at = [&](int row) { return strip.element(start + row * matrix_pitch + col); };
        if (is_whole) {
#pragma unroll
            for (unsigned line = 0; line < RUN; line++)
                *reinterpret_cast<Word *>(to + row + line * PER_LINE) =
                    S::pack([&](unsigned i) { return at(row + i)[line * WARP * strip.step]; });
            continue;
        }
#pragma unroll
        for (unsigned line = 0; line < RUN; line++, row += PER_LINE) {
            Word word = S::pack([&](int i) { return *at(max(row + i, -int(above))); });
            S::store_clipped(to + row, word, top + row, rows);
        }
    }
}
#endif
