#include "store/json.h"

#include <errno.h>

static void release(void *value)
{
    json_decref(value);
}

bool json_keep(arena *arena, json_t *value)
{
    return value && arena_defer(arena, release, value);
}

/* Where its memory runs out, Jansson drops a character and reads on. Only errno shows that, and a number resets it, so
 * it is looked at before each byte. */
static size_t feed(void *buffer, size_t room, void *source)
{
    (void)room;
    bytes *rest = source;
    if (errno == ENOMEM || rest->size == 0)
        return 0;
    *(char *)buffer = *rest->data++;
    rest->size--;
    return 1;
}

kiln_status json_parse(json_t **value, json_error_t *error, arena *arena, bytes text, size_t flags)
{
    /* A malloc may set errno and still succeed, so memory counts as exhausted only if two parses in a row say so. */
    bool had_memory = false;
    for (int attempt = 0; attempt < 2 && !had_memory; attempt++) {
        errno = 0;
        *value = json_load_callback(feed, &(bytes){text.data, text.size}, flags | JSON_REJECT_DUPLICATES, error);
        had_memory = errno != ENOMEM;
        NEED(!*value || json_keep(arena, *value));
    }
    NEED(had_memory);
    return KILN_OK;
}
