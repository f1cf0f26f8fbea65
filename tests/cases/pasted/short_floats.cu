#include "check.cuh"
#define round(x) int((x) + 0.5f)
#include <cmath>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdint.h>

CHECKS
{
    const half2 pair = __hadd2(__floats2half2_rn(one, 2), __floats2half2_rn(0.5f, 0.25f));
    CHECK(__low2float(pair) == 1.5f && __high2float(pair) == 2.25f && std::sqrt(float(__float2half(4 * one))) == 2);
    CHECK(__bfloat162float(__float2bfloat16(257.0f * one)) == 256 && round(1.5f * one) == 2 && uint16_t(__half_as_ushort(__float2half(one))) == 0x3c00);
}
