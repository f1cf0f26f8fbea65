#include "compile/check_hints.h"

#include "source/lexer.h"

static kiln_status note_line(table *lines, arena *arena, const source_file *file, int number, bytes word)
{
    char *place, *name;
    NEED(place = arena_format(arena, "%d:%s", number, file->name));
    NEED(name = arena_copy(arena, word.data, word.size));
    NEED(table_put(lines, arena, bytes_of(place), name));
    return KILN_OK;
}

/* A line that mentions NaN or reinterprets bits is skipped, since it may make one on purpose. */
static kiln_status find_partial_functions(guard_hints *hints, arena *arena, const source_file *file)
{
    bytes rest = file->text, line;
    for (int number = 1; next_line(&line, &rest); number++) {
        if (bytes_hold(line, "NAN") || bytes_hold(line, "nan(") || bytes_hold(line, "nanf(") ||
            bytes_hold(line, "NaN") || bytes_hold(line, "_as_"))
            continue;
        lexer words = lexer_of_phrase(line);
        for (token word; (word = lexer_next(&words)).kind != TOKEN_END;) {
            bool is_remainder = word_is_among(word.text, " fmod fmodf remainder remainderf remquo remquof ");
            if (!(is_remainder || word_is_among(word.text, " pow powf ")) || !token_is(lexer_peek(words), "("))
                continue;
            hints->has_remainders |= is_remainder;
            TRY(note_line(&hints->partial_functions, arena, file, number, word.text));
        }
    }
    return KILN_OK;
}

/* Early returns. */

enum { DEEPEST_BLOCK = 64 };

/* The lines of an `if` or `switch` and its condition; zero for none. */
typedef struct condition {
    int first, last;
    bool is_bare; /* its arm is only a `return` */
} condition;

typedef struct return_finder {
    const table *synonyms;           /* the macros that begin with `return` */
    condition latest[DEEPEST_BLOCK]; /* in each open block; it owns the next block, or that of its `else` */
    size_t depth;
    int open_parentheses; /* in a condition that is being read; else -1 */
    bool follows_statement, follows_condition, follows_brace;
} return_finder;

/* A `goto` is taken for one too, since it most often leads to a function's end. */
static bool is_return(const return_finder *finder, token word)
{
    return word.kind == TOKEN_NAME &&
           (word_is_among(word.text, " return goto ") || table_find(finder->synonyms, word.text));
}

/* Takes the next token. Where that is a `return` in an arm of an `if` or `switch`, gives the condition. */
static condition take_token(return_finder *finder, token word, int line)
{
    condition *own = &finder->latest[finder->depth % DEEPEST_BLOCK], found = {0};
    if (is_return(finder, word) && finder->follows_condition) {
        found = (condition){own->first, own->last, true};
    } else if (is_return(finder, word) && (finder->follows_statement || finder->follows_brace) && finder->depth > 0) {
        condition *owner = &finder->latest[(finder->depth - 1) % DEEPEST_BLOCK];
        found = (condition){owner->first, owner->last, finder->follows_brace};
        *owner = finder->follows_brace ? *owner : (condition){0};
    }
    finder->follows_statement = token_is(word, ";") || token_is(word, "}");
    finder->follows_brace = token_is(word, "{");
    finder->follows_condition = token_is(word, "else") || (finder->open_parentheses == 1 && token_is(word, ")"));
    if (finder->open_parentheses >= 0) {
        finder->open_parentheses += token_is(word, "(") - token_is(word, ")");
        finder->open_parentheses -= finder->open_parentheses == 0 && token_is(word, ")");
        own->last = line;
    } else if (word_is_among(word.text, " if switch ")) {
        *own = (condition){line, line};
        finder->open_parentheses = 0;
    } else if (word_is_among(word.text, " for while do ")) {
        *own = (condition){0};
    } else if (token_is(word, "{")) {
        finder->latest[++finder->depth % DEEPEST_BLOCK] = (condition){0};
    } else if (token_is(word, "}") && finder->depth > 0) {
        finder->depth--;
    }
    return found;
}

static table *table_for(guard_hints *hints, condition found)
{
    return found.is_bare ? &hints->bare_returns : &hints->early_returns;
}

/* If the directive defines a macro that has an early return, `macros` gets the table that its uses belong in. */
static kiln_status find_returning_macro(table *macros, table *synonyms, guard_hints *hints, arena *arena,
                                        token directive)
{
    return_finder finder = {synonyms, .open_parentheses = -1};
    lexer words = lexer_of_directive(directive);
    if (!token_is(lexer_next(&words), "define"))
        return KILN_OK;
    bytes name = lexer_next(&words).text;
    if (is_return(&finder, lexer_peek(words)))
        NEED(table_put(synonyms, arena, name, synonyms));
    for (token word; (word = lexer_next(&words)).kind != TOKEN_END;) {
        condition found = take_token(&finder, word, 1);
        if (found.first && table_find(macros, name) != &hints->early_returns)
            NEED(table_put(macros, arena, name, table_for(hints, found)));
    }
    return KILN_OK;
}

static kiln_status find_early_returns(guard_hints *hints, arena *arena, const source_file *file)
{
    table macros = {0}, synonyms = {0};
    return_finder finder = {&synonyms, .open_parentheses = -1};
    lexer words = lexer_of_file(file->text);
    const char *counted = file->text.data;
    int line = 1;
    for (token word; (word = lexer_next(&words)).kind != TOKEN_END; counted = word.text.data) {
        line += count_lines(counted, word.text.data);
        if (word.kind == TOKEN_DIRECTIVE) {
            TRY(find_returning_macro(&macros, &synonyms, hints, arena, word));
            continue;
        }
        condition found = take_token(&finder, word, line);
        if (word.kind == TOKEN_NAME && table_find(&macros, word.text))
            found = (condition){line, line, table_find(&macros, word.text) == &hints->bare_returns};
        for (int each = found.first; each > 0 && each <= found.last; each++)
            TRY(note_line(table_for(hints, found), arena, file, each, word.text));
    }
    return KILN_OK;
}

static kiln_status gather_file(guard_hints *hints, arena *arena, const source_file *file)
{
    NEED(PUSH(arena, &hints->user_files, file->name));
    if (string_is(file->name, SOURCE_COMPILED_NAME))
        return KILN_OK;
    TRY(find_partial_functions(hints, arena, file));
    return find_early_returns(hints, arena, file);
}

kiln_status check_hints_gather(guard_hints *hints, arena *arena, const artifact *artifact, const source *source)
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
