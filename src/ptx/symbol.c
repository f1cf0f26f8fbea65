#include "ptx/symbol.h"

#include <ctype.h>
#include <stdlib.h>

/* A length and that many characters; empty where `text` starts otherwise. */
static bytes read_name(const char *text)
{
    if (!isdigit((unsigned char)*text))
        return (bytes){0};
    char *name;
    size_t size = strtoul(text, &name, 10);
    return strnlen(name, size) == size ? (bytes){name, size} : (bytes){0};
}

/* The function's signature comes first. Rather than parse it, look for the E that has only a name after it. */
static bytes name_in_function(const char *symbol)
{
    for (const char *end = strchr(symbol, 'E'); end; end = strchr(end + 1, 'E')) {
        bytes name = read_name(end + 1);
        if (name.size && strspn(name.data + name.size, "_0123456789") == strlen(name.data + name.size))
            return name;
    }
    return (bytes){0};
}

static bytes name_in_namespace(const char *symbol)
{
    bytes last = {0};
    for (const char *rest = symbol + strspn(symbol, "_ZNL");; rest += *rest == 'L') {
        bytes name = read_name(rest);
        if (!name.size)
            return last;
        last = name;
        rest = name.data + name.size;
    }
}

bytes symbol_own_name(const char *symbol)
{
    bytes name = string_starts(symbol, "_ZZ")  ? name_in_function(symbol)
                 : string_starts(symbol, "_Z") ? name_in_namespace(symbol)
                                               : (bytes){0};
    return name.size ? name : bytes_of(symbol);
}
