// A thread's walk down one vector of columns. It shifts each row's part out of the one or two aligned vectors that hold
// it, and has AT_ONCE rows in flight.
#pragma once

#include "columns_so_far.cuh"

// Row `row` starts at first + offset(row), and later rows lie further on.
template <int AT_ONCE, class Offset>
__device__ __forceinline__ VectorColumns scan(const Inputs &inputs, Index first, int rows, Offset offset)
{
    LongColumns columns;
#pragma unroll 1
    for (int row = 0; row < rows; row += AT_ONCE) {
        int count = min(AT_ONCE, rows - row);
        // Past the last row, a thread loads that row again, and drops it.
        Index at[AT_ONCE];
#pragma unroll
        for (int n = 0; n < AT_ONCE; n++)
            at[n] = first + offset(row + min(n, count - 1));
        if (!ALIGNED && (at[0] < PER_VECTOR || at[AT_ONCE - 1] + 2 * PER_VECTOR > inputs.count)) {
#pragma unroll 1
            for (int n = row; n < row + count; n++)
                columns.take({inputs.load_anywhere(first + offset(n))}, n);
            continue;
        }
        kiln::Window<S, ALIGNED> x[AT_ONCE], y[AT_ONCE];
#pragma unroll
        for (int n = 0; n < AT_ONCE; n++) {
            x[n].load(inputs.x + at[n]);
            if (HAS_OTHER)
                y[n].load(inputs.y + at[n]);
        }
        keep_loads_together();
        VectorStrip strips[AT_ONCE];
#pragma unroll
        for (int n = 0; n < AT_ONCE; n++)
            if (IS_EXTREME || n == 0 || n < count)
                strips[n] = {x[n].vector().word, (HAS_OTHER ? y : x)[n].vector().word};
        columns.take(strips, row);
    }
    return columns.total();
}
