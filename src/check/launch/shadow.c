/* Planning a launch's shadow: which memory has cells, how a stamp is laid out, and where each block keeps its own. */
#include "check/launch/run.h"

#include <stdlib.h>

enum {
    THREAD_BITS = 10,
    LANE_BITS = 5,
    FEWEST_CLOCK_BITS = 4,
    MOST_CLOCK_BITS = 30,
    WRITE_CELL_BYTES = 8,
    PAIR_BYTES = 16,
    MOST_READER_BYTES = 1 << 30,
};
#define LARGEST_SPAN ((uint64_t)1 << 44)

static uint32_t bits_for(uint64_t count)
{
    return count <= 1 ? 0 : 64 - (uint32_t)__builtin_clzll(count - 1);
}

static uint64_t volume(const unsigned extents[3])
{
    return (uint64_t)extents[0] * extents[1] * extents[2];
}

/* Regions. */

static kiln_status add_region(check_run *run, guard_span span, guard_usage usage, bool is_refilled)
{
    if (usage.granule && span.start < span.end && span.end - span.start < LARGEST_SPAN)
        NEED(PUSH(run->arena, &run->regions,
                  (check_region){{span}, usage, !is_refilled || usage.reads || usage.updates || usage.modifies}));
    return KILN_OK;
}

static kiln_status list_candidates(check_run *run)
{
    const guard_origin *origins = run->map.origins.items;
    guard_usage stray = run->guarded->stray;
    for (size_t tag = 0; tag < run->map.origins.count; tag++)
        if (run->by_tag[tag] && run->by_tag[tag]->basis == BASIS_NUMBER)
            stray = guard_usage_join(stray, origins[tag].usage);
    for (const check_buffer *buffer = run->buffers.items; buffer < run->buffers.items + run->buffers.count; buffer++) {
        bool is_read_only = buffer->bounds->is_input || run->info->parameters[buffer->parameter].is_const;
        guard_usage usage = is_read_only ? (guard_usage){stray.granule, stray.reads} : stray;
        for (size_t tag = 0; tag < run->map.origins.count; tag++)
            usage = run->by_tag[tag] == buffer ? guard_usage_join(usage, origins[tag].usage) : usage;
        TRY(add_region(run, buffer->span, usage, buffer->must_fill));
    }
    for (size_t tag = 0; tag < run->map.origins.count; tag++) {
        guard_usage usage = guard_usage_join(stray, origins[tag].usage);
        CUdeviceptr address;
        size_t size;
        if (origins[tag].space == PTX_GLOBAL && (usage.writes || usage.updates) &&
            kernel_locate_variable(&address, &size, run->launch->kernel, origins[tag].symbol))
            TRY(add_region(run, (guard_span){address, address + size}, usage, false));
    }
    for (size_t i = 0; i < run->reached.count; i++)
        TRY(add_region(run, run->reached.items[i], stray, false));
    return KILN_OK;
}

static int by_start(const void *a, const void *b)
{
    return ORDER(((const check_region *)a)->device.span.start, ((const check_region *)b)->device.span.start);
}

/* Buffers that overlap share one region. Memory that is only read can be in no race, and has none. */
static void merge_regions(check_run *run)
{
    check_region *regions = run->regions.items;
    size_t count = 0;
    if (run->regions.count > 1)
        qsort(regions, run->regions.count, sizeof *regions, by_start);
    for (size_t i = 0; i < run->regions.count;) {
        check_region merged = regions[i++];
        for (; i < run->regions.count && regions[i].device.span.start < merged.device.span.end; i++) {
            merged.device.span.end = MAX(merged.device.span.end, regions[i].device.span.end);
            merged.usage = guard_usage_join(merged.usage, regions[i].usage);
            merged.needs_backup = true;
        }
        if (merged.usage.writes || merged.usage.updates)
            regions[count++] = merged;
    }
    run->regions.count = count;
}

const check_region *check_find_region(const check_run *run, CUdeviceptr address)
{
    for (const check_region *region = run->regions.items; region < run->regions.items + run->regions.count; region++)
        if (address >= region->device.span.start && address < region->device.span.end)
            return region;
    return NULL;
}

/* Places a region's cells after `*size` bytes from `base`, and gives how many granules it has. A replay has only those
 * of writes, which hold taints. */
static uint64_t place_cells(guard_region *region, size_t *size, uint64_t base, guard_usage usage, check_level level)
{
    region->shift = (uint32_t)__builtin_ctz(usage.granule);
    uint64_t first = region->span.start >> region->shift, count = ((region->span.end - 1) >> region->shift) + 1 - first;
    region->writes = base + place_part(size, count * WRITE_CELL_BYTES) - first * WRITE_CELL_BYTES;
    if (usage.reads && level == CHECK_FULL)
        region->reads = base + place_part(size, count * PAIR_BYTES) - first * PAIR_BYTES;
    if (usage.updates && level == CHECK_FULL)
        region->updates = base + place_part(size, count * PAIR_BYTES) - first * PAIR_BYTES;
    return count;
}

/* Stamps. */

static void find_cluster(check_run *run)
{
    kiln_dim required = run->launch->kernel->compiled->facts.required_cluster;
    const int64_t extents[] = {required.x, required.y, required.z};
    for (int axis = 0; axis < 3; axis++) {
        unsigned given = run->launch->cluster[0] ? run->launch->cluster[axis] : (unsigned)extents[axis];
        run->cluster[axis] = run->guarded->traits & TRAIT_IN_CLUSTERS ? MAX(given, 1) : 1;
    }
    run->shadow.cluster_blocks = (uint32_t)volume(run->cluster);
    run->shadow.rank_bits = bits_for(volume(run->cluster));
}

static uint64_t count_block_numbers(const check_run *run)
{
    return volume(run->launch->grid) / volume(run->cluster) << run->shadow.rank_bits;
}

uint64_t check_block_numbered(const check_run *run, uint64_t number)
{
    uint64_t cluster = number >> run->shadow.rank_bits, rank = number - (cluster << run->shadow.rank_bits);
    uint64_t block = 0, stride = 1;
    for (int axis = 0; axis < 3; axis++) {
        unsigned side = run->cluster[axis], clusters = run->launch->grid[axis] / side;
        block += (cluster % clusters * side + rank % side) * stride;
        stride *= run->launch->grid[axis];
        cluster /= clusters;
        rank /= side;
    }
    return block;
}

static uint64_t field(uint32_t shift, uint32_t bits)
{
    return bits ? (UINT64_MAX >> (64 - bits)) << shift : 0;
}

/* False where a stamp has too few bits. A pair of cells keeps the stamps that are highest as numbers. Where blocks
 * can synchronise, those must be the latest, so the time goes above the block. Elsewhere the times of two blocks are
 * unrelated, and the block goes on top. */
static bool lay_out_stamps(check_run *run)
{
    guard_stamps *stamps = &run->shadow.stamps;
    uint32_t traits = run->guarded->traits, block_bits = bits_for(count_block_numbers(run));
    uint32_t lane_shift = guard_map_site_bits(&run->map) + GUARD_VALUE_BITS,
             taken = lane_shift + THREAD_BITS + block_bits;
    if (taken + FEWEST_CLOCK_BITS > 64 || block_bits > 64 - GUARD_SHARED_WHO_BITS - GUARD_OFFSET_BITS)
        return false;
    uint32_t minor_bits = traits & TRAIT_MEETINGS ? (64 - taken) / 2 : 0;
    uint32_t major_bits = MIN(64 - taken - minor_bits, MOST_CLOCK_BITS);
    stamps->warp_shift = lane_shift + LANE_BITS + minor_bits;
    uint32_t above = stamps->warp_shift + THREAD_BITS - LANE_BITS;
    bool is_time_first = (traits & (TRAIT_FENCES | TRAIT_IN_CLUSTERS)) || block_bits == 0;
    stamps->block_shift = is_time_first ? above : above + major_bits;
    stamps->major_shift = is_time_first ? above + block_bits : above;
    stamps->minor = field(lane_shift + LANE_BITS, minor_bits);
    stamps->warp = field(stamps->warp_shift, THREAD_BITS - LANE_BITS);
    stamps->major = field(stamps->major_shift, major_bits);
    stamps->block = field(stamps->block_shift, block_bits);
    stamps->cluster = stamps->block & ~field(stamps->block_shift, run->shadow.rank_bits);
    stamps->who = stamps->block | stamps->warp | field(lane_shift, LANE_BITS);
    run->shadow.who_bits = block_bits + THREAD_BITS;
    return true;
}

/* Homes. */

static uint32_t count_warps(const check_run *run)
{
    return (uint32_t)(volume(run->launch->block) + 31) / 32;
}

static void plan_block_record(check_run *run)
{
    enum { WORDS_AT_ONCE = 4, MOST_FAR_WORDS = 16 };
    guard_shadow *shadow = &run->shadow;
    size_t warps = count_warps(run), size = 0;
    bool has_copies = shadow->traits & GUARD_HAS_COPIES;
    place_part(&size, sizeof(guard_block) +
                          warps * (sizeof(guard_warp) + (has_copies ? GUARD_QUEUES * sizeof(guard_queue) : 0)));
    if (shadow->traits & GUARD_HAS_VECTORS) {
        size_t words =
            GUARD_FIRST_BLOCK + shadow->cluster_blocks * (1 + warps) + (has_copies ? GUARD_ADDRESS_PAIRS + 1 : 0);
        if (shadow->traits & GUARD_HAS_FENCES)
            shadow->far_words =
                (uint32_t)round_up(MIN(count_block_numbers(run) >> shadow->rank_bits, MOST_FAR_WORDS), WORDS_AT_ONCE);
        shadow->vector_words = (uint32_t)round_up(words, WORDS_AT_ONCE) + shadow->far_words;
        shadow->lanes_offset = (uint32_t)place_part(&size, warps * sizeof(guard_lanes));
        place_part(&size, (GUARD_FIRST_WARP + warps) * shadow->vector_words * sizeof(uint32_t));
    }
    shadow->block_bytes = (uint32_t)size;
}

/* A block needs one for each word of its shared memory at most. A large grid's blocks get fewer. */
static uint32_t count_tallies(const check_run *run)
{
    enum { FEWEST = 128, IN_GRID = 1 << 20 };
    uint64_t words = ((uint64_t)run->static_shared + run->launch->shared_bytes) / sizeof(uint64_t) + 1;
    return (uint32_t)MIN(words, MAX(FEWEST, IN_GRID / count_block_numbers(run)));
}

static void plan_shared_cells(check_run *run, bool may_keep_readers)
{
    guard_shadow *shadow = &run->shadow;
    size_t own = (size_t)run->static_shared + run->launch->shared_bytes, size = PART_ALIGNMENT;
    shadow->static_bytes = (uint32_t)run->static_shared;
    if (!run->has_cells || !run->guarded->shared.granule || own == 0)
        return;
    shadow->shared.span.end = own + PART_ALIGNMENT;
    uint64_t granules = place_cells(&shadow->shared, &size, 0, run->guarded->shared, run->map.level);
    uint64_t of_readers = granules * (1 + count_warps(run)) * sizeof(uint64_t);
    if (may_keep_readers && shadow->shared.reads && of_readers <= MOST_READER_BYTES / count_block_numbers(run))
        shadow->readers = place_part(&size, of_readers);
    shadow->cell_bytes = (uint32_t)size;
}

/* Decides where each block keeps its state and its cells. Shared memory is much faster, and is chosen if enough
 * blocks still fit on a multiprocessor. The blocks of a cluster use each other's, and so keep them in global memory. */
static kiln_status choose_homes(check_run *run)
{
    guard_shadow *shadow = &run->shadow;
    int capability = run->context->device.compute_capability, as_given, with_record, with_cells;
    /* On Ampere, an untraced offset may reach that far past the block's own memory, so the shadow starts beyond. */
    size_t start =
        round_up(run->launch->shared_bytes + 1, PART_ALIGNMENT) + (capability / 10 == 8 ? RESERVED_SHARED : 0);
    size_t record = shadow->block_bytes;
    TRY(check_count_resident(&as_given, run, run->launch->shared_bytes));
    TRY(check_count_resident(&with_record, run, start + record));
    TRY(check_count_resident(&with_cells, run, start + record + shadow->cell_bytes));
    shadow->blocks = (guard_home){.stride = record};
    shadow->cells = (guard_home){.stride = shadow->cell_bytes};
    int64_t each = (int64_t)(volume(run->launch->grid) - 1) / run->context->device.multiprocessors + 1;
    int64_t needed = run->guarded->traits & TRAIT_WAITS ? MAX(MIN(as_given, each), 1) : 1;
    if (with_record < needed || shadow->rank_bits > 0)
        return KILN_OK;
    shadow->blocks = (guard_home){start};
    run->shared_bytes = (unsigned)(start + record);
    if (with_cells < needed || 2 * with_cells < as_given)
        return KILN_OK;
    shadow->cells = (guard_home){run->shared_bytes};
    run->shared_bytes += shadow->cell_bytes;
    return KILN_OK;
}

/* Memory. */

typedef struct shadow_size {
    size_t cleared, total;
    uint64_t granules;
} shadow_size;

static shadow_size lay_out(check_run *run, CUdeviceptr base)
{
    guard_shadow *shadow = &run->shadow;
    size_t size = 0;
    uint64_t granules = 0, blocks = count_block_numbers(run);
    shadow->races = base + place_part(&size, GUARD_RACES * sizeof(guard_race));
    shadow->far_objects = base + place_part(&size, sizeof(uint32_t) * GUARD_FAR_OBJECTS * shadow->far_words);
    if (shadow->traits & GUARD_HAS_FENCES)
        shadow->exports =
            base + place_part(&size, (blocks >> shadow->rank_bits) * shadow->vector_words * sizeof(uint32_t));
    /* An instruction that has no guard may arrive at an mbarrier too, and a tally would miss that. */
    if ((run->guarded->traits & TRAIT_MBARRIERS) && run->map.level != CHECK_REPLAY && !*run->guarded->unguarded.text) {
        shadow->tally_count = count_tallies(run);
        shadow->tallies = base + place_part(&size, blocks * shadow->tally_count * sizeof(guard_tally));
    }
    if (shadow->blocks.stride)
        shadow->blocks.start = base + place_part(&size, blocks * shadow->blocks.stride);
    if (shadow->cells.stride)
        shadow->cells.start = base + place_part(&size, blocks * shadow->cells.stride);
    for (check_region *region = run->regions.items; region < run->regions.items + run->regions.count; region++) {
        uint64_t count = place_cells(&region->device, &size, base, region->usage, run->map.level);
        region->device.place = granules - (region->device.span.start >> region->device.shift);
        granules += count;
    }
    size_t cleared = size;
    bool may_replay = run->map.level == CHECK_FULL && !(run->guarded->traits & TRAIT_IRREVERSIBLE);
    for (check_region *region = run->regions.items; region < run->regions.items + run->regions.count; region++)
        if (may_replay && region->needs_backup)
            region->backup = base +
                             place_part(&size, region->device.span.end - region->device.span.start + PART_ALIGNMENT) +
                             region->device.span.start % PART_ALIGNMENT;
    return (shadow_size){cleared, size, granules};
}

static kiln_status allocate(const char **obstacle, check_run *run)
{
    shadow_size size = lay_out(run, 0);
    CUdeviceptr base;
    if (size.granules >> (64 - run->shadow.who_bits)) {
        *obstacle = "it has more threads and elements than the check can number. Check it with less work";
        return KILN_OK;
    }
    kiln_status status = check_take_memory(&base, run, size.total);
    if (status == KILN_ERROR_DEVICE_MEMORY) {
        NEED(*obstacle = arena_format(run->arena,
                                      "its shadow needs %zu MiB of device memory, and that much is not "
                                      "free. Check it with less work",
                                      (size.total >> 20) + 1));
        return KILN_OK;
    }
    TRY(status);
    lay_out(run, base);
    DRIVER(run->context, cuMemsetD8Async, base, 0, size.cleared, run->stream);
    return KILN_OK;
}

static kiln_status try_shadow(const char **obstacle, check_run *run, bool has_cells, bool may_keep_readers)
{
    *obstacle = NULL;
    run->has_cells = has_cells;
    if (run->has_cells)
        TRY(list_candidates(run));
    merge_regions(run);
    run->shadow =
        (guard_shadow){.region_count = (uint32_t)run->regions.count, .traits = guard_device_traits(run->guarded)};
    if (run->map.level != CHECK_FULL)
        run->shadow.traits &= ~(uint32_t)(GUARD_HAS_COPIES | GUARD_HAS_VECTORS);
    find_cluster(run);
    plan_block_record(run);
    plan_shared_cells(run, may_keep_readers);
    TRY(choose_homes(run));
    if (lay_out_stamps(run))
        TRY(allocate(obstacle, run));
    else
        *obstacle = "it has more blocks than the check can number. Check it with a smaller grid";
    if (*obstacle) {
        run->shadow = (guard_shadow){0};
        run->has_cells = false;
        run->regions.count = 0;
        run->shared_bytes = run->launch->shared_bytes;
    }
    return KILN_OK;
}

kiln_status check_make_shadow(const char **obstacle, check_run *run)
{
    const char *of_barriers = NULL;
    *obstacle = NULL;
    bool has_groups = guard_watches_jams(run->map.level, run->guarded->traits);
    if (run->map.level == CHECK_FULL && has_groups)
        TRY(try_shadow(obstacle, run, true, true));
    if (!run->has_cells && run->map.level >= CHECK_FULL)
        TRY(try_shadow(obstacle, run, true, false));
    if (!run->has_cells && has_groups)
        TRY(try_shadow(&of_barriers, run, false, false));
    *obstacle = *obstacle ? *obstacle : of_barriers;
    return KILN_OK;
}
