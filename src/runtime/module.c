#include "runtime/module.h"

#include "base/descriptor.h"
#include "base/file.h"
#include "base/lock.h"
#include "compile/checked.h"
#include "compile/diagnosis.h"
#include "runtime/image.h"

enum { LARGEST_IMAGE = 1 << 30 };

static void destroy_unfinished(kiln_module **module)
{
    kiln_module_destroy(*module);
}

/* Declares a module that is destroyed when its scope ends, unless `finish` hands it over. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration */
#define UNFINISHED(module) __attribute__((cleanup(destroy_unfinished))) kiln_module *module = NULL

static kiln_status begin(kiln_module **module, kiln_context *context)
{
    arena own = {0};
    NEED(*module = NEW(&own, kiln_module, 1));
    (*module)->mark = this_process;
    (*module)->context = context;
    (*module)->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    (*module)->arena = own;
    return KILN_OK;
}

static kiln_status finish(kiln_module **module, kiln_module **unfinished, bytes log)
{
    kiln_module *made = *unfinished;
    const artifact *artifact = made->code->artifact;
    const kiln_kernel_info **kernels;
    NEED(kernels = NEW(&made->arena, const kiln_kernel_info *, artifact->kernels.count));
    for (size_t i = 0; i < artifact->kernels.count; i++)
        kernels[i] = &artifact->kernels.items[i].info;
    made->info.log = log.size > 0 ? log.data : "";
    made->info.ptx = artifact->ptx.size > 0 ? artifact->ptx.data : "";
    made->info.cubin = artifact->cubin.data;
    made->info.cubin_size = artifact->cubin.size;
    made->info.kernels = kernels;
    made->info.kernel_count = artifact->kernels.count;
    made->info.templates = artifact->templates.items;
    made->info.template_count = artifact->templates.count;
    *module = made;
    *unfinished = NULL;
    return KILN_OK;
}

static kiln_status load(loaded_code **code, kiln_module *module, const artifact *artifact, const char *name)
{
    NEED(*code = NEW(&module->arena, loaded_code, 1));
    (*code)->artifact = artifact;
    if (!module->context->cuda)
        return KILN_OK;
    ENTER(module->context);
    return variable_set_load(&(*code)->image, &module->arena, module->variables, artifact, name);
}

static kiln_status make_kernels(loaded_code *code, kiln_module *module)
{
    const artifact *artifact = code->artifact;
    NEED(code->kernels = NEW(&module->arena, kiln_kernel, artifact->kernels.count));
    for (size_t i = 0; i < artifact->kernels.count; i++) {
        kiln_kernel *kernel = &code->kernels[i];
        kernel->mark = module->mark;
        kernel->context = module->context;
        kernel->module = module;
        kernel->artifact = artifact;
        kernel->compiled = &artifact->kernels.items[i];
        kernel->code = code;
        kernel->loaded = code->image.handle;
    }
    return KILN_OK;
}

static kiln_status build(loaded_code **code, kiln_origin *origin, bytes *log, kiln_module *module,
                         const request *request)
{
    lookup *lookup = module->context->lookup;
    const artifact *artifact;
    TRY(lookup_get(&artifact, origin, &module->arena, lookup, request));
    *log = artifact->log;
    if (log->size > 0)
        TRY(diagnosis_restore_paths(log, &module->arena, artifact->log, request->source));
    TRY(load(code, module, artifact, request->source->files.items[0].path));
    return make_kernels(*code, module);
}

static void log_compiler_warnings(const kiln_module *module, bytes log)
{
    if (log.size > 0)
        log_verbatim(&module->context->settings.logger, KILN_LOG_WARN, log.data);
}

static kiln_status finish_from_request(kiln_module **module, kiln_module **unfinished)
{
    kiln_module *made = *unfinished;
    bytes log;
    TRY(build(&made->code, &made->info.origin, &log, made, &made->request));
    log_compiler_warnings(made, log);
    TRY(source_list_paths(&made->info.files, &made->info.file_count, &made->arena, made->request.source));
    return finish(module, unfinished, log);
}

kiln_status module_create(kiln_module **module, kiln_context *context, const request *request, variable_set *variables)
{
    *module = NULL;
    UNFINISHED(made);
    TRY(begin(&made, context));
    made->request = *request;
    made->variables = variables;
    return finish_from_request(module, &made);
}

kiln_status module_load_again(kiln_module **module, const kiln_module *original)
{
    *module = NULL;
    UNFINISHED(made);
    TRY(begin(&made, original->context));
    made->request = original->request;
    made->variables = original->variables;
    TRY(load(&made->code, made, original->code->artifact, made->request.source->files.items[0].path));
    TRY(make_kernels(made->code, made));
    return finish(module, &made, (bytes){0});
}

static kiln_status read_request(kiln_module *module, const kiln_module_desc *desc)
{
    arena *arena = &module->arena;
    source *source;
    NEED(source = NEW(arena, struct source, 1));
    source_desc where = {.text = desc->source,
                         .path = desc->path,
                         .name = desc->name,
                         .include_dirs = desc->include_dirs,
                         .options = desc->options,
                         .headers = desc->headers,
                         .defines = desc->defines,
                         .link = desc->link,
                         .lto = desc->lto};
    TRY(context_load_source(source, arena, module->context, &where));
    module->request.source = source;
    TRY(strings_add(&module->request.defines, arena, desc->defines));
    return strings_add(&module->request.kernels, arena, desc->kernels);
}

static kiln_status read_image(bytes *image, arena *arena, const kiln_module_desc *desc)
{
    if (desc->path)
        return file_read(image, arena, desc->path, LARGEST_IMAGE);
    image->size = desc->image_size ? desc->image_size : strlen(desc->image);
    NEED(image->data = arena_copy(arena, desc->image, image->size));
    return KILN_OK;
}

static kiln_status load_binary(artifact *artifact, kiln_module *module, const char *name)
{
    kiln_context *context = module->context;
    TRY(image_check_whole(artifact->cubin, name));
    ENTER(context);
    TRY(load(&module->code, module, artifact, name));
    if (module->request.checked)
        log_warning(&context->settings.logger, "not-checked", (location){name},
                    "a cubin's accesses cannot be checked. Give its source or its PTX");
    return image_list_kernels(artifact, &module->arena, context, module->code->image.handle, name);
}

static kiln_status take_ptx_as_source(kiln_module *module, const char *name, bytes ptx)
{
    source *source;
    NEED((module->request.source = source = NEW(&module->arena, struct source, 1)) &&
         (name = arena_string(&module->arena, name)));
    return checked_source_from_ptx(source, &module->arena, name, ptx);
}

static kiln_status finish_from_image(kiln_module **module, kiln_module **unfinished, const kiln_module_desc *desc)
{
    kiln_module *made = *unfinished;
    const char *name = desc->name ? desc->name : desc->path ? desc->path : "the image";
    bytes image;
    artifact *artifact;
    TRY(read_image(&image, &made->arena, desc));
    NEED(artifact = NEW(&made->arena, struct artifact, 1));
    if (image_is_binary(image)) {
        artifact->cubin = image;
        TRY(load_binary(artifact, made, name));
    } else {
        TRY(bytes_clean_text(&image, &made->arena, bytes_of(image.data)));
        if (made->request.checked) {
            TRY(take_ptx_as_source(made, name, image));
            if (lookup_can_compile(made->context->lookup))
                return finish_from_request(module, unfinished);
        }
        TRY(artifact_from_ptx(artifact, &made->arena, name, image));
        if (made->request.checked)
            TRY(checked_rewrite(artifact, &made->arena, NULL, &made->request));
        TRY(load(&made->code, made, artifact, name));
        if (made->context->cuda)
            TRY(image_measure_kernels(artifact, made->context, made->code->image.handle));
    }
    TRY(make_kernels(made->code, made));
    made->info.origin = KILN_ORIGIN_OFF;
    return finish(module, unfinished, (bytes){0});
}

bool module_path_is_image(const char *path)
{
    return path && (string_ends(path, ".ptx") || string_ends(path, ".cubin") || string_ends(path, ".fatbin"));
}

kiln_status kiln_module_create(kiln_module **module, kiln_context *context, const kiln_module_desc *desc)
{
    GIVEN(module);
    *module = NULL;
    GIVEN(context);
    kiln_module_desc given;
    TRY(DESCRIPTOR_READ(&given, desc));
    if (!!given.source + !!given.path + !!given.image != 1)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "a module needs exactly one of `source`, `path` and `image`");
    UNFINISHED(made);
    TRY(begin(&made, context));
    TRY(variable_set_create(&made->variables, &made->arena, context, (strings){0}));
    made->request.architecture = context->device.architecture;
    made->request.checked = check_level_of(given.check, context->settings.check);
    if ((given.image || module_path_is_image(given.path)) && given.link && given.link->name)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT,
                    "files are linked with a source, which may be empty. Move the %s into `link`",
                    given.image ? "image" : "file");
    if (given.image || module_path_is_image(given.path))
        return finish_from_image(module, &made, &given);
    TRY(read_request(made, &given));
    TRY(finish_from_request(module, &made));
    manifest_log_module(context->manifest_log, &(*module)->request);
    return KILN_OK;
}

static void clear_suspect(kiln_context *context, const loaded_code *code)
{
    LOCK(&context->suspect_mutex);
    for (; code; code = code->next)
        for (size_t i = 0; i < code->artifact->kernels.count; i++)
            atomic_compare_exchange_strong(&context->suspect,
                                           &(const char *){code->artifact->kernels.items[i].info.name}, NULL);
}

void kiln_module_destroy(kiln_module *module)
{
    if (!module || is_inherited(module->mark))
        return;
    clear_suspect(module->context, module->code);
    arena_free(&module->arena);
}

const kiln_module_info *kiln_module_get_info(const kiln_module *module)
{
    return module ? &module->info : NULL;
}

static kiln_status add_instance(loaded_code **instance, kiln_module *module, const char *name)
{
    const char *copy;
    NEED(copy = arena_string(&module->arena, name));
    request request = module->request;
    request.kernels = (strings){&copy, 1, 1};
    loaded_code *code;
    kiln_origin origin;
    bytes log;
    TRY(build(&code, &origin, &log, module, &request));
    if (!bytes_is(log, module->info.log))
        log_compiler_warnings(module, log);
    manifest_log_module(module->context->manifest_log, &request);
    code->instance = copy;
    *instance = code;
    return KILN_OK;
}

/* The code that has the kernel, or that should explain why there is none. */
static kiln_status find_code(loaded_code **found, kiln_module *module, const char *name)
{
    loaded_code **link = &module->code;
    while (*link && artifact_can_instantiate((*link)->artifact, name) &&
           !((*link)->instance && string_is((*link)->instance, name)))
        link = &(*link)->next;
    if (!*link)
        TRY(add_instance(link, module, name));
    *found = *link;
    return KILN_OK;
}

static kiln_status resolve_function(kiln_kernel *kernel)
{
    if (kernel->function || !kernel->loaded)
        return KILN_OK;
    ENTER(kernel->context);
    BESIDE_CAPTURE(kernel->context);
    DRIVER(kernel->context, cuModuleGetFunction, &kernel->function, kernel->loaded, kernel->compiled->info.symbol);
    return KILN_OK;
}

kiln_status kiln_module_get_kernel(kiln_kernel **kernel, kiln_module *module, const char *name)
{
    GIVEN(kernel);
    *kernel = NULL;
    GIVEN(module);
    GIVEN(name);
    LOCK(&module->mutex);
    loaded_code *code;
    const artifact_kernel *compiled;
    TRY(find_code(&code, module, name));
    TRY(artifact_find_kernel(&compiled, code->artifact, name));
    kiln_kernel *found = &code->kernels[compiled - code->artifact->kernels.items];
    TRY(resolve_function(found));
    *kernel = found;
    return KILN_OK;
}

const kiln_kernel_info *kiln_kernel_get_info(const kiln_kernel *kernel)
{
    return kernel ? &kernel->compiled->info : NULL;
}

CUfunction kiln_kernel_get_function(const kiln_kernel *kernel)
{
    return kernel ? kernel->function : NULL;
}
