#include "contract/parse.h"
#include "source/pragma.h"

typedef LIST(line) lines;

static kiln_status gather_lines(lines *found, arena *arena, named_text file, bool is_separate)
{
    pragma_lines pragmas;
    const source_file alone = {.path = file.name, .text = file.text};
    TRY(pragmas_list(&pragmas, arena, file.files ? file.files : &alone, is_separate, CONTRACT_MAX_LINES));
    for (size_t i = 0, size = 0; i < pragmas.count; i++) {
        bytes text = pragmas.items[i].text;
        line line = {.cursor = cursor_open(text, pragmas.items[i].where)};
        size += (size_t)(text.data + text.size - cursor_at(&line.cursor));
        if (i == CONTRACT_MAX_LINES || size > CONTRACT_MAX_SIZE)
            return WRONG(line.cursor.token.where, "a contract has at most %d lines and %d bytes", CONTRACT_MAX_LINES,
                         CONTRACT_MAX_SIZE);
        TRY(line_classify(&line));
        NEED(PUSH(arena, found, line));
    }
    return KILN_OK;
}

/* Whether some line defines that name for one section at a time. */
static bool is_of_a_section(const lines *lines, token name)
{
    for (const line *line = lines->items; line < lines->items + lines->count; line++)
        if (line->level == OF_SECTION && bytes_equal(line->name, name.text))
            return true;
    return false;
}

/* A line above the first `kernel` is normally read again for each section. A `value` that uses no name of a section
 * would come out the same each time, so this marks it to be read once. */
static void share_values(lines *lines, size_t above)
{
    for (line *line = lines->items; line < lines->items + lines->count; line++)
        if (word_is_among(line->cursor.token.text, " tune let value "))
            line->name = cursor_peek(&line->cursor).text;
    for (line *line = lines->items; line < lines->items + above; line++) {
        cursor rest = line->cursor;
        if (!cursor_accept(&rest, "value"))
            continue;
        do
            cursor_take(&rest);
        while (!cursor_ended(&rest) && !(rest.token.kind == TOKEN_NAME && is_of_a_section(lines, rest.token)));
        if (cursor_ended(&rest))
            line->level = OF_CONTRACT;
    }
}

static kiln_status parse_line(parser *parser, const line *line)
{
    parser->cursor = line->cursor;
    parser->keyword = cursor_take(&parser->cursor);
    TRY(line->kind->parse(parser));
    if (!cursor_ended(&parser->cursor))
        return cursor_unexpected(&parser->cursor, "the end of the line");
    /* A `//` comment may have been meant as a division if it follows an expression, or has no space before it. */
    bool is_touching = cursor_comment(&parser->cursor).data == cursor_at(&parser->cursor);
    return is_touching || parser->expression_end == cursor_at(&parser->cursor) ? comment_note(parser) : KILN_OK;
}

static kiln_status parse_lines(parser *parser, lines *lines, const char *file)
{
    size_t above = 0;
    for (; above < lines->count && lines->items[above].level != OPENS_SECTION; above++)
        if (lines->items[above].level == OPENS_PASS)
            return WRONG(lines->items[above].cursor.token.where, "`then` needs a `kernel` line above it");
    if (above == lines->count)
        return WRONG(
            above ? lines->items[0].cursor.token.where : (location){.file = file},
            "there is no `#pragma kiln kernel` line. Add one, or give a contract of its own. One in a "
            "header counts only after `follow_includes`, where the header is included with quotes and is found");
    share_values(lines, above);
    for (size_t i = 0; i < lines->count; i++) {
        line_level level = lines->items[i].level;
        if (i >= above || level == OF_CONTRACT)
            TRY(parse_line(parser, &lines->items[i]));
        for (size_t shared = 0; level == OPENS_SECTION && shared < above; shared++)
            if (lines->items[shared].level == OF_SECTION)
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
    contract->name = contract->call ? contract->call->plain_name : contract->sections.items[0].name;
    if (contract->call)
        return KILN_OK;
    size_t length = strlen(contract->name);
    while (length > 0 && !is_stem_of_all(contract, length))
        length--;
    NEED(length == 0 || (contract->name = arena_copy(arena, contract->name, length)));
    return KILN_OK;
}

kiln_status contract_is_in(bool *found, bytes source)
{
    *found = false;
    lexer rest = lexer_of_file(source);
    for (bytes line; !*found && (line = lexer_next_line(&rest)).size > 0;)
        *found = pragma_accept(&line);
    return KILN_OK;
}

kiln_status contract_parse(contract *contract, arena *arena, named_text source, named_text separate)
{
    ARENA(temporary);
    bool is_separate = separate.text.data != NULL;
    named_text text = is_separate ? separate : source;
    lines lines = {0};
    TRY(gather_lines(&lines, &temporary, text, is_separate));

    *contract = (struct contract){.is_separate = is_separate};
    parser parser = {.arena = arena, .contract = contract};
    TRY(parse_lines(&parser, &lines, text.name));
    TRY(name_contract(contract, arena));
    if (parser.has_reference)
        TRY(settle_reference(&parser));
    TRY(arguments_settle(&parser));
    TRY(comments_check(&parser));
    TRY(uncompared_settle(&parser));
    TRY(declared_types_take(contract, arena, source.text));
    TRY(names_resolve(contract));
    for (size_t i = 0; i < contract->operands.count; i++)
        if (contract->operands.items[i]->shape)
            TRY(padding_settle(contract->operands.items[i], arena, contract));
    return work_settle(contract);
}
