// Vector clocks, for kernels that synchronise by more than __syncthreads and a warp's meetings. layout_shadow.h lists
// their entries. Each warp has one for what it knows, and each object one for what releases have left in it. If an
// access happens before another, its time is below its entry in the vector of the other's warp.
#pragma once

#include "shadow.cuh"

enum { WARPGROUP = 4 };

static __device__ guard_block *block_of(const guard_warp *warp)
{
    return at<guard_block>(warp->block);
}

static __device__ guard_block *cluster_of(const guard_warp *warp)
{
    return module_has(GUARD_HAS_CLUSTERS) ? at<guard_block>(block_of(warp)->cluster) : block_of(warp);
}

static __device__ uint32_t time_of(const guard_stamps &stamps, uint64_t stamp)
{
    return (uint32_t)((stamp & stamps.major) >> stamps.major_shift);
}

static __device__ uint32_t warp_of(const guard_stamps &stamps, uint64_t stamp)
{
    return (stamp >> stamps.warp_shift) % 32;
}

static __device__ uint32_t lane_of(uint64_t stamp)
{
    return (stamp >> (module_site_bits() + GUARD_VALUE_BITS)) % 32;
}

// The record of the block that left a stamp, which is in the warp's cluster.
static __device__ guard_block *block_that_left(uint64_t stamp, const guard_shadow &shadow, const guard_warp *warp)
{
    int64_t blocks_away = (int32_t)(block_number(shadow.stamps, stamp) - block_number(shadow.stamps, warp->stamp));
    return at<guard_block>(warp->block + blocks_away * shadow.blocks.stride);
}

// The record of the block whose shared memory an access is to.
static __device__ guard_block *block_of_owner(access access, const guard_warp *warp)
{
    return at<guard_block>(warp->block + blocks_to_owner(access, warp) * access.table->shadow.blocks.stride);
}

static __device__ bool has_vectors(const guard_warp *warp)
{
    return module_traits() & warp->traits & GUARD_HAS_VECTORS;
}

static __device__ guard_lanes *lanes_of(const guard_shadow &shadow, const guard_block *block, uint32_t warp)
{
    return at<guard_lanes>((uint64_t)block + shadow.lanes_offset) + warp;
}

static __device__ uint32_t *vector_of(const guard_shadow &shadow, const guard_block *block, uint32_t object)
{
    return (uint32_t *)lanes_of(shadow, block, count_warps()) + object * shadow.vector_words;
}

static __device__ uint32_t *own_vector(const guard_shadow &shadow, const guard_warp *warp)
{
    return vector_of(shadow, block_of(warp), GUARD_FIRST_WARP + thread_index() / 32);
}

// What the cluster that left a stamp has handed on by its strong writes to global memory.
static __device__ uint32_t *exports_of(const guard_shadow &shadow, uint64_t stamp)
{
    return in_global<uint32_t>(shadow.exports) +
           (uint64_t)(block_number(shadow.stamps, stamp) >> shadow.rank_bits) * shadow.vector_words;
}

// The entry of the block that left a stamp. Those of its warps follow.
static __device__ uint32_t entry_of_block(const guard_shadow &shadow, uint64_t stamp)
{
    uint32_t rank = module_has(GUARD_HAS_CLUSTERS) ? block_number(shadow.stamps, stamp) % (1u << shadow.rank_bits) : 0;
    return GUARD_FIRST_BLOCK + rank * (1 + count_warps());
}

static __device__ uint32_t entry_of_copies(const guard_shadow &shadow)
{
    return GUARD_FIRST_BLOCK + shadow.cluster_blocks * (1 + count_warps());
}

// The time before which the vector knows of everything in the block that left a stamp, or of its plain `stores`.
static __device__ uint32_t known_of_block(const uint32_t *vector, const guard_shadow &shadow, uint64_t stamp,
                                          bool stores = false)
{
    return max(live(vector[entry_of_block(shadow, stamp)]),
               module_has(GUARD_HAS_CLUSTERS) ? live(vector[stores ? GUARD_CLUSTER_STORES : GUARD_WHOLE_CLUSTER]) : 0);
}

// The same for one warp of that block, as far as it has released by itself.
static __device__ uint32_t known_of_warp(const uint32_t *vector, const guard_shadow &shadow, uint64_t stamp,
                                         uint32_t warp)
{
    return live(vector[entry_of_block(shadow, stamp) + 1 + warp]);
}

// The first of the entries for other clusters, which are the last.
static __device__ uint32_t entry_of_clusters(const guard_shadow &shadow)
{
    return shadow.vector_words - shadow.far_words;
}

// Clusters take those entries in turn, and a far object has just those.
static __device__ uint32_t turn_of_cluster(const guard_shadow &shadow, uint64_t stamp)
{
    return (block_number(shadow.stamps, stamp) >> shadow.rank_bits) % shadow.far_words;
}

static __device__ uint32_t latest_of_clusters(const uint32_t *vector, const guard_shadow &shadow)
{
    uint32_t latest = 0;
#pragma unroll 1
    for (uint32_t i = entry_of_clusters(shadow); i < shadow.vector_words; i++)
        latest = max(latest, live(vector[i]));
    return latest;
}

// The time before which the vector knows of the `writes` of another cluster, or of its reads. Programs commonly signal
// with no fence that they have read something, so for a read any cluster's time will do.
static __device__ uint32_t known_of_cluster(const uint32_t *vector, const guard_shadow &shadow, uint64_t stamp,
                                            bool writes)
{
    return writes ? live(vector[entry_of_clusters(shadow) + turn_of_cluster(shadow, stamp)])
                  : latest_of_clusters(vector, shadow);
}

static __device__ uint4 read_entries(const uint32_t *first)
{
    uint4 entries;
    asm volatile("ld.volatile.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(entries.x), "=r"(entries.y), "=r"(entries.z), "=r"(entries.w)
                 : "l"(first)
                 : "memory");
    return entries;
}

// Raises each entry of a vector to the other's, but not beyond `limit`.
SHARED_FUNCTION void kiln_guard_join(uint32_t *vector, const uint32_t *other, uint32_t words, uint32_t limit)
{
#pragma unroll 1
    for (uint32_t i = 0; i < words; i += 4) {
        uint4 own = read_entries(vector + i), given = read_entries(other + i);
        if ((own.x >= given.x) & (own.y >= given.y) & (own.z >= given.z) & (own.w >= given.w))
            continue;
        atomicMax(&vector[i], min(given.x, limit));
        atomicMax(&vector[i + 1], min(given.y, limit));
        atomicMax(&vector[i + 2], min(given.z, limit));
        atomicMax(&vector[i + 3], min(given.w, limit));
    }
}

static __device__ void join(uint32_t *vector, const uint32_t *other, const guard_shadow &shadow)
{
    kiln_guard_join(vector, other, shadow.vector_words, UINT32_MAX);
}

// After a barrier of the whole block, a warp knows all that any of them has acquired.
static __device__ void hear_block(const guard_shadow &shadow, const guard_warp *warp)
{
    join(own_vector(shadow, warp), vector_of(shadow, block_of(warp), GUARD_HEARD_IN_BLOCK), shadow);
}
