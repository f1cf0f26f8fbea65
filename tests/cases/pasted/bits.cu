#include "check.cuh"
#include <bit>
#include <numbers>

static_assert(std::bit_ceil(33u) == 64 && std::popcount(7u) == 3, "");

CHECKS
{
    const unsigned n = 40 * one;
    CHECK(std::popcount(n) == 2 && std::bit_width(n) == 6 && std::countl_zero(n) == 26 && std::countr_zero(n) == 3);
    CHECK(std::countr_zero(n - 40) == 32 && std::countl_zero((unsigned char)n) == 2 && std::bit_width(1ULL << n) == 41);
    CHECK(std::bit_floor(n) == 32 && !std::has_single_bit(n) && std::rotr(n, 4) == 0x80000002);
    CHECK(std::bit_cast<unsigned>(1.0f * one) == 0x3f800000 && std::numbers::pi_v<float> == float(M_PI));
}
