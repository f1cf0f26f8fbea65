/* The call path, through the public API. */
#include "support/raw_driver.h"
#include "support/variants.h"

#include "base/file.h"
#include <pthread.h>

static void destroy_template(void *tpl)
{
    kiln_template_destroy(tpl);
}

static void destroy_context(void *context)
{
    kiln_context_destroy(context);
}

static kiln_context *context_with(const kiln_context_desc *desc)
{
    kiln_context *context;
    assert_ok(kiln_context_create(&context, desc));
    assert_true(arena_defer(&test_arena, destroy_context, context));
    return context;
}

static kiln_template *template_in(kiln_context *context, const kiln_template_desc *desc)
{
    kiln_template *tpl;
    assert_ok(kiln_template_create(&tpl, context, desc));
    assert_true(arena_defer(&test_arena, destroy_template, tpl));
    return tpl;
}
#define TEMPLATE(...) template_in(test_context(), KILN_TEMPLATE_DESC(__VA_ARGS__))

static int *counting(size_t count)
{
    int *values = test_alloc(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (int)i;
    return test_upload(values, count * sizeof *values);
}

static int first_of(const int *device)
{
    return *(int *)test_download(device, sizeof *device);
}

static const char flip[] = "#pragma kiln kernel flip(out result[cols][rows], in matrix[rows][cols], rows, cols)\n"
                           "#pragma kiln param T = int\n"
                           "#pragma kiln tune TILE = 8, 4\n"
                           "#pragma kiln require TILE == 8 || rows > 2\n"
                           "#pragma kiln block TILE, TILE\n"
                           "#pragma kiln grid ceil_div(cols, TILE), ceil_div(rows, TILE)\n"
                           "__global__ void flip(T *result, const T *matrix, int rows, int cols) {\n"
                           "    int c = blockIdx.x * TILE + threadIdx.x, r = blockIdx.y * TILE + threadIdx.y;\n"
                           "    if (r < rows && c < cols) result[c * rows + r] = matrix[r * cols + c];\n"
                           "}\n";

static void assert_flips(kiln_template *tpl)
{
    int matrix[2][3] = {{1, 2, 3}, {4, 5, 6}}, result[3][2] = {0};
    assert_ok(KILN_RUN(tpl, NULL, KILN_OUT(&result[0][0], 3, 2), KILN_IN(&matrix[0][0], 2, 3)));
    assert_memory_equal(result, ((int[]){1, 4, 2, 5, 3, 6}), sizeof result);
}

TEST(arguments_come_in_order_or_by_name_on_the_device_or_the_host)
{
    kiln_template *tpl = TEMPLATE(.source = flip);
    assert_flips(tpl);
    int *matrix = counting(6), *result = test_device_alloc(24);
    assert_ok(KILN_RUN(tpl, NULL, (CUdeviceptr)result, matrix, (char)3, 2.0));
    assert_memory_equal(test_download(result, 24), ((int[]){0, 2, 4, 1, 3, 5}), 24);
    assert_ok(KILN_RUN(tpl, NULL, KILN_NAMED("matrix", KILN_ARRAY(matrix, 2, 3)), KILN_NAMED("result", result)));
    assert_memory_equal(test_download(result, 24), ((int[]){0, 3, 1, 4, 2, 5}), 24);
}

TEST(a_call_like_a_good_one_is_still_checked)
{
    kiln_template *tpl = TEMPLATE(.source = flip);
    int *matrix = counting(24), *result = test_device_alloc(48), host[12] = {0};
    assert_ok(KILN_RUN(tpl, NULL, result, KILN_ARRAY(matrix, 3, 4), 3, 4));
    assert_fails(KILN_RUN(tpl, NULL, result, KILN_ARRAY(matrix, 3, 4), 4, 3), KILN_ERROR_SHAPE_MISMATCH, "swapped");
    assert_fails(KILN_RUN(tpl, NULL, matrix + 11, KILN_ARRAY(matrix, 3, 4), 3, 4), KILN_ERROR_OVERLAP,
                 "flip writes `result`, which overlaps `matrix`");
    assert_ok(KILN_RUN(tpl, NULL, matrix + 12, KILN_ARRAY(matrix, 3, 4), 3, 4));
    assert_fails(KILN_RUN(tpl, NULL, result + 1, KILN_ARRAY(matrix, 3, 4), 3, 4), KILN_ERROR_BUFFER_TOO_SMALL,
                 "argument 1 (`result`) of flip needs 48 bytes, and its buffer has 44");
    assert_fails(KILN_RUN(tpl, NULL, (int *)NULL, KILN_ARRAY(matrix, 3, 4), 3, 4), KILN_ERROR_INVALID_ARGUMENT, "NULL");
    assert_fails(KILN_RUN(tpl, NULL, (float *)result, KILN_ARRAY(matrix, 3, 4), 3, 4), KILN_ERROR_ARGUMENT_TYPE,
                 "holds float, and T is int. Define T=float");
    assert_fails(KILN_RUN(tpl, NULL, KILN_IN(host, 4, 3), KILN_OUT(host, 3, 4)), KILN_ERROR_ARGUMENT_TYPE,
                 "is an output, and was given as an input");
    struct {
        char rgb[3];
    } pixels[12] = {0};
    assert_fails(KILN_RUN(tpl, NULL, KILN_INOUT(host, 4, 3), KILN_IN(pixels, 3, 4)), KILN_ERROR_ARGUMENT_TYPE,
                 "has elements of 3 bytes, and the kernel's have 4");
    assert_fails(KILN_RUN(tpl, NULL, result, matrix, 1, 1ll << 62), KILN_ERROR_SHAPE_MISMATCH, "overflows");
    assert_fails(KILN_RUN(tpl, NULL, result, matrix, 1 << 20, 1), KILN_ERROR_GRID_TOO_LARGE, "source.cu:1:21: error");
}

TEST(an_inout_buffer_on_the_host_must_go_both_ways)
{
    kiln_template *tpl =
        TEMPLATE(.source = "#pragma kiln kernel bump(inout z[1])\n__global__ void bump(int *z) { *z += 1; }");
    int z = 5;
    assert_ok(KILN_RUN(tpl, NULL, KILN_INOUT(&z, 1)));
    assert_fails(KILN_RUN(tpl, NULL, KILN_IN(&z, 1)), KILN_ERROR_ARGUMENT_TYPE, "(`z`) of bump is `inout`");
    assert_fails(KILN_RUN(tpl, NULL, KILN_OUT(&z, 1)), KILN_ERROR_ARGUMENT_TYPE, "would lose its values");
    assert_int_equal(z, 6);
}

TEST(an_empty_call_compiles_and_launches_nothing)
{
    kiln_template *tpl = TEMPLATE(.source = "#pragma kiln kernel k(out y[n], n)\n#pragma kiln block n\nno C++ at all");
    assert_ok(KILN_RUN(tpl, NULL, NULL, 0));
    assert_fails(KILN_RUN(tpl, NULL, counting(1), 1), KILN_ERROR_COMPILE, "source.cu:3");
}

TEST(line_ends_and_a_byte_order_mark_change_nothing)
{
    const char *text = "\xEF\xBB\xBF";
    for (const char *at = flip; *at; at++)
        text = test_format(*at == '\n' ? "%s\r%c" : "%s%c", text, *at);
    const char *path = test_write(test_folder(), "flip.cu", text);
    bool has_contract = false;
    assert_ok(kiln_file_has_contract(&has_contract, path));
    assert_true(has_contract);
    for (int is_image = 0; is_image < 2; is_image++) {
        const char *wide = test_format("%s/wide.%s", test_folder(), is_image ? "cubin" : "cu");
        assert_ok(file_append(wide, (bytes){"\xFF\xFE#\0p\0", 6}));
        assert_int_equal(kiln_file_has_contract(&has_contract, wide), is_image ? KILN_OK : KILN_ERROR_BAD_FORMAT);
    }
    assert_flips(TEMPLATE(.source = flip));
    uint64_t compiled = kiln_context_count(test_context(), KILN_ORIGIN_MISS);
    assert_flips(TEMPLATE(.path = path));
    assert_flips(TEMPLATE(.source = text));
    assert_int_equal(kiln_context_count(test_context(), KILN_ORIGIN_MISS), compiled);
}

TEST(a_separate_contract_tunes_an_unedited_source)
{
    const char *source = "#define WIDTH 16\n__global__ void width(int *y) { *y = WIDTH; }";
    const char *lines = "\xEF\xBB\xBFkernel width(\\\r\nout y[1])\r\n#pragma kiln tune WIDTH = 5, 6 // why\r\n";
    int y = 0;
    assert_ok(KILN_RUN(TEMPLATE(.source = source, .contract = lines), NULL, KILN_OUT(&y, 1)));
    assert_int_equal(y, 5);
    const char *path = test_write(test_folder(), "width.kiln", lines);
    assert_ok(KILN_RUN(TEMPLATE(.source = source, .contract_path = path, .defines = KILN_LIST("WIDTH=7")), NULL,
                       KILN_OUT(&y, 1)));
    assert_int_equal(y, 7);
    assert_string_equal(test_logged(), "");
}

TEST(a_wrong_descriptor_is_refused)
{
    kiln_template *tpl;
#define CREATE(...) kiln_template_create(&tpl, test_context(), KILN_TEMPLATE_DESC(__VA_ARGS__))
    assert_fails(CREATE(.source = flip, .builtin = "iota"), KILN_ERROR_INVALID_ARGUMENT, "exactly one");
    assert_fails(CREATE(.builtin = "flip"), KILN_ERROR_INVALID_ARGUMENT, "They are all_pairs, findmin, iota");
    assert_fails(CREATE(.source = "", .contract = "", .contract_path = ""), KILN_ERROR_INVALID_ARGUMENT, "both");
    assert_fails(CREATE(.source = "", .contract_path = "absent.kiln"), KILN_ERROR_FILE, "absent.kiln");
    assert_fails(CREATE(.source = flip, .defines = KILN_LIST("TIEL=4")), KILN_ERROR_UNKNOWN_PARAMETER, "`TILE`?");
    assert_fails(CREATE(.source = flip, .tune_seconds = -1), KILN_ERROR_INVALID_ARGUMENT, "budget");
    assert_null(tpl);
}

static kiln_status prepare_with(const char *contract)
{
    const char *source = "__constant__ int taps[2];\n"
                         "__global__ void k(int *y, const int *x, int width, int height)\n"
                         "{ y[blockIdx.x * width + threadIdx.x] = x[height] + taps[1]; }";
    return kiln_template_prepare(NULL, TEMPLATE(.source = source, .contract = contract), NULL, 0);
}

TEST(a_contract_that_contradicts_its_kernel_is_told_where)
{
    assert_fails(prepare_with("kernel kk()"), KILN_ERROR_UNKNOWN_KERNEL, "contract:1:8: error");
    assert_fails(prepare_with("kernel k(out y[1])"), KILN_ERROR_BAD_CONTRACT,
                 "k has 4 parameters, and this line lists 1");
    assert_fails(prepare_with("kernel k(y, in x[1], w, h)"), KILN_ERROR_BAD_CONTRACT, "1:10: error: parameter 1 of k");
    assert_fails(prepare_with("kernel k(in x[1], out y[1], w, h)"), KILN_ERROR_BAD_CONTRACT, "points to const");
    assert_fails(prepare_with("kernel k(out y[1], in x[1], in w[1], h)"), KILN_ERROR_BAD_CONTRACT, "is no pointer");
    test_logged();
    assert_fails(prepare_with("kernel k(out y[1], in x[1], w, h)\nblock 1\ngrid 1\nconstant tap[2]"),
                 KILN_ERROR_UNKNOWN_VARIABLE,
                 "4:10: error: the source has no __constant__ or __device__ variable `tap`");
    assert_string_equal(test_logged(), "");
    assert_ok(prepare_with("kernel k(out y[1], in x[1], height, width)\nblock 1\ngrid 1"));
    assert_contains(test_logged(), "1:29: warning: this line has `height` before `width`");
    assert_ok(prepare_with("kernel k(out y[1], in x[1], w, h)\nblock 1"));
    assert_contains(test_logged(), "k has no `grid` line");
    assert_ok(prepare_with("kernel k(out y[1], in x[1], w, h)\nblock 1\ngrid 1 / 2"));
    assert_contains(test_logged(), "k leaves `y` unwritten");
}

static const char sum[] = "#pragma kiln kernel add(zeroed scratch partial[slots], in x[n], n, slots, gain = 1)\n"
                          "#pragma kiln constant offset[2]\n"
                          "#pragma kiln param SHORT = 0\n"
                          "#pragma kiln value slots = 4\n"
                          "#pragma kiln block 32\n"
                          "#pragma kiln grid ceil_div(n, 32)\n"
                          "#pragma kiln then finish(out total[1], in partial[slots - SHORT], slots)\n"
                          "#pragma kiln then copy(optional out twin[1], in total)\n"
                          "#pragma kiln skip !given(twin)\n"
                          "typedef int number;\n"
                          "__constant__ number offset[2];\n"
                          "__global__ void add(long long *partial, const number *x, int n, int slots, short gain) {\n"
                          "    int i = blockIdx.x * 32 + threadIdx.x;\n"
                          "    if (i < n) atomicAdd((unsigned long long *)&partial[i % slots], gain * x[i]);\n"
                          "}\n"
                          "__global__ void finish(int *total, const long long *partial, int slots) {\n"
                          "    int s = offset[1];\n"
                          "    for (int i = 0; i < slots; i++) s += partial[i];\n"
                          "    *total = s;\n"
                          "}\n"
                          "__global__ void copy(int *twin, const int *total) { *twin = *total; }\n";

static kiln_status run_sum(kiln_template *tpl, kiln_stream stream, int *total, const int *x, int n)
{
    return kiln_template_run(tpl, stream, (kiln_arg[]){KILN_ARG(KILN_ARRAY(x, n)), KILN_NAMED("total", total)}, 2);
}

static kiln_template *sum_with_offset(int offset)
{
    kiln_template *tpl = TEMPLATE(.source = sum);
    assert_ok(kiln_template_set_constant(tpl, "offset", (int[]){0, offset}, 8));
    return tpl;
}

TEST(passes_share_scratch_that_is_cleared_for_each_call)
{
    kiln_template *tpl = sum_with_offset(0);
    int *x = counting(100), *total = counting(1), *twin = counting(1);
    for (int gain = 1; gain < 4; gain++) {
        assert_ok(KILN_RUN(tpl, NULL, x, 100, gain, total, gain == 2 ? twin : NULL));
        assert_int_equal(first_of(total), 4950 * gain);
    }
    assert_int_equal(first_of(twin), 9900);
    assert_fails(KILN_RUN(tpl, NULL, x, 100, 70000, total, (int *)NULL), KILN_ERROR_ARGUMENT_TYPE, "does not fit");
    assert_ok(run_sum(tpl, NULL, total, NULL, 0));
    assert_int_equal(first_of(total), 0);
    assert_string_equal(test_logged(), "");
}

TEST(a_constant_must_be_set_whole_and_reaches_later_calls)
{
    kiln_template *tpl = TEMPLATE(.source = sum);
    int *x = counting(3), *total = counting(1);
    assert_fails(run_sum(tpl, NULL, total, x, 3), KILN_ERROR_ARGUMENT_COUNT, "the constant `offset`");
    assert_fails(kiln_template_set_constant(tpl, "ofset", x, 8), KILN_ERROR_UNKNOWN_VARIABLE, "`offset`?");
    assert_ok(kiln_template_set_constant(tpl, "offset", (int[]){1}, 4));
    assert_fails(run_sum(tpl, NULL, total, x, 3), KILN_ERROR_SHAPE_MISMATCH, "has 8 bytes, and was given 4");
    for (int offset = 10; offset < 40; offset += 10) {
        assert_ok(kiln_template_set_constant(tpl, "offset", (int[]){0, offset}, 8));
        assert_ok(run_sum(tpl, NULL, total, x, 3));
        assert_int_equal(first_of(total), 3 + offset);
    }
}

TEST(a_checked_pass_is_held_to_the_shapes_that_it_states)
{
    int *x = counting(100), *total = counting(1);
    for (int is_short = 0; is_short < 2; is_short++) {
        kiln_template *tpl =
            TEMPLATE(.source = sum, .check = KILN_ON, .defines = KILN_LIST(test_format("SHORT=%d", is_short)));
        assert_ok(kiln_template_set_constant(tpl, "offset", (int[]){0, 5}, 8));
        if (is_short) {
            assert_fails(run_sum(tpl, NULL, total, x, 10), KILN_ERROR_OUT_OF_BOUNDS,
                         "source.cu:18: error: finish read element 3 of argument 2 (`partial`), which has 3");
        } else {
            assert_ok(run_sum(tpl, NULL, total, x, 10));
            assert_int_equal(first_of(total), 50);
        }
    }
}

TEST(a_graph_keeps_its_scratch_and_constants)
{
    kiln_template *tpl = sum_with_offset(7);
    int *x = counting(1000), *total = counting(1);
    kiln_stream stream;
    void *graph, *executable;
    assert_ok(kiln_stream_create(&stream, test_context()));
    raw_enter();
    RAW(cuStreamBeginCapture_v2, stream, 0);
    assert_ok(run_sum(tpl, stream, total, x, 1000));
    RAW(cuStreamEndCapture, stream, &graph);
    RAW(cuGraphInstantiateWithFlags, &executable, graph, 0ULL);
    for (int round = 0; round < 3; round++) {
        assert_ok(run_sum(tpl, stream, total, x, 3));
        RAW(cuGraphLaunch, executable, stream);
        assert_ok(kiln_stream_wait(test_context(), stream));
        assert_int_equal(first_of(total), 499507);
    }
    RAW(cuGraphExecDestroy, executable);
    RAW(cuGraphDestroy, graph);
    raw_leave();
    kiln_stream_destroy(test_context(), stream);
}

typedef struct caller {
    kiln_template *tpl;
    const int *x;
    int *total;
    int wrong;
} caller;

static void *call_often(void *state)
{
    caller *self = state;
    kiln_stream stream;
    self->wrong = kiln_stream_create(&stream, test_context()) != KILN_OK;
    for (int round = 0; round < 100 && !self->wrong; round++) {
        int n = round % 20, total = -1;
        self->wrong += run_sum(self->tpl, stream, self->total, self->x, n) != KILN_OK ||
                       kiln_memory_copy(test_context(), stream, &total, self->total, sizeof total) != KILN_OK ||
                       kiln_stream_wait(test_context(), stream) != KILN_OK || total != n * (n - 1) / 2 + 1;
        self->wrong += round % 30 == 0 && kiln_template_pin(self->tpl, NULL) != KILN_OK;
    }
    kiln_stream_destroy(test_context(), stream);
    return NULL;
}

TEST(threads_share_a_template_from_its_first_call)
{
    kiln_template *tpl = sum_with_offset(1);
    caller callers[6];
    pthread_t threads[COUNT(callers)];
    for (size_t i = 0; i < COUNT(callers); i++)
        callers[i] = (caller){tpl, counting(20), counting(1)};
    for (size_t i = 0; i < COUNT(callers); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, call_often, &callers[i]), 0);
    for (size_t i = 0; i < COUNT(callers); i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < COUNT(callers); i++)
        assert_int_equal(callers[i].wrong, 0);
}

/* Each writes which variant it is. */
static const char reporter[] = "#pragma kiln size n\n"
                               "#pragma kiln kernel report_small<TILE>(out y[1])\n"
                               "#pragma kiln when n < 0\n"
                               "#pragma kiln tune TILE = 1, 2 default n < -9 ? 2 : 1\n"
                               "#pragma kiln let ALIGNED = alignment(y) >= 8 else 0\n"
                               "#pragma kiln kernel report_large(out y)\n"
                               "#pragma kiln let N = n else 0\n"
                               "template <int A> __global__ void report_small(int *y) { *y = -10 * A - ALIGNED; }\n"
                               "#ifdef KILN_KERNEL_report_large\n"
                               "__global__ void report_large(int *y) { *y = N; }\n"
                               "#endif\n";

static int report(kiln_template *tpl, int *y, int n)
{
    assert_ok(KILN_RUN(tpl, NULL, y, n));
    return first_of(y);
}

TEST(the_section_the_defaults_and_the_lets_follow_the_call)
{
    kiln_template *tpl = TEMPLATE(.source = reporter);
    int *y = counting(2);
    assert_int_equal(report(tpl, y, -1), -11);
    assert_int_equal(report(tpl, y + 1, -1), -10);
    assert_int_equal(report(tpl, y, -10), -21);
    assert_int_equal(report(tpl, y, 3), 3);
}

TEST(a_pin_holds_until_it_is_lifted)
{
    kiln_template *tpl = TEMPLATE(.source = reporter);
    int *y = counting(1);
    assert_int_equal(report(tpl, y, -1), -11);
    assert_ok(kiln_template_pin(tpl, KILN_LIST("report_small", "TILE=2")));
    assert_fails(kiln_template_pin(tpl, KILN_LIST("report_small", "TILE=3")), KILN_ERROR_UNKNOWN_PARAMETER, "3 is not");
    assert_int_equal(report(tpl, y, -1), -21);
    assert_fails(KILN_RUN(tpl, NULL, y, 1), KILN_ERROR_NO_VARIANT, "is ruled out for this call by: n < 0");
    assert_ok(kiln_template_pin(tpl, NULL));
    assert_int_equal(report(tpl, y, -1), -11);
}

TEST(thousands_of_sizes_give_a_few_variants)
{
    kiln_template *tpl = TEMPLATE(.source = reporter);
    int *y = counting(1);
    uint64_t before = test_variants_built();
    for (int n = 1; n <= 3000; n++)
        assert_int_equal(report(tpl, y, n), n <= 16 ? n : 0);
    assert_int_equal(report(tpl, y, 3), 3);
    assert_int_equal(test_variants_built() - before, 17);
}

TEST(a_let_with_no_else_that_keeps_changing_is_warned_of)
{
    kiln_template *tpl = TEMPLATE(.source = "__global__ void k(int *y) { *y = N; }",
                                  .contract = "kernel k(out y[1])\nsize n\nlet N = n");
    int *y = counting(1);
    for (int n = 1; n <= 32; n++)
        assert_int_equal(report(tpl, y, n), n);
    assert_contains(test_logged(), "have given 32 variants");
    assert_fails(kiln_template_prepare(NULL, tpl, NULL, 0), KILN_ERROR_ARGUMENT_COUNT, "needs a value for `n`");
}

TEST(with_no_compiler_a_bundles_generic_variants_serve)
{
    const char *folder = test_folder(), *path = test_write(folder, "report.cu", reporter);
    const char *bundle = test_format("%s/report.bundle", folder);
    assert_ok(
        kiln_prebuild(NULL, test_context(),
                      KILN_PREBUILD_DESC(.sources = KILN_LIST(path), .sizes = KILN_LIST("n=3"), .output = bundle)));
    kiln_context *bare =
        context_with(KILN_CONTEXT_DESC(.nvrtc = "none", .cache_dir = "off", .bundles = KILN_LIST(bundle)));
    kiln_template *tpl = template_in(bare, KILN_TEMPLATE_DESC(.path = path));
    int *y = counting(1);
    assert_int_equal(report(tpl, y, 3), 3);
    assert_int_equal(report(tpl, y, 4), 0);
    assert_int_equal(report(tpl, y, -10), -10);
    assert_ok(kiln_template_pin(tpl, KILN_LIST("report_large")));
    assert_int_equal(report(tpl, y, 4), 0);
    assert_fails(KILN_RUN(template_in(bare, KILN_TEMPLATE_DESC(.source = flip)), NULL, y, counting(1), 1, 1),
                 KILN_ERROR_NO_COMPILER, "report.bundle");
}

TEST(a_readied_variant_is_described_and_its_launch_loads_nothing)
{
    kiln_template *tpl = TEMPLATE(.source = flip);
    kiln_variant_info *info;
    kiln_arg sizes[] = {KILN_NAMED("rows", 2), KILN_NAMED("cols", 3)};
    assert_ok(kiln_template_prepare(&info, tpl, sizes, COUNT(sizes)));
    assert_string_equal(info->config[0].value, "8");
    const kiln_operand *result = info->operands[0];
    assert_true(result->type == KILN_I32 && result->rank == 2 && result->shape[0] == 3 && result->shape[1] == 2);
    assert_string_equal(kiln_template_get_info(tpl)->operands[0]->type_param, "T");
    kiln_variant_info_free(info);
    uint64_t before = test_variants_built();
    assert_flips(tpl);
    assert_int_equal(test_variants_built(), before);

    tpl = template_in(context_with(KILN_CONTEXT_DESC(.architecture = "sm_90")), KILN_TEMPLATE_DESC(.source = flip));
    assert_ok(kiln_template_prepare(NULL, tpl, sizes, COUNT(sizes)));
    assert_fails(KILN_RUN(tpl, NULL, NULL, NULL, 0, 0), KILN_ERROR_NO_DEVICE, "only compiles");
}

TEST(the_size_of_a_type_that_the_source_defines_is_known_to_the_contract)
{
    const char *source = "#pragma kiln kernel k(out y[3], in T a[n], in b[n], scratch SUM s[2], n, shift)\n"
                         "#pragma kiln param T = triple\n"
                         "#pragma kiln tune SUM = double, float\n"
                         "#pragma kiln let SIZES = 100 * sizeof(T) + sizeof(b)\n"
                         "#pragma kiln shared sizeof(SUM)\n"
                         "struct triple { int x, y, z; };\n"
                         "template <int N> struct several { short at[N]; };\n"
                         "__global__ void k(int *y, const void *a, const several<5> *b, void *s, int n, triple shift)\n"
                         "{ ((SUM *)s)[1] = 1; y[0] = SIZES; y[1] = ((const triple *)a)[n - 1].z; y[2] = shift.y; }";
    struct {
        int x, y, z;
    } shift = {1, 2, 3};
    int y[3] = {0}, *a = counting(6), *b = counting(5);
    kiln_template *tpl = TEMPLATE(.source = source, .check = KILN_ON);
    assert_ok(KILN_RUN(tpl, NULL, KILN_OUT(y, 3), KILN_ARRAY(a, 2, 3), (void *)b, 2, shift));
    assert_memory_equal(y, ((int[]){1210, 5, 2}), sizeof y);
    assert_fails(KILN_RUN(tpl, NULL, KILN_OUT(y, 3), a, (void *)b, 3, shift), KILN_ERROR_BUFFER_TOO_SMALL, "36 bytes");
}

TEST(blocks_of_one_matrix_may_interleave_and_gaps_are_left_alone)
{
    kiln_template *tpl = TEMPLATE(
            .source =
                "__global__ void k(int *y, const int *x, int p) { int i = blockIdx.x * p + threadIdx.x; y[i] = x[i]; }",
            .contract = "kernel k(out y[2 stride p][2], in x[2 stride p][2], p)\nblock 2\ngrid 2", .check = KILN_ON);
    int *matrix = counting(8), host[] = {9, 9, 9, 9, 9, 9, 9, 9};
    assert_fails(KILN_RUN(tpl, NULL, matrix + 1, matrix, 4), KILN_ERROR_OVERLAP, "`y`");
    assert_ok(KILN_RUN(tpl, NULL, matrix + 2, matrix, 4));
    assert_memory_equal(test_download(matrix, 32), ((int[]){0, 1, 0, 1, 4, 5, 4, 5}), 32);
    assert_ok(KILN_RUN(tpl, NULL, KILN_OUT(host, 2, 4), matrix, 4));
    assert_memory_equal(host, ((int[]){0, 1, 9, 9, 4, 5, 9, 9}), 32);
    kiln_variant_info *info;
    assert_ok(kiln_template_prepare(&info, tpl, KILN_ARGS(NULL, NULL, 4)));
    assert_true(info->operands[0]->rank == 2 && info->operands[0]->shape[1] == 4);
    kiln_variant_info_free(info);
}
