/* The driver's function table. */
#pragma once

#include "base/arena.h"
#include "cuda/driver_api.h"

typedef struct driver {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define DRIVER_POINTER(name, version, presence, parameters) CUresult(*name) parameters;
    DRIVER_FUNCTIONS(DRIVER_POINTER)
    const char *path;
} driver;

/* Loads and initialises `library`: NULL for the system's, or "emulator". Fails with `no-device`. The library
 * stays loaded for the life of the process, as a driver must. */
kiln_status driver_open(driver *driver, arena *arena, const char *library);

/* "an illegal memory access was encountered (CUDA_ERROR_ILLEGAL_ADDRESS)". */
typedef struct driver_text {
    char text[1024];
} driver_text;
driver_text driver_describe(const driver *driver, CUresult result);

/* Whether the result is a kernel's fault, after which the process can no longer use CUDA. */
bool driver_is_fault(CUresult result);
