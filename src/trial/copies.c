#include "trial/copies.h"

#include "base/type.h"
#include "runtime/variable_set.h"
#include "runtime/view.h"
#include "trial/plain_data.h"
#include "variant/variable.h"
#include <stdlib.h>

/* A margin also lets a copy keep its original's alignment. */
enum { MARGIN = CONTRACT_MAX_ALIGNMENT, NAN_BYTE = 0xFF, UNLIKELY_BYTE = 0xA5 };

bool copies_contain(const copies *copies, uint64_t address)
{
    for (const block_copies *block = copies->blocks; block < copies->blocks + copies->count; block++)
        if (address - (uintptr_t)block->work < block->size)
            return true;
    return false;
}

numbers copies_numbers(const block_copies *copies, char *memory)
{
    const snapshot_block *block = copies->block;
    kiln_type lane = type_of_lane(block->element.type);
    numbers all = {memory, copies->offset, copies->offset + block->size, KILN_STRUCT, 1, copies->reset};
    if (type_is_number(lane)) {
        all.type = lane;
        all.width = (uint32_t)kiln_type_size(lane);
    }
    return all;
}

static kiln_status alloc_blank(char **memory, copies *all, const block_copies *copies)
{
    TRY(meter_alloc(memory, all->arena, all->meter, copies->size));
    return meter_fill(all->meter, *memory, copies->blank, copies->size);
}

static kiln_status point_argument(kiln_arg *arg, arena *arena, char *address)
{
    kiln_array *array;
    size_t size = argument_view(arg) ? sizeof(kiln_view) : sizeof *array;
    NEED(array = arg->type == KILN_SHAPED ? arena_copy(arena, arg->value, size) : NEW(arena, kiln_array, 1));
    array->data = address;
    arg->value = arg->type == KILN_SHAPED ? (const void *)array : (const void *)&array->data;
    return KILN_OK;
}

static kiln_status create_block(block_copies *copies, struct copies *all, const snapshot_block *block, kiln_arg *args)
{
    *copies =
        (block_copies){block, .offset = MARGIN + block->remainder, .is_stepped = block->is_read && block->is_written};
    copies->size = (copies->offset + block->size + 2 * (size_t)MARGIN - 1) / MARGIN * MARGIN;
    copies->blank = copies->reset = type_is_floating(copies_numbers(copies, NULL).type) ? NAN_BYTE : UNLIKELY_BYTE;
    TRY(alloc_blank(&copies->work, all, copies));
    if (block->is_written)
        TRY(alloc_blank(&copies->reference, all, copies));
    if (copies->is_stepped)
        TRY(alloc_blank(&copies->initial, all, copies));
    if (block->kind == BLOCK_BUFFER)
        return argument_address(&args[block->operand])
                   ? point_argument(&args[block->operand], all->arena, copies->work + copies->offset)
                   : KILN_OK;
    if (!block->is_written)
        NEED(copies->on_host = NEW(all->arena, char, block->size));
    if (block->kind == BLOCK_SCALAR)
        args[block->operand].value = copies->on_host;
    return KILN_OK;
}

kiln_status copies_create(copies *copies, arena *arena, device_meter *meter, const call_snapshot *snapshot)
{
    size_t count = snapshot->blocks.count;
    kiln_arg *args;
    NEED(args = arena_copy(arena, snapshot->given.items, snapshot->given.count * sizeof *args));
    *copies = (struct copies){snapshot, meter, arena, .count = count, .given = {args, snapshot->given.count}};
    NEED((copies->blocks = NEW(arena, block_copies, count)) && (copies->kept = NEW(arena, region, 2 * count)) &&
         (copies->checksums = NEW(arena, uint64_t, 2 * count)));
    for (size_t i = 0; i < count; i++) {
        block_copies *block = &copies->blocks[i];
        TRY(create_block(block, copies, &snapshot->blocks.items[i], args));
        copies->kept[2 * i] = (region){copies_input(block), block->block->is_read ? block->size : 0};
        copies->kept[2 * i + 1] = (region){block->reference, block->reference ? block->size : 0};
    }
    return KILN_OK;
}

kiln_status copies_fill(copies *copies, portion portion, const void *from)
{
    block_copies *block = &copies->blocks[portion.block];
    char *memory = portion.is_expected ? block->reference : copies_input(block);
    return meter_copy(copies->meter, memory + block->offset + portion.offset, from, portion.size);
}

static uint64_t address_in(const copies *copies, const pointer_target *target)
{
    const block_copies *block = &copies->blocks[target->block];
    return (uintptr_t)(block->work + block->offset + target->offset);
}

static int compare_starts(const void *a, const void *b)
{
    return ORDER(((const translation *)a)->start, ((const translation *)b)->start);
}

/* Redirects the pointers in the copies to the copies. Until now they point into `base`, or where that is NULL into the
 * application's memory. */
static kiln_status translate(copies *copies, const struct copies *base)
{
    ARENA(scratch);
    size_t count = copies->snapshot->targets.count;
    translation *table;
    char *on_device;
    NEED(table = NEW(&scratch, translation, count));
    for (size_t i = 0; i < count; i++) {
        const pointer_target *target = &copies->snapshot->targets.items[i];
        table[i] =
            (translation){base ? address_in(base, target) : target->start, target->size, address_in(copies, target)};
    }
    qsort(table, count, sizeof *table, compare_starts);
    TRY(meter_alloc(&on_device, &scratch, copies->meter, count * sizeof *table));
    TRY(meter_copy(copies->meter, on_device, table, count * sizeof *table));
    for (const block_copies *block = copies->blocks; block < copies->blocks + copies->count; block++)
        if (block->block->has_pointers)
            TRY(meter_translate(copies->meter, copies_input(block) + block->offset, block->block->size, on_device,
                                count));
    return meter_wait(copies->meter);
}

static kiln_status settle(copies *copies, const struct copies *base)
{
    if (copies->snapshot->targets.count > 0)
        TRY(translate(copies, base));
    for (const block_copies *block = copies->blocks; block < copies->blocks + copies->count; block++)
        if (block->on_host)
            TRY(meter_copy(copies->meter, block->on_host, block->work + block->offset, block->block->size));
    copies->is_settled = true;
    return copies_seal(copies);
}

kiln_status copies_settle(copies *copies)
{
    return copies->is_settled ? KILN_OK : settle(copies, NULL);
}

/* Fills a block with its base's data, cut short or repeated, or with zeros where `base` is NULL. */
static kiln_status repeat(device_meter *meter, const block_copies *block, const block_copies *base)
{
    char *to = copies_input(block) + block->offset;
    size_t size = block->block->size, filled = base ? MIN(size, base->block->size) : 0;
    if (filled == 0)
        return meter_fill(meter, to, 0, size);
    TRY(meter_copy(meter, to, copies_input(base) + base->offset, filled));
    for (; filled < size; filled *= 2)
        TRY(meter_copy(meter, to + filled, to, MIN(filled, size - filled)));
    return KILN_OK;
}

/* Applies a change of scalar to a number that lies in a block, as the fields of a struct with pointers do. */
static kiln_status change_field(const copies *copies, const block_copies *block)
{
    const scalar_change *change = &copies->snapshot->variation.scalar;
    bool is_operand = block->block->kind != BLOCK_VARIABLE && block->block->kind != BLOCK_REACHED;
    if (!is_operand || change->type == KILN_UNKNOWN || change->operand != block->block->operand)
        return KILN_OK;
    return meter_copy(copies->meter, block->work + block->offset + change->offset, &change->bits,
                      kiln_type_size(change->type));
}

kiln_status copies_derive(copies *copies, struct copies *base)
{
    TRY(copies_settle(base));
    for (size_t i = 0; i < copies->count; i++) {
        block_copies *block = &copies->blocks[i];
        const block_copies *original = i < base->count ? &base->blocks[i] : NULL;
        if (original)
            block->reset = original->reset;
        if (!block->block->is_read)
            continue;
        TRY(repeat(copies->meter, block, original));
        TRY(change_field(copies, block));
        TRY(plain_data_vary(copies, i));
    }
    return settle(copies, base);
}

/* A variable may be under another section's #ifdef, and so not yet exist here. */
static bool is_variable_here(const copies *copies, const snapshot_block *block)
{
    return block->kind == BLOCK_VARIABLE && variable_set_has(copies->snapshot->call.tpl_source->variables, block->name);
}

static kiln_status write_variable(copies *copies, const snapshot_block *block, const void *from)
{
    return template_source_write(copies->snapshot->call.tpl_source, copies->meter->stream, block->name, from,
                                 block->size);
}

kiln_status copies_install(copies *copies)
{
    for (const block_copies *block = copies->blocks; block < copies->blocks + copies->count; block++)
        if (block->on_host && (block->block->kind == BLOCK_CONSTANT || is_variable_here(copies, block->block)))
            TRY(write_variable(copies, block->block, block->on_host));
    return KILN_OK;
}

static kiln_status reset_block(copies *copies, const block_copies *block)
{
    if (is_variable_here(copies, block->block))
        return write_variable(copies, block->block, block->initial + block->offset);
    if (block->initial)
        return meter_copy(copies->meter, block->work, block->initial, block->size);
    TRY(meter_fill(copies->meter, block->work, block->blank, block->size));
    return block->reset == block->blank
               ? KILN_OK
               : meter_fill(copies->meter, block->work + block->offset, block->reset, block->block->size);
}

kiln_status copies_reset(copies *copies, bool wholly)
{
    for (const block_copies *block = copies->blocks; block < copies->blocks + copies->count; block++)
        if (wholly ? block->block->is_written : block->is_stepped)
            TRY(reset_block(copies, block));
    return KILN_OK;
}

kiln_status copies_collect(copies *copies)
{
    for (const block_copies *block = copies->blocks; block < copies->blocks + copies->count; block++)
        if (block->block->is_written && is_variable_here(copies, block->block))
            TRY(template_source_read(copies->snapshot->call.tpl_source, copies->meter->stream, block->block->name,
                                     block->work + block->offset, block->block->size));
    return KILN_OK;
}

kiln_status copies_seal(copies *copies)
{
    return meter_checksums(copies->checksums, copies->meter, copies->kept, 2 * copies->count);
}

kiln_status copies_find_changed(const snapshot_block **changed, copies *copies)
{
    ARENA(scratch);
    uint64_t *now;
    NEED(now = NEW(&scratch, uint64_t, 2 * copies->count));
    TRY(meter_checksums(now, copies->meter, copies->kept, 2 * copies->count));
    *changed = NULL;
    for (size_t i = 0; i < 2 * copies->count && !*changed; i++)
        if (now[i] != copies->checksums[i])
            *changed = copies->blocks[i / 2].block;
    return KILN_OK;
}
