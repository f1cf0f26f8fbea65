// Legal kernels that lean on the toolkit's libraries, and some launched wrongly.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>

namespace cg = cooperative_groups;

__global__ void cub_reduce(const float *in, float *out)
{
    using Reduce = cub::BlockReduce<float, 128>;
    __shared__ Reduce::TempStorage storage;
    float sum = Reduce(storage).Sum(in[blockIdx.x * 128 + threadIdx.x]);
    if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

__global__ void cub_sort(const int *in, int *out, int valid)
{
    using Load = cub::BlockLoad<int, 64, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    using Sort = cub::BlockRadixSort<int, 64, 4>;
    using Scan = cub::BlockScan<int, 64>;
    using Store = cub::BlockStore<int, 64, 4, cub::BLOCK_STORE_TRANSPOSE>;
    __shared__ union { Load::TempStorage load; Sort::TempStorage sort; Scan::TempStorage scan; Store::TempStorage store; } storage;
    int items[4];
    Load(storage.load).Load(in, items, valid, 0);
    __syncthreads();
    Sort(storage.sort).Sort(items);
    __syncthreads();
    Scan(storage.scan).InclusiveSum(items, items);
    __syncthreads();
    Store(storage.store).Store(out, items, valid);
}

__global__ void tile_reduce(const int *in, int *out)
{
    auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    int sum = cg::reduce(tile, in[cg::this_grid().thread_rank()], cg::plus<int>());
    if (tile.thread_rank() == 0) out[cg::this_grid().thread_rank() / 64] = sum;
}

__global__ void grid_barrier(int *first, int *second)
{
    cg::grid_group grid = cg::this_grid();
    first[grid.thread_rank()] = 1;
    grid.sync();
    second[grid.thread_rank()] = first[grid.size() - 1 - grid.thread_rank()];
}

__global__ void group_copy(const float *in, float *out, int n)
{
    __shared__ float tile[256];
    cg::memcpy_async(cg::this_thread_block(), tile, in, n * sizeof(float));
    cg::wait(cg::this_thread_block());
    out[threadIdx.x] = tile[threadIdx.x];
}

__global__ void pipelined(const float4 *in, float4 *out)
{
    __shared__ float4 tile[32];
    __pipeline_memcpy_async(tile + threadIdx.x, in + threadIdx.x, sizeof(float4));
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[threadIdx.x] = tile[threadIdx.x];
}

__global__ void zero_filled(const float *in, float4 *out, int n)
{
    __shared__ float4 tile[32];
    int bytes = max(min(n - (int)threadIdx.x * 4, 4), 0) * 4;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2; cp.async.wait_all;" ::"r"((unsigned)__cvta_generic_to_shared(tile + threadIdx.x)),
                 "l"(in + threadIdx.x * 4), "r"(bytes) : "memory");
    out[threadIdx.x] = tile[threadIdx.x];
}

__global__ void barrier_copy(const float4 *in, float4 *out)
{
    __shared__ float4 tile[32];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> arrived;
    if (threadIdx.x == 0) init(&arrived, 32);
    __syncthreads();
    cuda::memcpy_async(cg::this_thread_block(), tile, in, cuda::aligned_size_t<16>(sizeof tile), arrived);
    arrived.arrive_and_wait();
    out[threadIdx.x] = tile[31 - threadIdx.x];
}

__global__ void atomic_references(int *counts, __half *sums)
{
    cuda::atomic_ref<int, cuda::thread_scope_device>(counts[threadIdx.x % 4]).fetch_add(1);
    atomicAdd(sums + threadIdx.x % 4, __float2half(1));
}

__global__ void slow_paths(const double *in, double *out) { out[threadIdx.x] = sin(in[threadIdx.x] * 1e30) + sinf(in[threadIdx.x] * 1e30) + pow(in[0], 1.5); }

#if __CUDA_ARCH__ >= 900
__global__ void __cluster_dims__(2) neighbours(int *out)
{
    __shared__ int mine[32];
    cg::cluster_group cluster = cg::this_cluster();
    mine[threadIdx.x] = blockIdx.x;
    cluster.sync();
    out[blockIdx.x * 32 + threadIdx.x] = cluster.map_shared_rank(mine, cluster.block_rank() ^ 1)[threadIdx.x];
    cluster.sync();
}
#endif

__global__ void grid_barrier_and_a_loaded_pointer(int **rows, int count)
{
    cg::this_grid().sync();
    if (threadIdx.x < count) *rows[threadIdx.x] = 1;
}

#line 1 "generated.cu"
__global__ void after_line_directive(int *out)
{
    __shared__ int stage[64];
    stage[threadIdx.x] = threadIdx.x;
    out[threadIdx.x] = cg::reduce(cg::tiled_partition<32>(cg::this_thread_block()), stage[63 - threadIdx.x], cg::plus<int>());
}
