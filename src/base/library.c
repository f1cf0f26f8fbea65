#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

const char *library_bind(void *table, void *handle, const library_symbol *symbols, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(handle, symbols[i].name);
        if (!function && symbols[i].presence == REQUIRED)
            return symbols[i].name;
        memcpy((char *)table + symbols[i].offset, &function, sizeof function);
    }
    return NULL;
}
