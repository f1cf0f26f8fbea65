/* One call into the library. The GIL is released while it lasts, and its failure and warnings then reach Python. */
#pragma once

#include "handle.h"

typedef struct call {
    PyObject *source; /* the texts that diagnostics quote: see handle.h */
    bool is_cleanup;  /* nothing may raise in it */
    bool has_raised;  /* in a signal's handler or a callback; the exception is set */
    PyObject *findings;
    PyThreadState *thread;
    struct call *outer; /* a callback may call Kiln in its turn */
} call;

/* Evaluates `status`, a call of the library, with the GIL released. False, with an exception set, if it fails. */
#define SUCCEEDS(handle, status) (call_begin(&(call){(handle)->source}), call_end(status))

void call_begin(call *call);
bool call_end(kiln_status status);

/* Ends the call with no report. */
void call_leave(void);

/* A callback takes the GIL with call_resume, and gives it back with call_suspend. If call_resume returns false, the
 * callback must do nothing, as when an exception is already pending. call_suspend returns false if the callback raised
 * one. */
bool call_resume(void);
bool call_suspend(void);

/* What a context's descriptor is given. */
kiln_log_fn call_log;
kiln_finding_fn call_add_finding;
kiln_interrupt_fn call_is_interrupted;

/* Each raises kiln.Error and returns false. The formats are PyUnicode_FromFormat's. A refusal says what is wrong with
 * an argument, as in "has 9 axes", and is given its subject by whoever knows it. */
bool fail(kiln_status status, const char *format, ...);
bool refuse(kiln_status status, const char *format, ...);

static inline PyObject *none_if(bool has_succeeded)
{
    return has_succeeded ? Py_NewRef(Py_None) : NULL;
}

/* Gives Python a text that the library allocated, and frees it. */
PyObject *take_text_if(bool has_succeeded, char **text);
