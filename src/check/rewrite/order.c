/* What a twin does where threads start, end, meet and wait. kernel_sources/check/clocks.cuh has the other side. */
#include "check/rewrite/twin.h"

#include <stdlib.h>

enum { WARPGROUP_THREADS = 128 };

static bool is_set_in(const twin *twin, uint32_t traits)
{
    return twin->facts->setting & traits;
}

/* Starts and ends. */

void twin_number_in_grid(twin *twin, const char *name)
{
    EMIT(twin, "mov.u32 %%kiln_count, %%%s.z", name);
    for (const char *axis = "yx"; *axis; axis++) {
        EMIT(twin, "mov.u32 %%kiln_low, %%n%s.%c", name, *axis);
        EMIT(twin, "mov.u32 %%kiln_step, %%%s.%c", name, *axis);
        EMIT_TEXT(twin, "mad.lo.u32 %kiln_count, %kiln_count, %kiln_low, %kiln_step");
    }
}

static void enter_kernel(twin *twin)
{
    bool in_clusters = is_set_in(twin, TRAIT_IN_CLUSTERS);
    twin_number_in_grid(twin, in_clusters ? "clusterid" : "ctaid");
    EMIT(twin, "mov.u32 %%kiln_low, %s", in_clusters ? "%cluster_ctarank" : "0");
    EMIT_TEXT(twin, "mov.u64 %kiln_x, kiln_dynamic_shared");
    EMIT_TEXT(twin, "cvta.shared.u64 %kiln_x, %kiln_x");
    EMIT_TEXT(twin, "call (%kiln_warp), kiln_guard_enter, (%kiln_table, %kiln_x, %kiln_count, %kiln_low)");
    EMIT_TEXT(twin, "mov.u32 %kiln_inherited, 0");
    EMIT_TEXT(twin, "mov.u32 %kiln_out_of_reach, 0xFFFFFFFF");
}

static void enter_function(twin *twin)
{
    EMIT_TEXT(twin, "ld.param.b64 %kiln_warp, [kiln_warp]");
    if (twin->level != CHECK_FULL)
        return;
    EMIT_TEXT(twin, "ld.param.b32 %kiln_inherited, [kiln_inherited]");
    EMIT_TEXT(twin, "ld.param.b32 %kiln_out_of_reach, [kiln_out_of_reach]");
}

void twin_begin(twin *twin)
{
    EMIT_TEXT(twin, "ld.param.b64 %kiln_table, [kiln_table]");
    EMIT_TEXT(twin, "mov.u32 %kiln_misses, 0");
    twin_mark_stack(twin);
    twin_begin_waits(twin);
    if (twin->level < CHECK_FULL)
        return;
    EMIT_TEXT(twin, "setp.ne.u32 %kiln_blank, 0, 0");
    EMIT_TEXT(twin, "mov.u32 %kiln_beyond, 0");
    EMIT_TEXT(twin, "mov.u32 %kiln_work, 0");
    EMIT_TEXT(twin, "mov.u32 %kiln_time, 1");
    if (twin->function->entry)
        enter_kernel(twin);
    else
        enter_function(twin);
    EMIT_TEXT(twin, "isspacep.shared %kiln_p, %kiln_warp");
    EMIT_TEXT(twin, "cvta.to.shared.u64 %kiln_x, %kiln_warp");
    EMIT_TEXT(twin, "cvt.u32.u64 %kiln_warp_offset, %kiln_x");
    EMIT_TEXT(twin, "selp.u32 %kiln_warp_offset, %kiln_warp_offset, 0, %kiln_p");
}

static void end_in_full(twin *twin, bool ends_thread)
{
    EMIT(twin, "@%%kiln_blank st.global.u32 [%%kiln_table+%zu], 1", offsetof(guard_table, read_blank));
    bool notes_end = ends_thread && is_set_in(twin, TRAIT_MEETINGS | TRAIT_OTHER_BARRIERS);
    if (!notes_end && !twin->facts->has_later_work)
        return;
    EMIT_TEXT(twin, "and.b32 %kiln_beyond, %kiln_beyond, %kiln_out_of_reach");
    EMIT_TEXT(twin, "setp.ne.u32 %kiln_p, %kiln_beyond, 0");
    EMIT(twin, "%scall kiln_guard_leave, (%%kiln_warp, %%kiln_beyond, %%kiln_work, %d)", notes_end ? "" : "@%kiln_p ",
         notes_end);
}

void twin_end(twin *twin, bool ends_thread)
{
    if (twin->level == CHECK_FULL)
        end_in_full(twin, ends_thread);
    if (ends_thread)
        twin_depart(twin);
}

void twin_note_later_work(twin *twin, const memory_use *use)
{
    const ptx_operand *guard = twin_instruction(twin)->guard;
    const instruction_facts *facts = twin_facts(twin);
    if (facts->returns)
        EMIT(twin, "@%s%.*s mov.u32 %%kiln_out_of_reach, 0",
             guard->negated == (facts->returns == RETURNS_IF_TAKEN) ? "!" : "", BYTES_ARGS(twin_name_of(guard)));
    if (!facts->is_later_work)
        return;
    EMIT(twin, "or.b32 %%kiln_beyond, %%kiln_beyond, %u", facts->beyond);
    EMIT_TEXT(twin, "or.b32 %kiln_beyond, %kiln_beyond, %kiln_inherited");
    EMIT(twin, "mov.u32 %%kiln_work, %u", twin_access_site(twin, use->accesses));
}

static void record(twin *twin, uint32_t site, int what, const char *detail)
{
    EMIT(twin, "call kiln_guard_record, (%%kiln_table, %u, 0xFFFFFFFF, %d, %s, 0)", site, what, detail);
}

void twin_stop(twin *twin, bytes reason)
{
    record(twin, twin_site(twin, SITE_TRAP, PTX_NO_TYPE, reason), 0, "0");
    EMIT(twin, "st.volatile.global.u32 [%%kiln_table+%zu], 1", offsetof(guard_table, has_stopped));
    twin_end(twin, true);
    EMIT_TEXT(twin, "exit");
}

/* Meetings. */

static uint32_t meeting_site(twin *twin)
{
    return twin_site(twin, SITE_MEETING, PTX_NO_TYPE, twin_instruction(twin)->opcode);
}

/* A lane that its own mask leaves out goes on alone. */
void twin_test_mask(twin *twin, sync_step sync)
{
    EMIT(twin, "mov.b32 %%kiln_mask, %.*s", BYTES_ARGS(sync.mask->text));
    if (sync.mask->kind == PTX_INTEGER && (uint32_t)sync.mask->value == UINT32_MAX)
        return;
    size_t pass = twin->label++;
    EMIT_TEXT(twin, "mov.u32 %kiln_step, %lanemask_eq");
    EMIT_TEXT(twin, "and.b32 %kiln_low, %kiln_step, %kiln_mask");
    EMIT_TEXT(twin, "setp.ne.u32 %kiln_ok, %kiln_low, 0");
    EMIT(twin, "@%%kiln_ok bra $kiln_%zu", pass);
    EMIT_TEXT(twin, "cvt.u64.u32 %kiln_x, %kiln_mask");
    record(twin, meeting_site(twin), GUARD_LEFT_OUT, "%kiln_x");
    EMIT_TEXT(twin, "mov.u32 %kiln_mask, %kiln_step");
    EMIT_LABEL(twin, pass);
}

static void meet(twin *twin, guard_shuffle shuffle)
{
    const ptx_operand *operands = twin_instruction(twin)->operands;
    bytes b = shuffle ? operands[2].text : bytes_of("0"), c = shuffle ? operands[3].text : bytes_of("0");
    EMIT(twin, "mov.b32 %%kiln_low, %.*s", BYTES_ARGS(b));
    EMIT(twin, "mov.b32 %%kiln_count, %.*s", BYTES_ARGS(c));
    EMIT(twin,
         "call (%%kiln_mask), kiln_guard_meet, (%%kiln_table, %%kiln_warp, %u, %%kiln_mask, %d, %%kiln_low, "
         "%%kiln_count)",
         meeting_site(twin), shuffle);
}

void twin_meet_for_matrix(twin *twin)
{
    EMIT_TEXT(twin, "mov.u32 %kiln_mask, 0xFFFFFFFF");
    meet(twin, GUARD_NO_SHUFFLE);
    EMIT_TEXT(twin, "bar.warp.sync %kiln_mask");
}

static void write_meeting(twin *twin, sync_step sync)
{
    bytes text = twin_instruction(twin)->text;
    if (twin->level == CHECK_FULL)
        meet(twin, sync.shuffle);
    builder_format(twin->out, "\t%.*s%%kiln_mask;\n", (int)(sync.mask->text.data - text.data), text.data);
}

/* Order. */

static void write_as_is(twin *twin)
{
    builder_format(twin->out, "\t%.*s\n", BYTES_ARGS(twin_instruction(twin)->text));
}

/* Goes before each barrier; whole_warp() in kernel_sources/check/device.cuh says why. */
static void converge(twin *twin)
{
    EMIT_TEXT(twin, "cvt.u32.u64 %kiln_low, %kiln_table");
    EMIT_TEXT(twin, "and.b32 %kiln_low, %kiln_low, 1");
    EMIT_TEXT(twin, "not.b32 %kiln_low, %kiln_low");
    EMIT_TEXT(twin, "bar.warp.sync %kiln_low");
}

/* Writes the barrier without `.aligned`, so that it is well defined even where only some lanes of a warp reach it. */
static void write_unaligned(twin *twin, const char *guard)
{
    const ptx_instruction *instruction = twin_instruction(twin);
    converge(twin);
    builder_format(twin->out, "\t%sbarrier", guard);
    for (uint32_t i = 0; i < instruction->modifier_count; i++)
        if (!bytes_is(instruction->modifiers[i], "aligned"))
            builder_format(twin->out, ".%.*s", BYTES_ARGS(instruction->modifiers[i]));
    const char *rest = end_of(instruction->name);
    builder_format(twin->out, "%.*s\n", (int)(end_of(instruction->text) - rest), rest);
}

static uint32_t barrier_site(twin *twin)
{
    const ptx_instruction *instruction = twin_instruction(twin);
    bool is_aligned = !opcode_among(instruction, "barrier ") || ptx_has_modifier(instruction, "aligned");
    const char *text = opcode_among(instruction, "wgmma ") ? GUARD_SITE_OF_WARPGROUP
                       : is_aligned                        ? ""
                                                           : GUARD_SITE_OF_UNALIGNED;
    return twin_site(twin, SITE_BARRIER, PTX_NO_TYPE, bytes_of(text));
}

/* Goes before a barrier whose guard_gate is in %kiln_start, with the threads that it needs in %kiln_mask, or 0 for all.
 * Before Volta, lanes do not take turns, so one could not wait for another. */
static void park(twin *twin, bool waits)
{
    enum { VOLTA = 70 };
    bytes target = twin->trace->module->target;
    if (target.size > strlen("sm_") && strtol(target.data + strlen("sm_"), NULL, 10) >= VOLTA)
        EMIT(twin, "call kiln_guard_park, (%%kiln_table, %%kiln_warp, %u, %%kiln_start, %%kiln_mask, %d)",
             barrier_site(twin), waits);
}

static void park_at(twin *twin, guard_gate gate, uint32_t count)
{
    EMIT(twin, "mov.u32 %%kiln_start, %d", gate);
    EMIT(twin, "mov.u32 %%kiln_mask, %u", count);
    park(twin, true);
}

static void order(twin *twin, const char *guard, uint32_t actions, const char *object)
{
    EMIT(twin, "%scall kiln_guard_order, (%%kiln_table, %%kiln_warp, %u, %s)", guard, actions, object);
}

/* Where every thread that arrives also waits, they all meet a second time, once they have read the barrier's time.
 * Otherwise a fast thread could reach the next barrier and raise that time first, which would hide its races. */
static void write_named_barrier(twin *twin, sync_step sync)
{
    EMIT(twin, "mov.b32 %%kiln_step, %.*s", BYTES_ARGS(sync.number->text));
    EMIT(twin, "mov.b32 %%kiln_mask, %.*s", BYTES_ARGS(sync.count ? sync.count->text : bytes_of("0")));
    EMIT(twin, "and.b32 %%kiln_start, %%kiln_step, %d", GUARD_NAMED_BARRIERS - 1);
    EMIT(twin, "add.u32 %%kiln_low, %%kiln_start, %d", GUARD_FIRST_BARRIER);
    EMIT_TEXT(twin, "cvt.u64.u32 %kiln_z, %kiln_low");
    order(twin, "", GUARD_RELEASE | GUARD_BY_NUMBER | (sync.count ? GUARD_IN_GROUP : GUARD_FOR_ALL), "%kiln_z");
    park(twin, sync.kind == SYNC_BARRIER);
    write_unaligned(twin, "");
    if (sync.kind == SYNC_BARRIER_ARRIVAL)
        return;
    order(twin, "", GUARD_ACQUIRE | GUARD_BY_NUMBER | (sync.count ? GUARD_IN_GROUP : 0), "%kiln_z");
    bytes number = sync.number->kind == PTX_INTEGER ? sync.number->text : bytes_of("%kiln_step");
    if (!is_set_in(twin, TRAIT_SPLIT_BARRIERS)) {
        converge(twin);
        EMIT(twin, "barrier.sync %.*s%s", BYTES_ARGS(number), sync.count ? ", %kiln_mask" : "");
    }
}

/* The gate takes the barrier's place, where the launch has a shadow. A thread that had arrived at the real one could
 * not be stopped, since a GPU keeps it until that opens. */
static void write_cluster_barrier(twin *twin, sync_step sync)
{
    EMIT(twin, "mov.u64 %%kiln_z, %d", GUARD_CLUSTER_BARRIER);
    if (sync.kind == SYNC_CLUSTER_ARRIVAL)
        order(twin, "", GUARD_RELEASE | GUARD_BY_NUMBER | GUARD_FOR_ALL, "%kiln_z");
    park_at(twin, sync.kind == SYNC_CLUSTER_ARRIVAL ? GUARD_CLUSTER_ARRIVAL : GUARD_CLUSTER_WAIT, 0);
    EMIT_TEXT(twin, "setp.eq.u64 %kiln_p, %kiln_warp, 0");
    write_unaligned(twin, "@%kiln_p ");
    if (sync.kind == SYNC_CLUSTER_ARRIVAL)
        return;
    order(twin, "", GUARD_ACQUIRE | GUARD_BY_NUMBER, "%kiln_z");
    if (!is_set_in(twin, TRAIT_SPLIT_BARRIERS)) {
        converge(twin);
        EMIT_TEXT(twin, "barrier.cluster.arrive");
        EMIT_TEXT(twin, "barrier.cluster.wait");
    }
}

/* A wait for all the work first commits what is in no group. */
static void note_in_queues(twin *twin, sync_step sync)
{
    for (uint32_t kind = 0; kind < GUARD_QUEUES; kind++)
        if (sync.queues >> kind & 1)
            EMIT(twin, "call kiln_guard_queue, (%%kiln_table, %%kiln_warp, %u, %d, %d, %.*s)", kind, !sync.number,
                 sync.kind != SYNC_COMMIT, BYTES_ARGS(sync.number ? sync.number->text : bytes_of("0")));
}

/* Calls kiln_guard_order with the parity of the mbarrier at %kiln_at: of its present phase, or with `has_ended` of
 * the one before. */
static void order_in_phase(twin *twin, const char *guard, uint32_t actions, bool has_ended)
{
    EMIT(twin, "%smbarrier.test_wait.parity.b64 %%kiln_p, [%%kiln_at], 0", guard);
    EMIT(twin, "selp.u32 %%kiln_low, %u, %u, %%kiln_p", actions | (has_ended ? GUARD_EVEN_PHASE : GUARD_ODD_PHASE),
         actions | (has_ended ? GUARD_ODD_PHASE : GUARD_EVEN_PHASE));
    EMIT(twin, "%scall kiln_guard_order, (%%kiln_table, %%kiln_warp, %%kiln_low, %%kiln_at)", guard);
}

/* Writes an arrival, or what only expects bytes, at the mbarrier in %kiln_at. */
static void write_admitted(twin *twin, sync_step sync)
{
    bytes given = sync.count ? sync.count->text : bytes_of("1");
    bytes count = sync.kind == SYNC_MBARRIER_ARRIVAL ? given : bytes_of("0");
    EMIT(twin, "mov.b32 %%kiln_count, %.*s", BYTES_ARGS(count));
    EMIT(twin, "mov.b32 %%kiln_low, %.*s", BYTES_ARGS(sync.expected ? sync.expected->text : bytes_of("0")));
    EMIT(twin,
         "call (%%kiln_z), kiln_guard_admit, (%%kiln_table, %%kiln_warp, %u, %%kiln_at, %%kiln_count, %%kiln_low)",
         barrier_site(twin));
    write_as_is(twin);
    EMIT_TEXT(twin, "setp.ne.u64 %kiln_p, %kiln_z, 0");
    EMIT_TEXT(twin, "@%kiln_p red.release.cta.add.s32 [%kiln_z], -1");
}

static void write_mbarrier(twin *twin, const memory_access *mbarrier, sync_step sync)
{
    const ptx_instruction *instruction = twin_instruction(twin);
    memory_access in_any_block = *mbarrier; /* those at one offset share their object */
    in_any_block.ranks = NULL;
    bool only_expects = sync.expected && !sync.kind;
    twin_await_initialisation(twin, &in_any_block);
    if (sync.kind == SYNC_COPY_ARRIVAL)
        note_in_queues(twin, sync);
    twin_describe(twin, &in_any_block);
    if (sync.kind == SYNC_MBARRIER_ARRIVAL && !ptx_has_modifier(instruction, "shared::cluster") &&
        !is_set_in(twin, TRAIT_CLUSTER_MEMORY))
        order_in_phase(twin, "", GUARD_RELEASE | GUARD_AT_MBARRIER, false);
    else if (sync.kind != SYNC_MBARRIER_TEST && !only_expects)
        order(twin, "", GUARD_RELEASE | GUARD_AT_MBARRIER, "%kiln_at");
    if (sync.kind == SYNC_MBARRIER_ARRIVAL || only_expects) {
        twin_take_address(twin, &in_any_block);
        write_admitted(twin, sync);
    } else {
        write_as_is(twin);
    }
    if (sync.kind != SYNC_MBARRIER_TEST)
        return;
    twin_take_bits(twin, "%kiln_x", instruction->operands, PTX_PRED);
    EMIT_TEXT(twin, "setp.ne.u64 %kiln_ok, %kiln_x, 0");
    order_in_phase(twin, "@%kiln_ok ", GUARD_ACQUIRE | GUARD_AT_MBARRIER, true);
}

/* An atomic or volatile read is taken to acquire even with no fence after it, since programs commonly rely on that. */
static void write_strong_access(twin *twin, const memory_access *access, sync_step sync)
{
    uint32_t fences = sync.releases ? GUARD_FENCE | (sync.is_for_grid ? GUARD_FOR_GRID : 0) : 0;
    twin_describe(twin, access);
    if (access->kind != KILN_ACCESS_READ)
        order(twin, "", fences | GUARD_PUBLISH, "%kiln_at");
    write_as_is(twin);
    if (twin_facts(twin)->is_observed)
        order(twin, "", GUARD_ACQUIRE, "%kiln_at");
}

static void write_in_full(twin *twin, const memory_use *use, sync_step sync)
{
    const memory_access *access = use->accesses;
    bool is_strong =
        use->count == 1 && access->value && (access->manner != GUARD_PLAIN || twin_facts(twin)->is_observed);
    if (sync.needs_warpgroup)
        park_at(twin, sync.kind == SYNC_COMMIT ? GUARD_COMMIT_GATE : GUARD_PRODUCT_GATE, WARPGROUP_THREADS);
    if (sync_is_syncthreads(sync) && twin->facts->counts_barriers) {
        write_unaligned(twin, "");
        EMIT_TEXT(twin, "add.u32 %kiln_time, %kiln_time, 1");
    } else if (sync_is_syncthreads(sync) && !is_set_in(twin, TRAIT_PARTIAL_BARRIER)) {
        EMIT(twin, "call kiln_guard_barrier, (%%kiln_table, %%kiln_warp, %%kiln_warp_offset, %u, %u)",
             barrier_site(twin), twin_facts(twin)->barriers);
        write_unaligned(twin, "");
    } else if (sync.kind == SYNC_BARRIER || sync.kind == SYNC_BARRIER_ARRIVAL) {
        write_named_barrier(twin, sync);
    } else if (sync.kind == SYNC_CLUSTER_ARRIVAL || sync.kind == SYNC_CLUSTER_WAIT) {
        write_cluster_barrier(twin, sync);
    } else if (sync.kind == SYNC_COMMIT || sync.kind == SYNC_GROUP_WAIT) {
        write_as_is(twin);
        note_in_queues(twin, sync);
    } else if (memory_use_signal(use) || (use->count == 1 && access->is_mbarrier && (sync.kind || sync.expected))) {
        write_mbarrier(twin, &access[use->count - 1], sync);
    } else if (is_strong && is_set_in(twin, TRAIT_FENCES)) {
        write_strong_access(twin, access, sync);
    } else {
        if (use->count == 1 && instruction_initialises_mbarrier(twin_instruction(twin)))
            twin_clear_poison(twin, access);
        if (sync.kind == SYNC_FENCE)
            order(twin, "", GUARD_FENCE | (sync.is_for_grid ? GUARD_FOR_GRID : 0), "0");
        write_as_is(twin);
    }
}

void twin_write_ordered(twin *twin, const memory_use *use, sync_step sync)
{
    if (sync.kind == SYNC_MEETING)
        write_meeting(twin, sync);
    else if (twin->level == CHECK_FULL)
        write_in_full(twin, use, sync);
    else
        write_as_is(twin);
    twin_note_cluster_step(twin, sync);
    if (twin_facts(twin)->sets_time && twin->level == CHECK_FULL)
        EMIT_TEXT(twin, "call kiln_guard_set_time, (%kiln_table, %kiln_warp, %kiln_warp_offset, %kiln_time)");
    if (twin_facts(twin)->polls)
        twin_limit_wait(twin, use->accesses, sync);
    else if (sync.kind == SYNC_MBARRIER_TEST && !twin->function->entry)
        twin_limit_callers_wait(twin);
}
