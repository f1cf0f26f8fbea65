#pragma once

#include "base/bytes.h"

/* A variable's own name within its symbol: "held" of "_ZZ6mirrorPKfPfE4held", and "stage" of "_ZN2io5stageE". A
 * symbol of any other form is given whole. */
bytes symbol_own_name(const char *symbol);
