/* Contexts, their records, and prebuilding. */
#include "call.h"
#include "fields.h"
#include <dlfcn.h>

static const field context_fields[] = {
    FIELD(kiln_context_desc, device),         FIELD(kiln_context_desc, ignore_current),
    FIELD(kiln_context_desc, architecture),   FIELD(kiln_context_desc, driver),
    FIELD(kiln_context_desc, nvrtc),          FIELD(kiln_context_desc, cache_dir),
    FIELD(kiln_context_desc, cache_max_size), FIELD(kiln_context_desc, records_dir),
    FIELD(kiln_context_desc, bundles),        FIELD(kiln_context_desc, capture_dir),
    FIELD(kiln_context_desc, manifest),       FIELD(kiln_context_desc, worker),
    FIELD(kiln_context_desc, jobs),           FIELD(kiln_context_desc, check),
    FIELD(kiln_context_desc, tuning),         FIELD(kiln_context_desc, compile_seconds),
    FIELD(kiln_context_desc, compile_memory), {0},
};

static const field device_fields[] = {
    FIELD(kiln_device_info, name),
    FIELD(kiln_device_info, architecture),
    FIELD(kiln_device_info, compute_capability),
    FIELD(kiln_device_info, ordinal),
    FIELD(kiln_device_info, device_count),
    FIELD(kiln_device_info, driver_version),
    FIELD(kiln_device_info, driver),
    FIELD(kiln_device_info, memory_bytes),
    FIELD(kiln_device_info, multiprocessors),
    FIELD(kiln_device_info, clock_khz),
    FIELD(kiln_device_info, l2_bytes),
    FIELD(kiln_device_info, max_threads_per_block),
    FIELD(kiln_device_info, max_threads_per_multiprocessor),
    FIELD(kiln_device_info, max_registers_per_block),
    FIELD(kiln_device_info, max_shared_bytes),
    FIELD(kiln_device_info, max_block),
    FIELD(kiln_device_info, max_grid),
    FIELD(kiln_device_info, is_emulated),
    {0},
};

static const field prebuild_fields[] = {
    FIELD(kiln_prebuild_desc, sources),
    FIELD(kiln_prebuild_desc, manifests),
    FIELD(kiln_prebuild_desc, architectures),
    FIELD(kiln_prebuild_desc, defines),
    FIELD(kiln_prebuild_desc, sizes),
    FIELD(kiln_prebuild_desc, include_dirs),
    FIELD(kiln_prebuild_desc, options),
    FIELD(kiln_prebuild_desc, kernels),
    FIELD(kiln_prebuild_desc, contract_path),
    FIELD(kiln_prebuild_desc, tag),
    FIELD(kiln_prebuild_desc, all_variants),
    FIELD(kiln_prebuild_desc, output),
    FIELD(kiln_prebuild_desc, link),
    FIELD(kiln_prebuild_desc, lto),
    FIELD(kiln_prebuild_desc, no_source),
    FIELD(kiln_prebuild_desc, no_ptx),
    {0},
};

static const field prebuilt_fields[] = {
    FIELD(kiln_prebuild_info, variants),
    FIELD(kiln_prebuild_info, compiled),
    FIELD(kiln_prebuild_info, records),
    FIELD(kiln_prebuild_info, bytes),
    FIELD(kiln_prebuild_info, cubin_driver),
    FIELD(kiln_prebuild_info, ptx_driver),
    FIELD_COUNTED(kiln_prebuild_info, uncovered, uncovered_count, FIELD_STRINGS),
    FIELD_COUNTED(kiln_prebuild_info, inputs, input_count, FIELD_STRINGS),
    {0},
};

static void destroy_context(kiln_context *context, void *Py_UNUSED(pointer))
{
    kiln_context_destroy(context);
}

static bool is_interrupted(void)
{
    return call_is_interrupted(NULL);
}

/* The emulator runs a kernel inside the launch call, where the library cannot ask about Ctrl-C. So the emulator is
 * given its own interrupt function. */
static kiln_status create_interruptible(kiln_context **context, const kiln_context_desc *desc)
{
    kiln_status status = kiln_context_create(context, desc);
    const kiln_device_info *device = kiln_context_get_device(*context);
    void *emulator = device && device->is_emulated ? dlopen(device->driver, RTLD_NOW | RTLD_NOLOAD) : NULL;
    if (!emulator)
        return status;
    void (*set_interrupt)(bool (*)(void));
    *(void **)&set_interrupt = dlsym(emulator, "kiln_emulator_set_interrupt");
    if (set_interrupt)
        set_interrupt(is_interrupted);
    dlclose(emulator);
    return status;
}

static PyObject *context_create(PyObject *Py_UNUSED(module), PyObject *settings)
{
    kiln_context_desc desc =
        *KILN_CONTEXT_DESC(.log = call_log, .on_finding = call_add_finding, .interrupt = call_is_interrupted);
    OWNED kept = fields_from_dict(&desc, context_fields, settings);
    OWNED object = kept ? handle_create(NULL, destroy_context, NULL) : NULL;
    handle *made = (handle *)object;
    return made && SUCCEEDS(made, create_interruptible(&made->context, &desc)) ? Py_NewRef(object) : NULL;
}

static PyObject *context_device(PyObject *Py_UNUSED(module), PyObject *object)
{
    handle *owner;
    return as_handle(object, &owner) ? fields_to_dict(device_fields, kiln_context_get_device(owner->context)) : NULL;
}

static PyObject *compiler_version(PyObject *Py_UNUSED(module), PyObject *object)
{
    handle *owner;
    const kiln_compiler_info *info;
    if (!as_handle(object, &owner) || !SUCCEEDS(owner, kiln_context_get_compiler(&info, owner->context)))
        return NULL;
    return PyLong_FromLong(info->version);
}

static PyObject *context_folders(PyObject *Py_UNUSED(module), PyObject *object)
{
    handle *owner;
    if (!as_handle(object, &owner))
        return NULL;
    return Py_BuildValue("NN", text_object(kiln_cache_get_folder(owner->context)),
                         text_object(kiln_records_get_folder(owner->context)));
}

/* The caller keeps the bytes for as long as the process. */
static PyObject *context_add_bundle(PyObject *Py_UNUSED(module), PyObject *args)
{
    handle *owner;
    const char *data;
    Py_ssize_t size;
    return none_if(PyArg_ParseTuple(args, "O&y#", as_handle, &owner, &data, &size) &&
                   SUCCEEDS(owner, kiln_context_add_bundle(owner->context, data, (size_t)size)));
}

static PyObject *records_export(PyObject *Py_UNUSED(module), PyObject *object)
{
    handle *owner;
    char *json = NULL;
    return take_text_if(as_handle(object, &owner) && SUCCEEDS(owner, kiln_records_export(&json, owner->context)),
                        &json);
}

static PyObject *records_merge(PyObject *Py_UNUSED(module), PyObject *args)
{
    handle *owner;
    const char *json;
    size_t taken;
    if (!PyArg_ParseTuple(args, "O&s", as_handle, &owner, &json) ||
        !SUCCEEDS(owner, kiln_records_merge(&taken, owner->context, json)))
        return NULL;
    return PyLong_FromSize_t(taken);
}

static bool show_progress(void *show, size_t done, size_t total)
{
    if (!call_resume())
        return false;
    Py_XDECREF(PyObject_CallFunction(show, "nn", (Py_ssize_t)done, (Py_ssize_t)total));
    return call_suspend();
}

static PyObject *prebuild(PyObject *Py_UNUSED(module), PyObject *args)
{
    handle *owner;
    PyObject *settings, *show;
    if (!PyArg_ParseTuple(args, "O&O!O", as_handle, &owner, &PyDict_Type, &settings, &show))
        return NULL;
    kiln_prebuild_desc desc = *KILN_PREBUILD_DESC(.progress = show_progress, .progress_user = show);
    kiln_prebuild_info *info = NULL;
    OWNED kept = fields_from_dict(&desc, prebuild_fields, settings);
    bool is_built = kept && SUCCEEDS(owner, kiln_prebuild(&info, owner->context, &desc));
    PyObject *built = is_built ? fields_to_dict(prebuilt_fields, info) : NULL;
    kiln_prebuild_info_free(info);
    return built;
}

PyMethodDef context_functions[] = {
    {"context_create", context_create, METH_O},
    {"context_device", context_device, METH_O},
    {"compiler_version", compiler_version, METH_O},
    {"context_folders", context_folders, METH_O},
    {"context_add_bundle", context_add_bundle, METH_VARARGS},
    {"records_export", records_export, METH_O},
    {"records_merge", records_merge, METH_VARARGS},
    {"prebuild", prebuild, METH_VARARGS},
    {0},
};
