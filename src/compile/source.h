/* A user's source and every header of theirs that it can reach, read once. The compiler sees only these bytes. */
#pragma once

#include "base/digest.h"
#include <kiln/module.h>

/* Where to find it. Give `text` or `path`. The lists end with NULL, and may be NULL. */
typedef struct source_desc {
    const char *text, *path;
    const char *name; /* what diagnostics call `text`; NULL for "source.cu" */
    const char *const *include_dirs;
    const char *const *options; /* nvcc's or NVRTC's; -I and -include among them are followed */
    const kiln_header *headers;
    const char *const *defines; /* only so that a computed #include can be followed */
} source_desc;

typedef struct source_file {
    const char *name; /* portable: it holds no folder of this machine */
    const char *path; /* as the user would write it, for diagnostics; no part of any key */
    bytes text;       /* with no byte-order mark and no CRLF */
} source_file;

typedef struct source {
    LIST(source_file) files; /* the source itself, then its headers */
    strings options;         /* in NVRTC's spelling, with no path */
    digest key;              /* of all that decides a compile here; the same wherever the project is moved */
} source;

/* Reads files and nothing else: it loads no NVRTC, and a source with no #include costs no system call but its own. */
kiln_status source_load(source *source, arena *arena, const source_desc *desc);
