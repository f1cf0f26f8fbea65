/* A problem's ConfigurationSpace, as `tune` and `require` lines. */
#include "base/type.h"
#include "contract/contract.h"
#include "problem/reader.h"
#include "problem/term.h"
#include "source/lexer.h"

/* A shorter run of evenly spaced values is written as a list, not as a range. */
enum { SHORTEST_RANGE = 5 };

/* Values and defaults are strings of Python by the schema, and plain JSON in some files. */
static kiln_status read_constant(term *result, problem_reader *in, const json_t *value, bool is_python)
{
    if (json_is_string(value) && is_python)
        return member_blame(in, value, translate_term(result, &in->translator, json_string_value(value)));
    if (json_is_string(value))
        *result = (term){TERM_STRING, .string = json_string_value(value)};
    else if (json_is_real(value))
        *result = (term){TERM_REAL, .real = json_real_value(value)};
    else if (json_is_integer(value) || json_is_boolean(value))
        *result = term_of(json_is_integer(value) ? json_integer_value(value) : json_is_true(value));
    else
        *result = (term){TERM_LIST, .list = {0}};
    for (size_t i = 0; i < json_array_size(value); i++) {
        term item;
        TRY(read_constant(&item, in, json_array_get(value, i), false));
        TRY(member_blame(in, value, term_append(result, &in->translator, item)));
    }
    return KILN_OK;
}

/* Whether a `tune` line reads it as one value, spelt so. It must also stand between quotes. */
static bool is_one_value(const char *text)
{
    int depth = 0;
    const char *end = text;
    lexer rest = lexer_of_phrase(bytes_of(text));
    for (token next; depth >= 0 && (next = lexer_next(&rest)).kind != TOKEN_END; end = rest.at) {
        bool is_spaced_once = end > text && next.text.data == end + 1 && *end == ' ';
        if ((next.spaced && !is_spaced_once) || (depth == 0 && word_is_among(next.text, " , ; default ")))
            return false;
        depth += token_is(next, "(") + token_is(next, "<") - token_is(next, ")") - token_is(next, ">");
    }
    return depth == 0 && end > text && !*end && !strpbrk(text, "\"'\\\n") && !strstr(text, "..");
}

/* Of two equal values, the first is kept. */
static kiln_status take_values(tuning_parameter *parameter, table *spellings, problem_reader *in, const json_t *values)
{
    arena *arena = in->translator.arena;
    term given;
    TRY(read_constant(&given, in, values, true));
    if (given.kind != TERM_LIST || given.list.count == 0)
        return PROBLEM_WRONG(in, values, "this must be a list with at least one value");
    if (given.list.count > PROBLEM_MAX_VALUES)
        return PROBLEM_FAIL(in, values, KILN_ERROR_LIMIT, "a parameter has at most %d values", PROBLEM_MAX_VALUES);
    parameter->values = (term){TERM_LIST, .list = {0}};
    parameter->is_integer = true;
    for (const term *value = given.list.items; value < given.list.items + given.list.count; value++) {
        if (!term_is_number(*value) && (value->kind != TERM_STRING || !is_one_value(value->string)))
            return PROBLEM_WRONG(in, values, "value %td must be a number, or a string that can be a macro's value",
                                 value - given.list.items + 1);
        const char *spelt;
        NEED(spelt = term_spell(arena, *value));
        if (table_find(spellings, bytes_of(spelt)))
            continue;
        NEED(table_put(spellings, arena, bytes_of(spelt), parameter) && PUSH(arena, &parameter->values.list, *value));
        parameter->is_integer &= value->kind == TERM_INTEGER;
        parameter->may_be_negative |= value->kind == TERM_INTEGER && value->integer < 0;
        parameter->may_be_zero |= value->kind == TERM_INTEGER && value->integer == 0;
    }
    return KILN_OK;
}

/* How many integers from `first` on rise by one step. */
static size_t count_steps(const tuning_parameter *parameter, size_t first)
{
    const term *values = parameter->values.list.items + first;
    size_t left = parameter->values.list.count - first, count = 1;
    wide_int step = parameter->is_integer && left > 1 ? (wide_int)values[1].integer - values[0].integer : 0;
    while (step > 0 && step <= INT64_MAX && count < left && values[count].integer == values[count - 1].integer + step)
        count++;
    return count;
}

static kiln_status write_values(builder *out, const tuning_parameter *parameter)
{
    const term *values = parameter->values.list.items;
    for (size_t i = 0; i < parameter->values.list.count; i++) {
        const char *spelt;
        NEED(spelt = term_spell(out->arena, values[i]));
        builder_format(out, "%s%s", i ? ", " : "", spelt);
        size_t count = count_steps(parameter, i);
        if (count < SHORTEST_RANGE)
            continue;
        long long step = values[i + 1].integer - values[i].integer;
        i += count - 1;
        builder_format(out, step == 1 ? "..%lld" : "..%lld step %lld", (long long)values[i].integer, step);
    }
    return KILN_OK;
}

/* Real files have defaults that are not among the values. Those are ignored. */
static kiln_status write_default(builder *out, problem_reader *in, const tuning_parameter *parameter,
                                 const table *spellings, const json_t *given)
{
    term value;
    TRY(read_constant(&value, in, given, false));
    if (value.kind == TERM_LIST && value.list.count == 1)
        value = value.list.items[0];
    if (value.kind == TERM_LIST)
        return KILN_OK;
    const char *spelt, *first;
    NEED((spelt = term_spell(out->arena, value)) && (first = term_spell(out->arena, parameter->values.list.items[0])));
    if (table_find(spellings, bytes_of(spelt)) && !string_is(spelt, first))
        builder_format(out, " default %s", spelt);
    return KILN_OK;
}

static kiln_status read_parameter(problem_reader *in, json_t *object, bool is_crowded)
{
    arena *arena = in->translator.arena;
    json_t *name, *values;
    TRY(member_get(&name, in, object, "Name", IS_STRING | IS_REQUIRED));
    TRY(member_get(&values, in, object, "Values", IS_STRING | IS_ARRAY | IS_REQUIRED));
    TRY(member_check_name(in, name));
    tuning_parameter *parameter;
    table spellings = {0};
    NEED(parameter = NEW(arena, tuning_parameter, 1));
    parameter->name = json_string_value(name);
    TRY(take_values(parameter, &spellings, in, values));
    NEED(PUSH(arena, &in->translator.parameters, parameter));

    builder out = {.arena = arena};
    bytes line;
    builder_format(&out, "%s %s = ", is_crowded && parameter->values.list.count == 1 ? "param" : "tune",
                   parameter->name);
    TRY(write_values(&out, parameter));
    TRY(write_default(&out, in, parameter, &spellings, json_object_get(object, "Default")));
    TRY(builder_finish(&out, &line));
    return problem_add_line(in, object, line.data);
}

static kiln_status read_condition(problem_reader *in, json_t *object)
{
    json_t *expression;
    formula test;
    TRY(member_get(&expression, in, object, "Expression", IS_STRING | IS_REQUIRED));
    TRY(member_blame(in, expression, translate_test(&test, &in->translator, json_string_value(expression))));
    return problem_add_line(in, expression, arena_format(in->translator.arena, "require %s", test.text));
}

kiln_status problem_read_space(problem_reader *in, json_t *space)
{
    json_t *parameters, *conditions;
    TRY(member_get(&parameters, in, space, "TuningParameters", IS_ARRAY | IS_REQUIRED));
    TRY(member_get(&conditions, in, space, "Conditions", IS_ARRAY));
    size_t count = json_array_size(parameters);
    if (count > PROBLEM_MAX_PARAMETERS)
        return PROBLEM_FAIL(in, parameters, KILN_ERROR_LIMIT, "a problem has at most %d parameters",
                            PROBLEM_MAX_PARAMETERS);
    /* One with a single value stays a `tune`, so that results list it, unless a section cannot hold them all. */
    for (size_t i = 0; i < count; i++)
        TRY(read_parameter(in, json_array_get(parameters, i), count > CONTRACT_MAX_TUNES));
    for (size_t i = 0; i < json_array_size(conditions); i++)
        TRY(read_condition(in, json_array_get(conditions, i)));
    return KILN_OK;
}
