/* A user's source and every header of theirs that it can reach, read once. The compiler sees only these bytes. */
#pragma once

#include "base/codec.h"
#include "base/digest.h"
#include <kiln/module.h>

enum { SOURCE_MAX_BYTES = 32 << 20, SOURCE_MAX_FILES = 4096 }; /* with its headers */

/* Where to find it. Give `text` or `path`. The lists end with NULL, and may be NULL. */
typedef struct source_desc {
    const char *text, *path;
    bool is_builtin;  /* it is one of templates/, and so are the headers that it includes with quotes */
    const char *name; /* what diagnostics call `text`; NULL for "source.cu" */
    const char *const *include_dirs;
    const char *const *options; /* nvcc's or NVRTC's; -I and -include among them are followed */
    const kiln_header *headers;
    const char *const *defines; /* only so that a computed #include can be followed */
    const char *const *choices; /* likewise: each NAME=VALUE that some variant may be compiled with */
    bool awaits_choices;        /* a source that follows macros will be loaded again, with them */
    const kiln_link_input *link;
    bool lto;
    bool is_linked;   /* it is one of another's `link`, so it may be compiled code */
    size_t text_size; /* of `text`, if that is compiled code; 0 where a NUL ends it */
} source_desc;

/* A header that one file names, under any #if, in an #include or a __has_include. */
typedef struct source_include {
    const char *spelling; /* with its quotes or angle brackets */
    uint32_t file;        /* among the source's, or SOURCE_NOT_THE_USERS */
    bool is_computed;     /* a macro may expand to it; the compiler says whether it does */
} source_include;
#define SOURCE_NOT_THE_USERS UINT32_MAX

typedef LIST(source_include) source_includes;

static inline bytes include_name(source_include include)
{
    return (bytes){include.spelling + 1, strlen(include.spelling) - 2};
}

typedef struct source_file {
    const char *name; /* portable: it holds no folder of this machine */
    const char *path; /* as the user would write it, for diagnostics; no part of any key */
    bytes text;       /* with no byte-order mark and no CRLF */
    source_includes includes;
} source_file;

typedef struct source {
    LIST(source_file) files; /* the source itself, then its headers */
    source_includes preincludes;
    strings options;            /* in NVRTC's spelling, with no path */
    strings defines;            /* those among the options; a request's come after them */
    bool follows_macros;        /* it has a computed #include, so other `defines` need a source_load of their own */
    LIST(struct source) linked; /* other sources, and files of compiled code. They have none of their own */
    bool is_closed;             /* a bundle has only what a contract needs of its text, so it cannot be compiled */
    digest identity;            /* its key as it was read, without what is linked. A closed source has no other */
    digest key;                 /* of all that decides a compile here; the same wherever the project is moved */
} source;

/* Reads files and nothing else: it loads no NVRTC, and a source with no #include costs no system call but its own. */
kiln_status source_load(source *source, arena *arena, const source_desc *desc);

/* The same, with `load` for the source itself and for each that is linked. Those descriptions have no `link`. */
typedef kiln_status source_loader(source *source, arena *arena, const source_desc *desc, void *user);
kiln_status source_load_with(source *source, arena *arena, const source_desc *desc, source_loader *load, void *user);

/* Whether its one file is PTX or binary code to be linked, as it was given. */
#define SOURCE_COMPILED_NAME "<compiled>"
static inline bool source_is_compiled(const source *source)
{
    return string_is(source->files.items[0].name, SOURCE_COMPILED_NAME);
}

/* False if it, or anything linked with it, is closed. */
bool source_can_be_compiled(const source *source);

/* For a copy whose text Kiln changes. Its new identity is a digest of the old one and `change`, not of the text, which
 * a closed source lacks. Bundles hold keys that were made this way, so the method must never change. */
void source_note_change(source *source, const char *change);

/* The key that it would have if it were closed. */
digest source_closed_key(const source *source);

/* Sets `key` from the rest, and `identity` if that is zero. */
kiln_status source_make_key(source *source);

/* A copy whose files may be given other paths and texts. The rest is shared. */
kiln_status source_copy(source *copy, arena *arena, const source *original);

/* The same source gives the same bytes. What is read points into the reader's data; damage gives `bad-format`. */
void source_put(builder *out, const source *source);
kiln_status source_get(source *source, arena *arena, reader *in);

/* The path of each file, in order, and then those of what is linked. */
kiln_status source_list_paths(const char *const **paths, size_t *count, arena *arena, const source *source);

/* The path of the file that the compiler, the PTX and an artifact's log call `name`; NULL if it is not the user's. */
const char *source_path_of(const source *source, bytes name);

/* That line of such a file, from 1; empty where there is none. */
bytes source_line(const source *source, bytes name, int line);
