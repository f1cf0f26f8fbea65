// Values that are unwritten, from an absent lane, or NaNs. Only those that are used are mistakes.

__global__ void loaded_not_used(float *out, int valid, int used)
{
    __shared__ float stage[64];
    if (threadIdx.x < valid) stage[threadIdx.x] = threadIdx.x;
    __syncthreads();
    float value = ((volatile float *)stage)[threadIdx.x] * 2;
    out[threadIdx.x] = threadIdx.x < used ? value : 0;
}

__global__ void bytes_like_the_poison(unsigned char *out, int valid)
{
    __shared__ unsigned char stage[64];
    if (threadIdx.x < valid) stage[threadIdx.x] = 0xCD;
    __syncthreads();
    out[threadIdx.x] = stage[63 - threadIdx.x];
}

struct __align__(16) Padded { int a, b, c; };
__global__ void padding(Padded *out, int slot)
{
    __shared__ Padded stage[32];
    stage[threadIdx.x].a = stage[threadIdx.x].b = stage[threadIdx.x].c = slot;
    __syncthreads();
    *(int4 *)&out[threadIdx.x] = *(int4 *)&stage[threadIdx.x ^ slot];
}

__global__ void decides(int *out, int as_index)
{
    __shared__ int flags[32];
    if (threadIdx.x > 0) flags[threadIdx.x] = threadIdx.x;
    __syncthreads();
    int flag = flags[threadIdx.x];
    if (as_index) out[flag & 63] = 1;
    else if (flag > 0) atomicAdd(out, 1);
}

__global__ void bins_not_cleared(int *out)
{
    __shared__ int bins[4];
    atomicAdd(&bins[threadIdx.x % 4], 1);
    __syncthreads();
    if (threadIdx.x < 4) out[threadIdx.x] = bins[threadIdx.x];
}

__global__ void counted_into(int *count) { atomicAdd(count, threadIdx.x); }

__global__ void partial_warp(int *total, int n)
{
    int sum = 1;
    for (int step = 16; step; step /= 2) {
        int other = __shfl_down_sync(~0u, sum, step);
        if (threadIdx.x + step < n) sum += other;
    }
    if (threadIdx.x == 0) *total = sum;
}

__global__ void roots(const float *in, float *out, int masks)
{
    float root = sqrtf(in[threadIdx.x] - 2);
    out[threadIdx.x] = masks ? fmaxf(root, 0) : root;
}

__global__ void overwritten(const float *in, volatile float *out)
{
    out[threadIdx.x] = in[threadIdx.x] / in[0];
    out[threadIdx.x] = 0;
}

__device__ __noinline__ double mean(double sum, int count) { return sum / count; }
__global__ void through_shared(double *out, int count)
{
    __shared__ double means[32];
    means[threadIdx.x] = mean(threadIdx.x ? 1 : 0, count);
    __syncthreads();
    out[threadIdx.x] = means[31 - threadIdx.x] + 1;
}

__global__ void on_purpose(float *out, float scale) { out[threadIdx.x] = threadIdx.x % 2 ? NAN : scale * threadIdx.x; }

__global__ void powers(const float *in, float *out, float exponent)
{
    out[threadIdx.x] = powf(in[threadIdx.x] - threadIdx.x, exponent);
}

__global__ void marks_missing(const float *in, float *out)
{
    float missing = __int_as_float(0x7FFFFFFF), cube = powf(in[threadIdx.x], 3.5f);
    out[threadIdx.x] = threadIdx.x % 2 ? missing : cube;
}

__global__ void wrapped(const float *in, float *out, float period) { out[threadIdx.x] = fmodf(in[threadIdx.x], period); }
__global__ void wrapped_wide(const double *in, double *out, double period) { out[threadIdx.x] = fmod(in[threadIdx.x], period); }
__global__ void nearest(const float *in, float *out, float period) { out[threadIdx.x] = remainderf(in[threadIdx.x], period); }

__global__ void sums_in_registers(const float *in, float *out, int rows)
{
    float sums[2];
#pragma unroll 1
    for (int row = 0; row < rows; row++)
        for (int i = 0; i < 2; i++) sums[i] += in[row * 2 + i];
    out[threadIdx.x] = sums[0] * sums[1];
}

__global__ void set_where_valid(const int *in, int *out, int valid, int used)
{
    int value;
    if (threadIdx.x < valid) value = in[threadIdx.x];
    __syncthreads();
    int square = __shfl_sync(~0u, value * value, threadIdx.x);
    out[threadIdx.x] = threadIdx.x < used ? square : 0;
}

__global__ void added_in_shared(float *out, int valid)
{
    __shared__ float stage[32];
    if (threadIdx.x < valid) stage[threadIdx.x] = 1;
    __syncthreads();
    stage[31 - threadIdx.x] += threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = stage[threadIdx.x];
}

__global__ void says_hello(float *out, float zero)
{
    out[threadIdx.x] = zero / zero;
    if (threadIdx.x == 0) printf("hello\n");
}

// The load of unwritten memory, whose value is dropped, calls for a replay.
__global__ void counts_its_arguments(int *out, int valid)
{
    __shared__ int tile[32];
    if (threadIdx.x < valid) tile[threadIdx.x] = 1;
    int loaded = ((volatile int *)tile)[threadIdx.x];
    out[threadIdx.x] = (threadIdx.x < valid ? loaded : 0) + printf("%d%d\n", 1, 2);
}
