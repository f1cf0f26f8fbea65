// Loading the inputs, a vector at a time.
#pragma once

#include "operator.cuh"
#include <kiln/window.cuh>

using S = kiln::Staging<SIZE, 16, Unsigned>;
using Vector = S::Vector;
using Word = S::Word;

enum : int { PER_WORD = S::PER_WORD, PER_VECTOR = S::PER_VECTOR };

// The element that changes no plain reduction, in each place of a word.
__device__ inline Word neutral_word()
{
#if IS_PLAIN && IS_EXTREME
    using Keys = kiln::Keys<T>;
    return S::pack(
        [](int) { return Same<T, bool>::HOLDS ? Element(!MAXIMUM) : Keys::bits(kiln::weakest<Keys::Key, MAXIMUM>()); });
#else
    return {};
#endif
}

// Some neighbouring elements of each input: a vector's, or a word's. Those that are not to count are neutral in a plain
// reduction, and otherwise have no bit in `counted`.
template <int WORDS> struct Strip {
    Word x[WORDS], y[WORDS];
    unsigned counted = 0;

    __device__ Strip()
    {
        for (int w = 0; w < WORDS; w++)
            x[w] = y[w] = neutral_word();
    }
    __device__ Strip(const Word (&first)[WORDS], const Word (&second)[WORDS]) : counted(~0u)
    {
        for (int w = 0; w < WORDS; w++)
            x[w] = first[w], y[w] = second[w];
    }

    __device__ bool counts(int i) const { return IS_PLAIN || counted >> i & 1; }

    __device__ Partial leaf_at(int i) const
    {
        return leaf(S::unpack(x[i / PER_WORD], i % PER_WORD), S::unpack(y[i / PER_WORD], i % PER_WORD));
    }
};

using VectorStrip = Strip<S::VECTOR_WORDS>;

// Only the elements from `low` up to `high`.
__device__ inline VectorStrip cut(VectorStrip strip, int low, int high)
{
    Vector none, whole;
    memcpy(&none, VectorStrip().x, sizeof none);
    memcpy(&whole, strip.x, sizeof whole);
    whole = kiln::splice<S>(none, kiln::splice<S>(whole, none, high), low);
    memcpy(strip.x, &whole, sizeof whole);
    strip.counted &= (1 << high) - (1 << low);
    return strip;
}

// Leaves `to` as it is unless the vector is wanted. Behind a branch, the compiler would move work on the vector there
// too, and each load would wait for the one before.
__device__ inline void load_if(bool is_wanted, Word (&to)[S::VECTOR_WORDS], const Element *from)
{
    uint4 words;
    memcpy(&words, to, sizeof words);
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %5, 0; @p ld.global.v4.u32 {%0, %1, %2, %3}, [%4]; }"
                 : "+r"(words.x), "+r"(words.y), "+r"(words.z), "+r"(words.w)
                 : "l"(from), "r"(unsigned(is_wanted)));
    memcpy(to, &words, sizeof words);
}

// Goes between a round of loads and the work on them. A sum's totals take many registers, and the assembler would save
// some by starting on the first vectors before it loads the last, which halves the bytes in flight.
__device__ inline void keep_loads_together()
{
    if (!IS_EXTREME)
        __syncwarp(__activemask());
}

// For the few vectors that pass an end of an array.
__device__ __noinline__ Vector load_past_an_end(const Element *elements, Index at, Index count)
{
    return kiln::load_clamped<S>(elements, at, count);
}

// ALIGNED says that both inputs start on a vector.
struct Inputs {
    const Element *x, *y;
    Index count;

    __device__ Inputs(const T *values, const T *other, Index count)
        : x(reinterpret_cast<const Element *>(values)), y(reinterpret_cast<const Element *>(other)), count(count)
    {
    }

    // How many elements of its vector come before that one.
    __device__ int phase(Index at) const { return ALIGNED ? Unsigned(at) % PER_VECTOR : S::phase(x + at, PER_VECTOR); }

    // The vector that starts at `at`, whose phase is 0. If it is wanted, it lies within the array.
    __device__ VectorStrip load(Index at, bool is_wanted) const
    {
        VectorStrip strip;
        load_if(is_wanted, strip.x, x + at);
        if (HAS_OTHER && ALIGNED)
            load_if(is_wanted, strip.y, y + at);
        for (int w = 0; w < S::VECTOR_WORDS && HAS_OTHER && !ALIGNED && is_wanted; w++)
            strip.y[w] = S::pack([&](int i) { return y[at + w * PER_WORD + i]; });
        strip.counted = is_wanted ? ~0u : 0;
        return strip;
    }

    // One that starts anywhere, and may pass an end of the array. It is slow.
    __device__ VectorStrip load_anywhere(Index at) const
    {
        Vector first = load_past_an_end(x, at, count);
        return {first.word, (HAS_OTHER ? load_past_an_end(y, at, count) : first).word};
    }

    // One whose phase is 0, and that may pass an end.
    __device__ VectorStrip load_edge(Index at) const
    {
        return (ALIGNED || at >= 0) && at + PER_VECTOR <= count ? load(at, true) : load_anywhere(at);
    }
};
