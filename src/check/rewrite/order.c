/* What a twin does where threads start, end, meet and wait. kernel_sources/check/clocks.cuh has the other side. */
#include "check/rewrite/twin.h"

/* Starts and ends. */

void twin_number(twin *twin, const char *name)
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
    bool in_clusters = twin_is_set_in(twin, TRAIT_IN_CLUSTERS);
    twin_number(twin, in_clusters ? "clusterid" : "ctaid");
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

/* Puts %kiln_x in a word of the table. Every thread has the same to tell, and their stores would queue up. */
static void tell_once(twin *twin, size_t offset)
{
    EMIT(twin, "ld.global.u64 %%kiln_y, [%%kiln_table+%zu]", offset);
    EMIT_TEXT(twin, "setp.ne.u64 %kiln_p, %kiln_x, %kiln_y");
    EMIT(twin, "@%%kiln_p st.volatile.global.u64 [%%kiln_table+%zu], %%kiln_x", offset);
}

static void tell_of_parameter(twin *twin, const char *name, size_t offset)
{
    EMIT(twin, "mov.u64 %%kiln_x, %s", name);
    EMIT_TEXT(twin, "cvta.param.u64 %kiln_x, %kiln_x");
    tell_once(twin, offset);
}

/* Only the kernel knows where the driver has put these. */
static void tell_of_own_memory(twin *twin)
{
    const ptx_variables *parameters = &twin->function->parameters;
    if (twin_is_set_in(twin, TRAIT_PARAMETERS) && parameters->count > 0) {
        tell_of_parameter(twin, parameters->items[0]->name, offsetof(guard_table, parameters.start));
        tell_of_parameter(twin, "kiln_table", offsetof(guard_table, parameters.end));
    }
    if (twin_is_set_in(twin, TRAIT_WORKSPACE)) {
        EMIT_TEXT(twin, "mov.u32 %kiln_count, %envreg1");
        EMIT_TEXT(twin, "mov.u32 %kiln_low, %envreg2");
        EMIT_TEXT(twin, "mov.b64 %kiln_x, {%kiln_low, %kiln_count}");
        tell_once(twin, offsetof(guard_table, workspace));
    }
}

void twin_begin(twin *twin)
{
    EMIT_TEXT(twin, "ld.param.b64 %kiln_table, [kiln_table]");
    EMIT_TEXT(twin, "mov.u32 %kiln_misses, 0");
    if (twin->function->entry)
        tell_of_own_memory(twin);
    twin_mark_stack(twin);
    twin_begin_waits(twin);
    if (!twin_has_warp(twin)) {
        EMIT_TEXT(twin, "mov.u64 %kiln_warp, 0");
        return;
    }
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

static void note_leaving(twin *twin, bool ends_thread)
{
    uint32_t watchers = TRAIT_OTHER_BARRIERS | (twin->level == CHECK_FULL ? TRAIT_MEETINGS : 0);
    bool notes_end = ends_thread && twin_is_set_in(twin, watchers);
    if (!notes_end && !twin->facts->has_later_work)
        return;
    if (twin->level == CHECK_FULL)
        EMIT_TEXT(twin, "and.b32 %kiln_beyond, %kiln_beyond, %kiln_out_of_reach");
    EMIT_TEXT(twin, "setp.ne.u32 %kiln_p, %kiln_beyond, 0");
    EMIT(twin, "%scall kiln_guard_leave, (%%kiln_warp, %%kiln_beyond, %%kiln_work, %d)", notes_end ? "" : "@%kiln_p ",
         notes_end);
}

void twin_end(twin *twin, bool ends_thread)
{
    if (twin->level == CHECK_FULL)
        EMIT(twin, "@%%kiln_blank st.global.u32 [%%kiln_table+%zu], 1", offsetof(guard_table, read_blank));
    if (twin_watches_barriers(twin))
        note_leaving(twin, ends_thread);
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

void twin_order(twin *twin, uint32_t actions, const char *object)
{
    if (twin->level == CHECK_FULL)
        EMIT(twin, "call kiln_guard_order, (%%kiln_table, %%kiln_warp, %u, %s)", actions, object);
}

void twin_order_at(twin *twin, uint32_t actions)
{
    if (twin->level != CHECK_FULL)
        return;
    EMIT(twin, "and.b32 %%kiln_low, %%kiln_how, %u", UINT32_MAX << GUARD_OWNER_AT);
    EMIT(twin, "or.b32 %%kiln_low, %%kiln_low, %u", actions);
    EMIT_TEXT(twin, "call kiln_guard_order, (%kiln_table, %kiln_warp, %kiln_low, %kiln_at)");
}

/* A wait for all the work first commits what is in no group. */
void twin_note_in_queues(twin *twin, sync_step sync)
{
    for (uint32_t kind = 0; kind < GUARD_QUEUES && twin->level == CHECK_FULL; kind++)
        if (sync.queues >> kind & 1)
            EMIT(twin, "call kiln_guard_queue, (%%kiln_table, %%kiln_warp, %u, %d, %d, %.*s)", kind, !sync.number,
                 sync.kind != SYNC_COMMIT, BYTES_ARGS(sync.number ? sync.number->text : bytes_of("0")));
}

/* An atomic or volatile read is taken to acquire even with no fence after it, since programs commonly rely on that. */
static void write_strong_access(twin *twin, const memory_access *access, sync_step sync)
{
    uint32_t fences = sync.releases ? GUARD_FENCE | sync.scope : 0;
    twin_describe(twin, access);
    if (access->kind != KILN_ACCESS_READ)
        twin_order_at(twin, fences | GUARD_PUBLISH);
    twin_write_as_is(twin);
    if (twin_facts(twin)->is_observed)
        twin_order_at(twin, GUARD_ACQUIRE);
}

static void write_in_full(twin *twin, const memory_use *use, sync_step sync)
{
    const memory_access *access = use->accesses;
    bool is_strong =
        use->count == 1 && access->value && (access->manner != GUARD_PLAIN || twin_facts(twin)->is_observed);
    if (is_strong && twin_is_set_in(twin, TRAIT_FENCES)) {
        write_strong_access(twin, access, sync);
        return;
    }
    if (sync.kind == SYNC_FENCE)
        twin_order(twin, GUARD_FENCE | sync.scope, "0");
    twin_write_as_is(twin);
    if (sync.kind == SYNC_COMMIT || sync.kind == SYNC_GROUP_WAIT)
        twin_note_in_queues(twin, sync);
}

void twin_write_ordered(twin *twin, const memory_use *use, sync_step sync)
{
    bool watches = twin_watches_barriers(twin);
    if (watches && sync.needs_warpgroup)
        twin_gather_warpgroup(twin, sync);
    if (sync.kind == SYNC_MEETING)
        write_meeting(twin, sync);
    else if (watches && sync_is_barrier(sync))
        twin_write_barrier(twin, sync);
    else if (watches && use->count > 0 && use->accesses[use->count - 1].is_mbarrier)
        twin_write_mbarrier(twin, use, sync);
    else if (twin->level == CHECK_FULL)
        write_in_full(twin, use, sync);
    else
        twin_write_as_is(twin);
    twin_note_cluster_step(twin, sync);
    if (twin_facts(twin)->sets_time && twin->level == CHECK_FULL)
        EMIT_TEXT(twin, "call kiln_guard_set_time, (%kiln_table, %kiln_warp, %kiln_warp_offset, %kiln_time)");
    if (twin_facts(twin)->polls)
        twin_limit_wait(twin, use->accesses, sync);
    else if (sync.kind == SYNC_MBARRIER_TEST && !twin->function->entry)
        twin_limit_callers_wait(twin);
}
