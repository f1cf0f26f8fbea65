/* What the host and a guarded kernel tell each other, in device memory. The host's C, the rewrite and the device
 * runtime (kernel_sources/check/) all take their offsets from here. A change needs a new GUARD_VERSION. */
#pragma once

#include "layout_shadow.h"

/* A write to `address` sets the byte at `base + (address >> shift)`. A `base` of 0 tracks nothing. */
typedef struct guard_marks {
    uint64_t base, shift;
} guard_marks;

/* Numbers of one floating type, packed in 64 bits, hold a NaN if `((bits & magnitude) + to_sign) & ~magnitude`. */
typedef struct guard_nan_test {
    uint64_t magnitude, to_sign;
} guard_nan_test;

#define GUARD_NAN_F16                          \
    {                                          \
        0x7FFF7FFF7FFF7FFF, 0x03FF03FF03FF03FF \
    }
#define GUARD_NAN_BF16                         \
    {                                          \
        0x7FFF7FFF7FFF7FFF, 0x007F007F007F007F \
    }
#define GUARD_NAN_F32                          \
    {                                          \
        0x7FFFFFFF7FFFFFFF, 0x007FFFFF007FFFFF \
    }
#define GUARD_NAN_F64                          \
    {                                          \
        0x7FFFFFFFFFFFFFFF, 0x000FFFFFFFFFFFFF \
    }

/* Where an origin may be used. A variable's spans start at 0, since only the kernel knows its address. */
typedef struct GUARD_ALIGNED guard_bounds {
    guard_span allowed;
    guard_span quick_reads, quick_writes; /* `allowed`; or empty, to send every access to the device code */
    guard_marks marks;
    guard_nan_test nan_test;      /* zero where the elements' type is not known to be a floating one */
    uint64_t row, pitch, inverse; /* only the first `row` bytes of each `pitch` are used; inverse is 2^64 / pitch */
    uint64_t region;              /* the guard_region that holds all of it, or 0 */
    uint64_t history;             /* the byte at `history + address` is set if an earlier pass wrote there; or 0 */
    uint32_t flags;
} guard_bounds;

enum {
    GUARD_UNTRACED = 1, /* test against all known memory instead */
    GUARD_INPUT = 2,    /* it may not be written */
    GUARD_FRESH = 4,    /* it holds nothing until it is written */
    GUARD_SCRATCH = 8,  /* it is no result */
    GUARD_RECORDS = 16, /* its elements may have padding */
};

typedef struct guard_output {
    guard_span span;
    guard_marks marks;
    uint64_t clear_bits; /* among its marks, as GUARD_COUNTER leaves them */
} guard_output;

/* The failures at one site, with the details of the lowest thread's. Each thread that fails raises every word of
 * `parts`, by an atomic maximum, to (its rank << 20 | 20 bits of its details). Lower threads rank higher, so all the
 * words end up as one thread's, with no lock. */
typedef struct guard_fault {
    uint64_t count;
    uint64_t rank;         /* GUARD_TOP_RANK - (block << 10 | thread) */
    uint64_t parts[10];    /* three words, from the lowest bit; guard_site_kind says what they are */
    uint32_t tag;          /* in a replay, the origin that a load's unwritten value came from */
    uint32_t is_in_result; /* in a replay, a NaN that was made here is in a buffer at the end */
} guard_fault;
#define GUARD_TOP_RANK (((uint64_t)1 << 44) - 1)
enum {
    GUARD_PART_BITS = 20,
    GUARD_MOST_MISSES = 65536,
    GUARD_PATIENCE_SECONDS = 5,
    GUARD_MOMENT_NANOSECONDS = 20000000
};

/* Why an access failed, if not for being outside. */
enum {
    GUARD_WAS_MISALIGNED = 1,
    GUARD_WAS_SHARED = 2,
    GUARD_WAS_INPUT = 4,
    GUARD_WAS_IN_GAP = 8,
    GUARD_WAS_IN_NO_BLOCK = 16, /* its position is a rank that the cluster lacks */
    GUARD_WAS_BY_MAP = 32,      /* its position is a guard_map_mistake, and its size is what is said beside that */
    GUARD_WAS_BY_HANDLE = 64,   /* likewise, with a guard_handle_mistake */
    GUARD_WAS_LOCAL = 128,
};

typedef enum guard_map_mistake {
    GUARD_MAP_IS_LOCAL,
    GUARD_MAP_IS_SHARED,
    GUARD_MAP_IS_MISALIGNED,    /* among the parameters */
    GUARD_MAP_IS_OF_OTHER_KIND, /* whether the copy is an im2col one */
    GUARD_MAP_HAS_OTHER_RANK,   /* its rank << 8 | the copy's */
    GUARD_BOX_IS_MISALIGNED,    /* an element's size << 32 | the coordinate */
    GUARD_BOX_IS_BEFORE,        /* the axis << 32 | the coordinate */
    GUARD_PIXEL_IS_OUTSIDE,     /* its map's bounding box; likewise */
    GUARD_MAP_HAS_PADDING,      /* and is stored by */
} guard_map_mistake;
#define GUARD_BAD_MAP 0xFFFFFFFFu

/* A tensor whose first address is among `starts` has the origin `tag`. */
typedef struct guard_tensor {
    guard_span starts;
    uint32_t tag;
} guard_tensor;

typedef enum guard_handle_mistake {
    GUARD_NO_TEXTURE, /* the handle */
    GUARD_NO_SURFACE,
    GUARD_SURFACE_IS_MISALIGNED, /* the access's size << 32 | x */
    GUARD_BEYOND_ROW,            /* the surface's extent << 32 | the coordinate */
    GUARD_BEYOND_HEIGHT,
    GUARD_BEYOND_DEPTH,
    GUARD_NOT_FROM_MALLOC, /* the pointer */
    GUARD_FREED_TWICE,
    GUARD_NO_BLOCK, /* a pointer into the heap, but not to a block that is allocated */
} guard_handle_mistake;

/* A texture or a surface. A GPU ignores the high half of a handle. */
typedef struct guard_handle {
    uint32_t value;
    uint32_t extents[3]; /* of a surface: the bytes of a row, its rows, and its depth or layers */
    uint8_t is_texture, is_surface;
} guard_handle;

/* The heap of a kernel's malloc. `span` holds all of it, and is empty where it is not in use. */
typedef struct guard_heap {
    guard_span span;
    uint32_t has_headers; /* they are as kernel_sources/check/heap.cuh reads them */
    uint32_t is_exact;    /* `span` holds nothing else */
    uint32_t is_emulated; /* only its blocks are global memory */
} guard_heap;

/* There are 2 to this many slots for the blocks that a launch has freed. */
enum { GUARD_FREED_BITS = 16 };

/* No memory is mapped below this, so an address there came from a null pointer. */
enum { GUARD_NULL_PAGE_END = 1 << 16 };

/* What else is recorded at a site. */
enum {
    GUARD_LEFT_OUT = 1,
    GUARD_PARTNER_BARRED,
    GUARD_WAITS_ELSEWHERE,
    GUARD_WAS_SKIPPED,
    GUARD_STAYS_SHUT,
    GUARD_BAD_COUNT,
    GUARD_COUNTS_DIFFER,
    GUARD_BAD_ARRIVALS,
    GUARD_TOO_MANY_ARRIVALS,
    GUARD_TOO_MANY_BYTES,
};
enum { GUARD_MOST_PENDING = (1 << 20) - 1 }; /* arrivals or bytes, in one phase of an mbarrier */
#define GUARD_WAS_USED ((uint64_t)1 << 63)

/* What a guard tells the runtime of an access, in one word. */
enum {
    GUARD_ALIGNMENT = 0xFF, /* less one */
    GUARD_WRITES = 1 << 8,
    GUARD_UPDATES = 1 << 9, /* an atomic, which also has GUARD_WRITES */
    GUARD_IN_SHARED = 1 << 10,
    GUARD_IN_PRIVATE = 1 << 11,
    GUARD_MODIFIES = 1 << 12,     /* a store in the manner GUARD_MODIFY */
    GUARD_MAY_BE_BLANK = 1 << 13, /* it is no mistake if it reads what was never written */
    GUARD_OF_F32 = 1 << 14,
    GUARD_OF_F64 = 1 << 15,
    GUARD_OF_BITS = 1 << 16,     /* it stores bits, and no floating number */
    GUARD_IN_NO_BLOCK = 1 << 17, /* the cluster has no such owner */
    GUARD_IS_TESTED = 1 << 18,   /* it is part of an access whose bounds have been tested */
    GUARD_SHIFT_AT = 20,         /* in a replay, four bits give the size of a local array's cells */
    GUARD_OWNER_AT = 24,         /* the rank, plus one, of the cluster's block whose shared memory it is; or 0 */
};

/* How many of a block's threads have ended; and in the first block of a cluster, how many of its blocks. */
typedef struct guard_departures {
    uint32_t threads, blocks;
    uint32_t arrived[32]; /* the lanes of each warp that have arrived at the cluster's barrier, and have yet to wait */
} guard_departures;

/* A twin's last parameter points to this. A guard_bounds for each tag follows it. */
typedef struct guard_table {
    uint64_t faults;      /* guard_fault, one for each site */
    uint64_t known;       /* guard_span, in order and apart: the memory that an untraced address may be in */
    uint64_t outputs;     /* guard_output */
    uint64_t offsets;     /* int32_t: those of each group of loads */
    uint64_t tensors;     /* guard_tensor; the first that fits counts */
    uint64_t departures;  /* guard_departures, one for each block, or 0 where no cluster shares its memory */
    uint64_t stack_bytes; /* how far the frames of a recursion may reach from `stack_start` */
    uint64_t allocations; /* for `free`, like `known` but only what the driver has told of */
    uint64_t handles;     /* guard_handle, in order */
    uint64_t freed;       /* the slots of blocks that were freed, or 0 */
    guard_heap heap;
    uint32_t known_count, output_count, tensor_count, allocation_count, handle_count;
    uint32_t knows_tensor_maps; /* they are laid out as cuda/tensor_map.h says */
    uint32_t shared_limit;      /* of an untraced offset in shared memory */

    /* The kernel sets these. */
    uint64_t stack_start;
    guard_span parameters;             /* by their generic addresses, if it takes any */
    uint32_t frames_floor, frames_end; /* in local memory, of all the frames so far; the first has its bits inverted */
    uint64_t workspace;                /* the driver's, for a grid's barrier; or 0 */
    uint32_t has_stopped;              /* some thread was ended early. A wait loads this and the next as one word */
    uint32_t lost_signal;              /* an mbarrier may be waiting for what will never come */
    uint32_t has_faults;
    uint32_t has_races;
    uint32_t read_blank, stored_nan, shuffled_absent; /* suspect values, which only a replay can judge */
    uint32_t wrote_elsewhere;                         /* outside every region, so the launch cannot be undone */
    uint32_t ran_out_of_time;                         /* a clock is at its end */
    uint32_t ran_out_of_tallies;
    uint64_t last_progress;                 /* the global timer, when a wait last ended */
    uint64_t waiting_since, last_failure;   /* likewise, for the tests of mbarriers that have no loop of their own */
    uint32_t met_stray_map;                 /* a tensor map, or its tensor, was tested only against all known memory */
    uint32_t unfollowed_site, wrote_unseen; /* of a copy whose map could not be followed, plus one; and if any stored */

    guard_shadow shadow;
} guard_table;

/* A kernel of every guarded module: (marks, how many words, a counter). It adds the bits that are clear. */
#define GUARD_COUNTER "kiln_guard_count_clear"
enum { GUARD_MARK_WORD = 16 };
