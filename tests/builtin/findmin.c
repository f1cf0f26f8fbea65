/* Minima and maxima beside the CPU's. A GPU runs every variant, and the emulator a sample of each section. */
#include "base/random.h"
#include "base/type.h"
#include "support/bump.h"
#include "support/variants.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { UNTOUCHED = 0xA5, MARGIN = 32 };

/* values[outer][length][inner], with each buffer some elements into its allocation. `values` ends where that does. */
typedef struct job {
    kiln_type type;
    bool maximum, has_index;
    int64_t outer, length, inner;
    size_t values_offset, result_offset;
} job;

static uint64_t seed;

static int64_t draw(int64_t least, int64_t most)
{
    return least + (int64_t)random_below(&seed, (uint64_t)(most - least + 1));
}

/* Of any magnitude, and often a prime or within one of a power of two. */
static int64_t draw_extent(int64_t least, int64_t most)
{
    static const int64_t primes[] = {2, 3, 5, 7, 13, 31, 61, 127, 257, 509, 1021, 4093, 8191};
    int64_t any = least + draw(0, most - least) / (1 << draw(0, 3));
    const int64_t choices[] = {any, least, primes[draw(0, COUNT(primes) - 1)], (1 << draw(1, 13)) + draw(-1, 1)};
    int64_t chosen = choices[draw(0, COUNT(choices) - 1)];
    return chosen >= least && chosen <= most ? chosen : any;
}

/* A long double holds every element exactly. */
static long double number_at(kiln_type type, const char *array, int64_t i)
{
    const char *element = array + (size_t)i * kiln_type_size(type);
    return type_is_integer(type) ? (long double)integer_get(type, element) : kiln_number_get(type, element);
}

/* Random bits, whose NaNs are few. Then each column may get its extreme at an end or twice, or be all one bound. */
static void fill_values(char *values, job job)
{
    size_t size = kiln_type_size(job.type);
    for (int64_t i = 0; i < job.outer * job.length * job.inner; i++)
        do {
            uint64_t bits = random_next(&seed) >> (job.type == KILN_BOOL ? 63 : 0);
            memcpy(values + (size_t)i * size, &bits, size);
        } while (isnan(number_at(job.type, values, i)));
    double strongest = job.maximum ? INFINITY : -INFINITY;
    for (int64_t output = 0; output < job.outer * job.inner; output++) {
        char *column = values + (size_t)(output / job.inner * job.length * job.inner + output % job.inner) * size;
        size_t pitch = (size_t)job.inner * size;
        int64_t kind = draw(0, 7);
        for (int64_t row = 0; kind == 0 && row < job.length; row++)
            kiln_number_set(job.type, column + (size_t)row * pitch, -strongest);
        for (int copies = 0; kind >= 4 && copies < kind - 4 + 1; copies++) {
            const int64_t rows[] = {0, job.length - 1, draw(0, job.length - 1), draw(0, job.length - 1)};
            bool is_nan = type_is_floating(job.type) && kind == 7 && copies > 1;
            kiln_number_set(job.type, column + (size_t)rows[draw(0, 3)] * pitch, is_nan ? NAN : strongest);
        }
    }
}

static void check_outputs(job job, const char *values, const char *result, const int64_t *index, const char *variant)
{
    for (int64_t output = 0; output < job.outer * job.inner; output++) {
        int64_t start = output / job.inner * job.length * job.inner + output % job.inner, at = 0;
        long double best = number_at(job.type, values, start), got = number_at(job.type, result, output);
        for (int64_t row = 1; row < job.length && !isnan(best); row++) {
            long double next = number_at(job.type, values, start + row * job.inner);
            if (isnan(next) || (job.maximum ? next > best : next < best))
                best = next, at = row;
        }
        if ((isnan(best) ? !isnan(got) : got != best) || (index && index[output] != at))
            test_fail("%s gives %Lg, not %Lg at %" PRId64 ", for output %" PRId64 " of %" PRId64 "x%" PRId64 "x%" PRId64
                      " %s, with offsets %zu and %zu",
                      variant, got, best, at, output, job.outer, job.length, job.inner, kiln_type_name(job.type),
                      job.values_offset, job.result_offset);
    }
}

#define JOB_ARGS(job, result, values, index) KILN_ARGS(result, values, (job).outer, (job).length, (job).inner, index)

/* Runs it as `desc` shapes it through the C function, or else in each of the variants. */
static void check_job(job job, const kiln_findmin_desc *desc, kiln_template *tpl, test_variants variants)
{
    ARENA(arena);
    kiln_context *kiln = test_context();
    size_t size = kiln_type_size(job.type), outputs = (size_t)(job.outer * job.inner);
    size_t values_start = job.values_offset * size, values_size = values_start + outputs * (size_t)job.length * size;
    size_t result_start = job.result_offset * size, result_size = result_start + outputs * size + MARGIN;
    char *values = arena_alloc(&arena, values_size, 1), *result = arena_alloc(&arena, result_size, 1);
    int64_t *index = arena_alloc(&arena, outputs, sizeof *index);
    if (!values || !result || !index)
        test_fail("out of memory");
    fill_values(values + values_start, job);
    char *from = test_upload(values, values_size), *to = test_device_alloc(result_size);
    int64_t *where = job.has_index ? test_device_alloc(outputs * sizeof *where) : NULL;

    for (size_t i = 0; i < (desc ? 1 : variants.count); i++) {
        assert_ok(kiln_memory_fill(kiln, NULL, to, UNTOUCHED, result_size));
        assert_ok(kiln_memory_fill(kiln, NULL, where, UNTOUCHED, where ? outputs * sizeof *where : 0));
        if (desc) {
            assert_ok(kiln_findmin_with(kiln, NULL,
                                        KILN_FINDMIN_DESC(job.type, to + result_start, from + values_start, desc->rank,
                                                          desc->shape, desc->axis, job.maximum, where)));
        } else {
            void *output = to + result_start, *input = from + values_start;
            assert_ok(kiln_template_pin(tpl, variants.items[i].config));
            assert_ok(kiln_template_run(tpl, NULL, JOB_ARGS(job, output, input, where)));
        }
        assert_ok(kiln_memory_copy(kiln, NULL, result, to, result_size));
        assert_ok(kiln_memory_copy(kiln, NULL, index, where, where ? outputs * sizeof *where : 0));
        check_outputs(job, values + values_start, result + result_start, where ? index : NULL,
                      desc ? "the default" : variants.items[i].name);
        for (size_t at = 0; at < result_size; at++)
            if (at < result_start || at >= result_size - MARGIN)
                assert_int_equal((unsigned char)result[at], UNTOUCHED);
    }
    assert_ok(kiln_memory_free(kiln, from));
    assert_ok(kiln_memory_free(kiln, to));
    assert_ok(kiln_memory_free(kiln, where));
}

static void check_default(job job)
{
    check_job(job, KILN_FINDMIN_DESC(.rank = KILN_SHAPE(job.outer, job.length, job.inner), .axis = 1), NULL,
              (test_variants){0});
}

/* A shape of about `most` elements of the kind that the section is for. */
static void draw_shape(job *job, const char *section, int64_t most, bool is_aligned)
{
    int64_t per_vector = 16 / (int64_t)kiln_type_size(job->type), unit = is_aligned ? per_vector : 1;
    if (string_ends(section, "_runs")) {
        job->inner = draw(0, 1) ? 1 : MIN(per_vector, 1 << draw(1, 4));
        job->length = draw_extent(2 * per_vector / unit, (draw(0, 1) ? 12 : 512) * per_vector / unit) * unit;
    } else if (string_is(section, "reduce_slabs")) {
        job->inner = draw_extent(1, 15 * per_vector);
        job->length = draw_extent(1, 128 * per_vector / job->inner);
    } else if (string_ends(section, "_columns")) {
        job->inner = draw_extent(1, 3000 / unit) * unit;
        job->length = draw_extent(1, MIN(16, most / job->inner));
    } else {
        job->inner = draw_extent(1, draw(0, 1) ? 40 : 3000 / unit);
        job->inner *= job->inner > 40 ? unit : 1;
        job->length = draw_extent(1, most / job->inner);
        job->length += job->length * job->inner % unit ? unit - job->length % unit : 0;
    }
    job->outer = draw_extent(1, 1 + most / job->length / job->inner);
    job->values_offset = (size_t)(draw(0, 17) * unit);
    job->result_offset = (size_t)(draw(0, 17) * unit);
}

/* Those of the section that the job allows. Only the addresses' alignment counts. */
static test_variants list_variants(kiln_template *tpl, job job, const char *section)
{
    static char *memory;
    if (!memory)
        memory = test_device_alloc(1 << 12);
    size_t size = kiln_type_size(job.type);
    void *result = memory + job.result_offset * size, *values = memory + job.values_offset * size;
    void *index = job.has_index ? memory : NULL;
    return test_list_variants(tpl, section, JOB_ARGS(job, result, values, index));
}

static void check_section(kiln_template *tpl, job job, const char *section)
{
    enum { MOST_DRAWS = 400 };
    int jobs = test_has_gpu() ? 24 : 10, done = 0;
    const char *sampled = NULL;
    for (int draws = 0; done < jobs && draws < MOST_DRAWS; draws++) {
        draw_shape(&job, section, test_has_gpu() ? 100000 : 20000, done % 3 == 2);
        test_variants variants = test_sample_variants(list_variants(tpl, job, section), &sampled, &seed);
        if (variants.count > 0)
            check_job(job, NULL, tpl, variants);
        done += variants.count > 0;
    }
    assert_int_equal(done, jobs);
}

/* Each shape is a variant of its own. */
static void check_tiny(kiln_template *tpl, job job)
{
    int64_t most = 32 / (int64_t)kiln_type_size(job.type);
    for (int i = 0; i < (test_has_gpu() ? 4 : 1); i++) {
        job.inner = (i + job.maximum) % 2 ? draw(2, most / 2) : 1;
        job.length = draw(i == 3 ? 1 : 2, job.inner == 1 ? MIN(31, 2 * most) : most / job.inner);
        job.outer = (1 << 22) / (int64_t)kiln_type_size(job.type) / job.length / job.inner + draw(1, 999);
        test_variants variants = list_variants(tpl, job, "reduce_tiny");
        assert_true(variants.count > 0);
        if (!test_has_gpu())
            variants = (test_variants){.items = variants.items + random_below(&seed, variants.count), .count = 1};
        check_job(job, NULL, tpl, variants);
    }
}

static void check_variants(job job)
{
    const char *const *defines =
        KILN_LIST(test_format("T=%s", kiln_type_name(job.type)), "AXIS=1", test_format("MAXIMUM=%d", job.maximum));
    kiln_template *tpl;
    assert_ok(kiln_template_create(&tpl, test_context(), KILN_TEMPLATE_DESC(.builtin = "findmin", .defines = defines)));
    seed = job.type;
    check_section(tpl, job, "reduce_patches");
    check_section(tpl, job, "reduce_runs");
    check_section(tpl, job, "reduce_slabs");
    check_section(tpl, job, "reduce_columns");
    if (!job.has_index)
        check_tiny(tpl, job);
    kiln_template_destroy(tpl);
}

TEST(variants_find_minima_of_1_byte)
{
    check_variants((job){KILN_I8});
}

TEST(variants_find_indices_of_1_byte)
{
    check_variants((job){KILN_U8, .maximum = true, .has_index = true});
}

TEST(variants_find_maxima_of_2_bytes)
{
    check_variants((job){KILN_U16, .maximum = true});
}

TEST(variants_find_minima_of_4_bytes)
{
    check_variants((job){KILN_F32});
}

TEST(variants_find_indices_of_4_bytes)
{
    check_variants((job){KILN_F32, .has_index = true});
}

TEST(variants_find_maxima_of_8_bytes)
{
    check_variants((job){KILN_F64, .maximum = true});
}

/* A GPU tries each type in every way, and the emulator in one. */
TEST(every_type_is_ordered_as_numpy_orders_it)
{
    seed = 1;
    for (kiln_type type = KILN_BOOL; type <= KILN_F64; type++)
        for (unsigned way = 0; way < 4; way++)
            if (test_has_gpu() || way == type % 4)
                check_default((job){type, .maximum = way & 1, .has_index = way & 2, 23, 301, 3});
}

TEST(a_long_axis_with_few_outputs_is_split)
{
    seed = 2;
    check_default((job){KILN_F32, .has_index = true, 2, 100003, 1});
    check_default((job){KILN_F32, .has_index = true, 1, 1201, 131});
}

TEST(any_axis_of_any_rank_is_reduced)
{
    seed = 3;
    static const int64_t shape[] = {3, 2, 1, 5, 2, 1, 1, 2, 3, 2};
    static const int cases[][2] = {
        {1, 0}, {4, 1}, {4, -3}, {2, -1}, {10, 3}, {10, -1}, {4, KILN_ALL_AXES}, {10, KILN_ALL_AXES}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        int rank = cases[i][0], axis = cases[i][1], place = axis < 0 && axis != KILN_ALL_AXES ? axis + rank : axis;
        job job = {KILN_I32, .has_index = true, 1, 1, 1};
        for (int at = 0; at < rank; at++)
            *(at == place || axis == KILN_ALL_AXES ? &job.length : at < place ? &job.outer : &job.inner) *= shape[at];
        check_job(job, KILN_FINDMIN_DESC(.rank = rank, .shape = shape, .axis = axis), NULL, (test_variants){0});
    }
}

TEST(a_volume_may_be_odd_and_all_above_100)
{
    enum { DEPTH = 10, PLANE = 33 * 33 };
    int32_t *values = test_alloc(DEPTH, PLANE * sizeof *values);
    for (int i = 0; i < DEPTH * PLANE; i++)
        values[i] = 101 + i % PLANE + (i / PLANE + i % PLANE) % DEPTH;
    int32_t *from = test_upload(values, sizeof *values * DEPTH * PLANE), *to = test_device_alloc(PLANE * sizeof *to);
    assert_ok(kiln_findmin(test_context(), NULL, KILN_I32, to, from, KILN_SHAPE(DEPTH, 33, 33), 0));
    const int32_t *result = test_download(to, PLANE * sizeof *to);
    for (int i = 0; i < PLANE; i++)
        assert_int_equal(result[i], 101 + i);
}

TEST(a_thousand_shapes_share_a_few_variants)
{
    seed = 4;
    uint64_t before = test_variants_built();
    for (int i = 0; i < 1000; i++) {
        job job = {KILN_I16, .length = draw_extent(1, 2 << draw(0, 9))};
        job.inner = draw_extent(1, 1 + 2000 / job.length);
        job.outer = draw_extent(1, 1 + 2000 / job.length / job.inner);
        check_default(job);
    }
    assert_in_range(test_variants_built() - before, 3, 24);
}

#define FINDMIN(...) kiln_findmin(test_context(), NULL, __VA_ARGS__)

/* A bundle that was built for no shape has only generic variants, which serve calls with an index and without. */
TEST(a_generic_variant_keeps_both_rules_for_zeros)
{
    const char *bundle = test_format("%s/findmin.kiln", test_folder());
    assert_ok(kiln_prebuild(NULL, test_context(),
                            KILN_PREBUILD_DESC(.sources = KILN_LIST("findmin"),
                                               .defines = KILN_LIST("T=float", "AXIS=1"), .output = bundle)));
    kiln_context *bare =
        test_open_context(KILN_CONTEXT_DESC(.driver = kiln_context_get_device(test_context())->driver, .nvrtc = "none",
                                            .cache_dir = "off", .bundles = KILN_LIST(bundle)));
    /* For reduce_slabs, reduce_columns, and reduce_runs and reduce_patches in one pass and in two. */
    static const int64_t shapes[][2] = {{5, 3}, {5, 300}, {700, 1}, {70000, 1}, {300, 3}, {9000, 7}};
    for (size_t i = 0; i < COUNT(shapes); i++) {
        int64_t length = shapes[i][0], inner = shapes[i][1];
        float *values = test_alloc((size_t)(length * inner), sizeof *values);
        for (int64_t at = 0; at < length * inner; at++)
            values[at] = at < inner ? 1 : 0;
        values[(length - 1) * inner] = -0.0f;
        size_t size = (size_t)inner * sizeof *values;
        void *from = test_upload(values, (size_t)length * size), *to = test_device_alloc(size);
        int64_t *index = test_device_alloc((size_t)inner * sizeof *index);
        assert_ok(kiln_findmin(bare, NULL, KILN_F32, to, from, KILN_SHAPE(1, length, inner), 1));
        assert_memory_equal(test_download(to, size), &values[(length - 1) * inner], size);
        assert_ok(kiln_findmin_with(bare, NULL,
                                    KILN_FINDMIN_DESC(.type = KILN_F32, .result = to, .values = from,
                                                      KILN_SHAPE(1, length, inner), .axis = 1, .index = index)));
        assert_memory_equal(test_download(to, size), &values[inner], size);
        assert_memory_equal(test_download(index, sizeof *index), &(int64_t){1}, sizeof *index);
    }
}

TEST(an_empty_result_builds_nothing)
{
    uint64_t before = test_variants_built();
    assert_ok(FINDMIN(KILN_U64, NULL, NULL, KILN_SHAPE(0, 5, 3), 1));
    assert_ok(FINDMIN(KILN_U64, NULL, NULL, KILN_SHAPE(3, 5, 0), 1));
    assert_int_equal(test_variants_built(), before);
}

TEST(bad_shapes_are_refused_by_name)
{
    int *from = test_device_alloc(400), *to = test_device_alloc(400);
    const int64_t huge = 1LL << 32;
    assert_fails(FINDMIN(KILN_I32, to, from, KILN_SHAPE(5, 5), 2), KILN_ERROR_INVALID_ARGUMENT, "axis 2 is out of");
    assert_fails(FINDMIN(KILN_I32, to, from, KILN_SHAPE(5, 5), -3), KILN_ERROR_INVALID_ARGUMENT, "axis -3 is out of");
    assert_fails(FINDMIN(KILN_I32, to, from, KILN_SHAPE(5, 0), 1), KILN_ERROR_INVALID_ARGUMENT, "axis is empty");
    assert_fails(FINDMIN(KILN_I32, to, from, KILN_SHAPE(0, 5), KILN_ALL_AXES), KILN_ERROR_INVALID_ARGUMENT, "empty");
    assert_fails(FINDMIN(KILN_I32, to, from, KILN_SHAPE(5, -5), 0), KILN_ERROR_INVALID_ARGUMENT, "shape[1] is -5");
    assert_fails(FINDMIN(KILN_I32, to, from, 2, NULL, 0), KILN_ERROR_INVALID_ARGUMENT, "needs a shape");
    assert_fails(FINDMIN(KILN_I32, to, from, KILN_SHAPE(huge, huge), 0), KILN_ERROR_SHAPE_MISMATCH, "overflow");
    assert_fails(FINDMIN(KILN_I32, to, from, KILN_SHAPE(1, 1, 1, 1, 1, 1, 1, huge, huge), 0), KILN_ERROR_SHAPE_MISMATCH,
                 "overflow");
}

TEST(bad_buffers_and_types_are_refused_by_name)
{
    char *from = test_device_alloc(400), *to = test_device_alloc(400);
    assert_fails(FINDMIN(KILN_I8, from + 24, from, KILN_SHAPE(5, 5), 0), KILN_ERROR_OVERLAP, "values");
    assert_fails(FINDMIN(KILN_I8, to, from, KILN_SHAPE(21, 20), 0), KILN_ERROR_BUFFER_TOO_SMALL, "values");
    assert_fails(FINDMIN(KILN_I32, to, from + 2, KILN_SHAPE(5, 5), 0), KILN_ERROR_INVALID_ARGUMENT, "not aligned");
    assert_fails(FINDMIN(KILN_C64, to, from, KILN_SHAPE(5, 5), 0), KILN_ERROR_INVALID_ARGUMENT, "cannot order");
}

TEST(the_command_takes_the_type_and_rank_from_a_file)
{
    int32_t numbers[2][2][3][1] = {{{{4}, {2}, {2}}, {{-1}, {0}, {1}}}, {{{9}, {8}, {7}}, {{5}, {5}, {5}}}};
    const char *folder = test_folder();
    kiln_array values = {numbers, KILN_I32, sizeof(int32_t), .rank = 4, .shape = {2, 2, 3, 1}}, result, index;
    assert_ok(kiln_npy_write(&values, test_format("%s/a.npy", folder)));
#define RUN_FINDMIN(axis) \
    test_run(folder, "kiln", "run", "findmin", "values=a.npy", "result=b.npy", "index=c.npy", axis)
    assert_contains(RUN_FINDMIN("-DAXIS=4").err, "axis 4 is out of range for an array of rank 4");
    assert_int_equal(RUN_FINDMIN("-DAXIS=-2").exit, 0);
    assert_ok(kiln_npy_read(&result, test_format("%s/b.npy", folder)));
    assert_ok(kiln_npy_read(&index, test_format("%s/c.npy", folder)));
    assert_string_equal(shape_format(result.shape, result.rank).text, "2x2x1");
    assert_memory_equal(result.data, ((const int32_t[]){2, -1, 7, 5}), 4 * sizeof(int32_t));
    assert_memory_equal(index.data, ((const int64_t[]){1, 0, 2, 0}), 4 * sizeof(int64_t));
    free(result.data);
    free(index.data);
}
