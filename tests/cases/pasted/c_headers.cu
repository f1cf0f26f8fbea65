#include "check.cuh"

extern "C" {
#include <assert.h>
#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
#include <time.h>
}
#include "cuda_runtime.h"
#include "device_launch_parameters.h"
#include <cuda.h>
#include <math_constants.h>

#if INT64_MAX != 9223372036854775807 || UINT32_MAX != 4294967295 || CHAR_MIN != -128 || CUDA_VERSION < 12000
#error These must be known to the preprocessor.
#endif

CHECKS
{
    CHECK(__float_as_uint(FLT_MAX) == 0x7f7fffff && __float_as_uint(FLT_MIN) == 0x00800000);
    CHECK(__float_as_uint(FLT_EPSILON) == 0x34000000 && __float_as_uint(FLT_TRUE_MIN) == 1);
    CHECK(__double_as_longlong(DBL_MAX) == 0x7fefffffffffffff && __double_as_longlong(DBL_MIN) == 1LL << 52);
    CHECK(DBL_EPSILON == 1.0 / (1LL << 52) && __double_as_longlong(DBL_TRUE_MIN) == 1);
    CHECK(INT8_MIN == -128 && UINT16_MAX == 65535 && INT32_MIN == INT_MIN && UINT64_MAX == ~0ULL && SIZE_MAX == ~0UL);
    CHECK(UINT64_C(1) << 63 == 0x8000000000000000 && sizeof(INT64_C(1)) == 8 && sizeof(uintptr_t) == 8);
    CHECK_TYPE(UINT32_MAX, unsigned);
    CHECK_TYPE(INT_MIN, int);
    CHECK_TYPE(INFINITY, float);
    CHECK_TYPE(HUGE_VAL, double);
    CHECK(sqrt(4 * one) == 2 && CUDART_PI_F == float(M_PI) && PRId32[0] == 'd' && EXIT_FAILURE == 1);
    int from[2] = {one, 2}, to[2];
    memcpy(to, from, sizeof to);
    assert(to[0] == 1);
    CHECK(to[1] == 2);
#define NDEBUG
#include <assert.h>
    assert(this is never read);
}
