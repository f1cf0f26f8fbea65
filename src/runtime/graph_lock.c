#include "runtime/graph_lock.h"

#include "base/embedded.h"
#include "base/lock.h"
#include "runtime/image.h"
#include "runtime/memory.h"

/* A waiter faults after ten minutes behind one call, rather than hang. */
static const uint64_t PATIENCE_NANOSECONDS = 600 * UINT64_C(1000000000);

typedef struct graph_lock {
    struct graph_locks *all;
    CUdeviceptr address; /* of the kernels' ticket_lock, which the graph keeps */
    CUstream stream;
    lease lease;

    /* Held while a call is captured, so that another thread's on the same stream comes wholly before or after. */
    pthread_mutex_t mutex;
    unsigned depth;
} graph_lock;

typedef struct graph_locks {
    kiln_context *context;
    CUfunction lock, unlock;
    pthread_mutex_t mutex; /* guards the rest, and whom each lock is leased to */
    arena arena;
    LIST(graph_lock *) locks;
} graph_locks;

static kiln_status load_kernels(graph_locks *all, arena *arena)
{
    kiln_context *context = all->context;
    bool can_sleep = context->device.compute_capability >= 70;
    char *ptx;
    NEED(ptx = arena_format(arena, ".version 7.0\n.target sm_%d\n.address_size 64\n%s", can_sleep ? 70 : 50,
                            embedded_find("kernel_sources/runtime/graph_lock.ptx")->text.data));
    for (char *sleep; !can_sleep && (sleep = strstr(ptx, "nanosleep.u32"));)
        memset(sleep, ' ', strcspn(sleep, ";") + 1);
    CUmodule module;
    TRY(image_load(&module, arena, context, &(artifact){.ptx = bytes_of(ptx)}, (relocations){0}, "graph_lock.ptx"));
    DRIVER(context, cuModuleGetFunction, &all->lock, module, "kiln_graph_lock");
    DRIVER(context, cuModuleGetFunction, &all->unlock, module, "kiln_graph_unlock");
    return KILN_OK;
}

static void destroy_locks(void *resource)
{
    graph_locks *all = resource;
    ENTER_TO_RELEASE(all->context);
    BESIDE_CAPTURE(all->context);
    for (size_t i = 0; i < all->locks.count; i++)
        lease_destroy(&all->locks.items[i]->lease, all->context);
    arena_free(&all->arena);
}

static kiln_status create_locks(void **state, arena *arena, kiln_context *context)
{
    graph_locks *all;
    NEED(*state = all = NEW(arena, graph_locks, 1));
    *all = (graph_locks){context, .mutex = PTHREAD_MUTEX_INITIALIZER};
    NEED(arena_defer(arena, destroy_locks, all));
    return load_kernels(all, arena);
}

/* The stream's lock in this capture. The first call leases one to it. */
static kiln_status find_lock(graph_lock **found, graph_locks *all, const stream_identity *stream)
{
    LOCK(&all->mutex);
    graph_lock *vacant = NULL;
    for (size_t i = 0; i < all->locks.count; i++) {
        *found = all->locks.items[i];
        if (lease_is_on(&(*found)->lease, stream))
            return KILN_OK;
        if (!vacant && lease_is_over(&(*found)->lease, all->context))
            vacant = *found;
    }
    if (!vacant) {
        NEED(vacant = NEW(&all->arena, graph_lock, 1));
        *vacant = (graph_lock){all, .mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};
        NEED(PUSH(&all->arena, &all->locks, vacant));
    }
    static const uint32_t unheld[2] = {0};
    TRY(memory_give_to_graph(&vacant->address, all->context, stream, (bytes){(const char *)unheld, sizeof unheld}));
    TRY(lease_begin(&vacant->lease, all->context, stream));
    vacant->stream = stream->handle;
    lease_end(&vacant->lease, all->context, stream->handle); /* for the first call to wait on, as later ones do */
    *found = vacant;
    return KILN_OK;
}

static CUresult launch_on(graph_lock *lock, CUfunction kernel)
{
    void *values[] = {&lock->address, &(uint64_t){PATIENCE_NANOSECONDS}};
    return lock->all->context->driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, lock->stream, values, NULL);
}

/* An application may edit a capture's dependencies so that one stream's calls run in parallel. A later call could then
 * take the lock, and wait for ever for an earlier one's scratch memory. So it waits for the earlier call first. */
static kiln_status queue_lock(graph_lock *lock)
{
    kiln_context *context = lock->all->context;
    DRIVER(context, cuStreamWaitEvent, lock->stream, lock->lease.end, 0);
    return context_check(context, launch_on(lock, lock->all->lock), "cuLaunchKernel");
}

/* A launch that fails here ruins the capture, so no graph is left that never unlocks. */
static void release(void *resource)
{
    graph_lock *lock = resource;
    if (--lock->depth == 0) {
        BESIDE_CAPTURE(lock->all->context);
        launch_on(lock, lock->all->unlock);
        lease_end(&lock->lease, lock->all->context, lock->stream);
    }
    pthread_mutex_unlock(&lock->mutex);
}

kiln_status graph_lock_hold(arena *arena, kiln_context *context, const stream_identity *stream)
{
    static const context_part part = {create_locks};
    BESIDE_CAPTURE(context);
    void *all;
    graph_lock *lock;
    TRY(context_get_part(&all, context, &part));
    TRY(find_lock(&lock, all, stream));
    pthread_mutex_lock(&lock->mutex);
    kiln_status status = lock->depth == 0 ? queue_lock(lock) : KILN_OK;
    if (status != KILN_OK) {
        pthread_mutex_unlock(&lock->mutex);
        return status;
    }
    lock->depth++;
    NEED(arena_defer(arena, release, lock));
    return KILN_OK;
}
