/* The instructions that use an mbarrier. kernel_sources/check/mbarriers.cuh has the other side. */
#include "check/rewrite/twin.h"

void twin_count_signalled(twin *twin, const memory_use *use)
{
    const memory_access *target = use->accesses;
    if (use->accesses[1].corner)
        EMIT_TEXT(twin, "mov.u32 %kiln_count, %kiln_box_bytes");
    else if (target->length)
        EMIT(twin, "mov.u32 %%kiln_count, %.*s", BYTES_ARGS(target->length->text));
    else
        EMIT(twin, "mov.u32 %%kiln_count, %u", target->size);
}

static void write_initialisation(twin *twin, const memory_access *mbarrier)
{
    twin_take_address(twin, mbarrier);
    EMIT(twin, "mov.b32 %%kiln_count, %.*s", BYTES_ARGS(twin_instruction(twin)->operands[1].text));
    EMIT(twin, "call kiln_guard_start_mbarrier, (%%kiln_table, %%kiln_warp, %u, %%kiln_at, %%kiln_count)",
         twin_barrier_site(twin));
}

/* Sets %kiln_c to the mbarrier's tally, once it has been initialised, and leaves it described. */
static void find_tally(twin *twin, const memory_access *mbarrier)
{
    twin_describe(twin, mbarrier);
    EMIT_TEXT(twin, "call (%kiln_c), kiln_guard_find_tally, (%kiln_table, %kiln_warp, %kiln_at, %kiln_how)");
    EMIT(twin, "setp.eq.u64 %%kiln_p, %%kiln_c, %d", GUARD_NEVER_INITIALISED);
    twin_give_up(twin, GUARD_SITE_OF_BLANK_MBARRIER);
}

/* Tells the tally of work that holds a phase open until it lands, and of the bytes that are due. */
static void note_work(twin *twin, const memory_use *use, sync_step sync)
{
    const ptx_operand *given = sync.expected ? sync.expected : sync.completed;
    if (memory_use_signal(use))
        twin_count_signalled(twin, use);
    else if (given || sync.kind == SYNC_COPY_ARRIVAL)
        EMIT(twin, "mov.b32 %%kiln_count, %.*s", BYTES_ARGS(given ? given->text : bytes_of("0")));
    else
        return;
    EMIT(twin, "call kiln_guard_count_bytes, (%%kiln_table, %%kiln_warp, %u, %%kiln_c, %%kiln_count, %d)",
         twin_barrier_site(twin), sync.expected != NULL);
}

static void write_arrival(twin *twin, sync_step sync)
{
    EMIT(twin, "mov.b32 %%kiln_count, %.*s", BYTES_ARGS(sync.count ? sync.count->text : bytes_of("1")));
    EMIT(twin,
         "call (%%kiln_z), kiln_guard_admit, (%%kiln_table, %%kiln_warp, %u, %%kiln_c, %%kiln_at, %%kiln_how, "
         "%%kiln_count, %d)",
         twin_barrier_site(twin), ptx_has_modifier(twin_instruction(twin), "arrive_drop"));
    twin_write_as_is(twin);
    EMIT_TEXT(twin, "setp.ne.u64 %kiln_p, %kiln_z, 0");
    EMIT(twin, "@%%kiln_p red.release.%s.add.s32 [%%kiln_z], -1",
         twin_is_set_in(twin, TRAIT_IN_CLUSTERS) ? "gpu" : "cta");
}

/* Orders with the parity of the mbarrier at %kiln_at: of its present phase, or with `has_ended` of the one before. */
static void order_in_phase(twin *twin, const char *guard, uint32_t actions, bool has_ended)
{
    if (twin->level != CHECK_FULL)
        return;
    EMIT(twin, "%smbarrier.test_wait.parity.b64 %%kiln_p, [%%kiln_at], 0", guard);
    EMIT(twin, "selp.u32 %%kiln_low, %u, %u, %%kiln_p", actions | (has_ended ? GUARD_EVEN_PHASE : GUARD_ODD_PHASE),
         actions | (has_ended ? GUARD_ODD_PHASE : GUARD_EVEN_PHASE));
    EMIT(twin, "%scall kiln_guard_order, (%%kiln_table, %%kiln_warp, %%kiln_low, %%kiln_at)", guard);
}

/* Another block cannot test a phase before it arrives, so the threads that wait here note its end for it. */
static void write_test(twin *twin)
{
    twin_write_as_is(twin);
    twin_take_bits(twin, "%kiln_x", twin_instruction(twin)->operands, PTX_PRED);
    EMIT_TEXT(twin, "setp.ne.u64 %kiln_ok, %kiln_x, 0");
    if (twin_is_set_in(twin, TRAIT_CLUSTER_MEMORY))
        EMIT_TEXT(twin, "@%kiln_ok call kiln_guard_note_phase, (%kiln_c, %kiln_at)");
    order_in_phase(twin, "@%kiln_ok ", GUARD_ACQUIRE | GUARD_AT_MBARRIER, true);
}

static void release(twin *twin, const memory_use *use, sync_step sync)
{
    if (sync.kind == SYNC_MBARRIER_ARRIVAL && !ptx_has_modifier(twin_instruction(twin), "shared::cluster") &&
        !twin_is_set_in(twin, TRAIT_CLUSTER_MEMORY))
        order_in_phase(twin, "", GUARD_RELEASE | GUARD_AT_MBARRIER, false);
    else if (sync.kind || memory_use_signal(use))
        twin_order_at(twin, GUARD_RELEASE | GUARD_AT_MBARRIER | (memory_use_signal(use) ? GUARD_BY_COPY : 0));
}

void twin_write_mbarrier(twin *twin, const memory_use *use, sync_step sync)
{
    const ptx_instruction *instruction = twin_instruction(twin);
    const memory_access *mbarrier = &use->accesses[use->count - 1];
    if (instruction_initialises_mbarrier(instruction)) {
        write_initialisation(twin, mbarrier);
        return;
    }
    if (ptx_has_modifier(instruction, "inval")) {
        twin_write_as_is(twin);
        return;
    }
    if (sync.kind == SYNC_COPY_ARRIVAL)
        twin_note_in_queues(twin, sync);
    size_t loop = twin_begin_ranks(twin, mbarrier);
    find_tally(twin, mbarrier);
    note_work(twin, use, sync);
    if (sync.kind != SYNC_MBARRIER_TEST)
        release(twin, use, sync);
    twin_end_ranks(twin, mbarrier, loop);
    if (sync.kind == SYNC_MBARRIER_TEST)
        write_test(twin);
    else if (sync.kind == SYNC_MBARRIER_ARRIVAL || ptx_has_modifier(instruction, "noinc"))
        write_arrival(twin, sync);
    else
        twin_write_as_is(twin);
}
