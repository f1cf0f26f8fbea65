extern __shared__ __align__(1024) unsigned tiles[];

// Multiplies 64x16 by 16x32, in the layouts that the descriptors give. Their addresses count from `tiles`.
template <int TRANSPOSED> __device__ void multiply(float *out, unsigned long long a, unsigned long long b)
{
    unsigned start = (__cvta_generic_to_shared(tiles) & 0x3FFFF) >> 4;
    float d[16] = {};
    asm volatile("wgmma.fence.sync.aligned;\n"
                 "wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}, %16, %17, 1, 1, 1, %18, %18;\n"
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]), "+f"(d[4]), "+f"(d[5]), "+f"(d[6]), "+f"(d[7]), "+f"(d[8]), "+f"(d[9]), "+f"(d[10]), "+f"(d[11]), "+f"(d[12]), "+f"(d[13]), "+f"(d[14]), "+f"(d[15])
                 : "l"(a + start), "l"(b + start), "n"(TRANSPOSED) : "memory");
    for (int i = 0; i < 16; i++) out[16 * threadIdx.x + i] = d[i];
}

template <int TRANSPOSED> __global__ void product(float *out, unsigned long long a, unsigned long long b, int words)
{
    for (int i = threadIdx.x; i < words; i += 128) tiles[i] = 0x3C003C00; // two halves that are 1
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    multiply<TRANSPOSED>(out, a, b);
}

// Both matrices are one box of 2048 bytes, which the mbarrier follows.
struct alignas(64) Map { long long opaque[16]; };
__global__ void product_of_box(const __grid_constant__ Map map, float *out, unsigned long long layout)
{
    unsigned box = __cvta_generic_to_shared(tiles), full = box + 2048;
    if (threadIdx.x == 0)
        asm volatile("mbarrier.init.shared.b64 [%2], 1; fence.proxy.async;"
                     "mbarrier.arrive.expect_tx.shared.b64 _, [%2], 2048;"
                     "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {0, 0}], [%2];"
                     ::"r"(box), "l"(&map), "r"(full) : "memory");
    __syncthreads();
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }" ::"r"(full) : "memory");
    multiply<0>(out, layout, layout);
}

// Sixteen bytes become twos: before the barrier, or after it by a fifth warp that takes no part in the product.
template <int TRANSPOSED> __global__ void touched(float *out, unsigned long long a, unsigned long long b, int words, int piece, int is_late)
{
    for (int i = threadIdx.x; i < words; i += 160) tiles[i] = i / 4 == piece && !is_late ? 0x40004000 : 0x3C003C00;
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    if (threadIdx.x < 128) multiply<TRANSPOSED>(out, a, b);
    else if (threadIdx.x == 128 && is_late) tiles[4 * piece + 1] = 0x40004000;
}

// Starts a product of 64x16 by 16x8, whose matrices have no swizzle.
__device__ void begin(float (&d)[4], const void *a, const void *b)
{
    auto describe = [](const void *matrix) { return (__cvta_generic_to_shared(matrix) & 0x3FFFF) >> 4 | 8 << 16 | 16ull << 32; };
    asm volatile("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0; wgmma.commit_group.sync.aligned;"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(describe(a)), "l"(describe(b)) : "memory");
}
#define FINISH(d, pending) asm volatile("wgmma.wait_group.sync.aligned " #pending ";" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])::"memory")
#define PUBLISH() asm volatile("fence.proxy.async;" ::: "memory")

// Each warp stores its own rows of the left matrix, and so needs no barrier for them. With `mistake` at 0 a kernel is right.
__global__ void in_turns(float *out, int mistake)
{
    __shared__ __align__(128) uint4 left[2][128], right[16];
    float d[4] = {};
    unsigned t = threadIdx.x;
#pragma unroll 1
    for (unsigned turn = 0; turn < 3; turn++) {
        if (t < 16) right[t] = {turn};
        PUBLISH();
        if (mistake != 1) __syncthreads();
        left[t / 128][t % 128 ^ (mistake == 2 ? 32 : 1)] = {turn};
        PUBLISH();
        __syncwarp();
        begin(d, left[t / 128], right);
        if (mistake == 3) __syncthreads();
        FINISH(d, 0);
        if (mistake < 3) __syncthreads();
    }
    out[t] = d[0] + d[1] + d[2] + d[3];
}

// A producer warp fills three stages. One thread frees a stage for its whole warpgroup, with one product still in flight.
#define BARRIER(instruction, barrier, ...) asm volatile(instruction ::"r"((unsigned)__cvta_generic_to_shared(barrier)), ##__VA_ARGS__ : "memory")
#define AWAIT(barrier, parity) BARRIER("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }", barrier, "r"(parity))
__global__ void pipeline(float *out, int releaser, int mistake)
{
    __shared__ __align__(128) uint4 stages[3][128];
    __shared__ long long full[3], empty[3];
    if (threadIdx.x < 3) { BARRIER("mbarrier.init.shared.b64 [%0], 32;", &full[threadIdx.x]); BARRIER("mbarrier.init.shared.b64 [%0], 1;", &empty[threadIdx.x]); }
    __syncthreads();
    if (threadIdx.x >= 128) {
#pragma unroll 1
        for (unsigned turn = 0; turn < 20; turn++) {
            if (mistake >= 2) for (long long start = clock64(); clock64() - start < 400000;) __nanosleep(1000);
            if (turn >= 3) AWAIT(&empty[turn % 3], (turn / 3 - 1) % 2);
            for (int i = threadIdx.x % 32; i < 128; i += 32) stages[turn % 3][i] = {turn};
            PUBLISH();
            BARRIER("mbarrier.arrive.shared.b64 _, [%0];", &full[turn % 3]);
        }
        return;
    }
    float d[4] = {};
#pragma unroll 1
    for (unsigned turn = 0; turn < 20; turn++) {
        AWAIT(&full[turn % 3], turn / 3 % 2);
        begin(d, stages[turn % 3], stages[turn % 3]);
        if (mistake == 0) FINISH(d, 1);
        else if (mistake < 3) FINISH(d, 2);
        if (turn > 0 && threadIdx.x == releaser) BARRIER("mbarrier.arrive.shared.b64 _, [%0];", &empty[(turn - 1) % 3]);
        if (mistake == 3) FINISH(d, 1);
    }
    FINISH(d, 0);
    out[threadIdx.x] = d[0] + d[1] + d[2] + d[3];
}

// One warp writes before its own wait, which the other three have passed.
__global__ void slow_writer(float *out, int mistake)
{
    __shared__ __align__(128) uint4 both[128];
    float d[4] = {};
    both[threadIdx.x] = {};
    PUBLISH();
    __syncthreads();
    begin(d, both, both);
    for (long long start = clock64(); threadIdx.x < 32 && clock64() - start < 400000;) __nanosleep(1000);
    if (threadIdx.x == 0 && mistake) both[127].x = 1;
    FINISH(d, 0);
    if (threadIdx.x == 0) both[127].y = 1;
    out[threadIdx.x] = d[0];
}

// The threads from `count` on return, or wait for the others.
__global__ void short_of_warps(float *out, int count, int waits)
{
    __shared__ __align__(128) uint4 both[128];
    float d[4] = {};
    for (int i = threadIdx.x; i < 128; i += blockDim.x) both[i] = {};
    PUBLISH();
    __syncthreads();
    if (threadIdx.x < count) { begin(d, both, both); FINISH(d, 0); }
    if (waits) __syncthreads();
    out[threadIdx.x] = d[0];
}

// The producer is far ahead, and its clock too. A right consumer frees the stage `behind` the one that it has just begun.
__global__ void bulk_pipeline(const uint4 *in, float *out, int behind)
{
    __shared__ __align__(128) uint4 stages[3][128];
    __shared__ long long full[3], empty[3];
    if (threadIdx.x < 3) { BARRIER("mbarrier.init.shared.b64 [%0], 1;", &full[threadIdx.x]); BARRIER("mbarrier.init.shared.b64 [%0], 128;", &empty[threadIdx.x]); }
    PUBLISH();
    __syncthreads();
#pragma unroll 1
    for (unsigned turn = 0; turn < 9 && threadIdx.x == 128; turn++) {
        if (turn >= 3) AWAIT(&empty[turn % 3], (turn / 3 - 1) % 2);
        BARRIER("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 2048; cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%1], [%2], 2048, [%0];",
                &full[turn % 3], "r"((unsigned)__cvta_generic_to_shared(stages[turn % 3])), "l"(in));
    }
    if (threadIdx.x >= 128) return;
    float d[4] = {};
#pragma unroll 1
    for (unsigned turn = 0; turn < 9; turn++) {
        AWAIT(&full[turn % 3], turn / 3 % 2);
        begin(d, stages[turn % 3], stages[turn % 3]);
        FINISH(d, 1);
        if (turn >= behind) BARRIER("mbarrier.arrive.shared.b64 _, [%0];", &empty[(turn - behind) % 3]);
    }
    FINISH(d, 0);
    out[threadIdx.x] = d[0];
}

// Each warp reads its scales before the product, or by mistake the second reads them after it. One thread frees them for all.
__global__ void scaled(float *out, int mistake)
{
    __shared__ __align__(128) uint4 both[128];
    __shared__ volatile float scales[128];
    __shared__ long long empty;
    unsigned t = threadIdx.x;
    if (t == 0) BARRIER("mbarrier.init.shared.b64 [%0], 1;", &empty);
    if (t < 128) both[t] = {}, scales[t] = 1;
    PUBLISH();
    __syncthreads();
    if (t >= 128) {
        for (long long start = clock64(); clock64() - start < 4000000;) __nanosleep(20000);
        AWAIT(&empty, 0);
        for (int i = t - 128; i < 128; i += 32) ((float *)scales)[i] = 2;
        return;
    }
    float d[4] = {}, scale = scales[t];
    begin(d, both, both);
    FINISH(d, 0);
    if (mistake && t / 32 == 1) scale += scales[t];
    if (t == 0) BARRIER("mbarrier.arrive.shared.b64 _, [%0];", &empty);
    out[t] = scale * d[0];
}
