/* Lines and tokens, of contracts and of the declarations around them. */
#pragma once

#include "contract/contract.h"

#define WRONG(where, ...) FAIL_AT(KILN_ERROR_BAD_CONTRACT, where, __VA_ARGS__)

typedef enum token_kind { TOKEN_END, TOKEN_NAME, TOKEN_NUMBER, TOKEN_QUOTED, TOKEN_MARK } token_kind;

typedef struct token {
    token_kind kind;
    bytes text;
    location where;
} token;

/* A place in the text, with one token of look-ahead. Copy it to come back later. */
typedef struct lexer {
    token token;
    const char *taken_end; /* of the token before */
    const char *at, *end, *line_start;
} lexer;

/* A copy of the text with its comments and raw strings blanked, in which only a logical line ends with '\n'. Every
 * token keeps its line and column. */
kiln_status text_prepare(named_text *prepared, arena *arena, named_text text);

lexer lexer_open(named_text prepared);

/* Splits off the logical line that the next token is on. */
lexer lexer_take_line(lexer *text);

/* What is inside a quoted token, from `at` on. */
lexer lexer_within(token quoted, const char *at);

/* Quoted text without its escapes. NULL where memory ran out. */
char *lexer_unquote(arena *arena, bytes text);

token lexer_take(lexer *lexer);

static inline bool lexer_is(const lexer *lexer, const char *text)
{
    return bytes_is(lexer->token.text, text);
}

static inline bool lexer_ended(const lexer *lexer)
{
    return lexer->token.kind == TOKEN_END;
}

/* The token after the next. */
token lexer_peek(const lexer *lexer);

/* Takes the next token if it is `text`. */
bool lexer_accept(lexer *lexer, const char *text);

/* Fails with "expected WHAT, and found ...". */
kiln_status lexer_unexpected(const lexer *lexer, const char *what);
kiln_status lexer_expect(lexer *lexer, const char *text);
kiln_status lexer_name(token *name, lexer *lexer, const char *what);

/* Numbers, with an optional minus sign. */
kiln_status lexer_integer(int64_t *value, lexer *lexer);
kiln_status lexer_decimal(double *value, lexer *lexer);
bool token_is_decimal(token token);

/* The tokens from `start` up to where `lexer` now is, with one space for each gap. NULL where memory ran out. */
char *lexer_since(arena *arena, lexer start, const lexer *lexer);

/* The end of a diagnostic: ". Did you mean `rows`?", or nothing. */
typedef struct hint {
    char text[96];
} hint;
void hint_offer(hint *hint, bytes typed, const char *known);
