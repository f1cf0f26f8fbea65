// Small slabs of short rows, which would scatter a warp's loads. A block copies whole slabs to shared memory, where
// each thread walks down one word of columns.
// clang-format off
#pragma kiln kernel reduce_slabs(result, in values, other, index, scratch partial[partials], has_rest, outer, length, \
                                 inner, per_tile, lap, most_delay)
#pragma kiln when suits_slabs || is_free && length > 0 && length <= 300 && row_bytes < 256 && slab_bytes <= 4096
#pragma kiln prefer suits_slabs
#pragma kiln tune THREADS = 128, 256
#pragma kiln tune LOADS = 8, 4
#pragma kiln let ALIGNED = 0
// A word of small elements would be stored in pieces. So their results pass through shared memory too: a warp's at a
// time where they are larger, and otherwise the whole tile's.
#pragma kiln let WIDENS = SIZE < 4 && inner > 1 && (sizeof(result) > SIZE || INDEXED || has_rest) else SIZE < 4
#pragma kiln let PACKS = SIZE < 4 && inner > 1 && !WIDENS else 0
// Slabs that are a `lap` apart may start in nearly the same bank. Where three or more of a warp's do, each lap's walk
// is a row away from the last one's. If the order is free, it starts further down and wraps round. Otherwise it starts
// up to `most_delay` steps late, though not for bytes with an index, whose steps cannot be negative.
#pragma kiln value warp_slabs = ceil_div(128, words * max(SIZE, 4))
#pragma kiln value laps = [n for n in range(1, warp_slabs / 3 + 1) \
                           if 2 * min(n * slab_bytes % 128, 128 - n * slab_bytes % 128) < words * max(SIZE, 4)]
#pragma kiln let IS_CROWDED = len(laps) > 0 && !(INDEXED && SIZE == 1) else 0
#pragma kiln value lap = len(laps) > 0 ? laps[0] : 1
#pragma kiln value most_delay = min(ceil_div(warp_slabs, lap) - 1, length / 3)
#pragma kiln require slab_bytes <= tile_bytes
#pragma kiln value tile_bytes = THREADS * LOADS * 16
// A tile has as many slabs as keep all its threads busy to the end, if it holds that many.
#pragma kiln value fitting = tile_bytes / slab_bytes
#pragma kiln value words = ceil_div(row_bytes, max(SIZE, 4))
#pragma kiln value per_tile = fitting * words > THREADS ? fitting * words / THREADS * THREADS / words : fitting
#pragma kiln value parts = 1
#pragma kiln value near_rows = 1
#pragma kiln early
#pragma kiln block THREADS
#pragma kiln grid ceil_div(outer, per_tile)
#pragma kiln shared (tile_bytes + 32) * (HAS_OTHER + 1) + \
                    (WIDENS ? THREADS * 4 / SIZE * column_bytes : PACKS ? per_tile * row_bytes + 16 : 0)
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
                 Index outer, unsigned length, unsigned inner, unsigned per_tile, unsigned lap, unsigned most_delay)
{
    constexpr unsigned AT_ONCE = 4;
    constexpr bool DELAYS = IS_CROWDED && (IS_ORDERED || INDEXED), WRAPS = IS_CROWDED && !DELAYS;
    kiln::await_earlier_grids();
    Index first = Index(blockIdx.x) * per_tile;
    unsigned slabs = min(outer - first, Index(per_tile)), area = length * inner, pitch = inner * SIZE;
    unsigned start = stage(0, values + first * area, slabs * area);
    unsigned to_other = HAS_OTHER ? stage(1, other + first * area, slabs * area) - start : 0;
    __syncthreads();

    Outputs outputs{result, index, partial, has_rest};
    using Out = kiln::Staging<sizeof(Result), 16, Unsigned>;
    Vector *room = shared + (HAS_OTHER + 1) * TILE_VECTORS;
    [[maybe_unused]] unsigned phase = Out::phase(result + first * inner, Out::PER_VECTOR);
    [[maybe_unused]] Result *packed = reinterpret_cast<Result *>(room) + phase;
    unsigned words = (inner + PER_WORD - 1) / PER_WORD, items = slabs * words;
    unsigned steps = length + (DELAYS ? most_delay : 0), turns = WRAPS ? length : most_delay + 1;
#pragma unroll 1
    for (unsigned item = threadIdx.x; item - threadIdx.x % WARP < items; item += THREADS) {
        unsigned own = min(item, items - 1), slab = divide_small(own, words), column = (own - slab * words) * PER_WORD;
        unsigned top = start + (slab * area + column) * SIZE, bottom = top + area * SIZE, row = 0;
        unsigned laps = divide_small(slab, lap), turn = laps - divide_small(laps, turns) * turns;
        unsigned delay = DELAYS ? turn : 0, byte = top + (WRAPS ? turn : -delay) * pitch;
        auto next = [&] {
            Strip<1> strip;
            if (!DELAYS || byte - top < area * SIZE)
                strip = {{word_at(byte)}, {word_at(byte + to_other)}};
            byte = WRAPS && byte + pitch == bottom ? top : byte + pitch;
            return strip;
        };
        Columns<1> columns;
#pragma unroll 1
        for (; row + AT_ONCE <= steps; row += AT_ONCE)
            columns.take({next(), next(), next(), next()}, row - delay);
#pragma unroll 1
        for (; row < steps; row++)
            columns.take({next()}, row - delay);

        Index output = (first + slab) * inner + column;
        int count = item < items ? min(inner - column, unsigned(PER_WORD)) : 0;
#if WIDENS
        put_through(reinterpret_cast<Columns<1> *>(room) + threadIdx.x / WARP * WARP, outputs, columns, output, count);
#else
#pragma unroll
        for (int i = 0; i < PER_WORD; i++)
            if (PACKS && i < count)
                packed[slab * inner + column + i] = result_of(Total(columns.at(i)));
            else if (i < count)
                outputs.put(output + i, columns.at(i));
#endif
    }
#if PACKS
    __syncthreads();
    unsigned head = min(-phase % Out::PER_VECTOR, slabs * inner);
    result += first * inner;
    if (threadIdx.x < head)
        result[threadIdx.x] = packed[threadIdx.x];
    kiln::copy_out<Out, THREADS>(result + head, reinterpret_cast<Out::Vector *>(packed + head), slabs * inner - head,
                                 threadIdx.x);
#endif
}
#endif
