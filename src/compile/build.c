/* Compiles a request, in as many attempts as it takes. The first makes the guesses that compile fastest and are likely
 * to be right. After a failure that a guess may have caused, that guess is revised and the compile is tried again. */
#include "compile/build.h"

#include "compile/attempt.h"
#include "compile/diagnosis.h"
#include "compile/head.h"
#include "compile/revision.h"
#include "compile/signature.h"
#include "compile/system_header.h"
#include "source/options.h"
#include <limits.h>
#include <unistd.h>

/* No revision is made twice, so a source takes a few attempts. This bounds a source that shows one more error each
 * time. */
enum { MOST_ATTEMPTS = 32 };

/* One attempt, with all that it took for granted. */
typedef struct build_round {
    guesses guesses;
    probes probes;
    nvrtc_input input;
    attempt attempt;
    diagnosis diagnosis;
} build_round;

typedef struct build {
    arena *scratch;
    const nvrtc *nvrtc;
    const toolkit *toolkit;
    const request *request;
    precompiled *precompiled;
    build_history history;
    build_round now;
} build;

/* False for the options that Kiln applies itself. */
static bool is_for_nvrtc(const char *flag)
{
    return !string_starts(flag, "--gpu-architecture") && !string_is(flag, "--disable-warnings") &&
           !string_is(flag, "--Werror");
}

static kiln_status list_options(strings *options, const build *build, bool wants_cubin)
{
    arena *arena = build->scratch;
    const request *request = build->request;
    const guesses *guesses = &build->now.guesses;
    strings flags = request->source->options;
    const char *target = request_target(request);
    NEED(target = wants_cubin ? arena_format(arena, "-arch=%s", target)
                              : arena_format(arena, "-arch=compute%s", strchr(target, '_')));
    TRY(strings_add(options, arena, KILN_LIST(target, "-default-device", guesses->hides_usage ? NULL : "-Xptxas=-v")));
    if (guesses->is_cpp20)
        NEED(PUSH(arena, options, "--std=c++20"));
    if (build->nvrtc->version >= NVRTC_FIRST_WITH_NO_CACHE) /* the driver's own cache would start the driver */
        NEED(PUSH(arena, options, "--no-cache"));
    if (guesses->minimal)
        NEED(PUSH(arena, options, "--minimal"));
    if (guesses->device.outline.uses_int128 && !options_find(flags, "--device-int128"))
        NEED(PUSH(arena, options, "--device-int128"));
    /* Guards need lines in the PTX alone, and NVRTC 12.0 can crash while it puts them in a cubin. */
    if (request->checked && !options_find(flags, "--generate-line-info") && !options_find(flags, "--device-debug"))
        TRY(strings_add(options, arena, KILN_LIST("--generate-line-info", "-Xptxas=-suppress-debug-info")));
    for (size_t i = 0; i < build->toolkit->include_dirs.count; i++)
        TRY(strings_add(options, arena, KILN_LIST("-I", build->toolkit->include_dirs.items[i])));
    if (guesses->standard_folder) {
        const char *folder;
        TRY(system_make_folder(&folder, arena));
        TRY(strings_add(options, arena, KILN_LIST("-I", folder)));
    }
    for (size_t i = 0; i < flags.count; i++)
        if (is_for_nvrtc(flags.items[i]))
            NEED(PUSH(arena, options, flags.items[i]));
    return KILN_OK;
}

static kiln_status call_nvrtc(build *build, const nvrtc_input_desc *input, strings options, precompiled_head *head)
{
    arena *arena = build->scratch;
    build_round *now = &build->now;
    TRY(nvrtc_input_build(&now->input, arena, input));
    attempt_desc desc = {build->nvrtc, &now->input, options, now->probes.expressions};
    build->history.attempts++;
    build->history.heads_used += head && head->file;
    TRY(head ? precompiled_run(&now->attempt, arena, head, desc) : attempt_run(&now->attempt, arena, &desc));
    now->diagnosis = (diagnosis){build->request->source, &now->guesses.device, &now->input,
                                 .toolkit_dirs = build->toolkit->include_dirs};
    return compiler_log_read(&now->diagnosis.messages, arena, now->attempt.log, &now->input);
}

/* Compiles with a precompiled head. `*is_done` stays false if there is none to use, or if the compiler's messages would
 * differ without one. */
static kiln_status run_with_head(bool *is_done, build *build, nvrtc_input_desc input)
{
    const guesses *guesses = &build->now.guesses;
    input_head head;
    if (!build->precompiled || guesses->standard_folder || options_find(input.source->options, OPTION_LTO))
        return KILN_OK;
    TRY(head_choose(&head, build->scratch, &guesses->device));
    if (head.includes.count == 0)
        return KILN_OK;
    strings options = {0};
    digest key;
    input.head = &head;
    TRY(list_options(&options, build, true));
    TRY(head_key(&key, &input, options));
    precompiled_head *found =
        precompiled_find(build->precompiled, build->nvrtc, key, request_is_of_a_template(build->request));
    if (!found)
        return KILN_OK;
    TRY(call_nvrtc(build, &input, options, found));
    bool has_error = false;
    *is_done = true;
    messages list = build->now.diagnosis.messages;
    for (const message *message = list.items; message < list.items + list.count; message++) {
        bool is_error = message->severity == SEVERITY_ERROR;
        bool is_in_head =
            head_has_file(&head, input.source, message->file) && !device_source_explains(&guesses->device, message);
        has_error |= is_error;
        if (is_in_head && !bytes_hold(message->context, "instantiation"))
            precompiled_give_up(found); /* a later compile would not say it again */
        *is_done &=
            !is_in_head && (!is_error || message->file.size == 0 || source_path_of(input.source, message->file));
    }
    *is_done &= has_error || build->now.attempt.result == NVRTC_SUCCESS;
    return KILN_OK;
}

/* Compiles the source with the build's probes. */
static kiln_status run(build *build, bool wants_cubin)
{
    const guesses *guesses = &build->now.guesses;
    const device_source *device = &guesses->device;
    builder before = {.arena = build->scratch};
    if (guesses->is_cpp20 && outline_find(&device->outline, bytes_of("__cplusplus"))) /* the user did not ask for it */
        builder_format(&before, "#undef __cplusplus\n#define __cplusplus %s\n",
                       options_cplusplus(device->text.options));
    probes_write_prelude(&before);
    prelude_write(&before, &guesses->prelude);
    nvrtc_input_desc input = {&device->text, device->defines, &device->absent, .traced = guesses->traced,
                              .patched = guesses->prelude.int64_is_long_long ? NULL : build->toolkit};
    TRY(builder_finish(&before, &input.before));
    TRY(builder_finish(&build->now.probes.text, &input.after));

    bool is_done = false;
    TRY(run_with_head(&is_done, build, input));
    if (is_done)
        return KILN_OK;
    strings options = {0};
    TRY(list_options(&options, build, wants_cubin));
    return call_nvrtc(build, &input, options, NULL);
}

static kiln_status start_probes(build *build, bool from_outline)
{
    build->now.probes = (probes){.arena = build->scratch, .text = {.arena = build->scratch}};
    if (from_outline)
        TRY(probes_add_outline(&build->now.probes, &build->now.guesses.device.outline));
    strings names = build->now.guesses.device.instances;
    for (size_t i = 0; i < names.count; i++)
        if (strchr(names.items[i], '<'))
            TRY(probes_add_instance(&build->now.probes, &build->now.guesses.device.outline, names.items[i]));
    return KILN_OK;
}

static const message *first_error(const build *build, bool *all_are_kilns)
{
    const message *first = NULL;
    messages list = build->now.diagnosis.messages;
    *all_are_kilns = true;
    for (const message *error = list.items; error < list.items + list.count; error++)
        if (error->severity == SEVERITY_ERROR) {
            first = first ? first : error;
            *all_are_kilns &= message_is_kilns(error);
        }
    return first;
}

/* For errors that are all in Kiln's probes. An unclosed brace or comment in the source causes those too, so it is
 * compiled again without them, to get the error at the user's line. If it then compiles, the instance does not
 * exist. */
static kiln_status fail_in_probes(build *build, const char *reason)
{
    probes asked = build->now.probes;
    build->now.probes = (probes){.arena = build->scratch, .text = {.arena = build->scratch}};
    TRY(run(build, false));
    if (build->now.attempt.result != NVRTC_SUCCESS)
        return diagnosis_fail(&build->now.diagnosis);

    artifact plain;
    TRY(artifact_from_ptx(&plain, build->scratch, "", build->now.attempt.ptx));
    TRY(signature_add_names(&plain, build->scratch, &build->now.guesses.device.outline));
    error_set(KILN_ERROR_UNKNOWN_KERNEL, (location){build->request->source->files.items[0].path},
              "there is no kernel %s%s: %s. Check the template's name and arguments", asked.list.items[0].name,
              asked.list.count > 1 ? ", or no other instance that was asked for" : "", reason);
    artifact_list_kernels(&plain);
    return KILN_ERROR_UNKNOWN_KERNEL;
}

static kiln_status fail(build *build)
{
    bool all_are_kilns;
    const message *error = first_error(build, &all_are_kilns);
    const char *reason = error ? error->text : build->now.attempt.log.data;
    if (build->now.attempt.result == NVRTC_ERROR_INVALID_OPTION && strstr(reason, "-arch"))
        return KILN_ERROR_UNKNOWN_ARCHITECTURE;
    if (build->now.attempt.result == NVRTC_ERROR_INVALID_OPTION || strstr(reason, "Unknown option"))
        return FAIL(KILN_ERROR_UNKNOWN_OPTION, "NVRTC %d.%d refuses an option: %s. Correct it or leave it out",
                    build->nvrtc->version / 1000, build->nvrtc->version % 1000 / 10, reason);
    if (build->now.attempt.result == NVRTC_ERROR_BUILTIN_OPERATION_FAILURE)
        return FAIL(KILN_ERROR_NO_COMPILER, "'%s' cannot load libnvrtc-builtins. Install that beside it",
                    build->toolkit->nvrtc);
    if (error && all_are_kilns && build->now.probes.list.count > 0 && build->now.probes.list.items[0].is_instance)
        return fail_in_probes(build, reason);
    return diagnosis_fail(&build->now.diagnosis);
}

/* Applies the first stage, from `first` to `last`, that changes anything. */
static kiln_status revise_between(bool *revised, build *build, revision_stage first, revision_stage last)
{
    messages all = build->now.diagnosis.messages, errors = {0};
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].severity == SEVERITY_ERROR)
            NEED(PUSH(build->scratch, &errors, all.items[i]));
    size_t before = build->history.revisions.count;
    for (revision_stage stage = first; stage <= last && build->history.revisions.count == before; stage++)
        TRY(revise(&build->history.revisions, &build->now.guesses, stage, errors));
    *revised = build->history.revisions.count > before;
    return KILN_OK;
}

/* Whether an #if failed for lack of a macro. No revision is tried then, since one could help only by changing the
 * branch that is taken. */
static bool lacks_a_macro(const build *build)
{
    messages list = build->now.diagnosis.messages;
    for (size_t i = 0; i < list.count; i++)
        if (device_source_find_need(&build->now.guesses.device, &list.items[i]))
            return true;
    return false;
}

static kiln_status compile(build *build)
{
    build_round before_resort;
    bool is_resorting = false;
    for (bool revised = true; revised && build->history.attempts < MOST_ATTEMPTS;) {
        TRY(start_probes(build, build->now.guesses.trusts_outline));
        TRY(run(build, true));
        if (build->now.attempt.result == NVRTC_SUCCESS)
            return KILN_OK;
        if (build->now.attempt.result == NVRTC_ERROR_INVALID_OPTION || lacks_a_macro(build))
            break;
        TRY(revise_between(&revised, build, STAGE_NAMES, STAGE_HEADERS));
        if (revised)
            continue;
        if (is_resorting)
            build->now = before_resort;
        before_resort = build->now;
        TRY(revise_between(&is_resorting, build, STAGE_RESORT, STAGE_RESORT));
        if (!(revised = is_resorting))
            TRY(revise_between(&revised, build, STAGE_EXPLAIN, STAGE_EXPLAIN));
    }
    return fail(build);
}

static kiln_status keep_warnings(artifact *artifact, arena *arena, build *build)
{
    strings flags = build->request->source->options;
    TRY(diagnosis_warnings(&artifact->log, arena, &build->now.diagnosis, build->now.guesses.warnings));
    if (options_find(flags, "--disable-warnings"))
        artifact->log = bytes_of("");
    if (!options_find(flags, "--Werror") || !strstr(artifact->log.data, "[compiler-warning]"))
        return KILN_OK;
    messages list = build->now.diagnosis.messages;
    for (message *message = list.items; message < list.items + list.count; message++)
        message->severity = message->severity == SEVERITY_WARNING ? SEVERITY_ERROR : message->severity;
    return diagnosis_fail(&build->now.diagnosis);
}

kiln_status build_forget_folder(bytes *portable, arena *arena, bytes ptx)
{
    char folder[PATH_MAX];
    size_t folder_size = getcwd(folder, sizeof folder) ? strlen(folder) : 0;
    builder out = {.arena = arena};
    const char *copied = ptx.data;
    for (const char *at = ptx.data; folder_size > 0 && (at = strstr(at, "\t.file\t")) && (at = strchr(at, '"'));) {
        size_t size = folder_size > 1 ? folder_size : 0;
        if (strncmp(++at, folder, size) != 0 || at[size] != '/')
            continue;
        builder_add(&out, copied, (size_t)(at - copied));
        copied = at + size + strlen("/");
    }
    builder_string(&out, copied);
    return builder_finish(&out, portable);
}

/* Compiles once more for the signatures that the first probes missed. If that fails, those kernels have only the sizes
 * of their parameters, from the PTX. */
static kiln_status ask_about_the_rest(artifact *artifact, arena *arena, build *build)
{
    build->now.probes = (probes){.arena = build->scratch, .text = {.arena = build->scratch}};
    TRY(probes_add_untyped(&build->now.probes, artifact));
    if (build->now.probes.list.count == 0)
        return KILN_OK;
    TRY(run(build, false));
    return build->now.attempt.result == NVRTC_SUCCESS
               ? probes_apply(artifact, arena, &build->now.probes, build->now.attempt.lowered)
               : KILN_OK;
}

static kiln_status make_artifact(artifact *artifact, arena *arena, build *build)
{
    guesses *guesses = &build->now.guesses;
    device_source *device = &guesses->device;
    *device = (device_source){build->scratch, build->request, build->toolkit, build->nvrtc->version};
    TRY(device_source_prepare(device));
    guesses->prelude = (prelude){build->scratch, &device->text, &device->outline};
    guesses->minimal = build->nvrtc->version >= NVRTC_FIRST_WITH_MINIMAL && prelude_may_be_minimal(&guesses->prelude);
    guesses->trusts_outline = true;
    guesses->traced = device->leaves_out_host_code;
    TRY(compile(build));

    *artifact = (struct artifact){.cubin.size = build->now.attempt.cubin.size, .guards = bytes_of("")};
    NEED(artifact->cubin.data = arena_copy(arena, build->now.attempt.cubin.data, build->now.attempt.cubin.size));
    TRY(build_forget_folder(&artifact->ptx, arena, build->now.attempt.ptx));
    TRY(keep_warnings(artifact, arena, build));
    ptx_module module;
    TRY(ptx_parse(&module, build->scratch, artifact->ptx));
    TRY(artifact_describe(artifact, arena, &module));
    compiler_log_read_resources(artifact, build->now.attempt.log);
    TRY(probes_apply(artifact, arena, &build->now.probes, build->now.attempt.lowered));
    TRY(ask_about_the_rest(artifact, arena, build));
    return signature_add_names(artifact, arena, &device->outline);
}

kiln_status build_artifact(artifact *artifact, arena *arena, const build_tools *tools, const request *request)
{
    ARENA(scratch);
    build build = {&scratch, tools->nvrtc, tools->toolkit, request, tools->precompiled};
    kiln_status status = make_artifact(artifact, arena, &build);
    if (tools->history) {
        *tools->history = (build_history){build.history.attempts, build.history.heads_used};
        for (size_t i = 0; i < build.history.revisions.count; i++)
            NEED(PUSH(arena, &tools->history->revisions, build.history.revisions.items[i]));
    }
    return status;
}
