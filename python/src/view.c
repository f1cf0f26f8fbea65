#include "view.h"

#include "call.h"
#include "fields.h"

PyObject *look_up(PyObject *dict, PyObject *key)
{
    PyObject *known = PyDict_GetItemWithError(dict, key);
    return known || PyErr_Occurred() ? Py_XNewRef(known) : PyObject_GetItem(dict, key);
}

PyObject *view_create(const foreign_array *array, PyObject *owner)
{
    view_object *made = (view_object *)PyType_GenericAlloc(view_type, 0);
    if (made) {
        made->array = *array;
        made->owner = Py_NewRef(owner);
    }
    return (PyObject *)made;
}

bool view_set_rank(kiln_view *view, Py_ssize_t rank)
{
    if (rank > KILN_MAX_RANK)
        return refuse(KILN_ERROR_LIMIT, "has %zd axes, and an array has at most %d. Reshape it", rank, KILN_MAX_RANK);
    view->array.rank = (int)rank;
    return true;
}

bool view_set_element(kiln_view *view, PyObject *dtype)
{
    OWNED packed = look_up(hooks.elements, dtype);
    long element = packed ? PyLong_AsLong(packed) : -1;
    view->array.type = (kiln_type)(element % 256);
    view->array.element_size = (size_t)(element / 256);
    return element >= 0;
}

void view_set_dense(kiln_view *view)
{
    uint64_t step = view->array.element_size; /* the library refuses a shape that overflows it */
    for (int axis = view->array.rank - 1; axis >= 0; axis--) {
        view->strides[axis] = (int64_t)step;
        step *= (uint64_t)view->array.shape[axis];
    }
}

static bool read_numbers(int64_t *numbers, PyObject *tuple, int count)
{
    for (int i = 0; i < count; i++) {
        PyObject *item = PyTuple_GetItem(tuple, i);
        if (!item || ((numbers[i] = PyLong_AsLongLong(item)) == -1 && PyErr_Occurred()))
            return false;
    }
    return true;
}

bool view_set_layout(kiln_view *view, PyObject *shape, PyObject *strides)
{
    Py_ssize_t rank = PyTuple_Size(shape);
    if (rank < 0 || !view_set_rank(view, rank) || !read_numbers(view->array.shape, shape, view->array.rank))
        return false;
    if (strides != Py_None)
        return read_numbers(view->strides, strides, view->array.rank);
    view_set_dense(view);
    return true;
}

static PyObject *view_new(PyTypeObject *Py_UNUSED(type), PyObject *args, PyObject *keywords)
{
    static char *known[] = {"owner",     "address", "dtype",  "shape", "strides",
                            "read_only", "device",  "stream", "reuse", NULL};
    foreign_array array = {.view.array.rank = -1, .device = ANY_DEVICE};
    PyObject *owner, *dtype = Py_None, *shape = Py_None, *strides = Py_None;
    int is_read_only = false;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "OO&|OOOpiO&i", known, &owner, as_address, &array.view.array.data,
                                     &dtype, &shape, &strides, &is_read_only, &array.device, as_address, &array.stream,
                                     &array.reuse) ||
        (dtype != Py_None && !view_set_element(&array.view, dtype)) ||
        (shape != Py_None && !view_set_layout(&array.view, shape, strides)))
        return NULL;
    array.view.is_read_only = is_read_only;
    return view_create(&array, owner);
}

static void view_dealloc(PyObject *self)
{
    Py_XDECREF(((view_object *)self)->owner);
    object_free(self);
}

/* The view as an input, an output or both. A host array is copied accordingly; for a device array, only the library's
 * checks use it. */
static PyObject *view_marked(PyObject *self, PyObject *number)
{
    kiln_place place = (kiln_place)PyLong_AsLong(number);
    foreign_array array = ((view_object *)self)->array;
    if (array.device == ON_HOST)
        array.view.array.place = place;
    else if (place == KILN_HOST_IN)
        array.view.is_read_only = false;
    else
        array.view.array.is_output = place == KILN_HOST_OUT || array.view.is_read_only;
    return PyErr_Occurred() ? NULL : view_create(&array, self);
}

static const field fields[] = {
    {"address", FIELD_UINT64, offsetof(foreign_array, view.array.data)},
    {"type", FIELD_INT, offsetof(foreign_array, view.array.type)},
    {"element_size", FIELD_UINT64, offsetof(foreign_array, view.array.element_size)},
    {"shape", FIELD_EXTENTS, offsetof(foreign_array, view.array.shape), offsetof(foreign_array, view.array.rank)},
    {"strides", FIELD_EXTENTS, offsetof(foreign_array, view.strides), offsetof(foreign_array, view.array.rank)},
    {"read_only", FIELD_BOOL, offsetof(foreign_array, view.is_read_only)},
    {"device", FIELD_INT, offsetof(foreign_array, device)},
    {"stream", FIELD_UINT64, offsetof(foreign_array, stream)},
};

static PyObject *get_field(PyObject *self, void *field)
{
    return field_object(&((view_object *)self)->array, field);
}

#define GETTER(name, index)                                \
    {                                                      \
        name, get_field, .closure = (void *)&fields[index] \
    }
static PyGetSetDef attributes[] = {GETTER("address", 0), GETTER("type", 1),    GETTER("element_size", 2),
                                   GETTER("shape", 3),   GETTER("strides", 4), GETTER("read_only", 5),
                                   GETTER("device", 6),  GETTER("stream", 7),  {0}};
static PyMethodDef methods[] = {{"marked", view_marked, METH_O}, {0}};
static PyType_Slot slots[] = {SLOT(Py_tp_new, view_new),
                              SLOT(Py_tp_dealloc, view_dealloc),
                              {Py_tp_getset, attributes},
                              {Py_tp_methods, methods},
                              {0}};
PyType_Spec view_spec = {"kiln._core.View", sizeof(view_object), 0, 0, slots};
