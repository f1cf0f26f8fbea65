#include "tune/size_points.h"

#include "base/hint.h"
#include "store/record_index.h"
#include <errno.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_BOXES = 256, POINTS_IN_ALL = 768, FEWEST_POINTS = 24, MOST_CORNERED_AXES = 2 };

/* One point in ROUND_EVERY keeps only the leading ROUND_BITS of its sizes. */
enum { ROUND_EVERY = 3, ROUND_BITS = 3 };

/* Sizes past this leave room for the arithmetic on them. */
#define LARGEST_SIZE ((int64_t)1 << 60)

/* Some sizes' bounds: those whose bits are in `named`. */
typedef struct partial_box {
    size_box box;
    uint64_t named;
} partial_box;
typedef LIST(partial_box) partial_boxes;

static kiln_status check_count(size_t boxes)
{
    return boxes <= MOST_BOXES
               ? KILN_OK
               : FAIL(KILN_ERROR_LIMIT,
                      "the sizes to tune make more than %d combinations. Give a range, as in n=256..16384", MOST_BOXES);
}

/* Replaces `boxes` with each of them beside each of `others`. */
static kiln_status combine(partial_boxes *boxes, arena *arena, const partial_boxes *others)
{
    partial_boxes both = {0};
    TRY(check_count(boxes->count * others->count));
    for (size_t i = 0; i < boxes->count * others->count; i++) {
        partial_box one = boxes->items[i / others->count];
        const partial_box *other = &others->items[i % others->count];
        if (one.named & other->named)
            return FAIL(KILN_ERROR_INVALID_ARGUMENT,
                        "a size to tune is given twice. List its values once, as in n=512,1024");
        for (size_t size = 0; size < CONTRACT_MAX_OPERANDS; size++) {
            one.box.lowest[size] += other->box.lowest[size];
            one.box.highest[size] += other->box.highest[size];
        }
        one.named |= other->named;
        NEED(PUSH(arena, &both, one));
    }
    *boxes = both;
    return KILN_OK;
}

static kiln_status find_size(size_t *index, const call *call, bytes name)
{
    hint hint = {0};
    for (*index = 0; *index < call->sizes.count; ++*index) {
        if (bytes_is(name, call->sizes.items[*index].name))
            return KILN_OK;
        hint_offer(&hint, name, call->sizes.items[*index].name);
    }
    return FAIL(KILN_ERROR_UNKNOWN_PARAMETER,
                "%s has no size `%.*s` to tune over%s. A size is a scalar that a shape, a launch or another line of "
                "the contract uses",
                call->contract->name, BYTES_ARGS(name), hint.text);
}

static bool read_bound(int64_t *bound, const char **rest)
{
    char *end;
    if (**rest < '0' || **rest > '9')
        return false;
    errno = 0;
    *bound = strtoll(*rest, &end, 10);
    *rest = end;
    return errno == 0 && *bound <= LARGEST_SIZE;
}

/* "n=256..16384", or "n=512,1024". */
static kiln_status read_word(partial_boxes *values, arena *arena, const call *call, bytes word)
{
    const char *rest = memchr(word.data, '=', word.size), *end = word.data + word.size;
    size_t size;
    TRY(find_size(&size, call, (bytes){word.data, rest ? (size_t)(rest - word.data) : word.size}));
    while (rest != end) {
        partial_box value = {.named = (uint64_t)1 << size};
        int64_t *lowest = &value.box.lowest[size], *highest = &value.box.highest[size];
        bool is_sound = rest && ++rest && read_bound(lowest, &rest);
        *highest = *lowest;
        if (is_sound && string_starts(rest, "..")) {
            rest += 2;
            is_sound = read_bound(highest, &rest);
        }
        if (!is_sound || (rest != end && *rest != ','))
            return FAIL(KILN_ERROR_INVALID_ARGUMENT,
                        "'%.*s' is an empty range, or none. Give whole numbers, as in n=256..16384 or n=512,1024",
                        BYTES_ARGS(word));
        if (*lowest > *highest)
            return FAIL(KILN_ERROR_INVALID_ARGUMENT, "the range in '%.*s' is reversed. Put the lowest size first",
                        BYTES_ARGS(word));
        NEED(PUSH(arena, values, value));
        TRY(check_count(values->count));
    }
    return KILN_OK;
}

static kiln_status read_entry(partial_boxes *boxes, arena *arena, const call *call, const char *entry)
{
    NEED(PUSH(arena, boxes, (partial_box){0}));
    for (size_t length; *(entry += strspn(entry, " ")); entry += length) {
        partial_boxes values = {0};
        length = strcspn(entry, " ");
        TRY(read_word(&values, arena, call, (bytes){entry, length}));
        TRY(combine(boxes, arena, &values));
    }
    return boxes->items[0].named ? KILN_OK
                                 : FAIL(KILN_ERROR_INVALID_ARGUMENT,
                                        "an entry of the sizes to tune is empty. Give one such as \"n=256..16384\"");
}

/* Entries that name the same sizes are alternatives, and others combine. */
static kiln_status read_boxes(partial_boxes *boxes, arena *arena, const call *call, const char *const *entries)
{
    LIST(partial_boxes) groups = {0};
    for (; *entries; entries++) {
        partial_boxes entry = {0};
        size_t group = 0;
        TRY(read_entry(&entry, arena, call, *entries));
        while (group < groups.count && groups.items[group].items[0].named != entry.items[0].named)
            group++;
        NEED(group < groups.count || PUSH(arena, &groups, (partial_boxes){0}));
        for (size_t i = 0; i < entry.count; i++)
            NEED(PUSH(arena, &groups.items[group], entry.items[i]));
        TRY(check_count(groups.items[group].count));
    }
    NEED(PUSH(arena, boxes, (partial_box){0}));
    for (size_t i = 0; i < groups.count; i++)
        TRY(combine(boxes, arena, &groups.items[i]));
    return KILN_OK;
}

typedef struct sampler {
    size_points *points;
    arena *arena;
    const call_snapshot *base;
    const partial_box *given;
    size_box *box;
    table taken; /* the points so far, by their sizes */
} sampler;

/* Sets `*is_allowed`, and adds the point unless it is there. A refusal stays as the thread's diagnostic. */
static kiln_status add_if_allowed(bool *is_allowed, sampler *sampler, const call_variation *variation, bool is_required)
{
    ARENA(scratch);
    call_snapshot varied;
    kiln_status status = variation_create(&varied, &scratch, sampler->base, variation);
    bytes key = {(const char *)variation->sizes, sampler->points->size_count * sizeof *variation->sizes};
    if (!(*is_allowed = status == KILN_OK) || table_find(&sampler->taken, key))
        return status == KILN_ERROR_OUT_OF_MEMORY ? status : KILN_OK;
    size_point point = {sampler->box, *variation, .is_required = is_required};
    NEED(point.sizes =
             arena_copy(sampler->arena, varied.call.sizes.items, varied.call.sizes.count * sizeof(call_size)));
    NEED(table_put(&sampler->taken, sampler->arena, key, sampler) &&
         PUSH(sampler->arena, &sampler->points->points, point));
    for (size_t i = 0; i < varied.call.sizes.count; i++) {
        sampler->box->lowest[i] = MIN(sampler->box->lowest[i], point.sizes[i].value);
        sampler->box->highest[i] = MAX(sampler->box->highest[i], point.sizes[i].value);
    }
    return KILN_OK;
}

/* The multiple of 2^`bits` next below the size, or else next above; the size itself where the bounds hold neither. */
static int64_t snap(int64_t size, int bits, int64_t lowest, int64_t highest)
{
    int64_t below = size >> bits << bits, above = below + ((int64_t)1 << bits);
    return below >= lowest && below > 0 ? below : above <= highest ? above : size;
}

/* `place` has, for each axis, how far along its logarithm the point is: from 0 to 1. */
static call_variation variation_at(const sampler *sampler, const double *place, bool is_round, int zero_bits)
{
    call_variation variation = variation_of(sampler->base);
    for (size_t i = 0; i < sampler->points->size_count; i++) {
        int64_t lowest = sampler->given->box.lowest[i], highest = sampler->given->box.highest[i], size = lowest;
        if (lowest < highest) {
            double along = *place++, first = (double)lowest + 1;
            size = along == 1
                       ? highest
                       : MAX(lowest, MIN(llround(first * pow(((double)highest + 1) / first, along)) - 1, highest));
            size = snap(size, MAX(is_round ? 64 - __builtin_clzll((uint64_t)size | 1) - ROUND_BITS : 0, zero_bits),
                        lowest, highest);
        }
        if (sampler->given->named >> i & 1)
            variation.sizes[i] = size;
    }
    return variation;
}

/* Where the contract refuses the point, it may want sizes that are multiples of something, or equal. */
static kiln_status add_near(bool *is_allowed, sampler *sampler, const double *place, bool is_round, bool is_required)
{
    double diagonal[CONTRACT_MAX_OPERANDS] = {0};
    for (size_t axis = 0; axis < sampler->box->axes; axis++)
        diagonal[axis] = place[0];
    *is_allowed = false;
    for (int on_diagonal = 0; on_diagonal <= (sampler->box->axes > 1); on_diagonal++)
        for (int zero_bits = 0; zero_bits <= (sampler->box->axes > 0 ? 12 : 0) && !*is_allowed; zero_bits++) {
            call_variation variation = variation_at(sampler, on_diagonal ? diagonal : place, is_round, zero_bits);
            TRY(add_if_allowed(is_allowed, sampler, &variation, is_required));
        }
    return KILN_OK;
}

static kiln_status add_corners(sampler *sampler)
{
    size_t axes = sampler->box->axes;
    double place[CONTRACT_MAX_OPERANDS] = {0};
    for (uint64_t corner = 0; corner < (axes > MOST_CORNERED_AXES ? 2 : 1u << axes); corner++) {
        for (size_t axis = 0; axis < axes; axis++)
            place[axis] = (double)(axes > MOST_CORNERED_AXES ? corner : corner >> axis & 1);
        TRY(add_near(&(bool){false}, sampler, place, false, true));
    }
    return KILN_OK;
}

/* The size within the bounds that the greatest power of two divides. */
static int64_t roundest_within(int64_t lowest, int64_t highest)
{
    int64_t size = highest;
    while ((size & (size - 1)) >= MAX(lowest, 1))
        size &= size - 1;
    return size;
}

/* A kernel's code for whole tiles shows there, however large they are. */
static kiln_status add_roundest(sampler *sampler)
{
    call_variation variation = variation_of(sampler->base);
    for (size_t i = 0; i < sampler->points->size_count; i++)
        if (sampler->given->named >> i & 1)
            variation.sizes[i] = roundest_within(sampler->given->box.lowest[i], sampler->given->box.highest[i]);
    return add_if_allowed(&(bool){false}, sampler, &variation, true);
}

/* Steps of the powers of the generalised golden ratio fill a cube evenly, however many are taken. */
static kiln_status add_sequence(sampler *sampler, size_t first, size_t count)
{
    size_t axes = sampler->box->axes;
    double ratio = 2, place[CONTRACT_MAX_OPERANDS];
    for (int i = 0; i < 32; i++)
        ratio = pow(1 + ratio, 1 / ((double)axes + 1));
    for (size_t step = first; step < first + count && axes > 0; step++) {
        for (size_t axis = 0; axis < axes; axis++)
            place[axis] = fmod(0.5 + (double)step / pow(ratio, (double)axis + 1), 1);
        TRY(add_near(&(bool){false}, sampler, place, step % ROUND_EVERY == 0, false));
    }
    return KILN_OK;
}

static kiln_status add_box(sampler *sampler, size_t count)
{
    size_t before = sampler->points->points.count;
    NEED((sampler->box = NEW(sampler->arena, size_box, 1)) &&
         PUSH(sampler->arena, &sampler->points->boxes, sampler->box));
    for (size_t i = 0; i < sampler->points->size_count; i++) {
        bool is_named = sampler->given->named >> i & 1;
        sampler->box->lowest[i] = is_named ? sampler->given->box.lowest[i] : INT64_MAX;
        sampler->box->highest[i] = is_named ? sampler->given->box.highest[i] : INT64_MIN;
        sampler->box->axes += sampler->box->lowest[i] < sampler->box->highest[i];
    }
    sampler->taken = (table){0};
    TRY(add_sequence(sampler, 0, 1));
    TRY(add_corners(sampler));
    TRY(add_roundest(sampler));
    TRY(add_sequence(sampler, 1, count));
    if (sampler->points->points.count > before)
        return KILN_OK;
    return FAIL(KILN_ERROR_SHAPE_MISMATCH, "%s allows %s: %s", sampler->base->call.contract->name,
                sampler->box->axes > 0 ? "no call in that range of sizes" : "no call at one of those sizes",
                error_text());
}

kiln_status size_points_create(size_points *points, arena *arena, const call_snapshot *base, const char *const *sizes)
{
    ARENA(scratch);
    partial_boxes boxes = {0};
    *points = (size_points){.size_count = base->call.sizes.count};
    TRY(read_boxes(&boxes, &scratch, &base->call, sizes));
    sampler sampler = {points, arena, base};
    for (size_t i = 0; i < boxes.count; i++) {
        sampler.given = &boxes.items[i];
        TRY(add_box(&sampler, MAX(POINTS_IN_ALL / boxes.count, FEWEST_POINTS)));
    }
    return KILN_OK;
}

double size_points_distance(const size_points *points, const size_point *a, const size_point *b,
                            double roundness_weight)
{
    double distance = 0;
    for (size_t i = 0; i < points->size_count; i++)
        distance += size_distance(a->sizes[i].value, b->sizes[i].value, roundness_weight);
    return distance;
}
