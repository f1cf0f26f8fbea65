#include "ptx/symbol.h"

#include <ctype.h>
#include <dlfcn.h>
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

/* The function's signature comes first. Rather than parse it, look for the E that has only a name after it,
 * and perhaps a number, as in the "_$_0" of an array that the compiler has split. */
static bytes name_in_function(const char *symbol)
{
    for (const char *end = strchr(symbol, 'E'); end; end = strchr(end + 1, 'E')) {
        bytes name = read_name(end + 1);
        if (name.size && strspn(name.data + name.size, "_$0123456789") == strlen(name.data + name.size))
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

/* The scopes that the compiler wraps round what is static or in an unnamed namespace. */
static bool is_hidden_scope(const char *name)
{
    return string_starts(name, "_INTERNAL_") || string_starts(name, "_GLOBAL__N_") ||
           string_starts(name, "(anonymous namespace)");
}

/* Reads a name that is at most in namespaces, which nearly all are. */
static bool read_plain_name(builder *out, const char *symbol)
{
    const char *at = symbol + strlen("_Z");
    bool is_nested = *at == 'N';
    at += is_nested;
    do {
        at += *at == 'L';
        char *name;
        size_t size = isdigit((unsigned char)*at) ? strtoul(at, &name, 10) : 0;
        if (size == 0 || strnlen(name, size) < size)
            return false;
        if (!is_hidden_scope(name))
            builder_format(out, "%s%.*s", out->size > 0 ? "::" : "", (int)size, name);
        at = name + size;
    } while (is_nested && *at != 'E');
    return is_nested || *at != 'I';
}

/* The C++ runtime reads the rest. It is loaded only here, so that a C program does not otherwise depend on it. */
static kiln_status demangle(char **text, arena *arena, const char *symbol)
{
    *text = NULL;
    void *runtime = string_starts(symbol, "_Z") ? dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NODELETE) : NULL;
    if (!runtime)
        return KILN_OK;
    char *(*cxa_demangle)(const char *, char *, size_t *, int *);
    *(void **)&cxa_demangle = dlsym(runtime, "__cxa_demangle");
    char *whole = cxa_demangle ? cxa_demangle(symbol, NULL, NULL, NULL) : NULL;
    dlclose(runtime);
    if (!whole)
        return KILN_OK;
    NEED(arena_defer(arena, free, whole));

    char *kept = *text = whole;
    for (const char *at = whole; *at;) {
        const char *scope_end = is_hidden_scope(at) ? strstr(at, "::") : NULL;
        if (scope_end)
            at = scope_end + strlen("::");
        else
            *kept++ = *at++;
    }
    *kept = '\0';
    return KILN_OK;
}

/* The parenthesis that the last one closes, or NULL. */
static char *parameter_list(char *function)
{
    int depth = 0;
    for (size_t i = string_ends(function, ")") ? strlen(function) : 0; i-- > 0;)
        if ((depth += (function[i] == ')') - (function[i] == '(')) == 0)
            return function + i;
    return NULL;
}

kiln_status symbol_name(const char **name, arena *arena, const char *symbol)
{
    builder out = {.arena = arena};
    if (string_starts(symbol, "_Z") && read_plain_name(&out, symbol)) {
        bytes plain;
        TRY(builder_finish(&out, &plain));
        *name = plain.data;
        return KILN_OK;
    }
    char *whole;
    TRY(demangle(&whole, arena, symbol));
    char *parameters = whole ? parameter_list(whole) : NULL;
    if (parameters)
        *parameters = '\0';
    *name = !whole ? symbol : string_starts(whole, "void ") ? whole + strlen("void ") : whole;
    return KILN_OK;
}

kiln_status symbol_parameters(const char **parameters, arena *arena, const char *symbol)
{
    char *whole;
    TRY(demangle(&whole, arena, symbol));
    *parameters = whole ? parameter_list(whole) : NULL;
    return KILN_OK;
}
