/* wgmma, whose products here finish at once. An operation is one slice of a product, and is laid out as an mma is. */
#include "emulator/fragment.h"
#include "emulator/instructions/instructions.h"

/* The operands after A. Only a matrix in shared memory says whether it is transposed, so B's flag is the last. */
enum { B_DESCRIPTOR, SCALE_D, SCALE_A, SCALE_B, FIRST_TRANSPOSED };

/* A matrix in shared memory is made of atoms: 8 lines, each as wide as the swizzle, or of 16 bytes if there is none.
 * Lines run along K, or along M or N if it is transposed. */
enum { ATOM_LINES = 8, UNIT_BYTES = 16 };

typedef struct matrix_descriptor {
    __extension__ uint64_t start : 14, : 2, leading : 14, : 2, stride : 14, : 3, base_offset : 3, : 10, swizzle : 2;
} matrix_descriptor;

static uint64_t address_in_matrix(matrix_descriptor matrix, bool is_transposed, uint64_t line, uint64_t byte)
{
    static const uint32_t swizzle_bits[] = {0, 3, 2, 1};
    uint32_t bits = swizzle_bits[matrix.swizzle], width = (uint32_t)UNIT_BYTES << bits;
    bool leads_down = is_transposed && !matrix.swizzle;
    uint64_t down = leads_down ? matrix.leading : matrix.stride, along = leads_down ? matrix.stride : matrix.leading;
    uint64_t atom = (matrix.start + line / ATOM_LINES * down + byte / width * along) * UNIT_BYTES;
    return swizzled(atom + line % ATOM_LINES * width + byte % width, bits);
}

/* Reads part number `part`, along M or N, of the matrix whose descriptor is in the operation's slot `index`. */
static void read_matrix(uint64_t *elements, const fragment *fragment, warp *warp, const operation *op, int index,
                        uint32_t part, bool is_transposed)
{
    matrix_descriptor matrix;
    memcpy(&matrix, input(warp, op, index), sizeof matrix);
    if (matrix.base_offset)
        warp_fault(warp, op, 0, CUDA_ERROR_ILLEGAL_INSTRUCTION, "the emulator has no wgmma with a base offset");
    uint64_t size = fragment->format->bits / 8;
    for (uint32_t row = part * fragment->rows; row < (part + 1) * fragment->rows; row++)
        for (uint32_t k = 0; k < fragment->columns; k++, elements++) {
            uint64_t address = is_transposed ? address_in_matrix(matrix, true, k, row * size)
                                             : address_in_matrix(matrix, false, row, k * size);
            *elements = 0;
            memcpy(elements, locate(warp, op, 0, PTX_SHARED, address, size, false), size);
        }
}

static void apply_scale(uint64_t *elements, const fragment *fragment, uint64_t scale)
{
    for (uint32_t i = 0; (int32_t)scale == -1 && i < fragment->rows * fragment->columns; i++)
        elements[i] ^= (uint64_t)1 << (fragment->format->bits - 1);
}

/* The slots are D, C, A's registers or descriptor, and the operands after A. */
static void multiply_slice(warp *warp, const operation *op)
{
    const matrix_operands *shape = op->matrices;
    matrices all;
    if (!warp_converge(warp, op))
        return;
    bool a_is_shared = op->origin->operands[1].kind != PTX_VECTOR;
    int a = 2 * op->output_count, rest = a + (a_is_shared ? 1 : (int)shape->a.registers);
    if (a_is_shared)
        read_matrix(all.a, &shape->a, warp, op, a, warp->index % WARPGROUP_WARPS,
                    *input(warp, op, rest + FIRST_TRANSPOSED));
    else
        fragment_gather(all.a, &shape->a, warp, op, a);
    read_matrix(all.b, &shape->b, warp, op, rest + B_DESCRIPTOR, op->slice,
                *input(warp, op, rest + FIRST_TRANSPOSED + a_is_shared));
    apply_scale(all.a, &shape->a, *input(warp, op, rest + SCALE_A));
    apply_scale(all.b, &shape->b, *input(warp, op, rest + SCALE_B));
    if (*input(warp, op, rest + SCALE_D) & 1)
        fragment_gather(all.c, &shape->c, warp, op, op->output_count);
    else
        memset(all.c, 0, sizeof all.c);
    matrices_multiply(&all, warp, op);
}

/* clang-format off */
#define SHAPE(n, k) "m64n" #n k "|"
#define SHAPES(k)                                                                                                   \
    SHAPE(8, k)   SHAPE(16, k)  SHAPE(24, k)  SHAPE(32, k)  SHAPE(40, k)  SHAPE(48, k)  SHAPE(56, k)  SHAPE(64, k)  \
    SHAPE(72, k)  SHAPE(80, k)  SHAPE(88, k)  SHAPE(96, k)  SHAPE(104, k) SHAPE(112, k) SHAPE(120, k) SHAPE(128, k) \
    SHAPE(136, k) SHAPE(144, k) SHAPE(152, k) SHAPE(160, k) SHAPE(168, k) SHAPE(176, k) SHAPE(184, k) SHAPE(192, k) \
    SHAPE(200, k) SHAPE(208, k) SHAPE(216, k) SHAPE(224, k) SHAPE(232, k) SHAPE(240, k) SHAPE(248, k) "m64n256" k
/* clang-format on */
#define PRODUCT(k, types) "wgmma mma_async sync aligned " SHAPES(k) " " types

const form warpgroup_forms[] = {
    {PRODUCT("k16", "f16|f32 f16 f16"), "Gqqpiiii", multiply_slice},
    {PRODUCT("k16", "f16|f32 f16 f16"), "Gfqpiii", multiply_slice},
    {PRODUCT("k16", "f32 bf16 bf16"), "Gqqpiiii", multiply_slice},
    {PRODUCT("k16", "f32 bf16 bf16"), "Gfqpiii", multiply_slice},
    {PRODUCT("k8", "f32 tf32 tf32"), "Gqqpii", multiply_slice},
    {PRODUCT("k8", "f32 tf32 tf32"), "Gfqpii", multiply_slice},
    {PRODUCT("k32", "f16|f32 e4m3|e5m2 e4m3|e5m2"), "Gqqpii", multiply_slice},
    {PRODUCT("k32", "f16|f32 e4m3|e5m2 e4m3|e5m2"), "Gfqpii", multiply_slice},
    {PRODUCT("k32", "[satfinite] s32 s8|u8 s8|u8"), "Gqqp", multiply_slice},
    {PRODUCT("k32", "[satfinite] s32 s8|u8 s8|u8"), "Gfqp", multiply_slice},
    {"wgmma fence|commit_group sync aligned", "", no_effect},
    {"wgmma wait_group sync aligned", "i", no_effect},
    {"setmaxnreg inc|dec sync aligned u32", "i", no_effect},
    {0},
};
