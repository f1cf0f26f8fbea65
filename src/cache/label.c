#include "cache/label.h"

#include "base/file.h"
#include "store/upkeep.h"

enum { MOST_COMPARED = 200 };

typedef enum ingredient_kind {
    SOURCE,
    ARCHITECTURE,
    PARAMETER,
    OPTION,
    INSTANCE,
    MODE,
    HEADER,
    TOOLCHAIN,
    LINKED,
    KIND_COUNT
} ingredient_kind;

static const struct {
    const char *noun;
    bool is_hashed; /* its value means nothing to a reader */
} kinds[KIND_COUNT] = {
    [SOURCE] = {"source ", true},      [ARCHITECTURE] = {"the architecture"},
    [PARAMETER] = {"parameter "},      [OPTION] = {"option "},
    [INSTANCE] = {"kernel "},          [MODE] = {"mode "},
    [HEADER] = {"header ", true},      [TOOLCHAIN] = {"the toolchain (NVRTC, the toolkit's headers or Kiln)", true},
    [LINKED] = {"linked file ", true},
};

typedef struct ingredient {
    ingredient_kind kind;
    const char *name, *value;
} ingredient;
typedef LIST(ingredient) ingredients;

static void put_ingredient(builder *out, ingredient_kind kind, bytes name, const char *value)
{
    put_u32(out, kind);
    put_bytes(out, name);
    put_string(out, value);
}

static void put_settings(builder *out, ingredient_kind kind, const strings *settings)
{
    for (size_t i = 0; i < settings->count; i++) {
        const char *setting = settings->items[i];
        size_t length = strcspn(setting, "=");
        put_ingredient(out, kind, (bytes){setting, length}, setting + length + (setting[length] == '='));
    }
}

static void put_file(builder *out, ingredient_kind kind, const source_file *file)
{
    put_ingredient(out, kind, bytes_of(kind == SOURCE ? path_name(file->path) : file->name),
                   digest_format(digest_of(file->text)).hex);
}

kiln_status label_make(bytes *label, arena *arena, const label_desc *desc)
{
    const request *request = desc->request;
    strings defines;
    TRY(request_defines(&defines, arena, request));
    builder out = {.arena = arena};
    put_file(&out, SOURCE, &request->source->files.items[0]);
    put_ingredient(&out, ARCHITECTURE, bytes_of(""), request->architecture);
    put_settings(&out, PARAMETER, &defines);
    put_settings(&out, OPTION, &request->source->options);
    put_settings(&out, INSTANCE, &request->kernels);
    static const char *const check_modes[] = {[CHECK_BOUNDS] = "checked for bounds",
                                              [CHECK_SCREEN] = "screened",
                                              [CHECK_FULL] = "checked",
                                              [CHECK_REPLAY] = "replayed"};
    if (request->checked)
        put_ingredient(&out, MODE, bytes_of(check_modes[request->checked]), "");
    if (desc->failed)
        put_ingredient(&out, MODE, bytes_of("failed"), "");
    for (size_t i = 1; i < request->source->files.count; i++)
        put_file(&out, HEADER, &request->source->files.items[i]);
    for (size_t i = 0; i < request->source->linked.count; i++) {
        const source *other = &request->source->linked.items[i];
        put_ingredient(&out, LINKED, bytes_of(path_name(other->files.items[0].path)), digest_format(other->key).hex);
    }
    put_ingredient(&out, TOOLCHAIN, bytes_of(""), digest_format(desc->toolchain).hex);
    return builder_finish(&out, label);
}

static kiln_status read_label(ingredients *list, arena *arena, bytes label)
{
    *list = (ingredients){0};
    for (reader in = {.rest = label}; in.rest.size > 0;) {
        ingredient item = {.kind = get_u32(&in)};
        item.name = get_string(&in);
        item.value = get_string(&in);
        if (in.failed || item.kind >= KIND_COUNT)
            return FAIL(KILN_ERROR_BAD_FORMAT, "a cache entry's label cannot be read");
        NEED(PUSH(arena, list, item));
    }
    return KILN_OK;
}

kiln_status label_describe(const char **text, arena *arena, bytes label)
{
    ingredients list;
    TRY(read_label(&list, arena, label));
    builder out = {.arena = arena};
    for (size_t i = 0; i < list.count; i++) {
        const ingredient *item = &list.items[i];
        if (item->kind == SOURCE)
            builder_string(&out, item->name);
        else if (item->kind == ARCHITECTURE)
            builder_format(&out, " for %s", item->value);
        else if (item->kind == MODE)
            builder_format(&out, " (%s)", item->name);
        else if (!kinds[item->kind].is_hashed)
            builder_format(&out, ", %s%s%s", item->name, *item->value ? "=" : "", item->value);
    }
    return builder_finish_string(&out, text);
}

/* The ingredient of the same kind and name. Among several, one with the same value is preferred. */
static const ingredient *counterpart(const ingredients *list, const ingredient *wanted)
{
    const ingredient *found = NULL;
    for (const ingredient *item = list->items; item < list->items + list->count; item++)
        if (item->kind == wanted->kind && string_is(item->name, wanted->name) &&
            (!found || string_is(item->value, wanted->value)))
            found = item;
    return found;
}

/* Describes each difference in `out`, and returns how many there are. */
static size_t compare(builder *out, const ingredients *now, const ingredients *before)
{
    size_t count = 0;
    for (size_t i = 0; i < now->count; i++) {
        const ingredient *item = &now->items[i], *old = counterpart(before, item);
        if (old && string_is(old->value, item->value))
            continue;
        builder_format(out, "%s%s%s", count++ ? "; " : "", kinds[item->kind].noun, item->name);
        if (old && !kinds[item->kind].is_hashed)
            builder_format(out, " changed from %s to %s", old->value, item->value);
        else
            builder_string(out, old ? " changed" : " is new");
    }
    for (size_t i = 0; i < before->count; i++)
        if (!counterpart(now, &before->items[i]))
            builder_format(out, "%s%s%s is gone", count++ ? "; " : "", kinds[before->items[i].kind].noun,
                           before->items[i].name);
    return count;
}

kiln_status label_explain_miss(const char **text, arena *arena, const char *folder, uint32_t group, bytes label)
{
    ingredients now, before;
    cache_files files;
    TRY(read_label(&now, arena, label));
    TRY(upkeep_list(&files, arena, folder, &group));
    *text = "the cache has no entry for a source of that name";
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < MIN(files.count, MOST_COMPARED) && fewest > 1; i++) {
        ARENA(scratch);
        entry other;
        if (upkeep_read(&other, &scratch, folder, files.items[i].key) != KILN_OK ||
            read_label(&before, &scratch, other.label) != KILN_OK)
            continue;
        builder out = {.arena = arena};
        size_t count = compare(&out, &now, &before);
        if (count == 0)
            builder_string(&out, "the order of its options or of its include folders changed");
        if (count < fewest)
            TRY(builder_finish_string(&out, text));
        fewest = MIN(fewest, count);
    }
    return KILN_OK;
}
