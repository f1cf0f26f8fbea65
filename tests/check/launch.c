/* Checked launches from C. tests/command/check.c has the tables of kernels. */
#include "support/kernel.h"

#include "check/launch/run.h"
#include "runtime/memory.h"
#include "support/raw_driver.h"
#include <pthread.h>

static const char kernels[] =
    "__global__ void copy(int *out, const int *in) { out[threadIdx.x] = in[threadIdx.x]; }\n"
    "struct View { int n; int *data; };\n"
    "__global__ void by_value(View view) { view.data[threadIdx.x] = view.n; }\n"
    "__global__ void by_address(const View *view) { view->data[threadIdx.x] = view->n; }\n"
    "__device__ int *target;\n"
    "__global__ void by_variable(int n) { target[threadIdx.x] = n; }\n"
    "struct Views { int *data[2]; };\n"
    "__global__ void by_index(const __grid_constant__ Views views) { views.data[threadIdx.x & 1][threadIdx.x] = 1; }\n"
    "__global__ void by_chain(View **const *outer, int at, long long shift) { (*outer)[at]->data[threadIdx.x + shift] "
    "= 1; }\n"
    "__global__ void by_choice(const __grid_constant__ Views views, long long i) { int *const *volatile all = "
    "views.data; *all[i] = 1; }\n"
    "__global__ void by_number(unsigned long long address) { ((int *)address)[threadIdx.x] = 1; }\n"
    "__global__ void range(int *begin, int *end) { while (end != begin) *--end = 1; }\n"
    "__global__ void halves(int *low, int *high) { low[threadIdx.x] = high[threadIdx.x] = 1; }\n"
    "__global__ void flip(int *out, const int *in, int width, int height) {\n"
    "    int x = threadIdx.x, y = threadIdx.y;\n"
    "    if (x < width && y < height) out[x * height + y] = in[y * width + x];\n"
    "}\n"
    "__global__ void odd(char *out) { out[2 * (blockIdx.x * blockDim.x + threadIdx.x)] = 1; }\n"
    "template <class T> __global__ void fill(T *out) { out[threadIdx.x] = 1; }\n"
    "struct Table { int values[100]; };\n"
    "__global__ void looks_up(int *out, const __grid_constant__ Table table, int i) { *out = table.values[i]; }\n";

typedef struct view {
    int n;
    int *data;
} view;

static kiln_kernel *kernel(const char *name)
{
    static kiln_module *module;
    if (!module)
        module = test_module(KILN_MODULE_DESC(.source = kernels, .check = KILN_ON));
    return test_kernel(module, name);
}

#define RUN(name, threads, ...) \
    KILN_LAUNCH(kernel(name), KILN_LAUNCH_DESC(.grid = {1}, .block = {threads}), __VA_ARGS__)

static int *ints(size_t count)
{
    return test_device_alloc(count * sizeof(int));
}

static kiln_array output(void *data, int64_t count)
{
    return (kiln_array){data, .is_output = true, .rank = 1, .shape = {count}};
}

/* Memory that Kiln knows nothing of. */
static void free_foreign(void *address)
{
    ENTER_TO_RELEASE(test_context());
    test_context()->driver.cuMemFree((CUdeviceptr)address);
}

static void *foreign(size_t size)
{
    ENTER_TO_RELEASE(test_context());
    CUdeviceptr address;
    assert_int_equal(test_context()->driver.cuMemAlloc(&address, size), CUDA_SUCCESS);
    assert_true(arena_defer(&test_arena, free_foreign, (void *)address));
    return (void *)address;
}

TEST(a_skipped_load_gives_zero_a_skipped_store_changes_nothing_and_the_context_survives)
{
    int *in = test_upload((int[]){1, 2, 3, 4}, sizeof(int[4])), *out = test_upload((int[]){9, 9, 9, 9}, sizeof(int[4]));
    assert_fails(RUN("copy", 4, KILN_ARRAY(out, 3), KILN_ARRAY(in, 2)), KILN_ERROR_OUT_OF_BOUNDS,
                 "source.cu:1: error: copy read element 2 of argument 2, which has 2 (block 0, thread 2; 1 more) "
                 "[out-of-bounds]");
    assert_contains(kiln_last_error(), "copy wrote element 3 of argument 1, which has 3 (block 0, thread 3)");
    assert_memory_equal(test_download(out, sizeof(int[4])), ((int[]){1, 2, 0, 9}), sizeof(int[4]));
    assert_ok(RUN("copy", 4, out, in));
    assert_memory_equal(test_download(out, sizeof(int[4])), ((int[]){1, 2, 3, 4}), sizeof(int[4]));
    assert_string_equal(test_logged(), "");
}

TEST(bounds_come_from_the_shape_or_else_the_allocation)
{
    int *pool = foreign(64 * sizeof(int)), *in = ints(64);
    assert_ok(RUN("copy", 64, pool, in));
    assert_fails(RUN("copy", 64, pool + 1, in), KILN_ERROR_OUT_OF_BOUNDS, "element 63 of argument 1, which has 63");
    assert_fails(RUN("copy", 17, KILN_ARRAY(pool + 8, 4, 4), in), KILN_ERROR_OUT_OF_BOUNDS,
                 "element 16 of argument 1, which has 16");
    assert_fails(RUN("copy", 1, KILN_ARRAY(pool + 8, 64), in), KILN_ERROR_BUFFER_TOO_SMALL,
                 "needs 256 bytes, and its allocation has 224");
    assert_fails(RUN("copy", 1, KILN_ARRAY(pool, 0), in), KILN_ERROR_OUT_OF_BOUNDS, "which has 0");
}

TEST(a_block_of_the_drivers_pool_has_its_own_bounds)
{
    ENTER_TO_RELEASE(test_context());
    ARENA(scratch);
    CUdeviceptr blocks[2];
    for (size_t i = 0; i < COUNT(blocks); i++)
        assert_ok(scratch_alloc(&blocks[i], &scratch, test_context(), NULL, 128 * sizeof(int)));
    assert_ok(RUN("copy", 128, blocks[0], blocks[1]));
    assert_fails(RUN("copy", 129, blocks[0], ints(129)), KILN_ERROR_OUT_OF_BOUNDS,
                 "element 128 of argument 1, which has 128");
}

TEST(host_and_freed_memory_is_not_device_memory)
{
    int on_stack[4] = {0}, *on_heap = test_alloc(4, sizeof(int)), *live = ints(4), *freed = ints(4);
    assert_fails(RUN("copy", 4, live, on_stack), KILN_ERROR_NOT_DEVICE_MEMORY, "argument 2 of copy");
    assert_contains(kiln_last_error(), "which is host memory");
    assert_fails(RUN("copy", 4, KILN_ARRAY(on_heap, 4), live), KILN_ERROR_NOT_DEVICE_MEMORY, "argument 1 of copy");
    assert_fails(RUN("copy", 4, KILN_ARRAY(NULL, 4), live), KILN_ERROR_NOT_DEVICE_MEMORY, "is NULL");
    assert_fails(RUN("by_value", 4, ((view){1, on_stack})), KILN_ERROR_NOT_DEVICE_MEMORY,
                 "the pointer at byte 8 of argument 1, which is host memory");
    assert_fails(RUN("by_address", 4, test_upload(&(view){1, on_heap}, sizeof(view))), KILN_ERROR_NOT_DEVICE_MEMORY,
                 "which is host memory");
    assert_ok(kiln_memory_free(test_context(), freed));
    assert_fails(RUN("copy", 4, live, freed), KILN_ERROR_NOT_DEVICE_MEMORY, "may have been freed");
}

TEST(pointers_in_structs_memory_and_variables_are_legal_and_bounded)
{
    kiln_module *module = test_module(KILN_MODULE_DESC(.source = kernels, .check = KILN_ON));
    int *const buffers[] = {ints(10), foreign(10 * sizeof(int))};
    for (size_t i = 0; i < COUNT(buffers); i++) {
        view given = {7, buffers[i]};
        struct {
            int *data[2];
        } pair = {{buffers[i], buffers[i]}};
        void *uploaded = test_upload(&given, sizeof given);
        assert_ok(kiln_module_write(module, NULL, "target", &buffers[i], sizeof(int *)));
        for (int threads = 10; threads <= 11; threads++) {
            kiln_status expected = threads == 10 ? KILN_OK : KILN_ERROR_OUT_OF_BOUNDS;
            assert_int_equal(RUN("by_value", threads, given), expected);
            assert_int_equal(RUN("by_address", threads, uploaded), expected);
            assert_int_equal(RUN("by_index", threads, pair), expected);
            assert_int_equal(RUN("by_number", threads, (uint64_t)buffers[i]), expected);
            assert_int_equal(
                KILN_LAUNCH(test_kernel(module, "by_variable"), KILN_LAUNCH_DESC(.grid = {1}, .block = {threads}), 1),
                expected);
        }
    }
}

/* Pairs of small integers look like pointers, and there are more of them than a search asks the driver about. */
TEST(a_pointer_is_found_however_much_memory_hides_it)
{
    enum { WORDS = 34 << 17, NUMBERS = 200000 };
    for (int numbers = 0; numbers <= NUMBERS; numbers += NUMBERS) {
        uint64_t *words = test_alloc(WORDS, sizeof *words);
        for (int i = 0; i < numbers; i++)
            words[WORDS - 3 - i] = (uint64_t)(i + 1) << 32 | 7;
        view *inner = test_upload(&(view){7, numbers ? ints(10) : foreign(10 * sizeof(int))}, sizeof(view));
        words[WORDS - 1] = (uintptr_t)inner;
        void *large = test_upload(words, WORDS * sizeof *words), *outer = test_upload(&large, sizeof large);
        assert_ok(RUN("by_chain", 10, outer, WORDS - 1, 0LL));
        assert_fails(RUN("by_chain", 11, outer, WORDS - 1, 0LL), KILN_ERROR_OUT_OF_BOUNDS, "by_chain wrote");
        assert_fails(RUN("by_chain", 1, outer, WORDS - 1, 1LL << 38), KILN_ERROR_OUT_OF_BOUNDS, "by_chain wrote");
    }
    assert_string_equal(test_logged(), "");
}

TEST(a_number_that_points_into_the_last_shadow_does_not_make_that_the_kernels)
{
    void *large = test_device_alloc(5 << 20);
    assert_ok(RUN("odd", 1, large));
    CUdeviceptr shadow;
    assert_ok(check_find_kept(&shadow, test_context()));
    assert_true(shadow != 0);
    assert_fails(RUN("by_address", 1, test_upload(&(view){7, (int *)shadow}, sizeof(view))), KILN_ERROR_OUT_OF_BOUNDS,
                 "which no argument leads to");
}

TEST(the_quick_check_says_once_what_it_does_not_search)
{
    kiln_kernel *kernel =
        test_kernel(test_module(KILN_MODULE_DESC(.source = kernels, .check = KILN_BOUNDS_ONLY)), "by_address");
    view *large = test_device_alloc(17 << 20);
    assert_ok(kiln_memory_copy(test_context(), NULL, large, &(view){7, foreign(10 * sizeof(int))}, sizeof(view)));
    assert_ok(KILN_LAUNCH(kernel, KILN_LAUNCH_DESC(.grid = {1}, .block = {10}), large));
    assert_contains(test_logged(), "too large for the quick check to search");
    assert_ok(KILN_LAUNCH(kernel, KILN_LAUNCH_DESC(.grid = {1}, .block = {10}), large));
    assert_string_equal(test_logged(), "");
    assert_ok(kiln_memory_free(test_context(), large));
}

TEST(an_index_into_an_argument_that_is_passed_by_value_stays_inside_it)
{
    struct {
        int values[100];
    } table = {{[99] = 7}};
    int out;
    assert_ok(RUN("looks_up", 1, KILN_OUT(&out, 1), table, 99));
    assert_int_equal(out, 7);
    assert_fails(RUN("looks_up", 1, KILN_OUT(&out, 1), table, 100), KILN_ERROR_OUT_OF_BOUNDS,
                 "read 4-byte element 100 of argument 2, which has 100");
    assert_fails(RUN("looks_up", 1, KILN_OUT(&out, 1), table, -1), KILN_ERROR_OUT_OF_BOUNDS,
                 "element -1 of argument 2");
}

TEST(an_address_among_the_parameters_is_tested_too)
{
    struct {
        int *data[2];
    } pair = {{ints(4), ints(4)}};
    assert_ok(RUN("by_choice", 1, pair, 1LL));
    assert_fails(RUN("by_choice", 1, pair, 3LL), KILN_ERROR_OUT_OF_BOUNDS, "by_choice read");
    assert_fails(RUN("by_choice", 1, pair, 1LL << 36), KILN_ERROR_OUT_OF_BOUNDS, "by_choice read");
    assert_string_equal(test_logged(), "");
}

TEST(a_pointer_may_mark_an_end)
{
    int *buffers[] = {ints(128), ints(128), ints(5)};
    assert_ok(RUN("range", 1, buffers[0], buffers[0] + 128));
    assert_ok(RUN("range", 1, buffers[2], buffers[2] + 5));
}

TEST(a_write_counts_whichever_argument_it_came_through)
{
    int *both = ints(8);
    assert_ok(RUN("halves", 4, output(both, 8), both + 4));
    assert_ok(RUN("halves", 4, output(both, 4), output(both + 4, 4)));
    assert_ok(RUN("halves", 4, both + 4, output(both + 2, 6)));
    assert_fails(RUN("halves", 3, output(both, 8), both + 4), KILN_ERROR_UNWRITTEN_OUTPUT,
                 "2 of the 8 elements of argument 1 unwritten: 3, 7");
}

TEST(swapped_width_and_height_are_caught)
{
    int in[3][5] = {{0}}, out[5][3];
    const kiln_launch_desc *launch = KILN_LAUNCH_DESC(.grid = {1}, .block = {5, 3});
    assert_ok(KILN_LAUNCH(kernel("flip"), launch, KILN_OUT(*out, 5, 3), KILN_IN(*in, 3, 5), 5, 3));
    assert_fails(KILN_LAUNCH(kernel("flip"), launch, KILN_OUT(*out, 5, 3), KILN_IN(*in, 3, 5), 3, 5),
                 KILN_ERROR_UNWRITTEN_OUTPUT, "6 of the 15");

    kiln_template *flip;
    assert_ok(kiln_template_create(&flip, test_context(),
                                   KILN_TEMPLATE_DESC(.path = test_source_path("tests/cases/launches/flip.cu"))));
    uint16_t *matrix = test_device_alloc(sizeof(uint16_t[47][26])),
             *result = test_device_alloc(sizeof(uint16_t[26][47]));
    assert_ok(KILN_RUN(flip, NULL, result, KILN_ARRAY(matrix, 47, 26), 47, 26));
    assert_fails(KILN_RUN(flip, NULL, result, KILN_ARRAY(matrix, 47, 26), 26, 47), KILN_ERROR_SHAPE_MISMATCH, "47");
    kiln_template_destroy(flip);
}

TEST(an_instance_compiled_at_look_up_is_checked)
{
    assert_fails(RUN("fill<double>", 3, test_device_alloc(16)), KILN_ERROR_OUT_OF_BOUNDS,
                 "source.cu:19: error: fill<double> wrote element 2");
}

TEST(ptx_is_checked_with_a_compiler_or_with_none)
{
    const char *ptx =
        kiln_module_get_info(
            test_module(
                KILN_MODULE_DESC(.source = "extern \"C\" __global__ void ones(int *out) { out[threadIdx.x] = 1; }")))
            ->ptx;
    const char *const compilers[] = {NULL, "none"};
    for (size_t i = 0; i < COUNT(compilers); i++) {
        kiln_context *context;
        kiln_module *module;
        assert_ok(kiln_context_create(&context, KILN_CONTEXT_DESC(.nvrtc = compilers[i], .check = KILN_ON)));
        assert_ok(kiln_module_create(&module, context, KILN_MODULE_DESC(.image = ptx, .name = "ones.ptx")));
        int *out = ints(4);
        assert_ok(KILN_LAUNCH(test_kernel(module, "ones"), KILN_LAUNCH_DESC(.grid = {1}, .block = {4}), out));
        assert_fails(KILN_LAUNCH(test_kernel(module, "ones"), KILN_LAUNCH_DESC(.grid = {1}, .block = {5}), out),
                     KILN_ERROR_OUT_OF_BOUNDS, "element 4 of argument 1, which has 4");
        assert_contains(kiln_last_error(), "ones.ptx:");
        kiln_module_destroy(module);
        kiln_context_destroy(context);
    }
}

static void keep_finding(void *user, const kiln_finding *finding)
{
    builder_format(
        user, "%s %s %d `%s` %s:%d access %d element %lld of %lld x %zu, count %lld, thread %lld, %zu ranges\n",
        kiln_status_id(finding->status), finding->kernel, finding->argument, finding->name, finding->file,
        finding->line, finding->access, (long long)finding->element, (long long)finding->length, finding->element_size,
        (long long)finding->count, (long long)finding->thread.x, finding->range_count);
}

TEST(findings_come_back_as_data)
{
    builder heard = {.arena = &test_arena};
    kiln_context *context;
    kiln_module *module;
    assert_ok(kiln_context_create(
        &context, KILN_CONTEXT_DESC(.check = KILN_ON, .on_finding = keep_finding, .finding_user = &heard)));
    assert_ok(kiln_module_create(&module, context, KILN_MODULE_DESC(.source = kernels)));
    assert_fails(KILN_LAUNCH(test_kernel(module, "copy"), KILN_LAUNCH_DESC(.grid = {1}, .block = {8}),
                             output(ints(10), 10), ints(5)),
                 KILN_ERROR_OUT_OF_BOUNDS, "[unwritten-output]");
    assert_fails(KILN_LAUNCH(test_kernel(module, "odd"), KILN_LAUNCH_DESC(.threads = {2048}),
                             output((char *)ints(1025) + 3, 4096)),
                 KILN_ERROR_UNWRITTEN_OUTPUT, "and 2042 more runs");
    bytes text;
    assert_ok(builder_finish(&heard, &text));
    assert_string_equal(
        text.data,
        "out-of-bounds copy 2 `in` source.cu:1 access 1 element 5 of 5 x 4, count 3, thread 5, 0 ranges\n"
        "unwritten-output copy 1 `out` :0 access 0 element 8 of 10 x 4, count 2, thread 0, 1 ranges\n"
        "unwritten-output odd 1 `out` :0 access 0 element 1 of 4096 x 1, count 2048, thread 0, 1024 ranges\n");
    kiln_module_destroy(module);
    kiln_context_destroy(context);
}

typedef struct rival {
    pthread_t thread;
    kiln_kernel *kernel;
    kiln_stream stream;
    int *buffer, length, agreed;
} rival;

static void *launch_often(void *argument)
{
    rival *own = argument;
    for (int i = 0; i < 20; i++)
        own->agreed += KILN_LAUNCH(own->kernel, KILN_LAUNCH_DESC(.grid = {1}, .block = {8}, .stream = own->stream),
                                   output(own->buffer, own->length),
                                   own->buffer) == (own->length < 8   ? KILN_ERROR_OUT_OF_BOUNDS
                                                    : own->length > 8 ? KILN_ERROR_UNWRITTEN_OUTPUT
                                                                      : KILN_OK);
    return NULL;
}

TEST(threads_each_get_their_own_findings)
{
    rival rivals[3];
    for (int i = 0; i < 3; i++) {
        rivals[i] = (rival){.kernel = kernel("copy"), .buffer = ints(9), .length = 7 + i};
        assert_ok(kiln_stream_create(&rivals[i].stream, test_context()));
        assert_int_equal(pthread_create(&rivals[i].thread, NULL, launch_often, &rivals[i]), 0);
    }
    for (int i = 0; i < 3; i++) {
        pthread_join(rivals[i].thread, NULL);
        kiln_stream_destroy(test_context(), rivals[i].stream);
        assert_int_equal(rivals[i].agreed, 20);
    }
}

TEST(a_captured_launch_runs_unchecked_and_says_so_once)
{
    test_need_gpu();
    ENTER_TO_RELEASE(test_context());
    int *in = test_upload((int[]){1, 2, 3, 4}, sizeof(int[4])), *out = ints(4);
    kiln_kernel *copy = kernel("copy");
    kiln_stream stream;
    void *graph, *executable;
    assert_ok(kiln_stream_create(&stream, test_context()));
    RAW(cuStreamBeginCapture_v2, stream, 0);
    for (int i = 0; i < 2; i++) {
        assert_ok(KILN_LAUNCH(copy, KILN_LAUNCH_DESC(.grid = {1}, .block = {4}, .stream = stream), out, in));
        assert_int_equal(strstr(test_logged(), "a graph is capturing it") != NULL, i == 0);
    }
    RAW(cuStreamEndCapture, stream, &graph);
    RAW(cuGraphInstantiateWithFlags, &executable, graph, 0ull);
    RAW(cuGraphLaunch, executable, stream);
    assert_ok(kiln_stream_wait(test_context(), stream));
    assert_memory_equal(test_download(out, sizeof(int[4])), ((int[]){1, 2, 3, 4}), sizeof(int[4]));
    RAW(cuGraphExecDestroy, executable);
    RAW(cuGraphDestroy, graph);
    kiln_stream_destroy(test_context(), stream);
}

TEST(pinned_and_managed_memory_is_legal_and_bounded)
{
    test_need_gpu();
    ENTER_TO_RELEASE(test_context());
    int *pinned, *managed;
    RAW(cuMemAllocHost_v2, &pinned, sizeof(int[10]));
    RAW(cuMemAllocManaged, &managed, sizeof(int[10]), 1u);
    assert_ok(RUN("copy", 10, output(pinned, 10), managed));
    assert_ok(RUN("by_address", 10, test_upload(&(view){7, pinned}, sizeof(view))));
    assert_int_equal(pinned[9], 7);
    assert_fails(RUN("copy", 11, managed, pinned), KILN_ERROR_OUT_OF_BOUNDS, "element 10 of argument 2");
    assert_contains(kiln_last_error(), "element 10 of argument 1");
    RAW(cuMemFreeHost, pinned);
    RAW(cuMemFree_v2, managed);
}

/* PyTorch's expandable segments are such ranges. */
TEST(of_a_reserved_range_only_what_is_mapped_counts)
{
    enum { READ_AND_WRITE = 3 };
    const size_t page = 2 << 20, none = 0;
    test_need_gpu();
    ENTER_TO_RELEASE(test_context());
    const int device = kiln_context_get_device(test_context())->ordinal;
    const int properties[8] = {CU_MEM_ALLOCATION_TYPE_PINNED, 0, CU_MEM_LOCATION_TYPE_DEVICE, device};
    char *range;
    uint64_t pages[2];
    RAW(cuMemAddressReserve, &range, 8 * page, none, none, none);
    for (size_t i = 0; i < COUNT(pages); i++) {
        RAW(cuMemCreate, &pages[i], page, properties, none);
        RAW(cuMemMap, range + i * page, page, none, pages[i], none);
    }
    RAW(cuMemSetAccess, range, 2 * page, (int[]){CU_MEM_LOCATION_TYPE_DEVICE, device, READ_AND_WRITE}, (size_t)1);
    assert_fails(RUN("fill<int>", 3, (int *)(range + 2 * page) - 2), KILN_ERROR_OUT_OF_BOUNDS,
                 "element 2 of argument 1, which has 2");
    assert_ok(RUN("fill<int>", 3, (int *)(range + page) - 2));
    view *at_the_end = test_upload(&(view){7, (int *)(range + 2 * page) - 2}, sizeof(view));
    assert_ok(RUN("by_address", 2, at_the_end));
    assert_fails(RUN("by_address", 3, at_the_end), KILN_ERROR_OUT_OF_BOUNDS, "by_address wrote");
    assert_string_equal(test_logged(), "");
    for (size_t i = 0; i < COUNT(pages); i++) {
        RAW(cuMemUnmap, range + i * page, page);
        RAW(cuMemRelease, pages[i]);
    }
    RAW(cuMemAddressFree, range, 8 * page);
}

/* The stray read is harmless, so only a checked launch minds it. */
TEST(the_tuner_times_kernels_as_written_and_the_call_is_then_checked)
{
    const char *text = "#pragma kiln kernel shift(out out[n], in in[n], n)\n"
                       "#pragma kiln tune BLOCK = 32, 64\n"
                       "#pragma kiln block BLOCK\n"
                       "#pragma kiln grid 1\n"
                       "__global__ void shift(int *out, const int *in, int n) {\n"
                       "    if (threadIdx.x < n) out[threadIdx.x] = 1 + ((volatile int *)in)[threadIdx.x + 1] * 0;\n"
                       "}\n";
    kiln_template *shift;
    kiln_tune_result *result;
    assert_ok(kiln_template_create(&shift, test_context(), KILN_TEMPLATE_DESC(.source = text, .check = KILN_ON)));
    assert_fails(KILN_TUNE(&result, shift, NULL, NULL, ints(8), ints(9), 8), KILN_ERROR_OUT_OF_BOUNDS,
                 "element 8 of argument 2");
    assert_int_equal(result->candidate_count, 2);
    assert_non_null(result->best);
    kiln_tune_result_free(result);
    kiln_template_destroy(shift);
}

/* Forms that NVRTC does not write: narrow shared addresses, a named base, a predicated store and a shifted base. */
TEST(hand_written_ptx_is_checked_by_its_own_lines)
{
    const char *ptx = ".version 7.0\n.target sm_70\n.address_size 64\n"
                      ".global .align 4 .b32 pair[2];\n"
                      ".visible .entry by_hand(.param .u64 out, .param .u32 past) {\n"
                      "    .reg .pred %p; .reg .b32 %r<4>; .reg .b64 %d;\n"
                      "    .shared .align 4 .b8 tile[16];\n"
                      "    ld.param.u64 %d, [out]; ld.param.u32 %r0, [past];\n"
                      "    mov.u32 %r1, tile; mad.lo.u32 %r1, %r0, 4, %r1;\n"
                      "    st.shared.u32 [%r1+12], %r0;\n"
                      "    setp.ne.u32 %p, %r0, 0; mov.u32 %r2, 5;\n"
                      "    @%p ld.global.u32 %r2, [pair+8];\n"
                      "    @!%p st.u32 [%d+-4], %r2;\n"
                      "    ret;\n"
                      "}\n";
    kiln_kernel *by_hand =
        test_kernel(test_module(KILN_MODULE_DESC(.image = ptx, .name = "hand.ptx", .check = KILN_ON)), "by_hand");
    const kiln_launch_desc *once = KILN_LAUNCH_DESC(.grid = {1}, .block = {1});
    int *out = ints(2);
    assert_ok(KILN_LAUNCH(by_hand, once, out + 1, 0));
    assert_int_equal(*(int *)test_download(out, sizeof(int)), 5);
    assert_fails(KILN_LAUNCH(by_hand, once, KILN_ARRAY(out + 1, 1), 0), KILN_ERROR_OUT_OF_BOUNDS,
                 "hand.ptx:13: error: by_hand wrote 4-byte element -1");
    assert_fails(KILN_LAUNCH(by_hand, once, out, 1), KILN_ERROR_OUT_OF_BOUNDS,
                 "hand.ptx:10: error: by_hand wrote 4-byte element 4 of __shared__ `tile`");
    assert_contains(kiln_last_error(), "hand.ptx:12: error: by_hand read 4-byte element 2 of __device__ `pair`");
    assert_string_equal(test_logged(), "");
}

TEST(a_module_that_cannot_be_guarded_runs_and_says_so_once)
{
    const char *guarded = kiln_module_get_info(test_module(KILN_MODULE_DESC(.source = kernels, .check = KILN_ON)))->ptx;
    kiln_kernel *copy = test_kernel(test_module(KILN_MODULE_DESC(.image = guarded, .check = KILN_ON)), "copy");
    int *in = test_upload(&(int){7}, sizeof(int)), *out = ints(1);
    for (int i = 0; i < 2; i++) {
        assert_ok(KILN_LAUNCH(copy, KILN_LAUNCH_DESC(.grid = {1}, .block = {1}), out, in));
        assert_int_equal(strstr(test_logged(), "copy runs unchecked") != NULL, i == 0);
    }
    assert_int_equal(*(int *)test_download(out, sizeof(int)), 7);
}
