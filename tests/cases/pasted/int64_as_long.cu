// On the host uint64_t is size_t, and int64_t is not long long.
#include "check.cuh"
#include <algorithm>
#include <stdint.h>

__device__ void bump(size_t *count) { ++*count; }
__device__ int kind(int64_t) { return 1; }
__device__ int kind(long long) { return 2; }

CHECKS
{
    uint64_t count = one;
    bump(&count);
    CHECK(std::min(count, sizeof(int)) == 2 && kind(int64_t(0)) == 1 && kind(0LL) == 2);
}
