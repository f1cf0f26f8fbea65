/* The templates that move elements without reading them, which need only their size. */
#pragma once

#include <kiln/template.h>

/* The context's built-in template `name`, a string literal, for elements of `type`; or if no type is given, of `size`
 * bytes. */
kiln_status builtin_get_mover(kiln_template **tpl, kiln_context *context, const char *name, kiln_type type,
                              size_t size);
