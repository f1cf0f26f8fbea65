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
