#include "store/record.h"

#include "base/table.h"
#include <stdlib.h>

static const char *or_empty(const char *string)
{
    return string ? string : "";
}

/* Sums of hashes do not depend on the order of the items. */
static void mix_in(digest *sum, char role, digest item)
{
    struct {
        char role;
        digest item;
    } tagged = {role, item};
    digest hashed = digest_of((bytes){(const char *)&tagged, sizeof tagged});
    for (size_t i = 0; i < sizeof sum->bytes; i++)
        sum->bytes[i] = (unsigned char)(sum->bytes[i] + hashed.bytes[i]);
}

digest record_group(const record_key *key)
{
    digest sum = {0};
    mix_in(&sum, 's', key->source);
    mix_in(&sum, 't', digest_of(bytes_of(or_empty(key->tag))));
    for (size_t i = 0; i < key->parameters.count; i++) {
        bytes setting = bytes_of(key->parameters.items[i]);
        /* "NAME" is read back as "NAME=". */
        setting.size -= setting.size > 0 && strchr(setting.data, '=') == setting.data + setting.size - 1;
        mix_in(&sum, 'p', digest_of(setting));
    }
    return sum;
}

static void mix_in_sizes(digest *sum, char role, const record_sizes *sizes, bool with_values)
{
    for (size_t i = 0; i < sizes->count; i++) {
        digest size = digest_of(bytes_of(sizes->items[i].name));
        for (size_t byte = 0; with_values && byte < sizeof(uint64_t); byte++)
            size.bytes[byte] ^= (unsigned char)((uint64_t)sizes->items[i].value >> 8 * byte);
        mix_in(sum, role, size);
    }
}

digest record_series(const record_key *key)
{
    digest sum = record_group(key);
    mix_in(&sum, key->emulated ? 'e' : 'd', digest_of(bytes_of(key->device)));
    mix_in(&sum, 'a', digest_of(bytes_of(key->architecture)));
    mix_in_sizes(&sum, 'n', &key->sizes, false);
    mix_in_sizes(&sum, 'l', &key->lowest, true);
    mix_in_sizes(&sum, 'h', &key->highest, true);
    return sum;
}

digest record_identity(const record_key *key)
{
    digest sum = record_series(key);
    mix_in_sizes(&sum, 'z', &key->sizes, true);
    return sum;
}

bool record_same_device(const record_key *a, const record_key *b)
{
    return a->emulated == b->emulated && string_is(a->device, b->device) && string_is(a->architecture, b->architecture);
}

bool record_trusts(const record *record, const char *compiler)
{
    return !*or_empty(record->compiler) || string_is(record->compiler, compiler);
}

int record_compare_standing(const record *a, const record *b)
{
    int order = a->time != b->time ? ORDER(b->time, a->time) : ORDER(a->ms, b->ms);
    if (order == 0)
        order = strcmp(or_empty(a->section), or_empty(b->section));
    for (size_t i = 0; order == 0 && i < MIN(a->config.count, b->config.count); i++)
        order = strcmp(a->config.items[i], b->config.items[i]);
    return order;
}

typedef struct identified {
    digest identity;
    record record;
} identified;

static int compare_identity(const void *left, const void *right)
{
    const identified *a = left, *b = right;
    int order = memcmp(&a->identity, &b->identity, sizeof a->identity);
    return order ? order : record_compare_standing(&a->record, &b->record);
}

static int compare_for_reading(const void *left, const void *right)
{
    const record_key *a = &((const identified *)left)->record.key, *b = &((const identified *)right)->record.key;
    int order = strcmp(or_empty(a->name), or_empty(b->name));
    order = order ? order : strcmp(a->device, b->device);
    for (size_t i = 0; order == 0 && i < MIN(a->parameters.count, b->parameters.count); i++)
        order = strcmp(a->parameters.items[i], b->parameters.items[i]);
    order = order ? order : ORDER(a->parameters.count, b->parameters.count);
    for (size_t i = 0; order == 0 && i < MIN(a->sizes.count, b->sizes.count); i++)
        order = ORDER(a->sizes.items[i].value, b->sizes.items[i].value);
    order = order ? order : ORDER(a->sizes.count, b->sizes.count);
    return order ? order : compare_identity(left, right);
}

/* Keeps only the latest tuning of each range. All the samples of one tuning have the same time. */
static kiln_status drop_earlier_ranges(record_list *list, arena *scratch)
{
    table latest = {0}; /* a time for each series */
    int64_t **times;
    NEED(times = NEW(scratch, int64_t *, list->count));
    for (size_t i = 0; i < list->count; i++) {
        const record *sample = &list->items[i];
        if (sample->reach != REACH_RANGE)
            continue;
        digest series = record_series(&sample->key);
        if (!(times[i] = table_find(&latest, digest_bytes(&series))))
            NEED((times[i] = arena_copy(scratch, &sample->time, sizeof sample->time)) &&
                 table_put(&latest, scratch, digest_bytes(&series), times[i]));
        *times[i] = MAX(*times[i], sample->time);
    }
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (!times[i] || *times[i] == list->items[i].time)
            list->items[kept++] = list->items[i];
    list->count = kept;
    return KILN_OK;
}

kiln_status record_list_settle(record_list *list)
{
    ARENA(scratch);
    TRY(drop_earlier_ranges(list, &scratch));
    identified *all;
    NEED(all = NEW(&scratch, identified, list->count));
    for (size_t i = 0; i < list->count; i++)
        all[i] = (identified){record_identity(&list->items[i].key), list->items[i]};
    qsort(all, list->count, sizeof *all, compare_identity);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (kept == 0 || !digest_equal(all[i].identity, all[kept - 1].identity))
            all[kept++] = all[i];
    qsort(all, kept, sizeof *all, compare_for_reading);
    for (list->count = 0; list->count < kept; list->count++)
        list->items[list->count] = all[list->count].record;
    return KILN_OK;
}

kiln_status record_list_index(table *by_identity, arena *arena, const record_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        digest identity = record_identity(&list->items[i].key);
        NEED(table_put(by_identity, arena, digest_bytes(&identity), &list->items[i]));
    }
    return KILN_OK;
}
