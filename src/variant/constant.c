#include "variant/constant.h"

#include "base/lock.h"
#include "contract/lexer.h"
#include <stdlib.h>

typedef struct constants {
    pthread_mutex_t mutex;
    bytes values[CONTRACT_MAX_OPERANDS]; /* by operand; from malloc, or with no data where never set */
} constants;

static void release(void *resource)
{
    constants *all = resource;
    for (size_t i = 0; i < COUNT(all->values); i++)
        free((void *)all->values[i].data);
}

kiln_status constants_create(family *family, arena *arena)
{
    NEED(family->constants = NEW(arena, constants, 1));
    family->constants->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    family->constants_version = family->contract.operands.count > family->contract.argument_count;
    NEED(arena_defer(arena, release, family->constants));
    return KILN_OK;
}

static kiln_status set_value(family *family, size_t operand, bytes value)
{
    LOCK(&family->constants->mutex);
    bytes *kept = &family->constants->values[operand];
    if (bytes_equal(*kept, value))
        return KILN_OK;
    char *copy;
    NEED(copy = realloc((void *)kept->data, value.size));
    *kept = (bytes){memcpy(copy, value.data, value.size), value.size};
    family->constants_version++;
    return KILN_OK;
}

kiln_status family_set_constant(family *family, const char *name, const void *from, size_t size)
{
    const contract *contract = &family->contract;
    hint hint = {0};
    for (size_t i = contract->argument_count; i < contract->operands.count; i++) {
        hint_offer(&hint, bytes_of(name), contract->operands.items[i]->name);
        if (!string_is(name, contract->operands.items[i]->name))
            continue;
        if (size == 0)
            return FAIL(KILN_ERROR_SHAPE_MISMATCH, "the constant `%s` was given 0 bytes", name);
        return set_value(family, i, (bytes){from, size});
    }
    return FAIL(KILN_ERROR_UNKNOWN_VARIABLE, "the contract of %s has no constant `%s`%s", contract->name, name,
                *hint.text ? hint.text : ". Name it in a `constant` line");
}

kiln_status family_get_constant(bytes *value, arena *arena, family *family, size_t operand)
{
    LOCK(&family->constants->mutex);
    *value = family->constants->values[operand];
    if (value->data)
        NEED(value->data = arena_copy(arena, value->data, value->size));
    return KILN_OK;
}

void constants_put(builder *out, family *family)
{
    LOCK(&family->constants->mutex);
    for (size_t i = family->contract.argument_count; i < family->contract.operands.count; i++)
        put_bytes(out, family->constants->values[i]);
}

kiln_status constants_get(family *family, reader *in)
{
    for (size_t i = family->contract.argument_count; i < family->contract.operands.count; i++)
        TRY(set_value(family, i, get_bytes(in)));
    return KILN_OK;
}

static kiln_status deliver_one(const plan *plan, CUstream stream, const symbol *constant, bytes value)
{
    family *family = plan->variant->family;
    const plan_operand *planned = &plan->operands[constant->position];
    if (!value.data)
        return FAIL(KILN_ERROR_ARGUMENT_COUNT,
                    "%s needs a value for the constant `%s`. Set it with kiln_template_set_constant, or on the "
                    "command line as %s=DATA",
                    family->contract.name, constant->name, constant->name);
    if (planned->is_sized && value.size != planned->size)
        return FAIL(KILN_ERROR_SHAPE_MISMATCH, "the constant %s%s of %s has %zu bytes, and was given %zu",
                    constant->name, constant->shape->text, family->contract.name, planned->size, value.size);
    CUdeviceptr address;
    size_t size;
    kiln_status status = kernel_find_variable(&address, &size, plan->variant->kernels[0], constant->name);
    if (status == KILN_ERROR_UNKNOWN_VARIABLE)
        return KILN_OK; /* it is under another section's #ifdef */
    TRY(status);
    if (value.size > size)
        return FAIL_AT(KILN_ERROR_BUFFER_TOO_SMALL, constant->where,
                       "the source declares `%s` with %zu bytes, and it was given %zu. Declare it larger",
                       constant->name, size, value.size);
    DRIVER(family->context, cuMemcpyAsync, address, (CUdeviceptr)value.data, value.size, stream);
    return KILN_OK;
}

static kiln_status deliver_all(const plan *plan, CUstream stream)
{
    family *family = plan->variant->family;
    const contract *contract = &family->contract;
    LOCK(&family->constants->mutex);
    if (plan->variant->constants_version == family->constants_version)
        return KILN_OK;
    for (size_t i = contract->argument_count; i < contract->operands.count; i++)
        TRY(deliver_one(plan, stream, contract->operands.items[i], family->constants->values[i]));
    /* The next launch may be on another stream. */
    TRY(kiln_stream_wait(family->context, stream));
    plan->variant->constants_version = family->constants_version;
    return KILN_OK;
}

kiln_status constants_deliver(const plan *plan, CUstream stream)
{
    kiln_context *context = plan->variant->family->context;
    bool is_capturing = context_is_capturing(context, stream);
    BESIDE_CAPTURE(context);
    if (!is_capturing)
        return deliver_all(plan, stream);
    /* A graph would keep the address of the host's value, which does not last. */
    CUstream aside;
    DRIVER(context, cuStreamCreate, &aside, CU_STREAM_NON_BLOCKING);
    kiln_status status = deliver_all(plan, aside);
    context->driver.cuStreamDestroy(aside);
    return status;
}
