#include "variant/macro.h"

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
        TRY(add(defines, arena, arena_format(arena, "%s=%s", macros->items[i]->name, tune_value_text(&value))));
    }
    return KILN_OK;
}

static kiln_status add_let(strings *defines, arena *arena, const symbol *let, int64_t value)
{
    return add(defines, arena, arena_format(arena, value < 0 ? "%s=(%lld)" : "%s=%lld", let->name, (long long)value));
}

kiln_status macros_at_rest(strings *defines, arena *arena, const scope *blank)
{
    for (uint32_t index = 0; index < blank->contract->sections.count; index++) {
        const section *section = &blank->contract->sections.items[index];
        point point;
        if (section_default(&point, blank, index) != KILN_OK)
            point = (struct point){index};
        SCOPE_AT(scope, blank, &point, true);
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

static kiln_status add_section(request *request, arena *arena, scope *scope)
{
    const section *section = &scope->contract->sections.items[scope->point->section];
    TRY(add_choices(&request->defines, arena, scope, &section->tunes));
    for (size_t i = 0; i < section->lets.count; i++) {
        int64_t value;
        TRY(scope_value(&value, scope, section->lets.items[i]));
        TRY(add_let(&request->defines, arena, section->lets.items[i], value));
    }
    for (const pass *pass = section->passes.items; pass < section->passes.items + section->passes.count; pass++) {
        TRY(add(&request->defines, arena, arena_format(arena, "KILN_KERNEL_%s=1", pass->plain_name)));
        if (strchr(pass->kernel, '<'))
            TRY(add(&request->kernels, arena, pass->kernel));
    }
    return KILN_OK;
}

kiln_status macros_request(request *request, arena *arena, const family *family, scope *scope, strings resting)
{
    *request = (struct request){&family->source, .architecture = family->context->device.architecture};
    TRY(add_choices(&request->defines, arena, scope, &family->contract.params));
    if (scope->point)
        TRY(add_section(request, arena, scope));
    for (size_t i = 0; i < resting.count; i++)
        TRY(add(&request->defines, arena, resting.items[i]));
    return KILN_OK;
}
