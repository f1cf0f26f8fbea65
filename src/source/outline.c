#include "source/outline.h"

#include "source/include.h"

enum { LONGEST_DECLARATION = 4096, LONGEST_TYPE = 32, DEEPEST_NESTING = 256 }; /* in tokens, and in braces or #ifs */

static const char qualifiers[] = " const volatile struct class union enum typename register restrict __restrict "
                                 "__restrict__ __grid_constant__ static __device__ __constant__ ";
static const char built_in_types[] = " void bool char short int long signed unsigned float double ";

typedef struct namespace_link {
    bytes name;
    int depth; /* of the braces round it */
    const struct namespace_link *outer;
} namespace_link;

typedef struct position {
    int depth;
    const namespace_link *within;
} position;

typedef struct scanner {
    outline *outline;
    arena *arena;
    strings defines;
    position position;
    LIST(position) conditionals; /* where each open #if began, since each of its branches begins there too */
    bool lists_names, in_template, in_typedef, in_enum;
    token before[3];
} scanner;

static kiln_status note_name(scanner *scanner, bytes text, unsigned uses)
{
    outline *outline = scanner->outline;
    outline_name *name = table_find(&outline->by_text, text);
    if (!name) {
        NEED(name = NEW(scanner->arena, outline_name, 1));
        outline->uses_int128 |= word_is_among(text, " __int128 __int128_t __uint128_t ");
        name->text = text;
        NEED(table_put(&outline->by_text, scanner->arena, text, name) && PUSH(scanner->arena, &outline->names, name));
    }
    name->uses |= uses;
    return KILN_OK;
}

static bool is_declared_here(const scanner *scanner, lexer rest)
{
    token next = lexer_next(&rest);
    if (word_is_among(scanner->before[0].text, " define struct class union enum "))
        return !token_is(next, "::");
    if (token_is(scanner->before[0], "namespace"))
        return token_is(next, "{");
    if (scanner->in_enum && word_is_among(scanner->before[0].text, " { , "))
        return true;
    if (token_is(next, "="))
        return !token_is(lexer_next(&rest), "=");
    return scanner->in_typedef && (token_is(next, ";") || token_is(next, "["));
}

static kiln_status note_token(scanner *scanner, token token, lexer rest, unsigned uses)
{
    if (!scanner->lists_names)
        return KILN_OK;
    const struct token *before = scanner->before;
    if (token.kind == TOKEN_NAME) {
        uses |= is_declared_here(scanner, rest) ? NAME_DECLARED : 0;
        uses |= token_is(before[0], "::") && token_is(before[1], "std") && !token_is(before[2], "::") ? NAME_IN_STD : 0;
        TRY(note_name(scanner, token.text, uses));
        scanner->outline->uses_namespace_std |=
            token_is(token, "std") && token_is(before[0], "namespace") && token_is(before[1], "using");
    }
    memmove(scanner->before + 1, scanner->before, sizeof scanner->before - sizeof token);
    scanner->before[0] = token;
    return KILN_OK;
}

static kiln_status note_phrase(scanner *scanner, lexer phrase, unsigned uses)
{
    for (token token; (token = lexer_next(&phrase)).kind != TOKEN_END;)
        TRY(note_token(scanner, token, phrase, uses));
    return KILN_OK;
}

static kiln_status read_directive(scanner *scanner, lexer directive)
{
    token name = lexer_peek(directive);
    size_t *open = &scanner->conditionals.count;
    if (word_is_among(name.text, " if ifdef ifndef "))
        NEED(PUSH(scanner->arena, &scanner->conditionals, scanner->position));
    else if (word_is_among(name.text, " else elif elifdef elifndef ") && *open > 0)
        scanner->position = scanner->conditionals.items[*open - 1];
    else if (token_is(name, "endif") && *open > 0)
        --*open;
    if (directive_includes(name) || token_is(name, "pragma"))
        return KILN_OK;
    return note_phrase(scanner, directive, directive_tests(name) ? NAME_TESTED : 0);
}

static kiln_status open_namespace(scanner *scanner, lexer rest)
{
    const namespace_link *within = scanner->position.within;
    for (token name = lexer_next(&rest); scanner->position.depth < DEEPEST_NESTING; name = lexer_next(&rest)) {
        token next = name.kind == TOKEN_NAME ? lexer_next(&rest) : name;
        if (!token_is(next, "{") && !token_is(next, "::"))
            break;
        namespace_link *link;
        NEED(link = NEW(scanner->arena, namespace_link, 1));
        *link = (namespace_link){name.kind == TOKEN_NAME ? name.text : bytes_of(""), scanner->position.depth, within};
        within = link;
        if (token_is(next, "{")) {
            scanner->position.within = within;
            break;
        }
    }
    return KILN_OK;
}

/* Reads a type and its name, up to the first token that is no word, star or "::". The name is the last word that is no
 * part of the type. What follows a template's arguments is read by a further call. */
static void read_words(declarator *found, bool *has_type, lexer *rest)
{
    token before = {0};
    for (int count = 0; count < LONGEST_TYPE; count++) {
        token token = lexer_peek(*rest);
        if (token.kind != TOKEN_NAME && !word_is_among(token.text, " * :: "))
            return;
        found->stars += token_is(token, "*");
        if (token.kind == TOKEN_NAME && !word_is_among(token.text, qualifiers)) {
            if (*has_type && !word_is_among(token.text, built_in_types) && !token_is(before, "::"))
                found->name = token.text;
            *has_type = true;
            if (!token_is(token, "std") && found->word_count++ < DECLARATOR_MAX_WORDS)
                found->words[found->word_count - 1] = token.text;
        }
        before = lexer_next(rest);
    }
}

/* Reads a declarator's names, stars and `::`. They are kept as its type only if the declarator ends there, or goes on
 * with an extent or a value. */
static declarator read_declarator(bool *has_type, lexer *rest)
{
    declarator found = {.name = bytes_of("")};
    read_words(&found, has_type, rest);
    token next = lexer_peek(*rest);
    found.stars += token_is(next, "[");
    if (found.word_count > DECLARATOR_MAX_WORDS || !word_is_among(next.text, " , ) ; [ = { "))
        found.word_count = 0;
    else if (found.word_count > 0 && found.words[found.word_count - 1].data == found.name.data)
        found.word_count--;
    return found;
}

/* Reads to the comma or parenthesis that ends a parameter. */
static token read_parameter(declarator *parameter, lexer *rest)
{
    bool has_type = false, in_default = false;
    int depth = 0, groups = 0; /* the parentheses of `float (*rows)[4]` hide nothing */
    int angles = 0;            /* one within other brackets, or that nothing closes, is a comparison */
    *parameter = read_declarator(&has_type, rest);
    token token;
    for (int count = 0; (token = lexer_next(rest)).kind != TOKEN_END && count < LONGEST_DECLARATION; count++) {
        if (depth == 0 && groups == 0 && ((angles == 0 && token_is(token, ",")) || token_is(token, ")")))
            return token;
        if (depth + angles == 0 && token_is(token, "(") && word_is_among(lexer_peek(*rest).text, " * & "))
            groups++;
        else if (depth == 0 && token_is(token, ")"))
            groups--;
        else if (token.kind == TOKEN_MARK) {
            depth += word_is_among(token.text, " ( [ { ") - word_is_among(token.text, " ) ] } ");
            if (depth == 0 && !in_default)
                angles += token_is(token, "<") - (angles > 0 && token_is(token, ">"));
            in_default |= depth + angles == 0 && token_is(token, "=");
        }
        if (depth + angles == 0 && !in_default) {
            bytes name = read_declarator(&has_type, rest).name;
            parameter->name = name.size > 0 ? name : parameter->name;
        }
    }
    return (struct token){TOKEN_END};
}

static kiln_status read_parameters(declarators *parameters, arena *arena, lexer *rest)
{
    token end;
    do {
        declarator parameter;
        end = read_parameter(&parameter, rest);
        NEED(PUSH(arena, parameters, parameter));
    } while (token_is(end, ",") && parameters->count < LONGEST_DECLARATION);
    return KILN_OK;
}

static kiln_status read_variable(scanner *scanner, lexer rest)
{
    declarator variable = read_declarator(&(bool){false}, &rest);
    if (variable.word_count > 0 && variable.name.size > 0)
        NEED(PUSH(scanner->arena, &scanner->outline->variables, variable));
    return KILN_OK;
}

/* A define may name a kernel or a namespace. */
static char *name_after_defines(const scanner *scanner, bytes name)
{
    for (size_t i = 0; i < scanner->defines.count; i++) {
        const char *define = scanner->defines.items[i];
        if (bytes_equal(define_name(define), name) && define[name.size] == '=')
            return arena_string(scanner->arena, define + name.size + 1);
    }
    return arena_copy(scanner->arena, name.data, name.size);
}

static kiln_status qualify(outline_kernel *kernel, scanner *scanner, builder *name, const namespace_link *within)
{
    if (!within)
        return KILN_OK;
    TRY(qualify(kernel, scanner, name, within->outer));
    const char *part;
    NEED((part = name_after_defines(scanner, within->name)) && PUSH(scanner->arena, &kernel->namespaces, part));
    builder_format(name, "%s%s", part, *part ? "::" : "");
    return KILN_OK;
}

static kiln_status add_kernel(scanner *scanner, outline_prototype prototype)
{
    outline_kernel kernel = {.is_template = scanner->in_template};
    for (size_t i = 0; i < prototype.parameters.count; i++) {
        bytes name = prototype.parameters.items[i].name;
        const char *copy;
        NEED((copy = arena_copy(scanner->arena, name.data, name.size)) &&
             PUSH(scanner->arena, &kernel.parameter_names, copy));
    }
    builder qualified = {.arena = scanner->arena};
    bytes text;
    NEED(kernel.bare_name = name_after_defines(scanner, prototype.name));
    TRY(qualify(&kernel, scanner, &qualified, scanner->position.within));
    builder_string(&qualified, kernel.bare_name);
    TRY(builder_finish(&qualified, &text));
    kernel.name = text.data;
    NEED(PUSH(scanner->arena, &scanner->outline->kernels, kernel));
    return KILN_OK;
}

/* The kernel's own parentheses are those before its body or semicolon. Any others belong to attributes. */
static kiln_status read_kernel(scanner *scanner, lexer rest)
{
    bool is_found = false;
    token name = {0};
    for (int count = 0; count < LONGEST_DECLARATION; count++) {
        token token = lexer_next(&rest);
        if (token.kind == TOKEN_END || word_is_among(token.text, " { ; __global__ "))
            break;
        if (token_is(token, "(")) {
            outline_prototype prototype = {name.text};
            TRY(read_parameters(&prototype.parameters, scanner->arena, &rest));
            NEED(PUSH(scanner->arena, &scanner->outline->prototypes, prototype));
            struct token next = lexer_peek(rest);
            bool is_last = word_is_among(next.text, " { ; noexcept - ") || next.kind == TOKEN_DIRECTIVE;
            if (is_last && !is_found && name.kind == TOKEN_NAME && !string_starts(name.text.data, "__launch_bounds__"))
                TRY(add_kernel(scanner, prototype));
            is_found |= is_last;
        }
        name = token;
    }
    return KILN_OK;
}

static void read_mark(scanner *scanner, char mark)
{
    position *position = &scanner->position;
    position->depth += (mark == '{') - (mark == '}');
    while (mark == '}' && position->within && position->within->depth >= position->depth)
        position->within = position->within->outer;
    scanner->in_template &= mark != ';' && mark != '{' && mark != '}';
    scanner->in_typedef &= mark != ';';
    scanner->in_enum &= mark != ';' && mark != '}' && mark != '(' && mark != ')';
}

static kiln_status read_file(scanner *scanner, bytes text)
{
    scanner->position = (position){0};
    scanner->conditionals.count = 0;
    lexer rest = lexer_of_file(text);
    for (token token; (token = lexer_next(&rest)).kind != TOKEN_END;) {
        if (token.kind == TOKEN_DIRECTIVE) {
            TRY(read_directive(scanner, lexer_of_directive(token)));
            continue;
        }
        TRY(note_token(scanner, token, rest, 0));
        scanner->in_template |= token_is(token, "template");
        scanner->in_typedef |= token_is(token, "typedef");
        scanner->in_enum |= token_is(token, "enum");
        if (token.kind == TOKEN_MARK)
            read_mark(scanner, token.text.data[0]);
        else if (token_is(token, "namespace"))
            TRY(open_namespace(scanner, rest));
        else if (token_is(token, "__global__"))
            TRY(read_kernel(scanner, rest));
        else if (token_is(token, "__constant__") || token_is(token, "__device__"))
            TRY(read_variable(scanner, rest));
    }
    return KILN_OK;
}

kiln_status outline_read(outline *outline, arena *arena, const source *source, strings defines, strings kernels)
{
    *outline = (struct outline){0};
    scanner scanner = {outline, arena, defines, .lists_names = true};
    for (size_t i = 0; i < defines.count; i++) {
        TRY(note_name(&scanner, define_name(defines.items[i]), NAME_DECLARED));
        TRY(note_phrase(&scanner, lexer_of_phrase(bytes_of(strchr(defines.items[i], '=') + 1)), NAME_IN_VALUE));
    }
    for (size_t i = 0; i < kernels.count; i++)
        TRY(note_phrase(&scanner, lexer_of_phrase(bytes_of(kernels.items[i])), NAME_IN_VALUE));
    for (size_t i = 0; i < source->files.count; i++)
        TRY(read_file(&scanner, source->files.items[i].text));
    return KILN_OK;
}

kiln_status outline_read_declarations(outline *outline, arena *arena, bytes text)
{
    *outline = (struct outline){0};
    return read_file(&(scanner){outline, arena}, text);
}
