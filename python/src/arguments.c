#include "arguments.h"

#include "call.h"
#include <math.h>

bool arguments_create(arguments *list, size_t count)
{
    list->values = PyMem_Malloc(count * (sizeof *list->values + sizeof *list->args));
    if (!list->values)
        return PyErr_NoMemory();
    list->args = (kiln_arg *)(list->values + count);
    list->count = count;
    for (size_t i = 0; i < count; i++)
        list->values[i].owner = NULL;
    return true;
}

void arguments_free(arguments *list)
{
    for (size_t i = 0; i < list->count; i++)
        Py_XDECREF(list->values[i].owner);
    PyMem_Free(list->values);
}

static bool set_number(kiln_arg *arg, const argument *value, kiln_type type)
{
    *arg = (kiln_arg){type, KILN_UNKNOWN, kiln_type_size(type), &value->integer};
    return true;
}

static bool set_integer(kiln_arg *arg, argument *value, PyObject *number)
{
    int overflow;
    value->integer = PyLong_AsLongLongAndOverflow(number, &overflow);
    if (!overflow)
        return set_number(arg, value, KILN_I64);
    value->natural = PyLong_AsUnsignedLongLong(number);
    if (!PyErr_Occurred())
        return set_number(arg, value, KILN_U64);
    PyErr_Clear();
    return refuse(KILN_ERROR_ARGUMENT_TYPE, "is an integer of more than 64 bits. Check the value");
}

static bool set_numpy_scalar(kiln_arg *arg, argument *value, PyObject *scalar, kiln_type type)
{
    Py_buffer buffer;
    if (PyObject_GetBuffer(scalar, &buffer, PyBUF_SIMPLE) != 0)
        return false;
    memcpy(value->reals, buffer.buf, kiln_type_size(type));
    PyBuffer_Release(&buffer);
    return set_number(arg, value, type);
}

static bool set_array(kiln_arg *arg, argument *value, PyObject *owner)
{
    const kiln_view *view = &value->array.view;
    value->is_array = true;
    value->owner = Py_NewRef(owner);
    if (view->array.rank < 0)
        *arg = (kiln_arg){KILN_POINTER, KILN_UNKNOWN, sizeof view->array.data, &view->array.data};
    else
        *arg = (kiln_arg){KILN_SHAPED, KILN_UNKNOWN, sizeof *view, view};
    return true;
}

static bool read_address(void *address, PyObject *object)
{
    OWNED number = PyObject_GetAttr(object, names.ptr);
    return number && as_address(number, address);
}

/* Reads a CuPy array from its attributes, which is several times as fast as DLPack or the array interface. */
static bool read_cupy(foreign_array *array, arguments *list, PyObject *object, PyObject *adapter)
{
    OWNED data = PyObject_GetAttr(object, names.data);
    OWNED storage = data ? PyObject_GetAttr(data, names.mem) : NULL;
    *array = (foreign_array){.storage = storage};
    OWNED device = storage ? PyObject_GetAttr(data, names.device_id) : NULL;
    OWNED dtype = device ? PyObject_GetAttr(object, names.dtype) : NULL;
    OWNED shape = dtype ? PyObject_GetAttr(object, names.shape) : NULL;
    OWNED is_dense = shape ? PyObject_GetAttr(object, names._c_contiguous) : NULL;
    OWNED strides = !is_dense             ? NULL
                    : is_dense == Py_True ? Py_NewRef(Py_None)
                                          : PyObject_GetAttr(object, names.strides);
    if (!strides || !read_address(&array->view.array.data, data) || !view_set_element(&array->view, dtype) ||
        !view_set_layout(&array->view, shape, strides))
        return false;
    array->device = (int)PyLong_AsLong(device);
    if (list->last_adapter != adapter || list->last_device != array->device) {
        OWNED stream = PyObject_CallFunctionObjArgs(PyTuple_GetItem(adapter, 0), device, NULL);
        if (!stream || !read_address(&list->last_stream, stream))
            return false;
        list->last_adapter = adapter;
        list->last_device = array->device;
    }
    array->stream = list->last_stream;
    return true;
}

/* Converts a value through the adapter for its type. For a NumPy scalar, that is its kiln_type. For a CuPy array, it is
 * a tuple that holds the function which gives a device's current stream. Otherwise it is a function that turns the
 * value into one that arguments_set knows. */
static bool set_adapted(arguments *list, size_t index, PyObject *object)
{
    kiln_arg *arg = &list->args[index];
    argument *value = &list->values[index];
    OWNED adapter = look_up(hooks.adapters, (PyObject *)Py_TYPE(object));
    if (!adapter)
        return false;
    if (PyLong_CheckExact(adapter))
        return set_numpy_scalar(arg, value, object, (kiln_type)PyLong_AsLong(adapter));
    if (PyTuple_CheckExact(adapter))
        return read_cupy(&value->array, list, object, adapter) && set_array(arg, value, object);
    OWNED adapted = PyObject_CallFunctionObjArgs(adapter, object, NULL);
    return adapted && arguments_set(list, index, adapted);
}

bool arguments_set(arguments *list, size_t index, PyObject *object)
{
    kiln_arg *arg = &list->args[index];
    argument *value = &list->values[index];
    value->is_array = false;
    Py_CLEAR(value->owner);
    if (PyLong_CheckExact(object))
        return set_integer(arg, value, object);
    if (PyFloat_CheckExact(object)) {
        value->reals[0] = PyFloat_AsDouble(object);
        return set_number(arg, value, KILN_F64);
    }
    if (Py_IS_TYPE(object, view_type)) {
        value->array = ((view_object *)object)->array;
        return set_array(arg, value, object);
    }
    if (PyBool_Check(object)) {
        value->truth = object == Py_True;
        return set_number(arg, value, KILN_BOOL);
    }
    if (PyComplex_CheckExact(object)) {
        value->reals[0] = PyComplex_RealAsDouble(object);
        value->reals[1] = PyComplex_ImagAsDouble(object);
        return set_number(arg, value, KILN_C128);
    }
    bool is_list = (PyObject *)Py_TYPE(object) == hooks.integers;
    if (is_list || PyBytes_CheckExact(object)) {
        value->owner = Py_NewRef(object);
        *arg = (kiln_arg){KILN_STRUCT, is_list ? KILN_I64 : KILN_UNKNOWN, (size_t)PyBytes_Size(object),
                          PyBytes_AsString(object)};
        return true;
    }
    if (object != Py_None)
        return set_adapted(list, index, object);
    value->pointer = NULL;
    *arg = (kiln_arg){KILN_POINTER, KILN_UNKNOWN, sizeof value->pointer, &value->pointer};
    return true;
}

bool arguments_from_dict(arguments *list, PyObject *dict)
{
    Py_ssize_t count = PyDict_Size(dict), at = 0;
    if (count < 0 || !arguments_create(list, (size_t)count))
        return false;
    PyObject *name, *value;
    for (size_t i = 0; i < list->count && PyDict_Next(dict, &at, &name, &value); i++)
        if (!arguments_set(list, i, value) || !(list->args[i].name = PyUnicode_AsUTF8AndSize(name, NULL)))
            return false;
    return true;
}

static PyObject *view_object_of(const argument *value)
{
    return Py_IS_TYPE(value->owner, view_type) ? Py_NewRef(value->owner) : view_create(&value->array, value->owner);
}

/* None for a value that is no array. */
static PyObject *view_of(PyObject *Py_UNUSED(module), PyObject *object)
{
    ARGUMENTS(list);
    if (!arguments_create(&list, 1) || !arguments_set(&list, 0, object))
        return NULL;
    return list.values->is_array ? view_object_of(list.values) : Py_NewRef(Py_None);
}

/* One argument's part of a call's key: what decides the types and the device, and with `has_sizes` what decides the
 * outputs' shapes too. A number with a fraction cannot be a size, so its value is left out. */
static PyObject *form_of(const kiln_arg *arg, const argument *value, bool has_sizes)
{
    int64_t words[4 + 2 * KILN_MAX_RANK] = {0};
    size_t count = 0;
    if (value->is_array) {
        const kiln_view *view = &value->array.view;
        words[count++] = view->array.type;
        words[count++] = (int64_t)view->array.element_size;
        words[count++] = value->array.device;
        words[count++] = view->array.rank;
        for (int axis = 0; has_sizes && axis < view->array.rank; axis++) {
            words[count++] = view->array.shape[axis];
            words[count++] = view->strides[axis];
        }
    } else if (has_sizes && arg->type >= KILN_BOOL && arg->type <= KILN_F64) {
        double number = kiln_number_get(arg->type, arg->value);
        words[count++] = arg->type;
        if (number == trunc(number))
            memcpy(&words[count++], arg->value, arg->size);
    }
    return PyBytes_FromStringAndSize((const char *)words, (Py_ssize_t)(count * sizeof *words));
}

/* Gives a key that is equal for like calls of a template, and the arguments with a view for each array and no None. */
static PyObject *read_call(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *given, *name, *object;
    int has_sizes;
    ARGUMENTS(list);
    if (!PyArg_ParseTuple(args, "O!p", &PyDict_Type, &given, &has_sizes) || !arguments_create(&list, 1))
        return NULL;
    OWNED key = PyList_New(0);
    OWNED values = key ? PyDict_New() : NULL;
    for (Py_ssize_t at = 0; values && PyDict_Next(given, &at, &name, &object);) {
        if (object == Py_None)
            continue;
        OWNED form = arguments_set(&list, 0, object) ? form_of(list.args, list.values, has_sizes) : NULL;
        OWNED value = !form ? NULL : list.values->is_array ? view_object_of(list.values) : Py_NewRef(object);
        if (!value || PyDict_SetItem(values, name, value) != 0 || PyList_Append(key, name) != 0 ||
            PyList_Append(key, (PyObject *)Py_TYPE(object)) != 0 || PyList_Append(key, form) != 0)
            return NULL;
    }
    return values ? Py_BuildValue("NO", PyList_AsTuple(key), values) : NULL;
}

PyMethodDef argument_functions[] = {{"view_of", view_of, METH_O}, {"read_call", read_call, METH_VARARGS}, {0}};
