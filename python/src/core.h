/* kiln._core: the public C API as Python sees it. Only the package's own Python calls it; kiln/_core.pyi has the
 * signatures. A function that returns false or NULL has set an exception. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <kiln/kiln.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* A reference that is given up when its scope ends. */
#define OWNED __attribute__((cleanup(release_reference))) PyObject *
static inline void release_reference(PyObject **object)
{
    Py_XDECREF(*object);
}

/* A function in a type's or a module's table, where ISO C has no cast for it. */
#define SLOT(name, function)                  \
    {                                         \
        name, __extension__(void *)(function) \
    }

/* What the package's Python does for this module. `configure` sets them, in this order. */
extern struct hooks {
    PyObject *make_error;   /* (id, message, findings, source) to an exception */
    PyObject *refuse;       /* (id, predicate) to an exception that does not yet name its argument */
    PyObject *warn;         /* (message, source) */
    PyObject *adapters;     /* a type to how its values are passed: see arguments.c */
    PyObject *elements;     /* a dtype to its kiln_type, plus its size times 256 */
    PyObject *stream_of;    /* anyone's stream to its handle */
    PyObject *watch;        /* (context): has release_finished called until nothing is held */
    PyObject *torch_stream; /* (context, device, stream) to a stream for torch's record_stream */
    PyObject *integers;     /* the subclass of bytes that holds a contract's `list` */
} hooks;

/* Attribute names and keywords, interned once. */
/* clang-format off */
#define NAMES(X) \
    X(block) X(grid) X(threads) X(shared) X(stream) X(cluster) X(cooperative) X(early) X(time_kernel) X(texrefs) \
    X(data) X(ptr) X(device_id) X(shape) X(strides) X(dtype) X(_c_contiguous) X(mem) X(size) X(record_stream)
/* clang-format on */
#define NAME_FIELD(name) PyObject *name;
extern struct names {
    NAMES(NAME_FIELD)
} names;

/* Each file's functions and types. */
extern PyMethodDef context_functions[], device_functions[], module_functions[], template_functions[], tune_functions[],
    argument_functions[], dlpack_functions[], order_functions[], handle_functions[];
extern PyType_Spec handle_spec, view_spec, kernel_spec;
extern PyTypeObject *handle_type, *view_type;

/* Frees an instance of one of these types, or of a subclass. */
void object_free(PyObject *self);

/* A converter for PyArg_ParseTuple's O&: an integer as an address or a stream. */
int as_address(PyObject *number, void *address);

/* Text in which bytes that are not UTF-8 stand as in file names; None for NULL. */
PyObject *text_object(const char *text);
