// How two values combine, and where the results go.
#pragma once

#include "types.cuh"
#include <kiln/grid.cuh>

using kiln::WARP;
using Index = kiln::Either<WIDE, long long, int>;
using Unsigned = kiln::Bits<sizeof(Index)>; // quicker to divide
using Element = kiln::Bits<SIZE>;
using Number = ValueOf<Result>::Type;

template <class To, class From> __device__ To converted(From from)
{
    if constexpr (__is_constructible(To, From))
        return To(from);
    else
        return kiln::bit_cast<To>(from); // a float2 as a complex number
}

// As in NumPy, any byte but 0 is true.
template <class Any> __device__ Value value_of(Any element)
{
    if constexpr (Kind<T>::IS_BOOL)
        return element != 0;
    else
        return converted<Value>(kiln::bit_cast<T>(element));
}

__device__ inline Number number_of(Element x, Element y)
{
    return Number(mapped(MapInput(value_of(x)), MapInput(value_of(y))));
}

// A Total is a reduction so far. A Partial is the same for at most `most_in_part` elements, and may be narrower.
// IS_ORDERED says that the order can change the result.
#if IS_EXTREME
using Key = kiln::Either<(sizeof(Number) < 4), int, Number>;

// With an index the first zero wins, and without one -0 is below +0. A generic variant serves both kinds of call, so it
// follows the first rule, and notes whether it has passed over the zero that wins by the second.
enum : bool { NOTES_ZEROS = MAY_LACK_INDEX && Kind<Key>::IS_REAL };

template <class Position> struct ZeroNotingExtreme {
    using Usual = kiln::Extreme<Key, MAXIMUM, Position>;
    Key key = kiln::weakest<Key, MAXIMUM>();
    Position index = 0;
    bool has_stronger_zero = false;

    static __device__ Key stronger_zero() { return MAXIMUM ? 0.0f : -0.0f; }

    __device__ void note(Key seen)
    {
        using KeyBits = kiln::Bits<sizeof(Key)>;
        has_stronger_zero |= kiln::bit_cast<KeyBits>(seen) == kiln::bit_cast<KeyBits>(stronger_zero());
    }

    __device__ void take(Key next, Position at)
    {
        note(next);
        if (Usual::beats(next, key))
            key = next, index = at;
    }

    __device__ void merge(ZeroNotingExtreme other)
    {
        note(key), note(other.key);
        Usual best{key, index};
        best.merge({other.key, other.index});
        *this = {best.key, best.index, has_stronger_zero || other.has_stronger_zero};
    }
};

using Total = kiln::Either<NOTES_ZEROS, ZeroNotingExtreme<Index>,
                           kiln::Extreme<Key, MAXIMUM, kiln::Either<INDEXED, Index, void>>>;
using Partial = Total;
enum : bool { IS_ORDERED = false };

template <class Any> __device__ Any identity()
{
    return {};
}

__device__ inline Total combine(Total a, Total b)
{
    a.merge(b);
    return a;
}

__device__ inline Partial leaf(Element x, Element y)
{
    return {number_of(x, y)};
}

// For a call with no index.
template <class Any> __device__ Result result_of(Any total)
{
    if constexpr (NOTES_ZEROS)
        total.key = total.key == 0 && total.has_stronger_zero ? total.stronger_zero() : total.key;
    return Result(Number(total.key));
}
#else
#if IS_CUSTOM
using Total = Number;
using Partial = Total;
enum : bool { IS_ORDERED = true };
#else
// Integers wrap, so they are worked in as unsigned. A bool is true unless it is zero.
enum : bool { WRAPS = Kind<Number>::IS_INTEGER && !Kind<Number>::IS_BOOL };
using Total = kiln::Either<WRAPS, kiln::Bits<(sizeof(Number) == 8 ? 8 : 4)>, Number>;
using SmallSum = kiln::Either<Kind<Mapped>::IS_UNSIGNED, unsigned, int>;
using Partial = kiln::Either<(WRAPS && IS_SUM && sizeof(Mapped) < 4 && Kind<Mapped>::IS_INTEGER), SmallSum, Total>;
enum : bool { IS_ORDERED = !Kind<Number>::IS_INTEGER };
#endif

#if IS_CUSTOM
template <class Any> __device__ Any operate(Any a, Any b)
{
    return Any(OP);
}

// An integer type may not hold the identity. Then -1 means all bits to `a & b`, and the lowest value to `max(a, b)`, so
// the operator says whether to wrap it or to clamp it. The compiler works all this out.
template <class Any, class Given> __device__ Any fitted(Given given)
{
    Any lowest = kiln::weakest<Any, true>(), highest = kiln::weakest<Any, false>();
    Any clamped = double(given) <= double(lowest) ? lowest : double(given) >= double(highest) ? highest : Any(given);
    Any wrapped = Kind<Given>::IS_INTEGER ? Any(given) : clamped;
    return operate(wrapped, clamped) == clamped ? wrapped : clamped;
}

template <class Any> __device__ Any identity()
{
    if constexpr (Kind<Any>::IS_INTEGER)
        return fitted<Any>(+(IDENTITY));
    else
        return Any(IDENTITY);
}

// Two lanes with no elements both hold the identity, of which an operator may make a NaN: -inf - -inf in logaddexp.
template <class Any> __device__ Any combine(Any a, Any b)
{
    if constexpr (Kind<Any>::IS_REAL) {
        auto bits = [](Any number) { return kiln::bit_cast<kiln::Bits<sizeof number>>(number); };
        if (bits(a) == bits(identity<Any>()) && bits(b) == bits(a))
            return a;
    }
    return operate(a, b);
}
#else
template <class Any> __device__ Any identity()
{
    return Any(IS_PRODUCT);
}

template <class Any> __device__ Any combine(Any a, Any b)
{
#if IS_SUM
    return a + b;
#elif IS_COMPLEX
    // Multiplying by 1 + 0i would turn an infinity into a NaN, as many times as the section happened to do it. 1 - 0i
    // compares equal to it, but to pass over that too would make a zero's sign depend on which came first.
    auto is_one = [](Any number) {
        if constexpr (__is_class(Any))
            return number == Any(1) && !signbit(number.imag());
        else
            return number == Any(1);
    };
    return is_one(a) ? b : is_one(b) ? a : a * b;
#else
    return a * b;
#endif
}
#endif

__device__ inline Partial leaf(Element x, Element y)
{
    return Partial(number_of(x, y));
}

// Which NaN comes of adding two depends on their order.
template <class Any> __device__ Any canonical(Any number)
{
    if constexpr (Kind<Any>::IS_REAL)
        return number != number ? Any(__longlong_as_double(0x7ff8000000000000)) : number;
    else
        return number;
}
#if IS_COMPLEX
template <class Real> __device__ std::complex<Real> canonical(std::complex<Real> number)
{
    return {canonical(number.real()), canonical(number.imag())};
}
#endif

__device__ inline Result result_of(Total total)
{
    return Result(Number(canonical(total)));
}
#endif

__device__ inline void store(Result *result, [[maybe_unused]] long long *index, Index at, Total total)
{
#if INDEXED
    result[at] = index ? Result(Number(total.key)) : result_of(total);
    if (index)
        index[at] = total.index;
#else
    result[at] = result_of(total);
#endif
}

// Gives an extreme's index as position(index). Anything else stays as it is.
template <class Any, class Position> __device__ Any placed(Any total, [[maybe_unused]] Position position)
{
#if INDEXED
    total.index = position(total.index);
#endif
    return total;
}

// Combines get(FIRST) ... get(FIRST + COUNT - 1) in pairs, then those in pairs, and so on. COUNT is a power of two.
template <int COUNT, int FIRST = 0, class Get> __device__ __forceinline__ auto tree(Get get)
{
    if constexpr (COUNT == 1) {
        return get(FIRST);
    } else {
        auto left = tree<COUNT / 2, FIRST>(get);
        return combine(left, tree<COUNT / 2, FIRST + COUNT / 2>(get));
    }
}

// What the lane `distance` away holds.
template <class Any> __device__ Any from_partner(Any own, int distance)
{
    unsigned words[(sizeof own + 3) / 4] = {};
    memcpy(words, &own, sizeof own);
    for (unsigned &word : words)
        word = __shfl_xor_sync(~0u, word, distance);
    memcpy(&own, words, sizeof own);
    return own;
}

// Combines the lanes that are a multiple of `spacing` apart in each aligned group of `lanes`. The whole warp calls it.
template <class Any> __device__ Any across_lanes(Any own, int lanes, int spacing = 1)
{
#pragma unroll 1
    for (int distance = lanes / 2; distance >= spacing; distance /= 2)
        own = combine(own, from_partner(own, distance));
    return own;
}

// Where a first pass puts what it finds: in the results, or in `partial` where a second pass follows.
struct Outputs {
    Result *result;
    long long *index;
    Partial *partial;
    bool has_rest;

    __device__ void put(Index at, Partial total) const
    {
        if (IS_ONE_PASS || !has_rest)
            store(result, index, at, total);
        else
            partial[at] = total;
    }
};

// A count to divide by, which the contract gives as [count, reciprocal_scale / count].
struct Divisor {
    long long count, reciprocal;

    // Leaves the quotient in `n`, and gives the remainder.
    __device__ Unsigned take_from(Unsigned &n) const
    {
        Unsigned whole = n;
        n = WIDE ? n / Unsigned(count) : kiln::divide(n, reciprocal);
        return whole - n * Unsigned(count);
    }

    // The quotient, where `n` and the count are below 2^15.
    __device__ int into(int n) const { return kiln::divide_small(n, reciprocal); }
};

// Exact below 2^16, and quicker than a division of integers.
__device__ inline unsigned divide_small(unsigned n, unsigned divisor)
{
    return __fdividef(n + 0.5f, divisor);
}
