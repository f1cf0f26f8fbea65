#include "compile/checked.h"

#include "check/rewrite/rewrite.h"
#include "compile/assemble.h"
#include "compile/attempt.h"
#include "compile/link.h"
#include "source/lexer.h"

#define PTX_SOURCE_NAME "<PTX>"

static kiln_status note_word(table *lines, arena *arena, const source_file *file, int number, bytes word)
{
    char *place, *name;
    NEED(place = arena_format(arena, "%d:%s", number, file->name));
    NEED(name = arena_copy(arena, word.data, word.size));
    NEED(table_put(lines, arena, bytes_of(place), name));
    return KILN_OK;
}

/* Lists the lines that return, and those that call pow or fmod, which give a NaN for some arguments. A line that
 * mentions NaN or reinterprets bits is not among the latter, since it may make one on purpose. */
static kiln_status gather_file(guard_hints *hints, arena *arena, const source_file *file)
{
    NEED(PUSH(arena, &hints->user_files, file->name));
    bytes rest = file->text, line;
    for (int number = 1; !string_is(file->name, SOURCE_COMPILED_NAME) && next_line(&line, &rest); number++) {
        bool means_nan = bytes_hold(line, "NAN") || bytes_hold(line, "nan(") || bytes_hold(line, "nanf(") ||
                         bytes_hold(line, "NaN") || bytes_hold(line, "_as_");
        lexer words = lexer_of_phrase(line);
        for (token word; (word = lexer_next(&words)).kind != TOKEN_END;) {
            if (token_is(word, "return"))
                TRY(note_word(&hints->returns, arena, file, number, word.text));
            bool is_remainder = word_is_among(word.text, " fmod fmodf remainder remainderf remquo remquof ");
            if (means_nan || !(is_remainder || word_is_among(word.text, " pow powf ")) ||
                !token_is(lexer_peek(words), "("))
                continue;
            hints->has_remainders |= is_remainder;
            TRY(note_word(&hints->partial_functions, arena, file, number, word.text));
        }
    }
    return KILN_OK;
}

static kiln_status gather_hints(guard_hints *hints, arena *arena, const artifact *artifact, const source *source)
{
    *hints = (guard_hints){0};
    for (size_t i = 0; i < source->files.count && !checked_source_is_ptx(source); i++)
        TRY(gather_file(hints, arena, &source->files.items[i]));
    for (const struct source *other = source->linked.items; other < source->linked.items + source->linked.count;
         other++)
        for (size_t i = 0; i < other->files.count; i++)
            TRY(gather_file(hints, arena, &other->files.items[i]));
    for (size_t i = 0; i < artifact->kernels.count; i++)
        NEED(PUSH(arena, &hints->kernels, &artifact->kernels.items[i].info));
    return KILN_OK;
}

static kiln_status guard(artifact *artifact, arena *arena, const kiln_compiler_info *compiler, const request *request)
{
    ARENA(scratch);
    ptx_module module;
    guard_hints hints;
    guard_map map;
    bytes ptx, cubin = bytes_of("");
    TRY(ptx_parse(&module, &scratch, artifact->ptx));
    TRY(link_check_whole(&module, request->source));
    TRY(gather_hints(&hints, &scratch, artifact, request->source));
    TRY(guard_rewrite(&ptx, &map, &scratch, &module, &hints, request->checked));
    if (compiler)
        TRY(assemble_ptx(&cubin, &scratch, compiler, request, &module, ptx));
    TRY(guard_map_put(&artifact->guards, arena, &map));
    NEED(ptx.data = arena_copy(arena, ptx.data, ptx.size));
    NEED(cubin.data = arena_copy(arena, cubin.data, cubin.size));
    artifact->ptx = ptx;
    artifact->cubin = cubin;
    return KILN_OK;
}

kiln_status checked_rewrite(artifact *artifact, arena *arena, const kiln_compiler_info *compiler,
                            const request *request)
{
    kiln_status status = guard(artifact, arena, compiler, request);
    if (status == KILN_OK || status == KILN_ERROR_OUT_OF_MEMORY)
        return status;
    NEED(!log_blames_memory(error_text()));
    return guard_map_put(&artifact->guards, arena, &(guard_map){.obstacle = error_text()});
}

kiln_status checked_source_from_ptx(source *source, arena *arena, const char *name, bytes ptx)
{
    *source = (struct source){.key = digest_of(ptx)};
    NEED(PUSH(arena, &source->files, (source_file){PTX_SOURCE_NAME, name, ptx}));
    return KILN_OK;
}

bool checked_source_is_ptx(const source *source)
{
    return string_is(source->files.items[0].name, PTX_SOURCE_NAME);
}
