// Moving 16-byte vectors of elements, which may start at any element. `S` is a Staging.
#pragma once

#include <kiln/staging.cuh>

namespace kiln
{

// For data that is read once, in long runs, where fetch()'s look-ahead only costs time.
template <class S> __device__ typename S::Vector load_vector(const void *from)
{
    uint4 to;
    asm volatile("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to.x), "=r"(to.y), "=r"(to.z), "=r"(to.w)
                 : "l"(from));
    return bit_cast<typename S::Vector>(to);
}

// Loading and shifting are separate steps, so that several loads can be in flight.
template <class S, bool IS_ALIGNED> struct Window {
    typename S::Vector low, high;
    unsigned skew;

    // Unless IS_ALIGNED, it reads the aligned vector that holds `from`, and the next.
    __device__ void load(const typename S::Element *from)
    {
        skew = IS_ALIGNED ? 0 : S::phase(from, S::PER_VECTOR);
        low = load_vector<S>(from - skew);
        if (!IS_ALIGNED)
            high = load_vector<S>(from - skew + S::PER_VECTOR);
    }

    // Registers cannot be indexed, so each bit of the skew is a round of selects.
    __device__ typename S::Vector vector() const
    {
        constexpr unsigned WORDS = S::VECTOR_WORDS;
        typename S::Word word[2 * WORDS];
        for (unsigned w = 0; w < WORDS; w++)
            word[w] = low.word[w], word[WORDS + w] = high.word[w];
#pragma unroll
        for (unsigned distance = WORDS / 2; distance > 0; distance /= 2)
#pragma unroll
            for (unsigned w = 0; w < WORDS + distance; w++)
                word[w] = choose(skew & distance * S::PER_WORD, word[w + distance], word[w]);
        typename S::Vector shifted;
        for (unsigned w = 0; w < WORDS; w++)
            if constexpr (S::PER_WORD > 1)
                shifted.word[w] = __funnelshift_r(word[w], word[w + 1], skew * 32 / S::PER_WORD);
            else
                shifted.word[w] = word[w];
        return IS_ALIGNED ? low : shifted;
    }
};

// The first `count` elements of `low`, and the rest of `high`.
template <class S> __device__ typename S::Vector splice(typename S::Vector low, typename S::Vector high, int count)
{
    for (int w = 0; w < S::VECTOR_WORDS; w++)
        if constexpr (S::PER_WORD > 1) {
            unsigned is_high = __funnelshift_lc(0, ~0u, max(count * int(32 / S::PER_WORD) - 32 * w, 0));
            low.word[w] = (low.word[w] & ~is_high) | (high.word[w] & is_high);
        } else {
            low.word[w] = choose(w < count, low.word[w], high.word[w]);
        }
    return low;
}

// THREADS threads copy `count` elements, at most COUNT vectors each, from aligned global memory to shared memory.
template <class S, int THREADS, int COUNT>
__device__ void copy_in(typename S::Vector *to, const void *from, unsigned count, unsigned thread)
{
    using Element = typename S::Element;
    unsigned whole = count / S::PER_VECTOR, rest = whole * S::PER_VECTOR + thread;
#pragma unroll
    for (unsigned n = 0, i = thread; n < COUNT; n++, i += THREADS)
        if (i < whole) {
            const auto *vector = static_cast<const typename S::Vector *>(from) + i;
#if __CUDA_ARCH__ >= 800
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(unsigned(__cvta_generic_to_shared(to + i))),
                         "l"(vector)
                         : "memory");
#else
            to[i] = *vector;
#endif
        }
    if (rest < count)
        reinterpret_cast<Element *>(to)[rest] = static_cast<const Element *>(from)[rest];
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// And any number back.
template <class S, int THREADS>
__device__ void copy_out(void *to, const typename S::Vector *from, unsigned count, unsigned thread)
{
    using Element = typename S::Element;
    unsigned whole = count / S::PER_VECTOR, rest = whole * S::PER_VECTOR + thread;
#pragma unroll 1
    for (unsigned i = thread; i < whole; i += THREADS)
        static_cast<typename S::Vector *>(to)[i] = from[i];
    if (rest < count)
        static_cast<Element *>(to)[rest] = reinterpret_cast<const Element *>(from)[rest];
}

// For the ends of a buffer of `count` elements: what lies outside is read as the nearest element inside.
template <class S, class Index>
__device__ typename S::Vector load_clamped(const typename S::Element *buffer, Index at, Index count)
{
    typename S::Vector vector;
    for (int w = 0; w < S::VECTOR_WORDS; w++)
        vector.word[w] =
            S::pack([&](int i) { return buffer[max(Index(0), min(at + w * int(S::PER_WORD) + i, count - 1))]; });
    return vector;
}

} // namespace kiln
