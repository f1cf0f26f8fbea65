// Rows that divide a vector, as when the last axis is reduced. `sharers` lanes take the aligned vectors of a *run* in
// turn, and the two that its ends cut are taken in part. A run is a whole slab, unless that is long. Each of a block's
// `warps` then has a run of it, and `parts` blocks may share it.
//
// Where the run starts in a vector only rotates the columns among the lanes. They are then combined by halves, each
// with the one opposite, so the rotation does not change a sum.
// clang-format off
#pragma kiln kernel reduce_runs(result, in values, other, index, scratch partial[partials], has_rest, outer, area, \
                                inner, run, sharers, by_parts)
#pragma kiln when suits_runs || is_free && divides_vector && slab_bytes >= 32
#pragma kiln prefer suits_runs
#pragma kiln tune LOADS = 8, 4 default vectors <= 4 * sharers || is_small || has_sixteen_totals ? 4 : 8
#pragma kiln value has_sixteen_totals = SIZE == 1 && column_bytes > 1 && !(IS_PLAIN && !IS_EXTREME && inner == 1)
#pragma kiln tune STEPS = 16, 8, 32 default usual_steps
#pragma kiln require is_free || STEPS == usual_steps
#pragma kiln let ALIGNED = input_alignment >= 16 else 0
#pragma kiln let HAS_EDGES = input_alignment < 16 || slab_bytes % 16 != 0 else 1
#pragma kiln let IS_ONE_COLUMN = inner == 1 else 0
#pragma kiln value area = length * inner
#pragma kiln value vectors = slab_bytes / 16

// Four vectors a lane, where nearly all lanes then have as many; otherwise eight, with half as many lanes.
#pragma kiln value fills_four = vectors <= 4 || vectors <= 32 && slab_bytes % 16 == 0 || \
                                vectors <= 128 && 4 * vectors >= 3 * ceil_pow2(vectors)
#pragma kiln value sharers = min(32, ceil_pow2(ceil_div(max(vectors, 1), fills_four ? 4 : 8)))

// The steps that a lane takes. Many leave fewer parts, and few end the last blocks sooner. A small job takes fewer
// still, in smaller blocks, so that it has work for every multiprocessor.
#pragma kiln value usual_steps = outer * slab_bytes >= 512 << 20 ? 32 : 16
#pragma kiln value is_small = outer * vectors < 8 * 512 * sms
#pragma kiln value wanted_steps = max(4, min(STEPS, outer * vectors / (512 * sms)))
#pragma kiln value wanted_warps = sharers < 32 ? 1 : ceil_div(vectors, 32 * wanted_steps)

// One block takes a whole slab if it can, in at most 32 steps, and the GPU is then busy. That saves the second pass.
#pragma kiln let MOST_WARPS = 16
#pragma kiln value most_vectors = most_in_part / 16 * row_bytes
#pragma kiln value whole_warps = min(wanted_warps, vectors <= 8 * 32 * 32 ? 8 : MOST_WARPS)
#pragma kiln value is_whole = vectors < min(whole_warps * 32 * 32, most_vectors) && \
                              (wanted_warps <= 4 || outer * whole_warps >= 12 * sms)
#pragma kiln value warps = is_whole ? whole_warps : min(wanted_warps, is_small ? 4 : 8)
#pragma kiln value parts = is_whole ? 1 : ceil_div(vectors + 1, min(warps * 32 * wanted_steps, most_vectors))
#pragma kiln value near_rows = 1
#pragma kiln value run = round_up(ceil_div(slab_bytes, parts * warps), 16 * sharers) / SIZE
#pragma kiln value by_parts = [parts, reciprocal_scale / parts]
#pragma kiln let IS_SHARED = warps * parts > 1 else 1
#pragma kiln value slabs_per_block = IS_SHARED && sharers == 32 ? 1 : 128 / sharers
#pragma kiln early when outer * parts * warps >= 30 * sms || run * SIZE <= few_steps * 16 * sharers
#pragma kiln block sharers, slabs_per_block, warps
#pragma kiln grid ceil_div(outer * parts, slabs_per_block)
// clang-format on
#ifdef KILN_KERNEL_reduce_runs
#include "columns_so_far.cuh"
#include "rest.cuh"

// The columns of the vectors that are this lane's. The run is the elements from `before` up to `end` after `start`.
__device__ inline VectorColumns scan(const Inputs &inputs, Index start, int before, int end, int sharers)
{
    int lane = threadIdx.x, whole = unsigned(end) / PER_VECTOR, after = unsigned(end) % PER_VECTOR;
    VectorStrip head, tail;
    if (HAS_EDGES && before > 0 && lane == 0 && whole > 0)
        head = inputs.load_edge(start);
    if (HAS_EDGES && after > 0 && lane == (whole & (sharers - 1)))
        tail = inputs.load_edge(start + whole * PER_VECTOR);

    VectorColumns columns;
    int first = lane == 0 && before > 0, step = first;
    auto vector_of = [&](int step) { return step * sharers + lane; };
#pragma unroll 1
    do {
        VectorStrip strips[LOADS];
#pragma unroll
        for (int n = 0; n < LOADS; n++)
            strips[n] = inputs.load(start + vector_of(step + n) * PER_VECTOR, vector_of(step + n) < whole);
        keep_loads_together();
        if (HAS_EDGES && step == first)
            columns.take({cut(head, before, PER_VECTOR)}, 0);
        columns.take(strips, step);
        step += LOADS;
    } while (vector_of(step) < whole);
    if (HAS_EDGES)
        columns.take({cut(tail, IS_SHARED && whole == 0 ? before : 0, after)}, whole >> (__ffs(sharers) - 1));
    return columns;
}

// Leaves the slab's `inner` columns, still rotated, in the first of `totals`. The whole warp calls it.
__device__ __forceinline__ void combine_by_halves(Partial (&totals)[PER_VECTOR], int inner, int sharers)
{
    auto across_sharers = [&](int count) {
#pragma unroll 1
        for (int distance = sharers / 2; distance > 0; distance /= 2)
#pragma unroll
            for (int i = 0; i < PER_VECTOR; i++)
                if (i < count)
                    totals[i] = combine(totals[i], from_partner(totals[i], distance));
    };
    if (IS_ORDERED)
        across_sharers(PER_VECTOR);
#pragma unroll
    for (int half = PER_VECTOR / 2; half > 0; half /= 2)
#pragma unroll
        for (int i = 0; i < PER_VECTOR / 2; i++)
            if (i < half && half >= inner)
                totals[i] = combine(totals[i], totals[i + half]);
    if (!IS_ORDERED)
        across_sharers(inner);
}

__global__ void __launch_bounds__(32 * MOST_WARPS, sizeof(VectorColumns) > 64 ? 1 : 2)
    reduce_runs(Result *result, const T *values, const T *other, long long *index, Partial *partial, bool has_rest,
                Index outer, Index area, int inner, int run, int sharers, Divisor parts)
{
    inner = IS_ONE_COLUMN ? 1 : inner;
    Inputs inputs(values, other, outer * area);
    Unsigned team = Unsigned(blockIdx.x) * blockDim.y + threadIdx.y, slab = team;
    Index passed = IS_SHARED ? (parts.take_from(slab) * blockDim.z + threadIdx.z) * run : 0;
    Index start = min(Index(slab), outer - 1) * area + passed;
    int before = HAS_EDGES ? inputs.phase(start) : 0;
    int end = passed < area ? before + min(area - passed, Index(run)) : 0;
    kiln::await_earlier_grids();
    VectorColumns columns = scan(inputs, start - before, before, end, sharers);

    // A column that never counted has step 0, which may be before the slab.
    Partial totals[PER_VECTOR];
#pragma unroll
    for (int i = 0; i < PER_VECTOR; i++)
        totals[i] = placed(columns.at(i), [&](Index step) {
            return max(passed + (step * sharers + int(threadIdx.x)) * PER_VECTOR + i - before, Index(0)) >>
                   (__ffs(inner) - 1);
        });
#if IS_ONE_COLUMN && IS_PLAIN && IS_EXTREME && !INDEXED
    totals[0] = across_lanes(columns.across(), sharers);
#else
    combine_by_halves(totals, inner, sharers);
#endif

    Outputs outputs{result, index, partial, has_rest};
    auto put = [&](int i, Partial total) { outputs.put(team * inner + ((i - before) & (inner - 1)), total); };
    __shared__ uint4 room[(MOST_WARPS * PER_VECTOR * sizeof(Partial) + 15) / 16];
    auto of_warps = reinterpret_cast<Partial(*)[PER_VECTOR]>(room);
    bool has_other_warps = IS_SHARED && blockDim.z > 1;
#pragma unroll
    for (int i = 0; i < PER_VECTOR; i++) {
        if (i >= inner || threadIdx.x > 0 || slab >= outer)
            break;
        if (has_other_warps)
            of_warps[threadIdx.z][i] = totals[i];
        else
            put(i, totals[i]);
    }
    if (!has_other_warps)
        return;
    __syncthreads();
    if (threadIdx.z == 0 && threadIdx.x < inner)
        put(threadIdx.x, tree<MOST_WARPS>([&](int warp) {
                return warp < blockDim.z ? of_warps[warp][threadIdx.x] : identity<Partial>();
            }));
}
#endif
