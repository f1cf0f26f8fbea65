// The minimum or maximum along one axis, and optionally its first index. Any array is values[outer][length][inner]:
// `outer` slabs of `length` rows. Memory sets the speed, so every section keeps several aligned 16-byte loads in
// flight. To see an element twice changes nothing, so a load that would pass the end repeats the last one instead.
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
#pragma kiln check aligned_to >= SIZE "a buffer is not aligned to its elements of {SIZE} bytes"
#pragma kiln let SIZE = sizeof(T)
#pragma kiln let WIDE = outer * length * inner > 1 << 30 else 1
#pragma kiln value aligned_to = min(alignment(result), alignment(values))
#pragma kiln value row_bytes = max(inner, 1) * SIZE
#pragma kiln value row_alignment = min(row_bytes & -row_bytes, 16)
#pragma kiln value slab_bytes = length * row_bytes
#pragma kiln value sms = device.multiprocessors
// clang-format on

#include <kiln/columns.cuh>

using kiln::WARP;
using Index = kiln::Either<WIDE, long long, int>;
using S = kiln::Staging<SIZE, 16, kiln::Bits<sizeof(Index)>>;
using Element = S::Element;
using Word = S::Word;
using Keys = kiln::Keys<T>;
template <bool HAS_INDEX> using Columns = kiln::Columns<S, T, MAXIMUM, kiln::Either<HAS_INDEX, Index, void>>;
using Best = Columns<false>::Best;

enum : int { PER_WORD = S::PER_WORD, PER_VECTOR = S::PER_VECTOR };

extern __shared__ S::Vector shared[];

struct Values {
    const Element *elements;
    Index count;

    __device__ Values(const T *values, Index count) : elements(reinterpret_cast<const Element *>(values)), count(count)
    {
    }

    // Takes the vector at start + min(row, last) * inner, for every `step`th row from `row` to below `end`.
    template <int COUNT, bool IS_ALIGNED, class Taker>
    __device__ void scan(Taker &columns, Index start, Index inner, Index row, Index step, Index last, Index end) const
    {
        auto row_of = [&](int n) { return min(row + n * step, last); };
        auto place = [&](int n) { return start + row_of(n) * inner; };
#pragma unroll 1
        while (row < end) {
            if (!IS_ALIGNED && (place(0) < PER_VECTOR || place(COUNT - 1) + 2 * PER_VECTOR > count)) {
                columns.take({kiln::load_clamped<S>(elements, place(0), count)}, row_of);
                row += step;
                continue;
            }
            kiln::Window<S, IS_ALIGNED> window[COUNT];
#pragma unroll
            for (int n = 0; n < COUNT; n++)
                window[n].load(elements + place(n));
            S::Vector vectors[COUNT];
#pragma unroll
            for (int n = 0; n < COUNT; n++)
                vectors[n] = window[n].vector();
            columns.take(vectors, row_of);
            row += COUNT * step;
        }
    }
};

// Very many tiny slabs, where only a kernel compiled for their shape keeps up. Each warp passes whole slabs through
// shared memory, so that a lane holds a group of them in registers: as many as make whole words of the result.
// clang-format off
#pragma kiln kernel findmin_tiny(out T result[outer...][inner...], \
                                 in T values[outer... axes axis][length... axes reduced_axes][inner...], \
                                 outer, length, inner)
#pragma kiln when !given(index) && aligned_to >= 16 && outer * slab_bytes >= 1 << 22
#pragma kiln when inner == 1 ? slab_bytes <= 64 && length < 32 : slab_bytes <= 32
#pragma kiln tune THREADS = 128, 256
#pragma kiln tune LOADS = 4, 8
#pragma kiln let LENGTH = length
#pragma kiln let INNER = inner
#pragma kiln let TURNS = max(1, LOADS * 16 / group_bytes)
#pragma kiln value group_bytes = slab_bytes * max(4 / SIZE, 1)
#pragma kiln require THREADS * TURNS * group_bytes <= 32768
#pragma kiln block THREADS
#pragma kiln grid ceil_div(outer, THREADS * TURNS * max(4 / SIZE, 1))
// clang-format on
#ifdef KILN_KERNEL_findmin_tiny
__global__ void __launch_bounds__(THREADS) findmin_tiny(T *result, const T *values, Index outer, Index, Index)
{
    constexpr int AREA = LENGTH * INNER, SLABS = WARP * TURNS * PER_WORD, VECTORS = SLABS * AREA / PER_VECTOR;
    constexpr int GROUP_BYTES = AREA * sizeof(Word);
    struct alignas(GROUP_BYTES % 16 ? GROUP_BYTES & -GROUP_BYTES : 16) Group {
        Word word[AREA];
    };
    __shared__ S::Vector tiles[THREADS / WARP][VECTORS];
    S::Vector *tile = tiles[threadIdx.x / WARP];
    int lane = threadIdx.x % WARP;
    Index first = min((Index(blockIdx.x) * (THREADS / WARP) + threadIdx.x / WARP) * SLABS, outer);
    int slabs = min(outer - first, Index(SLABS));
    kiln::copy_in<S, WARP, (VECTORS + WARP - 1) / WARP>(tile, values + first * AREA, slabs * AREA, lane);
    __syncwarp();

#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        Group group = reinterpret_cast<Group *>(tile)[turn * WARP + lane];
        auto reduce = [&](int output) {
            Best best;
#pragma unroll
            for (int row = 0, i = output / INNER * AREA + output % INNER; row < LENGTH; row++, i += INNER)
                best.merge({Keys::get<false>(group.word[i / PER_WORD], i % PER_WORD)});
            return Keys::bits(best.key);
        };
        __syncwarp();
#pragma unroll
        for (int w = 0; w < INNER; w++)
            reinterpret_cast<Word *>(tile)[(turn * WARP + lane) * INNER + w] =
                S::pack([&](int i) { return reduce(w * PER_WORD + i); });
    }
    __syncwarp();
    kiln::copy_out<S, WARP>(result + first * INNER, tile, slabs * INNER, lane);
}
#endif

// The last axis, where it is not very long. `sharers` lanes share the aligned vectors that lie wholly within a run
// of `length` elements, and the two vectors that its ends cut are spliced with the weakest value.
// clang-format off
#pragma kiln kernel findmin_runs(out result, in values, outer, length, sharers)
#pragma kiln when !given(index) && inner == 1 && slab_bytes >= 32
#pragma kiln when slab_bytes <= 8192 || outer >= 24 * sms
#pragma kiln tune THREADS = 128, 256
#pragma kiln tune LOADS = 4, 8 default whole <= 4 || (whole <= 128 && 4 * whole >= 3 * ceil_pow2(whole)) ? 4 : 8
#pragma kiln value whole = slab_bytes / 16
#pragma kiln let ALIGNED = slab_bytes % 16 == 0 && alignment(values) >= 16 else 0
#pragma kiln value sharers = min(32, ceil_pow2(ceil_div(whole, LOADS)))
#pragma kiln block sharers, THREADS / sharers
#pragma kiln grid ceil_div(outer * sharers, THREADS)
// clang-format on
#ifdef KILN_KERNEL_findmin_runs
__global__ void __launch_bounds__(THREADS, 1024 / THREADS)
    findmin_runs(T *result, const T *values, Index outer, int length, int sharers)
{
    Values all(values, outer * length);
    Index run = Index(blockIdx.x) * blockDim.y + threadIdx.y, start = min(run, outer - 1) * length;
    const Element *begin = all.elements + start;
    int before = ALIGNED ? 0 : S::phase(begin, PER_VECTOR), end = before + length;
    const S::Vector *vectors = reinterpret_cast<const S::Vector *>(begin - before);
    bool is_inside = ALIGNED || (start >= PER_VECTOR && start + length + PER_VECTOR <= all.count);

    Columns<false> columns, none;
    S::Vector loaded[LOADS], head = none.packed, tail = none.packed;
    int last = (end - 1) / unsigned(PER_VECTOR), last_whole = end / unsigned(PER_VECTOR) - 1;
    if (!ALIGNED && is_inside && threadIdx.x == 0)
        head = kiln::load_vector<S>(vectors), tail = kiln::load_vector<S>(vectors + last);
#pragma unroll 1
    for (int at = (before > 0) + threadIdx.x; at <= last_whole; at += LOADS * sharers) {
#pragma unroll
        for (int n = 0; n < LOADS; n++)
            loaded[n] = kiln::load_vector<S>(vectors + min(at + n * sharers, last_whole));
        columns.take(loaded);
    }
    if (!is_inside) {
        head = kiln::load_clamped<S>(begin, -before, length);
        tail = kiln::load_clamped<S>(begin, last * PER_VECTOR - before, length);
    }
    S::Vector ends[] = {kiln::splice<S>(none.packed, head, before),
                        kiln::splice<S>(tail, none.packed, end - last * PER_VECTOR)};
    if (!ALIGNED)
        columns.take(ends);

    Best best = columns.across();
#pragma unroll 1
    for (int distance = sharers / 2; distance > 0; distance /= 2)
        best.merge({__shfl_xor_sync(~0u, best.key, distance)});
    if (threadIdx.x == 0 && run < outer)
        reinterpret_cast<Element *>(result)[run] = Keys::bits(best.key);
}
#endif

// Small slabs of short rows, which would scatter a warp's loads and stores. A block passes whole slabs through shared
// memory, where each thread goes round one word of columns. Slabs that would share banks start at staggered rows, and
// rows of two bytes are read in pairs.
// clang-format off
#pragma kiln kernel findmin_slabs(out result, in values, outer, length, inner, per_tile, stagger)
#pragma kiln when !given(index) && aligned_to >= 16 && inner > 1 && row_bytes < 256 && length <= 300
#pragma kiln when slab_bytes <= 4096 && slab_bytes * unit <= 32768
#pragma kiln tune THREADS = 128, 256 default is_roomy ? 256 : 128
#pragma kiln tune LOADS = 4, 8 default is_roomy ? 8 : 4
#pragma kiln let FOLD = row_bytes == 2 && length > 1 ? 2 : 1 else 1
#pragma kiln value unit = 16 / row_alignment
#pragma kiln value is_roomy = length > 80 || slab_bytes * unit > 6144
#pragma kiln value per_tile = THREADS * LOADS * 16 / slab_bytes / unit * unit
#pragma kiln value stagger = slab_bytes % 16 == 0 ? ceil_pow2(length / FOLD + 1) / 2 - 1 : 0
#pragma kiln require per_tile > 0
#pragma kiln block THREADS
#pragma kiln grid ceil_div(outer, per_tile)
#pragma kiln shared per_tile * (slab_bytes + row_bytes) + 16
// clang-format on
#ifdef KILN_KERNEL_findmin_slabs
__global__ void __launch_bounds__(THREADS) findmin_slabs(T *result, const T *values, Index outer, unsigned length,
                                                         unsigned inner, unsigned per_tile, unsigned stagger)
{
    Index first = Index(blockIdx.x) * per_tile;
    unsigned slabs = min(outer - first, Index(per_tile)), area = length * inner, step = FOLD * inner;
    S::Vector *outputs = shared + per_tile * area / PER_VECTOR + 1; // a vector apart, as next() reads a word ahead
    kiln::copy_in<S, THREADS, LOADS>(shared, values + first * area, slabs * area, threadIdx.x);
    __syncthreads();

    unsigned words = (inner + PER_WORD - 1) / PER_WORD;
    kiln::Divisor by_words(words);
#pragma unroll 1
    for (unsigned item = threadIdx.x; item < slabs * words; item += THREADS) {
        unsigned slab = item / by_words, column = (item - slab * words) * PER_WORD;
        unsigned start = slab * area + column, end = start + area, place = start + (slab & stagger) * step;
        auto next = [&] {
            unsigned at = FOLD > 1 ? min(place, end - step) : place;
            const Word *word = reinterpret_cast<Word *>(shared) + at / PER_WORD;
            place = kiln::choose(place + step < end, place + step, start);
            return PER_WORD > 1 ? __funnelshift_r(word[0], word[1], at * SIZE * 8) : word[0];
        };
        Word best = kiln::strongest_word<T, MAXIMUM>({next(), next()});
#pragma unroll 1
        for (unsigned seen = 2 * FOLD; seen < length; seen += 3 * FOLD)
            best = kiln::strongest_word<T, MAXIMUM>({best, next(), next(), next()});
        if (FOLD > 1)
            best = kiln::strongest_word<T, MAXIMUM>({best, best >> 16});
        for (int i = 0; i < PER_WORD; i++)
            if (i == 0 || column + i < inner)
                reinterpret_cast<Element *>(outputs)[slab * inner + column + i] = S::unpack(best, i);
    }
    __syncthreads();
    kiln::copy_out<S, THREADS>(result + first * inner, outputs, slabs * inner, threadIdx.x);
}
#endif

// Few long rows. Each thread walks down the columns of one aligned vector of the result.
// clang-format off
#pragma kiln kernel findmin_columns(out result, in values, outer, length, inner, vectors)
#pragma kiln when !given(index) && row_bytes >= 32
#pragma kiln when length <= 16 || (length <= 256 && outer * row_bytes > 16 * 1024 * sms)
#pragma kiln tune THREADS = 128, 256
#pragma kiln tune LOADS = 2, 4 default length > 2 && (row_alignment == 16 || (length > 10 && is_many_waves)) ? 4 : 2
#pragma kiln let ALIGNED = row_bytes % 16 == 0 && aligned_to >= 16 else 0
#pragma kiln let RESIDENT = ALIGNED || (LOADS == 2 && !WIDE) ? device.max_threads_per_multiprocessor : 1024 else 1024
#pragma kiln value is_many_waves = outer * row_bytes > 16 * 2048 * sms
#pragma kiln value vectors = ceil_div(row_bytes + (ALIGNED ? 0 : 16 - min(aligned_to, row_alignment)), 16)
#pragma kiln block THREADS
#pragma kiln grid ceil_div(outer * vectors, THREADS)
// clang-format on
#ifdef KILN_KERNEL_findmin_columns
__global__ void __launch_bounds__(THREADS, RESIDENT / THREADS)
    findmin_columns(T *result, const T *values, Index outer, Index length, Index inner,
                    kiln::Bits<sizeof(Index)> vectors)
{
    Index thread = Index(blockIdx.x) * THREADS + threadIdx.x, slab = outer > 1 ? thread / vectors : 0;
    Element *to = reinterpret_cast<Element *>(result) + slab * inner;
    Index column = (thread - slab * vectors) * PER_VECTOR - (ALIGNED ? 0 : S::phase(to, PER_VECTOR));
    if (slab >= outer || column >= inner)
        return;
    Columns<false> columns;
    Values(values, outer * length * inner)
        .scan<LOADS, ALIGNED>(columns, slab * length * inner + column, inner, 0, 1, length - 1, length);

    if (ALIGNED || (column >= 0 && column + PER_VECTOR <= inner)) {
        *reinterpret_cast<S::Vector *>(to + column) = columns.packed;
    } else {
        unsigned skipped = max(-column, Index(0)), kept = min(inner - column, Index(PER_VECTOR));
        unsigned wanted = (1 << kept) - (1 << skipped);
#pragma unroll
        for (int i = 0; i < PER_VECTOR; i++)
            if (wanted >> i & 1)
                to[column + i] = S::unpack(columns.packed.word[i / PER_WORD], i % PER_WORD);
    }
}
#endif

// Any shape. Short rows are read `fold` at a time, as one; long ones are cut into `bands`. A team of threads covers a
// patch, `lanes` vectors across and `slices` rows down, walks down its slab, and merges in shared memory. Where that
// leaves too few blocks, `parts` of them take the patches in turn, for a second pass to merge. Blocks last long, so a
// few left over after a full wave would double the time: all but huge arrays get one wave that just fills the GPU.
// clang-format off
#pragma kiln kernel findmin_patches(result, in values, outer, length, inner, optional out index[outer...][inner...], \
                                    scratch partial[parts > 1 ? blocks * parts * lanes : 0], fold, bands, lanes, slices)
#pragma kiln tune LOADS = 4, 8 default is_huge && row_bytes % 16 == 0 && inner < 1 << 16 ? 8 : 4
#pragma kiln tune BAND = 32, 16 default is_huge && inner < 1 << 16 ? 16 : 32
#pragma kiln tune BLOCKS = 4, 8 default row_bytes <= 256 ? 8 : 4
#pragma kiln let INDEXED = given(index) else 1
#pragma kiln let ALIGNED = alignment(values) >= 16 && (slab_bytes | fold * row_bytes) % 16 == 0 else 0
#pragma kiln let MOST_THREADS = INDEXED ? 256 : 1024 else 256
#pragma kiln value is_huge = outer * slab_bytes > 1 << 29
#pragma kiln value thread_bytes = INDEXED ? 16 / SIZE * (WIDE || SIZE == 8 ? 16 : 8) : 16
#pragma kiln value resident = INDEXED ? 512 : 1024

#pragma kiln value fold = max(1, min(16 / row_alignment, 256 / row_bytes, length, max(length / 16, 16 / row_bytes)))
#pragma kiln value rows = ceil_div(length, fold)
#pragma kiln value vectors = ceil_div(fold * row_bytes, 16)
#pragma kiln value waves = !is_huge && outer * max(vectors, 4) <= resident * sms ? 1 : \
                           ceil_div(outer * vectors * rows, resident * sms * min(rows, 16))
#pragma kiln value slots = waves * BLOCKS * sms
#pragma kiln value cuts = max(ceil_div(vectors * BLOCKS, resident), min(slots / max(outer, 1), ceil_div(vectors, BAND)))
#pragma kiln value lanes = round_up(ceil_div(vectors, cuts), min(cuts, 2))
#pragma kiln value bands = ceil_div(vectors, lanes)
#pragma kiln value teams = max(1, min(ceil_div(outer * bands, slots), resident / BLOCKS / lanes))
#pragma kiln value blocks = max(1, ceil_div(outer, teams) * bands)
#pragma kiln value parts = blocks * 8 >= round_up(blocks, sms) * 5 || teams > 1 ? 1 : \
                           max(1, min((blocks > sms ? 4 : 2) * sms / blocks, rows * lanes / 8192))
#pragma kiln value per_sm = ceil_div(blocks * parts, sms)
#pragma kiln value share = per_sm <= 16 && per_sm * lanes * teams <= resident ? per_sm : BLOCKS
#pragma kiln value threads = min(resident / share / 32 * 32, MOST_THREADS, device.max_shared_bytes / thread_bytes)
#pragma kiln value slices = max(1, min(threads / (lanes * teams), ceil_div(rows, LOADS)))
#pragma kiln block lanes * slices, teams
#pragma kiln grid blocks, parts
#pragma kiln shared lanes * slices * teams * thread_bytes
#pragma kiln then findmin_parts(out result, in partial, outer, inner, out index, fold, bands, lanes, mergers, parts)
#pragma kiln value mergers = max(1, min(ceil_div(parts, 4), min(threads, resident / 2) / lanes))
#pragma kiln skip parts == 1
#pragma kiln early
#pragma kiln block lanes * mergers
#pragma kiln grid blocks
#pragma kiln shared lanes * mergers * thread_bytes
// clang-format on
#ifdef KILN_KERNEL_findmin_patches
// One thread's place in its team, and its columns.
struct Member {
    using Held = Columns<INDEXED>;
    unsigned lanes, slices, slice, lane;
    Index slab, left;
    Held columns, *room;

    __device__ Member(unsigned bands, unsigned lanes, unsigned slices) : lanes(lanes), slices(slices)
    {
        unsigned group = bands > 1 ? blockIdx.x / bands : blockIdx.x;
        slice = __fdividef(threadIdx.x + 0.5f, lanes);
        lane = threadIdx.x - slice * lanes;
        slab = Index(group) * blockDim.y + threadIdx.y;
        left = Index(blockIdx.x - group * bands) * lanes * PER_VECTOR;
        room = reinterpret_cast<Held *>(shared) + threadIdx.y * blockDim.x;
    }

    // Leaves the team's extremes in slice 0, merging eight slices into one at each round. The whole block calls it.
    __device__ void merge_slices()
    {
        for (unsigned count = slices; count > 1; count = (count + 7) / 8) {
            if (slice < count)
                room[threadIdx.x] = columns;
            __syncthreads();
            unsigned kept = (count + 7) / 8;
            for (unsigned other = slice + kept; slice < kept && other < count; other += kept)
                columns.merge(room[other * lanes + lane]);
        }
    }

    // After that, merges the folded rows and stores the result.
    __device__ void store(T *result, [[maybe_unused]] long long *index, Index outer, Index inner, unsigned fold)
    {
        if (slice == 0)
            room[lane] = columns;
        __syncthreads();
        unsigned width = slab < outer ? min(inner - left, Index(lanes * PER_VECTOR)) : 0;
#pragma unroll 1
        for (unsigned i = threadIdx.x; i < width; i += blockDim.x) {
            Held::Best best = Held::at(room, i, 0);
#pragma unroll 4
            for (unsigned row = 1; row < fold; row++)
                best.merge(Held::at(room, i + row * width, row));
            reinterpret_cast<Element *>(result)[slab * inner + left + i] = Keys::bits(best.key);
#if INDEXED
            if (index)
                index[slab * inner + left + i] = best.index;
#endif
        }
    }
};

__global__ void __launch_bounds__(MOST_THREADS, INDEXED ? 2 : 1)
    findmin_patches(T *result, const T *values, Index outer, Index length, Index inner, long long *index,
                    Member::Held *partial, unsigned fold, unsigned bands, unsigned lanes, unsigned slices)
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
    Member my(bands, lanes, slices);
    unsigned part = blockIdx.y, parts = gridDim.y;
    Index column = my.left + my.lane * PER_VECTOR;
    if (my.slab < outer && column < fold * inner)
        Values(values, outer * length * inner)
            .scan<LOADS, ALIGNED>(my.columns, my.slab * length * inner + column, inner,
                                  (part * slices + my.slice) * fold, parts * slices * fold, length - fold, length);
    my.merge_slices();
    if (parts == 1)
        my.store(result, index, outer, inner, fold);
    else if (my.slice == 0)
        partial[(blockIdx.x * parts + part) * lanes + my.lane] = my.columns;
}

__global__ void __launch_bounds__(MOST_THREADS, 1)
    findmin_parts(T *result, const Member::Held *partial, Index outer, Index inner, long long *index, unsigned fold,
                  unsigned bands, unsigned lanes, unsigned mergers, unsigned parts)
{
    constexpr unsigned AT_ONCE = INDEXED ? 1 : 8;
    Member my(bands, lanes, mergers);
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
#pragma unroll 1
    for (unsigned part = my.slice; part < parts; part += AT_ONCE * mergers)
#pragma unroll
        for (unsigned n = 0; n < AT_ONCE; n++)
            my.columns.merge(partial[(blockIdx.x * parts + min(part + n * mergers, parts - 1)) * lanes + my.lane]);
    my.merge_slices();
    my.store(result, index, outer, inner, fold);
}
#endif
