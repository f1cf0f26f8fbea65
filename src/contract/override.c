/* A source that was written for nvcc fixes its tile with #define. The kernel must see the contract's value, or the
 * source is refused. */
#include "contract/parse.h"

/* What a file has done with one of the contract's macros so far. */
typedef struct history {
    int defined_on, undefined_on; /* lines, or 0. A #define clears the second */
    bytes definition;             /* what follows the name in the last #define */
} history;

/* An #if that is open. The contract's macros are always defined, so a test for one has a branch that is never taken. */
typedef enum branch { BRANCH_MAY_RUN, BRANCH_NEVER_RUNS, BRANCH_ALWAYS_RUNS } branch;

typedef struct overrider {
    const contract *contract;
    const char *path;
    bool may_override;
    int line;
    history *histories; /* for each symbol */
    size_t undefined_count;
    LIST(branch) branches;
    size_t dead_count; /* of those branches that never run */
    arena *scratch;
} overrider;

static const symbol *find_macro(const contract *contract, bytes name)
{
    for (size_t i = 0; i < contract->symbols.count; i++)
        if (symbol_is_macro(contract->symbols.items[i]) && bytes_is(name, contract->symbols.items[i]->name))
            return contract->symbols.items[i];
    return NULL;
}

/* Knows `#ifdef A`, `#ifndef A`, `#if defined(A)` and `#if !defined(A)`. */
static branch branch_of(const contract *contract, token directive, lexer rest)
{
    bool is_negated = token_is(directive, "ifndef");
    token next = lexer_next(&rest);
    if (token_is(directive, "if")) {
        if ((is_negated = token_is(next, "!")))
            next = lexer_next(&rest);
        if (!token_is(next, "defined"))
            return BRANCH_MAY_RUN;
        if (token_is(next = lexer_next(&rest), "(")) {
            next = lexer_next(&rest);
            lexer_next(&rest);
        }
    }
    if (lexer_next(&rest).kind != TOKEN_END || !find_macro(contract, next.text))
        return BRANCH_MAY_RUN;
    return is_negated ? BRANCH_NEVER_RUNS : BRANCH_ALWAYS_RUNS;
}

static kiln_status follow_branches(overrider *overrider, token directive, lexer rest)
{
    if (word_is_among(directive.text, " if ifdef ifndef ")) {
        branch opened = branch_of(overrider->contract, directive, rest);
        NEED(PUSH(overrider->scratch, &overrider->branches, opened));
        overrider->dead_count += opened == BRANCH_NEVER_RUNS;
    } else if (overrider->branches.count > 0 && word_is_among(directive.text, " else elif elifdef elifndef endif ")) {
        branch *last = &overrider->branches.items[overrider->branches.count - 1];
        overrider->dead_count -= *last == BRANCH_NEVER_RUNS;
        *last = *last == BRANCH_ALWAYS_RUNS && !token_is(directive, "endif") ? BRANCH_NEVER_RUNS : BRANCH_MAY_RUN;
        overrider->dead_count += *last == BRANCH_NEVER_RUNS;
        overrider->branches.count -= token_is(directive, "endif");
    }
    return KILN_OK;
}

/* `clash` says what the file does with the name. */
static kiln_status refuse(const overrider *overrider, const symbol *macro, const char *clash, const char *cure)
{
    NEED(clash);
    const char *keyword = macro->kind == SYMBOL_PARAM ? "param" : macro->kind == SYMBOL_TUNE ? "tune" : "let";
    return WRONG(((location){overrider->path, overrider->line}),
                 "`%s` has its value from the `%s` line at %s:%d, and %s. Rename one of the two%s", macro->name,
                 keyword, macro->where.file, macro->where.line, clash, cure);
}

static bool has_same_tokens(bytes a, bytes b)
{
    lexer first = lexer_of_phrase(a), second = lexer_of_phrase(b);
    for (token next; (next = lexer_next(&first)).kind != TOKEN_END;)
        if (!bytes_equal(next.text, lexer_next(&second).text))
            return false;
    return lexer_next(&second).kind == TOKEN_END;
}

/* For a #define or #undef that may run; `rest` follows the name. */
static kiln_status note_directive(overrider *overrider, const symbol *macro, bool is_define, bytes rest)
{
    if (!overrider->may_override)
        return refuse(overrider, macro, is_define ? "this header defines it too" : "this header undefines it",
                      is_define ? ". To override the header on purpose, put its line under #ifndef, or give the "
                                  "contract separately, as with --contract"
                                : "");
    if (is_define && rest.size > 0 && rest.data[0] == '(')
        return refuse(overrider, macro, "this line makes it a macro with arguments", "");
    history *past = &overrider->histories[macro->index];
    if (is_define && past->defined_on && past->undefined_on && !has_same_tokens(past->definition, rest))
        return refuse(overrider, macro,
                      arena_format(overrider->scratch, "this file gives it one meaning on line %d and another here",
                                   past->defined_on),
                      "");
    overrider->undefined_count -= past->undefined_on > 0;
    overrider->undefined_count += !is_define;
    *past = is_define ? (history){overrider->line, 0, rest}
                      : (history){past->defined_on, overrider->line, past->definition};
    return KILN_OK;
}

/* Code that names a macro after its #undef means something else by that name. */
static kiln_status check_code(const overrider *overrider, bytes line)
{
    lexer rest = lexer_of_phrase(line);
    for (token next; (next = lexer_next(&rest)).kind != TOKEN_END;) {
        const symbol *macro = next.kind == TOKEN_NAME ? find_macro(overrider->contract, next.text) : NULL;
        int undefined_on = macro ? overrider->histories[macro->index].undefined_on : 0;
        if (undefined_on)
            return refuse(overrider, macro,
                          arena_format(overrider->scratch,
                                       "this line uses the name for something else after the #undef on line %d",
                                       undefined_on),
                          "");
    }
    return KILN_OK;
}

/* Sets `*is_in_the_way` if the line must be blanked. `*guarded` carries the name in an #ifndef on to the next line,
 * whose #define is harmless. */
static kiln_status read_line(bool *is_in_the_way, bytes *guarded, overrider *overrider, bytes line)
{
    lexer rest = lexer_of_phrase(line);
    bytes guard = *guarded;
    *guarded = (bytes){0};
    *is_in_the_way = false;
    if (!token_is(lexer_next(&rest), "#"))
        return overrider->undefined_count > 0 && overrider->dead_count == 0 ? check_code(overrider, line) : KILN_OK;
    token directive = lexer_next(&rest);
    TRY(follow_branches(overrider, directive, rest));
    bytes name = lexer_next(&rest).text;
    if (token_is(directive, "ifndef"))
        *guarded = name;
    const symbol *macro =
        word_is_among(directive.text, " define undef ") ? find_macro(overrider->contract, name) : NULL;
    *is_in_the_way = macro && !bytes_equal(name, guard);
    if (!macro || overrider->dead_count > 0)
        return KILN_OK;
    return note_directive(overrider, macro, token_is(directive, "define"),
                          (bytes){rest.at, (size_t)(rest.end - rest.at)});
}

kiln_status contract_override(named_text *file, arena *arena, const contract *contract, bool is_header)
{
    if (!bytes_hold(file->text, "define") && !bytes_hold(file->text, "undef"))
        return KILN_OK;
    ARENA(scratch);
    overrider overrider = {contract, file->name, !is_header || contract->is_separate, 1, .scratch = &scratch};
    NEED(overrider.histories = NEW(&scratch, history, contract->symbols.count));
    const char *original = file->text.data, *counted = original;
    char *edited = NULL;
    bytes guarded = {0};
    lexer rest = lexer_of_file(file->text);
    for (bytes line; (line = lexer_next_line(&rest)).size > 0; counted = line.data) {
        bool is_in_the_way;
        overrider.line += count_lines(counted, line.data);
        TRY(read_line(&is_in_the_way, &guarded, &overrider, line));
        if (!is_in_the_way)
            continue;
        NEED(edited || (file->text.data = edited = arena_copy(arena, original, file->text.size)));
        for (ptrdiff_t at = line.data - original; at < line.data + line.size - original; at++)
            edited[at] = edited[at] == '\n' ? '\n' : ' ';
    }
    return KILN_OK;
}
