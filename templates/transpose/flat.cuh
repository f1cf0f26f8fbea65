// Few rows, and a result with no gaps: the mirror of transpose_narrow. Each warp scatters LINES lines of a row into a
// tile of whole result rows. It loads aligned words, so the tiles overlap by one where the rows do not start on them.
#pragma once

// clang-format off
#pragma kiln kernel transpose_flat(out result, in matrix, rows, cols, batches, matrix_pitch, matrix_stride, \
                                   result_stride, width, across)
// A line of each row fits the largest tile.
#pragma kiln when is_native && cols >= rows && result_pitch == rows && rows <= 2048 / word && rows * cols >= least_area
#pragma kiln tune TILE_BYTES = 4096, 8192, 16384, 32768, 65536 default max(least, min(usual, whole))
#pragma kiln tune BLOCK_ROWS = 8, 4, 16 \
                  default least > (SIZE < 4 ? 16384 : 8192) ? 16 : min(usual, whole) <= 8192 ? 4 : 8
// Sizes of a tile: one with a line of each row, the one that is fastest, and one with the whole matrix.
#pragma kiln value least = ceil_pow2(rows) * 32 * word
#pragma kiln value usual = rows <= 4 ? 4096 : least <= (SIZE == 1 ? 2048 : 8192) ? 16384 : 32768
#pragma kiln value whole = ceil_pow2(rows) * ceil_pow2(cols * SIZE + (is_ragged ? word : 0))
#pragma kiln let MOST_ROWS = ceil_pow2(rows) else TILE_BYTES / 32 / word
// Rows past the last are loaded too, as a test for each would cost more. A whole quarter of them is left out.
#pragma kiln value has_spare_quarter = 4 * rows <= 3 * MOST_ROWS && MOST_ROWS >= 4 * BLOCK_ROWS
#pragma kiln let LOADED_ROWS = has_spare_quarter ? MOST_ROWS / 4 * 3 : MOST_ROWS else TILE_BYTES / 32 / word
#pragma kiln value is_ragged = alignment(matrix) < word || (matrix_pitch | matrix_stride) * SIZE % word != 0
#pragma kiln value width = (TILE_BYTES / MOST_ROWS - (is_ragged ? word : 0)) / SIZE
#pragma kiln value across = ceil_div(cols, width)
#pragma kiln require rows * 32 * word <= TILE_BYTES && TILE_BYTES >= threads * 16 && TILE_BYTES <= most_tile_bytes
#pragma kiln grid batches * across
#pragma kiln shared (TILE_BYTES / MOST_ROWS + 2 * word) * (rows | 1)
// clang-format on
#ifdef KILN_KERNEL_transpose_flat
__global__ void __launch_bounds__(THREADS)
    transpose_flat(T *result, const T *matrix, unsigned rows, Size cols, Size batches, Size matrix_pitch,
                   Size matrix_stride, Size result_stride, unsigned width, unsigned across)
{
    using S = Staging<sizeof(Word)>;
    constexpr unsigned ROWS_AT_ONCE = MOST_ROWS < BLOCK_ROWS ? MOST_ROWS : BLOCK_ROWS;
    constexpr unsigned LINES = TILE_BYTES / sizeof(Word) / THREADS / (MOST_ROWS / ROWS_AT_ONCE);
    constexpr unsigned LOADS = LOADED_ROWS / ROWS_AT_ONCE * LINES;
    unsigned batch = batches > 1 ? blockIdx.x / across : 0;
    Index left = Index(blockIdx.x - batch * across) * width;
    width = min(Index(cols) - left, Index(width));

    // A thread's rows are a multiple of PER_WORD apart, so its words all start at the same columns. The strip has
    // PER_WORD spare result rows in front, for the columns that are left of the tile.
    S::Source source(matrix, span(batches, matrix_stride, rows, matrix_pitch, cols));
    S::Strip strip(shared, rows);
    Index corner = source.begin + batch * Index(matrix_stride) + left;
    unsigned warp = threadIdx.x / WARP, row = warp % ROWS_AT_ONCE;
    unsigned col = warp / ROWS_AT_ONCE * LINES * PER_LINE + threadIdx.x % WARP * PER_WORD;
    Index place = corner + row * Index(matrix_pitch) + col;
    auto find = [&](unsigned n) {
        return place + n / LINES * ROWS_AT_ONCE * Index(matrix_pitch) + n % LINES * PER_LINE;
    };
    Element *scattered[PER_WORD];
    for (unsigned i = 0; i < PER_WORD; i++)
        scattered[i] = strip.element((PER_WORD + col - unsigned(place % PER_WORD) + i) * rows) + row;
    auto put = [&](unsigned n, const S::Vector &vector) {
        for (unsigned i = 0; i < PER_WORD; i++)
            if (row + n / LINES * ROWS_AT_ONCE < rows)
                scattered[i][n / LINES * ROWS_AT_ONCE + n % LINES * WARP * strip.step] = S::unpack(vector.word[0], i);
    };
    kiln::await_earlier_grids();
    if (row < rows && col < width + PER_WORD)
        source.stage<LOADS>(corner, corner + (rows - 1) * Index(matrix_pitch) + width, find, put);
    __syncthreads();

    Element *to = reinterpret_cast<Element *>(result) + (batch * Index(result_stride) + left * rows);
    auto element = [&](unsigned i) { return *strip.element(PER_WORD * rows + i); };
    auto aligned_word = [&](unsigned i) { return strip.word(rows + i / PER_WORD); };
    auto any_word = [&](unsigned i) { return strip.word_from(PER_WORD * rows + i); };
    if (S::phase(to, PER_WORD) == 0)
        S::store_range<THREADS>(to, width * rows, aligned_word, element);
    else
        S::store_range<THREADS>(to, width * rows, any_word, element);
}
#endif
