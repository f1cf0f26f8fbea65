/* Bundles on a machine with no compiler, no cache and none of the files that they were made from. */
#include "support/bump.h"

#include "base/file.h"
#include "cache/bundles.h"
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CONTEXT(...) test_open_context(KILN_CONTEXT_DESC(.jobs = 2, __VA_ARGS__))
#define TARGET(bundle, ...) \
    CONTEXT(.nvrtc = "none", .cache_dir = "off", .records_dir = "off", .bundles = KILN_LIST(bundle), __VA_ARGS__)

static const char *golden(const char *name)
{
    return test_source_path(test_format("tests/data/formats/%s", name));
}

/* A copy of mark.cu and its header, which write BLOCK * 10 + WHOLE, in a new folder called "app". */
static const char *copy_of_mark(void)
{
    const char *folder = test_folder();
    test_write(folder, "app/mark.h", test_read(golden("mark.h")).data);
    return test_write(folder, "app/mark.cu", test_read(golden("mark.cu")).data);
}

/* The golden record (BLOCK=64 at n=256), as if it had been made on the context's device. */
static void give_record(kiln_context *context, record_reach reach)
{
    const kiln_device_info *device = kiln_context_get_device(context);
    record_list list = {0};
    bytes text;
    assert_ok(record_parse(&list, &test_arena, test_read(golden("records-1.json")), "golden"));
    record_key *key = &list.items[0].key;
    list.items[0].reach = reach;
    key->device = device->name;
    key->architecture = device->architecture;
    key->emulated = device->is_emulated;
    assert_ok(record_format(&text, &test_arena, list.items, 1));
    assert_ok(kiln_records_merge(NULL, context, text.data));
}

/* A lone source is prebuilt in its own folder. */
static const char *make_bundle(kiln_context *context, kiln_prebuild_desc desc)
{
    desc.size = sizeof desc;
    desc.output = test_format("%s/app.bundle", test_folder());
    const char *before = path_absolute(&test_arena, ".");
    if (desc.sources && !desc.sources[1])
        assert_int_equal(chdir(path_folder(&test_arena, desc.sources[0])), 0);
    kiln_status status = kiln_prebuild(NULL, context, &desc);
    assert_int_equal(chdir(before), 0);
    assert_ok(status);
    return desc.output;
}
#define BUNDLE(context, ...) make_bundle(context, (kiln_prebuild_desc){__VA_ARGS__})

static const char *tuned_bundle(void)
{
    kiln_context *builder = CONTEXT(.records_dir = "off");
    give_record(builder, REACH_NEARBY);
    return BUNDLE(builder, .sources = KILN_LIST(copy_of_mark()), .sizes = KILN_LIST("n=256"));
}

static int run_mark(kiln_context *context, const char *path, int n)
{
    kiln_template *mark;
    int *result = test_alloc((size_t)n, sizeof *result);
    assert_ok(kiln_template_create(&mark, context, KILN_TEMPLATE_DESC(.path = path)));
    assert_ok(KILN_RUN(mark, NULL, KILN_OUT(result, n)));
    kiln_template_destroy(mark);
    for (int i = 0; i < n; i++)
        assert_int_equal(result[i], result[0]);
    return result[0];
}

TEST(the_tuned_variant_runs_and_so_does_a_size_that_nobody_foresaw)
{
    const char *bundle = tuned_bundle();
    bytes stored = test_read(bundle);
    kiln_context *targets[] = {TARGET(bundle), TARGET(NULL)};
    char *unaligned = (char *)memcpy((char *)test_alloc(stored.size + 1, 1) + 1, stored.data, stored.size);
    assert_ok(kiln_context_add_bundle(targets[1], unaligned, stored.size));
    for (size_t i = 0; i < COUNT(targets); i++) {
        assert_int_equal(run_mark(targets[i], "/no/such/app/mark.cu", 256), 641);
        assert_int_equal(run_mark(targets[i], "mark.cu", 301), 640);
        assert_int_equal(kiln_context_count(targets[i], KILN_ORIGIN_BUNDLE), 2);
    }
    assert_int_equal(run_mark(TARGET(bundle, .tuning = KILN_TUNE_OFF), "mark.cu", 256), 321);
    assert_string_equal(test_logged(), "");
}

TEST(a_missing_variant_is_compiled_where_that_is_possible)
{
    const char *bundle = BUNDLE(CONTEXT(.records_dir = "off"), .sources = KILN_LIST(copy_of_mark()));
    assert_int_equal(run_mark(TARGET(bundle), "mark.cu", 256), 320);
    kiln_context *with_compiler = CONTEXT(.cache_dir = "off", .bundles = KILN_LIST(bundle));
    assert_int_equal(run_mark(with_compiler, "mark.cu", 256), 321);
    assert_int_equal(kiln_context_count(with_compiler, KILN_ORIGIN_OFF), 1);

    kiln_template *mark;
    assert_ok(kiln_template_create(&mark, TARGET(bundle),
                                   KILN_TEMPLATE_DESC(.path = "mark.cu", .defines = KILN_LIST("T=float"))));
    assert_fails(kiln_template_prepare(NULL, mark, &KILN_NAMED("n", 5), 1), KILN_ERROR_NO_COMPILER, "T=float");
    assert_contains(kiln_last_error(), bundle);
    kiln_template_destroy(mark);
}

TEST(with_no_compiler_the_tuner_chooses_among_the_bundled)
{
    const char *bundle = tuned_bundle();
    test_output tuned = test_run(test_folder(), "KILN_NVRTC=none", "KILN_CACHE_DIR=off", "KILN_RECORDS_DIR=off",
                                 test_format("KILN_BUNDLE=%s", bundle), "kiln", "tune", "mark.cu", "n=100", "--json");
    assert_int_equal(tuned.exit, 0);
    assert_contains(tuned.out, "\"BLOCK\": 32");
    assert_contains(tuned.out, "\"BLOCK\": 64");
    assert_lacks(tuned.out, "compile-error");
}

TEST(a_file_that_is_here_and_has_changed_is_never_served_from_the_bundle)
{
    const char *bundle = tuned_bundle(), *path = copy_of_mark(), *folder = path_folder(&test_arena, path);
    unlink(test_format("%s/mark.h", folder));
    assert_int_equal(run_mark(TARGET(bundle), path, 256), 641);

    test_write(folder, "mark.h", "#define MARK(block, whole) 7\n");
    kiln_template *mark;
    assert_ok(kiln_template_create(&mark, TARGET(bundle), KILN_TEMPLATE_DESC(.path = path)));
    assert_fails(kiln_template_prepare(NULL, mark, &KILN_NAMED("n", 256), 1), KILN_ERROR_NO_COMPILER, "other text");
    kiln_template_destroy(mark);
    assert_int_equal(run_mark(CONTEXT(.bundles = KILN_LIST(bundle)), path, 256), 7);

    unlink(path);
    assert_fails(kiln_template_create(&mark, TARGET(bundle), KILN_TEMPLATE_DESC(.path = path)), KILN_ERROR_FILE, path);
    assert_contains(kiln_last_error(), "was built with other options, defines or headers");
}

TEST(two_sources_of_one_name_are_not_guessed_between)
{
    const char *one = test_write(test_folder(), "put.cu", "__global__ void put(int *out) { *out = 1; }");
    const char *two = test_write(test_folder(), "put.cu", "__global__ void put(int *out) { *out = 2; }");
    kiln_context *target = TARGET(BUNDLE(CONTEXT(.records_dir = "off"), .sources = KILN_LIST(one, two)));
    kiln_module *module;
    assert_fails(kiln_module_create(&module, target, KILN_MODULE_DESC(.path = "put.cu")), KILN_ERROR_FILE, "several");
    assert_ok(kiln_module_create(&module, target, KILN_MODULE_DESC(.source = test_read(two).data)));
    kiln_module_destroy(module);
}

static int run_put(kiln_context *context, const kiln_template_desc *desc)
{
    kiln_template *put = test_open_template(context, desc);
    int out = 0;
    assert_ok(KILN_RUN(put, NULL, KILN_OUT(&out, 1)));
    return out;
}

TEST(two_contracts_of_one_name_are_not_guessed_between)
{
    const char *folder = test_folder();
    test_write(folder, "put.cu", "__global__ void put(int *out) { *out = blockDim.x; }");
    test_write(folder, "1/put.kiln", "kernel put(out out[1])\nblock 1\ngrid 1\n");
    test_write(folder, "2/put.kiln", "kernel put(out out[1])\nblock 2\ngrid 1\n");
    const char *manifest = test_write(folder, "list.json",
                                      "{\"source\": \"put.cu\", \"contract_path\": \"1/put.kiln\"}"
                                      "{\"source\": \"put.cu\", \"contract_path\": \"2/put.kiln\"}");
    const char *bundle =
        BUNDLE(CONTEXT(.architecture = "sm_90"), .manifests = KILN_LIST(manifest), .architectures = KILN_LIST("sm_90"));
    kiln_template *put;
    assert_fails(kiln_template_create(&put, TARGET(bundle, .architecture = "sm_90"),
                                      KILN_TEMPLATE_DESC(.path = "put.cu", .contract_path = "put.kiln")),
                 KILN_ERROR_FILE, "several contracts");
    assert_int_equal(run_put(TARGET(bundle), KILN_TEMPLATE_DESC(.path = "put.cu", .contract_path = "2/put.kiln")), 2);
}

TEST(a_separate_contract_and_a_computed_include_travel_too)
{
    const char *folder = test_folder();
    const char *source =
        test_write(folder, "put.cu", "#include HEADER\n__global__ void put(int *out) { *out = VALUE; }");
    const char *contract =
        test_write(folder, "put.kiln", "kernel put(out out[1])\nparam HEADER = 0\nblock 1\ngrid 1\n");
    test_write(folder, "1.h", "#define VALUE 11\n");
    test_write(folder, "2.h", "#define VALUE 22\n");
    kiln_context *target = TARGET(BUNDLE(CONTEXT(.records_dir = "off"), .sources = KILN_LIST(source),
                                         .contract_path = contract, .defines = KILN_LIST("HEADER=\"1.h\",\"2.h\"")));
    for (int i = 1; i <= 2; i++) {
        const char *define = test_format("HEADER=\"%d.h\"", i);
        assert_int_equal(run_put(target, KILN_TEMPLATE_DESC(.path = "put.cu", .contract_path = "put.kiln",
                                                            .defines = KILN_LIST(define))),
                         11 * i);
    }
}

TEST(a_param_and_a_tune_choose_headers_with_the_files_here_or_gone)
{
    const char *folder = test_folder();
    const char *source = test_write(folder, "put.cu",
                                    "#pragma kiln kernel put(out out[1])\n#pragma kiln param TENS = 3\n"
                                    "#pragma kiln tune ONES = 1, 2\n#pragma kiln block 1\n#pragma kiln grid 1\n"
                                    "#define QUOTE(x) #x\n#define DIGIT(n) QUOTE(n.h)\n"
                                    "__global__ void put(int *out) { *out = 10 *\n#include DIGIT(TENS)\n+\n"
                                    "#include DIGIT(ONES)\n; }");
    for (int digit = 1; digit <= 3; digit++)
        test_write(folder, test_format("%d.h", digit), test_format("%d\n", digit));
    kiln_context *builder = CONTEXT(.records_dir = "off");
    kiln_context *target = TARGET(BUNDLE(builder, .sources = KILN_LIST(source), .all_variants = true));
    const kiln_template_desc *descs[] = {KILN_TEMPLATE_DESC(.path = source), KILN_TEMPLATE_DESC(.path = source),
                                         KILN_TEMPLATE_DESC(.path = "put.cu")};
    for (size_t i = 0; i < COUNT(descs); i++) {
        kiln_template *put = test_open_template(i ? target : builder, descs[i]);
        assert_int_equal(kiln_template_get_info(put)->file_count, 4);
        for (int ones = 1, out = 0; ones <= 2; ones++) {
            assert_ok(kiln_template_pin(put, KILN_LIST(test_format("ONES=%d", ones))));
            assert_ok(KILN_RUN(put, NULL, KILN_OUT(&out, 1)));
            assert_int_equal(out, 30 + ones);
        }
    }
}

/* put.cu writes what the header N.h holds, which is N. */
static const char *write_put_of_digit(const char *folder)
{
    test_write(folder, "1.h", "1\n");
    test_write(folder, "2.h", "2\n");
    return test_write(folder, "put.cu",
                      "#define QUOTE(x) #x\n#define DIGIT(n) QUOTE(n.h)\n"
                      "__global__ void put(int *out) { *out =\n#include DIGIT(N)\n; }");
}

TEST(two_contracts_choose_different_headers_of_one_source)
{
    const char *folder = test_folder();
    const char *source = write_put_of_digit(folder);
    for (int digit = 1; digit <= 2; digit++)
        test_write(folder, test_format("%d.kiln", digit),
                   test_format("kernel put(out out[1])\ntune N = %d\nblock 1\ngrid 1\n", digit));
    const char *manifest = test_write(folder, "list.json",
                                      "{\"source\": \"put.cu\", \"contract_path\": \"1.kiln\"}"
                                      "{\"source\": \"put.cu\", \"contract_path\": \"2.kiln\"}");
    kiln_context *builder = CONTEXT(.records_dir = "off");
    kiln_context *target = TARGET(BUNDLE(builder, .manifests = KILN_LIST(manifest),
                                         .architectures = KILN_LIST(kiln_context_get_device(builder)->architecture)));
    for (int i = 0; i < 4; i++) {
        const char *contract = test_format("%d.kiln", 1 + i % 2);
        assert_int_equal(
            run_put(target, KILN_TEMPLATE_DESC(.path = i < 2 ? source : "put.cu", .contract_path = contract)),
            1 + i % 2);
    }
}

TEST(a_contract_that_was_narrowed_on_the_target_keeps_its_bundled_source)
{
    const char *folder = test_folder(), *lines = "kernel put(out out[1])\nblock 1\ngrid 1\ntune N = ";
    const char *source = write_put_of_digit(folder);
    kiln_context *target =
        TARGET(BUNDLE(CONTEXT(.records_dir = "off"), .sources = KILN_LIST(source), .all_variants = true,
                      .contract_path = test_write(folder, "put.kiln", test_format("%s1, 2\n", lines))));
    assert_int_equal(run_put(target, KILN_TEMPLATE_DESC(.path = "put.cu", .contract = test_format("%s2\n", lines))), 2);
}

TEST(a_contract_comes_from_the_bundle_that_has_its_code)
{
    const char *bundles[3] = {0};
    for (int i = 0; i < 2; i++) {
        const char *folder = test_folder();
        test_write(folder, "a.h", "");
        const char *source =
            test_write(folder, "put.cu",
                       test_format("#pragma kiln kernel put(out out[1])\n#pragma kiln param P = 0\n"
                                   "#pragma kiln block %d\n#pragma kiln grid 1\n#define A \"a.h\"\n#include A\n"
                                   "__global__ void put(int *out) { if (!threadIdx.x) *out = 10 * blockDim.x + P; }",
                                   i + 1));
        bundles[i] = BUNDLE(CONTEXT(.records_dir = "off"), .sources = KILN_LIST(source),
                            .defines = KILN_LIST(test_format("P=%d", i + 1)));
    }
    kiln_context *target = CONTEXT(.nvrtc = "none", .cache_dir = "off", .bundles = bundles);
    assert_int_equal(run_put(target, KILN_TEMPLATE_DESC(.path = "put.cu", .defines = KILN_LIST("P=2"))), 22);
}

/* The command will not write over a file that is listed. */
TEST(a_header_that_is_here_keeps_its_path_when_a_bundle_has_the_rest)
{
    const char *folder = test_folder(), *header = test_write(folder, "here.h", "");
    const char *gone = test_write(folder, "gone.h", "\n");
    const char *source = test_write(folder, "k.cu", "#include \"gone.h\"\n#include \"here.h\"\n__global__ void k() {}");
    kiln_context *target = TARGET(BUNDLE(CONTEXT(.records_dir = "off"), .sources = KILN_LIST(source)));
    for (int i = 0; i < 2; i++) {
        kiln_module *module;
        unlink(i ? source : gone);
        assert_ok(kiln_module_create(&module, target, KILN_MODULE_DESC(.path = source)));
        const kiln_module_info *info = kiln_module_get_info(module);
        assert_int_equal(info->file_count, 3);
        assert_string_equal(info->files[0], source);
        assert_string_equal(info->files[2], header);
        kiln_module_destroy(module);
    }
}

TEST(a_built_in_template_runs_at_any_shape)
{
    kiln_context *target =
        TARGET(BUNDLE(CONTEXT(.records_dir = "off"), .sources = KILN_LIST("transpose"), .defines = KILN_LIST("T=int")));
    const int shapes[][2] = {{64, 128}, {3, 500}, {301, 5}, {67, 45}, {1, 1}};
    kiln_template *transpose;
    assert_ok(kiln_template_create(&transpose, target,
                                   KILN_TEMPLATE_DESC(.builtin = "transpose", .defines = KILN_LIST("T=int32_t"))));
    for (size_t k = 0; k < COUNT(shapes); k++) {
        static int matrix[64 * 128], result[64 * 128];
        int rows = shapes[k][0], cols = shapes[k][1];
        for (int i = 0; i < rows * cols; i++)
            matrix[i] = i;
        assert_ok(KILN_RUN(transpose, NULL, KILN_OUT(result, cols, rows), KILN_IN(matrix, rows, cols)));
        for (int i = 0; i < rows * cols; i++)
            assert_int_equal(result[i], i % rows * cols + i / rows);
    }
    kiln_template_destroy(transpose);
}

TEST(an_earlier_releases_built_in_template_serves_only_where_nothing_can_be_compiled)
{
    const char *earlier = copy_of_mark(), *renamed = test_format("%s/iota.cu", path_folder(&test_arena, earlier));
    assert_int_equal(rename(earlier, renamed), 0);
    const char *path = BUNDLE(CONTEXT(.records_dir = "off"), .sources = KILN_LIST(renamed));
    bundle contents;
    bytes stored;
    assert_ok(bundle_decode(&contents, &test_arena, test_read(path), path));
    contents.texts.items[0].kind = BUNDLE_BUILTIN;
    assert_ok(bundle_encode(&stored, &test_arena, &contents));
    assert_ok(file_write(path, &stored, 1, false));

    int result[2];
    const kiln_template_desc *iota = KILN_TEMPLATE_DESC(.builtin = "iota");
    assert_ok(KILN_RUN(test_open_template(TARGET(path), iota), NULL, KILN_OUT(result, 2)));
    assert_int_equal(result[1], 320);
    assert_ok(KILN_RUN(test_open_template(CONTEXT(.bundles = KILN_LIST(path)), iota), NULL, KILN_OUT(result, 2)));
    assert_int_equal(result[1], 1);
}

TEST(a_later_gpu_gets_the_ptx_and_an_earlier_one_a_clear_error)
{
    const struct {
        const char *code, *device;
        fit fit;
    } cases[] = {{"sm_80", "sm_86", FIT_CUBIN},  {"sm_86", "sm_80", FIT_NONE},     {"sm_80", "sm_120", FIT_PTX},
                 {"sm_90a", "sm_90", FIT_CUBIN}, {"sm_90a", "sm_100", FIT_NONE},   {"sm_100a", "sm_103", FIT_NONE},
                 {"sm_90", "sm_90a", FIT_NONE},  {"sm_100f", "sm_103", FIT_CUBIN}, {"sm_100f", "sm_120", FIT_NONE}};
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_int_equal(architecture_fit(cases[i].code, cases[i].device), cases[i].fit);

    kiln_context *builder = CONTEXT(.architecture = "sm_75", .records_dir = "off");
    const char *bundle = BUNDLE(builder, .sources = KILN_LIST(copy_of_mark()));
    assert_int_equal(run_mark(TARGET(bundle), "mark.cu", 100), 320);
    kiln_template *mark;
    assert_ok(
        kiln_template_create(&mark, TARGET(bundle, .architecture = "sm_70"), KILN_TEMPLATE_DESC(.path = "mark.cu")));
    assert_fails(kiln_template_prepare(NULL, mark, &KILN_NAMED("n", 5), 1), KILN_ERROR_NO_COMPILER, "(sm_75)");
    kiln_template_destroy(mark);
}

TEST(each_gpu_gets_the_best_code_that_it_can_run)
{
    const char *path = test_write(test_folder(), "put.cu", "__global__ void put(int *out) { *out = 1; }");
    const char *const *options = KILN_LIST("-arch=sm_90a");
    const char *bundle = BUNDLE(CONTEXT(.architecture = "sm_90"), .sources = KILN_LIST(path), .options = options,
                                .architectures = KILN_LIST("sm_80", "compute_86", "sm_90"));
    const struct {
        const char *device, *target;
        bool has_cubin;
    } cases[] = {
        {"sm_86", ".target sm_80", true}, {"sm_90", ".target sm_90a", true}, {"sm_100", ".target sm_86", false}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        kiln_module *module;
        assert_ok(kiln_module_create(&module, TARGET(bundle, .architecture = cases[i].device),
                                     KILN_MODULE_DESC(.path = path, .options = options)));
        assert_contains(kiln_module_get_info(module)->ptx, cases[i].target);
        assert_int_equal(kiln_module_get_info(module)->cubin_size > 0, cases[i].has_cubin);
        kiln_module_destroy(module);
    }
}

TEST(static_names_hold_nothing_of_the_process_or_its_folder)
{
    const char *path = test_write(test_folder(), "put.cu",
                                  "namespace { __device__ int count; }\n"
                                  "template <int N> __global__ void put(int *out) { *out = count += N; }");
    bytes made[2];
    for (size_t i = 0; i < COUNT(made); i++) {
        const char *folder = test_folder();
        assert_int_equal(test_run(folder, "KILN_CACHE_DIR=off", "kiln", "prebuild", path, "--kernel", "put<1>",
                                  "--arch", "sm_90", "-o", "app.bundle")
                             .exit,
                         0);
        made[i] = test_read(test_format("%s/app.bundle", folder));
    }
    assert_true(bytes_equal(made[0], made[1]));
}

TEST(the_same_inputs_give_the_same_bytes_from_any_folder_in_any_order)
{
    const char *one = BUNDLE(CONTEXT(.architecture = "sm_90"), .sources = KILN_LIST(copy_of_mark()),
                             .architectures = KILN_LIST("sm_80", "sm_90"), .sizes = KILN_LIST("n=256,5"));
    const char *two = BUNDLE(CONTEXT(.architecture = "sm_75", .cache_dir = "off"), .sources = KILN_LIST(copy_of_mark()),
                             .architectures = KILN_LIST("sm_90", "sm_80"), .sizes = KILN_LIST("n=5", "n=256"));
    bytes stored = test_read(one);
    assert_true(bytes_equal(stored, test_read(two)));
    assert_null(memmem(stored.data, stored.size, "kiln test", strlen("kiln test")));
}

/* These two files are never made again. A change that fails here breaks every bundle and record that users hold. */
TEST(the_bundle_and_the_record_of_version_1_still_serve)
{
    kiln_context *target = TARGET(golden("mark-1.bundle"));
    char *records;
    assert_ok(kiln_records_export(&records, target));
    assert_string_equal(records, test_read(golden("records-1.json")).data);
    free(records);
    give_record(target, REACH_UNTRIED);
    assert_int_equal(run_mark(target, "mark.cu", 256), 641);
    assert_int_equal(run_mark(target, golden("mark.cu"), 301), 320);
    assert_int_equal(run_mark(target, "any/folder/mark.cu", 256), 641);
    assert_int_equal(run_mark(target, "/any/other/mark.cu", 256), 641);

    kiln_module *module;
    kiln_kernel *kernel;
    float value = 3;
    assert_ok(
        kiln_module_create(&module, target, KILN_MODULE_DESC(.path = "scale.cu", .options = KILN_LIST("-std=c++17"))));
    assert_ok(kiln_module_get_kernel(&kernel, module, "scale<float>"));
    assert_ok(KILN_LAUNCH(kernel, KILN_LAUNCH_DESC(.threads = {1}, .block = {1}), KILN_INOUT(&value, 1), 2));
    assert_true(value == 6);
    kiln_module_destroy(module);
}

TEST(a_newer_or_damaged_bundle_is_refused_by_name_and_left_untouched)
{
    bytes sound = test_read(golden("mark-1.bundle"));
    const struct {
        size_t flipped, size;
        kiln_status status;
        const char *words;
    } cases[] = {
        {8, sound.size, KILN_ERROR_NEWER_FORMAT, "of version 3"},
        {0, sound.size, KILN_ERROR_BAD_FORMAT, "not a bundle"},
        {12, sound.size, KILN_ERROR_BAD_FORMAT, "damaged"},
        {20, sound.size, KILN_ERROR_BAD_FORMAT, "damaged"},
        {sound.size / 2, sound.size, KILN_ERROR_BAD_FORMAT, "damaged"},
        {sound.size, sound.size - 1, KILN_ERROR_BAD_FORMAT, "cut short"},
        {sound.size, 10, KILN_ERROR_BAD_FORMAT, "cut short"},
        {sound.size, 0, KILN_ERROR_BAD_FORMAT, "not a bundle"},
    };
    const char *path = test_format("%s/app.bundle", test_folder());
    const kiln_context_desc *desc = KILN_CONTEXT_DESC(.architecture = "sm_90", .bundles = KILN_LIST(path));
    kiln_context *context;
    assert_fails(kiln_context_create(&context, desc), KILN_ERROR_FILE, "KILN_BUNDLE");
    for (size_t i = 0; i < COUNT(cases); i++) {
        char *data = arena_copy(&test_arena, sound.data, sound.size);
        data[cases[i].flipped] ^= 2;
        bytes changed = {data, cases[i].size};
        assert_ok(file_write(path, &changed, 1, false));
        assert_fails(kiln_context_create(&context, desc), cases[i].status, cases[i].words);
        assert_contains(kiln_last_error(), path);
        assert_true(bytes_equal(test_read(path), changed));
    }
    assert_int_equal(truncate(path, BUNDLE_LIMIT + 1), 0);
    assert_fails(kiln_context_create(&context, desc), KILN_ERROR_LIMIT, path);
    assert_fails(kiln_context_add_bundle(test_context(), sound.data, BUNDLE_LIMIT + 1), KILN_ERROR_LIMIT, "4 GiB");
}

TEST(a_constant_whose_type_is_gone_by_the_end_of_the_file_is_served)
{
    const char *path = test_write(test_folder(), "put.cu",
                                  "#pragma kiln kernel put(out out[1])\n#pragma kiln constant w[1]\n"
                                  "#define real int\n__constant__ real w[1];\n#undef real\n"
                                  "__global__ void put(int *out) { *out = w[0]; }");
    const char *bundle = BUNDLE(CONTEXT(), .sources = KILN_LIST(path));
    kiln_template *put = test_open_template(TARGET(bundle), KILN_TEMPLATE_DESC(.path = path));
    int out;
    assert_ok(kiln_template_set_constant(put, "w", &(int){7}, sizeof(int)));
    assert_ok(KILN_RUN(put, NULL, KILN_OUT(&out, 1)));
    assert_int_equal(out, 7);
}
