/* The records that a context knows: its folder's, its bundles' and its own. Safe from any thread or process, with
 * no lock on disk. A file that is damaged or newer than this release costs one warning, and is left as it is. */
#pragma once

#include "base/settings.h"
#include "store/record.h"

typedef struct records records;

/* Touches no file yet. `settings` outlives it. */
kiln_status records_create(records **created, arena *arena, const settings *settings);

/* NULL where records are not kept on disk. It may not exist yet. */
const char *records_folder(const records *records);

/* The records for the key's source, parameters, tag and device, nearest sizes first; the first is exact if its
 * record_distance is 0. With a NULL device: those of every device and all sizes, in no such order. */
kiln_status records_find(record_list *found, arena *arena, records *records, const record_key *key);

kiln_status records_find_all(record_list *found, arena *arena, records *records);

/* Stamps a new winner with the time, and saves it in place of the key's earlier ones. Where it cannot be saved,
 * that costs one warning, and this context still finds it. */
kiln_status records_add(records *records, const record *winner);

/* Saves a record from elsewhere, unless the key has this one or a later one. A failure to save is an error. */
kiln_status records_merge(bool *taken, records *records, const record *incoming);

/* Adds the records of a JSON text for this context alone, as a bundle's are. */
kiln_status records_hold(records *records, bytes text, const char *origin);
