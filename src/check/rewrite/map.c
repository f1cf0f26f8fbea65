#include "check/rewrite/map.h"

static void put_usage(builder *out, guard_usage usage)
{
    put_u32(out, (uint32_t)(usage.granule << 4 | usage.modifies << 3 | usage.reads << 2 | usage.writes << 1 |
                            usage.updates));
}

static guard_usage get_usage(reader *in)
{
    uint32_t bits = get_u32(in);
    return (guard_usage){(uint8_t)(bits >> 4), bits & 4, bits & 2, bits & 1, bits & 8};
}

static void put_site(builder *out, const guard_site *site)
{
    put_string(out, site->file);
    put_u32(out, site->line);
    put_u32(out, site->kind);
    put_u32(out, site->access);
    put_u32(out, site->manner);
    put_u32(out, site->type);
    put_string(out, site->text);
    put_u32(out, site->is_spare);
    put_u32(out, site->is_observed);
}

static guard_site get_site(reader *in)
{
    guard_site site = {.file = get_string(in)};
    site.line = get_u32(in);
    site.kind = get_u32(in);
    site.access = get_u32(in) & KILN_ACCESS_UPDATE;
    site.manner = get_u32(in) % GUARD_MANNER_WRITES;
    site.type = get_u32(in) % PTX_TYPE_COUNT;
    site.text = get_string(in);
    site.is_spare = get_u32(in);
    site.is_observed = get_u32(in);
    return site;
}

static void put_origin(builder *out, const guard_origin *origin)
{
    put_u32(out, origin->space);
    put_string(out, origin->symbol);
    put_u64(out, origin->size);
    put_u32(out, origin->parameter);
    put_u32(out, origin->offset);
    put_u32(out, origin->is_used);
    put_u32(out, origin->is_compared);
    put_usage(out, origin->usage);
}

static guard_origin get_origin(reader *in)
{
    guard_origin origin = {.space = get_u32(in)};
    origin.symbol = get_string(in);
    origin.size = get_u64(in);
    origin.parameter = get_u32(in);
    origin.offset = get_u32(in);
    origin.is_used = get_u32(in);
    origin.is_compared = get_u32(in);
    origin.usage = get_usage(in);
    return origin;
}

static void put_kernel(builder *out, const guard_kernel *kernel)
{
    put_string(out, kernel->symbol);
    put_u32(out, kernel->traits);
    put_usage(out, kernel->stray);
    put_usage(out, kernel->shared);
    put_site(out, &kernel->unguarded);
}

static guard_kernel get_kernel(reader *in)
{
    guard_kernel kernel = {.symbol = get_string(in)};
    kernel.traits = get_u32(in);
    kernel.stray = get_usage(in);
    kernel.shared = get_usage(in);
    kernel.unguarded = get_site(in);
    return kernel;
}

kiln_status guard_map_put(bytes *stored, arena *arena, const guard_map *map)
{
    builder out = {.arena = arena};
    put_u32(&out, GUARD_VERSION);
    put_string(&out, map->obstacle);
    put_u32(&out, map->level);
    put_u32(&out, (uint32_t)map->origins.count);
    for (size_t i = 0; i < map->origins.count; i++)
        put_origin(&out, &map->origins.items[i]);
    put_u32(&out, (uint32_t)map->sites.count);
    for (size_t i = 0; i < map->sites.count; i++)
        put_site(&out, &map->sites.items[i]);
    put_u32(&out, (uint32_t)map->kernels.count);
    for (size_t i = 0; i < map->kernels.count; i++)
        put_kernel(&out, &map->kernels.items[i]);
    put_u32(&out, (uint32_t)map->offsets.count);
    for (size_t i = 0; i < map->offsets.count; i++)
        put_u32(&out, (uint32_t)map->offsets.items[i]);
    return builder_finish(&out, stored);
}

kiln_status guard_map_get(guard_map *map, arena *arena, bytes stored)
{
    enum { SMALLEST_ITEM = 16 };
    reader in = {.rest = stored};
    *map = (guard_map){.obstacle = "another release of Kiln guarded it"};
    if (get_u32(&in) != GUARD_VERSION)
        return KILN_OK;
    map->obstacle = get_string(&in);
    map->level = get_u32(&in);
    for (size_t left = get_count(&in, SMALLEST_ITEM); left > 0; left--)
        NEED(PUSH(arena, &map->origins, get_origin(&in)));
    for (size_t left = get_count(&in, SMALLEST_ITEM); left > 0; left--)
        NEED(PUSH(arena, &map->sites, get_site(&in)));
    for (size_t left = get_count(&in, SMALLEST_ITEM); left > 0; left--)
        NEED(PUSH(arena, &map->kernels, get_kernel(&in)));
    for (size_t left = get_count(&in, sizeof(int32_t)); left > 0; left--)
        NEED(PUSH(arena, &map->offsets, (int32_t)get_u32(&in)));
    if (in.failed || (map->kernels.count > 0 && map->origins.count == 0))
        return FAIL(KILN_ERROR_BAD_FORMAT, "a checked module's description is damaged. Run `kiln cache verify`");
    return KILN_OK;
}

const guard_kernel *guard_map_find_kernel(const guard_map *map, const char *symbol)
{
    for (size_t i = 0; i < map->kernels.count; i++)
        if (string_is(map->kernels.items[i].symbol, symbol))
            return &map->kernels.items[i];
    return NULL;
}

uint32_t guard_map_site_bits(const guard_map *map)
{
    return map->sites.count <= 2 ? 1 : 64 - (uint32_t)__builtin_clzll(map->sites.count - 1);
}

uint32_t guard_device_traits(const guard_kernel *kernel)
{
    static const uint32_t pairs[][2] = {
        {TRAIT_COPIES, GUARD_HAS_COPIES},
        {TRAIT_MEETINGS, GUARD_HAS_MEETINGS},
        {TRAIT_OBSERVES, GUARD_OBSERVES},
        {TRAIT_HIDDEN_FILLS, GUARD_FILLS_UNSEEN},
        {TRAIT_WORKSPACE, GUARD_HAS_WORKSPACE},
        {TRAIT_FENCES, GUARD_HAS_FENCES},
        {TRAIT_IN_CLUSTERS, GUARD_HAS_CLUSTERS},
        {TRAIT_ATOMICS, GUARD_HAS_UPDATES},
        {TRAIT_PRODUCTS, GUARD_HAS_PRODUCTS},
        {TRAIT_OTHER_BARRIERS, GUARD_HAS_OTHER_BARRIERS},
        {TRAITS_THAT_CAN_JAM, GUARD_HAS_GROUPS},
        {TRAITS_THAT_CAN_JAM | TRAIT_FENCES | TRAIT_PARTIAL_BARRIER, GUARD_HAS_VECTORS}};
    uint32_t traits = kernel->shared.granule ? GUARD_HAS_SHARED : 0;
    for (size_t i = 0; i < COUNT(pairs); i++)
        traits |= kernel->traits & pairs[i][0] ? pairs[i][1] : 0;
    return traits;
}
