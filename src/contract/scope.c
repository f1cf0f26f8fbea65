#include "contract/scope.h"

#include "base/type.h"
#include "contract/expression.h"

/* How many combinations of tunes an input's shape may follow. */
enum { MOST_PADDINGS = 1 << 16 };

scope scope_fork(binding *bindings, int_list *lists, const scope *from, const configuration *config, bool is_generic)
{
    const symbols *symbols = &from->contract->symbols;
    for (size_t i = 0; i < symbols->count; i++) {
        const symbol *symbol = symbols->items[i];
        bindings[i] = from->bindings[i];
        bindings[i].is_known &= symbol->kind == SYMBOL_SCALAR || symbol->is_common;
        if (bindings[i].is_known && symbol->is_list)
            lists[symbol->list_index] = from->lists[symbol->list_index];
    }
    return (scope){from->contract, from->device, bindings, config, is_generic, from->is_blank, NULL, lists};
}

kiln_status scope_allocate(scope *scope, arena *arena)
{
    const contract *contract = scope->contract;
    const struct scope old = *scope;
    NEED(scope->bindings = NEW(arena, binding, contract->symbols.count));
    NEED(scope->lists = NEW(arena, int_list, contract->list_count));
    if (old.bindings) {
        memcpy(scope->bindings, old.bindings, contract->symbols.count * sizeof *old.bindings);
        memcpy(scope->lists, old.lists, contract->list_count * sizeof *old.lists);
    }
    return KILN_OK;
}

static kiln_status lack(scope *scope, const char *name)
{
    scope->missing = name;
    return FAIL(KILN_ERROR_ARGUMENT_COUNT, "%s needs a value for `%s`. Pass it, or an array whose shape gives it",
                scope->contract->name, name);
}

tune_value scope_macro(const scope *scope, const symbol *macro)
{
    return tune_value_at(macro, macro->kind == SYMBOL_TUNE ? scope->config->choices[macro->position] : 0);
}

static kiln_status macro_value(int64_t *value, const scope *scope, const symbol *macro, location where)
{
    tune_value chosen = scope_macro(scope, macro);
    *value = chosen.integer;
    if (!chosen.is_integer)
        return WRONG(where, "`%s` is `%s`, and this expression needs an integer", macro->name, chosen.written);
    return KILN_OK;
}

static kiln_status let_value(int64_t *value, scope *scope, const symbol *let)
{
    if (!let->generic || !scope->is_generic) {
        kiln_status status = scope_evaluate(value, scope, let->formula);
        if (!let->generic || !scope_lacks(scope, status))
            return status;
    }
    return scope_evaluate(value, scope, let->generic);
}

static kiln_status name_value(int64_t *value, scope *scope, const symbol *symbol, location where)
{
    binding *binding = &scope->bindings[symbol->index];
    if (!binding->is_known) {
        if (symbol->kind == SYMBOL_TUNE && (!scope->config || scope->config->section != symbol->section))
            return lack(scope, symbol->name);
        if (symbol->kind == SYMBOL_PARAM || symbol->kind == SYMBOL_TUNE)
            TRY(macro_value(&binding->value, scope, symbol, where));
        else if (symbol->kind == SYMBOL_SCALAR && (!symbol->formula || scope->is_blank))
            return lack(scope, symbol->name);
        else
            TRY(let_value(&binding->value, scope, symbol));
        binding->is_known = true;
    }
    *value = binding->value;
    return KILN_OK;
}

kiln_status scope_value(int64_t *value, scope *scope, const symbol *symbol)
{
    return name_value(value, scope, symbol, symbol->where);
}

void scope_set_list(scope *scope, const symbol *symbol, const int_list *list)
{
    scope->lists[symbol->list_index] = *list;
    scope->bindings[symbol->index].is_known = true;
}

kiln_status scope_list(int_list *list, scope *scope, const symbol *symbol)
{
    if (scope->bindings[symbol->index].is_known) {
        *list = scope->lists[symbol->list_index];
        return KILN_OK;
    }
    if (symbol->kind == SYMBOL_SCALAR && (!symbol->formula || scope->is_blank))
        return lack(scope, symbol->name);
    TRY(scope_evaluate_list(list, scope, symbol->formula));
    scope_set_list(scope, symbol, list);
    return KILN_OK;
}

static kiln_status size_value(int64_t *value, const scope *scope, const expression *node)
{
    const symbol *subject = node->symbol;
    const char *type = subject->type;
    if (subject->kind == SYMBOL_PARAM || subject->kind == SYMBOL_TUNE)
        type = scope_macro(scope, subject).written;
    *value =
        subject->kind == SYMBOL_TUNE ? (int64_t)element_named(type).size : scope->bindings[subject->index].element_size;
    if (*value == 0)
        return WRONG(node->where, "the size of `%s` (`%s`) is not known. Ask for that of a buffer which holds one",
                     subject->name, type ? type : "void");
    return KILN_OK;
}

/* What a call says of a buffer, or the context of its device. */
static kiln_status fact_value(int64_t *value, scope *scope, const expression *node)
{
    if (scope->is_blank)
        return lack(scope, node->symbol ? node->symbol->name : "device");
    if (node->operation == OP_DEVICE) {
        int limit;
        memcpy(&limit, (const char *)scope->device + node->number, sizeof limit);
        *value = limit;
        return KILN_OK;
    }
    const binding *buffer = &scope->bindings[node->symbol->index];
    *value = node->operation == OP_GIVEN  ? buffer->is_given
             : node->operation == OP_RANK ? buffer->rank
                                          : buffer->alignment;
    return KILN_OK;
}

static wide_int ceil_div(wide_int a, wide_int b)
{
    return a / b + (a % b != 0 && (a < 0) == (b < 0));
}

/* In 128 bits nothing here overflows. */
static wide_int apply(operator_kind operation, wide_int a, wide_int b)
{
    /* clang-format off */
    switch (operation) {
    case OP_BIT_OR: return a | b;
    case OP_BIT_XOR: return a ^ b;
    case OP_BIT_AND: return a & b;
    case OP_EQUAL: return a == b;
    case OP_UNEQUAL: return a != b;
    case OP_LESS: return a < b;
    case OP_AT_MOST: return a <= b;
    case OP_GREATER: return a > b;
    case OP_AT_LEAST: return a >= b;
    case OP_SHIFT_LEFT: return a * ((wide_int)1 << b);
    case OP_SHIFT_RIGHT: return a >> b;
    case OP_ADD: return a + b;
    case OP_SUBTRACT: return a - b;
    case OP_MULTIPLY: return a * b;
    case OP_DIVIDE: return a / b;
    case OP_REMAINDER: return a % b;
    case OP_CEIL_DIV: return ceil_div(a, b);
    case OP_ROUND_UP: return ceil_div(a, b < 0 ? -b : b) * (b < 0 ? -b : b);
    case OP_CEIL_POW2: return a <= 1 ? 1 : (wide_int)1 << (64 - __builtin_clzll((uint64_t)a - 1));
    case OP_MIN: return MIN(a, b);
    case OP_MAX: return MAX(a, b);
    case OP_GCD: return common_divisor((int64_t)a, (int64_t)b);
    default: return b != 0; /* && or ||, whose left side did not settle it */
    }
    /* clang-format on */
}

static kiln_status operator_value(int64_t *value, scope *scope, const expression *node)
{
    operator_kind operation = node->operation;
    int64_t a, b = 0;
    TRY(scope_evaluate(&a, scope, node->operands[0]));
    if (operation == OP_CHOICE)
        return scope_evaluate(value, scope, node->operands[a ? 1 : 2]);
    if (operation == (a ? OP_OR : OP_AND)) {
        *value = a != 0;
        return KILN_OK;
    }
    if (node->operands[1])
        TRY(scope_evaluate(&b, scope, node->operands[1]));

    if (b == 0 &&
        (operation == OP_DIVIDE || operation == OP_REMAINDER || operation == OP_CEIL_DIV || operation == OP_ROUND_UP))
        return WRONG(node->where, "division by zero: `%s` has %lld and 0", node->text, (long long)a);
    if ((b < 0 || b > 63) && (operation == OP_SHIFT_LEFT || operation == OP_SHIFT_RIGHT))
        return WRONG(node->where, "a shift by %lld overflows 64 bits", (long long)b);
    wide_int exact = apply(operation, a, b);
    if (exact < INT64_MIN || exact > INT64_MAX)
        return WRONG(node->where, "`%s` overflows 64 bits with %lld and %lld", node->text, (long long)a, (long long)b);
    *value = (int64_t)exact;
    return KILN_OK;
}

/* Inlined, its scope would take stack at each level of an expression. */
ASIDE static kiln_status largest_value(int64_t *value, scope *from, const expression *node)
{
    configuration config = {(uint32_t)node->number};
    const symbols *tunes = &from->contract->sections.items[config.section].tunes;
    uint32_t varied = expression_tunes(node);
    *value = INT64_MIN;
    for (int count = 0; count < MOST_PADDINGS; count++) {
        SCOPE_AT(scope, from, &config, false);
        int64_t one;
        kiln_status status = scope_evaluate(&one, &scope, node->operands[0]);
        from->missing = scope.missing;
        TRY(status);
        *value = MAX(*value, one);
        size_t i = 0;
        for (; i < tunes->count && !(varied >> i & 1 && ++config.choices[i] < tunes->items[i]->value_count); i++)
            config.choices[i] = 0;
        if (i == tunes->count)
            return KILN_OK;
    }
    return WRONG(node->where, "a shape may follow at most %d combinations of `tune` values", MOST_PADDINGS);
}

static bool is_text(tune_value value, const char *text)
{
    kiln_type type = kiln_type_from_name(text);
    return string_is(tune_value_text(&value), text) || (type && type == kiln_type_from_name(value.written));
}

/* Whether the code has the name, other than as a member after a dot. */
static bool uses_name(const char *code, const char *name)
{
    lexer rest = lexer_of_phrase(bytes_of(code));
    for (token before = {0}, next; (next = lexer_next(&rest)).kind != TOKEN_END; before = next)
        if (token_is(next, name) && !token_is(before, "."))
            return true;
    return false;
}

kiln_status scope_evaluate(int64_t *value, scope *scope, const expression *expression)
{
    switch (expression->operation) {
    case OP_NUMBER:
        *value = expression->number;
        return KILN_OK;
    case OP_LISTED:
        *value = SCOPE_LISTED + expression->number;
        return KILN_OK;
    case OP_NAME:
        return name_value(value, scope, expression->symbol, expression->where);
    case OP_IS:
        *value = is_text(scope_macro(scope, expression->symbol), expression->text) != expression->number;
        return KILN_OK;
    case OP_USES:
        *value = uses_name(symbol_setting(expression->symbol), expression->text);
        return KILN_OK;
    case OP_LARGEST:
        return largest_value(value, scope, expression);
    case OP_SIZEOF:
        return size_value(value, scope, expression);
    case OP_ALIGNMENT:
    case OP_GIVEN:
    case OP_RANK:
    case OP_DEVICE:
        return fact_value(value, scope, expression);
    case OP_ITEM:
        *value = scope->items[expression->number];
        return KILN_OK;
    default:
        return operation_is_of_lists(expression->operation) ? scope_evaluate_on_list(value, scope, expression)
                                                            : operator_value(value, scope, expression);
    }
}

static kiln_status evaluate_dim(kiln_dim *dim, scope *scope, expression *const sides[3], const char *line, int least)
{
    int64_t values[3] = {1, 1, 1};
    for (int i = 0; i < 3 && sides[i]; i++) {
        TRY(scope_evaluate(&values[i], scope, sides[i]));
        if (values[i] < least)
            return WRONG(sides[i]->where, "the %s's %c is %lld, and it must be at least %d", line, "xyz"[i],
                         (long long)values[i], least);
    }
    *dim = (kiln_dim){values[0], values[1], values[2]};
    return KILN_OK;
}

kiln_status scope_launch(kiln_launch_desc *launch, scope *scope, const pass *pass)
{
    *launch = (kiln_launch_desc){.size = sizeof *launch, .cooperative = pass->is_cooperative};
    int64_t skip = 0, shared = 0, is_early = pass->is_early;
    if (pass->skip)
        TRY(scope_evaluate(&skip, scope, pass->skip));
    kiln_dim grid = {0};
    if (!skip)
        TRY(evaluate_dim(&grid, scope, pass->grid, "grid", 0));
    if (grid.x == 0 || grid.y == 0 || grid.z == 0)
        return KILN_OK;
    launch->grid = grid;
    TRY(evaluate_dim(&launch->block, scope, pass->block, "block", 1));
    if (pass->cluster[0])
        TRY(evaluate_dim(&launch->cluster, scope, pass->cluster, "cluster", 1));
    if (pass->early_when)
        TRY(scope_evaluate(&is_early, scope, pass->early_when));
    launch->early = is_early;
    if (pass->shared)
        TRY(scope_evaluate(&shared, scope, pass->shared));
    if (shared < 0)
        return WRONG(pass->shared->where, "`shared` is %lld bytes, and cannot be negative", (long long)shared);
    launch->shared_bytes = (size_t)shared;
    return KILN_OK;
}

kiln_status scope_fill_in(bytes *text, arena *arena, scope *scope, const condition *line)
{
    builder out = {.arena = arena};
    for (const message_piece *piece = line->pieces.items; piece < line->pieces.items + line->pieces.count; piece++) {
        const expression *filler = piece->filler;
        const symbol *name = filler && filler->operation == OP_NAME ? filler->symbol : NULL;
        builder_string(&out, piece->text);
        if (name && (name->kind == SYMBOL_PARAM || name->kind == SYMBOL_TUNE)) {
            tune_value value = scope_macro(scope, name);
            builder_string(&out, tune_value_macro(&value));
        } else if (filler && filler->is_list) {
            int_list list;
            TRY(scope_evaluate_list(&list, scope, filler));
            int_list_write(&out, &list);
        } else if (filler) {
            int64_t value;
            TRY(scope_evaluate(&value, scope, filler));
            builder_format(&out, "%lld", (long long)value);
        }
    }
    return builder_finish(&out, text);
}

kiln_status scope_check(scope *scope, const condition *check)
{
    int64_t value;
    TRY(scope_evaluate(&value, scope, check->test));
    if (value)
        return KILN_OK;
    if (check->pieces.count == 0)
        return FAIL_AT(KILN_ERROR_INVALID_ARGUMENT, check->where, "%s needs `%s`", scope->contract->name, check->text);
    ARENA(temporary);
    bytes message;
    TRY(scope_fill_in(&message, &temporary, scope, check));
    return FAIL(KILN_ERROR_INVALID_ARGUMENT, "%s: %s", scope->contract->name, message.data);
}

kiln_status scope_work(double *work, scope *scope)
{
    const expression *formula = scope->contract->sections.items[scope->config->section].work;
    int64_t units = 0;
    if (formula)
        TRY(scope_evaluate(&units, scope, formula));
    if (formula && units < 1)
        return WRONG(formula->where, "`work` is %lld for this call, and it must be at least 1", (long long)units);
    *work = (double)units;
    return KILN_OK;
}
