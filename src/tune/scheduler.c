#include "tune/scheduler.h"

#include "base/queue.h"
#include "cache/pool.h"
#include "trial/timing.h"

/* In seconds. A worker's first compile also loads NVRTC, so a very short timeout is not applied to compiling. */
static const double USUAL_COMPILE_TIMEOUT = 120, SHORTEST_COMPILE_TIMEOUT = 5;

/* How long a candidate that is no longer wanted may go on. Stopping it costs a new worker. */
static const double GRACE_SECONDS = 0.25;

typedef struct device_thread {
    struct scheduler *scheduler;
    judge judge;
} device_thread;

struct scheduler {
    double compile_timeout;
    int interrupt;
    LIST(device_thread) device_threads; /* one for each device */
    vetter vetter;
    arena vetting; /* the vetter's */

    /* From scheduler_begin. */
    arena search;
    const call_snapshot *snapshot;
    const call_space *space;
    size_t started; /* device threads */
    pool *pool;
    queue *deliveries;
    queue *all_ended; /* closed when the last device thread ends */
    atomic_int working;
    arena threads;
    _Atomic double least_cost;     /* in ms for each unit of work */
    atomic_bool has_lost_delivery; /* for want of memory */
};

typedef struct submission {
    variant_choice choice;
    request request;
    bool is_urgent;
    outcome compiled; /* what its first compile gave */
} submission;

/* What a device's thread sends: an outcome, or why it has to stop, or both. */
typedef struct delivery {
    parcel parcel;
    bool has_outcome;
    outcome outcome;
    kiln_status status;
    const char *diagnostic;
} delivery;

static void note_resources(outcome *outcome, const artifact *artifact, const section *section)
{
    for (size_t i = 0; i < section->passes.count; i++) {
        const artifact_kernel *kernel = NULL;
        if (artifact_find_kernel(&kernel, artifact, section->passes.items[i].kernel) != KILN_OK)
            continue;
        outcome->registers = MAX(outcome->registers, kernel->info.registers);
        outcome->spill_bytes = MAX(outcome->spill_bytes, kernel->info.spill_bytes);
        outcome->static_shared_bytes = MAX(outcome->static_shared_bytes, kernel->info.static_shared_bytes);
    }
}

static kiln_status judge_failed_compile(outcome *outcome, arena *arena, const pool_result *compiled)
{
    kiln_status status = error_restore(compiled->status, compiled->diagnostic);
    if (status == KILN_ERROR_WORKER || status == KILN_ERROR_OUT_OF_MEMORY || status == KILN_ERROR_CANCELLED)
        return status;
    NEED(outcome->message = arena_string(arena, compiled->timed_out ? error_text() : compiled->diagnostic));
    outcome->verdict = compiled->timed_out ? KILN_VERDICT_TIMEOUT : KILN_VERDICT_COMPILE_ERROR;
    outcome->may_pass = compiled->may_pass;
    return KILN_OK;
}

static kiln_status judge_compiled(outcome *outcome, arena *arena, device_thread *thread, const pool_result *compiled)
{
    scheduler *scheduler = thread->scheduler;
    const submission *submitted = compiled->user;
    const variant_choice *choice = &submitted->choice;
    *outcome = submitted->compiled;
    if (compiled->status != KILN_OK)
        return judge_failed_compile(outcome, arena, compiled);
    TRY(judge_check(outcome, arena, &thread->judge, choice));
    double work = config_work(&scheduler->snapshot->call.scope, &choice->config);
    if (outcome->verdict == KILN_VERDICT_OK)
        TRY(timing_measure(outcome, arena, &thread->judge, choice, work * scheduler->least_cost));
    if (outcome->verdict == KILN_VERDICT_OK && outcome->ms / work < scheduler->least_cost)
        scheduler->least_cost = outcome->ms / work;
    return KILN_OK;
}

static kiln_status submit_to_pool(scheduler *scheduler, submission *submitted)
{
    return (submitted->is_urgent ? pool_submit_leader : pool_submit)(scheduler->pool, &submitted->request, submitted);
}

/* A candidate that has to run checked first goes back to the pool for that compile, so that those too use all cores. */
static kiln_status take_compiled(const pool_result **compiled, arena *arena, device_thread *thread)
{
    scheduler *scheduler = thread->scheduler;
    const call *call = &scheduler->snapshot->call;
    for (;;) {
        TRY(pool_take(compiled, arena, scheduler->pool, INFINITY));
        if (!*compiled)
            return FAIL(KILN_ERROR_CANCELLED, "the search has ended");
        submission *submitted = (*compiled)->user;
        submitted->compiled.compile_seconds += (*compiled)->seconds;
        if ((*compiled)->status != KILN_OK || submitted->request.checked)
            return KILN_OK;
        note_resources(&submitted->compiled, (*compiled)->artifact,
                       &call->contract->sections.items[submitted->choice.config.section]);
        if (!thread->judge.isolated.shares_faults || !lookup_can_compile(call->context->lookup))
            return KILN_OK;
        submitted->request.checked = CHECK_SCREEN;
        TRY(submit_to_pool(scheduler, submitted));
    }
}

static kiln_status judge_next(delivery *delivery, device_thread *thread)
{
    ARENA(scratch);
    const pool_result *compiled;
    TRY(judge_prepare(&thread->judge));
    TRY(take_compiled(&compiled, &scratch, thread));
    TRY(judge_compiled(&delivery->outcome, &delivery->parcel.arena, thread, compiled));
    const template_source *tpl_source = thread->scheduler->snapshot->call.tpl_source;
    const char *described;
    TRY(config_format(&described, &scratch, &tpl_source->contract,
                      &((const submission *)compiled->user)->choice.config));
    log_note(&tpl_source->context->settings.logger, KILN_LOG_DEBUG, "GPU %d: %s: %s, %g ms",
             thread->judge.isolated.device, described, kiln_verdict_name(delivery->outcome.verdict),
             delivery->outcome.ms);
    return KILN_OK;
}

static void describe_failure(delivery *delivery, const device_thread *thread)
{
    const scheduler *scheduler = thread->scheduler;
    const char *cause = arena_string(&delivery->parcel.arena, error_text());
    delivery->diagnostic = arena_string(&delivery->parcel.arena, kiln_last_error());
    if (cause && thread->judge.reference_verdict != KILN_VERDICT_OK) {
        delivery->outcome = (outcome){.verdict = thread->judge.reference_verdict, .message = cause};
        const search_space *space = &scheduler->space->searched;
        const configuration *reference = &scheduler->snapshot->terms.reference.config;
        if ((delivery->has_outcome = !space->sections[reference->section].is_closed))
            delivery->outcome.id = search_id_of(space, reference);
    } else {
        delivery->has_outcome = delivery->outcome.verdict == KILN_VERDICT_FAULT;
    }
}

/* The first device is the caller's own; the search can do without any other. */
static bool can_take_part(device_thread *thread)
{
    kiln_status status = thread == thread->scheduler->device_threads.items ? KILN_OK : judge_prepare(&thread->judge);
    if (status != KILN_OK && status != KILN_ERROR_CANCELLED && thread->judge.reference_verdict == KILN_VERDICT_OK)
        log_warning(&thread->scheduler->snapshot->call.context->settings.logger, "device-left-out", (location){0},
                    "GPU %d takes no part in the search: %s", thread->judge.isolated.device, error_text());
    return status == KILN_OK;
}

static void *judge_on_device(void *argument)
{
    device_thread *thread = argument;
    ENTER_TO_RELEASE(thread->scheduler->snapshot->call.context);
    BESIDE_CAPTURE(thread->scheduler->snapshot->call.context);
    for (bool is_working = can_take_part(thread); is_working;) {
        delivery *delivery = NEW_PARCEL(struct delivery);
        if (!delivery) {
            thread->scheduler->has_lost_delivery = true;
            break;
        }
        delivery->status = judge_next(delivery, thread);
        delivery->has_outcome = is_working = delivery->status == KILN_OK;
        if (!is_working)
            describe_failure(delivery, thread);
        queue_put(thread->scheduler->deliveries, delivery);
    }
    if (--thread->scheduler->working == 0)
        queue_close(thread->scheduler->all_ended);
    return NULL;
}

void scheduler_stop(scheduler *scheduler)
{
    if (scheduler->pool)
        pool_stop(scheduler->pool);
    if (scheduler->working > 0)
        queue_take(scheduler->all_ended, GRACE_SECONDS);
    interrupt_raise(scheduler->interrupt);
    arena_free(&scheduler->threads);
    interrupt_lower(scheduler->interrupt);
}

vetter *scheduler_lend(scheduler *scheduler, cancel cancel)
{
    scheduler_stop(scheduler);
    scheduler->device_threads.items[0].judge.isolated.cancel = cancel;
    return &scheduler->vetter;
}

static void scheduler_destroy(void *resource)
{
    scheduler *scheduler = resource;
    interrupt_raise(scheduler->interrupt);
    scheduler_stop(scheduler);
    arena_free(&scheduler->search);
    arena_free(&scheduler->vetting);
    for (size_t i = 0; i < scheduler->device_threads.count; i++)
        isolated_runner_close(&scheduler->device_threads.items[i].judge.isolated);
}

static kiln_status add_device_thread(scheduler *scheduler, arena *arena, int device, const kiln_tune_desc *desc)
{
    isolation isolation = desc->isolate || desc->all_devices || desc->worker == KILN_ON ? ISOLATE_ALWAYS
                          : desc->worker == KILN_OFF                                    ? ISOLATE_NEVER
                                                                                        : ISOLATE_IF_POSSIBLE;
    judge judge = {{device, isolation, scheduler->interrupt, desc->timeout > 0 ? scheduler->compile_timeout : 0},
                   desc->timeout,
                   .is_reporting = scheduler->device_threads.count == 0};
    NEED(PUSH(arena, &scheduler->device_threads, (device_thread){scheduler, judge}));
    return KILN_OK;
}

/* Only times from one kind of GPU can be compared. */
static kiln_status add_other_devices(scheduler *scheduler, arena *arena, kiln_context *context,
                                     const kiln_tune_desc *desc)
{
    for (int ordinal = 0; ordinal < context->device.device_count; ordinal++) {
        CUdevice device;
        char name[256] = "";
        DRIVER(context, cuDeviceGet, &device, ordinal);
        DRIVER(context, cuDeviceGetName, name, (int)sizeof name, device);
        if (ordinal != context->device.ordinal && string_is(name, context->device.name))
            TRY(add_device_thread(scheduler, arena, ordinal, desc));
    }
    return KILN_OK;
}

kiln_status scheduler_create(scheduler **scheduler, arena *arena, kiln_context *context, const kiln_tune_desc *desc)
{
    struct scheduler *created;
    NEED(*scheduler = created = NEW(arena, struct scheduler, 1));
    *created =
        (struct scheduler){desc->timeout > 0 ? fmax(desc->timeout, SHORTEST_COMPILE_TIMEOUT) : USUAL_COMPILE_TIMEOUT};
    TRY(interrupt_create(&created->interrupt, arena));
    TRY(queue_create(&created->deliveries, arena)); /* so that a collect may come before any begin */
    TRY(add_device_thread(created, arena, context->device.ordinal, desc));
    if (desc->all_devices)
        TRY(add_other_devices(created, arena, context, desc));
    NEED(arena_defer(arena, scheduler_destroy, created));
    return vetter_create(&created->vetter, &created->vetting, &created->device_threads.items[0].judge, context);
}

kiln_status scheduler_begin(scheduler *scheduler, const call_snapshot *snapshot, const call_space *space)
{
    kiln_context *context = snapshot->call.context;
    arena_free(&scheduler->search);
    if (snapshot != scheduler->snapshot)
        scheduler->least_cost = INFINITY;
    scheduler->snapshot = snapshot;
    scheduler->space = space;
    scheduler->pool = NULL;
    scheduler->started = 0;
    scheduler->device_threads.items[0].judge.isolated.cancel = (cancel){0};
    for (size_t i = 0; i < scheduler->device_threads.count; i++)
        isolated_runner_select(&scheduler->device_threads.items[i].judge.isolated, snapshot);
    TRY(queue_create(&scheduler->deliveries, &scheduler->search));
    TRY(queue_create(&scheduler->all_ended, &scheduler->search));
    return pool_create(&scheduler->pool, &scheduler->search, context->lookup, &context->settings,
                       scheduler->compile_timeout);
}

size_t scheduler_device_count(const scheduler *scheduler)
{
    return scheduler->device_threads.count;
}

kiln_status scheduler_submit(scheduler *scheduler, config_id id, bool is_urgent)
{
    for (; scheduler->started < scheduler->device_threads.count; scheduler->started++) {
        scheduler->working++;
        TRY(thread_start(&scheduler->threads, judge_on_device, &scheduler->device_threads.items[scheduler->started]));
    }

    submission *submitted;
    NEED(submitted = NEW(&scheduler->search, submission, 1));
    *submitted = (submission){.is_urgent = is_urgent, .compiled = {id, ""}};
    TRY(call_space_choose(&submitted->choice, scheduler->space, id));
    TRY(variant_request(&submitted->request, &scheduler->search, &scheduler->snapshot->call, &submitted->choice));
    return submit_to_pool(scheduler, submitted);
}

kiln_status scheduler_collect(const outcome **outcome, arena *arena, scheduler *scheduler, double seconds)
{
    *outcome = NULL;
    NEED(!scheduler->has_lost_delivery);
    delivery *delivery = queue_take(scheduler->deliveries, seconds);
    if (!delivery)
        return KILN_OK;
    NEED(arena_defer(arena, parcel_free, delivery));
    *outcome = delivery->has_outcome ? &delivery->outcome : NULL;
    if (delivery->status == KILN_OK)
        return KILN_OK;
    NEED(delivery->diagnostic);
    return error_restore(delivery->status, delivery->diagnostic);
}
