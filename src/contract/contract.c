#include "contract/parse.h"

#include "base/type.h"
#include "contract/tune.h"

static bool is_visible(const symbol *symbol, size_t section)
{
    return symbol->kind < SYMBOL_SCRATCH || symbol->section == section;
}

symbol *contract_find(const contract *contract, size_t section, bytes name)
{
    for (size_t i = 0; i < contract->symbols.count; i++)
        if (is_visible(contract->symbols.items[i], section) && bytes_is(name, contract->symbols.items[i]->name))
            return contract->symbols.items[i];
    return NULL;
}

/* Every section's macros are defined in every compile, so no section's arguments may share their names. */
static kiln_status refuse_clash(const symbol *old, const symbol *new)
{
    if (symbol_is_macro(old) != symbol_is_macro(new) && old->kind != SYMBOL_VALUE && new->kind != SYMBOL_VALUE) {
        const symbol *macro = symbol_is_macro(old) ? old : new, *argument = macro == old ? new : old;
        return WRONG(macro->where,
                     "`%s` becomes a macro, and would replace the argument of that name on line %d. Rename one",
                     macro->name, argument->where.line);
    }
    if (is_visible(old, new->section) || is_visible(new, old->section))
        return WRONG(new->where, "`%s` is already defined on line %d", new->name, old->where.line);
    return KILN_OK;
}

kiln_status parser_declare(symbol **declared, parser *parser, token name, symbol_kind kind)
{
    symbols *symbols = &parser->contract->symbols;
    if (symbols->count == CONTRACT_MAX_SYMBOLS)
        return WRONG(name.where, "a contract has at most %d names", CONTRACT_MAX_SYMBOLS);
    symbol *new;
    NEED(new = NEW(parser->arena, symbol, 1));
    *new = (symbol){.kind = kind, .where = name.where, .index = symbols->count, .section = parser->section};
    NEED(new->name = arena_copy(parser->arena, name.text.data, name.text.size));
    for (size_t i = 0; i < symbols->count; i++)
        if (string_is(symbols->items[i]->name, new->name))
            TRY(refuse_clash(symbols->items[i], new));
    NEED(PUSH(parser->arena, symbols, new));
    *declared = new;
    return KILN_OK;
}

static section *this_section(parser *parser)
{
    return &parser->contract->sections.items[parser->section];
}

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

/* `NAME =` */
static kiln_status parse_definition(symbol **defined, parser *parser, symbol_kind kind)
{
    token name;
    TRY(lexer_name(&name, &parser->lexer, "a name"));
    TRY(parser_declare(defined, parser, name, kind));
    return lexer_expect(&parser->lexer, "=");
}

static kiln_status take_rest(const char **text, parser *parser)
{
    lexer start = parser->lexer;
    while (!lexer_ended(&parser->lexer))
        lexer_take(&parser->lexer);
    NEED(*text = lexer_since(parser->arena, start, &parser->lexer));
    return KILN_OK;
}

static kiln_status parse_param(parser *parser)
{
    symbol *param;
    const char *text;
    TRY(parse_definition(&param, parser, SYMBOL_PARAM));
    TRY(take_rest(&text, parser));
    NEED(PUSH(parser->arena, &parser->contract->params, param));
    return tune_add(param, parser->arena, text);
}

static kiln_status parse_range(symbol *tune, parser *parser)
{
    lexer *lexer = &parser->lexer;
    location where = lexer->token.where;
    run range = {.is_integer = true, .step = 1};
    int64_t last;
    TRY(lexer_integer(&range.first, lexer));
    TRY(lexer_expect(lexer, ".."));
    TRY(lexer_integer(&last, lexer));
    if (lexer_accept(lexer, "step"))
        TRY(lexer_integer(&range.step, lexer));
    if (range.step < 1 || last < range.first)
        return WRONG(where, "this range is empty. Write the lower end first, and a step of at least 1");
    wide_int count = ((wide_int)last - range.first) / range.step + 1;
    if (tune->value_count + count > CONTRACT_MAX_VALUES)
        return WRONG(where, "a `tune` has at most %d values", CONTRACT_MAX_VALUES);
    range.count = (uint32_t)count;
    tune->value_count += range.count;
    NEED(PUSH(parser->arena, &tune->runs, range));
    return KILN_OK;
}

static kiln_status parse_tune_item(symbol *tune, parser *parser)
{
    lexer *lexer = &parser->lexer, start = *lexer;
    if (lexer_is(lexer, "{") || lexer_is(lexer, "["))
        return WRONG(lexer->token.where, "write the values with no brackets, as in `tune %s = 16, 32`", tune->name);
    bool may_be_type = lexer->token.kind == TOKEN_NAME;
    for (int depth = 0; !lexer_ended(lexer) && (depth > 0 || !(lexer_is(lexer, ",") || lexer_is(lexer, "default")));) {
        if (lexer_is(lexer, "..") || lexer_is(lexer, "...")) {
            *lexer = start;
            return parse_range(tune, parser);
        }
        if (lexer->token.kind == TOKEN_NUMBER && lexer_peek(lexer).kind != TOKEN_MARK && depth == 0) {
            lexer_take(lexer);
            break;
        }
        depth += lexer_is(lexer, "(") - lexer_is(lexer, ")");
        depth += may_be_type ? lexer_is(lexer, "<") - lexer_is(lexer, ">") - 2 * lexer_is(lexer, ">>") : 0;
        lexer_take(lexer);
    }
    if (lexer->at == start.at)
        return lexer_unexpected(lexer, "a value");
    const char *text;
    NEED(text = lexer_since(parser->arena, start, lexer));
    uint32_t index;
    if (tune_find(&index, tune, text))
        return WRONG(start.token.where, "`%s` already has the value %s", tune->name, text);
    return tune_add(tune, parser->arena, text);
}

/* One of the values as it stands, or else an expression. */
static kiln_status parse_tune_default(symbol *tune, parser *parser)
{
    lexer start = parser->lexer;
    const char *text;
    uint32_t index;
    TRY(take_rest(&text, parser));
    if (tune_find(&index, tune, text))
        return expression_leaf(&tune->formula, parser, OP_TEXT, start.token.where, bytes_of(text));
    parser->lexer = start;
    TRY(expression_parse(&tune->formula, parser));
    if (tune->formula->operation == OP_NUMBER)
        return WRONG(start.token.where, "the default, %s, is not one of the values of `%s`", text, tune->name);
    return KILN_OK;
}

static kiln_status parse_tune(parser *parser)
{
    symbol *tune;
    TRY(parse_definition(&tune, parser, SYMBOL_TUNE));
    tune->position = this_section(parser)->tunes.count;
    if (tune->position == CONTRACT_MAX_TUNES)
        return WRONG(tune->where, "a section has at most %d `tune` names", CONTRACT_MAX_TUNES);
    NEED(PUSH(parser->arena, &this_section(parser)->tunes, tune));
    do {
        if (tune->runs.count == CONTRACT_MAX_RUNS)
            return WRONG(parser->lexer.token.where, "a `tune` lists at most %d values. Use a range", CONTRACT_MAX_RUNS);
        TRY(parse_tune_item(tune, parser));
    } while (lexer_accept(&parser->lexer, ","));
    return lexer_accept(&parser->lexer, "default") ? parse_tune_default(tune, parser) : KILN_OK;
}

static kiln_status parse_let(parser *parser)
{
    symbol *let;
    TRY(parse_definition(&let, parser, SYMBOL_LET));
    NEED(PUSH(parser->arena, &this_section(parser)->lets, let));
    TRY(expression_parse(&let->formula, parser));
    return lexer_accept(&parser->lexer, "else") ? expression_parse(&let->generic, parser) : KILN_OK;
}

static kiln_status parse_value(parser *parser)
{
    symbol *value;
    TRY(parse_definition(&value, parser, SYMBOL_VALUE));
    return expression_parse(&value->formula, parser);
}

static kiln_status parse_condition(conditions *list, parser *parser)
{
    lexer start = parser->lexer;
    condition condition = {.where = start.token.where, .section = parser->section};
    TRY(expression_parse(&condition.test, parser));
    NEED(condition.text = lexer_since(parser->arena, start, &parser->lexer));
    NEED(PUSH(parser->arena, list, condition));
    return KILN_OK;
}

static kiln_status parse_when(parser *parser)
{
    return parse_condition(&this_section(parser)->whens, parser);
}

static kiln_status parse_require(parser *parser)
{
    return parse_condition(&this_section(parser)->requirements, parser);
}

/* Splits a quoted message at each `{expression}`. */
static kiln_status parse_message(condition *check, parser *parser, token quoted)
{
    bytes rest = {quoted.text.data + 1, quoted.text.size - 2};
    for (;;) {
        const char *brace = memchr(rest.data, '{', rest.size);
        message_piece piece = {0};
        NEED(piece.text =
                 lexer_unquote(parser->arena, (bytes){rest.data, brace ? (size_t)(brace - rest.data) : rest.size}));
        if (brace) {
            parser->lexer = lexer_within(quoted, brace + 1);
            TRY(expression_parse(&piece.filler, parser));
            if (!lexer_is(&parser->lexer, "}"))
                return lexer_unexpected(&parser->lexer, "`}`");
            rest = (bytes){parser->lexer.at + 1, (size_t)(parser->lexer.end - parser->lexer.at - 1)};
        }
        NEED(PUSH(parser->arena, &check->pieces, piece));
        if (!brace)
            return KILN_OK;
    }
}

static kiln_status parse_check(parser *parser)
{
    conditions *checks = &parser->contract->checks;
    TRY(parse_condition(checks, parser));
    lexer_accept(&parser->lexer, ",");
    if (parser->lexer.token.kind != TOKEN_QUOTED)
        return KILN_OK;
    token quoted = lexer_take(&parser->lexer);
    lexer after = parser->lexer;
    TRY(parse_message(&checks->items[checks->count - 1], parser, quoted));
    parser->lexer = after;
    return KILN_OK;
}

static kiln_status repeated(const parser *parser, const char *owner)
{
    return WRONG(parser->keyword.where, "%s already has a `%.*s` line", owner, BYTES_ARGS(parser->keyword.text));
}

/* `(x, y)`, `{x, y}` or `dim3(x, y)`. */
static bool is_bracketed_list(lexer line)
{
    if (lexer_is(&line, "{") || lexer_is(&line, "dim3"))
        return true;
    int depth = lexer_accept(&line, "(");
    for (; depth > 0 && !lexer_ended(&line) && !(depth == 1 && lexer_is(&line, ",")); lexer_take(&line))
        depth += lexer_is(&line, "(") - lexer_is(&line, ")");
    return depth > 0 && !lexer_ended(&line);
}

static kiln_status parse_launch_line(expression **parts, size_t most, parser *parser)
{
    if (parts[0])
        return repeated(parser, this_pass(parser)->kernel);
    if (most > 1 && is_bracketed_list(parser->lexer))
        return WRONG(parser->lexer.token.where, "write the sides with no brackets, as in `%.*s 32, 8`",
                     BYTES_ARGS(parser->keyword.text));
    size_t count = 0;
    do
        TRY(expression_parse(&parts[count++], parser));
    while (count < most && lexer_accept(&parser->lexer, ","));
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
    return KILN_OK;
}

static kiln_status parse_cooperative(parser *parser)
{
    this_pass(parser)->is_cooperative = true;
    return KILN_OK;
}

static kiln_status parse_reference(parser *parser)
{
    if (parser->has_reference)
        return repeated(parser, "the contract");
    parser->has_reference = true;
    parser->reference_section = parser->section;
    return lexer_ended(&parser->lexer) ? KILN_OK : lexer_name(&parser->reference, &parser->lexer, "a section's name");
}

static kiln_status parse_tolerance(parser *parser)
{
    contract *contract = parser->contract;
    if (contract->has_tolerance)
        return repeated(parser, "the contract");
    contract->has_tolerance = true;
    TRY(lexer_decimal(&contract->relative_tolerance, &parser->lexer));
    if (lexer_accept(&parser->lexer, ","))
        TRY(lexer_decimal(&contract->absolute_tolerance, &parser->lexer));
    if (contract->relative_tolerance < 0 || contract->absolute_tolerance < 0)
        return WRONG(parser->keyword.where, "a tolerance cannot be negative");
    return KILN_OK;
}

typedef enum reach { OF_CONTRACT, OF_SECTION, OPENS_SECTION, OPENS_PASS } reach;

typedef struct line_kind {
    const char *keyword;
    kiln_status (*parse)(parser *parser);
    reach reach;
} line_kind;

static const line_kind line_kinds[] = {
    {"kernel", parse_kernel, OPENS_SECTION},
    {"then", parse_then, OPENS_PASS},
    {"size", parse_sizes, OF_CONTRACT},
    {"constant", parse_constant, OF_CONTRACT},
    {"param", parse_param, OF_CONTRACT},
    {"check", parse_check, OF_CONTRACT},
    {"reference", parse_reference, OF_CONTRACT},
    {"tolerance", parse_tolerance, OF_CONTRACT},
    {"tune", parse_tune, OF_SECTION},
    {"let", parse_let, OF_SECTION},
    {"value", parse_value, OF_SECTION},
    {"require", parse_require, OF_SECTION},
    {"when", parse_when, OF_SECTION},
    {"block", parse_block, OF_SECTION},
    {"grid", parse_grid, OF_SECTION},
    {"shared", parse_shared, OF_SECTION},
    {"cluster", parse_cluster, OF_SECTION},
    {"cooperative", parse_cooperative, OF_SECTION},
    {"early", parse_early, OF_SECTION},
    {"skip", parse_skip, OF_SECTION},
};

typedef struct line {
    const line_kind *kind;
    lexer lexer;
} line;
typedef LIST(line) lines;

static kiln_status classify(line *line)
{
    token word = line->lexer.token;
    if (word.kind != TOKEN_NAME)
        return lexer_unexpected(&line->lexer, "a word such as `kernel`");
    hint hint = {0};
    for (line->kind = line_kinds; line->kind < line_kinds + COUNT(line_kinds); line->kind++) {
        if (bytes_is(word.text, line->kind->keyword))
            return KILN_OK;
        hint_offer(&hint, word.text, line->kind->keyword);
    }
    return WRONG(word.where, "a contract has no `%.*s` line%s", BYTES_ARGS(word.text), hint.text);
}

static bool accept_pragma(lexer *line)
{
    lexer rest = *line;
    if (!lexer_accept(&rest, "#") || !lexer_accept(&rest, "pragma") || !lexer_accept(&rest, "kiln"))
        return false;
    *line = rest;
    return true;
}

static kiln_status gather_lines(lines *found, arena *arena, named_text prepared, bool is_separate)
{
    size_t size = 0;
    for (lexer text = lexer_open(prepared); !lexer_ended(&text);) {
        line line = {.lexer = lexer_take_line(&text)};
        if (!accept_pragma(&line.lexer) && !is_separate)
            continue;
        size += (size_t)(line.lexer.end - line.lexer.at);
        if (found->count == CONTRACT_MAX_LINES || size > CONTRACT_MAX_SIZE)
            return WRONG(line.lexer.token.where, "a contract has at most %d lines and %d bytes", CONTRACT_MAX_LINES,
                         CONTRACT_MAX_SIZE);
        TRY(classify(&line));
        NEED(PUSH(arena, found, line));
    }
    return KILN_OK;
}

static kiln_status parse_line(parser *parser, const line *line)
{
    parser->lexer = line->lexer;
    parser->keyword = lexer_take(&parser->lexer);
    TRY(line->kind->parse(parser));
    return lexer_ended(&parser->lexer) ? KILN_OK : lexer_unexpected(&parser->lexer, "the end of the line");
}

static kiln_status parse_lines(parser *parser, const lines *lines, const char *file)
{
    size_t above = 0;
    for (; above < lines->count && lines->items[above].kind->reach != OPENS_SECTION; above++)
        if (lines->items[above].kind->reach == OPENS_PASS)
            return WRONG(lines->items[above].lexer.token.where, "`then` needs a `kernel` line above it");
    if (above == lines->count)
        return WRONG(above ? lines->items[0].lexer.token.where : (location){.file = file},
                     "there is no `#pragma kiln kernel` line. Add one, or give a contract of its own");
    for (size_t i = 0; i < lines->count; i++) {
        reach reach = lines->items[i].kind->reach;
        if (i >= above || reach == OF_CONTRACT)
            TRY(parse_line(parser, &lines->items[i]));
        for (size_t shared = 0; reach == OPENS_SECTION && shared < above; shared++)
            if (lines->items[shared].kind->reach == OF_SECTION)
                TRY(parse_line(parser, &lines->items[shared]));
    }
    return KILN_OK;
}

static kiln_status settle_reference(const parser *parser)
{
    contract *contract = parser->contract;
    token name = parser->reference;
    hint hint = {0};
    for (size_t i = 0; i < contract->sections.count; i++) {
        const section *section = &contract->sections.items[i];
        if (name.kind == TOKEN_END ? i == parser->reference_section : bytes_is(name.text, section->name)) {
            contract->reference = section;
            return KILN_OK;
        }
        if (name.kind != TOKEN_END)
            hint_offer(&hint, name.text, section->name);
    }
    return WRONG(name.where, "no `kernel` line names `%.*s`%s", BYTES_ARGS(name.text), hint.text);
}

static bool is_stem_of_all(const contract *contract, size_t length)
{
    for (size_t i = 0; i < contract->sections.count; i++) {
        const char *name = contract->sections.items[i].passes.items[0].plain_name;
        if (strncmp(name, contract->name, length) != 0 || (name[length] != '_' && name[length] != '\0'))
            return false;
    }
    return true;
}

static kiln_status name_contract(contract *contract, arena *arena)
{
    contract->name = contract->sections.items[0].name;
    size_t length = strlen(contract->name);
    while (length > 0 && !is_stem_of_all(contract, length))
        length--;
    NEED(length == 0 || (contract->name = arena_copy(arena, contract->name, length)));
    return KILN_OK;
}

kiln_status contract_is_in(bool *found, bytes source)
{
    ARENA(temporary);
    named_text prepared;
    TRY(text_prepare(&prepared, &temporary, (named_text){NULL, source}));
    *found = false;
    for (lexer text = lexer_open(prepared); !lexer_ended(&text) && !*found;) {
        lexer line = lexer_take_line(&text);
        *found = accept_pragma(&line);
    }
    return KILN_OK;
}

kiln_status contract_parse(contract *contract, arena *arena, named_text source, named_text separate)
{
    ARENA(temporary);
    bool is_separate = separate.text.data != NULL;
    TRY(text_prepare(&source, &temporary, source));
    named_text text = source;
    if (is_separate)
        TRY(text_prepare(&text, &temporary, separate));
    lines lines = {0};
    TRY(gather_lines(&lines, &temporary, text, is_separate));

    *contract = (struct contract){0};
    parser parser = {.arena = arena, .contract = contract};
    TRY(parse_lines(&parser, &lines, text.name));
    TRY(name_contract(contract, arena));
    if (parser.has_reference)
        TRY(settle_reference(&parser));
    TRY(arguments_settle(&parser));
    TRY(declarations_read(contract, arena, source));
    return names_resolve(contract);
}
