/* Python's expressions mean in a contract what they mean in Python. */
#include "problem/term.h"

#include "base/random.h"
#include "contract/space.h"
#include "support/test.h"

/* The parameters of every test, as a problem has them and as a contract does. */
static const char *const parameters[][2] = {
    {"a", "[-3, -2, 0, 1, 5]"}, {"b", "[1, 2, 3, 8]"}, {"f", "[0.25, 0.5, 3.0]"}, {"s", "['ROWS', 'COLS']"}};
#define LINES \
    "kernel k()\ntune a = -3, -2, 0, 1, 5\ntune b = 1, 2, 3, 8\ntune f = 0.25, 0.5, 3.0\ntune s = ROWS, COLS\n"

static translator translator_in(arena *arena)
{
    translator made = {arena};
    for (size_t i = 0; i < COUNT(parameters); i++) {
        tuning_parameter *parameter = NEW(arena, tuning_parameter, 1);
        *parameter = (tuning_parameter){parameters[i][0], .is_integer = i < 2, .may_be_negative = i == 0};
        assert_ok(translate_term(&parameter->values, &made, parameters[i][1]));
        assert_true(PUSH(arena, &made.parameters, parameter));
    }
    return made;
}

static contract contract_with(arena *arena, formula value)
{
    contract made;
    const char *lines = arena_format(arena, LINES "value v = %s", value.text);
    assert_ok(contract_parse(&made, arena, (named_text){"k.cu", bytes_of("")}, (named_text){"c", bytes_of(lines)}));
    return made;
}

static int64_t value_at(const contract *contract, const configuration *config)
{
    binding bindings[COUNT(parameters) + 1] = {0};
    int64_t value;
    assert_ok(
        scope_value(&value, &(scope){contract, NULL, bindings, config}, contract_find(contract, 0, bytes_of("v"))));
    return value;
}

/* Each count is CPython's, of the 120 combinations. */
TEST(a_condition_allows_what_python_does)
{
    static const struct {
        const char *text;
        int count;
    } cases[] = {
        {"1 < a * b <= 8", 24},
        {"a // b == -1", 30},
        {"a % b == 1", 36},
        {"b % -3 == -1", 60},
        {"8 % (b / 2) == 0", 90},
        {"a / b > 0.3", 42},
        {"b / (a or 7) < 0.5", 78},
        {"b % (6 / b) == 0", 0},
        {"not (a == 1 and b == 2) and b", 114},
        {"not a == 1", 96},
        {"a == 0 or b // a > 1", 42},
        {"(a < 1) == (b < 3)", 60},
        {"(a or b) + (a and b) > 3", 54},
        {"b & 3 == 0", 30},
        {"a >> 1 == -2", 24},
        {"a ** 2 < 2 ** b", 72},
        {"b ** b > 20", 60},
        {"f * b >= 1.5", 70},
        {"s == 'ROWS' or f < a", 80},
        {"s != 'NONE' and s < 'D'", 60},
        {"b in (2, 8) and a not in [0, b]", 48},
        {"(a, b) == (1, 2)", 6},
        {"[9, 0, 0, 4][b % 4] > a", 78},
        {"(b if a > 0 else -b) > 1", 36},
        {"all(x > 0 for x in [a, b - 1])", 36},
        {"max(b) > b + min(a, 1, b)", 102},
        {"math.ceil(b / 3) == int(a / 2) + 1", 42},
        {"math.log2(b) % 1 == 0", 90},
        {"b * 1e-12 > 2.5e-12", 60},
        {"sum(range(b)) > abs(a)", 54},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        ARENA(own);
        translator translator = translator_in(&own);
        formula test;
        assert_ok(translate_test(&test, &translator, cases[i].text));
        contract contract = contract_with(&own, test);
        configuration config = {0};
        int count = 0;
        do
            count += value_at(&contract, &config) != 0;
        while (config_next(&config, &contract));
        if (count != cases[i].count)
            test_fail("%s allows %d, as %s", cases[i].text, count, test.text);
    }
}

TEST(lists_of_values_are_pythons)
{
    static const char *const cases[][2] = {
        {"[1, 2] + list(range(32, 96 + 1, 32))", "1 2 32 64 96"},
        {"[2**i for i in range(-1, 3)]", "0.5 1 2 4"},
        {"[i * j for i in (1, 10) for j in range(3, 0, -1) if j != 2]", "3 1 30 10"},
        {"sorted({8, 0x2, 0b1, 1_0})", "1 2 8 10"},
        {"-7 // 2, -7 % 2, 7 % -2, -2**2, 2**3**2, ~1, 7.5 // 2, 1e-7, 100.0, 4 / 2",
         "-4 1 -1 -4 512 -2 3.0 1e-7 100.0 2.0"},
        {"[True, 0 or 'x', 3 and 4, round(2.5), int(-2.5), max(b), b[-1], len(a)]", "1 x 4 2 -2 8 8 5"},
        {"[0] * 2 + 2 * [1]", "0 0 1 1"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        translator translator = translator_in(&test_arena);
        term list;
        const char *text = "";
        assert_ok(translate_term(&list, &translator, cases[i][0]));
        for (size_t k = 0; k < list.list.count; k++)
            text = test_format("%s%s%s", text, k ? " " : "", term_spell(&test_arena, list.list.items[k]));
        assert_string_equal(text, cases[i][1]);
    }
}

/* Every divisor is a power of two, so that Python's floating point is exact too. */
static const char *random_python(arena *arena, uint64_t *seed, int depth)
{
    static const char *const leaves[] = {"a", "a", "b", "b", "f", "-3", "2", "0.5"};
    static const char *const forms[] = {"(%s + %s)",
                                        "(%s - %s)",
                                        "(%s * %s)",
                                        "(%s < %s)",
                                        "(%s == %s)",
                                        "(%s and %s)",
                                        "(%s or %s)",
                                        "min(%s, %s)",
                                        "max(%s, %s)",
                                        "(%s if b > 2 else %s)",
                                        "(1 <= %s <= %s)",
                                        "(%s / 2 ** b + int(%s))",
                                        "(%s // (a * 2 + 1) + abs(%s))",
                                        "(%s %% (b / 4) - floor(%s))",
                                        "(%s %% (a * 2 + 1) + (not %s))",
                                        "(%s / (4 if a > 0 else -2) + ceil(%s))"};
    if (depth == 0)
        return leaves[random_below(seed, COUNT(leaves))];
    const char *form = forms[random_below(seed, COUNT(forms))], *first = random_python(arena, seed, depth - 1);
    return arena_format(arena, form, first, random_python(arena, seed, (int)random_below(seed, (uint64_t)depth)));
}

/* With every parameter's value given, no formula is written: the result comes from plain arithmetic. */
TEST(a_random_formula_gives_what_its_expression_does_on_numbers)
{
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        ARENA(own);
        translator translator = translator_in(&own);
        const char *text = arena_format(&own, "64 * %s", random_python(&own, &seed, 1 + round % 3));
        formula whole;
        assert_ok(translate_whole(&whole, &translator, text));
        contract contract = contract_with(&own, whole);
        configuration config = {0};
        do {
            term direct;
            for (size_t i = 0; i < COUNT(parameters); i++)
                translator.parameters.items[i]->taken =
                    &translator.parameters.items[i]->values.list.items[config.choices[i]];
            assert_ok(translate_term(&direct, &translator, text));
            if (value_at(&contract, &config) != (int64_t)term_real(direct))
                test_fail("%s is %g, and %s is not", text, term_real(direct), whole.text);
        } while (config_next(&config, &contract));
    }
}

TEST(what_cannot_be_translated_is_named_at_its_place)
{
    static const struct {
        const char *text, *message;
        int offset;
    } cases[] = {
        {"a + __import__('os')", "does not translate the function `__import__`", 4},
        {"a.bit_length()", "found `.`", 1},
        {"lambda p: p", "found `lambda`", 0},
        {"b < bb", "`bb` is no tuning parameter", 4},
        {"(a + 1", "and the text ends", 6},
        {"1 + 1 // 0", "1 // 0 is not a finite number", 6},
        {"2 ** 64 > a", "overflows 64 bits", 2},
        {"99999999999999999999", "fits in 64 bits", 0},
        {"[1][b]", "outside a list of 1", 3},
        {"s + 1", "strings can only be compared", 2},
        {"'a\\n'", "no backslash", 0},
        {"range(1.5)", "whole numbers", 0},
        {"a / 2 & 1", "`&` takes whole numbers", 6},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        translator translator = translator_in(&test_arena);
        assert_fails(translate_test(&(formula){0}, &translator, cases[i].text), KILN_ERROR_BAD_FORMAT,
                     cases[i].message);
        assert_int_equal(translator.failed_at - cases[i].text, cases[i].offset);
    }
}

TEST(an_expression_that_would_take_long_is_refused)
{
    char *nested = test_alloc(100000, 1);
    memset(nested, '(', 99999);
    for (const char *const *text =
             KILN_LIST("range(10 ** 12)", "[] * 10 ** 12", "[0 for i in range(999) for j in range(999)]",
                       "sum(a / b for i in range(9999))", nested);
         *text; text++) {
        ARENA(own);
        translator translator = translator_in(&own);
        assert_int_equal(translate_test(&(formula){0}, &translator, *text), KILN_ERROR_LIMIT);
    }
}
