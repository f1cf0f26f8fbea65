/* What the tests of tests/cases/checks/transfers.cu share. */
#pragma once

#include "support/kernel.h"

enum { RIGHT, NO_WAIT, NO_START, BY_COPY, ADDS, BLANK }; /* as in the kernels */
enum { FIRST_WITH_TENSOR_FENCES = 12030 };

static inline kiln_module *module_at(kiln_switch check)
{
    static kiln_module *full, *quick;
    const kiln_compiler_info *compiler;
    assert_ok(kiln_context_get_compiler(&compiler, test_context()));
    if (kiln_context_get_device(test_context())->compute_capability < 90 ||
        compiler->version < FIRST_WITH_TENSOR_FENCES)
        skip();
    kiln_module **module = check == KILN_ON ? &full : &quick;
    if (*module)
        return *module;
    *module =
        test_module(KILN_MODULE_DESC(.path = test_source_path("tests/cases/checks/transfers.cu"), .check = check));
    assert_lacks(test_logged(), "not-checked"); /* the assembler has advice on multicasts */
    return *module;
}

static inline int *counting(int count)
{
    int *numbers = test_alloc((size_t)count, sizeof(int));
    for (int i = 0; i < count; i++)
        numbers[i] = i;
    return test_upload(numbers, (size_t)count * sizeof(int));
}

static inline int number_at(const int *numbers, int index)
{
    return *(int *)test_download(numbers + index, sizeof(int));
}

static inline kiln_array output(void *data, int64_t count)
{
    return (kiln_array){data, .is_output = true, .rank = 1, .shape = {count}};
}

#define IN_PAIRS(check, name, blocks, threads, ...)                                                          \
    KILN_LAUNCH(test_kernel(module_at(check), name), KILN_LAUNCH_DESC(.grid = {blocks}, .block = {threads}), \
                __VA_ARGS__)
