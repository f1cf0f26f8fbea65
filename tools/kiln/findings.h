#pragma once

#include "command.h"

/* A kiln_finding_fn that adds to the result's `findings`. */
void findings_add(void *user, const kiln_finding *finding);
