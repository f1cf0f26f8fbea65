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
