/* Reading a source from its file or text. */
#include "base/file.h"
#include "cuda/fatbin.h"
#include "source/include.h"
#include "source/lexer.h"

enum { MOST_LINKED = 1024, LARGEST_LINKED = 1 << 30 };

static bool names_its_file(bytes text)
{
    for (const char *at = text.data; (at = strstr(at, "assert")); at++)
        if (at == text.data || at[-1] != '_')
            return true;
    return strstr(text.data, "__FILE__");
}

/* Whether the file's name can show in the compiled code, through `assert`, `__FILE__` or line information. If not, it
 * is left out of the key, so that a file and the same text in a string share their artifacts and records. */
static bool name_shows(const source *source)
{
    for (size_t i = 0; i < source->files.count; i++)
        if (names_its_file(source->files.items[i].text))
            return true;
    return options_find(source->options, "--generate-line-info") || options_find(source->options, "--device-debug");
}

static kiln_status read_main_file(source_file *file, arena *arena, const source_desc *desc)
{
    if (!desc->text == !desc->path)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "give a source's text or its path, and not both");
    NEED(file->path = arena_string(arena, desc->path ? desc->path : desc->name ? desc->name : "source.cu"));
    file->name = path_name(file->path);
    return source_file_fill(file, arena, desc->text, SOURCE_MAX_BYTES);
}

static bool is_ptx(bytes text)
{
    lexer rest = lexer_of_file(text);
    return token_is(lexer_next(&rest), ".") && token_is(lexer_next(&rest), "version");
}

/* Fills `source` where it is compiled code. Otherwise it leaves that alone, and gives the text. */
static kiln_status read_linked(source *source, const char **text, arena *arena, const source_desc *desc)
{
    source_file file = {SOURCE_COMPILED_NAME, .text.size = desc->text_size};
    NEED(file.path = arena_string(arena, desc->path ? desc->path : desc->name));
    if (desc->text && file.text.size == 0)
        file.text.size = strlen(desc->text);
    if (desc->text)
        NEED(file.text.data = arena_copy(arena, desc->text, file.text.size));
    else
        TRY(file_read(&file.text, arena, desc->path, LARGEST_LINKED));
    if (code_format_of(file.text) == FORMAT_TEXT) {
        while (file.text.size > 0 && file.text.data[file.text.size - 1] == '\0')
            file.text.size--;
        if (strlen(file.text.data) < file.text.size)
            return FAIL_AT(
                KILN_ERROR_BAD_FORMAT, (location){file.path},
                "cannot link this file. Give CUDA source, PTX, a cubin, a fatbin, an object, an archive or LTO-IR");
        TRY(bytes_clean_text(&file.text, arena, file.text));
        *text = file.text.data;
        if (!is_ptx(file.text))
            return KILN_OK;
    }
    NEED(PUSH(arena, &source->files, file));
    return source_make_key(source);
}

/* Adds the macros that options imply, such as _OPENMP for -fopenmp, but only those that the source mentions. The option
 * then changes no other source's key. */
static kiln_status add_implied_defines(source *source, arena *arena, strings implied)
{
    for (size_t i = 0; i < implied.count; i++) {
        bytes name = define_name(implied.items[i]);
        bool is_mentioned = false;
        for (const source_file *file = source->files.items; file < source->files.items + source->files.count; file++)
            is_mentioned |= memmem(file->text.data, file->text.size, name.data, name.size) != NULL;
        if (is_mentioned && !options_undefine(source->options, name))
            NEED(PUSH(arena, &source->defines, implied.items[i]));
    }
    return KILN_OK;
}

static kiln_status load_text(source *source, arena *arena, const source_desc *desc)
{
    compile_options options;
    TRY(options_read(&options, arena, desc->options));
    TRY(options_add_lto(&options, arena, desc->lto));
    *source = (struct source){.options = options.flags, .defines = options.defines};

    source_file main = {0};
    TRY(read_main_file(&main, arena, desc));
    NEED(PUSH(arena, &source->files, main));
    TRY(includes_follow(source, arena, desc, &options));
    TRY(add_implied_defines(source, arena, options.implied));
    if (!desc->is_linked && !name_shows(source) && !source_path_of(source, bytes_of("source.cu")))
        source->files.items[0].name = "source.cu";
    return source_make_key(source);
}

static kiln_status load_from_files(source *source, arena *arena, const source_desc *desc, void *unused)
{
    (void)unused;
    source_desc own = *desc;
    *source = (struct source){0};
    if (desc->is_linked) {
        TRY(read_linked(source, &own.text, arena, desc));
        own.name = desc->path ? desc->path : desc->name;
        own.path = NULL;
    }
    return source->files.count > 0 ? KILN_OK : load_text(source, arena, &own);
}

kiln_status source_load_with(source *source, arena *arena, const source_desc *desc, source_loader *load, void *user)
{
    source_desc own = *desc;
    own.link = NULL;
    TRY(load(source, arena, &own, user));
    own.is_linked = true;
    for (const kiln_link_input *input = desc->link; input && input->name; input++) {
        if (source->linked.count == MOST_LINKED)
            return FAIL(KILN_ERROR_LIMIT, "at most %d files can be linked. Put some in an archive", MOST_LINKED);
        struct source other;
        own.text = input->data;
        own.text_size = input->size;
        own.path = input->data ? NULL : input->name;
        own.name = input->name;
        TRY(load(&other, arena, &own, user));
        NEED(PUSH(arena, &source->linked, other));
        source->follows_macros |= other.follows_macros;
    }
    return source->linked.count > 0 ? source_make_key(source) : KILN_OK;
}

kiln_status source_load(source *source, arena *arena, const source_desc *desc)
{
    return source_load_with(source, arena, desc, load_from_files, NULL);
}
