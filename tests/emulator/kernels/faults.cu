// Each ends its process's use of the device.

extern "C" __global__ void write_far(int *values, long long index)
{
    values[index] = 1;
}

extern "C" __global__ void read_askew(int *values, long long offset)
{
    values[0] = *(int *)((char *)values + offset);
}

extern "C" __global__ void read_host(int *values, long long address)
{
    values[0] = *(int *)address;
}

extern "C" __global__ void read_shared(int *values, long long index)
{
    __shared__ volatile int tile[32];
    values[0] = tile[index];
}

extern "C" __global__ void fail_assertion(int *, long long count)
{
    assert(count < 3);
}

extern "C" __global__ void trap(int *, long long)
{
    __trap();
}

extern "C" __global__ void call_nothing(int *values, long long address)
{
    values[0] = ((int (*)())address)();
}

__device__ __noinline__ int descend(volatile int *above, long long depth)
{
    volatile int here = *above;
    return depth == 0 ? here : descend(&here, depth - 1) + here;
}

extern "C" __global__ void overflow_stack(int *values, long long depth)
{
    values[0] = descend(values, depth);
}

// A GPU would not stop these.

extern "C" __global__ void wait_apart(int *, long long)
{
    if (threadIdx.x < 32)
        asm volatile("bar.sync 1, 64;");
    else
        asm volatile("bar.sync 2, 64;");
}

extern "C" __global__ void shuffle_alone(int *values, long long)
{
    if (threadIdx.x < 16)
        values[0] = __shfl_sync(~0u, values[0], 0);
    __syncthreads();
}

extern "C" __global__ void leave_out_own_lane(int *, long long mask)
{
    __syncwarp((unsigned)mask);
}

extern "C" __global__ void free_wrongly(int *values, long long)
{
    free(values);
}

// No fault.

extern "C" __global__ void print(int *, long long number)
{
    if (threadIdx.x == 0)
        printf("%d|%5.2f|%-4s|%c|%llx|%+.1e|%hd|%03u|%%\n", (int)-number, 2.5f, "ab", 'z', number << 36, 1234.5,
               (short)-3, 7u);
}
