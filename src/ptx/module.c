/* Questions about a parsed module. */
#include "ptx/module.h"

#define PTX_TYPE_FACTS(type, name, size, class) [type] = {name, size, class},
const ptx_type_facts ptx_types[PTX_TYPE_COUNT] = {[PTX_NO_TYPE] = {""}, PTX_TYPES(PTX_TYPE_FACTS)};

ptx_type ptx_type_named(bytes modifier)
{
    for (ptx_type type = PTX_PRED; type < PTX_TYPE_COUNT && modifier.size > 0; type++)
        if (*modifier.data == *ptx_types[type].name && bytes_is(modifier, ptx_types[type].name))
            return type;
    return PTX_NO_TYPE;
}

ptx_space ptx_space_named(bytes modifier)
{
    static const char *const names[] = {[PTX_REG] = "reg",       [PTX_GLOBAL] = "global", [PTX_CONST] = "const",
                                        [PTX_SHARED] = "shared", [PTX_LOCAL] = "local",   [PTX_PARAM] = "param"};
    const char *colon = modifier.size > 0 ? memchr(modifier.data, ':', modifier.size) : NULL;
    if (colon)
        modifier.size = (size_t)(colon - modifier.data);
    for (ptx_space space = PTX_REG; space < COUNT(names); space++)
        if (bytes_is(modifier, names[space]))
            return space;
    return PTX_GENERIC;
}

const ptx_function *ptx_find_function(const ptx_module *module, const char *name)
{
    for (size_t i = 0; i < module->functions.count; i++)
        if (string_is(module->functions.items[i]->name, name))
            return module->functions.items[i];
    return NULL;
}

const char *ptx_file_name(const ptx_module *module, uint32_t number)
{
    for (size_t i = 0; i < module->files.count; i++)
        if (module->files.items[i].number == number)
            return module->files.items[i].name;
    return NULL;
}

int ptx_line_of(const ptx_module *module, const char *place)
{
    int line = 1;
    for (const char *at = module->text.data; at < place; at++)
        line += *at == '\n';
    return line;
}

uint64_t ptx_constant_bits(const ptx_operand *constant, ptx_type type)
{
    union {
        uint64_t bits;
        float single;
        double full;
    } given = {constant->value}, converted = {0};
    if (type == PTX_F32 && constant->kind == PTX_DOUBLE)
        converted.single = (float)given.full;
    else if (type == PTX_F64 && constant->kind == PTX_SINGLE)
        converted.full = given.single;
    else
        return given.bits;
    return converted.bits;
}

bool ptx_has_modifier(const ptx_instruction *instruction, const char *modifier)
{
    for (uint32_t i = 0; i < instruction->modifier_count; i++)
        if (bytes_is(instruction->modifiers[i], modifier))
            return true;
    return false;
}

bool ptx_read_call(ptx_call *call, const ptx_instruction *instruction)
{
    if (!bytes_is(instruction->opcode, "call"))
        return false;
    *call = (ptx_call){.results.kind = PTX_LIST, .arguments.kind = PTX_LIST};
    const ptx_operand *operands = instruction->operands;
    uint32_t next = 0, count = instruction->operand_count;
    if (next < count && operands[next].kind == PTX_LIST)
        call->results = operands[next++];
    if (next == count)
        return false;
    call->target = operands[next++];
    if (next < count && operands[next].kind == PTX_LIST)
        call->arguments = operands[next];
    return call->target.kind == PTX_FUNCTION || call->target.kind == PTX_REGISTER;
}
