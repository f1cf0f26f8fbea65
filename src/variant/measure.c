/* The sizes of a contract's types, which expressions may need before any variant exists. */
#include "base/lock.h"
#include "variant/macro.h"

/* The compile that measures a type needs macros, which may themselves use its sizeof. They are given this. */
enum { PRETENDED_SIZE = 4 };

static const char *type_text(const symbol *symbol)
{
    const struct symbol *param = symbol->kind == SYMBOL_PARAM ? symbol : symbol->type_param;
    return param ? param->runs.items[0].text : symbol->type;
}

static bool needs_probe(const contract *contract, const symbol *symbol)
{
    if (symbol->kind > SYMBOL_SCRATCH || (!type_text(symbol) && !symbol->first_use))
        return false;
    if (symbol->type && symbol->is_type_stated) {
        const struct symbol *named = contract_find(contract, symbol->section, bytes_of(symbol->type));
        return !named || named->kind == SYMBOL_PARAM;
    }
    /* With one section, each variant shows its own buffers' elements. */
    return symbol->is_measured || symbol->kind == SYMBOL_CONSTANT ||
           (symbol->kind == SYMBOL_BUFFER && contract->sections.count > 1);
}

/* The pass that first takes an operand, or NULL. */
static const pass *first_pass(const contract *contract, const symbol *symbol)
{
    for (const section *in = contract->sections.items; in < contract->sections.items + contract->sections.count; in++)
        for (const pass *pass = in->passes.items; pass < in->passes.items + in->passes.count; pass++)
            for (size_t i = 0; i < pass->arguments.count; i++)
                if (&pass->arguments.items[i] == symbol->first_use)
                    return pass;
    return NULL;
}

static kiln_status read_element(element *element, template_source *tpl_source, const request *request,
                                const char *kernel, size_t position)
{
    ARENA(temporary);
    const artifact *artifact;
    const artifact_kernel *found;
    TRY(lookup_get(&artifact, &(kiln_origin){0}, &temporary, tpl_source->context->lookup, request));
    TRY(artifact_find_kernel(&found, artifact, kernel));
    if (position < found->info.parameter_count) {
        const kiln_parameter *parameter = &found->info.parameters[position];
        *element = parameter->type == KILN_POINTER ? (struct element){parameter->element, parameter->element_size}
                                                   : (struct element){parameter->type, parameter->size};
    }
    return KILN_OK;
}

/* Compiles to learn the symbol's element. A type with a name is measured through a kernel that is added for the
 * purpose; any other, through the first kernel that takes the symbol. */
static kiln_status probe(element *element, request *request, arena *arena, template_source *tpl_source,
                         const symbol *symbol, const configuration *alternative)
{
    const contract *contract = &tpl_source->contract;
    SCOPE_AT(blank, &tpl_source->blank, NULL, true);
    for (size_t i = 0; i < contract->symbols.count; i++)
        blank.bindings[i].element_size =
            tpl_source->elements[i].size ? (uint32_t)tpl_source->elements[i].size : PRETENDED_SIZE;
    strings resting = {0};
    TRY(macros_at_rest(&resting, arena, &blank, alternative));
    TRY(macros_request(request, arena, tpl_source, &blank, resting));

    const pass *pass = symbol->is_type_stated || symbol->type_param ? NULL : first_pass(contract, symbol);
    if (pass) {
        TRY(macros_add_pass(request, arena, pass));
        return read_element(element, tpl_source, request, pass->kernel,
                            (size_t)(symbol->first_use - pass->arguments.items));
    }
    const char *more;
    NEED(more = arena_format(arena, "\n\nusing kiln_measured = %s;\n__global__ void kiln_measure(kiln_measured *) {}\n",
                             type_text(symbol)));
    TRY(source_extend(&request->source, arena, tpl_source->compiled, more));
    return read_element(element, tpl_source, request, "kiln_measure", 0);
}

/* The compile may have failed on some section's default, so this tries alternatives to that. If none compiles, the
 * first error is returned. */
static kiln_status probe_again(element *element, request *request, arena *arena, template_source *tpl_source,
                               const symbol *symbol)
{
    const char *diagnostic;
    NEED(diagnostic = arena_string(arena, kiln_last_error()));
    configuration other;
    for (size_t i = 0; macros_find_alternative(&other, &tpl_source->blank, i); i++) {
        kiln_status status = probe(element, request, arena, tpl_source, symbol, &other);
        if (status != KILN_ERROR_COMPILE)
            return status;
    }
    error_restore(KILN_ERROR_COMPILE, diagnostic);
    const pass *pass = symbol->is_type_stated || symbol->type_param ? NULL : first_pass(&tpl_source->contract, symbol);
    if (pass && tpl_source->contract.sections.count > 1)
        error_append(
            "note: %s was compiled to learn the type of `%s`. If it is not for this GPU, state the type, as in "
            "`in float %s[...]`",
            pass->kernel, symbol->name, symbol->name);
    return KILN_ERROR_COMPILE;
}

/* One compile serves all that are of one `param` type. */
static void share_element(template_source *tpl_source, const symbol *measured)
{
    const symbols *symbols = &tpl_source->contract.symbols;
    const symbol *param = measured->kind == SYMBOL_PARAM ? measured : measured->type_param;
    for (size_t i = 0; param && i < symbols->count; i++)
        if (symbols->items[i] == param || symbols->items[i]->type_param == param)
            tpl_source->elements[i] = tpl_source->elements[measured->index];
}

static kiln_status measure(template_source *tpl_source)
{
    const symbols *symbols = &tpl_source->contract.symbols;
    for (size_t i = 0; i < symbols->count; i++)
        if (tpl_source->elements[i].size == 0)
            tpl_source->elements[i] = element_named(type_text(symbols->items[i]));
    for (size_t i = 0; i < symbols->count && !tpl_source->has_elements; i++) {
        const symbol *symbol = symbols->items[i];
        if (tpl_source->elements[i].size > 0 || !needs_probe(&tpl_source->contract, symbol))
            continue;
        ARENA(own);
        request request;
        kiln_status status = probe(&tpl_source->elements[i], &request, &own, tpl_source, symbol, NULL);
        /* The type in a constant's declaration may not be visible at the end of the file. A bundle then lacks
         * the probe. */
        if ((status == KILN_ERROR_COMPILE || status == KILN_ERROR_NO_COMPILER) && symbol->kind == SYMBOL_CONSTANT &&
            !symbol->is_type_stated)
            continue;
        if (status == KILN_ERROR_COMPILE)
            status = probe_again(&tpl_source->elements[i], &request, &own, tpl_source, symbol);
        TRY(status);
        NEED(arena_adopt(&tpl_source->arena, &own) && PUSH(&tpl_source->arena, &tpl_source->probes, request));
        share_element(tpl_source, symbol);
    }
    for (size_t i = 0; i < symbols->count; i++)
        tpl_source->blank.bindings[i].element_size = (uint32_t)tpl_source->elements[i].size;
    tpl_source->resting = (strings){0};
    return macros_at_rest(&tpl_source->resting, &tpl_source->arena, &tpl_source->blank, NULL);
}

kiln_status template_source_measure(template_source *tpl_source)
{
    if (tpl_source->is_measured)
        return KILN_OK;
    LOCK(&tpl_source->mutex);
    if (!tpl_source->is_measured)
        TRY(measure(tpl_source));
    tpl_source->is_measured = true;
    return KILN_OK;
}
