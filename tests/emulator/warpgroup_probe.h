/* Kernels of one wgmma. The host lays out their shared memory and their registers. */
#pragma once

#include "support/test.h"

typedef struct number_type {
    const char *name;
    uint32_t size, exponent_bits; /* an integer has no exponent */
} number_type;

static const number_type f16 = {"f16", 2, 5}, bf16 = {"bf16", 2, 8}, tf32 = {"tf32", 4, 8}, f32 = {"f32", 4, 8},
                         e4m3 = {"e4m3", 1, 4}, e5m2 = {"e5m2", 1, 5}, s8 = {"s8", 1}, u8 = {"u8", 1}, s32 = {"s32", 4};

typedef struct product_types {
    const number_type *d, *a, *b;
    bool saturates;
} product_types;

static const product_types all_product_types[] = {
    {&f16, &f16, &f16},   {&f32, &f16, &f16},   {&f32, &bf16, &bf16}, {&f32, &tf32, &tf32},
    {&f32, &e4m3, &e4m3}, {&f32, &e4m3, &e5m2}, {&f16, &e5m2, &e4m3}, {&f16, &e5m2, &e5m2},
    {&s32, &s8, &s8},     {&s32, &s8, &u8},     {&s32, &u8, &s8},     {&s32, &u8, &u8, true},
};

typedef struct layout {
    uint32_t swizzle; /* its bytes, or 0 */
    bool is_transposed, is_negated;
} layout;

typedef struct product {
    product_types types;
    uint32_t n;
    layout a, b;
    bool a_in_registers, drops_c;
    const char *before, *after; /* more PTX, which has the thread's number in %t and the shared memory at %tiles */
} product;

enum { WARPGROUP_THREADS = 128, K_BYTES = 32, TILES_BYTES = 80 << 10 };

/* A thread's registers, in the host's memory. */
typedef struct thread_registers {
    uint32_t a[4], d[128];
} thread_registers;

static const char *write_wgmma(const product *product, const char *sums)
{
    product_types types = product->types;
    const char *line =
        test_format("wgmma.mma_async.sync.aligned.m64n%uk%u%s.%s.%s.%s {%s}, %s, %%b, %%keeps", product->n,
                    K_BYTES / types.a->size, types.saturates ? ".satfinite" : "", types.d->name, types.a->name,
                    types.b->name, sums, product->a_in_registers ? "{%a0, %a1, %a2, %a3}" : "%a");
    if (types.d != &s32)
        line = test_format("%s, %d, %d", line, product->a.is_negated ? -1 : 1, product->b.is_negated ? -1 : 1);
    if (types.a->size == 2 && !product->a_in_registers)
        line = test_format("%s, %d", line, product->a.is_transposed);
    return types.a->size == 2 ? test_format("%s, %d", line, product->b.is_transposed) : line;
}

/* The descriptors' addresses count from `tiles`, which starts as a copy of `image`. */
static const char *write_product(const product *product)
{
    const char *sums = "", *loads = "", *stores = "";
    for (size_t i = 0; i < product->n * product->types.d->size / 8; i++) {
        size_t offset = offsetof(thread_registers, d) + i * sizeof(uint32_t);
        sums = test_format("%s,%%d%zu", sums, i);
        loads = test_format("%sld.global.b32 %%d%zu, [%%own+%zu];\n", loads, i, offset);
        stores = test_format("%sst.global.b32 [%%own+%zu], %%d%zu;\n", stores, offset, i);
    }
    return test_format(
        ".version 8.4\n.target sm_90a\n.address_size 64\n.extern .shared .align 1024 .b8 tiles[];\n"
        ".visible .entry product(.param .u64 registers, .param .u64 image, .param .u64 a, .param .u64 b,\n"
        "                        .param .u32 keeps_c) .maxntid 128 .minnctapersm 1 {\n"
        ".reg .b32 %%t, %%i, %%tiles, %%to, %%a<4>, %%d<128>; .reg .b64 %%own, %%word, %%a, %%b; .reg .pred %%p, "
        "%%keeps;\n"
        "mov.u32 %%t, %%tid.x; mov.u32 %%tiles, tiles; mov.u32 %%i, %%t;\n"
        "copy: ld.param.u64 %%word, [image]; mad.wide.u32 %%word, %%i, 8, %%word; ld.global.b64 %%word, [%%word];\n"
        "mad.lo.u32 %%to, %%i, 8, %%tiles; st.shared.b64 [%%to], %%word;\n"
        "add.u32 %%i, %%i, 128; setp.lt.u32 %%p, %%i, %d; @%%p bra copy;\n"
        "fence.proxy.async; bar.sync 0;\n"
        "bfe.u32 %%i, %%tiles, 4, 14; cvt.u64.u32 %%word, %%i;\n"
        "ld.param.u64 %%a, [a]; add.u64 %%a, %%a, %%word; ld.param.u64 %%b, [b]; add.u64 %%b, %%b, %%word;\n"
        "ld.param.u32 %%i, [keeps_c]; setp.ne.u32 %%keeps, %%i, 0;\n"
        "ld.param.u64 %%own, [registers]; mad.wide.u32 %%own, %%t, %zu, %%own;\n"
        "ld.global.v4.b32 {%%a0, %%a1, %%a2, %%a3}, [%%own];\n%s%s\n"
        "wgmma.fence.sync.aligned;\n%s;\nwgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;\n"
        "%s\n%ssetmaxnreg.dec.sync.aligned.u32 24; ret;\n}\n",
        TILES_BYTES / 8, sizeof(thread_registers), loads, product->before ? product->before : "",
        write_wgmma(product, sums + 1), product->after ? product->after : "", stores);
}
