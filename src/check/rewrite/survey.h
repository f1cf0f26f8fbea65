/* What is learnt of a module before any twin is written: what each kernel does, and which instructions need what. */
#pragma once

#include "check/rewrite/flow.h"
#include "check/rewrite/origin.h"
#include "check/rewrite/site.h"
#include "check/rewrite/sync.h"

typedef enum early_return { NO_RETURN, RETURNS_IF_TAKEN, RETURNS_IF_NOT_TAKEN } early_return;

typedef struct instruction_facts {
    guard_site place; /* its file and line */
    bool polls;       /* it may be waiting for another thread */
    bool is_strong;   /* a load that stands in for an atomic one: it polls, or is the first guess of a CAS loop */
    bool reads_back;  /* a plain load after a store to the same origin, with no barrier between */
    bool is_observed; /* a strong or volatile read whose result is used */
    bool modifies;    /* the load or the store of `x += y`; only the store leaves a stamp */
    bool is_quiet;    /* a read of a shared variable that nothing writes between the same two barriers */
    bool sets_time;   /* with `counts_barriers`: a thread that goes on to the next instruction sets its warp's clock */
    bool reads_unset; /* it may compute with, or store, a register that nothing has written */
    const ptx_variable *indexed; /* the kernel's parameter that it loads from at a computed place, or NULL */
    kiln_access on_mbarrier;     /* where it may race with an initialisation: a write if it is one, and else a read */
    early_return returns;        /* of a branch, past all barriers */
    bool is_later_work;          /* a store that may follow a skipped barrier; see skip.c */
    uint32_t barriers;           /* a bit for the __syncthreads that it is, or for each that it calls */
    uint32_t beyond;             /* of such a store, or of a call: the bits of the barriers that it follows */
    uint32_t out_of_reach;       /* of a call: the bits of those that its caller cannot come to afterwards */
} instruction_facts;

/* A load that is only tested for its bounds, since nothing could come of finding its races. */
static inline bool needs_no_stamp(const instruction_facts *facts, const memory_access *access)
{
    return access->kind == KILN_ACCESS_READ && (facts->is_quiet || facts->modifies);
}

/* memory_use_of, with the access to an mbarrier as `on_mbarrier` has it. */
memory_use followed_use(const ptx_instruction *instruction, const instruction_facts *facts);

typedef struct function_facts {
    flow flow;
    instruction_facts *instructions;
    const guard_site **unset_at; /* for each register, the first line that may read it unwritten; or NULL */
    LIST(uint16_t) shared_tags;  /* of the __shared__ variables whose addresses it takes */
    guard_kernel own;
    uint32_t setting;         /* the traits of all the kernels that can call it */
    uint8_t local_granule;    /* the smallest element of its local arrays; 0 if it loads none */
    uint32_t barriers;        /* of all its instructions */
    uint64_t polled, written; /* a bit for each origin in global memory, by its tag modulo 64 */
    bool has_later_work;
    bool counts_barriers;  /* its only way to synchronise is __syncthreads that all its threads reach together */
    bool may_write_unseen; /* to its local arrays, through a pointer */
} function_facts;

typedef struct survey {
    function_facts *functions;
    bool has_split_barriers;
    bool has_stray_writes; /* so any __device__ variable may be written */

    /* The sizes of all the accesses that may leave a stamp, or-ed together: in shared memory, and anywhere. An
     * access that is not a single granule counts as every size. */
    uint32_t shared_sizes, sizes;
} survey;

/* Also fills the map's kernels, and its origins' usage. */
kiln_status survey_module(survey *survey, trace *trace, site_book *book);

/* Whether an access is, or may be, in that space. */
bool access_is_in(trace *trace, const ptx_function *function, const memory_access *access, ptx_space space);
bool access_may_be_in(trace *trace, const ptx_function *function, const memory_access *access, ptx_space space);

/* role.c */

/* Fills each instruction's facts from `polls` to `modifies`, its `on_mbarrier`, and its place's `is_spare`. */
kiln_status role_find_all(function_facts *facts, trace *trace);

/* parameter.c */

/* Fills each `indexed` of a kernel. */
kiln_status parameter_find_indexed(function_facts *facts);

/* epoch.c. Each looks at a kernel's own __syncthreads, and fills in its instructions' facts. */

/* `calls_write` says whether something that the kernel calls may write shared memory. */
kiln_status epoch_find_quiet_reads(function_facts *facts, trace *trace, bool calls_write);

/* Fills `sets_time`, once the quiet reads are known. */
kiln_status epoch_place_times(function_facts *facts);

/* Whether the threads of a block all pass the same __syncthreads in the same order, whatever the data. */
kiln_status epoch_are_uniform(bool *are_uniform, const flow *flow);

/* skip.c */

/* Fills each instruction's facts from `returns` on, once the kernels are surveyed. */
kiln_status skip_find_all(survey *survey, trace *trace);

/* unset.c */

/* Fills `unset_at` and `reads_unset`. */
kiln_status unset_find(function_facts *facts);

/* The operands in which an unwritten register would matter. */
size_t unset_list_operands(const ptx_operand **operands, const ptx_instruction *instruction);
