/* The macros that a variant is compiled with. */
#pragma once

#include "variant/family.h"

/* Appends every section's `tune` and `let` names at their generic defaults. */
kiln_status macros_at_rest(strings *defines, arena *arena, const scope *blank);

/* The request for the section at the scope's point; with no point, for no section. `resting` gives the other macros. */
kiln_status macros_request(request *request, arena *arena, const family *family, scope *scope, strings resting);
