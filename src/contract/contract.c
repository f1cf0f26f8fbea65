#include "contract/parse.h"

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

typedef LIST(line) lines;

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
        TRY(line_classify(&line));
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
