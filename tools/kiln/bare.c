#include "bare.h"

#include <dlfcn.h>

/* From this version NVRTC starts the driver for a cache of its own, unless it is told not to. */
enum { FIRST_NVRTC_WITH_CACHE = 12090 };

static void bind(void *function, const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_NOW), *address = handle ? dlsym(handle, name) : NULL;
    if (!address)
        fail(KILN_ERROR_DRIVER, "'%s' has no %s to compare with", library, name);
    memcpy(function, &address, sizeof address);
}

void bare_check(int code, const char *function)
{
    if (code != 0)
        fail(KILN_ERROR_DRIVER, "%s failed with error %d", function, code);
}

void bare_open(bare *bare, kiln_context *context)
{
    const kiln_device_info *device = kiln_context_get_device(context);
    const kiln_compiler_info *compiler;
    check(kiln_context_get_compiler(&compiler, context));
    *bare = (struct bare){.architecture = format("--gpu-architecture=%s", device->architecture),
                          .nvrtc_version = compiler->version,
                          .is_emulated = device->is_emulated};
#define BIND(library, name) bind(&bare->name, library, #name)
    BIND(device->driver, cuDevicePrimaryCtxRetain);
    BIND(device->driver, cuCtxPushCurrent_v2);
    BIND(device->driver, cuCtxPopCurrent_v2);
    BIND(device->driver, cuModuleLoadDataEx);
    BIND(device->driver, cuModuleGetFunction);
    BIND(device->driver, cuModuleUnload);
    BIND(device->driver, cuLaunchKernel);
    BIND(compiler->nvrtc, nvrtcCreateProgram);
    BIND(compiler->nvrtc, nvrtcCompileProgram);
    BIND(compiler->nvrtc, nvrtcGetCUBINSize);
    BIND(compiler->nvrtc, nvrtcGetCUBIN);
    BIND(compiler->nvrtc, nvrtcGetPTXSize);
    BIND(compiler->nvrtc, nvrtcGetPTX);
    BIND(compiler->nvrtc, nvrtcDestroyProgram);
    BARE(bare, cuDevicePrimaryCtxRetain, &bare->cuda, device->ordinal);
}

const void *bare_compile(size_t *size, const bare *bare, const char *source)
{
    void *program;
    BARE(bare, nvrtcCreateProgram, &program, source, "bare.cu", 0, NULL, NULL);
    BARE(bare, nvrtcCompileProgram, program, bare->nvrtc_version >= FIRST_NVRTC_WITH_CACHE ? 2 : 1,
         KILN_LIST(bare->architecture, "--no-cache"));
    bare_check((bare->is_emulated ? bare->nvrtcGetPTXSize : bare->nvrtcGetCUBINSize)(program, size), "sizing the code");
    char *image = allocate(*size, 1);
    bare_check((bare->is_emulated ? bare->nvrtcGetPTX : bare->nvrtcGetCUBIN)(program, image), "fetching the code");
    BARE(bare, nvrtcDestroyProgram, &program);
    return image;
}

void *bare_load(const bare *bare, const void *image, const char *kernel)
{
    void *module, *function;
    BARE(bare, cuModuleLoadDataEx, &module, image, 0, NULL, NULL);
    BARE(bare, cuModuleGetFunction, &function, module, kernel);
    return module;
}
