// Work that goes on after its instruction: bulk copies, and accesses to a block that may end. With `mistake` at 0 a kernel is right.
#define ASM(...) asm volatile(__VA_ARGS__ : "memory")
#define SHARED(pointer) "r"((unsigned)__cvta_generic_to_shared(pointer))
#define STORE(to, from, bytes) ASM("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;" ::"l"(to), SHARED(from), "r"(bytes))
#define LOAD(to, from, bytes, barrier) ASM("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::SHARED(to), "l"(from), "r"(bytes), SHARED(barrier))
#define START(barrier, bytes) ASM("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async; mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::SHARED(barrier), "r"(bytes))
#define WAIT(barrier) ASM("{ .reg .pred p; again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [%0], 0; @!p bra again; }" ::SHARED(barrier))
#define MEET() ASM("barrier.cluster.arrive; barrier.cluster.wait;" ::)

__global__ void two_buffers(int *out, int mistake)
{
    __shared__ __align__(16) int stages[2][64];
#pragma unroll 1
    for (int turn = 0; turn < 12; turn++) {
        if (mistake == 1) __syncthreads();
        if (threadIdx.x == (mistake == 3 ? 32 : 0) && mistake != 2) ASM("cp.async.bulk.wait_group.read 1;" ::);
        if (threadIdx.x == 0 && mistake == 2) ASM("cp.async.bulk.wait_group.read 2;" ::);
        if (mistake != 1) __syncthreads();
        stages[turn % 2][threadIdx.x] = turn;
        ASM("fence.proxy.async;" ::);
        __syncthreads();
        if (threadIdx.x == 0) STORE(out + 64 * turn, stages[turn % 2], 256);
    }
    ASM("cp.async.bulk.wait_group 0;" ::);
}

__global__ void read_back(int *out, int mistake)
{
    __shared__ __align__(16) int stage[4];
    for (int i = 0; i < 4; i++) stage[i] = i;
    ASM("fence.proxy.async;" ::);
    STORE(out, stage, 16);
    if (mistake) ASM("cp.async.bulk.wait_group.read 0;" ::);
    else ASM("cp.async.bulk.wait_group 0; fence.proxy.async;" ::);
    out[4] = out[3];
}

// The second copy overlaps the first, as a ragged tail that is moved back does.
__global__ void overlapping_loads(int *numbers, int *out, int mistake)
{
    __shared__ __align__(16) int stage[48];
    __shared__ long long full;
    numbers[threadIdx.x] = threadIdx.x;
    ASM("fence.proxy.async;" ::);
    if (threadIdx.x == 0) START(&full, 256);
    __syncthreads();
    if (threadIdx.x == 0) LOAD(stage, numbers, 128, &full);
    if (threadIdx.x == 0) LOAD(stage + 16, numbers + (mistake ? 32 : 16), 128, &full);
    WAIT(&full);
    out[threadIdx.x] = stage[threadIdx.x % 48];
}

__global__ void overlapping_stores(int *out, int mistake)
{
    __shared__ __align__(16) int stage[32];
    stage[threadIdx.x] = threadIdx.x + (mistake ? 32 : 16) * blockIdx.x;
    ASM("fence.proxy.async;" ::);
    __syncthreads();
    if (threadIdx.x == 0) STORE(out + 16 * blockIdx.x, stage, 128);
    ASM("cp.async.bulk.wait_group 0;" ::);
}

__global__ void __cluster_dims__(2) sent_and_reused(int *out, int mistake)
{
    __shared__ __align__(16) int sent[32], received[32];
    __shared__ long long full;
    sent[threadIdx.x] = threadIdx.x;
    if (threadIdx.x == 0) START(&full, 128);
    ASM("fence.proxy.async;" ::);
    MEET();
    if (threadIdx.x == 0)
        ASM("{ .reg .b32 to, told; mapa.shared::cluster.u32 to, %0, %3; mapa.shared::cluster.u32 told, %2, %3;"
            "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [to], [%1], 128, [told]; }" ::SHARED(received), SHARED(sent), SHARED(&full), "r"(blockIdx.x ^ 1));
    if (!mistake) WAIT(&full);
    MEET();
    ((volatile int *)sent)[threadIdx.x] = -1;
    MEET();
    WAIT(&full);
    out[blockIdx.x * 32 + threadIdx.x] = received[threadIdx.x];
}

// The odd block reads its neighbour's memory late, when that block has long been free to end.
__global__ void __cluster_dims__(2) late_visit(int *out, int mistake)
{
    __shared__ int mine[64];
    mine[threadIdx.x] = threadIdx.x;
    MEET();
    for (long long start = clock64(); blockIdx.x % 2 && clock64() - start < 400000;) __nanosleep(1000);
    out[blockIdx.x * 64 + threadIdx.x] = blockIdx.x % 2 ? ((int *)__cluster_map_shared_rank(mine, 0))[threadIdx.x] : 0;
    if (!mistake) ASM("barrier.cluster.arrive;" ::);
    if (!mistake && blockIdx.x % 2 == 0) ASM("barrier.cluster.wait;" ::);
}

// The even block has no visitors, and ends while the other goes on to pass barriers.
__global__ void __cluster_dims__(2) leaves_first(int *out)
{
    __shared__ int mine[64];
    MEET();
    if (blockIdx.x % 2 == 0) ((int *)__cluster_map_shared_rank(mine, 1))[threadIdx.x] = 1;
    MEET();
    if (blockIdx.x % 2 == 0) return;
    for (int turn = 0; turn < 3; turn++) MEET();
    out[blockIdx.x / 2 * 64 + threadIdx.x] = mine[63 - threadIdx.x];
}

// A block may end once it has seen every visitor's atomic.
__global__ void __cluster_dims__(2) counts_visitors(int *out)
{
    __shared__ int count;
    if (threadIdx.x == 0) count = 0;
    MEET();
    atomicAdd((int *)__cluster_map_shared_rank(&count, blockIdx.x % 2 ^ 1), 1);
    while (atomicAdd(&count, 0) < 64) {}
    out[blockIdx.x * 64 + threadIdx.x] = 1;
}
