/* Ending a thread that polls in vain, so that its launch ends. There is no branch and no call here: in every wait of a
 * pipeline, those leave the assembler short of convergence barriers. */
#include "check/rewrite/twin.h"

/* The registers of one kind of wait. */
typedef struct wait_state {
    bytes has_moved;      /* a predicate: this poll saw something happen */
    const char *deadline; /* by the global timer, or -1 if the thread is not waiting */
} wait_state;

void twin_begin_waits(twin *twin)
{
    bool polls = false;
    for (size_t i = 0; i < twin->function->instructions.count; i++)
        polls |= twin->facts->instructions[i].polls;
    if (!polls)
        return;
    EMIT_TEXT(twin, "mov.s64 %kiln_phase_deadline, -1");
    EMIT_TEXT(twin, "mov.s64 %kiln_flag_deadline, -1");
    EMIT_TEXT(twin, "mov.u64 %kiln_polled, 0");
}

/* Notes in the table that the grid is still moving. A wait that ends at its first test does so only now and then, as
 * all the threads store to one word. */
static void note_progress(twin *twin, wait_state wait)
{
    enum { SAMPLED_TIME_BITS = 0x3F << 10 };
    EMIT(twin, "and.b64 %%kiln_y, %%kiln_x, %d", SAMPLED_TIME_BITS);
    EMIT_TEXT(twin, "setp.eq.u64 %kiln_p, %kiln_y, 0");
    EMIT(twin, "setp.ne.or.s64 %%kiln_p, %s, -1, %%kiln_p", wait.deadline);
    EMIT(twin, "and.pred %%kiln_p, %%kiln_p, %.*s", BYTES_ARGS(wait.has_moved));
    EMIT(twin, "@%%kiln_p st.volatile.global.u64 [%%kiln_table+%zu], %%kiln_x", offsetof(guard_table, last_progress));
}

/* Sets %kiln_p if the thread has waited for GUARD_PATIENCE_SECONDS, in which no other wait has ended either. Once a
 * signal is known to be lost, it waits only a moment. It does wait, since the other blocks of its cluster would fault
 * if they used the shared memory of one that had ended. */
static void test_if_stuck(twin *twin, wait_state wait)
{
    const long long patience = GUARD_PATIENCE_SECONDS * 1000000000LL, moment = GUARD_MOMENT_NANOSECONDS;
    EMIT_TEXT(twin, "mov.u64 %kiln_x, %globaltimer");
    note_progress(twin, wait);

    EMIT_TEXT(twin, "mov.u32 %kiln_low, 0");
    EMIT(twin, "@!%.*s ld.volatile.global.u32 %%kiln_low, [%%kiln_table+%zu]", BYTES_ARGS(wait.has_moved),
         offsetof(guard_table, lost_signal));
    EMIT_TEXT(twin, "setp.ne.u32 %kiln_ok, %kiln_low, 0");
    EMIT(twin, "selp.u64 %%kiln_y, %lld, %lld, %%kiln_ok", moment, patience);
    EMIT_TEXT(twin, "add.u64 %kiln_y, %kiln_y, %kiln_x");
    EMIT(twin, "min.u64 %s, %s, %%kiln_y", wait.deadline, wait.deadline);
    EMIT(twin, "selp.s64 %s, -1, %s, %.*s", wait.deadline, wait.deadline, BYTES_ARGS(wait.has_moved));

    EMIT(twin, "setp.ge.u64 %%kiln_p, %%kiln_x, %s", wait.deadline);
    EMIT(twin, "@%%kiln_p ld.volatile.global.u64 %%kiln_y, [%%kiln_table+%zu]", offsetof(guard_table, last_progress));
    EMIT(twin, "add.u64 %%kiln_y, %%kiln_y, %lld", patience);
    EMIT_TEXT(twin, "setp.ge.or.u64 %kiln_ok, %kiln_x, %kiln_y, %kiln_ok");
    EMIT_TEXT(twin, "and.pred %kiln_p, %kiln_p, %kiln_ok");
}

void twin_give_up(twin *twin, const char *text)
{
    size_t fault = twin_site(twin, SITE_WAIT, PTX_NO_TYPE, bytes_of(text)) * sizeof(guard_fault);
    EMIT(twin, "@%%kiln_p ld.global.u64 %%kiln_y, [%%kiln_table+%zu]", offsetof(guard_table, faults));
    EMIT(twin, "@%%kiln_p st.global.u64 [%%kiln_y+%zu], 1", fault + offsetof(guard_fault, count));
    const size_t flags[] = {offsetof(guard_table, has_faults), offsetof(guard_table, has_stopped),
                            offsetof(guard_table, lost_signal)};
    for (size_t i = 0; i < COUNT(flags); i++)
        EMIT(twin, "@%%kiln_p st.volatile.global.u32 [%%kiln_table+%zu], 1", flags[i]);
    EMIT_TEXT(twin, "@%kiln_p exit");
}

static void limit_wait_for_phase(twin *twin)
{
    test_if_stuck(twin, (wait_state){twin_instruction(twin)->operands->text, "%kiln_phase_deadline"});
    twin_give_up(twin, "");
}

void twin_limit_callers_wait(twin *twin)
{
    EMIT(twin, "selp.u32 %%kiln_low, 1, 0, %.*s", BYTES_ARGS(twin_instruction(twin)->operands->text));
    EMIT_TEXT(twin, "call (%kiln_low), kiln_guard_is_stuck, (%kiln_table, %kiln_low)");
    EMIT_TEXT(twin, "setp.ne.u32 %kiln_p, %kiln_low, 0");
    twin_give_up(twin, "");
}

/* A barrier or lock that is built from atomics. If it is used before it is initialised, it holds the poison or loses an
 * arrival, and hangs where an unchecked launch may not. A loop that reads one value for long may also be at work, so
 * it is ended only if the launch has raced or has read what nothing wrote. */
static void limit_wait_for_flag(twin *twin, const memory_access *flag)
{
    twin_take_bits(twin, "%kiln_y", twin_instruction(twin)->operands, flag->type);
    EMIT_TEXT(twin, "setp.ne.u64 %kiln_changed, %kiln_y, %kiln_polled");
    EMIT_TEXT(twin, "mov.u64 %kiln_polled, %kiln_y");
    test_if_stuck(twin, (wait_state){bytes_of("%kiln_changed"), "%kiln_flag_deadline"});

    EMIT_TEXT(twin, "mov.u32 %kiln_count, 0");
    EMIT(twin, "@%%kiln_p ld.volatile.global.u32 %%kiln_count, [%%kiln_table+%zu]", offsetof(guard_table, has_races));
    EMIT(twin, "@%%kiln_p ld.volatile.global.u32 %%kiln_low, [%%kiln_table+%zu]", offsetof(guard_table, read_blank));
    EMIT_TEXT(twin, "or.b32 %kiln_low, %kiln_low, %kiln_count");
    EMIT_TEXT(twin, "setp.ne.and.u32 %kiln_p, %kiln_low, 0, %kiln_p");
    twin_give_up(twin, GUARD_SITE_OF_FLAG);
}

/* The thread that was stopped may have been about to end this one's wait. */
static void stop_if_another_has(twin *twin)
{
    EMIT(twin, "ld.volatile.global.u32 %%kiln_low, [%%kiln_table+%zu]", offsetof(guard_table, has_stopped));
    EMIT_TEXT(twin, "setp.ne.u32 %kiln_p, %kiln_low, 0");
    EMIT_TEXT(twin, "@%kiln_p exit");
}

/* A deadline doubles the time of a tight wait. So the quick check ends only one that it may have brought about itself,
 * by stopping a thread or skipping a signal. */
static void stop_if_abandoned(twin *twin)
{
    bytes has_passed = twin_instruction(twin)->operands->text;
    size_t stopped = offsetof(guard_table, has_stopped);
    EMIT_TEXT(twin, "mov.u64 %kiln_x, 0");
    EMIT(twin, "@!%.*s ld.volatile.global.u64 %%kiln_x, [%%kiln_table+%zu]", BYTES_ARGS(has_passed), stopped);
    EMIT_TEXT(twin, "setp.ne.u64 %kiln_p, %kiln_x, 0");
    EMIT(twin, "@%%kiln_p st.volatile.global.u32 [%%kiln_table+%zu], 1", stopped);
    if (twin_is_set_in(twin, TRAIT_COPIES))
        EMIT(twin, "@%%kiln_p nanosleep.u32 %d", LANDING_NANOSECONDS);
    EMIT_TEXT(twin, "@%kiln_p exit");
}

void twin_limit_wait(twin *twin, const memory_access *polled, sync_step sync)
{
    if (sync.kind == SYNC_MBARRIER_TEST && !twin_has_warp(twin) && !twin_is_set_in(twin, TRAIT_CLUSTER_MEMORY)) {
        stop_if_abandoned(twin);
        return;
    }
    uint32_t ways_to_stop =
        TRAIT_TRAPS | (sync.kind == SYNC_MBARRIER_TEST ? 0 : TRAIT_OTHER_BARRIERS | TRAIT_CLUSTER_ORDER);
    if (twin_is_set_in(twin, ways_to_stop))
        stop_if_another_has(twin);
    if (sync.kind == SYNC_MBARRIER_TEST)
        limit_wait_for_phase(twin);
    else if (twin->level == CHECK_FULL && !polled->is_mbarrier && twin_is_in(twin, polled, PTX_SHARED) &&
             twin_instruction(twin)->operands->kind == PTX_REGISTER)
        limit_wait_for_flag(twin, polled);
}
