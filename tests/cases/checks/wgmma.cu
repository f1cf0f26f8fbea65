// Multiplies ones, 64x16 by 16x32, in the layouts that the descriptors give. Their addresses count from `tiles`.
template <int TRANSPOSED> __global__ void product(float *out, unsigned long long a, unsigned long long b, int words)
{
    extern __shared__ __align__(1024) unsigned tiles[];
    for (int i = threadIdx.x; i < words; i += 128) tiles[i] = 0x3C003C00;
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    unsigned start = (__cvta_generic_to_shared(tiles) & 0x3FFFF) >> 4;
    float d[16] = {};
    asm volatile("wgmma.fence.sync.aligned;\n"
                 "wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}, %16, %17, 1, 1, 1, %18, %18;\n"
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]), "+f"(d[4]), "+f"(d[5]), "+f"(d[6]), "+f"(d[7]), "+f"(d[8]), "+f"(d[9]), "+f"(d[10]), "+f"(d[11]), "+f"(d[12]), "+f"(d[13]), "+f"(d[14]), "+f"(d[15])
                 : "l"(a + start), "l"(b + start), "n"(TRANSPOSED) : "memory");
    for (int i = 0; i < 16; i++) out[16 * threadIdx.x + i] = d[i];
}
