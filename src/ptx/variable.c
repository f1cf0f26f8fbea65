/* Declarations of variables, parameters and registers, with their initial values. */
#include "ptx/parser.h"

static kiln_status parse_attributes(ptx_parser *parser, ptx_variable *variable)
{
    const char *start = parser->token.text.data;
    TRY(ptx_expect(parser, '(', "'('"));
    TRY(ptx_skip_past(parser, ')'));
    bytes attributes = ptx_taken_since(parser, start);
    variable->managed = memmem(attributes.data, attributes.size, ".managed", strlen(".managed"));
    return KILN_OK;
}

/* After .ptr, a space and an alignment describe what a parameter points to. */
static kiln_status parse_specifiers(ptx_parser *parser, ptx_variable *variable)
{
    uint32_t lanes = 1, pointee_alignment;
    bool pointer = false;
    while (parser->token.kind == TOKEN_DIRECTIVE) {
        bytes word = ptx_without_dot(parser->token.text);
        ptx_advance(parser);
        if (bytes_is(word, "align"))
            TRY(ptx_parse_count(parser, pointer ? &pointee_alignment : &variable->alignment));
        else if (bytes_is(word, "attribute"))
            TRY(parse_attributes(parser, variable));
        else if (bytes_is(word, "ptr"))
            pointer = true;
        else if (bytes_is(word, "v2") || bytes_is(word, "v4") || bytes_is(word, "v8"))
            lanes = (uint32_t)(word.data[1] - '0');
        else if (!variable->space)
            variable->space = ptx_space_named(word);
        else if (!variable->type)
            variable->type = ptx_type_named(word);
    }
    if (!variable->space || !variable->type)
        return PTX_EXPECTED(parser, "a state space and a type");
    variable->size = (uint64_t)lanes * ptx_types[variable->type].size;
    if (!variable->alignment)
        variable->alignment = (uint32_t)variable->size;
    if (variable->alignment & (variable->alignment - 1))
        return PTX_EXPECTED(parser, "an alignment that is a power of two");
    return KILN_OK;
}

static kiln_status parse_extents(ptx_parser *parser, ptx_variable *variable)
{
    while (ptx_accept(parser, '[')) {
        ptx_operand extent = {.kind = PTX_INTEGER};
        if (parser->token.kind != ']')
            TRY(ptx_parse_operand(parser, &extent));
        if (extent.kind != PTX_INTEGER)
            return PTX_EXPECTED(parser, "a constant extent");
        if (__builtin_mul_overflow(variable->size, extent.value, &variable->size) ||
            variable->size > PTX_MAX_VARIABLE_BYTES)
            return PTX_FAIL(parser, KILN_ERROR_LIMIT, "'%.200s' is larger than 2^40 bytes", variable->name);
        variable->array = true;
        TRY(ptx_expect(parser, ']', "']'"));
    }
    return KILN_OK;
}

/* Reads `tab+8`, `generic(tab)+8`, a number, or one byte of any of those: `0xFF00(generic(tab))`. */
static kiln_status parse_value(ptx_parser *parser, ptx_relocation *value, bool may_mask)
{
    value->generic = ptx_accept_text(parser, "generic");
    TRY(ptx_parse_operand(parser, &value->target));
    if (value->target.kind == PTX_LIST && value->target.count == 1)
        value->target = value->target.items[0];
    if (!may_mask || value->target.kind != PTX_INTEGER || !value->target.value || !ptx_accept(parser, '('))
        return KILN_OK;
    value->shift = (uint32_t)__builtin_ctzll(value->target.value);
    TRY(parse_value(parser, value, false));
    return ptx_expect(parser, ')', "')'");
}

static kiln_status parse_element(ptx_parser *parser, ptx_variable *variable, builder *initial)
{
    ptx_relocation value = {.offset = initial->size, .size = ptx_types[variable->type].size};
    TRY(parse_value(parser, &value, true));
    uint64_t bits[2] = {0};
    if (value.target.kind == PTX_VARIABLE || value.target.kind == PTX_FUNCTION || value.target.kind == PTX_NAME)
        NEED(PUSH(parser->arena, &variable->relocations, value));
    else
        bits[0] = ptx_constant_bits(&value.target, variable->type) >> value.shift;
    builder_add(initial, bits, value.size);
    return KILN_OK;
}

/* Compilers write one flat list. Inner braces are taken too, if the lists in them are full. */
static kiln_status parse_initialiser(ptx_parser *parser, ptx_variable *variable)
{
    if (ptx_types[variable->type].class == 'o' && ptx_accept(parser, '{'))
        return ptx_skip_past(parser, '}');
    builder initial = {.arena = parser->arena};
    int open = 0;
    bool nested = false;
    do {
        while (ptx_accept(parser, '{'))
            nested |= ++open > 1;
        if (parser->token.kind != '}')
            TRY(parse_element(parser, variable, &initial));
        while (open > 0 && ptx_accept(parser, '}'))
            open--;
    } while (open > 0 && ptx_accept(parser, ','));
    TRY(builder_finish(&initial, &variable->initial));
    if (variable->size == 0)
        variable->size = initial.size;
    if (open > 0 || initial.size > variable->size || (nested && initial.size < variable->size))
        return PTX_FAIL(parser, KILN_ERROR_BAD_FORMAT, "the initialiser of '%.200s' does not match its size",
                        variable->name);
    return KILN_OK;
}

static kiln_status number_registers(ptx_parser *parser, ptx_variable *variable, bool range)
{
    variable->register_count = 1;
    if (range) {
        TRY(ptx_parse_count(parser, &variable->register_count));
        TRY(ptx_expect(parser, '>', "'>'"));
    }
    if (!parser->function)
        return PTX_FAIL(parser, KILN_ERROR_BAD_FORMAT, "'%.200s' is a register outside any function", variable->name);
    variable->first_register = parser->function->register_count;
    if (variable->register_count > PTX_MAX_REGISTERS - variable->first_register)
        return PTX_FAIL(parser, KILN_ERROR_LIMIT, "a function declares more than %d registers", PTX_MAX_REGISTERS);
    parser->function->register_count += variable->register_count;
    return KILN_OK;
}

ptx_operand ptx_operand_for(const ptx_variable *variable)
{
    ptx_operand_kind kind = variable->space == PTX_REG ? PTX_REGISTER : PTX_VARIABLE;
    return (ptx_operand){.kind = kind, .variable = variable, .number = variable->first_register};
}

static kiln_status parse_declarator(ptx_parser *parser, ptx_variable *variable)
{
    bytes name = parser->token.text;
    TRY(ptx_expect(parser, TOKEN_WORD, "a name"));
    NEED(variable->name = arena_copy(parser->arena, name.data, name.size));
    bool is_register = variable->space == PTX_REG, range = is_register && ptx_accept(parser, '<');
    TRY(is_register ? number_registers(parser, variable, range) : parse_extents(parser, variable));

    ptx_variables *list = parser->function ? &parser->function->variables : &parser->module->variables;
    variable->index = (uint32_t)list->count;
    NEED(PUSH(parser->arena, list, variable));
    TRY(ptx_bind(parser, name, ptx_operand_for(variable), range));
    return ptx_accept(parser, '=') ? parse_initialiser(parser, variable) : KILN_OK;
}

/* An .extern declaration and the later definition are one variable, since code between them refers to the first. */
static ptx_variable *forward_declaration(const ptx_parser *parser)
{
    ptx_operand earlier = parser->function ? (ptx_operand){0} : ptx_resolve(parser, parser->token.text);
    bool declared = earlier.kind == PTX_VARIABLE && earlier.variable->external;
    return declared ? parser->module->variables.items[earlier.variable->index] : NULL;
}

kiln_status ptx_parse_variables(ptx_parser *parser, const char *start, bool external, ptx_variables *parameters)
{
    ptx_variable common = {.owner = parser->function, .external = external};
    TRY(parse_specifiers(parser, &common));
    do {
        ptx_variable *declared = forward_declaration(parser), *variable = declared;
        uint32_t index = declared ? declared->index : 0;
        NEED(variable || (variable = NEW(parser->arena, ptx_variable, 1)));
        *variable = common;
        TRY(parse_declarator(parser, variable));
        variable->text = ptx_taken_since(parser, start);
        if (declared)
            variable->index = index, parser->module->variables.count--;
        if (parameters) {
            NEED(PUSH(parser->arena, parameters, variable));
            return KILN_OK;
        }
    } while (ptx_accept(parser, ','));
    return ptx_expect(parser, ';', "';'");
}
