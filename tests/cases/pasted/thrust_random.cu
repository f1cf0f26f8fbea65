#include "check.cuh"

#include <thrust/random.h>

CHECKS
{
    thrust::minstd_rand engine(one);
    engine.discard(9999);
    CHECK(engine() == 399268537); // as the C++ standard requires
    const float drawn = thrust::uniform_real_distribution<float>(2, 3)(engine);
    CHECK(drawn >= 2 && drawn < 3);
}
