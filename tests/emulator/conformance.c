/* Holds the emulator to a GPU. Each instruction that computes a value runs on edge values, in every spelling that the
 * emulator takes. With a GPU, the two are compared value by value; with or without, the emulator is compared with
 * digests that an sm_90 GPU gave. The other instructions are in kernels that check themselves, wherever they run. */
#include "base/digest.h"
#include "base/file.h"
#include "emulator/instructions/real.h"
#include "emulator/matrix_probe.h"
#include "emulator/warpgroup_probe.h"
#include "support/kernel.h"
#include <inttypes.h>
#include <stdio.h>

#define SPACES "[global|shared|local] "
#define NARROW "b8|s8|u8|b16|s16|u16|b32|s32|u32|f32"
#define UPDATES(modifiers)      \
    {"atom " modifiers, "Vmv"}, \
    {                           \
        "red " modifiers, "mv"  \
    }

/* The emulator's own patterns for these also take hints and orderings, in combinations that PTX does not. */
static const form memory_forms[] = {
    {"ld " SPACES "[v2|v4] " NARROW, "Vm"},
    {"ld " SPACES "[v2] b64|s64|u64|f64", "Vm"},
    {"st " SPACES "[v2|v4] " NARROW, "mv"},
    {"st " SPACES "[v2] b64|s64|u64|f64", "mv"},
    UPDATES("[global|shared] add s32|u32|u64|f32|f64"),
    UPDATES("[global|shared] min|max s32|u32|s64|u64"),
    UPDATES("[global|shared] inc|dec u32"),
    UPDATES("[global|shared] and|or|xor b32|b64"),
    UPDATES("[global|shared] add noftz f16|f16x2|bf16|bf16x2"),
    UPDATES("global add v2|v4 f32"),
    UPDATES("global add noftz v2|v4 f16|f16x2|bf16|bf16x2"),
    {"atom [global|shared] exch b32|b64", "Vmv"},
    {"atom [global|shared] cas b16|b32|b64", "Vmvv"},
    {0},
};

typedef LIST(probe) probe_list;

static const probe_list *all_probes(void)
{
    static probe_list probes;
    if (probes.count > 0)
        return &probes;
    const form *tables[] = {integer_forms,    bit_forms,    floating_forms,  comparison_forms,
                            conversion_forms, memory_forms, collective_forms};
    for (size_t i = 0; i < COUNT(tables); i++)
        for (const form *form = tables[i]; form->pattern; form++)
            if (!string_starts(form->pattern, "bar"))
                assert_true(PUSH(&test_arena, &probes, make_probe(form)));
    for (const form *form = matrix_access_forms; form->pattern; form++)
        assert_true(PUSH(&test_arena, &probes, make_matrix_probe(form)));
    for (const form *form = matrix_product_forms; form->pattern; form++)
        assert_true(PUSH(&test_arena, &probes, make_matrix_probe(form)));
    return &probes;
}

/* Running probes. */

typedef struct device {
    kiln_context *context;
    void *values, *cells, *rows;
    uint64_t *results; /* of the probe that ran last */
} device;

enum { MOST_ROWS = 2000 };

static void destroy_context(void *context)
{
    kiln_context_destroy(context);
}

static device open_device(const char *driver, const operand_values *values)
{
    device opened = {.results = test_alloc(MOST_ROWS, ROW_BYTES)};
    assert_ok(kiln_context_create(&opened.context, KILN_CONTEXT_DESC(.driver = driver, .check = KILN_OFF)));
    assert_true(arena_defer(&test_arena, destroy_context, opened.context));
    assert_ok(kiln_memory_alloc(&opened.values, opened.context, sizeof *values));
    assert_ok(kiln_memory_alloc(&opened.cells, opened.context, (size_t)THREADS * MATRIX_CELL_BYTES));
    assert_ok(kiln_memory_alloc(&opened.rows, opened.context, (size_t)MOST_ROWS * ROW_BYTES));
    assert_ok(kiln_memory_copy(opened.context, NULL, opened.values, values, sizeof *values));
    return opened;
}

static void run_probe(const device *device, const probe *probe)
{
    kiln_module *module;
    kiln_kernel *kernel;
    size_t size = probe->rows.count * ROW_BYTES;
    assert_true(probe->rows.count <= MOST_ROWS);
    assert_ok(kiln_module_create(&module, device->context, KILN_MODULE_DESC(.image = probe->ptx)));
    assert_ok(kiln_module_get_kernel(&kernel, module, "probe"));
    assert_ok(kiln_memory_fill(device->context, NULL, device->rows, 0, size));
    assert_ok(KILN_LAUNCH(kernel, KILN_LAUNCH_DESC(.threads = {THREADS}, .block = {PROBE_BLOCK}), device->values,
                          device->rows, device->cells));
    assert_ok(kiln_memory_copy(device->context, NULL, device->results, device->rows, size));
    kiln_module_destroy(module);
}

/* Approximate instructions, and the errors that PTX allows them. The first row that fits applies. */

static const struct tolerance {
    const char *prefix;
    ptx_type type;
    double relative, absolute; /* powers of two; 0 for none */
} tolerances[] = {
    {"div.approx", PTX_F32, -22},         {"div.full", PTX_F32, -22},        {"rcp.approx", PTX_F32, -23},
    {"rcp.approx", PTX_F64, -20},         {"sqrt.approx", PTX_F32, -23},     {"rsqrt.approx", PTX_F32, -22.9},
    {"rsqrt.approx.ftz", PTX_F64, -20},   {"rsqrt.approx", PTX_F64, -52},    {"sin.approx", PTX_F32, 0, -20.5},
    {"cos.approx", PTX_F32, 0, -20.5},    {"lg2.approx", PTX_F32, -22, -22}, {"ex2.approx", PTX_F32, -22},
    {"ex2.approx", PTX_F16, -9.9},        {"ex2.approx", PTX_BF16, -7},      {"tanh.approx", PTX_F32, -11},
    {"tanh.approx", PTX_F16, 0, -10.987}, {"tanh.approx", PTX_BF16, 0, -8},
};

static const struct tolerance *tolerance_of(const probe_row *row)
{
    for (size_t i = 0; i < COUNT(tolerances); i++)
        if (string_starts(row->instruction, tolerances[i].prefix) && tolerances[i].type == element_of(row->type))
            return &tolerances[i];
    return NULL;
}

/* The error is measured from the exact result, which the emulator has rounded: that adds one step. */
static bool is_near(const struct tolerance *tolerance, uint64_t input, uint64_t real, uint64_t emulated)
{
    ptx_type type = tolerance->type;
    double a = real_read(type, 0, real), b = real_read(type, 0, emulated);
    double angle = fabs(real_read(type, 0, input)), absolute = tolerance->absolute;
    if (string_starts(tolerance->prefix, "sin") || string_starts(tolerance->prefix, "cos"))
        absolute = angle <= 2 * M_PI ? absolute : angle <= 100 * M_PI ? -14.7 : 1;
    if (!isfinite(a) || !isfinite(b))
        return a == b || (isnan(a) && isnan(b));
    double step = fabs(real_read(type, 0, emulated ^ 1) - b);
    return fabs(a - b) <= step + MAX(tolerance->relative < 0 ? exp2(tolerance->relative) * fabs(b) : 0,
                                     absolute != 0 ? exp2(absolute) : 0);
}

static bool agrees(const probe_row *row, uint64_t input, uint64_t real, uint64_t emulated)
{
    const struct tolerance *tolerance = real == emulated ? NULL : tolerance_of(row);
    if (!tolerance)
        return real == emulated;
    return is_near(tolerance, input, real, emulated) &&
           (!is_pair(row->type) || is_near(tolerance, input >> 16, real >> 16, emulated >> 16));
}

static size_t count_disagreements(const probe_row *row, const operand_values *values, const uint64_t *real,
                                  const uint64_t *emulated)
{
    enum { MOST_SHOWN = 3 };
    size_t count = 0;
    for (size_t thread = 0; thread < THREADS; thread++) {
        if (agrees(row, values->of[row->inputs[0]][0][thread], real[thread], emulated[thread]) || ++count > MOST_SHOWN)
            continue;
        printf("%s", row->instruction);
        for (size_t i = 0; i < OPERANDS && row->inputs[i]; i++)
            printf(" %" PRIx64, values->of[row->inputs[i]][i][thread] & low_bits(type_bits(row->inputs[i])));
        printf(": %" PRIx64 " on the GPU, %" PRIx64 " emulated\n", real[thread], emulated[thread]);
    }
    return count;
}

/* A digest for each opcode, of the results that are exact. The order of the forms does not matter. */

typedef struct opcode_digest {
    bytes opcode;
    uint64_t sum;
} opcode_digest;
typedef LIST(opcode_digest) digest_list;

static uint64_t short_digest(const void *data, size_t size)
{
    uint64_t first;
    memcpy(&first, digest_of((bytes){data, size}).bytes, sizeof first);
    return first;
}

static void add_digests(digest_list *digests, const probe *probe, const uint64_t *results)
{
    for (const probe_row *row = probe->rows.items; row < probe->rows.items + probe->rows.count; row++) {
        if (tolerance_of(row))
            continue;
        bytes opcode = {row->instruction, strcspn(row->instruction, ".")};
        size_t i = 0;
        while (i < digests->count && !bytes_equal(digests->items[i].opcode, opcode))
            i++;
        assert_true(i < digests->count || PUSH(&test_arena, digests, (opcode_digest){opcode}));
        digests->items[i].sum += (short_digest(row->instruction, strlen(row->instruction)) | 1) *
                                 short_digest(results + (row - probe->rows.items) * THREADS, ROW_BYTES);
    }
}

static const char *format_digests(const digest_list *digests)
{
    const char *text = "";
    for (size_t i = 0; i < digests->count; i++)
        text =
            test_format("%s%016" PRIx64 " %.*s\n", text, digests->items[i].sum, BYTES_ARGS(digests->items[i].opcode));
    return text;
}

TEST(the_emulator_gives_what_a_gpu_gave)
{
    device emulator = open_device("emulator", make_operand_values());
    digest_list digests = {0};
    for (size_t i = 0; i < all_probes()->count; i++) {
        run_probe(&emulator, &all_probes()->items[i]);
        add_digests(&digests, &all_probes()->items[i], emulator.results);
    }
    const char *recorded = test_read(test_source_path("tests/emulator/sm_90.txt")).data;
    size_t changed = 0;
    for (size_t i = 0; i < digests.count; i++)
        if (!strstr(recorded, format_digests(&(digest_list){&digests.items[i], 1}))) {
            printf("the results of '%.*s' are not the recorded ones\n", BYTES_ARGS(digests.items[i].opcode));
            changed++;
        }
    assert_int_equal(changed, 0);
}

TEST(the_emulator_gives_what_this_gpu_gives)
{
    test_need_gpu();
    test_need_hopper();
    const operand_values *values = make_operand_values();
    device gpu = open_device(NULL, values), emulator = open_device("emulator", values);
    digest_list digests = {0};
    size_t instructions = 0, exact = 0, approximate = 0, wrong = 0;
    for (const probe *probe = all_probes()->items; probe < all_probes()->items + all_probes()->count; probe++) {
        run_probe(&gpu, probe);
        run_probe(&emulator, probe);
        add_digests(&digests, probe, gpu.results);
        instructions += probe->instruction_count;
        for (size_t i = 0; i < probe->rows.count; i++) {
            const probe_row *row = &probe->rows.items[i];
            *(tolerance_of(row) ? &approximate : &exact) += THREADS;
            wrong += count_disagreements(row, values, gpu.results + i * THREADS, emulator.results + i * THREADS);
        }
    }
    const char *record = test_write(test_build_path("tests"), "sm_90.txt", format_digests(&digests));
    printf("%zu instructions, %zu exact results and %zu approximate: %zu disagree. The GPU's digests are in %s\n",
           instructions, exact, approximate, wrong, record);
    assert_int_equal(wrong, 0);
}

static void note_forms(bool *used, const char *ptx)
{
    ARENA(scratch);
    ptx_module module;
    assert_ok(ptx_parse(&module, &scratch, bytes_of(ptx)));
    size_t index = 0;
    for (const form *form = form_next(NULL); form; form = form_next(form), index++)
        for (size_t f = 0; f < module.functions.count; f++)
            for (size_t i = 0; i < module.functions.items[f]->instructions.count && !used[index]; i++)
                used[index] = form_matches(form, &module.functions.items[f]->instructions.items[i]);
}

TEST(every_form_is_in_a_probe_or_a_kernel)
{
    bool used[1024] = {0};
    for (size_t i = 0; i < all_probes()->count; i++)
        note_forms(used, all_probes()->items[i].ptx);
    for (const product_types *types = all_product_types; types < all_product_types + COUNT(all_product_types);
         types++) {
        note_forms(used, write_product(&(product){*types, 8}));
        note_forms(used, write_product(&(product){*types, 8, .a_in_registers = true}));
    }
    kiln_context *context = open_device("emulator", make_operand_values()).context;
    for (const char *const *name = KILN_LIST("emulator/kernels/language", "emulator/kernels/hopper",
                                             "emulator/kernels/faults", "cases/checks/transfers", "cases/checks/maps");
         *name; name++) {
        kiln_module *module;
        const char *path = test_source_path(test_format("tests/%s.cu", *name));
        assert_ok(
            kiln_module_create(&module, context, KILN_MODULE_DESC(.path = path, .options = KILN_LIST("-arch=sm_90a"))));
        note_forms(used, kiln_module_get_info(module)->ptx);
        kiln_module_destroy(module);
    }
    const char *missing = "";
    size_t index = 0;
    for (const form *form = form_next(NULL); form; form = form_next(form))
        if (!used[index++])
            missing = test_format("%s%s\n", missing, form->pattern);
    assert_string_equal(missing, "");
}
