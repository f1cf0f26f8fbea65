#include "compile/link.h"

#include "base/file.h"
#include "compile/attempt.h"
#include "compile/build.h"
#include "compile/compiler_log.h"
#include "compile/link_unit.h"
#include "cuda/cubin.h"
#include "cuda/fatbin.h"
#include "cuda/jitlink.h"
#include "ptx/symbol.h"
#include "source/lexer.h"
#include "source/options.h"
#include <stdlib.h>

enum { LARGEST_LIBRARY = 256 << 20 };

typedef struct link_job {
    arena *arena; /* the artifact's */
    const compiler *compiler;
    const request *request;
    jitlink jitlink;
    const char *target;      /* "sm_90a" */
    LIST(artifact) compiled; /* from the sources, the request's own first */
    link_units units;
    bool optimises; /* at link time */
} link_job;

bool link_is_asked_for(const source *source)
{
    return source->linked.count > 0 || options_find(source->options, OPTION_RELOCATABLE) ||
           options_find(source->options, OPTION_LTO);
}

bool link_may_mend(kiln_status status, const artifact *artifact)
{
    static const char *const signs[] = {"a launch with <<<...>>>", "separate compilation", "function '__cudaCDP",
                                        "Unresolved extern function 'cuda"};
    if (status == KILN_OK) /* an instance that was not asked for is dropped with a warning */
        return bytes_hold(artifact->log, "device-side kernel launch");
    for (size_t i = 0; i < COUNT(signs) && (status == KILN_ERROR_COMPILE || status == KILN_ERROR_HOST_CODE); i++)
        if (strstr(kiln_last_error(), signs[i]))
            return true;
    return false;
}

/* Gives relocatable PTX, and for link-time optimisation LTO-IR in the place of the cubin. */
static kiln_status compile_source(artifact *artifact, const link_job *job, const source *original)
{
    source source = *original;
    request request = *job->request;
    source.options = (strings){0};
    source.linked.count = 0;
    source.identity = original->key; /* it goes into the names of static symbols, which every variant must share */
    for (size_t i = 0; i < original->options.count; i++)
        if (!string_is(original->options.items[i], OPTION_LTO) &&
            !string_is(original->options.items[i], OPTION_RELOCATABLE))
            NEED(PUSH(job->arena, &source.options, original->options.items[i]));
    TRY(strings_add(&source.options, job->arena, KILN_LIST(OPTION_RELOCATABLE, job->optimises ? OPTION_LTO : NULL)));
    TRY(source_make_key(&source));
    request.source = &source;
    if (original != job->request->source)
        request.kernels = (strings){0};
    NEED(request.architecture = arena_format(job->arena, "compute%s", strchr(job->target, '_')));
    return build_artifact(artifact, job->arena,
                          &(build_tools){&job->compiler->nvrtc, job->compiler->toolkit, job->compiler->precompiled},
                          &request);
}

static kiln_status add_source(link_job *job, const source *source)
{
    artifact compiled;
    TRY(compile_source(&compiled, job, source));
    NEED(PUSH(job->arena, &job->compiled, compiled));
    TRY(link_units_read(&job->units, job->arena, source->files.items[0].path, compiled.ptx, job->target));
    job->units.items[job->units.count - 1].lto_ir = compiled.cubin;
    return KILN_OK;
}

/* The request's own source comes first, so that its symbols keep their names. */
static kiln_status gather_units(link_job *job)
{
    const source *main = job->request->source, *end = main->linked.items + main->linked.count;
    link_units given = {0};
    for (const source *other = main->linked.items; other < end; other++)
        if (source_is_compiled(other))
            TRY(link_units_read(&given, job->arena, other->files.items[0].path, other->files.items[0].text,
                                job->target));
    /* Checked code skips link-time optimisation if it can, so that each access keeps its own line. */
    job->optimises = options_find(main->options, OPTION_LTO) && !job->request->checked;
    for (size_t i = 0; i < given.count; i++)
        job->optimises |= given.items[i].ptx.size + given.items[i].cubin.size == 0;
    TRY(add_source(job, main));
    for (const source *other = main->linked.items; other < end; other++)
        if (!source_is_compiled(other))
            TRY(add_source(job, other));
    for (size_t i = 0; i < given.count; i++)
        NEED(PUSH(job->arena, &job->units, given.items[i]));
    return link_units_resolve(&job->units);
}

/* The value of an option such as "--ftz=", or `otherwise`. */
static bool flag_value(strings flags, const char *option, bool otherwise)
{
    const char *flag = options_find(flags, option);
    return flag ? string_ends(flag, "=true") : otherwise;
}

/* With link-time optimisation, the code is made at the link, so the options that shape it are given again there. */
static kiln_status list_options(strings *options, const link_job *job)
{
    arena *arena = job->arena;
    strings flags = job->request->source->options;
    bool is_fast = options_find(flags, "--use_fast_math");
    const char *option;
    NEED((option = arena_format(arena, "-arch=sm%s", strchr(job->target, '_'))) && PUSH(arena, options, option));
    const char *const maths[] = {flag_value(flags, "--ftz=", is_fast) ? "-ftz=1" : NULL,
                                 flag_value(flags, "--prec-div=", !is_fast) ? NULL : "-prec-div=0",
                                 flag_value(flags, "--prec-sqrt=", !is_fast) ? NULL : "-prec-sqrt=0",
                                 flag_value(flags, "--fmad=", true) ? NULL : "-fma=0"};
    for (size_t i = 0; i < COUNT(maths) && job->optimises; i++)
        NEED(!maths[i] || PUSH(arena, options, maths[i]));
    for (size_t i = 0; i < flags.count; i++) {
        const char *flag = flags.items[i], *value = flag + strcspn(flag, "=");
        if (string_starts(flag, "--maxrregcount=") || string_starts(flag, "--ptxas-options="))
            NEED((option = arena_format(arena, "%s%s", flag[2] == 'm' ? "-maxrregcount" : "-Xptxas", value)) &&
                 PUSH(arena, options, option));
    }
    if (options_find(flags, "--generate-line-info") || (job->request->checked && job->optimises))
        NEED(PUSH(arena, options, "-lineinfo"));
    if (options_find(flags, "--device-debug"))
        NEED(PUSH(arena, options, "-g"));
    return strings_add(options, arena, KILN_LIST("-verbose", job->optimises ? "-lto" : NULL));
}

static bool quoted_after(bytes *symbol, const char *log, const char *words)
{
    const char *at = strstr(log, words);
    if (at)
        *symbol = (bytes){at + strlen(words), strcspn(at + strlen(words), "'")};
    return at;
}

static kiln_status fail_with_log(const link_job *job, const jitlink_result *result)
{
    bytes symbol;
    const char *log = result->errors, *path = result->culprit ? result->culprit : job->units.items[0].path;
    NEED(!log_blames_memory(log));
    if (!result->culprit && (quoted_after(&symbol, log, "Undefined reference to '") ||
                             quoted_after(&symbol, log, "Unresolved extern function '") ||
                             quoted_after(&symbol, log, "Unresolved extern variable '")))
        return link_units_fail_undefined(&job->units, symbol);
    if (quoted_after(&symbol, log, "Linking globals named '")) {
        const link_unit *known = link_units_find(&job->units, symbol, LINKAGE_GLOBAL), *unread = NULL;
        for (const link_unit *unit = job->units.items; unit < job->units.items + job->units.count; unit++)
            if (unit->symbols.count == 0 && !known && !strstr(log, unit->path))
                known = unit;
            else if (unit->symbols.count == 0 && (!unread || strstr(log, unit->path)))
                unread = unit;
        return link_units_fail_doubled(unread ? unread->path : path, known ? known->path : "another file", symbol);
    }
    bool is_too_new = strstr(log, "Unsupported .version") || strstr(log, "newer");
    error_set(KILN_ERROR_LINK, (location){path}, "nvJitLink cannot link this%s",
              is_too_new ? ": it is from a later CUDA. Compile it with this one, or set KILN_NVRTC to that one's" : "");
    error_append("%s", log);
    return KILN_ERROR_LINK;
}

static kiln_status run_linker(jitlink_result *result, const link_job *job, const jitlink_inputs *inputs, bool wants_ptx)
{
    strings options = {0};
    TRY(list_options(&options, job));
    TRY(jitlink_run(result, job->arena, &job->jitlink, options, inputs, wants_ptx));
    return result->code.size > 0 ? KILN_OK : fail_with_log(job, result);
}

static bool is_optimised(const link_job *job, const link_unit *unit)
{
    return job->optimises && unit->lto_ir.size > 0;
}

/* Gives the PTX of all the units that have any, and what nvJitLink is to make the cubin of. */
static kiln_status merge_units(bytes *merged, jitlink_inputs *inputs, link_job *job)
{
    LIST(bytes) texts = {0};
    strings paths = {0};
    const link_unit *end = job->units.items + job->units.count;
    for (const link_unit *unit = job->units.items; unit < end; unit++)
        if (is_optimised(job, unit)) {
            int type = code_format_of(unit->lto_ir) == FORMAT_FATBIN ? NVJITLINK_INPUT_FATBIN : NVJITLINK_INPUT_LTOIR;
            NEED(PUSH(job->arena, inputs, (jitlink_input){type, unit->lto_ir, unit->path}));
        }
    if (job->optimises) {
        jitlink_result optimised;
        TRY(run_linker(&optimised, job, inputs, true));
        TRY(build_forget_folder(&optimised.code, job->arena, optimised.code));
        NEED(PUSH(job->arena, &texts, optimised.code));
    }
    size_t first = texts.count;
    for (const link_unit *unit = job->units.items; unit < end; unit++)
        if (!is_optimised(job, unit) && unit->ptx.size > 0)
            NEED(PUSH(job->arena, &texts, unit->ptx) && PUSH(job->arena, &paths, unit->path));
    TRY(ptx_merge(merged, job->arena, texts.items, texts.count));
    for (size_t i = 0; i < paths.count && first + i < texts.count; i++)
        NEED(PUSH(job->arena, inputs, (jitlink_input){NVJITLINK_INPUT_PTX, texts.items[first + i], paths.items[i]}));
    for (const link_unit *unit = job->units.items; unit < end; unit++)
        if (!is_optimised(job, unit) && unit->cubin.size > 0)
            NEED(PUSH(job->arena, inputs, (jitlink_input){NVJITLINK_INPUT_CUBIN, unit->cubin, unit->path}));
    return KILN_OK;
}

/* Kernels launch kernels, and call cudaMalloc and the like, through the device's own runtime. */
static kiln_status add_device_runtime(jitlink_inputs *inputs, const link_job *job)
{
    bool is_needed = false;
    for (const link_unit *unit = job->units.items; unit < job->units.items + job->units.count; unit++) {
        is_needed |= unit->symbols.count == 0;
        for (const ptx_symbol *symbol = unit->symbols.items; symbol < unit->symbols.items + unit->symbols.count;
             symbol++)
            is_needed |= symbol->linkage == LINKAGE_UNDEFINED &&
                         (string_starts(symbol->name.data, "__cudaCDP") || string_starts(symbol->name.data, "cuda"));
    }
    const char *path;
    jitlink_input input = {NVJITLINK_INPUT_LIBRARY, .name = "libcudadevrt.a"};
    TRY(toolkit_find_library(&path, job->arena, job->compiler->toolkit, input.name));
    if (!is_needed || !path)
        return KILN_OK;
    TRY(file_read(&input.data, job->arena, path, LARGEST_LIBRARY));
    NEED(PUSH(job->arena, inputs, input));
    return KILN_OK;
}

/* The linker's figures count what a kernel calls in other units. */
static void read_resources(artifact *artifact, const char *log, const char *target)
{
    enum { FIRST_TO_RESERVE = 90, RESERVED_SHARED_BYTES = 1024 };
    int reserved = strtol(strchr(target, '_') + 1, NULL, 10) >= FIRST_TO_RESERVE ? RESERVED_SHARED_BYTES : 0;
    compiler_log_read_resources(artifact, bytes_of(log));
    for (bytes symbol; quoted_after(&symbol, log, "Function properties for '");) {
        log = symbol.data + strcspn(symbol.data, "\n");
        log += *log == '\n';
        for (size_t i = 0; i < artifact->kernels.count; i++) {
            kiln_kernel_info *info = &artifact->kernels.items[i].info;
            for (const char *at = log; bytes_is(symbol, info->symbol) && *at && *at != '\n'; at++) {
                char *unit;
                int number = at > log && at[-1] == ' ' ? (int)strtol(at, &unit, 10) : 0;
                if (number > 0 && string_starts(unit, " registers"))
                    info->registers = number;
                else if (number > 0 && string_starts(unit, " stack"))
                    info->local_bytes = number;
                else if (number > 0 && string_starts(unit, " bytes smem"))
                    info->static_shared_bytes = MAX(info->static_shared_bytes, number - reserved);
            }
        }
    }
}

/* PTX has only the sizes of parameters. Their names and types come from the sources' own compiles. */
static kiln_status keep_signatures(artifact *linked, const link_job *job)
{
    ARENA(scratch);
    table by_symbol = {0};
    builder logs = {.arena = job->arena};
    for (const artifact *part = job->compiled.items; part < job->compiled.items + job->compiled.count; part++) {
        builder_format(&logs, "%s%s", logs.size > 0 && part->log.size > 0 ? "\n" : "", part->log.data);
        for (artifact_kernel *own = part->kernels.items; own < part->kernels.items + part->kernels.count; own++)
            if (!table_find(&by_symbol, bytes_of(own->info.symbol)))
                NEED(table_put(&by_symbol, &scratch, bytes_of(own->info.symbol), own));
    }
    for (size_t i = 0; i < linked->kernels.count; i++) {
        artifact_kernel *kernel = &linked->kernels.items[i];
        const artifact_kernel *own = table_find(&by_symbol, bytes_of(kernel->info.symbol));
        if (!own || own->info.parameter_count != kernel->info.parameter_count)
            continue;
        kernel->info.parameters = own->info.parameters;
        kernel->alignments = own->alignments;
        if (!string_ends(kernel->info.name, ")"))
            kernel->info.name = own->info.name;
    }
    linked->templates = job->compiled.items[0].templates;
    return builder_finish(&logs, &linked->log);
}

/* Corrects the artifact's facts for a unit that was linked as machine code, which the PTX does not show. Such code may
 * write any variable and define its own. If it replaces a weak definition, the PTX is no longer this program's, and is
 * dropped. */
static kiln_status allow_for_cubin(artifact *artifact, const link_job *job, const link_unit *unit)
{
    cubin_symbols symbols = {0};
    for (size_t i = 0; i < artifact->variables.count; i++)
        artifact->variables.items[i].may_be_written |= !artifact->variables.items[i].in_constant_memory;
    for (size_t i = 0; i < unit->symbols.count; i++) {
        ptx_symbol symbol = unit->symbols.items[i];
        if (symbol.linkage != LINKAGE_GLOBAL || !link_units_find(&job->units, symbol.name, LINKAGE_WEAK))
            continue;
        artifact_drop_ptx(artifact);
        for (size_t k = 0; k < artifact->kernels.count; k++)
            artifact->kernels.items[k].facts.unread_thread_axes = artifact->kernels.items[k].facts.unread_block_axes =
                0;
    }
    TRY(cubin_list_symbols(&symbols, job->arena, unit->cubin));
    for (const cubin_symbol *symbol = symbols.items; symbol < symbols.items + symbols.count; symbol++) {
        bool is_constant = bytes_is(symbol->section, ".nv.constant3"), is_new = true;
        variable_facts facts = {
            .size = symbol->size, .in_constant_memory = is_constant, .may_be_written = !is_constant};
        NEED(facts.symbol = arena_copy(job->arena, symbol->name.data, symbol->name.size));
        for (size_t i = 0; i < artifact->variables.count; i++)
            is_new &= !string_is(artifact->variables.items[i].symbol, facts.symbol);
        if (!is_new || !variable_name_is_the_users(facts.symbol) ||
            !(is_constant || bytes_hold(symbol->section, ".nv.global")))
            continue;
        TRY(symbol_name(&facts.name, job->arena, facts.symbol));
        NEED(PUSH(job->arena, &artifact->variables, facts));
    }
    return KILN_OK;
}

kiln_status link_artifact(artifact *artifact, arena *arena, const compiler *compiler, const request *request)
{
    ARENA(scratch);
    link_job job = {arena, compiler, request, .target = request_target(request)};
    jitlink_inputs inputs = {0};
    jitlink_result linked;
    ptx_module module;
    if (jitlink_open(&job.jitlink, compiler->info.nvrtc, compiler->info.version) != KILN_OK)
        return FAIL(KILN_ERROR_NO_COMPILER, "linking needs nvJitLink, and %s. Install it from the same CUDA release",
                    error_text());
    *artifact = (struct artifact){.cubin = bytes_of(""), .guards = bytes_of("")};
    TRY(gather_units(&job));
    TRY(merge_units(&artifact->ptx, &inputs, &job));
    TRY(add_device_runtime(&inputs, &job));
    TRY(ptx_parse(&module, &scratch, artifact->ptx));
    NEED(job.target = arena_copy(arena, module.target.data, module.target.size));
    TRY(run_linker(&linked, &job, &inputs, false));
    if (string_starts(request->architecture, "sm_"))
        artifact->cubin = linked.code;

    TRY(artifact_describe(artifact, arena, &module));
    read_resources(artifact, linked.report, job.target);
    for (const link_unit *unit = job.units.items; unit < job.units.items + job.units.count; unit++)
        if (unit->cubin.size > 0 && !is_optimised(&job, unit))
            TRY(allow_for_cubin(artifact, &job, unit));
    return keep_signatures(artifact, &job);
}

kiln_status link_check_whole(const ptx_module *module, const source *source)
{
    ARENA(scratch);
    const char *missing = NULL;
    bool has_others = source->linked.count > 0;
    for (size_t i = 0; i < module->functions.count; i++) {
        const ptx_function *function = module->functions.items[i];
        bool is_the_drivers = word_is_among(bytes_of(function->name), " vprintf malloc free __assertfail ");
        if (!function->defined && !is_the_drivers && (has_others || string_starts(function->name, "__cudaCDP")))
            missing = function->name;
    }
    for (size_t i = 0; i < module->variables.count && has_others; i++)
        if (module->variables.items[i]->external && module->variables.items[i]->space != PTX_SHARED)
            missing = module->variables.items[i]->name;
    if (!missing)
        return KILN_OK;
    if (string_starts(missing, "__cudaCDP"))
        return FAIL(KILN_ERROR_LINK, "it launches kernels, or otherwise calls the device's runtime, which has no PTX");
    TRY(symbol_name(&missing, &scratch, missing));
    return FAIL(KILN_ERROR_LINK, "`%s` was linked with no PTX. Link its source or its PTX", missing);
}
