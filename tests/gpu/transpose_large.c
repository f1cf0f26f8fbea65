/* Every variant of transpose, where an index passes 31 and 32 bits. */
#include "support/large.h"

#include "support/variants.h"
#include <inttypes.h>

static const char source[] =
    LARGE_PRELUDE "__global__ void fill(char *matrix, char *expected, u64 n, u64 rows, u64 cols) {\n"
                  "    EACH(i, n) {\n"
                  "        matrix[i] = mix(i) >> 56;\n"
                  "        expected[i] = mix((i / rows / cols * rows + i % rows) * cols + i / rows % cols) >> 56;\n"
                  "    }\n"
                  "}\n";

static void check_shape(const char *section, int64_t batches, int64_t rows, int64_t cols)
{
    size_t n = (size_t)(batches * rows * cols);
    large_buffers on = large_allocate(n, n);
    LARGE_LAUNCH(source, "fill", on.input, on.expected, n, rows, cols);
    test_build_variants("transpose", "T=uint8_t",
                        KILN_LIST(test_format("batches=%" PRId64, batches), test_format("rows=%" PRId64, rows),
                                  test_format("cols=%" PRId64, cols)));
    large_check(on, "transpose", KILN_LIST("T=uint8_t"), section, KILN_ARGS(on.result, on.input, rows, cols, batches));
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
