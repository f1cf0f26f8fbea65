// The minimum or maximum along one axis, and optionally its first index. Any array is values[outer][length][inner]:
// `outer` slabs of `length` rows. Memory sets the speed, so every section keeps several aligned 16-byte loads in
// flight. To see an element twice changes nothing, so a load that would pass the end repeats the last, and loops need
// no tails.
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
#pragma kiln value slab_bytes = length * row_bytes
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

constexpr int PER_WORD = S::PER_WORD, PER_VECTOR = S::PER_VECTOR;

struct Values {
    const Element *elements;
    Index count;

    __device__ Values(const T *values, Index count) : elements(reinterpret_cast<const Element *>(values)), count(count)
    {
    }

    // One element at a time, for the few outputs at the array's ends.
    __device__ Element reduce(Index start, int length, int step) const
    {
        Best best;
#pragma unroll 4
        for (int row = 0; row < length; row++)
            best.merge({Keys::get<false>(elements[start + row * step], 0)});
        return Keys::bits(best.key);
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
                                 in T values[outer... axes axis][length... axes reduced_axes][inner...], outer, length, inner)
#pragma kiln when !given(index) && aligned_to >= 16 && outer * slab_bytes >= 1 << 22
#pragma kiln when slab_bytes <= 64 && (inner > 1 || length < 32)
#pragma kiln tune THREADS = 128, 64, 256
#pragma kiln tune LOADS = 4, 2, 8
#pragma kiln let LENGTH = length
#pragma kiln let INNER = inner
#pragma kiln let TURNS = max(1, LOADS * 16 / group_bytes)
#pragma kiln value group_bytes = slab_bytes * max(4 / SIZE, 1)
#pragma kiln require THREADS * TURNS * group_bytes <= 32768
#pragma kiln block THREADS
#pragma kiln grid ceil_div(outer, THREADS * TURNS * max(4 / SIZE, 1))
// clang-format on
#ifdef KILN_KERNEL_findmin_tiny
__global__ void __launch_bounds__(THREADS, 1) findmin_tiny(T *result, const T *values, Index outer, Index, Index)
{
    constexpr int AREA = LENGTH * INNER, SLABS = WARP * TURNS * PER_WORD, VECTORS = SLABS * AREA / PER_VECTOR;
    constexpr int COUNT = (VECTORS + WARP - 1) / WARP, GROUP_BYTES = AREA * sizeof(Word);
    struct alignas(GROUP_BYTES % 16 ? GROUP_BYTES & -GROUP_BYTES : 16) Group {
        Word word[AREA];
    };
    __shared__ S::Vector tiles[THREADS / WARP][VECTORS];
    S::Vector *tile = tiles[threadIdx.x / WARP], loaded[COUNT];
    int lane = threadIdx.x % WARP;
    Index first = (Index(blockIdx.x) * (THREADS / WARP) + threadIdx.x / WARP) * SLABS;
    Values all(values, outer * AREA);
    if (first + SLABS > outer) {
        for (Index output = first * INNER + lane; output < outer * INNER; output += WARP)
            reinterpret_cast<Element *>(result)[output] =
                all.reduce(output / INNER * AREA + output % INNER, LENGTH, INNER);
        return;
    }

    auto is_mine = [&](int n) { return n < VECTORS / WARP || lane < VECTORS % WARP; };
#pragma unroll
    for (int n = 0; n < COUNT; n++)
        if (is_mine(n))
            loaded[n] = kiln::load_vector<S>(all.elements + first * AREA + (n * WARP + lane) * PER_VECTOR);
#pragma unroll
    for (int n = 0; n < COUNT; n++)
        if (is_mine(n))
            tile[n * WARP + lane] = loaded[n];
    __syncwarp();

    Word *to = reinterpret_cast<Word *>(result + first * INNER), *words = tile->word;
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
        // A lane's several words go back through the tile, so that the warp stores whole lines.
        if (INNER > 1)
            __syncwarp();
#pragma unroll
        for (int w = 0; w < INNER; w++)
            (INNER > 1 ? words : to)[(turn * WARP + lane) * INNER + w] =
                S::pack([&](int i) { return reduce(w * PER_WORD + i); });
    }
#if INNER > 1
    __syncwarp();
#pragma unroll
    for (int n = 0; n < TURNS * INNER; n++)
        to[n * WARP + lane] = words[n * WARP + lane];
#endif
}
#endif

// The last axis, where it is not very long. `sharers` lanes share the aligned vectors that lie wholly within a run
// of `length` elements, and the two vectors that its ends cut are spliced with the weakest value.
// clang-format off
#pragma kiln kernel findmin_runs(out result, in values, outer, length, sharers)
#pragma kiln when !given(index) && inner == 1 && slab_bytes >= 32 && slab_bytes <= 8192
#pragma kiln tune THREADS = 256, 128
#pragma kiln tune LOADS = 4, 2, 8
#pragma kiln let ALIGNED = slab_bytes % 16 == 0 && alignment(values) >= 16 else 0
#pragma kiln value sharers = min(32, ceil_pow2(ceil_div(slab_bytes / 16, LOADS)))
#pragma kiln block sharers, THREADS / sharers
#pragma kiln grid ceil_div(outer * sharers, THREADS)
// clang-format on
#ifdef KILN_KERNEL_findmin_runs
__global__ void __launch_bounds__(THREADS, 1024 / THREADS)
    findmin_runs(T *result, const T *values, Index outer, int length, int sharers)
{
    Values all(values, outer * length);
    Index run = min(Index(blockIdx.x * blockDim.y) + threadIdx.y, outer - 1), start = run * length;
    const Element *begin = all.elements + start;
    int before = ALIGNED ? 0 : S::phase(begin, PER_VECTOR), end = before + length;
    const S::Vector *vectors = reinterpret_cast<const S::Vector *>(begin - before);
    bool is_inside = ALIGNED || (start >= PER_VECTOR && start + length + PER_VECTOR <= all.count);

    Columns<false> columns, none;
    S::Vector loaded[LOADS], head = none.packed, tail = none.packed;
    int last = (end - 1) / unsigned(PER_VECTOR), last_whole = end / unsigned(PER_VECTOR) - 1;
    if (!ALIGNED && is_inside)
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
    if (threadIdx.x == 0 && Index(blockIdx.x * blockDim.y) + threadIdx.y < outer)
        reinterpret_cast<Element *>(result)[run] = Keys::bits(best.key);
}
#endif

// Few long rows. Each thread walks down the columns of one aligned vector of the result.
// clang-format off
#pragma kiln kernel findmin_columns(out result, in values, outer, length, inner, vectors)
#pragma kiln when !given(index) && row_bytes >= 32 && length <= 32
#pragma kiln tune THREADS = 128, 256
#pragma kiln tune LOADS = 4, 2, 8 default length <= 2 ? 2 : 4
#pragma kiln let ALIGNED = row_bytes % 16 == 0 && aligned_to >= 16 else 0
#pragma kiln value vectors = ceil_div(row_bytes + (ALIGNED ? 0 : 16 - min(aligned_to, row_bytes & -row_bytes, 16)), 16)
#pragma kiln block THREADS
#pragma kiln grid ceil_div(outer * vectors, THREADS)
// clang-format on
#ifdef KILN_KERNEL_findmin_columns
__global__ void __launch_bounds__(THREADS, 1024 / THREADS)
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

// Any shape. Short rows are read `fold` at a time, as one; long ones are cut into `bands`. A team of threads covers
// a patch, `lanes` vectors across and `slices` rows down, walks down its slab in about STEPS steps, and merges in
// shared memory. Where that leaves the GPU short of blocks, `parts` of them take the patches in turn, for a second pass
// to merge.
// clang-format off
#pragma kiln kernel findmin_patches(result, in values, outer, length, inner, optional out index[outer...][inner...], \
                                    scratch partial[parts > 1 ? blocks * parts * lanes : 0], fold, bands, lanes, slices)
#pragma kiln tune THREADS = 256, 128, 512
#pragma kiln tune LOADS = 4, 8
#pragma kiln tune STEPS = 16, 8, 32
#pragma kiln tune BAND = 32, 16, 64
#pragma kiln tune BLOCKS = 4, 8, 2
#pragma kiln tune FOLD = 256, 64
#pragma kiln tune LONG = 64, 128
#pragma kiln let INDEXED = given(index) else 1
#pragma kiln let ALIGNED = alignment(values) >= 16 && (slab_bytes | fold * row_bytes) % 16 == 0 else 0
#pragma kiln value fold = max(1, min(16 / min(row_bytes & -row_bytes, 16), FOLD / row_bytes, length, \
                                     max(length / STEPS, 16 / row_bytes)))
#pragma kiln value vectors = ceil_div(fold * row_bytes, 16)
#pragma kiln value rows = ceil_div(length, fold * STEPS)
#pragma kiln value bands = ceil_div(vectors, max(BAND, THREADS / rows / 2 * 2))
#pragma kiln value lanes = round_up(ceil_div(vectors, bands), min(bands, 2))
#pragma kiln value slices = min(THREADS / lanes, rows)
#pragma kiln value teams = max(1, min(THREADS / (lanes * slices), outer))
#pragma kiln value blocks = max(1, ceil_div(outer, teams) * bands)
#pragma kiln value steps = ceil_div(length, fold * slices)
#pragma kiln value parts = steps <= LONG && blocks >= device.multiprocessors ? 1 : \
                           max(1, min(steps / STEPS, BLOCKS * device.multiprocessors / blocks))
#pragma kiln value thread_bytes = INDEXED ? 16 / SIZE * (WIDE || SIZE == 8 ? 16 : 8) : 16
#pragma kiln block lanes * slices, teams
#pragma kiln grid blocks, parts
#pragma kiln shared lanes * slices * teams * thread_bytes
#pragma kiln then findmin_parts(out result, in partial, outer, inner, out index, fold, bands, lanes, mergers, parts)
#pragma kiln value mergers = max(1, min(ceil_div(parts, 4), (INDEXED ? 256 : 1024) / lanes))
#pragma kiln skip parts == 1
#pragma kiln early
#pragma kiln block lanes * mergers
#pragma kiln grid blocks
#pragma kiln shared lanes * mergers * thread_bytes
// clang-format on
#ifdef KILN_KERNEL_findmin_patches
extern __shared__ uint4 shared[];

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

__global__ void __launch_bounds__(THREADS, INDEXED ? 1 : 1024 / THREADS)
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

__global__ void __launch_bounds__(INDEXED ? 512 : 1024, 1)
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
