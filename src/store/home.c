#include "store/home.h"

#include "base/bytes.h"
#include <stdlib.h>

static const char *absolute_variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value == '/' ? value : NULL;
}

kiln_status home_locate(const char **folder, arena *arena, const char *named, const char *variable, const char *usual)
{
    const char *base = absolute_variable(variable), *home = absolute_variable("HOME");
    *folder = NULL;
    if (named && *named) {
        if (string_is(named, "off"))
            return KILN_OK;
        *folder = named;
    } else if (base) {
        NEED(*folder = arena_format(arena, "%s/kiln", base));
    } else if (home) {
        NEED(*folder = arena_format(arena, "%s/%s/kiln", home, usual));
    }
    return KILN_OK;
}
