/* Calls on arrays so large that their inputs are made, and their results judged, on the GPU. */
#pragma once

#include "support/kernel.h"

/* What the source of a `fill` kernel begins with. */
#define LARGE_PRELUDE                                                                                \
    "typedef unsigned long long u64;\n"                                                              \
    "#define EACH(i, n) for (u64 i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256)\n" \
    "__device__ u64 mix(u64 i) { return (i + 1) * 0x9E3779B97F4A7C15; }\n"

/* Launches the source's kernel `name` on the grid that EACH is written for. */
#define LARGE_LAUNCH(source_text, name, ...)                                                       \
    assert_ok(KILN_LAUNCH(test_kernel(test_module(KILN_MODULE_DESC(.source = source_text)), name), \
                          KILN_LAUNCH_DESC(.grid = {8192}, .block = {256}), __VA_ARGS__))

typedef struct large_buffers {
    void *input, *result, *expected;
    size_t result_size;
} large_buffers;

/* Zeroed. The test is skipped on the emulator, and on a GPU that is too small. */
large_buffers large_allocate(size_t input_size, size_t result_size);

/* Fails unless every variant of that section of a built-in template turns `result` into `expected`. Frees the buffers.
 */
void large_check(large_buffers buffers, const char *builtin, const char *const *defines, const char *section,
                 const kiln_arg *args, size_t count);
