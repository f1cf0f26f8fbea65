#include "store/record_folder.h"

#include "base/clock.h"
#include "base/file.h"
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_ATTEMPTS = 16, MOST_RECORDS_IN_A_FILE = 4096 };

/* Two changes to a folder within this many seconds may get the same modification time. That is a tick of the kernel's
 * clock, or of a file system that keeps whole seconds. */
static const double FINE_TICK = 0.02, COARSE_TICK = 2;

typedef struct record_file {
    const char *path;
    record_list records;
    bool is_read, has_warned;
    uint64_t listing; /* the latest that had it */
} record_file;

static void close_folder(void *listing)
{
    closedir(listing);
}

kiln_status record_folder_list(strings *names, arena *arena, const char *path)
{
    ARENA(scratch);
    *names = (strings){0};
    DIR *listing = opendir(path);
    NEED(listing || errno != ENOMEM);
    if (!listing)
        return errno == ENOENT || errno == ENOTDIR ? KILN_OK : FAIL(KILN_ERROR_FILE, "cannot list '%s': %m", path);
    NEED(arena_defer(&scratch, close_folder, listing));
    for (const struct dirent *item; (item = readdir(listing));) {
        const char *name;
        NEED(*item->d_name == '.' || ((name = arena_string(arena, item->d_name)) && PUSH(arena, names, name)));
    }
    return KILN_OK;
}

/* `*vanished` is set where the file was superseded after the folder was listed. */
static kiln_status read_file(record_file *file, bool *vanished, record_folder *folder)
{
    ARENA(scratch);
    bytes text;
    kiln_status status = file_read(&text, &scratch, file->path, RECORD_TEXT_LIMIT);
    if (status == KILN_ERROR_FILE && (errno == ENOENT || errno == ESTALE)) {
        *vanished = true;
        return KILN_OK;
    }
    if (status == KILN_OK)
        status = record_parse(&file->records, folder->arena, text, file->path);
    file->is_read = status != KILN_ERROR_FILE && status != KILN_ERROR_OUT_OF_MEMORY;
    folder->changes += status == KILN_OK;
    if (status == KILN_OK || status == KILN_ERROR_OUT_OF_MEMORY)
        return status;
    if (!file->has_warned)
        log_warning(folder->logger, status == KILN_ERROR_NEWER_FORMAT ? "newer-format" : "record-unreadable",
                    (location){0}, "%s. The file is left as it is, and not used", error_text());
    file->has_warned = true;
    return KILN_OK;
}

static kiln_status take_file(bool *vanished, record_folder *folder, const char *name)
{
    record_file *file = table_find(&folder->files, bytes_of(name));
    if (!file) {
        NEED(file = NEW(folder->arena, record_file, 1));
        NEED(file->path = arena_format(folder->arena, "%s/%s", folder->path, name));
        NEED(table_put(&folder->files, folder->arena, bytes_of(name), file));
    }
    folder->changes += file->listing + 1 != folder->listings;
    file->listing = folder->listings;
    NEED(PUSH(folder->arena, &folder->present, file));
    return file->is_read ? KILN_OK : read_file(file, vanished, folder);
}

static kiln_status list_once(bool *vanished, record_folder *folder)
{
    ARENA(scratch);
    strings names;
    kiln_status status = record_folder_list(&names, &scratch, folder->path);
    if (status == KILN_ERROR_FILE && !folder->has_warned)
        log_warning(folder->logger, "record-unreadable", (location){0}, "%s. Its tuning records are not used",
                    error_text());
    folder->has_warned |= status == KILN_ERROR_FILE;
    if (status != KILN_ERROR_FILE)
        TRY(status);
    size_t earlier = folder->present.count;
    folder->present.count = 0;
    folder->listings++;
    for (size_t i = 0; i < names.count; i++)
        if (string_ends(names.items[i], ".json"))
            TRY(take_file(vanished, folder, names.items[i]));
    folder->changes += folder->present.count != earlier;
    return KILN_OK;
}

kiln_status record_folder_refresh(record_folder *folder)
{
    struct stat found;
    struct timespec modified = stat(folder->path, &found) == 0 ? found.st_mtim : (struct timespec){0}, now;
    bool is_same = modified.tv_sec == folder->modified.tv_sec && modified.tv_nsec == folder->modified.tv_nsec;
    if (is_same && folder->is_current)
        return KILN_OK;
    if (!is_same)
        folder->modified_seen = clock_seconds();
    folder->modified = modified;
    folder->is_current = false;
    /* How long ago the folder changed. A file server's clock may be ahead, so it is at least as long as this process
     * has seen that modification time. */
    clock_gettime(CLOCK_REALTIME, &now);
    double age = MAX((double)(now.tv_sec - modified.tv_sec) + (double)(now.tv_nsec - modified.tv_nsec) * 1e-9,
                     clock_seconds() - folder->modified_seen);
    bool vanished = true;
    for (int attempt = 0; vanished && attempt < MOST_ATTEMPTS; attempt++) {
        vanished = false;
        TRY(list_once(&vanished, folder));
    }
    folder->is_current = age > (modified.tv_nsec ? FINE_TICK : COARSE_TICK);
    return KILN_OK;
}

kiln_status record_folder_collect(record_list *list, arena *arena, const record_folder *folder)
{
    for (size_t i = 0; i < folder->present.count; i++) {
        const record_list *records = &folder->present.items[i]->records;
        for (size_t k = 0; k < records->count; k++)
            NEED(PUSH(arena, list, records->items[k]));
    }
    return KILN_OK;
}

/* TEMPLATE-CONTENTS.json. */
static kiln_status write_file(const char *folder, const record *records, size_t count)
{
    ARENA(scratch);
    bytes text;
    char *name, *path;
    TRY(record_format(&text, &scratch, records, count));
    NEED(name =
             arena_format(&scratch, "%.64s", records->key.name && *records->key.name ? records->key.name : "record"));
    for (char *letter = name; *letter; letter++)
        if (!isalnum((unsigned char)*letter) || (unsigned char)*letter > 127)
            *letter = '_';
    /* The name is taken only if the same records were saved before, and have since been damaged or edited. */
    digest contents = digest_of(text);
    do {
        NEED(path = arena_format(&scratch, "%s/%s-%.*s.json", folder, name, RECORD_NAME_DIGITS,
                                 digest_format(contents).hex));
        contents = digest_of(digest_bytes(&contents));
    } while (access(path, F_OK) == 0);
    TRY(folder_make(folder, 0777));
    return file_write(path, &text, 1, true);
}

static bool is_superseded(const record_file *file, const table *standing)
{
    for (size_t i = 0; i < file->records.count; i++) {
        digest identity = record_identity(&file->records.items[i].key);
        const record *stands = table_find(standing, digest_bytes(&identity));
        if (stands && stands->time <= file->records.items[i].time)
            return false;
    }
    return file->records.count > 0;
}

static kiln_status remove_superseded(record_folder *folder)
{
    ARENA(scratch);
    record_list all = {0};
    table standing = {0};
    TRY(record_folder_collect(&all, &scratch, folder));
    TRY(record_list_settle(&all));
    TRY(record_list_index(&standing, &scratch, &all));
    for (size_t i = 0; i < folder->present.count; i++)
        if (is_superseded(folder->present.items[i], &standing))
            unlink(folder->present.items[i]->path);
    return KILN_OK;
}

kiln_status record_folder_save(record_folder *folder, const record_list *records)
{
    for (size_t first = 0; first < records->count; first += MOST_RECORDS_IN_A_FILE)
        TRY(write_file(folder->path, records->items + first, MIN(records->count - first, MOST_RECORDS_IN_A_FILE)));
    folder->is_current = false;
    TRY(record_folder_refresh(folder));
    return remove_superseded(folder);
}
