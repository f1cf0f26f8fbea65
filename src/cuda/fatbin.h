/* The containers that nvcc puts device code in: fatbins, the host's objects, and archives of those. All of it is safe
 * on any bytes, and fails with `bad-format`. */
#pragma once

#include "base/bytes.h"

typedef enum code_format {
    FORMAT_TEXT,
    FORMAT_CUBIN,
    FORMAT_LTO_IR,
    FORMAT_FATBIN,
    FORMAT_OBJECT,
    FORMAT_ARCHIVE
} code_format;
code_format code_format_of(bytes file);

typedef enum fatbin_kind { FATBIN_PTX = 1, FATBIN_CUBIN = 2, FATBIN_LTO_IR = 8 } fatbin_kind;

typedef struct fatbin_entry {
    fatbin_kind kind;
    int compute_capability;
    char suffix; /* 'a', 'f' or NUL */
    bytes packed;
    uint64_t flags, size;
} fatbin_entry;

/* One source, compiled for several architectures. */
typedef struct fatbin {
    bytes whole;
    LIST(fatbin_entry) entries;
} fatbin;

/* Takes the next one off a run of them. */
kiln_status fatbin_take(fatbin *taken, arena *arena, bytes *rest);

/* The entry's PTX or cubin, with a NUL beyond it. It loads libzstd or liblz4, and fails with `no-compiler` without. */
kiln_status fatbin_unpack(bytes *code, arena *arena, const fatbin_entry *entry);

/* Takes the next member off an archive. `rest` starts as the whole file. After the last member, the name is empty. */
typedef struct archive {
    bytes rest, long_names;
} archive;
kiln_status archive_take(bytes *name, bytes *member, archive *archive);
