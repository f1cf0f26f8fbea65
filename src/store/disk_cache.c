#include "store/disk_cache.h"

#include "base/file.h"
#include "base/lock.h"
#include "store/claim.h"
#include "store/home.h"
#include "store/upkeep.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_BUDGET (1ull << 30)
enum { PATIENCE_SECONDS = 30, RECENT_SECONDS = 600, MOST_NOTED = 1024 };

typedef enum folder_state { UNSEEN, WRITABLE, READ_ONLY, UNUSABLE } folder_state;

struct disk_cache {
    const logger *logger;
    const char *folder;
    uint64_t budget;
    bool is_named;
    _Atomic folder_state state;
    atomic_bool warned;

    /* An entry's modification time records its last use. If that time is recent, a use is only noted here, and written
     * later. */
    pthread_mutex_t noted_mutex;
    size_t noted_count;
    entry_key *noted;
};

typedef struct entry_path {
    char text[PATH_MAX + sizeof(entry_name)];
} entry_path;

static const char *locate(entry_path *path, const disk_cache *cache, entry_key key)
{
    char *end = mempcpy(path->text, cache->folder, strnlen(cache->folder, PATH_MAX - 1));
    *end = '/';
    *(entry_name *)(end + 1) = entry_name_format(key);
    return path->text;
}

static void warn_once(disk_cache *cache, const char *problem)
{
    if (!atomic_exchange(&cache->warned, true))
        log_warning(cache->logger, "cache-unavailable", (location){0},
                    "%s, so the next run will compile again. Set KILN_CACHE_DIR to a folder that you can write, or "
                    "to 'off'",
                    problem);
}

void disk_cache_flush(disk_cache *cache)
{
    LOCK(&cache->noted_mutex);
    entry_path path;
    for (size_t i = 0; i < cache->noted_count && cache->state != READ_ONLY; i++)
        utimensat(AT_FDCWD, locate(&path, cache, cache->noted[i]), NULL, AT_SYMLINK_NOFOLLOW);
    cache->noted_count = 0;
}

static void close_cache(void *resource)
{
    disk_cache *cache = resource;
    disk_cache_flush(cache);
    pthread_mutex_destroy(&cache->noted_mutex);
}

kiln_status disk_cache_create(disk_cache **created, arena *arena, const settings *settings)
{
    disk_cache *cache;
    NEED(cache = NEW(arena, struct disk_cache, 1));
    NEED(cache->noted = NEW(arena, entry_key, MOST_NOTED));
    TRY(home_locate(&cache->folder, arena, settings->cache_dir, "XDG_CACHE_HOME", ".cache"));
    cache->logger = &settings->logger;
    cache->budget = settings->cache_max_size ? settings->cache_max_size : DEFAULT_BUDGET;
    cache->is_named = settings->cache_dir && *settings->cache_dir;
    cache->state = !cache->is_named ? UNSEEN : cache->folder ? WRITABLE : UNUSABLE;
    pthread_mutex_init(&cache->noted_mutex, NULL);
    NEED(arena_defer(arena, close_cache, cache));
    *created = cache;
    return KILN_OK;
}

static folder_state settle(disk_cache *cache, folder_state state)
{
    cache->state = state;
    return state;
}

/* Cached code gets executed, so the default folder is used only where nobody else could have filled it. */
static folder_state inspect(disk_cache *cache)
{
    struct stat status;
    if (cache->state != UNSEEN || (cache->folder && stat(cache->folder, &status) != 0))
        return cache->state;
    if (cache->folder && !(status.st_mode & (S_IWGRP | S_IWOTH)) && (status.st_uid == geteuid() || status.st_uid == 0))
        return settle(cache, WRITABLE);
    if (!cache->folder)
        warn_once(cache, "there is no home folder for the cache");
    else if (!atomic_exchange(&cache->warned, true))
        log_warning(cache->logger, "cache-not-private", (location){0},
                    "other users can write to '%s', so it is not used as the cache. Make it yours alone (chmod 700), "
                    "or name it in KILN_CACHE_DIR if you trust them",
                    cache->folder);
    return settle(cache, UNUSABLE);
}

const char *disk_cache_folder(disk_cache *cache)
{
    return inspect(cache) == UNUSABLE ? NULL : cache->folder;
}

uint64_t disk_cache_budget(const disk_cache *cache)
{
    return cache->budget;
}

static bool note_use(disk_cache *cache, entry_key key)
{
    LOCK(&cache->noted_mutex);
    if (cache->noted_count == MOST_NOTED)
        return false;
    cache->noted[cache->noted_count++] = key;
    return true;
}

static cache_result read_entry(entry *found, arena *arena, disk_cache *cache, entry_key key, int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return CACHE_UNREADABLE;
    if (!S_ISREG(status.st_mode) || status.st_size > ENTRY_LIMIT)
        return CACHE_DAMAGED;
    size_t size = (size_t)status.st_size;
    char *data = NEW(arena, char, size);
    if (!data)
        return CACHE_UNREADABLE;
    for (size_t done = 0; done < size;) {
        ssize_t got = read(descriptor, data + done, size - done);
        if (got == 0 || (got < 0 && errno != EINTR))
            return CACHE_UNREADABLE;
        done += got > 0 ? (size_t)got : 0;
    }
    if (!entry_decode(found, (bytes){data, size}, key))
        return CACHE_DAMAGED;
    if (status.st_mtime < time(NULL) - RECENT_SECONDS || !note_use(cache, key))
        futimens(descriptor, NULL);
    return CACHE_HIT;
}

cache_result disk_cache_find(entry *found, arena *arena, disk_cache *cache, entry_key key)
{
    folder_state state = inspect(cache);
    if (state == UNSEEN || state == UNUSABLE)
        return CACHE_ABSENT;
    entry_path path;
    /* O_NOATIME keeps a hit from writing to the disk. Only the file's owner may use it. */
    int flags = O_RDONLY | O_NONBLOCK | O_CLOEXEC, descriptor = open(locate(&path, cache, key), flags | O_NOATIME);
    if (descriptor < 0 && errno == EPERM)
        descriptor = open(path.text, flags);
    if (descriptor < 0)
        return errno == ENOENT || errno == ENOTDIR ? CACHE_ABSENT : CACHE_UNREADABLE;
    cache_result result = read_entry(found, arena, cache, key, descriptor);
    close(descriptor);
    return result;
}

/* Takes a failure that left its cause in errno. A full disk is tried again later, and a refusal is not. */
static void give_up(disk_cache *cache)
{
    char problem[PATH_MAX + 128];
    if ((errno == EACCES || errno == EROFS) && cache->state == WRITABLE)
        cache->state = READ_ONLY;
    snprintf(problem, sizeof problem, "cannot write to the cache '%.*s': %m", PATH_MAX, cache->folder);
    warn_once(cache, problem);
}

static bool ready_to_write(disk_cache *cache)
{
    folder_state state = inspect(cache);
    if (state == READ_ONLY || state == UNUSABLE)
        return false;
    /* A dangling link lets folder_make succeed with no folder there, so that is tested again. */
    if (access(cache->folder, F_OK) != 0 &&
        (folder_make(cache->folder, cache->is_named ? 0775 : 0700) != KILN_OK || access(cache->folder, F_OK) != 0)) {
        give_up(cache);
        return false;
    }
    return inspect(cache) == WRITABLE;
}

kiln_status disk_cache_claim(arena *arena, disk_cache *cache, entry_key key, cancel cancel)
{
    entry_path path;
    if (!ready_to_write(cache))
        return KILN_OK;
    claim_result result = claim_take(arena, locate(&path, cache, key), PATIENCE_SECONDS, cancel);
    if (result == CLAIM_TIMED_OUT)
        log_note(cache->logger, KILN_LOG_INFO, "another process has been making '%s' for %d s; not waiting any longer",
                 path.text, PATIENCE_SECONDS);
    return result == CLAIM_CANCELLED ? KILN_ERROR_CANCELLED : KILN_OK;
}

void disk_cache_store(disk_cache *cache, const entry *entry)
{
    ARENA(scratch);
    entry_path path;
    bytes stored;
    if (!ready_to_write(cache) || entry_encode(&stored, &scratch, entry) != KILN_OK || stored.size > ENTRY_LIMIT)
        return;
    disk_cache_flush(cache);
    kiln_status status = file_write(locate(&path, cache, entry->key), &stored, 1, false);
    /* A file that vanished was cleared by another process. */
    if (status == KILN_ERROR_FILE && errno != ENOENT)
        give_up(cache);
    if (status == KILN_OK &&
        upkeep_account(cache->folder, (cache_file){entry->key, stored.size}, cache->budget) != KILN_OK)
        log_note(cache->logger, KILN_LOG_INFO, "the cache may stay over its budget: %s", error_text());
}
