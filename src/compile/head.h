/* Choosing the includes that a source's variants can share in precompiled form. */
#pragma once

#include "compile/device_source.h"

/* Chooses the head: the includes that come before any declaration, and that no earlier macro can alter. It is left
 * empty unless one of them is slow to compile. */
kiln_status head_choose(input_head *head, arena *arena, const device_source *device);

/* A digest of all that the compiler reads before the head ends, but for the toolkit's own files. */
kiln_status head_key(digest *key, const nvrtc_input_desc *desc, strings options);

/* Whether the compiler's name for a file is that of one of the user's in the head. */
bool head_has_file(const input_head *head, const source *source, bytes name);
