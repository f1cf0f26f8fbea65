/* The driver behind test_context(), as an application would call it. */
#pragma once

#include "cuda/driver_api.h"
#include "support/test.h"

/* Calls a function by its exported name, and fails the test unless it succeeds. It has no prototype, so each argument
 * must have its parameter's width. */
#define RAW(function, ...) assert_int_equal(raw_find(#function)(__VA_ARGS__), CUDA_SUCCESS)

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wstrict-prototypes"
typedef CUresult raw_function();
#pragma GCC diagnostic pop
raw_function *raw_find(const char *name);

/* Makes the CUDA context of test_context() current, and then the earlier one again. */
void raw_enter(void);
void raw_leave(void);
