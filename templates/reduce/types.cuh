// The types that a reduction works in. They follow NumPy's.
#pragma once

#include "halves.cuh"
#include <kiln/extreme.cuh>
#if IS_COMPLEX
#include <complex>
#endif

// Not those of <type_traits>: NVRTC gives each of its constants device memory, which slows the module's load.
template <class A, class B> struct Same {
    enum : bool { HOLDS = false };
};
template <class A> struct Same<A, A> {
    enum : bool { HOLDS = true };
};
template <class Any, bool IS_CLASS = __is_class(Any)> struct Kind {
    enum : bool {
        IS_BOOL = Same<Any, bool>::HOLDS,
        IS_REAL = kiln::is_real<Any>(),
        IS_INTEGER = !IS_REAL,
        IS_UNSIGNED = !IS_BOOL && Any(-1) > Any(0)
    };
};
template <class Any> struct Kind<Any, true> {
    enum : bool { IS_BOOL = false, IS_REAL = false, IS_INTEGER = false, IS_UNSIGNED = false };
};

// The type that arithmetic on a stored number is done in.
template <class Any> struct ValueOf {
    using Type = Any;
};
template <> struct ValueOf<__half> {
    using Type = float;
};
template <> struct ValueOf<__nv_bfloat16> {
    using Type = float;
};
#if IS_COMPLEX
template <> struct ValueOf<float2> {
    using Type = std::complex<float>;
};
template <> struct ValueOf<double2> {
    using Type = std::complex<double>;
};
#endif
using Value = ValueOf<T>::Type;

__device__ inline auto mapped([[maybe_unused]] Value x, [[maybe_unused]] Value y)
{
#if IS_MAPPED
    return MAP;
#else
    return x;
#endif
}

// Halves are stored as they are. A complex result is an std::complex, as a float2 would pass for two numbers.
template <class Any> using Stored = kiln::Either<sizeof(Any) == 2, Any, typename ValueOf<Any>::Type>;

// A map that gives what it takes keeps the elements' type, even where those are halves.
using Mapped = decltype(mapped(Value(), Value()));
using Unwidened = kiln::Either<Same<Mapped, Value>::HOLDS, Stored<T>, Mapped>;
using Widened = kiln::Either<Kind<Mapped>::IS_UNSIGNED, unsigned long long, long long>;

#if HAS_RESULT
using Result = Stored<RESULT>;
#elif IS_SUM || IS_PRODUCT
using Result = kiln::Either<Kind<Mapped>::IS_INTEGER, Widened, Unwidened>;
#else
using Result = Unwidened;
#endif
