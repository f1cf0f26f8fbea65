/* nvJitLink would assemble the PTX as relocatable code, and its link step loses the alignment of dynamic shared memory.
 * NVRTC has the whole-program assembler, but takes only C++ and drops `asm` at file scope. So the PTX goes in as a
 * kernel's inline assembly, which closes that kernel and at its end opens another. */
#include "compile/assemble.h"

#include "compile/attempt.h"
#include "source/options.h"

enum { MOST_KERNELS_CLONED = 3, LINKED_ALIGNMENT = 16 };

/* The assembler's time grows much faster than a function does. A fully unrolled GEMM whose twin has 5 MB of PTX takes
 * 230 s with every optimisation, and 26 s with few. */
enum { LARGEST_OPTIMISED_TWIN = 1 << 20 };

/* The lines of PTX to drop. NVRTC writes its own .version, .target and .address_size. A .loc would not reach the cubin,
 * and reading them takes a tenth of the time. */
static bool is_left_out(const char *line)
{
    line += strspn(line, " \t");
    return string_starts(line, ".version") || string_starts(line, ".target") || string_starts(line, ".address_size") ||
           string_starts(line, ".loc\t");
}

static kiln_status wrap(bytes *source, arena *arena, bytes ptx)
{
    builder out = {.arena = arena};
    builder_string(&out, "extern \"C\" __global__ void kiln_guard_first() { asm volatile(R\"kiln_ptx(ret;\n}\n");
    for (const char *line = ptx.data, *end; *line; line = end) {
        end = line + strcspn(line, "\n");
        end += *end == '\n';
        if (!is_left_out(line))
            builder_add(&out, line, (size_t)(end - line));
    }
    builder_string(&out, "\n.entry kiln_guard_last()\n{\n)kiln_ptx\"); }\n");
    return builder_finish(&out, source);
}

static bool has_overaligned_dynamic_shared(const ptx_module *module)
{
    for (size_t i = 0; i < module->variables.count; i++) {
        const ptx_variable *variable = module->variables.items[i];
        if (variable->space == PTX_SHARED && variable->size == 0 && variable->alignment > LINKED_ALIGNMENT)
            return true;
    }
    return false;
}

/* The assembler gives each kernel its own copy of the functions that it calls. A full check then runs up to twice as
 * fast, but each copy takes a tenth of a second to make. Without copies it links, which aligns dynamic shared memory to
 * 16 only. */
static bool is_worth_cloning(const request *request, const ptx_module *module)
{
    size_t kernels = 0;
    for (size_t i = 0; i < module->functions.count; i++)
        kernels += module->functions.items[i]->entry;
    return has_overaligned_dynamic_shared(module) || (request->checked == CHECK_FULL && kernels <= MOST_KERNELS_CLONED);
}

static bool has_huge_function(bytes ptx)
{
    for (const char *start = ptx.data, *end; (end = strstr(start, "\n}\n")); start = end + 1)
        if (end - start > LARGEST_OPTIMISED_TWIN)
            return true;
    return false;
}

static kiln_status list_options(strings *options, arena *arena, const request *request, const ptx_module *module,
                                int registers, int version)
{
    /* The target may refine the architecture, as sm_90a does. */
    const char *option;
    bytes target =
        string_starts(module->target.data, request->architecture) ? module->target : bytes_of(request->architecture);
    NEED((option = arena_format(arena, "-arch=%.*s", BYTES_ARGS(target))) && PUSH(arena, options, option));
    NEED(PUSH(arena, options, "-Xptxas=-suppress-debug-info"));
    if (version >= NVRTC_FIRST_WITH_NO_CACHE) /* the driver's own cache would start the driver */
        TRY(strings_add(options, arena, KILN_LIST("--no-cache", "--minimal")));
    if (!is_worth_cloning(request, module))
        NEED(PUSH(arena, options, "-Xptxas=--cloning=no"));
    if (registers && !options_find(request->source->options, "--maxrregcount"))
        NEED((option = arena_format(arena, "--maxrregcount=%d", registers)) && PUSH(arena, options, option));
    strings flags = request->source->options;
    for (size_t i = 0; i < flags.count; i++)
        if (string_starts(flags.items[i], "--maxrregcount") || string_starts(flags.items[i], "--ptxas-options") ||
            string_starts(flags.items[i], "--fmad"))
            NEED(PUSH(arena, options, flags.items[i]));
    return KILN_OK;
}

kiln_status assemble_ptx(bytes *cubin, arena *arena, const kiln_compiler_info *compiler, const request *request,
                         const ptx_module *module, bytes ptx, int registers)
{
    nvrtc nvrtc;
    nvrtc_input input = {0};
    strings options = {0};
    attempt attempt;
    *cubin = bytes_of("");
    if (!string_starts(request->architecture, "sm_"))
        return KILN_OK;
    TRY(nvrtc_open(&nvrtc, compiler->nvrtc));
    TRY(wrap(&input.text, arena, ptx));
    TRY(list_options(&options, arena, request, module, registers, nvrtc.version));
    if (has_huge_function(ptx) && !options_find(request->source->options, "--ptxas-options=-O"))
        NEED(PUSH(arena, &options, "-Xptxas=-O1"));
    TRY(attempt_run(&attempt, arena, &(attempt_desc){&nvrtc, &input, options}));
    if (attempt.result != NVRTC_SUCCESS)
        return FAIL(KILN_ERROR_COMPILE, "it cannot be assembled with its guards (%.*s)",
                    (int)strcspn(attempt.log.data, "\n"), attempt.log.data);
    *cubin = attempt.cubin;
    return KILN_OK;
}
