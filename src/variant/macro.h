/* The macros that a variant is compiled with. */
#pragma once

#include "variant/template_source.h"

/* The whole file is compiled for each variant, so the macros of the other sections need values too: they are "at rest".
 * This appends every section's `tune` and `let` at its generic default. `instead`, unless it is NULL, replaces the
 * default of its own section. */
kiln_status macros_at_rest(strings *defines, arena *arena, const scope *blank, const configuration *instead);

/* Appends NAME=VALUE for the values of every `param` and `tune`. */
kiln_status macros_list_choices(strings *choices, arena *arena, const contract *contract);

/* A default that does not compile would stop the reference from compiling too, as they share the file. This gives the
 * `index`th configuration to put at rest in its place: the default with one `tune` changed. False after the last, or if
 * there is no reference apart from the default. */
bool macros_find_alternative(configuration *other, const scope *call, size_t index);

/* The request for the scope's configuration; if it has none, for the file with no section chosen. `resting` has the
 * other sections' macros. */
kiln_status macros_request(request *request, arena *arena, const template_source *tpl_source, scope *scope,
                           strings resting);

/* Has the request compile a pass's kernel. */
kiln_status macros_add_pass(request *request, arena *arena, const pass *pass);

/* The source as it is compiled: itself, or a copy in which nothing redefines the contract's macros. */
kiln_status macros_clear_way(const source **compiled, arena *arena, const source *original, const contract *contract);

/* A copy of the source whose main file ends with `more`. */
kiln_status source_extend(const source **extended, arena *arena, const source *original, const char *more);
