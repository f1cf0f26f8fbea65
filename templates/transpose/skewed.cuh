// Any pitch and alignment. Loads are the aligned vectors that cover each row of the tile. A store that fills part of a
// sector costs a read as well, so each result row's share is moved back to start on one, into a halo of extra rows.
#pragma once

// clang-format off
#pragma kiln kernel transpose_skewed(out result, in matrix, rows, cols, batches, matrix_pitch, result_pitch, \
                                     matrix_stride, result_stride, band, across)
#pragma kiln when is_native && min(rows, cols) >= 8 && rows * cols >= least_area
// Rows of a tile are two or four lines. Bytes get two only where there are tiles enough to hide the ragged last ones.
#pragma kiln tune TILE_DIM = 16, 32, 64, 128, 256 \
                  default SIZE > 8 ? 32 : SIZE > 2 ? 64 : SIZE == 2 || !is_large ? 128 : 256
#pragma kiln tune ASPECT = 1, 2
#pragma kiln tune BLOCK_ROWS = 16, 8 default SIZE == 1 && !is_large ? 8 : 16
#pragma kiln tune VECTOR = 16, 8
#pragma kiln tune ORDER = DOWN, ACROSS, DIAGONAL
#pragma kiln value is_large = min(rows, cols) >= 8192
// A staged row has room for a vector at each end. Its length is odd where lanes read neighbouring rows.
#pragma kiln let ROW_WORDS = ((TILE_DIM * SIZE + 2 * VECTOR) / word - 1) | (SIZE >= 4)
#pragma kiln value bytes = TILE_DIM * ASPECT * TILE_DIM * SIZE
// Both sides of a tile are whole lines, and a thread loads up to eight vectors.
#pragma kiln require VECTOR >= SIZE && TILE_DIM * SIZE % 128 == 0 && TILE_DIM * ASPECT * SIZE % (32 * word) == 0
#pragma kiln require TILE_DIM >= BLOCK_ROWS && bytes >= threads * 16 && bytes <= min(threads * VECTOR * 8, 65536)
#pragma kiln value down = ceil_div(rows + 32 / SIZE - 1, TILE_DIM * ASPECT)
#pragma kiln value band = ceil_div(down, min(ORDER == "ACROSS" ? down : ceil_div(rows, band_rows), most_bands))
#pragma kiln value across = ceil_div(cols, TILE_DIM)
#pragma kiln grid batches * band * across, ceil_div(down, band)
#pragma kiln shared (TILE_DIM * ASPECT + 32 / SIZE) * (ROW_WORDS * word + SIZE % 4)
// clang-format on
#ifdef KILN_KERNEL_transpose_skewed
__global__ void __launch_bounds__(THREADS)
    transpose_skewed(T *result, const T *matrix, Size rows, Size cols, Size batches, Size matrix_pitch,
                     Size result_pitch, Size matrix_stride, Size result_stride, unsigned band, unsigned across)
{
    using S = Staging<VECTOR>;
    constexpr unsigned HALO = PER_SECTOR - 1, STAGED_ROWS = HALO + TILE_ROWS;
    constexpr unsigned ROW_VECTORS = (TILE_COLS + 2 * S::PER_VECTOR - 2) / S::PER_VECTOR;
    constexpr unsigned ROWS_AT_ONCE = THREADS / ROW_VECTORS / PER_WORD * PER_WORD;
    constexpr unsigned LOADS = (STAGED_ROWS + ROWS_AT_ONCE - 1) / ROWS_AT_ONCE;
    // Padded so that rows PER_WORD apart, which neighbouring lanes read, are an odd number of words apart.
    auto row_start = [](unsigned row) { return row * ROW_WORDS + (PER_WORD > 1 ? row / PER_WORD : 0); };
    Word *words = reinterpret_cast<Word *>(shared) + S::VECTOR_WORDS - 1;
    Tile tile(ORDER, batches, band, across);
    if (Index(tile.row) * TILE_ROWS >= Index(rows) + HALO)
        return;
    Index top = Index(tile.row) * TILE_ROWS - HALO, left = Index(tile.col) * TILE_COLS;
    unsigned width = min(Index(cols) - left, Index(TILE_COLS)), height = min(Index(rows) - top, Index(STAGED_ROWS));

    S::Source source(matrix, span(batches, matrix_stride, rows, matrix_pitch, cols));
    Index corner = source.begin + tile.batch * Index(matrix_stride) + left;
    auto place = [&](unsigned row) { return corner + (top + row) * Index(matrix_pitch); };
    unsigned vector = threadIdx.x % ROW_VECTORS, first_row = threadIdx.x / ROW_VECTORS;
    auto find = [&](unsigned n) { return place(first_row + n * ROWS_AT_ONCE) + vector * S::PER_VECTOR; };
    auto put = [&](unsigned n, const S::Vector &loaded) {
        Word *to = words + row_start(first_row) + n * row_start(ROWS_AT_ONCE) + vector * S::VECTOR_WORDS -
                   unsigned(find(n) % S::PER_VECTOR) / PER_WORD;
        if (n + 1 < LOADS || first_row + n * ROWS_AT_ONCE < STAGED_ROWS)
            for (unsigned w = 0; w < S::VECTOR_WORDS; w++)
                to[w] = loaded.word[w];
    };
    kiln::await_earlier_grids();
    if (first_row < min(ROWS_AT_ONCE, STAGED_ROWS) && vector * S::PER_VECTOR < width + S::PER_VECTOR - 1)
        source.stage<LOADS>(place(tile.row ? 0 : HALO), place(height - 1) + width, find, put);
    __syncthreads();

    auto staged = [&](unsigned row, unsigned col) {
        return reinterpret_cast<Element *>(words + row_start(row)) + unsigned(place(row) % PER_WORD) + col;
    };
    auto result_row = [&](unsigned col) {
        return reinterpret_cast<Element *>(result) +
               (tile.batch * Index(result_stride) + (left + col) * Index(result_pitch));
    };

    // A warp's result rows have skews that differ by whole words, and those that are PERIOD apart have the same one.
    constexpr unsigned PERIOD = PER_SECTOR > BLOCK_ROWS ? PER_SECTOR : BLOCK_ROWS;
    unsigned warp = threadIdx.x / WARP,
             row = HALO - S::phase(result_row(warp), PER_WORD) + threadIdx.x % WARP * PER_WORD;
    const Element *from[PER_WORD];
    for (unsigned i = 0; i < PER_WORD; i++)
        from[i] = staged(row + i, 0);
#pragma unroll 1
    for (unsigned col = warp; col < PERIOD; col += BLOCK_ROWS) {
        unsigned skew = S::phase(result_row(col), PER_SECTOR) / PER_WORD;
#pragma unroll
        for (unsigned line = 0; line < TILE_ROWS / PER_LINE; line++) {
            int word = line * WARP - skew, shift = word * int(row_start(PER_WORD) * PER_WORD) + col;
            Index at = top + row + Index(word) * PER_WORD;
            auto store = [&](int c) {
                *reinterpret_cast<Word *>(result_row(col) + at + c * Index(result_pitch)) =
                    S::pack([&](unsigned i) { return from[i][shift + c]; });
            };
            if (at > Index(rows) - PER_WORD)
                continue;
            if (width == TILE_COLS)
#pragma unroll
                for (unsigned c = 0; c < TILE_COLS; c += PERIOD)
                    store(c);
            else
#pragma unroll 2
                for (unsigned c = 0; col + c < width; c += PERIOD)
                    store(c);
        }
    }

    // The few elements before a result row's first whole word, and after its last.
    if (tile.row > 0 && top + STAGED_ROWS + PER_WORD <= Index(rows))
        return;
#pragma unroll 1
    for (unsigned col = threadIdx.x / PER_WORD, i = threadIdx.x % PER_WORD; col < width; col += THREADS / PER_WORD) {
        Element *to = result_row(col);
        Index last = Index(rows) - 1 - i;
        if (tile.row == 0 && i < -S::phase(to, PER_WORD) % PER_WORD)
            to[i] = *staged(HALO + i, col);
        if (last - top - HALO < TILE_ROWS && i < S::phase(to + rows, PER_WORD))
            to[last] = *staged(last - top, col);
    }
}
#endif
