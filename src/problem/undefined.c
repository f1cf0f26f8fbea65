/* Finding a configuration at which an expression divides by zero or overflows. A contract silently rules such a
 * configuration out, but Python raises an error for the first and never overflows. So the translation would not mean
 * what the problem does. */
#include "base/random.h"
#include "contract/expression.h"
#include "contract/space.h"
#include "problem/reader.h"

/* An expression is worked out for up to MOST_COMBINATIONS of the parameters that it reads. Where it fails, the other
 * parameters are drawn, until the conditions allow the whole or the draws are spent. */
enum { MOST_COMBINATIONS = 1 << 16, MOST_DRAWS = 1 << 12, MOST_DRAWS_IN_ALL = 1 << 15 };

typedef struct finder {
    const scope *any_call;
    configuration *config;
    uint64_t seed;
    int draws_left;
} finder;

static const section *section_of(const finder *finder)
{
    return &finder->any_call->contract->sections.items[finder->config->section];
}

/* `*value` is 1 where it fails, or needs what only a call has. */
static bool fails(int64_t *value, const finder *finder, const expression *tested)
{
    SCOPE_AT(scope, finder->any_call, finder->config, false);
    kiln_status status = scope_evaluate(value, &scope, tested);
    *value = status == KILN_OK ? *value : 1;
    return status != KILN_OK && !scope_lacks(&scope, status);
}

static bool is_ruled_out(const finder *finder)
{
    const conditions *requirements = &section_of(finder)->requirements;
    int64_t holds = 1;
    for (size_t i = 0; i < requirements->count && holds; i++)
        fails(&holds, finder, requirements->items[i].test);
    return !holds;
}

/* Gives the tunes in `counted` the combination with that number, and draws the rest. */
static void choose(finder *finder, uint32_t counted, uint64_t number)
{
    const symbols *tunes = &section_of(finder)->tunes;
    for (size_t i = 0; i < tunes->count; i++) {
        uint32_t count = tunes->items[i]->value_count;
        finder->config->choices[i] = (uint32_t)(counted >> i & 1 ? number % count : random_below(&finder->seed, count));
        number /= counted >> i & 1 ? count : 1;
    }
}

static bool is_undefined(finder *finder, const expression *tested)
{
    if (!tested)
        return false;
    const symbols *tunes = &section_of(finder)->tunes;
    uint32_t read = expression_tunes(tested);
    uint64_t combinations = 1;
    for (size_t i = 0; i < tunes->count && combinations <= MOST_COMBINATIONS; i++)
        combinations *= read >> i & 1 ? tunes->items[i]->value_count : 1;
    int64_t value;
    int draws = 0;
    for (uint64_t turn = 0; turn < MOST_COMBINATIONS && (turn < combinations || draws > 0); turn++) {
        choose(finder, combinations <= MOST_COMBINATIONS ? read : 0, turn);
        if (!fails(&value, finder, tested))
            continue;
        if (++draws > MOST_DRAWS || --finder->draws_left < 0)
            return false;
        if (!is_ruled_out(finder))
            return fails(&value, finder, tested);
    }
    return false;
}

static bool has_undefined(finder *finder)
{
    const section *section = section_of(finder);
    const symbols *symbols = &finder->any_call->contract->symbols;
    for (size_t i = 0; i < section->requirements.count; i++)
        if (is_undefined(finder, section->requirements.items[i].test))
            return true;
    for (size_t i = 0; i < symbols->count; i++)
        if (symbols->items[i]->kind >= SYMBOL_LET && symbols->items[i]->section == finder->config->section &&
            is_undefined(finder, symbols->items[i]->formula))
            return true;
    for (const pass *pass = section->passes.items; pass < section->passes.items + section->passes.count; pass++) {
        for (int axis = 0; axis < 3; axis++)
            if (is_undefined(finder, pass->block[axis]) || is_undefined(finder, pass->grid[axis]))
                return true;
        if (is_undefined(finder, pass->shared))
            return true;
    }
    return false;
}

bool problem_find_undefined(configuration *config, const scope *any_call)
{
    finder finder = {any_call, config, .draws_left = MOST_DRAWS_IN_ALL};
    for (*config = (configuration){0}; config->section < any_call->contract->sections.count; config->section++)
        if (has_undefined(&finder))
            return true;
    return false;
}
