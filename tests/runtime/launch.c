#include "support/kernel.h"

#include "runtime/launch.h"
#include <pthread.h>

static const char kernels[] =
    "__global__ void count(unsigned *seen, int nx, int ny, int nz) {\n"
    "    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;\n"
    "    int z = blockIdx.z * blockDim.z + threadIdx.z;\n"
    "    if (x < nx && y < ny && z < nz) seen[(z * ny + y) * nx + x] += 1;\n"
    "}\n"
    "__global__ void ramp(int *out) { out[threadIdx.x] = threadIdx.x; }\n"
    "__global__ void __launch_bounds__(64) narrow(int *out, int n) {\n"
    "    int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
    "    if (i < n) out[i] = blockDim.x;\n"
    "}\n"
    "__global__ void staged(int *out, int last) {\n"
    "    extern __shared__ int stage[];\n"
    "    if (last < 0) return;\n"
    "    stage[last - threadIdx.x] = threadIdx.x + 1;\n"
    "    __syncthreads();\n"
    "    out[threadIdx.x] = stage[last - (threadIdx.x ^ 1)];\n"
    "}\n";

/* From a new module, whose warnings are all still to give. */
static kiln_kernel *kernel(const char *name)
{
    return test_kernel(test_module(KILN_MODULE_DESC(.source = kernels)), name);
}

static int *ints(void)
{
    return test_device_alloc(1024 * sizeof(int));
}

TEST(threads_are_each_covered_once)
{
    const kiln_dim sizes[] = {{1, 1, 1}, {1000, 1, 1}, {33, 33, 1}, {1, 300, 1}, {5, 9, 70}, {1, 1, 100}};
    for (const kiln_dim *size = sizes; size < sizes + COUNT(sizes); size++) {
        size_t total = (size_t)(size->x * size->y * size->z);
        unsigned *seen = test_alloc(total, sizeof *seen);
        assert_ok(KILN_LAUNCH(kernel("count"), KILN_LAUNCH_DESC(.threads = *size), KILN_INOUT(seen, total), size->x,
                              size->y, size->z));
        for (size_t i = 0; i < total; i++)
            assert_int_equal(seen[i], 1);
    }
    assert_string_equal(test_logged(), "");
}

TEST(the_default_block_fits_the_launch_bound)
{
    int out[500];
    assert_ok(KILN_LAUNCH(kernel("narrow"), KILN_LAUNCH_DESC(.threads = {500}), KILN_OUT(out, 500), 500));
    assert_int_equal(out[499], 64);
}

TEST(an_empty_job_is_quiet_and_a_forgotten_grid_is_not)
{
    assert_ok(KILN_LAUNCH(kernel("ramp"), KILN_LAUNCH_DESC(.threads = {0}, .block = {32}), NULL));
    assert_string_equal(test_logged(), "");
    int out[4] = {0};
    assert_ok(KILN_LAUNCH(kernel("ramp"), KILN_LAUNCH_DESC(.block = {4}), KILN_INOUT(out, 4)));
    assert_contains(test_logged(), "[empty-grid]");
    assert_int_equal(out[3], 0);
}

TEST(a_shape_past_a_limit_is_refused_with_the_limit)
{
    const struct {
        const kiln_launch_desc *desc;
        kiln_status status;
        const char *words;
    } cases[] = {
        {KILN_LAUNCH_DESC(.grid = {1}, .block = {1, 1, 500}), KILN_ERROR_BLOCK_TOO_LARGE,
         "error: block 1x1x500: z is 500, and this GPU allows 64. Put the long side in x [block-too-large]"},
        {KILN_LAUNCH_DESC(.grid = {1}, .block = {64, 32}), KILN_ERROR_BLOCK_TOO_LARGE,
         "2048 threads, and this GPU allows 1024"},
        {KILN_LAUNCH_DESC(.grid = {1}, .block = {1ll << 32}), KILN_ERROR_BLOCK_TOO_LARGE, "4294967296"},
        {KILN_LAUNCH_DESC(.grid = {10, 70000}), KILN_ERROR_GRID_TOO_LARGE, "y is 70000, and this GPU allows 65535"},
        {KILN_LAUNCH_DESC(.threads = {INT64_MAX}), KILN_ERROR_GRID_TOO_LARGE, "2147483647"},
        {KILN_LAUNCH_DESC(.grid = {1}, .shared_bytes = 1 << 20), KILN_ERROR_SHARED_TOO_LARGE, "1048576"},
        {KILN_LAUNCH_DESC(.grid = {1}, .shared_bytes = SIZE_MAX), KILN_ERROR_SHARED_TOO_LARGE, "18446744073709551615"},
        {KILN_LAUNCH_DESC(.grid = {1 << 20}, .block = {256}, .cooperative = true), KILN_ERROR_GRID_TOO_LARGE,
         "running at once"},
        {KILN_LAUNCH_DESC(.grid = {32}, .cluster = {32}), KILN_ERROR_GRID_TOO_LARGE, "1 to 8 blocks"},
        {KILN_LAUNCH_DESC(.grid = {3}, .cluster = {2}), KILN_ERROR_INVALID_ARGUMENT, "multiple of 2"},
        {KILN_LAUNCH_DESC(.grid = {-4}), KILN_ERROR_INVALID_ARGUMENT, "negative"},
        {KILN_LAUNCH_DESC(.grid = {1}, .block = {0, 4}), KILN_ERROR_INVALID_ARGUMENT, "no threads"},
        {KILN_LAUNCH_DESC(.grid = {1}, .threads = {1}), KILN_ERROR_INVALID_ARGUMENT, "both"},
    };
    kiln_kernel *count = kernel("count");
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_fails(KILN_LAUNCH(count, cases[i].desc, NULL, 0, 0, 0), cases[i].status, cases[i].words);
    assert_fails(KILN_LAUNCH(kernel("narrow"), KILN_LAUNCH_DESC(.grid = {1}, .block = {128}), NULL, 0),
                 KILN_ERROR_BLOCK_TOO_LARGE, "__launch_bounds__ of narrow allow 64");
}

TEST(an_unread_axis_is_warned_of_once)
{
    kiln_kernel *ramp = kernel("ramp");
    assert_ok(KILN_LAUNCH(ramp, KILN_LAUNCH_DESC(.grid = {1}, .block = {1, 500}), ints()));
    assert_contains(test_logged(), "warning: block 1x500x1: ramp never reads threadIdx.y");
    assert_ok(KILN_LAUNCH(ramp, KILN_LAUNCH_DESC(.grid = {1}, .block = {1, 500}), ints()));
    assert_string_equal(test_logged(), "");
    assert_ok(KILN_LAUNCH(ramp, KILN_LAUNCH_DESC(.threads = {500}), ints()));
    assert_contains(test_logged(), "never reads blockIdx.x");
}

TEST(missing_dynamic_shared_memory_is_warned_of_by_name)
{
    assert_ok(KILN_LAUNCH(kernel("staged"), KILN_LAUNCH_DESC(.grid = {1}), NULL, -1));
    const char *log = test_logged();
    assert_contains(log, "stage[]");
    assert_contains(log, "[no-shared-memory]");
}

TEST(shared_memory_above_48_kib_is_opted_into)
{
    int out[2], size = kiln_context_get_device(test_context())->max_shared_bytes;
    assert_ok(KILN_LAUNCH(kernel("staged"), KILN_LAUNCH_DESC(.grid = {1}, .block = {2}, .shared_bytes = (size_t)size),
                          KILN_OUT(out, 2), size / 4 - 1));
    assert_memory_equal(out, ((int[]){2, 1}), sizeof out);
}

TEST(occupancy_falls_as_shared_memory_grows)
{
    int with_little, with_most;
    size_t most = (size_t)kiln_context_get_device(test_context())->max_shared_bytes;
    assert_ok(kiln_kernel_get_occupancy(&with_little, kernel("staged"), 128, 512));
    assert_ok(kiln_kernel_get_occupancy(&with_most, kernel("staged"), 128, most));
    assert_true(with_little > 1);
    assert_int_equal(with_most, 1);
}

TEST(a_timed_launch_gives_its_time)
{
    double ms = -1;
    assert_ok(KILN_LAUNCH(kernel("ramp"), KILN_LAUNCH_DESC(.grid = {1}, .block = {256}, .ms = &ms), ints()));
    assert_true(ms > 0);
}

TEST(a_cooperative_launch_synchronises_its_grid)
{
    kiln_module *module =
        test_module(KILN_MODULE_DESC(.source = "#include <cooperative_groups.h>\n"
                                               "__global__ void swap(int *stage, int *out) {\n"
                                               "    stage[blockIdx.x] = blockIdx.x + 1;\n"
                                               "    cooperative_groups::this_grid().sync();\n"
                                               "    out[blockIdx.x] = stage[gridDim.x - 1 - blockIdx.x];\n"
                                               "}\n"));
    int out[4];
    assert_ok(KILN_LAUNCH(test_kernel(module, "swap"), KILN_LAUNCH_DESC(.grid = {4}, .cooperative = true), ints(),
                          KILN_OUT(out, 4)));
    assert_memory_equal(out, ((int[]){4, 3, 2, 1}), sizeof out);
}

enum { THREADS = 4, ROUNDS = 50 };

static void *launch_repeatedly(void *module)
{
    kiln_kernel *count;
    unsigned seen = 0;
    kiln_status status = kiln_module_get_kernel(&count, module, "count");
    for (int round = 0; round < ROUNDS && status == KILN_OK; round++)
        status = KILN_LAUNCH(count, KILN_LAUNCH_DESC(.grid = {1}, .stream = KILN_STREAM_PER_THREAD),
                             KILN_INOUT(&seen, 1), 1, 1, 1);
    return (void *)(uintptr_t)seen;
}

TEST(threads_share_a_module)
{
    kiln_module *module = test_module(KILN_MODULE_DESC(.source = kernels));
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, launch_repeatedly, module), 0);
    for (int i = 0; i < THREADS; i++) {
        void *seen;
        assert_int_equal(pthread_join(threads[i], &seen), 0);
        assert_int_equal((uintptr_t)seen, ROUNDS);
    }
}

TEST(only_a_kernel_that_waits_for_the_previous_one_starts_early)
{
    kiln_module *module = test_module(KILN_MODULE_DESC(
            .source = "__global__ void hasty(int *out) { *out = 1; }\n"
                      "__global__ void patient(int *out) { asm volatile(\"griddepcontrol.wait;\"); *out = 2; }\n"));
    for (int waits = 0; waits < 2; waits++) {
        launch planned;
        assert_ok(launch_plan(&planned, test_kernel(module, waits ? "patient" : "hasty"),
                              KILN_LAUNCH_DESC(.grid = {1}, .block = {1}, .early = true)));
        assert_int_equal(planned.early, waits);
    }
}

/* Last, because nothing runs after a fault. */
TEST(a_fault_names_the_likely_kernel_and_the_cure)
{
    assert_ok(KILN_LAUNCH(kernel("narrow"), KILN_LAUNCH_DESC(.grid = {1}), ints(), 1));
    kiln_status status = KILN_LAUNCH(kernel("ramp"), KILN_LAUNCH_DESC(.grid = {1}), NULL);
    assert_fails(status ? status : kiln_stream_wait(test_context(), NULL), KILN_ERROR_FAULT, "most likely ramp");
    assert_contains(kiln_last_error(), "KILN_CHECK=1");
}
