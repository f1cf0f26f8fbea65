/* `kiln tune`, and the examples of tuning. They are small on the emulator, and of their full size on a GPU. */
#include "support/command.h"

#include "base/clock.h"
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CASES test_source_path("tests/cases/tuning")
#define EXAMPLES test_source_path("examples/tuning")

static size_t count_with(const char *result, const char *status)
{
    const char *wanted = test_format("\"status\":\"%s\"", status);
    size_t count = 0;
    for (const char *at = test_json(result, "candidates"); (at = strstr(at, wanted)); at++)
        count++;
    return count;
}

/* flawed.cu with only some of its candidates. */
static const char *contract_with(const char *ways)
{
    return test_write(
        test_folder(), "ways",
        test_format("kernel square(out result[n], in values[n], n)\nblock 64\ngrid 1\ntune WAY = %s", ways));
}

static const char *own_records(void)
{
    return test_format("KILN_RECORDS_DIR=%s", test_folder());
}

TEST(each_flaw_gets_its_status_and_the_best_right_candidate_wins)
{
    const char *records = own_records();
    const char *result = test_succeeds(CASES, records, "kiln", "tune", "flawed.cu", "n=64", "--timeout", "2", "--json");
    const char *const statuses[] = {"ok", "fault", "timeout", "compile-error", "wrong", "refused", "ok", "ok"};
    for (size_t i = 0; i < COUNT(statuses); i++) {
        assert_string_equal(test_json(result, test_format("candidates/%zu/status", i)), statuses[i]);
        assert_int_equal(strtod(test_json(result, test_format("candidates/%zu/ms", i)), NULL) > 0,
                         string_is(statuses[i], "ok"));
    }
    assert_string_equal(test_json(result, "best/config/WAY"), "QUICK");
    assert_string_equal(test_json(result, "best/ms"), test_json(result, "candidates/6/ms"));
    const char *run = test_succeeds(CASES, records, "kiln", "run", "flawed.cu", "n=64", "--json");
    assert_string_equal(test_json(run, "config/WAY"), "QUICK");
}

/* A folder with flawed.cu, to which `more` is added, and the kernel of PLAIN_REFERENCE. */
static const char *flawed_with_reference(const char *more)
{
    const char *folder = test_folder();
    test_write(folder, "flawed.cu",
               test_format("%s%s__global__ void plain(unsigned *r, const unsigned *v, int n)\n"
                           "{ r[threadIdx.x] = v[threadIdx.x] * v[threadIdx.x]; }\n",
                           test_read(test_format("%s/flawed.cu", CASES)).data, more));
    return folder;
}
#define PLAIN_REFERENCE "kernel plain(out result, in values, n)\nreference\nwhen 0\nblock 64\ngrid 1\n"

TEST(a_default_that_does_not_compile_is_reported_and_the_search_goes_on)
{
    const char *folder = flawed_with_reference("");
    /* Without a type, the elements' size takes a compile of its own. */
    for (const char *const *type = KILN_LIST("", "unsigned"); *type; type++) {
        test_write(folder, "ways",
                   test_format("kernel square(out %s result[n], in %s values[n], n)\nblock 64\ngrid 1\n"
                               "tune WAY = BROKEN, CHEATS, QUICK\n" PLAIN_REFERENCE,
                               *type, *type));
        test_output tuned =
            test_run(folder, own_records(), "kiln", "tune", "flawed.cu", "--contract", "ways", "n=64", "--json");
        assert_contains(tuned.err, "[faulty-default]");
        assert_int_equal(tuned.exit, 0);
        assert_string_equal(test_json(tuned.out, "default/status"), "compile-error");
        assert_string_equal(test_json(tuned.out, "best/config/WAY"), "QUICK");
    }
}

/* The candidate that hangs is given up when the time is spent, and so has no verdict. */
TEST(a_hanging_candidate_does_not_outlast_the_search)
{
    const char *result =
        test_succeeds(CASES, own_records(), "kiln", "tune", "flawed.cu", "--contract", contract_with("QUICK, HANGS"),
                      "n=64", "--seconds", "2", "--timeout", "100000", "--json");
    assert_string_equal(test_json(result, "best/config/WAY"), "QUICK");
    assert_int_equal(count_with(result, "timeout"), 0);
}

TEST(a_default_that_compiles_slowly_does_not_wait_behind_a_hanging_candidate)
{
    const char *folder = flawed_with_reference("#if WAY == QUICK\n#include <mma.h>\n#endif\n");
    const char *contract =
        contract_with("STEADY, HANGS, QUICK default n == 64 ? \"QUICK\" : \"STEADY\"\n" PLAIN_REFERENCE);
    const char *result =
        test_succeeds(folder, own_records(), "KILN_CACHE_DIR=off", "KILN_JOBS=3", "kiln", "tune", "flawed.cu",
                      "--contract", contract, "n=64", "--seconds", "2", "--timeout", "30", "--json");
    assert_string_equal(test_json(result, "default/config/WAY"), "QUICK");
    assert_string_equal(test_json(result, "default/status"), "ok");
    assert_int_equal(count_with(result, "timeout"), 0);
}

TEST(the_table_ranks_candidates_and_says_why_others_failed)
{
    const char *contract = contract_with("SLOW, CHEATS, STEADY, QUICK");
    test_output run = test_run(CASES, "kiln", "tune", "flawed.cu", "--contract", contract, "n=64", "--top", "1");
    assert_string_equal(run.err, "");
    assert_contains(run.out, "WAY=QUICK\n   3 ");
    assert_contains(run.out, "WAY=SLOW (default)");
    assert_lacks(run.out, "STEADY");
    assert_contains(run.out, "wrong: WAY=CHEATS: `result` differs in 1 of 64 values");
    assert_contains(run.out, "best: WAY=QUICK");
}

TEST(in_the_process_a_candidate_that_would_fault_is_caught_by_a_check)
{
    const char *result = test_succeeds(CASES, own_records(), "kiln", "tune", "flawed.cu", "--contract",
                                       contract_with("SLOW, FAULTS, QUICK"), "n=64", "--in-process", "--json");
    assert_int_equal(count_with(result, "fault"), 1);
    assert_contains(result, "[out-of-bounds]");
    assert_string_equal(test_json(result, "best/config/WAY"), "QUICK");
}

TEST(so_is_one_that_would_hang_or_fault_at_a_barrier)
{
    if (kiln_context_get_device(test_context())->compute_capability < 80)
        skip();
    const char *folder = test_folder();
    test_write(folder, "meets.cu",
               "#pragma kiln kernel meets(out y[64])\n#pragma kiln tune WAY = 0, 1, 2, 3\n#pragma kiln block 64\n"
               "__global__ void meets(int *y) {\n"
               "    __shared__ long long barrier;\n"
               "    unsigned at = __cvta_generic_to_shared(&barrier);\n"
               "    if (threadIdx.x == 0) asm volatile(\"mbarrier.init.shared.b64 [%0], %1;\" ::\"r\"(at), \"r\"(WAY "
               "== 1 ? 1 : 64));\n"
               "    asm volatile(\"bar.sync %0, %1;\" ::\"r\"(WAY == 2 ? 1 + threadIdx.x / 32 : 1), \"r\"(WAY == 3 ? "
               "blockDim.x - 1 : 64));\n"
               "    asm volatile(\"{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [%0]; }\" ::\"r\"(at));\n"
               "    y[threadIdx.x] = threadIdx.x;\n"
               "}\n");
    const char *result = test_succeeds(folder, own_records(), "kiln", "tune", "meets.cu", "--in-process", "--json");
    assert_int_equal(count_with(result, "fault"), 3);
    assert_contains(result, "[divergent-barrier]");
    assert_string_equal(test_json(result, "best/config/WAY"), "0");
}

/* Tunes a kernel that sums that term, of `v`, over each row of 64 values. */
static test_output tune_sum(const char *type, const char *term, const char *flag)
{
    const char *folder = test_folder();
    test_write(
        folder, "sum.cu",
        test_format(
            "#pragma kiln kernel sum(out y[16], in x[16][64])\n#pragma kiln tune WAY = 0, 1\n#pragma kiln block 16\n"
            "__global__ void sum(%s *y, const %s *x) { y[threadIdx.x] = 0;\n for (int i = 0; i < 64; i++) { auto v = "
            "x[threadIdx.x * 64 + i]; y[threadIdx.x] += %s; } }\n",
            type, type, term));
    return test_run(folder, own_records(), "kiln", "tune", "sum.cu", flag);
}

TEST(random_inputs_have_both_signs_unless_the_kernel_needs_positive_ones)
{
    for (int is_real = 0; is_real < 2; is_real++) {
        assert_contains(tune_sum(is_real ? "float" : "short", "WAY && v < 0 ? 0 : v", "--restart").out, "wrong: WAY=1");
        assert_contains(tune_sum(is_real ? "float" : "short", "WAY && v < 0 ? 0 : v", "--positive").out, "2 valid");
    }
    test_output roots = tune_sum("float", "sqrtf(v)", "--restart");
    assert_contains(roots.out, "recorded in");
    assert_contains(roots.err, "positive");

    test_output nans = tune_sum("float", "sqrtf(v - 2)", "--restart");
    assert_contains(nans.err, "`y` is NaN");
    assert_lacks(nans.out, "recorded in");
}

TEST(a_record_that_cannot_be_saved_is_not_said_to_be)
{
    const char *records = test_format("KILN_RECORDS_DIR=%s/records", test_write(test_folder(), "file", ""));
    test_output run = test_run(CASES, records, "kiln", "tune", "bump.cu", "n=64", "step=1", "extra=1=0");
    assert_int_equal(run.exit, 1);
    assert_contains(run.err, "was not saved");
    assert_lacks(run.out, "recorded in");
}

TEST(a_seed_repeats_a_search_whichever_compile_ends_first)
{
    const char *contract = contract_with("QUICK, STEADY\ntune OTHER = 1..40"), *tried[2] = {"", ""};
    for (size_t run = 0; run < COUNT(tried); run++) {
        const char *result = test_succeeds(CASES, "KILN_JOBS=4", "kiln", "tune", "flawed.cu", "--contract", contract,
                                           "n=64", "--budget", "20", "--seed", "3", "--emulate", "--json");
        for (int i = 0; i < 20; i++)
            tried[run] = test_format("%s%s", tried[run], test_json(result, test_format("candidates/%d/config", i)));
    }
    assert_string_equal(tried[0], tried[1]);
}

TEST(a_terminal_is_shown_a_bar)
{
    int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
    assert_true(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    int kept_open = open(ptsname(terminal), O_RDWR | O_NOCTTY);
    test_succeeds(CASES, "sh", "-c", "\"$0\" tune bump.cu n=64 step=1 extra=1=0 2>$1", test_build_path("bin/kiln"),
                  ptsname(terminal));
    char shown[4096] = "";
    assert_true(read(terminal, shown, sizeof shown - 1) > 0);
    assert_contains(shown, "/3 in ");
    close(kept_open);
    close(terminal);
}

TEST(outputs_can_be_held_to_files)
{
    const char *folder = test_folder(), *bump = test_format("%s/bump.cu", CASES);
    assert_int_equal(test_run(folder, "kiln", "run", bump, "values=64=5:six.npy", "step=1", "extra=1=0").exit, 0);
    const char *result = test_succeeds(folder, "kiln", "tune", bump, "values=64=4", "step=1", "extra=1=1", "--expect",
                                       "values=six.npy", "--in-process", "--json");
    assert_int_equal(count_with(result, "ok"), 3);
    test_output wrong =
        test_run(folder, "kiln", "tune", bump, "values=64=4", "step=1", "extra=1=0", "--expect", "values=six.npy");
    assert_int_equal(wrong.exit, 1);
    assert_contains(wrong.err, "3 with the status wrong");
    assert_exits(1, "error: writing 'six.npy' would overwrite the input", folder, "kiln", "tune", bump,
                 "values=64=4:six.npy", "step=1", "extra=1=1", "--expect", "values=six.npy");
}

TEST(wrong_usage_and_empty_work_are_told_apart)
{
    const char *const flags[][2] = {{"--budget", "0"}, {"--timeout", "-1"}, {"--seed", "x"},
                                    {"--expect", "a"}, {"--seconds", "0"},  {"--in-process", "--all-devices"}};
    for (size_t i = 0; i < COUNT(flags); i++)
        assert_int_equal(test_run(CASES, "kiln", "tune", "bump.cu", "n=64", "step=1", flags[i][0], flags[i][1]).exit,
                         2);
    assert_exits(1, "error: bump needs a value for the constant", CASES, "kiln", "tune", "bump.cu", "n=64", "step=1");
    assert_contains(test_run(NULL, "kiln", "tune", test_write(test_folder(), "plain.cu", "")).err, "[bad-contract]");
    const char *empty = test_succeeds(CASES, "kiln", "tune", "bump.cu", "n=0", "step=1", "--json");
    assert_string_equal(test_json(empty, "best"), "null");
}

TEST(all_devices_share_one_search)
{
    /* One device is kept busy by the hang, so the other has to take what follows. */
    const char *contract = contract_with("SLOW, HANGS, STEADY, QUICK");
    test_output run =
        test_run(CASES, "KILN_EMULATOR_DEVICES=2", "KILN_LOG=debug", "KILN_JOBS=1", "kiln", "tune", "flawed.cu",
                 "--contract", contract, "n=64", "--emulate", "--all-devices", "--timeout", "2", "--json");
    assert_int_equal(count_with(run.out, "ok"), 3);
    assert_contains(run.err, "GPU 0: WAY=");
    assert_contains(run.err, "GPU 1: WAY=");
}

static bool exists_with(const char *pattern, const char *words)
{
    glob_t found;
    bool exists = glob(pattern, 0, NULL, &found) == 0 && strstr(test_read(found.gl_pathv[0]).data, words);
    globfree(&found);
    return exists;
}

/* Starts a search that comes to hang, and returns once the candidate before the hang has its verdict. Every process of
 * it holds the pipe, as its standard error. */
static pid_t start_hanging_search(FILE **errors, const char *records, const char *contract)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = test_fork();
    if (child == 0) {
        dup2(ends[1], STDERR_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        setenv("KILN_RECORDS_DIR", records, true);
        setenv("KILN_LOG", "debug", true);
        setenv("KILN_JOBS", "1", true);
        execl(test_build_path("bin/kiln"), "kiln", "tune", test_format("%s/flawed.cu", CASES), "--contract", contract,
              "n=64", "--timeout", "500", NULL);
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    *errors = fdopen(ends[0], "r");
    for (double start = clock_seconds(); !exists_with(test_format("%s/unfinished/*", records), "\"point\":1,");
         usleep(10000))
        assert_true(clock_seconds() - start < 120);
    return child;
}

TEST(an_interrupted_search_leaves_no_worker_and_resumes)
{
    const char *contract = contract_with("SLOW, QUICK, HANGS");
    const int signals[] = {SIGINT, SIGKILL};
    for (size_t i = 0; i < COUNT(signals); i++) {
        const char *records = test_folder();
        FILE *errors;
        pid_t child = start_hanging_search(&errors, records, contract);
        kill(child, signals[i]);
        assert_int_equal(test_wait(child), signals[i] == SIGINT ? 1 : 128 + SIGKILL);
        while (fgetc(errors) != EOF)
            continue;
        fclose(errors);

        test_output run = test_run(CASES, test_format("KILN_RECORDS_DIR=%s", records), "kiln", "tune", "flawed.cu",
                                   "--contract", contract, "n=64", "--timeout", "500", "--budget", "2");
        assert_contains(run.out, "tried 2, 2 of them in an earlier run");
        assert_contains(run.out, "best: WAY=QUICK");
        assert_false(exists_with(test_format("%s/unfinished/*", records), ""));
    }
}

/* On a GPU, the whole space at full size; else a few candidates at a small one. All must be right. */
static void tune_example(const char *file, size_t allowed, const char *const *full, const char *const *small)
{
    const char *words[16] = {"kiln", "tune", file, "--json", "--budget", test_has_gpu() ? "256" : "3"};
    size_t count = 6;
    for (const char *const *word = test_has_gpu() ? full : small; *word; word++)
        words[count++] = *word;
    test_output run = test_run_list(EXAMPLES, words);
    assert_string_equal(run.err, "");
    assert_int_equal(strtol(test_json(run.out, "allowed"), NULL, 10), allowed);
    assert_int_equal(count_with(run.out, "ok"), test_has_gpu() ? allowed : 3);
}

TEST(the_tiled_transpose_has_108_right_configurations)
{
    tune_example("tiles.cu", 108, KILN_LIST("rows=2776", "cols=2080"), KILN_LIST("rows=70", "cols=33"));
}

TEST(the_convolution_is_tuned_with_its_filter_in_constant_memory)
{
    tune_example("convolution.cu", test_has_gpu() ? 139 : 144, KILN_LIST("rows=2048", "cols=2048", "filter=17x17"),
                 KILN_LIST("rows=9", "cols=33", "-DFILTER=3", "filter=3x3"));
}

TEST(the_sum_is_tuned_over_both_its_passes)
{
    tune_example("sum.cu", 96, KILN_LIST("n=100000000"), KILN_LIST("n=3000"));
}

TEST(the_sparse_product_is_tuned_on_a_captured_call)
{
    const char *records = own_records(), *calls = test_folder(), *rows = test_has_gpu() ? "200000" : "20";
    const char *program = test_build_path("examples/spmv");
    test_output first = test_run(EXAMPLES, records, test_format("KILN_CAPTURE=%s", calls), program, "spmv.cu", rows);
    assert_int_equal(first.exit, 0);
    assert_contains(first.out, "from the default");
    const char *result =
        test_succeeds(calls, records, "kiln", "tune", "spmv", "--json", "--budget", test_has_gpu() ? "18" : "3");
    assert_int_equal(count_with(result, "ok"), test_has_gpu() ? 18 : 3);
    test_output again = test_run(EXAMPLES, records, program, "spmv.cu", rows);
    assert_int_equal(again.exit, 0);
    assert_contains(again.out, "from a record");
}

TEST(the_online_example_settles_near_the_best_and_starts_there_next_time)
{
    const char *records = own_records(), *folder = test_source_path("examples/online");
    const char *program = test_build_path("examples/online"), *states = test_has_gpu() ? "33554432" : "256";
    test_output first = test_run(folder, records, program, "advance.cu", states);
    assert_int_equal(first.exit, 0);
    assert_contains(first.out, "ms with BLOCK=32 STATES_EACH=1\n");
    assert_contains(first.out, "\n0 wrong states");
    /* The emulator's times repeat exactly. */
    if (!test_has_gpu())
        assert_contains(first.out, "the choice takes 1.000 times the exhaustive best's");

    test_output again = test_run(folder, records, program, "advance.cu", states);
    assert_true(string_starts(again.out, "from call 1 "));
    assert_contains(again.out, "settled\n0 wrong states in 50 calls");
}

TEST(a_worker_takes_a_template_whose_elements_have_no_size)
{
    const char *path = test_write(test_folder(), "copy.cu",
                                  "#pragma kiln kernel one(out y[n], in x[n], n)\n#pragma kiln grid n\n"
                                  "#pragma kiln kernel two(y, x, n)\n#pragma kiln grid n\n"
                                  "#define COPY (char *y, const void *x, int n) { y[blockIdx.x] = *(char *)x; }\n"
                                  "__global__ void one COPY\n__global__ void two COPY\n");
    assert_int_equal(count_with(test_succeeds(NULL, "kiln", "tune", path, "x=8", "--json"), "ok"), 2);
}

TEST(a_flag_that_would_be_ignored_is_refused)
{
    const char *const flags[][2] = {
        {"-D", "A=1"}, {"--contract", "c"}, {"--expect", "a=b"}, {"--tag", "t"}, {"--source", "s"}};
    for (size_t i = 0; i < COUNT(flags); i++)
        assert_exits(2, "whole space from the file", NULL, "kiln", "tune", "--replay", "t", flags[i][0], flags[i][1]);
    assert_exits(2, "is no captured call", CASES, "kiln", "tune", "transpose", "--source", "bump.cu");
}
