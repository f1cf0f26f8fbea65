/* The format of a bundle: sources, artifacts and tuning records in one file. Every later release reads each version.
 *
 * Integers are little-endian. A list is a 32-bit count and its items. A run is a 64-bit length, its bytes and a NUL.
 * After the frame of store/seal.h, with the magic "KILNBNDL", come:
 *
 *   - a list of architectures, each a run;
 *   - a list of texts, each a 32-bit bundle_text_kind, its name as a run, the 16-byte hash of its defines, and 32
 *     bits of marks. Its folder follows as a run if bit 1 is set, and then its contents as a run, unless bit 0 says
 * that it repeats the text before;
 *   - a list of artifacts, sorted by key, each a 16-byte key and a run with the cubin, PTX, log and signatures;
 *   - a run with the records, as JSON.
 *
 * Version 1 has the same layout, but its texts and their names have no folders, and it holds nothing closed or linked.
 */
#pragma once

#include "base/digest.h"
#include "store/seal.h"

enum { BUNDLE_VERSION = 2, BUNDLE_MOST_ARCHITECTURES = 64 };
#define BUNDLE_LIMIT ((size_t)4 << 30)
extern const seal bundle_seal;

typedef enum bundle_text_kind { BUNDLE_SOURCE, BUNDLE_BUILTIN, BUNDLE_CONTRACT, BUNDLE_TEXT_KINDS } bundle_text_kind;

/* What stands in for a file that the target lacks: a source with its headers, or a separate contract. */
typedef struct bundle_text {
    bundle_text_kind kind;
    const char *name; /* the file's path from the folder where the prebuild ran */
    digest defines;   /* a hash of the defines that it was read with, where they decide what it includes */
    bytes stored;
    const char *folder; /* where `name` has none, what the prebuild's path to the file called its folder; or NULL */
} bundle_text;

typedef struct bundle_artifact {
    digest key; /* portable */
    bytes stored;
} bundle_artifact;

typedef struct bundle {
    strings architectures;
    LIST(bundle_text) texts;
    LIST(bundle_artifact) artifacts;
    bytes records;    /* JSON */
    bool has_folders; /* set by bundle_decode. The texts of version 1 have only their files' names */
} bundle;

/* Sorts the lists and drops what repeats, so that the same contents always give the same bytes. */
kiln_status bundle_encode(bytes *stored, arena *arena, bundle *bundle);

/* The result points into `stored`. `origin` names it in `bad-format` and `newer-format`. */
kiln_status bundle_decode(bundle *bundle, arena *arena, bytes stored, const char *origin);

/* NULL where a decoded bundle lacks it. */
const bundle_artifact *bundle_find(const bundle *bundle, digest key);
