/* Kiln in an application with several devices, several threads, and plug-ins that come and go. */
#include "support/raw_driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

enum { ROWS = 33, COLS = 70, THREADS = 4 };

__attribute__((constructor)) static void ask_for_two_devices(void)
{
    setenv("KILN_EMULATOR_DEVICES", "2", true);
}

/* The functions that a transpose takes, from the library that is linked or from one that is loaded. */
#define FUNCTIONS(X) X(context_create) X(context_destroy) X(memory_alloc) X(memory_copy) X(transpose) X(last_error)
typedef struct library {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define FIELD(name) __typeof__(kiln_##name) *name;
    FUNCTIONS(FIELD)
} library;
#define LINKED(name) kiln_##name,
static const library linked = {FUNCTIONS(LINKED)};

typedef struct job {
    const library *kiln;
    kiln_context *context;
    int seed;
    int wrong; /* elements, or -1 after a failure */
} job;

static kiln_status transpose(job *job)
{
    const library *kiln = job->kiln;
    int host[ROWS * COLS], *matrix, *result;
    for (int i = 0; i < ROWS * COLS; i++)
        host[i] = i + job->seed;
    TRY(kiln->memory_alloc(&matrix, job->context, sizeof host));
    TRY(kiln->memory_alloc(&result, job->context, sizeof host));
    TRY(kiln->memory_copy(job->context, KILN_STREAM_PER_THREAD, matrix, host, sizeof host));
    TRY(kiln->transpose(job->context, KILN_STREAM_PER_THREAD, KILN_I32, result, matrix, ROWS, COLS));
    TRY(kiln->memory_copy(job->context, KILN_STREAM_PER_THREAD, host, result, sizeof host));
    for (int i = 0; i < ROWS * COLS; i++)
        job->wrong += host[i] != i % ROWS * COLS + i / ROWS + job->seed;
    return KILN_OK;
}

static void *run_job(void *given)
{
    job *job = given;
    if (transpose(job) != KILN_OK) {
        print_error("%s\n", job->kiln->last_error());
        job->wrong = -1;
    }
    return NULL;
}

/* Thread `i` takes context `i % count`. */
static void transpose_on_threads(const library *kiln, kiln_context **contexts, int count)
{
    job jobs[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        jobs[i] = (job){kiln, contexts[i % count], 1000 * i};
        assert_int_equal(pthread_create(&threads[i], NULL, run_job, &jobs[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(jobs[i].wrong, 0);
}

TEST(threads_share_two_contexts_on_the_first_and_last_devices)
{
    kiln_context *contexts[2];
    int last = kiln_context_get_device(test_context())->device_count - 1;
    assert_true(test_has_gpu() || last == 1);
    assert_ok(kiln_context_create(&contexts[0], NULL));
    assert_ok(kiln_context_create(&contexts[1], KILN_CONTEXT_DESC(.device = last)));
    assert_int_equal(kiln_context_get_device(contexts[1])->ordinal, last);
    transpose_on_threads(&linked, contexts, 2);

    void *current;
    RAW(cuCtxGetCurrent, &current);
    assert_null(current);
    kiln_context_destroy(contexts[0]);
    kiln_context_destroy(contexts[1]);
}

TEST(the_library_is_unloaded_and_loaded_again)
{
    const char *path = test_build_path("lib/libkiln.so");
    for (int round = 0; round < 3; round++) {
        void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL), *address;
        if (!handle)
            test_fail("%s", dlerror());
        library loaded;
#define BIND(name)                                           \
    assert_non_null(address = dlsym(handle, "kiln_" #name)); \
    memcpy(&loaded.name, &address, sizeof address);
        FUNCTIONS(BIND)
        kiln_context *context;
        assert_int_equal(
            loaded.context_create(&context, KILN_CONTEXT_DESC(.tuning = round == 1 ? KILN_TUNE_ONLINE : KILN_TUNE_OFF)),
            KILN_OK);
        transpose_on_threads(&loaded, &context, 1);
        loaded.context_destroy(context);
        assert_int_equal(dlclose(handle), 0);
        assert_null(dlopen(path, RTLD_NOW | RTLD_NOLOAD));
    }
}
