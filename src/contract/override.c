/* A source that was written for nvcc fixes its tile with #define. The contract's value has to win. */
#include "contract/parse.h"

static bool is_macro_name(const contract *contract, bytes name)
{
    for (size_t i = 0; i < contract->symbols.count; i++)
        if (symbol_is_macro(contract->symbols.items[i]) && bytes_is(name, contract->symbols.items[i]->name))
            return true;
    return false;
}

/* The name after `#directive`; nothing for any other line. */
static bytes subject_of(lexer line, const char *directive)
{
    return lexer_accept(&line, "#") && lexer_accept(&line, directive) ? line.token.text : (bytes){0};
}

static bool is_undefined_later(lexer text, bytes name)
{
    while (!lexer_ended(&text))
        if (bytes_equal(subject_of(lexer_take_line(&text), "undef"), name))
            return true;
    return false;
}

kiln_status contract_override(bytes *text, arena *arena, const contract *contract)
{
    if (!memmem(text->data, text->size, "define", strlen("define")))
        return KILN_OK;
    ARENA(temporary);
    named_text prepared;
    TRY(text_prepare(&prepared, &temporary, (named_text){NULL, *text}));
    char *edited = NULL;
    bytes guarded = {0};
    for (lexer rest = lexer_open(prepared); !lexer_ended(&rest);) {
        lexer line = lexer_take_line(&rest);
        bytes name = subject_of(line, "define");
        bool is_in_the_way = name.size > 0 && name.data[name.size] != '(' && !bytes_equal(name, guarded) &&
                             is_macro_name(contract, name) && !is_undefined_later(rest, name);
        guarded = subject_of(line, "ifndef");
        if (!is_in_the_way)
            continue;
        NEED(edited || (text->data = edited = arena_copy(arena, text->data, text->size)));
        for (ptrdiff_t at = line.at - prepared.text.data; at < line.end - prepared.text.data; at++)
            edited[at] = edited[at] == '\n' ? '\n' : ' ';
    }
    return KILN_OK;
}
