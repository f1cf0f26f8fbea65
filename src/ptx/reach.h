/* Which functions a kernel can call. */
#pragma once

#include "ptx/module.h"

typedef LIST(const ptx_function *) ptx_functions;

/* The functions whose address is taken, by an instruction or in a variable such as a table of virtual functions. */
kiln_status ptx_list_pointed_to(ptx_functions *pointed_to, arena *arena, const ptx_module *module);

/* The kernel, then all that it can call, declared or defined. A call through a pointer reaches every function whose
 * address is taken. */
kiln_status ptx_list_reached(ptx_functions *reached, arena *arena, const ptx_module *module,
                             const ptx_function *kernel);
