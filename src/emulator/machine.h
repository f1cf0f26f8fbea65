/* A grid as it runs. One host thread takes the warps in turn, and each operation runs across a warp's lanes.
 *
 * Every lane has its own place in the code. Those at the earliest place of the deepest call run together, so lanes
 * that part at a branch join again after it. A warp runs until all its lanes wait, or it loops on a value that
 * another thread may write. */
#pragma once

#include "cuda/driver_api.h"
#include "emulator/program.h"
#include <setjmp.h>

enum { BARRIERS = 16, WARPGROUP_WARPS = 4, MOST_WARPGROUPS = 8, FAULT_CAPACITY = 900 };

/* The emulator's clock counts work, so that it gives the same times on every run. The figures are roughly what a
 * host takes for one operation of a warp, one multiplication in a matrix product, and one command. */
enum { OPERATION_NANOSECONDS = 32, PRODUCT_NANOSECONDS = 2, COMMAND_NANOSECONDS = 1000 };
enum { INTERRUPT_POLL_NANOSECONDS = 20000000 };

typedef uint32_t lane_mask;
#define EACH_LANE(lane, mask) \
    for (lane_mask rest_ = (mask), lane; rest_ && ((lane) = (lane_mask)__builtin_ctz(rest_), true); rest_ &= rest_ - 1)

/* What a launch asks for. */
typedef struct grid_request {
    const program *program;
    const routine *kernel;
    char *parameters;
    uint32_t grid[3], block[3], cluster[3];
    uint32_t dynamic_shared_bytes;
    uint32_t resident_blocks; /* how many the device holds at once */
    bool cooperative, explicit_cluster;
    int device;
    bool (*is_interrupted)(void); /* asked now and then, unless it is NULL */
} grid_request;

typedef struct fault {
    CUresult code; /* zero for none */
    char text[FAULT_CAPACITY];
} fault;

/* Runs a grid to its end or its first fault, and advances the clock. False if it was interrupted, which is the only
 * way out of a kernel that never ends. */
bool grid_run(const grid_request *request, uint64_t *clock, fault *fault);

/* One call of a function, by the lanes that made it together. */
typedef struct frame {
    const routine *routine;
    struct frame *caller; /* or the next spare frame */
    const operation *call;
    lane_mask inside;
    uint32_t depth, stack_start, stack_end;
    lanes registers[];
} frame;

struct warp {
    struct grid *grid;
    struct block *block;
    uint32_t index; /* in its block */
    uint16_t thread[3][LANES];

    /* The lanes that are running, and of those the ones for which the operation's guard holds. */
    lane_mask active, enabled;
    frame *frame;
    const operation *next, *stop; /* the running lanes are at `next`, and join others at `stop` */
    const lanes *constants;

    lane_mask alive;
    lane_mask meeting, barred, cluster_barred; /* waiting for their warp, their block, their cluster */
    lane_mask converging;                      /* waiting for all their warp, to run one instruction together */
    lane_mask cluster_arrived;
    lane_mask deferred; /* they have looped for long, so the others go first */
    bool counted;       /* it has been counted as arrived at its block's barrier */
    uint64_t slept;     /* in this turn */
    bool polled, yielding;
    bool is_waiting;              /* at an mbarrier. That takes almost no time, which is for the warps that work */
    const operation *failed_wait; /* an mbarrier's test that none of its lanes passed in this turn, or NULL */
    uint32_t spins;
    struct {
        const operation *op;
        frame *frame;
    } places[LANES]; /* of the lanes that are not running */

    char *stacks; /* of each lane in turn */
    uint32_t stack_capacity;
};

typedef struct barrier {
    uint32_t arrived, waiting; /* masks of warps */
    uint32_t arrivals;         /* a warp that does not wait may make several */
    uint32_t threads;          /* that it expects; 0 for all */
    uint32_t votes, voters;
} barrier;

typedef struct block {
    struct cluster *cluster;
    uint32_t index[3], rank;
    char *shared;
    warp *warps;
    uint32_t live_warps;
    barrier barriers[BARRIERS + MOST_WARPGROUPS]; /* those that a kernel numbers, then one for each warpgroup */
} block;

/* Blocks that start together. Where the launch names no cluster, it is one block. */
typedef struct cluster {
    struct cluster *next;
    uint32_t index[3], multiprocessor;
    block *blocks;
} cluster;

typedef struct grid {
    grid_request request;
    arena arena;
    uint32_t warps_per_block, blocks_per_cluster, shared_bytes;
    uint64_t clock, next_interrupt_poll; /* when to call is_interrupted next */
    bool was_interrupted;
    bool polling;         /* a warp has given up its turn in this round */
    uint64_t slept;       /* the longest that a warp has in this round, in which all sleep at once */
    bool is_moving;       /* in this round, a warp has done more than wait at an mbarrier */
    warp *waiter;         /* one that only did that */
    uint64_t workspace;   /* the address of a cooperative launch's barrier */
    frame **spare_frames; /* by routine */
    fault *fault;
    jmp_buf on_fault;
} grid;

/* Ends the grid. The text is completed with the thread and its place in the source. */
PRINTF(5)
_Noreturn void warp_fault(warp *warp, const operation *op, uint32_t lane, CUresult code, const char *format, ...);

/* Stops some of the running lanes at `op` of the present frame. */
void warp_park(warp *warp, lane_mask mask, const operation *op);

/* Makes a frame for the lanes, and stops them at its first operation. */
frame *warp_enter(warp *warp, lane_mask mask, const routine *routine, frame *caller, const operation *call);

/* Takes the lanes out of a frame, which is spare once it is empty. */
void warp_leave(warp *warp, lane_mask mask, frame *frame);

static inline const uint64_t *frame_input(const warp *warp, const frame *frame, slot slot)
{
    return slot < 0 ? warp->constants[~slot].of : frame->registers[slot].of;
}

static inline const uint64_t *input(const warp *warp, const operation *op, int index)
{
    return frame_input(warp, warp->frame, op->slots[index]);
}

static inline uint64_t *output(const warp *warp, const operation *op, int index)
{
    return warp->frame->registers[op->slots[index]].of;
}

/* Writes the enabled lanes of a result. */
static inline void commit(const warp *warp, uint64_t *destination, const lanes *result)
{
    if (warp->enabled == warp->alive)
        memcpy(destination, result, sizeof *result);
    else
        EACH_LANE (lane, warp->enabled)
            destination[lane] = result->of[lane];
}

static inline char *warp_stack(const warp *warp, uint32_t lane)
{
    return warp->stacks + (size_t)lane * warp->stack_capacity;
}

static inline uint32_t volume(const uint32_t extents[3])
{
    return extents[0] * extents[1] * extents[2];
}
