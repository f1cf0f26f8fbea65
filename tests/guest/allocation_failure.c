/* Each host allocation that Kiln makes is failed in turn. Under the sanitizers an arena takes every allocation from
 * the C library, so that none is missed, and LeakSanitizer then judges the host's memory. */
#include "support/command.h"
#include "support/raw_driver.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <jansson.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static atomic_long until_failure = -1; /* counts down through 0 */

static bool should_fail(void)
{
    if (atomic_fetch_sub(&until_failure, 1) != 0)
        return false;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names */
#define WRAP(type, name, parameters, ...)                         \
    type __real_##name parameters;                                \
    type __wrap_##name parameters;                                \
    type __wrap_##name parameters                                 \
    {                                                             \
        return should_fail() ? NULL : __real_##name(__VA_ARGS__); \
    }
WRAP(void *, malloc, (size_t size), size)
WRAP(void *, calloc, (size_t count, size_t size), count, size)
WRAP(char *, strdup, (const char *text), text)
/* NOLINTEND(bugprone-reserved-identifier) */

/* Jansson's parser may blame the text when its own memory runs out. */
static atomic_bool was_janssons;

/* If Jansson cannot double its buffer for a string's closing quote, it next asks for the old size, to copy the string
 * into, and would copy past the end. So that is refused too, as it would be if memory were truly gone. */
static void *allocate_for_jansson(size_t size)
{
    static _Thread_local size_t just_refused;
    if (was_janssons && 2 * size == just_refused)
        until_failure = 0;
    void *memory = malloc(size);
    just_refused = memory ? 0 : size;
    was_janssons |= !memory;
    return memory;
}

static int count_open_files(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    assert_non_null(folder);
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

static size_t free_device_bytes(void)
{
    size_t available, total;
    raw_enter();
    RAW(cuMemGetInfo_v2, &available, &total);
    raw_leave();
    return available;
}

/* Whatever a scenario made, so that it can return at any failure. */
typedef struct made {
    kiln_context *context;
    kiln_module *module;
    kiln_template *tpl;
    kiln_tune_result *tuned;
    kiln_variant_info *variant;
    void *memory;
} made;

typedef kiln_status scenario(made *made);

static kiln_status play(scenario *run, const kiln_context_desc *desc)
{
    made made = {0};
    kiln_status status = kiln_context_create(&made.context, desc);
    if (status == KILN_OK)
        status = run(&made);
    free(made.memory);
    kiln_variant_info_free(made.variant);
    kiln_tune_result_free(made.tuned);
    kiln_template_destroy(made.tpl);
    kiln_module_destroy(made.module);
    kiln_context_destroy(made.context);
    return status;
}

static void discard(void *user, kiln_log_level level, const char *message)
{
    (void)user, (void)level, (void)message;
}

/* A run ends as it would have, with the right result, or with `out-of-memory`. Of a scenario with more than
 * `most_turns` allocations, that many are failed, evenly spread. */
static void fail_allocations(scenario *run, kiln_status expected, kiln_context_desc desc, long most_turns)
{
    desc.size = sizeof desc;
    desc.log = discard;
    json_set_alloc_funcs(allocate_for_jansson, free);
    test_context();
    assert_int_equal(play(run, &desc), expected);
    until_failure = LONG_MAX;
    assert_int_equal(play(run, &desc), expected);
    long allocations = LONG_MAX - atomic_exchange(&until_failure, -1), step = allocations / most_turns + 1;
    int files = count_open_files();
    size_t device_bytes = free_device_bytes();
    long failures = 0, refusals = 0;
    for (long turn = 0; turn < allocations; turn += step) {
        until_failure = turn;
        kiln_status status = play(run, &desc);
        bool was_reached = atomic_exchange(&until_failure, -1) < 0;
        bool may_blame_text = atomic_exchange(&was_janssons, false);
        if (status != expected && !(was_reached && status == KILN_ERROR_OUT_OF_MEMORY) &&
            !(may_blame_text && status == KILN_ERROR_BAD_FORMAT))
            test_fail("with allocation %ld failed: %s", turn, status ? kiln_last_error() : "ok");
        failures += was_reached;
        refusals += status == KILN_ERROR_OUT_OF_MEMORY;
    }
    print_message("%ld allocations were failed, of which %ld could not be done without\n", failures, refusals);
    assert_true(refusals > 0);
    assert_int_equal(count_open_files(), files);
    if (!test_has_gpu()) /* a real device is shared with other processes */
        assert_int_equal(free_device_bytes(), device_bytes);
}

static void fail_each_allocation(scenario *run, kiln_status expected, kiln_context_desc desc)
{
    fail_allocations(run, expected, desc, LONG_MAX);
}

static const char add_source[] =
    "#include \"step.cuh\"\n"
    "#pragma kiln kernel add(inout values[n], n)\n"
    "#pragma kiln constant step\n"
    "#pragma kiln tune BLOCK = 32, 64\n"
    "#pragma kiln let FEW = n < 32 else 0\n"
    "#pragma kiln block BLOCK\n"
    "#pragma kiln grid 1\n"
    "__global__ void add(int *values, int n) { if (threadIdx.x < n) values[threadIdx.x] += step; }\n";
static const kiln_header headers[] = {{"step.cuh", "__constant__ int step;\n"}, {0}};

static kiln_status launch_with(made *made, int count)
{
    kiln_kernel *add;
    int values[2] = {1, 2};
    TRY(kiln_module_create(&made->module, made->context, KILN_MODULE_DESC(.source = add_source, .headers = headers)));
    TRY(kiln_module_get_kernel(&add, made->module, "add"));
    TRY(kiln_module_write(made->module, NULL, "step", &(int){40}, sizeof(int)));
    TRY(KILN_LAUNCH(add, KILN_LAUNCH_DESC(.threads = {4}), KILN_INOUT(values, 2), count));
    assert_int_equal(values[1], 42);
    return KILN_OK;
}

static kiln_status launch(made *made)
{
    return launch_with(made, 2);
}

TEST(compiling_and_launching)
{
    fail_each_allocation(launch, KILN_OK, (kiln_context_desc){.cache_dir = "off", .worker = "off"});
}

static kiln_status compile_nothing(made *made)
{
    return kiln_module_create(&made->module, made->context, KILN_MODULE_DESC(.source = ""));
}

TEST(compiling_in_a_worker)
{
    fail_each_allocation(compile_nothing, KILN_OK, (kiln_context_desc){.cache_dir = "off", .architecture = "sm_90"});
}

TEST(a_disk_hit)
{
    fail_each_allocation(launch, KILN_OK, (kiln_context_desc){0});
}

static kiln_status overrun(made *made)
{
    return launch_with(made, 3);
}

TEST(a_checked_launch_with_a_finding)
{
    fail_each_allocation(overrun, KILN_ERROR_OUT_OF_BOUNDS, (kiln_context_desc){.check = KILN_ON});
}

static kiln_status create_add(made *made)
{
    TRY(kiln_template_create(&made->tpl, made->context, KILN_TEMPLATE_DESC(.source = add_source, .headers = headers)));
    return kiln_template_set_constant(made->tpl, "step", &(int){40}, sizeof(int));
}

static kiln_status run_template(made *made)
{
    int values[2] = {1, 2};
    TRY(create_add(made));
    TRY(kiln_template_prepare(&made->variant, made->tpl, KILN_ARGS(KILN_INOUT(values, 2))));
    TRY(KILN_RUN(made->tpl, NULL, KILN_INOUT(values, 2)));
    assert_int_equal(values[1], 42);
    return KILN_OK;
}

TEST(running_a_template)
{
    fail_each_allocation(run_template, KILN_OK, (kiln_context_desc){0});
}

static const char *record_files; /* a pattern */

/* A run that fails just after it has saved its record leaves the superseded one too. Reading those would add to the
 * allocations of each later run, and the last of them would never be failed. */
static void keep_one_record(void)
{
    glob_t found = {0};
    glob(record_files, 0, NULL, &found);
    for (size_t i = 1; i < found.gl_pathc; i++)
        assert_int_equal(remove(found.gl_pathv[i]), 0);
    globfree(&found);
}

static kiln_status tune(made *made)
{
    int values[2] = {1, 2};
    keep_one_record();
    TRY(create_add(made));
    TRY(KILN_TUNE(&made->tuned, made->tpl, NULL, KILN_TUNE_DESC(.restart = true), KILN_INOUT(values, 2)));
    assert_int_equal(values[1], 42);
    TRY(kiln_records_export((char **)&made->memory, made->context));
    return kiln_records_merge(NULL, made->context, made->memory);
}

TEST(tuning_and_keeping_records)
{
    const char *records = test_folder();
    record_files = test_format("%s/*/*.json", records);
    fail_allocations(tune, KILN_OK, (kiln_context_desc){.records_dir = records}, 150); /* each starts a worker */
}

static const char *manifest, *bundle;

static kiln_status prebuild(made *made)
{
    kiln_prebuild_info *info;
    TRY(kiln_prebuild(&info, made->context, KILN_PREBUILD_DESC(.manifests = KILN_LIST(manifest), .output = bundle)));
    assert_int_equal(info->variants, 7);
    assert_int_equal(info->records, 1);
    kiln_prebuild_info_free(info);
    return KILN_OK;
}

static kiln_status run_bundled(made *made)
{
    int marks[3];
    TRY(kiln_template_create(&made->tpl, made->context, KILN_TEMPLATE_DESC(.path = "mark.cu")));
    TRY(KILN_RUN(made->tpl, NULL, KILN_OUT(marks, 3)));
    assert_int_equal(marks[2], 320);
    return KILN_OK;
}

TEST(making_and_using_a_bundle)
{
    const char *records = test_folder();
    manifest = test_source_path("tests/data/formats/manifest.json");
    bundle = test_format("%s/app.bundle", records);
    test_succeeds(NULL, test_format("KILN_RECORDS_DIR=%s", records), "kiln", "records", "merge",
                  test_source_path("tests/data/formats/records-1.json"));
    fail_each_allocation(prebuild, KILN_OK,
                         (kiln_context_desc){.architecture = "sm_90", .records_dir = records, .jobs = 1});
    fail_each_allocation(run_bundled, KILN_OK,
                         (kiln_context_desc){.nvrtc = "none",
                                             .bundles = KILN_LIST(bundle),
                                             .manifest = test_format("%s/used.jsonl", records)});
}

static const char *folder;

static kiln_status copy_array(made *made)
{
    static char path[4096];
    kiln_array array;
    snprintf(path, sizeof path, "%s/a.npy", folder);
    TRY(kiln_npy_write(&KILN_IN(((int[]){1, 2}), 2), path));
    TRY(kiln_npy_read(&array, path));
    made->memory = array.data;
    assert_int_equal(((int *)array.data)[1], 2);
    return KILN_OK;
}

TEST(writing_and_reading_an_array)
{
    folder = test_folder();
    fail_each_allocation(copy_array, KILN_OK, (kiln_context_desc){.architecture = "sm_90"});
}
