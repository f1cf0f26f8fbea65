/* Every variant of iota and pair_sum, where an index passes 31 and 32 bits. */
#include "support/large.h"

static const char source[] = LARGE_PRELUDE
    "__global__ void fill_ramp(float *expected, u64 n, double start, double step) {\n"
    "    EACH(i, n) expected[i] = fma(double(i), step, start);\n"
    "}\n"
    "__global__ void fill_pairs(char *items, char *expected, u64 n, u64 width) {\n"
    "    EACH(i, n * width) items[i] = mix(i) >> 56;\n"
    "    for (u64 row = 0; row + 1 < n; expected += (n - ++row) * width)\n"
    "        EACH(i, (n - 1 - row) * width)\n"
    "            expected[i] = (mix(row * width + i % width) >> 56) + (mix((row + 1) * width + i) >> 56);\n"
    "}\n";

/* In floats, since a narrow integer would repeat, and hide an index that had wrapped. */
TEST(iota_counts_on)
{
    for (int bits = 31; bits <= 32; bits++) {
        size_t n = ((size_t)1 << bits) + 12345;
        large_buffers on = large_allocate(0, n * sizeof(float));
        LARGE_LAUNCH(source, "fill_ramp", on.expected, n, 5.0, 0.25);
        large_check(on, "iota", KILN_LIST("T=float"), "iota", KILN_ARGS(on.result, n, 5.0, 0.25));
    }
}

static void check_pairs(size_t n, size_t width)
{
    large_buffers on = large_allocate(n * width, n * (n - 1) / 2 * width);
    LARGE_LAUNCH(source, "fill_pairs", on.input, on.expected, n, width);
    large_check(on, "pair_sum", KILN_LIST("T=uint8_t"), "pair_sum", KILN_ARGS(on.result, on.input, n, width));
}

TEST(pair_sum_has_that_many_pairs)
{
    check_pairs(65600, 1);
    check_pairs(92700, 1);
}

TEST(pair_sum_has_that_many_elements_in_its_result)
{
    check_pairs(23200, 16);
    check_pairs(53600, 3);
}

TEST(pair_sum_has_that_many_elements_in_its_items)
{
    check_pairs(3, 800000011);
    check_pairs(3, ((size_t)1 << 31) + 16);
}
