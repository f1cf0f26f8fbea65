#include "cache/stand_in.h"

#include "base/embedded.h"
#include "base/file.h"
#include "base/lock.h"
#include "cache/bundle_path.h"
#include "source/options.h"
#include <errno.h>

/* path_likeness, for a file that is missing, so that its path is all there is to go by. */
static int likeness_to_missing(const open_bundle *open, const bundle_text *text, const char *path)
{
    if (!open->contents.has_folders)
        return path_likeness(text->name, path);
    return text->kind == BUNDLE_BUILTIN ? PATH_OTHER_NAME : path_likeness_to_missing(text, open->folder, path);
}

typedef struct path_match {
    const open_bundle *bundle;
    const bundle_text *text; /* NULL where nothing matches */
    int likeness;
} path_match;

/* The contract, or the source, whose name best matches a missing file's path. Where none does, but one has the same
 * file name, that is added to the thread's diagnostic, which says that the file is missing. */
static path_match match_missing(const bundles *bundles, const char *path, bool is_contract)
{
    path_match best = {0};
    const char *namesake = NULL;
    for (const open_bundle *open = bundles->first; open; open = open->next)
        for (size_t i = 0; i < open->contents.texts.count; i++) {
            const bundle_text *text = &open->contents.texts.items[i];
            if ((text->kind == BUNDLE_CONTRACT) != is_contract)
                continue;
            int likeness = likeness_to_missing(open, text, path);
            if (likeness > best.likeness)
                best = (path_match){open, text, likeness};
            else if (likeness == PATH_OTHER_FOLDER)
                namesake = text->name;
        }
    if (namesake && !best.text)
        error_append("note: a bundle has '%s', which may be another file. If it is this one, load it as '%s', or "
                     "prebuild it by a path that names its folder",
                     namesake, namesake);
    return best;
}

/* "add/kernel.cu" matches both /app/add/kernel.cu and /lib/add/kernel.cu, and can be only one of them. `contents` tells
 * apart the files of one name that several bundles hold. */
static kiln_status check_sole_path(bundles *bundles, path_match match, bytes contents, const char *path)
{
    if (!match.bundle->contents.has_folders)
        return KILN_OK;
    digest parts[] = {digest_of(bytes_of(match.text->name)), digest_of(contents)};
    bytes key = {(const char *)parts, sizeof parts};
    LOCK(&bundles->mutex);
    char *known = table_find(&bundles->missing_paths, key);
    if (known && paths_are_two_files(known, path))
        return FAIL(KILN_ERROR_FILE,
                    "'%s' and '%s' are both missing, and '%s' in the bundle '%s' can be only one of them. Install the "
                    "files, or prebuild both from a folder above them",
                    known, path, match.text->name, match.bundle->origin);
    if (!known || strlen(path) > strlen(known))
        NEED((known = arena_string(&bundles->arena, path)) &&
             table_put(&bundles->missing_paths, &bundles->arena, key, known));
    return KILN_OK;
}

kiln_status bundles_find_contract(bytes *found, bundles *bundles, const char *path)
{
    path_match best = match_missing(bundles, path, true);
    *found = (bytes){0};
    if (!best.text)
        return KILN_OK;
    for (const open_bundle *open = bundles->first; open; open = open->next)
        for (size_t i = 0; i < open->contents.texts.count; i++) {
            const bundle_text *text = &open->contents.texts.items[i];
            if (text->kind == BUNDLE_CONTRACT && likeness_to_missing(open, text, path) == best.likeness &&
                !bytes_equal(text->stored, best.text->stored))
                return FAIL(
                    KILN_ERROR_FILE,
                    "'%s' is missing, and the bundles have several contracts that it could be, as '%s' in '%s'. "
                    "Install the file, or prebuild and name each by a path that tells them apart",
                    path, text->name, open->origin);
        }
    *found = best.text->stored;
    return check_sole_path(bundles, best, *found, path);
}

bool source_is_builtin(const char *name, const char *text)
{
    for (const embedded_file *file = embedded_files; text && name && file->name; file++)
        if (string_starts(file->name, "templates/") && string_is(path_name(file->name), name))
            return string_is(file->text.data, text);
    return false;
}

/* The order of the defines does not change it. */
static digest digest_of_defines(const char *const *defines)
{
    digest sum = {0};
    for (; defines && *defines; defines++) {
        digest one = digest_of(bytes_of(*defines));
        for (size_t i = 0; i < sizeof sum.bytes; i++)
            sum.bytes[i] = (unsigned char)(sum.bytes[i] + one.bytes[i]);
    }
    return sum;
}

kiln_status bundle_text_of_source(bundle_text *text, arena *arena, const source *source, const char *const *defines)
{
    struct source pathless;
    const source_file *main = &source->files.items[0];
    TRY(source_copy(&pathless, arena, source));
    pathless.linked.count = 0; /* each is a text of its own */
    for (size_t i = 0; i < source->files.count; i++)
        pathless.files.items[i].path = NULL;
    *text = (bundle_text){.kind = source_is_builtin(main->path, main->text.data) ? BUNDLE_BUILTIN : BUNDLE_SOURCE,
                          .defines = digest_of_defines(source->follows_macros ? defines : NULL)};
    TRY(bundle_text_set_path(text, arena, main->path));
    builder out = {.arena = arena};
    source_put(&out, &pathless);
    return builder_finish(&out, &text->stored);
}

static bool strings_equal(strings a, strings b)
{
    for (size_t i = 0; i < MIN(a.count, b.count); i++)
        if (!string_is(a.items[i], b.items[i]))
            return false;
    return a.count == b.count;
}

/* Pairs each header that is here with the bundled one that the same #include led to; false where they cannot be paired.
 * `twins` has, for each file that is here, the index of its bundled file plus 1, or 0 while it has none. */
static bool includes_agree(uint32_t *twins, source_includes here, source_includes bundled, bool by_place)
{
    for (size_t i = 0; i < here.count; i++) {
        const source_include *include = &here.items[i],
                             *other = by_place && i < bundled.count ? &bundled.items[i] : NULL;
        for (size_t j = 0; !by_place && !other && j < bundled.count; j++)
            if (string_is(include->spelling, bundled.items[j].spelling))
                other = &bundled.items[j];
        /* Until a template's contract is read, its macros stand for themselves, and give names that lead nowhere. */
        if (include->file == SOURCE_NOT_THE_USERS && (other || include->is_computed))
            continue;
        if (!other || other->file == SOURCE_NOT_THE_USERS ||
            (twins[include->file] && twins[include->file] != other->file + 1))
            return false;
        twins[include->file] = other->file + 1;
    }
    return true;
}

static bool have_same_names(source_includes a, source_includes b)
{
    for (size_t i = 0; i < MIN(a.count, b.count); i++)
        if (!string_is(a.items[i].spelling, b.items[i].spelling))
            return false;
    return a.count == b.count;
}

/* If `here` differs from `bundled` only by headers that are missing, sets `whole` to the bundled source, with the paths
 * of the files that are here. One pass is enough, since a header always comes after a file that includes it. */
static kiln_status complete(source *whole, arena *arena, const source *here, const source *bundled, bool same_names)
{
    ARENA(scratch);
    uint32_t *twins;
    NEED(twins = NEW(&scratch, uint32_t, here->files.count));
    twins[0] = 1;
    bool is_part = strings_equal(here->options, bundled->options) && strings_equal(here->defines, bundled->defines) &&
                   here->preincludes.count == bundled->preincludes.count &&
                   includes_agree(twins, here->preincludes, bundled->preincludes, true);
    for (size_t i = 0; is_part && i < here->files.count; i++) {
        const source_file *file = &here->files.items[i], *twin = &bundled->files.items[MAX(twins[i], 1) - 1];
        is_part = twins[i] && bytes_equal(file->text, twin->text) &&
                  includes_agree(twins, file->includes, twin->includes, false) &&
                  (!same_names || have_same_names(file->includes, twin->includes));
    }
    if (!is_part)
        return KILN_OK;
    TRY(source_copy(whole, arena, bundled));
    for (size_t i = 0; i < here->files.count; i++)
        NEED(whole->files.items[twins[i] - 1].path = arena_string(arena, here->files.items[i].path));
    return KILN_OK;
}

/* What is being looked for. */
typedef struct wanted {
    const source_desc *desc;
    const char *path;
    const source *here; /* NULL where the main file is missing */
    int least_likeness;
    bool same_names; /* its macros must give the very names that the bundled source's gave */
} wanted;

/* For compiled code and closed sources, which have no headers to compare. */
static kiln_status take_whole(source *whole, arena *arena, const source_desc *desc, const source *bundled)
{
    ARENA(scratch);
    compile_options options;
    TRY(options_read(&options, &scratch, desc->options));
    TRY(options_add_lto(&options, &scratch, desc->lto));
    if (source_is_compiled(bundled)
            ? !desc->is_linked
            : !strings_equal(options.flags, bundled->options) || !strings_equal(options.defines, bundled->defines))
        return KILN_OK;
    TRY(source_copy(whole, arena, bundled));
    NEED(whole->files.items[0].path = arena_string(arena, desc->path));
    return KILN_OK;
}

/* Leaves `whole` alone unless `bundled` stands in for what is wanted. */
static kiln_status try_stand_in(source *whole, arena *arena, const wanted *wanted, const bundle_text *text,
                                const source *bundled)
{
    const source_desc *desc = wanted->desc;
    if (bundled->follows_macros && !digest_equal(text->defines, digest_of_defines(desc->defines)))
        return KILN_OK;
    if (source_is_compiled(bundled) || bundled->is_closed)
        return wanted->here ? KILN_OK : take_whole(whole, arena, desc, bundled);
    if (wanted->here)
        return complete(whole, arena, wanted->here, bundled, wanted->same_names);

    /* Its headers may be here even so, and may have changed. */
    ARENA(scratch);
    source_desc completed = *desc;
    source here;
    completed.text = bundled->files.items[0].text.data;
    completed.name = wanted->path;
    completed.path = NULL;
    TRY(source_load(&here, &scratch, &completed));
    return complete(whole, arena, &here, bundled, wanted->same_names);
}

/* Two sources with one main file and other computed headers are no rivals yet: the contract will choose between them.
 */
static bool serve_alike(const source *a, const source *b, const source_desc *desc)
{
    return digest_equal(a->key, b->key) || (desc->awaits_choices && a->follows_macros && b->follows_macros &&
                                            bytes_equal(a->files.items[0].text, b->files.items[0].text));
}

static kiln_status find_stand_in(source *found, arena *arena, const bundles *bundles, const wanted *wanted)
{
    const open_bundle *rival = NULL;
    int most = wanted->least_likeness;
    for (const open_bundle *open = bundles->first; open; open = open->next)
        for (size_t i = 0; i < open->contents.texts.count; i++) {
            const bundle_text *text = &open->contents.texts.items[i];
            int likeness =
                wanted->here ? path_likeness(text->name, wanted->path) : likeness_to_missing(open, text, wanted->path);
            source whole = {0};
            if (text->kind != BUNDLE_CONTRACT && likeness >= most)
                TRY(try_stand_in(&whole, arena, wanted, text, &open->sources[i]));
            if (whole.files.count == 0)
                continue;
            if (found->files.count == 0 || likeness > most) {
                *found = whole;
                rival = NULL;
            } else if (!serve_alike(found, &whole, wanted->desc)) {
                rival = open;
            }
            most = likeness;
        }
    if (!rival)
        return KILN_OK;
    return FAIL(KILN_ERROR_FILE,
                "'%s' or some of its headers are missing, and the bundles have several sources that it could be, one "
                "in '%s'. Install the files, or prebuild and name each by a path that tells them apart",
                wanted->path, rival->origin);
}

/* Leaves `source` alone where no bundle has that built-in template. */
static kiln_status find_builtin(source *source, arena *arena, const bundles *bundles, const char *name)
{
    for (const open_bundle *open = bundles->first; open; open = open->next)
        for (size_t i = 0; i < open->contents.texts.count; i++) {
            const bundle_text *text = &open->contents.texts.items[i];
            if (text->kind != BUNDLE_BUILTIN || !string_is(text->name, name))
                continue;
            TRY(source_copy(source, arena, &open->sources[i]));
            for (size_t k = 0; k < source->files.count; k++)
                source->files.items[k].path = k ? source->files.items[k].name : text->name;
            return KILN_OK;
        }
    return KILN_OK;
}

static bool is_bundled(const bundles *bundles, const source *source)
{
    for (const open_bundle *open = bundles->first; open; open = open->next)
        for (size_t i = 0; i < open->contents.texts.count; i++)
            if (digest_equal(open->sources[i].key, source->key))
                return true;
    return false;
}

kiln_status bundles_load_source(source *source, arena *arena, bundles *bundles, const source_desc *desc,
                                bool builtins_too)
{
    kiln_status status = source_load(source, arena, desc);
    bool is_missing = status == KILN_ERROR_FILE && desc->path && (errno == ENOENT || errno == ENOTDIR);
    if (status == KILN_OK ? is_bundled(bundles, source) : !is_missing)
        return status;

    if (builtins_too && source_is_builtin(desc->name, desc->text))
        return find_builtin(source, arena, bundles, desc->name);

    path_match best = is_missing ? match_missing(bundles, desc->path, false) : (path_match){0};
    if (is_missing && !best.text)
        return status;
    wanted wanted = {desc, is_missing ? desc->path : source->files.items[0].path, is_missing ? NULL : source,
                     best.likeness};
    /* A source that was bundled with several contracts may have other headers with each. The one whose macros gave the
     * same headers as this contract's is tried first. */
    struct source found = {0};
    wanted.same_names = true;
    if (desc->choices)
        TRY(find_stand_in(&found, arena, bundles, &wanted));
    wanted.same_names = false;
    if (found.files.count == 0)
        TRY(find_stand_in(&found, arena, bundles, &wanted));
    if (found.files.count == 0 && is_missing)
        error_append("note: the bundle '%s' has '%s', but it was built with other options, defines or headers",
                     best.bundle->origin, best.text->name);
    if (found.files.count == 0)
        return status;
    *source = found;
    return is_missing ? check_sole_path(bundles, best, found.files.items[0].text, desc->path) : KILN_OK;
}
