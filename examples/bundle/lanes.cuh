#pragma once

// The sum over each group of `lanes` threads. The whole warp calls it.
__device__ inline int sum_of_lanes(int value, int lanes)
{
    for (int step = lanes / 2; step > 0; step /= 2)
        value += __shfl_xor_sync(0xffffffff, value, step);
    return value;
}
