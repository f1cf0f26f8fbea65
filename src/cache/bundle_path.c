#include "cache/bundle_path.h"

#include "base/file.h"
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Takes the last name off a path. It is empty at the path's start, and at a "..", whose name is not known. */
static bytes take_last_name(bytes *path)
{
    while (path->size > 0) {
        const char *slash = memrchr(path->data, '/', path->size), *start = slash ? slash + 1 : path->data;
        bytes name = {start, (size_t)(path->data + path->size - start)};
        path->size = slash && !bytes_is(name, "..") ? (size_t)(slash - path->data) : 0;
        if (name.size > 0 && !bytes_is(name, ".") && !bytes_is(name, ".."))
            return name;
    }
    return bytes_of("");
}

/* Skips the folders that an absolute path shares with the working folder. Either may be reached through a link. */
static const char *skip_shared_folders(const char *path)
{
    char current[PATH_MAX], written[PATH_MAX], real[PATH_MAX];
    const char *kept = path, *last = strrchr(path, '/');
    if (!getcwd(current, sizeof current))
        return path;
    for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
        if (!path_format(written, "%.*s/", (int)(slash - path), path) || !realpath(written, real))
            break;
        if (string_is(real, current))
            return slash;
        /* The file's own folder stays even where the working folder lies in it. */
        if (slash != last && string_starts(current, real) && current[strlen(real)] == '/')
            kept = slash;
    }
    return kept;
}

const char *bundle_path_of(arena *arena, const char *path)
{
    if (*path == '/')
        path = skip_shared_folders(path);
    const char *kept = "";
    for (bytes rest = bytes_of(path), name; kept && (name = take_last_name(&rest)).size > 0;)
        kept = arena_format(arena, "%.*s%s%s", BYTES_ARGS(name), *kept ? "/" : "", kept);
    return kept;
}

/* The end of the path to the file's folder, from its last name on: "add" for /app/add/./k.cu, "build/.." for
 * /app/build/../k.cu, ".." for ../k.cu, and nothing for k.cu. */
static bytes last_folder(const char *path)
{
    const char *start = NULL, *end = NULL;
    for (const char *slash = strrchr(path, '/'), *before; slash; slash = before) {
        before = memrchr(path, '/', (size_t)(slash - path));
        bytes name = {before ? before + 1 : path};
        name.size = (size_t)(slash - name.data);
        if (name.size == 0 || bytes_is(name, "."))
            continue;
        start = name.data;
        end = end ? end : slash;
        if (!bytes_is(name, ".."))
            break;
    }
    return start ? (bytes){start, (size_t)(end - start)} : bytes_of("");
}

kiln_status bundle_text_set_path(bundle_text *text, arena *arena, const char *path)
{
    bytes folder = last_folder(path);
    NEED(text->name = bundle_path_of(arena, path));
    if (folder.size > 0 && !strchr(text->name, '/'))
        NEED(text->folder = arena_format(arena, "%.*s", BYTES_ARGS(folder)));
    return KILN_OK;
}

int path_likeness(const char *one, const char *other)
{
    bytes left = bytes_of(one), right = bytes_of(other);
    for (int shared = 0;; shared++) {
        bytes a = take_last_name(&left), b = take_last_name(&right);
        if (a.size == 0 || b.size == 0)
            return 2 * shared + (a.size == b.size);
        if (!bytes_equal(a, b))
            return shared > 0 ? PATH_OTHER_FOLDER : PATH_OTHER_NAME;
    }
}

static size_t count_names(const char *path)
{
    size_t count = 0;
    for (bytes rest = bytes_of(path); take_last_name(&rest).size > 0;)
        count++;
    return count;
}

static bool are_one_folder(const char *one, const char *other)
{
    struct stat a, b;
    return other && stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* Whether the path's folder, as written or as it is on disk, has the same name as the text's. A text with a bare name
 * is also at home in the working folder and in the bundle's, whatever they are called. */
static bool is_in_its_folder(const bundle_text *text, const char *bundle_folder, const char *path)
{
    char folder[PATH_MAX], real[PATH_MAX];
    bytes known = text->folder ? bytes_of(text->folder) : last_folder(text->name);
    if (known.size > 0 && bytes_equal(known, last_folder(path)))
        return true;
    if (!path_format(folder, "%.*s", (int)(path_name(path) - path), path) || !realpath(folder, real))
        return false;
    if (known.size > 0 && bytes_is(known, path_name(real)))
        return true;
    return !strchr(text->name, '/') && (are_one_folder(real, ".") || are_one_folder(real, bundle_folder));
}

/* Such a path starts in the project's folder, as a text's name does. */
static bool leads_down(const char *path)
{
    return *path != '/' && !string_starts(path, "../") && !strstr(path, "/../");
}

bool paths_are_two_files(const char *one, const char *other)
{
    return path_likeness(one, other) == PATH_OTHER_FOLDER ||
           (leads_down(one) && leads_down(other) && count_names(one) != count_names(other));
}

int path_likeness_to_missing(const bundle_text *text, const char *bundle_folder, const char *path)
{
    int likeness = path_likeness(text->name, path);
    if (likeness <= PATH_OTHER_NAME)
        return likeness;
    size_t wanted = count_names(path), bundled = count_names(text->name);
    /* "mul/kernel.cu" is another file than a bundled "kernel.cu". */
    if (leads_down(path))
        return wanted > bundled ? PATH_OTHER_FOLDER : likeness;
    bool shares_a_folder = wanted > 1 && bundled > 1;
    return shares_a_folder || is_in_its_folder(text, bundle_folder, path) ? likeness : PATH_OTHER_FOLDER;
}
