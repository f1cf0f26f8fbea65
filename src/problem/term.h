/* Python's operations on terms, for translate.c and function.c. */
#pragma once

#include "problem/translate.h"

#define UNTRANSLATABLE(...) FAIL(KILN_ERROR_BAD_FORMAT, __VA_ARGS__)

static inline term term_of(int64_t integer)
{
    return (term){TERM_INTEGER, .integer = integer};
}

static inline bool term_is_number(term value)
{
    return value.kind == TERM_INTEGER || value.kind == TERM_REAL;
}

static inline double term_real(term number)
{
    return number.kind == TERM_REAL ? number.real : (double)number.integer;
}

/* Counts work against the file's limit. */
kiln_status translator_spend(translator *translator, size_t steps);

/* Succeeds for a constant. For a formula it fails and sets the translator's `needed`, and the whole expression is then
 * translated once for each value of that parameter. That is how `2.5 ** p` or `[1, 4][p]` is written in a contract,
 * which has no such operators. */
kiln_status term_need_constant(translator *translator, term value);

kiln_status term_append(term *list, translator *translator, term item);

/* Any of Python's arithmetic operators; and any comparison, `in` among them. */
kiln_status term_arithmetic(term *result, translator *translator, term a, const char *mark, term b);
kiln_status term_compare(term *result, translator *translator, term a, const char *mark, term b);

/* Truths are 0, 1, or a formula that is one of those. `mark` is "&&" or "||". */
kiln_status term_truth(term *result, translator *translator, term value);
kiln_status term_negate(term *result, translator *translator, term truth);
kiln_status term_logic(term *result, translator *translator, term a, const char *mark, term b);
kiln_status term_choose(term *result, translator *translator, term truth, term yes, term no);

/* A whole number: `how` is "int", "floor" or "ceil". */
kiln_status term_round(term *result, translator *translator, term value, const char *how);

/* A number as a formula, whose `parameter` is NULL for a constant. */
kiln_status term_as_formula(term *result, translator *translator, term number);

/* In function.c: one of Python's functions, on a list of arguments. */
kiln_status term_call(term *result, translator *translator, const char *name, term arguments);
bool term_call_takes_list(const char *name);

/* In formula.c, for operands that are both formulas. */
kiln_status fraction_arithmetic(term *result, translator *translator, term a, const char *mark, term b);
kiln_status fraction_compare(term *result, translator *translator, term a, const char *mark, term b);
kiln_status fraction_choose(term *result, translator *translator, term truth, term yes, term no);
kiln_status fraction_round(term *result, translator *translator, term value, const char *how);

/* Gives `like` that text, which is NULL where memory ran out. */
kiln_status formula_format(formula *result, translator *translator, formula like, const char *text);
