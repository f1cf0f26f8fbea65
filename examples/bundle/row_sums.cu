// The sum of each row. LANES neighbouring threads share a row, so that they read neighbouring elements.
#pragma kiln kernel row_sums(out sums[rows], in matrix[rows][cols], rows, cols)
#pragma kiln tune LANES = 4, 8, 16, 32
#pragma kiln tune BLOCK = 64, 128, 256
#pragma kiln let KNOWN_COLS = cols else 0
#pragma kiln block BLOCK
#pragma kiln grid ceil_div(rows, BLOCK / LANES)

#include "lanes.cuh"

__global__ void row_sums(int *sums, const int *matrix, int rows, int cols)
{
    long long row = (blockIdx.x * (long long)BLOCK + threadIdx.x) / LANES;
    int lane = threadIdx.x % LANES, length = KNOWN_COLS ? KNOWN_COLS : cols, sum = 0;
    for (int col = lane; row < rows && col < length; col += LANES)
        sum += matrix[row * length + col];
    sum = sum_of_lanes(sum, LANES);
    if (row < rows && lane == 0)
        sums[row] = sum;
}
