#include "variant/macro.h"

#include "source/computed_include.h"
#include "variant/option.h"

/* Kept small, since a plain mistake in the source costs one failed compile for each alternative. */
enum { MOST_ALTERNATIVES = 12, MOST_VALUES_OF_A_TUNE = 4 };

static bool defines_name(const strings *defines, const char *define)
{
    size_t length = strcspn(define, "=") + 1;
    for (size_t i = 0; i < defines->count; i++)
        if (strncmp(defines->items[i], define, length) == 0)
            return true;
    return false;
}

/* The first definition of a name stands. */
static kiln_status add(strings *defines, arena *arena, const char *define)
{
    NEED(define && (defines_name(defines, define) || PUSH(arena, defines, define)));
    return KILN_OK;
}

static kiln_status add_choices(strings *defines, arena *arena, const scope *scope, const symbols *macros)
{
    for (size_t i = 0; i < macros->count; i++) {
        tune_value value = scope_macro(scope, macros->items[i]);
        TRY(add(defines, arena, arena_format(arena, "%s=%s", macros->items[i]->name, tune_value_macro(&value))));
    }
    return KILN_OK;
}

kiln_status macros_list_choices(strings *choices, arena *arena, const contract *contract)
{
    for (size_t i = 0; i < contract->symbols.count; i++) {
        const symbol *symbol = contract->symbols.items[i];
        for (uint32_t k = 0; k < MIN(symbol->value_count, MACROS_MAX_TRIALS); k++) {
            tune_value value = tune_value_at(symbol, k);
            const char *choice = arena_format(arena, "%s=%s", symbol->name, tune_value_macro(&value));
            NEED(choice && PUSH(arena, choices, choice));
        }
    }
    return KILN_OK;
}

static kiln_status add_let(strings *defines, arena *arena, const symbol *let, int64_t value)
{
    return add(defines, arena, arena_format(arena, value < 0 ? "%s=(%lld)" : "%s=%lld", let->name, (long long)value));
}

kiln_status macros_at_rest(strings *defines, arena *arena, const scope *blank, const configuration *instead)
{
    for (uint32_t index = 0; index < blank->contract->sections.count; index++) {
        const section *section = &blank->contract->sections.items[index];
        configuration config;
        if (instead && instead->section == index)
            config = *instead;
        else if (section_default(&config, blank, index) != KILN_OK)
            config = (struct configuration){index};
        SCOPE_AT(scope, blank, &config, true);
        TRY(add_choices(defines, arena, &scope, &section->tunes));
        for (size_t i = 0; i < section->lets.count; i++) {
            int64_t value;
            if (scope_value(&value, &scope, section->lets.items[i]) != KILN_OK)
                value = 1;
            TRY(add_let(defines, arena, section->lets.items[i], value));
        }
    }
    return KILN_OK;
}

bool macros_find_alternative(configuration *other, const scope *call, size_t index)
{
    const contract *contract = call->contract;
    if (!contract->reference || index >= MOST_ALTERNATIVES || space_default(other, call) != KILN_OK ||
        config_is_reference(other, contract))
        return false;
    const symbols *tunes = &contract->sections.items[other->section].tunes;
    for (uint32_t choice = 0; choice < MOST_VALUES_OF_A_TUNE; choice++)
        for (size_t i = 0; i < tunes->count; i++)
            if (choice < tunes->items[i]->value_count && choice != other->choices[i] && index-- == 0) {
                other->choices[i] = choice;
                return true;
            }
    return false;
}

kiln_status macros_add_pass(request *request, arena *arena, const pass *pass)
{
    TRY(add(&request->defines, arena, arena_format(arena, "KILN_KERNEL_%s=1", pass->plain_name)));
    return strchr(pass->kernel, '<') ? add(&request->kernels, arena, pass->kernel) : KILN_OK;
}

static kiln_status add_section(request *request, arena *arena, scope *scope)
{
    const section *section = &scope->contract->sections.items[scope->config->section];
    TRY(add_choices(&request->defines, arena, scope, &section->tunes));
    for (size_t i = 0; i < section->lets.count; i++) {
        int64_t value;
        TRY(scope_value(&value, scope, section->lets.items[i]));
        TRY(add_let(&request->defines, arena, section->lets.items[i], value));
    }
    for (size_t i = 0; i < section->passes.count; i++)
        TRY(macros_add_pass(request, arena, &section->passes.items[i]));
    return variant_options_add(request, arena, scope);
}

kiln_status macros_request(request *request, arena *arena, const template_source *tpl_source, scope *scope,
                           strings resting)
{
    *request = (struct request){tpl_source->compiled, .architecture = tpl_source->context->device.architecture};
    TRY(add_choices(&request->defines, arena, scope, &tpl_source->contract.params));
    if (scope->config)
        TRY(add_section(request, arena, scope));
    for (size_t i = 0; i < resting.count; i++)
        TRY(add(&request->defines, arena, resting.items[i]));
    return KILN_OK;
}

/* Copies an edited source by storing it and reading it back, so that it has the key that a worker would give it. */
static kiln_status finish_edit(const source **finished, arena *arena, const source *edited)
{
    builder out = {.arena = arena};
    bytes stored;
    source *made;
    source_put(&out, edited);
    TRY(builder_finish(&out, &stored));
    NEED(*finished = made = NEW(arena, source, 1));
    return source_get(made, arena, &(reader){.rest = stored});
}

kiln_status macros_clear_way(const source **compiled, arena *arena, const source *original, const contract *contract)
{
    ARENA(temporary);
    source edited;
    bool has_changed = false;
    TRY(source_copy(&edited, &temporary, original));
    for (size_t i = 0; i < edited.files.count; i++) {
        named_text file = {original->files.items[i].path, original->files.items[i].text};
        TRY(contract_override(&file, &temporary, contract, i > 0));
        edited.files.items[i].text = file.text;
        has_changed |= edited.files.items[i].text.data != original->files.items[i].text.data;
    }
    source_note_change(&edited, "template");
    if (has_changed)
        return finish_edit(compiled, arena, &edited);
    edited.files = original->files;
    NEED(*compiled = arena_copy(arena, &edited, sizeof edited));
    return KILN_OK;
}

kiln_status source_extend(const source **extended, arena *arena, const source *original, const char *more)
{
    ARENA(temporary);
    source edited;
    TRY(source_copy(&edited, &temporary, original));
    builder longer = {.arena = &temporary};
    builder_add(&longer, edited.files.items[0].text.data, edited.files.items[0].text.size);
    builder_string(&longer, more);
    TRY(builder_finish(&longer, &edited.files.items[0].text));
    source_note_change(&edited, more);
    return finish_edit(extended, arena, &edited);
}
