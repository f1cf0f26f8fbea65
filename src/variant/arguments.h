/* How diagnostics speak of a template's arguments. */
#pragma once

#include "runtime/argument.h"
#include "variant/call.h"

/* "flip(result, matrix, rows, cols)". */
kiln_status contract_usage(const char **usage, arena *arena, const contract *contract);

static inline argument_label operand_label(const contract *contract, const symbol *operand)
{
    return (argument_label){contract->name, operand->name, operand->position + 1};
}
