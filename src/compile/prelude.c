#include "compile/prelude.h"

#include "compile/system_header.h"
#include "source/lexer.h"
#include "source/options.h"
#include <ctype.h>

/* In these, a one-line #define or typedef stands alone, so it can be supplied without the rest of its header. */
static const char *const headers_of_names[] = {"float.h",     "stdint.h", "math.h",         "limits.h",
                                               "stddef.h",    "stdio.h",  "stdlib.h",       "time.h",
                                               "sys/types.h", "endian.h", "cuda_runtime.h", "kiln/gnu.cuh"};
enum { FIRST_IMPLICIT_HEADER = 2 }; /* nvcc includes this one and the rest in every source */

/* Each comes after those that it includes. */
static const char *const headers_of_std[] = {
    "type_traits", "kiln/traits.cuh", "cmath",     "cstdint",  "cstddef", "cstdio",  "cstdlib", "cstring", "limits",
    "utility",     "functional",      "algorithm", "iterator", "array",   "complex", "numeric", "tuple",   "bit"};

static const struct {
    const char *header, *types;
} toolkit_types[] = {
    {"cuda_fp16.h", " __half __half2 half half2 "},
    {"cuda_bf16.h", " __nv_bfloat16 __nv_bfloat162 nv_bfloat16 nv_bfloat162 "},
    {"cuda_fp8.h", " __nv_fp8_e4m3 __nv_fp8_e5m2 "},
    {"cuComplex.h", " cuComplex cuFloatComplex cuDoubleComplex "},
};

static bytes text_of(const char *header)
{
    return system_header(bytes_of(header))->text;
}

typedef struct name_line {
    bytes name, line;
    size_t header; /* the next of headers_of_names */
    bytes rest;
} name_line;

/* Takes the next line that declares a name for users. Zero is the start. */
static bool next_name_line(name_line *found)
{
    for (;;) {
        while (!next_line(&found->line, &found->rest)) {
            if (found->header == COUNT(headers_of_names))
                return false;
            found->rest = text_of(headers_of_names[found->header++]);
        }
        const char *line = found->line.data, *name = "";
        if (string_starts(line, "#define "))
            name = line + strlen("#define ");
        else if (string_starts(line, "typedef "))
            name = (const char *)memrchr(line, ' ', found->line.size) + 1;
        found->name = (bytes){name, strcspn(name, " (;\n")};
        if (*name && !string_starts(name, "__KILN"))
            return true;
    }
}

/* Its `line` is empty where there is none. */
static name_line find_name_line(bytes name)
{
    for (name_line found = {0}; next_name_line(&found);)
        if (bytes_equal(found.name, name))
            return found;
    return (name_line){0};
}

bytes prelude_find_line(bytes name)
{
    return find_name_line(name).line;
}

/* Whether the prelude supplies the name: the source uses it, and does not declare it. A default such as `#ifndef M_PI`
 * / `#define M_PI 3.14f` does not count as declaring, since nvcc would never reach it. FP_NAN and its kind are the
 * exception: a library that supports NVRTC may declare them as enumerators. */
static bool is_supplied(const prelude *prelude, const name_line *found)
{
    if (found->line.size == 0 || table_find(&prelude->missed, found->name))
        return found->line.size > 0;
    const outline_name *name = outline_find(prelude->outline, found->name);
    if (!name || table_find(&prelude->withheld, found->name))
        return false;
    bool is_implicit_macro =
        found->header > FIRST_IMPLICIT_HEADER && found->line.data[0] == '#' && !string_starts(found->name.data, "FP_");
    return !(name->uses & NAME_DECLARED) || (name->uses & NAME_TESTED && is_implicit_macro);
}

/* Whether the name stands outside every class and function of a header that opens one namespace. */
static bool declares(bytes header, bytes name)
{
    if (name.size == 0 || !memmem(header.data, header.size, name.data, name.size))
        return false;
    lexer rest = lexer_of_file(header);
    int depth = 0;
    for (token token; (token = lexer_next(&rest)).kind != TOKEN_END;) {
        depth += token_is(token, "{") - token_is(token, "}");
        if (depth <= 1 && token.kind == TOKEN_NAME && bytes_equal(token.text, name))
            return true;
    }
    return false;
}

/* The header that has `std::name`, or NULL. Macros declare each trait's _t and _v, each maths function's f, and many
 * `is_` traits, so those names are not in the headers' text. */
static const char *header_for_std(bytes name)
{
    if (name.size < 2 || word_is_among(name, " move forward initializer_list "))
        return NULL;
    bytes stem = name;
    stem.size -= word_is_among((bytes){name.data + name.size - 2, 2}, " _t _v ") ? 2 : name.data[name.size - 1] == 'f';
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < COUNT(headers_of_std); i++)
            if (declares(text_of(headers_of_std[i]), pass == 0 ? name : stem))
                return headers_of_std[i];
    return string_starts(name.data, "is_") ? "kiln/traits.cuh" : NULL;
}

/* A source that was written for NVRTC may fill that namespace itself, so it gets only what it is found to lack. */
static bool opens_std(const prelude *prelude)
{
    const outline_name *std = outline_find(prelude->outline, bytes_of("std"));
    return std && std->uses & NAME_DECLARED;
}

static const char *header_for(const prelude *prelude, const outline_name *name)
{
    if (name->uses & NAME_IN_STD && !opens_std(prelude))
        return header_for_std(name->text);
    if (word_is_among(name->text, " cudaGridDependencySynchronize cudaTriggerProgrammaticLaunchCompletion ") &&
        !(name->uses & NAME_DECLARED))
        return PRELUDE_DEVICE_RUNTIME;
    if (word_is_among(name->text, " device_ptr device_pointer_cast raw_pointer_cast ") &&
        !(name->uses & NAME_DECLARED) && outline_find(prelude->outline, bytes_of("thrust")))
        return "kiln/device_ptr.cuh";
    for (size_t i = 0; i < COUNT(toolkit_types) && name->uses == NAME_IN_VALUE; i++)
        if (word_is_among(name->text, toolkit_types[i].types))
            return toolkit_types[i].header;
    return NULL;
}

static void write_include(builder *out, const char *header)
{
    const embedded_file *own = system_header(bytes_of(header));
    builder_format(out, "#include <%s>\n", own ? system_header_spelling(own) : header);
}

void prelude_write(builder *out, const prelude *prelude)
{
    builder_format(out, "#define __KILN_PICK(nvcc, nvrtc) %s\n",
                   prelude->int64_is_long_long ? "nvrtc" : "nvcc"); /* for stdint.h */
    /* NVRTC names what is static after the first external definition. With none, it takes the process and folder.
     * Sources that are linked together must each have their own. */
    bool is_linked = options_find(prelude->source->options, OPTION_RELOCATABLE);
    builder_format(out, "__device__ void __kiln_unit%s() {}\n",
                   is_linked ? digest_format(prelude->source->identity).hex : "");
    if (outline_find(prelude->outline, bytes_of("main")))
        builder_string(out, "namespace main {}\n"); /* makes the function an error, but only where #if leaves it in */
    const outline_name *fp_class = outline_find(prelude->outline, bytes_of("FP_NAN"));
    bool owns_fp_classes = fp_class && fp_class->uses & NAME_DECLARED;
    if (owns_fp_classes)
        builder_string(out, "#define __KILN_OWNS_FP_CLASSES\n"); /* for math.h */
    bool names_cub = outline_find(prelude->outline, bytes_of("cub"));
    for (size_t i = 0; i < prelude->outline->names.count; i++) {
        bytes name = prelude->outline->names.items[i]->text;
        if (names_cub && isupper((unsigned char)name.data[0]))
            builder_format(out, "#define __KILN_NAMES_%.*s\n", BYTES_ARGS(name)); /* for cub/cub.cuh */
        const char *header = header_for(prelude, prelude->outline->names.items[i]);
        if (header)
            write_include(out, header);
    }
    if (!prelude_may_be_minimal(prelude)) /* beside the toolkit's headers, it costs less than a second attempt */
        write_include(out, "kiln/promotion.cuh");
    for (size_t i = 0; i < prelude->headers.count; i++)
        write_include(out, prelude->headers.items[i]);
    for (name_line found = {0}; next_name_line(&found);)
        if (is_supplied(prelude, &found) && owns_fp_classes && string_starts(found.name.data, "FP_"))
            builder_format(out, "enum { %.*s =%.*s };\n", BYTES_ARGS(found.name),
                           (int)strcspn(found.name.data + found.name.size, "\n"), found.name.data + found.name.size);
        else if (is_supplied(prelude, &found))
            builder_format(out, "%.*s\n", BYTES_ARGS(found.line));
}

static kiln_status add_name(bool *revised, prelude *prelude, table *names, bytes name)
{
    *revised |= !table_find(names, name);
    NEED(table_put(names, prelude->arena, name, prelude));
    return KILN_OK;
}

kiln_status prelude_add_header(bool *revised, prelude *prelude, const char *header)
{
    if (strings_contain(prelude->headers, bytes_of(header)))
        return KILN_OK;
    *revised = true;
    NEED(PUSH(prelude->arena, &prelude->headers, header));
    return KILN_OK;
}

/* The source may declare a name in a way that the outline missed. If withholding it was wrong, the next attempt lacks
 * the name, and prelude_supply puts it back. */
kiln_status prelude_withhold(bool *revised, prelude *prelude, bytes line)
{
    lexer rest = lexer_of_phrase(line);
    for (token token; (token = lexer_next(&rest)).kind != TOKEN_END;) {
        name_line found = token.kind == TOKEN_NAME ? find_name_line(token.text) : (name_line){0};
        if (is_supplied(prelude, &found))
            TRY(add_name(revised, prelude, &prelude->withheld, token.text));
    }
    return KILN_OK;
}

kiln_status prelude_promote(bool *revised, prelude *prelude, bytes function)
{
    return declares(text_of("kiln/promotion.cuh"), function)
               ? prelude_add_header(revised, prelude, "kiln/promotion.cuh")
               : KILN_OK;
}

kiln_status prelude_supply(bool *revised, prelude *prelude, bytes name, bool in_std)
{
    if (!in_std && prelude_find_line(name).size > 0)
        return add_name(revised, prelude, &prelude->missed, name);
    const char *header = !in_std && declares(text_of("math.h"), name)                           ? "math.h"
                         : in_std || prelude->outline->uses_namespace_std || opens_std(prelude) ? header_for_std(name)
                                                                                                : NULL;
    return header ? prelude_add_header(revised, prelude, header) : KILN_OK;
}

/* Whether the source names a type that differs between nvcc's <stdint.h> and the toolkit's. */
static bool names_a_varying_type(const prelude *prelude)
{
    for (name_line found = {0}; next_name_line(&found);)
        if (bytes_hold(found.line, "__KILN_PICK") && outline_find(prelude->outline, found.name))
            return true;
    return false;
}

/* If the clash is with a toolkit that int64.c cannot patch, NVRTC's types are taken only where the source names none
 * that would change. */
bool prelude_yields_stdint(const prelude *prelude, bytes name)
{
    name_line found = find_name_line(name);
    const outline_name *used = outline_find(prelude->outline, name);
    if (found.line.size == 0 || !string_is(headers_of_names[found.header - 1], "stdint.h"))
        return false;
    return (used && (used->uses & NAME_DECLARED || table_find(&prelude->withheld, name))) ||
           !names_a_varying_type(prelude);
}

bool prelude_doubts_int64(const prelude *prelude, const message *error)
{
    if (error->file.size == 0 || message_says(error, SAYS_SYNTAX) || message_lacks_a_name(error) ||
        (message_says(error, SAYS_REDECLARED) && !source_path_of(prelude->source, error->file)))
        return false;
    bool quotes_one = false;
    static const char *const clues[] = {"int64_t", "intptr_t", "int_fast", "long long"};
    for (size_t i = 0; i < COUNT(clues); i++)
        quotes_one |= strstr(error->text, clues[i]) || bytes_hold(error->detail, clues[i]) ||
                      bytes_hold(source_line(prelude->source, error->file, error->line), clues[i]);
    /* An alias may hide the type from the message, so most errors count. A failed static_assert counts only if it
     * quotes such a type, since those are common in tuning. */
    if (names_a_varying_type(prelude))
        return quotes_one || !message_says(error, SAYS_STATIC_ASSERTION);
    return quotes_one && !prelude_may_be_minimal(prelude);
}

static bool header_may_be_minimal(source_include include)
{
    bytes name = include_name(include);
    const embedded_file *own = system_header(name);
    return include.file != SOURCE_NOT_THE_USERS || header_is_for_the_host(name) ||
           (own && !string_ends(own->name, "/cub.cuh") && !string_ends(own->name, "/cublas_v2.h")) ||
           word_is_among(name, " cuda_fp16.h cuda_bf16.h ");
}

bool prelude_may_be_minimal(const prelude *prelude)
{
    const source *source = prelude->source;
    for (size_t i = 0; i < prelude->outline->names.count; i++)
        if (word_starts_among(prelude->outline->names.items[i]->text,
                              " cuda CUDA __CUDART tex1D tex2D tex3D texCube surf "))
            return false;
    for (size_t i = 0; i < source->files.count; i++)
        for (size_t k = 0; k < source->files.items[i].includes.count; k++)
            if (!header_may_be_minimal(source->files.items[i].includes.items[k]))
                return false;
    return source->preincludes.count == 0 && !options_find(source->options, OPTION_RELOCATABLE);
}
