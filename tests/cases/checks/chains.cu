// Mistakes that a run's timing hides: the thread that should have been waited for is early, and the other dawdles. With
// `mistake` at 0 a kernel is right.
#define ASM(...) asm volatile(__VA_ARGS__ : "memory")
#define SHARED(pointer) "r"((unsigned)__cvta_generic_to_shared(pointer))
#define START(barrier, count) ASM("mbarrier.init.shared.b64 [%0], %1; fence.proxy.async;" ::SHARED(barrier), "r"(count))
#define ARRIVE(barrier) ASM("mbarrier.arrive.shared.b64 _, [%0];" ::SHARED(barrier))
#define ARRIVE_IN(rank, barrier) ASM("{ .reg .b32 a; mapa.shared::cluster.u32 a, %0, %1; mbarrier.arrive.release.cluster.shared::cluster.b64 _, [a]; }" ::SHARED(barrier), "r"(rank))
#define WAIT(barrier) ASM("{ .reg .pred p; again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [%0], 0; @!p bra again; }" ::SHARED(barrier))
#define LOAD(to, from, barrier) ASM("mbarrier.arrive.expect_tx.shared.b64 _, [%2], 128; cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 128, [%2];" ::SHARED(to), "l"(from), SHARED(barrier))
#define MEET() ASM("barrier.cluster.arrive; barrier.cluster.wait;" ::)
#define WARP (threadIdx.x / 32)
#define LANE (threadIdx.x % 32)

__device__ void dawdle()
{
    for (long long start = clock64(); clock64() - start < 4000000;) __nanosleep(20000);
}

__device__ void give(int *flag)
{
    __syncwarp();
    __threadfence();
    if (LANE == 0) atomicExch(flag, 1);
}

__device__ void take(int *flag)
{
    while (LANE == 0 && !atomicAdd(flag, 0)) continue;
    __threadfence();
    __syncwarp();
}

// The first warp's data goes by way of the second to the third.
__global__ void flags(int *out, int mistake)
{
    __shared__ int stage[32], ready[2];
    if (threadIdx.x < 2) ready[threadIdx.x] = 0;
    __syncthreads();
    if (WARP == 0) {
        stage[LANE] = LANE;
        give(&ready[0]);
    } else if (WARP == 1) {
        dawdle();
        if (!mistake) take(&ready[0]);
        give(&ready[1]);
    } else {
        take(&ready[1]);
        out[LANE] = stage[31 - LANE];
    }
}

// One warp of the second block waits for the first block, and the other uses the data.
__global__ void between_blocks(int *data, int *ready, int *out, int mistake)
{
    if (blockIdx.x == 0 && WARP == 0) {
        data[LANE] = LANE;
        give(ready);
    }
    if (blockIdx.x == 0) return;
    if (WARP == 0) take(ready);
    else dawdle();
    if (!mistake) __syncthreads();
    if (WARP == 1) out[LANE] = data[31 - LANE];
}

// The first block waits for both others, or for only one of them.
__global__ void __cluster_dims__(3) in_a_cluster(int *data, int *out, int mistake)
{
    __shared__ long long done[3];
    if (threadIdx.x < 3) START(&done[threadIdx.x], 32);
    MEET();
    if (blockIdx.x > 0) {
        data[threadIdx.x + 32 * (blockIdx.x - 1)] = 1;
        ARRIVE_IN(0, &done[blockIdx.x]);
    } else {
        dawdle();
        WAIT(&done[1]);
        if (!mistake) WAIT(&done[2]);
        out[threadIdx.x] = data[threadIdx.x] + data[threadIdx.x + 32];
    }
    MEET();
}

// The second warp needs the first of two copies. It waits for that, for the other, or leaves the wait to the first warp.
__global__ void two_copies(const int *in, int *out, int mistake)
{
    __shared__ __align__(128) int stages[2][32];
    __shared__ long long full[2];
    for (int i = 0; i < 2 && threadIdx.x == 0; i++) {
        START(&full[i], 1);
        LOAD(stages[i], in + 32 * i, &full[i]);
    }
    __syncthreads();
    if (WARP == 0) {
        WAIT(&full[0]);
        WAIT(&full[1]);
        return;
    }
    dawdle();
    if (mistake < 2) WAIT(&full[mistake]);
    out[LANE] = stages[0][LANE];
}

// Four warps read a stage before the fifth fills it again, but the second may not be waited for.
__global__ void four_readers(int *out, int mistake)
{
    __shared__ int stage[32];
    __shared__ long long empty;
    if (threadIdx.x == 0) START(&empty, mistake ? 96 : 128);
    if (WARP == 4) stage[LANE] = 1;
    __syncthreads();
    if (WARP < 4) {
        out[threadIdx.x] = stage[LANE];
        if (!mistake || WARP != 1) ARRIVE(&empty);
    } else {
        dawdle();
        WAIT(&empty);
        stage[LANE] = 2;
        asm volatile("" ::: "memory");
    }
}

// One lane arrives for its warp, and one waits for the other's.
__global__ void by_one_lane(int *out, int mistake)
{
    __shared__ int stage[32];
    __shared__ long long full;
    if (threadIdx.x == 0) START(&full, 1);
    __syncthreads();
    if (WARP == 0) {
        stage[LANE] = LANE;
        if (mistake != 1) __syncwarp();
        if (LANE == 0) ARRIVE(&full);
    } else {
        if (LANE == 0) WAIT(&full);
        else dawdle();
        if (mistake != 2) __syncwarp();
        out[LANE] = stage[31 - LANE];
    }
}

// Each thread has an mbarrier. The last one's may go uninitialised, or get an arrival too many.
__global__ void one_each(int *out, int mistake)
{
    __shared__ long long own[512];
    bool is_last = threadIdx.x == 511;
    if (!is_last || mistake != 1) START(&own[threadIdx.x], 1);
    __syncthreads();
    ASM("mbarrier.arrive.shared.b64 _, [%0], %1;" ::SHARED(&own[threadIdx.x]), "r"(1 + (is_last && mistake == 2)));
    out[threadIdx.x] = 1;
}

// A kernel with named barriers and one with none share a function.
__device__ __noinline__ int reversed(int value)
{
    __shared__ int stage[64];
    stage[threadIdx.x] = value;
    __syncthreads();
    return stage[63 - threadIdx.x];
}

__global__ void with_names(int *out, int number)
{
    ASM("bar.sync %0, 64;" ::"r"(number));
    out[threadIdx.x] = reversed(number);
}

__global__ void without_names(int *out)
{
    out[threadIdx.x] = reversed(threadIdx.x);
}

// The warp that fails its assertion never comes to the barrier.
__global__ void asserts_first(int *out, int warps)
{
    assert(WARP < warps);
    ASM("bar.sync 1, 64;" ::);
    out[threadIdx.x] = 1;
}

// The third block needs the data of both others, and may wait for only the second.
__global__ void two_flags(int *data, int *ready, int *out, int mistake)
{
    if (blockIdx.x < 2) {
        data[32 * blockIdx.x + LANE] = 1;
        give(&ready[blockIdx.x]);
        return;
    }
    dawdle();
    for (int block = mistake; block < 2; block++) take(&ready[block]);
    out[LANE] = data[LANE] + data[32 + LANE];
}

__global__ void __cluster_dims__(2) fenced_for_a_block(int *out, int mistake)
{
    __shared__ int data, ready;
    ready = 0;
    MEET();
    if (blockIdx.x == 0) {
        *(int *)__cluster_map_shared_rank(&data, 1) = 7;
        if (mistake) __threadfence_block();
        else __threadfence();
        atomicExch((int *)__cluster_map_shared_rank(&ready, 1), 1);
    } else {
        while (!atomicAdd(&ready, 0)) continue;
        __threadfence_block();
        *out = data;
    }
    MEET();
}

__global__ void last_reads_the_count(int *count, int *out)
{
    __threadfence();
    if (atomicAdd(count, 1) < gridDim.x - 1) return;
    __threadfence();
    *out = *count;
}

// The compiler makes the first test of the flag outside the loop.
__global__ void backs_off(int *data, volatile int *ready, int *out)
{
    if (blockIdx.x == 0) {
        *data = 7;
        __threadfence();
        *ready = *ready + 1;
        return;
    }
    while (!*ready) __nanosleep(32);
    __threadfence();
    *out = *data;
}

// Blocks take turns, but the warps of each do not.
__global__ void one_lock_for_two_warps(int *lock, int *total)
{
    while (threadIdx.x == 0 && atomicCAS(lock, 0, 1)) continue;
    __threadfence();
    __syncthreads();
    if (LANE == 0) *total += 1;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) atomicExch(lock, 0);
}

struct Row { int values[8]; };
__device__ __noinline__ int pick(Row row, int i) { row.values[i % 2]++; return row.values[i]; }

__global__ void untraced_locals(int *out, int i, int j)
{
    __shared__ int *volatile kept;
    int own[4] = {1, 2, 3, 4};
    kept = own;
    *out = kept[i] + pick({{i, 2, 3}}, j);
}
