#include "cache/lookup.h"

#include "base/file.h"
#include "cache/label.h"
#include "compile/checked.h"
#include <errno.h>

enum { MEMORY_BUDGET = 64 << 20 };

/* One request on its way through the tiers. */
typedef struct query {
    lookup *lookup;
    const request *request;
    arena *arena;      /* the caller's */
    request essential; /* `request` less its unused defines; `key` is of this. Bundles are searched for `request` */
    digest key;
    cached_artifact *found;
    kiln_origin origin;
    cache_result on_disk;
} query;

kiln_status lookup_create(lookup *lookup, arena *arena, const settings *settings, const kiln_device_info *device,
                          records *records)
{
    *lookup = (struct lookup){settings};
    TRY(toolchain_create(&lookup->toolchain, arena, settings, device));
    TRY(disk_cache_create(&lookup->on_disk, arena, settings));
    TRY(memory_cache_create(&lookup->in_memory, arena, MEMORY_BUDGET));
    TRY(bundles_create(&lookup->bundles, arena, records));
    for (size_t i = 0; i < settings->bundles.count; i++)
        TRY(bundles_add_file(lookup->bundles, settings->bundles.items[i]));
    return KILN_OK;
}

bool lookup_can_compile(lookup *lookup)
{
    return toolchain_identify(&(digest){0}, lookup->toolchain) == KILN_OK;
}

static kiln_status load_with_bundles(source *source, arena *arena, const source_desc *desc, void *user)
{
    lookup *lookup = user;
    bool is_builtin = !desc->is_linked && source_is_builtin(desc->name, desc->text);
    return bundles_load_source(source, arena, lookup->bundles, desc, is_builtin && !lookup_can_compile(lookup));
}

kiln_status lookup_load_source(source *source, arena *arena, lookup *lookup, const source_desc *desc)
{
    return bundles_exist(lookup->bundles) ? source_load_with(source, arena, desc, load_with_bundles, lookup)
                                          : source_load(source, arena, desc);
}

bool lookup_can_compile_source(lookup *lookup, const source *source)
{
    return source_can_be_compiled(source) && lookup_can_compile(lookup);
}

kiln_status lookup_read_contract(bytes *text, arena *arena, lookup *lookup, const char *path, size_t limit)
{
    kiln_status status = file_read_text(text, arena, path, limit);
    if (status != KILN_ERROR_FILE || (errno != ENOENT && errno != ENOTDIR))
        return status;
    TRY(bundles_find_contract(text, lookup->bundles, path));
    return text->data ? KILN_OK : status;
}

static kiln_status query_begin(query *query, arena *arena, lookup *lookup, const request *request)
{
    *query = (struct query){
        .lookup = lookup, .request = request, .arena = arena, .essential = *request, .on_disk = CACHE_ABSENT};
    return request_key(&query->key, request);
}

/* Variants that differ only in what the source never uses are one artifact. */
static kiln_status query_narrow(query *query)
{
    TRY(request_drop_unused(&query->essential, query->arena, query->request));
    return query->essential.defines.count < query->request->defines.count ? request_key(&query->key, &query->essential)
                                                                          : KILN_OK;
}

/* The cache's key for the artifact, or for the failure to make it. Fails with `no-compiler`. */
static kiln_status find_entry_key(entry_key *key, label_desc *label, const query *query, bool failed)
{
    *label = (label_desc){.request = &query->essential, .failed = failed};
    TRY(toolchain_identify(&label->toolchain, query->lookup->toolchain));
    digest parts[] = {query->key, label->toolchain, {{failed}}};
    digest name = digest_of(bytes_of(path_name(query->request->source->files.items[0].path)));
    key->group = get_u32(&(reader){.rest = digest_bytes(&name)}) ^ failed;
    key->digest = digest_of((bytes){(const char *)parts, sizeof parts});
    return KILN_OK;
}

/* Decodes `stored` and keeps it, with the `memory` that holds it. */
static kiln_status keep_in_memory(query *query, arena *memory, bytes stored, kiln_origin origin)
{
    cached_artifact item = {.origin = origin == KILN_ORIGIN_BUNDLE ? origin : KILN_ORIGIN_HIT};
    TRY(artifact_get(&item.artifact, memory, stored));
    query->origin = origin;
    return memory_cache_add(&query->found, query->arena, query->lookup->in_memory, query->key, &item, memory,
                            stored.size);
}

static kiln_status keep_copy_in_memory(query *query, bytes stored, kiln_origin origin)
{
    ARENA(memory);
    NEED(stored.data = arena_copy(&memory, stored.data, stored.size));
    return keep_in_memory(query, &memory, stored, origin);
}

static kiln_status find_in_memory(query *query)
{
    TRY(memory_cache_find(&query->found, query->arena, query->lookup->in_memory, query->key));
    if (query->found)
        query->origin = query->found->origin;
    return KILN_OK;
}

/* `request` is the query's own, or the same without checks. In the second case the checks are added to its PTX here. */
static kiln_status find_in_bundles(query *query, const request *request, fit fit)
{
    ARENA(memory);
    bytes stored;
    TRY(bundles_find_artifact(&stored, query->lookup->bundles, request, fit));
    if (!stored.data)
        return KILN_OK;
    NEED(stored.data = arena_copy(&memory, stored.data, stored.size));
    cached_artifact item = {.origin = query->origin = KILN_ORIGIN_BUNDLE};
    TRY(artifact_get(&item.artifact, &memory, stored));
    if (item.artifact.ptx.size == 0 && (fit == FIT_PTX || request != query->request))
        return KILN_OK;
    if (fit == FIT_PTX)
        item.artifact.cubin = bytes_of("");
    if (request != query->request)
        TRY(checked_rewrite(&item.artifact, &memory, NULL, query->request));
    return memory_cache_add(&query->found, query->arena, query->lookup->in_memory, query->key, &item, &memory,
                            stored.size);
}

static kiln_status find_on_disk(query *query)
{
    ARENA(memory);
    entry_key key;
    entry entry;
    if (!disk_cache_folder(query->lookup->on_disk) || find_entry_key(&key, &(label_desc){0}, query, false) != KILN_OK)
        return KILN_OK;
    query->on_disk = disk_cache_find(&entry, &memory, query->lookup->on_disk, key);
    if (query->on_disk != CACHE_HIT)
        return KILN_OK;
    kiln_status status = keep_in_memory(query, &memory, entry.payload, KILN_ORIGIN_HIT);
    if (status != KILN_ERROR_BAD_FORMAT)
        return status;
    query->on_disk = CACHE_DAMAGED;
    return KILN_OK;
}

static kiln_status find_anywhere(query *query)
{
    TRY(find_in_memory(query));
    if (!query->found)
        TRY(find_in_bundles(query, query->request, FIT_CUBIN));
    if (!query->found) {
        TRY(query_narrow(query));
        TRY(find_in_memory(query));
    }
    if (!query->found)
        TRY(find_on_disk(query));
    /* Code made for this GPU is better than an earlier one's PTX, and the driver may be too old to read that. */
    if (query->found || !bundles_exist(query->lookup->bundles) ||
        lookup_can_compile_source(query->lookup, query->request->source))
        return KILN_OK;
    TRY(find_in_bundles(query, query->request, FIT_PTX));
    request unchecked = *query->request;
    unchecked.checked = CHECK_NONE;
    for (fit fit = FIT_CUBIN; query->request->checked && !query->found && fit > FIT_NONE; fit--)
        TRY(find_in_bundles(query, &unchecked, fit));
    return KILN_OK;
}

static void explain_miss(const query *query, entry_key key, bytes label)
{
    const logger *logger = &query->lookup->settings->logger;
    if (logger->level < KILN_LOG_INFO)
        return;
    ARENA(scratch);
    const char *folder = disk_cache_folder(query->lookup->on_disk), *what, *why = NULL;
    if (!folder)
        why = "the cache is off";
    else if (query->on_disk != CACHE_ABSENT)
        why = query->on_disk == CACHE_DAMAGED ? "its entry is damaged, and is replaced" : "its entry cannot be read";
    else if (label_explain_miss(&why, &scratch, folder, key.group, label) != KILN_OK)
        why = "the cache cannot be listed";
    if (label_describe(&what, &scratch, label) == KILN_OK)
        log_note(logger, KILN_LOG_INFO, "cache miss: %s: %s", what, why);
}

/* Reads the entry for the artifact, or for the failure to make it. */
static bool read_entry(entry *entry, arena *arena, const query *query, bool failed)
{
    return find_entry_key(&entry->key, &(label_desc){0}, query, failed) == KILN_OK &&
           disk_cache_find(entry, arena, query->lookup->on_disk, entry->key) == CACHE_HIT;
}

/* Repeats the `compile-error` that the disk cache has for this request, if it has one. */
static kiln_status recall_failure(const query *query)
{
    ARENA(scratch);
    entry entry;
    if (!read_entry(&entry, &scratch, query, true))
        return KILN_OK;
    reader in = {.rest = entry.payload};
    const char *diagnostic = get_string(&in);
    return in.failed ? KILN_OK : error_restore(KILN_ERROR_COMPILE, diagnostic);
}

/* Keeps the thread's `compile-error` on disk, if it can, and gives it again. */
static kiln_status remember_failure(const query *query)
{
    ARENA(scratch);
    label_desc label;
    entry entry;
    builder out = {.arena = &scratch};
    put_string(&out, kiln_last_error());
    TRY(builder_finish(&out, &entry.payload));
    if (find_entry_key(&entry.key, &label, query, true) == KILN_OK &&
        label_make(&entry.label, &scratch, &label) == KILN_OK)
        disk_cache_store(query->lookup->on_disk, &entry);
    return error_restore(KILN_ERROR_COMPILE, get_string(&(reader){.rest = entry.payload}));
}

static kiln_status compile(query *query, compile_job *job)
{
    ARENA(scratch);
    lookup *lookup = query->lookup;
    if (!source_can_be_compiled(query->request->source))
        return FAIL(KILN_ERROR_NO_COMPILER, "its bundle was made without the source text, so no compiler would help");
    TRY(memory_cache_claim(&scratch, lookup->in_memory, query->key, job->cancel));
    TRY(find_in_memory(query));
    if (query->found)
        return KILN_OK;

    entry entry;
    label_desc label;
    TRY(find_entry_key(&entry.key, &label, query, false));
    TRY(disk_cache_claim(&scratch, lookup->on_disk, entry.key, job->cancel));
    TRY(find_on_disk(query));
    if (query->found)
        return KILN_OK;
    if (job->is_background)
        TRY(recall_failure(query));

    TRY(label_make(&entry.label, &scratch, &label));
    explain_miss(query, entry.key, entry.label);
    kiln_status status = toolchain_compile(&entry.payload, &scratch, lookup->toolchain, &query->essential, job);
    if (status == KILN_ERROR_UNKNOWN_ARCHITECTURE) {
        TRY(find_in_bundles(query, query->request, FIT_PTX));
        if (query->found)
            return KILN_OK;
        status = toolchain_compile_nearest(&entry.payload, &scratch, lookup->toolchain, &query->essential, job);
    }
    if (status == KILN_ERROR_COMPILE && job->is_background && !job->may_pass)
        return remember_failure(query);
    TRY(status);
    disk_cache_store(lookup->on_disk, &entry);
    return keep_copy_in_memory(query, entry.payload,
                               disk_cache_folder(lookup->on_disk) ? KILN_ORIGIN_MISS : KILN_ORIGIN_OFF);
}

static kiln_status fail_unbundled(const query *query)
{
    ARENA(scratch);
    builder out = {.arena = &scratch};
    bytes label, names;
    const char *what;
    bundles_describe(&out, query->lookup->bundles);
    TRY(builder_finish(&out, &names));
    TRY(label_make(&label, &scratch, &(label_desc){.request = query->request}));
    TRY(label_describe(&what, &scratch, label));
    const char *cause;
    NEED(cause = arena_string(&scratch, error_text()));
    error_set(KILN_ERROR_NO_COMPILER, (location){0},
              "there is no %s, and this variant of %s is not in %s, or was bundled from other text or options. "
              "Prebuild it with these parameters, for this architecture",
              source_can_be_compiled(query->request->source) ? "compiler" : "source",
              path_name(query->request->source->files.items[0].path), names.data);
    error_append("note: the variant is %s", what);
    error_append("note: %s", cause);
    return KILN_ERROR_NO_COMPILER;
}

static void hand_over(const artifact **artifact, kiln_origin *origin, const query *query)
{
    *artifact = query->found ? &query->found->artifact : NULL;
    *origin = query->origin;
    if (query->found)
        query->lookup->counts[query->origin]++;
}

kiln_status lookup_find(const artifact **artifact, kiln_origin *origin, arena *arena, lookup *lookup,
                        const request *request)
{
    query query;
    TRY(query_begin(&query, arena, lookup, request));
    TRY(find_anywhere(&query));
    hand_over(artifact, origin, &query);
    return KILN_OK;
}

kiln_status lookup_get_as(const artifact **artifact, kiln_origin *origin, arena *arena, lookup *lookup,
                          const request *request, compile_job *job)
{
    query query;
    TRY(query_begin(&query, arena, lookup, request));
    TRY(find_anywhere(&query));
    kiln_status status = query.found ? KILN_OK : compile(&query, job);
    if (status == KILN_ERROR_NO_COMPILER && bundles_exist(lookup->bundles))
        return fail_unbundled(&query);
    if (!query.found)
        return status;
    hand_over(artifact, origin, &query);
    return KILN_OK;
}

static kiln_status ask_application(const void *settings)
{
    return settings_check_interrupt(settings);
}

kiln_status lookup_get(const artifact **artifact, kiln_origin *origin, arena *arena, lookup *lookup,
                       const request *request)
{
    compile_job job = {{ask_application, lookup->settings}, NO_INTERRUPT};
    return lookup_get_as(artifact, origin, arena, lookup, request, &job);
}

bool lookup_is_on_disk(lookup *lookup, const request *request)
{
    ARENA(scratch);
    query query;
    return query_begin(&query, &scratch, lookup, request) == KILN_OK && query_narrow(&query) == KILN_OK &&
           read_entry(&(entry){0}, &scratch, &query, false);
}

kiln_status lookup_adopt(lookup *lookup, const request *request, bytes stored, kiln_origin origin)
{
    ARENA(scratch);
    query query;
    TRY(query_begin(&query, &scratch, lookup, request));
    return keep_copy_in_memory(&query, stored, origin);
}
