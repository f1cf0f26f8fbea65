/* Reductions beside the CPU's, and bit for bit beside one another. A GPU runs every variant, and the emulator a sample
 * of each section. */
#include "base/random.h"
#include "base/type.h"
#include "support/bump.h"
#include "support/command.h"
#include "support/variants.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { UNTOUCHED = 0xA5, MARGIN = 32, MOST_AXES = 16 };

/* What is reduced, and how. */
typedef struct kind {
    kiln_type type, result_type;
    const char *op, *identity, *map;
    bool has_index;
} kind;

/* A kind on one shape, with the inputs some elements into their allocations, which they end. */
typedef struct job {
    kind kind;
    int rank, axis_count;
    int64_t shape[MOST_AXES], axes[MOST_AXES];
    size_t offset;
} job;

static uint64_t seed;

static int64_t draw(int64_t least, int64_t most)
{
    return least + (int64_t)random_below(&seed, (uint64_t)(most - least + 1));
}

static bool is_op(kind kind, const char *op)
{
    return string_is(kind.op ? kind.op : "sum", op);
}

static bool is_map(kind kind, const char *map)
{
    return kind.map && string_is(kind.map, map);
}

static bool is_reduced(const job *job, int axis)
{
    for (int i = 0; i < job->axis_count; i++)
        if (job->axes[i] == axis)
            return true;
    return false;
}

static int64_t count_along(const job *job, bool reduced)
{
    int64_t count = 1;
    for (int axis = 0; axis < job->rank; axis++)
        count *= is_reduced(job, axis) == reduced ? job->shape[axis] : 1;
    return count;
}

static int64_t place_of(const job *job, int64_t output, int64_t position)
{
    int64_t place = 0, step = 1;
    for (int axis = job->rank - 1; axis >= 0; step *= job->shape[axis--]) {
        int64_t *rest = is_reduced(job, axis) ? &position : &output;
        place += *rest % job->shape[axis] * step;
        *rest /= job->shape[axis];
    }
    return place;
}

/* Reals have both signs and many sizes, so that a sum in another order rounds otherwise. */
static void fill(char *values, kind kind, int64_t count)
{
    size_t size = kiln_type_size(kind.type);
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = random_next(&seed);
        double real = (double)(int64_t)bits * 0x1p-63;
        if (type_is_floating(kind.type))
            kiln_number_set(kind.type, values + (size_t)i * size,
                            is_op(kind, "product") ? 1 + real / 64 : ldexp(real, (int)(bits % 5)));
        else
            memcpy(values + (size_t)i * size, &(uint64_t){kind.type == KILN_BOOL ? bits & 1 : bits | 1}, size);
    }
}

/* Both ways in which the CPU holds a number. A real's rounding errors go as its `size`. */
typedef struct number {
    long double real, size;
    uint64_t bits;
    int64_t position;
} number;

static bool works_in_double(kind kind)
{
    return kind.type == KILN_F64 || kind.result_type == KILN_F64;
}

static number leaf(const job *job, const char *x, const char *y, int64_t output, int64_t position)
{
    kind kind = job->kind;
    size_t at = (size_t)place_of(job, output, position) * kiln_type_size(kind.type);
    number made = {kiln_number_get(kind.type, x + at), .position = position};
    if (!type_is_floating(kind.type))
        made.bits = kind.type == KILN_BOOL ? (uint64_t)made.real : (uint64_t)integer_get(kind.type, x + at);
    if (is_map(kind, "x * y"))
        made.real *= kiln_number_get(kind.type, y + at);
    if (is_map(kind, "fabsf(x)"))
        made.real = fabsl(made.real);
    if (is_map(kind, "x > 0"))
        made.bits = made.real > 0;
    made.size = fabsl(made.real);
    return made;
}

static number reduce_on_cpu(const job *job, const char *x, const char *y, int64_t output)
{
    number a = leaf(job, x, y, output, 0);
    bool is_min = is_op(job->kind, "min"), is_extreme = is_min || is_op(job->kind, "max");
    bool is_product = is_op(job->kind, "product"), is_xor = is_op(job->kind, "a ^ b");
    for (int64_t position = 1, count = count_along(job, true); position < count; position++) {
        number b = leaf(job, x, y, output, position);
        if (is_extreme)
            a = (is_min ? b.real < a.real : b.real > a.real) ? b : a;
        else if (is_product)
            a = (number){a.real * b.real, fabsl(a.real * b.real) * position, a.bits * b.bits};
        else
            a = (number){a.real + b.real, a.size + b.size, is_xor ? a.bits ^ b.bits : a.bits + b.bits};
    }
    a.size *= !is_extreme;
    return a;
}

static kiln_type type_of_result(kind kind)
{
    bool is_integer = !type_is_floating(kind.type) || is_map(kind, "x > 0");
    if (kind.result_type || !is_integer || !(is_op(kind, "sum") || is_op(kind, "product")))
        return kind.result_type ? kind.result_type : kind.type;
    return KILN_I64;
}

static const char *describe(const job *job)
{
    const char *text =
        test_format("%s of %s +%zu,", job->kind.op ? job->kind.op : "sum", kiln_type_name(job->kind.type), job->offset);
    for (int axis = 0; axis < job->rank; axis++)
        text = test_format(is_reduced(job, axis) ? "%s (%" PRId64 ")" : "%s %" PRId64, text, job->shape[axis]);
    return text;
}

#define JOB_ARGS(job, result, x, y, index)                                           \
    KILN_ARGS(result, x, y, index, KILN_INTEGERS((job)->shape, (size_t)(job)->rank), \
              KILN_INTEGERS((job)->axes, (size_t)(job)->axis_count))

/* The inputs, and what a run leaves: the result and a margin, then the index. */
typedef struct job_data {
    char *x, *y;
    size_t input_size, result_size, index_size;
} job_data;

/* A real may be off by eight roundings of the sum of the sizes. That is the bound for pairwise summation of 256 terms.
 */
static void check_values(const job *job, job_data data, const char *got)
{
    kiln_type type = type_of_result(job->kind);
    size_t size = kiln_type_size(type), outputs = (size_t)count_along(job, false);
    long double last_place = type == KILN_BF16 ? 0x1p-8 : type == KILN_F16 ? 0x1p-11 : 0;
    for (size_t output = 0; output < outputs; output++) {
        number total = reduce_on_cpu(job, data.x, data.y, (int64_t)output);
        long double slack = total.size * (works_in_double(job->kind) ? 0x1p-50 : 0x1p-21) +
                            (total.size > 0 ? fabsl(total.real) * last_place : 0);
        bool is_right = type_is_floating(type) ? fabsl(kiln_number_get(type, got + output * size) - total.real) <= slack
                                               : memcmp(got + output * size, &total.bits, size) == 0;
        const char *index = got + data.result_size + output * sizeof total.position;
        if (!is_right || (data.index_size && memcmp(index, &total.position, sizeof total.position) != 0))
            test_fail("output %zu of the %s is wrong", output, describe(job));
    }
    for (size_t at = outputs * size; at < data.result_size; at++)
        assert_int_equal((unsigned char)got[at], UNTOUCHED);
}

/* Through the template, or with none through the C function. */
static char *run_job(arena *arena, kiln_context *kiln, kiln_template *tpl, const job *job, job_data data, size_t offset)
{
    kind kind = job->kind;
    size_t start = offset * kiln_type_size(kind.type), size = data.result_size + data.index_size;
    char *got = arena_alloc(arena, size, 1), *x, *y, *result;
    if (!got)
        test_fail("out of memory");
    assert_ok(kiln_memory_alloc(&x, kiln, start + data.input_size));
    assert_ok(kiln_memory_alloc(&y, kiln, start / 2 / 16 * 16 + data.input_size));
    assert_ok(kiln_memory_alloc(&result, kiln, size));
    void *values = x + start, *other = is_map(kind, "x * y") ? y + start / 2 / 16 * 16 : NULL, *to = result;
    void *index = kind.has_index ? result + data.result_size : NULL;
    assert_ok(kiln_memory_copy(kiln, NULL, values, data.x, data.input_size));
    assert_ok(kiln_memory_copy(kiln, NULL, other, data.y, other ? data.input_size : 0));
    assert_ok(kiln_memory_fill(kiln, NULL, result, UNTOUCHED, size));
    assert_ok(tpl ? kiln_template_run(tpl, NULL, JOB_ARGS(job, to, values, other, index))
                  : kiln_reduce_with(kiln, NULL,
                                     KILN_REDUCE_DESC(kind.type, to, values, job->rank, job->shape, job->axis_count,
                                                      job->axes, kind.op, kind.identity, kind.map, other,
                                                      kind.result_type, index)));
    assert_ok(kiln_memory_copy(kiln, NULL, got, result, size));
    assert_ok(kiln_memory_free(kiln, x));
    assert_ok(kiln_memory_free(kiln, y));
    assert_ok(kiln_memory_free(kiln, result));
    return got;
}

static job_data make_data(arena *arena, const job *job)
{
    kind kind = job->kind;
    int64_t outputs = count_along(job, false), count = outputs * count_along(job, true);
    job_data data = {.input_size = (size_t)count * kiln_type_size(kind.type),
                     .result_size = (size_t)outputs * kiln_type_size(type_of_result(kind)) / 8 * 8 + MARGIN,
                     .index_size = kind.has_index ? (size_t)outputs * sizeof(int64_t) : 0};
    data.x = arena_alloc(arena, data.input_size, 1);
    data.y = arena_alloc(arena, data.input_size, 1);
    if (!data.x || !data.y)
        test_fail("out of memory");
    fill(data.x, kind, count);
    fill(data.y, kind, is_map(kind, "x * y") ? count : 0);
    return data;
}

/* The C function must be right on aligned inputs, and each of the variants must give its very bits at the job's own
 * alignment. With no template, the C function is the one variant. */
static void check_job(const job *job, kiln_template *tpl, test_variants variants)
{
    ARENA(arena);
    job_data data = make_data(&arena, job);
    const char *usual = run_job(&arena, test_context(), NULL, job, data, 0);
    check_values(job, data, usual);
    for (size_t i = 0; i < (tpl ? variants.count : job->offset > 0); i++) {
        if (tpl)
            assert_ok(kiln_template_pin(tpl, variants.items[i].config));
        const char *got = run_job(&arena, test_context(), tpl, job, data, job->offset);
        if (memcmp(got, usual, data.result_size + data.index_size) != 0)
            test_fail("%s gives other bits for the %s", tpl ? variants.items[i].name : "the default", describe(job));
    }
}

/* Extents of any magnitude, often within one of a power of two, with about `most` elements in all. */
static void draw_shape(job *job, int64_t most, bool has_one_axis, bool is_aligned)
{
    job->rank = has_one_axis ? 3 : (int)draw(3, 7);
    job->axis_count = 0;
    int64_t left = most, first = draw(0, job->rank - 1), parity = draw(0, 1);
    for (int i = 0; i < job->rank; i++) {
        int64_t axis = (first + i) % job->rank, bits = 63 - __builtin_clzll((uint64_t)left);
        int64_t power =
            (int64_t)1 << (i == job->rank - 1 ? bits : draw(0, has_one_axis ? bits : MIN(bits, 2 + bits / 2)));
        job->shape[axis] = draw(0, 1) ? draw(power / 2 + 1, power) : power + draw(-(power > 1), 1);
        left = MAX(left / job->shape[axis], 1);
    }
    if (has_one_axis && draw(0, 1)) {
        job->shape[1] *= job->shape[2];
        job->shape[2] = 1;
    }
    for (int axis = 0; axis < job->rank; axis++)
        if (has_one_axis ? axis == 1 : axis % 2 == parity)
            job->axes[job->axis_count++] = axis;
    int64_t unit = 16 / (int64_t)kiln_type_size(job->kind.type), *last = &job->shape[job->rank - 1];
    last -= *last == 1;
    *last = is_aligned ? (*last + unit - 1) / unit * unit : *last;
    job->offset = (size_t)(is_aligned ? 0 : draw(1, 17));
}

/* Those of the section that the job allows. Only the addresses' alignment counts. */
static test_variants list_variants(kiln_template *tpl, const job *job, const char *section)
{
    static char *memory;
    if (!memory)
        memory = test_device_alloc(1 << 12);
    void *values = memory + job->offset * kiln_type_size(job->kind.type), *result = memory;
    void *other = is_map(job->kind, "x * y") ? values : NULL, *index = job->kind.has_index ? memory : NULL;
    return test_list_variants(tpl, section, JOB_ARGS(job, result, values, other, index));
}

static void check_section(kiln_template *tpl, kind kind, const char *section, bool has_one_axis, bool is_aligned)
{
    enum { MOST_DRAWS = 2000 };
    int jobs = test_has_gpu() ? 12 : 6, done = 0;
    const char *sampled = NULL;
    for (int draws = 0; done < jobs && draws < MOST_DRAWS; draws++) {
        job job = {kind};
        draw_shape(&job, (int64_t)1 << draw(8, test_has_gpu() ? 19 : 16), has_one_axis, is_aligned);
        test_variants variants = test_sample_variants(list_variants(tpl, &job, section), &sampled, &seed);
        if (variants.count > 0)
            check_job(&job, tpl, variants);
        done += variants.count > 0;
    }
    assert_int_equal(done, jobs);
}

/* A GPU tries each section with one reduced axis and several, aligned and not. The emulator tries one of those ways. */
static void check_variants(kind kind, unsigned way)
{
    const char *defines[6] = {test_format("T=%s", kiln_type_name(kind.type))}, **next = defines + 1;
    const char *const settings[][2] = {{"OP", kind.op},
                                       {"IDENTITY", kind.identity},
                                       {"MAP", kind.map},
                                       {"RESULT", kind.result_type ? kiln_type_name(kind.result_type) : NULL}};
    for (size_t i = 0; i < COUNT(settings); i++)
        if (settings[i][1])
            *next++ = test_format("%s=%s", settings[i][0], settings[i][1]);
    kiln_template *tpl;
    assert_ok(kiln_template_create(&tpl, test_context(), KILN_TEMPLATE_DESC(.builtin = "reduce", .defines = defines)));
    static const char *const sections[] = {"reduce_runs", "reduce_columns", "reduce_slabs", "reduce_patches"};
    seed = kind.type;
    for (unsigned i = 0; i < COUNT(sections); i++)
        for (unsigned each = 0; each < 4; each++)
            if (test_has_gpu() || each == (way + i) % 4)
                check_section(tpl, kind, sections[i], each & 1, each & 2);
    for (unsigned each = 0; each < 2; each++)
        if (test_has_gpu() || each == way % 2)
            check_section(tpl, kind, "reduce_layers", false, each);
    kiln_template_destroy(tpl);
}

TEST(variants_sum_floats_to_the_same_bits)
{
    check_variants((kind){KILN_F32}, 0);
}

TEST(variants_sum_bfloat16_in_float)
{
    check_variants((kind){KILN_BF16}, 1);
}

TEST(variants_sum_bytes_in_64_bits)
{
    check_variants((kind){KILN_I8}, 2);
}

TEST(variants_take_dot_products)
{
    check_variants((kind){KILN_F64, .map = "x * y"}, 3);
}

TEST(variants_find_the_first_maximum)
{
    check_variants((kind){KILN_U16, .op = "max", .has_index = true}, 2);
}

TEST(each_kind_of_reduction_is_one_call)
{
    static const kind kinds[] = {
        {KILN_BOOL},
        {KILN_U32},
        {KILN_F16, KILN_F32},
        {KILN_F32, KILN_F64},
        {KILN_I16, .op = "product"},
        {KILN_F32, .op = "product"},
        {KILN_F16, .op = "min"},
        {KILN_F32, .op = "min", .map = "fabsf(x)", .has_index = true},
        {KILN_F32, .map = "x > 0"},
        {KILN_U8, .op = "a ^ b", .identity = "0"},
    };
    seed = 1;
    for (size_t i = 0; i < COUNT(kinds); i++)
        check_job(&(job){kinds[i], 3, 2, {5, 7, 67}, {2, 0}, 1}, NULL, (test_variants){0});
}

TEST(each_kind_of_shape_has_its_section)
{
    static const char *const rows[][3] = {
        {"values=9x700", "AXES=1", "ran reduce_runs"},         {"values=9x700", "AXES=0", "ran reduce_columns"},
        {"values=700x9", "AXES=0", "ran reduce_patches"},      {"values=700x9", "AXES=1", "ran reduce_slabs"},
        {"values=99x9x4", "AXES=1", "ran reduce_slabs"},       {"values=5x700x3", "AXES=0,2", "ran reduce_layers"},
        {"values=7x3x7x301", "AXES=0,2", "ran reduce_layers"}, {"values=90x301x7", "AXES=0,2", "ran reduce_patches"}};
    for (size_t i = 0; i < COUNT(rows); i++)
        assert_contains(test_succeeds(NULL, "kiln", "run", "reduce", rows[i][0], rows[i][1], "--check"), rows[i][2]);
}

/* Slabs that are up to eight apart start within a few bytes of the same bank. */
TEST(slabs_that_would_share_banks_take_every_row_once)
{
    seed = 3;
    check_job(&(job){{KILN_U8, .op = "min"}, 3, 1, {301, 10, 13}, {1}, 1}, NULL, (test_variants){0});
    check_job(&(job){{KILN_I16}, 3, 1, {150, 9, 7}, {1}, 1}, NULL, (test_variants){0});
    check_job(&(job){{KILN_F32}, 3, 1, {150, 11, 3}, {1}, 1}, NULL, (test_variants){0});
    check_job(&(job){{KILN_F16, .op = "max"}, 3, 1, {150, 32, 7}, {1}, 1}, NULL, (test_variants){0});
    check_job(&(job){{KILN_I8}, 3, 1, {301, 32, 3}, {1}, 1}, NULL, (test_variants){0});
    check_job(&(job){{KILN_U16, .op = "max", .has_index = true}, 3, 1, {301, 16, 3}, {1}, 1}, NULL, (test_variants){0});
    check_job(&(job){{KILN_F32, .op = "min", .has_index = true}, 3, 1, {301, 32, 3}, {1}, 1}, NULL, (test_variants){0});
    check_job(&(job){{KILN_F16}, 3, 1, {150, 64, 3}, {1}, 1}, NULL, (test_variants){0});
    check_job(&(job){{KILN_F64, .map = "x * y"}, 3, 1, {150, 16, 3}, {1}, 1}, NULL, (test_variants){0});
}

/* In turn: piles in several pieces, several piles to a block, no near axis, and three reduced axes. */
TEST(short_axes_are_reduced_in_one_pass)
{
    static const job jobs[] = {{.rank = 4, 2, {2, 5, 1001, 3}, {1, 3}, 1},
                               {.rank = 5, 2, {301, 8, 2, 7, 3}, {1, 3}, 1},
                               {.rank = 5, 2, {2, 7, 3, 4, 1111}, {1, 3}, 1},
                               {.rank = 6, 3, {3, 2, 5, 3, 101, 6}, {1, 3, 5}, 1}};
    static const kind kinds[] = {{KILN_F32}, {KILN_U8}, {KILN_I8, .op = "min", .has_index = true}};
    seed = 6;
    for (size_t i = 0; i < COUNT(jobs) * COUNT(kinds); i++) {
        job job = jobs[i / COUNT(kinds)];
        job.kind = kinds[i % COUNT(kinds)];
        check_job(&job, NULL, (test_variants){0});
    }
    /* This is large enough to be compiled for its number of layers. */
    check_job(&(job){{KILN_F64}, 3, 2, {5, 35001, 3}, {0, 2}, 1}, NULL, (test_variants){0});
}

/* In turn: two shares, four of which the last is short, and three reduced axes. */
TEST(many_layers_are_shared_among_threads)
{
    static const job jobs[] = {{.rank = 4, 2, {7, 3, 7, 301}, {0, 2}, 1},
                               {.rank = 5, 2, {2, 11, 2, 9, 77}, {1, 3}, 1},
                               {.rank = 5, 3, {9, 2, 11, 33, 5}, {0, 2, 4}, 1}};
    seed = 7;
    for (size_t i = 0; i < 2 * COUNT(jobs); i++) {
        job job = jobs[i / 2];
        job.kind.type = i % 2 ? KILN_U8 : KILN_F32;
        check_job(&job, NULL, (test_variants){0});
    }
}

/* In turn: folded rows, aligned bands, ragged bands, a near axis that takes two rounds, and
 * a third axis that is left for the second pass. */
TEST(a_patch_takes_the_last_reduced_axis_too)
{
    static const job jobs[] = {{.rank = 4, 2, {701, 5, 7, 2}, {0, 2}, 1},
                               {.rank = 3, 2, {70, 83, 4}, {0, 2}, 1},
                               {.rank = 3, 2, {99, 301, 7}, {0, 2}, 1},
                               {.rank = 3, 2, {70, 37, 36}, {0, 2}, 1},
                               {.rank = 5, 3, {3, 2, 99, 5, 19}, {0, 2, 4}, 1}};
    static const kind kinds[] = {{KILN_F32}, {KILN_I8, .op = "min"}};
    seed = 8;
    for (size_t i = 0; i < COUNT(jobs) * COUNT(kinds); i++) {
        job job = jobs[i / COUNT(kinds)];
        job.kind = kinds[i % COUNT(kinds)];
        check_job(&job, NULL, (test_variants){0});
    }
    /* So large an array takes three rows at a time, in bands of at most 85 vectors. A row has 83. */
    if (test_has_gpu())
        check_job(&(job){{KILN_F64}, 4, 2, {400, 70, 83, 2}, {1, 3}, 1}, NULL, (test_variants){0});
}

/* Only a large array gets a kernel for its shape, and only an aligned one, so the offset compares the two. */
TEST(tiny_slabs_keep_their_bits_in_a_kernel_of_their_own)
{
    seed = 2;
    check_job(&(job){{KILN_F64}, 3, 1, {180001, 3, 1}, {1}, 1}, NULL, (test_variants){0});
    check_job(&(job){{KILN_I16}, 3, 1, {140001, 5, 3}, {1}, 1}, NULL, (test_variants){0});
    check_job(&(job){{KILN_F16}, 3, 2, {3, 23001, 31}, {0, 2}, 1}, NULL, (test_variants){0});
    assert_contains(test_succeeds(NULL, "kiln", "compile", "reduce", "-DT=double", "AXES=1", "shape=180001,3"),
                    "reduce_tiny");
}

/* That GPU has other limits and fewer multiprocessors. The emulator takes its GPU once in a process, so the command
 * runs both, on the same random values. */
TEST(another_gpu_gives_the_same_bits)
{
    static const char *const jobs[][2] = {{"values=700001", "AXES=0"},    {"values=33x1001", "AXES=1"},
                                          {"values=1001x333", "AXES=0"},  {"values=99x7x5", "AXES=1"},
                                          {"values=13x99x7", "AXES=0,2"}, {"values=33x99x7", "AXES=0,2"}};
    const char *folder = test_folder();
    for (size_t i = 0; i < COUNT(jobs); i++) {
        test_succeeds(folder, "kiln", "run", "reduce", jobs[i][0], jobs[i][1], "result=here.npy");
        test_succeeds(folder, "KILN_DRIVER=emulator", "KILN_EMULATOR_GPU=sm_75", "kiln", "run", "reduce", jobs[i][0],
                      jobs[i][1], "result=there.npy");
        test_succeeds(folder, "cmp", "here.npy", "there.npy");
    }
}

/* Equal terms round alike, so their errors do not cancel. One after another, these would be off in the third digit. */
TEST(a_sum_of_equal_terms_is_as_accurate_as_pairwise_summation)
{
    static const int64_t shapes[][2] = {{1 << 20, 1}, {1 << 18, 3}, {1 << 12, 200}, {2000, 1}};
    float *values = test_alloc(1 << 20, sizeof *values), *to = test_device_alloc(200 * sizeof *to);
    for (int i = 0; i < 1 << 20; i++)
        values[i] = 0.1f;
    float *from = test_upload(values, sizeof *values << 20);
    for (size_t i = 0; i < COUNT(shapes); i++) {
        assert_ok(kiln_reduce(test_context(), NULL, KILN_F32, to, from, 2, shapes[i], KILN_SHAPE(0), "sum"));
        double exact = (double)shapes[i][0] * 0.1f, got = *(const float *)test_download(to, sizeof *to);
        assert_true(fabs(got - exact) <= 3 * 0x1p-23 * exact);
    }
}

TEST(a_long_axis_with_few_outputs_is_split)
{
    seed = 3;
    check_job(&(job){{KILN_F32}, 1, 1, {300007}, {0}, 1}, NULL, (test_variants){0});
    check_job(&(job){{KILN_F32}, 2, 1, {40001, 3}, {0}, 1}, NULL, (test_variants){0});
    check_job(&(job){{KILN_F32}, 2, 1, {20001, 33}, {0}, 1}, NULL, (test_variants){0});
}

TEST(sixteen_axes_may_be_kept_and_reduced_in_turn)
{
    job job = {{KILN_F32}, MOST_AXES, .offset = 1};
    for (int axis = 0; axis < MOST_AXES; axis++) {
        job.shape[axis] = 2;
        if (axis % 2 == 0)
            job.axes[job.axis_count++] = axis;
    }
    seed = 4;
    check_job(&job, NULL, (test_variants){0});
}

TEST(a_thousand_shapes_share_a_few_variants)
{
    seed = 5;
    uint64_t before = test_variants_built();
    for (int i = 0; i < 1000; i++) {
        job job = {{KILN_F32}};
        draw_shape(&job, (int64_t)1 << draw(0, 8), i % 2, false);
        check_job(&job, NULL, (test_variants){0});
    }
    assert_in_range(test_variants_built() - before, 1, 32);
}

#define REDUCE(...) kiln_reduce(test_context(), NULL, __VA_ARGS__)
#define REDUCE_WITH(...) kiln_reduce_with(test_context(), NULL, KILN_REDUCE_DESC(__VA_ARGS__))

TEST(an_empty_reduction_gives_the_identity)
{
    float *to = test_upload((float[]){7, 7}, 2 * sizeof *to);
    assert_ok(REDUCE(KILN_F32, to, NULL, KILN_SHAPE(2, 0), KILN_SHAPE(1), "sum"));
    assert_memory_equal(test_download(to, 2 * sizeof *to), ((float[]){0, 0}), 2 * sizeof *to);
    assert_ok(REDUCE(KILN_F32, to, NULL, KILN_SHAPE(0, 3), 0, NULL, "product"));
    assert_memory_equal(test_download(to, 2 * sizeof *to), ((float[]){1, 0}), 2 * sizeof *to);
    assert_ok(REDUCE(KILN_F32, to + 1, to, 0, NULL, 0, NULL, "sum"));
    assert_memory_equal(test_download(to, 2 * sizeof *to), ((float[]){1, 1}), 2 * sizeof *to);
    assert_ok(REDUCE(KILN_F32, NULL, NULL, KILN_SHAPE(0, 3), KILN_SHAPE(-1), "sum"));
    assert_fails(REDUCE(KILN_F32, to, NULL, KILN_SHAPE(2, 0), KILN_SHAPE(1), "max"), KILN_ERROR_INVALID_ARGUMENT,
                 "empty");
}

TEST(any_byte_but_zero_is_true)
{
    unsigned char bytes[256];
    for (int i = 0; i < 256; i++)
        bytes[i] = (unsigned char)i;
    void *from = test_upload(bytes, sizeof bytes);
    int64_t *to = test_device_alloc(sizeof *to);
    for (int mapped = 0; mapped < 2; mapped++) {
        assert_ok(REDUCE_WITH(KILN_BOOL, to, from, KILN_SHAPE(256), .map = mapped ? "x + 0" : NULL));
        assert_int_equal(*(const int64_t *)test_download(to, sizeof *to), 255);
    }
}

TEST(complex_numbers_add_multiply_and_have_a_size)
{
    float *from = test_upload((float[]){1, 2, 3, -4}, 4 * sizeof *from), *to = test_device_alloc(2 * sizeof *to);
    assert_ok(REDUCE(KILN_C64, to, from, KILN_SHAPE(2), 0, NULL, "product"));
    assert_memory_equal(test_download(to, 2 * sizeof *to), ((float[]){11, 2}), 2 * sizeof *to);
    assert_ok(REDUCE_WITH(KILN_C64, to, from, KILN_SHAPE(2), .op = "max", .map = "norm(x)"));
    assert_memory_equal(test_download(to, sizeof *to), &(float){25}, sizeof *to);
}

/* 1 + 0i and 1 - 0i are equal, so only the bits tell which of them a product has kept. */
TEST(a_complex_product_keeps_the_sign_of_a_zero_at_any_alignment)
{
    enum { LENGTH = 40 };
    float *to = test_device_alloc(2 * sizeof *to);
    for (int place = 0; place < 2 * LENGTH; place++) {
        int offset = place / LENGTH;
        float values[LENGTH + 1][2] = {0};
        for (int i = 0; i < LENGTH; i++)
            values[offset + i][0] = 1;
        values[offset + place % LENGTH][1] = -0.0f;
        float(*from)[2] = test_upload(values, sizeof values);
        assert_ok(REDUCE(KILN_C64, to, from + offset, KILN_SHAPE(LENGTH), 0, NULL, "product"));
        assert_memory_equal(test_download(to, 2 * sizeof *to), ((float[]){1, -0.0f}), 2 * sizeof *to);
    }
}

/* Ones and a last 7, so that a place that wraps at 32 bits misses it. */
TEST(an_array_may_pass_four_billion_elements)
{
    test_need_gpu();
    const int64_t side = 65537, count = side * side;
    char *from = test_device_alloc((size_t)count);
    int64_t *to = test_device_alloc((size_t)(2 * side) * sizeof *to);
    assert_ok(kiln_memory_fill(test_context(), NULL, from, 1, (size_t)count));
    assert_ok(kiln_memory_fill(test_context(), NULL, from + count - 1, 7, 1));
    for (int64_t axis = 0; axis < 2; axis++) {
        assert_ok(REDUCE(KILN_I8, to, from, KILN_SHAPE(side, side), KILN_SHAPE(axis), "sum"));
        assert_memory_equal(test_download(to + side - 2, 2 * sizeof *to), ((int64_t[]){side, side + 6}),
                            2 * sizeof *to);
    }
    assert_ok(REDUCE(KILN_I8, to, from, KILN_SHAPE(count), 0, NULL, "sum"));
    assert_memory_equal(test_download(to, sizeof *to), &(int64_t){count + 6}, sizeof *to);
    assert_ok(REDUCE(KILN_I8, to, from + count % 15, KILN_SHAPE(count / 15, 5, 3), KILN_SHAPE(0, 2), "sum"));
    assert_memory_equal(test_download(to + 4, sizeof *to), &(int64_t){count / 15 * 3 + 6}, sizeof *to);
    const int64_t kept = count / 512 + 1, bytes = 8 * kept * 64;
    char *layers = test_device_alloc((size_t)bytes);
    int64_t *sums = test_device_alloc((size_t)kept * sizeof *sums);
    assert_ok(kiln_memory_fill(test_context(), NULL, layers, 1, (size_t)bytes));
    assert_ok(kiln_memory_fill(test_context(), NULL, layers + bytes - 1, 7, 1));
    assert_ok(REDUCE(KILN_I8, sums, layers, KILN_SHAPE(8, kept, 64), KILN_SHAPE(0, 2), "sum"));
    assert_memory_equal(test_download(sums + kept - 2, 2 * sizeof *sums), ((int64_t[]){512, 518}), 2 * sizeof *sums);
    assert_ok(kiln_memory_free(test_context(), layers));
    assert_ok(kiln_memory_free(test_context(), from));
}

TEST(mistakes_are_refused_by_name)
{
    float *from = test_device_alloc(400), *to = test_device_alloc(400);
    const kiln_status invalid = KILN_ERROR_INVALID_ARGUMENT;
    assert_fails(REDUCE(KILN_F32, to, from, KILN_SHAPE(5, 5), KILN_SHAPE(0, 2), NULL), invalid,
                 "0,2, and one is out of");
    assert_fails(REDUCE(KILN_F32, to, from, KILN_SHAPE(5, 5), KILN_SHAPE(1, -1), NULL), invalid, "repeated");
    assert_fails(REDUCE(KILN_F32, to, from, KILN_SHAPE(5, -5), 0, NULL, NULL), invalid, "negative");
    assert_fails(REDUCE(KILN_F32, to, from, KILN_SHAPE(1LL << 32, 1LL << 32), 0, NULL, NULL), KILN_ERROR_SHAPE_MISMATCH,
                 "overflows");
    assert_fails(REDUCE(KILN_F32, to, from, KILN_SHAPE(5), 0, NULL, "mean"), invalid, "Give sum, product");
    assert_fails(REDUCE(KILN_F32, to, from, KILN_SHAPE(5), 0, NULL, "a + b"), invalid, "needs an IDENTITY");
    assert_fails(REDUCE(KILN_C64, to, from, KILN_SHAPE(5), 0, NULL, "min"), invalid, "no order");
    assert_fails(REDUCE(KILN_F32, from + 3, from, KILN_SHAPE(5), 0, NULL, NULL), KILN_ERROR_OVERLAP, "values");
    assert_fails(REDUCE(KILN_I8, to, from, KILN_SHAPE(2, 100), KILN_SHAPE(0), NULL), KILN_ERROR_BUFFER_TOO_SMALL,
                 "result");
    assert_fails(REDUCE_WITH(KILN_F32, to, from, KILN_SHAPE(5), .map = "x * y"), invalid, "needs `other`");
    assert_fails(REDUCE_WITH(KILN_F32, to, from, KILN_SHAPE(5), .other = from), invalid, "has no `y`");
    assert_fails(REDUCE_WITH(KILN_F32, to, from, KILN_SHAPE(5), .index = (int64_t *)to + 1), invalid,
                 "only min and max");
    assert_fails(REDUCE_WITH(KILN_F32, to, from, KILN_SHAPE(5), .op = "a ^ b", .identity = "0"), KILN_ERROR_COMPILE,
                 "OP");
}
