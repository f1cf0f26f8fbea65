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

typedef enum block_kind { OTHER_BLOCK, FUNCTION_BLOCK, DO_BLOCK } block_kind;

typedef struct return_finder {
    const table *synonyms;           /* the macros that begin with `return` */
    condition latest[DEEPEST_BLOCK]; /* in each open block; it owns the next block, or that of its `else` */
    block_kind kinds[DEEPEST_BLOCK];
    size_t depth;
    int open_parentheses; /* in a condition that is being read; else -1 */
    token previous;
    bool follows_condition; /* or `else`, or the head of a loop */
} return_finder;

static bool follows_statement(const return_finder *finder)
{
    return token_is(finder->previous, ";") || token_is(finder->previous, "}");
}

/* Of the block that the next token opens. An initialiser's or a class's passes for a function's, and has no `if`. */
static block_kind next_block(const return_finder *finder)
{
    if (token_is(finder->previous, "do"))
        return DO_BLOCK;
    bool is_statement =
        finder->follows_condition || follows_statement(finder) || word_is_among(finder->previous.text, " { : ");
    return is_statement ? OTHER_BLOCK : FUNCTION_BLOCK;
}

/* Whether nothing follows the label of a `goto`, where `rest` begins with that label. One that is not found ahead, as
 * from within a macro, most likely ends its function too. */
static bool leads_to_the_end(lexer rest)
{
    enum { FARTHEST_LABEL = 4096 };
    token label = lexer_next(&rest), word;
    for (int i = 0; i < FARTHEST_LABEL && (word = lexer_next(&rest)).kind != TOKEN_END; i++) {
        if (!bytes_equal(word.text, label.text) || !token_is(lexer_peek(rest), ":"))
            continue;
        while (word_is_among((word = lexer_next(&rest)).text, " : ; __attribute__ ( unused ) ") &&
               word.kind != TOKEN_END)
            continue;
        return word_is_among(word.text, " return } ");
    }
    return true;
}

/* `rest` is what follows the word. */
static bool is_return(const return_finder *finder, token word, lexer rest)
{
    if (token_is(word, "goto"))
        return leads_to_the_end(rest);
    return token_is(word, "return") || (word.kind == TOKEN_NAME && table_find(finder->synonyms, word.text));
}

/* Takes the next token. Where that is a `return` in an arm of an `if` or `switch`, gives the condition. */
static condition take_token(return_finder *finder, token word, lexer rest, int line)
{
    condition *own = &finder->latest[finder->depth % DEEPEST_BLOCK], found = {0};
    bool follows_brace = token_is(finder->previous, "{"), returns = is_return(finder, word, rest);
    if (returns && finder->follows_condition) {
        found = (condition){own->first, own->last, true};
    } else if (returns && (follows_statement(finder) || follows_brace) && finder->depth > 0) {
        condition *owner = &finder->latest[(finder->depth - 1) % DEEPEST_BLOCK];
        found = (condition){owner->first, owner->last, follows_brace};
        *owner = follows_brace ? *owner : (condition){0};
    }
    block_kind kind = next_block(finder);
    finder->previous = word;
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
        finder->open_parentheses = token_is(word, "do") ? -1 : 0;
    } else if (token_is(word, "{")) {
        finder->latest[++finder->depth % DEEPEST_BLOCK] = (condition){0};
        finder->kinds[finder->depth % DEEPEST_BLOCK] = kind;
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
    lexer rest = words;
    token first = lexer_next(&rest);
    if (is_return(&finder, first, rest))
        NEED(table_put(synonyms, arena, name, synonyms));
    for (token word; (word = lexer_next(&words)).kind != TOKEN_END;) {
        condition found = take_token(&finder, word, words, 1);
        if (found.first && table_find(macros, name) != &hints->early_returns)
            NEED(table_put(macros, arena, name, table_for(hints, found)));
    }
    return KILN_OK;
}

static kiln_status note_condition(guard_hints *hints, arena *arena, const source_file *file, condition found)
{
    for (int line = found.first; line > 0 && line <= found.last; line++)
        TRY(note_line(table_for(hints, found), arena, file, line, bytes_of("return")));
    return KILN_OK;
}

/* An `else`, or a `break` out of a `do`, is as good as a bare `return` if its function has no statement after it. These
 * are the ones that have had none so far, each with the depth of the statement that it leads past. */
typedef struct last_arm {
    condition condition;
    size_t depth;
} last_arm;
typedef LIST(last_arm) last_arms;

static void drop_arms(last_arms *arms, size_t depth)
{
    size_t kept = 0;
    for (size_t i = 0; i < arms->count; i++)
        if (arms->items[i].depth < depth)
            arms->items[kept++] = arms->items[i];
    arms->count = kept;
}

static kiln_status add_arm(last_arms *arms, arena *arena, condition lines, size_t depth)
{
    NEED(PUSH(arena, arms, (last_arm){{lines.first, lines.last, true}, depth}));
    return KILN_OK;
}

/* Goes before take_token. */
static kiln_status follow_last_arms(last_arms *arms, guard_hints *hints, arena *arena, const source_file *file,
                                    const return_finder *finder, token word)
{
    size_t depth = finder->depth;
    bool ends_do = token_is(finder->previous, "}") && finder->kinds[(depth + 1) % DEEPEST_BLOCK] == DO_BLOCK;
    bool ends_function = token_is(word, "}") && finder->kinds[depth % DEEPEST_BLOCK] == FUNCTION_BLOCK;
    bool begins_statement = follows_statement(finder) && finder->open_parentheses < 0 && !ends_do &&
                            !word_is_among(word.text, " else } ; ");
    for (size_t i = 0; ends_function && i < arms->count; i++)
        if (arms->items[i].depth >= depth)
            TRY(note_condition(hints, arena, file, arms->items[i].condition));
    if (ends_function || begins_statement)
        drop_arms(arms, depth);

    size_t owner = token_is(word, "else") || finder->follows_condition ? depth : depth - 1;
    if (token_is(word, "else"))
        return add_arm(arms, arena, finder->latest[owner % DEEPEST_BLOCK], owner);
    if (token_is(word, "break") && finder->kinds[owner % DEEPEST_BLOCK] == DO_BLOCK)
        return add_arm(arms, arena, finder->latest[owner % DEEPEST_BLOCK], owner - 1);
    return KILN_OK;
}

static kiln_status find_early_returns(guard_hints *hints, arena *arena, const source_file *file)
{
    table macros = {0}, synonyms = {0};
    last_arms arms = {0};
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
        TRY(follow_last_arms(&arms, hints, arena, file, &finder, word));
        condition found = take_token(&finder, word, words, line);
        if (word.kind == TOKEN_NAME && table_find(&macros, word.text))
            found = (condition){line, line, table_find(&macros, word.text) == &hints->bare_returns};
        TRY(note_condition(hints, arena, file, found));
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
