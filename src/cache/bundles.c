#include "cache/bundles.h"

#include "base/file.h"
#include <stdlib.h>

static void close_all(void *resource)
{
    bundles *all = resource;
    arena_free(&all->arena);
    for (open_bundle *open = all->first, *next; open; open = next) {
        next = open->next;
        arena_free(&open->memory);
    }
}

kiln_status bundles_create(bundles **created, arena *arena, records *records)
{
    NEED(*created = NEW(arena, bundles, 1));
    **created = (bundles){records, .mutex = PTHREAD_MUTEX_INITIALIZER};
    NEED(arena_defer(arena, close_all, *created));
    return KILN_OK;
}

static kiln_status add(bundles *bundles, arena *memory, bytes stored, const char *origin, const char *file)
{
    open_bundle *open;
    NEED(open = NEW(memory, open_bundle, 1));
    NEED(open->origin = arena_string(memory, origin));
    if (file)
        NEED((file = path_absolute(memory, file)) && (open->folder = path_folder(memory, file)));
    TRY(bundle_decode(&open->contents, memory, stored, origin));
    NEED(open->sources = NEW(memory, source, open->contents.texts.count));
    for (size_t i = 0; i < open->contents.texts.count; i++) {
        const bundle_text *text = &open->contents.texts.items[i];
        if (i > 0 && text->stored.data == text[-1].stored.data && text->kind == text[-1].kind)
            open->sources[i] = open->sources[i - 1];
        else if (text->kind != BUNDLE_CONTRACT)
            TRY(source_get(&open->sources[i], memory, &(reader){.rest = text->stored}));
        open->has_closed_source |= open->sources[i].is_closed;
    }
    TRY(records_hold(bundles->records, open->contents.records, origin));

    open->memory = arena_move(memory);
    _Atomic(open_bundle *) *link = &bundles->first;
    for (open_bundle *last = NULL; !atomic_compare_exchange_strong(link, &last, open); last = NULL)
        link = &last->next;
    return KILN_OK;
}

kiln_status bundles_add_file(bundles *bundles, const char *path)
{
    ARENA(memory);
    bytes stored;
    kiln_status status = file_read(&stored, &memory, path, BUNDLE_LIMIT);
    if (status == KILN_ERROR_FILE)
        return FAIL(status, "%s. Correct the list of bundles (KILN_BUNDLE)", error_text());
    TRY(status);
    return add(bundles, &memory, stored, path, path);
}

kiln_status bundles_add_memory(bundles *bundles, bytes stored)
{
    ARENA(memory);
    char program[PATH_MAX];
    return add(bundles, &memory, stored, "<memory>", realpath("/proc/self/exe", program));
}

bool bundles_exist(const bundles *bundles)
{
    return bundles->first != NULL;
}

typedef struct capability {
    long number; /* 90 */
    char suffix; /* 'a' ties code to one GPU, and 'f' to one major version */
} capability;

static capability capability_of(const char *architecture)
{
    char *end;
    long number = strtol(architecture + strcspn(architecture, "0123456789"), &end, 10);
    return (capability){number, *end};
}

fit architecture_fit(const char *compiled_for, const char *device)
{
    capability code = capability_of(compiled_for), wanted = capability_of(device);
    bool same_major = code.number / 10 == wanted.number / 10;
    if (string_is(compiled_for, device))
        return FIT_CUBIN;
    if (wanted.suffix || code.number > wanted.number || (code.suffix == 'a' && code.number != wanted.number))
        return FIT_NONE;
    return same_major ? FIT_CUBIN : code.suffix ? FIT_NONE : FIT_PTX;
}

/* A later architecture ranks higher, but any cubin that fits ranks above a virtual one such as "compute_90". */
static long merit_of(const char *architecture, fit fit)
{
    enum { BEYOND_EVERY_NUMBER = 1000000 };
    bool has_cubin = fit == FIT_CUBIN && string_starts(architecture, "sm_");
    return MIN(capability_of(architecture).number, BEYOND_EVERY_NUMBER) + (has_cubin ? BEYOND_EVERY_NUMBER : 0);
}

kiln_status bundles_find_artifact(bytes *stored, const bundles *bundles, const request *request, fit fit)
{
    *stored = (bytes){0};
    long best = -1;
    for (const open_bundle *open = bundles->first; open; open = open->next)
        for (size_t i = 0; i < open->contents.architectures.count; i++) {
            struct request other = *request;
            other.architecture = open->contents.architectures.items[i];
            long merit = merit_of(other.architecture, fit);
            if (merit <= best || architecture_fit(request_target(&other), request->architecture) != fit)
                continue;
            digest key;
            TRY(request_key(&key, &other));
            const bundle_artifact *found = bundle_find(&open->contents, key);
            if (!found && open->has_closed_source) {
                TRY(request_closed_key(&key, &other));
                found = bundle_find(&open->contents, key);
            }
            if (found) {
                *stored = found->stored;
                best = merit;
            }
        }
    return KILN_OK;
}

void bundles_describe(builder *out, const bundles *bundles)
{
    for (const open_bundle *open = bundles->first; open; open = open->next) {
        builder_format(out, "%s'%s' (", open == bundles->first ? "" : ", ", open->origin);
        for (size_t i = 0; i < open->contents.architectures.count; i++)
            builder_format(out, "%s%s", i ? ", " : "", open->contents.architectures.items[i]);
        builder_string(out, ")");
    }
}
