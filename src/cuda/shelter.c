#include "cuda/shelter.h"

#include "base/bytes.h"
#include "base/fork.h"
#include "base/library.h"
#include "base/lock.h"
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

/* NVRTC raises the main thread's stack as far as it may. The smaller size is for where address space is limited. */
enum { ROOMY_STACK_BYTES = 256 << 20, USUAL_STACK_BYTES = 8 << 20 };

/* NVRTC would handle these while it compiles, by ending the process, and put the old handlers back without their flags.
 * No option stops that, and any thread may take a signal. So its calls to set a handler are diverted. */
static const int taken_signals[] = {SIGINT, SIGTERM, SIGXFSZ};

/* Only this thread's calls are diverted, since the application may be using the same NVRTC on another. */
static _Thread_local bool is_sheltered;

typedef struct diversion {
    library_import import;
    void *original;
} diversion;

/* The first call in notes how the process is set up, and the last one out puts that back. fork_mutex guards it. */
static struct {
    int calls_under_way;
    char locale[1024];
    arena arena;
    LIST(diversion) diversions;
    struct rlimit stack;
    int threads_inside;
    fork_mark entered_by;
} process;

kiln_status shelter_enter(void)
{
    LOCK(&fork_mutex);
    if (process.threads_inside > 0 && is_inherited(process.entered_by))
        return FAIL(
            KILN_ERROR_FORKED,
            "this process was forked while another thread was inside NVRTC, so it can compile only in a worker");
    process.threads_inside++;
    process.entered_by = this_process;
    return KILN_OK;
}

void shelter_leave(const char *unused)
{
    (void)unused;
    LOCK(&fork_mutex);
    process.threads_inside--;
}

static bool is_kept_from_compiler(int number)
{
    for (size_t i = 0; i < COUNT(taken_signals); i++)
        if (taken_signals[i] == number)
            return is_sheltered;
    return false;
}

static int sheltered_sigaction(int number, const struct sigaction *action, struct sigaction *previous)
{
    return sigaction(number, is_kept_from_compiler(number) ? NULL : action, previous);
}

static sighandler_t sheltered_signal(int number, sighandler_t handler)
{
    if (!is_kept_from_compiler(number))
        return signal(number, handler);
    struct sigaction current;
    sigaction(number, NULL, &current);
    return current.sa_handler;
}

static kiln_status divert(const void *library, const char *name, void *replacement)
{
    library_import import = library_find_import(library, name);
    if (!import.slot || *import.slot == replacement)
        return KILN_OK;
    NEED(PUSH(&process.arena, &process.diversions, (diversion){import, *import.slot}));
    NEED(library_replace_import(import, replacement));
    return KILN_OK;
}

/* restore_process must follow, even after a failure. */
static kiln_status prepare_process(const void *library)
{
    LOCK(&fork_mutex);
    if (process.calls_under_way++ == 0) {
        snprintf(process.locale, sizeof process.locale, "%s", setlocale(LC_ALL, NULL));
        getrlimit(RLIMIT_STACK, &process.stack);
    }
    TRY(divert(library, "signal", (void *)sheltered_signal));
    return divert(library, "sigaction", (void *)sheltered_sigaction);
}

/* NVRTC stays loaded after Kiln is unloaded, so none of its imports may be left pointing at Kiln's functions. */
static void end_diversions(void)
{
    for (size_t i = process.diversions.count; i-- > 0;)
        library_replace_import(process.diversions.items[i].import, process.diversions.items[i].original);
    memset(&process.diversions, 0, sizeof process.diversions);
    arena_free(&process.arena);
}

static void restore_in_child(void)
{
    end_diversions();
    process.calls_under_way = 0;
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, restore_in_child);
}

static void restore_process(void)
{
    LOCK(&fork_mutex);
    if (--process.calls_under_way > 0)
        return;
    /* NVRTC leaves "C" in every category, or in LC_NUMERIC alone. Any other change is the application's. */
    if (!string_is(setlocale(LC_ALL, NULL), process.locale) && string_is(setlocale(LC_NUMERIC, NULL), "C"))
        setlocale(LC_ALL, process.locale);
    end_diversions();
    setrlimit(RLIMIT_STACK, &process.stack);
}

typedef struct compiler_call {
    void (*run)(void *);
    void *argument;
} compiler_call;

static void *run_sheltered(void *given)
{
    const compiler_call *call = given;
    locale_t thread_locale = uselocale(NULL);
    is_sheltered = true;
    call->run(call->argument);
    is_sheltered = false;
    uselocale(thread_locale);
    return NULL;
}

static bool run_on_new_thread(compiler_call *call, size_t stack_bytes)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    bool has_started = pthread_create(&thread, &attributes, run_sheltered, call) == 0;
    pthread_attr_destroy(&attributes);
    if (has_started)
        pthread_join(thread, NULL);
    return has_started;
}

kiln_status shelter_call(const void *library, void (*run)(void *), void *argument)
{
    /* The application's handler must not interrupt the compiler, so the signal waits or goes to another thread. */
    sigset_t held, previous;
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT(taken_signals); i++)
        sigaddset(&held, taken_signals[i]);
    pthread_sigmask(SIG_BLOCK, &held, &previous);
    kiln_status status = prepare_process(library);
    compiler_call call = {run, argument};
    if (status == KILN_OK && (gettid() == getpid() || !(run_on_new_thread(&call, ROOMY_STACK_BYTES) ||
                                                        run_on_new_thread(&call, USUAL_STACK_BYTES))))
        run_sheltered(&call);
    restore_process();
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return status;
}
