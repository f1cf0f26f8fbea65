#include "contract/lexer.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Stands for a line break that does not end the logical line. */
enum { SOFT_BREAK = '\v', LONGEST_NUMBER = 64 };

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_word(char c)
{
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c & 0x80;
}

static bool starts(const char *at, const char *end, const char *prefix)
{
    return (size_t)(end - at) >= strlen(prefix) && memcmp(at, prefix, strlen(prefix)) == 0;
}

/* NULL where the line ends first. */
static const char *quoted_end(const char *at, const char *end)
{
    for (const char *next = at + 1; next < end && *next != '\n'; next++) {
        if (*next == *at)
            return next + 1;
        next += *next == '\\' && next + 1 < end;
    }
    return NULL;
}

static const char *past(const char *at, const char *end, bytes closer)
{
    const char *found = memmem(at, (size_t)(end - at), closer.data, closer.size);
    return found ? found + closer.size : end;
}

/* A macro's name, such as ERR, may also stand right before a quote. */
static bool opens_raw_string(const char *text, const char *quote)
{
    const char *start = quote;
    while (start > text && is_word(start[-1]))
        start--;
    bytes word = {start, (size_t)(quote - start)};
    return bytes_is(word, "R") || bytes_is(word, "LR") || bytes_is(word, "uR") || bytes_is(word, "UR") ||
           bytes_is(word, "u8R");
}

static const char *raw_string_end(const char *quote, const char *end)
{
    char closer[20] = ")";
    size_t size = 1;
    for (const char *next = quote + 1; next < end && *next != '(' && size < sizeof closer - 1; next++)
        closer[size++] = *next;
    closer[size++] = '"';
    return past(quote + 1, end, (bytes){closer, size});
}

static const char *line_end(const char *at, const char *end)
{
    const char *found = memchr(at, '\n', (size_t)(end - at));
    return found ? found : end;
}

kiln_status text_prepare(named_text *prepared, arena *arena, named_text text)
{
    char *copy;
    NEED(copy = arena_copy(arena, text.text.data, text.text.size));
    char *end = copy + text.text.size;
    for (char *at = copy; at < end; at++) {
        if (*at == SOFT_BREAK)
            *at = ' ';
        if (at[0] == '\\' && at[1] == '\n')
            *at = ' ', *++at = SOFT_BREAK;
    }
    for (char *at = copy; at < end;) {
        const char *blank_to = at, *next = at + 1;
        bool follows_word = at > copy && is_word(at[-1]);
        if (starts(at, end, "//"))
            blank_to = line_end(at, end);
        else if (starts(at, end, "/*"))
            blank_to = past(at + 2, end, bytes_of("*/"));
        else if (*at == '"' && opens_raw_string(copy, at))
            blank_to = raw_string_end(at, end);
        else if (*at == '"' || (*at == '\'' && !follows_word))
            next = quoted_end(at, end);
        next = next ? MAX(next, blank_to) : line_end(at, end);
        for (; at < blank_to; at++)
            *at = *at == '\n' || *at == SOFT_BREAK ? SOFT_BREAK : ' ';
        at += next - at;
    }
    *prepared = (named_text){text.name, {copy, text.text.size}};
    return KILN_OK;
}

static const char *number_end(const char *at, const char *end)
{
    bool is_hex = starts(at, end, "0x") || starts(at, end, "0X");
    for (at++; at < end; at++) {
        bool is_exponent_sign = !is_hex && (*at == '-' || *at == '+') && (at[-1] == 'e' || at[-1] == 'E');
        if (!is_word(*at) && !is_exponent_sign && *at != '\'' && (*at != '.' || starts(at, end, "..")))
            break;
    }
    return at;
}

static const char *token_end(token_kind *kind, const char *at, const char *end)
{
    static const char *const long_marks[] = {"...", "..", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "::"};
    if (is_digit(*at) || (*at == '.' && at + 1 < end && is_digit(at[1]))) {
        *kind = TOKEN_NUMBER;
        return number_end(at, end);
    }
    if (is_word(*at)) {
        *kind = TOKEN_NAME;
        while (at < end && is_word(*at))
            at++;
        return at;
    }
    *kind = TOKEN_MARK;
    if (*at == '"' || *at == '\'') {
        const char *closed = quoted_end(at, end);
        *kind = closed && *at == '"' ? TOKEN_QUOTED : TOKEN_MARK;
        return closed ? closed : line_end(at, end);
    }
    for (size_t i = 0; i < COUNT(long_marks); i++)
        if (*at == *long_marks[i] && starts(at, end, long_marks[i]))
            return at + strlen(long_marks[i]);
    return at + 1;
}

/* Moves on to `to`, counting the lines that it passes. */
static void advance(lexer *lexer, const char *to)
{
    for (; lexer->at < to; lexer->at++) {
        if (*lexer->at == '\n' || *lexer->at == SOFT_BREAK) {
            lexer->token.where.line++;
            lexer->line_start = lexer->at + 1;
        }
    }
}

token lexer_take(lexer *lexer)
{
    token taken = lexer->token;
    const char *next = lexer->taken_end = lexer->at + taken.text.size;
    while (next < lexer->end && (*next == ' ' || (*next >= '\t' && *next <= '\r')))
        next++;
    advance(lexer, next < lexer->end ? next : lexer->taken_end);
    lexer->token.where.column = (int)(lexer->at - lexer->line_start) + 1;
    lexer->token.kind = TOKEN_END;
    const char *end = next < lexer->end ? token_end(&lexer->token.kind, next, lexer->end) : lexer->at;
    lexer->token.text = (bytes){lexer->at, (size_t)(end - lexer->at)};
    return taken;
}

static lexer open_at(bytes text, location where)
{
    lexer opened = {.token.where = where,
                    .at = text.data,
                    .end = text.data + text.size,
                    .line_start = text.data - (where.column - 1)};
    lexer_take(&opened);
    return opened;
}

lexer lexer_open(named_text prepared)
{
    return open_at(prepared.text, (location){prepared.name, 1, 1});
}

lexer lexer_within(token quoted, const char *at)
{
    size_t before = (size_t)(at - quoted.text.data);
    quoted.where.column += (int)before;
    return open_at((bytes){at, quoted.text.size - before - 1}, quoted.where);
}

char *lexer_unquote(arena *arena, bytes text)
{
    char *plain = NEW(arena, char, text.size + 1), *out = plain;
    for (size_t i = 0; plain && i < text.size; i++) {
        if (i + 1 < text.size && text.data[i + 1] == SOFT_BREAK) {
            i++;
            continue;
        }
        i += text.data[i] == '\\' && i + 1 < text.size;
        *out++ = text.data[i];
    }
    return plain;
}

lexer lexer_take_line(lexer *text)
{
    lexer line = *text;
    line.end = line_end(text->at, text->end);
    text->token.text.size = (size_t)(line.end - text->at);
    lexer_take(text);
    return line;
}

token lexer_peek(const lexer *lexer)
{
    struct lexer ahead = *lexer;
    lexer_take(&ahead);
    return ahead.token;
}

bool lexer_accept(lexer *lexer, const char *text)
{
    if (!lexer_is(lexer, text))
        return false;
    lexer_take(lexer);
    return true;
}

kiln_status lexer_unexpected(const lexer *lexer, const char *what)
{
    if (lexer_ended(lexer))
        return WRONG(lexer->token.where, "expected %s, and the line ends", what);
    return WRONG(lexer->token.where, "expected %s, and found `%.*s`", what, BYTES_ARGS(lexer->token.text));
}

kiln_status lexer_expect(lexer *lexer, const char *text)
{
    if (lexer_accept(lexer, text))
        return KILN_OK;
    char what[32];
    snprintf(what, sizeof what, "`%s`", text);
    return lexer_unexpected(lexer, what);
}

kiln_status lexer_name(token *name, lexer *lexer, const char *what)
{
    *name = lexer->token;
    if (name->kind != TOKEN_NAME)
        return lexer_unexpected(lexer, what);
    lexer_take(lexer);
    return KILN_OK;
}

/* Takes a number's sign and characters, without C++'s separators. */
static kiln_status take_number(char *digits, lexer *lexer)
{
    if (lexer_accept(lexer, "-"))
        *digits++ = '-';
    if (lexer->token.kind != TOKEN_NUMBER || lexer->token.text.size > LONGEST_NUMBER - 2)
        return lexer_unexpected(lexer, "a number");
    bytes text = lexer_take(lexer).text;
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] != '\'')
            *digits++ = text.data[i];
    return KILN_OK;
}

kiln_status lexer_integer(int64_t *value, lexer *lexer)
{
    location where = lexer->token.where;
    char digits[LONGEST_NUMBER] = "", *rest;
    TRY(take_number(digits, lexer));
    errno = 0;
    *value = strtoll(digits, &rest, 0);
    if (rest[strspn(rest, "uUlL")])
        return WRONG(where, "`%s` is not an integer, and expressions have no other numbers", digits);
    return errno ? WRONG(where, "%s overflows 64 bits", digits) : KILN_OK;
}

kiln_status lexer_decimal(double *value, lexer *lexer)
{
    location where = lexer->token.where;
    char digits[LONGEST_NUMBER] = "", *rest;
    TRY(take_number(digits, lexer));
    /* The application's locale may write a comma. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    NEED(plain);
    *value = strtod_l(digits, &rest, plain);
    freelocale(plain);
    return rest[strspn(rest, "fF")] || isinf(*value) ? WRONG(where, "`%s` is not a finite number", digits) : KILN_OK;
}

bool token_is_decimal(token token)
{
    const char *at = token.text.data, *end = at + token.text.size;
    if (token.kind != TOKEN_NUMBER || starts(at, end, "0x") || starts(at, end, "0X"))
        return false;
    return memchr(at, '.', token.text.size) || memchr(at, 'e', token.text.size) || memchr(at, 'E', token.text.size);
}

char *lexer_since(arena *arena, lexer start, const lexer *lexer)
{
    char *text = NEW(arena, char, (size_t)(lexer->at - start.at) + 1);
    for (char *out = text; out && start.at < lexer->at;) {
        if (out > text && start.at > start.taken_end)
            *out++ = ' ';
        bytes taken = lexer_take(&start).text;
        for (size_t i = 0; i < taken.size; i++)
            *out++ = (char)(taken.data[i] == SOFT_BREAK ? ' ' : taken.data[i]);
    }
    return text;
}

void hint_offer(hint *hint, bytes typed, const char *known)
{
    char word[66];
    snprintf(word, sizeof word, "%.*s", BYTES_ARGS(typed));
    if (!*hint->text && string_resembles(word, known))
        snprintf(hint->text, sizeof hint->text, ". Did you mean `%.64s`?", known);
}
