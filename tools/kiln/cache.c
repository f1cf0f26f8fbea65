#include "source.h"

#include <inttypes.h>
#include <time.h>

static const char usage[] =
    "Usage: kiln cache list|stats|verify|prune|clear [FLAG...]\n\n"
    "  list      Shows each entry, the most recently used first.\n"
    "  stats     Shows the folder, what it holds and its budget.\n"
    "  verify    Checks each entry, and removes the damaged. The exit status is 1 if any was not sound.\n"
    "  prune     Removes the least recently used entries until the cache is within KILN_CACHE_MAX_SIZE.\n"
    "  clear     Removes every entry.\n\n"
    "Tuning records, and other files in the cache's folder, are never touched.";

static void set_count(const char *key, uint64_t count)
{
    json_object_set_new(result, key, json_integer((json_int_t)count));
}

static const char *entries_text(uint64_t count)
{
    return format("%" PRIu64 " entr%s", count, count == 1 ? "y" : "ies");
}

static void list_entry(void *entries, const kiln_cache_entry *entry)
{
    char used[32] = "";
    struct tm local;
    if (localtime_r(&(time_t){entry->used}, &local))
        strftime(used, sizeof used, "%F %R", &local);
    say("%s  %10s  %s\n", used, bytes_text(entry->bytes), one_line(entry->description));
    json_array_append_new(entries, json_pack("{sssosIsIsb}", "file", entry->file, "description",
                                             json_text(entry->description), "bytes", (json_int_t)entry->bytes, "used",
                                             (json_int_t)entry->used, "sound", entry->is_sound));
}

static void list(kiln_context *context)
{
    json_object_set_new(result, "entries", json_array());
    check(kiln_cache_list(context, list_entry, json_object_get(result, "entries")));
}

static void stats(kiln_context *context)
{
    kiln_cache_tally held;
    check(kiln_cache_measure(&held, context));
    const char *folder = kiln_cache_get_folder(context);
    say("folder    %s\nentries   %" PRIu64 "\nsize      %s\nbudget    %s\n", folder ? folder : "off", held.entries,
        bytes_text(held.bytes), bytes_text(kiln_cache_get_budget(context)));
    set_count("entries", held.entries);
    set_count("bytes", held.bytes);
    set_count("budget", kiln_cache_get_budget(context));
}

static void verify_entry(void *checked, const kiln_cache_entry *entry)
{
    ++*(uint64_t *)checked;
    if (entry->is_sound)
        return;
    say("%s: %s\n", entry->file, entry->description);
    json_array_append_new(json_object_get(result, "damaged"), json_string(entry->file));
}

static void verify(kiln_context *context)
{
    uint64_t checked = 0;
    json_object_set_new(result, "damaged", json_array());
    check(kiln_cache_verify(context, verify_entry, &checked));
    set_count("entries", checked);
    size_t unsound = json_array_size(json_object_get(result, "damaged"));
    if (unsound > 0)
        fail(KILN_ERROR_BAD_FORMAT,
             "%zu of %s could not be used. The damaged are now removed, and will be compiled again when needed",
             unsound, entries_text(checked));
    say("%s, all sound\n", entries_text(checked));
}

static void shrink(kiln_context *context, uint64_t bytes)
{
    kiln_cache_tally removed, left;
    check(kiln_cache_prune(&removed, context, bytes));
    check(kiln_cache_measure(&left, context));
    say("removed %s (%s); left %s (%s)\n", entries_text(removed.entries), bytes_text(removed.bytes),
        entries_text(left.entries), bytes_text(left.bytes));
    set_count("removed", removed.entries);
    set_count("removed_bytes", removed.bytes);
    set_count("entries", left.entries);
    set_count("bytes", left.bytes);
}

static void prune(kiln_context *context)
{
    shrink(context, kiln_cache_get_budget(context));
}

static void clear(kiln_context *context)
{
    shrink(context, 0);
}

void cache_command(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(kiln_context *context);
    } actions[] = {{"list", list}, {"stats", stats}, {"verify", verify}, {"prune", prune}, {"clear", clear}};
    words given = flags_parse(argc, argv, usage, (const flag[]){{0}});
    for (size_t i = 0; given.count == 1 && i < COUNT(actions); i++)
        if (is(given.items[0], actions[i].name)) {
            kiln_context *context = open_context_without_device(KILN_LIST(NULL));
            const char *folder = kiln_cache_get_folder(context);
            json_object_set_new(result, "folder", folder ? json_text(folder) : json_null());
            actions[i].run(context);
            return;
        }
    fail_usage("kiln cache takes one of list, stats, verify, prune and clear");
}
