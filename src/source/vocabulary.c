#include "source/vocabulary.h"

#include "source/lexer.h"

enum { MOST_PIECES = 4, MOST_LETTERS = 2, LONGEST_PASTED_NAME = 64 };

static bool has_only_digits(bytes word)
{
    return strspn(word.data, "0123456789") >= word.size;
}

static kiln_status add_words(vocabulary *vocabulary, lexer rest)
{
    for (token token; (token = lexer_next(&rest)).kind != TOKEN_END;) {
        if (token.kind == TOKEN_DIRECTIVE) {
            lexer line = lexer_of_directive(token), words = line;
            if (!token_is(lexer_next(&words), "pragma") || !token_is(lexer_next(&words), "kiln"))
                TRY(add_words(vocabulary, line));
        } else if (token.kind == TOKEN_QUOTED && bytes_hold(token.text, "unroll")) /* as in _Pragma("unroll N") */
            TRY(add_words(vocabulary, lexer_of_phrase((bytes){token.text.data + 1, token.text.size - 1})));
        else if (token.kind == TOKEN_MARK)
            vocabulary->pastes |= token.text.data[0] == '#' && token.text.size == 2;
        else if ((token.kind == TOKEN_NAME ||
                  (token.kind == TOKEN_NUMBER && !token_is_decimal(token) && !has_only_digits(token.text))) &&
                 !table_find(&vocabulary->words, token.text))
            NEED(table_put(&vocabulary->words, vocabulary->arena, token.text, vocabulary));
    }
    return KILN_OK;
}

kiln_status vocabulary_add(vocabulary *vocabulary, bytes text)
{
    return add_words(vocabulary, lexer_of_file(text));
}

/* Digits always count as present, since a macro may expand to any number. */
static bool has_piece(const vocabulary *vocabulary, bytes piece)
{
    return has_only_digits(piece) || table_find(&vocabulary->words, piece);
}

/* Whether the name can be pasted from at most `pieces` words, of which at most `letters` are single letters. A large
 * library has every letter as a word, and could otherwise spell anything. */
static bool may_spell(const vocabulary *vocabulary, bytes name, int pieces, int letters)
{
    if (has_piece(vocabulary, name) && (name.size > 1 || letters > 0))
        return true;
    for (size_t size = letters > 0 ? 1 : 2; pieces > 1 && size < name.size; size++)
        if (has_piece(vocabulary, (bytes){name.data, size}) &&
            may_spell(vocabulary, (bytes){name.data + size, name.size - size}, pieces - 1, letters - (size == 1)))
            return true;
    return false;
}

bool vocabulary_may_spell(const vocabulary *vocabulary, bytes name)
{
    if (vocabulary->pastes && name.size > LONGEST_PASTED_NAME)
        return true;
    return name.size > 0 && may_spell(vocabulary, name, vocabulary->pastes ? MOST_PIECES : 1, MOST_LETTERS);
}

bool define_is_for_system_headers(const char *define)
{
    if (word_starts_among(bytes_of(define), " __CUDACC_EXTENDED_LAMBDA__ __CUDACC_RELAXED_CONSTEXPR__ "))
        return false; /* they would ask NVRTC for built-ins that only nvcc has */
    return word_starts_among(bytes_of(define),
                             " NDEBUG= __CUDA CUDA_ _CG_ _CCCL_ CCCL_ CUB_ _LIBCUDACXX LIBCUDACXX THRUST_ ");
}
