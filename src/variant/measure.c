/* The sizes of a contract's types, which expressions may need before any variant exists. */
#include "base/lock.h"
#include "variant/macro.h"

/* What an unknown sizeof passes for in the macros of the compile that finds it out. */
enum { PRETENDED_SIZE = 4 };

static const char *type_text(const symbol *symbol)
{
    const struct symbol *param = symbol->kind == SYMBOL_PARAM ? symbol : symbol->type_param;
    return param ? param->runs.items[0].text : symbol->type;
}

static bool needs_probe(const contract *contract, const symbol *symbol)
{
    if (symbol->kind > SYMBOL_SCRATCH)
        return false;
    if (symbol->is_type_stated) {
        const struct symbol *named = contract_find(contract, symbol->section, bytes_of(symbol->type));
        return !named || named->kind == SYMBOL_PARAM;
    }
    /* With one section, each variant shows its own buffers' elements. */
    return symbol->is_measured || (symbol->kind == SYMBOL_BUFFER && contract->sections.count > 1);
}

/* The source with one more kernel, whose parameter points to that type. */
static kiln_status extend_source(const source **extended, arena *arena, const source *original, const char *type)
{
    source edited = *original, *made;
    NEED(edited.files.items = arena_copy(arena, original->files.items, original->files.count * sizeof(source_file)));
    bytes *text = &edited.files.items[0].text, stored;
    builder longer = {.arena = arena}, out = {.arena = arena};
    builder_add(&longer, text->data, text->size);
    builder_format(&longer, "\n\nusing kiln_measured = %s;\n__global__ void kiln_measure(kiln_measured *) {}\n", type);
    TRY(builder_finish(&longer, text));
    /* Storing it and reading it back gives it its key. */
    source_put(&out, &edited);
    TRY(builder_finish(&out, &stored));
    NEED(*extended = made = NEW(arena, source, 1));
    return source_get(made, arena, &(reader){.rest = stored});
}

static const pass *pass_of(const contract *contract, uint32_t *section, const pass_argument *argument)
{
    for (*section = 0; *section < contract->sections.count; ++*section) {
        const struct section *in = &contract->sections.items[*section];
        for (const pass *pass = in->passes.items; pass < in->passes.items + in->passes.count; pass++)
            for (size_t i = 0; i < pass->arguments.count; i++)
                if (&pass->arguments.items[i] == argument)
                    return pass;
    }
    return NULL;
}

static kiln_status read_element(element *element, family *family, const request *request, const char *kernel,
                                size_t position)
{
    ARENA(temporary);
    const artifact *artifact;
    const artifact_kernel *found;
    TRY(compiler_get(&artifact, &(kiln_origin){0}, &temporary, family->context->compiler, request));
    TRY(artifact_find_kernel(&found, artifact, kernel));
    if (position < found->info.parameter_count) {
        const kiln_parameter *parameter = &found->info.parameters[position];
        *element = parameter->type == KILN_POINTER ? (struct element){parameter->element, parameter->element_size}
                                                   : (struct element){parameter->type, parameter->size};
    }
    return KILN_OK;
}

static kiln_status probe(family *family, arena *arena, const symbol *symbol)
{
    const contract *contract = &family->contract;
    SCOPE_AT(blank, &family->blank, NULL, true);
    for (size_t i = 0; i < contract->symbols.count; i++)
        blank.bindings[i].element_size = family->elements[i].size ? (uint32_t)family->elements[i].size : PRETENDED_SIZE;
    strings resting = {0};
    TRY(macros_at_rest(&resting, arena, &blank));

    uint32_t section;
    bool is_by_name = symbol->is_type_stated || symbol->type_param || symbol->kind == SYMBOL_PARAM;
    const pass *pass = is_by_name ? NULL : pass_of(contract, &section, symbol->first_use);
    if (!pass && !is_by_name)
        return KILN_OK;
    request request;
    TRY(macros_request(&request, arena, family, &blank, resting));
    if (pass) {
        const char *marker;
        NEED((marker = arena_format(arena, "KILN_KERNEL_%s=1", pass->plain_name)) &&
             PUSH(arena, &request.defines, marker));
        NEED(!strchr(pass->kernel, '<') || PUSH(arena, &request.kernels, pass->kernel));
    } else {
        TRY(extend_source(&request.source, arena, &family->source, type_text(symbol)));
    }
    TRY(read_element(&family->elements[symbol->index], family, &request, pass ? pass->kernel : "kiln_measure",
                     pass ? (size_t)(symbol->first_use - pass->arguments.items) : 0));
    NEED(PUSH(&family->arena, &family->probes, request));
    return KILN_OK;
}

static void release_arena(void *resource)
{
    arena_free(resource);
}

/* A failed probe leaves nothing behind, however often it is tried. */
static kiln_status probe_and_keep(family *family, const symbol *symbol)
{
    ARENA(own);
    arena *kept;
    NEED(kept = NEW(&own, arena, 1));
    TRY(probe(family, &own, symbol));
    *kept = arena_move(&own);
    if (arena_defer(&family->arena, release_arena, kept))
        return KILN_OK;
    family->probes.count = 0;
    memset(family->elements, 0, family->contract.symbols.count * sizeof *family->elements);
    return FAIL(KILN_ERROR_OUT_OF_MEMORY, "the host is out of memory");
}

static kiln_status measure(family *family)
{
    const symbols *symbols = &family->contract.symbols;
    for (size_t i = 0; i < symbols->count; i++)
        if (family->elements[i].size == 0)
            family->elements[i] = element_named(type_text(symbols->items[i]));
    for (size_t i = 0; i < symbols->count; i++) {
        const symbol *symbol = symbols->items[i];
        if (family->elements[i].size > 0 || !needs_probe(&family->contract, symbol))
            continue;
        TRY(probe_and_keep(family, symbol));
        const struct symbol *param = symbol->kind == SYMBOL_PARAM ? symbol : symbol->type_param;
        for (size_t other = 0; param && other < symbols->count; other++)
            if (symbols->items[other] == param || symbols->items[other]->type_param == param)
                family->elements[other] = family->elements[i];
    }
    for (size_t i = 0; i < symbols->count; i++)
        family->blank.bindings[i].element_size = (uint32_t)family->elements[i].size;
    family->resting = (strings){0};
    return macros_at_rest(&family->resting, &family->arena, &family->blank);
}

kiln_status family_measure(family *family)
{
    if (family->is_measured)
        return KILN_OK;
    LOCK(&family->mutex);
    if (!family->is_measured)
        TRY(measure(family));
    family->is_measured = true;
    return KILN_OK;
}
