#include "source.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_builtin(const char *name)
{
    for (size_t i = 0; kiln_builtin_name(i); i++)
        if (is(name, kiln_builtin_name(i)))
            return true;
    return false;
}

static const char *builtin_names(void)
{
    const char *names = kiln_builtin_name(0);
    for (size_t i = 1; kiln_builtin_name(i); i++)
        names = format("%s, %s", names, kiln_builtin_name(i));
    return names;
}

words source_take(command_source *source, words given, const char *command)
{
    if (given.count == 0)
        fail_usage("kiln %s needs a SOURCE: a file, or one of %s", command, builtin_names());
    source->name = given.items[0];
    struct stat status;
    if (!is_builtin(source->name) && !strpbrk(source->name, "./") && stat(source->name, &status) != 0)
        fail(KILN_ERROR_FILE, "'%s' is neither a file nor a built-in template. Those are %s", source->name,
             builtin_names());
    return (words){given.items + 1, given.count - 1};
}

/* For a missing file that a bundle may stand in for. Any contract that was bundled is sound. */
static bool is_bundled_template(const command_source *source)
{
    kiln_template *tpl;
    kiln_template_desc desc = source_template_desc(source);
    kiln_status status = kiln_template_create(&tpl, open_context_without_device(NULL), &desc);
    kiln_template_destroy(tpl);
    return status != KILN_ERROR_BAD_CONTRACT;
}

/* The source is read more than once, and a pipe would be empty the second time. */
static void refuse_pipe(const char *path)
{
    struct stat status;
    if (path && stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        fail(KILN_ERROR_FILE, "'%s' is a pipe, and must be read more than once. Save its text to a file", path);
}

bool source_is_template(const command_source *source)
{
    refuse_pipe(source_template_desc(source).path);
    refuse_pipe(source->contract);
    if (source->contract || is_builtin(source->name))
        return true;
    if (getenv("KILN_BUNDLE") && access(source->name, F_OK) != 0)
        return is_bundled_template(source);
    bool has_contract;
    check(kiln_file_has_contract(&has_contract, source->name));
    return has_contract;
}

const kiln_link_input *source_link_inputs(const command_source *source)
{
    kiln_link_input *inputs = source->link.count > 0 ? allocate(source->link.count + 1, sizeof *inputs) : NULL;
    for (size_t i = 0; i < source->link.count; i++)
        inputs[i].name = source->link.items[i];
    return inputs;
}

kiln_template_desc source_template_desc(const command_source *source)
{
    bool builtin = is_builtin(source->name);
    return *KILN_TEMPLATE_DESC(.builtin = builtin ? source->name : NULL, .path = builtin ? NULL : source->name,
                               .contract_path = source->contract, .defines = source->defines.items,
                               .include_dirs = source->include_dirs.items, .options = source->options.items,
                               .link = source_link_inputs(source), .lto = source->lto);
}

static void destroy_context(void *context)
{
    kiln_context_destroy(context);
}

kiln_context *open_context(const kiln_context_desc *desc)
{
    kiln_context *context;
    check(kiln_context_create(&context, desc));
    at_finish(destroy_context, context);
    return context;
}

kiln_context *open_context_to_compile(const kiln_context_desc *desc)
{
    kiln_context *context;
    kiln_status status = kiln_context_create(&context, desc);
    if (status == KILN_ERROR_NO_DEVICE)
        fail(status, "there is no GPU to take the architecture from. Name one, as in --arch sm_90; `kiln devices` says "
                     "what is missing");
    check(status);
    at_finish(destroy_context, context);
    return context;
}

kiln_context *open_context_without_device(const char *const *bundles)
{
    return open_context(KILN_CONTEXT_DESC(.architecture = ANY_ARCHITECTURE, .bundles = bundles));
}

static void destroy_template(void *tpl)
{
    kiln_template_destroy(tpl);
}

kiln_template *open_template(kiln_context *context, const kiln_template_desc *desc)
{
    kiln_template *tpl;
    check(kiln_template_create(&tpl, context, desc));
    at_finish(destroy_template, tpl);
    return tpl;
}

static void destroy_module(void *module)
{
    kiln_module_destroy(module);
}

kiln_module *open_module(kiln_context *context, const command_source *source, const char *kernel)
{
    words instances = {0};
    for (size_t i = 0; i <= source->kernels.count; i++) {
        const char *name = i < source->kernels.count ? source->kernels.items[i] : kernel;
        if (name && strchr(name, '<'))
            words_add(&instances, name);
    }
    kiln_module *module;
    check(kiln_module_create(&module, context,
                             KILN_MODULE_DESC(.path = source->name, .defines = source->defines.items,
                                              .include_dirs = source->include_dirs.items,
                                              .options = source->options.items, .link = source_link_inputs(source),
                                              .lto = source->lto, .kernels = instances.items)));
    at_finish(destroy_module, module);
    return module;
}

const char *cache_outcome(const kiln_context *context, const kiln_module_info *module)
{
    const kiln_origin dearest_first[] = {KILN_ORIGIN_MISS, KILN_ORIGIN_OFF, KILN_ORIGIN_BUNDLE};
    for (size_t i = 0; i < COUNT(dearest_first); i++)
        if (kiln_context_count(context, dearest_first[i]) > 0)
            return kiln_origin_name(dearest_first[i]);
    if (module)
        return kiln_origin_name(module->origin);
    return kiln_origin_name(kiln_cache_get_folder(context) ? KILN_ORIGIN_HIT : KILN_ORIGIN_OFF);
}
