/* What an instruction does to order the accesses of different threads. */
#pragma once

#include "check/rewrite/access.h"

typedef enum sync_kind {
    SYNC_NONE,
    SYNC_MEETING, /* of a warp: __syncwarp, a shuffle, a vote and the like */
    SYNC_BARRIER, /* of a block, or of `count` threads of it */
    SYNC_BARRIER_ARRIVAL,
    SYNC_CLUSTER_ARRIVAL,
    SYNC_CLUSTER_WAIT,
    SYNC_FENCE,
    SYNC_MBARRIER_ARRIVAL,
    SYNC_MBARRIER_TEST,
    SYNC_COMMIT, /* of a group of asynchronous work */
    SYNC_GROUP_WAIT,
    SYNC_COPY_ARRIVAL, /* at an mbarrier, once the thread's copies have landed */
} sync_kind;

typedef struct sync_step {
    sync_kind kind;
    const ptx_operand *mask;      /* of a meeting */
    guard_shuffle shuffle;        /* whose operands are its value, b, c and mask */
    const ptx_operand *number;    /* of a barrier; or the groups that may stay in flight, with NULL for none */
    const ptx_operand *count;     /* of a barrier's threads, or of arrivals at an mbarrier; or NULL */
    const ptx_operand *expected;  /* the bytes that an mbarrier is told to expect, or NULL */
    const ptx_operand *completed; /* or that it is told have come */
    uint32_t queues;              /* of a commit or a wait: a bit for each guard_queue_kind that it is for */
    uint32_t scope;       /* of a fence or a release: GUARD_FOR_CLUSTER and GUARD_FOR_GRID, as far as it reaches */
    bool releases;        /* a store or an atomic is also a fence */
    bool needs_warpgroup; /* a GPU hangs or faults unless all four warps issue it */
} sync_step;

sync_step sync_of(const ptx_instruction *instruction);

/* Whether it is __syncthreads, or one of its forms that also count. */
static inline bool sync_is_syncthreads(sync_step sync)
{
    return sync.kind == SYNC_BARRIER && !sync.count && sync.number->kind == PTX_INTEGER && sync.number->value == 0;
}

/* Whether it is an arrival or a wait at a barrier of the block or the cluster. */
static inline bool sync_is_barrier(sync_step sync)
{
    return sync.kind >= SYNC_BARRIER && sync.kind <= SYNC_CLUSTER_WAIT;
}
