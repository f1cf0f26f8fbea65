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

namespace map_scope
{
// CUDA has no min or max of a 64-bit integer and a narrower one, which a widened `max(x, 0)` needs.
template <class A, class B, bool = sizeof(A) != sizeof(B) && Kind<A>::IS_INTEGER &&Kind<B>::IS_INTEGER> struct Mixed {
};
template <class A, class B> struct Mixed<A, B, true> {
    using Type = decltype(A() + B());
};
using ::max;
using ::min;
template <class A, class B> __device__ typename Mixed<A, B>::Type min(A a, B b)
{
    return a < b ? a : b;
}
template <class A, class B> __device__ typename Mixed<A, B>::Type max(A a, B b)
{
    return a < b ? b : a;
}

template <class Any> __device__ auto mapped([[maybe_unused]] Any x, [[maybe_unused]] Any y)
{
#if IS_MAPPED
    return MAP;
#else
    return x;
#endif
}
} // namespace map_scope
using map_scope::mapped;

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

// The product of two integers soon overflows 32 bits. So where the result is wider or real, a map sees them in 64.
// Arithmetic on `unsigned` is meant to wrap, as in `~x`, so only a RESULT widens that.
#if IS_MAPPED
enum : bool {
    HAS_NARROW_INTEGERS = Kind<Value>::IS_INTEGER && !Kind<Value>::IS_BOOL && sizeof(Value) <= 4,
    HAS_WIDE_RESULT = !Kind<Mapped>::IS_BOOL && (sizeof(Result) == 8 || !Kind<Result>::IS_INTEGER),
    WRAPS_MAP = Same<Value, unsigned>::HOLDS && !HAS_RESULT
};
using WideInteger = kiln::Either<Same<Value, unsigned>::HOLDS, unsigned long long, long long>;
using MapInput = kiln::Either<HAS_NARROW_INTEGERS && HAS_WIDE_RESULT && !WRAPS_MAP, WideInteger, Value>;
#else
using MapInput = Value;
#endif
