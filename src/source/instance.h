/* The instances of kernel templates that a source's host code names. */
#pragma once

#include "source/host_code.h"

enum { INSTANCES_MOST = 64 };

/* Lists the instances, such as "scale<float, 4>", whose arguments are written out at the launch, or in the calls and
 * local constants that lead to it. It lists none if the source defines a kernel that is no template. */
kiln_status instances_list(strings *instances, arena *arena, const host_code *host);
