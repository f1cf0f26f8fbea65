#include "compile/absent_header.h"

#include "base/file.h"
#include "compile/system_header.h"
#include "source/include.h"
#include <glob.h>

static kiln_status list_host_folders(strings *folders, arena *arena)
{
    glob_t found = {0};
    int result = glob("/usr/{local/include,include,include/*-linux-gnu,include/c++/*,include/*-linux-gnu/c++/*,"
                      "lib/gcc/*/*/include}",
                      GLOB_BRACE | GLOB_ONLYDIR, NULL, &found);
    kiln_status status = strings_add(folders, arena, result == 0 ? (const char *const *)found.gl_pathv : NULL);
    globfree(&found);
    NEED(result != GLOB_NOSPACE);
    return status;
}

static const char *folder_with(strings folders, const char *name)
{
    for (size_t i = 0; i < folders.count; i++)
        if (folder_holds(folders.items[i], name))
            return folders.items[i];
    return NULL;
}

bool header_is_in_the_toolkit(const toolkit *toolkit, const char *name)
{
    return header_may_be_the_toolkits(bytes_of(name)) && folder_with(toolkit->include_dirs, name);
}

static kiln_status add_note(device_source *device, const char *note)
{
    NEED(note);
    return strings_add_once(&device->notes, device->arena, bytes_of(note));
}

/* For a header that was found in a system folder. It is left out, because the source's key does not cover it. If it has
 * device code, including it becomes an error instead, since calls might find other overloads without it. */
static kiln_status judge_installed(device_source *device, const char *folder, const char *name)
{
    ARENA(scratch);
    const char *path;
    char *error;
    bytes text;
    NEED(path = arena_format(&scratch, "%s/%s", folder, name));
    kiln_status status = file_read(&text, &scratch, path, SOURCE_MAX_BYTES);
    NEED(status != KILN_ERROR_OUT_OF_MEMORY);
    if (status == KILN_OK && (bytes_hold(text, "__device__") || bytes_hold(text, "__global__"))) {
        NEED(error = arena_format(device->arena, "#error %s has device code. Give its folder with -I or include_dirs\n",
                                  path));
        NEED(table_put(&device->absent.additions, device->arena, bytes_of(name), error));
    }
    if (string_starts(folder, "/usr/include") || string_starts(folder, "/usr/lib"))
        return KILN_OK;
    return add_note(device, arena_format(device->arena,
                                         "%s was left out as the host's. If the device's code needs it, give its "
                                         "folder with -I or include_dirs",
                                         path));
}

static kiln_status list_include(device_source *device, table *seen, source_include include)
{
    bytes name = include_name(include);
    if (include.file != SOURCE_NOT_THE_USERS || system_header(name) || table_find(seen, name))
        return KILN_OK;
    const char *text;
    NEED((text = arena_copy(device->arena, name.data, name.size)) && table_put(seen, device->arena, name, device));
    bool is_listed = header_is_for_the_host(name);
    if (!is_listed && header_is_in_the_toolkit(device->toolkit, text))
        return KILN_OK;
    if (device->host_folders.count == 0)
        TRY(list_host_folders(&device->host_folders, device->arena));
    const char *folder = folder_with(device->toolkit->include_dirs, text);
    folder = folder ? folder : folder_with(device->host_folders, text);
    bool is_standard = include.spelling[0] == '<' && text[strcspn(text, "./")] == '\0';
    if (!is_listed && !is_standard && !folder) {
        NEED(PUSH(device->arena, &device->unknown_headers, include.spelling));
        return KILN_OK;
    }
    NEED(table_put(&device->absent.names, device->arena, name, device));
    if (device->claims_the_host && (folder || (is_listed && is_standard)))
        NEED(table_put(&device->absent.installed, device->arena, name, device));
    return folder && !is_listed && !is_standard ? judge_installed(device, folder, text) : KILN_OK;
}

kiln_status absent_headers_list(device_source *device)
{
    const source *source = &device->written;
    table seen = {0};
    device->absent = (absent_headers){0};
    device->unknown_headers = device->notes = (strings){0};
    for (size_t i = 0; i < source->files.count; i++)
        for (size_t k = 0; k < source->files.items[i].includes.count; k++)
            TRY(list_include(device, &seen, source->files.items[i].includes.items[k]));
    for (size_t i = 0; i < source->preincludes.count; i++)
        if (header_is_for_the_host(include_name(source->preincludes.items[i])))
            TRY(list_include(device, &seen, source->preincludes.items[i]));
    return KILN_OK;
}

const char *absent_header_if_unknown(const device_source *device, const unit_event *event)
{
    for (size_t i = 0; event->kind == EVENT_INCLUDE && i < device->unknown_headers.count; i++)
        if (bytes_equal(include_name((source_include){device->unknown_headers.items[i]}), event->name))
            return device->unknown_headers.items[i];
    return NULL;
}

bool absent_headers_are_reached(const device_source *device)
{
    const unit *unit = &device->host->unit;
    for (size_t i = 0; i < unit->events.count; i++)
        if (!unit->events.items[i].is_doubtful && absent_header_if_unknown(device, &unit->events.items[i]))
            return true;
    return false;
}

/* Whether a header that cannot be found may be left out. One that is named like device code, or is included inside a
 * declaration, may be only if the code round it is left out too. */
static bool may_be_the_hosts(const host_code *host, const unit_event *include, const char *spelling)
{
    const char *dot = strrchr(spelling, '.');
    if (dot && word_is_among((bytes){dot, strlen(dot) - 1}, " .cuh .cu .inl .inc .def "))
        return host_code_hides(host, include);
    if (host_code_surrounds(host, include))
        return host_code_hides(host, include);
    return !word_is_among((bytes){spelling + 1, strcspn(spelling + 1, "/")}, " cuda cub cooperative_groups ") &&
           (spelling[0] == '<' || host->loses_a_function);
}

kiln_status absent_headers_decide(device_source *device)
{
    const host_code *host = device->host;
    const unit_event *first = host->unit.events.items, *end = first + host->unit.events.count;
    bool uses_thrust =
        host_code_device_names(host, bytes_of("thrust")) || host_code_device_names(host, bytes_of("cuda"));
    table needed = {0};
    for (const unit_event *event = first; event < end; event++) {
        const char *spelling = absent_header_if_unknown(device, event);
        if (event->kind == EVENT_INCLUDE && string_starts(event->name.data, "thrust/") && !uses_thrust)
            NEED(table_put(&device->absent.names, device->arena, event->name, device));
        if (spelling && !may_be_the_hosts(host, event, spelling))
            NEED(table_put(&needed, device->arena, event->name, device));
    }
    for (const unit_event *event = first; event < end; event++) {
        const char *spelling = absent_header_if_unknown(device, event);
        if (!spelling || table_find(&needed, event->name) || table_find(&device->absent.names, event->name))
            continue;
        NEED(table_put(&device->absent.names, device->arena, event->name, device));
        if (!event->is_doubtful)
            TRY(add_note(device, arena_format(device->arena,
                                              "%s cannot be found, and was left out as the host's. If the device's "
                                              "code needs it, give its folder with -I or include_dirs",
                                              spelling)));
    }
    return KILN_OK;
}
