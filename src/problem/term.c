#include "problem/term.h"

#include "base/type.h"
#include "source/lexer.h"
#include "store/json.h"
#include <math.h>

enum {
    MOST_FACTORS = 8,      /* of a power that is written as a product */
    MOST_BOTTOM = 1 << 30, /* of the fraction that stands for a real number */
    DIGITS_IN_DOUBLE = 17
};

kiln_status translator_spend(translator *translator, size_t steps)
{
    if ((translator->steps += steps) > TRANSLATION_MAX_STEPS)
        return FAIL(KILN_ERROR_LIMIT, "the file's expressions take more than the limit of %d steps to work out",
                    TRANSLATION_MAX_STEPS);
    return KILN_OK;
}

kiln_status term_need_constant(translator *translator, term value)
{
    if (value.kind != TERM_FORMULA)
        return KILN_OK;
    translator->needed = value.parameter;
    return UNTRANSLATABLE("this cannot depend on `%s`", value.parameter->name);
}

kiln_status term_append(term *list, translator *translator, term item)
{
    TRY(translator_spend(translator, 1));
    NEED(PUSH(translator->arena, &list->list, item));
    return KILN_OK;
}

/* Jansson writes a real in any locale. The fewest digits that give it back are taken. */
static const char *spell_real(arena *arena, double real)
{
    ARENA(scratch);
    json_t *number = json_real(real);
    char text[32] = "";
    for (size_t digits = 1; json_keep(&scratch, json_incref(number)) && digits <= DIGITS_IN_DOUBLE; digits++) {
        size_t size = json_dumpb(number, text, sizeof text - 1, JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits));
        text[size] = '\0';
        json_t *back = json_loads(text, JSON_DECODE_ANY, NULL);
        if (json_keep(&scratch, back) && json_real_value(back) == real &&
            (!strchr(text, 'e') || fabs(log10(fabs(real))) > 4))
            break;
    }
    json_decref(number);
    return *text ? arena_string(arena, text) : NULL;
}

const char *term_spell(arena *arena, term constant)
{
    if (constant.kind == TERM_INTEGER)
        return arena_format(arena, "%lld", (long long)constant.integer);
    return constant.kind == TERM_REAL ? spell_real(arena, constant.real) : constant.string;
}

static kiln_status formula_of_integer(formula *result, translator *translator, int64_t integer)
{
    formula like = {.binding = BINDS_WHOLE,
                    .may_be_negative = integer < 0,
                    .is_truth = integer == 0 || integer == 1,
                    .is_nonzero = integer != 0};
    return formula_format(result, translator, like, term_spell(translator->arena, term_of(integer)));
}

/* The simplest fraction that rounds to this real, by its continued fraction: 1/10 for 0.1. */
static kiln_status find_fraction(int64_t *top, int64_t *bottom, double real)
{
    double tops[2] = {0, 1}, bottoms[2] = {1, 0};
    for (double rest = fabs(real); bottoms[1] <= MOST_BOTTOM && tops[1] < 0x1p62; rest = 1 / (rest - floor(rest))) {
        if (bottoms[1] > 0 && tops[1] / bottoms[1] == fabs(real)) {
            *top = (int64_t)copysign(tops[1], real);
            *bottom = (int64_t)bottoms[1];
            return KILN_OK;
        }
        double next_top = floor(rest) * tops[1] + tops[0], next_bottom = floor(rest) * bottoms[1] + bottoms[0];
        tops[0] = tops[1], tops[1] = next_top;
        bottoms[0] = bottoms[1], bottoms[1] = next_bottom;
    }
    return UNTRANSLATABLE("%g is no fraction of small whole numbers, and a contract has no other kind", real);
}

kiln_status term_as_formula(term *result, translator *translator, term number)
{
    *result = number;
    if (number.kind == TERM_FORMULA)
        return KILN_OK;
    if (!term_is_number(number))
        return UNTRANSLATABLE("a number is needed here, and this is a %s",
                              number.kind == TERM_LIST ? "list" : "string");
    int64_t top = number.integer, bottom = 1;
    if (number.kind == TERM_REAL)
        TRY(find_fraction(&top, &bottom, number.real));
    *result = (term){TERM_FORMULA, .parameter = NULL};
    TRY(formula_of_integer(&result->top, translator, top));
    return bottom == 1 ? KILN_OK : formula_of_integer(&result->bottom, translator, bottom);
}

/* Where a constant has no fraction, the other side's values are taken one by one. */
static kiln_status as_formulas(term *a, term *b, translator *translator)
{
    term varying = a->kind == TERM_FORMULA ? *a : *b;
    kiln_status status = term_as_formula(a, translator, *a);
    if (status == KILN_OK)
        status = term_as_formula(b, translator, *b);
    if (status == KILN_ERROR_BAD_FORMAT && varying.kind == TERM_FORMULA)
        translator->needed = varying.parameter;
    return status;
}

static kiln_status real_arithmetic(term *result, double a, const char *mark, double b)
{
    double rest = fmod(a, b), real;
    rest += rest != 0 && (rest < 0) != (b < 0) ? b : 0;
    if (string_is(mark, "**") || string_is(mark, "//"))
        real = *mark == '*' ? pow(a, b) : round((a - rest) / b);
    else if (strchr("+-*/%", *mark))
        real = *mark == '+' ? a + b : *mark == '-' ? a - b : *mark == '*' ? a * b : *mark == '/' ? a / b : rest;
    else
        return UNTRANSLATABLE("`%s` takes whole numbers", mark);
    *result = (term){TERM_REAL, .real = real};
    return isfinite(real) ? KILN_OK : UNTRANSLATABLE("%g %s %g is not a finite number", a, mark, b);
}

static wide_int power(wide_int base, int64_t exponent)
{
    wide_int product = 1;
    if (base >= -1 && base <= 1)
        exponent = MIN(exponent, 2 + exponent % 2);
    for (; exponent > 0 && product >= INT64_MIN && product <= INT64_MAX; exponent--)
        product *= base;
    return product;
}

static kiln_status integer_arithmetic(term *result, int64_t a, const char *mark, int64_t b)
{
    if (string_is(mark, "/") || (string_is(mark, "**") && b < 0) || (strchr("/%", *mark) && b == 0))
        return real_arithmetic(result, (double)a, mark, (double)b);
    if (strchr("<>", *mark) && (b < 0 || b > 63))
        return UNTRANSLATABLE("a shift by %lld is out of range", (long long)b);
    wide_int wide = a, exact;
    bool rounds_up = strchr("/%", *mark) && wide % b != 0 && (a < 0) != (b < 0);
    /* clang-format off */
    switch (*mark) {
    case '+': exact = wide + b; break;
    case '-': exact = wide - b; break;
    case '*': exact = mark[1] ? power(a, b) : wide * b; break;
    case '/': exact = wide / b - rounds_up; break;
    case '%': exact = wide % b + (rounds_up ? b : 0); break;
    case '<': exact = wide * ((wide_int)1 << b); break;
    case '>': exact = wide >> b; break;
    case '&': exact = a & b; break;
    case '|': exact = a | b; break;
    default: exact = a ^ b;
    }
    /* clang-format on */
    if (exact < INT64_MIN || exact > INT64_MAX)
        return UNTRANSLATABLE("%lld %s %lld overflows 64 bits", (long long)a, mark, (long long)b);
    *result = term_of((int64_t)exact);
    return KILN_OK;
}

static kiln_status append_all(term *list, translator *translator, term more)
{
    for (size_t i = 0; i < more.list.count; i++)
        TRY(term_append(list, translator, more.list.items[i]));
    return translator_spend(translator, 1);
}

static kiln_status list_arithmetic(term *result, translator *translator, term list, const char *mark, term other)
{
    TRY(term_need_constant(translator, other));
    term made = {TERM_LIST, .list = {0}};
    if (string_is(mark, "+") && other.kind == TERM_LIST) {
        TRY(append_all(&made, translator, list));
        TRY(append_all(&made, translator, other));
    } else if (string_is(mark, "*") && other.kind == TERM_INTEGER) {
        for (int64_t i = 0; i < other.integer; i++)
            TRY(append_all(&made, translator, list));
    } else {
        return UNTRANSLATABLE("a list can only be added to a list, or repeated");
    }
    *result = made;
    return KILN_OK;
}

static kiln_status formula_power(term *result, translator *translator, term base, term exponent)
{
    if (base.kind == TERM_INTEGER && base.integer == 2 && !exponent.bottom.text && !exponent.top.may_be_negative)
        return term_arithmetic(result, translator, term_of(1), "<<", exponent);
    TRY(term_need_constant(translator, exponent));
    if (exponent.kind != TERM_INTEGER || exponent.integer < 1 || exponent.integer > MOST_FACTORS)
        return term_need_constant(translator, base);
    *result = base;
    for (int64_t i = 1; i < exponent.integer; i++)
        TRY(term_arithmetic(result, translator, *result, "*", base));
    return KILN_OK;
}

kiln_status term_arithmetic(term *result, translator *translator, term a, const char *mark, term b)
{
    if (a.kind == TERM_LIST || b.kind == TERM_LIST)
        return list_arithmetic(result, translator, a.kind == TERM_LIST ? a : b, mark, a.kind == TERM_LIST ? b : a);
    if (a.kind == TERM_STRING || b.kind == TERM_STRING)
        return UNTRANSLATABLE("strings can only be compared");
    if (a.kind == TERM_INTEGER && b.kind == TERM_INTEGER)
        return integer_arithmetic(result, a.integer, mark, b.integer);
    if (term_is_number(a) && term_is_number(b))
        return real_arithmetic(result, term_real(a), mark, term_real(b));
    if (string_is(mark, "**"))
        return formula_power(result, translator, a, b);
    TRY(as_formulas(&a, &b, translator));
    return fraction_arithmetic(result, translator, a, mark, b);
}

/* Whether `item` equals any of a list's, or with `all_of`, whether two lists are equal item by item. */
static kiln_status compare_items(term *result, translator *translator, term item, term list, bool all_of)
{
    term truth = term_of(all_of && item.list.count == list.list.count);
    for (size_t i = 0; i < list.list.count && (!all_of || item.list.count == list.list.count); i++) {
        term equal;
        TRY(term_compare(&equal, translator, all_of ? item.list.items[i] : item, "==", list.list.items[i]));
        TRY(term_logic(&truth, translator, truth, all_of ? "&&" : "||", equal));
    }
    *result = truth;
    return KILN_OK;
}

kiln_status term_compare(term *result, translator *translator, term a, const char *mark, term b)
{
    TRY(translator_spend(translator, 1));
    if (string_is(mark, "in"))
        return b.kind == TERM_LIST ? compare_items(result, translator, a, b, false)
                                   : UNTRANSLATABLE("`in` takes a list here");
    bool is_equality = string_is(mark, "==") || string_is(mark, "!=");
    int order = 1;
    if (a.kind == TERM_LIST && b.kind == TERM_LIST && is_equality) {
        TRY(compare_items(result, translator, a, b, true));
        return *mark == '!' ? term_negate(result, translator, *result) : KILN_OK;
    }
    if (a.kind == TERM_STRING && b.kind == TERM_STRING) {
        order = strcmp(a.string, b.string);
    } else if (a.kind == TERM_STRING || b.kind == TERM_STRING || a.kind == TERM_LIST || b.kind == TERM_LIST) {
        if (!is_equality)
            return UNTRANSLATABLE("`%s` takes two numbers or two strings", mark);
    } else if (a.kind == TERM_FORMULA || b.kind == TERM_FORMULA) {
        TRY(as_formulas(&a, &b, translator));
        return fraction_compare(result, translator, a, mark, b);
    } else {
        order = a.kind == TERM_INTEGER && b.kind == TERM_INTEGER ? ORDER(a.integer, b.integer)
                                                                 : ORDER(term_real(a), term_real(b));
    }
    *result = term_of(word_is_among(bytes_of(mark), order < 0 ? " < <= != " : order > 0 ? " > >= != " : " == <= >= "));
    return KILN_OK;
}

kiln_status term_truth(term *result, translator *translator, term value)
{
    if (value.kind == TERM_LIST || value.kind == TERM_STRING)
        value = term_of(value.kind == TERM_LIST ? value.list.count > 0 : *value.string != '\0');
    *result = value;
    if (value.kind == TERM_FORMULA && value.top.is_truth && !value.bottom.text)
        return KILN_OK;
    return term_compare(result, translator, value, "!=", term_of(0));
}

kiln_status term_negate(term *result, translator *translator, term truth)
{
    if (truth.kind == TERM_INTEGER) {
        *result = term_of(!truth.integer);
        return KILN_OK;
    }
    *result = truth;
    return formula_format(&result->top, translator, (formula){.binding = BINDS_WHOLE, .is_truth = true},
                          arena_format(translator->arena, "!(%s)", truth.top.text));
}

kiln_status term_logic(term *result, translator *translator, term a, const char *mark, term b)
{
    if (a.kind == TERM_INTEGER || b.kind == TERM_INTEGER) {
        term known = a.kind == TERM_INTEGER ? a : b, other = a.kind == TERM_INTEGER ? b : a;
        *result = known.integer == (*mark == '|') ? known : other;
        return KILN_OK;
    }
    *result = a;
    return formula_join(&result->top, translator, a.top, mark, b.top);
}

kiln_status term_choose(term *result, translator *translator, term truth, term yes, term no)
{
    if (truth.kind == TERM_INTEGER) {
        *result = truth.integer ? yes : no;
        return KILN_OK;
    }
    kiln_status status = as_formulas(&yes, &no, translator);
    if (status != KILN_OK)
        return status == KILN_ERROR_BAD_FORMAT ? term_need_constant(translator, truth) : status;
    return fraction_choose(result, translator, truth, yes, no);
}

kiln_status term_round(term *result, translator *translator, term value, const char *how)
{
    if (value.kind == TERM_REAL) {
        double whole = *how == 'i' ? trunc(value.real) : *how == 'f' ? floor(value.real) : ceil(value.real);
        if (fabs(whole) >= 0x1p63)
            return UNTRANSLATABLE("%g overflows 64 bits", whole);
        value = term_of((int64_t)whole);
    }
    *result = value;
    if (value.kind == TERM_INTEGER)
        return KILN_OK;
    TRY(term_as_formula(&value, translator, value));
    return fraction_round(result, translator, value, how);
}
