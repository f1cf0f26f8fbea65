/* The driver and NVRTC with no Kiln in between: what the overheads are measured against. */
#pragma once

#include "command.h"

typedef struct bare {
    void *cuda; /* the device's primary context */
    const char *architecture;
    int nvrtc_version;

    int (*cuDevicePrimaryCtxRetain)(void **context, int device);
    int (*cuCtxPushCurrent_v2)(void *context);
    int (*cuCtxPopCurrent_v2)(void **context);
    int (*cuModuleLoadDataEx)(void **module, const void *image, unsigned count, int *options, void **values);
    int (*cuModuleGetFunction)(void **function, void *module, const char *name);
    int (*cuModuleUnload)(void *module);
    int (*cuLaunchKernel)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                          unsigned block_y, unsigned block_z, unsigned shared_bytes, kiln_stream stream,
                          void **parameters, void **extra);

    int (*nvrtcCreateProgram)(void **program, const char *source, const char *name, int header_count,
                              const char *const *headers, const char *const *names);
    int (*nvrtcCompileProgram)(void *program, int option_count, const char *const *options);
    int (*nvrtcGetCUBINSize)(void *program, size_t *size);
    int (*nvrtcGetCUBIN)(void *program, char *cubin);
    int (*nvrtcGetPTXSize)(void *program, size_t *size);
    int (*nvrtcGetPTX)(void *program, char *ptx);
    int (*nvrtcDestroyProgram)(void **program);
    bool is_emulated; /* which loads only PTX */
} bare;

/* Opens the very libraries that the context uses. */
void bare_open(bare *bare, kiln_context *context);

/* Fails on any result but 0. */
#define BARE(bare, function, ...) bare_check((bare)->function(__VA_ARGS__), #function)
void bare_check(int code, const char *function);

/* What the device loads: a cubin, or for the emulator PTX. */
const void *bare_compile(size_t *size, const bare *bare, const char *source);

/* Loads it and looks up the kernel, which a lazy driver loads only then. Returns the module. */
void *bare_load(const bare *bare, const void *image, const char *kernel);
