#include "trial/plain_data.h"

#include "base/type.h"

/* What a kernel updates with atomics on integers may be a lock or a ticket, which has to start as it does. */
static bool may_be_lock(const call_snapshot *snapshot, const snapshot_block *block)
{
    return block->is_written && snapshot->terms.traits.has_integer_atomics;
}

static bool is_input(const snapshot_block *block)
{
    return block->is_read && block->size > 0 && block->kind != BLOCK_SCALAR;
}

bool plain_data_is_untyped(const call_snapshot *snapshot, const snapshot_block *block)
{
    kiln_type type = block->element.type;
    return is_input(block) && !type_is_number(type_of_lane(type)) && type != KILN_POINTER &&
           !(block->kind == BLOCK_VARIABLE && may_be_lock(snapshot, block));
}

/* How an input of numbers could hide a mistake. */
typedef enum plainness { NOT_PLAIN, PLAIN_REALS, PLAIN_INTEGERS, LONE_ONE } plainness;

/* Where two inputs are equal, as in a warm-up that passes one matrix twice, a variant may take one for the other. */
static kiln_status repeats_earlier_input(bool *repeats, const copies *copies, const block_copies *own)
{
    numbers values = copies_numbers(own, copies_input(own));
    for (const block_copies *other = copies->blocks; other < own && !*repeats; other++) {
        if (!is_input(other->block) || other->block->size != own->block->size || other->offset != own->offset ||
            other->block->element.type != own->block->element.type)
            continue;
        tally counted;
        TRY(meter_compare(&counted, copies->meter, values, copies_input(other), (tolerance[2]){0}));
        *repeats = counted.differing == 0;
    }
    return KILN_OK;
}

/* For PLAIN_INTEGERS, `*value` is the bits that they all have. A single number is plain only if it is 0 or 1. */
static kiln_status find_plainness(plainness *found, uint64_t *value, const copies *copies, const block_copies *own)
{
    numbers values = copies_numbers(own, copies_input(own));
    bool is_real = type_is_floating(values.type), is_plain;
    *found = NOT_PLAIN;
    if (!is_input(own->block) || !type_is_number(values.type) ||
        (!is_real && may_be_lock(copies->snapshot, own->block)))
        return KILN_OK;
    TRY(meter_is_uniform(&is_plain, value, copies->meter, values));
    double number = kiln_number_get(values.type, value);
    bool is_lone = numbers_count(values) == 1;
    is_plain &= !is_lone || number == 0 || number == 1;
    if (is_real)
        TRY(repeats_earlier_input(&is_plain, copies, own));
    if (is_plain)
        *found = is_real ? PLAIN_REALS : is_lone && number == 1 ? LONE_ONE : PLAIN_INTEGERS;
    return KILN_OK;
}

kiln_status plain_data_find(plain_data *found, const copies *copies)
{
    *found = (plain_data){0};
    for (size_t i = 0; i < copies->count; i++) {
        const block_copies *own = &copies->blocks[i];
        uint64_t runs = 0;
        plainness plain;
        if (plain_data_is_untyped(copies->snapshot, own->block))
            TRY(meter_change_runs(&runs, copies->meter, copies_numbers(own, copies_input(own)), RUNS_KEPT));
        TRY(find_plainness(&plain, &(uint64_t){0}, copies, own));
        found->untyped |= (uint64_t)(runs > 0) << i % 64;
        found->has_reals |= plain == PLAIN_REALS;
        found->has_integers |= plain == PLAIN_INTEGERS;
        found->has_lone_one |= plain == LONE_ONE;
    }
    return KILN_OK;
}

kiln_status plain_data_vary(const copies *copies, size_t block)
{
    const call_variation *variation = &copies->snapshot->variation;
    const block_copies *own = &copies->blocks[block];
    numbers values = copies_numbers(own, copies_input(own));
    const untyped_change *untyped = &variation->untyped;
    if (untyped->how != RUNS_KEPT && untyped->block == block) {
        values.end = values.begin + MIN(untyped->end, own->block->size);
        values.begin += untyped->begin;
        return meter_change_runs(&(uint64_t){0}, copies->meter, values, untyped->how);
    }
    plainness plain = NOT_PLAIN;
    uint64_t value = 0;
    if (type_is_floating(values.type) ? variation->has_other_reals
                                      : variation->has_other_integers || variation->clears_lone_ones)
        TRY(find_plainness(&plain, &value, copies, own));
    if (plain == PLAIN_REALS)
        return meter_randomise(copies->meter, values, (uint32_t)block);
    if (plain == LONE_ONE && variation->clears_lone_ones)
        return meter_fill(copies->meter, values.data + values.begin, 0, values.width);
    /* Two neighbours in rising order are still valid as indices, offsets, keys or a mask. */
    if (plain == PLAIN_INTEGERS && variation->has_other_integers)
        return meter_fill_step(copies->meter, values, value - (integer_get(values.type, &value) > 0));
    return KILN_OK;
}
