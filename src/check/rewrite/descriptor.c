/* The guards of memory that an instruction names through a descriptor: a tensor map's box, or a matrix of wgmma.
 * kernel_sources/check/descriptors.cuh has the other side. */
#include "check/rewrite/twin.h"

#include "cuda/tensor_map.h"

static void take_shifts(twin *twin, const memory_access *box)
{
    const ptx_operand *shifts = NULL;
    EMIT_TEXT(twin, "mov.u64 %kiln_shifts, 0");
    for (size_t i = box->shifts ? operand_elements(&shifts, box->shifts) : 0; i-- > 0;) {
        twin_take_bits(twin, "%kiln_x", &shifts[i], PTX_U16);
        EMIT_TEXT(twin, "mad.lo.u64 %kiln_shifts, %kiln_shifts, 0x10000, %kiln_x");
    }
}

void twin_open_map(twin *twin, const memory_access *box)
{
    memory_access map = {KILN_ACCESS_READ, PTX_GENERIC, box->address, TENSOR_MAP_BYTES, TENSOR_MAP_ALIGNMENT};
    uint32_t site = twin_access_site(twin, &map);
    take_shifts(twin, box);
    twin_describe(twin, &map);
    EMIT_TEXT(twin, "mov.u64 %kiln_map, %kiln_at");
    EMIT(twin,
         "call (%%kiln_x), kiln_guard_open_map, (%%kiln_table, %u, " TWIN_DESCRIPTION ", %%kiln_misses, %u, %d, %d)",
         site, box->corner->count, box->is_im2col, box->kind != KILN_ACCESS_READ);
    EMIT_TEXT(twin, "mov.b64 {%kiln_box_bytes, %kiln_box_span}, %kiln_x");
    EMIT(twin, "setp.ne.u32 %%kiln_ok, %%kiln_box_bytes, 0x%x", GUARD_BAD_MAP);
}

/* Ends a call with the box's offsets and coordinates. */
static void list_corner(twin *twin, const memory_access *box)
{
    builder_string(twin->out, ", %kiln_shifts");
    for (uint32_t axis = 0; axis < TENSOR_AXES; axis++)
        builder_format(twin->out, ", %.*s",
                       BYTES_ARGS(axis < box->corner->count ? box->corner->items[axis].text : bytes_of("0")));
    builder_string(twin->out, ");\n");
}

void twin_call_for_box(twin *twin, const memory_access *box, const char *function, bool with_warp)
{
    builder_format(twin->out, "\tcall (%%kiln_low), %s, (%%kiln_table, %s%u, %%kiln_map, %u, %%kiln_misses", function,
                   with_warp ? "%kiln_warp, " : "", twin_access_site(twin, box), twin_flags(twin, box, PTX_GLOBAL));
    list_corner(twin, box);
}

void twin_stamp_box(twin *twin, const memory_access *target, const memory_access *source)
{
    twin_describe(twin, target->corner ? source : target);
    if (target->corner)
        EMIT(twin, "mov.u32 %%kiln_how, %u", twin_flags(twin, target, PTX_GLOBAL));
    builder_format(twin->out,
                   "\tcall kiln_guard_stamp_box, (%%kiln_table, %%kiln_warp, %u, " TWIN_DESCRIPTION ", %%kiln_map",
                   twin_access_site(twin, target));
    list_corner(twin, target->corner ? target : source);
}

/* A descriptor's arithmetic hides its origin. So this sets %kiln_origin and %kiln_start to the tag and address of the
 * variable, among those that the function names, in which the descriptor in %kiln_x begins. */
static void find_variable(twin *twin)
{
    enum { ADDRESS_BITS = 0x3FFFF, UNIT_SHIFT = 4 };
    EMIT_TEXT(twin, "mov.u32 %kiln_origin, 0");
    EMIT_TEXT(twin, "mov.u32 %kiln_start, kiln_dynamic_shared");
    EMIT_TEXT(twin, "cvt.u32.u64 %kiln_offset, %kiln_x");
    EMIT(twin, "shl.b32 %%kiln_offset, %%kiln_offset, %d", UNIT_SHIFT);
    for (size_t i = 0; i < twin->facts->shared_tags.count; i++) {
        uint16_t tag = twin->facts->shared_tags.items[i];
        const ptx_variable *variable = twin->trace->variables.items[tag];
        EMIT(twin, "mov.u32 %%kiln_step, %s", variable->name);
        EMIT(twin, "and.b32 %%kiln_low, %%kiln_offset, %d", ADDRESS_BITS);
        EMIT(twin, "and.b32 %%kiln_count, %%kiln_step, %d", ADDRESS_BITS);
        EMIT_TEXT(twin, "sub.u32 %kiln_low, %kiln_low, %kiln_count");
        EMIT(twin, "setp.lt.u32 %%kiln_p, %%kiln_low, %u", variable->size ? (uint32_t)variable->size : ADDRESS_BITS);
        EMIT(twin, "@%%kiln_p mov.u32 %%kiln_origin, %u", tag);
        EMIT_TEXT(twin, "@%kiln_p mov.u32 %kiln_start, %kiln_step");
    }
}

void twin_guard_matrices(twin *twin, const memory_use *use, size_t skip)
{
    const described_matrix *matrices = use->matrices;
    guard_site site = twin_facts(twin)->place;
    site.access = KILN_ACCESS_READ;
    site.manner = GUARD_PRODUCT;
    uint32_t number = use->matrix_count > 0 ? site_number(twin->book, site, bytes_of(GUARD_SITE_OF_MATRIX), 0) : 0;
    for (size_t i = 0; i < use->matrix_count; i++) {
        twin_take_bits(twin, "%kiln_x", matrices[i].descriptor, PTX_U64);
        EMIT(twin, "call (%%kiln_low), kiln_guard_decide_matrix, (%%kiln_table, %u, %%kiln_x, %u, %u, %d)", number,
             matrices[i].rows, matrices[i].columns, matrices[i].is_transposed);
        EMIT_TEXT(twin, "setp.eq.u32 %kiln_p, %kiln_low, 0");
        EMIT(twin, "@%%kiln_p bra $kiln_%zu", skip);
    }
    for (size_t i = 0; i < use->matrix_count && twin->level == CHECK_FULL; i++) {
        twin_take_bits(twin, "%kiln_x", matrices[i].descriptor, PTX_U64);
        find_variable(twin);
        EMIT(twin,
             "call kiln_guard_stamp_matrix, (%%kiln_table, %%kiln_warp, %u, %%kiln_origin, %%kiln_start, %%kiln_x, %u, "
             "%u, %d, %d)",
             number, matrices[i].rows, matrices[i].columns, matrices[i].is_transposed, i > 0);
    }
}
