// The minimum or maximum along one axis, and optionally its first index. Any array is values[outer][length][inner]:
// `outer` slabs of `length` rows. Memory sets the speed, so every section keeps several 16-byte loads in flight.
// clang-format off
#pragma kiln param T = float
#pragma kiln param AXIS = 0
#pragma kiln param MAXIMUM = 0
#pragma kiln size values[z][y][x]
#pragma kiln value axis = AXIS == "all" ? 0 : AXIS < 0 ? rank(values) + AXIS : AXIS
#pragma kiln value reduced_axes = AXIS == "all" ? rank(values) : 1
#pragma kiln check axis >= 0 && axis + reduced_axes <= rank(values) \
    "axis {AXIS} is out of range for an array of rank {rank(values)}"
#pragma kiln check length > 0 "the reduced axis is empty, so it has no minimum or maximum"
#pragma kiln check T != "float2" && T != "double2" && SIZE <= 8 "T must be an integer or real type"
#pragma kiln check min(alignment(result), alignment(values)) >= SIZE \
    "a buffer is not aligned to its elements of {SIZE} bytes"
#pragma kiln let SIZE = sizeof(T)
#pragma kiln let INDEXED = given(index) else 1
#pragma kiln let WIDE = outer * length * inner > 1 << 30 else 1
#pragma kiln value per_vector = 16 / SIZE
#pragma kiln value row_bytes = max(inner, 1) * SIZE
#pragma kiln value slab_bytes = length * row_bytes
// clang-format on

#include <kiln/extreme.cuh>
#include <kiln/window.cuh>

using Index = kiln::Either<WIDE, long long, int>;
using S = kiln::Staging<SIZE, 16, kiln::Bits<sizeof(Index)>>;
using Keys = kiln::Keys<T>;
using Best = kiln::Extreme<Keys::Key, MAXIMUM, kiln::Either<INDEXED, Index, void>>;
using Element = S::Element;

constexpr int PER_WORD = S::PER_WORD, PER_VECTOR = S::PER_VECTOR;

extern __shared__ uint4 shared[];

__device__ void store(T *result, [[maybe_unused]] long long *index, Index output, Best best)
{
    reinterpret_cast<Element *>(result)[output] = Keys::bits(best.key);
#if INDEXED
    if (index)
        index[output] = best.index;
#endif
}

// The extremes of the neighbouring columns that one vector holds.
struct alignas(16) Columns {
    Best best[PER_VECTOR];

    __device__ void take(const S::Vector &vector, Index row)
    {
#pragma unroll
        for (int i = 0; i < PER_VECTOR; i++)
            best[i].take(Keys::get<INDEXED>(vector.word[i / PER_WORD], i % PER_WORD), row);
    }

    // Takes the vectors at `start` + row * inner, for every `step`th row from `row` to below `end`. To see an element
    // twice changes nothing, so a row past `last` is read as that one, and the loop needs no remainder.
    template <bool IS_ALIGNED>
    __device__ void scan(const T *values, Index count, Index start, Index inner, Index row, Index step, Index last,
                         Index end)
    {
        const Element *elements = reinterpret_cast<const Element *>(values);
        auto row_of = [&](int n) { return min(row + n * step, last); };
        auto place = [&](int n) { return start + row_of(n) * inner; };
#pragma unroll 1
        while (row < end) {
            if (!IS_ALIGNED && (place(0) < PER_VECTOR || place(LOADS - 1) + 2 * PER_VECTOR > count)) {
                take(kiln::load_clamped<S>(elements, place(0), count), row_of(0));
                row += step;
                continue;
            }
            kiln::Window<S, IS_ALIGNED> window[LOADS];
#pragma unroll
            for (int n = 0; n < LOADS; n++)
                window[n].load(elements + place(n));
#pragma unroll
            for (int n = 0; n < LOADS; n++)
                take(window[n].vector(), row_of(n));
            row += LOADS * step;
        }
    }
};

// Small slabs. A block copies many to shared memory, where `slices` lanes share each column. A lane does the same for
// PER_WORD neighbouring slabs, a group, so that lanes are whole words apart and padding can put them on separate banks.
// clang-format off
#pragma kiln kernel findmin_slabs(out T result[outer...][inner...], \
                                  in T values[outer... axes axis][length... axes reduced_axes][inner...], \
                                  outer, length, inner, optional out index[outer...][inner...], groups, slices, period)
#pragma kiln when slab_bytes <= 1024 && row_bytes < 256
#pragma kiln tune THREADS = 256, 128
#pragma kiln tune LOADS = 4, 2, 8
#pragma kiln value group_bytes = length * max(inner, 1) * max(SIZE, 4)
#pragma kiln value room = (THREADS * LOADS - (alignment(values) < 16)) * 16 / group_bytes
#pragma kiln value groups = room / 4 * 4
#pragma kiln value slices = max(1, min(32, ceil_pow2(THREADS / max(groups * inner, 1) + 1) / 2))
#pragma kiln value period = alignment(values) >= 16 ? length * inner : 1
#pragma kiln require groups > 0
#pragma kiln block THREADS
#pragma kiln grid ceil_div(outer * SIZE, groups * max(SIZE, 4))
#pragma kiln shared groups * (group_bytes + max(SIZE, 4)) + 16
// clang-format on
#ifdef KILN_KERNEL_findmin_slabs
__global__ void __launch_bounds__(THREADS)
    findmin_slabs(T *result, const T *values, Index outer, unsigned length, unsigned inner, long long *index,
                  unsigned groups, unsigned slices, unsigned period)
{
    unsigned area = length * inner;
    Index first = Index(blockIdx.x) * groups * PER_WORD;
    unsigned slabs = min(outer - first, Index(groups * PER_WORD));
    S::Source source(values, outer * area);
    S::Strip strip(shared, period);
    strip.fill<THREADS, LOADS>(source, source.begin + first * area, source.begin + (first + slabs) * area);
    __syncthreads();

    const Element *staged = reinterpret_cast<Element *>(shared) + source.begin;
    unsigned group_step = (area + (period % 2 == 0)) * PER_WORD, slice = threadIdx.x & (slices - 1);
    unsigned shift = __ffs(slices) - 1, items = (slabs + PER_WORD - 1) / PER_WORD * inner;
    bool stores_words = PER_WORD > 1 && !INDEXED && inner == 1 && S::phase(result, PER_WORD) == 0;
    kiln::Divisor by_inner(inner);
    for (unsigned done = 0; done < items; done += THREADS >> shift) {
        unsigned item = done + (threadIdx.x >> shift), group = item / by_inner, column = item - group * inner;
        const Element *from = staged + group * group_step + column;
        Best best[PER_WORD];
#pragma unroll(PER_WORD > 1 ? 2 : 4)
        for (unsigned row = item < items ? slice : length; row < length; row += slices)
            for (int i = 0; i < PER_WORD; i++)
                best[i].take(Keys::get<INDEXED>(from[i * area + row * inner], 0), row);
        for (int i = 0; slices > 1 && i < PER_WORD; i++)
            kiln::merge_lanes(best[i], slices);

        unsigned slab = group * PER_WORD;
        if (slice > 0)
            continue;
        if (stores_words && slab + PER_WORD <= slabs)
            *reinterpret_cast<S::Word *>(result + first + slab) =
                S::pack([&](int i) { return Keys::bits(best[i].key); });
        else
            for (int i = 0; i < PER_WORD; i++)
                if (slab + i < slabs)
                    store(result, index, (first + slab + i) * inner + column, best[i]);
    }
}
#endif

// Few long rows. Each thread walks down the columns of one aligned vector of the result.
// clang-format off
#pragma kiln kernel findmin_columns(out result, in values, outer, length, inner, vectors)
#pragma kiln when !given(index) && row_bytes >= 64 && length <= 32
#pragma kiln tune THREADS = 256, 128, 512
#pragma kiln tune LOADS = 4, 2, 8 default length <= 2 ? 2 : 4
#pragma kiln let ALIGNED = row_bytes % 16 == 0 && min(alignment(result), alignment(values)) >= 16 else 0
#pragma kiln value vectors = ceil_div(inner + (ALIGNED ? 0 : per_vector - 1), per_vector)
#pragma kiln block THREADS
#pragma kiln grid ceil_div(outer * vectors, THREADS)
// clang-format on
#ifdef KILN_KERNEL_findmin_columns
__global__ void __launch_bounds__(THREADS) findmin_columns(T *result, const T *values, Index outer, Index length,
                                                           Index inner, kiln::Bits<sizeof(Index)> vectors)
{
    Index thread = Index(blockIdx.x) * THREADS + threadIdx.x, slab = thread / vectors;
    if (slab >= outer)
        return;
    Element *to = reinterpret_cast<Element *>(result) + slab * inner;
    Index column = (thread - slab * vectors) * PER_VECTOR - (ALIGNED ? 0 : S::phase(to, PER_VECTOR));
    Columns columns;
    columns.scan<ALIGNED>(values, outer * length * inner, slab * length * inner + column, inner, 0, 1, length - 1,
                          length);

    if (ALIGNED || (column >= 0 && column + PER_VECTOR <= inner)) {
        S::Vector vector;
        for (int w = 0; w < S::VECTOR_WORDS; w++)
            vector.word[w] = S::pack([&](int i) { return Keys::bits(columns.best[w * PER_WORD + i].key); });
        *reinterpret_cast<S::Vector *>(to + column) = vector;
    } else {
#pragma unroll
        for (int i = 0; i < PER_VECTOR; i++)
            if (column + i >= 0 && column + i < inner)
                to[column + i] = Keys::bits(columns.best[i].key);
    }
}
#endif

// Any shape. A team of threads covers a patch of a slab, walks down it in about STEPS steps, and merges its rows in
// shared memory. A patch is `slices` rows of one of `tiles` bands of columns, or else `fold` whole rows, read as one.
// Where that leaves the GPU short of blocks, `parts` of them take the patches in turn and a second pass merges theirs.
// clang-format off
#pragma kiln kernel findmin_patches(result, in values, outer, length, inner, index, \
                                    scratch partial[parts > 1 ? outer * inner * parts : 0], fold, tiles)
#pragma kiln tune THREADS = 256, 128, 512
#pragma kiln tune LOADS = 4, 8
#pragma kiln tune STEPS = 16, 8, 32
#pragma kiln tune BAND = 32, 16, 64
#pragma kiln tune BLOCKS = 16, 4, 8, 32
#pragma kiln value rows = ceil_div(length, STEPS)
#pragma kiln value vectors = ceil_div(row_bytes, 16)
#pragma kiln value tiles = ceil_div(vectors, max(BAND, THREADS / ceil_pow2(rows)))
#pragma kiln value most_fold = min(max(rows, 128 / row_bytes), length, THREADS * 16 / row_bytes)
#pragma kiln value fold = tiles > 1 ? 1 : most_fold < per_vector ? most_fold : most_fold / per_vector * per_vector
#pragma kiln value lanes = tiles > 1 ? round_up(ceil_div(vectors, tiles), 2) : ceil_div(fold * row_bytes, 16)
#pragma kiln value slices = tiles > 1 ? min(THREADS / lanes, ceil_pow2(rows)) : 1
#pragma kiln value teams = max(1, min(THREADS / (lanes * slices), outer, 64))
#pragma kiln value blocks = max(1, ceil_div(outer, teams) * tiles)
#pragma kiln value steps = ceil_div(length, fold * slices)
#pragma kiln value parts = blocks >= 2 * device.multiprocessors && steps <= 64 ? 1 : \
                           max(1, min(steps / STEPS, BLOCKS * device.multiprocessors / blocks))
#pragma kiln let ALIGNED = alignment(values) >= 16 && (slab_bytes | fold * row_bytes) % 16 == 0 else 0
#pragma kiln block lanes, slices, teams
#pragma kiln grid blocks, parts
#pragma kiln shared lanes * slices * teams * per_vector * (INDEXED ? (WIDE || SIZE == 8 ? 16 : 8) : max(SIZE, 4))
#pragma kiln then findmin_parts(out result, in partial, outputs, parts, out index, sharers)
#pragma kiln value outputs = outer * inner
#pragma kiln value sharers = min(32, ceil_pow2(ceil_div(parts, 4)))
#pragma kiln skip parts == 1
#pragma kiln block THREADS
#pragma kiln grid ceil_div(outputs * sharers, THREADS)
// clang-format on
#ifdef KILN_KERNEL_findmin_patches
// Merges rows[count][width] into the first, four into one at each round. The whole block calls it.
__device__ void merge_rows(Best *rows, unsigned count, unsigned width, unsigned thread, unsigned threads)
{
    for (__syncthreads(); count > 1; __syncthreads()) {
        unsigned end = count * width;
        count = (count + 3) / 4;
#pragma unroll 1
        for (unsigned i = thread; i < count * width; i += threads) {
            Best best = rows[i];
            for (unsigned n = 1; n < 4; n++)
                if (i + n * count * width < end)
                    best.merge(rows[i + n * count * width]);
            rows[i] = best;
        }
    }
}

__global__ void __launch_bounds__(THREADS)
    findmin_patches(T *result, const T *values, Index outer, Index length, Index inner, long long *index, Best *partial,
                    unsigned fold, unsigned tiles)
{
    unsigned lanes = blockDim.x, slices = blockDim.y, part = blockIdx.y, parts = gridDim.y;
    unsigned thread = threadIdx.y * lanes + threadIdx.x, threads = slices * lanes;
    Index slab = Index(blockIdx.x / tiles) * blockDim.z + threadIdx.z;
    Index left = Index(blockIdx.x % tiles) * lanes * PER_VECTOR, column = left + threadIdx.x * PER_VECTOR;
    Columns columns;
    if (slab < outer && column < fold * inner)
        columns.scan<ALIGNED>(values, outer * length * inner, slab * length * inner + column, inner,
                              (part * slices + threadIdx.y) * fold, parts * slices * fold, length - fold, length);
#if INDEXED
    for (unsigned i = 0; i < PER_VECTOR; i++)
        columns.best[i].index += fold > 1 ? (unsigned(column) + i) / kiln::Divisor(inner) : 0;
#endif

    Columns *team = reinterpret_cast<Columns *>(shared) + threadIdx.z * threads;
    team[thread] = columns;
    Best *rows = reinterpret_cast<Best *>(team);
    unsigned width = fold > 1 ? inner : lanes * PER_VECTOR;
    merge_rows(rows, fold * slices, width, thread, threads);
#pragma unroll 1
    for (unsigned i = thread; i < width && left + i < inner && slab < outer; i += threads) {
        Index output = slab * inner + left + i;
        if (parts > 1)
            partial[output * parts + part] = rows[i];
        else
            store(result, index, output, rows[i]);
    }
}

__global__ void __launch_bounds__(THREADS)
    findmin_parts(T *result, const Best *partial, unsigned outputs, unsigned parts, long long *index, unsigned sharers)
{
    unsigned output = (blockIdx.x * THREADS + threadIdx.x) / sharers, sharer = threadIdx.x % sharers;
    Best best;
#pragma unroll 1
    for (unsigned part = sharer; part < parts && output < outputs; part += 8 * sharers)
#pragma unroll
        for (unsigned n = 0; n < 8; n++)
            best.merge(partial[output * parts + min(part + n * sharers, parts - 1)]);
    kiln::merge_lanes(best, sharers);
    if (sharer == 0 && output < outputs)
        store(result, index, output, best);
}
#endif
