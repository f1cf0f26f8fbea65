// Finding races. An access leaves its stamp in its granules' cells, and then looks at the stamps of the kinds that it
// conflicts with. In that order, one of two racing accesses must see the other, whichever comes first.
#pragma once

#include "compare.cuh"

// One thread takes long over a large copy. Those that wait for it must not think that the launch is stuck.
static __device__ void note_progress(guard_table *table, uint32_t step)
{
    enum { STEPS_BETWEEN_NOTES = 8 };
    if (module_has(GUARD_HAS_COPIES) && (step + 1) % STEPS_BETWEEN_NOTES == 0)
        live(in_global(table)->last_progress) = read_global_timer();
}

static __device__ uint64_t thread_of(const guard_stamps &stamps, uint64_t stamp)
{
    return (uint64_t)block_number(stamps, stamp) << 10 | warp_of(stamps, stamp) << 5 | lane_of(stamp);
}

// Records a race between the stamps `a` and `b`. `place` and `variable` are as in guard_race. Where the table is
// full the race is dropped, since there are findings enough.
SHARED_FUNCTION void kiln_guard_note_race(guard_table *table, uint64_t a, uint64_t b, uint32_t level,
                                          uint32_t is_shared, uint64_t place, uint64_t variable)
{
    table = in_global(table);
    const guard_shadow &shadow = table->shadow;
    const guard_stamps &stamps = shadow.stamps;
    uint64_t sides[2] = {site_of(a) <= site_of(b) ? a : b};
    sides[1] = a ^ b ^ sides[0];
    uint64_t key = (uint64_t)level << 48 | (uint64_t)is_shared << 40 | (uint64_t)site_of(sides[0]) << GUARD_SITE_BITS |
                   site_of(sides[1]);
    guard_race *race = nullptr;
#pragma unroll 1
    for (uint32_t probe = 0; probe < 8 && !race; probe++) {
        guard_race *slot =
            in_global<guard_race>(shadow.races) + ((key * 0x9E3779B97F4A7C15 >> 40) + probe) % GUARD_RACES;
        uint64_t held = live(slot->key);
        held = held ? held : atomicCAS((unsigned long long *)&slot->key, 0, key);
        race = !held || held == key ? slot : nullptr;
    }
    if (!race)
        return;
    table->has_races = 1;
    uint32_t bits = is_shared ? GUARD_SHARED_WHO_BITS : shadow.who_bits;
    uint64_t *words = in_global(&race->variable), word = variable;
#pragma unroll 1
    for (uint32_t i = 0; i <= 4; i++) {
        if (live(words[i]) < word)
            raise_in_global(&words[i], word);
        word = ~place << bits |
               ((thread_of(stamps, i < 2 ? sides[0] : sides[1]) ^ -(uint64_t)(i % 2)) & ~(UINT64_MAX << bits));
    }
}

static __device__ uint64_t make_stamp(const guard_warp *warp, uint32_t site)
{
    return warp->stamp | (uint64_t)lane_index() << (module_site_bits() + GUARD_VALUE_BITS) | site;
}

// True of most stamps that an access meets: there is none, or it is the thread's own, or it is from before the block's
// last barrier. That does not order an asynchronous copy.
static __device__ bool plainly_follows(const guard_warp *warp, uint64_t ours, uint64_t theirs)
{
    uint64_t apart = theirs ^ ours;
    return !theirs | !(apart & warp->who) | (!(apart & warp->of_block) & (theirs < warp->floor));
}

static __device__ bool needs_comparing(const guard_warp *warp, uint64_t ours, uint64_t theirs)
{
    bool has_copies = module_has(GUARD_HAS_COPIES) && (warp->traits & GUARD_HAS_COPIES);
    return theirs && (has_copies || !plainly_follows(warp, ours, theirs));
}

// Of neighbouring lanes that read one address, only the two at the ends can be the highest or the lowest.
struct neighbours {
    bool has_higher = false, has_lower = false;

    neighbours() = default;

    __device__ explicit neighbours(uint32_t address)
    {
        uint32_t together = __activemask(), lane = lane_index();
        has_lower = (__shfl_up_sync(together, address, 1) == address) & (together << 1 >> lane & 1);
        has_higher = __ballot_sync(together, has_lower) >> 1 >> lane & 1;
    }
};

// Leaves a write's stamp, and gives how far away `*rival` is if that is a write that it races with.
static __device__ uint32_t stamp_write(uint64_t *rival, guard_table *table, guard_warp *warp, uint64_t *cell,
                                       uint64_t stamp, uint32_t hash, bool is_shared)
{
    uint64_t ours = stamp | hash << module_site_bits();
    // A cell of global memory is most often empty, and far away, so the first swap guesses that.
    for (uint64_t old = is_shared ? live(*cell) : 0, seen;; old = seen) {
        uint64_t fresh = ours;
        uint32_t level = needs_comparing(warp, ours, old) ? kiln_guard_compare(table, warp, ours, old, 0) : 0;
        if (hash && hash == hash_of(old)) {
            uint32_t shift = module_site_bits() + GUARD_HASH_BITS;
            uint32_t spread = max(spread_of(old), level ? spread_for(level) : 0);
            fresh = (level ? old & ~(3ull << shift) : ours) | spread << shift;
            level = GUARD_ORDERED;
        } else if (level && (old & warp->who) < (ours & warp->who)) {
            fresh = old; // the lowest thread stays, so that each run names the same one
        }
        *rival = old;
        if (fresh == old || (seen = atomicCAS((unsigned long long *)cell, old, fresh)) == old)
            return level;
    }
}

// A pair of cells keeps the highest and the lowest thread of the latest time; the second has the thread's bits
// inverted. If any thread of that time is outside some warp or block, so is one of these two. The loop's end depends on
// the swaps, so whatever follows it is loaded after the stamps are in place.
static __device__ void stamp_pair(uint64_t *pair, const guard_warp *warp, uint64_t stamp, neighbours neighbours)
{
    uint64_t high = neighbours.has_higher ? 0 : stamp, low = neighbours.has_lower ? 0 : stamp ^ warp->who;
    for (bool is_done = false; !is_done;) {
        uint64_t held_high = live(pair[0]), held_low = live(pair[1]), seen_high = held_high, seen_low = held_low;
        if (held_high < high)
            seen_high = atomicCAS((unsigned long long *)&pair[0], held_high, high);
        if (held_low < low)
            seen_low = atomicCAS((unsigned long long *)&pair[1], held_low, low);
        is_done = (seen_high == held_high) & (seen_low == held_low);
    }
}

// The first 128 bits that an access stores, taken a granule at a time.
struct stored_value {
    uint64_t low, high;

    // Never 0, which is the hash of a store that no other may repeat.
    __device__ uint32_t take_hash(uint32_t shift)
    {
        const uint32_t mixer = 0x9E3779B1, bits = 8 << shift;
        uint32_t piece = (uint32_t)low;
        if (bits <= 32) {
            piece <<= 32 - bits;
            low = low >> bits | high << (64 - bits);
            high >>= bits;
        } else {
            uint32_t rest = bits > 64 ? ((uint32_t)high + (uint32_t)(high >> 32) * mixer) * mixer : 0;
            piece += ((uint32_t)(low >> 32) + rest) * mixer;
            low = bits > 64 ? 0 : high;
            high = 0;
        }
        return max((piece ^ piece >> 15) * mixer >> (32 - GUARD_HASH_BITS), 1u);
    }
};

static __device__ void note_race(access access, const guard_warp *warp, granules cells, uint32_t i, uint64_t ours,
                                 uint64_t theirs, uint32_t level)
{
    uint64_t owner = block_number(access.table->shadow.stamps, ours) + blocks_to_owner(access, warp);
    uint32_t start = cells.is_shared && access.base ? shared_offset(access.base) - warp->shared_start : 0;
    kiln_guard_note_race(access.table, ours, theirs, level, cells.is_shared,
                         cells.is_shared ? owner << GUARD_OFFSET_BITS | (cells.offset + (i << cells.shift))
                                         : cells.place + i,
                         (uint64_t)access.tag << 32 | start);
}

// Where only some warps meet, a read that the pair of cells has lost may be the one that races. So there a granule also
// has a mask of the warps that have read it since it was written, and then the latest stamp of each.
static __device__ uint64_t *readers_of(granules cells, uint32_t i)
{
    return module_has(GUARD_HAS_GROUPS) && cells.readers ? at<uint64_t>(cells.readers) + i * (1 + count_warps())
                                                         : nullptr;
}

static __device__ void stamp_reader(uint64_t *readers, uint64_t ours)
{
    uint32_t own = thread_index() / 32;
    live(readers[1 + own]) = ours;
    if (!(live(*readers) >> own & 1))
        atomicOr((uint32_t *)readers, 1u << own);
}

static __device__ void judge_readers(access access, guard_warp *warp, granules cells, uint32_t i, uint64_t ours)
{
    uint64_t *readers = readers_of(cells, i);
#pragma unroll 1
    for (uint32_t left = readers ? atomicExch((uint32_t *)readers, 0) : 0; left; left &= left - 1) {
        uint64_t theirs = live(readers[__ffs(left)]);
        uint32_t spread = spread_of(live(at<uint64_t>(cells.writes)[i]));
        uint32_t level =
            needs_comparing(warp, ours, theirs) ? kiln_guard_compare(access.table, warp, ours, theirs, spread) : 0;
        if (level)
            note_race(access, warp, cells, i, ours, theirs, level);
    }
}

// Stamps the access's granules and notes its races. True if some granule had not been written in this launch.
static __device__ bool find_races(access access, guard_warp *warp, granules cells, stored_value value)
{
    uint64_t ours = make_stamp(warp, access.site);
    bool updates = module_has(GUARD_HAS_UPDATES) && (access.how & GUARD_UPDATES);
    bool stores = (access.how & GUARD_WRITES) && !updates, is_blank = false;
    neighbours neighbours = stores ? ::neighbours() : ::neighbours((uint32_t)cells.writes);
    uint64_t pairs = updates ? cells.updates : cells.reads;
    uint32_t i = 0;
#pragma unroll 1
    do {
        uint64_t *write_cell = at<uint64_t>(cells.writes) + i, theirs;
        uint32_t level = GUARD_ORDERED;
        note_progress(access.table, i);
        if (stores) {
            uint32_t hash = value.take_hash(cells.shift);
            level = stamp_write(&theirs, access.table, warp, write_cell, ours, access.how & GUARD_MODIFIES ? 0 : hash,
                                cells.is_shared);
            judge_readers(access, warp, cells, i, ours);
        } else {
            if (readers_of(cells, i) && !updates && !neighbours.has_lower)
                stamp_reader(readers_of(cells, i), ours);
            if (pairs)
                stamp_pair(at<uint64_t>(pairs) + 2 * i, warp, ours, neighbours);
            theirs = live(*write_cell);
        }
        is_blank |= !theirs && (updates || !cells.updates || !live(at<uint64_t>(cells.updates)[2 * i]));

        // After the write come the two reads, 0 and 1, and the two atomics, 2 and 3. Atomics conflict with each other
        // if their scope is too small.
        uint32_t next = access.how & GUARD_WRITES && cells.reads ? 0 : 2, end = cells.updates ? 4 : 2;
#pragma unroll 1
        for (bool is_write = true;; is_write = false, next++) {
            if (!(is_write && stores) && needs_comparing(warp, ours, theirs)) {
                bool is_store_and_load = stores || (is_write && !updates);
                level = kiln_guard_compare(access.table, warp, ours, theirs,
                                           is_store_and_load ? spread_of(live(*write_cell)) : 0);
            }
            if (level)
                note_race(access, warp, cells, i, ours, theirs, level);
            if (next >= end)
                break;
            level = GUARD_ORDERED;
            theirs = live(at<uint64_t>(next < 2 ? cells.reads : cells.updates)[2 * i + next % 2]);
            theirs ^= theirs && next % 2 ? warp->who : 0;
        }
    } while (!module_size() && ++i < cells.count);
    return is_blank;
}
