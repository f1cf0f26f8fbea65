#include "trial/variation.h"

#include "base/type.h"
#include <math.h>

static bool is_at_default(const call *call, const symbol *size)
{
    SCOPE_AT(scope, &call->scope, NULL, false);
    int64_t value, usual;
    return size->formula && scope_value(&value, &scope, size) == KILN_OK &&
           scope_evaluate(&usual, &scope, size->formula) == KILN_OK && value == usual;
}

call_variation variation_of(const call_snapshot *snapshot)
{
    if (snapshot->base)
        return snapshot->variation;
    const call *call = &snapshot->call;
    call_variation none = {0};
    for (size_t i = 0; i < call->sizes.count; i++) {
        call_size size = call->sizes.items[i];
        none.sizes[i] = !size.operand->is_list && is_at_default(call, size.operand) ? SIZE_FOLLOWS : size.value;
    }
    for (const snapshot_block *block = snapshot->blocks.items; block < snapshot->blocks.items + snapshot->blocks.count;
         block++)
        if (block->kind == BLOCK_BUFFER)
            none.remainders[block->operand] = (uint8_t)block->remainder;
    return none;
}

kiln_type variation_free_type(const call_snapshot *base, size_t operand)
{
    const symbol *scalar = base->call.contract->operands.items[operand];
    const kiln_arg *arg = arguments_at(base->given, operand);
    element element = base->terms.elements[operand];
    bool is_free = scalar->kind == SYMBOL_SCALAR && !scalar->is_size && !scalar->is_shorthand;
    bool is_number = element.size == kiln_type_size(element.type) && (!arg || type_is_number(arg->type));
    return is_free && is_number ? element.type : KILN_UNKNOWN;
}

toggle variation_toggle(const call_snapshot *base, size_t operand)
{
    const symbol *symbol = base->call.contract->operands.items[operand];
    const kiln_arg *arg = arguments_at(base->given, operand);
    if (symbol->kind != SYMBOL_BUFFER || !symbol->is_optional)
        return TOGGLE_NONE;
    return arg && argument_address(arg) ? TOGGLE_OMIT : TOGGLE_GIVE;
}

static toggle toggle_in(const call_snapshot *varied, size_t operand)
{
    return varied->variation.toggled >> operand & 1 ? variation_toggle(varied->base, operand) : TOGGLE_NONE;
}

double variation_other_real(double value)
{
    return value == 0 ? 0.375 : value == 1 ? 0.75 : value;
}

/* NaN unless the operand is a real scalar. One that was left out is taken to be 1. */
static double real_at(const call_snapshot *base, size_t operand)
{
    const kiln_arg *arg = arguments_at(base->given, operand);
    if (!type_is_floating(variation_free_type(base, operand)))
        return NAN;
    return arg ? kiln_number_get(arg->type, arg->value) : 1;
}

/* False where the scalar stays as it is. Equal scalars are set apart, since a variant may take one for another. */
static bool find_other_real(double *other, const call_snapshot *base, size_t operand)
{
    double value = real_at(base, operand);
    *other = variation_other_real(value);
    for (size_t earlier = 0; earlier < operand; earlier++)
        if (real_at(base, earlier) == value)
            *other *= 0.875;
    return !isnan(value) && *other != value;
}

bool variation_has_plain_real(const call_snapshot *base)
{
    for (size_t i = 0; i < base->call.contract->argument_count; i++)
        if (find_other_real(&(double){0}, base, i))
            return true;
    return false;
}

static kiln_status change_scalar(kiln_arg *changed, arena *arena, const call_snapshot *base,
                                 const scalar_change *change)
{
    size_t size = kiln_type_size(change->type);
    if (type_is_number(variation_free_type(base, change->operand))) {
        *changed = (kiln_arg){change->type, KILN_UNKNOWN, size, &change->bits};
        return KILN_OK;
    }
    char *fields;
    *changed = base->given.items[change->operand];
    NEED(changed->value = fields = arena_copy(arena, changed->value, changed->size));
    memcpy(fields + change->offset, &change->bits, size);
    return KILN_OK;
}

/* Buffers lose their shapes, and every size is given by itself. */
static kiln_status vary_arguments(call_snapshot *varied, arena *arena)
{
    const call_snapshot *base = varied->base;
    const contract *contract = base->call.contract;
    const call_variation *variation;
    kiln_arg *args;
    CUdeviceptr *addresses;
    double *reals;
    NEED(variation = arena_copy(arena, &varied->variation, sizeof *variation));
    NEED((args = NEW(arena, kiln_arg, contract->argument_count)) &&
         (addresses = NEW(arena, CUdeviceptr, contract->argument_count)) &&
         (reals = NEW(arena, double, contract->argument_count)));
    const int64_t *size = variation->sizes;
    for (size_t i = 0; i < contract->argument_count; i++) {
        const symbol *operand = contract->operands.items[i];
        const kiln_arg *arg = arguments_at(base->given, i);
        toggle toggle = toggle_in(varied, i);
        if (operand->is_list) {
            const int_list *own = &base->call.scope.lists[operand->list_index];
            if (base->call.scope.bindings[operand->index].is_given) {
                args[i] = KILN_INTEGERS(symbol_is_selector(operand) ? own->at : size, (size_t)own->count);
                size += own->count;
            }
        } else if (operand->is_size) {
            args[i] = (kiln_arg){KILN_I64, KILN_UNKNOWN, sizeof *size, *size == SIZE_FOLLOWS ? NULL : size};
            size++;
        } else if (variation->scalar.type != KILN_UNKNOWN && variation->scalar.operand == i &&
                   operand->kind == SYMBOL_SCALAR) {
            TRY(change_scalar(&args[i], arena, base, &variation->scalar));
        } else if ((variation->cleared | variation->raised) >> i & 1) {
            static const int32_t flags[] = {0, 1};
            args[i] = (kiln_arg){KILN_I32, KILN_UNKNOWN, sizeof *flags, &flags[variation->raised >> i & 1]};
        } else if (toggle != TOGGLE_NONE) {
            addresses[i] = toggle == TOGGLE_GIVE ? CONTRACT_MAX_ALIGNMENT + FULL_ALIGNMENT : 0;
            args[i] = (kiln_arg){KILN_POINTER, KILN_UNKNOWN, sizeof *addresses, &addresses[i]};
        } else if (arg && operand->kind == SYMBOL_BUFFER) {
            addresses[i] = argument_address(arg) ? CONTRACT_MAX_ALIGNMENT + variation->remainders[i] : 0;
            args[i] = (kiln_arg){KILN_POINTER, KILN_UNKNOWN, sizeof *addresses, &addresses[i]};
        } else if (variation->has_other_reals && find_other_real(&reals[i], base, i)) {
            args[i] = (kiln_arg){KILN_F64, KILN_UNKNOWN, sizeof *reals, &reals[i]};
        } else if (arg && !operand->is_shorthand) {
            args[i] = *arg;
        }
    }
    varied->given = (arguments){args, contract->argument_count};
    return KILN_OK;
}

static bool overlaps_itself(const layout *layout)
{
    int64_t count;
    return layout->span >= 0 && shape_bytes(&count, layout->shape, layout->rank, 1) && count > layout->span;
}

static kiln_status resize(snapshot_block *block, const call_snapshot *varied)
{
    block->has_expected = false;
    if (block->kind == BLOCK_REACHED)
        block->remainder = varied->variation.reached_shift;
    if (block->kind == BLOCK_BUFFER && toggle_in(varied, block->operand) == TOGGLE_OMIT) {
        *block = (snapshot_block){block->name, BLOCK_BUFFER, block->operand};
        return KILN_OK;
    }
    if (block->kind == BLOCK_BUFFER)
        block->remainder = argument_address(&varied->given.items[block->operand]) % CONTRACT_MAX_ALIGNMENT;
    const layout *layout = &varied->call.layouts[block->operand];
    if (!block->is_sized || layout->span < 0)
        return KILN_OK;
    int64_t size;
    if (!shape_bytes(&size, &layout->span, 1, block->element.size))
        return FAIL(KILN_ERROR_SHAPE_MISMATCH, "the size of `%s` overflows", block->name);
    if (overlaps_itself(layout) && !overlaps_itself(&varied->base->call.layouts[block->operand]))
        return FAIL(KILN_ERROR_SHAPE_MISMATCH, "a stride of `%s` is shorter than what it steps over", block->name);
    block->size = (size_t)size;
    block->is_dense = layout->pitch == 0;
    return KILN_OK;
}

static size_t count_most_elements(const call *call)
{
    int64_t most = 1;
    for (size_t i = 0; i < call->contract->argument_count; i++)
        if (call->contract->operands.items[i]->kind == SYMBOL_BUFFER)
            most = MAX(most, call->layouts[i].span);
    return (size_t)most;
}

/* The base's blocks keep their places, and each buffer that only the variation has comes after them. One whose extent
 * is unknown is taken to be as long as the longest. */
static kiln_status vary_blocks(call_snapshot *varied, arena *arena)
{
    const call_snapshot *base = varied->base;
    for (size_t i = 0; i < base->blocks.count; i++)
        NEED(PUSH(arena, &varied->blocks, base->blocks.items[i]));
    for (size_t i = 0; i < base->call.contract->argument_count; i++) {
        const symbol *operand = base->call.contract->operands.items[i];
        if (toggle_in(varied, i) != TOGGLE_GIVE)
            continue;
        if (base->terms.elements[i].size == 0)
            return FAIL(KILN_ERROR_SHAPE_MISMATCH, "the elements of `%s` are not known", operand->name);
        snapshot_block added = {operand->name,
                                BLOCK_BUFFER,
                                i,
                                .size = count_most_elements(&varied->call) * base->terms.elements[i].size,
                                .element = base->terms.elements[i],
                                .is_read = operand->role != KILN_ROLE_OUT,
                                .is_written = operand->role != KILN_ROLE_IN,
                                .is_sized = true};
        NEED(PUSH(arena, &varied->blocks, added));
    }
    for (size_t i = 0; i < varied->blocks.count; i++)
        TRY(resize(&varied->blocks.items[i], varied));
    return KILN_OK;
}

variant_choice variation_choose(const call *call, configuration config)
{
    variant_choice generic = {config, true};
    return choice_is_allowed(call, &generic) ? generic : (variant_choice){config};
}

static kiln_status choose_reference(snapshot_terms *terms, const call *call, const call_snapshot *base)
{
    const contract *contract = call->contract;
    configuration config, of_base;
    TRY(space_default(&config, &call->scope));
    TRY(space_default(&of_base, &base->call.scope));
    /* Where the default is too large for the device, what serves in its place there does here too. */
    if (config_equal(&config, &of_base) && choice_is_allowed(call, &base->terms.baseline))
        config = base->terms.baseline.config;
    terms->reference = terms->baseline = variation_choose(call, config);
    if (contract->reference) {
        TRY(section_default(&config, &call->scope, (size_t)(contract->reference - contract->sections.items)));
        terms->reference = variation_choose(call, config);
    }
    return KILN_OK;
}

kiln_status variation_create(call_snapshot *varied, arena *arena, const call_snapshot *base,
                             const call_variation *variation)
{
    *varied = (call_snapshot){.targets = base->targets, .terms = base->terms, .base = base, .variation = *variation};
    TRY(vary_arguments(varied, arena));
    TRY(call_rebind(&varied->call, arena, &base->call, varied->given));
    if (varied->call.is_empty)
        return FAIL(KILN_ERROR_SHAPE_MISMATCH, "the outputs of %s are empty", base->call.contract->name);
    TRY(vary_blocks(varied, arena));
    return choose_reference(&varied->terms, &varied->call, base);
}
