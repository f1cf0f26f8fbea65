#include "support/kernel.h"

#include "runtime/context.h"
#include <stdlib.h>

static CUcontext current_context(void)
{
    CUcontext current;
    assert_int_equal(test_context()->driver.cuCtxGetCurrent(&current), CUDA_SUCCESS);
    return current;
}

TEST(the_device_is_described)
{
    const kiln_device_info *device = kiln_context_get_device(test_context());
    assert_int_equal(device->is_emulated, !test_has_gpu());
    assert_string_equal(device->architecture, test_format("sm_%d", device->compute_capability));
    assert_int_equal(device->max_block.z, 64);
    assert_true(device->multiprocessors > 0 && device->memory_bytes > 0 && device->driver_version >= 12000);
}

TEST(a_missing_driver_or_device_is_no_device)
{
    kiln_context *context;
    assert_fails(kiln_context_create(&context, KILN_CONTEXT_DESC(.driver = "/no/such/libcuda.so")),
                 KILN_ERROR_NO_DEVICE, "/no/such/libcuda.so");
    assert_null(context);
    assert_fails(kiln_context_create(&context, KILN_CONTEXT_DESC(.driver = "libm.so.6")), KILN_ERROR_NO_DEVICE,
                 "lacks cuInit");
    assert_fails(kiln_context_create(&context, KILN_CONTEXT_DESC(.device = 99)), KILN_ERROR_NO_DEVICE, "device 99");
}

TEST(a_context_with_an_architecture_compiles_but_does_not_launch)
{
    kiln_context *context;
    kiln_module *module;
    assert_ok(kiln_context_create(&context, KILN_CONTEXT_DESC(.architecture = "sm_86", .driver = "/never/loaded")));
    assert_int_equal(kiln_context_get_device(context)->max_shared_bytes, 99 << 10);
    assert_ok(kiln_module_create(&module, context, KILN_MODULE_DESC(.source = "__global__ void idle() {}")));
    assert_contains(kiln_module_get_info(module)->ptx, ".target sm_86");
    kiln_kernel *idle = test_kernel(module, "idle");
    assert_null(kiln_kernel_get_function(idle));
    assert_fails(kiln_kernel_launch(idle, KILN_LAUNCH_DESC(.grid = {1}), NULL, 0), KILN_ERROR_NO_DEVICE,
                 "only compiles");
    kiln_module_destroy(module);
    kiln_context_destroy(context);
}

TEST(a_malformed_architecture_is_refused)
{
    kiln_context *context;
    for (const char *const *name = KILN_LIST("90", "sm90", "sm_", "sm_-9", "sm_90x"); *name; name++)
        assert_fails(kiln_context_create(&context, KILN_CONTEXT_DESC(.architecture = *name)),
                     KILN_ERROR_UNKNOWN_ARCHITECTURE, *name);
}

TEST(the_current_context_is_adopted_and_left_as_it_was)
{
    assert_null(current_context());
    test_device_alloc(16);
    assert_null(current_context());

    const driver *driver = &test_context()->driver;
    CUcontext own = test_context()->cuda;
    assert_int_equal(driver->cuCtxPushCurrent(own), CUDA_SUCCESS);
    kiln_context *guest;
    void *memory;
    assert_ok(kiln_context_create(&guest, NULL));
    assert_ptr_equal(guest->cuda, own);
    assert_ok(kiln_memory_alloc(&memory, guest, 16));
    kiln_context_destroy(guest);
    assert_ptr_equal(current_context(), own);
    assert_int_equal(driver->cuCtxPopCurrent(&own), CUDA_SUCCESS);
}

TEST(descriptors_of_older_and_newer_releases_are_read)
{
    kiln_context *context;
    kiln_context_desc older = {.size = offsetof(kiln_context_desc, driver), .architecture = "sm_80", .jobs = -1};
    assert_ok(kiln_context_create(&context, &older));
    kiln_context_destroy(context);

    struct {
        kiln_context_desc known;
        int64_t added;
    } newer = {{.size = sizeof newer, .architecture = "sm_80"}};
    assert_ok(kiln_context_create(&context, &newer.known));
    kiln_context_destroy(context);
    newer.added = 1;
    assert_fails(kiln_context_create(&context, &newer.known), KILN_ERROR_INVALID_ARGUMENT,
                 "this release of Kiln lacks");
    assert_fails(kiln_context_create(&context, &(kiln_context_desc){0}), KILN_ERROR_INVALID_ARGUMENT, "`size` is 0");
}

TEST(a_bad_variable_is_refused_by_name_unless_the_descriptor_overrides_it)
{
    const kiln_context_desc *overriding =
        KILN_CONTEXT_DESC(.architecture = "sm_90", .check = KILN_OFF, .tuning = KILN_TUNE_OFF,
                          .log_level = KILN_LOG_ERROR, .jobs = 1, .cache_max_size = 1 << 30);
    for (const char *const *name = KILN_LIST("KILN_CHECK", "KILN_TUNE", "KILN_LOG", "KILN_JOBS", "KILN_CACHE_MAX_SIZE");
         *name; name++) {
        kiln_context *context;
        setenv(*name, "lots", true);
        assert_fails(kiln_context_create(&context, NULL), KILN_ERROR_INVALID_ARGUMENT, *name);
        assert_ok(kiln_context_create(&context, overriding));
        kiln_context_destroy(context);
        unsetenv(*name);
    }
}

TEST(sizes_are_read_as_people_write_them)
{
    const struct {
        const char *text;
        uint64_t size;
    } cases[] = {{"7", 7}, {"500K", 500 << 10}, {"2G", 2ull << 30}, {"1.5 MiB", 3 << 19}, {"10mb", 10 << 20}};
    uint64_t size;
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_true(size_parse(&size, cases[i].text));
        assert_int_equal(size, cases[i].size);
    }
    for (const char *const *text = KILN_LIST("", "-1", "G", "1Q", "99999999T"); *text; text++)
        assert_false(size_parse(&size, *text));
}

TEST(the_errors_that_a_kernel_leaves_behind_are_faults)
{
    static const CUresult faults[] = {226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721}, others[] = {1, 701, 720};
    for (size_t i = 0; i < COUNT(faults); i++)
        assert_fails(context_check(test_context(), faults[i], "a call"), KILN_ERROR_FAULT, "cannot use CUDA again");
    for (size_t i = 0; i < COUNT(others); i++)
        assert_fails(context_check(test_context(), others[i], "a call"), KILN_ERROR_DRIVER, "a call failed");
}
