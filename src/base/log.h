/* Everything that the library says, other than a failure's diagnostic. */
#pragma once

#include "base/error.h"

typedef struct logger {
    kiln_log_fn *write; /* NULL: stderr */
    void *user;
    kiln_log_level level; /* the least urgent that is passed on */
} logger;

/* "warning: TEXT [id]". docs/diagnostics.md lists every id. */
PRINTF(4) void log_warning(const logger *logger, const char *id, location where, const char *format, ...);

/* "note: TEXT". */
PRINTF(3) void log_note(const logger *logger, kiln_log_level level, const char *format, ...);

/* Text that is already a diagnostic, such as the compiler's. */
void log_verbatim(const logger *logger, kiln_log_level level, const char *message);
