/* The instruction set, as a table. A form is a group of instructions and the code that runs them. */
#pragma once

#include "ptx/module.h"

typedef struct warp warp;
typedef struct operation operation;
typedef void handler(warp *warp, const operation *op);

typedef struct form {
    /* The opcode, then groups of modifiers: "add [rn|rz] [ftz] f32|f64". An instruction has one modifier from each
     * group, or none from a group in brackets. Only its types need come in this order. */
    const char *pattern;

    /* A letter for each operand, a capital if it is written:
     *   t  of the first type     s  of the last type    w  of twice the width    h, u, q  16, 32, 64 bits
     *   v  t, or a vector of t as .v2 or .v4 says       x  a vector whose parts make up a t    i  a constant
     *   m  an address            l  a label             c  the operands of a call                p  a predicate
     *   f  the registers of a matrix's fragment         b  a tensor map's address, and a box's coordinates
     *   g  the accumulators of a warpgroup, which are read too       o  the offsets of im2col
     * "|P" is a second destination that may be left out, and so may every operand after a '?'. */
    const char *operands;

    handler *run;
    int mode; /* tells a handler that serves several forms which this is */
} form;

/* Each ends with a zeroed form. */
#define FORM_TABLES(X) \
    X(integer)         \
    X(bit)             \
    X(floating)        \
    X(comparison)      \
    X(conversion)      \
    X(access) X(asynchronous) X(tensor) X(control) X(collective) X(matrix_access) X(matrix_product) X(warpgroup)
#define FORM_TABLE_DECLARATION(name) extern const form name##_forms[];
FORM_TABLES(FORM_TABLE_DECLARATION)

#define SIGNED "s16|s32|s64"
#define UNSIGNED "u16|u32|u64"
#define INTEGERS SIGNED "|" UNSIGNED
#define BITS "b16|b32|b64"
#define ROUNDINGS "rn|rz|rm|rp"
#define WMMA_SHAPES "m16n16k16|m32n8k16|m8n32k16"

/* The form after `previous` in all the tables, or the first if that is NULL; NULL after the last. */
const form *form_next(const form *previous);

/* Whether the instruction's name is the form's; and whether the shape of its operands is too. */
bool form_has_name(const form *form, const ptx_instruction *instruction);
bool form_matches(const form *form, const ptx_instruction *instruction);

/* Sets the types, the space and the other fields of `op` that modifiers give. */
void form_read_modifiers(operation *op, const ptx_instruction *instruction);

/* The type that a letter of `operands` stands for. */
ptx_type form_operand_type(char letter, const operation *op);
