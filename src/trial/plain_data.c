#include "trial/plain_data.h"

#include "base/type.h"
#include <math.h>

/* The factors by which a value outdoes a sample's extreme, away from zero and towards it. They leave room for the
 * values that the sample missed. */
static const double FURTHER_OUT = 2, FURTHER_IN = 1.0 / 256;

/* A half holds this, and its exponential overflows even a double. */
static const double OVERFLOWING = 1000;

/* What a kernel updates with atomics on integers may be a lock or a ticket, which has to start as it does. */
static bool may_be_lock(const call_snapshot *snapshot, const snapshot_block *block)
{
    return block->is_written && snapshot->terms.traits.has_integer_atomics;
}

static bool is_input(const snapshot_block *block)
{
    return block->is_read && block->size > 0 && block->kind != BLOCK_SCALAR;
}

bool plain_data_is_real(const snapshot_block *block)
{
    return is_input(block) && type_is_floating(type_of_lane(block->element.type));
}

bool plain_data_is_untyped(const call_snapshot *snapshot, const snapshot_block *block)
{
    kiln_type type = block->element.type;
    return is_input(block) && !type_is_number(type_of_lane(type)) && type != KILN_POINTER &&
           !(block->kind == BLOCK_VARIABLE && may_be_lock(snapshot, block));
}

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

/* How an input of numbers could hide a mistake. */
typedef struct plainness {
    bool is_plain;  /* it is all one value, or its reals repeat another input */
    bool is_mode;   /* it is a single integer of 0 to LARGEST_MODE */
    uint64_t value; /* the bits of that one value */
} plainness;

static kiln_status find_plainness(plainness *found, const copies *copies, const block_copies *own)
{
    numbers values = copies_numbers(own, copies_input(own));
    bool is_real = type_is_floating(values.type);
    *found = (plainness){0};
    if (!is_input(own->block) || !type_is_number(values.type) ||
        (!is_real && may_be_lock(copies->snapshot, own->block)))
        return KILN_OK;
    TRY(meter_is_uniform(&found->is_plain, &found->value, copies->meter, values));
    /* A single number hides nothing unless it is 0, or a factor of 1. */
    if (numbers_count(values) == 1) {
        double number = kiln_number_get(values.type, &found->value);
        found->is_mode = found->is_plain && !is_real && found->value <= LARGEST_MODE;
        found->is_plain &= number == 0 || (is_real && number == 1);
    }
    return is_real ? repeats_earlier_input(&found->is_plain, copies, own) : KILN_OK;
}

kiln_status plain_data_find(plain_data *found, const copies *copies)
{
    *found = (plain_data){0};
    for (size_t i = 0; i < copies->count; i++) {
        const block_copies *own = &copies->blocks[i];
        numbers values = copies_numbers(own, copies_input(own));
        uint64_t runs = 0;
        plainness plain;
        if (plain_data_is_untyped(copies->snapshot, own->block))
            TRY(meter_change_runs(&runs, copies->meter, values, RUNS_KEPT));
        TRY(find_plainness(&plain, copies, own));
        found->untyped |= (uint64_t)(runs > 0) << i % 64;
        found->modes |= (uint64_t)plain.is_mode << own->block->operand;
        found->has_reals |= plain.is_plain && type_is_floating(values.type);
        found->has_integers |= plain.is_plain && type_is_integer(values.type);
    }
    return KILN_OK;
}

static kiln_status vary_plain(const copies *copies, size_t block)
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
    bool is_real = type_is_floating(values.type);
    plainness plain = {0};
    if (is_real ? variation->has_other_reals : variation->has_other_integers)
        TRY(find_plainness(&plain, copies, own));
    if (!plain.is_plain)
        return KILN_OK;
    /* Two neighbours in rising order are still valid as indices, offsets, keys or a mask. */
    return is_real ? meter_randomise(copies->meter, values, (uint32_t)block)
                   : meter_fill_step(copies->meter, values, plain.value - (integer_get(values.type, &plain.value) > 0));
}

static bool is_resized(const call_snapshot *varied, size_t block)
{
    const call_snapshot *base = varied->base;
    return block < base->blocks.count && base->blocks.items[block].size != varied->blocks.items[block].size;
}

/* The value keeps the sign of the extreme that it outdoes, so that positive data stays positive. */
static kiln_status end_on_extreme(const copies *copies, size_t block)
{
    ARENA(scratch);
    const call_variation *variation = &copies->snapshot->variation;
    const block_copies *own = &copies->blocks[block];
    numbers values = copies_numbers(own, copies_input(own));
    double direction = variation->last_extreme, extreme = -INFINITY;
    bool is_chosen = variation->tests_overflow ? own->block->kind == BLOCK_BUFFER : is_resized(copies->snapshot, block);
    sampled_bits sample;
    if (direction == 0 || !is_chosen || !plain_data_is_real(own->block))
        return KILN_OK;
    TRY(meter_read_sample(&sample, &scratch, copies->meter, values));
    for (size_t i = 0; i < sample.count; i++)
        extreme = fmax(extreme, direction * kiln_number_get(values.type, &sample.items[i]));
    double least_out = variation->tests_overflow ? OVERFLOWING : 0;
    uint64_t bits = 0;
    kiln_number_set(values.type, &bits,
                    direction * (extreme > 0 ? fmax(extreme * FURTHER_OUT, least_out) : extreme * FURTHER_IN));
    if (!isfinite(kiln_number_get(values.type, &bits)))
        return KILN_OK;
    TRY(meter_copy(copies->meter, values.data + values.end - values.width, &bits, values.width));
    return meter_wait(copies->meter);
}

kiln_status plain_data_vary(const copies *copies, size_t block)
{
    TRY(vary_plain(copies, block));
    return end_on_extreme(copies, block);
}
