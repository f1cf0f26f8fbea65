// A permutation with as few axes as it can have. Axes of 1 are dropped, and neighbours in both buffers become one. What
// is then contiguous in both is a *cell*, of one element or more. The cells lie along the axes `extents`, which are in
// the result's order, fastest first, and whose steps count bytes.
//
// The includer gives `result_shape`, `result_strides`, and the values' strides along the same axes, `source_strides`.
#pragma once

// clang-format off
#pragma kiln value moving_axes = [axis for axis in argsort(result_strides) if result_shape[axis] > 1]
#pragma kiln value moving_extents = [result_shape[axis] for axis in moving_axes]
#pragma kiln value moving_value_steps = [source_strides[axis] * sizeof(T) for axis in moving_axes]
#pragma kiln value moving_result_steps = [result_strides[axis] * sizeof(T) for axis in moving_axes]

// A merged axis starts at each one that does not continue the one before it; the first of all continues an element.
#pragma kiln value merge_starts = [k for k in range(len(moving_axes)) \
        if moving_value_steps[k] != (k ? moving_value_steps[k - 1] * moving_extents[k - 1] : sizeof(T)) || \
           moving_result_steps[k] != (k ? moving_result_steps[k - 1] * moving_extents[k - 1] : sizeof(T))]
#pragma kiln value merge_ends = merge_starts[1:] + [len(moving_axes)]
#pragma kiln value is_one_cell = len(merge_starts) == 0
#pragma kiln value cell = sizeof(T) * product(is_one_cell ? moving_extents : moving_extents[:merge_starts[0]])
#pragma kiln value extents = is_one_cell ? [1] : \
                             [product(moving_extents[merge_starts[k]:merge_ends[k]]) for k in range(len(merge_starts))]
#pragma kiln value value_steps = is_one_cell ? [cell] : [moving_value_steps[k] for k in merge_starts]
#pragma kiln value result_steps = is_one_cell ? [cell] : [moving_result_steps[k] for k in merge_starts]

// Bytes that are moved, and those from the first to the last of each buffer. `dense_bytes` of the result lie together.
#pragma kiln value moved_bytes = cell * product(extents)
#pragma kiln value value_bytes = cell + sum([(extents[k] - 1) * value_steps[k] for k in range(len(extents))])
#pragma kiln value result_bytes = cell + sum([(extents[k] - 1) * result_steps[k] for k in range(len(extents))])
#pragma kiln value dense_bytes = cell * product([extents[k] for k in range(len(extents)) \
                                                 if result_steps[k] == cell * product(extents[:k])])

// Offsets in bytes have 32 bits while that leaves room for a tile past the end.
#pragma kiln value is_far = max(value_bytes, result_bytes) > (1 << 32) - (1 << 20)

// A kernel divides by `n` through `reciprocal_scale / n`; see kiln::divide.
#pragma kiln value reciprocal_scale = 0x7FFFFFFFFFFFFFFF
#pragma kiln value divisible_below = (1 << 31) - 1
// clang-format on

using kiln::divide;
using Offset = kiln::Bits<FAR ? 8 : 4>;

struct List {
    Size at[16];
};

// An argument that is indexed at run time. Unmarked, it would first be copied to local memory.
#define INDEXED const __grid_constant__

using kiln::divide_small;

// Calls visit(axis, coordinate) for the axes from `first` up to `end`, along which `n` counts with the first fastest.
// With no axes, `n` is 0, and `first` is visited all the same: a test for that would have the compiler copy its
// caller's loop.
template <unsigned DIVIDE(unsigned, Size) = divide, class Visit>
__device__ void each_coordinate(unsigned n, const List &extents, const List &reciprocals, unsigned first, unsigned end,
                                Visit visit)
{
    unsigned axis = first;
#pragma unroll 1
    do {
        unsigned rest = DIVIDE(n, reciprocals.at[axis]);
        visit(axis, n - rest * unsigned(extents.at[axis]));
        n = rest;
    } while (++axis < end);
}
