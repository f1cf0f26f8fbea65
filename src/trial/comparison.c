#include "trial/comparison.h"

#include "base/type.h"
#include "trial/typical.h"
#include <float.h>
#include <math.h>
#include <stdio.h>

/* A sum that cancels has the error of its terms, which may be several times the usual. One value in OUTLIER_SHARE may
 * use OUTLIER_FACTOR times the absolute tolerance; a real mistake is larger, or commoner. An activation such as SiLU
 * squeezes half of its sums towards zero, so the upper quartile sets that limit where it gives more. */
enum { OUTLIER_SHARE = 100, OUTLIER_FACTOR = 8 };

/* How many powers of ten are tried for a tolerance to suggest. */
enum { MOST_DECADES = 8 };

#define SAY(remark, ...) ((void)snprintf((remark)->text, sizeof(remark)->text, __VA_ARGS__))

kiln_status comparison_create(comparison *comparison, arena *arena, copies *copies)
{
    comparison->copies = copies;
    NEED(comparison->allowed = arena_alloc(arena, copies->count, sizeof *comparison->allowed));
    return KILN_OK;
}

static bool is_untyped(const snapshot_block *block)
{
    return block->kind == BLOCK_VARIABLE || block->kind == BLOCK_REACHED;
}

/* The block's numbers and its margins, so that a write just outside the block is a difference too. */
static numbers whole(const block_copies *block, char *memory)
{
    numbers all = copies_numbers(block, memory);
    all.begin %= all.width;
    all.end = block->size - (block->size - all.begin) % all.width;
    all.blank = block->blank;
    return is_untyped(block->block) ? (numbers){memory, 0, block->size, KILN_UNKNOWN, sizeof(double), block->blank}
                                    : all;
}

static bool passes(tally counted, size_t count)
{
    return counted.differing == 0 && counted.outliers <= (count + OUTLIER_SHARE - 1) / OUTLIER_SHARE;
}

/* Wide enough for a long sum in another order, and no wider. */
static double default_tolerance(kiln_type type)
{
    return type == KILN_F16 ? 1e-2 : type == KILN_BF16 ? 4e-2 : type == KILN_F32 ? 1e-4 : 1e-10;
}

/* A sum near zero has the error of its terms, so with no absolute tolerance the typical size of `reals` gives one. */
static kiln_status find_tolerance(tolerance *allowed, const copies *copies, numbers reals)
{
    const contract *contract = copies->snapshot->call.contract;
    double relative = contract->has_tolerance ? contract->relative_tolerance : default_tolerance(reals.type);
    *allowed = (tolerance){relative, contract->absolute_tolerance, contract->absolute_tolerance};
    if (contract->absolute_tolerance > 0)
        return KILN_OK;
    quartiles typical;
    TRY(typical_magnitudes(&typical, copies->meter, reals));
    allowed->absolute = relative * typical.lower;
    allowed->outlier_absolute = relative * fmax(OUTLIER_FACTOR * typical.lower, typical.upper);
    return KILN_OK;
}

/* Memory with no type gets a tolerance only if the reference changed it, and only for the kinds of real that the kernel
 * computes with. */
static kiln_status calibrate_untyped(tolerance allowed[static 2], const copies *copies, block_copies *block)
{
    const kernel_traits *traits = &copies->snapshot->terms.traits;
    tally changed;
    allowed[0] = allowed[1] = (tolerance){0};
    TRY(meter_compare(&changed, copies->meter, whole(block, block->reference), block->initial, allowed));
    if (!(block->is_stepped = changed.differing > 0))
        return KILN_OK;
    size_t end = changed.last + sizeof(double);
    if (traits->has_floats)
        TRY(find_tolerance(&allowed[0], copies,
                           (numbers){block->reference, changed.first, end, KILN_F32, sizeof(float), block->blank}));
    if (traits->has_doubles)
        TRY(find_tolerance(&allowed[1], copies,
                           (numbers){block->reference, changed.first, end, KILN_F64, sizeof(double), block->blank}));
    return KILN_OK;
}

kiln_status comparison_calibrate(comparison *comparison, size_t block)
{
    copies *copies = comparison->copies;
    block_copies *own = &copies->blocks[block];
    numbers reals = copies_numbers(own, own->reference);
    if (is_untyped(own->block))
        return calibrate_untyped(comparison->allowed[block], copies, own);
    return type_is_floating(reals.type) ? find_tolerance(comparison->allowed[block], copies, reals) : KILN_OK;
}

typedef struct number_text {
    char text[32];
} number_text;

static number_text format_number(kiln_type type, uint64_t bits)
{
    number_text number;
    if (type == KILN_STRUCT)
        SAY(&number, "byte 0x%02x", (unsigned)bits);
    else if (type == KILN_UNKNOWN)
        SAY(&number, "0x%016llx", (unsigned long long)bits);
    else if (type_is_floating(type))
        SAY(&number, "%.*g", type == KILN_F64 ? 17 : 9, kiln_number_get(type, &bits));
    else if (type_is_signed(type))
        SAY(&number, "%lld", (long long)integer_get(type, &bits));
    else
        SAY(&number, "%llu", (unsigned long long)bits);
    return number;
}

static kiln_status describe(remark *difference, device_meter *meter, const block_copies *copies, tally counted)
{
    const snapshot_block *block = copies->block;
    const char *quote = block_quote(block);
    numbers values = whole(copies, copies->work);
    size_t first = counted.differing > 0 ? counted.first : counted.first_outlier;
    if (first + values.width <= copies->offset || first >= copies->offset + block->size) {
        SAY(difference, "it writes %s %s%s%s", first < copies->offset ? "before the start of" : "past the end of",
            quote, block->name, quote);
        return KILN_OK;
    }
    uint64_t got = 0, wanted = 0;
    TRY(meter_copy(meter, &got, copies->work + first, values.width));
    TRY(meter_copy(meter, &wanted, copies->reference + first, values.width));
    TRY(meter_wait(meter));
    unsigned long long count = counted.differing + counted.outliers;
    if (is_untyped(block))
        SAY(difference, "%s%s%s differs in %llu word%s of 8 bytes, such as %s for %s", quote, block->name, quote, count,
            plural((long long)count), format_number(values.type, got).text, format_number(values.type, wanted).text);
    else
        SAY(difference, "`%s` differs in %llu of %zu values, first in element %zu: %s for %s", block->name, count,
            block->size / values.width, (first - copies->offset) / MAX(block->element.size, 1),
            format_number(values.type, got).text, format_number(values.type, wanted).text);
    return KILN_OK;
}

/* The most that rounding could leave in a result that cancels: the tolerance of the call's greatest reals. */
static kiln_status find_most_rounding(double *most, const copies *copies, double relative)
{
    *most = 0;
    for (const block_copies *own = copies->blocks; own < copies->blocks + copies->count; own++) {
        numbers reals = copies_numbers(own, own->block->is_read ? copies_input(own) : own->reference);
        double greatest = 0;
        if (type_is_floating(reals.type) && own->block->size > 0)
            TRY(typical_greatest(&greatest, copies->meter, reals));
        *most = fmax(*most, relative * greatest);
    }
    return KILN_OK;
}

/* Only the user can tell small results from rounding errors around zero. So where the differences could be those, this
 * names the least power of ten that would allow them. */
static kiln_status suggest_tolerance(remark *difference, const comparison *comparison, size_t block)
{
    const block_copies *own = &comparison->copies->blocks[block];
    numbers got = whole(own, own->work);
    double relative = comparison->allowed[block][0].relative, most, enough = 0;
    if (!type_is_floating(got.type))
        return KILN_OK;
    TRY(find_most_rounding(&most, comparison->copies, relative));
    for (int step = 0; step < MOST_DECADES && most > 0; step++) {
        double absolute = pow(10, floor(log10(most)) - step);
        tally counted;
        TRY(meter_compare(&counted, comparison->copies->meter, got, own->reference,
                          (tolerance[2]){{relative, absolute, absolute}}));
        if (counted.differing > 0)
            break;
        enough = absolute;
    }
    remark found = *difference;
    if (enough > 0)
        SAY(difference, "%.400s. If errors of up to %g are only rounding, write `tolerance %g, %g`", found.text, enough,
            relative, enough);
    return KILN_OK;
}

/* One large input makes rounding errors large too, so values are not compared beside it. */
static kiln_status describe_overflow(remark *difference, device_meter *meter, const block_copies *copies)
{
    numbers got = copies_numbers(copies, copies->work), wanted = copies_numbers(copies, copies->reference);
    tolerance finite = {.absolute = DBL_MAX, .outlier_absolute = DBL_MAX};
    tally own, usual;
    if (!type_is_floating(got.type))
        return KILN_OK;
    TRY(meter_survey(&own, meter, got, 0, finite));
    TRY(meter_survey(&usual, meter, wanted, 0, finite));
    if (own.differing > usual.differing)
        SAY(difference, "`%s` is NaN or infinite in %llu of its values, and the reference's in %llu",
            copies->block->name, (unsigned long long)own.differing, (unsigned long long)usual.differing);
    return KILN_OK;
}

kiln_status comparison_describe(remark *difference, comparison *comparison, size_t block)
{
    device_meter *meter = comparison->copies->meter;
    const block_copies *copies = &comparison->copies->blocks[block];
    numbers got = whole(copies, copies->work);
    tally counted;
    *difference = (remark){0};
    if (comparison->copies->snapshot->variation.tests_overflow)
        return describe_overflow(difference, meter, copies);
    TRY(meter_compare(&counted, meter, got, copies->reference, comparison->allowed[block]));
    if (passes(counted, copies->block->size / got.width))
        return KILN_OK;
    TRY(describe(difference, meter, copies, counted));
    return suggest_tolerance(difference, comparison, block);
}

/* Says why a variant that does no work would match this output, if it would. `*is_nan` is set for one that is mostly
 * NaN, which no other output can make up for. */
static kiln_status doubt_output(remark *doubt, bool *is_nan, comparison *comparison, size_t block)
{
    device_meter *meter = comparison->copies->meter;
    const block_copies *copies = &comparison->copies->blocks[block];
    const char *name = copies->block->name;
    numbers values = copies_numbers(copies, copies->reference);
    number_sample sample;
    tally counted;
    TRY(meter_sample(&sample, meter, values));
    TRY(meter_survey(&counted, meter, values, sample.median, comparison->allowed[block][0]));
    size_t written = numbers_count(values) - counted.blanks;
    if ((*is_nan = counted.nans * 4 > written * 3))
        SAY(doubt, "`%s` is NaN in %llu of its %zu values", name, (unsigned long long)counted.nans, written);
    else if (passes(counted, written) && sample.median == 0)
        SAY(doubt, "`%s` is all zeros", name);
    else if (passes(counted, written) && written > 1)
        SAY(doubt, "every value of `%s` is %s%s", name, type_is_floating(values.type) ? "within the tolerance of " : "",
            format_number(values.type, sample.median).text);
    if (*doubt->text || !copies->initial)
        return KILN_OK;
    TRY(meter_compare(&counted, meter, values, copies->initial, comparison->allowed[block]));
    if (passes(counted, numbers_count(values)))
        SAY(doubt, "`%s` ends %sas it began", name, type_is_floating(values.type) ? "within the tolerance " : "");
    return KILN_OK;
}

typedef struct input_survey {
    bool has_any, has_varied;
    const char *uniform; /* the name of one that is only read, and all one value */
} input_survey;

static kiln_status survey_inputs(input_survey *inputs, const copies *copies)
{
    for (const block_copies *own = copies->blocks; own < copies->blocks + copies->count; own++) {
        const snapshot_block *block = own->block;
        if (!block->is_read || block->size == 0 || (block->kind != BLOCK_BUFFER && block->kind != BLOCK_REACHED))
            continue;
        numbers values = copies_numbers(own, copies_input(own));
        bool is_uniform;
        uint64_t value;
        TRY(meter_is_uniform(&is_uniform, &value, copies->meter, values));
        is_uniform &= numbers_count(values) > 1 || value == 0;
        inputs->has_any = true;
        inputs->has_varied |= !is_uniform;
        if (is_uniform && !block->is_written)
            inputs->uniform = block->name;
    }
    return KILN_OK;
}

/* One output that varies is enough, since another may well be plain, as a flag for errors is. A kernel with no inputs
 * is never in doubt: it gives the same at every call, so even a constant is worth comparing. */
kiln_status comparison_doubt(remark *doubt, comparison *comparison)
{
    const copies *copies = comparison->copies;
    input_survey inputs = {0};
    bool is_telling = false;
    TRY(survey_inputs(&inputs, copies));
    SAY(doubt, "the call changes nothing");
    for (size_t i = 0; i < copies->count; i++) {
        const block_copies *block = &copies->blocks[i];
        remark own = {0};
        bool is_nan = false;
        is_telling |= is_untyped(block->block) && block->is_stepped;
        if (!block->block->is_written || is_untyped(block->block) || block->block->size == 0)
            continue;
        TRY(doubt_output(&own, &is_nan, comparison, i));
        if (*own.text)
            *doubt = own;
        if (is_nan)
            return KILN_OK;
        is_telling |= !*own.text;
    }
    if (is_telling && inputs.uniform && !inputs.has_varied)
        SAY(doubt, "all values of `%s` are equal, and so are those of any other input", inputs.uniform);
    else if (is_telling || !inputs.has_any)
        *doubt = (remark){0};
    return KILN_OK;
}
