/* kiln._core.Kernel: a launch, from the call's tuple and keywords to the library, with no Python in the usual case.
 * Its subclass has the rare ones: _by_value, _on_device and _name_argument. */
#include "call.h"
#include "order.h"

/* No device memory lies below this, so a smaller integer for a pointer is a mistake in the arguments' order. */
static const int64_t LOWEST_ADDRESS = (int64_t)1 << 32;

typedef struct kernel_object {
    PyObject ob_base;
    handle *kernel;
} kernel_object;

typedef struct launch_keywords {
    kiln_launch_desc desc;
    PyObject *stream;
    bool has_grid, has_block, has_threads, is_timed;
} launch_keywords;

static bool read_count(int64_t *count, PyObject *number, PyObject *keyword)
{
    *count = PyLong_AsLongLong(number);
    if (*count >= 0)
        return true;
    PyErr_Clear();
    return fail(KILN_ERROR_INVALID_ARGUMENT, "`%U` takes integers from 0 to 2^63, and was given %R%s", keyword, number,
                PyFloat_Check(number) ? ". Divide with //" : "");
}

/* The library reads a y or z of 0 as 1. From Python, a 0 on any side makes the launch empty. */
static bool read_sides(kiln_dim *dim, PyObject *value, PyObject *keyword)
{
    int64_t sides[] = {1, 1, 1};
    if (!PyTuple_CheckExact(value) && !PySequence_Check(value)) {
        if (!read_count(sides, value, keyword))
            return false;
    } else {
        OWNED tuple = PySequence_Tuple(value);
        if (!tuple)
            return false;
        Py_ssize_t count = PyTuple_Size(tuple);
        if (count < 1 || count > 3)
            return fail(KILN_ERROR_INVALID_ARGUMENT, "`%U` is %R, and takes x, y and z at most", keyword, value);
        for (Py_ssize_t i = 0; i < count; i++)
            if (!read_count(&sides[i], PyTuple_GetItem(tuple, i), keyword))
                return false;
    }
    *dim = sides[0] && sides[1] && sides[2] ? (kiln_dim){sides[0], sides[1], sides[2]} : (kiln_dim){0, 1, 1};
    return dim->x > 0 || keyword == names.grid || keyword == names.threads ||
           fail(KILN_ERROR_INVALID_ARGUMENT, "`%U` is %R, and each side must be 1 or more", keyword, value);
}

static bool read_flag(bool *flag, PyObject *value)
{
    int truth = PyObject_IsTrue(value);
    *flag = truth > 0;
    return truth >= 0;
}

static bool read_keyword(launch_keywords *given, PyObject *keyword, PyObject *value)
{
    kiln_launch_desc *desc = &given->desc;
    bool has_textures;
    int64_t shared;
    if (keyword == names.block)
        return (given->has_block = read_sides(&desc->block, value, keyword));
    if (keyword == names.grid)
        return (given->has_grid = read_sides(&desc->grid, value, keyword));
    if (keyword == names.threads)
        return (given->has_threads = read_sides(&desc->threads, value, keyword));
    if (keyword == names.cluster)
        return read_sides(&desc->cluster, value, keyword);
    if (keyword == names.cooperative)
        return read_flag(&desc->cooperative, value);
    if (keyword == names.early)
        return read_flag(&desc->early, value);
    if (keyword == names.time_kernel)
        return read_flag(&given->is_timed, value);
    if (keyword == names.stream) {
        given->stream = value;
        return true;
    }
    if (keyword == names.shared) {
        bool is_count = read_count(&shared, value, keyword);
        desc->shared_bytes = (size_t)shared;
        return is_count;
    }
    if (keyword == names.texrefs)
        return read_flag(&has_textures, value) &&
               (!has_textures ||
                fail(KILN_ERROR_INVALID_ARGUMENT, "CUDA 12 has no texture references. Pass a texture object"));

    /* A keyword that was made at run time is another object with the same text. */
    OWNED interned = Py_NewRef(keyword);
    PyUnicode_InternInPlace(&interned);
    if (interned != keyword)
        return read_keyword(given, interned, value);
    return fail(KILN_ERROR_UNKNOWN_PARAMETER,
                "a launch has no keyword `%S`. It takes its arguments in order, and then block, grid, threads, shared, "
                "stream, cluster, cooperative, early or time_kernel",
                keyword);
}

static bool read_keywords(launch_keywords *given, PyObject *keywords)
{
    *given = (launch_keywords){{sizeof given->desc}, Py_None};
    PyObject *keyword, *value;
    for (Py_ssize_t at = 0; keywords && PyDict_Next(keywords, &at, &keyword, &value);)
        if (value != Py_None && !read_keyword(given, keyword, value))
            return false;
    if (!given->has_grid && !given->has_threads)
        given->desc.grid.x = 1;
    return given->has_block || given->has_threads ||
           fail(KILN_ERROR_INVALID_ARGUMENT, "a launch needs its size. Give `block` and `grid`, or `threads`");
}

/* Adds the argument's name to the pending exception. */
static bool name_argument(PyObject *self, size_t index)
{
    PyObject *type, *exception, *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    Py_XDECREF(PyObject_CallMethod(self, "_name_argument", "On", exception, (Py_ssize_t)index));
    PyErr_Restore(type, exception, traceback);
    return false;
}

static bool read_argument(arguments *list, PyObject *self, size_t index, PyObject *object, bool is_pointer)
{
    const argument *value = &list->values[index];
    if (!arguments_set(list, index, object))
        return false;
    if (is_pointer && list->args[index].type == KILN_I64 && value->integer >= LOWEST_ADDRESS)
        list->args[index].type = KILN_U64;
    if (!value->is_array || value->array.device != ON_HOST || value->array.view.array.place != KILN_ON_DEVICE)
        return true;
    OWNED by_value = PyObject_CallMethod(self, "_by_value", "Oi", object, is_pointer);
    return by_value && arguments_set(list, index, by_value);
}

static PyObject *launch(handle *kernel, launch_keywords *given, const arguments *list)
{
    order order;
    double ms;
    if (!order_plan(&order, kernel->root, list, given->stream))
        return NULL;
    kiln_launch_desc desc = given->desc;
    desc.stream = order.stream;
    desc.ms = given->is_timed ? &ms : NULL;
    call_begin(&(call){kernel->source});
    kiln_status status = order_enter(&order);
    if (status == KILN_OK)
        status = kiln_kernel_launch(kernel->kernel, &desc, list->args, list->count);
    if (!order_finish(&order, call_end(order_leave(&order, status))))
        return NULL;
    return given->is_timed ? PyFloat_FromDouble(ms / 1000) : Py_NewRef(Py_None);
}

static PyObject *kernel_call(PyObject *self, PyObject *args, PyObject *keywords)
{
    handle *kernel = ((kernel_object *)self)->kernel;
    const kiln_kernel_info *info = kiln_kernel_get_info(kernel->kernel);
    int own_device = kiln_context_get_device(kernel->root->context)->ordinal, device = ANY_DEVICE;
    launch_keywords given;
    ARGUMENTS(list);
    if (!read_keywords(&given, keywords) || !arguments_create(&list, (size_t)PyTuple_Size(args)))
        return NULL;
    for (size_t i = 0; i < list.count; i++) {
        const argument *value = &list.values[i];
        bool is_pointer = i < info->parameter_count && info->parameters[i].type == KILN_POINTER;
        if (!read_argument(&list, self, i, PyTuple_GetItem(args, (Py_ssize_t)i), is_pointer))
            return none_if(name_argument(self, i));
        if (!value->is_array || value->array.device < 0)
            continue;
        if (device >= 0 && value->array.device != device)
            return none_if(refuse(KILN_ERROR_NOT_DEVICE_MEMORY,
                                  "is on device %d, and an earlier one is on device %d. Copy it there",
                                  value->array.device, device) ||
                           name_argument(self, i));
        device = value->array.device;
    }
    if (device < 0 || device == own_device)
        return launch(kernel, &given, &list);
    OWNED twin = PyObject_CallMethod(self, "_on_device", "i", device);
    return twin ? PyObject_Call(twin, args, keywords) : NULL;
}

static PyObject *kernel_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    handle *kernel;
    PyObject *first = PyTuple_GetItem(args, 0);
    PyObject *self = first && as_handle(first, &kernel) ? PyType_GenericAlloc(type, 0) : NULL;
    if (self)
        ((kernel_object *)self)->kernel = (handle *)Py_NewRef(first);
    return self;
}

static void kernel_dealloc(PyObject *self)
{
    Py_XDECREF((PyObject *)((kernel_object *)self)->kernel);
    object_free(self);
}

static PyType_Slot slots[] = {
    SLOT(Py_tp_new, kernel_new), SLOT(Py_tp_dealloc, kernel_dealloc), SLOT(Py_tp_call, kernel_call), {0}};
PyType_Spec kernel_spec = {"kiln._core.Kernel", sizeof(kernel_object), 0, Py_TPFLAGS_BASETYPE, slots};
