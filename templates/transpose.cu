// result[b][c][r] = matrix[b][r][c], for elements of any size. Each section suits one kind of shape. In each, a block
// of BLOCK_ROWS warps moves one tile: TILE_DIM * ASPECT rows of TILE_DIM elements, or TILE_BYTES of a skinny matrix.
// clang-format off
#pragma kiln param T = float
#pragma kiln let SIZE = min(sizeof(T) & -sizeof(T), 16)
#pragma kiln value matrix_span = (batches - 1) * matrix_stride + rows * matrix_pitch
#pragma kiln value result_span = (batches - 1) * result_stride + cols * result_pitch
#pragma kiln let WIDE = max(matrix_span, result_span) > (1 << 32) - (1 << 20) else 1
#pragma kiln let OUTGROWS_L2 = matrix_span * SIZE > device.l2_bytes else 0
#pragma kiln value aligned_to = min(alignment(result), alignment(matrix))
#pragma kiln value is_native = SIZE == sizeof(T) && aligned_to >= SIZE
#pragma kiln value word = max(SIZE, 4)
#pragma kiln value threads = 32 * BLOCK_ROWS
#pragma kiln value band_rows = rows > 16384 && cols * SIZE <= 8192 ? 1024 : 16384
#pragma kiln check rows <= (1 << 62) / max(cols, 1) / max(batches, 1) / sizeof(T) \
                   "the size of {batches}x{rows}x{cols} elements overflows. Check batches, rows and cols"
#pragma kiln check matrix_pitch >= cols "matrix_pitch is {matrix_pitch}, less than a row's {cols} elements"
#pragma kiln check result_pitch >= rows "result_pitch is {result_pitch}, less than a row's {rows} elements"
#pragma kiln check batches <= 1 || result_stride >= (cols - 1) * result_pitch + rows || \
                   result_stride >= rows && result_pitch >= (batches - 1) * result_stride + rows \
                   "result_stride is {result_stride}, so the results would overlap one another"
#pragma kiln block 32 * BLOCK_ROWS
// clang-format on

#include <kiln/staging.cuh>

struct __half;
struct __nv_bfloat16;
template <int COUNT> struct Bytes {
    unsigned char byte[COUNT];
};

using kiln::WARP;
using Size = long long;
using Index = kiln::Bits<WIDE ? 8 : 4>;
// A stream is about 2% faster where L2 gives up stored lines before loaded ones. The loaded ones then linger there, so
// a matrix that fits does without.
template <int VECTOR_BYTES>
using Staging = kiln::Staging<SIZE, VECTOR_BYTES, Index, OUTGROWS_L2 ? kiln::EVICT_LAST : kiln::EVICT_NORMAL>;
using Element = Staging<16>::Element;
using Word = Staging<16>::Word;

enum : unsigned {
    THREADS = WARP * BLOCK_ROWS,
    TILE_ROWS = TILE_DIM * ASPECT,
    TILE_COLS = TILE_DIM,
    PER_WORD = Staging<16>::PER_WORD,
    PER_SECTOR = 32 / SIZE,
    PER_LINE = WARP * PER_WORD // what a warp stores at once
};

extern __shared__ uint4 shared[];

// The elements from a buffer's first to its last.
__device__ inline Index span(Index batches, Index stride, Index rows, Index pitch, Index cols)
{
    return (batches - 1) * stride + (rows - 1) * pitch + cols;
}

// ACROSS is a band of one row of tiles. DIAGONAL starts each row one tile further right. STAGGERED starts every other
// row half way across: memory is slow to serve rows that are 128 KiB apart.
enum Order { DOWN, ACROSS, DIAGONAL, STAGGERED };

// Which tile a block takes. Blocks that run together go down a band of tiles, and so write long pieces of the result's
// rows. A band is short enough that L2 still holds what one column of tiles shares with the next.
struct Tile {
    unsigned batch, row, col;

    __device__ Tile(Order order, Size batches, unsigned band, unsigned across)
    {
        row = blockIdx.y * band + blockIdx.x % band;
        col = blockIdx.x / band;
        batch = batches > 1 ? col / across : 0;
        col -= batch * across;
        if (order == DIAGONAL)
            col = (col + row) % across;
        if (order == STAGGERED)
            col = (col + row % 2 * (across / 2)) % across;
    }
};

// Rows that start on vectors, in both buffers. Every global access is a whole vector: small elements are flipped into
// words in registers, and an XOR swizzle keeps the tile free of bank conflicts both ways.
// clang-format off
#pragma kiln kernel transpose_aligned(out T result[batches... stride result_stride][cols stride result_pitch][rows], \
                                      in T matrix[batches... stride matrix_stride][rows stride matrix_pitch][cols], \
                                      rows, cols, batches = 1, matrix_pitch = cols, result_pitch = rows, \
                                      matrix_stride = rows * matrix_pitch, result_stride = cols * result_pitch, \
                                      band, across)
#pragma kiln when is_native && min(rows, cols) >= max(64, 256 / SIZE) && aligned_to >= 16
#pragma kiln when (rows | cols | matrix_pitch | matrix_stride | result_pitch | result_stride) * SIZE % 16 == 0
#pragma kiln tune TILE_DIM = 16, 32, 64, 128, 256 default SIZE == 1 ? 128 : SIZE <= 4 ? 64 : 32
#pragma kiln tune ASPECT = 1, 2 default SIZE <= 2 || SIZE == 8 ? 2 : 1
#pragma kiln tune BLOCK_ROWS = 16, 8
#pragma kiln tune ORDER = DOWN, ACROSS, DIAGONAL, STAGGERED default matrix_pitch * SIZE == 131072 ? "STAGGERED" : "DOWN"
#pragma kiln value bytes = TILE_DIM * ASPECT * TILE_DIM * SIZE
#pragma kiln require TILE_DIM * SIZE >= 128 && bytes >= threads * 16 * word / SIZE && bytes <= min(threads * 128, 65536)
#pragma kiln value down = ceil_div(rows, TILE_DIM * ASPECT)
#pragma kiln value band = ceil_div(down, min(ORDER == "ACROSS" ? down : ceil_div(rows, band_rows), 65535))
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

// Many small matrices with no gaps. A tile is several whole ones, so it is contiguous in both buffers.
// `period` words are whole matrices, and sectors if it can be, so a thread finds its elements once for words so far
// apart.
// clang-format off
#pragma kiln kernel transpose_small(out result, in matrix, rows, cols, batches, per_tile, period)
#pragma kiln when is_native && batches > 1 && rows * cols < max(3072 / SIZE, 256)
#pragma kiln when matrix_pitch == cols && result_pitch == rows && matrix_stride == rows * cols && result_stride == rows * cols
#pragma kiln tune TILE_BYTES = 16384, 8192
#pragma kiln tune BLOCK_ROWS = 8, 4
#pragma kiln value area = max(rows * cols, 1)
#pragma kiln value per_tile = (TILE_BYTES - 32) / SIZE / area
#pragma kiln value in_sectors = area * max(32 / word / (area & -area), 1)
#pragma kiln value least_period = in_sectors <= 4 * threads ? in_sectors : area
#pragma kiln value period = least_period * max(threads / least_period, 1)
#pragma kiln require per_tile > 0 && TILE_BYTES <= threads * 128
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

// Few columns. A tile is whole rows, which are contiguous; each warp gathers RUN lines of one result row from them.
// As in transpose_skewed, each result row's share is moved back to start on a sector.
// clang-format off
#pragma kiln kernel transpose_narrow(out result, in matrix, rows, cols, batches, matrix_pitch, result_pitch, \
                                     matrix_stride, result_stride, halo, height, down)
#pragma kiln when is_native && rows > matrix_pitch && matrix_pitch <= min(SIZE == 1 ? 108 : 700 / word, 2 * cols)
#pragma kiln when rows * cols >= 256
#pragma kiln value load = matrix_pitch * word
#pragma kiln tune TILE_BYTES = 16384, 4096, 8192, 32768, 65536 \
                  default load <= 12 && SIZE >= 4 ? 4096 : load <= 24 ? 8192 : load <= 96 ? 16384 : load < 436 ? 32768 : 65536
#pragma kiln tune BLOCK_ROWS = 8, 4, 16 default load <= 24 ? 4 : load < 436 ? 8 : 16
#pragma kiln tune RUN = 4, 2 default load < 240 ? 4 : 2
#pragma kiln value halo = alignment(result) < 32 || (result_pitch | result_stride) * SIZE % 32 ? 32 / SIZE - 1 : 0
#pragma kiln value piece = RUN * 32 * word / SIZE
#pragma kiln value height = ((TILE_BYTES - 16) / SIZE / max(matrix_pitch, 1) - halo) / piece * piece
#pragma kiln value down = ceil_div(rows + halo, height)
#pragma kiln require height > 0 && TILE_BYTES >= threads * 32 && TILE_BYTES <= threads * 128
#pragma kiln grid batches * down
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

// Few rows, and a result with no gaps: the mirror of transpose_narrow. Each warp scatters LINES lines of a row into a
// tile of whole result rows. It loads aligned words, so the tiles overlap by one where the rows do not start on them.
// clang-format off
#pragma kiln kernel transpose_flat(out result, in matrix, rows, cols, batches, matrix_pitch, matrix_stride, \
                                   result_stride, width, across)
#pragma kiln when is_native && cols >= rows && result_pitch == rows && rows <= 2048 / word && rows * cols >= 256
#pragma kiln tune TILE_BYTES = 4096, 8192, 16384, 32768, 65536 default max(least, min(usual, whole))
#pragma kiln tune BLOCK_ROWS = 8, 4, 16 default least > (SIZE < 4 ? 16384 : 8192) ? 16 : min(usual, whole) <= 8192 ? 4 : 8
#pragma kiln value least = ceil_pow2(rows) * 32 * word
#pragma kiln value usual = rows <= 4 ? 4096 : least <= 8192 ? 16384 : 32768
#pragma kiln value whole = ceil_pow2(rows) * ceil_pow2(cols * SIZE + (is_ragged ? word : 0))
#pragma kiln let MOST_ROWS = ceil_pow2(rows) else TILE_BYTES / 32 / word
#pragma kiln value is_ragged = alignment(matrix) < word || (matrix_pitch | matrix_stride) * SIZE % word != 0
#pragma kiln value width = (TILE_BYTES / MOST_ROWS - (is_ragged ? word : 0)) / SIZE
#pragma kiln value across = ceil_div(cols, width)
#pragma kiln require rows * 32 * word <= TILE_BYTES && TILE_BYTES >= threads * 16 && TILE_BYTES <= threads * 128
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
    constexpr unsigned LOADS = TILE_BYTES / sizeof(Word) / THREADS, LINES = LOADS / (MOST_ROWS / ROWS_AT_ONCE);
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

// Any pitch and alignment. Loads are the aligned vectors that cover each row of the tile. A store that fills part of a
// sector costs a read as well, so each result row's share is moved back to start on one, into a halo of extra rows.
// clang-format off
#pragma kiln kernel transpose_skewed(out result, in matrix, rows, cols, batches, matrix_pitch, result_pitch, \
                                     matrix_stride, result_stride, band, across)
#pragma kiln when is_native && min(rows, cols) >= 8 && rows * cols >= 256
#pragma kiln tune TILE_DIM = 16, 32, 64, 128, 256 default SIZE > 8 ? 32 : SIZE > 2 ? 64 : SIZE == 2 || !is_large ? 128 : 256
#pragma kiln tune ASPECT = 1, 2
#pragma kiln tune BLOCK_ROWS = 16, 8 default SIZE == 1 && !is_large ? 8 : 16
#pragma kiln tune VECTOR = 16, 8
#pragma kiln tune ORDER = DOWN, ACROSS, DIAGONAL
#pragma kiln value is_large = min(rows, cols) >= 8192
#pragma kiln let ROW_WORDS = ((TILE_DIM * SIZE + 2 * VECTOR) / word - 1) | (SIZE >= 4)
#pragma kiln value bytes = TILE_DIM * ASPECT * TILE_DIM * SIZE
#pragma kiln require VECTOR >= SIZE && TILE_DIM * SIZE % 128 == 0 && TILE_DIM * ASPECT * SIZE % (32 * word) == 0
#pragma kiln require TILE_DIM >= BLOCK_ROWS && bytes >= threads * 16 && bytes <= min(threads * VECTOR * 8, 65536)
#pragma kiln value down = ceil_div(rows + 32 / SIZE - 1, TILE_DIM * ASPECT)
#pragma kiln value band = ceil_div(down, min(ORDER == "ACROSS" ? down : ceil_div(rows, band_rows), 65535))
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

// Whatever is left, such as elements of 12 bytes: each thread copies whole elements, in the result's order.
// clang-format off
#pragma kiln kernel transpose_plain(out result, in matrix, rows, cols, batches, matrix_pitch, result_pitch, \
                                    matrix_stride, result_stride)
#pragma kiln reference
#pragma kiln tune BLOCK_ROWS = 8
#pragma kiln let PER_BLOCK = 1024
#pragma kiln let UNIT = min(SIZE, aligned_to) else 1
#pragma kiln let UNITS = sizeof(T) / UNIT else sizeof(T)
#pragma kiln grid ceil_div(batches * rows * cols, PER_BLOCK)
// clang-format on
#ifdef KILN_KERNEL_transpose_plain
__global__ void __launch_bounds__(THREADS)
    transpose_plain(T *result, const T *matrix, Size rows, Size cols, Size batches, Size matrix_pitch,
                    Size result_pitch, Size matrix_stride, Size result_stride)
{
    struct Units {
        kiln::Bits<UNIT> unit[UNITS];
    };
    Units *__restrict__ to = reinterpret_cast<Units *>(result);
    const Units *__restrict__ from = reinterpret_cast<const Units *>(matrix);
    Index first = Index(blockIdx.x) * PER_BLOCK, last = min(first + PER_BLOCK, Index(batches * rows * cols));
#pragma unroll 4
    for (Index i = first + threadIdx.x; i < last; i += THREADS) {
        Index row = i % Index(rows), col = i / Index(rows) % Index(cols), batch = i / Index(rows) / Index(cols);
        to[batch * Index(result_stride) + col * Index(result_pitch) + row] =
            from[batch * Index(matrix_stride) + row * Index(matrix_pitch) + col];
    }
}
#endif
