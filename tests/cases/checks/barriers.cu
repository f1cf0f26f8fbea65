// Named and cluster barriers, and the life of a cluster's blocks.
#define ASM(...) asm volatile(__VA_ARGS__ : "memory")
#define MEET() ASM("barrier.cluster.arrive; barrier.cluster.wait;" ::)

// Two pairs of warps each have a barrier, and one pair is slow.
__global__ void pairs_of_warps(int *out, int needed, int spread)
{
    for (int turn = 0; turn < 3; turn++) {
        for (long long start = clock64(); threadIdx.x / 32 == 3 && clock64() - start < 2000000;) __nanosleep(1000);
        ASM("bar.sync %0, %1;" ::"r"(1 + threadIdx.x / spread), "r"(needed));
    }
    __syncthreads();
    out[blockIdx.x * 128 + threadIdx.x] = 1;
}

__global__ void part_of_a_pair(int *out, int count)
{
    if (threadIdx.x < count) ASM("bar.sync 1, 64;" ::);
    __syncthreads();
    out[threadIdx.x] = 1;
}

// PTX lets threads meet at different instructions, if those are not `.aligned`.
__global__ void unaligned(int *out)
{
    __shared__ int stage[32];
    if (threadIdx.x < 32) {
        stage[threadIdx.x] = 1;
        ASM("barrier.sync 0; // the producers" ::);
    } else {
        ASM("barrier.sync 0; // the consumers" ::);
        out[threadIdx.x - 32] = stage[threadIdx.x - 32];
    }
}

__global__ void __cluster_dims__(2) part_of_a_cluster(int *out, int count)
{
    if (blockIdx.x * 64 + threadIdx.x < count) MEET();
    __syncthreads();
    out[blockIdx.x * 64 + threadIdx.x] = 1;
}

__device__ __noinline__ void arrive() { ASM("barrier.cluster.arrive;" ::); }
__device__ __noinline__ void wait() { ASM("barrier.cluster.wait;" ::); }
__device__ __noinline__ int *neighbours(int *own) { return (int *)__cluster_map_shared_rank(own, blockIdx.x % 2 ^ 1); }
__global__ void __cluster_dims__(2) gift(int *out, int shift, int mistake)
{
    __shared__ int given[32];
    if (mistake != 1) arrive(), wait();
    neighbours(given)[threadIdx.x + shift] = 1;
    if (mistake != 2) arrive(), wait();
    out[blockIdx.x * 32 + threadIdx.x] = mistake == 2 ? 0 : given[threadIdx.x];
    if (mistake == 0) arrive();
}

// It calls functions that keep a cluster's blocks alive in another kernel.
__global__ void __cluster_dims__(2) no_gift(int *out) { arrive(), wait(); out[blockIdx.x] = 1; }

// Dynamic shared memory begins after some padding, and its last byte is reached through a pointer with no origin.
__global__ void last_byte(char *out, int index)
{
    __shared__ volatile char odd[3];
    __shared__ char *volatile hidden;
    extern __shared__ __align__(16) char rest[];
    hidden = rest;
    odd[index % 3] = hidden[index] = 1;
    *out = odd[index % 3];
}

// In the check, the lanes of a warp fight over the cell of `turn`, just before a barrier.
__global__ void one_value_in_turns(int *out, int turns)
{
    __shared__ int turn;
    int sum = 0;
    for (int i = 0; i < turns; i++) { __syncthreads(); turn = i; __syncthreads(); sum += turn; }
    assert(sum == turns * (turns - 1) / 2);
    out[blockIdx.x * 128 + threadIdx.x] = sum;
}

// The waiters come first, while the mbarrier holds a value on which a GPU faults.
__global__ void slow_initialisation(int *out, int mistake)
{
    __shared__ long long barriers[2];
    __shared__ int stage[64];
    unsigned barrier = __cvta_generic_to_shared(barriers);
    for (long long start = clock64(); threadIdx.x < 32 && clock64() - start < 400000;) __nanosleep(1000);
    stage[threadIdx.x] = 1;
    if (threadIdx.x == 0) ASM("mbarrier.init.shared.b64 [%0], 1; mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barrier));
    if (mistake != 1) __syncthreads();
    if (threadIdx.x >= 32) ASM("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }" ::"r"(barrier + (mistake == 2 ? 8 : 0)));
    out[threadIdx.x] = ((volatile int *)stage)[threadIdx.x];
}

__global__ void two_ways_in_a_warp(int *out)
{
    if (threadIdx.x < 40) ASM("bar.sync 0; // one way" ::);
    else ASM("bar.sync 0; // another" ::);
    out[threadIdx.x] = 1;
}

// One warp fills a stage and another empties it. Each only arrives at the barrier at which the other waits.
__global__ void hand_off(int *out, int filled, int emptied, int count)
{
    __shared__ int stage[32];
    if (threadIdx.x >= 64) return;
    for (int turn = 0; turn < 4; turn++) {
        if (threadIdx.x < 32) {
            if (turn > 0) ASM("bar.sync 2, 64;" ::);
            stage[threadIdx.x] = turn;
            if (turn < filled) ASM("bar.arrive 1, %0;" ::"r"(count));
        } else {
            ASM("bar.sync 1, %0;" ::"r"(count));
            out[turn * 32 + threadIdx.x - 32] = stage[threadIdx.x - 32];
            if (turn < emptied) ASM("bar.arrive 2, 64;" ::);
        }
    }
}

// A warp that arrives and then waits is counted twice.
__global__ void counted_twice(int *out, int first, int second)
{
    ASM("bar.arrive 1, %0; bar.sync 1, %1;" ::"r"(first), "r"(second));
    out[threadIdx.x] = 1;
}

// A barrier with no count opens when the last warp that it lacks returns.
__global__ void late_return(int *out, int count)
{
    for (long long start = clock64(); threadIdx.x >= 64 && clock64() - start < 2000000;) __nanosleep(1000);
    if (threadIdx.x >= 64) return;
    if (count) ASM("bar.sync 3, %0;" ::"r"(count));
    else ASM("bar.sync 3;" ::);
    out[threadIdx.x] = 1;
}

// Between its arrival and its wait, a block has a barrier of its own, which a slow neighbour must not seem to keep shut.
__global__ void __cluster_dims__(2) work_in_between(int *out, int arrivals)
{
    for (long long start = clock64(); blockIdx.x % 2 && clock64() - start < 200000000;) __nanosleep(100000);
    if (threadIdx.x < arrivals) arrive();
    if (threadIdx.x < 32) wait();
    ASM("bar.sync 1, 64;" ::);
    if (threadIdx.x >= 32) wait();
    out[blockIdx.x * 64 + threadIdx.x] = 1;
}

// Another block waits for a flag that a stuck one never sets.
__global__ void stuck_before_a_flag(int *flag, int count)
{
    if (blockIdx.x == 0) ASM("bar.sync 1, %0;" ::"r"(count));
    if (blockIdx.x == 0) atomicExch(flag, 1);
    while (!atomicAdd(flag, 0)) __nanosleep(1000);
}

// Every `step`th thread arrives, and expects `bytes` that never come unless there are none.
__global__ void arrivals(int *out, int count, int step, int bytes)
{
    __shared__ long long storage;
    unsigned barrier = __cvta_generic_to_shared(&storage);
    if (threadIdx.x == 0) ASM("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier), "r"(count));
    __syncthreads();
    if (threadIdx.x % step == 0) ASM("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes));
    ASM("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }" ::"r"(barrier));
    out[threadIdx.x] = 1;
}

// Nothing waits for the copies, so they are in flight when the cluster ends.
__global__ void __cluster_dims__(2) parting_copies()
{
    __shared__ __align__(16) int4 sent[1024], taken[1024];
    __shared__ long long storage;
    auto other = [](void *own) { unsigned address; asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"((unsigned)__cvta_generic_to_shared(own)), "r"(blockIdx.x % 2 ^ 1)); return address; };
    for (int i = threadIdx.x; i < 1024; i += 32) sent[i] = {};
    if (threadIdx.x == 0) ASM("mbarrier.init.shared.b64 [%0], 1;" ::"r"((unsigned)__cvta_generic_to_shared(&storage)));
    MEET();
    for (int i = 0; i < 16 && threadIdx.x == 0; i++)
        ASM("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], 16384, [%2];" ::"r"(other(taken)), "r"((unsigned)__cvta_generic_to_shared(sent)), "r"(other(&storage)));
}

// Each warp meets its pair and, in a `chain`, then the warp on its other side. It reads what the warp `away` stored.
__global__ void neighbours_only(int *out, int away, int chain)
{
    __shared__ int stage[128];
    unsigned warp = threadIdx.x / 32;
    stage[threadIdx.x] = 1;
    ASM("bar.sync %0, 64;" ::"r"(1 + warp / 2));
    if (chain) ASM("bar.sync %0, 64;" ::"r"(3 + warp % 2));
    out[threadIdx.x] = stage[threadIdx.x ^ 32 * away];
}

// The first warp hands its work to the second by an mbarrier, and that hands it to the third by a named barrier.
__device__ __noinline__ bool has_ended(unsigned barrier)
{
    int result;
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }" : "=r"(result) : "r"(barrier) : "memory");
    return result;
}
__global__ void relay(int *out, int count)
{
    __shared__ int stage[32];
    __shared__ long long storage;
    unsigned barrier = __cvta_generic_to_shared(&storage);
    if (threadIdx.x == 0) ASM("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier), "r"(count));
    __syncthreads();
    if (threadIdx.x < 32) { stage[threadIdx.x] = 1; ASM("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barrier)); return; }
    while (threadIdx.x < 64 && !has_ended(barrier)) continue;
    ASM("bar.sync 1, 64;" ::);
    if (threadIdx.x >= 64) out[threadIdx.x - 64] = stage[threadIdx.x - 64];
}


// Each block arrives `count` times at the other's mbarrier, which lacks two arrivals and, in each of `steps`, more bytes.
__global__ void __cluster_dims__(2) far_arrivals(int *out, int count, int steps, int bytes)
{
    __shared__ long long storage;
    unsigned barrier = __cvta_generic_to_shared(&storage), other;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(other) : "r"(barrier), "r"(blockIdx.x % 2 ^ 1));
    ASM("mbarrier.init.shared.b64 [%0], 2;" ::"r"(barrier));
    for (int i = 0; i < steps; i++) ASM("mbarrier.expect_tx.shared.b64 [%0], %1;" ::"r"(barrier), "r"(bytes));
    MEET();
    for (int i = 0; i < count; i++) ASM("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" ::"r"(other));
    for (int i = 0; i < steps; i++) ASM("mbarrier.complete_tx.relaxed.cluster.shared::cluster.b64 [%0], %1;" ::"r"(other), "r"(bytes));
    ASM("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }" ::"r"(barrier));
    out[blockIdx.x] = 1;
    MEET();
}

// In each turn, a block both expects and brings the bytes of the other's mbarrier. In all they are far more than one phase can have.
__global__ void __cluster_dims__(2) far_turns(int *out, int turns)
{
    __shared__ long long storage;
    unsigned barrier = __cvta_generic_to_shared(&storage), other;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(other) : "r"(barrier), "r"(blockIdx.x % 2 ^ 1));
    ASM("mbarrier.init.shared.b64 [%0], 1;" ::"r"(barrier));
    for (int turn = 0; turn < turns; turn++) {
        MEET();
        ASM("mbarrier.arrive.expect_tx.release.cluster.shared::cluster.b64 _, [%0], 600000;" ::"r"(other));
        ASM("mbarrier.complete_tx.relaxed.cluster.shared::cluster.b64 [%0], 600000;" ::"r"(other));
        ASM("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }" ::"r"(barrier), "r"(turn % 2));
    }
    out[blockIdx.x] = 1;
    MEET();
}

// Each thread has an mbarrier of its own, and the last warp then leaves a common one.
__global__ void many_mbarriers(int *out)
{
    __shared__ long long storage[256], common;
    unsigned own = __cvta_generic_to_shared(storage + threadIdx.x), all = __cvta_generic_to_shared(&common);
    if (threadIdx.x == 0) ASM("mbarrier.init.shared.b64 [%0], %1;" ::"r"(all), "r"(blockDim.x));
    __syncthreads();
    ASM("mbarrier.init.shared.b64 [%0], 1;" ::"r"(own));
    out[threadIdx.x] = 1;
    for (int turn = 0; turn < 3; turn++) {
        ASM("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 0;" ::"r"(own));
        if (threadIdx.x >= blockDim.x - 32) { ASM("mbarrier.arrive_drop.shared.b64 _, [%0];" ::"r"(all)); return; }
        ASM("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 0;" ::"r"(all));
        ASM("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }" ::"r"(all), "r"(turn % 2));
    }
}

// A relaxed arrival shows that a block has started, or has done its reading. It hands on stores only after a fence.
__global__ void __cluster_dims__(2) relaxed_arrival(int *out, int fences)
{
    __shared__ int stage[32];
    stage[threadIdx.x] = 1;
    if (fences) ASM("fence.acq_rel.cluster;" ::);
    ASM("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::);
    out[blockIdx.x * 32 + threadIdx.x] = *(int *)__cluster_map_shared_rank(stage + threadIdx.x, blockIdx.x % 2 ^ 1);
    ASM("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::);
    stage[threadIdx.x] = 2;
}

// The first warp fills two stages in turn, and the others read them. They may free a stage `early`, before that.
__global__ void two_stages(int *out, int early)
{
    __shared__ int stages[2][32];
    __shared__ long long storage[4];
    unsigned full = __cvta_generic_to_shared(storage), empty = full + 16, t = threadIdx.x;
    auto arrive = [](unsigned barrier) { ASM("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barrier)); };
    auto await = [](unsigned barrier, int parity) { ASM("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }" ::"r"(barrier), "r"(parity)); };
    if (t < 4) ASM("mbarrier.init.shared.b64 [%0], %1;" ::"r"(full + 8 * t), "r"(blockDim.x));
    __syncthreads();
    if (t >= 32) { arrive(empty); arrive(empty + 8); }
    int sum = 0;
#pragma unroll 1
    for (int turn = 0; turn < 6; turn++) {
        unsigned stage = turn % 2, first = (t < 32 ? empty : full) + 8 * stage, then = (t < 32 ? full : empty) + 8 * stage;
        arrive(first);
        await(first, turn / 2 % 2);
        if (t >= 32 && early) arrive(then);
        if (t < 32) stages[stage][t] = turn;
        else sum += stages[stage][t % 32];
        if (t < 32 || !early) arrive(then);
    }
    out[t] = sum;
}

// These two share a function, but only one of them uses the memory of another block.
__device__ __noinline__ int flip_by_mbarrier(int value)
{
    __shared__ int stage[64];
    __shared__ long long storage;
    unsigned barrier = __cvta_generic_to_shared(&storage);
    if (threadIdx.x == 0) ASM("mbarrier.init.shared.b64 [%0], 64;" ::"r"(barrier));
    __syncthreads();
    stage[threadIdx.x] = value;
    ASM("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barrier));
    while (!has_ended(barrier)) continue;
    return stage[63 - threadIdx.x];
}
__global__ void keeps_to_itself(int *out) { out[blockIdx.x * 64 + threadIdx.x] = flip_by_mbarrier(threadIdx.x); }
__global__ void __cluster_dims__(2) visits(int *out)
{
    __shared__ int own[64];
    own[threadIdx.x] = flip_by_mbarrier(1);
    MEET();
    out[blockIdx.x * 64 + threadIdx.x] = *(int *)__cluster_map_shared_rank(own + threadIdx.x, 0);
    MEET();
}

// An mbarrier is initialised for each turn. Unless the block `meets` after one, others may still be waiting at it.
template <bool meets> __device__ void take_turns(int *out)
{
    __shared__ long long storage;
    unsigned barrier = __cvta_generic_to_shared(&storage);
#pragma unroll 1
    for (int turn = 0; turn < 2; turn++) {
        if (threadIdx.x == 0) ASM("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier), "r"(blockDim.x));
        __syncthreads();
        ASM("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barrier));
        if (threadIdx.x == 0) ASM("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }" ::"r"(barrier));
        else if (threadIdx.x == 32) ASM("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%0], 0; }" ::"r"(barrier));
        if (meets) __syncthreads();
    }
    out[threadIdx.x] = 1;
}
__global__ void initialised_again(int *out) { take_turns<true>(out); }
__global__ void initialised_too_soon(int *out) { take_turns<false>(out); }

// The first warp runs ahead, and may open the barrier by itself. The second is left waiting sooner or later.
__global__ void runs_ahead(int *out)
{
    for (int turn = 0; turn < 50; turn++) {
        if (threadIdx.x < 32) ASM("bar.arrive 1, 64; bar.arrive 1, 64;" ::);
        else ASM("bar.sync 1, 64; bar.sync 1, 64; bar.sync 1, 64;" ::);
    }
    out[blockIdx.x * 64 + threadIdx.x] = 1;
}
