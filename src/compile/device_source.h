/* The part of a source that NVRTC is given, in NVRTC's dialect. A source that can compile as it is stays whole. */
#pragma once

#include "compile/compiler_log.h"
#include "compile/macro_need.h"
#include "compile/request.h"
#include "compile/toolkit.h"
#include "source/host_code.h"
#include "source/outline.h"

typedef struct device_source {
    arena *arena;
    const request *request;
    const toolkit *toolkit;
    int nvrtc_version;
    source written;        /* the user's, after source/dialect.h */
    outline whole;         /* of `written` */
    strings given_defines; /* from request_defines */
    bool knows_nvrtc;      /* it mentions __CUDACC_RTC__ */
    bool claims_the_host;  /* the user's files see __linux__, __GNUC__ and their kind, as under nvcc */
    strings host_folders;  /* where the host's compiler looks for headers; listed when first needed */

    /* What the next attempt compiles. */
    source text;
    outline outline;
    strings defines;   /* the given ones, then the host's */
    strings instances; /* the request's, or else those that the host code launches */
    absent_headers absent;
    strings notes; /* for a failure: what was left out, and may have caused it */

    unit *unit; /* this and the next are NULL until they are needed */
    host_code *host;
    bool leaves_out_host_code, guesses_instances;
    strings unknown_headers; /* as they are spelt, those that are found nowhere */
} device_source;

/* The caller sets `arena`, `request`, `toolkit` and `nvrtc_version`, and leaves the rest zero. */
kiln_status device_source_prepare(device_source *device);

/* Each of these changes what is compiled, if it can, and sets `*revised` where it has. */

/* Leaves out the host code that has errors, or puts back what the device code turns out to need. */
kiln_status device_source_revise_host_code(bool *revised, device_source *device, messages errors);

/* Leaves out the toolkit's header that gave the error, if the source has host code that might use it. */
kiln_status device_source_drop_header(bool *revised, device_source *device, const message *error);

/* Drops each instance that Kiln listed unasked and that has an error, with a warning. */
kiln_status device_source_drop_instances(bool *revised, strings *warnings, device_source *device, messages errors);

/* Takes the host's macros away. */
kiln_status device_source_disclaim_host(bool *revised, device_source *device);

kiln_status device_source_convert_statements(bool *revised, device_source *device);

/* Why the error was raised, if it is that of an #if which needs a macro; else NULL. */
const macro_need *device_source_find_need(const device_source *device, const message *error);

/* Whether the warning says that a name is unused, when the host code that was left out may have used it. */
bool device_source_explains(const device_source *device, const message *warning);
