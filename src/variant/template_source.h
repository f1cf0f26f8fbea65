/* A source and its contract with the parameters set: all that a template's variants share. Safe from any thread. */
#pragma once

#include "base/table.h"
#include "contract/space.h"
#include "runtime/variable_set.h"

typedef struct template_source {
    /* Fixed at creation. */
    kiln_context *context;
    source source;
    const source *compiled; /* the same, less any #define that would override the contract */
    named_text separate;    /* the contract's own text, where the source does not hold it */
    strings defines;        /* the caller's */
    contract contract;
    check_level check;
    digest source_key;      /* of the source, its headers, options and contract */
    const char *parameters; /* "T=float AXIS=0": every param, and each tune that a define fixed */
    digest key;             /* of both; like them, the same on every machine */

    variable_set *variables; /* all but the contract's constants */
    struct constants *constants;

    /* Replaces `resting` for the reference section, if that does not compile with the other sections at their
     * defaults. */
    _Atomic(const strings *) beside_reference;

    atomic_uint warned;               /* each template_source_warning that was given */
    atomic_bool has_replaced_default; /* for one that was too large for the device */

    bool has_elements; /* `elements` came from another process, so nothing is left to measure */

    /* Fixed by template_source_measure. */
    atomic_bool is_measured;
    element *elements;    /* for each symbol; zero where only a variant tells */
    scope blank;          /* stands for any call */
    strings resting;      /* each `tune` and `let` as it is defined while another section is compiled */
    LIST(request) probes; /* what was compiled to learn the elements; a bundle needs these too */

    pthread_mutex_t mutex; /* guards the rest */
    arena arena;
    table variants;       /* by their macros */
    table variant_counts; /* how many variants each configuration has */
} template_source;

typedef enum template_source_warning {
    WARNED_OF_ORDER = 1,
    WARNED_OF_NO_LINE = 2,
    WARNED_OF_NO_LAUNCH = 4
} template_source_warning;

/* Makes the thread's diagnostic a warning, once for each kind. */
void template_source_warn(template_source *tpl_source, template_source_warning kind, kiln_status status,
                          location where);

/* Reads the source and the contract that `desc` names, and compiles nothing. Only `desc->check` and the fields above
 * it are read. The template source lasts until `arena` is freed. */
kiln_status template_source_create(template_source **tpl_source, arena *arena, kiln_context *context,
                                   const kiln_template_desc *desc);

/* Where the source that `desc` names is; a built-in template's is its text. */
kiln_status template_source_locate_source(source_desc *where, arena *arena, const kiln_template_desc *desc);

/* The whole template source, with its constants' values, for another process. It is rebuilt unchecked, and points into
 * the reader's data. */
void template_source_put(builder *out, template_source *tpl_source);
kiln_status template_source_get(template_source **tpl_source, arena *arena, kiln_context *context, reader *in);

/* Learns the sizes of the contract's types. It compiles only for a type that the source defines, and only once. */
kiln_status template_source_measure(template_source *tpl_source);

/* For every later call. It touches no stream. */
kiln_status template_source_set_constant(template_source *tpl_source, const char *name, const void *from, size_t size);

/* A copy of the value of the constant at that operand; no data where it was never set. */
kiln_status template_source_get_constant(bytes *value, arena *arena, template_source *tpl_source, size_t operand);
