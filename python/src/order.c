#include "order.h"

#include "call.h"
#include <pthread.h>

enum {
    SPARE_EVENTS = 64,
    /* A loop that makes temporary arrays can run far ahead of the device. So a launch waits once the held arrays take
     * more than 1 / HELD_FRACTION of the device's memory. */
    HELD_FRACTION = 16,
    /* Launches share a hold up to these sizes, so that short kernels do not each pay for asking about an event. */
    SHARED_ARRAYS = 32,
    SHARED_BYTES = 64 << 20
};

/* References that keep arrays alive until the event `end`: those of one launch, or of several in a row on one
 * stream. */
typedef struct hold {
    struct hold *next;
    kiln_event end;
    kiln_stream stream;
    pthread_t thread;
    uint64_t bytes; /* of the arrays that the hold before lacks */
    size_t count;
    struct held_array {
        const void *memory; /* as memory_of gives it */
        PyObject *owner;
    } arrays[];
} hold;

/* A context's holds, guarded by the GIL. Other threads may run during a call of the driver, and while an array is
 * released. So a hold is taken out of the list for either. */
typedef struct holds {
    hold *oldest, *newest;
    uint64_t bytes;
    int absences; /* how many threads have taken holds out of the list */
    bool is_watched;
    size_t spare_count;
    kiln_event spare[SPARE_EVENTS];
} holds;

static bool is_on_device(const argument *value)
{
    return value->is_array && value->array.device != ON_HOST;
}

/* NULL has a second handle, CU_STREAM_LEGACY. */
static bool is_default(kiln_stream stream)
{
    return (uintptr_t)stream <= 1;
}

static bool must_hold(const argument *value)
{
    return is_on_device(value) && value->array.view.array.data && value->array.reuse == REUSE_AT_ONCE;
}

static bool take_event(kiln_event *event, handle *context)
{
    if (!context->holds && !(context->holds = calloc(1, sizeof *context->holds)))
        return PyErr_NoMemory();
    holds *all = context->holds;
    if (all->spare_count == 0)
        return SUCCEEDS(context, kiln_event_create_untimed(event, context->context));
    *event = all->spare[--all->spare_count];
    return true;
}

static void return_event(handle *context, kiln_event event)
{
    holds *all = context->holds;
    if (all->spare_count < SPARE_EVENTS) {
        all->spare[all->spare_count++] = event;
        return;
    }
    PyThreadState *thread = PyEval_SaveThread();
    kiln_event_destroy(context->context, event);
    PyEval_RestoreThread(thread);
}

void holds_free(handle *context)
{
    for (size_t i = 0; context->holds && i < context->holds->spare_count; i++)
        kiln_event_destroy(context->context, context->holds->spare[i]);
    free(context->holds);
}

bool order_plan(order *order, handle *context, const arguments *list, PyObject *stream)
{
    *order = (struct order){context, list, .is_named = stream != Py_None};
    if (order->is_named) {
        OWNED number = PyObject_CallFunctionObjArgs(hooks.stream_of, stream, NULL);
        if (!number || !as_address(number, &order->stream))
            return false;
    }
    for (size_t i = 0; i < list->count && !order->is_named && is_default(order->stream); i++)
        if (is_on_device(&list->values[i]))
            order->stream = list->values[i].array.stream;
    bool needs_hold = false;
    for (size_t i = 0; i < list->count; i++) {
        order->is_mixed |= is_on_device(&list->values[i]) && list->values[i].array.stream != order->stream;
        order->must_wait |=
            is_on_device(&list->values[i]) && list->values[i].array.reuse == REUSE_UNHELD && !is_default(order->stream);
        needs_hold |= must_hold(&list->values[i]);
    }
    return !needs_hold || take_event(&order->end, context);
}

static kiln_status join_streams(const order *order, bool is_before)
{
    kiln_stream joined = order->stream;
    for (size_t i = 0; order->is_mixed && i < order->list->count; i++) {
        const argument *value = &order->list->values[i];
        if (!is_on_device(value) || value->array.stream == joined)
            continue;
        joined = value->array.stream;
        kiln_status status = kiln_stream_wait_stream(order->context->context, is_before ? order->stream : joined,
                                                     is_before ? joined : order->stream);
        if (status != KILN_OK)
            return status;
    }
    return KILN_OK;
}

kiln_status order_enter(const order *order)
{
    return join_streams(order, true);
}

/* Sees that the arrays outlive the launch. Not under graph capture: a graph runs later, so its owner must keep them. */
static kiln_status protect_arrays(order *order)
{
    kiln_context *context = order->context->context;
    bool is_capturing;
    kiln_status status = kiln_stream_is_capturing(&is_capturing, context, order->stream);
    if (status != KILN_OK || is_capturing)
        return status;
    if (order->end) {
        status = kiln_event_record(context, order->stream, order->end);
        order->is_recorded = status == KILN_OK;
    }
    return status == KILN_OK && order->must_wait ? kiln_stream_wait(context, order->stream) : status;
}

kiln_status order_leave(order *order, kiln_status status)
{
    /* An interrupted wait leaves its kernel running. */
    if (status != KILN_OK && status != KILN_ERROR_CANCELLED)
        return status;
    kiln_status ordered = order->is_named ? KILN_OK : join_streams(order, false);
    if (ordered == KILN_OK && (order->end || order->must_wait))
        ordered = protect_arrays(order);
    return ordered == KILN_OK ? status : ordered;
}

/* After a fault nothing runs any more, so that is an end too. */
static bool has_ended(handle *context, const hold *hold)
{
    bool is_done;
    return kiln_event_is_done(&is_done, context->context, hold->end) != KILN_OK || is_done;
}

/* Returns holds to the front of the list, ahead of any that other threads added meanwhile. */
static void put_back(holds *all, hold *first, hold *last)
{
    last->next = all->oldest;
    all->oldest = first;
    all->newest = all->newest ? all->newest : last;
}

/* Lets go of the holds that have ended. Without `looks_at_all`, it stops at the first that has not, or at the newest.
 */
static void release_ended(handle *context, bool looks_at_all)
{
    holds *all = context->holds;
    hold *first = all->oldest, *last = all->newest, *ended = NULL, *kept = NULL, **link = &first;
    if (!first || (first == last && !looks_at_all))
        return;
    all->oldest = all->newest = NULL;
    all->absences++;
    PyThreadState *thread = PyEval_SaveThread();
    for (hold *next; (next = *link) && (looks_at_all || (!kept && next != last));) {
        if (has_ended(context, next)) {
            *link = next->next;
            next->next = ended;
            ended = next;
        } else {
            kept = next;
            link = &next->next;
        }
    }
    PyEval_RestoreThread(thread);
    all->absences--;
    if (first)
        put_back(all, first, *link ? last : kept);
    for (hold *next; (next = ended); free(next)) {
        ended = next->next;
        all->bytes -= next->bytes;
        return_event(context, next->end);
        for (size_t i = 0; i < next->count; i++)
            Py_DECREF(next->arrays[i].owner);
    }
}

/* Equal for arrays that one owner keeps alive. */
static const void *memory_of(const argument *value)
{
    return value->array.storage ? (void *)value->array.storage : value->array.view.array.data;
}

static bool holds_array(const hold *hold, const argument *value)
{
    for (size_t i = 0; hold && i < hold->count; i++)
        if (hold->arrays[i].memory == memory_of(value))
            return true;
    return false;
}

/* A small view keeps all of its storage, whose `size` is a number in CuPy and a method in torch. It may run Python. */
static uint64_t bytes_kept_by(const foreign_array *array)
{
    uint64_t bytes = array->view.array.element_size;
    for (int axis = 0; axis < array->view.array.rank; axis++)
        bytes *= (uint64_t)array->view.array.shape[axis];
    if (!array->storage || PyErr_Occurred())
        return bytes;
    OWNED size = PyObject_GetAttr(array->storage, names.size);
    OWNED number = size && PyCallable_Check(size) ? PyObject_CallNoArgs(size) : Py_XNewRef(size);
    long long whole = number ? PyLong_AsLongLong(number) : -1;
    if (whole < 0)
        PyErr_Clear();
    return whole > 0 && (uint64_t)whole > bytes ? (uint64_t)whole : bytes;
}

/* The size of those of the launch's arrays that the newest hold lacks. */
static uint64_t bytes_to_add(const order *order)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < order->list->count; i++) {
        const argument *value = &order->list->values[i];
        if (must_hold(value) && !holds_array(order->context->holds->newest, value))
            bytes += bytes_kept_by(&value->array);
    }
    return bytes;
}

/* The object to hold. For a tensor that is its storage: the tensor may be given other storage, and holding it would
 * keep its autograd graph alive. */
static PyObject *keeper_of(const argument *value)
{
    return value->array.tensor ? value->array.storage : value->owner;
}

static void add_arrays(holds *all, hold *hold, const arguments *list, uint64_t bytes)
{
    for (const argument *value = list->values; value < list->values + list->count; value++)
        if (must_hold(value) && !holds_array(hold, value))
            hold->arrays[hold->count++] = (struct held_array){memory_of(value), Py_NewRef(keeper_of(value))};
    hold->bytes += bytes;
    all->bytes += bytes;
}

/* Adds the launch to the newest hold, which takes its event. Only that hold's thread may do so: another thread cannot
 * tell which of the two events was recorded later. */
static bool extends_newest(order *order, uint64_t bytes)
{
    hold *newest = order->context->holds->newest;
    if (!newest || newest->stream != order->stream || !pthread_equal(newest->thread, pthread_self()))
        return false;
    size_t lacking = 0;
    for (size_t i = 0; i < order->list->count; i++)
        lacking += must_hold(&order->list->values[i]) && !holds_array(newest, &order->list->values[i]);
    if (lacking > 0) {
        if (newest->count + lacking > SHARED_ARRAYS || newest->bytes + bytes > SHARED_BYTES)
            return false;
        add_arrays(order->context->holds, newest, order->list, bytes);
    }
    kiln_event earlier = newest->end;
    newest->end = order->end;
    order->end = earlier;
    return true;
}

static bool add_hold(const order *order, uint64_t bytes)
{
    holds *all = order->context->holds;
    size_t room = order->list->count > SHARED_ARRAYS ? order->list->count : SHARED_ARRAYS;
    hold *added = malloc(sizeof *added + room * sizeof *added->arrays);
    if (!added)
        return false;
    *added = (hold){NULL, order->end, order->stream, pthread_self()};
    add_arrays(all, added, order->list, bytes);
    *(all->newest ? &all->newest->next : &all->oldest) = added;
    all->newest = added;
    return true;
}

static bool limit_holds(handle *context)
{
    holds *all = context->holds;
    uint64_t limit = kiln_context_get_device(context->context)->memory_bytes / HELD_FRACTION;
    for (release_ended(context, false); all->bytes > limit && all->oldest != all->newest;
         release_ended(context, false)) {
        hold *oldest = all->oldest;
        all->oldest = oldest->next;
        all->absences++;
        bool has_waited = SUCCEEDS(context, kiln_event_wait(context->context, oldest->end));
        all->absences--;
        put_back(all, oldest, oldest);
        if (!has_waited)
            return false;
    }
    return true;
}

static bool start_watching(handle *context)
{
    if (context->holds->is_watched)
        return true;
    context->holds->is_watched = true;
    PyObject *type, *exception, *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    OWNED started = PyObject_CallFunctionObjArgs(hooks.watch, context, NULL);
    if (!started)
        context->holds->is_watched = false;
    if (type)
        PyErr_Restore(type, exception, traceback);
    return started != NULL;
}

/* Holding a storage does not keep `resize_` from freeing its memory, so torch's allocator is told of the stream too. */
static bool record_tensors(const order *order)
{
    PyObject *type, *exception, *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    OWNED stream = NULL;
    bool is_told = true;
    for (size_t i = 0; is_told && i < order->list->count; i++) {
        const argument *value = &order->list->values[i];
        if (!must_hold(value) || !value->array.tensor)
            continue;
        if (!stream)
            stream = PyObject_CallFunction(hooks.torch_stream, "OiN", order->context, value->array.device,
                                           PyLong_FromVoidPtr(order->stream));
        OWNED done = stream ? PyObject_CallMethodObjArgs(value->array.tensor, names.record_stream, stream, NULL) : NULL;
        is_told = done != NULL;
    }
    if (type)
        PyErr_Restore(type, exception, traceback);
    return is_told;
}

bool order_finish(order *order, bool has_succeeded)
{
    if (!order->end)
        return has_succeeded;
    if (order->is_recorded)
        has_succeeded &= record_tensors(order);
    uint64_t bytes = order->is_recorded ? bytes_to_add(order) : 0;
    if (!order->is_recorded || extends_newest(order, bytes)) {
        return_event(order->context, order->end);
        return has_succeeded;
    }
    if (!add_hold(order, bytes)) {
        PyThreadState *thread = PyEval_SaveThread();
        kiln_event_wait(order->context->context, order->end);
        PyEval_RestoreThread(thread);
        return_event(order->context, order->end);
        return has_succeeded;
    }
    return start_watching(order->context) && has_succeeded && limit_holds(order->context);
}

/* Returns whether to ask again. */
static PyObject *release_finished(PyObject *Py_UNUSED(module), PyObject *object)
{
    handle *context;
    if (!as_handle(object, &context))
        return NULL;
    release_ended(context, true);
    context->holds->is_watched = context->holds->oldest || context->holds->absences > 0;
    return PyBool_FromLong(context->holds->is_watched);
}

PyMethodDef order_functions[] = {{"release_finished", release_finished, METH_O}, {0}};
