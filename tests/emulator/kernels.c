/* Whole kernels, which must do the same on the emulator and on a GPU. */
#include "support/kernel.h"

enum { BLOCKS = 4, THREADS = 96, VERDICT_INTS = 1024 };

static const char *path_of(const char *name)
{
    return test_source_path(test_format("tests/emulator/kernels/%s.cu", name));
}

static void run_each_kernel(const char *file, const char *option, bool cooperative)
{
    kiln_module *module = test_module(KILN_MODULE_DESC(.path = path_of(file), .options = KILN_LIST(option)));
    const kiln_module_info *info = kiln_module_get_info(module);
    const kiln_launch_desc *launch =
        KILN_LAUNCH_DESC(.grid = {BLOCKS}, .block = {THREADS}, .shared_bytes = THREADS * sizeof(int),
                         .cooperative = cooperative);
    const char *failures = "";
    assert_true(info->kernel_count >= 3);
    for (size_t i = 0; i < info->kernel_count; i++) {
        const char *name = info->kernels[i]->name;
        void *out = test_upload(test_alloc(VERDICT_INTS, sizeof(int)), VERDICT_INTS * sizeof(int));
        assert_ok(KILN_LAUNCH(test_kernel(module, name), launch, out));
        const int *verdict = test_download(out, 2 * sizeof(int));
        if (verdict[0] != 0 || verdict[1] < BLOCKS)
            failures = test_format("%s%s.cu:%d: %s, after %d checks\n", failures, file, verdict[0], name, verdict[1]);
    }
    assert_string_equal(failures, "");
}

TEST(the_language_works)
{
    run_each_kernel("language", NULL, false);
}

TEST(the_language_works_in_a_debug_build)
{
    run_each_kernel("language", "-G", false);
}

TEST(copies_and_clusters_work)
{
    if (kiln_context_get_device(test_context())->compute_capability < 90)
        skip();
    run_each_kernel("hopper", NULL, false);
}

TEST(the_toolkits_libraries_work)
{
    run_each_kernel("libraries", NULL, true);
}

static test_output run_alone(const char *driver, const char *kernel, const char *number)
{
    return test_run(NULL, driver, "kiln", "run", path_of("faults"), "--kernel", kernel, "--grid", "1", "--block", "64",
                    "inout:16=0", number);
}

TEST(printf_formats_as_c_does)
{
    test_output output = run_alone("KILN_LOG=error", "print", "11");
    assert_contains(output.out, "-11| 2.50|ab  |z|b000000000|+1.2e+03|-3|007|%\n");
    assert_int_equal(output.exit, 0);
}

static const struct fault {
    const char *kernel, *number;
    const char *on_any_device, *on_the_emulator;
} faults[] = {
    {"write_far", "40000000000", "CUDA_ERROR_ILLEGAL_ADDRESS", "a write of 4 bytes"},
    {"read_askew", "2", "CUDA_ERROR_MISALIGNED_ADDRESS", "not aligned for an access of 4 bytes"},
    {"read_host", "0", "CUDA_ERROR_ILLEGAL_ADDRESS", "a read of 4 bytes at 0x0 "},
    {"read_shared", "100000", "CUDA_ERROR_ILLEGAL_ADDRESS", "outside the block's shared memory"},
    {"fail_assertion", "3", "thread: [5,0,0] Assertion `count < 3` failed", "CUDA_ERROR_ASSERT"},
    {"trap", "0", "CUDA_ERROR_LAUNCH_FAILED", "the kernel trapped"},
    {"overflow_stack", "1000000", "CUDA_ERROR_ILLEGAL_ADDRESS", "the stack overflowed"},
    {"call_nothing", "64", NULL, "0x40 is not a function"},
    {"write_far", "16", NULL, "outside every allocation"},
    {"wait_apart", "0", NULL, "a barrier can never complete"},
    {"shuffle_alone", "0", NULL, "the threads that 'shfl.sync.idx.b32' waits for"},
    {"leave_out_own_lane", "1", NULL, "leaves out its own lane"},
    {"free_wrongly", "0", NULL, "which malloc did not give"},
};

TEST(faults_have_a_gpus_codes)
{
    for (const struct fault *fault = faults; fault < faults + COUNT(faults) && fault->on_any_device; fault++) {
        test_output output = run_alone("KILN_LOG=error", fault->kernel, fault->number);
        assert_contains(output.err, fault->on_any_device);
        assert_int_equal(output.exit, 1);
    }
}

TEST(the_emulator_says_what_faulted_and_where)
{
    for (const struct fault *fault = faults; fault < faults + COUNT(faults); fault++) {
        test_output output = run_alone("KILN_DRIVER=emulator", fault->kernel, fault->number);
        assert_contains(output.err, fault->on_the_emulator);
        assert_contains(output.err, test_format("in %s, block (0,0,0), thread (", fault->kernel));
        assert_int_equal(output.exit, 1);
    }
}
