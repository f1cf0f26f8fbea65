/* One set of macros: one thing to compile and load. Safe from any thread. */
#pragma once

#include "runtime/module.h"
#include "variant/call.h"

typedef struct variant {
    family *family;
    kiln_module *module;
    kiln_kernel *kernels[CONTRACT_MAX_PASSES];
    atomic_uint_fast64_t constants_version; /* of the values that it holds */
} variant;

/* What to compile for that point, for the context's architecture. It needs no device, and does not test the point.
 * With `is_generic`, or where a partial call leaves it unknown, a let takes its `else`. */
kiln_status variant_request(request *request, arena *arena, const call *call, const point *point, bool is_generic);

/* Compiles and loads it, or finds that the family already has. It lasts as long as the family. */
kiln_status variant_get(variant **variant, const call *call, const point *point, bool is_generic);

/* Whether getting it would add one more to the many that its point already has, as for a `let` that follows a size. */
kiln_status variant_is_surplus(bool *is_surplus, const call *call, const point *point);

/* As variant_get, for a variant that is only being tried: it is unloaded when `arena` is freed. */
kiln_status variant_load(variant **variant, arena *arena, const call *call, const point *point, bool is_generic);

/* Whether it can be had with no compile: from the family, the cache or a bundle. */
kiln_status variant_is_ready(bool *is_ready, const call *call, const point *point, bool is_generic);

/* What a bundle holds so that any call runs: each section's generic variant at its defaults, and the family's probes.
 * `uncovered` gets a sentence for each section that has none. */
typedef LIST(request) requests;
kiln_status variant_list_generic(requests *list, strings *uncovered, arena *arena, family *family);
