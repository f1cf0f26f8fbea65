/* The end of a thread whose cluster shares its memory. kernel_sources/check/linger.cuh has the other side. */
#include "check/rewrite/twin.h"

/* Sets %kiln_start to the number of the cluster's first block, and %kiln_step to the rank of this one. */
static void locate_block(twin *twin)
{
    twin_number(twin, "clusterid");
    EMIT_TEXT(twin, "mov.u32 %kiln_low, %cluster_nctarank");
    EMIT_TEXT(twin, "mul.lo.u32 %kiln_start, %kiln_count, %kiln_low");
    EMIT_TEXT(twin, "mov.u32 %kiln_step, %cluster_ctarank");
}

/* Leaves in %kiln_low whether the thread had arrived before. */
static void note_arrival(twin *twin, bool has_arrived)
{
    EMIT(twin, "call (%%kiln_low), kiln_guard_note_arrival, (%%kiln_table, %%kiln_start, %%kiln_step, %d)",
         has_arrived);
}

void twin_note_cluster_step(twin *twin, sync_step sync)
{
    const uint32_t needs = TRAIT_CLUSTER_MEMORY | TRAIT_SPLIT_BARRIERS;
    if ((~twin->facts->setting & needs) || (sync.kind != SYNC_CLUSTER_ARRIVAL && sync.kind != SYNC_CLUSTER_WAIT))
        return;
    locate_block(twin);
    note_arrival(twin, sync.kind == SYNC_CLUSTER_ARRIVAL);
}

/* The cluster's barrier waits for every thread that has not ended, so one that lingers passes it again and again. */
static void linger(twin *twin)
{
    size_t again = twin->label++, over = twin->label++;
    EMIT_TEXT(twin, "mov.u64 %kiln_x, %globaltimer");
    EMIT_TEXT(twin, "mov.u32 %kiln_count, %cluster_nctarank");
    EMIT_LABEL(twin, again);
    EMIT_TEXT(twin, "mov.u64 %kiln_y, %globaltimer");
    EMIT_TEXT(twin, "sub.u64 %kiln_y, %kiln_y, %kiln_x");
    EMIT_TEXT(twin, "call (%kiln_low), kiln_guard_must_linger, (%kiln_table, %kiln_start, %kiln_count, %kiln_y)");
    EMIT_TEXT(twin, "setp.eq.u32 %kiln_p, %kiln_low, 0");
    EMIT(twin, "@%%kiln_p bra $kiln_%zu", over);
    note_arrival(twin, false);
    EMIT_TEXT(twin, "setp.eq.u32 %kiln_p, %kiln_low, 0");
    EMIT_TEXT(twin, "@%kiln_p barrier.cluster.arrive");
    EMIT_TEXT(twin, "barrier.cluster.wait");
    EMIT(twin, "bra $kiln_%zu", again);
    EMIT_LABEL(twin, over);
    if (twin_is_set_in(twin, TRAIT_COPIES))
        EMIT(twin, "nanosleep.u32 %d", LANDING_NANOSECONDS);
    if (twin->level == CHECK_FULL)
        EMIT(twin, "call kiln_guard_end_block, (%%kiln_table, %%kiln_warp, %u)",
             site_number(twin->book, (guard_site){"", .kind = SITE_BLOCK_END}, bytes_of(""), 0));
}

void twin_depart(twin *twin)
{
    if (!twin_is_set_in(twin, TRAIT_CLUSTER_MEMORY))
        return;
    locate_block(twin);
    EMIT_TEXT(twin, "call (%kiln_low), kiln_guard_depart, (%kiln_table, %kiln_start, %kiln_step)");
    EMIT_TEXT(twin, "setp.eq.u32 %kiln_p, %kiln_low, 0");
    EMIT_TEXT(twin, "@%kiln_p exit");
    linger(twin);
}
