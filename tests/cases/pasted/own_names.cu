// Written so as to need no header, in ways that a glance at the tokens does not show.
#include "check.cuh"

typedef unsigned int uint, *uint_pointer;
typedef unsigned long uint64_t;
using ushort = unsigned short;
enum { UINT8_MAX = 7, FLT_DIG };
__device__ float DBL_MAX(float x) { return x + 1; }
#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif
#ifdef _WIN32
typedef unsigned long ulong;
#define INT_MAX 0
#endif

CHECKS
{
    CHECK(UINT8_MAX + FLT_DIG == 15 && DBL_MAX(one) == 2 && M_PI > 3.14);
    CHECK(sizeof(ulong) == 8 && INT_MAX == 0x7fffffff && ushort(-one) == 65535);
    CHECK_TYPE(uint64_t(), unsigned long);
}
