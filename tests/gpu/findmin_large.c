/* Every variant of findmin, at the largest size with a 32-bit index, and where an index passes 31 and 32 bits. */
#include "support/large.h"

/* Each output has one value below 128. Its row is near the end for every other output, the first among them. */
static const char source[] = LARGE_PRELUDE
    "__device__ u64 row_of(u64 output, u64 length) {\n"
    "    return length - 1 - (mix(output) >> 8) % (output % 2 ? length : min(length, 100ull));\n"
    "}\n"
    "__device__ int least_of(u64 output) { return 1 + (mix(output) >> 32) % 127; }\n"
    "__global__ void fill(char *values, char *least, u64 *index, u64 outer, u64 length, u64 inner) {\n"
    "    EACH(i, outer * length * inner) {\n"
    "        u64 output = i / inner / length * inner + i % inner;\n"
    "        values[i] = i / inner % length == row_of(output, length) ? least_of(output) : 128 | mix(i) >> 56;\n"
    "    }\n"
    "    EACH(output, outer * inner) {\n"
    "        least[output] = least_of(output);\n"
    "        if (index) index[output] = row_of(output, length);\n"
    "    }\n"
    "}\n";

static const int64_t counts[] = {1LL << 30, (1LL << 31) + 1000003, (1LL << 32) + 1000003};

/* The index, if there is one, follows the result. */
static void check_shape(const char *section, int64_t outer, int64_t length, int64_t inner, bool has_index)
{
    size_t outputs = (size_t)(outer * inner), index_at = (outputs + 7) / 8 * 8;
    large_buffers on = large_allocate(outputs * (size_t)length, has_index ? index_at + 8 * outputs : outputs);
    void *index = has_index ? (char *)on.result + index_at : NULL;
    void *expected_index = has_index ? (char *)on.expected + index_at : NULL;
    LARGE_LAUNCH(source, "fill", on.input, on.expected, expected_index, outer, length, inner);
    large_check(on, "findmin", KILN_LIST("T=uint8_t", "AXIS=1"), section,
                KILN_ARGS(on.result, on.input, outer, length, inner, index));
}

TEST(tiny_slabs)
{
    for (size_t i = 0; i < COUNT(counts); i++) {
        check_shape("reduce_tiny", counts[i] / 31, 31, 1, false);
        check_shape("reduce_tiny", counts[i] / 15, 5, 3, false);
    }
}

TEST(runs)
{
    for (size_t i = 0; i < COUNT(counts); i++) {
        check_shape("reduce_runs", counts[i] / 5003, 5003, 1, false);
        check_shape("reduce_runs", counts[i] / 64, 64, 1, false);
    }
}

TEST(slabs)
{
    for (size_t i = 0; i < COUNT(counts); i++) {
        check_shape("reduce_slabs", counts[i] / 303, 101, 3, false);
        check_shape("reduce_slabs", counts[i] / 200, 100, 2, false);
    }
}

TEST(columns)
{
    for (size_t i = 0; i < COUNT(counts); i++) {
        check_shape("reduce_columns", 3, 13, counts[i] / 39 | 1, false);
        check_shape("reduce_columns", counts[i] / 8192, 2, 4096, false);
    }
}

TEST(patches)
{
    for (size_t i = 0; i < COUNT(counts); i++)
        for (int has_index = 0; has_index < 2; has_index++) {
            check_shape("reduce_patches", 1, counts[i], 1, has_index);
            check_shape("reduce_patches", 1, counts[i] / 1001, 1001, has_index);
            check_shape("reduce_patches", 1, counts[i] / 1024, 1024, has_index);
            check_shape("reduce_patches", counts[i] / 303, 101, 3, has_index);
        }
}
