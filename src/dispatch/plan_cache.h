/* The plans of a template's recent calls.
 *
 * A call borrows a shard, and has it to itself: nothing in one is shared, so finding a plan takes no lock, and dropping
 * plans needs no count of their users. Threads settle on shards of their own. */
#pragma once

#include "dispatch/template.h"

enum { PLAN_KEY_WORDS = CONTRACT_MAX_OPERANDS * (2 * KILN_MAX_RANK + 4) };

typedef struct shard {
    _Alignas(128) atomic_bool is_taken;
    uint64_t generation;
    const route *latest;
    arena arena; /* holds the next two */
    struct kept_routes *kept;
    known_rooms *rooms;
} shard;

kiln_status plan_cache_create(struct plan_cache **plans, arena *arena, const kiln_context *context);

/* Has each shard emptied before its next use. A new record in the context does the same. */
void plan_cache_forget(struct plan_cache *plans);

/* Waits only if hundreds of calls are under way. */
shard *plan_cache_borrow(struct plan_cache *plans);

static inline void plan_cache_return(shard **borrowed)
{
    atomic_store_explicit(&(*borrowed)->is_taken, false, memory_order_release);
}

/* All of the arguments that a plan depends on, written in `words`. */
bytes plan_cache_key(uint64_t words[static PLAN_KEY_WORDS], const contract *contract, arguments given);

/* NULL where there is none. */
const route *shard_find(shard *shard, bytes key);

/* The shard takes the route, and the arena that holds it. A full shard drops another for it. */
kiln_status shard_keep(shard *shard, bytes key, route *route, arena *own);
