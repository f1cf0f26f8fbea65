/* An artifact loaded into a context. */
#pragma once

#include "runtime/variable_set.h"

struct kiln_module {
    fork_mark mark;
    kiln_context *context;
    request request; /* with no source for a cubin or unchecked PTX */
    kiln_module_info info;
    variable_set *variables;

    pthread_mutex_t mutex; /* guards the rest */
    arena arena;
    struct loaded_code *code; /* the module's own, followed by each instance's */
};

typedef struct loaded_code {
    const artifact *artifact;
    bound_image image;          /* zero in a context with no device */
    kiln_kernel *kernels;       /* one for each of the artifact's */
    const char *instance;       /* the name that it was compiled for, or NULL */
    struct loaded_code *replay; /* compiled for CHECK_REPLAY, once a checked launch has needed it */
    struct loaded_code *next;
} loaded_code;

struct kiln_kernel {
    fork_mark mark;
    kiln_context *context;
    kiln_module *module;
    const artifact *artifact; /* the module's, or an instance's own */
    const artifact_kernel *compiled;
    const loaded_code *code;
    CUmodule loaded; /* NULL, like `function`, in a context with no device */
    CUfunction function;
    atomic_int max_threads;     /* as the driver gives it; 0 until a launch asks */
    atomic_int dynamic_allowed; /* the dynamic shared memory that it is opted in to */
    atomic_uint warned;         /* each launch_warning that was given */
    _Atomic(const struct planned_launch *) first_launch;
};

/* Gets the request's artifact from the context's compiler, logs its warnings and loads it. The request's source
 * and lists outlive the module, as does the set that it shares its variables with. */
kiln_status module_create(kiln_module **module, kiln_context *context, const request *request, variable_set *variables);

/* Loads the same code once more. It shares the original's variables, and does not outlive it. */
kiln_status module_load_again(kiln_module **module, const kiln_module *original);

/* Where the kernel finds a variable, by its name or symbol. False where its code has none. Needs ENTER. */
static inline bool kernel_locate_variable(CUdeviceptr *address, size_t *size, const kiln_kernel *kernel,
                                          const char *name)
{
    return bound_image_locate(address, size, &kernel->code->image, name);
}

/* Whether the path, which may be NULL, is that of PTX, a cubin or a fatbin. */
bool module_path_is_image(const char *path);
