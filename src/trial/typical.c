#include "trial/typical.h"

#include <float.h>
#include <math.h>

/* A group apart is one in APART_SHARE of a sample or more, and is followed by an almost empty gap of this ratio. Sums
 * that cancel come near zero too, but have more values in such a stretch than below it. */
enum { APART_SHARE = 100, GAP_RATIO = 16, GAP_SPARSENESS = 8 };

/* The bulk of a sample begins within this ratio of its lower quartile, even where its values are squares. */
enum { BULK_RATIO = 100000 };

/* A fill is one in FILL_SHARE of a sample or more. A mask that was added to the data varies a little, by FILL_SPREAD of
 * itself for most values and by no more than FILL_MARGIN. */
enum { FILL_SHARE = 8, MOST_FILLS = 4, FEWEST_IN_GROUP = 4 };
static const double FILL_SPREAD = 0.001, FILL_MARGIN = 0.02;

typedef struct magnitudes {
    double *sorted;
    size_t count;
} magnitudes;

/* Integers in untyped memory look like subnormal reals, so those do not count. */
static double least_magnitude(numbers reals)
{
    return reals.type == KILN_F64 ? DBL_MIN : FLT_MIN;
}

static kiln_status sample_up_to(magnitudes *found, arena *arena, device_meter *meter, numbers reals, double limit)
{
    sampled_bits sample;
    TRY(meter_read_sample(&sample, arena, meter, reals));
    *found = (magnitudes){0};
    NEED(found->sorted = NEW(arena, double, sample.count + 1));
    for (size_t i = 0; i < sample.count; i++) {
        double magnitude = fabs(kiln_number_get(reals.type, &sample.items[i]));
        if (magnitude > least_magnitude(reals) && magnitude <= limit)
            found->sorted[found->count++] = magnitude;
    }
    sort_doubles(found->sorted, found->count);
    return KILN_OK;
}

/* A sample may miss all such values, as in a sparse output. It is then taken from the first of them on. */
static kiln_status find_up_to(magnitudes *found, arena *arena, device_meter *meter, numbers reals, double limit)
{
    TRY(sample_up_to(found, arena, meter, reals, limit));
    if (found->count > 0)
        return KILN_OK;
    tally within;
    TRY(meter_survey(&within, meter, reals, 0,
                     (tolerance){.absolute = least_magnitude(reals), .outlier_absolute = limit}));
    reals.begin = MIN(within.first_outlier, reals.end);
    return sample_up_to(found, arena, meter, reals, limit);
}

static double lower_quartile(magnitudes sample)
{
    return sample.sorted[(sample.count - 1) / 4];
}

/* A long tail towards zero, as of an exponential, has wide gaps too. So a gap must also exceed the spread below it, and
 * lead to the bulk of the values. Where that bulk is a fill, the group below it may hold a smaller group. */
static magnitudes lowest_group(magnitudes sample)
{
    size_t fewest = MAX(sample.count / APART_SHARE, FEWEST_IN_GROUP);
    for (size_t below = fewest; below <= sample.count / 4; below++) {
        magnitudes group = {sample.sorted, below}, rest = {sample.sorted + below, sample.count - below};
        double top = sample.sorted[below - 1], next = sample.sorted[below + below / GAP_SPARSENESS];
        if (next / top > fmax(GAP_RATIO, top / lower_quartile(group)) && next * BULK_RATIO > lower_quartile(rest))
            return lowest_group(group);
    }
    return sample;
}

/* The upper quartile, or the last value before a gap on the way there. */
static double upper_quartile(magnitudes sample)
{
    size_t lower = (sample.count - 1) / 4, at = 3 * (sample.count - 1) / 4;
    for (size_t i = at; i > lower; i--)
        if (sample.sorted[i] > GAP_RATIO * sample.sorted[i - 1])
            at = i - 1;
    return sample.sorted[at];
}

static bool is_fill(magnitudes sample, double magnitude)
{
    size_t alike = 0;
    for (size_t i = 0; i < sample.count; i++)
        alike += fabs(sample.sorted[i] - magnitude) <= FILL_SPREAD * magnitude;
    return alike >= MAX(sample.count / FILL_SHARE, FEWEST_IN_GROUP);
}

kiln_status typical_magnitudes(quartiles *typical, device_meter *meter, numbers reals)
{
    ARENA(scratch);
    double limit = DBL_MAX;
    *typical = (quartiles){0};
    for (int fills = 0; fills <= MOST_FILLS; fills++) {
        magnitudes sample;
        TRY(find_up_to(&sample, &scratch, meter, reals, limit));
        if (sample.count == 0)
            break;
        sample = lowest_group(sample);
        *typical = (quartiles){lower_quartile(sample), upper_quartile(sample)};
        if (!is_fill(sample, typical->lower))
            break;
        limit = typical->lower * (1 - FILL_MARGIN);
    }
    return KILN_OK;
}

kiln_status typical_greatest(double *greatest, device_meter *meter, numbers reals)
{
    ARENA(scratch);
    magnitudes sample;
    TRY(find_up_to(&sample, &scratch, meter, reals, DBL_MAX));
    size_t count = sample.count;
    for (int fills = 0; fills < MOST_FILLS && count > 0 && is_fill(sample, sample.sorted[count - 1]); fills++)
        for (double limit = sample.sorted[count - 1] * (1 - FILL_MARGIN);
             count > 0 && sample.sorted[count - 1] > limit;)
            count--;
    *greatest = count > 0 ? sample.sorted[count - 1] : 0;
    return KILN_OK;
}
