/* The races that a launch noted: one finding for each pair of lines and piece of memory. */
#include "check/launch/report.h"

#include <stdlib.h>

typedef struct race_side {
    const guard_site *site;
    kiln_access access; /* the site's; but the store of `x += y` is named as its load, if the other side writes */
    uint64_t lowest,
        highest;     /* of the threads that took part: block << 10 | thread, with blocks as stamps number them */
    uint64_t thread; /* the one that is named */
} race_side;

typedef struct race {
    race_side sides[2]; /* the first writes */
    guard_level level;
    bool is_shared;
    bool is_by_one_lane;   /* it would be ordered if one lane could release or acquire for its warp */
    bool has_rival_writes; /* in this race, or in another of its subject */
    uint64_t place;        /* a granule's number in global memory, or an offset in shared */
    uint32_t tag, variable_start;
} race;

static guard_level level_between(const check_run *run, uint64_t a, uint64_t b)
{
    uint64_t apart = a ^ b;
    return apart >> 10 >> run->shadow.rank_bits ? GUARD_GRID
           : apart >> 10                        ? GUARD_CLUSTER
           : apart >> 5                         ? GUARD_BLOCK
           : apart                              ? GUARD_WARP
                                                : GUARD_THREAD;
}

/* Which threads between the extremes were seen to take part depends on the run. So the lowest writer is named where it
 * can be, with the thread that is furthest from it. Where no two extremes are as far apart as the race's threads,
 * both sides get that writer. */
static void choose_threads(race *race, const check_run *run)
{
    race_side *writer = &race->sides[0], *other = &race->sides[1];
    for (int i = 0; i < 4; i++) {
        writer->thread = i < 2 ? writer->lowest : writer->highest;
        bool is_highest_further = 2 * writer->thread <= other->lowest + other->highest;
        other->thread = is_highest_further == (i % 2 == 0) ? other->highest : other->lowest;
        if (level_between(run, writer->thread, other->thread) == race->level)
            return;
    }
    writer->thread = other->thread = writer->lowest;
}

/* Where many threads write one place from one site, which pairs of them meet depends on the run. But each meets some
 * other, so the extremes over the races of all levels are the same every time. */
static void add_rivals(race *own, const race *other)
{
    if (own->sides[0].site != own->sides[1].site || other->sides[0].site != own->sides[0].site ||
        other->sides[1].site != own->sides[0].site || other->is_shared != own->is_shared ||
        other->place != own->place || (own->is_shared && other->sides[0].lowest >> 10 != own->sides[0].lowest >> 10))
        return;
    own->sides[0].lowest = own->sides[1].lowest = MIN(own->sides[0].lowest, other->sides[0].lowest);
    own->sides[0].highest = own->sides[1].highest = MAX(own->sides[0].highest, other->sides[0].highest);
}

static void put_writer_first(race *race)
{
    race_side *sides = race->sides;
    if (sides[0].access != KILN_ACCESS_READ && sides[1].access != KILN_ACCESS_READ) {
        race_side *loader = &sides[sides[1].site->manner == GUARD_MODIFY];
        loader->access = loader->site->manner == GUARD_MODIFY ? KILN_ACCESS_READ : loader->access;
    }
    if (sides[0].access == KILN_ACCESS_READ) {
        race_side reader = sides[0];
        sides[0] = sides[1];
        sides[1] = reader;
    }
}

static bool decode(race *race, const check_run *run, const guard_race *slot)
{
    *race = (struct race){.level = (guard_level)((slot->key >> 48) % GUARD_BY_ONE_LANE),
                          .is_by_one_lane = slot->key >> 48 & GUARD_BY_ONE_LANE,
                          .is_shared = slot->key >> 40 & 1,
                          .tag = (uint32_t)(slot->variable >> 32),
                          .variable_start = (uint32_t)slot->variable};
    uint32_t bits = race->is_shared ? GUARD_SHARED_WHO_BITS : run->shadow.who_bits;
    uint64_t mask = ~(UINT64_MAX << bits), place = ~slot->threads[0][0] >> bits;
    uint64_t upper = race->is_shared ? (place >> GUARD_OFFSET_BITS << 10) & ~mask : 0;
    race->place = race->is_shared ? place % (1 << GUARD_OFFSET_BITS) : place;
    for (int side = 0; side < 2; side++) {
        uint64_t site = (slot->key >> (side ? 0 : GUARD_SITE_BITS)) % (1 << GUARD_SITE_BITS);
        if (site >= run->map.sites.count)
            return false;
        race->sides[side] =
            (race_side){&run->map.sites.items[site], run->map.sites.items[site].access,
                        upper | (~slot->threads[side][1] & mask), upper | (slot->threads[side][0] & mask)};
    }
    if (race->sides[0].site == race->sides[1].site) {
        race->sides[0].lowest = race->sides[1].lowest = MIN(race->sides[0].lowest, race->sides[1].lowest);
        race->sides[0].highest = race->sides[1].highest = MAX(race->sides[0].highest, race->sides[1].highest);
    }
    race->has_rival_writes = race->sides[0].access != KILN_ACCESS_READ && race->sides[1].access != KILN_ACCESS_READ;
    put_writer_first(race);
    return race->tag < run->map.origins.count;
}

/* Order. */

static bool is_only_volatile(const race *race)
{
    return race->sides[0].site->manner == GUARD_VOLATILE && race->sides[1].site->manner == GUARD_VOLATILE;
}

/* Such a race is undefined behaviour, but usually harmless. */
static bool is_warning(const race *race)
{
    return race->is_by_one_lane || is_only_volatile(race) || race->sides[1].site->is_spare;
}

static int compare_lines(const guard_site *a, const guard_site *b)
{
    int order = strcmp(a->file, b->file);
    return order ? order : ORDER(a->line, b->line);
}

static int compare_subjects(const race *a, const race *b)
{
    int first_a = compare_lines(a->sides[0].site, a->sides[1].site) > 0;
    int first_b = compare_lines(b->sides[0].site, b->sides[1].site) > 0;
    int order = compare_lines(a->sides[first_a].site, b->sides[first_b].site);
    order = order ? order : compare_lines(a->sides[!first_a].site, b->sides[!first_b].site);
    return order ? order : ORDER(a->tag, b->tag);
}

/* A subject is a pair of lines and a piece of memory, and the first of its races is reported. That is the one whose
 * threads are furthest apart, since its cure serves the rest; and then one with a read, which says most. */
static int by_subject(const void *left, const void *right)
{
    const race *a = left, *b = right;
    int order = compare_subjects(a, b);
    order = order ? order : is_warning(a) - is_warning(b);
    order = order ? order : ORDER(b->level, a->level);
    order = order ? order : ORDER(a->sides[1].access, b->sides[1].access);
    order = order ? order : ORDER(a->sides[0].site, b->sides[0].site);
    return order ? order : ORDER(a->sides[1].site, b->sides[1].site);
}

/* Words. */

static bool is_copy(const guard_site *site)
{
    return guard_manner_is_copy(site->manner);
}

static bool is_early_mbarrier(const race *race)
{
    return race->sides[0].site->manner == GUARD_MBARRIER && race->sides[1].site->manner == GUARD_MBARRIER;
}

static CUdeviceptr address_of(const check_run *run, uint64_t place)
{
    for (const check_region *region = run->regions.items; region < run->regions.items + run->regions.count; region++) {
        const guard_region *device = &region->device;
        if (place - device->place <= (device->span.end - 1) >> device->shift)
            return (place - device->place) << device->shift;
    }
    return 0;
}

static const check_buffer *buffer_of(const check_run *run, const race *race, CUdeviceptr address)
{
    const check_buffer *found = run->by_tag[race->tag];
    for (const check_buffer *buffer = run->buffers.items; buffer < run->buffers.items + run->buffers.count; buffer++)
        if (address >= buffer->pointer && address < buffer->span.end &&
            (!found || address < found->pointer || address >= found->span.end))
            found = buffer;
    return found && found->basis != BASIS_NUMBER ? found : NULL;
}

static kiln_status name_memory(phrase *name, kiln_finding *finding, const check_run *run, const race *race)
{
    const guard_origin *origin = &run->map.origins.items[race->tag];
    CUdeviceptr address = race->is_shared ? 0 : address_of(run, race->place), start = 0;
    const check_buffer *buffer = race->is_shared || origin->space == PTX_GLOBAL ? NULL : buffer_of(run, race, address);
    const guard_site *typed = race->sides[is_copy(race->sides[0].site)].site;
    size_t unit = MAX(ptx_types[typed->type].size, 1), size;
    int64_t offset = (int64_t)(race->place - race->variable_start);
    phrase memory = say("shared memory");
    if (buffer) {
        *finding = check_finding_about(run, buffer, finding->status);
        memory = check_name_buffer(run, buffer);
        offset = (int64_t)(address - buffer->pointer);
    } else if (origin->space == PTX_SHARED ||
               (origin->space == PTX_GLOBAL &&
                kernel_locate_variable(&start, &size, run->launch->kernel, origin->symbol))) {
        TRY(check_name_variable(&memory, finding, run, origin));
        finding->element_size = unit;
        finding->length = (int64_t)((origin->size ? origin->size : run->launch->shared_bytes) / unit);
        offset = race->is_shared ? offset : (int64_t)(address - start);
    }
    finding->address = address;
    finding->element = offset / (int64_t)MAX(finding->element_size, 1);
    phrase noun = buffer && buffer->element_size ? say("element")
                  : finding->element_size > 1    ? say("%zu-byte element", unit)
                                                 : say("byte");
    *name = !race->is_shared && !buffer && !start ? say("address %#llx", address)
            : !buffer && finding->length == 1     ? memory
                                              : say("%s %" PRId64 " of %s", noun.text, finding->element, memory.text);
    return KILN_OK;
}

static const char *order_for(guard_level level)
{
    if (level == GUARD_WARP)
        return "they are lanes of one warp, which need not run in step. Put __syncwarp() between the two";
    if (level == GUARD_BLOCK)
        return "they are in one block. Put __syncthreads() between the two, and in a loop also before the next turn";
    if (level == GUARD_CLUSTER)
        return "they are in two blocks of one cluster. Put cluster.sync() between the two";
    return "they are in different blocks, which __syncthreads() does not order. Make the later step a second launch, "
           "or hand the data over with __threadfence(), then __syncthreads() if several threads stored it, and then an "
           "atomic";
}

/* NULL where neither side is asynchronous. */
static const char *advise_on_waiting(const guard_site *writer, const guard_site *other)
{
    if (other->manner == GUARD_PRODUCT)
        return "that read is by wgmma, which goes on reading until wgmma.wait_group. Wait for the matrix to be written "
               "before the wgmma. Write it again only after that wait, and after a barrier or an mbarrier that follows "
               "it";
    if (is_copy(other) && other->access == KILN_ACCESS_READ)
        return other->manner == GUARD_BULK_STORE
                   ? "that read is by a bulk copy, which goes on reading until its thread's cp.async.bulk.wait_group. "
                     "Put a barrier between the writes and the copy, and another between that wait and the next writes"
                   : "that read is by a bulk copy, which goes on reading until its mbarrier's phase ends. Put a "
                     "barrier between the writes and the copy, and write again only after the other block has waited";
    if (is_copy(writer) && is_copy(other))
        return "both are asynchronous copies, which may land in either order, and they bring different values. Wait "
               "for one before the other begins, or give each its own place";
    const guard_site *copy = is_copy(other) ? other : writer;
    if (copy->manner == GUARD_BULK_STORE)
        return "that write is an asynchronous copy. Its thread must wait for it with cp.async.bulk.wait_group, without "
               ".read, before its bytes are used or written again. Other threads must then be ordered after that wait";
    if (copy->manner == GUARD_BULK_COPY)
        return "that write is an asynchronous copy. Wait for it before its bytes are used. If it signals an mbarrier, "
               "initialise that before a barrier of the block or cluster, and have each reader wait at it. Fill a "
               "buffer again only once its readers are done";
    return is_copy(copy) ? "that write is an asynchronous copy. Wait for it before its bytes are used, and put "
                           "__syncthreads() between it and other threads' uses of them, earlier ones too"
                         : NULL;
}

static phrase advise(const check_run *run, const race *race)
{
    const guard_site *writer = race->sides[0].site, *other = race->sides[1].site;
    if (race->is_by_one_lane)
        return say("put __syncwarp() before that lane arrives or signals, and after it has waited");
    if (is_early_mbarrier(race))
        return say("that write initialises an mbarrier, which no other thread may be using then. Put %s after it, and "
                   "also before it if it has been used",
                   race->level == GUARD_CLUSTER ? "cluster.sync()" : "__syncthreads()");
    const char *on_waiting = race->level < GUARD_GRID ? advise_on_waiting(writer, other) : NULL;
    if (on_waiting)
        return say("%s", on_waiting);
    if (writer->manner >= GUARD_ATOMIC_IN_BLOCK && other->manner >= GUARD_ATOMIC_IN_BLOCK)
        return say("the atomics' scope does not hold both threads. Use the device's, as atomicAdd does");
    if (compare_lines(writer, other) != 0 && race->level >= GUARD_BLOCK && race->level < GUARD_GRID &&
        (run->guarded->traits & TRAIT_MBARRIERS))
        return say("%s. In a pipeline, wait for a stage before using it, and release it only after that",
                   order_for(race->level));
    if (compare_lines(writer, other) != 0 || writer->access == KILN_ACCESS_UPDATE || is_only_volatile(race))
        return say("%s", order_for(race->level));
    if (race->sides[1].access != KILN_ACCESS_READ)
        return say(
            "they store different values. Give each thread its own element, let only one store, or use an atomic");
    if (!race->has_rival_writes && race->level <= GUARD_BLOCK)
        return say("%s", order_for(race->level));
    return say("%s. If they are to take turns: %s",
               race->has_rival_writes ? "to combine values there, use an atomic such as atomicAdd"
                                      : "to keep the old value for the reader, write the new one to another array",
               order_for(race->level));
}

static kiln_status report(check_run *run, const race *race)
{
    const launch *launch = run->launch;
    const race_side *writer = &race->sides[0], *other = &race->sides[1];
    kiln_finding finding = {KILN_ERROR_DATA_RACE};
    phrase memory;
    TRY(name_memory(&memory, &finding, run, race));
    location there = check_locate(run, other->site);
    finding.other_access = other->access;
    finding.other_file = there.file;
    finding.other_line = there.line;
    finding.other_block = check_index_in(launch->grid, check_block_numbered(run, other->thread >> 10));
    finding.other_thread = check_index_in(launch->block, other->thread & 1023);
    check_record record = {writer->site, 1, check_block_numbered(run, writer->thread >> 10), writer->thread & 1023};
    static const char *const groups[] = {
        [GUARD_WARP] = "warp", [GUARD_BLOCK] = "block", [GUARD_CLUSTER] = "cluster", [GUARD_GRID] = "grid"};
    bool is_unnamed = race->level >= GUARD_WARP && race->level <= GUARD_GRID && other->thread == writer->thread;
    phrase who = is_unnamed ? say("another thread of its %s", groups[race->level])
                            : say("block %s, thread %s", check_show_index(launch->grid, finding.other_block).text,
                                  check_show_index(launch->block, finding.other_thread).text);
    phrase rest = say(", and %s %s it (%s), with nothing to order the two", check_show_site(run, other->site).text,
                      check_verb(other->access), who.text);
    phrase what = say("%s %s", check_verb(writer->site->access), memory.text);
    if (!is_warning(race))
        return check_add_at_site(run, &record, finding, what, rest.text, advise(run, race));
    if (launch_is_first_warning(launch->kernel, WARNED_OF_RACE))
        log_warning(
            &run->context->settings.logger, "data-race", check_locate(run, writer->site),
            "%s %s (block %s, thread %s)%s. %s: %s", run->info->name, what.text,
            check_show_index(launch->grid, check_index_in(launch->grid, record.block)).text,
            check_show_index(launch->block, check_index_in(launch->block, record.thread)).text, rest.text,
            race->is_by_one_lane
                ? "One lane hands over for its whole warp, whose lanes need not run in step, though they often do"
            : is_only_volatile(race) ? "`volatile` orders nothing, though it often works"
                                     : "That is harmless if the value from that clamped index is dropped. If not",
            advise(run, race).text);
    return KILN_OK;
}

/* Whether the race may be the check's own doing: a thread that it stopped orders nothing any more, and nor does a
 * bulk copy that it skipped. An mbarrier that is used too soon is rather the reason why its waits were stopped. */
static bool may_follow_from_skipping(const check_run *run, const race *race)
{
    return (run->table->has_stopped && !is_early_mbarrier(race)) ||
           (run->has_skipped &&
            (race->sides[0].site->manner == GUARD_BULK_COPY || race->sides[1].site->manner == GUARD_BULK_COPY));
}

kiln_status check_report_races(check_run *run)
{
    guard_race *slots = NEW(run->arena, guard_race, GUARD_RACES);
    race *races;
    size_t count = 0;
    TRY(check_download(slots, run, run->shadow.races, GUARD_RACES * sizeof *slots));
    NEED(races = NEW(run->arena, race, GUARD_RACES));
    for (size_t i = 0; i < GUARD_RACES; i++)
        if (slots[i].key && !decode(&races[count++], run, &slots[i]))
            return check_fail_overwritten(run);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < count; j++)
            if (races[j].level < races[i].level)
                add_rivals(&races[i], &races[j]);
        choose_threads(&races[i], run);
    }
    qsort(races, count, sizeof *races, by_subject);
    for (size_t i = count; i-- > 1;)
        races[i - 1].has_rival_writes |= races[i].has_rival_writes && compare_subjects(&races[i - 1], &races[i]) == 0;
    for (size_t i = 0; i < count; i++)
        if ((i == 0 || compare_subjects(&races[i - 1], &races[i]) != 0) && !may_follow_from_skipping(run, &races[i]))
            TRY(report(run, &races[i]));
    return KILN_OK;
}
