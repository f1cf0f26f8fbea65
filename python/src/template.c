/* Templates. A call's arguments come as a dict of their names. */
#include "call.h"
#include "fields.h"
#include "order.h"

static const field desc_fields[] = {
    FIELD(kiln_template_desc, source),       FIELD(kiln_template_desc, path),
    FIELD(kiln_template_desc, builtin),      FIELD(kiln_template_desc, name),
    FIELD(kiln_template_desc, contract),     FIELD(kiln_template_desc, contract_path),
    FIELD(kiln_template_desc, defines),      FIELD(kiln_template_desc, include_dirs),
    FIELD(kiln_template_desc, options),      FIELD(kiln_template_desc, headers),
    FIELD(kiln_template_desc, check),        FIELD(kiln_template_desc, tuning),
    FIELD(kiln_template_desc, tag),          FIELD(kiln_template_desc, tune_candidates),
    FIELD(kiln_template_desc, tune_seconds), FIELD(kiln_template_desc, link),
    FIELD(kiln_template_desc, lto),          {0},
};

static const field operand_fields[] = {
    FIELD(kiln_operand, name),
    FIELD(kiln_operand, role),
    FIELD(kiln_operand, is_optional),
    FIELD(kiln_operand, is_list),
    FIELD(kiln_operand, type_param),
    FIELD(kiln_operand, type),
    FIELD(kiln_operand, element_size),
    FIELD_COUNTED(kiln_operand, shape, rank, FIELD_EXTENTS),
    {0},
};

static const field info_fields[] = {
    FIELD(kiln_template_info, name),
    FIELD_LIST(kiln_template_info, operands, operand_count, operand_fields),
    FIELD(kiln_template_info, reference),
    FIELD_COUNTED(kiln_template_info, files, file_count, FIELD_STRINGS),
    {0},
};

static const field module_fields[] = {FIELD_AS(kiln_module_info, origin, FIELD_ORIGIN), {0}};

static const field variant_fields[] = {
    FIELD(kiln_variant_info, section),
    FIELD_STRUCTS(kiln_variant_info, config, config_count, setting_fields),
    FIELD_LIST(kiln_variant_info, operands, operand_count, operand_fields),
    FIELD_STRUCT(kiln_variant_info, module, module_fields),
    FIELD(kiln_variant_info, basis),
    {0},
};

static void destroy_template(kiln_context *Py_UNUSED(context), void *tpl)
{
    kiln_template_destroy(tpl);
}

static PyObject *template_create(PyObject *Py_UNUSED(module), PyObject *args)
{
    handle *owner;
    PyObject *settings, *source;
    if (!PyArg_ParseTuple(args, "O&O!O", as_handle, &owner, &PyDict_Type, &settings, &source))
        return NULL;
    kiln_template_desc desc = {sizeof desc};
    OWNED kept = fields_from_dict(&desc, desc_fields, settings);
    OWNED object = kept ? handle_create(owner, destroy_template, source) : NULL;
    handle *made = (handle *)object;
    return made && SUCCEEDS(made, kiln_template_create(&made->tpl, owner->context, &desc)) ? Py_NewRef(object) : NULL;
}

static PyObject *template_info(PyObject *Py_UNUSED(module), PyObject *object)
{
    handle *owner;
    return as_handle(object, &owner) ? fields_to_dict(info_fields, kiln_template_get_info(owner->tpl)) : NULL;
}

static PyObject *template_prepare(PyObject *Py_UNUSED(module), PyObject *args)
{
    handle *owner;
    PyObject *given;
    ARGUMENTS(list);
    kiln_variant_info *info = NULL;
    bool is_ready = PyArg_ParseTuple(args, "O&O", as_handle, &owner, &given) && arguments_from_dict(&list, given) &&
                    SUCCEEDS(owner, kiln_template_prepare(&info, owner->tpl, list.args, list.count));
    PyObject *variant = is_ready ? fields_to_dict(variant_fields, info) : NULL;
    kiln_variant_info_free(info);
    return variant;
}

static PyObject *template_run(PyObject *Py_UNUSED(module), PyObject *args)
{
    handle *owner;
    PyObject *given, *stream;
    ARGUMENTS(list);
    order order;
    if (!PyArg_ParseTuple(args, "O&OO", as_handle, &owner, &given, &stream) || !arguments_from_dict(&list, given) ||
        !order_plan(&order, owner->root, &list, stream))
        return NULL;
    call_begin(&(call){owner->source});
    kiln_status status = order_enter(&order);
    if (status == KILN_OK)
        status = kiln_template_run(owner->tpl, order.stream, list.args, list.count);
    return none_if(order_finish(&order, call_end(order_leave(&order, status))));
}

static PyObject *template_pin(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct pin {
        const char *const *config;
    } pin = {0};
    static const field fields[] = {FIELD(struct pin, config), {0}};
    handle *owner;
    PyObject *config;
    OWNED dict =
        PyArg_ParseTuple(args, "O&O", as_handle, &owner, &config) ? Py_BuildValue("{sO}", "config", config) : NULL;
    OWNED kept = dict ? fields_from_dict(&pin, fields, dict) : NULL;
    return none_if(kept && SUCCEEDS(owner, kiln_template_pin(owner->tpl, pin.config)));
}

static PyObject *template_write(PyObject *Py_UNUSED(module), PyObject *args)
{
    handle *owner;
    kiln_stream stream;
    const char *name, *data;
    Py_ssize_t size;
    return none_if(PyArg_ParseTuple(args, "O&O&sy#", as_handle, &owner, as_address, &stream, &name, &data, &size) &&
                   SUCCEEDS(owner, kiln_template_write(owner->tpl, stream, name, data, (size_t)size)));
}

static PyObject *template_set_constant(PyObject *Py_UNUSED(module), PyObject *args)
{
    handle *owner;
    const char *name, *data;
    Py_ssize_t size;
    return none_if(PyArg_ParseTuple(args, "O&sy#", as_handle, &owner, &name, &data, &size) &&
                   SUCCEEDS(owner, kiln_template_set_constant(owner->tpl, name, data, (size_t)size)));
}

static PyObject *template_read(PyObject *Py_UNUSED(module), PyObject *args)
{
    handle *owner;
    kiln_stream stream;
    const char *name;
    void *to;
    Py_ssize_t size;
    return none_if(
        PyArg_ParseTuple(args, "O&O&sO&n", as_handle, &owner, as_address, &stream, &name, as_address, &to, &size) &&
        SUCCEEDS(owner, kiln_template_read(owner->tpl, stream, name, to, (size_t)size)));
}

PyMethodDef template_functions[] = {
    {"template_create", template_create, METH_VARARGS},
    {"template_info", template_info, METH_O},
    {"template_prepare", template_prepare, METH_VARARGS},
    {"template_run", template_run, METH_VARARGS},
    {"template_pin", template_pin, METH_VARARGS},
    {"template_write", template_write, METH_VARARGS},
    {"template_read", template_read, METH_VARARGS},
    {"template_set_constant", template_set_constant, METH_VARARGS},
    {0},
};
