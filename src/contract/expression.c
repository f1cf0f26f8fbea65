#include "contract/expression.h"

typedef enum takes { TAKES_ONE, TAKES_TWO, TAKES_MANY, TAKES_RANGE, TAKES_NAME } takes;

typedef struct spelling {
    const char *text;
    operator_kind operation;
    int detail;
} spelling;
#define SPELLING(operation, text, detail) {text, operation, detail},
static const spelling operators[] = {BINARY_OPERATORS(SPELLING)}, functions[] = {FUNCTIONS(SPELLING)};

#define DEVICE_LIMIT(field)                       \
    {                                             \
#field, offsetof(kiln_device_info, field) \
    }
static const struct {
    const char *name;
    size_t offset;
} device_limits[] = {DEVICE_LIMIT(multiprocessors),
                     DEVICE_LIMIT(l2_bytes),
                     DEVICE_LIMIT(max_shared_bytes),
                     DEVICE_LIMIT(max_threads_per_block),
                     DEVICE_LIMIT(max_threads_per_multiprocessor),
                     DEVICE_LIMIT(compute_capability)};

static kiln_status too_deep(location where)
{
    return WRONG(where, "this expression is more than %d deep", CONTRACT_MAX_DEPTH);
}

static kiln_status make(expression **result, parser *parser, expression made)
{
    for (size_t i = 0; i < COUNT(made.operands) && made.operands[i]; i++)
        made.height = MAX(made.height, made.operands[i]->height + 1);
    if (made.height > CONTRACT_MAX_DEPTH)
        return too_deep(made.where);
    if (++parser->terms > CONTRACT_MAX_TERMS)
        return WRONG(made.where, "the contract's expressions have more than %d terms", CONTRACT_MAX_TERMS);
    NEED(*result = NEW(parser->arena, expression, 1));
    **result = made;
    return KILN_OK;
}

static kiln_status make_number(expression **result, parser *parser, location where, int64_t number)
{
    return make(result, parser, (expression){OP_NUMBER, .where = where, .number = number});
}

static kiln_status combine(expression **left, parser *parser, spelling how, location where, expression *right)
{
    return make(left, parser,
                (expression){how.operation, .where = where, .text = how.text, .operands = {*left, right}});
}

kiln_status expression_leaf(expression **result, parser *parser, operator_kind operation, location where, bytes text)
{
    const char *copy;
    NEED(copy = arena_copy(parser->arena, text.data, text.size));
    return make(result, parser, (expression){operation, .where = where, .text = copy});
}

/* A name, or a type of several words. */
static kiln_status parse_subject(expression **result, parser *parser, operator_kind operation)
{
    cursor *cursor = &parser->cursor, start = *cursor;
    token word;
    TRY(cursor_name(&word, cursor, operation == OP_SIZEOF ? "a type or a buffer" : "a buffer"));
    while (operation == OP_SIZEOF && (cursor->token.kind == TOKEN_NAME || cursor_is(cursor, "::")))
        cursor_take(cursor);
    const char *text;
    NEED(text = cursor_since(parser->arena, start, cursor));
    return make(result, parser, (expression){operation, .where = word.where, .text = text});
}

static kiln_status parse_operands(expression **result, parser *parser, spelling function, location where)
{
    TRY(expression_parse(result, parser));
    int count = 1;
    for (; cursor_accept(&parser->cursor, ","); count++) {
        expression *next;
        TRY(expression_parse(&next, parser));
        TRY(combine(result, parser, function, where, next));
    }
    if (!cursor_is(&parser->cursor, ")"))
        return cursor_unexpected(&parser->cursor, "`)`");
    if (count == 1 && function.detail == TAKES_RANGE) {
        expression *end = *result;
        TRY(make_number(result, parser, where, 0));
        return combine(result, parser, function, where, end);
    }
    if (count == 1 && function.detail == TAKES_MANY)
        function.operation = function.operation == OP_MIN   ? OP_LEAST
                             : function.operation == OP_MAX ? OP_MOST
                                                            : OP_COMMON;
    if (count == 1 && function.detail != TAKES_TWO)
        return combine(result, parser, function, where, NULL);
    if (function.detail == TAKES_MANY || (function.detail != TAKES_ONE && count == 2))
        return KILN_OK;
    static const char *const wanted[] = {
        [TAKES_ONE] = "one argument", [TAKES_TWO] = "two arguments", [TAKES_RANGE] = "one or two arguments"};
    return WRONG(where, "`%s` takes %s, and has %d", function.text, wanted[function.detail], count);
}

static kiln_status parse_call(expression **result, parser *parser, token name)
{
    hint hint = {0};
    for (const spelling *function = functions; function < functions + COUNT(functions); function++) {
        if (bytes_is(name.text, function->text)) {
            TRY(function->detail == TAKES_NAME ? parse_subject(result, parser, function->operation)
                                               : parse_operands(result, parser, *function, name.where));
            return cursor_expect(&parser->cursor, ")");
        }
        hint_offer(&hint, name.text, function->text);
    }
    return WRONG(name.where, "there is no function `%.*s`%s", BYTES_ARGS(name.text), hint.text);
}

static kiln_status parse_device_limit(expression **result, parser *parser)
{
    token name;
    TRY(cursor_name(&name, &parser->cursor, "a limit of the device"));
    hint hint = {0};
    for (size_t i = 0; i < COUNT(device_limits); i++) {
        if (bytes_is(name.text, device_limits[i].name))
            return make(result, parser,
                        (expression){OP_DEVICE, .where = name.where, .number = (int64_t)device_limits[i].offset});
        hint_offer(&hint, name.text, device_limits[i].name);
    }
    return WRONG(name.where, "`device` has no `%.*s`%s", BYTES_ARGS(name.text), hint.text);
}

/* What follows `[item for`. */
static kiln_status parse_comprehension(expression **result, parser *parser, location where, expression *item)
{
    expression each = {OP_EACH, .where = where, .operands = {NULL, item}};
    token name;
    TRY(cursor_name(&name, &parser->cursor, "a name"));
    NEED(each.text = arena_copy(parser->arena, name.text.data, name.text.size));
    TRY(cursor_expect(&parser->cursor, "in"));
    TRY(expression_parse(&each.operands[0], parser));
    if (cursor_accept(&parser->cursor, "if"))
        TRY(expression_parse(&each.operands[2], parser));
    return make(result, parser, each);
}

/* What lies between a list's brackets. */
static kiln_status parse_list(expression **result, parser *parser, location where)
{
    if (cursor_is(&parser->cursor, "]"))
        return make(result, parser, (expression){OP_EMPTY, .where = where});
    *result = NULL;
    do {
        expression *item;
        TRY(expression_parse(&item, parser));
        if (!*result && cursor_accept(&parser->cursor, "for"))
            return parse_comprehension(result, parser, where, item);
        TRY(make(&item, parser, (expression){OP_SINGLE, .where = where, .text = "[]", .operands = {item}}));
        if (*result)
            TRY(combine(result, parser, (spelling){"+", OP_ADD}, where, item));
        else
            *result = item;
    } while (cursor_accept(&parser->cursor, ","));
    return KILN_OK;
}

/* What lies between the brackets that follow a list. */
static kiln_status parse_subscript(expression **list, parser *parser, location where)
{
    cursor *cursor = &parser->cursor;
    expression made = {OP_INDEX, .where = where, .text = "[]", .operands = {*list}};
    TRY(cursor_is(cursor, ":") ? make_number(&made.operands[1], parser, where, 0)
                               : expression_parse(&made.operands[1], parser));
    if (cursor_accept(cursor, ":")) {
        made.operation = OP_SLICE;
        TRY(cursor_is(cursor, "]") ? make_number(&made.operands[2], parser, where, LIST_MAX_ITEMS)
                                   : expression_parse(&made.operands[2], parser));
    }
    return make(list, parser, made);
}

static kiln_status parse_primary(expression **result, parser *parser)
{
    cursor *cursor = &parser->cursor;
    token first = cursor->token;
    if (first.kind == TOKEN_NUMBER) {
        int64_t number;
        TRY(cursor_integer(&number, cursor));
        return make_number(result, parser, first.where, number);
    }
    if (cursor_accept(cursor, "(")) {
        TRY(expression_parse(result, parser));
        return cursor_expect(cursor, ")");
    }
    if (cursor_accept(cursor, "[")) {
        TRY(parse_list(result, parser, first.where));
        return cursor_expect(cursor, "]");
    }
    if (token_is_string(first)) {
        cursor_take(cursor);
        return expression_leaf(result, parser, OP_TEXT, first.where, (bytes){first.text.data + 1, first.text.size - 2});
    }
    TRY(cursor_name(&first, cursor, "a number or a name"));
    if (bytes_is(first.text, "not"))
        return WRONG(first.where, "write `!(test)` for `not test`");
    if (cursor_accept(cursor, "("))
        return parse_call(result, parser, first);
    if (bytes_is(first.text, "device") && cursor_accept(cursor, "."))
        return parse_device_limit(result, parser);
    if (bytes_is(first.text, "true") || bytes_is(first.text, "false"))
        return make_number(result, parser, first.where, bytes_is(first.text, "true"));
    return expression_leaf(result, parser, OP_NAME, first.where, first.text);
}

static kiln_status parse_unary(expression **result, parser *parser)
{
    /* Each is a binary operator with a fixed left side: 0 - x, 0 + x, 0 == x and -1 ^ x. */
    static const spelling prefixes[] = {
        {"-", OP_SUBTRACT, 0}, {"+", OP_ADD, 0}, {"!", OP_EQUAL, 0}, {"~", OP_BIT_XOR, -1}};
    location where = parser->cursor.token.where;
    if (++parser->nesting > CONTRACT_MAX_DEPTH)
        return too_deep(where);
    const spelling *prefix = prefixes;
    while (prefix < prefixes + COUNT(prefixes) && !cursor_accept(&parser->cursor, prefix->text))
        prefix++;
    if (prefix < prefixes + COUNT(prefixes)) {
        expression *operand;
        TRY(parse_unary(&operand, parser));
        TRY(make_number(result, parser, where, prefix->detail));
        TRY(combine(result, parser, *prefix, where, operand));
    } else {
        TRY(parse_primary(result, parser));
        while (cursor_is(&parser->cursor, "[")) {
            TRY(parse_subscript(result, parser, cursor_take(&parser->cursor).where));
            TRY(cursor_expect(&parser->cursor, "]"));
        }
    }
    parser->nesting--;
    return KILN_OK;
}

static const spelling *next_operator(const cursor *cursor, int loosest)
{
    for (size_t i = 0; i < COUNT(operators); i++)
        if (operators[i].detail >= loosest && cursor_is(cursor, operators[i].text))
            return &operators[i];
    return NULL;
}

static bool is_comparison(const spelling *found)
{
    return found->operation >= OP_EQUAL && found->operation <= OP_AT_LEAST;
}

/* Refuses a chain such as `a < b < c`, which Python and C read differently. `*compared` is the comparison that the next
 * one would chain with, or NULL. */
static kiln_status parse_binary(expression **result, parser *parser, int loosest, const spelling **compared)
{
    TRY(parse_unary(result, parser));
    for (const spelling *found; (found = next_operator(&parser->cursor, loosest));) {
        location where = cursor_take(&parser->cursor).where;
        if (is_comparison(found) && *compared)
            return WRONG(where,
                         "comparisons do not chain: `a %s b %s c` would compare 0 or 1 with the third. Write "
                         "`a %s b && b %s c`, or add brackets if that is meant",
                         (*compared)->text, found->text, (*compared)->text, found->text);
        if (found->operation <= OP_AT_LEAST)
            *compared = is_comparison(found) ? found : NULL;
        if (found->operation == OP_MULTIPLY && cursor_is(&parser->cursor, "*"))
            return WRONG(where, "there is no `**`. Write `1 << n` for a power of two, or a product");
        expression *right;
        TRY(parse_binary(&right, parser, found->detail + 1, compared));
        TRY(combine(result, parser, *found, where, right));
    }
    return KILN_OK;
}

kiln_status expression_parse(expression **result, parser *parser)
{
    TRY(parse_binary(result, parser, 1, &(const spelling *){NULL}));
    parser->expression_end = cursor_at(&parser->cursor);
    expression choice = {OP_CHOICE, .where = parser->cursor.token.where, .operands = {*result}};
    if (!cursor_accept(&parser->cursor, "?"))
        return KILN_OK;
    parser->nesting++;
    TRY(expression_parse(&choice.operands[1], parser));
    TRY(cursor_expect(&parser->cursor, ":"));
    TRY(expression_parse(&choice.operands[2], parser));
    parser->nesting--;
    return make(result, parser, choice);
}

/* `is_seen` has a place for each symbol. */
static uint32_t tunes_in(const expression *node, bool *is_seen)
{
    if (!node)
        return 0;
    uint32_t tunes = 0;
    const symbol *named = node->symbol;
    if (named && !is_seen[named->index]) {
        is_seen[named->index] = true;
        tunes = named->kind == SYMBOL_TUNE ? 1u << named->position
                                           : tunes_in(named->formula, is_seen) | tunes_in(named->generic, is_seen);
    }
    for (size_t i = 0; i < COUNT(node->operands); i++)
        tunes |= tunes_in(node->operands[i], is_seen);
    return tunes;
}

uint32_t expression_tunes(const expression *node)
{
    bool is_seen[CONTRACT_MAX_SYMBOLS] = {0};
    return tunes_in(node, is_seen);
}
