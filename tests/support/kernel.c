#include "support/kernel.h"

static void destroy_module(void *module)
{
    kiln_module_destroy(module);
}

kiln_module *test_module(const kiln_module_desc *desc)
{
    kiln_module *module;
    assert_ok(kiln_module_create(&module, test_context(), desc));
    assert_true(arena_defer(&test_arena, destroy_module, module));
    return module;
}

kiln_kernel *test_kernel(kiln_module *module, const char *name)
{
    kiln_kernel *kernel;
    assert_ok(kiln_module_get_kernel(&kernel, module, name));
    return kernel;
}
