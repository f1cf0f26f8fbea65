// Integers and mixed precisions, with no header.
#include "check.cuh"

CHECKS
{
    const int nine = 9 * one;
    CHECK(sqrt(nine) == 3 && floor(nine / 2) == 4 && fabs(-nine) == 9 && fmod(nine, 4) == 1 && ceil(nine) == 9);
    CHECK_NEAR(pow(2, nine), 512);
    CHECK_NEAR(pow(1.5f * one, 2.0), 2.25);
    CHECK_NEAR(pow(1.5f * one, 2), 2.25);
    CHECK_NEAR(log2(8 * one), 3);
    CHECK(fmax(-1.5f * one, 0.0) == 0 && fma(2.0f, 3.0, one) == 7 && ldexp(one, 4) == 16);
    CHECK_TYPE(sqrt(nine), double);
    CHECK_TYPE(sqrt(1.0f), float);
    CHECK_TYPE(atan2(1.0f, 1.0), double);
}
