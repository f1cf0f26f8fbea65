// A sparse matrix, in compressed rows, times a vector. Random numbers are no valid indices, and the best number of
// threads for a row depends on the matrix, so it is tuned on a call captured from the application: see spmv.c.
// clang-format off
#pragma kiln kernel spmv(out y[rows], in starts[rows + 1], in columns[nonzeros], in values[nonzeros], in x[cols], rows)
#pragma kiln size nonzeros, cols
#pragma kiln tune THREADS_PER_ROW = 1, 2, 4, 8, 16, 32
#pragma kiln tune BLOCK = 128, 256, 512
#pragma kiln block BLOCK
#pragma kiln grid ceil_div(rows * THREADS_PER_ROW, BLOCK)
// clang-format on

__global__ void spmv(float *y, const int *starts, const int *columns, const float *values, const float *x, int rows)
{
    long long row = ((long long)blockIdx.x * BLOCK + threadIdx.x) / THREADS_PER_ROW;
    int lane = threadIdx.x % THREADS_PER_ROW;
    float sum = 0;
    if (row < rows)
        for (int at = starts[row] + lane; at < starts[row + 1]; at += THREADS_PER_ROW)
            sum += values[at] * x[columns[at]];
    for (int distance = THREADS_PER_ROW / 2; distance > 0; distance /= 2)
        sum += __shfl_down_sync(~0u, sum, distance, THREADS_PER_ROW);
    if (row < rows && lane == 0)
        y[row] = sum;
}
