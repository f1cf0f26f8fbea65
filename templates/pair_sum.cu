// items[i] + items[j] for every i < j in row order, or for `count` of those pairs from `first`.
//
// The writes set the speed, so threads are laid over the flat result and each store is an aligned 16 bytes. A thread
// works out its first pair once and steps from there; the items come from the cache.
// clang-format off
#pragma kiln param T = float
#pragma kiln check sizeof(T) <= 16 && sizeof(T) == ceil_pow2(sizeof(T)) \
    "T has {sizeof(T)} bytes. Give the type of one component, and their number as the width"
#pragma kiln check min(alignment(result), alignment(items)) >= sizeof(T) \
    "a buffer is not aligned to its elements of {sizeof(T)} bytes"
#pragma kiln check n <= 3037000499 "the number of pairs of {n} items overflows"
#pragma kiln check first >= 0 && first <= pairs "first is {first}, and {n} items have {pairs} pairs"
#pragma kiln check count <= pairs - first "{count} pairs from {first} pass the end: {n} items have {pairs} pairs"
#pragma kiln value pairs = n * (n - 1) / 2

#pragma kiln kernel pair_sum(out T result[count][width...], in T items[n][width...], n, width, \
                             first = 0, count = pairs - first)
#pragma kiln tune THREADS = 256, 512
#pragma kiln tune UNROLL = 2, 4, 8 default ONE_PIECE ? 2 : PIECES == 1 ? 4 : 8
#pragma kiln let LANES = max(1, min(width & -width, min(alignment(items), alignment(result), 16) / sizeof(T))) else 1
#pragma kiln let PIECES = max(1, min(alignment(result), 16) / sizeof(T) / LANES) else 1
#pragma kiln let ONE_PIECE = width == LANES else 0
#pragma kiln let WIDE = n * width >= 1 << 31 else 1
#pragma kiln block THREADS
#pragma kiln grid ceil_div(count * width, THREADS * UNROLL * PIECES * LANES)
// clang-format on

#include <kiln/staging.cuh>

using Index = kiln::Bits<WIDE ? 8 : 4>;
using Count = unsigned long long;

// As much of one item as loads at once, and as many such pieces as are stored at once.
struct alignas(LANES * sizeof(T)) Piece {
    T lanes[LANES];
};
struct alignas(PIECES * sizeof(Piece)) Vector {
    Piece pieces[PIECES];
};

template <class Number> __device__ Number add(Number a, Number b)
{
    return a + b;
}
template <> __device__ float2 add(float2 a, float2 b)
{
    return {a.x + b.x, a.y + b.y};
}
template <> __device__ double2 add(double2 a, double2 b)
{
    return {a.x + b.x, a.y + b.y};
}

__device__ Count triangle(Count side)
{
    return side * (side + 1) / 2;
}

// The largest side whose triangle is at most `area`. The square root is only a first guess.
__device__ Count triangle_side(Count area)
{
    Count side = area >> 44 ? Count(sqrt(2.0 * area)) : Count(sqrtf(2.0f * area));
    while (triangle(side) > area)
        side--;
    while (triangle(side + 1) <= area)
        side++;
    return side;
}

// A place in the result. Everything is counted in pieces.
struct Cursor {
    Index width, end; // of an item, and of all of them
    Index left;       // where item i starts
    Index right;      // the piece of item j
    Index column;     // that piece's place in its item

    __device__ Cursor(Count pair, Index column, Index n, Index width) : width(width), end(n * width), column(column)
    {
        const Count later_pairs = triangle(n - 1) - 1 - pair, later_rows = triangle_side(later_pairs);
        left = (n - 2 - later_rows) * width;
        right = (n - 1 - (later_pairs - triangle(later_rows))) * width + column;
    }

    __device__ void advance(unsigned pieces)
    {
        column += pieces == 1 ? 1 : pieces % width;
        if (ONE_PIECE || column >= width)
            column = ONE_PIECE ? 0 : column - width;
        for (right += pieces; right >= end; right -= end - (left + width))
            left += width;
    }

    __device__ Piece sum(const Piece *pieces) const
    {
        Piece total = pieces[left + column];
        const Piece other = pieces[right];
#pragma unroll
        for (int lane = 0; lane < LANES; lane++)
            total.lanes[lane] = add(total.lanes[lane], other.lanes[lane]);
        return total;
    }
};

__global__ void __launch_bounds__(THREADS)
    pair_sum(T *__restrict__ result, const T *__restrict__ items, Index n, Index width, Count first, Count count)
{
    constexpr unsigned step = THREADS * PIECES;
    width = ONE_PIECE ? 1 : width / LANES;
    const Count start = Count(blockIdx.x) * step * UNROLL + threadIdx.x * PIECES;
    if (start >= count * width)
        return;
    const unsigned remaining = min(count * width - start, Count(step * UNROLL));
    const Piece *pieces = reinterpret_cast<const Piece *>(items);
    Piece *out = reinterpret_cast<Piece *>(result) + start;
    Cursor cursor(first + start / width, start % width, n, width);

#pragma unroll
    for (unsigned at = 0; at < step * UNROLL && at < remaining; at += step) {
        if (at > 0)
            cursor.advance(step - PIECES + 1);
        if (at + PIECES > remaining) {
#pragma unroll 1
            for (unsigned last = at; last < remaining; last++) {
                if (last > at)
                    cursor.advance(1);
                out[last] = cursor.sum(pieces);
            }
            return;
        }
        Vector vector;
#pragma unroll
        for (int piece = 0; piece < PIECES; piece++) {
            if (piece > 0)
                cursor.advance(1);
            vector.pieces[piece] = cursor.sum(pieces);
        }
        *reinterpret_cast<Vector *>(out + at) = vector;
    }
}
