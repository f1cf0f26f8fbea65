#include "tune.h"

#include "output.h"
#include "tune_problem.h"
#include <limits.h>
#include <stdlib.h>

static const char usage[] =
    "Usage: kiln tune TEMPLATE [FLAG...] NAME=VALUE...\n"
    "       kiln tune CAPTURED_CALL [FLAG...]\n"
    "       kiln tune PROBLEM.json [FLAG...] [NAME=VALUE...]\n"
    "       kiln tune --replay FILE [FLAG...]\n\n"
    "Compiles, checks and times a template's variants in worker processes, and records the fastest.\n"
    "Arguments are as for `kiln run`; an input that is left out gets random values. CAPTURED_CALL is a\n"
    "folder that KILN_CAPTURE saved, and PROBLEM.json is in the T1 format. An interrupted search resumes\n"
    "when it is started again.\n\n"
    "  kiln tune transpose -D T=uint16_t rows=2776 cols=2080\n"
    "  kiln tune stencil.cu rows=256..16384 cols=512,1024    (a range of sizes, and a list)\n"
    "  kiln tune blur.cu image=photo.npy --expect result=blurred.npy --budget 100";

enum { USUAL_TOP = 10 };

typedef struct tune_flags {
    const char *budget, *seconds, *timeout, *seed, *strategy, *top, *tag, *source, *replay, *report, *output, *manifest;
    words expected, lines;
    bool cold_l2, all_devices, positive, in_process, restart, emulate, print_contract;
    size_t shown; /* what `top` comes to */
} tune_flags;

static kiln_tune_desc parse_search(const tune_flags *flags)
{
    if (flags->in_process && flags->all_devices)
        fail_usage("give --in-process or --all-devices, not both");
    return *KILN_TUNE_DESC(.candidates = flags->budget ? (int)flag_integer("--budget", flags->budget, 1, INT_MAX) : 0,
                           .seconds = flags->seconds ? flag_real("--seconds", flags->seconds, 1e-3, 1e9) : 0,
                           .timeout = flags->timeout ? flag_real("--timeout", flags->timeout, 1e-3, 1e9) : 0,
                           .seed = flags->seed ? (uint64_t)flag_integer("--seed", flags->seed, 0, INT64_MAX) : 0,
                           .strategy = flags->strategy, .worker = flags->in_process ? KILN_OFF : KILN_DEFAULT,
                           .all_devices = flags->all_devices, .cold_l2 = flags->cold_l2, .restart = flags->restart,
                           .progress = progress_show);
}

static void protect_from_reports(const tune_flags *flags, const char *input)
{
    protect_input(input, flags->output);
    protect_input(input, flags->report);
}

static const kiln_arg *read_expected(const tune_flags *flags)
{
    words assignments = flags->expected;
    kiln_arg *args = allocate(assignments.count, sizeof *args);
    for (size_t i = 0; i < assignments.count; i++) {
        const char *word = assignments.items[i], *equals = strchr(word, '=');
        if (!equals)
            fail_usage("--expect is '%s'. Give an output's name and a file, as in result=right.npy", word);
        protect_from_reports(flags, equals + 1);
        kiln_array *array = allocate(1, sizeof *array);
        check(kiln_npy_read(array, equals + 1));
        at_finish(free, array->data);
        args[i] =
            (kiln_arg){KILN_SHAPED, KILN_UNKNOWN, sizeof *array, array, format("%.*s", (int)(equals - word), word)};
    }
    return args;
}

static void free_result(void *tuned)
{
    kiln_tune_result_free(tuned);
}

/* What was tried is reported however the search ended. */
static void report(kiln_tune_result *tuned, kiln_status status, const tune_flags *flags)
{
    progress_end();
    at_finish(free_result, tuned);
    if (tuned)
        ranking_report(tuned, flags->shown);
    if (tuned && flags->output)
        t4_write(tuned, flags->output);
    if (tuned && flags->report)
        page_write(tuned, flags->report);
    check(status);
}

static void replay(const tune_flags *flags, const command_source *source, const kiln_tune_desc *search, words others)
{
    if (others.count > 0)
        fail_usage("--replay takes its whole space from the file, so it has no use for '%s'", others.items[0]);
    if (source->defines.count || source->include_dirs.count || source->options.count || source->link.count ||
        source->lto || source->contract || flags->expected.count || flags->tag || flags->source || flags->manifest)
        fail_usage("--replay takes its whole space from the file. Leave out -D, -I, -X, --contract, --expect, --tag "
                   "and --source");
    protect_from_reports(flags, flags->replay);
    kiln_tune_result *tuned;
    progress_begin();
    kiln_status status = kiln_tune_replay(&tuned, flags->replay, search);
    report(tuned, status, flags);
}

static kiln_status search_here(kiln_tune_result **tuned, const command_call *call, const kiln_tune_desc *search)
{
    return kiln_template_tune(tuned, call->tpl, NULL, search, call->args, call->count);
}

static bool has_signed_random_input(const command_call *call)
{
    for (size_t i = 0; i < call->variant->operand_count; i++)
        if (buffer_is_random(&call->buffers[i]) && call->buffers[i].has_both_signs)
            return true;
    return false;
}

static bool show_until_doubt(void *user, const kiln_tune_result *so_far)
{
    return progress_show(user, so_far) && !so_far->doubt;
}

/* Searches on random inputs of both signs. If the reference faults on those, or its output proves nothing, it may not
 * accept negative inputs. The search then starts again on positive ones. */
static kiln_status search_either_sign(kiln_tune_result **tuned, command_call *call, search_fn *search_with,
                                      const kiln_tune_desc *search)
{
    if (search_with != search_here || !has_signed_random_input(call))
        return search_with(tuned, call, search);
    kiln_tune_desc first = *search;
    first.progress = show_until_doubt;
    kiln_status status = search_here(tuned, call, &first);
    if (!*tuned || !((*tuned)->doubt || status == KILN_ERROR_FAULT))
        return status;
    progress_log(
        NULL, KILN_LOG_WARN,
        "note: the reference is of no use on random values of both signs, so the search starts again on positive ones");
    kiln_tune_result_free(*tuned);
    call->has_both_signs = false;
    call_upload(call);
    return search_here(tuned, call, search);
}

static void tune_call(command_call *call, search_fn *search_with, const kiln_tune_desc *search, const tune_flags *flags)
{
    const kiln_template_info *info = kiln_template_get_info(call->tpl);
    for (size_t i = 0; i < info->file_count; i++)
        protect_from_reports(flags, info->files[i]);
    for (size_t i = 0; i < call->variant->operand_count; i++) {
        protect_from_reports(flags, call->buffers[i].path);
        keep_outputs_apart(call->buffers[i].saved_to, flags->output);
        keep_outputs_apart(call->buffers[i].saved_to, flags->report);
        for (size_t j = 0; j < flags->expected.count; j++)
            protect_input(strchr(flags->expected.items[j], '=') + 1, call->buffers[i].saved_to);
    }
    if (flags->positive) {
        call->has_both_signs = false;
        call_upload(call);
    }
    kiln_tune_result *tuned;
    progress_begin();
    kiln_status status = search_either_sign(&tuned, call, search_with, search);
    report(tuned, status, flags);
    check(kiln_stream_wait(call->context, NULL));

    const char *records = kiln_records_get_folder(call->context);
    if (!tuned) {
        say("the outputs are empty, so there is nothing to tune\n");
        json_object_update_new(result, json_pack("{sn s[]}", "best", "candidates"));
    } else if (records && tuned->is_recorded) {
        say("recorded in %s\n", records);
    }
    json_object_set_new(result, "outputs", json_array());
    for (size_t i = 0; i < call->variant->operand_count; i++)
        if (call->buffers[i].saved_to)
            buffer_report(&call->buffers[i], call->context);
}

/* `problem` may be NULL. */
static kiln_context *open_seat(const tune_flags *flags, int seat, command_problem *problem)
{
    kiln_context_desc desc =
        *KILN_CONTEXT_DESC(.driver = flags->emulate ? "emulator" : NULL, .capture_dir = "off", .log = progress_log,
                           .on_finding = problem ? problem_note_finding : NULL, .finding_user = problem);
    if (seat > 0) {
        kiln_context *first;
        check(kiln_context_create(&first, &desc));
        desc.device = seat % kiln_context_get_device(first)->device_count;
        kiln_context_destroy(first);
    }
    return open_context(&desc);
}

static command_problem *open_problem(const command_source *source, const tune_flags *flags, words assignments)
{
    if (source->contract)
        fail_usage("a T1 problem has its own contract. Add to it with --line, or tune its source with --contract");
    command_problem *problem = allocate(1, sizeof *problem);
    problem->desc = *KILN_PROBLEM_DESC(.path = source->name, .source = flags->source, .lines = flags->lines.items,
                                       .may_lack_source = flags->print_contract);
    problem_open(problem, assignments);
    protect_from_reports(flags, source->name);
    for (size_t i = 0; i < problem->info->data_count; i++)
        protect_from_reports(flags, problem->info->data[i]->path);
    return problem;
}

/* Has the source name the file to tune, and takes a captured call's arguments. */
static void find_template(command_source *source, tune_flags *flags, words *assignments)
{
    if (flags->lines.count > 0 || flags->print_contract)
        fail_usage("--line and --print-contract are for a T1 problem, whose name ends with .json");
    if (!capture_read(source, &flags->tag, assignments) && flags->source)
        fail_usage("%s is no captured call or T1 problem, so it takes no --source", source->name);
    if (flags->source)
        source->name = flags->source;
    if (!source_is_template(source))
        fail(KILN_ERROR_BAD_CONTRACT,
             "%s has no `#pragma kiln` lines to say what to tune. Add them, or give --contract", source->name);
    protect_from_reports(flags, source->contract);
}

void tune_with(int argc, char **argv, search_fn *search_with, int seat, bool is_reporting)
{
    command_source source = {0};
    tune_flags given = {0};
    const flag flags[] = {
        SOURCE_FLAGS(source),
        {"budget", 0, "N", "try at most this many candidates (default: 256)", .text = &given.budget},
        {"seconds", 0, "SECONDS", "search for this long, compiling included", .text = &given.seconds},
        {"timeout", 0, "SECONDS", "give up on one candidate after this long", .text = &given.timeout},
        {"strategy", 0, "NAME", "how to search (default: exhaustive if the budget allows)", .text = &given.strategy},
        {"seed", 0, "N", "of the search (default: 0)", .text = &given.seed},
        {"expect", 0, "NAME=FILE.npy", "hold an output to this array", .list = &given.expected},
        {"cold-l2", 0, NULL, "flush L2 before each timed launch", .is_set = &given.cold_l2},
        {"all-devices", 0, NULL, "use every GPU of this kind in the machine", .is_set = &given.all_devices},
        {"in-process", 0, NULL, "run candidates here, each checked first", .is_set = &given.in_process},
        {"positive", 0, NULL, "give random inputs no negative values", .is_set = &given.positive},
        {"manifest", 0, "FILE", "tune for the sizes that this manifest lists", .text = &given.manifest},
        {"tag", 0, "TEXT", "record the winner for templates with this tag", .text = &given.tag},
        {"source", 0, "FILE", "tune this file on a captured call or a T1 problem", .text = &given.source},
        {"line", 0, "LINE", "add this line to a T1 problem's contract", .list = &given.lines},
        {"print-contract", 0, NULL, "print a T1 problem's contract, and tune nothing", .is_set = &given.print_contract},
        {"restart", 0, NULL, "do not resume an interrupted search", .is_set = &given.restart},
        {"top", 0, "N", "rank this many candidates (default: 10)", .text = &given.top},
        {"report", 0, "FILE.html", "draw the search, and each parameter's effect", .text = &given.report},
        {"output", 'o', "FILE.json", "write the results in the T4 format", .text = &given.output},
        {"replay", 0, "FILE", "search recorded timings: T4, or Kernel Tuner's cache", .text = &given.replay},
        EMULATE_FLAG(given.emulate),
        {0},
    };
    words others = flags_parse(argc, argv, usage, flags);
    kiln_tune_desc search = parse_search(&given);
    search.progress_user = &search.seconds;
    given.shown = given.top ? (size_t)flag_integer("--top", given.top, 1, INT_MAX) : USUAL_TOP;
    keep_outputs_apart(given.output, given.report);
    if (is_reporting) {
        check_destination(given.output);
        check_destination(given.report);
    }
    if (given.replay) {
        replay(&given, &source, &search, others);
        return;
    }
    words assignments = source_take(&source, others, "tune");
    words sizes = sizes_take(&assignments, &source);
    command_problem *problem = is_problem(source.name) ? open_problem(&source, &given, assignments) : NULL;
    if (!problem)
        find_template(&source, &given, &assignments);
    if (problem && given.print_contract) {
        problem_print_contract(problem);
        return;
    }
    search.expected = read_expected(&given);
    search.expected_count = given.expected.count;

    kiln_context *context = open_seat(&given, seat, problem);
    kiln_template_desc desc = source_template_desc(&source);
    desc.tuning = KILN_TUNE_RECORDED;
    desc.tag = given.tag;
    if (given.manifest && problem)
        fail_usage("a T1 problem has its own sizes, so it takes no --manifest");
    protect_from_reports(&given, given.manifest);
    if (given.manifest)
        sizes_add_manifest(&sizes, &assignments, open_template(context, &desc), given.manifest);
    search.sizes = sizes.items;
    command_call call;
    if (problem) {
        problem_set_search(&search, problem);
        problem_prepare_call(&call, &search, problem, context, desc);
    } else {
        call_prepare_to_tune(&call, context, desc, assignments);
        call_upload(&call);
    }
    tune_call(&call, search_with, &search, &given);
}

void tune_command(int argc, char **argv)
{
    tune_with(argc, argv, search_here, 0, true);
}
