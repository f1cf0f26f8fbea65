/* A whole GEMM on tensor cores, beside the CPU's and a GPU's. tests/emulator/conformance.c has each instruction. */
#include "base/random.h"
#include "base/type.h"
#include "support/bump.h"

#include <math.h>

enum { M = 70, N = 50, K = 100 };

static const char *const sections[] = {"gemm_mma", "gemm_wmma"};

typedef struct product {
    kiln_type type;
    char *a, *b;
} product;

static char *draw_matrix(kiln_type type, size_t count, uint64_t *seed)
{
    char *matrix = test_alloc(count, kiln_type_size(type));
    for (size_t i = 0; i < count; i++)
        kiln_number_set(type, matrix + i * kiln_type_size(type), 255 * random_unit(seed) - 128);
    return matrix;
}

static product draw_product(kiln_type type)
{
    uint64_t seed = type;
    char *a = draw_matrix(type, (size_t)M * K, &seed);
    return (product){type, a, draw_matrix(type, (size_t)N * K, &seed)};
}

static kiln_template *open_gemm(const char *driver, kiln_type type, kiln_switch check)
{
    return test_open_template(test_open_context(KILN_CONTEXT_DESC(.driver = driver, .check = check)),
                              KILN_TEMPLATE_DESC(.path = test_source_path("examples/tuning/gemm.cu"),
                                                 .defines = KILN_LIST(test_format("T=%s", kiln_type_name(type)))));
}

static kiln_type sum_type(product product)
{
    return product.type == KILN_I8 ? KILN_I32 : KILN_F32;
}

#define HOST(place_, type_, data_, rows, columns) \
    ((kiln_array){.data = (data_), .type = (type_), .place = (place_), .rank = 2, .shape = {rows, columns}})
#define GEMM_ARGS(product, c)                                                                                         \
    KILN_ARGS(HOST(KILN_HOST_OUT, sum_type(product), c, M, N), HOST(KILN_HOST_IN, (product).type, (product).a, M, K), \
              HOST(KILN_HOST_IN, (product).type, (product).b, N, K))

static char *multiply(kiln_template *gemm, product product, const char *section)
{
    char *c = test_alloc((size_t)M * N, sizeof(float));
    if (section)
        assert_ok(kiln_template_pin(gemm, KILN_LIST(section, "TILE=32")));
    assert_ok(kiln_template_run(gemm, NULL, GEMM_ARGS(product, c)));
    return c;
}

static double element_of(kiln_type type, const char *matrix, int index)
{
    return kiln_number_get(type, matrix + (size_t)index * kiln_type_size(type));
}

/* PTX promises exact products, and sums in single precision at least. A tf32 has ten bits of a float's fraction. */
static void check_product(product product, const char *c)
{
    double error = product.type == KILN_I8 ? 0 : K * 0x1p-23 + (product.type == KILN_F32 ? 0x1p-9 : 0);
    for (int i = 0; i < M * N; i++) {
        double sum = 0, magnitude = 0;
        for (int step = 0; step < K; step++) {
            double term = element_of(product.type, product.a, i / N * K + step) *
                          element_of(product.type, product.b, i % N * K + step);
            sum += term;
            magnitude += fabs(term);
        }
        if (!(fabs(element_of(sum_type(product), c, i) - sum) <= error * magnitude))
            test_fail("element %d in %s is %g, not %g", i, kiln_type_name(product.type),
                      element_of(sum_type(product), c, i), sum);
    }
}

static const kiln_type types[] = {KILN_F16, KILN_BF16, KILN_F32, KILN_I8};

TEST(a_gemm_is_right_in_each_type)
{
    for (size_t i = 0; i < COUNT(types); i++) {
        product product = draw_product(types[i]);
        kiln_template *gemm = open_gemm("emulator", types[i], KILN_OFF);
        for (size_t j = 0; j < COUNT(sections); j++)
            check_product(product, multiply(gemm, product, sections[j]));
    }
}

TEST(a_gemm_gives_hoppers_very_bits)
{
    test_need_gpu();
    test_need_hopper();
    for (size_t i = 0; i < COUNT(types); i++) {
        product product = draw_product(types[i]);
        kiln_template *real = open_gemm(NULL, types[i], KILN_OFF),
                      *emulated = open_gemm("emulator", types[i], KILN_OFF);
        for (size_t j = 0; j < COUNT(sections); j++)
            assert_memory_equal(multiply(real, product, sections[j]), multiply(emulated, product, sections[j]),
                                sizeof(float) * M * N);
    }
}

TEST(turing_takes_the_section_that_it_has_the_instructions_for)
{
    test_output output = test_run(NULL, "KILN_DRIVER=emulator", "KILN_EMULATOR_GPU=sm_75", "kiln", "run",
                                  test_source_path("examples/tuning/gemm.cu"), "a=20x40=2", "b=30x40=3");
    assert_contains(output.out, "ran gemm_wmma");
    assert_contains(output.out, "240, 240");
}

TEST(a_gemm_is_checked)
{
    product product = draw_product(KILN_F16);
    kiln_template *gemm = open_gemm("emulator", KILN_F16, KILN_ON);
    for (size_t j = 0; j < COUNT(sections); j++)
        check_product(product, multiply(gemm, product, sections[j]));
}

TEST(a_gemm_is_tuned)
{
    product product = draw_product(KILN_I8);
    kiln_template *gemm = open_gemm("emulator", KILN_I8, KILN_OFF);
    kiln_tune_result *result;
    assert_ok(
        kiln_template_tune(&result, gemm, NULL, NULL, GEMM_ARGS(product, test_alloc((size_t)M * N, sizeof(int)))));
    assert_int_equal(result->candidate_count, 4);
    for (size_t i = 0; i < result->candidate_count; i++)
        assert_string_equal(result->candidates[i]->message, "");
    kiln_tune_result_free(result);
    check_product(product, multiply(gemm, product, NULL));
}

/* Each has the lanes in `%p` (the first sixteen), an aligned `tile` and a register that holds the lane's row of it. */
static const struct mistake {
    const char *gpu, *threads, *code, *words;
} mistakes[] = {
    {"sm_90", "16", "movmatrix.sync.aligned.m8n8.trans.b16 %r0, %r1;",
     "needs all 32 threads of a warp, and this one has 16"},
    {"sm_90", "32", "@%p movmatrix.sync.aligned.m8n8.trans.b16 %r0, %r1;", "needs all 32 threads of a warp"},
    {"sm_90", "32", "@%p movmatrix.sync.aligned.m8n8.trans.b16 %r0, %r1; bar.sync 0;", "are waiting elsewhere"},
    {"sm_90", "32", "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%row+8];",
     "not aligned for an access of 16 bytes"},
    {"sm_90", "32", "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r0,%r1,%r2,%r3}, [%row+16];",
     "outside the block's shared"},
    {"sm_90", "32", "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%row+16];", NULL},
    {"sm_75", "32", "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%row+16];", "outside the block's shared"},
    {"sm_90", "32", "wmma.load.a.sync.aligned.row.m16n16k16.shared.s8 {%r0,%r1}, [%row];",
     "one address for the whole warp"},
    {"sm_90", "32", "wmma.load.a.sync.aligned.row.m16n16k16.shared.s8 {%r0,%r1}, [tile], 20;", "not aligned"},
    {"sm_90", "32", "wmma.load.a.sync.aligned.row.m16n16k16.shared.s8 {%r0,%r1}, [tile], 48;",
     "outside the block's shared"},
    {"sm_90", "32", "wmma.load.a.sync.aligned.row.m16n16k16.shared.s8 {%r0}, [tile];", "the operand '{%r0}'"},
    /* Half of the warp polls for so long that the other half runs ahead, and must then wait for it. */
    {"sm_90", "32",
     "mov.u32 %r2, 0; again: ld.volatile.shared.u32 %r1, [tile]; add.u32 %r2, %r2, 1;"
     "setp.lt.and.u32 %p, %r2, 100, %p; @%p bra again; movmatrix.sync.aligned.m8n8.trans.b16 %r0, %r1;",
     NULL},
};

TEST(mistakes_with_matrices_are_faults)
{
    for (const struct mistake *mistake = mistakes; mistake < mistakes + COUNT(mistakes); mistake++) {
        const char *ptx =
            test_format(".version 8.1\n.target sm_75\n.address_size 64\n"
                        ".entry k() { .shared .align 32 .b8 tile[512]; .reg .b32 %%r<4>, %%row; .reg .pred %%p;\n"
                        "mov.u32 %%r0, %%laneid; setp.lt.u32 %%p, %%r0, 16;\n"
                        "mov.u32 %%row, tile; mad.lo.u32 %%row, %%r0, 16, %%row;\n%s ret; }\n",
                        mistake->code);
        test_output output =
            test_run(NULL, "KILN_DRIVER=emulator", test_format("KILN_EMULATOR_GPU=%s", mistake->gpu), "kiln", "run",
                     test_write(test_folder(), "k.ptx", ptx), "--grid", "1", "--block", mistake->threads);
        assert_contains(output.err, mistake->words ? mistake->words : "");
        assert_int_equal(output.exit, mistake->words != NULL);
    }
}
