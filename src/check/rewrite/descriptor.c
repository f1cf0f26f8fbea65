/* The guards of memory that an instruction names through a descriptor: a tensor map's box, or a matrix of wgmma.
 * kernel_sources/check/descriptors.cuh has the other side. */
#include "check/rewrite/twin.h"

#include "cuda/tensor_map.h"

void twin_open_map(twin *twin, const memory_access *box)
{
    memory_access map = {KILN_ACCESS_READ, PTX_GENERIC, box->address, TENSOR_MAP_BYTES, TENSOR_MAP_ALIGNMENT};
    uint32_t site = twin_access_site(twin, &map);
    twin_describe(twin, &map);
    EMIT_TEXT(twin, "mov.u64 %kiln_map, %kiln_at");
    EMIT(twin,
         "call (%%kiln_box_bytes), kiln_guard_open_map, (%%kiln_table, %u, " TWIN_DESCRIPTION
         ", %%kiln_misses, %u, %d)",
         site, box->corner->count, box->kind != KILN_ACCESS_READ);
    EMIT(twin, "setp.ne.u32 %%kiln_ok, %%kiln_box_bytes, 0x%x", GUARD_BAD_MAP);
}

void twin_call_for_box(twin *twin, const memory_access *box, const char *function, bool with_warp)
{
    builder_format(twin->out, "\tcall (%%kiln_low), %s, (%%kiln_table, %s%u, %%kiln_map, %u, %%kiln_misses", function,
                   with_warp ? "%kiln_warp, " : "", twin_access_site(twin, box), twin_flags(twin, box, PTX_GLOBAL));
    for (uint32_t axis = 0; axis < TENSOR_AXES; axis++)
        builder_format(twin->out, ", %.*s",
                       BYTES_ARGS(axis < box->corner->count ? box->corner->items[axis].text : bytes_of("0")));
    builder_string(twin->out, ");\n");
}

void twin_guard_matrices(twin *twin, const memory_use *use, size_t skip)
{
    guard_site site = twin_facts(twin)->place;
    site.access = KILN_ACCESS_READ;
    for (const described_matrix *matrix = use->matrices; matrix < use->matrices + use->matrix_count; matrix++) {
        twin_take_bits(twin, "%kiln_x", matrix->descriptor, PTX_U64);
        EMIT(twin, "call (%%kiln_low), kiln_guard_decide_matrix, (%%kiln_table, %u, %%kiln_x, %u, %u, %d)",
             site_number(twin->book, site, bytes_of(GUARD_SITE_OF_MATRIX), 0), matrix->rows, matrix->columns,
             matrix->is_transposed);
        EMIT_TEXT(twin, "setp.eq.u32 %kiln_p, %kiln_low, 0");
        EMIT(twin, "@%%kiln_p bra $kiln_%zu", skip);
    }
}
