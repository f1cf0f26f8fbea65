/* Checked launches of kernels that wait: for the host, or for their other blocks. */
#include "support/kernel.h"

#include "runtime/context.h"
#include "support/raw_driver.h"
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static int *ints(size_t count)
{
    return test_upload(test_alloc(count, sizeof(int)), count * sizeof(int));
}

static const char waiting_kernels[] =
    "#include <cooperative_groups.h>\n"
    "__global__ void serve(volatile int *box, int *out) { while (!box[0]); out[threadIdx.x] = box[1] = box[0]; }\n"
    "__global__ void await(const volatile int *flag, int *out) { while (!*flag); out[threadIdx.x] = *flag; }\n"
    "__global__ void follows(int *const *from, int *to) { *to = **from; }\n"
    "__global__ void __launch_bounds__(256) bounded(int *out) {\n"
    "    cooperative_groups::this_grid().sync();\n"
    "    out[blockIdx.x * 256 + threadIdx.x] = 1;\n"
    "}\n"
    "__global__ void after_all(int *const *all, long long i) { cooperative_groups::this_grid().sync(); "
    "all[blockIdx.x][i] = 1; }\n";

#define RUN_WAITING(name, ...)                                                                                 \
    KILN_LAUNCH(test_kernel(test_module(KILN_MODULE_DESC(.source = waiting_kernels, .check = KILN_ON)), name), \
                __VA_ARGS__)

enum { BEYOND_SILENCE_SECONDS = 12 };

static void *signal_late(void *box)
{
    sleep(BEYOND_SILENCE_SECONDS);
    *(volatile int *)box = 7;
    return NULL;
}

TEST(a_kernel_that_waits_for_the_host_is_told_of_and_keeps_its_findings)
{
    test_need_gpu();
    ENTER_TO_RELEASE(test_context());
    kiln_module *module = test_module(KILN_MODULE_DESC(.source = waiting_kernels, .check = KILN_ON));
    int *box, *out = ints(1);
    pthread_t signaller;
    RAW(cuMemAllocHost_v2, &box, sizeof(int[2]));
    box[0] = 0;
    assert_int_equal(pthread_create(&signaller, NULL, signal_late, box), 0);
    assert_fails(KILN_LAUNCH(test_kernel(module, "serve"), KILN_LAUNCH_DESC(.grid = {1}, .block = {2}), box, out),
                 KILN_ERROR_OUT_OF_BOUNDS, "element 1 of argument 2");
    pthread_join(signaller, NULL);
    assert_contains(test_logged(), "serve has not ended in 10 s");
    assert_int_equal(*(int *)test_download(out, sizeof(int)), 7);
    RAW(cuMemFreeHost, box);
}

/* Each launch's stream and bounds are gone before its kernel ends. */
TEST(an_unchanged_application_may_signal_its_kernel_after_the_launch)
{
    test_need_gpu();
    kiln_context *context;
    kiln_module *module;
    assert_int_equal(setenv("KILN_CHECK", "1", 1), 0);
    kiln_status status = kiln_context_create(&context, KILN_CONTEXT_DESC(.log = test_log));
    unsetenv("KILN_CHECK");
    assert_ok(status);
    assert_ok(kiln_module_create(&module, context, KILN_MODULE_DESC(.source = waiting_kernels)));
    ENTER_TO_RELEASE(test_context());
    volatile int *box;
    int *out = ints(3);
    void *pointers = test_upload(&out, sizeof out);
    test_kernel(module, "follows");
    RAW(cuMemAllocHost_v2, &box, sizeof(int[2]));
    for (int turn = 1; turn <= 3; turn++) {
        kiln_stream stream;
        assert_ok(kiln_stream_create(&stream, context));
        box[0] = 0;
        assert_ok(KILN_LAUNCH(test_kernel(module, "serve"),
                              KILN_LAUNCH_DESC(.grid = {1}, .block = {turn}, .stream = stream), (int *)box,
                              KILN_ARRAY(out, 2)));
        assert_ok(KILN_LAUNCH(test_kernel(module, "follows"), KILN_LAUNCH_DESC(.grid = {1}, .stream = stream), pointers,
                              out + 2));
        kiln_stream_destroy(context, stream);
        box[0] = turn;
        assert_int_equal(*(int *)test_download(out + 2, sizeof(int)), turn);
    }
    kiln_module_destroy(module);
    const char *logged = test_logged();
    assert_contains(logged, "its findings are logged when it does");
    assert_contains(logged, "follows is queued behind");
    assert_contains(logged, "serve wrote element 2 of argument 2");
    RAW(cuMemFreeHost, box);
    kiln_context_destroy(context);
}

TEST(a_wait_that_is_over_already_gets_its_findings_and_no_warning)
{
    assert_fails(
        RUN_WAITING("await", KILN_LAUNCH_DESC(.grid = {1}, .block = {2}), test_upload(&(int){8}, sizeof(int)), ints(1)),
        KILN_ERROR_OUT_OF_BOUNDS, "element 1 of argument 2");
    assert_lacks(test_logged(), "has not ended");
}

TEST(a_cooperative_grid_that_fills_the_gpu_is_checked_whatever_its_launch_bounds)
{
    const kiln_device_info *device = kiln_context_get_device(test_context());
    int blocks = device->multiprocessors * (device->max_threads_per_multiprocessor / 256);
    assert_fails(RUN_WAITING("bounded", KILN_LAUNCH_DESC(.grid = {blocks}, .block = {256}, .cooperative = true),
                             ints((size_t)blocks * 256 - 1)),
                 KILN_ERROR_OUT_OF_BOUNDS, "of argument 1");
}

TEST(an_untraced_address_beside_a_grids_barrier_is_tested)
{
    int *pair[] = {ints(4), ints(4)};
    void *pointers = test_upload(&pair, sizeof pair);
    const kiln_launch_desc *together = KILN_LAUNCH_DESC(.grid = {2}, .block = {1}, .cooperative = true);
    assert_ok(RUN_WAITING("after_all", together, pointers, 3LL));
    assert_fails(RUN_WAITING("after_all", together, pointers, 1LL << 38), KILN_ERROR_OUT_OF_BOUNDS, "after_all wrote");
    assert_string_equal(test_logged(), "");
}

static const char crowded_kernels[] = "#include <cooperative_groups.h>\n"
                                      "#ifdef POINTED_TO\n"
                                      "__device__ int one(int) { return 1; }\n"
                                      "__device__ int (*volatile value)(int) = one;\n"
                                      "#else\n"
                                      "#define value(x) 1\n"
                                      "#endif\n"
                                      "extern \"C\" __global__ void LIMIT fills(int *out) {\n"
                                      "    if (MEETS) cooperative_groups::this_grid().sync();\n"
                                      "    out[blockIdx.x * 256 + threadIdx.x] = value(0);\n"
                                      "}\n";

static void fill_the_gpu(kiln_module *module)
{
    const kiln_device_info *device = kiln_context_get_device(test_context());
    int blocks = device->multiprocessors * (device->max_threads_per_multiprocessor / 256);
    assert_fails(KILN_LAUNCH(test_kernel(module, "fills"),
                             KILN_LAUNCH_DESC(.grid = {blocks}, .block = {256}, .cooperative = true),
                             ints((size_t)blocks * 256 - 1)),
                 KILN_ERROR_OUT_OF_BOUNDS, "of argument 1");
    assert_string_equal(test_logged(), "");
}

TEST(so_is_one_with_no_barrier_or_with_function_pointers_and_one_from_ptx)
{
    const char *const *const forms[] = {KILN_LIST("-DMEETS=0", "-DLIMIT="),
                                        KILN_LIST("-DMEETS=1", "-DLIMIT=", "-DPOINTED_TO"),
                                        KILN_LIST("-DMEETS=1", "-DLIMIT=", "--maxrregcount=128")};
    for (size_t i = 0; i < COUNT(forms); i++)
        fill_the_gpu(test_module(KILN_MODULE_DESC(.source = crowded_kernels, .options = forms[i], .check = KILN_ON)));
    char *ptx = test_format(
        "%s", kiln_module_get_info(
                  test_module(KILN_MODULE_DESC(.source = crowded_kernels,
                                               .options = KILN_LIST("-DMEETS=1", "-DLIMIT=__launch_bounds__(256)"),
                                               .check = KILN_OFF)))
                  ->ptx);
    char *bounds = strstr(ptx, ".maxntid");
    assert_non_null(bounds);
    const char *body = strchr(bounds, '{');
    *bounds = 0;
    for (const char *const *limit = KILN_LIST("", ".maxntid 256\n", ".maxnreg 128\n"); *limit; limit++)
        fill_the_gpu(test_module(KILN_MODULE_DESC(.image = test_format("%s%s%s", ptx, *limit, body),
                                                  .name = "fills.ptx", .check = KILN_ON)));
}

TEST(mbarriers_beyond_a_large_grids_share_of_tallies_are_told_of)
{
    if (kiln_context_get_device(test_context())->compute_capability < 80)
        skip();
    const char *source = "__global__ void starts(int count) {\n"
                         "    __shared__ long long all[200];\n"
                         "    for (int i = 0; i < count && blockIdx.x == 0; i++)\n"
                         "        asm volatile(\"mbarrier.init.b64 [%0], 1;\" ::\"l\"(&all[i]));\n"
                         "}\n";
    kiln_kernel *starts = test_kernel(test_module(KILN_MODULE_DESC(.source = source, .check = KILN_ON)), "starts");
    assert_ok(KILN_LAUNCH(starts, KILN_LAUNCH_DESC(.grid = {8192}), 128));
    assert_string_equal(test_logged(), "");
    assert_ok(KILN_LAUNCH(starts, KILN_LAUNCH_DESC(.grid = {8192}), 129));
    assert_contains(test_logged(), "more than 128 mbarriers in a block");
}
