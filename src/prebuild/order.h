/* What a prebuild is asked for, from its descriptor and its manifests. docs/cache.md has the manifest's format. */
#pragma once

#include "base/bytes.h"
#include <kiln/prebuild.h>

/* A define or a size, and the values that it takes in turn. */
typedef struct sweep {
    const char *name;
    strings values;
    bool is_used;   /* by some source */
    strings wholes; /* the values before they were split at commas; empty for a manifest's sweep */
} sweep;
typedef LIST(sweep) sweeps;

/* One source, for every combination of its sweeps and architectures. */
typedef struct order {
    kiln_template_desc desc; /* with no defines */
    sweeps defines, sizes;   /* the descriptor's sources share these */
    sweeps variant;          /* every macro of one variant, in place of those that the contract would choose */
    strings architectures, kernels;
    bool shares_sweeps; /* with other sources, so a name that its contract lacks is no error */
    bool as_module;     /* any contract in it is ignored */
    bool is_called;     /* its sizes are for tuning, and it builds nothing */
    bool all_variants, is_from_manifest;
} order;
typedef LIST(order) order_list;

/* `architecture` is for sources that are given none. The result points into `desc`. */
kiln_status orders_read(order_list *orders, arena *arena, const kiln_prebuild_desc *desc, const char *architecture);

/* Appends a manifest's entries. Their relative paths start from its folder. */
kiln_status manifest_parse(order_list *orders, arena *arena, bytes text, const char *path);

/* Sets `.builtin` or `.path`. */
static inline void order_name_source(order *order, const char *name)
{
    order->desc.path = name;
    for (size_t i = 0; kiln_builtin_name(i); i++)
        if (string_is(name, kiln_builtin_name(i))) {
            order->desc.builtin = name;
            order->desc.path = NULL;
        }
}
