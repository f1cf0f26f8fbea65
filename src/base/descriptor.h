#pragma once

#include "base/error.h"

/* Copies a caller's descriptor, of any release or NULL, into this release's struct. Fields that it lacks are
 * zero; a field that only a later release knows is refused if it is set. */
#define DESCRIPTOR_READ(copy, given) descriptor_read(copy, sizeof *(copy), given)
kiln_status descriptor_read(void *copy, size_t size, const void *given);
