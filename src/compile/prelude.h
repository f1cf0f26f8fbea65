/* What nvcc lets a source use with no #include. Only the names that it uses, and does not declare, are supplied. */
#pragma once

#include "compile/outline.h"

/* `missed` are names that the compiler found undefined although the source seemed to declare them. */
void prelude_write(builder *out, const outline *outline, const source *source, strings missed);

bool prelude_can_supply(const char *name);

/* Whether the source surely has no use for the texture, surface and runtime declarations that --minimal leaves out. */
bool prelude_may_be_minimal(const outline *outline, const source *source);
