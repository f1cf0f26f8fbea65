/* Ties names to symbols, and makes sure that each expression can be worked out where it stands. */
#include "contract/parse.h"
#include "contract/tune.h"

/* What an expression needs, through the names that it uses. */
typedef struct needs {
    int height;
    const symbol *tune; /* one that it depends on, or NULL */
} needs;

/* A comprehension that the resolver is inside. */
typedef struct enclosure {
    const expression *each;
    const struct enclosure *outer;
} enclosure;

typedef struct resolver {
    contract *contract;
    size_t section;
    const symbol *defaulted;    /* the tune whose default this is, or NULL */
    const enclosure *enclosure; /* the innermost, or NULL */
    enum { UNSEEN, ENTERED, DONE } states[CONTRACT_MAX_SYMBOLS];
    needs needs[CONTRACT_MAX_SYMBOLS];
} resolver;

static kiln_status resolve(needs *needs, resolver *resolver, expression *node, int depth);

static kiln_status look_up(const resolver *resolver, expression *node)
{
    const contract *contract = resolver->contract;
    node->symbol = contract_find(contract, resolver->section, bytes_of(node->text));
    if (node->symbol)
        return KILN_OK;
    hint hint = {0};
    for (size_t i = 0; i < contract->symbols.count; i++) {
        const symbol *symbol = contract->symbols.items[i];
        if (string_is(symbol->name, node->text))
            return WRONG(node->where,
                         "`%s` belongs to the section of %s. Move line %d above the first `kernel` to share it",
                         node->text, contract->sections.items[symbol->section].name, symbol->where.line);
        hint_offer(&hint, bytes_of(node->text), symbol->name);
    }
    return WRONG(node->where, "`%s` is not defined%s", node->text,
                 *hint.text ? hint.text
                            : ". Make it an argument, or give it a `size`, `param`, `tune` or `value` line");
}

static kiln_status forbid_tune(needs needs, location where, const char *what)
{
    if (!needs.tune)
        return KILN_OK;
    return WRONG(where, "%s is the same for every variant, so it cannot depend on the `tune` name `%s`", what,
                 needs.tune->name);
}

/* A `value` is whatever its formula gives. Any other name is a list only if it was declared one. */
static kiln_status settle_kind(contract *contract, symbol *symbol)
{
    symbol->is_list |= symbol->kind == SYMBOL_VALUE && symbol->formula->is_list;
    TRY(expression_expect(symbol->formula, symbol->is_list));
    TRY(expression_expect(symbol->generic, false));
    if (symbol->is_list && contract->list_count == CONTRACT_MAX_LISTS)
        return WRONG(symbol->where, "a contract has at most %d lists", CONTRACT_MAX_LISTS);
    if (symbol->is_list)
        symbol->list_index = contract->list_count++;
    return KILN_OK;
}

static kiln_status resolve_symbol(resolver *resolver, symbol *symbol, location where, int depth)
{
    if (resolver->states[symbol->index] == ENTERED)
        return WRONG(where, "`%s` is defined in terms of itself", symbol->name);
    if (resolver->states[symbol->index] == DONE)
        return KILN_OK;
    needs *needs = &resolver->needs[symbol->index];
    size_t section = resolver->section;
    const struct symbol *defaulted = resolver->defaulted;
    const enclosure *enclosure = resolver->enclosure;
    resolver->states[symbol->index] = ENTERED;
    resolver->enclosure = NULL;
    resolver->section = symbol->section;
    resolver->defaulted = NULL;
    if (symbol->kind == SYMBOL_TUNE) {
        needs->tune = symbol;
    } else {
        TRY(resolve(needs, resolver, symbol->formula, depth));
        TRY(resolve(needs, resolver, symbol->generic, depth));
        TRY(settle_kind(resolver->contract, symbol));
    }
    resolver->states[symbol->index] = DONE;
    resolver->section = section;
    resolver->defaulted = defaulted;
    resolver->enclosure = enclosure;
    return symbol->kind == SYMBOL_SCALAR ? forbid_tune(*needs, symbol->where, "a default") : KILN_OK;
}

static kiln_status resolve_name(resolver *resolver, expression *node)
{
    for (const enclosure *in = resolver->enclosure; in; in = in->outer)
        if (string_is(in->each->text, node->text)) {
            *node = (expression){OP_ITEM, .where = node->where, .number = in->each->number, .text = node->text};
            return KILN_OK;
        }
    TRY(look_up(resolver, node));
    symbol *symbol = node->symbol;
    if (symbol->shape || symbol->is_shorthand || symbol->has_decimal)
        return WRONG(node->where, "`%s` is %s, which an expression cannot use", symbol->name,
                     symbol->shape         ? "an array"
                     : symbol->has_decimal ? "not an integer"
                                           : "only a way to give a shape");
    symbol->is_size = symbol->kind == SYMBOL_SCALAR;
    symbol->is_counted = true;
    return KILN_OK;
}

static kiln_status resolve_sizeof(resolver *resolver, expression *node)
{
    const symbols *operands = &resolver->contract->operands;
    size_t size = element_named(node->text).size;
    node->symbol = contract_find(resolver->contract, resolver->section, bytes_of(node->text));
    if (!node->symbol && size > 0) {
        *node = (expression){OP_NUMBER, .where = node->where, .number = (int64_t)size};
        return KILN_OK;
    }
    for (size_t i = 0; i < operands->count && !node->symbol; i++)
        if (operands->items[i]->type && string_is(operands->items[i]->type, node->text))
            node->symbol = operands->items[i];
    if (!node->symbol)
        TRY(look_up(resolver, node));
    symbol_kind kind = node->symbol->kind;
    if (kind != SYMBOL_BUFFER && kind != SYMBOL_SCALAR && kind != SYMBOL_PARAM && kind != SYMBOL_TUNE)
        return WRONG(node->where, "`sizeof` takes a type or an argument of the caller's, and `%s` is neither",
                     node->text);
    node->symbol->is_measured = true;
    return KILN_OK;
}

static kiln_status resolve_buffer(resolver *resolver, expression *node)
{
    TRY(look_up(resolver, node));
    if (node->symbol->kind != SYMBOL_BUFFER)
        return WRONG(node->where, "`%s` is not a buffer of the caller's", node->text);
    node->symbol->is_aligned |= node->operation == OP_ALIGNMENT;
    return KILN_OK;
}

static kiln_status find_listed(uint32_t *index, const symbol *tune, const expression *text)
{
    if (tune_find(index, tune, text->text))
        return KILN_OK;
    hint hint = {0};
    for (size_t i = 0; i < tune->runs.count; i++)
        if (tune->runs.items[i].text)
            hint_offer(&hint, bytes_of(text->text), tune->runs.items[i].text);
    return WRONG(text->where, "`%s` is not one of the values of `%s`%s", text->text, tune->name, hint.text);
}

static kiln_status resolve_text(const resolver *resolver, expression *node)
{
    if (!resolver->defaulted)
        return WRONG(node->where, "text can only follow `==` or `!=` after a `param` or `tune` name");
    uint32_t index;
    TRY(find_listed(&index, resolver->defaulted, node));
    *node = (expression){OP_LISTED, .where = node->where, .number = index, .text = node->text};
    return KILN_OK;
}

static kiln_status resolve_comparison(resolver *resolver, expression *node)
{
    expression *name = node->operands[0], *text = node->operands[1];
    TRY(look_up(resolver, name));
    if (name->symbol->kind != SYMBOL_PARAM && name->symbol->kind != SYMBOL_TUNE)
        return WRONG(name->where, "`%s` is no `param` or `tune`, so it cannot be compared with text", name->text);
    uint32_t index;
    if (name->symbol->kind == SYMBOL_TUNE && !kiln_type_from_name(text->text))
        TRY(find_listed(&index, name->symbol, text));
    *node = (expression){OP_IS, .where = name->where, .number = node->operation == OP_UNEQUAL, .text = text->text,
                         .symbol = name->symbol};
    return KILN_OK;
}

static kiln_status resolve_use(resolver *resolver, expression *node)
{
    expression *text = node->operands[0], *name = node->operands[1];
    TRY(look_up(resolver, name));
    if (name->symbol->kind != SYMBOL_PARAM)
        return WRONG(name->where, "`%s` is no `param`, so it has no code to look in", name->text);
    *node = (expression){OP_USES, .where = name->where, .text = text->text, .symbol = name->symbol};
    return KILN_OK;
}

static kiln_status resolve_node(resolver *resolver, expression *node)
{
    switch (node->operation) {
    case OP_NAME:
        return resolve_name(resolver, node);
    case OP_SIZEOF:
        return resolve_sizeof(resolver, node);
    case OP_ALIGNMENT:
    case OP_GIVEN:
    case OP_RANK:
        return resolve_buffer(resolver, node);
    case OP_TEXT:
        return resolve_text(resolver, node);
    case OP_IN:
        if (node->operands[0]->operation == OP_TEXT && node->operands[1]->operation == OP_NAME)
            return resolve_use(resolver, node);
        return KILN_OK;
    case OP_EACH:
        node->number = resolver->enclosure ? resolver->enclosure->each->number + 1 : 0;
        if (node->number == CONTRACT_MAX_NESTING)
            return WRONG(node->where, "`for` nests at most %d deep. Give a part a `value` line", CONTRACT_MAX_NESTING);
        return KILN_OK;
    case OP_EQUAL:
    case OP_UNEQUAL:
        if (node->operands[0]->operation == OP_NAME && node->operands[1]->operation == OP_TEXT)
            return resolve_comparison(resolver, node);
        return KILN_OK;
    default:
        return KILN_OK;
    }
}

/* Adds what the node, which may be NULL, needs. */
static kiln_status resolve(needs *needs, resolver *resolver, expression *node, int depth)
{
    if (!node)
        return KILN_OK;
    struct needs own = {0};
    if (depth < CONTRACT_MAX_DEPTH) {
        TRY(resolve_node(resolver, node));
        if (node->symbol && (node->operation == OP_NAME || node->symbol->kind == SYMBOL_TUNE)) {
            TRY(resolve_symbol(resolver, node->symbol, node->where, depth + 1));
            own = resolver->needs[node->symbol->index];
        }
        const enclosure inside = {node, resolver->enclosure};
        for (size_t i = 0; i < COUNT(node->operands); i++) {
            resolver->enclosure = node->operation == OP_EACH && i > 0 ? &inside : inside.outer;
            kiln_status status = resolve(&own, resolver, node->operands[i], depth + 1);
            resolver->enclosure = inside.outer;
            TRY(status);
        }
        TRY(expression_settle_kind(node));
    }
    if (depth + own.height >= CONTRACT_MAX_DEPTH)
        return WRONG(node->where, "with the names that it uses, this expression is more than %d deep",
                     CONTRACT_MAX_DEPTH);
    *needs = (struct needs){MAX(needs->height, own.height + 1), needs->tune ? needs->tune : own.tune};
    return KILN_OK;
}

/* `what` names the expression in the error if it depends on a tune. NULL allows that. */
static kiln_status resolve_any(resolver *resolver, expression *root, const char *what)
{
    needs needs = {0};
    TRY(resolve(&needs, resolver, root, 0));
    return root && what ? forbid_tune(needs, root->where, what) : KILN_OK;
}

/* The same where a number is needed. */
static kiln_status resolve_root(resolver *resolver, expression *root, const char *what)
{
    TRY(resolve_any(resolver, root, what));
    return expression_expect(root, false);
}

/* For axes that come from a list, as in `[shape... stride steps]`. In a caller's array they cannot depend on a tune,
 * because such shapes have no largest to pad the array to. */
static kiln_status settle_listed_axes(const axis *axis, const symbol *array)
{
    if (!axis->is_group || axis->group_rank)
        return WRONG(axis->extent->where, "a list of extents is a group of that many axes. Write `[shape...]`");
    if (array->kind != SYMBOL_SCRATCH && (expression_tunes(axis->extent) || expression_tunes(axis->stride)))
        return WRONG(axis->extent->where, "a list in the shape of `%s` cannot depend on a `tune`", array->name);
    if (axis->extent->operation == OP_NAME)
        axis->extent->symbol->is_shape = true;
    if (axis->stride && axis->stride->operation == OP_NAME)
        axis->stride->symbol->is_strides = true;
    return KILN_OK;
}

static kiln_status resolve_argument(resolver *resolver, const symbol *array, const shape *shape)
{
    bool is_scratch = array->kind == SYMBOL_SCRATCH;
    bool may_vary = shape != array->shape || is_scratch || array->role == KILN_ROLE_IN;
    const char *what = may_vary ? NULL : "the shape of the caller's output or constant";
    for (const axis *axis = shape->axes; axis < shape->axes + shape->rank; axis++) {
        TRY(resolve_any(resolver, axis->extent, what));
        TRY(resolve_any(resolver, axis->stride, what));
        bool is_list = axis->extent && axis->extent->is_list;
        TRY(expression_expect(axis->stride, is_list));
        if (is_list) {
            TRY(settle_listed_axes(axis, array));
            continue;
        }
        TRY(resolve_root(resolver, axis->group_rank, shape == array->shape && !is_scratch ? "a number of axes" : NULL));
        if (axis->is_group && (axis->extent->operation != OP_NAME || axis->extent->symbol->kind != SYMBOL_SCALAR))
            return WRONG(axis->extent->where, "a group of axes is named by a scalar or a `size`, or is a list");
        if (!axis->extent && is_scratch && shape == array->shape)
            return WRONG(array->where, "Kiln allocates `%s`, so it needs every extent", array->name);
    }
    return KILN_OK;
}

static kiln_status resolve_pass(resolver *resolver, const pass *pass)
{
    for (size_t i = 0; i < pass->arguments.count; i++)
        if (pass->arguments.items[i].shape)
            TRY(resolve_argument(resolver, pass->arguments.items[i].symbol, pass->arguments.items[i].shape));
    for (int i = 0; i < 3; i++) {
        TRY(resolve_root(resolver, pass->block[i], NULL));
        TRY(resolve_root(resolver, pass->grid[i], NULL));
        TRY(resolve_root(resolver, pass->cluster[i], NULL));
    }
    TRY(resolve_root(resolver, pass->shared, NULL));
    TRY(resolve_root(resolver, pass->early_when, NULL));
    return resolve_root(resolver, pass->skip, NULL);
}

/* A param that stands alone in a message is shown as it was written. */
static kiln_status resolve_filler(resolver *resolver, expression *filler, const char *what)
{
    if (filler && filler->operation == OP_NAME)
        TRY(look_up(resolver, filler));
    return filler && filler->symbol && filler->symbol->kind == SYMBOL_PARAM ? KILN_OK
                                                                            : resolve_any(resolver, filler, what);
}

static kiln_status resolve_conditions(resolver *resolver, const conditions *list, const char *what)
{
    for (size_t i = 0; i < list->count; i++) {
        const condition *condition = &list->items[i];
        resolver->section = condition->section;
        TRY(resolve_root(resolver, condition->test, what));
        for (size_t j = 0; j < condition->pieces.count; j++)
            TRY(resolve_filler(resolver, condition->pieces.items[j].filler, what));
    }
    return KILN_OK;
}

/* Variants are told apart by their macros, so an option may follow nothing else. */
static kiln_status check_compile_time(const expression *node)
{
    if (!node)
        return KILN_OK;
    operator_kind operation = node->operation;
    if (operation == OP_NAME ? !symbol_is_macro(node->symbol) : operation == OP_DEVICE || operation > OP_SIZEOF)
        return WRONG(node->where, "an `option` may use only `param`, `tune` and `let` names. Give this a `let` line");
    for (size_t i = 0; i < COUNT(node->operands); i++)
        TRY(check_compile_time(node->operands[i]));
    return KILN_OK;
}

static kiln_status resolve_options(resolver *resolver, const conditions *options)
{
    TRY(resolve_conditions(resolver, options, NULL));
    for (const condition *option = options->items; option && option < options->items + options->count; option++) {
        TRY(check_compile_time(option->test));
        for (size_t i = 0; i < option->pieces.count; i++)
            TRY(check_compile_time(option->pieces.items[i].filler));
    }
    return KILN_OK;
}

static kiln_status resolve_definition(resolver *resolver, symbol *symbol)
{
    resolver->section = symbol->section;
    struct symbol *type =
        symbol->type ? contract_find(resolver->contract, symbol->section, bytes_of(symbol->type)) : NULL;
    if (type && type->kind == SYMBOL_PARAM) {
        symbol->type_param = type;
        type->is_type = true;
    }
    if (symbol->kind == SYMBOL_CONSTANT)
        return resolve_argument(resolver, symbol, symbol->shape);
    if (symbol->kind != SYMBOL_TUNE)
        return resolve_symbol(resolver, symbol, symbol->where, 0);
    resolver->defaulted = symbol;
    TRY(resolve_root(resolver, symbol->formula, NULL));
    resolver->defaulted = NULL;
    return KILN_OK;
}

kiln_status names_resolve(contract *contract)
{
    resolver resolver = {.contract = contract};
    for (size_t i = 0; i < contract->symbols.count; i++)
        TRY(resolve_definition(&resolver, contract->symbols.items[i]));
    resolver.section = 0;
    if (contract->call)
        TRY(resolve_pass(&resolver, contract->call));
    for (size_t i = 0; i < contract->sections.count; i++) {
        const section *section = &contract->sections.items[i];
        resolver.section = i;
        for (size_t j = 0; j < section->passes.count; j++)
            TRY(resolve_pass(&resolver, &section->passes.items[j]));
        TRY(resolve_conditions(&resolver, &section->whens, "`when`"));
        TRY(resolve_root(&resolver, section->prefer, "`prefer`"));
        TRY(resolve_conditions(&resolver, &section->requirements, NULL));
        TRY(resolve_options(&resolver, &section->options));
        TRY(resolve_root(&resolver, section->work, NULL));
    }
    return resolve_conditions(&resolver, &contract->checks, "a `check`");
}
