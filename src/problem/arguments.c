/* A problem's Arguments, as the `kernel` line and data; and its ReferenceArguments, as data that is expected. */
#include "problem/reader.h"
#include "problem/term.h"
#include "source/lexer.h"
#include <stdlib.h>

typedef struct argument_list {
    builder signature;
    size_t count;   /* in the signature */
    formula shared; /* bytes */
    table outputs;  /* by name */
} argument_list;

/* What Type says, such as `float4`. KILN_UNKNOWN is "custom". */
typedef struct lanes {
    kiln_type type;
    long count;
} lanes;

static kiln_status read_type(lanes *result, problem_reader *in, json_t *argument)
{
    json_t *type;
    TRY(member_get(&type, in, argument, "Type", IS_STRING | IS_REQUIRED));
    const char *name = json_string_value(type);
    static const struct {
        const char *stem;
        kiln_type type;
    } reals[] = {{"half", KILN_F16}, {"float", KILN_F32}, {"double", KILN_F64}};
    for (size_t i = 0; i < COUNT(reals); i++) {
        const char *count = string_starts(name, reals[i].stem) ? name + strlen(reals[i].stem) : NULL;
        if (count && (!*count || word_is_among(bytes_of(count), " 2 3 4 8 16 "))) {
            *result = (lanes){reals[i].type, *count ? strtol(count, NULL, 10) : 1};
            return KILN_OK;
        }
    }
    *result = (lanes){kiln_type_from_name(name), 1};
    if (!result->type && !string_is(name, "custom"))
        return PROBLEM_WRONG(in, type, "Kiln does not translate the type \"%.40s\"", name);
    return KILN_OK;
}

/* FillValue as C reads it. */
static kiln_status read_fill(const char **text, problem_reader *in, json_t *argument)
{
    json_t *value;
    TRY(member_get(&value, in, argument, "FillValue", IS_NUMBER | IS_REQUIRED));
    term number =
        json_is_real(value) ? (term){TERM_REAL, .real = json_real_value(value)} : term_of(json_integer_value(value));
    NEED(*text = term_spell(in->arena, number));
    return KILN_OK;
}

static kiln_status add_data(kiln_problem_data_info **added, problem_reader *in, json_t *argument, const char *name)
{
    kiln_problem_data_info *data;
    NEED((*added = data = NEW(in->arena, kiln_problem_data_info, 1)) && PUSH(in->arena, &in->data, data));
    NEED(data->name = arena_string(in->arena, name));
    TRY(member_check(in, argument, "FillType", " Constant Random BinaryRaw "));
    if (member_is(argument, "FillType", " BinaryRaw ")) {
        json_t *path;
        TRY(member_get(&path, in, argument, "DataSource", IS_STRING | IS_REQUIRED));
        NEED(data->path = member_path(in, path));
    } else if (member_is(argument, "FillType", " Constant ")) {
        TRY(read_fill(&data->fill, in, argument));
    }
    return KILN_OK;
}

static kiln_status add_scalar(argument_list *list, problem_reader *in, json_t *argument, const char *name, lanes type)
{
    if (!type.type || type.count > 1)
        return PROBLEM_WRONG(in, argument, "Kiln translates only a scalar that is one number");
    TRY(member_check(in, argument, "FillType", " Constant "));
    json_t *value;
    formula whole;
    TRY(member_get(&value, in, argument, "FillValue", IS_NUMBER | IS_STRING | IS_REQUIRED));
    if (type.type >= KILN_F16 && !json_is_string(value))
        TRY(read_fill(&whole.text, in, argument));
    else
        TRY(member_whole(&whole, in, value));
    /* A string may follow the parameters, which a default may not. */
    builder_format(&list->signature, json_is_string(value) ? "%s" : "%s = %s", name, whole.text);
    if (json_is_string(value))
        TRY(problem_add_line(in, value, arena_format(in->translator.arena, "value %s = %s", name, whole.text)));
    return KILN_OK;
}

/* The caller's "NAME=100x50" as "[100][50]"; empty where there is none. */
static kiln_status write_given_shape(builder *out, const problem_reader *in, const char *name)
{
    const char *sides = NULL;
    for (const char *const *shape = in->desc->shapes; shape && *shape; shape++)
        if (string_starts(*shape, name) && (*shape)[strlen(name)] == '=')
            sides = *shape + strlen(name);
    for (size_t digits; sides && *sides; sides += 1 + digits) {
        digits = strspn(sides + 1, "0123456789");
        if (digits == 0 || (sides[1 + digits] && sides[1 + digits] != 'x'))
            return FAIL(KILN_ERROR_INVALID_ARGUMENT, "the shape of `%s` must be written as 100x50", name);
        builder_format(out, "[%.*s]", (int)digits, sides + 1);
    }
    return KILN_OK;
}

/* "float name[100]". */
static kiln_status describe_array(const char **text, problem_reader *in, json_t *argument, const char *name,
                                  const char *suffix, lanes type)
{
    builder out = {.arena = in->translator.arena};
    builder_format(&out, "%s%s%s%s", type.type ? kiln_type_name(type.type) : "", type.type ? " " : "", name, suffix);
    size_t bare = out.size;
    TRY(write_given_shape(&out, in, name));
    if (out.size == bare) {
        json_t *size;
        formula count = {"1"};
        bool is_vector = !member_is(argument, "MemoryType", " Symbol ");
        TRY(member_get(&size, in, argument, "Size", IS_NUMBER | IS_STRING | (is_vector ? IS_REQUIRED : 0)));
        if (size)
            TRY(member_whole(&count, in, size));
        builder_format(&out, type.count > 1 ? "[%s][%ld]" : "[%s]", count.text, type.count);
    }
    return builder_finish_string(&out, text);
}

static bool has_variable(const problem_reader *in, const char *name)
{
    for (size_t i = 0; i < in->outline.variables.count; i++)
        if (bytes_is(in->outline.variables.items[i].name, name))
            return true;
    return !in->source;
}

static kiln_status add_constant(kiln_problem_data_info **data, problem_reader *in, json_t *argument, const char *name,
                                lanes type)
{
    const char *array;
    TRY(describe_array(&array, in, argument, name, "", type));
    TRY(problem_add_line(in, argument, arena_format(in->translator.arena, "constant %s", array)));
    TRY(add_data(data, in, argument, name));
    (*data)->role = KILN_ROLE_CONSTANT;
    return KILN_OK;
}

/* With MemType "Constant", Kernel Tuner passes the vector and also copies it to the variable of its name. */
static kiln_status add_vector(argument_list *list, problem_reader *in, json_t *argument, const char *name, lanes type)
{
    TRY(member_check(in, argument, "AccessType", " ReadOnly WriteOnly ReadWrite "));
    json_t *output = json_object_get(argument, "Output");
    bool is_output = json_is_true(output) || json_number_value(output) != 0;
    kiln_role role = member_is(argument, "AccessType", " WriteOnly ")                ? KILN_ROLE_OUT
                     : member_is(argument, "AccessType", " ReadOnly ") && !is_output ? KILN_ROLE_IN
                                                                                     : KILN_ROLE_INOUT;
    bool is_constant = member_is(argument, "MemType", " Constant ") && has_variable(in, name);
    const char *array, *suffix = is_constant ? "_argument" : "", *own_name;
    kiln_problem_data_info *data, *constant;
    TRY(describe_array(&array, in, argument, name, suffix, type));
    builder_format(&list->signature, "%s %s",
                   role == KILN_ROLE_IN    ? "in"
                   : role == KILN_ROLE_OUT ? "out"
                                           : "inout",
                   array);
    NEED(own_name = arena_format(in->translator.arena, "%s%s", name, suffix));
    TRY(add_data(&data, in, argument, own_name));
    data->role = role;
    if (role != KILN_ROLE_IN)
        NEED(table_put(&list->outputs, in->translator.arena, bytes_of(own_name), data));
    if (is_constant) {
        TRY(add_constant(&constant, in, argument, name, type));
        constant->copy_of = data->name;
    }
    return KILN_OK;
}

/* In CUDA a Local argument is no parameter, but dynamic shared memory. */
static kiln_status add_local(argument_list *list, problem_reader *in, json_t *argument, lanes type)
{
    translator *translator = &in->translator;
    json_t *size, *type_size;
    formula count, width = {.binding = BINDS_WHOLE};
    TRY(member_get(&size, in, argument, "Size", IS_NUMBER | IS_STRING | IS_REQUIRED));
    TRY(member_get(&type_size, in, argument, "TypeSize", IS_NUMBER | (type.type ? 0 : IS_REQUIRED)));
    TRY(member_whole(&count, in, size));
    if (type.type)
        NEED(width.text = arena_format(translator->arena, "%zu", kiln_type_size(type.type) * (size_t)type.count));
    else
        TRY(member_whole(&width, in, type_size));
    TRY(member_blame(in, size, formula_join(&count, translator, count, "*", width)));
    if (!string_is(list->shared.text, "0"))
        return member_blame(in, size, formula_join(&list->shared, translator, list->shared, "+", count));
    list->shared = count;
    return KILN_OK;
}

static kiln_status read_argument(argument_list *list, problem_reader *in, json_t *argument, size_t index)
{
    json_t *given, *memory;
    const char *name;
    lanes type;
    TRY(member_get(&given, in, argument, "Name", IS_STRING));
    TRY(member_get(&memory, in, argument, "MemoryType", IS_STRING | IS_REQUIRED));
    TRY(member_check(in, argument, "MemoryType", " Scalar Vector Local Symbol "));
    TRY(read_type(&type, in, argument));
    if (given)
        TRY(member_check_name(in, given));
    NEED(name = given ? json_string_value(given) : arena_format(in->translator.arena, "argument%zu", index + 1));
    if (member_is(argument, "MemoryType", " Local "))
        return add_local(list, in, argument, type);
    if (member_is(argument, "MemoryType", " Symbol "))
        return add_constant(&(kiln_problem_data_info *){NULL}, in, argument, name, type);
    builder_string(&list->signature, list->count++ ? ", \\\n    " : "");
    return (member_is(argument, "MemoryType", " Scalar ") ? add_scalar : add_vector)(list, in, argument, name, type);
}

/* A contract has one tolerance, so the tightest stands. */
static kiln_status read_references(const argument_list *list, problem_reader *in, json_t *references)
{
    const json_t *stated = NULL;
    bool is_stated_relative = false;
    for (size_t i = 0; i < json_array_size(references); i++) {
        json_t *reference = json_array_get(references, i), *target, *fill, *threshold;
        kiln_problem_data_info *data;
        TRY(member_get(&target, in, reference, "TargetName", IS_STRING | IS_REQUIRED));
        TRY(member_get(&fill, in, reference, "FillType", IS_STRING | IS_REQUIRED));
        TRY(member_get(&threshold, in, reference, "ValidationThreshold", IS_NUMBER));
        if (!table_find(&list->outputs, bytes_of(json_string_value(target))) && !problem_is_overridden(in, "kernel"))
            return PROBLEM_WRONG(in, target, "no vector that the kernel writes has this name");
        TRY(member_check(in, reference, "FillType", " Constant BinaryRaw "));
        TRY(member_check(in, reference, "ValidationMethod",
                         " AbsoluteDifference SideBySideComparison SideBySideRelativeComparison "));
        TRY(add_data(&data, in, reference, json_string_value(target)));
        data->role = KILN_ROLE_OUT;
        data->is_expected = true;
        if (!threshold || problem_is_overridden(in, "tolerance"))
            continue;
        bool is_relative = member_is(reference, "ValidationMethod", " SideBySideRelativeComparison ");
        if (stated && is_relative != is_stated_relative)
            return PROBLEM_WRONG(
                in, threshold,
                "of two thresholds one is relative and one absolute, and a contract has one tolerance. "
                "Give it with --line 'tolerance RELATIVE, ABSOLUTE'");
        if (!stated || json_number_value(threshold) < json_number_value(stated))
            stated = threshold;
        is_stated_relative = is_relative;
    }
    if (!stated)
        return KILN_OK;
    arena *arena = in->translator.arena;
    const char *amount;
    NEED(amount = term_spell(arena, (term){TERM_REAL, .real = json_number_value(stated)}));
    return problem_add_line(in, stated,
                            arena_format(arena, is_stated_relative ? "tolerance %s, 0" : "tolerance 0, %s", amount));
}

static kiln_status read_signature(argument_list *list, problem_reader *in, json_t *kernel)
{
    json_t *name, *arguments;
    TRY(member_get(&name, in, kernel, "KernelName", IS_STRING | IS_REQUIRED));
    TRY(member_get(&arguments, in, kernel, "Arguments", IS_ARRAY));
    if (strpbrk(json_string_value(name), "\n\r\\/\"'"))
        return PROBLEM_WRONG(in, name, "this must be a kernel's name");
    builder_format(&list->signature, "kernel %s(", json_string_value(name));
    for (size_t i = 0; i < json_array_size(arguments); i++)
        TRY(read_argument(list, in, json_array_get(arguments, i), i));
    builder_string(&list->signature, ")");
    bytes line;
    TRY(builder_finish(&list->signature, &line));
    return problem_add_line(in, arguments ? arguments : name, line.data);
}

kiln_status problem_read_arguments(problem_reader *in, json_t *kernel)
{
    argument_list list = {{.arena = in->translator.arena}, .shared = {"0", BINDS_WHOLE}};
    json_t *shared, *references;
    TRY(member_get(&shared, in, kernel, "SharedMemory", IS_NUMBER | IS_STRING));
    TRY(member_get(&references, in, kernel, "ReferenceArguments", IS_ARRAY));
    if (shared)
        TRY(member_whole(&list.shared, in, shared));
    if (!problem_is_overridden(in, "kernel"))
        TRY(read_signature(&list, in, kernel));
    if (!string_is(list.shared.text, "0") && !problem_is_overridden(in, "shared"))
        TRY(problem_add_line(in, kernel, arena_format(in->translator.arena, "shared %s", list.shared.text)));
    return read_references(&list, in, references);
}
