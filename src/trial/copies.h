/* The private copies of a snapshot's blocks that variants run on. Needs ENTER. */
#pragma once

#include "trial/call_snapshot.h"
#include "trial/device_meter.h"

/* Up to three allocations of one size. Each has the block at `offset`, between margins, so that a write just past
 * either end is a wrong result. */
typedef struct block_copies {
    const snapshot_block *block;
    char *work;      /* what variants run on; for a variable, its value after a run */
    char *initial;   /* of a block that is both read and written */
    char *reference; /* of one that is written */
    char *on_host;   /* the value of a scalar, or of a variable that no kernel writes */
    size_t offset, size;
    unsigned char blank; /* the byte that fills the margins */
    unsigned char reset; /* the byte that fills an `out` buffer before each check */
    bool is_stepped;     /* a run changes what the next one reads */
} block_copies;

typedef struct copies {
    const call_snapshot *snapshot;
    device_meter *meter;
    arena *arena;
    block_copies *blocks; /* one for each of the snapshot's */
    size_t count;
    arguments given; /* the snapshot's, pointing to the copies */
    bool is_settled;
    region *kept; /* two for each block: what no run may change */
    uint64_t *checksums;
} copies;

/* Allocates them, blank. The snapshot and the meter outlive them. */
kiln_status copies_create(copies *copies, arena *arena, device_meter *meter, const call_snapshot *snapshot);

/* `from` is host or device memory. */
kiln_status copies_fill(copies *copies, portion portion, const void *from);

/* After the last fill: has every pointer among them point into the copies. A second call does nothing. */
kiln_status copies_settle(copies *copies);

/* Fills a variation's copies from the copies of its base, and settles them. */
kiln_status copies_derive(copies *copies, struct copies *base);

/* Gives the template the constants, and the variables that no kernel writes. A variant is loaded. */
kiln_status copies_install(copies *copies);

/* Puts back what a run changes: with `wholly`, all that a kernel may write; else only what the next run reads. */
kiln_status copies_reset(copies *copies, bool wholly);

/* After a run: reads the variables into their `work`. */
kiln_status copies_collect(copies *copies);

/* Notes what the inputs and the references hold now. copies_find_changed then gives the first block of which one has
 * changed since, or NULL. */
kiln_status copies_seal(copies *copies);
kiln_status copies_find_changed(const snapshot_block **changed, copies *copies);

/* Whether the address is in memory that variants run on, or in its margins. */
bool copies_contain(const copies *copies, uint64_t address);

/* The block's numbers in one of its allocations, without the margins. */
numbers copies_numbers(const block_copies *copies, char *memory);

/* The allocation that has the block's value before a run. */
static inline char *copies_input(const block_copies *copies)
{
    return copies->initial ? copies->initial : copies->work;
}
