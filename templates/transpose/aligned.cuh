// Rows that start on vectors, in both buffers. Every global access is a whole vector: small elements are flipped into
// words in registers, and an XOR swizzle keeps the tile free of bank conflicts both ways.
#pragma once

// clang-format off
#pragma kiln kernel transpose_aligned(out result, in matrix, rows, cols, batches, matrix_pitch, result_pitch, \
                                      matrix_stride, result_stride, band, across)
// Each side fills a tile: 64 elements, and two lines.
#pragma kiln when is_native && min(rows, cols) >= max(64, 256 / SIZE) && aligned_to >= 16
#pragma kiln when (rows | cols | matrix_pitch | matrix_stride | result_pitch | result_stride) * SIZE % 16 == 0
// Rows of bytes that start within a sector do better in transpose_skewed, which stores whole sectors.
#pragma kiln when SIZE > 1 || result_pitch % 32 == 0 || min(rows, cols) < 1024
// The defaults make tiles of 16 KiB.
#pragma kiln tune TILE_DIM = 16, 32, 64, 128, 256 default SIZE == 1 ? 128 : SIZE <= 4 ? 64 : 32
#pragma kiln tune ASPECT = 1, 2 default SIZE <= 2 || SIZE == 8 ? 2 : 1
#pragma kiln tune BLOCK_ROWS = 16, 8
#pragma kiln tune ORDER = DOWN, ACROSS, DIAGONAL, STAGGERED \
                  default matrix_pitch * SIZE == 128 << 10 ? "STAGGERED" : "DOWN"
#pragma kiln value bytes = TILE_DIM * ASPECT * TILE_DIM * SIZE
// A row of the tile is at least a line, and each thread has a vector from each of the rows that make a word.
#pragma kiln require TILE_DIM * SIZE >= 128 && bytes >= threads * 16 * word / SIZE && bytes <= most_tile_bytes
#pragma kiln value down = ceil_div(rows, TILE_DIM * ASPECT)
#pragma kiln value band = ceil_div(down, min(ORDER == "ACROSS" ? down : ceil_div(rows, band_rows), most_bands))
#pragma kiln value across = ceil_div(cols, TILE_DIM)
#pragma kiln grid batches * band * across, ceil_div(down, band)
#pragma kiln shared bytes
// clang-format on
#ifdef KILN_KERNEL_transpose_aligned
__global__ void __launch_bounds__(THREADS)
    transpose_aligned(T *result, const T *matrix, Size rows, Size cols, Size batches, Size matrix_pitch,
                      Size result_pitch, Size matrix_stride, Size result_stride, unsigned band, unsigned across)
{
    using S = Staging<16>;
    constexpr unsigned ROW_VECTORS = TILE_COLS / S::PER_VECTOR, COL_VECTORS = TILE_ROWS / S::PER_VECTOR;
    constexpr unsigned LOADS = TILE_ROWS * ROW_VECTORS / THREADS, GROUPS = LOADS / PER_WORD;
    auto flipped = [](unsigned col, unsigned vector) -> S::Vector & {
        unsigned swizzle = col / S::PER_VECTOR % 8;
        return reinterpret_cast<S::Vector *>(shared)[col * COL_VECTORS + (vector ^ swizzle)];
    };
    Tile tile(ORDER, batches, band, across);
    Index top = Index(tile.row) * TILE_ROWS, left = Index(tile.col) * TILE_COLS;
    if (top >= Index(rows))
        return;
    unsigned height = min(Index(rows) - top, Index(TILE_ROWS)), width = min(Index(cols) - left, Index(TILE_COLS));

    // A group is the PER_WORD rows that make one word of a result row. Past an edge, the last vector is read again.
    unsigned col = threadIdx.x % ROW_VECTORS * S::PER_VECTOR;
    auto group = [](unsigned n) { return threadIdx.x / ROW_VECTORS + n * (THREADS / ROW_VECTORS); };
    const Element *from = reinterpret_cast<const Element *>(matrix) +
                          (tile.batch * Index(matrix_stride) + left + min(col, width - S::PER_VECTOR));
    kiln::await_earlier_grids();
    S::Vector loaded[GROUPS][PER_WORD];
#pragma unroll
    for (unsigned n = 0; n < GROUPS; n++)
        for (unsigned i = 0; i < PER_WORD; i++)
            loaded[n][i] = S::load(from + (top + min(group(n) * PER_WORD + i, height - 1)) * Index(matrix_pitch));
#pragma unroll
    for (unsigned n = 0; n < GROUPS; n++)
        for (unsigned w = 0; w < S::VECTOR_WORDS; w++) {
            Word square[PER_WORD];
            for (unsigned i = 0; i < PER_WORD; i++)
                square[i] = loaded[n][i].word[w];
            S::flip(square);
            for (unsigned i = 0; i < PER_WORD; i++)
                flipped(col + w * PER_WORD + i, group(n) / S::VECTOR_WORDS).word[group(n) % S::VECTOR_WORDS] =
                    square[i];
        }
    __syncthreads();

    unsigned vector = threadIdx.x % COL_VECTORS, row = vector * S::PER_VECTOR;
    if (row >= height)
        return;
    Element *to = reinterpret_cast<Element *>(result) + (tile.batch * Index(result_stride) + top + row);
#pragma unroll
    for (unsigned n = 0; n < LOADS; n++) {
        col = threadIdx.x / COL_VECTORS + n * (THREADS / COL_VECTORS);
        S::Vector stored = flipped(col, vector);
        if (col < width)
            *reinterpret_cast<S::Vector *>(to + (left + col) * Index(result_pitch)) = stored;
    }
}
#endif
