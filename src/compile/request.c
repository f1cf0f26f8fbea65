#include "compile/request.h"

#include "check/rewrite/map.h"
#include "source/options.h"
#include "source/vocabulary.h"
#include <stdlib.h>

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void sort(strings list)
{
    if (list.count > 1)
        qsort(list.items, list.count, sizeof *list.items, compare_strings);
}

static kiln_status add_defines(strings *defines, arena *arena, strings more)
{
    for (size_t i = 0; i < more.count; i++) {
        const char *define = more.items[i];
        if (!strchr(define, '='))
            NEED(define = arena_format(arena, "%s=1", define));
        size_t place = 0;
        while (place < defines->count && !bytes_equal(define_name(defines->items[place]), define_name(define)))
            place++;
        if (place < defines->count)
            defines->items[place] = define;
        else
            NEED(PUSH(arena, defines, define));
    }
    return KILN_OK;
}

kiln_status request_defines(strings *defines, arena *arena, const request *request)
{
    *defines = (strings){0};
    TRY(add_defines(defines, arena, request->source->defines));
    TRY(add_defines(defines, arena, request->defines));
    sort(*defines);
    return KILN_OK;
}

kiln_status request_key(digest *key, const request *request)
{
    ARENA(scratch);
    strings defines, kernels = {0};
    TRY(request_defines(&defines, &scratch, request));
    for (size_t i = 0; i < request->kernels.count; i++)
        NEED(PUSH(&scratch, &kernels, request->kernels.items[i]));
    sort(kernels);

    builder out = {.arena = &scratch};
    put_bytes(&out, digest_bytes(&request->source->key));
    put_strings(&out, defines);
    put_strings(&out, kernels);
    put_string(&out, request->architecture);
    put_u32(&out, request->checked ? request->checked << 16 | GUARD_VERSION : 0);
    bytes fields;
    TRY(builder_finish(&out, &fields));
    *key = digest_of(fields);
    return KILN_OK;
}

kiln_status request_closed_key(digest *key, const request *request)
{
    source closed = *request->source;
    struct request other = *request;
    closed.key = source_closed_key(&closed);
    other.source = &closed;
    return request_key(key, &other);
}

/* "sm_100a" is for sm_100 alone, and "sm_100f" for the later GPUs of its family too. sm_101 is a family by itself. */
static bool target_covers(const char *target, const char *architecture)
{
    if (!string_starts(target, "sm_") || !string_starts(architecture, "sm_"))
        return false;
    char *suffix, *own_suffix;
    long first = strtol(target + strlen("sm_"), &suffix, 10),
         gpu = strtol(architecture + strlen("sm_"), &own_suffix, 10);
    bool is_family = *suffix == 'f' && first / 10 == gpu / 10 && first < gpu && first != 101 && gpu != 101;
    return !*own_suffix && (first == gpu || is_family);
}

static bool names_a_pass(const char *define)
{
    return string_starts(define, "KILN_KERNEL_");
}

bool request_is_of_a_template(const request *request)
{
    for (size_t i = 0; i < request->defines.count; i++)
        if (names_a_pass(request->defines.items[i]))
            return true;
    return false;
}

static kiln_status add_values(vocabulary *words, strings defines)
{
    for (size_t i = 0; i < defines.count; i++)
        TRY(vocabulary_add(words, bytes_of(defines.items[i] + define_name(defines.items[i]).size)));
    return KILN_OK;
}

static kiln_status add_source(vocabulary *words, const source *source)
{
    for (size_t i = 0; !source_is_compiled(source) && i < source->files.count; i++)
        TRY(vocabulary_add(words, source->files.items[i].text));
    for (size_t i = 0; i < source->linked.count; i++)
        TRY(add_source(words, &source->linked.items[i]));
    return add_values(words, source->defines);
}

kiln_status request_drop_unused(request *essential, arena *arena, const request *request)
{
    *essential = *request;
    if (!request_is_of_a_template(request) || !source_can_be_compiled(request->source))
        return KILN_OK;
    ARENA(scratch);
    vocabulary words = {&scratch};
    TRY(add_source(&words, request->source));
    TRY(add_values(&words, request->defines));
    for (size_t i = 0; i < request->kernels.count; i++)
        TRY(vocabulary_add(&words, bytes_of(request->kernels.items[i])));
    essential->defines = (strings){0};
    for (size_t i = 0; i < request->defines.count; i++) {
        const char *define = request->defines.items[i];
        if (names_a_pass(define) || define_is_for_system_headers(define) ||
            vocabulary_may_spell(&words, define_name(define)))
            NEED(PUSH(arena, &essential->defines, define));
    }
    return KILN_OK;
}

const char *request_target(const request *request)
{
    static const char option[] = "--gpu-architecture=";
    strings flags = request->source->options;
    const char *latest = NULL;
    for (size_t i = 0; i < flags.count; i++) {
        const char *target = string_starts(flags.items[i], option) ? flags.items[i] + strlen(option) : "";
        if (target_covers(target, request->architecture) &&
            (!latest || strncmp(target, latest, strlen(target) - 1) > 0))
            latest = target;
    }
    return latest ? latest : request->architecture;
}

void request_put(builder *out, const request *request)
{
    source_put(out, request->source);
    put_strings(out, request->defines);
    put_strings(out, request->kernels);
    put_string(out, request->architecture);
    put_u32(out, request->checked);
}

kiln_status request_get(request *request, arena *arena, reader *in)
{
    source *source;
    NEED(source = NEW(arena, struct source, 1));
    TRY(source_get(source, arena, in));
    *request = (struct request){source};
    TRY(get_strings(&request->defines, arena, in));
    TRY(get_strings(&request->kernels, arena, in));
    request->architecture = get_string(in);
    request->checked = get_u32(in) % (CHECK_REPLAY + 1);
    return in->failed ? FAIL(KILN_ERROR_BAD_FORMAT, "a stored request is damaged") : KILN_OK;
}
