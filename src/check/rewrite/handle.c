/* The guards of textures, surfaces and `free`. kernel_sources/check/handles.cuh has the other side. */
#include "check/rewrite/twin.h"

static uint32_t handle_site(twin *twin, kiln_access kind)
{
    guard_site site = twin_facts(twin)->place;
    site.access = kind;
    return site_number(twin->book, site, bytes_of(GUARD_SITE_OF_HANDLE), 0);
}

/* Ends a call with x, y and z. An instruction on layers has the layer first, and that counts as z. */
static void list_coordinates(twin *twin, const ptx_operand *place)
{
    const ptx_instruction *instruction = twin_instruction(twin);
    const ptx_operand *given = NULL;
    size_t count = place->count > 1 ? operand_elements(&given, &place->items[1]) : 0;
    const char *order = ptx_has_modifier(instruction, "a1d")   ? "1-0"
                        : ptx_has_modifier(instruction, "a2d") ? "120"
                                                               : "012";
    for (; *order; order++) {
        size_t index = (size_t)(*order - '0');
        builder_format(twin->out, ", %.*s", BYTES_ARGS(index < count ? given[index].text : bytes_of("0")));
    }
    builder_string(twin->out, ");\n");
}

void twin_guard_handle(twin *twin, const handle_use *use, size_t skip)
{
    size_t pass = twin->label++;
    twin_take_bits(twin, "%kiln_x", use->place->items, PTX_U64);
    builder_format(twin->out, "\tcall (%%kiln_low), kiln_guard_decide_%s, (%%kiln_table, %u, %%kiln_x",
                   use->is_surface ? "surface" : "texture", handle_site(twin, use->kind));
    if (use->is_surface) {
        builder_format(twin->out, ", %u, %d", use->size, !modifier_among(twin_instruction(twin), "clamp zero "));
        list_coordinates(twin, use->place);
    } else {
        builder_string(twin->out, ");\n");
    }
    EMIT_TEXT(twin, "setp.ne.u32 %kiln_ok, %kiln_low, 0");
    EMIT(twin, "@%%kiln_ok bra $kiln_%zu", pass);
    twin_write_zero(twin, twin_instruction(twin)->operands);
    EMIT(twin, "bra $kiln_%zu", skip);
    EMIT_LABEL(twin, pass);
}

/* The name of the driver's function that the instruction at `index` calls, or "". */
static const char *name_called(const twin *twin, size_t index)
{
    const ptx_function *callee = index < twin->function->instructions.count
                                     ? instruction_callee(&twin->function->instructions.items[index])
                                     : NULL;
    return callee && !callee->defined ? callee->name : "";
}

/* A call's argument is stored just before it, and its result is loaded just after. */
bool twin_write_heap_step(twin *twin)
{
    const ptx_instruction *instruction = twin_instruction(twin);
    if (instruction_space(instruction) != PTX_PARAM || instruction->operand_count != 2 || instruction->guard)
        return false;
    if (opcode_among(instruction, "st ") && string_is(name_called(twin, twin->index + 1), "free") &&
        !instruction[1].guard) {
        twin_take_bits(twin, "%kiln_x", &instruction->operands[1], PTX_U64);
        EMIT(twin, "call (%%kiln_x), kiln_guard_decide_free, (%%kiln_table, %u, %%kiln_x)",
             handle_site(twin, KILN_ACCESS_WRITE));
        EMIT(twin, "st.param.b64 %.*s, %%kiln_x", BYTES_ARGS(instruction->operands[0].text));
        return true;
    }
    if (!opcode_among(instruction, "ld ") || !string_ends(name_called(twin, twin->index - 1), "malloc"))
        return false;
    twin_write_as_is(twin);
    twin_take_bits(twin, "%kiln_x", instruction->operands, PTX_U64);
    EMIT_TEXT(twin, "call kiln_guard_note_malloc, (%kiln_table, %kiln_x)");
    return true;
}
