#include "source/computed_include.h"

/* Past this or MACROS_MAX_TRIALS, some names are missed. That is safe: the compiler then fails to open the header, and
 * never reads one that the cache's key does not cover. */
enum { MAX_STEPS = 4096 };

kiln_status macros_add_file(macros *macros, bytes text)
{
    lexer file = lexer_of_file(text);
    for (token token; (token = lexer_next(&file)).kind != TOKEN_END;) {
        if (token.kind != TOKEN_DIRECTIVE)
            continue;
        lexer directive = lexer_of_directive(token);
        if (token_is(lexer_next(&directive), "define"))
            TRY(macros_add_directive(macros, directive));
    }
    return KILN_OK;
}

/* Steps to the next combination of definitions, among the macros that the trial used. False once every choice has been
 * tried. */
static bool choose_next(expansion *expansion)
{
    for (size_t i = expansion->consulted.count; i-- > 0;) {
        macro *macro = expansion->consulted.items[i];
        macro->chosen = (macro->chosen + 1) % macro->definitions.count;
        if (macro->chosen > 0)
            return true;
    }
    return false;
}

static kiln_status add_header_name(strings *names, arena *arena, tokens expanded)
{
    ARENA(scratch);
    builder out = {.arena = &scratch};
    bytes text;
    tokens_spell(&out, expanded.items, expanded.count);
    TRY(builder_finish(&out, &text));
    lexer phrase = lexer_of_phrase(text);
    bytes name = lexer_header_name(&phrase);
    return name.size > 0 ? strings_add_once(names, arena, name) : KILN_OK;
}

kiln_status macros_expand_header_name(strings *names, macros *macros, lexer operand)
{
    tokens in = {0};
    TRY(lexer_collect(&in, macros->arena, operand));
    for (int trial = 0; trial < MACROS_MAX_TRIALS; trial++) {
        ARENA(scratch);
        expansion expansion = {macros, &scratch, &scratch, MAX_STEPS};
        tokens out = {0};
        TRY(expansion_run(&out, &expansion, in));
        TRY(add_header_name(names, macros->arena, out));
        if (!choose_next(&expansion))
            break;
    }
    return KILN_OK;
}
