/* Which variants of one template are worth compiling ahead. */
#pragma once

#include "prebuild/list.h"

/* For these sizes: the default variant, and the one that each device's records pick. With `all_variants`, every one
 * that the contract allows, and its reference. */
kiln_status select_for_sizes(build_list *list, const order *order, template_source *tpl_source, const kiln_arg *sizes,
                             size_t count);

/* For calls at any other sizes: the generic variants, and each record's winner in both its special and its generic
 * form. The order's `all_variants` applies here only if the order `has_no_sizes`. */
kiln_status select_for_any_sizes(build_list *list, const order *order, template_source *tpl_source, bool has_no_sizes);
