/* What a full check does around a launch: its levels, its memory and its replays. tests/command/check.c has the tables
 * of kernels. */
#include "support/kernel.h"

#include "check/launch/launch.h"
#include "support/bump.h"

static const char kernels[] =
    "__global__ void count(int *total) {\n"
    "    *total += threadIdx.x;\n"
    "}\n"
    "__device__ int launches;\n"
    "__constant__ int step;\n"
    "__global__ void doubtful(int *sums, int valid) {\n"
    "    __shared__ volatile int stage[32];\n"
    "    int value = stage[threadIdx.x];\n"
    "    sums[threadIdx.x] += threadIdx.x < valid ? value : step;\n"
    "    if (threadIdx.x == 0) launches++;\n"
    "}\n"
    "__global__ void bytes(char *all, int at) {\n"
    "    all[at] += threadIdx.x;\n"
    "    atomicAdd((int *)all + 8, 1);\n"
    "}\n"
    "__global__ void asserts(int limit) { assert(threadIdx.x < limit); }\n"
    "__global__ void sums(const float *in, float *out) { out[threadIdx.x] = in[threadIdx.x] + 1; }\n"
    "__global__ void maybe(int *out, int does) { if (does) *out = 1; }\n"
    "__global__ void follows(int **rows) { rows[0][threadIdx.x] = 1; }\n";

static kiln_module *module_at(kiln_switch check)
{
    return test_module(KILN_MODULE_DESC(.source = kernels, .check = check));
}

#define RUN(module, name, threads, ...) \
    KILN_LAUNCH(test_kernel(module, name), KILN_LAUNCH_DESC(.grid = {1}, .block = {threads}), __VA_ARGS__)

static int *zeros(size_t count)
{
    return test_upload(test_alloc(count, sizeof(int)), count * sizeof(int));
}

TEST(the_quick_check_finds_no_race_and_keeps_the_context)
{
    kiln_module *quick = module_at(KILN_BOUNDS_ONLY);
    assert_fails(RUN(module_at(KILN_ON), "count", 2, zeros(1)), KILN_ERROR_DATA_RACE, "source.cu:2");
    assert_fails(RUN(quick, "asserts", 8, 5), KILN_ERROR_ASSERTION,
                 "`threadIdx.x < limit` (block 0, thread 5; 2 more)");
    assert_ok(RUN(quick, "count", 2, zeros(1)));
    assert_string_equal(test_logged(), "");
}

static void keep_finding(void *user, const kiln_finding *finding)
{
    kiln_finding *kept = user;
    *kept = *finding;
    kept->other_file = test_format("%s", finding->other_file);
}

TEST(a_race_comes_back_with_both_its_sides)
{
    kiln_finding found = {0};
    kiln_module *module;
    kiln_context *context =
        test_open_context(KILN_CONTEXT_DESC(.check = KILN_ON, .on_finding = keep_finding, .finding_user = &found));
    assert_ok(kiln_module_create(&module, context, KILN_MODULE_DESC(.source = kernels)));
    assert_int_equal(RUN(module, "count", 2, zeros(1)), KILN_ERROR_DATA_RACE);
    assert_true(found.argument == 1 && found.access == KILN_ACCESS_WRITE && found.line == 2 && found.thread.x == 0);
    assert_true(found.other_access == KILN_ACCESS_READ && found.other_line == 2 && found.other_thread.x == 1);
    assert_string_equal(found.other_file, "source.cu");
    kiln_module_destroy(module);
}

TEST(a_launch_that_is_replayed_has_the_effect_of_one)
{
    kiln_module *module = module_at(KILN_ON);
    int *sums = zeros(33), launches;
    assert_ok(kiln_module_write(module, NULL, "step", &(int){5}, sizeof(int)));
    for (int i = 0; i < 2; i++)
        assert_ok(RUN(module, "doubtful", 32, sums, 0));
    const int *got = test_download(sums, sizeof(int[33]));
    assert_true(got[0] == 10 && got[31] == 10 && got[32] == 0);
    assert_ok(kiln_module_read(module, NULL, "launches", &launches, sizeof launches));
    assert_int_equal(launches, 2);
    assert_fails(RUN(module, "doubtful", 32, sums, 1), KILN_ERROR_UNINITIALISED_READ, "source.cu:8");
    assert_string_equal(test_logged(), "");
}

TEST(a_launch_that_cannot_be_undone_says_once_what_it_could_not_judge)
{
    kiln_module *module =
        test_module(KILN_MODULE_DESC(.check = KILN_ON, .source = "__global__ void heap(int *out) {\n"
                                                                 "    __shared__ volatile int blank;\n"
                                                                 "    *(void **)out = malloc(4);\n"
                                                                 "    out[2] = blank;\n"
                                                                 "}\n"));
    for (int i = 0; i < 2; i++) {
        assert_ok(RUN(module, "heap", 1, zeros(3)));
        assert_int_equal(strstr(test_logged(), "cannot be undone") != NULL, i == 0);
    }
}

/* Each byte that is read, written and updated has 25 of shadow. */
TEST(where_the_shadow_does_not_fit_bounds_are_still_checked_and_that_is_said)
{
    kiln_module *module = module_at(KILN_ON);
    size_t size = kiln_context_get_device(test_context())->memory_bytes / 24;
    char *all;
    assert_ok(kiln_memory_alloc(&all, test_context(), size));
    assert_ok(RUN(module, "bytes", 2, all, 0));
    assert_contains(test_logged(), "bytes is checked only for bounds: its shadow needs");
    assert_fails(RUN(module, "bytes", 2, all, -1), KILN_ERROR_OUT_OF_BOUNDS, "element -1");
    assert_fails(RUN(module, "bytes", 2, KILN_ARRAY(all, 64), 0), KILN_ERROR_DATA_RACE, "element 0");
    assert_string_equal(test_logged(), "");
    assert_ok(kiln_memory_free(test_context(), all));
}

TEST(where_the_shadow_does_not_fit_barriers_are_still_watched)
{
    const char *source = "__global__ void waits(char *all, int count) {\n"
                         "    __shared__ char tile[64];\n"
                         "    tile[threadIdx.x] = all[threadIdx.x + 64];\n"
                         "    asm volatile(\"bar.sync 1, %0;\" ::\"r\"(count) : \"memory\");\n"
                         "    all[threadIdx.x] = tile[63 - threadIdx.x];\n"
                         "}\n";
    kiln_module *module = test_module(KILN_MODULE_DESC(.check = KILN_ON, .source = source));
    char *all;
    assert_ok(kiln_memory_alloc(&all, test_context(), kiln_context_get_device(test_context())->memory_bytes / 24));
    assert_ok(RUN(module, "waits", 64, all, 64));
    assert_contains(test_logged(), "checked only for bounds");
    assert_fails(RUN(module, "waits", 64, all, 48), KILN_ERROR_DIVERGENT_BARRIER, "with the count 48");
    assert_ok(kiln_memory_free(test_context(), all));
}

TEST(a_kernel_that_could_still_fault_is_known_before_it_runs)
{
    kiln_module *quick = module_at(KILN_BOUNDS_ONLY);
    assert_null(checked_hazard(test_kernel(quick, "sums")));
    assert_null(checked_hazard(test_kernel(quick, "asserts")));
    assert_contains(checked_hazard(test_kernel(quick, "follows")), "no argument or variable");
}

/* The emulator cannot really reach it, so no thread follows the pointer. */
TEST(where_the_gpu_reaches_host_memory_a_pointer_to_it_is_no_mistake)
{
    kiln_context *context = test_open_context(KILN_CONTEXT_DESC(.check = KILN_ON));
    kiln_module *module;
    int on_host[1] = {0};
    assert_ok(kiln_module_create(&module, context, KILN_MODULE_DESC(.source = kernels)));
    context->reaches_host_memory = false;
    assert_fails(RUN(module, "maybe", 1, on_host, 0), KILN_ERROR_NOT_DEVICE_MEMORY, "host memory");
    assert_fails(RUN(module, "maybe", 1, on_host, 0), KILN_ERROR_NOT_DEVICE_MEMORY, "kiln.InOut in Python");
    context->reaches_host_memory = true;
    assert_ok(RUN(module, "maybe", 1, on_host, 0));
    kiln_module_destroy(module);
}
