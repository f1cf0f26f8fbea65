/* Checked launches of wgmma, in each layout of its matrices. tests/cases/checks/wgmma.tsv has its waits. */
#include "support/kernel.h"

#define DESCRIBE(start, leading, stride, swizzle) \
    ((start) / 16 | (leading) / 16 << 16 | (uint64_t)(stride) / 16 << 32 | (uint64_t)(swizzle) << 62)

typedef struct product {
    uint64_t a, b;
    int is_transposed;
    unsigned bytes; /* of shared memory */
} product;

static const product products[] = {{DESCRIBE(0, 128, 256, 0), DESCRIBE(0, 128, 256, 0), 0, 2048},
                                   {DESCRIBE(96, 16, 1024, 1), DESCRIBE(0, 16, 1024, 1), 0, 8192},
                                   {DESCRIBE(0, 16, 256, 3), DESCRIBE(2048, 16, 512, 2), 0, 4096},
                                   {DESCRIBE(0, 1024, 512, 2), DESCRIBE(0, 512, 256, 3), 1, 2048},
                                   {DESCRIBE(0, 16, 1024, 1), DESCRIBE(2048, 512, 128, 0), 1, 3072}};
static const product scattered[] = {{DESCRIBE(0, 256, 512, 0), DESCRIBE(4128, 16, 1024, 2), 0, 8192},
                                    {DESCRIBE(0, 2048, 1024, 2), DESCRIBE(4096, 1024, 512, 3), 1, 8192},
                                    {DESCRIBE(0, 128, 512, 0), DESCRIBE(4096, 16, 2048, 1), 1, 8192}};

static kiln_status multiply(float *out, kiln_module *module, product product)
{
    return KILN_LAUNCH(test_kernel(module, test_format("product<%d>", product.is_transposed)),
                       KILN_LAUNCH_DESC(.grid = {1}, .block = {128}, .shared_bytes = product.bytes),
                       KILN_OUT(out, 2048), product.a, product.b, (int)product.bytes / 4);
}

static kiln_module *load_products(void)
{
    test_need_hopper();
    return test_module(KILN_MODULE_DESC(.path = test_source_path("tests/cases/checks/wgmma.cu"),
                                        .options = KILN_LIST("-arch=sm_90a"), .check = KILN_ON));
}

TEST(a_matrix_of_wgmma_must_lie_in_shared_memory)
{
    kiln_module *module = load_products();
    float out[2048];
    for (size_t i = 0; i < COUNT(products); i++) {
        product product = products[i];
        assert_ok(multiply(out, module, product));
        assert_true(out[0] == 16 && out[2047] == 16);
        product.bytes -= 128;
        assert_fails(multiply(out, module, product), KILN_ERROR_OUT_OF_BOUNDS, "that is a matrix of wgmma");
    }
    assert_string_equal(test_logged(), "");
}

static kiln_status touch(float *out, kiln_kernel *kernel, product product, int piece, int is_late)
{
    return KILN_LAUNCH(kernel, KILN_LAUNCH_DESC(.grid = {1}, .block = {160}, .shared_bytes = product.bytes),
                       KILN_OUT(out, 2048), product.a, product.b, (int)product.bytes / 4, piece, is_late);
}

/* The product itself tells which pieces of 16 bytes it reads. The emulator tries only some, to save time. */
static void compare_races_with_results(kiln_module *module, product product)
{
    kiln_kernel *kernel = test_kernel(module, test_format("touched<%d>", product.is_transposed));
    float out[2048];
    int read = 0;
    for (int piece = 0; piece < (int)product.bytes / 16; piece += test_has_gpu() ? 1 : 13) {
        bool is_read = false;
        assert_ok(touch(out, kernel, product, piece, false));
        for (size_t i = 0; i < COUNT(out); i++)
            is_read |= out[i] != 16;
        read += is_read;
        kiln_status late = touch(out, kernel, product, piece, true);
        if (is_read)
            assert_fails(late, KILN_ERROR_DATA_RACE, test_format("element %d of __shared__ `tiles`", 4 * piece + 1));
        else
            assert_ok(late);
    }
    assert_true(read > 0);
}

TEST(a_write_races_with_just_the_bytes_that_wgmma_reads)
{
    kiln_module *module = load_products();
    for (size_t i = 0; i < COUNT(products); i++)
        compare_races_with_results(module, products[i]);
    for (size_t i = 0; i < COUNT(scattered); i++)
        compare_races_with_results(module, scattered[i]);
}

/* Code that the assembler refused would have no guards. */
TEST(its_guards_assemble_with_no_gpu)
{
    assert_contains(test_run(test_source_path("tests/cases/checks"), "KILN_CHECK=bounds", "kiln", "compile", "wgmma.cu",
                             "--arch", "sm_90a", "--kernel", "product<1>", "--emit", "ptx")
                        .out,
                    "kiln_guard_decide_matrix");
}
