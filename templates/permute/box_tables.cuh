// The first step of permute_boxes: from its arguments, a block makes tables that say where each row of its box is read,
// and where each run is stored.
#pragma once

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
