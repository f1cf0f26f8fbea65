#include "emulator/fragment.h"

#include "emulator/instructions/instructions.h"
#include <stdlib.h>

const element_format half_format = {"f16", 16, 'f', 5, 10}, single_format = {"f32", 32, 'f', 8, 23};

static const element_format *const formats[] = {
    &half_format,
    &single_format,
    &(const element_format){"bf16", 16, 'f', 8, 7},
    &(const element_format){"tf32", 32, 'f', 8, 10},
    &(const element_format){"f64", 64, 'f', 11, 52},
    &(const element_format){"e4m3", 8, 'f', 4, 3},
    &(const element_format){"e5m2", 8, 'f', 5, 2},
    &(const element_format){"s32", 32, 's'},
    &(const element_format){"s8", 8, 's'},
    &(const element_format){"u8", 8, 'u'},
    &(const element_format){"s4", 4, 's'},
    &(const element_format){"u4", 4, 'u'},
    &(const element_format){"b1", 1, 'b'},
};

enum { SLICE_COLUMNS = 8 };

typedef enum operand_role { ROLE_A, ROLE_B, ROLE_ACCUMULATOR } operand_role;

/* An instruction's name, with its formats and layouts in the order written. */
typedef struct matrix_name {
    bool is_wmma;
    uint32_t m, n, k;
    const element_format *formats[4];
    bool is_column_major[2];
    size_t format_count, layout_count;
} matrix_name;

static matrix_name read_name(const ptx_instruction *instruction)
{
    matrix_name name = {bytes_is(instruction->opcode, "wmma"),
                        .formats = {&half_format, &half_format, &half_format, &half_format}};
    for (const bytes *word = instruction->modifiers; word < instruction->modifiers + instruction->modifier_count;
         word++) {
        char *end;
        if (word->data[0] == 'm' && !string_starts(word->data, "mma")) {
            name.m = (uint32_t)strtoul(word->data + 1, &end, 10);
            name.n = (uint32_t)strtoul(end + 1, &end, 10);
            name.k = (uint32_t)strtoul(end + 1, &end, 10);
        }
        if (bytes_is(*word, "row") || bytes_is(*word, "col"))
            name.is_column_major[name.layout_count++] = bytes_is(*word, "col");
        for (size_t i = 0; i < COUNT(formats); i++)
            if (bytes_is(*word, formats[i]->name))
                name.formats[name.format_count++] = formats[i];
    }
    /* A wmma of halves names only the formats of D and C. */
    if (name.format_count == 2) {
        name.formats[3] = name.formats[1];
        name.formats[1] = &half_format;
    }
    return name;
}

/* A fragment is made of tiles of eight rows. Four lanes share a row, and each has `run` neighbours in it. The tiles
 * go down `stacked` at a time, then across, then further down; a lane with room for more repeats them. */
static uint32_t place_in_tiles(const fragment *fragment, uint32_t run, uint32_t stacked, uint32_t lane,
                               uint32_t element)
{
    uint32_t across = fragment->columns / (4 * run), tile = element / run % (fragment->rows / 8 * across);
    uint32_t row = (tile / (stacked * across) * stacked + tile % stacked) * 8 + lane / 4;
    return row * fragment->columns + (tile / stacked % across * 4 + lane % 4) * run + element % run;
}

/* Volta's m8n8k4 is four products. Each has eight lanes, four from each half of the warp, and eight rows here. */
static uint32_t place_in_quads(const fragment *fragment, operand_role role, uint32_t lane, uint32_t element)
{
    uint32_t top = lane / 4 % 4 * 8 + lane / 16 * 4, row = lane % 4, column = element;
    if (fragment->is_column_major) {
        row = element;
        column = lane % 4;
    } else if (role == ROLE_ACCUMULATOR && fragment->per_register == 1) {
        row = (lane & 1) + (element & 2);
        column = (element & 5) + (lane & 2);
    }
    return (top + row) * fragment->columns + column;
}

static bool is_in_quads(const matrix_name *name)
{
    return !name->is_wmma && name->m == 8 && name->k == 4 && name->formats[1]->bits == 16;
}

static uint32_t place_of(const fragment *fragment, const matrix_name *name, operand_role role, uint32_t lane,
                         uint32_t element)
{
    if (is_in_quads(name))
        return place_in_quads(fragment, role, lane, element);
    uint32_t run = role == ROLE_ACCUMULATOR ? 2 : fragment->per_register;
    if (name->n <= 16)
        return place_in_tiles(fragment, run, role == ROLE_B || fragment->rows == 8 ? 1 : 2, lane, element);
    /* m8n32k16 is m32n8k16 with A and B exchanged, which transposes the result. */
    if (role != ROLE_ACCUMULATOR)
        return place_in_tiles(fragment, run, role == ROLE_B ? 2 : 1, lane, element);
    uint32_t place = place_in_tiles(&(struct fragment){.rows = name->n, .columns = name->m}, run, 2, lane, element);
    return place % name->m * name->n + place / name->m;
}

static kiln_status describe(fragment *made, arena *arena, const matrix_name *name, operand_role role,
                            const element_format *format, bool is_column_major)
{
    *made = (fragment){
        format, .rows = role == ROLE_B ? name->n : name->m, .columns = role == ROLE_ACCUMULATOR ? name->n : name->k,
        .per_register = MAX(32u / format->bits, 1), .is_column_major = is_column_major != (role == ROLE_B)};
    made->rows *= is_in_quads(name) ? 4 : 1;
    made->registers = made->rows * made->columns / LANES / made->per_register;
    /* Halves take eight registers whatever the shape, as they did on Volta. */
    if (name->is_wmma && role != ROLE_ACCUMULATOR && format == &half_format)
        made->registers = 8;

    uint32_t count = made->registers * made->per_register;
    uint16_t(*places)[LANES];
    NEED(places = arena_alloc(arena, count, sizeof *places));
    for (uint32_t element = 0; element < count; element++)
        for (uint32_t lane = 0; lane < LANES; lane++)
            places[element][lane] = (uint16_t)place_of(made, name, role, lane, element);
    made->places = (const uint16_t(*)[LANES])places;
    return KILN_OK;
}

kiln_status matrix_operands_read(matrix_operands *operands, arena *arena, const ptx_instruction *instruction)
{
    matrix_name name = read_name(instruction);
    *operands = (matrix_operands){0};
    if (bytes_is(instruction->opcode, "wgmma")) {
        operands->slices = name.n / SLICE_COLUMNS;
        name.m /= WARPGROUP_WARPS;
        name.n = SLICE_COLUMNS;
        name.formats[3] = name.formats[0];
    }
    if (name.format_count == 1) {
        operand_role role = ptx_has_modifier(instruction, "a")   ? ROLE_A
                            : ptx_has_modifier(instruction, "b") ? ROLE_B
                                                                 : ROLE_ACCUMULATOR;
        return describe(&operands->d, arena, &name, role, name.formats[0], name.is_column_major[0]);
    }
    TRY(describe(&operands->d, arena, &name, ROLE_ACCUMULATOR, name.formats[0], false));
    TRY(describe(&operands->a, arena, &name, ROLE_A, name.formats[1], name.is_column_major[0]));
    TRY(describe(&operands->b, arena, &name, ROLE_B, name.formats[2], name.is_column_major[1]));
    return describe(&operands->c, arena, &name, ROLE_ACCUMULATOR, name.formats[3], false);
}

/* A fragment may hold an element several times. This goes backwards, so that the first copy is the one kept. */
void fragment_gather(uint64_t *elements, const fragment *fragment, const warp *warp, const operation *op, int first)
{
    uint32_t bits = fragment->format->bits;
    for (uint32_t element = fragment->registers * fragment->per_register; element-- > 0;) {
        const uint64_t *values = input(warp, op, first + (int)(element / fragment->per_register));
        uint32_t shift = element % fragment->per_register * bits;
        for (uint32_t lane = 0; lane < LANES; lane++)
            elements[fragment->places[element][lane]] = values[lane] >> shift & low_bits(bits);
    }
}

void fragment_scatter(const uint64_t *elements, const fragment *fragment, warp *warp, const operation *op)
{
    for (uint32_t element = 0; element < fragment->registers * fragment->per_register; element++) {
        uint64_t *values = output(warp, op, (int)(element / fragment->per_register));
        uint32_t shift = element % fragment->per_register * fragment->format->bits;
        for (uint32_t lane = 0; lane < LANES; lane++)
            values[lane] = (shift ? values[lane] : 0) | elements[fragment->places[element][lane]] << shift;
    }
}
