/* The bundles that a context looks in, in the order in which they were added. Safe from any thread. */
#pragma once

#include "base/table.h"
#include "compile/request.h"
#include "store/bundle.h"
#include "store/records.h"
#include <stdatomic.h>

typedef struct open_bundle {
    const char *origin;
    const char *folder; /* that holds its file, or for one in memory the program's; absolute, or NULL if unknown */
    bundle contents;
    source *sources; /* for each of its texts; zero for a contract */
    bool has_closed_source;
    arena memory;
    _Atomic(struct open_bundle *) next;
} open_bundle;

typedef struct bundles {
    records *records;
    _Atomic(open_bundle *) first;

    pthread_mutex_t mutex; /* guards the rest */
    arena arena;
    table missing_paths; /* the path that each bundled file has stood in for */
} bundles;

/* Their tuning records go to `records`, which outlives them. */
kiln_status bundles_create(bundles **created, arena *arena, records *records);

kiln_status bundles_add_file(bundles *bundles, const char *path);
kiln_status bundles_add_memory(bundles *bundles, bytes stored);
bool bundles_exist(const bundles *bundles);

/* How code that was compiled for one architecture serves another. */
typedef enum fit { FIT_NONE, FIT_PTX, FIT_CUBIN } fit;
fit architecture_fit(const char *compiled_for, const char *device);

/* The stored artifact of the latest architecture that fits the request's in that way; no data where there is none. */
kiln_status bundles_find_artifact(bytes *stored, const bundles *bundles, const request *request, fit fit);

/* "'app.bundle' (sm_80, sm_90), ...". */
void bundles_describe(builder *out, const bundles *bundles);
