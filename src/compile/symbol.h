/* Mangled names, read back into the source's spelling. */
#pragma once

#include "base/bytes.h"

/* "physics::step<float>" for a function or variable. A symbol that cannot be read stands for itself. */
kiln_status symbol_name(const char **name, arena *arena, const char *symbol);

/* "(float*, int)" for a function; NULL where the symbol does not say, as for extern "C". */
kiln_status symbol_parameters(const char **parameters, arena *arena, const char *symbol);
