// A thread's reduction so far of the columns that a Strip holds. It takes one strip after another, and numbers those
// *steps* from 0 to at most 65535. The index of an extreme that it gives is the step. Except for bytes, empty strips
// may come before step 0.
//
//     take(strips, step)   adds strips, in order, the first of which is that step
//     at(i)                gives a column
//     at(array, i)         gives a column of several of these that lie side by side in memory
#pragma once

#include "inputs.cuh"

#if IS_PLAIN && IS_EXTREME && !INDEXED
// The elements stay packed, and small ones are compared several at once.
template <int WORDS> struct alignas(WORDS * sizeof(Word)) Columns {
    Word words[WORDS];

    __device__ Columns()
    {
        for (Word &word : words)
            word = neutral_word();
    }

    template <int COUNT> __device__ __forceinline__ void take(const Strip<WORDS> (&strips)[COUNT], int)
    {
#pragma unroll
        for (int w = 0; w < WORDS; w++) {
            Word all[COUNT + 1] = {words[w]};
            for (int n = 0; n < COUNT; n++)
                all[n + 1] = strips[n].x[w];
            words[w] = kiln::strongest_word<T, MAXIMUM>(all);
        }
    }

    __device__ Partial at(int i) const
    {
        return leaf(S::unpack(words[i / PER_WORD], i % PER_WORD), {});
    }

    static __device__ Partial at(const Columns *array, unsigned i)
    {
        return leaf(reinterpret_cast<const Element *>(array)[i], {});
    }

    // The extreme of all the columns.
    __device__ Partial across() const
    {
        Word word = kiln::strongest_word<T, MAXIMUM>(words);
        return tree<PER_WORD>([&](int i) { return leaf(S::unpack(word, i), {}); });
    }
};
#elif IS_PLAIN && INDEXED && SIZE == 1
// A byte is compared with its place below it, turned so that the first of equals wins. Among strips that are taken
// together that place fits a byte, so one instruction compares two columns. A column then keeps the element in its top
// byte, the first strip's step in the next two, and the place among those strips in the last.
template <int WORDS> struct alignas(16) Columns {
    using Pair = kiln::Either<(Value(-1) < Value(0)), short, unsigned short>;
    using Raised = kiln::Either<(Pair(-1) < Pair(0)), int, unsigned>;
    enum : unsigned { TURN = MAXIMUM ? 0xffffff : 0 };
    Raised columns[WORDS * PER_WORD];

    __device__ Columns()
    {
        for (Raised &column : columns)
            column = neutral_word() << 24 | TURN;
    }

    template <int COUNT> __device__ __forceinline__ void take(const Strip<WORDS> (&strips)[COUNT], int step)
    {
#pragma unroll
        for (int i = 0; i < WORDS * PER_WORD; i += 2) {
            auto pair = [&](int n) { return __byte_perm(strips[n].x[i / 4], n ^ TURN, i % 4 ? 0x3424 : 0x1404); };
            unsigned best = pair(0);
#pragma unroll
            for (int n = 1; n < COUNT; n++)
                best = kiln::stronger_halves<MAXIMUM, Pair>(best, pair(n));
            columns[i] = kiln::stronger<MAXIMUM>(columns[i], Raised(__byte_perm(best, step ^ TURN, 0x1540)));
            columns[i + 1] = kiln::stronger<MAXIMUM>(columns[i + 1], Raised(__byte_perm(best, step ^ TURN, 0x3542)));
        }
    }

    __device__ Partial at(int i) const
    {
        return unpacked(columns[i]);
    }

    static __device__ Partial at(const Columns *array, unsigned i)
    {
        return unpacked(reinterpret_cast<const Raised *>(array)[i]);
    }

    static __device__ Partial unpacked(Raised column)
    {
        unsigned place = column ^ TURN;
        return {Key(column >> 24), Index((place >> 8 & 0xffff) + (place & 0xff))};
    }
};
#else
// Small integers that all go into one sum need not be kept apart, so the first of each word takes the whole word.
enum : bool { IS_PLAIN_SMALL_INTEGER = IS_PLAIN && SIZE < 4 && Kind<T>::IS_INTEGER };
#if defined KILN_KERNEL_reduce_runs && !INDEXED
enum : bool { ADDS_WORDS = IS_PLAIN_SMALL_INTEGER && IS_ONE_COLUMN };
#else
enum : bool { ADDS_WORDS = false };
#endif

// One column.
template <bool IS_SMALL_INTEGER, class Any = T> struct Column {
#if INDEXED
    // A 16-bit step leaves room for `has_stronger_zero`, so `column_bytes` is the same for both.
    kiln::Either<NOTES_ZEROS, ZeroNotingExtreme<unsigned short>, kiln::Extreme<Key, MAXIMUM, int>> best;

    template <int WORDS> __device__ void take(const Strip<WORDS> &strip, int i, int step)
    {
        if (strip.counts(i))
            best.take(strip.leaf_at(i).key, step);
    }
    __device__ Partial total() const
    {
        auto whole = [](auto partial, auto column) {
            partial = {column.key, column.index};
            if constexpr (NOTES_ZEROS)
                partial.has_stronger_zero = column.has_stronger_zero;
            return partial;
        };
        return whole(Partial(), best);
    }
#else
    Partial sum = identity<Partial>();

    template <int WORDS> __device__ void take(const Strip<WORDS> &strip, int i, int)
    {
        sum = strip.counts(i) ? combine(sum, strip.leaf_at(i)) : sum;
    }
    __device__ Partial total() const
    {
        return sum;
    }
#endif
};

// A plain reduction takes one instruction or two for each small integer, with no need to unpack it.
template <class Any> struct Column<true, Any> {
    using Raised = kiln::Either<(Any(-1) < Any(0)), int, unsigned>;
#if INDEXED
    // The short is at the top and the step at the bottom, turned so that the first of equals wins.
    enum : unsigned{TURN = MAXIMUM ? 0xffff : 0};
    Raised both = neutral_word() << 16 | TURN;

    template <int WORDS> __device__ void take(const Strip<WORDS> &strip, int i, int step)
    {
        both = kiln::stronger<MAXIMUM>(both, Raised(__byte_perm(strip.x[i / 2], step ^ TURN, i % 2 ? 0x3254 : 0x1054)));
    }
    __device__ Partial total() const
    {
        return {Key(both >> 16), Index((both ^ TURN) & 0xffff)};
    }
#else
    Raised sum = 0;

    // A dot product with a 1 in that element's place, or with ADDS_WORDS in every place of its word.
    template <int WORDS> __device__ void take(const Strip<WORDS> &strip, int i, int)
    {
        Raised word = strip.x[i / PER_WORD], one = ADDS_WORDS ? 0x01010101 : 1 << i % PER_WORD * 8;
        if (Kind<Any>::IS_BOOL) // any byte but 0 counts as 1
            word = ((word | 0x80808080) - 0x01010101 | word) >> 7 & 0x01010101;
        sum = SIZE == 1 ? __dp4a(word, one, sum) : __dp2a_lo(word, one, sum);
    }
    __device__ Raised total() const
    {
        return sum;
    }
#endif
};

using One = Column<IS_PLAIN_SMALL_INTEGER>;

template <int WORDS> struct Columns {
    enum : unsigned { BYTES = WORDS * PER_WORD * sizeof(One) };
    alignas(BYTES % 16 ? BYTES & -BYTES : 16) One columns[WORDS * PER_WORD];

    template <int COUNT> __device__ __forceinline__ void take(const Strip<WORDS> (&strips)[COUNT], int step)
    {
#pragma unroll
        for (int n = 0; n < COUNT; n++)
#pragma unroll
            for (int i = 0; i < WORDS * PER_WORD; i += ADDS_WORDS ? PER_WORD : 1)
                columns[i].take(strips[n], i, step + n);
    }

    __device__ Partial at(int i) const
    {
        return columns[i].total();
    }

    static __device__ Partial at(const Columns *array, unsigned i)
    {
        return reinterpret_cast<const One *>(array)[i].total();
    }
};
#endif

using VectorColumns = Columns<S::VECTOR_WORDS>;

// The same for a long walk. To add many numbers one after another is inaccurate, so a sum starts afresh every
// FRESH_STEPS steps. The strips that are taken together must not lie on both sides of such a step.
struct LongColumns {
    enum : int { FRESH_STEPS = 16 };
    VectorColumns recent, earlier;

    template <int COUNT> __device__ __forceinline__ void take(const VectorStrip (&strips)[COUNT], int step)
    {
        if (IS_ORDERED && step > 0 && step % FRESH_STEPS == 0)
            earlier = total(), recent = {};
        recent.take(strips, step);
    }

    __device__ __forceinline__ VectorColumns total() const
    {
        VectorColumns both = recent;
#if !IS_EXTREME
#pragma unroll
        for (int i = 0; IS_ORDERED && i < PER_VECTOR; i++)
            both.columns[i].sum = combine(earlier.columns[i].sum, recent.columns[i].sum);
#endif
        return both;
    }
};

// Puts the first `count` of each lane's columns at `first` and after. They pass through the warp's `room`, so that
// neighbouring lanes store neighbouring results. The whole warp calls it.
template <int WORDS>
__device__ void put_through(Columns<WORDS> *room, const Outputs &outputs, const Columns<WORDS> &columns, Index first,
                            int count)
{
    constexpr unsigned COUNT = WORDS * PER_WORD;
    unsigned lane = threadIdx.x % WARP;
    room[lane] = columns;
    __syncwarp();
#pragma unroll 2
    for (unsigned i = lane; i < WARP * COUNT; i += WARP) {
        Index start = __shfl_sync(~0u, first, i / COUNT);
        if (int(lane % COUNT) < __shfl_sync(~0u, count, i / COUNT))
            outputs.put(start + lane % COUNT, Columns<WORDS>::at(room, i));
    }
    __syncwarp();
}
