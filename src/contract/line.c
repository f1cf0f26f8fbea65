/* Each kind of line. */
#include "contract/parse.h"

static pass *this_pass(parser *parser)
{
    return &this_section(parser)->passes.items[this_section(parser)->passes.count - 1];
}

static kiln_status parse_then(parser *parser)
{
    section *section = this_section(parser);
    if (section->passes.count == CONTRACT_MAX_PASSES)
        return WRONG(parser->keyword.where, "a section has at most %d passes", CONTRACT_MAX_PASSES);
    NEED(PUSH(parser->arena, &section->passes, (pass){0}));
    return parse_signature(this_pass(parser), parser);
}

static kiln_status parse_kernel(parser *parser)
{
    contract *contract = parser->contract;
    if (contract->sections.count == CONTRACT_MAX_SECTIONS)
        return WRONG(parser->keyword.where, "a contract has at most %d sections", CONTRACT_MAX_SECTIONS);
    parser->section = contract->sections.count;
    NEED(PUSH(parser->arena, &contract->sections, (section){0}));
    TRY(parse_then(parser));
    const char *name = this_pass(parser)->plain_name;
    int same = 1;
    for (size_t i = 0; i < parser->section; i++)
        same += string_is(contract->sections.items[i].passes.items[0].plain_name, name);
    NEED(this_section(parser)->name = same == 1 ? name : arena_format(parser->arena, "%s#%d", name, same));
    return KILN_OK;
}

kiln_status parse_definition(symbol **defined, parser *parser, symbol_kind kind)
{
    token name;
    TRY(cursor_name(&name, &parser->cursor, "a name"));
    TRY(parser_declare(defined, parser, name, kind));
    return cursor_expect(&parser->cursor, "=");
}

kiln_status parse_rest(const char **text, parser *parser)
{
    cursor start = parser->cursor;
    while (!cursor_ended(&parser->cursor))
        cursor_take(&parser->cursor);
    NEED(*text = cursor_since(parser->arena, start, &parser->cursor));
    return KILN_OK;
}

static kiln_status parse_param(parser *parser)
{
    symbol *param;
    const char *text;
    TRY(parse_definition(&param, parser, SYMBOL_PARAM));
    TRY(parse_rest(&text, parser));
    NEED(PUSH(parser->arena, &parser->contract->params, param));
    return tune_add(param, parser->arena, text);
}

static kiln_status parse_let(parser *parser)
{
    symbol *let;
    TRY(parse_definition(&let, parser, SYMBOL_LET));
    NEED(PUSH(parser->arena, &this_section(parser)->lets, let));
    TRY(expression_parse(&let->formula, parser));
    return cursor_accept(&parser->cursor, "else") ? expression_parse(&let->generic, parser) : KILN_OK;
}

static kiln_status parse_value(parser *parser)
{
    symbol *value;
    TRY(parse_definition(&value, parser, SYMBOL_VALUE));
    return expression_parse(&value->formula, parser);
}

static kiln_status parse_condition(conditions *list, parser *parser)
{
    cursor start = parser->cursor;
    condition condition = {.where = start.token.where, .section = parser->section};
    TRY(expression_parse(&condition.test, parser));
    NEED(condition.text = cursor_since(parser->arena, start, &parser->cursor));
    NEED(PUSH(parser->arena, list, condition));
    return KILN_OK;
}

static kiln_status parse_when(parser *parser)
{
    return parse_condition(&this_section(parser)->whens, parser);
}

static kiln_status parse_prefer(parser *parser)
{
    section *section = this_section(parser);
    return section->prefer ? parser_repeated(parser, section->name) : expression_parse(&section->prefer, parser);
}

static kiln_status parse_require(parser *parser)
{
    return parse_condition(&this_section(parser)->requirements, parser);
}

char *text_unquote(arena *arena, bytes text)
{
    char *plain = NEW(arena, char, text.size + 1), *out = plain;
    for (size_t i = 0; plain && i < text.size; i++) {
        i += text.data[i] == '\\' && i + 1 < text.size;
        if (text.data[i] != '\n')
            *out++ = text.data[i];
    }
    return plain;
}

kiln_status parse_message(condition *check, parser *parser)
{
    token quoted = cursor_take(&parser->cursor);
    cursor after = parser->cursor;
    bytes rest = {quoted.text.data + 1, quoted.text.size - 2};
    const char *end = rest.data + rest.size;
    for (;;) {
        const char *brace = memchr(rest.data, '{', rest.size);
        message_piece piece = {0};
        NEED(piece.text =
                 text_unquote(parser->arena, (bytes){rest.data, brace ? (size_t)(brace - rest.data) : rest.size}));
        if (brace) {
            location where = quoted.where;
            location_advance(&where, quoted.text.data, brace + 1);
            parser->cursor = cursor_open((bytes){brace + 1, (size_t)(end - brace - 1)}, where);
            TRY(expression_parse(&piece.filler, parser));
            if (!cursor_is(&parser->cursor, "}"))
                return cursor_unexpected(&parser->cursor, "`}`");
            rest = (bytes){cursor_at(&parser->cursor) + 1, (size_t)(end - cursor_at(&parser->cursor) - 1)};
        }
        NEED(PUSH(parser->arena, &check->pieces, piece));
        if (!brace)
            break;
    }
    parser->cursor = after;
    return KILN_OK;
}

static kiln_status parse_check(parser *parser)
{
    conditions *checks = &parser->contract->checks;
    TRY(parse_condition(checks, parser));
    cursor_accept(&parser->cursor, ",");
    return token_is_string(parser->cursor.token) ? parse_message(&checks->items[checks->count - 1], parser) : KILN_OK;
}

kiln_status parser_repeated(const parser *parser, const char *owner)
{
    return WRONG(parser->keyword.where, "%s already has a `%.*s` line", owner, BYTES_ARGS(parser->keyword.text));
}

/* `(x, y)`, `{x, y}` or `dim3(x, y)`. */
static bool is_bracketed_list(cursor line)
{
    if (cursor_is(&line, "{") || cursor_is(&line, "dim3"))
        return true;
    int depth = cursor_accept(&line, "(");
    for (; depth > 0 && !cursor_ended(&line) && !(depth == 1 && cursor_is(&line, ",")); cursor_take(&line))
        depth += cursor_is(&line, "(") - cursor_is(&line, ")");
    return depth > 0 && !cursor_ended(&line);
}

static kiln_status parse_launch_line(expression **parts, size_t most, parser *parser)
{
    if (parts[0])
        return parser_repeated(parser, this_pass(parser)->kernel);
    if (most > 1 && is_bracketed_list(parser->cursor))
        return WRONG(parser->cursor.token.where, "write the sides with no brackets, as in `%.*s 32, 8`",
                     BYTES_ARGS(parser->keyword.text));
    size_t count = 0;
    do
        TRY(expression_parse(&parts[count++], parser));
    while (count < most && cursor_accept(&parser->cursor, ","));
    return KILN_OK;
}

static kiln_status parse_block(parser *parser)
{
    return parse_launch_line(this_pass(parser)->block, 3, parser);
}

static kiln_status parse_grid(parser *parser)
{
    return parse_launch_line(this_pass(parser)->grid, 3, parser);
}

static kiln_status parse_cluster(parser *parser)
{
    return parse_launch_line(this_pass(parser)->cluster, 3, parser);
}

static kiln_status parse_shared(parser *parser)
{
    return parse_launch_line(&this_pass(parser)->shared, 1, parser);
}

static kiln_status parse_skip(parser *parser)
{
    return parse_launch_line(&this_pass(parser)->skip, 1, parser);
}

static kiln_status parse_early(parser *parser)
{
    this_pass(parser)->is_early = true;
    return cursor_accept(&parser->cursor, "when") ? parse_launch_line(&this_pass(parser)->early_when, 1, parser)
                                                  : KILN_OK;
}

static kiln_status parse_cooperative(parser *parser)
{
    this_pass(parser)->is_cooperative = true;
    return KILN_OK;
}

static kiln_status parse_reference(parser *parser)
{
    if (parser->has_reference)
        return parser_repeated(parser, "the contract");
    parser->has_reference = true;
    parser->reference_section = parser->section;
    return cursor_ended(&parser->cursor) ? KILN_OK
                                         : cursor_name(&parser->reference, &parser->cursor, "a section's name");
}

static kiln_status parse_tolerance(parser *parser)
{
    contract *contract = parser->contract;
    if (contract->has_tolerance)
        return parser_repeated(parser, "the contract");
    contract->has_tolerance = true;
    TRY(cursor_decimal(&contract->relative_tolerance, &parser->cursor));
    if (cursor_accept(&parser->cursor, ","))
        TRY(cursor_decimal(&contract->absolute_tolerance, &parser->cursor));
    if (contract->relative_tolerance < 0 || contract->absolute_tolerance < 0)
        return WRONG(parser->keyword.where, "a tolerance cannot be negative");
    return KILN_OK;
}

static const line_kind line_kinds[] = {
    {"kernel", parse_kernel, OPENS_SECTION},
    {"then", parse_then, OPENS_PASS},
    {"call", parse_call_line, OF_CONTRACT},
    {"alias", parse_alias, OF_CONTRACT},
    {"size", parse_sizes, OF_CONTRACT},
    {"list", parse_lists, OF_CONTRACT},
    {"constant", parse_constant, OF_CONTRACT},
    {"param", parse_param, OF_CONTRACT},
    {"check", parse_check, OF_CONTRACT},
    {"reference", parse_reference, OF_CONTRACT},
    {"tolerance", parse_tolerance, OF_CONTRACT},
    {"tune", parse_tune, OF_SECTION},
    {"let", parse_let, OF_SECTION},
    {"value", parse_value, OF_SECTION},
    {"require", parse_require, OF_SECTION},
    {"option", parse_option, OF_SECTION},
    {"work", parse_work, OF_SECTION},
    {"uncompared", parse_uncompared, OF_SECTION},
    {"when", parse_when, OF_SECTION},
    {"prefer", parse_prefer, OF_SECTION},
    {"block", parse_block, OF_SECTION},
    {"grid", parse_grid, OF_SECTION},
    {"shared", parse_shared, OF_SECTION},
    {"cluster", parse_cluster, OF_SECTION},
    {"cooperative", parse_cooperative, OF_SECTION},
    {"early", parse_early, OF_SECTION},
    {"skip", parse_skip, OF_SECTION},
};

kiln_status line_classify(line *line)
{
    token word = line->cursor.token;
    if (word.kind != TOKEN_NAME)
        return cursor_unexpected(&line->cursor, "a word such as `kernel`");
    if (token_is(word, "follow_includes"))
        return WRONG(word.where, "`follow_includes` stands alone on its line, in the source itself");
    hint hint = {0};
    for (line->kind = line_kinds; line->kind < line_kinds + COUNT(line_kinds); line->kind++) {
        line->level = line->kind->level;
        if (bytes_is(word.text, line->kind->keyword))
            return KILN_OK;
        hint_offer(&hint, word.text, line->kind->keyword);
    }
    return WRONG(word.where, "a contract has no `%.*s` line%s", BYTES_ARGS(word.text), hint.text);
}
