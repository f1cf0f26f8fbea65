#include "compile/device_source.h"

#include "compile/absent_header.h"
#include "compile/absent_macro.h"
#include "compile/macro_stack.h"
#include "ptx/symbol.h"
#include "source/dialect.h"
#include "source/instance.h"
#include "source/options.h"
#include <stdlib.h>

/* They are treated as defines, and so hidden from system headers, which must see NVRTC for what it is. */
static const char *const host_macros[] = {
    "__linux__=1",      "__linux=1",
    "__gnu_linux__=1",  "__unix__=1",
    "__unix=1",
#ifdef __aarch64__
    "__aarch64__=1",
#else
    "__x86_64__=1",     "__x86_64=1",
#endif
    "__GNUC__=12",      "__GNUG__=12",
    "__GNUC_MINOR__=2", "__GNUC_PATCHLEVEL__=0",
    "__NVCC__=1",       "__SIZEOF_INT128__=16",
};

static bool mentions(const device_source *device, const char *name)
{
    return outline_find(&device->whole, bytes_of(name));
}

static kiln_status list_defines(device_source *device)
{
    strings given = device->given_defines;
    device->defines = (strings){0};
    for (size_t i = 0; i < given.count; i++)
        NEED(PUSH(device->arena, &device->defines, given.items[i]));
    for (size_t i = 0; i < COUNT(host_macros) && device->claims_the_host; i++) {
        bytes name = define_name(host_macros[i]);
        bool is_added = outline_find(&device->whole, name) && !options_undefine(device->written.options, name);
        for (size_t k = 0; is_added && k < given.count; k++)
            is_added = !bytes_equal(define_name(given.items[k]), name);
        if (is_added)
            NEED(PUSH(device->arena, &device->defines, host_macros[i]));
    }
    return KILN_OK;
}

/* The source's defines, and those of the compiler's that its #ifs are likely to ask about. */
static kiln_status list_all_defines(strings *defines, const device_source *device)
{
    arena *arena = device->arena;
    int version = device->nvrtc_version;
    const char *own[] = {
        arena_format(arena, "__CUDA_ARCH__=%ld0", strtol(strchr(device->request->architecture, '_') + 1, NULL, 10)),
        arena_format(arena, "__cplusplus=%s", options_cplusplus(device->written.options)),
        arena_format(arena, "__CUDACC_VER_MAJOR__=%d", version / 1000),
        arena_format(arena, "__CUDACC_VER_MINOR__=%d", version % 1000 / 10),
        arena_format(arena, "CUDART_VERSION=%d", version),
        "__CUDACC__=1",
        "__CUDACC_RTC__=1",
    };
    *defines = device->defines;
    defines->capacity = defines->count; /* so that the device's list stays as it is */
    for (size_t i = 0; i < COUNT(own); i++)
        NEED(own[i] && PUSH(arena, defines, own[i]));
    return KILN_OK;
}

static kiln_status read_unit(device_source *device)
{
    if (device->unit)
        return KILN_OK;
    strings defines;
    TRY(list_all_defines(&defines, device));
    NEED(device->unit = NEW(device->arena, unit, 1));
    return unit_read(device->unit, device->arena, &device->written, defines);
}

static kiln_status read_host_code(device_source *device)
{
    if (device->host)
        return KILN_OK;
    TRY(read_unit(device));
    NEED(device->host = NEW(device->arena, host_code, 1));
    return host_code_read(device->host, device->arena, device->unit);
}

/* Must be called again whenever the set of headers that are left out changes. */
static kiln_status find_absent_macros(device_source *device)
{
    bool has_a_query = false;
    for (size_t i = 0; i < device->whole.names.count && !has_a_query; i++)
        has_a_query = device->whole.names.items[i]->uses & NAME_TESTED;
    if (!has_a_query)
        return KILN_OK;
    strings defines;
    TRY(list_all_defines(&defines, device));
    TRY(read_unit(device));
    return absent_macros_find(device, device->unit, defines);
}

static kiln_status leave_out(device_source *device)
{
    if (!device->leaves_out_host_code && device->request->kernels.count == 0) {
        TRY(instances_list(&device->instances, device->arena, device->host));
        device->guesses_instances = device->instances.count > 0;
    }
    bool is_first = !device->leaves_out_host_code;
    size_t absent_before = device->absent.names.count;
    device->leaves_out_host_code = true;
    TRY(host_code_leave_out(&device->text, device->host, device->instances));
    TRY(absent_headers_decide(device));
    if (is_first || device->absent.names.count > absent_before)
        TRY(find_absent_macros(device));
    return outline_read(&device->outline, device->arena, &device->text, device->defines, device->instances);
}

static kiln_status check_pragma_pops(device_source *device)
{
    bool may_pop = false;
    for (size_t i = 0; i < device->written.files.count && mentions(device, "_Pragma"); i++)
        may_pop |= bytes_hold(device->written.files.items[i].text, "pop_macro");
    if (!may_pop)
        return KILN_OK;
    TRY(read_unit(device));
    return macro_stacks_refuse_operators(device->unit);
}

/* A quick look for signs of host code. Without any, the first attempt compiles the source whole and skips reading its
 * declarations. If the source mentions __CUDACC_RTC__, its headers are taken to hide their own host code, so only the
 * main file is searched for launches. */
static bool may_have_host_code(const device_source *device)
{
    for (size_t i = 0; i < (device->knows_nvrtc ? 1 : device->written.files.count); i++)
        if (bytes_hold(device->written.files.items[i].text, "<<<"))
            return true;
    return mentions(device, "main") || (!device->knows_nvrtc && device->unknown_headers.count > 0);
}

static kiln_status start(device_source *device)
{
    device->text = device->written;
    device->outline = device->whole;
    device->instances = device->request->kernels;
    device->unit = NULL;
    device->host = NULL;
    device->leaves_out_host_code = device->guesses_instances = false;
    TRY(list_defines(device));
    TRY(absent_headers_list(device));
    TRY(check_pragma_pops(device));
    if (!may_have_host_code(device))
        return find_absent_macros(device);
    TRY(read_host_code(device));
    bool must = device->host->is_certain || absent_headers_are_reached(device);
    return must && device->host->has_device_code ? leave_out(device) : find_absent_macros(device);
}

kiln_status device_source_prepare(device_source *device)
{
    const request *request = device->request;
    TRY(request_defines(&device->given_defines, device->arena, request));
    TRY(dialect_apply(&device->written, device->arena, request->source));
    TRY(outline_read(&device->whole, device->arena, &device->written, device->given_defines, request->kernels));
    device->knows_nvrtc = mentions(device, "__CUDACC_RTC__");
    device->claims_the_host = true;
    return start(device);
}

kiln_status device_source_disclaim_host(bool *revised, device_source *device)
{
    bool finds_a_header = mentions(device, "__has_include") && device->absent.installed.count > 0;
    if (device->defines.count == device->given_defines.count && !finds_a_header)
        return KILN_OK;
    *revised = true;
    device->claims_the_host = false;
    return start(device);
}

kiln_status device_source_convert_statements(bool *revised, device_source *device)
{
    source converted;
    TRY(dialect_convert_statements(revised, &converted, device->arena, &device->written));
    if (!*revised)
        return KILN_OK;
    device->written = converted;
    return start(device);
}

static span span_of_line(const source *source, source_place place)
{
    for (uint32_t i = 0; i < source->files.count; i++) {
        if (!bytes_is(place.file, source->files.items[i].name))
            continue;
        bytes line = source_line(source, place.file, place.line);
        uint32_t start = line.size > 0 ? (uint32_t)(line.data - source->files.items[i].text.data) : 0;
        return (span){i, start, start + (uint32_t)line.size};
    }
    return (span){0};
}

/* The last word of "physics::step<float>". */
static bytes bare_name(bytes name)
{
    const char *end = name.data + MIN(name.size, strcspn(name.data, "<("));
    const char *colon = memrchr(name.data, ':', (size_t)(end - name.data));
    return colon ? (bytes){colon + 1, (size_t)(end - colon - 1)} : (bytes){name.data, (size_t)(end - name.data)};
}

static kiln_status locate_error(compiler_error *located, const device_source *device, const message *error)
{
    const source *source = &device->written;
    *located = (struct compiler_error){span_of_line(source, (source_place){error->file, error->line}),
                                       .subject = bare_name(message_subject(error)), bytes_of(error->text),
                                       message_lacks_a_name(error), message_says(error, SAYS_SYNTAX)};
    located->marked = message_marked_word(error, &located->earlier);
    bytes rest = error->context;
    for (bytes line; next_line(&line, &rest);) {
        span step = span_of_line(source, place_of_step(line));
        located->origin = step.end > 0 ? step : located->origin;
    }
    const char *symbol = strstr(error->text, "'_Z"), *name;
    if (symbol && !strstr(symbol, HOST_CODE_MARK)) {
        NEED(symbol = arena_copy(device->arena, symbol + 1, strcspn(symbol + 1, "'")));
        TRY(symbol_name(&name, device->arena, symbol));
        located->text = bytes_of(name);
    }
    return KILN_OK;
}

kiln_status device_source_revise_host_code(bool *revised, device_source *device, messages errors)
{
    TRY(read_host_code(device));
    if (!device->host->has_device_code)
        return KILN_OK;
    compiler_error *located;
    NEED(located = NEW(device->arena, compiler_error, errors.count + 1));
    bool has_changed = !device->leaves_out_host_code && (device->host->is_certain || device->host->derives_constants ||
                                                         absent_headers_are_reached(device));
    for (size_t i = 0; i < errors.count; i++) {
        TRY(locate_error(&located[i], device, &errors.items[i]));
        has_changed =
            has_changed || (!device->leaves_out_host_code && host_code_may_explain(device->host, &located[i]));
    }
    if (device->leaves_out_host_code)
        has_changed = host_code_revise(device->host, located, errors.count);
    *revised |= has_changed;
    return has_changed ? leave_out(device) : KILN_OK;
}

kiln_status device_source_drop_header(bool *revised, device_source *device, const message *error)
{
    bytes name = error->within ? error->within->include->system_header : (bytes){0};
    TRY(read_host_code(device));
    if (name.size == 0 || !device->host->has_device_code || !device->host->has_host_code ||
        table_find(&device->absent.names, name))
        return KILN_OK;
    const char *note;
    NEED(note = arena_format(device->arena, "<%.*s> was left out as the host's, since NVRTC cannot compile it: %s",
                             BYTES_ARGS(name), error->text));
    NEED(table_put(&device->absent.names, device->arena, name, device) && PUSH(device->arena, &device->notes, note));
    *revised = true;
    return device->leaves_out_host_code ? find_absent_macros(device) : leave_out(device);
}

/* NVRTC quotes the line of Kiln's that asks for an instance, or spells it in the steps of an instantiation. */
static const message *error_about(const char *instance, messages errors)
{
    for (const message *error = errors.items; error < errors.items + errors.count; error++)
        if (bytes_hold(error->context, instance))
            return error;
    return NULL;
}

kiln_status device_source_drop_instances(bool *revised, strings *warnings, device_source *device, messages errors)
{
    if (!device->guesses_instances || device->instances.count == 0 || errors.count == 0)
        return KILN_OK;
    strings kept = {0};
    bool names_one = false;
    for (size_t i = 0; i < device->instances.count; i++)
        names_one |= error_about(device->instances.items[i], errors) != NULL;
    for (size_t i = 0; i < device->instances.count; i++) {
        const char *instance = device->instances.items[i], *warning;
        const message *error = names_one ? error_about(instance, errors) : errors.items;
        if (!error) {
            NEED(PUSH(device->arena, &kept, instance));
            continue;
        }
        NEED(warning =
                 arena_format(device->arena, "the host code names %s, which is not listed: %s", instance, error->text));
        if (!message_is_kilns(error))
            NEED(PUSH(device->arena, warnings, warning));
    }
    device->instances = kept;
    *revised = true;
    return leave_out(device);
}

const macro_need *device_source_find_need(const device_source *device, const message *error)
{
    return message_says(error, SAYS_DIVISION_BY_ZERO)
               ? macro_needs_find(&device->absent.needs, error->file, error->line)
               : NULL;
}

bool device_source_explains(const device_source *device, const message *warning)
{
    return device->leaves_out_host_code && warning->severity == SEVERITY_WARNING &&
           message_says(warning, SAYS_UNUSED) &&
           host_code_may_have_used(device->host, bare_name(message_subject(warning)));
}
