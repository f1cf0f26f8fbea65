#include "source/declaration.h"

enum { DEEPEST_CLASS = 64 };

static const char attributes[] =
    " __attribute__ __attribute __declspec alignas __align__ __launch_bounds__ __maxnreg__ "
    "__cluster_dims__ __block_size__ __builtin_align__ decltype typeof __typeof__ noexcept "
    "throw requires explicit asm __asm__ _Pragma ";
static const char type_words[] = " void bool char short int long signed unsigned float double auto const volatile ";

/* Reads one declaration, which ends by `limit`. */
typedef struct declaration_parser {
    arena *arena;
    const unit *unit;
    declaration made;
    uint32_t at, limit;
    uint32_t last, last_owner; /* the latest name outside all brackets */
    uint32_t class_key;
    bool last_has_arguments, has_parameters, has_comparisons;
} declaration_parser;

static unsigned word_at(const unit *unit, uint32_t at)
{
    static const struct {
        const char *list;
        unsigned word;
    } words[] = {{" __global__ ", HAS_GLOBAL},
                 {" __device__ __constant__ __shared__ __managed__ ", HAS_DEVICE},
                 {" __host__ ", HAS_HOST},
                 {" constexpr consteval ", HAS_CONSTEXPR},
                 {" const ", HAS_CONST},
                 {" static ", HAS_STATIC},
                 {" virtual override ", HAS_VIRTUAL},
                 {" template ", HAS_TEMPLATE},
                 {" typedef ", HAS_TYPEDEF}};
    for (size_t i = 0; i < COUNT(words) && unit_at(unit, at)->kind == TOKEN_NAME; i++)
        if (unit_is_among(unit, at, words[i].list))
            return words[i].word;
    return 0;
}

/* Records the latest name as one that the declaration declares. */
static kiln_status declare_last(declaration_parser *parser)
{
    declaration *made = &parser->made;
    if (parser->last != NOWHERE && made->name == NOWHERE) {
        made->name = parser->last;
        made->owner = parser->last_owner;
        made->words |= parser->last_has_arguments ? HAS_ARGUMENTS : 0;
    } else if (parser->last != NOWHERE)
        NEED(PUSH(parser->arena, &made->others, parser->last));
    parser->last = NOWHERE;
    return KILN_OK;
}

/* It ends at a semicolon, or at a closing brace that none follows. */
static void read_statement(declaration_parser *parser)
{
    const unit *unit = parser->unit;
    while (parser->at < parser->limit) {
        uint32_t at = parser->at;
        parser->made.words |= word_at(unit, at);
        parser->at = unit_skip(unit, at);
        if (unit_marks(unit, at, ";") || (unit_marks(unit, at, "{") && !unit_marks(unit, parser->at, ";,>{")))
            return;
    }
}

static void give_up(declaration_parser *parser)
{
    parser->made.kind = DECLARATION_STATEMENT;
    parser->made.name = parser->made.body = NOWHERE;
    read_statement(parser);
}

/* From the `:`, `try` or brace after a function's head. A member's initialiser may have braces too. */
static void read_function_body(declaration_parser *parser)
{
    const unit *unit = parser->unit;
    parser->made.body = parser->at;
    while (parser->at < parser->limit) {
        uint32_t at = parser->at;
        parser->at = unit_skip(unit, at);
        bool is_initialiser = at > parser->made.body && unit_marks(unit, parser->at, ",{.");
        if (unit_marks(unit, at, ";") ||
            (unit_marks(unit, at, "{") && !is_initialiser && !unit_is(unit, parser->at, "catch")))
            return;
    }
}

/* Up to the comma or semicolon after a value. A missing semicolon must not hide the kernel that follows. */
static void read_value(declaration_parser *parser)
{
    const unit *unit = parser->unit;
    parser->made.body = MIN(parser->made.body, parser->at);
    while (parser->at < parser->limit && !unit_marks(unit, parser->at, ",;")) {
        uint32_t at = parser->at;
        parser->made.words |= unit_is(unit, at, "__global__") ? HAS_GLOBAL : 0;
        parser->at = unit_skip_item(unit, at, &parser->has_comparisons);
    }
}

static kiln_status read_enumerators(declaration_parser *parser)
{
    const unit *unit = parser->unit;
    for (uint32_t at = parser->at + 1; at < unit_at(unit, parser->at)->partner; at = unit_skip(unit, at))
        if (unit_names(unit, at) && (unit_marks(unit, at - 1, "{,") || unit_at(unit, at - 1)->is_aside))
            NEED(PUSH(parser->arena, &parser->made.others, at));
    return KILN_OK;
}

/* From the `:` or brace after the name of a class or enum. */
static kiln_status read_class_body(declaration_parser *parser)
{
    const unit *unit = parser->unit;
    declaration *made = &parser->made;
    TRY(declare_last(parser));
    made->body = parser->at;
    while (parser->at < parser->limit && !unit_marks(unit, parser->at, "{;")) {
        parser->at = unit_skip_item(unit, parser->at, &parser->has_comparisons);
    }
    bool is_enum = unit_is(unit, parser->class_key, "enum"), has_body = unit_marks(unit, parser->at, "{");
    parser->class_key = NOWHERE;
    made->kind = is_enum || !has_body ? DECLARATION_ALIAS : DECLARATION_CLASS;
    if (!has_body)
        return KILN_OK;
    made->open = parser->at;
    made->close = MIN(unit_at(unit, parser->at)->partner, parser->limit);
    if (is_enum)
        TRY(read_enumerators(parser));
    parser->at = unit_skip(unit, parser->at);
    return KILN_OK;
}

/* A parenthesis holds an attribute's arguments, a declarator such as `(*rows)`, or parameters. */
static kiln_status read_parenthesis(declaration_parser *parser)
{
    const unit *unit = parser->unit;
    declaration *made = &parser->made;
    uint32_t at = parser->at, after = parser->at = unit_skip(unit, at);
    if (unit_is_among(unit, at - 1, attributes) || parser->has_parameters)
        return KILN_OK;
    bool is_pointer =
        unit_marks(unit, at + 1, "*&") || (unit_marks(unit, after, "([") && unit_marks(unit, after - 3, "*"));
    if (is_pointer || (unit_marks(unit, after, "(") && after == at + 3)) {
        for (uint32_t inner = at + 1; inner + 1 < after && !unit_marks(unit, inner, "(["); inner++)
            parser->last = unit_names(unit, inner) && !unit_is(unit, inner, "const") ? inner : parser->last;
        parser->last_owner = NOWHERE;
        if (is_pointer) {
            made->words = unit_is(unit, at + 2, "const") ? made->words | HAS_CONST : made->words & ~(unsigned)HAS_CONST;
            parser->at = unit_marks(unit, after, "(") ? unit_skip(unit, after) : after;
        }
        return KILN_OK;
    }
    /* If a name follows the parenthesis, it held the arguments of a system header's macro, as in `struct ALIGNED(16)
     * pair`. */
    bool is_suffix = made->words & HAS_OPERATOR || (parser->class_key == NOWHERE && unit_marks(unit, after + 1, "{;"));
    if (unit_names(unit, after) && !is_suffix && !unit_is_among(unit, after, attributes) &&
        !unit_is_among(unit, after, " const volatile override final try ") &&
        unit_at(unit, after)->text.data[0] != '_') {
        parser->last = NOWHERE;
        return KILN_OK;
    }
    bool holds_values = unit_at(unit, at + 1)->kind == TOKEN_NUMBER || unit_at(unit, at + 1)->kind == TOKEN_QUOTED ||
                        unit_marks(unit, at + 1, "-");
    if (made->kind == DECLARATION_VARIABLE && made->name == NOWHERE && !(made->words & HAS_TYPEDEF) &&
        (!holds_values || unit_marks(unit, after, "{"))) {
        made->kind = DECLARATION_FUNCTION;
        parser->has_parameters = true;
    }
    return declare_last(parser);
}

static void read_name(declaration_parser *parser)
{
    const unit *unit = parser->unit;
    uint32_t at = parser->at++;
    unsigned word = word_at(unit, at);
    parser->made.words |= word;
    if (word == HAS_TEMPLATE && (!unit_marks(unit, at + 1, "<") || unit_marks(unit, at + 2, ">")) &&
        !unit_is(unit, at - 1, "::"))
        parser->made.words |= HAS_ARGUMENTS;
    if (word || !unit_names(unit, at) || parser->has_parameters || unit_is_among(unit, at, attributes) ||
        unit_is_among(unit, at, type_words) || unit_is_among(unit, at, " final __restrict__ __restrict "))
        return;
    if (unit_is_among(unit, at, " struct class union enum ")) {
        parser->class_key = MIN(parser->class_key, at);
        parser->last = NOWHERE;
        return;
    }
    bool is_qualified = unit_is(unit, at - 1, "::") || (unit_marks(unit, at - 1, "~") && unit_is(unit, at - 2, "::"));
    parser->last_owner = is_qualified ? parser->last : NOWHERE;
    parser->last_has_arguments = false;
    if (parser->last != NOWHERE && !is_qualified && !unit_marks(unit, at + 1, ":{<") && !unit_is(unit, at + 1, "final"))
        parser->class_key = NOWHERE; /* as in `struct pair first` */
    parser->last = at;
    if (!unit_is(unit, at, "operator"))
        return;
    parser->made.words |= HAS_OPERATOR;
    for (parser->at = unit_skip(unit, parser->at); parser->at < parser->limit && !unit_marks(unit, parser->at, "(;");)
        parser->at++;
}

static kiln_status read_mark(bool *is_done, declaration_parser *parser)
{
    const unit *unit = parser->unit;
    declaration *made = &parser->made;
    uint32_t at = parser->at;
    char mark = unit_at(unit, at)->mark;
    if (mark == '<' && unit_names(unit, at - 1)) {
        parser->at = unit_skip_arguments(unit, at);
        parser->last_has_arguments = parser->last == at - 1;
        if ((*is_done = parser->at == 0)) {
            parser->at = at;
            give_up(parser);
        }
        return KILN_OK;
    }
    if (mark == '(')
        return read_parenthesis(parser);
    if (parser->has_parameters && (mark == '{' || mark == ':')) {
        read_function_body(parser);
        *is_done = true;
        return KILN_OK;
    }
    if ((mark == '{' || mark == ':') && parser->class_key != NOWHERE)
        return read_class_body(parser);
    if (mark == ';' && parser->class_key != NOWHERE && made->kind == DECLARATION_VARIABLE)
        made->kind = DECLARATION_ALIAS;
    if (mark == '*' && made->name == NOWHERE)
        made->words &= ~(unsigned)HAS_CONST;
    if (mark == '*' || mark == '&')
        parser->class_key = NOWHERE;
    if (unit_marks(unit, at, "=:{,;") || (mark == '[' && !unit_marks(unit, at + 1, "[")))
        TRY(declare_last(parser));
    *is_done = mark == ';';
    if (unit_marks(unit, at, "=:{") && !parser->has_parameters)
        read_value(parser);
    else
        parser->at = unit_skip(unit, at);
    return KILN_OK;
}

static kiln_status read_declarators(declaration_parser *parser)
{
    const unit *unit = parser->unit;
    declaration *made = &parser->made;
    for (bool is_done = false; !is_done && parser->at < parser->limit;) {
        if (parser->has_parameters && unit_is(unit, parser->at, "try")) {
            read_function_body(parser);
            break;
        }
        bool is_alias = unit_is_among(unit, parser->at, " using namespace concept ");
        made->kind = is_alias ? DECLARATION_ALIAS : made->kind;
        if (unit_at(unit, parser->at)->kind == TOKEN_NAME)
            read_name(parser);
        else
            TRY(read_mark(&is_done, parser));
    }
    if (made->kind == DECLARATION_VARIABLE && made->words & HAS_TYPEDEF)
        made->kind = DECLARATION_ALIAS;
    if (made->name == NOWHERE && made->kind <= DECLARATION_VARIABLE)
        made->kind = DECLARATION_STATEMENT;
    return KILN_OK;
}

/* The place after the DECLARATION_FRAME that starts at `at`; 0 if none does. */
static uint32_t skip_frame(const unit *unit, uint32_t at)
{
    const unit_token *token = unit_at(unit, at);
    if (token->is_aside && !token->is_expanded)
        return at + 1;
    if (unit_marks(unit, at, "};"))
        return at + 1;
    if (unit_is_among(unit, at, " public protected private ") && unit_marks(unit, at + 1, ":"))
        return at + 2;
    if (unit_is(unit, at, "extern") && unit_at(unit, at + 1)->kind == TOKEN_QUOTED && unit_marks(unit, at + 2, "{"))
        return at + 3;
    /* These macros of system headers stand between declarations, with no semicolon. */
    if (unit_names(unit, at) &&
        (unit_is(unit, at, "_Pragma") || bytes_hold(token->text, "_NAMESPACE_BEGIN") ||
         bytes_hold(token->text, "_NAMESPACE_END") || bytes_hold(token->text, "_BEGIN_NAMESPACE") ||
         bytes_hold(token->text, "_END_NAMESPACE") || bytes_hold(token->text, "_CCCL_DIAG_")))
        return unit_marks(unit, at + 1, "(") ? unit_skip(unit, at + 1) : at + 1;
    at += unit_is(unit, at, "inline");
    if (!unit_is(unit, at, "namespace"))
        return 0;
    while (at < unit->tokens.count && !unit_marks(unit, at, "{;="))
        at = unit_skip(unit, at);
    return unit_marks(unit, at, "{") ? at + 1 : 0;
}

static kiln_status read_range(declarations *list, arena *arena, const unit *unit, declaration range, int depth)
{
    for (uint32_t at = range.first; at < range.end;) {
        declaration_parser parser = {arena, unit, .at = at, range.end, NOWHERE, NOWHERE, NOWHERE};
        declaration *made = &parser.made;
        *made =
            (declaration){DECLARATION_VARIABLE, .first = at, .name = NOWHERE, NOWHERE, NOWHERE, .parent = range.parent};
        uint32_t after_frame = skip_frame(unit, at);
        if (after_frame) {
            made->kind = DECLARATION_FRAME;
            parser.at = after_frame;
        } else if (unit_is_among(unit, at, " static_assert _Static_assert asm ") ||
                   (unit_is(unit, at, "using") && unit_is_among(unit, at + 1, " namespace enum ")))
            give_up(&parser);
        else
            TRY(read_declarators(&parser));
        at = made->end = MIN(parser.at, range.end);
        made->body = MIN(made->body, made->end);
        if (made->kind == DECLARATION_CLASS && (depth == DEEPEST_CLASS || made->close >= made->end))
            made->kind = DECLARATION_STATEMENT;

        uint32_t index = (uint32_t)list->count;
        NEED(PUSH(arena, list, *made));
        declaration members = {.first = made->open + 1, made->close, .parent = index};
        if (made->kind == DECLARATION_CLASS)
            TRY(read_range(list, arena, unit, members, depth + 1));
        list->items[index].next = (uint32_t)list->count;
    }
    return KILN_OK;
}

kiln_status declarations_read(declarations *list, arena *arena, const unit *unit)
{
    *list = (declarations){0};
    return read_range(list, arena, unit, (declaration){.end = (uint32_t)unit->tokens.count, .parent = NOWHERE}, 0);
}
