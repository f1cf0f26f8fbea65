/* Memory, streams and events, for a program that includes no CUDA header. The handles are CUDA's own, so
 * those of the Driver and Runtime APIs serve wherever these do. */
#ifndef KILN_DEVICE_H
#define KILN_DEVICE_H

#include <kiln/context.h>

typedef struct CUstream_st *kiln_stream; /* NULL is the default stream */
typedef struct CUevent_st *kiln_event;

/* The calling thread's own default stream, as cudaStreamPerThread. */
#define KILN_STREAM_PER_THREAD ((kiln_stream)0x2)

/* `pointer` is the address of a pointer of any type: `float *x; kiln_memory_alloc(&x, kiln, size)`. Kiln
 * remembers the size, and checks shapes against it. Zero bytes give NULL. */
KILN_API kiln_status kiln_memory_alloc(void *pointer, kiln_context *context, size_t size);
KILN_API kiln_status kiln_memory_free(kiln_context *context, void *memory);

/* Page-locked host memory, which a copy may use while the host goes on. Free it before the context. */
KILN_API kiln_status kiln_host_memory_alloc(void *pointer, kiln_context *context, size_t size);
KILN_API kiln_status kiln_host_memory_free(kiln_context *context, void *memory);

/* The device's free memory, in bytes. */
KILN_API kiln_status kiln_memory_get_available(size_t *size, kiln_context *context);

/* Copies between host and device memory in any direction, in the stream's order. A copy that touches ordinary
 * host memory is done with that memory when it returns; others may still be queued. A graph that captures a
 * copy keeps its addresses. */
KILN_API kiln_status kiln_memory_copy(kiln_context *context, kiln_stream stream, void *to, const void *from,
                                      size_t size);
KILN_API kiln_status kiln_memory_fill(kiln_context *context, kiln_stream stream, void *memory, unsigned char byte,
                                      size_t size);

/* Like cudaStreamCreate's, the stream is ordered with the default stream. */
KILN_API kiln_status kiln_stream_create(kiln_stream *stream, kiln_context *context);
KILN_API void kiln_stream_destroy(kiln_context *context, kiln_stream stream);
KILN_API kiln_status kiln_stream_wait(kiln_context *context, kiln_stream stream);
KILN_API kiln_status kiln_stream_is_done(bool *is_done, kiln_context *context, kiln_stream stream);

/* Waits for every stream of the CUDA context. */
KILN_API kiln_status kiln_context_wait(kiln_context *context);

/* Makes the stream's later work wait for all that is queued on `other`. The caller does not wait. It does nothing if
 * CUDA already orders the two, or if a graph is capturing just one of them, since work in a graph cannot be ordered
 * with work outside it. */
KILN_API kiln_status kiln_stream_wait_stream(kiln_context *context, kiln_stream stream, kiln_stream other);

/* Whether a graph is capturing the stream. */
KILN_API kiln_status kiln_stream_is_capturing(bool *is_capturing, kiln_context *context, kiln_stream stream);

/* The stream's later work waits for all that preceded the event's latest record. The caller does not wait. */
KILN_API kiln_status kiln_stream_wait_event(kiln_context *context, kiln_stream stream, kiln_event event);

/* An untimed event only orders work, and costs less to record. */
KILN_API kiln_status kiln_event_create(kiln_event *event, kiln_context *context);
KILN_API kiln_status kiln_event_create_untimed(kiln_event *event, kiln_context *context);
KILN_API void kiln_event_destroy(kiln_context *context, kiln_event event);
KILN_API kiln_status kiln_event_record(kiln_context *context, kiln_stream stream, kiln_event event);
KILN_API kiln_status kiln_event_is_done(bool *is_done, kiln_context *context, kiln_event event);
KILN_API kiln_status kiln_event_wait(kiln_context *context, kiln_event event);

/* Waits for `end`, and gives the milliseconds since `start`. */
KILN_API kiln_status kiln_event_elapsed(double *ms, kiln_context *context, kiln_event start, kiln_event end);

#endif
