// Any permutation, of elements of any size and alignment. A block loads the rows of a box, each a line of the values,
// and scatters them into shared memory in the result's order; it then stores each run of the result as aligned vectors.
// A unit's place is the sum of its row's and that of its position in the line, so a block divides only to make a table
// of each, and a thread keeps to the same positions in every row. box_shape.cuh has the terms.
#pragma once

// clang-format off
#pragma kiln kernel permute_boxes(out result, in values, digit_extents, digit_reciprocals, digit_reads, digit_writes, \
                                  digit_runs, digit_ends, counts, split_axis, cut_axis, lead_axis, layout, tables)
// With more gaps, most threads would have nothing to do. A smaller job is done before a box has made its tables.
#pragma kiln when dense_bytes >= 64 && moved_bytes >= 16384

// It comes first for matrices that transpose's own sections serve badly:
// - Those whose period in transpose_small is too long to be whole sectors, which is over 1024 words. Bytes that cannot
//   be flipped here stay there while its threads use each place several times.
// - Batches of 1- or 2-byte matrices from 3 KiB, where that section ends, to the 16 KiB that would fill a tile.
// - Batches that lie between the rows of their matrices, where a short side leaves transpose_skewed's tiles part empty.
// - Rows of bytes that leave over a third of two tiles of transpose_skewed empty, if either side is whole vectors.
#pragma kiln value area = rows * cols
#pragma kiln value is_packed_batch = batches > 1 && matrix_stride == area && result_stride == area
#pragma kiln value has_long_period = SIZE <= 4 && area * 8 / gcd(area, 8) > 1024 && \
                                     (SIZE > 1 || rows % 4 == 0 || area > 1024)
#pragma kiln value is_slow_batch = area * SIZE < 3072 ? has_long_period : SIZE <= 2 && area * SIZE <= 16384
#pragma kiln value is_slow_row = SIZE == 1 && rows > cols && cols > 128 && 3 * cols < 2 * 256 && \
                                 (rows % 16 == 0 || cols % 16 == 0)
#pragma kiln value is_interleaved = batches > 1 && matrix_stride < matrix_pitch && \
                                    min(rows, cols) < (SIZE == 1 ? 96 : 64)
#pragma kiln prefer is_matrix && (is_packed_batch && is_slow_batch || is_interleaved || is_slow_row)

// A unit is what stays together: a whole pixel, or the largest part of a cell that one instruction can move. Every unit
// starts on a multiple of GRAIN bytes in the result.
#pragma kiln value aligned_part = gcd(16, cell, aligned_to, gcd(value_steps), gcd(result_steps))
#pragma kiln let UNIT = cell == 3 ? 3 : max(gcd(cell, 4), aligned_part) else gcd(sizeof(T), 4)
#pragma kiln let GRAIN = gcd(UNIT, alignment(result), gcd(result_steps)) else 1
#pragma kiln let FAR = is_far else 1
#pragma kiln require cell == UNIT || len(extents) < 16 /* a list holds no more */

#pragma kiln tune TILE_BYTES = 32768, 16384, 24576, 49152 default UNIT == 3 || UNIT >= 8 ? 24576 : 32768
#pragma kiln tune BLOCK_ROWS = 8, 16
#pragma kiln tune LINE_BYTES = 256, 128, 512 default UNIT == 1 || cell == 2 ? 128 : 256
#pragma kiln require TILE_BYTES >= threads * 64 && TILE_BYTES <= threads * 192
#include "box_shape.cuh"

// A thread loads PER_LOAD neighbours of a line at once, or GATHERS single ones from a line with gaps. With FLIP, it
// makes words of the small units of four rows in registers.
#pragma kiln let GATHERS = !is_line_dense else 0
// Loads wider than a unit would crowd the banks where the line has more than a cell within one run.
#pragma kiln value widest_load = len([k for k in line if k > 0 && k < run_axes]) > 0 ? UNIT : \
                                 gcd(load_alignment, width * UNIT, 16)
#pragma kiln tune PER_LOAD = 1, 2, 4, 8 default GATHERS ? 1 : UNIT < 4 ? per_word : max(widest_load / UNIT, 1)
#pragma kiln tune FLIP = 0, 1 default UNIT < 4 && PER_LOAD > 1 && are_rows_neighbours
#pragma kiln let MISALIGNED = load_alignment % gcd(PER_LOAD * UNIT, 16) != 0 else 1
// Bytes that are stored alone leave registers for a fifth block on each multiprocessor.
#pragma kiln let RESIDENT_THREADS = min(UNIT == 1 && !FLIP ? 1280 : 1024, device.max_threads_per_multiprocessor) \
                                    else 1024
#pragma kiln let PADS = len(crowded) > 0 else 1
#pragma kiln require GATHERS || is_line_dense
#pragma kiln require GATHERS ? PER_LOAD == 1 : PER_LOAD * UNIT % 4 == 0 && PER_LOAD * UNIT <= 16
#pragma kiln require PER_LOAD == 1 || UNIT < 4 && PER_LOAD == per_word || width % PER_LOAD == 0 && !MISALIGNED
#pragma kiln require !FLIP || UNIT < 4 && PER_LOAD > 1 && are_rows_neighbours
#pragma kiln value lanes = ceil_div(width, PER_LOAD)
#pragma kiln require width <= threads
#pragma kiln require boxes < divisible_below && (is_split_cut || whole_rows * cut_length < divisible_below)

// Aligned lines share no sectors with their neighbours. LOOK_AHEAD has L2 fetch the 256 bytes around each load, which
// helps where such a line has only a few steps of its last axis.
#pragma kiln value is_line_aligned = load_alignment == 32 && width * UNIT >= 256
#pragma kiln tune BAND = 8, 1 default is_line_aligned && len(line) == 1 ? 1 : 8
#pragma kiln tune LOOK_AHEAD = 0, 1 default is_line_aligned && len(line) > 1
#pragma kiln require !LOOK_AHEAD || BAND > 1

// The kernel's arguments. Each list is one of the structs below.
#pragma kiln value digits = line + row_axes + range(is_split_cut ? cut_end : whole, cut_end) + outer_axes
#pragma kiln value digit_extents = line_lengths + [lengths[k] for k in digits[len(line):]]
#pragma kiln value digit_reciprocals = [reciprocal_scale / n for n in digit_extents]
#pragma kiln value digit_reads = [reads[k] for k in digits]
#pragma kiln value digit_writes = [writes[k] for k in digits]
#pragma kiln value digit_runs = [line[i] < run_axes ? 0 : product(run_counts[:i]) for i in range(len(line))]
#pragma kiln value inner_digits = len(digits) - len(outer_axes)
#pragma kiln value digit_ends = [len(line), inner_digits, min(inner_digits, 15), len(digits)]
// With a halo, only the last chunk's runs end within a sector.
#pragma kiln value last_slots = 2 * ceil_div(chunk * slice + (are_runs_aligned ? 0 : 31), 32)
#pragma kiln value slots = halo ? 2 * ceil_div(chunk * slice, 32) : last_slots
#pragma kiln value radices = [band, chunks, bands, piece_rows, lanes, slots, last_slots]
#pragma kiln value counts = [i % 2 ? reciprocal_scale / radices[i / 2] : radices[i / 2] \
                            for i in range(2 * len(radices))]
#pragma kiln value split_axis = [piece, split_span - piece, reads[split], writes[split]]
#pragma kiln value cut_axis = [chunk, cut_length - span, is_split_cut ? reads[split] : 0, slice, cut_length, halo, \
                               is_split_cut ? 0 : whole_rows, is_split_cut ? 0 : slice]
#pragma kiln value lead_axis = [lead_piece, lead_length - lead_piece, sum([reads[k] for k in lead]), \
                                sum([writes[k] for k in lead]), lead_steps, before_split]
// A misaligned load takes a word more, and the last lane's may be part empty.
#pragma kiln value reach = line_bytes + (lanes * PER_LOAD - width) * UNIT + (MISALIGNED ? 4 : 0)
#pragma kiln value turns = line[0] < run_axes && writes[line[0]] % 4 == 0
#pragma kiln value quads = ceil_div(box_rows, 4)

// Shared memory, as in Tables. The last window of the last run reads up to two vectors past its end.
#pragma kiln value offset_bytes = FAR ? 8 : 4
#pragma kiln value runs_at = round_up(runs * pitch + runs / PER_LOAD * bank_word + 32, 16)
#pragma kiln value row_places_at = runs_at + runs * (FAR ? 32 : 16)
#pragma kiln value row_loads_at = row_places_at + quads * 4 * 4
#pragma kiln value row_reads_at = row_loads_at + quads * 4 * offset_bytes
#pragma kiln value line_reads_at = row_reads_at + quads * 4 * offset_bytes
#pragma kiln value line_places_at = line_reads_at + width * offset_bytes
#pragma kiln value run_sectors_at = line_places_at + width * 4
#pragma kiln value tables = [runs_at, run_sectors_at, row_places_at, row_loads_at, row_reads_at, line_reads_at, \
                            line_places_at]
#pragma kiln value layout = [width, box_rows, quads, threads / lanes, runs, pitch, period, (1 << 32) / period + 1, \
                             turns, reach, value_bytes]
#pragma kiln grid boxes
#pragma kiln shared run_sectors_at + runs * 4
// clang-format on
#ifdef KILN_KERNEL_permute_boxes
#include <kiln/window.cuh>

enum : unsigned {
    QUAD = 4, // the rows that a thread takes together
    BANK_WORD = UNIT < 4 ? 4 : UNIT,
    LOAD_BYTES = PER_LOAD * UNIT,
    LOAD_WORDS = (LOAD_BYTES + 3) / 4,
    // Misaligned words are shifted out of aligned ones, if all of a row's are misaligned alike.
    SHIFTS = MISALIGNED && !GATHERS && LOAD_BYTES % 4 == 0,
    // What each instruction of a load takes.
    PART_BYTES = MISALIGNED ? (SHIFTS ? 4 : 1) : LOAD_BYTES & -LOAD_BYTES,
    // The last lane's load may pass the line's end.
    IS_RAGGED = UNIT < 4 && PER_LOAD == (UNIT == 2 ? 2 : 4),
    MAY_OVERREAD = SHIFTS || IS_RAGGED,
    // A thread has its share of the box in flight, up to 128 bytes. That is halved for misaligned small units, whose
    // extra words would spill, and where each byte is stored alone, as that code is slow to compile.
    MOST_IN_FLIGHT = UNIT >= 4 ? 128 : (FLIP || UNIT == 2 ? 128 : 64) / (MISALIGNED + 1),
    BYTES_IN_FLIGHT = TILE_BYTES / THREADS < MOST_IN_FLIGHT ? TILE_BYTES / THREADS : MOST_IN_FLIGHT,
    QUADS_AT_ONCE = (BYTES_IN_FLIGHT / QUAD / 4 + LOAD_WORDS - 1) / (LOAD_WORDS + (UNIT >= 4 && MISALIGNED)),
    // The bit of Tables::row_places that leaves a row's whole quad to mend_rows.
    NEAR_AN_END = !MAY_OVERREAD ? 0
                  : SHIFTS      ? 1 << 3
                                : 1 << 30
};

// How many values one digit of a number has.
struct Radix {
    Size count, reciprocal;

    // Takes the lowest digit off `n`.
    template <unsigned DIVIDE(unsigned, Size) = divide_small> __device__ unsigned take(unsigned &n) const
    {
        unsigned rest = DIVIDE(n, reciprocal), digit = n - rest * unsigned(count);
        n = rest;
        return digit;
    }
};

struct Counts {
    Radix band, chunks, bands, piece_rows, lanes, slots, last_slots;
};

// The lists of axes hold the line's, then the rows', then the outer ones that only tell boxes apart.
struct DigitEnds {
    Size line, rows;
    Size outer_start, outer; // the start is within the lists even where there are none
};

// An axis that is taken `length` at a time, from no later than `last_start`. Its steps are `read` and `write` bytes.
struct Stepped {
    Size length, last_start, read, write;

    __device__ Offset start(Offset step) const { return min(step * Offset(length), Offset(last_start)); }
};

struct CutAxis {
    Stepped chunks;
    Size length, halo;
    Size rows, rows_write; // that each step along it passes, where rows count it
};

struct LeadAxis {
    Stepped pieces;
    Size steps, positions; // `positions` of a line lie in each of its elements
};

struct Layout {
    Size width, rows, quads;
    Size groups; // of threads, with a line each
    Size runs, pitch, period, period_reciprocal;
    Size turns;              // neighbours in a line are whole words apart in one run
    Size reach, value_bytes; // a row's loads end within `reach` bytes of its start

    // The periods, and the bytes of padding, that come before a byte of a run.
    __device__ unsigned periods(unsigned at) const { return PADS ? __umulhi(at, unsigned(period_reciprocal)) : 0; }
    __device__ unsigned padding(unsigned at) const { return periods(at) * BANK_WORD; }

    // A lane's runs are PER_LOAD after the last lane's, and a spare word makes that distance odd too.
    __device__ unsigned run_place(unsigned run) const
    {
        return run * unsigned(pitch) + (PER_LOAD > 1 ? run / PER_LOAD * BANK_WORD : 0);
    }
};

// Counting from the start of a sector, the box stores the bytes from `low` to `high`. That sector is `vector` vectors
// into the result's first one, and at `place` in shared memory but for padding.
struct alignas(16) Run {
    Offset vector;
    unsigned place, low, high;
};

template <class Item> struct alignas(16) Quad {
    Item at[QUAD];
};

// Something in shared memory, by its offset there.
template <class Item> struct Table {
    Size offset;

    __device__ Item &operator[](unsigned i) const
    {
        return reinterpret_cast<Item *>(reinterpret_cast<char *>(shared) + unsigned(offset))[i];
    }
    __device__ Quad<Item> quad(unsigned i) const { return Table<Quad<Item>>{offset}[i]; }
};

// *Reads* are offsets in the values, and *places* in shared memory, which starts with the runs' bytes.
struct Tables {
    Table<Run> runs;
    Table<int> run_sectors;     // with PADS, how far into its run each of those sectors is
    Table<unsigned> row_places; // with SHIFTS, in the upper half; the lower has the row's misalignment in each digit
    Table<Offset> row_loads;    // in parts; see PART_BYTES
    Table<Offset> row_reads, line_reads;
    Table<unsigned> line_places;
};

__device__ inline char *staged(unsigned place)
{
    return reinterpret_cast<char *>(shared) + place;
}

__device__ inline unsigned row_place(unsigned entry)
{
    return SHIFTS ? entry >> 16 : entry;
}

__device__ inline bool needs_mending(const Quad<unsigned> &entries)
{
    return (entries.at[0] | entries.at[1] | entries.at[2] | entries.at[3]) & NEAR_AN_END;
}

// Keeps the compiler from taking an address in global memory apart, so that indexing it stays one instruction.
template <class Item> __device__ Item *whole_address(Item *address)
{
    asm("" : "+l"(address));
    __builtin_assume(__isGlobal(address));
    return address;
}

// Loads of a byte or two are too rare to need hints.
template <unsigned BYTES> __device__ kiln::Bits<BYTES> load_bits(const kiln::Bits<BYTES> *from)
{
    kiln::Bits<BYTES> bits;
    if constexpr (BYTES < 4)
        bits = __ldca(from);
    else
        kiln::fetch<LOOK_AHEAD>(bits, from, kiln::policy<EVICTION>());
    return bits;
}

// PER_LOAD units of one row. Loading and shifting are separate steps, so that many loads can be in flight.
struct Load {
    using Part = kiln::Bits<PART_BYTES>;
    unsigned word[LOAD_WORDS + SHIFTS];

    __device__ void fetch(const Part *from)
    {
        Part parts[LOAD_BYTES / PART_BYTES + SHIFTS];
        for (unsigned i = 0; i < sizeof parts / PART_BYTES; i++)
            parts[i] = load_bits<PART_BYTES>(from + i);
        word[0] = 0;
        memcpy(word, parts, sizeof parts);
    }

    // Byte b of each word becomes the one that hexadecimal digit b of `selector` names, of that word and the next.
    __device__ void select(unsigned selector)
    {
        for (unsigned w = 0; w < LOAD_WORDS; w++) // __byte_perm would spend an instruction on masking the selector
            asm("prmt.b32 %0, %0, %1, %2;" : "+r"(word[w]) : "r"(word[w + SHIFTS]), "r"(selector));
    }

    // The word that starts with a small unit.
    __device__ unsigned from_unit(unsigned i) const
    {
        unsigned w = i * UNIT / 4;
        return __funnelshift_r(word[w], word[min(w + 1, LOAD_WORDS - 1)], i * UNIT * 8);
    }

    __device__ void put(char *to, unsigned i) const
    {
        unsigned small = from_unit(i);
#if UNIT == 3
        // An aligned pair of bytes, and the one before or after it.
        unsigned is_odd = __cvta_generic_to_shared(to) % 2;
        *reinterpret_cast<unsigned short *>(to + is_odd) = small >> 8 * is_odd;
        to[2 - 2 * is_odd] = is_odd ? small : small >> 16;
#else
        kiln::Bits<UNIT> unit;
        memcpy(&unit, UNIT < 4 ? &small : word + i * UNIT / 4, UNIT);
        *reinterpret_cast<kiln::Bits<UNIT> *>(to) = unit;
#endif
    }
};

// A thread's part of every line: where it reads, and where its units go.
struct Lane {
    // Lanes that would store a multiple of four words apart turn their words by different numbers of units. Past the
    // end of the line, the last unit is stored again; a pixel cannot be moved so cheaply, and is left out.
    enum : bool { SELECTS = UNIT <= 2 && LOAD_BYTES == 4 };
    const Load::Part *from;
    unsigned last_unit, selector, places[PER_LOAD];

    __device__ Lane(const char *origin, const Tables &tables, const Layout &layout, unsigned lane, unsigned thread)
    {
        Offset read = GATHERS ? tables.line_reads[lane] : lane * LOAD_BYTES;
        from = whole_address(reinterpret_cast<const Load::Part *>(origin + read));
        last_unit = IS_RAGGED ? unsigned(layout.width) - 1 - lane * PER_LOAD : PER_LOAD - 1;
        selector = SELECTS ? 0 : 0x3210;
        unsigned turn = SELECTS && layout.turns ? thread % WARP * PER_LOAD / WARP : 0;
        for (unsigned i = 0; i < PER_LOAD; i++) {
            unsigned unit = min((i + turn) % PER_LOAD, last_unit);
            places[i] = tables.line_places[lane * PER_LOAD + unit];
            if (SELECTS)
                selector += (UNIT == 1 ? unit : 0x10 + unit * 0x22) << 4 * UNIT * i;
        }
    }

    // Stores each unit of four rows as the UNIT words that they make.
    __device__ void flip(const Load (&rows)[QUAD], unsigned place) const
    {
#if UNIT == 3
#pragma unroll
        for (unsigned i = 0; i < PER_LOAD; i++) {
            unsigned *to = reinterpret_cast<unsigned *>(staged(places[i] + place));
            unsigned second = rows[1].from_unit(i), third = rows[2].from_unit(i);
            if (i > last_unit)
                continue;
            to[0] = __byte_perm(rows[0].from_unit(i), second, 0x4210);
            to[1] = __byte_perm(second, third, 0x5421);
            to[2] = __byte_perm(third, rows[3].from_unit(i), 0x6542);
        }
#elif UNIT < 3
        using S = kiln::Staging<UNIT, VECTOR_BYTES, Offset>;
#pragma unroll
        for (unsigned n = 0; n < LOAD_WORDS * UNIT; n++) {
            unsigned across = n / UNIT, down = n % UNIT, square[S::PER_WORD];
#pragma unroll
            for (unsigned i = 0; i < S::PER_WORD; i++)
                square[i] = rows[down * S::PER_WORD + i].word[across];
            S::flip(square);
#pragma unroll
            for (unsigned i = 0; i < S::PER_WORD; i++)
                reinterpret_cast<unsigned *>(staged(places[across * S::PER_WORD + i] + place))[down] = square[i];
        }
#endif
    }

    __device__ void scatter(Load (&rows)[QUAD], const Quad<unsigned> &entries) const
    {
        if (needs_mending(entries))
            return;
#pragma unroll
        for (unsigned row = 0; row < QUAD; row++) {
            if (SHIFTS || SELECTS)
                rows[row].select(selector + (SHIFTS ? entries.at[row] : 0));
#pragma unroll
            for (unsigned i = 0; i < PER_LOAD; i++)
                if (!FLIP && (UNIT != 3 || i <= last_unit))
                    rows[row].put(staged(places[i] + row_place(entries.at[row])), i);
        }
        if (FLIP)
            flip(rows, row_place(entries.at[0]));
    }

    // Moves the group's quad of up to COUNT turns, from that in which the warp's first group has the quad `first`.
    // All are loaded before any is scattered.
    template <unsigned COUNT>
    __device__ void move(const Tables &tables, const Layout &layout, unsigned first, unsigned group) const
    {
        unsigned quad = min(first + group, unsigned(layout.quads) - 1), next = first + unsigned(layout.groups);
        Quad<Offset> rows = tables.row_loads.quad(quad);
        Load loads[QUAD];
#pragma unroll
        for (unsigned row = 0; row < QUAD; row++)
            loads[row].fetch(from + rows.at[row]);
        if constexpr (COUNT > 1)
            if (next < unsigned(layout.quads))
                move<COUNT - 1>(tables, layout, next, group);
        scatter(loads, tables.row_places.quad(quad));
    }
};

// The threads of a group share a line, and the groups take quads of rows in turn. A thread with nothing to do repeats
// another's work, unless its whole warp has none, since every load costs two more instructions once a warp may have
// diverged.
__device__ inline void load_rows(const char *origin, const Tables &tables, const Layout &layout, const Radix &lanes)
{
    unsigned groups = layout.groups, last_thread = groups * unsigned(lanes.count) - 1;
    if (__all_sync(~0u, threadIdx.x > last_thread))
        return;
    unsigned thread = min(threadIdx.x, last_thread), group = thread;
    Lane lane(origin, tables, layout, lanes.take(group), thread);
    unsigned first_group = __shfl_sync(~0u, group, 0);
#pragma unroll 1
    for (unsigned first = first_group; first < unsigned(layout.quads); first += QUADS_AT_ONCE * groups)
        lane.move<QUADS_AT_ONCE>(tables, layout, first, group - first_group);
}

// Each thread takes some of the runs' `slots`, which are aligned vectors.
__device__ inline void store_vectors(uint4 *vectors, const Tables &tables, const Layout &layout, Radix slots)
{
    using S = kiln::Staging<GRAIN, VECTOR_BYTES, Offset>;
    using Window = kiln::Window<S, GRAIN == VECTOR_BYTES>;
    auto vector_at = [&](unsigned place) {
        auto around = reinterpret_cast<const S::Vector *>(staged(place - place % VECTOR_BYTES));
        return Window{around[0], around[GRAIN < VECTOR_BYTES], place % VECTOR_BYTES / GRAIN}.vector();
    };
    unsigned count = unsigned(layout.runs) * unsigned(slots.count);
#pragma unroll 1
    for (unsigned slot = threadIdx.x; slot < count; slot += THREADS) {
        unsigned index = slot, in_run = slots.take(index), along = in_run * VECTOR_BYTES;
        Run run = tables.runs[index];
        if (along < run.low || along + VECTOR_BYTES > run.high)
            continue;
        unsigned at = tables.run_sectors[index] + along, place = run.place + along + layout.padding(at);
        unsigned before_padding = (layout.periods(at) + 1) * unsigned(layout.period) - at;
        S::Vector vector = vector_at(place);
        if (PADS && GRAIN < VECTOR_BYTES && before_padding < VECTOR_BYTES)
            vector = kiln::splice<S>(vector, vector_at(place + BANK_WORD), before_padding / GRAIN);
        vectors[run.vector + in_run] = kiln::bit_cast<uint4>(vector);
    }
}

// What a run has before its first whole vector, and after its last. A run's lanes store both with one instruction.
__device__ inline void store_ends(uint4 *vectors, const Tables &tables, const Layout &layout)
{
    constexpr unsigned PER_END = VECTOR_BYTES / GRAIN, PER_RUN = 2 * PER_END;
    bool is_tail = threadIdx.x % PER_RUN >= PER_END;
#pragma unroll 1
    for (unsigned index = threadIdx.x / PER_RUN; index < unsigned(layout.runs); index += THREADS / PER_RUN) {
        Run run = tables.runs[index];
        unsigned end = is_tail ? run.high : run.low - 1;
        unsigned along = end - end % VECTOR_BYTES + threadIdx.x % PER_END * GRAIN;
        if (along >= run.low && along < run.high)
            reinterpret_cast<kiln::Bits<GRAIN> *>(vectors + (run.vector + end / VECTOR_BYTES))[threadIdx.x % PER_END] =
                *reinterpret_cast<kiln::Bits<GRAIN> *>(
                    staged(run.place + along + layout.padding(tables.run_sectors[index] + along)));
    }
}

// The lists that describe each axis; DigitEnds says which is which.
struct Digits {
    const List &extents, &reciprocals, &reads, &writes, &run_steps;
    const DigitEnds &ends;

    template <unsigned DIVIDE(unsigned, Size) = divide, class Visit>
    __device__ void each(unsigned n, unsigned first, unsigned end, Visit visit) const
    {
        each_coordinate<DIVIDE>(n, extents, reciprocals, first, end, [&](unsigned axis, unsigned coordinate) {
            visit(coordinate * Offset(reads.at[axis]), coordinate * Offset(writes.at[axis]),
                  coordinate * unsigned(run_steps.at[axis]));
        });
    }
};

// Where a box starts, and the part of it that is the block's to store.
struct Box {
    Offset read, write;
    Offset cut_start, owned; // along the cut axis
    unsigned repeated;       // positions of the line that the box before this one has too
};

// The values as loads see them: from the word in which they start. A row whose loads might leave them is loaded from
// `safe` instead, dropped, and mended afterwards.
struct Source {
    const char *origin;
    unsigned skew, safe;
    Offset reach, end;

    __device__ Source(const void *values, const Layout &layout)
        : skew(SHIFTS ? size_t(values) % 4 : 0), safe(skew ? 4 : 0), reach(layout.reach),
          end(skew + Offset(layout.value_bytes))
    {
        origin = static_cast<const char *>(values) - skew;
    }

    __device__ bool is_near_an_end(Offset read) const { return MAY_OVERREAD && (read < safe || read + reach > end); }
};

// Enters a row in the tables, and tells whether it will need mending. The last quad is filled with its last row.
__device__ inline bool list_row(unsigned row, const Box &box, const Source &source, const Digits &digits,
                                const Counts &counts, const Stepped &split, const CutAxis &cut, const Layout &layout,
                                const Tables &tables)
{
    unsigned piece = min(row, unsigned(layout.rows) - 1);
    unsigned in_piece = counts.piece_rows.take(piece), in_split = split.start(piece);
    unsigned at = in_split * unsigned(split.write) - unsigned(box.cut_start) * unsigned(cut.rows_write);
    Offset read = box.read + in_split * Offset(split.read);
    digits.each(unsigned(box.cut_start) * unsigned(cut.rows) + in_piece, digits.ends.line, digits.ends.rows,
                [&](Offset further, unsigned along, unsigned) { read += further, at += along; });
    unsigned place = at + layout.padding(at);
    tables.row_places[row] =
        (SHIFTS ? place << 16 | unsigned(read) % 4 * 0x1111 : place) | (source.is_near_an_end(read) ? NEAR_AN_END : 0);
    tables.row_loads[row] = (source.is_near_an_end(read) ? source.safe : read) / PART_BYTES;
    if (MAY_OVERREAD)
        tables.row_reads[row] = read;
    return source.is_near_an_end(read);
}

// Enters a position of the line in the tables, and the run if it starts one. Tells whether that ends within a vector.
__device__ inline bool list_position(unsigned position, const Box &box, const Digits &digits, const CutAxis &cut,
                                     const Layout &layout, const Tables &tables)
{
    Offset read = 0, write = box.write;
    unsigned run = 0, at = 0;
    digits.each<divide_small>(position, 0, digits.ends.line, [&](Offset further, Offset along, unsigned runs) {
        read += further, write += along, run += runs;
        at += runs ? 0 : along;
    });
    if (GATHERS)
        tables.line_reads[position] = read;
    tables.line_places[position] = layout.run_place(run) + at + layout.padding(at);
    if (at > 0)
        return false;

    auto boundary = [&](Offset along) {
        Offset exact = write + (along - box.cut_start) * Offset(cut.chunks.write);
        return cut.halo && along > 0 && along < Offset(cut.length) ? exact - exact % SECTOR_BYTES : exact;
    };
    Offset low = boundary(box.owned), sector = low - low % SECTOR_BYTES;
    Offset high =
        position < box.repeated ? low : boundary(min(box.owned + Offset(cut.chunks.length), Offset(cut.length)));
    int sector_at = sector - write;
    tables.runs[run] = {sector / VECTOR_BYTES, layout.run_place(run) + sector_at, unsigned(low - sector),
                        unsigned(high - sector)};
    if (PADS)
        tables.run_sectors[run] = sector_at;
    return (low | high) % VECTOR_BYTES != 0;
}

// A warp copies each row of the quads that load_rows has left, byte by byte.
__device__ inline void mend_rows(const Source &source, const Tables &tables, const Layout &layout)
{
#pragma unroll 1
    for (unsigned row = threadIdx.x / WARP; row < unsigned(layout.rows); row += BLOCK_ROWS) {
        Offset read = tables.row_reads[row];
        unsigned place = row_place(tables.row_places[row] & ~NEAR_AN_END);
        unsigned bytes = needs_mending(tables.row_places.quad(row / QUAD)) ? unsigned(layout.width) * UNIT : 0;
#pragma unroll 1
        for (unsigned i = threadIdx.x % WARP; i < bytes; i += WARP)
            *staged(place + tables.line_places[i / UNIT] + i % UNIT) = source.origin[read + i];
    }
}

// With no bound on its blocks, the assembler would save registers by holding loads back.
__global__ void __launch_bounds__(THREADS, RESIDENT_THREADS / THREADS)
    permute_boxes(T *result, const T *values, INDEXED List extents, INDEXED List reciprocals, INDEXED List reads,
                  INDEXED List writes, INDEXED List run_steps, DigitEnds ends, Counts counts, Stepped split,
                  CutAxis cut, LeadAxis lead, Layout layout, Tables tables)
{
    unsigned outer = blockIdx.x, lead_step = counts.band.take<divide>(outer), chunk = counts.chunks.take<divide>(outer);
    lead_step += counts.bands.take<divide>(outer) * unsigned(counts.band.count);
    if (lead_step >= unsigned(lead.steps))
        return;
    Digits digits{extents, reciprocals, reads, writes, run_steps, ends};
    Source source(values, layout);
    unsigned result_skew = size_t(result) % SECTOR_BYTES;
    Offset lead_start = lead.pieces.start(lead_step);
    Box box;
    box.repeated = (lead_step * Offset(lead.pieces.length) - lead_start) * unsigned(lead.positions);
    box.owned = chunk * Offset(cut.chunks.length);
    box.cut_start = min(box.owned - min(box.owned, Offset(cut.halo)), Offset(cut.chunks.last_start));
    box.read = source.skew + lead_start * Offset(lead.pieces.read) + box.cut_start * Offset(cut.chunks.read);
    box.write = result_skew + lead_start * Offset(lead.pieces.write) + box.cut_start * Offset(cut.chunks.write);
    digits.each(outer, ends.outer_start, ends.outer,
                [&](Offset further, Offset along, unsigned) { box.read += further, box.write += along; });

    // The first threads list the rows, while the last list the line.
    bool has_rows_to_mend = false;
#pragma unroll 1
    for (unsigned row = threadIdx.x; row < unsigned(layout.quads) * QUAD; row += THREADS)
        has_rows_to_mend |= list_row(row, box, source, digits, counts, split, cut, layout, tables);
    unsigned position = THREADS - 1 - threadIdx.x;
    bool has_ends = position < unsigned(layout.width) && list_position(position, box, digits, cut, layout, tables);
    has_rows_to_mend = __syncthreads_or(has_rows_to_mend);

    kiln::await_earlier_grids();
    if (!source.is_near_an_end(source.safe))
        load_rows(source.origin, tables, layout, counts.lanes);
    if (MAY_OVERREAD && has_rows_to_mend) {
        __syncthreads();
        mend_rows(source, tables, layout);
    }
    has_ends = __syncthreads_or(has_ends);

    uint4 *vectors = whole_address(reinterpret_cast<uint4 *>(reinterpret_cast<char *>(result) - result_skew));
    Radix slots = counts.slots;
    if (chunk + 1 == unsigned(counts.chunks.count))
        slots = counts.last_slots;
    store_vectors(vectors, tables, layout, slots);
    if (GRAIN < VECTOR_BYTES && has_ends)
        store_ends(vectors, tables, layout);
}
#endif
