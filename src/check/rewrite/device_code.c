#include "check/rewrite/device_code.h"

#include "base/embedded.h"

#define FUNCTION_END "\n}\n"
#define CONSTANT_PREFIX "KILN_CONSTANT_"

#define CONSTANT_MEMBER(name) uint32_t name;
typedef struct constants {
    GUARD_CONSTANTS(CONSTANT_MEMBER)
} constants;

typedef struct definition {
    bytes text; /* with the declarations before it */
    bool is_needed;
} definition;
typedef LIST(definition) definitions;

static uint32_t only_size(uint32_t sizes)
{
    return sizes & (sizes - 1) ? 0 : sizes;
}

static constants find_constants(const guard_map *map, const survey *survey)
{
    constants values = {.site_bits = guard_map_site_bits(map),
                        .shared_size = only_size(survey->shared_sizes),
                        .size = only_size(survey->sizes)};
    for (size_t i = 0; i < map->kernels.count; i++)
        values.traits |= guard_device_traits(&map->kernels.items[i]);
    return values;
}

/* The first, which has the file's declarations, and the kernels are always needed. A function is called only by the
 * twins and by those after it. */
static kiln_status choose(definitions all, bytes twins)
{
    ARENA(scratch);
    for (size_t i = all.count; i-- > 0;) {
        definition *own = &all.items[i];
        const char *name = strstr(own->text.data, "kiln_guard_"), *call;
        NEED(call = arena_format(&scratch, "%.*s,", (int)strcspn(name, "("), name));
        own->is_needed = i == 0 || string_starts(own->text.data, ".visible") || bytes_hold(twins, call);
        for (size_t caller = i + 1; caller < all.count && !own->is_needed; caller++)
            own->is_needed = all.items[caller].is_needed && bytes_hold(all.items[caller].text, call);
    }
    return KILN_OK;
}

static void write_with_constants(builder *out, bytes text, constants values)
{
    const char *at = text.data, *end = text.data + text.size;
    for (const char *found; (found = strstr(at, CONSTANT_PREFIX)) && found < end; at = strchr(found, ';')) {
        builder_add(out, at, (size_t)(found - at));
#define WRITE_IF_NAMED(name)                             \
    if (string_starts(found, CONSTANT_PREFIX #name ";")) \
        builder_format(out, "%u", values.name);
        GUARD_CONSTANTS(WRITE_IF_NAMED)
    }
    builder_add(out, at, (size_t)(end - at));
}

kiln_status device_code_write(builder *out, const guard_map *map, const survey *survey, bytes twins)
{
    static const char *const files[] = {[CHECK_BOUNDS] = "kernel_sources/check/bounds.ptx",
                                        [CHECK_SCREEN] = "kernel_sources/check/bounds.ptx",
                                        [CHECK_FULL] = "kernel_sources/check/full.ptx",
                                        [CHECK_REPLAY] = "kernel_sources/check/replay.ptx"};
    ARENA(scratch);
    definitions all = {0};
    for (const char *at = embedded_find(files[map->level])->text.data, *end; (end = strstr(at, FUNCTION_END));
         at = end) {
        end += strlen(FUNCTION_END);
        NEED(PUSH(&scratch, &all, (definition){{at, (size_t)(end - at)}}));
    }
    TRY(choose(all, twins));
    constants values = find_constants(map, survey);
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].is_needed)
            write_with_constants(out, all.items[i].text, values);
    return KILN_OK;
}
