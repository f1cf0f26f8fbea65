/* NVRTC's function table. */
#pragma once

#include "base/arena.h"

/* The first NVRTC that takes each option. */
enum { NVRTC_FIRST_WITH_MINIMAL = 12040, NVRTC_FIRST_WITH_NO_CACHE = 12090 };

typedef struct nvrtc_program *nvrtcProgram;

typedef enum nvrtcResult {
    NVRTC_SUCCESS = 0,
    NVRTC_ERROR_OUT_OF_MEMORY = 1,
    NVRTC_ERROR_INVALID_OPTION = 5,
    NVRTC_ERROR_COMPILATION = 6,
    NVRTC_ERROR_BUILTIN_OPERATION_FAILURE = 7,
} nvrtcResult;

/* Every one is in CUDA 12.0. */
/* clang-format off */
#define NVRTC_FUNCTIONS(X) \
    X(nvrtcVersion, (int *major, int *minor)) \
    X(nvrtcGetNumSupportedArchs, (int *count)) \
    X(nvrtcGetSupportedArchs, (int *architectures)) \
    X(nvrtcCreateProgram, (nvrtcProgram *program, const char *text, const char *name, int header_count, \
                           const char *const *header_texts, const char *const *header_names)) \
    X(nvrtcDestroyProgram, (nvrtcProgram *program)) \
    X(nvrtcAddNameExpression, (nvrtcProgram program, const char *expression)) \
    X(nvrtcCompileProgram, (nvrtcProgram program, int option_count, const char *const *options)) \
    X(nvrtcGetLoweredName, (nvrtcProgram program, const char *expression, const char **symbol)) \
    X(nvrtcGetProgramLogSize, (nvrtcProgram program, size_t *size)) \
    X(nvrtcGetProgramLog, (nvrtcProgram program, char *log)) \
    X(nvrtcGetPTXSize, (nvrtcProgram program, size_t *size)) \
    X(nvrtcGetPTX, (nvrtcProgram program, char *ptx)) \
    X(nvrtcGetLTOIRSize, (nvrtcProgram program, size_t *size)) \
    X(nvrtcGetLTOIR, (nvrtcProgram program, char *ir)) \
    X(nvrtcGetCUBINSize, (nvrtcProgram program, size_t *size)) \
    X(nvrtcGetCUBIN, (nvrtcProgram program, char *cubin))

/* These came with precompiled headers, in CUDA 12.8. */
#define NVRTC_LATER_FUNCTIONS(X) \
    X(nvrtcSetPCHHeapSize, (size_t size)) \
    X(nvrtcGetPCHCreateStatus, (nvrtcProgram program)) \
    X(nvrtcSetFlowCallback, (nvrtcProgram program, int (*callback)(void *, void *), void *payload))

typedef struct nvrtc {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define NVRTC_POINTER(name, parameters) nvrtcResult (*name) parameters;
    NVRTC_FUNCTIONS(NVRTC_POINTER)
    NVRTC_LATER_FUNCTIONS(NVRTC_POINTER)
    int version; /* 13000 */
} nvrtc;
/* clang-format on */

/* Loads the library at a full path, for the life of the process. Fails with `no-compiler`. */
kiln_status nvrtc_open(nvrtc *nvrtc, const char *path);
