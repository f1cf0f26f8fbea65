// Two or three reduced axes that are all short, in one pass, where a second would read back much of what the first had
// read. Each thread adds up one vector of its share of the layers. The block then combines the shares, and reduces the
// near axis, in shared memory. layer_shape.cuh has the terms.
// clang-format off
#pragma kiln kernel reduce_layers(result, in values, other, index, piles, by_middle, by_low, layers, layer, slabs, \
                                  near_length, by_inner, by_pieces, by_per_piece, by_lanes, teams, share_layers)
#pragma kiln when suits_layers
#pragma kiln prefer 1
#pragma kiln tune THREADS = 128, 256
#pragma kiln let MOST_THREADS = 512
#pragma kiln require THREADS * shares <= MOST_THREADS
#pragma kiln let ALIGNED = gcd(16, input_alignment, layer * SIZE, per_piece * near_area * SIZE) == 16 else 0
// A thread with few layers would spend more on its loop than on its loads. 4 MiB or more repays a compile for that.
#pragma kiln value is_large = piles * layers * layer * SIZE >= 1 << 22
#pragma kiln let FEW_LAYERS = is_large && layers * (HAS_OTHER + 1) <= 6 ? layers : 0 else 0
#pragma kiln value parts = 1
#pragma kiln value near_rows = 1

// A *pile* is the layers that add up to one. A *team* of `lanes` threads takes a piece of a pile, which is whole slabs.
// A block has several teams only where each takes a whole pile, so its results are always neighbours.
#pragma kiln value piles = product(kept[:far_axes])
#pragma kiln value middle = far_axes == 2 ? kept[1] : 1
#pragma kiln value low = reduced[far_axes - 1]
#pragma kiln value slabs = layer / near_area
#pragma kiln value fitting = THREADS * 16 / SIZE / near_area
#pragma kiln value aligned_slabs = 16 / gcd(16, near_area * SIZE)
#pragma kiln value grain = 2 * aligned_slabs <= fitting ? aligned_slabs : 1
#pragma kiln value pieces = slabs <= fitting ? 1 : ceil_div(slabs, fitting - fitting % grain)
#pragma kiln value per_piece = min(round_up(ceil_div(slabs, pieces), grain), slabs)
#pragma kiln value lanes = ceil_div(per_piece * near_area * SIZE, 16)
#pragma kiln value teams = pieces == 1 ? THREADS / lanes : 1

#pragma kiln value by_middle = [middle, reciprocal_scale / middle]
#pragma kiln value by_pieces = [pieces, reciprocal_scale / pieces]
#pragma kiln value by_low = [low, reciprocal_scale / low]
#pragma kiln value by_inner = [near_inner, reciprocal_scale / near_inner]
#pragma kiln value by_per_piece = [per_piece, reciprocal_scale / per_piece]
#pragma kiln value by_lanes = [lanes, reciprocal_scale / lanes]
#pragma kiln early
#pragma kiln value share_threads = round_up(teams * lanes, 32)
#pragma kiln block share_threads, shares
#pragma kiln grid ceil_div(piles, teams) * pieces
#pragma kiln shared ((shares - 1) * share_threads + teams * lanes) * 16 / SIZE * 33 / 32 * most_total_bytes
// clang-format on
#ifdef KILN_KERNEL_reduce_layers
#include "scan.cuh"

// A gap after every 32 columns spreads those of neighbouring threads over the banks.
__device__ inline Partial *staged(unsigned column)
{
    extern __shared__ Vector shared[];
    return reinterpret_cast<Partial *>(shared) + column + column / WARP;
}

// Leaves the total of each of the first `count` columns in the first share's place.
__device__ inline void combine_shares(int thread, int count)
{
#pragma unroll 1
    for (int column = thread; column < count; column += blockDim.x * blockDim.y) {
        Partial total = *staged(column);
#pragma unroll 2
        for (int share = 1; share < blockDim.y; share++)
            total = combine(total, *staged(share * blockDim.x * PER_VECTOR + column));
        *staged(column) = total;
    }
}

// With no bound on its blocks, the assembler would save registers by holding loads back.
__global__ void __launch_bounds__(MOST_THREADS, 2)
    reduce_layers(Result *result, const T *values, const T *other, long long *index, Index piles, Divisor middle,
                  Divisor low, int layers, Index layer, Index slabs, int length, Divisor inner, Divisor pieces,
                  Divisor per_piece, Divisor lanes, int teams, int share_layers)
{
    constexpr int AT_ONCE = FEW_LAYERS ? FEW_LAYERS : 4 / (HAS_OTHER + 1);
    Unsigned group = blockIdx.x;
    Index first_slab = pieces.take_from(group) * int(per_piece.count), first_pile = group * teams;
    int in_piece = min(slabs - first_slab, Index(per_piece.count)), busy_teams = min(piles - first_pile, Index(teams));
    int area = length * int(inner.count), team = lanes.into(threadIdx.x);
    int column = (threadIdx.x - team * int(lanes.count)) * PER_VECTOR;
    int shares = FEW_LAYERS ? 1 : blockDim.y, thread = threadIdx.y * blockDim.x + threadIdx.x;
    kiln::await_earlier_grids();
    if (team < busy_teams && column < in_piece * area) {
        Unsigned stack = first_pile + team;
        Index in_middle = middle.take_from(stack), middles = middle.count, gap = (middles - 1) * int(low.count) * layer;
        Index start =
            (Index(stack) * middles * layers + in_middle * int(low.count)) * layer + first_slab * area + column;
        int top = FEW_LAYERS ? 0 : threadIdx.y * share_layers;
        VectorColumns columns = scan<AT_ONCE>({values, other, piles * layers * layer}, start,
                                              FEW_LAYERS ? FEW_LAYERS : min(share_layers, layers - top),
                                              [&](int row) { return (top + row) * layer + low.into(top + row) * gap; });
#pragma unroll
        for (int i = 0; i < PER_VECTOR; i++)
            staged(thread * PER_VECTOR)[i] = columns.at(i);
    }
    __syncthreads();
    if (shares > 1) {
        combine_shares(thread, (busy_teams - 1) * int(lanes.count) * PER_VECTOR + in_piece * area);
        __syncthreads();
    }

    Index first_output = (first_pile * slabs + first_slab) * int(inner.count);
    int between_teams = int(lanes.count) * PER_VECTOR - int(per_piece.count) * area;
#pragma unroll 1
    for (int output = thread; output < busy_teams * in_piece * int(inner.count); output += blockDim.x * shares) {
        int slab = inner.into(output);
        int top = output + slab * (area - int(inner.count)) + per_piece.into(slab) * between_teams;
        auto item = [&](int row) {
            return placed(*staged(top + row * int(inner.count)), [&](Index step) { return step * length + row; });
        };
        Partial total = item(0);
#pragma unroll 2
        for (int row = 1; row < length; row++)
            total = combine(total, item(row));
        store(result, index, first_output + output, total);
    }
}
#endif
