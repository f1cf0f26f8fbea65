/* PTX to a cubin, as one whole program. */
#pragma once

#include "compile/request.h"
#include "ptx/module.h"
#include <kiln/context.h>

/* `ptx` is `module` with its guards. The result has the layout and the register limit that the request's own cubin has.
 * If it has none, `registers` is the limit, unless that is 0. It is empty for a request of PTX alone. */
kiln_status assemble_ptx(bytes *cubin, arena *arena, const kiln_compiler_info *compiler, const request *request,
                         const ptx_module *module, bytes ptx, int registers);
