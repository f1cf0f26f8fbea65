/* The barriers of a block, a warpgroup and a cluster. kernel_sources/check/barriers.cuh and parking.cuh have the other
 * side. */
#include "check/rewrite/twin.h"

#include <stdlib.h>

enum { WARPGROUP_THREADS = 128 };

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

uint32_t twin_barrier_site(twin *twin)
{
    const ptx_instruction *instruction = twin_instruction(twin);
    bool is_aligned = !opcode_among(instruction, "barrier ") || ptx_has_modifier(instruction, "aligned");
    const char *text = opcode_among(instruction, "wgmma ") ? GUARD_SITE_OF_WARPGROUP
                       : opcode_among(instruction, "barrier ") && ptx_has_modifier(instruction, "cluster")
                           ? GUARD_SITE_OF_CLUSTER
                       : is_aligned ? ""
                                    : GUARD_SITE_OF_UNALIGNED;
    return twin_site(twin, SITE_BARRIER, PTX_NO_TYPE, bytes_of(text));
}

/* Before Volta, lanes do not take turns, so one could not wait for another. */
static bool has_gates(const twin *twin)
{
    enum { VOLTA = 70 };
    bytes target = twin->trace->module->target;
    return target.size > strlen("sm_") && strtol(target.data + strlen("sm_"), NULL, 10) >= VOLTA;
}

/* Goes before a barrier whose guard_gate is in %kiln_start, with the threads that it needs in %kiln_mask, or 0 for all.
 */
static void park(twin *twin, bool waits)
{
    if (has_gates(twin))
        EMIT(twin, "call kiln_guard_park, (%%kiln_table, %%kiln_warp, %u, %%kiln_start, %%kiln_mask, %d)",
             twin_barrier_site(twin), waits);
}

/* Writes a gate that takes the barrier's place, where the launch has a shadow. A gate orders no memory, so it has a
 * `fence` on either side; in a full check, twin_order has those. */
static void write_gate_alone(twin *twin, bool waits, const char *fence)
{
    if (twin->level != CHECK_FULL)
        EMIT(twin, "%s", fence);
    park(twin, waits);
    if (twin->level != CHECK_FULL)
        EMIT(twin, "%s", fence);
    EMIT_TEXT(twin, "setp.eq.u64 %kiln_p, %kiln_warp, 0");
    write_unaligned(twin, "@%kiln_p ");
}

static void choose_gate(twin *twin, guard_gate gate, uint32_t count)
{
    EMIT(twin, "mov.u32 %%kiln_start, %d", gate);
    EMIT(twin, "mov.u32 %%kiln_mask, %u", count);
}

/* Where every thread that arrives also waits, they all meet a second time, once they have read the barrier's time.
 * Otherwise a fast thread could reach the next barrier and raise that time first, which would hide its races.
 *
 * Where some only arrive, too many warps may come. The real barrier could then group them otherwise than the gate did,
 * and keep one for ever. So there the gate stands alone. */
static void write_named_barrier(twin *twin, sync_step sync)
{
    EMIT(twin, "mov.b32 %%kiln_step, %.*s", BYTES_ARGS(sync.number->text));
    EMIT(twin, "mov.b32 %%kiln_mask, %.*s", BYTES_ARGS(sync.count ? sync.count->text : bytes_of("0")));
    EMIT(twin, "and.b32 %%kiln_start, %%kiln_step, %d", GUARD_NAMED_BARRIERS - 1);
    EMIT(twin, "add.u32 %%kiln_low, %%kiln_start, %d", GUARD_FIRST_BARRIER);
    EMIT_TEXT(twin, "cvt.u64.u32 %kiln_z, %kiln_low");
    uint32_t actions = GUARD_BY_NUMBER | (sync.count ? 0 : GUARD_FOR_ALL);
    twin_order(twin, GUARD_RELEASE | actions, "%kiln_z");
    if (sync.count && twin_is_set_in(twin, TRAIT_SPLIT_BARRIERS) && has_gates(twin) &&
        !ptx_has_modifier(twin_instruction(twin), "red")) {
        write_gate_alone(twin, sync.kind == SYNC_BARRIER, "membar.cta");
    } else {
        park(twin, sync.kind == SYNC_BARRIER);
        write_unaligned(twin, "");
    }
    if (sync.kind == SYNC_BARRIER_ARRIVAL || twin->level != CHECK_FULL)
        return;
    twin_order(twin, GUARD_ACQUIRE | actions, "%kiln_z");
    bytes number = sync.number->kind == PTX_INTEGER ? sync.number->text : bytes_of("%kiln_step");
    if (!twin_is_set_in(twin, TRAIT_SPLIT_BARRIERS)) {
        converge(twin);
        EMIT(twin, "barrier.sync %.*s%s", BYTES_ARGS(number), sync.count ? ", %kiln_mask" : "");
    }
}

/* A thread that had arrived at the real barrier could not be stopped, since a GPU keeps it until that opens. */
static void write_cluster_barrier(twin *twin, sync_step sync)
{
    bool arrives = sync.kind == SYNC_CLUSTER_ARRIVAL;
    uint32_t relaxed = ptx_has_modifier(twin_instruction(twin), "relaxed") ? GUARD_RELAXED : 0;
    EMIT(twin, "mov.u64 %%kiln_z, %d", GUARD_CLUSTER_BARRIER);
    if (arrives)
        twin_order(twin, GUARD_RELEASE | GUARD_BY_NUMBER | GUARD_FOR_ALL | relaxed, "%kiln_z");
    choose_gate(twin, arrives ? GUARD_CLUSTER_ARRIVAL : GUARD_CLUSTER_WAIT, 0);
    write_gate_alone(twin, true, "membar.gl");
    if (arrives || twin->level != CHECK_FULL)
        return;
    twin_order(twin, GUARD_ACQUIRE | GUARD_BY_NUMBER, "%kiln_z");
    if (!twin_is_set_in(twin, TRAIT_SPLIT_BARRIERS)) {
        converge(twin);
        EMIT_TEXT(twin, "barrier.cluster.arrive");
        EMIT_TEXT(twin, "barrier.cluster.wait");
    }
}

void twin_write_barrier(twin *twin, sync_step sync)
{
    bool is_full = twin->level == CHECK_FULL;
    if (!is_full && !twin_is_set_in(twin, TRAIT_OTHER_BARRIERS)) {
        twin_write_as_is(twin);
    } else if (sync_is_syncthreads(sync) && twin->facts->counts_barriers) {
        write_unaligned(twin, "");
        EMIT_TEXT(twin, "add.u32 %kiln_time, %kiln_time, 1");
    } else if (sync_is_syncthreads(sync) && is_full && !twin_is_set_in(twin, TRAIT_PARTIAL_BARRIER)) {
        EMIT(twin, "call kiln_guard_barrier, (%%kiln_table, %%kiln_warp, %%kiln_warp_offset, %u, %u)",
             twin_barrier_site(twin), twin_facts(twin)->barriers);
        write_unaligned(twin, "");
    } else if (sync.kind == SYNC_BARRIER || sync.kind == SYNC_BARRIER_ARRIVAL) {
        write_named_barrier(twin, sync);
    } else {
        write_cluster_barrier(twin, sync);
    }
}

/* Whether every thread that comes to the instruction has just passed another that needs its warpgroup. */
static bool follows_gathering(const twin *twin)
{
    const flow *flow = &twin->facts->flow;
    for (size_t i = twin->index; i > 0 && !flow->is_joined[i] && !instruction_at(flow, i)->guard; i--) {
        const ptx_instruction *before = instruction_at(flow, i - 1);
        if (sync_of(before).needs_warpgroup)
            return !before->guard;
        if (opcode_among(before, "bra brx call "))
            break;
    }
    return false;
}

/* What the four warps have done before a commit, any of them may release after it. */
static void release_to_warpgroup(twin *twin)
{
    twin_number(twin, "tid");
    EMIT(twin, "div.u32 %%kiln_count, %%kiln_count, %d", WARPGROUP_THREADS);
    EMIT(twin, "add.u32 %%kiln_count, %%kiln_count, %d", GUARD_FIRST_WARPGROUP);
    EMIT_TEXT(twin, "cvt.u64.u32 %kiln_z, %kiln_count");
    twin_order(twin, GUARD_RELEASE | GUARD_BY_NUMBER, "%kiln_z");
}

/* A gate takes far longer than a product, so a check with no races has one for each run of them. */
void twin_gather_warpgroup(twin *twin, sync_step sync)
{
    if (twin->level != CHECK_FULL && follows_gathering(twin))
        return;
    if (twin->level == CHECK_FULL && sync.kind == SYNC_COMMIT)
        release_to_warpgroup(twin);
    choose_gate(twin, sync.kind == SYNC_COMMIT ? GUARD_COMMIT_GATE : GUARD_PRODUCT_GATE, WARPGROUP_THREADS);
    park(twin, true);
}
