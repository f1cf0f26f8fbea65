/* The search for large spaces. It begins with a few random configurations that lean to powers of two. From then on a
 * surrogate learns from the times so far, and picks the configuration with the greatest expected improvement, among
 * some at random and those within three changes of the best few. */
#include "search/strategy.h"

#include "base/random.h"
#include "search/surrogate.h"
#include <math.h>
#include <stdlib.h>

enum {
    FIRST_AT_RANDOM = 10,
    FIRST_DRAWS = 4, /* for each of those */
    MOST_EXAMPLES = 192,
    RANDOM_PROSPECTS = 200,
    MOST_DRAWS = 20000, /* for those, where few configurations are allowed */
    LEADERS = 4,
    MOST_NEIGHBOURS = 32, /* of a configuration, along one dimension */
    JUMPS = 80,           /* from each leader, by two or three changes at once */
};

/* The span of logarithms that is assumed for a dimension whose values are not numbers. */
static const float SPAN_OF_LIST = 4;

typedef struct model {
    search *search;
    arena *arena;
    observation *ranked; /* what was told, the fastest first */
    size_t count;
    size_t axes;               /* the dimensions with more than one value, in all sections; and one for the section */
    LIST(config_id) prospects; /* all fresh */
} model;

static bool is_round(int64_t value)
{
    return __builtin_popcountll((uint64_t)value) <= 1;
}

static size_t axes_before(const search_space *space, size_t section)
{
    size_t axes = 0;
    for (const search_section *earlier = space->sections; earlier < space->sections + section; earlier++)
        for (size_t i = 0; i < earlier->dimension_count; i++)
            axes += earlier->dimensions[i].count > 1;
    return axes;
}

static float logarithm_of(const search_dimension *dimension, size_t choice)
{
    if (!dimension->values)
        return SPAN_OF_LIST * (float)choice / (float)(dimension->count - 1);
    float value = (float)dimension->values[choice];
    return value == 0 ? 0 : copysignf(1 + log2f(fabsf(value)), value);
}

/* The axes of other sections are 0. */
static void describe(coordinate *point, const model *model, config_id id)
{
    const search_space *space = model->search->space;
    configuration config = search_config_of(space, id);
    const search_section *section = &space->sections[config.section];
    memset(point, 0, model->axes * sizeof *point);
    if (space->section_count > 1)
        point[model->axes - 1].choice = (float)config.section;
    point += axes_before(space, config.section);
    for (size_t i = 0; i < section->dimension_count; i++) {
        const search_dimension *dimension = &section->dimensions[i];
        if (dimension->count > 1)
            *point++ = (coordinate){logarithm_of(dimension, config.choices[i]), 1 + (float)config.choices[i],
                                    (float)(!dimension->values || is_round(dimension->values[config.choices[i]]))};
    }
}

static kiln_status create_surrogate(const model *model)
{
    const search_space *space = model->search->space;
    float *spans;
    NEED(spans = NEW(model->arena, float, model->axes));
    size_t axis = 0;
    for (const search_section *section = space->sections; section < space->sections + space->section_count; section++)
        for (size_t i = 0; i < section->dimension_count; i++) {
            const search_dimension *dimension = &section->dimensions[i];
            float least = INFINITY, most = -INFINITY;
            for (size_t k = 0; dimension->values && k < dimension->count; k++) {
                least = MIN(least, logarithm_of(dimension, k));
                most = MAX(most, logarithm_of(dimension, k));
            }
            if (dimension->count > 1)
                spans[axis++] = dimension->values ? most - least : SPAN_OF_LIST;
        }
    return surrogate_create(&model->search->surrogate, model->search->arena, spans, model->axes);
}

static int compare_observations(const void *a, const void *b)
{
    const observation *first = a, *second = b;
    return first->cost != second->cost ? ORDER(first->cost, second->cost) : ORDER(first->id, second->id);
}

/* The latest configurations that await their times, among the last few that were asked for. */
static size_t describe_pending(coordinate *points, const model *model)
{
    enum { MOST_PENDING = SURROGATE_MAX_POINTS - MOST_EXAMPLES };
    const search *search = model->search;
    size_t count = 0;
    for (size_t i = search->claimed.count;
         i-- > 0 && count < MOST_PENDING && search->claimed.count - i <= SURROGATE_MAX_POINTS;)
        if (!search_is_told(search, search->claimed.items[i]))
            describe(points + model->axes * count++, model, search->claimed.items[i]);
    return count;
}

/* Trains the surrogate on each speed as a fraction of the best. From a long search it takes the fastest configurations
 * and an even sample of the rest. A failure counts as the slowest success and no worse, since the best often lies right
 * beside one. `*has_learnt` is false if all the speeds were equal. */
static kiln_status learn(bool *has_learnt, const model *model)
{
    size_t count = MIN(model->count, MOST_EXAMPLES), half = count / 2;
    coordinate *points;
    float *targets;
    NEED(points = NEW(model->arena, coordinate, SURROGATE_MAX_POINTS * model->axes));
    NEED(targets = NEW(model->arena, float, count));
    const double least = model->ranked[0].cost;
    size_t successes = 0;
    for (size_t i = 0; i < count; i++) {
        const observation *seen =
            &model->ranked[i < half ? i : half + (i - half) * (model->count - half) / (count - half)];
        describe(points + i * model->axes, model, seen->id);
        successes += !isinf(seen->cost);
        if (isinf(seen->cost))
            targets[i] = successes > 1 && targets[successes - 1] < 1 ? targets[successes - 1] : 0;
        else
            targets[i] = seen->cost > least ? (float)(least / seen->cost) : 1;
    }
    if (!(*has_learnt = targets[count - 1] < targets[0] && model->axes > 0))
        return KILN_OK;
    if (!model->search->surrogate)
        TRY(create_surrogate(model));
    examples examples = {points, targets, count, describe_pending(points + count * model->axes, model)};
    surrogate_learn(model->search->surrogate, &examples, &model->search->random);
    return KILN_OK;
}

static kiln_status add_if_fresh(model *model, config_id id)
{
    NEED(!search_is_fresh(model->search, id) || PUSH(model->arena, &model->prospects, id));
    return KILN_OK;
}

static kiln_status add_neighbours(model *model, config_id centre)
{
    const search_space *space = model->search->space;
    const configuration config = search_config_of(space, centre);
    const search_section *section = &space->sections[config.section];
    for (size_t i = 0; i < section->dimension_count; i++) {
        size_t values = section->dimensions[i].count;
        configuration moved = config;
        for (size_t k = 0; k < MIN(values, MOST_NEIGHBOURS); k++) {
            /* Along a long dimension: steps of 1, 2, 4 and so on each way, so that near and far are both seen. */
            size_t step = ((size_t)1 << k / 2) % values;
            moved.choices[i] =
                (uint32_t)(values <= MOST_NEIGHBOURS ? k
                                                     : (config.choices[i] + (k % 2 ? step : values - step)) % values);
            TRY(add_if_fresh(model, search_id_of(space, &moved)));
        }
    }
    return KILN_OK;
}

/* Changes one dimension at random: half the time to a neighbouring value, and otherwise to any. */
static void change_at_random(configuration *config, const search_section *section, uint64_t *random)
{
    size_t chosen = 0, seen = 0;
    for (size_t i = 0; i < section->dimension_count; i++)
        if (section->dimensions[i].count > 1 && random_below(random, ++seen) == 0)
            chosen = i;
    if (seen == 0)
        return;
    size_t values = section->dimensions[chosen].count, own = config->choices[chosen];
    if (random_below(random, 2))
        own = (own + 1 + random_below(random, values - 1)) % values;
    else
        own = own == 0 || (own + 1 < values && random_below(random, 2)) ? own + 1 : own - 1;
    config->choices[chosen] = (uint32_t)own;
}

/* A better configuration is often two changes away, as where a block grows and its tile shrinks, and a requirement may
 * forbid either change alone. */
static kiln_status add_jumps(model *model, config_id centre)
{
    enum { TRIES_FOR_EACH = 4 };
    search *search = model->search;
    const configuration config = search_config_of(search->space, centre);
    for (int tries = 0, added = 0; added < JUMPS && tries < TRIES_FOR_EACH * JUMPS; tries++) {
        configuration moved = config;
        for (int changes = random_below(&search->random, 3) ? 2 : 3; changes > 0; changes--)
            change_at_random(&moved, &search->space->sections[config.section], &search->random);
        size_t before = model->prospects.count;
        TRY(add_if_fresh(model, search_id_of(search->space, &moved)));
        added += model->prospects.count > before;
    }
    return KILN_OK;
}

static kiln_status add_random(model *model)
{
    search *search = model->search;
    uint64_t last_draw = search->is_listed ? UINT64_MAX : search->draws + MOST_DRAWS;
    bool found = true;
    for (int i = 0; found && i < RANDOM_PROSPECTS && search->draws < last_draw; i++) {
        config_id id;
        TRY(search_draw(&id, &found, search));
        NEED(!found || PUSH(model->arena, &model->prospects, id));
    }
    return KILN_OK;
}

static kiln_status take_best(config_id *id, bool *found, const model *model)
{
    coordinate *point;
    NEED(point = NEW(model->arena, coordinate, model->axes));
    float best = 0;
    for (size_t i = 0; i < model->prospects.count; i++) {
        describe(point, model, model->prospects.items[i]);
        float promise = surrogate_promise(model->search->surrogate, point);
        if (!*found || promise > best) {
            *id = model->prospects.items[i];
            *found = true;
            best = promise;
        }
    }
    return KILN_OK;
}

static double round_share(const search_space *space, config_id id)
{
    configuration config = search_config_of(space, id);
    const search_section *section = &space->sections[config.section];
    double rounds = 1;
    for (size_t i = 0; i < section->dimension_count; i++)
        rounds += !section->dimensions[i].values || is_round(section->dimensions[i].values[config.choices[i]]);
    return rounds / (1 + (double)section->dimension_count);
}

/* With nothing yet to learn from, powers of two are the better bet on a GPU. */
static kiln_status draw_first(config_id *id, bool *found, search *search)
{
    TRY(search_draw(id, found, search));
    for (int draw = 1; *found && draw < FIRST_DRAWS; draw++) {
        config_id other;
        bool has_other;
        TRY(search_draw(&other, &has_other, search));
        if (has_other && round_share(search->space, other) > round_share(search->space, *id))
            *id = other;
    }
    return KILN_OK;
}

kiln_status model_ask(config_id *id, bool *found, search *search)
{
    if (search->told.count < FIRST_AT_RANDOM)
        return draw_first(id, found, search);
    ARENA(scratch);
    const search_space *space = search->space;
    model model = {search, &scratch, .count = search->told.count,
                   .axes = axes_before(space, space->section_count) + (space->section_count > 1)};
    NEED(model.ranked = arena_copy(&scratch, search->told.items, model.count * sizeof *model.ranked));
    qsort(model.ranked, model.count, sizeof *model.ranked, compare_observations);
    bool has_learnt;
    TRY(learn(&has_learnt, &model));
    if (!has_learnt)
        return search_draw(id, found, search);
    for (size_t i = 0; i < LEADERS; i++) {
        TRY(add_neighbours(&model, model.ranked[i].id));
        TRY(add_jumps(&model, model.ranked[i].id));
    }
    TRY(add_random(&model));
    return take_best(id, found, &model);
}
