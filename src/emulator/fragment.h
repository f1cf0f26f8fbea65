/* The operands of tensor-core instructions. A fragment is a matrix that is spread over the registers of a warp. */
#pragma once

#include "emulator/program.h"

typedef struct element_format {
    const char *name;
    uint8_t bits;
    char class;                    /* as a ptx_type has it: signed, unsigned, floating, or a bit */
    uint8_t exponent_bits, digits; /* of a float; `digits` are its fraction's, and any bits below them are ignored */
} element_format;

extern const element_format half_format, single_format;

enum { MOST_FRAGMENT_ELEMENTS = 16 * 256 };

/* B is held as its transpose, n by k, so that each result comes from a row of A and a row of B. */
typedef struct fragment {
    const element_format *format;
    uint32_t rows, columns;
    uint32_t registers, per_register; /* of each lane; and elements in each, from its low bits */
    bool is_column_major;             /* in memory */

    /* By the number of a lane's element and then by the lane: its row times `columns`, plus its column. */
    const uint16_t (*places)[LANES];
} fragment;

/* What the name of an `mma` or `wmma` instruction says. A load or a store has only `d`, the fragment that it moves.
 * A `wgmma` has those of one slice: a warp's 16 rows of D, by 8 columns. */
typedef struct matrix_operands {
    fragment d, a, b, c;
    uint32_t slices; /* of a wgmma, side by side */
} matrix_operands;

/* `instruction` matches one of matrix_forms; its operands are not read. */
kiln_status matrix_operands_read(matrix_operands *operands, arena *arena, const ptx_instruction *instruction);

/* Between registers, from the operation's slot `first`, and the bits of each element in row-major order. */
void fragment_gather(uint64_t *elements, const fragment *fragment, const warp *warp, const operation *op, int first);
void fragment_scatter(const uint64_t *elements, const fragment *fragment, warp *warp, const operation *op);

enum { MOST_RESULTS = 256 };

/* The bits of each element of a product's operands. */
typedef struct matrices {
    uint64_t a[MOST_FRAGMENT_ELEMENTS], b[MOST_FRAGMENT_ELEMENTS], c[MOST_RESULTS];
} matrices;

/* Writes A B + C to the operation's outputs. It overwrites `all`. */
void matrices_multiply(matrices *all, warp *warp, const operation *op);
