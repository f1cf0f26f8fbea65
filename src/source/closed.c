#include "source/closed.h"

#include "source/lexer.h"
#include "source/outline.h"
#include "source/pragma.h"

static kiln_status keep_pragmas(builder *out, const source_file *files)
{
    ARENA(scratch);
    pragma_lines pragmas;
    TRY(pragmas_list(&pragmas, &scratch, files, false, SIZE_MAX));
    for (size_t i = 0; i < pragmas.count; i++) {
        lexer line = lexer_of_phrase(pragmas.items[i].text);
        builder_string(out, "#pragma kiln");
        for (token word; (word = lexer_next(&line)).kind != TOKEN_END;)
            builder_format(out, "%s%.*s", word.spaced ? " " : "", BYTES_ARGS(word.text));
        builder_string(out, "\n");
    }
    return KILN_OK;
}

/* Writes a declarator so that the outline reads it back the same. One whose type the outline did not understand gets
 * `other<int>`, which it does not understand either. */
static void keep_declarator(builder *out, const declarator *declared, bytes text)
{
    const char *after = declared->name.data + declared->name.size;
    bool is_array = declared->name.size > 0 && declared->stars > 0 &&
                    token_is(lexer_peek(lexer_of_phrase((bytes){after, (size_t)(text.data + text.size - after)})), "[");
    for (int i = 0; i < declared->word_count; i++)
        builder_format(out, "%.*s ", BYTES_ARGS(declared->words[i]));
    builder_string(out, declared->word_count == 0 ? "other<int> " : "");
    for (int i = is_array; i < declared->stars; i++)
        builder_string(out, "*");
    builder_format(out, "%.*s", BYTES_ARGS(declared->name.size > 0 ? declared->name : bytes_of("unnamed")));
    builder_string(out, is_array ? "[]" : "");
}

static kiln_status keep_declarations(builder *out, bytes text)
{
    ARENA(scratch);
    outline outline;
    TRY(outline_read_declarations(&outline, &scratch, text));
    for (size_t i = 0; i < outline.variables.count; i++) {
        builder_string(out, "__device__ ");
        keep_declarator(out, &outline.variables.items[i], text);
        builder_string(out, ";\n");
    }
    for (size_t i = 0; i < outline.prototypes.count; i++) {
        const outline_prototype *prototype = &outline.prototypes.items[i];
        builder_format(out, "__global__ void %.*s(", BYTES_ARGS(prototype->name));
        for (size_t k = 0; k < prototype->parameters.count; k++) {
            builder_string(out, k > 0 ? ", " : "");
            keep_declarator(out, &prototype->parameters.items[k], text);
        }
        builder_string(out, ") {}\n");
    }
    return KILN_OK;
}

kiln_status source_close(source *closed, arena *arena, const source *original)
{
    const source_file *main = original->files.items;
    source_file file = {main->name, main->path};
    builder out = {.arena = arena};
    if (!source_is_compiled(original)) {
        TRY(keep_pragmas(&out, main));
        TRY(keep_declarations(&out, main->text));
    }
    TRY(builder_finish(&out, &file.text));
    *closed = (source){.options = original->options,
                       .defines = original->defines,
                       .follows_macros = original->follows_macros,
                       .is_closed = true,
                       .identity = original->identity};
    NEED(PUSH(arena, &closed->files, file));
    return source_make_key(closed);
}
