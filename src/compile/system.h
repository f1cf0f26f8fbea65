/* The headers that are not the user's: those that Kiln carries, and those that it leaves out. */
#pragma once

#include "base/embedded.h"

/* Kiln's own header for <name>, or NULL. */
const embedded_file *system_header(bytes name);

/* What NVRTC knows an embedded file as; NULL where it is no header. */
const char *system_header_spelling(const embedded_file *file);

/* Whether this is a standard or system header that has nothing for device code. */
bool header_is_for_the_host(bytes name);
