/* A template with lists, in several files, from its first call to a bundle. */
#include "support/command.h"

static const char main_file[] =
    "#pragma kiln list shape, AXES = range(len(shape)), steps = strides(shape)\n"
    "#pragma kiln call gather(out int result[new_shape...], in int values[shape... stride steps], shape, AXES, steps)\n"
    "#pragma kiln value new_shape = [shape[axis] for axis in AXES]\n"
    "#pragma kiln value new_steps = [steps[axis] for axis in AXES]\n"
    "#pragma kiln value unused = 0\n"
    "#include \"ignored.cuh\"\n"
    "#pragma kiln follow_includes\n"
    "#include \"parts/any.cuh\"\n"
    "#include \"parts/any.cuh\"\n";
static const char section_file[] =
    "#pragma once\n"
    "#pragma kiln kernel any(out result, in values, unused, new_shape, new_steps, count)\n"
    "#pragma kiln value count = product(shape)\n"
    "#pragma kiln tune BLOCK = 32, 64\n"
    "#pragma kiln block BLOCK\n"
    "#pragma kiln grid ceil_div(count, BLOCK)\n"
    "struct List { long long at[10]; };\n"
    "__global__ void any(int *result, const int *values, const int *unused, List shape, List steps, int count) {\n"
    "    int i = blockIdx.x * BLOCK + threadIdx.x, rest = i, from = 0;\n"
    "    for (int axis = 9; axis >= 0; axis--)\n"
    "        if (shape.at[axis]) from += rest % shape.at[axis] * steps.at[axis], rest /= shape.at[axis];\n"
    "    if (i < count) result[i] = unused ? *unused : values[from];\n"
    "}\n";

TEST(a_header_that_adds_a_pass_counts_in_each_section)
{
    const char *folder = test_folder();
    test_write(folder, "then.cuh",
               "#pragma once\n#pragma kiln then twice(inout y)\n__global__ void twice(int *y) { *y *= 2; }\n");
    test_write(folder, "k.cu",
               "#pragma kiln follow_includes\n#pragma kiln kernel one(inout y[1])\n#include \"then.cuh\"\n"
               "#pragma kiln kernel two(inout y[1])\n#include \"then.cuh\"\n"
               "__global__ void one(int *y) { *y += 1; }\n__global__ void two(int *y) { *y += 2; }\n");
    kiln_template *tpl;
    assert_ok(kiln_template_create(&tpl, test_context(), KILN_TEMPLATE_DESC(.path = test_format("%s/k.cu", folder))));
    int y = 0;
    assert_ok(KILN_RUN(tpl, NULL, KILN_INOUT(&y, 1)));
    assert_ok(kiln_template_pin(tpl, KILN_LIST("two")));
    assert_ok(KILN_RUN(tpl, NULL, KILN_INOUT(&y, 1)));
    assert_int_equal(y, 8);
    kiln_template_destroy(tpl);
}

static const char *write_template(const char *folder)
{
    test_write(folder, "ignored.cuh", "#pragma kiln kernel nothing()\n");
    test_write(folder, "parts/any.cuh", section_file);
    return test_write(folder, "gather.cu", main_file);
}

static kiln_template *create(const char *define)
{
    kiln_template *tpl;
    assert_ok(kiln_template_create(
        &tpl, test_context(), KILN_TEMPLATE_DESC(.path = write_template(test_folder()), .defines = KILN_LIST(define))));
    return tpl;
}

#define AXES(...) kiln_integers("AXES", (const int64_t[]){__VA_ARGS__}, COUNT(((const int64_t[]){__VA_ARGS__})))

TEST(a_shape_is_learnt_and_a_list_may_change_at_each_call)
{
    kiln_template *tpl = create("AXES=1,0");
    int values[6] = {0, 1, 2, 3, 4, 5}, result[6];
    assert_string_equal(kiln_template_get_info(tpl)->name, "gather");
    assert_ok(KILN_RUN(tpl, NULL, KILN_OUT(result, 3, 2), KILN_IN(values, 2, 3)));
    assert_memory_equal(result, ((int[]){0, 3, 1, 4, 2, 5}), sizeof result);
    int cube[8] = {0, 1, 2, 3, 4, 5, 6, 7}, turned[8];
    assert_ok(KILN_RUN(tpl, NULL, KILN_OUT(turned, 2, 2, 2), KILN_IN(cube, 2, 2, 2), AXES(2, 0, 1)));
    assert_memory_equal(turned, ((int[]){0, 2, 4, 6, 1, 3, 5, 7}), sizeof turned);
    assert_ok(KILN_RUN(tpl, NULL, KILN_OUT(turned, 2, 2, 2), KILN_IN(cube, 2, 2, 2), AXES(0, 2, 1)));
    assert_memory_equal(turned, ((int[]){0, 2, 1, 3, 4, 6, 5, 7}), sizeof turned);
    assert_fails(KILN_RUN(tpl, NULL, KILN_OUT(result, 2, 3), KILN_IN(values, 2, 3)), KILN_ERROR_SHAPE_MISMATCH,
                 "new_shape=3,2");
    kiln_template_destroy(tpl);
}

TEST(only_kiln_integers_gives_a_list)
{
    kiln_template *tpl = create(NULL);
    int values[6] = {0}, result[6];
    struct {
        int at[4];
    } same_bytes = {{1, 0, 0, 0}};
    assert_ok(KILN_RUN(tpl, NULL, KILN_OUT(result, 3, 2), KILN_IN(values, 2, 3), AXES(1, 0)));
    const kiln_arg others[] = {KILN_NAMED("AXES", same_bytes), KILN_NAMED("AXES", (int *)values),
                               KILN_NAMED("AXES", 0)};
    for (size_t i = 0; i < COUNT(others); i++) {
        const kiln_arg args[] = {KILN_ARG(KILN_OUT(result, 3, 2)), KILN_ARG(KILN_IN(values, 2, 3)), others[i]};
        assert_fails(kiln_template_run(tpl, NULL, args, COUNT(args)), KILN_ERROR_ARGUMENT_TYPE, "KILN_INTEGERS");
        assert_contains(kiln_last_error(), "AXES");
    }
    kiln_template_destroy(tpl);
}

TEST(a_view_gives_its_strides_and_a_list_may_have_more_axes_than_an_array)
{
    kiln_template *tpl = create(NULL);
    int values[1024], result[1024], *on_device;
    for (int i = 0; i < 1024; i++)
        values[i] = i;
    assert_ok(kiln_memory_alloc(&on_device, test_context(), sizeof values));
    assert_ok(kiln_memory_copy(test_context(), NULL, on_device, values, sizeof values));
    kiln_view view = {KILN_ARRAY(on_device, 2, 3), {4, 40}};
    assert_ok(KILN_RUN(tpl, NULL, KILN_OUT(result, 2, 3), view));
    assert_memory_equal(result, ((int[]){0, 10, 20, 1, 11, 21}), 6 * sizeof *result);

    const int64_t twos[17] = {2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1};
    assert_ok(KILN_RUN(tpl, NULL, KILN_OUT(result, 1024), on_device, KILN_INTEGERS(twos, 10),
                       AXES(9, 8, 7, 6, 5, 4, 3, 2, 1, 0)));
    assert_int_equal(result[3], 768);
    assert_fails(KILN_RUN(tpl, NULL, KILN_OUT(result, 1024), on_device, KILN_INTEGERS(twos, 11)), KILN_ERROR_LIMIT,
                 "has 11 items, and the kernel has room for 10");
    assert_fails(KILN_RUN(tpl, NULL, KILN_OUT(result, 1024), on_device, KILN_INTEGERS(twos, 17)), KILN_ERROR_LIMIT,
                 "at most 16");
    assert_ok(kiln_memory_free(test_context(), on_device));
    kiln_template_destroy(tpl);
}

TEST(a_list_is_not_passed_to_narrower_integers)
{
    static const char source[] =
        "#pragma kiln list shape\n#pragma kiln kernel k(out y[1], shape)\n"
        "struct List { int at[16]; };\n__global__ void k(int *y, List shape) { *y = shape.at[1]; }";
    kiln_template *tpl;
    int y;
    assert_ok(kiln_template_create(&tpl, test_context(), KILN_TEMPLATE_DESC(.source = source)));
    assert_fails(KILN_RUN(tpl, NULL, KILN_OUT(&y, 1), KILN_INTEGERS(&(int64_t){3}, 1)), KILN_ERROR_BAD_CONTRACT,
                 "a struct of `long long`s");
    kiln_template_destroy(tpl);
}

static kiln_basis basis_of(kiln_template *tpl, int64_t rows, kiln_arg axes)
{
    kiln_variant_info *info;
    assert_ok(
        kiln_template_prepare(&info, tpl, KILN_ARGS(KILN_NAMED("values", KILN_ARRAY((int *)NULL, rows, 9, 8)), axes)));
    kiln_basis basis = info->basis;
    kiln_variant_info_free(info);
    return basis;
}

TEST(a_record_serves_nearby_shapes_and_only_its_own_axes)
{
    kiln_template *tpl = create(NULL);
    static int values[10 * 9 * 8], result[10 * 9 * 8];
    for (size_t i = 0; i < COUNT(values); i++)
        values[i] = (int)i;
    kiln_tune_result *tuned;
    assert_ok(KILN_TUNE(&tuned, tpl, NULL, NULL, KILN_OUT(result, 10, 8, 9), KILN_IN(values, 10, 9, 8), AXES(0, 2, 1)));
    assert_string_equal(tuned->sizes, "shape=10,9,8 AXES=0,2,1");
    assert_int_equal(basis_of(tpl, 10, AXES(0, 2, 1)), KILN_BASIS_RECORD);
    assert_int_equal(basis_of(tpl, 11, AXES(0, 2, 1)), KILN_BASIS_NEAREST);
    assert_int_equal(basis_of(tpl, 10, AXES(0, 1, 2)), KILN_BASIS_DEFAULT);
    kiln_tune_result_free(tuned);
    kiln_template_destroy(tpl);
}

TEST(the_command_logs_lists_and_a_bundle_with_no_source_serves_others)
{
    const char *folder = test_folder(), *elsewhere = test_folder(), *bundle = test_format("%s/app.bundle", elsewhere);
    write_template(folder);
    assert_contains(test_succeeds(folder, "KILN_MANIFEST=used.jsonl", "kiln", "run", "gather.cu", "-D", "AXES=2,0,1",
                                  "values=2x3x4=7", "--check"),
                    "int[4][2][3]");
    assert_contains(test_read(test_format("%s/used.jsonl", folder)).data, "\"2,3,4\"");
    assert_contains(test_succeeds(folder, "kiln", "tune", "gather.cu", "AXES=1,0", "values=4x5"), "shape=4,5 AXES=1,0");
    assert_exits(1, "shape=2,3,4 AXES=2,0,1", folder, "kiln", "tune", "gather.cu", "--manifest", "used.jsonl");
    test_succeeds(folder, "kiln", "prebuild", "--manifest", "used.jsonl");
    test_succeeds(folder, "kiln", "prebuild", "gather.cu", "-D", "AXES=1,0", "shape=4,5", "--no-source", "-o", bundle);
    assert_contains(test_succeeds(elsewhere, "KILN_BUNDLE=app.bundle", "KILN_NVRTC=none", "KILN_CACHE_DIR=off", "kiln",
                                  "run", "gather.cu", "AXES=0,2,1", "values=5x6x7=1"),
                    "int[5][7][6]");
}
