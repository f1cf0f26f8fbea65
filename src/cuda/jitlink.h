/* nvJitLink's function table. It assembles PTX with no GPU. */
#pragma once

#include "base/arena.h"

typedef struct nvJitLink *nvJitLinkHandle;
enum { NVJITLINK_SUCCESS = 0, NVJITLINK_INPUT_PTX = 2 };

/* Every one is in CUDA 12.0. */
/* clang-format off */
#define JITLINK_FUNCTIONS(X) \
    X(nvJitLinkCreate, (nvJitLinkHandle *handle, uint32_t option_count, const char *const *options)) \
    X(nvJitLinkDestroy, (nvJitLinkHandle *handle)) \
    X(nvJitLinkAddData, (nvJitLinkHandle handle, int type, const void *data, size_t size, const char *name)) \
    X(nvJitLinkComplete, (nvJitLinkHandle handle)) \
    X(nvJitLinkGetLinkedCubinSize, (nvJitLinkHandle handle, size_t *size)) \
    X(nvJitLinkGetLinkedCubin, (nvJitLinkHandle handle, void *cubin)) \
    X(nvJitLinkGetErrorLogSize, (nvJitLinkHandle handle, size_t *size)) \
    X(nvJitLinkGetErrorLog, (nvJitLinkHandle handle, char *log))

typedef struct jitlink {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define JITLINK_POINTER(name, parameters) int (*name) parameters;
    JITLINK_FUNCTIONS(JITLINK_POINTER)
} jitlink;
/* clang-format on */

/* Loads the nvJitLink that goes with that NVRTC, for the life of the process. Fails with `no-compiler`. */
kiln_status jitlink_open(jitlink *jitlink, const char *nvrtc_path, int nvrtc_version);
