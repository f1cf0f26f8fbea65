/* Findings, as data and as words. */
#include "check/launch/report.h"

#include "base/type.h"
#include "compile/checked.h"
#include "ptx/symbol.h"
#include <stdlib.h>

enum { FINDINGS_SHOWN = 16 };

kiln_status check_add_finding(check_run *run, kiln_finding finding, const char *error, const char *advice)
{
    char *line;
    NEED(line = NEW(run->arena, char, ERROR_CAPACITY));
    diagnostic_format(line, (location){finding.file, finding.line}, "error", error, kiln_status_id(finding.status));
    NEED(finding.message = arena_format(run->arena, "%s\nnote: %s", line, advice));
    finding.kernel = run->info->name;
    finding.name = finding.name ? finding.name : "";
    finding.file = finding.file ? finding.file : "";
    finding.other_file = finding.other_file ? finding.other_file : "";
    NEED(PUSH(run->arena, &run->findings, finding));
    return KILN_OK;
}

location check_locate(const check_run *run, const guard_site *site)
{
    const source *source = run->launch->kernel->module->request.source;
    const char *path = source ? source_path_of(source, bytes_of(site->file)) : NULL;
    if (!path && !*site->file)
        path = source && checked_source_is_ptx(source) ? source->files.items[0].path : "<PTX>";
    return (location){path ? path : site->file, (int)site->line};
}

phrase check_show_site(const check_run *run, const guard_site *site)
{
    location where = check_locate(run, site);
    return say("%.300s:%d", where.file, where.line);
}

kiln_dim check_index_in(const unsigned extents[3], uint64_t number)
{
    int64_t at = (int64_t)number;
    return (kiln_dim){at % extents[0], at / extents[0] % extents[1], at / extents[0] / extents[1]};
}

phrase check_show_index(const unsigned extents[3], kiln_dim index)
{
    if (extents[2] > 1)
        return say("(%" PRId64 ", %" PRId64 ", %" PRId64 ")", index.x, index.y, index.z);
    return extents[1] > 1 ? say("(%" PRId64 ", %" PRId64 ")", index.x, index.y) : say("%" PRId64, index.x);
}

const char *check_verb(kiln_access access)
{
    static const char *const verbs[] = {"touched", "read", "wrote", "updated"};
    return verbs[access];
}

kiln_status check_add_at_site(check_run *run, const check_record *record, kiln_finding finding, phrase what,
                              const char *rest, phrase advice)
{
    const launch *launch = run->launch;
    location where = check_locate(run, record->site);
    finding.access = record->site->access;
    finding.file = where.file;
    finding.line = where.line;
    finding.count = (int64_t)record->count;
    finding.block = check_index_in(launch->grid, record->block);
    finding.thread = check_index_in(launch->block, record->thread);
    const char *error;
    NEED(error = arena_format(run->arena, "%s %s (block %s, thread %s%s)%s", run->info->name, what.text,
                              check_show_index(launch->grid, finding.block).text,
                              check_show_index(launch->block, finding.thread).text,
                              record->count > 1 ? say("; %" PRIu64 " more", record->count - 1).text : "", rest));
    return check_add_finding(run, finding, error, advice.text);
}

kiln_status check_fail_overwritten(const check_run *run)
{
    return FAIL(KILN_ERROR_FAULT, "%s overwrote the record of its checks, through an access that has no guard",
                run->info->name);
}

kiln_status check_name_variable(phrase *name, kiln_finding *finding, const check_run *run, const guard_origin *origin)
{
    static const char *const kinds[] = {
        [PTX_GLOBAL] = "__device__", [PTX_CONST] = "__constant__", [PTX_SHARED] = "__shared__"};
    bytes own = symbol_own_name(origin->symbol);
    if (origin->space == PTX_LOCAL) {
        *name = say("its local memory");
    } else if (string_starts(origin->symbol, "$") || string_starts(origin->symbol, "__unnamed")) {
        *name = say("a string literal or other constant");
    } else {
        NEED(finding->name = arena_copy(run->arena, own.data, own.size));
        *name = say("%s `%.80s`", kinds[origin->space], finding->name);
    }
    return KILN_OK;
}

static const char *contract_name(const check_run *run, const check_buffer *buffer)
{
    return run->bounds ? run->bounds[buffer->parameter].name : NULL;
}

static const char *name_of(const check_run *run, const check_buffer *buffer)
{
    return contract_name(run, buffer) ? contract_name(run, buffer) : run->info->parameters[buffer->parameter].name;
}

phrase check_name_buffer(const check_run *run, const check_buffer *buffer)
{
    const kiln_parameter *parameter = &run->info->parameters[buffer->parameter];
    phrase argument = contract_name(run, buffer)
                          ? say("argument %u (`%.80s`)", buffer->parameter + 1, name_of(run, buffer))
                          : say("argument %u", buffer->parameter + 1);
    bool is_member = parameter->type == KILN_STRUCT || parameter->size > sizeof(CUdeviceptr);
    return is_member ? say("the pointer at byte %u of %s", buffer->offset, argument.text) : argument;
}

phrase check_recall_buffer(const check_run *run, const check_buffer *buffer)
{
    const char *name = name_of(run, buffer);
    bool is_named = *name && run->info->parameters[buffer->parameter].type != KILN_STRUCT;
    return is_named ? say("`%.80s`", name) : say("that buffer");
}

kiln_finding check_finding_about(const check_run *run, const check_buffer *buffer, kiln_status status)
{
    size_t unit = MAX(buffer->element_size, 1);
    uint64_t size = buffer->span.end > buffer->pointer ? buffer->span.end - buffer->pointer : 0;
    return (kiln_finding){status, .argument = (int)buffer->parameter + 1, .name = name_of(run, buffer),
                          .element_size = unit, .length = (int64_t)(size / unit)};
}

static phrase describe_size(const check_run *run, const check_buffer *buffer)
{
    kiln_finding about = check_finding_about(run, buffer, KILN_OK);
    phrase name = check_recall_buffer(run, buffer);
    phrase count =
        say("%" PRId64 " %s%s", about.length, buffer->element_size ? "element" : "byte", plural(about.length));
    if (buffer->basis != BASIS_SHAPE)
        return say("the allocation of %s holds %s", name.text, count.text);
    const buffer_bounds *bounds = &run->bounds[buffer->parameter];
    return bounds->rank > 1 ? say("%s is %s", name.text, shape_format(bounds->shape, bounds->rank).text)
                            : say("%s has %s", name.text, count.text);
}

phrase check_compare_sizes(const check_run *run, const check_buffer *buffer)
{
    int64_t x = launch_threads(run->launch, 0), y = launch_threads(run->launch, 1), z = launch_threads(run->launch, 2);
    return say("%s, and the launch has %" PRId64 "%s%s thread%s", describe_size(run, buffer).text, x,
               y > 1 || z > 1 ? say("x%" PRId64, y).text : "", z > 1 ? say("x%" PRId64, z).text : "",
               plural(MAX(x, MAX(y, z))));
}

/* A NaN comes last, as it may follow from any of the others, or from the data alone. */
static int by_line(const void *a, const void *b)
{
    const kiln_finding *left = *(const kiln_finding *const *)a, *right = *(const kiln_finding *const *)b;
    int order = (left->status == KILN_ERROR_NOT_A_NUMBER) - (right->status == KILN_ERROR_NOT_A_NUMBER);
    order = order ? order : !left->line - !right->line;
    order = order ? order : strcmp(left->file, right->file);
    order = order ? order : left->line - right->line;
    order = order ? order : left->other_line - right->other_line;
    return order ? order : ORDER(left, right);
}

kiln_status check_conclude(check_run *run)
{
    const settings *settings = &run->context->settings;
    size_t count = run->findings.count;
    if (count == 0)
        return KILN_OK;
    const kiln_finding **sorted;
    NEED(sorted = NEW(run->arena, const kiln_finding *, count));
    for (size_t i = 0; i < count; i++)
        sorted[i] = &run->findings.items[i];
    qsort(sorted, count, sizeof *sorted, by_line);

    for (size_t i = 0; i < count && settings->on_finding; i++)
        settings->on_finding(settings->finding_user, sorted[i]);
    kiln_status status = error_restore(sorted[0]->status, sorted[0]->message);
    for (size_t i = 1; i < MIN(count, FINDINGS_SHOWN); i++) {
        const char *message = sorted[i]->message, *note = strrchr(message, '\n');
        error_append("%.*s", strstr(kiln_last_error(), note) ? (int)(note - message) : (int)strlen(message), message);
    }
    if (count > FINDINGS_SHOWN)
        error_append("note: %zu more finding%s not shown", count - FINDINGS_SHOWN,
                     count == FINDINGS_SHOWN + 1 ? " is" : "s are");
    if (run->has_stopped)
        error_append(
            "note: a skipped load gives zero. A thread that then trapped, waited in vain or failed 65536 times was "
            "stopped, so there may be more to find");
    if (settings->check_is_imposed && !settings->on_finding)
        log_verbatim(&settings->logger, KILN_LOG_ERROR, kiln_last_error());
    return status;
}
