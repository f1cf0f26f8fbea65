/* A kernel may wait for what its host thread does once the launch has returned. Where KILN_CHECK imposes the check, the
 * application counts on that, so the launch returns without its findings, and a thread logs them when the kernel ends.
 * A program that asks for the check counts on getting them, so its launch goes on waiting. */
#include "check/launch/report.h"

#include "base/lock.h"
#include "base/queue.h"
#include "runtime/memory.h"
#include <stdlib.h>
#include <unistd.h>

/* Longer than a kernel's own patience, so that one that gives up a wait has only its finding. A kernel that has once
 * been left running is given only a moment, as is one that may be queued behind such a kernel. */
enum { SILENT_SECONDS = 2 * GUARD_PATIENCE_SECONDS };
static const double MOMENT_SECONDS = 0.05;

typedef struct late_launch {
    parcel parcel; /* whose arena has the thread */
    arena of_run;
    check_run run;
    launch launch;
    kiln_event end;
} late_launch;

/* They belong to the process, so that its exit can wait for their findings. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static parcel *all_late;
static _Atomic pid_t owner;

/* Whether the kernel polls memory that only the host, or other work, may write. */
static bool may_wait_outside(const check_run *run)
{
    uint32_t traits = run->guarded->traits;
    bool shares_with_host = false;
    for (size_t i = 0; i < run->buffers.count && (traits & TRAIT_WAITS); i++)
        shares_with_host |= memory_is_shared_with_host(run->context, run->buffers.items[i].pointer);
    return !run->context->is_expendable && (shares_with_host || (traits & TRAIT_WAITS_OUTSIDE));
}

/* Finishing. */

static kiln_status finish(late_launch *late)
{
    kiln_context *context = late->run.context;
    ENTER(context);
    BESIDE_CAPTURE(context);
    /* The driver's own wait would keep a core busy. */
    while (context->driver.cuEventQuery(late->end) == CUDA_ERROR_NOT_READY)
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    kiln_status status = check_collect(&late->run);
    if (status == KILN_OK)
        check_conclude(&late->run);
    arena_free(&late->of_run);
    return status;
}

static void *finish_aside(void *argument)
{
    late_launch *late = argument;
    if (finish(late) != KILN_OK)
        log_verbatim(&late->run.context->settings.logger, KILN_LOG_ERROR, kiln_last_error());
    return NULL;
}

/* Waits for the findings of the kernels that have ended, and says whether any others are left. */
static bool reap(void)
{
    if (!owner || owner != getpid())
        return false;
    LOCK(&mutex);
    for (parcel **link = &all_late; *link;) {
        late_launch *late = (late_launch *)*link;
        if (late->run.context->driver.cuEventQuery(late->end) == CUDA_ERROR_NOT_READY) {
            link = &late->parcel.next;
            continue;
        }
        *link = late->parcel.next;
        parcel_free(late);
    }
    return all_late;
}

static void reap_at_exit(void)
{
    reap();
}

static void reap_for_module(void *resource)
{
    kiln_context *context = resource;
    ENTER_TO_RELEASE(context);
    context->driver.cuCtxSynchronize();
    reap();
}

static void release_late(void *resource)
{
    late_launch *late = resource;
    ENTER_TO_RELEASE(late->run.context);
    arena_free(&late->of_run);
    kiln_event_destroy(late->run.context, late->end);
}

/* Leaving. */

static void destroy_stream(void *resource)
{
    const check_run *run = resource;
    kiln_stream_destroy(run->context, run->stream);
}

static bool may_return_early(const check_run *run)
{
    return run->context->settings.check_is_imposed && !run->context->settings.on_finding;
}

kiln_status check_note_if_behind(check_run *run)
{
    bool is_idle = true;
    if (may_return_early(run) && reap())
        TRY(stream_wait_at_most(&is_idle, run->context, run->stream, MOMENT_SECONDS));
    run->is_behind = !is_idle;
    return KILN_OK;
}

/* The application may destroy its stream while the check still needs one. A recursion's stack cannot be put back while
 * a kernel runs. */
kiln_status check_allow_leaving(check_run *run)
{
    if (!may_return_early(run) || !(run->is_behind || may_wait_outside(run)) || (run->guarded->traits & TRAIT_RECURSES))
        return KILN_OK;
    check_run *own;
    NEED(own = arena_copy(run->arena, run, sizeof *run));
    DRIVER(run->context, cuStreamCreate, &own->stream, CU_STREAM_NON_BLOCKING);
    NEED(arena_defer(run->arena, destroy_stream, own));
    TRY(kiln_stream_wait_stream(run->context, own->stream, run->stream));
    run->given_stream = run->stream;
    run->stream = own->stream;
    run->may_leave = true;
    return KILN_OK;
}

/* The caller's bounds do not outlast the launch. */
static kiln_status copy_bounds(check_run *run)
{
    buffer_bounds *bounds;
    size_t count = run->info->parameter_count;
    if (!run->bounds)
        return KILN_OK;
    NEED(run->bounds = bounds = arena_copy(run->arena, run->bounds, count * sizeof *bounds));
    for (buffer_bounds *own = bounds; own < bounds + count; own++) {
        NEED(!own->name || (own->name = arena_string(run->arena, own->name)));
        NEED(!own->rank || (own->shape = arena_copy(run->arena, own->shape, (size_t)own->rank * sizeof *own->shape)));
    }
    for (check_buffer *buffer = run->buffers.items; buffer < run->buffers.items + run->buffers.count; buffer++)
        buffer->bounds = &bounds[buffer->parameter];
    return KILN_OK;
}

static kiln_status hand_over(late_launch *late, check_run *run)
{
    late->launch = *run->launch;
    late->run = *run;
    late->run.launch = &late->launch;
    late->run.values = NULL;
    late->run.arena = &late->of_run;
    late->run.is_late = true;
    NEED(arena_defer(&late->parcel.arena, release_late, late));
    TRY(kiln_event_create_untimed(&late->end, run->context));
    TRY(kiln_event_record(run->context, run->stream, late->end));
    TRY(kiln_stream_wait_event(run->context, run->given_stream, late->end));
    late->of_run = arena_move(run->arena);
    return thread_start(&late->parcel.arena, finish_aside, late);
}

static kiln_status leave(check_run *run, bool is_first)
{
    kiln_module *module = run->launch->kernel->module;
    if (is_first) {
        LOCK(&module->mutex);
        NEED(arena_defer(&module->arena, reap_for_module, run->context));
    }
    TRY(check_keep_history(run));
    TRY(copy_bounds(run));
    late_launch *late;
    NEED(late = NEW_PARCEL(late_launch));
    kiln_status status = hand_over(late, run);
    if (status != KILN_OK) {
        parcel_free(late);
        return status;
    }
    LOCK(&mutex);
    if (!atomic_exchange(&owner, getpid()))
        atexit(reap_at_exit);
    late->parcel.next = all_late;
    all_late = &late->parcel;
    return KILN_OK;
}

static void warn(const check_run *run)
{
    log_warning(
        &run->context->settings.logger, "not-checked", (location){0}, "%s %s. %s", run->info->name,
        run->is_behind
            ? "is queued behind work that may be waiting for the host"
            : say("has not ended in %d s, and may be waiting for the host or a later launch", SILENT_SECONDS).text,
        run->may_leave ? "So its launch returns before it ends, and its findings are logged when it does"
                       : "This launch returns its findings, so only when its kernel ends: signal it from another "
                         "thread, or leave its module unchecked");
}

kiln_status check_leave_if_waiting(bool *has_left, check_run *run)
{
    kiln_kernel *kernel = run->launch->kernel;
    bool has_ended = true, is_expected = run->may_leave && (run->is_behind || (kernel->warned & WARNED_OF_WAITING));
    if (run->may_leave)
        TRY(kiln_stream_wait_stream(run->context, run->given_stream, run->stream));
    if (run->may_leave || may_wait_outside(run))
        TRY(stream_wait_at_most(&has_ended, run->context, run->stream, is_expected ? MOMENT_SECONDS : SILENT_SECONDS));
    *has_left = !has_ended && run->may_leave;
    bool is_first = !has_ended && launch_is_first_warning(kernel, WARNED_OF_WAITING);
    if (is_first)
        warn(run);
    return *has_left ? leave(run, is_first) : KILN_OK;
}
