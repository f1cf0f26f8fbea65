#include "cuda/jitlink.h"

#include "base/file.h"
#include "base/library.h"
#include <dlfcn.h>

#define JITLINK_SYMBOL(name, parameters) {#name, offsetof(jitlink, name), REQUIRED},
static const library_symbol symbols[] = {JITLINK_FUNCTIONS(JITLINK_SYMBOL)};

kiln_status jitlink_open(jitlink *jitlink, const char *nvrtc_path, int nvrtc_version)
{
    ARENA(scratch);
    int major = nvrtc_version / 1000;
    const char *folder, *name, *beside, *from_pip;
    NEED(folder = path_folder(&scratch, nvrtc_path));
    NEED(name = arena_format(&scratch, "libnvJitLink.so.%d", major));
    NEED(beside = arena_format(&scratch, "%s/%s", folder, name));
    NEED(from_pip = arena_format(&scratch, "%s/../../nvjitlink/lib/%s", folder, name));
    const char *const places[] = {beside, from_pip, name};
    void *handle = NULL;
    for (size_t i = 0; i < COUNT(places) && !handle; i++)
        handle = dlopen(places[i], RTLD_LAZY | RTLD_LOCAL);
    if (!handle)
        return FAIL(KILN_ERROR_NO_COMPILER, "there is no %s beside NVRTC or on the loader's path", name);

    /* Each release exports the names of the first of its major version; only later ones have the plain names too. */
    library_symbol versioned[COUNT(symbols)];
    for (size_t i = 0; i < COUNT(symbols); i++) {
        versioned[i] = symbols[i];
        NEED(versioned[i].name = arena_format(&scratch, "__%s_%d_0", symbols[i].name, major));
    }
    const char *missing = library_bind(jitlink, handle, versioned, COUNT(versioned));
    return missing ? FAIL(KILN_ERROR_NO_COMPILER, "%s lacks %s", name, missing) : KILN_OK;
}
