/* Where a thread's stack is: to stop a recursion before it overflows, and to test an untraced address there. The
 * address of a local variable tells how deep a thread is. */
#include "check/rewrite/twin.h"

#include <inttypes.h>

void twin_mark_stack(twin *twin)
{
    if (!twin_is_set_in(twin, TRAIT_RECURSES))
        return;
    EMIT_TEXT(twin, ".local .b8 kiln_stack_mark[1]");
    if (!twin->function->entry)
        return;
    EMIT_TEXT(twin, "mov.u64 %kiln_x, kiln_stack_mark");
    EMIT(twin, "st.global.u64 [%%kiln_table+%zu], %%kiln_x", offsetof(guard_table, stack_start));
}

/* In a replay each byte may have a cell of eight. */
static uint64_t count_local_bytes(const ptx_function *function, check_level level)
{
    uint64_t size = 0;
    for (size_t i = 0; i < function->variables.count; i++)
        size += function->variables.items[i]->space == PTX_LOCAL ? function->variables.items[i]->size : 0;
    return level == CHECK_REPLAY ? (1 + sizeof(uint64_t)) * size : size;
}

void twin_test_stack(twin *twin, const ptx_call *call)
{
    if (!twin_is_set_in(twin, TRAIT_RECURSES))
        return;
    uint64_t needed = 0;
    const ptx_function *callee;
    for (size_t position = 0; (callee = trace_next_callee(twin->trace, call, &position));)
        needed = MAX(needed, count_local_bytes(callee, twin->level));
    size_t fits = twin->label++;
    EMIT_TEXT(twin, "mov.u64 %kiln_x, kiln_stack_mark");
    EMIT(twin, "ld.global.u64 %%kiln_y, [%%kiln_table+%zu]", offsetof(guard_table, stack_start));
    EMIT_TEXT(twin, "sub.s64 %kiln_x, %kiln_x, %kiln_y");
    EMIT_TEXT(twin, "abs.s64 %kiln_x, %kiln_x");
    EMIT(twin, "add.u64 %%kiln_x, %%kiln_x, %" PRIu64,
         needed + (twin->function->entry ? 0 : count_local_bytes(twin->function, twin->level)));
    EMIT(twin, "ld.global.u64 %%kiln_y, [%%kiln_table+%zu]", offsetof(guard_table, stack_bytes));
    EMIT_TEXT(twin, "setp.le.u64 %kiln_ok, %kiln_x, %kiln_y");
    EMIT(twin, "@%%kiln_ok bra $kiln_%zu", fits);
    twin_stop(twin, bytes_of(GUARD_SITE_OF_OVERFLOW));
    EMIT_LABEL(twin, fits);
}

/* A function's parameter moves to its frame when its address is taken. */
void twin_note_frame(twin *twin)
{
    const ptx_instruction *instruction = twin_instruction(twin);
    const ptx_operand *source = &instruction->operands[1];
    if (!twin_is_set_in(twin, TRAIT_UNTRACED) || instruction->operand_count < 2)
        return;
    if (opcode_among(instruction, "alloca ")) {
        twin_take_bits(twin, "%kiln_x", instruction->operands, PTX_U64);
        twin_take_bits(twin, "%kiln_y", source, PTX_U64);
    } else if (opcode_among(instruction, "mov cvta ") && source->kind == PTX_VARIABLE &&
               (source->variable->space == PTX_LOCAL ||
                (source->variable->space == PTX_PARAM && !twin->function->entry))) {
        EMIT(twin, "mov.u64 %%kiln_x, %s", source->variable->name);
        EMIT(twin, "mov.u64 %%kiln_y, %" PRIu64, source->variable->size);
    } else {
        return;
    }
    EMIT_TEXT(twin, "call kiln_guard_note_frame, (%kiln_table, %kiln_x, %kiln_y)");
}
