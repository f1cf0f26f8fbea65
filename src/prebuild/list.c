#include "prebuild/list.h"

#include <unistd.h>

static void destroy_context(void *context)
{
    kiln_context_destroy(context);
}

kiln_status list_get_context(kiln_context **context, build_list *list, const char *architecture)
{
    for (size_t i = 0; i < list->contexts.count; i++)
        if (string_is((*context = list->contexts.items[i])->settings.architecture, architecture))
            return KILN_OK;
    const settings *like = &list->caller->settings;
    TRY(kiln_context_create(
        context,
        KILN_CONTEXT_DESC(.architecture = architecture, .nvrtc = like->nvrtc, .cache_dir = like->cache_dir,
                          .cache_max_size = like->cache_max_size, .records_dir = "off", .bundles = KILN_LIST(NULL),
                          .manifest = "", .worker = like->worker, .jobs = like->jobs,
                          .compile_seconds = like->compile_seconds, .compile_memory = like->compile_memory,
                          .check = check_level_switch(like->check), .log_level = like->logger.level,
                          .log = like->logger.write, .log_user = like->logger.user, .interrupt = like->interrupt,
                          .interrupt_user = like->interrupt_user)));
    NEED(arena_defer(list->arena, destroy_context, *context));
    /* A contract may ask about the device, and the caller's own is better than a typical one. */
    if (string_is((*context)->device.architecture, list->caller->device.architecture))
        (*context)->device = list->caller->device;
    NEED(PUSH(list->arena, &list->contexts, *context));
    NEED(PUSH(list->arena, &list->bundle.architectures, (*context)->device.architecture));
    return KILN_OK;
}

kiln_status list_add_text(strings *texts, build_list *list, const char *text)
{
    NEED(text);
    return strings_add_once(texts, list->arena, bytes_of(text));
}

kiln_status list_add_source(build_list *list, const source *source, const char *const *defines)
{
    for (size_t i = 0; i < source->linked.count; i++)
        TRY(list_add_source(list, &source->linked.items[i], defines));
    builder identity = {.arena = list->arena};
    bytes key;
    put_bytes(&identity, digest_bytes(&source->key));
    put_string(&identity, source->files.items[0].path);
    for (const char *const *define = defines; source->follows_macros && define && *define; define++)
        put_string(&identity, *define);
    TRY(builder_finish(&identity, &key));
    if (table_find(&list->texts_by_key, key))
        return KILN_OK;
    NEED(table_put(&list->texts_by_key, list->arena, key, list));

    bundle_text text;
    TRY(bundle_text_of_source(&text, list->arena, source, defines));
    NEED(PUSH(list->arena, &list->bundle.texts, text));
    for (size_t i = 0; text.kind != BUNDLE_BUILTIN && i < source->files.count; i++)
        if (access(source->files.items[i].path, F_OK) == 0)
            TRY(list_add_text(&list->inputs, list, source->files.items[i].path));
    return KILN_OK;
}

kiln_status list_add_request(build_list *list, const request *request, bool may_fail)
{
    digest key;
    TRY(request_key(&key, request));
    list_item *item = table_find(&list->items_by_key, digest_bytes(&key));
    if (item) {
        item->may_fail &= may_fail;
        return KILN_OK;
    }
    if (list->items.count == PREBUILD_MOST_VARIANTS)
        return FAIL(KILN_ERROR_LIMIT,
                    "that is more than %d variants. List fewer values, or fix some tunable ones with -D",
                    PREBUILD_MOST_VARIANTS);
    NEED(item = NEW(list->arena, list_item, 1));
    *item = (list_item){*request, key, may_fail};
    NEED(table_put(&list->items_by_key, list->arena, digest_bytes(&key), item));
    NEED(PUSH(list->arena, &list->items, item));
    return KILN_OK;
}
