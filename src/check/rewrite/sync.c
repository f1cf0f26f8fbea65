#include "check/rewrite/sync.h"

static guard_shuffle shuffle_of(const ptx_instruction *instruction)
{
    if (!opcode_among(instruction, "shfl ") || instruction->operand_count != 5)
        return GUARD_NO_SHUFFLE;
    return ptx_has_modifier(instruction, "up")     ? GUARD_UP
           : ptx_has_modifier(instruction, "down") ? GUARD_DOWN
           : ptx_has_modifier(instruction, "bfly") ? GUARD_BUTTERFLY
                                                   : GUARD_INDEXED;
}

/* One that reduces has its result before the number, and a predicate last. */
static sync_step barrier_of(const ptx_instruction *instruction)
{
    bool arrives = ptx_has_modifier(instruction, "arrive");
    uint32_t reduces = ptx_has_modifier(instruction, "red");
    if (ptx_has_modifier(instruction, "cluster"))
        return (sync_step){arrives ? SYNC_CLUSTER_ARRIVAL : SYNC_CLUSTER_WAIT};
    if (instruction->operand_count <= 2 * reduces)
        return (sync_step){SYNC_NONE};
    const ptx_operand *number = &instruction->operands[reduces];
    return (sync_step){arrives ? SYNC_BARRIER_ARRIVAL : SYNC_BARRIER, .number = number,
                       .count = instruction->operand_count > 2 * reduces + 1 ? number + 1 : NULL};
}

static sync_step asynchronous_step_of(const ptx_instruction *instruction)
{
    uint32_t queues = opcode_among(instruction, "wgmma ")      ? 1 << GUARD_PRODUCTS
                      : !ptx_has_modifier(instruction, "bulk") ? 1 << GUARD_COPIES
                      : ptx_has_modifier(instruction, "read")  ? 1 << GUARD_STORE_SOURCES
                                                               : 1 << GUARD_STORE_SOURCES | 1 << GUARD_STORE_TARGETS;
    if (modifier_among(instruction, "wait_group wait_all "))
        return (sync_step){SYNC_GROUP_WAIT, .number = instruction->operand_count ? instruction->operands : NULL,
                           .queues = queues};
    return (sync_step){ptx_has_modifier(instruction, "commit_group") ? SYNC_COMMIT
                       : ptx_has_modifier(instruction, "mbarrier")   ? SYNC_COPY_ARRIVAL
                                                                     : SYNC_NONE,
                       .queues = queues,
                       .needs_warpgroup = opcode_among(instruction, "wgmma ") &&
                                          modifier_among(instruction, "mma_async commit_group ")};
}

/* What follows the mbarrier's address is a count of bytes or of arrivals. */
static sync_step mbarrier_step_of(const ptx_instruction *instruction)
{
    bool arrives = modifier_among(instruction, "arrive arrive_drop ");
    const ptx_operand *given = instruction->operand_count > 1u + arrives ? &instruction->operands[1 + arrives] : NULL;
    if (ptx_has_modifier(instruction, "expect_tx"))
        return (sync_step){arrives ? SYNC_MBARRIER_ARRIVAL : SYNC_NONE, .expected = given};
    if (ptx_has_modifier(instruction, "complete_tx"))
        return (sync_step){SYNC_NONE, .completed = given};
    if (arrives)
        return (sync_step){SYNC_MBARRIER_ARRIVAL, .count = given};
    return (sync_step){modifier_among(instruction, "test_wait try_wait ") ? SYNC_MBARRIER_TEST : SYNC_NONE};
}

sync_step sync_of(const ptx_instruction *instruction)
{
    bool is_of_warp = opcode_among(instruction, "shfl vote match redux elect ") ||
                      (opcode_among(instruction, "bar ") && ptx_has_modifier(instruction, "warp"));
    if (is_of_warp && instruction->operand_count > 0 && ptx_has_modifier(instruction, "sync"))
        return (sync_step){SYNC_MEETING, &instruction->operands[instruction->operand_count - 1],
                           shuffle_of(instruction)};
    if (opcode_among(instruction, "bar barrier "))
        return barrier_of(instruction);
    if (opcode_among(instruction, "cp wgmma "))
        return asynchronous_step_of(instruction);
    if (opcode_among(instruction, "mbarrier "))
        return mbarrier_step_of(instruction);
    bool is_fence = opcode_among(instruction, "membar fence ") &&
                    !string_starts(instruction->name.data, "fence.proxy") && !ptx_has_modifier(instruction, "proxy");
    uint32_t scope = ptx_has_modifier(instruction, "cta")       ? 0
                     : ptx_has_modifier(instruction, "cluster") ? GUARD_FOR_CLUSTER
                                                                : GUARD_FOR_CLUSTER | GUARD_FOR_GRID;
    return (sync_step){is_fence ? SYNC_FENCE : SYNC_NONE, .scope = scope,
                       .releases = opcode_among(instruction, "st atom red ") &&
                                   modifier_among(instruction, "release acq_rel ")};
}
