// The running extremes of the neighbouring columns that one 16-byte vector holds. `S` is a Staging for elements of T.
#pragma once

#include <kiln/extreme.cuh>
#include <kiln/window.cuh>

namespace kiln
{

// With indices, each column has registers of its own.
template <class S, class T, bool IS_MAXIMUM, class Index> struct alignas(16) Columns {
    using Best = Extreme<typename Keys<T>::Key, IS_MAXIMUM, Index>;
    Best best[S::PER_VECTOR];

    // vectors[n] is from row(n).
    template <int COUNT, class GetRow> __device__ void take(const typename S::Vector (&vectors)[COUNT], GetRow row)
    {
#pragma unroll
        for (int n = 0; n < COUNT; n++)
#pragma unroll
            for (int i = 0; i < S::PER_VECTOR; i++)
                best[i].take(Keys<T>::template get<true>(vectors[n].word[i / S::PER_WORD], i % S::PER_WORD), row(n));
    }

    __device__ void merge(Columns other)
    {
#pragma unroll
        for (int i = 0; i < S::PER_VECTOR; i++)
            best[i].merge(other.best[i]);
    }

    // Column `i` of an array of these, whose rows were really `offset` further down.
    static __device__ Best at(const Columns *array, unsigned i, unsigned offset)
    {
        Best best = reinterpret_cast<const Best *>(array)[i];
        best.index += offset;
        return best;
    }
};

// Without, they stay packed.
template <class S, class T, bool IS_MAXIMUM> struct Columns<S, T, IS_MAXIMUM, void> {
    using Best = Extreme<typename Keys<T>::Key, IS_MAXIMUM, void>;
    typename S::Vector packed;

    __device__ Columns()
    {
        for (auto &word : packed.word)
            word = S::pack([](int) { return Keys<T>::bits(Best().key); });
    }

    template <int COUNT, class GetRow = int>
    __device__ void take(const typename S::Vector (&vectors)[COUNT], GetRow = {})
    {
#pragma unroll
        for (int w = 0; w < S::VECTOR_WORDS; w++) {
            typename S::Word words[COUNT + 1] = {packed.word[w]};
            for (int n = 0; n < COUNT; n++)
                words[n + 1] = vectors[n].word[w];
            packed.word[w] = strongest_word<T, IS_MAXIMUM>(words);
        }
    }

    __device__ void merge(Columns other)
    {
        take({other.packed});
    }

    static __device__ Best at(const Columns *array, unsigned i, unsigned)
    {
        return {Keys<T>::template get<false>(reinterpret_cast<const typename S::Element *>(array)[i], 0)};
    }

    // The extreme of all the columns.
    __device__ Best across() const
    {
        auto word = strongest_word<T, IS_MAXIMUM>(packed.word);
        Best best;
        for (int i = 0; i < S::PER_WORD; i++)
            best.merge({Keys<T>::template get<false>(word, i)});
        return best;
    }
};

} // namespace kiln
