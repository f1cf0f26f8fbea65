/* Every variant of transpose, and iota, where an index passes 31 and 32 bits. */
#include "support/variants.h"

#include <inttypes.h>

static const char source[] =
    "typedef unsigned long long u64;\n"
    "#define EACH(i, n) for (u64 i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256)\n"
    "__device__ char value(u64 i) { return (i + 1) * 0x9E3779B97F4A7C15 >> 56; }\n"
    "__global__ void fill(char *matrix, char *expected, u64 n, u64 rows, u64 cols) {\n"
    "    EACH(i, n) {\n"
    "        matrix[i] = value(i);\n"
    "        expected[i] = value((i / rows / cols * rows + i % rows) * cols + i / rows % cols);\n"
    "    }\n"
    "}\n"
    "__global__ void compare_and_clear(int *wrong, u64 *result, const u64 *expected, u64 n) {\n"
    "    EACH(i, n) { if (result[i] != expected[i]) *wrong = 1; result[i] = 0; }\n"
    "}\n"
    "__global__ void check_iota(int *wrong, const unsigned short *result, u64 n, u64 step) {\n"
    "    EACH(i, n) if (result[i] != (unsigned short)(i * step)) *wrong = 1;\n"
    "}\n";

static void destroy_module(void *module)
{
    kiln_module_destroy(module);
}

static kiln_kernel *tool(const char *name)
{
    static kiln_module *module;
    if (!module) {
        assert_ok(kiln_module_create(&module, test_context(), KILN_MODULE_DESC(.source = source)));
        assert_true(arena_defer(&test_arena, destroy_module, module));
    }
    kiln_kernel *kernel;
    assert_ok(kiln_module_get_kernel(&kernel, module, name));
    return kernel;
}

#define RUN_TOOL(name, ...) \
    assert_ok(KILN_LAUNCH(tool(name), KILN_LAUNCH_DESC(.grid = {8192}, .block = {256}), __VA_ARGS__))

/* Zeroed; the test is skipped on a GPU that is too small. */
static void *allocate(size_t size)
{
    test_need_gpu();
    if (kiln_context_get_device(test_context())->memory_bytes < size + size / 4)
        skip();
    void *memory = test_device_alloc(size);
    assert_ok(kiln_memory_fill(test_context(), NULL, memory, 0, size));
    return memory;
}

static void check_shape(const char *section, int64_t batches, int64_t rows, int64_t cols)
{
    size_t n = (size_t)(batches * rows * cols), room = (n + 255) / 256 * 256, count = 0;
    void *matrix = allocate(3 * room + sizeof(int));
    void *result = (char *)matrix + room, *expected = (char *)result + room, *wrong = (char *)expected + room;
    RUN_TOOL("fill", matrix, expected, n, rows, cols);
    test_build_variants("transpose", "T=uint8_t",
                        KILN_LIST(test_format("batches=%" PRId64, batches), test_format("rows=%" PRId64, rows),
                                  test_format("cols=%" PRId64, cols)));
    kiln_template *tpl;
    assert_ok(kiln_template_create(&tpl, test_context(),
                                   KILN_TEMPLATE_DESC(.builtin = "transpose", .defines = KILN_LIST("T=uint8_t"))));
    test_variants variants = test_list_variants(tpl, KILN_ARGS(result, matrix, rows, cols, batches));
    for (const test_variant *variant = variants.items; variant < variants.items + variants.count; variant++) {
        if (!string_is(variant->section, section))
            continue;
        assert_ok(kiln_template_pin(tpl, variant->config));
        assert_ok(KILN_RUN(tpl, NULL, result, matrix, rows, cols, batches));
        RUN_TOOL("compare_and_clear", wrong, result, expected, room / 8);
        if (*(int *)test_download(wrong, sizeof(int)))
            test_fail("%s is wrong on %zu elements", variant->name, n);
        count++;
    }
    assert_true(count > 0);
    kiln_template_destroy(tpl);
    assert_ok(kiln_memory_free(test_context(), matrix));
}

TEST(aligned_matrices)
{
    check_shape("transpose_aligned", 1, 50016, 50032);
    check_shape("transpose_aligned", 1, 70016, 65552);
}

TEST(small_matrices)
{
    check_shape("transpose_small", 70000001, 5, 7);
    check_shape("transpose_small", 130000001, 5, 7);
}

TEST(narrow_matrices)
{
    check_shape("transpose_narrow", 1, 800000011, 3);
    check_shape("transpose_narrow", 1, 2200000009, 2);
}

TEST(flat_matrices)
{
    check_shape("transpose_flat", 1, 3, 800000011);
    check_shape("transpose_flat", 1, 2, 2200000009);
}

TEST(skewed_matrices)
{
    check_shape("transpose_skewed", 1, 50021, 50023);
    check_shape("transpose_skewed", 1, 70001, 65537);
}

TEST(plain_matrices)
{
    check_shape("transpose_plain", 1, 800000011, 3);
    check_shape("transpose_plain", 2, 2200000009, 1);
}

TEST(iota_counts_past_32_bits)
{
    const size_t n = (1ull << 32) + 12345;
    int *wrong = allocate(2 * n + sizeof(int));
    void *result = wrong + 1;
    assert_ok(kiln_iota(test_context(), NULL, KILN_U16, result, (int64_t)n, 0, 3));
    RUN_TOOL("check_iota", wrong, result, n, 3);
    assert_int_equal(*(int *)test_download(wrong, sizeof(int)), 0);
    assert_ok(kiln_memory_free(test_context(), wrong));
}
