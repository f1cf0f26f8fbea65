/* Writing formulas, and Python's arithmetic on fractions of them. */
#include "contract/expression.h"
#include "problem/term.h"

static const formula one = {"1", BINDS_WHOLE, .is_nonzero = true}, zero = {"0", BINDS_WHOLE};

/* Text is counted as a step for this many bytes. */
enum { BYTES_IN_STEP = 32 };

kiln_status formula_format(formula *result, translator *translator, formula like, const char *text)
{
    NEED(like.text = text);
    size_t size = strlen(text);
    if (size > TRANSLATION_MAX_TEXT)
        return FAIL(KILN_ERROR_LIMIT, "its translation is longer than the limit of %d bytes", TRANSLATION_MAX_TEXT);
    *result = like;
    return translator_spend(translator, 1 + size / BYTES_IN_STEP);
}

static int binding_of(const char *mark)
{
#define BINDING_OF(operation, text, binding) string_is(mark, text) ? (binding):
    return BINARY_OPERATORS(BINDING_OF) BINDS_WHOLE;
}

kiln_status formula_join(formula *result, translator *translator, formula a, const char *mark, formula b)
{
    int binding = binding_of(mark);
    bool compares = binding == binding_of("==") || binding == binding_of("<");
    formula like = {.binding = binding, .is_truth = compares || binding <= binding_of("&&")};
    like.may_be_negative = !like.is_truth && (a.may_be_negative || b.may_be_negative || string_is(mark, "-"));
    like.is_nonzero = string_is(mark, "*") && a.is_nonzero && b.is_nonzero;
    if (binding == BINDS_WHOLE)
        return formula_format(result, translator, like,
                              arena_format(translator->arena, "%s(%s, %s)", mark, a.text, b.text));
    if (string_is(mark, "*") && (string_is(a.text, "1") || string_is(b.text, "1"))) {
        *result = string_is(a.text, "1") ? b : a;
        return KILN_OK;
    }
    /* A contract's comparisons do not chain, so one within another always has brackets. */
    int least = compares ? binding_of("<") + 1 : binding;
    bool left = a.binding < least, right = b.binding < least + !compares;
    return formula_format(result, translator, like,
                          arena_format(translator->arena, "%s%s%s %s %s%s%s", left ? "(" : "", a.text, left ? ")" : "",
                                       mark, right ? "(" : "", b.text, right ? ")" : ""));
}

static formula bottom_of(term fraction)
{
    return fraction.bottom.text ? fraction.bottom : one;
}

static term fraction_of(formula top, formula bottom, term a, term b)
{
    return (term){TERM_FORMULA, .top = top, .bottom = string_is(bottom.text, "1") ? (formula){0} : bottom,
                  .parameter = a.parameter ? a.parameter : b.parameter};
}

/* C's `/` and `%` round towards zero, and Python's downwards. They agree where nothing is negative. */
static kiln_status divide_down(formula *result, translator *translator, formula a, const char *mark, formula b)
{
    if (!a.may_be_negative && !b.may_be_negative)
        return formula_join(result, translator, a, string_is(mark, "%") ? "%" : "/", b);
    TRY(formula_join(result, translator, zero, "-", a));
    TRY(formula_join(result, translator, *result, "ceil_div", b));
    if (!string_is(mark, "%"))
        return formula_join(result, translator, zero, "-", *result);
    TRY(formula_join(result, translator, b, "*", *result));
    TRY(formula_join(result, translator, a, "+", *result));
    result->may_be_negative = b.may_be_negative;
    return KILN_OK;
}

/* Puts two fractions over one denominator. `sides` gets the two numerators, then that denominator. */
static kiln_status share_bottom(formula sides[3], translator *translator, term a, term b)
{
    TRY(formula_join(&sides[0], translator, a.top, "*", bottom_of(b)));
    TRY(formula_join(&sides[1], translator, b.top, "*", bottom_of(a)));
    return formula_join(&sides[2], translator, bottom_of(a), "*", bottom_of(b));
}

/* A fraction's division is never carried out, so a zero divisor would go unnoticed. Multiplying the numerator by
 * `divisor / divisor` makes it fail where Python would. */
static kiln_status fail_at_zero(formula *top, translator *translator, formula divisor)
{
    if (divisor.is_nonzero)
        return KILN_OK;
    TRY(formula_join(&divisor, translator, divisor, "/", divisor));
    divisor.may_be_negative = false;
    return formula_join(top, translator, *top, "*", divisor);
}

kiln_status fraction_arithmetic(term *result, translator *translator, term a, const char *mark, term b)
{
    formula sides[3];
    TRY(share_bottom(sides, translator, a, b));
    formula top = sides[0], bottom = sides[2];
    if (string_is(mark, "*")) {
        TRY(formula_join(&top, translator, a.top, "*", b.top));
    } else if (string_is(mark, "/")) {
        bottom = sides[1];
        TRY(fail_at_zero(&top, translator, b.top));
        if (bottom.may_be_negative) {
            TRY(formula_join(&top, translator, top, "*", bottom));
            TRY(formula_join(&bottom, translator, bottom, "*", bottom));
            bottom.may_be_negative = false;
        }
    } else if (string_is(mark, "//") || string_is(mark, "%")) {
        TRY(divide_down(&top, translator, sides[0], mark, sides[1]));
        bottom = string_is(mark, "%") ? bottom : one;
    } else if (string_is(mark, "+") || string_is(mark, "-") || (!a.bottom.text && !b.bottom.text)) {
        TRY(formula_join(&top, translator, sides[0], mark, sides[1]));
    } else {
        return UNTRANSLATABLE("`%s` takes whole numbers", mark);
    }
    *result = fraction_of(top, bottom, a, b);
    return KILN_OK;
}

kiln_status fraction_compare(term *result, translator *translator, term a, const char *mark, term b)
{
    formula sides[3] = {a.top, b.top}, truth;
    if (!string_is(a.top.text, "0") && !string_is(b.top.text, "0"))
        TRY(share_bottom(sides, translator, a, b));
    TRY(formula_join(&truth, translator, sides[0], mark, sides[1]));
    *result = fraction_of(truth, one, a, b);
    return KILN_OK;
}

static kiln_status choose(formula *result, translator *translator, formula truth, formula yes, formula no)
{
    if (string_is(yes.text, no.text)) {
        *result = yes;
        return KILN_OK;
    }
    formula like = {.may_be_negative = yes.may_be_negative || no.may_be_negative,
                    .is_truth = yes.is_truth && no.is_truth};
    return formula_format(result, translator, like,
                          arena_format(translator->arena, truth.binding > 0 ? "%s ? %s : %s" : "(%s) ? %s : %s",
                                       truth.text, yes.text, no.text));
}

kiln_status fraction_choose(term *result, translator *translator, term truth, term yes, term no)
{
    formula top = {0}, bottom = {0};
    TRY(choose(&top, translator, truth.top, yes.top, no.top));
    TRY(choose(&bottom, translator, truth.top, bottom_of(yes), bottom_of(no)));
    *result = fraction_of(top, bottom, truth, truth);
    return KILN_OK;
}

kiln_status fraction_round(term *result, translator *translator, term value, const char *how)
{
    formula whole = value.top;
    if (value.bottom.text && string_is(how, "floor"))
        TRY(divide_down(&whole, translator, value.top, "//", value.bottom));
    else if (value.bottom.text)
        TRY(formula_join(&whole, translator, value.top, string_is(how, "ceil") ? "ceil_div" : "/", value.bottom));
    *result = fraction_of(whole, one, value, value);
    return KILN_OK;
}
