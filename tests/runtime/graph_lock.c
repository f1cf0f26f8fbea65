/* What a captured call queues so that the copies of its graph take turns. tests/gpu/graph_capture.c has them overlap.
 */
#include "support/bump.h"
#include "support/graph.h"

#include "runtime/context.h"

/* A letter for each command on the watched stream: `(` locks, `)` unlocks, `k` is any other kernel, `c` copies and `z`
 * clears. */
static struct {
    driver real;
    kiln_stream stream;
    char commands[64];
    size_t count;
    CUfunction lock, unlock;
    CUdeviceptr last_lock, last_source;
    bool drops_unlocks;
} watch;

static void note(CUstream stream, char command)
{
    if (stream == watch.stream && watch.count < sizeof watch.commands)
        watch.commands[watch.count++] = command;
}

static CUresult note_function(CUfunction *function, CUmodule module, const char *name)
{
    CUresult result = watch.real.cuModuleGetFunction(function, module, name);
    if (string_is(name, "kiln_graph_lock"))
        watch.lock = *function;
    if (string_is(name, "kiln_graph_unlock"))
        watch.unlock = *function;
    return result;
}

static CUresult note_launch(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                            unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void **values,
                            void **extra)
{
    note(stream, *(function == watch.lock ? "(" : function == watch.unlock ? ")" : "k"));
    if (function == watch.lock)
        watch.last_lock = *(CUdeviceptr *)values[0];
    if (watch.drops_unlocks && function == watch.lock)
        *(uint64_t *)values[1] = 1000000; /* its patience */
    if (watch.drops_unlocks && function == watch.unlock)
        return CUDA_SUCCESS;
    return watch.real.cuLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream,
                                     values, extra);
}

static CUresult note_copy(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    note(stream, 'c');
    watch.last_source = stream == watch.stream ? from : watch.last_source;
    return watch.real.cuMemcpyAsync(to, from, size, stream);
}

static CUresult note_fill(CUdeviceptr address, unsigned char byte, size_t size, CUstream stream)
{
    note(stream, 'z');
    return watch.real.cuMemsetD8Async(address, byte, size, stream);
}

static kiln_context *watched_context(void)
{
    kiln_context *kiln = test_open_context(NULL);
    memset(&watch, 0, sizeof watch);
    watch.real = kiln->driver;
    watch.stream = test_stream();
    kiln->driver.cuModuleGetFunction = note_function;
    kiln->driver.cuLaunchKernel = note_launch;
    kiln->driver.cuMemcpyAsync = note_copy;
    kiln->driver.cuMemsetD8Async = note_fill;
    return kiln;
}

static const char plain[] = "#pragma kiln kernel put(out y[1])\n"
                            "__global__ void put(int *y) { *y = 7; }";
static const char with_scratch[] = "#pragma kiln kernel put(out y[1], zeroed scratch sum[1])\n"
                                   "__global__ void put(int *y, int *sum) { *y = *sum += 7; }";
static const char with_constant[] = "#pragma kiln kernel put(out y[1])\n"
                                    "#pragma kiln constant c\n"
                                    "__constant__ int c;\n"
                                    "__global__ void put(int *y) { *y = c; }";
static const char with_both[] = "#pragma kiln kernel put(out y[1], zeroed scratch sum[1])\n"
                                "#pragma kiln constant c\n"
                                "__constant__ int c;\n"
                                "__global__ void put(int *y, int *sum) { *y = *sum += c; }";

/* Each of them writes 7. */
static kiln_template *create(kiln_context *kiln, const char *source)
{
    kiln_template *tpl = test_open_template(kiln, KILN_TEMPLATE_DESC(.source = source));
    if (strstr(source, "constant"))
        assert_ok(kiln_template_set_constant(tpl, "c", &(int){7}, sizeof(int)));
    return tpl;
}

static const char *commands_of_two_calls(kiln_template *tpl, int *y)
{
    watch.count = 0;
    for (int i = 0; i < 2; i++)
        assert_ok(KILN_RUN(tpl, watch.stream, y));
    return test_format("%.*s", (int)watch.count, watch.commands);
}

/* Ends the capture. A lock that the first launch left held would stop the second. */
static void assert_graph_writes_seven(int *y)
{
    CUgraph graph = graph_end(watch.stream);
    for (int i = 0; i < 2; i++) {
        assert_ok(kiln_memory_fill(test_context(), watch.stream, y, 0, sizeof *y));
        graph_run(graph, watch.stream);
        assert_int_equal(*(int *)test_download(y, sizeof *y), 7);
    }
    RAW(cuGraphDestroy, graph);
}

TEST(only_a_captured_call_with_scratch_or_constants_locks_and_all_its_work_is_inside)
{
    const struct {
        const char *source, *uncaptured, *captured;
    } cases[] = {{plain, "kk", "kk"},
                 {with_scratch, "zkzk", "(zk)(zk)"},
                 {with_constant, "ckk", "(ck)(ck)"},
                 {with_both, "zckzk", "(zck)(zck)"}};
    int *y = test_device_alloc(sizeof *y);
    for (size_t i = 0; i < COUNT(cases); i++) {
        kiln_template *tpl = create(watched_context(), cases[i].source);
        assert_string_equal(commands_of_two_calls(tpl, y), cases[i].uncaptured);
        assert_null(watch.lock);
        graph_begin(watch.stream);
        assert_string_equal(commands_of_two_calls(tpl, y), cases[i].captured);
        assert_graph_writes_seven(y);
    }
}

static CUdeviceptr lock_of_call(kiln_template *tpl, kiln_stream stream, int *y)
{
    assert_ok(KILN_RUN(tpl, stream, y));
    return watch.last_lock;
}

TEST(each_stream_of_each_capture_has_one_lock_for_all_its_templates)
{
    kiln_context *kiln = watched_context();
    kiln_template *first = create(kiln, with_scratch), *second = create(kiln, with_both);
    kiln_stream branch = test_stream();
    int *y = test_device_alloc(sizeof(int[2]));
    graph_begin(watch.stream);
    stream_follow(branch, watch.stream);
    CUdeviceptr lock = lock_of_call(first, watch.stream, y);
    assert_int_not_equal(lock_of_call(first, branch, y + 1), lock);
    assert_int_equal(lock_of_call(second, watch.stream, y), lock);
    stream_follow(watch.stream, branch);
    CUgraph kept = graph_end(watch.stream);
    graph_begin(watch.stream);
    assert_int_not_equal(lock_of_call(first, watch.stream, y), lock);
    assert_graph_writes_seven(y);
    RAW(cuGraphDestroy, kept);
}

TEST(a_graph_stores_a_value_once_for_all_the_calls_that_write_it)
{
    kiln_template *tpl = create(watched_context(), with_constant);
    int *y = test_device_alloc(sizeof *y);
    graph_begin(watch.stream);
    assert_ok(KILN_RUN(tpl, watch.stream, y));
    CUdeviceptr stored = watch.last_source;
    assert_string_equal(commands_of_two_calls(tpl, y), "(ck)(ck)");
    assert_int_equal(watch.last_source, stored);
    assert_graph_writes_seven(y);
}

TEST(a_call_that_is_refused_leaves_the_lock_free)
{
    kiln_template *tpl = test_open_template(watched_context(), KILN_TEMPLATE_DESC(.source = with_both));
    int *y = test_device_alloc(sizeof *y);
    graph_begin(watch.stream);
    assert_fails(KILN_RUN(tpl, watch.stream, y), KILN_ERROR_ARGUMENT_COUNT, "needs a value for the constant");
    assert_ok(kiln_template_set_constant(tpl, "c", &(int){7}, sizeof(int)));
    assert_string_equal(commands_of_two_calls(tpl, y), "(zck)(zck)");
    assert_graph_writes_seven(y);
}

TEST(a_gpu_that_cannot_sleep_locks_too)
{
    kiln_context *kiln = watched_context();
    kiln_template *tpl = create(kiln, with_scratch);
    int *y = test_device_alloc(sizeof *y);
    assert_ok(KILN_RUN(tpl, watch.stream, y));
    kiln->device.compute_capability = 60;
    graph_begin(watch.stream);
    assert_string_equal(commands_of_two_calls(tpl, y), "(zk)(zk)");
    assert_graph_writes_seven(y);
}

/* It comes last, as the fault ends this program's use of CUDA. */
TEST(a_lock_that_is_never_released_is_a_fault_and_no_hang)
{
    kiln_context *kiln = watched_context();
    kiln_template *tpl = create(kiln, with_scratch);
    void *executable;
    int *y = test_device_alloc(sizeof *y);
    watch.drops_unlocks = true;
    graph_begin(watch.stream);
    commands_of_two_calls(tpl, y);
    CUgraph graph = graph_end(watch.stream);
    raw_enter();
    RAW(cuGraphInstantiateWithFlags, &executable, graph, 0ULL);
    RAW(cuGraphLaunch, executable, watch.stream);
    raw_leave();
    assert_fails(kiln_stream_wait(kiln, watch.stream), KILN_ERROR_FAULT, "CUDA_ERROR_ASSERT");
}
