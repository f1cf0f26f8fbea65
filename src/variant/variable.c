#include "variant/variable.h"

#include "runtime/memory.h"
#include "variant/constant.h"
#include "variant/variant.h"

kiln_status template_source_list_variables(template_variables *list, arena *arena, template_source *tpl_source)
{
    const contract *contract = &tpl_source->contract;
    ARENA(temporary);
    *list = (template_variables){0};
    for (size_t i = contract->argument_count; i < contract->operands.count; i++) {
        bytes value;
        if (variable_set_has(tpl_source->variables, contract->operands.items[i]->name))
            continue;
        TRY(template_source_get_constant(&value, &temporary, tpl_source, i));
        NEED(PUSH(arena, list,
                  (template_variable){contract->operands.items[i]->name, value.size, .is_set = value.size > 0,
                                      .is_constant = true}));
    }
    variable_infos shared;
    TRY(variable_set_list(&shared, &temporary, tpl_source->variables));
    for (size_t i = 0; i < shared.count; i++) {
        const variable_info *info = &shared.items[i];
        NEED(PUSH(arena, list, (template_variable){info->name, info->size, info->may_be_written, info->is_set}));
    }
    return KILN_OK;
}

static const symbol *find_constant(const contract *contract, const char *name)
{
    for (size_t i = contract->argument_count; i < contract->operands.count; i++)
        if (string_is(contract->operands.items[i]->name, name))
            return contract->operands.items[i];
    return NULL;
}

/* Only compiled code says which variables there are. The set keeps what it needs of a module that is destroyed. */
static kiln_status look_for(template_source *tpl_source, const char *name)
{
    if (variable_set_has(tpl_source->variables, name))
        return KILN_OK;
    ARENA(temporary);
    requests generic = {0};
    strings uncovered = {0};
    TRY(variant_list_generic(&generic, &uncovered, &temporary, tpl_source));
    for (size_t i = tpl_source->probes.count; i < generic.count; i++) {
        kiln_module *module;
        TRY(module_create(&module, tpl_source->context, &generic.items[i], tpl_source->variables));
        kiln_module_destroy(module);
        if (variable_set_has(tpl_source->variables, name))
            return KILN_OK;
    }
    if (uncovered.count > 0)
        return FAIL(KILN_ERROR_UNKNOWN_VARIABLE,
                    "no variant of %s so far has a variable `%s`, and %s. Prepare or run a call first",
                    tpl_source->contract.name, name, uncovered.items[0]);
    return KILN_OK;
}

/* Gives the contract's constant of that name; or NULL, where it is to be sought among the shared variables. */
static kiln_status find_variable(const symbol **constant, template_source *tpl_source, CUstream stream,
                                 const char *name)
{
    const symbol *named = *constant = find_constant(&tpl_source->contract, name);
    if (!named)
        return look_for(tpl_source, name);
    if (!variable_set_has(tpl_source->variables, name))
        return KILN_OK;
    *constant = NULL;
    return constant_flush(tpl_source, stream, named);
}

static kiln_status need_host_memory(const kiln_context *context, const void *memory, const char *name)
{
    if (memory_kind_of(context, memory) == MEMORY_DEVICE)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT,
                    "`%s` is a `constant` of the contract, whose value is kept on the host. Give host memory", name);
    return KILN_OK;
}

kiln_status template_source_write(template_source *tpl_source, CUstream stream, const char *name, const void *from,
                                  size_t size)
{
    ENTER(tpl_source->context);
    const symbol *constant;
    TRY(find_variable(&constant, tpl_source, stream, name));
    if (constant) {
        TRY(need_host_memory(tpl_source->context, from, name));
        return template_source_set_constant(tpl_source, name, from, size);
    }
    return variable_set_write(tpl_source->variables, stream, name, from, size);
}

static kiln_status read_constant(template_source *tpl_source, const symbol *constant, void *to, size_t size)
{
    ARENA(temporary);
    bytes value;
    TRY(need_host_memory(tpl_source->context, to, constant->name));
    TRY(template_source_get_constant(&value, &temporary, tpl_source, constant->position));
    if (size > value.size)
        return FAIL(KILN_ERROR_BUFFER_TOO_SMALL, "the constant `%s` was set to %zu bytes, and %zu were to be copied",
                    constant->name, value.size, size);
    if (size > 0)
        memcpy(to, value.data, size);
    return KILN_OK;
}

kiln_status template_source_read(template_source *tpl_source, CUstream stream, const char *name, void *to, size_t size)
{
    ENTER(tpl_source->context);
    const symbol *constant;
    TRY(find_variable(&constant, tpl_source, stream, name));
    if (constant)
        return read_constant(tpl_source, constant, to, size);
    return variable_set_read(tpl_source->variables, stream, name, to, size);
}

kiln_status template_source_expose(CUdeviceptr *address, size_t *size, template_source *tpl_source, const char *name)
{
    ENTER(tpl_source->context);
    if (find_constant(&tpl_source->contract, name))
        return FAIL(KILN_ERROR_INVALID_ARGUMENT,
                    "`%s` is a `constant` of the contract: each call has its own value, so it has no one address. Use "
                    "kiln_template_set_constant",
                    name);
    TRY(look_for(tpl_source, name));
    return variable_set_expose(address, size, tpl_source->variables, name);
}
