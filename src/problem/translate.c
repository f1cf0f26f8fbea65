#include "base/hint.h"
#include "problem/term.h"

static kiln_status evaluate(term *result, translator *translator, const python_node *node);

static const python_variable *find_variable(const translator *translator, const char *name)
{
    const python_variable *variable = translator->variables;
    while (variable && !string_is(variable->name, name))
        variable = variable->outer;
    return variable;
}

static tuning_parameter *find_parameter(const translator *translator, const python_node *node)
{
    if (node->kind != PYTHON_NAME || find_variable(translator, node->text))
        return NULL;
    for (size_t i = 0; i < translator->parameters.count; i++)
        if (string_is(translator->parameters.items[i]->name, node->text))
            return translator->parameters.items[i];
    return NULL;
}

static term term_of_parameter(tuning_parameter *parameter)
{
    formula name = {parameter->name, BINDS_WHOLE, parameter->may_be_negative, .is_nonzero = !parameter->may_be_zero};
    return (term){TERM_FORMULA, .top = name, .parameter = parameter};
}

static kiln_status evaluate_name(term *result, translator *translator, const python_node *node)
{
    const python_variable *variable = find_variable(translator, node->text);
    tuning_parameter *parameter = find_parameter(translator, node);
    if (variable || (parameter && parameter->taken)) {
        *result = variable ? variable->value : *parameter->taken;
        return KILN_OK;
    }
    if (parameter) {
        *result = term_of_parameter(parameter);
        return parameter->is_integer ? KILN_OK : term_need_constant(translator, *result);
    }
    hint hint = {0};
    for (size_t i = 0; i < translator->parameters.count; i++)
        hint_offer(&hint, bytes_of(node->text), translator->parameters.items[i]->name);
    return UNTRANSLATABLE("`%.40s` is no tuning parameter%s", node->text, hint.text);
}

/* Where a list is wanted, a parameter's name stands for all its values, as in `max(filter_width)`. */
static kiln_status evaluate_list(term *result, translator *translator, const python_node *node)
{
    const tuning_parameter *parameter = find_parameter(translator, node);
    if (parameter)
        *result = parameter->values;
    else
        TRY(evaluate(result, translator, node));
    return result->kind == TERM_LIST ? KILN_OK : UNTRANSLATABLE("a list is needed here");
}

static kiln_status evaluate_test(term *result, translator *translator, const python_node *node)
{
    python_node *const *children = node->children.items;
    if (node->kind != PYTHON_AND && node->kind != PYTHON_OR) {
        TRY(evaluate(result, translator, node));
        return term_truth(result, translator, *result);
    }
    term second;
    TRY(evaluate_test(result, translator, children[0]));
    if (result->kind == TERM_INTEGER && result->integer == (node->kind == PYTHON_OR))
        return KILN_OK;
    TRY(evaluate_test(&second, translator, children[1]));
    return term_logic(result, translator, *result, node->kind == PYTHON_OR ? "||" : "&&", second);
}

/* Appends one item, or all that the clauses of a comprehension give. */
static kiln_status collect(term *list, translator *translator, const python_node *node)
{
    python_node *const *children = node->children.items;
    term subject;
    if (node->kind == PYTHON_FILTER) {
        TRY(evaluate_test(&subject, translator, children[0]));
        TRY(term_need_constant(translator, subject));
        return subject.integer ? collect(list, translator, children[1]) : KILN_OK;
    }
    if (node->kind != PYTHON_FOR) {
        TRY(evaluate(&subject, translator, node));
        return term_append(list, translator, subject);
    }
    TRY(evaluate_list(&subject, translator, children[0]));
    python_variable variable = {node->text, .outer = translator->variables};
    kiln_status status = KILN_OK;
    translator->variables = &variable;
    for (size_t i = 0; i < subject.list.count && status == KILN_OK; i++) {
        variable.value = subject.list.items[i];
        status = collect(list, translator, children[1]);
    }
    translator->variables = variable.outer;
    return status == KILN_OK ? translator_spend(translator, subject.list.count) : status;
}

static kiln_status collect_children(term *list, translator *translator, const python_node *node)
{
    *list = (term){TERM_LIST, .list = {0}};
    for (size_t i = 0; i < node->children.count; i++)
        TRY(collect(list, translator, node->children.items[i]));
    return KILN_OK;
}

static kiln_status evaluate_call(term *result, translator *translator, const python_node *node)
{
    term arguments = {TERM_LIST, .list = {0}}, only;
    const python_node *first = node->children.count == 1 ? node->children.items[0] : NULL;
    if (first && first->kind == PYTHON_FOR) {
        TRY(collect_children(&only, translator, node));
        TRY(term_append(&arguments, translator, only));
    } else if (first && term_call_takes_list(node->text)) {
        TRY(evaluate_list(&only, translator, first));
        TRY(term_append(&arguments, translator, only));
    } else {
        TRY(collect_children(&arguments, translator, node));
    }
    return term_call(result, translator, node->text, arguments);
}

static kiln_status evaluate_index(term *result, translator *translator, const python_node *node)
{
    term list, index;
    TRY(evaluate_list(&list, translator, node->children.items[0]));
    TRY(evaluate(&index, translator, node->children.items[1]));
    TRY(term_need_constant(translator, index));
    int64_t count = (int64_t)list.list.count;
    if (index.kind != TERM_INTEGER || index.integer < -count || index.integer >= count)
        return UNTRANSLATABLE("the index is outside a list of %lld", (long long)count);
    *result = list.list.items[index.integer + (index.integer < 0 ? count : 0)];
    return KILN_OK;
}

/* `a if test else b`; and `and` and `or`, which give one of their sides. */
static kiln_status evaluate_choice(term *result, translator *translator, const python_node *node)
{
    python_node *const *children = node->children.items;
    term sides[2], truth;
    TRY(evaluate(&sides[0], translator, children[0]));
    TRY(term_truth(&truth, translator, sides[0]));
    sides[1] = sides[0];
    if (node->kind != PYTHON_OR && (truth.kind != TERM_INTEGER || truth.integer))
        TRY(evaluate(&sides[0], translator, children[1]));
    if (node->kind != PYTHON_AND && (truth.kind != TERM_INTEGER || !truth.integer))
        TRY(evaluate(&sides[1], translator, children[node->children.count - 1]));
    return term_choose(result, translator, truth, sides[0], sides[1]);
}

static kiln_status evaluate_node(term *result, translator *translator, const python_node *node)
{
    term a, b;
    switch (node->kind) {
    case PYTHON_INTEGER:
        *result = term_of(node->integer);
        return KILN_OK;
    case PYTHON_REAL:
        *result = (term){TERM_REAL, .real = node->real};
        return KILN_OK;
    case PYTHON_STRING:
        *result = (term){TERM_STRING, .string = node->text};
        return KILN_OK;
    case PYTHON_NAME:
        return evaluate_name(result, translator, node);
    case PYTHON_LIST:
        return collect_children(result, translator, node);
    case PYTHON_CALL:
        return evaluate_call(result, translator, node);
    case PYTHON_INDEX:
        return evaluate_index(result, translator, node);
    case PYTHON_ARITHMETIC:
    case PYTHON_COMPARE:
        TRY(evaluate(&a, translator, node->children.items[0]));
        TRY(evaluate(&b, translator, node->children.items[1]));
        return (node->kind == PYTHON_COMPARE ? term_compare : term_arithmetic)(result, translator, a, node->text, b);
    case PYTHON_NOT:
        TRY(evaluate_test(&a, translator, node->children.items[0]));
        return term_negate(result, translator, a);
    default:
        return evaluate_choice(result, translator, node);
    }
}

static kiln_status evaluate(term *result, translator *translator, const python_node *node)
{
    kiln_status status = translator_spend(translator, 1);
    if (status == KILN_OK)
        status = evaluate_node(result, translator, node);
    if (status != KILN_OK && !translator->failed_at)
        translator->failed_at = node->at;
    return status;
}

static kiln_status evaluate_whole(term *result, translator *translator, const python_node *node)
{
    TRY(evaluate(result, translator, node));
    return term_round(result, translator, *result, "int");
}

static kiln_status test_for_value(term *truth, translator *translator, tuning_parameter *parameter, term value)
{
    const char *spelt;
    NEED(spelt = term_spell(translator->arena, value));
    formula other;
    TRY(formula_format(&other, translator, (formula){.binding = BINDS_WHOLE},
                       parameter->is_integer ? spelt : arena_format(translator->arena, "\"%s\"", spelt)));
    *truth = term_of_parameter(parameter);
    return formula_join(&truth->top, translator, truth->top, "==", other);
}

typedef kiln_status evaluator(term *result, translator *translator, const python_node *node);

/* Evaluates the tree. If that needs the value of a parameter `p`, it evaluates once for each, and gives `p == 1 ? ... :
 * p == 2 ? ... : ...`. */
static kiln_status evaluate_by_cases(term *result, translator *translator, const python_node *tree,
                                     evaluator *evaluator)
{
    translator->failed_at = NULL;
    translator->needed = NULL;
    kiln_status status = evaluator(result, translator, tree);
    tuning_parameter *parameter = translator->needed;
    if (status != KILN_ERROR_BAD_FORMAT || !parameter)
        return status;
    const term *values = parameter->values.list.items;
    for (size_t i = parameter->values.list.count; i-- > 0;) {
        term one = {0}, truth;
        parameter->taken = &values[i];
        status = evaluate_by_cases(&one, translator, tree, evaluator);
        parameter->taken = NULL;
        translator->needed = NULL;
        TRY(status);
        TRY(test_for_value(&truth, translator, parameter, values[i]));
        TRY(term_choose(result, translator, truth, one, i + 1 == parameter->values.list.count ? one : *result));
    }
    return KILN_OK;
}

static kiln_status translate_formula(formula *result, translator *translator, const char *text, evaluator *evaluator)
{
    python_node *tree;
    term value = {0};
    TRY(python_parse(&tree, &translator->failed_at, translator->arena, text));
    TRY(evaluate_by_cases(&value, translator, tree, evaluator));
    TRY(term_as_formula(&value, translator, value));
    *result = value.top;
    return KILN_OK;
}

kiln_status translate_test(formula *result, translator *translator, const char *text)
{
    return translate_formula(result, translator, text, evaluate_test);
}

kiln_status translate_whole(formula *result, translator *translator, const char *text)
{
    return translate_formula(result, translator, text, evaluate_whole);
}

kiln_status translate_term(term *result, translator *translator, const char *text)
{
    python_node *tree;
    TRY(python_parse(&tree, &translator->failed_at, translator->arena, text));
    translator->failed_at = NULL;
    return evaluate(result, translator, tree);
}
