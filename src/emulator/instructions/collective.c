/* What the threads of a warp, a block or a cluster do together. Lanes wait at their own instruction, which need not
 * be the same one for all, so operands are read and written through each lane's place. */
#include "emulator/instructions/instructions.h"

static const operation *operation_of(const warp *warp, uint32_t lane)
{
    return warp->places[lane].op;
}

/* Counted from the first input. */
static uint64_t operand_of(const warp *warp, uint32_t lane, int index)
{
    const operation *op = operation_of(warp, lane);
    return frame_input(warp, warp->places[lane].frame, op->slots[op->output_count + index])[lane];
}

static uint64_t last_operand_of(const warp *warp, uint32_t lane)
{
    const operation *op = operation_of(warp, lane);
    return operand_of(warp, lane, op->slot_count - op->output_count - 1);
}

typedef struct collective_outcome {
    uint64_t value, flag;
} collective_outcome;

static void resume(warp *warp, uint32_t lane, collective_outcome outcome)
{
    const operation *op = warp->places[lane].op++;
    for (int i = 0; i < op->output_count; i++)
        warp->places[lane].frame->registers[op->slots[i]].of[lane] = i == 0 ? outcome.value : outcome.flag;
}

static void wait_at(warp *warp, const operation *op, lane_mask mask, lane_mask *waiting)
{
    warp_park(warp, mask, op);
    *waiting |= mask;
    warp->stop = NULL;
}

/* Warps. */

enum { SYNCHRONISE, UP, DOWN, BUTTERFLY, INDEXED, BALLOT, ALL, ANY, UNIFORM, MATCH_ANY, MATCH_ALL, REDUCE, ELECT };

static collective_outcome shuffled(const warp *warp, lane_mask group, uint32_t lane, int mode)
{
    int own = (int)lane, b = (int)(operand_of(warp, lane, 1) & 31), c = (int)(operand_of(warp, lane, 2) & 0x1F1F);
    int segment = c >> 8, bound = (own & segment) | (c & 31 & ~segment);
    int from = mode == UP          ? own - b
               : mode == DOWN      ? own + b
               : mode == BUTTERFLY ? own ^ b
                                   : (own & segment) | (b & ~segment);
    bool valid = mode == UP ? from >= bound : from <= bound;
    from = valid ? from : own;
    return (collective_outcome){group >> from & 1 ? operand_of(warp, (uint32_t)from, 0) : 0, valid};
}

/* The lanes whose first input is `value`, in the bits of `mask`. */
static lane_mask lanes_with(const warp *warp, lane_mask group, uint64_t value, uint64_t mask)
{
    lane_mask found = 0;
    EACH_LANE (lane, group)
        found |= (lane_mask)(((operand_of(warp, lane, 0) ^ value) & mask) == 0) << lane;
    return found;
}

static uint64_t reduced(const warp *warp, lane_mask group, uint32_t leader)
{
    const operation *op = operation_of(warp, leader);
    integer_type type = integer_type_of(op->type);
    uint64_t total = widen(type, operand_of(warp, leader, 0));
    EACH_LANE (lane, group & ~(1u << leader))
        total = reduce_integers(op->reduction, type, total, widen(type, operand_of(warp, lane, 0)));
    return total;
}

static collective_outcome outcome_for(const warp *warp, lane_mask group, uint32_t lane)
{
    const operation *op = operation_of(warp, lane);
    if (op->mode >= UP && op->mode <= INDEXED)
        return shuffled(warp, group, lane, op->mode);
    if (op->mode == ELECT)
        return (collective_outcome){(uint32_t)__builtin_ctz(group), (uint32_t)__builtin_ctz(group) == lane};
    if (op->mode == REDUCE)
        return (collective_outcome){reduced(warp, group, lane)};
    if (op->mode == MATCH_ANY || op->mode == MATCH_ALL) {
        lane_mask same = lanes_with(warp, group, operand_of(warp, lane, 0), low_bits(type_bits(op->type)));
        return (collective_outcome){op->mode == MATCH_ANY || same == group ? same : 0, same == group};
    }
    lane_mask ayes = lanes_with(warp, group, 1, 1);
    bool all = ayes == group, any = ayes != 0;
    return (collective_outcome){op->mode == BALLOT ? ayes
                                : op->mode == ALL  ? all
                                : op->mode == ANY  ? any
                                                   : all || !any};
}

static void hold_meeting(warp *warp, lane_mask group, uint32_t leader)
{
    int mode = operation_of(warp, leader)->mode;
    bool same_for_all = mode == SYNCHRONISE || (mode >= BALLOT && mode <= UNIFORM) || mode == REDUCE;
    collective_outcome outcomes[LANES], common = outcome_for(warp, group, leader);
    EACH_LANE (lane, group)
        outcomes[lane] = same_for_all ? common : outcome_for(warp, group, lane);
    EACH_LANE (lane, group)
        resume(warp, lane, outcomes[lane]);
    warp->meeting &= ~group;
}

/* Runs each warp-wide instruction, such as a shuffle, for which every living lane of its mask is now waiting with that
 * same mask. */
static void hold_meetings(warp *warp)
{
    for (lane_mask left = warp->meeting, present; left; left &= ~present) {
        uint32_t leader = (uint32_t)__builtin_ctz(left);
        const operation *op = operation_of(warp, leader);
        lane_mask group = (lane_mask)last_operand_of(warp, leader) & warp->alive;
        if (!(group >> leader & 1))
            warp_fault(warp, op, leader, CUDA_ERROR_ILLEGAL_INSTRUCTION, "the mask of '%.*s' leaves out its own lane",
                       BYTES_ARGS(op->origin->name));
        present = 0;
        EACH_LANE (lane, group & left)
            if (operation_of(warp, lane)->mode == op->mode && (last_operand_of(warp, lane) & warp->alive) == group)
                present |= 1u << lane;
        if (present == group)
            hold_meeting(warp, group, leader);
    }
}

static void meet(warp *warp, const operation *op)
{
    wait_at(warp, op, warp->enabled, &warp->meeting);
    hold_meetings(warp);
}

static void require_whole_warp(warp *warp)
{
    if (!warp->converging || warp->alive == UINT32_MAX)
        return;
    uint32_t lane = (uint32_t)__builtin_ctz(warp->converging);
    warp_fault(warp, operation_of(warp, lane), lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
               "'%.*s' needs all 32 threads of a warp, and this one has %d: the rest have returned, or the block ends",
               BYTES_ARGS(operation_of(warp, lane)->origin->name), __builtin_popcount(warp->alive));
}

bool warp_converge(warp *warp, const operation *op)
{
    if (warp->enabled == UINT32_MAX)
        return true;
    wait_at(warp, op, warp->enabled, &warp->converging);
    require_whole_warp(warp);
    lane_mask here = 0;
    EACH_LANE (lane, warp->converging)
        here |= (lane_mask)(operation_of(warp, lane) == op && warp->places[lane].frame == warp->frame) << lane;
    if (here == UINT32_MAX)
        warp->converging = 0;
    return false;
}

static LANEWISE(active_mask, warp->enabled);

/* Blocks. */

enum { WAITS, ARRIVES_ONLY };

static void release_warp(warp *warp, const barrier *barrier)
{
    EACH_LANE (lane, warp->barred) {
        reduction reduction = operation_of(warp, lane)->reduction;
        bool holds = reduction == REDUCE_AND ? barrier->votes == barrier->voters : barrier->votes > 0;
        resume(warp, lane, (collective_outcome){reduction == REDUCE_ADD ? barrier->votes : holds});
    }
    warp->barred = 0;
    warp->counted = false;
}

static void open_if_complete(block *block, barrier *barrier)
{
    if (barrier->threads ? LANES * barrier->arrivals < barrier->threads : block->live_warps & ~barrier->arrived)
        return;
    EACH_LANE (index, barrier->waiting)
        release_warp(&block->warps[index], barrier);
    *barrier = (struct barrier){0};
}

static uint32_t barrier_of(const warp *warp, uint32_t lane)
{
    if (operation_of(warp, lane)->run == wait_for_warpgroup)
        return BARRIERS + warp->index / WARPGROUP_WARPS;
    return operand_of(warp, lane, 0) % BARRIERS;
}

/* A warp arrives once all its living lanes wait at one barrier. */
static void arrive_if_whole(warp *warp)
{
    if (!warp->alive || warp->barred != warp->alive || warp->counted)
        return;
    uint32_t leader = (uint32_t)__builtin_ctz(warp->alive), number = barrier_of(warp, leader), votes = 0;
    const operation *op = operation_of(warp, leader);
    EACH_LANE (lane, warp->alive) {
        if (barrier_of(warp, lane) != number)
            return;
        votes += op->reduction && last_operand_of(warp, lane) & 1;
    }
    barrier *barrier = &warp->block->barriers[number];
    bool has_count = op->slot_count - op->output_count - (op->reduction != REDUCE_NONE) > 1;
    barrier->threads = number >= BARRIERS ? WARPGROUP_WARPS * LANES
                       : has_count        ? (uint32_t)operand_of(warp, leader, 1)
                                          : 0;
    barrier->arrived |= 1u << warp->index;
    barrier->arrivals++;
    barrier->votes += votes;
    barrier->voters += (uint32_t)__builtin_popcount(warp->alive);
    warp->counted = true;
    if (op->mode == ARRIVES_ONLY)
        release_warp(warp, barrier);
    else
        barrier->waiting |= 1u << warp->index;
    open_if_complete(warp->block, barrier);
}

static void wait_for_block(warp *warp, const operation *op)
{
    wait_at(warp, op, warp->enabled, &warp->barred);
    arrive_if_whole(warp);
}

void wait_for_warpgroup(warp *warp, const operation *op)
{
    wait_for_block(warp, op);
}

/* Clusters. */

static warp *warp_of_cluster(const warp *member, uint32_t number)
{
    uint32_t per_block = member->grid->warps_per_block;
    return &member->block->cluster->blocks[number / per_block].warps[number % per_block];
}

static void open_cluster_if_complete(const warp *member)
{
    uint32_t count = member->grid->blocks_per_cluster * member->grid->warps_per_block;
    for (uint32_t i = count; i-- > 0;)
        if (warp_of_cluster(member, i)->alive & ~warp_of_cluster(member, i)->cluster_arrived)
            return;
    for (uint32_t i = 0; i < count; i++) {
        warp *other = warp_of_cluster(member, i);
        EACH_LANE (lane, other->cluster_barred)
            resume(other, lane, (collective_outcome){0});
        other->cluster_arrived = other->cluster_barred = 0;
    }
}

static void arrive_at_cluster(warp *warp, const operation *op)
{
    (void)op;
    warp->cluster_arrived |= warp->enabled;
    warp->stop = NULL;
    open_cluster_if_complete(warp);
}

static void wait_for_cluster(warp *warp, const operation *op)
{
    wait_at(warp, op, warp->enabled & warp->cluster_arrived, &warp->cluster_barred);
}

void release_waiters(warp *warp)
{
    block *block = warp->block;
    require_whole_warp(warp);
    hold_meetings(warp);
    arrive_if_whole(warp);
    if (!warp->alive) {
        block->live_warps &= ~(1u << warp->index);
        for (barrier *barrier = block->barriers; barrier < block->barriers + BARRIERS; barrier++)
            if (barrier->waiting)
                open_if_complete(block, barrier);
    }
    open_cluster_if_complete(warp);
}

const form collective_forms[] = {
    {"bar warp sync", "u", meet, SYNCHRONISE},
    {"shfl sync up b32", "T|Ptuuu", meet, UP},
    {"shfl sync down b32", "T|Ptuuu", meet, DOWN},
    {"shfl sync bfly b32", "T|Ptuuu", meet, BUTTERFLY},
    {"shfl sync idx b32", "T|Ptuuu", meet, INDEXED},
    {"vote sync ballot b32", "Tpu", meet, BALLOT},
    {"vote sync all pred", "Ppu", meet, ALL},
    {"vote sync any pred", "Ppu", meet, ANY},
    {"vote sync uni pred", "Ppu", meet, UNIFORM},
    {"match any sync b32|b64", "Utu", meet, MATCH_ANY},
    {"match all sync b32|b64", "U|Ptu", meet, MATCH_ALL},
    {"redux sync add|min|max s32|u32", "Ttu", meet, REDUCE},
    {"redux sync and|or|xor b32", "Ttu", meet, REDUCE},
    {"elect sync", "U|Pu", meet, ELECT},
    {"activemask b32", "T", active_mask},
    {"bar|barrier [cta] sync [aligned]", "u?u", wait_for_block, WAITS},
    {"bar|barrier [cta] arrive [aligned]", "uu", wait_for_block, ARRIVES_ONLY},
    {"bar|barrier [cta] red popc|and|or [aligned] u32|pred", "Tup", wait_for_block, WAITS},
    {"bar|barrier [cta] red popc|and|or [aligned] u32|pred", "Tuup", wait_for_block, WAITS},
    {"barrier cluster arrive [release|relaxed] [aligned]", "", arrive_at_cluster},
    {"barrier cluster wait [acquire] [aligned]", "", wait_for_cluster},
    {0},
};
