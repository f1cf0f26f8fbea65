/* The context and device memory that tests share. */
#include "support/test.h"

static void destroy_context(void *context)
{
    kiln_context_destroy(context);
}

kiln_context *test_context(void)
{
    static kiln_context *context;
    if (!context) {
        assert_ok(kiln_context_create(&context, KILN_CONTEXT_DESC(.log = test_log)));
        assert_true(arena_defer(&test_arena, destroy_context, context));
    }
    return context;
}

void *test_device_alloc(size_t size)
{
    void *device;
    assert_ok(kiln_memory_alloc(&device, test_context(), size));
    return device;
}

void *test_upload(const void *host, size_t size)
{
    void *device = test_device_alloc(size);
    assert_ok(kiln_memory_copy(test_context(), NULL, device, host, size));
    return device;
}

void *test_download(const void *device, size_t size)
{
    void *host = test_alloc(size, 1);
    assert_ok(kiln_memory_copy(test_context(), NULL, host, device, size));
    return host;
}

void test_need_hopper(void)
{
    if (kiln_context_get_device(test_context())->compute_capability != 90)
        skip();
}
