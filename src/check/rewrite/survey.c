#include "check/rewrite/survey.h"

enum { LARGEST_GRANULE = 16 };

/* PTX_GENERIC where it is not known. */
static ptx_space space_of(trace *trace, const ptx_function *function, const memory_access *access)
{
    lineage origin = trace_operand(trace, function, access->address);
    const ptx_variable *variable = trace_variable(trace, origin);
    return access->space ? access->space : variable ? variable->space : origin.tag ? PTX_GLOBAL : PTX_GENERIC;
}

bool access_is_in(trace *trace, const ptx_function *function, const memory_access *access, ptx_space space)
{
    return space_of(trace, function, access) == space;
}

bool access_may_be_in(trace *trace, const ptx_function *function, const memory_access *access, ptx_space space)
{
    return access_is_in(trace, function, access, space) || access_is_in(trace, function, access, PTX_GENERIC);
}

memory_use followed_use(const ptx_instruction *instruction, const instruction_facts *facts)
{
    memory_use use = memory_use_of(instruction);
    if (facts->on_mbarrier) {
        use.accesses[0].kind = facts->on_mbarrier;
        use.accesses[0].manner = GUARD_MBARRIER;
    }
    return use;
}

/* Traits. */

static uint32_t traits_of_call(const ptx_function *callee)
{
    if (!callee || callee->defined || string_is(callee->name, "vprintf") || string_is(callee->name, "__assertfail"))
        return 0;
    if (string_is(callee->name, "free"))
        return TRAIT_HEAP | TRAIT_IRREVERSIBLE | TRAIT_FREES;
    return string_ends(callee->name, "malloc") ? TRAIT_HEAP | TRAIT_IRREVERSIBLE
                                               : TRAIT_HIDDEN_WRITES | TRAIT_HIDDEN_FILLS | TRAIT_IRREVERSIBLE;
}

static uint32_t traits_of_order(const ptx_function *function, size_t index, sync_step sync)
{
    const ptx_instruction *instruction = &function->instructions.items[index];
    bool may_be_first = sync.number && (sync.number->kind != PTX_INTEGER || sync.number->value == 0);
    switch (sync.kind) {
    case SYNC_BARRIER:
        return TRAIT_OTHER_BARRIERS | (may_be_first ? TRAIT_PARTIAL_BARRIER : 0);
    case SYNC_BARRIER_ARRIVAL:
        return TRAIT_OTHER_BARRIERS | TRAIT_SPLIT_BARRIERS | (may_be_first ? TRAIT_PARTIAL_BARRIER : 0);
    case SYNC_CLUSTER_ARRIVAL:
        if (index + 1 < function->instructions.count && sync_of(instruction + 1).kind == SYNC_CLUSTER_WAIT)
            return TRAIT_CLUSTER_ORDER | TRAIT_OTHER_BARRIERS;
        return TRAIT_CLUSTER_ORDER | TRAIT_OTHER_BARRIERS | TRAIT_SPLIT_BARRIERS;
    case SYNC_MBARRIER_ARRIVAL:
        return TRAIT_CLUSTER_ORDER;
    default:
        return sync.kind == SYNC_FENCE || sync.releases ? TRAIT_FENCES : 0;
    }
}

static uint32_t traits_of_sync(const ptx_function *function, size_t index)
{
    sync_step sync = sync_of(&function->instructions.items[index]);
    if (sync.kind == SYNC_MEETING)
        return TRAIT_MEETINGS;
    if (sync_is_syncthreads(sync))
        return TRAIT_SYNCTHREADS;
    if (sync.needs_warpgroup)
        return TRAIT_ORDER | TRAIT_OTHER_BARRIERS | TRAIT_PRODUCTS;
    return sync.kind || sync.releases ? TRAIT_ORDER | traits_of_order(function, index, sync) : 0;
}

static bool reads_workspace_address(const ptx_instruction *instruction)
{
    const ptx_operand *source = instruction->operand_count > 1 ? &instruction->operands[1] : NULL;
    return source && source->kind == PTX_NAME && string_starts(source->text.data, "%envreg");
}

/* Gives a flag for each register: whether it comes from the address of the driver's workspace for a grid's barrier. */
static kiln_status mark_workspace(bool **is_workspace, arena *arena, const ptx_function *function)
{
    bool has_any = false;
    NEED(*is_workspace = NEW(arena, bool, function->register_count + 1));
    for (size_t i = 0; i < function->instructions.count; i++) {
        const ptx_instruction *instruction = &function->instructions.items[i];
        size_t holder =
            reads_workspace_address(instruction) ? trace_holder_of(function, instruction->operands) : NO_HOLDER;
        if (holder < function->register_count)
            has_any = (*is_workspace)[holder] = true;
    }
    if (has_any)
        flow_mark_results(*is_workspace, function);
    return KILN_OK;
}

static bool may_be_untraced(trace *trace, const ptx_function *function, const ptx_operand *operand)
{
    lineage origin = trace_operand(trace, function, operand);
    return origin.kind == LINEAGE_VARYING ? origin.may_be_untraced : !origin.tag;
}

static uint32_t traits_of_access(trace *trace, const ptx_function *function, const memory_access *access,
                                 const bool *is_workspace)
{
    size_t holder = trace_holder_of(function, access->address);
    bool is_untraced = may_be_untraced(trace, function, access->address) &&
                       !(holder < function->register_count && is_workspace[holder]);
    if (access->corner)
        return TRAIT_TENSOR_MAPS | (access->kind == KILN_ACCESS_UPDATE ? TRAIT_ATOMICS : 0);
    bool is_copied = guard_manner_is_copy(access->manner);
    return (is_untraced && (access_may_be_in(trace, function, access, PTX_GLOBAL) || access->space == PTX_LOCAL)
                ? TRAIT_UNTRACED
                : 0) |
           (is_copied ? TRAIT_COPIES | TRAIT_ORDER : 0) | (access->rows ? TRAIT_MEETINGS : 0) |
           (access->is_mbarrier                  ? TRAIT_MBARRIERS
            : access->kind == KILN_ACCESS_UPDATE ? TRAIT_ATOMICS
                                                 : 0);
}

/* A handle is plainly an argument if a kernel loads it from its parameters, and only moves it after that. */
static kiln_status find_stray_handles(function_facts *facts, trace *trace)
{
    ARENA(scratch);
    const ptx_function *function = facts->flow.function;
    bool *is_computed;
    NEED(is_computed = NEW(&scratch, bool, function->register_count + 1));
    for (size_t i = 0; i < function->instructions.count; i++) {
        register_list written, read;
        instruction_registers(&written, &read, instruction_at(&facts->flow, i));
        for (size_t j = 0; j < written.count && !opcode_among(instruction_at(&facts->flow, i), "ld mov "); j++)
            is_computed[written.items[j]->number] = true;
    }
    flow_mark_results(is_computed, function);
    for (size_t i = 0; i < function->instructions.count; i++) {
        const ptx_operand *place = memory_use_of(instruction_at(&facts->flow, i)).handle.place;
        if (place &&
            (!function->entry || may_be_untraced(trace, function, place->items) || is_computed[place->items->number]))
            facts->own.traits |= TRAIT_STRAY_HANDLES;
    }
    return KILN_OK;
}

static uint32_t traits_of_operation(const ptx_instruction *instruction)
{
    if (reads_workspace_address(instruction))
        return TRAIT_WORKSPACE;
    if (opcode_among(instruction, "cvta ") && instruction_space(instruction) == PTX_PARAM)
        return TRAIT_PARAMETERS;
    bool is_remote = opcode_among(instruction, "mapa ") || ptx_has_modifier(instruction, "multicast::cluster");
    return (is_remote ? TRAIT_CLUSTER_MEMORY | TRAIT_IN_CLUSTERS : 0) |
           (ptx_has_modifier(instruction, "cluster") ? TRAIT_IN_CLUSTERS : 0) |
           (instruction_traps(instruction) ? TRAIT_TRAPS : 0) |
           (instruction_makes_nans(instruction) ? TRAIT_MAKES_NANS : 0);
}

static kiln_status find_traits(function_facts *facts, trace *trace, size_t index, const bool *is_workspace)
{
    const ptx_function *function = facts->flow.function;
    const ptx_instruction *instruction = &function->instructions.items[index];
    memory_use use = memory_use_of(instruction);
    const ptx_function *callee = instruction_callee(instruction);
    uint32_t traits = traits_of_call(callee) | traits_of_sync(function, index) | traits_of_operation(instruction) |
                      (use.is_hidden_write ? TRAIT_HIDDEN_WRITES | TRAIT_IRREVERSIBLE : 0) |
                      (use.is_hidden_fill ? TRAIT_HIDDEN_FILLS : 0) |
                      (use.matrix_count ? TRAIT_COPIES | TRAIT_ORDER : 0) | (use.handle.place ? TRAIT_HANDLES : 0) |
                      (opcode_among(instruction, "sust sured ") ? TRAIT_IRREVERSIBLE : 0);
    for (size_t i = 0; i < use.count; i++)
        traits |= traits_of_access(trace, function, &use.accesses[i], is_workspace);
    facts->own.traits |= traits;
    if ((use.is_unguarded || (traits & TRAIT_HIDDEN_WRITES)) && !*facts->own.unguarded.text) {
        bytes what = callee ? bytes_of("a function that is defined elsewhere") : instruction->name;
        facts->own.unguarded = facts->instructions[index].place;
        NEED(facts->own.unguarded.text = arena_copy(trace->arena, what.data, what.size));
    }
    return KILN_OK;
}

static kiln_status note_shared_variable(function_facts *facts, trace *trace, const ptx_instruction *instruction)
{
    const ptx_operand *source = instruction->operand_count == 2 ? &instruction->operands[1] : NULL;
    if (!source || source->kind != PTX_VARIABLE || source->variable->space != PTX_SHARED)
        return KILN_OK;
    uint16_t tag = trace_operand(trace, facts->flow.function, source).tag;
    for (size_t i = 0; i < facts->shared_tags.count; i++)
        if (facts->shared_tags.items[i] == tag)
            return KILN_OK;
    NEED(!tag || PUSH(trace->arena, &facts->shared_tags, tag));
    return KILN_OK;
}

static kiln_status survey_function(function_facts *facts, trace *trace, site_book *book, const ptx_function *function)
{
    guard_site place = {.file = ""};
    bool *is_workspace;
    TRY(mark_workspace(&is_workspace, trace->arena, function));
    facts->own.unguarded = (guard_site){.file = "", .text = ""};
    TRY(flow_build(&facts->flow, trace->arena, function));
    NEED(facts->instructions = NEW(trace->arena, instruction_facts, function->instructions.count + 1));
    NEED(facts->unset_at = NEW(trace->arena, const guard_site *, function->register_count + 1));
    for (size_t i = 0; i < function->instructions.count; i++) {
        site_follow(&place, book, &function->instructions.items[i]);
        facts->instructions[i].place = place;
        TRY(find_traits(facts, trace, i, is_workspace));
        TRY(note_shared_variable(facts, trace, &function->instructions.items[i]));
    }
    if (facts->own.traits & TRAIT_HANDLES)
        TRY(find_stray_handles(facts, trace));
    if (function->entry)
        TRY(parameter_find_indexed(facts));
    return role_find_all(facts, trace);
}

/* Usage. */

/* A quiet read does not divide the granules, though it needs cells to tell whether they were written. */
static guard_usage usage_of(const memory_access *access, const instruction_facts *facts, check_level level)
{
    uint32_t element = access->value ? ptx_types[access->type].size : access->alignment;
    uint32_t granule = level == CHECK_REPLAY ? element : facts->is_quiet ? LARGEST_GRANULE : access->alignment;
    return (guard_usage){(uint8_t)MIN(granule, LARGEST_GRANULE),
                         access->kind == KILN_ACCESS_READ && !needs_no_stamp(facts, access),
                         access->kind == KILN_ACCESS_WRITE, access->kind == KILN_ACCESS_UPDATE, facts->modifies};
}

static void add_usage(survey *survey, function_facts *facts, trace *trace, const memory_access *access, size_t index)
{
    const ptx_function *function = facts->flow.function;
    guard_usage usage = usage_of(access, &facts->instructions[index], trace->map->level);
    uint32_t sizes = facts->instructions[index].is_quiet                ? 0
                     : access->size == usage.granule && !access->length ? access->size
                                                                        : UINT32_MAX;
    uint16_t tag = access->corner ? 0 : trace_operand(trace, function, access->address).tag;
    guard_usage *global = tag ? &trace->map->origins.items[tag].usage : &facts->own.stray;
    if (access_may_be_in(trace, function, access, PTX_SHARED)) {
        facts->own.shared = guard_usage_join(facts->own.shared, usage);
        survey->shared_sizes |= sizes;
        survey->sizes |= sizes;
    }
    if (access_may_be_in(trace, function, access, PTX_GLOBAL)) {
        *global = guard_usage_join(*global, usage);
        survey->sizes |= sizes;
        facts->polled |= (uint64_t)facts->instructions[index].polls << tag % 64;
        facts->written |= (uint64_t)(access->kind != KILN_ACCESS_READ) << tag % 64;
    }
    facts->may_write_unseen |=
        !tag && access->kind != KILN_ACCESS_READ && access_may_be_in(trace, function, access, PTX_LOCAL);
}

static void find_usage(survey *survey, function_facts *facts, trace *trace)
{
    const ptx_function *function = facts->flow.function;
    guard_usage local = {0};
    for (size_t i = 0; i < function->instructions.count; i++) {
        memory_use use = followed_use(&function->instructions.items[i], &facts->instructions[i]);
        facts->may_write_unseen |= opcode_among(&function->instructions.items[i], "call ");
        if (use.matrix_count > 0 && trace->map->level == CHECK_FULL) {
            facts->own.shared = guard_usage_join(facts->own.shared, (guard_usage){LARGEST_GRANULE, .reads = true});
            survey->shared_sizes |= LARGEST_GRANULE;
            survey->sizes |= LARGEST_GRANULE;
        }
        for (const memory_access *access = use.accesses; access < use.accesses + use.count; access++) {
            if (!is_settled_mbarrier(access))
                add_usage(survey, facts, trace, access, i);
            if (access_is_in(trace, function, access, PTX_LOCAL))
                local = guard_usage_join(local,
                                         (guard_usage){ptx_types[access->type].size, access->kind == KILN_ACCESS_READ});
        }
    }
    facts->local_granule = local.reads ? local.granule : 0;
}

/* Kernels. */

static bool may_call(const trace *trace, const ptx_instruction *instruction, const ptx_function *function)
{
    ptx_call call;
    const ptx_function *callee;
    if (!ptx_read_call(&call, instruction))
        return false;
    for (size_t position = 0; (callee = trace_next_callee(trace, &call, &position));)
        if (callee == function)
            return true;
    return false;
}

static kiln_status find_recursion(function_facts *facts, const trace *trace)
{
    ARENA(scratch);
    const ptx_function *function = facts->flow.function;
    ptx_functions reached;
    TRY(ptx_list_reached(&reached, &scratch, trace->module, function));
    for (size_t i = 0; i < reached.count; i++)
        for (size_t j = 0; j < reached.items[i]->instructions.count; j++)
            if (may_call(trace, &reached.items[i]->instructions.items[j], function))
                facts->own.traits |= TRAIT_RECURSES;
    return KILN_OK;
}

static guard_kernel join_all(const survey *survey, const ptx_function *const *functions, size_t count)
{
    guard_kernel all = {.unguarded = {.file = "", .text = ""}};
    for (size_t i = 0; i < count; i++) {
        const guard_kernel *own = &survey->functions[functions[i]->index].own;
        all.traits |= own->traits;
        all.stray = guard_usage_join(all.stray, own->stray);
        all.shared = guard_usage_join(all.shared, own->shared);
        all.unguarded = *all.unguarded.text ? all.unguarded : own->unguarded;
    }
    return all;
}

/* `traits` are the kernel's with all that it calls, and `called` is the latter alone. */
static kiln_status survey_epochs(function_facts *kernel, trace *trace, uint32_t traits, guard_kernel called)
{
    if (!(traits & (TRAIT_ORDER | TRAIT_MEETINGS)) && !(called.traits & TRAIT_SYNCTHREADS))
        TRY(epoch_are_uniform(&kernel->counts_barriers, &kernel->flow));
    if (!(traits & (TRAIT_COPIES | TRAIT_CLUSTER_MEMORY)))
        TRY(epoch_find_quiet_reads(kernel, trace, called.shared.writes || called.shared.updates));
    return kernel->counts_barriers ? epoch_place_times(kernel) : KILN_OK;
}

static bool waits_outside(const survey *survey, ptx_functions reached)
{
    uint64_t polled = 0, written = 0;
    for (size_t i = 0; i < reached.count; i++) {
        polled |= survey->functions[reached.items[i]->index].polled;
        written |= survey->functions[reached.items[i]->index].written;
    }
    return polled & ~written;
}

static kiln_status survey_kernel(survey *survey, trace *trace, const ptx_function *kernel, uint32_t of_module)
{
    ARENA(scratch);
    ptx_functions reached;
    function_facts *facts = &survey->functions[kernel->index];
    TRY(ptx_list_reached(&reached, &scratch, trace->module, kernel));
    guard_kernel called = join_all(survey, reached.items + 1, reached.count - 1);
    uint32_t traits = facts->own.traits | called.traits | of_module;
    /* The threads at one barrier must all take the same steps there, and a function's suit every kernel that calls it.
     */
    if ((called.traits & TRAIT_OTHER_BARRIERS) && survey->has_split_barriers)
        traits |= TRAIT_SPLIT_BARRIERS;
    for (size_t i = 0; i < reached.count; i++)
        survey->functions[reached.items[i]->index].setting |= traits;

    if (trace->map->level == CHECK_FULL && !(traits & TRAIT_PARTIAL_BARRIER))
        TRY(survey_epochs(facts, trace, traits, called));
    find_usage(survey, facts, trace);
    guard_kernel all = join_all(survey, reached.items, reached.count);
    all.symbol = kernel->name;
    all.traits = traits | (waits_outside(survey, reached) ? TRAIT_WAITS_OUTSIDE : 0);
    survey->has_stray_writes |= all.stray.writes || all.stray.updates;
    NEED(PUSH(trace->arena, &trace->map->kernels, all));
    return KILN_OK;
}

/* Where any kernel that calls a function has such a barrier, the function's __syncthreads is written as a named one. */
static kiln_status note_partial_barriers(guard_kernel *kernel, const survey *survey, const trace *trace)
{
    ARENA(scratch);
    ptx_functions reached;
    TRY(ptx_list_reached(&reached, &scratch, trace->module, ptx_find_function(trace->module, kernel->symbol)));
    for (size_t i = 0; i < reached.count; i++) {
        const function_facts *facts = &survey->functions[reached.items[i]->index];
        kernel->traits |= facts->own.traits & TRAIT_SYNCTHREADS ? facts->setting & TRAIT_PARTIAL_BARRIER : 0;
    }
    return KILN_OK;
}

kiln_status survey_module(survey *survey, trace *trace, site_book *book)
{
    const ptx_module *module = trace->module;
    *survey = (struct survey){0};
    NEED(survey->functions = NEW(trace->arena, function_facts, module->functions.count));

    /* Function pointers would mean nothing to a replay's module. */
    uint32_t of_module = trace->pointed_to.count > 0 ? TRAIT_IRREVERSIBLE : 0;
    for (size_t i = 0; i < module->functions.count; i++) {
        const ptx_function *function = module->functions.items[i];
        TRY(survey_function(&survey->functions[i], trace, book, function));
        survey->has_split_barriers |= (survey->functions[i].own.traits & TRAIT_SPLIT_BARRIERS) != 0;
        if (function->defined && !function->entry) {
            find_usage(survey, &survey->functions[i], trace);
            TRY(find_recursion(&survey->functions[i], trace));
        }
    }
    for (size_t i = 0; i < module->functions.count; i++)
        if (module->functions.items[i]->defined && module->functions.items[i]->entry)
            TRY(survey_kernel(survey, trace, module->functions.items[i], of_module));
    for (size_t i = 0; i < trace->map->kernels.count && trace->map->level == CHECK_FULL; i++)
        TRY(note_partial_barriers(&trace->map->kernels.items[i], survey, trace));
    for (size_t i = 0; i < module->functions.count && trace->map->level >= CHECK_FULL; i++)
        if (!(survey->functions[i].setting & TRAIT_IRREVERSIBLE))
            TRY(unset_find(&survey->functions[i]));
    return trace->map->level == CHECK_FULL ? skip_find_all(survey, trace) : KILN_OK;
}
