/* Inputs that could hide a variant's mistake, as a bias of zeros does, and other values for them. Needs ENTER. */
#pragma once

#include "trial/copies.h"

/* An integer up to this may well be a flag or a mode, so each of those values is tried. */
enum { LARGEST_MODE = 7 };

/* What a variation could change in a call's data. */
typedef struct plain_data {
    bool has_reals, has_integers; /* a block of that type is all one value; or one of reals equals another */
    uint64_t modes;               /* a bit for each operand in memory that is one integer of 0 to LARGEST_MODE */
    uint64_t untyped;             /* bit `index % 64` for each block with no type that has runs of one value */
} plain_data;

kiln_status plain_data_find(plain_data *found, const copies *copies);

/* Gives one block of a variation, once it is filled, the other values that the variation asks for. */
kiln_status plain_data_vary(const copies *copies, size_t block);

/* Whether it is an input of reals. */
bool plain_data_is_real(const snapshot_block *block);

/* Whether it is an input with no type, whose runs of one value may be changed. */
bool plain_data_is_untyped(const call_snapshot *snapshot, const snapshot_block *block);
