#include "check.cuh"
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <limits>
#include <vector>
using namespace std;

// A source's own functions stand beside the library's.
__device__ float lerp(float a, float b, float t) { return a + t * (b - a); }
__device__ float3 floor(float3 v) { return make_float3(floorf(v.x), floorf(v.y), floorf(v.z)); }

CHECKS
{
    const float x = 2.5f * one;
    CHECK(floor(x) == 2 && std::round(x) == 3 && std::trunc(-x) == -2 && abs(-x) == x && std::abs(-one) == 1);
    CHECK(max(x, 3.0f) == 3 && min(one, 0) == 0 && lerp(0, 4, 0.25f) == 1 && floor(make_float3(x, 0, 0)).x == 2);
    CHECK(std::isfinite(x) && !std::isinf(x) && std::signbit(-x) && std::copysign(1, -x) == -1 && std::fmaxf(x, 0) == x);
    CHECK_NEAR(std::hypot(3 * one, 4), 5);
    CHECK_NEAR(std::exp(std::log(x)), x);
    CHECK_NEAR(std::pow(x, 2), 6.25);
    CHECK_TYPE(std::exp(x), float);
    CHECK_TYPE(std::exp(one), double);
    CHECK_TYPE(std::lround(x), long);
    int exponent;
    CHECK(std::frexp(8 * one, &exponent) == 0.5 && exponent == 4);
    CHECK(x < numeric_limits<float>::infinity());
}
