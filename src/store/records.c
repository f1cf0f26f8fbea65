#include "store/records.h"

#include "base/lock.h"
#include "store/home.h"
#include "store/record_folder.h"

/* The records of one source, parameter set and tag. */
typedef struct known_group {
    record_folder folder; /* its path is NULL where records are not kept on disk */
    record_list held;

    /* Made anew when either of those has changed. */
    arena arena;
    bool is_indexed;
    uint64_t indexed_changes;
    record_list standing;
    record_index index;
} known_group;

struct records {
    const logger *logger;
    const char *folder;
    bool is_off;

    pthread_mutex_t mutex; /* for what follows */
    arena arena;
    table groups; /* by the names of their folders */
};

kiln_status records_create(records **created, arena *arena, const settings *settings)
{
    records *records;
    NEED(*created = records = NEW(arena, struct records, 1));
    TRY(home_locate(&records->folder, arena, settings->records_dir, "XDG_DATA_HOME", ".local/share"));
    records->logger = &settings->logger;
    records->is_off = settings->records_dir && string_is(settings->records_dir, "off");
    records->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    NEED(arena_nest(arena, &records->arena));
    return KILN_OK;
}

const char *records_folder(const records *records)
{
    return records->folder;
}

static kiln_status group_named(known_group **found, records *records, const char *digits)
{
    bytes name = {digits, RECORD_NAME_DIGITS};
    if ((*found = table_find(&records->groups, name)))
        return KILN_OK;
    arena *arena = &records->arena;
    known_group *group;
    NEED(*found = group = NEW(arena, known_group, 1));
    group->folder = (record_folder){.logger = records->logger, .arena = arena};
    NEED(!records->folder || (group->folder.path = arena_format(arena, "%s/%.*s", records->folder, BYTES_ARGS(name))));
    NEED(arena_nest(arena, &group->arena) && table_put(&records->groups, arena, name, group));
    return KILN_OK;
}

static kiln_status group_of(known_group **found, records *records, const record_key *key)
{
    return group_named(found, records, digest_format(record_group(key)).hex);
}

static kiln_status append(record_list *list, arena *arena, const record_list *more)
{
    for (size_t i = 0; i < more->count; i++)
        NEED(PUSH(arena, list, more->items[i]));
    return KILN_OK;
}

static kiln_status bring_up_to_date(known_group *group)
{
    if (group->folder.path)
        TRY(record_folder_refresh(&group->folder));
    if (group->is_indexed && group->indexed_changes == group->folder.changes)
        return KILN_OK;
    arena_free(&group->arena);
    group->is_indexed = false;
    group->standing = (record_list){0};
    TRY(record_folder_collect(&group->standing, &group->arena, &group->folder));
    TRY(append(&group->standing, &group->arena, &group->held));
    TRY(record_list_settle(&group->standing));
    TRY(record_index_create(&group->index, &group->arena, &group->standing));
    group->is_indexed = true;
    group->indexed_changes = group->folder.changes;
    return KILN_OK;
}

static kiln_status find_current(known_group **group, records *records, const record_key *key)
{
    TRY(group_of(group, records, key));
    return bring_up_to_date(*group);
}

kiln_status records_find_near(record_matches *found, arena *arena, records *records, const record_key *key)
{
    LOCK(&records->mutex);
    known_group *group;
    TRY(find_current(&group, records, key));
    TRY(record_index_find(found, arena, &group->index, key));
    for (size_t i = 0; i < found->count; i++)
        NEED(found->items[i].record = arena_copy(arena, found->items[i].record, sizeof(record)));
    return KILN_OK;
}

kiln_status records_find_group(record_list *found, arena *arena, records *records, const record_key *key)
{
    LOCK(&records->mutex);
    known_group *group;
    *found = (record_list){0};
    TRY(find_current(&group, records, key));
    return append(found, arena, &group->standing);
}

kiln_status records_find_all(record_list *found, arena *arena, records *records)
{
    LOCK(&records->mutex);
    strings names = {0};
    *found = (record_list){0};
    if (records->folder)
        TRY(record_folder_list(&names, arena, records->folder));
    for (size_t i = 0; i < names.count; i++)
        if (strspn(names.items[i], "0123456789abcdef") == RECORD_NAME_DIGITS && !names.items[i][RECORD_NAME_DIGITS])
            TRY(group_named(&(known_group *){NULL}, records, names.items[i]));
    for (size_t i = 0; i < records->groups.capacity; i++) {
        known_group *group = records->groups.entries[i].value;
        if (group) {
            TRY(bring_up_to_date(group));
            TRY(append(found, arena, &group->standing));
        }
    }
    return record_list_settle(found);
}

static kiln_status hold_text(records *records, bytes text, const char *origin)
{
    record_list read = {0};
    TRY(record_parse(&read, &records->arena, text, origin));
    for (size_t i = 0; i < read.count; i++) {
        known_group *group;
        TRY(group_of(&group, records, &read.items[i].key));
        NEED(PUSH(&records->arena, &group->held, read.items[i]));
        group->is_indexed = false;
    }
    return KILN_OK;
}

kiln_status records_hold(records *records, bytes text, const char *origin)
{
    LOCK(&records->mutex);
    return hold_text(records, text, origin);
}

/* Keeps records in memory. Going through their JSON copies them, and refuses what a file could not hold. */
static kiln_status hold(records *records, const record_list *list)
{
    ARENA(scratch);
    bytes text;
    TRY(record_format(&text, &scratch, list->items, list->count));
    return hold_text(records, text, "a new record");
}

static kiln_status save(records *records, known_group *group, const record_list *list)
{
    if (records->folder)
        return record_folder_save(&group->folder, list);
    return records->is_off ? hold(records, list) : FAIL(KILN_ERROR_FILE, "there is no home folder");
}

/* The time for a new record: now, or later than the record that it replaces, which may come from a machine whose clock
 * is ahead. */
static int64_t time_to_stand(const known_group *group, const record_key *key)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t time = (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
    digest series = record_series(key);
    for (const record *other = group->standing.items; other < group->standing.items + group->standing.count; other++)
        if (other->time >= time && other->time < INT64_MAX && digest_equal(record_series(&other->key), series))
            time = other->time + 1;
    return time;
}

kiln_status records_add(records *records, const record *winners, size_t count)
{
    ARENA(scratch);
    LOCK(&records->mutex);
    known_group *group;
    record_list stamped = {.count = count};
    TRY(find_current(&group, records, &winners->key));
    NEED(stamped.items = arena_copy(&scratch, winners, count * sizeof *winners));
    int64_t time = time_to_stand(group, &winners->key);
    for (size_t i = 0; i < count; i++)
        stamped.items[i].time = time;
    kiln_status status = save(records, group, &stamped);
    if (status != KILN_ERROR_FILE)
        return status;
    const char *cause;
    NEED(cause = arena_string(&scratch, error_text()));
    TRY(hold(records, &stamped));
    return FAIL(status,
                "the tuning of %s was not saved, and lasts only for this run: %s. Set KILN_RECORDS_DIR to a folder "
                "that you can write, or to \"off\"",
                winners->key.name, cause);
}

/* A record that only a bundle holds is still saved, since the folder lacks it. */
static kiln_status merge_group(size_t *taken, records *records, known_group *group, const record_list *incoming)
{
    ARENA(scratch);
    record_list known = {0}, news = {0};
    table before = {0};
    TRY(bring_up_to_date(group));
    TRY(records->is_off ? append(&known, &scratch, &group->standing)
                        : record_folder_collect(&known, &scratch, &group->folder));
    TRY(record_list_settle(&known));
    TRY(record_list_index(&before, &scratch, &known));
    record_list after = {0};
    TRY(append(&after, &scratch, &known));
    TRY(append(&after, &scratch, incoming));
    TRY(record_list_settle(&after));
    for (size_t i = 0; i < after.count; i++) {
        digest identity = record_identity(&after.items[i].key);
        const record *stood = table_find(&before, digest_bytes(&identity));
        if (!stood || record_compare_standing(&after.items[i], stood) < 0)
            NEED(PUSH(&scratch, &news, after.items[i]));
    }
    if (news.count > 0)
        TRY(save(records, group, &news));
    *taken += news.count;
    return KILN_OK;
}

kiln_status records_merge(size_t *taken, records *records, const record_list *incoming)
{
    ARENA(scratch);
    LOCK(&records->mutex);
    table by_group = {0};
    *taken = 0;
    for (size_t i = 0; i < incoming->count; i++) {
        digest key = record_group(&incoming->items[i].key);
        record_list *members = table_find(&by_group, digest_bytes(&key));
        if (!members)
            NEED((members = NEW(&scratch, record_list, 1)) &&
                 table_put(&by_group, &scratch, digest_bytes(&key), members));
        NEED(PUSH(&scratch, members, incoming->items[i]));
    }
    for (size_t i = 0; i < by_group.capacity; i++) {
        const record_list *members = by_group.entries[i].value;
        known_group *group;
        if (members) {
            TRY(group_of(&group, records, &members->items[0].key));
            TRY(merge_group(taken, records, group, members));
        }
    }
    return KILN_OK;
}
