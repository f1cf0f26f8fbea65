#include "base/log.h"

#include <stdio.h>

void log_verbatim(const logger *logger, kiln_log_level level, const char *message)
{
    if (level > logger->level)
        return;
    if (logger->write)
        logger->write(logger->user, level, message);
    else
        fprintf(stderr, "%s\n", message);
}

static void log_diagnostic(const logger *logger, kiln_log_level level, const char *id, location where,
                           const char *format, va_list arguments)
{
    if (level > logger->level)
        return;
    char text[ERROR_CAPACITY], diagnostic[ERROR_CAPACITY];
    vsnprintf(text, sizeof text, format, arguments);
    diagnostic_format(diagnostic, where, id ? "warning" : "note", text, id);
    log_verbatim(logger, level, diagnostic);
}

void log_warning(const logger *logger, const char *id, location where, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_diagnostic(logger, KILN_LOG_WARN, id, where, format, arguments);
    va_end(arguments);
}

void log_note(const logger *logger, kiln_log_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_diagnostic(logger, level, NULL, (location){0}, format, arguments);
    va_end(arguments);
}
