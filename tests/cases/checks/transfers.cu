// Stores and copies that signal an mbarrier, in a cluster or by a tensor map. tests/check/transfers.c and tensor_maps.c launch them.
#define ASM(...) asm volatile(__VA_ARGS__ : "memory")
#define SIGNALS ".mbarrier::complete_tx::bytes"
#define SHARED(pointer) (unsigned)__cvta_generic_to_shared(pointer)
#define EXPECT(barrier, bytes) ASM("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(SHARED(barrier)), "r"(bytes))
#define WAIT(barrier, parity) ASM("{ .reg .pred p; again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [%0], %1; @!p bra again; }" ::"r"(SHARED(barrier)), "r"(parity))
#define START(barrier, count) ASM("mbarrier.init.shared.b64 [%0], %1; fence.proxy.async;" ::"r"(SHARED(barrier)), "r"(count))
#define MEET() ASM("barrier.cluster.arrive; barrier.cluster.wait;" ::)

struct alignas(64) Map { long long opaque[16]; };
enum { RIGHT, NO_WAIT, NO_START, BY_COPY, ADDS, BLANK };

__device__ unsigned in_rank(const void *pointer, unsigned rank)
{
    unsigned address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(SHARED(pointer)), "r"(rank));
    return address;
}

__global__ void __cluster_dims__(2) hand_over(int *out, int shift, int flip, int mode)
{
    __shared__ __align__(16) int inbox[64], sent[4], copied[4], total;
    __shared__ long long full;
    unsigned other = blockIdx.x % 2 ^ flip, t = threadIdx.x;
    if (t == 0) { START(&full, 1); EXPECT(&full, 32 * 12 + (mode == BY_COPY ? 16 : 0)); }
    if (t == 0 && mode != NO_START) total = 0;
    if (t < 4) sent[t] = t;
    ASM("fence.proxy.async;" ::);
    MEET();
    ASM("st.async.shared::cluster" SIGNALS ".v2.b32 [%0], {%1, %2}, [%3];" ::"r"(in_rank(inbox + 2 * t, other) + shift), "r"(t), "r"(blockIdx.x), "r"(in_rank(&full, other)));
    ASM("red.async.relaxed.cluster.shared::cluster" SIGNALS ".add.u32 [%0], 1, [%1];" ::"r"(in_rank(&total, other)), "r"(in_rank(&full, other)));
    if (t == 0 && mode == BY_COPY) ASM("cp.async.bulk.shared::cluster.shared::cta" SIGNALS " [%0], [%1], 16, [%2];" ::"r"(in_rank(copied, other)), "r"(SHARED(sent)), "r"(in_rank(&full, other)));
    if (mode == NO_WAIT) MEET(); else WAIT(&full, 0);
    out[blockIdx.x * 32 + t] = inbox[62 - 2 * t] + 100 * inbox[63 - 2 * t] + 1000 * total;
    if (mode == NO_WAIT) { MEET(); WAIT(&full, 0); }
    MEET();
}

// Each block of a pair brings half of each turn's numbers to both.
__global__ void __cluster_dims__(2) share(const int *in, int *out, int shift, unsigned short ranks, int mode)
{
    __shared__ __align__(16) int stage[32];
    __shared__ long long full, empty;
    unsigned rank = blockIdx.x % 2, t = threadIdx.x;
    if (t == 0) { START(&full, 1); START(&empty, 64); }
    MEET();
    int sum = 0;
#pragma unroll 1
    for (int turn = 0; turn < 3; turn++) {
        if (t == 32) {
            if (turn > 0) WAIT(&empty, (turn - 1) % 2);
            EXPECT(&full, 128);
            ASM("cp.async.bulk.shared::cluster.global" SIGNALS ".multicast::cluster [%0], [%1], 64, [%2], %3;" ::"r"(SHARED(stage + 16 * rank) + shift), "l"(in + 32 * turn + 16 * rank), "r"(SHARED(&full)), "h"(ranks));
        }
        if (t < 32 && mode == NO_WAIT) sum += stage[t];
        if (t < 32) WAIT(&full, turn % 2);
        if (t < 32) sum += stage[t];
        for (int to = 0; to < 2 && t < 32; to++) ASM("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" ::"r"(in_rank(&empty, to)));
    }
    if (t < 32) out[blockIdx.x * 32 + t] = sum;
    MEET();
}

// Adds 1 to a box of 8x4 in each block. `elsewhere` may hold the first map; `out` only gives its shape.
__constant__ Map constant_map;
__global__ void boxes(const __grid_constant__ Map from, const __grid_constant__ Map to, const Map *elsewhere, int *out, int x, int y, int shift, int mode)
{
    __shared__ __align__(1024) int box[64];
    __shared__ long long full;
    const Map *source = elsewhere ? elsewhere : mode == BY_COPY ? &constant_map : &from;
    x += 8 * blockIdx.x, y += 4 * blockIdx.y;
    if (threadIdx.x == 0) {
        START(&full, 1);
        EXPECT(&full, 128);
        ASM("fence.proxy.tensormap::generic.acquire.gpu [%0], 128; cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {0, 0}];" ::"l"(&to));
        ASM("cp.async.bulk.tensor.2d.shared::cluster.global" SIGNALS " [%0], [%1, {%2, %3}], [%4];" ::"r"(SHARED(box) + shift), "l"(source), "r"(x), "r"(y), "r"(SHARED(&full)));
    }
    __syncthreads();
    if (mode != NO_WAIT) WAIT(&full, 0);
    box[threadIdx.x] += 1;
    if (mode == BLANK && ((volatile int *)box)[32 + threadIdx.x] * (x >> 20)) box[0] = 0;
    ASM("fence.proxy.async;" ::);
    __syncthreads();
    WAIT(&full, 0);
    if (threadIdx.x > 0 && mode != BY_COPY) return; // a whole warp may issue one store
    if (mode == ADDS || mode == BLANK) ASM("cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group [%0, {%1, %2}], [%3];" ::"l"(&to), "r"(x), "r"(y), "r"(SHARED(box)));
    else ASM("cp.async.bulk.tensor.2d.global.shared::cta.tile.bulk_group [%0, {%1, %2}], [%3];" ::"l"(&to), "r"(x), "r"(y), "r"(SHARED(box)));
    ASM("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::);
}

// One block brings a box of five axes to both, and they hand out `count` numbers from there.
__global__ void __cluster_dims__(2) deep_box(const __grid_constant__ Map map, int *out, int corner, int bytes, int count, int mode)
{
    __shared__ __align__(1024) int box[256];
    __shared__ long long full;
    Map copy = map;
    if (threadIdx.x == 0) { START(&full, 1); EXPECT(&full, bytes); }
    MEET();
    if (threadIdx.x == 0 && blockIdx.x == 0) ASM("cp.async.bulk.tensor.5d.shared::cluster.global" SIGNALS ".multicast::cluster [%0], [%1, {0, %2, 0, 0, %2}], [%3], 3;" ::"r"(SHARED(box)), "l"(mode == BY_COPY ? &copy : &map), "r"(corner), "r"(SHARED(&full)));
    WAIT(&full, 0);
    for (int i = threadIdx.x; i < count; i += 32) out[blockIdx.x * count + i] = box[i];
    MEET();
}

// The last thread counts for a long time before it arrives, while the others sleep between their tests.
__global__ void slow_arrival(int *out, int count, int arrivals)
{
    __shared__ long long done;
    __shared__ volatile int counted;
    if (threadIdx.x == 0) { START(&done, arrivals); counted = 0; }
    __syncthreads();
    if (threadIdx.x == blockDim.x - 1) {
        while (counted < count) counted = counted + 1;
        ASM("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(SHARED(&done)));
    }
    ASM("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p nanosleep.u32 1000000; @!p bra again; }" ::"r"(SHARED(&done)));
    out[threadIdx.x] = counted;
}

// Every lane of one warp issues the same store. In the check they fight over its cells, and leave at different times.
__global__ void whole_warp_stores(int *out, int rounds)
{
    __shared__ alignas(16) int tile[1024];
    for (int round = 0; round < rounds; round++) {
        for (int i = threadIdx.x; i < 1024; i += 256) tile[i] = round;
        ASM("fence.proxy.async; bar.sync 1, 256;" ::);
        if (threadIdx.x < 32)
            ASM("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 4096; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
                ::"l"(out + (blockIdx.x * rounds + round) * 1024), "r"(SHARED(tile)));
        ASM("bar.sync 1, 256;" ::);
    }
}

// A barrier of atomics, to which the last thread comes late. Unchecked, a counter that nothing set is often zero.
__global__ void late_arrival(int *out, long long nanoseconds, int mode)
{
    __shared__ unsigned arrived;
    if (threadIdx.x == 0 && mode != NO_START) arrived = 0;
    __syncthreads();
    auto now = [] { long long time; ASM("mov.u64 %0, %%globaltimer;" : "=l"(time) :); return time; };
    if (threadIdx.x == blockDim.x - 1) for (long long start = now(); now() - start < nanoseconds;) __nanosleep(1000000);
    atomicAdd(&arrived, 1);
    while (*(volatile unsigned *)&arrived != blockDim.x) __nanosleep(1000000);
    out[threadIdx.x] = 1;
}

// One block copies a box from one tensor to another, while the other stores the same numbers there, but for one.
__global__ void echoed_box(const __grid_constant__ Map from, const __grid_constant__ Map to, const int *in, int *out, int count, int differs)
{
    __shared__ __align__(1024) int box[512];
    __shared__ long long full;
    for (int i = threadIdx.x; blockIdx.x == 1 && i < count; i += 32) out[i] = in[i] + (i == differs);
    if (blockIdx.x == 1 || threadIdx.x > 0) return;
    START(&full, 1);
    EXPECT(&full, 2048);
    ASM("cp.async.bulk.tensor.2d.shared::cluster.global" SIGNALS " [%0], [%1, {0, 0}], [%2];" ::"r"(SHARED(box)), "l"(&from), "r"(SHARED(&full)));
    WAIT(&full, 0);
    ASM("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {0, 0}], [%1]; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::"l"(&to), "r"(SHARED(box)));
}

// Loads pixels of a tensor with that `rank`, hands them out, and stores them by another map if `mode` says to.
__global__ void __cluster_dims__(1) pixels(const __grid_constant__ Map from, const __grid_constant__ Map to, int *out, int count, int rank, int start, short shift, int mode)
{
    __shared__ __align__(1024) int box[1024];
    __shared__ long long full;
#define PIXEL_OPERANDS ::"r"(SHARED(box)), "l"(&from), "r"(SHARED(&full)), "r"(start), "h"(shift), "h"((short)1), "l"(&to)
    if (threadIdx.x == 0) {
        START(&full, 1);
        EXPECT(&full, 4 * count);
        if (rank == 3) ASM("cp.async.bulk.prefetch.tensor.3d.L2.global.im2col [%1, {0, 0, 0}], {%4};" PIXEL_OPERANDS);
        if (rank == 3) ASM("cp.async.bulk.tensor.3d.shared::cluster.global.im2col" SIGNALS " [%0], [%1, {0, %3, 0}], [%2], {%4};" PIXEL_OPERANDS);
        if (rank == 4) ASM("cp.async.bulk.tensor.4d.shared::cluster.global.im2col" SIGNALS ".multicast::cluster [%0], [%1, {0, %3, 1, 0}], [%2], {%4, %5}, 1;" PIXEL_OPERANDS);
        if (rank == 5) ASM("cp.async.bulk.tensor.5d.shared::cluster.global.im2col" SIGNALS " [%0], [%1, {0, %3, 1, 1, 0}], [%2], {%4, %5, %5};" PIXEL_OPERANDS);
    }
    __syncthreads();
    if (mode != NO_WAIT) WAIT(&full, 0);
    for (int i = threadIdx.x; i < count && mode != BY_COPY; i += 32) out[i] = box[i];
    WAIT(&full, 0);
    if (threadIdx.x == 0 && mode == BY_COPY) ASM("cp.async.bulk.tensor.4d.global.shared::cta.im2col_no_offs.bulk_group [%6, {0, 0, 0, 0}], [%0]; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" PIXEL_OPERANDS);
}
