/* Streams and events. */
#include "base/clock.h"
#include "runtime/context.h"
#include <math.h>

/* A wait that may be interrupted asks the driver without a pause for this long, as the driver's own wait spins. After
 * that it sleeps for a small part of the time so far, so that it ends at most that much late. */
static const double SPIN_SECONDS = 0.005, SLEEP_FRACTION = 0.01, LONGEST_SLEEP_SECONDS = 0.001;

static kiln_status poll_event(bool *is_done, kiln_context *context, kiln_event event, double seconds)
{
    double start = clock_seconds(), asked = start;
    CUresult result;
    while ((result = context->driver.cuEventQuery(event)) == CUDA_ERROR_NOT_READY) {
        double now = clock_seconds(), pause = MIN((now - start) * SLEEP_FRACTION, LONGEST_SLEEP_SECONDS);
        if (now - start > seconds)
            break;
        if (now - start > SPIN_SECONDS)
            nanosleep(&(struct timespec){.tv_nsec = (long)(pause * 1e9)}, NULL);
        if (now - asked > CANCEL_SECONDS) {
            TRY(settings_check_interrupt(&context->settings));
            asked = now;
        }
    }
    *is_done = result != CUDA_ERROR_NOT_READY;
    return *is_done ? context_check(context, result, "cuEventQuery") : KILN_OK;
}

kiln_status stream_wait_at_most(bool *is_done, kiln_context *context, CUstream stream, double seconds)
{
    kiln_event end;
    TRY(kiln_event_create_untimed(&end, context));
    kiln_status status = kiln_event_record(context, stream, end);
    if (status == KILN_OK)
        status = poll_event(is_done, context, end, seconds);
    kiln_event_destroy(context, end);
    return status;
}

kiln_status kiln_stream_create(kiln_stream *stream, kiln_context *context)
{
    GIVEN(stream);
    *stream = NULL;
    GIVEN(context);
    ENTER(context);
    DRIVER(context, cuStreamCreate, stream, 0);
    return KILN_OK;
}

void kiln_stream_destroy(kiln_context *context, kiln_stream stream)
{
    if (!context || !stream || is_inherited(context->mark))
        return;
    ENTER_TO_RELEASE(context);
    context->driver.cuStreamDestroy(stream);
}

kiln_status kiln_stream_wait(kiln_context *context, kiln_stream stream)
{
    GIVEN(context);
    ENTER(context);
    BESIDE_CAPTURE(context);
    if (context->settings.interrupt)
        return stream_wait_at_most(&(bool){0}, context, stream, INFINITY);
    DRIVER(context, cuStreamSynchronize, stream);
    return KILN_OK;
}

kiln_status kiln_stream_is_done(bool *is_done, kiln_context *context, kiln_stream stream)
{
    GIVEN(is_done);
    GIVEN(context);
    ENTER(context);
    BESIDE_CAPTURE(context);
    CUresult result = context->driver.cuStreamQuery(stream);
    *is_done = result == CUDA_SUCCESS;
    return result == CUDA_ERROR_NOT_READY ? KILN_OK : context_check(context, result, "cuStreamQuery");
}

kiln_status kiln_context_wait(kiln_context *context)
{
    /* This wait can be interrupted, and takes in every stream that is ordered with the default one. */
    TRY(kiln_stream_wait(context, NULL));
    ENTER(context);
    return context_check(context, context->driver.cuCtxSynchronize(), "cuCtxSynchronize");
}

/* NULL has a second handle, CU_STREAM_LEGACY. */
static bool is_default(kiln_stream stream)
{
    return (uintptr_t)stream <= 1;
}

kiln_status kiln_stream_wait_stream(kiln_context *context, kiln_stream stream, kiln_stream other)
{
    GIVEN(context);
    if (stream == other || (is_default(stream) && is_default(other)))
        return KILN_OK;
    ENTER(context);
    if (context_is_capturing(context, stream) != context_is_capturing(context, other))
        return KILN_OK;
    /* An event on the default stream would make all blocking streams wait for each other. */
    unsigned flags = CU_STREAM_NON_BLOCKING;
    if (is_default(stream) || is_default(other))
        DRIVER(context, cuStreamGetFlags, is_default(stream) ? other : stream, &flags);
    if (!(flags & CU_STREAM_NON_BLOCKING))
        return KILN_OK;
    kiln_event given;
    TRY(kiln_event_create_untimed(&given, context));
    kiln_status status = kiln_event_record(context, other, given);
    if (status == KILN_OK)
        status = kiln_stream_wait_event(context, stream, given);
    kiln_event_destroy(context, given);
    return status;
}

kiln_status kiln_stream_is_capturing(bool *is_capturing, kiln_context *context, kiln_stream stream)
{
    GIVEN(is_capturing);
    GIVEN(context);
    ENTER(context);
    *is_capturing = context_is_capturing(context, stream);
    return KILN_OK;
}

kiln_status kiln_stream_wait_event(kiln_context *context, kiln_stream stream, kiln_event event)
{
    GIVEN(context);
    GIVEN(event);
    ENTER(context);
    DRIVER(context, cuStreamWaitEvent, stream, event, 0);
    return KILN_OK;
}

static kiln_status create_event(kiln_event *event, kiln_context *context, unsigned flags)
{
    GIVEN(event);
    *event = NULL;
    GIVEN(context);
    ENTER(context);
    DRIVER(context, cuEventCreate, event, flags);
    return KILN_OK;
}

kiln_status kiln_event_create_untimed(kiln_event *event, kiln_context *context)
{
    return create_event(event, context, CU_EVENT_DISABLE_TIMING);
}

kiln_status kiln_event_create(kiln_event *event, kiln_context *context)
{
    return create_event(event, context, 0);
}

void kiln_event_destroy(kiln_context *context, kiln_event event)
{
    if (!context || !event || is_inherited(context->mark))
        return;
    ENTER_TO_RELEASE(context);
    context->driver.cuEventDestroy(event);
}

kiln_status kiln_event_record(kiln_context *context, kiln_stream stream, kiln_event event)
{
    GIVEN(context);
    GIVEN(event);
    ENTER(context);
    DRIVER(context, cuEventRecord, event, stream);
    return KILN_OK;
}

kiln_status kiln_event_is_done(bool *is_done, kiln_context *context, kiln_event event)
{
    GIVEN(is_done);
    GIVEN(context);
    GIVEN(event);
    ENTER(context);
    BESIDE_CAPTURE(context);
    CUresult result = context->driver.cuEventQuery(event);
    *is_done = result == CUDA_SUCCESS;
    return result == CUDA_ERROR_NOT_READY ? KILN_OK : context_check(context, result, "cuEventQuery");
}

kiln_status kiln_event_wait(kiln_context *context, kiln_event event)
{
    GIVEN(context);
    GIVEN(event);
    ENTER(context);
    BESIDE_CAPTURE(context);
    if (context->settings.interrupt)
        return poll_event(&(bool){0}, context, event, INFINITY);
    DRIVER(context, cuEventSynchronize, event);
    return KILN_OK;
}

kiln_status kiln_event_elapsed(double *ms, kiln_context *context, kiln_event start, kiln_event end)
{
    GIVEN(ms);
    GIVEN(context);
    GIVEN(start);
    GIVEN(end);
    ENTER(context);
    BESIDE_CAPTURE(context);
    float elapsed;
    TRY(kiln_event_wait(context, end));
    DRIVER(context, cuEventElapsedTime, &elapsed, start, end);
    *ms = elapsed;
    return KILN_OK;
}
