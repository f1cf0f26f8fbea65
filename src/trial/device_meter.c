#include "trial/device_meter.h"

#include "base/embedded.h"
#include "base/type.h"
#include <math.h>
#include <stdlib.h>

enum {
    BLOCKS_PER_MULTIPROCESSOR = 4,
    FEWEST_ITEMS_PER_THREAD = 16,
    SAMPLED_RUNS = 16,
    RUN_BYTES = 256,
    SUMS_AT_ONCE = 32
};
_Static_assert(sizeof(tally) <= SUMS_AT_ONCE * sizeof(uint64_t), "the meter's results have room for either");

typedef struct device_block {
    kiln_context *context;
    char *memory;
} device_block;

static void block_free(void *resource)
{
    device_block *block = resource;
    kiln_memory_free(block->context, block->memory);
}

kiln_status meter_alloc(char **memory, arena *arena, device_meter *meter, size_t size)
{
    device_block *block;
    NEED(block = NEW(arena, device_block, 1));
    block->context = meter->context;
    kiln_status status = kiln_memory_alloc(&block->memory, meter->context, size);
    if (status == KILN_ERROR_DEVICE_MEMORY)
        return FAIL(status, "tuning needs a copy of each input and two of each output, and %s", error_text());
    TRY(status);
    NEED(arena_defer(arena, block_free, block));
    *memory = block->memory;
    return KILN_OK;
}

static void meter_destroy(void *resource)
{
    device_meter *meter = resource;
    kiln_event_destroy(meter->context, meter->start);
    kiln_event_destroy(meter->context, meter->end);
    kiln_stream_destroy(meter->context, meter->stream);
    kiln_module_destroy(meter->module);
}

/* The application's default stream neither waits for this one nor holds it up. */
static kiln_status create_stream(device_meter *meter)
{
    ENTER(meter->context);
    DRIVER(meter->context, cuStreamCreate, &meter->stream, CU_STREAM_NON_BLOCKING);
    return KILN_OK;
}

kiln_status meter_create(device_meter *meter, arena *arena, kiln_context *context)
{
    *meter = (struct device_meter){.context = context, .arena = arena};
    NEED(arena_defer(arena, meter_destroy, meter));
    const embedded_file *ptx = embedded_find("kernel_sources/trial/meter.ptx");
    TRY(kiln_module_create(&meter->module, context,
                           KILN_MODULE_DESC(.image = ptx->text.data, .name = "meter.ptx", .check = KILN_OFF)));
    TRY(kiln_module_get_kernel(&meter->hold, meter->module, "hold"));
    TRY(kiln_module_get_kernel(&meter->compare, meter->module, "compare"));
    TRY(kiln_module_get_kernel(&meter->checksum, meter->module, "checksum"));
    TRY(kiln_module_get_kernel(&meter->translate, meter->module, "translate"));
    TRY(kiln_module_get_kernel(&meter->randomise, meter->module, "randomise"));
    TRY(kiln_module_get_kernel(&meter->fill_step, meter->module, "fill_step"));
    TRY(kiln_module_get_kernel(&meter->change_runs, meter->module, "change_runs"));
    TRY(create_stream(meter));
    TRY(kiln_event_create(&meter->start, context));
    TRY(kiln_event_create(&meter->end, context));
    return meter_alloc(&meter->results, arena, meter, SUMS_AT_ONCE * sizeof(uint64_t));
}

kiln_status meter_copy(device_meter *meter, void *to, const void *from, size_t size)
{
    return kiln_memory_copy(meter->context, meter->stream, to, from, size);
}

kiln_status meter_fill(device_meter *meter, void *to, unsigned char byte, size_t size)
{
    return kiln_memory_fill(meter->context, meter->stream, to, byte, size);
}

kiln_status meter_wait(device_meter *meter)
{
    return kiln_stream_wait(meter->context, meter->stream);
}

static kiln_launch_desc launch_over(const device_meter *meter, size_t items)
{
    int64_t most = (int64_t)meter->context->device.multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
    int64_t blocks = MIN((int64_t)(items / FEWEST_ITEMS_PER_THREAD / METER_BLOCK_THREADS) + 1, most);
    return *KILN_LAUNCH_DESC(.grid = {blocks}, .block = {METER_BLOCK_THREADS}, .stream = meter->stream);
}

static uint32_t format_of(kiln_type type)
{
    return type == KILN_F16       ? FORMAT_HALF
           : type == KILN_BF16    ? FORMAT_BFLOAT
           : type == KILN_F32     ? FORMAT_FLOAT
           : type == KILN_F64     ? FORMAT_DOUBLE
           : type == KILN_UNKNOWN ? FORMAT_UNTYPED
                                  : FORMAT_EXACT;
}

static uint64_t blank_of(numbers got)
{
    uint64_t bits = 0;
    memset(&bits, got.blank, got.width);
    return bits;
}

static kiln_status count_numbers(tally *counted, device_meter *meter, numbers got, meter_comparison how)
{
    how.got = (uintptr_t)got.data;
    how.begin = got.begin;
    how.end = got.end;
    how.blank = blank_of(got);
    how.format = format_of(got.type);
    how.width = got.width;
    kiln_launch_desc launch = launch_over(meter, (got.end - got.begin) / METER_CHUNK);
    *counted = (tally){.first = UINT64_MAX, .first_outlier = UINT64_MAX};
    TRY(meter_copy(meter, meter->results, counted, sizeof *counted));
    TRY(KILN_LAUNCH(meter->compare, &launch, how, meter->results));
    TRY(meter_copy(meter, counted, meter->results, sizeof *counted));
    return meter_wait(meter);
}

kiln_status meter_compare(tally *counted, device_meter *meter, numbers got, const char *wanted,
                          const tolerance allowed[static 2])
{
    return count_numbers(
        counted, meter, got,
        (meter_comparison){.wanted = (uintptr_t)wanted, .allowed = allowed[0], .as_double = allowed[1]});
}

kiln_status meter_survey(tally *counted, device_meter *meter, numbers got, uint64_t constant, tolerance allowed)
{
    return count_numbers(counted, meter, got, (meter_comparison){.constant = constant, .allowed = allowed});
}

kiln_status meter_checksums(uint64_t *sums, device_meter *meter, const region *regions, size_t count)
{
    for (size_t first = 0; first < count; first += SUMS_AT_ONCE) {
        size_t batch = MIN(count - first, SUMS_AT_ONCE);
        TRY(meter_fill(meter, meter->results, 0, batch * sizeof *sums));
        for (size_t i = 0; i < batch; i++) {
            uint64_t chunks = regions[first + i].size / METER_CHUNK;
            kiln_launch_desc launch = launch_over(meter, chunks);
            if (chunks > 0)
                TRY(KILN_LAUNCH(meter->checksum, &launch, regions[first + i].data, chunks,
                                meter->results + i * sizeof *sums));
        }
        TRY(meter_copy(meter, sums + first, meter->results, batch * sizeof *sums));
    }
    return meter_wait(meter);
}

kiln_status meter_translate(device_meter *meter, char *memory, size_t size, const char *table, size_t entries)
{
    size_t skipped = MIN(-(uintptr_t)memory % sizeof(uint64_t), size);
    uint64_t words = (size - skipped) / sizeof(uint64_t);
    kiln_launch_desc launch = launch_over(meter, words);
    return KILN_LAUNCH(meter->translate, &launch, memory + skipped, words, table, (uint64_t)entries);
}

kiln_status meter_randomise(device_meter *meter, numbers reals, uint32_t seed)
{
    uint64_t count = numbers_count(reals);
    kiln_launch_desc launch = launch_over(meter, count);
    return KILN_LAUNCH(meter->randomise, &launch, reals.data + reals.begin, count, format_of(reals.type), seed);
}

kiln_status meter_fill_step(device_meter *meter, numbers integers, uint64_t low)
{
    uint64_t count = numbers_count(integers);
    kiln_launch_desc launch = launch_over(meter, count);
    return KILN_LAUNCH(meter->fill_step, &launch, integers.data + integers.begin, count, integers.width, low);
}

kiln_status meter_change_runs(uint64_t *runs, device_meter *meter, numbers untyped, run_change how)
{
    kiln_launch_desc launch = launch_over(meter, (untyped.end - untyped.begin) / METER_CHUNK);
    untyped.width = sizeof(uint32_t);
    TRY(meter_fill(meter, meter->results, 0, sizeof *runs));
    TRY(KILN_LAUNCH(meter->change_runs, &launch, untyped.data, (uint64_t)untyped.begin, (uint64_t)untyped.end,
                    (uint32_t)blank_of(untyped), (uint32_t)how, meter->results));
    TRY(meter_copy(meter, runs, meter->results, sizeof *runs));
    return meter_wait(meter);
}

static int compare_doubles(const void *a, const void *b)
{
    return ORDER(*(const double *)a, *(const double *)b);
}

void sort_doubles(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_doubles);
}

double quantile(double *values, size_t count, double fraction)
{
    sort_doubles(values, count);
    return values[(size_t)(fraction * (double)(count - 1))];
}

/* Reads SAMPLED_RUNS evenly spaced stretches. */
kiln_status meter_read_sample(sampled_bits *sample, arena *arena, device_meter *meter, numbers got)
{
    size_t step = ((got.end - got.begin) / RUN_BYTES / SAMPLED_RUNS + 1) * RUN_BYTES;
    *sample = (sampled_bits){0};
    for (size_t start = got.begin; start < got.end; start += step) {
        char run[RUN_BYTES];
        size_t size = MIN(sizeof run, got.end - start);
        TRY(meter_copy(meter, run, got.data + start, size));
        for (size_t at = 0; at + got.width <= size; at += got.width) {
            uint64_t bits = 0;
            memcpy(&bits, run + at, got.width);
            NEED(bits == blank_of(got) || PUSH(arena, sample, bits));
        }
    }
    return KILN_OK;
}

kiln_status meter_sample(number_sample *sample, device_meter *meter, numbers got)
{
    ARENA(scratch);
    sampled_bits bits;
    LIST(double) finite = {0};
    TRY(meter_read_sample(&bits, &scratch, meter, got));
    *sample = (number_sample){bits.count > 0 ? bits.items[0] : 0};
    for (size_t i = 0; i < bits.count; i++) {
        double value = type_is_floating(got.type) ? kiln_number_get(got.type, &bits.items[i]) : NAN;
        sample->is_varied |= bits.items[i] != bits.items[0];
        NEED(!isfinite(value) || PUSH(&scratch, &finite, value));
    }
    if (finite.count > 0)
        kiln_number_set(got.type, &sample->median, quantile(finite.items, finite.count, 0.5));
    return KILN_OK;
}

kiln_status meter_is_uniform(bool *is_uniform, uint64_t *value, device_meter *meter, numbers got)
{
    number_sample sample;
    tally counted;
    TRY(meter_sample(&sample, meter, got));
    *value = sample.median;
    *is_uniform = !sample.is_varied;
    if (!*is_uniform || numbers_count(got) == 1)
        return KILN_OK;
    TRY(meter_survey(&counted, meter, got, sample.median, (tolerance){0}));
    *is_uniform = counted.differing == 0;
    return KILN_OK;
}

kiln_status meter_flush_l2(device_meter *meter)
{
    size_t size = 2 * (size_t)meter->context->device.l2_bytes;
    if (!meter->flush)
        TRY(meter_alloc(&meter->flush, meter->arena, meter, size));
    return meter_fill(meter, meter->flush, 0, size);
}

kiln_status meter_hold(device_meter *meter, CUstream stream, double seconds)
{
    return KILN_LAUNCH(meter->hold, KILN_LAUNCH_DESC(.grid = {1}, .stream = stream), (uint64_t)(seconds * 1e9));
}

kiln_status meter_start(device_meter *meter, double lead)
{
    TRY(meter_hold(meter, meter->stream, lead));
    return kiln_event_record(meter->context, meter->stream, meter->start);
}

kiln_status meter_stop(double *ms, device_meter *meter)
{
    TRY(kiln_event_record(meter->context, meter->stream, meter->end));
    return kiln_event_elapsed(ms, meter->context, meter->start, meter->end);
}
