#include "prebuild/combination.h"

#include <errno.h>
#include <stdlib.h>

static bool takes_name(const contract *contract, const char *name, bool is_define)
{
    for (size_t i = 0; i < contract->symbols.count; i++) {
        const symbol *symbol = contract->symbols.items[i];
        if (string_is(symbol->name, name))
            return is_define ? symbol->kind == SYMBOL_PARAM || symbol->kind == SYMBOL_TUNE || symbol->is_list
                             : symbol->kind == SYMBOL_SCALAR || symbol->kind == SYMBOL_BUFFER;
    }
    return false;
}

kiln_status combination_start(combination *at, arena *arena, sweeps all, const contract *contract, bool are_defines)
{
    *at = (combination){0};
    size_t combinations = 1;
    for (sweep *sweep = all.items; sweep < all.items + all.count; sweep++) {
        if (contract && !takes_name(contract, sweep->name, are_defines))
            continue;
        sweep->is_used = true;
        NEED(PUSH(arena, &at->sweeps, *sweep));
        if ((combinations *= sweep->values.count) > PREBUILD_MOST_VARIANTS)
            return FAIL(KILN_ERROR_LIMIT, "the values of %s make more than %d combinations. List fewer", sweep->name,
                        PREBUILD_MOST_VARIANTS);
    }
    NEED(at->places = NEW(arena, size_t, at->sweeps.count));
    return KILN_OK;
}

static bool names_list(const contract *contract, const char *name)
{
    const symbol *named = contract_find(contract, 0, bytes_of(name));
    return named && named->is_list;
}

void combination_keep_lists_whole(combination *at, const contract *contract)
{
    for (sweep *sweep = at->sweeps.items; sweep < at->sweeps.items + at->sweeps.count; sweep++)
        if (sweep->wholes.count > 0 && names_list(contract, sweep->name))
            sweep->values = sweep->wholes;
}

bool combination_next(combination *at)
{
    for (size_t i = at->sweeps.count; i-- > 0; at->places[i] = 0)
        if (++at->places[i] < at->sweeps.items[i].values.count)
            return true;
    return false;
}

static const char *combination_value(const combination *at, size_t i)
{
    return at->sweeps.items[i].values.items[at->places[i]];
}

kiln_status combination_assignments(strings *defines, arena *arena, const combination *at)
{
    *defines = (strings){.count = at->sweeps.count, .capacity = at->sweeps.count};
    NEED(defines->items = NEW(arena, const char *, defines->count + 1));
    for (size_t i = 0; i < defines->count; i++)
        NEED(defines->items[i] = arena_format(arena, "%s=%s", at->sweeps.items[i].name, combination_value(at, i)));
    return KILN_OK;
}

/* A whole number, or for a buffer a shape such as 100x50. */
static kiln_status read_size(kiln_arg *arg, arena *arena, const contract *contract, const char *name, const char *text)
{
    if (names_list(contract, name)) {
        int_list *list;
        NEED(list = NEW(arena, int_list, 1));
        TRY(int_list_read(list, name, text));
        *arg = kiln_integers(name, list->at, (size_t)list->count);
        return KILN_OK;
    }
    bool is_buffer = false;
    for (size_t i = 0; i < contract->operands.count; i++)
        is_buffer |=
            contract->operands.items[i]->kind == SYMBOL_BUFFER && string_is(contract->operands.items[i]->name, name);
    if (strstr(text, ".."))
        return FAIL(KILN_ERROR_ARGUMENT_TYPE,
                    "%s is the range '%s', and a prebuild takes single sizes. Tune the range, and leave the sizes out "
                    "here: its records choose the variants",
                    name, text);
    kiln_array *array;
    NEED(array = NEW(arena, kiln_array, 1));
    for (const char *rest = text; rest;) {
        char *end;
        errno = 0;
        array->shape[array->rank++] = strtoll(rest, &end, 10);
        if (errno || end == rest || (*end && (*end != 'x' || !is_buffer || array->rank == KILN_MAX_RANK)))
            return FAIL(KILN_ERROR_ARGUMENT_TYPE, "%s is '%s'. Give %s", name, text,
                        is_buffer ? "a shape, such as 100x50" : "a whole number");
        rest = *end ? end + 1 : NULL;
    }
    *arg = is_buffer ? (kiln_arg){KILN_SHAPED, .size = sizeof *array, .value = array, .name = name}
                     : (kiln_arg){KILN_I64, .size = sizeof *array->shape, .value = array->shape, .name = name};
    return KILN_OK;
}

kiln_status combination_sizes(kiln_arg **sizes, arena *arena, const contract *contract, const combination *at)
{
    NEED(*sizes = NEW(arena, kiln_arg, at->sweeps.count));
    for (size_t i = 0; i < at->sweeps.count; i++)
        TRY(read_size(&(*sizes)[i], arena, contract, at->sweeps.items[i].name, combination_value(at, i)));
    return KILN_OK;
}
