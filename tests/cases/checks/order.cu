// Each way that threads order their accesses. With `mistake` at 0 a kernel is right; other values leave something out.
#define SHARED_ADDRESS(pointer) "r"((unsigned)__cvta_generic_to_shared(pointer))

__global__ void warp_exchange(int *out, int mistake)
{
    __shared__ int stage[64];
    stage[threadIdx.x] = threadIdx.x;
    if (mistake != 1) __syncwarp();
    out[threadIdx.x] = stage[threadIdx.x ^ (mistake == 2 ? 32 : 1)];
}

__global__ void half_words(short *out, int mistake)
{
    __shared__ short halves[64];
    halves[threadIdx.x] = threadIdx.x;
    if (mistake && threadIdx.x == 40) ((char *)halves)[7] = 1;
    out[threadIdx.x] = halves[threadIdx.x + mistake / 2];
}

__global__ void one_value(int *out, int step)
{
    __shared__ int scale[2];
    scale[step / 9] = 3 + threadIdx.x * step;
    out[threadIdx.x] = scale[step / 8];
}

__global__ void named_barriers(int *out, int mistake)
{
    __shared__ int stage[32];
    if (threadIdx.x < 32) {
        stage[threadIdx.x] = 1;
        asm volatile("bar.arrive 1, 64;" ::: "memory");
        if (mistake) stage[threadIdx.x + mistake - 1] = 2;
    } else {
        asm volatile("bar.sync 1, 64;" ::: "memory");
        out[threadIdx.x - 32] = stage[63 - threadIdx.x];
    }
}

__global__ void cleared_count(int *out, int mistake)
{
    __shared__ int count;
    if (threadIdx.x == 0) count = 0;
    if (mistake != 1) __syncthreads();
    atomicAdd(&count, 1);
    if (mistake != 2) __syncthreads();
    out[threadIdx.x] = count;
}

__global__ void scopes(int *total, int mistake)
{
    if (mistake) atomicAdd_block(total, blockIdx.x + threadIdx.x);
    else atomicAdd(total, blockIdx.x + threadIdx.x);
}

__device__ unsigned finished;
__global__ void last_block(int *parts, int *total, int mistake)
{
    __shared__ bool is_last;
    parts[blockIdx.x * 64 + threadIdx.x] = blockIdx.x;
    if (mistake == 0 || mistake == 3) __threadfence();
    if (mistake == 1) __threadfence_block();
    if (mistake != 3) __syncthreads();
    if (threadIdx.x == 0) is_last = atomicAdd(&finished, 1) == gridDim.x - 1;
    __syncthreads();
    if (!is_last) return;
    for (int block = 0; block < gridDim.x; block++) atomicAdd(total, parts[block * 64 + 63 - threadIdx.x]);
    if (threadIdx.x == 0) finished = 0;
}

__global__ void locked(int *lock, int *total, int mistake)
{
    if (threadIdx.x % 32) return;
    while (atomicCAS(lock, 0, 1)) {}
    __threadfence();
    *total += blockIdx.x + 1;
    if (!mistake) __threadfence();
    atomicExch(lock, 0);
}

__global__ void handed_over(int *data, int *flag, int mistake)
{
    if (blockIdx.x == 0) {
        *data = 7;
        if (mistake) asm volatile("st.relaxed.gpu.u32 [%0], 1;" ::"l"(flag) : "memory");
        else asm volatile("st.release.gpu.u32 [%0], 1;" ::"l"(flag) : "memory");
        return;
    }
    for (int seen = 0; !seen;) asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(seen) : "l"(flag) : "memory");
    data[1] = data[0];
}

__global__ void volatile_flag(int *data, volatile int *flag)
{
    if (blockIdx.x == 0) {
        *data = 7;
        __threadfence();
        *flag = 1;
        return;
    }
    while (!*flag) {}
    data[1] = data[0];
}

__global__ void compare_and_swap(float *highest)
{
    int seen = __float_as_int(*highest), expected;
    do {
        expected = seen;
        seen = atomicCAS((int *)highest, expected, __float_as_int(fmaxf(__int_as_float(expected), blockIdx.x + threadIdx.x)));
    } while (seen != expected);
}

__global__ void two_barriers(int *out)
{
    if (threadIdx.x < 32) {
        out[threadIdx.x] = 1;
        __syncthreads();
    } else {
        __syncthreads();
        out[threadIdx.x] = 2;
    }
}

__global__ void uneven_loop(int *out, int n)
{
    int sum = 0;
    for (int i = threadIdx.x; i < n; i += blockDim.x) {
        sum += i;
        __syncthreads();
    }
    out[threadIdx.x] = sum;
}

__global__ void leaves_in_turn(int *out)
{
    __shared__ int part[64];
    int sum = threadIdx.x;
    for (int gap = blockDim.x / 2; gap; gap /= 2) {
        if (threadIdx.x >= gap) {
            part[threadIdx.x] = sum;
            return;
        }
        __syncthreads();
        sum += part[threadIdx.x + gap];
    }
    *out = sum;
}

__global__ void stranded_shuffle(int *out, int n)
{
    int value = threadIdx.x;
    if (threadIdx.x < n) value = __shfl_sync(~0u, value, 0);
    __syncthreads();
    out[threadIdx.x] = value;
}

__global__ void asserting(int *flag, int limit)
{
    assert(threadIdx.x < limit);
    if (limit == 100) __trap();
    if (threadIdx.x == 63) atomicExch(flag, 1);
    while (threadIdx.x == 0 && !atomicAdd(flag, 0)) {}
}

#if __CUDA_ARCH__ >= 800
__global__ void two_stages(const int *in, int *out, int mistake)
{
    __shared__ int stages[2][64];
    int sum = 0;
#pragma unroll 1
    for (int turn = 0; turn <= 12; turn++) {
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::SHARED_ADDRESS(&stages[turn % 2][threadIdx.x]), "l"(in + turn * 64 + threadIdx.x) : "memory");
        asm volatile("cp.async.commit_group;");
        if (mistake == 2) __syncthreads();
        if (mistake == 1) asm volatile("cp.async.wait_group 2;" ::: "memory");
        else asm volatile("cp.async.wait_group 1;" ::: "memory");
        if (mistake != 2) __syncthreads();
        if (turn > 0) sum += stages[(turn - 1) % 2][63 - threadIdx.x];
        __syncthreads();
    }
    asm volatile("cp.async.wait_all;" ::: "memory");
    out[threadIdx.x] = sum;
}
#endif

#if __CUDA_ARCH__ >= 900
__device__ void wait_for_phase(long long *barrier, int parity)
{
    for (int done = 0; !done;)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }" : "=r"(done) : SHARED_ADDRESS(barrier), "r"(parity) : "memory");
}

__global__ void phases(int *out, int mistake)
{
    __shared__ long long barrier;
    __shared__ int stage[96];
    if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 96;" ::SHARED_ADDRESS(&barrier) : "memory");
    __syncthreads();
    int sum = 0;
#pragma unroll 1
    for (int turn = 0, phase = 0; turn < 6; turn++) {
        if (turn % 2) sum += stage[95 - threadIdx.x];
        else stage[threadIdx.x] = turn;
        if (mistake && turn == 3) continue;
        asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::SHARED_ADDRESS(&barrier) : "memory");
        wait_for_phase(&barrier, phase++ % 2);
    }
    out[threadIdx.x] = sum;
}

__global__ void bulk_copies(const int *in, int *out, int bytes, int mistake)
{
    __shared__ long long barrier;
    __shared__ __align__(16) int stage[64];
    if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::SHARED_ADDRESS(&barrier) : "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::SHARED_ADDRESS(&barrier), "r"(bytes) : "memory");
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::SHARED_ADDRESS(stage), "l"(in), "r"(bytes), SHARED_ADDRESS(&barrier) : "memory");
    }
    __syncthreads();
    if (!mistake) wait_for_phase(&barrier, 0);
    stage[threadIdx.x] += 1;
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    wait_for_phase(&barrier, 0);
    if (threadIdx.x == 0)
        asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::"l"(out), SHARED_ADDRESS(stage) : "memory");
}

__global__ void __cluster_dims__(2) neighbours(int *out, int shift, int mistake)
{
    __shared__ int mine[32];
    __cluster_barrier_arrive(), __cluster_barrier_wait();
    mine[threadIdx.x] = blockIdx.x;
    if (mistake) __syncthreads();
    else __cluster_barrier_arrive(), __cluster_barrier_wait();
    out[blockIdx.x * 32 + threadIdx.x] = ((int *)__cluster_map_shared_rank(mine, blockIdx.x % 2 ^ 1))[threadIdx.x + shift];
    __cluster_barrier_arrive(), __cluster_barrier_wait();
}
#endif

__global__ void clamped_and_dropped(float *values, int n)
{
    float ahead = ((volatile float *)values)[min(threadIdx.x + 64, n - 1)];
    values[threadIdx.x] = 1;
    if (threadIdx.x + 64 < n) values[threadIdx.x + 64] = ahead * 2;
}

__global__ void clamped_and_used(float *values, int n)
{
    values[threadIdx.x] += values[min(threadIdx.x + 1, n - 1)];
}

// Every thread stores the same value, which is no race, and yet the count is wrong.
__global__ void counts_to_one(int *count, int stride) { count[blockIdx.x * stride + threadIdx.x] += 1; }

__global__ void added_while_read(int *values, int *out)
{
    values[threadIdx.x] += 1;
    out[threadIdx.x] = values[threadIdx.x ^ 32];
}

__global__ void uniform_turns(int *out, int turns, int mistake)
{
    __shared__ int stage[64];
    int sum = 0;
    for (int turn = blockIdx.x; turn < turns; turn++) {
        stage[threadIdx.x] = turn + threadIdx.x;
        __syncthreads();
        sum += stage[63 - threadIdx.x];
        if (turn != mistake) __syncthreads();
    }
    out[blockIdx.x * 64 + threadIdx.x] = sum;
}

__global__ void turns_set_in_a_branch(int *out, int more)
{
    int turns = 2;
    if (threadIdx.x == 5) {
        out[64] = 1;
        turns += more;
    }
    for (int turn = 0; turn < turns; turn++) __syncthreads();
    out[threadIdx.x] = 1;
}

// With this much shared memory, its cells no longer fit beside it.
__global__ void large_stage(int *out, int mistake)
{
    __shared__ int stage[12000];
    stage[threadIdx.x * 180] = threadIdx.x;
    __syncthreads();
    stage[(63 - threadIdx.x) * 180] += 1;
    if (!mistake) __syncthreads();
    out[threadIdx.x] = stage[threadIdx.x * 180];
}

__global__ void ticket_for_each_warp(int *parts, int *tickets, int *total)
{
    parts[blockIdx.x * 64 + threadIdx.x] = 1;
    __threadfence();
    __syncwarp();
    if (threadIdx.x % 32 || atomicAdd(tickets, 1) != 2 * gridDim.x - 1) return;
    for (int i = 0; i < 64 * gridDim.x; i++) *total += parts[i];
}

// Each tile of `width` lanes synchronises by itself, after the whole warp has.
__global__ void tile_exchange(int *out, int width, int distance)
{
    __shared__ int stage[64];
    __syncwarp();
    stage[threadIdx.x] = threadIdx.x;
    __syncwarp(((1u << width) - 1) << (threadIdx.x % 32 / width * width));
    out[threadIdx.x] = stage[threadIdx.x ^ distance];
}

// Lanes 0 and 31 never meet, but each meets lane 1.
__global__ void relayed(int *out)
{
    __shared__ int value;
    if (threadIdx.x == 0) value = 1;
    if (threadIdx.x < 2) __syncwarp(0x3);
    if (threadIdx.x == 1 || threadIdx.x == 31) __syncwarp(0x80000002);
    if (threadIdx.x == 31) *out = value;
}

__global__ void smoothed_in_place(float *values)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x + 1;
    values[i] = values[i - 1] + values[i + 1];
}

__global__ void plain_maximum(int *highest)
{
    if (*highest <= (int)threadIdx.x) *highest = threadIdx.x + 1;
}

#if __CUDA_ARCH__ >= 900
// The last thread is slow to use the mbarrier, so on a GPU too it is initialised by then, and the wait ends.
__global__ void early_mbarrier(int *out, int arrives, int mistake)
{
    __shared__ long long barrier;
    if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::SHARED_ADDRESS(&barrier), "r"(1 + arrives) : "memory");
    if (!mistake) __syncthreads();
    if (threadIdx.x == 63) for (long long start = clock64(); clock64() - start < 2000000;) __nanosleep(1000);
    if (threadIdx.x == 0 || (threadIdx.x == 63 && arrives)) asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::SHARED_ADDRESS(&barrier) : "memory");
    if (threadIdx.x % 63 == 0) wait_for_phase(&barrier, 0);
    out[threadIdx.x] = 1;
}
#endif
