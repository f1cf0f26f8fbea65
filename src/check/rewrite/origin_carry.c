/* Origins that are known only at run time. A varying holder N has %kiln_tagN beside it, and in %kiln_baseN the generic
 * address of its variable, or 0. Calls hand both on. */
#include "check/rewrite/twin.h"

#include <inttypes.h>
#include <stdio.h>

static bool is_varying(const twin *twin, size_t holder)
{
    return holder != NO_HOLDER && twin->trace->holders[twin->function->index][holder].kind == LINEAGE_VARYING;
}

void twin_declare_origins(twin *twin)
{
    const ptx_function *function = twin->function;
    for (size_t holder = 0; holder < trace_holder_count(function); holder++) {
        if (is_varying(twin, holder)) {
            EMIT(twin, ".reg .b32 %%kiln_tag%zu", holder);
            EMIT(twin, ".reg .b64 %%kiln_base%zu", holder);
        }
    }
    for (size_t i = 0; i < function->parameters.count; i++) {
        const ptx_variable *parameter = function->parameters.items[i];
        size_t holder = trace_holder_of_parameter(function, parameter);
        if (is_varying(twin, holder)) {
            EMIT(twin, "ld.param.b32 %%kiln_tag%zu, [kiln_tag%zu]", holder, i);
            EMIT(twin, "ld.param.b64 %%kiln_base%zu, [kiln_base%zu]", holder, i);
        } else if (parameter->space == PTX_REG && is_varying(twin, parameter->first_register)) {
            EMIT(twin, "mov.u32 %%kiln_tag%u, 0", parameter->first_register);
            EMIT(twin, "mov.u64 %%kiln_base%u, 0", parameter->first_register);
        }
    }
}

/* Gives `holder` the origin of `from`, or where that is NULL the origin of `value`. */
static void assign(twin *twin, const char *guard, size_t holder, const ptx_operand *from, lineage value)
{
    size_t source = from ? trace_holder_of(twin->function, from) : NO_HOLDER;
    if (is_varying(twin, source)) {
        EMIT(twin, "%smov.u32 %%kiln_tag%zu, %%kiln_tag%zu", guard, holder, source);
        EMIT(twin, "%smov.u64 %%kiln_base%zu, %%kiln_base%zu", guard, holder, source);
        return;
    }
    if (from && value.kind == LINEAGE_VARYING)
        value = trace_operand(twin->trace, twin->function, from);
    twin->trace->map->origins.items[value.tag].is_used = true;
    EMIT(twin, "%smov.u32 %%kiln_tag%zu, %u", guard, holder, value.tag);
    char base[32];
    snprintf(base, sizeof base, "%%kiln_base%zu", holder);
    const ptx_variable *variable = trace_variable(twin->trace, value);
    if (variable)
        twin_locate(twin, guard, base, variable);
    else
        EMIT(twin, "%smov.u64 %s, 0", guard, base);
}

/* Sets %kiln_p where the instruction runs and, if there is a `choice`, that is as wanted. */
static const char *condition(twin *twin, const ptx_operand *guard, const ptx_operand *choice, bool wanted)
{
    if (!guard && !choice)
        return "";
    EMIT_TEXT(twin, "setp.eq.u32 %kiln_p, 0, 0");
    if (guard)
        EMIT(twin, "setp.eq.and.u32 %%kiln_p, 0, 0, %s%.*s", guard->negated ? "!" : "",
             BYTES_ARGS(twin_name_of(guard)));
    if (choice) {
        EMIT(twin, "selp.u32 %%kiln_low, 1, 0, %.*s", BYTES_ARGS(choice->text));
        EMIT(twin, "setp.eq.and.u32 %%kiln_p, %%kiln_low, %d, %%kiln_p", wanted);
    }
    return "@%kiln_p ";
}

void twin_carry_origins(twin *twin, const ptx_instruction *instruction)
{
    const ptx_operand *targets, *from, *operands = instruction->operands;
    for (size_t lane = 0, count = trace_targets(&targets, instruction); lane < count; lane++) {
        size_t holder = trace_holder_of(twin->function, &targets[lane]);
        if (!is_varying(twin, holder))
            continue;
        if (opcode_among(instruction, "selp ") && instruction->operand_count == 4) {
            for (size_t side = 1; side <= 2; side++)
                assign(twin, condition(twin, instruction->guard, &operands[3], side == 1), holder, &operands[side],
                       trace_operand(twin->trace, twin->function, &operands[side]));
        } else {
            lineage value = trace_definition(&from, twin->trace, twin->function, instruction, lane);
            assign(twin, condition(twin, instruction->guard, NULL, true), holder, from, value);
        }
    }
}

void twin_list_parameters(builder *out, const ptx_function *function, check_level level)
{
    builder_format(out, "(.param .b64 kiln_table, .param .b64 kiln_warp%s",
                   level == CHECK_FULL     ? ", .param .b32 kiln_inherited, .param .b32 kiln_out_of_reach"
                   : level == CHECK_REPLAY ? ", .param .b64 kiln_passed"
                                           : "");
    for (size_t i = 0; i < function->parameters.count; i++)
        if (trace_holder_of_parameter(function, function->parameters.items[i]) != NO_HOLDER)
            builder_format(out, ", .param .b32 kiln_tag%zu, .param .b64 kiln_base%zu", i, i);
    for (size_t i = 0; i < function->parameters.count; i++)
        builder_format(out, ", %.*s", BYTES_ARGS(function->parameters.items[i]->text));
    builder_string(out, ")");
}

static void list_arguments(twin *twin, const ptx_call *call, const ptx_function *callee)
{
    builder_format(twin->out, "(%%kiln_table, %%kiln_warp%s",
                   twin->level == CHECK_FULL     ? ", %kiln_start, %kiln_offset"
                   : twin->level == CHECK_REPLAY ? ", %kiln_passed"
                                                 : "");
    for (size_t i = 0; i < callee->parameters.count; i++) {
        if (trace_holder_of_parameter(callee, callee->parameters.items[i]) == NO_HOLDER)
            continue;
        const ptx_operand *argument = &call->arguments.items[i];
        size_t holder = trace_holder_of(twin->function, argument);
        lineage value = trace_argument(twin->trace, twin->function, argument);
        twin->trace->map->origins.items[value.tag].is_used |= value.kind == LINEAGE_POINTER;
        if (is_varying(twin, holder))
            builder_format(twin->out, ", %%kiln_tag%zu, %%kiln_base%zu", holder, holder);
        else
            builder_format(twin->out, ", %u, 0", value.tag);
    }
    for (size_t i = 0; i < call->arguments.count; i++)
        builder_format(twin->out, ", %.*s", BYTES_ARGS(call->arguments.items[i].text));
    builder_string(twin->out, ")");
}

/* Function pointers hold the functions as written, so that they mean the same to any kernel. This sets %kiln_z to the
 * twin of the one that is called, declares its prototype, and gives one such function. */
static const ptx_function *choose_twin(twin *twin, const ptx_call *call)
{
    const ptx_function *sample = NULL, *callee;
    for (size_t position = 0; (callee = trace_next_callee(twin->trace, call, &position));) {
        if (!sample)
            EMIT_TEXT(twin, "mov.u64 %kiln_z, 0");
        sample = callee;
        EMIT(twin, "mov.u64 %%kiln_x, %s", callee->name);
        EMIT(twin, "mov.u64 %%kiln_y, " GUARD_TWIN_PREFIX "%s", callee->name);
        EMIT(twin, "setp.eq.u64 %%kiln_p, %%kiln_x, %.*s", BYTES_ARGS(call->target.text));
        EMIT_TEXT(twin, "selp.b64 %kiln_z, %kiln_y, %kiln_z, %kiln_p");
    }
    if (!sample)
        return NULL;
    size_t found = twin->label++;
    EMIT_TEXT(twin, "setp.ne.u64 %kiln_ok, %kiln_z, 0");
    EMIT(twin, "@%%kiln_ok bra $kiln_%zu", found);
    twin_stop(twin, bytes_of("called through a pointer that is to no function"));
    EMIT_LABEL(twin, found);
    builder_format(twin->out, "$kiln_%zu: .callprototype (", twin->label);
    for (size_t i = 0; i < sample->results.count; i++)
        builder_format(twin->out, "%s%.*s", i ? ", " : "", BYTES_ARGS(sample->results.items[i]->text));
    builder_string(twin->out, ") _ ");
    twin_list_parameters(twin->out, sample, twin->level);
    builder_string(twin->out, ";\n");
    return sample;
}

bool twin_call(twin *twin, const ptx_instruction *instruction, const ptx_call *call)
{
    bool is_direct = call->target.kind == PTX_FUNCTION;
    if (!is_direct || call->target.function->defined)
        twin_test_stack(twin, call);
    const ptx_function *callee =
        is_direct ? trace_next_callee(twin->trace, call, &(size_t){0}) : choose_twin(twin, call);
    if (!callee)
        return false;
    if (twin->level == CHECK_FULL) {
        EMIT(twin, "or.b32 %%kiln_start, %%kiln_inherited, %u", twin_facts(twin)->beyond);
        EMIT(twin, "and.b32 %%kiln_offset, %%kiln_out_of_reach, %u", twin_facts(twin)->out_of_reach);
    }
    const char *name = instruction->name.data;
    builder_format(twin->out, "\t%.*scall ", (int)(name - instruction->text.data), instruction->text.data);
    if (call->results.count > 0)
        builder_format(twin->out, "%.*s, ", BYTES_ARGS(call->results.text));
    builder_format(twin->out, "%s%s, ", is_direct ? GUARD_TWIN_PREFIX : "%kiln_z", is_direct ? callee->name : "");
    list_arguments(twin, call, callee);
    if (!is_direct)
        builder_format(twin->out, ", $kiln_%zu", twin->label++);
    builder_string(twin->out, ";\n");
    return true;
}
