/* What a launch needs to know of a guarded module. It is stored as the artifact's `guards`. */
#pragma once

#include "base/check_level.h"
#include "base/codec.h"
#include "check/rewrite/layout.h"
#include "ptx/module.h"
#include <kiln/check.h>

/* Changes with the rewrite, the map or the table, so that no cache or bundle serves what another release guarded. */
enum { GUARD_VERSION = 24 };

/* Put before a function's name to give its guarded twin's. */
#define GUARD_TWIN_PREFIX "kiln_checked_"

/* How some memory is accessed, which decides what shadow it needs. */
typedef struct guard_usage {
    uint8_t granule; /* the smallest access, up to 16 bytes; 0 where there is none */
    bool reads;      /* with a stamp of their own */
    bool writes, updates;
    bool modifies; /* it has stores in the manner GUARD_MODIFY */
} guard_usage;

static inline guard_usage guard_usage_join(guard_usage a, guard_usage b)
{
    return (guard_usage){!a.granule || (b.granule && b.granule < a.granule) ? b.granule : a.granule, a.reads || b.reads,
                         a.writes || b.writes, a.updates || b.updates, a.modifies || b.modifies};
}

static inline bool guard_manner_is_copy(guard_manner manner)
{
    return manner == GUARD_COPY || manner == GUARD_BULK_COPY || manner == GUARD_BULK_STORE;
}

/* What an address can be traced to: a variable, or eight bytes among a kernel's parameters. Its tag is its index. */
typedef struct guard_origin {
    ptx_space space;    /* PTX_PARAM for the latter; PTX_GENERIC for tag 0, the untraced */
    const char *symbol; /* of the variable, or of the kernel */
    uint64_t size;      /* of a variable; 0 for dynamic shared memory */
    uint32_t parameter, offset;
    bool is_used;      /* some address comes from it */
    bool is_compared;  /* with another of the kernel's pointers, so it may point just past a buffer */
    guard_usage usage; /* by the accesses that always have this origin */
} guard_origin;

/* What is done at a site. Beside each kind are the three words that its guard_fault records. Where a replay finds
 * that garbage from a site was used, they are instead: its position or lane; GUARD_WAS_USED; the site of the use. */
typedef enum guard_site_kind {
    SITE_ACCESS,     /* position; tag | GUARD_WAS_ flags << 16; size */
    SITE_TRAP,       /* nothing */
    SITE_BARRIER,    /* GUARD_WAITS_ELSEWHERE or GUARD_WAS_SKIPPED; the other thread's site; that thread. Or one
                        from GUARD_STAYS_SHUT on; its count of threads or bytes; the count that others gave */
    SITE_WAIT,       /* in vain; nothing, not even a thread */
    SITE_MEETING,    /* GUARD_LEFT_OUT or GUARD_PARTNER_BARRED; the mask; the lane that is barred */
    SITE_ARITHMETIC, /* the operands */
    SITE_REGISTER,   /* in a replay, as for an access: the first read of a register that may be unwritten */
    SITE_BLOCK_END,  /* the site of an access by another block that may come after it; that thread, as in guard_race;
                        whether it may instead come before its start */
    SITE_BRANCH,     /* it is only ever named by another's fault */
} guard_site_kind;

/* The instructions of one kind on one line; of accesses, those from one origin in one manner. */
typedef struct guard_site {
    const char *file; /* "" where `line` is one of the PTX itself */
    uint32_t line;
    guard_site_kind kind;
    kiln_access access;
    guard_manner manner;
    ptx_type type;    /* of an element, or of the operands */
    bool is_spare;    /* a load at a clamped index, whose value only some branch uses */
    bool is_observed; /* an atomic whose result is used */
    const char *text; /* an assertion's condition, or the instruction's name; may be "" */
} guard_site;

/* The `text` of an access to a tensor map's box in global memory, and of one to a matrix of wgmma. */
#define GUARD_SITE_OF_BOX "box"
#define GUARD_SITE_OF_MATRIX "matrix"

/* That of a SITE_ACCESS on a texture or a surface, or at `free`. */
#define GUARD_SITE_OF_HANDLE "handle"

/* That of a SITE_ACCESS in a kernel's parameter, which records its number as the tag. */
#define GUARD_SITE_OF_PARAMETER "parameter"

/* The text of a SITE_TRAP at a call that the stack has no room for. */
#define GUARD_SITE_OF_OVERFLOW "ran out of stack"

/* The text of a SITE_BARRIER without `.aligned`, at which PTX lets threads meet those that wait at another such. */
#define GUARD_SITE_OF_UNALIGNED "unaligned"

/* The text of a cluster's barrier, and of one that wgmma implies. */
#define GUARD_SITE_OF_CLUSTER "cluster"
#define GUARD_SITE_OF_WARPGROUP "warpgroup"

/* The text of a SITE_WAIT that polls a variable, and of one that waits for an mbarrier to be initialised. */
#define GUARD_SITE_OF_FLAG "flag"
#define GUARD_SITE_OF_BLANK_MBARRIER "blank"

/* What a kernel, with all that it calls, may do. */
typedef enum guard_trait {
    TRAIT_UNTRACED = 1 << 0,      /* some address has no origin, other than the workspace's */
    TRAIT_PARAMETERS = 1 << 1,    /* it takes the generic address of one of its own */
    TRAIT_HIDDEN_WRITES = 1 << 2, /* something unguarded writes to an output */
    TRAIT_HIDDEN_FILLS = 1 << 3,  /* or to shared memory */
    TRAIT_IRREVERSIBLE = 1 << 4,  /* it does more than write memory, so it cannot be run again */
    TRAIT_TRAPS = 1 << 5,         /* or asserts */
    TRAIT_COPIES = 1 << 6,        /* asynchronously, or it has wgmma */
    TRAIT_MEETINGS = 1 << 7,      /* of a warp */
    TRAIT_FENCES = 1 << 8,        /* or releases */
    TRAIT_CLUSTER_ORDER = 1 << 9, /* it has a cluster's barrier, or an mbarrier */
    TRAIT_CLUSTER_MEMORY = 1 << 10,
    TRAIT_SPLIT_BARRIERS = 1 << 11,  /* a thread may arrive at one and not wait there */
    TRAIT_PARTIAL_BARRIER = 1 << 12, /* __syncthreads' own barrier may be used by part of a block */
    TRAIT_OBSERVES = 1 << 13,        /* it uses the result of an atomic, or polls */
    TRAIT_WORKSPACE = 1 << 14,       /* it has a barrier of the whole grid */
    TRAIT_MAKES_NANS = 1 << 15,
    TRAIT_RECURSES = 1 << 16,
    TRAIT_HANDLES = 1 << 17,     /* it uses textures or surfaces */
    TRAIT_IN_CLUSTERS = 1 << 18, /* the blocks of a cluster work together */
    TRAIT_WAITS = 1 << 19,       /* it may poll global memory, so it may need all its blocks to be resident */
    TRAIT_ATOMICS = 1 << 20,
    TRAIT_SYNCTHREADS = 1 << 21,
    TRAIT_ORDER = 1 << 22, /* it synchronises by more than __syncthreads and a warp's meetings */
    TRAIT_TENSOR_MAPS = 1 << 23,
    TRAIT_OTHER_BARRIERS = 1 << 24, /* a named one, its cluster's, or that of wgmma */
    TRAIT_FREES = 1 << 25,
    TRAIT_HEAP = 1 << 26,          /* it calls malloc or `free` */
    TRAIT_WAITS_OUTSIDE = 1 << 27, /* it polls global memory that it does not write */
    TRAIT_MBARRIERS = 1 << 28,
    TRAIT_STRAY_HANDLES = 1 << 29, /* of textures or surfaces that are not plainly among its arguments */
    TRAIT_PRODUCTS = 1 << 30,      /* it has wgmma */

    /* A mistake at these barriers hangs or faults a GPU. */
    TRAITS_THAT_CAN_JAM = TRAIT_OTHER_BARRIERS | TRAIT_MBARRIERS,
    TRAITS_THAT_AWAIT_BLOCKS = TRAIT_WORKSPACE | TRAIT_WAITS,
} guard_trait;

/* Watching makes such barriers many times slower. So the quick check does it only where it may stop a thread at an
 * assertion, for which the others would wait for ever. A replay follows a launch in which they were all right. */
static inline bool guard_watches_jams(check_level level, uint32_t traits)
{
    if (level == CHECK_BOUNDS)
        return (traits & TRAIT_TRAPS) && (traits & TRAIT_OTHER_BARRIERS);
    return level != CHECK_REPLAY && (traits & TRAITS_THAT_CAN_JAM);
}

typedef struct guard_kernel {
    const char *symbol;
    uint32_t traits;
    guard_usage stray; /* of global memory, by accesses whose origin varies or is not known */
    guard_usage shared;
    guard_site unguarded; /* its first access that has no guard, if `text` is not "" */
} guard_kernel;

typedef struct guard_map {
    const char *obstacle; /* why the module has no guards after all, or "" */
    check_level level;
    LIST(guard_origin) origins;
    LIST(guard_site) sites;
    LIST(guard_kernel) kernels;
    LIST(int32_t) offsets; /* for guard_table */

    /* A kernel's limit on registers reaches the functions that it calls by name, but no others. So a module with
     * function pointers must be assembled with this one; else it is 0. It is not stored. */
    int pointed_to_registers;
} guard_map;

/* What is read points into `stored`. Another release's map reads as an obstacle. */
kiln_status guard_map_put(bytes *stored, arena *arena, const guard_map *map);
kiln_status guard_map_get(guard_map *map, arena *arena, bytes stored);

/* NULL where the map has none. */
const guard_kernel *guard_map_find_kernel(const guard_map *map, const char *symbol);

/* How many bits of a stamp hold the site. */
uint32_t guard_map_site_bits(const guard_map *map);

/* The kernel's traits as the device runtime knows them: GUARD_HAS_COPIES and the like. */
uint32_t guard_device_traits(const guard_kernel *kernel);
