#include "base/descriptor.h"
#include "base/file.h"
#include "cache/label.h"
#include "cache/pool.h"
#include "compile/diagnosis.h"
#include "prebuild/defaults.h"
#include "prebuild/expand.h"
#include "source/closed.h"
#include "variant/fit.h"
#include <math.h>
#include <sys/stat.h>

typedef struct owned_prebuild_info {
    kiln_prebuild_info info;
    arena arena;
} owned_prebuild_info;

typedef struct prebuild {
    const kiln_prebuild_desc *desc;
    build_list list;
    kiln_prebuild_info info;
    strings logs; /* the compiler's warnings that were passed on */
} prebuild;

static kiln_status describe(const char **text, arena *arena, const request *request)
{
    bytes label;
    TRY(label_make(&label, arena, &(label_desc){.request = request}));
    return label_describe(text, arena, label);
}

static kiln_status pass_on_log(prebuild *work, const request *request, bytes log)
{
    size_t known = work->logs.count;
    if (log.size == 0)
        return KILN_OK;
    TRY(diagnosis_restore_paths(&log, work->list.arena, log, request->source));
    TRY(list_add_text(&work->logs, &work->list, log.data));
    if (work->logs.count > known)
        log_verbatim(&work->list.caller->settings.logger, KILN_LOG_WARN, log.data);
    return KILN_OK;
}

static kiln_status take_failure(prebuild *work, const list_item *item, const pool_result *result)
{
    build_list *list = &work->list;
    const char *what;
    TRY(describe(&what, list->arena, &item->request));
    kiln_status status = error_restore(result->status, result->diagnostic);
    TRY(defaults_check(list, item, status, NULL));
    if (item->defaults.count > 0 ? fit_failed(status)
                                 : item->is_for_other_gpus && status == KILN_ERROR_COMPILE && !result->may_pass)
        return KILN_OK;
    if (item->may_fail && status == KILN_ERROR_COMPILE && !result->may_pass)
        return list_add_text(&list->uncovered, list,
                             arena_format(list->arena, "%s does not compile: %s", what, error_text()));
    error_append("note: while prebuilding %s", what);
    return status;
}

static kiln_status leave_out(artifact *artifact, digest *key, const prebuild *work, const request *request)
{
    const source_file *main = request->source->files.items;
    bool is_builtin = source_is_builtin(main->path, main->text.data) && request->source->linked.count == 0;
    if (work->desc->no_source && !is_builtin) {
        artifact->log = bytes_of(""); /* the compiler's warnings quote the source */
        TRY(request_closed_key(key, request));
    }
    if (!work->desc->no_ptx)
        return KILN_OK;
    if (artifact->cubin.size == 0)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT,
                    "the code for %s is only PTX, so that cannot be left out. Name an architecture that NVRTC knows, "
                    "as sm_90 is",
                    request->architecture);
    if (bytes_hold(artifact->cubin, ".nv_debug_ptx_txt"))
        return FAIL_AT(KILN_ERROR_INVALID_ARGUMENT, (location){main->path},
                       "with -lineinfo or -G, a cubin holds a copy of its PTX. Leave that option out");
    artifact_drop_ptx(artifact);
    return KILN_OK;
}

/* For --no-source: strips the text of the user's sources. Built-in templates keep theirs, which a later release
 * needs. */
static kiln_status close_sources(build_list *list)
{
    for (bundle_text *text = list->bundle.texts.items; text < list->bundle.texts.items + list->bundle.texts.count;
         text++) {
        source whole, closed;
        builder out = {.arena = list->arena};
        if (text->kind != BUNDLE_SOURCE)
            continue;
        TRY(source_get(&whole, list->arena, &(reader){text->stored}));
        TRY(source_close(&closed, list->arena, &whole));
        source_put(&out, &closed);
        TRY(builder_finish(&out, &text->stored));
    }
    return KILN_OK;
}

static kiln_status take_result(prebuild *work, const pool_result *result)
{
    build_list *list = &work->list;
    const list_item *item = result->user;
    if (result->status != KILN_OK)
        return take_failure(work, item, result);
    TRY(defaults_check(list, item, KILN_OK, result->artifact));
    work->info.variants++;
    work->info.compiled += result->origin != KILN_ORIGIN_HIT;
    TRY(pass_on_log(work, &item->request, result->artifact->log));
    if (!list->is_for_bundle)
        return KILN_OK;
    ARENA(scratch);
    builder out = {.arena = &scratch};
    bundle_artifact packed = {.key = item->key};
    artifact shipped = *result->artifact;
    TRY(leave_out(&shipped, &packed.key, work, &item->request));
    artifact_put(&out, &shipped);
    TRY(builder_finish(&out, &packed.stored));
    NEED(packed.stored.data = arena_copy(list->arena, packed.stored.data, packed.stored.size));
    NEED(PUSH(list->arena, &list->bundle.artifacts, packed));
    return KILN_OK;
}

static kiln_status show_progress(const prebuild *work, size_t done)
{
    size_t total = work->list.items.count;
    if (work->desc->progress && !work->desc->progress(work->desc->progress_user, done, total))
        return FAIL(KILN_ERROR_CANCELLED, "the prebuild was stopped after %zu of %zu variants", done, total);
    return KILN_OK;
}

/* Each architecture has the NVRTC that suits it. Those that have the same share one lookup, and so its workers. */
static kiln_status find_lookup(lookup **found, build_list *list, const request *request)
{
    kiln_context *own;
    digest wanted, other;
    TRY(list_get_context(&own, list, request->architecture));
    *found = own->lookup;
    if (own->device.driver_version > 0) /* the caller's GPU, which may be newer than NVRTC knows */
        return KILN_OK;
    TRY(toolchain_identify(&wanted, own->lookup->toolchain));
    for (size_t i = list->contexts.count; i-- > 0;) {
        TRY(toolchain_identify(&other, list->contexts.items[i]->lookup->toolchain));
        *found = digest_equal(wanted, other) ? list->contexts.items[i]->lookup : *found;
    }
    return KILN_OK;
}

static kiln_status submit(pool *pool, build_list *list, list_item *item)
{
    lookup *lookup;
    TRY(find_lookup(&lookup, list, &item->request));
    return pool_submit_to(pool, lookup, &item->request, item);
}

static kiln_status compile_from(prebuild *work, size_t first)
{
    ARENA(workers);
    build_list *list = &work->list;
    kiln_context *context = list->contexts.items[0];
    pool *pool;
    TRY(pool_create(&pool, &workers, context->lookup, &context->settings, INFINITY));
    TRY(show_progress(work, first));
    /* Only a few results wait at a time, so that memory does not grow with the list. */
    size_t submitted = first, lead = 4 * (size_t)context->settings.jobs;
    for (size_t done = first; done < list->items.count; done++) {
        for (; submitted < MIN(done + lead, list->items.count); submitted++)
            TRY(submit(pool, list, list->items.items[submitted]));
        ARENA(scratch);
        const pool_result *result = NULL;
        while (!result) {
            TRY(settings_check_interrupt(&context->settings));
            TRY(pool_take(&result, &scratch, pool, CANCEL_SECONDS));
        }
        TRY(take_result(work, result));
        TRY(show_progress(work, done + 1));
    }
    return KILN_OK;
}

static kiln_status compile_all(prebuild *work)
{
    size_t listed = work->list.items.count;
    TRY(compile_from(work, 0));
    TRY(defaults_replace(&work->list));
    return work->list.items.count > listed ? compile_from(work, listed) : KILN_OK;
}

static kiln_status protect_inputs(const strings *inputs, const char *output)
{
    struct stat written, read;
    if (!output || stat(output, &written) != 0)
        return KILN_OK;
    for (size_t i = 0; i < inputs->count; i++)
        if (stat(inputs->items[i], &read) == 0 && read.st_dev == written.st_dev && read.st_ino == written.st_ino)
            return FAIL(KILN_ERROR_INVALID_ARGUMENT, "writing '%s' would overwrite the input '%s'. Name another file",
                        output, inputs->items[i]);
    return KILN_OK;
}

static kiln_status note_driver_needed(kiln_prebuild_info *info, kiln_context *context)
{
    const kiln_compiler_info *compiler;
    TRY(kiln_context_get_compiler(&compiler, context));
    /* A cubin loads on any driver of its compiler's major version, and "compute_90" has none. */
    bool has_cubin = string_starts(context->device.architecture, "sm_");
    info->cubin_driver = MAX(info->cubin_driver, has_cubin ? compiler->version / 1000 * 1000 : compiler->version);
    info->ptx_driver = MAX(info->ptx_driver, compiler->version);
    return KILN_OK;
}

static kiln_status write_bundle(prebuild *work)
{
    build_list *list = &work->list;
    bytes stored;
    for (size_t i = 0; i < list->contexts.count; i++)
        TRY(note_driver_needed(&work->info, list->contexts.items[i]));
    if (work->desc->no_ptx)
        work->info.ptx_driver = 0;
    if (work->desc->no_source)
        TRY(close_sources(list));
    TRY(record_format(&list->bundle.records, list->arena, list->records.items, list->records.count));
    TRY(bundle_encode(&stored, list->arena, &list->bundle));
    work->info.bytes = stored.size;
    return file_write_output(work->desc->output, &stored, 1, true);
}

static kiln_status check_kept(prebuild *work)
{
    build_list *list = &work->list;
    size_t kept = 0;
    for (size_t i = 0; i < list->items.count; i++) {
        lookup *lookup;
        TRY(find_lookup(&lookup, list, &list->items.items[i]->request));
        kept += lookup_is_on_disk(lookup, &list->items.items[i]->request);
    }
    if (kept >= work->info.variants)
        return KILN_OK;
    return list_add_text(&list->uncovered, list,
                         arena_format(list->arena,
                                      "the cache kept only %zu of the %zu variants. Give it a folder that can be "
                                      "written and a larger budget (KILN_CACHE_DIR, KILN_CACHE_MAX_SIZE), or write a "
                                      "bundle",
                                      kept, work->info.variants));
}

static kiln_status copy_texts(const char *const **copy, size_t *count, arena *arena, strings *texts)
{
    strings list = {0};
    for (size_t i = 0; i < texts->count; i++)
        TRY(strings_add(&list, arena, KILN_LIST(texts->items[i])));
    NEED(PUSH(arena, &list, NULL));
    *copy = list.items;
    *count = texts->count;
    return KILN_OK;
}

static kiln_status hand_over(kiln_prebuild_info **info, prebuild *work)
{
    ARENA(memory);
    owned_prebuild_info *owned;
    NEED(owned = NEW(&memory, owned_prebuild_info, 1));
    owned->info = work->info;
    TRY(copy_texts(&owned->info.uncovered, &owned->info.uncovered_count, &memory, &work->list.uncovered));
    TRY(copy_texts(&owned->info.inputs, &owned->info.input_count, &memory, &work->list.inputs));
    owned->arena = arena_move(&memory);
    *info = &owned->info;
    return KILN_OK;
}

kiln_status kiln_prebuild(kiln_prebuild_info **info, kiln_context *context, const kiln_prebuild_desc *desc)
{
    if (info)
        *info = NULL;
    GIVEN(context);
    kiln_prebuild_desc given;
    TRY(DESCRIPTOR_READ(&given, desc));
    if ((given.no_source || given.no_ptx) && !given.output)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT,
                    "only a bundle can leave out the source or the PTX. Name an output (-o)");
    ARENA(arena);
    order_list orders;
    prebuild work = {&given, {&arena, context, .is_for_bundle = given.output != NULL}};
    TRY(orders_read(&orders, &arena, &given, context->device.architecture));
    TRY(strings_add(&work.list.inputs, &arena, given.manifests));
    TRY(orders_expand(&work.list, &orders));
    TRY(protect_inputs(&work.list.inputs, given.output));
    TRY(record_list_settle(&work.list.records));
    work.info.records = work.list.records.count;
    TRY(compile_all(&work));
    TRY(given.output ? write_bundle(&work) : check_kept(&work));
    return info ? hand_over(info, &work) : KILN_OK;
}

void kiln_prebuild_info_free(kiln_prebuild_info *info)
{
    if (info)
        arena_free(&((owned_prebuild_info *)info)->arena);
}
