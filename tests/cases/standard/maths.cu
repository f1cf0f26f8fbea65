#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>
#include "types.cuh"
#include <cuda/std/bit>
#include <cuda/std/cmath>
#include <cuda/std/numbers>
#include <cuda/std/numeric>

#define SAME(...) CHECK(identical(std::__VA_ARGS__, theirs::__VA_ARGS__))
#define BUILT_IN(...) CHECK(identical(std::__VA_ARGS__, ::__VA_ARGS__)) // for what libcu++ lacks, or gets wrong for subnormals
#define TRUTH(...) CHECK(std::__VA_ARGS__ == theirs::__VA_ARGS__) // NVRTC's own give an int

template <class T> __device__ void compare_unary(int *tally, T x)
{
    SAME(acos(x)); SAME(acosh(x)); SAME(asin(x)); SAME(asinh(x)); SAME(atan(x)); SAME(atanh(x)); SAME(cbrt(x));
    SAME(ceil(x)); SAME(cos(x)); SAME(cosh(x)); BUILT_IN(erf(x)); BUILT_IN(erfc(x)); SAME(exp(x)); SAME(exp2(x));
    SAME(expm1(x)); SAME(fabs(x)); SAME(floor(x)); BUILT_IN(ilogb(x)); SAME(lgamma(x)); SAME(llrint(x));
    SAME(llround(x)); SAME(log(x)); SAME(log10(x)); SAME(log1p(x)); SAME(log2(x)); BUILT_IN(logb(x)); SAME(lrint(x));
    SAME(lround(x)); SAME(nearbyint(x)); SAME(rint(x)); SAME(round(x)); SAME(sin(x)); SAME(sinh(x)); SAME(sqrt(x));
    SAME(tan(x)); SAME(tanh(x)); SAME(tgamma(x)); SAME(trunc(x)); SAME(fpclassify(x)); TRUTH(isfinite(x));
    TRUTH(isinf(x)); TRUTH(isnan(x)); SAME(isnormal(x)); TRUTH(signbit(x));
    SAME(ldexp(x, 3)); SAME(scalbn(x, -3)); SAME(scalbln(x, 2L)); SAME(abs(x));
    int ours = 0, other = 0;
    CHECK(identical(std::frexp(x, &ours), theirs::frexp(x, &other)) && ours == other);
}

template <class T, class U> __device__ void compare_binary(int *tally, T x, U y)
{
    // libcu++ leaves some mixed pairs ambiguous, which the standard takes as double.
    typedef theirs::conditional_t<Same<T, float>::holds && Same<U, float>::holds, float, double> both;
#define PAIR(name) CHECK(identical(std::name(x, y), theirs::name(both(x), both(y))))
    PAIR(atan2); PAIR(copysign); BUILT_IN(fdim(x, y)); PAIR(fmax); PAIR(fmin); BUILT_IN(fmod(x, y));
    PAIR(hypot); PAIR(nextafter); PAIR(pow); BUILT_IN(remainder(x, y)); PAIR(isgreater);
    PAIR(isgreaterequal); PAIR(isless); PAIR(islessequal); PAIR(islessgreater);
    PAIR(isunordered);
    BUILT_IN(fma(x, y, x));
}

template <class T> __device__ void compare_reals(int *tally, int one)
{
    const T values[] = {0, -T(0), T(0.3), T(-1), T(2.5), T(1e30), T(1e-40), INFINITY, -INFINITY, NAN};
#pragma unroll 1
    for (int i = 0; i < 10 * one; i++) {
        const T x = values[i], y = values[(3 * i + 2) % 10];
        compare_unary(tally, x);
        compare_binary(tally, x, y);
        T whole[2];
        int quotient[2] = {};
        CHECK(identical(std::modf(x, whole), ::modf(x, whole + 1)) && identical(whole[0], whole[1]));
        CHECK(identical(std::remquo(x, y, quotient), ::remquo(x, y, quotient + 1)) && quotient[0] == quotient[1]);
        if (isfinite(x) && isfinite(y)) {
            SAME(lerp(x, y, T(0.3))); SAME(lerp(x, y, T(1))); SAME(lerp(x, y, T(1.7)));
            CHECK(fabs(std::hypot(x, y, T(3)) / theirs::hypot(x, y, T(3)) - 1) < 1e-6);
        }
    }
    SAME(numbers::e_v<T>); SAME(numbers::log2e_v<T>); SAME(numbers::log10e_v<T>); SAME(numbers::pi_v<T>);
    SAME(numbers::inv_pi_v<T>); SAME(numbers::inv_sqrtpi_v<T>); SAME(numbers::ln2_v<T>); SAME(numbers::ln10_v<T>);
    SAME(numbers::sqrt2_v<T>); SAME(numbers::sqrt3_v<T>); SAME(numbers::inv_sqrt3_v<T>); SAME(numbers::egamma_v<T>);
    SAME(numbers::phi_v<T>);
}

template <class T> __device__ void compare_bits(int *tally, int one)
{
    const T top = T(T(1) << (8 * sizeof(T) - 1)), values[] = {0, 1, 6, T(top / 4 + 9), top, T(top + 3), T(~T(0))};
#pragma unroll 1
    for (int i = 0; i < 7 * one; i++) {
        const T x = values[i];
        SAME(popcount(x)); SAME(bit_width(x)); SAME(countl_zero(x)); SAME(countl_one(x)); SAME(countr_zero(x));
        SAME(countr_one(x)); SAME(has_single_bit(x)); SAME(bit_floor(x)); SAME(rotl(x, 3)); SAME(rotr(x, -67));
        SAME(bit_ceil(T(x / 2)));
    }
    CHECK(std::integral_constant<int, std::popcount(T(~T(0))) + std::bit_width(top)>::value == 16 * sizeof(T));
}

CHECKS
{
    compare_reals<float>(tally, one);
    compare_reals<double>(tally, one);
    compare_unary(tally, 3 * one);
    compare_binary(tally, 2.5f * one, 1.5);
    compare_binary(tally, 7 * one, 2);
    compare_bits<unsigned char>(tally, one);
    compare_bits<unsigned short>(tally, one);
    compare_bits<unsigned>(tally, one);
    compare_bits<unsigned long long>(tally, one);
    compare_bits<unsigned __int128>(tally, one);
    SAME(bit_cast<unsigned>(-1.5f * one));
    BUILT_IN(nan("")); SAME(numbers::pi);
    SAME(gcd(-12 * one, 18u)); SAME(gcd((signed char)(-128 * one), 48)); SAME(gcd(INT_MIN * one, 6LL)); SAME(gcd(0, 0));
    SAME(lcm(-4 * one, 6L)); SAME(lcm(INT_MIN * one, 3LL)); SAME(lcm(0, one));
}
