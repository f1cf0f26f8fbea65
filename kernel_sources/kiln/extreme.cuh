// The running minimum or maximum of elements of any real type, by NumPy's rules: a NaN wins, and the first of equals
// gives the index. The outcome does not depend on the order in which parts are merged.
#pragma once

#include <kiln/staging.cuh>

struct __half;
struct __nv_bfloat16;

namespace kiln
{

template <bool IS_FIRST, class First, class Second> struct EitherOf {
    using Type = First;
};
template <class First, class Second> struct EitherOf<false, First, Second> {
    using Type = Second;
};
template <bool IS_FIRST, class First, class Second> using Either = typename EitherOf<IS_FIRST, First, Second>::Type;

// An element is compared as a key: a type that the GPU compares in one instruction. get() gives that of element `i`
// of a word, and bits() turns a key back into an element.
template <class T, bool IS_SMALL = sizeof(T) < 4> struct Keys {
    using Key = T;

    template <bool EXACT> static __device__ Key get(Bits<sizeof(T)> word, unsigned) { return bit_cast<Key>(word); }

    static __device__ Bits<sizeof(T)> bits(Key key) { return bit_cast<Bits<sizeof(T)>>(key); }
};

// A small integer moves to the top of its word. Its neighbours below it only break ties, so they are cleared only
// where ties matter.
template <class T> struct Keys<T, true> {
    using Key = Either<(T(-1) < T(0)), int, unsigned>;
    static constexpr unsigned SPARE_BITS = 32 - 8 * sizeof(T);

    template <bool EXACT> static __device__ Key get(unsigned word, unsigned i)
    {
        unsigned raised = word << (SPARE_BITS - i * 8 * sizeof(T));
        return EXACT ? raised & ~0u << SPARE_BITS : raised;
    }

    static __device__ Bits<sizeof(T)> bits(Key key) { return unsigned(key) >> SPARE_BITS; }
};

template <> struct Keys<__nv_bfloat16, true> {
    using Key = float;

    template <bool EXACT> static __device__ Key get(unsigned word, unsigned i)
    {
        return __uint_as_float(Keys<unsigned short>::get<true>(word, i));
    }

    static __device__ unsigned short bits(Key key) { return __float_as_uint(key) >> 16; }
};

template <> struct Keys<__half, true> {
    using Key = float;

    template <bool EXACT> static __device__ Key get(unsigned word, unsigned i)
    {
        Key key;
        asm("cvt.f32.f16 %0, %1;" : "=f"(key) : "h"(Bits<2>(word >> i * 16)));
        return key;
    }

    static __device__ unsigned short bits(Key key)
    {
        unsigned short half;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(key));
        return half;
    }
};

template <class Key> constexpr bool IS_REAL = Key(0.5) != 0;

// The key that every other beats or equals.
template <class Key, bool IS_MAXIMUM> __device__ Key weakest()
{
    if constexpr (IS_REAL<Key>) {
        float infinity = __uint_as_float(0x7f800000);
        return IS_MAXIMUM ? -infinity : infinity;
    } else {
        Key lowest = Key(-1) < Key(1) ? Key(1ull << (8 * sizeof(Key) - 1)) : Key(0);
        return IS_MAXIMUM ? lowest : Key(~lowest);
    }
}

template <bool IS_MAXIMUM, class Key> __device__ Key stronger(Key a, Key b)
{
    if constexpr (!IS_REAL<Key>)
        return (IS_MAXIMUM ? a > b : a < b) ? a : b;
#if __CUDA_ARCH__ >= 800
    else if constexpr (sizeof(Key) == 4) {
        if (IS_MAXIMUM)
            asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
        else
            asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
        return a;
    }
#endif
    else
        return a != a || b != b ? Key(__longlong_as_double(0x7ff8000000000000)) : IS_MAXIMUM ? fmax(a, b) : fmin(a, b);
}

// With an index. That starts at 0, which is right if nothing ever beats the weakest key.
template <class Key, bool IS_MAXIMUM, class Index> struct Extreme {
    Key key = weakest<Key, IS_MAXIMUM>();
    Index index = 0;

    static __device__ bool beats(Key a, Key b) { return !(IS_MAXIMUM ? a <= b : a >= b) && b == b; }

    // For elements in ascending order, though one may come again.
    __device__ void take(Key next, Index at)
    {
        if (beats(next, key))
            *this = {next, at};
    }

    __device__ void merge(Extreme other)
    {
        if (beats(other.key, key) || (!beats(key, other.key) && other.index < index))
            *this = other;
    }

    __device__ Extreme of_lane_above(unsigned distance) const
    {
        return {__shfl_down_sync(~0u, key, distance), __shfl_down_sync(~0u, index, distance)};
    }
};

// Without one.
template <class Key, bool IS_MAXIMUM> struct Extreme<Key, IS_MAXIMUM, void> {
    Key key = weakest<Key, IS_MAXIMUM>();

    __device__ void take(Key next, long long) { merge({next}); }

    __device__ void merge(Extreme other) { key = stronger<IS_MAXIMUM>(key, other.key); }

    __device__ Extreme of_lane_above(unsigned distance) const { return {__shfl_down_sync(~0u, key, distance)}; }
};

// Leaves in the first of each `count` neighbouring lanes, a power of two, the extreme of them all. Whole warps call it.
template <class Extreme> __device__ void merge_lanes(Extreme &extreme, unsigned count)
{
#pragma unroll 1
    for (unsigned distance = count / 2; distance > 0; distance /= 2)
        extreme.merge(extreme.of_lane_above(distance));
}

} // namespace kiln
