/* An artifact loaded into a context. */
#pragma once

#include "runtime/context.h"

struct kiln_kernel {
    kiln_context *context;
    kiln_module *module;
    const artifact *artifact; /* the module's, or an instance's own */
    const artifact_kernel *compiled;
    CUmodule loaded; /* NULL, like `function`, in a context with no device */
    CUfunction function;
    atomic_int max_threads;     /* as the driver gives it; 0 until a launch asks */
    atomic_int dynamic_allowed; /* the dynamic shared memory that it is opted in to */
    atomic_uint warned;         /* launch.c's warnings that were given */
};

/* Gets the request's artifact from the context's compiler, logs its warnings and loads it. The request's source
 * and lists outlive the module. */
kiln_status module_create(kiln_module **module, kiln_context *context, const request *request);

/* A variable's address and size in the code that `kernel` belongs to. Needs ENTER. */
kiln_status kernel_find_variable(CUdeviceptr *address, size_t *size, const kiln_kernel *kernel, const char *name);
