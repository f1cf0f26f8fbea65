#include "tune_problem.h"

#include "output.h"
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

/* How often inputs are made larger, before the default is taken to have no bound. */
enum { MOST_GROWTHS = 12 };

bool is_problem(const char *name)
{
    const char *ending = strrchr(name, '.');
    return ending && strcasecmp(ending, ".json") == 0;
}

static void free_problem(void *info)
{
    kiln_problem_free(info);
}

static void translate(command_problem *problem)
{
    kiln_problem_info *info;
    problem->desc.shapes = problem->shapes.items;
    check(kiln_problem_read(&info, &problem->desc));
    at_finish(free_problem, info);
    problem->info = info;
}

/* The shape that DATA has, as "100x50"; NULL where it only says where to save an output. */
static const char *shape_of(const kiln_problem_data_info *data, const char *text)
{
    buffer parsed;
    buffer_parse(&parsed, data->name, text, data->role);
    const char *shape = parsed.array.rank < 0 ? NULL : "1";
    for (int axis = 0; axis < parsed.array.rank; axis++)
        shape = format("%s%s%lld", axis ? shape : "", axis ? "x" : "", (long long)parsed.array.shape[axis]);
    return shape;
}

void problem_open(command_problem *problem, words assignments)
{
    translate(problem);
    for (size_t i = 0; i < assignments.count; i++)
        words_add(&problem->assignments, assignments.items[i]);
    for (size_t i = 0; i < problem->info->data_count; i++) {
        const kiln_problem_data_info *data = problem->info->data[i];
        const char *text = data->is_expected ? NULL : words_value(assignments, data->name);
        const char *shape = text ? shape_of(data, text) : NULL;
        if (shape)
            words_add(&problem->shapes, format("%s=%s", data->name, shape));
        if (text && data->copy_of && !words_value(assignments, data->copy_of))
            words_add(&problem->assignments, format("%s=%s", data->copy_of, text));
    }
    if (problem->shapes.count > 0)
        translate(problem);
}

void problem_set_search(kiln_tune_desc *search, const command_problem *problem)
{
    if (!search->strategy)
        search->strategy = problem->info->strategy;
    if (search->candidates == 0 && search->seconds == 0) {
        search->candidates = problem->info->candidates;
        search->seconds = problem->info->seconds;
    }
}

static size_t operand_of(const command_call *call, const char *name)
{
    for (size_t i = 0; i < call->variant->operand_count; i++)
        if (is(call->variant->operands[i]->name, name))
            return i;
    fail(KILN_ERROR_UNKNOWN_PARAMETER, "the problem has data for `%s`, and the `kernel` line has no such buffer", name);
}

static const void *read_raw(const buffer *buffer, const char *path)
{
    struct stat status;
    FILE *file = fopen(path, "rb");
    if (!file || fstat(fileno(file), &status) != 0)
        fail(KILN_ERROR_FILE, "cannot read '%s', the data of %s: %s", path, buffer->name, strerror(errno));
    size_t size = buffer_size(buffer);
    void *contents = (size_t)status.st_size == size ? allocate(size, 1) : NULL;
    bool is_whole = contents && fread(contents, 1, size, file) == size;
    fclose(file);
    if (!is_whole)
        fail(KILN_ERROR_SHAPE_MISMATCH, "'%s' has %lld bytes, and %s needs %zu. Correct its Size or Type", path,
             (long long)status.st_size, buffer->name, size);
    return contents;
}

/* A buffer with the operand's shape, and the problem's fill or file. */
static buffer buffer_of(const kiln_operand *operand, const kiln_problem_data_info *data)
{
    buffer made = {
        operand->name, {.rank = operand->rank, .is_output = operand->role == KILN_ROLE_OUT}, .fill = data->fill};
    memcpy(made.array.shape, operand->shape, sizeof operand->shape);
    buffer_set_elements(&made, operand->type, operand->element_size);
    if (data->path) {
        made.contents = read_raw(&made, data->path);
        made.path = data->path;
    }
    return made;
}

static void give_data(command_call *call, const command_problem *problem)
{
    for (size_t i = 0; i < problem->info->data_count; i++) {
        const kiln_problem_data_info *data = problem->info->data[i];
        size_t index = operand_of(call, data->name);
        buffer *buffer = &call->buffers[index];
        if (data->is_expected || buffer->name)
            continue;
        *buffer = buffer_of(call->variant->operands[index], data);
        struct buffer *twin = data->copy_of ? &call->buffers[operand_of(call, data->copy_of)] : NULL;
        if (twin && !words_value(problem->assignments, twin->name))
            twin->contents = buffer->contents = buffer_make_contents(buffer, index);
    }
}

static void add_expected(kiln_tune_desc *search, const command_call *call, const command_problem *problem)
{
    kiln_arg *expected = allocate(search->expected_count + problem->info->data_count, sizeof *expected);
    for (size_t i = 0; i < search->expected_count; i++)
        expected[i] = search->expected[i];
    for (size_t i = 0; i < problem->info->data_count; i++) {
        const kiln_problem_data_info *data = problem->info->data[i];
        bool is_wanted = data->is_expected;
        for (size_t k = 0; k < search->expected_count; k++)
            is_wanted &= !is(expected[k].name, data->name);
        if (!is_wanted)
            continue;
        buffer right = buffer_of(call->variant->operands[operand_of(call, data->name)], data);
        kiln_array *array = allocate(1, sizeof *array);
        *array = right.array;
        array->data = (void *)buffer_make_contents(&right, 0);
        array->place = KILN_HOST_IN;
        array->is_output = false;
        expected[search->expected_count++] = (kiln_arg){KILN_SHAPED, KILN_UNKNOWN, sizeof *array, array, data->name};
    }
    search->expected = expected;
}

static words joined(const char *const *first, const char *const *second)
{
    words all = {0};
    for (; first && *first; first++)
        words_add(&all, *first);
    for (; second && *second; second++)
        words_add(&all, *second);
    return all;
}

static void make_call(command_call *call, const command_problem *problem, kiln_context *context,
                      kiln_template_desc desc)
{
    const kiln_template_desc *own = problem->info->tpl;
    desc.path = own->path;
    desc.contract = desc.contract ? desc.contract : own->contract;
    desc.headers = own->headers;
    desc.options = joined(own->options, desc.options).items;
    call_prepare_to_tune(call, context, desc, problem->assignments);
    give_data(call, problem);
    call_upload(call);
}

void problem_note_finding(void *user, const kiln_finding *finding)
{
    const command_problem *problem = user;
    if (problem->overread && finding->status == KILN_ERROR_OUT_OF_BOUNDS && finding->argument > 0 &&
        finding->access == KILN_ACCESS_READ && finding->element >= finding->length &&
        finding->element >= json_integer_value(json_object_get(problem->overread, finding->name)))
        json_object_set_new(problem->overread, finding->name, json_integer(finding->element + 1));
}

static int64_t element_count(const buffer *buffer)
{
    return buffer->name ? (int64_t)(buffer_size(buffer) / buffer->array.element_size) : 0;
}

/* A check reports only the first read past an input's end. So the input grows to twice that, and at least to the length
 * of the longest buffer. */
static bool grow_inputs(command_problem *problem, const command_call *call)
{
    int64_t longest = 0;
    for (size_t i = 0; i < call->variant->operand_count; i++)
        longest = element_count(&call->buffers[i]) > longest ? element_count(&call->buffers[i]) : longest;
    size_t before = problem->shapes.count;
    for (size_t i = 0; i < problem->info->data_count; i++) {
        const kiln_problem_data_info *data = problem->info->data[i];
        int64_t read = json_integer_value(json_object_get(problem->overread, data->name));
        const buffer *input = &call->buffers[operand_of(call, data->name)];
        if (read == 0 || read > INT32_MAX || data->role != KILN_ROLE_IN || input->contents ||
            words_value(problem->assignments, data->name))
            continue;
        long long count = 2 * read > longest ? 2 * read : longest;
        fprintf(stderr,
                "%s: warning: the kernel reads past the end of `%s`, which has %lld element%s, so it is given %lld. "
                "Correct its Size, or give %s=COUNT\n",
                problem->desc.path, data->name, (long long)element_count(input), element_count(input) == 1 ? "" : "s",
                count, data->name);
        words_add(&problem->shapes, format("%s=%lld", data->name, count));
    }
    return problem->shapes.count > before;
}

static const char *with_one_block(const char *contract)
{
    const char *grid = strstr(contract, "\ngrid ");
    return grid ? format("%.*s\ngrid 1%s", (int)(grid - contract), contract, strchr(grid + 1, '\n')) : contract;
}

/* Some published problems give inputs that are too small, and the outputs would then depend on whatever lies beyond
 * them. A checked launch looks for such reads, and an input with made-up values is enlarged. Returns whether any
 * was. */
static bool is_resized(command_problem *problem, kiln_context *context, kiln_template_desc desc, bool is_whole)
{
    command_call call;
    desc.check = KILN_BOUNDS_ONLY;
    desc.contract = is_whole ? NULL : with_one_block(problem->info->tpl->contract);
    make_call(&call, problem, context, desc);
    problem->overread = json_object();
    kiln_status status = kiln_template_run(call.tpl, NULL, call.args, call.count);
    bool has_grown = problem->growths++ < MOST_GROWTHS && grow_inputs(problem, &call);
    json_decref(problem->overread);
    problem->overread = NULL;
    if (is_whole && !has_grown && status != KILN_ERROR_UNWRITTEN_OUTPUT)
        check(status);
    for (size_t i = 0; i < call.variant->operand_count; i++)
        kiln_memory_free(context, call.buffers[i].array.data);
    return has_grown;
}

void problem_prepare_call(command_call *call, kiln_tune_desc *search, command_problem *problem, kiln_context *context,
                          kiln_template_desc desc)
{
    /* One block goes first: a whole launch in which most reads fail can take minutes. */
    for (int is_whole = 0; is_whole < 2; is_whole++)
        while (is_resized(problem, context, desc, is_whole))
            translate(problem);
    make_call(call, problem, context, desc);
    add_expected(search, call, problem);
}

void problem_print_contract(const command_problem *problem)
{
    const kiln_problem_info *info = problem->info;
    say("// The contract of %s, for --contract. Its source is %s\n", one_line(problem->desc.path),
        one_line(info->tpl->path));
    for (const char *const *option = info->tpl->options; *option; option++)
        say("// Compile with: -X %s\n", one_line(*option));
    for (size_t i = 0; i < info->data_count; i++) {
        const kiln_problem_data_info *data = info->data[i];
        const char *source = data->copy_of ? format("the values of %s", data->copy_of)
                             : data->path  ? format("the bytes of '%s'", one_line(data->path))
                             : data->fill  ? format("%s in every element", data->fill)
                                           : "random values";
        if (data->is_expected || data->role != KILN_ROLE_OUT)
            say("// %s %s %s\n", data->name, data->is_expected ? "must end with" : "has", source);
    }
    say("%s", info->tpl->contract);
    json_object_set_new(result, "contract", json_text(info->tpl->contract));
    json_object_set_new(result, "source", json_text(info->tpl->path));
}
