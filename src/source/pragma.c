#include "source/pragma.h"

#include "source/lexer.h"

/* Deeper than any compiler nests headers. */
enum { MOST_NESTING = 200 };

typedef struct lister {
    pragma_lines *found;
    arena *arena;
    const source_file *files;
    bool is_bare, follows_includes;
    size_t most;
    bool is_listed[SOURCE_MAX_FILES];
} lister;

bool pragma_accept(bytes *line)
{
    lexer rest = lexer_of_phrase(*line);
    if (!token_is(lexer_next(&rest), "#") || !token_is(lexer_next(&rest), "pragma") ||
        !token_is(lexer_next(&rest), "kiln"))
        return false;
    *line = (bytes){rest.at, (size_t)(rest.end - rest.at)};
    return true;
}

static bool is_follow_includes(bytes pragma)
{
    lexer rest = lexer_of_phrase(pragma);
    return token_is(lexer_next(&rest), "follow_includes") && lexer_next(&rest).kind == TOKEN_END;
}

/* A header whose lines start with a further pass adds that pass to each section that includes it. */
static bool adds_a_pass(const pragma_lines *found, size_t first)
{
    lexer rest = lexer_of_phrase(first < found->count ? found->items[first].text : bytes_of(""));
    return token_is(lexer_next(&rest), "then");
}

/* The name that the line includes, with its quotes; else empty. */
static bytes quoted_include(bytes line)
{
    lexer rest = lexer_of_phrase(line);
    if (!token_is(lexer_next(&rest), "#") || !token_is(lexer_next(&rest), "include"))
        return (bytes){0};
    bytes spelling = lexer_header_name(&rest);
    return spelling.size > 0 && spelling.data[0] == '"' ? spelling : (bytes){0};
}

static uint32_t linked_file(const source_file *from, bytes spelling)
{
    for (size_t i = 0; spelling.size > 0 && i < from->includes.count; i++)
        if (bytes_is(spelling, from->includes.items[i].spelling))
            return from->includes.items[i].file;
    return SOURCE_NOT_THE_USERS;
}

static kiln_status list_file(lister *lister, uint32_t index, int depth)
{
    const source_file *file = &lister->files[index];
    location where = {file->path, 1, 1};
    const char *located = file->text.data;
    size_t first = lister->found->count;
    lister->is_listed[index] = true;
    lexer rest = lexer_of_file(file->text);
    for (bytes text; lister->found->count <= lister->most && (text = lexer_next_line(&rest)).size > 0;) {
        if (!pragma_accept(&text) && !lister->is_bare) {
            uint32_t header = lister->follows_includes ? linked_file(file, quoted_include(text)) : SOURCE_NOT_THE_USERS;
            if (header < SOURCE_MAX_FILES && !lister->is_listed[header] && depth < MOST_NESTING)
                TRY(list_file(lister, header, depth + 1));
        } else if (!lister->is_bare && is_follow_includes(text)) {
            lister->follows_includes = true;
        } else {
            location_advance(&where, located, text.data);
            located = text.data;
            NEED(PUSH(lister->arena, lister->found, (pragma_line){text, where}));
        }
    }
    lister->is_listed[index] = !adds_a_pass(lister->found, first);
    return KILN_OK;
}

kiln_status pragmas_list(pragma_lines *found, arena *arena, const source_file *files, bool is_bare, size_t most)
{
    *found = (pragma_lines){0};
    return list_file(&(lister){found, arena, files, is_bare, .most = most}, 0, 0);
}
