/* Calls like the caller's own, at other sizes or alignments or on other values. Their data is the caller's, cut short
 * or repeated. */
#pragma once

#include "trial/call_snapshot.h"

/* In place of a size: it is left out of the call, and takes the contract's default. */
#define SIZE_FOLLOWS INT64_MIN

/* The variation that describes the snapshot's own call, as a start for changes. In the caller's call, a size that
 * equals its default is SIZE_FOLLOWS. */
call_variation variation_of(const call_snapshot *snapshot);

/* Fails where the contract refuses such a call, where its outputs are empty, and where a stride is shorter than what it
 * steps over. The base outlives it. It compiles nothing. */
kiln_status variation_create(call_snapshot *varied, arena *arena, const call_snapshot *base,
                             const call_variation *variation);

/* The variant that is the reference on a variation: the generic one if it may, as each special one is a compile. */
variant_choice variation_choose(const call *call, configuration config);

/* The type of a scalar that is a single number, and that no expression uses; else KILN_UNKNOWN. */
kiln_type variation_free_type(const call_snapshot *base, size_t operand);

/* Another value in place of 0 or 1. Any other value stays as it is. */
double variation_other_real(double value);

/* Whether `has_other_reals` changes any scalar of the call. */
bool variation_has_plain_real(const call_snapshot *base);

/* What an operand's bit of `toggled` does: nothing, unless it is an optional buffer. */
typedef enum toggle { TOGGLE_NONE, TOGGLE_GIVE, TOGGLE_OMIT } toggle;
toggle variation_toggle(const call_snapshot *base, size_t operand);
