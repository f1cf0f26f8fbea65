/* Operands, and the constant expressions that inline assembly may put in them. */
#include "ptx/parser.h"

#include <locale.h>
#include <stdlib.h>

static kiln_status parse_binary(ptx_parser *parser, ptx_operand *left, int weakest);

static bool read_digits(uint64_t *value, bytes text, size_t first, unsigned base)
{
    *value = 0;
    for (size_t i = first; i < text.size; i++) {
        unsigned c = (unsigned char)text.data[i], digit = c <= '9' ? c - '0' : (c | 0x20) - 'a' + 10;
        if (digit >= base || (c > '9' && digit < 10))
            return false;
        *value = *value * base + digit;
    }
    return first < text.size;
}

/* The application's locale may have a decimal comma. */
static bool read_decimal(uint64_t *bits, bytes text)
{
    char copy[400] = "", *stop;
    locale_t plain = text.size < sizeof copy ? newlocale(LC_ALL_MASK, "C", NULL) : NULL;
    if (!plain)
        return false;
    double value = strtod_l(memcpy(copy, text.data, text.size), &stop, plain);
    freelocale(plain);
    memcpy(bits, &value, sizeof value);
    return !*stop;
}

static bool read_number(ptx_operand *number, bytes text)
{
    int prefix = text.size > 2 && text.data[0] == '0' ? text.data[1] | 0x20 : 0;
    if (prefix == 'f' || prefix == 'd') {
        number->kind = prefix == 'f' ? PTX_SINGLE : PTX_DOUBLE;
        return read_digits(&number->value, text, 2, 16);
    }
    number->kind = PTX_INTEGER;
    text.size -= text.data[text.size - 1] == 'U';
    if (prefix == 'x' || prefix == 'b')
        return read_digits(&number->value, text, 2, prefix == 'x' ? 16 : 2);
    if (read_digits(&number->value, text, 0, text.data[0] == '0' ? 8 : 10))
        return true;
    number->kind = PTX_DOUBLE;
    return read_decimal(&number->value, text);
}

static kiln_status parse_number(ptx_parser *parser, ptx_operand *number)
{
    if (parser->token.kind != TOKEN_NUMBER || !read_number(number, parser->token.text))
        return PTX_EXPECTED(parser, "a number");
    ptx_advance(parser);
    return KILN_OK;
}

kiln_status ptx_parse_count(ptx_parser *parser, uint32_t *count)
{
    ptx_operand number = {0};
    TRY(parse_number(parser, &number));
    if (number.kind != PTX_INTEGER || number.value > UINT32_MAX)
        return PTX_EXPECTED(parser, "an integer of 32 bits");
    *count = (uint32_t)number.value;
    return KILN_OK;
}

static void parse_name(ptx_parser *parser, ptx_operand *operand)
{
    bytes name = parser->token.text;
    *operand = ptx_resolve(parser, name);
    if (operand->kind == PTX_NAME && bytes_is(name, "_"))
        operand->kind = PTX_SINK;
    if (operand->kind == PTX_NAME && bytes_is(name, "WARP_SZ"))
        *operand = (ptx_operand){.kind = PTX_INTEGER, .value = 32};
    ptx_advance(parser);
    while (ptx_accept(parser, TOKEN_DIRECTIVE))
        operand->selected = operand->kind == PTX_REGISTER;
}

static bool is_offsettable(const ptx_operand *operand)
{
    return operand->kind == PTX_REGISTER || operand->kind == PTX_VARIABLE || operand->kind == PTX_NAME;
}

/* array[2] is the address of that element. */
static kiln_status parse_subscript(ptx_parser *parser, ptx_operand *array)
{
    ptx_operand index;
    TRY(ptx_parse_operand(parser, &index));
    if (array->kind == PTX_VARIABLE && index.kind == PTX_INTEGER)
        array->offset = index.value * ptx_types[array->variable->type].size;
    else
        *array = (ptx_operand){.kind = PTX_NAME};
    return ptx_expect(parser, ']', "']'");
}

static kiln_status parse_parentheses(ptx_parser *parser, ptx_operand *operand)
{
    if (ptx_accept(parser, TOKEN_DIRECTIVE)) { /* a cast between .s64 and .u64 */
        TRY(ptx_expect(parser, ')', "')'"));
        return parse_binary(parser, operand, INT32_MAX);
    }
    operand->kind = PTX_LIST;
    TRY(ptx_parse_operands(parser, operand, ')'));
    /* A whole operand in parentheses is a list if the instruction proves to be a call. */
    bool ambiguous = parser->nesting == 1 && (parser->token.kind == ',' || parser->token.kind == ';');
    if (operand->count == 1 && !ambiguous)
        *operand = operand->items[0];
    return KILN_OK;
}

static void apply_sign(ptx_operand *operand, int sign)
{
    if (operand->kind == PTX_LIST && operand->count == 1)
        *operand = operand->items[0];
    if (sign == '+')
        return;
    if (operand->kind == PTX_INTEGER)
        operand->value = sign == '-' ? -operand->value : sign == '~' ? ~operand->value : !operand->value;
    else if (operand->kind == PTX_SINGLE || operand->kind == PTX_DOUBLE)
        operand->value ^= (uint64_t)1 << (operand->kind == PTX_SINGLE ? 31 : 63);
    else
        operand->negated = !operand->negated;
}

static kiln_status parse_unary(ptx_parser *parser, ptx_operand *operand)
{
    *operand = (ptx_operand){0};
    int kind = parser->token.kind;
    if (kind == TOKEN_NUMBER)
        return parse_number(parser, operand);
    if (kind == TOKEN_WORD) {
        parse_name(parser, operand);
        return ptx_accept(parser, '[') ? parse_subscript(parser, operand) : KILN_OK;
    }
    if (ptx_accept(parser, '('))
        return parse_parentheses(parser, operand);
    if (ptx_accept(parser, '{') || ptx_accept(parser, '[')) {
        operand->kind = kind == '{' ? PTX_VECTOR : PTX_ADDRESS;
        TRY(ptx_parse_operands(parser, operand, kind == '{' ? '}' : ']'));
        ptx_accept_text(parser, ".unified");
        return operand->count > 0 ? KILN_OK : PTX_EXPECTED(parser, "an operand in the brackets");
    }
    if (kind != '-' && kind != '+' && kind != '!' && kind != '~')
        return PTX_EXPECTED(parser, "an operand");
    ptx_advance(parser);
    TRY(parse_binary(parser, operand, INT32_MAX));
    apply_sign(operand, kind);
    return KILN_OK;
}

/* Each binary operator, how tightly it binds, and its value. Dividing by 0 or -1 would trap, so it multiplies. */
#define OPERATORS(X)                                                    \
    X("||", 1, a || b)                                                  \
    X("&&", 2, (a && b))                                                \
    X("|", 3, a | b)                                                    \
    X("^", 4, a ^ b)                                                    \
    X("&", 5, (a & b))                                                  \
    X("==", 6, a == b)                                                  \
    X("!=", 6, a != b)                                                  \
    X("<", 7, (int64_t)a < (int64_t)b)                                  \
    X(">", 7, (int64_t)a > (int64_t)b)                                  \
    X("<=", 7, (int64_t)a <= (int64_t)b)                                \
    X(">=", 7, (int64_t)a >= (int64_t)b)                                \
    X("<<", 8, a << (b & 63))                                           \
    X(">>", 8, (int64_t)a >> (b & 63))                                  \
    X("+", 9, a + b)                                                    \
    X("-", 9, a - b)                                                    \
    X("*", 10, (a * b))                                                 \
    X("/", 10, b + 1 > 1 ? (uint64_t)((int64_t)a / (int64_t)b) : a * b) \
    X("%", 10, b ? a % b : 0)

static int strength_of(ptx_token token)
{
    if (token.kind >= TOKEN_END || token.kind == ',' || token.kind == ';')
        return 0;
#define STRENGTH(symbol, strength, value) \
    if (bytes_is(token.text, symbol))     \
        return strength;
    OPERATORS(STRENGTH)
    return 0;
}

static uint64_t fold(bytes operation, uint64_t a, uint64_t b)
{
#define FOLD(symbol, strength, value) \
    if (bytes_is(operation, symbol))  \
        return (uint64_t)(value);
    OPERATORS(FOLD)
    return 0;
}

static kiln_status combine(ptx_parser *parser, ptx_operand *left, bytes operation, ptx_operand right)
{
    if (left->kind == PTX_INTEGER && right.kind == PTX_INTEGER) {
        left->value = fold(operation, left->value, right.value);
    } else if (is_offsettable(left) && right.kind == PTX_INTEGER && strchr("+-", *operation.data)) {
        left->offset = fold(operation, left->offset, right.value);
    } else if (bytes_is(operation, "|")) {
        if (left->kind == PTX_PAIR)
            return PTX_EXPECTED(parser, "at most two destinations");
        ptx_operand *pair;
        NEED(pair = NEW(parser->arena, ptx_operand, 2));
        pair[0] = *left, pair[1] = right;
        *left = (ptx_operand){.kind = PTX_PAIR, .items = pair, .count = 2};
    } else {
        *left = (ptx_operand){.kind = PTX_NAME};
    }
    return KILN_OK;
}

static kiln_status parse_choice(ptx_parser *parser, ptx_operand *condition)
{
    ptx_operand chosen[2];
    TRY(ptx_parse_operand(parser, &chosen[1]));
    TRY(ptx_expect(parser, ':', "':'"));
    TRY(ptx_parse_operand(parser, &chosen[0]));
    *condition = condition->kind == PTX_INTEGER ? chosen[condition->value != 0] : (ptx_operand){.kind = PTX_NAME};
    return KILN_OK;
}

/* Reads on while operators bind more tightly than `weakest`. */
static kiln_status parse_binary(ptx_parser *parser, ptx_operand *left, int weakest)
{
    if (++parser->nesting > PTX_MAX_NESTING)
        return PTX_FAIL(parser, KILN_ERROR_LIMIT, "an operand is nested more than %d deep", PTX_MAX_NESTING);
    const char *start = parser->token.text.data;
    TRY(parse_unary(parser, left));
    left->text = ptx_taken_since(parser, start);
    for (int strength; (strength = strength_of(parser->token)) > weakest;) {
        bytes operation = parser->token.text;
        ptx_operand right;
        ptx_advance(parser);
        TRY(parse_binary(parser, &right, strength));
        TRY(combine(parser, left, operation, right));
    }
    if (weakest == 0 && ptx_accept(parser, '?'))
        TRY(parse_choice(parser, left));
    left->text = ptx_taken_since(parser, start);
    parser->nesting--;
    return KILN_OK;
}

kiln_status ptx_parse_operand(ptx_parser *parser, ptx_operand *operand)
{
    return parse_binary(parser, operand, 0);
}

kiln_status ptx_parse_operands(ptx_parser *parser, ptx_operand *list, int last)
{
    size_t first = parser->operands.count;
    while (!ptx_accept(parser, last)) {
        ptx_operand operand;
        if (parser->operands.count > first)
            TRY(ptx_expect(parser, ',', last == ';' ? "',' or ';'" : "',' or a closing bracket"));
        TRY(ptx_parse_operand(parser, &operand));
        NEED(PUSH(parser->scratch, &parser->operands, operand));
    }
    list->count = (uint32_t)(parser->operands.count - first);
    parser->operands.count = first;
    NEED(list->items = NEW(parser->arena, ptx_operand, list->count));
    for (uint32_t i = 0; i < list->count; i++) {
        ptx_operand *item = &list->items[i];
        *item = parser->operands.items[first + i];
        if (last == ';' && item->kind == PTX_NAME)
            NEED(PUSH(parser->scratch, &parser->unresolved, item));
    }
    return KILN_OK;
}
