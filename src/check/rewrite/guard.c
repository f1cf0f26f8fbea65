/* The address of one access, its quick test, and what the device code is told of it. */
#include "check/rewrite/twin.h"

#include <inttypes.h>

enum { WIDEST_MARK = 16 };

static const char *const space_names[] = {
    [PTX_GLOBAL] = "global", [PTX_CONST] = "const", [PTX_SHARED] = "shared", [PTX_LOCAL] = "local"};

/* Whether addresses in that space are 32-bit offsets, whatever the width of their register. */
static bool is_window(ptx_space space)
{
    return space == PTX_CONST || space == PTX_SHARED || space == PTX_LOCAL;
}

bytes twin_name_of(const ptx_operand *operand)
{
    const char *name = operand->text.data + strspn(operand->text.data, "!- \t");
    return (bytes){name, MIN(strcspn(name, "+- \t\r\n"), operand->text.size - (size_t)(name - operand->text.data))};
}

void twin_locate(twin *twin, const char *guard, const char *target, const ptx_variable *variable)
{
    EMIT(twin, "%smov.u64 %s, %s", guard, target, variable->name);
    EMIT(twin, "%scvta.%s.u64 %s, %s", guard, space_names[variable->space], target, target);
}

void twin_take_bits(twin *twin, const char *target, const ptx_operand *operand, ptx_type type)
{
    uint32_t size = MIN(ptx_types[type].size, 8);
    uint64_t mask = UINT64_MAX >> (64 - 8 * MAX(size, 1));
    bool is_scalar = operand->kind == PTX_REGISTER && !operand->selected;
    uint32_t held = is_scalar ? ptx_types[operand->variable->type].size : 0;
    if (operand->kind >= PTX_INTEGER && operand->kind <= PTX_DOUBLE) {
        EMIT(twin, "mov.u64 %s, 0x%" PRIx64, target, ptx_constant_bits(operand, type) & mask);
    } else if (is_scalar && operand->variable->type == PTX_PRED) {
        EMIT(twin, "selp.u64 %s, %d, %d, %.*s", target, !operand->negated, operand->negated,
             BYTES_ARGS(twin_name_of(operand)));
    } else if (held == 8) {
        EMIT(twin, "mov.b64 %s, %.*s", target, BYTES_ARGS(operand->text));
    } else if (held == 4 || held == 2) {
        const char *between = held == 4 ? "%kiln_low" : "%kiln_half";
        EMIT(twin, "mov.b%u %s, %.*s", 8 * held, between, BYTES_ARGS(operand->text));
        EMIT(twin, "cvt.u64.u%u %s, %s", 8 * held, target, between);
    } else if (held == 1) {
        EMIT(twin, "cvt.u64.u8 %s, %.*s", target, BYTES_ARGS(operand->text));
    } else {
        EMIT(twin, "mov.u64 %s, 0", target);
    }
    if (held > size)
        EMIT(twin, "and.b64 %s, %s, 0x%" PRIx64, target, target, mask);
}

uint32_t twin_access_site(twin *twin, const memory_access *access)
{
    guard_site site = twin_facts(twin)->place;
    site.access = access->kind;
    site.manner = twin_facts(twin)->is_strong    ? GUARD_ATOMIC
                  : twin_facts(twin)->modifies   ? GUARD_MODIFY
                  : twin_facts(twin)->reads_back ? GUARD_READ_BACK
                                                 : access->manner;
    site.type = access->type;
    site.is_observed = twin_facts(twin)->is_observed && access->kind == KILN_ACCESS_UPDATE && !access->is_mbarrier;
    return site_number(twin->book, site, bytes_of(access->corner ? GUARD_SITE_OF_BOX : ""),
                       trace_operand(twin->trace, twin->function, access->address).tag);
}

bool twin_must_test(twin *twin, const memory_access *access)
{
    const ptx_operand *address = access->address;
    lineage origin = trace_operand(twin->trace, twin->function, address);
    if (access->ranks || access->corner)
        return true;
    if (address->kind != PTX_VARIABLE)
        return origin.kind >= LINEAGE_POINTER || access->space != PTX_CONST;
    const ptx_variable *variable = address->variable;
    bool is_inside = address->offset < variable->size && access->size <= variable->size - address->offset;
    return origin.kind == LINEAGE_POINTER && (access->length || access->element_bits || !is_inside ||
                                              (address->offset | variable->alignment) % access->alignment != 0);
}

static ptx_space write_base_address(twin *twin, const memory_access *access)
{
    const ptx_operand *address = access->address;
    if (address->kind == PTX_INTEGER) {
        EMIT(twin, "mov.u64 %%kiln_at, %" PRIu64, address->value);
    } else if (address->kind == PTX_VARIABLE) {
        EMIT(twin, "mov.u64 %%kiln_at, %s", address->variable->name);
        EMIT(twin, "add.s64 %%kiln_at, %%kiln_at, %" PRId64, (int64_t)address->offset);
        return address->variable->space;
    } else if (ptx_types[address->variable->type].size == 8) {
        EMIT(twin, "add.s64 %%kiln_at, %.*s, %" PRId64, BYTES_ARGS(twin_name_of(address)), (int64_t)address->offset);
    } else {
        EMIT(twin, "add.s32 %%kiln_low, %.*s, %" PRId32, BYTES_ARGS(twin_name_of(address)), (int32_t)address->offset);
        EMIT_TEXT(twin, "cvt.u64.u32 %kiln_at, %kiln_low");
    }
    return access->space;
}

/* Sets %kiln_at, and gives the space that it is in. */
static ptx_space write_address(twin *twin, const memory_access *access)
{
    ptx_space space = write_base_address(twin, access);
    if (!access->element_bits)
        return space;
    if (access->stride)
        EMIT(twin, "mov.u32 %%kiln_count, %.*s", BYTES_ARGS(access->stride->text));
    else
        EMIT(twin, "mov.u32 %%kiln_count, %u", access->size * 8 / access->element_bits);
    EMIT_TEXT(twin, "mov.u32 %kiln_low, %laneid");
    EMIT(twin, "mul.lo.u32 %%kiln_low, %%kiln_low, %u", access->element_bits);
    EMIT_TEXT(twin, "mul.wide.s32 %kiln_x, %kiln_low, %kiln_count");
    EMIT_TEXT(twin, "shr.s64 %kiln_x, %kiln_x, 3");
    EMIT_TEXT(twin, "add.s64 %kiln_at, %kiln_at, %kiln_x");
    return space;
}

static void make_generic(twin *twin, ptx_space *space)
{
    bool may_be_remote = *space == PTX_SHARED && twin_is_set_in(twin, TRAIT_CLUSTER_MEMORY);
    if (is_window(*space)) {
        EMIT_TEXT(twin, "and.b64 %kiln_at, %kiln_at, 0xFFFFFFFF");
        EMIT(twin, "cvta.%s%s.u64 %%kiln_at, %%kiln_at", space_names[*space], may_be_remote ? "::cluster" : "");
    }
    *space = PTX_GENERIC;
}

static size_t bounds_offset(uint16_t tag)
{
    return sizeof(guard_table) + tag * sizeof(guard_bounds);
}

/* Each test sets %kiln_ok for an aligned access. */

static void test_in_variable(twin *twin, ptx_space *space, uint32_t size, uint16_t tag, const ptx_variable *variable)
{
    if (*space == variable->space) {
        EMIT(twin, "mov.u64 %%kiln_base, %s", variable->name);
    } else {
        make_generic(twin, space);
        twin_locate(twin, "", "%kiln_base", variable);
    }
    EMIT_TEXT(twin, "sub.u64 %kiln_x, %kiln_at, %kiln_base");
    if (variable->size == 0) {
        size_t end = bounds_offset(tag) + offsetof(guard_bounds, allowed.end);
        EMIT(twin, "ld.global.nc.u64 %%kiln_y, [%%kiln_table+%zu]", end);
        EMIT(twin, "max.u64 %%kiln_y, %%kiln_y, %u", size - 1);
        EMIT(twin, "sub.u64 %%kiln_y, %%kiln_y, %u", size - 1);
    } else {
        EMIT(twin, "mov.u64 %%kiln_y, %" PRIu64, variable->size < size ? 0 : variable->size - size + 1);
    }
    if (is_window(*space)) {
        EMIT_TEXT(twin, "cvt.u32.u64 %kiln_low, %kiln_x");
        EMIT_TEXT(twin, "cvt.u32.u64 %kiln_count, %kiln_y");
        EMIT_TEXT(twin, "setp.lt.u32 %kiln_ok, %kiln_low, %kiln_count");
    } else {
        EMIT_TEXT(twin, "setp.lt.u64 %kiln_ok, %kiln_x, %kiln_y");
    }
}

/* Leaves the address of the origin's guard_bounds in %kiln_z. */
static void test_in_table(twin *twin, const memory_access *access, lineage origin)
{
    const char *position = "%kiln_at";
    if (origin.kind == LINEAGE_VARYING) {
        size_t holder = access->address->number;
        EMIT(twin, "mad.wide.u32 %%kiln_z, %%kiln_tag%zu, %zu, %%kiln_table", holder, sizeof(guard_bounds));
        EMIT(twin, "add.u64 %%kiln_z, %%kiln_z, %zu", bounds_offset(0));
        EMIT(twin, "sub.u64 %%kiln_base, %%kiln_at, %%kiln_base%zu", holder);
        position = "%kiln_base";
    } else {
        EMIT(twin, "add.u64 %%kiln_z, %%kiln_table, %zu", bounds_offset(origin.tag));
    }
    size_t span = needs_no_stamp(twin_facts(twin), access) ? offsetof(guard_bounds, allowed)
                  : access->kind == KILN_ACCESS_READ       ? offsetof(guard_bounds, quick_reads)
                                                           : offsetof(guard_bounds, quick_writes);
    EMIT(twin, "ld.global.nc.v2.u64 {%%kiln_x, %%kiln_y}, [%%kiln_z+%zu]", span);
    EMIT(twin, "setp.ge.u64 %%kiln_ok, %s, %%kiln_x", position);
    if (origin.kind == LINEAGE_VARYING || access->size != access->alignment) {
        EMIT(twin, "setp.lt.and.u64 %%kiln_ok, %s, %%kiln_y, %%kiln_ok", position);
        EMIT(twin, "add.u64 %%kiln_x, %s, %u", position, access->size - 1);
    } else {
        EMIT(twin, "or.b64 %%kiln_x, %s, %u", position, access->size - 1);
    }
    EMIT_TEXT(twin, "setp.lt.and.u64 %kiln_ok, %kiln_x, %kiln_y, %kiln_ok");
}

static void test_alignment(twin *twin, uint32_t size)
{
    EMIT_TEXT(twin, "cvt.u32.u64 %kiln_low, %kiln_at");
    EMIT(twin, "and.b32 %%kiln_low, %%kiln_low, %u", size - 1);
    EMIT_TEXT(twin, "setp.eq.and.u32 %kiln_ok, %kiln_low, 0, %kiln_ok");
}

/* Sets the marks of the elements that a store writes. Marks are whole bytes, since atomics on bits would cost more
 * than the kernel. Several are set with one store, whose width is known only at run time. */
static void mark_written(twin *twin, uint32_t size)
{
    static const char *const stores[] = {"u8 [%kiln_x], 255", "s16 [%kiln_x], -1", "s32 [%kiln_x], -1",
                                         "s64 [%kiln_x], -1", "v2.s64 [%kiln_x], {-1, -1}"};
    EMIT(twin, "ld.global.nc.v2.u64 {%%kiln_x, %%kiln_y}, [%%kiln_z+%zu]", offsetof(guard_bounds, marks));
    EMIT_TEXT(twin, "setp.ne.and.u64 %kiln_p, %kiln_x, 0, %kiln_ok");
    EMIT_TEXT(twin, "cvt.u32.u64 %kiln_low, %kiln_y");
    EMIT_TEXT(twin, "shr.u64 %kiln_y, %kiln_at, %kiln_low");
    EMIT_TEXT(twin, "add.u64 %kiln_x, %kiln_x, %kiln_y");
    EMIT(twin, "shr.u32 %%kiln_count, %u, %%kiln_low", size);
    EMIT_TEXT(twin, "max.u32 %kiln_count, %kiln_count, 1");
    EMIT_TEXT(twin, "selp.u32 %kiln_count, %kiln_count, 0, %kiln_p");
    for (uint32_t i = 0; i < COUNT(stores) && 1u << i <= size; i++) {
        EMIT(twin, "setp.eq.u32 %%kiln_p, %%kiln_count, %u", 1u << i);
        EMIT(twin, "@%%kiln_p st.global.%s", stores[i]);
    }
}

bool twin_has_offset(twin *twin, const memory_access *access)
{
    const ptx_variable *variable =
        trace_variable(twin->trace, trace_operand(twin->trace, twin->function, access->address));
    return access->space == PTX_SHARED && variable && variable->space == PTX_SHARED && access->value &&
           !twin_is_set_in(twin, TRAIT_CLUSTER_MEMORY);
}

bool twin_test_quickly(twin *twin, const memory_access *access)
{
    lineage origin = trace_operand(twin->trace, twin->function, access->address);
    const ptx_variable *variable = trace_variable(twin->trace, origin);
    bool marks = !variable && access->kind != KILN_ACCESS_READ && !is_window(access->space);
    if ((!origin.tag && origin.kind != LINEAGE_VARYING) || access->length || access->ranks ||
        (marks && (access->size > WIDEST_MARK || access->rows)))
        return false;
    ptx_space space = write_address(twin, access);
    if (variable) {
        test_in_variable(twin, &space, access->size, origin.tag, variable);
    } else {
        make_generic(twin, &space);
        test_in_table(twin, access, origin);
    }
    if (access->alignment > 1)
        test_alignment(twin, access->alignment);
    if (marks)
        mark_written(twin, access->size);
    return true;
}

/* What the runtime is told. */

static void write_size(twin *twin, const memory_access *access)
{
    const ptx_operand *extent = access->extent;
    if (access->rows) {
        EMIT_TEXT(twin, "mov.u32 %kiln_low, %laneid");
        EMIT(twin, "setp.lt.u32 %%kiln_p, %%kiln_low, %u", access->rows);
        EMIT(twin, "selp.u32 %%kiln_count, %u, 0, %%kiln_p", access->size);
    } else if (access->length) {
        /* A length that is no multiple of the least is as bad as a misaligned address. */
        EMIT(twin, "mov.u32 %%kiln_count, %.*s", BYTES_ARGS(access->length->text));
        EMIT(twin, "and.b32 %%kiln_low, %%kiln_count, %u", access->size - 1);
        EMIT_TEXT(twin, "cvt.u64.u32 %kiln_x, %kiln_low");
        EMIT_TEXT(twin, "or.b64 %kiln_at, %kiln_at, %kiln_x");
    } else if (!extent) {
        EMIT(twin, "mov.u32 %%kiln_count, %u", access->size);
    } else if (extent->kind == PTX_REGISTER && extent->variable->type == PTX_PRED) {
        EMIT(twin, "selp.u32 %%kiln_count, 0, %u, %.*s", access->size, BYTES_ARGS(extent->text));
    } else {
        EMIT(twin, "min.u32 %%kiln_count, %.*s, %u", BYTES_ARGS(extent->text), access->size);
    }
}

uint32_t twin_flags(const twin *twin, const memory_access *access, ptx_space space)
{
    const ptx_operand *first =
        access->value && access->value->kind == PTX_VECTOR ? access->value->items : access->value;
    ptx_type type = first && first->kind == PTX_REGISTER ? first->variable->type : access->type;
    bool may_be_blank =
        !access->value || (ptx_has_modifier(twin_instruction(twin), "exch") && !twin_facts(twin)->polls);
    return (access->alignment - 1) | (access->kind == KILN_ACCESS_READ ? 0 : GUARD_WRITES) |
           (access->kind == KILN_ACCESS_UPDATE ? GUARD_UPDATES : 0) | (may_be_blank ? GUARD_MAY_BE_BLANK : 0) |
           (type == PTX_F32 ? GUARD_OF_F32 : 0) | (type == PTX_F64 ? GUARD_OF_F64 : 0) |
           (twin_facts(twin)->modifies ? GUARD_MODIFIES : 0) | (space == PTX_SHARED ? GUARD_IN_SHARED : 0) |
           (space != PTX_SHARED && is_window(space) ? GUARD_IN_PRIVATE : 0);
}

/* Turns an address in another block of the cluster into the same place in this block, and puts the owner's rank in
 * %kiln_how. One in a block that the cluster lacks stays as it is, so that every test of it fails. */
static void bring_home(twin *twin)
{
    EMIT_TEXT(twin, "isspacep.shared::cluster %kiln_p, %kiln_at");
    EMIT_TEXT(twin, "mov.u32 %kiln_count, 0");
    EMIT_TEXT(twin, "@%kiln_p getctarank.u64 %kiln_count, %kiln_at");
    EMIT_TEXT(twin, "@%kiln_p add.u32 %kiln_count, %kiln_count, 1");
    EMIT(twin, "mad.lo.u32 %%kiln_how, %%kiln_count, %u, %%kiln_how", 1u << GUARD_OWNER_AT);
    EMIT_TEXT(twin, "mov.u32 %kiln_low, %cluster_nctarank");
    EMIT_TEXT(twin, "setp.le.and.u32 %kiln_p, %kiln_count, %kiln_low, %kiln_p");
    EMIT_TEXT(twin, "mov.u32 %kiln_low, %cluster_ctarank");
    EMIT_TEXT(twin, "@%kiln_p mapa.u64 %kiln_at, %kiln_at, %kiln_low");
    EMIT_TEXT(twin, "setp.ne.and.u32 %kiln_p, %kiln_count, 0, !%kiln_p");
    EMIT(twin, "@%%kiln_p or.b32 %%kiln_how, %%kiln_how, %d", GUARD_IN_NO_BLOCK);
}

size_t twin_begin_ranks(twin *twin, const memory_access *access)
{
    size_t loop = twin->label;
    if (!access->ranks)
        return loop;
    twin->label += 2;
    twin_take_bits(twin, "%kiln_x", access->ranks, PTX_U16);
    EMIT_TEXT(twin, "cvt.u32.u64 %kiln_ranks, %kiln_x");
    EMIT_LABEL(twin, loop);
    EMIT_TEXT(twin, "setp.eq.u32 %kiln_p, %kiln_ranks, 0");
    EMIT(twin, "@%%kiln_p bra $kiln_%zu", loop + 1);
    EMIT_TEXT(twin, "bfind.u32 %kiln_rank, %kiln_ranks");
    EMIT_TEXT(twin, "shl.b32 %kiln_low, 1, %kiln_rank");
    EMIT_TEXT(twin, "xor.b32 %kiln_ranks, %kiln_ranks, %kiln_low");
    return loop;
}

void twin_end_ranks(twin *twin, const memory_access *access, size_t loop)
{
    if (!access->ranks)
        return;
    EMIT(twin, "bra $kiln_%zu", loop);
    EMIT_LABEL(twin, loop + 1);
}

void twin_take_address(twin *twin, const memory_access *access)
{
    ptx_space space = write_address(twin, access);
    EMIT(twin, "mov.u32 %%kiln_how, %u", twin_flags(twin, access, space));
    make_generic(twin, &space);
    if (access->ranks)
        EMIT_TEXT(twin, "mapa.u64 %kiln_at, %kiln_at, %kiln_rank");
}

void twin_describe(twin *twin, const memory_access *access)
{
    lineage origin = trace_operand(twin->trace, twin->function, access->address);
    const ptx_variable *variable = trace_variable(twin->trace, origin);
    twin->trace->map->origins.items[origin.tag].is_used = true;
    twin_take_address(twin, access);
    if (twin_is_set_in(twin, TRAIT_CLUSTER_MEMORY) && access_may_be_in(twin->trace, twin->function, access, PTX_SHARED))
        bring_home(twin);
    if (origin.kind == LINEAGE_VARYING) {
        EMIT(twin, "mov.u32 %%kiln_origin, %%kiln_tag%u", access->address->number);
        EMIT(twin, "mov.u64 %%kiln_base, %%kiln_base%u", access->address->number);
    } else {
        EMIT(twin, "mov.u32 %%kiln_origin, %u", origin.tag);
        if (variable)
            twin_locate(twin, "", "%kiln_base", variable);
        else
            EMIT_TEXT(twin, "mov.u64 %kiln_base, 0");
    }
    write_size(twin, access);
}
