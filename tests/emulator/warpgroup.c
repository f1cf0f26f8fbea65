/* wgmma, which must do the same on the emulator and on a GPU. Every sum is exact. */
#include "base/random.h"
#include "base/type.h"
#include "emulator/warpgroup_probe.h"
#include "support/kernel.h"

enum { M = 64, MOST_N = 256, B_START = 16 << 10 };

typedef struct operands {
    int a[M][K_BYTES], b[MOST_N][K_BYTES], c[M][MOST_N];
    char image[TILES_BYTES];
    thread_registers registers[WARPGROUP_THREADS];
    uint64_t seed;
} operands;

/* Puts a random integer at `place`. A float's has two digits at most, which every type holds. */
static int draw(operands *all, const number_type *type, char *place)
{
    int value = type == &u8   ? (int)random_below(&all->seed, 256)
                : type == &s8 ? (int)random_below(&all->seed, 256) - 128
                              : (int)random_below(&all->seed, 7) - 3;
    uint32_t bits = (uint32_t)value, magnitude = value < 0 ? -bits : bits;
    if (type->exponent_bits && value) {
        uint32_t digits = 8 * type->size - 1 - type->exponent_bits, bias = (1u << (type->exponent_bits - 1)) - 1;
        bits = (uint32_t)(value < 0) << (8 * type->size - 1) | (bias + magnitude / 2) << digits |
               (uint32_t)(magnitude == 3) << (digits - 1);
    }
    memcpy(place, &bits, type->size);
    return value;
}

/* Draws a matrix in shared memory, in one of PTX's canonical layouts, and returns its descriptor. Each row of atoms has
 * a spare one, and K is at the end of a line that has room for more. */
static uint64_t draw_shared(operands *all, int (*values)[K_BYTES], const number_type *type, uint32_t rows,
                            layout layout, uint32_t start)
{
    uint32_t width = MAX(layout.swizzle, 16), atom = 8 * width;
    uint32_t line_bytes = layout.is_transposed ? rows * type->size : K_BYTES;
    uint32_t row_of_atoms = ((line_bytes + width - 1) / width + 1) * atom;
    start += !layout.is_transposed && width > K_BYTES ? width - K_BYTES : 0;
    for (uint32_t row = 0; row < rows; row++)
        for (uint32_t k = 0; k < K_BYTES / type->size; k++) {
            uint32_t line = layout.is_transposed ? k : row, byte = (layout.is_transposed ? row : k) * type->size;
            uint32_t at = start + line / 8 * row_of_atoms + byte / width * atom + line % 8 * width + byte % width;
            values[row][k] = draw(all, type, &all->image[at ^ at / 128 % (width / 16) * 16]);
        }
    bool exchanges = layout.is_transposed && !layout.swizzle;
    uint64_t leading = exchanges ? row_of_atoms : atom, stride = exchanges ? atom : row_of_atoms;
    uint64_t mode = layout.swizzle == 128 ? 1 : layout.swizzle == 64 ? 2 : layout.swizzle == 32 ? 3 : 0;
    return start / 16 | leading / 16 << 16 | stride / 16 << 32 | mode << 62;
}

/* A warp has 16 rows, and four neighbouring threads have a row and the one that is eight below it. */
static thread_registers *holder_of(operands *all, uint32_t row, uint32_t which_of_four)
{
    return &all->registers[row / 16 * 32 + row % 8 * 4 + which_of_four];
}

static char *place_of_a(operands *all, uint32_t row, uint32_t byte)
{
    return (char *)&holder_of(all, row, byte / 4 % 4)->a[byte / 16 * 2 + row / 8 % 2] + byte % 4;
}

static char *place_of_d(operands *all, const number_type *type, uint32_t row, uint32_t column)
{
    size_t element = column / 8 * 4 + row / 8 % 2 * 2 + column % 2;
    return (char *)holder_of(all, row, column / 2 % 4)->d + element * type->size;
}

static void draw_registers(operands *all, const product *product)
{
    product_types types = product->types;
    for (uint32_t row = 0; row < M; row++) {
        for (uint32_t k = 0; product->a_in_registers && k < K_BYTES / types.a->size; k++)
            all->a[row][k] = draw(all, types.a, place_of_a(all, row, k * types.a->size));
        for (uint32_t column = 0; column < product->n; column++) {
            char *place = place_of_d(all, types.d, row, column);
            all->c[row][column] = draw(all, types.d, place);
            if (types.saturates && column % 2)
                kiln_number_set(KILN_I32, place, all->c[row][column] = INT32_MAX - 1000);
        }
    }
}

static void check_sums(operands *all, const product *product)
{
    product_types types = product->types;
    kiln_type type = types.d == &s32 ? KILN_I32 : types.d == &f32 ? KILN_F32 : KILN_F16;
    int64_t sign = product->a.is_negated != product->b.is_negated ? -1 : 1;
    for (uint32_t row = 0; row < M; row++)
        for (uint32_t column = 0; column < product->n; column++) {
            int64_t sum = product->drops_c ? 0 : all->c[row][column];
            for (uint32_t k = 0; k < K_BYTES / types.a->size; k++)
                sum += sign * all->a[row][k] * all->b[column][k];
            double got = kiln_number_get(type, place_of_d(all, types.d, row, column));
            if (got != (double)MIN(sum, INT32_MAX))
                test_fail("(%u, %u) is %g, not %lld, with swizzles of %u and %u bytes in %s", row, column, got,
                          (long long)sum, product->a.swizzle, product->b.swizzle, write_wgmma(product, "..."));
        }
}

static void check_product(product product)
{
    test_need_hopper();
    operands *all = test_alloc(1, sizeof *all);
    uint64_t a = draw_shared(all, all->a, product.types.a, M, product.a, 0);
    uint64_t b = draw_shared(all, all->b, product.types.b, product.n, product.b, B_START);
    draw_registers(all, &product);
    kiln_module *module = test_module(KILN_MODULE_DESC(.image = write_product(&product), .check = KILN_OFF));
    void *registers = test_upload(all->registers, sizeof all->registers);
    assert_ok(KILN_LAUNCH(test_kernel(module, "product"),
                          KILN_LAUNCH_DESC(.grid = {1}, .block = {WARPGROUP_THREADS}, .shared_bytes = TILES_BYTES),
                          registers, test_upload(all->image, TILES_BYTES), a, b, (uint32_t)!product.drops_c));
    memcpy(all->registers, test_download(registers, sizeof all->registers), sizeof all->registers);
    check_sums(all, &product);
}

static const product_types halves = {&f32, &f16, &f16};

TEST(each_type_is_multiplied_from_registers_and_from_each_swizzle)
{
    for (const product_types *types = all_product_types; types < all_product_types + COUNT(all_product_types);
         types++) {
        check_product((product){*types, 24, .a_in_registers = true});
        check_product((product){*types, 24, .a = {0}, .b = {128}});
        check_product((product){*types, 24, .a = {32}, .b = {64}});
        check_product((product){*types, 24, .a = {64}, .b = {32}});
        check_product((product){*types, 24, .a = {128}, .b = {0}});
    }
}

TEST(each_matrix_is_transposed_in_each_swizzle)
{
    static const uint32_t swizzles[] = {0, 32, 64, 128};
    for (size_t i = 0; i < COUNT(swizzles); i++) {
        layout plain = {swizzles[i]}, transposed = {swizzles[i], .is_transposed = true};
        check_product((product){halves, 128, transposed, plain});
        check_product((product){halves, 128, plain, transposed});
        check_product((product){halves, 128, .b = transposed, .a_in_registers = true});
        check_product((product){{&f32, &bf16, &bf16}, 128, transposed, transposed});
    }
}

TEST(every_width_is_multiplied)
{
    for (uint32_t n = 8; n <= MOST_N; n += 8)
        check_product((product){halves, n, {128}, {128}});
}

TEST(scales_negate_a_and_b_and_drop_c)
{
    layout negated = {.is_negated = true};
    check_product((product){halves, 8, .a = negated});
    check_product((product){halves, 8, .a = negated, .a_in_registers = true});
    check_product((product){halves, 8, .a = negated, .b = negated, .drops_c = true});
    check_product((product){{&f32, &tf32, &tf32}, 8, .b = negated});
    check_product((product){{&f16, &e4m3, &e5m2}, 8, .b = negated, .drops_c = true});
    check_product((product){{&s32, &s8, &s8}, 8, .drops_c = true});
}

/* The other warps start late, and the first clears a line of B as soon as its own wait ends. */
TEST(a_product_ends_for_its_whole_warpgroup)
{
    check_product((product){
        halves, 8,
        .before =
            "and.b32 %i, %t, 96; late: nanosleep.u32 1000; setp.ne.u32 %p, %i, 0; sub.u32 %i, %i, 1; @%p bra late;",
        .after = test_format("setp.lt.u32 %%p, %%t, 32; @%%p st.shared.u64 [%%tiles+%d], 0;", B_START)});
}

static const struct mistake {
    const char *target, *threads, *code, *words;
} mistakes[] = {
#define PRODUCT(modifiers, rest) "wgmma.mma_async" modifiers " {%r0, %r1, %r2, %r3}, %a, %a, " rest ";"
#define HALVES PRODUCT(".sync.aligned.m64n8k16.f32.f16.f16", "0, 1, 1, 0, 0")
    {"sm_90a", "256", HALVES, NULL},
    {"sm_90", "128", HALVES, "wgmma needs the target sm_90a, not sm_90"},
    {"sm_90a", "96", HALVES, "a barrier can never complete"},
    {"sm_90a", "112", HALVES, "needs all 32 threads of a warp"},
    {"sm_90a", "128", "add.u64 %a, %a, 1;" HALVES, "outside the block's shared memory"},
    {"sm_90a", "128", "or.b64 %a, %a, 0x2000000000000;" HALVES, "no wgmma with a base offset"},
    {"sm_90a", "128", PRODUCT(".sync.aligned.m64n16k16.f32.f16.f16", "0, 1, 1, 0, 0"), "the operand '{%r0"},
    {"sm_90a", "128", PRODUCT(".sp.sync.aligned.m64n8k32.f32.f16.f16", "%r0, 0, 0, 1, 1, 0, 0"),
     "does not support the instruction 'wgmma.mma_async.sp."},
};

TEST(the_emulator_names_a_mistake_and_what_it_lacks)
{
    for (const struct mistake *mistake = mistakes; mistake < mistakes + COUNT(mistakes); mistake++) {
        const char *ptx =
            test_format(".version 8.2\n.target %s\n.address_size 64\n"
                        ".entry k() { .shared .align 128 .b8 atom[128]; .reg .b32 %%r<4>; .reg .b64 %%a;\n"
                        "mov.u64 %%a, atom; shr.u64 %%a, %%a, 4;\n%s ret; }\n",
                        mistake->target, mistake->code);
        test_output output =
            test_run(NULL, "KILN_DRIVER=emulator", "KILN_EMULATOR_GPU=sm_90", "kiln", "run",
                     test_write(test_folder(), "k.ptx", ptx), "--grid", "1", "--block", mistake->threads);
        assert_contains(output.err, mistake->words ? mistake->words : "");
        assert_int_equal(output.exit, mistake->words != NULL);
    }
}
