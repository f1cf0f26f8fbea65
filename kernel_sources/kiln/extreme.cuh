// The running minimum or maximum of elements of any real type, by NumPy's rules: a NaN wins, and the first of equals
// gives the index. Parts may be merged in any order.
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
    enum : unsigned { SPARE_BITS = 32 - 8 * sizeof(T) };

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

template <class Key> __device__ constexpr bool is_real()
{
    return Key(0.5) != 0 && Key(0.5) != 1; // as a bool, a half is true
}

// The key that every other beats or equals.
template <class Key, bool IS_MAXIMUM> __device__ Key weakest()
{
    if constexpr (is_real<Key>()) {
        float infinity = __uint_as_float(0x7f800000);
        return IS_MAXIMUM ? -infinity : infinity;
    } else {
        Key lowest = Key(-1) < Key(1) ? Key(1ull << (8 * sizeof(Key) - 1)) : Key(0);
        return IS_MAXIMUM ? lowest : Key(~lowest);
    }
}

template <bool IS_MAXIMUM, class Key> __device__ Key stronger(Key a, Key b)
{
    if constexpr (!is_real<Key>())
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
    else if constexpr (sizeof(Key) == 8) {
        // A double has no such instruction. The sign is settled apart, so that -0 is below +0 in either order.
        Key chosen = choose((IS_MAXIMUM ? a > b : a < b) | (a != a), a, b);
        int signs = IS_MAXIMUM ? __double2hiint(a) & __double2hiint(b) : __double2hiint(a) | __double2hiint(b);
        return __hiloint2double((__double2hiint(chosen) & 0x7fffffff) | (signs & 0x80000000), __double2loint(chosen));
    } else // the instruction puts -0 below +0, so the order of the elements does not matter
        return a != a ? a : b != b ? b : IS_MAXIMUM ? max(a, b) : min(a, b);
}

// The same for both halves of a word at once, which are of type `Half`.
template <bool IS_MAXIMUM, class Half> __device__ unsigned stronger_halves(unsigned a, unsigned b)
{
    using K = Keys<Half>;
    return __byte_perm(K::bits(stronger<IS_MAXIMUM>(K::template get<false>(a, 0), K::template get<false>(b, 0))),
                       K::bits(stronger<IS_MAXIMUM>(K::template get<false>(a, 1), K::template get<false>(b, 1))),
                       0x5410);
}

#define KILN_HALVES_(Half, IS_MAXIMUM, instruction)                                                  \
    template <> __device__ inline unsigned stronger_halves<IS_MAXIMUM, Half>(unsigned a, unsigned b) \
    {                                                                                                \
        asm(instruction " %0, %0, %1;" : "+r"(a) : "r"(b));                                          \
        return a;                                                                                    \
    }
#if __CUDA_ARCH__ >= 800
KILN_HALVES_(__half, false, "min.NaN.f16x2")
KILN_HALVES_(__half, true, "max.NaN.f16x2")
KILN_HALVES_(__nv_bfloat16, false, "min.NaN.bf16x2")
KILN_HALVES_(__nv_bfloat16, true, "max.NaN.bf16x2")
#endif
#if __CUDA_ARCH__ >= 900
KILN_HALVES_(short, false, "min.s16x2")
KILN_HALVES_(short, true, "max.s16x2")
KILN_HALVES_(unsigned short, false, "min.u16x2")
KILN_HALVES_(unsigned short, true, "max.u16x2")
#endif
#undef KILN_HALVES_

// The extremes, element by element, of some words. Bytes are compared as the top halves of shorts.
template <class T, bool IS_MAXIMUM, int COUNT>
__device__ auto strongest_word(const Bits<(sizeof(T) < 4 ? 4 : sizeof(T))> (&words)[COUNT])
{
    auto fold = [&](auto stronger_word, int shift) {
        auto best = words[0] << shift;
#pragma unroll
        for (int n = 1; n < COUNT; n++)
            best = stronger_word(best, words[n] << shift);
        return best;
    };
    using K = Keys<T>;
    if constexpr (sizeof(T) == 1) {
        using Half = Either<(T(-1) < T(0)), short, unsigned short>;
        auto halves = [](unsigned a, unsigned b) { return stronger_halves<IS_MAXIMUM, Half>(a, b); };
        return __byte_perm(fold(halves, 8), fold(halves, 0), 0x7351);
    } else if constexpr (sizeof(T) == 2) {
        return fold([](unsigned a, unsigned b) { return stronger_halves<IS_MAXIMUM, T>(a, b); }, 0);
    } else {
        auto key = [](Bits<sizeof(T)> bits) { return K::template get<true>(bits, 0); };
        return fold([&](auto a, auto b) { return K::bits(stronger<IS_MAXIMUM>(key(a), key(b))); }, 0);
    }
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
};

// Without one.
template <class Key, bool IS_MAXIMUM> struct Extreme<Key, IS_MAXIMUM, void> {
    Key key = weakest<Key, IS_MAXIMUM>();

    __device__ void merge(Extreme other) { key = stronger<IS_MAXIMUM>(key, other.key); }
};

} // namespace kiln
