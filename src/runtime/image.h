/* Compiled code on its way into the driver. */
#pragma once

#include "runtime/context.h"
#include "runtime/relocate.h"

/* Loads the artifact's cubin, or its PTX where the cubin does not fit the device, with the variables in `wanted`
 * relocated. It is unloaded with `arena`. Needs ENTER. */
kiln_status image_load(CUmodule *handle, arena *arena, kiln_context *context, const artifact *artifact,
                       relocations wanted, const char *name);

/* The same for one of the library's own PTX files, of which it gives a kernel. */
kiln_status image_load_embedded(CUfunction *kernel, arena *arena, kiln_context *context, const char *path,
                                const char *name);

/* Whether the bytes begin as a cubin or a fatbin does. */
bool image_is_binary(bytes image);

/* Refuses a cubin or fatbin that is cut short: the driver is not told its size. */
kiln_status image_check_whole(bytes image, const char *name);

/* Fills in the kernels of an artifact that has only a cubin, from the module that it was loaded as. Needs ENTER. */
kiln_status image_list_kernels(artifact *artifact, arena *arena, kiln_context *context, CUmodule handle,
                               const char *name);

/* Fills in the registers and memory of kernels that came as PTX, which only the driver has compiled. */
kiln_status image_measure_kernels(artifact *artifact, kiln_context *context, CUmodule handle);
