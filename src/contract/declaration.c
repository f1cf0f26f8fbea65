/* Types from the source's text, so that they are known before any compile. A compile has the last word. */
#include "contract/parse.h"

element element_named(const char *name)
{
    static const struct {
        const char *stem;
        kiln_type lane;
    } vectors[] = {
        {"char", KILN_I8},      {"uchar", KILN_U8},      {"short", KILN_I16},        {"ushort", KILN_U16},
        {"int", KILN_I32},      {"uint", KILN_U32},      {"long", KILN_I64},         {"ulong", KILN_U64},
        {"longlong", KILN_I64}, {"ulonglong", KILN_U64}, {"float", KILN_F32},        {"double", KILN_F64},
        {"half", KILN_F16},     {"__half", KILN_F16},    {"nv_bfloat16", KILN_BF16}, {"__nv_bfloat16", KILN_BF16}};
    kiln_type type = kiln_type_from_name(name);
    for (size_t i = 0; name && !type && i < COUNT(vectors); i++) {
        const char *lanes = string_starts(name, vectors[i].stem) ? name + strlen(vectors[i].stem) : "";
        if (*lanes >= '1' && *lanes <= '4' && !lanes[1])
            return (element){vectors[i].lane, kiln_type_size(vectors[i].lane) * (size_t)(*lanes - '0')};
    }
    return (element){type, kiln_type_size(type)};
}

enum { MAX_WORDS = 6 };

/* `const unsigned short *__restrict__ matrix`: the words that matter, the name last. */
typedef struct declarator {
    bytes words[MAX_WORDS];
    int word_count, stars;
    bool is_plain, is_named;
} declarator;

static bool is_among(const lexer *lexer, const char *const *words)
{
    while (*words && !lexer_is(lexer, *words))
        words++;
    return *words != NULL;
}

/* Reads up to the `,`, `)`, `;` or brace that ends it. */
static declarator read_declarator(lexer *lexer)
{
    static const char *const qualifiers[] = {"const",  "volatile", "__restrict__", "__restrict",   "__grid_constant__",
                                             "struct", "static",   "__device__",   "__constant__", "std",
                                             "::",     NULL};
    declarator found = {.is_plain = true};
    bool is_over = false;
    for (int depth = 0; !lexer_ended(lexer) && !is_among(lexer, KILN_LIST(";", "{", "}")); lexer_take(lexer)) {
        if (depth <= 0 && (lexer_is(lexer, ",") || lexer_is(lexer, ")")))
            break;
        depth += lexer_is(lexer, "(") + lexer_is(lexer, "<") - lexer_is(lexer, ")") - lexer_is(lexer, ">") -
                 2 * lexer_is(lexer, ">>");
        if (is_over || is_among(lexer, qualifiers))
            continue;
        is_over = lexer_is(lexer, "[") || lexer_is(lexer, "=");
        if (lexer_is(lexer, "*") || lexer_is(lexer, "[")) {
            found.stars++;
            found.is_named &= is_over;
        } else if (lexer->token.kind == TOKEN_NAME && found.word_count < MAX_WORDS) {
            found.is_named = found.word_count > 0;
            found.words[found.word_count++] = lexer->token.text;
        } else {
            found.is_plain &= is_over;
        }
    }
    return found;
}

static kiln_status take_type(symbol *symbol, arena *arena, const declarator *found)
{
    int count = found->word_count - found->is_named;
    if (symbol->type || !found->is_plain || count == 0)
        return KILN_OK;
    builder out = {.arena = arena};
    for (int i = 0; i < count; i++)
        builder_format(&out, "%s%.*s", i ? " " : "", BYTES_ARGS(found->words[i]));
    bytes type;
    TRY(builder_finish(&out, &type));
    symbol->type = type.data;
    return KILN_OK;
}

static kiln_status take_parameter(contract *contract, arena *arena, bytes kernel, size_t position,
                                  const declarator *found)
{
    for (size_t i = 0; i < contract->sections.count; i++) {
        const section *section = &contract->sections.items[i];
        for (const pass *pass = section->passes.items; pass < section->passes.items + section->passes.count; pass++) {
            if (position >= pass->arguments.count || !bytes_is(kernel, pass->plain_name))
                continue;
            const pass_argument *argument = &pass->arguments.items[position];
            if (argument->symbol->first_use == argument && found->stars == (argument->symbol->kind != SYMBOL_SCALAR))
                TRY(take_type(argument->symbol, arena, found));
        }
    }
    return KILN_OK;
}

static bool is_kernel(const contract *contract, bytes name)
{
    for (size_t i = 0; i < contract->sections.count; i++)
        for (size_t j = 0; j < contract->sections.items[i].passes.count; j++)
            if (bytes_is(name, contract->sections.items[i].passes.items[j].plain_name))
                return true;
    return false;
}

/* From just after `__global__`, past whatever attributes precede the name. */
static kiln_status read_kernel(contract *contract, arena *arena, lexer *lexer)
{
    while (!lexer_ended(lexer) && !is_among(lexer, KILN_LIST(";", "{", "}"))) {
        token name = lexer_take(lexer);
        if (!lexer_is(lexer, "(") || !is_kernel(contract, name.text))
            continue;
        for (size_t position = 0; position < CONTRACT_MAX_OPERANDS && lexer_accept(lexer, position ? "," : "(");
             position++) {
            declarator found = read_declarator(lexer);
            TRY(take_parameter(contract, arena, name.text, position, &found));
        }
        break;
    }
    return KILN_OK;
}

static kiln_status read_variable(contract *contract, arena *arena, lexer *lexer)
{
    declarator found = read_declarator(lexer);
    symbol *constant = found.is_named ? contract_find(contract, 0, found.words[found.word_count - 1]) : NULL;
    return constant && constant->kind == SYMBOL_CONSTANT ? take_type(constant, arena, &found) : KILN_OK;
}

kiln_status declarations_read(contract *contract, arena *arena, named_text source)
{
    for (lexer lexer = lexer_open(source); !lexer_ended(&lexer);) {
        if (lexer_is(&lexer, "#"))
            lexer_take_line(&lexer);
        else if (lexer_accept(&lexer, "__global__"))
            TRY(read_kernel(contract, arena, &lexer));
        else if (lexer_is(&lexer, "__constant__") || lexer_is(&lexer, "__device__"))
            TRY(read_variable(contract, arena, &lexer));
        else
            lexer_take(&lexer);
    }
    return KILN_OK;
}
