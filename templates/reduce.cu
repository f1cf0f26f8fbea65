// A sum, product, minimum, maximum or other reduction over any axes, of the elements or of a MAP of them. This file
// says what a call is. The kernels are in the headers below, each a section that suits one kind of shape.
// clang-format off
#pragma kiln list shape, AXES = range(len(shape))
#pragma kiln call reduce(out Result result[result_shape...], in T values[shape...], optional in T other[shape...], \
                         optional out long long index[result_shape...], shape, AXES)
#pragma kiln param T = float
#pragma kiln param OP = sum
#pragma kiln param IDENTITY = none
#pragma kiln param MAP = x
#pragma kiln param RESULT = usual

#pragma kiln let IS_SUM = OP == "sum"
#pragma kiln let IS_PRODUCT = OP == "product"
#pragma kiln let IS_EXTREME = OP == "min" || OP == "max"
#pragma kiln let IS_CUSTOM = !IS_SUM && !IS_PRODUCT && !IS_EXTREME
#pragma kiln let MAXIMUM = OP == "max"
#pragma kiln let IS_MAPPED = MAP != "x"
#pragma kiln let HAS_OTHER = "y" in MAP
#pragma kiln let HAS_RESULT = RESULT != "usual"
#pragma kiln let IS_COMPLEX = T == "float2" || T == "double2" || RESULT == "float2" || RESULT == "double2"

#pragma kiln value dimensions = len(shape)
#pragma kiln value axes = [axis < 0 ? axis + dimensions : axis for axis in AXES]
#pragma kiln value result_shape = [shape[axis] for axis in range(dimensions) if !(axis in axes)]
#pragma kiln check !IS_CUSTOM || "a" in OP && "b" in OP \
    "OP is `{OP}`. Give sum, product, min, max, or an expression in `a` and `b`"
#pragma kiln check !IS_CUSTOM || IDENTITY != "none" \
    "OP is `{OP}`, so it needs an IDENTITY: the value that changes nothing"
#pragma kiln check IS_CUSTOM || IDENTITY == "none" "{OP} has its own identity. Leave IDENTITY out"
#pragma kiln check len([axis for axis in axes if axis < 0 || axis >= dimensions]) == 0 \
    "the axes are {AXES}, and one is out of range for an array of rank {dimensions}"
#pragma kiln check len(result_shape) + len(axes) == dimensions "the axes are {AXES}, and one is repeated"
#pragma kiln check dimensions == 0 || min(shape) >= 0 "the shape is {shape}, and an extent cannot be negative"
#pragma kiln check !IS_EXTREME || length > 0 "the reduced axes are empty, so they have no minimum or maximum"
#pragma kiln check IS_EXTREME || !given(index) "only min and max have an index"
#pragma kiln check !IS_EXTREME || !IS_COMPLEX || IS_MAPPED "complex numbers have no order. Give a MAP, such as abs(x)"
#pragma kiln check !HAS_OTHER || given(other) || product(shape) == 0 \
    "MAP is `{MAP}`, so it needs `other` for its `y`. If that `y` is your own variable, rename it"
#pragma kiln check HAS_OTHER || !given(other) "MAP is `{MAP}`, which has no `y` to take from `other`"
#pragma kiln check SIZE <= 16 && SIZE == ceil_pow2(SIZE) "T has {SIZE} bytes, and must have 1, 2, 4, 8 or 16"

// Axes of 1 are dropped, and neighbours that are both kept or both reduced are merged. `turns_taken` counts, for each
// axis, the merged reduced axes up to it.
#pragma kiln value extents = [extent for extent in shape if extent != 1]
#pragma kiln value places = range(len(extents))
#pragma kiln value is_reduced = [axis in axes for axis in range(dimensions) if shape[axis] != 1]
#pragma kiln value openings = [is_reduced[i] && (i == 0 || !is_reduced[i - 1]) for i in places]
#pragma kiln value turns_taken = [sum(openings[:i + 1]) for i in places]
#pragma kiln value reduced = [product([extents[i] for i in places if is_reduced[i] && turns_taken[i] == turn + 1]) \
                              for turn in range(max(sum(openings), 1))]
#pragma kiln value kept = [product([extents[i] for i in places if !is_reduced[i] && turns_taken[i] == turn]) \
                           for turn in range(len(reduced) + 1)]

// The rest of what reduce/common.cuh needs. With nothing to reduce, the results are one row of empty columns.
#pragma kiln value is_empty = product(reduced) == 0
#pragma kiln value longest = find(reduced, max(reduced))
#pragma kiln value outer = is_empty ? 1 : product(kept[:longest + 1]) * product(reduced[:longest])
#pragma kiln value length = is_empty ? 0 : reduced[longest]
#pragma kiln value inner = product(kept[is_empty ? 0 : longest + 1:]) * (is_empty ? 1 : product(reduced[longest + 1:]))
#pragma kiln value input_alignment = min(alignment(values), alignment(other))
#pragma kiln let IS_PLAIN = (IS_SUM || IS_EXTREME) && !IS_MAPPED && !HAS_RESULT
#pragma kiln value column_bytes = IS_PLAIN && IS_EXTREME && !INDEXED ? SIZE : \
                                  IS_PLAIN && SIZE < (IS_SUM ? 4 : 2) ? 4 : max(sizeof(result), 4) * (INDEXED + 1)
#pragma kiln follow_includes

#include "reduce/common.cuh"
#include "reduce/types.cuh"
#include "reduce/layer_shape.cuh"

#include "reduce/layers.cuh"
#include "reduce/tiny.cuh"
#include "reduce/runs.cuh"
#include "reduce/slabs.cuh"
#include "reduce/columns.cuh"
#include "reduce/patches.cuh"
// clang-format on
