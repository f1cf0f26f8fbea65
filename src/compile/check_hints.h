/* What a checked module's source says that its PTX does not. */
#pragma once

#include "check/rewrite/rewrite.h"
#include "compile/checked.h"

kiln_status check_hints_gather(guard_hints *hints, arena *arena, const artifact *artifact, const source *source);
