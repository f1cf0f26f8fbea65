/* Python's expressions in a contract's words. What depends on no tuning parameter is worked out as Python would. The
 * rest becomes a formula on integers, with a true division kept as an exact fraction. */
#pragma once

#include "problem/python.h"

enum {
    TRANSLATION_MAX_STEPS = 1 << 19, /* for a whole file; they bound its time and memory */
    TRANSLATION_MAX_TEXT = 1 << 15,  /* of one formula */
};

/* An integer expression of a contract. */
typedef struct formula {
    const char *text;
    int binding; /* of its loosest operator, as in BINARY_OPERATORS: 0 for ?:, and BINDS_WHOLE with none */
    bool may_be_negative;
    bool is_truth; /* it is 0 or 1 */
    bool is_nonzero;
} formula;
enum { BINDS_WHOLE = 12 };

typedef enum term_kind { TERM_INTEGER, TERM_REAL, TERM_STRING, TERM_LIST, TERM_FORMULA } term_kind;

/* What an expression comes to. */
typedef struct term {
    term_kind kind;
    union {
        int64_t integer;
        double real;
        const char *string;
        LIST(struct term) list;
        struct {
            formula top, bottom;                /* the second is above 0, and has no text where it is 1 */
            struct tuning_parameter *parameter; /* one that it depends on */
        };
    };
} term;

typedef struct tuning_parameter {
    const char *name;
    term values;
    bool is_integer, may_be_negative, may_be_zero;
    const term *taken; /* while a formula is written out for each of its values in turn */
} tuning_parameter;

/* A comprehension's variable, or ProblemSize. */
typedef struct python_variable {
    const char *name;
    term value;
    const struct python_variable *outer;
} python_variable;

typedef struct translator {
    arena *arena;
    LIST(tuning_parameter *) parameters;
    const python_variable *variables;
    size_t steps;
    const char *failed_at;    /* in the text that was being translated */
    tuning_parameter *needed; /* the failure was only for want of this one's value */
} translator;

/* As a term, which may be a list; as a condition; and as a whole number, cut towards zero. */
kiln_status translate_term(term *result, translator *translator, const char *text);
kiln_status translate_test(formula *result, translator *translator, const char *text);
kiln_status translate_whole(formula *result, translator *translator, const char *text);

/* A constant as C reads it. NULL where memory ran out. */
const char *term_spell(arena *arena, term constant);

/* Joins two formulas with one of a contract's binary operators, or functions of two arguments. */
kiln_status formula_join(formula *result, translator *translator, formula a, const char *mark, formula b);
