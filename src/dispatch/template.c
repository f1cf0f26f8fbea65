#include "base/descriptor.h"
#include "base/file.h"
#include "dispatch/plan_cache.h"
#include "dispatch/policy.h"
#include "dispatch/route.h"
#include "source/include.h"
#include "variant/variable.h"

static kiln_status describe_operands(const kiln_operand *const **list, kiln_operand **items, arena *arena,
                                     const contract *contract)
{
    const kiln_operand **pointers;
    NEED(*items = NEW(arena, kiln_operand, contract->operands.count));
    NEED(*list = pointers = NEW(arena, const kiln_operand *, contract->operands.count));
    for (size_t i = 0; i < contract->operands.count; i++) {
        const symbol *symbol = contract->operands.items[i], *param = symbol->type_param;
        element element = element_named(param ? param->runs.items[0].text : symbol->type);
        kiln_operand *operand = &(*items)[i];
        *operand = (kiln_operand){.name = symbol->name,
                                  .role = symbol->role,
                                  .is_optional = symbol->is_optional || symbol->is_shorthand || symbol->formula ||
                                                 symbol->has_decimal || symbol->preset,
                                  .is_list = symbol->is_list,
                                  .type_param = param ? param->name : NULL,
                                  .type = element.type,
                                  .element_size = element.size};
        for (int axis = 0; symbol->shape && axis < symbol->shape->rank && operand->rank >= 0; axis++)
            operand->rank = symbol->shape->axes[axis].is_group ? -1 : axis + 1;
        pointers[i] = operand;
    }
    return KILN_OK;
}

static void unpin(void *tpl)
{
    kiln_template_pin(tpl, NULL);
}

kiln_status kiln_template_create(kiln_template **tpl, kiln_context *context, const kiln_template_desc *desc)
{
    GIVEN(tpl);
    *tpl = NULL;
    GIVEN(context);
    kiln_template_desc given;
    TRY(DESCRIPTOR_READ(&given, desc));
    if (given.tuning > KILN_TUNE_ONLINE || given.tune_candidates < 0 || !(given.tune_seconds >= 0))
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "a template's `tuning` is no level, or its budget is negative");
    ARENA(own);
    kiln_template *made;
    NEED(made = NEW(&own, kiln_template, 1));
    made->mark = this_process;
    made->pin_mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    made->tuning = given.tuning ? given.tuning : context->settings.tuning;
    made->tune_candidates = given.tune_candidates;
    made->tune_seconds = given.tune_seconds;
    NEED(made->tag = arena_string(&own, given.tag ? given.tag : ""));
    TRY(template_source_create(&made->tpl_source, &own, context, &given));
    /* Online tuning would record the time of the checks. */
    if (made->tpl_source->check && made->tuning == KILN_TUNE_ONLINE)
        made->tuning = KILN_TUNE_RECORDED;
    TRY(plan_cache_create(&made->plans, &own, context));
    NEED(arena_defer(&own, unpin, made));
    const contract *contract = &made->tpl_source->contract;
    made->info = (kiln_template_info){.name = contract->name,
                                      .operand_count = contract->operands.count,
                                      .reference = contract->reference ? contract->reference->name : NULL};
    TRY(describe_operands(&made->info.operands, &(kiln_operand *){0}, &own, contract));
    TRY(source_list_paths(&made->info.files, &made->info.file_count, &own, &made->tpl_source->source));

    made->arena = arena_move(&own);
    kiln_status status = policy_create(made, &given);
    if (status != KILN_OK) {
        kiln_template_destroy(made);
        return status;
    }
    manifest_log_template(context->manifest_log, made->tpl_source->key, &made->tpl_source->source, &given,
                          context->device.architecture);
    *tpl = made;
    return KILN_OK;
}

void kiln_template_destroy(kiln_template *tpl)
{
    if (tpl && !is_inherited(tpl->mark))
        arena_free(&tpl->arena);
}

const kiln_template_info *kiln_template_get_info(const kiln_template *tpl)
{
    return tpl ? &tpl->info : NULL;
}

kiln_status kiln_template_set_constant(kiln_template *tpl, const char *name, const void *from, size_t bytes)
{
    GIVEN(tpl);
    GIVEN(name);
    GIVEN(from);
    return template_source_set_constant(tpl->tpl_source, name, from, bytes);
}

kiln_status kiln_template_write(kiln_template *tpl, kiln_stream stream, const char *variable, const void *from,
                                size_t size)
{
    GIVEN(tpl);
    GIVEN(variable);
    GIVEN(from);
    return template_source_write(tpl->tpl_source, stream, variable, from, size);
}

kiln_status kiln_template_read(kiln_template *tpl, kiln_stream stream, const char *variable, void *to, size_t size)
{
    GIVEN(tpl);
    GIVEN(variable);
    GIVEN(to);
    return template_source_read(tpl->tpl_source, stream, variable, to, size);
}

kiln_status kiln_template_get_variable(void *pointer, size_t *size, kiln_template *tpl, const char *variable)
{
    GIVEN(pointer);
    memset(pointer, 0, sizeof(void *));
    GIVEN(tpl);
    GIVEN(variable);
    CUdeviceptr address;
    TRY(template_source_expose(&address, size, tpl->tpl_source, variable));
    memcpy(pointer, &address, sizeof(void *));
    return KILN_OK;
}

typedef struct owned_variant_info {
    kiln_variant_info info;
    arena arena;
} owned_variant_info;

/* A kiln_operand has no strides. So a buffer with gaps between its rows is described with each row widened to the
 * pitch, or, where its rows are not evenly spaced, as one axis that spans it. */
static void describe_shape(kiln_operand *operand, const layout *layout)
{
    operand->rank = layout->rank;
    memcpy(operand->shape, layout->shape, sizeof operand->shape);
    if (layout->pitch == 0)
        return;
    int64_t rows = 1, *last = &operand->shape[layout->rank - 1];
    for (int axis = 0; axis < layout->rank - 1; axis++)
        rows *= layout->shape[axis];
    if (layout->row == *last && (layout->span - layout->row) / layout->pitch + 1 == rows) {
        *last = layout->pitch;
    } else {
        operand->rank = 1;
        operand->shape[0] = layout->span;
    }
}

static kiln_status describe_variant(kiln_variant_info *info, arena *arena, const plan *plan)
{
    const contract *contract = plan->call->contract;
    const section *section = &contract->sections.items[plan->choice.config.section];
    kiln_setting *settings;
    kiln_operand *operands;
    TRY(config_settings(&settings, arena, contract, &plan->choice.config));
    *info = (kiln_variant_info){.section = section->name,
                                .config = settings,
                                .config_count = section->tunes.count,
                                .operand_count = contract->operands.count,
                                .module = plan->variant ? kiln_module_get_info(plan->variant->module) : NULL};
    TRY(describe_operands(&info->operands, &operands, arena, contract));
    for (size_t i = 0; i < contract->operands.count; i++) {
        operands[i].type = plan->operands[i].element.type;
        operands[i].element_size = plan->operands[i].element.size;
        describe_shape(&operands[i], &plan->call->layouts[i]);
    }
    return KILN_OK;
}

kiln_status kiln_template_prepare(kiln_variant_info **info, kiln_template *tpl, const kiln_arg *args, size_t count)
{
    if (info)
        *info = NULL;
    GIVEN(tpl);
    ARENA(own);
    kiln_arg room[CONTRACT_MAX_OPERANDS];
    arguments given;
    route *route;
    TRY(arguments_order(&given, room, &tpl->tpl_source->contract, args, count));
    TRY(route_create(&route, &own, tpl, given, NULL, false));
    if (!info)
        return KILN_OK;
    owned_variant_info *owned;
    NEED(owned = NEW(&own, owned_variant_info, 1));
    TRY(describe_variant(&owned->info, &own, &route->plan));
    owned->info.basis = route->basis;
    owned->arena = arena_move(&own);
    *info = &owned->info;
    return KILN_OK;
}

void kiln_variant_info_free(kiln_variant_info *info)
{
    if (info)
        arena_free(&((owned_variant_info *)info)->arena);
}

kiln_status kiln_file_has_contract(bool *has_contract, const char *path)
{
    GIVEN(has_contract);
    GIVEN(path);
    ARENA(temporary);
    source_file file = {.path = path};
    TRY(module_path_is_image(path) ? file_read(&file.text, &temporary, path, SOURCE_MAX_BYTES)
                                   : source_file_fill(&file, &temporary, NULL, SOURCE_MAX_BYTES));
    return contract_is_in(has_contract, file.text);
}
