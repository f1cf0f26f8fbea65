/* Permutations beside the CPU's. The emulator runs the defaults of each kind of job, and a GPU every variant too. */
#include "base/random.h"
#include "base/table.h"
#include "dispatch/template.h"
#include "support/command.h"
#include "support/variants.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_AXES = 16, UNTOUCHED = 0xA5, MARGIN = 64 };

/* A call, with each buffer some bytes into its allocation. The values end where theirs does. */
typedef struct job {
    size_t size, value_offset, result_offset;
    int rank;
    int64_t shape[MOST_AXES], axes[MOST_AXES], value_strides[MOST_AXES], result_strides[MOST_AXES];
} job;

/* What some jobs have in common, so that they share a few variants. */
typedef struct kind {
    size_t size, alignment; /* of an element, and of the buffers */
    int64_t multiple;       /* of the fastest extent of each buffer */
    int64_t least_cell;     /* 0 where the last axis moves; else it stays last, and is at least so long */
    bool has_value_gaps, has_result_gaps;
} kind;

static uint64_t seed;

static int64_t draw(int64_t least, int64_t most)
{
    return least + (int64_t)random_below(&seed, (uint64_t)(most - least + 1));
}

/* With gaps, an axis steps over more than the next one covers; in the values it may instead stand still. */
static void lay_out(int64_t *strides, const int64_t *shape, int rank, bool has_gaps, bool may_repeat)
{
    int64_t step = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        step += has_gaps && draw(0, 2) == 0 ? draw(1, 3) : 0;
        strides[axis] = has_gaps && may_repeat && draw(0, 7) == 0 ? 0 : step;
        step *= strides[axis] ? shape[axis] : 1;
    }
}

static void lay_out_job(job *job, bool has_value_gaps, bool has_result_gaps)
{
    int64_t result_shape[MOST_AXES];
    for (int axis = 0; axis < job->rank; axis++)
        result_shape[axis] = job->shape[job->axes[axis]];
    lay_out(job->value_strides, job->shape, job->rank, has_value_gaps, true);
    lay_out(job->result_strides, result_shape, job->rank, has_result_gaps, false);
}

/* Of 3 to 8 axes, which share about `bytes` unevenly. */
static job draw_job(kind kind, double bytes)
{
    job job = {kind.size, (size_t)draw(0, 33) * kind.alignment, (size_t)draw(0, 33) * kind.alignment, (int)draw(3, 8)};
    int last = job.rank - 1, shuffled = kind.least_cell ? last : job.rank;
    do
        for (int axis = 0; axis < job.rank; axis++) {
            int64_t other = axis < shuffled ? draw(0, axis) : axis;
            job.axes[axis] = job.axes[other];
            job.axes[other] = axis;
        }
    while (!kind.least_cell && job.axes[last] == last);
    double shares[MOST_AXES], total = 0, count = bytes / (double)kind.size / (double)MAX(kind.least_cell, 1);
    for (int axis = 0; axis < job.rank; axis++)
        total += shares[axis] = axis < shuffled ? 0.1 + random_unit(&seed) : 0;
    for (int axis = 0; axis < job.rank; axis++)
        job.shape[axis] = MAX(llround(pow(count, shares[axis] / total)), 2);
    if (kind.least_cell)
        job.shape[last] = draw(kind.least_cell, 2 * kind.least_cell) | 1;
    for (int i = 0; i < 2 && kind.multiple; i++) {
        int64_t *fastest = &job.shape[i ? last : job.axes[last]];
        *fastest = MAX(*fastest / kind.multiple, 1) * kind.multiple;
    }
    lay_out_job(&job, kind.has_value_gaps, kind.has_result_gaps);
    return job;
}

static const char *list_text(const int64_t *items, int count)
{
    const char *text = "";
    for (int i = 0; i < count; i++)
        text = test_format("%s%s%" PRId64, text, i ? "," : "", items[i]);
    return text;
}

/* Visits the result's elements in order, from that axis on. */
static void permute_on_host(unsigned char *result, const unsigned char *values, const job *job, int axis)
{
    if (axis == job->rank) {
        memcpy(result, values, job->size);
        return;
    }
    for (int64_t i = 0, source = job->axes[axis]; i < job->shape[source]; i++)
        permute_on_host(result + (size_t)(i * job->result_strides[axis]) * job->size,
                        values + (size_t)(i * job->value_strides[source]) * job->size, job, axis + 1);
}

#define JOB_ARGS(job, result, values)                                                                                \
    KILN_ARGS(result, values, KILN_INTEGERS((job).shape, (size_t)(job).rank),                                        \
              KILN_INTEGERS((job).axes, (size_t)(job).rank), KILN_INTEGERS((job).value_strides, (size_t)(job).rank), \
              KILN_INTEGERS((job).result_strides, (size_t)(job).rank))

/* Runs it through the template, or without one through the C function. Gaps and margins must stay as they were. */
static void check_job(job job, kiln_template *tpl, const char *variant)
{
    ARENA(arena);
    kiln_context *kiln = test_context();
    size_t value_size = job.value_offset + job.size, result_size = job.result_offset + job.size + MARGIN;
    for (int axis = 0; axis < job.rank; axis++) {
        value_size += (size_t)((job.shape[axis] - 1) * job.value_strides[axis]) * job.size;
        result_size += (size_t)((job.shape[job.axes[axis]] - 1) * job.result_strides[axis]) * job.size;
    }
    unsigned char *values = arena_alloc(&arena, value_size + 2 * result_size, 1);
    if (!values)
        test_fail("out of memory");
    unsigned char *expected = values + value_size, *got = expected + result_size;
    for (size_t i = 0; i < value_size; i++)
        values[i] = (unsigned char)random_next(&seed);
    memset(expected, UNTOUCHED, result_size);
    char *from = test_upload(values, value_size), *to = test_upload(expected, result_size);
    const kiln_permute_desc *desc =
        KILN_PERMUTE_DESC(.element_size = job.size, .result = to + job.result_offset, .values = from + job.value_offset,
                          .rank = job.rank, .shape = job.shape, .axes = job.axes, .value_strides = job.value_strides,
                          .result_strides = job.result_strides);

    kiln_status status = tpl ? kiln_template_run(tpl, NULL, JOB_ARGS(job, desc->result, desc->values))
                             : kiln_permute_with(kiln, NULL, desc);
    permute_on_host(expected + job.result_offset, values + job.value_offset, &job, 0);
    if (status == KILN_OK)
        status = kiln_memory_copy(kiln, NULL, got, to, result_size);
    if (status != KILN_OK || memcmp(got, expected, result_size) != 0)
        test_fail(
            "%s is wrong on %zu bytes at offsets %zu and %zu, shape=%s AXES=%s value_strides=%s result_strides=%s %s",
            variant, job.size, job.value_offset, job.result_offset, list_text(job.shape, job.rank),
            list_text(job.axes, job.rank), list_text(job.value_strides, job.rank),
            list_text(job.result_strides, job.rank), status == KILN_OK ? "" : kiln_last_error());
    assert_ok(kiln_memory_free(kiln, from));
    assert_ok(kiln_memory_free(kiln, to));
}

/* As the C function names them, so that both have the same variants. */
static const char *type_define(size_t size)
{
    static const kiln_type types[] = {[1] = KILN_U8, [2] = KILN_U16, [4] = KILN_U32, [8] = KILN_U64, [16] = KILN_C128};
    return types[size] ? test_format("T=%s", kiln_type_name(types[size])) : test_format("T=Bytes<%zu>", size);
}

static kiln_template *create_template(size_t size, kiln_context *context)
{
    kiln_template *tpl;
    assert_ok(kiln_template_create(&tpl, context ? context : test_context(),
                                   KILN_TEMPLATE_DESC(.builtin = "permute", .defines = KILN_LIST(type_define(size)))));
    return tpl;
}

/* At the start of their allocations, the buffers take the variants that are compiled ahead on every core. */
static void check_every_variant(job job)
{
    job.value_offset = job.result_offset = 0;
    test_build_variants("permute", type_define(job.size),
                        KILN_LIST(test_format("shape=%s", list_text(job.shape, job.rank)),
                                  test_format("AXES=%s", list_text(job.axes, job.rank)),
                                  test_format("value_strides=%s", list_text(job.value_strides, job.rank)),
                                  test_format("result_strides=%s", list_text(job.result_strides, job.rank))));
    kiln_template *tpl = create_template(job.size, NULL);
    char *memory = test_device_alloc(512);
    test_variants variants = test_list_variants(tpl, NULL, JOB_ARGS(job, memory, memory + 256));
    assert_true(variants.count > 0);
    for (size_t i = 0; i < variants.count; i++) {
        assert_ok(kiln_template_pin(tpl, variants.items[i].config));
        check_job(job, tpl, variants.items[i].name);
    }
    kiln_template_destroy(tpl);
}

/* The macros of the job's default variant, found with nothing compiled. */
static const char *default_variant(kiln_template *tpl, job job)
{
    static char *memory;
    if (!memory)
        memory = test_device_alloc(1 << 15);
    ARENA(arena);
    kiln_arg room[CONTRACT_MAX_OPERANDS];
    arguments given;
    call call;
    variant_choice choice = {0};
    request request;
    assert_ok(arguments_order(&given, room, &tpl->tpl_source->contract,
                              JOB_ARGS(job, memory + job.result_offset, memory + job.value_offset)));
    assert_ok(call_bind(&call, &arena, tpl->tpl_source, given, false));
    assert_ok(space_default(&choice.config, &call.scope));
    assert_null(config_refusal(&call.scope, &choice.config, false).rule);
    assert_ok(variant_request(&request, &arena, &call, &choice));
    builder macros = {.arena = &test_arena};
    for (size_t i = 0; i < request.defines.count; i++)
        builder_format(&macros, " %s", request.defines.items[i]);
    bytes text;
    assert_ok(builder_finish(&macros, &text));
    return text.data;
}

static bool has_all(const char *variant, const char *const *macros)
{
    while (*macros && strstr(variant, test_format(" %s ", *macros)))
        macros++;
    return !*macros;
}

/* Each variant costs a compile, so the emulator keeps to the first that has these macros. */
static void check_kind(kind kind, const char *const *macros)
{
    enum { JOBS = 20, MOST_DRAWS = 4000 };
    kiln_template *tpl = create_template(kind.size, NULL);
    const char *sampled = NULL;
    int done = 0;
    seed = kind.size + 100 * kind.alignment;
    for (int draws = 0; done < JOBS && draws < MOST_DRAWS; draws++) {
        job job = draw_job(kind, (double)(16000 << draws % 4));
        const char *variant = default_variant(tpl, job);
        bool is_first = !sampled && has_all(variant, macros);
        sampled = is_first ? variant : sampled;
        if (is_first && test_has_gpu())
            check_every_variant(job);
        if ((sampled && string_is(variant, sampled)) || test_has_gpu())
            check_job(job, NULL, variant);
        done += sampled && string_is(variant, sampled);
    }
    assert_int_equal(done, JOBS);
    assert_lacks(test_logged(), "warning");
    kiln_template_destroy(tpl);
}

#define BOXES(...) KILN_LIST("KILN_KERNEL_permute_boxes=1", __VA_ARGS__)

TEST(ragged_bytes_are_scattered)
{
    check_kind((kind){.size = 1, .alignment = 1}, BOXES("UNIT=1", "FLIP=0", "MISALIGNED=1", "PADS=0"));
}

TEST(ragged_bytes_are_flipped)
{
    check_kind((kind){.size = 1, .alignment = 1}, BOXES("UNIT=1", "FLIP=1", "MISALIGNED=1", "PADS=0"));
}

TEST(halves_are_flipped_into_padded_runs)
{
    check_kind((kind){.size = 2, .alignment = 4, .multiple = 8}, BOXES("UNIT=2", "FLIP=1", "PADS=1"));
}

TEST(pixels_are_moved_whole)
{
    check_kind((kind){.size = 3, .alignment = 1}, BOXES("UNIT=3", "FLIP=1", "MISALIGNED=1"));
}

TEST(aligned_words_are_loaded_as_vectors)
{
    check_kind((kind){.size = 4, .alignment = 16, .multiple = 4}, BOXES("UNIT=4", "PER_LOAD=4"));
}

TEST(misaligned_elements_are_moved_as_words)
{
    check_kind((kind){.size = 12, .alignment = 1}, BOXES("UNIT=4", "GRAIN=1", "MISALIGNED=1", "PADS=0"));
}

TEST(views_are_gathered)
{
    check_kind((kind){.size = 16, .alignment = 16, .has_value_gaps = true, .has_result_gaps = true},
               BOXES("UNIT=16", "GATHERS=1"));
}

TEST(long_cells_are_copied)
{
    check_kind((kind){.size = 1, .alignment = 1, .least_cell = 512, .has_value_gaps = true},
               KILN_LIST("KILN_KERNEL_permute_cells=1", "GRAIN=1"));
}

TEST(what_is_left_is_moved_plainly)
{
    check_kind((kind){.size = 2, .alignment = 2, .has_value_gaps = true, .has_result_gaps = true},
               KILN_LIST("KILN_KERNEL_permute_plain=1"));
}

static job dense_job(size_t size, int rank, const int64_t *shape, const int64_t *axes)
{
    job job = {.size = size, .rank = rank};
    memcpy(job.shape, shape, (size_t)rank * sizeof *shape);
    memcpy(job.axes, axes, (size_t)rank * sizeof *axes);
    lay_out_job(&job, false, false);
    return job;
}

#define AXES(...) ((const int64_t[]){__VA_ARGS__})

TEST(what_merges_into_matrices_goes_to_transpose)
{
    kiln_template *tpl = create_template(4, NULL);
    const job jobs[] = {dense_job(4, KILN_SHAPE(3, 5, 13, 1, 7, 11), AXES(0, 4, 5, 3, 1, 2)),
                        dense_job(4, KILN_SHAPE(67, 2, 2, 75), AXES(3, 1, 2, 0))};
    for (size_t i = 0; i < COUNT(jobs); i++) {
        assert_contains(default_variant(tpl, jobs[i]), "KILN_KERNEL_transpose_");
        check_job(jobs[i], NULL, "the default");
    }
    kiln_template_destroy(tpl);
}

/* A tile of transpose_skewed would be nearly empty, and a box that spills registers runs at half speed. */
TEST(misaligned_batches_with_a_short_side_go_in_boxes_that_do_not_spill)
{
    static const char *const jobs[][2] = {{"-DT=uint8_t", "shape=290227,62,9"}, {"-DT=__half", "shape=7,378,27215"}};
    for (size_t i = 0; i < COUNT(jobs); i++) {
        const char *out = test_succeeds(NULL, "kiln", "compile", "permute", "--arch=sm_90", jobs[i][0], jobs[i][1]);
        assert_contains(out, "permute_boxes");
        assert_contains(out, " 0 bytes spilled");
    }
    check_job(dense_job(1, KILN_SHAPE(301, 7, 9), AXES(2, 1, 0)), NULL, "the default");
}

/* Each has rows that overlap in shared memory, and whose loads would pass the end of the values. */
TEST(rows_near_an_end_race_with_no_other)
{
    static const char *const rows[][3] = {{"shape=301,7,9", "AXES=2,1,0", "FLIP=0"},
                                          {"shape=8,12,30,2,19", "AXES=1,3,4,2,0", "FLIP=1"}};
    for (size_t i = 0; i < COUNT(rows); i++)
        assert_contains(test_succeeds(NULL, "kiln", "run", "permute", "--check", "-DT=uint8_t", rows[i][0], rows[i][1]),
                        rows[i][2]);
}

TEST(there_may_be_no_axes_or_sixteen)
{
    check_job(dense_job(2, 0, AXES(0), AXES(0)), NULL, "the default");
    job job = {.size = 1, .value_offset = 1, .rank = MOST_AXES};
    for (int axis = 0; axis < MOST_AXES; axis++)
        job.shape[axis] = 2, job.axes[axis] = MOST_AXES - 1 - axis;
    lay_out_job(&job, false, false);
    check_job(job, NULL, "the default");
}

TEST(axes_count_from_the_end_and_are_reversed_by_default)
{
    const uint16_t values[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
    const uint16_t reversed[] = {1, 7, 3, 9, 5, 11, 2, 8, 4, 10, 6, 12},
                   rotated[] = {1, 3, 5, 7, 9, 11, 2, 4, 6, 8, 10, 12};
    uint16_t *from = test_upload(values, sizeof values), *to = test_device_alloc(sizeof values);
    assert_ok(kiln_permute(test_context(), NULL, KILN_U16, to, from, KILN_SHAPE(2, 3, 2), NULL));
    assert_memory_equal(test_download(to, sizeof values), reversed, sizeof values);
    assert_ok(kiln_permute(test_context(), NULL, KILN_U16, to, from, KILN_SHAPE(2, 3, 2), AXES(-1, 0, -2)));
    assert_memory_equal(test_download(to, sizeof values), rotated, sizeof values);
}

TEST(an_empty_array_builds_nothing)
{
    uint64_t before = test_variants_built();
    assert_ok(kiln_permute(test_context(), NULL, KILN_I64, NULL, NULL, KILN_SHAPE(4, 0, 5), NULL));
    assert_int_equal(test_variants_built(), before);
}

TEST(a_thousand_large_shapes_share_a_few_variants)
{
    kiln_template *tpl = create_template(2, NULL);
    table seen = {0};
    size_t count = 0;
    seed = 1;
    for (int i = 0; i < 1000; i++) {
        const char *variant =
            default_variant(tpl, draw_job((kind){2, 256, .least_cell = i % 5 ? 0 : 1 << i % 11}, 1e8));
        assert_lacks(variant, "KILN_KERNEL_permute_plain");
        count += !table_find(&seen, bytes_of(variant));
        assert_true(table_put(&seen, &test_arena, bytes_of(variant), tpl));
    }
    assert_in_range(count, 10, 48);
    kiln_template_destroy(tpl);
}

TEST(a_bundle_serves_shapes_that_it_was_not_built_for)
{
    const char *bundle = test_format("%s/permute.kiln", test_folder());
    assert_ok(kiln_prebuild(
        NULL, test_context(),
        KILN_PREBUILD_DESC(.sources = KILN_LIST("permute"), .defines = KILN_LIST(type_define(4)), .output = bundle)));
    kiln_context *bare;
    assert_ok(kiln_context_create(&bare, KILN_CONTEXT_DESC(.driver = kiln_context_get_device(test_context())->driver,
                                                           .nvrtc = "none", .cache_dir = "off",
                                                           .bundles = KILN_LIST(bundle))));
    kiln_template *tpl = create_template(4, bare);
    seed = 2;
    for (int i = 0; i < 30; i++) {
        kind kind = {4, i % 2 ? 1 : 64, i % 3 ? 0 : 8, i % 5 ? 0 : 1 << i / 4, i % 7 == 0, i % 11 == 0};
        check_job(draw_job(kind, 30000), tpl, "the bundle");
    }
    kiln_template_destroy(tpl);
    kiln_context_destroy(bare);
}

#define PERMUTE(...)                        \
    kiln_permute_with(test_context(), NULL, \
                      KILN_PERMUTE_DESC(.type = KILN_U16, .result = to, .values = from, __VA_ARGS__))

TEST(bad_axes_are_refused_by_name)
{
    uint16_t *from = test_device_alloc(200), *to = test_device_alloc(200);
#define ALONG(...) PERMUTE(.rank = KILN_SHAPE(2, 3, 4), .axes = AXES(__VA_ARGS__))
    assert_fails(ALONG(0, 1, 1), KILN_ERROR_INVALID_ARGUMENT, "repeats axis 1");
    assert_fails(ALONG(2, 0, -1), KILN_ERROR_INVALID_ARGUMENT, "repeats axis 2");
    assert_fails(ALONG(0, 3, 1), KILN_ERROR_INVALID_ARGUMENT, "axis 3 is out of range");
    assert_fails(ALONG(0, -4, 1), KILN_ERROR_INVALID_ARGUMENT, "axis -4 is out of range");
    kiln_template *tpl = create_template(2, NULL);
    assert_fails(KILN_RUN(tpl, NULL, to, from, KILN_INTEGERS(AXES(2, 3, 4), 3), KILN_INTEGERS(AXES(1, 0), 2)),
                 KILN_ERROR_INVALID_ARGUMENT, "an array of 3 axes needs each of them once");
    kiln_template_destroy(tpl);
}

TEST(bad_layouts_are_refused_by_name)
{
    uint16_t *from = test_device_alloc(200), *to = test_device_alloc(200);
    assert_fails(PERMUTE(.rank = KILN_SHAPE(2, 3), .result_strides = AXES(2, 0)), KILN_ERROR_INVALID_ARGUMENT,
                 "overlap itself along axis 1");
    assert_fails(PERMUTE(.rank = KILN_SHAPE(2, 3), .result_strides = AXES(1, 2)), KILN_ERROR_INVALID_ARGUMENT,
                 "overlap itself along axis 1");
    assert_fails(PERMUTE(.rank = KILN_SHAPE(2, 3), .value_strides = AXES(-3, 1)), KILN_ERROR_INVALID_ARGUMENT,
                 "negative");
    assert_fails(PERMUTE(.rank = KILN_SHAPE(2, -3)), KILN_ERROR_INVALID_ARGUMENT, "shape is (2,-3)");
    assert_fails(PERMUTE(.rank = KILN_SHAPE(1LL << 31, 1LL << 31)), KILN_ERROR_SHAPE_MISMATCH, "overflows");
    assert_fails(PERMUTE(.rank = 17, .shape = AXES(1)), KILN_ERROR_INVALID_ARGUMENT, "rank is 17");
    assert_fails(PERMUTE(.rank = KILN_SHAPE(11, 10)), KILN_ERROR_BUFFER_TOO_SMALL, "result");
    to = from + 5;
    assert_fails(PERMUTE(.rank = KILN_SHAPE(2, 3)), KILN_ERROR_OVERLAP, "result");
}
