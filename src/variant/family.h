/* A source and its contract with the parameters set: all that a template's variants share. Safe from any thread. */
#pragma once

#include "base/table.h"
#include "contract/space.h"
#include "runtime/context.h"

typedef struct family {
    /* Fixed at creation. */
    kiln_context *context;
    source source;
    named_text separate; /* the contract's own text, where the source does not hold it */
    strings defines;     /* the caller's */
    contract contract;
    bool is_checked;
    digest source_key;      /* of the source, its headers, options and contract */
    const char *parameters; /* "T=float AXIS=0": every param, and each tune that a define fixed */
    digest key;             /* of both; like them, the same on every machine */

    pthread_mutex_t mutex; /* guards the rest */
    arena arena;
    table variants;           /* by their macros */
    struct element *elements; /* for each symbol */
    atomic_bool is_measured;  /* every sizeof is known */
    LIST(request) probes;     /* what was compiled to learn them; a bundle needs these too */
    struct constant *constants;
    atomic_uint_fast64_t constants_version;
} family;

/* Reads the source and the contract that `desc` names, and compiles nothing. Only `desc->check` and the fields above
 * it are read. The family lasts until `arena` is freed. */
kiln_status family_create(family **family, arena *arena, kiln_context *context, const kiln_template_desc *desc);

/* The whole family, with its constants' values, for another process. It is rebuilt unchecked, and points into the
 * reader's data. */
void family_put(builder *out, family *family);
kiln_status family_get(family **family, arena *arena, kiln_context *context, reader *in);

/* Each variant takes the value at its next launch. */
kiln_status family_set_constant(family *family, const char *name, const void *from, size_t size);

/* A copy of the value of the constant at that operand; no data where it was never set. */
kiln_status family_get_constant(bytes *value, arena *arena, family *family, size_t operand);
