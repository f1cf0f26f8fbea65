/* Transposes beside the CPU's. A GPU runs every variant, and the emulator one of each section and size. */
#include "base/random.h"
#include "support/variants.h"
#include "variant/call.h"

#include <inttypes.h>

enum { UNTOUCHED = 0xA5, MARGIN = 64 };

/* A call, with each buffer some bytes into its allocation. The matrix ends where its allocation does. */
typedef struct job {
    kiln_transpose_desc desc;
    size_t matrix_offset, result_offset;
} job;

static uint64_t seed;

static int64_t draw(int64_t least, int64_t most)
{
    return least + (int64_t)random_below(&seed, (uint64_t)(most - least + 1));
}

/* Often a prime, or within one of a multiple of a tile. */
static int64_t draw_extent(int64_t least, int64_t most)
{
    static const int64_t primes[] = {2, 3, 5, 7, 13, 31, 61, 127, 257, 509, 1021, 4093, 8191};
    int64_t tile = 16 << draw(0, 4), any = draw(least, most);
    const int64_t choices[] = {any, primes[draw(0, COUNT(primes) - 1)], any / tile * tile + draw(-1, 1)};
    int64_t chosen = choices[draw(0, COUNT(choices) - 1)];
    return chosen >= least && chosen <= most ? chosen : any;
}

static int64_t draw_gap(int64_t unit)
{
    return draw(0, 1) * draw(1, 5) * unit;
}

static int64_t round_to(int64_t number, int64_t unit)
{
    return (number + unit - 1) / unit * unit;
}

/* Pitches, strides and offsets that are multiples of `unit` elements. */
static job lay_out(size_t size, int64_t batches, int64_t rows, int64_t cols, int64_t unit, bool is_matrix_packed,
                   bool is_result_packed)
{
    job job = {.desc = *KILN_TRANSPOSE_DESC(.element_size = size, .batches = batches, .rows = rows, .cols = cols),
               .matrix_offset = (size_t)(draw(0, 33) * unit) * size,
               .result_offset = (size_t)(draw(0, 33) * unit) * size};
    kiln_transpose_desc *desc = &job.desc;
    desc->matrix_pitch = is_matrix_packed ? cols : round_to(cols, unit) + draw_gap(unit);
    desc->result_pitch = is_result_packed ? rows : round_to(rows, unit) + draw_gap(unit);
    desc->matrix_stride = rows * desc->matrix_pitch + (is_matrix_packed ? 0 : draw_gap(unit));
    desc->result_stride = cols * desc->result_pitch + (is_result_packed ? 0 : draw_gap(unit));
    return job;
}

/* A job of the kind that the section is for, with up to a few tiles along each side. A skinny one's short
 * side is over half of `most_few`. */
static job draw_job(const char *section, size_t size, int64_t most_few)
{
    int64_t bytes = (int64_t)size, side = 160 + 960 / bytes, batches = draw(1, 2);
    int64_t few = draw_extent(most_few / 2 + 1, most_few), many = draw_extent(1, 2 * few + 60000 / bytes / few);
    if (string_is(section, "transpose_aligned")) {
        int64_t unit = 16 / bytes, rows = round_to(draw_extent(1, side), unit);
        return lay_out(size, batches, rows, round_to(draw_extent(1, side / 2), unit), 2 * unit, false, false);
    }
    if (string_is(section, "transpose_small"))
        return lay_out(size, draw_extent(2, 3 + many / 16), few, draw_extent(1, 2 + 100 / few), 1, true, true);
    if (string_is(section, "transpose_narrow"))
        return lay_out(size, batches, many, few, 1, draw(0, 1), false);
    if (string_is(section, "transpose_flat"))
        return lay_out(size, batches, few, many, 1, false, true);
    return lay_out(size, batches, draw_extent(1, side), draw_extent(1, side / 3), 1, false, false);
}

static size_t span(const kiln_transpose_desc *desc, int64_t stride, int64_t rows, int64_t pitch, int64_t cols)
{
    return (size_t)((desc->batches - 1) * stride + (rows - 1) * pitch + cols) * desc->element_size;
}

static void transpose_on_host(unsigned char *result, const unsigned char *matrix, const kiln_transpose_desc *desc)
{
    int64_t size = (int64_t)desc->element_size;
    for (int64_t batch = 0; batch < desc->batches; batch++)
        for (int64_t row = 0; row < desc->rows; row++)
            for (int64_t col = 0; col < desc->cols; col++)
                memcpy(result + (batch * desc->result_stride + col * desc->result_pitch + row) * size,
                       matrix + (batch * desc->matrix_stride + row * desc->matrix_pitch + col) * size, (size_t)size);
}

#define JOB_ARGS(desc)                                                                                     \
    KILN_ARGS((desc).result, (desc).matrix, (desc).rows, (desc).cols, (desc).batches, (desc).matrix_pitch, \
              (desc).result_pitch, (desc).matrix_stride, (desc).result_stride)

/* Runs it through the template, or without one through the C function. Gaps and margins must stay as they were. */
static void check_job(job job, kiln_template *tpl, const char *variant)
{
    ARENA(arena);
    kiln_context *kiln = test_context();
    kiln_transpose_desc desc = job.desc;
    size_t matrix_size = job.matrix_offset + span(&desc, desc.matrix_stride, desc.rows, desc.matrix_pitch, desc.cols);
    size_t result_size =
        job.result_offset + span(&desc, desc.result_stride, desc.cols, desc.result_pitch, desc.rows) + MARGIN;
    unsigned char *matrix = arena_alloc(&arena, matrix_size + 2 * result_size, 1);
    if (!matrix)
        test_fail("out of memory");
    unsigned char *expected = matrix + matrix_size, *got = expected + result_size;
    for (size_t i = 0; i < matrix_size; i++)
        matrix[i] = (unsigned char)random_next(&seed);
    memset(expected, UNTOUCHED, result_size);
    char *from = test_upload(matrix, matrix_size), *to = test_upload(expected, result_size);
    desc.matrix = from + job.matrix_offset;
    desc.result = to + job.result_offset;

    assert_ok(tpl ? kiln_template_run(tpl, NULL, JOB_ARGS(desc)) : kiln_transpose_with(kiln, NULL, &desc));
    transpose_on_host(expected + job.result_offset, matrix + job.matrix_offset, &desc);
    assert_ok(kiln_memory_copy(kiln, NULL, got, to, result_size));
    if (memcmp(got, expected, result_size) != 0)
        test_fail("%s is wrong on %" PRId64 "x%" PRId64 "x%" PRId64 " of %zu bytes: pitches %" PRId64 " and %" PRId64
                  ", strides %" PRId64 " and %" PRId64 ", offsets %zu and %zu",
                  variant, desc.batches, desc.rows, desc.cols, desc.element_size, desc.matrix_pitch, desc.result_pitch,
                  desc.matrix_stride, desc.result_stride, job.matrix_offset, job.result_offset);
    assert_ok(kiln_memory_free(kiln, from));
    assert_ok(kiln_memory_free(kiln, to));
}

/* Those of the section that the job allows. Only the addresses' alignment counts. */
static test_variants list_variants(kiln_template *tpl, job job, const char *section)
{
    static char *memory;
    if (!memory)
        memory = test_device_alloc(1 << 13);
    job.desc.matrix = memory + job.matrix_offset;
    job.desc.result = memory + (1 << 12) + job.result_offset;
    return test_list_variants(tpl, section, JOB_ARGS(job.desc));
}

/* The emulator keeps to one variant and one class of short side, as each costs a compile. */
static void check_section(kiln_template *tpl, size_t size, const char *section)
{
    enum { JOBS = 10, MOST_DRAWS = 300 };
    const char *sampled = NULL;
    int64_t sampled_class = draw(1, 5);
    int done = 0;
    for (int draws = 0; done < JOBS && draws < MOST_DRAWS; draws++) {
        job job = draw_job(section, size, 1 << (test_has_gpu() ? draws % JOBS : sampled_class));
        test_variants variants = list_variants(tpl, job, section);
        if (variants.count > 0 && !sampled)
            sampled = variants.items[random_below(&seed, variants.count)].name;
        bool has_run = false;
        for (size_t i = 0; i < variants.count; i++)
            if (test_has_gpu() || string_is(variants.items[i].name, sampled)) {
                assert_ok(kiln_template_pin(tpl, variants.items[i].config));
                check_job(job, tpl, variants.items[i].name);
                has_run = true;
            }
        done += has_run;
    }
    assert_int_equal(done, JOBS);
}

static void check_variants(kiln_type type)
{
    static const char *const sections[] = {"transpose_aligned", "transpose_small",  "transpose_narrow",
                                           "transpose_flat",    "transpose_skewed", "transpose_plain"};
    const char *define = test_format("T=%s", kiln_type_name(type));
    if (test_has_gpu())
        test_build_variants("transpose", define,
                            KILN_LIST("rows=1,2,4,8,16,32,64,128,256,512,4096", "cols=2,4096", "batches=2"));
    kiln_template *tpl;
    assert_ok(kiln_template_create(&tpl, test_context(),
                                   KILN_TEMPLATE_DESC(.builtin = "transpose", .defines = KILN_LIST(define))));
    seed = type;
    for (size_t i = 0; i < COUNT(sections); i++)
        check_section(tpl, kiln_type_size(type), sections[i]);
    kiln_template_destroy(tpl);
    assert_lacks(test_logged(), "warning");
}

TEST(variants_move_1_byte)
{
    check_variants(KILN_U8);
}

TEST(variants_move_2_bytes)
{
    check_variants(KILN_F16);
}

TEST(variants_move_4_bytes)
{
    check_variants(KILN_F32);
}

TEST(variants_move_8_bytes)
{
    check_variants(KILN_F64);
}

TEST(variants_move_16_bytes)
{
    check_variants(KILN_C128);
}

/* Odd sizes, and batches of small matrices that the sections above serve badly. */
TEST(permute_serves_what_the_others_are_slow_on)
{
    static const struct {
        const char *type;
        int64_t batches, rows, cols;
        bool stays_skewed; /* as neither side is whole vectors */
    } rows[] = {{"T=Bytes<3>", 16, 2160, 3840},     {"T=Bytes<12>", 1, 4096, 4096}, {"T=uint8_t", 60000, 28, 84},
                {"T=uint32_t", 100000, 17, 17},     {"T=uint16_t", 65536, 33, 40},  {"T=uint8_t", 1, 720976, 143},
                {"T=uint8_t", 1, 720968, 143, true}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        ARENA(arena);
        template_source *tpl_source;
        kiln_arg room[CONTRACT_MAX_OPERANDS];
        arguments given;
        call call;
        configuration config;
        assert_ok(
            template_source_create(&tpl_source, &arena, test_context(),
                                   KILN_TEMPLATE_DESC(.builtin = "transpose", .defines = KILN_LIST(rows[i].type))));
        assert_ok(arguments_order(&given, room, &tpl_source->contract,
                                  KILN_ARGS(KILN_NAMED("batches", rows[i].batches), KILN_NAMED("rows", rows[i].rows),
                                            KILN_NAMED("cols", rows[i].cols))));
        assert_ok(call_bind(&call, &arena, tpl_source, given, true));
        assert_ok(space_default(&config, &call.scope));
        assert_string_equal(tpl_source->contract.sections.items[config.section].name,
                            rows[i].stays_skewed ? "transpose_skewed" : "permute_boxes");
    }
}

TEST(a_thousand_shapes_share_a_few_variants)
{
    seed = 1;
    uint64_t before = test_variants_built();
    for (int i = 0; i < 1000; i++) {
        int64_t rows = draw_extent(1, 2 << draw(0, 7)), cols = draw_extent(1, 2 + 2000 / rows);
        check_job(lay_out(2, draw(1, 2), rows, cols, 1, draw(0, 1), draw(0, 1)), NULL, "the default");
    }
    assert_in_range(test_variants_built() - before, 3, 24);
}

TEST(one_row_one_column_and_one_element_are_copied)
{
    seed = 2;
    static const int64_t shapes[][2] = {{1, 1}, {1, 9001}, {9001, 1}};
    for (size_t i = 0; i < COUNT(shapes); i++)
        check_job(lay_out(2, 1, shapes[i][0], shapes[i][1], 1, true, true), NULL, "the default");
}

TEST(elements_have_any_size_and_alignment)
{
    seed = 3;
    static const size_t cases[][2] = {{3, 0}, {12, 0}, {4, 1}, {16, 8}, {48, 0}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        job job = lay_out(cases[i][0], 2, 67, 45, 1, false, false);
        job.matrix_offset += cases[i][1];
        check_job(job, NULL, "the default");
    }
}

/* matrix[rows][batches][cols] into result[cols][batches][rows]. */
TEST(batches_may_be_interleaved)
{
    seed = 4;
    static const int64_t shapes[][3] = {{3, 200, 150}, {2, 700, 3}, {2, 3, 700}, {5, 5, 5}};
    for (size_t i = 0; i < COUNT(shapes); i++) {
        int64_t batches = shapes[i][0], rows = shapes[i][1], cols = shapes[i][2];
        job job = lay_out(2, batches, rows, cols, 1, true, true);
        job.desc.matrix_stride = cols, job.desc.matrix_pitch = batches * cols;
        job.desc.result_stride = rows, job.desc.result_pitch = batches * rows;
        check_job(job, NULL, "the default");
    }
}

TEST(pitches_strides_and_batches_may_be_left_out)
{
    const uint16_t matrix[] = {1, 2, 3, 4, 5, 6}, expected[] = {1, 4, 2, 5, 3, 6};
    uint16_t *from = test_upload(matrix, sizeof matrix), *to = test_device_alloc(2 * sizeof matrix);
    assert_ok(kiln_transpose(test_context(), NULL, KILN_U16, to, from, 2, 3));
    assert_ok(kiln_transpose_with(
        test_context(), NULL,
        KILN_TRANSPOSE_DESC(.type = KILN_U16, .result = to + 6, .matrix = from, .rows = 2, .cols = 3)));
    assert_memory_equal(test_download(to, sizeof expected), expected, sizeof expected);
    assert_memory_equal(test_download(to + 6, sizeof expected), expected, sizeof expected);
}

TEST(an_empty_matrix_builds_nothing)
{
    uint64_t before = test_variants_built();
    assert_ok(kiln_transpose(test_context(), NULL, KILN_I64, NULL, NULL, 0, 5));
    assert_ok(kiln_transpose(test_context(), NULL, KILN_I64, NULL, NULL, 5, 0));
    assert_int_equal(test_variants_built(), before);
}

#define TRANSPOSE(...) kiln_transpose_with(test_context(), NULL, KILN_TRANSPOSE_DESC(__VA_ARGS__))

TEST(bad_buffers_are_refused_by_name)
{
    uint16_t *from = test_device_alloc(200), *to = test_device_alloc(200);
    kiln_context *kiln = test_context();
    assert_fails(kiln_transpose(kiln, NULL, KILN_U16, from, from, 10, 10), KILN_ERROR_OVERLAP, "result");
    assert_fails(kiln_transpose(kiln, NULL, KILN_U16, from + 49, from, 5, 10), KILN_ERROR_OVERLAP, "matrix");
    assert_ok(kiln_transpose(kiln, NULL, KILN_U16, from + 50, from, 5, 10));
    assert_fails(kiln_transpose(kiln, NULL, KILN_U16, to, NULL, 10, 10), KILN_ERROR_INVALID_ARGUMENT, "matrix");
    assert_fails(kiln_transpose(kiln, NULL, KILN_U16, to, from, 11, 10), KILN_ERROR_BUFFER_TOO_SMALL, "result");
}

TEST(bad_sizes_are_refused_by_name)
{
    uint16_t *from = test_device_alloc(2000), *to = test_device_alloc(2000);
#define SIZES(...) TRANSPOSE(.type = KILN_U16, .result = to, .matrix = from, __VA_ARGS__)
    assert_fails(SIZES(.rows = -1, .cols = 10), KILN_ERROR_SHAPE_MISMATCH, "rows");
    assert_fails(SIZES(.rows = 1LL << 32, .cols = 1LL << 32), KILN_ERROR_INVALID_ARGUMENT, "overflow");
    assert_fails(SIZES(.rows = 1LL << 31, .cols = 1LL << 31), KILN_ERROR_INVALID_ARGUMENT, "overflow");
    assert_fails(SIZES(.rows = 5, .cols = 10, .matrix_pitch = 9), KILN_ERROR_INVALID_ARGUMENT, "matrix_pitch is 9");
    assert_fails(SIZES(.rows = 5, .cols = 10, .result_pitch = 4), KILN_ERROR_INVALID_ARGUMENT, "result_pitch is 4");
    assert_fails(SIZES(.rows = 5, .cols = 10, .batches = 2, .result_stride = 49), KILN_ERROR_INVALID_ARGUMENT,
                 "result_stride is 49");
}

TEST(bad_elements_are_refused_by_name)
{
    assert_fails(TRANSPOSE(.type = KILN_POINTER), KILN_ERROR_INVALID_ARGUMENT, "element_size");
    assert_fails(TRANSPOSE(.type = KILN_F32, .element_size = 8), KILN_ERROR_INVALID_ARGUMENT, "element_size is 8");
    assert_fails(TRANSPOSE(.element_size = 5000), KILN_ERROR_LIMIT, "element_size is 5000");
}
