#include "compile/revision.h"

#include "compile/system_header.h"
#include "source/dialect.h"
#include "source/host_names.h"
#include "source/options.h"

/* What a row is given. `error` is NULL for a row that takes them all at once. */
typedef struct revision_call {
    guesses *guesses;
    messages errors;
    const message *error;
    bool revised;
} revision_call;

static kiln_status set(revision_call *call, bool *guess, bool value, bool is_called_for)
{
    call->revised |= is_called_for && *guess != value;
    *guess = is_called_for ? value : *guess;
    return KILN_OK;
}

static bytes line_of(const revision_call *call)
{
    return source_line(&call->guesses->device.text, call->error->file, call->error->line);
}

static bool is_in_a_system_header(const revision_call *call)
{
    return call->error->file.size > 0 && !message_is_kilns(call->error) &&
           !source_path_of(&call->guesses->device.text, call->error->file);
}

static kiln_status supply_name(revision_call *call)
{
    return prelude_supply(&call->revised, &call->guesses->prelude, message_subject(call->error),
                          message_says(call->error, SAYS_NOT_IN_STD));
}

static kiln_status yield_integer_types(revision_call *call)
{
    prelude *prelude = &call->guesses->prelude;
    return set(call, &prelude->int64_is_long_long, true, prelude_yields_stdint(prelude, message_subject(call->error)));
}

static kiln_status withhold_subject(revision_call *call)
{
    return prelude_withhold(&call->revised, &call->guesses->prelude, message_subject(call->error));
}

/* If the source declares a name that the prelude made a macro, the compiler reports a syntax error. */
static kiln_status withhold_line(revision_call *call)
{
    return message_says(call->error, SAYS_NO_SEMICOLON)
               ? KILN_OK
               : prelude_withhold(&call->revised, &call->guesses->prelude, line_of(call));
}

static kiln_status promote_arguments(revision_call *call)
{
    return prelude_promote(&call->revised, &call->guesses->prelude, message_subject(call->error));
}

static kiln_status define_powi(revision_call *call)
{
    return strstr(call->error->text, "powi")
               ? prelude_add_header(&call->revised, &call->guesses->prelude, "kiln/powi.cuh")
               : KILN_OK;
}

/* The names that --minimal leaves out are all the toolkit's. */
static kiln_status declare_everything(revision_call *call)
{
    bytes name = message_subject(call->error);
    bool may_be_built_in = message_lacks_a_name(call->error) &&
                           (bytes_hold(name, "cuda") || bytes_hold(name, "CU") || bytes_hold(name, "__") ||
                            bytes_hold(name, "tex") || bytes_hold(name, "surf"));
    return set(call, &call->guesses->minimal, false, may_be_built_in || is_in_a_system_header(call));
}

static kiln_status take_designators(revision_call *call)
{
    const source *text = &call->guesses->device.text;
    return set(call, &call->guesses->is_cpp20, true,
               !options_find(text->options, "--std=") && dialect_designates(line_of(call)));
}

static kiln_status open_standard_folder(revision_call *call)
{
    bytes name = message_subject(call->error);
    return set(call, &call->guesses->standard_folder, true,
               is_in_a_system_header(call) && (system_header(name) || bytes_is(name, "iostream")));
}

static kiln_status hide_usage(revision_call *call)
{
    return set(call, &call->guesses->hides_usage, true, call->errors.count == 0);
}

static kiln_status judge_host_code(revision_call *call)
{
    TRY(device_source_revise_host_code(&call->revised, &call->guesses->device, call->errors));
    call->guesses->traced |= call->revised;
    return KILN_OK;
}

static kiln_status declare_device_runtime(revision_call *call)
{
    if (!device_runtime_has(message_subject(call->error)) || !call->guesses->device.host->has_device_code)
        return KILN_OK;
    return prelude_add_header(&call->revised, &call->guesses->prelude, PRELUDE_DEVICE_RUNTIME);
}

static kiln_status drop_header(revision_call *call)
{
    if (!is_in_a_system_header(call) || call->error != call->errors.items)
        return KILN_OK;
    return device_source_drop_header(&call->revised, &call->guesses->device, call->error);
}

static kiln_status distrust_outline(revision_call *call)
{
    bool in_probes = message_is_kilns(call->error) ||
                     (strstr(call->error->text, "__kiln_") && !strstr(call->error->text, HOST_CODE_MARK));
    return set(call, &call->guesses->trusts_outline, false, in_probes && !call->guesses->device.guesses_instances);
}

static kiln_status make_int64_long_long(revision_call *call)
{
    prelude *prelude = &call->guesses->prelude;
    return set(call, &prelude->int64_is_long_long, true, prelude_doubts_int64(prelude, call->error));
}

static kiln_status convert_statements(revision_call *call)
{
    if (call->revised || message_says(call->error, SAYS_NO_SEMICOLON))
        return KILN_OK;
    return device_source_convert_statements(&call->revised, &call->guesses->device);
}

/* Tries again without the host's macros, such as __GNUC__. That is done after an #error, or for a source that mentions
 * __CUDACC_RTC__ and so may expect no host. Any other source keeps its error, since its other branches may not mean
 * what nvcc's do. */
static kiln_status disclaim_host(revision_call *call)
{
    device_source *device = &call->guesses->device;
    bool is_called_for =
        message_says(call->error, SAYS_ERROR_DIRECTIVE) ||
        (device->knows_nvrtc && !message_says(call->error, SAYS_NO_SEMICOLON) && !message_is_kilns(call->error));
    return is_called_for && device->claims_the_host ? device_source_disclaim_host(&call->revised, device) : KILN_OK;
}

static kiln_status take_nvrtcs_types_and_macros(revision_call *call)
{
    if (!prelude_doubts_int64(&call->guesses->prelude, call->error))
        return KILN_OK;
    TRY(disclaim_host(call));
    call->guesses->prelude.int64_is_long_long |= call->revised;
    return KILN_OK;
}

static kiln_status drop_instances(revision_call *call)
{
    bool is_linked = options_find(call->guesses->device.text.options, OPTION_RELOCATABLE);
    if (!is_linked && call->errors.count > 0 && message_says(call->errors.items, SAYS_NEEDS_LINKING))
        return KILN_OK; /* the caller compiles it again, to be linked */
    return device_source_drop_instances(&call->revised, &call->guesses->warnings, &call->guesses->device, call->errors);
}

static kiln_status trace_includes(revision_call *call)
{
    const char *main = call->guesses->device.text.files.items[0].name;
    return set(call, &call->guesses->traced, true,
               call->error->file.size > 0 && !message_is_kilns(call->error) && !bytes_is(call->error->file, main));
}

enum { EACH_ERROR = MESSAGE_KIND_COUNT, ALL_ERRORS };

/* Each row has a test, in tests/compile/revision.c. */
static const struct revision {
    const char *name;
    revision_stage stage;
    int says; /* the errors that it is given */
    kiln_status (*apply)(revision_call *call);
} revisions[] = {
    {"supply-name", STAGE_NAMES, SAYS_NO_SUCH_NAME, supply_name},
    {"own-integer-types", STAGE_NAMES, SAYS_REDECLARED, yield_integer_types},
    {"withhold-type", STAGE_NAMES, SAYS_REDECLARED, withhold_subject},
    {"withhold-macro", STAGE_NAMES, SAYS_SYNTAX, withhold_line},
    {"promote-arguments", STAGE_NAMES, SAYS_AMBIGUOUS_CALL, promote_arguments},
    {"define-powi", STAGE_NAMES, SAYS_UNRESOLVED, define_powi},
    {"declare-everything", STAGE_NAMES, EACH_ERROR, declare_everything},
    {"take-designators", STAGE_NAMES, SAYS_SYNTAX, take_designators},
    {"standard-folder", STAGE_NAMES, SAYS_NO_SUCH_FILE, open_standard_folder},
    {"hide-usage", STAGE_NAMES, ALL_ERRORS, hide_usage},
    {"host-code", STAGE_HOST_CODE, ALL_ERRORS, judge_host_code},
    {"device-runtime", STAGE_HEADERS, SAYS_NO_SUCH_NAME, declare_device_runtime},
    {"drop-header", STAGE_HEADERS, EACH_ERROR, drop_header},
    {"distrust-outline", STAGE_HEADERS, EACH_ERROR, distrust_outline},
    {"long-long-int64", STAGE_RESORT, EACH_ERROR, make_int64_long_long},
    {"convert-statements", STAGE_RESORT, SAYS_SYNTAX, convert_statements},
    {"disclaim-host", STAGE_RESORT, EACH_ERROR, disclaim_host},
    {"nvrtc-alone", STAGE_RESORT, EACH_ERROR, take_nvrtcs_types_and_macros},
    {"drop-instances", STAGE_EXPLAIN, ALL_ERRORS, drop_instances},
    {"trace-includes", STAGE_EXPLAIN, EACH_ERROR, trace_includes},
};

const char *revision_name(size_t row)
{
    return row < COUNT(revisions) ? revisions[row].name : NULL;
}

kiln_status revise(strings *applied, guesses *guesses, revision_stage stage, messages errors)
{
    for (const struct revision *row = revisions; row < revisions + COUNT(revisions); row++) {
        if (row->stage != stage || (stage == STAGE_RESORT && strings_contain(*applied, bytes_of(row->name))))
            continue;
        revision_call call = {guesses, errors};
        if (row->says == ALL_ERRORS)
            TRY(row->apply(&call));
        for (size_t i = 0; row->says != ALL_ERRORS && i < errors.count; i++) {
            call.error = &errors.items[i];
            if (row->says == EACH_ERROR || message_says(call.error, (message_kind)row->says))
                TRY(row->apply(&call));
        }
        if (call.revised)
            NEED(PUSH(guesses->device.arena, applied, row->name));
        if (call.revised && stage == STAGE_RESORT)
            break;
    }
    return KILN_OK;
}
