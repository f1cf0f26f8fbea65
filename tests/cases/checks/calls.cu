// Barriers in functions that are not inlined. With `count` at the block's size, no thread misses one.
#define CALLED __device__ __noinline__

CALLED void meet() { __syncthreads(); }
CALLED void meet_below(int count) { if (threadIdx.x < count) __syncthreads(); }
CALLED void meet_at_depth(int count, int depth) { if (depth > 0) meet_at_depth(count, depth - 1); meet_below(count); }
CALLED void store(int *out) { out[threadIdx.x] = 1; }
CALLED void store_later(int *out) { store(out); }

CALLED void meet_and_store(int *out, int count)
{
    if (threadIdx.x < count) __syncthreads();
    out[threadIdx.x] = 2;
}

CALLED void return_or_meet(int *out, int count)
{
    if (threadIdx.x >= count) { out[threadIdx.x] = 0; return; }
    __syncthreads();
    out[threadIdx.x] = count;
}

__global__ void all_in_the_call(int *out, int count) { meet_and_store(out, count); }
__global__ void call_skipped(int *out, int count) { if (threadIdx.x < count) meet(); out[threadIdx.x] = 1; }
__global__ void skipped_in_the_call(int *out, int count, int depth) { meet_at_depth(count, depth); out[threadIdx.x] = 1; }
__global__ void work_in_the_call(int *out, int count) { if (threadIdx.x < count) __syncthreads(); store_later(out); }

__device__ void (*meetings[])(int) = {meet_below};
__global__ void through_a_pointer(int *out, int count) { meetings[blockIdx.x](count); store(out); }

// Returning from a function ends a thread's work only if its caller has no more.
__global__ void return_from_the_call(int *out, int count, int goes_on)
{
    return_or_meet(out, count);
    if (goes_on) out[threadIdx.x] += 1;
}

// A thread that has passed a barrier and stored may return while the others call it again.
__global__ void return_between_calls(int *out, int count)
{
    meet_and_store(out, blockDim.x);
    store(out);
    if (threadIdx.x >= count) return;
    for (int turn = 0; turn < count; turn++) meet_and_store(out, blockDim.x);
}

// The compiler merges the store of an early return with the last one.
struct Result { int *place, value; __device__ ~Result() { *place = value; } };
__device__ int mirrored(int count) { __shared__ int tile[64]; tile[threadIdx.x] = 1; __syncthreads(); return tile[count - 1 - threadIdx.x]; }
__device__ void stores_as_it_ends(int *out, int count)
{
    Result result = {out + threadIdx.x};
    if (threadIdx.x >= count) return;
    result.value = mirrored(count);
}
__global__ void return_with_a_destructor(int *out, int count) { stores_as_it_ends(out, count); }

__global__ void return_of_a_call(int *out, int count)
{
    auto put = [&](int value) { out[threadIdx.x] = value; };
    if (threadIdx.x >= count) { return put(0); }
    put(mirrored(count));
}

__device__ int zero_or_mirrored(int count)
{
    if (threadIdx.x >= count) return 0;
    return mirrored(count);
}
__global__ void return_from_an_inlined_call(int *out, int count) { out[threadIdx.x] = zero_or_mirrored(count); }

// Every thread passes the first call's barrier, so none of them is the one that skips the second's.
__global__ void two_calls(int *out, int count) { meet_and_store(out, 64); if (threadIdx.x < count) meet(); store(out); }

// One function serves kernels that recurse and that do not.
__global__ void beside_recursion(int *out) { store_later(out); }
__global__ void with_recursion(int *out, int depth) { meet_at_depth(64, depth); store_later(out); }

#define LEAVE return
template <int FORM> __global__ void other_returns(int *out, int count)
{
    int t = threadIdx.x;
    if constexpr (FORM == 0) {
        if (t >= count) { out[t] = -1; LEAVE; }
    } else if constexpr (FORM == 1) {
        if (t >= count) { out[t] = -1; goto end; }
    } else {
        switch (t / count) {
        case 0: break;
        default: out[t] = -1; return;
        }
    }
    out[t] = mirrored(count);
end: __attribute__((unused));
}

// The first kernel's barrier may be number 0, so `meet_again` takes the steps of a named barrier for both.
CALLED void meet_again() { __syncthreads(); }
__global__ void numbered_barrier(int number) { asm volatile("bar.sync %0, 32;" ::"r"(number) : "memory"); meet_again(); }
__global__ void return_beside_it(int *out, int count) { out[threadIdx.x] = 1; if (threadIdx.x < count) meet_again(); }

// The compiler merges the stores of the two arms. A thread that missed the barrier is wrong only if it then does more.
__global__ void last_else(int *out, int count)
{
    int t = threadIdx.x;
    __shared__ int tile[64];
    if (t >= count) {
        out[t] = -1;
    } else {
        tile[t] = t;
        __syncthreads();
        out[t] = tile[count - 1 - t];
    }
}

__global__ void else_and_more(int *out, int count)
{
    if (threadIdx.x >= count) out[threadIdx.x] = -1;
    else out[threadIdx.x] = mirrored(count);
    ((volatile int *)out)[threadIdx.x] = 7;
}

__global__ void last_break(int *out, int count)
{
    do {
        if (threadIdx.x >= count) { out[threadIdx.x] = -1; break; }
        out[threadIdx.x] = mirrored(count);
    } while (0);
}

__global__ void break_and_more(int *out, int count)
{
    do {
        if (threadIdx.x >= count) break;
        out[threadIdx.x] = mirrored(count);
    } while (0);
    while (count-- > 0) { ((volatile int *)out)[threadIdx.x] = 7; }
}

__device__ void either(int *out, int count)
{
    if (threadIdx.x >= count) out[threadIdx.x] = -1;
    else out[threadIdx.x] = mirrored(count);
}
__global__ void inlined_else(int *out, int count) { either(out, count); }
__global__ void inlined_else_and_more(int *out, int count) { either(out, count); ((volatile int *)out)[threadIdx.x] = 7; }

__global__ void jump_to_more_work(int *out, int count)
{
    int value = -1;
    if (threadIdx.x >= count) goto end;
    value = mirrored(count);
end:
    out[threadIdx.x] = value;
}
