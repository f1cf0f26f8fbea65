/* Everything that one compile is asked for. */
#pragma once

#include "base/codec.h"
#include "compile/source.h"

typedef struct request {
    const source *source;
    strings defines;          /* "NAME=VALUE" or "NAME" */
    strings kernels;          /* template instances to compile, besides every plain kernel */
    const char *architecture; /* "sm_90" */
    bool checked;             /* with every access guarded */
} request;

/* The portable key. */
kiln_status request_key(digest *key, const request *request);

/* A request with its source, whole, for another process. What is read points into the reader's data. */
void request_put(builder *out, const request *request);
kiln_status request_get(request *request, arena *arena, reader *in);
