#include "store/upkeep.h"

#include "base/file.h"
#include "store/claim.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* The ledger has a line "+BYTES" for each store, and a line "=BYTES" from the last listing. Appending needs no lock.
 * A kill, or NFS, can lose a line, so a ledger that has grown long is no longer believed. */
#define LEDGER "kiln-usage"
enum { LEDGER_LIMIT = 8192, LEFTOVER_SECONDS = 3600, PRUNE_PATIENCE_SECONDS = 5, MOST_TURNS = 4 };

static void close_folder(void *listing)
{
    closedir(listing);
}

/* `*listing` is NULL for a missing folder. */
static kiln_status open_folder(DIR **listing, arena *arena, const char *folder)
{
    *listing = opendir(folder);
    if (!*listing && errno != ENOENT)
        return FAIL(KILN_ERROR_FILE, "cannot list '%s': %m", folder);
    NEED(!*listing || arena_defer(arena, close_folder, *listing));
    return KILN_OK;
}

static int compare_use(const void *left, const void *right)
{
    const cache_file *a = left, *b = right;
    return a->used != b->used ? ORDER(b->used, a->used) : memcmp(&a->key, &b->key, sizeof a->key);
}

kiln_status upkeep_list(cache_files *files, arena *arena, const char *folder, const uint32_t *group)
{
    ARENA(scratch);
    DIR *listing;
    TRY(open_folder(&listing, &scratch, folder));
    *files = (cache_files){0};
    for (const struct dirent *item; listing && (item = readdir(listing));) {
        entry_key key;
        struct stat status;
        const char *rest = entry_name_parse(&key, item->d_name);
        if (!rest || *rest || (group && key.group != *group) ||
            fstatat(dirfd(listing), item->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 || S_ISDIR(status.st_mode))
            continue;
        double used = (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec * 1e-9;
        NEED(PUSH(arena, files, (cache_file){key, (uint64_t)status.st_size, used}));
    }
    if (files->count > 0)
        qsort(files->items, files->count, sizeof *files->items, compare_use);
    return KILN_OK;
}

kiln_status upkeep_read(entry *entry, arena *arena, const char *folder, entry_key key)
{
    const char *path;
    struct stat status;
    bytes stored = {0};
    NEED(path = arena_format(arena, "%s/%s", folder, entry_name_format(key).text));
    if (stat(path, &status) != 0 || (S_ISREG(status.st_mode) && status.st_size <= ENTRY_LIMIT))
        TRY(file_read(&stored, arena, path, ENTRY_LIMIT));
    return entry_decode(entry, stored, key) ? KILN_OK : FAIL(KILN_ERROR_BAD_FORMAT, "'%s' is damaged", path);
}

kiln_status upkeep_remove(const char *folder, entry_key key)
{
    ARENA(scratch);
    const char *path;
    NEED(path = arena_format(&scratch, "%s/%s", folder, entry_name_format(key).text));
    return unlink(path) == 0 || errno == ENOENT ? KILN_OK : FAIL(KILN_ERROR_FILE, "cannot remove '%s': %m", path);
}

static bool is_leftover(const char *name)
{
    entry_key key;
    const char *rest = string_starts(name, LEDGER) ? name + strlen(LEDGER) : entry_name_parse(&key, name);
    return rest && (string_is(rest, CLAIM_ENDING) || string_starts(rest, FILE_TEMPORARY_MARK));
}

static kiln_status remove_leftovers(const char *folder, bool whatever_their_age)
{
    ARENA(scratch);
    DIR *listing;
    TRY(open_folder(&listing, &scratch, folder));
    for (const struct dirent *item; listing && (item = readdir(listing));) {
        struct stat status;
        if (is_leftover(item->d_name) && fstatat(dirfd(listing), item->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            (whatever_their_age || status.st_mtime < time(NULL) - LEFTOVER_SECONDS))
            unlinkat(dirfd(listing), item->d_name, 0);
    }
    return KILN_OK;
}

static void ledger_append(const char *ledger, char sign, uint64_t size)
{
    char line[32];
    snprintf(line, sizeof line, "%c%" PRIu64 "\n", sign, size);
    struct stat status;
    /* If the line cannot be added, as to another user's ledger, the total would be wrong. So the ledger is removed. */
    if ((lstat(ledger, &status) == 0 && !S_ISREG(status.st_mode)) || file_append(ledger, bytes_of(line)) != KILN_OK)
        unlink(ledger);
}

static bool ledger_is_within(const char *ledger, uint64_t budget)
{
    ARENA(scratch);
    bytes text;
    if (file_read(&text, &scratch, ledger, LEDGER_LIMIT) != KILN_OK)
        return false;
    bool listed = false;
    for (const char *line = text.data; line < text.data + text.size;) {
        if (*line != '+' && *line != '=')
            return false;
        char *end;
        uint64_t size = strtoull(line + 1, &end, 10);
        if (*end != '\n' || size > budget)
            return false;
        budget -= size;
        listed |= *line == '=';
        line = end + 1;
    }
    return listed;
}

/* Moves the entry that was just stored to the front, since a coarse clock may give others the same time. */
static void put_first(cache_files files, const entry_key *newest)
{
    for (size_t i = 0; newest && i < files.count; i++)
        if (digest_equal(files.items[i].key.digest, newest->digest)) {
            cache_file file = files.items[i];
            memmove(files.items + 1, files.items, i * sizeof file);
            files.items[0] = file;
        }
}

/* Where more than `budget` bytes are there, leaves at most `target`. */
static kiln_status evict(kiln_cache_tally *removed, const char *folder, uint64_t budget, uint64_t target,
                         const entry_key *newest)
{
    ARENA(scratch);
    cache_files files;
    const char *ledger, *refusal = NULL;
    NEED(ledger = arena_format(&scratch, "%s/" LEDGER, folder));
    /* The ledger goes before the listing, so that an entry stored meanwhile is counted twice rather than never. */
    unlink(ledger);
    TRY(upkeep_list(&files, &scratch, folder, NULL));
    put_first(files, newest);
    uint64_t total = 0;
    for (size_t i = 0; i < files.count; i++)
        total += files.items[i].size;

    bool is_over = total > budget || target == 0;
    for (size_t i = files.count; is_over && i-- > 0 && (total > (i > 0 ? target : budget) || target == 0);) {
        if (upkeep_remove(folder, files.items[i].key) != KILN_OK) {
            NEED(refusal || (refusal = arena_string(&scratch, error_text())));
            continue;
        }
        total -= files.items[i].size;
        removed->entries++;
        removed->bytes += files.items[i].size;
    }
    if (total > 0)
        ledger_append(ledger, '=', total);
    TRY(remove_leftovers(folder, target == 0));
    return refusal ? FAIL(KILN_ERROR_FILE, "%s", refusal) : KILN_OK;
}

kiln_status upkeep_prune(kiln_cache_tally *removed, const char *folder, uint64_t size)
{
    *removed = (kiln_cache_tally){0};
    return evict(removed, folder, size, size, NULL);
}

kiln_status upkeep_account(const char *folder, cache_file added, uint64_t budget)
{
    ARENA(scratch);
    const char *ledger;
    NEED(ledger = arena_format(&scratch, "%s/" LEDGER, folder));
    ledger_append(ledger, '+', added.size);
    if (ledger_is_within(ledger, budget))
        return KILN_OK;
    /* One process lists the folder while the rest wait, and then each looks at the new total. */
    for (int turn = 0;
         turn < MOST_TURNS && claim_take(&scratch, ledger, PRUNE_PATIENCE_SECONDS, (cancel){0}) == CLAIM_PASSED; turn++)
        if (ledger_is_within(ledger, budget))
            return KILN_OK;
    /* A tenth is left free, so that the next stores list nothing. */
    return evict(&(kiln_cache_tally){0}, folder, budget, budget - budget / 10, &added.key);
}
