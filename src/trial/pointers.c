#include "trial/pointers.h"

#include "runtime/reachable.h"
#include <stdlib.h>

static kiln_status scan_scalars(reachable *reached, call_snapshot *snapshot, arena *arena)
{
    for (size_t i = 0; i < snapshot->call.contract->argument_count; i++) {
        const symbol *operand = snapshot->call.contract->operands.items[i];
        const kiln_arg *arg = arguments_at(snapshot->given, i);
        if (operand->kind != SYMBOL_SCALAR || !arg || operand->is_size || !type_may_hold_pointers(arg->type))
            continue;
        snapshot_block block = {operand->name, BLOCK_SCALAR, i, arg->size, .is_read = true};
        TRY(reachable_scan(&block.has_pointers, reached, (bytes){arg->value, arg->size}));
        if (block.has_pointers)
            NEED(PUSH(arena, &snapshot->data,
                      (snapshot_data){{snapshot->blocks.count, .size = block.size}, arg->value, true}) &&
                 PUSH(arena, &snapshot->blocks, block));
    }
    return KILN_OK;
}

static kiln_status scan_blocks(reachable *reached, call_snapshot *snapshot, CUstream stream)
{
    for (const snapshot_data *data = snapshot->data.items; data < snapshot->data.items + snapshot->data.count; data++) {
        snapshot_block *block = &snapshot->blocks.items[data->portion.block];
        if (!type_may_hold_pointers(block->element.type))
            continue;
        TRY(data->is_on_host
                ? reachable_scan(&block->has_pointers, reached, (bytes){data->from, data->portion.size})
                : reachable_scan_memory(&block->has_pointers, reached, stream, data->from, data->portion.size));
    }
    return KILN_OK;
}

/* The list grows as it is walked. */
static kiln_status scan_reached(bool *has_pointers, reachable *reached, CUstream stream, const char *name)
{
    for (size_t i = 0; i < reached->found.count; i++) {
        allocation next = reached->found.items[i];
        kiln_status status =
            reachable_scan_memory(has_pointers, reached, stream, (const void *)(uintptr_t)next.start, next.size);
        if (status == KILN_ERROR_OUT_OF_MEMORY || status == KILN_ERROR_CANCELLED)
            return status;
        if (status != KILN_OK)
            return FAIL(KILN_ERROR_NOT_TUNABLE,
                        "%s is given a pointer into %zu bytes at %#llx, which tuning has to copy and cannot: %s. Pass "
                        "that memory as a buffer of the contract",
                        name, next.size, next.start, error_text());
    }
    return KILN_OK;
}

/* A buffer that fills an allocation stands for it, so that a pointer to the buffer still aliases it. */
static bool find_buffer(pointer_target *target, const call_snapshot *snapshot, arguments original)
{
    for (size_t i = 0; i < snapshot->blocks.count; i++) {
        const snapshot_block *block = &snapshot->blocks.items[i];
        if (block->kind == BLOCK_BUFFER && argument_address(&original.items[block->operand]) == target->start &&
            block->size == target->size) {
            target->block = i;
            target->offset = 0;
            return true;
        }
    }
    return false;
}

static int compare_starts(const void *a, const void *b)
{
    return ORDER(((const allocation *)a)->start, ((const allocation *)b)->start);
}

/* Each allocation keeps its alignment. Those that touch still do, since a pointer to the end of one is also a pointer
 * to the start of the next; others have a gap between them, where a stray write shows. */
static kiln_status place_targets(call_snapshot *snapshot, arena *arena, arguments original, allocation_list found,
                                 bool has_pointers)
{
    snapshot_block all = {"the memory behind its pointers", BLOCK_REACHED, .is_read = true, .is_written = true,
                          .has_pointers = has_pointers};
    CUdeviceptr end = 0;
    if (found.count > 1)
        qsort(found.items, found.count, sizeof *found.items, compare_starts);
    for (size_t i = 0; i < found.count; i++) {
        pointer_target target = {found.items[i].start, found.items[i].size, snapshot->blocks.count, all.size};
        if (!find_buffer(&target, snapshot, original)) {
            if (target.start != end)
                target.offset += CONTRACT_MAX_ALIGNMENT + (target.start - all.size) % CONTRACT_MAX_ALIGNMENT;
            all.size = target.offset + target.size;
            end = target.start + target.size;
            NEED(PUSH(arena, &snapshot->data,
                      (snapshot_data){{target.block, false, target.offset, target.size},
                                      (const void *)(uintptr_t)target.start}));
        }
        NEED(PUSH(arena, &snapshot->targets, target));
    }
    NEED(all.size == 0 || PUSH(arena, &snapshot->blocks, all));
    return KILN_OK;
}

kiln_status pointers_follow(call_snapshot *snapshot, arena *arena, arguments original, CUstream stream)
{
    ARENA(scratch);
    reachable reached = {snapshot->call.context, &scratch};
    bool has_pointers = false, loads_addresses = snapshot->terms.traits.loads_addresses;
    if (loads_addresses)
        TRY(scan_blocks(&reached, snapshot, stream));
    TRY(scan_scalars(&reached, snapshot, arena));
    if (loads_addresses)
        TRY(scan_reached(&has_pointers, &reached, stream, snapshot->call.contract->name));
    snapshot->terms.has_host_pointers = reached.has_host_pointers;
    return place_targets(snapshot, arena, original, reached.found, has_pointers);
}
