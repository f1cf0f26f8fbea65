// The second step of permute_boxes: loading a box's rows, and scattering them into shared memory in the result's order.
#pragma once

#include "box_tables.cuh"
#include <kiln/window.cuh>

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
