/* A graph captures Kiln's launches, even the first of each, which compiles and loads. */
#include "support/kernel.h"

#include "support/bump.h"
#include "support/graph.h"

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

/* Each pass dawdles, so that a copy on another stream has time to overwrite what it is about to read. A call adds
 * 1000 * c + value to `total`, and the passes that are marked `early` let the next start at once. */
static const char dawdlers[] =
    "#pragma kiln param SCRATCH = 1\n"
    "#pragma kiln kernel stamp(scratch mark[SCRATCH], value)\n"
    "#pragma kiln grid 1\n"
    "#pragma kiln block 1\n"
    "#pragma kiln early\n"
    "#pragma kiln then add(inout total[1], in mark, value)\n"
    "#pragma kiln grid 1\n"
    "#pragma kiln block 1\n"
    "#pragma kiln early\n"
    "__constant__ int c;\n"
    "__device__ void dawdle()\n"
    "{\n"
    "#if __CUDA_ARCH__ >= 900\n"
    "    asm volatile(\"griddepcontrol.launch_dependents; griddepcontrol.wait;\" ::: \"memory\");\n"
    "#endif\n"
    "    for (long long start = clock64(); clock64() - start < CYCLES;) {}\n"
    "}\n"
    "__global__ void stamp(int *mark, int value) { dawdle(); if (SCRATCH) *mark = value; }\n"
    "__global__ void add(int *total, const int *mark, int value)\n"
    "{\n"
    "    dawdle();\n"
    "    atomicAdd(total, 1000 * c + (SCRATCH ? *(volatile const int *)mark : value));\n"
    "}\n";

enum { COPIES = 3, CALLS = 3 };

/* Instances of the graph, of its clone, and of a parent that has it twice, side by side. */
static void instantiate_copies(void *executables[COPIES], CUgraph graph)
{
    CUgraph graphs[COPIES] = {graph};
    void *node;
    RAW(cuGraphClone, &graphs[1], graph);
    RAW(cuGraphCreate, &graphs[2], 0);
    for (int i = 0; i < 2; i++)
        RAW(cuGraphAddChildGraphNode, &node, graphs[2], NULL, (size_t)0, graph);
    for (int i = 0; i < COPIES; i++)
        RAW(cuGraphInstantiateWithFlags, &executables[i], graphs[i], 0ULL);
    for (int i = 0; i < COPIES; i++)
        RAW(cuGraphDestroy, graphs[i]);
}

/* The emulator runs the copies one after another, so only a GPU can show them overlapping. */
static void run_copies_at_once(bool has_scratch, bool has_constant)
{
    const int constants[CALLS] = {1, 1, 2}, rounds = test_has_gpu() ? 200 : 2, runs = rounds * (COPIES + 1);
    const char *source = test_format("#define CYCLES %d\n%s%s", test_has_gpu() ? 40000 : 0, dawdlers,
                                     has_constant ? "#pragma kiln constant c\n" : "");
    kiln_template *tpl = test_open_template(
        test_context(),
        KILN_TEMPLATE_DESC(.source = source, .defines = KILN_LIST(has_scratch ? "SCRATCH=1" : "SCRATCH=0")));
    kiln_stream streams[COPIES] = {test_stream(), test_stream(), test_stream()};
    int *totals = test_upload((int[CALLS]){0}, sizeof(int[CALLS]));
    void *executables[COPIES];
    assert_ok(kiln_context_wait(test_context()));
    graph_begin(streams[0]);
    for (int call = 0; call < CALLS; call++) {
        if (has_constant)
            assert_ok(kiln_template_set_constant(tpl, "c", &constants[call], sizeof(int)));
        assert_ok(KILN_RUN(tpl, streams[0], call + 1, totals + call));
    }
    CUgraph graph = graph_end(streams[0]);
    raw_enter();
    instantiate_copies(executables, graph);
    for (int round = 0; round < rounds; round++)
        for (int i = 0; i < COPIES; i++)
            RAW(cuGraphLaunch, executables[i], streams[i]);
    assert_ok(kiln_context_wait(test_context()));
    for (int i = 0; i < COPIES; i++)
        RAW(cuGraphExecDestroy, executables[i]);
    raw_leave();
    const int *got = test_download(totals, sizeof(int[CALLS]));
    for (int call = 0; call < CALLS; call++)
        assert_int_equal(got[call], runs * ((has_constant ? 1000 * constants[call] : 0) + call + 1));
}

TEST(copies_that_run_at_once_keep_their_scratch_memory)
{
    run_copies_at_once(true, false);
}

TEST(copies_that_run_at_once_keep_their_constants)
{
    run_copies_at_once(false, true);
}

TEST(copies_that_run_at_once_keep_both)
{
    run_copies_at_once(true, true);
}
