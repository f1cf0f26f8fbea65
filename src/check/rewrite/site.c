#include "check/rewrite/site.h"

#include <limits.h>
#include <stdio.h>

const char *guard_hint_at(const table *lines, const char *file, uint32_t line)
{
    char place[PATH_MAX + 16];
    snprintf(place, sizeof place, "%u:%s", line, file);
    return table_find(lines, bytes_of(place));
}

/* The name that the user knows a file by, or NULL if it is not theirs. */
static const char *user_file(const site_book *book, uint32_t number)
{
    const char *path = ptx_file_name(book->module, number);
    const strings *files = &book->hints->user_files;
    if (!path || files->count == 0)
        return path && !strstr(path, "/include/") ? path : NULL;
    for (size_t i = 0; i < files->count; i++)
        if (string_is(path, files->items[i]))
            return files->items[i];
    return NULL;
}

static uint32_t line_in_ptx(site_book *book, const char *place)
{
    if (!book->counted_to || place < book->counted_to) {
        book->counted_to = book->module->text.data;
        book->counted_lines = 0;
    }
    for (; book->counted_to < place; book->counted_to++)
        book->counted_lines += *book->counted_to == '\n';
    return book->counted_lines + 1;
}

void site_follow(guard_site *place, site_book *book, const ptx_instruction *instruction)
{
    const ptx_location *innermost = instruction->location;
    for (const ptx_location *location = innermost; location; location = location->inlined_at) {
        const char *file = user_file(book, location->file);
        if (file && location->line > 0) {
            *place = (guard_site){file, location->line};
            return;
        }
    }
    /* After a #line directive, the user's file has a name that is not listed. It is still the outermost. */
    const ptx_location *outermost = innermost;
    while (outermost && outermost->inlined_at)
        outermost = outermost->inlined_at;
    while (innermost && innermost->file != outermost->file)
        innermost = innermost->inlined_at;
    const char *file = innermost ? ptx_file_name(book->module, innermost->file) : NULL;
    if (file && innermost->line > 0)
        *place = (guard_site){file, innermost->line};
    else if (!file || !*place->file)
        *place = (guard_site){"", line_in_ptx(book, instruction->text.data)};
}

uint32_t site_number(site_book *book, guard_site site, bytes text, uint16_t tag)
{
    enum { TEXT_COMPARED = 32 };
    struct {
        uint64_t numbers[9];
        char text[TEXT_COMPARED];
    } key = {{(uintptr_t)site.file, site.line, site.kind, site.access, site.manner,
              site.kind == SITE_ARITHMETIC ? site.type : 0, tag, site.is_spare, site.is_observed}};
    memcpy(key.text, text.data, MIN(text.size, sizeof key.text));
    bytes name = {(const char *)&key, sizeof key};
    uintptr_t position = (uintptr_t)table_find(&book->numbers, name);
    if (position)
        return (uint32_t)position - 1;
    position = book->map->sites.count;
    book->is_out_of_memory |= !(site.text = arena_copy(book->arena, text.data, text.size)) ||
                              !PUSH(book->arena, &book->map->sites, site) ||
                              !table_put(&book->numbers, book->arena, name, (void *)(position + 1));
    return (uint32_t)position;
}
