#include "ptx/parser.h"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_in_word(char c)
{
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || is_digit(c) || c == '_' || c == '$';
}

static const char *past(const char *at, const char *end, const char *mark)
{
    const char *found = memmem(at, (size_t)(end - at), mark, strlen(mark));
    return found ? found + strlen(mark) : end;
}

static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end) {
        if (*at == ' ' || (*at >= '\t' && *at <= '\r'))
            at++;
        else if (*at == '/' && end - at > 1 && (at[1] == '/' || at[1] == '*'))
            at = past(at + 2, end, at[1] == '/' ? "\n" : "*/");
        else
            break;
    }
    return at;
}

static const char *skip_word(const char *at, const char *end)
{
    while (at < end && is_in_word(*at))
        at++;
    return at;
}

static const char *skip_directive(const char *at, const char *end)
{
    at = skip_word(at + 1, end);
    while (end - at > 2 && at[0] == ':' && at[1] == ':')
        at = skip_word(at + 2, end);
    return at;
}

static const char *skip_number(const char *start, const char *end)
{
    const char *at = skip_word(start, end);
    bool decimal = at - start == 1 || is_digit(start[1]) || (start[1] | 0x20) == 'e';
    if (decimal && at < end && *at == '.')
        at = skip_word(at + 1, end);
    if (decimal && at < end && (at[-1] | 0x20) == 'e' && (*at == '+' || *at == '-'))
        at = skip_word(at + 1, end);
    return at;
}

/* NULL where the string has no end. */
static const char *skip_string(const char *at, const char *end)
{
    for (at++; at < end; at += *at == '\\' && end - at > 1 ? 2 : 1)
        if (*at == '"')
            return at + 1;
    return NULL;
}

static const char *skip_punctuation(const char *at, const char *end)
{
    bool doubled = end - at > 1 && at[1] == at[0] && strchr("<>&|", *at);
    bool comparison = end - at > 1 && at[1] == '=' && strchr("<>=!", *at);
    return at + (doubled || comparison ? 2 : 1);
}

static ptx_token scan(const char *at, const char *end)
{
#define TOKEN(kind, stop) ((ptx_token){kind, {at, (size_t)((stop)-at)}})
    if (at == end)
        return TOKEN(TOKEN_END, end);
    bool word_follows = end - at > 1 && is_in_word(at[1]);
    if (is_digit(*at))
        return TOKEN(TOKEN_NUMBER, skip_number(at, end));
    if (is_in_word(*at) || (*at == '%' && word_follows))
        return TOKEN(TOKEN_WORD, skip_word(at + 1, end));
    if (*at == '.' && word_follows)
        return TOKEN(TOKEN_DIRECTIVE, skip_directive(at, end));
    if (*at != '"')
        return TOKEN((unsigned char)*at, skip_punctuation(at, end));
    const char *stop = skip_string(at, end);
    return stop ? TOKEN(TOKEN_STRING, stop) : TOKEN('"', end);
}

void ptx_advance(ptx_parser *parser)
{
    const char *end = parser->module->text.data + parser->module->text.size;
    parser->taken_end = parser->token.text.data + parser->token.text.size;
    parser->token = scan(skip_blanks(parser->taken_end, end), end);
}

bool ptx_accept(ptx_parser *parser, int kind)
{
    bool matches = parser->token.kind == kind;
    if (matches)
        ptx_advance(parser);
    return matches;
}

bool ptx_accept_text(ptx_parser *parser, const char *text)
{
    return bytes_is(parser->token.text, text) && ptx_accept(parser, parser->token.kind);
}

kiln_status ptx_expect(ptx_parser *parser, int kind, const char *what)
{
    return ptx_accept(parser, kind) ? KILN_OK : PTX_EXPECTED(parser, what);
}

kiln_status ptx_skip_past(ptx_parser *parser, int last)
{
    for (int open = 0; open != 0 || parser->token.kind != last; ptx_advance(parser)) {
        int kind = parser->token.kind;
        if (kind == TOKEN_END)
            return PTX_FAIL(parser, KILN_ERROR_BAD_FORMAT, "the text ends where a '%c' is due", last);
        open += (kind == '(' || kind == '{') - (kind == ')' || kind == '}');
    }
    ptx_advance(parser);
    return KILN_OK;
}
