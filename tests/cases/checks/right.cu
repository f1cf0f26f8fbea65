// Legal kernels that a careless checker would blame.

__device__ int rank() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void local_array(const int *in, int *out)
{
    int counts[16] = {};
    for (int i = 0; i < 64; i++) counts[in[i] & 15]++;
    out[rank()] = counts[rank() & 15];
}

__device__ float weights[8] = {1, 2, 3, 4, 5, 6, 7, 8};
__constant__ float taps[5] = {1, 4, 6, 4, 1};
__device__ float *weights_pointer = weights + 2;
__device__ unsigned ticket;

__global__ void module_variables(float *out) { out[rank()] = weights[rank() % 8] * taps[rank() % 5] + weights_pointer[rank() % 6]; }

__global__ void work_queue(int *out, int n)
{
    for (int i; (i = atomicAdd(&ticket, 1)) < n;) out[i] = i;
}

__device__ __noinline__ float total(const float *values, int n)
{
    float sum = 0;
    for (int i = 0; i < n; i++) sum += values[i];
    return sum;
}

__global__ void helper_in_every_space(const float *in, float *out, int n)
{
    __shared__ float tile[32];
    float own[4] = {1, 2, 3, (float)n};
    tile[threadIdx.x] = in[threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = total(in, n) + total(tile, 32) + total(own, 4) + total(weights, 8) + total(taps, 5);
}

__device__ __noinline__ float *place(float *base, int i) { return base + i; }

__global__ void returned_pointer(float *out) { *place(out, rank()) = 1; }

__global__ void select_buffer(const float *even, const float *odd, float *out)
{
    out[rank()] = (rank() & 1 ? odd : even)[rank() & 1 ? rank() / 2 : rank()];
}

__global__ void select_output(float *low, float *high, int split)
{
    float *to = rank() < split ? low + rank() : high + (rank() - split);
    *to = 1;
}

__global__ void ping_pong(float *a, float *b, int steps)
{
    for (int step = 0; step < steps; step++) {
        b[threadIdx.x] = a[(threadIdx.x + 1) % blockDim.x];
        __syncthreads();
        float *swap = a;
        a = b;
        b = swap;
    }
}

__global__ void shared_or_global(const float *in, float *out, int cached)
{
    __shared__ float head[16];
    if (threadIdx.x < 16) head[threadIdx.x] = in[threadIdx.x];
    __syncthreads();
    const float *from = threadIdx.x < cached ? head : in;
    out[threadIdx.x] = from[threadIdx.x];
}

__global__ void pointer_table(const float *a, const float *b, const float *c, float *out)
{
    const float *rows[] = {a, b, c};
    out[rank()] = rows[rank() % 3][rank() / 3];
}

__global__ void pointers_in_shared(float *out)
{
    __shared__ float *rows[4];
    if (threadIdx.x < 4) rows[threadIdx.x] = out + threadIdx.x * 8;
    __syncthreads();
    rows[threadIdx.x / 8][threadIdx.x % 8] = 1;
}

__global__ void one_based(const float *in, float *out, int n)
{
    const float *from = in - 1;
    float *to = out - 1;
    for (int i = rank() + 1; i <= n; i += gridDim.x * blockDim.x) to[i] = from[i];
}

__global__ void backwards(const float *in, float *out, int n)
{
    for (const float *at = in + n; at != in;) *out++ = *--at;
}

__global__ void offset_between(const float *in, float *out)
{
    long gap = out - in;
    const_cast<float *>(in)[gap + rank()] = in[rank()];
}

__global__ void vectors_and_tail(const unsigned char *in, unsigned char *out, int n)
{
    int i = rank();
    if (i < n / 16) reinterpret_cast<uint4 *>(out)[i] = reinterpret_cast<const uint4 *>(in)[i];
    if (i < n % 16) out[n / 16 * 16 + i] = in[n / 16 * 16 + i];
}

__global__ void bytes_of_words(double *out) { reinterpret_cast<char *>(out)[rank()] = 0; }

struct Padded { char tag; double value; };
__global__ void padded(Padded *out) { out[rank()].tag = 1; out[rank()].value = 2; }

__global__ void triples(const float3 *in, float3 *out) { out[rank()] = in[rank()]; }

__global__ void histogram(const int *in, int *bins) { atomicAdd(bins + (in[rank()] & 7), 1); }

__global__ void byte_atomics(unsigned char *flags)
{
    size_t address = (size_t)(flags + rank());
    atomicOr((unsigned *)(address & ~(size_t)3), 1u << (address & 3) * 8);
}

__global__ void carved_shared(double *out)
{
    extern __shared__ char pool[];
    char *tags = pool;
    double *values = (double *)(((size_t)(tags + 33) + 7) & ~(size_t)7);
    tags[threadIdx.x] = 1;
    values[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = values[31 - threadIdx.x] + tags[31 - threadIdx.x];
}

__global__ void static_and_dynamic(float *out)
{
    __shared__ float fixed[32];
    extern __shared__ float given[];
    fixed[threadIdx.x] = given[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = (threadIdx.x & 1 ? fixed : given)[31 - threadIdx.x];
}

__global__ void warp_sums(const float *in, float *out)
{
    float sum = in[rank()];
    for (int step = 16; step; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
    if (threadIdx.x % 32 == 0) out[rank() / 32] = sum;
}

__global__ void optional_input(const float *bias, float *out) { out[rank()] = bias ? bias[rank()] : 0; }

__device__ __noinline__ void put_one(float *to) { *to = 1; }
__device__ __noinline__ void put_two(float *to) { *to = 2; }
__device__ void (*putters[])(float *) = {put_one, put_two};
__global__ void function_pointers(float *out) { putters[rank() & 1](out + rank()); }

struct Shape { __device__ virtual float area(const float *sides) const = 0; };
struct Square : Shape { __device__ float area(const float *sides) const override { return sides[0] * sides[0]; } };
struct Oblong : Shape { __device__ float area(const float *sides) const override { return sides[0] * sides[1]; } };
__device__ __noinline__ float area_of(const Shape &shape, const float *sides) { return shape.area(sides); }
__global__ void virtual_calls(const float *sides, float *out) { out[rank()] = area_of(Square(), sides + 1) + area_of(Oblong(), sides); }

__global__ void strings(char *out)
{
    const char *word = threadIdx.x < 4 ? "kiln" : "pottery";
    out[threadIdx.x] = word[threadIdx.x % 4];
    if (threadIdx.x == 0) printf("%s\n", word);
}

__global__ void copied(const float *in, float *out, int n)
{
    memcpy(out + rank() * n, in + rank() * n, n * sizeof(float));
}

__global__ void read_only(const float *__restrict__ in, volatile float *out) { out[rank()] = __ldg(in + rank()) + __ldcs(in); }

__global__ void by_lane(int *out)
{
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    out[lane] = lane;
}

__global__ void predicated_assembly(const int *in, int *out, int n)
{
    int value = 0;
    asm("{ .reg .pred p; setp.lt.s32 p, %2, %3; @p ld.global.u32 %0, [%1]; }" : "+r"(value) : "l"(in + rank()), "r"(rank()), "r"(n));
    out[rank()] = value;
}

__global__ void shared_by_offset(float *out)
{
    __shared__ float tile[32];
    unsigned address = (unsigned)__cvta_generic_to_shared(tile) + threadIdx.x * 4;
    asm volatile("st.shared.f32 [%0], %1;" ::"r"(address), "f"(1.0f) : "memory");
    __syncthreads();
    out[threadIdx.x] = tile[31 - threadIdx.x];
}

__global__ void shuffled_pointer(const float *in, float *out)
{
    const float *mine = in + threadIdx.x;
    out[threadIdx.x] = *(const float *)__shfl_xor_sync(~0u, (unsigned long long)mine, 1);
}

__global__ void clamped_pointer(const float *in, float *out, int n)
{
    const float *at = in + rank(), *last = in + n - 1;
    out[rank()] = *(at < last ? at : last);
}

struct Node { Node *next; int value; };
__global__ void linked_list(Node *nodes, int *out, int n)
{
    for (int i = 0; i < n; i++) nodes[i] = {i + 1 < n ? nodes + i + 1 : nullptr, i};
    for (volatile Node *node = nodes; node; node = node->next) out[node->value] = 1;
}

__global__ void volume(float *out)
{
    int x = rank(), y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x < 5 && y < 6 && z < 7) out[(z * 6 + y) * 5 + x] = 1;
}

__global__ void head_count(int *count) { atomicAdd(count, 1); }

__global__ void cleared(char *out, int n) { memset(out + rank() * n, 0, n); }

struct Large { int values[300]; };
__global__ void large_elements(Large *out) { out[rank()].values[299 - rank()] = 1; }

__global__ void by_cases(const float *a, const float *b, float *out)
{
    static __shared__ float first;
    const float *from;
    switch (threadIdx.x % 5) {
    case 0: from = a; break;
    case 1: from = b + 3; break;
    case 2: from = weights + 7; break;
    case 3: from = taps + 4; break;
    default: from = &first;
    }
    if (threadIdx.x == 0) first = *b;
    __syncthreads();
    out[threadIdx.x] = *from;
}

struct Span { float *data; int n; };
__device__ __noinline__ Span tail(Span span) { return {span.data + 1, span.n - 1}; }
__device__ __noinline__ void fill(Span span, float &last) { for (int i = 0; i < span.n; i++) last = span.data[i] = i; }
__global__ void structs_in_calls(float *out, int n)
{
    float last;
    fill(tail({out, n}), last);
    out[0] = last;
}
