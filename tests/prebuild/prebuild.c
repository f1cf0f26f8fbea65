/* What a prebuild chooses to compile, and how it fails. tests/prebuild/bundle.c has what a bundle then does. */
#include "support/bump.h"
#include "support/command.h"

#include "base/file.h"
#include "prebuild/order.h"
#include <unistd.h>

static const char fill[] = "#pragma kiln kernel fill(out result[n], n)\n"
                           "#pragma kiln param T = int\n"
                           "#pragma kiln tune BLOCK = 32, 64, 128\n"
                           "#pragma kiln let WHOLE = n % BLOCK == 0 else 0\n"
                           "#pragma kiln require BLOCK <= 64 || n > 1000\n"
                           "#pragma kiln block BLOCK\n"
                           "#pragma kiln grid ceil_div(n, BLOCK)\n"
                           "__global__ void fill(T *result, int n) {\n"
                           "    int i = blockIdx.x * BLOCK + threadIdx.x;\n"
                           "    if (WHOLE || i < n) result[i] = BLOCK;\n"
                           "}\n";

#define CONTEXT(...) test_open_context(KILN_CONTEXT_DESC(.jobs = 2, __VA_ARGS__))
#define PREBUILD(context, ...) prebuild(context, KILN_PREBUILD_DESC(__VA_ARGS__))

static void free_info(void *info)
{
    kiln_prebuild_info_free(info);
}

static const kiln_prebuild_info *prebuild(kiln_context *context, const kiln_prebuild_desc *desc)
{
    kiln_prebuild_info *info;
    assert_ok(kiln_prebuild(&info, context, desc));
    assert_true(arena_defer(&test_arena, free_info, info));
    return info;
}

static const char *fill_path(void)
{
    return test_write(test_folder(), "fill.cu", fill);
}

static void prepare_fill(kiln_context *context, const char *path, const char *define, int n)
{
    kiln_template *tpl;
    assert_ok(kiln_template_create(&tpl, context, KILN_TEMPLATE_DESC(.path = path, .defines = KILN_LIST(define))));
    assert_ok(kiln_template_prepare(NULL, tpl, &KILN_NAMED("n", n), 1));
    kiln_template_destroy(tpl);
}

static bool count_progress(void *calls, size_t done, size_t total)
{
    assert_true(done == (*(size_t *)calls)++ && done <= total);
    return true;
}

TEST(every_combination_is_compiled_once_and_then_nothing_is)
{
    const char *cache = test_folder(), *path = fill_path();
    size_t calls = 0;
    kiln_prebuild_desc desc =
        *KILN_PREBUILD_DESC(.sources = KILN_LIST(path), .architectures = KILN_LIST("sm_80", "sm_90"),
                            .defines = KILN_LIST("T=int,float"), .sizes = KILN_LIST("n=64,96,100,0"),
                            .progress = count_progress, .progress_user = &calls);
    const kiln_prebuild_info *first = prebuild(CONTEXT(.architecture = "sm_75", .cache_dir = cache), &desc);
    assert_true(first->variants == 8 && first->compiled == 8 && first->uncovered_count == 0 && calls == 9);
    desc.progress = NULL;
    const kiln_prebuild_info *second = prebuild(CONTEXT(.architecture = "sm_75", .cache_dir = cache), &desc);
    assert_true(second->variants == 8 && second->compiled == 0);

    kiln_context *application = CONTEXT(.architecture = "sm_80", .cache_dir = cache);
    prepare_fill(application, path, "T=float", 100);
    prepare_fill(application, path, NULL, 64);
    assert_int_equal(kiln_context_count(application, KILN_ORIGIN_HIT), 2);
    assert_int_equal(kiln_context_count(application, KILN_ORIGIN_MISS), 0);
}

TEST(all_variants_are_those_that_the_contract_allows)
{
    kiln_context *context = CONTEXT(.architecture = "sm_90");
    const char *const *sources = KILN_LIST(fill_path());
    assert_int_equal(PREBUILD(context, .sources = sources, .sizes = KILN_LIST("result=7"), .all_variants = 1)->variants,
                     2);
    assert_int_equal(PREBUILD(context, .sources = sources, .sizes = KILN_LIST("n=1001"), .all_variants = 1)->variants,
                     3);
    assert_int_equal(PREBUILD(context, .sources = sources, .all_variants = true)->variants, 3);
    assert_int_equal(PREBUILD(context, .sources = sources, .defines = KILN_LIST("BLOCK=32,64"))->variants, 2);
}

TEST(sources_share_settings_and_each_takes_its_own)
{
    const char *folder = test_folder();
    const char *plain = test_write(folder, "plain.cu", "template <class U> __global__ void put(U *out) { *out = N; }");
    kiln_context *context = CONTEXT(.architecture = "sm_90");
    const kiln_prebuild_info *info =
        PREBUILD(context, .sources = KILN_LIST(fill_path(), plain), .defines = KILN_LIST("N=1,2"),
                 .sizes = KILN_LIST("n=100"), .kernels = KILN_LIST("put<int>"));
    assert_int_equal(info->variants, 1 + 2 * 2);
    assert_int_equal(info->input_count, 2);
    assert_string_equal(info->inputs[1], plain);
}

TEST(what_an_application_logged_is_all_that_it_needs)
{
    const char *folder = test_folder(), *path = fill_path(), *bundle = test_format("%s/app.bundle", folder);
    const char *manifest = test_format("%s/used.jsonl", folder);
    const kiln_header headers[] = {{"one.h", "#define ONE 1\n"}, {0}};
    const char *logged = NULL;
    for (int run = 0; run < 3; run++) {
        kiln_context *context = run < 2
                                    ? CONTEXT(.architecture = "sm_90", .manifest = manifest)
                                    : CONTEXT(.architecture = "sm_90", .nvrtc = "none", .bundles = KILN_LIST(bundle));
        kiln_module *module;
        kiln_kernel *kernel;
        kiln_template *iota;
        assert_ok(kiln_module_create(
            &module, context,
            KILN_MODULE_DESC(.source =
                                 "#include \"one.h\"\ntemplate <class U> __global__ void put(U *p) { *p = PAIR; }",
                             .headers = headers, .defines = KILN_LIST("PAIR=max(ONE, 2)"),
                             .options = KILN_LIST("--use_fast_math"))));
        assert_ok(kiln_module_get_kernel(&kernel, module, "put<float>"));
        kiln_module_destroy(module);
        prepare_fill(context, path, "T=float", 64);
        assert_ok(kiln_template_create(&iota, context, KILN_TEMPLATE_DESC(.builtin = "iota")));
        assert_ok(kiln_template_prepare(NULL, iota, &KILN_NAMED("n", 1000), 1));
        kiln_template_destroy(iota);
        if (run == 0)
            logged = test_read(manifest).data;
        if (run == 1) {
            assert_string_equal(test_read(manifest).data, logged);
            PREBUILD(CONTEXT(.architecture = "sm_75"), .manifests = KILN_LIST(manifest), .output = bundle);
            unlink(path);
        }
        if (run == 2)
            prepare_fill(context, path, "T=float", 65);
    }
    assert_string_equal(test_logged(), "");
}

TEST(a_logged_variant_has_the_headers_and_defines_that_its_contract_gave_it)
{
    const char *folder = test_folder(), *bundle = test_format("%s/app.bundle", folder);
    const char *manifest = test_format("%s/used.jsonl", folder);
    const char *path = test_write(folder, "put.cu",
                                  "#pragma kiln kernel put(out out[1])\n#pragma kiln param TENS = 3\n"
                                  "#pragma kiln tune ONES = 1, 2\n#pragma kiln block 1\n#pragma kiln grid 1\n"
                                  "#define TENS 9\n#define QUOTE(x) #x\n#define DIGIT(n) QUOTE(n.h)\n"
                                  "__global__ void put(int *out) { *out = 10 * TENS +\n#include DIGIT(ONES)\n; }");
    test_write(folder, "1.h", "1\n");
    test_write(folder, "2.h", "2\n");
    for (int run = 0, out = 0; run < 2; run++) {
        kiln_context *context = run == 0 ? CONTEXT(.manifest = manifest)
                                         : CONTEXT(.nvrtc = "none", .cache_dir = "off", .bundles = KILN_LIST(bundle));
        kiln_template *put = test_open_template(context, KILN_TEMPLATE_DESC(.path = path, .check = KILN_ON));
        assert_ok(kiln_template_pin(put, KILN_LIST("ONES=2")));
        assert_ok(KILN_RUN(put, NULL, KILN_OUT(&out, 1)));
        assert_int_equal(out, 32);
        if (run == 0)
            PREBUILD(CONTEXT(.records_dir = "off"), .manifests = KILN_LIST(manifest), .output = bundle);
    }
    assert_lacks(test_logged(), "manifest");
}

TEST(a_manifest_that_cannot_be_written_costs_one_warning)
{
    kiln_context *context = CONTEXT(.architecture = "sm_90", .manifest = test_format("%s/no/such", test_folder()));
    prepare_fill(context, fill_path(), NULL, 64);
    prepare_fill(context, fill_path(), NULL, 100);
    assert_string_equal(strstr(test_logged(), "[manifest-incomplete]"), "[manifest-incomplete]\n");
}

TEST(a_manifests_paths_start_from_its_own_folder)
{
    const char *folder = test_folder();
    test_write(folder, "kernels/fill.cu", fill);
    const char *manifest =
        test_write(folder, "list.json",
                   "\xef\xbb\xbf[{\"source\": \"kernels/fill.cu\", \"architectures\": [\"sm_80\", "
                   "\"sm_90\"],\r\n \"sizes\": {\"n\": [64, 100]}, \"defines\": {\"T\": \"float\"}}]\r\n");
    kiln_context *context = CONTEXT(.architecture = "sm_90");
    assert_int_equal(PREBUILD(context, .manifests = KILN_LIST(manifest))->variants, 4);
    assert_int_equal(PREBUILD(context, .manifests = KILN_LIST(manifest), .architectures = KILN_LIST("sm_90"))->variants,
                     2);
}

TEST(paths_among_a_manifests_options_hold_in_any_folder)
{
    const char *folder = test_folder(), *elsewhere = test_folder(), *bundle = test_format("%s/app.bundle", folder);
    test_write(folder, "put.cu", "#include <two.h>\n__global__ void put(int *out) { *out = ONE + TWO + THREE; }");
    test_write(folder, "first/one.h", "#define ONE 1\n");
    test_write(folder, "inc/two.h", "#define TWO 2\n");
    test_write(folder, "inc/three.h", "#define THREE 3\n");
    test_write(folder, "written.json",
               "{\"source\": \"put.cu\", \"options\": [\"-Iinc\", \"-include\", \"first/one.h\", \"-include=three.h\"]}"
               "{\"text\": \"#include \\\"first/one.h\\\"\"}");
#define COMPILE                                                                                        \
    "kiln", "compile", "put.cu", "--arch", "sm_90", "-X", "-Iinc", "-X", "-include=first/one.h", "-X", \
        "-include=three.h"
    assert_int_equal(test_run(folder, "KILN_MANIFEST=logged.json", COMPILE).exit, 0);
    static const char *const manifests[] = {"logged.json", "written.json"};
    for (size_t i = 0; i < COUNT(manifests); i++) {
        test_succeeds(elsewhere, "kiln", "prebuild", "--manifest", test_format("%s/%s", folder, manifests[i]), "--arch",
                      "sm_90", "-o", bundle);
        assert_contains(test_succeeds(folder, "KILN_NVRTC=none", "KILN_BUNDLE=app.bundle", COMPILE), "cache: bundle");
    }
#undef COMPILE
}

TEST(a_bad_manifest_is_refused_at_its_line)
{
    const char *const cases[][2] = {
        {"{\"source\": ", "must be JSON objects"},
        {"{\"sorce\": \"iota\"}", "has no \"sorce\""},
        {"{}", "either a \"source\" or a \"text\""},
        {"[3]", "either a \"source\" or a \"text\""},
        {"{\"source\": \"iota\", \"sizes\": [1]}", "\"sizes\" must be an object"},
        {"{\"source\": \"iota\", \"sizes\": {\"n\": []}}", "\"n\" must be given a value"},
        {"{\"source\": \"iota\", \"defines\": {\"X\": 0.5}}", "Put a fraction in quotes"},
        {"{\"source\": \"iota\", \"headers\": 1}", "names and texts"},
        {"{\"source\": \"iota\", \"all_variants\": 1}", "true or false"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        bytes text = bytes_of(test_format("{\"source\":\n\"iota\"}\n%s", cases[i][0]));
        assert_fails(manifest_parse(&(order_list){0}, &test_arena, text, "m.json"), KILN_ERROR_BAD_FORMAT, cases[i][1]);
        assert_contains(kiln_last_error(), "m.json:3:");
    }
}

TEST(commas_inside_brackets_or_quotes_separate_nothing)
{
    const char *const cases[][2] = {
        {"T=int,float", "int|float|"},
        {"T=pair<int, vec<a, 2>>,int", "pair<int, vec<a, 2>>|int|"},
        {"F=max(a,b),{1,2},x[1,2]", "max(a,b)|{1,2}|x[1,2]|"},
        {"S=\"a,\\\"b,\",c", "\"a,\\\"b,\"|c|"},
        {"C=a<b,1<<2,", "a<b|1<<2||"},
        {"C=(a<b),a>b", "(a<b)|a>b|"},
        {"FLAG", "1|"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        order_list orders;
        const char *joined = "";
        assert_ok(orders_read(&orders, &test_arena,
                              KILN_PREBUILD_DESC(.sources = KILN_LIST("x.cu"), .defines = KILN_LIST(cases[i][0])),
                              "sm_90"));
        strings values = orders.items[0].defines.items[0].values;
        for (size_t k = 0; k < values.count; k++)
            joined = test_format("%s%s|", joined, values.items[k]);
        assert_string_equal(joined, cases[i][1]);
    }
}

static bool stop_at_once(void *user, size_t done, size_t total)
{
    (void)user, (void)total;
    return done == 0;
}

TEST(a_failure_names_its_cause_and_leaves_the_earlier_bundle)
{
    const char *folder = test_folder(), *path = fill_path(), *output = test_write(folder, "app.bundle", "earlier");
    const char *plain = test_write(folder, "plain.cu", "__global__ void put(int *out) { *out = N; }");
    const char *vast = test_write(folder, "vast.cu", test_format("%s#pragma kiln tune X = 1..100000000\n", fill));
    const char *ten = "0,1,2,3,4,5,6,7,8,9";
    const char *const *many = KILN_LIST(test_format("A=%s", ten), test_format("B=%s", ten), test_format("C=%s", ten),
                                        test_format("D=%s", ten), test_format("E=%s", ten), test_format("F=%s", ten));
    const struct {
        kiln_status status;
        const char *words;
        kiln_prebuild_desc desc;
    } cases[] = {
        {KILN_ERROR_INVALID_ARGUMENT, "nothing to prebuild"},
        {KILN_ERROR_INVALID_ARGUMENT, "no source for them", {.defines = KILN_LIST("T=int")}},
        {KILN_ERROR_FILE, "missing.cu", {.sources = KILN_LIST("missing.cu")}},
        {KILN_ERROR_UNKNOWN_ARCHITECTURE,
         "'hopper'",
         {.sources = KILN_LIST(path), .architectures = KILN_LIST("hopper")}},
        {KILN_ERROR_UNKNOWN_ARCHITECTURE, "'sm_11'", {.sources = KILN_LIST(path), .architectures = KILN_LIST("sm_11")}},
        {KILN_ERROR_UNKNOWN_PARAMETER, "TYPE", {.sources = KILN_LIST(path), .defines = KILN_LIST("TYPE=int")}},
        {KILN_ERROR_UNKNOWN_PARAMETER, "rows", {.sources = KILN_LIST(path), .sizes = KILN_LIST("rows=1")}},
        {KILN_ERROR_UNKNOWN_PARAMETER, "`rows`", {.sources = KILN_LIST(path, "iota"), .sizes = KILN_LIST("rows=1")}},
        {KILN_ERROR_UNKNOWN_PARAMETER, "no contract", {.sources = KILN_LIST(plain), .sizes = KILN_LIST("N=1")}},
        {KILN_ERROR_INVALID_ARGUMENT, "its own kernels", {.sources = KILN_LIST(path), .kernels = KILN_LIST("a<b>")}},
        {KILN_ERROR_ARGUMENT_TYPE, "whole number", {.sources = KILN_LIST(path), .sizes = KILN_LIST("n=1x2")}},
        {KILN_ERROR_ARGUMENT_TYPE, "a shape", {.sources = KILN_LIST(path), .sizes = KILN_LIST("result=1x")}},
        {KILN_ERROR_COMPILE, "plain.cu for sm_90, N=x", {.sources = KILN_LIST(plain), .defines = KILN_LIST("N=1,x")}},
        {KILN_ERROR_LIMIT, "100000 combinations", {.sources = KILN_LIST(plain), .defines = many}},
        {KILN_ERROR_LIMIT, "too many to build", {.sources = KILN_LIST(vast), .all_variants = true}},
        {KILN_ERROR_CANCELLED, "after 1 of", {.sources = KILN_LIST(path), .progress = stop_at_once}},
    };
    kiln_context *context = CONTEXT(.architecture = "sm_90");
    for (size_t i = 0; i < COUNT(cases); i++) {
        kiln_prebuild_desc desc = cases[i].desc;
        desc.size = sizeof desc;
        desc.output = output;
        assert_fails(kiln_prebuild(NULL, context, &desc), cases[i].status, cases[i].words);
        assert_string_equal(test_read(output).data, "earlier");
    }
    assert_fails(kiln_prebuild(NULL, context, KILN_PREBUILD_DESC(.sources = KILN_LIST(path), .output = path)),
                 KILN_ERROR_INVALID_ARGUMENT, "would overwrite the input");
    assert_fails(kiln_prebuild(NULL, CONTEXT(.architecture = "sm_90", .nvrtc = "none"),
                               KILN_PREBUILD_DESC(.sources = KILN_LIST(path))),
                 KILN_ERROR_NO_COMPILER, "KILN_NVRTC");
}

TEST(it_says_what_is_left_uncovered)
{
    const char *folder = test_folder(), *output = test_format("%s/app.bundle", folder);
    const char *special = test_write(folder, "special.cu", test_format("%s#pragma kiln let LENGTH = n\n", fill));
    const char *picky = test_write(folder, "picky.cu", test_format("%sstatic_assert(BLOCK != 64, \"no\");\n", fill));
    kiln_context *context = CONTEXT(.architecture = "sm_90");
    const kiln_prebuild_info *info =
        PREBUILD(context, .sources = KILN_LIST(special), .sizes = KILN_LIST("n=5"), .output = output);
    assert_true(info->variants == 1 && info->uncovered_count == 1);
    assert_contains(info->uncovered[0], "LENGTH");

    info = PREBUILD(context, .sources = KILN_LIST(picky), .sizes = KILN_LIST("n=5"), .all_variants = true);
    assert_true(info->variants == 1 && info->uncovered_count == 1);
    assert_contains(info->uncovered[0], "BLOCK=64");

    info = PREBUILD(context, .sources = KILN_LIST(fill_path()));
    assert_contains(info->uncovered[0], "WHOLE");
}

TEST(workers_that_cannot_write_the_cache_cost_one_warning)
{
    const char *blocked = test_format("%s/below", test_write(test_folder(), "a file", ""));
    const kiln_prebuild_info *info = PREBUILD(CONTEXT(.architecture = "sm_90", .cache_dir = blocked),
                                              .sources = KILN_LIST(fill_path()), .sizes = KILN_LIST("n=64,65"));
    assert_contains(info->uncovered[0], "kept only 0 of the 2");
    assert_string_equal(strstr(test_logged(), "[cache-unavailable]"), "[cache-unavailable]\n");
}

TEST(a_manifest_that_is_off_is_not_a_file_of_that_name)
{
    const char *folder = test_folder();
    test_succeeds(folder, "KILN_MANIFEST=off", "kiln", "compile", "iota", "n=3", "--arch", "sm_90");
    assert_int_not_equal(access(test_format("%s/off", folder), F_OK), 0);
}
