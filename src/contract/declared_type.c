/* Types from the source's text, so that they are known before any compile. A compile has the last word. */
#include "contract/parse.h"
#include "source/outline.h"

static kiln_status take_type(symbol *symbol, arena *arena, const declarator *found)
{
    if (symbol->type || symbol->is_list || found->word_count == 0)
        return KILN_OK;
    builder out = {.arena = arena};
    for (int i = 0; i < found->word_count; i++)
        builder_format(&out, "%s%.*s", i ? " " : "", BYTES_ARGS(found->words[i]));
    bytes type;
    TRY(builder_finish(&out, &type));
    symbol->type = type.data;
    return KILN_OK;
}

static kiln_status take_parameters(const pass *pass, arena *arena, const outline *outline)
{
    for (size_t i = 0; i < outline->prototypes.count; i++) {
        const outline_prototype *prototype = &outline->prototypes.items[i];
        if (!bytes_is(prototype->name, pass->plain_name))
            continue;
        for (size_t j = 0; j < MIN(prototype->parameters.count, pass->arguments.count); j++) {
            const pass_argument *argument = &pass->arguments.items[j];
            const declarator *found = &prototype->parameters.items[j];
            if (argument->symbol->first_use == argument && found->stars == (argument->symbol->kind != SYMBOL_SCALAR))
                TRY(take_type(argument->symbol, arena, found));
        }
    }
    return KILN_OK;
}

/* Whether a variable's elements are pointers. A declarator counts an array's brackets as one star, so that one is taken
 * off. */
static bool holds_pointers(const declarator *variable, bytes source)
{
    const char *after = variable->name.data + variable->name.size;
    lexer rest = lexer_of_phrase((bytes){after, (size_t)(source.data + source.size - after)});
    return variable->stars > token_is(lexer_next(&rest), "[");
}

/* Declarations may differ, as in the branches of an #if. The text does not say which holds, so the type stays unknown.
 */
static kiln_status take_variable(symbol *constant, arena *arena, const outline *outline, bytes source)
{
    for (size_t i = 0; i < outline->variables.count; i++) {
        const declarator *variable = &outline->variables.items[i];
        if (!bytes_is(variable->name, constant->name))
            continue;
        const char *earlier = constant->type;
        constant->type = holds_pointers(variable, source) ? "unsigned long long" : NULL;
        TRY(take_type(constant, arena, variable));
        if (!constant->type || (earlier && !string_is(earlier, constant->type))) {
            constant->type = NULL;
            break;
        }
    }
    return KILN_OK;
}

kiln_status declared_types_take(contract *contract, arena *arena, bytes source)
{
    ARENA(temporary);
    outline outline;
    TRY(outline_read_declarations(&outline, &temporary, source));
    for (size_t i = 0; i < contract->sections.count; i++)
        for (size_t j = 0; j < contract->sections.items[i].passes.count; j++)
            TRY(take_parameters(&contract->sections.items[i].passes.items[j], arena, &outline));
    for (size_t i = 0; i < contract->symbols.count; i++)
        if (contract->symbols.items[i]->kind == SYMBOL_CONSTANT && !contract->symbols.items[i]->type)
            TRY(take_variable(contract->symbols.items[i], arena, &outline, source));
    return KILN_OK;
}
