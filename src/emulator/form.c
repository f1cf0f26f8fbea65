#include "emulator/form.h"

#include "emulator/program.h"
#include <fenv.h>

const form *form_next(const form *previous)
{
#define FORM_TABLE(name) name##_forms,
    static const form *const tables[] = {FORM_TABLES(FORM_TABLE) NULL};
    if (!previous)
        return tables[0];
    if (previous[1].pattern)
        return previous + 1;
    for (const form *const *table = tables;; table++)
        for (const form *row = *table; row->pattern; row++)
            if (row == previous)
                return table[1];
}

static bool is_among(bytes word, const char *choices, const char *end)
{
    for (size_t size; choices < end; choices += size + 1) {
        size = strcspn(choices, "|] ");
        if (bytes_equal(word, (bytes){choices, size}))
            return true;
    }
    return false;
}

/* The bit of the first modifier not yet `taken` that is among the choices, or 0. */
static uint32_t take_modifier(const ptx_instruction *instruction, uint32_t taken, const char *choices, const char *end)
{
    bool passed_type = false;
    for (uint32_t i = 0; i < instruction->modifier_count; i++) {
        if (taken >> i & 1)
            continue;
        bool is_type = ptx_type_named(instruction->modifiers[i]) != PTX_NO_TYPE;
        if (!(is_type && passed_type) && is_among(instruction->modifiers[i], choices, end))
            return 1u << i;
        passed_type |= is_type;
    }
    return 0;
}

bool form_has_name(const form *form, const ptx_instruction *instruction)
{
    const char *end = strchrnul(form->pattern, ' ');
    if (instruction->modifier_count >= 32 || !is_among(instruction->opcode, form->pattern, end))
        return false;
    uint32_t taken = 0;
    while (*end) {
        const char *group = end + 1;
        bool optional = *group == '[';
        end = strchrnul(group, ' ');
        uint32_t modifier = take_modifier(instruction, taken, group + optional, end);
        if (!modifier && !optional)
            return false;
        taken |= modifier;
    }
    return taken == (1u << instruction->modifier_count) - 1;
}

static bool operand_matches(const char *letter, const ptx_operand *operand)
{
    switch (*letter | 0x20) {
    case 'm':
        return operand->kind == PTX_ADDRESS && operand->count == 1;
    case 'b':
        return operand->kind == PTX_ADDRESS && operand->count == 2 && operand->items[1].kind == PTX_VECTOR;
    case 'l':
        return operand->kind == PTX_LABEL;
    case 'i':
        return operand->kind == PTX_INTEGER;
    case 'x':
        return operand->kind == PTX_VECTOR && (operand->count == 1 || operand->count == 2 || operand->count == 4);
    case 'f':
    case 'g':
    case 'o':
        return operand->kind == PTX_VECTOR;
    case 'v':
        return operand->kind != PTX_PAIR;
    default:
        return operand->kind == PTX_PAIR ? letter[1] == '|' : operand->kind != PTX_VECTOR;
    }
}

bool form_matches(const form *form, const ptx_instruction *instruction)
{
    if (!form_has_name(form, instruction))
        return false;
    if (*form->operands == 'c')
        return true;
    uint32_t next = 0;
    bool optional = false;
    for (const char *letter = form->operands; *letter; letter += letter[1] == '|' ? 3 : 1) {
        if (*letter == '?')
            optional = true;
        else if (next == instruction->operand_count)
            return optional;
        else if (!operand_matches(letter, &instruction->operands[next++]))
            return false;
    }
    return next == instruction->operand_count;
}

/* Any other modifier is a hint that changes no result, or only tells one form from another. */
static const struct meaning {
    const char *word;
    uint16_t flags;
    uint8_t relations;
    reduction reduction;
    int rounding;
} meanings[] = {
    {"ftz", FLUSH},
    {"sat", SATURATE},
    {"satfinite", FINITE},
    {"relu", RELU},
    {"NaN", KEEP_NAN},
    {"xorsign", XOR_SIGN},
    {"cc", CARRY_OUT},
    {"clamp", CLAMP},
    {"shiftamt", FROM_TOP},
    {"volatile", POLLS},
    {"relaxed", POLLS},
    {"acquire", POLLS},
    {"cv", POLLS},
    {"cg", POLLS},
    {"rz", .rounding = FE_TOWARDZERO},
    {"rm", .rounding = FE_DOWNWARD},
    {"rp", .rounding = FE_UPWARD},
    {"rni", INTEGRAL},
    {"rzi", INTEGRAL, .rounding = FE_TOWARDZERO},
    {"rmi", INTEGRAL, .rounding = FE_DOWNWARD},
    {"rpi", INTEGRAL, .rounding = FE_UPWARD},
    {"eq", .relations = EQUAL},
    {"ne", .relations = LESS | GREATER},
    {"lt", .relations = LESS},
    {"le", .relations = LESS | EQUAL},
    {"gt", .relations = GREATER},
    {"ge", .relations = GREATER | EQUAL},
    {"lo", .relations = LESS},
    {"ls", .relations = LESS | EQUAL},
    {"hi", HIGH, .relations = GREATER},
    {"hs", .relations = GREATER | EQUAL},
    {"equ", .relations = UNORDERED | EQUAL},
    {"neu", .relations = UNORDERED | LESS | GREATER},
    {"ltu", .relations = UNORDERED | LESS},
    {"leu", .relations = UNORDERED | LESS | EQUAL},
    {"gtu", .relations = UNORDERED | GREATER},
    {"geu", .relations = UNORDERED | GREATER | EQUAL},
    {"num", .relations = LESS | EQUAL | GREATER},
    {"nan", .relations = UNORDERED},
    {"add", .reduction = REDUCE_ADD},
    {"popc", .reduction = REDUCE_ADD},
    {"min", .reduction = REDUCE_MIN},
    {"max", .reduction = REDUCE_MAX},
    {"and", .reduction = REDUCE_AND},
    {"or", .reduction = REDUCE_OR},
    {"xor", .reduction = REDUCE_XOR},
    {"inc", .reduction = REDUCE_INCREMENT},
    {"dec", .reduction = REDUCE_DECREMENT},
    {"exch", .reduction = REDUCE_EXCHANGE},
};

static void read_modifier(operation *op, bytes word)
{
    ptx_type type = ptx_type_named(word);
    if (type) {
        op->type = op->type ? op->type : type;
        op->source_type = type;
        return;
    }
    if (!op->space)
        op->space = ptx_space_named(word);
    if (bytes_is(word, "shared::cluster"))
        op->flags |= WHOLE_CLUSTER;
    if (word.size == 2 && word.data[0] == 'v')
        op->width = (uint8_t)(word.data[1] - '0');
    for (const struct meaning *meaning = meanings; meaning < meanings + COUNT(meanings); meaning++)
        if (*meaning->word == *word.data && bytes_is(word, meaning->word)) {
            op->flags |= meaning->flags;
            op->relations |= meaning->relations;
            op->reduction = meaning->reduction ? meaning->reduction : op->reduction;
            op->rounding = meaning->rounding ? meaning->rounding : op->rounding;
        }
}

void form_read_modifiers(operation *op, const ptx_instruction *instruction)
{
    _Static_assert(FE_TONEAREST == 0, "an operation that names no rounding is zero there");
    op->width = 1;
    for (uint32_t i = 0; i < instruction->modifier_count; i++)
        read_modifier(op, instruction->modifiers[i]);
}

ptx_type form_operand_type(char letter, const operation *op)
{
    switch (letter | 0x20) {
    case 't':
    case 'v':
        return op->type;
    case 's':
        return op->source_type;
    case 'w':
        return ptx_types[op->type].size == 2 ? PTX_B32 : PTX_B64;
    case 'f':
        return op->source_type == PTX_F64 ? PTX_F64 : PTX_F32;
    case 'p':
        return PTX_PRED;
    case 'h':
        return PTX_B16;
    case 'q':
        return PTX_B64;
    default:
        return PTX_B32;
    }
}
