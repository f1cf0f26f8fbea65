/* Jansson's values in an arena. */
#pragma once

#include "base/bytes.h"
#include <jansson.h>

/* Has the arena release the value; false for NULL, and where memory ran out. */
MUST_USE bool json_keep(arena *arena, json_t *value);

/* json_loadb, with repeated names refused. It fails only with `out-of-memory`: for text that is not JSON, `*value` is
 * NULL and `error` says why. */
kiln_status json_parse(json_t **value, json_error_t *error, arena *arena, bytes text, size_t flags);
