// Every section's second pass. The first has left an array of the input's axes, but with `parts` for the longest. This
// reduces all that is `left` of it. `mergers` threads share each result, and `abreast` results lie side by side among
// the lanes, so that they read whole sectors.
#pragma once

// clang-format off
#pragma kiln then reduce_rest(out result, out index, in partial, still_kept, by_kept, left, by_left, levels, outputs, \
                              count, abreast, mergers, after, parts, length)
#pragma kiln skip !has_rest
#pragma kiln let SEVERAL = levels > 1 else 1
#pragma kiln value levels = len(reduced) - (near_rows > 1)
#pragma kiln value still_kept = kept[:levels] + [product(kept[levels:])]
#pragma kiln value left = [level == longest ? parts : reduced[level] for level in range(levels)]
#pragma kiln value count = product(left)
#pragma kiln value after = product(reduced[longest + 1:])
#pragma kiln value by_kept = [reciprocal_scale / max(n, 1) for n in still_kept]
#pragma kiln value by_left = [reciprocal_scale / max(n, 1) for n in left]
// A thread's loads are all in flight at once, as long as a block has threads enough. Few results with much to read
// spread over more blocks.
#pragma kiln value most_abreast = outputs >= 8 * sms ? 8 : max(1, 8192 / ceil_pow2(max(count, 1)))
#pragma kiln value abreast = min(8, ceil_pow2(still_kept[-1]), most_abreast)
#pragma kiln value mergers = min(1024 / abreast, ceil_pow2(ceil_div(count, outputs * count < 2048 * sms ? 4 : 8)))
#pragma kiln value merging_threads = max(abreast * mergers, 256)
#pragma kiln early
#pragma kiln block merging_threads
#pragma kiln grid ceil_div(outputs * mergers, merging_threads)
// clang-format on
#include "operator.cuh"

struct List {
    long long at[9];
};

// Every other axis of the array. `between` has those that lie between them.
struct Axes {
    const long long *extents, *reciprocals, *between;

    // Each of `places` counts along these axes up to the `last`, which takes steps of `step`. It becomes an offset in
    // the array.
    template <int COUNT>
    __device__ __forceinline__ void locate(Unsigned (&places)[COUNT], int last, Unsigned step) const
    {
        Unsigned found[COUNT] = {};
#pragma unroll 1
        for (int level = last; SEVERAL && level > 0; level--) {
            for (int n = 0; n < COUNT; n++)
                found[n] += Divisor{extents[level], reciprocals[level]}.take_from(places[n]) * step;
            step *= Unsigned(extents[level]) * Unsigned(between[level - 1]);
        }
        for (int n = 0; n < COUNT; n++)
            places[n] = found[n] + places[n] * step;
    }
};

// Combines the lanes of `warps` neighbouring warps that are a multiple of `abreast` apart, for the first of those
// warps.
__device__ inline Total across_warps(Total own, int warps, int abreast)
{
    constexpr int MOST_ABREAST = 8;
    __shared__ uint4 room[(WARP * MOST_ABREAST * sizeof(Total) + 15) / 16];
    Total *totals = reinterpret_cast<Total *>(room) + threadIdx.x / WARP * abreast;
    int lane = threadIdx.x % WARP;
    if (lane < abreast)
        totals[lane] = own;
    __syncthreads();
    own = identity<Total>();
    if (threadIdx.x / WARP & (warps - 1))
        return own;
#pragma unroll 1
    for (int i = lane; i < warps * abreast; i += WARP)
        own = combine(own, totals[i]);
    return across_lanes(own, WARP, abreast);
}

__global__ void __launch_bounds__(1024, 1)
    reduce_rest(Result *result, long long *index, const Partial *partial, const __grid_constant__ List kept,
                const __grid_constant__ List by_kept, const __grid_constant__ List left,
                const __grid_constant__ List by_left, int levels, Index outputs, Index count, int abreast, int mergers,
                Index after, Index parts, Index length)
{
#if !IS_ONE_PASS
    constexpr int AT_ONCE = SEVERAL ? 4 : 8, MOST_IN_TURN = 16;
    kiln::release_next_grid(); // the first pass has seen all earlier work end
    int last = SEVERAL ? levels - 1 : 0, team = abreast * mergers, member = threadIdx.x & (team - 1);
    int merger = member >> (__ffs(abreast) - 1);
    Unsigned inner = kept.at[last + 1], teams = blockDim.x >> (__ffs(team) - 1);
    Unsigned output = (blockIdx.x * teams + (threadIdx.x >> (__ffs(team) - 1))) * abreast + (member & (abreast - 1));
    Unsigned slab[] = {output}, column = Divisor{kept.at[last + 1], by_kept.at[last + 1]}.take_from(slab[0]);
    Axes{kept.at, by_kept.at, left.at}.locate(slab, last, left.at[last] * inner);
    partial += slab[0] + column;
    count = output < outputs ? count : 0;
    kiln::await_earlier_grids();

    auto item = [&](Index i, Total found) {
        auto position = [&](Index row) {
            return SEVERAL ? (i / after / parts * length + row) * after + i % after : row;
        };
        return i < count ? placed(found, position) : identity<Total>();
    };
    Total total = identity<Total>();
#pragma unroll 1
    for (Index i = merger; i < count;) {
        Total some = identity<Total>();
#pragma unroll 1
        for (int turn = 0; turn < MOST_IN_TURN && i < count; turn++, i += AT_ONCE * mergers) {
            // Past the end, a thread loads its first item again, so that no load waits for a branch.
            Unsigned places[AT_ONCE];
            for (int n = 0; n < AT_ONCE; n++)
                places[n] = i + n * mergers < count ? i + n * mergers : i;
            Axes{left.at, by_left.at, kept.at + 1}.locate(places, last, inner);
            some = combine(some, tree<AT_ONCE>([&](int n) { return item(i + n * mergers, partial[places[n]]); }));
        }
        total = combine(total, some);
    }
    total = across_lanes(total, min(team, int(WARP)), abreast);
    if (team > WARP)
        total = across_warps(total, team / WARP, abreast);
    if (merger == 0 && output < outputs)
        store(result, index, output, total);
#endif
}
