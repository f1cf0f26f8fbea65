#include "variant/constant.h"

#include "base/hint.h"
#include "base/lock.h"
#include "runtime/memory.h"
#include <stdlib.h>

typedef struct constant {
    bytes value;      /* from malloc, or with no data where never set */
    uint64_t version; /* that of them all, when it was set */
    CUdeviceptr home; /* among the shared variables, or 0 */
    uint64_t home_version;
} constant;

typedef struct constants {
    atomic_uint_fast64_t version; /* never 0 */
    pthread_mutex_t mutex;
    constant items[CONTRACT_MAX_OPERANDS]; /* by operand */
} constants;

static void release(void *resource)
{
    constants *all = resource;
    for (size_t i = 0; i < COUNT(all->items); i++)
        free((void *)all->items[i].value.data);
}

kiln_status constants_create(template_source *tpl_source, arena *arena)
{
    NEED(tpl_source->constants = NEW(arena, constants, 1));
    tpl_source->constants->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    tpl_source->constants->version = 1;
    NEED(arena_defer(arena, release, tpl_source->constants));
    return KILN_OK;
}

static kiln_status set_value(template_source *tpl_source, size_t operand, bytes value)
{
    LOCK(&tpl_source->constants->mutex);
    constant *kept = &tpl_source->constants->items[operand];
    if (bytes_equal(kept->value, value) && !kept->home)
        return KILN_OK;
    char *copy;
    NEED(copy = realloc((void *)kept->value.data, value.size));
    kept->value = (bytes){memcpy(copy, value.data, value.size), value.size};
    kept->version = ++tpl_source->constants->version;
    return KILN_OK;
}

kiln_status template_source_set_constant(template_source *tpl_source, const char *name, const void *from, size_t size)
{
    const contract *contract = &tpl_source->contract;
    hint hint = {0};
    for (size_t i = contract->argument_count; i < contract->operands.count; i++) {
        hint_offer(&hint, bytes_of(name), contract->operands.items[i]->name);
        if (!string_is(name, contract->operands.items[i]->name))
            continue;
        if (size == 0)
            return FAIL(KILN_ERROR_SHAPE_MISMATCH, "the constant `%s` was given 0 bytes", name);
        return set_value(tpl_source, i, (bytes){from, size});
    }
    return FAIL(KILN_ERROR_UNKNOWN_VARIABLE, "the contract of %s has no constant `%s`%s", contract->name, name,
                *hint.text ? hint.text : ". Name it in a `constant` line");
}

kiln_status template_source_get_constant(bytes *value, arena *arena, template_source *tpl_source, size_t operand)
{
    LOCK(&tpl_source->constants->mutex);
    *value = tpl_source->constants->items[operand].value;
    if (value->data)
        NEED(value->data = arena_copy(arena, value->data, value->size));
    return KILN_OK;
}

void constants_put(builder *out, template_source *tpl_source)
{
    LOCK(&tpl_source->constants->mutex);
    for (size_t i = tpl_source->contract.argument_count; i < tpl_source->contract.operands.count; i++)
        put_bytes(out, tpl_source->constants->items[i].value);
}

kiln_status constants_get(template_source *tpl_source, reader *in)
{
    for (size_t i = tpl_source->contract.argument_count; i < tpl_source->contract.operands.count; i++)
        TRY(set_value(tpl_source, i, get_bytes(in)));
    return KILN_OK;
}

static kiln_status find_home(template_source *tpl_source, const symbol *symbol)
{
    constants *all = tpl_source->constants;
    LOCK(&all->mutex);
    if (all->items[symbol->position].home || !variable_set_has(tpl_source->variables, symbol->name))
        return KILN_OK;
    all->version++;
    return variable_set_expose(&all->items[symbol->position].home, NULL, tpl_source->variables, symbol->name);
}

kiln_status constants_locate(replica *replica, template_source *tpl_source)
{
    const contract *contract = &tpl_source->contract;
    for (size_t i = contract->argument_count; i < contract->operands.count; i++) {
        replica_constant *held = &replica->constants[i];
        if (!kernel_locate_variable(&held->address, &held->room, replica->kernels[0],
                                    contract->operands.items[i]->name))
            held->address = 0;
        TRY(find_home(tpl_source, contract->operands.items[i]));
    }
    return KILN_OK;
}

static kiln_status flush(template_source *tpl_source, CUstream stream, const symbol *symbol)
{
    constant *kept = &tpl_source->constants->items[symbol->position];
    if (kept->home_version == kept->version)
        return KILN_OK;
    /* Nothing has run before the first value, and a graph that held it would start again at each launch. */
    if (kept->home_version == 0) {
        size_t room;
        TRY(variable_set_expose(&(CUdeviceptr){0}, &room, tpl_source->variables, symbol->name));
        if (kept->value.size <= room) {
            TRY(memory_write_aside(tpl_source->context, kept->home, kept->value));
            kept->home_version = kept->version;
            return KILN_OK;
        }
    }
    TRY(variable_set_write(tpl_source->variables, stream, symbol->name, kept->value.data, kept->value.size));
    kept->home_version = kept->version;
    return KILN_OK;
}

kiln_status constant_flush(template_source *tpl_source, CUstream stream, const symbol *constant)
{
    TRY(find_home(tpl_source, constant));
    LOCK(&tpl_source->constants->mutex);
    return flush(tpl_source, stream, constant);
}

static kiln_status check_value(const plan *plan, const symbol *constant, bytes value, const replica_constant *held)
{
    const char *owner = plan->call->contract->name;
    const plan_operand *planned = &plan->operands[constant->position];
    if (!value.data)
        return FAIL(KILN_ERROR_ARGUMENT_COUNT,
                    "%s needs a value for the constant `%s`. Set it with kiln_template_set_constant, or in Python or "
                    "on the command line as %s=DATA",
                    owner, constant->name, constant->name);
    if (planned->is_sized && value.size != planned->size)
        return FAIL(KILN_ERROR_SHAPE_MISMATCH, "the constant %s%s of %s has %zu bytes, and was given %zu",
                    constant->name, constant->shape->text, owner, planned->size, value.size);
    if (held->address && value.size > held->room)
        return FAIL_AT(KILN_ERROR_BUFFER_TOO_SMALL, constant->where,
                       "the source declares `%s` with %zu bytes, and it was given %zu. Declare it larger",
                       constant->name, held->room, value.size);
    return KILN_OK;
}

/* Another copy of the graph may run a call between any two, so each writes the value. The graph stores it only once. */
static kiln_status deliver_in_graph(replica_constant *held, kiln_context *context, const stream_identity *stream,
                                    const constant *kept)
{
    if (held->version != kept->version)
        TRY(memory_give_to_graph(&held->in_graph, context, stream, kept->value));
    held->version = kept->version;
    DRIVER(context, cuMemcpyAsync, held->address, held->in_graph, kept->value.size, stream->handle);
    return KILN_OK;
}

/* Sets `*is_behind` where the replica will need another copy for its next call. */
static kiln_status deliver_one(bool *is_behind, replica *replica, const plan *plan, const symbol *symbol)
{
    template_source *tpl_source = plan->call->tpl_source;
    const constant *kept = &tpl_source->constants->items[symbol->position];
    replica_constant *held = &replica->constants[symbol->position];
    CUstream stream = replica->stream.handle;
    TRY(check_value(plan, symbol, kept->value, held));
    held->size = kept->value.size;
    if (kept->home) {
        TRY(flush(tpl_source, stream, symbol));
        /* Code that only reads it may have been loaded before the code that writes it. */
        if (held->address && held->address != kept->home) {
            *is_behind = true;
            return variable_set_read(tpl_source->variables, stream, symbol->name, (void *)held->address, held->room);
        }
    } else if (held->address && replica->stream.capture) {
        *is_behind = true;
        return deliver_in_graph(held, tpl_source->context, &replica->stream, kept);
    } else if (held->address && held->version != kept->version) {
        TRY(memory_write(tpl_source->context, stream, false, held->address, kept->value));
        held->version = kept->version;
    }
    return KILN_OK;
}

/* A constant's shape may follow the call's sizes. */
static bool has_planned_sizes(const replica *replica, const plan *plan)
{
    const contract *contract = plan->call->contract;
    for (size_t i = contract->argument_count; i < contract->operands.count; i++)
        if (plan->operands[i].is_sized && plan->operands[i].size != replica->constants[i].size)
            return false;
    return true;
}

ASIDE static kiln_status deliver_all(replica *replica, const plan *plan)
{
    const contract *contract = plan->call->contract;
    constants *all = plan->call->tpl_source->constants;
    LOCK(&all->mutex);
    bool is_behind = false;
    replica->version = 0;
    for (size_t i = contract->argument_count; i < contract->operands.count; i++)
        TRY(deliver_one(&is_behind, replica, plan, contract->operands.items[i]));
    replica->version = is_behind ? 0 : all->version;
    return KILN_OK;
}

HOT kiln_status constants_deliver(replica *replica, const plan *plan)
{
    bool is_current =
        replica->version == plan->call->tpl_source->constants->version && has_planned_sizes(replica, plan);
    return is_current ? KILN_OK : deliver_all(replica, plan);
}
