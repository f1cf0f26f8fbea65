/* A module's __constant__ and __device__ variables. */
#include "runtime/module.h"

#include "base/lock.h"

typedef struct variable {
    CUdeviceptr address; /* 0 where the code has none of that name */
    size_t size;
} variable;

static kiln_status look_up(variable *found, kiln_context *context, const loaded_code *code, const char *name)
{
    const char *symbol = name;
    for (size_t i = 0; i < code->artifact->variables.count; i++)
        if (string_is(code->artifact->variables.items[i].name, name))
            symbol = code->artifact->variables.items[i].symbol;
    BESIDE_CAPTURE(context);
    CUresult result = context->driver.cuModuleGetGlobal(&found->address, &found->size, code->handle, symbol);
    if (result == CUDA_ERROR_NOT_FOUND)
        *found = (variable){0};
    return result == CUDA_ERROR_NOT_FOUND ? KILN_OK : context_check(context, result, "cuModuleGetGlobal");
}

static kiln_status fail_on_name(const artifact *artifact, const char *name)
{
    ARENA(scratch);
    builder out = {.arena = &scratch};
    for (size_t i = 0; i < artifact->variables.count; i++)
        builder_format(&out, "%s%s", i ? ", " : "It has: ", artifact->variables.items[i].name);
    bytes list;
    TRY(builder_finish(&out, &list));
    return FAIL(KILN_ERROR_UNKNOWN_VARIABLE, "the module has no __constant__ or __device__ variable `%s`. %s", name,
                list.size > 0 ? list.data : "Declare it outside any function");
}

static kiln_status check_size(variable variable, const char *name, size_t size)
{
    if (size > variable.size)
        return FAIL(KILN_ERROR_BUFFER_TOO_SMALL,
                    "the variable `%s` has %zu bytes, and %zu were to be copied. Declare it larger, or copy less", name,
                    variable.size, size);
    return KILN_OK;
}

kiln_status kernel_find_variable(CUdeviceptr *address, size_t *size, const kiln_kernel *kernel, const char *name)
{
    variable found;
    TRY(look_up(&found, kernel->context, kernel->code, name));
    *address = found.address;
    *size = found.size;
    return found.address ? KILN_OK : fail_on_name(kernel->artifact, name);
}

static kiln_status write_if_present(bool *written, kiln_context *context, const loaded_code *code, CUstream stream,
                                    const char *name, bytes value)
{
    variable found;
    TRY(look_up(&found, context, code, name));
    if (!found.address)
        return KILN_OK;
    TRY(check_size(found, name, value.size));
    *written = true;
    return kiln_memory_copy(context, stream, (void *)found.address, value.data, value.size);
}

static kiln_status keep_for_instances(kiln_module *module, const char *name, bytes value)
{
    size_t index = 0;
    while (index < module->written.count && !string_is(module->written.items[index].name, name))
        index++;
    if (index == module->written.count) {
        const char *copy;
        NEED(copy = arena_string(&module->arena, name));
        NEED(PUSH(&module->arena, &module->written, (written_variable){.name = copy}));
    }
    written_variable *kept = &module->written.items[index];
    if (value.size > kept->size) {
        char *larger;
        NEED(larger = NEW(&module->arena, char, value.size));
        *kept = (written_variable){kept->name, larger, value.size};
    }
    memcpy(kept->data, value.data, value.size);
    return KILN_OK;
}

kiln_status kiln_module_write(kiln_module *module, kiln_stream stream, const char *variable, const void *from,
                              size_t size)
{
    GIVEN(module);
    GIVEN(variable);
    GIVEN(from);
    ENTER(module->context);
    LOCK(&module->mutex);
    bytes value = {from, size};
    const artifact *artifact = module->code->artifact;
    bool written = false;
    for (const loaded_code *code = module->code; code; code = code->next)
        TRY(write_if_present(&written, module->context, code, stream, variable, value));
    if (!written)
        return fail_on_name(artifact, variable);
    return size > 0 && artifact->templates.count > 0 ? keep_for_instances(module, variable, value) : KILN_OK;
}

static kiln_status replay_on(CUstream stream, kiln_module *module, const loaded_code *code)
{
    bool written;
    for (size_t i = 0; i < module->written.count; i++) {
        const written_variable *kept = &module->written.items[i];
        TRY(write_if_present(&written, module->context, code, stream, kept->name, (bytes){kept->data, kept->size}));
    }
    return kiln_stream_wait(module->context, stream);
}

kiln_status module_replay_writes(kiln_module *module, const loaded_code *code)
{
    kiln_context *context = module->context;
    if (module->written.count == 0)
        return KILN_OK;
    ENTER(context);
    BESIDE_CAPTURE(context);
    /* A stream of its own, so that this waits for none of the application's work. */
    CUstream stream;
    DRIVER(context, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    kiln_status status = replay_on(stream, module, code);
    context->driver.cuStreamDestroy(stream);
    return status;
}

kiln_status kiln_module_get_variable(void *pointer, size_t *size, kiln_module *module, const char *variable)
{
    GIVEN(pointer);
    GIVEN(module);
    GIVEN(variable);
    ENTER(module->context);
    const loaded_code *last = module->last_launched;
    struct variable found = {0};
    if (last)
        TRY(look_up(&found, module->context, last, variable));
    if (!found.address)
        TRY(look_up(&found, module->context, module->code, variable));
    memcpy(pointer, &found.address, sizeof(void *));
    if (size)
        *size = found.size;
    return found.address ? KILN_OK : fail_on_name(module->code->artifact, variable);
}

kiln_status kiln_module_read(kiln_module *module, kiln_stream stream, const char *variable, void *to, size_t size)
{
    GIVEN(module);
    GIVEN(variable);
    struct variable found;
    TRY(kiln_module_get_variable(&found.address, &found.size, module, variable));
    TRY(check_size(found, variable, size));
    return kiln_memory_copy(module->context, stream, to, (const void *)found.address, size);
}
