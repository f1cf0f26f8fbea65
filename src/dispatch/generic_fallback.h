/* Sparing calls the wait for a compile: a generic variant serves while workers compile the one that was chosen. Safe
 * from any thread. */
#pragma once

#include "dispatch/template.h"

typedef struct generic_fallback generic_fallback;

/* Starts nothing. The template source outlives it. */
kiln_status generic_fallback_create(generic_fallback **fallback, arena *arena, template_source *tpl_source);

/* If the route's variant is not compiled yet, points the route at a generic variant for this call only. It waits for a
 * compile only if neither that configuration's generic variant nor the default's is ready. */
kiln_status generic_fallback_serve(route *route, generic_fallback *fallback);
