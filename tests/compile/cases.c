/* The files of cases/sources: first what each kernel computes, then each row of the table through the command. */
#include "base/type.h"
#include "support/command.h"
#include "support/kernel.h"

#include <math.h>

#define ONE_BLOCK(...) KILN_LAUNCH_DESC(.grid = {1}, .block = {__VA_ARGS__})
#define assert_same(got, ...) assert_memory_equal(got, ((__typeof__(got)){__VA_ARGS__}), sizeof(got))
#define assert_near(got, wanted) assert_true(fabs((double)(got) - (wanted)) < 1e-5)

static kiln_kernel *kernel_of(const char *folder, const char *name, const char *const *defines)
{
    const char *path = test_source_path(test_format("tests/cases/sources/%s/kernel.cu", folder));
    return test_kernel(test_module(KILN_MODULE_DESC(.path = path, .defines = defines)), name);
}

TEST(complex_numbers_are_pairs_of_floats)
{
    struct {
        float re, im;
    } bins[2] = {{3, 4}, {1, -2}};
    float power[2];
    assert_ok(KILN_LAUNCH(kernel_of("complex", "power_spectrum", NULL), ONE_BLOCK(32), KILN_OUT(power, 2),
                          KILN_IN(bins, 2), 2));
    assert_same(power, 25, 5);
    assert_ok(
        KILN_LAUNCH(kernel_of("thrust_complex", "rotate_phase", NULL), ONE_BLOCK(32), KILN_INOUT(bins, 2), M_PI_2, 2));
    assert_true(bins[0].re == 3 && bins[0].im == 4);
    assert_near(bins[1].re, 2);
    assert_near(bins[1].im, 1);
}

TEST(cooperative_groups_reduce_a_warp)
{
    float x[50], total = 0;
    for (int i = 0; i < 50; i++)
        x[i] = (float)i;
    assert_ok(
        KILN_LAUNCH(kernel_of("coop", "warp_sum", NULL), ONE_BLOCK(64), KILN_INOUT(&total, 1), KILN_IN(x, 50), 50));
    assert_true(total == 1225);
}

TEST(cub_reduces_a_block)
{
    int x[256], sums[2];
    for (int i = 0; i < 256; i++)
        x[i] = i;
    assert_ok(KILN_LAUNCH(kernel_of("cub", "block_total", KILN_LIST("THREADS=128")),
                          KILN_LAUNCH_DESC(.grid = {2}, .block = {128}), KILN_OUT(sums, 2), KILN_IN(x, 256)));
    assert_same(sums, 8128, 24512);
}

TEST(thrust_searches_in_a_thread)
{
    int slot[3];
    assert_ok(KILN_LAUNCH(kernel_of("thrust", "bucketize", NULL), ONE_BLOCK(32), KILN_OUT(slot, 3),
                          KILN_IN(((float[]){-1, 1, 9}), 3), KILN_IN(((float[]){0, 1, 2}), 3), 3, 3));
    assert_same(slot, 0, 1, 3);
}

TEST(parameters_may_be_named_n_and_b)
{
    float from[1024], to[1024];
    for (int i = 0; i < 1024; i++)
        from[i] = (float)i;
    kiln_kernel *copy = kernel_of("define_NB_plain", "strided_copy", KILN_LIST("N=1024", "B=128"));
    assert_int_equal(kiln_kernel_get_info(copy)->launch_bound, 128);
    assert_ok(KILN_LAUNCH(copy, ONE_BLOCK(128), KILN_OUT(to, 1024), KILN_IN(from, 1024)));
    assert_memory_equal(to, from, sizeof to);
}

TEST(a_parameter_may_be_named_t_beside_any_header)
{
    float in[256], out[256];
    uint16_t halves_in[256], halves_out[256];
    for (int i = 0; i < 256; i++)
        halves_in[i] = half_from_double(in[i] = (float)i);
    const char *const *defines = KILN_LIST("T=16");
    assert_ok(KILN_LAUNCH(kernel_of("define_T_plain", "transpose", defines), ONE_BLOCK(16, 16), KILN_OUT(out, 256),
                          KILN_IN(in, 256), 16));
    void *halves = test_device_alloc(sizeof halves_out);
    assert_ok(KILN_LAUNCH(kernel_of("define_T_fp16", "transpose", defines), ONE_BLOCK(16, 16), halves,
                          test_upload(halves_in, sizeof halves_in), 16));
    memcpy(halves_out, test_download(halves, sizeof halves_out), sizeof halves_out);
    for (int i = 0; i < 256; i++)
        assert_true(out[i] == in[i % 16 * 16 + i / 16] && half_to_double(halves_out[i]) == out[i]);

    in[20] = -1;
    assert_ok(KILN_LAUNCH(kernel_of("define_T_limits", "window_min", defines), ONE_BLOCK(32), KILN_OUT(out, 32),
                          KILN_IN(in, 32), 32));
    assert_true(out[4] == 4 && out[5] == -1 && out[21] == 21);
}

TEST(a_byte_order_mark_changes_nothing)
{
    int v[3] = {1, 2, 3};
    assert_ok(KILN_LAUNCH(kernel_of("encoding_bom", "increment", NULL), ONE_BLOCK(32), KILN_INOUT(v, 3), 2));
    assert_same(v, 2, 3, 3);
}

TEST(kernels_are_found_by_their_names_in_the_source)
{
    float v[5] = {-2, 0.5f, 2, 0, 0};
    assert_ok(KILN_LAUNCH(kernel_of("externc_wrap", "clamp_all", NULL), ONE_BLOCK(32), KILN_INOUT(v, 5), -1, 1, 3));
    assert_ok(KILN_LAUNCH(kernel_of("mangled", "scale", NULL), ONE_BLOCK(32), KILN_INOUT(v, 5), 4, 3));
    assert_ok(KILN_LAUNCH(kernel_of("template", "add_bias<float, 4>", NULL), ONE_BLOCK(1), KILN_INOUT(v, 5), 0.5, 5));
    assert_ok(KILN_LAUNCH(kernel_of("overloaded", "negate(float *)", NULL), ONE_BLOCK(2), KILN_INOUT(v, 5)));
    assert_same(v, 3.5f, -2.5f, 4.5f, 0.5f, 0);
}

TEST(limits_have_the_hosts_values)
{
    float out[2], x[] = {1, 5}, marks[] = {1.0f + 0x1p-23f, 3};
    kiln_kernel *nearest = kernel_of("floath", "nearest", NULL);
    assert_ok(KILN_LAUNCH(nearest, ONE_BLOCK(32), KILN_OUT(out, 2), KILN_IN(x, 2), KILN_IN(marks, 2), 2, 2));
    assert_same(out, 0x1p-23f, 2);
    assert_ok(KILN_LAUNCH(nearest, ONE_BLOCK(32), KILN_OUT(out, 2), KILN_IN(x, 2), KILN_IN(marks, 2), 2, 0));
    assert_same(out, 0x1.fffffep127f, 0x1.fffffep127f);
    assert_ok(KILN_LAUNCH(kernel_of("limits", "row_max", NULL), ONE_BLOCK(32), KILN_OUT(out, 2),
                          KILN_IN(((float[]){-7, -3, -INFINITY, -INFINITY}), 4), 2, 2));
    assert_same(out, -3, -0x1.fffffep127f);
}

TEST(halves_are_multiplied_and_added)
{
    const uint16_t x = half_from_double(1.5);
    void *y = test_upload(&x, sizeof x);
    assert_ok(KILN_LAUNCH(kernel_of("fp16", "axpy_half", NULL), ONE_BLOCK(32), y, test_upload(&x, sizeof x), 2, 1));
    assert_true(half_to_double(*(uint16_t *)test_download(y, sizeof x)) == 4.5);
}

TEST(a_parameter_chooses_a_header_and_headers_nest)
{
    float x[] = {0, 0, 8, 0, 0}, y[1];
    assert_ok(KILN_LAUNCH(kernel_of("header_macro", "smooth", KILN_LIST("TAPS=3")), ONE_BLOCK(1), KILN_OUT(y, 1),
                          KILN_IN(x, 5), 5));
    assert_same(y, 2);
    assert_ok(KILN_LAUNCH(kernel_of("header_macro", "smooth", KILN_LIST("TAPS=5")), ONE_BLOCK(1), KILN_OUT(y, 1),
                          KILN_IN(x, 5), 5));
    assert_near(y[0], 3.2);
    assert_ok(KILN_LAUNCH(kernel_of("header_nested", "damp", NULL), ONE_BLOCK(32), KILN_INOUT(x, 5), 5));
    assert_same(x, 0, 0, 6, 0, 0);
}

TEST(maths_has_its_constants_with_its_header_or_without)
{
    float y[5];
    assert_ok(KILN_LAUNCH(kernel_of("implicit_const", "hann", NULL), ONE_BLOCK(32), KILN_OUT(y, 5), 5));
    assert_near(y[1], 0.5);
    assert_near(y[2], 1);
    assert_ok(KILN_LAUNCH(kernel_of("math", "gaussian", NULL), ONE_BLOCK(32), KILN_OUT(y, 2),
                          KILN_IN(((float[]){NAN, 2}), 2), 2, 2));
    assert_near(y[0], 0.19947114);
    assert_near(y[1], 0.12098536);
}

TEST(integer_types_come_from_a_header_or_the_source_or_nowhere)
{
    unsigned bins[256] = {0};
    assert_ok(KILN_LAUNCH(kernel_of("implicit_type", "histogram16", NULL), ONE_BLOCK(32), KILN_INOUT(bins, 256),
                          KILN_IN(((uint16_t[]){0x100, 0x1FF, 0xFFFF}), 3), 3));
    assert_true(bins[0] == 0 && bins[1] == 2 && bins[255] == 1);

    uint64_t word = 0;
    assert_ok(KILN_LAUNCH(kernel_of("own_typedef", "pack_bits", NULL), ONE_BLOCK(4), KILN_INOUT(&word, 1),
                          KILN_IN(((uint8_t[]){1, 0, 1, 1}), 4), KILN_IN(((float[]){0, 0, INFINITY, 1}), 4)));
    assert_int_equal(word, 9);

    uint32_t bucket[2];
    assert_ok(KILN_LAUNCH(kernel_of("stdint", "mix_keys", NULL), ONE_BLOCK(32), KILN_OUT(bucket, 2),
                          KILN_IN(((uint64_t[]){0, 77}), 2), 2));
    assert_same(bucket, UINT32_MAX, (uint32_t)(77 * UINT64_C(6364136223846793005) >> 32));
}

TEST(printf_reaches_the_standard_output)
{
    assert_contains(test_succeeds(test_source_path("tests/cases/sources/stdio"), "kiln", "run", "kernel.cu", "--kernel",
                                  "find_negative", "--grid", "1", "--block", "32", "in:1=-2.5", "1"),
                    "v[0] = -2.500000\n");
}

TEST(traits_choose_by_a_type_parameter)
{
    float real[] = {5};
    int whole[] = {5};
    assert_ok(KILN_LAUNCH(kernel_of("traits", "halve", KILN_LIST("REAL=float")), ONE_BLOCK(1), KILN_INOUT(real, 1), 1));
    assert_ok(
        KILN_LAUNCH(kernel_of("traits", "halve", KILN_LIST("REAL=int32_t")), ONE_BLOCK(1), KILN_INOUT(whole, 1), 1));
    assert_true(real[0] == 2.5f && whole[0] == 2);
}

TEST(an_unannotated_helper_sizes_a_row)
{
    float from[100], to[128];
    for (int i = 0; i < 100; i++)
        from[i] = 1;
    memset(to, 0xFF, sizeof to);
    assert_ok(KILN_LAUNCH(kernel_of("unannotated", "pad_rows", KILN_LIST("WIDTH=100")), ONE_BLOCK(32),
                          KILN_INOUT(to, 128), KILN_IN(from, 100)));
    assert_true(to[99] == 1 && to[100] == 0 && to[127] == 0);
}

static void try_row(const char *folder, char *row)
{
    const char *name = strsep(&row, "\t"), *kernel = strsep(&row, "\t");
    char *defines = strsep(&row, "\t");
    strings words = {0};
    assert_ok(strings_add(
        &words, &test_arena,
        KILN_LIST("kiln", "compile", test_format("%s/kernel.cu", name), "--arch", "sm_90", "--kernel", kernel)));
    for (const char *define; (define = strsep(&defines, " ")) && !string_is(define, "-");)
        assert_ok(strings_add(&words, &test_arena, KILN_LIST("-D", define)));
    assert_true(PUSH(&test_arena, &words, NULL));

    test_output output = test_run_list(folder, words.items);
    for (const char *expected; (expected = strsep(&row, "|"));)
        if (string_is(expected, "ok") ? output.exit == 0 && !*output.err
                                      : output.exit == 1 && strstr(output.err, test_format("[%s]", expected)))
            return;
    test_fail("%s gave exit status %d\n%s", name, output.exit, output.err);
}

TEST(each_row_of_the_table_gives_its_expected_result)
{
    const char *folder = test_source_path("tests/cases/sources");
    char *rest = test_format("%s", test_read(test_format("%s/cases.tsv", folder)).data);
    strsep(&rest, "\n");
    int count = 0;
    for (char *row; (row = strsep(&rest, "\n")) && *row; count++)
        try_row(folder, row);
    assert_int_equal(count, 28);
}
