/* All that goes with one instruction's use of memory: its tests, what stands in for it where one fails, and in a full
 * check the call that follows it for races. */
#include "check/rewrite/twin.h"

#include <inttypes.h>

static bool can_track(const twin *twin, const memory_access *access, const instruction_facts *facts)
{
    return twin->level == CHECK_FULL && !is_settled_mbarrier(access) && !is_bulk_target(access) &&
           !needs_no_stamp(facts, access);
}

bool twin_always_tracks(twin *twin, const memory_access *access, const instruction_facts *facts)
{
    if (!can_track(twin, access, facts) || twin_is_in(twin, access, PTX_LOCAL) || twin_is_in(twin, access, PTX_CONST))
        return false;
    lineage origin = trace_operand(twin->trace, twin->function, access->address);
    guard_usage usage = twin->trace->map->origins.items[origin.tag].usage;
    return access->kind != KILN_ACCESS_READ || twin_is_in(twin, access, PTX_SHARED) ||
           (trace_variable(twin->trace, origin) && (usage.writes || usage.updates || twin->survey->has_stray_writes));
}

bool twin_may_track(twin *twin, const memory_access *access, const instruction_facts *facts)
{
    lineage origin = trace_operand(twin->trace, twin->function, access->address);
    return can_track(twin, access, facts) && !trace_variable(twin->trace, origin) &&
           access_may_be_in(twin->trace, twin->function, access, PTX_GLOBAL);
}

/* Puts the first 16 bytes of what is stored in %kiln_a and %kiln_b, and gives the two as a call's arguments. */
static const char *pack_value(twin *twin, const memory_access *access)
{
    const ptx_operand *items;
    size_t count = operand_elements(&items, access->value), size = ptx_types[access->type].size;
    if (count * size != access->size)
        return "0, 0";
    for (size_t i = 0; i < count && i * size < 16; i++) {
        const char *word = i * size < 8 ? "%kiln_a" : "%kiln_b";
        twin_take_bits(twin, i * size % 8 ? "%kiln_x" : word, &items[i], access->type);
        if (i * size % 8) {
            EMIT(twin, "shl.b64 %%kiln_x, %%kiln_x, %zu", i * size % 8 * 8);
            EMIT(twin, "or.b64 %s, %s, %%kiln_x", word, word);
        }
    }
    return access->size > 8 && size <= 8 ? "%kiln_a, %kiln_b" : "%kiln_a, 0";
}

/* The same for any access. Two copies from one address store the same value, so a copy's address stands for that.
 * The source of a tensor map's copy has been tested, and is read. */
static const char *take_value(twin *twin, const memory_access *access)
{
    if (access->value && access->kind != KILN_ACCESS_READ)
        return pack_value(twin, access);
    if (access->rows && access->kind == KILN_ACCESS_WRITE && opcode_among(twin_instruction(twin), "tensormap ")) {
        memory_use use = memory_use_of(twin_instruction(twin));
        twin_take_address(twin, &use.accesses[1]);
        EMIT_TEXT(twin, "ld.u32 %kiln_a, [%kiln_at]");
        return "%kiln_a, 0";
    }
    if (ptx_has_modifier(twin_instruction(twin), "replace")) {
        const ptx_instruction *replace = twin_instruction(twin);
        twin_take_bits(twin, "%kiln_a", &replace->operands[replace->operand_count - 1], instruction_type(replace));
        return "%kiln_a, 0";
    }
    if (access->manner != GUARD_COPY)
        return "0, 0";
    ptx_operand source = *instruction_address(twin_instruction(twin), 1);
    source.text = twin_name_of(&source);
    twin_take_bits(twin, "%kiln_a", &source, PTX_U64);
    EMIT(twin, "add.s64 %%kiln_a, %%kiln_a, %" PRId64, (int64_t)source.offset);
    return "%kiln_a, 0";
}

/* Each of these three has the runtime settle an access, and leaves its verdict in %kiln_low. */

static void call_in_general(twin *twin, const memory_access *access, bool tracks)
{
    uint32_t site = twin_access_site(twin, access);
    const char *value = tracks ? take_value(twin, access) : NULL;
    twin_describe(twin, access);
    if (tracks)
        EMIT(twin,
             "call (%%kiln_low), kiln_guard_track, (%%kiln_table, %%kiln_warp, %u, " TWIN_DESCRIPTION
             ", %%kiln_misses, %s)",
             site, value);
    else
        EMIT(twin, "call (%%kiln_low), kiln_guard_decide, (%%kiln_table, %u, " TWIN_DESCRIPTION ", %%kiln_misses)",
             site);
}

/* What follows the table and the warp in a call for an access that twin_has_offset, after its quick test. */
static void list_offset_arguments(twin *twin, const memory_access *access)
{
    uint16_t tag = trace_operand(twin->trace, twin->function, access->address).tag;
    builder_format(twin->out, ", %u, %u, %%kiln_offset, %%kiln_start, %u, %u, %%kiln_misses",
                   twin_access_site(twin, access), tag, access->size, twin_flags(twin, access, PTX_SHARED));
    twin->trace->map->origins.items[tag].is_used = true;
}

static void take_offsets(twin *twin)
{
    EMIT_TEXT(twin, "cvt.u32.u64 %kiln_offset, %kiln_at");
    EMIT_TEXT(twin, "cvt.u32.u64 %kiln_start, %kiln_base");
}

static void call_to_decide_offset(twin *twin, const memory_access *access)
{
    take_offsets(twin);
    builder_string(twin->out, "\tcall (%kiln_low), kiln_guard_decide_shared, (%kiln_table");
    list_offset_arguments(twin, access);
    builder_string(twin->out, ");\n");
}

static void call_to_track_offset(twin *twin, const memory_access *access)
{
    bool writes = access->kind == KILN_ACCESS_WRITE;
    const char *value = take_value(twin, access);
    twin_test_quickly(twin, access);
    take_offsets(twin);
    EMIT_TEXT(twin, "selp.u32 %kiln_count, %kiln_warp_offset, 0, %kiln_ok");
    builder_format(twin->out, "\tcall (%%kiln_low), kiln_guard_%s_shared, (%%kiln_table, %%kiln_warp, %%kiln_count",
                   writes ? "write" : "read");
    list_offset_arguments(twin, access);
    builder_format(twin->out, "%s%s);\n", writes ? ", " : "", writes ? value : "");
}

/* A predicate becomes true instead: it is the result of a wait for an mbarrier, which must end. */
void twin_write_zero(twin *twin, const ptx_operand *target)
{
    if (target->kind == PTX_VECTOR)
        for (size_t i = 0; i < target->count; i++)
            twin_write_zero(twin, &target->items[i]);
    if (target->kind != PTX_REGISTER)
        return;
    int bits = ptx_types[target->variable->type].size * 8;
    if (bits == 128 || bits == 8)
        EMIT_TEXT(twin, "mov.u64 %kiln_x, 0");
    if (target->variable->type == PTX_PRED)
        EMIT(twin, "setp.eq.u32 %.*s, 0, 0", BYTES_ARGS(target->text));
    else if (bits == 128)
        EMIT(twin, "mov.b128 %.*s, {%%kiln_x, %%kiln_x}", BYTES_ARGS(target->text));
    else if (bits == 8)
        EMIT(twin, "cvt.u8.u64 %.*s, %%kiln_x", BYTES_ARGS(target->text));
    else
        EMIT(twin, "mov.b%d %.*s, 0", bits, BYTES_ARGS(target->text));
}

/* Tells the mbarrier of a skipped copy or store that the bytes have come, since threads wait for them. */
static void signal_in_its_place(twin *twin, const memory_use *use, const memory_access *mbarrier)
{
    size_t loop = twin_begin_ranks(twin, mbarrier);
    twin_take_address(twin, mbarrier);
    twin_count_signalled(twin, use);
    EMIT_TEXT(twin, "cvta.to.shared::cluster.u64 %kiln_at, %kiln_at");
    EMIT_TEXT(twin, "cvt.u32.u64 %kiln_low, %kiln_at");
    EMIT_TEXT(twin, "mbarrier.complete_tx.relaxed.cluster.shared::cluster.b64 [%kiln_low], %kiln_count");
    twin_end_ranks(twin, mbarrier, loop);
}

/* Where it is not known which mbarrier to tell, or of how many bytes, those that wait must give up. */
static void note_lost_signal(twin *twin)
{
    EMIT(twin, "st.volatile.global.u32 [%%kiln_table+%zu], 1", offsetof(guard_table, lost_signal));
}

/* A skipped load gives zero, and so does a copy's skipped source. */
static void write_stand_in(twin *twin, const memory_use *use, const memory_access *skipped)
{
    const ptx_operand *operands = twin_instruction(twin)->operands;
    if (skipped->is_mbarrier)
        note_lost_signal(twin);
    if (!skipped->is_mbarrier && memory_use_signal(use))
        signal_in_its_place(twin, use, memory_use_signal(use));
    else if (use->accesses[0].manner == GUARD_COPY && skipped->kind == KILN_ACCESS_READ)
        EMIT(twin, "cp.async.ca.shared.global %.*s, [%%kiln_table], %u, 0", BYTES_ARGS(operands[0].text),
             use->accesses[0].size);
    else
        twin_write_zero(twin, &operands[0]);
}

void twin_test_access(twin *twin, const memory_access *access, size_t pass)
{
    bool always = twin_always_tracks(twin, access, twin_facts(twin)), has_offset = twin_has_offset(twin, access);
    if (!always && twin_test_quickly(twin, access))
        EMIT(twin, "@%%kiln_ok bra $kiln_%zu", pass);
    if (access->corner && can_track(twin, access, twin_facts(twin)))
        twin_call_for_box(twin, access, "kiln_guard_track_box", true);
    else if (access->corner)
        twin_call_for_box(twin, access, "kiln_guard_decide_box", false);
    else if (has_offset && !always)
        call_to_decide_offset(twin, access);
    else if (has_offset && access->kind != KILN_ACCESS_UPDATE && !twin_is_set_in(twin, TRAIT_COPIES))
        call_to_track_offset(twin, access);
    else
        call_in_general(twin, access, always || twin_may_track(twin, access, twin_facts(twin)));
    EMIT_TEXT(twin, "setp.ne.u32 %kiln_ok, %kiln_low, 0");
    EMIT_TEXT(twin, "@!%kiln_ok add.u32 %kiln_misses, %kiln_misses, 1");
}

static void guard_access(twin *twin, const memory_use *use, const memory_access *access, size_t skip)
{
    if (!twin_must_test(twin, access) && !twin_always_tracks(twin, access, twin_facts(twin)))
        return;
    size_t loop = twin_begin_ranks(twin, access), pass = twin->label++;
    twin_test_access(twin, access, pass);
    EMIT(twin, "@%%kiln_ok bra $kiln_%zu", pass);
    write_stand_in(twin, use, access);
    EMIT(twin, "bra $kiln_%zu", skip);
    EMIT_LABEL(twin, pass);
    twin_end_ranks(twin, access, loop);
}

static void guard_map_of(twin *twin, const memory_use *use, const memory_access *box, size_t skip)
{
    size_t pass = twin->label++;
    twin_open_map(twin, box);
    EMIT(twin, "@%%kiln_ok bra $kiln_%zu", pass);
    if (memory_use_signal(use))
        note_lost_signal(twin);
    EMIT(twin, "bra $kiln_%zu", skip);
    EMIT_LABEL(twin, pass);
}

static void stamp_bulk_target(twin *twin, const memory_access *target, const memory_access *source)
{
    size_t loop = twin_begin_ranks(twin, target);
    if (target->corner || source->corner) {
        twin_stamp_box(twin, target, source);
    } else {
        twin_take_address(twin, source);
        EMIT_TEXT(twin, "mov.u64 %kiln_a, %kiln_at");
        twin_describe(twin, target);
        EMIT(twin, "call kiln_guard_stamp_copy, (%%kiln_table, %%kiln_warp, %u, " TWIN_DESCRIPTION ", %%kiln_a)",
             twin_access_site(twin, target));
    }
    twin_end_ranks(twin, target, loop);
}

/* The whole warp must run the instruction, so all of it is skipped if any row is bad. The lane that tests a row is
 * not the one that moves it, so the warp meets on either side, and the rows count as the whole warp's. */
static void guard_matrix(twin *twin, const memory_use *use, const memory_access *access, size_t skip)
{
    bool meets = twin_always_tracks(twin, access, twin_facts(twin)) || twin_may_track(twin, access, twin_facts(twin));
    size_t tested = twin->label++, pass = twin->label++;
    if (meets)
        twin_meet_for_matrix(twin);
    twin_test_access(twin, access, tested);
    EMIT_LABEL(twin, tested);
    if (meets)
        twin_meet_for_matrix(twin);
    EMIT_TEXT(twin, "vote.sync.all.pred %kiln_ok, %kiln_ok, 0xFFFFFFFF");
    EMIT(twin, "@%%kiln_ok bra $kiln_%zu", pass);
    write_stand_in(twin, use, access);
    EMIT(twin, "bra $kiln_%zu", skip);
    EMIT_LABEL(twin, pass);
}

void twin_guard_use(twin *twin, const memory_use *use, size_t skip)
{
    if (use->accesses[0].rows) {
        for (size_t i = use->count; i-- > 0;)
            guard_matrix(twin, use, &use->accesses[i], skip);
        return;
    }
    if (use->handle.place)
        twin_guard_handle(twin, &use->handle, skip);
    const memory_access *mbarrier = memory_use_signal(use);
    if (mbarrier)
        guard_access(twin, use, mbarrier, skip);
    for (size_t i = 0; i < use->count; i++)
        if (use->accesses[i].corner)
            guard_map_of(twin, use, &use->accesses[i], skip);
    for (size_t i = 0; i < use->count - (mbarrier != NULL); i++)
        guard_access(twin, use, &use->accesses[i], skip);
    if (use->count > 1 && is_bulk_target(use->accesses) && twin->level == CHECK_FULL)
        stamp_bulk_target(twin, &use->accesses[0], &use->accesses[1]);
    twin_guard_matrices(twin, use, skip);
}
