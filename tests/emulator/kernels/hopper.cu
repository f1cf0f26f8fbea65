// Asynchronous copies, barriers in shared memory, and clusters.
#include "check.cuh"

#define ASM(...) asm volatile(__VA_ARGS__ : "memory")

__device__ unsigned in_shared(const void *pointer)
{
    return (unsigned)__cvta_generic_to_shared(pointer);
}

__device__ void start_barrier(unsigned barrier, int arrivals)
{
    if (THREAD == 0)
        ASM("mbarrier.init.shared.b64 [%0], %1; fence.mbarrier_init.release.cluster;" ::"r"(barrier), "r"(arrivals));
    __syncthreads();
}

__device__ bool has_passed(unsigned barrier, int parity)
{
    int passed;
    ASM("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2; selp.s32 %0, 1, 0, p; }"
        : "=r"(passed)
        : "r"(barrier), "r"(parity));
    return passed;
}

__device__ void wait_for(unsigned barrier, int parity)
{
    while (!has_passed(barrier, parity))
        continue;
}

__device__ int4 source = {1, 2, 3, 4};

KERNEL(copies_fill_what_they_do_not_read_with_zeros)
{
    __shared__ int4 tiles[THREADS];
    __shared__ unsigned long long barrier;
    int4 &own = tiles[THREAD];
    int kept = THREAD % 5;
    size_t from = __cvta_generic_to_global(&source);
    start_barrier(in_shared(&barrier), THREADS);
    ASM("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2; cp.async.commit_group; cp.async.wait_group 0;" ::"r"(
            in_shared(&own)),
        "l"(from), "r"(4 * kept));
    CHECK(own.x + own.y + own.z + own.w == kept * (kept + 1) / 2);
    ASM("{ .reg .pred p; setp.ne.s32 p, %2, 0; cp.async.ca.shared.global [%0], [%1+8], 8, p; }" ::"r"(in_shared(&own)),
        "l"(from), "r"(THREAD % 2));
    ASM("cp.async.mbarrier.arrive.shared.b64 [%0]; cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(
        in_shared(&barrier)));
    wait_for(in_shared(&barrier), 0);
    CHECK(own.y == (THREAD % 2 ? 0 : 4));
    int hinted;
    ASM("{ .reg .b64 policy; createpolicy.fractional.L2::evict_last.b64 policy, 1.0;\n"
        "ld.global.nc.L1::no_allocate.L2::cache_hint.L2::256B.s32 %0, [%1+4], policy; }"
        : "=r"(hinted)
        : "l"(from));
    CHECK(hinted == 2);
    ASM("applypriority.L2::evict_normal [%0], 128; discard.L2 [%0], 128;" ::"l"(&out->scratch[30]));
}

KERNEL(barriers_in_memory_count_arrivals_and_bytes)
{
    __shared__ unsigned long long storage;
    unsigned barrier = in_shared(&storage), pending;
    start_barrier(barrier, 5);
    if (THREAD != 0)
        return;
    ASM("{ .reg .b64 state; mbarrier.arrive.noComplete.shared.b64 state, [%1], 2;\n"
        "mbarrier.pending_count.b64 %0, state; }"
        : "=r"(pending)
        : "r"(barrier));
    CHECK(pending == 5);
    ASM("mbarrier.expect_tx.shared.b64 [%0], 64; mbarrier.arrive_drop.shared.b64 _, [%0], 3;" ::"r"(barrier));
    CHECK(!has_passed(barrier, 0));
    ASM("mbarrier.complete_tx.shared.b64 [%0], 64;" ::"r"(barrier));
    wait_for(barrier, 0);
    CHECK(!has_passed(barrier, 1));
    ASM("mbarrier.arrive.shared.b64 _, [%0], 2;" ::"r"(barrier));
    wait_for(barrier, 1);
    ASM("mbarrier.inval.shared.b64 [%0];" ::"r"(barrier));
}

KERNEL(bulk_copies_go_both_ways)
{
    __shared__ int4 tile;
    __shared__ unsigned long long storage;
    unsigned barrier = in_shared(&storage);
    int *to = &out->scratch[2 + 4 * blockIdx.x];
    start_barrier(barrier, 1);
    ASM("griddepcontrol.wait; fence.proxy.async;" ::);
    if (THREAD == 64)
        ASM("mbarrier.arrive.expect_tx.shared.b64 _, [%2], 16;\n"
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 16, [%2];" ::"r"(
                in_shared(&tile)),
            "l"(__cvta_generic_to_global(&source)), "r"(barrier));
    wait_for(barrier, 0);
    CHECK(tile.w == 4);
    if (THREAD == 0) {
        ASM("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 16;\n"
            "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; fence.proxy.async;" ::"l"(
                __cvta_generic_to_global(to)),
            "r"(in_shared(&tile)));
        CHECK(__ldcv(to + 2) == 3);
    }
}

__device__ void synchronise_cluster()
{
    __cluster_barrier_arrive();
    __cluster_barrier_wait();
}

KERNEL(__cluster_dims__(2, 1, 1) blocks_of_a_cluster_share_memory)
{
    __shared__ int values[THREADS];
    unsigned rank = __clusterRelativeBlockRank();
    CHECK(rank == blockIdx.x % 2 && __clusterRelativeBlockIdx().x == rank && __clusterIdx().x == blockIdx.x / 2);
    CHECK(__clusterSizeInBlocks() == 2 && __clusterDim().x == 2 && __clusterGridDimInClusters().x == BLOCKS / 2);
    values[THREAD] = GLOBAL_THREAD;
    synchronise_cluster();
    int *theirs = (int *)__cluster_map_shared_rank(&values[THREAD], rank ^ 1);
    CHECK(__clusterDimIsSpecified() && __cluster_query_shared_rank(theirs) == (rank ^ 1));
    CHECK(__isClusterShared(theirs) && !__isCtaShared(theirs));
    CHECK(atomicAdd(theirs, 1000) == (int)(blockIdx.x ^ 1) * THREADS + THREAD);
    synchronise_cluster();
    CHECK(values[THREAD] == GLOBAL_THREAD + 1000);
}
