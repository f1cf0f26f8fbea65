/* A problem's block and grid. Kernel Tuner's files divide ProblemSize, whatever their GlobalSize says; others give
 * GlobalSize, in blocks or in threads. */
#include "problem/reader.h"
#include "problem/term.h"

static const formula one = {"1", BINDS_WHOLE};

static kiln_status read_sides(formula sides[3], problem_reader *in, json_t *kernel, const char *name)
{
    json_t *object, *side;
    TRY(member_get(&object, in, kernel, name, IS_OBJECT | IS_REQUIRED));
    for (int axis = 0; axis < 3; axis++) {
        sides[axis] = one;
        TRY(member_get(&side, in, object, (char[]){"XYZ"[axis], '\0'}, IS_STRING | IS_NUMBER));
        if (side)
            TRY(member_whole(&sides[axis], in, side));
    }
    return KILN_OK;
}

/* Makes ProblemSize a list that later expressions can index. */
static kiln_status declare_problem_size(problem_reader *in, const json_t *given)
{
    translator *translator = &in->translator;
    python_variable *size;
    NEED(size = NEW(translator->arena, python_variable, 1));
    *size = (python_variable){"ProblemSize", {TERM_LIST, .list = {0}}};
    size_t count = json_is_array(given) ? json_array_size(given) : 1;
    if (count < 1 || count > 3)
        return PROBLEM_WRONG(in, given, "this must have one to three sides");
    for (size_t axis = 0; axis < count; axis++) {
        const json_t *side = json_is_array(given) ? json_array_get(given, axis) : given;
        formula whole;
        term value;
        TRY(member_whole(&whole, in, side));
        const char *text = json_is_string(side) ? json_string_value(side) : whole.text;
        TRY(member_blame(in, side, translate_term(&value, translator, text)));
        TRY(member_blame(in, side, term_round(&value, translator, value, "int")));
        TRY(member_blame(in, side, term_append(&size->value, translator, value)));
    }
    translator->variables = size;
    return KILN_OK;
}

/* One side of the grid: ProblemSize over the file's divisors. `*side` comes in as the block's side, which is the
 * divisor if the file gives none. */
static kiln_status divide_problem(formula *side, problem_reader *in, json_t *kernel, size_t axis)
{
    translator *translator = &in->translator;
    term sizes = translator->variables->value, size;
    if (axis >= sizes.list.count) {
        *side = one;
        return KILN_OK;
    }
    json_t *divisors;
    TRY(member_get(&divisors, in, kernel, (const char *[]){"GridDivX", "GridDivY", "GridDivZ"}[axis], IS_ARRAY));
    for (size_t i = 0; i < json_array_size(divisors); i++) {
        formula divisor;
        TRY(member_whole(&divisor, in, json_array_get(divisors, i)));
        TRY(member_blame(in, divisors, formula_join(side, translator, i ? *side : one, "*", divisor)));
    }
    TRY(member_blame(in, kernel, term_as_formula(&size, translator, sizes.list.items[axis])));
    if (!string_is(side->text, "1"))
        return member_blame(in, kernel, formula_join(side, translator, size.top, "ceil_div", *side));
    *side = size.top;
    return KILN_OK;
}

static kiln_status read_grid(formula grid[3], problem_reader *in, json_t *kernel, const formula block[3])
{
    if (in->translator.variables) {
        memcpy(grid, block, 3 * sizeof *grid);
        for (size_t axis = 0; axis < 3; axis++)
            TRY(divide_problem(&grid[axis], in, kernel, axis));
        return KILN_OK;
    }
    TRY(member_check(in, kernel, "GlobalSizeType", " CUDA OpenCL Vulkan "));
    TRY(read_sides(grid, in, kernel, "GlobalSize"));
    for (int axis = 0; axis < 3 && member_is(kernel, "GlobalSizeType", " OpenCL "); axis++)
        if (!string_is(block[axis].text, "1"))
            TRY(member_blame(in, kernel,
                             formula_join(&grid[axis], &in->translator, grid[axis], "ceil_div", block[axis])));
    return KILN_OK;
}

static bool is_parameter(const problem_reader *in, const char *name)
{
    for (size_t i = 0; i < in->translator.parameters.count; i++)
        if (string_is(in->translator.parameters.items[i]->name, name))
            return true;
    return false;
}

/* Kernel Tuner also defines each side as a macro, such as block_size_z, and a source that it runs may count on that. */
static kiln_status add_sides(problem_reader *in, const json_t *origin, const char *keyword, const formula sides[3])
{
    arena *arena = in->translator.arena;
    int count = !string_is(sides[2].text, "1") ? 3 : !string_is(sides[1].text, "1") ? 2 : 1;
    const char *line = keyword, *macro;
    for (int axis = 0; axis < 3; axis++) {
        NEED(axis >= count || (line = arena_format(arena, "%s%s %s", line, axis ? "," : "", sides[axis].text)));
        NEED(macro = arena_format(arena, "%s_size_%c", keyword, "xyz"[axis]));
        if (in->translator.variables && problem_mentions(in, macro) && !is_parameter(in, macro))
            TRY(problem_add_line(in, origin, arena_format(arena, "let %s = %s", macro, sides[axis].text)));
    }
    return problem_add_line(in, origin, line);
}

kiln_status problem_read_size(problem_reader *in, json_t *kernel)
{
    json_t *size;
    TRY(member_get(&size, in, kernel, "ProblemSize", IS_ARRAY | IS_STRING | IS_NUMBER));
    return size ? declare_problem_size(in, size) : KILN_OK;
}

kiln_status problem_read_launch(problem_reader *in, json_t *kernel)
{
    formula block[3] = {one, one, one}, grid[3];
    bool has_block = !problem_is_overridden(in, "block"), has_grid = !problem_is_overridden(in, "grid");
    if (has_block || has_grid)
        TRY(read_sides(block, in, kernel, "LocalSize"));
    if (has_block)
        TRY(add_sides(in, json_object_get(kernel, "LocalSize"), "block", block));
    if (has_grid) {
        TRY(read_grid(grid, in, kernel, block));
        TRY(add_sides(in, kernel, "grid", grid));
    }
    if (in->translator.variables && (!in->source || problem_mentions(in, "kernel_tuner")) &&
        !is_parameter(in, "kernel_tuner"))
        TRY(problem_add_line(in, kernel, "param kernel_tuner = 1"));
    return KILN_OK;
}
