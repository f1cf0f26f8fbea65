#include "check/rewrite/rewrite.h"

#include "check/rewrite/device_code.h"
#include "check/rewrite/twin.h"
#include <inttypes.h>
#include <stdlib.h>

typedef struct rewrite {
    const ptx_module *module;
    const guard_hints *hints;
    check_level level;
    trace trace;
    site_book book;
    survey survey;
    builder out;
} rewrite;

/* Instructions. */

/* The text of the condition, which is the first argument of __assertfail; empty where it is not plain to see. */
static bytes condition_of(twin *twin, const ptx_call *call)
{
    const ptx_operand *wanted = call->arguments.count > 0 ? call->arguments.items : NULL;
    for (size_t i = twin->index; wanted && wanted->kind == PTX_VARIABLE && i-- > 0;) {
        const ptx_instruction *store = &twin->function->instructions.items[i];
        const ptx_operand *to = store->operand_count == 2 ? instruction_address(store, 0) : NULL;
        if (!to || to->kind != PTX_VARIABLE || to->variable != wanted->variable)
            continue;
        const ptx_variable *text =
            trace_variable(twin->trace, trace_operand(twin->trace, twin->function, &store->operands[1]));
        if (text && text->initial.size > 0)
            return (bytes){text->initial.data, strnlen(text->initial.data, text->initial.size)};
    }
    return bytes_of("");
}

static kiln_status write_trap(twin *twin)
{
    ARENA(scratch);
    ptx_call call;
    const char *reason = "trapped";
    if (ptx_read_call(&call, twin_instruction(twin))) {
        bytes condition = condition_of(twin, &call);
        NEED(reason = condition.size ? arena_format(&scratch, "failed the assertion `%.*s`", BYTES_ARGS(condition))
                                     : "failed an assertion");
    }
    twin_stop(twin, bytes_of(reason));
    return KILN_OK;
}

/* Replaces or drops what must not run as written, and says whether it did. A twin has more dynamic shared memory
 * than its launch gave, so it reads the size from the table. It ignores setmaxnreg, since the device code needs its
 * registers, and cache hints, since some fault on a bad address. A replay does not print again; its call stays, under a
 * predicate that is never true, since the assembler crashes on the result of a call that is missing. */
static bool write_substitute(twin *twin)
{
    const ptx_instruction *instruction = twin_instruction(twin);
    const ptx_function *callee = instruction_callee(instruction);
    if (twin_has_warp(twin) && instruction->operand_count == 2 && opcode_among(instruction, "mov ") &&
        bytes_is(instruction->operands[1].text, "%dynamic_smem_size")) {
        EMIT(twin, "%.*sld.global.nc.u32 %.*s, [%%kiln_table+%zu]",
             (int)(instruction->name.data - instruction->text.data), instruction->text.data,
             BYTES_ARGS(instruction->operands[0].text), offsetof(guard_table, shadow.dynamic_bytes));
        return true;
    }
    if (twin->level == CHECK_REPLAY && callee && string_is(callee->name, "vprintf")) {
        EMIT_TEXT(twin, "setp.eq.u64 %kiln_p, %kiln_table, 0");
        builder_format(twin->out, "\t@%%kiln_p %.*s\n", (int)(end_of(instruction->text) - instruction->name.data),
                       instruction->name.data);
        return true;
    }
    return twin_write_heap_step(twin) || opcode_among(instruction, "setmaxnreg ") ||
           instruction_is_cache_hint(instruction);
}

/* `skip` is the label that follows the instruction. */
static void write_with_additions(twin *twin, const memory_use *use, sync_step sync, size_t skip)
{
    const ptx_instruction *instruction = twin_instruction(twin);
    bool is_grouped = twin->groups[twin->index].number;
    ptx_call call;
    twin_note_later_work(twin, use);
    if (twin->level == CHECK_FULL)
        twin_inspect_operands(twin);
    if (twin_facts(twin)->indexed)
        twin_guard_parameter(twin, skip);
    if (!is_grouped && !twin->hoisted[twin->index].bit)
        twin_guard_use(twin, use, skip);
    if (sync.kind == SYNC_MEETING)
        twin_test_mask(twin, sync);
    if (twin->level == CHECK_REPLAY)
        twin_taint_before(twin, use, sync);
    if (opcode_among(instruction, "ret exit "))
        twin_end(twin, twin->function->entry || opcode_among(instruction, "exit "));

    if (is_grouped)
        twin_write_grouped(twin, use->accesses);
    else if (!write_substitute(twin) && !(ptx_read_call(&call, instruction) && twin_call(twin, instruction, &call)))
        twin_write_ordered(twin, use, sync);

    twin_note_frame(twin);
    if (twin->level == CHECK_REPLAY)
        twin_taint_after(twin, use);
    if (twin->level == CHECK_FULL && use->count == 1)
        twin_inspect_load(twin, use->accesses);
}

static kiln_status write_instruction(twin *twin)
{
    const ptx_instruction *instruction = twin_instruction(twin);
    const ptx_operand *guard = instruction->guard;
    memory_use use = followed_use(instruction, twin_facts(twin));
    sync_step sync = sync_of(instruction);
    bool is_replay = twin->level == CHECK_REPLAY, traps = instruction_traps(instruction);
    bool may_skip = use.count > 0 || use.matrix_count > 0 || use.handle.place || twin_facts(twin)->indexed;
    bool has_additions = may_skip || sync.kind || traps || opcode_among(instruction, "ret exit ") ||
                         (is_replay && !opcode_among(instruction, "bra brx "));
    if (is_replay)
        twin_taint_predicate(twin);
    twin_follow_hoisted(twin);
    size_t skip = twin->label++;
    if (guard && has_additions)
        EMIT(twin, "@%s%.*s bra $kiln_%zu", guard->negated ? "" : "!", BYTES_ARGS(twin_name_of(guard)), skip);
    if (traps)
        TRY(write_trap(twin));
    else
        write_with_additions(twin, &use, sync, skip);
    if (has_additions && (guard || may_skip))
        EMIT_LABEL(twin, skip);
    twin_carry_origins(twin, instruction);
    return KILN_OK;
}

/* Functions. */

static void copy_between(builder *out, const char *from, const char *to)
{
    builder_add(out, from, (size_t)(to - from));
}

static bool blocks_may_wait(const rewrite *rewrite, const ptx_function *kernel)
{
    return rewrite->survey.functions[kernel->index].setting & TRAITS_THAT_AWAIT_BLOCKS;
}

/* Any block can run with the first many registers, and a multiprocessor can have all its threads with the second. */
enum { ROOMY_REGISTERS = 64, FEWEST_REGISTERS = 32, MOST_REGISTERS_EACH = 255 };

/* What the kernel takes unchecked, in the units that a GPU gives out; 0 where PTX alone does not tell. */
static int hinted_registers(const rewrite *rewrite, const ptx_function *kernel)
{
    const kiln_kernel_info *info = guard_hint_for(rewrite->hints, kernel);
    return info && info->registers > 0 ? (info->registers + 7) / 8 * 8 : 0;
}

/* That, or else what it can make do with. The accumulators of wgmma cannot spill, so there that is not known. */
static int own_registers(const rewrite *rewrite, const ptx_function *kernel)
{
    int hinted = hinted_registers(rewrite, kernel);
    if (hinted)
        return MIN(MAX(hinted, FEWEST_REGISTERS), MOST_REGISTERS_EACH);
    bool has_products = rewrite->survey.functions[kernel->index].setting & TRAIT_PRODUCTS;
    return has_products ? 0 : blocks_may_wait(rewrite, kernel) ? FEWEST_REGISTERS : ROOMY_REGISTERS;
}

static int count_pointed_to_registers(const rewrite *rewrite)
{
    int count = rewrite->trace.pointed_to.count > 0 ? ROOMY_REGISTERS : 0;
    for (size_t i = 0; i < rewrite->module->functions.count; i++) {
        const ptx_function *kernel = rewrite->module->functions.items[i];
        if (kernel->defined && kernel->entry && blocks_may_wait(rewrite, kernel) && own_registers(rewrite, kernel))
            count = MIN(count, own_registers(rewrite, kernel));
    }
    return count;
}

/* The twin's limit, or 0 to leave that to the kernel's own directives. Where blocks wait for each other, as many must
 * fit on the GPU as did before, and launch bounds may allow far more than the kernel took. Elsewhere a full check's
 * device code would take 64, but gets only 16 beyond the kernel's, and spills: on an H200, a small kernel gains more
 * from the blocks that then fit. */
static int twin_registers(const rewrite *rewrite, const ptx_function *kernel)
{
    int own = own_registers(rewrite, kernel);
    if (blocks_may_wait(rewrite, kernel))
        return own;
    if (!own || kernel->max_registers || kernel->max_threads[0] || kernel->required_threads[0])
        return 0;
    int roomy = rewrite->level >= CHECK_FULL ? MIN(hinted_registers(rewrite, kernel) + 16, ROOMY_REGISTERS) : 0;
    return MAX(MAX(own, roomy), rewrite->trace.map->pointed_to_registers);
}

static void write_kernel_heading(rewrite *rewrite, const ptx_function *kernel)
{
    builder *out = &rewrite->out;
    builder_format(out, ".visible .entry " GUARD_TWIN_PREFIX "%s(", kernel->name);
    for (size_t i = 0; i < kernel->parameters.count; i++)
        builder_format(out, "%.*s, ", BYTES_ARGS(kernel->parameters.items[i]->text));
    builder_string(out, ".param .u64 kiln_table)\n");
    const char *rest = end_of(kernel->parameter_text);
    const char *given = memmem(rest, (size_t)(kernel->body.data - rest), ".maxnreg", strlen(".maxnreg"));
    int registers = twin_registers(rewrite, kernel);
    if (registers && given) {
        copy_between(out, rest, given);
        strtol(given + strlen(".maxnreg"), (char **)&rest, 0);
    }
    if (registers)
        builder_format(out, ".maxnreg %d\n", registers);
    copy_between(out, rest, kernel->body.data);
}

static void write_heading(rewrite *rewrite, const ptx_function *function)
{
    builder *out = &rewrite->out;
    if (function->entry) {
        write_kernel_heading(rewrite, function);
        return;
    }
    builder_string(out, ".func ");
    for (size_t i = 0; i < function->results.count; i++)
        builder_format(out, "%s%.*s%s", i ? ", " : "(", BYTES_ARGS(function->results.items[i]->text),
                       i + 1 == function->results.count ? ") " : "");
    builder_format(out, GUARD_TWIN_PREFIX "%s", function->name);
    twin_list_parameters(out, function, rewrite->level);
    copy_between(out, end_of(function->parameter_text), function->body.data);
}

/* Copies the text up to `end`, and prepares each local array and register that it declares. */
static void copy_declarations(twin *twin, const char **copied, size_t *next, const char *end)
{
    const ptx_variables *variables = &twin->function->variables;
    for (; *next < variables->count && variables->items[*next]->text.data < end; ++*next) {
        const ptx_variable *variable = variables->items[*next];
        const char *after = memchr(variable->text.data, ';', (size_t)(end - variable->text.data));
        if (variable->text.data < twin->function->body.data || !after ||
            (variable->space != PTX_LOCAL && variable->space != PTX_REG))
            continue;
        copy_between(twin->out, *copied, MAX(*copied, after + 1));
        *copied = MAX(*copied, after + 1);
        builder_string(twin->out, "\n");
        twin_poison(twin, variable);
    }
    copy_between(twin->out, *copied, end);
}

static kiln_status write_twin(rewrite *rewrite, const ptx_function *function)
{
    ARENA(scratch);
    twin twin = {&rewrite->out,
                 &rewrite->trace,
                 &rewrite->book,
                 &rewrite->survey,
                 rewrite->level,
                 function,
                 &rewrite->survey.functions[function->index]};
    write_heading(rewrite, function);
    builder_string(twin.out, "{\n" TWIN_REGISTERS);
    twin_begin(&twin);
    twin_declare_origins(&twin);
    TRY(twin_find_groups(&twin, &scratch));
    TRY(twin_find_hoisted(&twin, &scratch));
    if (twin.level == CHECK_REPLAY)
        TRY(twin_declare_taints(&twin, &scratch));

    const char *copied = function->body.data + 1;
    for (size_t next_variable = 0; twin.index < function->instructions.count; twin.index++) {
        copy_declarations(&twin, &copied, &next_variable, twin_instruction(&twin)->text.data);
        copied = end_of(twin_instruction(&twin)->text);
        TRY(write_instruction(&twin));
    }
    copy_between(twin.out, copied, end_of(function->body));
    builder_string(twin.out, "\n\n");
    return KILN_OK;
}

/* The module. */

static void write_variable_test(twin *twin, const ptx_variable *variable)
{
    if (!variable || variable->owner || (variable->space != PTX_GLOBAL && variable->space != PTX_CONST))
        return;
    twin_locate(twin, "", "%start", variable);
    EMIT(twin, "add.u64 %%end, %%start, %" PRIu64, variable->size);
    EMIT_TEXT(twin, "setp.ge.u64 %p, %first, %start");
    EMIT_TEXT(twin, "setp.lt.and.u64 %p, %last, %end, %p");
    EMIT_TEXT(twin, "@%p mov.u32 %found, 1");
}

/* The driver cannot find every variable by name, but the module knows them all. Those that no code and no initialiser
 * mentions are left out: a header of the toolkit can bring a thousand. */
static void write_in_variable(rewrite *rewrite)
{
    twin twin = {.out = &rewrite->out};
    const ptx_variables *variables = &rewrite->module->variables;
    for (size_t i = 0; i < variables->count; i++)
        for (size_t j = 0; j < variables->items[i]->relocations.count; j++)
            trace_operand(&rewrite->trace, NULL, &variables->items[i]->relocations.items[j].target);

    builder_string(twin.out,
                   ".func (.param .b32 $found) kiln_guard_in_variable(.param .b64 $first, .param .b64 $last)\n"
                   "{\n\t.reg .pred %p;\n\t.reg .b32 %found;\n\t.reg .b64 %first, %last, %start, %end;\n"
                   "\tld.param.b64 %first, [$first];\n\tld.param.b64 %last, [$last];\n\tmov.u32 %found, 0;\n");
    for (size_t tag = 0; tag < rewrite->trace.variables.count; tag++)
        write_variable_test(&twin, rewrite->trace.variables.items[tag]);
    builder_string(twin.out, "\tst.param.b32 [$found], %found;\n\tret;\n}\n");
}

static kiln_status write_twins(rewrite *rewrite)
{
    ptx_function *const *functions = rewrite->module->functions.items;
    size_t count = rewrite->module->functions.count;
    for (size_t i = 0; i < count; i++) {
        if (functions[i]->defined && !functions[i]->entry) {
            write_heading(rewrite, functions[i]);
            builder_string(&rewrite->out, ";\n");
        }
    }
    for (size_t i = 0; i < count; i++)
        if (functions[i]->defined)
            TRY(write_twin(rewrite, functions[i]));
    return KILN_OK;
}

kiln_status guard_rewrite(bytes *guarded, guard_map *map, arena *arena, const ptx_module *module,
                          const guard_hints *hints, check_level level)
{
    if (module->address_bits != 64)
        return FAIL(KILN_ERROR_BAD_FORMAT, "its addresses are not 64 bits wide");
    if (ptx_find_function(module, "kiln_guard_decide"))
        return FAIL(KILN_ERROR_BAD_FORMAT, "its PTX is that of a checked module already");
    *map = (guard_map){.obstacle = "", .level = level};
    rewrite rewrite = {module, hints, level, .book = {arena, module, hints, map}, .out.arena = arena};
    TRY(trace_module(&rewrite.trace, arena, map, module, hints));
    TRY(survey_module(&rewrite.survey, &rewrite.trace, &rewrite.book));
    map->pointed_to_registers = count_pointed_to_registers(&rewrite);

    bool has_warps = level >= CHECK_FULL;
    for (size_t i = 0; i < map->kernels.count; i++)
        has_warps |= guard_watches_jams(level, map->kernels.items[i].traits);
    if (has_warps)
        builder_string(&rewrite.out, ".extern .shared .align 16 .b8 kiln_dynamic_shared[];\n");
    TRY(write_twins(&rewrite));
    write_in_variable(&rewrite);
    NEED(!rewrite.trace.is_out_of_memory && !rewrite.book.is_out_of_memory);
    if (map->sites.count >> GUARD_SITE_BITS)
        return FAIL(KILN_ERROR_LIMIT, "it has more than a million places to test");

    bytes twins;
    builder whole = {.arena = arena};
    TRY(builder_finish(&rewrite.out, &twins));
    builder_format(&whole, "%.*s\n\n", BYTES_ARGS(module->text));
    TRY(device_code_write(&whole, map, &rewrite.survey, twins));
    builder_add(&whole, twins.data, twins.size);
    return builder_finish(&whole, guarded);
}
