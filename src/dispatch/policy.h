/* A template's tuning level, applied to a call: the one place where records, tuning and capture meet the call path. */
#pragma once

#include "dispatch/template.h"

/* Sets `tpl->policy`, in the template's arena, when all else is set. It is released before the template source. */
kiln_status policy_create(kiln_template *tpl, const kiln_template_desc *desc);

/* A record counts only if the code comes from the compiler that it was verified with. That is known only once a variant
 * is built, so route_create applies the policy a second time if the two differ. */
typedef struct compiler_match {
    const char *in_use;   /* set by the caller once it has turned out to differ from a record's; else NULL */
    const char *recorded; /* set by the policy: that of the record which serves, or NULL */
} compiler_match;

/* Called from any thread, with no lock held, for a call that is neither empty nor partial and has no cached plan. The
 * route comes in wanting the default or the pinned configuration. `given` is NULL where nothing will be launched. */
kiln_status policy_apply(route *route, compiler_match *compilers, kiln_template *tpl, const arguments *given,
                         CUstream stream);

/* Says, once for the template, that a record is passed over for that reason. */
void policy_report_stale(kiln_template *tpl, const compiler_match *compilers);
