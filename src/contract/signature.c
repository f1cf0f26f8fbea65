/* The arguments of passes, and their shapes. */
#include "contract/parse.h"

static const struct {
    const char *word;
    kiln_role role;
} directions[] = {
    {"in", KILN_ROLE_IN}, {"out", KILN_ROLE_OUT}, {"inout", KILN_ROLE_INOUT}, {"scratch", KILN_ROLE_SCALAR}};

static kiln_status parse_axis(axis *axis, parser *parser)
{
    cursor *cursor = &parser->cursor;
    if (cursor_accept(cursor, "*"))
        return KILN_OK;
    TRY(expression_parse(&axis->extent, parser));
    axis->is_group = cursor_accept(cursor, "...");
    if (axis->is_group && cursor_accept(cursor, "axes"))
        TRY(expression_parse(&axis->group_rank, parser));
    return cursor_accept(cursor, "stride") ? expression_parse(&axis->stride, parser) : KILN_OK;
}

/* It has no axes where no `[` follows. */
static kiln_status parse_shape(const shape **result, parser *parser)
{
    cursor start = parser->cursor;
    shape *shape;
    NEED(*result = shape = NEW(parser->arena, struct shape, 1));
    while (cursor_is(&parser->cursor, "[")) {
        location where = cursor_take(&parser->cursor).where;
        if (shape->rank == KILN_MAX_RANK)
            return WRONG(where, "a shape has at most %d axes", KILN_MAX_RANK);
        TRY(parse_axis(&shape->axes[shape->rank++], parser));
        if (cursor_is(&parser->cursor, ","))
            return WRONG(parser->cursor.token.where, "each axis has brackets of its own, as in `[rows][cols]`");
        TRY(cursor_expect(&parser->cursor, "]"));
    }
    NEED(shape->text = cursor_since(parser->arena, start, &parser->cursor));
    return KILN_OK;
}

/* `[TYPE] name`; the type is NULL where there is none. */
static kiln_status parse_typed_name(token *name, const char **type, parser *parser)
{
    cursor *cursor = &parser->cursor, start = *cursor, last = *cursor;
    TRY(cursor_name(name, cursor, "a name"));
    while (cursor->token.kind == TOKEN_NAME || cursor_accept(cursor, "::")) {
        last = *cursor;
        TRY(cursor_name(name, cursor, "a name"));
    }
    if (cursor_is(cursor, "*"))
        return WRONG(cursor->token.where, "a shape takes the place of the `*`, as in `float values[n]`");
    *type = NULL;
    if (cursor_at(&last) > cursor_at(&start))
        NEED(*type = cursor_since(parser->arena, start, &last));
    return KILN_OK;
}

static void state_type(symbol *symbol, const char *type)
{
    symbol->type = type;
    symbol->is_type_stated = type != NULL;
}

static kiln_status parse_default(scalar_default *written, parser *parser)
{
    cursor *cursor = &parser->cursor;
    if (!cursor_accept(cursor, "="))
        return KILN_OK;
    written->is_decimal = token_is_decimal(cursor_is(cursor, "-") ? cursor_peek(cursor) : cursor->token);
    return written->is_decimal ? cursor_decimal(&written->decimal, cursor)
                               : expression_parse(&written->formula, parser);
}

/* A scalar may be named in many places; the first default that it is given stands. */
static void take_default(symbol *scalar, scalar_default written)
{
    if (!scalar->formula && !scalar->has_decimal) {
        scalar->formula = written.formula;
        scalar->has_decimal = written.is_decimal;
        scalar->decimal = written.decimal;
    }
}

static kiln_status find_or_declare(symbol **found, parser *parser, token name, symbol_kind kind)
{
    *found = contract_find(parser->contract, parser->section, name.text);
    return *found && (*found)->kind == kind ? KILN_OK : parser_declare(found, parser, name, kind);
}

static kiln_status fail_on_shapeless(const parser *parser, token name)
{
    hint hint = {0};
    for (size_t i = 0; i < parser->contract->symbols.count; i++) {
        const symbol *other = parser->contract->symbols.items[i];
        if (other->kind == SYMBOL_SCRATCH && bytes_is(name.text, other->name))
            return WRONG(name.where,
                         "`%s` is scratch of another section, on line %d. A further pass begins with `then`, and "
                         "`kernel` opens a rival",
                         other->name, other->where.line);
        if (other->shape)
            hint_offer(&hint, name.text, other->name);
    }
    return WRONG(name.where, "`%.*s` needs a shape, such as `[n]`, or `[*]` if it is not known%s",
                 BYTES_ARGS(name.text), hint.text);
}

/* `role` is KILN_ROLE_SCALAR for scratch. */
static kiln_status parse_buffer(pass_argument *argument, parser *parser, kiln_role role, bool is_optional,
                                bool is_zeroed)
{
    token name;
    const char *type;
    TRY(parse_typed_name(&name, &type, parser));
    if (cursor_is(&parser->cursor, "["))
        TRY(parse_shape(&argument->shape, parser));
    argument->must_fill = role == KILN_ROLE_OUT;
    argument->where = name.where;

    symbol *buffer = contract_find(parser->contract, parser->section, name.text);
    if (!buffer || (buffer->kind != SYMBOL_BUFFER && buffer->kind != SYMBOL_SCRATCH)) {
        if (!argument->shape)
            return fail_on_shapeless(parser, name);
        TRY(parser_declare(&buffer, parser, name, role == KILN_ROLE_SCALAR ? SYMBOL_SCRATCH : SYMBOL_BUFFER));
        buffer->role = role;
        buffer->shape = argument->shape;
        state_type(buffer, type);
    } else if (buffer->role == KILN_ROLE_IN && role != KILN_ROLE_IN) {
        buffer->role = KILN_ROLE_INOUT;
    }
    if (role == KILN_ROLE_SCALAR && buffer->section != parser->section)
        return WRONG(name.where, "`%s` is the caller's buffer on line %d, so it cannot be scratch here", buffer->name,
                     buffer->where.line);
    if (role == KILN_ROLE_SCALAR)
        buffer->kind = SYMBOL_SCRATCH;
    buffer->is_optional |= is_optional;
    buffer->is_zeroed |= is_zeroed;
    argument->type = type;
    argument->symbol = buffer;
    argument->name = buffer->name;
    return KILN_OK;
}

static kiln_status parse_qualified_buffer(pass_argument *argument, parser *parser)
{
    cursor *cursor = &parser->cursor;
    bool is_optional = cursor_accept(cursor, "optional"), is_zeroed = !is_optional && cursor_accept(cursor, "zeroed");
    token word = cursor_take(cursor);
    hint hint = {0};
    for (size_t i = 0; i < COUNT(directions); i++) {
        if (!bytes_is(word.text, "int"))
            hint_offer(&hint, word.text, directions[i].word);
        if (!bytes_is(word.text, directions[i].word))
            continue;
        if (directions[i].role == KILN_ROLE_SCALAR ? is_optional : is_zeroed)
            return WRONG(word.where, "only the caller's buffers can be `optional`, and only scratch `zeroed`");
        return parse_buffer(argument, parser, directions[i].role, is_optional, is_zeroed);
    }
    return WRONG(word.where,
                 "a buffer begins with `in`, `out`, `inout` or `scratch`, as in `in values[n]`, and a scalar is a bare "
                 "name with no type; this has `%.*s`%s",
                 BYTES_ARGS(word.text), hint.text);
}

static kiln_status parse_argument(pass_argument *argument, parser *parser)
{
    token after = cursor_peek(&parser->cursor), name;
    if (parser->cursor.token.kind == TOKEN_NAME &&
        (after.kind == TOKEN_NAME || bytes_is(after.text, "[") || bytes_is(after.text, "*")))
        return parse_qualified_buffer(argument, parser);
    TRY(cursor_name(&name, &parser->cursor, "an argument"));
    argument->where = name.where;
    NEED(argument->name = arena_copy(parser->arena, name.text.data, name.text.size));
    return parse_default(&argument->by_default, parser);
}

/* Up to the parenthesis that opens the kernel's own arguments, which follows a `>`. */
static void skip_template_arguments(cursor *cursor)
{
    bool follows_angle = false;
    for (int depth = 0; !cursor_ended(cursor) && !(depth == 0 && follows_angle && cursor_is(cursor, "("));
         cursor_take(cursor)) {
        depth += cursor_is(cursor, "(") - cursor_is(cursor, ")");
        follows_angle = cursor_is(cursor, ">") || cursor_is(cursor, ">>");
    }
}

static kiln_status parse_kernel_name(pass *pass, parser *parser)
{
    cursor *cursor = &parser->cursor, start = *cursor;
    token word;
    do
        TRY(cursor_name(&word, cursor, "the kernel's name"));
    while (cursor_accept(cursor, "::"));
    pass->where = start.token.where;
    NEED(pass->plain_name = arena_copy(parser->arena, word.text.data, word.text.size));
    if (cursor_is(cursor, "<"))
        skip_template_arguments(cursor);
    NEED(pass->kernel = cursor_since(parser->arena, start, cursor));
    return KILN_OK;
}

kiln_status parse_signature(pass *pass, parser *parser)
{
    TRY(parse_kernel_name(pass, parser));
    TRY(cursor_expect(&parser->cursor, "("));
    while (!cursor_accept(&parser->cursor, ")")) {
        if (pass->arguments.count > 0 && !cursor_accept(&parser->cursor, ","))
            return cursor_unexpected(&parser->cursor, "`,` or `)`");
        pass_argument argument = {0};
        TRY(parse_argument(&argument, parser));
        if (pass->arguments.count == CONTRACT_MAX_OPERANDS)
            return WRONG(argument.where, "a pass has at most %d arguments", CONTRACT_MAX_OPERANDS);
        for (size_t i = 0; i < pass->arguments.count; i++)
            if (string_is(pass->arguments.items[i].name, argument.name))
                return WRONG(argument.where, "%s already has an argument `%s`", pass->kernel, argument.name);
        NEED(PUSH(parser->arena, &pass->arguments, argument));
    }
    return KILN_OK;
}

kiln_status parse_call_line(parser *parser)
{
    if (parser->contract->call)
        return parser_repeated(parser, "the contract");
    if (parser->contract->sections.count > 0)
        return WRONG(parser->keyword.where, "the `call` line stands above the first `kernel`");
    pass *call;
    NEED(parser->contract->call = call = NEW(parser->arena, pass, 1));
    TRY(parse_signature(call, parser));
    for (size_t i = 0; i < call->arguments.count; i++)
        if (call->arguments.items[i].symbol && call->arguments.items[i].symbol->kind == SYMBOL_SCRATCH)
            return WRONG(call->arguments.items[i].where, "a caller gives no scratch. Declare it in a section");
    return KILN_OK;
}

kiln_status parse_alias(parser *parser)
{
    token alias, name;
    TRY(cursor_name(&alias, &parser->cursor, "a name"));
    TRY(cursor_expect(&parser->cursor, "="));
    TRY(cursor_name(&name, &parser->cursor, "the name of a buffer"));
    const symbol *taken = contract_find(parser->contract, parser->section, alias.text);
    if (taken)
        return WRONG(alias.where, "`%.*s` is already defined on line %d", BYTES_ARGS(alias.text), taken->where.line);
    symbol *buffer = contract_find(parser->contract, parser->section, name.text);
    if (!buffer || buffer->kind != SYMBOL_BUFFER || buffer->alias)
        return WRONG(name.where, "`%.*s` must be a buffer of the caller's, declared above and with no other alias",
                     BYTES_ARGS(name.text));
    NEED(buffer->alias = arena_copy(parser->arena, alias.text.data, alias.text.size));
    return KILN_OK;
}

static kiln_status parse_shorthand(parser *parser, token name)
{
    shorthand shorthand = {.where = name.where};
    NEED(shorthand.buffer = arena_copy(parser->arena, name.text.data, name.text.size));
    TRY(parse_shape(&shorthand.shape, parser));
    for (const axis *axis = shorthand.shape->axes; axis < shorthand.shape->axes + shorthand.shape->rank; axis++) {
        expression *extent = axis->extent;
        if (!extent || extent->operation != OP_NAME || axis->is_group || axis->stride)
            return WRONG(name.where, "each axis of `%s` here must be a new name", shorthand.buffer);
        token axis_name = {TOKEN_NAME, .text = bytes_of(extent->text), .where = extent->where};
        TRY(parser_declare(&extent->symbol, parser, axis_name, SYMBOL_SCALAR));
        extent->symbol->is_shorthand = true;
    }
    NEED(PUSH(parser->arena, &parser->shorthands, shorthand));
    return KILN_OK;
}

kiln_status parse_sizes(parser *parser)
{
    do {
        token name;
        TRY(cursor_name(&name, &parser->cursor, "the name of a size"));
        if (cursor_is(&parser->cursor, "[")) {
            TRY(parse_shorthand(parser, name));
            continue;
        }
        symbol *size;
        TRY(find_or_declare(&size, parser, name, SYMBOL_SCALAR));
        size->is_size = true;
        if (cursor_accept(&parser->cursor, "="))
            TRY(expression_parse(&size->formula, parser));
    } while (cursor_accept(&parser->cursor, ","));
    return KILN_OK;
}

kiln_status parse_lists(parser *parser)
{
    do {
        token name;
        symbol *list;
        TRY(cursor_name(&name, &parser->cursor, "the name of a list"));
        TRY(parser_declare(&list, parser, name, SYMBOL_SCALAR));
        list->is_list = list->is_size = true;
        NEED(list->item_names = NEW(parser->arena, const char *, LIST_MAX_ITEMS));
        for (int i = 0; i < LIST_MAX_ITEMS; i++)
            NEED(list->item_names[i] = arena_format(parser->arena, "%s[%d]", list->name, i));
        if (cursor_accept(&parser->cursor, "="))
            TRY(expression_parse(&list->formula, parser));
    } while (cursor_accept(&parser->cursor, ","));
    return KILN_OK;
}

kiln_status parse_constant(parser *parser)
{
    do {
        token name;
        const char *type;
        symbol *constant;
        TRY(parse_typed_name(&name, &type, parser));
        TRY(parser_declare(&constant, parser, name, SYMBOL_CONSTANT));
        TRY(parse_shape(&constant->shape, parser));
        constant->role = KILN_ROLE_CONSTANT;
        state_type(constant, type);
    } while (cursor_accept(&parser->cursor, ","));
    return KILN_OK;
}

static kiln_status enlist(symbols *list, arena *arena, symbol *symbol)
{
    if (symbol->position < list->count && list->items[symbol->position] == symbol)
        return KILN_OK;
    if (list->count == CONTRACT_MAX_OPERANDS)
        return WRONG(symbol->where, "a contract has at most %d arguments and constants", CONTRACT_MAX_OPERANDS);
    symbol->position = list->count;
    NEED(PUSH(arena, list, symbol));
    return KILN_OK;
}

static kiln_status settle_argument(pass_argument *argument, parser *parser, bool is_of_kernel)
{
    contract *contract = parser->contract;
    token name = {TOKEN_NAME, .text = bytes_of(argument->name), .where = argument->where};
    symbol *symbol = contract_find(contract, parser->section, name.text);
    if (!symbol || symbol_is_macro(symbol) || symbol->kind == SYMBOL_CONSTANT || symbol->is_shorthand)
        TRY(parser_declare(&symbol, parser, name, SYMBOL_SCALAR));
    argument->symbol = symbol;
    if (symbol->kind == SYMBOL_SCALAR)
        take_default(symbol, argument->by_default);
    else if (argument->by_default.formula || argument->by_default.is_decimal)
        return WRONG(argument->where, "`%s` is defined on line %d, so it has no default", symbol->name,
                     symbol->where.line);
    if (symbol->formula && symbol->formula == argument->by_default.formula)
        symbol->section = parser->section;
    if (symbol->kind == SYMBOL_VALUE)
        return is_of_kernel ? KILN_OK
                            : WRONG(argument->where, "`%s` is a `value`, so a caller cannot give it", symbol->name);
    if (!symbol->first_use && is_of_kernel)
        symbol->first_use = argument;
    return enlist(symbol->kind == SYMBOL_SCRATCH ? &contract->sections.items[parser->section].scratch
                                                 : &contract->operands,
                  parser->arena, symbol);
}

static kiln_status enlist_all(contract *contract, arena *arena, symbol_kind kind)
{
    for (size_t i = 0; i < contract->symbols.count; i++)
        if (contract->symbols.items[i]->kind == kind)
            TRY(enlist(&contract->operands, arena, contract->symbols.items[i]));
    return KILN_OK;
}

kiln_status arguments_settle(parser *parser)
{
    contract *contract = parser->contract;
    parser->section = 0;
    for (size_t i = 0; contract->call && i < contract->call->arguments.count; i++)
        TRY(settle_argument(&contract->call->arguments.items[i], parser, false));
    for (; parser->section < contract->sections.count; parser->section++) {
        const section *section = &contract->sections.items[parser->section];
        for (pass *pass = section->passes.items; pass < section->passes.items + section->passes.count; pass++)
            for (size_t i = 0; i < pass->arguments.count; i++)
                TRY(settle_argument(&pass->arguments.items[i], parser, true));
    }
    for (size_t i = 0; i < parser->shorthands.count; i++) {
        const shorthand *shorthand = &parser->shorthands.items[i];
        symbol *buffer = contract_find(contract, 0, bytes_of(shorthand->buffer));
        if (!buffer || buffer->kind != SYMBOL_BUFFER || buffer->shorthand)
            return WRONG(shorthand->where, "`%s` must be a buffer of the caller's, named in one `size` line",
                         shorthand->buffer);
        buffer->shorthand = shorthand->shape;
    }
    TRY(enlist_all(contract, parser->arena, SYMBOL_SCALAR));
    contract->argument_count = contract->operands.count;
    return enlist_all(contract, parser->arena, SYMBOL_CONSTANT);
}
