// A sum in two passes. The number of blocks is tuned, and the scratch buffer between the passes follows it.
//   kiln tune sum.cu n=100000000
#pragma kiln kernel sum_parts(scratch parts[blocks], in values[n], n)
#pragma kiln tune BLOCK = 256, 128, 512, 1024
#pragma kiln tune BLOCKS_PER_MULTIPROCESSOR = 1, 2, 4, 8, 16, 32
#pragma kiln tune LOADS = 1, 2, 4, 8
#pragma kiln value blocks = max(1, min(BLOCKS_PER_MULTIPROCESSOR * device.multiprocessors, ceil_div(n, BLOCK)))
#pragma kiln block BLOCK
#pragma kiln grid blocks

#pragma kiln then sum_total(out total[1], in parts, blocks)
#pragma kiln block BLOCK
#pragma kiln grid 1

__device__ float warp_sum(float value)
{
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_down_sync(~0u, value, distance);
    return value;
}

// Each block's first thread gets the sum of its share. A thread has LOADS loads in flight.
__device__ float block_sum(const float *values, long long n)
{
    long long stride = (long long)gridDim.x * BLOCK, at = (long long)blockIdx.x * BLOCK + threadIdx.x;
    float sum = 0;
#pragma unroll 1
    for (; at < n; at += LOADS * stride)
        for (int load = 0; load < LOADS; load++)
            sum += at + load * stride < n ? values[at + load * stride] : 0;

    __shared__ float warp_sums[BLOCK / 32];
    sum = warp_sum(sum);
    if (threadIdx.x % 32 == 0)
        warp_sums[threadIdx.x / 32] = sum;
    __syncthreads();
    return warp_sum(threadIdx.x < BLOCK / 32 ? warp_sums[threadIdx.x] : 0);
}

__global__ void sum_parts(float *parts, const float *values, long long n)
{
    float sum = block_sum(values, n);
    if (threadIdx.x == 0)
        parts[blockIdx.x] = sum;
}

__global__ void sum_total(float *total, const float *parts, int blocks)
{
    float sum = block_sum(parts, blocks);
    if (threadIdx.x == 0)
        *total = sum;
}
