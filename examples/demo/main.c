/* A tour: compile, cache, run, check and tune the built-in transpose, and run findmin. Even its first run compiles
 * nothing after these, with your GPU's architecture:
 *
 *     kiln prebuild transpose --arch sm_90 -D T=uint16_t matrix=2776x2080 --all
 *     kiln prebuild findmin --arch sm_90 -D T=int values=10x100x50
 */
#include "check.h"

#include <string.h>
#include <time.h>

enum { ROWS = 2776, COLS = 2080, DEPTH = 10, HEIGHT = 100, WIDTH = 50 };

static uint16_t host_matrix[ROWS][COLS], host_result[COLS][ROWS];
static uint16_t *matrix, *result;

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static uint32_t random_bits(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 32);
}

static void expect(bool is_right, const char *what)
{
    if (!is_right) {
        fprintf(stderr, "%s differs from the CPU's\n", what);
        exit(EXIT_FAILURE);
    }
}

/* Kiln never turns to the emulator by itself, so a program that wants it says so. */
static kiln_context *open_device(void)
{
    kiln_context *kiln;
    kiln_status status = kiln_context_create(&kiln, NULL);
    const char *driver = getenv("KILN_DRIVER");
    if (status == KILN_ERROR_NO_DEVICE && !(driver && *driver)) {
        printf("There is no GPU here, so the kernels run on Kiln's PTX emulator.\n");
        status = kiln_context_create(&kiln, KILN_CONTEXT_DESC(.driver = "emulator"));
    }
    check(status);
    const kiln_device_info *device = kiln_context_get_device(kiln);
    printf("device     %s (%s)\n", device->name, device->architecture);
    return kiln;
}

static kiln_template *open_transpose(kiln_context *kiln, kiln_tune_level tuning)
{
    kiln_template *transpose;
    check(kiln_template_create(
        &transpose, kiln,
        KILN_TEMPLATE_DESC(.builtin = "transpose", .defines = KILN_LIST("T=uint16_t"), .tuning = tuning,
                           .tune_candidates = kiln_context_get_device(kiln)->is_emulated ? 3 : 64)));
    return transpose;
}

static kiln_variant_info *prepare(kiln_template *transpose)
{
    kiln_variant_info *variant;
    check(kiln_template_prepare(&variant, transpose,
                                KILN_ARGS(KILN_ARRAY(result, COLS, ROWS), KILN_ARRAY(matrix, ROWS, COLS))));
    return variant;
}

static void time_compile(kiln_context *kiln, const char *label)
{
    double start = now_ms();
    kiln_template *transpose = open_transpose(kiln, KILN_TUNE_OFF);
    kiln_variant_info *variant = prepare(transpose);
    kiln_origin origin = variant->module->origin;
    printf("compile    %-14s %8.2f ms, %s\n", label, now_ms() - start,
           origin == KILN_ORIGIN_HIT      ? "from the cache"
           : origin == KILN_ORIGIN_BUNDLE ? "from a bundle"
                                          : "with NVRTC");
    kiln_variant_info_free(variant);
    kiln_template_destroy(transpose);
}

/* A new context has nothing in memory, as a new process would not. */
static void show_compiles(kiln_context *kiln)
{
    kiln_context *second;
    time_compile(kiln, "first:");
    check(kiln_context_create(&second, KILN_CONTEXT_DESC(.driver = kiln_context_get_device(kiln)->driver)));
    time_compile(second, "new context:");
    kiln_context_destroy(second);
}

/* Compares the result with the CPU's, and clears it for the next. */
static void check_transpose(kiln_context *kiln)
{
    check(kiln_memory_copy(kiln, NULL, host_result, result, sizeof host_result));
    check(kiln_memory_fill(kiln, NULL, result, 0, sizeof host_result));
    for (int row = 0; row < ROWS; row++)
        for (int col = 0; col < COLS; col++)
            expect(host_result[col][row] == host_matrix[row][col], "the transpose");
}

static void show_transpose(kiln_context *kiln)
{
    for (int row = 0; row < ROWS; row++)
        for (int col = 0; col < COLS; col++)
            host_matrix[row][col] = (uint16_t)random_bits();
    check(kiln_memory_copy(kiln, NULL, matrix, host_matrix, sizeof host_matrix));
    check(kiln_transpose(kiln, NULL, KILN_U16, result, matrix, ROWS, COLS));
    check_transpose(kiln);
    printf("transpose  %dx%d uint16: equal to the CPU's\n", ROWS, COLS);
}

static void show_findmin(kiln_context *kiln)
{
    static int32_t host_volume[DEPTH][HEIGHT * WIDTH], host_low[HEIGHT * WIDTH], wanted[HEIGHT * WIDTH];
    for (int z = 0; z < DEPTH; z++)
        for (int i = 0; i < HEIGHT * WIDTH; i++) {
            host_volume[z][i] = (int32_t)random_bits();
            if (z == 0 || host_volume[z][i] < wanted[i])
                wanted[i] = host_volume[z][i];
        }
    int32_t *volume, *low;
    check(kiln_memory_alloc(&volume, kiln, sizeof host_volume));
    check(kiln_memory_alloc(&low, kiln, sizeof host_low));
    check(kiln_memory_copy(kiln, NULL, volume, host_volume, sizeof host_volume));
    check(kiln_findmin(kiln, NULL, KILN_I32, low, volume, KILN_SHAPE(DEPTH, HEIGHT, WIDTH), 0));
    check(kiln_memory_copy(kiln, NULL, host_low, low, sizeof host_low));
    expect(memcmp(host_low, wanted, sizeof wanted) == 0, "the minimum");
    printf("findmin    %dx%dx%d int32, over z: equal to the CPU's\n", DEPTH, HEIGHT, WIDTH);
}

/* The first call tunes, unless an earlier run left a record. */
static void show_tuning(kiln_context *kiln)
{
    double start = now_ms();
    kiln_template *transpose = open_transpose(kiln, KILN_TUNE_FIRST_USE);
    check(KILN_RUN(transpose, NULL, KILN_ARRAY(result, COLS, ROWS), KILN_ARRAY(matrix, ROWS, COLS)));
    check_transpose(kiln);
    kiln_variant_info *winner = prepare(transpose);
    printf("tuned      in %.2f s: %s", (now_ms() - start) / 1e3, winner->section);
    for (size_t i = 0; i < winner->config_count; i++)
        printf(" %s=%s", winner->config[i].name, winner->config[i].value);
    printf("\n");
    kiln_variant_info_free(winner);
    kiln_template_destroy(transpose);
}

/* Bytes read and written in a second. The default stream runs `repeats` of them between two events. */
static double measure_gbps(kiln_context *kiln, kiln_template *transpose, int repeats)
{
    kiln_event start, end;
    double ms;
    check(kiln_event_create(&start, kiln));
    check(kiln_event_create(&end, kiln));
    check(kiln_event_record(kiln, NULL, start));
    for (int i = 0; i < repeats; i++)
        check(transpose ? KILN_RUN(transpose, NULL, result, matrix, ROWS, COLS)
                        : kiln_memory_copy(kiln, NULL, result, matrix, sizeof host_matrix));
    check(kiln_event_record(kiln, NULL, end));
    check(kiln_event_elapsed(&ms, kiln, start, end));
    kiln_event_destroy(kiln, start);
    kiln_event_destroy(kiln, end);
    return 2.0 * sizeof host_matrix * repeats / ms / 1e6;
}

static void show_speed(kiln_context *kiln)
{
    if (kiln_context_get_device(kiln)->is_emulated) {
        printf("speed      not measured: an emulator's times say nothing of a GPU\n");
        return;
    }
    kiln_template *transpose = open_transpose(kiln, KILN_TUNE_RECORDED);
    measure_gbps(kiln, transpose, 100); /* loads the variant, and raises the clocks */
    double copy = measure_gbps(kiln, NULL, 2000), tuned = measure_gbps(kiln, transpose, 2000);
    printf("speed      %.0f GB/s, and a device copy %.0f GB/s\n", tuned, copy);
    printf("           At this size the host's calls slow both. `kiln bench` times the GPU alone.\n");
    kiln_template_destroy(transpose);
}

int main(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    kiln_context *kiln = open_device();
    check(kiln_memory_alloc(&matrix, kiln, sizeof host_matrix));
    check(kiln_memory_alloc(&result, kiln, sizeof host_result));
    show_compiles(kiln);
    show_transpose(kiln);
    show_findmin(kiln);
    show_tuning(kiln);
    show_speed(kiln);
    unsigned long long compiled =
        kiln_context_count(kiln, KILN_ORIGIN_MISS) + kiln_context_count(kiln, KILN_ORIGIN_OFF);
    printf("compiled   %llu variants in this run\n", compiled);
    kiln_context_destroy(kiln);
    return 0;
}
