#include "tune/range_times.h"

#include <math.h>
#include <stdlib.h>

/* Losses are logarithms of ratios of times, and distances are in doublings. */

/* In ranking configurations for a new sample, this is added to the loss for each doubling between the samples. */
static const double LOSS_PER_DOUBLING = 0.1;

/* In choosing what to keep: the weights of the worst loss and of being slower than the default, beside the mean loss;
 * the least gain that is worth one more variant; and an incumbent's head start. */
static const double WORST_WEIGHT = 0.25, REGRESSION_WEIGHT = 3, LEAST_GAIN = 0.001, HEAD_START = 0.005;

/* A sample may be served by a configuration that loses up to SACRIFICE there, if that one does better at the samples
 * within about NEIGHBOURHOOD. */
static const double SACRIFICE = 0.05, NEIGHBOURHOOD = 0.7;

/* In placing samples: the weight of roundness in a distance, and the bounds on the loss that risk_at expects. */
static const double SPREADING_WEIGHT = 0.25, LEAST_RISK = 0.02, GREATEST_RISK = 0.4;

candidate *sample_find(const range_sample *sample, const range_config *config)
{
    return table_find(&sample->tried, (bytes){(const char *)&config, sizeof(void *)});
}

double sample_cost(const range_sample *sample, const range_config *config)
{
    const candidate *tried = config && !config->is_barred ? sample_find(sample, config) : NULL;
    return tried && tried->shown.verdict == KILN_VERDICT_OK ? fmax(candidate_cost(&tried->shown), 1e-60) : INFINITY;
}

range_config *sample_best(const range_times *times, const range_sample *sample)
{
    range_config *best = NULL;
    double least = INFINITY;
    for (size_t i = 0; i < times->configs.count; i++) {
        double cost = sample_cost(sample, times->configs.items[i]);
        if (cost < least) {
            least = cost;
            best = times->configs.items[i];
        }
    }
    return best;
}

static double loss_at(const range_sample *sample, const range_config *config)
{
    return log(sample_cost(sample, config) / sample->least_cost);
}

static bool is_measured(const range_sample *sample)
{
    return !sample->is_doubtful && isfinite(sample->least_cost);
}

/* What the call loses where no record serves it. A default that failed is taken to lose much. */
static double default_loss(const range_sample *sample)
{
    return fmin(loss_at(sample, sample->baseline), log(100));
}

static double loss_or_default(const range_sample *sample, const range_config *config)
{
    double loss = loss_at(sample, config);
    return isfinite(loss) ? loss : default_loss(sample);
}

void range_update(range_times *times)
{
    for (size_t i = 0; i < times->samples.count; i++)
        times->samples.items[i]->least_cost =
            sample_cost(times->samples.items[i], sample_best(times, times->samples.items[i]));
}

typedef struct promise {
    double loss;
    size_t index;
} promise;

static int compare_promises(const void *left, const void *right)
{
    const promise *a = left, *b = right;
    return a->loss != b->loss ? ORDER(a->loss, b->loss) : ORDER(a->index, b->index);
}

kiln_status range_rank(range_configs *ranked, arena *arena, const range_times *times, const size_point *point)
{
    promise *promises;
    NEED(promises = NEW(arena, promise, times->configs.count));
    for (size_t i = 0; i < times->configs.count; i++)
        promises[i] = (promise){INFINITY, i};
    for (size_t k = 0; k < times->samples.count; k++) {
        const range_sample *sample = times->samples.items[k];
        double handicap =
            LOSS_PER_DOUBLING * size_points_distance(&times->points, sample->point, point, SPREADING_WEIGHT);
        for (size_t i = 0; i < times->configs.count && is_measured(sample); i++)
            promises[i].loss = fmin(promises[i].loss, loss_at(sample, times->configs.items[i]) + handicap);
    }
    qsort(promises, times->configs.count, sizeof *promises, compare_promises);
    *ranked = (range_configs){0};
    for (size_t i = 0; i < times->configs.count && isfinite(promises[i].loss); i++)
        NEED(PUSH(arena, ranked, times->configs.items[promises[i].index]));
    return KILN_OK;
}

static double handicapped_loss(const range_sample *sample, const range_config *config)
{
    return loss_at(sample, config) + (config->is_incumbent ? 0 : HEAD_START);
}

static double score_of(const range_times *times, range_config *const *kept, size_t count)
{
    double sum = 0, worst = 0;
    for (size_t k = 0; k < times->samples.count; k++) {
        const range_sample *sample = times->samples.items[k];
        if (!is_measured(sample))
            continue;
        double loss = INFINITY, untuned = default_loss(sample);
        for (size_t i = 0; i < count; i++)
            loss = fmin(loss, handicapped_loss(sample, kept[i]));
        loss = isfinite(loss) ? loss : untuned;
        sum += loss + REGRESSION_WEIGHT * fmax(loss - untuned, 0);
        worst = fmax(worst, loss);
    }
    return sum / (double)times->samples.count + WORST_WEIGHT * worst;
}

/* Puts in that place the elected configuration with which the score is least, if that is below `*score`. */
static bool improve(double *score, const range_times *times, range_config **kept, size_t place, size_t count)
{
    range_config *chosen = kept[place];
    bool has_improved = false;
    for (size_t i = 0; i < times->configs.count; i++) {
        kept[place] = times->configs.items[i];
        double tried = kept[place]->is_elected && !kept[place]->is_barred ? score_of(times, kept, count) : INFINITY;
        if (tried < *score) {
            *score = tried;
            chosen = kept[place];
            has_improved = true;
        }
    }
    kept[place] = chosen;
    return has_improved;
}

/* Each addition may make an earlier, middling choice worth replacing. */
kiln_status range_choose_kept(range_times *times, arena *arena)
{
    range_config *kept[MOST_KEPT] = {0};
    size_t count = 0;
    for (double score = INFINITY; count < MOST_KEPT; count++) {
        score -= LEAST_GAIN;
        if (!improve(&score, times, kept, count, count + 1))
            break;
        for (size_t place = 0; place < count; place++)
            improve(&score, times, kept, place, count + 1);
    }
    times->kept.count = 0;
    for (size_t i = 0; i < count; i++)
        NEED(PUSH(arena, &times->kept, kept[i]));
    return KILN_OK;
}

/* Its loss at the sample and at those around, the nearer weighing more. */
static double loss_around(const range_times *times, const range_sample *sample, const range_config *config)
{
    double sum = 0, weights = 0;
    for (size_t k = 0; k < times->samples.count; k++) {
        const range_sample *other = times->samples.items[k];
        if (other->point->box != sample->point->box || !is_measured(other) || !isfinite(loss_at(other, config)))
            continue;
        double weight =
            exp(-size_points_distance(&times->points, sample->point, other->point, times->roundness_weight) /
                NEIGHBOURHOOD);
        sum += weight * handicapped_loss(other, config);
        weights += weight;
    }
    return sum / weights;
}

void range_assign(range_times *times)
{
    for (size_t k = 0; k < times->samples.count; k++) {
        range_sample *sample = times->samples.items[k];
        double least = INFINITY, least_around = INFINITY;
        sample->served = NULL;
        for (size_t i = 0; i < times->kept.count && is_measured(sample); i++)
            least = fmin(least, loss_at(sample, times->kept.items[i]));
        for (size_t i = 0; i < times->kept.count && isfinite(least); i++) {
            range_config *config = times->kept.items[i];
            double around =
                loss_at(sample, config) <= least + SACRIFICE ? loss_around(times, sample, config) : INFINITY;
            if (around < least_around) {
                least_around = around;
                sample->served = config;
            }
        }
    }
}

/* The nearest sample in the point's box that some configuration serves. If `unlike` is given, that configuration
 * differs from its own. If `target` is, the sample is another one, whose configuration was right at `target`. */
static const range_sample *find_nearest(double *distance, const range_times *times, const size_point *point,
                                        const range_sample *target, const range_sample *unlike)
{
    const range_sample *nearest = NULL;
    *distance = INFINITY;
    for (size_t k = 0; k < times->samples.count; k++) {
        const range_sample *other = times->samples.items[k];
        if (other->point->box != point->box || !other->served || other == target ||
            (unlike && other->served == unlike->served) || (target && isinf(sample_cost(target, other->served))))
            continue;
        double apart = size_points_distance(&times->points, point, other->point, times->roundness_weight);
        if (apart < *distance) {
            *distance = apart;
            nearest = other;
        }
    }
    return nearest;
}

range_losses range_measure(const range_times *times)
{
    double worst = 0, sum = 0, worst_unseen = 0, count = 0, distance;
    for (size_t k = 0; k < times->samples.count; k++) {
        const range_sample *sample = times->samples.items[k];
        if (!is_measured(sample))
            continue;
        worst = fmax(worst, loss_or_default(sample, sample->served));
        if (sample->point->box->axes == 0)
            continue;
        const range_sample *nearest = find_nearest(&distance, times, sample->point, sample, NULL);
        double unseen = loss_or_default(sample, nearest ? nearest->served : NULL);
        sum += unseen;
        count++;
        worst_unseen = fmax(worst_unseen, unseen);
    }
    return count > 0 ? (range_losses){exp(worst), exp(sum / count), exp(worst_unseen)} : (range_losses){exp(worst)};
}

void range_fit_rule(range_times *times)
{
    static const double weights[] = {0, 0.25, 1};
    double least = INFINITY, chosen = 0;
    for (size_t i = 0; i < COUNT(weights); i++) {
        times->roundness_weight = weights[i];
        range_assign(times);
        double loss = range_measure(times).mean_unseen;
        if (loss < least - LEAST_GAIN) {
            least = loss;
            chosen = weights[i];
        }
    }
    times->roundness_weight = chosen;
    range_assign(times);
}

/* What a call at the point stands to lose if the sample nearest to it has the wrong configuration. */
static double risk_at(const range_times *times, const size_point *point)
{
    double near, far;
    const range_sample *nearest = find_nearest(&near, times, point, NULL, NULL);
    const range_sample *rival = nearest ? find_nearest(&far, times, point, NULL, nearest) : NULL;
    if (!rival)
        return LEAST_RISK;
    double loss = fmax(loss_at(rival, nearest->served), loss_at(nearest, rival->served));
    return LEAST_RISK + fmin(loss, GREATEST_RISK) * pow(near / fmax(far, 1e-9), 2);
}

bool range_is_near_change(const range_times *times, const size_point *point)
{
    return risk_at(times, point) > 1.5 * LEAST_RISK;
}

const size_point *range_next_point(const range_times *times, bool near_changes)
{
    const size_point *next = NULL, *points = times->points.points.items;
    double greatest = 0;
    if (times->samples.count == 0)
        return points;
    for (const size_point *point = points; point < points + times->points.points.count; point++) {
        double distance = INFINITY;
        for (size_t k = 0; k < times->samples.count && distance > 0; k++) {
            const size_point *sampled = times->samples.items[k]->point;
            distance =
                sampled == point
                    ? 0
                    : fmin(distance, 1e-9 + size_points_distance(&times->points, point, sampled, SPREADING_WEIGHT));
        }
        double worth = distance * (near_changes && distance > 0 ? risk_at(times, point) : 1);
        if (distance > 0 && (!next || point->is_required > next->is_required ||
                             (point->is_required == next->is_required && worth > greatest))) {
            next = point;
            greatest = worth;
        }
    }
    return next;
}
