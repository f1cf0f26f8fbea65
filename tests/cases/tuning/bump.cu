// Adds `step` and `extra` in place. Each wasted load waits for the last, so less waste is faster on any device.
#pragma kiln kernel bump(inout values[n], n, step)
#pragma kiln constant unsigned extra[1]
#pragma kiln tune WASTE = 60, 25, 0
#pragma kiln require WASTE > 0 || n < 5000
#pragma kiln let IS_WHOLE = n % 64 == 0 else 0
#pragma kiln block 64
#pragma kiln grid ceil_div(n, 64)

__constant__ unsigned extra[1];

__global__ void bump(unsigned *values, int n, unsigned step)
{
    int i = blockIdx.x * 64 + threadIdx.x;
    if (!IS_WHOLE && i >= n)
        return;
    unsigned before = values[i];
    volatile unsigned *value = values + i;
#pragma unroll 1
    for (int wasted = 0; wasted < WASTE; wasted++)
        value += *value - before;
    *value = before + step + extra[0];
}
