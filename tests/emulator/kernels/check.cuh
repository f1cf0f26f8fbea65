// Kernels that check themselves. Each runs as 4 blocks of 96 threads, with 384 bytes of dynamic shared memory.
#pragma once

enum { BLOCKS = 4, THREADS = 96 };

struct verdict {
    int failed_line, checks;
    int scratch[1022]; // zero at first
};

#define KERNEL(...) extern "C" __global__ void __VA_ARGS__(verdict *out)
#define CHECK(...) ((__VA_ARGS__) ? atomicAdd(&out->checks, 1) : atomicCAS(&out->failed_line, 0, __LINE__))

#define THREAD ((int)threadIdx.x)
#define LANE (THREAD % 32)
#define GLOBAL_THREAD ((int)blockIdx.x * THREADS + THREAD)

// Hides a value from the compilers, so that they leave the work to the device.
template <class T> __device__ T opaque(T value)
{
    static __device__ volatile int always = 1;
    return always ? value : T();
}
