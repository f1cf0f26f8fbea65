/* Puts a call's arguments in the contract's order. */
#include "variant/arguments.h"

#include "base/hint.h"

kiln_arg kiln_integers(const char *name, const int64_t *items, size_t count)
{
    return (kiln_arg){KILN_STRUCT, KILN_I64, count * sizeof *items, items, name};
}

kiln_status contract_usage(const char **usage, arena *arena, const contract *contract)
{
    builder out = {.arena = arena};
    builder_format(&out, "%s(", contract->name);
    for (size_t i = 0; i < contract->argument_count; i++)
        builder_format(&out, "%s%s", i ? ", " : "", contract->operands.items[i]->name);
    builder_string(&out, ")");
    return builder_finish_string(&out, usage);
}

ASIDE static kiln_status fail_on_surplus(const contract *contract, size_t count)
{
    ARENA(temporary);
    const char *usage;
    TRY(contract_usage(&usage, &temporary, contract));
    return FAIL(KILN_ERROR_ARGUMENT_COUNT, "%s takes %zu argument%s, and was given %zu. Call it as %s", contract->name,
                contract->argument_count, plural((long long)contract->argument_count), count, usage);
}

static kiln_status find_operand(size_t *position, const contract *contract, const char *name)
{
    for (*position = 0; *position < contract->operands.count; ++*position)
        if (*name == *contract->operands.items[*position]->name &&
            string_is(name, contract->operands.items[*position]->name))
            return KILN_OK;
    ARENA(temporary);
    const char *usage;
    hint hint = {0};
    TRY(contract_usage(&usage, &temporary, contract));
    for (size_t i = 0; i < contract->operands.count; i++)
        hint_offer(&hint, bytes_of(name), contract->operands.items[i]->name);
    return FAIL(KILN_ERROR_UNKNOWN_PARAMETER, "%s has no argument `%s`%s", usage, name, hint.text);
}

ASIDE static kiln_status order_by_name(arguments *ordered, kiln_arg *room, const contract *contract,
                                       const kiln_arg *args, size_t count)
{
    for (size_t i = 0; i < contract->operands.count; i++)
        room[i].value = NULL;
    for (size_t i = 0, next = 0; i < count; i++, next++) {
        if (args[i].name)
            TRY(find_operand(&next, contract, args[i].name));
        else if (next >= contract->argument_count)
            return fail_on_surplus(contract, MAX(count, next + 1));
        if (room[next].value)
            return FAIL(KILN_ERROR_ARGUMENT_COUNT, "%s was given `%s` twice", contract->name,
                        contract->operands.items[next]->name);
        room[next] = args[i];
    }
    *ordered = (arguments){room, contract->operands.count};
    return KILN_OK;
}

HOT kiln_status arguments_order(arguments *ordered, kiln_arg *room, const contract *contract, const kiln_arg *args,
                                size_t count)
{
    if (count > 0)
        GIVEN(args);
    size_t placed = 0;
    while (placed < count && !args[placed].name)
        placed++;
    if (placed > contract->argument_count)
        return fail_on_surplus(contract, count);
    *ordered = (arguments){args, count};
    return placed == count ? KILN_OK : order_by_name(ordered, room, contract, args, count);
}
