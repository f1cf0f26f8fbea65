// The minimum or maximum along one axis, and optionally its first index. This file says what a call is. The kernels,
// which `reduce` shares, are in the headers below, each a section that suits one kind of shape.
// clang-format off
#pragma kiln call findmin(out T result[outer...][inner...], \
                          in T values[outer... axes axis][length... axes reduced_axes][inner...], \
                          outer, length, inner, optional out long long index[outer...][inner...])
#pragma kiln param T = float
#pragma kiln param AXIS = 0
#pragma kiln param MAXIMUM = 0
#pragma kiln size values[z][y][x]
#pragma kiln value axis = AXIS == "all" ? 0 : AXIS < 0 ? rank(values) + AXIS : AXIS
#pragma kiln value reduced_axes = AXIS == "all" ? rank(values) : 1
#pragma kiln check axis >= 0 && axis + reduced_axes <= rank(values) \
    "axis {AXIS} is out of range for an array of rank {rank(values)}"
#pragma kiln check length > 0 "the reduced axis is empty, so it has no minimum or maximum"
#pragma kiln check T != "float2" && T != "double2" && SIZE <= 8 "T must be an integer or real type"

// The call in the terms of reduce/common.cuh.
#pragma kiln value kept = [outer, inner]
#pragma kiln value reduced = [length]
#pragma kiln value longest = 0
#pragma kiln value other = 0
#pragma kiln value input_alignment = alignment(values)
#pragma kiln value column_bytes = !INDEXED ? SIZE : SIZE == 1 ? 4 : 2 * max(SIZE, 4)
#pragma kiln value suits_layers = 0
#pragma kiln let IS_EXTREME = 1
#pragma kiln let IS_PLAIN = 1
#pragma kiln let HAS_OTHER = 0
#pragma kiln follow_includes

#include "reduce/common.cuh"
#include "reduce/halves.cuh"

#include "reduce/tiny.cuh"
#include "reduce/runs.cuh"
#include "reduce/slabs.cuh"
#include "reduce/columns.cuh"
#include "reduce/patches.cuh"
// clang-format on
