#include "check/rewrite/access.h"

#include "cuda/tensor_map.h"
#include <stdlib.h>

enum { WIDE_ALIGNMENT = 16 }; /* of a bulk copy, and of a matrix's rows */

static bool is_among(bytes word, const char *names)
{
    for (const char *end; (end = strchr(names, ' ')); names = end + 1)
        if (bytes_equal(word, (bytes){names, (size_t)(end - names)}))
            return true;
    return false;
}

bool opcode_among(const ptx_instruction *instruction, const char *names)
{
    return is_among(instruction->opcode, names);
}

bool modifier_among(const ptx_instruction *instruction, const char *names)
{
    for (uint32_t i = 0; i < instruction->modifier_count; i++)
        if (is_among(instruction->modifiers[i], names))
            return true;
    return false;
}

static ptx_space space_at(const ptx_instruction *instruction, uint32_t position)
{
    for (uint32_t i = 0; i < instruction->modifier_count; i++)
        if (ptx_space_named(instruction->modifiers[i]) && position-- == 0)
            return ptx_space_named(instruction->modifiers[i]);
    return PTX_GENERIC;
}

ptx_space instruction_space(const ptx_instruction *instruction)
{
    return space_at(instruction, 0);
}

ptx_type instruction_type(const ptx_instruction *instruction)
{
    ptx_type type = PTX_NO_TYPE;
    for (uint32_t i = instruction->modifier_count; i > 0 && !type; i--)
        type = ptx_type_named(instruction->modifiers[i - 1]);
    return type;
}

static bool is_base(const ptx_operand *operand)
{
    return operand->kind == PTX_REGISTER || operand->kind == PTX_VARIABLE || operand->kind == PTX_INTEGER;
}

const ptx_operand *instruction_address(const ptx_instruction *instruction, uint32_t position)
{
    if (position >= instruction->operand_count)
        return NULL;
    const ptx_operand *operand = &instruction->operands[position];
    return operand->kind == PTX_ADDRESS && operand->count == 1 && is_base(operand->items) ? operand->items : NULL;
}

const ptx_function *instruction_callee(const ptx_instruction *instruction)
{
    ptx_call call;
    return ptx_read_call(&call, instruction) && call.target.kind == PTX_FUNCTION ? call.target.function : NULL;
}

bool instruction_traps(const ptx_instruction *instruction)
{
    const ptx_function *callee = instruction_callee(instruction);
    return opcode_among(instruction, "trap brkpt ") || (callee && string_is(callee->name, "__assertfail"));
}

bool instruction_initialises_mbarrier(const ptx_instruction *instruction)
{
    return opcode_among(instruction, "mbarrier ") && ptx_has_modifier(instruction, "init");
}

bool operand_is_library_nan(const ptx_operand *operand, ptx_type type)
{
    return operand->kind >= PTX_INTEGER && operand->kind <= PTX_DOUBLE && (type == PTX_F32 || type == PTX_F64) &&
           ptx_constant_bits(operand, type) == (type == PTX_F32 ? 0x7FFFFFFF : 0xFFF8000000000000);
}

bool instruction_makes_nans(const ptx_instruction *instruction)
{
    for (size_t i = 1; i < instruction->operand_count && opcode_among(instruction, "mov selp "); i++)
        if (operand_is_library_nan(&instruction->operands[i], instruction_type(instruction)))
            return true;
    return ptx_types[instruction_type(instruction)].class == 'f' && instruction->operand_count > 1 &&
           instruction->operands[0].kind == PTX_REGISTER &&
           opcode_among(instruction, "add sub mul mad fma div sqrt rsqrt lg2 sin cos ");
}

/* Uses. */

static memory_use unguarded_use(const ptx_instruction *instruction)
{
    memory_use use = {0};
    for (uint32_t i = 0; i < instruction->operand_count; i++)
        use.is_unguarded |= instruction->operands[i].kind == PTX_ADDRESS;
    bool writes = use.is_unguarded && instruction->operands[0].kind == PTX_ADDRESS;
    use.is_hidden_write = writes && instruction_space(instruction) != PTX_SHARED;
    use.is_hidden_fill = writes && instruction_space(instruction) != PTX_GLOBAL;
    return use;
}

/* cp.async [to], [from], size, then perhaps the extent, then perhaps a cache policy. */
static memory_use copy_use(const ptx_instruction *instruction)
{
    const ptx_operand *to = instruction_address(instruction, 0), *from = instruction_address(instruction, 1);
    uint32_t count = instruction->operand_count - ptx_has_modifier(instruction, "L2::cache_hint");
    if (!to || !from || count < 3 || instruction->operands[2].kind != PTX_INTEGER ||
        (uint32_t)instruction->operands[2].value == 0)
        return unguarded_use(instruction);
    uint32_t size = (uint32_t)instruction->operands[2].value;
    const ptx_operand *extent = count > 3 ? &instruction->operands[3] : NULL;
    return (memory_use){{{KILN_ACCESS_WRITE, PTX_SHARED, to, size, size, GUARD_COPY},
                         {KILN_ACCESS_READ, PTX_GLOBAL, from, size, size, .extent = extent}},
                        .count = 2};
}

static memory_access mbarrier_at(const ptx_operand *address, ptx_space space)
{
    return (memory_access){KILN_ACCESS_UPDATE, space, address, sizeof(uint64_t), sizeof(uint64_t), .is_mbarrier = true};
}

/* One end of a bulk copy. That is an address; or in global memory it may be [map, {coordinates}]. */
static memory_access bulk_end(const ptx_instruction *instruction, uint32_t position, kiln_access kind)
{
    static const ptx_operand box_span = {.text = {"%kiln_box_span", sizeof "%kiln_box_span" - 1}};
    const ptx_operand *operand = &instruction->operands[position];
    memory_access end = {
        kind,           space_at(instruction, position),    instruction_address(instruction, position), WIDE_ALIGNMENT,
        WIDE_ALIGNMENT, .length = &instruction->operands[2]};
    if (!ptx_has_modifier(instruction, "tensor"))
        return end;
    end.length = &box_span;
    if (end.space == PTX_SHARED) {
        end.alignment = TENSOR_BOX_ALIGNMENT;
        return end;
    }
    bool is_box = operand->kind == PTX_ADDRESS && operand->count == 2 && operand->items[1].kind == PTX_VECTOR &&
                  operand->items[1].count <= TENSOR_AXES && is_base(operand->items) &&
                  !(operand->items->kind == PTX_VARIABLE && operand->items->variable->space == PTX_PARAM);
    end.address = is_box ? operand->items : NULL;
    end.corner = is_box ? &operand->items[1] : NULL;
    end.is_im2col = modifier_among(instruction, "im2col im2col_no_offs ");
    return end;
}

/* cp.async.bulk [to], [from], then the size unless a tensor map has it. One to shared memory goes on with an mbarrier,
 * then im2col with its offsets, and then a multicast with its mask. */
static memory_use bulk_use(const ptx_instruction *instruction)
{
    uint32_t next = ptx_has_modifier(instruction, "tensor") ? 2 : 3;
    bool signals = space_at(instruction, 0) == PTX_SHARED, reduces = ptx_has_modifier(instruction, "reduce");
    bool multicasts = ptx_has_modifier(instruction, "multicast::cluster");
    bool has_shifts = signals && ptx_has_modifier(instruction, "im2col");
    if (instruction->operand_count < next + signals + has_shifts + multicasts ||
        modifier_among(instruction, "cp_mask cta_group::2 tile::gather4 tile::scatter4 im2col::w im2col::w::128 "))
        return unguarded_use(instruction);
    memory_use use = {{bulk_end(instruction, 0, reduces ? KILN_ACCESS_UPDATE : KILN_ACCESS_WRITE),
                       bulk_end(instruction, 1, KILN_ACCESS_READ),
                       mbarrier_at(instruction_address(instruction, next), PTX_SHARED)},
                      .count = 2 + signals};
    for (size_t i = 0; i < use.count; i++)
        if (!use.accesses[i].address)
            return unguarded_use(instruction);
    guard_manner manner = signals ? GUARD_BULK_COPY : GUARD_BULK_STORE;
    use.accesses[0].manner = reduces ? GUARD_ATOMIC : manner;
    use.accesses[1].manner = use.accesses[1].space == PTX_SHARED ? manner : GUARD_PLAIN;
    use.accesses[1].shifts = has_shifts ? &instruction->operands[next + 1] : NULL;
    use.accesses[0].ranks = use.accesses[2].ranks = multicasts ? &instruction->operands[next + 1 + has_shifts] : NULL;
    return use;
}

static memory_use mbarrier_use(const ptx_instruction *instruction)
{
    const ptx_operand *address = instruction_address(instruction, 0);
    address = address ? address : instruction_address(instruction, 1);
    return (memory_use){{mbarrier_at(address, instruction_space(instruction))}, .count = address != NULL};
}

/* ldmatrix and stmatrix move 8 rows of 16 bytes for each register. */
static memory_use rows_use(const ptx_instruction *instruction)
{
    bool loads = opcode_among(instruction, "ldmatrix ");
    const ptx_operand *address = instruction_address(instruction, loads);
    if (!address || !ptx_has_modifier(instruction, "m8n8"))
        return unguarded_use(instruction);
    uint32_t matrices = ptx_has_modifier(instruction, "x4") ? 4 : ptx_has_modifier(instruction, "x2") ? 2 : 1;
    return (memory_use){{{loads ? KILN_ACCESS_READ : KILN_ACCESS_WRITE, instruction_space(instruction), address,
                          WIDE_ALIGNMENT, WIDE_ALIGNMENT, .type = PTX_B16, .rows = 8 * matrices}},
                        .count = 1};
}

/* Reads a modifier such as "m16n16k8". */
static bool read_shape(uint32_t extents[3], const ptx_instruction *instruction)
{
    for (uint32_t i = 0; i < instruction->modifier_count; i++) {
        char *at = (char *)instruction->modifiers[i].data;
        int axis = 0;
        for (; axis < 3 && *at == "mnk"[axis]; axis++)
            extents[axis] = (uint32_t)strtoul(at + 1, &at, 10);
        if (axis == 3)
            return true;
    }
    return false;
}

/* wmma.load fragment, [address], and wmma.store [address], fragment; then perhaps the stride. */
static memory_use fragment_use(const ptx_instruction *instruction)
{
    bool loads = ptx_has_modifier(instruction, "load");
    const ptx_operand *address = instruction_address(instruction, loads);
    uint32_t shape[3], bits = ptx_has_modifier(instruction, "b1")     ? 1
                              : modifier_among(instruction, "s4 u4 ") ? 4
                              : ptx_has_modifier(instruction, "tf32") ? 32
                                                                      : 8 * instruction_type_size(instruction);
    if (!address || !read_shape(shape, instruction))
        return unguarded_use(instruction);
    uint32_t height = shape[ptx_has_modifier(instruction, "b") ? 2 : 0];
    uint32_t width = shape[ptx_has_modifier(instruction, "a") ? 2 : 1];
    bool by_rows = ptx_has_modifier(instruction, "row");
    uint32_t rows = by_rows ? height : width, size = (by_rows ? width : height) * bits / 8;
    if (size == 0 || rows > 32)
        return unguarded_use(instruction);
    return (memory_use){
        {{loads ? KILN_ACCESS_READ : KILN_ACCESS_WRITE, instruction_space(instruction), address, size,
          MIN(size, WIDE_ALIGNMENT), .type = instruction_type(instruction), .rows = rows, .element_bits = bits,
          .stride = instruction->operand_count > 2 ? &instruction->operands[2] : NULL}},
        .count = 1};
}

/* wgmma.mma_async d, a, b, and more; `a` is a descriptor or registers. With 16-bit elements, the last operands say
 * which of those in shared memory are transposed. A sparse `a` holds half of its elements. */
static memory_use product_use(const ptx_instruction *instruction)
{
    const uint32_t dense_columns = 2;
    const ptx_operand *operands = instruction->operands;
    uint32_t shape[3], count = instruction->operand_count;
    if (!ptx_has_modifier(instruction, "mma_async"))
        return (memory_use){0};
    if (count < 4 || !read_shape(shape, instruction))
        return (memory_use){.is_unguarded = true};
    bool is_sparse = ptx_has_modifier(instruction, "sp"),
         may_transpose = shape[2] == 16u << is_sparse && !ptx_has_modifier(instruction, "tf32");
    return (memory_use){
        .matrices = {{&operands[2], shape[1], dense_columns << is_sparse, may_transpose && operands[count - 1].value},
                     {&operands[1], shape[0], dense_columns, may_transpose && operands[count - 2].value}},
        .matrix_count = operands[1].kind == PTX_VECTOR ? 1 : 2};
}

/* Old code stores past the cache where newer code would use an atomic store. */
static guard_manner manner_of(const ptx_instruction *instruction, kiln_access kind)
{
    if (kind == KILN_ACCESS_UPDATE || modifier_among(instruction, "relaxed acquire release "))
        return ptx_has_modifier(instruction, "cta")       ? GUARD_ATOMIC_IN_BLOCK
               : ptx_has_modifier(instruction, "cluster") ? GUARD_ATOMIC_IN_CLUSTER
                                                          : GUARD_ATOMIC;
    return modifier_among(instruction, kind == KILN_ACCESS_READ ? "volatile cv " : "volatile cg wt ") ? GUARD_VOLATILE
                                                                                                      : GUARD_PLAIN;
}

static uint32_t count_lanes(const ptx_instruction *instruction)
{
    return ptx_has_modifier(instruction, "v2")   ? 2
           : ptx_has_modifier(instruction, "v4") ? 4
           : ptx_has_modifier(instruction, "v8") ? 8
                                                 : 1;
}

/* One that is named as a variable has no handle. */
static memory_use object_use(const ptx_instruction *instruction)
{
    kiln_access kind = opcode_among(instruction, "sust ")    ? KILN_ACCESS_WRITE
                       : opcode_among(instruction, "sured ") ? KILN_ACCESS_UPDATE
                                                             : KILN_ACCESS_READ;
    uint32_t position = kind == KILN_ACCESS_READ;
    const ptx_operand *place = &instruction->operands[position];
    if (position >= instruction->operand_count || place->kind != PTX_ADDRESS || place->count == 0 ||
        place->items->kind != PTX_REGISTER)
        return (memory_use){0};
    uint32_t size =
        ptx_has_modifier(instruction, "b") ? instruction_type_size(instruction) * count_lanes(instruction) : 0;
    return (memory_use){.handle = {place, kind, opcode_among(instruction, "suld sust sured suq "), size}};
}

/* st.async and red.async end with an mbarrier. */
static memory_use plain_use(const ptx_instruction *instruction)
{
    kiln_access kind = opcode_among(instruction, "ld ldu ")     ? KILN_ACCESS_READ
                       : opcode_among(instruction, "st ")       ? KILN_ACCESS_WRITE
                       : opcode_among(instruction, "atom red ") ? KILN_ACCESS_UPDATE
                                                                : KILN_ACCESS_NONE;
    uint32_t position = opcode_among(instruction, "st red ") ? 0 : 1;
    uint32_t value = kind == KILN_ACCESS_READ ? 0 : position + 1 + ptx_has_modifier(instruction, "cas");
    const ptx_operand *address = instruction_address(instruction, position);
    uint32_t size = instruction_type_size(instruction) * count_lanes(instruction);
    bool is_async = ptx_has_modifier(instruction, "async");
    const ptx_operand *mbarrier = is_async ? instruction_address(instruction, 2) : NULL;
    if (!kind || !address || size == 0 || value >= instruction->operand_count || (is_async && !mbarrier) ||
        ptx_has_modifier(instruction, "bulk"))
        return unguarded_use(instruction);
    ptx_space space = instruction_space(instruction);
    guard_manner manner = is_async && kind == KILN_ACCESS_WRITE ? GUARD_BULK_COPY : manner_of(instruction, kind);
    return (memory_use){
        {{kind, space, address, size, size, manner, instruction_type(instruction), &instruction->operands[value]},
         mbarrier_at(mbarrier, space)},
        .count = 1 + is_async};
}

/* tensormap.replace changes a field of the map at its first operand, and counts as writing all of it. In
 * tensormap.cp_fenceproxy, each lane copies a word of one from shared memory. */
static memory_use map_use(const ptx_instruction *instruction)
{
    const uint32_t lanes = 32, word = TENSOR_MAP_BYTES / lanes;
    const ptx_operand *to = instruction_address(instruction, 0), *from = instruction_address(instruction, 1);
    if (to && ptx_has_modifier(instruction, "replace"))
        return (memory_use){
            {{KILN_ACCESS_WRITE, instruction_space(instruction), to, TENSOR_MAP_BYTES, sizeof(uint64_t)}}, .count = 1};
    if (!to || !from)
        return unguarded_use(instruction);
    return (memory_use){{{KILN_ACCESS_WRITE, PTX_GLOBAL, to, word, word, .rows = lanes, .element_bits = 8 * word},
                         {KILN_ACCESS_READ, PTX_SHARED, from, word, word, .rows = lanes, .element_bits = 8 * word}},
                        .count = 2};
}

bool instruction_is_cache_hint(const ptx_instruction *instruction)
{
    return opcode_among(instruction, "prefetch prefetchu applypriority discard ") ||
           (opcode_among(instruction, "cp ") && ptx_has_modifier(instruction, "prefetch"));
}

memory_use memory_use_of(const ptx_instruction *instruction)
{
    if (instruction_space(instruction) == PTX_PARAM || instruction_is_cache_hint(instruction) ||
        opcode_among(instruction, "fence createpolicy "))
        return (memory_use){0};
    if (opcode_among(instruction, "tensormap "))
        return map_use(instruction);
    if (opcode_among(instruction, "tex tld4 txq suld sust sured suq "))
        return object_use(instruction);
    if (opcode_among(instruction, "mbarrier ") || ptx_has_modifier(instruction, "mbarrier"))
        return mbarrier_use(instruction);
    if (opcode_among(instruction, "cp "))
        return ptx_has_modifier(instruction, "bulk") ? bulk_use(instruction) : copy_use(instruction);
    if (opcode_among(instruction, "ldmatrix stmatrix "))
        return rows_use(instruction);
    if (opcode_among(instruction, "wgmma "))
        return product_use(instruction);
    return opcode_among(instruction, "wmma ") ? fragment_use(instruction) : plain_use(instruction);
}
