/* An application whose in-place kernel is tuned while it runs, and checked after every call. Started again, it uses
 * the winner from its first call. At the end it compares its choice with an exhaustive search's.
 *
 *     online advance.cu [STATES]
 */
#include "check.h"

#include <string.h>
#include <time.h>

enum { MULTIPLIER = 1664525, INCREMENT = 1013904223, CALLS_PER_ROUND = 50 };

/* State i starts as i, so after any number of steps it is scale * i + shift. */
static const char audit_source[] =
    "__global__ void start(unsigned *states, unsigned n) {\n"
    "    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;\n"
    "    if (i < n) states[i] = i;\n"
    "}\n"
    "__global__ void audit(unsigned *wrong, const unsigned *states, unsigned n, unsigned scale, unsigned shift) {\n"
    "    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;\n"
    "    if (i < n && states[i] != scale * i + shift) atomicAdd(wrong, 1);\n"
    "}\n";

typedef struct application {
    kiln_context *kiln;
    kiln_template *advance;
    kiln_kernel *audit;
    kiln_event before, after;
    unsigned *states, *wrong, n, scale, shift;
    int calls;
    double longest_wait; /* for a call after the first to return, in seconds */
} application;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* Returns the kernel's milliseconds. */
static double step(application *app)
{
    double ms, start = now();
    check(kiln_event_record(app->kiln, NULL, app->before));
    check(KILN_RUN(app->advance, NULL, app->states, app->n, MULTIPLIER, INCREMENT));
    check(kiln_event_record(app->kiln, NULL, app->after));
    double wait = now() - start;
    if (app->calls++ > 0 && wait > app->longest_wait)
        app->longest_wait = wait;

    app->scale *= MULTIPLIER;
    app->shift = app->shift * MULTIPLIER + INCREMENT;
    check(KILN_LAUNCH(app->audit, KILN_LAUNCH_DESC(.threads = {app->n}), app->wrong, app->states, app->n, app->scale,
                      app->shift));
    check(kiln_event_elapsed(&ms, app->kiln, app->before, app->after));
    return ms;
}

/* Steps until the search has settled, and gives its choice. */
static kiln_variant_info *run_until_settled(application *app)
{
    kiln_variant_info *variant = NULL;
    double start = now();
    for (char shown[64] = "", text[sizeof shown];;) {
        kiln_variant_info_free(variant);
        check(kiln_template_prepare(&variant, app->advance, KILN_ARGS(app->states, app->n, MULTIPLIER, INCREMENT)));
        bool is_settled = variant->basis != KILN_BASIS_SEARCHING;
        int first_call = app->calls + 1;
        double began = now() - start, ms = 1e30;
        for (int call = 0; call < CALLS_PER_ROUND; call++) {
            double taken = step(app);
            ms = taken < ms ? taken : ms;
        }
        snprintf(text, sizeof text, "BLOCK=%s STATES_EACH=%s%s", variant->config[0].value, variant->config[1].value,
                 is_settled ? ", settled" : "");
        if (strcmp(text, shown) != 0)
            printf("from call %d (%.2f s): %.4f ms with %s\n", first_call, began, ms, text);
        memcpy(shown, text, sizeof shown);
        if (is_settled)
            return variant;
    }
}

/* Another tag keeps the exhaustive search's record from replacing the application's. */
static void compare_with_exhaustive(const application *app, const char *path, const kiln_variant_info *chosen)
{
    kiln_template *other;
    kiln_tune_result *all;
    check(kiln_template_create(&other, app->kiln, KILN_TEMPLATE_DESC(.path = path, .tag = "exhaustive")));
    check(KILN_TUNE(&all, other, NULL, KILN_TUNE_DESC(.strategy = "exhaustive"), app->states, app->n, MULTIPLIER,
                    INCREMENT));
    for (size_t i = 0; i < all->candidate_count; i++) {
        const kiln_setting *config = all->candidates[i]->config;
        if (!strcmp(config[0].value, chosen->config[0].value) && !strcmp(config[1].value, chosen->config[1].value))
            printf("the choice takes %.3f times the exhaustive best's time, and the default %.3f\n",
                   all->candidates[i]->ms / all->best->ms, all->baseline->ms / all->best->ms);
    }
    kiln_tune_result_free(all);
    kiln_template_destroy(other);
}

int main(int argc, char **argv)
{
    const char *path = argc > 1 ? argv[1] : "advance.cu";
    application app = {.n = argc > 2 ? (unsigned)strtoul(argv[2], NULL, 10) : 1u << 25, .scale = 1};
    kiln_module *module;
    kiln_kernel *start;
    check(kiln_context_create(&app.kiln, NULL));
    check(kiln_module_create(&module, app.kiln, KILN_MODULE_DESC(.source = audit_source)));
    check(kiln_module_get_kernel(&start, module, "start"));
    check(kiln_module_get_kernel(&app.audit, module, "audit"));
    check(kiln_event_create(&app.before, app.kiln));
    check(kiln_event_create(&app.after, app.kiln));
    check(kiln_memory_alloc(&app.states, app.kiln, app.n * sizeof(unsigned)));
    check(kiln_memory_alloc(&app.wrong, app.kiln, sizeof(unsigned)));
    check(kiln_memory_fill(app.kiln, NULL, app.wrong, 0, sizeof(unsigned)));
    check(KILN_LAUNCH(start, KILN_LAUNCH_DESC(.threads = {app.n}), app.states, app.n));

    /* This is all that online tuning asks of an application; KILN_TUNE=online would do too. */
    check(kiln_template_create(&app.advance, app.kiln, KILN_TEMPLATE_DESC(.path = path, .tuning = KILN_TUNE_ONLINE)));

    kiln_variant_info *chosen = run_until_settled(&app);
    unsigned wrong;
    check(kiln_memory_copy(app.kiln, NULL, &wrong, app.wrong, sizeof wrong));
    printf("%u wrong states in %d calls; after the first, the longest took %.2f ms to return\n", wrong, app.calls,
           app.longest_wait * 1e3);
    compare_with_exhaustive(&app, path, chosen);

    kiln_variant_info_free(chosen);
    kiln_template_destroy(app.advance);
    kiln_event_destroy(app.kiln, app.before);
    kiln_event_destroy(app.kiln, app.after);
    kiln_module_destroy(module);
    kiln_context_destroy(app.kiln);
    return wrong != 0;
}
