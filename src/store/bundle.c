#include "store/bundle.h"

#include <stdlib.h>

const seal bundle_seal = {"KILNBNDL", BUNDLE_VERSION};

/* The length and the NUL of an empty put_bytes. */
enum { LEAST_BYTES = 9 };

enum { TEXT_REPEATS = 1, TEXT_HAS_FOLDER = 2 };

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static int compare_texts(const void *left, const void *right)
{
    const bundle_text *a = left, *b = right;
    int order = a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->name, b->name);
    if (order == 0 && a->stored.size != b->stored.size)
        return a->stored.size < b->stored.size ? -1 : 1;
    order = order ? order : memcmp(a->stored.data, b->stored.data, a->stored.size);
    order = order ? order : strcmp(a->folder ? a->folder : "", b->folder ? b->folder : "");
    return order ? order : memcmp(&a->defines, &b->defines, sizeof a->defines);
}

static int compare_artifacts(const void *left, const void *right)
{
    return memcmp(&((const bundle_artifact *)left)->key, &((const bundle_artifact *)right)->key, sizeof(digest));
}

#define SORT_DISTINCT(list, compare) sort_distinct((list).items, &(list).count, sizeof *(list).items, compare)
static void sort_distinct(void *items, size_t *count, size_t size, int (*compare)(const void *, const void *))
{
    if (*count == 0)
        return;
    qsort(items, *count, size, compare);
    char *last = items;
    for (const char *item = last + size, *end = last + *count * size; item < end; item += size)
        if (compare(last, item) != 0)
            memmove(last += size, item, size);
    *count = (size_t)(last - (char *)items) / size + 1;
}

kiln_status bundle_encode(bytes *stored, arena *arena, bundle *bundle)
{
    SORT_DISTINCT(bundle->architectures, compare_names);
    SORT_DISTINCT(bundle->texts, compare_texts);
    SORT_DISTINCT(bundle->artifacts, compare_artifacts);

    builder out = {.arena = arena};
    seal_begin(&out);
    put_u32(&out, (uint32_t)bundle->architectures.count);
    for (size_t i = 0; i < bundle->architectures.count; i++)
        put_string(&out, bundle->architectures.items[i]);
    put_u32(&out, (uint32_t)bundle->texts.count);
    for (size_t i = 0; i < bundle->texts.count; i++) {
        const bundle_text *text = &bundle->texts.items[i];
        bool repeats = i > 0 && bytes_equal(text->stored, text[-1].stored) && text->stored.size > 0;
        put_u32(&out, text->kind);
        put_string(&out, text->name);
        builder_add(&out, &text->defines, sizeof(digest));
        put_u32(&out, (repeats ? TEXT_REPEATS : 0) | (text->folder ? TEXT_HAS_FOLDER : 0));
        if (text->folder)
            put_string(&out, text->folder);
        if (!repeats)
            put_bytes(&out, text->stored);
    }
    put_u32(&out, (uint32_t)bundle->artifacts.count);
    for (size_t i = 0; i < bundle->artifacts.count; i++) {
        builder_add(&out, &bundle->artifacts.items[i].key, sizeof(digest));
        put_bytes(&out, bundle->artifacts.items[i].stored);
    }
    put_bytes(&out, bundle->records);
    if (out.size > BUNDLE_LIMIT || bundle->architectures.count > BUNDLE_MOST_ARCHITECTURES)
        return FAIL(KILN_ERROR_LIMIT, "a bundle holds at most %zu GiB, for %d architectures. Make several",
                    BUNDLE_LIMIT >> 30, BUNDLE_MOST_ARCHITECTURES);
    return seal_finish(stored, &out, bundle_seal);
}

static kiln_status get_texts(bundle *bundle, arena *arena, reader *in)
{
    bytes stored = bytes_of("");
    for (size_t left = get_count(in, LEAST_BYTES + sizeof(digest)); left > 0 && !in->failed; left--) {
        bundle_text text = {.kind = get_u32(in)};
        text.name = get_string(in);
        get_raw(in, &text.defines, sizeof(digest));
        uint32_t marks = get_u32(in);
        text.folder = marks & TEXT_HAS_FOLDER ? get_string(in) : NULL;
        text.stored = stored = marks & TEXT_REPEATS ? stored : get_bytes(in);
        in->failed |= text.kind >= BUNDLE_TEXT_KINDS;
        NEED(PUSH(arena, &bundle->texts, text));
    }
    return KILN_OK;
}

static kiln_status get_contents(bundle *bundle, arena *arena, reader *in)
{
    size_t architectures = get_count(in, LEAST_BYTES);
    in->failed |= architectures > BUNDLE_MOST_ARCHITECTURES;
    while (architectures-- > 0 && !in->failed)
        NEED(PUSH(arena, &bundle->architectures, get_string(in)));
    TRY(get_texts(bundle, arena, in));
    for (size_t i = 0, count = get_count(in, sizeof(digest) + LEAST_BYTES); i < count && !in->failed; i++) {
        bundle_artifact artifact;
        get_raw(in, &artifact.key, sizeof(digest));
        artifact.stored = get_bytes(in);
        in->failed |= i > 0 && compare_artifacts(&bundle->artifacts.items[i - 1], &artifact) >= 0;
        NEED(PUSH(arena, &bundle->artifacts, artifact));
    }
    bundle->records = get_bytes(in);
    return KILN_OK;
}

kiln_status bundle_decode(bundle *bundle, arena *arena, bytes stored, const char *origin)
{
    if (stored.size > BUNDLE_LIMIT)
        return FAIL(KILN_ERROR_LIMIT, "'%s' is larger than the limit of %zu GiB for a bundle", origin,
                    BUNDLE_LIMIT >> 30);
    reader in;
    uint32_t version;
    seal_state state = seal_open(&in, &version, stored, bundle_seal);
    if (state == SEAL_OTHER_VERSION && version == 1)
        state = seal_open(&in, &version, stored, (seal){bundle_seal.magic, 1});
    if (state == SEAL_FOREIGN)
        return FAIL(KILN_ERROR_BAD_FORMAT, "'%s' is not a bundle. Make one with `kiln prebuild -o`", origin);
    if (state == SEAL_OTHER_VERSION && version > BUNDLE_VERSION)
        return FAIL(KILN_ERROR_NEWER_FORMAT,
                    "'%s' is a bundle of version %u, and this Kiln reads up to version %d. Use a newer Kiln, or make "
                    "the bundle with this one",
                    origin, version, BUNDLE_VERSION);
    *bundle = (struct bundle){.has_folders = version > 1};
    if (state == SEAL_SOUND)
        TRY(get_contents(bundle, arena, &in));
    if (state != SEAL_SOUND || in.failed || in.rest.size > 0)
        return FAIL(KILN_ERROR_BAD_FORMAT, "the bundle '%s' is damaged or cut short. Copy or make it again", origin);
    return KILN_OK;
}

const bundle_artifact *bundle_find(const bundle *bundle, digest key)
{
    if (bundle->artifacts.count == 0)
        return NULL;
    return bsearch(&(bundle_artifact){.key = key}, bundle->artifacts.items, bundle->artifacts.count,
                   sizeof(bundle_artifact), compare_artifacts);
}
