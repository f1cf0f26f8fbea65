/* Looking after a cache's folder: what is in it, and keeping it within its budget. Only files with the cache's own
 * names are ever touched. */
#pragma once

#include "store/entry.h"
#include <kiln/cache.h>

typedef struct cache_file {
    entry_key key;
    uint64_t size;
    double used; /* seconds since 1970 */
} cache_file;
typedef LIST(cache_file) cache_files;

/* The entries, the most recently used first; with a `group`, only its own. A missing folder has none. */
kiln_status upkeep_list(cache_files *files, arena *arena, const char *folder, const uint32_t *group);

/* Reads an entry without counting as a use. `bad-format` if it is damaged, `file-error` if it cannot be read. */
kiln_status upkeep_read(entry *entry, arena *arena, const char *folder, entry_key key);

kiln_status upkeep_remove(const char *folder, entry_key key);

/* Removes the least recently used entries until at most `size` bytes are left, and what killed processes left
 * behind: at once if `size` is 0, else after an hour. */
kiln_status upkeep_prune(kiln_cache_tally *removed, const char *folder, uint64_t size);

/* Counts an entry that was just stored, and prunes if that passes the budget. It seldom has to list the folder. */
kiln_status upkeep_account(const char *folder, cache_file added, uint64_t budget);
