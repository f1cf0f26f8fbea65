#include "search/surrogate.h"

#include "base/random.h"
#include <math.h>
#include <string.h>

/* Two points correlate by 1 / (1 + d)^2, where d is a weighted sum over the axes: of the squared difference of their
 * logarithms, and of whether they differ at all. Speed often follows a product, such as the threads of a block, so d
 * also has the squared differences of a few sums of two logarithms. */
enum { PRODUCTS = 3 };

/* The weights, and the pairs of axes in those products, are a Markov chain that takes a few steps each time it learns.
 * A step costs the cube of the examples, and with more of them the weights change less. */
enum { STEP_BUDGET = 40000, MOST_STEPS = 48, FEWEST_STEPS = 2 };

/* Each weight's logarithm has a normal prior, with these means and this deviation. A smooth weight is for the whole
 * span of an axis, and a product's for a factor of 16. */
static const float SMOOTH_PRIOR = -1.5F, JUMP_PRIOR = -3, PRODUCT_PRIOR = -2, NOISE_PRIOR = -5, PRIOR_DEVIATION = 1.2F;

/* Two different values count as further apart, by this fraction, if just one of them is a power of two. */
static const float ROUNDNESS_SHARE = 0.5F;

/* It keeps the matrix well away from singular, in single precision. */
static const float LEAST_NOISE = 1e-3F;

enum { LANES = 4, VECTORS = SURROGATE_MAX_POINTS / LANES };
typedef float lanes __attribute__((vector_size(LANES * sizeof(float))));

/* A number for each point. */
typedef union column {
    float at[SURROGATE_MAX_POINTS];
    lanes vectors[VECTORS];
} column;

typedef struct weight {
    float logarithm, prior, scale;
    float value; /* the exponential of the first, times the scale */
} weight;

typedef struct surrogate_axis {
    weight *smooth, *jump;
    column logarithms, choices, roundness;
} surrogate_axis;

struct surrogate {
    surrogate_axis *axes;
    size_t axis_count;
    weight *weights; /* the axes', then the next two fields' */
    size_t weight_count;
    weight *products, *noise;
    size_t factors[PRODUCTS][2];
    bool has_learnt;

    const examples *examples; /* while it learns */
    size_t count;             /* of points, the pending ones too */
    float mean, best, deviation;
    /* The Cholesky factor of the correlations, with zeros on its diagonal and above; the inverses of that diagonal; and
     * the targets less their mean, solved by it. */
    column factor[SURROGATE_MAX_POINTS], inverses, solved;
};

static weight weight_at(float logarithm, float prior, float scale)
{
    return (weight){logarithm, prior, scale, expf(logarithm) * scale};
}

kiln_status surrogate_create(surrogate **surrogate, arena *arena, const float *spans, size_t axis_count)
{
    struct surrogate *made;
    NEED(*surrogate = made = NEW(arena, struct surrogate, 1));
    made->axis_count = axis_count;
    made->weight_count = 2 * axis_count + PRODUCTS + 1;
    NEED((made->axes = NEW(arena, surrogate_axis, axis_count)) &&
         (made->weights = NEW(arena, weight, made->weight_count)));
    weight *next = made->weights;
    for (size_t i = 0; i < axis_count; i++) {
        float span = MAX(spans[i], 1);
        *(made->axes[i].smooth = next++) = weight_at(SMOOTH_PRIOR, SMOOTH_PRIOR, 1 / (span * span));
        *(made->axes[i].jump = next++) = weight_at(JUMP_PRIOR, JUMP_PRIOR, 1);
    }
    made->products = next;
    for (size_t i = 0; i < PRODUCTS; i++)
        *next++ = weight_at(PRODUCT_PRIOR, PRODUCT_PRIOR, 1.0F / (4 * 4));
    *(made->noise = next) = weight_at(NOISE_PRIOR, NOISE_PRIOR, 1);
    return KILN_OK;
}

static size_t vectors_for(size_t count)
{
    return (count + LANES - 1) / LANES;
}

/* Of the first `count` numbers, and the rest of their last vector. */
static float dot(const column *a, const column *b, size_t count)
{
    lanes even = {0}, odd = {0};
    size_t i = 0;
    for (; i + 1 < vectors_for(count); i += 2) {
        even += a->vectors[i] * b->vectors[i];
        odd += a->vectors[i + 1] * b->vectors[i + 1];
    }
    even += i < vectors_for(count) ? odd + a->vectors[i] * b->vectors[i] : odd;
    return (even[0] + even[1]) + (even[2] + even[3]);
}

static void correlate(column *row, const surrogate *surrogate, const coordinate *point, size_t count)
{
    const size_t vectors = vectors_for(count);
    const lanes ones = {1, 1, 1, 1};
    for (size_t i = 0; i < vectors; i++)
        row->vectors[i] = ones;
    for (size_t k = 0; k < surrogate->axis_count; k++) {
        const surrogate_axis *axis = &surrogate->axes[k];
        const coordinate own = point[k];
        const float smooth = axis->smooth->value, jump = axis->jump->value, roundness = jump * ROUNDNESS_SHARE;
        for (size_t i = 0; i < vectors; i++) {
            lanes far = axis->logarithms.vectors[i] - own.logarithm,
                  rounder = axis->roundness.vectors[i] - own.roundness;
            lanes differs = __builtin_convertvector(axis->choices.vectors[i] != own.choice, lanes); /* -1 or 0 */
            row->vectors[i] += smooth * far * far + roundness * rounder * rounder - jump * differs;
        }
    }
    for (size_t k = 0; k < PRODUCTS; k++) {
        const size_t first = surrogate->factors[k][0], second = surrogate->factors[k][1];
        const float own = point[first].logarithm + point[second].logarithm, weight = surrogate->products[k].value;
        for (size_t i = 0; i < vectors; i++) {
            lanes far =
                surrogate->axes[first].logarithms.vectors[i] + surrogate->axes[second].logarithms.vectors[i] - own;
            row->vectors[i] += weight * far * far;
        }
    }
    for (size_t i = 0; i < vectors; i++)
        row->vectors[i] = ones / (row->vectors[i] * row->vectors[i]);
}

/* The point's correlations with the first `count`, solved by the factor. Zeros fill its last vector. */
static void project(column *row, const surrogate *surrogate, const coordinate *point, size_t count)
{
    correlate(row, surrogate, point, count);
    for (size_t i = count; i % LANES != 0; i++)
        row->at[i] = 0;
    /* A vector's worth at a time, so that the long sums do not wait for one another. */
    for (size_t first = 0; first < count; first += LANES) {
        size_t end = MIN(first + LANES, count);
        for (size_t i = first; i < end; i++)
            row->at[i] -= dot(row, &surrogate->factor[i], first);
        for (size_t i = first; i < end; i++) {
            float rest = row->at[i];
            for (size_t k = first; k < i; k++)
                rest -= row->at[k] * surrogate->factor[i].at[k];
            row->at[i] = rest * surrogate->inverses.at[i];
        }
    }
}

/* Adds a point's row to the factor, and returns the variance that the earlier ones leave it. */
static float extend_factor(surrogate *surrogate, size_t index)
{
    column *row = &surrogate->factor[index];
    project(row, surrogate, surrogate->examples->points + index * surrogate->axis_count, index);
    float variance = MAX(1 + LEAST_NOISE + surrogate->noise->value - dot(row, row, index), LEAST_NOISE);
    surrogate->inverses.at[index] = 1 / sqrtf(variance);
    return variance;
}

/* Factors the examples. Returns the log-likelihood of the weights, with the targets' scale at its best. */
static double fit(surrogate *surrogate)
{
    const examples *examples = surrogate->examples;
    double misfit = 0, squares = 0;
    memset(&surrogate->solved, 0, sizeof surrogate->solved);
    for (size_t i = 0; i < examples->count; i++) {
        misfit += logf(extend_factor(surrogate, i));
        float surprise = examples->targets[i] - surrogate->mean - dot(&surrogate->factor[i], &surrogate->solved, i);
        surrogate->solved.at[i] = surprise * surrogate->inverses.at[i];
        squares += surrogate->solved.at[i] * surrogate->solved.at[i];
    }
    for (const weight *each = surrogate->weights; each < surrogate->weights + surrogate->weight_count; each++)
        misfit += pow((each->logarithm - each->prior) / PRIOR_DEVIATION, 2);
    surrogate->deviation = (float)sqrt(squares / (double)examples->count);
    return -(misfit + (double)examples->count * log(squares)) / 2;
}

static float random_normal(uint64_t *random)
{
    double radius = sqrt(-2 * log(1 - random_unit(random)));
    return (float)(radius * cos(2 * M_PI * random_unit(random)));
}

static void draw_factors(size_t factors[2], const surrogate *surrogate, uint64_t *random)
{
    factors[0] = random_below(random, surrogate->axis_count);
    factors[1] = random_below(random, surrogate->axis_count);
}

/* One step of Metropolis's: it changes a weight or a product's factors, and mostly takes that back if the fit is worse.
 * False where it did. */
static bool step(surrogate *surrogate, double *likelihood, uint64_t *random)
{
    size_t chosen = random_below(random, surrogate->weight_count + PRODUCTS);
    weight *changed = &surrogate->weights[chosen % surrogate->weight_count], old = *changed;
    size_t *factors = surrogate->factors[chosen % PRODUCTS], first = factors[0], second = factors[1];
    if (chosen < surrogate->weight_count)
        *changed = weight_at(old.logarithm + random_normal(random), old.prior, old.scale);
    else
        draw_factors(factors, surrogate, random);
    double proposed = fit(surrogate);
    if (random_unit(random) < exp(proposed - *likelihood)) {
        *likelihood = proposed;
        return true;
    }
    *changed = old;
    factors[0] = first;
    factors[1] = second;
    return false;
}

static void take_examples(surrogate *surrogate, const examples *examples)
{
    surrogate->examples = examples;
    surrogate->count = examples->count + examples->pending;
    for (size_t i = 0; i < surrogate->count; i++)
        for (size_t k = 0; k < surrogate->axis_count; k++) {
            coordinate own = examples->points[i * surrogate->axis_count + k];
            surrogate->axes[k].logarithms.at[i] = own.logarithm;
            surrogate->axes[k].choices.at[i] = own.choice;
            surrogate->axes[k].roundness.at[i] = own.roundness;
        }
    surrogate->mean = 0;
    surrogate->best = -INFINITY;
    for (size_t i = 0; i < examples->count; i++) {
        surrogate->mean += examples->targets[i] / (float)examples->count;
        surrogate->best = MAX(surrogate->best, examples->targets[i]);
    }
}

void surrogate_learn(surrogate *surrogate, const examples *examples, uint64_t *random)
{
    take_examples(surrogate, examples);
    size_t steps = MAX(FEWEST_STEPS, MIN(STEP_BUDGET / (examples->count * examples->count), MOST_STEPS));
    for (size_t i = 0; i < PRODUCTS && !surrogate->has_learnt; i++)
        draw_factors(surrogate->factors[i], surrogate, random);
    steps = surrogate->has_learnt ? steps : MOST_STEPS;
    surrogate->has_learnt = true;
    double likelihood = fit(surrogate);
    bool is_fitted = true;
    for (size_t i = 0; i < steps; i++)
        is_fitted = step(surrogate, &likelihood, random);
    if (!is_fitted)
        fit(surrogate);
    for (size_t i = examples->count; i < surrogate->count; i++)
        extend_factor(surrogate, i);
    surrogate->examples = NULL;
}

float surrogate_promise(const surrogate *surrogate, const coordinate *point)
{
    /* Further below the best than this many deviations, the exact formula underflows. */
    const double hopeless = -30;
    column row = {0};
    project(&row, surrogate, point, surrogate->count);
    double deviation = surrogate->deviation * sqrtf(MAX(1 - dot(&row, &row, surrogate->count), 1e-6F));
    double lead = (surrogate->mean + dot(&row, &surrogate->solved, surrogate->count) - surrogate->best) / deviation;
    if (lead < hopeless)
        return (float)(log(deviation) - lead * lead);
    return (float)log(deviation * (lead * erfc(-lead / M_SQRT2) / 2 + exp(-lead * lead / 2) / sqrt(2 * M_PI)));
}
