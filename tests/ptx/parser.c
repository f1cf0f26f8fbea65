#include "base/random.h"
#include "ptx/module.h"
#include "support/test.h"

#define HEADER ".version 8.5\n.target sm_90a, debug\n.address_size 64\n"

static const char sample[] =
    HEADER ".file 1 \"caf\\303\\251 \\\"x\\\".cu\", 12, 34\n"
           ".extern .global .align 4 .b32 table[];\n"
           ".func (.param .b32 result) helper(.param .b64 x);\n"
           ".global .align 8 .u64 pointers[3] = {0, generic(table)+4, helper};\n"
           ".global .attribute(.managed) .align 4 .b32 table[2][2] = {{1, 2}, {3, -1}};\n"
           ".visible .entry kernel(.param .u64 .ptr .global .align 16 data, .param .align 8 .b8 pair[24])\n"
           ".maxntid 128, 2 .minnctapersm 3 .maxnreg 40 .explicitcluster .maxclusterrank 4 .pragma \"nounroll\";\n"
           "{\n"
           "  .reg .pred %p; .reg .b32 %r<3>; .reg .b64 %rd; /* a { comment */\n"
           "  .loc 1 7 2\n"
           "again:\n"
           "  .loc 1 3 9, function_name $L__name, inlined_at 1 7 2\n"
           "  @!%p ld.shared::cta.v2.u32 {%r1, _}, [%rd+-8]; // a ; comment\n"
           "  { .reg .b32 %r1; again: setp.eq.u32 %p|_, %r1, %r2; bra again; }\n"
           "  { .param .b32 out; call.uni (out), helper, (%rd); }\n"
           "  future.thing [table+12], table[3], %tid.x;\n"
           "  bra again;\n"
           "}\n"
           ".func (.param .b32 result) helper(.param .b64 x) { ret; }\n"
           ".section .debug_str { $L__name: .b8 107, 0 }\n";

static ptx_module parsed(const char *text)
{
    ptx_module module;
    assert_ok(ptx_parse(&module, &test_arena, bytes_of(text)));
    return module;
}

static const ptx_instruction *kernel_code(const char *text)
{
    ptx_module module = parsed(text);
    return ptx_find_function(&module, "kernel")->instructions.items;
}

TEST(headers_and_signatures_are_read)
{
    ptx_module module = parsed(sample);
    assert_true(bytes_is(module.target, "sm_90a"));
    assert_string_equal(ptx_file_name(&module, 1), "café \"x\".cu");
    assert_int_equal(module.functions.count, 2);
    assert_true(ptx_find_function(&module, "helper")->defined);
    const ptx_function *kernel = ptx_find_function(&module, "kernel");
    assert_memory_equal(kernel->max_threads, ((uint32_t[]){128, 2, 1}), sizeof kernel->max_threads);
    assert_true(kernel->entry && kernel->explicit_cluster && kernel->max_cluster_blocks == 4);
    assert_true(kernel->parameters.items[0]->alignment == 8 && kernel->parameters.items[1]->size == 24);
}

TEST(initial_values_keep_the_addresses_among_them)
{
    ptx_module module = parsed(sample);
    assert_int_equal(module.variables.count, 2);
    const ptx_variable *table = module.variables.items[0], *pointers = module.variables.items[1];
    assert_true(table->managed && !table->external && table->size == 16);
    assert_memory_equal(table->initial.data, ((int32_t[]){1, 2, 3, -1}), table->size);
    const ptx_relocation *first = pointers->relocations.items;
    assert_true(first->offset == 8 && first->generic && first->target.variable == table && first->target.offset == 4);
    assert_ptr_equal(first[1].target.function, ptx_find_function(&module, "helper"));
}

TEST(instructions_need_not_be_known)
{
    const ptx_instruction *code = kernel_code(sample), *load = &code[0], *future = &code[4];
    assert_true(load->guard->negated && ptx_has_modifier(load, "shared::cta"));
    assert_true(load->operands[0].items[1].kind == PTX_SINK && load->operands[1].items[0].offset == (uint64_t)-8);
    assert_true(load->location->line == 3 && load->location->inlined_at->line == 7);
    assert_true(bytes_is(future->name, "future.thing") && future->operands[1].offset == 12);
    assert_true(future->operands[2].kind == PTX_NAME && bytes_is(future->operands[2].text, "%tid.x"));
    ptx_call call;
    assert_true(ptx_read_call(&call, &code[3]) && call.results.count == 1 && call.arguments.count == 1);
    assert_false(ptx_read_call(&call, load));
}

TEST(an_inner_scope_hides_registers_and_labels)
{
    const ptx_instruction *code = kernel_code(sample);
    uint32_t outer = code[0].operands[0].items[0].number;
    assert_int_not_equal(code[1].operands[1].number, outer);
    assert_int_equal(code[1].operands[2].number, outer + 1);
    assert_int_equal(code[2].operands[0].label->instruction, 1);
    assert_int_equal(code[5].operands[0].label->instruction, 0);
}

TEST(constants_are_folded)
{
    const struct {
        const char *text;
        ptx_type type;
        uint64_t bits;
    } cases[] = {
        {"0x10U + 010 + 0b11", PTX_U64, 27},
        {"(1 + 2) * 3 << 1 | 1", PTX_U64, 19},
        {"-7 / 2", PTX_S64, (uint64_t)-3},
        {"(.s64)~0 >> 4 ^ !0", PTX_S64, (uint64_t)-2},
        {"2 >= 3 || 1 != 1 ? 5 : WARP_SZ % 5", PTX_U64, 2},
        {"-0f3F800000", PTX_F32, 0xBF800000},
        {"0f3F800000", PTX_F64, 0x3FF0000000000000},
        {"1.5e+1", PTX_F32, 0x41700000},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const ptx_instruction *code = kernel_code(test_format(HEADER ".entry kernel { op %s; }", cases[i].text));
        assert_int_equal(ptx_constant_bits(code->operands, cases[i].type), cases[i].bits);
    }
}

TEST(bad_text_is_refused_at_its_line)
{
    char *deep = memset(test_alloc(PTX_MAX_NESTING + 2, 1), '{', PTX_MAX_NESTING + 1);
    const struct {
        const char *text, *words;
        kiln_status status;
    } cases[] = {
        {".entry k { add %r, 1 }", "PTX:4: error: expected ',' or ';' before '}'", KILN_ERROR_BAD_FORMAT},
        {".entry k {}\n.entry k {}", "PTX:5: error: 'k' is defined twice", KILN_ERROR_BAD_FORMAT},
        {".entry (.param .b8 result[99]) k(.param .b8 x) {}", "expected a function's name", KILN_ERROR_BAD_FORMAT},
        {".global .b8 v[1] = {1, 2};", "does not match its size", KILN_ERROR_BAD_FORMAT},
        {".global .align 3 .b8 v;", "a power of two", KILN_ERROR_BAD_FORMAT},
        {".reg .b32 r;", "outside any function", KILN_ERROR_BAD_FORMAT},
        {".section .debug {", "the text ends", KILN_ERROR_BAD_FORMAT},
        {".global .b8 v[1 << 30][1 << 40];", "larger than 2^40 bytes", KILN_ERROR_LIMIT},
        {".entry k { .reg .b32 r<99999999>; }", "registers", KILN_ERROR_LIMIT},
        {test_format(".entry k %s", deep), "scopes are nested", KILN_ERROR_LIMIT},
        {test_format(".entry k { op %s", deep), "an operand is nested", KILN_ERROR_LIMIT},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_fails(ptx_parse(&(ptx_module){0}, &test_arena, bytes_of(test_format(HEADER "%s", cases[i].text))),
                     cases[i].status, cases[i].words);
}

/* The copy has no NUL after it, so a sanitizer sees any read past the end. */
TEST(text_that_is_cut_or_damaged_parses_or_names_a_line)
{
    uint64_t seed = 1;
    for (size_t round = 0; round < 4 * sizeof sample; round++) {
        ARENA(scratch);
        size_t size = MIN(round, sizeof sample - 1);
        char *text = memcpy(NEW(&scratch, char, size), sample, size);
        for (size_t i = 0; i < round / sizeof sample; i++)
            text[random_below(&seed, size)] = sample[random_below(&seed, size)];
        if (ptx_parse(&(ptx_module){0}, &scratch, (bytes){text, size}) != KILN_OK)
            assert_contains(kiln_last_error(), "PTX:");
    }
}
