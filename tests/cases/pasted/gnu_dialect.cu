#include "check.cuh"

#define SWAP(a, b) do { typeof(a) kept = a; a = b; b = kept; } while (0)
// A space follows this backslash.
#define ON_DEVICE \ 
    [=] __host__ __device__

typedef struct { int count; float mean; } Summary;
struct __attribute__((aligned(16))) Wide { float x; };
__device__ Summary summarise(int n) { return (Summary){.count = n, .mean = 0.5f}; }

CHECKS
{
    register int pair[2] = {one, 2};
    SWAP(pair[0], pair[1]);
    float3 v = (float3){1, 2, 3};
    if (one) { v.x = 4; }
    auto plus_one = [=] __device__(int n) { return n + one; };
    auto twice = ON_DEVICE(int n) { return 2 * n; };
    __asm__ __volatile__("" ::: "memory");
    CHECK(pair[0] == 2 && summarise(3).count == 3 && v.x + v.z == 7 && twice(plus_one(1)) == 4 && alignof(Wide) == 16);
    CHECK(__builtin_inff() > __FLT_MAX__ && (unsigned __int128)~0ULL * 4 * one >> 64 == 3);
}
