#include "compile/head.h"

#include "base/file.h"
#include "compile/macro_need.h"
#include "compile/system_header.h"
#include "source/condition.h"
#include "source/include.h"
#include "source/options.h"
#include "source/vocabulary.h"

/* The user's headers are slow to compile from about this size. */
enum { HEAVY_BYTES = 256 << 10, DEEPEST_INCLUDE = 16 };

typedef struct head_walk {
    input_head *head;
    arena *arena;
    const device_source *device;
    LIST(bytes) names; /* the late defines, and the macros that the lines so far define or ask about */
    size_t user_bytes;
    bool has_heavy_header, has_ended;
} head_walk;

static bool is_heavy(const device_source *device, source_include include)
{
    bytes name = include_name(include), first = {name.data, MIN(name.size, strcspn(name.data, "/"))};
    if (include.file != SOURCE_NOT_THE_USERS || table_find(&device->absent.names, name))
        return false;
    return system_header(name) ? bytes_is(name, "cub/cub.cuh")
                               : word_is_among(first, " cub thrust cuda cooperative_groups cooperative_groups.h "
                                                      "curand_kernel.h cuda_awbarrier.h cuda_pipeline.h ");
}

/* Moves past `#pragma once`, or an #ifndef and its #define if they hold the whole file. */
static bool skip_guard(lexer *file)
{
    lexer rest = *file, first = lexer_of_phrase(lexer_next_line(&rest));
    if (!token_is(lexer_next(&first), "#"))
        return false;
    token name = lexer_next(&first), subject = lexer_next(&first);
    if (token_is(name, "pragma") && token_is(subject, "once")) {
        *file = rest;
        return true;
    }
    lexer second = lexer_of_phrase(lexer_next_line(&rest)), after = rest;
    if (!token_is(name, "ifndef") || !token_is(lexer_next(&second), "#") || !token_is(lexer_next(&second), "define") ||
        !bytes_equal(lexer_next(&second).text, subject.text))
        return false;
    int depth = 1;
    for (token line; depth > 0 && (line = lexer_next(&rest)).kind != TOKEN_END;) {
        bytes word = line.kind == TOKEN_DIRECTIVE ? lexer_peek(lexer_of_directive(line)).text : (bytes){0};
        depth += word_is_among(word, " if ifdef ifndef ") - bytes_is(word, "endif");
        if (depth == 1 && word_is_among(word, " else elif "))
            return false;
    }
    if (depth > 0 || lexer_peek(rest).kind != TOKEN_END)
        return false;
    *file = after;
    return true;
}

/* In a head, NVRTC knows a file by its own name. So no system header may have that name. */
static bool can_be_in_head(const head_walk *walk, const source_file *file)
{
    const toolkit *toolkit = walk->device->toolkit;
    for (size_t i = 0; i < toolkit->include_dirs.count; i++)
        if (folder_holds(toolkit->include_dirs.items[i], file->name))
            return false;
    for (size_t i = 0; i < file->includes.count; i++)
        if (file->includes.items[i].file == 0)
            return false;
    return !system_header(bytes_of(file->name)) && !strpbrk(file->name, "\"\\\n") && !bytes_hold(file->text, "#line");
}

/* Adds one of the user's headers to the head, with all that it includes, unless any of those could use one of the
 * walk's `names`. */
static kiln_status take_whole(bool *is_taken, head_walk *walk, source_include include)
{
    ARENA(scratch);
    const source *source = &walk->device->text;
    vocabulary words = {&scratch};
    LIST(uint32_t) files = {0};
    bool *is_listed, has_heavy_header = false;
    NEED(is_listed = arena_copy(&scratch, walk->head->has_file, source->files.count));
    NEED(PUSH(&scratch, &files, include.file));
    is_listed[include.file] = true;
    size_t size = 0;
    *is_taken = false;
    for (size_t i = 0; i < files.count; i++) {
        const source_file *file = &source->files.items[files.items[i]];
        if (!can_be_in_head(walk, file))
            return KILN_OK;
        size += file->text.size;
        for (const source_include *next = file->includes.items; next < file->includes.items + file->includes.count;
             next++) {
            has_heavy_header |= is_heavy(walk->device, *next);
            if (next->file != SOURCE_NOT_THE_USERS && !is_listed[next->file])
                NEED((is_listed[next->file] = true) && PUSH(&scratch, &files, next->file));
        }
        if (walk->names.count > 0)
            TRY(vocabulary_add(&words, file->text));
    }
    for (size_t i = 0; i < walk->names.count; i++)
        if (vocabulary_may_spell(&words, walk->names.items[i]))
            return KILN_OK;
    memcpy(walk->head->has_file, is_listed, source->files.count);
    walk->user_bytes += size;
    walk->has_heavy_header |= has_heavy_header;
    NEED(PUSH(walk->arena, &walk->head->includes, include));
    *is_taken = true;
    return KILN_OK;
}

static kiln_status walk_file(head_walk *walk, uint32_t index, int depth);

static kiln_status walk_include(head_walk *walk, const source_file *file, lexer operand, bool is_conditional, int depth)
{
    bytes spelling = lexer_header_name(&operand);
    const source_include *include = file->includes.items, *end = include + file->includes.count;
    while (include < end && (include->is_computed || !bytes_is(spelling, include->spelling)))
        include++;
    if (include < end && include->file == SOURCE_NOT_THE_USERS &&
        table_find(&walk->device->absent.names, include_name(*include)))
        return KILN_OK;
    walk->has_ended = include == end || is_conditional || include->file == 0 || depth == DEEPEST_INCLUDE;
    if (walk->has_ended)
        return KILN_OK;
    if (include->file == SOURCE_NOT_THE_USERS) {
        walk->has_heavy_header |= is_heavy(walk->device, *include);
        NEED(PUSH(walk->arena, &walk->head->includes, *include));
        return KILN_OK;
    }
    bool is_taken = false;
    lexer text = lexer_of_file(walk->device->text.files.items[include->file].text);
    if (skip_guard(&text))
        TRY(take_whole(&is_taken, walk, *include));
    return is_taken ? KILN_OK : walk_file(walk, include->file, depth + 1);
}

/* Notes a macro that is defined or tested before the head ends. The head ends here if a system header could use or
 * define that name. One in capitals, with none of the toolkit's prefixes, is taken to be safe. */
static kiln_status note_name(head_walk *walk, token name, bool is_defined)
{
    if (name.kind != TOKEN_NAME ||
        (!is_defined &&
         (token_is(name, "defined") || string_starts(name.text.data, "__CUDA") || token_is(name, "__cplusplus"))))
        return KILN_OK;
    bool is_the_systems = macro_may_be_the_systems(name.text), is_a_platforms = macro_is_a_platforms(name.text);
    bool has_lower_case = false;
    for (size_t i = 0; i < name.text.size; i++)
        has_lower_case |= name.text.data[i] >= 'a' && name.text.data[i] <= 'z';
    walk->has_ended |= is_defined ? has_lower_case || is_the_systems || is_a_platforms || token_is(name, "NDEBUG")
                                  : is_the_systems && !is_a_platforms;
    NEED(PUSH(walk->arena, &walk->names, name.text));
    return KILN_OK;
}

static kiln_status walk_file(head_walk *walk, uint32_t index, int depth)
{
    const source_file *file = &walk->device->text.files.items[index];
    lexer rest = lexer_of_file(file->text);
    skip_guard(&rest);
    int open = 0;
    for (token line; !walk->has_ended && (line = lexer_next(&rest)).kind != TOKEN_END;) {
        walk->has_ended = line.kind != TOKEN_DIRECTIVE;
        if (walk->has_ended)
            break;
        lexer words = lexer_of_directive(line);
        token name = lexer_next(&words);
        open += word_is_among(name.text, " if ifdef ifndef ") - token_is(name, "endif");
        if (directive_includes(name))
            TRY(walk_include(walk, file, words, open > 0, depth));
        else if (word_is_among(name.text, " define undef "))
            TRY(note_name(walk, lexer_next(&words), true));
        else if (directive_tests(name))
            for (token word; (word = lexer_next(&words)).kind != TOKEN_END;)
                TRY(note_name(walk, word, false));
        else if (token_is(name, "pragma"))
            walk->has_ended = !word_is_among(lexer_next(&words).text, " kiln once ");
    }
    return KILN_OK;
}

/* A quick test for anything slow to compile, which spares most sources the walk. */
static bool may_gain(const device_source *device)
{
    size_t size = 0;
    for (size_t i = 0; i < device->text.files.count; i++) {
        const source_file *file = &device->text.files.items[i];
        size += i > 0 ? file->text.size : 0;
        for (size_t k = 0; k < file->includes.count; k++)
            if (is_heavy(device, file->includes.items[k]))
                return true;
    }
    return size >= HEAVY_BYTES;
}

kiln_status head_choose(input_head *head, arena *arena, const device_source *device)
{
    *head = (input_head){.late_count = device->given_defines.count};
    if (device->text.preincludes.count > 0 || !may_gain(device))
        return KILN_OK;
    NEED(head->has_file = NEW(arena, bool, device->text.files.count));
    head_walk walk = {head, arena, device};
    for (size_t i = 0; i < head->late_count; i++)
        if (!define_is_for_system_headers(device->defines.items[i]))
            NEED(PUSH(arena, &walk.names, define_name(device->defines.items[i])));
    TRY(walk_file(&walk, 0, 0));
    if (!walk.has_heavy_header && walk.user_bytes < HEAVY_BYTES)
        head->includes.count = 0;
    return KILN_OK;
}

static void put_include(builder *out, const nvrtc_input_desc *desc, source_include include)
{
    put_string(out,
               include.file == SOURCE_NOT_THE_USERS ? include.spelling : desc->source->files.items[include.file].name);
    put_u32(out, include.is_computed);
    put_string(out, include.spelling);
    put_u32(out, include.file == SOURCE_NOT_THE_USERS
                     ? 1 + (table_find(&desc->absent->names, include_name(include)) != NULL)
                     : 0);
    const char *addition = table_find(&desc->absent->additions, include_name(include));
    put_string(out, addition ? addition : "");
    put_u32(out, table_find(&desc->absent->installed, include_name(include)) != NULL);
}

kiln_status head_key(digest *key, const nvrtc_input_desc *desc, strings options)
{
    ARENA(scratch);
    builder out = {.arena = &scratch};
    put_strings(&out, options);
    put_bytes(&out, desc->before);
    for (size_t i = 0; i < desc->absent->needs.capacity; i++) {
        const table_entry *entry = &desc->absent->needs.entries[i];
        if (entry->value) {
            put_bytes(&out, entry->key);
            put_strings(&out, ((const macro_need *)entry->value)->names);
        }
    }
    for (size_t i = 0; i < desc->defines.count; i++)
        if (i >= desc->head->late_count || define_is_for_system_headers(desc->defines.items[i])) {
            put_u32(&out, (uint32_t)i);
            put_string(&out, desc->defines.items[i]);
        }
    for (size_t i = 0; i < desc->head->includes.count; i++)
        put_include(&out, desc, desc->head->includes.items[i]);
    for (size_t i = 0; i < desc->source->files.count; i++) {
        const source_file *file = &desc->source->files.items[i];
        if (!desc->head->has_file[i])
            continue;
        digest text = digest_of(file->text);
        put_string(&out, file->name);
        put_bytes(&out, digest_bytes(&text));
        for (size_t k = 0; k < file->includes.count; k++)
            put_include(&out, desc, file->includes.items[k]);
    }
    bytes fields;
    TRY(builder_finish(&out, &fields));
    *key = digest_of(fields);
    return KILN_OK;
}

bool head_has_file(const input_head *head, const source *source, bytes name)
{
    for (size_t i = 0; i < source->files.count; i++)
        if (head->has_file[i] && bytes_is(name, source->files.items[i].name))
            return true;
    return false;
}
