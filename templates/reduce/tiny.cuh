// Very many tiny slabs, where only a kernel compiled for their shape keeps up. Each warp passes whole slabs through
// shared memory, so that a lane holds a *group* of them in registers: as many as make whole words. It adds in the order
// that reduce_slabs does.
// clang-format off
#pragma kiln kernel reduce_tiny(result, in values, scratch partial[partials], outer)
#pragma kiln when is_tiny && !given(index) && !HAS_OTHER && min(input_alignment, alignment(result)) >= 16
// Only an array of 4 MiB or more repays a compile for its shape.
#pragma kiln when outer * slab_bytes >= 1 << 22 && output_bytes >= SIZE && group_bytes <= 256
#pragma kiln prefer 1
#pragma kiln tune THREADS = 128, 256
#pragma kiln tune LOADS = 4, 8
#pragma kiln let ALIGNED = 1
#pragma kiln let LENGTH = length
#pragma kiln let INNER = inner
#pragma kiln let HAS_REST = has_rest
#pragma kiln let TURNS = max(1, LOADS * 16 / group_bytes)
#pragma kiln value output_bytes = has_rest ? most_total_bytes : sizeof(result)
#pragma kiln value group_slabs = max(4 / SIZE, 1)
#pragma kiln value group_bytes = max(slab_bytes, inner * output_bytes) * group_slabs
#pragma kiln require THREADS * TURNS * group_bytes <= 32768
#pragma kiln value parts = 1
#pragma kiln value near_rows = 1
#pragma kiln early
#pragma kiln block THREADS
#pragma kiln grid ceil_div(outer, THREADS * TURNS * group_slabs)
// clang-format on
#ifdef KILN_KERNEL_reduce_tiny
#include "inputs.cuh"
#include "rest.cuh"

using Output = kiln::Either<HAS_REST, Partial, Result>;

template <class Item, int COUNT, int BYTES = sizeof(Item) * COUNT>
struct alignas(BYTES % 16 ? BYTES & -BYTES : 16) Group {
    Item at[COUNT];
};

__global__ void __launch_bounds__(THREADS) reduce_tiny(Result *result, const T *values, Partial *partial, Index outer)
{
    constexpr int AREA = LENGTH * INNER, SLABS = WARP * TURNS * PER_WORD;
    using Loaded = Group<Word, AREA>;
    using Stored = Group<Output, PER_WORD * INNER>;
    using Out = kiln::Staging<sizeof(Output), 16, Unsigned>;
    constexpr int LOADED = WARP * TURNS * sizeof(Loaded) / 16, STORED = WARP * TURNS * sizeof(Stored) / 16;
    __shared__ Vector tiles[THREADS / WARP][LOADED > STORED ? LOADED : STORED];
    kiln::await_earlier_grids();
    Vector *tile = tiles[threadIdx.x / WARP];
    int lane = threadIdx.x % WARP;
    Index first = min((Index(blockIdx.x) * (THREADS / WARP) + threadIdx.x / WARP) * SLABS, outer);
    int slabs = min(outer - first, Index(SLABS));
    kiln::copy_in<S, WARP, (LOADED + WARP - 1) / WARP>(tile, values + first * AREA, slabs * AREA, lane);
    __syncwarp();

    Stored results[TURNS];
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        Loaded group = reinterpret_cast<Loaded *>(tile)[turn * WARP + lane];
#pragma unroll
        for (int output = 0; output < PER_WORD * INNER; output++) {
            Partial total = identity<Partial>();
#pragma unroll
            for (int row = 0, i = output / INNER * AREA + output % INNER; row < LENGTH; row++, i += INNER)
                total = combine(total, leaf(S::unpack(group.at[i / PER_WORD], i % PER_WORD), {}));
#if HAS_REST
            results[turn].at[output] = total;
#else
            results[turn].at[output] = result_of(total);
#endif
        }
    }
    __syncwarp();
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++)
        reinterpret_cast<Stored *>(tile)[turn * WARP + lane] = results[turn];
    __syncwarp();
    Output *to = HAS_REST ? reinterpret_cast<Output *>(partial) : reinterpret_cast<Output *>(result);
    kiln::copy_out<Out, WARP>(to + first * INNER, reinterpret_cast<Out::Vector *>(tile), slabs * INNER, lane);
}
#endif
