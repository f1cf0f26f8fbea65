// Apart from the rest: one malloc loosens the checks of its module, and the compiler may warn of recursion.
__global__ void on_the_heap(int *out)
{
    int *own = (int *)malloc(4 * sizeof(int));
    for (int i = 0; i < 4; i++) ((volatile int *)own)[i] = i;
    out[threadIdx.x] = own[threadIdx.x % 4];
    free(own);
}

__device__ __noinline__ int depth(const int *parents, int node) { return node ? 1 + depth(parents, parents[node] % node) * 2 + depth(parents, 0) : 0; }
__global__ void recursion(const int *parents, int *out) { out[threadIdx.x] = depth(parents, threadIdx.x); }

// At 20 calls deep it fits a GPU's default stack, and its twin would not.
__device__ __noinline__ int chain(const int *links, int left) { return left ? links[left] * chain(links, left - 1) ^ left : 0; }
__global__ void deep_recursion(const int *links, int *out, int depth) { out[threadIdx.x] = chain(links, depth); }

template <int WORDS> __device__ __noinline__ int descend(int left)
{
    volatile int frame[WORDS];
    frame[(unsigned)left % WORDS] = left;
    return left ? descend<WORDS>(left - 1) ^ frame[(unsigned)left % WORDS] : 0;
}
template <int WORDS> __global__ void endless_recursion(int *out, int depth) { out[threadIdx.x] = descend<WORDS>(depth); }

__device__ int step_down(int left);
__device__ int (*next_step)(int) = step_down;
__device__ int step_down(int left) { return left ? next_step(left - 2) * 3 % 7 : 1; }
__global__ void recursion_by_pointer(int *out, int depth) { out[threadIdx.x] = next_step(depth); }
