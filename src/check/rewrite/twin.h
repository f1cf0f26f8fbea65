/* Writing one function's twin. rewrite.c walks the function, and the files named below write what is added. */
#pragma once

#include "check/rewrite/survey.h"

/* Loads that are tested together. */
typedef struct load_group {
    uint32_t number; /* from 1 */
    uint32_t position, count;
    size_t first_offset; /* in the map's */
} load_group;

/* An instruction that uses the value of a load that may have been hoisted. */
typedef struct hoisted_use {
    size_t load, index;
    const ptx_operand *predicate; /* that says whether the value is kept; NULL where it always is */
    bool keeps_if_false;
} hoisted_use;

typedef struct hoisted_facts {
    uint32_t word, bit; /* of such a load, in the %kiln_pending registers */
    LIST(hoisted_use) uses;
} hoisted_facts;

typedef struct twin {
    builder *out;
    trace *trace;
    site_book *book;
    const survey *survey;
    check_level level;
    const ptx_function *function;
    const function_facts *facts;
    load_group *groups;     /* for each instruction */
    hoisted_facts *hoisted; /* likewise */
    uint32_t pending_words;
    bool *may_taint, *is_field; /* in a replay, for each register */
    size_t label;               /* the next that is free */
    size_t index;               /* of the instruction that is being written */
} twin;

/* Copies that nothing waits for land within microseconds, and a GPU faults if that is after their target block's end.
 */
enum { LANDING_NANOSECONDS = 200000 };

/* One instruction. The registers that guards use all start with %kiln_, and a % in the format is written %%. */
#define EMIT(twin, format, ...) builder_format((twin)->out, "\t" format ";\n", __VA_ARGS__)
#define EMIT_TEXT(twin, text) builder_string((twin)->out, "\t" text ";\n")
#define EMIT_LABEL(twin, label) builder_format((twin)->out, "$kiln_%zu:\n", label)

/* The registers that a twin adds. These last for the whole function:
 *   table, warp    the addresses of the guard_table and of the guard_warp
 *   warp_offset    the latter's in shared memory, or 0 if it is not there
 *   misses         how many accesses have failed
 *   blank          whether a value looked like the poison
 *   beyond, work   the barriers whose later work the thread has done, and the site of the latest such store
 *   inherited      the barriers that its callers were beyond
 *   out_of_reach   those that its callers cannot come to; none after an early return, which skips no barrier
 *   time           the clock, in a kernel that only counts barriers
 *   phase_deadline when the thread may give up its wait at an mbarrier; or -1 where it is not waiting
 *   flag_deadline  the same for a wait on shared memory, whose latest value is `polled`
 *   met_nan        in a replay, whether a NaN was compared
 *   passed         in a replay, the address of the taints that calls hand on
 * The others serve one instruction. `ok` is a test's verdict, and twin_describe says what five of them hold.
 * `map`, `shifts` and those of a box are twin_open_map's, and `rank` and `ranks` are twin_begin_ranks'. */
#define TWIN_REGISTERS                                                                                             \
    "\t.reg .pred %kiln_ok, %kiln_p, %kiln_blank, %kiln_met_nan, %kiln_changed;\n"                                 \
    "\t.reg .b16 %kiln_half;\n"                                                                                    \
    "\t.reg .b32 %kiln_low, %kiln_count, %kiln_misses, %kiln_origin, %kiln_how, %kiln_mask, %kiln_step;\n"         \
    "\t.reg .b32 %kiln_offset, %kiln_start, %kiln_beyond, %kiln_work, %kiln_time, %kiln_warp_offset;\n"            \
    "\t.reg .b64 %kiln_table, %kiln_warp, %kiln_at, %kiln_base, %kiln_x, %kiln_y, %kiln_z;\n"                      \
    "\t.reg .b32 %kiln_box_bytes, %kiln_box_span, %kiln_rank, %kiln_ranks, %kiln_inherited, %kiln_out_of_reach;\n" \
    "\t.reg .b64 %kiln_a, %kiln_b, %kiln_c, %kiln_taint, %kiln_passed, %kiln_map, %kiln_shifts;\n"                 \
    "\t.reg .b64 %kiln_phase_deadline, %kiln_flag_deadline, %kiln_polled;\n"

static inline const char *end_of(bytes text)
{
    return text.data + text.size;
}

static inline const ptx_instruction *twin_instruction(const twin *twin)
{
    return &twin->function->instructions.items[twin->index];
}

static inline const instruction_facts *twin_facts(const twin *twin)
{
    return &twin->facts->instructions[twin->index];
}

static inline bool twin_is_in(twin *twin, const memory_access *access, ptx_space space)
{
    return access_is_in(twin->trace, twin->function, access, space);
}

/* Whether some kernel that can run the function has one of the traits. */
static inline bool twin_is_set_in(const twin *twin, uint32_t traits)
{
    return twin->facts->setting & traits;
}

static inline bool twin_watches_barriers(const twin *twin)
{
    return twin->level == CHECK_FULL || guard_watches_jams(twin->level, twin->facts->setting);
}

/* Whether %kiln_warp may be other than null. */
static inline bool twin_has_warp(const twin *twin)
{
    return twin->level == CHECK_REPLAY || twin_watches_barriers(twin);
}

static inline void twin_write_as_is(twin *twin)
{
    builder_format(twin->out, "\t%.*s\n", BYTES_ARGS(twin_instruction(twin)->text));
}

/* The site of the instruction that is being written. */
static inline uint32_t twin_site(twin *twin, guard_site_kind kind, ptx_type type, bytes text)
{
    guard_site site = twin_facts(twin)->place;
    site.kind = kind;
    site.type = type;
    return site_number(twin->book, site, text, 0);
}

/* guard.c: addresses and their tests. */

/* An operand's register or variable, without its offset or sign. */
bytes twin_name_of(const ptx_operand *operand);

/* Sets `target` to the generic address of a variable. */
void twin_locate(twin *twin, const char *guard, const char *target, const ptx_variable *variable);

/* Sets the 64-bit `target` to an operand's bits as a value of `type`. It uses %kiln_low. */
void twin_take_bits(twin *twin, const char *target, const ptx_operand *operand, ptx_type type);

uint32_t twin_access_site(twin *twin, const memory_access *access);

/* Whether an access needs a guard: it may be out of bounds, and there are bounds to test it against. */
bool twin_must_test(twin *twin, const memory_access *access);

/* Whether it is a load, store or atomic in a __shared__ variable of its own block, so that 32 bits locate it. */
bool twin_has_offset(twin *twin, const memory_access *access);

/* Sets %kiln_ok if the access is plainly allowed. False, with nothing written, where it has no such test. For an
 * access in a variable it leaves the address in %kiln_at and the variable's in %kiln_base. */
bool twin_test_quickly(twin *twin, const memory_access *access);

/* The runtime's `how` for an access whose address is in `space`. */
uint32_t twin_flags(const twin *twin, const memory_access *access, ptx_space space);

/* Sets %kiln_at to the access's generic address, and %kiln_how to its flags. */
void twin_take_address(twin *twin, const memory_access *access);

/* Sets what the device code is told of an access: %kiln_origin is its tag, %kiln_at its generic address, %kiln_base
 * that of its variable or 0, %kiln_count its size, and %kiln_how its flags. */
void twin_describe(twin *twin, const memory_access *access);
#define TWIN_DESCRIPTION "%%kiln_origin, %%kiln_at, %%kiln_base, %%kiln_count, %%kiln_how"

/* What is written between these two runs once for each block that a multicast goes to, with its rank in %kiln_rank.
 * For any other access they write nothing. The first gives the `loop` of the second. */
size_t twin_begin_ranks(twin *twin, const memory_access *access);
void twin_end_ranks(twin *twin, const memory_access *access, size_t loop);

/* descriptor.c */

/* Tests the map of a box, and sets %kiln_ok. It leaves the map's address in %kiln_map, the offsets of im2col in
 * %kiln_shifts, the bytes that are copied in %kiln_box_bytes, and those that they span in shared memory in
 * %kiln_box_span. */
void twin_open_map(twin *twin, const memory_access *box);

/* Then this calls a function of the runtime that goes through the box's rows, and leaves its verdict in %kiln_low. */
void twin_call_for_box(twin *twin, const memory_access *box, const char *function, bool with_warp);

/* In a full check, once both ends of a copy by that map are tested, this leaves the stamps of its target. */
void twin_stamp_box(twin *twin, const memory_access *target, const memory_access *source);

/* Goes on at label `skip` if a matrix of wgmma is out of bounds. Else a full check leaves their stamps. */
void twin_guard_matrices(twin *twin, const memory_use *use, size_t skip);

/* handle.c */

/* Goes before an instruction on a texture or a surface, and goes on at label `skip` where that is not to be run. */
void twin_guard_handle(twin *twin, const handle_use *use, size_t skip);

/* Writes an instruction that passes a block to `free` or takes one from malloc. False, with nothing written, for any
 * other. */
bool twin_write_heap_step(twin *twin);

/* parameter.c */

/* Goes before a load that is `indexed`, and goes on at label `skip` where that is outside its parameter. */
void twin_guard_parameter(twin *twin, size_t skip);

/* guarded.c: all that goes with a use of memory. */

/* Goes before the instruction, and goes on at label `skip` where that is not to be run. */
void twin_guard_use(twin *twin, const memory_use *use, size_t skip);

/* Tests one access, and tracks it if it may be. Sets %kiln_ok, and may go on at label `pass` where that is true. */
void twin_test_access(twin *twin, const memory_access *access, size_t pass);

/* To track an access is to stamp it and find its races. Stores and most accesses to shared memory always are. A load
 * through an argument may be: where its buffer is also written, the launch makes its quick test fail. */
bool twin_always_tracks(twin *twin, const memory_access *access, const instruction_facts *facts);
bool twin_may_track(twin *twin, const memory_access *access, const instruction_facts *facts);

void twin_write_zero(twin *twin, const ptx_operand *target);

/* group.c */

/* Fills `groups`, and declares their registers. */
kiln_status twin_find_groups(twin *twin, arena *arena);

/* Writes a load of a group, with its guard. */
void twin_write_grouped(twin *twin, const memory_access *access);

/* order.c: what threads do together, and how they start and end. */

void twin_begin(twin *twin);

/* Goes before `ret` or `exit`. */
void twin_end(twin *twin, bool ends_thread);

/* Goes before each instruction, and keeps what twin_end needs to tell whether the thread has skipped a barrier. */
void twin_note_later_work(twin *twin, const memory_use *use);

/* Records a finding at a trap's site, and ends the thread. */
void twin_stop(twin *twin, bytes reason);

/* Tests the mask of a meeting, and leaves the one that it is to use in %kiln_mask. */
void twin_test_mask(twin *twin, sync_step sync);

/* Writes the instruction, with what tells the runtime of the order that it gives. */
void twin_write_ordered(twin *twin, const memory_use *use, sync_step sync);

/* A meeting of the whole warp, for an instruction that moves a matrix. */
void twin_meet_for_matrix(twin *twin);

/* Sets %kiln_count to the number of the thread, or of its block or cluster, where `name` is "tid", "ctaid" or
 * "clusterid". */
void twin_number(twin *twin, const char *name);

/* In a full check, these call kiln_guard_order, and tell the queues of a commit or wait. */
void twin_order(twin *twin, uint32_t actions, const char *object);
void twin_note_in_queues(twin *twin, sync_step sync);

/* Like twin_order, for the object of the access that twin_describe has just described. */
void twin_order_at(twin *twin, uint32_t actions);

/* barrier.c */

uint32_t twin_barrier_site(twin *twin);

/* Writes an instruction of which sync_is_barrier is true. */
void twin_write_barrier(twin *twin, sync_step sync);

/* Goes before one that needs its whole warpgroup, and ends the thread if that never comes. */
void twin_gather_warpgroup(twin *twin, sync_step sync);

/* mbarrier.c */

/* Writes an instruction whose last access is to an mbarrier. */
void twin_write_mbarrier(twin *twin, const memory_use *use, sync_step sync);

/* Sets %kiln_count to the bytes that a copy or an asynchronous store tells its mbarrier of. */
void twin_count_signalled(twin *twin, const memory_use *use);

/* linger.c */

/* Follows each instruction. A thread must not arrive twice at the cluster's barrier, so this notes whether it has. */
void twin_note_cluster_step(twin *twin, sync_step sync);

/* Goes before a thread ends. The last of a block waits here while other blocks may still use its shared memory. */
void twin_depart(twin *twin);

/* stack.c */

/* Goes at the start of a function. */
void twin_mark_stack(twin *twin);

/* Goes before a call, and stops the thread if its stack has no room for that. */
void twin_test_stack(twin *twin, const ptx_call *call);

/* Follows each instruction, and tells the table of local memory whose address that takes. */
void twin_note_frame(twin *twin);

/* hoisted.c */

/* Fills `hoisted`, at the start of a function. A load that gets a `bit` there takes no guard of its own. */
kiln_status twin_find_hoisted(twin *twin, arena *arena);

/* Goes before each instruction, and stamps the hoisted loads that it uses. */
void twin_follow_hoisted(twin *twin);

/* wait.c */

/* Goes at the start of a function. */
void twin_begin_waits(twin *twin);

/* Follows an instruction that polls, and ends the thread if it waits in vain. */
void twin_limit_wait(twin *twin, const memory_access *polled, sync_step sync);

/* The same for a function's test of an mbarrier that is in no loop there. */
void twin_limit_callers_wait(twin *twin);

/* Where %kiln_p is set, records a finding at a SITE_WAIT with that text, and ends the thread. */
void twin_give_up(twin *twin, const char *text);

/* poison.c */

/* Follows a variable's declaration, and gives it the poison if the function may read it unwritten. */
void twin_poison(twin *twin, const ptx_variable *variable);

/* Fills `size` bytes of local memory from %kiln_x on, with a `word` of `unit` bytes. */
void twin_fill_local(twin *twin, uint64_t size, uint32_t unit, uint64_t word);

/* In a full check, these note a value that may be the poison. The first goes before an instruction, and the second
 * after a load. */
void twin_inspect_operands(twin *twin);
void twin_inspect_load(twin *twin, const memory_access *access);

/* taint.c: a replay's taints. */

kiln_status twin_declare_taints(twin *twin, arena *arena);

/* These follow the declaration of a local array, and of a register that may be read unwritten. */
void twin_declare_cells(twin *twin, const ptx_variable *array);
void twin_taint_as_unset(twin *twin, uint32_t number);

/* The first goes before the instruction's predicate is tested, the second just before the instruction, and the third
 * after it. */
void twin_taint_predicate(twin *twin);
void twin_taint_before(twin *twin, const memory_use *use, sync_step sync);
void twin_taint_after(twin *twin, const memory_use *use);

/* origin_carry.c */

/* Declares the origins that varying holders carry, and reads those that the caller passed. */
void twin_declare_origins(twin *twin);

/* Follows an instruction, giving the varying holders that it defines their origins. */
void twin_carry_origins(twin *twin, const ptx_instruction *instruction);

/* A function's twin takes the table and what else its level needs, then an origin for each parameter that can have one,
 * then its own. */
void twin_list_parameters(builder *out, const ptx_function *function, check_level level);

/* Writes a call as one to the callee's twin. False, with nothing written, where it has none. */
bool twin_call(twin *twin, const ptx_instruction *instruction, const ptx_call *call);
