/* The templates behind the built-in C functions. */
#pragma once

#include <kiln/template.h>

/* One set of parameters of one built-in template. */
typedef struct builtin_key {
    const char *name;    /* a string literal: "transpose" */
    uint64_t parameters; /* any number that tells the caller's sets of defines apart, such as type | axis << 8 */
    const char *code[3]; /* defines that are text, such as the user's interaction; or NULL */
} builtin_key;

/* The context's template for the key, or NULL until builtin_add. It takes no lock, and about 10 ns. */
kiln_template *builtin_find(kiln_context *context, builtin_key key);

/* Creates it with these defines, a NULL-ended list, unless another thread just has. The context owns it.
 *
 *     kiln_template *tpl = builtin_find(context, key);
 *     if (!tpl)
 *         TRY(builtin_add(&tpl, context, key, KILN_LIST(type_define)));
 *     return KILN_RUN(tpl, stream, result, matrix, rows, cols);
 */
kiln_status builtin_add(kiln_template **tpl, kiln_context *context, builtin_key key, const char *const *defines);
