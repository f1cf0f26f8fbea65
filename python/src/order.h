/* Puts a launch in order with its arrays' libraries, and keeps their memory until the device is done with it.
 *
 * A launch goes on the stream that the caller names, or else on the current stream of its arrays. It waits for the
 * streams of all of them. Unless the caller named the stream, they also wait for it. */
#pragma once

#include "arguments.h"
#include "handle.h"

typedef struct order {
    handle *context;
    const arguments *list;
    kiln_stream stream;
    bool is_named;  /* the stream, by the caller */
    bool is_mixed;  /* some array has another */
    bool must_wait; /* the launch waits for its kernel, since some array cannot be held until it ends */
    kiln_event end; /* where the arrays must be held; it is recorded after the launch */
    bool is_recorded;
} order;

/* The four steps of a launch, in order. The middle two come just before and after the library's call, with no GIL.
 * `stream` is None or any library's stream. order_leave passes on the launch's status, and order_finish whether it
 * succeeded. */
bool order_plan(order *order, handle *context, const arguments *list, PyObject *stream);
kiln_status order_enter(const order *order);
kiln_status order_leave(order *order, kiln_status status);
bool order_finish(order *order, bool has_succeeded);

/* Destroys the spare events of a context, which holds nothing by then. Any other handle has none. It needs no GIL. */
void holds_free(handle *context);
