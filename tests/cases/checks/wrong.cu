// One mistake in each kernel, or in the launch that cases.tsv gives it.

__device__ int rank() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void unguarded(const float *in, float *out) { out[rank()] = in[rank()]; }

__global__ void stencil(const float *in, float *out, int n)
{
    int i = rank();
    float left = in[i - 1];
    float right = in[i + 1];
    out[i] = left + right;
}

__global__ void far_index(const float *in, float *out, long step) { out[rank()] = in[rank() * step]; }

__global__ void vector_tail(const float *in, float *out, int n)
{
    if (rank() * 4 < n) out[rank()] = reinterpret_cast<const float4 *>(in)[rank()].w + reinterpret_cast<const float4 *>(in)[rank()].x;
}

__global__ void shifted_vector(const float *in, float4 *out) { out[rank()] = reinterpret_cast<const float4 *>(in + 1)[rank()]; }

__global__ void histogram(const int *in, int *bins) { atomicAdd(bins + in[rank()], 1); }

__device__ __noinline__ float total(const float *values, int n)
{
    float sum = 0;
    for (int i = 0; i <= n; i++) sum += values[i];
    return sum;
}
__global__ void in_helper(const float *a, int na, const float *b, int nb, float *out) { out[rank()] = total(a, na) + total(b, nb); }

__global__ void shared_in_helper(float *out, int n)
{
    __shared__ float tile[32];
    tile[threadIdx.x] = 1;
    __syncthreads();
    out[threadIdx.x] = total(tile, n);
}

__global__ void select_buffer(const float *even, const float *odd, float *out) { out[rank()] = (rank() & 1 ? odd : even)[rank()]; }

__global__ void two_tiles(float *out, int shift)
{
    __shared__ float first[32], second[32];
    first[threadIdx.x + shift] = 1;
    second[threadIdx.x] = 2;
    __syncthreads();
    out[threadIdx.x] = first[31 - threadIdx.x] + second[31 - threadIdx.x];
}

__global__ void square_tile(float *out)
{
    __shared__ float tile[16][16];
    tile[threadIdx.y][threadIdx.x] = 1;
    __syncthreads();
    out[threadIdx.y * blockDim.x + threadIdx.x] = tile[threadIdx.x % 16][threadIdx.y % 16];
}

__global__ void staged(const double *in, double *out)
{
    extern __shared__ double stage[];
    stage[threadIdx.x] = in[threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = stage[0];
}

template <class T> __device__ __noinline__ T *workspace() { extern __shared__ char raw_bytes[]; return (T *)raw_bytes; }
__global__ void staged_in_helper(int *out) { out[threadIdx.x] = workspace<int>()[threadIdx.x]; }

__constant__ float taps[5];
__device__ int table[10];
__global__ void past_constant(float *out) { out[rank()] = taps[rank()]; }
__global__ void past_variable(int value) { table[rank()] = value; }

__global__ void past_local(const int *in, int *out)
{
    int counts[8] = {};
    for (int i = 0; i < 16; i++) counts[in[i]]++;
    out[rank()] = counts[rank() & 7];
}

__global__ void every_other(float *out) { out[2 * rank()] = 1; }
__global__ void guarded(float *out, int n) { if (rank() < n) out[rank()] = 1; }
__global__ void second_forgotten(float *sums, float *squares) { sums[rank()] = 1; }
__global__ void writes_the_value_there(int *out, int n) { if (rank() < n) out[rank()] = 0; }

__global__ void sides_swapped(const short *in, short *out, int width, int height)
{
    int x = rank(), y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) out[y * height + x] = in[y * width + x];
}

__global__ void one_block(int *out) { out[threadIdx.x] = 1; }
__global__ void plane(int *out) { out[threadIdx.y * blockDim.x + threadIdx.x] = 1; }
__global__ void counted(const int *in, int *out) { atomicAdd(out, in[threadIdx.x]); }

__global__ void pointer_table(const float *a, const float *b, const float *c, float *out)
{
    const float *rows[] = {a, b, c};
    out[rank()] = rows[rank() % 3][rank() / 3];
}

__device__ __noinline__ float *place(float *base, int i) { return base + i; }
__global__ void returned_pointer(float *out) { *place(out, rank()) = 1; }

__global__ void loaded_pointer(float *const *rows, float *out) { out[rank()] = rows[0][rank()]; }

__global__ void overflowing(const char *in, char *out, int pitch) { out[rank()] = in[rank() * pitch]; }

struct Body { float x, y, z, mass; double charge; };
__global__ void bodies(const Body *in, float *out) { out[rank()] = in[rank() + 1].mass; }

__global__ void copied(const float *in, float *out, int n) { memcpy(out, in, n * sizeof(float)); }

__global__ void in_intrinsic(const float *in, float *out)
{
    out[rank()] = __ldg(in + rank() + 1);
}

__global__ void endless_search(const int *in, int *out, int wanted)
{
    long at = 0;
    while (in[at] != wanted) at++;
    *out = at;
}

__global__ void asserts_on_zero(const int *in, int *out)
{
    assert(in[rank()] != 0);
    out[rank()] = 1;
}

__device__ __noinline__ void put_one(float *to) { *to = 1; }
__device__ __noinline__ void put_two(float *to) { *to = 2; }
__device__ void (*putters[])(float *) = {put_one, put_two};
__global__ void past_function_table(float *out) { putters[rank()](out + rank()); }

#include "helper.cuh"
__global__ void in_header(const float *in, float *out) { out[rank()] = at(in, rank() + 1); }

__global__ void talkative(int *out) { out[threadIdx.x] = 1; if (!threadIdx.x) printf("done\n"); }

__global__ void ping_pong(float *a, float *b, int steps)
{
    for (int step = 0; step < steps; step++) {
        b[threadIdx.x] = 1;
        float *swap = a;
        a = b;
        b = swap;
    }
}

__global__ void either_branch(const int *in, int *out)
{
    if (in[rank()] > 0)
        out[rank() + 1] = 1;
    else
        out[rank()] = 2;
}

__global__ void differences(const float *in, float *out)
{
    unsigned i = threadIdx.x;
    out[i] = in[i] - in[i - 1];
}

__global__ void picture(float *out, int width, int height)
{
    int x = rank(), y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) out[y * width + x] = 1;
}
