// The toolkit's libraries.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/atomic>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

// An older CUB cannot be compiled by NVRTC.
#define HAS_CUB (__CUDACC_VER_MAJOR__ > 12 || __CUDACC_VER_MINOR__ >= 4)
#if HAS_CUB
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>
#endif

#include "check.cuh"

namespace groups = cooperative_groups;

#if HAS_CUB
KERNEL(cub_reduces_scans_and_sorts)
{
    __shared__ cub::BlockReduce<double, THREADS>::TempStorage for_sum;
    __shared__ cub::BlockScan<int, THREADS>::TempStorage for_scan;
    __shared__ cub::WarpReduce<float, 8>::TempStorage for_warps[THREADS / 8];
    __shared__ cub::BlockRadixSort<float, THREADS, 2>::TempStorage for_sort;
    double sum = cub::BlockReduce<double, THREADS>(for_sum).Sum(THREAD + 0.5);
    CHECK(THREAD != 0 || sum == THREADS * THREADS / 2);
    int before;
    cub::BlockScan<int, THREADS>(for_scan).ExclusiveSum(THREAD, before);
    CHECK(before == THREAD * (THREAD - 1) / 2);
    float eight = cub::WarpReduce<float, 8>(for_warps[THREAD / 8]).Sum(THREAD);
    CHECK(THREAD % 8 != 0 || eight == 8 * THREAD + 28);
    float keys[] = {THREAD * 37 % THREADS - 50.f, THREAD * 11 % THREADS + THREADS - 50.f};
    cub::BlockRadixSort<float, THREADS, 2>(for_sort).Sort(keys);
    CHECK(keys[0] == 2 * THREAD - 50 && keys[1] == keys[0] + 1);
}
#endif

KERNEL(groups_reduce_and_synchronise_the_grid)
{
    auto tile = groups::tiled_partition<16>(groups::this_thread_block());
    CHECK(groups::reduce(tile, LANE % 16, groups::plus<int>()) == 120);
    CHECK(groups::inclusive_scan(tile, 1.f) == LANE % 16 + 1);
    auto alike = groups::labeled_partition(groups::tiled_partition<32>(groups::this_thread_block()), LANE % 4);
    CHECK(alike.size() == 8 && alike.shfl(LANE, 1) == LANE % 4 + 4);
    out->scratch[GLOBAL_THREAD] = GLOBAL_THREAD;
    groups::this_grid().sync();
    CHECK(out->scratch[BLOCKS * THREADS - 1 - GLOBAL_THREAD] == BLOCKS * THREADS - 1 - GLOBAL_THREAD);
}

KERNEL(atomic_references_wait_for_each_other)
{
    cuda::atomic_ref<int, cuda::thread_scope_device> arrived(out->scratch[0]), highest(out->scratch[1]);
    highest.fetch_max(GLOBAL_THREAD);
    arrived.fetch_add(1, cuda::memory_order_release);
    while (arrived.load(cuda::memory_order_acquire) < BLOCKS * THREADS)
        continue;
    CHECK(highest.load() == BLOCKS * THREADS - 1);
}

KERNEL(halves_and_bfloats_compute_in_pairs)
{
    half2 pair = __floats2half2_rn(THREAD, 0.25f);
    float2 got = __half22float2(__hfma2(pair, __float2half2_rn(2), __lowhigh2highlow(pair)));
    CHECK(got.x == 2 * THREAD + 0.25f && got.y == THREAD + 0.5f);
    CHECK(__high2float(h2sqrt(pair)) == 0.5f && __half2float(hexp(__float2half(opaque(1.f)))) == 2.71875f);
    CHECK(__half2float(__hdiv(__int2half_rn(3 * THREAD), __float2half(3))) == THREAD);
    CHECK(__bfloat162float(__float2bfloat16(opaque(257.f))) == 256);
}
