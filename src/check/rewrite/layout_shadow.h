/* The part of layout.h that describes the shadow: the cells of memory, the clocks, and the state of barriers. A tuner's
 * screen uses only the last.
 *
 * Memory that a kernel writes is divided into granules, as large as the smallest access that is tracked there. Each
 * granule has cells, and an access leaves its stamp in one: which thread made it, at what time, and at which site.
 * One cell keeps the latest write. A pair keeps the highest and the lowest thread among the latest reads, and
 * another pair the same for atomics. kernel_sources/check/clocks.cuh explains the times, and races.cuh how stamps
 * are compared.
 *
 * Memory is blank where it holds no value until the launch writes it. A meeting is a shuffle, a vote or __syncwarp.
 * A strong access is an atomic or a volatile one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* So that the device loads neighbouring members together. */
#define GUARD_ALIGNED __attribute__((aligned(16)))

/* The bytes from `start` up to `end`. */
typedef struct guard_span {
    uint64_t start, end;
} guard_span;

/* Memory with a shadow. Granule `i` is `address >> shift`, and its cells are at `writes + 8 * i` for the latest write,
 * and at `reads + 16 * i` and `updates + 16 * i` for two of the latest reads and atomics. A kind of access that is
 * never made has 0. In shared memory, addresses count from the block's first byte and cells from its first cell. */
typedef struct GUARD_ALIGNED guard_region {
    guard_span span;
    uint64_t writes, reads, updates;
    uint64_t place; /* `place + i` numbers the granules of all regions */
    uint32_t shift;
} guard_region;

/* The guard_region of a block's shared memory, where its cells are in shared memory too and only plain loads and stores
 * use them. The addresses are 32-bit offsets, so that one load fetches it. Elsewhere `writes` is 0. */
typedef struct GUARD_ALIGNED guard_short_cut {
    uint32_t writes, reads, shift;
    uint32_t start; /* of the block's first granule */
} guard_short_cut;

/* Where each field is in a stamp. From the lowest bit: the site, GUARD_VALUE_BITS, the lane, `minor`, the warp, and
 * then `major` and the block in either order. `minor` counts a warp's meetings since its block's last barrier, and
 * `major` is a Lamport clock for all else. A block's number is its cluster's, followed by its rank there. */
typedef struct GUARD_ALIGNED guard_stamps {
    uint64_t who, warp, block, cluster, minor, major; /* masks */
    uint32_t warp_shift, block_shift, major_shift;
} guard_stamps;

/* A write's stamp has a hash of its value, and above that how far apart the threads are that stored the same one. */
enum { GUARD_HASH_BITS = 8, GUARD_VALUE_BITS = GUARD_HASH_BITS + 2 };

/* How far apart two threads are: the smallest group that holds both. One thread can race with its own asynchronous
 * copy. */
typedef enum guard_level {
    GUARD_ORDERED,
    GUARD_THREAD,
    GUARD_WARP,
    GUARD_BLOCK,
    GUARD_CLUSTER,
    GUARD_GRID,
    GUARD_BY_ONE_LANE = 8 /* added where only another lane's release or acquire orders them, with no meeting */
} guard_level;

/* How a site's accesses are made. The table has a byte for each, with GUARD_MANNER_WRITES added where they write. */
typedef enum guard_manner {
    GUARD_PLAIN,
    GUARD_READ_BACK, /* a plain read that may be of what its own thread has just stored */
    GUARD_VOLATILE,
    GUARD_MODIFY,     /* the plain store of `x += y`, whose stamp stands for the load before it too */
    GUARD_COPY,       /* cp.async, which lands when its thread has waited for it */
    GUARD_BULK_COPY,  /* or st.async; it lands when an mbarrier has been waited for */
    GUARD_BULK_STORE, /* a bulk copy to global memory, which its thread waits for */
    GUARD_PRODUCT,    /* what wgmma reads, until some warp of its warpgroup has waited */
    GUARD_MBARRIER,   /* an mbarrier's initialisation, as a write, or a use that may race with one, as a read */
    GUARD_ATOMIC_IN_BLOCK,
    GUARD_ATOMIC_IN_CLUSTER,
    GUARD_ATOMIC,
    GUARD_MANNER_WRITES = 16,
    GUARD_MANNER_OBSERVED = 32 /* added to that for an atomic whose result is used */
} guard_manner;

/* The races between two sites at one level, in the lowest place that has one. For each site, `threads` has the highest
 * and the lowest that took part: (~place << bits | thread) and (~place << bits | ~thread), each raised atomically. In
 * global memory a thread is (block << 10 | index), in `who_bits`. In shared memory it has GUARD_SHARED_WHO_BITS, and
 * a place is (block << GUARD_OFFSET_BITS | offset). */
typedef struct guard_race {
    uint64_t key;      /* level << 48 | is_shared << 40 | the lower site << 20 | the higher */
    uint64_t variable; /* tag << 32 | where that variable starts in shared memory */
    uint64_t threads[2][2];
} guard_race;
enum { GUARD_RACES = 256, GUARD_SHARED_WHO_BITS = 14, GUARD_OFFSET_BITS = 19, GUARD_SITE_BITS = 20 };

/* Asynchronous work that is committed in groups, and waited for by their count. A bulk store has read its source
 * before it has written its target, and a thread may wait for only the first. */
typedef enum guard_queue_kind {
    GUARD_COPIES,
    GUARD_STORE_SOURCES,
    GUARD_STORE_TARGETS,
    GUARD_PRODUCTS,
    GUARD_PRODUCT_WAITS, /* has each group of products that has landed, with the time of its wait as its end */
    GUARD_QUEUES
} guard_queue_kind;
enum { GUARD_GROUPS = 8 };

/* A warp's work of one kind. What it began before the time `landed` is complete, and what it began from
 * `landed_earlier` on became so at the stamp `landed_at`. */
typedef struct guard_queue {
    uint64_t landed_at;
    uint32_t landed, landed_earlier, commits;
    uint32_t group_ends[GUARD_GROUPS]; /* the time just after each of the latest groups, by its number */
} guard_queue;

/* A warp divides into aligned tiles of 2, 4, 8, 16 and 32 lanes, which are widths 0 to 4. The width of some lanes is
 * that of the smallest tile that holds them all. */
enum { GUARD_WIDTHS = 5 };

/* The state of one warp. Every thread of a twin holds the address of its own. Times are values of a stamp's `major`. */
typedef struct GUARD_ALIGNED guard_warp {
    uint64_t stamp;
    uint64_t floor;         /* every stamp of the block that is below this one has happened */
    uint64_t who, of_block; /* these five are copies of the table's */
    uint64_t major;
    uint32_t major_shift, traits;
    guard_short_cut short_cut;
    uint64_t block, cells; /* its guard_block, and the cells of that block's shared memory */
    uint32_t known;        /* what the block did before this time happened before the warp's present */
    uint32_t shared_start;
    uint32_t gone, barred, meeting; /* lanes that have ended, wait for the block, and wait for each other */
    uint32_t parked, parked_at;     /* lanes that wait at another barrier, and its guard_gate */
    uint32_t cluster_arrivals;      /* how often it has arrived at its cluster's barrier */
    uint64_t met[GUARD_WIDTHS];     /* `stamp` just after the latest meeting whose mask has that width */
} guard_warp;

/* Where a warp may park; kernel_sources/check/parking.cuh explains. Below the first are the named barriers' numbers.
 * The last two are a warpgroup's, before it issues a product and before it commits some. */
enum { GUARD_NAMED_BARRIERS = 16, GUARD_WARPGROUPS = 8 };
typedef enum guard_gate {
    GUARD_CLUSTER_ARRIVAL = GUARD_NAMED_BARRIERS,
    GUARD_CLUSTER_WAIT,
    GUARD_PRODUCT_GATE,
    GUARD_COMMIT_GATE
} guard_gate;

/* What the lanes of a warp have done by themselves, where it has a vector clock. */
enum { GUARD_SIGNALS = 32 };
typedef struct GUARD_ALIGNED guard_lanes {
    uint32_t released[32], acquired[32]; /* the latest time, for each */
    uint32_t signals[GUARD_SIGNALS];     /* by a copy's time: that, its lane and its mbarrier's pair of objects */
    uint64_t last_meeting,
        released_by_all;      /* the warp's stamp after that meeting, and after the last before a release */
    uint32_t acquired_by_all; /* the latest time that it had acquired at a meeting */
} guard_lanes;

/* The vector clocks of a block. Most are objects, in which a release leaves what an acquire finds. There is a pair for
 * each address in its shared memory, which neighbours never share. An address in global memory has a far object
 * instead, which is chosen by a hash, and serves the whole grid. */
enum {
    GUARD_ADDRESS_PAIRS = 23,
    GUARD_CLUSTER_BARRIER = 2 * GUARD_ADDRESS_PAIRS, /* only the first block's is used */
    GUARD_FIRST_BARRIER,
    GUARD_FIRST_WARPGROUP = GUARD_FIRST_BARRIER + GUARD_NAMED_BARRIERS,
    GUARD_HEARD_IN_BLOCK = GUARD_FIRST_WARPGROUP + GUARD_WARPGROUPS, /* all that its warps have acquired */
    GUARD_FIRST_WARP,
    GUARD_FAR_OBJECTS = 4096,
};

/* The entries of a vector clock. Each is a time, and what was done before that is known. */
enum {
    GUARD_LATEST, /* of the others */
    GUARD_WHOLE_CLUSTER,
    GUARD_CLUSTER_STORES, /* its plain ones, which a relaxed arrival at its barrier releases only after a fence */
    /* Each block of the cluster has one for all its warps, and then one for each. If there are copies, those that
     * signal each pair of objects then have one, and one more is for them all. If there are fences, the last
     * `far_words` are for what other clusters have sent out. */
    GUARD_FIRST_BLOCK,
};

/* The state of one block. A guard_warp for each of its warps follows it; then, if the kernel has asynchronous work,
 * a guard_queue of each kind for each warp; and if it has vector clocks, a guard_lanes for each warp and then those. */
typedef struct GUARD_ALIGNED guard_block {
    uint64_t cluster;   /* the guard_block of its cluster's first block, whose members from `moves` on serve them all */
    uint64_t visits[2]; /* stamps of accesses by other blocks: the latest, and one from before its cluster had met */
    uint32_t latest;    /* of its warps' times */
    uint32_t known_cluster;        /* the latest time that it may have had from another block */
    uint32_t barriers, waiting[2]; /* how many it has passed; and by its parity, the highest site that waits */
    uint32_t skipped;              /* barriers that a thread has gone beyond */
    uint32_t skippers[32];         /* for each of those, ~thread << GUARD_SITE_BITS | site */
    uint32_t gates[GUARD_NAMED_BARRIERS + GUARD_WARPGROUPS];
    uint32_t moves, is_stuck; /* how often warps have come to a gate; and whether some could never pass */
    uint32_t arriving;        /* the lanes that are about to arrive at an mbarrier */
    uint32_t fenced, fenced_cluster, fenced_grid; /* the time of the latest fence of at least each scope */
} guard_block;

/* A copy in software of an mbarrier's counts, since a GPU does not show them. */
typedef struct guard_tally {
    uint32_t key;              /* the mbarrier's offset in shared memory, plus one; 0 where the tally is free */
    uint32_t phase;            /* from 1; 0 until the mbarrier is initialised */
    int32_t expected, pending; /* arrivals. A phase that has them all is replaced at the next arrival */
    int32_t bytes;             /* those expected, less those whose copies have been issued */
    uint32_t is_asynchronous;  /* copies signal it, so a phase may go on after its last arrival */
    uint32_t ended;            /* the latest phase that a thread has seen to end */
} guard_tally;
enum { GUARD_NEVER_INITIALISED = 1 };

/* What kiln_guard_order is asked to do, in this order. From GUARD_OWNER_AT is whose object it is, as in an access's
 * flags. */
enum {
    GUARD_FENCE = 1 << 0,       /* the thread's next strong writes release what it has done */
    GUARD_FOR_CLUSTER = 1 << 1, /* to the other blocks of its cluster too */
    GUARD_FOR_GRID = 1 << 2,    /* and to other clusters */
    GUARD_PUBLISH = 1 << 3,     /* such a write, to the address `object` */
    GUARD_RELEASE = 1 << 4,     /* an arrival at a barrier, or at the mbarrier `object` */
    GUARD_ACQUIRE = 1 << 5,     /* a strong read, or the end of a wait */
    GUARD_BY_NUMBER = 1 << 6,   /* `object` is the number of one of the block's */
    GUARD_FOR_ALL = 1 << 7,     /* the barrier also counts threads that have ended */
    GUARD_AT_MBARRIER = 1 << 8,
    GUARD_EVEN_PHASE = 1 << 9, /* of the mbarrier, where it is known */
    GUARD_ODD_PHASE = 1 << 10,
    GUARD_BY_COPY = 1 << 11, /* the release is that of a copy, which signals the mbarrier when it lands */
    GUARD_RELAXED = 1 << 12, /* an arrival at the cluster's barrier that releases no stores */
};

typedef enum guard_shuffle { GUARD_NO_SHUFFLE, GUARD_UP, GUARD_DOWN, GUARD_BUTTERFLY, GUARD_INDEXED } guard_shuffle;

/* Where each block finds some memory of its own. That is at `start + block * stride` in global memory; or, where
 * `stride` is 0, `start` bytes into its dynamic shared memory. */
typedef struct guard_home {
    uint64_t start, stride;
} guard_home;

typedef struct guard_shadow {
    guard_stamps stamps;
    guard_region shared;
    guard_home blocks, cells; /* with no `blocks`, there is no shadow */
    uint64_t regions;         /* guard_region, apart */
    uint64_t manners, races, far_objects;
    uint64_t exports; /* for each cluster, a vector of what it has handed to far objects; or 0 */
    uint64_t readers; /* where among a block's cells its granules keep each warp's latest read; or 0 */
    uint64_t tallies; /* guard_tally, `tally_count` for each block; or 0 */
    uint32_t region_count, cluster_blocks, rank_bits, who_bits;
    uint32_t static_bytes, dynamic_bytes, cell_bytes; /* of one block's shared memory, and of its cells */
    uint32_t block_bytes, lanes_offset;               /* of a guard_block with all that follows it */
    uint32_t vector_words, far_words, tally_count, traits;
} guard_shadow;

/* What the kernel does, of the things that cost every access or barrier something. */
enum {
    GUARD_HAS_COPIES = 1,            /* asynchronous ones, or wgmma */
    GUARD_HAS_MEETINGS = 2,          /* of a warp */
    GUARD_OBSERVES = 4,              /* it uses the result of a strong read */
    GUARD_FILLS_UNSEEN = 8,          /* it writes shared memory in a way that leaves no stamp */
    GUARD_HAS_WORKSPACE = 16,        /* it has the driver's, for a grid's barrier */
    GUARD_HAS_FENCES = 32,           /* or releases */
    GUARD_HAS_CLUSTERS = 64,         /* whose blocks work together */
    GUARD_HAS_SHARED = 128,          /* it uses shared memory */
    GUARD_HAS_UPDATES = 256,         /* atomic ones */
    GUARD_HAS_PRODUCTS = 512,        /* of wgmma */
    GUARD_HAS_OTHER_BARRIERS = 1024, /* a named one, its cluster's, or that of wgmma */
    GUARD_HAS_GROUPS = 2048,         /* it has those or mbarriers, so some warps may meet without the others */
    GUARD_HAS_VECTORS = 4096,        /* it has groups or fences, and so needs vector clocks */
};

/* What is known of a whole module as it is rewritten. The runtime reads each as a constant, so the assembler drops the
 * code that this module cannot need. In the runtime's PTX, KILN_CONSTANT_ and the name stand for the value.
 *   traits        those above, of all its kernels
 *   site_bits     how many bits of a stamp hold the site
 *   shared_size   the size of every access that has cells in shared memory, if that is always one granule; else 0
 *   size          the same for all memory */
#define GUARD_CONSTANTS(X) X(traits) X(site_bits) X(shared_size) X(size)

/* Shared memory, local arrays and registers that may be read unwritten start with this in every byte. */
enum { GUARD_POISON = 0xCD };
#define GUARD_POISON_WORD (GUARD_POISON * 0x0101010101010101ull)

/* In a replay, each register and cell has a taint: 0 or GUARD_CLEAN, or what makes its value suspect. From the highest
 * bit that is the kind, ~site, ~thread, and a position in memory or a lane. A cell that is 0 was never written. */
typedef enum guard_taint_kind { GUARD_MADE_NAN = 1, GUARD_FROM_ABSENT_LANE, GUARD_UNWRITTEN } guard_taint_kind;
enum { GUARD_CLEAN = 1, GUARD_KIND_AT = 62, GUARD_POSITION_BITS = 32 };

/* A kernel of a full check's module: (a guard_region's address, its backup). The backup is as aligned as the region. */
#define GUARD_SAVER "kiln_guard_save"

/* Kernels of a replay's module. The first takes (a guard_region's address, its backup), and puts back what was written.
 * The second takes (the table, a guard_region's address), and notes where each NaN that is left there was made. */
#define GUARD_RESTORER "kiln_guard_restore"
#define GUARD_SWEEPER "kiln_guard_sweep"
