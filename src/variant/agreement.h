/* Whether what was compiled is what the contract says. */
#pragma once

#include "variant/variant.h"

/* Fills in the kernels of a variant that has its module. A contradiction is `bad-contract`; a likely slip, a warning.
 */
kiln_status variant_find_kernels(variant *variant, const section *section);
