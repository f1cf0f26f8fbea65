#include "cuda/shelter.h"

#include "base/bytes.h"
#include "base/lock.h"
#include <locale.h>
#include <stdio.h>
#include <unistd.h>

/* NVRTC raises the main thread's stack as far as it may. The smaller size is for where address space is limited. */
enum { ROOMY_STACK_BYTES = 256 << 20, USUAL_STACK_BYTES = 8 << 20 };

/* The first call in notes the process's locale, and the last one out puts it back. */
static pthread_mutex_t locale_mutex = PTHREAD_MUTEX_INITIALIZER;
static char process_locale[1024];
static int calls_under_way;

static void note_locale(void)
{
    LOCK(&locale_mutex);
    if (calls_under_way++ == 0)
        snprintf(process_locale, sizeof process_locale, "%s", setlocale(LC_ALL, NULL));
}

static void restore_locale(void)
{
    LOCK(&locale_mutex);
    /* NVRTC leaves "C" in every category, or in LC_NUMERIC alone. Any other change is the application's. */
    if (--calls_under_way == 0 && !string_is(setlocale(LC_ALL, NULL), process_locale) &&
        string_is(setlocale(LC_NUMERIC, NULL), "C"))
        setlocale(LC_ALL, process_locale);
}

typedef struct errand {
    void (*run)(void *);
    void *argument;
} errand;

static void *run_errand(void *given)
{
    const errand *errand = given;
    locale_t thread_locale = uselocale(NULL);
    note_locale();
    errand->run(errand->argument);
    restore_locale();
    uselocale(thread_locale);
    return NULL;
}

static bool run_on_new_thread(errand *errand, size_t stack_bytes)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    bool has_started = pthread_create(&thread, &attributes, run_errand, errand) == 0;
    pthread_attr_destroy(&attributes);
    if (has_started)
        pthread_join(thread, NULL);
    return has_started;
}

void shelter_call(void (*run)(void *), void *argument)
{
    errand errand = {run, argument};
    if (gettid() == getpid() ||
        !(run_on_new_thread(&errand, ROOMY_STACK_BYTES) || run_on_new_thread(&errand, USUAL_STACK_BYTES)))
        run_errand(&errand);
}
