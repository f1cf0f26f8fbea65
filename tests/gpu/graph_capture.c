/* A graph captures Kiln's launches, even the first of each, which compiles and loads. */
#include "support/kernel.h"

#include "support/bump.h"
#include "support/raw_driver.h"

enum { CAPTURE_GLOBAL = 0, ROWS = 300, COLS = 7001 };

static const char twice[] = "__global__ void twice(int *values) { values[threadIdx.x] *= 2; }";

/* Transposes, takes the minimum of everything in two passes through scratch memory, and doubles it. */
static void *capture(kiln_context *kiln, kiln_module **module, kiln_stream stream, int *low, int *flipped,
                     const int *matrix)
{
    void *graph, *executable;
    RAW(cuStreamBeginCapture_v2, stream, CAPTURE_GLOBAL);
    assert_ok(kiln_module_create(module, kiln, KILN_MODULE_DESC(.source = twice)));
    assert_ok(kiln_transpose(kiln, stream, KILN_I32, flipped, matrix, ROWS, COLS));
    assert_ok(kiln_findmin(kiln, stream, KILN_I32, low, flipped, KILN_SHAPE(COLS, ROWS), KILN_ALL_AXES));
    assert_ok(KILN_LAUNCH(test_kernel(*module, "twice"), KILN_LAUNCH_DESC(.threads = {1}, .stream = stream), low));
    RAW(cuStreamEndCapture, stream, &graph);
    RAW(cuGraphInstantiateWithFlags, &executable, graph, 0ULL);
    RAW(cuGraphDestroy, graph);
    return executable;
}

static void replay_with(const kiln_context_desc *desc)
{
    test_need_gpu();
    kiln_context *kiln;
    kiln_module *module;
    kiln_stream stream;
    size_t size = sizeof(int[ROWS][COLS]);
    int *matrix = test_device_alloc(size), *flipped = test_device_alloc(size), *low = test_device_alloc(sizeof *low);
    raw_enter();
    assert_ok(kiln_context_create(&kiln, desc));
    assert_ok(kiln_stream_create(&stream, kiln));
    void *executable = capture(kiln, &module, stream, low, flipped, matrix);
    for (int least = -5; least < 0; least++) {
        assert_ok(kiln_memory_fill(kiln, stream, matrix, 1, size));
        assert_ok(kiln_memory_copy(kiln, stream, matrix + (ptrdiff_t)-least * 99991, &least, sizeof least));
        RAW(cuGraphLaunch, executable, stream);
        assert_int_equal(*(int *)test_download(low, sizeof *low), 2 * least);
    }
    RAW(cuGraphExecDestroy, executable);
    kiln_stream_destroy(kiln, stream);
    kiln_module_destroy(module);
    kiln_context_destroy(kiln);
    raw_leave();
}

TEST(a_graph_replays_built_in_and_plain_kernels)
{
    replay_with(KILN_CONTEXT_DESC(.cache_dir = "off"));
}

TEST(nothing_is_tuned_during_capture)
{
    replay_with(KILN_CONTEXT_DESC(.tuning = KILN_TUNE_FIRST_USE));
    replay_with(KILN_CONTEXT_DESC(.tuning = KILN_TUNE_ONLINE));
}

TEST(a_checked_launch_is_captured_unchecked_with_a_warning)
{
    replay_with(KILN_CONTEXT_DESC(.check = KILN_ON, .log = test_log));
    assert_contains(test_logged(), "[not-checked]");
}

TEST(work_on_another_stream_leaves_a_capture_whole)
{
    test_need_gpu();
    kiln_context *kiln = test_open_context(KILN_CONTEXT_DESC(.tuning = KILN_TUNE_FIRST_USE));
    kiln_kernel *kernel = test_kernel(test_module(KILN_MODULE_DESC(.source = twice)), "twice");
    kiln_stream captured, other;
    int value = 21, *matrix = test_device_alloc(sizeof(int[ROWS][COLS])), *low = test_device_alloc(sizeof *low);
    double ms;
    void *graph;
    raw_enter();
    RAW(cuStreamCreate, &captured, CU_STREAM_NON_BLOCKING);
    RAW(cuStreamCreate, &other, CU_STREAM_NON_BLOCKING);
    RAW(cuStreamBeginCapture_v2, captured, CAPTURE_GLOBAL);
    assert_ok(kiln_findmin(kiln, other, KILN_I32, low, matrix, KILN_SHAPE(ROWS, COLS), KILN_ALL_AXES));
    assert_ok(KILN_LAUNCH(kernel, KILN_LAUNCH_DESC(.threads = {1}, .stream = other, .ms = &ms), KILN_INOUT(&value, 1)));
    RAW(cuStreamEndCapture, captured, &graph);
    RAW(cuGraphDestroy, graph);
    raw_leave();
    assert_int_equal(value, 42);
    kiln_stream_destroy(kiln, captured);
    kiln_stream_destroy(kiln, other);
}

TEST(a_launch_that_waits_is_refused_and_the_capture_goes_on)
{
    test_need_gpu();
    kiln_kernel *kernel = test_kernel(test_module(KILN_MODULE_DESC(.source = twice)), "twice");
    kiln_stream stream;
    int value = 1, *device = test_upload(&value, sizeof value);
    double ms;
    void *graph;
    assert_ok(kiln_stream_create(&stream, test_context()));
    raw_enter();
    RAW(cuStreamBeginCapture_v2, stream, CAPTURE_GLOBAL);
    assert_fails(KILN_LAUNCH(kernel, KILN_LAUNCH_DESC(.threads = {1}, .stream = stream), KILN_INOUT(&value, 1)),
                 KILN_ERROR_INVALID_ARGUMENT, "a graph cannot capture it");
    assert_fails(KILN_LAUNCH(kernel, KILN_LAUNCH_DESC(.threads = {1}, .stream = stream, .ms = &ms), device),
                 KILN_ERROR_INVALID_ARGUMENT, "a graph cannot capture it");
    RAW(cuStreamEndCapture, stream, &graph);
    RAW(cuGraphDestroy, graph);
    raw_leave();
    kiln_stream_destroy(test_context(), stream);
}
