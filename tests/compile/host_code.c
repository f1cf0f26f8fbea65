/* Whole programs, as they are written for nvcc. Those of cases/programs check their own results. */
#include "support/command.h"
#include "support/kernel.h"

#define MODULE(...) test_module(KILN_MODULE_DESC(__VA_ARGS__))
#define MAIN "\nint main() { cudaDeviceSynchronize(); }\n"

#define PROGRAM(test, file)                                          \
    TEST(test)                                                       \
    {                                                                \
        test_checks_hold("tests/cases/programs/" #file ".cu", NULL); \
    }

PROGRAM(what_is_found_without_being_named_is_kept, meanings)
PROGRAM(classes_keep_their_layouts, layouts)
PROGRAM(macros_and_conditionals_are_seen_through, macros)
PROGRAM(unknown_host_libraries_are_left_out, libraries)
PROGRAM(what_nvcc_takes_is_taken, nvcc_takes)
PROGRAM(packing_outlives_the_code_that_is_left_out, packing)
PROGRAM(integer_types_are_nvccs_beside_the_toolkits_headers, integers)
PROGRAM(a_library_may_declare_the_floating_point_classes, own_fp_classes)

static int result_of(kiln_module *module, const char *name)
{
    int result = 0;
    assert_ok(KILN_LAUNCH(test_kernel(module, name), KILN_LAUNCH_DESC(.grid = {1}), KILN_INOUT(&result, 1)));
    return result;
}

static const char *failure_of(kiln_status expected, const char *source)
{
    kiln_module *module;
    assert_fails(kiln_module_create(&module, test_context(), KILN_MODULE_DESC(.source = source)), expected, "");
    assert_lacks(kiln_last_error(), "kiln_");
    return test_format("%s", kiln_last_error());
}

TEST(helpers_need_no_annotation_beside_host_code)
{
    const char *source = "__device__ int pick(double) { return 1; }\nint pick(float) { return 20; }\n"
                         "struct box { int n; int get() const; }; int box::get() const { return n; }\n"
                         "int operator-(box a, box b) { return a.get() - b.n; }\n"
                         "__global__ void k(int *out) { *out = pick(1.0f) + (box{5} - box{2}); }" MAIN;
    assert_int_equal(result_of(MODULE(.source = source), "k"), 23);
}

TEST(a_system_headers_template_finds_the_users_function)
{
    const char *source = "#include <algorithm>\nnamespace own { struct cell { int n; };\n"
                         "void swap(cell &a, cell &b) { a.n = b.n = 9; } }\n"
                         "__global__ void k(int *out) { own::cell c[2] = {{1}, {2}}; std::reverse(c, c + 2); "
                         "*out = c[0].n; }" MAIN;
    assert_int_equal(result_of(MODULE(.source = source), "k"), 9);
}

TEST(host_code_changes_none_of_the_devices)
{
    const char *device = "const int STEP = 3;\nint twice(int n) { return 2 * n; }\n"
                         "__global__ void k(int *out) { *out = twice(*out) + STEP; }\n";
    const char *whole = test_format("%svoid run(int *p) { k<<<STEP, twice(1)>>>(p); }" MAIN, device);
    assert_string_equal(kiln_module_get_info(MODULE(.source = whole))->ptx,
                        kiln_module_get_info(MODULE(.source = device))->ptx);
}

TEST(a_source_with_no_host_code_keeps_its_plain_variables)
{
    kiln_module *module = MODULE(.source = "int bias = 1, unused;\n__global__ void k(int *out) { *out = bias; }\n"
                                           "#ifndef __CUDACC_RTC__\nint main() { bias = 2; }\n#endif\n");
    assert_ok(kiln_module_write(module, NULL, "unused", &(int){4}, sizeof(int)));
    assert_int_equal(result_of(module, "k"), 1);
}

TEST(device_code_that_reaches_the_host_is_refused_at_that_line)
{
    /* NOLINTBEGIN(bugprone-suspicious-missing-comma): each program ends with MAIN or its own */
    static const char *const programs[] = {
        "int noise() {\nreturn rand(); }\n__global__ void k(int *out) { *out = noise(); }" MAIN,
        "\n__host__ int two() { return 2; }\n__global__ void k(int *out) { *out = two(); }" MAIN,
        "int size = 1;\n__global__ void k(int *out) { *out = size; }\nint main() { size = 2; }",
        "#include <vector>\n__global__ void k(int *out) { std::vector<int> v(1); *out = v[0]; }" MAIN,
        "#include <vector>\nstruct bag { std::vector<int> v; };\n__global__ void k(bag *b, int *n) { *n = b->v[0]; "
        "}" MAIN,
        "#include <map>\nstruct bag { std::map<int, int> m; int n; };\n__global__ void k(bag *b) { b->n = 1; }" MAIN,
        "struct tally { static int n; }; int tally::n = 1;\n__global__ void k(int *o) { *o = tally::n; }\n"
        "int main() { tally::n++; }",
        "auto noise() {\nreturn rand() * 0.5; }\n__global__ void k(int *o) { *o = "
        "std::is_void<decltype(noise())>::value; }" MAIN,
        "struct die { int n;\ndie() : n(rand()) {} };\n__global__ void k(int *out) { *out = die().n; }" MAIN,
        "struct box { int n; } size = {1};\n__global__ void k(int *o) { *o = size.n; }\nint main() { size.n = 2; }",
        "struct { int n; } size = {1};\n__global__ void k(int *o) { *o = size.n; }\nint main() { size.n = 2; }",
        "enum { SLOW, FAST } mode;\n__global__ void k(int *o) { *o = mode; }\nint main() { mode = FAST; }",
        "#include <vector>\ntypedef bool bit; using flag = bit; struct bag { std::vector<flag> v; int n; };\n"
        "__global__ void k(bag *b) { b->n = 1; }" MAIN,
        "#include <ostream>\nstruct log { void save(std::ostream &); };\n"
        "template <class T> __device__ int saves(decltype(&T::save)) { return 1; }\n"
        "template <class T> __device__ int saves(...) { return 0; }\n"
        "__global__ void k(int *o) { *o = saves<struct log>(nullptr); }" MAIN,
        "__device__ int f(double) { return 1; }\nint f(float) { return rand(); }\n"
        "__global__ void k(int *out) { *out = f(1.0f); }" MAIN,
    };
    /* NOLINTEND(bugprone-suspicious-missing-comma) */
    for (size_t i = 0; i < COUNT(programs); i++)
        assert_contains(failure_of(KILN_ERROR_HOST_CODE, programs[i]), "source.cu:2: error: ");
}

TEST(a_mistake_is_never_mended_by_leaving_it_out)
{
    /* NOLINTBEGIN(bugprone-suspicious-missing-comma): a program may take several lines */
    static const char *const programs[] = {
        "__device__ int f(int) { return 1; }\nint f(flaot) { return 2; }\n__global__ void k(int *o) { *o = f(1.0f); }",
        "template <class T> struct size { enum { value = 1 }; };\n"
        "template <> struct size<int> { enum { value = FOUR }; };\n__global__ void k(int *o) { *o = size<int>::value; "
        "}",
        "const int N = 1;\nnamespace a { const int N = TWO;\n__global__ void k(int *o) { *o = N; } }",
        "__global__ void k(int *o) {}\nstatic_assert(sizeof(int) == 8, \"wide\");",
        "int f(int n) {\nreturn n + one; }\n__global__ void k(int *o) { *o = f(1); }",
        "__device__ int table[] = {\n#include <table.h>\n};\n__global__ void k(int *o) { *o = table[0]; }",
    };
    /* NOLINTEND(bugprone-suspicious-missing-comma) */
    for (size_t i = 0; i < COUNT(programs); i++)
        assert_contains(failure_of(KILN_ERROR_COMPILE, test_format("%s" MAIN, programs[i])), "source.cu:2: error: ");
}

TEST(an_error_quotes_the_line_as_it_was_written)
{
    const char *line = "__global__ void k(int *o) { register int n = 1; *o = m; } int main() { k<<<1, 1>>>(0); }";
    assert_contains(failure_of(KILN_ERROR_COMPILE, line), line);
}

TEST(a_header_that_cannot_be_found_is_named_only_if_the_compile_fails)
{
    const char *head = "#include \"weights.h\"\n__global__ void k(int *out) {\n";
    kiln_module *module =
        MODULE(.source = test_format("%s*out = 1; }\nint main() {\n#ifdef LOUD\nshout();\n#endif\n}", head));
    assert_string_equal(kiln_module_get_info(module)->log, "");
    const char *message = failure_of(KILN_ERROR_COMPILE, test_format("%s*out = WEIGHT; }" MAIN, head));
    assert_contains(message, "source.cu:3: error: identifier \"WEIGHT\" is undefined");
    assert_contains(message, "\"weights.h\" cannot be found, and was left out");
}

#define PUT(value) "__global__ void k(int *out) { *out = " value "; }\n"
#define CHOOSE(condition) condition "\n#define N 1\n#else\n#define N 2\n#endif\n" PUT("N")

TEST(device_code_never_takes_a_left_out_macro_for_undefined)
{
    /* NOLINTBEGIN(bugprone-suspicious-missing-comma): a program takes several lines */
    static const char *const programs[][2] = {
        {"#include <unistd.h>\n" CHOOSE("#ifdef _POSIX_VERSION"), "`_POSIX_VERSION`"},
        {"#include <fcntl.h>\n" CHOOSE("#if O_RDWR == 2") MAIN, "`O_RDWR`, which <fcntl.h> may define"},
        {"#include <cerrno>\n#ifndef EINVAL\n#define EINVAL 1\n#endif\n" PUT("EINVAL"), "<cerrno>"},
        {"#include <cfloat>\n" CHOOSE("#ifdef LDBL_MAX"), "`LDBL_MAX`"},
        {"\n" CHOOSE("#ifdef __GLIBC__"), "`__GLIBC__`, which nvcc has"},
        {"#include <absent/lib.h>\n" CHOOSE("#ifdef WIDE") MAIN, "`WIDE`, which <absent/lib.h> may define"},
        {"#include \"absent.h\"\n#ifndef STEP\n#define STEP(n) n\n#endif\n" PUT("STEP(1)") MAIN, "`STEP`"},
        {"#include <absent.h>\n#ifdef TIGHT\n#pragma pack(1)\n#endif\n" PUT("1") MAIN, "`TIGHT`"},
        {"#include <absent.h>\n#if V > 1\n#define NEW\n#endif\n" CHOOSE("#ifdef NEW") MAIN, "`V`"},
        {"#include <absent.h>\n" CHOOSE("#if IS_NEW") MAIN, "`V`"},
        {"#include <torch/absent.h>\n" CHOOSE("#if TORCH_VERSION_MAJOR > 1") MAIN, "`TORCH_VERSION_MAJOR`"},
    };
    /* NOLINTEND(bugprone-suspicious-missing-comma) */
    for (size_t i = 0; i < COUNT(programs); i++) {
        kiln_module *module;
        assert_fails(kiln_module_create(&module, test_context(),
                                        KILN_MODULE_DESC(.source = programs[i][0], .defines = KILN_LIST("IS_NEW=V>1"))),
                     KILN_ERROR_HOST_CODE, programs[i][1]);
        assert_contains(kiln_last_error(), "source.cu:2: error: device code depends on ");
        assert_lacks(kiln_last_error(), "1 / 0");
    }
}

TEST(the_user_may_say_what_such_a_macro_is)
{
    const char *source = "#include <absent.h>\n" CHOOSE("#ifdef WIDE") MAIN;
    assert_int_equal(result_of(MODULE(.source = source, .defines = KILN_LIST("WIDE")), "k"), 1);
    assert_int_equal(result_of(MODULE(.source = source, .options = KILN_LIST("-UWIDE")), "k"), 2);
    assert_int_equal(result_of(MODULE(.source = source, .options = KILN_LIST("-Xcompiler", "-O2,-DWIDE")), "k"), 1);
}

TEST(an_option_for_the_host_still_gives_its_macro)
{
    const char *source = CHOOSE("#if defined(_OPENMP) && defined(__CUDACC_EXTENDED_LAMBDA__)");
    const char *const *options = KILN_LIST("-Xcompiler=-fopenmp", "--extended-lambda");
    assert_int_equal(result_of(MODULE(.source = source, .options = options), "k"), 1);
    assert_int_equal(result_of(MODULE(.source = source, .options = options + 1), "k"), 2);
}

TEST(an_if_that_no_left_out_macro_can_change_for_the_device_is_left_alone)
{
    /* NOLINTBEGIN(bugprone-suspicious-missing-comma): a program takes several lines */
    static const char *const programs[] = {
        "#include <iostream>\n#include <unistd.h>\n#include <helper_cuda.h>\n" CHOOSE("#ifdef DEBUG"),
        CHOOSE("#ifdef WIDE") "#include <absent.h>\n",
        "#include <iostream>\n__device__ __const__ int one = 1;\n" CHOOSE("#ifdef isinf"),
        "#include <absent.h>\n" CHOOSE("#if defined(WIDE) && !defined(__CUDA_ARCH__)"),
        "#include <absent.h>\n#ifdef LOUD\n#define SAY puts\nnamespace a { void say() { SAY(\"\"); } }\n#endif\n" PUT(
            "2"),
    };
    /* NOLINTEND(bugprone-suspicious-missing-comma) */
    for (size_t i = 0; i < COUNT(programs); i++)
        assert_int_equal(result_of(MODULE(.source = test_format("%s" MAIN, programs[i])), "k"), 2);
}

TEST(the_toolkits_version_numbers_outlive_their_headers)
{
    const kiln_compiler_info *compiler;
    assert_ok(kiln_context_get_compiler(&compiler, test_context()));
    if (compiler->version < 13000) /* pip's Thrust for CUDA 12 is apart from the rest */
        skip();
    const char *source = "#include <thrust/device_vector.h>\n" CHOOSE("#if THRUST_VERSION >= 300000") MAIN;
    assert_int_equal(result_of(MODULE(.source = source), "k"), 1);
}

TEST(nvccs_branch_is_taken_or_the_source_is_refused)
{
    const char *gnu = "#ifdef __GNUC__\n#define N (1 ?: 3)\n#else\n#define N 2\n#endif\n" PUT("N");
    assert_contains(failure_of(KILN_ERROR_COMPILE, gnu), "-U__GNUC__");
    assert_int_equal(result_of(MODULE(.source = gnu, .options = KILN_LIST("-U__GNUC__")), "k"), 2);
    const char *guarded = CHOOSE("#ifdef __NVCC__") "#ifndef __CUDACC_RTC__" MAIN "#endif\n";
    assert_int_equal(result_of(MODULE(.source = guarded), "k"), 1);
}

TEST(a_macro_that_cannot_be_popped_is_never_used)
{
    assert_contains(failure_of(KILN_ERROR_COMPILE, "#define N 1\n_Pragma(\"push_macro(\\\"N\\\")\")\n#undef N\n"
                                                   "#define N 2\n_Pragma(\"pop_macro(\\\"N\\\")\")\n" PUT("N")),
                    "source.cu:5: error: NVRTC cannot restore `N`");
    assert_contains(failure_of(KILN_ERROR_COMPILE, "#pragma push_macro(\"NULL\")\n#undef NULL\n#define NULL 2\n"
                                                   "#pragma pop_macro(\"NULL\")\n" PUT("NULL")),
                    "pop_macro_cannot_restore_NULL");
}

TEST(a_string_has_the_size_of_the_abi_that_is_asked_for)
{
    const char *source = "#include <string>\nstruct named { std::string name; int n; };\n" PUT("sizeof(named)") MAIN;
    assert_int_equal(result_of(MODULE(.source = source, .defines = KILN_LIST("_GLIBCXX_USE_CXX11_ABI=0")), "k"), 16);
}

TEST(a_headers_device_function_that_nvrtc_cannot_compile_matters_only_if_it_is_used)
{
    const kiln_header headers[] = {
        {"lib.h", "template <class T> T zero();\ntemplate <> __device__ int zero<int>() { return 0; }\n"
                  "__device__ int odd() { return __builtin_parity(3); }\n"},
        {0}};
    const char *head = "#include \"lib.h\"\n__global__ void k(int *out) { *out = ";
    assert_int_equal(result_of(MODULE(.source = test_format("%s4; }" MAIN, head), .headers = headers), "k"), 4);
    kiln_module *module;
    assert_fails(
        kiln_module_create(&module, test_context(),
                           KILN_MODULE_DESC(.source = test_format("%sodd(); }" MAIN, head), .headers = headers)),
        KILN_ERROR_COMPILE, "lib.h:3: error: ");
}

TEST(a_file_of_templates_lists_the_instances_that_it_launches)
{
    const char *source =
        "#define WIDE 8\ntypedef short small;\n"
        "template <class T, int N> __global__ void size(int *out) { *out = N * sizeof(T); }\n"
        "template <class T, int N = 3> void size(int *out, cudaStream_t s) { size<T, N><<<1, 1, 0, s>>>(out); }\n"
        "template <class T> void deduced(T *out) { size<T, 5><<<1, 1>>>(out); }\n"
        "int main() { const int half = WIDE / 2; using real = double; int *p;\n"
        "size<small, WIDE><<<1, 1>>>(p); size<real, half><<<1, 1>>>(p); size<char>(p, 0); deduced(p); }";
    kiln_module *module = MODULE(.source = source);
    assert_int_equal(kiln_module_get_info(module)->kernel_count, 3);
    assert_string_equal(kiln_module_get_info(module)->log, "");
    assert_int_equal(result_of(module, "size<small, 8>"), 16);
    assert_int_equal(result_of(module, "size<double, (8/2)>"), 32);
    assert_int_equal(result_of(module, "size<char, 3>"), 3);
    assert_int_equal(result_of(module, "size<int, 5>"), 20);
}

TEST(an_instance_takes_the_constant_that_is_in_scope)
{
    kiln_module *module =
        MODULE(.source =
                   "template <int N> __global__ void put(int *out) { *out = N; }\n"
                   "namespace low { const int N = 3; void run(int *p) { put<N><<<1, 1>>>(p); } }\n"
                   "namespace high { const int N = 5; void run(int *p) { put<N><<<1, 1>>>(p); } }\n"
                   "int main() { const int N = 7; { const int N = 8; put<N><<<1, 1>>>(0); } put<N><<<1, 1>>>(0); }");
    assert_int_equal(kiln_module_get_info(module)->kernel_count, 4);
    assert_int_equal(result_of(module, "put<7>"), 7);
}

TEST(a_popped_macro_has_its_pushed_definition)
{
    const kiln_header headers[] = {
        {"begin.h", "#pragma push_macro(\"PICK\")\n#undef PICK\n#define PICK two\n"
                    "#pragma push_macro(\"GIVEN\")\n#undef GIVEN\n#pragma push_macro(\"NEW\")\n#define NEW\n"},
        {"end.h", "#pragma pop_macro(\"PICK\")\n#pragma pop_macro(\"GIVEN\")\n#pragma pop_macro(\"NEW\")\n"},
        {0}};
    const char *source = "int one() { return 1; }\nint two() { return 2; }\n#define PICK one // the first\n"
                         "#include \"begin.h\"\n#include \"begin.h\"\n#include \"end.h\"\n"
                         "int inner() { return PICK(); }\n#include \"end.h\"\n#ifdef NEW\n#error\n#endif\n"
                         "__global__ void k(int *out) { *out = GIVEN + 10 * inner() + PICK(); }" MAIN;
    kiln_module *module = MODULE(.source = source, .headers = headers, .defines = KILN_LIST("GIVEN=300"));
    assert_string_equal(kiln_module_get_info(module)->log, "");
    assert_int_equal(result_of(module, "k"), 321);
}

TEST(macros_that_grow_without_bound_are_left_to_the_compiler)
{
    const char *source = "#define M0 n n\n";
    for (int i = 1; i < 40; i++)
        source = test_format("%s#define M%d M%d M%d\n", source, i, i - 1, i - 1);
    source = test_format("%s#ifdef __NOT_KNOWN__\nint main() { M39 }\n#endif\n__global__ void k(int *o) { *o = 1; }",
                         source);
    assert_int_equal(result_of(MODULE(.source = source), "k"), 1);
}

static kiln_status shadow(kiln_module **module, const char *declarations, const char *host)
{
    const char *folder = test_folder();
    test_write(folder, "other.h", "const int N = 3;\n");
    const char *source = test_format("%s\n__global__ void k(int *out) { *out = N * sizeof(T); }%s", declarations, host);
    return kiln_module_create(
        module, test_context(),
        KILN_MODULE_DESC(.path = test_write(folder, "k.cu", source), .defines = KILN_LIST("N=(-8)", "T=double")));
}

TEST(a_define_replaces_a_constant_of_its_name_only_where_that_changes_no_type_and_no_meaning)
{
    const char *const *defaults = KILN_LIST(
        "const int N = 4;", "static constexpr int N{4};", "enum { N = 4 };", "typedef float T;", "using T = float;",
        "#define INIT = \"x\"\n#include <string>\nconst std::string s INIT; typedef T (*reader)(std::string);",
        "namespace a { const int M = 1; }\nconst int N = 4;",
        "const int M = 2 * N, ALL[] = {N, N}; using U = const T; typedef T V; enum { K = N, L };");
    const char *const *others = KILN_LIST(
        "constexpr float N = 4;", "const unsigned N = 4;", "const size_t N = 4;", "const int M = 2, N = 4;",
        "const int N = 4, M = 2;", "enum { M, N };", "enum : unsigned { N = 4 };", "namespace a { const int N = 3; }",
        "namespace a { using T = int; }", "namespace a { typedef int T; }", "const char N[3] = {};",
        "const float N(4);", "struct s { static const int N = 3; }; __device__ int size = sizeof(s);",
        "#include \"other.h\"", "extern \"C\" { const ::size_t N = 4; }");
    for (const char *const *host = KILN_LIST("", MAIN); *host; host++) {
        kiln_module *module;
        for (const char *const *each = defaults; *each; each++) {
            assert_ok(shadow(&module, *each, *host));
            assert_int_equal(result_of(module, "k"), -64);
            kiln_module_destroy(module);
        }
        for (const char *const *each = others; *each; each++)
            if (shadow(&module, *each, *host) != KILN_ERROR_COMPILE)
                test_fail("`%s` was not refused", *each);
    }
}

TEST(a_define_that_is_no_int_does_not_replace_one)
{
    const char *source = "const int N = 4;\n__global__ void k(int *out) { *out = 7 / N * 2; }" MAIN;
    kiln_module *module;
    assert_int_equal(result_of(MODULE(.source = source, .defines = KILN_LIST("N=2")), "k"), 6);
    for (const char *const *define = KILN_LIST("N=2.0", "N=2u", "N=1+1", "N=3-1", "N=3000000000"); *define; define++)
        assert_fails(kiln_module_create(&module, test_context(),
                                        KILN_MODULE_DESC(.source = source, .defines = KILN_LIST(*define))),
                     KILN_ERROR_COMPILE, "this line declares it again");
}
