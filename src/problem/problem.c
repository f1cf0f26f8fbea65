/* A T1 problem as a template's descriptor, its data and its budget. */
#include "base/descriptor.h"
#include "base/file.h"
#include "contract/nearby.h"
#include "contract/ruled_out.h"
#include "problem/reader.h"
#include "source/lexer.h"
#include "source/options.h"
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

/* On NVIDIA's GPUs HIP is CUDA, and kernels that are kept for both include this. */
static const kiln_header hip_headers[] = {{"hip/hip_runtime.h", ""}, {0}};

/* A problem is read with no device at hand. */
static const kiln_device_info any_device = {.max_threads_per_block = 1024,
                                            .max_shared_bytes = INT32_MAX,
                                            .max_block = {1024, 1024, 64},
                                            .max_grid = {INT32_MAX, 65535, 65535}};

typedef struct owned_problem {
    kiln_problem_info info;
    arena arena;
} owned_problem;

kiln_status problem_add_line(problem_reader *in, const json_t *origin, const char *text)
{
    NEED(text && PUSH(in->translator.arena, &in->lines, (problem_line){text, origin}));
    return KILN_OK;
}

static bool has_keyword(const char *line, const char *keyword)
{
    return token_is(lexer_peek(lexer_of_phrase(bytes_of(line))), keyword);
}

bool problem_is_overridden(const problem_reader *in, const char *keyword)
{
    for (const char *const *line = in->desc->lines; line && *line; line++)
        if (has_keyword(*line, keyword))
            return true;
    return false;
}

bool problem_mentions(const problem_reader *in, const char *name)
{
    for (size_t i = 0; in->source && i < in->source->files.count; i++)
        if (bytes_hold(in->source->files.items[i].text, name))
            return true;
    return false;
}

static kiln_status read_options(kiln_template_desc *tpl, problem_reader *in, json_t *kernel)
{
    json_t *given;
    strings options = {0};
    TRY(member_get(&given, in, kernel, "CompilerOptions", IS_ARRAY));
    for (size_t i = 0; i < json_array_size(given); i++) {
        const char *option = json_string_value(json_array_get(given, i));
        if (!option)
            return PROBLEM_WRONG(in, given, "each option must be a string");
        TRY(strings_add(&options, in->arena, KILN_LIST(option)));
    }
    const char *path = in->desc->path, *folder;
    NEED(folder = arena_copy(in->translator.arena, path, (size_t)(path_name(path) - path)));
    TRY(options_rebase(&options, in->arena, folder));
    NEED(PUSH(in->arena, &options, NULL));
    tpl->options = options.items;
    return member_blame(in, given, options_read(&(compile_options){0}, in->translator.arena, tpl->options));
}

static kiln_status read_source(kiln_template_desc *tpl, problem_reader *in, json_t *kernel, const char *source_text)
{
    json_t *language, *file;
    TRY(member_get(&language, in, kernel, "Language", IS_STRING | IS_REQUIRED));
    TRY(member_get(&file, in, kernel, "KernelFile", IS_STRING | IS_REQUIRED));
    if (!in->desc->source && !member_is(kernel, "Language", " CUDA NVCUDA CuPy HIP "))
        return PROBLEM_WRONG(in, language,
                             "this problem is for %.40s alone, and Kiln compiles CUDA. If there is a CUDA file for its "
                             "kernel, give that with --source",
                             json_string_value(language));
    NEED(tpl->path = in->desc->source ? arena_string(in->arena, in->desc->source) : member_path(in, file));
    if (!source_text && !in->desc->source && access(tpl->path, F_OK) != 0)
        return in->desc->may_lack_source
                   ? KILN_OK
                   : PROBLEM_FAIL(in, file, KILN_ERROR_FILE, "there is no file '%s'. Give the kernel's with --source",
                                  tpl->path);
    source *loaded;
    NEED(in->source = loaded = NEW(in->translator.arena, source, 1));
    TRY(source_load(loaded, in->translator.arena,
                    &(source_desc){source_text, source_text ? NULL : tpl->path,
                                   .options = source_text ? NULL : tpl->options, .headers = hip_headers,
                                   .awaits_choices = true}));
    tpl->headers = problem_mentions(in, hip_headers->name) ? hip_headers : NULL;
    return outline_read(&in->outline, in->translator.arena, loaded, (strings){0}, (strings){0});
}

/* The `kernel` line comes first, and the rest stay in order. */
static kiln_status join_lines(bytes *text, problem_reader *in)
{
    problem_line *lines = in->lines.items;
    for (size_t i = 0; i < in->lines.count; i++)
        if (has_keyword(lines[i].text, "kernel")) {
            problem_line opening = lines[i];
            memmove(lines + 1, lines, i * sizeof *lines);
            lines[0] = opening;
            break;
        }
    builder out = {.arena = in->arena};
    for (size_t i = 0; i < in->lines.count; i++)
        builder_format(&out, "%s\n", lines[i].text);
    return builder_finish(&out, text);
}

/* The line that the thread's diagnostic is about. The contract has no name, so that begins with ":LINE". */
static const problem_line *find_blamed_line(const problem_reader *in)
{
    const problem_line *line = in->lines.items;
    for (long left = strtol(kiln_last_error() + 1, NULL, 10); line + 1 < in->lines.items + in->lines.count; line++)
        if ((left -= 1 + count_lines(line->text, strchr(line->text, '\0'))) <= 0)
            break;
    return line;
}

static kiln_status blame_callers_line(const problem_line *line)
{
    return FAIL(KILN_ERROR_BAD_CONTRACT, "in the line `%s`: %s", line->text, error_text());
}

/* Parses the generated contract. An error is reported at the part of the problem file that its line was made from. */
static kiln_status check_contract(contract *contract, problem_reader *in, bytes text)
{
    kiln_status status =
        contract_parse(contract, in->translator.arena, (named_text){"", bytes_of("")}, (named_text){"", text});
    if (status != KILN_ERROR_BAD_CONTRACT)
        return status;
    const problem_line *line = find_blamed_line(in);
    return line->origin ? PROBLEM_WRONG(in, line->origin, "its contract is refused: %s", error_text())
                        : blame_callers_line(line);
}

static kiln_status check_defined(problem_reader *in, const scope *any_call)
{
    configuration config;
    const char *described;
    if (!problem_find_undefined(&config, any_call))
        return KILN_OK;
    const problem_line *line = find_blamed_line(in);
    TRY(config_format(&described, in->translator.arena, any_call->contract, &config));
    error_set(KILN_ERROR_BAD_FORMAT, (location){0}, "this has no value at %s (%s). Add a condition that rules that out",
              described, error_text());
    return line->origin ? member_blame(in, line->origin, KILN_ERROR_BAD_FORMAT) : blame_callers_line(line);
}

/* Real files have defaults that break their own conditions. The default is what candidates are compared with, so it
 * becomes the nearest configuration that is allowed. */
static kiln_status mend_defaults(problem_reader *in, const scope *any_call)
{
    configuration stated;
    if (config_from_settings(&stated, any_call, NULL, NULL, 0) != KILN_OK)
        return KILN_OK;
    configuration mended = stated;
    config_mend(&mended, any_call, 0);
    const symbols *tunes = &any_call->contract->sections.items[stated.section].tunes;
    size_t index = 0;
    for (problem_line *line = in->lines.items; line < in->lines.items + in->lines.count; line++) {
        if (!line->origin || !has_keyword(line->text, "tune") || index == tunes->count)
            continue;
        tune_value value = tune_value_at(tunes->items[index], mended.choices[index]);
        const char *old = strstr(line->text, " default ");
        if (mended.choices[index] != stated.choices[index])
            NEED(line->text =
                     arena_format(in->translator.arena, "%.*s default %s", old ? (int)(old - line->text) : INT_MAX,
                                  line->text, tune_value_text(&value)));
        index++;
    }
    return KILN_OK;
}

/* The search ends when any budget is spent. */
static kiln_status read_budget(kiln_problem_info *problem, problem_reader *in, json_t *budget, const scope *any_call)
{
    json_t *type, *value;
    TRY(member_get(&type, in, budget, "Type", IS_STRING | IS_REQUIRED));
    TRY(member_get(&value, in, budget, "BudgetValue", IS_NUMBER | IS_REQUIRED));
    TRY(member_check(in, budget, "Type", " TuningDuration ConfigurationCount ConfigurationFraction "));
    double amount = json_number_value(value);
    if (amount <= 0)
        return PROBLEM_WRONG(in, value, "a budget must be above 0");
    if (member_is(budget, "Type", " TuningDuration ")) {
        problem->seconds = problem->seconds > 0 ? MIN(problem->seconds, amount) : amount;
        return KILN_OK;
    }
    if (member_is(budget, "Type", " ConfigurationFraction ")) {
        double allowed;
        TRY(space_count_allowed(&allowed, any_call));
        amount *= allowed;
    }
    problem->candidates = (int)MAX(1, MIN(round(amount), problem->candidates ? problem->candidates : INT_MAX));
    return KILN_OK;
}

static kiln_status read_search(kiln_problem_info *problem, problem_reader *in, const scope *any_call)
{
    enum { MOST_BUDGETS = 3 };
    json_t *search, *budgets;
    TRY(member_get(&search, in, in->root, "Search", IS_OBJECT));
    TRY(member_get(&budgets, in, in->root, "Budget", IS_ARRAY));
    problem->strategy = member_is(search, "Name", " brute_force bruteforce exhaustive Deterministic ") ? "exhaustive"
                        : member_is(search, "Name", " random random_sample ")                          ? "random"
                                                                                                       : NULL;
    if (json_array_size(budgets) > MOST_BUDGETS)
        return PROBLEM_WRONG(in, budgets, "there is at most one budget of each of the %d types", MOST_BUDGETS);
    for (size_t i = 0; i < json_array_size(budgets); i++)
        TRY(read_budget(problem, in, json_array_get(budgets, i), any_call));
    return KILN_OK;
}

kiln_status problem_parse(kiln_problem_info *problem, arena *arena, bytes text, const kiln_problem_desc *desc,
                          const char *source_text)
{
    ARENA(scratch);
    problem_reader in = {arena, desc, text, .translator = {&scratch}};
    json_error_t error;
    TRY(json_parse(&in.root, &error, &scratch, text, 0));
    if (!in.root)
        return FAIL_AT(KILN_ERROR_BAD_FORMAT, ((location){desc->path, MAX(error.line, 0), MAX(error.column, 0)}),
                       "a T1 problem must be JSON: %s", error.text);
    json_t *space, *kernel;
    kiln_template_desc *tpl;
    TRY(member_get(&space, &in, in.root, "ConfigurationSpace", IS_OBJECT | IS_REQUIRED));
    TRY(member_get(&kernel, &in, in.root, "KernelSpecification", IS_OBJECT | IS_REQUIRED));
    NEED(tpl = NEW(arena, kiln_template_desc, 1));
    tpl->size = sizeof *tpl;
    TRY(read_options(tpl, &in, kernel));
    TRY(read_source(tpl, &in, kernel, source_text));
    TRY(problem_read_space(&in, space));
    TRY(problem_read_size(&in, kernel));
    TRY(problem_read_arguments(&in, kernel));
    TRY(problem_read_launch(&in, kernel));
    for (const char *const *line = desc->lines; line && *line; line++)
        TRY(problem_add_line(&in, NULL, *line));
    bytes lines;
    contract contract;
    TRY(join_lines(&lines, &in));
    TRY(check_contract(&contract, &in, lines));
    scope any_call = {&contract, &any_device, .is_blank = true};
    TRY(scope_allocate(&any_call, &scratch));
    TRY(check_defined(&in, &any_call));
    TRY(mend_defaults(&in, &any_call));
    TRY(join_lines(&lines, &in));
    tpl->contract = lines.data;
    *problem = (kiln_problem_info){tpl, in.data.items, in.data.count};
    return read_search(problem, &in, &any_call);
}

kiln_status kiln_problem_read(kiln_problem_info **problem, const kiln_problem_desc *given)
{
    GIVEN(problem);
    *problem = NULL;
    kiln_problem_desc desc;
    TRY(DESCRIPTOR_READ(&desc, given));
    GIVEN(desc.path);
    ARENA(arena);
    owned_problem *owned;
    bytes text;
    NEED(owned = NEW(&arena, owned_problem, 1));
    TRY(file_read_text(&text, &arena, desc.path, PROBLEM_MAX_BYTES));
    TRY(problem_parse(&owned->info, &arena, text, &desc, NULL));
    owned->arena = arena_move(&arena);
    *problem = &owned->info;
    return KILN_OK;
}

void kiln_problem_free(kiln_problem_info *problem)
{
    if (problem)
        arena_free(&((owned_problem *)problem)->arena);
}
