#include "compile/macro_need.h"

#include "base/digest.h"

typedef struct need_key {
    digest file;
    int64_t line;
} need_key;

const macro_need *macro_needs_find(const table *needs, bytes file, int line)
{
    need_key key = {digest_of(file), line};
    return table_find(needs, (bytes){(const char *)&key, sizeof key});
}

kiln_status macro_needs_add(table *needs, arena *arena, const char *file, int line, bytes name, const char *reason)
{
    macro_need *need = (macro_need *)macro_needs_find(needs, bytes_of(file), line);
    if (!need) {
        need_key key = {digest_of(bytes_of(file)), line};
        NEED((need = NEW(arena, macro_need, 1)) &&
             table_put(needs, arena, (bytes){(const char *)&key, sizeof key}, need));
        need->reason = reason;
    }
    return strings_add_once(&need->names, arena, name);
}

void macro_need_write(builder *out, const macro_need *need, token keyword)
{
    builder_string(out, keyword.text.data[0] == 'e' ? "#elif !(" : "#if !(");
    for (size_t i = 0; i < need->names.count; i++)
        builder_format(out, "%sdefined(%s)", i > 0 ? " && " : "", need->names.items[i]);
    builder_string(out, " || 1 / 0) ? 0 : ");
    if (bytes_hold(keyword.text, "def"))
        builder_string(out, bytes_hold(keyword.text, "ndef") ? "!defined " : "defined ");
}

kiln_status macro_need_explain(const char **text, arena *arena, const macro_need *need)
{
    builder out = {.arena = arena};
    bytes whole;
    builder_string(&out, "device code depends on ");
    for (size_t i = 0; i < need->names.count; i++)
        builder_format(&out, "%s`%s`", i > 0 ? " and " : "", need->names.items[i]);
    builder_format(&out, ", which %s define the macro with -D, or give the option -U%s", need->reason,
                   need->names.items[0]);
    TRY(builder_finish(&out, &whole));
    *text = whole.data;
    return KILN_OK;
}
