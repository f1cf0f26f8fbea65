#include "trial/scalar_changes.h"

#include "base/type.h"
#include "trial/parameter_uses.h"
#include "trial/plain_data.h"
#include <math.h>

/* An integer above this is likely a size or a seed: a test of its order is then a loop's, and right variants may need
 * it to be a multiple of their tiles. */
enum { LARGEST_COUNT = 255 };

/* A number among the call's arguments. */
typedef struct number {
    scalar_change place; /* with the call's own value */
    bool is_field;
} number;

typedef struct lister {
    scalar_changes *changes;
    arena *arena;
    const call_snapshot *base;
    table listed;
} lister;

static double value_of(scalar_change place)
{
    return kiln_number_get(place.type, &place.bits);
}

static kiln_status add(lister *lister, const number *number, double value, change_reason reason)
{
    scalar_change change = number->place;
    if (!isfinite(value) ||
        (type_is_integer(change.type) && (fabs(value) > 0x1p53 || !integer_fits(change.type, (wide_int)value))))
        return KILN_OK;
    change.bits = 0;
    kiln_number_set(change.type, &change.bits, value);
    bytes key = {(const char *)&change, sizeof change};
    if (change.bits != number->place.bits && !table_find(&lister->listed, key))
        NEED(table_put(&lister->listed, lister->arena, key, lister) &&
             PUSH(lister->arena, lister->changes, (listed_change){change, reason}));
    return KILN_OK;
}

static kiln_status add_tested(lister *lister, const number *number, const parameter_use *use)
{
    double own = value_of(number->place), value = use->value;
    if (use->kind == USE_LOADED || type_is_floating(number->place.type) != use->is_real)
        return KILN_OK;
    if (use->is_real && use->kind == USE_ORDERED)
        TRY(add(lister, number, value + (own < value ? 0.5 : -0.5), CHANGE_TESTED));
    if (use->kind == USE_EQUALED && value < 0 && type_is_integer(number->place.type) &&
        !type_is_signed(number->place.type))
        value += ldexp(1, 8 * (int)use->size);
    bool is_mode = own >= 0 && own <= LARGEST_MODE, is_count = fabs(own) <= LARGEST_COUNT;
    bool is_wanted = use->is_real || use->kind == USE_EQUALED || (use->kind == USE_MASKED && is_count) ||
                     (use->kind == USE_ORDERED && fabs(value) <= LARGEST_COUNT && (is_mode || value > own));
    return is_wanted ? add(lister, number, value, CHANGE_TESTED) : KILN_OK;
}

static kiln_status add_untested(lister *lister, const number *number)
{
    double own = value_of(number->place);
    if (type_is_floating(number->place.type))
        return number->is_field ? add(lister, number, variation_other_real(own), CHANGE_EXPECTED) : KILN_OK;
    for (int mode = 0; mode <= LARGEST_MODE && own >= 0 && own <= LARGEST_MODE; mode++)
        TRY(add(lister, number, mode, mode <= MAX(own, 1) ? CHANGE_EXPECTED : CHANGE_HIGHER));
    return KILN_OK;
}

/* False unless the operand is a single number that no expression uses. */
static bool find_scalar(number *found, const call_snapshot *base, size_t operand)
{
    const kiln_arg *arg = arguments_at(base->given, operand);
    const symbol *scalar = base->call.contract->operands.items[operand];
    kiln_type type = variation_free_type(base, operand);
    /* A texture's handle is a small integer too. */
    if (!type_is_number(type) || (type == KILN_U64 && base->terms.traits.reads_textures))
        return false;
    SCOPE_AT(scope, &base->call.scope, NULL, false);
    int64_t usual = 0;
    if (!arg && !scalar->has_decimal && scope_value(&usual, &scope, scalar) != KILN_OK)
        return false;
    *found = (number){{(uint16_t)operand, 0, type}};
    kiln_number_set(type, &found->place.bits,
                    arg                   ? kiln_number_get(arg->type, arg->value)
                    : scalar->has_decimal ? scalar->decimal
                                          : (double)usual);
    return true;
}

/* A field's type is known only from how the kernel loads it. Eight bytes that are no real may be a pointer or a handle,
 * which are left alone. */
static bool find_field(number *found, const call_snapshot *base, size_t operand, const parameter_use *use)
{
    const kiln_arg *arg = arguments_at(base->given, operand);
    kiln_type type = use->is_real     ? (use->size == sizeof(double) ? KILN_F64 : KILN_F32)
                     : use->size == 1 ? KILN_U8
                     : use->size == 2 ? KILN_I16
                                      : KILN_I32;
    if (base->call.contract->operands.items[operand]->is_size || !arg || type_is_number(arg->type) ||
        arg->type == KILN_POINTER || arg->type == KILN_SHAPED || use->size != kiln_type_size(type) ||
        use->offset + use->size > arg->size)
        return false;
    *found = (number){{(uint16_t)operand, (uint16_t)use->offset, type}, true};
    memcpy(&found->place.bits, (const char *)arg->value + use->offset, use->size);
    return true;
}

typedef LIST(number) fields;

static kiln_status read_pass(lister *lister, fields *fields, arena *scratch, const ptx_function *kernel,
                             const pass *pass)
{
    parameter_uses uses;
    TRY(parameter_uses_list(&uses, scratch, kernel));
    for (const parameter_use *use = uses.items; use < uses.items + uses.count; use++) {
        const symbol *scalar =
            use->parameter < pass->arguments.count ? pass->arguments.items[use->parameter].symbol : NULL;
        if (!scalar || scalar->kind != SYMBOL_SCALAR)
            continue;
        number number = {{(uint16_t)scalar->position, 0, KILN_I64}};
        if (scalar->is_size && use->kind == USE_EQUALED)
            TRY(add(lister, &number, use->value, CHANGE_OF_SIZE));
        if (!find_scalar(&number, lister->base, scalar->position) &&
            !find_field(&number, lister->base, scalar->position, use))
            continue;
        NEED(!number.is_field || use->kind != USE_LOADED || PUSH(scratch, fields, number));
        TRY(add_tested(lister, &number, use));
    }
    return KILN_OK;
}

/* A variant that does not compile is never run, and a bundle may have left the PTX out. */
static kiln_status read_variant(lister *lister, fields *fields, arena *scratch, const call *call,
                                const variant_choice *choice)
{
    request request;
    const artifact *artifact;
    ptx_module module;
    TRY(variant_request(&request, scratch, call, choice));
    kiln_status status = lookup_get(&artifact, &(kiln_origin){0}, scratch, call->context->lookup, &request);
    if (status != KILN_OK || artifact->ptx.size == 0)
        return status == KILN_ERROR_OUT_OF_MEMORY || status == KILN_ERROR_CANCELLED ? status : KILN_OK;
    TRY(ptx_parse(&module, scratch, artifact->ptx));
    const section *section = &call->contract->sections.items[choice->config.section];
    for (const pass *pass = section->passes.items; pass < section->passes.items + section->passes.count; pass++) {
        const artifact_kernel *compiled;
        const ptx_function *kernel = artifact_find_kernel(&compiled, artifact, pass->kernel) == KILN_OK
                                         ? ptx_find_function(&module, compiled->info.symbol)
                                         : NULL;
        if (kernel)
            TRY(read_pass(lister, fields, scratch, kernel, pass));
    }
    return KILN_OK;
}

kiln_status scalar_changes_list(scalar_changes *changes, arena *arena, const call_snapshot *snapshot,
                                const configuration *config)
{
    ARENA(scratch);
    const call_snapshot *base = snapshot_base(snapshot);
    lister lister = {changes, arena, base};
    fields fields = {0};
    variant_choice choice;
    *changes = (scalar_changes){0};
    if (config_equal(config, &snapshot->terms.baseline.config))
        return KILN_OK;
    TRY(variant_choose(&choice, &snapshot->call, config));
    TRY(read_variant(&lister, &fields, &scratch, &snapshot->call, &choice));
    TRY(read_variant(&lister, &fields, &scratch, &base->call, &base->terms.reference));
    for (size_t i = 0; i < base->call.contract->argument_count; i++) {
        number number;
        if (find_scalar(&number, base, i))
            TRY(add_untested(&lister, &number));
    }
    for (size_t i = 0; i < fields.count; i++)
        TRY(add_untested(&lister, &fields.items[i]));
    return KILN_OK;
}

const char *scalar_change_describe(arena *arena, const call_snapshot *base, scalar_change change)
{
    const symbol *operand = base->call.contract->operands.items[change.operand];
    const char *name = operand->name;
    return operand->kind != SYMBOL_SCALAR || type_is_number(variation_free_type(base, change.operand))
               ? arena_format(arena, "with `%s` at %.10g", name, value_of(change))
               : arena_format(arena, "with the field at byte %d of `%s` at %.10g", change.offset, name,
                              value_of(change));
}
