/* The values of a contract's `constant` variables, on their way to each variant. */
#pragma once

#include "variant/plan.h"

kiln_status constants_create(family *family, arena *arena);
void constants_put(builder *out, family *family);
kiln_status constants_get(family *family, reader *in);

/* Gives the plan's variant the family's values, after the stream's earlier work, and waits. Needs ENTER. */
kiln_status constants_deliver(const plan *plan, CUstream stream);
