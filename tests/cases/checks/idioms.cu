// Right kernels that look wrong once compiled, and hand-made waits. A `mistake` of 1 makes each truly wrong.

// The compiler has every thread load s[0], and then choose.
template <typename T> __global__ void chosen_load(T *out, int mistake)
{
    __shared__ T s[64];
    int t = threadIdx.x;
    T v = s[t] = out[t];
    __syncthreads();
    if (t < 32) s[t] += s[t + 32];
    if (t == 40 * mistake) v += s[0];
    out[t] = v;
}

__global__ void load_in_a_condition(int *out, int mistake)
{
    __shared__ int s[64];
    int t = threadIdx.x;
    s[t] = out[t];
    out[t] = t == 5 + mistake && s[5] > 0;
}

// A return excuses only the threads that take it.
__global__ void stores_and_returns(int *out, int rounds, int mistake)
{
    __shared__ int s[32];
    int t = threadIdx.x, sum = 0;
    if (t >= 32) {
        out[t] = 0;
        return;
    }
#pragma unroll 1
    for (int i = 0; i < rounds - mistake * (t > 15); i++) {
        s[t] = i;
        __syncthreads();
        sum += s[t % 16];
        __syncthreads();
    }
    out[t] = sum;
}

__global__ void stores_and_returns_at_once(int *out) // the compiler merges its two stores to `out`
{
    __shared__ int s[32];
    int t = threadIdx.x;
    if (t >= 32) { out[t] = 0; return; }
    s[t] = t;
    __syncthreads();
    out[t] = s[31 - t];
}

__global__ void takes_turns(int *total, int mistake)
{
    __shared__ volatile int turn;
    if (threadIdx.x == 0) turn = 0;
    __syncthreads();
    if (threadIdx.x % 32) return;
    while (turn != threadIdx.x / 32 && !mistake) {}
    __threadfence_block();
    *total += 1;
    __threadfence_block();
    turn = threadIdx.x / 32 + 1;
}

__global__ void exchanged_lock(int *out, int mistake)
{
    __shared__ int lock;
    if (!mistake) lock = 0;
    while (atomicExch(&lock, 1)) __nanosleep(1000000);
    *out = 1;
}

__global__ void waits_for_a_flag(int *out, int mistake)
{
    __shared__ volatile int flag;
    if (!mistake) flag = 1;
    while (!flag) {}
    *out = 1;
}

// The load is hoisted out of the loop, and the tests come after it.
__global__ void hoisted_out_of_a_loop(const int *in, int *out, int count, int mistake)
{
    __shared__ int limits[4];
    int i = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
    if (threadIdx.x == 0) limits[2] = in[i];
    __syncwarp();
    for (int k = 0; k < count; k++) sum += threadIdx.x < 32 + mistake ? min(in[i + k], limits[2]) : in[i + k];
    out[i] = sum;
}

__device__ int mirrored(int value, int count)
{
    __shared__ int s[64];
    s[threadIdx.x] = value;
    __syncthreads();
    return s[count - 1 - threadIdx.x];
}

#define PASS_ON_IF(condition) if (condition) { out[t] = v; return; }

// Each FORM but the last returns early, and the compiler merges its two stores.
template <int FORM> __global__ void returns_early(const int *in, int *out, int count)
{
    int t = threadIdx.x, v = in[t];
    if constexpr (FORM == 0) {
        PASS_ON_IF(t >= count)
        v = mirrored(v, count);
    } else if constexpr (FORM == 1) {
        if (t < count) {
            v += 1;
        } else {
            out[t] = v;
            return;
        }
        v = mirrored(v, count);
    } else {
        if (t >= count) {
            if (v < 0) return;
        } else {
            v = mirrored(v, count);
        }
    }
    out[t] = v;
}

// All the loads are hoisted before any is used. Thread 0 writes the one numbered `raced`, or with 48 none of them.
__global__ void many_hoisted(int *out, int raced)
{
    __shared__ int s[49 * 5];
    int t = threadIdx.x, v[48], sum = 0;
    for (int i = t; i < 49 * 5; i += 64) s[i] = out[t];
    __syncthreads();
    if (t == 0) s[raced * 5] = 7;
#pragma unroll
    for (int k = 0; k < 48; k++) v[k] = s[k * 5];
#pragma unroll
    for (int k = 0; k < 48; k++) sum = sum * 3 + v[k];
    out[t] = t == 40 ? sum : 1;
}
