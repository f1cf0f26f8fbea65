/* A tuning record: the winner of one search, and the calls that it may serve. */
#pragma once

#include "base/digest.h"
#include "base/table.h"

enum { RECORD_VERSION = 2, RECORD_TEXT_LIMIT = 64 << 20, RECORD_MOST_ITEMS = 256 };

typedef struct record_size {
    const char *name;
    int64_t value;
} record_size;
typedef LIST(record_size) record_sizes;

/* What was tuned, and where. The order within a list does not matter. */
typedef struct record_key {
    const char *name;   /* the template's, for people: it is not compared */
    digest source;      /* the source's portable key, with the contract if that came separately */
    strings parameters; /* "NAME=VALUE": every `param`, and whatever else must be equal for a record to apply */
    const char *tag;    /* NULL is "" */
    const char *device, *architecture;
    bool emulated;
    record_sizes sizes;
    record_sizes lowest, highest; /* the range of which those sizes are a sample, in their order; else empty */
} record_key;

/* Which sizes a winner is known to suit. */
typedef enum record_reach {
    REACH_UNTRIED,   /* its own: the record is of version 1, whose tuner tried no others */
    REACH_OWN_SIZES, /* its own: it failed at others, or could not be tried there */
    REACH_NEARBY,    /* those within RECORD_NEARBY of its own */
    REACH_RANGE      /* those in its key's range */
} record_reach;

/* A distance as size_distance measures it, summed over the sizes: 1 is a factor of 2. */
#define RECORD_NEARBY 1.0

typedef struct record {
    record_key key;
    const char *section; /* the kernel that opens the winning section */
    strings config;      /* "NAME=VALUE" for each `tune` */
    record_reach reach;
    double roundness_weight; /* of a range, as for size_distance */
    record_sizes alignments; /* in bytes, for each buffer that the winner needs better aligned than the default does */
    const char *compiler;    /* that made the code which was verified; NULL or "" where that is not known */
    double ms;
    double default_ms;  /* the default variant's time, or 0 */
    int64_t candidates; /* how many were tried */
    int64_t time;       /* microseconds since 1970: of two records with one key, the later stands */
} record;

typedef LIST(record) record_list;

/* Appends the records of a JSON text, all or none. `origin` names it in `bad-format` and `newer-format`. */
kiln_status record_parse(record_list *list, arena *arena, bytes text, const char *origin);

/* One JSON text for any number of records, of the earliest version that holds them. Equal records in equal order give
 * equal bytes. */
kiln_status record_format(bytes *text, arena *arena, const record *records, size_t count);

/* A hash of the source, the parameters and the tag: what records for all devices and sizes share. */
digest record_group(const record_key *key);

/* A hash of the group, the device, the range and the sizes' names. Within a series, sizes can be compared. */
digest record_series(const record_key *key);

/* A hash of the whole key. */
digest record_identity(const record_key *key);

bool record_same_device(const record_key *a, const record_key *b);

/* Whether the code of that compiler is what was verified. A record that names none trusts any. */
bool record_trusts(const record *record, const char *compiler);

/* Which of two records with one key is kept: negative for `a`, positive for `b`, and 0 if they are the same. */
int record_compare_standing(const record *a, const record *b);

/* Drops superseded records: all but the latest of each key, and the samples of each range's earlier tunings. The rest
 * are sorted, in an order that depends on the records alone. */
kiln_status record_list_settle(record_list *list);

/* Fills an empty table with the records of a settled list, each under its record_identity. */
kiln_status record_list_index(table *by_identity, arena *arena, const record_list *list);
