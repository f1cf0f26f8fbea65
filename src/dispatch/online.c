#include "dispatch/online.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/queue.h"
#include "dispatch/plan_cache.h"
#include "tune/call_records.h"
#include "tune/online_search.h"

/* A search stops if its call is not made for IDLE_SECONDS, or for CROWDED_SECONDS while CROWD other calls ask for a
 * search. Each such stop doubles how often a call must be made before it gets a search, so an application whose sizes
 * never repeat soon stops paying for them. */
static const double IDLE_SECONDS = 60, CROWDED_SECONDS = 1;
enum { CROWD = 64, MOST_CALLS_TO_START = 256, MOST_WATCHES = 4096 };

/* One kind of call: those with the same sizes and alignments, which therefore share variants and timings. */
typedef struct watch {
    online *online;
    call_timer timer;
    _Atomic(const char *) compiler; /* as for call_records_find */
    bool has_leader;                /* the online's mutex guards these two */
    variant_choice leader;
} watch;

struct online {
    kiln_template *tpl;
    _Atomic(watch *) searched; /* NULL between searches. The thread that sets it owns the search's fields below */
    atomic_uint crowd, calls_to_start;
    atomic_bool has_failed, is_stopping;

    pthread_mutex_t mutex;
    arena arena;
    table watches;

    /* These belong to the search that is running. */
    arena thread, session;
    online_search search;
    unsigned calls_seen, doubts;
    double seen_at;
};

static void online_destroy(void *resource)
{
    online *online = resource;
    online->is_stopping = true;
    arena_free(&online->thread);
    arena_free(&online->arena);
}

kiln_status online_create(online **online, arena *arena, kiln_template *tpl)
{
    NEED(*online = NEW(arena, struct online, 1));
    **online = (struct online){tpl, .calls_to_start = 1, .mutex = PTHREAD_MUTEX_INITIALIZER};
    NEED(arena_defer(arena, online_destroy, *online));
    return KILN_OK;
}

/* The key of a call's watch: its sizes, and each buffer's presence, rank and alignment. */
static kiln_status identify(bytes *identity, arena *arena, const call *call)
{
    const symbols *operands = &call->contract->operands;
    builder out = {.arena = arena};
    for (size_t i = 0; i < call->sizes.count; i++)
        builder_format(&out, "%s=%lld ", call->sizes.items[i].name, (long long)call->sizes.items[i].value);
    for (size_t i = 0; i < operands->count; i++) {
        const symbol *operand = operands->items[i];
        const binding *bound = &call->scope.bindings[operand->index];
        if (operand->kind == SYMBOL_BUFFER)
            builder_format(&out, "%d,%d,%d;", bound->is_given, bound->rank, bound->alignment);
    }
    return builder_finish(&out, identity);
}

kiln_status online_watch(route *route, online *online, const char *compiler, atomic_uint *counter)
{
    ARENA(scratch);
    bytes identity;
    TRY(identify(&identity, &scratch, &route->call));
    LOCK(&online->mutex);
    watch *watch = table_find(&online->watches, identity);
    if (!watch && online->watches.count < MOST_WATCHES) {
        NEED(watch = NEW(&online->arena, struct watch, 1));
        *watch = (struct watch){online, {.mutex = PTHREAD_MUTEX_INITIALIZER}};
        NEED(table_put(&online->watches, &online->arena, identity, watch));
        if (counter)
            ++*counter;
    }
    if (watch && compiler && !watch->compiler) {
        NEED(compiler = arena_string(&online->arena, compiler));
        watch->compiler = compiler;
    }
    if (watch && watch->has_leader)
        route->wanted = watch->leader;
    if (watch && !online->has_failed) {
        route->watch = watch;
        route->basis = KILN_BASIS_SEARCHING;
    }
    return KILN_OK;
}

static kiln_status keep_waiting(const void *user)
{
    online *online = (struct online *)user;
    unsigned calls = online->searched->timer.calls;
    if (calls != online->calls_seen) {
        online->calls_seen = calls;
        online->seen_at = clock_seconds();
        online->crowd = 0;
    }
    double idle = clock_seconds() - online->seen_at;
    if (online->is_stopping || idle > (online->crowd >= CROWD ? CROWDED_SECONDS : IDLE_SECONDS))
        return FAIL(KILN_ERROR_CANCELLED, "its calls have stopped");
    return KILN_OK;
}

static void set_leader(online *online, const variant_choice *best)
{
    LOCK(&online->mutex);
    online->searched->leader = *best;
    online->searched->has_leader = true;
}

static void serve_with(void *user, const variant_choice *best)
{
    online *online = user;
    set_leader(online, best);
    plan_cache_forget(online->tpl->plans);
}

static void end_search(online *online, kiln_status status)
{
    const template_source *tpl_source = online->tpl->tpl_source;
    const logger *logger = &tpl_source->context->settings.logger;
    if (status == KILN_ERROR_CANCELLED) {
        log_note(logger, KILN_LOG_INFO, "the search for %s is set aside: %s", tpl_source->contract.name, error_text());
        online->searched->timer.calls = 0;
        online->calls_to_start = MAX(online->calls_to_start, MIN(2 * online->calls_to_start, MOST_CALLS_TO_START));
    } else if (status != KILN_OK) {
        online->has_failed = tuner_gives_up(online->tpl->tpl_source, status);
    }
    arena_free(&online->session);
}

/* The application may be capturing a graph on any thread, at any time. */
static void *search_in_background(void *argument)
{
    online *online = argument;
    kiln_template *tpl = online->tpl;
    ENTER_TO_RELEASE(tpl->tpl_source->context);
    BESIDE_CAPTURE(tpl->tpl_source->context);
    kiln_status status = online_search_run(
        &online->search, tpl->tag, KILN_TUNE_DESC(.candidates = tpl->tune_candidates, .seconds = tpl->tune_seconds));
    if (status == KILN_OK && search_state_result(online->search.tuner.state)->doubt) {
        unsigned calls;
        status = tuner_put_off(&calls, &online->doubts);
        online->searched->timer.calls = 0;
        online->calls_to_start = calls + 1;
    }
    end_search(online, status);
    if (!online->is_stopping)
        plan_cache_forget(tpl->plans);
    online->searched = NULL;
    return NULL;
}

static kiln_status start_thread(online *online)
{
    LOCK(&online->mutex);
    return thread_start(&online->thread, search_in_background, online);
}

static void join_last_thread(online *online)
{
    LOCK(&online->mutex);
    arena_free(&online->thread);
}

/* A record may have come since the call's plan was chosen. */
static kiln_status start_search(bool *has_started, watch *watch, const plan *plan, CUstream stream, arguments given)
{
    online *online = watch->online;
    kiln_context *context = plan->call->context;
    ENTER(context);
    BESIDE_CAPTURE(context);
    if (context_is_capturing(context, stream))
        return KILN_OK;
    ARENA(scratch);
    record_key key;
    recorded_winner found;
    TRY(call_record_key(&key, &scratch, plan->call, online->tpl->tag));
    TRY(call_records_find(&found, context->records, plan->call, &key, watch->compiler));
    if (found.basis != KILN_BASIS_DEFAULT) {
        plan_cache_forget(online->tpl->plans);
        return KILN_OK;
    }
    join_last_thread(online);
    TRY(online_search_create(&online->search, &online->session, plan, stream, given,
                             (online_search_host){&watch->timer, {keep_waiting, online}, serve_with, online}));
    online->seen_at = clock_seconds();
    TRY(start_thread(online));
    *has_started = true;
    return KILN_OK;
}

static void want_search(watch *watch, const plan *plan, CUstream stream, arguments given)
{
    online *online = watch->online;
    if (!atomic_compare_exchange_strong(&online->searched, &(struct watch *){NULL}, watch)) {
        online->crowd++;
        return;
    }
    bool has_started = false;
    kiln_status status = start_search(&has_started, watch, plan, stream, given);
    if (!has_started) {
        end_search(online, status);
        online->searched = NULL;
    }
}

kiln_status online_run(watch *watch, const plan *plan, CUstream stream, arguments given)
{
    online *online = watch->online;
    if (online->searched != watch && !online->has_failed && watch->timer.calls + 1 >= online->calls_to_start)
        want_search(watch, plan, stream, given);
    return call_timer_run(&watch->timer, plan, stream, given);
}
