#include "support/raw_driver.h"

#include "runtime/context.h"
#include <dlfcn.h>

raw_function *raw_find(const char *name)
{
    raw_function *function;
    void *address = dlsym(dlopen(test_context()->driver.path, RTLD_NOW | RTLD_NOLOAD), name);
    if (!address)
        test_fail("the driver has no %s", name);
    memcpy(&function, &address, sizeof address);
    return function;
}

void raw_enter(void)
{
    assert_int_equal(test_context()->driver.cuCtxPushCurrent(test_context()->cuda), CUDA_SUCCESS);
}

void raw_leave(void)
{
    CUcontext popped;
    assert_int_equal(test_context()->driver.cuCtxPopCurrent(&popped), CUDA_SUCCESS);
}
