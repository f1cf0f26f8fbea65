/* The steps of contract_parse. */
#pragma once

#include "contract/expression.h"

static inline bool symbol_is_macro(const symbol *symbol)
{
    return symbol->kind == SYMBOL_PARAM || symbol->kind == SYMBOL_TUNE || symbol->kind == SYMBOL_LET;
}

static inline section *this_section(parser *parser)
{
    return &parser->contract->sections.items[parser->section];
}

/* Adds a name to the parser's section, unless it is taken. */
kiln_status parser_declare(symbol **declared, parser *parser, token name, symbol_kind kind);

/* Adds a value as it was written. The text outlives the symbol. */
kiln_status tune_add(symbol *tune, arena *arena, const char *text);

/* Parts of lines: `NAME =`; all that is left, as text; a quoted message, split at each `{expression}`; a tune's values.
 */
kiln_status parse_definition(symbol **defined, parser *parser, symbol_kind kind);
kiln_status parse_rest(const char **text, parser *parser);
kiln_status parse_message(condition *check, parser *parser);
kiln_status parse_tune_values(symbol *tune, parser *parser);

/* Quoted text without its escapes and splices. NULL where memory ran out. */
char *text_unquote(arena *arena, bytes text);

/* Refuses the parser's line, as `owner` already has one of its kind. */
kiln_status parser_repeated(const parser *parser, const char *owner);

/* What follows `tune`, `option`, `work` and `uncompared`. */
kiln_status parse_tune(parser *parser);
kiln_status parse_option(parser *parser);
kiln_status parse_work(parser *parser);
kiln_status parse_uncompared(parser *parser);

/* What follows `kernel` or `then`, `call`, `alias`, `size`, `list` and `constant`. */
kiln_status parse_signature(pass *pass, parser *parser);
kiln_status parse_call_line(parser *parser);
kiln_status parse_alias(parser *parser);
kiln_status parse_sizes(parser *parser);
kiln_status parse_lists(parser *parser);
kiln_status parse_constant(parser *parser);

/* Once every line is read: declares the scalars, and puts the operands in order. */
kiln_status arguments_settle(parser *parser);

/* Once every line is read: marks the tunes that `uncompared` lines name. */
kiln_status uncompared_settle(const parser *parser);

/* Gives each operand and scratch buffer with no type the one that the source declares, if it is plain. */
kiln_status declared_types_take(contract *contract, arena *arena, bytes source);

/* Ties each name in an expression to its symbol, and refuses those that cannot be worked out where they stand. */
kiln_status names_resolve(contract *contract);

/* For a node whose operands are resolved: works out whether it gives a list, and refuses a list for a number or the
 * reverse. */
kiln_status expression_settle_kind(expression *node);
kiln_status expression_expect(const expression *node, bool is_list);

/* Once names are resolved: gives `work` to the sections that lack a line for it; and gives an input whose shape depends
 * on a tune the largest such shape. */
kiln_status work_settle(contract *contract);
kiln_status padding_settle(symbol *array, arena *arena, const contract *contract);

/* Keeps the `//` comment that ends the parser's line, if there is one. Once every name is declared, comments_check
 * refuses any that reads as Python's division. */
kiln_status comment_note(parser *parser);
kiln_status comments_check(const parser *parser);

/* What a line applies to. */
typedef enum line_level { OF_CONTRACT, OF_SECTION, OPENS_SECTION, OPENS_PASS } line_level;

typedef struct line_kind {
    const char *keyword;
    kiln_status (*parse)(parser *parser);
    line_level level;
} line_kind;

typedef struct line {
    const line_kind *kind;
    cursor cursor;
    line_level level; /* its kind's, or wider */
    bytes name;       /* that a `tune`, `let` or `value` line defines */
} line;

/* Finds the kind of a line from its first word. */
kiln_status line_classify(line *line);
