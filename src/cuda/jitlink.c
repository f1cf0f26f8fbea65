#include "cuda/jitlink.h"

#include "base/file.h"
#include "base/library.h"
#include "cuda/shelter.h"
#include <dlfcn.h>

#define JITLINK_SYMBOL(name, parameters) {#name, offsetof(jitlink, name), REQUIRED},
static const library_symbol symbols[] = {JITLINK_FUNCTIONS(JITLINK_SYMBOL)};

kiln_status jitlink_open(jitlink *jitlink, const char *nvrtc_path, int nvrtc_version)
{
    ARENA(scratch);
    int major = nvrtc_version / 1000;
    const char *folder, *name, *beside, *from_pip;
    NEED(folder = path_folder(&scratch, nvrtc_path));
    NEED(name = arena_format(&scratch, "libnvJitLink.so.%d", major));
    NEED(beside = arena_format(&scratch, "%s/%s", folder, name));
    NEED(from_pip = arena_format(&scratch, "%s/../../nvjitlink/lib/%s", folder, name));
    const char *const places[] = {beside, from_pip, name};
    void *handle = NULL;
    for (size_t i = 0; i < COUNT(places) && !handle; i++)
        handle = dlopen(places[i], RTLD_LAZY | RTLD_LOCAL);
    if (!handle)
        return FAIL(KILN_ERROR_NO_COMPILER, "there is no %s beside NVRTC or on the loader's path", name);

    /* Every release exports names such as __nvJitLinkCreate_12_0 for its major version. Only later ones export the
     * plain names too. */
    library_symbol versioned[COUNT(symbols)];
    for (size_t i = 0; i < COUNT(symbols); i++) {
        versioned[i] = symbols[i];
        NEED(versioned[i].name = arena_format(&scratch, "__%s_%d_0", symbols[i].name, major));
    }
    const char *missing = library_bind(jitlink, handle, versioned, COUNT(versioned));
    return missing ? FAIL(KILN_ERROR_NO_COMPILER, "%s lacks %s", name, missing) : KILN_OK;
}

typedef struct session {
    const jitlink *jitlink;
    const jitlink_inputs *inputs;
    jitlink_result *result;
    nvJitLinkHandle handle;
    bool is_complete;
} session;

static void end_session(session *session)
{
    if (session->handle)
        session->jitlink->nvJitLinkDestroy(&session->handle);
    session->handle = NULL;
}

static bool begin_session(session *session, strings options)
{
    end_session(session);
    return session->jitlink->nvJitLinkCreate(&session->handle, (uint32_t)options.count, options.items) ==
           NVJITLINK_SUCCESS;
}

static void link_inputs(void *given)
{
    session *session = given;
    for (const jitlink_input *input = session->inputs->items; input < session->inputs->items + session->inputs->count;
         input++)
        if (session->jitlink->nvJitLinkAddData(session->handle, input->type, input->data.data,
                                               input->data.size + (input->type == NVJITLINK_INPUT_PTX),
                                               input->name) != NVJITLINK_SUCCESS) {
            session->result->culprit = input->name;
            return;
        }
    session->is_complete = session->jitlink->nvJitLinkComplete(session->handle) == NVJITLINK_SUCCESS;
}

/* Empty where nvJitLink has none. */
static kiln_status fetch(bytes *out, arena *arena, nvJitLinkHandle handle, int (*get_size)(nvJitLinkHandle, size_t *),
                         int (*get)(nvJitLinkHandle, char *))
{
    size_t size = 0;
    char *data;
    *out = bytes_of("");
    if (!handle || get_size(handle, &size) != NVJITLINK_SUCCESS || size == 0)
        return KILN_OK;
    NEED(data = NEW(arena, char, size + 1));
    if (get(handle, data) == NVJITLINK_SUCCESS)
        *out = (bytes){data, size};
    return KILN_OK;
}

kiln_status jitlink_run(jitlink_result *result, arena *arena, const jitlink *jitlink, strings options,
                        const jitlink_inputs *inputs, bool wants_ptx)
{
    __attribute__((cleanup(end_session))) session session = {jitlink, inputs, result};
    strings all = {0};
    bytes errors, report;
    *result = (jitlink_result){bytes_of("")};
    for (size_t i = 0; i < options.count; i++)
        NEED(PUSH(arena, &all, options.items[i]));
    NEED(!wants_ptx || PUSH(arena, &all, "-ptx"));
    /* Without -no-cache, nvJitLink starts the driver to use its cache. Older releases refuse the option and have no
     * cache, so they are tried without it. */
    NEED(PUSH(arena, &all, "-no-cache"));
    if (begin_session(&session, all) || begin_session(&session, (strings){all.items, all.count - 1}))
        TRY(shelter_call((void *)jitlink->nvJitLinkComplete, link_inputs, &session));
    TRY(fetch(&errors, arena, session.handle, jitlink->nvJitLinkGetErrorLogSize, jitlink->nvJitLinkGetErrorLog));
    TRY(fetch(&report, arena, session.handle, jitlink->nvJitLinkGetInfoLogSize, jitlink->nvJitLinkGetInfoLog));
    result->errors = errors.data;
    result->report = report.data;
    /* Release 12 logs an undefined symbol, and then says that all went well. */
    if (!session.is_complete || string_starts(errors.data, "error") || strstr(errors.data, "\nerror"))
        return KILN_OK;
    return wants_ptx ? fetch(&result->code, arena, session.handle, jitlink->nvJitLinkGetLinkedPtxSize,
                             jitlink->nvJitLinkGetLinkedPtx)
                     : fetch(&result->code, arena, session.handle, jitlink->nvJitLinkGetLinkedCubinSize,
                             jitlink->nvJitLinkGetLinkedCubin);
}
