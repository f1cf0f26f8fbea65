// Small slabs of short rows, which would scatter a warp's loads. A block copies whole slabs to shared memory, where
// each thread walks down one word of columns.
// clang-format off
#pragma kiln kernel reduce_slabs(result, in values, other, index, scratch partial[partials], has_rest, outer, length, \
                                 inner, per_tile)
#pragma kiln when suits_slabs || is_free && length > 0 && length <= 300 && row_bytes < 256 && slab_bytes <= 4096
#pragma kiln prefer suits_slabs
#pragma kiln tune THREADS = 128, 256
#pragma kiln tune LOADS = 8, 4
#pragma kiln let ALIGNED = 0
// Small elements with larger results would scatter the stores.
#pragma kiln let WIDENS = SIZE < 4 && inner > 1 && (sizeof(result) > SIZE || INDEXED || has_rest) else SIZE < 4
#pragma kiln require slab_bytes <= tile_bytes
#pragma kiln value tile_bytes = THREADS * LOADS * 16
// A tile has as many slabs as keep all its threads busy to the end, if it holds that many.
#pragma kiln value fitting = tile_bytes / slab_bytes
#pragma kiln value words = ceil_div(row_bytes, max(SIZE, 4))
#pragma kiln value per_tile = fitting * words > THREADS ? fitting * words / THREADS * THREADS / words : fitting
#pragma kiln value parts = 1
#pragma kiln early
#pragma kiln block THREADS
#pragma kiln grid ceil_div(outer, per_tile)
#pragma kiln shared (tile_bytes + 32) * (HAS_OTHER + 1) + (WIDENS ? THREADS * 4 / SIZE * column_bytes : 0)
// clang-format on
#ifdef KILN_KERNEL_reduce_slabs
#include "columns_so_far.cuh"
#include "rest.cuh"

// A tile starts as far into a vector as it does in memory, and word_at() reads a word past its end.
enum : int { TILE_VECTORS = THREADS * LOADS + 2 };
extern __shared__ Vector shared[];

// Copies `count` elements to that tile, and gives how many bytes into shared memory they start.
__device__ inline unsigned stage(int tile, const T *from, unsigned count)
{
    unsigned phase = S::phase(from, PER_VECTOR), head = min(-phase % PER_VECTOR, count);
    Element *to = reinterpret_cast<Element *>(shared + tile * TILE_VECTORS) + phase, early{};
    if (threadIdx.x < head)
        early = reinterpret_cast<const Element *>(from)[threadIdx.x];
    kiln::copy_in<S, THREADS, LOADS>(reinterpret_cast<Vector *>(to + head), from + head, count - head, threadIdx.x);
    if (threadIdx.x < head)
        to[threadIdx.x] = early;
    return tile * TILE_VECTORS * sizeof(Vector) + phase * SIZE;
}

template <class Any = Word> __device__ Any word_at(unsigned byte)
{
    const Any *word =
        reinterpret_cast<const Any *>(reinterpret_cast<char *>(shared) + (PER_WORD > 1 ? byte & ~3 : byte));
    if constexpr (PER_WORD > 1)
        return __funnelshift_r(word[0], word[1], byte * 8);
    else
        return word[0];
}

__global__ void __launch_bounds__(THREADS)
    reduce_slabs(Result *result, const T *values, const T *other, long long *index, Partial *partial, bool has_rest,
                 Index outer, unsigned length, unsigned inner, unsigned per_tile)
{
    constexpr unsigned AT_ONCE = 4;
    kiln::await_earlier_grids();
    Index first = Index(blockIdx.x) * per_tile;
    unsigned slabs = min(outer - first, Index(per_tile)), area = length * inner, pitch = inner * SIZE;
    unsigned start = stage(0, values + first * area, slabs * area);
    unsigned to_other = HAS_OTHER ? stage(1, other + first * area, slabs * area) - start : 0;
    __syncthreads();

    Outputs outputs{result, index, partial, has_rest};
    auto strip_at = [&](unsigned byte) { return Strip<1>({word_at(byte)}, {word_at(byte + to_other)}); };
    unsigned words = (inner + PER_WORD - 1) / PER_WORD, items = slabs * words;
#pragma unroll 1
    for (unsigned item = threadIdx.x; item - threadIdx.x % WARP < items; item += THREADS) {
        unsigned own = min(item, items - 1), slab = divide_small(own, words), column = (own - slab * words) * PER_WORD;
        unsigned byte = start + (slab * area + column) * SIZE, row = 0;
        Columns<1> columns;
#pragma unroll 1
        for (; row + AT_ONCE <= length; row += AT_ONCE, byte += AT_ONCE * pitch)
            columns.take(
                {strip_at(byte), strip_at(byte + pitch), strip_at(byte + 2 * pitch), strip_at(byte + 3 * pitch)}, row);
#pragma unroll 1
        for (; row < length; row++, byte += pitch)
            columns.take({strip_at(byte)}, row);

        Index output = (first + slab) * inner + column;
        int count = item < items ? min(inner - column, unsigned(PER_WORD)) : 0;
#if WIDENS
        auto room = reinterpret_cast<Columns<1> *>(shared + (HAS_OTHER + 1) * TILE_VECTORS);
        put_through(room + threadIdx.x / WARP * WARP, outputs, columns, output, count);
#else
#pragma unroll
        for (int i = 0; i < PER_WORD; i++)
            if (i < count)
                outputs.put(output + i, columns.at(i));
#endif
    }
}
#endif
