#include "call.h"

static size_t find_operand(const kiln_template_info *info, const char *name)
{
    const char *names = "";
    for (size_t i = 0; i < info->operand_count; i++) {
        if (is(info->operands[i]->name, name))
            return i;
        names = format("%s%s%s", names, i ? ", " : "", info->operands[i]->name);
    }
    fail(KILN_ERROR_UNKNOWN_PARAMETER, "%s takes no `%s`. It takes %s; a `param` or `tune` is set with -D", info->name,
         name, names);
}

static kiln_arg list_arg(const char *name, const char *text)
{
    words parts = *text ? words_split(text, ',') : (words){0};
    int64_t *items = allocate(parts.count + 1, sizeof *items);
    for (size_t i = 0; i < parts.count; i++)
        items[i] = flag_integer(format("an item of %s", name), parts.items[i], INT64_MIN, INT64_MAX);
    return kiln_integers(name, items, parts.count);
}

static void read_assignment(command_call *call, const char *word)
{
    const char *equals = strchr(word, '=');
    if (!equals)
        fail_usage(
            "'%s' is not NAME=VALUE. A template takes its arguments by name; a plain kernel needs --grid and --block",
            word);
    const kiln_template_info *info = kiln_template_get_info(call->tpl);
    size_t index = find_operand(info, format("%.*s", (int)(equals - word), word));
    const kiln_operand *operand = info->operands[index];
    for (size_t i = 0; i < call->count; i++)
        if (call->args[i].name == operand->name)
            fail_usage("%s is given twice", operand->name);
    number number;
    if (operand->role != KILN_ROLE_SCALAR) {
        buffer_parse(&call->buffers[index], operand->name, equals + 1, operand->role);
        call->args[call->count++] =
            (kiln_arg){KILN_SHAPED, KILN_UNKNOWN, sizeof(kiln_array), &call->buffers[index].array, operand->name};
    } else if (operand->is_list) {
        call->args[call->count++] = list_arg(operand->name, equals + 1);
    } else if (number_parse(&number, equals + 1)) {
        call->args[call->count++] = number_arg(number, operand->name);
    } else if (strstr(equals + 1, ".npy")) {
        call->args[call->count++] = file_arg(operand->name, equals + 1);
        call->buffers[index].path = equals + 1;
    } else {
        fail(KILN_ERROR_ARGUMENT_TYPE, "%s takes a number, and was given '%s'", operand->name, equals + 1);
    }
}

/* An input file whose elements are of that type parameter, or NULL. */
static const buffer *find_file_of(const command_call *call, const char *type_param)
{
    const kiln_template_info *info = kiln_template_get_info(call->tpl);
    for (size_t i = 0; type_param && i < info->operand_count; i++)
        if (call->buffers[i].contents && info->operands[i]->type_param && is(info->operands[i]->type_param, type_param))
            return &call->buffers[i];
    return NULL;
}

/* Sets each type parameter that the caller left out from a file. The library refuses any file that then disagrees. */
static void infer_types(command_call *call, kiln_template_desc desc)
{
    const kiln_template_info *info = kiln_template_get_info(call->tpl);
    words defines = {0};
    for (const char *const *define = desc.defines; define && *define; define++)
        words_add(&defines, *define);
    size_t given = defines.count;
    for (size_t i = 0; i < info->operand_count; i++) {
        const char *param = info->operands[i]->type_param;
        const buffer *file = find_file_of(call, param);
        if (!file || words_value(defines, param))
            continue;
        if (file->array.type == KILN_STRUCT)
            fail(KILN_ERROR_ARGUMENT_TYPE,
                 "'%s' holds records of %zu bytes, which name no type. Say what they are with -D %s=TYPE", file->path,
                 file->array.element_size, param);
        words_add(&defines, format("%s=%s", param, kiln_type_name(file->array.type)));
    }
    desc.defines = defines.items;
    if (defines.count > given)
        call->tpl = open_template(call->context, &desc);
}

static void free_variant(void *variant)
{
    kiln_variant_info_free(variant);
}

void call_ready_variant(command_call *call)
{
    check(kiln_template_prepare(&call->variant, call->tpl, call->args, call->count));
    at_finish(free_variant, call->variant);
}

static void read_call(command_call *call, kiln_context *context, kiln_template_desc desc, words assignments)
{
    *call = (struct command_call){.context = context, .tpl = open_template(context, &desc)};
    size_t operand_count = kiln_template_get_info(call->tpl)->operand_count;
    call->args = allocate(operand_count, sizeof *call->args);
    call->buffers = allocate(operand_count, sizeof *call->buffers);
    for (size_t i = 0; i < assignments.count; i++)
        read_assignment(call, assignments.items[i]);
    infer_types(call, desc);
    const kiln_template_info *info = kiln_template_get_info(call->tpl);
    buffers_protect_inputs(call->buffers, operand_count, info->files, info->file_count, desc.contract_path);
}

void call_prepare(command_call *call, kiln_context *context, kiln_template_desc desc, words assignments)
{
    read_call(call, context, desc, assignments);
    call_ready_variant(call);
}

void call_prepare_to_tune(command_call *call, kiln_context *context, kiln_template_desc desc, words assignments)
{
    read_call(call, context, desc, assignments);
    call->has_both_signs = true;
    const char *reference = kiln_template_get_info(call->tpl)->reference;
    if (reference)
        check(kiln_template_pin(call->tpl, KILN_LIST(reference)));
    call_ready_variant(call);
    check(kiln_template_pin(call->tpl, NULL));
}

static bool is_integer(kiln_type type)
{
    return type >= KILN_I8 && type <= KILN_U64;
}

/* The library ignores a difference of sign, as C does. The command refuses it, since a .npy file states its type and
 * the difference would mislead. */
static void check_sign(const buffer *buffer, const kiln_operand *operand)
{
    kiln_type type = buffer->array.type;
    if (operand->type_param && is_integer(type) && is_integer(operand->type) && type != operand->type)
        fail(KILN_ERROR_ARGUMENT_TYPE, "'%s' holds %s, and %s is %s. Leave out -D %s, or convert the data",
             buffer->path, kiln_type_name(type), operand->type_param, kiln_type_name(operand->type),
             operand->type_param);
}

static void complete_buffer(const command_call *call, buffer *buffer, const kiln_operand *operand)
{
    check_sign(buffer, operand);
    const struct buffer *file = find_file_of(call, operand->type_param);
    bool is_like_file = file && file->array.element_size == operand->element_size;
    buffer_set_elements(buffer, is_like_file ? file->array.type : operand->type, operand->element_size);
    if (buffer->array.rank >= 0)
        return;
    bool is_known = operand->rank >= 0;
    for (int axis = 0; axis < operand->rank; axis++) {
        buffer->array.shape[axis] = operand->shape[axis];
        is_known &= operand->shape[axis] >= 0;
    }
    if (!is_known)
        fail(KILN_ERROR_SHAPE_MISMATCH,
             "the shape of %s does not follow from the other arguments. Give %s, as in %s=100x50%s", operand->name,
             operand->role == KILN_ROLE_OUT ? "the inputs, or all the sizes, or that shape"
                                            : "each of its sizes by name, or that shape",
             operand->name, operand->role == KILN_ROLE_OUT ? ":FILE.npy" : "");
    buffer->array.rank = operand->rank;
}

void call_upload(command_call *call)
{
    size_t scalars = 0;
    for (size_t i = 0; i < call->count; i++)
        if (call->args[i].type != KILN_SHAPED)
            call->args[scalars++] = call->args[i];
    call->count = scalars;
    for (size_t i = 0; i < call->variant->operand_count; i++) {
        const kiln_operand *operand = call->variant->operands[i];
        buffer *buffer = &call->buffers[i];
        if (!buffer->name &&
            (operand->role == KILN_ROLE_SCALAR || operand->role == KILN_ROLE_CONSTANT || operand->is_optional))
            continue;
        if (!buffer->name)
            *buffer = (struct buffer){operand->name, {.rank = -1, .is_output = operand->role == KILN_ROLE_OUT}};
        complete_buffer(call, buffer, operand);
        buffer->has_both_signs = call->has_both_signs;
        if (operand->role == KILN_ROLE_CONSTANT)
            check(kiln_template_set_constant(call->tpl, operand->name, buffer_make_contents(buffer, i),
                                             buffer_size(buffer)));
        else
            buffer_upload(buffer, call->context, i);
        call->args[call->count++] =
            (kiln_arg){KILN_SHAPED, KILN_UNKNOWN, sizeof(kiln_array), &buffer->array, operand->name};
    }
}

json_t *config_json(const kiln_setting *config, size_t count)
{
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++) {
        json_t *parsed = json_loads(config[i].value, JSON_DECODE_ANY, NULL);
        json_object_set_new(object, config[i].name,
                            json_is_integer(parsed) ? json_incref(parsed) : json_text(config[i].value));
        json_decref(parsed);
    }
    return object;
}

const char *config_text(const kiln_setting *config, size_t count)
{
    const char *text = "";
    for (size_t i = 0; i < count; i++)
        text = format("%s%s%s=%s", text, i ? " " : "", config[i].name, config[i].value);
    return text;
}
