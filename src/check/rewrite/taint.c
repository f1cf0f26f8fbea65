/* A replay's taints. A taint says why a value is suspect and where it came from. Register N has %kiln_vN beside it
 * if it can be tainted, and a call's parameter N has %kiln_wN.
 *
 * Garbage is a value that was unwritten or came from an absent lane. It is used, and so a finding, where it decides
 * an address or a branch with an effect, or goes into a result. A value that may be garbage only in part counts as
 * clean. */
#include "check/rewrite/twin.h"

#include <inttypes.h>
#include <stdio.h>

/* Calls hand on the taints of this many scalar arguments, and then a result's, in an array of the kernel's. */
enum { PASSED_ARGUMENTS = 16 };

#define LEAST_GARBAGE ((uint64_t)GUARD_FROM_ABSENT_LANE << GUARD_KIND_AT)

typedef struct taint_name {
    char text[24];
} taint_name;

static bool may_taint(const twin *twin, const ptx_operand *operand)
{
    return operand->kind == PTX_REGISTER && operand->variable->owner && twin->may_taint[operand->number];
}

static taint_name taint_of(const twin *twin, const ptx_operand *operand)
{
    taint_name name = {"0"};
    if (may_taint(twin, operand))
        snprintf(name.text, sizeof name.text, "%%kiln_v%u", operand->number);
    return name;
}

static bool is_scalar_parameter(const ptx_variable *variable)
{
    return variable->space == PTX_PARAM && variable->owner && !variable->array && !ptx_is_kernel_parameter(variable);
}

/* The parameter that a load or store is of, if that carries a taint. */
static const ptx_variable *parameter_of(const ptx_instruction *instruction)
{
    const ptx_operand *base = instruction_address(instruction, opcode_among(instruction, "ld "));
    bool is_one = opcode_among(instruction, "ld st ") && instruction->operand_count > 1 && base &&
                  base->kind == PTX_VARIABLE && is_scalar_parameter(base->variable);
    return is_one ? base->variable : NULL;
}

static bool is_followed(twin *twin, const memory_use *use)
{
    const memory_access *access = use->accesses;
    if (use->count == 0 || access->is_mbarrier || twin_is_in(twin, access, PTX_CONST))
        return false;
    if (!twin_is_in(twin, access, PTX_LOCAL))
        return true;
    const ptx_variable *variable =
        trace_variable(twin->trace, trace_operand(twin->trace, twin->function, access->address));
    return twin->facts->local_granule && variable && variable->owner == twin->function;
}

static void find_tainted(twin *twin)
{
    register_list written, read;
    for (size_t i = 0; i < twin->function->instructions.count; i++) {
        const ptx_instruction *instruction = &twin->function->instructions.items[i];
        memory_use use = memory_use_of(instruction);
        bool is_source = (is_followed(twin, &use) && use.accesses[0].value) || parameter_of(instruction) ||
                         sync_of(instruction).shuffle || instruction_makes_nans(instruction);
        instruction_registers(&written, &read, instruction);
        for (size_t j = 0; j < written.count; j++) {
            twin->may_taint[written.items[j]->number] |= is_source;
            twin->is_field[written.items[j]->number] |= opcode_among(instruction, "and shl ");
        }
    }
    for (uint32_t i = 0; i < twin->function->register_count; i++)
        twin->may_taint[i] |= twin->facts->unset_at[i] != NULL;
    flow_mark_results(twin->may_taint, twin->function);
}

kiln_status twin_declare_taints(twin *twin, arena *arena)
{
    const ptx_function *function = twin->function;
    NEED(twin->may_taint = NEW(arena, bool, function->register_count + 1));
    NEED(twin->is_field = NEW(arena, bool, function->register_count + 1));
    find_tainted(twin);
    EMIT_TEXT(twin, "setp.ne.u32 %kiln_met_nan, 0, 0");
    for (uint32_t i = 0; i < function->register_count; i++)
        if (twin->may_taint[i])
            EMIT(twin, ".reg .b64 %%kiln_v%u;\n\tmov.u64 %%kiln_v%u, 0", i, i);
    for (uint32_t i = 0; i < function->variables.count; i++)
        if (is_scalar_parameter(function->variables.items[i]))
            EMIT(twin, ".reg .b64 %%kiln_w%u;\n\tmov.u64 %%kiln_w%u, 0", i, i);
    if (function->entry) {
        EMIT(twin, ".local .b64 kiln_passed[%d]", PASSED_ARGUMENTS + 1);
        EMIT_TEXT(twin, "mov.u64 %kiln_passed, kiln_passed");
        return KILN_OK;
    }
    EMIT_TEXT(twin, "ld.param.b64 %kiln_passed, [kiln_passed]");
    for (size_t i = 0; i < MIN(function->parameters.count, PASSED_ARGUMENTS); i++)
        if (is_scalar_parameter(function->parameters.items[i]))
            EMIT(twin, "ld.local.u64 %%kiln_w%u, [%%kiln_passed+%zu]", function->parameters.items[i]->index, 8 * i);
    return KILN_OK;
}

void twin_declare_cells(twin *twin, const ptx_variable *array)
{
    uint64_t cells = (array->size + twin->facts->local_granule - 1) / twin->facts->local_granule;
    EMIT(twin, ".local .b64 kiln_cells%u[%" PRIu64 "]", array->index, cells);
    EMIT(twin, "mov.u64 %%kiln_x, kiln_cells%u", array->index);
    twin_fill_local(twin, 8 * cells, 8, 0);
}

void twin_taint_as_unset(twin *twin, uint32_t number)
{
    guard_site site = *twin->facts->unset_at[number];
    site.kind = SITE_REGISTER;
    EMIT(twin, "call (%%kiln_v%u), kiln_guard_unset, (%u)", number, site_number(twin->book, site, bytes_of(""), 0));
}

/* Uses. */

static void use_value(twin *twin, const ptx_operand *operand)
{
    if (!may_taint(twin, operand))
        return;
    EMIT(twin, "setp.ge.u64 %%kiln_p, %s, 0x%" PRIx64, taint_of(twin, operand).text, LEAST_GARBAGE);
    EMIT(twin, "@%%kiln_p call kiln_guard_use, (%%kiln_table, %u, %s)",
         twin_site(twin, SITE_BRANCH, PTX_NO_TYPE, bytes_of("")), taint_of(twin, operand).text);
}

/* Whether the branch repeats, or leads past, a loop that polls. */
static bool decides_wait(const function_facts *facts, size_t branch)
{
    const flow *flow = &facts->flow;
    flow_span span = flow_span_of_branch(flow, branch);
    bool polls = false, repeats = false;
    for (size_t i = span.start; i < MIN(span.end, flow->count); i++) {
        polls |= facts->instructions[i].polls;
        for (size_t edge = flow->first[i]; edge < flow->first[i + 1]; edge++)
            repeats |= flow->successors.items[edge] <= i;
    }
    return polls && repeats;
}

void twin_taint_predicate(twin *twin)
{
    const ptx_instruction *instruction = twin_instruction(twin);
    if (instruction->guard &&
        (opcode_among(instruction, "bra ")
             ? flow_branch_has_effect(&twin->facts->flow, twin->index) || decides_wait(twin->facts, twin->index)
             : opcode_among(instruction, "st atom red ")))
        use_value(twin, instruction->guard);
    if (opcode_among(instruction, "brx ") && instruction->operand_count > 0)
        use_value(twin, instruction->operands);
}

/* Memory. */

/* Describes its first element, with the warp or the local array's cells in %kiln_z. */
static void describe_elements(twin *twin, const memory_access *access)
{
    twin_describe(twin, access);
    EMIT_TEXT(twin, "mov.u64 %kiln_z, %kiln_warp");
    if (access->value && access->value->kind == PTX_VECTOR)
        EMIT(twin, "mov.u32 %%kiln_count, %u", ptx_types[access->type].size);
    if (!twin_is_in(twin, access, PTX_LOCAL))
        return;
    lineage origin = trace_operand(twin->trace, twin->function, access->address);
    EMIT(twin, "mov.u64 %%kiln_z, kiln_cells%u", trace_variable(twin->trace, origin)->index);
    EMIT_TEXT(twin, "cvta.local.u64 %kiln_z, %kiln_z");
    EMIT(twin, "or.b32 %%kiln_how, %%kiln_how, %d",
         GUARD_IN_PRIVATE | __builtin_ctz(twin->facts->local_granule) << GUARD_SHIFT_AT);
}

static void load_taint(twin *twin, const char *target, const memory_access *access)
{
    EMIT(twin, "call (%s), kiln_guard_load, (%%kiln_table, %%kiln_z, %u, " TWIN_DESCRIPTION ", %%kiln_x)", target,
         twin_access_site(twin, access));
}

static void store_taint(twin *twin, const char *taint, const memory_access *access)
{
    EMIT(twin, "call kiln_guard_store, (%%kiln_table, %%kiln_z, %u, " TWIN_DESCRIPTION ", %%kiln_x, %s)",
         twin_access_site(twin, access), taint);
}

/* An atomic leaves the taint of what it will give in %kiln_taint. */
static void follow_write(twin *twin, const memory_access *access)
{
    const ptx_operand *items;
    bool keeps = !(twin->facts->may_write_unseen && twin_is_in(twin, access, PTX_LOCAL));
    bool adds = access->kind == KILN_ACCESS_UPDATE && !ptx_has_modifier(twin_instruction(twin), "exch");
    if (!access->value) {
        EMIT_TEXT(twin, "mov.u64 %kiln_x, 0");
        store_taint(twin, "0", access);
        return;
    }
    if (!adds)
        EMIT(twin, "and.b32 %%kiln_how, %%kiln_how, %u", ~(uint32_t)GUARD_UPDATES);
    if (!adds && ptx_types[access->type].class != 'f')
        EMIT(twin, "or.b32 %%kiln_how, %%kiln_how, %d", GUARD_OF_BITS);
    for (size_t i = 0, count = operand_elements(&items, access->value); i < count; i++) {
        twin_take_bits(twin, "%kiln_x", &items[i], access->type);
        EMIT(twin, "mov.u64 %%kiln_y, %s", keeps ? taint_of(twin, &items[i]).text : "0");
        if (adds) {
            load_taint(twin, "%kiln_taint", access);
            EMIT_TEXT(twin, "max.u64 %kiln_y, %kiln_y, %kiln_taint");
        }
        store_taint(twin, "%kiln_y", access);
        EMIT(twin, "add.u64 %%kiln_at, %%kiln_at, %u", ptx_types[access->type].size);
    }
}

static void follow_load(twin *twin, const memory_access *access)
{
    const ptx_operand *items;
    for (size_t i = 0, count = operand_elements(&items, access->value); i < count; i++) {
        twin_take_bits(twin, "%kiln_x", &items[i], access->type);
        if (may_taint(twin, &items[i]))
            load_taint(twin, taint_of(twin, &items[i]).text, access);
        EMIT(twin, "add.u64 %%kiln_at, %%kiln_at, %u", ptx_types[access->type].size);
    }
}

/* Arithmetic. Each leaves the result's taint in %kiln_taint. */

static void keep_only_garbage(twin *twin)
{
    EMIT(twin, "setp.ge.u64 %%kiln_p, %%kiln_taint, 0x%" PRIx64, LEAST_GARBAGE);
    EMIT_TEXT(twin, "selp.u64 %kiln_taint, %kiln_taint, 0, %kiln_p");
}

/* The result is put together from those parts, and is garbage only if they all are. */
static void clear_unless_all(twin *twin, const ptx_operand *parts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        EMIT(twin, "setp.ge.u64 %%kiln_p, %%kiln_taint, 0x%" PRIx64, LEAST_GARBAGE);
        EMIT(twin, "setp.lt.and.u64 %%kiln_p, %s, 0x%" PRIx64 ", %%kiln_p", taint_of(twin, &parts[i]).text,
             LEAST_GARBAGE);
        EMIT_TEXT(twin, "selp.u64 %kiln_taint, 0, %kiln_taint, %kiln_p");
    }
}

/* Clears the taint where a clean operand equals `value`, which decides the result alone, as 0 does in `x & 0`. */
static void clear_if_decided(twin *twin, const ptx_instruction *instruction, int value)
{
    for (size_t i = 1; i <= 2; i++) {
        twin_take_bits(twin, "%kiln_x", &instruction->operands[i], instruction_type(instruction));
        EMIT(twin, "setp.eq.u64 %%kiln_p, %%kiln_x, %d", value);
        EMIT(twin, "setp.eq.and.u64 %%kiln_p, %s, 0, %%kiln_p", taint_of(twin, &instruction->operands[i]).text);
        EMIT_TEXT(twin, "selp.u64 %kiln_taint, 0, %kiln_taint, %kiln_p");
    }
}

static bool is_field(const twin *twin, const ptx_operand *operand)
{
    return may_taint(twin, operand) && twin->is_field[operand->number];
}

static void combine(twin *twin, const ptx_instruction *instruction, const register_list *read)
{
    const ptx_operand *in = instruction->operands + 1;
    size_t count = instruction->operand_count - 1;
    char class = ptx_types[instruction_type(instruction)].class;
    if (count == 3 && opcode_among(instruction, "selp ")) {
        EMIT(twin, "selp.u64 %%kiln_taint, %s, %s, %.*s", taint_of(twin, &in[0]).text, taint_of(twin, &in[1]).text,
             BYTES_ARGS(in[2].text));
        EMIT(twin, "max.u64 %%kiln_taint, %%kiln_taint, %s", taint_of(twin, &in[2]).text);
        return;
    }
    for (size_t i = 0; i < read->count; i++)
        if (may_taint(twin, read->items[i]))
            EMIT(twin, "max.u64 %%kiln_taint, %%kiln_taint, %s", taint_of(twin, read->items[i]).text);
    if (count == 1 && in->kind == PTX_VECTOR)
        clear_unless_all(twin, in->items, in->count);
    else if (count >= 2 && (opcode_among(instruction, "prmt bfi lop3 shf cvt ") ||
                            (opcode_among(instruction, "or ") && (is_field(twin, &in[0]) || is_field(twin, &in[1])))))
        clear_unless_all(twin, in, 2);
    else if (count == 2 && (opcode_among(instruction, "and ") || (opcode_among(instruction, "mul ") && class != 'f')))
        clear_if_decided(twin, instruction, 0);
    else if (count == 2 && opcode_among(instruction, "or ") && class == 'p')
        clear_if_decided(twin, instruction, 1);
    else if (opcode_among(instruction, "setp set testp min max ") && !ptx_has_modifier(instruction, "NaN"))
        keep_only_garbage(twin);
}

/* What a finding would say made the NaN: the opcode, or for a constant the library function that gives it. Empty
 * where the constant is the user's own. */
static bytes nan_maker(const twin *twin, const ptx_instruction *instruction)
{
    if (!opcode_among(instruction, "mov selp "))
        return instruction->opcode;
    guard_site site = twin_facts(twin)->place;
    const char *function = guard_hint_at(&twin->book->hints->partial_functions, site.file, site.line);
    return bytes_of(function ? function : "");
}

static void look_for_nan(twin *twin, const ptx_instruction *instruction)
{
    bytes maker = nan_maker(twin, instruction);
    if (maker.size == 0)
        return;
    static const guard_nan_test tests[PTX_TYPE_COUNT] = {
        [PTX_F16] = GUARD_NAN_F16,     [PTX_F16X2] = GUARD_NAN_F16, [PTX_BF16] = GUARD_NAN_BF16,
        [PTX_BF16X2] = GUARD_NAN_BF16, [PTX_F32] = GUARD_NAN_F32,   [PTX_F64] = GUARD_NAN_F64};
    ptx_type type = instruction_type(instruction);
    guard_nan_test test = tests[type];
    twin_take_bits(twin, "%kiln_x", instruction->operands, type);
    EMIT(twin, "and.b64 %%kiln_x, %%kiln_x, 0x%" PRIx64, test.magnitude);
    EMIT(twin, "add.u64 %%kiln_x, %%kiln_x, 0x%" PRIx64, test.to_sign);
    EMIT(twin, "and.b64 %%kiln_x, %%kiln_x, 0x%" PRIx64, ~test.magnitude);
    if (opcode_among(instruction, "mov selp "))
        EMIT_TEXT(twin, "setp.ne.and.u64 %kiln_p, %kiln_x, 0, !%kiln_met_nan");
    else
        EMIT_TEXT(twin, "setp.ne.u64 %kiln_p, %kiln_x, 0");
    EMIT(twin,
         "@%%kiln_p call (%%kiln_taint), kiln_guard_nan, (%%kiln_table, %u, %%kiln_taint, 0x%" PRIx64 ", 0x%" PRIx64
         ", %%kiln_a, %%kiln_b, %%kiln_c)",
         twin_site(twin, SITE_ARITHMETIC, type, maker), test.magnitude, test.to_sign);
}

/* fmodf gives the same constant for an argument that is a NaN as for one outside its domain, but compares its arguments
 * first. So once a thread has compared a NaN, it is not taken to make one by a constant. */
static void note_compared_nans(twin *twin, const ptx_instruction *instruction)
{
    if (twin->book->hints->has_remainders && opcode_among(instruction, "setp ") && instruction->operand_count >= 3 &&
        instruction_type(instruction) == PTX_F32)
        EMIT(twin, "setp.nan.or.f32 %%kiln_met_nan, %.*s, %.*s, %%kiln_met_nan",
             BYTES_ARGS(instruction->operands[1].text), BYTES_ARGS(instruction->operands[2].text));
}

static void keep_operands(twin *twin, const ptx_instruction *instruction)
{
    static const char *const names[] = {"%kiln_a", "%kiln_b", "%kiln_c"};
    ptx_type type = instruction_type(instruction);
    for (size_t i = 0; i < COUNT(names); i++) {
        const ptx_operand *operand = instruction->operands + i + 1;
        bool is_kept = i + 1 < instruction->operand_count &&
                       !(opcode_among(instruction, "mov selp ") && operand_is_library_nan(operand, type));
        twin_take_bits(twin, names[i], is_kept ? operand : &(ptx_operand){0}, type);
    }
}

static void shuffle_taint(twin *twin, const ptx_instruction *instruction, guard_shuffle shuffle)
{
    EMIT(twin, "mov.b32 %%kiln_low, %.*s", BYTES_ARGS(instruction->operands[2].text));
    EMIT(twin, "mov.b32 %%kiln_count, %.*s", BYTES_ARGS(instruction->operands[3].text));
    EMIT(twin, "call (%%kiln_taint), kiln_guard_shuffle, (%u, %s, %%kiln_mask, %d, %%kiln_low, %%kiln_count)",
         twin_site(twin, SITE_MEETING, PTX_NO_TYPE, instruction->opcode),
         taint_of(twin, &instruction->operands[1]).text, shuffle);
}

/* Calls. */

static const ptx_variable *scalar_at(const ptx_operand *list, size_t position)
{
    const ptx_operand *item = position < list->count ? &list->items[position] : NULL;
    return item && item->kind == PTX_VARIABLE && is_scalar_parameter(item->variable) ? item->variable : NULL;
}

static void pass_arguments(twin *twin, const ptx_call *call)
{
    for (size_t i = 0; i < MIN(call->arguments.count, PASSED_ARGUMENTS); i++)
        if (scalar_at(&call->arguments, i))
            EMIT(twin, "st.local.u64 [%%kiln_passed+%zu], %%kiln_w%u", 8 * i, scalar_at(&call->arguments, i)->index);
        else
            EMIT(twin, "st.local.u64 [%%kiln_passed+%zu], 0", 8 * i);
    EMIT(twin, "st.local.u64 [%%kiln_passed+%d], 0", 8 * PASSED_ARGUMENTS);
}

static void pass_result(twin *twin)
{
    const ptx_variables *results = &twin->function->results;
    if (results->count == 1 && is_scalar_parameter(results->items[0]))
        EMIT(twin, "st.local.u64 [%%kiln_passed+%d], %%kiln_w%u", 8 * PASSED_ARGUMENTS, results->items[0]->index);
}

/* Instructions. */

void twin_taint_before(twin *twin, const memory_use *use, sync_step sync)
{
    const ptx_instruction *instruction = twin_instruction(twin);
    const ptx_variable *parameter = parameter_of(instruction);
    register_list written, read;
    ptx_call call;
    instruction_registers(&written, &read, instruction);
    EMIT_TEXT(twin, "mov.u64 %kiln_taint, 0");
    for (size_t i = 0; i < use->count; i++)
        use_value(twin, use->accesses[i].address);
    if (use->accesses[0].corner) {
        twin_call_for_box(twin, use->accesses, "kiln_guard_store_box", true);
    } else if (is_followed(twin, use)) {
        size_t loop = twin_begin_ranks(twin, use->accesses);
        describe_elements(twin, use->accesses);
        if (use->accesses[0].kind != KILN_ACCESS_READ)
            follow_write(twin, use->accesses);
        twin_end_ranks(twin, use->accesses, loop);
    } else if (parameter && written.count > 0) {
        EMIT(twin, "mov.u64 %%kiln_taint, %%kiln_w%u", parameter->index);
    } else if (parameter) {
        EMIT(twin, "mov.u64 %%kiln_w%u, %s", parameter->index, taint_of(twin, &instruction->operands[1]).text);
    } else if (ptx_read_call(&call, instruction)) {
        pass_arguments(twin, &call);
    } else if (opcode_among(instruction, "ret ")) {
        pass_result(twin);
    } else if (sync.shuffle) {
        shuffle_taint(twin, instruction, sync.shuffle);
    } else if (written.count > 0 && may_taint(twin, written.items[0]) &&
               !opcode_among(instruction, "ld vote match bar barrier mbarrier mma wmma wgmma movmatrix ")) {
        combine(twin, instruction, &read);
    }
    note_compared_nans(twin, instruction);
    if (instruction_makes_nans(instruction))
        keep_operands(twin, instruction);
}

void twin_taint_after(twin *twin, const memory_use *use)
{
    const ptx_instruction *instruction = twin_instruction(twin);
    register_list written, read;
    ptx_call call;
    if (is_followed(twin, use) && use->accesses[0].kind == KILN_ACCESS_READ && use->accesses[0].value) {
        follow_load(twin, use->accesses);
        return;
    }
    if (instruction_makes_nans(instruction))
        look_for_nan(twin, instruction);
    if (ptx_read_call(&call, instruction) && scalar_at(&call.results, 0))
        EMIT(twin, "ld.local.u64 %%kiln_w%u, [%%kiln_passed+%d]", scalar_at(&call.results, 0)->index,
             8 * PASSED_ARGUMENTS);
    instruction_registers(&written, &read, instruction);
    /* A shuffle's predicate says only whether the lane was in range. */
    for (size_t i = 0; i < written.count; i++)
        if (may_taint(twin, written.items[i]))
            EMIT(twin, "mov.u64 %s, %s", taint_of(twin, written.items[i]).text,
                 i > 0 && opcode_among(instruction, "shfl ") ? "0" : "%kiln_taint");
}
