/* Loads at a computed index from a kernel's own parameter, such as a struct with an array. */
#include "check/rewrite/twin.h"

#include <inttypes.h>

/* Stands for several parameters. */
static const ptx_variable any_parameter;

static const ptx_variable *parameter_behind(const ptx_variable **behind, const ptx_function *kernel,
                                            const ptx_operand *operand)
{
    if (operand->kind == PTX_VARIABLE && ptx_is_kernel_parameter(operand->variable))
        return operand->variable;
    return operand->kind == PTX_REGISTER && operand->number < kernel->register_count ? behind[operand->number] : NULL;
}

/* Gives each register that the instruction sets the parameter of its sources, and says whether that is news. */
static bool follow(const ptx_variable **behind, const ptx_function *kernel, const ptx_instruction *instruction)
{
    const ptx_operand *target = instruction->operands;
    if (!opcode_among(instruction, "mov add sub mad or selp cvt ") || target->kind != PTX_REGISTER ||
        target->number >= kernel->register_count)
        return false;
    const ptx_variable *before = behind[target->number], **own = &behind[target->number];
    for (uint32_t i = 1; i < instruction->operand_count; i++) {
        const ptx_variable *given = parameter_behind(behind, kernel, &instruction->operands[i]);
        *own = !given || given == *own ? *own : *own ? &any_parameter : given;
    }
    return *own != before;
}

static const ptx_operand *computed_address(const ptx_instruction *instruction)
{
    const ptx_operand *address = opcode_among(instruction, "ld ") && instruction_space(instruction) == PTX_PARAM
                                     ? instruction_address(instruction, 1)
                                     : NULL;
    return address && address->kind == PTX_REGISTER ? address : NULL;
}

kiln_status parameter_find_indexed(function_facts *facts)
{
    ARENA(scratch);
    const ptx_function *kernel = facts->flow.function;
    const ptx_instruction *code = kernel->instructions.items;
    const ptx_variable **behind;
    bool has_changed = false;
    NEED(behind = NEW(&scratch, const ptx_variable *, kernel->register_count + 1));
    for (size_t i = 0; i < kernel->instructions.count; i++)
        has_changed |= computed_address(&code[i]) != NULL;
    while (has_changed) {
        has_changed = false;
        for (size_t i = 0; i < kernel->instructions.count; i++)
            has_changed |= follow(behind, kernel, &code[i]);
    }
    for (size_t i = 0; i < kernel->instructions.count; i++) {
        const ptx_operand *address = computed_address(&code[i]);
        const ptx_variable *parameter = address ? parameter_behind(behind, kernel, address) : NULL;
        facts->instructions[i].indexed = parameter == &any_parameter ? NULL : parameter;
    }
    return KILN_OK;
}

void twin_guard_parameter(twin *twin, size_t skip)
{
    const ptx_instruction *instruction = twin_instruction(twin);
    const ptx_variable *parameter = twin_facts(twin)->indexed;
    const ptx_operand *address = computed_address(instruction), *elements;
    uint64_t size = instruction_type_size(instruction) * operand_elements(&elements, instruction->operands);
    ptx_operand base = *address;
    base.text = twin_name_of(address);
    guard_site site = twin_facts(twin)->place;
    site.access = KILN_ACCESS_READ;
    site.type = instruction_type(instruction);
    size_t pass = twin->label++;

    twin_take_bits(twin, "%kiln_x", &base, PTX_U64);
    EMIT(twin, "mov.u64 %%kiln_y, %s", parameter->name);
    EMIT_TEXT(twin, "sub.u64 %kiln_x, %kiln_x, %kiln_y");
    EMIT(twin, "add.s64 %%kiln_x, %%kiln_x, %" PRId64, (int64_t)address->offset);
    EMIT_TEXT(twin, "cvt.u32.u64 %kiln_low, %kiln_x"); /* a GPU drops the rest */
    EMIT(twin, "setp.lt.u32 %%kiln_ok, %%kiln_low, %" PRIu64, parameter->size < size ? 0 : parameter->size - size + 1);
    EMIT(twin, "@%%kiln_ok bra $kiln_%zu", pass);
    EMIT(twin, "call kiln_guard_refuse_parameter, (%%kiln_table, %u, %u, %%kiln_low, %" PRIu64 ", %%kiln_misses)",
         site_number(twin->book, site, bytes_of(GUARD_SITE_OF_PARAMETER), 0), parameter->index, size);
    EMIT_TEXT(twin, "add.u32 %kiln_misses, %kiln_misses, 1");
    twin_write_zero(twin, instruction->operands);
    EMIT(twin, "bra $kiln_%zu", skip);
    EMIT_LABEL(twin, pass);
}
