#include "dispatch/plan_cache.h"

#include "base/random.h"
#include "base/type.h"
#include "runtime/view.h"
#include <sched.h>
#include <xxhash.h>

enum { SHARDS = 256, MOST_ROUTES = 1024, BUCKETS = 2 * MOST_ROUTES };

/* An entry of a shard's hash table. It is allocated in `arena`, as its route is. */
typedef struct kept_route {
    arena arena;
    const route *route;
    struct kept_route *next; /* in its bucket */
} kept_route;

typedef struct kept_routes {
    kept_route *buckets[BUCKETS], *all[MOST_ROUTES];
    size_t count;
    uint64_t seed;
} kept_routes;

typedef struct plan_cache {
    atomic_uint_fast64_t generation;
    const kiln_context *context;
    shard *shards;
} plan_cache;

ASIDE static void empty(shard *shard)
{
    for (size_t i = 0; shard->kept && i < shard->kept->count; i++)
        arena_free(&shard->kept->all[i]->arena);
    arena_free(&shard->arena);
    shard->kept = NULL;
    shard->latest = NULL;
    shard->rooms = NULL;
}

static void release(void *resource)
{
    for (size_t i = 0; i < SHARDS; i++)
        empty(&((plan_cache *)resource)->shards[i]);
}

kiln_status plan_cache_create(plan_cache **plans, arena *arena, const kiln_context *context)
{
    char *room;
    NEED((*plans = NEW(arena, struct plan_cache, 1)) && (room = arena_alloc(arena, SHARDS + 1, sizeof(shard))));
    (*plans)->context = context;
    (*plans)->shards = (shard *)(room + -(uintptr_t)room % _Alignof(shard));
    NEED(arena_defer(arena, release, *plans));
    return KILN_OK;
}

void plan_cache_forget(plan_cache *plans)
{
    plans->generation++;
}

HOT shard *plan_cache_borrow(plan_cache *plans)
{
    static _Thread_local unsigned favourite;
    unsigned index = favourite;
    while (atomic_exchange_explicit(&plans->shards[index].is_taken, true, memory_order_acquire))
        if ((favourite = index = (index + 1) % SHARDS) == 0)
            sched_yield();
    shard *shard = &plans->shards[index];
    uint64_t generation = plans->generation + plans->context->records_generation;
    if (shard->generation != generation) {
        empty(shard);
        shard->generation = generation;
    }
    return shard;
}

static uint64_t *add_array(uint64_t *word, const kiln_array *array)
{
    *word++ = (uint64_t)(uint32_t)array->rank << 32 | (uint64_t)(uint16_t)array->place << 8 | (uint8_t)array->type;
    *word++ = array->element_size;
    for (int axis = 0; axis < MIN(array->rank, KILN_MAX_RANK); axis++)
        *word++ = (uint64_t)array->shape[axis];
    return word;
}

ASIDE static uint64_t *add_strides(uint64_t *word, const kiln_view *view)
{
    *word++ = view->is_read_only;
    for (int axis = 0; axis < MIN(view->array.rank, KILN_MAX_RANK); axis++)
        *word++ = (uint64_t)view->strides[axis];
    return word;
}

static uint64_t number_bits(const kiln_arg *arg)
{
    uint64_t wide = 0;
    uint32_t narrow;
    if (arg->type == KILN_I32 || arg->type == KILN_U32) {
        memcpy(&narrow, arg->value, sizeof narrow);
        return narrow;
    }
    if (arg->type == KILN_I64 || arg->type == KILN_U64)
        memcpy(&wide, arg->value, sizeof wide);
    else if (type_is_number(arg->type))
        memcpy(&wide, arg->value, kiln_type_size(arg->type));
    return wide;
}

HOT bytes plan_cache_key(uint64_t words[static PLAN_KEY_WORDS], const contract *contract, arguments given)
{
    uint64_t *word = words;
    for (size_t i = 0; i < given.count; i++) {
        const kiln_arg *arg = &given.items[i];
        const symbol *operand = contract->operands.items[i];
        if (!arg->value)
            continue;
        uint64_t head = (uint64_t)arg->size << 40 | i << 32 | (uint64_t)(uint8_t)arg->element << 8 | (uint8_t)arg->type;
        if (operand->kind == SYMBOL_BUFFER && argument_address(arg))
            head |= argument_alignment(arg) << 16;
        *word++ = head;
        if (arg->type == KILN_SHAPED) {
            word = add_array(word, arg->value);
            if (argument_view(arg))
                word = add_strides(word, arg->value);
        } else if (operand->is_list && arg->type == KILN_STRUCT) {
            size_t count = MIN(arg->size / sizeof *word, LIST_MAX_ITEMS);
            word = mempcpy(word, arg->value, count * sizeof *word);
        } else if (operand->is_size || operand->is_shorthand) {
            *word++ = number_bits(arg);
        }
    }
    return (bytes){(const char *)words, (size_t)(word - words) * sizeof *words};
}

static kept_route **bucket_of(kept_routes *kept, bytes key)
{
    return &kept->buckets[XXH3_64bits(key.data, key.size) % BUCKETS];
}

/* The link that points to the key's route, or else the one that ends its bucket. */
static kept_route **link_to(kept_routes *kept, bytes key)
{
    kept_route **link = bucket_of(kept, key);
    while (*link && !bytes_equal((*link)->route->key, key))
        link = &(*link)->next;
    return link;
}

HOT const route *shard_find(shard *shard, bytes key)
{
    if (shard->latest && bytes_equal(shard->latest->key, key))
        return shard->latest;
    const kept_route *found = shard->kept ? *link_to(shard->kept, key) : NULL;
    return shard->latest = found ? found->route : NULL;
}

/* The route to drop is chosen at random. Dropping the least recent would miss on every call of a program that takes
 * a few more shapes in turn than a shard holds. */
static kept_route **make_room(kept_routes *kept)
{
    if (kept->count < MOST_ROUTES)
        return &kept->all[kept->count++];
    kept_route **place = &kept->all[random_below(&kept->seed, MOST_ROUTES)];
    *link_to(kept, (*place)->route->key) = (*place)->next;
    arena_free(&(*place)->arena);
    return place;
}

kiln_status shard_keep(shard *shard, bytes key, route *route, arena *own)
{
    kept_route *entry;
    route->key.size = key.size;
    NEED((route->key.data = arena_copy(own, key.data, key.size)) && (entry = NEW(own, kept_route, 1)));
    NEED(shard->rooms || (shard->rooms = NEW(&shard->arena, known_rooms, 1)));
    NEED(shard->kept || (shard->kept = NEW(&shard->arena, kept_routes, 1)));
    *make_room(shard->kept) = entry;
    kept_route **bucket = bucket_of(shard->kept, key);
    *entry = (kept_route){arena_move(own), route, *bucket};
    *bucket = entry;
    shard->latest = route;
    return KILN_OK;
}
