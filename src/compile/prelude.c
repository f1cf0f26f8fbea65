#include "compile/prelude.h"

#include "base/embedded.h"
#include "compile/lexer.h"

#define STANDARD "kernel_sources/standard/"

/* In these, a one-line #define or typedef stands alone, so it can be supplied without the rest of its header. */
static const char *const headers_of_names[] = {STANDARD "math.h", STANDARD "limits.h", STANDARD "float.h",
                                               STANDARD "stdint.h", STANDARD "sys/types.h"};

static const char *const headers_of_std[] = {STANDARD "cmath",   STANDARD "cstdint",     STANDARD "cstdlib",
                                             STANDARD "cstring", STANDARD "type_traits", STANDARD "limits",
                                             STANDARD "utility", STANDARD "algorithm",   STANDARD "complex"};

static const struct {
    const char *header, *types;
} toolkit_types[] = {
    {"cuda_fp16.h", " __half __half2 half half2 "},
    {"cuda_bf16.h", " __nv_bfloat16 __nv_bfloat162 nv_bfloat16 nv_bfloat162 "},
    {"cuda_fp8.h", " __nv_fp8_e4m3 __nv_fp8_e5m2 "},
    {"cuComplex.h", " cuComplex cuFloatComplex cuDoubleComplex "},
};

typedef struct declaration {
    bytes name, line;
} declaration;

/* Takes the next line that declares a name that is not reserved. */
static bool next_declaration(declaration *found, const char **rest)
{
    while (**rest) {
        bytes line = {*rest, strcspn(*rest, "\n")};
        *rest += line.size + (line.data[line.size] == '\n');
        const char *name = NULL;
        if (string_starts(line.data, "#define "))
            name = line.data + strlen("#define ");
        else if (string_starts(line.data, "typedef "))
            name = (const char *)memrchr(line.data, ' ', line.size) + 1;
        if (name && *name != '_') {
            *found = (declaration){{name, strcspn(name, " (;\n")}, line};
            return true;
        }
    }
    return false;
}

static const char *text_of(const char *header)
{
    const embedded_file *file = embedded_find(header);
    return file ? file->text.data : "";
}

bool prelude_can_supply(const char *name)
{
    declaration found;
    for (size_t i = 0; i < COUNT(headers_of_names); i++)
        for (const char *rest = text_of(headers_of_names[i]); next_declaration(&found, &rest);)
            if (bytes_is(found.name, name))
                return true;
    return false;
}

static bool is_wanted(bytes text, const outline *outline, strings missed)
{
    for (size_t i = 0; i < missed.count; i++)
        if (bytes_is(text, missed.items[i]))
            return true;
    const outline_name *name = outline_find(outline, text);
    return name && !(name->uses & NAME_DECLARED);
}

static bool includes(const source *source, const char *header)
{
    for (size_t i = 0; i < source->files.count; i++) {
        source_links links = source->files.items[i].links;
        for (size_t k = 0; k < links.count; k++)
            if (bytes_is((bytes){links.items[k].spelling + 1, strlen(links.items[k].spelling) - 2}, header))
                return true;
    }
    return false;
}

static bool mentions(const char *header, bytes name)
{
    bytes text = bytes_of(text_of(header));
    if (!memmem(text.data, text.size, name.data, name.size))
        return false;
    lexer rest = lexer_of_phrase(text);
    for (token token; (token = lexer_next(&rest)).kind != TOKEN_END;)
        if (bytes_equal(token.text, name))
            return true;
    return false;
}

/* The header to add for std::`name`: none where the source includes one that has it. */
static const char *header_for_std(const source *source, bytes name)
{
    const char *first = NULL;
    for (size_t i = 0; i < COUNT(headers_of_std); i++) {
        const char *header = headers_of_std[i] + strlen(STANDARD);
        if (!mentions(headers_of_std[i], name))
            continue;
        if (includes(source, header))
            return NULL;
        first = first ? first : header;
    }
    return first;
}

static const char *header_for(const outline_name *name, const source *source, bool has_own_std)
{
    if (name->uses & NAME_IN_STD && !has_own_std)
        return header_for_std(source, name->text);
    for (size_t i = 0; i < COUNT(toolkit_types) && name->uses == NAME_IN_VALUE; i++)
        if (word_is_among(name->text, toolkit_types[i].types))
            return toolkit_types[i].header;
    return NULL;
}

void prelude_write(builder *out, const outline *outline, const source *source, strings missed)
{
    const outline_name *std = outline_find(outline, bytes_of("std"));
    for (size_t i = 0; i < outline->names.count; i++) {
        const char *header = header_for(outline->names.items[i], source, std && std->uses & NAME_DECLARED);
        if (header)
            builder_format(out, "#include <%s>\n", header);
    }
    declaration found;
    for (size_t i = 0; i < COUNT(headers_of_names); i++)
        for (const char *rest = text_of(headers_of_names[i]); next_declaration(&found, &rest);)
            if (is_wanted(found.name, outline, missed))
                builder_format(out, "%.*s\n", BYTES_ARGS(found.line));
}

static bool header_may_be_minimal(source_link link)
{
    char path[64] = STANDARD;
    bytes name = {link.spelling + 1, strlen(link.spelling) - 2};
    strncat(path, name.data, MIN(name.size, sizeof path - sizeof STANDARD));
    return link.file != SOURCE_NOT_THE_USERS || string_starts(name.data, "kiln/") || embedded_find(path) ||
           word_is_among(name, " cuda_fp16.h cuda_bf16.h ");
}

bool prelude_may_be_minimal(const outline *outline, const source *source)
{
    static const char *const starts[] = {"cuda", "CUDA", "__CUDART", "tex1D", "tex2D", "tex3D", "texCube", "surf"};
    for (size_t i = 0; i < outline->names.count; i++)
        for (size_t k = 0; k < COUNT(starts); k++)
            if (string_starts(outline->names.items[i]->text.data, starts[k]))
                return false;
    for (size_t i = 0; i < source->files.count; i++)
        for (size_t k = 0; k < source->files.items[i].links.count; k++)
            if (!header_may_be_minimal(source->files.items[i].links.items[k]))
                return false;
    return source->preincludes.count == 0;
}
