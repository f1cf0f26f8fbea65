// No standard header at all.
#include "check.cuh"

struct Body { char tag; double mass; };

CHECKS
{
    CHECK(M_PI == 3.141592653589793 && M_E == 2.718281828459045 && M_SQRT1_2 == 0.7071067811865476);
    CHECK(INFINITY * one > 3.4e38f && NAN != NAN && -HUGE_VAL < -1.7e308 && HUGE_VALF == INFINITY);
    CHECK(INT_MAX == 0x7fffffff && UINT_MAX == ~0u && LLONG_MIN < 0 && CHAR_BIT == 8 && RAND_MAX == INT_MAX);
    CHECK(uint(-one) == 4294967295u && ushort(-one) == 65535 && sizeof(ulong) == 8 && ssize_t(-one) < 0);
    CHECK(int8_t(200 * one) == -56 && int64_t(one) << 40 == 1099511627776 && offsetof(Body, mass) == 8);
    CHECK(std::sqrt(16.0f * one) == 4 && std::isnan(NAN * one) && std::abs(-2.5 * one) == 2.5);
    CHECK(std::is_same_v<std::size_t, size_t> && std::is_signed<int>::value);
    CHECK(fpclassify(0.0f * one) == FP_ZERO && CUDART_VERSION >= 12000);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ || BYTE_ORDER != LITTLE_ENDIAN || __SIZEOF_POINTER__ != 8 || __WORDSIZE != 64
    CHECK(false);
#endif
}
