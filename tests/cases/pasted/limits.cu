#include "check.cuh"
#include <cfloat>
#include <climits>
#include <limits>

template <class T> using Of = std::numeric_limits<T>;
struct Fixed { int raw; };
template <> struct std::numeric_limits<Fixed> { static constexpr Fixed max() { return {99}; } };
constexpr float infinite = Of<float>::infinity();

CHECKS
{
    CHECK(Of<float>::max() == FLT_MAX && Of<float>::lowest() == -FLT_MAX && Of<float>::min() == FLT_MIN);
    CHECK(Of<double>::max() == DBL_MAX && Of<double>::epsilon() == DBL_EPSILON && Of<float>::epsilon() == FLT_EPSILON);
    CHECK(infinite > FLT_MAX && Of<double>::quiet_NaN() != Of<double>::quiet_NaN() && Of<double>::denorm_min() > 0);
    CHECK(Of<int>::min() == INT_MIN && Of<const unsigned char>::max() == 255 && Of<short>::lowest() == -32768);
    CHECK(Of<long long>::min() == LLONG_MIN && Of<size_t>::max() == ULONG_MAX && Of<bool>::max() && !Of<bool>::min());
    CHECK(Of<int>::digits == 31 && Of<unsigned>::digits10 == 9 && Of<long>::digits10 == 18 && Of<bool>::digits == 1);
    CHECK(Of<float>::digits10 == FLT_DIG && Of<double>::digits10 == DBL_DIG && Of<double>::max_digits10 == 17);
    CHECK(Of<float>::min_exponent == FLT_MIN_EXP && Of<float>::min_exponent10 == FLT_MIN_10_EXP);
    CHECK(Of<double>::max_exponent10 == DBL_MAX_10_EXP && Of<double>::min_exponent10 == DBL_MIN_10_EXP);
    CHECK(Of<float>::has_infinity && !Of<int>::has_infinity && Of<int>::infinity() == 0 && Of<unsigned>::is_modulo);
    CHECK(Of<char>::is_integer && !Of<float>::is_integer && !Of<float2>::is_specialized && Of<Fixed>::max().raw == 99);
    CHECK_TYPE(Of<short>::max(), short);
}
