/* Several files as one module or template. */
#include "support/bump.h"
#include "support/command.h"
#include "support/kernel.h"

#include "base/file.h"
#include "compile/attempt.h"
#include "source/options.h"
#include <unistd.h>

#define APPLY                          \
    "extern __device__ int op(int);\n" \
    "__global__ void apply(int *result, int x) { *result = op(x) + 1; }\n"
#define SQUARE "__device__ int op(int x) { return x * x; }\n"

static const kiln_compiler_info *compiler(void)
{
    const kiln_compiler_info *info;
    assert_ok(kiln_context_get_compiler(&info, test_context()));
    return info;
}

/* What another program would make of the text, with NVRTC alone. */
static attempt compile_elsewhere(const char *text, const char *option)
{
    nvrtc nvrtc;
    attempt made;
    strings options = {0};
    const char *target = test_format("-arch=%s", kiln_context_get_device(test_context())->architecture);
    assert_ok(nvrtc_open(&nvrtc, compiler()->nvrtc));
    assert_ok(strings_add(&options, &test_arena, KILN_LIST(target, option)));
    assert_ok(
        attempt_run(&made, &test_arena, &(attempt_desc){&nvrtc, &(nvrtc_input){.text = bytes_of(text)}, options}));
    assert_int_equal(made.result, NVRTC_SUCCESS);
    return made;
}

static kiln_link_input in_memory(const char *name, bytes code)
{
    return (kiln_link_input){name, code.data, code.size};
}

static int apply(kiln_module *module, const char *kernel, int x)
{
    int result = 0;
    assert_ok(KILN_LAUNCH(test_kernel(module, kernel), KILN_LAUNCH_DESC(.threads = {1}, .block = {1}),
                          KILN_OUT(&result, 1), x));
    return result;
}

#define LINKED(text, ...) test_module(KILN_MODULE_DESC(.source = (text), .link = KILN_LINK(__VA_ARGS__)))
#define LINK(text, ...)                                        \
    kiln_module_create(&(kiln_module *){NULL}, test_context(), \
                       KILN_MODULE_DESC(.source = (text), .name = "main.cu", __VA_ARGS__))

TEST(a_function_comes_as_source_ptx_or_lto_ir)
{
    const kiln_link_input inputs[] = {{"op.cu", SQUARE},
                                      in_memory("op.ptx", compile_elsewhere(SQUARE, OPTION_RELOCATABLE).ptx),
                                      in_memory("op.ltoir", compile_elsewhere(SQUARE, OPTION_LTO).cubin)};
    for (size_t i = 0; i < COUNT(inputs); i++) {
        kiln_module *module = LINKED(APPLY, inputs[i]);
        assert_int_equal(apply(module, "apply", 7), 50);
        const kiln_kernel_info *info = kiln_kernel_get_info(test_kernel(module, "apply"));
        assert_string_equal(info->parameters[1].name, "x");
        assert_int_equal(info->parameters[0].element, KILN_I32);
        assert_true(info->registers > 0);
        assert_int_equal(strstr(kiln_module_get_info(module)->ptx, "call") == NULL, i == 2);
    }
    kiln_module *optimised = test_module(KILN_MODULE_DESC(.source = APPLY, .link = KILN_LINK(inputs[0]), .lto = true));
    assert_int_equal(apply(optimised, "apply", 8), 65);
    assert_lacks(kiln_module_get_info(optimised)->ptx, "call");
}

static const char *made_by_nvcc(const char *name)
{
    if (compiler()->version < 13000)
        skip();
    return test_source_path(test_format("tests/data/linking/%s", name));
}

TEST(a_function_comes_in_an_object_a_fatbin_or_an_archive)
{
    const char *folder = test_folder(), *object = made_by_nvcc("square.o");
    test_write(folder, "README", "no code");
    test_succeeds(folder, "cp", object, "a_member_with_a_long_name.o");
    test_succeeds(folder, "ar", "rcs", "libops.a", "README", "a_member_with_a_long_name.o", object);
    const char *const paths[] = {object, made_by_nvcc("square-lz4.fatbin"), made_by_nvcc("square-lto.fatbin"),
                                 test_format("%s/libops.a", folder)};
    for (size_t i = 0; i < COUNT(paths); i++)
        assert_int_equal(apply(LINKED(APPLY, {paths[i]}), "apply", 7), 50);

    bytes whole = test_read(paths[1]);
    assert_fails(LINK(APPLY, .link = KILN_LINK({"cut.fatbin", whole.data, whole.size - 8})), KILN_ERROR_BAD_FORMAT,
                 "cut.fatbin: error: cannot link this file: it is damaged or cut short");
}

TEST(machine_code_links_but_is_neither_emulated_nor_checked)
{
    kiln_link_input cubin = in_memory("op.cubin", compile_elsewhere(SQUARE, OPTION_RELOCATABLE).cubin);
    if (!test_has_gpu()) {
        assert_fails(LINK(APPLY, .link = KILN_LINK(cubin)), KILN_ERROR_DRIVER,
                     "does not provide the function '_Z2opi'");
        return;
    }
    assert_int_equal(apply(LINKED(APPLY, cubin), "apply", 7), 50);
    assert_int_equal(
        apply(test_module(KILN_MODULE_DESC(.source = APPLY, .link = KILN_LINK(cubin), .check = KILN_ON)), "apply", 7),
        50);
    assert_contains(test_logged(), "`op` was linked with no PTX");
}

TEST(files_share_what_they_export_and_keep_what_is_static)
{
    const char *own = "template <int N> __device__ __noinline__ int times(int x) { return N * x; }\n"
                      "static __device__ int count = %d;\n"
                      "extern \"C\" { static __device__ __noinline__ int next() { return times<2>(count++); } }\n%s";
    const char *first = test_format(
        own, 10,
        "extern __device__ int total, other();\n__device__ int *where = &total;\n"
        "__global__ void both(int *result, int x) { *result = (*where += x) + 100 * next() + 10000 * other(); }");
    const char *second = test_format(own, 30,
                                     "__device__ int total = 1;\n__device__ int other() { return next(); }\n"
                                     "__global__ void peek(int *result, int x) { *result = total + x; }");
    for (int way = 0; way < 3; way++) {
        kiln_module *module = test_module(KILN_MODULE_DESC(.source = first, .link = KILN_LINK({"second.cu", second}),
                                                           .lto = way == 1, .check = way == 2 ? KILN_ON : KILN_OFF));
        assert_int_equal(apply(module, "both", 2), 602003);
        assert_int_equal(apply(module, "both", 2), 622205);
        assert_int_equal(apply(module, "peek", 10), 15);
        assert_string_equal(kiln_kernel_get_info(test_kernel(module, "peek"))->parameters[0].name, "result");
    }
    assert_string_equal(test_logged(), "");
}

TEST(an_undefined_or_doubled_symbol_is_named_with_its_file)
{
    kiln_link_input ir = in_memory("op.ltoir", compile_elsewhere(SQUARE, OPTION_LTO).cubin);
    kiln_link_input cubin = in_memory("op.cubin", compile_elsewhere(SQUARE, OPTION_RELOCATABLE).cubin);
    for (int lto = 0; lto < 2; lto++) {
        assert_fails(LINK("__global__ void none() {}", .lto = lto,
                          .link = KILN_LINK({"user.cu", APPLY}, {"op.cu", "__device__ int op(float x) { return x; }"})),
                     KILN_ERROR_LINK, "user.cu: error: `op(int)` is used here, and no linked file defines it");
        assert_contains(kiln_last_error(), "op.cu has `op(float)`");
        assert_fails(LINK(APPLY, .lto = lto, .link = KILN_LINK({"op.cu", SQUARE}, lto ? ir : cubin)), KILN_ERROR_LINK,
                     lto ? "op.ltoir: error: `op(int)` is defined both here and in op.cu"
                         : "op.cubin: error: `op(int)` is defined both here and in op.cu");
    }
    assert_fails(LINK(APPLY, .link = KILN_LINK({"op.cu", "\noops"})), KILN_ERROR_COMPILE, "op.cu:2");
    assert_fails(LINK(APPLY, .link = KILN_LINK(in_memory("whole.cubin", compile_elsewhere(SQUARE, NULL).cubin))),
                 KILN_ERROR_LINK, "whole.cubin: error: cannot link this file: it is a whole program");
    assert_fails(LINK(APPLY, .link = KILN_LINK({"op.png", "\x89PNG\0\1", 6})), KILN_ERROR_BAD_FORMAT,
                 "Give CUDA source");
}

#define FILL                                                                                         \
    "#pragma kiln kernel fill(out result[n], n)\n#pragma kiln tune B = 4, 8\n#pragma kiln block B\n" \
    "#pragma kiln grid ceil_div(n, B)\nextern __device__ void put(int *, int, int);\n"               \
    "__global__ void fill(int *result, int n) { put(result, blockIdx.x * B + threadIdx.x, n); }\n"
#define PUT(test) "__device__ void put(int *to, int i, int n)\n{\n    if (i " test " n) to[i] = FACTOR * i;\n}\n"

TEST(a_linked_template_is_cached_checked_tuned_captured_and_bundled)
{
    const char *folder = test_folder(), *cache = test_format("KILN_CACHE_DIR=%s", test_folder());
    test_write(folder, "fill.cu", FILL);
    test_write(folder, "factor.h", "#define FACTOR 3\n");
    test_write(folder, "put.cu", "#include \"factor.h\"\n" PUT("<="));
#define RUN "kiln", "run", "fill.cu", "--link", "put.cu", "n=3"
    assert_exits(1, "put.cu:4", folder, RUN, "--check");

    test_succeeds(folder, cache, "kiln", "compile", "fill.cu", "--link", "put.cu", "n=3");
    test_write(folder, "put.cu", "#include \"factor.h\"\n" PUT("<"));
    test_output changed = test_run(folder, cache, "KILN_LOG=info", "KILN_MANIFEST=used", "KILN_CAPTURE=calls", RUN);
    assert_contains(changed.out, "0, 3, 6");
    assert_contains(changed.err, "linked file put.cu changed");
    assert_string_equal(test_json(test_succeeds(folder, cache, RUN, "--json"), "cache"), "hit");
    assert_contains(test_succeeds(folder, cache, "KILN_RECORDS_DIR=off", "kiln", "tune", "calls/fill"), "2 valid");

    test_succeeds(folder, cache, "kiln", "prebuild", "--manifest", "used", "-o", "app.bundle");
    test_succeeds(folder, "rm", "fill.cu", "put.cu", "factor.h");
    assert_contains(test_succeeds(folder, "KILN_NVRTC=none", "KILN_BUNDLE=app.bundle", RUN), "0, 3, 6");
}

TEST(a_linked_kernel_refuses_a_misaligned_array)
{
    kiln_module *module = test_module(KILN_MODULE_DESC(.source = APPLY, .link = KILN_LINK({"op.cu", SQUARE})));
    kiln_view shifted = {{(char *)test_device_alloc(8) + 1, KILN_I32, .rank = 1, .shape = {1}}, {sizeof(int)}};
    assert_fails(KILN_LAUNCH(test_kernel(module, "apply"), KILN_LAUNCH_DESC(.grid = {1}), shifted, 2),
                 KILN_ERROR_MISALIGNED, "1 byte past a multiple of 4");
}

TEST(a_kernel_launches_another)
{
    const kiln_module_desc *desc = KILN_MODULE_DESC(
            .source = "__global__ void child(int *result, int x) { atomicAdd(result, x + threadIdx.x); }\n"
                      "__global__ void parent(int *result, int x) { *result = 0; child<<<2, 4>>>(result, x); }\n");
    const char *launched_by_host =
        "template <int N> __global__ void tree(int depth) { if (depth) tree<N><<<1, N>>>(depth - 1); }\n"
        "int main() { tree<2><<<1, 2>>>(3); }\n";
    kiln_context *context = test_open_context(KILN_CONTEXT_DESC(.architecture = "sm_90"));
    kiln_module *module;
    assert_ok(kiln_module_create(&module, context, KILN_MODULE_DESC(.source = launched_by_host)));
    assert_int_equal(kiln_module_get_info(module)->kernel_count, 1);
    kiln_module_destroy(module);
    assert_ok(kiln_module_create(&module, context, desc));
    const kiln_module_info *info = kiln_module_get_info(module);
    assert_true(bytes_hold((bytes){info->cubin, info->cubin_size}, "LaunchDevice"));
    assert_int_equal(info->kernel_count, 2);
    kiln_module_destroy(module);
    if (test_has_gpu())
        assert_int_equal(apply(test_module(desc), "parent", 10), 92);
}
