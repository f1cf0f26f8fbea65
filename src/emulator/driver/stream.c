/* Streams and events. */
#include "emulator/driver/exports.h"

/* The handles below this are the default streams. */
enum { FIRST_CREATED_STREAM = 3, EVENT_WITHOUT_TIME = 2, BYTES_PER_NANOSECOND = 8 };

struct CUevent_st {
    object object;
    bool timed, recorded;
    uint64_t time;
    capture capture;
};

CUresult check_stream(CUstream stream)
{
    return (uintptr_t)stream < FIRST_CREATED_STREAM ? CUDA_SUCCESS : check_object(stream, OBJECT_STREAM);
}

capture stream_capture(CUstream stream)
{
    return (uintptr_t)stream < FIRST_CREATED_STREAM ? (capture){0} : stream->capture;
}

CUresult check_not_capturing(CUstream stream)
{
    CHECK(check_stream(stream));
    return capture_graph(stream_capture(stream)) ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS;
}

void count_command(size_t bytes_moved)
{
    emulator.clock += COMMAND_NANOSECONDS + bytes_moved / BYTES_PER_NANOSECOND;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    static uint64_t created;
    IN_CONTEXT();
    VALID(stream && flags <= CU_STREAM_NON_BLOCKING);
    REQUIRE(*stream = object_create(OBJECT_STREAM, current_device(), sizeof **stream), CUDA_ERROR_OUT_OF_MEMORY);
    (*stream)->flags = flags;
    (*stream)->id = FIRST_CREATED_STREAM + created++;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream)
{
    return destroy_handle(stream, OBJECT_STREAM);
}

CUresult cuStreamGetFlags(CUstream stream, unsigned *flags)
{
    IN_CONTEXT();
    VALID(flags);
    CHECK(check_stream(stream));
    *flags = (uintptr_t)stream < FIRST_CREATED_STREAM ? 0 : stream->flags;
    return CUDA_SUCCESS;
}

/* Every command ends before its call returns, so all the default streams can share one id. */
CUresult cuStreamGetId(CUstream stream, unsigned long long *id)
{
    IN_CONTEXT();
    VALID(id);
    CHECK(check_not_capturing(stream));
    *id = (uintptr_t)stream < FIRST_CREATED_STREAM ? 1 : stream->id;
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream)
{
    return cuStreamSynchronize(stream);
}

CUresult cuCtxSynchronize(void)
{
    return cuStreamSynchronize(NULL);
}

CUresult cuStreamSynchronize(CUstream stream)
{
    IN_CONTEXT();
    return check_not_capturing(stream);
}

CUresult cuStreamGetCaptureInfo(CUstream stream, int *status, uint64_t *id, CUgraph *graph, const CUgraphNode **after,
                                size_t *count) /* NOLINT(readability-non-const-parameter): the driver's signature */
{
    IN_CONTEXT();
    VALID(status);
    REQUIRE(!after && !count, CUDA_ERROR_NOT_SUPPORTED);
    CHECK(check_stream(stream));
    capture capture = stream_capture(stream);
    *status = capture_graph(capture) ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    if (id && *status == CU_STREAM_CAPTURE_STATUS_ACTIVE)
        *id = capture.id;
    if (graph && *status == CU_STREAM_CAPTURE_STATUS_ACTIVE)
        *graph = capture.graph;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, int *status)
{
    return cuStreamGetCaptureInfo(stream, status, NULL, NULL, NULL, NULL);
}

CUresult cuThreadExchangeStreamCaptureMode(int *mode)
{
    static _Thread_local int kept;
    VALID(mode);
    int previous = kept;
    kept = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    IN_CONTEXT();
    VALID(event);
    REQUIRE(*event = object_create(OBJECT_EVENT, current_device(), sizeof **event), CUDA_ERROR_OUT_OF_MEMORY);
    (*event)->timed = !(flags & EVENT_WITHOUT_TIME);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event)
{
    return destroy_handle(event, OBJECT_EVENT);
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    IN_CONTEXT();
    CHECK(check_object(event, OBJECT_EVENT));
    CHECK(check_stream(stream));
    event->capture = stream_capture(stream);
    event->recorded = !capture_graph(event->capture);
    event->time = emulator.clock;
    return CUDA_SUCCESS;
}

/* Any context may ask about an event, or none. */
static CUresult check_event(CUevent event)
{
    CHECK(emulator.fault.code);
    return object_is_alive(event, OBJECT_EVENT) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventQuery(CUevent event)
{
    LOCK(&emulator.mutex);
    CHECK(check_event(event));
    return event->capture.graph && !event->recorded ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    IN_CONTEXT();
    VALID(flags == 0);
    CHECK(check_stream(stream));
    CHECK(check_event(event));
    if (!capture_graph(event->capture))
        return CUDA_SUCCESS;
    /* The stream joins the event's capture. */
    CUgraph joined = capture_graph(stream_capture(stream));
    REQUIRE((uintptr_t)stream >= FIRST_CREATED_STREAM && (!joined || joined == event->capture.graph),
            CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    stream->capture = event->capture;
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event)
{
    return cuEventQuery(event);
}

CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent end)
{
    LOCK(&emulator.mutex);
    VALID(ms);
    CHECK(check_event(start));
    CHECK(check_event(end));
    REQUIRE(start->timed && start->recorded && end->timed && end->recorded, CUDA_ERROR_INVALID_HANDLE);
    *ms = (float)((double)(int64_t)(end->time - start->time) / 1e6);
    return CUDA_SUCCESS;
}
