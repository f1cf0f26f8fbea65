#include "core.h"

struct hooks hooks;
struct names names;
PyTypeObject *handle_type, *view_type;

void object_free(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    freefunc release = __extension__(freefunc) PyType_GetSlot(type, Py_tp_free);
    release(self);
    Py_DECREF(type);
}

int as_address(PyObject *number, void *address)
{
    *(void **)address = PyLong_AsVoidPtr(number);
    return !PyErr_Occurred();
}

PyObject *text_object(const char *text)
{
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape") : Py_NewRef(Py_None);
}

static PyObject *configure(PyObject *Py_UNUSED(module), PyObject *args)
{
    if (!PyArg_ParseTuple(args, "OOOOOOOOO", &hooks.make_error, &hooks.refuse, &hooks.warn, &hooks.adapters,
                          &hooks.elements, &hooks.stream_of, &hooks.watch, &hooks.torch_stream, &hooks.integers))
        return NULL;
    Py_INCREF(args); /* which keeps the hooks for good */
    Py_RETURN_NONE;
}

static PyObject *type_name(PyObject *Py_UNUSED(module), PyObject *args)
{
    int type;
    return PyArg_ParseTuple(args, "i", &type) ? text_object(kiln_type_name((kiln_type)type)) : NULL;
}

static PyObject *type_size(PyObject *Py_UNUSED(module), PyObject *args)
{
    int type;
    return PyArg_ParseTuple(args, "i", &type) ? PyLong_FromSize_t(kiln_type_size((kiln_type)type)) : NULL;
}

static PyObject *type_from_name(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *name;
    return PyArg_ParseTuple(args, "s", &name) ? PyLong_FromLong(kiln_type_from_name(name)) : NULL;
}

static PyMethodDef functions[] = {
    {"configure", configure, METH_VARARGS},
    {"type_name", type_name, METH_VARARGS},
    {"type_size", type_size, METH_VARARGS},
    {"type_from_name", type_from_name, METH_VARARGS},
    {0},
};

static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec)
{
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
    return type && PyModule_AddType(module, type) == 0 ? type : NULL;
}

PyMODINIT_FUNC PyInit__core(void);
PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "kiln._core", .m_size = -1, .m_methods = functions};
    PyMethodDef *const tables[] = {context_functions,  device_functions, module_functions,
                                   template_functions, tune_functions,   argument_functions,
                                   dlpack_functions,   order_functions,  handle_functions};
    OWNED module = PyModule_Create(&definition);
    bool is_whole = module != NULL;
#define INTERN(name) is_whole = is_whole && (names.name = PyUnicode_InternFromString(#name));
    NAMES(INTERN)
    for (size_t i = 0; i < COUNT(tables); i++)
        is_whole = is_whole && PyModule_AddFunctions(module, tables[i]) == 0;
    if (!is_whole || !(handle_type = add_type(module, &handle_spec)) || !(view_type = add_type(module, &view_spec)) ||
        !add_type(module, &kernel_spec) || PyModule_AddStringConstant(module, "version", kiln_version()) != 0 ||
        PyModule_AddIntConstant(module, "STRUCT", KILN_STRUCT) != 0)
        return NULL;
    return Py_NewRef(module);
}
