#include "support/command.h"

#include <stdlib.h>

static const char axpy[] = "__global__ void axpy(float *sum, float *y, const float *x, float a, int n)\n"
                           "{\n"
                           "    int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
                           "    if (i < n) sum[i] = y[i] += a * x[i];\n"
                           "}\n";

static const char *folder_with_axpy(void)
{
    const char *folder = test_folder();
    test_write(folder, "axpy.cu", axpy);
    assert_ok(kiln_npy_write(&KILN_IN(((float[]){1, 2, 3}), 3), test_format("%s/x.npy", folder)));
    return folder;
}

static kiln_array load(const char *folder, const char *name)
{
    kiln_array array;
    assert_ok(kiln_npy_read(&array, test_format("%s/%s", folder, name)));
    assert_true(arena_defer(&test_arena, free, array.data));
    return array;
}

#define AXPY "kiln", "run", "axpy.cu", "--threads", "3"

TEST(a_plain_kernel_takes_numbers_fills_and_files)
{
    const char *folder = folder_with_axpy();
    const char *said = test_succeeds(folder, AXPY, "out:3", "inout:3=10:y.npy", "in:x.npy", "-2.5", "3");
    assert_contains(said, "sum is float[3]: 7.5, 5, 2.5");
    assert_memory_equal(load(folder, "y.npy").data, ((float[]){7.5F, 5, 2.5F}), sizeof(float[3]));
}

TEST(random_data_repeats_from_run_to_run_and_differs_between_buffers)
{
    const char *folder = folder_with_axpy();
    test_succeeds(folder, AXPY, "out:3:a.npy", "inout:3", "in:3", "-1", "3");
    test_succeeds(folder, AXPY, "out:3:b.npy", "inout:3", "in:3", "-1", "3");
    assert_memory_equal(load(folder, "a.npy").data, load(folder, "b.npy").data, sizeof(float[3]));
    assert_true(*(float *)load(folder, "a.npy").data != 0);
}

TEST(an_input_file_is_never_written_to)
{
    const char *folder = folder_with_axpy();
    test_succeeds(folder, AXPY, "out:3", "inout:x.npy", "in:3=1", "1", "3");
    assert_exits(1, "would overwrite the input", folder, AXPY, "out:3", "inout:x.npy:./x.npy", "in:3", "1", "3");
    assert_exits(1, "would overwrite the input", folder, "kiln", "run", "findmin", "values=x.npy", "result=x.npy");
    assert_exits(2, "would both be saved", folder, AXPY, "out:3:c.npy", "inout:3:./c.npy", "in:3", "1", "3");
    assert_memory_equal(load(folder, "x.npy").data, ((float[]){1, 2, 3}), sizeof(float[3]));
}

TEST(a_header_at_any_depth_is_an_input_too)
{
    const char *folder = test_folder(), *text = "#define VALUE 7\n", *inner = test_write(folder, "inner.h", text);
    test_write(folder, "outer.h", "#include \"inner.h\"\n");
    test_write(folder, "fill.cu", "#include \"outer.h\"\n__global__ void fill(int *to, int n) { *to = VALUE; }\n");
    test_write(folder, "fill.txt", "kernel fill(out to[n], n)\nblock 1\ngrid 1\n");
#define REFUSED(...) assert_exits(1, "would overwrite the input", folder, "kiln", __VA_ARGS__)
#define FILL "fill.cu", "--contract", "fill.txt", "n=1"
    REFUSED("compile", "fill.cu", "--emit", "ptx", "-o", "./inner.h");
    REFUSED("compile", FILL, "--emit", "ptx", "-o", "inner.h");
    REFUSED("run", "fill.cu", "--grid", "1", "out:1:inner.h", "1");
    REFUSED("run", FILL, "to=inner.h");
    REFUSED("run", "fill.cu", "--contract", "fill.txt", "n=0", "to=inner.h");
    REFUSED("tune", "fill.cu", "--contract", "fill.txt", "n=0", "-o", "inner.h");
    REFUSED("tune", FILL, "-o", "inner.h");
    REFUSED("tune", FILL, "--report", "inner.h");
    REFUSED("prebuild", "fill.cu", "--arch", "sm_90", "-o", "inner.h");
    assert_string_equal(test_read(inner).data, text);
    assert_exits(0, "", folder, "kiln", "compile", "fill.cu", "--emit", "ptx", "-o", "fill.ptx");
    REFUSED("run", "fill.ptx", "--grid", "1", "out:1:fill.ptx", "1");
}

TEST(a_header_that_only_another_variant_includes_is_an_input_too)
{
    const char *folder = test_folder(), *text = "#define VALUE 2\n", *second = test_write(folder, "2.h", text);
    test_write(folder, "1.h", "#define VALUE 1\n");
    test_write(folder, "fill.cu", "#include WAY\n__global__ void fill(int *to, int n) { *to = VALUE; }\n");
    test_write(folder, "fill.txt", "kernel fill(out to[n], n)\ntune WAY = \"1.h\", \"2.h\"\nblock 1\ngrid 1\n");
    REFUSED("run", FILL, "to=2.h");
    REFUSED("tune", FILL, "-o", "2.h");
    assert_string_equal(test_read(second).data, text);
}

TEST(a_contract_and_a_scalar_may_be_files_and_are_inputs_too)
{
    const char *folder = folder_with_axpy();
    test_write(folder, "axpy.txt", "kernel axpy(out sum[n], inout y[n], in x[n], a, n)\nblock n\ngrid 1\n");
    assert_ok(kiln_npy_write(&KILN_IN(&(double){0.5}, 1), test_format("%s/a.npy", folder)));
#define WITH_FILES "kiln", "run", "axpy.cu", "--contract", "axpy.txt", "x=x.npy", "y=3=0", "a=a.npy"
    assert_exits(1, "would overwrite the input", folder, WITH_FILES, "sum=axpy.txt");
    assert_exits(1, "would overwrite the input", folder, WITH_FILES, "sum=a.npy");
    assert_exits(1, "would overwrite the input", folder, "kiln", "compile", "axpy.cu", "--contract", "axpy.txt",
                 "--emit", "ptx", "-o", "axpy.txt");
    assert_contains(test_succeeds(folder, WITH_FILES), "sum is float[3]: 0.5, 1, 1.5");
}

TEST(a_plain_kernel_takes_a_struct_from_a_file_and_a_null_pointer)
{
    const char *folder = test_folder();
    test_write(folder, "line.cu",
               "struct Line { float slope, offset; };\n"
               "__global__ void line(float *y, const float *x, Line f) { *y = f.slope * (x ? *x : 10) + f.offset; }");
    assert_ok(kiln_npy_write(&KILN_IN(((float[]){2, 3}), 2), test_format("%s/f.npy", folder)));
    assert_ok(kiln_npy_write(&KILN_IN(((float[]){2, 3, 4}), 3), test_format("%s/long.npy", folder)));
#define LINE "kiln", "run", "line.cu", "--block", "1"
    assert_contains(test_succeeds(folder, LINE, "out:1", "in:1=4", "f.npy"), "y is float[1]: 11");
    assert_contains(test_succeeds(folder, LINE, "--check", "out:1", "null", "f.npy"), "y is float[1]: 23");
    assert_exits(1, "[argument-type]", folder, LINE, "out:1", "null", "long.npy");
    assert_exits(1, "[argument-type]", folder, LINE, "out:1", "null", "null");
    assert_exits(1, "would overwrite the input", folder, LINE, "out:1:f.npy", "null", "f.npy");
}

TEST(a_plain_kernels_bad_arguments_are_named)
{
    const char *folder = folder_with_axpy();
    assert_exits(1, "[argument-count]", folder, AXPY, "out:3", "3");
    assert_exits(1, "2.5 is not a whole number", folder, AXPY, "out:3", "inout:3", "in:3", "1", "2.5");
    assert_exits(2, "argument 1 is 'x.npy'", folder, AXPY, "x.npy");
    assert_exits(2, "An output needs a shape", folder, AXPY, "out:sum.npy");
    assert_exits(2, "Give a number", folder, AXPY, "out:3", "inout:3=ten");
    assert_exits(1, "overflows", folder, AXPY, "out:4294967296x4294967296", "inout:3", "in:3", "1", "3");
    assert_exits(2, "needs --grid and --block", folder, "kiln", "run", "axpy.cu");
    assert_exits(2, "Give X, X,Y or X,Y,Z", folder, "kiln", "run", "axpy.cu", "--grid", "1,1,1,1");
    assert_exits(2, "a side of --block is '0'", folder, AXPY, "--block", "1,0");
}

TEST(a_number_keeps_its_value_or_is_refused)
{
    assert_contains(test_succeeds(NULL, "kiln", "run", "iota", "-DT=double", "n=2", "start= -1"), ": -1, 0");
    assert_exits(1, "takes a number", NULL, "kiln", "run", "iota", "-DT=double", "n=2", "start=1e999");
    assert_contains(test_succeeds(NULL, "kiln", "run", "findmin", "-DT=int64_t", "values=2=9223372036854775807"),
                    ": 9223372036854775807");
    assert_exits(1, "cannot hold", NULL, "kiln", "run", "findmin", "-DT=int64_t", "values=2=9223372036854775808");
    assert_exits(1, "cannot hold", NULL, "kiln", "run", "findmin", "-DT=int64_t", "values=2=-9223372036854775809");
}

TEST(a_misspelt_shape_is_not_taken_for_a_file)
{
    const char *folder = test_folder();
    assert_exits(2, "Write a shape as 100x50", folder, "kiln", "run", "transpose", "matrix=3,4=1");
    assert_exits(2, "Write a shape as 100x50", folder, "kiln", "run", "transpose", "matrix=3x4", "result=(4, 3)");
    assert_contains(test_succeeds(folder, "kiln", "run", "transpose", "matrix=3x4", "result=4,3.npy"),
                    "saved to 4,3.npy");
}

TEST(a_vectors_lanes_are_reported_as_they_are_saved)
{
    const char *folder = test_folder();
    test_write(folder, "put.cu", "__global__ void put(float4 *out) { out[threadIdx.x] = {1, 2, 3, 4}; }");
    const char *json = test_succeeds(folder, "kiln", "run", "put.cu", "--block", "3", "out:3:a.npy", "--json");
    assert_string_equal(test_json(json, "outputs/0/shape"), "[3,4]");
    assert_int_equal(load(folder, "a.npy").shape[1], 4);
}

TEST(a_bfloat16_file_is_read_and_printed_as_such_and_is_no_float)
{
    const char *folder = folder_with_axpy();
    uint16_t bits[] = {0x3F80, 0xC020};
    assert_ok(
        kiln_npy_write(&(kiln_array){bits, KILN_BF16, 2, .rank = 2, .shape = {1, 2}}, test_format("%s/b.npy", folder)));
    assert_contains(test_succeeds(folder, "kiln", "run", "transpose", "matrix=b.npy"),
                    "result is __nv_bfloat16[2][1]: 1, -2.5");
    assert_exits(1, "takes a pointer to float, and was given a pointer to __nv_bfloat16", folder, AXPY, "out:1",
                 "inout:1", "in:b.npy", "1", "1");
}

TEST(a_template_takes_its_sizes_and_type_from_the_input)
{
    const char *folder = test_folder();
    assert_ok(kiln_npy_write(&KILN_IN(((int16_t[]){1, 2, 3, 4, 5, -6}), 2, 3), test_format("%s/a.npy", folder)));
    const char *json = test_succeeds(folder, "kiln", "run", "transpose", "matrix=a.npy", "result=b c.npy", "--json");
    assert_string_equal(test_json(json, "device"), kiln_context_get_device(test_context())->name);
    assert_string_equal(test_json(json, "outputs/0/shape"), "[3,2]");
    kiln_array result = load(folder, "b c.npy");
    assert_int_equal(result.type, KILN_I16);
    assert_memory_equal(result.data, ((int16_t[]){1, 4, 2, 5, 3, -6}), sizeof(int16_t[6]));

    assert_exits(1, "[shape-mismatch]", folder, "kiln", "run", "transpose", "matrix=a.npy", "rows=3");
    assert_exits(1, "[argument-type]", folder, "kiln", "run", "transpose", "matrix=a.npy", "-DT=float");
    assert_exits(1, "holds short, and T is unsigned short", folder, "kiln", "run", "findmin", "values=a.npy",
                 "-DT=uint16_t");
    assert_exits(2, "is given twice", folder, "kiln", "run", "transpose", "matrix=a.npy", "matrix=3x3");
    assert_exits(2, "is not NAME=VALUE", folder, "kiln", "run", "transpose", "a.npy");
    assert_exits(1, "takes a number", folder, "kiln", "run", "iota", "n=many");
}

TEST(a_template_takes_no_launch_flags)
{
    assert_exits(2, "gives its grid and block", NULL, "kiln", "run", "transpose", "--block", "16,16");
    assert_exits(2, "gives its grid and block", test_source_path("tests/cases/launches"), "kiln", "run", "flip.cu",
                 "matrix=3x4", "--block", "16,16");
}

TEST(an_empty_array_is_a_job_that_gives_an_empty_file)
{
    const char *folder = test_folder();
    assert_contains(
        test_succeeds(folder, "KILN_CACHE_DIR=off", "kiln", "run", "transpose", "matrix=0x5", "result=b.npy", "--json"),
        "\"cache\": \"off\"");
    kiln_array result = load(folder, "b.npy");
    assert_true(result.rank == 2 && result.shape[0] == 5 && result.shape[1] == 0);
}

TEST(the_emulator_is_never_chosen_silently)
{
    if (test_has_gpu())
        skip();
    assert_exits(1, "[no-device]", NULL, "KILN_DRIVER=", "kiln", "run", "iota", "n=3");
    assert_contains(test_succeeds(NULL, "KILN_DRIVER=", "kiln", "run", "iota", "n=3", "--emulate"), "0, 1, 2");
}

TEST(emulated_local_memory_holds_nothing_of_an_earlier_block)
{
    const char *path = test_write(test_folder(), "peek.cu",
                                  "__global__ void peek(unsigned char *out, int at) {\n"
                                  "    volatile unsigned char local[8];\n"
                                  "    out[blockIdx.x] = local[at];\n"
                                  "    local[at] = 5;\n"
                                  "}");
    assert_contains(test_succeeds(NULL, "kiln", "run", path, "--emulate", "--grid", "3", "out:3", "2"),
                    "205, 205, 205");
}

TEST(a_million_emulated_mallocs_raise_no_false_alarm)
{
    const char *path =
        test_write(test_folder(), "churn.cu",
                   "__global__ void churn(int *out, int n) {\n"
                   "    for (int i = 0; i < n; i++) { int *volatile p = (int *)malloc(4); *p = 1; free(p); }\n"
                   "    out[threadIdx.x] = 1;\n"
                   "}");
    assert_int_equal(
        test_run(NULL, "kiln", "run", path, "--emulate", "--check", "--block", "32", "out:32", "34000").exit, 0);
}
