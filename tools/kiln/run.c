#include "call.h"
#include "findings.h"

static const char usage[] =
    "Usage: kiln run TEMPLATE [FLAG...] NAME=VALUE...\n"
    "       kiln run FILE --kernel NAME --grid X,Y,Z --block X,Y,Z [FLAG...] ARGUMENT...\n\n"
    "DATA is a .npy file, a shape of seeded random values (100x50), or a shape and a fill (100x50=7).\n"
    "A template takes NAME=DATA for an input, NAME=FILE.npy for an output to keep, NAME=DATA[:FILE.npy]\n"
    "for an inout buffer, and NAME=NUMBER. Sizes and types follow from the inputs.\n"
    "A plain kernel takes, in order: NUMBER, in:DATA, out:SHAPE[:FILE.npy], inout:DATA[:FILE.npy], null,\n"
    "or FILE.npy with the bytes of a struct.\n\n"
    "  kiln run transpose matrix=a.npy result=b.npy\n"
    "  kiln run ramp.cu --kernel ramp --grid 2 --block 256 --check out:500 500";

typedef struct launch_flags {
    const char *kernel, *grid, *threads, *block, *cluster, *shared;
    bool cooperative;
} launch_flags;

/* A 0 on any side means an empty launch. A descriptor reads a y or z of 0 as 1, so the 0 is moved to x. */
static kiln_dim parse_dim(const char *name, const char *text, int64_t least)
{
    if (!text)
        return (kiln_dim){0};
    words sides = words_split(text, strchr(text, 'x') ? 'x' : ',');
    if (sides.count > 3)
        fail_usage("%s is '%s'. Give X, X,Y or X,Y,Z", name, text);
    int64_t at[3] = {1, 1, 1};
    for (size_t axis = 0; axis < sides.count; axis++)
        at[axis] = flag_integer(format("a side of %s", name), sides.items[axis], least, INT64_MAX);
    return (kiln_dim){at[1] && at[2] ? at[0] : 0, at[1] ? at[1] : 1, at[2]};
}

static kiln_launch_desc parse_launch(const launch_flags *flags)
{
    if (flags->grid && flags->threads)
        fail_usage("give --grid or --threads, not both");
    return *KILN_LAUNCH_DESC(.grid = parse_dim("--grid", flags->grid || flags->threads ? flags->grid : "1", 0),
                             .threads = parse_dim("--threads", flags->threads, 0),
                             .block = parse_dim("--block", flags->block, 1),
                             .cluster = parse_dim("--cluster", flags->cluster, 1), .cooperative = flags->cooperative,
                             .shared_bytes =
                                 flags->shared ? (size_t)flag_integer("--shared", flags->shared, 0, INT64_MAX) : 0);
}

/* A cubin gives only a parameter's size, so the way the number is written chooses between integer and real. */
static kiln_arg sized_number_arg(number number, const kiln_parameter *parameter)
{
    for (kiln_type type = number.type == KILN_F64 ? KILN_F32 : KILN_I8;
         parameter->type == KILN_UNKNOWN && type < number.type; type++) {
        struct number narrow = {type};
        double value = kiln_number_get(number.type, &number.value);
        kiln_number_set(type, &narrow.value, value);
        if (kiln_type_size(type) == parameter->size &&
            (type == KILN_F32 || kiln_number_get(type, &narrow.value) == value))
            return number_arg(narrow, NULL);
    }
    return number_arg(number, NULL);
}

static kiln_arg parse_argument(buffer *buffer, const char *word, const kiln_parameter *parameter, size_t position)
{
    static const char *const prefixes[] = {
        [KILN_ROLE_IN] = "in:", [KILN_ROLE_OUT] = "out:", [KILN_ROLE_INOUT] = "inout:"};
    number number;
    if (number_parse(&number, word))
        return sized_number_arg(number, parameter);
    if (is(word, "null"))
        return (kiln_arg){KILN_POINTER, KILN_UNKNOWN, sizeof(void *), allocate(1, sizeof(void *))};
    const char *name = *parameter->name ? parameter->name : format("argument %zu", position);
    for (kiln_role role = KILN_ROLE_IN; role <= KILN_ROLE_INOUT; role++) {
        if (strncmp(word, prefixes[role], strlen(prefixes[role])) != 0)
            continue;
        buffer_parse(buffer, name, word + strlen(prefixes[role]), role);
        if (buffer->array.rank < 0)
            fail_usage("argument %zu is '%s'. An output needs a shape, as in out:100x50:FILE.npy", position, word);
        buffer_set_elements(buffer, parameter->element, parameter->element_size);
        return (kiln_arg){KILN_SHAPED, KILN_UNKNOWN, sizeof(kiln_array), &buffer->array};
    }
    if (parameter->type == KILN_POINTER || !strstr(word, ".npy"))
        fail_usage("argument %zu is '%s'. A plain kernel takes a number, in:DATA, out:SHAPE[:FILE.npy], "
                   "inout:DATA[:FILE.npy], null, or for a struct its FILE.npy",
                   position, word);
    buffer->path = word;
    kiln_arg value = file_arg(name, word);
    value.name = NULL;
    return value;
}

static const char *only_kernel(const kiln_module_info *module, const char *path)
{
    const char *names = "";
    for (size_t i = 0; i < module->kernel_count; i++)
        names = format("%s%s%s", names, i ? ", " : ": ", module->kernels[i]->name);
    if (module->kernel_count != 1)
        fail(module->kernel_count ? KILN_ERROR_AMBIGUOUS_KERNEL : KILN_ERROR_UNKNOWN_KERNEL,
             "%s has %zu kernels%s. Name one with --kernel", path, module->kernel_count, names);
    return module->kernels[0]->name;
}

/* The text leaves the cache out, so that two runs with the same results print the same. */
static void report_run(kiln_context *context, const char *name, const kiln_module_info *module, const char *config)
{
    check(kiln_stream_wait(context, NULL));
    const char *device = kiln_context_get_device(context)->name;
    json_object_set_new(result, "cache", json_string(cache_outcome(context, module)));
    json_object_set_new(result, "device", json_text(device));
    json_object_set_new(result, "outputs", json_array());
    say("ran %s%s%s on %s\n", name, *config ? " with " : "", config, device);
}

static void run_kernel(kiln_context *context, const command_source *source, const char *name,
                       const kiln_launch_desc *launch, words given)
{
    kiln_module *module = open_module(context, source, name);
    kiln_kernel *kernel;
    check(
        kiln_module_get_kernel(&kernel, module, name ? name : only_kernel(kiln_module_get_info(module), source->name)));
    const kiln_kernel_info *info = kiln_kernel_get_info(kernel);

    kiln_arg *args = allocate(given.count, sizeof *args);
    buffer *buffers = allocate(given.count, sizeof *buffers);
    static const kiln_parameter surplus = {.name = ""};
    for (size_t i = 0; i < given.count; i++)
        args[i] = parse_argument(&buffers[i], given.items[i],
                                 i < info->parameter_count ? &info->parameters[i] : &surplus, i + 1);
    const kiln_module_info *compiled = kiln_module_get_info(module);
    buffers_protect_inputs(buffers, given.count, compiled->files, compiled->file_count, source->name);
    /* With the wrong number of arguments nothing is uploaded, so that the launch reports the count and not some effect
     * of it. */
    for (size_t i = 0; i < given.count && given.count == info->parameter_count; i++)
        if (buffers[i].name && info->parameters[i].size == sizeof(void *))
            buffer_upload(&buffers[i], context, i);
    check(kiln_kernel_launch(kernel, launch, args, given.count));

    report_run(context, info->name, kiln_module_get_info(module), "");
    for (size_t i = 0; i < given.count; i++)
        if (buffers[i].name && strncmp(given.items[i], "in:", strlen("in:")) != 0)
            buffer_report(&buffers[i], context);
}

static void run_template(kiln_context *context, const command_source *source, words given)
{
    command_call call;
    call_prepare(&call, context, source_template_desc(source), given);
    call_upload(&call);
    check(kiln_template_run(call.tpl, NULL, call.args, call.count));

    /* The run may have tuned, and so have used another variant than the one first readied. */
    call_ready_variant(&call);
    const kiln_variant_info *variant = call.variant;
    report_run(context, variant->section, variant->module, config_text(variant->config, variant->config_count));
    json_object_set_new(result, "section", json_text(variant->section));
    json_object_set_new(result, "config", config_json(variant->config, variant->config_count));
    for (size_t i = 0; i < variant->operand_count; i++)
        if (call.buffers[i].name &&
            (variant->operands[i]->role == KILN_ROLE_OUT || variant->operands[i]->role == KILN_ROLE_INOUT))
            buffer_report(&call.buffers[i], context);
}

/* Launch flags ask for a plain kernel, even from a file that has a contract. */
static bool is_run_as_template(const command_source *source, const launch_flags *plain, words given)
{
    if (plain->grid || plain->threads || plain->block || plain->shared || plain->cluster || plain->cooperative) {
        bool is_by_name = given.count > 0 && given.items[0][strcspn(given.items[0], ":=")] == '=';
        if (source->contract || source_template_desc(source).builtin || (is_by_name && source_is_template(source)))
            fail_usage("%s has a contract, which gives its grid and block. Leave out the launch's flags; a `tune` is "
                       "fixed with -D",
                       source->name);
        return false;
    }
    if (!source_is_template(source))
        fail_usage("%s has no `#pragma kiln` contract, so it needs --grid and --block, or --threads", source->name);
    if (plain->kernel)
        fail_usage("%s has a contract, which chooses its kernel. Leave out --kernel", source->name);
    return true;
}

static kiln_switch parse_check(bool is_given, const char *kind)
{
    if (kind && !is(kind, "bounds"))
        fail_usage("--check is '%s'. Give --check for everything, or --check=bounds for the quick check", kind);
    return kind ? KILN_BOUNDS_ONLY : is_given ? KILN_ON : KILN_DEFAULT;
}

void run_command(int argc, char **argv)
{
    command_source source = {0};
    launch_flags plain = {0};
    bool checked = false, emulate = false;
    const char *check_kind = NULL;
    const flag flags[] = {
        SOURCE_FLAGS(source),
        {"check", 0, "bounds", "look for races, bad accesses and the like; or for bad accesses alone",
         .is_set = &checked, .text = &check_kind},
        EMULATE_FLAG(emulate),
        {"kernel", 0, "NAME", "the plain kernel to run (default: the only one)", .text = &plain.kernel},
        {"grid", 0, "X,Y,Z", "its blocks (default: 1)", .text = &plain.grid},
        {"threads", 0, "X,Y,Z", "or the threads that its grid should cover", .text = &plain.threads},
        {"block", 0, "X,Y,Z", "the threads of each block", .text = &plain.block},
        {"shared", 0, "BYTES", "dynamic shared memory for each block", .text = &plain.shared},
        {"cluster", 0, "X,Y,Z", "the blocks of each cluster", .text = &plain.cluster},
        {"cooperative", 0, NULL, "let it synchronise its whole grid", .is_set = &plain.cooperative},
        {0},
    };
    words given = source_take(&source, flags_parse(argc, argv, usage, flags), "run");
    kiln_launch_desc launch = parse_launch(&plain);
    bool is_template = is_run_as_template(&source, &plain, given);

    json_object_set_new(result, "findings", json_array());
    kiln_context *context =
        open_context(KILN_CONTEXT_DESC(.driver = emulate ? "emulator" : NULL, .check = parse_check(checked, check_kind),
                                       .on_finding = findings_add));
    if (is_template)
        run_template(context, &source, given);
    else
        run_kernel(context, &source, plain.kernel, &launch, given);
}
