#include "call.h"

#include "fields.h"
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static _Thread_local call *current;

/* The library logs from any thread, perhaps with a lock held, so messages wait here for a call to end. */
typedef struct message {
    struct message *next;
    const call *call; /* that caused it; NULL where any call may report it */
    kiln_log_level level;
    char text[];
} message;
static pthread_mutex_t log_mutex = PTHREAD_MUTEX_INITIALIZER;
static message *messages;
static atomic_int message_count;

void call_log(void *Py_UNUSED(user), kiln_log_level level, const char *text)
{
    size_t size = strlen(text) + 1;
    message *added = level <= KILN_LOG_WARN ? malloc(sizeof *added + size) : NULL;
    if (!added) {
        fprintf(stderr, "%s\n", text);
        return;
    }
    *added = (message){NULL, current && !current->is_cleanup ? current : NULL, level};
    memcpy(added->text, text, size);
    pthread_mutex_lock(&log_mutex);
    message **end = &messages;
    while (*end)
        end = &(*end)->next;
    *end = added;
    message_count++;
    pthread_mutex_unlock(&log_mutex);
}

static message *take_message(const call *call)
{
    if (message_count == 0)
        return NULL;
    pthread_mutex_lock(&log_mutex);
    message **link = &messages;
    while (*link && (*link)->call && (*link)->call != call)
        link = &(*link)->next;
    message *taken = *link;
    if (taken) {
        *link = taken->next;
        message_count--;
    }
    pthread_mutex_unlock(&log_mutex);
    return taken;
}

/* Under KILN_CHECK the library also logs a failure, for programs that ignore statuses. Here it is raised anyway. */
static void give_warnings(call *call, bool has_failed)
{
    for (message *next; (next = take_message(call)); free(next)) {
        if (call->has_raised || (has_failed && next->call && next->level == KILN_LOG_ERROR))
            continue;
        OWNED done =
            PyObject_CallFunction(hooks.warn, "NO", text_object(next->text), next->call ? call->source : Py_None);
        call->has_raised = !done;
    }
}

void call_begin(call *call)
{
    call->outer = current;
    current = call;
    call->thread = PyEval_SaveThread();
}

void call_leave(void)
{
    PyEval_RestoreThread(current->thread);
    current = current->outer;
}

static bool raise_made(PyObject *exception)
{
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    return false;
}

bool call_end(kiln_status status)
{
    call *call = current;
    call_leave();
    OWNED findings = call->findings;
    OWNED diagnostic = status == KILN_OK || call->has_raised ? NULL : text_object(kiln_last_error());
    call->has_raised |= status != KILN_OK && !diagnostic;
    give_warnings(call, status != KILN_OK);
    if (call->has_raised || status == KILN_OK)
        return !call->has_raised;
    return raise_made(PyObject_CallFunction(hooks.make_error, "sOOO", kiln_status_id(status), diagnostic,
                                            findings ? findings : Py_None, call->source));
}

bool call_resume(void)
{
    if (!current || current->is_cleanup || current->has_raised)
        return false;
    PyEval_RestoreThread(current->thread);
    return true;
}

bool call_suspend(void)
{
    current->has_raised = PyErr_Occurred() != NULL;
    current->thread = PyEval_SaveThread();
    return !current->has_raised;
}

/* The garbage collector could destroy a handle, and a callback must not call Kiln. */
static bool pause_collector(void)
{
    return PyGC_Disable();
}

static void resume_collector(bool was_collecting)
{
    if (was_collecting)
        PyGC_Enable();
}

/* Python runs signal handlers on the main thread alone. */
bool call_is_interrupted(void *Py_UNUSED(user))
{
    if (gettid() == getpid() && call_resume()) {
        bool was_collecting = pause_collector();
        PyErr_CheckSignals();
        resume_collector(was_collecting);
        call_suspend();
    }
    return current && current->has_raised;
}

static const field range_fields[] = {FIELD(kiln_range, first), FIELD(kiln_range, count), {0}};
static const field finding_fields[] = {
    FIELD_AS(kiln_finding, status, FIELD_STATUS),
    FIELD(kiln_finding, message),
    FIELD(kiln_finding, kernel),
    FIELD(kiln_finding, argument),
    FIELD(kiln_finding, name),
    FIELD(kiln_finding, element_size),
    FIELD(kiln_finding, length),
    FIELD(kiln_finding, count),
    FIELD(kiln_finding, element),
    FIELD(kiln_finding, access),
    FIELD(kiln_finding, file),
    FIELD(kiln_finding, line),
    FIELD(kiln_finding, block),
    FIELD(kiln_finding, thread),
    FIELD(kiln_finding, address),
    FIELD_STRUCTS(kiln_finding, ranges, range_count, range_fields),
    FIELD(kiln_finding, other_access),
    FIELD(kiln_finding, other_file),
    FIELD(kiln_finding, other_line),
    FIELD(kiln_finding, other_block),
    FIELD(kiln_finding, other_thread),
    {0},
};

void call_add_finding(void *Py_UNUSED(user), const kiln_finding *finding)
{
    if (!call_resume())
        return;
    bool was_collecting = pause_collector();
    PyObject *found = fields_to_dict(finding_fields, finding);
    if (found && (current->findings || (current->findings = PyList_New(0))))
        PyList_Append(current->findings, found);
    Py_XDECREF(found);
    resume_collector(was_collecting);
    call_suspend();
}

bool fail(kiln_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    OWNED text = PyUnicode_FromFormatV(format, arguments);
    va_end(arguments);
    const char *id = kiln_status_id(status);
    return text &&
           raise_made(PyObject_CallFunction(hooks.make_error, "sNOO", id,
                                            PyUnicode_FromFormat("error: %U [%s]", text, id), Py_None, Py_None));
}

bool refuse(kiln_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    OWNED text = PyUnicode_FromFormatV(format, arguments);
    va_end(arguments);
    return text && raise_made(PyObject_CallFunction(hooks.refuse, "sO", kiln_status_id(status), text));
}

PyObject *take_text_if(bool has_succeeded, char **text)
{
    PyObject *taken = has_succeeded ? text_object(*text) : NULL;
    free(*text);
    return taken;
}
