// What the sections of transpose and permute share. In each, a block of BLOCK_ROWS warps moves one tile: TILE_DIM *
// ASPECT rows of TILE_DIM elements, or TILE_BYTES of any other shape. The sections' thresholds and defaults are for an
// H200. A sector is the 32 bytes that L2 reads or writes at once, a line is 128, and a vector is what one thread loads.
//
// The includer gives the sizes of a batch of matrices, `is_matrix`, and the elements that each buffer spans.
#pragma once

// clang-format off
// SIZE is that of an element, where one instruction moves it. A word is an element, or 4 bytes of smaller ones.
#pragma kiln let SIZE = gcd(sizeof(T), 16)
#pragma kiln value word = max(SIZE, 4)
#pragma kiln value aligned_to = min(alignment(result), alignment(matrix))
#pragma kiln value is_native = is_matrix && SIZE == sizeof(T) && aligned_to >= SIZE

// Indices have 32 bits while that leaves room for a tile past the end.
#pragma kiln let WIDE = max(matrix_span, result_span) > (1 << 32) - (1 << 20) else 1
#pragma kiln let OUTGROWS_L2 = matrix_span * SIZE > device.l2_bytes else 0

// The height of a band of tiles; see Tile. A tall matrix of short rows is soon crossed, and does better with low bands.
#pragma kiln value band_rows = rows > 16384 && cols * SIZE <= 8192 ? 1024 : 16384
#pragma kiln value most_bands = 65535 /* the limit of a grid's y */

// A thread has up to 128 bytes of loads in flight, and a tile fits the shared memory of every GPU.
#pragma kiln value threads = 32 * BLOCK_ROWS
#pragma kiln value most_tile_bytes = min(threads * 128, 65536)
#pragma kiln value least_area = 256 /* a smaller matrix would leave most of a block idle */
#pragma kiln block threads
#pragma kiln early
// clang-format on

#include <kiln/grid.cuh>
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
#define EVICTION (OUTGROWS_L2 ? kiln::EVICT_LAST : kiln::EVICT_NORMAL)
template <int BYTES> using Staging = kiln::Staging<SIZE, BYTES, Index, EVICTION>;
using Element = Staging<16>::Element;
using Word = Staging<16>::Word;

enum : unsigned {
    VECTOR_BYTES = 16,
    SECTOR_BYTES = 32,
    THREADS = WARP * BLOCK_ROWS,
    TILE_ROWS = TILE_DIM * ASPECT,
    TILE_COLS = TILE_DIM,
    PER_WORD = Staging<16>::PER_WORD,
    PER_SECTOR = SECTOR_BYTES / SIZE,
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
