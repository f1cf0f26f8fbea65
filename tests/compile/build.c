/* Parameters, names, signatures and errors, with the real NVRTC. */
#include "compile/build.h"
#include "support/command.h"
#include "support/kernel.h"

#define MODULE(...) test_module(KILN_MODULE_DESC(__VA_ARGS__))

/* What one thread of the kernel stores through its only argument. */
static int result_of(kiln_module *module, const char *name)
{
    int result = 0;
    assert_ok(KILN_LAUNCH(test_kernel(module, name), KILN_LAUNCH_DESC(.grid = {1}), KILN_INOUT(&result, 1)));
    return result;
}

static const char *failure_of(kiln_status expected, const kiln_module_desc *desc)
{
    kiln_module *module;
    assert_fails(kiln_module_create(&module, test_context(), desc), expected, "");
    const char *message = test_format("%s", kiln_last_error());
    assert_lacks(message, "kiln_");
    assert_lacks(message, ".kiln");
    return message;
}
#define FAILURE(status, ...) failure_of(KILN_ERROR_##status, KILN_MODULE_DESC(__VA_ARGS__))

TEST(parameters_of_any_name_reach_the_users_files_and_no_system_header)
{
    const kiln_header headers[] = {
        {"tile.h", "#include <array>\n#include <cuda_fp16.h>\n#if width == 5\n#define WIDE 100\n#endif"}, {0}};
    kiln_module *module = MODULE(.headers = headers,
                                 .defines = KILN_LIST("T=uint16_t", "width=5", "size=2", "value=3", "a=4",
                                                      "type=__half", "TWICE(n)=(2 * n)", "FLAG", "first=1 // one"),
                                 .source = "#include \"tile.h\"\n#include <utility>\n"
                                           "__global__ void k(int *out) { *out = WIDE + sizeof(T) + size + value + "
                                           "TWICE(a) + sizeof(type) + FLAG + first; }");
    assert_int_equal(result_of(module, "k"), 119);
    assert_string_equal(kiln_module_get_info(module)->log, "");
}

TEST(a_source_may_give_a_parameter_a_default_or_replace_it)
{
    kiln_module *module = MODULE(.defines = KILN_LIST("N=1", "M=2", "N=3"),
                                 .source = "#ifndef N\n#define N 9\n#endif\n#undef M\n#define M 40\n#include <cmath>\n"
                                           "__global__ void k(int *out) { *out = N + M + 100 * __LINE__; }");
    assert_int_equal(result_of(module, "k"), 743);
}

TEST(ndebug_reaches_assert_and_a_bad_define_is_refused)
{
    const char *source = "#include <cassert>\n__global__ void k(int *out) { assert(*out = 7); }";
    assert_int_equal(result_of(MODULE(.source = source, .defines = KILN_LIST("NDEBUG")), "k"), 0);
    assert_contains(FAILURE(INVALID_ARGUMENT, .source = source, .defines = KILN_LIST("2D=1")),
                    "'2D' cannot be a macro's name");
}

TEST(a_headers_macro_gives_the_name_of_the_file_that_uses_it)
{
    const kiln_header headers[] = {{"where.h", "#define WHERE __FILE__"}, {0}};
    const char *source = "#include \"where.h\"\n__global__ void k(int *out) { *out = sizeof WHERE; }";
    assert_int_equal(result_of(MODULE(.source = source, .name = "a.cu", .headers = headers), "k"), sizeof "a.cu");
}

TEST(the_compiler_chooses_among_computed_includes)
{
    const kiln_header headers[] = {
        {"old.h", "enum { AGE = 1 };"}, {"new.h", "\xEF\xBB\xBF#pragma once\r\nenum { AGE = \\\r\n2 };\r\n"}, {0}};
    const char *source =
        "#if __CUDA_ARCH__ < 500\n#define OWN \"old.h\"\n#define STD <cstdio>\n#else\n#define OWN \"new.h\"\n#define "
        "STD <cfloat>\n#endif\n"
        "#include OWN\n#include STD\n#include \"new.h\"\n"
        "__global__ void k(int *out) { *out = AGE + FLT_DIG\n"
        "#if __has_include(<array>) && __has_include(\"old.h\") && !__has_include(\"none.h\")\n+ 10\n#endif\n; }";
    assert_int_equal(result_of(MODULE(.source = source, .headers = headers), "k"), 18);
}

TEST(a_computed_name_is_looked_for_beside_the_file_that_includes_it)
{
    const char *folder = test_folder();
    test_write(folder, "a/pick.h", "#define A \"impl.h\"\n#include A // one\n");
    test_write(folder, "b/pick.h", "#define B \"impl.h\"\n#include \\\n B\n");
    test_write(folder, "a/impl.h", "+ 10\n");
    test_write(folder, "b/impl.h", "+ 2\n");
    const char *path = test_write(
        folder, "k.cu", "__global__ void k(int *out) { *out = 0\n#include \"a/pick.h\"\n#include \"b/pick.h\"\n; }");
    assert_int_equal(result_of(MODULE(.path = path), "k"), 12);
}

TEST(a_computed_include_next_goes_on_to_the_next_folder)
{
    const char *first = test_folder(), *second = test_folder();
    test_write(first, "a.h", "+ 10\n#define NEXT <a.h>\n#include_next NEXT\n");
    test_write(second, "a.h", "+ 2\n");
    const char *source = "__global__ void k(int *out) { *out = 0\n#include <a.h>\n; }";
    assert_int_equal(result_of(MODULE(.source = source, .include_dirs = KILN_LIST(first, second)), "k"), 12);
}

TEST(a_computed_system_header_is_treated_as_a_written_one)
{
    const char *source = "#define HALF <cuda_fp16.h>\n#define HOST <iostream>\n#define MATH <cmath>\n"
                         "#include HALF\n#include HOST\nextern \"C\" {\n#include MATH\n"
                         "__global__ void k(T *out) { *out = __half2int_rn(__float2half(std::sqrt(4.0f))) + x; }\n}";
    kiln_module *module =
        MODULE(.source = source, .defines = KILN_LIST("T=int", "x=3"), .options = KILN_LIST("-Werror=all-warnings"));
    assert_int_equal(result_of(module, "k"), 5);
    assert_string_equal(test_logged(), "");
}

TEST(a_computed_include_that_fails_is_reported_at_its_own_line)
{
    const kiln_header headers[] = {{"a.h", ""}, {0}};
    const char *message = FAILURE(COMPILE, .headers = headers,
                                  .source = "#define A \"a.h\"\n#define B \"b.h\"\n#include A\n\n#include B\n");
    assert_contains(message, "source.cu:5: error: ");
    assert_contains(message, "\"b.h\"");
    assert_contains(FAILURE(COMPILE, .source = "\n#include NOTHING\n"),
                    "source.cu:2: error: this #include expands to `NOTHING`, which needs quotes");
    assert_contains(FAILURE(COMPILE, .source = "#include <a.h\n"), "source.cu:1: error: expected a file name");
    assert_contains(FAILURE(COMPILE, .source = "#include \"a.h\n"), "source.cu:1: error: expected a file name");
}

TEST(a_computed_include_leaves_the_warnings_as_they_were)
{
    const kiln_header headers[] = {{"a.h", "#if 1\n#endif junk\n"}, {0}};
    const char *const *strict = KILN_LIST("-Werror=all-warnings");
    MODULE(.headers = headers, .options = strict,
           .source = "#pragma nv_diag_suppress 14\n#define A <a.h>\n#include A\n#if 1\n#endif junk\n");
    MODULE(.headers = headers, .source = "#define A <a.h>\n#include A\n");
    assert_contains(test_logged(), "a.h:2: warning: extra text");
    assert_lacks(test_logged(), "source.cu");
}

/* Its bytes would be no part of the key. */
TEST(a_header_whose_computed_name_was_not_foreseen_is_never_opened)
{
    const char *folder = test_folder(), *header = test_write(folder, "3.h", "");
    const char *source =
        test_format("#define QUOTE(x) #x\n#define NAME(n) QUOTE(%s/n.h)\n#include NAME(__LINE__)\n", folder);
    const char *message = FAILURE(COMPILE, .source = source);
    assert_contains(message, test_format("expands to `\"%s\"`", header));
    assert_contains(message, "`param` or `tune` give, among the first 256.");
}

TEST(kernels_are_found_however_they_are_declared)
{
    kiln_module *module =
        MODULE(.defines = KILN_LIST("NAMED=by_define"), .kernels = KILN_LIST("scaled<float, 4>"),
               .source = "extern \"C\" { __global__ void in_block(int *o) { *o = 1; } }\n"
                         "static __global__ void hidden(int *o) { *o = 2; }\n"
                         "namespace { __global__ void unnamed(int *o) { *o = 3; } }\n"
                         "namespace a::b { void __global__ __launch_bounds__(64, 2) nested(int *o) { *o = 4; }\n"
                         "template <class T, int N = 2> __global__ void scaled(int *o) { *o = N * sizeof(T); } }\n"
                         "namespace c { __global__ void twin(int *o) { *o = 5; } }\nnamespace d { __global__ void "
                         "twin(int *o) { *o = 6; } }\n"
                         "#define MAKE(name, n) __global__ void name(int *o) { *o = n; }\nMAKE(by_macro, 7)\n"
                         "__global__ void NAMED(int *o) { *o = 8; }\n"
                         "#if 0\n__global__ void absent(int *o) {}\n#endif\n");
    static const char *const names[] = {"in_block", "hidden",    "unnamed",  "a::b::nested",
                                        "c::twin",  "::d::twin", "by_macro", "by_define"};
    for (int i = 0; i < (int)COUNT(names); i++)
        assert_int_equal(result_of(module, names[i]), i + 1);
    assert_int_equal(result_of(module, "nested"), 4);
    assert_int_equal(result_of(module, "scaled< float,4 >"), 16);
    assert_int_equal(result_of(module, "a::b::scaled<int64_t>"), 16);
    assert_int_equal(kiln_kernel_get_info(test_kernel(module, "by_macro"))->parameters[0].element, KILN_I32);

    kiln_kernel *kernel;
    assert_fails(kiln_module_get_kernel(&kernel, module, "twin"), KILN_ERROR_AMBIGUOUS_KERNEL, "there is d::twin");
    assert_fails(kiln_module_get_kernel(&kernel, module, "absent"), KILN_ERROR_UNKNOWN_KERNEL, "it has hidden");
    assert_fails(kiln_module_get_kernel(&kernel, module, "scaled"), KILN_ERROR_UNKNOWN_KERNEL, "scaled is a template");
    assert_fails(kiln_module_get_kernel(&kernel, module, "scaled<4, float>"), KILN_ERROR_UNKNOWN_KERNEL,
                 "it has the template a::b::scaled<...>");
}

TEST(a_comparison_in_a_declaration_hides_no_names)
{
    static const char *const bounds[] = {"N > 2 ? 64 : 32", "N < 2 ? 64 : 32, 1", "64, (N > 2) + 1", "1 << N"};
    for (size_t i = 0; i < COUNT(bounds); i++) {
        const char *source = test_format("constexpr int N = 5; template <bool> struct Box { int held; };\n"
                                         "__global__ void __launch_bounds__(%s) k(Box<(N > 2)> box, int *out) {}",
                                         bounds[i]);
        const kiln_kernel_info *info = kiln_kernel_get_info(test_kernel(MODULE(.source = source), "k"));
        assert_string_equal(info->parameters[0].name, "box");
        assert_string_equal(info->parameters[1].name, "out");
    }
}

TEST(a_signature_has_the_real_types_and_names)
{
    kiln_module *module =
        MODULE(.source =
                   "#include <cuda_fp16.h>\n#include <complex>\n"
                   "typedef double real; enum Mode : short { FAST }; struct Pair { int a, b, c; }; struct Opaque;\n"
                   "__global__ void k(const real *__restrict__ x, size_t n, float (*rows)[4], Mode mode, Pair pair, "
                   "bool,\n"
                   "                  __half h, void *raw, std::complex<float> *z, int **table, Opaque *opaque = "
                   "nullptr) {}");
    const kiln_parameter expected[] = {{"x", KILN_POINTER, 8, KILN_F64, 8, true},
                                       {"n", KILN_U64, 8},
                                       {"rows", KILN_POINTER, 8, KILN_F32, 16},
                                       {"mode", KILN_I16, 2},
                                       {"pair", KILN_STRUCT, 12},
                                       {"", KILN_BOOL, 1},
                                       {"h", KILN_F16, 2},
                                       {"raw", KILN_POINTER, 8},
                                       {"z", KILN_POINTER, 8, KILN_C64, 8},
                                       {"table", KILN_POINTER, 8, KILN_POINTER, 8},
                                       {"opaque", KILN_POINTER, 8}};
    const kiln_kernel_info *info = kiln_kernel_get_info(test_kernel(module, "k"));
    assert_int_equal(info->parameter_count, COUNT(expected));
    for (size_t i = 0; i < COUNT(expected); i++) {
        const kiln_parameter *got = &info->parameters[i];
        assert_string_equal(got->name, expected[i].name);
        assert_int_equal(got->type, expected[i].type);
        assert_int_equal(got->size, expected[i].size);
        assert_int_equal(got->element, expected[i].element);
        assert_int_equal(got->element_size, expected[i].element_size);
        assert_int_equal(got->is_const, expected[i].is_const);
    }
}

TEST(options_change_the_code_and_resources_are_reported)
{
    const char *source =
        "__global__ void k(float *v, int n) { __shared__ float s[100]; float own[64]; s[n] = __sinf(v[0]);\n"
        "for (int i = 0; i < 64; i++) own[i] = v[i] / v[n]; __syncthreads(); v[0] = own[n] + s[0]; }";
    kiln_module *module = MODULE(.source = source, .options = KILN_LIST("-O3", "--use_fast_math", "-maxrregcount=24"));
    const kiln_kernel_info *info = kiln_kernel_get_info(test_kernel(module, "k"));
    assert_contains(kiln_module_get_info(module)->ptx, "div.approx.ftz");
    assert_in_range(info->registers, 1, 24);
    assert_int_equal(info->static_shared_bytes, 400);
    assert_true(info->local_bytes >= 256);
    assert_contains(FAILURE(UNKNOWN_OPTION, .source = source, .options = KILN_LIST("--ftz=maybe")), "ftz");
}

TEST(tensor_cores_are_reached_through_mma_h)
{
    const char *path = test_write(
        test_folder(), "k.cu",
        "#include <mma.h>\nusing namespace nvcuda::wmma;\n__global__ void k(int *out) {\n"
        "  __shared__ float sums[N * N];\n"
        "  fragment<matrix_a, N, N, N, T, row_major> a; fragment<matrix_b, N, N, N, T, col_major> b; "
        "fragment<accumulator, N, N, N, float> c;\n"
        "  fill_fragment(a, T(2.0f)); fill_fragment(b, T(3.0f)); fill_fragment(c, 1.0f);\n"
        "  mma_sync(c, a, b, c); store_matrix_sync(sums, c, N, mem_row_major); __syncwarp(); *out = sums[77]; }");
    assert_contains(
        test_succeeds(NULL, "kiln", "compile", path, "-D", "N=16", "-D", "T=half", "--arch", "sm_90", "--emit", "ptx"),
        "wmma.mma.sync");
    test_need_gpu();
    kiln_module *module = MODULE(.path = path, .defines = KILN_LIST("N=16", "T=half"));
    int result;
    assert_ok(
        KILN_LAUNCH(test_kernel(module, "k"), KILN_LAUNCH_DESC(.grid = {1}, .block = {32}), KILN_OUT(&result, 1)));
    assert_int_equal(result, 97);
}

TEST(a_warning_has_the_users_line_and_may_be_silenced_or_made_an_error)
{
    const char *source = "#pragma kiln block \\\n 32\n#include <cmath>\n__global__ void k() { int idle; }";
    assert_contains(
        kiln_module_get_info(MODULE(.source = source, .name = "my \"file\".cu"))->log,
        "my \"file\".cu:4: warning: variable \"idle\" was declared but never referenced [compiler-warning]");
    assert_contains(
        kiln_module_get_info(MODULE(.source = "#line 70 \"make.py\"\n__global__ void k() { int idle; }"))->log,
        "make.py:70: warning: ");
    assert_string_equal(kiln_module_get_info(MODULE(.source = source, .options = KILN_LIST("-w")))->log, "");
    assert_contains(FAILURE(COMPILE, .source = source, .options = KILN_LIST("-Werror", "all-warnings")),
                    "source.cu:4: error: variable");
}

TEST(an_error_deep_in_a_header_is_traced_to_the_users_line)
{
    const char *folder = test_folder(), *inner = test_write(folder, "lib/inner.h", "\n\nint broken = nothing;");
    const char *outer = test_write(folder, "lib/outer.h", "\n#include \"inner.h\"");
    const char *path = test_write(folder, "k.cu", "#include <cmath>\n\n\n#include \"lib/outer.h\"\n");
    const char *message = FAILURE(COMPILE, .path = path);
    assert_contains(message, test_format("%s:3: error: identifier \"nothing\" is undefined [compile-error]", inner));
    assert_contains(message,
                    test_format("%s:2: note: included from here\n%s:4: note: included from here", outer, path));

    assert_contains(
        FAILURE(COMPILE, .source = "#include <algorithm>\n__global__ void k(float2 *v) {\nstd::sort(v, v + 3); }"),
        "source.cu:3: error: ");
    message = FAILURE(COMPILE, .source = "#define __half2 +\n#include <cuda_fp16.h>\n");
    assert_true(string_starts(message, "source.cu:2: error: "));
    assert_contains(message, "\ncuda_fp16.h:");
}

TEST(an_include_cycle_is_refused)
{
    const kiln_header headers[] = {
        {"a.h", "#include \"b.h\"\n#include \"b.h\""}, {"b.h", "#include \"a.h\"\n#include \"a.h\""}, {0}};
    assert_contains(FAILURE(COMPILE, .source = "#include \"a.h\"", .headers = headers),
                    "a header includes itself. Give the headers in this cycle a #pragma once");
}

TEST(a_source_that_is_all_host_code_is_refused_with_a_line_of_it)
{
    static const char *const programs[] = {
        "#include <cstdio>\nint main() { printf(\"hello\"); }",
        "\n__host__ void fill(float *v) { *v = 0; }",
        "\nvoid report(FILE *file) { fprintf(file, \"done\"); }",
        "#include <vector>\nusing namespace std; vector<float> values;",
        "#include <thrust/device_vector.h>\nthrust::device_vector<float> values;",
    };
    for (size_t i = 0; i < COUNT(programs); i++) {
        const char *message = FAILURE(HOST_CODE, .source = programs[i]);
        assert_contains(message, "source.cu:2: error: ");
        assert_contains(message, "has no __global__ or __device__ function");
    }
}

TEST(common_errors_come_with_their_cure)
{
    static const char *const errors[][2] = {
        {"__global__ void k(real *v) {}", ":1: error: identifier \"real\" is undefined. The kernel's first parameter"},
        {"__global__ void k(half *v) {}", "Include <cuda_fp16.h>"},
        {"\n#include \"absent.h\"", ":2: error: cannot open source file \"absent.h\". Check its name"},
        {"const float root = sqrtf(2); __global__ void k(float *v) { *v = root; }", "give it a constant"},
        {"texture<float, 2> image;", "pass a cudaTextureObject_t"},
        {"__global__ void k(int *v) { *v = \xE2\x80\x9Cx\xE2\x80\x9D; }", "curly quote"},
        {"__device__ int f();\n__global__ void k(int *v) { *v = f(); }", "function 'f'. Define it in this source"},
        {"__global__ void k(int *v) { __shared__ int s[200000]; s[v[0]] = 1; __syncthreads(); *v = s[v[1]]; }",
         "extern __shared__"},
        {"__global__ void k(int *v) {\nif (v) {}", "expected a \"}\""},
    };
    for (size_t i = 0; i < COUNT(errors); i++)
        assert_contains(FAILURE(COMPILE, .source = errors[i][0]), errors[i][1]);
}

TEST(a_parameter_that_the_source_declares_again_is_named)
{
    const char *const *defines = KILN_LIST("T=float", "N=4");
    assert_contains(FAILURE(COMPILE, .source = "template <class T> __device__ T f(T x);", .defines = defines),
                    "`T` is a parameter");
    assert_contains(FAILURE(COMPILE, .source = "__global__ void k(T *v, int N) {}", .defines = defines),
                    "`N` is a parameter");
    assert_null(strstr(FAILURE(COMPILE, .source = "__global__ void k(T *v) { v[N] = ; }", .defines = defines),
                       "is a parameter"));
}

/* The cache knows the toolkit's folder by its version alone, so it would miss an edit to anything else in there. */
TEST(a_users_header_in_the_toolkits_folder_is_read_only_as_the_users)
{
    const kiln_compiler_info *compiler;
    nvrtc nvrtc;
    assert_ok(kiln_context_get_compiler(&compiler, test_context()));
    assert_ok(nvrtc_open(&nvrtc, compiler->nvrtc));
    const char *folder = test_folder();
    toolkit toolkit = {compiler->nvrtc, {&folder, 1}};
    test_write(folder, "cuda_runtime.h", "");
    test_write(folder, "sm_60_atomic_functions.h", "");
    test_write(folder, "pick.h", "__device__ int pick(float) { return 1; }\n");
    source source;
    source_desc desc = {"#include <pick.h>\n__device__ int pick(double) { return 2; }\n"
                        "__global__ void k(int *out) { *out = pick(1.0f); }"};
    build_tools tools = {&nvrtc, &toolkit};
    request request = {&source, .architecture = "sm_90"};
    assert_ok(source_load(&source, &test_arena, &desc));
    assert_fails(build_artifact(&(artifact){0}, &test_arena, &tools, &request), KILN_ERROR_COMPILE,
                 "pick.h has device code. Give its folder with -I");

    desc.include_dirs = KILN_LIST(folder);
    assert_ok(source_load(&source, &test_arena, &desc));
    assert_int_equal(source.files.count, 2);
    assert_ok(build_artifact(&(artifact){0}, &test_arena, &tools, &request));
}
