// A thread's reduction so far of the columns that a Strip holds. It takes one strip after another, and numbers those
// *steps* from 0 to at most 65535. The index of an extreme that it gives is the step.
//
//     take(strips, step, steps_apart)   adds strips, in order, the first of which is that step
//     at(i)                             gives a column
//     at(array, i)                      gives a column of several of these that lie side by side in memory
//     across()                          combines all the columns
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

    template <int COUNT> __device__ __forceinline__ void take(const Strip<WORDS> (&strips)[COUNT], int, int = 1)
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

    __device__ Partial across() const
    {
        Word word = kiln::strongest_word<T, MAXIMUM>(words);
        return tree<PER_WORD>([&](int i) { return leaf(S::unpack(word, i), {}); });
    }
};
#else
// One column.
template <bool IS_SMALL_INTEGER, class Any = T> struct Column {
#if INDEXED
    kiln::Extreme<Key, MAXIMUM, int> best;

    template <int WORDS> __device__ void take(const Strip<WORDS> &strip, int i, int step)
    {
        if (strip.counts(i))
            best.take(strip.leaf_at(i).key, step);
    }
    __device__ Partial total() const
    {
        return {best.key, best.index};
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
    // The element is at the top and the step at the bottom, turned so that the first of equals wins.
    enum : unsigned{SPARE_BITS = 32 - 8 * sizeof(Any), STEP_BITS = 0xffff, TURN = MAXIMUM ? STEP_BITS : 0};
    Raised both = neutral_word() << SPARE_BITS | TURN;

    template <int WORDS> __device__ void take(const Strip<WORDS> &strip, int i, int step)
    {
        unsigned selector = SIZE == 1 ? 0x0654 + i % 4 * 0x1000 : 0x1054 + i % 2 * 0x2200;
        both = kiln::stronger<MAXIMUM>(both, Raised(__byte_perm(strip.x[i / PER_WORD], step ^ TURN, selector)));
    }
    __device__ Partial total() const
    {
        return {Key(both >> SPARE_BITS), Index(both & STEP_BITS ^ TURN)};
    }
#else
    Raised sum = 0;

    // A dot product with a 1 in that element's place.
    template <int WORDS> __device__ void take(const Strip<WORDS> &strip, int i, int)
    {
        Raised word = strip.x[i / PER_WORD], one = 1 << i % PER_WORD * 8;
        sum = SIZE == 1 ? __dp4a(word, one, sum) : __dp2a_lo(word, one, sum);
    }
    __device__ Raised total() const
    {
        return sum;
    }
#endif
};

using One = Column<(IS_PLAIN && SIZE < 4 && Kind<T>::IS_INTEGER)>;

template <int WORDS> struct Columns {
    enum : unsigned { BYTES = WORDS * PER_WORD * sizeof(One) };
    alignas(BYTES % 16 ? BYTES & -BYTES : 16) One columns[WORDS * PER_WORD];

    template <int COUNT>
    __device__ __forceinline__ void take(const Strip<WORDS> (&strips)[COUNT], int step, int steps_apart = 1)
    {
#pragma unroll
        for (int n = 0; n < COUNT; n++)
#pragma unroll
            for (int i = 0; i < WORDS * PER_WORD; i++)
                columns[i].take(strips[n], i, step + n * steps_apart);
    }

    __device__ Partial at(int i) const
    {
        return columns[i].total();
    }

    static __device__ Partial at(const Columns *array, unsigned i)
    {
        return reinterpret_cast<const One *>(array)[i].total();
    }

    __device__ Partial across() const
    {
        return tree<WORDS * PER_WORD>([&](int i) { return at(i); });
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
