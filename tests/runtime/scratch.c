/* Scratch memory belongs to its call: on a stream, in a graph, and on a device with no memory pools. */
#include "support/bump.h"
#include "support/graph.h"

#include "runtime/memory.h"
#include <time.h>

enum { MIB = 1 << 20 };

static kiln_context *without_pools(const kiln_context_desc *desc)
{
    kiln_context *kiln = test_open_context(desc);
    kiln->has_memory_pools = false;
    kiln->driver.cuMemPoolCreate = NULL;
    return kiln;
}

/* The address that a call would have, which then ends. */
static CUdeviceptr borrow(kiln_context *kiln, kiln_stream stream, size_t size)
{
    ARENA(call);
    CUdeviceptr address;
    raw_enter();
    assert_ok(scratch_alloc(&address, &call, kiln, stream, size));
    arena_free(&call);
    raw_leave();
    return address;
}

static bool is_allocated(kiln_context *kiln, CUdeviceptr address)
{
    raw_enter();
    bool is_found = memory_find_any(kiln, address).size > 0;
    raw_leave();
    return is_found;
}

static CUresult never_done(CUevent event)
{
    (void)event;
    return CUDA_ERROR_NOT_READY;
}

TEST(with_no_pools_a_block_goes_to_another_stream_only_once_its_work_is_done)
{
    kiln_context *kiln = without_pools(NULL);
    kiln_stream first = test_stream(), second = test_stream();
    CUdeviceptr block = borrow(kiln, first, 1000);
    assert_ok(kiln_stream_wait(kiln, first));
    assert_int_equal(borrow(kiln, second, 900), block);
    kiln->driver.cuEventQuery = never_done;
    assert_int_equal(borrow(kiln, second, 1000), block);
    assert_int_not_equal(borrow(kiln, first, 1000), block);
}

TEST(with_no_pools_little_is_kept)
{
    kiln_context *kiln = without_pools(NULL);
    assert_false(is_allocated(kiln, borrow(kiln, NULL, (size_t)300 * MIB)));
    CUdeviceptr oldest = borrow(kiln, NULL, (size_t)100 * MIB);
    borrow(kiln, NULL, (size_t)200 * MIB);
    assert_ok(kiln_stream_wait(kiln, NULL));
    assert_true(is_allocated(kiln, oldest));
    CUdeviceptr small = borrow(kiln, NULL, 1);
    assert_true(small == oldest || !is_allocated(kiln, oldest));
}

static CUdeviceptr idle_block;

static CUresult allocate_once_it_is_freed(CUdeviceptr *address, size_t size)
{
    return is_allocated(test_context(), idle_block) ? CUDA_ERROR_OUT_OF_MEMORY
                                                    : test_context()->driver.cuMemAlloc(address, size);
}

TEST(idle_blocks_make_way_when_memory_is_short)
{
    kiln_context *kiln = without_pools(NULL);
    void *memory;
    idle_block = borrow(kiln, NULL, (size_t)8 * MIB);
    kiln->driver.cuMemAlloc = allocate_once_it_is_freed;
    assert_ok(kiln_memory_alloc(&memory, kiln, 100));
}

enum { VALUES = 100003 }; /* findmin takes two passes over so many */

static int *values_with_least(int least)
{
    int *values = test_alloc(VALUES, sizeof *values);
    values[VALUES / 3] = least;
    return test_upload(values, VALUES * sizeof *values);
}

static void find_least(kiln_context *kiln, kiln_stream stream, int *low, const int *values)
{
    assert_ok(kiln_findmin(kiln, stream, KILN_I32, low, values, KILN_SHAPE(VALUES), 0));
}

TEST(with_no_pools_built_ins_and_checked_launches_work)
{
    int *low = test_device_alloc(sizeof *low);
    find_least(without_pools(NULL), NULL, low, values_with_least(-4));
    assert_int_equal(*(int *)test_download(low, sizeof *low), -4);
    bumps bumps = bumps_open(without_pools(KILN_CONTEXT_DESC(.check = KILN_ON)), KILN_TEMPLATE_DESC(.tag = ""), 64);
    unsigned values[64] = {5};
    assert_ok(KILN_RUN(bumps.tpl, NULL, KILN_INOUT(values, 64), 64, 1));
    assert_int_equal(values[0] - values[1], 5);
    assert_int_not_equal(values[1], 0);
}

TEST(a_graph_can_be_cloned_nested_and_instantiated_twice)
{
    kiln_context *kiln = test_context();
    kiln_stream stream = test_stream();
    int *low = test_device_alloc(sizeof *low), *values = values_with_least(-7);
    CUgraph clone, parent;
    void *node, *executables[4];
    assert_ok(kiln_stream_wait(kiln, NULL));
    graph_begin(stream);
    find_least(kiln, stream, low, values);
    find_least(kiln, stream, low, values);
    CUgraph graph = graph_end(stream);
    raw_enter();
    RAW(cuGraphClone, &clone, graph);
    RAW(cuGraphCreate, &parent, 0);
    RAW(cuGraphAddChildGraphNode, &node, parent, NULL, (size_t)0, graph);
    const CUgraph graphs[] = {graph, graph, clone, parent};
    for (size_t i = 0; i < COUNT(graphs); i++)
        RAW(cuGraphInstantiateWithFlags, &executables[i], graphs[i], 0ULL);
    for (size_t i = 1; i < COUNT(graphs); i++)
        RAW(cuGraphDestroy, graphs[i]);
    for (size_t i = 0; i < COUNT(graphs); i++) {
        assert_ok(kiln_memory_fill(kiln, stream, low, 0, sizeof *low));
        RAW(cuGraphLaunch, executables[i], stream);
        RAW(cuGraphExecDestroy, executables[i]);
        assert_ok(kiln_stream_wait(kiln, stream));
        assert_int_equal(*(int *)test_download(low, sizeof *low), -7);
    }
    raw_leave();
}

/* Whether a new graph is given that block. The driver lets go of a graph's on a thread of its own. */
static bool comes_free(kiln_context *kiln, kiln_stream stream, CUdeviceptr block, int tries)
{
    bool is_given = false;
    for (int i = 0; i < tries && !is_given; i++) {
        nanosleep(&(struct timespec){.tv_nsec = i ? 10000000 : 0}, NULL);
        graph_begin(stream);
        is_given = borrow(kiln, stream, MIB) == block;
        RAW(cuGraphDestroy, graph_end(stream));
    }
    return is_given;
}

TEST(a_graph_has_a_block_for_each_stream_until_its_last_clone_is_gone)
{
    kiln_context *kiln = test_open_context(NULL);
    kiln_stream stream = test_stream(), branch = test_stream();
    CUgraph clone;
    graph_begin(stream);
    stream_follow(branch, stream);
    CUdeviceptr block = borrow(kiln, stream, MIB);
    assert_int_equal(borrow(kiln, stream, MIB), block);
    assert_int_not_equal(borrow(kiln, branch, MIB), block);
    stream_follow(stream, branch);
    CUgraph graph = graph_end(stream);
    raw_enter();
    RAW(cuGraphClone, &clone, graph);
    RAW(cuGraphDestroy, graph);
    assert_false(comes_free(kiln, stream, block, 3));
    RAW(cuGraphDestroy, clone);
    assert_true(comes_free(kiln, stream, block, 500));
    raw_leave();
}

TEST(a_graph_may_be_destroyed_after_its_context)
{
    kiln_context *kiln;
    kiln_stream stream = test_stream();
    assert_ok(kiln_context_create(&kiln, NULL));
    graph_begin(stream);
    CUdeviceptr block = borrow(kiln, stream, (size_t)8 * MIB);
    CUgraph graph = graph_end(stream);
    kiln_context_destroy(kiln);
    assert_false(is_allocated(test_context(), block));
    RAW(cuGraphDestroy, graph);
}

static int early_launches;

static CUresult count_early(const CUlaunchConfig *config, CUfunction function, void **parameters, void **extra)
{
    for (unsigned i = 0; i < config->numAttrs; i++)
        early_launches += config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    return test_context()->driver.cuLaunchKernelEx(config, function, parameters, extra);
}

/* Every pass lets the next start at once, and `stamp` writes its scratch before it waits. */
TEST(early_passes_never_reach_the_scratch_of_the_call_before)
{
    static const char source[] =
        "#pragma kiln kernel open(value)\n"
        "#pragma kiln early\n"
        "#pragma kiln then stamp(scratch mark[1], value)\n"
        "#pragma kiln early\n"
        "#pragma kiln then copy(out result[1], in mark, cycles)\n"
        "#define LET_START asm volatile(\"griddepcontrol.launch_dependents;\")\n"
        "#define WAIT asm volatile(\"griddepcontrol.wait;\" ::: \"memory\")\n"
        "__global__ void open(int value) { LET_START; WAIT; }\n"
        "__global__ void stamp(int *mark, int value) { *(volatile int *)mark = value; WAIT; }\n"
        "__global__ void copy(int *result, const int *mark, int cycles)\n"
        "{\n"
        "    LET_START;\n"
        "    for (long long start = clock64(); clock64() - start < cycles;) {}\n"
        "    *result = *(volatile const int *)mark;\n"
        "}\n";
    kiln_context *kiln = test_open_context(NULL);
    kiln_template *tpl = test_open_template(kiln, KILN_TEMPLATE_DESC(.source = source));
    kiln_stream stream = test_stream();
    int *results = test_device_alloc(sizeof(int[4]));
    kiln->driver.cuLaunchKernelEx = count_early;
    for (int i = 0; i < 4; i++)
        assert_ok(KILN_RUN(tpl, stream, i, results + i, test_has_gpu() ? 2000000 : 0));
    assert_ok(kiln_stream_wait(kiln, stream));
    assert_memory_equal(test_download(results, sizeof(int[4])), ((int[]){0, 1, 2, 3}), sizeof(int[4]));
    assert_int_equal(early_launches, 4); /* `stamp` alone */
}

TEST(a_pass_that_waits_before_all_else_starts_early_with_scratch)
{
    static const char source[] = "#pragma kiln kernel stamp(scratch mark[1], out result[1], value)\n"
                                 "#pragma kiln early when value > 0\n"
                                 "#include <kiln/grid.cuh>\n"
                                 "__global__ void stamp(volatile int *mark, int *result, int value)\n"
                                 "{ kiln::await_earlier_grids(); *mark = value; *result = *mark; }\n";
    kiln_context *kiln = test_open_context(NULL);
    int *result = test_device_alloc(sizeof *result);
    early_launches = 0;
    kiln->driver.cuLaunchKernelEx = count_early;
    kiln_template *tpl = test_open_template(kiln, KILN_TEMPLATE_DESC(.source = source));
    assert_ok(KILN_RUN(tpl, NULL, result, 0));
    assert_ok(KILN_RUN(tpl, NULL, result, 7));
    assert_int_equal(*(const int *)test_download(result, sizeof *result), 7);
    assert_int_equal(early_launches, 1);
}

TEST(where_copies_read_host_memory_in_place_a_write_still_takes_its_value_at_the_call)
{
    kiln_context *kiln = test_open_context(NULL);
    kiln_stream stream = test_stream();
    int *device = test_device_alloc(sizeof(int[3]));
    kiln->shares_host_memory = true;
    kiln->driver.cuStreamSynchronize = NULL;
    stream_occupy(stream);
    raw_enter();
    for (int i = 0; i < 3; i++)
        assert_ok(memory_write(kiln, stream, false, (CUdeviceptr)(device + i), (bytes){(char *)&i, sizeof i}));
    RAW(cuStreamSynchronize, stream);
    raw_leave();
    assert_memory_equal(test_download(device, sizeof(int[3])), ((int[]){0, 1, 2}), sizeof(int[3]));
}
