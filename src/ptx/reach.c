#include "ptx/reach.h"

typedef struct function_set {
    ptx_functions *list;
    arena *arena;
    bool *holds;
} function_set;

static kiln_status set_create(function_set *set, ptx_functions *list, arena *arena, const ptx_module *module)
{
    *list = (ptx_functions){0};
    *set = (function_set){.list = list, .arena = arena};
    NEED(set->holds = NEW(arena, bool, module->functions.count));
    return KILN_OK;
}

static kiln_status set_add(function_set *set, const ptx_function *function)
{
    if (!set->holds[function->index])
        NEED(PUSH(set->arena, set->list, function));
    set->holds[function->index] = true;
    return KILN_OK;
}

static kiln_status set_add_named(function_set *set, const ptx_operand *operand)
{
    return operand->kind == PTX_FUNCTION && !operand->function->entry ? set_add(set, operand->function) : KILN_OK;
}

static kiln_status add_initialisers(function_set *set, const ptx_variables *variables)
{
    for (size_t i = 0; i < variables->count; i++)
        for (size_t j = 0; j < variables->items[i]->relocations.count; j++)
            TRY(set_add_named(set, &variables->items[i]->relocations.items[j].target));
    return KILN_OK;
}

static kiln_status add_pointed_to(function_set *set, const ptx_module *module)
{
    TRY(add_initialisers(set, &module->variables));
    for (size_t i = 0; i < module->functions.count; i++) {
        const ptx_function *function = module->functions.items[i];
        TRY(add_initialisers(set, &function->variables));
        for (size_t j = 0; j < function->instructions.count; j++) {
            const ptx_instruction *instruction = &function->instructions.items[j];
            if (!bytes_is(instruction->opcode, "call"))
                for (size_t k = 0; k < instruction->operand_count; k++)
                    TRY(set_add_named(set, &instruction->operands[k]));
        }
    }
    return KILN_OK;
}

kiln_status ptx_list_pointed_to(ptx_functions *pointed_to, arena *arena, const ptx_module *module)
{
    function_set set;
    TRY(set_create(&set, pointed_to, arena, module));
    return add_pointed_to(&set, module);
}

kiln_status ptx_list_reached(ptx_functions *reached, arena *arena, const ptx_module *module, const ptx_function *kernel)
{
    function_set set;
    TRY(set_create(&set, reached, arena, module));
    TRY(set_add(&set, kernel));
    bool follows_pointers = false;
    for (size_t i = 0; i < reached->count; i++) {
        const ptx_function *function = reached->items[i];
        for (size_t j = 0; j < function->instructions.count; j++) {
            ptx_call call;
            if (!ptx_read_call(&call, &function->instructions.items[j]))
                continue;
            if (call.target.kind == PTX_FUNCTION) {
                TRY(set_add(&set, call.target.function));
            } else if (!follows_pointers) {
                follows_pointers = true;
                TRY(add_pointed_to(&set, module));
            }
        }
    }
    return KILN_OK;
}
