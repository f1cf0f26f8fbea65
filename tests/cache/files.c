/* Which bundled file stands in for a missing one, and which file a manifest is added to. */
#include "support/bump.h"
#include "support/command.h"

#include "base/file.h"
#include "cache/bundle_path.h"
#include <unistd.h>

/* Two projects' kernel.cu are the same text, with different headers. Each is in NAME.bundle, and both in both.bundle.
 */
static const char *bundle_two_projects(void)
{
    static const char *folder;
    if (folder)
        return folder;
    folder = test_folder();
    const char *const names[] = {"add", "mul"}, *const operators[] = {"+", "*"};
    for (size_t i = 0; i < COUNT(names); i++) {
        test_write(folder, test_format("%s/op.h", names[i]), test_format("#define OP %s\n", operators[i]));
        const char *path = test_write(folder, test_format("%s/kernel.cu", names[i]),
                                      "#include \"op.h\"\n__global__ void op(int *y, int a, int b) { *y = a OP b; }");
        test_succeeds(folder, "kiln", "prebuild", i ? path : "./add/kernel.cu", "--arch", "sm_75", "-o",
                      test_format("%s.bundle", names[i]));
    }
    test_succeeds(folder, "kiln", "prebuild", "add/kernel.cu", "mul/kernel.cu", "--arch", "sm_75", "-o", "both.bundle");
    test_succeeds(folder, "sh", "-c", "rm -r add mul/op.h && mv mul kept");
    return folder;
}

#define RUN(bundles, path)                                                                                            \
    bundle_two_projects(), "KILN_NVRTC=none", test_format("KILN_BUNDLE=%s", bundles), "kiln", "run", path, "--block", \
        "1", "out:1", "5", "6"
#define assert_gives(result, ...) assert_contains(test_succeeds(__VA_ARGS__), result)
#define assert_refused(words, ...) assert_exits(1, words, __VA_ARGS__)

TEST(a_missing_source_is_known_by_its_folders)
{
    assert_gives(": 30", RUN("add.bundle:mul.bundle", "mul/kernel.cu"));
    assert_gives(": 11", RUN("both.bundle", "/opt/no such app/add/kernel.cu"));
    assert_gives(": 30", RUN("mul.bundle:mul.bundle", "kernel.cu"));
    assert_refused("a bundle has 'add/kernel.cu'", RUN("add.bundle", "mul/kernel.cu"));
    assert_refused("several sources", RUN("add.bundle:mul.bundle", "kernel.cu"));
}

TEST(missing_headers_do_not_come_from_another_project)
{
    assert_refused("no compiler", RUN("add.bundle", "kept/kernel.cu"));
    test_succeeds(bundle_two_projects(), "mv", "kept", "mul");
    assert_gives(": 30", RUN("add.bundle:mul.bundle", "mul/kernel.cu"));
}

TEST(a_file_outside_the_working_folder_does_not_stand_in_for_a_namesake)
{
    const char *folder = test_folder();
    const char *path = test_write(folder, "add/kernel.cu", "__global__ void op(int *y, int a, int b) { *y = a + b; }");
    const char *bundle = test_format("%s/far.bundle", folder);
    test_succeeds(test_folder(), "kiln", "prebuild", path, "--arch", "sm_75", "-o", bundle);
    assert_int_equal(unlink(path), 0);
    assert_gives(": 11", RUN(bundle, path));
    assert_gives(": 11", RUN(bundle, "add/kernel.cu"));
    assert_refused("add/kernel.cu', which may be another file", RUN(bundle, test_format("%s/mul/kernel.cu", folder)));
}

/* add/kernel.cu and its contract, prebuilt in their own folder, which is then removed. They are named to the prebuild
 * by their absolute paths, or by their bare names. */
static const char *bundle_of_bare_names(bool by_absolute_paths)
{
    const char *folder = test_folder();
    const char *source =
        test_write(folder, "add/kernel.cu", "__global__ void op(int *y, int a, int b) { *y = a + b; }");
    const char *contract = test_write(folder, "add/op.kiln", "kernel op(out y[1], a, b)\nblock 1\ngrid 1\n");
    test_succeeds(test_format("%s/add", folder), "kiln", "prebuild", by_absolute_paths ? source : "kernel.cu",
                  "--contract", by_absolute_paths ? contract : "op.kiln", "--arch", "sm_75", "-o", "../app.bundle");
    test_succeeds(folder, "rm", "-r", "add");
    return test_format("%s/app.bundle", folder);
}

static kiln_context *open_target(const char *bundle)
{
    return test_open_context(KILN_CONTEXT_DESC(.architecture = "sm_75", .nvrtc = "none", .bundles = KILN_LIST(bundle)));
}

static kiln_status try_template(kiln_context *target, const char *path, const char *contract_path)
{
    kiln_template *tpl;
    TRY(kiln_template_create(&tpl, target, KILN_TEMPLATE_DESC(.path = path, .contract_path = contract_path)));
    kiln_status status = kiln_template_prepare(NULL, tpl, NULL, 0);
    kiln_template_destroy(tpl);
    return status;
}

TEST(a_bare_name_does_not_stand_in_for_a_file_of_a_subfolder)
{
    kiln_context *target = open_target(bundle_of_bare_names(true));
    assert_fails(try_template(target, "mul/kernel.cu", "op.kiln"), KILN_ERROR_FILE, "a bundle has 'kernel.cu'");
    assert_fails(try_template(target, "kernel.cu", "./mul/op.kiln"), KILN_ERROR_FILE, "a bundle has 'op.kiln'");
    assert_ok(try_template(target, "./kernel.cu", "op.kiln"));
}

/* Each try has a new context, since a bundled file stands in for only one missing file. */
TEST(a_bare_name_does_not_stand_in_for_a_namesake_in_an_unknown_folder)
{
    const char *const paths[] = {"/opt/no such app/mul/kernel.cu", "../mul/kernel.cu", "mul/../../kernel.cu",
                                 "/kernel.cu"};
    for (int by_absolute_paths = 0; by_absolute_paths < 2; by_absolute_paths++) {
        const char *bundle = bundle_of_bare_names(by_absolute_paths);
        for (size_t i = 0; i < COUNT(paths); i++)
            assert_fails(try_template(open_target(bundle), paths[i], "op.kiln"), KILN_ERROR_FILE,
                         "load it as 'kernel.cu'");
        assert_fails(try_template(open_target(bundle), "kernel.cu", "/opt/no such app/mul/op.kiln"), KILN_ERROR_FILE,
                     "load it as 'op.kiln'");
    }
}

TEST(a_bare_name_stands_in_for_a_file_of_the_working_folder_or_the_bundles)
{
    const char *bundle = bundle_of_bare_names(false), *beside = path_folder(&test_arena, bundle);
    const char *const folders[] = {path_absolute(&test_arena, "."), beside,
                                   test_format("../../../../../../../..%s", beside)};
    for (size_t i = 0; i < COUNT(folders); i++)
        assert_ok(try_template(open_target(bundle), test_format("%s/kernel.cu", folders[i]),
                               test_format("%s/op.kiln", folders[i])));
}

TEST(a_bundle_in_memory_is_in_the_programs_folder)
{
    bytes stored = test_read(bundle_of_bare_names(false));
    kiln_context *target = test_open_context(KILN_CONTEXT_DESC(.architecture = "sm_75", .nvrtc = "none"));
    const char *before = path_absolute(&test_arena, "."), *path = test_build_path("tests/kernel.cu");
    assert_ok(kiln_context_add_bundle(target, stored.data, stored.size));
    assert_int_equal(chdir(test_folder()), 0);
    kiln_status status = try_template(target, path, "op.kiln");
    assert_int_equal(chdir(before), 0);
    assert_ok(status);
}

TEST(a_bare_name_stands_in_for_a_file_of_the_folder_that_the_prebuild_named)
{
    const char *bundle = bundle_of_bare_names(true);
    assert_ok(try_template(open_target(bundle), "../add/kernel.cu", "/opt/no such app/add/./op.kiln"));
    assert_fails(try_template(open_target(bundle_of_bare_names(false)), "/opt/no such app/add/kernel.cu", "op.kiln"),
                 KILN_ERROR_FILE, "prebuild it by a path that names its folder");
}

TEST(bare_names_from_two_folders_each_give_their_own_result)
{
    const char *folder = test_folder(), *const names[] = {"add", "mul"}, *const operators[] = {"+", "*"};
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *path =
            test_write(folder, test_format("%s/kernel.cu", names[i]),
                       test_format("__global__ void op(int *y, int a, int b) { *y = a %s b; }", operators[i]));
        test_succeeds(path_folder(&test_arena, path), "kiln", "prebuild", path, "--arch", "sm_75", "-o",
                      test_format("../%s.bundle", names[i]));
    }
    const char *both = test_format("%s/add.bundle:%s/mul.bundle", folder, folder);
    assert_gives(": 11", RUN(both, "/opt/no such app/add/kernel.cu"));
    assert_gives(": 30", RUN(both, "/opt/no such app/mul/kernel.cu"));
}

#define STEP_UP(from, bundle)                                                                                       \
    from, "KILN_NVRTC=none", test_format("KILN_BUNDLE=../../%s", bundle), "kiln", "run", "../kernel.cu", "--block", \
        "1", "out:1", "5", "6"

TEST(a_step_up_matches_the_same_step_or_a_folder_of_the_same_name)
{
    const char *folder = test_folder();
    const char *add = test_format("%s/add/build", folder), *mul = test_format("%s/mul/build", folder);
    const char *path = test_write(folder, "add/kernel.cu", "__global__ void op(int *y, int a, int b) { *y = a + b; }");
    test_succeeds(folder, "mkdir", "-p", add, mul);
    test_succeeds(add, "kiln", "prebuild", "../kernel.cu", "--arch", "sm_75", "-o", "../../step.bundle");
    test_succeeds(add, "kiln", "prebuild", path, "--arch", "sm_75", "-o", "../../named.bundle");
    assert_int_equal(unlink(path), 0);
    assert_gives(": 11", STEP_UP(add, "step.bundle"));
    assert_gives(": 11", STEP_UP(add, "named.bundle"));
    assert_refused("a bundle has 'add/kernel.cu'", STEP_UP(mul, "named.bundle"));
}

TEST(relative_paths_give_the_same_bytes_whatever_the_folder_is_called)
{
    const char *folder = test_folder(), *const names[] = {"one", "two"};
    for (size_t i = 0; i < COUNT(names); i++) {
        test_write(folder, test_format("%s/kernel.cu", names[i]), "__global__ void op(int *y) { *y = 1; }");
        test_succeeds(test_format("%s/%s", folder, names[i]), "kiln", "prebuild", "./kernel.cu", "--arch", "sm_75",
                      "-o", "app.bundle");
    }
    assert_true(bytes_equal(test_read(test_format("%s/one/app.bundle", folder)),
                            test_read(test_format("%s/two/app.bundle", folder))));
}

TEST(a_bundled_file_stands_in_for_only_one_missing_file)
{
    kiln_context *target = open_target(bundle_of_bare_names(true));
    assert_ok(try_template(target, "kernel.cu", "op.kiln"));
    for (int i = 0; i < 2; i++)
        assert_ok(try_template(target, "/no such app/add/kernel.cu", "/no such app/add/op.kiln"));
    assert_fails(try_template(target, "/no such lib/add/kernel.cu", "op.kiln"), KILN_ERROR_FILE, "only one of them");
    assert_fails(try_template(target, "kernel.cu", "/no such lib/add/op.kiln"), KILN_ERROR_FILE, "only one of them");
    assert_ok(try_template(target, "kernel.cu", "op.kiln"));
}

TEST(nor_does_it_stand_in_for_both_its_own_path_and_a_file_of_the_top_folder)
{
    kiln_context *target = open_target(test_format("%s/add.bundle", bundle_two_projects()));
    kiln_module *module, *other;
    assert_ok(kiln_module_create(&module, target, KILN_MODULE_DESC(.path = "add/kernel.cu")));
    assert_fails(kiln_module_create(&other, target, KILN_MODULE_DESC(.path = "kernel.cu")), KILN_ERROR_FILE,
                 "only one of them");
    kiln_module_destroy(module);
}

TEST(a_built_in_template_does_not_stand_in_for_a_file_but_a_copy_of_it_does)
{
    const char *folder = test_folder();
    test_write(folder, "iota.cu", test_read(test_source_path("templates/iota.cu")).data);
    test_succeeds(folder, "kiln", "prebuild", "iota", "--arch", "sm_75", "-o", "builtin.bundle");
    test_succeeds(folder, "kiln", "prebuild", "iota.cu", "--arch", "sm_75", "-o", "copy.bundle");
    assert_fails(try_template(open_target(test_format("%s/builtin.bundle", folder)), "iota.cu", NULL), KILN_ERROR_FILE,
                 "iota.cu");
    assert_ok(try_template(open_target(test_format("%s/copy.bundle", folder)), "iota.cu", NULL));
}

TEST(a_bundle_names_a_file_by_its_path_from_the_working_folder)
{
    const char *folder = test_folder(), *before = path_absolute(&test_arena, ".");
    test_succeeds(folder, "sh", "-c", "mkdir -p app/build/src app/build2 lib/src && ln -s app link");
    const char *const cases[][2] = {{"app/build/src//k.cu", "src/k.cu"},     {"link/build/k.cu", "k.cu"},
                                    {"app/build2/k.cu", "build2/k.cu"},      {"link/build2/k.cu", "build2/k.cu"},
                                    {"lib/src/k.cu", "lib/src/k.cu"},        {"app/k.cu", "app/k.cu"},
                                    {"app/build/../../lib/k.cu", "lib/k.cu"}};
    const char *names[COUNT(cases)];
    assert_int_equal(chdir(test_format("%s/link/build", folder)), 0);
    for (size_t i = 0; i < COUNT(cases); i++)
        names[i] = bundle_path_of(&test_arena, test_format("%s/%s", folder, cases[i][0]));
    assert_int_equal(chdir(before), 0);
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_string_equal(names[i], cases[i][1]);
    assert_string_equal(bundle_path_of(&test_arena, "../../src/./k.cu"), "src/k.cu");
    assert_string_equal(bundle_path_of(&test_arena, "/no such home/src/k.cu"), "no such home/src/k.cu");
}

TEST(a_manifest_is_added_only_to_a_manifest)
{
    const struct {
        const char *text;
        bool is_manifest;
    } cases[] = {{"", true},
                 {"[\n {\"source\": \"iota\"}\n]", true},
                 {"int main() {}\n", false},
                 {"{\"format\": \"kiln-records\"}\n", false}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *path = test_write(test_folder(), "used.jsonl", cases[i].text);
        kiln_context *context;
        assert_ok(kiln_context_create(&context,
                                      KILN_CONTEXT_DESC(.architecture = "sm_90", .manifest = path, .log = test_log)));
        for (int k = 0; k < 2; k++) {
            kiln_module *module;
            assert_ok(kiln_module_create(&module, context, KILN_MODULE_DESC(.source = k ? "" : " ")));
            kiln_module_destroy(module);
        }
        kiln_context_destroy(context);
        assert_int_equal(test_read(path).size > strlen(cases[i].text), cases[i].is_manifest);
        assert_int_equal(strstr(test_logged(), "is no manifest") == NULL, cases[i].is_manifest);
    }
}
