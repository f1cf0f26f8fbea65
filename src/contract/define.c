/* Giving a `param` or `tune` its values, from its line or from the caller's defines. */
#include "base/type.h"
#include "contract/parse.h"
#include "contract/scope.h"

static bool has_only_numbers(const expression *tree)
{
    for (size_t i = 0; i < COUNT(tree->operands) && tree->operands[i]; i++)
        if (!has_only_numbers(tree->operands[i]))
            return false;
    return tree->operands[0] ? !operation_is_of_lists(tree->operation) : tree->operation == OP_NUMBER;
}

/* Whether C, working in `int`, gives the expression and each part of it the same value as the contract does. */
static bool is_plain_c(const expression *tree)
{
    for (size_t i = 0; i < COUNT(tree->operands) && tree->operands[i]; i++)
        if (!is_plain_c(tree->operands[i]))
            return false;
    int64_t value;
    return tree->operation < OP_CEIL_DIV && scope_evaluate(&value, &(scope){0}, tree) == KILN_OK && value >= 0 &&
           value <= INT32_MAX;
}

/* The suffix that gives a number the type of these tokens' widest one. */
static const char *suffix_of(cursor tokens, bool is_negative)
{
    bool is_unsigned = false, is_long = false;
    for (; !cursor_ended(&tokens); cursor_take(&tokens))
        for (size_t i = 0; tokens.token.kind == TOKEN_NUMBER && i < tokens.token.text.size; i++) {
            is_unsigned |= !is_negative && (tokens.token.text.data[i] | 0x20) == 'u';
            is_long |= (tokens.token.text.data[i] | 0x20) == 'l';
        }
    return is_unsigned ? (is_long ? "ull" : "u") : (is_long ? "ll" : "");
}

/* Whether the text keeps its value wherever a macro puts it. That holds for a literal, and for plain C in one pair of
 * brackets. */
static bool means_the_same_anywhere(cursor tokens, const expression *tree)
{
    bool is_negated = cursor_accept(&tokens, "-");
    if (is_negated && *suffix_of(tokens, false) == 'u')
        return false;
    bool is_literal = !cursor_is(&tokens, "(");
    for (int depth = 0; !cursor_ended(&tokens);) {
        depth += cursor_is(&tokens, "(") - cursor_is(&tokens, ")");
        cursor_take(&tokens);
        if (depth == 0)
            break;
    }
    return cursor_ended(&tokens) && (is_literal || is_plain_c(tree));
}

static kiln_status refuse_comment(const char *value)
{
    return WRONG((location){0}, "the value `%s` is refused: " FLOOR_DIVISION_ADVICE, value);
}

/* Works out a value whose text is an expression with no name in it. Pasted into the source, `2+1` would bind to its
 * neighbours and `1 << 31` would overflow, so the kernel gets such a value as a number. */
static kiln_status work_out(run *single, arena *arena)
{
    ARENA(temporary);
    const cursor start = cursor_open(bytes_of(single->text), (location){NULL, 1, 1});
    parser parser = {.cursor = start, .arena = &temporary};
    expression *tree;
    kiln_status status = expression_parse(&tree, &parser);
    single->is_integer = status == KILN_OK && cursor_ended(&parser.cursor) && has_only_numbers(tree) &&
                         scope_evaluate(&single->first, &(scope){0}, tree) == KILN_OK;
    if (!single->is_integer)
        return status == KILN_ERROR_OUT_OF_MEMORY ? status : KILN_OK;
    if (cursor_comment(&parser.cursor).data)
        return refuse_comment(single->text);
    if (!means_the_same_anywhere(start, tree))
        NEED(single->macro =
                 arena_format(arena, "%lld%s", (long long)single->first, suffix_of(start, single->first < 0)));
    return KILN_OK;
}

kiln_status tune_add(symbol *tune, arena *arena, const char *text)
{
    run single = {.text = text, .step = 1, .count = 1};
    TRY(work_out(&single, arena));
    NEED(PUSH(arena, &tune->runs, single));
    tune->value_count++;
    return KILN_OK;
}

static bool is_settable(const symbol *symbol)
{
    return symbol->kind == SYMBOL_PARAM || symbol->kind == SYMBOL_TUNE ||
           (symbol->kind == SYMBOL_SCALAR && symbol->is_list);
}

static kiln_status refuse_unknown(const contract *contract, bytes name)
{
    ARENA(temporary);
    builder known = {.arena = &temporary};
    hint hint = {0};
    for (size_t i = 0; i < contract->symbols.count; i++) {
        const symbol *symbol = contract->symbols.items[i];
        if (bytes_is(name, symbol->name))
            return FAIL_AT(KILN_ERROR_UNKNOWN_PARAMETER, symbol->where, "`%s` cannot be defined, as it is %s",
                           symbol->name,
                           symbol->kind <= SYMBOL_CONSTANT ? "given with each call" : "worked out from the call");
        size_t first = 0;
        while (!string_is(contract->symbols.items[first]->name, symbol->name))
            first++;
        if (is_settable(symbol) && first == i) {
            builder_format(&known, "%s%s", known.size ? ", " : "", symbol->name);
            hint_offer(&hint, name, symbol->name);
        }
    }
    bytes list;
    TRY(builder_finish(&known, &list));
    return FAIL(KILN_ERROR_UNKNOWN_PARAMETER, "%s has no parameter `%.*s`; it has %s%s", contract->name,
                BYTES_ARGS(name), list.size ? list.data : "none",
                *hint.text ? hint.text
                           : ". Give it a `param` line, or pass a plain macro among the compiler's options");
}

/* A type gets one spelling, so that `uint16` and `unsigned short` share variants and records. */
static const char *spell(const symbol *symbol, const char *text)
{
    kiln_type type = kiln_type_from_name(text);
    bool takes_types = symbol->is_type || element_named(symbol->runs.items[0].text).size > 0;
    return type && takes_types && symbol->kind == SYMBOL_PARAM ? kiln_type_name(type) : text;
}

/* "64,128" or "32..256", and not "pair<int, int>". */
static bool lists_several(const char *text)
{
    int depth = 0;
    for (cursor at = cursor_open(bytes_of(text), (location){0}); !cursor_ended(&at); cursor_take(&at)) {
        if (depth <= 0 && (cursor_is(&at, ",") || cursor_is(&at, "..")))
            return true;
        depth += cursor_is(&at, "(") + cursor_is(&at, "<") + cursor_is(&at, "{");
        depth -= cursor_is(&at, ")") + cursor_is(&at, ">") + cursor_is(&at, "}") + 2 * cursor_is(&at, ">>");
    }
    return false;
}

/* After a tune's values have changed, updates the indexes by which its default names them. A value that is gone becomes
 * the first. */
static void renumber_default(expression *node, const symbol *tune)
{
    uint32_t index;
    if (node->operation == OP_LISTED)
        node->number = tune_find(&index, tune, node->text) ? index : 0;
    for (size_t i = 0; i < COUNT(node->operands) && node->operands[i]; i++)
        renumber_default(node->operands[i], tune);
}

static kiln_status describe_values(symbol *tune, arena *arena)
{
    builder out = {.arena = arena};
    for (const run *run = tune->runs.items; run < tune->runs.items + tune->runs.count; run++) {
        builder_string(&out, out.size ? "," : "");
        if (run->text)
            builder_string(&out, run->text);
        else
            builder_format(&out, run->step == 1 ? "%lld..%lld" : "%lld..%lld step %lld", (long long)run->first,
                           (long long)(run->first + (wide_int)run->step * (run->count - 1)), (long long)run->step);
    }
    bytes text;
    TRY(builder_finish(&out, &text));
    tune->narrowed = text.data;
    return KILN_OK;
}

/* Leaves a tune the values that `text` lists. It keeps its default, where that is among them. */
static kiln_status narrow(symbol *tune, arena *arena, const char *text)
{
    parser parser = {.cursor = cursor_open(bytes_of(text), (location){0}), .arena = arena};
    tune_value first = tune_value_at(tune, 0);
    if (!tune->formula)
        TRY(expression_leaf(&tune->formula, &parser, OP_LISTED, tune->where, bytes_of(tune_value_text(&first))));
    tune->runs.count = tune->value_count = 0;
    kiln_status status = parse_tune_values(tune, &parser);
    if (status == KILN_OK && !cursor_ended(&parser.cursor))
        status = cursor_unexpected(&parser.cursor, "`,`");
    if (status == KILN_ERROR_BAD_CONTRACT)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "%s=%s is no list of values: %s", tune->name, text, error_text());
    TRY(status);
    renumber_default(tune->formula, tune);
    return describe_values(tune, arena);
}

/* Whether code such as `x // 2` ends in a comment that reads as a divisor. */
static bool may_divide(const char *text)
{
    ARENA(temporary);
    cursor end = cursor_open(bytes_of(text), (location){0});
    while (!cursor_ended(&end))
        cursor_take(&end);
    bytes comment = cursor_comment(&end);
    if (!comment.data)
        return false;
    parser parser = {cursor_open((bytes){comment.data + 2, comment.size - 2}, (location){0}), &temporary};
    return expression_parse(&(expression *){0}, &parser) == KILN_OK && cursor_ended(&parser.cursor);
}

static kiln_status fix(symbol *symbol, arena *arena, const char *text)
{
    if (may_divide(text))
        return refuse_comment(text);
    const char *spelt = spell(symbol, text);
    symbol->runs.count = symbol->value_count = 0;
    symbol->formula = NULL;
    symbol->narrowed = NULL;
    return tune_add(symbol, arena, spelt);
}

static kiln_status preset(symbol *list, arena *arena, const char *text)
{
    int_list *items;
    NEED(list->preset = items = NEW(arena, int_list, 1));
    return int_list_read(items, list->name, text);
}

kiln_status contract_define(contract *contract, arena *arena, const char *define)
{
    bytes name = {define, strcspn(define, "=")};
    const char *text;
    NEED(text = arena_string(arena, define[name.size] ? define + name.size + 1 : "1"));
    bool is_found = false;
    for (size_t i = 0; i < contract->symbols.count; i++) {
        symbol *symbol = contract->symbols.items[i];
        if (!is_settable(symbol) || !bytes_is(name, symbol->name))
            continue;
        if (symbol->is_list)
            return preset(symbol, arena, text);
        symbol->is_defined = is_found = true;
        TRY(symbol->kind == SYMBOL_TUNE && lists_several(text) ? narrow(symbol, arena, text)
                                                               : fix(symbol, arena, text));
    }
    return is_found ? KILN_OK : refuse_unknown(contract, name);
}

kiln_status contract_parameters(const char **parameters, contract *contract, arena *arena)
{
    builder out = {.arena = arena};
    for (size_t i = 0; i < contract->symbols.count; i++) {
        symbol *symbol = contract->symbols.items[i];
        if (symbol->kind != SYMBOL_PARAM && !symbol->is_defined)
            continue;
        run *only = &symbol->runs.items[0];
        if (symbol->kind == SYMBOL_PARAM)
            only->text = spell(symbol, only->text);
        /* A contract's expressions have no unsigned numbers. So unless one of them uses this param, a value such as
         * `~0u >> 1` is left for C to work out. */
        if (symbol->kind == SYMBOL_PARAM && !symbol->is_counted && only->macro &&
            *suffix_of(cursor_open(bytes_of(only->text), (location){0}), false) == 'u')
            NEED(only->macro = arena_format(arena, "(%s)", only->text));
        builder_format(&out, "%s%s=%s", out.size ? " " : "", symbol->name, symbol_setting(symbol));
    }
    return builder_finish_string(&out, parameters);
}
