// Tensor maps that a kernel changes, and boxes that are not whole rows. It needs sm_90a; tests/check/tensor_maps.c launches it.
#define ASM(...) asm volatile(__VA_ARGS__ : "memory")
#define SHARED(pointer) (unsigned)__cvta_generic_to_shared(pointer)

struct alignas(64) Map { long long opaque[16]; };
enum { BOX_WORDS = 512 };

// Loads the box at (x, 1, 1, ...), which has `bytes`, and hands out all of shared memory. It stores the box by `to`, if there is that.
__device__ void move_box(const Map *from, const Map *to, int *out, int rank, int x, int bytes)
{
    __shared__ __align__(1024) int box[BOX_WORDS];
    __shared__ long long full;
    for (int i = threadIdx.x; i < BOX_WORDS; i += 32) box[i] = -1;
    ASM("fence.proxy.async;" ::);
    __syncwarp();
#define OPERANDS ::"r"(SHARED(box)), "l"(from), "r"(SHARED(&full)), "r"(x), "r"(bytes), "l"(to)
#define LOAD(rank, corner) ASM("cp.async.bulk.tensor." rank ".shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {" corner "}], [%2];" OPERANDS)
    if (threadIdx.x == 0) {
        ASM("mbarrier.init.shared.b64 [%2], 1; fence.proxy.async; mbarrier.arrive.expect_tx.shared.b64 _, [%2], %4;" OPERANDS);
        if (rank == 3) LOAD("3d", "%3, 1, 1");
        if (rank == 4) LOAD("4d", "%3, 1, 1, 1");
        if (rank == 5) LOAD("5d", "%3, 1, 1, 1, 1");
    }
    __syncwarp();
    ASM("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%2], 0; @!p bra again; }" OPERANDS);
    for (int i = threadIdx.x; i < BOX_WORDS; i += 32) out[i] = box[i];
    if (threadIdx.x == 0 && to) ASM("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%5, {%3, 1, 1}], [%0]; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" OPERANDS);
}

__global__ void moves(const __grid_constant__ Map from, const __grid_constant__ Map to, int *out, int *stored, int rank, int x, int bytes)
{
    move_box(&from, stored ? &to : nullptr, out, rank, x, bytes);
}

// Makes any map into one of `depth` planes of 3x8 numbers from `in`, with boxes of 2x2x4. It does most of that in shared
// memory, `shift` bytes from its copy there, and the rest in `made`.
__global__ void remakes(const __grid_constant__ Map any, Map *made, const int *in, int *out, int depth, int shift)
{
    __shared__ Map own;
#define REPLACE(field, rest) ASM("tensormap.replace.tile." field ".shared::cta.b1024." rest ";" ::"r"(SHARED(&own) + shift), "l"(in), "r"(depth))
    if (threadIdx.x == 0) {
        own = any;
        REPLACE("global_address", "b64 [%0], %1");
        REPLACE("rank", "b32 [%0], 2");
        REPLACE("elemtype", "b32 [%0], 3");
        REPLACE("interleave_layout", "b32 [%0], 0");
        REPLACE("swizzle_mode", "b32 [%0], 0");
        REPLACE("fill_mode", "b32 [%0], 0");
        REPLACE("global_dim", "b32 [%0], 0, 8");
        REPLACE("global_dim", "b32 [%0], 1, 3");
        REPLACE("global_dim", "b32 [%0], 2, %2");
        REPLACE("global_stride", "b64 [%0], 0, 32");
        REPLACE("global_stride", "b64 [%0], 1, 96");
        REPLACE("box_dim", "b32 [%0], 0, 4");
        REPLACE("box_dim", "b32 [%0], 1, 2");
        REPLACE("element_stride", "b32 [%0], 1, 1");
    }
    __syncwarp();
    ASM("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;" ::"l"(made), "r"(SHARED(&own)));
    __syncwarp();
    if (threadIdx.x == 0) ASM("tensormap.replace.tile.box_dim.global.b1024.b32 [%0], 2, 2; fence.proxy.tensormap::generic.release.gpu;"
                              "fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(made));
    move_box(made, nullptr, out, 3, 4, 64);
}

// A GPU faults on each of these.
__global__ void wild_hints(long long address)
{
    ASM("prefetch.tensormap [%0]; cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {0, 0}];"
        "discard.global.L2 [%0], 128; applypriority.global.L2::evict_normal [%0], 128;" ::"l"(address));
}

__global__ void resizes(Map *made, int differ)
{
    if (threadIdx.x == 0) ASM("tensormap.replace.tile.global_dim.global.b1024.b32 [%0], 0, %1;" ::"l"(made), "r"(8 + differ * blockIdx.x));
}

// Each block copies a map of its own to the same place. They are all alike, or else they `differ`.
__global__ void publishes(Map *made, int differ)
{
    __shared__ Map own;
    ((int *)&own)[threadIdx.x] = differ * blockIdx.x;
    ASM("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;" ::"l"(made), "r"(SHARED(&own)));
}
