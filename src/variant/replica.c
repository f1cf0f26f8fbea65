/* A stream that keeps calling comes to own a replica, and then pays nothing to show when it has finished with it. Other
 * streams, and graphs, have one on a lease.
 *
 * The driver waits for the whole device before it loads code. So a stream keeps its replica while it is idle, and can
 * wait for a load only in its first call; and the first few replicas are loaded with the variant. */
#include "variant/replica.h"

#include "base/lock.h"
#include "runtime/graph_lock.h"
#include "variant/constant.h"

enum {
    MOST_OWNED = 8, /* a stream's end cannot be seen, so these are never taken back */
    CALLS_TO_OWN = 64,
    MOST_LEASED = 32, /* to streams; any more take turns */
    SPARES = 3,       /* about 30 us and 4 KiB each for a small kernel, on an H100 */
    LARGEST_SPARED_CONSTANTS = 1 << 20,
};

typedef struct replica_slot {
    replica replica;
    struct replicas *all;
    uint64_t owner; /* a stream's id, or 0; fixed once it is among `owned` */
    atomic_bool is_taken;
    uint64_t last_turn;
    unsigned calls; /* in a row, by one stream */
    lease lease;
    arena locked; /* holds the graph's lock while a call is captured */
} replica_slot;

typedef struct replicas {
    const variant *variant;
    kiln_context *context;
    size_t pass_count;
    replica_slot *owned[MOST_OWNED];
    atomic_size_t owned_count;

    pthread_mutex_t mutex; /* guards the rest, and the slots that have no owner */
    arena arena;
    LIST(replica_slot *) slots;
    uint64_t turns;
} replicas;

static kiln_status add_slot(replica_slot **made, replicas *all, kiln_kernel *const *kernels)
{
    template_source *tpl_source = all->variant->tpl_source;
    replica_slot *slot;
    NEED(*made = slot = NEW(&all->arena, struct replica_slot, 1));
    *slot = (struct replica_slot){.all = all};
    memcpy(slot->replica.kernels, kernels, sizeof slot->replica.kernels);
    NEED(slot->replica.constants = NEW(&all->arena, replica_constant, tpl_source->contract.operands.count));
    TRY(constants_locate(&slot->replica, tpl_source));
    NEED(PUSH(&all->arena, &all->slots, slot));
    return KILN_OK;
}

static void destroy_module(void *module)
{
    kiln_module_destroy(module);
}

static kiln_status load_slot(replica_slot **made, replicas *all)
{
    kiln_module *module;
    kiln_kernel *kernels[CONTRACT_MAX_PASSES] = {0};
    TRY(module_load_again(&module, all->variant->module));
    NEED(arena_defer(&all->arena, destroy_module, module));
    for (size_t i = 0; i < all->pass_count; i++)
        TRY(kiln_module_get_kernel(&kernels[i], module, all->variant->kernels[i]->compiled->info.symbol));
    return add_slot(made, all, kernels);
}

static void release_replicas(void *resource)
{
    replicas *all = resource;
    ENTER_TO_RELEASE(all->context);
    BESIDE_CAPTURE(all->context);
    for (size_t i = 0; i < all->slots.count; i++)
        lease_destroy(&all->slots.items[i]->lease, all->context);
    arena_free(&all->arena);
}

kiln_status replicas_create(variant *variant, arena *arena, size_t pass_count)
{
    template_source *tpl_source = variant->tpl_source;
    kiln_context *context = tpl_source->context;
    if (tpl_source->contract.operands.count == tpl_source->contract.argument_count || !context->cuda)
        return KILN_OK;
    ENTER(context);
    replicas *all;
    NEED(variant->replicas = all = NEW(arena, replicas, 1));
    *all = (replicas){variant, context, pass_count, .mutex = PTHREAD_MUTEX_INITIALIZER};
    NEED(arena_defer(arena, release_replicas, all));
    return add_slot(&(replica_slot *){NULL}, all, variant->kernels);
}

/* The driver would compile PTX for each, and a table of functions is no longer one variable once there are two. */
static bool is_cheap_to_load_again(const replicas *all)
{
    const artifact *artifact = all->variant->module->code->artifact;
    size_t room = 0;
    for (size_t i = 0; i < all->variant->tpl_source->contract.operands.count; i++)
        room += all->slots.items[0]->replica.constants[i].room;
    for (size_t i = 0; i < artifact->variables.count; i++)
        if (artifact->variables.items[i].points_into_module)
            return false;
    return artifact->cubin.size > 0 && room <= LARGEST_SPARED_CONSTANTS;
}

kiln_status replicas_load_spares(const variant *variant)
{
    replicas *all = variant->replicas;
    if (!all)
        return KILN_OK;
    ENTER(all->context);
    LOCK(&all->mutex);
    while (all->slots.count <= SPARES && is_cheap_to_load_again(all))
        TRY(load_slot(&(replica_slot *){NULL}, all));
    return KILN_OK;
}

static replica_slot *find_owned(const replicas *all, uint64_t stream)
{
    for (size_t i = 0; i < all->owned_count; i++)
        if (all->owned[i]->owner == stream)
            return all->owned[i];
    return NULL;
}

/* The stream's last one, or one that nobody has; or among too many, the one used longest ago; else NULL. */
static replica_slot *find_to_lease(const replicas *all, const stream_identity *stream)
{
    replica_slot *vacant = NULL, *oldest = NULL;
    size_t leased = 0;
    for (size_t i = 0; i < all->slots.count; i++) {
        replica_slot *slot = all->slots.items[i];
        const lease *lease = &slot->lease;
        if (slot->owner || slot->is_taken)
            continue;
        if (lease_is_on(lease, stream))
            return slot;
        if (lease->stream && !lease->capture) {
            leased++;
            oldest = !oldest || slot->last_turn < oldest->last_turn ? slot : oldest;
        } else if (!vacant && lease_is_over(lease, all->context)) {
            vacant = slot;
        }
    }
    return vacant || leased < MOST_LEASED || stream->capture ? vacant : oldest;
}

static void forget_values(replica_slot *slot)
{
    slot->replica.version = 0;
    for (size_t i = 0; i < slot->all->variant->tpl_source->contract.operands.count; i++)
        slot->replica.constants[i].version = 0;
}

ASIDE static kiln_status lease_slot(replica_slot **leased, replicas *all, const stream_identity *stream)
{
    BESIDE_CAPTURE(all->context);
    LOCK(&all->mutex);
    replica_slot *slot = find_to_lease(all, stream);
    if (!slot)
        TRY(load_slot(&slot, all));
    bool is_again = lease_is_on(&slot->lease, stream);
    /* A graph may run at any time or never, so it writes what it needs and nothing relies on what it wrote. */
    if (!is_again && (stream->capture || slot->lease.capture))
        forget_values(slot);
    TRY(lease_begin(&slot->lease, all->context, stream));
    slot->calls = is_again ? slot->calls + 1 : 1;
    slot->last_turn = ++all->turns;
    slot->is_taken = true;
    bool has_earned = all->owned_count == 0 || (all->owned_count < MOST_OWNED && slot->calls >= CALLS_TO_OWN);
    if (has_earned && !stream->capture && !find_owned(all, stream->id)) {
        slot->owner = stream->id;
        all->owned[all->owned_count] = slot;
        all->owned_count++;
    }
    *leased = slot;
    return KILN_OK;
}

HOT kiln_status replica_take(replica **taken, const variant *variant, CUstream stream)
{
    replicas *all = variant->replicas;
    stream_identity identity;
    TRY(stream_identify(&identity, all->context, stream));
    replica_slot *slot = identity.capture ? NULL : find_owned(all, identity.id);
    /* Another thread may be calling on the same stream. */
    if (!slot || atomic_exchange_explicit(&slot->is_taken, true, memory_order_acquire))
        TRY(lease_slot(&slot, all, &identity));
    slot->replica.stream = identity;
    *taken = &slot->replica;
    return identity.capture ? graph_lock_hold(&slot->locked, all->context, &identity) : KILN_OK;
}

ASIDE static void end_lease(replica_slot *slot)
{
    BESIDE_CAPTURE(slot->all->context);
    lease_end(&slot->lease, slot->all->context, slot->replica.stream.handle);
    arena_free(&slot->locked);
}

HOT void replica_return(replica **taken)
{
    replica_slot *slot = (replica_slot *)*taken;
    if (!slot)
        return;
    if (!slot->owner)
        end_lease(slot);
    atomic_store_explicit(&slot->is_taken, false, memory_order_release);
}
