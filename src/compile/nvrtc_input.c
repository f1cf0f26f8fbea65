#include "compile/nvrtc_input.h"

#include "compile/defines.h"
#include "compile/int64.h"
#include "compile/macro_need.h"
#include "compile/macro_stack.h"
#include "compile/system_header.h"
#include "source/include.h"
#include "source/options.h"

typedef struct writer {
    nvrtc_input *input;
    arena *arena;
    const nvrtc_input_desc *desc;
    const source_file *file;
    int line;
    int depth;                    /* of the braces in this file */
    bool has_c_block, in_c_block; /* extern "C" {: anywhere so far, and as the outermost brace here */
    table stacks;                 /* of the macros that are pushed */
    struct computed {
        bool has_folder[2], has_names;
    } * computed; /* for each file, the headers made so far for its computed includes. `has_folder` is indexed by
                     is_in_c */
} writer;

/* For a header that serves several directives, each of which sets __kiln_line. */
enum { LINE_OF_ITS_DIRECTIVE = 0 };

static void write_line_number(builder *out, int line, const char *name)
{
    builder_format(out, line == LINE_OF_ITS_DIRECTIVE ? "#line __kiln_line \"" : "#line %d \"", line);
    for (; *name; name++)
        builder_format(out, *name == '"' || *name == '\\' ? "\\%c" : "%c", *name == '\n' ? ' ' : *name);
    builder_string(out, "\"\n");
}

static kiln_status add_header(writer *writer, const char *name, builder *text)
{
    bytes finished;
    TRY(builder_finish(text, &finished));
    NEED(name && PUSH(writer->arena, &writer->input->header_names, name));
    NEED(PUSH(writer->arena, &writer->input->header_texts, finished.data));
    return KILN_OK;
}

/* Puts the lines in a header and writes one #include of it, so that the file's lines keep their numbers. */
static kiln_status write_as_header(writer *writer, builder *out, builder *lines)
{
    const char *name;
    NEED(name = arena_format(writer->arena, INPUT_FOLDER "line%zu", writer->input->header_names.count));
    builder_format(out, "#include \"%s\"", name);
    return add_header(writer, name, lines);
}

/* NVRTC precompiles nothing that has a #line. So a file that the head reaches has none, and goes by its own name. */
static bool is_in_head(const writer *writer, const source_file *file)
{
    return writer->desc->head && writer->desc->head->has_file[file - writer->desc->source->files.items];
}

/* Hides the defines from a system header, or brings them back. A file of the head may be read before the late defines
 * exist, so there those are handled only once the head has ended. */
static void write_hiding(const writer *writer, builder *out, bool hide)
{
    strings defines = writer->desc->defines;
    size_t late = is_in_head(writer, writer->file) ? writer->desc->head->late_count : 0;
    defines_write_hiding(out, defines, late, hide);
    builder_string(out, late > 0 ? "#ifdef __kiln_after_head\n" : "");
    defines_write_hiding(out, (strings){defines.items, late}, 0, hide);
    builder_string(out, late > 0 ? "#endif\n" : "");
}

static void write_place(const writer *writer, builder *out, int line)
{
    if (!is_in_head(writer, writer->file))
        write_line_number(out, line, writer->file->name);
}

static const char *file_header_name(const writer *writer, size_t index)
{
    const source_file *file = &writer->desc->source->files.items[index];
    return is_in_head(writer, file) ? file->name : arena_format(writer->arena, INPUT_FOLDER "file%zu", index);
}

/* The #include that NVRTC follows to the header. */
static void write_target(const writer *writer, builder *out, source_include include)
{
    if (include.file != SOURCE_NOT_THE_USERS) {
        const char *name = file_header_name(writer, include.file);
        out->failed |= !name;
        builder_format(out, "#include \"%s\"\n", name ? name : "");
        return;
    }
    const embedded_file *own = system_header(include_name(include));
    builder_format(out, own ? "#include <%s>\n" : "#include %s\n",
                   own ? system_header_spelling(own) : include.spelling);
}

static bool is_in_c(const writer *writer)
{
    return writer->has_c_block && writer->depth == writer->in_c_block;
}

static void write_system_include(writer *writer, builder *out, source_include include, int line)
{
    bool leaves_c = is_in_c(writer); /* for its templates */
    write_hiding(writer, out, true);
    builder_string(out, leaves_c ? "extern \"C++\" {\n" : "");
    write_place(writer, out, line);
    write_target(writer, out, include);
    builder_string(out, leaves_c ? "}\n" : "");
    write_hiding(writer, out, false);
}

static void write_include(writer *writer, builder *out, source_include include, int line)
{
    if (include.file != SOURCE_NOT_THE_USERS) {
        write_place(writer, out, line);
        write_target(writer, out, include);
        return;
    }
    const absent_headers *absent = writer->desc->absent;
    if (table_find(&absent->names, include_name(include)))
        writer->input->leaves_out_a_host_header = true;
    else
        write_system_include(writer, out, include, line);
    const char *addition = table_find(&absent->additions, include_name(include));
    if (addition) {
        write_place(writer, out, line);
        builder_string(out, addition);
    }
}

static struct computed *computed_of_file(writer *writer)
{
    return &writer->computed[writer->file - writer->desc->source->files.items];
}

/* A header for each name that this file's macros may give. The compiler ends a name at its first >. */
static kiln_status add_computed_folder(writer *writer, const char *folder)
{
    source_includes includes = writer->file->includes;
    for (const source_include *include = includes.items; include < includes.items + includes.count; include++) {
        if (!include->is_computed)
            continue;
        builder lines = {.arena = writer->arena};
        builder_string(&lines, "#pragma nv_diagnostic pop\n");
        write_include(writer, &lines, *include, LINE_OF_ITS_DIRECTIVE);
        int size = (int)strcspn(include->spelling, ">");
        TRY(add_header(writer, arena_format(writer->arena, "/%s/%.*s", folder, size, include->spelling), &lines));
    }
    return KILN_OK;
}

/* Writes a computed #include. The compiler expands the operand, with its quotes or angle brackets, into a path in a
 * folder that belongs to this file. So two files may mean different headers by one name, and a name that Kiln did not
 * foresee opens nothing. */
static kiln_status write_computed(writer *writer, builder *out, lexer operand)
{
    struct computed *given = computed_of_file(writer);
    const char *folder;
    tokens words = {0};
    TRY(lexer_collect(&words, writer->arena, operand));
    NEED(folder = arena_format(writer->arena, INPUT_COMPUTED "_%td_%d", given - writer->computed, is_in_c(writer)));
    if (!given->has_folder[is_in_c(writer)])
        TRY(add_computed_folder(writer, folder));
    given->has_folder[is_in_c(writer)] = true;

    builder_format(out, "#undef __kiln_line\n#define __kiln_line %d\n", writer->line);
    builder_string(out, "#define " INPUT_COMPUTED "(folder, ...) </folder/__VA_ARGS__ >\n");
    /* 14 is "extra text": a <name> leaves a > over. The header that is reached pops it. */
    builder_string(out, "#pragma nv_diagnostic push\n#pragma nv_diag_suppress 14\n");
    write_place(writer, out, writer->line);
    builder_format(out, "#include " INPUT_COMPUTED "(%s,", folder);
    tokens_spell(out, words.items, words.count);
    builder_string(out, ")\n");
    return KILN_OK;
}

/* With no include, `operand` is a macro. */
static kiln_status write_include_directive(writer *writer, builder *out, const source_include *include, lexer operand)
{
    builder lines = {.arena = writer->arena};
    bool is_traced = writer->desc->traced && !is_in_head(writer, writer->file);
    if (is_traced)
        builder_format(&lines, "#pragma message(\"" INPUT_TRACE "%zu\")\n", writer->input->includes.count);
    bytes system_header = include && include->file == SOURCE_NOT_THE_USERS ? include_name(*include) : (bytes){0};
    NEED(PUSH(writer->arena, &writer->input->includes,
              (nvrtc_input_include){writer->file, writer->line, system_header}));
    if (include)
        write_include(writer, &lines, *include, writer->line);
    else
        TRY(write_computed(writer, &lines, operand));
    if (is_traced)
        builder_string(&lines, "#pragma message(\"" INPUT_TRACE "\")\n");
    return write_as_header(writer, out, &lines);
}

/* The header whose name is next, which is taken from the lexer; NULL where a macro stands there. */
static const source_include *include_of(const source_file *file, lexer *operand)
{
    bytes spelling = lexer_header_name(operand);
    for (const source_include *include = file->includes.items; include < file->includes.items + file->includes.count;
         include++)
        if (!include->is_computed && bytes_is(spelling, include->spelling))
            return include;
    return NULL;
}

/* A computed __has_include cannot be redirected to a folder. So each header that its macro may name is offered under
 * that very name. */
static kiln_status add_computed_names(writer *writer)
{
    source_includes includes = writer->file->includes;
    if (computed_of_file(writer)->has_names)
        return KILN_OK;
    computed_of_file(writer)->has_names = true;
    for (const source_include *include = includes.items; include < includes.items + includes.count; include++) {
        bytes name = include_name(*include);
        if (!include->is_computed || strings_contain(writer->input->header_names, name))
            continue;
        const embedded_file *own = system_header(name);
        if (include->file == SOURCE_NOT_THE_USERS && (!own || bytes_is(name, system_header_spelling(own))))
            continue;
        builder lines = {.arena = writer->arena};
        write_target(writer, &lines, *include);
        TRY(add_header(writer, arena_copy(writer->arena, name.data, name.size), &lines));
    }
    return KILN_OK;
}

static bool is_present(const writer *writer, source_include include)
{
    return include.file != SOURCE_NOT_THE_USERS || system_header(include_name(include)) ||
           table_find(&writer->desc->absent->installed, include_name(include));
}

/* Copies a directive. Kiln answers __has_include itself, since NVRTC does not see the host's headers, nor in 12.0 those
 * in memory. */
static kiln_status write_condition(writer *writer, builder *out, token line, token keyword, lexer rest)
{
    const char *copied = line.text.data;
    const macro_need *need = directive_tests(keyword) ? macro_needs_find(&writer->desc->absent->needs,
                                                                         bytes_of(writer->file->name), writer->line)
                                                      : NULL;
    if (need) {
        macro_need_write(out, need, keyword);
        copied = rest.at;
    }
    for (const char *question; (question = skip_to_has_include(&rest));) {
        const source_include *include = include_of(writer->file, &rest);
        if (!include)
            TRY(add_computed_names(writer));
        if (!include || !is_present(writer, *include))
            continue;
        builder_add(out, copied, (size_t)(question - copied));
        builder_string(out, "(1");
        copied = rest.at;
    }
    builder_add(out, copied, (size_t)(rest.end - copied));
    return KILN_OK;
}

/* Writes a #define or #undef with the notes that must follow it: that it replaces the request's define of that index,
 * if there is one, and which definition of a pushed macro now holds. */
static kiln_status write_replacement(writer *writer, builder *out, token line, size_t define, const macro_stack *stack)
{
    builder lines = {.arena = writer->arena};
    write_place(writer, &lines, writer->line);
    builder_format(&lines, "%.*s\n", BYTES_ARGS(line.text));
    if (define < writer->desc->defines.count)
        builder_format(&lines, "#define __kiln_replaced_%zu\n", define);
    if (stack)
        macro_stack_write_note(&lines, stack, line);
    return write_as_header(writer, out, &lines);
}

static kiln_status write_push_or_pop(writer *writer, builder *out, macro_stack *stack, bool pops)
{
    if (!stack->headers[pops]) {
        builder lines = {.arena = writer->arena};
        if (pops)
            macro_stack_write_pop(&lines, stack, writer->desc->defines);
        else
            macro_stack_write_push(&lines, stack);
        stack->headers[pops] = arena_format(writer->arena, INPUT_FOLDER "line%zu", writer->input->header_names.count);
        TRY(add_header(writer, stack->headers[pops], &lines));
    }
    builder_format(out, "#include \"%s\"", stack->headers[pops]);
    return KILN_OK;
}

/* NVRTC would warn of a contract's pragmas, and of those for the host's compiler. */
static bool is_for_another_reader(lexer pragma)
{
    token first = lexer_next(&pragma);
    return token_is(first, "kiln") ||
           (token_is(first, "GCC") && word_is_among(lexer_next(&pragma).text, " diagnostic system_header visibility "));
}

/* Writes at most as many lines as the directive has. */
static kiln_status write_directive(writer *writer, builder *out, token line)
{
    lexer rest = lexer_of_directive(line);
    token name = lexer_next(&rest), subject = lexer_peek(rest);
    if (directive_includes(name)) {
        const source_include *include = include_of(writer->file, &rest);
        /* What is neither a name nor a macro is the compiler's to refuse. */
        if (include || subject.kind == TOKEN_NAME)
            return write_include_directive(writer, out, include, rest);
    }
    if (token_is(name, "pragma") && is_for_another_reader(rest))
        return KILN_OK;
    bytes stacked = token_is(name, "pragma") ? lexer_stacked_macro(rest) : (bytes){0};
    macro_stack *stack = stacked.size > 0 ? table_find(&writer->stacks, stacked) : NULL;
    if (stack)
        return write_push_or_pop(writer, out, stack, token_is(subject, "pop_macro"));
    stack = token_is(name, "define") ? table_find(&writer->stacks, subject.text) : NULL;
    strings defines = writer->desc->defines;
    for (size_t i = 0; i < defines.count && word_is_among(name.text, " define undef "); i++)
        if (bytes_equal(define_name(defines.items[i]), subject.text))
            return write_replacement(writer, out, line, i, stack);
    if (stack)
        return write_replacement(writer, out, line, defines.count, stack);
    return write_condition(writer, out, line, name, rest);
}

static void follow_braces(writer *writer, token token, lexer rest)
{
    if (writer->depth == 0 && token_is(token, "\"C\"") && token_is(lexer_peek(rest), "{"))
        writer->has_c_block = writer->in_c_block = true;
    if (token.kind != TOKEN_MARK)
        return;
    writer->depth += token_is(token, "{") - token_is(token, "}");
    writer->in_c_block &= writer->depth > 0;
}

static kiln_status write_file(writer *writer, builder *out, const source_file *file)
{
    writer->file = file;
    writer->line = 1;
    writer->depth = writer->in_c_block = 0;
    write_place(writer, out, 1);
    const char *copied = file->text.data;
    lexer rest = lexer_of_file(file->text);
    for (token line; (line = lexer_next(&rest)).kind != TOKEN_END;) {
        follow_braces(writer, line, rest);
        if (line.kind != TOKEN_DIRECTIVE)
            continue;
        builder_add(out, copied, (size_t)(line.text.data - copied));
        writer->line += count_lines(copied, line.text.data);
        size_t start = out->size;
        TRY(write_directive(writer, out, line));
        NEED(!out->failed);
        int lines = count_lines(line.text.data, rest.at);
        for (int written = count_lines(out->data + start, out->data + out->size); written < lines; written++)
            builder_string(out, "\n");
        writer->line += lines;
        copied = rest.at;
    }
    builder_add(out, copied, (size_t)(rest.end - copied));
    builder_string(out, "\n\n");
    return KILN_OK;
}

static kiln_status add_embedded_headers(nvrtc_input *input, arena *arena)
{
    for (const embedded_file *file = embedded_files; file->name; file++) {
        const char *spelling = system_header_spelling(file);
        if (spelling && !strings_contain(input->header_names, bytes_of(spelling)))
            NEED(PUSH(arena, &input->header_names, spelling) && PUSH(arena, &input->header_texts, file->text.data));
    }
    return KILN_OK;
}

static void write_prelude(builder *out, const nvrtc_input_desc *desc)
{
    defines_write(out, desc->defines, true);
    builder_add(out, desc->before.data, desc->before.size);
}

/* NVRTC allows only directives before `#pragma nv_hdrstop`, so the prelude goes in a header. */
static kiln_status write_head(writer *writer, builder *out)
{
    const nvrtc_input_desc *desc = writer->desc;
    strings early = {0};
    for (size_t i = desc->head->late_count; i < desc->defines.count; i++)
        NEED(PUSH(writer->arena, &early, desc->defines.items[i]));
    builder lines = {.arena = writer->arena};
    write_prelude(&lines, desc);
    for (size_t i = 0; i < desc->head->includes.count; i++) {
        source_include include = desc->head->includes.items[i];
        if (include.file != SOURCE_NOT_THE_USERS)
            defines_write(&lines, early, false);
        write_target(writer, &lines, include);
        defines_write_hiding(&lines, desc->defines, desc->head->late_count, true);
    }
    builder_string(out, "#include \"" INPUT_PRELUDE "\"\n#pragma nv_hdrstop\n#define __kiln_after_head\n");
    return add_header(writer, INPUT_PRELUDE, &lines);
}

static kiln_status write_main(writer *writer)
{
    const nvrtc_input_desc *desc = writer->desc;
    builder out = {.arena = writer->arena};
    if (desc->head)
        TRY(write_head(writer, &out));
    write_line_number(&out, 1, INPUT_OWN_LINES);
    if (!desc->head)
        write_prelude(&out, desc);
    defines_write(&out, desc->defines, false);
    writer->file = &desc->source->files.items[0];
    writer->line = 1;
    for (size_t i = 0; i < desc->source->preincludes.count; i++) {
        TRY(write_include_directive(writer, &out, &desc->source->preincludes.items[i], (lexer){0}));
        builder_string(&out, "\n");
    }
    TRY(write_file(writer, &out, &desc->source->files.items[0]));
    if (desc->after.size > 0)
        write_line_number(&out, 1, INPUT_OWN_LINES);
    builder_add(&out, desc->after.data, desc->after.size);
    return builder_finish(&out, &writer->input->text);
}

/* Whether any file includes that one, which may be SOURCE_NOT_THE_USERS. */
static bool is_included(const source *source, uint32_t file)
{
    for (size_t i = 0; i < source->files.count; i++)
        for (size_t k = 0; k < source->files.items[i].includes.count; k++)
            if (source->files.items[i].includes.items[k].file == file)
                return true;
    return false;
}

kiln_status nvrtc_input_build(nvrtc_input *input, arena *arena, const nvrtc_input_desc *desc)
{
    *input = (struct nvrtc_input){0};
    for (size_t i = 0; i < desc->defines.count; i++)
        TRY(define_check(desc->defines.items[i]));
    const source *source = desc->source;
    writer writer = {input, arena, desc};
    NEED(writer.computed = NEW(arena, struct computed, source->files.count));
    TRY(macro_stacks_find(&writer.stacks, arena, source));
    TRY(write_main(&writer));
    for (size_t i = is_included(source, 0) ? 0 : 1; i < source->files.count; i++) {
        builder text = {.arena = arena};
        TRY(write_file(&writer, &text, &source->files.items[i]));
        TRY(add_header(&writer, file_header_name(&writer, i), &text));
    }
    if (desc->patched && (is_included(source, SOURCE_NOT_THE_USERS) || source->preincludes.count > 0))
        TRY(int64_patch_toolkit(&input->header_names, &input->header_texts, arena, desc->patched));
    return add_embedded_headers(input, arena);
}
