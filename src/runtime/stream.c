/* Streams and events. */
#include "runtime/context.h"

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
    if (!context || !stream)
        return;
    ENTER_TO_RELEASE(context);
    context->driver.cuStreamDestroy(stream);
}

kiln_status kiln_stream_wait(kiln_context *context, kiln_stream stream)
{
    GIVEN(context);
    ENTER(context);
    BESIDE_CAPTURE(context);
    DRIVER(context, cuStreamSynchronize, stream);
    return KILN_OK;
}

kiln_status kiln_event_create(kiln_event *event, kiln_context *context)
{
    GIVEN(event);
    *event = NULL;
    GIVEN(context);
    ENTER(context);
    DRIVER(context, cuEventCreate, event, 0);
    return KILN_OK;
}

void kiln_event_destroy(kiln_context *context, kiln_event event)
{
    if (!context || !event)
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

kiln_status kiln_event_elapsed(double *ms, kiln_context *context, kiln_event start, kiln_event end)
{
    GIVEN(ms);
    GIVEN(context);
    GIVEN(start);
    GIVEN(end);
    ENTER(context);
    BESIDE_CAPTURE(context);
    float elapsed;
    DRIVER(context, cuEventSynchronize, end);
    DRIVER(context, cuEventElapsedTime, &elapsed, start, end);
    *ms = elapsed;
    return KILN_OK;
}
